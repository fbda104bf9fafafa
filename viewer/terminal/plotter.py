"""Charts laid out on a screen, each with its title, axes, legend and notes."""

import math
from typing import Dict, List, Optional, Tuple

from viewer.basics.wording import _counted, _Note
from viewer.charts.axes import _Axis
from viewer.charts.chart import _ThinnedChart
from viewer.charts.gallery import _Gallery
from viewer.charts.inks import _MOST_UNORDERED_TAGS, _ON_SCREEN
from viewer.charts.view import _View
from viewer.terminal.canvas import (
    _BOLD,
    _FAINT,
    _AxisGlyphs,
    _clipped,
    _DotCanvas,
    _Pens,
)
from viewer.terminal.console import _with_plain_sign
from viewer.terminal.layout import (
    _note_lines,
    _padded,
    _shortened,
    _shortened_together,
    _side_by_side,
    _text_width,
)

_PLOT_HEIGHT = 19  # lines of a chart, without its legend
_MIN_PLOT_HEIGHT = 12  # when the screen is all the room there is
_MIN_PLOT_WIDTH = 78  # of each of two charts side by side


class _Plotter:
    """Turns galleries into lines of text, one after another as the logs grow."""

    def __init__(self, view: _View) -> None:
        self._view = view
        self._pen_of: Dict[str, int] = {}  # a line keeps its own when others appear
        self._pens = _Pens(0)

    def lines(
        self,
        gallery: _Gallery,
        sweep_notes: List[_Note],
        width: int,
        height: Optional[int],
    ) -> List[str]:
        """Return all charts; or, given a height, as many as fit into it."""
        for name in gallery.names:
            self._pen_of.setdefault(name, len(self._pen_of))
        self._pens = _Pens(len(gallery.names))

        method = _with_plain_sign(gallery.method())
        methods = [_Note(method, [])] if method and gallery.curves else []
        notes = [
            self._pens.styled(_FAINT, line)
            for note in [*methods, *gallery.notes(), *sweep_notes]
            for line in _note_lines(note, width, 3 if height is None else 1)
        ]
        if not gallery.curves:
            return notes
        if height is not None:
            return self._charts(gallery, width, height - len(notes)) + notes
        return self._charts(gallery, width, None) + (["", *notes] if notes else [])

    def _charts(
        self, gallery: _Gallery, width: int, height: Optional[int]
    ) -> List[str]:
        tags = list(gallery.contents().items())
        across = max(min(width // _MIN_PLOT_WIDTH, len(tags), 2), 1)
        each_width = (width - 3 * (across - 1)) // across
        bands = [tags[at : at + across] for at in range(0, len(tags), across)]
        each_height = None
        if height is not None:
            legend_height = min(math.ceil(len(gallery.names) / 4), 5)  # roughly
            del bands[max(height // (_MIN_PLOT_HEIGHT + legend_height + 1), 1) :]
            each_height = (height - 1) // len(bands) - 1

        lines = []
        for band in bands:
            panels = [
                self._panel(gallery.chart(*each), each_width, each_height)
                for each in band
            ]
            lines += [*_side_by_side(panels, each_width + 3), ""]

        unseen = len(tags) - sum(map(len, bands))
        if unseen:
            note = f"No room for {_counted(unseen, 'more tag')}; choose with --tag"
            return lines + [_shortened(note, width)]
        return lines[:-1]

    def _panel(
        self, chart: _ThinnedChart, width: int, height: Optional[int]
    ) -> List[str]:
        along = f" by {self._view.x_tag}" if self._view.x_tag else ""
        title = self._pens.styled(_BOLD, _shortened(chart.title + along, width))
        if height is None:
            legend = self._legend(chart, width, len(chart.lines))
            rows = _PLOT_HEIGHT - 3  # less the title and the axis of steps
        else:
            legend = self._legend(chart, width, max(height // 3, 1))
            rows = max(height - len(legend) - 3, 3)

        y = chart.y_axis(min((rows + 1) // 2, 6))
        notes = [
            self._pens.styled(_FAINT, line)
            for note in chart.notes(y)
            for line in _note_lines(note, width, 3 if height is None else 1)
        ]
        if height is not None:
            rows = max(rows - len(notes), 3)
        return [title, *self._axes(chart, y, width, rows), *legend, *notes]

    def _pens_for(self, chart: _ThinnedChart) -> Tuple[_Pens, List[int]]:
        """Return a pen for each line. There are no dashes, so each has a colour."""
        if not chart.is_overlay:
            return self._pens, [self._pen_of[line.owner] for line in chart.lines]
        count = len(chart.lines)
        colours = _ON_SCREEN.colours
        if len(chart.tags) > _MOST_UNORDERED_TAGS:
            colours = [_ON_SCREEN.ordered(at, count) for at in range(count)]
        return _Pens(count, colours), list(range(count))

    def _axes(self, chart: _ThinnedChart, y: _Axis, width: int, rows: int) -> List[str]:
        """Draw a chart's lines, with an axis to their left and one below."""
        pens, numbers = self._pens_for(chart)
        glyphs = pens.glyphs
        gaps = max(len(y.ticks) - 1, 1)
        if gaps < rows and not y.linear:
            rows -= (rows - 1) % gaps  # so that each tick falls on a line
        labels = {round((1 - at) * (rows - 1)): label for at, label in y.ticks}
        margin = max(y.longest_label(), 5)

        columns = max(width - margin - 2, 2)
        x = chart.x_axis(max(columns // 10, 2))
        canvas = _DotCanvas(columns, rows)
        for line, number in zip(chart.lines, numbers):
            for is_faint, indices in line.pieces():
                xs = [x.fraction(line.drawn.xs[index]) for index in indices]
                ys = [y.reach(line.drawn.numbers[index]) for index in indices]
                for piece in _clipped(list(zip(xs, ys))):
                    canvas.draw(number, piece, is_faint)

        lines = []
        for row in range(rows):
            edge = glyphs.left_tick if row in labels else glyphs.left
            label = labels.get(row, "").rjust(margin)
            lines.append(f"{label} {edge}{canvas.line(row, pens)}")
        return lines + _step_ruler(x, glyphs, margin + 2, columns)

    def _legend(self, chart: _ThinnedChart, width: int, most_lines: int) -> List[str]:
        """Name each line with its last value as logged, in as many columns as fit."""
        values = [_with_plain_sign(line.curve.last) for line in chart.lines]
        value_width = max(map(len, values))
        names = [line.name for line in chart.lines]
        if self._view.is_grouped:
            names = [line.with_size(line.name) for line in chart.lines]
        beside_name = value_width + 7  # with the indent, the mark and the spaces
        names = _shortened_together(names, width - beside_name)
        name_width = max(map(_text_width, names))

        entries = []
        pens, numbers = self._pens_for(chart)
        for number, name, value in zip(numbers, names, values):
            mark = pens.coloured(number, pens.mark(number))
            entries.append(f"  {mark} {_padded(name, name_width)}  {value}")

        entry_width = name_width + beside_name + 1  # and a gutter
        across = max(width // entry_width, 1)
        if len(entries) > across * most_lines:
            count = across * most_lines - 1
            entries[count:] = [f"  +{len(entries) - count} more"]

        down = math.ceil(len(entries) / across)
        columns = [entries[at : at + down] for at in range(0, len(entries), down)]
        return _side_by_side(columns, entry_width)


def _step_ruler(
    axis: _Axis, glyphs: _AxisGlyphs, indent: int, columns: int
) -> List[str]:
    """Return the axis of steps and its labels. One that would touch is left out."""
    ruler = [glyphs.bottom] * columns
    labels = ""
    for fraction, label in axis.ticks:
        column = int(fraction * (columns - 1) + 0.5)  # halves go up, as on the canvas
        ruler[column] = glyphs.bottom_tick
        start = indent + min(column - len(label) // 2, columns - len(label))
        if start > len(labels):
            labels = labels.ljust(start) + label
    return [glyphs.corner.rjust(indent) + "".join(ruler), labels]
