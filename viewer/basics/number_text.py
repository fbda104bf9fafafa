"""Values, hparams and ages as text."""

import math
from typing import Iterable, Optional, Union

_PLUS_OR_MINUS = "\u00b1"

# In milliseconds.
_TIME_UNITS = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "min"), (1000, "s")]


def _short_number(number: float, digits: int = 4) -> str:
    if 10**digits - 0.5 <= abs(number) < 1e7:  # shorter than with an exponent
        return f"{number:.0f}"
    return f"{number:.{digits}g}"


def _telling_digits(numbers: Iterable[float]) -> int:
    """Return how many digits it takes to write different numbers differently."""
    distinct = set(filter(math.isfinite, numbers))
    for digits in range(4, 17):
        if len({_short_number(each, digits) for each in distinct}) == len(distinct):
            return digits
    return 17  # which tell any doubles apart


def _value_text(value: Union[bool, float, str, None], digits: str = ".6g") -> str:
    if value is None:
        return ""
    if not isinstance(value, float):
        return str(value)
    if value.is_integer() and abs(value) < 2**53:  # the file has only floats
        return str(int(value))
    return format(value, digits)


def _duration_text(milliseconds: int) -> str:
    units = (each for each in _TIME_UNITS if milliseconds >= 2 * each[0])
    unit, suffix = next(units, (1, "ms"))
    return _short_number(milliseconds / unit) + suffix


def _age_text(seconds: Optional[float]) -> str:
    if seconds is None:
        return ""
    for unit, suffix in _TIME_UNITS:
        if seconds * 1000 >= 2 * unit:
            return f"{seconds * 1000 // unit:.6g}{suffix}"
    return "now"
