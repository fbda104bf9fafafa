"""What the notes under a sweep's table say of its trials."""

from typing import Dict, Iterator, List, NamedTuple

from viewer.basics.names import _natural
from viewer.basics.number_text import _short_number, _value_text
from viewer.basics.wording import _and_more, _Note
from viewer.sweeps.sweep import _Sweep
from viewer.sweeps.trials import _BLOWN_UP, _SweepTrial

_EARLY = 0.9  # a trial ended early if it reached less than this of the median's steps
_OTHER_UNIT = 10  # scalars whose last steps are so many times apart count other things


class _Alarm(NamedTuple):
    """One way in which trials may have gone wrong, and what it says of each."""

    badge: str  # marks their rows in the report, unless it is empty
    title: str
    details: Dict[_SweepTrial, str]  # each follows the trial's name

    def note(self) -> _Note:
        items = [f"{each.name} {text}".rstrip() for each, text in self.details.items()]
        return _Note(self.title, items)


def _alarms(sweep: _Sweep) -> List[_Alarm]:
    """Say which trials may not have finished well."""
    bad = _Alarm("NaN", "First NaN or infinite", {})
    blown = _Alarm("blew up", f"Ended at over {_BLOWN_UP} times its lowest", {})
    stale = _Alarm("stale", "Values from an attempt that a resume took back", {})
    for trial in sweep.trials:
        if trial.first_bad:
            step, name, others = trial.first_bad
            bad.details[trial] = f"at step {step} in {_and_more(name, others)}"
        if trial.blown_up:
            name, number = trial.blown_up
            blown.details[trial] = f"with {_short_number(number)} in {name}"
        if trial.abandoned:
            name = min(trial.abandoned, key=_natural)
            stale.details[trial] = f"({_and_more(name, len(trial.abandoned) - 1)})"
    alarms = [bad, blown, *_uneven_ends(sweep), stale]
    return [alarm for alarm in alarms if alarm.details]


def _uneven_ends(sweep: _Sweep) -> List[_Alarm]:
    """Name who ended long before the median trial, and who long after it.

    Those may be the only ones that did not die.
    """
    trials = sweep.trials
    ends = {each: each.last_step for each in trials if each.last_step is not None}
    if not ends:
        return []

    def is_short(step: int, of: int) -> bool:
        return step < min(_EARLY * of, of)

    median = sorted(ends.values())[len(ends) // 2]
    early = {t: f"at {end}" for t, end in ends.items() if is_short(end, median)}
    late = {t: f"at {end}" for t, end in ends.items() if is_short(median, end)}
    chosen = "" if sweep.has_all_tags else " among those chosen"
    return [
        _Alarm("early", f"Well short of the median run's last step, {median}", early),
        _Alarm("", f"Most runs end by step {median}, well short of", late),
        _Alarm(
            "empty", f"No scalars{chosen}", {t: "" for t in trials if t not in ends}
        ),
    ]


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
    if best is None:
        return []
    return sorted((name for name in ends if is_apart(name, best)), key=_natural)


def _changed_hparams(sweep: _Sweep) -> Iterator[str]:
    for trial in sweep.trials:
        for name in sorted({*trial.hparams, *trial.last_hparams}, key=_natural):
            old, new = (
                _value_text(config.get(name, "(none)"), "")
                for config in (trial.hparams, trial.last_hparams)
            )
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
