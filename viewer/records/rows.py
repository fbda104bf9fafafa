"""Many records of one size as a table of bytes, and the numbers in its columns.

Python is slow for each statement, and quick for each byte. So a file is read in
blocks, and a block's records of equal size are laid out as the rows of a table. One
statement then handles a column: the same byte of every record.
"""

import itertools
import struct
from typing import List, Optional, Sequence

from viewer.records.framing import _width

_FLOAT_CODES = {4: "f", 8: "d"}  # struct's, by size
_MORE_FOLLOWS = 0x80  # the top bit of each byte of a varint

# Tables for bytes.translate.
_TOP_BIT = bytes(byte & _MORE_FOLLOWS for byte in range(256))
_LOW_SEVEN_BITS = bytes(byte & ~_MORE_FOLLOWS for byte in range(256))


class _Rows:
    """Records of one size, as a table of bytes."""

    def __init__(self, records: Sequence[bytes]) -> None:
        self.count = len(records)
        self.width = len(records[0])
        self.data = b"".join(records)
        self._records = records

    def varying(self) -> List[int]:
        """Return the places of the columns in which the rows differ."""
        places = range(self.width)
        if self.width < self.count:  # take the shorter way: by columns, or by rows
            return [at for at in places if _varies(self.column(at))]

        first = int.from_bytes(self._records[0], "little")
        changed = 0
        for record in self._records:
            changed |= first ^ int.from_bytes(record, "little")
        return list(itertools.compress(places, changed.to_bytes(self.width, "little")))

    def column(self, at: int) -> bytes:
        return self.data[at :: self.width]

    def columns(self, place: slice) -> List[bytes]:
        return [self.column(at) for at in range(place.start, place.stop)]


def _varies(column: bytes) -> bool:
    return column != column[:1] * len(column)


def _interleaved(columns: Sequence[bytes], width: int) -> bytearray:
    """Put columns together again as rows, each padded with zeros to `width` bytes."""
    rows = bytearray(width * len(columns[0]))
    for at, column in enumerate(columns):
        rows[at::width] = column
    return rows


def _lanes(columns: Sequence[bytes]) -> int:
    """Return one large integer that holds each row as a lane of 64 bits.

    Shifting, masking or adding it does so to all rows at once.
    """
    return int.from_bytes(_interleaved(columns, 8), "little")


class _FloatReader:
    """Reads the floats at some places of many records of one size."""

    def __init__(self, places: List[slice], size: int) -> None:
        code = "<"
        end = 0
        self._slots: List[Optional[int]] = [None] * len(places)  # in what is unpacked
        self._count = 0
        for index in sorted(range(len(places)), key=lambda index: places[index].start):
            place = places[index]
            if _width(place):
                code += f"{place.start - end}x{_FLOAT_CODES[_width(place)]}"
                end = place.stop
                self._slots[index] = self._count
                self._count += 1
        self._struct = struct.Struct(f"{code}{size - end}x")

    def read(self, rows: _Rows) -> List[Sequence[float]]:
        """Return the numbers of each place. Those of an empty one are zeros."""
        flat = tuple(itertools.chain.from_iterable(self._struct.iter_unpack(rows.data)))
        return [
            (0.0,) * rows.count if slot is None else flat[slot :: self._count]
            for slot in self._slots
        ]


def _read_varints(rows: _Rows, place: slice) -> Sequence[int]:
    """Read varints of up to nine bytes: seven bits to a byte, the lowest first."""
    columns = [column.translate(_LOW_SEVEN_BITS) for column in rows.columns(place)]
    while columns and columns[-1] == bytes(rows.count):  # a varint may be padded
        columns.pop()
    if len(columns) == 1:
        return tuple(columns[0])

    numbers = 0
    for index, column in enumerate(columns):
        numbers |= _lanes([column]) << (7 * index)
    return struct.unpack(f"<{rows.count}q", numbers.to_bytes(8 * rows.count, "little"))
