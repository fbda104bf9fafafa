"""Picking items from sequences."""

import operator
from typing import Iterable, List, Sequence, TypeVar

_Element = TypeVar("_Element")
_Number = TypeVar("_Number", int, float)


def _picked(items: Sequence[_Element], indices: Sequence[int]) -> Sequence[_Element]:
    if isinstance(indices, range):
        return items[indices.start : indices.stop : indices.step]
    if len(indices) < 2:  # itemgetter is quicker, but only then gives a tuple
        return [items[index] for index in indices]
    picked: Sequence[_Element] = operator.itemgetter(*indices)(items)
    return picked


def _evenly(items: List[_Element], count: int) -> List[_Element]:
    """Choose at most `count` evenly spaced items, the last among them."""
    if len(items) <= count:
        return items
    last = len(items) - 1
    gaps = max(count - 1, 1)
    return [items[last - (back * last) // gaps] for back in reversed(range(count))]


def _ascends(numbers: Sequence[int]) -> bool:
    return all(map(operator.lt, numbers, numbers[1:]))


def _never_descends(numbers: Sequence[int]) -> bool:
    listed = list(numbers)
    return listed == sorted(listed)  # quicker than comparing each pair


def _low_median(numbers: Iterable[_Number]) -> _Number:
    in_order = sorted(numbers)
    return in_order[(len(in_order) - 1) // 2]
