"""The percentiles and the shape of a logged histogram."""

import bisect
import itertools
import math
from typing import List, Tuple

from viewer.analysis.statistics import _all_finite
from viewer.basics.sequences import _picked
from viewer.records.decoder import _Message
from viewer.records.tensors import _tensor_numbers
from viewer.runs.points import _LoggedEntry

_Bar = Tuple[float, float, float]  # a bucket: left edge, right edge, count

_SHAPE_BINS = 32
_FAR_OUT = 4  # widths of the middle 68%; for a normal distribution, past 9 sigma
_WORTH_CUTTING = 3  # the bins must become so many times finer

# TensorBoard's percentiles: the extremes, the median and steps of half a sigma.
_PERCENTILES = (0, 0.0668, 0.1587, 0.3085, 0.5, 0.6915, 0.8413, 0.9332, 1)


def _buckets(value: _Message) -> List[_Bar]:
    """Return the buckets that are not empty."""
    if "histo" in value:
        histogram = value["histo"]
        low = histogram.get("min", 0.0)
        high = histogram.get("max", 0.0)
        rights = [
            min(max(edge, low), high) for edge in histogram.get("bucket_limit", ())
        ]
        buckets = zip([low, *rights], rights, histogram.get("bucket", ()))
    else:
        numbers = _tensor_numbers(value.get("tensor", {}))
        buckets = zip(numbers[0::3], numbers[1::3], numbers[2::3])
    return [bucket for bucket in buckets if bucket[2] > 0 and _all_finite(bucket)]


def _percentiles(buckets: List[_Bar]) -> List[float]:
    """Estimate _PERCENTILES, taking a bucket's values to be spread evenly over it."""
    largest = max(count for _, _, count in buckets)
    totals = [0.0, *itertools.accumulate(count / largest for _, _, count in buckets)]
    found = []
    for percentile in _PERCENTILES:
        rank = percentile * totals[-1]
        index = min(bisect.bisect_right(totals, rank), len(buckets)) - 1
        left, right, _ = buckets[index]
        weight = totals[index + 1] - totals[index]
        share = (rank - totals[index]) / weight if weight else 1.0
        found.append(left * (1 - share) + right * share)
    return found


def _without_far_out(buckets: List[_Bar]) -> List[_Bar]:
    """Leave out the buckets that lie so far out that the others would show no shape.

    The fullest stays, and does not count: a heap of zeros would make all else far out.
    """
    fullest = max(buckets, key=lambda bucket: bucket[2])
    others = [bucket for bucket in buckets if bucket is not fullest]
    if not others:
        return buckets
    _, _, low, _, _, _, high, _, _ = _percentiles(others)
    low, high = min(low, fullest[0]), max(high, fullest[1])
    reach = _FAR_OUT * (high - low)
    near = [b for b in buckets if b[1] >= low - reach and b[0] <= high + reach]
    if not near:  # as the edges of a foreign histogram may be out of order
        return buckets
    whole = buckets[-1][1] - buckets[0][0]
    return near if _WORTH_CUTTING * (near[-1][1] - near[0][0]) < whole else buckets


def _share_outside(buckets: List[_Bar], near: List[_Bar]) -> float:
    if len(near) == len(buckets):
        return 0.0
    largest = max(count for _, _, count in buckets)
    inside, total = (sum(b[2] / largest for b in each) for each in (near, buckets))
    return 1 - inside / total


def _equal_bins(buckets: List[_Bar]) -> List[int]:
    """Spread the counts over equal bins between the extremes. The fullest has 65535."""
    low = buckets[0][0] / 2  # of halves, no difference overflows
    span = (buckets[-1][1] / 2 - low) or 1.0
    largest = max(count for _, _, count in buckets)

    def place(edge: float) -> float:
        return min(max((edge / 2 - low) / span, 0.0), 1.0) * _SHAPE_BINS

    bins = [0.0] * _SHAPE_BINS
    for left, right, count in buckets:
        start, stop = place(left), place(right)
        first = min(int(start), _SHAPE_BINS - 1)
        if stop <= first + 1:
            bins[first] += count / largest
            continue
        for at in range(first, math.ceil(stop)):
            share = (min(stop, at + 1) - max(start, at)) / (stop - start)
            bins[at] += share * (count / largest)
    fullest = max(bins)
    return [math.ceil(each / fullest * 0xFFFF) for each in bins]


def _histogram_ends(entry: _LoggedEntry) -> Tuple[float, float]:
    value = entry.load()
    if "histo" in value:  # which is quicker than to go through its buckets
        return value["histo"].get("min", 0.0), value["histo"].get("max", 0.0)
    buckets = _buckets(value)
    return (buckets[0][0], buckets[-1][1]) if buckets else (math.inf, -math.inf)


def _telling_histograms(entries: List[_LoggedEntry], limit: int) -> List[_LoggedEntry]:
    """Choose about `limit`: of each stretch the last, the lowest and the highest."""
    if len(entries) <= limit:
        return entries
    length = math.ceil(3 * len(entries) / limit)
    chosen = entries[:1]
    for start in range(1, len(entries), length):
        stretch = entries[start : start + length]
        lows, highs = zip(*map(_histogram_ends, stretch))
        kept = {lows.index(min(lows)), highs.index(max(highs)), len(stretch) - 1}
        chosen += _picked(stretch, sorted(kept))
    return chosen
