"""Where the records are in a block of a file, and where the fields are in a record.

A record, all little-endian:

    length: u64 | masked CRC of the length: u32 | Event | masked CRC of the Event: u32
"""

import bisect
import collections
import functools
import itertools
from typing import Dict, Iterable, List, NamedTuple, Optional, Sequence, Tuple

from tfevents_lite import _CRC_SIZE, _HEADER_SIZE, _record_header, _split
from viewer.basics.sequences import _picked

_FRAME_SIZE = _HEADER_SIZE + _CRC_SIZE


class _SameSize(NamedTuple):
    """Whole records of one size, in the order of their file."""

    offsets: Sequence[int]
    records: Sequence[bytes]

    def before(self, offset: int) -> "_SameSize":
        count = bisect.bisect_left(self.offsets, offset)
        return _SameSize(self.offsets[:count], self.records[:count])

    def at(self, indices: Sequence[int]) -> "_SameSize":
        return _SameSize(_picked(self.offsets, indices), _picked(self.records, indices))


def _payload(record: bytes) -> memoryview:
    return memoryview(record)[_HEADER_SIZE:-_CRC_SIZE]


@functools.lru_cache(maxsize=4096)
def _stated_length(header: bytes) -> Optional[int]:
    """Return the length in a record's header, or None if it fails its checksum."""
    length = int.from_bytes(header[:8], "little")
    return length if header == _record_header(length) else None


def _frame(block: bytes, start: int) -> List[_SameSize]:
    """Group a block's records by size, up to one that is cut off or has a bad header.

    `start` is the block's offset in its file.
    """
    known: Dict[bytes, Tuple[int, List[int], List[bytes]]] = {}  # by header
    end = len(block)
    at = 0
    while True:
        header = block[at : at + _HEADER_SIZE]
        try:
            size, offsets, records = known[header]
        except KeyError:
            length = _stated_length(header)
            if length is None:
                break
            size, offsets, records = known[header] = (length + _FRAME_SIZE, [], [])

        stop = at + size
        if stop > end:
            break
        offsets.append(start + at)
        records.append(block[at:stop])
        at = stop
    return [
        _SameSize(offsets, records) for _, offsets, records in known.values() if offsets
    ]


def _in_order(groups: Iterable[_SameSize]) -> List[Tuple[int, bytes]]:
    """Return each record with its offset, in the order of the file."""
    return sorted(itertools.chain.from_iterable(zip(*group) for group in groups))


def _width(place: slice) -> int:
    return int(place.stop - place.start)


def _locate(message: str, record: bytes, within: List[slice]) -> Dict[str, List[slice]]:
    """Say where the content of each field is, in a message that is known to decode.

    The message lies in several places if it was given more than once.
    """
    places = collections.defaultdict(list)
    for place in within:
        for field, _, start, stop in _split(message, memoryview(record)[place]):
            places[field.name].append(slice(place.start + start, place.start + stop))
    return places


def _event_place(record: bytes) -> slice:
    return slice(_HEADER_SIZE, len(record) - _CRC_SIZE)


def _event_fields(record: bytes) -> Dict[str, List[slice]]:
    return _locate("Event", record, [_event_place(record)])


def _value_places(record: bytes) -> List[slice]:
    """Say where each value of a record's summary is."""
    return _locate("Summary", record, _event_fields(record)["summary"])["value"]
