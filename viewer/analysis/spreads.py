"""The centre and the spread of a group's numbers, in each of the ways of --spread."""

import functools
import math
from typing import Callable, Dict, List, NamedTuple, Sequence

from viewer.analysis.statistics import _deviation, _mean
from viewer.basics.number_text import _PLUS_OR_MINUS, _short_number

_CONFIDENCE = 0.95


class _Spread(NamedTuple):
    """Of the finite among some numbers. With fewer than two, the ends are NaN."""

    centre: float
    low: float
    high: float
    reach: float  # from the centre to either end; NaN unless those are equally far
    finite: int


class _SpreadKind(NamedTuple):
    words: str
    of: Callable[[List[float]], _Spread]  # two or more finite numbers
    details: Dict[str, str]  # from the last word of a CSV's column to its field


def _around_the_mean(finite: List[float], reach: float) -> _Spread:
    mean = _mean(finite)
    return _Spread(mean, mean - reach, mean + reach, reach, len(finite))


def _with_deviation(finite: List[float]) -> _Spread:
    return _around_the_mean(finite, _deviation(finite))


def _with_interval(finite: List[float]) -> _Spread:
    factor = _student_factor(len(finite) - 1) / math.sqrt(len(finite))
    return _around_the_mean(finite, _deviation(finite) * factor)


def _with_extremes(finite: List[float]) -> _Spread:
    return _Spread(_mean(finite), min(finite), max(finite), math.nan, len(finite))


def _with_quartiles(finite: List[float]) -> _Spread:
    ordered = sorted(finite)
    low, median, high = (_quantile(ordered, share) for share in (0.25, 0.5, 0.75))
    return _Spread(median, low, high, math.nan, len(finite))


_BOTH_ENDS = {"low": "low", "high": "high"}
_SPREADS = {
    "std": _SpreadKind(
        f"mean {_PLUS_OR_MINUS} standard deviation", _with_deviation, {"std": "reach"}
    ),
    "ci": _SpreadKind(
        f"mean {_PLUS_OR_MINUS} 95% confidence interval (Student's t)",
        _with_interval,
        _BOTH_ENDS,
    ),
    "range": _SpreadKind("mean [lowest, highest]", _with_extremes, _BOTH_ENDS),
    "quartiles": _SpreadKind("median [quartiles]", _with_quartiles, _BOTH_ENDS),
}
_SPREAD_WORDS = {name: kind.words for name, kind in _SPREADS.items()}
_USUAL_SPREAD = "std"


def _spread(numbers: Sequence[float], kind: str) -> _Spread:
    if kind not in _SPREADS:
        raise ValueError(f"there is no spread called {kind!r}")
    finite = list(filter(math.isfinite, numbers))
    if len(finite) < 2:
        only = finite[0] if finite else math.nan
        return _Spread(only, math.nan, math.nan, math.nan, len(finite))
    return _SPREADS[kind].of(finite)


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
