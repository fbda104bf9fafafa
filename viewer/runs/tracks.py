"""The points of one tag of one run: those that are shown, and those that are hidden."""

import bisect
import math
from array import array
from typing import Dict, Iterator, List, NamedTuple, Optional, Sequence, Tuple

from viewer.basics.sequences import _ascends, _never_descends, _picked
from viewer.runs.cuts import _Start
from viewer.runs.points import _Points


class _Origin(NamedTuple):
    """What some points of a tag have in common."""

    file: int  # its index among the run's
    starts: int  # how many STARTs the run had logged before
    is_placeholder: bool


class _Segment:
    """Points in the order in which they were logged."""

    def __init__(self) -> None:
        self.steps = array("q")
        self.numbers = array("d")
        self.wall_times = array("d")
        self.highest = -math.inf  # of the steps
        self.goes_back = False

    def append(self, points: _Points) -> None:
        steps = points.steps
        if steps[0] < self.highest or not _never_descends(steps):
            self.goes_back = True
        self.highest = max(self.highest, max(steps) if self.goes_back else steps[-1])
        self.steps += array("q", steps)
        self.numbers += array("d", points.numbers)
        self.wall_times += array("d", points.wall_times)

    def points(self) -> _Points:
        order = range(len(self.steps))
        return _Points("", order, self.steps, self.numbers, self.wall_times)

    def keep(self, kept: Sequence[int], hidden: "_Segment") -> None:
        """Move all points to `hidden` but those with these indices."""
        if len(kept) == len(self.steps):
            return
        points = self.points()
        hidden.append(points.at(sorted(set(points.offsets).difference(kept))))
        left = points.at(kept)
        self._truncate(0)
        if kept:
            self.append(left)

    def keep_below(self, step: int, hidden: "_Segment") -> None:
        if self.highest < step:
            return
        if self.goes_back:
            self.keep([i for i, own in enumerate(self.steps) if own < step], hidden)
            return
        count = bisect.bisect_left(self.steps, step)
        hidden.append(self.points().at(range(count, len(self.steps))))
        self._truncate(count)

    def forget_middle(self) -> None:
        """Keep the first point and the last, and those with the extreme steps."""
        kept = {0, len(self.steps) - 1}
        if self.goes_back:
            kept.update(self.steps.index(pick(self.steps)) for pick in (min, max))
        if len(kept) < len(self.steps):
            left = self.points().at(sorted(kept))
            self._truncate(0)
            self.append(left)

    def is_older(self, step: int, wall_time: float) -> bool:
        """Say whether all points from a step on were logged before a time."""
        newest_first = zip(reversed(self.steps), reversed(self.wall_times))
        return self.highest < step or all(
            time < wall_time for own, time in newest_first if own >= step
        )

    def pairs(self) -> Iterator[Tuple[int, int]]:
        """Yield each step with the bits of its number, by which NaN equals NaN."""
        return zip(self.steps, array("q", self.numbers.tobytes()))

    def _truncate(self, count: int) -> None:
        """Keep the first points, among which no step may go back."""
        del self.steps[count:], self.numbers[count:], self.wall_times[count:]
        self.highest = self.steps[-1] if count else -math.inf
        self.goes_back = False


def _joined(segments: List[_Segment]) -> _Segment:
    if len(segments) == 1:
        return segments[0]
    whole = _Segment()
    for segment in segments:
        whole.append(segment.points())
    return whole


class _Curve:
    """A tag's points by step; those of one step are in the order of their logging."""

    def __init__(
        self, logged: _Segment, file: int, results: Optional["_Curve"] = None
    ) -> None:
        self.steps = logged.steps
        self.numbers = logged.numbers
        self.wall_times = logged.wall_times
        self.goes_back = logged.goes_back  # whether they were logged in another order
        if self.goes_back:
            order = sorted(range(len(self.steps)), key=self.steps.__getitem__)
            self.steps = array("q", _picked(self.steps, order))
            self.numbers = array("d", _picked(self.numbers, order))
            self.wall_times = array("d", _picked(self.wall_times, order))

        # Of the point that was logged last.
        self.file = file
        self.last = logged.numbers[-1]
        self.last_time = logged.wall_times[-1]

        self.bad_since: Optional[int] = None  # the step from which nothing is finite
        for step, number in zip(reversed(logged.steps), reversed(logged.numbers)):
            if math.isfinite(number):
                break
            self.bad_since = step
        self._results = results

    def results(self) -> "_Curve":
        """Return it without its placeholders, unless it has nothing else."""
        return self._results or self

    def has_one_step(self) -> bool:
        return self.steps[0] == self.steps[-1]


