"""One tag's chart: its lines, the range that fits them, and the notes under it."""

import math
from typing import Dict, List, NamedTuple, Tuple

from viewer.basics.number_text import _short_number
from viewer.basics.wording import _counted, _Note
from viewer.charts.axes import _Axis, _linear_axis, _log_axis, _step_axis, _time_axis
from viewer.charts.thinning import _ThinnedCurve, _Trace
from viewer.charts.view import _View


class _Line(NamedTuple):
    """One run's or group's part in a chart."""

    name: str
    curve: _ThinnedCurve
    logged: _Trace
    drawn: _Trace  # the same, unless it is smoothed


def _bulk(ranges: List[Tuple[float, float]]) -> Tuple[float, float]:
    """Return a range that holds all ends of these, but for those far from the rest.

    Far is six times as large as the median line gets. Of two lines neither is the
    rest, so it takes a hundred. And it is above 1: no accuracy or rate has diverged.
    """
    sizes = sorted(max(-low, high) for low, high in ranges if low or high) or [0.0]
    median = sizes[(len(sizes) - 1) // 2]
    far = max(median * (100 if len(sizes) == 2 else 6), 1)
    ends = [end for each in ranges for end in each if abs(end) <= far]
    return min(ends), max(ends)


class _ThinnedChart:
    """One tag of several runs or groups, ready to be drawn in so many columns.

    Its curves are traced again, as a gallery's budget may have lowered the columns.
    """

    def __init__(
        self, curves: Dict[str, _ThinnedCurve], view: _View, columns: int
    ) -> None:
        self._view = view
        self.log = any(curve.is_positive for curve in curves.values())
        floor = 0 if self.log else -math.inf

        self.lines = []
        for name, curve in curves.items():
            logged = drawn = _Trace(curve.xs, curve.logged, floor, columns)
            if view.smooth:
                drawn = _Trace(curve.xs, curve.drawn, floor, columns)
            self.lines.append(_Line(name, curve, logged, drawn))

    def x_axis(self, gaps: int) -> _Axis:
        last = max(line.curve.xs[-1] for line in self.lines)
        if self._view.by_time:
            return _time_axis(last, gaps)
        return _step_axis(min(line.curve.xs[0] for line in self.lines), last, gaps)

    def y_axis(self, gaps: int) -> _Axis:
        """Return the axis that was asked for, or one that fits most lines."""
        make = _log_axis if self.log else _linear_axis
        if self._view.limits:
            return make(*self._view.limits, gaps).narrowed(*self._view.limits)

        ranges = []
        for line in self.lines:
            numbers = line.drawn.drawn_numbers()
            if numbers:
                ranges.append((min(numbers), max(numbers)))
        return make(*_bulk(ranges), gaps) if ranges else _Axis(0.0, 1.0, 1.0, False, [])

    def notes(self, y: _Axis) -> List[_Note]:
        """Say what the chart does not show. Some notes are a title alone."""
        notes = []
        if self._view.log and not self.log:
            notes.append(_Note("linear scale, as no value is positive", []))

        off = []
        short = []
        left_out = 0
        for name, curve, _, drawn in self.lines:
            outside = [n for n in drawn.drawn_numbers() if not 0 <= y.reach(n) <= 1]
            if outside:
                off.append(f"{name} to {_short_number(max(outside, key=abs))}")
            if curve.fewest < curve.size:
                short.append(f"{name} down to {curve.fewest} of {curve.size}")
            is_unseen = self.log and not curve.is_positive
            left_out += curve.points if is_unseen else curve.left_out

        if off:
            notes.append(_Note("off the chart", off))
        if short:
            notes.append(_Note("means over fewer runs in places", short))
        if left_out:
            why = "NaN, infinite or not positive" if self.log else "NaN or infinite"
            notes.append(_Note(f"{_counted(left_out, 'point')} not drawn", [why]))
        return notes
