"""Charts as an SVG figure: axes with their names, a legend, and how it was summed up.

All lengths are in points. A chart is as wide as one column of a paper.
"""

import html
import math
import re
from typing import Dict, List, NamedTuple, Sequence, Tuple

from viewer.basics.wording import _printable
from viewer.charts.axes import _Axis
from viewer.charts.chart import _ThinnedChart
from viewer.charts.gallery import _Gallery
from viewer.charts.inks import _ON_PAPER, _Ink
from viewer.charts.lettering import (
    _FONTS,
    _block_height,
    _fitted_names,
    _set_width,
    _svg_text,
    _wrapped,
)
from viewer.charts.strokes import _ink_attributes, _Plot, _svg_curves

_COLUMN_WIDTH = 234  # 3.25 inches
_GUTTER = 18  # between two charts, which then fill a page's 6.75 inches
_FIGURE_COLUMNS = 400  # that a line is thinned to; each is half a point wide
_CURVES_HEIGHT = 124
_NAME_SIZE = 8
_SMALL_SIZE = 7
_MARGIN = 2
_TICK = 2.5
_INSET = 3  # between the curves and the two axes' rules
_KEY = 14  # the length of a stroke in the legend

_CENTRED = ' text-anchor="middle"'
_POWER_OF_TEN = re.compile(r"(-?)1e(-?[0-9]+)")

_Entries = List[Tuple[str, _Ink]]  # of a legend


class _Block(NamedTuple):
    svg: str
    height: float


def _stacked(blocks: Sequence[_Block]) -> _Block:
    parts = []
    top = 0.0
    for svg, height in blocks:
        parts.append(f'<g transform="translate(0 {top:.1f})">{svg}</g>' if svg else "")
        top += height
    return _Block("".join(parts), top)


def _beside(blocks: Sequence[_Block]) -> _Block:
    parts = [
        f'<g transform="translate({at * (_COLUMN_WIDTH + _GUTTER)})">{block.svg}</g>'
        for at, block in enumerate(blocks)
    ]
    return _Block("".join(parts), max(block.height for block in blocks))


def _paragraph(text: str, size: float, width: float) -> _Block:
    lines = _wrapped(text, size, width - 2 * _MARGIN) if text else []
    svg = _svg_text(lines, width / 2, 0, size, _CENTRED)
    return _Block(svg, _block_height(lines, size))


def _tick_texts(axis: _Axis) -> List[str]:
    """Return the labels as SVG, with true minus signs, and powers of ten as such."""
    labels = [label for _, label in axis.ticks]
    if all(label == "0" or _POWER_OF_TEN.fullmatch(label) for label in labels):
        power = r'\g<1>10<tspan dy="-2.8" font-size="5.5">\2</tspan>'
        labels = [_POWER_OF_TEN.sub(power, label) for label in labels]
    return [re.sub(r'-(?=[0-9])(?<!"-)', "\u2212", label) for label in labels]


def _label_width(label: str) -> float:
    return _set_width(label.replace("-", "+"), _SMALL_SIZE)  # as wide as a minus


def _figure_y(chart: _ThinnedChart) -> _Axis:
    return chart.y_axis(6, with_bands=True)


def _fitted_x(chart: _ThinnedChart, left: float) -> Tuple[_Axis, float]:
    """Return an x axis whose labels have room, and its length."""
    for gaps in 6, 5, 4, 3, 2:
        axis = chart.x_axis(gaps)
        widest = max((_label_width(label) for _, label in axis.ticks), default=0)
        length = _COLUMN_WIDTH - _MARGIN - left - max(widest / 2, _INSET)
        ticks: List[Tuple[float, str]] = []
        free = float(_MARGIN)  # from where on there is room
        for at, label in axis.ticks:
            if left + at * length - widest / 2 >= free:
                ticks.append((at, label))
                free = left + at * length + widest / 2 + _SMALL_SIZE / 2
        if ticks == axis.ticks:
            break
    return axis._replace(ticks=ticks), length


def _svg_axes(plot: _Plot, left: float, top: float) -> str:
    """Draw the grid, the two rules with their ticks, and the labels."""
    right = left + plot.width
    rule_x = left - _INSET
    rule_y = top + plot.height + _INSET
    grid = ""
    rules = f"M{rule_x:.1f} {top:.1f}V{rule_y:.1f}H{right:.1f}"
    y_labels = x_labels = ""
    for (at, _), text in zip(plot.y.ticks, _tick_texts(plot.y)):
        y = top + (1 - at) * plot.height
        grid += f"M{rule_x:.1f} {y:.1f}H{right:.1f}"
        rules += f"M{rule_x:.1f} {y:.1f}h-{_TICK}"
        y_labels += (
            f'<text x="{rule_x - _TICK - 2:.1f}" y="{y + 2.5:.1f}">{text}</text>'
        )
    for (at, _), text in zip(plot.x.ticks, _tick_texts(plot.x)):
        x = left + at * plot.width
        rules += f"M{x:.1f} {rule_y:.1f}v{_TICK}"
        x_labels += f'<text x="{x:.1f}" y="{rule_y + _TICK + 8:.1f}">{text}</text>'
    return (
        '<g fill="none" stroke="currentColor" stroke-width=".5">'
        f'<path d="{grid}" stroke-opacity=".13"/><path d="{rules}"/></g>'
        f'<g class="y" font-size="{_SMALL_SIZE}" text-anchor="end">{y_labels}</g>'
        f'<g class="x" font-size="{_SMALL_SIZE}"{_CENTRED}>{x_labels}</g>'
    )


