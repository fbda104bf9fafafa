"""Checking the CRCs of records: one by one, or many at once."""

import collections
import functools
import struct
from typing import List, Optional, Sequence, Tuple

from tfevents_lite import (
    _CRC_MASK_DELTA,
    _CRC_SIZE,
    _HEADER_SIZE,
    _change_table,
    crc32c,
    masked_crc32c,
)
from viewer.records.framing import _SameSize
from viewer.records.rows import _lanes, _Rows

# Checksums by columns pay from so many records on, if they differ in at most so many.
_MIN_CHECKSUM_ROWS = 24
_MAX_CHECKSUM_COLUMNS = 2048
_CHECKSUM_SEGMENT = 256  # bytes; each of its places needs a table


def _checksum_holds(record: bytes) -> bool:
    """The definition of a good checksum. The fast path is tested against it."""
    stored = int.from_bytes(record[-_CRC_SIZE:], "little")
    return masked_crc32c(record[_HEADER_SIZE:-_CRC_SIZE]) == stored


@functools.lru_cache(maxsize=_CHECKSUM_SEGMENT)
def _translate_tables(following: int) -> List[bytes]:
    """The writer's table for so many bytes to follow, in the form of bytes.translate.

    That gives only bytes, so there is a table for each of the CRC's four.
    """
    packed = struct.pack("<256I", *_change_table(following))
    return [packed[index::4] for index in range(4)]


def _changes_by_columns(rows: _Rows, places: List[int]) -> List[bytes]:
    """Return what the bytes at these places change in the CRCs, as four columns.

    A long event is taken in segments, so that few tables serve for any length. As in
    every CRC, the result so far counts as if it were XORed into the next four bytes.
    """
    last = rows.width - _CRC_SIZE - 1
    segments = collections.defaultdict(list)  # by how many segments follow
    for at in places:
        segment, following = divmod(last - at, _CHECKSUM_SEGMENT)
        segments[segment].append((following, rows.column(at)))

    changes = [bytes(rows.count)] * 4
    carried: List[Tuple[int, bytes]] = []
    for segment in range(max(segments, default=0), -1, -1):
        sums = [0, 0, 0, 0]  # each column as one integer
        for following, column in carried + segments[segment]:
            for index, table in enumerate(_translate_tables(following)):
                sums[index] ^= int.from_bytes(column.translate(table), "little")
        changes = [each.to_bytes(rows.count, "little") for each in sums]
        carried = [(_CHECKSUM_SEGMENT - 1 - at, changes[at]) for at in range(4)]
    return changes


def _all_checksums_hold(records: Sequence[bytes]) -> bool:
    """_checksum_holds for many records of one size, by columns where that pays.

    A CRC is linear: each byte XORs something into it that depends only on that byte
    and on how many follow. So the bytes that all records share are summed once, with
    zeros for the others, and each other column is looked up for all records at once.
    """
    rows = _Rows(records)
    end = rows.width - _CRC_SIZE
    places = [at for at in rows.varying() if at < end]
    if len(places) > _MAX_CHECKSUM_COLUMNS:
        return all(map(_checksum_holds, records))

    shared = bytearray(records[0])
    for at in places:
        shared[at] = 0
    ones = _lanes([b"\1" * rows.count])
    crcs = _lanes(_changes_by_columns(rows, places))
    crcs ^= ones * crc32c(shared[_HEADER_SIZE:end])

    # Mask each CRC as masked_crc32c does: rotate right by 15 bits, add a constant.
    low_halves = ones * 0xFFFFFFFF
    rotated = ((crcs >> 15) | (crcs << 17)) & low_halves
    masked = (rotated + (ones * _CRC_MASK_DELTA)) & low_halves
    return masked == _lanes(rows.columns(slice(end, rows.width)))


def _first_bad_checksum(group: _SameSize) -> Optional[int]:
    """Return the offset of the first record that fails its checksum, if one does."""
    many = len(group.records) >= _MIN_CHECKSUM_ROWS
    if many and _all_checksums_hold(group.records):
        return None
    for offset, record in zip(*group):
        if not _checksum_holds(record):
            return offset
    return None
