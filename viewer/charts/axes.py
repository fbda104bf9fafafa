"""Scales, with their ticks and labels."""

import bisect
import math
import sys
from decimal import Decimal
from typing import Dict, List, NamedTuple, Tuple

from viewer.basics.number_text import _TIME_UNITS

_LARGEST = sys.float_info.max
_SUFFIXES = [(9, "G"), (6, "M"), (3, "k")]  # by power of ten


class _Axis(NamedTuple):
    """A scale from `low` to `high`. Both count in units, so that neither overflows."""

    low: float
    high: float
    unit: float
    log: bool
    ticks: List[Tuple[float, str]]  # each with its fraction of the way, and a label
    linear: float = 0.0  # if set, it is linear so far from zero, and then logarithmic

    def fraction(self, number: float) -> float:
        """Say how far along the axis a number lies, from 0 to 1."""
        return min(max(self._position(number), 0.0), 1.0)

    def reach(self, number: float) -> float:
        """The same, but what lies off the axis is below 0 or above 1, up to a limit."""
        position = self._position(number)
        if 0 <= position <= 1:  # as nearly every point is, so it is spared the rest
            return position
        if -1e-4 < position < 1 + 1e-4:  # a float32 just past the last tick is on it
            return self.fraction(number)
        return min(max(position, -100.0), 100.0)

    def narrowed(self, low: float, high: float) -> "_Axis":
        """Return the part of the axis between two numbers, with the ticks in it."""
        start = self._position(low)
        span = self._position(high) - start
        if not span > 0:
            return self
        ticks = [((at - start) / span, label) for at, label in self.ticks]
        ticks = [(min(abs(at), 1), text) for at, text in ticks if -1e-9 < at < 1 + 1e-9]
        return self._replace(low=self._units(low), high=self._units(high), ticks=ticks)

    def _units(self, number: float) -> float:
        if self.linear:
            return _symmetric_log(number, self.linear)
        return (math.log10(number) if self.log else number) / self.unit

    def _position(self, number: float) -> float:
        return (self._units(number) - self.low) / (self.high - self.low)

    def longest_label(self) -> int:
        return max((len(label) for _, label in self.ticks), default=0)


def _symmetric_log(number: float, linear: float) -> float:
    if abs(number) <= linear:
        return number / linear
    return math.copysign(1 + math.log10(abs(number)) - math.log10(linear), number)


def _widened(low: float, high: float) -> Tuple[float, float]:
    """Give a range room if it is too narrow to be divided."""
    size = max(abs(low), abs(high))
    if size < 1e-290:
        return -1.0, 1.0
    if high - low < size * 1e-11:
        return max(low - size / 10, -_LARGEST), min(high + size / 10, _LARGEST)
    return low, high


def _round_ticks(low: float, high: float, gaps: int, least: int = 0) -> List[Decimal]:
    """Return multiples of 1, 2 or 5 times a power of ten that enclose a range.

    There are at most `gaps` gaps between them, of at least `least` each.
    """
    slack = Decimal("1e-5")  # a float32 just past a tick does not earn another
    span = Decimal(high) - Decimal(low)
    exponent = max(span / gaps, Decimal(least)).adjusted()
    while True:
        for digit in 1, 2, 5:
            gap = Decimal(digit).scaleb(exponent)
            first = math.floor(Decimal(low) / gap + slack)
            last = math.ceil(Decimal(high) / gap - slack)
            if last - first <= max(gaps, 2):  # a range around zero needs two
                return [gap * index for index in range(first, last + 1)]
        exponent += 1


def _labels(ticks: List[Decimal]) -> List[str]:
    """Write ticks in full, all in one manner: 0.25, 20k or 1.5e-6."""
    powers = [tick.adjusted() for tick in ticks if tick]
    largest = max(powers, default=0)
    if largest < -3 or largest >= 12 or min(powers, default=0) < -4:
        return [
            f"{tick.normalize():e}".replace("+", "") if tick else "0" for tick in ticks
        ]
    digits = max((len(tick.normalize().as_tuple().digits) for tick in ticks), default=0)
    if largest < 4 or digits > 4:
        return [f"{tick:f}" for tick in ticks]

    labels = []
    for tick in ticks:
        power, suffix = next(
            (each for each in _SUFFIXES if tick and tick.adjusted() >= each[0]), (0, "")
        )
        labels.append(f"{tick.scaleb(-power).normalize():f}{suffix}")
    return labels


