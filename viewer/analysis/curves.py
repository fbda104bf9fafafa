"""Curves along time, smoothed, and as the mean of a group."""

import bisect
import itertools
import math
from array import array
from typing import List, NamedTuple, Optional, Sequence

from viewer.analysis.spreads import _USUAL_SPREAD, _Spread, _spread

_MAX_TIME = 2**53  # in milliseconds; a wall time can be any double
_MIN_MEAN_POINTS = 4096  # a mean's points are never thinned to fewer
_REAL_GAP = 0.05  # of a line's length; members seldom start and end at the same x


class _PlainCurve(NamedTuple):
    """Numbers along steps, milliseconds or another scalar. Those never go back."""

    xs: Sequence[float]
    numbers: Sequence[float]


def _packed_places(xs: Sequence[float]) -> Sequence[float]:
    """Steps stay whole numbers, as a float cannot hold every one."""
    return array("d" if isinstance(xs[0], float) else "q", xs)


def _elapsed(wall_times: Sequence[float]) -> Sequence[int]:
    """Return milliseconds since the first time. A clock that goes back stands still."""
    first = next(filter(math.isfinite, wall_times), 0.0)
    elapsed = array("q")
    latest = 0
    for wall_time in wall_times:
        milliseconds = (wall_time - first) * 1000
        if latest < milliseconds < _MAX_TIME:
            latest = round(milliseconds)
        elapsed.append(latest)
    return elapsed


def _elapsed_in_any_order(wall_times: Sequence[float]) -> Sequence[int]:
    """Return milliseconds since the earliest time."""
    first = min(filter(math.isfinite, wall_times), default=0.0)
    times = ((wall_time - first) * 1000 for wall_time in wall_times)
    return array("q", [round(time) if 0 < time < _MAX_TIME else 0 for time in times])


def _smoothed(numbers: Sequence[float], weight: float) -> Sequence[float]:
    """TensorBoard's smoothing: a moving average, freed of its bias towards zero."""
    if not weight or all(number == numbers[0] for number in numbers):
        return numbers

    smoothed = array("d", numbers)
    average = 0.0
    bias = 1.0  # how much of the average is still that first zero
    for index, number in enumerate(numbers):
        if math.isfinite(number):
            average = average * weight + number * (1 - weight)
            bias *= weight
            smoothed[index] = average / (1 - bias)
    return smoothed


def _interpolated(curve: _PlainCurve, xs: Sequence[float]) -> Sequence[float]:
    """Return a curve's numbers at other places, and NaN past its ends."""
    if curve.xs == xs:
        return curve.numbers

    numbers = array("d")
    for x in xs:
        at = bisect.bisect_right(curve.xs, x) - 1
        if at >= 0 and curve.xs[at] == x:
            numbers.append(curve.numbers[at])
        elif 0 <= at < len(curve.xs) - 1:
            share = (x - curve.xs[at]) / (curve.xs[at + 1] - curve.xs[at])
            left, right = curve.numbers[at : at + 2]
            numbers.append(left * (1 - share) + right * share)
        else:
            numbers.append(math.nan)
    return numbers


def _shared_places(curves: Sequence[_PlainCurve]) -> Sequence[float]:
    """Return every x of any curve; or a sample, if they have few in common.

    Without that limit, the time for a mean would grow as the square of its members.
    """
    xs = sorted(set().union(*(curve.xs for curve in curves)))
    limit = max(_MIN_MEAN_POINTS, *(len(curve.xs) for curve in curves))
    if len(xs) > limit:
        ends = [curve.xs[at] for curve in curves for at in (0, -1)]
        xs = sorted({*xs[:: math.ceil(len(xs) / limit)], *ends})
    return _packed_places(xs)


class _MeanCurve:
    """At each place, the mean of those curves that reach it and are finite there.

    If the kind of spread has the median for its centre, so has this curve. A lone curve
    stays as it is, unless it is a group, which has one number at each place.
    """

    def __init__(
        self,
        curves: Sequence[_PlainCurve],
        kind: str = _USUAL_SPREAD,
        is_group: bool = False,
    ) -> None:
        self._kind = kind
        self.xs = curves[0].xs
        self.numbers = curves[0].numbers
        self._members = [self.numbers]
        if len(curves) == 1 and not is_group:
            return

        self.xs = _shared_places(curves)
        self._members = [_interpolated(curve, self.xs) for curve in curves]
        self.numbers = array("d", [sum(row) / len(row) for row in zip(*self._members)])
        for index, mean in enumerate(self.numbers):
            if kind == "quartiles" or not math.isfinite(mean):
                self.numbers[index] = self.spread(index).centre

    def counts(self) -> List[int]:
        """Say at each place over how many curves the mean is taken."""
        return [sum(map(math.isfinite, row)) for row in zip(*self._members)]

    def spread(self, index: int) -> _Spread:
        return _spread([member[index] for member in self._members], self._kind)


class _Gap(NamedTuple):
    """Places in a row at which a group's mean lacks members."""

    first: float
    last: float
    fewest: int


def _real_gap(xs: Sequence[float], counts: Sequence[int], size: int) -> Optional[_Gap]:
    """Return the longest gap, unless it is a small part of the line."""
    found = None
    longest = _REAL_GAP * (xs[-1] - xs[0])
    for lacks, run in itertools.groupby(range(len(xs)), lambda at: counts[at] < size):
        indices = list(run)
        first, last = indices[0], indices[-1]
        # It reaches from the last place with all members to the next one.
        length = xs[min(last + 1, len(xs) - 1)] - xs[max(first - 1, 0)]
        if lacks and length >= longest:
            found = _Gap(xs[first], xs[last], min(counts[first : last + 1]))
            longest = length
    return found
