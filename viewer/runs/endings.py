"""How a run ended, if its logs say so, and when it last logged anything.

A run may have several writers at once, such as a job and its evaluator. So within a
file the order of the events counts, and between files their wall times do.
"""

import collections
import contextlib
import math
import os
import re
import struct
import time
from typing import Iterable, List, NamedTuple, Optional, Sequence, Tuple

from tfevents_lite import _LONGEST_ENDING, _SESSION_STOP
from viewer.records.decoder import _Message
from viewer.records.shapes import _Part

_OPEN = "open"
_ENDED = ("finished", "stopped", "failed")  # from the best to the worst

_SESSION_END_TAG = "_hparams_/session_end_info"
# HParamsPluginData: perhaps its version, then session_end_info with STATUS_FAILURE.
_SESSION_FAILURE = re.compile(rb"(?:\x08.)?\x22.\x08\x02", re.DOTALL)


class _RunState(NamedTuple):
    name: str  # _OPEN, or one of _ENDED
    message: str = ""  # users' text


def _ending_in(event: _Message) -> Optional[_RunState]:
    """Return the ending that an event logs, if it is one."""
    session = event.get("session_log", {})
    if session.get("status") == _SESSION_STOP:
        text = session.get("msg", "")[:_LONGEST_ENDING]
        name, _, message = text.partition(": ")
        if name in _ENDED:
            return _RunState(name, message)
        return _RunState("stopped", text)  # another program's, which gives no outcome

    # A success there does not count, as torch writes one before it trains.
    for value in event.get("summary", {}).get("value", ()):
        if value.get("tag") == _SESSION_END_TAG:
            plugin = value.get("metadata", {}).get("plugin_data", {})
            if _SESSION_FAILURE.match(plugin.get("content", b"")):
                return _RunState("failed")
    return None


def _badness(state: _RunState) -> Tuple[int, bool]:
    return _ENDED.index(state.name), bool(state.message)


def _last_wall_time(part: _Part) -> float:
    if not part.shape:
        return float(part.event["wall_time"])
    raw = part.group.records[-1][part.shape.wall_time]
    return float(struct.unpack("<d", raw)[0]) if raw else 0.0


class _FileEnd:
    """What one file ends with. A time is 0 until an event gives one."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.active_at = 0.0  # the latest time of an event that is no ending
        self.ending: Optional[_RunState] = None  # if no such event has followed it
        self.ended_at = 0.0

    def take(self, parts: List[_Part]) -> None:
        """Take the file's next block."""
        for part in sorted(parts, key=lambda part: part.group.offsets[-1]):
            ending = None if part.shape else _ending_in(part.event)
            at = _last_wall_time(part)
            if not math.isfinite(at):
                at = self.active_at

            if ending:
                self.ending = max(ending, self.ending or ending, key=_badness)
                self.ended_at = at
                self.active_at = min(self.active_at, at)  # a caller may give any time
            else:
                self.ending = None
                # Not simply the last: a START has the time of its resume() call.
                self.active_at = max(self.active_at, at)

    def last_active(self) -> float:
        """A time yet to come would keep a dead job young, so the file's own is used."""
        if not self.ending and self.active_at > time.time():
            return self._modified_at()
        return self.active_at

    def last_time(self) -> float:
        at = self.ended_at if self.ending else self.last_active()
        return at or self._modified_at()

    def _modified_at(self) -> float:
        with contextlib.suppress(OSError):
            return os.path.getmtime(self.path)
        return 0.0


def _state_of(ends: Sequence[_FileEnd]) -> _RunState:
    """Return the worst of the endings that no event came after, in any of the files."""
    moments = [(end.last_active(), index) for index, end in enumerate(ends)]
    last_event = max(moments, default=(0.0, 0))
    standing = [
        end.ending
        for index, end in enumerate(ends)
        if end.ending and (end.ended_at, index) >= last_event
    ]
    return max(standing, key=_badness, default=_RunState(_OPEN))


def _states_counted(states: Iterable[_RunState]) -> str:
    """Write "2 open, 1 failed"."""
    counts = collections.Counter(state.name for state in states)
    names = filter(counts.__contains__, [_OPEN, *_ENDED])
    return ", ".join(f"{counts[name]:,} {name}" for name in names)
