"""A chart's lines and bands as SVG paths."""

import itertools
import math
from typing import Iterable, List, NamedTuple, Sequence, Tuple

from viewer.charts.axes import _Axis
from viewer.charts.chart import _Line
from viewer.charts.inks import _INK_DASHES, _Ink

_UNITS_A_POINT = 5  # places are whole numbers of these, which are short to write
_LINE_WIDTH = 1.1  # in points
_THIN_WIDTH = 0.7
_DOT_WIDTH = 3.0
_CROWD = 8  # a chart with more lines, or with more points in one, has thin lines
_DENSE = 250

_Place = Tuple[int, int]


class _Plot(NamedTuple):
    """Two axes, and the room between them in points."""

    x: _Axis
    y: _Axis
    width: float
    height: float

    def place(self, x: float, rise: float) -> _Place:
        """Turn an x and a fraction of the y axis into units."""
        across = self.x.fraction(x) * self.width
        down = (1 - rise) * self.height
        return round(across * _UNITS_A_POINT), round(down * _UNITS_A_POINT)


def _svg_path(attributes: str, stretches: Iterable[List[_Place]]) -> str:
    """Draw lines. Each place is given relative to the one before, which is short."""
    moves = ""
    last_x = last_y = 0
    for stretch in stretches:
        pairs = []
        for x, y in stretch:
            pairs.append(f"{x - last_x} {y - last_y}")
            last_x, last_y = x, y
        moves += "m" + " ".join(pairs)
        if len(stretch) == 1:  # a closed path of no length is drawn as a dot
            moves += "z"
    return f'<path {attributes} d="{moves.replace(" -", "-")}"/>' if moves else ""


def _ink_attributes(ink: _Ink, scale: float) -> str:
    dashes = " ".join(f"{length * scale:g}" for length in _INK_DASHES[ink.dashes])
    return f'stroke="{ink.colour}"' + (
        f' stroke-dasharray="{dashes}"' if dashes else ""
    )


def _svg_band(line: _Line, ink: _Ink, plot: _Plot) -> str:
    curve = line.curve

    def has_band(index: int) -> bool:
        is_drawn = curve.drawn[index] > 0 or not plot.y.log
        return is_drawn and not math.isnan(curve.lows[index])

    def edge(index: int, number: float) -> _Place:
        rise = plot.y.fraction(number) if number > 0 or not plot.y.log else 0
        return plot.place(curve.xs[index], rise)

    outlines: List[List[_Place]] = []
    bars: List[List[_Place]] = []  # where a band would have no width
    for is_band, stretch in itertools.groupby(range(len(curve.lows)), has_band):
        indices = list(stretch) if is_band else []
        upper = [edge(index, curve.highs[index]) for index in indices]
        lower = [edge(index, curve.lows[index]) for index in reversed(indices)]
        if indices:
            (bars if len(indices) == 1 else outlines).append(upper + lower)
    fill = f'class="band" fill="{ink.colour}" fill-opacity=".2"'
    return _svg_path(fill, outlines) + _svg_path(f'stroke="{ink.colour}"', bars)


def _svg_line(line: _Line, ink: _Ink, plot: _Plot) -> str:
    def place(index: int) -> _Place:
        return plot.place(line.drawn.xs[index], plot.y.reach(line.drawn.numbers[index]))

    pieces = [(faint, list(map(place, indices))) for faint, indices in line.pieces()]
    stroke = 'class="line" ' + _ink_attributes(ink, _UNITS_A_POINT)
    dot = (
        f'class="dot" stroke="{ink.colour}" stroke-linecap="round" '
        f'stroke-width="{_DOT_WIDTH * _UNITS_A_POINT:g}"'
    )

    paths = ""
    for is_faint, opacity in (True, ' stroke-opacity=".45"'), (False, ""):
        stretches = [places for faint, places in pieces if faint == is_faint]
        # A point alone would vanish, and so would a line within one place.
        dots = [stretch[:1] for stretch in stretches if len(set(stretch)) == 1]
        paths += _svg_path(stroke + opacity, stretches) + _svg_path(dot + opacity, dots)
    return paths


def _svg_curves(
    lines: Sequence[_Line], inks: Sequence[_Ink], plot: _Plot, left: float, top: float
) -> str:
    """Draw all bands, and then all lines, in a frame of their own."""
    bands = [_svg_band(line, ink, plot) for line, ink in zip(lines, inks)]
    paths = [_svg_line(line, ink, plot) for line, ink in zip(lines, inks)]
    is_dense = any(len(line.drawn.kept) > _DENSE for line in lines)
    width = _THIN_WIDTH if is_dense or len(lines) > _CROWD else _LINE_WIDTH

    # To clip would halve a line along an edge, so it is done only where it must be.
    numbers = (number for line in lines for number in line.drawn.drawn_numbers())
    leaves = any(not 0 <= plot.y.reach(number) <= 1 for number in numbers)
    box = f"0 0 {plot.width * _UNITS_A_POINT:.0f} {plot.height * _UNITS_A_POINT:.0f}"
    return (
        f'<svg x="{left:.1f}" y="{top:.1f}" width="{plot.width:.1f}" '
        f'height="{plot.height:.1f}" viewBox="{box}" fill="none" '
        f'overflow="{"hidden" if leaves else "visible"}" stroke-linejoin="round" '
        f'stroke-width="{width * _UNITS_A_POINT:g}">{"".join(bands + paths)}</svg>'
    )
