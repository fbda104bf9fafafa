"""Curves as SVG, for a report whose script does not run."""

import itertools
import math
from typing import Iterable, List, Tuple

from viewer.charts.axes import _Axis
from viewer.charts.chart import _Line, _ThinnedChart
from viewer.charts.thinning import _ThinnedCurve

_VIEW_WIDTH = 500  # of the coordinates in which curves are drawn
_VIEW_HEIGHT = 500
_PHONE_DIGITS = 42  # so many fit across the narrowest chart

# A point takes about 5 bytes. Sketches are thinned until the page has no more than
# this many, but never to fewer columns than the last of these.
_SKETCH_POINTS = 60_000
_SKETCH_COLUMNS = (200, 100, 50, 25, 12)

_Place = Tuple[int, int]  # in a drawing's coordinates


def _svg_axes(x: _Axis, y: _Axis, drawing: str, clip: bool) -> str:
    """Put axes around a drawing. It stretches to any width, and the labels do not."""
    parts = []
    for fraction, label in y.ticks:
        at = f"{100 * (1 - fraction):.4g}%"
        parts.append(f'<line x2="100%" y1="{at}" y2="{at}"/>')
        parts.append(f'<text class="y" x="-7" y="{at}">{label}</text>')
    for fraction, label in x.ticks:
        at = f"{100 * fraction:.4g}%"
        parts.append(f'<line x1="{at}" x2="{at}" y2="100%"/>')
        parts.append(f'<text x="{at}" y="100%" dy="20">{label}</text>')

    # The room for labels, in digits. Those of steps are centred on their ticks.
    right = max(math.ceil(x.longest_label() / 2), 2)
    left = max(y.longest_label(), right)
    style = ' class="clipped"' if clip else ""  # which would halve a dot at the edge
    return (
        f'<div class="axes" style="--left:{left};--right:{right}">'
        f'<svg width="100%" height="100%">{"".join(parts)}'
        f'<svg{style} viewBox="0 0 {_VIEW_WIDTH} {_VIEW_HEIGHT}" '
        f'preserveAspectRatio="none">{drawing}</svg></svg></div>'
    )


def _sketch_x_axis(chart: _ThinnedChart, y: _Axis) -> _Axis:
    """Return an axis with as many ticks as have room for their labels on a phone."""
    for gaps in 6, 4, 2:
        axis = chart.x_axis(gaps)
        needed = len(axis.ticks) * (axis.longest_label() + 1) + y.longest_label()
        if needed <= _PHONE_DIGITS:
            break
    return axis


def _place(x: float, y: float) -> _Place:
    """Turn fractions of the axes into a place."""
    return round(x * _VIEW_WIDTH), round((1 - y) * _VIEW_HEIGHT)


def _svg_path(style: str, stretches: Iterable[List[_Place]]) -> str:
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
    return f'<path class="{style}" d="{moves.replace(" -", "-")}"/>' if moves else ""


def _svg_spread(curve: _ThinnedCurve, x: _Axis, y: _Axis) -> str:
    """Draw a band of one standard deviation around a group's mean."""

    def has_band(index: int) -> bool:
        is_drawn = curve.drawn[index] > 0 or not y.log
        return is_drawn and math.isfinite(curve.deviations[index])

    def edge(index: int, sign: int) -> _Place:
        number = curve.drawn[index] + sign * curve.deviations[index]
        height = y.fraction(number) if number > 0 or not y.log else 0
        return _place(x.fraction(curve.xs[index]), height)

    outlines = []
    for is_band, stretch in itertools.groupby(range(len(curve.deviations)), has_band):
        if is_band:
            indices = list(stretch)
            upper = [edge(index, 1) for index in indices]
            outlines.append(upper + [edge(index, -1) for index in reversed(indices)])
    return _svg_path("band", outlines)


def _svg_line(line: _Line, x: _Axis, y: _Axis) -> str:
    def place(index: int) -> _Place:
        trace = line.drawn
        return _place(x.fraction(trace.xs[index]), y.reach(trace.numbers[index]))

    paths = _svg_spread(line.curve, x, y)
    pieces = [(faint, list(map(place, indices))) for faint, indices in line.pieces()]
    for is_faint, style in (True, " faint"), (False, ""):
        stretches = [places for faint, places in pieces if faint == is_faint]
        # A point alone would vanish, and so would a line within one place.
        dots = [stretch[:1] for stretch in stretches if len(set(stretch)) == 1]
        paths += _svg_path("drawn" + style, stretches) + _svg_path("dots" + style, dots)
    return paths
