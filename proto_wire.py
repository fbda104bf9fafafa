"""Read, compare and share TensorBoard runs: standard library only, Python 3.6+.

    python proto_wire.py summary runs

tfevents_lite.py must sit beside this file: it holds the CRC and the table of message
fields. Nothing here opens a socket, starts a thread or a process, or evaluates what it
reads. It writes only where the -o of report, extract or copy points.

Each section uses only those above it:

    Decoder           a serialized message as a dict, and the number in a tensor
    Records           framing and checksums, a block of a file at a time
    Shapes            the fast path: many similar events decoded at once
    Runs              a folder's runs, their tags, and the purge and rewind rules
    Reading           read_events, read_scalars and read_hparams
    Terminal          widths, tables, CSV and the progress line
    Charts            ticks, smoothing and thinning
    Sweeps            a table of runs by hparams and last values
    Media             the files inside an event
    summary, scalars, memory, dump, verify, compare, plot, report, extract, copy
                      one section for each command
    Command line      arguments and exit statuses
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
import struct
import sys
import time
import unicodedata
import warnings
from array import array
from decimal import Decimal
from typing import (
    IO,
    TYPE_CHECKING,
    Any,
    Callable,
    Dict,
    Iterable,
    Iterator,
    List,
    Mapping,
    MutableMapping,
    NamedTuple,
    Optional,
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
__all__ = ["DamagedFile", "Point", "read_events", "read_hparams", "read_scalars"]

_PROGRAM = "tfevents-lite"

# Exit statuses.
_DAMAGED = 1
_FAILED = 2
_INTERRUPTED = 130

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
_event_files = _lite._event_files
_folder_name = _lite._folder_name
_masked_crc32c = _lite.masked_crc32c
_read_varint = _lite._read_varint
_record = _lite._record
_record_header = _lite._record_header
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

# Checksums by columns pay from so many records on, and up to this size of each.
_MIN_CHECKSUM_ROWS = 24
_MAX_CHECKSUM_COLUMNS = 2048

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


def _picked(items: Sequence[_Element], indices: Sequence[int]) -> Sequence[_Element]:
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
        self._data = b"".join(records)

    def column(self, at: int) -> bytes:
        return self._data[at :: self.width]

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


@functools.lru_cache(maxsize=_MAX_CHECKSUM_COLUMNS)
def _translate_tables(following: int) -> List[bytes]:
    """The writer's table for so many bytes to follow, in the form of bytes.translate.

    That gives only bytes, so there is a table for each of the CRC's four.
    """
    packed = struct.pack("<256I", *_change_table(following))
    return [packed[index::4] for index in range(4)]


def _all_checksums_hold(records: Sequence[bytes]) -> bool:
    """_checksum_holds for many records of one size, by columns.

    A CRC is linear: each byte XORs something into it that depends only on that byte
    and on how many follow. So the bytes that all records share are summed once, with
    zeros for the others, and each other column is looked up for all records at once.
    """
    rows = _Rows(records)
    end = rows.width - _CRC_SIZE
    shared = bytearray(records[0])
    changes = [0, 0, 0, 0]  # the four columns of the CRCs, each as one integer
    for at in range(_HEADER_SIZE, end):
        column = rows.column(at)
        if _varies(column):
            shared[at] = 0
            for index, table in enumerate(_translate_tables(end - at - 1)):
                changes[index] ^= int.from_bytes(column.translate(table), "little")

    ones = _lanes([b"\1" * rows.count])
    crcs = _lanes([change.to_bytes(rows.count, "little") for change in changes])
    crcs ^= ones * _crc32c(shared[_HEADER_SIZE:end])

    # Mask each CRC as masked_crc32c does: rotate right by 15 bits, add a constant.
    low_halves = ones * 0xFFFFFFFF
    rotated = ((crcs >> 15) | (crcs << 17)) & low_halves
    masked = (rotated + (ones * _CRC_MASK_DELTA)) & low_halves
    return masked == _lanes(rows.columns(slice(end, rows.width)))


def _first_bad_checksum(group: _Group) -> Optional[int]:
    """Return the offset of the first record that fails its checksum, if one does."""
    many = len(group.records) >= _MIN_CHECKSUM_ROWS
    short = len(group.records[0]) <= _MAX_CHECKSUM_COLUMNS
    if many and short and _all_checksums_hold(group.records):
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
            self.damage = DamagedFile(self.path, offset, cause)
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
                raise ValueError("the length of a record fails its checksum")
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
# read by columns. Nothing here knows one writer from another.

_MIN_SHAPE_ROWS = 3  # fewer records are decoded one by one
_MAX_SHAPE_SIZE = 2**16
_MANY_SHAPES = 100
_LARGE_BLOCK_SIZE = 2**22
_MAX_LAYOUTS = 4  # masks that are tried on a block's records of one size

_FLOAT_CODES = {4: "f", 8: "d"}  # struct's, by size
_MORE_FOLLOWS = 0x80  # the top bit of each byte of a varint

# Tables for bytes.translate.
_TOP_BIT = bytes(byte & _MORE_FOLLOWS for byte in range(256))
_LOW_SEVEN_BITS = bytes(byte & ~_MORE_FOLLOWS for byte in range(256))


class _Shape(NamedTuple):
    """Where the numbers are in a record. A place is empty if its number is left out."""

    event: _Message  # one event of this shape, skimmed
    mask: bytes  # has ones for all but the numbers and the checksum
    wall_time: slice
    step: slice
    values: List[slice]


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
    if not event.get("summary", {}).get("value"):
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


# A blanked record stands for its shape, in every block and every run.
_known_shape = functools.lru_cache(maxsize=2048)(_shape_of)


def _alike(records: Sequence[bytes], mask: bytes) -> Iterable[List[int]]:
    """Group the indices of those records that are equal under `mask`."""
    rows = _Rows(records)
    telling = []  # usually a few letters of the tag
    for at, bits in enumerate(mask):
        if bits:
            column = rows.column(at)
            if bits == _MORE_FOLLOWS:
                column = column.translate(_TOP_BIT)
            if _varies(column):
                telling.append(column)
    if not telling:
        return [list(range(rows.count))]

    indices = collections.defaultdict(list)
    for index, key in enumerate(zip(*telling)):
        indices[key].append(index)
    return indices.values()


def _blanked(record: bytes, mask: bytes) -> bytes:
    bits = int.from_bytes(record, "little") & int.from_bytes(mask, "little")
    return bits.to_bytes(len(record), "little")


def _sort_by_shape(group: _Group) -> Tuple[List[_Part], _Group]:
    """Return the shapes that several records have, and the records that are left."""
    parts = []
    for _ in range(_MAX_LAYOUTS):
        if len(group.records) < _MIN_SHAPE_ROWS:
            break
        if len(group.records[0]) > _MAX_SHAPE_SIZE:
            break

        # One record's mask serves for all tags that have their numbers in its places.
        sample = _shape_of(group.records[len(group.records) // 2])
        if sample is None:
            break

        left = []
        for indices in _alike(group.records, sample.mask):
            shape = None
            if len(indices) >= _MIN_SHAPE_ROWS:
                shape = _known_shape(_blanked(group.records[indices[0]], sample.mask))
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

    if len(parts) > _MANY_SHAPES:  # each costs a fixed time, so give each more rows
        file.block_size = _LARGE_BLOCK_SIZE

    for offset, record in _in_order(singles):
        try:
            parts.append(_single_part(offset, record))
        except ValueError as error:
            file.fail(offset, error)
            parts = [part._replace(group=part.group.before(offset)) for part in parts]
            break
    return [part for part in parts if part.group.offsets]


def _read_floats(rows: _Rows, place: slice) -> Sequence[float]:
    size = _width(place)
    if not size:
        return [0.0] * rows.count
    data = _interleaved(rows.columns(place), size)
    return struct.unpack(f"<{rows.count}{_FLOAT_CODES[size]}", data)


def _read_varints(rows: _Rows, place: slice) -> Sequence[int]:
    """Read varints of up to nine bytes: seven bits to a byte, the lowest first."""
    numbers = 0
    for index, column in enumerate(rows.columns(place)):
        numbers |= _lanes([column.translate(_LOW_SEVEN_BITS)]) << (7 * index)
    return struct.unpack(f"<{rows.count}q", numbers.to_bytes(8 * rows.count, "little"))


# ==== Runs ====
#
# A resumed run logs some steps twice, and one of two rules says which points are left.
# Purge: a START event at step s removes all that the run logged before at s or later.
# Rewind: a step that repeats or goes back erases that tag's points from there on.

_Filter = Callable[[str], bool]
_Patterns = Union[str, Iterable[str], None]
_HParam = Union[bool, float, str]
_Plugins = MutableMapping[str, str]  # the dashboard that metadata gave each tag

# The bytes of a START event: session_log, its length, and the status.
_START = re.compile(rb"\x3a[\x80-\xff]{0,4}[\x00-\x7f]\x08\x01")
_LONGEST_START = 8


def _matcher(patterns: _Patterns) -> _Filter:
    """Return a test for names. A pattern is a name or a shell pattern; None is all."""
    if patterns is None:
        return lambda name: True

    listed = [patterns] if isinstance(patterns, str) else list(patterns)
    for pattern in listed:
        if not isinstance(pattern, str):
            raise TypeError(f"expected a name or a shell pattern, got {pattern!r}")

    names = set(listed)
    matchers = [re.compile(fnmatch.translate(pattern)).match for pattern in listed]
    return lambda name: name in names or any(match(name) for match in matchers)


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

        kept = bisect.bisect_left(self.steps, series.steps[0])
        self.steps[kept:] = array("q", series.steps)
        self.numbers[kept:] = array("d", series.numbers)
        self.wall_times[kept:] = array("d", series.wall_times)


class _History:
    """All that a run has logged, under the rewind rule, by tag."""

    def __init__(self) -> None:
        self.curves: Dict[str, _RewoundCurve] = collections.defaultdict(_RewoundCurve)
        self.entries: Dict[Tuple[str, str], List[_Item]] = {}  # by tag and kind

    def add(self, batch: _Batch) -> None:
        for series in batch.curves():
            self.curves[series.tag].extend(series)

        for entry in batch.entries:
            entries = self.entries.setdefault((entry.tag, entry.kind), [])
            while entries and entries[-1].step >= entry.step:
                entries.pop()
            entries.append(entry)

    def batches(self) -> Iterator[_Batch]:
        for tag, curve in self.curves.items():
            order = range(len(curve.steps))
            series = _Points(tag, order, curve.steps, curve.numbers, curve.wall_times)
            yield _Batch([series], [])
        for entries in self.entries.values():
            yield _Batch([], entries)


class _Tagger:
    """Sorts what one run's blocks hold by tag. It must be given them in order."""

    def __init__(self, wanted: _Filter) -> None:
        self.first_config: Optional[_Item] = None  # of hparams, wanted or not
        self._wanted = wanted
        self._plugins: _Plugins = {}

    def batch(self, path: str, parts: List[_Part]) -> _Batch:
        """Find the tags in a block. The order matters: metadata holds from then on."""
        batch = _Batch([], [])
        queue = [(part.group.offsets[0], part) for part in parts]
        heapq.heapify(queue)
        while queue:
            offset, part = heapq.heappop(queue)
            if part.shape and not self._holds_only_scalars(part.event):
                # These tensors are not scalars, or not yet. Take them one by one.
                for offset, record in zip(*part.group):
                    heapq.heappush(queue, (offset, _single_part(offset, record)))
                continue

            values = _tagged_values(part.event, self._plugins)
            if part.shape:
                self._add_shape(batch, part.group, part.shape, values)
            else:
                self._add_event(batch, path, part, values)
        return batch

    def _holds_only_scalars(self, event: _Message) -> bool:
        """Only ask: the event's metadata is not yet taken into account for others."""
        trial = collections.ChainMap({}, self._plugins)
        return all(value.kind == "scalars" for value in _tagged_values(event, trial))

    def _add_event(
        self, batch: _Batch, path: str, part: _Part, values: List[_Value]
    ) -> None:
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
            if (tag, kind) == (_HPARAMS_TAG, "hparams") and not self.first_config:
                self.first_config = entry
            if self._wanted(tag):
                batch.entries.append(entry)

    def _add_shape(
        self, batch: _Batch, group: _Group, shape: _Shape, values: List[_Value]
    ) -> None:
        wanted = [
            (value.tag, place)
            for value, place in zip(values, shape.values)
            if self._wanted(value.tag)
        ]
        if not wanted:
            return

        rows = _Rows(group.records)
        steps = _read_varints(rows, shape.step)
        wall_times = _read_floats(rows, shape.wall_time)
        for tag, place in wanted:
            numbers = _read_floats(rows, place)
            batch.series.append(_Points(tag, group.offsets, steps, numbers, wall_times))


