"""The mean and the spread of some numbers, of which any may be NaN or infinite."""

import math
from typing import Optional, Sequence


def _all_finite(numbers: Sequence[float]) -> bool:
    # A sum is quick, and not finite if a term is not. But it may also overflow.
    return math.isfinite(sum(numbers)) or all(map(math.isfinite, numbers))


def _first_not_finite(numbers: Sequence[float]) -> Optional[int]:
    if _all_finite(numbers):
        return None
    return list(map(math.isfinite, numbers)).index(False)


def _count_not_finite(numbers: Sequence[float]) -> int:
    if _all_finite(numbers):
        return 0
    return len(numbers) - sum(map(math.isfinite, numbers))


def _mean(numbers: Sequence[float]) -> float:
    if numbers[0] == numbers[-1] and min(numbers) == max(numbers):
        return numbers[0]  # rounding would give a flat curve a trend
    total = sum(numbers)
    if math.isfinite(total):
        return total / len(numbers)
    return sum(number / len(numbers) for number in numbers)


def _deviation(numbers: Sequence[float]) -> float:
    """Return the sample standard deviation of finite numbers; of one, NaN."""
    if len(numbers) < 2:
        return math.nan
    mean = _mean(numbers)
    halves = [number / 2 - mean / 2 for number in numbers]
    largest = max(map(abs, halves)) or 1.0  # to divide by, so that no square overflows
    squares = sum((half / largest) ** 2 for half in halves)
    return math.sqrt(squares / (len(numbers) - 1)) * largest * 2
