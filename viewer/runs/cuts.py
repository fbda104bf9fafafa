"""What one START event hides of the points before it.

A plain START at step s hides all from s on. One from Checkpoints.resume has a message
that says how far the job had got when its state was saved:

    {"step": the state's, "time": of the save, "tags": {tag: its highest step, ...}}

It hides only what was logged after that save. Each tag is cut past its own step, but
for a point at the state's step, as a job may evaluate just after it saves. A tag that
is not listed is cut past the state's step, and keeps all from before the save.
"""

import json
from typing import Dict, List, NamedTuple, Optional, Sequence

from tfevents_lite import _GRAPH_TAG
from viewer.records.decoder import _Message


class _Start(NamedTuple):
    offset: int  # of its record
    wall_time: float
    last_step: int  # the state's; or the last one that a plain START leaves
    saved_at: Optional[float]  # None for a plain START
    highest: Dict[str, int]

    def repeats(self, other: "_Start") -> bool:
        """Say whether they differ only in their place, as each is written twice."""
        return self._replace(offset=other.offset) == other

    def reaches_past(self, earlier: "_Start") -> bool:
        """Say whether it can hide what precedes an earlier START.

        It cannot if that one was written before the save, for then so was all that.
        """
        return self.saved_at is None or self.saved_at < earlier.wall_time

    def kept(
        self, tag: str, steps: Sequence[int], wall_times: Sequence[float]
    ) -> List[int]:
        """Return the indices of those points of a tag that it leaves."""
        last = self.last_step
        if self.saved_at is None:
            return [i for i, step in enumerate(steps) if step <= last]

        highest = self.highest.get(_GRAPH_TAG if tag == "(graph)" else tag)
        if highest is not None:
            return [
                i for i, step in enumerate(steps) if step <= highest or step == last
            ]

        last = max(last, 0)  # set-up stays
        points = enumerate(zip(steps, wall_times))
        return [i for i, (step, at) in points if step <= last or at <= self.saved_at]


def _start(offset: int, event: _Message) -> _Start:
    """Read a START event. Another program's may have any message."""
    wall_time = event["wall_time"]
    try:
        saved = json.loads(event["session_log"].get("msg", ""))
        highest = {tag: int(step) for tag, step in saved["tags"].items()}
        step = int(saved["step"])
        return _Start(offset, wall_time, step, float(saved["time"]), highest)
    except Exception:  # it is no JSON, or has another form
        return _Start(offset, wall_time, event["step"] - 1, None, {})


def _still_in_force(later: List[_Start], start: _Start) -> List[_Start]:
    """Go back past a START. Return it, and those later ones that still matter."""
    reaching = [each for each in later if each.reaches_past(start)]
    if any(each.repeats(start) for each in reaching):
        return reaching
    reaching.append(start)
    plain = [each for each in reaching if each.saved_at is None]
    lowest = sorted(plain, key=lambda each: each.last_step)[:1]
    return lowest + [each for each in reaching if each.saved_at is not None]
