"""What the notes under a sweep's table say of its trials."""

from typing import Dict, Iterator, List, NamedTuple

from viewer.analysis.tag_order import _metrics_first
from viewer.basics.names import _natural
from viewer.basics.wording import _and_more, _Note
from viewer.sweeps.columns import _cell_texts
from viewer.sweeps.sweep import _Sweep
from viewer.sweeps.trials import _SweepTrial

_OTHER_UNIT = 10  # scalars whose last steps are so many times apart count other things


class _Alarm(NamedTuple):
    """A fact about some trials that their rows do not show, and its details."""

    badge: str  # marks their rows in the report, unless it is empty
    title: str
    details: Dict[_SweepTrial, str]  # each follows the trial's name

    def note(self) -> _Note:
        items = [f"{each.name} {text}".rstrip() for each, text in self.details.items()]
        return _Note(self.title, items)


def _some_scalars(names: List[str]) -> str:
    return _and_more(_metrics_first(names)[0], len(names) - 1)


def _alarms(sweep: _Sweep) -> List[_Alarm]:
    chosen = "" if sweep.has_all_tags else " among those chosen"
    failed = _Alarm("", "Failed", {})
    bad = _Alarm("NaN", "Ends NaN or infinite", {})
    empty = _Alarm("empty", f"No scalars{chosen}", {})
    stale = _Alarm("", "Values from an attempt that a resume took back", {})
    for trial in sweep.trials:
        if trial.state.name == "failed":
            message = trial.state.message
            failed.details[trial] = f"({message})" if message else ""
        if trial.bad_end:
            step, name, others = trial.bad_end
            bad.details[trial] = f"from step {step} in {_and_more(name, others)}"
            if trial.bad_after is not None:
                bad.details[trial] += f" (logged after step {trial.bad_after})"
        if trial.last_step is None:
            empty.details[trial] = ""
        if trial.abandoned:
            stale.details[trial] = f"({_some_scalars(trial.abandoned)})"
    return [alarm for alarm in (failed, bad, empty, stale) if alarm.details]


def _misfits(sweep: _Sweep) -> List[str]:
    """Name the scalars that a best step may not fit, as epochs and batches."""
    ends: Dict[str, int] = {}
    for trial in sweep.trials:
        for name, step in trial.ends.items():
            ends[name] = max(step, ends.get(name, step))

    def is_apart(name: str, best: str) -> bool:
        low, high = sorted([ends[name], ends[best]])
        return low > 0 and high > _OTHER_UNIT * low

    best = sweep.question.best
    if best is None or best not in ends:
        return []
    return sorted((name for name in ends if is_apart(name, best)), key=_natural)


def _bad_cells(sweep: _Sweep) -> _Note:
    """Explain the cells that are not finite, where no scalar's end does."""
    trials = [trial for trial in sweep.trials if trial.bad_cells]
    items = [f"{each.name} ({_some_scalars(each.bad_cells)})" for each in trials]
    return _Note("Cells with a NaN or infinity that was not logged last", items)


def _late_starts(sweep: _Sweep) -> _Note:
    """Name the trials in which a scalar starts later than in others, latest first."""
    earliest: Dict[str, int] = {}
    for trial in sweep.trials:
        for name, (first, last) in trial.spans.items():
            if first < last:
                earliest[name] = min(first, earliest.get(name, first))

    found = []
    for trial in sweep.trials:
        starts = {name: trial.spans[name][0] for name in _metrics_first(trial.spans)}
        late = [
            name for name, step in starts.items() if step > earliest.get(name, step)
        ]
        if late:
            name = max(late, key=starts.__getitem__)
            step = starts[name]
            found.append((step, f"{trial.name} from {step} in {name}"))
    found.sort(key=lambda item: -item[0])
    return _Note("Means that start later than others", [text for _, text in found])


def _unevenly_summed(sweep: _Sweep) -> List[_Note]:
    """Name the trials that have less to sum up than was asked, or than others have."""
    summing = sweep.question.summing
    if summing is None:
        return []
    if summing.way == "area":
        ends = {t.name: t.last_step for t in sweep.trials if t.last_step is not None}
        longest = max(ends.values(), default=0)
        names = sorted((n for n in ends if ends[n] < longest), key=ends.__getitem__)
        items = [f"{name} to {ends[name]}" for name in names]
        return [
            _Note(f"Means over fewer steps than up to {longest}", items),
            _late_starts(sweep),
        ]

    items = [
        f"{each.name} ({_some_scalars(each.short)})"
        for each in sweep.trials
        if each.short
    ]
    if summing.way == "last":
        return [_Note(f"Means of fewer than {summing.amount:,} points", items)]
    return [_Note(f"No value at step {summing.amount}", items)]


def _changed_hparams(sweep: _Sweep) -> Iterator[str]:
    for trial in sweep.trials:
        for name in sorted(trial.hparams.keys() & trial.last_hparams, key=_natural):
            old, new = _cell_texts([trial.hparams[name], trial.last_hparams[name]])
            if old != new:
                yield f"{name} of {trial.name} from {old} to {new}"


def _missing_members(sweep: _Sweep) -> Iterator[str]:
    """Name each trial that has no number where others of its group have one."""
    for group in sweep.groups.values():
        finite = [trial.finite_scalars() for trial in group]
        of_any = set().union(*finite)
        for trial, own in zip(group, finite):
            names = sorted(of_any - own, key=_natural)
            if names:
                yield f"{trial.name} ({_and_more(names[0], len(names) - 1)})"
