"""A run's points as rows, one for each step, in little more memory than its numbers."""

import bisect
import collections
from array import array
from typing import Dict, Iterator, List, Sequence, Tuple

from viewer.basics.sequences import _ascends
from viewer.runs.points import _Points

_POINTS_AT_ONCE = 2**16  # about so many are made into rows together
_FEWEST_OF_A_STRETCH = 64


class _Stretch:
    """Points of one tag whose steps ascend."""

    def __init__(self, tag: str) -> None:
        self.tag = tag
        self.steps = array("q")
        self.numbers = array("d")
        self.taken = 0

    def step_after(self, count: int) -> int:
        """Return the step that lies so many points ahead, or else the last."""
        return self.steps[min(self.taken + count, len(self.steps) - 1)]

    def take_up_to(self, step: int) -> Iterator[Tuple[int, float]]:
        start = self.taken
        self.taken = bisect.bisect_right(self.steps, step, start)
        return zip(self.steps[start : self.taken], self.numbers[start : self.taken])


class _WideRows:
    """Collects series in the order of their logging. A step keeps its last number."""

    def __init__(self) -> None:
        self.points = 0  # with those that give way to a later one
        self._stretches: List[_Stretch] = []
        self._latest: Dict[str, _Stretch] = {}  # by tag

    def add(self, series: _Points) -> None:
        self.points += len(series.steps)
        steps: Sequence[int] = series.steps
        numbers: Sequence[float] = series.numbers
        if not _ascends(steps):
            by_step = dict(zip(steps, numbers))
            steps = sorted(by_step)
            numbers = [by_step[step] for step in steps]

        stretch = self._latest.get(series.tag)
        if stretch is None or steps[0] <= stretch.steps[-1]:
            stretch = self._latest[series.tag] = _Stretch(series.tag)
            self._stretches.append(stretch)
        stretch.steps += array("q", steps)
        stretch.numbers += array("d", numbers)

    def windows(self) -> Iterator[List[Tuple[int, Dict[str, float]]]]:
        """Yield all rows in order, some at a time: each a step, and numbers by tag."""
        left = self._stretches
        while left:
            share = max(_POINTS_AT_ONCE // len(left), _FEWEST_OF_A_STRETCH)
            end = min(stretch.step_after(share) for stretch in left)
            rows: Dict[int, Dict[str, float]] = collections.defaultdict(dict)
            for stretch in left:
                for step, number in stretch.take_up_to(end):
                    rows[step][stretch.tag] = number
            yield sorted(rows.items())
            left = [each for each in left if each.taken < len(each.steps)]
