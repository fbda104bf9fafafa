"""Which steps of images, audio, text and profiles get room on the page."""

import bisect
from typing import Dict, Iterable, List, Tuple

from viewer.basics.sequences import _evenly
from viewer.basics.wording import _counted
from viewer.records.framing import _width
from viewer.runs.points import _LoggedEntry

_MEDIA_BYTES = 15_000_000  # as logged; on the page, a third more

_ByRun = Dict[int, List[_LoggedEntry]]  # one tag's entries, by the number of their run


def _at_shared_steps(by_run: _ByRun, count: int) -> _ByRun:
    """Choose at most `count` steps of each run, its last among them.

    They are evenly spaced over the steps of all runs, so runs that log at the same
    steps keep the same. Any other gives its last step before each of those.
    """
    shared = sorted({entry.step for entries in by_run.values() for entry in entries})
    targets = _evenly(shared, count)
    chosen = {}
    for run, entries in by_run.items():
        steps = sorted({entry.step for entry in entries})
        reached = {bisect.bisect_right(steps, target) for target in targets}
        kept = {steps[at - 1] for at in reached if at}
        chosen[run] = [entry for entry in entries if entry.step in kept]
    return chosen


def _logged_size(by_run: _ByRun) -> int:
    return sum(_width(entry.place) for entries in by_run.values() for entry in entries)


def _fitting(by_run: _ByRun, room: float) -> _ByRun:
    """Choose as many steps as fit into so many bytes, and at least one."""
    if _logged_size(by_run) <= room:
        return by_run
    fits = 1
    too_many = sum(map(len, by_run.values()))
    while too_many - fits > 1:
        count = (fits + too_many) // 2
        if _logged_size(_at_shared_steps(by_run, count)) <= room:
            fits = count
        else:
            too_many = count
    return _at_shared_steps(by_run, fits)


def _sharing_the_room(
    topics: Dict[Tuple[str, str], _ByRun],
) -> Dict[Tuple[str, str], _ByRun]:
    """Give each tag an equal share of _MEDIA_BYTES, and what smaller ones leave."""
    room = _MEDIA_BYTES
    chosen = {}
    for done, key in enumerate(sorted(topics, key=lambda k: _logged_size(topics[k]))):
        chosen[key] = _fitting(topics[key], room / (len(topics) - done))
        room -= _logged_size(chosen[key])
    return chosen


def _omitted_steps(kept: Iterable[_LoggedEntry], logged: Iterable[_LoggedEntry]) -> str:
    shown, steps = (len({entry.step for entry in each}) for each in (kept, logged))
    return (
        f"{shown:,} of {_counted(steps, 'step')} on this page" if shown < steps else ""
    )
