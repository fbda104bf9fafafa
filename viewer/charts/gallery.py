"""Which charts a sweep has, and which runs make each of their lines."""

import math
from typing import Dict, List, Sequence, Tuple

from viewer.analysis.curves import _elapsed, _elapsed_in_any_order, _PlainCurve
from viewer.analysis.tag_order import _metrics_first
from viewer.basics.sequences import _picked
from viewer.charts.chart import _ThinnedChart
from viewer.charts.thinning import _Member, _ThinnedCurve
from viewer.charts.view import _View
from viewer.runs.run import _LoggedRun
from viewer.runs.tracks import _Curve


def _along_time(curve: _Curve) -> _PlainCurve:
    if not curve.goes_back:
        return _PlainCurve(_elapsed(curve.wall_times), curve.numbers)
    times = _elapsed_in_any_order(curve.wall_times)
    order = sorted(range(len(times)), key=times.__getitem__)
    return _PlainCurve(_picked(times, order), _picked(curve.numbers, order))


class _Gallery:
    """Collects the curves of a sweep, and keeps of each only what can be drawn.

    Lines are thinned to the first of `columns` with which all of them together have
    at most `budget` points, or else to the last.
    """

    def __init__(
        self, view: _View, columns: Sequence[int], budget: float = math.inf
    ) -> None:
        self.view = view
        self.names: Dict[str, int] = {}  # of the lines, each with its number
        self._curves: Dict[str, Dict[str, _ThinnedCurve]] = {}  # by tag and name
        self._members: Dict[Tuple[str, str], List[_Member]] = {}  # the same
        self._points = dict.fromkeys(columns, 0)  # that each choice would take
        self._budget = budget

    def add_member(self, name: str, run: _LoggedRun) -> None:
        """Take one run's curves for the line of this name."""
        last_xs: Sequence[int] = ()
        for tag, curve in run.history.curves.items():
            by_step = _PlainCurve(curve.steps, curve.numbers)
            xs, numbers = _along_time(curve) if self.view.by_time else by_step
            if xs != last_xs:  # most tags have the same steps, which are held once
                last_xs = xs
            members = self._members.setdefault((tag, name), [])
            plain = _PlainCurve(last_xs, numbers)
            members.append(_Member(run.name, plain, curve.last, curve.bad_since))

    def close_group(self, size: int) -> None:
        """Make lines of the members that were added, of a group of so many."""
        for members in self._members.values():
            length = max(len(member.curve.xs) for member in members)
            for columns in self._points:
                self._points[columns] += min(length, 2 * columns)

        for (tag, name), members in self._members.items():
            self.names.setdefault(name, len(self.names))
            curve = _ThinnedCurve(members, size, self.view, self._columns())
            self._curves.setdefault(tag, {})[name] = curve
        self._members = {}

    def tags(self) -> List[str]:
        return _metrics_first(self._curves)

    def chart(self, tag: str) -> _ThinnedChart:
        return _ThinnedChart(self._curves[tag], self.view, self._columns())

    def _columns(self) -> int:
        affordable = [n for n, points in self._points.items() if points <= self._budget]
        return max(affordable, default=min(self._points))