class _LoggedRun:
    """The event files of one folder. Every read goes on where the last one ended."""

    def __init__(self, name: str, wanted: _Filter) -> None:
        self.name = name
        self.wanted = wanted  # the test for tags
        self.files: List[_FileReader] = []
        self.history = _History()  # filled by catch_up()
        self.problems: List[DamagedFile] = []  # with what good records hold
        self._tagger = _Tagger(wanted)

    def read(self) -> Iterator[_Batch]:
        """Yield all that is new, under neither rule."""
        for file in self.files:
            while file.has_more():
                yield self._tagger.batch(file.path, _read_parts(file))

    def catch_up(self) -> None:
        """Take all that is new into the history."""
        for batch in self.read():
            self.history.add(batch)

    def surviving(self, rewind: bool) -> Iterator[_Batch]:
        """Yield what the rewind rule leaves of the run, or else the purge rule."""
        if rewind:
            self.catch_up()
            return self.history.batches()
        return self._purged()

    def hparams(self) -> Optional[Dict[str, _HParam]]:
        """Return the run's first config, reading no further than it takes."""
        batches = self.read()
        while self._tagger.first_config is None:
            if next(batches, None) is None:
                return None

        entry = self._tagger.first_config
        try:
            return _config(entry.load())
        except ValueError as error:
            cause = f"the hparams are malformed: {error}"
            self.problems.append(DamagedFile(entry.path, entry.offset, cause))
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


