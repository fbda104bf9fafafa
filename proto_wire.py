"""Read, compare and share TensorBoard runs: standard library only, Python 3.6+.

    python proto_wire.py summary runs

tfevents_lite.py must sit beside this file: it holds the CRC, the table of message
fields and the way to replace a file. Nothing here opens a socket, starts a thread or a
process, or evaluates what it reads. It writes only where the -o of report, extract or
copy points, each file whole or not at all, and deletes only what a failed copy wrote.
While main() runs, it handles SIGTERM; read_scalars pauses the garbage collector.

Each section uses only those above it:

    Decoder           a serialized message as a dict, and the number in a tensor
    Records           framing and checksums, a block of a file at a time
    Shapes            the fast path: many similar events decoded at once
    Names             their order, and choosing among them
    Points            what a block holds by tag, and the rules for resumed runs
    Runs              a folder's runs, their files and their hparams
    Reading           read_events, read_scalars and read_hparams
    Terminal          widths, tables, CSV, notes and the progress line
    Axes              ticks and labels
    Curves            time, smoothing, and the mean of several
    Charts            thinned curves, and the range that fits them
    Sweeps            runs as trials and groups, and what each of them reached
    Tables            a sweep as columns, and the notes under them
    Profiles          the time and bytes of graph nodes, added up by scope
    Media             the files inside an event
    summary, scalars, memory, dump, verify, compare, plot, report, extract, copy
                      one section for each command
    Command line      main, its arguments and its exit statuses
    Embedded          the report's styles and script, last so that they hide no code
"""

import argparse
import base64
import bisect
import collections
import contextlib
import difflib
import errno
import fnmatch
import functools
import gc
import hashlib
import heapq
import html
import itertools
import json
import math
import operator
import os
import re
import shutil
import signal
import struct
import sys
import time
import unicodedata
import warnings
import weakref
from array import array
from decimal import Decimal
from typing import (
    TYPE_CHECKING,
    Any,
    Callable,
    Dict,
    Iterable,
    Iterator,
    List,
    MutableMapping,
    NamedTuple,
    Optional,
    Pattern,
    Sequence,
    Set,
    Tuple,
    TypeVar,
    Union,
)

if TYPE_CHECKING or not __package__:
    import tfevents_lite as _lite
else:
    from . import tfevents_lite as _lite

__version__ = "1.1.0"
__all__ = [
    "DamagedFile",
    "Point",
    "main",
    "read_events",
    "read_hparams",
    "read_scalars",
]

_PROGRAM = "tfevents-lite"

# Exit statuses.
_DAMAGED = 1
_FAILED = 2
_INTERRUPTED = 130
_TERMINATED = 143

# It must equal the writer's _INTERFACE. Raise both when a name below changes.
_INTERFACE_NEEDED = 1

if getattr(_lite, "_INTERFACE", None) != _INTERFACE_NEEDED:
    _mismatch = (
        f"proto_wire.py {__version__} does not fit {_lite.__file__}, which is version "
        f"{_lite.__version__}; copy both files from one release"
    )
    if __name__ != "__main__":
        raise ImportError(_mismatch)
    print(f"{_PROGRAM}: {_mismatch}", file=sys.stderr)
    sys.exit(_FAILED)

# All that is taken from the writer. Most of it is private, hence the check above.
_Array = _lite.Array
_CRC_MASK_DELTA = _lite._CRC_MASK_DELTA
_CRC_SIZE = _lite._CRC_SIZE
_DELIMITED = _lite._DELIMITED
_DTYPES = _lite._DTYPES
_FIXED_SIZES = _lite._FIXED_SIZES
_HEADER_SIZE = _lite._HEADER_SIZE
_HPARAMS_TAG = _lite._HPARAMS_TAG
_LEGACY_KINDS = _lite._LEGACY_KINDS
_MAX_SIZE = _lite._MAX_SIZE
_PROJECTOR_CONFIG = _lite._PROJECTOR_CONFIG
_Path = _lite._Path
_SESSION_START = _lite._SESSION_START
_STEP_KEY = _lite._STEP_KEY
_TIME_KEY = _lite._TIME_KEY
_VARINT = _lite._VARINT
_change_table = _lite._change_table
_crc32c = _lite.crc32c
_deeper = _lite._deeper
_delimited = _lite._delimited
_event_file_names = _lite._event_file_names
_folder_name = _lite._folder_name
_masked_crc32c = _lite.masked_crc32c
_read_varint = _lite._read_varint
_record = _lite._record
_record_header = _lite._record_header
_replace_file = _lite._replace_file
_signed = _lite._signed
_split = _lite._split
_unpack_numbers = _lite._unpack_numbers


# ==== Decoder ====
#
# This is the definition of what an event holds. The fast path is tested against it.

_Message = Dict[str, Any]  # by field name; the writer's schema gives each one's type
_Data = Union[bytes, memoryview]

_SMALL_EVENT = 2**12

# From a raw field to its value. A kind that is not here is a nested message.
_CONVERTERS: Dict[str, Callable[[Any], object]] = {
    "int": _signed,
    "uint": int,
    "bool": bool,
    "bytes": bytes,
    "string": lambda raw: str(raw, "utf-8"),
    "float": lambda raw: struct.unpack("<f", raw)[0],
    "double": lambda raw: struct.unpack("<d", raw)[0],
}

# Where packed varints go wrong: one has more than 64 bits, or the last does not end.
_BAD_VARINT = re.compile(rb"[\x80-\xff]{9}[^\x00\x01]|[\x80-\xff]\Z")


def _decode(
    message: str, data: _Data, found: _Message, skim: bool = False, depth: int = 1
) -> _Message:
    """Add the fields in `data` to `found`. Raise ValueError if they are malformed.

    With `skim`, all is checked but nothing large is expanded or copied: bytes stay
    slices of `data`, and of repeated numbers or bytes only the first is kept.
    """
    for field, raw, _, _ in _split(message, data):
        name = field.name
        convert = _CONVERTERS.get(field.kind)
        if skim and field.kind == "bytes":
            convert = memoryview

        if convert is None and field.repeated:
            child = _decode(field.kind, raw, {}, skim, _deeper(depth))
            found.setdefault(name, []).append(child)
        elif convert is None:  # as in protobuf, a message given twice is merged
            child = found.setdefault(name, {})
            _decode(field.kind, raw, child, skim, _deeper(depth))
        elif not field.repeated:
            found[name] = convert(raw)
        else:
            items = found.setdefault(name, [])
            if field.wire_type == _DELIMITED or isinstance(raw, int):
                items.append(convert(raw))
            else:  # one float that is not packed looks the same as a pack of one
                packed = _first_packed(field.wire_type, raw) if skim else raw
                numbers = _unpack_numbers(field, packed)
                if field.wire_type == _VARINT:
                    numbers = [convert(number) for number in numbers]
                items.extend(numbers)
            if skim:
                del items[1:]
    return found


def _first_packed(wire_type: int, packed: _Data) -> _Data:
    """Cut packed numbers down to the first. What was malformed stays malformed."""
    if wire_type != _VARINT:
        size = _FIXED_SIZES[wire_type]
        return packed[: size + len(packed) % size]  # stray bytes stay, and still fail

    bad = _BAD_VARINT.search(packed)
    if bad:
        return packed[bad.start() :]
    if not packed:
        return packed
    _, end = _read_varint(packed, 0)
    return packed[:end]


def _decode_event(data: _Data, skim: bool = False) -> _Message:
    if len(data) < _SMALL_EVENT:  # slices of bytes are quicker to make than views
        data = bytes(data)
    return _decode("Event", data, {"wall_time": 0.0, "step": 0}, skim)


# The names of the real dtypes, by TensorFlow's number for them.
_REAL_DTYPES = {
    dtype.tensorflow: name for name, dtype in _DTYPES.items() if "complex" not in name
}

# Where a tensor may keep its numbers. The first that is not empty counts; doubles
# come before floats because our writer puts a double beside its float32.
_NUMBER_FIELDS = (
    "half_val",
    "tensor_content",
    "double_val",
    "float_val",
    "int_val",
    "int64_val",
    "uint32_val",
    "uint64_val",
    "bool_val",
)


def _number_field(tensor: _Message) -> Optional[str]:
    return next((name for name in _NUMBER_FIELDS if tensor.get(name)), None)


def _dim_sizes(shape: _Message) -> List[int]:
    return [dim.get("size", 0) for dim in shape.get("dim", ())]


def _tensor_numbers(tensor: _Message) -> List[float]:
    """Return the elements that a tensor stores; none if they are not real numbers."""
    dtype = _REAL_DTYPES.get(tensor.get("dtype", 0))
    if dtype is None:
        return []

    name = _number_field(tensor)
    if name is None:  # protobuf leaves out zeros
        return [0.0]
    if name == "half_val":  # the bits of each float16 or bfloat16, as an integer
        data = b"".join(struct.pack("<H", bits & 0xFFFF) for bits in tensor[name])
    elif name == "tensor_content":
        data = tensor[name]
    else:
        return [float(number) for number in tensor[name]]

    count, rest = divmod(len(data), _DTYPES[dtype].size)
    if rest:
        return []
    return [float(number) for number in _Array([count], dtype, bytes(data)).tolist()]


def _only_number(value: _Message) -> Optional[float]:
    """Return the one number in a summary's value, or None if it holds anything else."""
    if "simple_value" in value:
        return float(value["simple_value"])

    tensor = value.get("tensor", {})
    if any(size != 1 for size in _dim_sizes(tensor.get("tensor_shape", {}))):
        return None
    if _number_field(tensor) == "tensor_content":
        dtype = _REAL_DTYPES.get(tensor.get("dtype", 0))
        if dtype is None or len(tensor["tensor_content"]) != _DTYPES[dtype].size:
            return None
    numbers = _tensor_numbers(tensor)
    return numbers[0] if numbers else None


# ==== Records ====
#
# A record, all little-endian:
#
#     length: u64 | masked CRC of the length: u32 | Event | masked CRC of the Event: u32
#
# Python is slow for each statement, and quick for each byte. So a file is read in
# blocks, and a block's records of equal size are laid out as the rows of a table. One
# statement then handles a column: the same byte of every record.

_FRAME_SIZE = _HEADER_SIZE + _CRC_SIZE
_BLOCK_SIZE = 2**18

# Checksums by columns pay from so many records on, if they differ in at most so many.
_MIN_CHECKSUM_ROWS = 24
_MAX_CHECKSUM_COLUMNS = 2048
_CHECKSUM_SEGMENT = 256  # bytes; each of its places needs a table

_Element = TypeVar("_Element")
_Progress = Callable[[str, int, int], None]  # takes a path, an offset and the size


class DamagedFile(ValueError):
    """The file at `path` cannot be read from `offset` on, the start of a record."""

    def __init__(self, path: str, offset: int, cause: str) -> None:
        super().__init__(path, offset, cause)
        self.path = path
        self.offset = offset
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path}: offset {self.offset}: {self.cause}"


class _ForeignFile(DamagedFile):
    """Not even the first header is good, so this is likely no event file at all."""

    def __str__(self) -> str:
        return (
            f"{self.path}: this does not begin as an event file does; if it is packed, "
            "or stands in for a file that is stored elsewhere, unpack or fetch it first"
        )


class _BadHeader(ValueError):
    """The length of a record fails its checksum."""


def _picked(items: Sequence[_Element], indices: Sequence[int]) -> Sequence[_Element]:
    if isinstance(indices, range):
        return items[indices.start : indices.stop : indices.step]
    if len(indices) < 2:  # itemgetter is quicker, but only then gives a tuple
        return [items[index] for index in indices]
    picked: Sequence[_Element] = operator.itemgetter(*indices)(items)
    return picked


class _Group(NamedTuple):
    """Whole records of one size, in the order of their file."""

    offsets: Sequence[int]
    records: Sequence[bytes]

    def before(self, offset: int) -> "_Group":
        count = bisect.bisect_left(self.offsets, offset)
        return _Group(self.offsets[:count], self.records[:count])

    def at(self, indices: Sequence[int]) -> "_Group":
        return _Group(_picked(self.offsets, indices), _picked(self.records, indices))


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


def _payload(record: bytes) -> memoryview:
    return memoryview(record)[_HEADER_SIZE:-_CRC_SIZE]


@functools.lru_cache(maxsize=4096)
def _stated_length(header: bytes) -> Optional[int]:
    """Return the length in a record's header, or None if it fails its checksum."""
    length = int.from_bytes(header[:8], "little")
    return length if header == _record_header(length) else None


def _frame(block: bytes, start: int) -> List[_Group]:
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
        _Group(offsets, records) for _, offsets, records in known.values() if offsets
    ]


def _checksum_holds(record: bytes) -> bool:
    """The definition of a good checksum. The fast path is tested against it."""
    stored = int.from_bytes(record[-_CRC_SIZE:], "little")
    return _masked_crc32c(record[_HEADER_SIZE:-_CRC_SIZE]) == stored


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
    crcs ^= ones * _crc32c(shared[_HEADER_SIZE:end])

    # Mask each CRC as masked_crc32c does: rotate right by 15 bits, add a constant.
    low_halves = ones * 0xFFFFFFFF
    rotated = ((crcs >> 15) | (crcs << 17)) & low_halves
    masked = (rotated + (ones * _CRC_MASK_DELTA)) & low_halves
    return masked == _lanes(rows.columns(slice(end, rows.width)))


def _first_bad_checksum(group: _Group) -> Optional[int]:
    """Return the offset of the first record that fails its checksum, if one does."""
    many = len(group.records) >= _MIN_CHECKSUM_ROWS
    if many and _all_checksums_hold(group.records):
        return None
    for offset, record in zip(*group):
        if not _checksum_holds(record):
            return offset
    return None


def _in_order(groups: Iterable[_Group]) -> List[Tuple[int, bytes]]:
    """Return each record with its offset, in the order of the file."""
    return sorted(itertools.chain.from_iterable(zip(*group) for group in groups))


class _FileReader:
    """How far a file has been read, and what stopped the reading.

    Only what was there at the last `measure()` is read, so that a busy writer cannot
    keep a reader from ending. No file is held open between two blocks.
    """

    def __init__(self, path: str, progress: Optional[_Progress] = None) -> None:
        self.path = path
        self.size = 0
        self.offset = 0  # of the next record
        self.block_size = _BLOCK_SIZE
        self.damage: Optional[DamagedFile] = None  # which ends the file for good
        self.cut_off = False  # the next record is not whole, or not yet
        self._inode = 0
        self._opening = b""  # its first bytes, which hold the time of its creation
        self._progress = progress

    def measure(self) -> None:
        """Take notice of what has been appended."""
        try:
            self._inode = os.stat(self.path).st_ino
            with open(self.path, "rb") as file:
                self._opening = file.read(64)
                size = file.seek(0, os.SEEK_END)
        except OSError as error:
            self.fail(self.offset, error)
            return
        if size != self.size:
            self.size = size
            self.cut_off = False

    def from_the_start(self) -> "_FileReader":
        """Return a second reader of the same bytes."""
        other = _FileReader(self.path, self._progress)
        other.size = self.size
        return other

    def was_replaced(self) -> bool:
        """Say whether what has been read is no longer the start of the file."""
        try:
            status = os.stat(self.path)
            with open(self.path, "rb") as file:
                if file.read(len(self._opening)) != self._opening:  # as after `cp`
                    return True
        except OSError:
            return True
        return status.st_size < self.offset or status.st_ino != self._inode

    def fail(self, offset: int, error: Exception) -> None:
        """End the file at `offset`, unless it has ended before that."""
        if self.damage is None or offset < self.damage.offset:
            cause = getattr(error, "strerror", None) or str(error)
            is_foreign = offset == 0 and isinstance(error, _BadHeader)
            kind = _ForeignFile if is_foreign else DamagedFile
            self.damage = kind(self.path, offset, cause)
            self.cut_off = False

    def has_more(self, stop: float = math.inf) -> bool:
        """Say whether a record that starts before `stop` is still to be read."""
        return self.offset < min(stop, self.size) and not (self.damage or self.cut_off)

    def read_unchecked(self, stop: float = math.inf) -> List[_Group]:
        """Read a block of records. Only their headers are checked."""
        try:
            groups = _frame(self._read_block(stop), self.offset)
        except (OSError, ValueError) as error:
            self.fail(self.offset, error)
            return []

        self.cut_off = not groups
        self.offset += sum(len(records) * len(records[0]) for _, records in groups)
        if self._progress:
            self._progress(self.path, self.offset, self.size)
        return groups

    def read(self, stop: float = math.inf) -> List[_Group]:
        """Read a block of records, up to the first that fails its checksum."""
        groups = self.read_unchecked(stop)
        for group in groups:
            offset = _first_bad_checksum(group)
            if offset is not None:
                self.fail(offset, ValueError("a record fails its checksum"))

        if self.damage:
            groups = [group.before(self.damage.offset) for group in groups]
        return [group for group in groups if group.offsets]

    def events(self) -> Iterator[_Message]:
        """Yield the events that are still to be read, fully decoded."""
        while self.has_more():
            for offset, record in _in_order(self.read()):
                try:
                    event = _decode_event(_payload(record))
                except ValueError as error:
                    self.fail(offset, error)
                    return
                yield event

    def _read_block(self, stop: float) -> bytes:
        """Return bytes that hold at least the next record; none if that is cut off."""
        left = self.size - self.offset
        if left < _HEADER_SIZE:
            return b""

        with open(self.path, "rb") as file:
            file.seek(self.offset)
            length = _stated_length(file.read(_HEADER_SIZE))
            if length is None:
                raise _BadHeader("the length of a record fails its checksum")
            if length > _MAX_SIZE:
                claim = f"a record claims {length} bytes"
                raise ValueError(f"{claim}, in a file of {self.size}")
            if length + _FRAME_SIZE > left:
                return b""

            wanted = int(min(self.block_size, left, stop - self.offset))
            file.seek(self.offset)
            return file.read(max(wanted, length + _FRAME_SIZE))


# ==== Shapes: the fast path for scalars ====
#
# Nearly all events of a run differ from many others only in their numbers: the wall
# time, the step and the values. Two records have the same shape if they are equal once
# those bits are blanked. No choice of the decoder depends on a blanked bit, so what it
# finds in one record of a shape, it would find in all: the same tags and metadata, and
# numbers in the same places. The shape is therefore decoded once, and the numbers are
# read for all records at once. Nothing here knows one writer from another.

_MIN_SHAPE_ROWS = 3  # fewer records are decoded one by one
_MAX_SHAPE_SIZE = 2**21  # bytes of a record, and of all whose shapes are remembered
_MAX_LAYOUTS = 4  # masks that are tried on a block's records of one size

# Each tag costs a fixed time in each block, so blocks grow with the number of tags.
_TAGS_PER_BLOCK = 32
_MAX_BLOCKS = 64

_FLOAT_CODES = {4: "f", 8: "d"}  # struct's, by size
_MORE_FOLLOWS = 0x80  # the top bit of each byte of a varint

# Tables for bytes.translate.
_TOP_BIT = bytes(byte & _MORE_FOLLOWS for byte in range(256))
_LOW_SEVEN_BITS = bytes(byte & ~_MORE_FOLLOWS for byte in range(256))


class _Shape:
    """Where the numbers are in a record. A place is empty if its number is left out."""

    def __init__(
        self,
        event: _Message,
        mask: bytes,
        wall_time: slice,
        step: slice,
        values: List[slice],
    ) -> None:
        self.event = event  # one event of this shape, skimmed
        self.mask = mask  # has ones for all but the numbers and the checksum
        self.wall_time = wall_time
        self.step = step
        self.values = values


class _Part(NamedTuple):
    """Either many records of one shape, or one record and no shape."""

    group: _Group
    event: _Message  # skimmed; with a shape, its numbers mean nothing
    shape: Optional[_Shape]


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


def _float_places(record: bytes, place: slice, value: _Message) -> List[slice]:
    """Return where a value's number is, and then where other floats ride beside it.

    Return nothing unless that number is a plain float32 or float64.
    """
    fields = _locate("Value", record, [place])
    if "simple_value" in value:
        return [fields["simple_value"][-1]]
    if _only_number(value) is None:
        return []

    tensor = value["tensor"]
    fields = _locate("Tensor", record, fields["tensor"])
    name = _number_field(tensor)
    is_float = _REAL_DTYPES[tensor["dtype"]] in ("float32", "float64")
    if name == "tensor_content" and is_float:
        return [fields[name][-1]]
    if name in ("float_val", "double_val"):
        first = fields[name][0]
        if _width(first) == (4 if name == "float_val" else 8):
            # Our writer puts a float32 beside its double, and that varies too.
            return [first, *fields["float_val"]]
    return []


def _shape_of(record: bytes) -> Optional[_Shape]:
    """Return a record's shape, or None if it holds anything but floats by tag."""
    try:
        event = _decode_event(_payload(record), skim=True)
    except ValueError:
        return None
    if not event.get("summary", {}).get("value") or "session_log" in event:
        return None

    fields = _event_fields(record)
    wall_time = fields.get("wall_time", [slice(0, 0)])[-1]
    step = fields.get("step", [slice(0, 0)])[-1]
    if _width(step) > 9:  # a negative step; blanking its tenth byte could hide damage
        return None

    blanks = [wall_time, slice(len(record) - _CRC_SIZE, len(record))]
    values = []
    for place, value in zip(_value_places(record), event["summary"]["value"]):
        floats = _float_places(record, place, value)
        if not floats:
            return None
        values.append(floats[0])
        blanks += floats

    mask = bytearray(b"\xff" * len(record))
    mask[step] = bytes([_MORE_FOLLOWS]) * _width(step)  # these bits give its length
    for place in blanks:
        mask[place] = bytes(_width(place))
    return _Shape(event, bytes(mask), wall_time, step, values)


def _blanked(record: bytes, mask: bytes) -> bytes:
    bits = int.from_bytes(record, "little") & int.from_bytes(mask, "little")
    return bits.to_bytes(len(record), "little")


class _KnownShapes:
    """_shape_of with a memory. A blanked record stands for its shape, in every run."""

    def __init__(self) -> None:
        self._forget()

    def of(self, record: bytes) -> Optional[_Shape]:
        masks = self._masks.get(len(record), [])
        for mask in masks:
            shape = self._shapes.get((mask, _blanked(record, mask)))
            if shape:
                return shape

        shape = _shape_of(record)
        if shape:
            self._remember(record, shape)
        return shape

    def _remember(self, record: bytes, shape: _Shape) -> None:
        if self._size > _MAX_SHAPE_SIZE:
            self._forget()
        self._size += len(record)
        self._shapes[shape.mask, _blanked(record, shape.mask)] = shape

        masks = self._masks.get(len(record), [])
        if shape.mask not in masks:
            self._masks[len(record)] = [shape.mask, *masks][:_MAX_LAYOUTS]

    def _forget(self) -> None:
        self._shapes: Dict[Tuple[bytes, bytes], _Shape] = {}  # by mask and blanked
        self._masks: Dict[int, List[bytes]] = {}  # the latest, by the record's size
        self._size = 0


_known_shapes = _KnownShapes()


def _period(columns: List[bytes]) -> Optional[int]:
    """Count the distinct rows, if they only take turns, as the tags in a loop do."""
    seen = set()
    for row in zip(*columns):
        if row in seen:
            break
        seen.add(row)
    period = len(seen)
    repeats = all(column[period:] == column[:-period] for column in columns)
    return period if repeats else None


def _alike(records: Sequence[bytes], mask: bytes) -> Iterable[Sequence[int]]:
    """Group the indices of those records that are equal under `mask`."""
    rows = _Rows(records)
    telling = []  # usually a few letters of the tag
    for at in filter(mask.__getitem__, rows.varying()):
        column = rows.column(at)
        if mask[at] == _MORE_FOLLOWS:
            column = column.translate(_TOP_BIT)
        if _varies(column):
            telling.append(column)
    if not telling:
        return [range(rows.count)]

    period = _period(telling)
    if period:
        return [range(first, rows.count, period) for first in range(period)]

    indices = collections.defaultdict(list)
    for index, key in enumerate(zip(*telling)):
        indices[key].append(index)
    return indices.values()


