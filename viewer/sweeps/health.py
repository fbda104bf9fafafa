"""How each run is doing now: its state, its last values and what is wrong with it."""

import time
from typing import Dict, List, NamedTuple, Optional

from viewer.analysis.tag_order import _metrics_first
from viewer.runs.endings import _OPEN, _RunState
from viewer.runs.logs import _Logs
from viewer.runs.run import _LoggedRun
from viewer.sweeps.question import _Question
from viewer.sweeps.trials import _SweepTrial


class _RunHealth(NamedTuple):
    name: str
    state: _RunState
    last_step: Optional[int]
    last_time: Optional[float]  # of any event
    values: Dict[str, float]  # the last of each scalar
    not_finite: List[str]
    is_silent: bool = False  # it is open, and has logged nothing for too long

    def age(self) -> Optional[float]:
        return None if self.last_time is None else max(time.time() - self.last_time, 0)

    def is_in_trouble(self) -> bool:
        return self.state.name == "failed" or self.is_silent or bool(self.not_finite)


def _health_of(run: _LoggedRun) -> _RunHealth:
    """Read what is new, and conclude as `compare` would for this run alone."""
    run.catch_up_on_ends()
    trial = _SweepTrial(run, [])
    trial.conclude(_Question(best=None, descending=False, group=[], group_names=None))
    curves = run.history.curves
    return _RunHealth(
        run.name,
        trial.state,
        trial.last_step,
        max(end.last_time() for end in run.ends()) or None,
        {tag: curve.last for tag, curve in curves.items()},
        _metrics_first(tag for tag in curves if curves[tag].bad_since is not None),
    )


class _Checkup:
    """The health of all runs. `silence` is the seconds that an open one may rest."""

    def __init__(self, logs: _Logs, silence: Optional[float]) -> None:
        self._logs = logs
        self._silence = silence
        self._found: List[_RunHealth] = []

    def catch_up(self) -> None:
        self._found = list(map(_health_of, self._logs.runs))

    def runs(self) -> List[_RunHealth]:
        """Return their health at this moment."""
        return [run._replace(is_silent=self._is_silent(run)) for run in self._found]

    def _is_silent(self, run: _RunHealth) -> bool:
        if self._silence is None or run.state.name != _OPEN:
            return False
        age = run.age()
        return age is not None and age >= self._silence