class _Track:
    """All that a run has logged under one tag. No segment that is shown is empty."""

    def __init__(self) -> None:
        self.shown: Dict[_Origin, _Segment] = {}
        self.hidden = _Segment()
        self.ends_at_a_cut = False  # a START has hidden points, and none came since

    def append(self, points: _Points, origin: _Origin) -> None:
        self.ends_at_a_cut = False
        if origin not in self.shown:
            self.shown[origin] = _Segment()
        self.shown[origin].append(points)

    def results_of(self, file: int) -> List[_Segment]:
        return [each for origin, each in self._results().items() if origin.file == file]

    def highest(self) -> float:
        """Return the highest step of any result."""
        return max(
            (each.highest for each in self._results().values()), default=-math.inf
        )

    def rewind(self, points: _Points, origin: _Origin) -> None:
        """Add points. Each hides those before it that are at its step or later."""
        series = _Segment()
        series.append(points)
        if not _ascends(points.steps):
            survivors: List[int] = []
            for index, step in enumerate(points.steps):
                while survivors and points.steps[survivors[-1]] >= step:
                    survivors.pop()
                survivors.append(index)
            series.keep(survivors, self.hidden)
        self._hide_from(series.steps[0], list(self.shown.values()))
        self.append(series.points(), origin)

    def restart(self, step: int, wall_time: float, file: int) -> bool:
        """Hide a file's results; and the others' from a step on, if all are older.

        Return whether they are.
        """
        for segment in self.results_of(file):
            segment.keep([], self.hidden)
        self._drop_empty()
        others = list(self._results().values())
        are_older = all(each.is_older(step, wall_time) for each in others)
        if are_older:
            self._hide_from(step, others)
        return are_older

    def cut(self, tag: str, start: _Start, barrier: int) -> None:
        """Hide what a START does, of what came after so many earlier STARTs."""
        for origin, segment in self.shown.items():
            if origin.starts >= barrier:
                kept = start.kept(tag, segment.steps, segment.wall_times)
                self.ends_at_a_cut |= len(kept) < len(segment.steps)
                segment.keep(kept, self.hidden)
        self._drop_empty()

    def forget_middle(self) -> None:
        self.hidden = _Segment()
        for segment in self.shown.values():
            segment.forget_middle()

    def loses_nothing(self) -> bool:
        """Say whether each hidden point has the step and number of one shown."""
        lost = set(self.hidden.pairs())
        for segment in self.shown.values() if lost else ():
            lost.difference_update(segment.pairs())
        return not lost

    def curve(self, by_clock: bool) -> _Curve:
        """Join what is shown. With `by_clock`, the file that wrote last comes last."""
        results = self._results()
        origins = list(results or self.shown)
        if by_clock:
            ends = {each.file: self.shown[each].wall_times[-1] for each in origins}
            origins.sort(key=lambda origin: ends[origin.file])
        segments = [self.shown[origin] for origin in origins]
        curve = _Curve(_joined(segments), origins[-1].file)

        placeholders = [each for at, each in self.shown.items() if at.is_placeholder]
        if not (results and placeholders):
            return curve
        return _Curve(_joined(placeholders + segments), curve.file, curve)

    def _results(self) -> Dict[_Origin, _Segment]:
        return {at: each for at, each in self.shown.items() if not at.is_placeholder}

    def _hide_from(self, step: int, segments: List[_Segment]) -> None:
        for segment in segments:
            segment.keep_below(step, self.hidden)
        self._drop_empty()

    def _drop_empty(self) -> None:
        self.shown = {at: each for at, each in self.shown.items() if each.steps}
