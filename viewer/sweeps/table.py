"""A sweep as a table: which columns it has, and how its rows are ranked."""

import operator
import time
from typing import Callable, Dict, List, Optional, Tuple

from viewer.analysis.spreads import _SPREAD_WORDS
from viewer.analysis.tag_order import _metrics_first
from viewer.basics.names import _natural
from viewer.basics.number_text import _age_text, _value_text
from viewer.basics.wording import _Note
from viewer.runs.endings import _OPEN, _states_counted
from viewer.runs.hparams import _HParams
from viewer.sweeps.columns import _Column, _group_column, _plain_column
from viewer.sweeps.remarks import (
    _alarms,
    _bad_cells,
    _changed_hparams,
    _misfits,
    _missing_members,
    _unevenly_summed,
)
from viewer.sweeps.sweep import _Sweep
from viewer.sweeps.trials import _SweepTrial


class _SweepTable:
    """The columns of a sweep that has been read. It has a row for each group."""

    def __init__(self, sweep: _Sweep, sorted_by: Optional[str] = None) -> None:
        self._sweep = sweep
        self._ranked = {sweep.question.best, sorted_by}
        self._question = sweep.question
        self._groups = list(sweep.groups.values())
        self._is_grouped = sweep.question.is_grouped()

        title = "group" if self._is_grouped else "run"
        self.names = _Column(title, "run", list(sweep.groups))
        self.scalars = self._scalar_columns()
        self.asked = self._asked_columns()  # "n" and "best step"
        self.last_step = self._last_steps()
        self.progress = [self.last_step, *self._states(), self._ages()]

        self.hparams: List[_Column] = []  # those with one value in each group
        self.differing: List[_Column] = []  # those of them that tell the rows apart
        self.shared: Dict[str, str] = {}
        self._mixed: List[str] = []
        self._sort_hparams()

        self.best = sweep.question.best
        self.direction = "highest" if sweep.question.descending else "lowest"
        self.shared_title = "Same in all runs"
        if len(sweep.trials) == 1:
            self.shared_title = "Hparams"
        elif not all(trial.hparams for trial in sweep.trials):
            self.shared_title += " that have hparams"

    def ranking(self) -> Tuple[_Column, List[int]]:
        """Return the column that the question ranks by, and the rows in its order."""
        best = [each for each in self.scalars if each.name == self._question.best]
        column = best[0] if best else self.names
        return column, column.order(self._question.descending, finite=True)

    def scalars_by_importance(self) -> List[_Column]:
        by_name = {column.name: column for column in self.scalars}
        return [by_name[name] for name in _metrics_first(by_name)]

    def is_summed_up(self) -> bool:
        """Say whether a cell is more than one run's last or best value."""
        return self._is_grouped or self._question.summing is not None

    def method(self) -> str:
        """Say how the numbers were summed up."""
        taken = self._question.taken()
        if not self._is_grouped:
            return f"Each run's {taken}"
        return f"Each run's {taken}; {_SPREAD_WORDS[self._question.spread]} of n runs"

    def notes(self) -> List[_Note]:
        """Say all that a reader of the numbers should know."""
        misfits = _misfits(self._sweep)
        notes = [
            *(alarm.note() for alarm in _alarms(self._sweep)),
            _bad_cells(self._sweep),
            _Note("Steps seem to count other things than the best's", misfits),
            *_unevenly_summed(self._sweep),
            _Note("Missing from means", list(_missing_members(self._sweep))),
            _Note("Hparams that vary within groups", self._mixed),
        ]
        notes = [note for note in notes if note.items]
        return notes + self.notes_on_the_logs() + self._sweep.notes_on_groups()

    def notes_on_the_logs(self) -> List[_Note]:
        """Return those notes that hold however the runs are ranked and grouped."""
        changes = _Note("A resume changed hparams", list(_changed_hparams(self._sweep)))
        return ([changes] if changes.items else []) + self._sweep.notes_on_the_logs()

    def _column(
        self, name: str, kind: str, number: Callable[[_SweepTrial], Optional[float]]
    ) -> _Column:
        numbers = [[number(trial) for trial in group] for group in self._groups]
        if self._is_grouped:
            spread = self._question.spread
            return _group_column(name, kind, numbers, name in self._ranked, spread)
        cells = [only for (only,) in numbers]
        return _plain_column(name, kind, cells, name in self._ranked)

    def _scalar_columns(self) -> List[_Column]:
        names = {name for trial in self._sweep.trials for name in trial.values}
        return [
            self._column(name, "scalar", operator.methodcaller("value", name))
            for name in sorted(names, key=_natural)
        ]

    def _asked_columns(self) -> List[_Column]:
        columns = []
        if self._is_grouped:
            columns.append(_Column("n", "run", list(map(len, self._groups))))
        if self._question.best is not None:
            columns.append(
                self._column("best step", "run", lambda each: each.best_step)
            )
        return columns

    def _last_steps(self) -> _Column:
        """A group shows the range of its members' last steps, and sorts by its low."""
        cells = []
        texts = []
        for group in self._groups:
            steps = sorted(
                {each.last_step for each in group if each.last_step is not None}
            )
            del steps[1:-1]
            cells.append(steps[0] if steps else None)
            texts.append("..".join(map(str, steps)))
        return _Column("last step", "run", cells, texts)

    def _states(self) -> List[_Column]:
        """Return that column, unless no run has logged an ending."""
        if all(trial.state.name == _OPEN for trial in self._sweep.trials):
            return []
        cells = []
        for group in self._groups:
            states = [trial.state for trial in group]
            is_mixed = any(state.name != states[0].name for state in states)
            cells.append(_states_counted(states) if is_mixed else states[0].name)
        return [_Column("state", "run", cells)]

    def _ages(self) -> _Column:
        """Since the last of the chosen scalars; `status` counts from any event."""
        now = time.time()
        ages = [
            min(
                (now - t.last_time for t in group if t.last_time is not None),
                default=None,
            )
            for group in self._groups
        ]
        return _Column("age", "run", ages, list(map(_age_text, ages)))

    def _sort_hparams(self) -> None:
        """A trial with no hparams at all does not make them differ."""
        groups = [[t.hparams for t in group if t.hparams] for group in self._groups]
        configs = [config for group in groups for config in group]

        def varies(name: str, among: List[_HParams]) -> bool:
            return len({repr(config.get(name)) for config in among}) > 1

        for name in sorted({name for each in configs for name in each}, key=_natural):
            if any(varies(name, group) for group in groups):
                self._mixed.append(name)
                continue
            cells = [group[0].get(name) if group else None for group in groups]
            self.hparams.append(_Column(name, "hparam", cells))
            if not varies(name, configs):
                self.shared[name] = _value_text(configs[0][name])
            elif name not in self._question.group:  # those are in the rows' names
                self.differing.append(self.hparams[-1])


def _named_columns(table: _SweepTable) -> Dict[str, _Column]:
    """Return all columns by name. Only a name that is taken gets its kind added."""
    scalars = [each for column in table.scalars for each in (column, *column.details)]
    asked = [each for column in table.asked for each in (column, *column.details)]
    details = [each for column in table.scalars for each in column.details]

    names: Dict[_Column, str] = {}
    taken = set()
    by_right = [table.names, *asked, *table.scalars, *table.hparams, *details]
    for column in by_right + table.progress:
        name = column.name
        while name in taken:
            name += f" ({column.kind})"
        taken.add(name)
        names[column] = name

    in_order = [table.names, *table.hparams, *asked, *scalars, *table.progress]
    return {names[column]: column for column in in_order}
