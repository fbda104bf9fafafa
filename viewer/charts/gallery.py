"""Which charts a sweep has, and which runs make each of their lines."""

import math
from typing import Dict, List, Sequence, Tuple

from viewer.analysis.curves import _elapsed, _PlainCurve
from viewer.analysis.tag_order import _metrics_first
from viewer.charts.chart import _ThinnedChart
from viewer.charts.thinning import _ThinnedCurve
from viewer.charts.view import _View
from viewer.runs.history import _History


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
        self._members: Dict[Tuple[str, str], List[_PlainCurve]] = {}  # the same
        self._points = dict.fromkeys(columns, 0)  # that each choice would take
        self._budget = budget

    def add_member(self, name: str, history: _History) -> None:
        """Take one run's curves for the line of this name."""
        last_xs: Sequence[int] = ()
        for tag, curve in history.curves.items():
            xs = _elapsed(curve.wall_times) if self.view.by_time else curve.steps
            if xs != last_xs:  # most tags have the same steps, which are held once
                last_xs = xs
            members = self._members.setdefault((tag, name), [])
            members.append(_PlainCurve(last_xs, curve.numbers))

    def close_group(self, size: int) -> None:
        """Make lines of the members that were added, of a group of so many."""
        for members in self._members.values():
            length = max(len(member.xs) for member in members)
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
