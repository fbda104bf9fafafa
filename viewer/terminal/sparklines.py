"""A curve as one short row of bars."""

import math
from typing import List, Sequence, Tuple

from viewer.analysis.statistics import _mean
from viewer.terminal.console import _encodable

_TREND_WIDTH = 24
_BLOCKS = "".join(map(chr, range(0x2581, 0x2589)))  # from one eighth to a full block
_ASCII_BLOCKS = "_.-:=+*#"


def _pooled(first: Tuple[float, int], second: Tuple[float, int]) -> Tuple[float, int]:
    """Join two means, each with its count. Dividing first keeps off an overflow."""
    if not (first[1] and second[1]):
        return first if first[1] else second
    count = first[1] + second[1]
    one_in = count / second[1]
    return first[0] + (second[0] / one_in - first[0] / one_in), count


class _Trend:
    """A curve as a few means, in constant memory. When they run out, pairs merge."""

    def __init__(self) -> None:
        # Each is a mean, and how many finite numbers it is taken over.
        self._means: List[Tuple[float, int]] = []
        self._capacity = 1  # how many numbers each stands for, finite or not
        self._filled = 1  # how many the last has so far

    def add(self, numbers: Sequence[float], all_finite: bool) -> None:
        at = 0
        while at < len(numbers):
            if self._filled == self._capacity:
                self._start_a_mean()
            taken = numbers[at : at + self._capacity - self._filled]
            at += len(taken)
            self._filled += len(taken)

            finite = taken if all_finite else list(filter(math.isfinite, taken))
            if finite:
                self._means[-1] = _pooled(self._means[-1], (_mean(finite), len(finite)))

    def sparkline(self) -> str:
        """Return a bar for each mean, and a gap where no number was finite."""
        levels = _BLOCKS if _encodable(_BLOCKS) == _BLOCKS else _ASCII_BLOCKS
        # No difference of halves overflows.
        halves = [mean / 2 for mean, count in self._means if count]
        low = min(halves, default=0)
        span = (max(halves, default=0) - low) or 1
        top = len(levels) - 1
        return "".join(
            levels[round((mean / 2 - low) / span * top)] if count else " "
            for mean, count in self._means
        )

    def _start_a_mean(self) -> None:
        if len(self._means) == _TREND_WIDTH:
            self._means = list(map(_pooled, self._means[0::2], self._means[1::2]))
            self._capacity *= 2
        self._means.append((0.0, 0))
        self._filled = 0