def _chart_block(chart: _ThinnedChart, inks: Sequence[_Ink]) -> _Block:
    """Draw a chart without its legend. A long name goes above it, not beside."""
    y = _figure_y(chart)
    scale = " (log scale)" if y.log else " (symmetric log)" if y.linear else ""
    y_name = _wrapped(chart.y_name() + scale, _NAME_SIZE, _CURVES_HEIGHT)
    title = ""
    if len(y_name) > 2:
        title = chart.y_name()
        y_name = ["value" + scale]

    labels = max((_label_width(label) for _, label in y.ticks), default=0)
    left = _MARGIN + _block_height(y_name, _NAME_SIZE) + labels + _TICK + _INSET + 4
    top = _SMALL_SIZE
    x, length = _fitted_x(chart, left)
    plot = _Plot(x, y, length, _CURVES_HEIGHT)

    upright = (
        f'<g transform="translate({_MARGIN} {top + plot.height / 2}) rotate(-90)">'
    )
    below = top + plot.height + _INSET + _TICK + 11
    x_name = _wrapped(chart.x_name(), _NAME_SIZE, length)
    parts = [
        _svg_axes(plot, left, top),
        _svg_curves(chart.lines, inks, plot, left, top),
        upright + _svg_text(y_name, 0, 0, _NAME_SIZE, _CENTRED) + "</g>",
        _svg_text(x_name, left + length / 2, below, _NAME_SIZE, _CENTRED),
    ]
    body = _Block("".join(parts), below + _block_height(x_name, _NAME_SIZE) + 3)
    return _stacked([_paragraph(title, _NAME_SIZE, _COLUMN_WIDTH), body])


def _legend_block(entries: _Entries, width: float) -> _Block:
    """Set names in as many columns as fit."""
    if not entries:
        return _Block("", 0)
    room = width - 2 * _MARGIN
    beside = _KEY + 3  # from the start of a stroke to its name
    names = [_printable(name) for name, _ in entries]
    names = _fitted_names(names, _SMALL_SIZE, room - beside)
    widest = max(_set_width(name, _SMALL_SIZE) for name in names)

    gap = 5
    each = min(widest + beside, room) + gap
    down = math.ceil(len(names) / max((room + gap) // each, 1))
    across = math.ceil(len(names) / down)
    start = (width - across * each + gap) / 2
    parts = []
    top = bottom = 0.0
    for at, (name, (_, ink)) in enumerate(zip(names, entries)):
        top = bottom if at % across == 0 else top
        left = start + at % across * each
        lines = _wrapped(name, _SMALL_SIZE, room - beside)
        stroke = f"M{left:.1f} {top + 4.3:.1f}h{_KEY}"
        parts.append(f'<path d="{stroke}" {_ink_attributes(ink, 1)}/>')
        parts.append(_svg_text(lines, left + beside, top, _SMALL_SIZE, ""))
        bottom = max(bottom, top + _block_height(lines, _SMALL_SIZE) + 0.5)
    return _Block(f'<g class="key" stroke-width="1.4">{"".join(parts)}</g>', bottom + 2)


class _Figure:
    """Charts in up to two columns. Those of single tags share a legend at the foot."""

    def __init__(self) -> None:
        self._blocks: List[_Block] = []
        self._shared: Dict[str, _Ink] = {}

    def add(
        self, chart: _ThinnedChart, inks: Sequence[_Ink], labels: List[str]
    ) -> None:
        """Take a chart. Without labels, its lines are in no legend."""
        entries = list(zip(labels, inks))
        blocks = [_chart_block(chart, inks)]
        if chart.is_overlay:
            blocks.append(_legend_block(entries, _COLUMN_WIDTH))
        else:
            self._shared.update(entries)
        self._blocks.append(_stacked(blocks))

    def svg(self, caption: str, description: str) -> str:
        """Return the element. Its text and rules have the colour of what holds it."""
        across = min(len(self._blocks), 2)
        width = across * (_COLUMN_WIDTH + _GUTTER) - _GUTTER
        starts = range(0, len(self._blocks), across)
        whole = _stacked(
            [
                *(_beside(self._blocks[at : at + across]) for at in starts),
                _legend_block(list(self._shared.items()), width),
                _paragraph(caption, _SMALL_SIZE, width),
            ]
        )
        height = math.ceil(whole.height + _MARGIN)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" class="figure" width="{width}pt" '
            f'height="{height}pt" viewBox="0 0 {width} {height}" role="img" '
            f'font-family="{_FONTS}" fill="currentColor" xml:space="preserve">'
            f"<desc>{html.escape(_printable(description))}</desc>{whole.svg}</svg>"
        )


def _paper_figure(gallery: _Gallery, notes: List[str]) -> Tuple[str, List[str]]:
    """Return all charts as one figure, and the notes with each chart's added."""
    curves = [curve for own in gallery.curves.values() for curve in own.values()]
    sizes = {curve.size for curve in curves}
    caption = gallery.method(min(sizes) if len(sizes) == 1 else None)
    if any(min(curve.counts) < curve.size for curve in curves):
        caption += "; faint where fewer"

    is_one_unnamed_run = list(gallery.names) == ["."]
    figure = _Figure()
    notes = list(notes)
    for chart in gallery.charts():
        inks = chart.inks(_ON_PAPER, gallery.names)
        labels = [line.name for line in chart.lines]
        if len(sizes) > 1:
            labels = [line.with_size(line.name) for line in chart.lines]
        needs_no_legend = is_one_unnamed_run and not chart.is_overlay
        figure.add(chart, inks, [] if needs_no_legend else labels)

        own = [note for note in chart.notes(_figure_y(chart)) if note.items]
        notes += [f"{chart.title}: {note}" for note in own]
        if len(set(inks)) < len(inks):
            notes.append(f"{chart.title}: some lines look alike; choose with --run")
    return figure.svg(caption, " ".join(f"{note}." for note in notes)), notes
