"""Which charts a sweep has, and which runs make each of their lines."""

import math
from typing import Dict, Iterable, Iterator, List, Optional, Sequence, Set, Tuple

from viewer.analysis.curves import _elapsed, _elapsed_in_any_order, _PlainCurve
from viewer.analysis.spreads import _SPREAD_WORDS
from viewer.analysis.tag_order import _metrics_first
from viewer.basics.names import _Choice, _closest, _natural
from viewer.basics.sequences import _picked
from viewer.basics.wording import _counted, _Note, _Refusal
from viewer.charts.absences import _Absences
from viewer.charts.chart import _ThinnedChart
from viewer.charts.joining import _Joiner
from viewer.charts.thinning import _Member, _ThinnedCurve
from viewer.charts.view import _View
from viewer.runs.run import _LoggedRun
from viewer.runs.tracks import _Curve


def _along_steps(curve: _Curve) -> _PlainCurve:
    return _PlainCurve(curve.steps, curve.numbers)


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
        self.curves: Dict[str, Dict[str, _ThinnedCurve]] = {}  # by tag and name
        self._members: Dict[Tuple[str, str], List[_Member]] = {}  # the same
        self._points = dict.fromkeys(columns, 0)  # that each choice would take
        self._budget = budget
        self._joiner = _Joiner(view.x_tag) if view.x_tag else None
        self._tags: Set[str] = set()  # that were read, drawn or not
        self._absences = _Absences()

    def add_member(self, name: str, run: _LoggedRun, trial: str) -> None:
        """Take one run's curves for the line of this name."""
        self._tags.update(run.history.curves)
        self._absences.add(trial, run.history.curves)
        last_xs: Sequence[float] = ()
        for tag, (xs, numbers) in self._along_x(run).items():
            curve = run.history.curves[tag]
            if xs != last_xs:  # most tags have the same steps, which are held once
                last_xs = xs
            members = self._members.setdefault((tag, name), [])
            plain = _PlainCurve(last_xs, numbers)
            members.append(_Member(run.name, plain, curve.last, curve.bad_since))

    def close_group(self) -> None:
        """Make lines of the members that were added."""
        for members in self._members.values():
            length = max(len(member.curve.xs) for member in members)
            for columns in self._points:
                self._points[columns] += min(length, 2 * columns)

        for (tag, name), members in self._members.items():
            self.names.setdefault(name, len(self.names))
            curve = _ThinnedCurve(members, self.view, self._columns())
            self.curves.setdefault(tag, {})[name] = curve
        self._members = {}

    def check(self, scalars: Iterable[str]) -> None:
        """Refuse, after the reading, if the view asks for tags that are not there.

        `scalars` are the tags of all, chosen or not. Only a refusal goes through them.
        """
        x_tag = self.view.x_tag
        if x_tag and x_tag not in self._tags:
            raise _Refusal(
                f"cannot draw along {x_tag!r}: it is not step or time, and no run has "
                f"such a scalar; {_closest(x_tag, scalars)}"
            )
        for pattern in self.view.overlays:
            if not self._matching(pattern):
                raise _Refusal(
                    f"cannot overlay {pattern!r}: it matches no scalar among those "
                    f"chosen; {_closest(pattern, self.curves)}"
                )

    def notes(self) -> List[_Note]:
        return self._joiner.notes() if self._joiner else []

    def method(self, size: Optional[int] = None) -> str:
        """Say how the lines are made of what was logged; nothing if they are that.

        `size` is that of all groups, if the legend does not give each its own.
        """
        words = []
        if self.view.smooth:
            words.append(f"each run smoothed by {self.view.smooth:g}")
        if self.view.is_grouped:
            runs = "n runs" if size is None else _counted(size, "run")
            words.append(f"{_SPREAD_WORDS[self.view.spread]} of {runs}")
        text = "; ".join(words)
        return text[:1].upper() + text[1:]

    def contents(self) -> Dict[str, List[str]]:
        """Return each chart's tags by its title: overlays, and then all other tags."""
        overlays = {pattern: self._matching(pattern) for pattern in self.view.overlays}
        charts = {pattern: tags for pattern, tags in overlays.items() if tags}
        alone = set(self.curves).difference(*charts.values())
        charts.update((tag, [tag]) for tag in _metrics_first(alone))
        return charts

    def chart(self, title: str, tags: List[str]) -> _ThinnedChart:
        curves = {tag: self.curves[tag] for tag in tags}
        lacking = self._absences.of(tags)
        return _ThinnedChart(title, curves, self.view, self._columns(), lacking)

    def charts(self) -> Iterator[_ThinnedChart]:
        return (self.chart(title, tags) for title, tags in self.contents().items())

    def _matching(self, pattern: str) -> List[str]:
        return sorted(filter(_Choice("tag", pattern), self.curves), key=_natural)

    def _along_x(self, run: _LoggedRun) -> Dict[str, _PlainCurve]:
        if self._joiner:
            return self._joiner.curves(run)
        along = _along_time if self.view.by_time else _along_steps
        return {tag: along(curve) for tag, curve in run.history.curves.items()}

    def _columns(self) -> int:
        affordable = [n for n, points in self._points.items() if points <= self._budget]
        return max(affordable, default=min(self._points))
