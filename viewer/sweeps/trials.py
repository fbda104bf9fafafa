"""What each trial reached: its last or best values, and its last step.

A trial is a run with the sub-runs that belong to it.
"""

import bisect
import math
import os
from typing import (
    Dict,
    Iterator,
    List,
    NamedTuple,
    Optional,
    Pattern,
    Sequence,
    Set,
    Tuple,
)

from viewer.analysis.statistics import _first_not_finite
from viewer.analysis.tag_order import _LOSS, _culprit, _likely_goal
from viewer.runs.history import _RewoundCurve
from viewer.runs.hparams import _HParams
from viewer.runs.run import _LoggedRun

_BLOWN_UP = 10  # a loss has blown up if it ends at so many times its lowest


class _Question(NamedTuple):
    """What the user asks of a sweep."""

    best: Optional[str]  # the scalar at whose best step each trial is taken
    descending: bool
    group: Sequence[str]  # hparams
    group_names: Optional[Pattern[str]]

    def is_grouped(self) -> bool:
        return bool(self.group or self.group_names)


def _best_step(curve: _RewoundCurve, descending: bool) -> Optional[int]:
    """Return the first step with the lowest finite number, or with the highest."""
    finite = list(filter(math.isfinite, curve.numbers))
    if not finite:
        return None
    return curve.steps[curve.numbers.index(max(finite) if descending else min(finite))]


def _has_blown_up(losses: Sequence[float]) -> bool:
    """Say whether a loss ends finite, but above its start, 1, and far above its low."""
    if not max(1, losses[0]) < losses[-1] < math.inf:
        return False
    return 0 < min(filter(math.isfinite, losses)) < losses[-1] / _BLOWN_UP


def _column_name(part: str, tag: str) -> str:
    return f"{part}/{tag}" if part else tag


class _SweepTrial:
    """A run and its sub-runs. What they reached is known after `conclude`."""

    def __init__(self, run: _LoggedRun, configs: List[_HParams]) -> None:
        self.name = run.name
        self.runs = {"": run}  # by part: the name below the trial's
        self.hparams = configs[0] if configs else {}
        self.last_hparams = configs[-1] if configs else {}  # after a resume

        # Scalars are named as columns are, with their run's part in front.
        self.values: Dict[str, Optional[float]] = {}
        self.best_step: Optional[int] = None
        self.last_step: Optional[int] = None
        self.last_time: Optional[float] = None
        self.ends: Dict[str, int] = {}  # each scalar's last step
        self.abandoned: List[str] = []  # see _History.abandoned
        self.first_bad: Optional[Tuple[int, str, int]] = None  # see _culprit
        self.blown_up: Optional[Tuple[str, float]] = None  # a loss, and its last value

    def conclude(self, question: _Question) -> None:
        """Take from the runs' histories all that the table needs."""
        curves = self.curves()
        stale = set().union(*(run.history.abandoned() for run in self.runs.values()))
        self.abandoned = [name for name, curve in curves.items() if curve in stale]
        self.ends = {name: curve.steps[-1] for name, curve in curves.items()}
        reached = [curve.steps[-1] for curve in curves.values() if curve not in stale]
        self.last_step = max(reached, default=None)
        times = [curve.wall_times[-1] for curve in curves.values()]
        self.last_time = max(filter(math.isfinite, times), default=None)

        bad = []
        for name, curve in curves.items():
            index = _first_not_finite(curve.numbers)
            if index is not None:
                bad.append((curve.steps[index], name))
        self.first_bad = _culprit(bad)

        loss = question.best
        if loss is None or question.descending:
            loss = _likely_goal(filter(_LOSS.search, curves))
        if loss in curves and _has_blown_up(curves[loss].numbers):
            self.blown_up = loss, curves[loss].numbers[-1]

        self.values = {name: curve.numbers[-1] for name, curve in curves.items()}
        if question.best is not None:
            self._go_to_best(curves, question.best, question.descending)

    def value(self, name: str) -> Optional[float]:
        return self.values.get(name)

    def finite_scalars(self) -> Set[str]:
        values = self.values.items()
        return {name for name, n in values if n is not None and math.isfinite(n)}

    def _go_to_best(
        self, curves: Dict[str, _RewoundCurve], best: str, descending: bool
    ) -> None:
        if best in curves:
            self.best_step = _best_step(curves[best], descending)
        for name, curve in curves.items():
            count = 0
            if self.best_step is not None:
                count = bisect.bisect_right(curve.steps, self.best_step)
            if count:
                self.values[name] = curve.numbers[count - 1]
            elif name != best:  # which keeps its NaN, to show why it has no best step
                self.values[name] = None

    def release(self) -> None:
        for run in self.runs.values():
            run.release()

    def curves(self) -> Dict[str, _RewoundCurve]:
        """Return the curves in the runs' histories, by the names of their columns."""
        curves = {}
        for part, run in self.runs.items():
            for tag, curve in run.history.curves.items():
                name = _column_name(part, tag)
                while name in curves:
                    name += " (sub-run)"
                curves[name] = curve
        return curves


def _above(name: str) -> Iterator[str]:
    """Yield the names of the folders that hold a run, the nearest first."""
    while name != ".":
        name = name.rpartition("/")[0] or "."
        yield name


def _trials(alone: List[_SweepTrial]) -> List[_SweepTrial]:
    """As in TensorBoard, a run without hparams joins the nearest above with some."""
    parents = {trial.name: trial for trial in alone if trial.hparams}
    trials = []
    for trial in alone:
        above = next(filter(parents.__contains__, _above(trial.name)), None)
        if trial.hparams or above is None:
            trials.append(trial)
        else:
            part = trial.name if above == "." else trial.name[len(above) + 1 :]
            parents[above].runs[part] = trial.runs[""]
    return trials


def _links_in(path: str) -> int:
    """Count the links on the way to a file."""
    parts = os.path.abspath(path).split(os.sep)
    ways = [os.sep.join(parts[: at + 1]) for at in range(len(parts))]
    return sum(map(os.path.islink, ways))


def _twins(trials: List[_SweepTrial]) -> Set[_SweepTrial]:
    """Return those that have only another's files, as a link such as `latest` does."""
    paths = {
        trial: [file.path for run in trial.runs.values() for file in run.files]
        for trial in trials
    }
    first: Dict[Tuple[str, ...], _SweepTrial] = {}
    for trial in sorted(trials, key=lambda trial: _links_in(paths[trial][-1])):
        first.setdefault(tuple(map(os.path.realpath, paths[trial])), trial)
    return set(trials) - set(first.values())
