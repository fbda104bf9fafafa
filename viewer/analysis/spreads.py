"""The centre and the spread of a group's numbers, in each of the ways of --spread."""

import functools
import math
from typing import NamedTuple, Sequence

from viewer.analysis.statistics import _PLUS_OR_MINUS, _deviation, _mean
from viewer.basics.number_text import _short_number

_SPREAD_WORDS = {
    "std": "mean \u00b1 standard deviation",
    "ci": "mean \u00b1 95% confidence interval (Student's t)",
    "range": "mean [lowest, highest]",
    "quartiles": "median [quartiles]",
}
_CONFIDENCE = 0.95


class _Spread(NamedTuple):
    """Of the finite among some numbers. With fewer than two, the ends are NaN."""

    centre: float
    low: float
    high: float
    reach: float  # from the centre to either end; NaN unless those are equally far
    finite: int


def _spread(numbers: Sequence[float], kind: str) -> _Spread:
    finite = list(filter(math.isfinite, numbers))
    count = len(finite)
    if count < 2:
        only = finite[0] if finite else math.nan
        return _Spread(only, math.nan, math.nan, math.nan, count)

    if kind == "quartiles":
        finite.sort()
        low, median, high = (_quantile(finite, share) for share in (0.25, 0.5, 0.75))
        return _Spread(median, low, high, math.nan, count)

    mean = _mean(finite)
    if kind == "range":
        return _Spread(mean, min(finite), max(finite), math.nan, count)

    reach = _deviation(finite)
    if kind == "ci":
        reach *= _student_factor(count - 1) / math.sqrt(count)
    return _Spread(mean, mean - reach, mean + reach, reach, count)


def _spread_text(
    numbers: Sequence[float], members: int, kind: str, digits: int = 4
) -> str:
    """Write the centre and spread of the finite, and their count if not all are."""
    centre, low, high, reach, count = _spread(numbers, kind)
    text = _short_number(centre, digits)
    if not math.isnan(reach):
        amount = f"{reach:.0f}" if 10 <= reach < 1e7 else f"{reach:.2g}"
        text += f" {_PLUS_OR_MINUS}{amount}"
    elif count > 1:
        text += f" [{_short_number(low)}, {_short_number(high)}]"
    if 0 < count < members:
        text += f" ({count}/{members})"
    return text


def _quantile(ordered: Sequence[float], share: float) -> float:
    """Interpolate between two neighbours, as NumPy does by default."""
    place = share * (len(ordered) - 1)
    below = ordered[math.floor(place)]
    above = ordered[math.ceil(place)]
    return below if below == above else below * (1 - place % 1) + above * (place % 1)


def _student_within(angle: float, freedom: int) -> float:
    """Return the chance that Student's |t| is below sqrt(freedom) * tan(angle).

    These are the finite series of Abramowitz and Stegun, 26.7.3 and 26.7.4.
    """
    is_odd = freedom % 2
    cosine = math.cos(angle)
    term = cosine if is_odd else 1.0
    series = 0.0
    for power in range(is_odd, freedom - 1, 2):
        series += term
        term *= cosine**2 * (power + 1) / (power + 2)
    series *= math.sin(angle)
    return (angle + series) / (math.pi / 2) if is_odd else series


@functools.lru_cache(maxsize=1024)
def _student_factor(freedom: int) -> float:
    """Return how many standard errors the interval reaches, by bisection."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):  # more than a float has bits
        middle = (low + high) / 2
        if _student_within(middle, freedom) < _CONFIDENCE:
            low = middle
        else:
            high = middle
    return math.sqrt(freedom) * math.tan(high)
