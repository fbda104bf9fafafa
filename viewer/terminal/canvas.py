"""Drawing lines with characters: braille dots or marks, and their colours."""

import functools
import os
from typing import List, NamedTuple, Tuple

from viewer.charts.inks import _COLOURS
from viewer.terminal.console import _encodable, _takes_control_codes

# A braille character is this one, plus a bit for each of its 4 by 2 dots.
_BRAILLE = 0x2800
_BRAILLE_BITS = [(0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80)]
_MARKS = "*ox+#@%=abcdefghijkmnpqrstuvwyzABCDEFGHJKLMNPQRSTUVWYZ"  # a run's, in ASCII

# ECMA-48 and xterm's control sequences.
_BOLD = "\x1b[1m"
_FAINT = "\x1b[2m"
_PLAIN = "\x1b[0m"

_CUBE_LEVELS = [0, 95, 135, 175, 215, 255]  # of red, green and blue, in colours 16..231


class _AxisGlyphs(NamedTuple):
    """The characters of the axes."""

    left: str
    left_tick: str
    corner: str
    bottom: str
    bottom_tick: str


_BOX_GLYPHS = _AxisGlyphs(*"\u2502\u2524\u2514\u2500\u252c")
_ASCII_GLYPHS = _AxisGlyphs(*"|++-+")


class _Pens:
    """How the terminal can draw, and tell runs apart."""

    def __init__(self, run_count: int, colours: List[str] = _COLOURS) -> None:
        self._colours = colours
        self._colour = _takes_control_codes() and not os.environ.get("NO_COLOR")

        sample = chr(_BRAILLE) + "".join(_BOX_GLYPHS)
        has_glyphs = os.environ.get("TERM") not in ("dumb", "linux")
        # Dots all look alike, so without colour several runs need a mark each.
        distinct = self._colour or run_count == 1
        self.braille = _encodable(sample) == sample and has_glyphs and distinct
        self.glyphs = _BOX_GLYPHS if self.braille else _ASCII_GLYPHS

    def styled(self, style: str, text: str) -> str:
        return style + text + _PLAIN if self._colour else text

    def coloured(self, run: int, text: str, is_faint: bool = False) -> str:
        colour = _xterm_colour(self._colours[run % len(self._colours)])
        return self.styled(_FAINT + colour if is_faint else colour, text)

    def mark(self, run: int) -> str:
        """Return what stands for a run in the legend, and in an ASCII chart."""
        if self.braille:
            middle_four_dots = 0x36
            return chr(_BRAILLE + middle_four_dots) * 2
        return _MARKS[run % len(_MARKS)]


@functools.lru_cache(maxsize=256)
def _xterm_colour(colour: str) -> str:
    """Return the sequence for the closest of xterm's cube of 6 by 6 by 6 colours."""
    number = 0
    for part in bytes.fromhex(colour[1:]):
        distances = [abs(level - part) for level in _CUBE_LEVELS]
        number = 6 * number + distances.index(min(distances))
    return f"\x1b[38;5;{16 + number}m"


class _DotCanvas:
    """Character cells of 2 by 4 dots each. An axis ends inside a cell, at its tick."""

    def __init__(self, width: int, height: int) -> None:
        self._width = width
        self._height = height
        self._bits = [[0] * width for _ in range(height)]
        # The last run to draw in each cell, and whether it did so faintly.
        self._inks = [[(0, False)] * width for _ in range(height)]

    def draw(self, run: int, points: List[Tuple[float, float]], is_faint: bool) -> None:
        """Connect points, which are given as fractions of the two axes."""
        dots = [
            (
                int(2 * x * (self._width - 1)) + 1,
                round(4 * (1 - y) * (self._height - 1)) + 1,
            )
            for x, y in points
        ]
        if len(set(dots)) == 1:  # one dot is easily missed, so draw a square of four
            x, y = dots[0]
            left = x - x % 2
            top = y - y % 2
            dots = [(left, top), (left + 1, top), (left + 1, top + 1), (left, top + 1)]

        crossed = {dots[0]}  # a noisy line crosses most of them many times
        for (x0, y0), (x1, y1) in zip(dots, dots[1:]):
            count = max(abs(x1 - x0), abs(y1 - y0))
            for index in range(1, count + 1):
                x = x0 + round((x1 - x0) * index / count)
                y = y0 + round((y1 - y0) * index / count)
                crossed.add((x, y))
        for x, y in crossed:
            self._set((run, is_faint), x, y)

    def line(self, row: int, pens: _Pens) -> str:
        text = ""
        for bits, (run, is_faint) in zip(self._bits[row], self._inks[row]):
            if not bits:
                text += " "
            elif pens.braille:
                text += pens.coloured(run, chr(_BRAILLE + bits), is_faint)
            else:
                text += pens.coloured(run, pens.mark(run), is_faint)
        return text

    def _set(self, ink: Tuple[int, bool], x: int, y: int) -> None:
        column, dot_x = divmod(x, 2)
        row, dot_y = divmod(y, 4)
        self._bits[row][column] |= _BRAILLE_BITS[dot_y][dot_x]
        self._inks[row][column] = ink


def _clipped(points: List[Tuple[float, float]]) -> List[List[Tuple[float, float]]]:
    """Return the pieces of a line that have a y from 0 to 1, cut at those edges."""
    pieces = [points[:1]] if 0 <= points[0][1] <= 1 else []
    for (x0, y0), (x1, y1) in zip(points, points[1:]):
        if max(y0, y1) < 0 or min(y0, y1) > 1:
            continue
        if not 0 <= y0 <= 1:
            edge = 0 if y0 < 0 else 1
            pieces.append([(x0 + (x1 - x0) * (edge - y0) / (y1 - y0), edge)])
        if 0 <= y1 <= 1:
            pieces[-1].append((x1, y1))
        else:
            edge = 0 if y1 < 0 else 1
            pieces[-1].append((x0 + (x1 - x0) * (edge - y0) / (y1 - y0), edge))
    return pieces
