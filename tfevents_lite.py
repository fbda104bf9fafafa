"""A TensorBoard writer in one file: standard library only, Python 3.6 and later.

    with Writer("runs/first") as writer:
        writer.add_scalar("loss", 0.25, global_step=1)

Every call hands its whole record to the operating system before it returns. A wrong call raises
TypeError or ValueError and writes nothing. NumPy, torch, Pillow and matplotlib objects are
accepted, but those libraries are never imported here.

Each section uses only those above it. The optional proto_wire.py reads event files back.
"""

import bisect
import contextlib
import functools
import io
import itertools
import math
import operator
import os
import re
import struct
import sys
import threading
import time
import warnings
from array import array as _typed_array
from typing import (
    IO, Any, Dict, Hashable, Iterable, Iterator, List, Mapping, NamedTuple, Optional, Sequence,
    Set, Tuple, Type, Union,
)

__version__ = "1.0.0"
__all__ = [
    "Array", "Checkpoint", "Checkpoints", "Node", "SummaryWriter", "Writer", "crc32c",
    "load_weights", "masked_crc32c", "node_stats_from_span", "save_weights",
]

_BUFFERS = (bytes, bytearray, memoryview)
_Bytes = Union[bytes, bytearray, memoryview]
_Path = Union[str, "os.PathLike[str]"]
_Shape = Tuple[int, ...]

_MAX_SIZE = 2**31 - 1  # protobuf's ceiling for a message, in bytes
_MAX_DEPTH = 64  # of nested lists, mappings and messages
_MAX_TAGS = 10_000  # entries in any table that is keyed by tag


# ==== Wire: the protobuf encoding (https://protobuf.dev/programming-guides/encoding/) ====

# TensorBoard's messages, as "number name type". A star marks a repeated field. Enums and signed
# integers of any width are "int". Event is complete; the others hold the fields that we use.
_SCHEMA = """
Event: 1 wall_time double, 2 step int, 3 file_version string, 4 graph_def bytes, 5 summary Summary,
    6 log_message LogMessage, 7 session_log SessionLog, 8 tagged_run_metadata TaggedRunMetadata,
    9 meta_graph_def bytes, 10 source_metadata SourceMetadata;
LogMessage: 1 level int, 2 message string;
SessionLog: 1 status int, 2 checkpoint_path string, 3 msg string;
TaggedRunMetadata: 1 tag string, 2 run_metadata bytes;
SourceMetadata: 1 writer string;
Summary: 1 value *Value;
Value: 1 tag string, 2 simple_value float, 3 obsolete_old_style_histogram bytes, 4 image Image,
    5 histo Histogram, 6 audio Audio, 7 node_name string, 8 tensor Tensor, 9 metadata Metadata;
Metadata: 1 plugin_data PluginData, 2 display_name string, 3 summary_description string,
    4 data_class int;
PluginData: 1 plugin_name string, 2 content bytes;
Image: 1 height int, 2 width int, 3 colorspace int, 4 encoded_image_string bytes;
Histogram: 1 min double, 2 max double, 3 num double, 4 sum double, 5 sum_squares double,
    6 bucket_limit *double, 7 bucket *double;
Audio: 1 sample_rate float, 2 num_channels int, 3 length_frames int, 4 encoded_audio_string bytes,
    5 content_type string;
Tensor: 1 dtype int, 2 tensor_shape Shape, 3 version_number int, 4 tensor_content bytes,
    5 float_val *float, 6 double_val *double, 7 int_val *int, 8 string_val *bytes,
    9 scomplex_val *float, 10 int64_val *int, 11 bool_val *bool, 12 dcomplex_val *double,
    13 half_val *int, 14 resource_handle_val *Resource, 15 variant_val *Variant,
    16 uint32_val *uint, 17 uint64_val *uint, 18 float8_val bytes;
Shape: 2 dim *Dim, 3 unknown_rank bool;
Dim: 1 size int, 2 name string;
Resource: 1 device string, 2 container string, 3 name string, 4 hash_code uint,
    5 maybe_type_name string, 6 dtypes_and_shapes *DtypeAndShape;
DtypeAndShape: 1 dtype int, 2 shape Shape;
Variant: 1 type_name string, 2 metadata bytes, 3 tensors *Tensor;

HParamsPluginData: 3 session_start_info SessionStartInfo;
SessionStartInfo: 1 hparams *HParam;
HParam: 1 key string, 2 value HParamValue;
HParamValue: 2 number_value double, 3 string_value string, 4 bool_value bool;
PrCurvePluginData: 2 num_thresholds uint;
MeshPluginData: 2 name string, 3 content_type int, 5 json_config string, 6 shape *int,
    7 components uint;
Layout: 2 category *Category;
Category: 1 title string, 2 chart *Chart;
Chart: 1 title string, 2 multiline Multiline, 3 margin Margin;
Multiline: 1 tag *string;
Margin: 1 series *Series;
Series: 1 value string, 2 lower string, 3 upper string;

GraphDef: 1 node *NodeDef;
NodeDef: 1 name string, 2 op string, 3 input *string, 4 device string, 5 attr *Attr;
Attr: 1 key string, 2 value AttrValue;
AttrValue: 1 list AttrList, 2 s bytes, 3 i int, 4 f float, 5 b bool;
AttrList: 2 s *bytes, 3 i *int, 4 f *float, 5 b *bool, 7 shape *Shape;
RunMetadata: 1 step_stats StepStats;
StepStats: 1 dev_stats *DeviceStats;
DeviceStats: 1 device string, 2 node_stats *NodeExecStats;
NodeExecStats: 1 node_name string, 2 all_start_micros int, 3 op_start_rel_micros int,
    4 op_end_rel_micros int, 5 all_end_rel_micros int, 6 memory *Memory, 7 output *Output,
    8 timeline_label string, 9 scheduled_micros int, 10 thread_id uint;
Memory: 1 allocator_name string, 2 total_bytes int, 3 peak_bytes int, 4 live_bytes int,
    5 allocator_bytes_in_use int, 6 allocation_records *AllocationRecord;
AllocationRecord: 1 alloc_micros int, 2 alloc_bytes int;
Output: 1 slot int, 3 tensor_description TensorDescription;
TensorDescription: 1 dtype int, 2 shape Shape, 4 allocation_description Allocation;
Allocation: 1 requested_bytes int, 2 allocated_bytes int, 3 allocator_name string,
    4 allocation_id int, 5 has_single_reference bool, 6 ptr uint;
"""
_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_WIRE_TYPES = dict(int=_VARINT, uint=_VARINT, bool=_VARINT, double=_FIXED64, float=_FIXED32)
_FIXED_SIZES = {_FIXED64: 8, _FIXED32: 4}


class _Field:
    def __init__(self, number: str, name: str, kind: str) -> None:
        self.number, self.name = int(number), name
        self.kind, self.repeated = kind.lstrip("*"), kind.startswith("*")
        self.wire_type = _WIRE_TYPES.get(self.kind, _DELIMITED)


def _read_schema() -> Iterator[Tuple[str, Dict[Union[int, str], _Field]]]:
    """Yield each message's name, and its fields both by number and by name."""
    for entry in _SCHEMA.split(";")[:-1]:
        name, listing = entry.split(":")
        fields = [_Field(*text.split()) for text in listing.split(",")]
        yield name.strip(), {**{f.number: f for f in fields}, **{f.name: f for f in fields}}


_MESSAGES = dict(_read_schema())


@contextlib.contextmanager
def _about(subject: str, mistyped: Type[Exception] = TypeError) -> Iterator[None]:
    """Put `subject`, a tag or a file, in front of any complaint about input inside the block."""
    try:
        yield
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        kind = mistyped if isinstance(error, TypeError) else ValueError
        raise kind(f"{subject}: {error}") from error


def _expect(value: Any, kind: Any, wanted: str) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"expected {wanted}, got {type(value).__name__}")
    return value


def _deeper(depth: int) -> int:
    if depth >= _MAX_DEPTH:
        raise ValueError(f"nested deeper than {_MAX_DEPTH} levels")
    return depth + 1


def _varint(number: int) -> bytes:
    out = bytearray()
    while number > 0x7F:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    out.append(number)
    return bytes(out)


def _encode(message: str, values: Mapping[str, Any]) -> bytes:
    """Serialize a message of the schema. None is left out; zero is written, as a oneof needs.

    Bytes given for a nested message or for repeated numbers count as already serialized.
    """
    parts: List[_Bytes] = []
    for name, value in _expect(values, Mapping, f"a dict for {message}").items():
        field = _MESSAGES[message].get(name)
        if field is None:
            raise ValueError(f"{message} has no field {name!r}")
        if value is None:
            continue
        if field.repeated and field.wire_type != _DELIMITED:  # packed
            wire_type, items = _DELIMITED, [_encode_numbers(field.kind, value)]
        else:
            values_in_field = _expect(value, (list, tuple), "a list") if field.repeated else [value]
            wire_type, items = field.wire_type, [_encode_item(field, v) for v in values_in_field]
        for item in items:
            if len(item) > _MAX_SIZE:
                raise ValueError(f"{len(item)} bytes are past protobuf's limit of 2 GiB")
            length = _varint(len(item)) if wire_type == _DELIMITED else b""
            parts += _varint(field.number << 3 | wire_type), length, item
    return b"".join(parts)


def _encode_item(field: _Field, value: Any) -> _Bytes:
    if field.wire_type != _DELIMITED:
        return _encode_numbers(field.kind, [value])
    if field.kind == "string":
        return str.encode(_expect(value, str, f"a str for {field.name}"), "utf-8")
    if isinstance(value, _BUFFERS):
        return value
    return _encode(field.kind, value)


def _encode_numbers(kind: str, numbers: Any) -> _Bytes:
    if isinstance(numbers, _BUFFERS):
        return numbers
    if kind == "double":
        return struct.pack(f"<{len(numbers)}d", *numbers)
    if kind == "float":  # a typed array overflows to infinity, where struct alone would raise
        return struct.pack(f"<{len(numbers)}f", *_typed_array("f", numbers))
    return b"".join([_varint(_int64(number, kind != "uint") % 2**64) for number in numbers])


def _int64(value: Any, signed: bool = True) -> int:
    number = int(value)
    if not (-(2**63) <= number < 2**63 if signed else 0 <= number < 2**64):
        raise ValueError(f"{number} does not fit in {'int64' if signed else 'uint64'}")
    return number


def _signed(varint: int) -> int:
    return varint - 2**64 if varint >= 2**63 else varint


def _read_varint(data: _Bytes, at: int) -> Tuple[int, int]:
    """Return the number that starts at offset `at`, and the offset after it."""
    number = shift = 0
    for byte in data[at : at + 10]:
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80 and number < 2**64:  # a number only grows, so one too large is refused
            return number, at + shift // 7
    raise ValueError("a varint is cut off or too long")


def _split(message: str, data: _Bytes) -> Iterator[Tuple[_Field, Any]]:
    """Yield the known fields of a serialized message, each with its varint or its bytes."""
    fields, at, end = _MESSAGES[message], 0, len(data)
    value: Any
    while at < end:
        key, at = (data[at], at + 1) if data[at] < 0x80 else _read_varint(data, at)
        wire_type = key & 7
        if not 8 <= key < 2**32 or wire_type not in (_DELIMITED, _VARINT, _FIXED64, _FIXED32):
            raise ValueError(f"{message} has an invalid field key, {key}")
        if wire_type in _FIXED_SIZES:
            value = _FIXED_SIZES[wire_type]
        elif at < end and data[at] < 0x80:
            value, at = data[at], at + 1
        else:
            value, at = _read_varint(data, at)
        if wire_type != _VARINT:
            value, at = data[at : at + value], at + value
            if at > end:
                raise ValueError(f"{message} is cut off inside field {key >> 3}")
        field = fields.get(key >> 3)
        if field:
            if wire_type != field.wire_type and not (field.repeated and wire_type == _DELIMITED):
                raise ValueError(f"{message}.{field.name} has wire type {wire_type}")
            yield field, value


def _unpack_numbers(field: _Field, data: _Bytes) -> List[Any]:
    """Return the floats, or the raw varints, of a packed field."""
    if field.wire_type != _VARINT:
        count, rest = divmod(len(data), _FIXED_SIZES[field.wire_type])
        if rest:
            raise ValueError(f"{field.name} is cut off inside a number")
        return list(struct.unpack(f"<{count}{field.kind[0]}", data))
    numbers, at = [], 0
    while at < len(data):
        number, at = _read_varint(data, at)
        numbers.append(number)
    return numbers


def _validate(message: str, data: _Bytes, depth: int = 0) -> None:
    """Raise ValueError unless `data` parses: one record that does not can stop TensorBoard."""
    depth = _deeper(depth)
    for field, value in _split(message, data):
        if field.kind in _MESSAGES:
            _validate(field.kind, value, depth)
        elif field.kind == "string":
            with _about(f"{message}.{field.name} is not UTF-8"):
                str(value, "utf-8")
        elif field.wire_type != _DELIMITED and not isinstance(value, int):
            _unpack_numbers(field, value)


def _is_serialized(source: Any) -> bool:
    return hasattr(source, "SerializeToString") or isinstance(source, _BUFFERS)


def _serialized(message: str, source: Any) -> bytes:
    """Return the checked bytes of a message that was built elsewhere."""
    if hasattr(source, "SerializeToString"):
        source = source.SerializeToString()
    wanted = f"a serialized {message} or an object with SerializeToString()"
    data = bytes(_expect(source, _BUFFERS, wanted))
    _validate(message, memoryview(data))
    return data


def _peek(message: str, data: _Bytes) -> Dict[str, Any]:
    """Return the last raw value of each field of a serialized message."""
    return {field.name: value for field, value in _split(message, data)}


# ==== CRC32C (RFC 3720, appendix B.4) ====


def _crc_of_byte(state: int) -> int:
    for _ in range(8):
        state = state >> 1 ^ (0x82F63B78 if state & 1 else 0)
    return state


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]
_CRC_MASK_DELTA = 0xA282EAD8


def _crc_update(state: int, data: _Bytes) -> int:
    """The definition: one table look-up per byte. Every faster path is tested against it."""
    table = _CRC_TABLE
    for byte in data:
        state = table[state & 0xFF ^ byte] ^ state >> 8
    return state


