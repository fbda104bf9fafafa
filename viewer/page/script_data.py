"""The JSON that the page hands to its script. browser/script/logs.js describes it."""

import itertools
import json
import time
from typing import Dict, List, Optional, Sequence

from viewer.analysis.spreads import _SPREAD_WORDS
from viewer.analysis.tag_order import _metrics_first
from viewer.basics.names import _natural
from viewer.basics.number_text import _age_text
from viewer.basics.sequences import _low_median
from viewer.basics.wording import _printable
from viewer.charts.inks import _ON_SCREEN
from viewer.page.arrays import _Json
from viewer.page.distributions import _packed_pr_curve
from viewer.page.findings import _Findings
from viewer.page.media_budget import _omitted_steps
from viewer.runs.hparams import _HParam
from viewer.sweeps.columns import _NO_VALUE, _cell_texts, _Column
from viewer.sweeps.remarks import _OTHER_UNIT, _Alarm, _alarms
from viewer.sweeps.sweep import _group_word
from viewer.sweeps.trials import _aliases, _SweepTrial

_USUAL_LAST_POINTS = 10  # in the field for them, until another count is typed


def _packed_hparam(
    name: str, cells: Sequence[Optional[_HParam]], differs: bool
) -> _Json:
    """Return an hparam of all trials. Equal values have one rank."""
    column = _Column(name, "hparam", cells)
    exact = [
        None if cell is None else _printable(text)
        for cell, text in zip(cells, _cell_texts(cells))
    ]
    ranks: Dict[Optional[str], int] = {}
    for row in column.order():
        if not column.is_missing(row):
            ranks.setdefault(exact[row], len(ranks))
    words = [_NO_VALUE if text is None else text for text in exact]
    group_ranks = {word: at for at, word in enumerate(sorted(set(words), key=_natural))}
    return dict(
        name=_printable(name),
        differs=differs,
        isNumeric=column.is_numeric(),
        texts=list(map(_printable, column.texts)),
        exact=exact,
        ranks=[ranks.get(text) for text in exact],
        groupRanks=[group_ranks[word] for word in words],
    )


class _ScriptData:
    """Makes the page's JSON. Each method gives one of its items."""

    def __init__(self, findings: _Findings) -> None:
        self._found = findings
        self._trials = findings.sweep.trials
        self._aliases = _aliases(self._trials)
        self._question = findings.sweep.question
        self._columns = [column.name for column in findings.table.scalars]

        # The names that --group-names gives are treated as one more hparam.
        self._names = {name for trial in self._trials for name in trial.hparams}
        self._pattern_name = "name"
        while self._pattern_name in self._names:
            self._pattern_name += " (pattern)"

    def text(self) -> str:
        found = self._found
        histograms = [
            dict(tag=_printable(tag), curves=found.histograms[tag])
            for tag in _metrics_first(found.histograms)
        ]
        data = dict(
            defaults=self._defaults(),
            colours=_ON_SCREEN.colours,
            ramp=_ON_SCREEN.ramp,
            spreads=_SPREAD_WORDS,
            overlays=self._overlays(),
            runs=self._runs(),
            trials=list(map(self._trial, self._trials)),
            alarms=list(map(self._alarm, _alarms(found.sweep))),
            hparams=self._hparams(),
            namePattern=self._pattern_name,
            columns=list(map(_printable, self._columns)),
            columnOrder=self._column_order(),
            otherUnit=_OTHER_UNIT,
            scalars=found.scalars.packed(found.arrays, self._columns),
            histograms=histograms,
            prCurves=list(map(self._pr_curves, found.tags("pr_curves"))),
            arrays=list(found.arrays.indices),  # last, as the others add to it
        )
        text = json.dumps(data, separators=(",", ":"), allow_nan=False)
        return text.replace("<", "\\u003c")  # so that no name can end the element

    def _defaults(self) -> Dict[str, str]:
        question = self._question
        view = self._found.gallery.view
        group = [self._pattern_name] if question.group_names else []
        first = next(iter(_metrics_first(self._columns)), "")
        ends = [t.last_step for t in self._trials if t.last_step is not None]
        defaults = dict(
            smooth=f"{view.smooth:.15g}",
            log="on" if view.log else "off" if view.linear else "",
            x=f"tag:{_printable(view.x_tag)}" if view.x_tag else view.x_name(),
            spread=question.spread,
            points=str(_USUAL_LAST_POINTS),
            step=str(_low_median(ends or [0])),
            ylim="~".join(map(repr, view.limits or ())),
            group="\n".join(map(_printable, [*group, *question.group])),
            best=_printable(question.best or first),
        )
        if question.best is not None:
            defaults["values"] = "highest" if question.descending else "lowest"
        elif question.descending:
            defaults.update(sort="run", order="down")
        if question.summing:
            way, amount = question.summing
            defaults["values"] = way
            if way != "area":
                defaults["step" if way == "at" else "points"] = str(amount)
        return defaults

    def _overlays(self) -> List[_Json]:
        return [
            dict(pattern=_printable(title), tags=list(map(_printable, tags)))
            for title, tags in self._found.gallery.contents().items()
            if tags != [title]
        ]

    def _column_order(self) -> List[int]:
        places = {name: at for at, name in enumerate(self._columns)}
        return [places[name] for name in _metrics_first(places)]

    def _runs(self) -> List[_Json]:
        runs: Dict[str, _Json] = {}
        for number, trial in enumerate(self._trials):
            for part, run in trial.runs.items():
                name = _printable(self._found.run_title(run.name))
                runs[run.name] = dict(name=name, trial=number, part=_printable(part))
        return [runs[run.name] for run in self._found.runs]

    def _trial(self, trial: _SweepTrial) -> _Json:
        age = None if trial.last_time is None else time.time() - trial.last_time
        bad = trial.bad_end
        return dict(
            name=_printable(self._found.run_title(trial.name)),
            isAlias=trial in self._aliases,
            lastStep="" if trial.last_step is None else str(trial.last_step),
            badEnd=dict(step=str(bad[0]), column=_printable(bad[1])) if bad else None,
            state=trial.state.name,
            age=age,
            ageText=_age_text(age),
            pins=self._found.arrays.whole(self._found.scalars.pins[trial]),
        )

    def _alarm(self, alarm: _Alarm) -> _Json:
        texts = map(alarm.details.get, self._trials)
        details = [None if text is None else _printable(text) for text in texts]
        return dict(badge=alarm.badge, title=alarm.title, details=details)

    def _hparams(self) -> List[_Json]:
        hparams = []
        pattern = self._question.group_names
        if pattern:
            words = [_group_word(pattern, t.name) or t.name for t in self._trials]
            hparams.append(_packed_hparam(self._pattern_name, words, True))
        for name in sorted(self._names, key=_natural):
            cells = [trial.hparams.get(name) for trial in self._trials]
            differs = name not in self._found.table.shared
            hparams.append(_packed_hparam(name, cells, differs))
        return hparams

    def _pr_curves(self, tag: str) -> _Json:
        chosen = self._found.chosen["pr_curves", tag]
        logged = self._found.logged["pr_curves", tag]
        curves = [
            curve
            for run in sorted(chosen)
            for entry in chosen[run]
            for curve in _packed_pr_curve(run, entry, self._found.arrays)
        ]
        flat = itertools.chain.from_iterable
        note = _omitted_steps(flat(chosen.values()), flat(logged.values()))
        return dict(tag=_printable(tag), note=note, curves=curves)
