"""A sweep: its trials put into groups, and read one at a time.

A group is the trials that make one row of the table and one line of a chart. Without
--group, each is a group of its own.
"""

import collections
from typing import Callable, Dict, Iterator, List, Optional, Pattern, Tuple

from viewer.analysis.spreads import _USUAL_SPREAD
from viewer.basics.names import _above, _closest, _natural
from viewer.basics.wording import _counted, _Note, _Refusal
from viewer.charts.gallery import _Gallery
from viewer.runs.history import _Hiding
from viewer.runs.logs import _Logs, _require_a_tag
from viewer.runs.run import _LoggedRun
from viewer.sweeps.columns import _NO_VALUE, _cell_texts
from viewer.sweeps.question import _Question
from viewer.sweeps.trials import (
    _aliases,
    _column_name,
    _SweepTrial,
    _trials,
)


def _below(name: str, part: str) -> str:
    """Join the parts of a name. An empty one, and the folder ".", add nothing."""
    return "/".join(each for each in (name, part) if each not in ("", ".")) or name


def _group_word(pattern: Pattern[str], name: str) -> Optional[str]:
    match = pattern.search(name)
    return match[1] if match else None


class _Sweep:
    """The answer to a question: trials by group. It must be read once.

    Without `tabulate`, hparams are looked for only where the groups need them, or
    --tag may name a sub-run's column.
    """

    def __init__(self, logs: _Logs, question: _Question, tabulate: bool = True) -> None:
        self.question = question
        self.points = 0  # that the rules for resumed runs leave
        self.has_all_tags = logs.wanted_tag.takes_all
        self._logs = logs
        self._tabulate = tabulate
        self._hidden: Dict[str, int] = {}  # the points that they do not, by run
        self._loses_nothing = True  # if each of those is the same as one that is left
        self._overlapping: List[str] = []  # runs whose attempts are all shown
        self._ungrouped: List[str] = []
        self._aliases: List[str] = []

        needs_all = tabulate or question.is_grouped()
        holders = {name for run in logs.runs for name in _above(run.name)}
        alone = []
        for run in logs.runs:
            names_columns = run.name in holders and not logs.wanted_tag.takes_all
            configs = run.configs() if needs_all or names_columns else []
            alone.append(_SweepTrial(run, configs))
        self.trials = _trials(alone)

        if question.is_grouped():  # in which a link must not count as one more seed
            aliases = _aliases(self.trials)
            self._aliases = [trial.name for trial in self.trials if trial in aliases]
            self.trials = [trial for trial in self.trials if trial not in aliases]

        groups = collections.defaultdict(list)
        settings = [self._settings(name) for name in question.group]
        for trial, *words in zip(self.trials, *settings):
            groups[self._group_name(trial, words)].append(trial)
        self.groups = {name: groups[name] for name in sorted(groups, key=_natural)}

    def read(
        self,
        gallery: Optional[_Gallery] = None,
        finish: Callable[[_SweepTrial], None] = _SweepTrial.release,
    ) -> None:
        """Read trial by trial. `finish` gets each while it has its history."""
        for name, trials in self.groups.items():
            for trial in trials:
                for part, run in trial.runs.items():
                    self._catch_up(run, part)
                trial.conclude(self.question)

                if gallery:
                    for part, run in trial.runs.items():
                        gallery.add_member(_below(name, part), run, trial.name)
                finish(trial)
            if gallery:
                gallery.close_group()

    def read_and_check(
        self,
        gallery: Optional[_Gallery] = None,
        finish: Callable[[_SweepTrial], None] = _SweepTrial.release,
    ) -> None:
        """The same, but refuse if the logs lack what the question or the view names."""
        self._check_groups()
        self.read(gallery, finish)
        if self._tabulate:
            self._check_tags()
        if gallery:
            gallery.check(tag for _, tag in self._all_scalars())

    def _check_groups(self) -> None:
        """Refuse to group by what no run has."""
        known = {name for trial in self.trials for name in trial.hparams}
        for name in self.question.group:
            if not known:
                raise _Refusal(
                    f"cannot group by {name!r}: no run has hparams; "
                    "--group-names groups runs by a part of their names"
                )
            if name not in known:
                raise _Refusal(
                    f"cannot group by {name!r}: no run has such an hparam; "
                    + _closest(name, known)
                )
        if self._ungrouped and len(self._ungrouped) == len(self.trials):
            example = self._ungrouped[0]
            raise _Refusal(f"--group-names matches no run; one is called {example!r}")

    def _check_tags(self) -> None:
        """Refuse, after the reading, if a tag that was asked for is not there."""
        _require_a_tag(self._logs)
        best = self.question.best
        known = {name for trial in self.trials for name in trial.values}
        if best is not None and best not in known:
            columns = (_column_name(part, tag) for part, tag in self._all_scalars())
            raise _Refusal(
                f"cannot find the best of {best!r}: there is no such scalar; "
                + _closest(best, known.union(columns))
            )

    def _all_scalars(self) -> Iterator[Tuple[str, str]]:
        """Yield the part and the tag of each, for a refusal. It reads all again."""
        for trial in self.trials:
            for part, run in trial.runs.items():
                yield from ((part, tag) for tag in run.scalar_tags())

    def notes(self) -> List[_Note]:
        """Say what was left out of the rows and the curves."""
        return self.notes_on_the_logs() + self.notes_on_groups()

    def notes_on_groups(self) -> List[_Note]:
        """Return those notes that another grouping would change."""
        lone = self._lone_runs()
        return [_Note("One run has no interval", lone)] if lone else []

    def notes_on_the_logs(self) -> List[_Note]:
        """Return the others. An alias that was left out is so under any grouping."""
        hidden = sum(self._hidden.values())
        total = _counted(hidden + self.points, "point")
        by_run = sorted(self._hidden.items(), key=lambda item: -item[1])
        counts = [f"{count:,} in {name}" for name, count in by_run]
        notes = [
            _Note(
                f"Resumes and restarts hide {hidden:,} of {total} (see --all-points)",
                [] if self._loses_nothing else counts,
                most=3,
            ),
            _Note("Steps go back, so attempts may be mixed", self._overlapping),
            _Note("Not matched by --group-names", self._ungrouped),
            _Note("Counted once, under another name", self._aliases),
            _Note("Sub-runs that --run leaves out", self._unchosen_sub_runs()),
        ]
        return [note for note in notes if note.items]

    def _catch_up(self, run: _LoggedRun, part: str) -> None:
        def wanted(tag: str) -> bool:
            """A sub-run's tag may also be asked for by the name of its column."""
            column = _column_name(part, tag)
            answers = [self._logs.wanted_tag(name) for name in (tag, column)]
            return (
                any(answers)
                or column == self.question.best
                or tag == self.question.x_tag
            )

        run.catch_up(wanted, self.question.hiding)
        hidden = run.history.hidden()
        self.points += run.history.logged - hidden
        if hidden:
            self._hidden[run.name] = hidden
            self._loses_nothing = self._loses_nothing and run.history.loses_nothing()
        if self.question.hiding is _Hiding.NOTHING:
            if any(curve.results().goes_back for curve in run.history.curves.values()):
                self._overlapping.append(run.name)

    def _lone_runs(self) -> List[str]:
        """Name the groups of one run, if a kind of spread was asked for."""
        if self.question.spread == _USUAL_SPREAD or not self.question.is_grouped():
            return []
        return [name for name, trials in self.groups.items() if len(trials) == 1]

    def _unchosen_sub_runs(self) -> List[str]:
        parents = {trial.name for trial in self.trials if trial.hparams}
        seen = self._logs.wanted_run.seen
        names = [name for name in seen if not seen[name] and parents & {*_above(name)}]
        return sorted(names, key=_natural)

    def _settings(self, name: str) -> List[str]:
        """Write each trial's value of an hparam."""
        cells = [trial.hparams.get(name) for trial in self.trials]
        return [
            f"{name}={_NO_VALUE if cell is None else text}"
            for cell, text in zip(cells, _cell_texts(cells))
        ]

    def _group_name(self, trial: _SweepTrial, settings: List[str]) -> str:
        words = []
        pattern = self.question.group_names
        if pattern:
            word = _group_word(pattern, trial.name)
            if not word:
                self._ungrouped.append(trial.name)
            words.append(word or trial.name)
        return ", ".join(words + settings) or trial.name
