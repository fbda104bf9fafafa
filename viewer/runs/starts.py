"""Finding the START events of a file without decoding the rest of it."""

import contextlib
import math
import re
from typing import Iterator, List

from tfevents_lite import _SESSION_START
from viewer.records.checksums import _checksum_holds
from viewer.records.decoder import _decode_event, _Message
from viewer.records.files import _FileReader
from viewer.records.framing import _in_order, _payload, _SameSize
from viewer.records.patterns import _end_of_last
from viewer.records.shapes import _read_parts
from viewer.runs.cuts import _Start, _start

# The bytes of a START event: session_log, its length, and the status.
_START = re.compile(rb"\x3a[\x80-\xff]{0,4}[\x00-\x7f]\x08\x01")


def _is_start(event: _Message) -> bool:
    return bool(event.get("session_log", {}).get("status") == _SESSION_START)


def _starts(original: _FileReader) -> List[_Start]:
    """Return the START events in a file.

    Only records that hold the bytes of one are decoded, and the file is framed no
    further than the last of them. A START behind damage does not count, so all that
    comes before a real one is then checked. To report damage is left to the caller.
    """
    file = original.from_the_start()
    starts: List[_Start] = []
    with contextlib.suppress(ValueError):
        stop = _end_of_last(_START, file)
        while file.has_more(stop):
            for start in _starts_in(file.read_unchecked()):
                starts.append(start)

    file = original.from_the_start()
    while starts and file.has_more(starts[-1].offset):
        _read_parts(file, starts[-1].offset)
    sound = file.damage.offset if file.damage else math.inf
    return [start for start in starts if start.offset < sound]


def _starts_in(groups: List[_SameSize]) -> Iterator[_Start]:
    for offset, record in _in_order(map(_with_start, groups)):
        if not _checksum_holds(record):
            raise ValueError("a record fails its checksum")
        event = _decode_event(_payload(record), skim=True)
        if _is_start(event):
            yield _start(offset, event)


def _with_start(group: _SameSize) -> _SameSize:
    """Keep the records whose event holds the bytes of a START."""
    if not _START.search(b"".join(group.records)):
        return _SameSize([], [])
    events = enumerate(map(_payload, group.records))
    return group.at([index for index, event in events if _START.search(event)])
