"""Reading a sweep once, for all that its page shows."""

import os
from typing import Dict, List, Optional, Tuple

from viewer.analysis.media import _MEDIA_KINDS
from viewer.analysis.profiles import _is_profile
from viewer.analysis.tag_order import _metrics_first
from viewer.basics.names import _natural
from viewer.charts.gallery import _Gallery
from viewer.charts.view import _View
from viewer.page.arrays import _Arrays, _Json
from viewer.page.distributions import (
    _FEWEST_HISTOGRAMS,
    _MOST_HISTOGRAMS,
    _PAGE_HISTOGRAMS,
    _packed_histograms,
)
from viewer.page.exhibits import _EXHIBITS
from viewer.page.media_budget import _at_shared_steps, _ByRun, _sharing_the_room
from viewer.page.scalars import _PageScalars
from viewer.runs.logs import _Logs
from viewer.runs.points import _LoggedEntry
from viewer.sweeps.question import _Question
from viewer.sweeps.sweep import _Sweep
from viewer.sweeps.table import _SweepTable
from viewer.sweeps.trials import _SweepTrial

# A point of the charts that need no script takes about 5 bytes. They are thinned until
# the page has at most this many, but never to fewer columns than the last of these.
_PLAIN_POINTS = 60_000
_PLAIN_COLUMNS = (200, 100, 50, 25, 12)


class _Findings:
    """What the page shows of a sweep. Making one reads the logs, trial by trial."""

    def __init__(
        self, logs: _Logs, question: _Question, view: _View, media: Optional[int]
    ) -> None:
        self.logs = logs
        # A path may be private; its last part says enough.
        self.title = os.path.basename(os.path.abspath(logs.path)) or logs.path
        self.sweep = _Sweep(logs, question)

        runs = [run for trial in self.sweep.trials for run in trial.runs.values()]
        self.runs = sorted(runs, key=lambda run: _natural(run.name))
        self.run_indices = {run.name: at for at, run in enumerate(self.runs)}

        self.arrays = _Arrays()
        self.gallery = _Gallery(view, _PLAIN_COLUMNS, _PLAIN_POINTS)
        self.scalars = _PageScalars(question.best)
        self.histograms: Dict[str, List[_Json]] = {}
        self.logged: Dict[Tuple[str, str], _ByRun] = {}  # all else, by kind and tag
        self.dropped: List[str] = []  # entries that the rules for resumes removed
        self.sweep.read_and_check(self.gallery, self._take)
        self.table = _SweepTable(self.sweep)
        self.chosen = self._choose(media)  # the part of `logged` that is embedded

    def run_title(self, name: str) -> str:
        """Return what the page calls a run."""
        return self.title if name == "." else name

    def tags(self, kind: str) -> List[str]:
        return _metrics_first(tag for of, tag in self.logged if of == kind)

    def _take(self, trial: _SweepTrial) -> None:
        self.scalars.add(trial, self.run_indices)
        for run in trial.runs.values():
            self._take_entries(self.run_indices[run.name], run.history.entries)
            for (tag, kind), count in run.history.hidden_entries().items():
                if kind not in ("hparams", "graph"):
                    self.dropped.append(
                        f"{count:,} of {tag} in {self.run_title(run.name)}"
                    )
        if not self.logs.is_followed:
            trial.release()

    def _take_entries(
        self, run: int, logged: Dict[Tuple[str, str], List[_LoggedEntry]]
    ) -> None:
        tags = sum(kind == "histograms" for _, kind in logged)
        share = _PAGE_HISTOGRAMS // max(len(self.runs) * tags, 1)
        limit = min(max(share, _FEWEST_HISTOGRAMS), _MOST_HISTOGRAMS)
        for (tag, kind), entries in logged.items():
            if kind == "histograms":
                packed = _packed_histograms(run, entries, limit, self.arrays)
                self.histograms.setdefault(tag, []).extend(packed)
            else:
                key = ("profiles" if _is_profile(kind) else kind, tag)
                self.logged.setdefault(key, {})[run] = entries

    def _choose(self, media: Optional[int]) -> Dict[Tuple[str, str], _ByRun]:
        """Choose the entries to embed: `media` steps if it is given, else what fits."""
        counted = {}
        sized = {}
        for (kind, tag), by_run in self.logged.items():
            if kind in _MEDIA_KINDS and media is not None:
                counted[kind, tag] = _at_shared_steps(by_run, media)
            elif kind in _EXHIBITS or kind == "pr_curves":
                sized[kind, tag] = by_run
        return {**counted, **_sharing_the_room(sized)}