def _config(value: _Message) -> Dict[str, _HParam]:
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

    Only records that hold the bytes of one are checked and decoded, and the file is
    framed no further than the last of them. Damage is left for the real reading.
    """
    file = original.from_the_start()
    starts: List[Tuple[int, int]] = []
    with contextlib.suppress(OSError, ValueError):
        stop = _end_of_last_start(file.path, file.size)
        while file.has_more(stop):
            for start in _starts_in(file.read_unchecked()):
                starts.append(start)
    return starts


def _starts_in(groups: List[_Group]) -> Iterator[Tuple[int, int]]:
    for offset, record in _in_order(map(_with_start, groups)):
        if not _checksum_holds(record):
            raise ValueError("a record fails its checksum")
        event = _decode_event(_payload(record), skim=True)
        if event.get("session_log", {}).get("status") == _SESSION_START:
            yield offset, event["step"]


def _with_start(group: _Group) -> _Group:
    """Keep the records whose event holds the bytes of a START."""
    if not _START.search(b"".join(group.records)):
        return _Group([], [])
    events = enumerate(map(_payload, group.records))
    return group.at([index for index, event in events if _START.search(event)])


def _end_of_last_start(path: str, size: int) -> int:
    """Return the offset after the last bytes that look like a START, or else 0."""
    with open(path, "rb") as file:
        for start in reversed(range(0, size, _BLOCK_SIZE)):
            file.seek(start)
            block = file.read(_BLOCK_SIZE + _LONGEST_START)
            end = max((match.end() for match in _START.finditer(block)), default=0)
            if end:
                return start + end
    return 0


class _Logs:
    """The runs under a folder, named as TensorBoard names them; or one file's run."""

    def __init__(
        self,
        path: _Path,
        runs: _Patterns = None,
        tags: _Patterns = None,
        progress: Optional[_Progress] = None,
    ) -> None:
        self.path = os.fsdecode(path)
        self.runs: List[_LoggedRun] = []
        self._wanted_run = _matcher(runs)
        self._wanted_tag = _matcher(tags)
        self._progress = progress
        self._unreadable: List[DamagedFile] = []
        self.refresh()

    def refresh(self) -> None:
        """Take notice of new runs, files and bytes.

        A run starts over if a file that was read is gone or replaced, or if a new one
        has to be read before it.
        """
        known = {run.name: run for run in self.runs}
        self.runs = []
        for name, paths in self._find().items():
            if not self._wanted_run(name):
                continue

            run = known.get(name)
            if run is None or not _continues(run.files, paths):
                run = _LoggedRun(name, self._wanted_tag)
            for path in paths[len(run.files) :]:
                run.files.append(_FileReader(path, self._progress))
            for file in run.files:
                file.measure()
            self.runs.append(run)

    def damage(self) -> List[DamagedFile]:
        """Return all that has been found wrong so far."""
        found = list(self._unreadable)
        for run in self.runs:
            found += run.problems
            found += [file.damage for file in run.files if file.damage]
        return found

    def _find(self) -> Dict[str, List[str]]:
        """Return each run's files. Links are followed, but not to a folder seen."""
        if not os.path.isdir(self.path):
            os.stat(self.path)  # raises if it is missing
            return {".": [self.path]}

        self._unreadable = []
        found = {}
        seen = set()
        walk = os.walk(self.path, onerror=self._note_unreadable, followlinks=True)
        for folder, children, _ in walk:
            seen.add(os.path.realpath(folder))
            children[:] = [
                child
                for child in sorted(children)
                if not os.path.islink(os.path.join(folder, child))
                or os.path.realpath(os.path.join(folder, child)) not in seen
            ]
            paths = _event_files(folder)
            if paths:
                found[os.path.relpath(folder, self.path).replace(os.sep, "/")] = paths
        return found

    def _note_unreadable(self, error: OSError) -> None:
        self._unreadable.append(DamagedFile(error.filename, 0, str(error.strerror)))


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
    here, that happens only once the events are asked for.
    """
    path = os.fsdecode(path)
    os.stat(path)  # raises if it is missing
    paths = _event_files(path) if os.path.isdir(path) else [path]

    files = [_FileReader(each) for each in paths]
    for file in files:
        file.measure()
        yield from file.events()
    for file in files:
        if file.damage:
            raise file.damage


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
    offset. A missing path raises OSError.
    """
    logs = _Logs(path, runs, tags)
    pieces = []
    for run in logs.runs:
        for batch in run.surviving(rewind):
            for tag, _, steps, numbers, wall_times in batch.curves():
                pieces.append((run.name, tag, zip(steps, numbers, wall_times)))

    found: Dict[str, Dict[str, List[Point]]] = {}
    with _collector_paused():
        for name, tag, rows in pieces:
            points = found.setdefault(name, {}).setdefault(tag, [])
            # This is Point(*row), without a call of Python code for each point.
            points += map(tuple.__new__, itertools.repeat(Point), rows)
    _warn_of_damage(logs)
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


def read_hparams(path: _Path) -> Dict[str, Dict[str, Union[bool, float, str]]]:
    """Return the hparams under `path`, by run and by name.

    A run that logged none is left out. As in TensorBoard, only a run's first set
    counts, and the file keeps every number as a float. A run is read up to the block
    with that set; damage so far gives a warning. A missing path raises OSError.
    """
    logs = _Logs(path, tags=[])
    found = {}
    for run in logs.runs:
        config = run.hparams()
        if config is not None:
            found[run.name] = config
    _warn_of_damage(logs)
    return found


def _warn_of_damage(logs: _Logs) -> None:
    for damage in logs.damage():
        warnings.warn(_printable(str(damage)), stacklevel=3)


def _printable(text: str) -> str:
    """Spell out line breaks, escape codes and whatever else a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


# ==== Terminal ====

_MAX_PADDING = 60  # one long name does not push a whole column to the right


class _Refusal(Exception):
    """A command cannot do what it was asked. The message says why."""


class _Console:
    """Standard output, and a line of progress on standard error."""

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


def _csv_cell(text: str) -> str:
    text = _printable(text)
    if text.lstrip().startswith(("=", "+", "-", "@")):  # a spreadsheet would run it
        text = "'" + text
    if any(char in text for char in ',;"'):
        text = '"' + text.replace('"', '""') + '"'
    return text


# ==== Charts: what plot and report share ====

# Each is legible on white and on black, and early ones are furthest apart.
_COLOURS = """
    #2f7fe0 #f0771a #22a14b #e0343f #9a5fe0 #14b0c0 #e255b5 #b5a300 #a0643a #7d8794
    #5a55e0 #7fc12b #c02a72 #0b8a7c #f2b01e #74b6f5 #ff8f85 #c9a0f0 #5fd3a5 #6f8020
""".split()

_LARGEST = sys.float_info.max
_SUFFIXES = [(9, "G"), (6, "M"), (3, "k")]  # by power of ten


def _natural(name: str) -> Tuple[List[Union[str, int]], str]:
    """A key to sort by, which puts t2 before t10."""
    parts = re.split(r"([0-9]{1,30})", name)  # text and digits by turns
    key = [int(part) if at % 2 else part for at, part in enumerate(parts)]
    return key, name


def _in_natural_order(runs: List[_LoggedRun]) -> List[_LoggedRun]:
    return sorted(runs, key=lambda run: _natural(run.name))


def _short_number(number: float) -> str:
    if 1e4 <= abs(number) < 1e7:  # shorter than with an exponent
        return f"{number:.0f}"
    return f"{number:.4g}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def _all_finite(numbers: Sequence[float]) -> bool:
    # A sum is quick, and not finite if a term is not. But it may also overflow.
    return math.isfinite(sum(numbers)) or all(map(math.isfinite, numbers))


def _evenly(entries: List[_Item], count: int) -> List[_Item]:
    """Choose at most `count` evenly spaced entries, the last among them."""
    if len(entries) <= count:
        return entries
    last = len(entries) - 1
    gaps = max(count - 1, 1)
    return [entries[last - (back * last) // gaps] for back in reversed(range(count))]


class _Axis(NamedTuple):
    """A scale from `low` to `high`. Both count in units, so that neither overflows."""

    low: float
    high: float
    unit: float
    log: bool
    ticks: List[Tuple[float, str]]  # each with its fraction of the way, and a label

    def fraction(self, number: float) -> float:
        """Say how far along the axis a number lies, from 0 to 1."""
        units = (math.log10(number) if self.log else number) / self.unit
        return min(max((units - self.low) / (self.high - self.low), 0.0), 1.0)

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

        kept = {0, len(steps) - 1}
        for start, stop in self._columns(columns):
            kept.update(
                start + at for at in self._indices_to_keep(list(numbers[start:stop]))
            )

        # The indices of the points that are kept, in unbroken stretches.
        self.stretches = [
            list(indices)
            for drawn, indices in itertools.groupby(sorted(kept), self._is_drawn)
            if drawn
        ]

    def indices(self) -> List[int]:
        return [index for stretch in self.stretches for index in stretch]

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


class _Line(NamedTuple):
    """One run's part in a chart."""

    run: int  # its number, which gives its colour
    logged: _Trace
    drawn: _Trace  # the same, unless it is smoothed


