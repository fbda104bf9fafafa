"""Summing up a curve as one number, in place of its last or best value."""

import bisect
import math
from typing import NamedTuple, Optional, Sequence, Tuple

from viewer.analysis.statistics import _all_finite, _mean
from viewer.basics.sequences import _ascends, _picked
from viewer.basics.wording import _counted


class _Summing(NamedTuple):
    """One of the ways, by the name of its option: "last", "at" or "area"."""

    way: str
    amount: int = 0  # the count of points, or the step

    def words(self) -> str:
        if self.way == "last":
            return f"mean of the last {_counted(self.amount, 'point')}"
        if self.way == "at":
            return f"last value up to step {self.amount}"
        return "mean over steps"

    def value(
        self, steps: Sequence[int], numbers: Sequence[float], run_end: Optional[int]
    ) -> Optional[float]:
        """Sum up a curve whose steps ascend. `run_end` is its run's last step."""
        if self.way == "last":
            return _mean_of_all(numbers[-self.amount :])
        if self.way == "area":
            return _mean_over_steps(steps, numbers)

        reached = steps[-1] if run_end is None else max(steps[-1], run_end)
        count = bisect.bisect_right(steps, self.amount)
        return numbers[count - 1] if count and reached >= self.amount else None


def _each_step_once(
    steps: Sequence[int], numbers: Sequence[float]
) -> Tuple[Sequence[int], Sequence[float]]:
    """Of points in the order of their steps, keep the last of each step."""
    if _ascends(steps):
        return steps, numbers
    kept = [at for at in range(len(steps) - 1) if steps[at] != steps[at + 1]]
    kept.append(len(steps) - 1)
    return _picked(steps, kept), _picked(numbers, kept)


def _mean_of_all(numbers: Sequence[float]) -> float:
    """What is not finite counts too, or a run that diverged would look sound."""
    if _all_finite(numbers):
        return _mean(numbers)
    return sum(number for number in numbers if not math.isfinite(number))


def _mean_over_steps(steps: Sequence[int], numbers: Sequence[float]) -> float:
    """Return the area under a curve, by trapezoids, over the span of its steps."""
    if not _all_finite(numbers) or min(numbers) == max(numbers):
        return _mean_of_all(numbers)
    span = steps[-1] - steps[0]
    sides = zip(steps, steps[1:], numbers, numbers[1:])
    return sum((a / 2 + b / 2) * ((end - start) / span) for start, end, a, b in sides)
