"""The script's scalar curves, thinned as far as the page's size demands."""

import bisect
import collections
import json
import math
import operator
from array import array
from typing import Dict, List, Optional, Sequence, Tuple

from viewer.analysis.curves import _elapsed, _elapsed_in_any_order
from viewer.analysis.statistics import _all_finite, _count_not_finite, _mean
from viewer.analysis.tag_order import _metrics_first
from viewer.basics.names import _natural
from viewer.basics.sequences import _picked
from viewer.basics.wording import _printable
from viewer.page.arrays import _Arrays, _float_code, _Json
from viewer.runs.tracks import _Curve
from viewer.sweeps.trials import _best_point, _SweepTrial

# Past so many numbers, about 8 MB of the page, long curves are thinned. The limit
# on their buckets starts at the most, and is halved until they fit or it is the fewest.
_PAGE_NUMBERS = 1_500_000
_MOST_BUCKETS = 2**19
_FEWEST_BUCKETS = 2**7
_NUMBERS_IN_A_BUCKET = 4  # the last value, the extremes and the mean

# The table shows all columns at one column's best step, which thinning may take from
# the others. So their values are pinned at the best steps of so many scalars.
_PINNED_SCALARS = 32

_Bucket = Tuple[float, float, float, float]  # low, high, mean and count of the finite
_EMPTY_BUCKET = (math.nan, math.nan, math.nan, 0)


def _buckets_of_points(numbers: List[float], stretches: List[slice]) -> List[_Bucket]:
    parts = [numbers[each] for each in stretches]
    if not _all_finite(numbers):
        parts = [list(filter(math.isfinite, part)) for part in parts]
    return [
        (min(part), max(part), _mean(part), len(part)) if part else _EMPTY_BUCKET
        for part in parts
    ]


def _bucket_of_buckets(buckets: List[_Bucket]) -> _Bucket:
    filled = [bucket for bucket in buckets if bucket[3]]
    if not filled:
        return _EMPTY_BUCKET
    lows, highs, means, counts = zip(*filled)
    count = sum(counts)
    mean = sum([each * (share / count) for each, share in zip(means, counts)])
    low = min(lows)
    high = max(highs)
    return low, high, min(max(mean, low), high), count  # rounding may have left them