def _crc_fold(state: int, data: bytes) -> int:
    """_crc_update for long data, by a few big-integer operations (after arXiv 2412.16398).

    x^1285 + x^40 + x^38 + x^19 + x^8 + 1 is a multiple of the CRC's polynomial, also with every
    exponent times a power of two. XORing it onto the data leaves the CRC as it is. So the leading
    bits can be dropped, and XORed in at five later places, until little is left for the table.
    """
    bits, size = int.from_bytes(data, "little") ^ state, 8 * len(data)
    while size > 1350:
        unit = 1 << ((size - 32) // 1285).bit_length() - 1
        cut = min(1245 * unit, size - 1285 * unit) // 8 * 8
        head = bits & (1 << cut) - 1
        copies = head ^ head << 2 * unit ^ head << 21 * unit ^ head << 32 * unit ^ head << 40 * unit
        bits, size = bits >> cut ^ copies << 1245 * unit - cut, size - cut
    return _crc_update(0, bits.to_bytes(size // 8, "little"))


def crc32c(data: _Bytes) -> int:
    """Return the CRC-32C (Castagnoli) of a bytes-like object."""
    if not isinstance(data, bytes):
        data = memoryview(data).tobytes()
    if len(data) < 256:
        return _crc_update(0xFFFFFFFF, data) ^ 0xFFFFFFFF
    state = _crc_update(0xFFFFFFFF, data[: len(data) % 4])  # a fold needs four bytes or more
    for start in range(len(data) % 4, len(data), 2**17):  # pieces that stay in the CPU's cache
        state = _crc_fold(state, data[start : start + 2**17])
    return state ^ 0xFFFFFFFF


def masked_crc32c(data: _Bytes) -> int:
    """Return the CRC-32C as records store it: rotated right by 15 bits, plus a constant."""
    crc = crc32c(data)
    return (crc >> 15 | crc << 17) + _CRC_MASK_DELTA & 0xFFFFFFFF


# ==== Records and the event file ====
#
# A record, all little-endian:  length: u64 | masked CRC of length: u32 | Event | masked CRC: u32


@functools.lru_cache(maxsize=1024)
def _record_header(size: int) -> bytes:
    if size > _MAX_SIZE:
        raise ValueError(f"a record of {size} bytes is past protobuf's limit of 2 GiB")
    length = struct.pack("<Q", size)
    return length + struct.pack("<I", masked_crc32c(length))


def _record(event: bytes) -> bytes:
    return b"".join((_record_header(len(event)), event, struct.pack("<I", masked_crc32c(event))))


def _skim(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield each event, unchecked, up to the first record that runs past the end of `stream`."""
    left = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    while left >= 16:
        size = int.from_bytes(stream.read(12)[:8], "little")
        left -= size + 16
        if left >= 0:
            yield stream.read(size + 4)[:size]


def _event_files(folder: str) -> List[str]:
    """Return the paths of a run's event files, in the order in which TensorBoard reads them."""
    paths = [os.path.join(folder, name) for name in os.listdir(folder) if "tfevents" in name]
    return sorted(filter(os.path.isfile, paths))


def _host_name() -> str:
    if hasattr(os, "uname"):
        return os.uname().nodename
    import socket

    return socket.gethostname()


def _sync_folder(folder: str) -> None:
    """Make new names in `folder` durable. Windows and some network file systems cannot."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _replace_file(path: str, chunks: Iterable[_Bytes]) -> None:
    """Write a file atomically: whatever happens, `path` is the old file or the whole new one."""
    folder, name = os.path.split(os.path.abspath(path))
    os.makedirs(folder, exist_ok=True)
    temporary = os.path.join(folder, f".{name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.remove(temporary)
        raise
    _sync_folder(folder)


class _OpenFile(io.FileIO):
    """An unbuffered event file, and what is known about its end."""

    def __init__(self, path: str, mode: str) -> None:
        super().__init__(path, mode, opener=lambda p, flags: os.open(p, flags | os.O_APPEND, 0o666))
        self.checked = self.seek(0, os.SEEK_END)  # whole and still in its folder up to here
        self.due = 0.0  # when to check again
        self.unfinished = False  # a write is under way, failed or was interrupted

    def __del__(self) -> None:
        self.close()  # without a ResourceWarning: nothing is buffered

    def write_all(self, data: bytes) -> None:
        while data:
            self.unfinished = True
            data = data[self.write(data) :]
        self.unfinished = False

    def check(self) -> Optional[bytes]:
        """Return None if records may follow; else the records that a new file must take over."""
        try:
            status = os.fstat(self.fileno())
            present = os.path.exists(self.name) and os.path.samestat(status, os.stat(self.name))
            if self.unfinished or not present:
                self.seek(self.checked)
                tail = self.readall()
                whole = sum(len(event) + 16 for event in _skim(io.BytesIO(tail)))
                if not present:  # deleting sets ctime: if that came last, no record followed it
                    return tail[:whole] if status.st_ctime <= status.st_mtime else b""
                if whole < len(tail):  # torn: TensorBoard would read nothing that followed
                    return b""
        except (OSError, ValueError):  # a stale network handle, or closed by a signal handler
            return b""
        self.checked, self.due, self.unfinished = status.st_size, time.monotonic() + 1, False
        return None


class _EventFile:
    """One run's current file in this process, replaced whenever it is torn or deleted.

    Hold `lock()` around every other method. A signal handler may re-enter between any two steps,
    so each method works on the file that it saw and tolerates finding it closed.
    """

    def __init__(self, folder: str, prefix: str, suffix: str) -> None:
        self.folder, self.prefix, self.suffix = folder, prefix, suffix
        self._file: Optional[_OpenFile] = None
        self._pid, self._lock = os.getpid(), threading.RLock()
        self._fork_locks: Dict[int, Any] = {}

    def __reduce__(self) -> Tuple[Any, ...]:
        return _EventFile, (self.folder, self.prefix, self.suffix)

    def __del__(self) -> None:
        with contextlib.suppress(Exception), self.lock():  # there is no caller to tell
            self.close()

    @property
    def path(self) -> Optional[str]:
        return os.fsdecode(self._file.name) if self._file else None

    def lock(self) -> "threading.RLock":
        """Return the lock. After a fork, first give up the parent's lock and file."""
        if self._pid != os.getpid():
            lock = self._fork_locks.setdefault(os.getpid(), threading.RLock())
            with lock:
                if self._pid != os.getpid():
                    self._file, self._lock, self._pid = None, lock, os.getpid()
        return self._lock

    def open(self) -> _OpenFile:
        """Return a file that is in the folder and ends with a whole record."""
        old = self._file
        if old and old.closed and not old.unfinished:  # released
            with contextlib.suppress(FileNotFoundError):
                old = self._file = _OpenFile(os.fsdecode(old.name), "r+")
        rescued = old.check() if old else b""
        if rescued is not None:
            new = self._create(rescued)
            if self._file is old:
                self._file = new
                if old:
                    old.close()
            else:  # a signal handler got there first
                new.close()
                os.remove(new.name)
        return self._file or self.open()

    def append(self, records: bytes) -> None:
        file = self._file
        if file is None or file.unfinished or time.monotonic() >= file.due:
            file = self.open()
        try:
            file.write_all(records)
        except ValueError:  # a signal handler closed it
            self.open().write_all(records)

    def flush(self, sync: bool) -> None:
        if self._file:
            file = self.open()
            if sync:
                os.fsync(file.fileno())
                _sync_folder(self.folder)

    def release(self) -> None:
        """Give the descriptor back, but carry on in the same file next time."""
        if self._file:
            self._file.due = 0.0
            self._file.close()

    def close(self) -> None:
        if self._file and self._file.check():
            self.open()  # it was deleted, and holds records logged since
        self.release()
        self._file = None

    def _create(self, rescued: bytes) -> _OpenFile:
        file = None
        while file is None:
            os.makedirs(self.folder, exist_ok=True)
            taken = re.findall(r"\.tfevents\.([0-9]{10})", "/".join(os.listdir(self.folder)))
            stamp = max([int(time.time())] + [int(other) + 1 for other in taken])
            name = f"{self.prefix}.out.tfevents.{stamp:010d}.{_host_name()}{self.suffix}"
            with contextlib.suppress(FileExistsError):
                file = _OpenFile(os.path.join(self.folder, name), "x+")
        version = dict(wall_time=time.time(), file_version="brain.Event:2",
                       source_metadata=dict(writer="tfevents_lite"))
        header = _record(_encode("Event", version))
        try:
            file.write_all(header + rescued)
        except BaseException:  # or a full disk would fill up with empty files
            file.close()
            os.remove(file.name)
            raise
        file.checked = len(header + rescued)
        return file


def _folder_name(name: str) -> str:
    """Turn any text into one harmless path component, changing as little as possible."""
    unsafe = r'[\0-\x1f\x7f/\\:*?"<>|]' if os.name == "nt" else r"[\0-\x1f\x7f/]"
    # TensorBoard's Python loader mistakes a folder with "tfevents" in its name for a file.
    name = re.sub(unsafe + r"|^\.(?=\.?$)|(?<=tf)e(?=vents)", lambda m: f"%{ord(m[0]):02x}", name)
    data = name.encode("utf-8", "backslashreplace") or b"%"
    if len(data) > 255:
        data = data[:240].decode("utf-8", "ignore").encode("utf-8") + b"%%%08x" % crc32c(data)
    return os.fsdecode(data)  # the same bytes on disk under any locale


# ==== Arrays: one intake for lists, buffers, NumPy and torch ====


class _Dtype(NamedTuple):
    code: str  # for struct; of each half, if complex
    size: int
    tensorflow: int  # DataType in types.proto
    safetensors: str


_DTYPES = dict(
    bool=_Dtype("?", 1, 10, "BOOL"), bfloat16=_Dtype("H", 2, 14, "BF16"),
    int8=_Dtype("b", 1, 6, "I8"), uint8=_Dtype("B", 1, 4, "U8"),
    int16=_Dtype("h", 2, 5, "I16"), uint16=_Dtype("H", 2, 17, "U16"),
    int32=_Dtype("i", 4, 3, "I32"), uint32=_Dtype("I", 4, 22, "U32"),
    int64=_Dtype("q", 8, 9, "I64"), uint64=_Dtype("Q", 8, 23, "U64"),
    float16=_Dtype("e", 2, 19, "F16"), float32=_Dtype("f", 4, 1, "F32"),
    float64=_Dtype("d", 8, 2, "F64"),
    complex64=_Dtype("f", 8, 8, "C64"), complex128=_Dtype("d", 16, 18, ""),
)


class Array:
    """What load_weights returns: `.shape`, `.dtype` (a name), `.tolist()`; numpy.asarray works."""

    def __init__(self, shape: Iterable[int], dtype: str, data: _Bytes) -> None:
        self.shape, self.dtype = tuple(shape), dtype
        self._data = data  # row-major and little-endian; may be the caller's own memory

    def __repr__(self) -> str:
        return f"Array(shape={self.shape}, dtype={self.dtype!r})"

    def __array__(self, dtype: Any = None, copy: Optional[bool] = None) -> Any:
        """NumPy has no bfloat16, so that becomes float32, which holds it exactly."""
        plain, numpy = _without_bfloat16(self), _loaded("numpy")
        array = numpy.frombuffer(plain._data, numpy.dtype(plain.dtype).newbyteorder("<"))
        return array.reshape(self.shape).astype(dtype or array.dtype, copy=bool(copy))

    def tolist(self) -> Any:
        """Return nested lists of Python numbers, or one number if the shape is ()."""
        items = _unpack(self)
        for axis in reversed(range(len(self.shape))):
            size = self.shape[axis]
            items = [items[i * size : (i + 1) * size] for i in range(_product(self.shape[:axis]))]
        return items[0]


def _loaded(module: str) -> Any:
    """Return a library that the caller has imported, or None."""
    return sys.modules.get(module)


def _is_a(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(_loaded(module), name, ()))


def _product(sizes: Iterable[int]) -> int:
    return functools.reduce(operator.mul, sizes, 1)


def _array(value: Any, depth: int = 0) -> Array:
    """Take in any kind of array. Those that have a buffer never become Python numbers."""
    depth = _deeper(depth)
    if isinstance(value, Array):
        return value
    if isinstance(value, (str, Mapping)) or value is None:
        raise TypeError(f"expected an array of numbers, got {type(value).__name__}")
    if isinstance(value, (list, tuple, range)):
        return _from_sequence(value, depth)
    if _is_a(value, "torch", "Tensor"):
        return _from_torch(value)
    if _is_a(value, "PIL.Image", "Image"):
        image = value if value.mode in ("L", "RGB", "RGBA") else value.convert("RGBA")
        return Array((image.height, image.width, len(image.mode)), "uint8", image.tobytes())
    if isinstance(value, (*_BUFFERS, _typed_array)):
        return _from_buffer(memoryview(value))
    if hasattr(value, "__array__") and _loaded("numpy"):
        return _from_numpy(_loaded("numpy").asanyarray(value), depth)
    if hasattr(value, "tolist"):
        return _array(value.tolist(), depth)
    if isinstance(value, Iterable):
        return _from_sequence(list(value), depth)
    if not hasattr(value, "__float__") and not isinstance(value, complex):
        raise TypeError(f"expected an array of numbers, got {type(value).__name__}")
    return _from_numbers((), [value], {type(value)})


def _from_sequence(items: Sequence[Any], depth: int) -> Array:
    shape, first = [len(items)], items
    while first and type(first[0]) in (list, tuple):  # measure before anything is copied
        first, depth = first[0], _deeper(depth)
        shape.append(len(first))
    if _product(filter(None, shape)) > _MAX_SIZE:
        raise ValueError(f"a list of shape {tuple(shape)} is past the limit of 2**31 items")
    for axis, size in enumerate(shape[1:], 1):
        if not set(map(type, items)) <= {list, tuple}:  # some rows are arrays of other kinds
            del shape[axis:]
            break
        if set(map(len, items)) != {size}:
            raise ValueError(f"ragged rows, of lengths {sorted(set(map(len, items)))}")
        items = list(itertools.chain.from_iterable(items))
    types = set(map(type, items))
    if types <= {bool, int, float, complex}:
        return _from_numbers(shape, items, types)
    parts = [_array(item, depth) for item in items]
    shapes, dtypes = {part.shape for part in parts}, {part.dtype for part in parts}
    if len(shapes) > 1:
        raise ValueError(f"ragged items, of shapes {sorted(shapes)}")
    whole = all(name == "bool" or "int" in name for name in dtypes) and "uint64" not in dtypes
    dtype = dtypes.pop() if len(dtypes) == 1 else "int64" if whole else "float64"
    data = b"".join(_cast(part, dtype)._data for part in parts)
    return Array((*shape, *parts[0].shape), dtype, data)


def _from_numbers(shape: Iterable[int], numbers: Sequence[Any], types: Set[type]) -> Array:
    """Pack Python numbers in the dtype that NumPy would choose."""
    if complex in types:
        halves = [half for number in numbers for half in (number.real, number.imag)]
        return _pack(shape, "complex128", halves)
    dtypes = ["int64", "uint64"] if types and types <= {bool, int} else []
    for dtype in ["bool"] if types == {bool} else dtypes + ["float64"]:
        with contextlib.suppress(struct.error, OverflowError):  # an int is too large for it
            return _pack(shape, dtype, numbers)
    return _pack(shape, "float64", [_number(number) for number in numbers])


def _from_torch(tensor: Any) -> Array:
    torch = _loaded("torch")
    if tensor.is_meta:
        raise ValueError("a tensor on the meta device holds no values")
    tensor = tensor.detach() if tensor.layout == torch.strided else tensor.detach().to_dense()
    dtype = str(tensor.dtype).replace("torch.", "")
    if dtype not in _DTYPES:
        tensor = tensor.dequantize() if tensor.is_quantized else tensor
        return _from_torch(tensor.to(torch.complex64 if tensor.is_complex() else torch.float32))
    data = bytearray(tensor.numel() * tensor.element_size())
    if data:  # one copy deals with device and strides, and needs no NumPy
        torch.frombuffer(data, dtype=tensor.dtype).view(tensor.shape).copy_(tensor)
    return Array(tensor.shape, dtype, _little_endian(data, dtype, sys.byteorder))


def _from_numpy(array: Any, depth: int) -> Array:
    numpy = _loaded("numpy")
    if array.dtype.kind == "O":
        return _array(array.tolist(), depth)
    if array.dtype.kind in "SUMm" or array.dtype.names:
        raise TypeError(f"expected an array of numbers, got one of {array.dtype}")
    if hasattr(array, "filled") and array.mask.any():  # what is masked is missing
        array = array.astype("float64").filled(math.nan)
    dtype = array.dtype.name
    if dtype not in _DTYPES:
        return _from_numpy(array.astype("complex128" if array.dtype.kind == "c" else "f8"), depth)
    flat = numpy.ascontiguousarray(array).reshape(-1).view("uint8").data
    order = {"<": "little", ">": "big"}.get(array.dtype.byteorder, sys.byteorder)
    return Array(array.shape, dtype, _little_endian(flat, dtype, order))


def _from_buffer(view: memoryview) -> Array:
    code = view.format.lstrip("@=<>!")
    families = dict(float="efd", int="bhilqn", uint="BHILQN")
    names = [f"{name}{view.itemsize * 8}" for name, codes in families.items() if code in codes]
    if not names and code != "?":
        raise TypeError(f"expected a buffer of numbers, got format {view.format!r}")
    dtype = names[0] if names else "bool"
    order = {"<": "little", ">": "big", "!": "big"}.get(view.format[0], sys.byteorder)
    return Array(view.shape or (), dtype, _little_endian(view.tobytes(), dtype, order))


def _little_endian(data: _Bytes, dtype: str, order: str) -> _Bytes:
    if order == "little":
        return data
    size, swapped = struct.calcsize("<" + _DTYPES[dtype].code), bytearray(len(data))
    for i in range(size):
        swapped[i::size] = data[size - 1 - i :: size]
    return swapped


def _without_bfloat16(array: Array) -> Array:
    """A bfloat16 is the upper half of a float32."""
    if array.dtype != "bfloat16":
        return array
    halves, data = bytes(array._data), bytearray(2 * len(array._data))
    data[2::4], data[3::4] = halves[0::2], halves[1::2]
    return Array(array.shape, "float32", data)


def _pack(shape: Iterable[int], dtype: str, numbers: Sequence[Any]) -> Array:
    if dtype == "float32":
        return Array(shape, dtype, _encode_numbers("float", numbers))
    return Array(shape, dtype, struct.pack(f"<{len(numbers)}{_DTYPES[dtype].code}", *numbers))


def _unpack(array: Array) -> List[Any]:
    array = _without_bfloat16(array)
    code = _DTYPES[array.dtype].code
    count = len(array._data) // struct.calcsize("<" + code)
    numbers = struct.unpack(f"<{count}{code}", array._data)
    if "complex" in array.dtype:
        return list(map(complex, numbers[::2], numbers[1::2]))
    return list(numbers)


def _real(array: Array) -> Array:
    if "complex" in array.dtype:
        raise TypeError(f"expected real numbers, got {array.dtype}")
    return _without_bfloat16(array)


def _cast(array: Array, dtype: str) -> Array:
    if array.dtype == dtype:
        return array
    numpy = _loaded("numpy")
    if not numpy:
        return _pack(array.shape, dtype, _unpack(_real(array)))
    with numpy.errstate(all="ignore"):
        return _from_numpy(numpy.asarray(_real(array)).astype(dtype), 0)


def _scaled(array: Array, factor: int) -> Any:
    """Multiply, rounding as torch's writer does: in float32 unless the array is float64.

    The result is flat: a NumPy array where NumPy is loaded, else a sequence.
    """
    array, numpy = array if array.dtype == "float64" else _cast(array, "float32"), _loaded("numpy")
    if not numpy:
        return _typed_array(_DTYPES[array.dtype].code, [x * factor for x in _unpack(array)])
    with numpy.errstate(all="ignore"):
        return numpy.asarray(array).reshape(-1) * factor


def _quantize(array: Array, dtype: str, low: int, high: int) -> _Bytes:
    """Clip to low..high, NaN to 0. Floats and bools are first scaled, so that 1.0 is `high`."""
    if array.dtype == dtype:
        return array._data
    values = _scaled(array, 1 if "int" in array.dtype else high)
    low = low if "int" in array.dtype else max(low, -high)
    if _loaded("numpy"):
        values[values != values] = 0
        return _from_numpy(values.clip(low, high).astype(dtype), 0)._data
    clipped = [int(x) if low < x < high else high if x > 0 else low if x < 0 else 0 for x in values]
    return _pack((), dtype, clipped)._data


def _transpose(data: _Bytes, shape: _Shape, order: List[int]) -> bytes:
    """Reorder the axes of an array of bytes, with one strided copy per line of its longest axis."""
    data = bytes(data)
    if order == sorted(order):
        return data
    sizes = [shape[axis] for axis in order]
    axes = sorted((sizes[i], _product(shape[axis + 1 :]), _product(sizes[i + 1 :]))
                  for i, axis in enumerate(order))
    lines, out = [(0, 0)], bytearray(len(data))
    for size, read, write in axes[:-1]:
        lines = [(a + i * read, b + i * write) for a, b in lines for i in range(size)]
    size, read, write = axes[-1]
    for a, b in lines:
        out[b : b + size * write : write] = data[a : a + size * read : read]
    return bytes(out)


def _number(value: Any) -> float:
    """Return whatever float() takes, or the element of a one-element array, as a float."""
    try:
        if hasattr(value, "item"):
            return float(value.item())
        with contextlib.suppress(TypeError):
            return float(value)
        (element,) = _unpack(_array(value))
        return float(element)
    except OverflowError:  # an int past 1e308
        return math.inf if value > 0 else -math.inf
    except (TypeError, ValueError, RuntimeError) as error:
        size = f" of shape {tuple(value.shape)}" if hasattr(value, "shape") else ""
        raise TypeError(f"expected one number, got {type(value).__name__}{size}") from error


def _numbers_by_name(values: Mapping[Any, Any]) -> Dict[str, float]:
    numbers = {}
    for key, value in _expect(values, Mapping, "a mapping of names to numbers").items():
        with _about(f"key {key!r}"):
            numbers[str(key)] = _number(value)
    return numbers


def _plain(value: Any, depth: int = 0) -> Any:
    """Turn the NumPy and torch values in a config or a label into Python's own."""
    if hasattr(value, "tolist"):
        single = hasattr(value, "item") and _product(value.shape) == 1
        value = value.item() if single else value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item, _deeper(depth)) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        items = [_plain(item, _deeper(depth)) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


# ==== Media: PNG (https://www.w3.org/TR/png-3/) and WAV ====

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}  # by number of channels


class _Clips(NamedTuple):
    """Pixels, a byte per channel, with axes in the order of these fields: NTHWC."""

    number: int
    frames: int
    height: int
    width: int
    channels: int
    data: bytes


def _clips(images: Any, layout: str, *others: str) -> Optional[_Clips]:
    """Read pixels in `layout`, or else in the only one of `others` that fits. None if empty."""
    array = _array(images)
    if not array._data:
        return None
    while isinstance(images, (list, tuple)):
        images = images[0]
    if _is_a(images, "PIL.Image", "Image"):
        layout = ("NTHWC" if "T" in layout else "NHWC")[-len(array.shape) :]
    if not {"H", "W"} <= set(layout) <= set("NTHWC") or len(set(layout)) < len(layout):
        raise ValueError(f"dataformats needs H, W and any of N, T, C, once each; got {layout!r}")
    fits = [axes for axes in (layout, *others) if len(axes) == len(array.shape)
            and ("C" not in axes or array.shape[axes.index("C")] in _PNG_COLOUR_TYPES)]
    if layout not in fits and len(fits) != 1:
        raise ValueError(f"expected {layout} with 1, 3 or 4 channels, got shape {array.shape}; "
                         "name the axes with dataformats")
    axes = fits[0]
    if array.dtype == "float64":  # torch's writer rounds first, and we match its pixels
        array = _cast(array, "float32")
    data = _quantize(array, "uint8", 0, 255)
    data = _transpose(data, array.shape, [axes.index(axis) for axis in "NTHWC" if axis in axes])
    n, t, h, w, c = [array.shape[axes.index(axis)] if axis in axes else 1 for axis in "NTHWC"]
    return _Clips(n, t, h, w, c, data)


def _tile(clips: _Clips, columns: int, rows: int) -> _Clips:
    """Lay the clips side by side as one. Cells left over are black."""
    if columns * rows == 1:
        return clips
    _, frames, height, width, channels, data = clips
    line = width * channels
    data = data.ljust(columns * rows * frames * height * line, b"\0")
    places = itertools.product(range(frames), range(rows), range(height), range(columns))
    starts = ((((row * columns + column) * frames + t) * height + y) * line
              for t, row, y, column in places)
    data = b"".join([data[start : start + line] for start in starts])
    return _Clips(1, frames, height * rows, width * columns, channels, data)


def _png_chunk(kind: bytes, data: bytes) -> bytes:
    import zlib

    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def _png_pixels(frame: bytes, line: int) -> bytes:
    """Filter and compress one frame, whose lines are `line` bytes long.

    The Up filter subtracts from each byte the one above it. One big integer does them all at
    once: with each byte's top bit set aside, no borrow can reach its neighbour.
    """
    import zlib

    tops = int.from_bytes(b"\x80" * len(frame), "little")
    here = int.from_bytes(frame, "little")
    above = int.from_bytes(bytes(line) + frame[:-line], "little")
    change = (here | tops) - ((above | tops) ^ tops) ^ ((here ^ above) & tops) ^ tops
    data = change.to_bytes(len(frame), "little")
    lines = [data[start : start + line] for start in range(0, len(data), line)]
    return zlib.compress(b"\x02".join([b""] + lines), 1)


def _png(clip: _Clips, fps: float = 1) -> bytes:
    """Encode one clip; with more than one frame, as an animated PNG that loops."""
    _, frames, height, width, channels, data = clip
    header = struct.pack(">IIBBxxx", width, height, 8, _PNG_COLOUR_TYPES[channels])
    chunks, size = [_png_chunk(b"IHDR", header)], height * width * channels
    if frames > 1:
        chunks.append(_png_chunk(b"acTL", struct.pack(">II", frames, 0)))
    delay, sequence = round(min(max(1000 / fps, 1), 0xFFFF)), itertools.count()
    for i in range(frames):
        if frames > 1:
            control = struct.pack(">III8xHH2x", next(sequence), width, height, delay, 1000)
            chunks.append(_png_chunk(b"fcTL", control))
        pixels = _png_pixels(data[i * size : (i + 1) * size], width * channels)
        chunks.append(_png_chunk(b"fdAT", struct.pack(">I", next(sequence)) + pixels) if i
                      else _png_chunk(b"IDAT", pixels))
    return b"".join([_PNG_SIGNATURE, *chunks, _png_chunk(b"IEND", b"")])


def _wav(samples: _Bytes, channels: int, rate: int) -> bytes:
    """Wrap interleaved 16-bit samples as a PCM WAV file."""
    return struct.pack(
        "<4sI4s4sIHHIIHH4sI", b"RIFF", 36 + len(samples), b"WAVE",
        b"fmt ", 16, 1, channels, rate, rate * channels * 2, channels * 2, 16,
        b"data", len(samples)) + samples


def _render_figure(figure: Any) -> Any:
    """Return a matplotlib figure as an image of Pillow, which matplotlib has loaded."""
    if not hasattr(figure, "savefig"):
        raise TypeError(f"expected a matplotlib figure, got {type(figure).__name__}")
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi="figure", transparent=False)
    return _loaded("PIL.Image").open(file).convert("RGB")


# ==== Summaries ====
#
# Each encoder returns a serialized Summary, or b"" for empty data. Those that may have to leave
# data out also return a note that says so.

_Noted = Tuple[bytes, str]
_DT_FLOAT, _DT_STRING = 1, 7  # types.proto
_MAX_BINS = 1_000_000
_LEGACY_KINDS = dict(simple_value="scalars", histo="histograms", image="images", audio="audio")


def _summary(tag: str, plugin: str = "", content: Optional[bytes] = None, **value: Any) -> bytes:
    """Encode a Summary of one value; `plugin` names the dashboard that a tensor belongs to."""
    if plugin:
        plugin_data = dict(plugin_name=plugin, content=content)
        value["metadata"] = dict(value.get("metadata", {}), plugin_data=plugin_data)
    return _encode("Summary", dict(value=[dict(tag=tag, **value)]))


def _shape(sizes: Iterable[Optional[int]]) -> Dict[str, Any]:
    return dict(dim=[dict(size=-1 if size is None else size) for size in sizes])


def _kinds(event: bytes) -> Iterator[Tuple[str, str]]:
    """Yield each tag in a serialized Event with its kind of data, or "" if it does not say."""
    for field, data in _split("Event", memoryview(event)):
        if field.name == "graph_def":
            yield "__run_graph__", "graph"  # TensorBoard's own tag for it
        elif field.name == "tagged_run_metadata":
            yield str(_peek(field.kind, data).get("tag", b""), "utf-8"), "run_metadata"
        elif field.name == "summary":
            for _, item in _split("Summary", data):
                value = _peek("Value", item)
                plugin = _peek("Metadata", value.get("metadata", b"")).get("plugin_data", b"")
                kind = str(_peek("PluginData", plugin).get("plugin_name", b""), "utf-8")
                kind = next((_LEGACY_KINDS[name] for name in value if name in _LEGACY_KINDS), kind)
                yield str(value.get("tag", b""), "utf-8"), kind


def _step_of(event: bytes) -> int:
    return _signed(_peek("Event", event).get("step", 0))


def _wall_time(walltime: Any) -> float:
    seconds = time.time() if walltime is None else _number(walltime)
    if not math.isfinite(seconds):  # the fast loader would give up on the rest of the file
        raise ValueError(f"walltime must be finite, got {seconds}")
    return seconds


def _scalar_summary(tag: str, value: float, new_style: bool = False, double: bool = False,
                    display_name: str = "", description: str = "") -> bytes:
    fields: Dict[str, Any] = dict(simple_value=value)
    if new_style or double:
        # The fast loader serves only float32, so a double rides along beside it.
        tensor = dict(dtype=_DT_FLOAT, float_val=[value], double_val=[value] if double else None)
        fields = dict(plugin="scalars", tensor=tensor)
    if display_name or description:
        metadata = dict(display_name=display_name, summary_description=description, data_class=1)
        fields.update(plugin="scalars", metadata=metadata)
    return _summary(tag, **fields)


def _text_summary(tag: str, text: str, verbatim: bool) -> bytes:
    _expect(text, str, "a str")
    if verbatim:  # a Markdown fence longer than any run of backticks inside
        fence = "`" * max([3] + [len(run) + 1 for run in re.findall("`+", text)])
        text = f"{fence}\n{text}\n{fence}"
    data = text.encode("utf-8", "backslashreplace")
    tensor = dict(dtype=_DT_STRING, tensor_shape=_shape([1]), string_val=[data])
    return _summary(tag + "/text_summary", "text", tensor=tensor)


def _tensor(array: Array) -> Dict[str, Any]:
    field = dict(float32="float_val", float64="double_val").get(array.dtype, "tensor_content")
    dtype = _DTYPES[array.dtype].tensorflow
    return {"dtype": dtype, "tensor_shape": _shape(array.shape), field: array._data}


@functools.lru_cache(maxsize=1)
def _default_edges() -> List[float]:
    """TensorFlow's bucket edges, as torch has them: from 1e-12 to 1e20 in steps of 10%."""
    edges = [1e-12]
    while edges[-1] * 1.1 < 1e20:
        edges.append(edges[-1] * 1.1)
    return [-edge for edge in reversed(edges)] + [0.0] + edges


def _sorted_finite(array: Array) -> Any:
    """Return the finite values in order, as float64: in a NumPy array if it can, else a list."""
    numpy = _loaded("numpy")
    if not numpy:
        return sorted(filter(math.isfinite, _unpack(_cast(array, "float64"))))
    values = numpy.sort(numpy.asarray(_real(array)), axis=None).astype("float64", copy=False)
    return values[values.searchsorted(-math.inf, "right") : values.searchsorted(math.inf)]


def _auto_bins(values: Any) -> int:
    """NumPy's "auto": the Freedman-Diaconis rule, within Sturges' and twice the square root."""
    count, span = len(values), float(values[-1]) - float(values[0])
    quartiles = []
    for place in (count - 1) / 4, (count - 1) * 3 / 4:
        low, high = float(values[int(place)]), float(values[math.ceil(place)])
        quartiles.append(low + (high - low) * (place % 1))
    spread = 2 * (quartiles[1] - quartiles[0]) * count ** (-1 / 3)
    width = min(max(spread, span / math.sqrt(count) / 2), span / (math.log2(count) + 1))
    return math.ceil(span / width) if 0 < width < math.inf else 1


def _edges(values: Any, bins: Any) -> List[float]:
    numpy = _loaded("numpy")
    if isinstance(bins, str):
        if bins == "tensorflow":
            return _default_edges()
        if bins != "auto" and not numpy:
            raise ValueError(f"bins must be 'tensorflow', 'auto', a count or edges; got {bins!r}")
        bins = _auto_bins(values) if bins == "auto" else numpy.histogram_bin_edges(values, bins)
    given = _array(bins)
    if given.shape:
        edges = _unpack(_cast(given, "float64"))
        if len(given.shape) > 1 or len(edges) < 2 or not all(map(operator.le, edges, edges[1:])):
            raise ValueError("bins must hold two or more edges, in rising order")
        return edges
    if "int" not in given.dtype or not 1 <= given.tolist() <= _MAX_BINS:
        raise ValueError(f"a count of bins must be an integer from 1 to {_MAX_BINS}, got {bins}")
    count, low, high = given.tolist(), float(values[0]), float(values[-1])
    if low == high:
        low, high = low - 0.5, high + 0.5
    half_width = (high / 2 - low / 2) / count  # in halves, as high - low may overflow
    return [low] + [2 * (i * half_width + low / 2) for i in range(1, count)] + [high]


def _histogram_summary(tag: str, data: Any, bins: Any, max_bins: Optional[int]) -> _Noted:
    array, numpy = _array(data), _loaded("numpy")
    values = _sorted_finite(array)
    count, size = len(values), _product(array.shape)
    note = f"left out {size - count} of {size} values as NaN or infinite" if count < size else ""
    if max_bins is not None and max_bins < 1:
        raise ValueError(f"max_bins must be at least 1, got {max_bins}")
    if not count:
        return b"", note
    low, high, edges = float(values[0]), float(values[-1]), _edges(values, bins)
    if max_bins is not None and len(edges) - 1 > max_bins:
        edges = edges[: -1 : (len(edges) - 1) // max_bins] + edges[-1:]
    # A bucket is stored by its right edge, so the first one holds whatever is below all edges.
    first = min(max(bisect.bisect(edges, low) - 1, 0), len(edges) - 2)
    limits = edges[first : bisect.bisect(edges, high) + 1]
    if numpy:
        with numpy.errstate(all="ignore"):
            total, squares = values.sum(), values.dot(values)
        below = values.searchsorted(limits).tolist()
    else:
        total, squares = sum(values), sum(map(operator.mul, values, values))
        below = [bisect.bisect_left(values, limit) for limit in limits]
    if high >= edges[-1]:  # the last bucket includes its right edge
        below[-1] = bisect.bisect(values, edges[-1])
    if high > edges[-1]:
        limits, below = limits + [high], below + [count]
    histogram = dict(min=low, max=high, num=count, sum=total, sum_squares=squares,
                     bucket_limit=limits, bucket=list(map(operator.sub, below, [0] + below)))
    return _summary(tag, histo=histogram), note


def _raw_histogram_summary(tag: str, limits: Any, counts: Any, **statistics: Any) -> bytes:
    limits, counts = _cast(_array(limits), "float64"), _cast(_array(counts), "float64")
    if limits.shape != counts.shape:
        raise ValueError(f"expected a count per limit, got shapes {counts.shape}, {limits.shape}")
    histogram = dict(_numbers_by_name(statistics), bucket_limit=limits._data, bucket=counts._data)
    return _summary(tag, histo=histogram) if counts._data else b""


def _png_summary(tag: str, clip: _Clips, fps: float = 1) -> bytes:
    return _summary(tag, image=dict(height=clip.height, width=clip.width, colorspace=clip.channels,
                                    encoded_image_string=_png(clip, fps)))


def _image_summary(tag: str, images: Any, *layouts: str) -> bytes:
    if isinstance(images, (bytes, bytearray)):
        if not images.startswith((_PNG_SIGNATURE, b"\xff\xd8\xff", b"GIF87a", b"GIF89a")):
            raise ValueError(f"expected PNG, JPEG or GIF bytes, got {bytes(images[:8])!r}...")
        return _summary(tag, image=dict(encoded_image_string=images))
    clips = _clips(images, *layouts)
    if not clips:
        return b""
    columns = min(clips.number, 8)
    return _png_summary(tag, _tile(clips, columns, math.ceil(clips.number / columns)))


def _video_summary(tag: str, video: Any, fps: float, *layouts: str) -> bytes:
    if not _number(fps) > 0:
        raise ValueError(f"fps must be above 0, got {fps}")
    clips = _clips(video, *layouts)
    if not clips:
        return b""
    rows = 2 ** ((clips.number.bit_length() - 1) // 2)  # torch's grid: both are powers of two
    columns = 2 ** (clips.number - 1).bit_length() // rows
    return _png_summary(tag, _tile(clips, columns, rows), _number(fps))


def _audio_summary(tag: str, sound: Any, sample_rate: Any) -> _Noted:
    array, rate = _array(sound), int(sample_rate)
    if not 0 < rate < 2**30:
        raise ValueError(f"sample_rate must be a positive number of hertz, got {sample_rate}")
    if not array._data:
        return b"", ""
    shape = [size for size in array.shape if size > 1]
    if len(shape) < 2:
        shape = [_product(shape), 1]
    if len(shape) > 2 or min(shape) > 2:
        raise ValueError(f"expected mono or stereo samples, got shape {array.shape}")
    samples, note = _quantize(array, "int16", -32768, 32767), ""
    if "int" in array.dtype and array.dtype != "int16":
        ordered = _sorted_finite(array)
        if ordered[0] < -32768 or ordered[-1] > 32767:
            note = "integer samples past 16 bits were clipped; pass int16, or floats in -1..1"
    if shape[1] > 2:  # channels come first
        samples = _transpose(samples, (*shape, 2), [1, 0, 2])
    audio = dict(sample_rate=rate, num_channels=min(shape), length_frames=max(shape),
                 encoded_audio_string=_wav(samples, min(shape), rate), content_type="audio/wav")
    return _summary(tag, audio=audio), note


def _flatten_hparams(config: Mapping[str, Any], prefix: str = "") -> Iterator[Dict[str, Any]]:
    for key, value in config.items():
        if isinstance(value, dict) and value:
            yield from _flatten_hparams(value, f"{prefix}{key}.")
        elif isinstance(value, bool):
            yield dict(key=prefix + key, value=dict(bool_value=value))
        elif isinstance(value, (int, float)) and abs(value) <= (
                2**53 if isinstance(value, int) else sys.float_info.max):
            yield dict(key=prefix + key, value=dict(number_value=value))
        else:  # TensorBoard would round it, or leave it out
            yield dict(key=prefix + key, value=dict(string_value=str(value)))


def _hparams_summary(config: Mapping[Any, Any]) -> bytes:
    """Start info only: an Experiment summary would fix the columns for every other run."""
    hparams = list(_flatten_hparams(_plain(_expect(config, Mapping, "a mapping of hparams"))))
    _refuse_duplicates(hparam["key"] for hparam in hparams)
    content = _encode("HParamsPluginData", dict(session_start_info=dict(hparams=hparams)))
    return _summary("_hparams_/session_start_info", "hparams", content)


def _refuse_duplicates(names: Iterable[str]) -> None:
    for name, following in itertools.groupby(sorted(names)):
        if len(list(following)) > 1:
            raise ValueError(f"the name {name!r} occurs twice")


def _pr_counts(labels: Any, predictions: Any, weights: Any, size: int) -> Tuple[Any, Any, int]:
    """Return the weight of positives and of negatives at each threshold, and how many had none."""
    scores, truth = _array(predictions), _cast(_array(labels), "float64")
    weight = _cast(_array(1 if weights is None else weights), "float64")
    count = _product(scores.shape)
    if _product(truth.shape) != count or _product(weight.shape) not in (1, count):
        raise ValueError(f"expected as many labels and weights as predictions, got shapes "
                         f"{truth.shape}, {weight.shape} and {scores.shape}")
    places, numpy = _scaled(scores, size - 1), _loaded("numpy")
    if numpy:
        keep = (places >= 0) & (places < size)
        index, y, w = places[keep].astype("intp"), numpy.ravel(truth), numpy.ravel(weight)
        with numpy.errstate(all="ignore"):
            sums = [numpy.bincount(index, (part * w)[keep], size).tolist() for part in (y, 1 - y)]
        return sums[0], sums[1], count - len(index)
    positive, negative = [0.0] * size, [0.0] * size
    for place, y, w in zip(places, _unpack(truth), itertools.cycle(_unpack(weight))):
        if 0 <= place < size:
            positive[int(place)] += y * w
            negative[int(place)] += (1 - y) * w
            count -= 1
    return positive, negative, count


def _pr_summary(tag: str, labels: Any, predictions: Any, weights: Any, size: int) -> _Noted:
    size = min(operator.index(size), 127)  # torch's cap
    if size < 1:
        raise ValueError(f"num_thresholds must be at least 1, got {size}")
    positive, negative, left_out = _pr_counts(labels, predictions, weights, size)
    tp, fp = [list(itertools.accumulate(counts[::-1]))[::-1] for counts in (positive, negative)]
    tn, fn = [fp[0] - count for count in fp], [tp[0] - count for count in tp]
    precision, recall = [[a / max(a + b, 1e-7) for a, b in zip(tp, other)] for other in (fp, fn)]
    note = f"left out {left_out} predictions as NaN or outside 0..1" if left_out else ""
    return _raw_pr_summary(tag, [tp, fp, tn, fn, precision, recall]), note


def _raw_pr_summary(tag: str, rows: List[Any]) -> bytes:
    table = _cast(_array(rows), "float32")
    if len(table.shape) != 2:
        raise ValueError(f"expected six flat arrays, got six of shape {table.shape[1:]}")
    content = _encode("PrCurvePluginData", dict(num_thresholds=table.shape[1]))
    return _summary(tag, "pr_curves", content, tensor=_tensor(table)) if table._data else b""


def _mesh_summary(tag: str, vertices: Any, faces: Any, colors: Any, config: Any) -> bytes:
    import json

    given = [(1, "VERTEX", _array(vertices)), (2, "FACE", faces), (3, "COLOR", colors)]
    parts = [(number, name, _array(part)) for number, name, part in given if part is not None]
    parts = [(number, name, part) for number, name, part in parts if part._data]
    components = sum(1 << number for number, _, _ in parts)
    config = json.dumps(_plain(config or {}), sort_keys=True)
    values = []
    for number, name, part in parts:
        if len(part.shape) not in (2, 3) or part.shape[-1] != 3:
            raise ValueError(f"expected {name} of shape [batch, n, 3] or [n, 3], got {part.shape}")
        array = Array((1, *part.shape)[-3:], "float32", _cast(part, "float32")._data)
        content = _encode("MeshPluginData", dict(name=tag, content_type=number, json_config=config,
                                                 shape=array.shape, components=components))
        values.append(_summary(f"{tag}_{name}", "mesh", content, tensor=_tensor(array)))
    return b"".join(values) if parts and parts[0][1] == "VERTEX" else b""  # joined messages merge


def _chart(title: str, kind: str, tags: Sequence[str]) -> Dict[str, Any]:
    _expect(tags, (list, tuple), f"a list of tags for chart {title!r}")
    if kind != "Margin":
        return dict(title=title, multiline=dict(tag=tags))
    if len(tags) != 3:
        raise ValueError(f"margin chart {title!r} needs 3 tags (value, lower, upper), got {tags}")
    return dict(title=title, margin=dict(series=[dict(zip(("value", "lower", "upper"), tags))]))


def _layout_summary(tag: str, layout: Mapping[str, Any]) -> bytes:
    categories = []
    for title, charts in _expect(layout, Mapping, "a mapping of categories").items():
        named = _expect(charts, Mapping, f"a mapping of charts in {title!r}").items()
        categories.append(dict(title=title, chart=[_chart(name, *chart) for name, chart in named]))
    data = _encode("Layout", dict(category=categories))
    tensor = dict(dtype=_DT_STRING, tensor_shape={}, string_val=[data])
    return _summary(tag, "custom_scalars", tensor=tensor)


# ==== Scalars, fast ====
#
# Fields may come in any order, and a varint may be padded. So every plain scalar of a tag can be
# the same head followed by a tail of 19 bytes:  value: f32 | 09 time: f64 | 10 step: 5-byte varint
# The CRC is linear: that of the head and a zero tail, XOR one table entry for each tail byte.

_FAST_STEPS = 2**35  # steps from 0 to here fit in five bytes
_TAIL_TABLES = list(itertools.accumulate(
    [_CRC_TABLE] * 19, lambda later, table: [table[crc & 0xFF] ^ crc >> 8 for crc in later]))[::-1]
_V0, _V1, _V2, _V3, _, _T0, _T1, _T2, _T3, _T4, _T5, _T6, _T7 = _TAIL_TABLES[:13]
_pack_point, _pack_crc = struct.Struct("<fBd").pack, struct.Struct("<I").pack


@functools.lru_cache(maxsize=_MAX_TAGS)
def _scalar_head(tag: str) -> Tuple[bytes, int]:
    """Return a tag's record up to the value, and its CRC with all but the field keys zero."""
    head = _encode("Event", dict(summary=_scalar_summary(tag, 0.0)))[:-4]
    return _record_header(len(head) + 19) + head, crc32c(head + bytes(4) + b"\x09" + bytes(14))


def _padded_varints(steps: int, ones: int = 1) -> int:
    """Spread the step in each 64-bit lane over five bytes. `ones` has a 1 in each lane."""
    varints = ones * 0x80808080
    for i in range(5):
        varints |= (steps & ones * (0x7F << 7 * i)) << i
    return varints


@functools.lru_cache(maxsize=16)
def _scalar_step(step: int) -> Tuple[bytes, int]:
    field = b"\x10" + _padded_varints(step).to_bytes(5, "little")
    return field, _crc_update(0, field)


def _scalar_record(tag: str, value: float, step: int, walltime: float) -> bytes:
    (head, crc), (step_field, step_crc) = _scalar_head(tag), _scalar_step(step)
    v0, v1, v2, v3, _, t0, t1, t2, t3, t4, t5, t6, t7 = point = _pack_point(value, 9, walltime)
    crc ^= (step_crc ^ _V0[v0] ^ _V1[v1] ^ _V2[v2] ^ _V3[v3] ^ _T0[t0] ^ _T1[t1] ^ _T2[t2]
            ^ _T3[t3] ^ _T4[t4] ^ _T5[t5] ^ _T6[t6] ^ _T7[t7])
    masked = (crc >> 15 | crc << 17) + _CRC_MASK_DELTA & 0xFFFFFFFF
    return b"".join((head, point, step_field, _pack_crc(masked)))


def _scalar_records(tag: str, values: bytes, steps: bytes, times: bytes) -> bytes:
    """_scalar_record for packed float32 values, int64 steps and float64 times, by columns.

    The first record is repeated. Each tail byte that varies is then filled in for all records by
    one strided copy, and bytes.translate looks up what it changes in each byte of their CRCs.
    """
    count = len(values) // 4
    ones = int.from_bytes(struct.pack("<q", 1) * count, "little")
    varints = _padded_varints(int.from_bytes(steps, "little"), ones).to_bytes(8 * count, "little")
    columns = [*(values[i::4] for i in range(4)), b"\x09", *(times[i::8] for i in range(8)),
               b"\x10", *(varints[i::8] for i in range(5))]
    first = _scalar_head(tag)[0] + bytes(column[0] for column in columns)
    size, records = len(first) + 4, bytearray((first + bytes(4)) * count)
    planes, lanes = [0] * 4, bytearray(8 * count)
    for place, column, table in zip(range(size - 23, size), columns, _TAIL_TABLES):
        if column != column[:1] * len(column):
            records[place::size] = column
            change = struct.pack("<256I", *[crc ^ table[column[0]] for crc in table])
            for i in range(4):
                planes[i] ^= int.from_bytes(column.translate(change[i::4]), "little")
    for i in range(4):
        lanes[i::8] = planes[i].to_bytes(count, "little")
    crcs = int.from_bytes(lanes, "little") ^ ones * crc32c(first[12:])
    masked = ((crcs >> 15 | crcs << 17) & ones * 0xFFFFFFFF) + ones * _CRC_MASK_DELTA
    lanes[:] = masked.to_bytes(8 * count, "little")
    for i in range(4):
        records[size - 4 + i :: size] = lanes[i::8]
    return bytes(records)


def _series(values: Any, steps: Any, times: Any, first_step: int) -> Tuple[Array, Array, Array]:
    """Return a curve's values as float32, steps as int64 and times as float64."""
    values = _cast(_array(values), "float32")
    count = _product(values.shape)
    steps = _array(range(first_step, first_step + count) if steps is None else steps)
    if "int" not in steps.dtype or steps.dtype == "uint64":  # a cast might wrap around
        steps = _pack(steps.shape, "int64", [_int64(step) for step in _unpack(steps)])
    times = _cast(_array(time.time() if times is None else times), "float64")
    if len(_sorted_finite(times)) < _product(times.shape):
        raise ValueError("walltimes must be finite")
    if not times.shape:
        times = Array([count], "float64", bytes(times._data) * count)
    if count not in values.shape or not _product(steps.shape) == _product(times.shape) == count:
        raise ValueError("expected flat values, steps and walltimes of one length, got shapes "
                         f"{values.shape}, {steps.shape} and {times.shape}")
    return values, _cast(steps, "int64"), times


# ==== The projector's files ====

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_PROJECTOR_ENTRY = (r'embeddings\s*(?::\s*)?\{(?:Q|[^{}"]|\{(?:Q|[^{}"])*\})*\}\s*'
                    .replace("Q", _QUOTED))


def _quoted(text: str) -> str:
    """Write a string as protobuf's text format does."""
    escaped = re.sub(rb'[^ -~]|["\\]', lambda m: b"\\%03o" % ord(m[0]),
                     text.encode("utf-8", "surrogateescape"))
    return f'"{escaped.decode("ascii")}"'


def _rows_as_text(array: Array, separator: str) -> Iterator[bytes]:
    """Yield a line per row of the last axis, with numbers that read back exactly."""
    array = Array(array.shape, "uint8", array._data) if array.dtype == "bool" else _real(array)
    size = max(_product(array.shape[-1:]), 1) * _DTYPES[array.dtype].size
    for start in range(0, len(array._data), size):
        row = _unpack(Array((), array.dtype, array._data[start : start + size]))
        yield (separator.join(map(repr, row)) + "\n").encode("ascii")


def _label_table(labels: Any, header: Optional[Sequence[str]], count: int) -> bytes:
    rows = [_plain(label) for label in (labels.tolist() if hasattr(labels, "tolist") else labels)]
    rows = [row if header and isinstance(row, (list, tuple)) else [row] for row in rows]
    if len(rows) != count or any(len(row) != len(header or [0]) for row in rows):
        raise ValueError(f"expected {count} labels of {len(header or [0])} column(s), got "
                         f"{len(rows)} of {sorted(set(map(len, rows)))}")
    if header and len(header) > 1:  # the projector sees a header only if it holds a tab
        rows.insert(0, header)
    # It also skips blank lines, which would shift every later label.
    cells = [[re.sub(r"[\s\ufeff]", " ", str(cell)) for cell in row] for row in rows]
    lines = ["\t".join(cell if cell.strip() else "(empty)" for cell in row) for row in cells]
    return "".join(line + "\n" for line in lines).encode("utf-8", "backslashreplace")


def _embedding(name: str, folder: str, points: Array, labels: Any, header: Any,
               images: Any) -> Tuple[Dict[str, Iterable[bytes]], str]:
    """Return an embedding's files, by path inside the run, and its entry in the config."""
    if len(points.shape) != 2:
        raise ValueError(f"expected a matrix with a row per point, got shape {points.shape}")
    count, path = points.shape[0], f"{folder}/tensors.tsv"
    files: Dict[str, Iterable[bytes]] = {path: _rows_as_text(_real(points), "\t")}
    lines = [f"tensor_name: {_quoted(name)}", f"tensor_path: {_quoted(path)}"]
    if labels is not None:
        path = f"{folder}/metadata.tsv"
        files[path] = [_label_table(labels, header, count)]
        lines.append(f"metadata_path: {_quoted(path)}")
    if images is not None:
        clips = _clips(images, "NCHW", "NHWC", "NHW")
        if not clips or clips.number != count:
            raise ValueError(f"expected {count} label images, got {clips.number if clips else 0}")
        side, path = math.ceil(math.sqrt(count)), f"{folder}/sprite.png"
        if side * max(clips.height, clips.width) > 8192:
            raise ValueError("the label images overflow the projector's sprite of 8192 x 8192")
        files[path] = [_png(_tile(clips, side, side))]
        lines.append(f"sprite {{ image_path: {_quoted(path)} single_image_dim: {clips.width} "
                     f"single_image_dim: {clips.height} }}")
    return files, "embeddings {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _projector_config(earlier: str, name: str, entry: str) -> bytes:
    """Add an entry to a config, in place of any that has the same name."""
    same = r"tensor_name\s*:\s*" + re.escape(_quoted(name))
    kept = re.sub(_PROJECTOR_ENTRY, lambda m: "" if re.search(same, m[0]) else m[0], earlier)
    return f"{kept.rstrip()}\n{entry}".lstrip().encode("utf-8")


# ==== Graphs and run metadata ====


class Node(NamedTuple):
    """A graph node. Slashes in `name` make scopes; input "n:1" is output 1 of n, "^n" a control
    edge. `shapes` has one shape per output, with None or -1 for what is unknown."""

    name: str
    op: str = ""
    inputs: Sequence[str] = ()
    shapes: Sequence[Optional[Sequence[Optional[int]]]] = ()
    device: str = ""
    attrs: Optional[Mapping[str, Any]] = None


def _attr_value(value: Any) -> Dict[str, Any]:
    many = isinstance(value, (list, tuple))
    items = value if many else [value]
    field = next((name for name, types in (("b", {bool}), ("i", {int}), ("f", {int, float}))
                  if set(map(type, items)) <= types), "s")
    if field == "s":
        items = [item if isinstance(item, bytes) else str(item).encode("utf-8") for item in items]
    return dict(list={field: items}) if many else {field: items[0]}


def _node_def(node: Node) -> bytes:
    name = _expect(_expect(node, Node, "a Node").name, str, "a str for a node's name")
    with _about(f"node {name!r}"):
        attrs = {key: _attr_value(value) for key, value in _plain(node.attrs or {}).items()}
        shapes = [dict(unknown_rank=True) if s is None else _shape(s) for s in node.shapes]
        if shapes:
            attrs["_output_shapes"] = dict(list=dict(shape=shapes))
        return _encode("NodeDef", dict(name=name, op=node.op, input=node.inputs, device=node.device,
                                       attr=[dict(key=k, value=v) for k, v in attrs.items()]))


def _graph_def(model: Any) -> bytes:
    model = model.as_graph_def() if hasattr(model, "as_graph_def") else model
    if not _is_serialized(model):
        nodes = list(_expect(model, Iterable, "Nodes, a GraphDef or a torch module"))
        model = _encode("GraphDef", dict(node=[_node_def(node) for node in nodes]))
        _refuse_duplicates(node.name for node in nodes)  # the page would merge them
    data = _serialized("GraphDef", model)
    if not _peek("GraphDef", data):
        raise ValueError("expected at least one node")
    return data


def _trace(model: Any, example: Any, strict: bool) -> Any:
    """Trace a torch module in eval mode, then put back its modes, buffers and the CPU's RNG."""
    torch, modules = _loaded("torch"), list(model.modules())
    if example is None:
        raise TypeError("a torch module needs input_to_model, an example input")
    modes = [module.training for module in modules]
    buffers = [(module, name, buffer, buffer.detach().clone())
               for module in modules for name, buffer in module.named_buffers(recurse=False)]
    try:
        with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", r".*torch\.jit\.trace.*deprecated")
            return torch.jit.trace(model.eval(), example, strict=strict, check_trace=False)
    finally:
        for module, mode in zip(modules, modes):
            module.training = mode
        for module, name, buffer, saved in buffers:
            buffer.data.copy_(saved)
            setattr(module, name, buffer)


def _traced_nodes(traced: Any) -> Iterator[Node]:
    """Scopes read as in torch's writer, Net/Linear[fc]. Constants become attributes."""
    graph, scopes = traced.inlined_graph, {"__module": traced.original_name}
    for path, module in list(traced.named_modules(prefix="__module"))[1:]:
        parent, _, name = path.rpartition(".")
        scopes[path] = f"{scopes[parent]}/{module.original_name}[{name}]"
    root, *arguments = graph.inputs()
    owners, sources, constants, parameters = {root: ("__module", traced)}, {}, {}, {}

    def shapes(values: Iterable[Any]) -> List[Any]:
        return [value.type().sizes() if value.isCompleteTensor() else None for value in values]

    for value in arguments:
        sources[value] = f"input/{value.debugName()}"
        yield Node(sources[value], "Input", (), shapes([value]))
    for number, op in enumerate(graph.nodes()):
        inputs, outputs = list(op.inputs()), list(op.outputs())
        if op.kind() == "prim::GetAttr":
            (path, owner), name = owners[inputs[0]], op.s("name")
            member = getattr(owner, name)
            owners[outputs[0]] = f"{path}.{name}", member
            if hasattr(member, "shape"):  # a module that is called twice fetches it twice
                name = sources[outputs[0]] = f"{scopes[path]}/{name}"
                parameters[name] = Node(name, "Parameter", (), [member.shape])
        elif op.kind() == "prim::Constant":
            constants[outputs[0]] = shapes(outputs)[0] or outputs[0].toIValue()
        elif op.kind() == "prim::ListConstruct" and all(value in constants for value in inputs):
            constants[outputs[0]] = [constants[value] for value in inputs]
        else:
            scope = scopes.get(op.scopeName().rpartition("/")[2], traced.original_name)
            name = f"{scope}/{op.kind().partition('::')[2]}.{number}"
            sources.update((v, f"{name}:{i}" if i else name) for i, v in enumerate(outputs))
            attrs = {f"arg{i}": constants[v] for i, v in enumerate(inputs) if v in constants}
            edges = [sources[value] for value in inputs if value in sources]
            yield Node(name, op.kind(), edges, shapes(outputs), attrs=attrs)
    yield from parameters.values()
    for number, value in enumerate(graph.outputs(), 1):
        edges = [sources[value]] if value in sources else []
        yield Node(f"output/output.{number}", "Output", edges, shapes([value]))


def _device_name(device: str) -> str:
    """The Graphs page ignores a device unless its name ends in device:<kind>:<number>."""
    whole = re.match(r".*device:[^:]+:\d+", device)
    kind, _, number = device.rpartition("/")[2].replace("device:", "").partition(":")
    return whole[0] if whole else f"/device:{kind.upper() or 'CPU'}:{int(number or 0)}"


def _run_metadata(source: Any) -> bytes:
    if _is_serialized(source):
        return _serialized("RunMetadata", source)
    nodes = [dict(_expect(node, Mapping, "a dict for each node")) for node in source]
    starts = [int(node.get("all_start_micros") or 0) for node in nodes]
    # A start of 0 hides a node's time, so times are shifted past it. A scope's time is the span of
    # its nodes, so those with no start go end to end in order of name, which makes it their sum.
    shift, clock = max(1 - min(starts, default=1), 0), max(starts, default=0)
    devices: Dict[str, List[bytes]] = {}
    for node in sorted(nodes, key=lambda node: str(node.get("node_name"))):
        if node.get("all_start_micros") is None:
            node["all_start_micros"], clock = clock, clock + int(node.get("all_end_rel_micros", 0))
    for node in nodes:
        with _about(f"node {_expect(node.get('node_name'), str, 'a str for node_name')!r}"):
            node["all_start_micros"] = int(node["all_start_micros"]) + shift
            node["output"] = [dict(output) for output in node.get("output") or ()]
            for output in node["output"]:  # one with no shape makes the page drop all figures
                output["tensor_description"] = {"shape": {}, **output.get("tensor_description", {})}
            device = _device_name(str(node.pop("device", None) or ""))
            devices.setdefault(device, []).append(_encode("NodeExecStats", node))
    stats = [dict(device=device, node_stats=encoded) for device, encoded in devices.items()]
    return _encode("RunMetadata", dict(step_stats=dict(dev_stats=stats)))


def node_stats_from_span(span: Mapping[str, Any]) -> Dict[str, Any]:
    """Turn one span of a Jaeger JSON trace into a dict for Writer.add_run_metadata.

    The tags `output` and `memory` hold JSON lists. One that is malformed raises ValueError.
    """
    import json

    try:
        tags = {tag["key"]: tag.get("value") for tag in span.get("tags") or ()}
        stats = dict(node_name=span["operationName"], all_start_micros=span["startTime"],
                     all_end_rel_micros=span["duration"], device=tags.get("device") or "")
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"not a Jaeger span, for {error!r}: {span!r:.200}") from error
    for key in "output", "memory":
        text = str(tags.get(key) or "").strip() or "null"
        with _about(f"span {stats['node_name']!r}, tag {key!r}", ValueError):
            if text.partition('"')[0].endswith("\\"):  # its quotes are escaped
                text = json.loads(f'"{text}"', strict=False)
            stats[key] = json.loads(text)
            _encode("NodeExecStats", {key: stats[key]})
            stats[key] = stats[key] or []
    return stats


# ==== Writer ====

_SESSION_START, _SESSION_CHECKPOINT = 1, 3  # SessionLog.status
# TensorBoard's pages keep tags as keys of JavaScript objects, which already have these.
_JAVASCRIPT_NAMES = ("constructor", "hasOwnProperty", "isPrototypeOf", "propertyIsEnumerable",
                     "toLocaleString", "toString", "valueOf", "__proto__")


def _about_tag(tag: str) -> "contextlib.AbstractContextManager[None]":
    if not isinstance(tag, str):
        raise TypeError(f"a tag must be a str, got {type(tag).__name__} {tag!r:.80}")
    return _about(f"tag {tag!r}")


def _warn(message: str) -> None:
    """Warn, pointing at the first caller outside this file."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals is globals():
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def _layouts(given: str, default: str, *others: str) -> List[str]:
    """Other layouts are tried only if the caller has not named one."""
    given = _expect(given, str, "a str for dataformats").upper()
    return [given, *others] if given == default else [given]


class _Tag:
    """What a writer remembers about a tag."""

    def __init__(self, step: int) -> None:
        self.step, self.kind, self.warned = step, "", False


class Writer:
    """Writes one run's events. Arguments are those of torch.utils.tensorboard.SummaryWriter.

    `max_queue` and `flush_secs` have nothing to do, as nothing is queued. `purge_step` hides what
    earlier files hold from that step on. In every method, a `global_step` of None means one past
    the tag's last step. Threads, forks, pickled copies and signal handlers may all log.
    """

    def __init__(self, log_dir: Optional[_Path] = None, comment: str = "",
                 purge_step: Optional[int] = None, max_queue: int = 10, flush_secs: float = 120,
                 filename_suffix: str = "", *, filename_prefix: str = "events",
                 logdir: Optional[_Path] = None) -> None:
        if log_dir and logdir:
            raise TypeError(f"give log_dir or logdir, not both: got {log_dir!r} and {logdir!r}")
        default = f"{time.strftime('%b%d_%H-%M-%S')}_{_host_name()}{comment}"
        folder = os.fsdecode(log_dir or logdir or os.path.join("runs", default))
        if re.match(r"[A-Za-z][A-Za-z0-9+.-]+:/", folder):  # pathlib leaves only one slash
            raise ValueError(f"log_dir {folder!r} is a URL; log to a local folder and sync that")
        for part in filename_prefix, filename_suffix:
            if os.path.basename(part) != part or "\0" in part:
                raise ValueError(f"a file name prefix or suffix cannot hold a path: got {part!r}")
        with _about("purge_step"):
            self._purge_step = None if purge_step is None else _int64(purge_step)
        self.log_dir = self.logdir = os.path.abspath(folder)
        os.makedirs(self.log_dir, exist_ok=True)
        if "tfevents" in os.path.basename(self.log_dir):
            _warn(f"TensorBoard's Python loader skips {folder!r}: 'tfevents' is in its name")
        self._file = _EventFile(self.log_dir, filename_prefix, filename_suffix)
        self._creator = os.getpid()
        self._tags: Dict[Hashable, _Tag] = {}
        self._older_tags: Dict[Hashable, _Tag] = {}
        self._forgotten_step = -1
        self._runs: Dict[str, Writer] = {}
        self._hparams: Optional[bytes] = None
        self._trials = 1
        if self._purge_step is not None:
            # Twice, as TensorBoard ignores a run's first START; now, so that no copy repeats it.
            start = _encode("Event", dict(session_log=dict(status=_SESSION_START)))
            for _ in range(2):
                self._append(start, self._purge_step, None)

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> Dict[str, Any]:
        with self._file.lock():  # another thread may be adding tags
            return {k: v.copy() if isinstance(v, dict) else v for k, v in vars(self).items()}

    def get_logdir(self) -> str:
        """Return the run's folder, as an absolute path."""
        return self.log_dir

    @property
    def filename(self) -> str:
        """The path of the current event file, which is created if need be."""
        with self._file.lock():
            return os.fsdecode(self._file.open().name)

    def open(self) -> None:
        """Create the event file now instead of at the first event. Idempotent."""
        with self._file.lock():
            self._file.open()

    def flush(self, sync: bool = False) -> None:
        """Check that the file is still there. With `sync`, also guard against a power cut."""
        with self._file.lock():
            self._file.flush(sync)
            for run in list(self._runs.values()) if sync else ():
                with run._borrowed():
                    run.flush(sync)

    def close(self) -> None:
        """Close the file. Repeatable; a later event starts a new one."""
        with self._file.lock():
            for run in list(self._runs.values()):
                run.close()
            self._file.close()

    def add_scalar(self, tag: str, scalar_value: Any, global_step: Optional[int] = None,
                   walltime: Optional[float] = None, new_style: bool = False,
                   double_precision: bool = False, *, display_name: str = "",
                   summary_description: str = "") -> None:
        """Log whatever float() takes, or a one-element array, as float32; overflow is infinite."""
        known = self._tags.get(tag) if type(tag) is str else None
        if known and known.kind == "scalars" and not (
                new_style or double_precision or display_name or summary_description):
            with self._file.lock():
                try:
                    step = known.step + 1 if global_step is None else int(global_step)
                    record = 0 <= step < _FAST_STEPS and _scalar_record(
                        tag, scalar_value if type(scalar_value) is float else _number(scalar_value),
                        step, time.time() if walltime is None else _wall_time(walltime))
                except (TypeError, ValueError, OverflowError):
                    record = False  # the general path below deals with it, or says why not
                if record:
                    self._file.append(record)
                    known.step = step
                    return
        with _about_tag(tag):
            summary = _scalar_summary(tag, _number(scalar_value), new_style, double_precision,
                                      display_name, summary_description)
            self._log(tag, summary, global_step, walltime)

    def add_scalar_series(self, tag: str, values: Any, steps: Any = None,
                          walltimes: Any = None) -> None:
        """Log a whole curve: the same events as one add_scalar for each value, much sooner."""
        with _about_tag(tag), self._file.lock():
            series = _series(values, steps, walltimes, self._tag(tag).step + 1)
            floats, ints, doubles = [bytes(array._data) for array in series]
            last, fast = len(floats) // 4 - 1, 0
            if not any(ints[i::8].translate(None, allowed) for i, allowed in (
                    (4, bytes(range(8))), (5, b"\0"), (6, b"\0"), (7, b"\0"))):  # _FAST_STEPS
                for start in range(0, last, 8192):
                    fast = min(start + 8192, last)
                    self._file.append(_scalar_records(
                        tag, floats[4 * start : 4 * fast], ints[8 * start : 8 * fast],
                        doubles[8 * start : 8 * fast]))
            for i in range(fast, last + 1):  # at least the last point, which updates the tag
                self.add_scalar(tag, *struct.unpack("<fqd", floats[4 * i : 4 * i + 4] + ints[
                    8 * i : 8 * i + 8] + doubles[8 * i : 8 * i + 8]))
            if not floats:
                self._log(tag, b"", None, None)

    def add_scalars(self, main_tag: str, tag_scalar_dict: Mapping[Any, Any],
                    global_step: Optional[int] = None, walltime: Optional[float] = None) -> None:
        """Log several curves to one chart, each in a sub-run named <main_tag>_<key>."""
        with _about_tag(main_tag), self._file.lock():
            values = _numbers_by_name(tag_scalar_dict)
            known = self._tag(("add_scalars", main_tag))
            step, walltime = self._step([known], global_step), _wall_time(walltime)
            main_tag.encode("utf-8")  # fail before any folder is made
            for key, value in values.items():
                with self._run(f"{main_tag.replace('/', '_')}_{key}", True)._borrowed() as run:
                    run.add_scalar(main_tag, value, step, walltime)
            known.step = step

    def add_text(self, tag: str, text_string: str, global_step: Optional[int] = None,
                 walltime: Optional[float] = None, *, verbatim: bool = False) -> None:
        """Log Markdown under <tag>/text_summary; with `verbatim`, logs or code as they are."""
        with _about_tag(tag):
            self._log(tag, _text_summary(tag, text_string, verbatim), global_step, walltime)

    def add_histogram(self, tag: str, values: Any, global_step: Optional[int] = None,
                      bins: Any = "tensorflow", walltime: Optional[float] = None,
                      max_bins: Optional[int] = None) -> None:
        """Log the finite values of any array. `bins` may also be a count, edges or "auto"."""
        with _about_tag(tag):
            summary, note = _histogram_summary(tag, values, bins, max_bins)
            self._log(tag, summary, global_step, walltime, note)

    def add_histogram_raw(self, tag: str, min: Any, max: Any, num: Any, sum: Any, sum_squares: Any,
                          bucket_limits: Any, bucket_counts: Any, global_step: Optional[int] = None,
                          walltime: Optional[float] = None) -> None:
        """Log a histogram counted elsewhere; `bucket_limits` are right edges, one per count."""
        with _about_tag(tag):
            summary = _raw_histogram_summary(tag, bucket_limits, bucket_counts, min=min, max=max,
                                             num=num, sum=sum, sum_squares=sum_squares)
            self._log(tag, summary, global_step, walltime)

    def add_image(self, tag: str, img_tensor: Any, global_step: Optional[int] = None,
                  walltime: Optional[float] = None, dataformats: str = "CHW") -> None:
        """Log an array (floats 0..1, integers 0..255), a Pillow image or PNG, JPEG or GIF bytes."""
        with _about_tag(tag):
            layouts = _layouts(dataformats, "CHW", "HWC", "HW")
            self._log(tag, _image_summary(tag, img_tensor, *layouts), global_step, walltime)

    def add_images(self, tag: str, img_tensor: Any, global_step: Optional[int] = None,
                   walltime: Optional[float] = None, dataformats: str = "NCHW") -> None:
        """Log a batch of images as a grid, eight to a row."""
        with _about_tag(tag):
            layouts = _layouts(dataformats, "NCHW", "NHWC", "NHW")
            layouts.append("N" + layouts[0])  # tensorboardX names the axes of one image in a list
            self._log(tag, _image_summary(tag, img_tensor, *layouts), global_step, walltime)

    def add_figure(self, tag: str, figure: Any, global_step: Optional[int] = None,
                   close: bool = True, walltime: Optional[float] = None) -> None:
        """Log a matplotlib figure, or a list of equal size as a grid."""
        figures = figure if isinstance(figure, (list, tuple)) else [figure]
        with _about_tag(tag):
            images = [_render_figure(each) for each in figures]
            self._log(tag, _image_summary(tag, images, "NHWC"), global_step, walltime)
        for each in figures if close and _loaded("matplotlib.pyplot") else ():
            _loaded("matplotlib.pyplot").close(each)

    def add_video(self, tag: str, vid_tensor: Any, global_step: Optional[int] = None,
                  fps: float = 4, walltime: Optional[float] = None,
                  dataformats: str = "NTCHW") -> None:
        """Log a batch of clips, side by side, as an animated PNG. Pixels are as for add_image."""
        with _about_tag(tag):
            layouts = _layouts(dataformats, "NTCHW", "NTHWC", "TCHW", "THWC")
            self._log(tag, _video_summary(tag, vid_tensor, fps, *layouts), global_step, walltime)

    def add_audio(self, tag: str, snd_tensor: Any, global_step: Optional[int] = None,
                  sample_rate: int = 44100, walltime: Optional[float] = None) -> None:
        """Log mono, or stereo on either axis. Floats are -1..1; integers are 16-bit samples."""
        with _about_tag(tag):
            summary, note = _audio_summary(tag, snd_tensor, sample_rate)
            self._log(tag, summary, global_step, walltime, note)

    def add_tensor(self, tag: str, tensor: Any, global_step: Optional[int] = None,
                   walltime: Optional[float] = None) -> None:
        """Store an array with its dtype and shape. No dashboard shows it."""
        with _about_tag(tag):
            summary = _summary(tag, "tensor", tensor=_tensor(_array(tensor)))
            self._log(tag, summary, global_step, walltime)

    def add_pr_curve(self, tag: str, labels: Any, predictions: Any,
                     global_step: Optional[int] = None, num_thresholds: int = 127,
                     weights: Any = None, walltime: Optional[float] = None) -> None:
        """Log precision against recall, from labels of 0 or 1 and predictions in 0..1."""
        with _about_tag(tag):
            summary, note = _pr_summary(tag, labels, predictions, weights, num_thresholds)
            self._log(tag, summary, global_step, walltime, note)

    def add_pr_curve_raw(self, tag: str, true_positive_counts: Any, false_positive_counts: Any,
                         true_negative_counts: Any, false_negative_counts: Any, precision: Any,
                         recall: Any, global_step: Optional[int] = None, num_thresholds: int = 127,
                         weights: Any = None, walltime: Optional[float] = None) -> None:
        """Log a curve computed elsewhere. The arrays' length is the number of thresholds."""
        rows = [true_positive_counts, false_positive_counts, true_negative_counts,
                false_negative_counts, precision, recall]
        with _about_tag(tag):
            self._log(tag, _raw_pr_summary(tag, rows), global_step, walltime)

    def add_mesh(self, tag: str, vertices: Any, colors: Any = None, faces: Any = None,
                 config_dict: Optional[Mapping[str, Any]] = None, global_step: Optional[int] = None,
                 walltime: Optional[float] = None) -> None:
        """Log a mesh or a point cloud. Each part is [batch, n, 3]; colours are 0..255."""
        with _about_tag(tag):
            summary = _mesh_summary(tag, vertices, faces, colors, config_dict)
            self._log(tag, summary, global_step, walltime)

    def add_custom_scalars(self, layout: Mapping[str, Any]) -> None:
        """Lay out charts: {category: {title: ["Multiline" or "Margin", [tag pattern, ...]]}}."""
        tag = "custom_scalars__config__"
        with _about("custom scalars"):
            self._log(tag, _layout_summary(tag, layout), None, None)

    def add_custom_scalars_multilinechart(self, tags: Sequence[str], category: str = "default",
                                          title: str = "untitled") -> None:
        """Lay out one chart with a line for each tag."""
        self.add_custom_scalars({category: {title: ["Multiline", tags]}})

    def add_custom_scalars_marginchart(self, tags: Sequence[str], category: str = "default",
                                       title: str = "untitled") -> None:
        """Lay out one chart from three tags: value, lower bound and upper bound."""
        self.add_custom_scalars({category: {title: ["Margin", tags]}})

    def add_embedding(self, mat: Any, metadata: Any = None, label_img: Any = None,
                      global_step: Optional[int] = None, tag: str = "default",
                      metadata_header: Optional[Sequence[str]] = None) -> None:
        """Write [points, dimensions] for the projector, with a label and an NCHW image each."""
        config = os.path.join(self.log_dir, "projector_config.pbtxt")
        with _about_tag(tag), self._file.lock():
            points, known = _array(mat), self._tag(("add_embedding", tag))
            step = self._step([known], global_step)
            if not points._data:
                return self._log(tag, b"", step, None)
            name = f"{tag}:{step:05d}"
            folder = f"{step:05d}/{_folder_name(tag.replace('%', '%25'))}"
            files, entry = _embedding(name, folder, points, metadata, metadata_header, label_img)
            self._file.open()  # TensorBoard looks only in folders that have an event file
            for path, chunks in files.items():
                _replace_file(os.path.join(self.log_dir, path), chunks)
            earlier = ""
            with contextlib.suppress(FileNotFoundError), open(config, encoding="utf-8-sig") as file:
                earlier = file.read()
            _replace_file(config, [_projector_config(earlier, name, entry)])
            known.step = step

    def add_hparams(self, hparam_dict: Mapping[Any, Any], metric_dict: Mapping[Any, Any],
                    hparam_domain_discrete: Any = None, run_name: Optional[str] = None,
                    global_step: Optional[int] = None, *, name: Optional[str] = None) -> None:
        """Log a config to this run, or to the sub-run `run_name`; its curves become the metrics.

        A run shows only its first config, and a step that goes back erases a curve. Where either
        would happen, a numbered sub-run is used. TensorBoard finds the domains by itself.
        """
        name = str(run_name or name or "")
        with _about("hparams"), self._file.lock():
            summary, metrics = _hparams_summary(hparam_dict), _numbers_by_name(metric_dict)
            step = None if global_step is None else self._step([], global_step)
            scalars = {tag: _scalar_summary(tag, value) for tag, value in metrics.items()}
            here = os.path.abspath(os.path.join(self.log_dir, name)) == self.log_dir
            run = self if here else self._run(name)
            taken = run._hparams and not (name and run._hparams == summary)
            if taken or run._would_rewind(metrics, step):
                run = self._new_trial("hparams" if here else name)
                if not here:
                    self._runs[name] = run
            with run._borrowed():
                run._log("hparams", summary, 0, None)
                run._hparams = summary
                for tag, scalar in scalars.items():
                    later = step is not None and step > run._tag(tag).step
                    run._log(tag, scalar, step if later else None, None)

    def add_graph(self, model: Any, input_to_model: Any = None, verbose: bool = False,
                  use_strict_trace: bool = True) -> None:
        """Log Nodes, a GraphDef (bytes or object), or a torch module with its example input."""
        with _about("graph"):
            if _is_a(model, "torch.nn", "Module"):
                model = list(_traced_nodes(_trace(model, input_to_model, use_strict_trace)))
                if verbose:
                    print(*model, sep="\n")
            self._append(_encode("Event", dict(graph_def=_graph_def(model))), None, None)

    def add_run_metadata(self, run_metadata: Any, tag: str,
                         global_step: Optional[int] = None) -> None:
        """Log time and memory per graph node: a RunMetadata, or dicts keyed like NodeExecStats."""
        with _about_tag(tag):
            tagged = dict(tag=tag, run_metadata=_run_metadata(run_metadata))
            self._append(_encode("Event", dict(tagged_run_metadata=tagged)), global_step, None)

    def add_summary(self, summary: Any, global_step: Optional[int] = None,
                    walltime: Optional[float] = None) -> None:
        """Log a Summary: its bytes, or an object with SerializeToString()."""
        with _about("summary"):
            event = _encode("Event", dict(summary=_serialized("Summary", summary)))
            self._append(event, global_step, walltime)

    def add_event(self, event: Any) -> None:
        """Log an Event: its bytes, or an object with SerializeToString(). Time defaults to now."""
        with _about("event"):
            data = _serialized("Event", event)
            stamp = _peek("Event", data).get("wall_time")
            self._append(data, _step_of(data), stamp and struct.unpack("<d", stamp)[0])

    def _log(self, tag: str, summary: bytes, step: Any, walltime: Any, note: str = "") -> None:
        """Append a summary, unless it is empty. `note` says what data was left out of it."""
        if summary:
            self._append(_encode("Event", dict(summary=summary)), step, walltime)
        if note or not summary:
            self._warn_once(tag, note or "the data is empty, so nothing was logged")

    def _append(self, event: bytes, step: Any, walltime: Any) -> None:
        """Give an event its step and time, write it, and only then remember its tags."""
        kinds = list(_kinds(event))
        with self._file.lock():
            known = [self._tag(tag) for tag, _ in kinds]
            step = self._step(known, step)
            stamp = _encode("Event", dict(wall_time=_wall_time(walltime), step=step))
            self._file.append(_record(stamp + event))
            for state, (_, kind) in zip(known, kinds):
                state.step, state.kind = step, state.kind or kind
        for state, (tag, kind) in zip(known, kinds):
            if kind not in ("", state.kind):
                self._warn_once(tag, f"it holds {state.kind}, so TensorBoard will drop its {kind}")
            elif tag.partition("/")[0] in _JAVASCRIPT_NAMES:
                self._warn_once(tag, "this name blanks TensorBoard's pages; choose another")

    def _warn_once(self, tag: str, problem: str) -> None:
        with self._file.lock():
            state = self._tag(tag)
            first, state.warned = not state.warned, True
        if first:
            _warn(f"tag {tag!r}: {problem}")

    def _tag(self, tag: Hashable) -> _Tag:
        """Return a tag's state. Two generations are kept, which bounds memory.

        Once tags have been forgotten, an unknown tag might be one of them. It then counts on from
        the highest step forgotten, so that its curve is never rewound.
        """
        state = self._tags.get(tag)
        if state is None:
            state = self._older_tags.pop(tag, None) or _Tag(self._forgotten_step)
            if len(self._tags) >= _MAX_TAGS:
                steps = [old.step for old in list(self._older_tags.values())]
                self._forgotten_step = max([self._forgotten_step] + steps)
                self._older_tags, self._tags = self._tags, {}
            self._tags[tag] = state
        return state

    @staticmethod
    def _step(known: List[_Tag], step: Any) -> int:
        if step is None:
            step = max([state.step + 1 for state in known], default=0)
        with _about("step"):
            return _int64(step)

    def _run(self, name: str, purge: bool = False) -> "Writer":
        """Return the writer of a sub-run."""
        if name not in self._runs:
            if len(self._runs) >= _MAX_TAGS:  # a forgotten run must not be purged again
                self._runs, self._purge_step = {}, None
            self._runs[name] = Writer(
                self._run_folder(name),
                purge_step=self._purge_step if purge and self._creator == os.getpid() else None,
                filename_suffix=self._file.suffix, filename_prefix=self._file.prefix)
        return self._runs[name]

    def _run_folder(self, name: str) -> str:
        """Slashes nest a sub-run, but it never leaves this folder."""
        return os.path.join(self.log_dir, *map(_folder_name, name.split("/")))

    def _new_trial(self, stem: str) -> "Writer":
        while True:
            self._trials += 1
            with contextlib.suppress(FileExistsError):
                os.makedirs(self._run_folder(f"{stem}-{self._trials}"))
                return self._run(f"{stem}-{self._trials}")

    def _would_rewind(self, tags: Iterable[str], step: Optional[int]) -> bool:
        """Whether another writer's file holds one of these tags, at `step` or later."""
        unseen = {tag: tag.encode("utf-8") for tag in tags if not self._tag(tag).kind}
        for path in set(_event_files(self.log_dir) if unseen else ()) - {self._file.path}:
            with open(path, "rb") as file, contextlib.suppress(ValueError):  # damage ends a file
                for event in _skim(file):
                    if (any(map(event.__contains__, unseen.values()))
                            and (step is None or _step_of(event) >= step)
                            and any(tag in unseen for tag, _ in _kinds(event))):
                        return True
        return False

    @contextlib.contextmanager
    def _borrowed(self) -> Iterator["Writer"]:
        """Use a sub-run without leaving its file open: there may be hundreds."""
        with self._file.lock():
            try:
                yield self
            finally:
                self._file.release()


SummaryWriter = Writer


# ==== Weights ====

_MAX_HEADER = 100_000_000  # bytes; the safetensors package has the same limit


def _suffix(path: str, *known: str) -> str:
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in known:
        raise ValueError(f"expected a name that ends in {' or '.join(known)}")
    return suffix


def _one_line(text: str, unsafe: str = "") -> bytes:
    """Percent-encode what could break a line, and the characters in `unsafe`."""
    return b"".join(c.encode("utf-8") if c.isprintable() and c not in unsafe
                    else b"".join(b"%%%02x" % byte for byte in c.encode("utf-8")) for c in text)


def _weights_file(path: str, arrays: Mapping[str, Any], prefix: str = "",
                  metadata: Optional[Mapping[str, Any]] = None) -> Iterable[_Bytes]:
    """Check every array now, and return the file's chunks, to be made one array at a time."""
    suffix = _suffix(path, ".safetensors", ".json", ".txt")
    if metadata and suffix != ".safetensors":
        raise ValueError("only .safetensors files hold metadata")
    sources, layouts = {}, {}
    for name, value in _expect(arrays, Mapping, "a mapping of names to arrays").items():
        if _expect(name, str, "a str for each name").startswith(prefix):
            with _about(f"array {name!r}"):
                array = _array(value)
                if not _DTYPES[array.dtype].safetensors or suffix != ".safetensors":
                    _real(array)
                sources[name] = value if hasattr(value, "shape") else array  # hold no copies
                layouts[name] = array.dtype, array.shape, len(array._data)
                del array
    if suffix == ".safetensors":
        order = sorted(layouts, key=lambda name: -_DTYPES[layouts[name][0]].size)  # keeps alignment
        header = _safetensors_header(layouts, order, metadata)
        return itertools.chain([header], (_array(sources[name])._data for name in order))
    return _json_chunks(sources) if suffix == ".json" else _text_chunks(sources)


def _safetensors_header(layouts: Mapping[str, Any], order: List[str], metadata: Any) -> bytes:
    """The format: https://github.com/huggingface/safetensors#format"""
    import json

    header, end = dict.fromkeys(layouts), 0
    if "__metadata__" in header:
        raise ValueError("the name '__metadata__' is reserved")
    for name in order:
        dtype, shape, size = layouts[name]
        header[name] = dict(dtype=_DTYPES[dtype].safetensors, shape=shape,
                            data_offsets=[end, end + size])
        end += size
    if metadata:
        header["__metadata__"] = {str(key): str(value) for key, value in dict(metadata).items()}
    text = json.dumps(header, separators=(",", ":"), ensure_ascii=False).encode("utf-8")
    if len(text) > _MAX_HEADER:
        raise ValueError(f"a header of {len(text)} bytes is past the limit of {_MAX_HEADER}")
    return struct.pack("<Q", len(text) + -len(text) % 8) + text + b" " * (-len(text) % 8)


def _json_chunks(sources: Mapping[str, Any]) -> Iterator[bytes]:
    import base64
    import json

    yield b"{"
    for i, (name, value) in enumerate(sources.items()):
        array = _cast(_array(value), "float32")
        entry = dict(shape=array.shape, data=base64.b64encode(array._data).decode("ascii"))
        yield f"{',' if i else ''}\n  {json.dumps(name)}: {json.dumps(entry)}".encode("ascii")
    yield b"\n}\n"


def _text_chunks(sources: Mapping[str, Any]) -> Iterator[bytes]:
    for name, value in sources.items():
        array = _array(value)
        yield (_one_line(name, " %") or b"%") + b"".join(b" %d" % n for n in array.shape) + b"\n"
        yield from _rows_as_text(array, " ")


def save_weights(path: _Path, arrays: Mapping[str, Any], *, prefix: str = "",
                 metadata: Optional[Mapping[str, Any]] = None) -> None:
    """Atomically save the arrays whose names start with `prefix`.

    The suffix picks the format: .safetensors keeps dtypes and `metadata` (as text), .json is
    deeplearn.js's float32, and .txt is an export for programs in other languages.
    """
    path = os.fsdecode(path)
    with _about(path):
        _replace_file(path, _weights_file(path, arrays, prefix, metadata))


def _json_object(data: bytes) -> Dict[str, Any]:
    import json

    def build(pairs: List[Tuple[str, Any]]) -> Dict[str, Any]:
        _refuse_duplicates(key for key, _ in pairs)
        return dict(pairs)

    with _about("cut off, or not a JSON object"):
        return dict(_expect(json.loads(data, object_pairs_hook=build), dict, "an object"))


def _sizes(entry: Any, key: str) -> List[int]:
    sizes = _expect(entry, dict, "an object").get(key)
    if not isinstance(sizes, list) or len(sizes) > _MAX_DEPTH or not all(
            type(size) is int and 0 <= size < 2**64 for size in sizes):
        raise ValueError(f"expected a list of sizes for {key}, got {sizes!r:.80}")
    return sizes


def _read_header(file: IO[bytes]) -> Tuple[Dict[str, Any], Dict[str, Any]]:
    """Check a safetensors file; return its metadata, and each array's shape, dtype and place."""
    start, size = 8 + int.from_bytes(file.read(8), "little"), os.fstat(file.fileno()).st_size
    if start > min(size, 8 + _MAX_HEADER):
        raise ValueError(f"cut off, or not safetensors: its header claims {start} bytes of {size}")
    header, index = _json_object(file.read(start - 8)), {}
    metadata = _expect(header.pop("__metadata__", None) or {}, dict, "an object for metadata")
    dtypes = {dtype.safetensors: name for name, dtype in _DTYPES.items() if dtype.safetensors}
    for name, entry in header.items():
        with _about(f"array {name!r}"):
            shape, (begin, end) = _sizes(entry, "shape"), _sizes(entry, "data_offsets")
            dtype = dtypes.get(entry.get("dtype"))
            if dtype is None:
                raise ValueError(f"unsupported dtype {entry.get('dtype')!r:.80}")
            if end - begin != _product(shape) * _DTYPES[dtype].size:
                raise ValueError(f"shape {shape} of {dtype} does not match its {end - begin} bytes")
            index[name] = start + begin, start + end, shape, dtype
    for begin, end, _, _ in sorted(index.values()):
        if begin != start:
            raise ValueError(f"its arrays overlap or leave a gap at byte {start}")
        start = end
    if start != size:
        raise ValueError(f"cut off or added to: its header claims {start} bytes of {size}")
    return metadata, index


def _read_array(file: io.BufferedReader, begin: int, end: int, shape: _Shape, dtype: str) -> Array:
    data = bytearray(end - begin)
    file.seek(begin)
    if file.readinto(data) != len(data):
        raise ValueError("it was cut off while being read")
    return Array(shape, dtype, data)


def _json_array(entry: Any) -> Array:
    import base64

    shape = _sizes(entry, "shape")
    text = "".join(_expect(entry.get("data"), str, "base64 text for data").split())
    # tab64, their encoder, turns up to two trailing "A" into "=" even where they are data.
    data = base64.b64decode(text[:-2] + text[-2:].replace("=", "A"), validate=True)
    if not 0 <= len(data) - 4 * _product(shape) < 3:
        raise ValueError(f"shape {shape} does not match its {len(data) // 4} numbers")
    return Array(shape, "float32", bytearray(data[: 4 * _product(shape)]))


def load_weights(path: _Path, names: Optional[Iterable[str]] = None) -> Dict[str, Array]:
    """Load a .safetensors or .json file, or only `names` from it.

    A damaged or foreign file raises ValueError, and a missing name KeyError.
    """
    path, arrays = os.fsdecode(path), {}
    with _about(path, ValueError), open(path, "rb") as file:
        is_json = _suffix(path, ".safetensors", ".json") == ".json"
        index = _json_object(file.read()) if is_json else _read_header(file)[1]
        for name in index if names is None else [names] if isinstance(names, str) else names:
            if name not in index:
                raise KeyError(f"{path}: no array is named {name!r}")
            with _about(f"array {name!r}"):
                entry = index[name]
                arrays[name] = _json_array(entry) if is_json else _read_array(file, *entry)
    return arrays


# ==== Checkpoints ====


class Checkpoint(NamedTuple):
    """What Checkpoints.restore returns. `cost` is the test cost."""

    step: int
    cost: float
    weights: Dict[str, Array]


class Checkpoints:
    """Keeps the weights with the best test cost in `directory`, and a log of all costs.

    `mode` says whether "min" or "max" is best. No save happens in the first `skip` updates, nor in
    the `skip` updates after a save. `keep` bounds the checkpoints kept. Every `snapshot_every`
    steps the weights are exported as text. `info`, a mapping or text, heads costs.txt.
    """

    def __init__(self, directory: _Path, *, skip: int = 0, mode: str = "min",
                 keep: Optional[int] = None, snapshot_every: Optional[int] = None,
                 info: Any = None, writer: Optional[Writer] = None) -> None:
        if mode not in ("min", "max"):
            raise ValueError(f"mode must be 'min' or 'max', got {mode!r}")
        counts = dict(skip=skip or None, keep=keep, snapshot_every=snapshot_every)
        for name, value in counts.items():
            if value is not None and not 0 < _number(value) == int(value):
                raise ValueError(f"{name} must be a positive integer, got {value!r}")
        lines = ([f"{key}: {value}" for key, value in _plain(info).items()]
                 if isinstance(info, Mapping) else str(info or "").splitlines())
        lines.append("step train_cost test_cost")
        self._heading = b"".join(b"# " + _one_line(line) + b"\n" for line in lines)
        self.directory = os.path.abspath(os.fsdecode(directory))
        self._mode, self._sign = mode, 1 if mode == "min" else -1
        self._skip = self._to_skip = int(skip or 0)
        self._keep, self._snapshot_every, self._writer = int(keep or 0), snapshot_every, writer
        os.makedirs(self.directory, exist_ok=True)
        self._best = min([score for score, _ in self._scan()], default=math.inf)

    def update(self, step: int, weights: Mapping[str, Any], train_cost: Any,
               test_cost: Any = None) -> Optional[str]:
        """Log the costs, and save `weights` if the test cost is the best. Return the path if so."""
        with _about(f"checkpoint at step {step!r}"):
            step, costs = _int64(step), {"cost/train": train_cost, "cost/test": test_cost}
            costs = _numbers_by_name({tag: cost for tag, cost in costs.items() if cost is not None})
            train, test = [costs.get(tag, math.nan) for tag in ("cost/train", "cost/test")]
            files, best = {}, None
            if not self._to_skip and self._sign * test < self._best:
                number = max([0] + self._numbers()) + 1
                best = self._path(number)
                about = dict(tfevents_lite=1, number=number, step=step, cost=test, mode=self._mode)
                files[best] = _weights_file(best, weights, metadata=about)
            if self._snapshot_every and step % self._snapshot_every == 0:
                path = os.path.join(self.directory, f"network-{step}.txt")
                files[path] = _weights_file(path, weights)
        self._append_line(f"{step} {train!r} {test!r}\n".encode("ascii"))
        for tag, cost in costs.items():
            if self._writer:
                self._writer.add_scalar(tag, cost, step)
        for path, chunks in files.items():
            _replace_file(path, chunks)
            if path == best:
                self._best = self._sign * test
                self._tidy(step, path)
        self._to_skip = self._skip if best else max(self._to_skip - 1, 0)
        return best

    def restore(self, path: Optional[_Path] = None) -> Optional[Checkpoint]:
        """Load the checkpoint at `path`, or else the best; None if the folder has none."""
        for each in [os.fsdecode(path)] if path else [best for _, best in self._scan()[:1]]:
            about = self._describe(each)
            return Checkpoint(about["step"], about["cost"], load_weights(each))
        return None

    def _path(self, number: int) -> str:
        return os.path.join(self.directory, f"ckpt-{number}.safetensors")

    def _numbers(self) -> List[int]:
        names = "/".join(["", *os.listdir(self.directory), ""])
        return [int(n) for n in re.findall(r"/ckpt-([1-9][0-9]*)\.safetensors(?=/)", names)]

    @staticmethod
    def _describe(path: str) -> Dict[str, Any]:
        with _about(path, ValueError), open(path, "rb") as file:
            about = _read_header(file)[0]
            if not {"tfevents_lite", "number", "step", "cost", "mode"} <= set(about):
                raise ValueError("Checkpoints did not write it; use load_weights")
            return dict(about, step=int(about["step"]), cost=float(about["cost"]))

    def _scan(self) -> List[Tuple[float, str]]:
        """Return the score and path of each whole checkpoint that we wrote, best first."""
        saved = []
        for number in self._numbers():
            try:
                about = self._describe(self._path(number))
            except (OSError, ValueError) as error:
                _warn(f"passing over {error}")
                continue
            if about["mode"] != self._mode:
                raise ValueError(f"{self._path(number)} was saved with mode {about['mode']!r}")
            if about["number"] == str(number):  # else it is somebody's copy
                saved.append((self._sign * about["cost"], self._path(number)))
        return sorted(saved)

    def _append_line(self, line: bytes) -> None:
        with open(os.path.join(self.directory, "costs.txt"), "a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            last = file.read(1)  # not a line's end, if the disk was full
            file.write({b"": self._heading, b"\n": b""}.get(last, b"\n") + line)

    def _tidy(self, step: int, path: str) -> None:
        """After a save: announce it, then remove old checkpoints and what killed saves left."""
        if self._writer:
            path = os.fsencode(path).decode("utf-8", "replace")
            log = dict(status=_SESSION_CHECKPOINT, checkpoint_path=path)
            self._writer.add_event(_encode("Event", dict(step=step, session_log=log)))
        stale = [os.path.join(self.directory, name) for name in os.listdir(self.directory)
                 if re.fullmatch(r"\.(ckpt|network)--?\d+\.\w+\.[0-9a-f]{8}\.tmp", name)]
        if self._keep:
            stale += [old for _, old in self._scan()[self._keep :]]
        for old in stale:
            os.remove(old)
