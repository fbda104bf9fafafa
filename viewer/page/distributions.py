"""The script's histograms and PR curves."""

import operator
from array import array
from typing import List

from viewer.analysis.histograms import (
    _buckets,
    _equal_bins,
    _percentiles,
    _share_outside,
    _telling_histograms,
    _without_far_out,
)
from viewer.analysis.statistics import _all_finite
from viewer.charts.axes import _LARGEST
from viewer.page.arrays import _Arrays, _Json
from viewer.records.tensors import _tensor_numbers
from viewer.runs.points import _LoggedEntry

# Each run gets its share of these, within limits for each of its tags.
_PAGE_HISTOGRAMS = 30_000
_MOST_HISTOGRAMS = 300
_FEWEST_HISTOGRAMS = 30


def _survives_float32(percentiles: List[float]) -> bool:
    """Say whether rounding moves none by more than a thousandth of their range."""
    room = ((percentiles[-1] - percentiles[0]) or abs(percentiles[0])) / 1000
    pairs = zip(array("f", percentiles), percentiles)
    return max(abs(rounded - exact) for rounded, exact in pairs) <= min(room, _LARGEST)


def _packed_histograms(
    run: int, entries: List[_LoggedEntry], limit: int, arrays: _Arrays
) -> List[_Json]:
    """Return one run's histograms of a tag as one item; none if all are empty."""
    steps = []
    percentiles = []
    spans = []
    shapes = []
    chosen = _telling_histograms(entries, limit)
    for entry in chosen:
        buckets = _buckets(entry.load())
        if buckets:
            steps.append(entry.step)
            percentiles.append(_percentiles(buckets))
            near = _without_far_out(buckets)
            spans.append([near[0][0], near[-1][1], _share_outside(buckets, near)])
            shapes += _equal_bins(near)
    if not steps:
        return []
    ranges = percentiles + [span[:2] for span in spans]
    code = "f" if all(map(_survives_float32, ranges)) else "d"
    packed: _Json = dict(
        run=run,
        logged=len(entries),
        empty=len(chosen) - len(steps),
        steps=arrays.whole(steps),
        percentiles=[arrays.packed(code, row) for row in zip(*percentiles)],
        spans=[arrays.packed(code, row) for row in zip(*spans)],
        shapes=arrays.packed("H", shapes),
    )
    return [packed]


def _packed_pr_curve(run: int, entry: _LoggedEntry, arrays: _Arrays) -> List[_Json]:
    """Return a PR curve as one item; none if it has no point.

    Its tensor has six rows, with a column for each threshold from 0 to 1.
    """
    numbers = _tensor_numbers(entry.load().get("tensor", {}))
    count = len(numbers) // 6
    true, false, _, _, precisions, recalls = (
        numbers[row * count : (row + 1) * count] for row in range(6)
    )
    points = [
        (recalls[at], precisions[at], at / max(count - 1, 1))
        for at in reversed(range(count))
        # Where nothing passes the threshold, the precision means nothing.
        if true[at] + false[at] > 0 and _all_finite([recalls[at], precisions[at]])
    ]
    if not points:
        return []
    points.sort(key=operator.itemgetter(0))
    rows = map(arrays.rounded, zip(*points))
    packed: _Json = dict(zip(["recalls", "precisions", "thresholds"], rows))
    return [dict(packed, run=run, step=str(entry.step))]