def _linear_axis(low: float, high: float, gaps: int) -> _Axis:
    """Return an axis that starts and ends at a tick."""
    ticks = _round_ticks(*_widened(low, high), gaps)
    unit = min(ticks[1] - ticks[0], Decimal("1e308"))
    fractions = [index / (len(ticks) - 1) for index in range(len(ticks))]
    labelled = list(zip(fractions, _labels(ticks)))
    return _Axis(
        float(ticks[0] / unit), float(ticks[-1] / unit), float(unit), False, labelled
    )


def _log_ticks(low: float, high: float, gaps: int) -> List[Decimal]:
    """Return powers of ten; or in a narrow range, whichever round numbers fit."""
    if high < 5 * low:  # narrow: the ticks of a linear axis
        ticks = _round_ticks(*_widened(low, high), gaps)
        if ticks[0] > 0:
            return ticks

    powers = _round_ticks(math.log10(low), math.log10(high), gaps, least=1)
    if len(powers) == 1:
        powers.append(powers[0] + 1)
    finer = [
        Decimal(digit).scaleb(power)
        for power in range(int(powers[0]), int(powers[-1]) + 1)
        for digit in (1, 2, 5)
    ]
    first = max(bisect.bisect_right(finer, Decimal(low)) - 1, 0)
    finer = finer[first : bisect.bisect_left(finer, Decimal(high)) + 1]
    if 2 <= len(finer) <= gaps + 1:  # 1, 2 and 5 in each decade, if they fit
        return finer
    return [Decimal(1).scaleb(int(power)) for power in powers]


def _log_axis(low: float, high: float, gaps: int) -> _Axis:
    """Return an axis for positive numbers, which starts and ends at a tick."""
    ticks = _log_ticks(low, high, gaps)
    places = [float(tick.log10()) for tick in ticks]
    fractions = [(place - places[0]) / (places[-1] - places[0]) for place in places]
    return _Axis(places[0], places[-1], 1.0, True, list(zip(fractions, _labels(ticks))))


def _rounded_outwards(number: float) -> Decimal:
    """Return the next 1, 2 or 5 times a power of ten, going away from zero."""
    exact = Decimal(repr(number))
    sizes = [Decimal(digit).scaleb(exact.adjusted()) for digit in (1, 2, 5, 10)]
    size = next(size for size in sizes if size >= abs(exact))
    return size.copy_sign(exact) if number and size < _LARGEST else exact


def _symmetric_axis(low: float, high: float, linear: float, gaps: int) -> _Axis:
    """Return an axis that holds zero, and is logarithmic both ways past `linear`."""
    ends = [_rounded_outwards(min(low, 0.0)), _rounded_outwards(max(high, 0.0))]
    start, stop = (_symmetric_log(float(end), linear) for end in ends)
    axis = _Axis(start, stop, 1.0, False, [], linear)

    ends.sort(key=abs, reverse=True)
    exponents = range(ends[0].adjusted(), math.ceil(math.log10(linear)) - 1, -1)
    powers = [Decimal(sign).scaleb(power) for power in exponents for sign in (1, -1)]
    ticks: Dict[float, Decimal] = {}  # the first to come take the room
    for tick in [ends[0], Decimal(0), ends[1], *powers]:
        at = axis.fraction(float(tick))
        has_room = all(abs(at - other) >= 0.6 / gaps for other in ticks)
        if has_room and min(ends) <= tick <= max(ends):
            ticks[at] = tick.normalize()
    fractions = sorted(ticks)
    labels = _labels([ticks[at] for at in fractions])
    return axis._replace(ticks=list(zip(fractions, labels)))


def _step_axis(first: int, last: int, gaps: int) -> _Axis:
    """Return an axis that ends with the steps, or at a tick that is close by."""
    room = max(abs(first) // 10**9, 1)  # floats must tell the two ends apart
    if last - first < room:
        first -= room
        last += room

    ticks = _round_ticks(first, last, gaps, least=1)
    close = (ticks[1] - ticks[0]) / 4
    low = ticks[0] if first - ticks[0] <= close else Decimal(first)
    high = ticks[-1] if ticks[-1] - last <= close else Decimal(last)

    ticks = [tick for tick in ticks if low <= tick <= high]
    fractions = [float((tick - low) / (high - low)) for tick in ticks]
    return _Axis(
        float(low), float(high), 1.0, False, list(zip(fractions, _labels(ticks)))
    )


def _time_axis(last: int, gaps: int) -> _Axis:
    """Return an axis from 0 to so many milliseconds, in a unit that suits them."""
    unit, suffix = next(
        (each for each in _TIME_UNITS if last >= 4 * each[0]), (1, "ms")
    )
    axis = _step_axis(0, max(math.ceil(last / unit), 1), gaps)
    ticks = [(at, label + suffix) for at, label in axis.ticks]
    return axis._replace(unit=float(unit), ticks=ticks)
