"""Values, hparams and ages as text."""

from typing import Optional, Union

# In milliseconds.
_TIME_UNITS = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "min"), (1000, "s")]


def _short_number(number: float) -> str:
    if 9999.5 <= abs(number) < 1e7:  # shorter than with an exponent
        return f"{number:.0f}"
    return f"{number:.4g}"


def _value_text(value: Union[bool, float, str, None], digits: str = ".6g") -> str:
    if value is None:
        return ""
    if not isinstance(value, float):
        return str(value)
    if value.is_integer() and abs(value) < 2**53:  # the file has only floats
        return str(int(value))
    return format(value, digits)


def _age_text(seconds: Optional[float]) -> str:
    if seconds is None:
        return ""
    for unit, suffix in _TIME_UNITS:
        if seconds * 1000 >= 2 * unit:
            return f"{seconds * 1000 // unit:.6g}{suffix}"
    return "now"