class _ThinnedChart:
    """One tag of several runs, smoothed and thinned for drawing."""

    def __init__(
        self, curves: Dict[int, _RewoundCurve], smooth: float, log: bool, columns: int
    ) -> None:
        self.log = log and any(
            0 < number < math.inf for each in curves.values() for number in each.numbers
        )
        floor = 0 if self.log else -math.inf

        self.lines = []
        for run, curve in curves.items():
            logged = drawn = _Trace(curve.steps, curve.numbers, floor, columns)
            if smooth:
                numbers = _smoothed(curve.numbers, smooth)
                drawn = _Trace(curve.steps, numbers, floor, columns)
            self.lines.append(_Line(run, logged, drawn))

        self.first_step = min(curve.steps[0] for curve in curves.values())
        self.last_step = max(curve.steps[-1] for curve in curves.values())

        self.notes = []
        if log and not self.log:
            self.notes.append("linear scale, as no value is positive")
        left_out = sum(line.logged.left_out for line in self.lines)
        if left_out:
            why = "NaN, infinite or not positive" if self.log else "NaN or infinite"
            self.notes.append(f"{_counted(left_out, 'point')} not drawn: {why}")

    def y_axis(self, traces: Iterable[_Trace], gaps: int) -> _Axis:
        """Return an axis that holds all of `traces`."""
        numbers = [trace.numbers[at] for trace in traces for at in trace.indices()]
        if not numbers:
            return _Axis(0.0, 1.0, 1.0, False, [])
        make = _log_axis if self.log else _linear_axis
        return make(min(numbers), max(numbers), gaps)


def _curves_by_tag(runs: Dict[int, _LoggedRun]) -> Dict[str, Dict[int, _RewoundCurve]]:
    """Return the curves that runs have caught up with, by tag and the run's number."""
    curves: Dict[str, Dict[int, _RewoundCurve]] = collections.defaultdict(dict)
    for number, run in runs.items():
        for tag, curve in run.history.curves.items():
            curves[tag][number] = curve
    return {tag: curves[tag] for tag in sorted(curves, key=_natural)}


# ==== Sweeps: what compare and report share ====


class _Column:
    """One hparam or scalar of all runs."""

    def __init__(
        self, name: str, is_hparam: bool, cells: Sequence[Optional[_HParam]]
    ) -> None:
        self.name = name
        self.is_hparam = is_hparam
        self.cells = cells  # for each run; None if it has no such value

    def text(self, row: int) -> str:
        cell = self.cells[row]
        if self.is_hparam or not isinstance(cell, float):
            return _value_text(cell)
        return _short_number(cell)

    def is_numeric(self) -> bool:
        return all(cell is None or isinstance(cell, float) for cell in self.cells)

    def is_missing(self, row: int) -> bool:
        cell = self.cells[row]
        return cell is None or (isinstance(cell, float) and math.isnan(cell))

    def order(self, descending: bool = False) -> List[int]:
        """Return the rows as sorted by this column. What is missing or NaN is last."""
        keys = {}  # (is text, number, natural text), so that numbers come first
        missing = []
        for row, cell in enumerate(self.cells):
            if isinstance(cell, str):
                keys[row] = (True, 0.0, _natural(cell))
            elif cell is None or self.is_missing(row):
                missing.append(row)
            else:
                keys[row] = (False, float(cell), _natural(""))
        return sorted(keys, key=keys.__getitem__, reverse=descending) + missing


def _value_text(value: Optional[_HParam], digits: str = ".6g") -> str:
    if value is None:
        return ""
    if not isinstance(value, float):
        return str(value)
    if value.is_integer() and abs(value) < 2**53:  # the file has only floats
        return str(int(value))
    return format(value, digits)


class _Sweep:
    """A table of runs: their hparams, and the last value of each of their scalars."""

    def __init__(
        self, runs: List[_LoggedRun], last_values: List[Dict[str, float]]
    ) -> None:
        configs = [run.hparams() or {} for run in runs]
        self.runs = _Column("run", True, [run.name for run in runs])
        self.hparams = _columns(configs, is_hparam=True)
        self.scalars = _columns(last_values, is_hparam=False)

        # A run with no hparams at all, such as a sub-run, does not make them differ.
        rows = [row for row, config in enumerate(configs) if config]
        self.differing = []
        self.shared = {}
        for column in self.hparams:
            if len({repr(column.cells[row]) for row in rows}) > 1:
                self.differing.append(column)
            else:
                self.shared[column.name] = column.text(rows[0])

        self.shared_title = "Same in all runs"
        if len(runs) == 1:
            self.shared_title = "Hparams"
        elif len(rows) < len(runs):
            self.shared_title += " that have hparams"


def _columns(rows: Sequence[Mapping[str, _HParam]], is_hparam: bool) -> List[_Column]:
    names = sorted({name for row in rows for name in row}, key=_natural)
    return [_Column(name, is_hparam, [row.get(name) for row in rows]) for name in names]


# ==== Media: what report and extract share ====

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


def _mean(numbers: Sequence[float]) -> float:
    if numbers[0] == numbers[-1] and min(numbers) == max(numbers):
        return numbers[0]  # rounding would give a flat curve a trend
    total = sum(numbers)
    if math.isfinite(total):
        return total / len(numbers)
    return sum(number / len(numbers) for number in numbers)


class _Trend:
    """A curve as a few means, in constant memory. When they run out, pairs merge."""

    def __init__(self) -> None:
        self._means: List[float] = []
        self._capacity = 1  # how many numbers each mean stands for
        self._filled = 1  # how many the last has so far

    def add(self, numbers: Sequence[float]) -> None:
        at = 0
        while at < len(numbers):
            if self._filled == self._capacity:
                self._start_a_mean()
            taken = numbers[at : at + self._capacity - self._filled]
            at += len(taken)
            self._filled += len(taken)

            # A running mean. Dividing first keeps it from overflowing.
            one_in = self._filled / len(taken)
            self._means[-1] += _mean(taken) / one_in - self._means[-1] / one_in

    def sparkline(self) -> str:
        levels = _BLOCKS if _encodable(_BLOCKS) == _BLOCKS else _ASCII_BLOCKS
        halves = [mean / 2 for mean in self._means]  # no difference of them overflows
        low = min(halves, default=0)
        span = (max(halves, default=0) - low) or 1
        top = len(levels) - 1
        return "".join(levels[round((half - low) / span * top)] for half in halves)

    def _start_a_mean(self) -> None:
        if len(self._means) == _TREND_WIDTH:
            pairs = zip(self._means[0::2], self._means[1::2])
            self._means = [first / 2 + second / 2 for first, second in pairs]
            self._capacity *= 2
        self._means.append(0.0)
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

    def add_steps(self, steps: Sequence[int]) -> None:
        self._count += len(steps)
        self._min_step = min(self._min_step, min(steps))
        self._max_step = max(self._max_step, max(steps))

    def add_numbers(self, numbers: Sequence[float]) -> None:
        self._last = numbers[-1]
        finite = numbers
        if not _all_finite(numbers):
            numbers = [number for number in numbers if not math.isnan(number)]
            finite = [number for number in numbers if math.isfinite(number)]

        self._low = min(self._low, min(numbers, default=math.inf))
        self._high = max(self._high, max(numbers, default=-math.inf))
        self._trend.add(finite)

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
                statistics = tags[series.tag, "scalars"]
                statistics.add_steps(series.steps)
                statistics.add_numbers(series.numbers)
            for entry in batch.entries:
                tags[entry.tag, entry.kind].add_steps([entry.step])

        console.print([f"run {run.name}"])
        if tags:
            header = "tag kind count steps last min max trend".split()
            rows = [[*key, *tags[key].cells()] for key in sorted(tags)]
            console.print(_table(header, rows, "<<><>>><"))