def _sort_by_shape(group: _Group) -> Tuple[List[_Part], _Group]:
    """Return the shapes that several records have, and the records that are left."""
    parts = []
    for _ in range(_MAX_LAYOUTS):
        if len(group.records) < _MIN_SHAPE_ROWS:
            break
        if len(group.records[0]) > _MAX_SHAPE_SIZE:
            break

        # One record's mask serves for all tags that have their numbers in its places.
        sample = _known_shapes.of(group.records[len(group.records) // 2])
        if sample is None:
            break

        left: List[int] = []
        for indices in _alike(group.records, sample.mask):
            shape = None
            if len(indices) >= _MIN_SHAPE_ROWS:
                shape = _known_shapes.of(group.records[indices[0]])
            # The sample's mask may have blanked structure in these records, so it is
            # trusted only if their own mask is the same.
            if shape and shape.mask == sample.mask:
                parts.append(_Part(group.at(indices), shape.event, shape))
            else:
                left += indices
        group = group.at(sorted(left))
    return parts, group


def _single_part(offset: int, record: bytes) -> _Part:
    event = _decode_event(_payload(record), skim=True)
    return _Part(_Group([offset], [record]), event, None)


def _read_parts(file: _FileReader, stop: float = math.inf) -> List[_Part]:
    """Read and decode a block of records, up to the first that is damaged."""
    parts = []
    singles = []
    for group in file.read(stop):
        shaped, left = _sort_by_shape(group)
        parts += shaped
        singles.append(left)

    for offset, record in _in_order(singles):
        try:
            parts.append(_single_part(offset, record))
        except ValueError as error:
            file.fail(offset, error)
            parts = [part._replace(group=part.group.before(offset)) for part in parts]
            break

    summaries = [part.event.get("summary", {}) for part in parts]
    tags = {value.get("tag") for each in summaries for value in each.get("value", ())}
    if len(tags) > _TAGS_PER_BLOCK:
        blocks = min(len(tags) // _TAGS_PER_BLOCK, _MAX_BLOCKS)
        file.block_size = max(file.block_size, blocks * _BLOCK_SIZE)
    return [part for part in parts if part.group.offsets]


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


# ==== Names ====

_Filter = Callable[[str], bool]
_Patterns = Union[str, Iterable[str], None]

# A number in a name. Among other dots, as in layer3.10.conv, a dot is no decimal point
# unless the number starts with "0.".
_NUMBER_IN_A_NAME = re.compile(
    r"((?:(?<![.0-9])(?:0\.[0-9]+|[0-9]+\.[0-9]+(?![.0-9]))|[0-9]+)"
    r"(?:e[-+][0-9]{1,3}(?![0-9]))?)"
)


def _natural(name: str) -> Tuple[List[Union[str, Decimal]], str]:
    """A key to sort by, which puts t2 before t10, and lr1e-05 before lr0.02."""
    if name == ".":  # the folder itself comes before all that is in it
        return [], name
    parts = _NUMBER_IN_A_NAME.split(name)  # text and numbers by turns
    return [Decimal(part) if at % 2 else part for at, part in enumerate(parts)], name


def _closest(name: str, names: Iterable[str]) -> str:
    """Return the end of a message about an unknown name."""
    similar = difflib.get_close_matches(name, sorted(set(names) - {""}), 5, cutoff=0)
    return (
        f"the closest names are {', '.join(similar)}" if similar else "there are none"
    )


class _Choice:
    """A test for names. A pattern is a name or a shell pattern; None is all.

    It remembers what it was asked, so that it can tell of a pattern without a match.
    """

    def __init__(self, noun: str, patterns: _Patterns) -> None:
        self.seen: Dict[str, bool] = {}
        self._noun = noun
        self._takes_all = patterns is None
        self._patterns = (
            [patterns] if isinstance(patterns, str) else list(patterns or ())
        )
        for pattern in self._patterns:
            if not isinstance(pattern, str):
                raise TypeError(f"expected a name or a shell pattern, got {pattern!r}")
        self._matched: Set[str] = set()

    def __call__(self, name: str) -> bool:
        if self._takes_all:
            return True
        if name not in self.seen:
            matching = [
                pattern
                for pattern in self._patterns
                if pattern == name or fnmatch.fnmatchcase(name, pattern)
            ]
            self._matched.update(matching)
            self.seen[name] = bool(matching)
        return self.seen[name]

    def found_nothing(self) -> bool:
        return bool(self._patterns) and not self._matched

    def misses(self) -> List[str]:
        """Return a message for each pattern that has matched no name so far."""
        return [
            f"no {self._noun} matches {pattern!r}: {_closest(pattern, self.seen)}"
            for pattern in self._patterns
            if pattern not in self._matched
        ]


# ==== Points ====
#
# A resumed run logs some steps twice, and two rules say which points are left.
# Purge: a START event at step s removes all that the run logged before at s or later.
# Rewind: a step that repeats or goes back erases that tag's points from there on.

_Plugins = MutableMapping[str, str]  # the dashboard that metadata gave each tag


class _Points(NamedTuple):
    """Points of one tag, in the order in which they were logged."""

    tag: str
    offsets: Sequence[int]  # of their records; they say only what came first
    steps: Sequence[int]
    numbers: Sequence[float]
    wall_times: Sequence[float]

    def at(self, indices: Sequence[int]) -> "_Points":
        return _Points(
            self.tag,
            _picked(self.offsets, indices),
            _picked(self.steps, indices),
            _picked(self.numbers, indices),
            _picked(self.wall_times, indices),
        )


class _Item(NamedTuple):
    """Anything that is not a number. Only its place is kept, as it may be large."""

    tag: str
    kind: str
    step: int
    path: str
    offset: int  # of its record
    slot: int  # its index among the values of its event
    alone: bool  # whether it is the only one
    place: slice  # in the record: of the whole event if it is alone, else of the value

    def load(self) -> _Message:
        """Read its value again, fully decoded. The checksum was verified before."""
        with open(self.path, "rb") as file:
            file.seek(self.offset + self.place.start)
            data = file.read(_width(self.place))

        if len(data) == _width(self.place):
            with contextlib.suppress(ValueError):
                if not self.alone:
                    return _decode("Value", data, {})
                (value,) = _tagged_values(_decode_event(data), {})
                return value.message
        # A short read, a failed decode, or not exactly one value.
        raise OSError(f"{self.path}: the file changed while it was being read")


class _Batch(NamedTuple):
    """What a block of a file holds. A tag may have several series in it."""

    series: List[_Points]
    entries: List[_Item]
    starts: Sequence[Tuple[int, int]] = ()  # the offset and step of each START event

    def between(self, start: float, stop: float) -> "_Batch":
        """Return what lies from one offset up to another."""
        kept = []
        for series in self.series:
            first = bisect.bisect_left(series.offsets, start)
            end = bisect.bisect_left(series.offsets, stop)
            if first < end:
                kept.append(series.at(range(first, end)))
        entries = [entry for entry in self.entries if start <= entry.offset < stop]
        return _Batch(kept, entries)

    def before_step(self, limit: float) -> "_Batch":
        kept = []
        for series in self.series:
            indices = [i for i, step in enumerate(series.steps) if step < limit]
            if indices:
                kept.append(series.at(indices))
        return _Batch(kept, [entry for entry in self.entries if entry.step < limit])

    def curves(self) -> List[_Points]:
        """Return one series for each tag."""
        by_tag = collections.defaultdict(list)
        for series in self.series:
            by_tag[series.tag].append(series)
        return [_merged(pieces) for pieces in by_tag.values()]


def _merged(pieces: List[_Points]) -> _Points:
    if len(pieces) == 1:
        return pieces[0]

    joined = _Points(
        pieces[0].tag,
        [offset for piece in pieces for offset in piece.offsets],
        [step for piece in pieces for step in piece.steps],
        [number for piece in pieces for number in piece.numbers],
        [wall_time for piece in pieces for wall_time in piece.wall_times],
    )
    if _ascends(joined.offsets):
        return joined
    return joined.at(sorted(range(len(joined.offsets)), key=joined.offsets.__getitem__))


def _ascends(numbers: Sequence[int]) -> bool:
    return all(map(operator.lt, numbers, numbers[1:]))


class _Value(NamedTuple):
    tag: str
    kind: str  # the name of the dashboard, such as "scalars"
    message: _Message


def _tagged_values(event: _Message, plugins: _Plugins) -> List[_Value]:
    """Return what an event logs, and note each tag's first dashboard in `plugins`."""
    if "summary" in event:
        values = event["summary"].get("value", ())
        return [_summary_value(value, plugins) for value in values]
    if "tagged_run_metadata" in event:
        message = event["tagged_run_metadata"]
        return [_Value(message.get("tag", ""), "run_metadata", message)]
    if "graph_def" in event:
        return [_Value("(graph)", "graph", event)]
    return []


def _summary_value(value: _Message, plugins: _Plugins) -> _Value:
    tag = value.get("tag") or value.get("node_name", "")
    if "metadata" in value:
        plugin = value["metadata"].get("plugin_data", {})
        plugins.setdefault(tag, plugin.get("plugin_name", ""))

    for name, kind in _LEGACY_KINDS.items():
        if name in value:
            return _Value(tag, kind, value)
    return _Value(tag, plugins.get(tag) or "tensor", value)


class _RewoundCurve:
    """All points of a tag that the rewind rule leaves. Their steps ascend."""

    def __init__(self) -> None:
        self.steps = array("q")
        self.numbers = array("d")
        self.wall_times = array("d")

    def extend(self, series: _Points) -> None:
        """Add points. Each erases those before it that are at its step or later."""
        if not _ascends(series.steps):
            survivors: List[int] = []
            for index, step in enumerate(series.steps):
                while survivors and series.steps[survivors[-1]] >= step:
                    survivors.pop()
                survivors.append(index)
            series = series.at(survivors)

        self.erase_from(series.steps[0])
        self.steps += array("q", series.steps)
        self.numbers += array("d", series.numbers)
        self.wall_times += array("d", series.wall_times)

    def erase_from(self, step: int) -> None:
        kept = bisect.bisect_left(self.steps, step)
        del self.steps[kept:], self.numbers[kept:], self.wall_times[kept:]


def _drop_from(entries: List[_Item], step: int) -> None:
    while entries and entries[-1].step >= step:
        entries.pop()


class _History:
    """What both rules leave of a run, by tag. No curve or list of entries is empty.

    Entries that a file logs in a row at one step are all kept. With `rewind_only`, all
    is as in TensorBoard's default loader: only the last is, and STARTs do nothing.
    """

    def __init__(self, rewind_only: bool = False) -> None:
        self.curves: Dict[str, _RewoundCurve] = collections.defaultdict(_RewoundCurve)
        self.entries: Dict[Tuple[str, str], List[_Item]] = {}  # by tag and kind
        self.logged = 0  # points, with those that the rules have removed
        self._rewind_only = rewind_only

    def add(self, batch: _Batch) -> None:
        done = 0
        for offset, step in () if self._rewind_only else batch.starts:
            self._extend(batch.between(done, offset))
            self._purge(step)
            done = offset
        self._extend(batch.between(done, math.inf) if done else batch)

    def hidden(self) -> int:
        """Count the points that the rules have removed."""
        return self.logged - sum(len(curve.steps) for curve in self.curves.values())

    def _extend(self, batch: _Batch) -> None:
        for series in batch.curves():
            self.logged += len(series.steps)
            self.curves[series.tag].extend(series)

        for entry in batch.entries:
            entries = self.entries.setdefault((entry.tag, entry.kind), [])
            last = (entries[-1].path, entries[-1].step) if entries else None
            if self._rewind_only or last != (entry.path, entry.step):
                _drop_from(entries, entry.step)
            entries.append(entry)

    def _purge(self, step: int) -> None:
        for tag, curve in list(self.curves.items()):
            curve.erase_from(step)
            if not curve.steps:
                del self.curves[tag]
        for key, entries in list(self.entries.items()):
            _drop_from(entries, step)
            if not entries:
                del self.entries[key]

    def batches(self) -> Iterator[_Batch]:
        for tag, curve in self.curves.items():
            order = range(len(curve.steps))
            series = _Points(tag, order, curve.steps, curve.numbers, curve.wall_times)
            yield _Batch([series], [])
        for entries in self.entries.values():
            yield _Batch([], entries)


def _is_start(event: _Message) -> bool:
    return bool(event.get("session_log", {}).get("status") == _SESSION_START)


_Plan = Tuple[
    List[str], _FloatReader
]  # a shape's wanted tags; its time and their numbers


class _Tagger:
    """Sorts what one run's blocks hold by tag. It must be given them in order."""

    def __init__(self, wanted: _Filter) -> None:
        self._wanted = wanted
        self._plugins: _Plugins = {}
        self._plans: MutableMapping[_Shape, _Plan] = weakref.WeakKeyDictionary()

    def batch(self, path: str, parts: List[_Part]) -> _Batch:
        """Find the tags in a block. The order matters: metadata holds from then on."""
        starts = [
            (part.group.offsets[0], part.event["step"])
            for part in parts
            if _is_start(part.event)
        ]
        batch = _Batch([], [], sorted(starts))
        queue = [(part.group.offsets[0], part) for part in parts]
        heapq.heapify(queue)
        while queue:
            offset, part = heapq.heappop(queue)
            if not part.shape:
                self._add_event(batch, path, part)
            elif part.shape in self._plans or self._holds_only_scalars(part.event):
                self._add_shape(batch, part.group, part.shape)
            else:  # these tensors are not scalars, or not yet: take them one by one
                for offset, record in zip(*part.group):
                    heapq.heappush(queue, (offset, _single_part(offset, record)))
        return batch

    def _holds_only_scalars(self, event: _Message) -> bool:
        """Only ask: the event's metadata is not yet taken into account for others."""
        values = event["summary"]["value"]
        if all("simple_value" in value for value in values):
            return True
        trial = collections.ChainMap({}, self._plugins)
        return all(value.kind == "scalars" for value in _tagged_values(event, trial))

    def _add_event(self, batch: _Batch, path: str, part: _Part) -> None:
        values = _tagged_values(part.event, self._plugins)
        (offset,), (record,) = part.group
        step = part.event["step"]
        others = []
        for slot, (tag, kind, message) in enumerate(values):
            number = _only_number(message) if kind == "scalars" else None
            if number is None:
                others.append((slot, tag, kind))
            elif self._wanted(tag):
                wall_time = part.event["wall_time"]
                batch.series.append(
                    _Points(tag, [offset], [step], [number], [wall_time])
                )
        if not others:
            return

        # An event may hold hundreds of histograms, and each is loaded by itself.
        alone = len(values) == 1
        places = [_event_place(record)] if alone else _value_places(record)
        for slot, tag, kind in others:
            entry = _Item(tag, kind, step, path, offset, slot, alone, places[slot])
            if self._wanted(tag):
                batch.entries.append(entry)

    def _add_shape(self, batch: _Batch, group: _Group, shape: _Shape) -> None:
        tags, floats = self._plans.get(shape) or self._plan(shape)
        if not tags:
            return

        rows = _Rows(group.records)
        steps = _read_varints(rows, shape.step)
        wall_times, *columns = floats.read(rows)
        for tag, numbers in zip(tags, columns):
            batch.series.append(_Points(tag, group.offsets, steps, numbers, wall_times))

    def _plan(self, shape: _Shape) -> _Plan:
        """Work out once what is wanted of a shape. A scalar's tag stays one."""
        tags = []
        places = [shape.wall_time]
        for value, place in zip(
            _tagged_values(shape.event, self._plugins), shape.values
        ):
            if self._wanted(value.tag):
                tags.append(value.tag)
                places.append(place)
        plan = self._plans[shape] = tags, _FloatReader(places, len(shape.mask))
        return plan


# ==== Runs ====

_HParam = Union[bool, float, str]
_HParams = Dict[str, _HParam]

# The bytes of a START event: session_log, its length, and the status.
_START = re.compile(rb"\x3a[\x80-\xff]{0,4}[\x00-\x7f]\x08\x01")
_CONFIG_TAG = re.compile(re.escape(_HPARAMS_TAG.encode("ascii")))
_LONGEST_MATCH = 64  # of either


class _LoggedRun:
    """The event files of one folder. Every read goes on where the last one ended."""

    def __init__(self, name: str, wanted: _Filter) -> None:
        self.name = name
        self.wanted = wanted  # the test for tags
        self.files: List[_FileReader] = []
        self.history = _History()  # filled by catch_up()
        self.problems: List[DamagedFile] = []  # with what good records hold
        self._tagger = _Tagger(lambda tag: self.wanted(tag))

    def from_the_start(self) -> "_LoggedRun":
        """Return a second reader of the same bytes."""
        other = _LoggedRun(self.name, self.wanted)
        other.files = [file.from_the_start() for file in self.files]
        return other

    def read(self) -> Iterator[_Batch]:
        """Yield all that is new, under neither rule."""
        for file in self.files:
            while file.has_more():
                yield self._tagger.batch(file.path, _read_parts(file))

    def catch_up(self) -> None:
        """Take all that is new into the history."""
        for batch in self.read():
            self.history.add(batch)

    def release(self) -> None:
        """Free the memory of a run that will not be read any further."""
        self.history = _History()
        self._tagger = _Tagger(self.wanted)

    def surviving(self, rewind: bool) -> Iterator[_Batch]:
        """Yield what the rewind rule leaves of the run, or else the purge rule."""
        if not rewind:
            return self._purged()
        history = _History(rewind_only=True)
        for batch in self.read():
            history.add(batch)
        return history.batches()

    def configs(self) -> List[_HParams]:
        """Return the run's first config and its last, without moving its readers.

        A file is decoded only as far as the bytes of their tag appear in it.
        """
        tagger = _Tagger(lambda tag: tag == _HPARAMS_TAG)
        entries: List[_Item] = []
        for original in self.files:
            file = original.from_the_start()
            stop = _end_of_last(_CONFIG_TAG, file)
            while file.has_more(stop):
                found = tagger.batch(file.path, _read_parts(file, stop)).entries
                entries += [entry for entry in found if entry.kind == "hparams"]
                del entries[1:-1]
        return [self.config_in(entry) or {} for entry in entries]

    def config_in(self, entry: _Item) -> Optional[_HParams]:
        try:
            return _config(entry.load())
        except ValueError as error:
            cause = f"the hparams are malformed: {error}"
            problem = DamagedFile(entry.path, entry.offset, cause)
            if problem.args not in [known.args for known in self.problems]:
                self.problems.append(problem)
            return None

    def _purged(self) -> Iterator[_Batch]:
        """Yield what no later START purges.

        The STARTs are found beforehand, so that no point has to be held back. They cut
        the files into stretches, and what a stretch logged survives if its step is
        below that of every later START.
        """
        # Each is (file, offset where it ends, step limit), the last stretch first.
        stretches = []
        limit = math.inf
        for file in reversed(self.files):
            stretches.append((file, math.inf, limit))
            for offset, step in reversed(_starts(file)):
                limit = min(limit, step)
                stretches.append((file, offset, limit))

        for file, stop, limit in reversed(stretches):
            while file.has_more(stop):
                batch = self._tagger.batch(file.path, _read_parts(file, stop))
                yield batch if limit == math.inf else batch.before_step(limit)


def _config(value: _Message) -> _HParams:
    """Return the hparams in a session's start. TensorBoard shows only these types."""
    content = value.get("metadata", {}).get("plugin_data", {}).get("content", b"")
    start = _decode("HParamsPluginData", content, {}).get("session_start_info", {})
    config = {}
    for hparam in start.get("hparams", ()):
        given = hparam.get("value", {})
        for name in "number_value", "string_value", "bool_value":
            if name in given:
                config[hparam.get("key", "")] = given[name]
    return dict(sorted(config.items()))


def _starts(original: _FileReader) -> List[Tuple[int, int]]:
    """Return the offset and step of each START event in a file.

    Only records that hold the bytes of one are decoded, and the file is framed no
    further than the last of them. A START behind damage does not count, so all that
    comes before a real one is then checked. To report damage is left to the caller.
    """
    file = original.from_the_start()
    starts: List[Tuple[int, int]] = []
    with contextlib.suppress(ValueError):
        stop = _end_of_last(_START, file)
        while file.has_more(stop):
            for start in _starts_in(file.read_unchecked()):
                starts.append(start)

    file = original.from_the_start()
    while starts and file.has_more(starts[-1][0]):
        _read_parts(file, starts[-1][0])
    sound = file.damage.offset if file.damage else math.inf
    return [(offset, step) for offset, step in starts if offset < sound]


def _starts_in(groups: List[_Group]) -> Iterator[Tuple[int, int]]:
    for offset, record in _in_order(map(_with_start, groups)):
        if not _checksum_holds(record):
            raise ValueError("a record fails its checksum")
        event = _decode_event(_payload(record), skim=True)
        if _is_start(event):
            yield offset, event["step"]


def _with_start(group: _Group) -> _Group:
    """Keep the records whose event holds the bytes of a START."""
    if not _START.search(b"".join(group.records)):
        return _Group([], [])
    events = enumerate(map(_payload, group.records))
    return group.at([index for index, event in events if _START.search(event)])


def _end_of_last(pattern: Pattern[bytes], file: _FileReader) -> int:
    """Return the offset after the last match in a file; 0 if none can be read."""
    with contextlib.suppress(OSError), open(file.path, "rb") as stream:
        for start in reversed(range(0, file.size, _BLOCK_SIZE)):
            stream.seek(start)
            block = stream.read(_BLOCK_SIZE + _LONGEST_MATCH)
            end = max((match.end() for match in pattern.finditer(block)), default=0)
            if end:
                return start + end
    return 0


def _lies_in(path: str, folder: str) -> bool:
    """Say whether a path is a folder or lies in it, once links are followed."""
    path, folder = [
        os.path.normcase(os.path.join(os.path.realpath(each), ""))
        for each in (path, folder)
    ]
    return path.startswith(folder)


class _Search:
    """Finds event files, and keeps account of all that it has to pass over."""

    def __init__(self) -> None:
        self.unreadable: List[DamagedFile] = []
        self.notes: List[str] = []

    def runs_under(self, path: str) -> Dict[str, List[str]]:
        """Return event files by their folder; a file stands for itself."""
        if not os.path.isdir(path):
            os.stat(path)  # raises if it is missing
            return {path: [path]}

        found = {}
        seen = set()
        walk = os.walk(path, onerror=self._note_unreadable, followlinks=True)
        for folder, children, names in walk:
            seen.add(os.path.realpath(folder))
            children[:] = [
                child
                for child in sorted(children)
                if not self._leads_back(os.path.join(folder, child), path, seen)
            ]
            self._note_dead_links(folder, names)
            files = self.files_in(folder)
            if files:
                found[folder] = files
        return found

    def files_in(self, folder: str) -> List[str]:
        files = []
        for name in _event_file_names(folder):
            path = os.path.join(folder, name)
            try:
                os.stat(path)
            except OSError as error:
                self._note_unreadable(error)
                continue
            if os.path.isfile(path):
                files.append(path)
            elif not os.path.isdir(path):  # to open a pipe might take for ever
                self.notes.append(f"{path}: passed over, as it is no regular file")
        return files

    @staticmethod
    def _leads_back(child: str, top: str, seen: Set[str]) -> bool:
        """Say whether this is a link to a folder seen, or to one above the search."""
        if not os.path.islink(child):
            return False
        is_above = _lies_in(os.path.dirname(child), child) or _lies_in(top, child)
        return is_above or os.path.realpath(child) in seen

    def _note_dead_links(self, folder: str, names: List[str]) -> None:
        """Any of them may have led to a run."""
        for name in sorted(names):
            path = os.path.join(folder, name)
            if "tfevents" not in name and os.path.islink(path):
                if not os.path.exists(path):
                    self.notes.append(f"{path}: the link leads nowhere")

    def _note_unreadable(self, error: OSError) -> None:
        cause = str(error.strerror)
        if isinstance(error, FileNotFoundError) and os.path.islink(error.filename):
            cause = "the link leads nowhere"
        self.unreadable.append(DamagedFile(error.filename, 0, cause))


def _common_folder(paths: Sequence[str]) -> str:
    """Return the path itself if there is only one, and "" if they share no folder."""
    absolute = set(map(os.path.abspath, paths))
    if len(absolute) == 1:
        return paths[0]
    try:
        return os.path.commonpath(list(absolute))
    except ValueError:  # they are on different drives
        return ""


class _Logs:
    """The runs under some paths, in natural order. A path may be one event file.

    A run is named as TensorBoard would name it in the folder that the paths share.
    With `wait`, a path that does not exist counts as empty.
    """

    def __init__(
        self,
        *paths: _Path,
        runs: _Patterns = None,
        tags: _Patterns = None,
        progress: Optional[_Progress] = None,
        wait: bool = False,
    ) -> None:
        self.paths = [os.fsdecode(path) for path in paths]
        self.path = _common_folder(self.paths)
        self.runs: List[_LoggedRun] = []
        self.wanted_run = _Choice("run", runs)
        self.wanted_tag = _Choice("tag", tags)
        self._progress = progress
        self._wait = wait
        self._search = _Search()
        self.refresh()

    def __str__(self) -> str:
        return ", ".join(self.paths)

    def refresh(self) -> None:
        """Take notice of new runs, files and bytes.

        A run starts over if a file that was read is gone or replaced, or if a new one
        has to be read before it.
        """
        known = {run.name: run for run in self.runs}
        self.runs = []
        found = self._find()
        for name in sorted(filter(self.wanted_run, found), key=_natural):
            paths = found[name]
            run = known.get(name)
            if run is None or not _continues(run.files, paths):
                run = _LoggedRun(name, self.wanted_tag)
            for path in paths[len(run.files) :]:
                run.files.append(_FileReader(path, self._progress))
            for file in run.files:
                file.measure()
            self.runs.append(run)

    def damage(self) -> List[DamagedFile]:
        """Return all that has been found wrong so far."""
        found = list(self._search.unreadable)
        for run in self.runs:
            found += run.problems
            found += [file.damage for file in run.files if file.damage]
        return found

    def passed_over(self) -> List[str]:
        """Say what was not read, or not found, without being damaged."""
        return self._search.notes + self.wanted_run.misses()

    def _find(self) -> Dict[str, List[str]]:
        """Return each run's files, by its name."""
        self._search = _Search()
        found = {}
        for path in self.paths:
            try:
                runs = self._search.runs_under(path)
            except FileNotFoundError:
                if not self._wait:
                    raise
                runs = {}
            if not runs and len(self.paths) > 1:
                self._search.notes.append(f"{path}: no event files")
            for place, files in runs.items():
                name = os.path.relpath(place, self.path) if self.path else place
                found[name.replace(os.sep, "/")] = files
        return found


def _continues(files: List[_FileReader], paths: List[str]) -> bool:
    if [file.path for file in files] != paths[: len(files)]:
        return False
    return not any(file.was_replaced() for file in files)


# ==== Reading ====


class Point(NamedTuple):
    """One point of a curve."""

    step: int
    value: float
    wall_time: float


def read_events(path: _Path) -> Iterator[Dict[str, Any]]:
    """Yield the events of a file, or of a run's folder, as dicts by proto field name.

    `step` and `wall_time` are always there; other fields only if they were written.
    A last record that is cut off is no error. Damage ends its file, and raises
    DamagedFile after all good events. A missing path raises OSError. Like all else
    here, that happens only once the events are asked for. A folder that holds runs,
    but is none itself, gives no events and a warning.
    """
    path = os.fsdecode(path)
    os.stat(path)  # raises if it is missing
    search = _Search()
    paths = search.files_in(path) if os.path.isdir(path) else [path]
    runs = [] if paths else list(_Search().runs_under(path))
    if runs:
        search.notes.append(f"{path}: no event files; name a run in it, as {runs[0]}")
    for note in search.notes:
        warnings.warn(_printable(note), stacklevel=2)

    files = [_FileReader(each) for each in paths]
    for file in files:
        file.measure()
        yield from file.events()
    for damage in search.unreadable + [file.damage for file in files if file.damage]:
        raise damage


def read_scalars(
    path: _Path, *, runs: _Patterns = None, tags: _Patterns = None, rewind: bool = False
) -> Dict[str, Dict[str, List[Point]]]:
    """Return the curves under `path`, by run and by tag.

    `runs` and `tags` are each a name or a shell pattern, or several of them.

    A START event, which a writer's `purge_step` leaves, removes what its run logged
    before at that step or later. With `rewind`, the rule of TensorBoard's default
    loader holds in place of that one: a step that repeats or goes back erases that
    tag's points from there on.

    A damaged file gives its good points, and a warning that names the file and the
    offset. A pattern that matches nothing and a link that leads nowhere give warnings
    too. A missing path raises OSError.
    """
    logs = _Logs(path, runs=runs, tags=tags)
    found: Dict[str, Dict[str, List[Point]]] = {}
    with _collector_paused():
        for run in logs.runs:
            curves: Dict[str, List[Point]] = collections.defaultdict(list)
            for batch in run.surviving(rewind):
                for tag, _, steps, numbers, wall_times in batch.curves():
                    rows = zip(steps, numbers, wall_times)
                    # This is Point(*row), without a call of Python code for each point.
                    curves[tag] += map(tuple.__new__, itertools.repeat(Point), rows)
            if curves:
                found[run.name] = dict(curves)
    _warn_of(logs, logs.wanted_tag.misses() if logs.runs else [])
    return found


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Keep the garbage collector from going through all points again and again.

    That would double the time of a long read, and find nothing: they hold only numbers.
    """
    was_enabled = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_enabled:
            gc.enable()


def read_hparams(
    path: _Path, *, runs: _Patterns = None
) -> Dict[str, Dict[str, Union[bool, float, str]]]:
    """Return the hparams under `path`, by run and by name. `runs` is as above.

    A run that logged none is left out. As in TensorBoard, only a run's first set
    counts, and the file keeps every number as a float. A run is read up to the block
    with that set; damage so far gives a warning. A missing path raises OSError.
    """
    logs = _Logs(path, runs=runs, tags=_HPARAMS_TAG)
    found = {}
    for run in logs.runs:
        entries = (entry for batch in run.read() for entry in batch.entries)
        first = next((entry for entry in entries if entry.kind == "hparams"), None)
        config = run.config_in(first) if first else None
        if config is not None:
            found[run.name] = config
    _warn_of(logs, [])
    return found


def _warn_of(logs: _Logs, notes: List[str]) -> None:
    """Warn the caller's caller of all that was damaged or passed over."""
    for text in [*map(str, logs.damage()), *logs.passed_over(), *notes]:
        warnings.warn(_printable(text), stacklevel=3)


def _printable(text: str) -> str:
    """Spell out line breaks, escape codes and whatever else a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


# ==== Terminal ====

_MAX_PADDING = 60  # one long name does not push a whole column to the right


class _Refusal(Exception):
    """A command cannot do what it was asked. The message says why."""


def _require_a_tag(logs: _Logs) -> None:
    """Refuse if --tag has matched nothing, unless damage may be the reason."""
    if logs.wanted_tag.found_nothing() and not logs.damage():
        raise _Refusal("; ".join(logs.wanted_tag.misses()))


class _Note(NamedTuple):
    """Something that a table or a chart does not show, and whom it concerns."""

    title: str
    items: List[str]

    def __str__(self) -> str:
        return f"{self.title}: {', '.join(self.items)}" if self.items else self.title


class _Console:
    """Standard output; and on standard error, notes and a line of progress."""

    def __init__(self) -> None:
        self.is_terminal = sys.stdout.isatty()
        self._progress_due = time.monotonic() + 1
        self._progress_width = 0

    def print(self, lines: Iterable[str]) -> None:
        """Print lines that may hold any text."""
        self.write("".join([_printable(line) + "\n" for line in lines]))

    def write(self, text: str) -> None:
        """Write text in which users' names have been escaped already."""
        if self.is_terminal:
            self.clear_progress()
        with _einval_as_broken_pipe():
            sys.stdout.write(_encodable(text))

    def flush(self) -> None:
        with _einval_as_broken_pipe():
            sys.stdout.flush()

    def note(self, text: object) -> None:
        """Tell the user something that does not belong in a script's input."""
        self.flush()
        self.clear_progress()
        print(f"{_PROGRAM}: note: {_printable(str(text))}", file=sys.stderr)

    def show_progress(self, path: str, offset: int, size: int) -> None:
        """Show how far a file has been read, after a second without output."""
        if time.monotonic() > self._progress_due:
            text = f"reading {ascii(path)[1:-1][-60:]} {offset / size:4.0%}"
            text = text.ljust(self._progress_width)
            print("\r" + text, end="", file=sys.stderr, flush=True)
            self._progress_due = time.monotonic() + 0.2
            self._progress_width = len(text)

    def clear_progress(self) -> None:
        if self._progress_width:
            blank = " " * self._progress_width
            print(f"\r{blank}\r", end="", file=sys.stderr, flush=True)
        self._progress_due = time.monotonic() + 1
        self._progress_width = 0


@contextlib.contextmanager
def _einval_as_broken_pipe() -> Iterator[None]:
    """Raise BrokenPipeError on Windows too, which says EINVAL for a closed pipe."""
    try:
        yield
    except OSError as error:
        if error.errno == errno.EINVAL:
            raise BrokenPipeError from error
        raise


def _encodable(text: str) -> str:
    """Spell out the characters that standard output's encoding lacks."""
    encoding = sys.stdout.encoding or "ascii"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _escaped(text: str) -> str:
    """Return text as the terminal will get it."""
    return _encodable(_printable(text))


def _text_width(text: str) -> int:
    """Count the columns that printable text takes in a terminal."""
    width = 0
    for char in text:
        if char <= "~":
            width += 1
        elif unicodedata.category(char) not in ("Mn", "Me"):  # these sit on another
            width += 2 if unicodedata.east_asian_width(char) in "WF" else 1
    return width


def _shortened(text: str, width: int) -> str:
    """Escape text, and cut out its middle if it is wider than `width`."""
    text = _escaped(text)
    if _text_width(text) <= width:
        return text

    count = max(width - 2, 0)  # of the characters to keep
    while True:
        tail = count // 2
        short = text[: count - tail] + ".." + text[len(text) - tail :]
        if not count or _text_width(short) <= width:
            return short
        count -= 1


def _shortened_together(names: List[str], width: int) -> List[str]:
    """Shorten names for one list. What they all start with is the first to go."""
    excess = max((_text_width(_escaped(name)) for name in names), default=0) - width
    shared = len(os.path.commonprefix(names))
    if excess > 0 and shared > 2 and len(set(names)) > 1:
        names = [".." + name[min(excess + 2, shared) :] for name in names]
    return [_shortened(name, width) for name in names]


def _short_number(number: float) -> str:
    if 1e4 <= abs(number) < 1e7:  # shorter than with an exponent
        return f"{number:.0f}"
    return f"{number:.4g}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def _table(
    header: Sequence[str], rows: Iterable[Sequence[object]], align: str
) -> List[str]:
    """Return aligned lines. `align` has "<" or ">" for each column."""
    cells = [[_escaped(str(cell)) for cell in row] for row in [header, *rows]]
    widths = [max(map(_text_width, column)) for column in zip(*cells)]

    lines = []
    for row in cells:
        line = ""
        for cell, width, side in zip(row, widths, align):
            padding = " " * (min(width, _MAX_PADDING) - _text_width(cell))
            line += "  " + (cell + padding if side == "<" else padding + cell)
        lines.append(line.rstrip())
    return lines


def _listed(title: str, items: List[str], width: int) -> List[str]:
    """Return a title and a list, broken into lines only between its items."""
    lines = [_shortened(title + ":", width)]
    for index, item in enumerate(items):
        text = _shortened(item, width - 3) + ("," if index < len(items) - 1 else "")
        if _text_width(f"{lines[-1]} {text}") > min(width, 160):
            lines.append(" ")
        lines[-1] += " " + text
    return lines


def _csv_cell(text: str) -> str:
    text = _printable(text)
    if text.lstrip().startswith(("=", "+", "-", "@")):  # a spreadsheet would run it
        text = "'" + text
    if any(char in text for char in ',;"'):
        text = '"' + text.replace('"', '""') + '"'
    return text


# ==== Axes ====

_LARGEST = sys.float_info.max
_SUFFIXES = [(9, "G"), (6, "M"), (3, "k")]  # by power of ten
_TIME_UNITS = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")]  # in ms


class _Axis(NamedTuple):
    """A scale from `low` to `high`. Both count in units, so that neither overflows."""

    low: float
    high: float
    unit: float
    log: bool
    ticks: List[Tuple[float, str]]  # each with its fraction of the way, and a label

    def fraction(self, number: float) -> float:
        """Say how far along the axis a number lies, from 0 to 1."""
        return min(max(self._position(number), 0.0), 1.0)

    def reach(self, number: float) -> float:
        """The same, but what lies off the axis is below 0 or above 1, up to a limit."""
        position = self._position(number)
        if -1e-4 < position < 1 + 1e-4:  # a float32 just past the last tick is on it
            return self.fraction(number)
        return min(max(position, -100.0), 100.0)

    def narrowed(self, low: float, high: float) -> "_Axis":
        """Return the part of the axis between two numbers, with the ticks in it."""
        start = self._position(low)
        span = self._position(high) - start
        if not span > 0:
            return self
        ticks = [((at - start) / span, label) for at, label in self.ticks]
        ticks = [(min(abs(at), 1), text) for at, text in ticks if -1e-9 < at < 1 + 1e-9]
        return self._replace(low=self._units(low), high=self._units(high), ticks=ticks)

    def _units(self, number: float) -> float:
        return (math.log10(number) if self.log else number) / self.unit

    def _position(self, number: float) -> float:
        return (self._units(number) - self.low) / (self.high - self.low)

    def longest_label(self) -> int:
        return max((len(label) for _, label in self.ticks), default=0)


def _widened(low: float, high: float) -> Tuple[float, float]:
    """Give a range room if it is too narrow to be divided."""
    size = max(abs(low), abs(high))
    if size < 1e-290:
        return -1.0, 1.0
    if high - low < size * 1e-11:
        return max(low - size / 10, -_LARGEST), min(high + size / 10, _LARGEST)
    return low, high


def _round_ticks(low: float, high: float, gaps: int, least: int = 0) -> List[Decimal]:
    """Return multiples of 1, 2 or 5 times a power of ten that enclose a range.

    There are at most `gaps` gaps between them, of at least `least` each.
    """
    slack = Decimal("1e-5")  # a float32 just past a tick does not earn another
    span = Decimal(high) - Decimal(low)
    exponent = max(span / gaps, Decimal(least)).adjusted()
    while True:
        for digit in 1, 2, 5:
            gap = Decimal(digit).scaleb(exponent)
            first = math.floor(Decimal(low) / gap + slack)
            last = math.ceil(Decimal(high) / gap - slack)
            if last - first <= max(gaps, 2):  # a range around zero needs two
                return [gap * index for index in range(first, last + 1)]
        exponent += 1


def _labels(ticks: List[Decimal]) -> List[str]:
    """Write ticks in full, all in one manner: 0.25, 20k or 1.5e-6."""
    powers = [tick.adjusted() for tick in ticks if tick]
    largest = max(powers, default=0)
    if largest < -3 or largest >= 12 or min(powers, default=0) < -4:
        return [
            f"{tick.normalize():e}".replace("+", "") if tick else "0" for tick in ticks
        ]
    digits = max((len(tick.normalize().as_tuple().digits) for tick in ticks), default=0)
    if largest < 4 or digits > 4:
        return [f"{tick:f}" for tick in ticks]

    labels = []
    for tick in ticks:
        power, suffix = next(
            (each for each in _SUFFIXES if tick and tick.adjusted() >= each[0]), (0, "")
        )
        labels.append(f"{tick.scaleb(-power).normalize():f}{suffix}")
    return labels


def _linear_axis(low: float, high: float, gaps: int) -> _Axis:
    """Return an axis that starts and ends at a tick."""
    ticks = _round_ticks(*_widened(low, high), gaps)
    unit = min(ticks[1] - ticks[0], Decimal("1e308"))
    fractions = [index / (len(ticks) - 1) for index in range(len(ticks))]
    labelled = list(zip(fractions, _labels(ticks)))
    return _Axis(
        float(ticks[0] / unit), float(ticks[-1] / unit), float(unit), False, labelled
    )


def _log_ticks(low: float, high: float, gaps: int) -> List[Decimal]:
    """Return powers of ten; or in a narrow range, whichever round numbers fit."""
    if high < 5 * low:  # narrow: the ticks of a linear axis
        ticks = _round_ticks(*_widened(low, high), gaps)
        if ticks[0] > 0:
            return ticks

    powers = _round_ticks(math.log10(low), math.log10(high), gaps, least=1)
    if len(powers) == 1:
        powers.append(powers[0] + 1)
    finer = [
        Decimal(digit).scaleb(power)
        for power in range(int(powers[0]), int(powers[-1]) + 1)
        for digit in (1, 2, 5)
    ]
    first = max(bisect.bisect_right(finer, Decimal(low)) - 1, 0)
    finer = finer[first : bisect.bisect_left(finer, Decimal(high)) + 1]
    if 2 <= len(finer) <= gaps + 1:  # 1, 2 and 5 in each decade, if they fit
        return finer
    return [Decimal(1).scaleb(int(power)) for power in powers]


def _log_axis(low: float, high: float, gaps: int) -> _Axis:
    """Return an axis for positive numbers, which starts and ends at a tick."""
    ticks = _log_ticks(low, high, gaps)
    places = [float(tick.log10()) for tick in ticks]
    fractions = [(place - places[0]) / (places[-1] - places[0]) for place in places]
    return _Axis(places[0], places[-1], 1.0, True, list(zip(fractions, _labels(ticks))))


def _step_axis(first: int, last: int, gaps: int) -> _Axis:
    """Return an axis that ends with the steps, or at a tick that is close by."""
    room = max(abs(first) // 10**9, 1)  # floats must tell the two ends apart
    if last - first < room:
        first -= room
        last += room

    ticks = _round_ticks(first, last, gaps, least=1)
    close = (ticks[1] - ticks[0]) / 4
    low = ticks[0] if first - ticks[0] <= close else Decimal(first)
    high = ticks[-1] if ticks[-1] - last <= close else Decimal(last)

    ticks = [tick for tick in ticks if low <= tick <= high]
    fractions = [float((tick - low) / (high - low)) for tick in ticks]
    return _Axis(
        float(low), float(high), 1.0, False, list(zip(fractions, _labels(ticks)))
    )


def _time_axis(last: int, gaps: int) -> _Axis:
    """Return an axis from 0 to so many milliseconds, in a unit that suits them."""
    unit, suffix = next(
        (each for each in _TIME_UNITS if last >= 4 * each[0]), (1, "ms")
    )
    axis = _step_axis(0, max(math.ceil(last / unit), 1), gaps)
    ticks = [(at, label + suffix) for at, label in axis.ticks]
    return axis._replace(unit=float(unit), ticks=ticks)


# ==== Curves ====

_MAX_TIME = 2**53  # in milliseconds; a wall time can be any double
_MIN_MEAN_POINTS = 4096  # a mean's points are never thinned to fewer


class _PlainCurve(NamedTuple):
    """Numbers along steps, or along milliseconds. Those never go back."""

    xs: Sequence[int]
    numbers: Sequence[float]


def _all_finite(numbers: Sequence[float]) -> bool:
    # A sum is quick, and not finite if a term is not. But it may also overflow.
    return math.isfinite(sum(numbers)) or all(map(math.isfinite, numbers))


def _mean(numbers: Sequence[float]) -> float:
    if numbers[0] == numbers[-1] and min(numbers) == max(numbers):
        return numbers[0]  # rounding would give a flat curve a trend
    total = sum(numbers)
    if math.isfinite(total):
        return total / len(numbers)
    return sum(number / len(numbers) for number in numbers)


def _deviation(numbers: Sequence[float]) -> float:
    """Return the sample standard deviation of finite numbers; of one, NaN."""
    if len(numbers) < 2:
        return math.nan
    mean = _mean(numbers)
    halves = [number / 2 - mean / 2 for number in numbers]
    largest = max(map(abs, halves)) or 1.0  # to divide by, so that no square overflows
    squares = sum((half / largest) ** 2 for half in halves)
    return math.sqrt(squares / (len(numbers) - 1)) * largest * 2


def _first_not_finite(numbers: Sequence[float]) -> Optional[int]:
    if _all_finite(numbers):
        return None
    return list(map(math.isfinite, numbers)).index(False)


def _elapsed(wall_times: Sequence[float]) -> Sequence[int]:
    """Return milliseconds since the first time. A clock that goes back stands still."""
    first = next(filter(math.isfinite, wall_times), 0.0)
    elapsed = array("q")
    latest = 0
    for wall_time in wall_times:
        milliseconds = (wall_time - first) * 1000
        if latest < milliseconds < _MAX_TIME:
            latest = round(milliseconds)
        elapsed.append(latest)
    return elapsed


def _smoothed(numbers: Sequence[float], weight: float) -> Sequence[float]:
    """TensorBoard's smoothing: a moving average, freed of its bias towards zero."""
    if not weight or all(number == numbers[0] for number in numbers):
        return numbers

    smoothed = array("d", numbers)
    average = 0.0
    bias = 1.0  # how much of the average is still that first zero
    for index, number in enumerate(numbers):
        if math.isfinite(number):
            average = average * weight + number * (1 - weight)
            bias *= weight
            smoothed[index] = average / (1 - bias)
    return smoothed


def _interpolated(curve: _PlainCurve, xs: Sequence[int]) -> Sequence[float]:
    """Return a curve's numbers at other places, and NaN past its ends."""
    if curve.xs == xs:
        return curve.numbers

    numbers = array("d")
    for x in xs:
        at = bisect.bisect_right(curve.xs, x) - 1
        if at >= 0 and curve.xs[at] == x:
            numbers.append(curve.numbers[at])
        elif 0 <= at < len(curve.xs) - 1:
            share = (x - curve.xs[at]) / (curve.xs[at + 1] - curve.xs[at])
            left, right = curve.numbers[at : at + 2]
            numbers.append(left * (1 - share) + right * share)
        else:
            numbers.append(math.nan)
    return numbers


def _shared_places(curves: Sequence[_PlainCurve]) -> Sequence[int]:
    """Return every x of any curve; or a sample, if they have few in common.

    Without that limit, the time for a mean would grow as the square of its members.
    """
    xs = sorted(set().union(*(curve.xs for curve in curves)))
    limit = max(_MIN_MEAN_POINTS, *(len(curve.xs) for curve in curves))
    if len(xs) > limit:
        ends = [curve.xs[at] for curve in curves for at in (0, -1)]
        xs = sorted({*xs[:: math.ceil(len(xs) / limit)], *ends})
    return array("q", xs)


class _MeanCurve:
    """At each place, the mean of those curves that reach it and are finite there."""

    def __init__(self, curves: Sequence[_PlainCurve]) -> None:
        self.xs = curves[0].xs
        self.numbers = curves[0].numbers
        self.fewest = len(curves)  # that any of the means is taken over
        self._members = [self.numbers]
        if len(curves) == 1:
            return

        self.xs = _shared_places(curves)
        self._members = [_interpolated(curve, self.xs) for curve in curves]
        self.numbers = array("d", [sum(row) / len(row) for row in zip(*self._members)])
        for index, mean in enumerate(self.numbers):
            if not math.isfinite(mean):
                finite = self._finite_at(index)
                self.numbers[index] = _mean(finite) if finite else math.nan
                self.fewest = min(self.fewest, len(finite))

    def deviation(self, index: int) -> float:
        return _deviation(self._finite_at(index))

    def _finite_at(self, index: int) -> List[float]:
        numbers = [member[index] for member in self._members]
        return list(filter(math.isfinite, numbers))


# ==== Charts: what plot and report share ====

# Each is legible on white and on black, and early ones are furthest apart.
_COLOURS = """
    #2f7fe0 #f0771a #22a14b #e0343f #9a5fe0 #14b0c0 #e255b5 #b5a300 #a0643a #7d8794
    #5a55e0 #7fc12b #c02a72 #0b8a7c #f2b01e #74b6f5 #ff8f85 #c9a0f0 #5fd3a5 #6f8020
""".split()


class _View(NamedTuple):
    """How the user wants curves drawn."""

    smooth: float
    log: bool
    by_time: bool
    limits: Optional[Tuple[float, float]]  # of the y axis


class _Trace:
    """The points of a curve that are worth drawing in so many columns.

    Each column keeps its lowest and its highest point, so that a spike always shows.
    Numbers that are not finite, or not above `floor`, leave a gap.
    """

    def __init__(
        self, steps: Sequence[int], numbers: Sequence[float], floor: float, columns: int
    ) -> None:
        self.steps = steps
        self.numbers = numbers
        self.left_out = 0
        self._floor = floor

        self.kept = {0, len(steps) - 1}  # indices, with those that mark a gap
        for start, stop in self._columns(columns):
            self.kept.update(
                start + at for at in self._indices_to_keep(list(numbers[start:stop]))
            )

        # The indices of the points that are kept, in unbroken stretches.
        self.stretches = [
            list(indices)
            for drawn, indices in itertools.groupby(sorted(self.kept), self._is_drawn)
            if drawn
        ]

    def indices(self) -> List[int]:
        return [index for stretch in self.stretches for index in stretch]

    def drawn_numbers(self) -> List[float]:
        return [self.numbers[index] for index in self.indices()]

    def _is_drawn(self, index: int) -> bool:
        return self._floor < self.numbers[index] < math.inf

    def _columns(self, count: int) -> Iterable[Tuple[int, int]]:
        """Return the range of indices of each column that has points."""
        steps = self.steps
        edges: Sequence[int] = range(len(steps) + 1)
        if len(steps) > 2 * count:
            span = steps[-1] - steps[0]
            starts = [steps[0] + (span * column) // count for column in range(count)]
            edges = sorted({bisect.bisect_left(steps, start) for start in starts})
            edges = [*edges, len(steps)]
        return zip(edges, edges[1:])

    def _indices_to_keep(self, numbers: List[float]) -> List[int]:
        """Return where a column's extremes and its first and last gap are.

        The points in its gaps are counted in `left_out`.
        """
        low = min(numbers)
        if _all_finite(numbers) and low > self._floor:
            return [numbers.index(low), numbers.index(max(numbers))]

        drawn = [number for number in numbers if self._floor < number < math.inf]
        gaps = [at for at, n in enumerate(numbers) if not self._floor < n < math.inf]
        self.left_out += len(gaps)

        last = len(numbers) - 1
        indices = [0, max(gaps[0] - 1, 0), gaps[0], gaps[-1], min(gaps[-1] + 1, last)]
        if drawn:
            indices += [numbers.index(min(drawn)), numbers.index(max(drawn))]
        return indices


class _ThinnedCurve:
    """What is kept for drawing of one run's curve, or of the mean of a group's.

    `size` counts the group's members, also those that lack the tag.
    """

    def __init__(
        self, members: Sequence[_PlainCurve], size: int, view: _View, columns: int
    ) -> None:
        logged = drawn = _MeanCurve(members)
        if view.smooth:
            drawn = _MeanCurve(
                [
                    _PlainCurve(xs, _smoothed(numbers, view.smooth))
                    for xs, numbers in members
                ]
            )

        self.size = size
        self.fewest = logged.fewest
        self.is_positive = view.log and any(0 < n < math.inf for n in logged.numbers)
        floor = 0 if self.is_positive else -math.inf
        trace = _Trace(logged.xs, logged.numbers, floor, columns)
        self.points = len(logged.xs)
        self.left_out = trace.left_out

        kept = trace.kept
        if view.smooth:
            kept |= _Trace(drawn.xs, drawn.numbers, floor, columns).kept
        indices = sorted(kept)
        self.xs = array("q", _picked(logged.xs, indices))
        self.logged = array("d", _picked(logged.numbers, indices))
        self.drawn = self.logged
        if view.smooth:
            self.drawn = array("d", _picked(drawn.numbers, indices))
        self.deviations = array("d", map(drawn.deviation, indices) if size > 1 else ())


class _Line(NamedTuple):
    """One run's or group's part in a chart."""

    name: str
    curve: _ThinnedCurve
    logged: _Trace
    drawn: _Trace  # the same, unless it is smoothed


def _bulk(ranges: List[Tuple[float, float]]) -> Tuple[float, float]:
    """Return a range that holds all ends of these, but for those far from the rest.

    Far is six times as large as the median line gets. Of two lines neither is the
    rest, so it takes a hundred. And it is above 1: no accuracy or rate has diverged.
    """
    sizes = sorted(max(-low, high) for low, high in ranges if low or high) or [0.0]
    median = sizes[(len(sizes) - 1) // 2]
    far = max(median * (100 if len(sizes) == 2 else 6), 1)
    ends = [end for each in ranges for end in each if abs(end) <= far]
    return min(ends), max(ends)


class _ThinnedChart:
    """One tag of several runs or groups, ready to be drawn in so many columns."""

    def __init__(
        self, curves: Dict[str, _ThinnedCurve], view: _View, columns: int
    ) -> None:
        self._view = view
        self.log = any(curve.is_positive for curve in curves.values())
        floor = 0 if self.log else -math.inf

        self.lines = []
        for name, curve in curves.items():
            logged = drawn = _Trace(curve.xs, curve.logged, floor, columns)
            if view.smooth:
                drawn = _Trace(curve.xs, curve.drawn, floor, columns)
            self.lines.append(_Line(name, curve, logged, drawn))

    def x_axis(self, gaps: int) -> _Axis:
        last = max(line.curve.xs[-1] for line in self.lines)
        if self._view.by_time:
            return _time_axis(last, gaps)
        return _step_axis(min(line.curve.xs[0] for line in self.lines), last, gaps)

    def y_axis(self, gaps: int, with_logged: bool = False) -> _Axis:
        """Return the axis that was asked for, or one that fits most lines."""
        make = _log_axis if self.log else _linear_axis
        if self._view.limits:
            return make(*self._view.limits, gaps).narrowed(*self._view.limits)

        ranges = []
        for line in self.lines:
            numbers = line.drawn.drawn_numbers()
            if with_logged:
                numbers += line.logged.drawn_numbers()
            if numbers:
                ranges.append((min(numbers), max(numbers)))
        return make(*_bulk(ranges), gaps) if ranges else _Axis(0.0, 1.0, 1.0, False, [])

    def notes(self, y: _Axis) -> List[_Note]:
        """Say what the chart does not show. Some notes are a title alone."""
        notes = []
        if self._view.log and not self.log:
            notes.append(_Note("linear scale, as no value is positive", []))

        off = []
        short = []
        left_out = 0
        for name, curve, _, drawn in self.lines:
            outside = [n for n in drawn.drawn_numbers() if not 0 <= y.reach(n) <= 1]
            if outside:
                off.append(f"{name} to {_short_number(max(outside, key=abs))}")
            if curve.fewest < curve.size:
                short.append(f"{name} down to {curve.fewest} of {curve.size}")
            is_unseen = self.log and not curve.is_positive
            left_out += curve.points if is_unseen else curve.left_out

        if off:
            notes.append(_Note("off the chart", off))
        if short:
            notes.append(_Note("means over fewer runs in places", short))
        if left_out:
            why = "NaN, infinite or not positive" if self.log else "NaN or infinite"
            notes.append(_Note(f"{_counted(left_out, 'point')} not drawn", [why]))
        return notes


class _Gallery:
    """Collects the curves of a sweep, and keeps of each only what can be drawn.

    Lines are thinned to the first of `columns` with which all of them together have
    at most `budget` points, or else to the last.
    """

    def __init__(
        self, view: _View, columns: Sequence[int], budget: float = math.inf
    ) -> None:
        self.view = view
        self.names: Dict[str, int] = {}  # of the lines, each with its number
        self._curves: Dict[str, Dict[str, _ThinnedCurve]] = {}  # by tag and name
        self._members: Dict[Tuple[str, str], List[_PlainCurve]] = {}  # the same
        self._points = dict.fromkeys(columns, 0)  # that each choice would take
        self._budget = budget

    def add_member(self, name: str, history: _History) -> None:
        """Take one run's curves for the line of this name."""
        last_xs: Sequence[int] = ()
        for tag, curve in history.curves.items():
            xs = _elapsed(curve.wall_times) if self.view.by_time else curve.steps
            if xs != last_xs:  # most tags have the same steps, which are held once
                last_xs = xs
            members = self._members.setdefault((tag, name), [])
            members.append(_PlainCurve(last_xs, curve.numbers))

    def close_group(self, size: int) -> None:
        """Make lines of the members that were added, of a group of so many."""
        for members in self._members.values():
            length = max(len(member.xs) for member in members)
            for columns in self._points:
                self._points[columns] += min(length, 2 * columns)

        for (tag, name), members in self._members.items():
            self.names.setdefault(name, len(self.names))
            curve = _ThinnedCurve(members, size, self.view, self._columns())
            self._curves.setdefault(tag, {})[name] = curve
        self._members = {}

    def tags(self) -> List[str]:
        return sorted(self._curves, key=_natural)

    def chart(self, tag: str) -> _ThinnedChart:
        return _ThinnedChart(self._curves[tag], self.view, self._columns())

    def _columns(self) -> int:
        affordable = [n for n, points in self._points.items() if points <= self._budget]
        return max(affordable, default=min(self._points))


# ==== Sweeps: what compare, plot and report share ====
#
# A trial is a run with the sub-runs that belong to it. A group is the trials that make
# one row of the table; without --group, each is a group of its own.


class _Question(NamedTuple):
    """What the user asks of a sweep."""

    best: Optional[str]  # the scalar at whose best step each trial is taken
    descending: bool
    group: Sequence[str]  # hparams
    group_names: Optional[Pattern[str]]

    def is_grouped(self) -> bool:
        return bool(self.group or self.group_names)


def _value_text(value: Optional[_HParam], digits: str = ".6g") -> str:
    if value is None:
        return ""
    if not isinstance(value, float):
        return str(value)
    if value.is_integer() and abs(value) < 2**53:  # the file has only floats
        return str(int(value))
    return format(value, digits)


def _below(name: str, part: str) -> str:
    """Join the parts of a name. An empty one, and the folder ".", add nothing."""
    return "/".join(each for each in (name, part) if each not in ("", ".")) or name


def _best_step(curve: _RewoundCurve, descending: bool) -> Optional[int]:
    """Return the first step with the lowest finite number, or with the highest."""
    finite = list(filter(math.isfinite, curve.numbers))
    if not finite:
        return None
    return curve.steps[curve.numbers.index(max(finite) if descending else min(finite))]


class _SweepTrial:
    """A run and its sub-runs. What they reached is known after `conclude`."""

    def __init__(self, run: _LoggedRun, configs: List[_HParams]) -> None:
        self.name = run.name
        self.runs = {"": run}  # by part: the name below the trial's
        self.hparams = configs[0] if configs else {}
        self.last_hparams = configs[-1] if configs else {}  # after a resume

        # Scalars are named as columns are, with their run's part in front.
        self.values: Dict[str, Optional[float]] = {}
        self.best_step: Optional[int] = None
        self.last_step: Optional[int] = None
        self.last_time: Optional[float] = None
        self.first_bad: Optional[Tuple[int, str]] = None  # a step, and a scalar

    def conclude(self, question: _Question) -> None:
        """Take from the runs' histories all that the table needs."""
        curves = self._curves()
        self.last_step = max((each.steps[-1] for each in curves.values()), default=None)
        times = [curve.wall_times[-1] for curve in curves.values()]
        self.last_time = max(filter(math.isfinite, times), default=None)

        bad = []
        for name, curve in curves.items():
            index = _first_not_finite(curve.numbers)
            if index is not None:
                bad.append((curve.steps[index], name))
        self.first_bad = min(bad, key=lambda at: (at[0], _natural(at[1])), default=None)

        self.values = {name: curve.numbers[-1] for name, curve in curves.items()}
        if question.best is not None:
            self._go_to_best(curves, question.best, question.descending)

    def value(self, name: str) -> Optional[float]:
        return self.values.get(name)

    def finite_scalars(self) -> Set[str]:
        values = self.values.items()
        return {name for name, n in values if n is not None and math.isfinite(n)}

    def _go_to_best(
        self, curves: Dict[str, _RewoundCurve], best: str, descending: bool
    ) -> None:
        if best in curves:
            self.best_step = _best_step(curves[best], descending)
        for name, curve in curves.items():
            count = 0
            if self.best_step is not None:
                count = bisect.bisect_right(curve.steps, self.best_step)
            if count:
                self.values[name] = curve.numbers[count - 1]
            elif name != best:  # which keeps its NaN, to show why it has no best step
                self.values[name] = None

    def _curves(self) -> Dict[str, _RewoundCurve]:
        curves = {}
        for part, run in self.runs.items():
            for tag, curve in run.history.curves.items():
                name = f"{part}/{tag}" if part else tag
                while name in curves:
                    name += " (sub-run)"
                curves[name] = curve
        return curves


def _trials(runs: List[_LoggedRun]) -> List[_SweepTrial]:
    """As in TensorBoard, a run without hparams joins the nearest above with some."""
    alone = [_SweepTrial(run, run.configs()) for run in runs]
    parents = {trial.name: trial for trial in alone if trial.hparams}
    trials = []
    for trial in alone:
        above = trial.name
        while above not in parents and above != ".":
            above = above.rpartition("/")[0] or "."

        parent = parents.get(above, trial)
        if parent is trial:
            trials.append(trial)
        else:
            part = trial.name if above == "." else trial.name[len(above) + 1 :]
            parent.runs[part] = trial.runs[""]
    return trials


class _Sweep:
    """The answer to a question: trials by group. `read` must be called once.

    Without `tabulate`, hparams are looked for only if the groups need them.
    """

    def __init__(self, logs: _Logs, question: _Question, tabulate: bool = True) -> None:
        self.question = question
        self.points = 0  # that the rules for resumed runs leave
        self._logs = logs
        self._hidden: Dict[str, int] = {}  # the points that they do not, by run
        self._ungrouped: List[str] = []
        self._twins: List[str] = []

        if tabulate or question.is_grouped():
            self.trials = _trials(logs.runs)
        else:
            self.trials = [_SweepTrial(run, []) for run in logs.runs]
        if question.is_grouped():
            self._drop_twins()

        groups = collections.defaultdict(list)
        for trial in self.trials:
            groups[self._group_name(trial)].append(trial)
        self.groups = {name: groups[name] for name in sorted(groups, key=_natural)}

    def read(
        self,
        gallery: Optional[_Gallery] = None,
        finish: Callable[[_LoggedRun], None] = _LoggedRun.release,
    ) -> None:
        """Read trial by trial. `finish` gets each run while it has its history."""
        for name, trials in self.groups.items():
            for trial in trials:
                for part, run in trial.runs.items():
                    self._catch_up(run, part)
                trial.conclude(self.question)

                for part, run in trial.runs.items():
                    if gallery:
                        gallery.add_member(_below(name, part), run.history)
                    finish(run)
            if gallery:
                gallery.close_group(len(trials))

    def check_groups(self) -> None:
        """Refuse to group by what no run has."""
        known = {name for trial in self.trials for name in trial.hparams}
        for name in self.question.group:
            if name not in known:
                raise _Refusal(
                    f"cannot group by {name!r}: no run has such an hparam; "
                    + _closest(name, known)
                )
        if self._ungrouped and len(self._ungrouped) == len(self.trials):
            example = self._ungrouped[0]
            raise _Refusal(f"--group-names matches no run; one is called {example!r}")

    def check_tags(self) -> None:
        """Refuse, after the reading, if a tag that was asked for is not there."""
        _require_a_tag(self._logs)
        best = self.question.best
        known = {name for trial in self.trials for name in trial.values}
        if best is not None and best not in known:
            raise _Refusal(
                f"cannot find the best of {best!r}: there is no such scalar; "
                + _closest(best, known.union(self._logs.wanted_tag.seen))
            )

    def notes(self) -> List[_Note]:
        """Say what was left out of the rows and the curves."""
        hidden = sum(self._hidden.values())
        total = _counted(hidden + self.points, "point")
        notes = [
            _Note(
                f"Resumes and repeated steps hide {hidden:,} of {total}",
                [f"{count:,} in {name}" for name, count in self._hidden.items()],
            ),
            _Note("Not matched by --group-names", self._ungrouped),
            _Note("Counted once, under another name", self._twins),
        ]
        return [note for note in notes if note.items]

    def _catch_up(self, run: _LoggedRun, part: str) -> None:
        def wanted(tag: str) -> bool:
            """A sub-run's tag may also be asked for by the name of its column."""
            column = f"{part}/{tag}" if part else tag
            answers = [self._logs.wanted_tag(name) for name in (tag, column)]
            return any(answers) or column == self.question.best

        run.wanted = wanted
        run.catch_up()
        hidden = run.history.hidden()
        self.points += run.history.logged - hidden
        if hidden:
            self._hidden[run.name] = hidden

    def _drop_twins(self) -> None:
        """A link such as `latest` must not count as one more seed."""
        paths = {trial: trial.runs[""].files[0].path for trial in self.trials}
        first: Dict[str, _SweepTrial] = {}
        for trial in sorted(paths, key=lambda trial: _links_in(paths[trial])):
            first.setdefault(os.path.realpath(paths[trial]), trial)
        kept = set(first.values())
        self._twins = [trial.name for trial in self.trials if trial not in kept]
        self.trials = [trial for trial in self.trials if trial in kept]

    def _group_name(self, trial: _SweepTrial) -> str:
        words = []
        pattern = self.question.group_names
        if pattern:
            match = pattern.search(trial.name)
            word = match[1] if match else None
            if not word:
                self._ungrouped.append(trial.name)
            words.append(word or trial.name)
        for name in self.question.group:
            words.append(f"{name}={_value_text(trial.hparams.get(name, '(none)'), '')}")
        return ", ".join(words) or trial.name


def _links_in(path: str) -> int:
    """Count the links on the way to a file."""
    parts = os.path.abspath(path).split(os.sep)
    ways = [os.sep.join(parts[: at + 1]) for at in range(len(parts))]
    return sum(map(os.path.islink, ways))


# ==== Tables: what compare and report share ====

_EARLY = 0.9  # a trial ended early if it reached less than this of the median's steps
_PLUS_OR_MINUS = "\u00b1"

_Cell = Union[_HParam, int, None]  # None if a row has no such value


class _Column:
    """One thing about all rows. `kind` is "hparam", "scalar" or "run"."""

    def __init__(
        self,
        name: str,
        kind: str,
        cells: Sequence[_Cell],
        texts: Optional[List[str]] = None,
    ) -> None:
        self.name = name
        self.kind = kind
        self.cells = cells
        self.texts = texts or [_value_text(cell) for cell in cells]
        self.details: List[_Column] = []  # what the texts tell, as columns for a CSV

    def is_numeric(self) -> bool:
        return not any(isinstance(cell, (str, bool)) for cell in self.cells)

    def is_missing(self, row: int) -> bool:
        cell = self.cells[row]
        return cell is None or (isinstance(cell, float) and math.isnan(cell))

    def order(self, descending: bool = False, finite: bool = False) -> List[int]:
        """Return the rows as sorted by this column. What is missing or NaN is last.

        With `finite`, so is what is infinite.
        """
        keys = {}  # (is text, number, natural text), so that numbers come first
        missing = []
        for row, cell in enumerate(self.cells):
            if isinstance(cell, str):
                keys[row] = (True, 0.0, _natural(cell))
            elif cell is None or math.isnan(cell) or (finite and math.isinf(cell)):
                missing.append(row)
            else:
                keys[row] = (False, cell, _natural(""))
        return sorted(keys, key=keys.__getitem__, reverse=descending) + missing


def _plain_column(name: str, kind: str, cells: Sequence[Optional[float]]) -> _Column:
    texts = [
        _short_number(cell) if isinstance(cell, float) else _value_text(cell)
        for cell in cells
    ]
    return _Column(name, kind, cells, texts)


def _mean_column(name: str, kind: str, groups: List[List[Optional[float]]]) -> _Column:
    """Return each group's mean. If some of its members have no number, it says so."""
    means: List[Optional[float]] = []
    deviations = []
    counts = []
    texts = []
    for members in groups:
        given = [float(number) for number in members if number is not None]
        finite = list(filter(math.isfinite, given))
        mean = _mean(finite) if finite else math.nan
        deviation = _deviation(finite)
        means.append(mean if given else None)
        deviations.append(deviation if len(finite) > 1 else None)
        counts.append(len(finite))

        text = _short_number(mean) if given else ""
        if len(finite) > 1:
            spread = f"{deviation:.0f}" if 10 <= deviation < 1e7 else f"{deviation:.2g}"
            text += f" {_PLUS_OR_MINUS}{spread}"
        if finite and len(finite) < len(members):
            text += f" ({len(finite)}/{len(members)})"
        texts.append(text)

    column = _Column(name, kind, means, texts)
    column.details.append(_Column(f"{name} std", kind, deviations))
    if counts != list(map(len, groups)):
        column.details.append(_Column(f"{name} n", kind, counts))
    return column


def _age_text(seconds: Optional[float]) -> str:
    if seconds is None:
        return ""
    for unit, suffix in _TIME_UNITS:
        if seconds * 1000 >= 2 * unit:
            return f"{seconds * 1000 // unit:.6g}{suffix}"
    return "now"


class _SweepTable:
    """The columns of a sweep that has been read. It has a row for each group."""

    def __init__(self, sweep: _Sweep) -> None:
        self._sweep = sweep
        self._question = sweep.question
        self._groups = list(sweep.groups.values())
        self._is_grouped = sweep.question.is_grouped()

        title = "group" if self._is_grouped else "run"
        self.names = _Column(title, "run", list(sweep.groups))
        self.scalars = self._scalar_columns()
        self.asked = self._asked_columns()  # "n" and "best step"
        self.progress = [self._last_steps(), self._ages()]

        self.hparams: List[_Column] = []  # those with one value in each group
        self.differing: List[_Column] = []  # those of them that tell the rows apart
        self.shared: Dict[str, str] = {}
        self._mixed: List[str] = []
        self._sort_hparams()

        self.shared_title = "Same in all runs"
        if len(sweep.trials) == 1:
            self.shared_title = "Hparams"
        elif not all(trial.hparams for trial in sweep.trials):
            self.shared_title += " that have hparams"

    def ranking(self) -> Tuple[_Column, List[int]]:
        """Return the column that the question ranks by, and the rows in its order."""
        best = [each for each in self.scalars if each.name == self._question.best]
        column = best[0] if best else self.names
        return column, column.order(self._question.descending, finite=True)

    def notes(self) -> List[_Note]:
        """Say all that a reader of the numbers should know."""
        trials = self._sweep.trials
        bad = [
            "{} at step {} in {}".format(trial.name, *trial.first_bad)
            for trial in trials
            if trial.first_bad
        ]
        notes = [
            _Note("First NaN or infinite", bad),
            self._early_ends(),
            _Note("A resume changed hparams", list(self._changes())),
            _Note("Missing from means", list(self._missing_members())),
            _Note("Hparams that vary within groups", self._mixed),
        ]
        return [note for note in notes if note.items] + self._sweep.notes()

    def _column(
        self, name: str, kind: str, number: Callable[[_SweepTrial], Optional[float]]
    ) -> _Column:
        numbers = [[number(trial) for trial in group] for group in self._groups]
        if self._is_grouped:
            return _mean_column(name, kind, numbers)
        return _plain_column(name, kind, [only for (only,) in numbers])

    def _scalar_columns(self) -> List[_Column]:
        names = {name for trial in self._sweep.trials for name in trial.values}
        return [
            self._column(name, "scalar", operator.methodcaller("value", name))
            for name in sorted(names, key=_natural)
        ]

    def _asked_columns(self) -> List[_Column]:
        columns = []
        if self._is_grouped:
            columns.append(_Column("n", "run", list(map(len, self._groups))))
        if self._question.best is not None:
            columns.append(
                self._column("best step", "run", lambda each: each.best_step)
            )
        return columns

    def _last_steps(self) -> _Column:
        """A group shows the range of its members' last steps, and sorts by its low."""
        cells = []
        texts = []
        for group in self._groups:
            steps = sorted(
                {each.last_step for each in group if each.last_step is not None}
            )
            del steps[1:-1]
            cells.append(steps[0] if steps else None)
            texts.append("..".join(map(str, steps)))
        return _Column("last step", "run", cells, texts)

    def _ages(self) -> _Column:
        now = time.time()
        ages = [
            min(
                (now - t.last_time for t in group if t.last_time is not None),
                default=None,
            )
            for group in self._groups
        ]
        return _Column("age", "run", ages, list(map(_age_text, ages)))

    def _sort_hparams(self) -> None:
        """A trial with no hparams at all does not make them differ."""
        groups = [[t.hparams for t in group if t.hparams] for group in self._groups]
        configs = [config for group in groups for config in group]

        def varies(name: str, among: List[_HParams]) -> bool:
            return len({repr(config.get(name)) for config in among}) > 1

        for name in sorted({name for each in configs for name in each}, key=_natural):
            if any(varies(name, group) for group in groups):
                self._mixed.append(name)
                continue
            cells = [group[0].get(name) if group else None for group in groups]
            self.hparams.append(_Column(name, "hparam", cells))
            if not varies(name, configs):
                self.shared[name] = _value_text(configs[0][name])
            elif name not in self._question.group:  # those are in the rows' names
                self.differing.append(self.hparams[-1])

    def _early_ends(self) -> _Note:
        ends = {
            t.name: t.last_step for t in self._sweep.trials if t.last_step is not None
        }
        median = sorted(ends.values())[len(ends) // 2] if ends else 0
        early = [
            f"{name} at {step}"
            for name, step in ends.items()
            if step < min(_EARLY * median, median)
        ]
        return _Note(f"Well short of the median run's last step, {median}", early)

    def _changes(self) -> Iterator[str]:
        for trial in self._sweep.trials:
            for name in sorted({*trial.hparams, *trial.last_hparams}, key=_natural):
                old, new = (
                    _value_text(config.get(name, "(none)"), "")
                    for config in (trial.hparams, trial.last_hparams)
                )
                if old != new:
                    yield f"{name} of {trial.name} from {old} to {new}"

    def _missing_members(self) -> Iterator[str]:
        """Name each trial that has no number where others of its group have one."""
        for group in self._groups:
            finite = [trial.finite_scalars() for trial in group]
            of_any = set().union(*finite)
            for trial, own in zip(group, finite):
                names = sorted(of_any - own, key=_natural)
                if len(names) > 1:
                    yield f"{trial.name} ({names[0]} and {len(names) - 1} more)"
                elif names:
                    yield f"{trial.name} ({names[0]})"


# ==== Profiles: what memory and report share ====


class _Profile(NamedTuple):
    """The statistics of the nodes that ran on one device."""

    title: str  # says where it was logged, and on which device
    nodes: List[_Message]


class _Cost(NamedTuple):
    """What some nodes took together."""

    scope: str
    nodes: int
    micros: int
    size: int  # the sum of their total_bytes, which TensorBoard shows as memory
    peak: int  # the highest of their peak_bytes. That may be a level, so it is no sum.


def _memory_sum(node: _Message, field: str) -> int:
    return sum(each.get(field, 0) for each in node.get("memory", ()))


def _cost(scope: str, nodes: List[_Message]) -> _Cost:
    return _Cost(
        scope,
        len(nodes),
        sum(node.get("all_end_rel_micros", 0) for node in nodes),
        sum(_memory_sum(node, "total_bytes") for node in nodes),
        max((_memory_sum(node, "peak_bytes") for node in nodes), default=0),
    )


def _costs_by_scope(nodes: List[_Message], depth: Optional[int]) -> List[_Cost]:
    """Add up nodes by the first `depth` parts of their names, in the log's order."""
    scopes = collections.defaultdict(list)
    for node in nodes:
        scopes["/".join(node.get("node_name", "").split("/")[:depth])].append(node)
    return [_cost(scope, members) for scope, members in scopes.items()]


def _decoded_profiles(
    run: _LoggedRun, path: str, title: str, data: bytes
) -> List[_Profile]:
    """Return each device's part of a RunMetadata. A bad one is the run's problem."""
    try:
        stats = _decode("RunMetadata", data, {}).get("step_stats", {})
    except ValueError as error:
        cause = f"{title} is not valid RunMetadata: {error}"
        run.problems.append(DamagedFile(path, 0, cause))
        return []
    return [
        _Profile(f"{title}, on {each.get('device', '')}", each.get("node_stats", []))
        for each in stats.get("dev_stats", ())
    ]


def _logged_profiles(run: _LoggedRun, entry: _Item) -> List[_Profile]:
    """Return the profiles in an entry; none if it is of another kind."""
    if "run_metadata" not in entry.kind:
        return []
    value = entry.load()
    wrapped = value.get("tensor", {}).get("string_val", [b""])[0]  # by TensorFlow 2
    title = f"run {run.name}, tag {entry.tag}, step {entry.step}"
    data = value.get("run_metadata", wrapped)
    return _decoded_profiles(run, os.path.dirname(entry.path), title, data)


# ==== Media: what report, extract and copy share ====

_MEDIA_KINDS = ("images", "audio", "text")

# A file is known by its first bytes, not by what its event claims.
_FORMATS = [
    (rb"\x89PNG", ".png", "image/png"),
    (rb"\xff\xd8\xff", ".jpg", "image/jpeg"),
    (rb"GIF8", ".gif", "image/gif"),
    (rb"RIFF....WEBP", ".webp", "image/webp"),
    (rb"BM", ".bmp", "image/bmp"),
    (rb"RIFF....WAVE", ".wav", "audio/wav"),
    (rb"fLaC", ".flac", "audio/flac"),
    (rb"OggS", ".ogg", "audio/ogg"),
    (rb"ID3|\xff[\xf2\xf3\xfa\xfb]", ".mp3", "audio/mpeg"),
]


class _Medium(NamedTuple):
    data: bytes
    suffix: str
    mime_type: str


def _evenly(items: List[_Element], count: int) -> List[_Element]:
    """Choose at most `count` evenly spaced items, the last among them."""
    if len(items) <= count:
        return items
    last = len(items) - 1
    gaps = max(count - 1, 1)
    return [items[last - (back * last) // gaps] for back in reversed(range(count))]


def _at_even_steps(entries: List[_Item], count: int) -> List[_Item]:
    """Choose at most `count` steps, each with all its entries."""
    steps = set(_evenly(sorted({entry.step for entry in entries}), count))
    return [entry for entry in entries if entry.step in steps]


def _media(entry: _Item) -> List[_Medium]:
    """Return the images, the clips or the text that one step of a tag holds."""
    value = entry.load()
    tensor = value.get("tensor", {})
    strings = tensor.get("string_val", [])
    if entry.kind == "text":
        return [_Medium(_joined_text(tensor), ".txt", "text/plain")]

    if "image" in value:
        files = [value["image"].get("encoded_image_string", b"")]
    elif "audio" in value:
        files = [value["audio"].get("encoded_audio_string", b"")]
    elif entry.kind == "images":
        files = strings[2:]  # after the width and the height
    else:
        files = strings[0::2]  # each clip is followed by its label
    return [_recognized(data) for data in files]


def _recognized(data: bytes) -> _Medium:
    for start, suffix, mime_type in _FORMATS:
        if re.match(start, data, re.DOTALL):
            return _Medium(data, suffix, mime_type)
    return _Medium(data, ".bin", "application/octet-stream")


def _joined_text(tensor: _Message) -> bytes:
    """Put each string on a line; or, of a table, each row, with tabs between."""
    strings = tensor.get("string_val", [])
    sizes = _dim_sizes(tensor.get("tensor_shape", {}))
    width = max(sizes[-1], 1) if len(sizes) > 1 else 1
    rows = [strings[at : at + width] for at in range(0, len(strings), width)]
    return b"\n".join(b"\t".join(row) for row in rows)


# ==== summary ====

_TREND_WIDTH = 24
_BLOCKS = "".join(map(chr, range(0x2581, 0x2589)))  # from one eighth to a full block
_ASCII_BLOCKS = "_.-:=+*#"


def _pooled(first: Tuple[float, int], second: Tuple[float, int]) -> Tuple[float, int]:
    """Join two means, each with its count. Dividing first keeps off an overflow."""
    if not (first[1] and second[1]):
        return first if first[1] else second
    count = first[1] + second[1]
    one_in = count / second[1]
    return first[0] + (second[0] / one_in - first[0] / one_in), count


class _Trend:
    """A curve as a few means, in constant memory. When they run out, pairs merge."""

    def __init__(self) -> None:
        # Each is a mean, and how many finite numbers it is taken over.
        self._means: List[Tuple[float, int]] = []
        self._capacity = 1  # how many numbers each stands for, finite or not
        self._filled = 1  # how many the last has so far

    def add(self, numbers: Sequence[float], all_finite: bool) -> None:
        at = 0
        while at < len(numbers):
            if self._filled == self._capacity:
                self._start_a_mean()
            taken = numbers[at : at + self._capacity - self._filled]
            at += len(taken)
            self._filled += len(taken)

            finite = taken if all_finite else list(filter(math.isfinite, taken))
            if finite:
                self._means[-1] = _pooled(self._means[-1], (_mean(finite), len(finite)))

    def sparkline(self) -> str:
        """Return a bar for each mean, and a gap where no number was finite."""
        levels = _BLOCKS if _encodable(_BLOCKS) == _BLOCKS else _ASCII_BLOCKS
        halves = [
            mean / 2 for mean, count in self._means if count
        ]  # lest they overflow
        low = min(halves, default=0)
        span = (max(halves, default=0) - low) or 1
        top = len(levels) - 1
        return "".join(
            levels[round((mean / 2 - low) / span * top)] if count else " "
            for mean, count in self._means
        )

    def _start_a_mean(self) -> None:
        if len(self._means) == _TREND_WIDTH:
            self._means = list(map(_pooled, self._means[0::2], self._means[1::2]))
            self._capacity *= 2
        self._means.append((0.0, 0))
        self._filled = 0


class _Statistics:
    """A tag's row of the summary, in constant memory."""

    def __init__(self) -> None:
        self._count = 0
        self._min_step = math.inf
        self._max_step = -math.inf
        self._last: Optional[float] = None
        self._low = math.inf
        self._high = -math.inf
        self._trend = _Trend()
        self.first_bad: Optional[int] = None  # the step of a number that is not finite

    def add_steps(self, steps: Sequence[int]) -> None:
        self._count += len(steps)
        self._min_step = min(self._min_step, min(steps))
        self._max_step = max(self._max_step, max(steps))

    def add_points(self, steps: Sequence[int], numbers: Sequence[float]) -> None:
        self.add_steps(steps)
        self._last = numbers[-1]
        bad = _first_not_finite(numbers)
        self._trend.add(numbers, all_finite=bad is None)
        if bad is not None:
            numbers = [number for number in numbers if not math.isnan(number)]
            if self.first_bad is None:
                self.first_bad = steps[bad]

        self._low = min(self._low, min(numbers, default=math.inf))
        self._high = max(self._high, max(numbers, default=-math.inf))

    def cells(self) -> List[str]:
        cells = [str(self._count), f"{self._min_step}..{self._max_step}"]
        if self._last is None:
            return cells + ["", "", "", ""]

        numbers = [self._last, self._low, self._high]
        if self._low > self._high:  # there was nothing but NaN
            numbers = [math.nan] * 3
        cells += [f"{number:.4g}" for number in numbers]
        return cells + [self._trend.sparkline()]


def _summary(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    for run in logs.runs:
        tags: Dict[Tuple[str, str], _Statistics] = collections.defaultdict(_Statistics)
        for batch in run.surviving(args.rewind):
            for series in batch.curves():
                tags[series.tag, "scalars"].add_points(series.steps, series.numbers)
            for entry in batch.entries:
                tags[entry.tag, entry.kind].add_steps([entry.step])

        console.print([f"run {run.name}"])
        keys = sorted(tags, key=lambda key: (_natural(key[0]), key[1]))
        if keys:
            header = "tag kind count steps last min max trend".split()
            rows = [[*key, *tags[key].cells()] for key in keys]
            console.print(_table(header, rows, "<<><>>><"))

        steps = [(tags[key].first_bad, key[0]) for key in keys]
        bad = [(step, tag) for step, tag in steps if step is not None]
        if bad:
            step, tag = min(bad, key=operator.itemgetter(0))
            console.note(
                f"run {run.name}: first NaN or infinite at step {step} in {tag}"
            )


# ==== scalars ====


def _scalars(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    if args.wide:
        _wide_scalars(logs, args.rewind, console)
        return

    console.print(["run,tag,step,wall_time,value"])
    for run in logs.runs:
        run_cell = _csv_cell(run.name)
        for batch in run.surviving(args.rewind):
            rows = []
            for tag, *columns in batch.series:
                names = f"{run_cell},{_csv_cell(tag)}"
                for offset, step, number, wall_time in zip(*columns):
                    rows.append((offset, f"{names},{step},{wall_time},{number}"))

            rows.sort(key=operator.itemgetter(0))  # an event's values keep their order
            console.print(line for _, line in rows)


def _wide_scalars(logs: _Logs, rewind: bool, console: _Console) -> None:
    """The header needs all tags, so the logs are read twice, a run at a time."""
    found = {
        series.tag
        for run in logs.runs
        for batch in run.from_the_start().surviving(rewind)
        for series in batch.series
    }
    tags = sorted(found, key=_natural)
    header = ["run", "step"]
    for tag in tags:
        name = tag
        while name in ("run", "step") or (name != tag and name in found):
            name += " (scalar)"
        header.append(name)
    console.print([",".join(map(_csv_cell, header))])

    for run in logs.runs:
        rows, replaced = _numbers_by_step(run, rewind)
        name = _csv_cell(run.name)
        for step in sorted(rows):
            cells = [str(rows[step].get(tag, "")) for tag in tags]
            console.print([",".join([name, str(step), *cells])])
        if replaced:
            points = _counted(replaced, "point")
            console.note(
                f"run {run.name}: {points} gave way to a later one at its step"
            )


def _numbers_by_step(
    run: _LoggedRun, rewind: bool
) -> Tuple[Dict[int, Dict[str, float]], int]:
    """Return the last number of each step and tag, and how many others there were."""
    rows: Dict[int, Dict[str, float]] = collections.defaultdict(dict)
    count = 0
    for batch in run.surviving(rewind):
        for series in batch.curves():
            count += len(series.steps)
            for step, number in zip(series.steps, series.numbers):
                rows[step][series.tag] = number
    return rows, count - sum(map(len, rows.values()))


# ==== memory ====

_COST_ORDERS = {"time": "micros", "bytes": "size"}  # from --sort to a field of _Cost


def _memory(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    found = False
    for run in logs.runs:
        for title, nodes in _profiles(run):
            found = True
            console.print([title])
            if args.depth or args.sort:
                console.print(_cost_table(nodes, args.depth, args.sort))
            else:
                console.print(_node_table(nodes))

    if not found and not logs.damage():
        _require_a_tag(logs)
        raise _Refusal(
            f"{logs}: no run metadata; add_graph(..., profile=True) logs some"
        )


def _profiles(run: _LoggedRun) -> Iterator[_Profile]:
    """Yield all profiles of a run, which may also be a file of one bare RunMetadata."""
    first = run.files[0]
    if "tfevents" not in os.path.basename(first.path):
        with open(first.path, "rb") as file:
            if _stated_length(file.read(_HEADER_SIZE)) is None:  # so it is a bare one
                if first.size > _MAX_SIZE:
                    raise _Refusal(f"{first.path}: too large to be a RunMetadata")
                file.seek(0)
                title = "the file" if run.name == "." else f"the file {run.name}"
                yield from _decoded_profiles(run, first.path, title, file.read())
                return

    for batch in run.surviving(rewind=False):
        for entry in batch.entries:
            yield from _logged_profiles(run, entry)


def _cost_table(
    nodes: List[_Message], depth: Optional[int], order: Optional[str]
) -> List[str]:
    """Return a row for each scope, and a total. Names are long, so they come last."""
    costs = _costs_by_scope(nodes, depth)
    if order:
        costs.sort(key=operator.attrgetter(_COST_ORDERS[order]), reverse=True)

    shared = os.path.commonprefix([cost.scope for cost in costs])
    shared = shared[: shared.rfind("/") + 1]
    costs = [cost._replace(scope=cost.scope[len(shared) :]) for cost in costs]
    total = _cost("total", nodes)

    def share(part: int, whole: int) -> str:
        return f"{part / whole:.0%}" if whole else ""

    header = ["micros", "", "bytes", "", "peak", "nodes", "scope"]
    if shared:
        header[-1] += f" in {shared}"
    rows = [header]
    for scope, count, micros, size, peak in [*costs, total]:
        row = [f"{micros:,}", share(micros, total.micros)]
        row += [f"{size:,}", share(size, total.size), f"{peak:,}"]
        rows.append([*row, str(count), scope])
    if not total.peak:
        rows = [row[:4] + row[5:] for row in rows]
    return _table(rows[0], rows[1:], ">" * (len(rows[0]) - 1) + "<")


def _node_table(nodes: List[_Message]) -> List[str]:
    """Return a row for each node. Total bytes are shown unless they equal the peaks."""
    header = "node micros outputs requested allocated peak live allocator".split()
    rows = [_node_row(node) for node in nodes]
    totals = [_memory_sum(node, "total_bytes") for node in nodes]
    if any(totals) and totals != [_memory_sum(node, "peak_bytes") for node in nodes]:
        at = header.index("peak")
        header.insert(at, "total")
        for row, total in zip(rows, totals):
            row.insert(at, total)
    return _table(header, rows, "<><".ljust(len(header) - 1, ">") + "<")


def _node_row(node: _Message) -> List[object]:
    tensors = [each.get("tensor_description", {}) for each in node.get("output", ())]
    shapes = [str(_dim_sizes(tensor.get("shape", {}))) for tensor in tensors]
    outputs = [tensor.get("allocation_description", {}) for tensor in tensors]
    memory = node.get("memory", [])
    allocators = {each.get("allocator_name", "") for each in outputs + memory}
    return [
        node.get("node_name", ""),
        node.get("all_end_rel_micros", 0),
        "".join(shapes).replace(" ", ""),
        sum(each.get("requested_bytes", 0) for each in outputs),
        sum(each.get("allocated_bytes", 0) for each in outputs),
        _memory_sum(node, "peak_bytes"),
        _memory_sum(node, "live_bytes"),
        ",".join(sorted(allocators - {""})),
    ]


# ==== dump ====


def _dump(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    for run in logs.runs:
        for file in run.files:
            for event in file.events():
                tags = [value.tag for value in _tagged_values(event, {})]
                if any(map(run.wanted, tags or [""])):
                    line = json.dumps(_jsonable({"run": run.name, **event}))
                    console.print([line])


def _jsonable(value: object) -> object:
    """Write bytes and non-finite numbers as protobuf's JSON mapping does."""
    if isinstance(value, dict):
        return {name: _jsonable(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_jsonable(item) for item in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode("ascii")
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)  # "NaN", "Infinity" or "-Infinity"
    return value


# ==== verify ====


def _verify(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    files = [file for run in logs.runs for file in run.files]
    events = 0
    for file in files:
        while file.has_more():
            events += sum(len(part.group.offsets) for part in _read_parts(file))

    damage = logs.damage()
    lines = [DamagedFile.__str__(each) for each in damage]  # all with offset and cause
    for file in files:
        if file.cut_off:
            note = DamagedFile(file.path, file.offset, "the last record is cut off")
            lines.append(f"{note}; the run is in progress or was stopped")
    lines.append(f"files: {len(files)}, damaged: {len(damage)}, good events: {events}")
    console.print(lines)


# ==== compare ====

_NO_LIMIT = 10**6  # the width of what is not a terminal


def _compare(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    sweep = _Sweep(logs, args.question)
    sweep.check_groups()
    sweep.read()
    sweep.check_tags()

    table = _SweepTable(sweep)
    key, order = table.ranking()
    if args.sort is not None:
        key = _sort_column(table, args.sort)
        order = key.order(args.descending)

    if args.csv:
        console.print(_sweep_csv(table, order))
        for note in table.notes():
            console.note(note)
    else:
        width = shutil.get_terminal_size((_NO_LIMIT, 0)).columns
        console.print(_sweep_lines(table, key, order, width))


def _named_columns(table: _SweepTable) -> Dict[str, _Column]:
    """Return all columns by name. Only a name that is taken gets its kind added."""
    scalars = [each for column in table.scalars for each in (column, *column.details)]
    asked = [each for column in table.asked for each in (column, *column.details)]
    details = [each for column in table.scalars for each in column.details]

    names: Dict[_Column, str] = {}
    taken = set()
    by_right = [table.names, *asked, *table.scalars, *table.hparams, *details]
    for column in by_right + table.progress:
        name = column.name
        while name in taken:
            name += f" ({column.kind})"
        taken.add(name)
        names[column] = name

    in_order = [table.names, *table.hparams, *asked, *scalars, *table.progress]
    return {names[column]: column for column in in_order}


def _sort_column(table: _SweepTable, name: str) -> _Column:
    columns = _named_columns(table)
    if name not in columns:
        raise _Refusal(
            f"cannot sort by {name!r}: there is no such hparam or scalar among those "
            f"chosen; {_closest(name, columns)}"
        )
    return columns[name]


def _sweep_csv(table: _SweepTable, order: List[int]) -> Iterator[str]:
    named = _named_columns(table).items()
    columns = {name: column for name, column in named if column not in table.progress}
    yield ",".join(map(_csv_cell, columns))
    for row in order:
        cells = [column.cells[row] for column in columns.values()]
        yield ",".join(
            _csv_cell(cell) if isinstance(cell, str) else _value_text(cell, digits="")
            for cell in cells
        )


def _sweep_lines(
    table: _SweepTable, key: _Column, order: List[int], width: int
) -> List[str]:
    """Return the table, its notes, and what there was no room for."""
    relevant = {table.names, key, *table.differing, *table.asked}
    relevant.update(table.scalars, table.progress)
    columns = {
        name: column
        for name, column in _named_columns(table).items()
        if column in relevant
    }

    texts = _column_texts(columns, order, width)
    shown = {table.names.name}
    room = width - _column_width(texts[table.names.name])
    for name in _by_importance(columns, key):
        if name not in shown and _column_width(texts[name]) <= room:
            shown.add(name)
            room -= _column_width(texts[name])

    names = [name for name in columns if name in shown]
    header, *rows = zip(*(texts[name] for name in names))
    align = "".join(">" if columns[name].is_numeric() else "<" for name in names)
    lines = list(filter(None, _table(header, rows, align)))

    shared = [f"{name}={text}" for name, text in table.shared.items()]
    left_out = [name for name in columns if name not in shown]
    notes = [_Note(table.shared_title, shared), *table.notes()]
    for title, items in [*notes, _Note("Left out for room (see --csv)", left_out)]:
        if items:
            lines += ["", *_listed(title, items, width)]
    return lines


def _column_texts(
    columns: Dict[str, _Column], order: List[int], width: int
) -> Dict[str, List[str]]:
    """Return each column's heading and cells. If room is short, a heading wraps."""
    longest = width // 3
    texts = {}
    for name, column in columns.items():
        cells = [column.texts[row] for row in order]
        if column.details and _encodable(_PLUS_OR_MINUS) != _PLUS_OR_MINUS:
            cells = [cell.replace(_PLUS_OR_MINUS, "+-") for cell in cells]
        if column.is_numeric():  # a number is shown whole or not at all
            cells = _lined_up(cells)
        else:
            cells = _shortened_together(cells, longest)
        texts[name] = [_shortened(name, longest), *cells]

    if sum(map(_column_width, texts.values())) > width:
        for name, cells in texts.items():
            cells[:1] = [_shortened(half, longest) for half in _in_two_lines(name)]
    return texts


def _lined_up(cells: List[str]) -> List[str]:
    """Pad what follows each mean, so that the means end in one column."""
    rests = [len(cell) - len(cell.partition(" ")[0]) for cell in cells]
    longest = max(rests, default=0)
    return [cell + " " * (longest - rest) for cell, rest in zip(cells, rests)]


def _column_width(cells: List[str]) -> int:
    return 2 + max(map(_text_width, cells))


def _in_two_lines(name: str) -> Tuple[str, str]:
    """Break a heading after the separator that is closest to its middle."""
    breaks = [match.end() for match in re.finditer(r"[/._ ](?=.)", name)]
    at = min(breaks, key=lambda at: abs(2 * at - len(name)), default=0)
    return name[:at].rstrip(), name[at:]


def _by_importance(columns: Dict[str, _Column], key: _Column) -> List[str]:
    """Name the sort key, what tells of the runs, and scalars and hparams by turns."""
    first = [name for name, column in columns.items() if column is key]
    about_runs, scalars, hparams = (
        [name for name in columns if columns[name].kind == kind and name not in first]
        for kind in ("run", "scalar", "hparam")
    )
    kin = key.name.partition("/")[0] + "/"  # beside val/loss, val/accuracy tells most
    scalars.sort(key=lambda name: not name.startswith(kin))
    turns = itertools.zip_longest(scalars, hparams)
    others = [name for turn in turns for name in turn if name is not None]
    return first + about_runs + others


# ==== plot ====

_PLOT_HEIGHT = 19  # lines of a chart, without its legend
_MIN_PLOT_HEIGHT = 12  # when the screen is all the room there is
_MIN_PLOT_WIDTH = 78  # of each of two charts side by side
_POLL_SECONDS = 1.0

# A braille character is this one, plus a bit for each of its 4 by 2 dots.
_BRAILLE = 0x2800
_BRAILLE_BITS = [(0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80)]
_MARKS = "*ox+#@%=abcdefghijkmnpqrstuvwyzABCDEFGHJKLMNPQRSTUVWYZ"  # a run's, in ASCII

# ECMA-48 and xterm's control sequences.
_BOLD = "\x1b[1m"
_FAINT = "\x1b[2m"
_PLAIN = "\x1b[0m"
_ANY_STYLE = re.compile(r"\x1b\[[0-9;]*m")
_TAKE_SCREEN = "\x1b[?1049h\x1b[?25l"  # the alternate screen, without a cursor
_RETURN_SCREEN = "\x1b[0m\x1b[?25h\x1b[?1049l"
_HOME = "\x1b[H"
_CLEAR_LINE = "\x1b[K"
_CLEAR_BELOW = "\x1b[J"
_CUBE_LEVELS = [0, 95, 135, 175, 215, 255]  # of red, green and blue, in colours 16..231


class _Frame(NamedTuple):
    """The characters of the axes."""

    left: str
    left_tick: str
    corner: str
    bottom: str
    bottom_tick: str


_BOX_FRAME = _Frame(*"\u2502\u2524\u2514\u2500\u252c")
_ASCII_FRAME = _Frame(*"|++-+")


def _takes_control_codes() -> bool:
    """Say whether standard output is a terminal that acts on escape sequences."""
    name = os.environ.get("TERM", "")
    known = name not in ("", "dumb") or "WT_SESSION" in os.environ  # Windows Terminal
    return known and sys.stdout.isatty()


class _Pens:
    """How the terminal can draw, and tell runs apart."""

    def __init__(self, run_count: int) -> None:
        self._colour = _takes_control_codes() and not os.environ.get("NO_COLOR")

        sample = chr(_BRAILLE) + "".join(_BOX_FRAME)
        has_glyphs = os.environ.get("TERM") not in ("dumb", "linux")
        # Dots all look alike, so without colour several runs need a mark each.
        distinct = self._colour or run_count == 1
        self.braille = _encodable(sample) == sample and has_glyphs and distinct
        self.frame = _BOX_FRAME if self.braille else _ASCII_FRAME

    def styled(self, style: str, text: str) -> str:
        return style + text + _PLAIN if self._colour else text

    def coloured(self, run: int, text: str) -> str:
        return self.styled(_xterm_colour(run % len(_COLOURS)), text)

    def mark(self, run: int) -> str:
        """Return what stands for a run in the legend, and in an ASCII chart."""
        if self.braille:
            middle_four_dots = 0x36
            return chr(_BRAILLE + middle_four_dots) * 2
        return _MARKS[run % len(_MARKS)]


@functools.lru_cache(maxsize=len(_COLOURS))
def _xterm_colour(index: int) -> str:
    """Return the sequence for the closest of xterm's cube of 6 by 6 by 6 colours."""
    number = 0
    for part in bytes.fromhex(_COLOURS[index][1:]):
        distances = [abs(level - part) for level in _CUBE_LEVELS]
        number = 6 * number + distances.index(min(distances))
    return f"\x1b[38;5;{16 + number}m"


class _DotCanvas:
    """Character cells of 2 by 4 dots each. An axis ends inside a cell, at its tick."""

    def __init__(self, width: int, height: int) -> None:
        self._width = width
        self._height = height
        self._bits = [[0] * width for _ in range(height)]
        self._runs = [[0] * width for _ in range(height)]  # the last to draw there

    def draw(self, run: int, points: List[Tuple[float, float]]) -> None:
        """Connect points, which are given as fractions of the two axes."""
        dots = [
            (
                int(2 * x * (self._width - 1)) + 1,
                round(4 * (1 - y) * (self._height - 1)) + 1,
            )
            for x, y in points
        ]
        if len(set(dots)) == 1:  # one dot is easily missed, so draw a square of four
            x, y = dots[0]
            left = x - x % 2
            top = y - y % 2
            dots = [(left, top), (left + 1, top), (left + 1, top + 1), (left, top + 1)]

        self._set(run, *dots[0])
        for (x0, y0), (x1, y1) in zip(dots, dots[1:]):
            count = max(abs(x1 - x0), abs(y1 - y0))
            for index in range(1, count + 1):
                x = x0 + round((x1 - x0) * index / count)
                y = y0 + round((y1 - y0) * index / count)
                self._set(run, x, y)

    def line(self, row: int, pens: _Pens) -> str:
        text = ""
        for bits, run in zip(self._bits[row], self._runs[row]):
            if not bits:
                text += " "
            elif pens.braille:
                text += pens.coloured(run, chr(_BRAILLE + bits))
            else:
                text += pens.coloured(run, pens.mark(run))
        return text

    def _set(self, run: int, x: int, y: int) -> None:
        column, dot_x = divmod(x, 2)
        row, dot_y = divmod(y, 4)
        self._bits[row][column] |= _BRAILLE_BITS[dot_y][dot_x]
        self._runs[row][column] = run


def _clipped(points: List[Tuple[float, float]]) -> List[List[Tuple[float, float]]]:
    """Return the pieces of a line that have a y from 0 to 1, cut at those edges."""
    pieces = [points[:1]] if 0 <= points[0][1] <= 1 else []
    for (x0, y0), (x1, y1) in zip(points, points[1:]):
        if max(y0, y1) < 0 or min(y0, y1) > 1:
            continue
        if not 0 <= y0 <= 1:
            edge = 0 if y0 < 0 else 1
            pieces.append([(x0 + (x1 - x0) * (edge - y0) / (y1 - y0), edge)])
        if 0 <= y1 <= 1:
            pieces[-1].append((x1, y1))
        else:
            edge = 0 if y1 < 0 else 1
            pieces[-1].append((x0 + (x1 - x0) * (edge - y0) / (y1 - y0), edge))
    return pieces


def _note_lines(note: _Note, width: int, most_lines: int) -> List[str]:
    """Return a note with as many of its items as fit, and a count of the rest."""
    if not note.items:
        return [_shortened(note.title, width)]
    for count in range(min(len(note.items), 50), -1, -1):
        rest = [f"+{len(note.items) - count} more"] if count < len(note.items) else []
        lines = _listed(note.title, note.items[:count] + rest, width)
        if len(lines) <= most_lines:
            break
    return lines


class _Plotter:
    """Reads what is new in the logs, and turns all of it into lines of text."""

    def __init__(self, logs: _Logs, args: argparse.Namespace) -> None:
        self._logs = logs
        self._question: _Question = args.question
        self._view: _View = args.view
        self._follows: bool = args.follow
        self._numbers: Dict[str, int] = {}  # a line keeps its own when others appear
        self._pens = _Pens(0)

    def lines(self, width: int, height: Optional[int]) -> List[str]:
        """Return all charts; or, given a height, as many as fit into it."""
        sweep = _Sweep(self._logs, self._question, tabulate=False)
        gallery = _Gallery(self._view, [2 * width])
        if self._follows:  # the runs that a group needs may be yet to come
            sweep.read(gallery, finish=lambda run: None)
        else:
            sweep.check_groups()
            sweep.read(gallery)

        for name in gallery.names:
            self._numbers.setdefault(name, len(self._numbers))
        self._pens = _Pens(len(gallery.names))

        notes = [
            self._pens.styled(_FAINT, line)
            for note in sweep.notes()
            for line in _note_lines(note, width, 3 if height is None else 1)
        ]
        if not gallery.tags():
            return notes
        if height is not None:
            return self._charts(gallery, width, height - len(notes)) + notes
        return self._charts(gallery, width, None) + (["", *notes] if notes else [])

    def _charts(
        self, gallery: _Gallery, width: int, height: Optional[int]
    ) -> List[str]:
        tags = gallery.tags()
        across = max(min(width // _MIN_PLOT_WIDTH, len(tags), 2), 1)
        each_width = (width - 3 * (across - 1)) // across
        bands = [tags[at : at + across] for at in range(0, len(tags), across)]
        each_height = None
        if height is not None:
            legend_height = min(math.ceil(len(gallery.names) / 4), 5)  # roughly
            del bands[max(height // (_MIN_PLOT_HEIGHT + legend_height + 1), 1) :]
            each_height = (height - 1) // len(bands) - 1

        lines = []
        for band in bands:
            panels = [
                self._panel(tag, gallery.chart(tag), each_width, each_height)
                for tag in band
            ]
            lines += [*_side_by_side(panels, each_width + 3), ""]

        unseen = len(tags) - sum(map(len, bands))
        if unseen:
            note = f"No room for {_counted(unseen, 'more tag')}; choose with --tag"
            return lines + [_shortened(note, width)]
        return lines[:-1]

    def _panel(
        self, tag: str, chart: _ThinnedChart, width: int, height: Optional[int]
    ) -> List[str]:
        title = self._pens.styled(_BOLD, _shortened(tag, width))
        if height is None:
            legend = self._legend(chart, width, len(chart.lines))
            rows = _PLOT_HEIGHT - 3  # less the title and the axis of steps
        else:
            legend = self._legend(chart, width, max(height // 3, 1))
            rows = max(height - len(legend) - 3, 3)

        y = chart.y_axis(min((rows + 1) // 2, 6))
        notes = [
            self._pens.styled(_FAINT, line)
            for note in chart.notes(y)
            for line in _note_lines(note, width, 3 if height is None else 1)
        ]
        if height is not None:
            rows = max(rows - len(notes), 3)
        return [title, *self._axes(chart, y, width, rows), *legend, *notes]

    def _axes(self, chart: _ThinnedChart, y: _Axis, width: int, rows: int) -> List[str]:
        """Draw a chart's lines, with an axis to their left and one below."""
        frame = self._pens.frame
        gaps = max(len(y.ticks) - 1, 1)
        if gaps < rows:
            rows -= (rows - 1) % gaps  # so that each tick falls on a line
        labels = {round((1 - at) * (rows - 1)): label for at, label in y.ticks}
        margin = max(y.longest_label(), 5)

        columns = max(width - margin - 2, 2)
        x = chart.x_axis(max(columns // 10, 2))
        canvas = _DotCanvas(columns, rows)
        for name, _, _, trace in chart.lines:
            for stretch in trace.stretches:
                xs = [x.fraction(trace.steps[index]) for index in stretch]
                ys = [y.reach(trace.numbers[index]) for index in stretch]
                for piece in _clipped(list(zip(xs, ys))):
                    canvas.draw(self._numbers[name], piece)

        lines = []
        for row in range(rows):
            edge = frame.left_tick if row in labels else frame.left
            label = labels.get(row, "").rjust(margin)
            lines.append(f"{label} {edge}{canvas.line(row, self._pens)}")
        return lines + _step_ruler(x, frame, margin + 2, columns)

    def _legend(self, chart: _ThinnedChart, width: int, most_lines: int) -> List[str]:
        """Name each line with its last value as logged, in as many columns as fit."""
        values = [_short_number(line.logged.numbers[-1]) for line in chart.lines]
        value_width = max(map(len, values))
        names = [line.name for line in chart.lines]
        if self._question.is_grouped():
            names = [f"{line.name} (n={line.curve.size})" for line in chart.lines]
        beside_name = value_width + 7  # with the indent, the mark and the spaces
        names = _shortened_together(names, width - beside_name)
        name_width = max(map(_text_width, names))

        entries = []
        for line, name, value in zip(chart.lines, names, values):
            number = self._numbers[line.name]
            mark = self._pens.coloured(number, self._pens.mark(number))
            entries.append(f"  {mark} {_padded(name, name_width)}  {value}")

        entry_width = name_width + beside_name + 1  # and a gutter
        across = max(width // entry_width, 1)
        if len(entries) > across * most_lines:
            count = across * most_lines - 1
            entries[count:] = [f"  +{len(entries) - count} more"]

        down = math.ceil(len(entries) / across)
        columns = [entries[at : at + down] for at in range(0, len(entries), down)]
        return _side_by_side(columns, entry_width)


def _step_ruler(axis: _Axis, frame: _Frame, indent: int, columns: int) -> List[str]:
    """Return the axis of steps and its labels. One that would touch is left out."""
    ruler = [frame.bottom] * columns
    labels = ""
    for fraction, label in axis.ticks:
        column = int(fraction * (columns - 1) + 0.5)  # halves go up, as on the canvas
        ruler[column] = frame.bottom_tick
        start = indent + min(column - len(label) // 2, columns - len(label))
        if start > len(labels):
            labels = labels.ljust(start) + label
    return [frame.corner.rjust(indent) + "".join(ruler), labels]


def _padded(text: str, width: int) -> str:
    return text + " " * (width - _text_width(_ANY_STYLE.sub("", text)))


def _side_by_side(blocks: List[List[str]], width: int) -> List[str]:
    return [
        "".join(_padded(text, width) for text in row).rstrip()
        for row in itertools.zip_longest(*blocks, fillvalue="")
    ]


def _plot(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    plotter = _Plotter(logs, args)
    if args.follow:
        _follow(logs, plotter, console)
        return

    lines = plotter.lines(shutil.get_terminal_size().columns - 1, None)
    if not lines and not logs.damage():
        where = " under such a tag" if args.tag else ""
        raise _Refusal(
            "; ".join([f"{logs}: no scalars{where}", *logs.wanted_tag.misses()])
        )
    console.write("".join(line + "\n" for line in lines))


def _follow(logs: _Logs, plotter: _Plotter, console: _Console) -> None:
    """Draw again whenever the logs or the window change, until Ctrl-C or SIGTERM.

    The terminal's modes are never touched. The charts are on its alternate screen,
    so that leaving it brings back what was there. Without one, they are appended.
    """
    on_screen = _takes_control_codes()
    drawn = None
    try:
        if on_screen:
            console.write(_TAKE_SCREEN)
        while True:
            for run in logs.runs:
                run.catch_up()

            size = shutil.get_terminal_size()
            read = [(file, file.offset) for run in logs.runs for file in run.files]
            state = (size, read, len(logs.damage()))
            if state != drawn:
                console.clear_progress()
                console.write(_follow_screen(logs, plotter, size, on_screen))
                console.flush()
                drawn = state

            time.sleep(_POLL_SECONDS)
            logs.refresh()
    finally:
        if on_screen:
            console.write(_RETURN_SCREEN)
            console.flush()


def _follow_screen(
    logs: _Logs, plotter: _Plotter, size: os.terminal_size, on_screen: bool
) -> str:
    width = size.columns - 1
    status = f"Ctrl-C ends. Changed at {time.strftime('%H:%M:%S')}."
    if logs.damage():
        status += f" {_counted(len(logs.damage()), 'damaged file')}."
    status = _shortened(f"{status} Following {logs}", width)

    height = size.lines - 1 if on_screen else None
    lines = plotter.lines(width, height)
    if not lines:
        missing = [path for path in logs.paths if not os.path.exists(path)]
        reasons = [f"{path} does not exist" for path in missing]
        if logs.runs:
            reasons += logs.wanted_tag.misses()
        lines = [_shortened(line, width) for line in ["No scalars yet.", *reasons]]
    if not on_screen:
        return "\n".join([*lines, status, "", ""])
    shown = [*lines[:height], status]
    return _HOME + (_CLEAR_LINE + "\n").join(shown) + _CLEAR_BELOW


# ==== report ====
#
# All text from the logs goes through _html, _html_name or _html_text. The page's policy
# lets it fetch nothing, and run no script but its own.

_VIEW_WIDTH = 1000  # of the coordinates in which curves are drawn
_VIEW_HEIGHT = 500
_PHONE_DIGITS = 42  # so many fit across the narrowest chart

# A point takes about 20 bytes. Curves are thinned until the page has no more than
# this many, but never to fewer columns than the last of these.
_PAGE_POINTS = 42_000
_PAGE_COLUMNS = (600, 400, 300, 200, 150, 100, 75, 50)

# TensorBoard's percentiles: the extremes, the median and steps of half a sigma.
_PERCENTILES = (0, 0.0668, 0.1587, 0.3085, 0.5, 0.6915, 0.8413, 0.9332, 1)
_HISTOGRAM_STEPS = 50

_DASHES = [("none", "solid"), ("7 4", "dashed"), ("1 4", "dotted")]  # SVG's and CSS's
_TENSORBOARD_ONLY = {
    "custom_scalars": "Custom layouts",
    "mesh": "Meshes",
    "pr_curves": "PR curves",
    "run_metadata": "Time and memory per node",
}

_PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; \
img-src data:; media-src data:; style-src 'unsafe-inline'; \
script-src 'sha256-{digest}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{style}</style>
<header><h1>{title}</h1><p class="faint">{subtitle}</p></header>
<div class="sided">
{runs}
<main>
{sections}
</main>
</div>
<div id="tip" class="card" hidden></div><div id="spot" hidden></div>
<script>{script}</script>
</html>
"""


def _html(name: str) -> str:
    return html.escape(_printable(name))


def _html_name(name: str) -> str:
    """Escape a name, and let a line break after each separator between its words."""
    words = re.split(r"([/_.](?=[^\d/_.]))", name)  # words and separators by turns
    return "".join(
        _html(word) + ("<wbr>" if at % 2 else "") for at, word in enumerate(words)
    )


def _html_text(data: bytes) -> str:
    """Escape prose. Line breaks and tabs stay; other controls are spelled out."""
    text = data.decode("utf-8", "backslashreplace").replace("\r\n", "\n")
    controls = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"
    return html.escape(re.sub(controls, lambda match: _printable(match[0]), text))


def _of_run(run: int, classes: str = "") -> str:
    """Return the attributes that give an element a run's colour, and let it hide."""
    return f'class="r{run}{classes}" data-run="{run}"'


def _svg_axes(x: _Axis, y: _Axis, drawing: str, clip: bool = False) -> str:
    """Put axes around a drawing. It stretches to any width, and the labels do not."""
    parts = []
    for fraction, label in y.ticks:
        at = f"{100 * (1 - fraction):.4g}%"
        parts.append(f'<line x2="100%" y1="{at}" y2="{at}"/>')
        parts.append(f'<text class="y" x="-7" y="{at}">{label}</text>')
    for fraction, label in x.ticks:
        at = f"{100 * fraction:.4g}%"
        parts.append(f'<line x1="{at}" x2="{at}" y2="100%"/>')
        parts.append(f'<text x="{at}" y="100%" dy="18">{label}</text>')

    # The room for labels, in digits. Those of steps are centred on their ticks.
    right = max(math.ceil(x.longest_label() / 2), 2)
    left = max(y.longest_label(), right)
    margins = f"--left:{left};--right:{right}"
    overflow = ' style="overflow:hidden"' if clip else ""
    return (
        f'<div class="axes" style="{margins}"><svg width="100%" height="190">'
        f'{"".join(parts)}<svg viewBox="0 0 {_VIEW_WIDTH} {_VIEW_HEIGHT}" '
        f'preserveAspectRatio="none"{overflow}>{drawing}</svg></svg></div>'
    )


def _page_x_axis(make: Callable[[int], _Axis], y: _Axis) -> _Axis:
    """Return an axis with as many ticks as have room for their labels on a phone."""
    for gaps in 6, 4, 2:
        axis = make(gaps)
        needed = len(axis.ticks) * (axis.longest_label() + 1) + y.longest_label()
        if needed <= _PHONE_DIGITS:
            break
    return axis


_Place = Tuple[int, int]  # in a drawing's coordinates


def _place(x: float, y: float) -> _Place:
    """Turn fractions of the axes into a place."""
    return round(x * _VIEW_WIDTH), round((1 - y) * _VIEW_HEIGHT)


def _svg_path(style: str, stretches: Iterable[List[_Place]]) -> str:
    """Draw lines. Each place is given relative to the one before, which is short."""
    moves = ""
    last_x = last_y = 0
    for stretch in stretches:
        pairs = []
        for x, y in stretch:
            pairs.append(f"{x - last_x} {y - last_y}")
            last_x, last_y = x, y
        moves += "m" + " ".join(pairs)
        if len(stretch) == 1:  # a closed path of no length is drawn as a dot
            moves += "z"
    return f'<path class="{style}" d="{moves.replace(" -", "-")}"/>' if moves else ""


def _places(trace: _Trace, x: _Axis, y: _Axis) -> List[List[_Place]]:
    return [
        [_place(x.fraction(trace.steps[i]), y.reach(trace.numbers[i])) for i in each]
        for each in trace.stretches
    ]


def _svg_spread(curve: _ThinnedCurve, x: _Axis, y: _Axis) -> str:
    """Draw a band of one standard deviation around a group's mean."""

    def has_band(index: int) -> bool:
        is_drawn = curve.drawn[index] > 0 or not y.log
        return is_drawn and math.isfinite(curve.deviations[index])

    def edge(index: int, sign: int) -> _Place:
        number = curve.drawn[index] + sign * curve.deviations[index]
        height = y.fraction(number) if number > 0 or not y.log else 0
        return _place(x.fraction(curve.xs[index]), height)

    outlines = []
    for is_band, stretch in itertools.groupby(range(len(curve.deviations)), has_band):
        if is_band:
            indices = list(stretch)
            upper = [edge(index, 1) for index in indices]
            outlines.append(upper + [edge(index, -1) for index in reversed(indices)])
    return _svg_path("band", outlines)


def _svg_line(line: _Line, run: int, x: _Axis, y: _Axis) -> str:
    """Draw one run's curve, with the steps and logged values of its points."""
    stretches = _places(line.drawn, x, y)
    # A point alone would vanish, and so would a line within one place.
    dots = [stretch[:1] for stretch in stretches if len(set(stretch)) == 1]
    paths = _svg_path("drawn", stretches) + _svg_path("dots", dots)
    if line.logged is not line.drawn:
        paths = _svg_path("logged", _places(line.logged, x, y)) + paths
    paths = _svg_spread(line.curve, x, y) + paths

    indices = line.drawn.indices()
    if not indices:
        return f"<g {_of_run(run)}>{paths}</g>"
    steps = [line.logged.steps[index] for index in indices]
    changes = " ".join(map(str, map(operator.sub, steps, [0, *steps])))
    values = " ".join(_value_text(line.logged.numbers[i], ".7g") for i in indices)
    data = f'data-steps="{changes}" data-values="{values}"'
    return f"<g {_of_run(run)} {data}>{paths}</g>"


def _buckets(value: _Message) -> List[Tuple[float, float, float]]:
    """Return the left edge, right edge and count of each bucket that is not empty."""
    if "histo" in value:
        histogram = value["histo"]
        low = histogram.get("min", 0.0)
        high = histogram.get("max", 0.0)
        rights = [
            min(max(edge, low), high) for edge in histogram.get("bucket_limit", ())
        ]
        buckets = zip([low, *rights], rights, histogram.get("bucket", ()))
    else:
        numbers = _tensor_numbers(value.get("tensor", {}))
        buckets = zip(numbers[0::3], numbers[1::3], numbers[2::3])
    return [bucket for bucket in buckets if bucket[2] > 0 and _all_finite(bucket)]


def _percentiles(buckets: List[Tuple[float, float, float]]) -> List[float]:
    """Estimate _PERCENTILES, taking a bucket's values to be spread evenly over it."""
    largest = max(count for _, _, count in buckets)
    totals = [0.0, *itertools.accumulate(count / largest for _, _, count in buckets)]
    found = []
    for percentile in _PERCENTILES:
        rank = percentile * totals[-1]
        index = min(bisect.bisect_right(totals, rank), len(buckets)) - 1
        left, right, _ = buckets[index]
        weight = totals[index + 1] - totals[index]
        share = (rank - totals[index]) / weight if weight else 1.0
        found.append(left * (1 - share) + right * share)
    return found


def _svg_bands(entries: List[_Item]) -> str:
    """Draw histograms as nested bands over the steps, around a line for the median."""
    percentiles = {}
    for entry in entries:
        buckets = _buckets(entry.load())
        if buckets:
            percentiles[entry.step] = _percentiles(buckets)
    if not percentiles:
        return '<p class="faint">No values.</p>'

    numbers = [number for each in percentiles.values() for number in each]
    y = _linear_axis(min(numbers), max(numbers), gaps=6)
    x = _page_x_axis(
        functools.partial(_step_axis, min(percentiles), max(percentiles)), y
    )
    columns = [(x.fraction(step), each) for step, each in percentiles.items()]
    if len(columns) == 1:  # give a single step some width
        ((middle, only),) = columns
        columns = [(middle - 0.05, only), (middle + 0.05, only)]

    edges = [
        [_place(at, y.fraction(each[index])) for at, each in columns]
        for index in range(len(_PERCENTILES))
    ]
    median = len(edges) // 2
    bands = [edges[index] + edges[-1 - index][::-1] for index in range(median)]
    paths = [_svg_path("band", [band]) for band in bands]
    return _svg_axes(x, y, "".join(paths) + _svg_path("median", [edges[median]]))


def _html_medium(medium: _Medium, description: str) -> str:
    if medium.mime_type == "text/plain":
        return f"<pre>\n{_html_text(medium.data)}</pre>"  # browsers drop that break

    source = f"data:{medium.mime_type};base64,{base64.b64encode(medium.data).decode()}"
    if medium.mime_type.startswith("image/"):
        return f'<img alt="{_html(description)}" src="{source}">'
    if medium.mime_type.startswith("audio/"):
        return f'<audio controls src="{source}"></audio>'
    return f'<p class="faint">{_counted(len(medium.data), "byte")}, format unknown</p>'


def _section(title: str, style: str, parts: Iterable[str], note: str = "") -> str:
    """Return a section of the page; nothing if it has no parts."""
    content = "\n".join(parts)
    if not content:
        return ""
    return (
        f'<h2>{title} <small>{note}</small></h2>\n<div class="{style}">{content}</div>'
    )


def _card(title: str, content: str, attributes: str = 'class="card"') -> str:
    caption = f"<figcaption>{_html_name(title)}</figcaption>"
    return f"<figure {attributes}>{caption}{content}</figure>"


class _Sample(NamedTuple):
    """The entries of one run's tag that the page shows, and how many steps it has."""

    entries: List[_Item]
    steps: int


class _Report:
    """Reads a sweep, run by run, and keeps only what the page shows.

    Each method from `page` on gives one part of that.
    """

    def __init__(
        self, logs: _Logs, question: _Question, view: _View, media: int
    ) -> None:
        self._logs = logs
        self._question = question
        self._view = view
        self._media = media
        # By kind, tag and run.
        self._samples: Dict[str, Dict[str, Dict[str, _Sample]]] = {}

        # A path may be private; its last part says enough.
        self._title = os.path.basename(os.path.abspath(logs.path)) or logs.path

        # Smoothing adds a second path, but no second set of values for hovering.
        budget = _PAGE_POINTS * (0.75 if view.smooth else 1)
        self._gallery = _Gallery(view, _PAGE_COLUMNS, budget)
        sweep = _Sweep(logs, question)
        sweep.check_groups()
        sweep.read(self._gallery, self._take_entries)
        sweep.check_tags()
        self._table = _SweepTable(sweep)
        self._points = sweep.points

        # Whatever has a colour: the runs; or the groups, and runs that show media.
        names = {*sweep.groups, *self._gallery.names}
        for kind in (*_MEDIA_KINDS, "histograms"):
            names.update(*self._samples.get(kind, {}).values())
        self._numbers = {name: n for n, name in enumerate(sorted(names, key=_natural))}

    def _take_entries(self, run: _LoggedRun) -> None:
        for (tag, kind), entries in run.history.entries.items():
            count = _HISTOGRAM_STEPS if kind == "histograms" else self._media
            steps = len({entry.step for entry in entries})
            by_run = self._samples.setdefault(kind, {}).setdefault(tag, {})
            by_run[run.name] = _Sample(_at_even_steps(entries, count), steps)
        run.release()

    def page(self) -> str:
        sections = [
            self._sweep(),
            self._scalars(),
            self._histograms(),
            self._media_section("Images and video", "images"),
            self._media_section("Audio", "audio"),
            self._media_section("Text", "text"),
            self._left_out(),
        ]
        digest = hashlib.sha256(_SCRIPT.encode("ascii")).digest()
        return _PAGE.format(
            title=_html(self._title),
            subtitle=self._subtitle(),
            style=_STYLE + self._run_styles(),
            runs=self._run_list(),
            sections="\n".join(filter(None, [self._damage(), *sections])),
            script=_SCRIPT,
            digest=base64.b64encode(digest).decode("ascii"),
        )

    def _subtitle(self) -> str:
        runs = _counted(len(self._logs.runs), "run")
        points = _counted(self._points, "point")
        now = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())
        return f"{runs} &middot; {points} &middot; as of {now}"

    def _run_styles(self) -> str:
        """Give each run a colour. When those run out, they come again with dashes."""
        rules = []
        for run in self._numbers.values():
            turn, index = divmod(run, len(_COLOURS))
            dashes, border = _DASHES[turn % len(_DASHES)]
            colour = _COLOURS[index]
            rules.append(
                f".r{run}{{--colour:{colour};--dashes:{dashes};--border:{border}}}"
            )
        return "\n".join(rules)

    def _run_name(self, name: str) -> str:
        return self._title if name == "." else name

    def _of(self, name: str, classes: str = "") -> str:
        return _of_run(self._numbers[name], classes)

    def _label(self, name: str) -> str:
        """Return a run's name after a stroke of its colour."""
        text = _html_name(self._run_name(name))
        return f'<span class="run"><i></i><span>{text}</span></span>'

    def _run_list(self) -> str:
        labels = [
            f'<label {self._of(name)}><input type="checkbox" autocomplete="off" '
            f"checked hidden>{self._label(name)}</label>"
            for name in self._numbers
        ]
        buttons = [f'<button value="{x}" hidden>{x}</button>' for x in ("all", "none")]
        content = f"<h2>Runs{''.join(buttons)}</h2><div>{''.join(labels)}</div>"
        hidden = " hidden" if len(labels) == 1 else ""
        return f"<nav{hidden}>{content}</nav>"

    def _sweep(self) -> str:
        table = self._table
        parts = []
        if table.differing or table.scalars:
            columns = table.differing + table.asked + table.scalars + table.progress
            parts.append(self._sweep_table(columns))
        parts += [f"<p>{_html(str(note))}</p>" for note in table.notes()]
        if table.shared:
            shared = " ".join(
                f"<li>{_html_name(name)} = <b>{_html(text)}</b></li>"
                for name, text in table.shared.items()
            )
            parts.append(
                f'<h3>{table.shared_title}</h3><ul class="shared">{shared}</ul>'
            )
        return _section("Overview", "sweep", parts)

    def _sweep_table(self, columns: List[_Column]) -> str:
        head = f"<th><div>{self._table.names.name}</div></th>"
        rows = []
        for rank, run in enumerate(self._table.names.texts):
            name = f'<th data-rank="{rank}"><div>{self._label(run)}</div></th>'
            rows.append([f"<tr {self._of(run)}>", name])

        taken = "last value" if self._question.best is None else "at best step"
        for column in columns:
            style = ' class="number"' if column.is_numeric() else ""
            kind = {"hparam": "hparam", "scalar": taken}.get(column.kind, "")
            name = _html_name(column.name)
            head += f"<th{style}><small>{kind}</small><div>{name}</div></th>"
            for rank, row in enumerate(column.order()):
                text = _html(column.texts[row])
                ranked = "" if column.is_missing(row) else f' data-rank="{rank}"'
                content = text if style else f"<div>{text}</div>"
                rows[row].append(f"<td{style}{ranked}>{content}</td>")

        _, order = self._table.ranking()
        body = "\n".join("".join(rows[row]) + "</tr>" for row in order)
        table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
        hint = '<p id="wider" class="faint" hidden>Scroll sideways for more.</p>'
        return f'<div class="card scroll">{table}</div>{hint}'

    def _scalars(self) -> str:
        by_prefix = collections.defaultdict(list)
        for tag in self._gallery.tags():
            prefix, slash, _ = tag.partition("/")
            chart = self._gallery.chart(tag)
            by_prefix[prefix + slash if slash else ""].append(self._figure(tag, chart))

        groups = []
        for prefix in sorted(by_prefix, key=_natural):
            figures = by_prefix[prefix]
            span = {1: "one", 2: "two"}.get(len(figures), "three")
            heading = f"<h3>{_html(prefix) or 'no prefix'}</h3>"
            if list(by_prefix) == [""]:
                heading = ""
            cards = "\n".join(figures)
            groups.append(
                f'<section class="{span}">{heading}<div>{cards}</div></section>'
            )

        notes = ["by time" if self._view.by_time else "by step"]
        if self._question.is_grouped():
            notes.append("mean and standard deviation")
        if self._view.log:
            notes.append("log scale")
        if self._view.smooth:
            weight = self._view.smooth
            notes.append(f"smoothed by {weight:g}, over the logged values in pale")
        return _section("Scalars", "grid", groups, ", ".join(notes))

    def _figure(self, tag: str, chart: _ThinnedChart) -> str:
        y = chart.y_axis(gaps=6, with_logged=True)
        x = _page_x_axis(chart.x_axis, y)
        lines = [
            _svg_line(line, self._numbers[line.name], x, y) for line in chart.lines
        ]
        numbers = [n for line in chart.lines for n in line.logged.drawn_numbers()]
        extremes = [min(numbers), max(numbers)] if numbers else []
        clip = any(not 0 <= y.reach(number) <= 1 for number in extremes)
        content = _svg_axes(x, y, "".join(lines), clip)

        if len(chart.lines) <= 4:  # more would crowd it; the overview has them all
            entries = [
                f"<span {self._of(line.name)}>{self._label(line.name)} "
                f"<b>{_short_number(line.logged.numbers[-1])}</b></span>"
                for line in chart.lines
            ]
            content += f'<div class="legend">{"".join(entries)}</div>'
        for note in chart.notes(y):
            content += f'<p class="faint">{_html(str(note))}</p>'
        return _card(tag, content)

    def _entries(self, kind: str) -> Dict[str, Dict[str, _Sample]]:
        """Return what is shown of a kind, by tag and by run."""
        found = self._samples.get(kind, {})
        return {tag: found[tag] for tag in sorted(found, key=_natural)}

    def _histograms(self) -> str:
        cards = []
        for tag, by_run in self._entries("histograms").items():
            for run, (entries, _) in by_run.items():
                legend = f'<div class="legend"><span>{self._label(run)}</span></div>'
                content = _svg_bands(entries) + legend
                cards.append(_card(tag, content, self._of(run, " card")))
        note = (
            "by step: the median, and the middle 38%, 68%, 87% and 100% of the values"
        )
        return _section("Histograms", "grid", cards, note)

    def _media_section(self, title: str, kind: str) -> str:
        cards = [
            _card(tag, "".join(self._strip(*each) for each in by_run.items()))
            for tag, by_run in self._entries(kind).items()
        ]
        return _section(title, "stack", cards)

    def _strip(self, run: str, sample: _Sample) -> str:
        """Show some steps of one run's media tag, side by side."""
        figures = []
        for entry in sample.entries:
            step = f"step {entry.step}"
            media = [
                _html_medium(each, f"{entry.tag}, {step}") for each in _media(entry)
            ]
            caption = f'<figcaption class="faint">{step}</figcaption>'
            figures.append(
                f'<figure class="{entry.kind}">{"".join(media)}{caption}</figure>'
            )

        heading = self._label(run)
        shown = len({entry.step for entry in sample.entries})
        if shown < sample.steps:
            heading += f" <small>{shown} of {_counted(sample.steps, 'step')}</small>"
        strip = f'<div class="strip">{"".join(figures)}</div>'
        return f"<div {self._of(run)}><p>{heading}</p>{strip}</div>"

    def _left_out(self) -> str:
        tags: Dict[str, Set[str]] = collections.defaultdict(set)  # by their heading
        for kind, by_tag in self._samples.items():
            if kind == "graph":  # it has no tag
                tags["Graphs, in runs"].update(map(self._run_name, *by_tag.values()))
            elif kind not in (*_MEDIA_KINDS, "histograms", "hparams"):
                tags[_TENSORBOARD_ONLY.get(kind, f"Other data ({kind})")].update(by_tag)

        for run in self._logs.runs:
            folder = os.path.dirname(run.files[0].path)
            if os.path.exists(os.path.join(folder, _PROJECTOR_CONFIG)):
                tags["Embeddings, in runs"].add(self._run_name(run.name))

        items = []
        for kind in sorted(tags):
            names = sorted(tags[kind], key=_natural)
            if len(names) > 12:
                names[10:] = [f"and {len(names) - 10} more"]
            items.append(f"<li>{_html(kind)}: {_html(', '.join(names))}</li>")
        return _list_section("Not on this page", items, "open the logs in TensorBoard")

    def _damage(self) -> str:
        above = os.path.dirname(os.path.abspath(self._logs.path))
        items = []
        for damage in self._logs.damage():
            path = os.path.relpath(damage.path, above)
            text = str(type(damage)(path, damage.offset, damage.cause))
            items.append(f"<li>{_html(text)}</li>")
        return _list_section(
            "Damaged files", items, "what follows the damage is missing"
        )


def _list_section(title: str, items: List[str], note: str) -> str:
    return _section(title, "card", ["<ul>", *items, "</ul>"] if items else [], note)


def _report(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    if os.path.exists(args.output):
        paths = [file.path for run in logs.runs for file in run.files]
        is_read = any(os.path.samefile(path, args.output) for path in paths)
        if is_read or "tfevents" in os.path.basename(os.path.realpath(args.output)):
            raise _Refusal(f"{args.output}: this is one of the event files")

    page = _Report(logs, args.question, args.view, args.media).page().encode("utf-8")
    _replace_file(args.output, [page])
    console.print([f"Wrote {args.output} ({math.ceil(len(page) / 1000):,} kB)"])


# ==== extract ====


class _Names:
    """Hands out paths in a folder, which differ even where case does not count."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._uses: Dict[str, int] = {}
        self._runs = {".": folder}

    def new(self, parent: str, stem: str, suffix: str = "") -> str:
        """Return a new path. A name that is taken gets ~2, then ~3, and so on."""
        stem = "".join(char if char.isprintable() else "_" for char in stem)
        path = os.path.join(parent, _folder_name(stem) + suffix)
        wanted = self._key(path)
        while self._key(path) in self._uses:
            self._uses[wanted] += 1
            name = _folder_name(f"{stem}~{self._uses[wanted]}")
            path = os.path.join(parent, name + suffix)
        self._uses[self._key(path)] = 1
        return path

    def of_run(self, name: str) -> str:
        """Return a run's folder. Runs are nested as they were."""
        if name not in self._runs:
            parent, _, last = name.rpartition("/")
            self._runs[name] = self.new(self.of_run(parent or "."), last)
        return self._runs[name]

    @staticmethod
    def _key(path: str) -> str:
        return unicodedata.normalize("NFC", path).casefold()


def _write_inside(folder: str, path: str, chunks: Iterable[bytes]) -> None:
    """Write a file whole or not at all, unless a link leads out of `folder`."""
    if not _lies_in(path, folder):
        raise _Refusal(f"{path}: a link leads out of {folder}")
    _replace_file(path, chunks)


def _extract(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    names = _Names(args.output)
    run_folders = [names.of_run(run.name) for run in logs.runs]  # before any tag's
    count = 0
    for run, run_folder in zip(logs.runs, run_folders):
        folders: Dict[str, str] = {}
        for batch in run.surviving(rewind=False):
            for entry in batch.entries:
                if entry.kind not in _MEDIA_KINDS:
                    continue
                if entry.tag not in folders:
                    name = entry.tag.replace("/", "_")
                    folders[entry.tag] = names.new(run_folder, name)
                count += _extract_entry(entry, folders[entry.tag], names, args.output)

    if not count and not logs.damage():
        misses = logs.wanted_tag.misses()
        raise _Refusal("; ".join([f"{logs}: no images, audio or text", *misses]))
    console.print([f"Wrote {_counted(count, 'file')} to {args.output}"])


def _extract_entry(entry: _Item, folder: str, names: _Names, output: str) -> int:
    """Write one step of a tag, and return the number of its files."""
    media = _media(entry)
    for index, medium in enumerate(media):
        stem = f"{entry.step:06}"
        if len(media) > 1:
            stem += f"-{index}"
        _write_inside(output, names.new(folder, stem, medium.suffix), [medium.data])
    return len(media)


# ==== copy ====

# A length is below 2 GiB, so the upper four of its eight bytes are zeros. Twelve zeros
# are no header, and a crash may leave millions of them.
_POSSIBLE_HEADER = re.compile(rb"(?=(?s:.{4})\0{4})(?!\0{12})")
_SEARCH_SIZE = 2**12
_MAX_REREADS = 8  # of a whole file, in the search for good records


class _Salvage:
    """Reads a file on past its damage, from the next good record."""

    def __init__(self, original: _FileReader) -> None:
        self.damage: List[DamagedFile] = []  # the first of each lost stretch
        self.lost = 0  # bytes
        self.cut_off = 0  # bytes of a last record that is not whole, which is no damage
        self._original = original
        self._read_in_vain = 0  # bytes of records that failed

    def blocks(self) -> Iterator[List[_Part]]:
        """Yield the parts of each block of good records."""
        file = self._original.from_the_start()
        resumed_at = None
        while True:
            while file.has_more():
                yield _read_parts(file)
                if file.block_size < _BLOCK_SIZE:
                    file.block_size *= 2
            if not (file.damage or file.cut_off):
                return

            failed_at = file.damage.offset if file.damage else file.offset
            resume = self._next_header(failed_at, file)
            # Failing right where we resumed only extends the same lost stretch.
            is_new_damage = failed_at != resumed_at
            if file.cut_off and resume == file.size and is_new_damage:
                self.cut_off = resume - failed_at
                return

            self.lost += resume - failed_at
            if is_new_damage:
                torn = DamagedFile(file.path, failed_at, "a record is cut off")
                self.damage.append(file.damage or torn)

            file = self._original.from_the_start()
            file.offset = resumed_at = resume
            file.block_size = _SEARCH_SIZE  # more damage may be near

    def _next_header(self, failed: int, file: _FileReader) -> int:
        """Return the offset of the next good header, or else the file's size.

        The search starts inside the record that failed: if that was torn, whole ones
        lie within its stated length. Only if the same bytes have been read over and
        over, which takes a file full of false headers, does it start after them.
        """
        with open(file.path, "rb") as stream:
            stream.seek(failed)
            length = _stated_length(stream.read(_HEADER_SIZE)) or 0
            start = failed + 1
            if failed + length < file.size:  # it fits, so all of it was checksummed
                self._read_in_vain += length
                if self._read_in_vain > _MAX_REREADS * file.size:
                    start += length

            for at in range(start, file.size, _SEARCH_SIZE):
                stream.seek(at)
                data = stream.read(min(_SEARCH_SIZE + _HEADER_SIZE, file.size - at))
                for match in _POSSIBLE_HEADER.finditer(data):
                    header = data[match.start() : match.start() + _HEADER_SIZE]
                    if _stated_length(header) is not None:
                        return at + match.start()
        return file.size


def _raw_values(record: bytes) -> List[bytes]:
    return [record[place] for place in _value_places(record)]


def _metadata_field(value: bytes) -> bytes:
    places = _locate("Value", value, [slice(0, len(value))])["metadata"]
    return _delimited("Value", "metadata", b"".join(value[place] for place in places))


def _with_values(record: bytes, values: List[bytes]) -> bytes:
    """Return a record with the same wall time and step, and only these values."""
    fields = _event_fields(record)
    event = b"".join(_TIME_KEY + record[place] for place in fields["wall_time"])
    event += b"".join(_STEP_KEY + record[place] for place in fields["step"])
    summary = b"".join(_delimited("Summary", "value", value) for value in values)
    return _record(event + _delimited("Event", "summary", summary))


class _Selection:
    """Decides what is copied of a run. A record that is wanted whole is not changed."""

    def __init__(self, run: _LoggedRun, media: Optional[int]) -> None:
        self.events = 0  # that were kept
        self.dropped_media = 0
        self._wanted = run.wanted
        self._plugins: _Plugins = {}
        self._chosen = None if media is None else _chosen_media(run, media)
        # The metadata of a dropped value, which the tag's first kept one must carry.
        # It is empty once that is done.
        self._owed: Dict[str, bytes] = {}

    def records(self, path: str, blocks: Iterable[List[_Part]]) -> Iterator[bytes]:
        """Yield what is wanted of a file, in order."""
        for parts in blocks:
            yield from self._of_block(path, parts)

    def _of_block(self, path: str, parts: List[_Part]) -> List[bytes]:
        kept = []
        for part in sorted(parts, key=lambda part: part.group.offsets[0]):
            kept += self._of_part(path, part)
        self.events += len(kept)
        return [record for _, record in sorted(kept)]

    def _of_part(self, path: str, part: _Part) -> List[Tuple[int, bytes]]:
        whole = list(zip(*part.group))
        values = _tagged_values(part.event, self._plugins)
        if not values:  # a loader needs the version, and the STARTs
            needed = "file_version" in part.event or "session_log" in part.event
            return whole if needed or self._wanted("") else []

        additions = self._keep_slots(path, part, values)
        if not additions:
            return []
        if len(additions) == len(values) and not any(additions.values()):
            return whole

        rewritten = []
        for offset, record in whole:
            raw_values = _raw_values(record)
            kept = [raw_values[slot] + added for slot, added in additions.items()]
            rewritten.append((offset, _with_values(record, kept)))
        return rewritten

    def _keep_slots(
        self, path: str, part: _Part, values: List[_Value]
    ) -> Dict[int, bytes]:
        """Return the slots of the values to keep, each with what to append to it.

        A tag's metadata may stand only on its first value. If that is left out, the
        metadata is noted in `_owed` and goes onto the next that is kept.
        """
        additions = {}
        for slot, (tag, kind, message) in enumerate(values):
            if not self._wanted(tag):
                continue
            if self._chosen is None or kind not in ("images", "audio"):
                additions[slot] = b""
            elif (path, part.group.offsets[0], slot) in self._chosen:
                additions[slot] = self._owed.get(tag, b"")
                self._owed[tag] = b""
            else:
                self.dropped_media += 1
                if "metadata" in message and tag not in self._owed:
                    value = _raw_values(part.group.records[0])[slot]
                    self._owed[tag] = _metadata_field(value)
        return additions


def _readable(run: _LoggedRun) -> List[_FileReader]:
    """Leave out the files that could not even be opened."""
    return [file for file in run.files if not file.damage]


def _chosen_media(run: _LoggedRun, count: int) -> Set[Tuple[str, int, int]]:
    """Return the path, offset and slot of each image or clip that is to be kept."""
    tagger = _Tagger(run.wanted)
    history = _History()
    for file in _readable(run):
        for parts in _Salvage(file).blocks():
            history.add(tagger.batch(file.path, parts)._replace(series=[]))
    return {
        (entry.path, entry.offset, entry.slot)
        for entries in history.entries.values()
        for entry in _at_even_steps(entries, count)
    }


def _copy_target(run: _LoggedRun, file: _FileReader, output: str) -> str:
    name = os.path.basename(file.path)
    if "tfevents" not in name:  # or TensorBoard would pass it over
        name = "events.out.tfevents." + name
    return os.path.normpath(os.path.join(output, run.name, name))


def _copy(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    output = os.path.abspath(args.output)
    if _lies_in(output, logs.path):
        raise _Refusal(f"{args.output}: the copy may not lie inside its source")
    for run in logs.runs:
        for file in run.files:
            target = _copy_target(run, file, output)
            if os.path.lexists(target):
                raise _Refusal(f"{target}: this file exists, so nothing was copied")

    written: List[str] = []
    try:
        lines = _copy_runs(logs, output, args.media, written)
        _require_a_tag(logs)
    except BaseException:  # a part of a run would look like all of it
        for path in written:
            with contextlib.suppress(OSError):
                os.remove(path)
        raise
    console.print([f"{lines[0]} to {args.output}", *lines[1:]])


def _copy_runs(
    logs: _Logs, output: str, media: Optional[int], written: List[str]
) -> List[str]:
    """Copy, and say what was copied and what was not. New files go into `written`."""
    selections = []
    salvages = []
    for run in logs.runs:
        selection = _Selection(run, media)
        for file in _readable(run):
            salvage = _Salvage(file)
            target = _copy_target(run, file, output)
            written.append(target)
            _write_inside(
                output, target, selection.records(file.path, salvage.blocks())
            )
            run.problems += salvage.damage
            salvages.append(salvage)
        selections.append(selection)

    events = _counted(sum(each.events for each in selections), "event")
    lines = [f"Copied {events} in {_counted(len(salvages), 'file')}"]
    dropped = sum(each.dropped_media for each in selections)
    if dropped:
        lines.append(f"Left out {dropped:,} of the images and clips, for --media")
    lost = sum(salvage.lost for salvage in salvages)
    if lost:
        lines.append(f"Lost {_counted(lost, 'byte')} to damage")
    cut_off = sum(salvage.cut_off for salvage in salvages)
    if cut_off:
        lines.append(f"Left out {_counted(cut_off, 'byte')} of unfinished last records")
    return lines


# ==== Command line ====


def _smoothing_weight(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected 0 or more, but below 1; got {text!r}")


def _count(text: str) -> int:
    with contextlib.suppress(ValueError):
        if int(text) >= 0:
            return int(text)
    raise argparse.ArgumentTypeError(f"expected a whole number from 0 on, got {text!r}")


def _depth(text: str) -> int:
    with contextlib.suppress(ValueError):
        if int(text) >= 1:
            return int(text)
    raise argparse.ArgumentTypeError(f"expected a whole number from 1 on, got {text!r}")


def _limit(text: str) -> float:
    with contextlib.suppress(ValueError):
        if math.isfinite(float(text)):
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a finite number, got {text!r}")


def _name_pattern(text: str) -> Pattern[str]:
    try:
        pattern = re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{error}, in {text!r}") from None
    if not pattern.groups:
        raise argparse.ArgumentTypeError(
            f"expected parentheses around what the runs of a group share, got {text!r}"
        )
    return pattern


def _output(text: str) -> str:
    if not text:  # a shell variable that was not set
        raise argparse.ArgumentTypeError("expected a path, got nothing")
    return text


class _Option:
    """The arguments of one call of add_argument."""

    def __init__(self, *flags: str, **settings: Any) -> None:
        self.flags = flags
        self.settings = settings


def _switch(flag: str, help: str) -> _Option:
    return _Option(flag, action="store_true", help=help)


def _destination(metavar: str, help: str) -> _Option:
    return _Option(
        "-o", "--output", required=True, type=_output, metavar=metavar, help=help
    )


def _media_limit(help: str, default: Optional[int] = None) -> _Option:
    return _Option("--media", type=_count, default=default, metavar="N", help=help)


_REWIND = _switch(
    "--rewind",
    "let a step that repeats or goes back erase its tag's points from there on, "
    "as TensorBoard does by default",
)
_BEST = [
    _Option(
        "--best",
        metavar="TAG",
        help="take each run at the step where this scalar was lowest, and rank by it",
    ),
    _switch("--descending", "put the highest first, and let --best mean highest"),
]
_GROUPS = [
    _Option(
        "--group",
        action="append",
        metavar="NAME",
        help="take the mean of runs with equal values of this hparam; repeatable",
    ),
    _Option(
        "--group-names",
        type=_name_pattern,
        metavar="REGEX",
        help="the same for runs whose names are equal in the pattern's first group",
    ),
]
_VIEW = [
    _Option(
        "--smooth",
        type=_smoothing_weight,
        default=0.0,
        metavar="W",
        help="smooth as TensorBoard's slider does: from 0, the default, to below 1",
    ),
    _switch("--log", "use a logarithmic scale for the values"),
    _Option(
        "--x",
        choices=["step", "time"],
        default="step",
        help="draw along the steps, or along the time since each curve's first point",
    ),
    _Option(
        "--ylim",
        nargs=2,
        type=_limit,
        metavar=("LOW", "HIGH"),
        help="the ends of the y axis; by default it fits the bulk of the runs",
    ),
]


class _Command(NamedTuple):
    function: Callable[[_Logs, argparse.Namespace, _Console], None]
    help: str
    options: Sequence[_Option] = ()
    takes_several_paths: bool = True


_COMMANDS = {
    "summary": _Command(
        _summary,
        "each run's tags: kind, count, steps, last, min, max and trend",
        [_REWIND],
    ),
    "scalars": _Command(
        _scalars,
        "every point, as CSV",
        [
            _REWIND,
            _switch("--wide", "a row for each run and step, a column for each tag"),
        ],
    ),
    "memory": _Command(
        _memory,
        "time and bytes per graph node; PATH may be a bare RunMetadata",
        [
            _Option(
                "--depth",
                type=_depth,
                metavar="N",
                help="add up the nodes by scope, N levels deep, with a total",
            ),
            _Option(
                "--sort",
                choices=list(_COST_ORDERS),
                help="put the slowest or the biggest first, with a total",
            ),
        ],
    ),
    "dump": _Command(_dump, "every event, as one JSON object a line"),
    "verify": _Command(_verify, "each damaged file, with offset and cause"),
    "compare": _Command(
        _compare,
        "a row for each run: the hparams that differ, and the last or best values",
        [
            *_BEST,
            *_GROUPS,
            _Option(
                "--sort", metavar="NAME", help="an hparam, a tag or another column"
            ),
            _switch("--csv", "print every column in full, as CSV"),
        ],
    ),
    "plot": _Command(
        _plot,
        "a chart of each scalar, in the terminal",
        [*_GROUPS, *_VIEW, _switch("--follow", "draw again as the logs grow")],
    ),
    "report": _Command(
        _report,
        "one HTML file to open or send",
        [
            _destination("FILE", "the page to write"),
            *_BEST,
            *_GROUPS,
            *_VIEW,
            _media_limit(
                "steps to show of each image, audio or text tag; default 4", 4
            ),
        ],
    ),
    "extract": _Command(
        _extract,
        "images, audio and text as files, by run, tag and step",
        [_destination("FOLDER", "where to put the files")],
        takes_several_paths=False,
    ),
    "copy": _Command(
        _copy,
        "new event files with only what is wanted, and without damage",
        [
            _destination("FOLDER", "where to put the new runs"),
            _media_limit("steps to keep of each image or audio tag; default all"),
        ],
        takes_several_paths=False,
    ),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> Any:
        """Complain in one line."""
        self.exit(_FAILED, f"{self.prog}: {_printable(message)}; see --help\n")


def _add_filters(parser: argparse.ArgumentParser, prefix: str) -> None:
    """Add --run and --tag. They may stand before the command, after it, or both."""
    for name in "run", "tag":
        parser.add_argument(
            f"--{name}",
            action="append",
            default=[],
            dest=prefix + name,
            metavar="PATTERN",
            help=f"only {name}s of this name; * and ? are wildcards; repeatable",
        )
    # Scripts may shorten --run to --r, which --rewind would make ambiguous.
    parser.add_argument(
        "--r", action="append", dest=prefix + "run", help=argparse.SUPPRESS
    )
    parser.add_argument(
        "--version", action="version", version=f"{_PROGRAM} {__version__}"
    )


def _command_before_dashes(argv: Sequence[str]) -> List[str]:
    """Turn "-- summary PATH" into "summary -- PATH", the order that subparsers need."""
    words = list(argv)
    if "--" in words:
        at = words.index("--")
        after = words[at + 1 :]
        pairs = zip(["", *words], words[:at])
        has_command = any(
            word in _COMMANDS and not re.fullmatch("--[a-z]+", before)
            for before, word in pairs
        )
        if len(after) >= 2 and not has_command:
            words[at:] = [after[0], "--", *after[1:]]
    return words


def _arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog=_PROGRAM,
        description="Read, compare and share TensorBoard runs.",
        epilog="Each command has a --help of its own. The exit status is 1 if a file "
        "is damaged, and 2 for a wrong call or if there is nothing to read.",
    )
    _add_filters(parser, "early_")

    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND")
    subparsers.required = True  # Python 3.6 has no such argument
    for name, command in _COMMANDS.items():
        subparser = subparsers.add_parser(
            name, help=command.help, description=f"{name}: {command.help}"
        )
        subparser.add_argument(
            "paths",
            nargs="+" if command.takes_several_paths else 1,
            metavar="PATH",
            help="an event file, a run, or a folder of runs",
        )
        for option in command.options:
            subparser.add_argument(*option.flags, **option.settings)
        _add_filters(subparser, "")

    args = parser.parse_args(_command_before_dashes(argv))
    args.run = (args.early_run + args.run) or None
    args.tag = (args.early_tag + args.tag) or None
    if "group" in args:
        best = getattr(args, "best", None)
        descending = getattr(args, "descending", False)
        args.question = _Question(best, descending, args.group or [], args.group_names)
    if "ylim" in args:
        if args.ylim and args.ylim[0] >= args.ylim[1]:
            parser.error("--ylim: LOW must be below HIGH")
        if args.ylim and args.log and args.ylim[0] <= 0:
            parser.error("--ylim: with --log, LOW must be above 0")
        limits = (args.ylim[0], args.ylim[1]) if args.ylim else None
        args.view = _View(args.smooth, args.log, args.x == "time", limits)
    return args


def _execute(args: argparse.Namespace, console: _Console) -> List[DamagedFile]:
    """Run a command, and return the damage that it met."""
    progress = console.show_progress if sys.stderr.isatty() else None
    wait = args.command == "plot" and args.follow
    logs = _Logs(
        *args.paths, runs=args.run, tags=args.tag, progress=progress, wait=wait
    )
    if not (logs.runs or logs.damage() or wait):
        where = " in such a run" if args.run else ""
        raise _Refusal(
            "; ".join([f"{logs}: no event files{where}", *logs.passed_over()])
        )
    for note in logs.passed_over():
        console.note(note)

    _COMMANDS[args.command].function(logs, args, console)
    console.flush()
    if args.command != "verify":  # which checks every tag
        _require_a_tag(logs)
        for note in logs.wanted_tag.misses():
            console.note(note)
    return logs.damage()


class _Termination(BaseException):
    """To SIGTERM what KeyboardInterrupt is to Ctrl-C."""


@contextlib.contextmanager
def _termination_raises() -> Iterator[None]:
    """Let a command tidy up after SIGTERM, unless the program has a use for that."""

    def terminate(*_: object) -> None:
        raise _Termination

    is_ours = False
    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        with contextlib.suppress(ValueError):  # only the main thread may
            signal.signal(signal.SIGTERM, terminate)
            is_ours = True
    try:
        yield
    finally:
        if is_ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def main(argv: Optional[Sequence[_Path]] = None) -> int:
    """Run a command line, such as ["compare", "runs"], and return its exit status.

    By default it is that of the process. The status is 0, or 1 if a file is damaged,
    2 for a wrong call or if there is nothing to read, 130 after Ctrl-C and 143 after
    SIGTERM. Results go to sys.stdout, and notes and errors to sys.stderr.
    """
    if isinstance(argv, str):
        raise TypeError(f"expected a list of arguments, got the string {argv!r}")
    try:
        args = _arguments(
            sys.argv[1:] if argv is None else list(map(os.fsdecode, argv))
        )
    except SystemExit as exit:  # argparse's way to end, after --help or an error
        return int(exit.code or 0)

    console = _Console()
    errors = []
    try:
        with _termination_raises():
            damage = _execute(args, console)
        status = _DAMAGED if damage else 0
        if args.command == "verify":  # whose output it is, but for this advice
            damage = [each for each in damage if isinstance(each, _ForeignFile)]
        errors = [str(each) for each in damage]
    except BrokenPipeError:  # the reader has seen enough
        # Python flushes standard output once more at exit; keep that quiet too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    except (_Refusal, OSError) as error:
        status = _FAILED
        errors = [str(error)]
        if isinstance(error, OSError) and error.filename:
            errors = [f"{error.filename}: {error.strerror}"]
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except _Termination:
        status = _TERMINATED

    console.clear_progress()
    for text in errors:
        print(f"{_PROGRAM}: {_printable(text)}", file=sys.stderr)
    return status


_main = main  # the name that the installed scripts of release 1.1 call


# ==== Embedded ====
#
# Copies of web/report.css and web/report.js, made by web/embed.py. Edit those files.

_STYLE = r"""
:root {
  color-scheme: light dark;
  --page: #f6f7f9;
  --card: #fff;
  --ink: #1c2128;
  --faint: #5f6975;
  --rule: #e1e4e9;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #111418;
    --card: #1a1e24;
    --ink: #e4e8ed;
    --faint: #98a2ae;
    --rule: #2f353e;
  }
}
* {
  box-sizing: border-box;
}
[hidden],
.off {
  display: none !important;
}
body {
  margin: 0 auto;
  padding: 20px 16px 48px;
  max-width: 1760px;
  background: var(--page);
  color: var(--ink);
  overflow-wrap: anywhere;
  font:
    14px/1.45 system-ui,
    sans-serif;
  font-variant-numeric: tabular-nums;
}
h1 {
  margin: 0;
  font-size: 24px;
}
h2 {
  margin: 26px 0 8px;
  font-size: 17px;
}
h3 {
  margin: 0 0 6px;
  font-size: 13px;
  color: var(--faint);
}
p {
  margin: 6px 0 0;
}
small,
.faint {
  color: var(--faint);
  font-size: 12px;
  font-weight: 400;
}
i {
  display: inline-block;
  flex: none;
  width: 16px;
  margin-right: 6px;
  vertical-align: middle;
  border-top: 4px var(--border) var(--colour);
}
.run {
  display: inline-flex;
  align-items: center;
}
.run span {
  align-self: baseline;
}
.card {
  margin: 0;
  padding: 12px 14px;
  min-width: 0;
  background: var(--card);
  border: 1px solid var(--rule);
  border-radius: 8px;
}
.card > figcaption {
  font-weight: 600;
}

nav div {
  display: flex;
  flex-wrap: wrap;
  gap: 2px 14px;
  max-height: 40vh;
  overflow-y: auto;
}
nav label {
  display: flex;
  align-items: center;
  cursor: pointer;
}
nav input {
  margin: 0 7px 0 0;
  flex: none;
  accent-color: var(--faint);
}
nav button {
  margin-left: 8px;
  padding: 0;
  color: var(--faint);
  font-size: 12px;
  font-weight: 400;
  text-decoration: underline;
}
button {
  border: 0;
  background: none;
  color: inherit;
  font: inherit;
  cursor: pointer;
}

.scroll {
  padding: 0;
  max-height: 85vh;
  overflow: auto;
}
table {
  min-width: 100%;
  border-spacing: 0;
}
th,
td {
  padding: 4px 12px;
  line-height: 20px;
  text-align: left;
  overflow-wrap: normal;
  background: var(--card);
  border-bottom: 1px solid var(--rule);
}
td div,
th div {
  width: max-content;
  max-width: min(24em, 42vw);
  overflow-wrap: anywhere;
}
td div {
  max-height: 6em;
  overflow: auto;
}
thead div {
  max-width: 14em;
  max-height: 4.5em;
  overflow: auto;
}
tbody tr:last-child > * {
  border-bottom: 0;
}
tbody tr:hover > * {
  background: var(--page);
}
tbody th {
  font-weight: 400;
}
thead th {
  position: sticky;
  top: 0;
  padding-block: 8px;
  vertical-align: bottom;
}
thead small {
  display: block;
}
tr > :first-child {
  position: sticky;
  left: 0;
}
thead th:first-child {
  z-index: 1;
}
.number {
  text-align: right;
  white-space: nowrap;
}
.number div {
  margin-left: auto;
  white-space: normal;
}
th[tabindex] {
  cursor: pointer;
}
[aria-sort="ascending"] div::after {
  content: " \2191";
}
[aria-sort="descending"] div::after {
  content: " \2193";
}
.sweep h3 {
  margin: 12px 0 4px;
}
.shared {
  padding: 0;
  columns: 20em;
  list-style: none;
  font-size: 13px;
}
.shared li {
  break-inside: avoid;
}

.grid,
.grid section > div {
  display: grid;
  gap: 12px;
  grid-template-columns: repeat(var(--across, 1), minmax(0, 1fr));
}
.grid {
  grid-auto-flow: dense;
}
.grid section {
  display: flex;
  flex-direction: column;
  grid-column: span var(--across, 1);
}
.grid section > div {
  flex: 1;
}
.grid h3 {
  margin-top: 4px;
}
@media (min-width: 700px) {
  .grid,
  .two,
  .three {
    --across: 2;
  }
  .one {
    --across: 1;
  }
}
@media (min-width: 1000px) {
  nav:not([hidden]) + main {
    grid-column: 2;
  }
  main {
    grid-column: 1 / 3;
  }
  .sided {
    display: grid;
    grid-template-columns: 200px minmax(0, 1fr);
    gap: 20px;
  }
  nav {
    position: sticky;
    top: 0;
    align-self: start;
  }
  nav div {
    flex-flow: column;
    max-height: calc(100vh - 80px);
  }
}
@media (min-width: 1350px) {
  .grid,
  .three {
    --across: 3;
  }
}

.axes {
  position: relative;
  font-size: 11px;
  touch-action: pan-y;
  margin: 14px calc(var(--right) * 1ch - 4px) 24px calc(var(--left) * 1ch + 8px);
}
.axes svg {
  display: block;
  overflow: visible;
}
.axes line {
  stroke: var(--rule);
}
.axes text {
  fill: var(--faint);
  text-anchor: middle;
}
.axes .y {
  text-anchor: end;
  dominant-baseline: central;
}
.axes path {
  fill: none;
  stroke: var(--colour);
  stroke-width: 1.5;
  stroke-dasharray: var(--dashes);
  stroke-linejoin: round;
  stroke-linecap: round;
  vector-effect: non-scaling-stroke;
}
.axes .dots {
  stroke-width: 6;
  stroke-dasharray: none;
}
.axes .logged {
  opacity: 0.3;
  stroke-width: 1;
}
.axes .band {
  fill: var(--colour);
  fill-opacity: 0.2;
  stroke: none;
}
.axes .behind {
  opacity: 0.15;
}
.legend {
  display: flex;
  flex-wrap: wrap;
  gap: 0 14px;
  font-size: 12px;
}

#tip,
#spot {
  position: fixed;
  z-index: 2;
  pointer-events: none;
}
#tip {
  padding: 6px 10px;
  max-width: calc(100vw - 16px);
  width: max-content;
  display: grid;
  grid-template-columns: fit-content(20em) auto auto;
  gap: 0 12px;
  font-size: 12px;
  box-shadow: 0 3px 12px #0003;
}
#tip .near {
  font-weight: 700;
}
#spot {
  width: 10px;
  height: 10px;
  margin: -5px;
  border-radius: 50%;
  background: var(--colour);
  border: 2px solid var(--card);
}

.stack > * + * {
  margin-top: 12px;
}
.strip {
  display: flex;
  flex-wrap: wrap;
  gap: 8px 12px;
  margin-top: 6px;
}
.strip figure {
  margin: 0;
  max-width: 100%;
}
.strip .text {
  flex: 1 1 100%;
}
.strip img {
  height: 120px;
  max-width: 100%;
  margin-right: 4px;
  object-fit: contain;
  object-position: left;
  vertical-align: top;
}
.strip img.small {
  image-rendering: pixelated;
}
.strip img.whole {
  height: auto;
  min-height: 280px;
}
audio {
  max-width: 100%;
}
pre {
  margin: 0;
  padding: 8px 10px;
  max-height: 24em;
  overflow: auto;
  font-size: 13px;
  white-space: pre-wrap;
  background: var(--page);
  border-radius: 6px;
}
ul {
  margin: 0;
  padding-left: 20px;
}
"""

_SCRIPT = r"""
"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const tip = document.getElementById("tip"),
  spot = document.getElementById("spot");

// Hiding runs, and bringing one to the fore.
const boxes = all("nav input");
function hideRuns() {
  for (const item of all("main [data-run]"))
    item.classList.toggle("off", !boxes[item.dataset.run].checked);
}
function stress(run, root) {
  for (const line of all("g[data-run]", root))
    line.classList.toggle("behind", run !== null && line.dataset.run !== run);
}
for (const control of all("nav [hidden]")) control.hidden = false;
for (const box of boxes) box.onchange = hideRuns;
for (const button of all("nav button"))
  button.onclick = () => {
    for (const box of boxes) box.checked = button.value === "all";
    hideRuns();
  };
for (const item of all("nav label, tbody tr")) {
  item.onpointerenter = () => stress(item.dataset.run);
  item.onpointerleave = () => stress(null);
}

// Sorting. Each cell carries its rank, unless its value is missing.
for (const head of all("thead th")) {
  head.tabIndex = 0;
  head.onkeydown = (event) => event.key === "Enter" && head.click();
  head.onclick = () => {
    const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of all("thead th")) other.removeAttribute("aria-sort");
    head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const rows = all("tbody tr");
    const key = (row) => sign * (row.cells[head.cellIndex].dataset.rank ?? sign * 1e9);
    rows[0].parentNode.append(...rows.sort((a, b) => key(a) - key(b)));
  };
}

// Phones hide scroll bars, so nothing else would show that the table goes on.
for (const table of all(".scroll"))
  new ResizeObserver(() => {
    document.getElementById("wider").hidden = table.scrollWidth <= table.clientWidth;
  }).observe(table);

// Values on hover. A line's path and its steps are both written as differences.
const parsed = new WeakMap();
function pointsOf(line) {
  if (!parsed.has(line)) {
    const moves = line.querySelector(".drawn").getAttribute("d").match(/-?\d+/g);
    const values = line.dataset.values.split(" ");
    let x = 0,
      y = 0,
      step = 0n;
    parsed.set(
      line,
      line.dataset.steps.split(" ").map((change, index) => ({
        x: (x += Number(moves[2 * index])),
        y: (y += Number(moves[2 * index + 1])),
        step: (step += BigInt(change)),
        value: values[index],
        run: line.dataset.run,
      })),
    );
  }
  return parsed.get(line);
}
const least = (items, cost) => items.reduce((a, b) => (cost(b) < cost(a) ? b : a));
function addCell(text, style) {
  const cell = tip.appendChild(document.createElement("span"));
  cell.className = style;
  cell.textContent = text;
  return cell;
}
function showValues(axes, event) {
  const lines = all("g[data-steps]:not(.off)", axes).map(pointsOf);
  if (!lines.length) return;
  const box = axes.getBoundingClientRect();
  const view = axes.querySelector("[viewBox]").viewBox.baseVal;
  const left = (point) => box.left + (point.x * box.width) / view.width;
  const top = (point) => box.top + (point.y * box.height) / view.height;
  const near = least(lines.flat(), (point) =>
    Math.hypot(4 * (left(point) - event.clientX), top(point) - event.clientY),
  );

  const others = lines
    .filter((line) => line[0].run !== near.run)
    .map((line) => least(line, (point) => Math.abs(Number(point.step - near.step))))
    .sort((a, b) => Math.abs(a.y - near.y) - Math.abs(b.y - near.y));
  tip.replaceChildren();
  for (const point of [near, ...others.slice(0, 7)].sort((a, b) => a.y - b.y)) {
    const weight = point === near ? " near" : "";
    addCell(boxes[point.run].parentNode.textContent, `r${point.run}${weight}`).prepend(
      document.createElement("i"),
    );
    addCell(`step ${point.step}`, "number faint" + weight);
    addCell(point.value, "number" + weight);
  }
  stress(near.run, axes);
  tip.hidden = spot.hidden = false;
  spot.className = `r${near.run}`;
  spot.style.cssText = `left: ${left(near)}px; top: ${top(near)}px`;
  const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  const below = box.bottom + 24 + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(8, Math.min(left(near) - 40, room))}px`;
  const above = Math.max(0, box.top - tip.offsetHeight - 8);
  tip.style.top = `${below ? box.bottom + 24 : above}px`;
}
for (const axes of all(".axes")) {
  axes.onpointermove = axes.onpointerdown = (event) => showValues(axes, event);
  axes.onmouseleave = () => {
    tip.hidden = spot.hidden = true;
    stress(null, axes);
  };
}
onscroll = () => {
  tip.hidden = spot.hidden = true;
};

// Small images keep their pixels sharp, and a click shows any image larger.
onload = () => {
  for (const image of all("img")) {
    image.classList.toggle("small", image.naturalHeight <= 64);
    image.onclick = () => image.classList.toggle("whole");
  }
};
"""

if __name__ == "__main__":
    sys.exit(main())
