"""One chart: its lines, the range that fits them, and the notes under it."""

import itertools
import math
from typing import Dict, Iterator, List, NamedTuple, Optional, Tuple

from viewer.basics.names import _distinct_parts, _natural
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
from viewer.charts.inks import _INK_DASHES, _MOST_UNORDERED_TAGS, _Ink, _Palette
from viewer.charts.thinning import _ThinnedCurve, _Trace
from viewer.charts.view import _View


class _Line(NamedTuple):
    """One run's or group's part in a chart."""

    name: str  # in the legend
    owner: str  # the run or group
    tag: str
    curve: _ThinnedCurve
    logged: _Trace
    drawn: _Trace  # the same, unless it is smoothed

    def with_size(self, label: str) -> str:
        """Add to a label how many runs make the line."""
        return f"{label} (n={self.curve.size})"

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
            ends = itertools.chain(self.curve.lows, self.curve.highs)
            edges += [end for end in ends if floor < end < math.inf]
        return _Extent(numbers[0], min(numbers), max(numbers), min(edges), max(edges))


class _ThinnedChart:
    """A tag, or several overlaid, ready to be drawn in so many columns.

    `curves` are by tag, and then by run or group. They are traced again, as a gallery's
    budget may have lowered the columns. `lacking` are the runs without these tags.
    """

    def __init__(
        self,
        title: str,
        curves: Dict[str, Dict[str, _ThinnedCurve]],
        view: _View,
        columns: int,
        lacking: List[str],
    ) -> None:
        self.title = title
        self.tags = list(curves)
        self.is_overlay = self.tags != [title]
        self._view = view
        self._lacking = lacking
        self.log = any(c.is_positive for each in curves.values() for c in each.values())
        floor = 0 if self.log else -math.inf

        owners = {owner for by_owner in curves.values() for owner in by_owner}
        self._owners = sorted(owners, key=_natural)
        self.lines = []
        for tag, part in zip(self.tags, _distinct_parts(self.tags)):
            for owner, curve in curves[tag].items():
                name = owner
                if self.is_overlay:
                    name = f"{owner}: {part}" if len(owners) > 1 else part
                logged = drawn = _Trace(curve.xs, curve.logged, floor, columns)
                if view.smooth:
                    drawn = _Trace(curve.xs, curve.drawn, floor, columns)
                self.lines.append(_Line(name, owner, tag, curve, logged, drawn))

    def x_name(self) -> str:
        return self._view.x_name()

    def y_name(self) -> str:
        """An overlay is called by its pattern, less the wildcards at the ends."""
        return (
            (self.title.strip("*?/_. ") or "value") if self.is_overlay else self.title
        )

    def inks(self, palette: _Palette, numbers: Dict[str, int]) -> List[_Ink]:
        """Give each line an ink. Where its run has the colour, that goes by number."""
        if not self.is_overlay:
            return [palette.numbered(numbers[line.owner]) for line in self.lines]

        places = {tag: at for at, tag in enumerate(self.tags)}
        turns = {name: at % len(_INK_DASHES) for at, name in enumerate(self._owners)}

        def ink(line: _Line) -> _Ink:
            place = places[line.tag]
            if len(places) > _MOST_UNORDERED_TAGS:
                return _Ink(palette.ordered(place, len(places)), turns[line.owner])
            if len(turns) > 1:
                return _Ink(palette.numbered(numbers[line.owner]).colour, place)
            return palette.numbered(place)

        return list(map(ink, self.lines))

    def x_axis(self, gaps: int) -> _Axis:
        first = min(line.curve.xs[0] for line in self.lines)
        last = max(line.curve.xs[-1] for line in self.lines)
        if self._view.by_time:
            return _time_axis(int(last), gaps)
        # Another scalar is treated as steps are if it could be a count, as of tokens.
        is_count = not (first % 1 or last % 1) and -(2**63) < first < last - 3 < 2**63
        if self._view.x_tag and not is_count:
            return _linear_axis(first, last, gaps)
        return _step_axis(int(first), int(last), gaps)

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
        for line in self.lines:
            ends = _ends_off_axis(line.drawn.drawn_numbers(), y)
            if ends:
                off.append(f"{line.name} to {_short_number(max(ends, key=abs))}")
        notes = [_Note("off the chart", off)] if off else []
        return self._scale_notes(y) + notes + self.notes_on_lines()

    def notes_on_lines(self) -> List[_Note]:
        """Return those notes that hold whatever the axes."""
        unseen = []
        gaps = []
        left_out = 0
        for name, _, _, curve, _, drawn in self.lines:
            if not drawn.stretches:
                unseen.append(name)
            if curve.gap:
                where = self._span_text(curve.gap.first, curve.gap.last)
                gaps.append(
                    f"{name} down to {curve.gap.fewest} of {curve.size} {where}"
                )
            left_out += curve.not_finite + (curve.not_positive if self.log else 0)

        why = "NaN, infinite or not positive" if self.log else "NaN or infinite"
        notes = [
            _Note("nothing to draw", unseen),
            _Note("means over fewer runs", gaps),
            _Note("ends NaN or infinite", self._bad_ends()),
            _Note(
                f"{_counted(left_out, 'point')} not drawn", [why] if left_out else []
            ),
            _Note(
                f"no data in {_counted(len(self._lacking), 'run')}",
                self._lacking,
                most=3,
            ),
        ]
        return [note for note in notes if note.items]

    def _bad_ends(self) -> List[str]:
        """Name each run once; in an overlay, with the tag that went bad first."""
        by_run: Dict[str, List[Tuple[int, str]]] = {}
        for line in self.lines:
            for run, step in line.curve.bad_ends.items():
                by_run.setdefault(run, []).append((step, line.tag))

        items = []
        for run, ends in by_run.items():
            step, tag = min(ends, key=lambda end: end[0])
            where = f" in {tag}" if len(self.tags) > 1 else ""
            others = f" (and {_counted(len(ends) - 1, 'more tag')})" if ends[1:] else ""
            items.append(f"{run} from step {step}{where}{others}")
        return items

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

    def _span_text(self, first: float, last: float) -> str:
        ends = sorted({first, last})
        if self._view.by_time:
            return "after " + " to ".join(_duration_text(int(end)) for end in ends)
        if self._view.x_tag:
            return f"at {self._view.x_tag} " + " to ".join(map(_short_number, ends))
        return f"at step {first}" if first == last else f"at steps {first} to {last}"


def _ends_off_axis(numbers: List[float], axis: _Axis) -> List[float]:
    """Return the highest number if it is above the axis, and the lowest if below."""
    if not numbers:
        return []
    high = max(numbers)
    low = min(numbers)
    above = [high] if axis.reach(high) > 1 else []
    below = [low] if axis.reach(low) < 0 else []
    return above + below
