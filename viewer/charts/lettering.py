"""Text in a figure: how wide it may be, breaking it into lines, and its SVG.

Whoever opens a figure chooses the font. So widths are upper bounds, for Helvetica and
Arial and for the wider DejaVu Sans that stands in where those are missing.
"""

import html
import itertools
import re
import unicodedata
from typing import List

from viewer.basics.names import _distinct_parts
from viewer.basics.wording import _printable

_FONTS = "Helvetica, Arial, 'Liberation Sans', 'DejaVu Sans', sans-serif"
_LINE_HEIGHT = 1.25  # in ems, as are the widths
_LETTER_WIDTHS = {
    **dict.fromkeys(map(chr, range(32, 127)), 0.64),
    **dict.fromkeys("ABCDEFGHKNOPQRSTUVXYZ&", 0.79),
    **dict.fromkeys("w#+<=>^~", 0.84),
    **dict.fromkeys("mMW%@", 1.02),
    **dict.fromkeys("ijlI.,:;'|/\\ ", 0.34),
    **dict.fromkeys("frt!()[]-", 0.42),
}
_OTHER_WIDTH = 1.1
_EMOJI_WIDTH = 1.3

_ELLIPSIS = "\u2026"
_WORDS = re.compile(r"[^ /_,-]*[ /_,-]?")  # each with the separator that ends it


def _letter_width(char: str) -> float:
    if unicodedata.combining(char):
        return 0.0
    other = _EMOJI_WIDTH if unicodedata.category(char) == "So" else _OTHER_WIDTH
    return _LETTER_WIDTHS.get(char, other)


def _set_width(text: str, size: float) -> float:
    """Return the most room that printable text takes, in the unit of its size."""
    return size * sum(map(_letter_width, text))


def _wrapped(text: str, size: float, room: float) -> List[str]:
    """Escape text, and break it after separators; a word that is too long, anywhere."""
    lines = [""]
    used = 0.0
    for word in _WORDS.findall(_printable(text)):
        for piece in [word] if _set_width(word, size) <= room else word:
            width = _set_width(piece, size)
            if used + width > room and lines[-1]:
                lines.append("")
                used = 0.0
            lines[-1] += piece
            used += width
    return lines


def _fitted_names(names: List[str], size: float, room: float) -> List[str]:
    """Cut printable names to one line each, but only so that they still differ.

    The words that all share go first. Then each keeps its start, its end, or both.
    """
    if all(_set_width(name, size) <= room for name in names):
        return names
    names = _distinct_parts(names, _ELLIPSIS)

    def within(text: str, width: float) -> str:
        ends = itertools.accumulate(size * _letter_width(char) for char in text)
        return text[: sum(end <= width for end in ends)]

    def cut(name: str, share: float) -> str:
        if _set_width(name, size) <= room:
            return name
        left = room - _set_width(_ELLIPSIS, size)
        end = within(name[::-1], left * (1 - share))[::-1]
        return within(name, left * share) + _ELLIPSIS + end

    for share in 1, 0, 0.5:
        short = [cut(name, share) for name in names]
        if len(set(short)) == len(set(names)):
            return short
    return names


def _svg_text(lines: List[str], x: float, top: float, size: float, more: str) -> str:
    """Set printable lines one below the other. `more` are attributes."""
    return "".join(
        f'<text x="{x:.1f}" y="{top + size * (_LINE_HEIGHT * row + 0.95):.1f}" '
        f'font-size="{size}"{more}>{html.escape(line)}</text>'
        for row, line in enumerate(lines)
    )


def _block_height(lines: List[str], size: float) -> float:
    return len(lines) * size * _LINE_HEIGHT
