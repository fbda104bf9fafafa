"""One tag's chart: its lines, the range that fits them, and the notes under it."""

import itertools
import math
from typing import Dict, Iterator, List, NamedTuple, Optional, Tuple

from viewer.basics.number_text import _duration_text, _short_number
from viewer.basics.wording import _counted, _Note
from viewer.charts.axes import (
    _Axis,
    _linear_axis,
    _log_axis,
    _step_axis,
    _symmetric_axis,
    _time_axis,
)
from viewer.charts.fitting import _chosen_scale, _Extent, _fitted_range, _Scale
from viewer.charts.thinning import _ThinnedCurve, _Trace
from viewer.charts.view import _View


class _Line(NamedTuple):
    """One run's or group's part in a chart."""

    name: str
    curve: _ThinnedCurve
    logged: _Trace
    drawn: _Trace  # the same, unless it is smoothed

    def pieces(self) -> Iterator[Tuple[bool, List[int]]]:
        """Yield the indices of each unbroken piece, and whether it lacks members."""

        def is_faint(pair: Tuple[int, int]) -> bool:
            return min(self.curve.counts[index] for index in pair) < self.curve.size

        for stretch in self.drawn.stretches:
            pairs = zip(stretch, stretch[1:] or stretch)
            for faint, run in itertools.groupby(pairs, is_faint):
                yield faint, sorted({index for pair in run for index in pair})

    def extent(self, with_band: bool, floor: float) -> Optional[_Extent]:
        """Return None if nothing is drawn. A band counts where it is above `floor`."""
        numbers = self.drawn.drawn_numbers()
        if not numbers:
            return None
        edges = list(numbers)
        if with_band:
            for mean, deviation in zip(self.curve.drawn, self.curve.deviations):
                ends = mean - deviation, mean + deviation
                edges += [end for end in ends if floor < end < math.inf]
        return _Extent(numbers[0], min(numbers), max(numbers), min(edges), max(edges))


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

    def y_axis(self, gaps: int, with_bands: bool = False) -> _Axis:
        """Return the axis that was asked for, or one that has every line on it."""
        if self._view.limits:
            make = _log_axis if self.log else _linear_axis
            return make(*self._view.limits, gaps).narrowed(*self._view.limits)

        floor = 0 if self.log else -math.inf
        found = (line.extent(with_bands, floor) for line in self.lines)
        extents = [extent for extent in found if extent]
        if not extents:
            return _Axis(0.0, 1.0, 1.0, False, [])

        scale = _Scale("log" if self.log else "linear")
        if not (self._view.log or self._view.linear):
            scale = _chosen_scale(extents)
        low, high = _fitted_range(extents, scale.limit)
        if scale.kind == "symlog":
            return _symmetric_axis(low, high, scale.linear, gaps)
        return (_log_axis if scale.kind == "log" else _linear_axis)(low, high, gaps)

    def notes(self, y: _Axis) -> List[_Note]:
        """Say what the chart does not show. Some notes are a title alone."""
        off = []
        unseen = []
        gaps = []
        bad = []
        left_out = 0
        for name, curve, _, drawn in self.lines:
            numbers = drawn.drawn_numbers()
            outside = [n for n in numbers if not 0 <= y.reach(n) <= 1]
            if outside:
                off.append(f"{name} to {_short_number(max(outside, key=abs))}")
            if not numbers:
                unseen.append(name)
            if curve.gap:
                where = self._span_text(curve.gap.first, curve.gap.last)
                gaps.append(
                    f"{name} down to {curve.gap.fewest} of {curve.size} {where}"
                )
            bad += [f"{run} from step {step}" for run, step in curve.bad_ends.items()]
            left_out += curve.not_finite + (curve.not_positive if self.log else 0)

        why = "NaN, infinite or not positive" if self.log else "NaN or infinite"
        notes = [
            _Note("off the chart", off),
            _Note("nothing to draw", unseen),
            _Note("means over fewer runs", gaps),
            _Note("ends NaN or infinite", bad),
            _Note(
                f"{_counted(left_out, 'point')} not drawn", [why] if left_out else []
            ),
        ]
        return self._scale_notes(y) + [note for note in notes if note.items]

    def _scale_notes(self, y: _Axis) -> List[_Note]:
        """Tell of a scale that is not the one asked for."""
        if y.linear:
            within = _short_number(float(f"{y.linear:.2g}"))
            return [
                _Note(f"log scale both ways, linear from -{within} to {within}", [])
            ]
        if y.log and not self._view.log:
            return [_Note("log scale, as the lines are far apart", [])]
        if self._view.log and not self.log:
            return [_Note("linear scale, as no value is positive", [])]
        return []

    def _span_text(self, first: int, last: int) -> str:
        ends = sorted({first, last})
        if self._view.by_time:
            return "after " + " to ".join(map(_duration_text, ends))
        return f"at step {first}" if first == last else f"at steps {first} to {last}"