# ==== scalars ====


def _scalars(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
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


# ==== memory ====


def _memory(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    for run in logs.runs:
        for path, title, data in _profiles(run):
            try:
                stats = _decode("RunMetadata", data, {}).get("step_stats", {})
            except ValueError as error:
                cause = f"{title} is not valid RunMetadata: {error}"
                run.problems.append(DamagedFile(path, 0, cause))
                continue

            header = "node micros outputs requested allocated peak live allocator"
            for device in stats.get("dev_stats", ()):
                rows = map(_node_row, device.get("node_stats", ()))
                console.print([f"{title}, on {device.get('device', '')}"])
                console.print(_table(header.split(), rows, "<><>>>><"))


def _profiles(run: _LoggedRun) -> Iterator[Tuple[str, str, bytes]]:
    """Yield the path, a title and the bytes of each RunMetadata in a run."""
    first = run.files[0]
    if "tfevents" not in os.path.basename(first.path):
        with open(first.path, "rb") as file:
            if _stated_length(file.read(_HEADER_SIZE)) is None:  # so it is a bare one
                if first.size > _MAX_SIZE:
                    raise _Refusal(f"{first.path}: too large to be a RunMetadata")
                file.seek(0)
                yield first.path, "the file", file.read()
                return

    for batch in run.surviving(rewind=False):
        for entry in batch.entries:
            if "run_metadata" in entry.kind:
                value = entry.load()
                # TensorFlow 2 wraps it in a tensor.
                wrapped = value.get("tensor", {}).get("string_val", [b""])[0]
                title = f"run {run.name}, tag {entry.tag}, step {entry.step}"
                folder = os.path.dirname(entry.path)
                yield folder, title, value.get("run_metadata", wrapped)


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
        sum(each.get("peak_bytes", 0) for each in memory),
        sum(each.get("live_bytes", 0) for each in memory),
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
    lines = [str(each) for each in damage]
    for file in files:
        if file.cut_off:
            note = DamagedFile(file.path, file.offset, "the last record is cut off")
            lines.append(f"{note}; the run is in progress or was stopped")
    lines.append(f"files: {len(files)}, damaged: {len(damage)}, good events: {events}")
    console.print(lines)


# ==== compare ====

_NO_LIMIT = 10**6  # the width of what is not a terminal


def _compare(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    runs = _in_natural_order(logs.runs)
    sweep = _Sweep(runs, [_last_values(run) for run in runs])
    key = _sort_column(sweep, args.sort)
    order = key.order(args.descending)

    if args.csv:
        console.print(_sweep_csv(sweep, order))
    else:
        width = shutil.get_terminal_size((_NO_LIMIT, 0)).columns
        console.print(_sweep_table(sweep, key, order, width))


def _last_values(run: _LoggedRun) -> Dict[str, float]:
    """No history is needed for this: a rewind never erases the last point."""
    last = {}
    for batch in run.read():
        for series in batch.curves():
            last[series.tag] = series.numbers[-1]
    return last


def _named_columns(sweep: _Sweep) -> Dict[str, _Column]:
    """Return all columns by name. Only a name that is taken gets its kind added."""
    scalars = {column.name for column in sweep.scalars}
    columns = {"run": sweep.runs}
    for column in sweep.hparams + sweep.scalars:
        name = column.name
        while name in columns or (column.is_hparam and name in scalars):
            name += " (hparam)" if column.is_hparam else " (scalar)"
        columns[name] = column
    return columns


def _sort_column(sweep: _Sweep, name: str) -> _Column:
    columns = _named_columns(sweep)
    if name not in columns:
        similar = difflib.get_close_matches(name, columns, n=5, cutoff=0)
        raise _Refusal(
            f"cannot sort by {name!r}: there is no such hparam or scalar among those "
            f"chosen; the closest names are {', '.join(similar)}"
        )
    return columns[name]


def _sweep_csv(sweep: _Sweep, order: List[int]) -> Iterator[str]:
    columns = _named_columns(sweep)
    yield ",".join(map(_csv_cell, columns))
    for row in order:
        cells = [column.cells[row] for column in columns.values()]
        yield ",".join(
            _csv_cell(cell) if isinstance(cell, str) else _value_text(cell, digits="")
            for cell in cells
        )


def _sweep_table(
    sweep: _Sweep, key: _Column, order: List[int], width: int
) -> List[str]:
    """Return the table, what all runs share, and what there was no room for."""
    relevant = {sweep.runs, key, *sweep.differing, *sweep.scalars}
    columns = {
        name: column
        for name, column in _named_columns(sweep).items()
        if column in relevant
    }

    texts = _column_texts(columns, order, width)
    shown = {"run"}
    room = width - _column_width(texts["run"])
    for name in _by_importance(columns, key):
        if _column_width(texts[name]) <= room:
            shown.add(name)
            room -= _column_width(texts[name])

    names = [name for name in columns if name in shown]
    header, *rows = zip(*(texts[name] for name in names))
    align = "".join(">" if columns[name].is_numeric() else "<" for name in names)
    lines = list(filter(None, _table(header, rows, align)))
    if sweep.shared:
        shared = [f"{name}={text}" for name, text in sweep.shared.items()]
        lines += ["", *_listed(sweep.shared_title, shared, width)]
    left_out = [name for name in columns if name not in shown]
    if left_out:
        lines += ["", *_listed("Left out for room (see --csv)", left_out, width)]
    return lines


def _column_texts(
    columns: Dict[str, _Column], order: List[int], width: int
) -> Dict[str, List[str]]:
    """Return each column's heading and cells. If room is short, a heading wraps."""
    longest = width // 3
    texts = {}
    for name, column in columns.items():
        cells = _shortened_together([column.text(row) for row in order], longest)
        texts[name] = [_shortened(name, longest), *cells]

    if sum(map(_column_width, texts.values())) > width:
        for name, cells in texts.items():
            cells[:1] = [_shortened(half, longest) for half in _in_two_lines(name)]
    return texts


def _column_width(cells: List[str]) -> int:
    return 2 + max(map(_text_width, cells))


def _in_two_lines(name: str) -> Tuple[str, str]:
    """Break a heading after the separator that is closest to its middle."""
    breaks = [match.end() for match in re.finditer(r"[/._ ](?=.)", name)]
    at = min(breaks, key=lambda at: abs(2 * at - len(name)), default=0)
    return name[:at].rstrip(), name[at:]


def _by_importance(columns: Dict[str, _Column], key: _Column) -> List[str]:
    """Name the sort key first, and then scalars and hparams by turns."""
    others = [name for name in columns if name != "run"]
    first = [name for name in others if columns[name] is key]
    others = [name for name in others if name not in first]
    scalars = [name for name in others if not columns[name].is_hparam]
    hparams = [name for name in others if columns[name].is_hparam]
    turns = itertools.zip_longest(scalars, hparams)
    return first + [name for turn in turns for name in turn if name is not None]


def _listed(title: str, items: List[str], width: int) -> List[str]:
    """Return a title and a list, broken into lines only between its items."""
    lines = [_shortened(title + ":", width)]
    for index, item in enumerate(items):
        text = _shortened(item, width - 3) + ("," if index < len(items) - 1 else "")
        if _text_width(f"{lines[-1]} {text}") > min(width, 160):
            lines.append(" ")
        lines[-1] += " " + text
    return lines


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


class _Plotter:
    """Turns what runs have caught up with into lines of text."""

    def __init__(self, smooth: float, log: bool) -> None:
        self._smooth = smooth
        self._log = log
        self._names: List[str] = []  # by number; a run keeps its own when others appear
        self._pens = _Pens(0)

    def lines(
        self, runs: List[_LoggedRun], width: int, height: Optional[int]
    ) -> List[str]:
        """Return all charts; or, given a height, as many as fit into it."""
        curves = _curves_by_tag(self._numbered(runs))
        tags = list(curves)
        if not tags:
            return []

        across = max(min(width // _MIN_PLOT_WIDTH, len(tags), 2), 1)
        each_width = (width - 3 * (across - 1)) // across
        bands = [tags[at : at + across] for at in range(0, len(tags), across)]
        each_height = None
        if height is not None:
            legend_height = min(math.ceil(len(runs) / 4), 5)  # roughly
            del bands[max(height // (_MIN_PLOT_HEIGHT + legend_height + 1), 1) :]
            each_height = (height - 1) // len(bands) - 1

        lines = []
        for band in bands:
            panels = [self._panel(t, curves[t], each_width, each_height) for t in band]
            lines += [*_side_by_side(panels, each_width + 3), ""]

        unseen = len(tags) - sum(map(len, bands))
        if unseen:
            note = f"No room for {_counted(unseen, 'more tag')}; choose with --tag"
            return lines + [_shortened(note, width)]
        return lines[:-1]

    def _numbered(self, runs: List[_LoggedRun]) -> Dict[int, _LoggedRun]:
        """Number the runs, each as before if it is known, and choose pens for them."""
        numbers = {name: number for number, name in enumerate(self._names)}
        numbered = {}
        for run in _in_natural_order(runs):
            numbered[numbers.setdefault(run.name, len(numbers))] = run
        self._names = list(numbers)
        self._pens = _Pens(sum(1 for run in runs if run.history.curves))
        return numbered

    def _panel(
        self,
        tag: str,
        curves: Dict[int, _RewoundCurve],
        width: int,
        height: Optional[int],
    ) -> List[str]:
        chart = _ThinnedChart(curves, self._smooth, self._log, columns=2 * width)
        title = self._pens.styled(_BOLD, _shortened(tag, width))
        notes = [self._pens.styled(_FAINT, _shortened(n, width)) for n in chart.notes]

        if height is None:
            legend = self._legend(chart, width, len(curves))
            height = _PLOT_HEIGHT
        else:
            legend = self._legend(chart, width, max(height // 3, 1))
            height -= len(legend) + len(notes)
        rows = max(height - 3, 3)  # less the title and the axis of steps
        return [title, *self._axes(chart, width, rows), *legend, *notes]

    def _axes(self, chart: _ThinnedChart, width: int, rows: int) -> List[str]:
        """Draw a chart's lines, with an axis to their left and one below."""
        frame = self._pens.frame
        y = chart.y_axis([line.drawn for line in chart.lines], min((rows + 1) // 2, 6))
        gaps = max(len(y.ticks) - 1, 1)
        if gaps < rows:
            rows -= (rows - 1) % gaps  # so that each tick falls on a line
        labels = {round((1 - at) * (rows - 1)): label for at, label in y.ticks}
        margin = max(y.longest_label(), 5)

        columns = max(width - margin - 2, 2)
        x = _step_axis(chart.first_step, chart.last_step, max(columns // 10, 2))
        canvas = _DotCanvas(columns, rows)
        for run, _, trace in chart.lines:
            for stretch in trace.stretches:
                xs = [x.fraction(trace.steps[index]) for index in stretch]
                ys = [y.fraction(trace.numbers[index]) for index in stretch]
                canvas.draw(run, list(zip(xs, ys)))

        lines = []
        for row in range(rows):
            edge = frame.left_tick if row in labels else frame.left
            label = labels.get(row, "").rjust(margin)
            lines.append(f"{label} {edge}{canvas.line(row, self._pens)}")
        return lines + _step_ruler(x, frame, margin + 2, columns)

    def _legend(self, chart: _ThinnedChart, width: int, most_lines: int) -> List[str]:
        """Name each run with its last value as logged, in as many columns as fit."""
        values = [_short_number(line.logged.numbers[-1]) for line in chart.lines]
        value_width = max(map(len, values))
        names = [self._names[line.run] for line in chart.lines]
        beside_name = value_width + 7  # with the indent, the mark and the spaces
        names = _shortened_together(names, width - beside_name)
        name_width = max(map(_text_width, names))

        entries = []
        for line, name, value in zip(chart.lines, names, values):
            mark = self._pens.coloured(line.run, self._pens.mark(line.run))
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
    plotter = _Plotter(args.smooth, args.log)
    if args.follow:
        _follow(logs, plotter, console)
        return

    for run in logs.runs:
        run.catch_up()
    lines = plotter.lines(logs.runs, shutil.get_terminal_size().columns - 1, None)
    if not lines and not logs.damage():
        where = " under such a tag" if args.tag else ""
        raise _Refusal(f"{logs.path}: no scalars{where}")
    console.write("".join(line + "\n" for line in lines))


def _follow(logs: _Logs, plotter: _Plotter, console: _Console) -> None:
    """Draw again whenever the logs or the window change, until Ctrl-C.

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
            with contextlib.suppress(FileNotFoundError):  # a folder is being deleted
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
    status = _shortened(f"{status} Following {logs.path}", width)

    height = size.lines - 1 if on_screen else None
    lines = plotter.lines(logs.runs, width, height) or ["No scalars yet."]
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


def _svg_axes(x: _Axis, y: _Axis, drawing: str) -> str:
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
    return (
        f'<div class="axes" style="{margins}"><svg width="100%" height="190">'
        f'{"".join(parts)}<svg viewBox="0 0 {_VIEW_WIDTH} {_VIEW_HEIGHT}" '
        f'preserveAspectRatio="none">{drawing}</svg></svg></div>'
    )


def _page_step_axis(first: int, last: int, y: _Axis) -> _Axis:
    """Return an axis with as many ticks as have room for their labels on a phone."""
    for gaps in 6, 4, 2:
        axis = _step_axis(first, last, gaps)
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
        [_place(x.fraction(trace.steps[i]), y.fraction(trace.numbers[i])) for i in each]
        for each in trace.stretches
    ]


def _svg_line(line: _Line, x: _Axis, y: _Axis) -> str:
    """Draw one run's curve, with the steps and logged values of its points."""
    stretches = _places(line.drawn, x, y)
    # A point alone would vanish, and so would a line within one place.
    dots = [stretch[:1] for stretch in stretches if len(set(stretch)) == 1]
    paths = _svg_path("drawn", stretches) + _svg_path("dots", dots)
    if line.logged is not line.drawn:
        paths = _svg_path("logged", _places(line.logged, x, y)) + paths

    indices = line.drawn.indices()
    if not indices:
        return f"<g {_of_run(line.run)}>{paths}</g>"
    steps = [line.logged.steps[index] for index in indices]
    changes = " ".join(map(str, map(operator.sub, steps, [0, *steps])))
    values = " ".join(_value_text(line.logged.numbers[i], ".7g") for i in indices)
    data = f'data-steps="{changes}" data-values="{values}"'
    return f"<g {_of_run(line.run)} {data}>{paths}</g>"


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
    for entry in _evenly(entries, _HISTOGRAM_STEPS):
        buckets = _buckets(entry.load())
        if buckets:
            percentiles[entry.step] = _percentiles(buckets)
    if not percentiles:
        return '<p class="faint">No values.</p>'

    numbers = [number for each in percentiles.values() for number in each]
    y = _linear_axis(min(numbers), max(numbers), gaps=6)
    x = _page_step_axis(min(percentiles), max(percentiles), y)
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


class _Report:
    """Makes the page of runs that have caught up. Each method gives one part of it."""

    def __init__(self, logs: _Logs, smooth: float, log: bool, media: int) -> None:
        self._logs = logs
        self._runs = _in_natural_order(logs.runs)
        self._curves = _curves_by_tag(dict(enumerate(self._runs)))
        self._smooth = smooth
        self._log = log
        self._media = media

        # A path may be private; its last part says enough.
        self._title = os.path.basename(os.path.abspath(logs.path)) or logs.path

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
        curves = [curve for each in self._curves.values() for curve in each.values()]
        runs = _counted(len(self._runs), "run")
        points = _counted(sum(len(curve.steps) for curve in curves), "point")
        now = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())
        return f"{runs} &middot; {points} &middot; as of {now}"

    def _run_styles(self) -> str:
        """Give each run a colour. When those run out, they come again with dashes."""
        rules = []
        for run in range(len(self._runs)):
            turn, index = divmod(run, len(_COLOURS))
            dashes, border = _DASHES[turn % len(_DASHES)]
            colour = _COLOURS[index]
            rules.append(
                f".r{run}{{--colour:{colour};--dashes:{dashes};--border:{border}}}"
            )
        return "\n".join(rules)

    def _run_name(self, run: _LoggedRun) -> str:
        return self._title if run.name == "." else run.name

    def _label(self, run: int) -> str:
        """Return a run's name after a stroke of its colour."""
        name = _html_name(self._run_name(self._runs[run]))
        return f'<span class="run"><i></i><span>{name}</span></span>'

    def _run_list(self) -> str:
        labels = [
            f'<label {_of_run(run)}><input type="checkbox" autocomplete="off" checked '
            f"hidden>{self._label(run)}</label>"
            for run in range(len(self._runs))
        ]
        buttons = [f'<button value="{x}" hidden>{x}</button>' for x in ("all", "none")]
        content = f"<h2>Runs{''.join(buttons)}</h2><div>{''.join(labels)}</div>"
        hidden = " hidden" if len(self._runs) == 1 else ""
        return f"<nav{hidden}>{content}</nav>"

    def _sweep(self) -> str:
        last_values = [
            {tag: curve.numbers[-1] for tag, curve in run.history.curves.items()}
            for run in self._runs
        ]
        sweep = _Sweep(self._runs, last_values)
        parts = []
        if sweep.differing or sweep.scalars:
            parts.append(self._sweep_table(sweep.differing + sweep.scalars))
        if sweep.shared:
            shared = " ".join(
                f"<li>{_html_name(name)} = <b>{_html(text)}</b></li>"
                for name, text in sweep.shared.items()
            )
            parts.append(
                f'<h3>{sweep.shared_title}</h3><ul class="shared">{shared}</ul>'
            )
        return _section("Overview", "sweep", parts)

    def _sweep_table(self, columns: List[_Column]) -> str:
        head = "<th><div>run</div></th>"
        rows = []
        for run in range(len(self._runs)):
            name = f'<th data-rank="{run}"><div>{self._label(run)}</div></th>'
            rows.append([f"<tr {_of_run(run)}>", name])

        for column in columns:
            style = ' class="number"' if column.is_numeric() else ""
            kind = "hparam" if column.is_hparam else "last value"
            name = _html_name(column.name)
            head += f"<th{style}><small>{kind}</small><div>{name}</div></th>"
            for rank, row in enumerate(column.order()):
                text = _html(column.text(row))
                ranked = "" if column.is_missing(row) else f' data-rank="{rank}"'
                content = text if style else f"<div>{text}</div>"
                rows[row].append(f"<td{style}{ranked}>{content}</td>")

        body = "\n".join("".join(row) + "</tr>" for row in rows)
        table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
        hint = '<p id="wider" class="faint" hidden>Scroll sideways for more.</p>'
        return f'<div class="card scroll">{table}</div>{hint}'

    def _scalars(self) -> str:
        columns = self._affordable_columns()
        by_prefix = collections.defaultdict(list)
        for tag, curves in self._curves.items():
            prefix, slash, _ = tag.partition("/")
            chart = _ThinnedChart(curves, self._smooth, self._log, columns)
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

        notes = ["by step"]
        if self._log:
            notes.append("log scale")
        if self._smooth:
            notes.append(
                f"smoothed by {self._smooth:g}, over the logged values in pale"
            )
        return _section("Scalars", "grid", groups, ", ".join(notes))

    def _affordable_columns(self) -> int:
        lengths = [
            len(c.steps) for each in self._curves.values() for c in each.values()
        ]
        # Smoothing adds a second path, but no second set of values for hovering.
        budget = _PAGE_POINTS * (0.75 if self._smooth else 1)
        for columns in _PAGE_COLUMNS:
            if sum(min(length, 2 * columns) for length in lengths) <= budget:
                break
        return columns

    def _figure(self, tag: str, chart: _ThinnedChart) -> str:
        traces = [trace for line in chart.lines for trace in (line.logged, line.drawn)]
        y = chart.y_axis(traces, gaps=6)
        x = _page_step_axis(chart.first_step, chart.last_step, y)
        content = _svg_axes(
            x, y, "".join(_svg_line(line, x, y) for line in chart.lines)
        )

        if len(chart.lines) <= 4:  # more would crowd it; the overview has them all
            entries = [
                f"<span {_of_run(line.run)}>{self._label(line.run)} "
                f"<b>{_short_number(line.logged.numbers[-1])}</b></span>"
                for line in chart.lines
            ]
            content += f'<div class="legend">{"".join(entries)}</div>'
        content += "".join(f'<p class="faint">{note}</p>' for note in chart.notes)
        return _card(tag, content)

    def _entries(self, kind: str) -> Dict[str, Dict[int, List[_Item]]]:
        """Return all entries of a kind, by tag and by the number of their run."""
        found: Dict[str, Dict[int, List[_Item]]] = collections.defaultdict(dict)
        for number, run in enumerate(self._runs):
            for (tag, its_kind), entries in run.history.entries.items():
                if its_kind == kind:
                    found[tag][number] = entries
        return {tag: found[tag] for tag in sorted(found, key=_natural)}

    def _histograms(self) -> str:
        cards = []
        for tag, by_run in self._entries("histograms").items():
            for run, entries in by_run.items():
                legend = f'<div class="legend"><span>{self._label(run)}</span></div>'
                content = _svg_bands(entries) + legend
                cards.append(_card(tag, content, _of_run(run, " card")))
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

    def _strip(self, run: int, entries: List[_Item]) -> str:
        """Show some steps of one run's media tag, side by side."""
        figures = []
        for entry in _evenly(entries, self._media):
            step = f"step {entry.step}"
            media = [
                _html_medium(each, f"{entry.tag}, {step}") for each in _media(entry)
            ]
            caption = f'<figcaption class="faint">{step}</figcaption>'
            figures.append(
                f'<figure class="{entry.kind}">{"".join(media)}{caption}</figure>'
            )

        heading = self._label(run)
        if len(figures) < len(entries):
            heading += (
                f" <small>{len(figures)} of {_counted(len(entries), 'step')}</small>"
            )
        strip = f'<div class="strip">{"".join(figures)}</div>'
        return f"<div {_of_run(run)}><p>{heading}</p>{strip}</div>"

    def _left_out(self) -> str:
        tags = collections.defaultdict(set)  # by what to call their kind
        for run in self._runs:
            for tag, kind in run.history.entries:
                if kind == "graph":  # it has no tag
                    tags["Graphs, in runs"].add(self._run_name(run))
                elif kind not in (*_MEDIA_KINDS, "histograms", "hparams"):
                    tags[_TENSORBOARD_ONLY.get(kind, f"Other data ({kind})")].add(tag)

            folder = os.path.dirname(run.files[0].path)
            if os.path.exists(os.path.join(folder, _PROJECTOR_CONFIG)):
                tags["Embeddings, in runs"].add(self._run_name(run))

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
            text = str(DamagedFile(path, damage.offset, damage.cause))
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

    for run in logs.runs:
        run.catch_up()
    page = _Report(logs, args.smooth, args.log, args.media).page().encode("utf-8")

    os.makedirs(os.path.dirname(os.path.abspath(args.output)), exist_ok=True)
    with open(args.output, "wb") as file:
        file.write(page)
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


def _lies_in(path: str, folder: str) -> bool:
    """Say whether a path is a folder or lies in it, once links are followed."""
    path, folder = [
        os.path.normcase(os.path.join(os.path.realpath(each), ""))
        for each in (path, folder)
    ]
    return path.startswith(folder)


def _create(path: str, folder: str, mode: str) -> IO[bytes]:
    """Open a file for writing, unless a link that was there leads out of `folder`."""
    if not _lies_in(path, folder):
        raise _Refusal(f"{path}: a link leads out of {folder}")
    os.makedirs(os.path.dirname(path), exist_ok=True)
    return open(path, mode)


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
        raise _Refusal(f"{logs.path}: no images, audio or text")
    console.print([f"Wrote {_counted(count, 'file')} to {args.output}"])


def _extract_entry(entry: _Item, folder: str, names: _Names, output: str) -> int:
    """Write one step of a tag, and return the number of its files."""
    media = _media(entry)
    for index, medium in enumerate(media):
        stem = f"{entry.step:06}"
        if len(media) > 1:
            stem += f"-{index}"
        with _create(names.new(folder, stem, medium.suffix), output, "wb") as file:
            file.write(medium.data)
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
        self._wanted = run.wanted
        self._plugins: _Plugins = {}
        self._chosen = None if media is None else _chosen_media(run, media)
        # The metadata of a dropped value, which the tag's first kept one must carry.
        # It is empty once that is done.
        self._owed: Dict[str, bytes] = {}

    def records(self, path: str, parts: List[_Part]) -> List[bytes]:
        """Return what is wanted of a block, in order."""
        kept = []
        for part in sorted(parts, key=lambda part: part.group.offsets[0]):
            kept += self._of_part(path, part)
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
            elif "metadata" in message and tag not in self._owed:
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
            history.add(_Batch([], tagger.batch(file.path, parts).entries))
    return {
        (entry.path, entry.offset, entry.slot)
        for entries in history.entries.values()
        for entry in _evenly(entries, count)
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

    events = 0
    salvages = []
    for run in logs.runs:
        selection = _Selection(run, args.media)
        for file in _readable(run):
            salvage = _Salvage(file)
            with _create(_copy_target(run, file, output), output, "xb") as stream:
                for parts in salvage.blocks():
                    records = selection.records(file.path, parts)
                    stream.writelines(records)
                    events += len(records)
            run.problems += salvage.damage
            salvages.append(salvage)

    files = _counted(len(salvages), "file")
    lines = [f"Copied {_counted(events, 'event')} in {files} to {args.output}"]
    lost = sum(salvage.lost for salvage in salvages)
    if lost:
        lines.append(f"Lost {_counted(lost, 'byte')} to damage")
    cut_off = sum(salvage.cut_off for salvage in salvages)
    if cut_off:
        lines.append(f"Left out {_counted(cut_off, 'byte')} of unfinished last records")
    console.print(lines)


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
_LOG = _switch("--log", "use a logarithmic scale for the values")
_SMOOTH = _Option(
    "--smooth",
    type=_smoothing_weight,
    default=0.0,
    metavar="W",
    help="smooth as TensorBoard's slider does: from 0, the default, to below 1",
)


class _Command(NamedTuple):
    function: Callable[[_Logs, argparse.Namespace, _Console], None]
    help: str
    options: Sequence[_Option] = ()


_COMMANDS = {
    "summary": _Command(
        _summary,
        "each run's tags: kind, count, steps, last, min, max and trend",
        [_REWIND],
    ),
    "scalars": _Command(_scalars, "every point, as CSV", [_REWIND]),
    "memory": _Command(
        _memory, "time and bytes per graph node; PATH may be a bare RunMetadata"
    ),
    "dump": _Command(_dump, "every event, as one JSON object a line"),
    "verify": _Command(_verify, "each damaged file, with offset and cause"),
    "compare": _Command(
        _compare,
        "a row for each run: the hparams that differ, and the last values",
        [
            _Option("--sort", default="run", metavar="NAME", help="an hparam or a tag"),
            _switch("--descending", "put the highest first"),
            _switch("--csv", "print every column in full, as CSV"),
        ],
    ),
    "plot": _Command(
        _plot,
        "a chart of each scalar, in the terminal",
        [_SMOOTH, _LOG, _switch("--follow", "draw again as the logs grow")],
    ),
    "report": _Command(
        _report,
        "one HTML file to open or send",
        [
            _destination("FILE", "the page to write"),
            _SMOOTH,
            _LOG,
            _media_limit(
                "steps to show of each image, audio or text tag; default 4", 4
            ),
        ],
    ),
    "extract": _Command(
        _extract,
        "images, audio and text as files, by run, tag and step",
        [_destination("FOLDER", "where to put the files")],
    ),
    "copy": _Command(
        _copy,
        "new event files with only what is wanted, and without damage",
        [
            _destination("FOLDER", "where to put the new runs"),
            _media_limit("steps to keep of each image or audio tag; default all"),
        ],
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
        if len(after) == 2:  # so they are the command and the path
            words[at:] = [after[0], "--", after[1]]
    return words


def _arguments(argv: Optional[Sequence[str]]) -> argparse.Namespace:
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
            "path", metavar="PATH", help="an event file, a run, or a folder of runs"
        )
        for option in command.options:
            subparser.add_argument(*option.flags, **option.settings)
        _add_filters(subparser, "")

    args = parser.parse_args(
        _command_before_dashes(sys.argv[1:] if argv is None else argv)
    )
    args.run = (args.early_run + args.run) or None
    args.tag = (args.early_tag + args.tag) or None
    return args


def _execute(args: argparse.Namespace, console: _Console) -> List[DamagedFile]:
    """Run a command, and return the damage that it met."""
    progress = console.show_progress if sys.stderr.isatty() else None
    logs = _Logs(args.path, args.run, args.tag, progress)
    may_wait = args.command == "plot" and args.follow
    if not (logs.runs or logs.damage() or may_wait):
        where = " in such a run" if args.run else ""
        raise _Refusal(f"{args.path}: no event files{where}")

    _COMMANDS[args.command].function(logs, args, console)
    console.flush()
    return logs.damage()


def _main(argv: Optional[Sequence[str]] = None) -> int:
    """Run a command line, and return its exit status."""
    args = _arguments(argv)
    console = _Console()
    errors = []
    try:
        damage = _execute(args, console)
        status = _DAMAGED if damage else 0
        if args.command != "verify":  # whose output it is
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

    console.clear_progress()
    for text in errors:
        print(f"{_PROGRAM}: {_printable(text)}", file=sys.stderr)
    return status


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
    sys.exit(_main())
