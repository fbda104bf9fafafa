"""The scale and the range of a y axis that has every line on it.

A line's peak is its greatest distance from zero. browser/script/fitting.js is a twin.
"""

import math
from typing import NamedTuple, Sequence, Tuple

from viewer.basics.sequences import _low_median

# In typical peaks.
_LOG_PAST = 20
_LEAVES_PAST = 1000
_LINEAR_PART = 0.1

_LEAST_LINEAR = 1e-290  # below it, floats are too coarse to divide by


class _Extent(NamedTuple):
    """Where a line starts, and how far it reaches, alone and with its band."""

    first: float
    low: float
    high: float
    band_low: float
    band_high: float


class _Scale(NamedTuple):
    kind: str  # "linear", "log" or "symlog"
    linear: float = 0.0  # so far from zero, a symlog scale is linear
    limit: float = math.inf  # so far from zero, a line may leave the chart


def _chosen_scale(lines: Sequence[_Extent]) -> _Scale:
    """Go logarithmic if one line would press the others flat."""
    peaks = [max(-line.low, line.high) for line in lines if line.low or line.high]
    typical = _low_median(peaks or [0.0])
    if max(peaks, default=0) <= _LOG_PAST * typical:
        return _Scale("linear")
    if all(line.band_low > 0 for line in lines):
        return _Scale("log", 0.0, _LEAVES_PAST * typical)
    linear = max(_LINEAR_PART * typical, _LEAST_LINEAR)
    return _Scale("symlog", linear, _LEAVES_PAST * typical)


def _fitted_range(lines: Sequence[_Extent], limit: float) -> Tuple[float, float]:
    """Hold all lines. Only one that starts within the limit is cut off there."""
    ends = []
    for line in lines:
        leaves = abs(line.first) <= limit < max(-line.low, line.high)
        for end in line.band_low, line.band_high:
            ends.append(min(max(end, -limit), limit) if leaves else end)
    return min(ends), max(ends)
