"""The points of a curve that are worth drawing."""

import bisect
import itertools
import math
import operator
from array import array
from typing import Iterable, List, NamedTuple, Optional, Sequence, Tuple

from viewer.analysis.curves import (
    _MeanCurve,
    _packed_places,
    _PlainCurve,
    _real_gap,
    _smoothed,
)
from viewer.analysis.spreads import _spread_text
from viewer.analysis.statistics import _all_finite, _count_not_finite
from viewer.basics.number_text import _short_number
from viewer.basics.sequences import _picked
from viewer.charts.view import _View


class _Trace:
    """The points of a curve that are worth drawing in so many columns.

    Each column keeps its lowest and its highest point, so that a spike always shows.
    Numbers that are not finite, or not above `floor`, leave a gap.
    """

    def __init__(
        self, xs: Sequence[float], numbers: Sequence[float], floor: float, columns: int
    ) -> None:
        self.xs = xs
        self.numbers = numbers
        self._floor = floor

        self.kept = {0, len(xs) - 1}  # indices, with those that mark a gap
        if len(xs) <= 2 * columns:
            self.kept.update(range(len(xs)))
        else:
            for start, stop in self._columns(columns):
                own = self._indices_to_keep(list(numbers[start:stop]))
                self.kept.update(start + at for at in own)

        # The indices of the points that are kept, in unbroken stretches.
        self.stretches = [
            list(indices)
            for drawn, indices in itertools.groupby(sorted(self.kept), self._is_drawn)
            if drawn
        ]

    def indices(self) -> List[int]:
        return [index for stretch in self.stretches for index in stretch]

    def drawn_numbers(self) -> List[float]:
        return [self.numbers[index] for index in self.indices()]

    def _is_drawn(self, index: int) -> bool:
        return self._floor < self.numbers[index] < math.inf

    def _columns(self, count: int) -> Iterable[Tuple[int, int]]:
        """Return the range of indices of each column that has points."""
        xs = self.xs
        span = xs[-1] - xs[0]
        divide = operator.truediv if isinstance(span, float) else operator.floordiv
        starts = [xs[0] + divide(span * column, count) for column in range(count)]
        edges = sorted({0, len(xs), *(bisect.bisect_left(xs, at) for at in starts)})
        return zip(edges, edges[1:])

    def _indices_to_keep(self, numbers: List[float]) -> List[int]:
        """Return where a column's extremes and its first and last gap are."""
        low = min(numbers)
        if _all_finite(numbers) and low > self._floor:
            return [numbers.index(low), numbers.index(max(numbers))]

        drawn = [number for number in numbers if self._floor < number < math.inf]
        gaps = [at for at, n in enumerate(numbers) if not self._floor < n < math.inf]

        last = len(numbers) - 1
        indices = [0, max(gaps[0] - 1, 0), gaps[0], gaps[-1], min(gaps[-1] + 1, last)]
        if drawn:
            indices += [numbers.index(min(drawn)), numbers.index(max(drawn))]
        return indices


class _Member(NamedTuple):
    """One run's part in a line."""

    run: str
    curve: _PlainCurve
    last: float  # the number that was logged last
    bad_since: Optional[int]  # the step from which it is NaN or infinite


class _ThinnedCurve:
    """What is kept for drawing of one run's curve, or of the mean of a group's.

    `size` counts those of the group's runs that have points for it.
    """

    def __init__(self, members: Sequence[_Member], view: _View, columns: int) -> None:
        size = len(members)
        curves = [member.curve for member in members]
        logged = drawn = _MeanCurve(curves, view.spread, view.is_grouped)
        if view.smooth:
            smooth = [_PlainCurve(xs, _smoothed(ys, view.smooth)) for xs, ys in curves]
            drawn = _MeanCurve(smooth, view.spread, view.is_grouped)

        # As in the table. The mean curve may end with one member alone.
        lasts = [member.last for member in members]
        self.last = _short_number(lasts[0])
        if size > 1:
            self.last = _spread_text(lasts, size, view.spread)

        self.size = size
        self.bad_ends = {
            each.run: each.bad_since for each in members if each.bad_since is not None
        }
        counts = logged.counts() if size > 1 else []
        self.gap = _real_gap(logged.xs, counts, size) if counts else None
        self.is_positive = view.log and any(0 < n < math.inf for n in drawn.numbers)
        floor = 0 if self.is_positive else -math.inf
        trace = _Trace(logged.xs, logged.numbers, floor, columns)

        # The points that no scale can take, and those that a log scale cannot.
        self.not_finite = sum(_count_not_finite(curve.numbers) for curve in curves)
        self.not_positive = 0
        if view.log:
            self.not_positive = sum(-math.inf < n <= 0 for n in drawn.numbers)

        kept = trace.kept
        if view.smooth:
            kept |= _Trace(drawn.xs, drawn.numbers, floor, columns).kept
        indices = sorted(kept)
        self.xs = _packed_places(_picked(logged.xs, indices))
        self.logged = array("d", _picked(logged.numbers, indices))
        self.drawn = self.logged
        if view.smooth:
            self.drawn = array("d", _picked(drawn.numbers, indices))
        spreads = list(map(drawn.spread, indices)) if size > 1 else []
        self.lows = array("d", [spread.low for spread in spreads])
        self.highs = array("d", [spread.high for spread in spreads])
        self.counts = _picked(counts, indices) if counts else [1] * len(indices)