def _bucket_edges(steps: Sequence[int], limit: int) -> List[int]:
    """Cut steps into about `limit` stretches or fewer; the first step stands alone.

    They end at the multiples of a power of two. So runs keep the same steps without
    knowing of each other, and a wider stretch is made of whole narrower ones.
    """
    width = 1 << ((steps[-1] - steps[0]) // limit).bit_length()
    ends = [steps[0], *range(steps[0] - steps[0] % width, steps[-1] + width, width)]
    return sorted({0, 1, *(bisect.bisect_right(steps, end) for end in ends)})


def _facts(curve: _Curve) -> _Json:
    """Return what the script cannot tell from thinned points, if it is unusual."""
    results = curve.results()
    facts: _Json = {}
    if curve.goes_back:
        facts["lastLogged"] = json.dumps(curve.last)  # which spells NaN as it does
    if results is not curve:
        facts["resultsFrom"] = str(results.steps[0])
    if curve.bad_since is not None:
        facts["badSince"] = str(curve.bad_since)

    not_finite = _count_not_finite(curve.numbers)
    if not_finite:
        facts["notFinite"] = not_finite
    if not_finite or min(curve.numbers) <= 0:
        facts["notPositive"] = sum(-math.inf < n <= 0 for n in curve.numbers)
    return facts


class _PageCurve:
    """One scalar of one run: all of its points, or the last of each bucket."""

    def __init__(self, run: int, column: str, curve: _Curve) -> None:
        self.run = run
        self.column = column
        self.steps = curve.steps
        self.numbers = curve.numbers
        self.wall_times = curve.wall_times
        self._buckets: List["array[float]"] = []  # a row for each field of _Bucket
        self._pinned: Sequence[float] = ()

        # All that must be known of every point is taken before any thinning.
        self.goes_back = curve.goes_back
        points = (_best_point(curve, descending) for descending in (False, True))
        best = [point for point in points if point]
        self.best_steps = [step for step, _ in best]
        self._facts = _facts(curve)
        if best:
            self._facts["best"] = [(str(step), number) for step, number in best]

    def _up_to(self, step: int) -> float:
        count = bisect.bisect_right(self.steps, step)
        return self.numbers[count - 1] if count else math.nan

    def pin(self, steps: List[int]) -> None:
        """Keep the last value up to each of these steps, whatever thinning takes."""
        if self.size() > _NUMBERS_IN_A_BUCKET * _FEWEST_BUCKETS:
            self._pinned = array("d", map(self._up_to, steps))

    def size(self) -> int:
        """Count the numbers that it needs for itself."""
        return len(self.steps) * (_NUMBERS_IN_A_BUCKET if self._buckets else 1)

    def thin(self, limit: int) -> None:
        if self.size() <= _NUMBERS_IN_A_BUCKET * limit:
            return

        edges = _bucket_edges(self.steps, limit)
        stretches = list(map(slice, edges, edges[1:]))
        if self._buckets:
            narrow = list(zip(*self._buckets))
            buckets = [_bucket_of_buckets(narrow[each]) for each in stretches]
        else:
            buckets = _buckets_of_points(self.numbers.tolist(), stretches)
        self._buckets = [array("d", row) for row in zip(*buckets)]

        lasts = [edge - 1 for edge in edges[1:]]
        self.steps = array("q", _picked(self.steps, lasts))
        self.numbers = array("d", _picked(self.numbers, lasts))
        self.wall_times = array("d", _picked(self.wall_times, lasts))

    def packed(self, arrays: _Arrays) -> _Json:
        code = _float_code(self.numbers)
        packed = dict(self._facts, run=self.run)
        packed["values"] = arrays.packed(code, self.numbers)
        if self._buckets:
            lows, highs, means, counts = self._buckets
            code = _float_code(self.numbers + lows + highs + array("d", self._pinned))
            packed["buckets"] = dict(
                lows=arrays.packed(code, lows),
                highs=arrays.packed(code, highs),
                means=arrays.packed(code, means),
                counts=arrays.whole(list(map(int, counts))),
                pinned=arrays.packed(code, self._pinned),
            )
        return packed


class _PageScalars:
    """The curves of all trials so far, thinned as far as the page's size demands."""

    def __init__(self, best: Optional[str]) -> None:
        self._best = best
        self._curves: Dict[str, List[_PageCurve]] = collections.defaultdict(list)
        self._by_run: List[List[_PageCurve]] = []
        self._size = 0
        self._limit = _MOST_BUCKETS
        self.pins: Dict[_SweepTrial, List[int]] = {}

    def add(self, trial: _SweepTrial, run_indices: Dict[str, int]) -> None:
        """Take a trial that has its history."""
        columns = {curve: name for name, curve in trial.curves().items()}
        by_run = []
        for run in trial.runs.values():
            own = []
            for tag, curve in run.history.curves.items():
                own.append(_PageCurve(run_indices[run.name], columns[curve], curve))
                self._curves[tag].append(own[-1])
            by_run.append(own)

        self.pins[trial] = self._pin([curve for own in by_run for curve in own])
        self._by_run += by_run
        self._size += self._thinned(by_run, self._limit)
        while self._size > _PAGE_NUMBERS and self._limit > _FEWEST_BUCKETS:
            self._limit //= 2
            self._size = self._thinned(self._by_run, self._limit)

    def _pin(self, curves: List[_PageCurve]) -> List[int]:
        """Short curves come first, as runs are ranked on what is rarely evaluated."""
        ranked = sorted(curves, key=lambda c: (c.column != self._best, len(c.steps)))
        steps = {
            step for curve in ranked[:_PINNED_SCALARS] for step in curve.best_steps
        }
        pins = sorted(steps)
        for curve in curves:
            curve.pin(pins)
        return pins

    @staticmethod
    def _thinned(by_run: List[List[_PageCurve]], limit: int) -> int:
        """Thin curves, and count their numbers, with one row of times for each run."""
        size = 0
        for curves in by_run:
            for curve in curves:
                curve.thin(limit)
                size += curve.size()
            size += max((len(curve.steps) for curve in curves), default=0)
        return size

    def packed(self, arrays: _Arrays, columns: List[str]) -> List[_Json]:
        places = {name: at for at, name in enumerate(columns)}
        ranks = {tag: at for at, tag in enumerate(sorted(self._curves, key=_natural))}
        clocks: Dict[Tuple[int, int], Sequence[int]] = {}  # by run and row of steps

        def packed(curve: _PageCurve) -> _Json:
            steps = arrays.whole(curve.steps)
            elapsed = _elapsed_in_any_order if curve.goes_back else _elapsed
            times = elapsed(curve.wall_times)
            known = times
            if not curve.goes_back:
                known = clocks.setdefault((curve.run, steps), times)
            if max(map(abs, map(operator.sub, times, known))) <= times[-1] / 1000:
                times = known  # no chart is wide enough to show the difference
            return dict(
                curve.packed(arrays),
                column=places[curve.column],
                steps=steps,
                times=arrays.whole(times),
            )

        return [
            dict(
                tag=_printable(tag),
                rank=ranks[tag],
                curves=[
                    packed(c) for c in sorted(self._curves[tag], key=lambda c: c.run)
                ],
            )
            for tag in _metrics_first(self._curves)
        ]
