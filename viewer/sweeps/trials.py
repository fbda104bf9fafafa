"""What each trial reached: its last or best values, and its last step.

A trial is a run with the sub-runs that belong to it.
"""

import bisect
import math
import os
from typing import Dict, List, Optional, Set, Tuple

from viewer.analysis.statistics import _all_finite
from viewer.analysis.summing import _each_step_once, _Summing
from viewer.analysis.tag_order import _culprit
from viewer.basics.names import _above
from viewer.basics.sequences import _low_median
from viewer.runs.endings import _OPEN, _RunState, _state_of
from viewer.runs.hparams import _HParams
from viewer.runs.run import _LoggedRun
from viewer.runs.tracks import _Curve
from viewer.sweeps.question import _Question


def _best_point(curve: _Curve, descending: bool) -> Optional[Tuple[int, float]]:
    """Return the lowest finite result or the highest, and its first step."""
    results = curve.results()
    numbers = results.numbers.tolist()
    finite = numbers if _all_finite(numbers) else list(filter(math.isfinite, numbers))
    if not finite:
        return None
    best = max(finite) if descending else min(finite)
    return results.steps[numbers.index(best)], best


def _value_at(curve: _Curve, step: Optional[int]) -> Optional[float]:
    """Return the last result up to a step. One such as a final test holds at any."""
    results = curve.results()
    if results.has_one_step():
        return results.last
    count = 0 if step is None else bisect.bisect_right(results.steps, step)
    return results.numbers[count - 1] if count else None


def _last_step(curves: List[_Curve], stale: Set[_Curve]) -> Optional[int]:
    """Take the middle of the tags' last steps, as some count seconds or batches."""
    repeated = [curve for curve in curves if not curve.results().has_one_step()]
    counting = [curve for curve in repeated if curve not in stale]
    ends = [curve.steps[-1] for curve in counting or repeated or curves]
    return _low_median(ends) if ends else None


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
        self.short: List[str] = []  # scalars that had too little to sum up
        self.last_step: Optional[int] = None
        self.last_time: Optional[float] = None  # of any of the scalars
        self.state = _RunState(_OPEN)
        self.ends: Dict[str, int] = {}  # the last step of each scalar that has several
        self.abandoned: List[str] = []  # see _History.abandoned
        self.bad_end: Optional[Tuple[int, str, int]] = None  # see _culprit
        self.bad_after: Optional[int] = None  # a higher step, logged before that end
        self.bad_cells: List[str] = []  # not finite, though their scalars end finite
        self.spans: Dict[str, Tuple[int, int]] = {}  # of the steps that were summed up

    def conclude(self, question: _Question) -> None:
        """Take from the runs' histories all that the table needs."""
        self.state = _state_of(
            [end for run in self.runs.values() for end in run.ends()]
        )
        curves = self.curves()
        stale = set().union(*(run.history.abandoned() for run in self.runs.values()))
        self.abandoned = [name for name, curve in curves.items() if curve in stale]
        self.ends = {
            name: curve.steps[-1]
            for name, curve in curves.items()
            if not curve.results().has_one_step()
        }
        self.last_step = _last_step(list(curves.values()), stale)
        times = [curve.last_time for curve in curves.values()]
        self.last_time = max(filter(math.isfinite, times), default=None)
        bad = [(curve.bad_since, name) for name, curve in curves.items()]
        self.bad_end = _culprit(
            [(step, name) for step, name in bad if step is not None]
        )
        if self.bad_end:
            culprit = curves[self.bad_end[1]]
            if math.isfinite(culprit.numbers[-1]):
                self.bad_after = culprit.steps[-1]

        self.values = {name: curve.last for name, curve in curves.items()}
        if question.best is not None:
            self._go_to_best(curves, question.best, question.descending)
        elif question.summing:
            self._sum_up(curves, question.summing)
        self.bad_cells = [
            name
            for name, value in self.values.items()
            if value is not None and not math.isfinite(value)
            if curves[name].bad_since is None
        ]

    def value(self, name: str) -> Optional[float]:
        return self.values.get(name)

    def finite_scalars(self) -> Set[str]:
        values = self.values.items()
        return {name for name, n in values if n is not None and math.isfinite(n)}

    def _go_to_best(
        self, curves: Dict[str, _Curve], best: str, descending: bool
    ) -> None:
        point = _best_point(curves[best], descending) if best in curves else None
        self.best_step = point[0] if point else None
        for name, curve in curves.items():
            if name != best:
                self.values[name] = _value_at(curve, self.best_step)
            elif point:  # or it keeps its NaN, to show why it has no best step
                self.values[name] = point[1]

    def _sum_up(self, curves: Dict[str, _Curve], summing: _Summing) -> None:
        for name, curve in curves.items():
            results = curve.results()
            steps, numbers = _each_step_once(results.steps, results.numbers)
            self.values[name] = summing.value(steps, numbers, self.last_step)
            self.spans[name] = steps[0], steps[-1]
            is_few = summing.way == "last" and len(steps) < summing.amount
            if is_few or self.values[name] is None:
                self.short.append(name)

    def release(self) -> None:
        for run in self.runs.values():
            run.release()

    def curves(self) -> Dict[str, _Curve]:
        """Return the curves in the runs' histories, by the names of their columns."""
        curves = {}
        for part, run in self.runs.items():
            for tag, curve in run.history.curves.items():
                name = _column_name(part, tag)
                while name in curves:
                    name += " (sub-run)"
                curves[name] = curve
        return curves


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


def _aliases(trials: List[_SweepTrial]) -> Set[_SweepTrial]:
    """Return those that have only another's files, as a link such as `latest` does."""
    paths = {
        trial: [file.path for run in trial.runs.values() for file in run.files]
        for trial in trials
    }
    first: Dict[Tuple[str, ...], _SweepTrial] = {}
    for trial in sorted(trials, key=lambda trial: _links_in(paths[trial][-1])):
        first.setdefault(tuple(map(os.path.realpath, paths[trial])), trial)
    return set(trials) - set(first.values())
