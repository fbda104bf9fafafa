"""Fitting text into columns: widths, shortened names, tables and lists."""

import itertools
import os
import re
import unicodedata
from typing import Iterable, List, Sequence

from viewer.basics.wording import _Note
from viewer.terminal.console import _escaped

_MAX_PADDING = 60  # one long name does not push a whole column to the right

_ANY_STYLE = re.compile(r"\x1b\[[0-9;]*m")


def _text_width(text: str) -> int:
    """Count the columns that printable text takes in a terminal."""
    width = 0
    for char in text:
        if char <= "~":
            width += 1
        elif unicodedata.category(char) not in ("Mn", "Me", "Cf"):  # they take none
            width += 2 if unicodedata.east_asian_width(char) in "WF" else 1
    return width


def _shortened(text: str, width: int) -> str:
    """Escape text, and cut out its middle if it is wider than `width`."""
    text = _escaped(text)
    if _text_width(text) <= width:
        return text

    count = 0  # of the characters to keep, from the start and the end by turns
    room = width - 2
    while count < width - 2:
        room -= _text_width(text[-(count + 1) // 2 if count % 2 else count // 2])
        if room < 0:
            break
        count += 1
    tail = count // 2
    return text[: count - tail] + ".." + text[len(text) - tail :]


def _shortened_together(names: List[str], width: int) -> List[str]:
    """Shorten names for one list. The words that all start with are the first to go."""
    excess = max((_text_width(_escaped(name)) for name in names), default=0) - width
    start = os.path.commonprefix(names)
    shared = max(map(start.rfind, "/_- ")) + 1  # of lr0.1 and lr0.01, all must stay
    if excess > 0 and shared > 2 and len(set(names)) > 1:
        names = [".." + name[min(excess + 2, shared) :] for name in names]
    return [_shortened(name, width) for name in names]


def _table(
    header: Sequence[str], rows: Iterable[Sequence[object]], align: str
) -> List[str]:
    """Return aligned lines. `align` has "<" or ">" for each column."""
    cells = [[_escaped(str(cell)) for cell in row] for row in [header, *rows]]
    widths = [max(map(_text_width, column)) for column in zip(*cells)]

    lines = []
    for row in cells:
        line = ""
        for cell, width, side in zip(row, widths, align):
            padding = " " * (min(width, _MAX_PADDING) - _text_width(cell))
            line += "  " + (cell + padding if side == "<" else padding + cell)
        lines.append(line.rstrip())
    return lines


def _listed(title: str, items: List[str], width: int) -> List[str]:
    """Return a title and a list, broken into lines only between its items."""
    lines = [_shortened(title + ":", width)]
    for index, item in enumerate(items):
        text = _shortened(item, width - 3) + ("," if index < len(items) - 1 else "")
        if _text_width(f"{lines[-1]} {text}") > min(width, 160):
            lines.append(" ")
        lines[-1] += " " + text
    return lines


def _note_lines(note: _Note, width: int, most_lines: int) -> List[str]:
    """Return a note with as many of its items as fit, and a count of the rest."""
    if not note.items:
        return [_shortened(note.title, width)]
    for count in range(min(len(note.items), note.most), -1, -1):
        lines = _listed(note.title, note.first(count), width)
        if len(lines) <= most_lines:
            break
    return lines


def _padded(text: str, width: int) -> str:
    return text + " " * (width - _text_width(_ANY_STYLE.sub("", text)))


def _side_by_side(blocks: List[List[str]], width: int) -> List[str]:
    return [
        "".join(_padded(text, width) for text in row).rstrip()
        for row in itertools.zip_longest(*blocks, fillvalue="")
    ]
