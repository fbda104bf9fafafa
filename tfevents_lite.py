"""A TensorBoard writer in one file: standard library only, Python 3.6 and later.

    with Writer("runs/first") as writer:
        writer.add_scalar("loss", 0.25, global_step=1)

Every call hands its whole record to the operating system before it returns. A wrong call raises TypeError or
ValueError and writes nothing. NumPy, torch, Pillow and matplotlib objects are accepted, but never imported here.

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
from typing import IO, Any, Dict, Iterable, Iterator, List, Mapping, NamedTuple, Optional, Sequence, Tuple, Type, Union

__version__ = "1.0.0"
__all__ = ["Array", "Checkpoint", "Checkpoints", "Node", "SummaryWriter", "Writer", "crc32c", "load_weights",
           "masked_crc32c", "node_stats_from_span", "save_weights"]

_BUFFERS = (bytes, bytearray, memoryview)
_Bytes = Union[bytes, bytearray, memoryview]
_Path = Union[str, "os.PathLike[str]"]
_Step = Optional[int]
_Time = Optional[float]

_MAX_SIZE = 2**31 - 1  # protobuf's ceiling for a message, in bytes
_MAX_DEPTH = 64  # of nested lists, mappings and messages
_MAX_TAGS = 10_000  # entries in any table that is keyed by tag


# ==== Errors: each names its subject, what was expected and what came ====


@contextlib.contextmanager
def _about(subject: str, mistyped: Type[Exception] = TypeError) -> Iterator[None]:
    """Put `subject`, such as a tag or a file, in front of any complaint about input inside the block."""
    try:
        yield
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise (mistyped if isinstance(error, TypeError) else ValueError)(f"{subject}: {error}") from error


def _expect(value: Any, kind: Any, wanted: str) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"expected {wanted}, got {type(value).__name__}")
    return value


def _deeper(depth: int) -> int:
    if depth >= _MAX_DEPTH:
        raise ValueError(f"nested deeper than {_MAX_DEPTH} levels")
    return depth + 1


def _unique(pairs: Iterable[Tuple[str, Any]]) -> Dict[str, Any]:
    found = {}
    for name, value in pairs:
        if name in found:
            raise ValueError(f"the name {name!r} occurs twice")
        found[name] = value
    return found


def _warn(message: str) -> None:
    """Warn, pointing at the first caller outside this file."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals is globals():
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


# ==== Wire: the protobuf encoding (https://protobuf.dev/programming-guides/encoding/) ====

# TensorBoard's messages, as "number name type". A star marks a repeated field. Enums and signed integers of any
# width are "int". Event and all within it are complete; the others hold the fields that we use.
_SCHEMA = """
Event: 1 wall_time double, 2 step int, 3 file_version string, 4 graph_def bytes, 5 summary Summary,
    6 log_message LogMessage, 7 session_log SessionLog, 8 tagged_run_metadata TaggedRunMetadata,
    9 meta_graph_def bytes, 10 source_metadata SourceMetadata;
LogMessage: 1 level int, 2 message string;
SessionLog: 1 status int, 2 checkpoint_path string, 3 msg string;
TaggedRunMetadata: 1 tag string, 2 run_metadata bytes;
SourceMetadata: 1 writer string;
Summary: 1 value *Value;
Value: 1 tag string, 2 simple_value float, 3 obsolete_old_style_histogram bytes, 4 image Image, 5 histo Histogram,
    6 audio Audio, 7 node_name string, 8 tensor Tensor, 9 metadata Metadata;
Metadata: 1 plugin_data PluginData, 2 display_name string, 3 summary_description string, 4 data_class int;
PluginData: 1 plugin_name string, 2 content bytes;
Image: 1 height int, 2 width int, 3 colorspace int, 4 encoded_image_string bytes;
Histogram: 1 min double, 2 max double, 3 num double, 4 sum double, 5 sum_squares double, 6 bucket_limit *double,
    7 bucket *double;
Audio: 1 sample_rate float, 2 num_channels int, 3 length_frames int, 4 encoded_audio_string bytes,
    5 content_type string;
Tensor: 1 dtype int, 2 tensor_shape Shape, 3 version_number int, 4 tensor_content bytes, 5 float_val *float,
    6 double_val *double, 7 int_val *int, 8 string_val *bytes, 9 scomplex_val *float, 10 int64_val *int,
    11 bool_val *bool, 12 dcomplex_val *double, 13 half_val *int, 14 resource_handle_val *Resource,
    15 variant_val *Variant, 16 uint32_val *uint, 17 uint64_val *uint, 18 float8_val bytes;
Shape: 2 dim *Dim, 3 unknown_rank bool;
Dim: 1 size int, 2 name string;
Resource: 1 device string, 2 container string, 3 name string, 4 hash_code uint, 5 maybe_type_name string,
    6 dtypes_and_shapes *DtypeAndShape;
DtypeAndShape: 1 dtype int, 2 shape Shape;
Variant: 1 type_name string, 2 metadata bytes, 3 tensors *Tensor;

HParamsPluginData: 3 session_start_info SessionStartInfo;
SessionStartInfo: 1 hparams *HParam;
HParam: 1 key string, 2 value HParamValue;
HParamValue: 2 number_value double, 3 string_value string, 4 bool_value bool;
PrCurvePluginData: 2 num_thresholds uint;
MeshPluginData: 2 name string, 3 content_type int, 5 json_config string, 6 shape *int, 7 components uint;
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
NodeExecStats: 1 node_name string, 2 all_start_micros int, 3 op_start_rel_micros int, 4 op_end_rel_micros int,
    5 all_end_rel_micros int, 6 memory *Memory, 7 output *Output, 8 timeline_label string, 9 scheduled_micros int,
    10 thread_id uint;
Memory: 1 allocator_name string, 2 total_bytes int, 3 peak_bytes int, 4 live_bytes int, 5 allocator_bytes_in_use int,
    6 allocation_records *AllocationRecord;
AllocationRecord: 1 alloc_micros int, 2 alloc_bytes int;
Output: 1 slot int, 3 tensor_description TensorDescription;
TensorDescription: 1 dtype int, 2 shape Shape, 4 allocation_description Allocation;
Allocation: 1 requested_bytes int, 2 allocated_bytes int, 3 allocator_name string, 4 allocation_id int,
    5 has_single_reference bool, 6 ptr uint;
"""
_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_WIRE_TYPES = dict(int=_VARINT, uint=_VARINT, bool=_VARINT, double=_FIXED64, float=_FIXED32)
_FIXED_SIZES = {_FIXED64: 8, _FIXED32: 4}


class _Field:
    def __init__(self, number: str, name: str, kind: str) -> None:
        self.number, self.name, self.kind, self.repeated = int(number), name, kind.lstrip("*"), kind.startswith("*")
        self.wire_type = _WIRE_TYPES.get(self.kind, _DELIMITED)


_MESSAGES: Dict[str, Dict[object, _Field]] = {  # each message's fields, both by number and by name
    name: {key: field for field in (_Field(*text.split()) for text in listing.split(","))
           for key in (field.number, field.name)}
    for name, listing in re.findall(r"(\w+):([^;]+);", _SCHEMA)}


def _varint(number: int) -> bytes:
    return bytes((number,)) if number < 0x80 else bytes((number & 0x7F | 0x80,)) + _varint(number >> 7)


def _int64(value: Any, signed: bool = True) -> int:
    number = int(value)
    if not (-(2**63) <= number < 2**63 if signed else 0 <= number < 2**64):
        raise ValueError(f"{number} does not fit in {'int64' if signed else 'uint64'}")
    return number


def _encode_numbers(kind: str, numbers: Sequence[Any]) -> bytes:
    if kind == "double":
        return struct.pack(f"<{len(numbers)}d", *numbers)
    if kind == "float":  # a typed array overflows to infinity, where struct alone would raise
        return struct.pack(f"<{len(numbers)}f", *_typed_array("f", numbers))
    return b"".join([_varint(_int64(number, kind != "uint") % 2**64) for number in numbers])


def _encode(message: str, values: Mapping[str, Any]) -> bytes:
    """Serialize a message of the schema. None is left out; zero is written, as a oneof needs.

    Bytes given for a nested message or for repeated numbers count as already serialized.
    """
    parts: List[_Bytes] = []
    for name, value in _expect(values, (dict, Mapping), f"a dict for {message}").items():
        field = _MESSAGES[message].get(name)
        if field is None:
            raise ValueError(f"{message} has no field {name!r}")
        if value is None:
            continue
        numeric = field.wire_type != _DELIMITED
        if numeric and not field.repeated:
            parts += _varint(field.number << 3 | field.wire_type), _encode_numbers(field.kind, [value])
            continue
        for item in _expect(value, (list, tuple), f"a list for {name}") if field.repeated and not numeric else [value]:
            if field.kind == "string":
                item = _expect(item, str, f"a str for {name}").encode("utf-8")
            elif not isinstance(item, _BUFFERS):
                item = _encode_numbers(field.kind, item) if numeric else _encode(field.kind, item)
            if len(item) > _MAX_SIZE:
                raise ValueError(f"{len(item)} bytes are past protobuf's limit of 2 GiB")
            parts += _varint(field.number << 3 | _DELIMITED), _varint(len(item)), item
    return b"".join(parts)


def _read_varint(data: _Bytes, at: int) -> Tuple[int, int]:
    """Return the number that starts at offset `at`, and the offset after it."""
    number = shift = 0
    for byte in data[at : at + 10]:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80 and number < 2**64:
            return number, at + shift // 7
    raise ValueError("a varint is cut off or too long")


def _signed(varint: int) -> int:
    return varint - 2**64 if varint >= 2**63 else varint


def _split(message: str, data: _Bytes) -> Iterator[Tuple[_Field, Any]]:
    """Yield the known fields of a serialized message, each with its varint or its bytes."""
    fields, at, end = _MESSAGES[message], 0, len(data)
    while at < end:
        key, at = data[at], at + 1
        if key > 0x7F:  # most varints are one byte, and a call costs more than the rest
            key, at = _read_varint(data, at - 1)
        wire_type, field = key & 7, fields.get(key >> 3)
        value: Any = _FIXED_SIZES.get(wire_type)
        if wire_type == _DELIMITED or wire_type == _VARINT:
            value, at = data[at] if at < end else 0xFF, at + 1
            if value > 0x7F:
                value, at = _read_varint(data, at - 1)
        if value is None or field is None and not 8 <= key < 2**32:
            raise ValueError(f"{message} has an invalid field key, {key}")
        if wire_type != _VARINT:
            value, at = data[at : at + value], at + value
            if at > end:
                raise ValueError(f"{message} is cut off inside field {key >> 3}")
        if field is not None:
            if wire_type != field.wire_type and not (field.repeated and wire_type == _DELIMITED):
                raise ValueError(f"{message}.{field.name} has wire type {wire_type}")
            yield field, value


def _peek(message: str, data: _Bytes) -> Dict[str, Any]:
    """Return the last raw value of each field of a serialized message."""
    return {field.name: value for field, value in _split(message, data)} if data else {}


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


def _validate(message: str, data: _Bytes, depth: int = 1) -> None:
    """Raise ValueError unless `data` parses: one record that does not can stop TensorBoard."""
    for field, value in _split(message, data):
        if field.kind in _MESSAGES:
            _validate(field.kind, value, _deeper(depth))
        elif field.kind == "string":
            with _about(f"{message}.{field.name} is not UTF-8"):
                str(value, "utf-8")
        elif field.wire_type != _DELIMITED and not isinstance(value, int):
            _unpack_numbers(field, value)


def _is_serialized(source: Any) -> bool:
    return hasattr(source, "SerializeToString") or isinstance(source, _BUFFERS)


def _serialized(message: str, source: Any) -> bytes:
    """Return the checked bytes of a message that was built elsewhere."""
    source = source.SerializeToString() if hasattr(source, "SerializeToString") else source
    data = bytes(_expect(source, _BUFFERS, f"a serialized {message} or an object with SerializeToString()"))
    _validate(message, memoryview(data))
    return data


# ==== CRC32C (RFC 3720, appendix B.4) ====

_CRC_TABLE = [functools.reduce(lambda crc, _: crc >> 1 ^ (0x82F63B78 if crc & 1 else 0), range(8), byte)
              for byte in range(256)]
_CRC_MASK_DELTA = 0xA282EAD8


def _crc_update(state: int, data: _Bytes) -> int:
    """The definition: one table look-up per byte. Every faster path is tested against it."""
    table = _CRC_TABLE
    for byte in data:
        state = table[state & 0xFF ^ byte] ^ state >> 8
    return state


def _crc_fold(state: int, data: bytes) -> int:
    """_crc_update for four bytes or more, by a few big-integer operations (after arXiv 2412.16398).

    x^1285 + x^40 + x^38 + x^19 + x^8 + 1 is a multiple of the CRC's polynomial, also with every exponent times a
    power of two. XORing it onto the data leaves the CRC as it is. So the leading bits can be dropped, and XORed
    in at five later places, until little is left for the table.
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
    data = data if isinstance(data, bytes) else memoryview(data).tobytes()
    if len(data) < 256:
        return _crc_update(0xFFFFFFFF, data) ^ 0xFFFFFFFF
    state = _crc_update(0xFFFFFFFF, data[: len(data) % 4])
    for start in range(len(data) % 4, len(data), 2**17):  # pieces that stay in the CPU's cache
        state = _crc_fold(state, data[start : start + 2**17])
    return state ^ 0xFFFFFFFF


def masked_crc32c(data: _Bytes) -> int:
    """Return the CRC-32C as records store it: rotated right by 15 bits, plus a constant."""
    crc = crc32c(data)
    return (crc >> 15 | crc << 17) + _CRC_MASK_DELTA & 0xFFFFFFFF


# ==== Records and the event file ====
#
# A record, all little-endian:  length: u64 | masked CRC of the length: u32 | Event | masked CRC of the Event: u32

_process_id = os.getpid
if hasattr(os, "register_at_fork"):  # Python 3.7: spare each event a system call, a tenth of a scalar's time
    _process_id = functools.lru_cache(maxsize=None)(os.getpid)
    os.register_at_fork(after_in_child=_process_id.cache_clear)


@functools.lru_cache(maxsize=1024)
def _record_header(size: int) -> bytes:
    return struct.pack("<QI", size, masked_crc32c(struct.pack("<Q", size)))


def _record(event: bytes) -> bytes:
    if len(event) > _MAX_SIZE:
        raise ValueError(f"a record of {len(event)} bytes is past protobuf's limit of 2 GiB")
    return b"".join((_record_header(len(event)), event, struct.pack("<I", masked_crc32c(event))))


def _skim(stream: IO[bytes], left: int) -> Iterator[bytes]:
    """Yield each event, unchecked, up to the first record that runs past the `left` bytes of `stream`."""
    while left >= 16:
        size = int.from_bytes(stream.read(12)[:8], "little")
        left -= size + 16
        if left >= 0:
            yield stream.read(size + 4)[:size]


def _event_files(folder: str) -> List[str]:
    """Return the paths of a run's event files, in the order in which TensorBoard reads them."""
    return sorted(filter(os.path.isfile, [os.path.join(folder, n) for n in os.listdir(folder) if "tfevents" in n]))


def _host_name() -> str:
    if hasattr(os, "uname"):
        return os.uname().nodename
    import socket
    return socket.gethostname()


def _folder_name(name: str) -> str:
    """Turn any text into one harmless path component, changing as little as possible."""
    unsafe = r'[\0-\x1f\x7f/\\:*?"<>|]' if os.name == "nt" else r"[\0-\x1f\x7f/]"
    # Also "." and "..", and "tfevents": TensorBoard's Python loader takes a folder of that name for a file.
    name = re.sub(unsafe + r"|^\.(?=\.?$)|(?<=tf)e(?=vents)", lambda match: f"%{ord(match[0]):02x}", name)
    data = name.encode("utf-8", "backslashreplace") or b"%"
    if len(data) > 255:
        data = data[:240].decode("utf-8", "ignore").encode("utf-8") + b"%%%08x" % crc32c(data)
    return os.fsdecode(data)  # the same bytes on disk under any locale


def _sync_folder(folder: str) -> None:
    """Make new names in `folder` durable. Windows and some network file systems cannot."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        descriptor = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        os.fsync(descriptor)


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

    __slots__ = ("checked", "due", "path", "unfinished")

    def __init__(self, path: str, mode: str) -> None:
        super().__init__(path, mode, opener=lambda path, flags: os.open(path, flags | os.O_APPEND, 0o666))
        self.path, self.checked = path, self.seek(0, os.SEEK_END)  # whole, and seen in its folder, up to here
        self.due = 0.0  # when to check again
        self.unfinished = False  # a write is under way, failed or was interrupted

    def __del__(self) -> None:
        self.close()  # without a ResourceWarning: nothing is buffered

    def write_all(self, data: bytes) -> None:
        while data:
            self.unfinished = True
            data = data[self.write(data) :]

    def check(self) -> Optional[bytes]:
        """Return None if records may follow; else the records that a new file must take over."""
        try:
            status = os.fstat(self.fileno())
            present = os.path.exists(self.path) and os.path.samestat(status, os.stat(self.path))
            if self.unfinished or not present:
                self.seek(self.checked)
                tail = self.readall()
                whole = sum(len(event) + 16 for event in _skim(io.BytesIO(tail), len(tail)))
                if not present:  # deleting sets ctime: if that came last, no record followed it
                    return tail[:whole] if status.st_ctime <= status.st_mtime else b""
                if whole < len(tail):  # torn: TensorBoard would read nothing that followed
                    return b""
        except (OSError, ValueError):  # a stale network handle, or closed
            return b""
        self.checked, self.due, self.unfinished = status.st_size, time.monotonic() + 1, False
        return None


class _EventFile:
    """One run's current file in this process, replaced whenever it is torn or deleted.

    Hold `lock()` around every other method. A signal handler may re-enter between any two steps, so each method
    works on the file that it saw, and tolerates finding it closed.
    """

    def __init__(self, folder: str, prefix: str, suffix: str) -> None:
        self.folder, self.prefix, self.suffix = folder, prefix, suffix
        self.current: Optional[_OpenFile] = None
        self._opened, self._pid, self._lock = 0, _process_id(), threading.RLock()
        self._fork_locks: Dict[int, Any] = {}

    def __reduce__(self) -> Tuple[Any, ...]:
        return _EventFile, (self.folder, self.prefix, self.suffix)

    def __del__(self) -> None:
        with contextlib.suppress(Exception), self.lock():  # there is no caller to tell
            self.release()

    def lock(self) -> "threading.RLock":
        """Return the lock. After a fork, first give up the parent's lock and file."""
        if self._pid != _process_id():
            lock = self._fork_locks.setdefault(_process_id(), threading.RLock())
            with lock:
                if self._pid != _process_id():
                    self.current, self._lock, self._pid = None, lock, _process_id()
        return self._lock

    def open(self) -> _OpenFile:
        """Return a file that is in the folder and ends with a whole record."""
        seen, old = self._opened, self.current
        released = old.path if old and old.closed and not old.unfinished and os.path.exists(old.path) else None
        rescued = old.check() if old else b""
        if rescued is not None:
            new = _OpenFile(released, "r+") if released else self._create(rescued)
            if self._opened == seen:
                self.current, self._opened = new, seen + 1
                if old:
                    old.close()
            elif not released:  # a signal handler got there first
                new.close()
                os.remove(new.path)
        return self.current or self.open()

    def append(self, records: bytes) -> None:
        file = self.current
        if file is None or file.unfinished or time.monotonic() >= file.due:
            file = self.open()
        try:
            file.unfinished = True
            written = file.write(records)
            if written < len(records):
                file.write_all(records[written:])
            file.unfinished = False
        except ValueError:
            if not file.closed:
                raise
            self.append(records)  # a signal handler closed it

    def release(self) -> None:
        """Give the descriptor back. Unless `current` is cleared too, the next event goes on in the same file."""
        if self.current and self.current.check():
            self.open()  # it was deleted, and holds records logged since
        file = self.current
        if file:
            file.due = 0.0
            file.close()

    def _create(self, rescued: bytes) -> _OpenFile:
        file = None
        while file is None:
            os.makedirs(self.folder, exist_ok=True)
            taken = re.findall(r"\.tfevents\.([0-9]{10})", "/".join(os.listdir(self.folder)))
            stamp = max([int(time.time())] + [int(other) + 1 for other in taken])
            name = f"{self.prefix}.out.tfevents.{stamp:010d}.{_host_name()}{self.suffix}"
            with contextlib.suppress(FileExistsError):
                file = _OpenFile(os.path.join(self.folder, name), "x+")
        first = dict(wall_time=time.time(), file_version="brain.Event:2", source_metadata={"writer": "tfevents_lite"})
        try:
            file.write_all(_record(_encode("Event", first)) + rescued)
        except BaseException:  # or a full disk would fill up with empty files
            file.close()
            os.remove(file.path)
            raise
        file.checked, file.unfinished = file.tell(), False
        return file


# ==== Arrays: one intake for lists, buffers, NumPy and torch ====

# `code` is struct's (for each half, if complex), and `tensorflow` is the DataType in types.proto.
_Dtype = NamedTuple("_Dtype", [("code", str), ("size", int), ("tensorflow", int), ("safetensors", str)])
_DTYPES = dict(
    int8=_Dtype("b", 1, 6, "I8"), uint8=_Dtype("B", 1, 4, "U8"), float16=_Dtype("e", 2, 19, "F16"),
    int16=_Dtype("h", 2, 5, "I16"), uint16=_Dtype("H", 2, 17, "U16"), bfloat16=_Dtype("H", 2, 14, "BF16"),
    int32=_Dtype("i", 4, 3, "I32"), uint32=_Dtype("I", 4, 22, "U32"), float32=_Dtype("f", 4, 1, "F32"),
    int64=_Dtype("q", 8, 9, "I64"), uint64=_Dtype("Q", 8, 23, "U64"), float64=_Dtype("d", 8, 2, "F64"),
    bool=_Dtype("?", 1, 10, "BOOL"), complex64=_Dtype("f", 8, 8, "C64"), complex128=_Dtype("d", 16, 18, ""))
_loaded: Any = sys.modules.get  # a library that the caller has imported, or None


def _is_a(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(_loaded(module), name, ()))


def _product(sizes: Iterable[int]) -> int:
    return functools.reduce(operator.mul, sizes, 1)


class Array:
    """What load_weights returns. It has `.shape`, `.dtype` (a name) and `.tolist()`, and numpy.asarray works."""

    def __init__(self, shape: Iterable[int], dtype: str, data: _Bytes) -> None:
        self.shape, self.dtype, self._size = tuple(shape), dtype, len(data) // _DTYPES[dtype].size
        self._data = data  # row-major and little-endian; may be the caller's own memory

    def __repr__(self) -> str:
        return f"Array(shape={self.shape}, dtype={self.dtype!r})"

    def __array__(self, dtype: Any = None, copy: Optional[bool] = None) -> Any:
        plain, numpy = self._widened(), _loaded("numpy")
        array = numpy.frombuffer(plain._data, numpy.dtype(plain.dtype).newbyteorder("<"))
        return array.reshape(self.shape).astype(dtype or array.dtype, copy=bool(copy))

    def tolist(self) -> Any:
        """Return nested lists of Python numbers, or one number if the shape is ()."""
        items = _unpack(self)
        for axis, size in reversed(list(enumerate(self.shape))):
            items = [items[i * size : (i + 1) * size] for i in range(_product(self.shape[:axis]))]
        return items[0]

    def _widened(self) -> "Array":
        """Neither struct nor NumPy knows bfloat16, which is the upper half of a float32."""
        if self.dtype != "bfloat16":
            return self
        halves, data = bytes(self._data), bytearray(4 * self._size)
        data[2::4], data[3::4] = halves[0::2], halves[1::2]
        return Array(self.shape, "float32", data)


def _pack(shape: Iterable[int], dtype: str, numbers: Sequence[Any]) -> Array:
    if dtype == "float32":
        return Array(shape, dtype, _encode_numbers("float", numbers))
    return Array(shape, dtype, struct.pack(f"<{len(numbers)}{_DTYPES[dtype].code}", *numbers))


def _unpack(array: Array) -> Sequence[Any]:
    array, halves = array._widened(), 2 if "complex" in array.dtype else 1
    numbers = struct.unpack(f"<{array._size * halves}{_DTYPES[array.dtype].code}", array._data)
    return list(map(complex, numbers[::2], numbers[1::2]) if halves == 2 else numbers)


def _array(value: Any, depth: int = 0) -> Array:
    """Take in any kind of array. Those that have a buffer never become Python numbers."""
    depth = _deeper(depth)
    if isinstance(value, Array):
        return value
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
    if isinstance(value, Iterable) and not isinstance(value, (str, Mapping)):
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
    shape, types = shape[:1], set(map(type, items))
    while types and types <= {list, tuple}:  # flatten one level at a time
        lengths = sorted(set(map(len, items)))
        if len(lengths) > 1:
            raise ValueError(f"ragged rows, of lengths {lengths}")
        items = list(itertools.chain.from_iterable(items))
        shape, types = shape + lengths, set(map(type, items))
    if types <= {bool, int, float, complex}:
        return _from_numbers(shape, items, types)
    parts = [_array(item, depth) for item in items]
    shapes, dtypes = {part.shape for part in parts}, {part.dtype for part in parts}
    if len(shapes) > 1:
        raise ValueError(f"ragged items, of shapes {sorted(shapes)}")
    whole = all(name == "bool" or "int" in name for name in dtypes) and "uint64" not in dtypes
    dtype = dtypes.pop() if len(dtypes) == 1 else "int64" if whole else "float64"
    return Array((*shape, *shapes.pop()), dtype, b"".join(_cast(part, dtype)._data for part in parts))


def _from_numbers(shape: Iterable[int], numbers: Sequence[Any], types: Any) -> Array:
    """Pack Python numbers in the dtype that NumPy would choose."""
    if complex in types:
        return _pack(shape, "complex128", [half for number in numbers for half in (number.real, number.imag)])
    whole = ["bool"] if types == {bool} else ["int64", "uint64"] if types in ({int}, {bool, int}) else []
    for dtype in whole + ["float64"]:
        with contextlib.suppress(struct.error, OverflowError):  # an int is too large for it
            return _pack(shape, dtype, numbers)
    return _pack(shape, "float64", [_number(number) for number in numbers])


def _from_torch(tensor: Any) -> Array:
    torch, dtype = _loaded("torch"), str(tensor.dtype).replace("torch.", "")
    if tensor.is_meta:
        raise ValueError("a tensor on the meta device holds no values")
    tensor = tensor.detach() if tensor.layout == torch.strided else tensor.detach().to_dense()
    if dtype not in _DTYPES:
        tensor = tensor.dequantize() if tensor.is_quantized else tensor
        return _from_torch(tensor.to(torch.complex64 if tensor.is_complex() else torch.float32))
    data = bytearray(tensor.numel() * tensor.element_size())
    if data:  # one copy deals with device and strides, and needs no NumPy
        torch.frombuffer(data, dtype=tensor.dtype).view(tensor.shape).copy_(tensor)
    return _from_bytes(tensor.shape, dtype, data, "=")


def _from_numpy(array: Any, depth: int = 0) -> Array:
    dtype = array.dtype.name
    if dtype == "object":
        return _array(array.tolist(), depth)
    if array.dtype.kind in "SUMm" or array.dtype.names:
        raise TypeError(f"expected an array of numbers, got one of {array.dtype}")
    if hasattr(array, "filled") and array.mask.any():  # what is masked is missing
        return _from_numpy(array.astype("float64").filled(math.nan))
    if dtype not in _DTYPES:
        return _from_numpy(array.astype("complex128" if array.dtype.kind == "c" else "float64"))
    data = _loaded("numpy").ascontiguousarray(array).reshape(-1).view("uint8").data
    return _from_bytes(array.shape, dtype, data, array.dtype.byteorder)


def _from_buffer(view: memoryview) -> Array:
    code, bits = view.format.lstrip("@=<>!"), 8 * view.itemsize
    for dtype, codes in ("bool", "?"), (f"float{bits}", "efd"), (f"int{bits}", "bhilqn"), (f"uint{bits}", "BHILQN"):
        if code in codes:
            return _from_bytes(view.shape or (), dtype, view.tobytes(), view.format[0])
    raise TypeError(f"expected a buffer of numbers, got format {view.format!r}")


def _from_bytes(shape: Iterable[int], dtype: str, data: _Bytes, order: str) -> Array:
    """`order` is a byte order as struct writes it; any other letter means this machine's."""
    if order == "<" or order not in ">!" and sys.byteorder == "little":
        return Array(shape, dtype, data)
    size, swapped = struct.calcsize("<" + _DTYPES[dtype].code), bytearray(len(data))
    for i in range(size):
        swapped[i::size] = data[size - 1 - i :: size]
    return Array(shape, dtype, swapped)


def _real(array: Array) -> Array:
    if "complex" in array.dtype:
        raise TypeError(f"expected real numbers, got {array.dtype}")
    return array


def _cast(value: Any, dtype: str) -> Array:
    array, numpy = _array(value), _loaded("numpy")
    if array.dtype == dtype:
        return array
    if not numpy:
        return _pack(array.shape, dtype, _unpack(_real(array)))
    with numpy.errstate(all="ignore"):
        return _from_numpy(numpy.asarray(_real(array)).astype(dtype))


def _scaled(array: Array, factor: int) -> Any:
    """Return flat products, rounded as torch's writer rounds them: to float32, unless the array is float64."""
    array, numpy = array if array.dtype == "float64" else _cast(array, "float32"), _loaded("numpy")
    if not numpy:
        return _typed_array(_DTYPES[array.dtype].code, [x * factor for x in _unpack(array)])
    with numpy.errstate(all="ignore"):
        return numpy.ravel(array) * factor


def _sorted_finite(array: Array) -> Any:
    """Return the finite values in order, as float64: in a NumPy array where NumPy is loaded, else a list."""
    numpy = _loaded("numpy")
    if not numpy:
        return sorted(filter(math.isfinite, _unpack(_cast(array, "float64"))))
    with numpy.errstate(all="ignore"):  # sorting before widening is nearly twice as fast
        values = numpy.sort(numpy.asarray(_real(array)), axis=None).astype("float64", copy=False)
    return values[values.searchsorted(-math.inf, "right") : values.searchsorted(math.inf)]


def _quantize(array: Array, dtype: str, low: int, high: int) -> _Bytes:
    """Clip to low..high, and NaN to 0. Floats and bools are first scaled, so that 1.0 is `high`."""
    if array.dtype == dtype:
        return array._data
    values, low = (_scaled(array, 1), low) if "int" in array.dtype else (_scaled(array, high), max(low, -high))
    if _loaded("numpy"):
        values[values != values] = 0
        return _from_numpy(values.clip(low, high).astype(dtype))._data
    clipped = [int(x) if low < x < high else high if x > 0 else low if x < 0 else 0 for x in values]
    return _pack(array.shape, dtype, clipped)._data


def _transpose(data: bytes, shape: Sequence[int], order: List[int]) -> bytes:
    """Reorder the axes of an array of bytes, with one strided copy for each line of its longest axis."""
    if order == sorted(order):
        return data
    sizes, lines, out = [shape[axis] for axis in order], [(0, 0)], bytearray(len(data))
    axes = sorted((sizes[i], _product(shape[axis + 1 :]), _product(sizes[i + 1 :])) for i, axis in enumerate(order))
    for size, read, write in axes[:-1]:
        lines = [(a + i * read, b + i * write) for a, b in lines for i in range(size)]
    size, read, write = axes[-1]
    for a, b in lines:
        out[b : b + size * write : write] = data[a : a + size * read : read]
    return bytes(out)


def _rows_as_text(array: Array, separator: str) -> Iterator[bytes]:
    """Yield a line for each row of the last axis, with numbers that read back exactly."""
    dtype = "uint8" if array.dtype == "bool" else array.dtype
    size = max(_product(array.shape[-1:]), 1) * _DTYPES[dtype].size
    for start in range(0, len(array._data), size):
        row = _unpack(Array((), dtype, array._data[start : start + size]))
        yield (separator.join(map(repr, row)) + "\n").encode("ascii")


def _number(value: Any) -> float:
    """Return whatever float() takes, or the element of a one-element array, as a float."""
    try:
        try:
            return float(value.item() if hasattr(value, "item") else value)
        except TypeError:
            (element,) = _unpack(_array(value))
            return float(element)
    except OverflowError:  # an int past 1e308
        return math.inf if value > 0 else -math.inf
    except (TypeError, ValueError, RuntimeError) as error:
        shape = f" of shape {tuple(value.shape)}" if hasattr(value, "shape") else ""
        raise TypeError(f"expected one number, got {type(value).__name__}{shape}") from error


def _numbers_by_name(values: Mapping[Any, Any]) -> Dict[str, float]:
    pairs = []
    for key, value in _expect(values, Mapping, "a mapping of names to numbers").items():
        with _about(f"key {key!r}"):
            pairs.append((str(key), _number(value)))
    return _unique(pairs)


def _plain(value: Any, depth: int = 0) -> Any:
    """Turn the NumPy and torch values in a config or a label into Python's own."""
    if hasattr(value, "tolist"):
        value = value.item() if hasattr(value, "item") and _product(value.shape) == 1 else value.tolist()
    if isinstance(value, Mapping):
        return _unique((str(key), _plain(item, _deeper(depth))) for key, item in value.items())
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(_plain(item, _deeper(depth)) for item in value)
    return value


# ==== Media: PNG (https://www.w3.org/TR/png-3/) and WAV ====

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}  # by number of channels


def _clips(images: Any, layout: str, guesses: str) -> Array:
    """Return pixels as a uint8 array with the axes NTHWC: number, time, height, width and channels.

    If `layout` is the first of the `guesses`, the default, and cannot be right, the only other that fits is taken.
    """
    array, layout = _array(images), _expect(layout, str, "a str for dataformats").upper()
    if not array._size:
        return Array((0,) * 5, "uint8", b"")
    if guesses.startswith("NCHW") and isinstance(images, list) and layout in ("CHW", "HWC") and len(array.shape) == 4:
        layout = "N" + layout  # tensorboardX gives a batch as a list, and names the axes of one image
    while isinstance(images, (list, tuple)):
        images = images[0]
    if _is_a(images, "PIL.Image", "Image"):
        layout = ("NTHWC" if "T" in layout else "NHWC")[-len(array.shape) :]
    if not {"H", "W"} <= set(layout) <= set("NTHWC") or len(set(layout)) < len(layout):
        raise ValueError(f"dataformats needs H, W and any of N, T and C, once each; got {layout!r}")
    fits = [axes for axes in (guesses.split() if guesses.split()[0] == layout else [layout])
            if len(axes) == len(array.shape) and dict(zip(axes, array.shape)).get("C", 1) in _PNG_COLOUR_TYPES]
    if layout not in fits and len(fits) != 1:
        raise ValueError(f"expected {layout} with 1, 3 or 4 channels, got shape {array.shape}; check dataformats")
    axes = fits[0]
    data = _quantize(_cast(array, "float32") if array.dtype == "float64" else array, "uint8", 0, 255)  # as in torch
    data = _transpose(bytes(data), array.shape, [axes.index(axis) for axis in "NTHWC" if axis in axes])
    return Array([dict(zip(axes, array.shape)).get(axis, 1) for axis in "NTHWC"], "uint8", data)


def _tile(clips: Array, columns: int, rows: int) -> Array:
    """Lay NTHWC clips side by side, as one THWC clip. Cells left over are black."""
    _, frames, height, width, channels = clips.shape
    line = width * channels
    data = bytes(clips._data).ljust(columns * rows * frames * height * line, b"\0")
    starts = ((((row * columns + column) * frames + t) * height + y) * line
              for t, row, y, column in itertools.product(range(frames), range(rows), range(height), range(columns)))
    return Array((frames, height * rows, width * columns, channels), "uint8",
                 b"".join([data[start : start + line] for start in starts]))


def _png_filter(frame: bytes, line: int) -> bytes:
    """Apply filter 2, Up, to lines of `line` bytes: subtract from each byte the one above it.

    One big integer does them all at once. With each byte's top bit set aside, no borrow can reach its neighbour.
    """
    tops, here, above = [int.from_bytes(part, "little")
                         for part in (b"\x80" * len(frame), frame, bytes(line) + frame[:-line])]
    change = (here | tops) - ((above | tops) ^ tops) ^ ((here ^ above) & tops) ^ tops
    data = change.to_bytes(len(frame), "little")
    return b"\x02".join([b""] + [data[start : start + line] for start in range(0, len(data), line)])


def _png(clip: Array, fps: float = 1) -> bytes:
    """Encode a THWC clip; with more than one frame, as an animated PNG that loops."""
    import zlib
    frames, height, width, channels = clip.shape
    size, delay, sequence = height * width * channels, round(min(max(1000 / fps, 1), 0xFFFF)), itertools.count()
    chunks = [struct.pack(">4sIIBBxxx", b"IHDR", width, height, 8, _PNG_COLOUR_TYPES[channels])]
    if frames > 1:
        chunks.append(struct.pack(">4sII", b"acTL", frames, 0))
    for i in range(frames):
        if frames > 1:
            chunks.append(struct.pack(">4sIII8xHH2x", b"fcTL", next(sequence), width, height, delay, 1000))
        pixels = zlib.compress(_png_filter(bytes(clip._data[i * size : (i + 1) * size]), width * channels), 1)
        chunks.append((struct.pack(">4sI", b"fdAT", next(sequence)) if i else b"IDAT") + pixels)
    return _PNG_SIGNATURE + b"".join(struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
                                     for chunk in chunks + [b"IEND"])


def _wav(samples: _Bytes, channels: int, rate: int) -> bytes:
    """Wrap interleaved 16-bit samples as a PCM WAV file."""
    return struct.pack("<4sI4s4sIHHIIHH4sI", b"RIFF", 36 + len(samples), b"WAVE", b"fmt ", 16, 1, channels, rate,
                       rate * channels * 2, channels * 2, 16, b"data", len(samples)) + samples


# ==== Summaries ====
#
# Each encoder takes a tag and returns a serialized Summary, or b"" for empty data. Those that may have to leave
# data out also return a note that says so.

_Noted = Tuple[bytes, str]
_DT_FLOAT, _DT_STRING = 1, 7  # types.proto
_MAX_BINS = 1_000_000
_LEGACY_KINDS = dict(simple_value="scalars", histo="histograms", image="images", audio="audio")
# TensorFlow's bucket edges, as torch has them: from 1e-12 to 1e20 in steps of 10%, on both sides of zero.
_POSITIVE_EDGES = list(itertools.accumulate([1e-12] + [1.1] * 773, operator.mul))
_DEFAULT_EDGES = [-edge for edge in reversed(_POSITIVE_EDGES)] + [0.0] + _POSITIVE_EDGES


def _summary(tag: str, plugin: str = "", content: Optional[bytes] = None, **value: Any) -> bytes:
    """Encode a Summary of one value; `plugin` names the dashboard that a tensor belongs to."""
    if plugin:
        value["metadata"] = dict(value.get("metadata", {}), plugin_data=dict(plugin_name=plugin, content=content))
    return _encode("Summary", dict(value=[dict(tag=tag, **value)]))


def _kinds(event: bytes) -> Iterator[Tuple[str, str]]:
    """Yield each tag in a serialized Event with its kind of data, or "" if it does not say."""
    for field, data in _split("Event", memoryview(event)):
        if field.name == "graph_def":
            yield "__run_graph__", "graph"  # TensorBoard's own tag for it
        elif field.name == "tagged_run_metadata":
            yield str(_peek(field.kind, data).get("tag", b""), "utf-8"), "run_metadata"
        elif field.name == "summary":
            for value in (_peek("Value", item) for _, item in _split("Summary", data)):
                plugin = _peek("PluginData", _peek("Metadata", value.get("metadata", b"")).get("plugin_data", b""))
                kind = next(filter(None, map(_LEGACY_KINDS.get, value)), str(plugin.get("plugin_name", b""), "utf-8"))
                yield str(value.get("tag", b""), "utf-8"), kind


def _shape(sizes: Iterable[Optional[int]]) -> Dict[str, Any]:
    return dict(dim=[dict(size=-1 if size is None else size) for size in sizes])


def _tensor_summary(tag: str, value: Any, plugin: str = "tensor", content: Optional[bytes] = None) -> bytes:
    array = _array(value)
    field = dict(float32="float_val", float64="double_val").get(array.dtype, "tensor_content")
    tensor = {"dtype": _DTYPES[array.dtype].tensorflow, "tensor_shape": _shape(array.shape), field: array._data}
    return _summary(tag, plugin, content, tensor=tensor)


def _scalar_summary(tag: str, value: Any, new_style: bool = False, double: bool = False, display_name: str = "",
                    description: str = "") -> bytes:
    number = _number(value)
    fields: Dict[str, Any] = dict(simple_value=number)
    if new_style or double:  # the fast loader serves only float32, so a double rides along beside it
        tensor = dict(dtype=_DT_FLOAT, float_val=[number], double_val=[number] if double else None)
        fields = dict(plugin="scalars", tensor=tensor)
    if display_name or description:  # the fast loader keeps these only beside a plugin and a data class
        metadata = dict(display_name=display_name, summary_description=description, data_class=1)
        fields.update(plugin="scalars", metadata=metadata)
    return _summary(tag, **fields)


def _text_summary(tag: str, text: str, verbatim: bool) -> bytes:
    data = _expect(text, str, "a str").encode("utf-8", "backslashreplace")
    if verbatim:  # a Markdown fence longer than any run of backticks inside
        fence = b"`" * max([3] + [len(run) + 1 for run in re.findall(b"`+", data)])
        data = b"\n".join((fence, data, fence))
    tensor = dict(dtype=_DT_STRING, tensor_shape=_shape([1]), string_val=[data])
    return _summary(tag + "/text_summary", "text", tensor=tensor)


def _auto_bins(values: Any) -> int:
    """NumPy's "auto": the Freedman-Diaconis rule, kept between Sturges' and twice the square root."""
    count, span = len(values), float(values[-1]) - float(values[0])
    lower, upper = [float(values[int(at)]) + (float(values[math.ceil(at)]) - float(values[int(at)])) * (at % 1)
                    for at in ((count - 1) / 4, (count - 1) * 3 / 4)]  # the quartiles
    width = max(2 * (upper - lower) * count ** (-1 / 3), span / math.sqrt(count) / 2)
    width = min(width, span / (math.log2(count) + 1))
    return math.ceil(span / width) if 0 < width < math.inf else 1


def _edges(values: Any, bins: Any) -> Sequence[float]:
    if isinstance(bins, str):
        if bins == "tensorflow":
            return _DEFAULT_EDGES
        if bins != "auto" and not _loaded("numpy"):
            raise ValueError(f"bins must be 'tensorflow', 'auto', a count or edges; got {bins!r}")
        bins = _auto_bins(values) if bins == "auto" else _loaded("numpy").histogram_bin_edges(values, bins)
    given = _cast(bins, "float64")
    edges, low, high = _unpack(given), float(values[0]), float(values[-1])
    if len(given.shape) == 1 and len(edges) > 1 and all(map(operator.le, edges, edges[1:])):
        return edges
    if given.shape or edges[0] % 1 or not 1 <= edges[0] <= _MAX_BINS:
        raise ValueError(f"bins must be two or more rising edges, or a count up to {_MAX_BINS}; got {bins!r:.80}")
    low, high = (low - 0.5, high + 0.5) if low == high else (low, high)
    half_width = (high / 2 - low / 2) / edges[0]  # in halves, as high - low may overflow
    return [low] + [min(max(2 * (i * half_width + low / 2), low), high) for i in range(1, int(edges[0]))] + [high]


def _histogram_summary(tag: str, data: Any, bins: Any, max_bins: Optional[int]) -> _Noted:
    array, numpy = _array(data), _loaded("numpy")
    values = _sorted_finite(array)
    count, size = len(values), array._size
    note = f"left out {size - count} of {size} values as NaN or infinite" if count < size else ""
    if max_bins is not None and operator.index(max_bins) < 1:
        raise ValueError(f"max_bins must be at least 1, got {max_bins}")
    if not count:
        return b"", note
    low, high, edges = float(values[0]), float(values[-1]), _edges(values, bins)
    if max_bins is not None and len(edges) - 1 > max_bins:
        edges = [*edges[: -1 : (len(edges) - 1) // max_bins], edges[-1]]
    # A bucket is stored by its right edge, so the first one holds whatever is below all edges.
    limits = edges[min(max(bisect.bisect(edges, low) - 1, 0), len(edges) - 2) : bisect.bisect(edges, high) + 1]
    if numpy:
        with numpy.errstate(all="ignore"):
            total, squares, below = values.sum(), values.dot(values), values.searchsorted(limits).tolist()
    else:
        total, squares = sum(values), sum(map(operator.mul, values, values))
        below = [bisect.bisect_left(values, limit) for limit in limits]
    if high >= edges[-1]:  # the last bucket includes its right edge
        below[-1] = bisect.bisect(values, edges[-1])
    if high > edges[-1]:
        limits, below = [*limits, high], [*below, count]
    return _summary(tag, histo=dict(min=low, max=high, num=count, sum=total, sum_squares=squares, bucket_limit=limits,
                                    bucket=list(map(operator.sub, below, [0] + below)))), note


def _raw_histogram_summary(tag: str, statistics: Mapping[str, Any], limits: Any, counts: Any) -> bytes:
    limits, counts = _cast(limits, "float64"), _cast(counts, "float64")
    if limits.shape != counts.shape:
        raise ValueError(f"expected a count per limit, got shapes {counts.shape} and {limits.shape}")
    histogram = dict(_numbers_by_name(statistics), bucket_limit=limits._data, bucket=counts._data)
    return _summary(tag, histo=histogram) if counts._size else b""


def _image_summary(tag: str, images: Any, layout: str, guesses: str, fps: Any = 1) -> bytes:
    """An image, a grid of them or a video. Grids are torch's: eight to a row, or for video two powers of two."""
    if isinstance(images, (bytes, bytearray)):
        if not images.startswith((_PNG_SIGNATURE, b"\xff\xd8\xff", b"GIF87a", b"GIF89a")):
            raise ValueError(f"expected PNG, JPEG or GIF bytes, got {bytes(images[:8])!r}...")
        return _summary(tag, image=dict(encoded_image_string=images))
    if not _number(fps) > 0:
        raise ValueError(f"fps must be above 0, got {fps}")
    clips = _clips(images, layout, guesses)
    count = clips.shape[0]
    if not count:
        return b""
    columns, rows = min(count, 8), math.ceil(count / 8)
    if "T" in guesses:
        rows = 2 ** ((count.bit_length() - 1) // 2)
        columns = 2 ** (count - 1).bit_length() // rows
    clip = _tile(clips, columns, rows)
    sizes = zip(("height", "width", "colorspace"), clip.shape[1:])
    return _summary(tag, image=dict(sizes, encoded_image_string=_png(clip, _number(fps))))


def _figure_summary(tag: str, figures: Sequence[Any]) -> bytes:
    images = []
    for figure in figures:
        if not hasattr(figure, "savefig"):
            raise TypeError(f"expected a matplotlib figure, got {type(figure).__name__}")
        file = io.BytesIO()
        figure.savefig(file, format="png", dpi="figure", transparent=False)
        images.append(_loaded("PIL.Image").open(file).convert("RGB"))  # matplotlib has loaded Pillow
    return _image_summary(tag, images, "NHWC", "NHWC")


def _audio_summary(tag: str, sound: Any, sample_rate: Any) -> _Noted:
    array, rate = _array(sound), int(sample_rate)
    shape = [size for size in array.shape if size != 1]
    shape += [1] * (2 - len(shape))
    if len(shape) > 2 or min(shape) > 2 or not 0 < rate < 2**30:
        raise ValueError(f"expected mono or stereo at a sample_rate above 0, got shape {array.shape} at {rate} Hz")
    if not array._size:
        return b"", ""
    samples, note = _quantize(array, "int16", -32768, 32767), ""
    ordered = _sorted_finite(array) if "int" in array.dtype and array.dtype != "int16" else [0]
    if ordered[0] < -32768 or ordered[-1] > 32767:
        note = "integer samples past 16 bits were clipped; pass int16, or floats in -1..1"
    if shape[1] > 2:  # channels come first
        samples = _transpose(bytes(samples), (*shape, 2), [1, 0, 2])
    audio = dict(sample_rate=rate, num_channels=min(shape), length_frames=max(shape), content_type="audio/wav")
    return _summary(tag, audio=dict(audio, encoded_audio_string=_wav(samples, min(shape), rate))), note


def _flatten_hparams(config: Mapping[str, Any], prefix: str = "") -> Iterator[Tuple[str, Dict[str, Any]]]:
    for key, value in config.items():
        if isinstance(value, dict) and value:
            yield from _flatten_hparams(value, f"{prefix}{key}.")
        elif isinstance(value, bool):
            yield prefix + key, dict(bool_value=value)
        elif isinstance(value, int) and abs(value) <= 2**53 or isinstance(value, float) and math.isfinite(value):
            yield prefix + key, dict(number_value=value)
        else:  # TensorBoard would round it, or leave it out
            yield prefix + key, dict(string_value=str(value))


def _hparams_summary(config: Mapping[Any, Any]) -> bytes:
    """Start info only: an Experiment summary would fix the columns for every other run."""
    flat = _unique(_flatten_hparams(_plain(_expect(config, Mapping, "a mapping of hparams"))))
    data = dict(session_start_info=dict(hparams=[dict(key=key, value=value) for key, value in flat.items()]))
    return _summary("_hparams_/session_start_info", "hparams", _encode("HParamsPluginData", data))


def _pr_summary(tag: str, labels: Any, predictions: Any, weights: Any, thresholds: int) -> _Noted:
    scores, size, numpy = _array(predictions), min(operator.index(thresholds), 127), _loaded("numpy")  # torch's cap
    truth, weight = _cast(labels, "float64"), _cast(1 if weights is None else weights, "float64")
    if size < 1 or truth._size != scores._size or weight._size not in (1, scores._size):
        raise ValueError(f"expected as many labels and weights as predictions, and some thresholds; got shapes "
                         f"{truth.shape}, {weight.shape} and {scores.shape}, and {size} thresholds")
    places = _scaled(scores, size - 1)
    if numpy:
        keep, y, w = (places >= 0) & (places < size), numpy.ravel(truth), numpy.ravel(weight)
        with numpy.errstate(all="ignore"):
            sums = [numpy.bincount(places[keep].astype("intp"), (part * w)[keep], size).tolist() for part in (y, 1 - y)]
        kept = keep.sum()
    else:
        sums, kept = [[0.0] * size, [0.0] * size], 0  # the weight of positives and of negatives at each threshold
        for place, y, w in zip(places, _unpack(truth), itertools.cycle(_unpack(weight))):
            if 0 <= place < size:
                sums[0][int(place)] += y * w
                sums[1][int(place)] += (1 - y) * w
                kept += 1
    tp, fp = [list(itertools.accumulate(counts[::-1]))[::-1] for counts in sums]
    tn, fn = [fp[0] - count for count in fp], [tp[0] - count for count in tp]
    precision, recall = [[a / max(a + b, 1e-7) for a, b in zip(tp, other)] for other in (fp, fn)]
    note = f"left out {scores._size - kept} predictions as NaN or outside 0..1" if kept < scores._size else ""
    return _raw_pr_summary(tag, [tp, fp, tn, fn, precision, recall]), note


def _raw_pr_summary(tag: str, rows: List[Any]) -> bytes:
    table = _cast(rows, "float32")
    if len(table.shape) != 2:
        raise ValueError(f"expected six flat arrays, got six of shape {table.shape[1:]}")
    content = _encode("PrCurvePluginData", dict(num_thresholds=table.shape[1]))
    return _tensor_summary(tag, table, "pr_curves", content) if table._size else b""


def _mesh_summary(tag: str, vertices: Any, faces: Any, colors: Any, config: Any) -> bytes:
    import json
    given = [_cast([] if part is None else part, "float32") for part in (faces, colors)]
    parts = {number: part for number, part in enumerate([_cast(vertices, "float32"), *given], 1) if part._size}
    config, summaries = json.dumps(_plain(config or {}), sort_keys=True), []
    for number, part in parts.items():
        name, shape = ("VERTEX", "FACE", "COLOR")[number - 1], (1, *part.shape)[-3:]
        if len(part.shape) not in (2, 3) or shape[-1] != 3:
            raise ValueError(f"expected {name} of shape [batch, n, 3] or [n, 3], got {part.shape}")
        content = _encode("MeshPluginData", dict(name=tag, content_type=number, json_config=config, shape=shape,
                                                 components=sum(1 << each for each in parts)))
        summaries.append(_tensor_summary(f"{tag}_{name}", Array(shape, "float32", part._data), "mesh", content))
    return b"".join(summaries) if 1 in parts else b""  # messages that are joined merge


def _chart(title: str, chart: Sequence[Any]) -> Dict[str, Any]:
    if len(chart) != 2 or isinstance(chart[1], str) or chart[0] == "Margin" and len(chart[1]) != 3:
        raise ValueError(f"expected ['Multiline', [tag, ...]] or ['Margin', [value, lower, upper]], got {chart!r}")
    if chart[0] != "Margin":
        return dict(title=title, multiline=dict(tag=list(chart[1])))
    return dict(title=title, margin=dict(series=[dict(zip(("value", "lower", "upper"), chart[1]))]))


def _layout_summary(tag: str, layout: Mapping[str, Any]) -> bytes:
    categories = [dict(title=title, chart=[_chart(*named) for named in dict(charts).items()])
                  for title, charts in _expect(layout, Mapping, "a mapping of categories").items()]
    tensor = dict(dtype=_DT_STRING, tensor_shape={}, string_val=[_encode("Layout", dict(category=categories))])
    return _summary(tag, "custom_scalars", tensor=tensor)


# ==== Scalars, fast ====
#
# Fields may come in any order, and a varint may be padded. So every plain scalar of a tag can be the same head
# followed by a tail of 19 bytes:  value: f32 | 09 | time: f64 | 10 | step: a varint of five bytes
# The CRC is linear: it is that of the head and a tail of zeros, XOR one table entry for each byte of the tail.
# So is the mask's rotation, which the tables therefore have built in.

_FAST_STEPS = 2**35  # the steps from 0 to here fit in five bytes
_TAIL_TABLES = [[(crc >> 15 | crc << 17) & 0xFFFFFFFF for crc in table] for table in itertools.accumulate(
    [_CRC_TABLE] * 19, lambda later, first: [first[crc & 0xFF] ^ crc >> 8 for crc in later])][::-1]  # a zero byte on
_V0, _V1, _V2, _V3, _, _T0, _T1, _T2, _T3, _T4, _T5, _T6, _T7, _, _S0, _S1, _S2, _S3, _S4 = _TAIL_TABLES
_pack_point, _pack_crc = struct.Struct("<fBdB").pack, struct.Struct("<I").pack


def _rotated_crc(data: bytes) -> int:
    return masked_crc32c(data) - _CRC_MASK_DELTA & 0xFFFFFFFF


def _scalar_head(tag: str) -> Tuple[bytes, int]:
    """Return a tag's record up to the value, and its CRC with only the two field keys in the tail."""
    head = _encode("Event", dict(summary=_summary(tag, simple_value=0.0)))[:-4]
    return _record_header(len(head) + 19) + head, _rotated_crc(head + _pack_point(0, 0x09, 0, 0x10) + bytes(5))


def _padded_varints(steps: int, ones: int = 1) -> int:
    """Spread the step in each 64-bit lane of an integer over five bytes. `ones` has a 1 in each lane."""
    return (ones * 0x80808080 | steps & ones * 0x7F | steps << 1 & ones * 0x7F00 | steps << 2 & ones * 0x7F0000
            | steps << 3 & ones * 0x7F000000 | steps << 4 & ones * 0x7F00000000)


@functools.lru_cache(maxsize=16)  # most steps serve several tags
def _scalar_step(step: int) -> Tuple[bytes, int]:
    if not 0 <= step < _FAST_STEPS:
        raise OverflowError
    s0, s1, s2, s3, s4 = varint = _padded_varints(step).to_bytes(5, "little")
    return varint, _S0[s0] ^ _S1[s1] ^ _S2[s2] ^ _S3[s3] ^ _S4[s4]


def _scalar_record(head: Tuple[bytes, int], value: float, step: int, walltime: float) -> bytes:
    varint, crc = _scalar_step(step)
    v0, v1, v2, v3, _, t0, t1, t2, t3, t4, t5, t6, t7, _ = point = _pack_point(value, 0x09, walltime, 0x10)
    crc ^= (head[1] ^ _V0[v0] ^ _V1[v1] ^ _V2[v2] ^ _V3[v3]
            ^ _T0[t0] ^ _T1[t1] ^ _T2[t2] ^ _T3[t3] ^ _T4[t4] ^ _T5[t5] ^ _T6[t6] ^ _T7[t7])
    return b"".join((head[0], point, varint, _pack_crc(crc + _CRC_MASK_DELTA & 0xFFFFFFFF)))


def _scalar_records(tag: str, values: bytes, steps: bytes, times: bytes) -> bytes:
    """Encode packed float32 values, int64 steps and float64 times, by columns.

    The first record is repeated. Each byte of the tail that varies is then filled in for all records by one
    strided copy, and bytes.translate looks up what it changes in each of the four bytes of their CRCs.
    """
    count, step_lanes = len(values) // 4, int.from_bytes(steps, "little")
    ones = int.from_bytes(struct.pack("<q", 1) * count, "little")
    if step_lanes & ones * (2**64 - _FAST_STEPS):  # a step is negative or huge
        points = zip(*map(struct.iter_unpack, ("<f", "<q", "<d"), (values, steps, times)))
        return b"".join(_record(_encode("Event", dict(wall_time=walltime, step=step, summary=_scalar_summary(tag, x))))
                        for (x,), (step,), (walltime,) in points)
    varints = _padded_varints(step_lanes, ones).to_bytes(8 * count, "little")
    columns = [*(values[i::4] for i in range(4)), b"\x09", *(times[i::8] for i in range(8)), b"\x10",
               *(varints[i::8] for i in range(5))]
    first = _scalar_head(tag)[0] + bytes(column[0] for column in columns)
    size, records, planes, lanes = len(first) + 4, bytearray((first + bytes(4)) * count), [0] * 4, bytearray(8 * count)
    for place, column, table in zip(range(size - 23, size), columns, _TAIL_TABLES):
        if column != column[:1] * len(column):
            records[place::size] = column
            change = struct.pack("<256I", *[crc ^ table[column[0]] for crc in table])
            planes = [planes[i] ^ int.from_bytes(column.translate(change[i::4]), "little") for i in range(4)]
    for i in range(4):
        lanes[i::8] = planes[i].to_bytes(count, "little")
    crcs = int.from_bytes(lanes, "little") ^ ones * _rotated_crc(first[12:])
    masked = (crcs + ones * _CRC_MASK_DELTA).to_bytes(8 * count, "little")
    for i in range(4):
        records[size - 4 + i :: size] = masked[i::8]
    return bytes(records)


def _series(values: Any, steps: Any, times: Any, first_step: int) -> Tuple[bytes, bytes, bytes]:
    """Check a curve, and pack it for _scalar_records."""
    values, times = _cast(values, "float32"), _cast(time.time() if times is None else times, "float64")
    steps = _array(range(first_step, first_step + values._size) if steps is None else steps)
    if "int" not in steps.dtype or steps.dtype == "uint64":  # a cast might wrap around
        steps = _pack(steps.shape, "int64", [_int64(step) for step in _unpack(steps)])
    if values._size not in values.shape or steps._size != values._size or times.shape and times._size != values._size:
        raise ValueError("expected flat values, steps and walltimes of one length, got shapes "
                         f"{values.shape}, {steps.shape} and {times.shape}")
    if len(_sorted_finite(times)) < times._size:
        raise ValueError("walltimes must be finite")
    repeats = 1 if times.shape else values._size
    return bytes(values._data), bytes(_cast(steps, "int64")._data), bytes(times._data) * repeats


# ==== The projector's files ====


def _quoted(text: str) -> str:
    """Write a string as protobuf's text format does."""
    data = re.sub(rb'[^ -~]|["\\]', lambda match: b"\\%03o" % ord(match[0]), text.encode("utf-8", "surrogateescape"))
    return f'"{data.decode("ascii")}"'


def _label_table(labels: Any, header: Any, count: int) -> bytes:
    rows = [_plain(label) for label in (labels.tolist() if hasattr(labels, "tolist") else labels)]
    rows, columns = [row if header and isinstance(row, (list, tuple)) else [row] for row in rows], len(header or [0])
    if len(rows) != count or set(map(len, rows)) != {columns}:
        raise ValueError(f"expected {count} labels in {columns} column(s), got {len(rows)} in {set(map(len, rows))}")
    # The projector sees a header only if it holds a tab, and skips blank lines, which would shift every later label.
    cells = [[re.sub(r"[\s\ufeff]", " ", str(cell)) for cell in row] for row in [header] * (columns > 1) + rows]
    lines = ["\t".join(cell if cell.strip() else "(empty)" for cell in row) + "\n" for row in cells]
    return "".join(lines).encode("utf-8", "backslashreplace")


def _embedding(tag: str, step: int, points: Array, labels: Any, header: Any, images: Any,
               config: str) -> Iterator[Tuple[str, Iterable[bytes]]]:
    """Yield an embedding's files, by path inside the run. The last is `config`, with this entry added or replaced."""
    if len(points.shape) != 2:
        raise ValueError(f"expected a matrix with a row per point, got shape {points.shape}")
    count, folder = points.shape[0], f"{step:05d}/{_folder_name(tag.replace('%', '%25'))}/"
    name = _quoted(f"{tag}:{step:05d}")
    entry = f"embeddings {{\n  tensor_name: {name}\n  tensor_path: {_quoted(folder + 'tensors.tsv')}\n"
    yield folder + "tensors.tsv", _rows_as_text(_real(points), "\t")
    if labels is not None:
        entry += f"  metadata_path: {_quoted(folder + 'metadata.tsv')}\n"
        yield folder + "metadata.tsv", [_label_table(labels, header, count)]
    if images is not None:
        clips, side = _clips(images, "NCHW", "NCHW NHWC NHW"), math.ceil(math.sqrt(count))
        number, _, height, width, _ = clips.shape
        if number != count or side * max(height, width) > 8192:
            raise ValueError(f"expected {count} label images, got {number} of {width} x {height}; "
                             "they must fit the projector's sprite of 8192 x 8192")
        entry += (f"  sprite {{ image_path: {_quoted(folder + 'sprite.png')} "
                  f"single_image_dim: {width} single_image_dim: {height} }}\n")
        yield folder + "sprite.png", [_png(_tile(clips, side, side))]
    plain = r'"(?:[^"\\]|\\.)*"|[^{}"]'  # a quoted string, or a character that opens nothing
    kept = re.sub(rf"embeddings[\s:]*\{{(?:{plain}|\{{(?:{plain})*\}})*\}}\s*",
                  lambda old: "" if re.search(r"tensor_name\s*:\s*" + re.escape(name), old[0]) else old[0], config)
    yield "projector_config.pbtxt", [f"{kept.rstrip()}\n{entry}}}\n".lstrip().encode("utf-8")]


# ==== Graphs and run metadata ====


class Node(NamedTuple):
    """A graph node. Slashes in `name` make scopes; the input "n:1" is output 1 of n, and "^n" a control edge."""

    name: str
    op: str = ""
    inputs: Sequence[str] = ()
    shapes: Sequence[Optional[Sequence[Optional[int]]]] = ()  # one per output; None is unknown
    device: str = ""
    attrs: Optional[Mapping[str, Any]] = None


def _attr_value(value: Any) -> Dict[str, Any]:
    many = isinstance(value, (list, tuple))
    items = value if many else [value]
    types = set(map(type, items))
    field = "b" if types == {bool} else "i" if types <= {int} else "f" if types <= {int, float} else "s"
    if field == "s":
        items = [item if isinstance(item, bytes) else str(item).encode("utf-8") for item in items]
    return dict(list={field: items}) if many else {field: items[0]}


def _node_def(node: Node) -> Tuple[str, bytes]:
    with _about(f"node {_expect(_expect(node, Node, 'a Node').name, str, 'a str for a name')!r}"):
        attrs = [dict(key=key, value=_attr_value(value)) for key, value in _plain(node.attrs or {}).items()]
        shapes = [dict(unknown_rank=True) if shape is None else _shape(shape) for shape in node.shapes]
        attrs += [dict(key="_output_shapes", value=dict(list=dict(shape=shapes)))] if shapes else []
        fields = dict(name=node.name, op=node.op, input=node.inputs, device=node.device, attr=attrs)
        return node.name, _encode("NodeDef", fields)


def _graph_def(model: Any) -> bytes:
    model = model.as_graph_def() if hasattr(model, "as_graph_def") else model
    if _is_serialized(model):
        data = _serialized("GraphDef", model)
    else:  # the page would merge nodes of one name
        nodes = _unique(map(_node_def, _expect(model, Iterable, "Nodes, a GraphDef or a torch module")))
        data = _encode("GraphDef", dict(node=list(nodes.values())))
    if not _peek("GraphDef", data):
        raise ValueError("expected at least one node")
    return data


def _trace(model: Any, example: Any, strict: bool) -> Any:
    """Trace a torch module in eval mode, then put back its modes, its buffers and the CPU's random state."""
    if example is None:
        raise TypeError("a torch module needs input_to_model, an example input")
    torch, modes = _loaded("torch"), {module: module.training for module in model.modules()}
    buffers = [(module, name, buffer, buffer.detach().clone())
               for module in modes for name, buffer in module.named_buffers(recurse=False)]
    try:
        with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", r".*torch\.jit\.trace.*deprecated")
            return torch.jit.trace(model.eval(), example, strict=strict, check_trace=False)
    finally:
        for module, mode in modes.items():
            module.training = mode
        for module, name, buffer, saved in buffers:
            buffer.data.copy_(saved)
            setattr(module, name, buffer)


def _traced_nodes(traced: Any) -> List[Node]:
    """Scopes read as in torch's writer, such as Net/Linear[fc]. Constants become attributes."""
    graph, scopes = traced.inlined_graph, {"__module": traced.original_name}
    for path, module in list(traced.named_modules(prefix="__module"))[1:]:
        parent, _, name = path.rpartition(".")
        scopes[path] = f"{scopes[parent]}/{module.original_name}[{name}]"
    root, *arguments = graph.inputs()
    owners, nodes = {root: ("__module", traced)}, {}
    sources: Dict[Any, str] = {}  # like owners and constants, keyed by jit value
    constants: Dict[Any, Any] = {}

    def add(name: str, op: str, inputs: List[Any], outputs: List[Any], shape: Any = None) -> None:
        shapes = [value.type().sizes() if value.isCompleteTensor() else shape for value in outputs]
        attrs = {f"arg{i}": constants[value] for i, value in enumerate(inputs) if value in constants}
        nodes[name] = Node(name, op, [sources[value] for value in inputs if value in sources], shapes, attrs=attrs)
        sources.update((value, f"{name}:{i}" if i else name) for i, value in enumerate(outputs) if op != "Output")

    for value in arguments:
        add(f"input/{value.debugName()}", "Input", [], [value])
    for number, op in enumerate(graph.nodes()):
        inputs, outputs = list(op.inputs()), list(op.outputs())
        if op.kind() == "prim::GetAttr":
            (path, owner), name = owners[inputs[0]], op.s("name")
            owners[outputs[0]] = f"{path}.{name}", getattr(owner, name)
            if hasattr(getattr(owner, name), "shape"):
                add(f"{scopes[path]}/{name}", "Parameter", [], outputs, getattr(owner, name).shape)
        elif op.kind() == "prim::Constant":
            constants[outputs[0]] = str(outputs[0].type()) if outputs[0].isCompleteTensor() else outputs[0].toIValue()
        elif op.kind() == "prim::ListConstruct" and all(value in constants for value in inputs):
            constants[outputs[0]] = [constants[value] for value in inputs]
        else:
            scope = scopes.get(op.scopeName().rpartition("/")[2], traced.original_name)
            add(f"{scope}/{op.kind().partition('::')[2]}.{number}", op.kind(), inputs, outputs)
    for number, value in enumerate(graph.outputs(), 1):
        add(f"output/output.{number}", "Output", [value], [value])
    return list(nodes.values())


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
    # A start of 0 hides a node's time, so times are shifted past it. A scope's time is the span of its nodes, so
    # those with no start go end to end in order of name, which makes it their sum.
    shift, clock = max(1 - min(starts, default=1), 0), max(starts, default=0)
    for node in sorted(nodes, key=lambda node: _expect(node.get("node_name"), str, "a str for node_name")):
        if node.get("all_start_micros") is None:
            node["all_start_micros"], clock = clock, clock + int(node.get("all_end_rel_micros", 0))
    devices: Dict[str, List[bytes]] = {}
    for node in nodes:
        with _about(f"node {node['node_name']!r}"):  # an output with no shape makes the page drop all figures
            outputs = [{**output, "tensor_description": {"shape": {}, **dict(output).get("tensor_description", {})}}
                       for output in node.get("output") or ()]
            node.update(all_start_micros=int(node["all_start_micros"]) + shift, output=outputs)
            device = _device_name(str(node.pop("device", None) or ""))
            devices.setdefault(device, []).append(_encode("NodeExecStats", node))
    stats = [dict(device=device, node_stats=encoded) for device, encoded in devices.items()]
    return _encode("RunMetadata", dict(step_stats=dict(dev_stats=stats)))


def node_stats_from_span(span: Mapping[str, Any]) -> Dict[str, Any]:
    """Turn a span of a Jaeger JSON trace into a dict for add_run_metadata. A malformed tag raises ValueError."""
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
            escaped = text.partition('"')[0].endswith("\\")
            listed = json.loads(json.loads(f'"{text}"', strict=False) if escaped else text)
            _encode("NodeExecStats", {key: listed})  # only to check it
        stats[key] = listed or []
    return stats


# ==== Writer ====

_SESSION_START, _SESSION_CHECKPOINT = 1, 3  # SessionLog.status
# TensorBoard's pages keep tags as keys of JavaScript objects, which already have these.
_JAVASCRIPT_NAMES = {"constructor", "hasOwnProperty", "isPrototypeOf", "propertyIsEnumerable", "toLocaleString",
                     "toString", "valueOf", "__proto__"}


def _about_tag(tag: str) -> "contextlib.AbstractContextManager[None]":
    if not isinstance(tag, str):
        raise TypeError(f"a tag must be a str, got {type(tag).__name__} {tag!r:.80}")
    return _about(f"tag {tag!r}")


def _wall_time(walltime: Any) -> float:
    seconds = time.time() if walltime is None else _number(walltime)
    if not math.isfinite(seconds):  # the fast loader would give up on the rest of the file
        raise ValueError(f"walltime must be finite, got {seconds}")
    return seconds


class _Tag:
    """What a writer remembers about a tag."""

    def __init__(self, step: int) -> None:
        self.step, self.kind, self.warned = step, "", False
        self.head: Optional[Tuple[bytes, int]] = None  # for _scalar_record, once the tag holds scalars


class Writer:
    """Writes one run's events. Arguments are those of torch.utils.tensorboard.SummaryWriter.

    `max_queue` and `flush_secs` have nothing to do, as nothing is queued. `purge_step` hides what earlier files hold
    from that step on. In every method, a `global_step` of None means one past the tag's last step. Threads, forks,
    pickled copies and signal handlers may all log.
    """

    def __init__(self, log_dir: Optional[_Path] = None, comment: str = "", purge_step: _Step = None,
                 max_queue: int = 10, flush_secs: float = 120, filename_suffix: str = "", *,
                 filename_prefix: str = "events", logdir: Optional[_Path] = None) -> None:
        if log_dir and logdir:
            raise TypeError(f"give log_dir or logdir, not both: got {log_dir!r} and {logdir!r}")
        folder = os.fsdecode(log_dir or logdir or f"runs/{time.strftime('%b%d_%H-%M-%S')}_{_host_name()}{comment}")
        if re.match(r"[A-Za-z][A-Za-z0-9+.-]+:/", folder):  # pathlib leaves only one slash
            raise ValueError(f"log_dir {folder!r} is a URL; log to a local folder and sync that")
        if os.path.dirname(filename_prefix + filename_suffix):
            raise ValueError(f"the prefix and suffix cannot hold a path: got {filename_prefix!r}, {filename_suffix!r}")
        with _about("purge_step"):
            self._purge_step, self._creator = None if purge_step is None else _int64(purge_step), _process_id()
        self.log_dir = self.logdir = os.path.abspath(folder)
        os.makedirs(self.log_dir, exist_ok=True)
        if "tfevents" in os.path.basename(self.log_dir):
            _warn(f"TensorBoard's Python loader skips {folder!r}: 'tfevents' is in its name")
        self._file = _EventFile(self.log_dir, filename_prefix, filename_suffix)
        self._tags: Dict[object, _Tag] = {}
        self._older_tags: Dict[object, _Tag] = {}
        self._runs: Dict[str, Writer] = {}
        self._forgotten_step, self._hparams, self._trials = -1, b"", 1
        for _ in range(0 if purge_step is None else 2):  # TensorBoard ignores a run's first START
            self._append(_encode("Event", dict(session_log=dict(status=_SESSION_START))), purge_step, None)

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> Dict[str, Any]:
        with self._file.lock():  # another thread may be adding tags
            return {name: value.copy() if isinstance(value, dict) else value for name, value in vars(self).items()}

    def get_logdir(self) -> str:
        """Return the run's folder, as an absolute path."""
        return self.log_dir

    @property
    def filename(self) -> str:
        """The path of the current event file, which is created if need be."""
        with self._file.lock():
            return self._file.open().path

    def open(self) -> None:
        """Create the event file now instead of at the first event. Idempotent."""
        with self._file.lock():
            self._file.open()

    def flush(self, sync: bool = False) -> None:
        """Check that the file is still there. With `sync`, also guard against a power cut."""
        with self._file.lock():
            file = self._file.current and self._file.open()
            if sync and file:
                with open(file.path, "r+b") as own:  # a descriptor that no signal handler can close
                    os.fsync(own.fileno())
                _sync_folder(self.log_dir)
            for run in list(self._runs.values()) if sync else ():
                with run._borrowed():
                    run.flush(sync)

    def close(self) -> None:
        """Close the file. Repeatable; a later event starts a new one."""
        with self._file.lock():
            for run in list(self._runs.values()):
                run.close()
            self._file.release()
            self._file.current = None

    def add_scalar(self, tag: str, scalar_value: Any, global_step: _Step = None, walltime: _Time = None,
                   new_style: bool = False, double_precision: bool = False, *, display_name: str = "",
                   summary_description: str = "") -> None:
        """Log whatever float() takes, or a one-element array, as float32. Overflow becomes infinity."""
        known = self._tags.get(tag) if type(tag) is str else None
        if known and known.head and not (new_style or double_precision or display_name or summary_description):
            with self._file.lock():
                try:
                    step = known.step + 1 if global_step is None else int(global_step)
                    record = _scalar_record(
                        known.head, scalar_value if type(scalar_value) is float else _number(scalar_value), step,
                        time.time() if walltime is None else _wall_time(walltime))
                except (TypeError, ValueError, OverflowError):
                    pass  # the general path below deals with it, or says why not
                else:
                    self._file.append(record)
                    known.step = step
                    return
        self._add(tag, global_step, walltime, _scalar_summary, scalar_value, new_style, double_precision, display_name,
                  summary_description)
        if known and known.kind == "scalars":  # the tag is in use more than once
            known.head = known.head or _scalar_head(tag)

    def add_scalar_series(self, tag: str, values: Any, steps: Any = None, walltimes: Any = None) -> None:
        """Log a whole curve: the same events as one add_scalar for each value, much sooner."""
        with _about_tag(tag), self._file.lock():
            floats, ints, doubles = _series(values, steps, walltimes, self._tag(tag).step + 1)
            if not floats:
                return self._warn_once(tag)
            for at in range(0, len(ints), 2**16):
                part = slice(at, at + 2**16)
                self._file.append(_scalar_records(tag, floats[at // 2 : part.stop // 2], ints[part], doubles[part]))
            self._remember([(tag, "scalars")], struct.unpack("<q", ints[-8:])[0])

    def add_scalars(self, main_tag: str, tag_scalar_dict: Mapping[Any, Any], global_step: _Step = None,
                    walltime: _Time = None) -> None:
        """Log several curves to one chart, each in a sub-run named <main_tag>_<key>."""
        with _about_tag(main_tag), self._file.lock():
            values, known = _numbers_by_name(tag_scalar_dict), self._tag(("add_scalars", main_tag.encode("utf-8")))
            step, walltime = self._step(global_step, known), _wall_time(walltime)
            for key, value in values.items():
                with self._run(f"{main_tag.replace('/', '_')}_{key}", purge=True)._borrowed() as run:
                    run.add_scalar(main_tag, value, step, walltime)
            known.step = step

    def add_text(self, tag: str, text_string: str, global_step: _Step = None, walltime: _Time = None, *,
                 verbatim: bool = False) -> None:
        """Log Markdown under <tag>/text_summary; with `verbatim`, logs or code as they are."""
        self._add(tag, global_step, walltime, _text_summary, text_string, verbatim)

    def add_histogram(self, tag: str, values: Any, global_step: _Step = None, bins: Any = "tensorflow",
                      walltime: _Time = None, max_bins: Optional[int] = None) -> None:
        """Log the finite values of any array. `bins` may also be a count, edges or "auto"."""
        self._add(tag, global_step, walltime, _histogram_summary, values, bins, max_bins)

    def add_histogram_raw(self, tag: str, min: Any, max: Any, num: Any, sum: Any, sum_squares: Any, bucket_limits: Any,
                          bucket_counts: Any, global_step: _Step = None, walltime: _Time = None) -> None:
        """Log a histogram counted elsewhere; `bucket_limits` are right edges, one per count."""
        statistics = dict(min=min, max=max, num=num, sum=sum, sum_squares=sum_squares)
        self._add(tag, global_step, walltime, _raw_histogram_summary, statistics, bucket_limits, bucket_counts)

    def add_image(self, tag: str, img_tensor: Any, global_step: _Step = None, walltime: _Time = None,
                  dataformats: str = "CHW") -> None:
        """Log an array (floats and bools 0..1, integers 0..255), a Pillow image, or PNG, JPEG or GIF bytes."""
        self._add(tag, global_step, walltime, _image_summary, img_tensor, dataformats, "CHW HWC HW")

    def add_images(self, tag: str, img_tensor: Any, global_step: _Step = None, walltime: _Time = None,
                   dataformats: str = "NCHW") -> None:
        """Log a batch of images as a grid, eight to a row."""
        self._add(tag, global_step, walltime, _image_summary, img_tensor, dataformats, "NCHW NHWC NHW")

    def add_figure(self, tag: str, figure: Any, global_step: _Step = None, close: bool = True,
                   walltime: _Time = None) -> None:
        """Log a matplotlib figure, or a list of equal size as a grid."""
        figures = figure if isinstance(figure, (list, tuple)) else [figure]
        self._add(tag, global_step, walltime, _figure_summary, figures)
        for each in figures if close and _loaded("matplotlib.pyplot") else ():
            _loaded("matplotlib.pyplot").close(each)

    def add_video(self, tag: str, vid_tensor: Any, global_step: _Step = None, fps: float = 4, walltime: _Time = None,
                  dataformats: str = "NTCHW") -> None:
        """Log a batch of clips, side by side, as an animated PNG. Pixels are as for add_image."""
        self._add(tag, global_step, walltime, _image_summary, vid_tensor, dataformats, "NTCHW NTHWC TCHW THWC", fps)

    def add_audio(self, tag: str, snd_tensor: Any, global_step: _Step = None, sample_rate: int = 44100,
                  walltime: _Time = None) -> None:
        """Log mono, or stereo on either axis. Floats are -1..1; integers are 16-bit samples."""
        self._add(tag, global_step, walltime, _audio_summary, snd_tensor, sample_rate)

    def add_tensor(self, tag: str, tensor: Any, global_step: _Step = None, walltime: _Time = None) -> None:
        """Store an array with its dtype and shape. No dashboard shows it."""
        self._add(tag, global_step, walltime, _tensor_summary, tensor)

    def add_pr_curve(self, tag: str, labels: Any, predictions: Any, global_step: _Step = None,
                     num_thresholds: int = 127, weights: Any = None, walltime: _Time = None) -> None:
        """Log precision against recall, from labels of 0 or 1 and predictions in 0..1."""
        self._add(tag, global_step, walltime, _pr_summary, labels, predictions, weights, num_thresholds)

    def add_pr_curve_raw(self, tag: str, true_positive_counts: Any, false_positive_counts: Any,
                         true_negative_counts: Any, false_negative_counts: Any, precision: Any, recall: Any,
                         global_step: _Step = None, num_thresholds: int = 127, weights: Any = None,
                         walltime: _Time = None) -> None:
        """Log a curve computed elsewhere. The arrays' length is the number of thresholds."""
        counts = [true_positive_counts, false_positive_counts, true_negative_counts, false_negative_counts]
        self._add(tag, global_step, walltime, _raw_pr_summary, [*counts, precision, recall])

    def add_mesh(self, tag: str, vertices: Any, colors: Any = None, faces: Any = None, config_dict: Any = None,
                 global_step: _Step = None, walltime: _Time = None) -> None:
        """Log a mesh or a point cloud. Each part is [batch, n, 3]; colours are 0..255."""
        self._add(tag, global_step, walltime, _mesh_summary, vertices, faces, colors, config_dict)

    def add_custom_scalars(self, layout: Mapping[str, Any]) -> None:
        """Lay out charts: {category: {title: ["Multiline" or "Margin", [tag pattern, ...]]}}."""
        self._add("custom_scalars__config__", None, None, _layout_summary, layout)

    def add_custom_scalars_multilinechart(self, tags: Any, category: str = "default", title: str = "untitled") -> None:
        """Lay out one chart with a line for each tag."""
        self.add_custom_scalars({category: {title: ["Multiline", tags]}})

    def add_custom_scalars_marginchart(self, tags: Any, category: str = "default", title: str = "untitled") -> None:
        """Lay out one chart from three tags: value, lower bound and upper bound."""
        self.add_custom_scalars({category: {title: ["Margin", tags]}})

    def add_embedding(self, mat: Any, metadata: Any = None, label_img: Any = None, global_step: _Step = None,
                      tag: str = "default", metadata_header: Optional[Sequence[str]] = None) -> None:
        """Write [points, dimensions] for the projector, with a label and an NCHW image for each point."""
        with _about_tag(tag), self._file.lock():
            points, known, config = _array(mat), self._tag(("add_embedding", tag)), ""
            step, config_path = self._step(global_step, known), os.path.join(self.log_dir, "projector_config.pbtxt")
            if not points._size:
                return self._warn_once(tag)
            with contextlib.suppress(FileNotFoundError), open(config_path, encoding="utf-8-sig") as file:
                config = file.read()
            for path, chunks in list(_embedding(tag, step, points, metadata, metadata_header, label_img, config)):
                _replace_file(os.path.join(self.log_dir, path), chunks)
            self._file.open()  # TensorBoard looks only in folders that have an event file
            known.step = step

    def add_hparams(self, hparam_dict: Mapping[Any, Any], metric_dict: Mapping[Any, Any],
                    hparam_domain_discrete: Any = None, run_name: Optional[str] = None, global_step: _Step = None, *,
                    name: Optional[str] = None) -> None:
        """Log a config to this run, or to the sub-run `run_name`. That run's curves become the metrics.

        A run shows only its first config, and a step that goes back erases a curve. Where either would happen, a
        numbered sub-run is used. TensorBoard finds the domains by itself.
        """
        with _about("hparams"), self._file.lock():
            summary, name = _hparams_summary(hparam_dict), str(run_name or name or "")
            metrics = {tag: _scalar_summary(tag, value) for tag, value in _numbers_by_name(metric_dict).items()}
            step = None if global_step is None else self._step(global_step)
            here = os.path.abspath(os.path.join(self.log_dir, name)) == self.log_dir
            run = self if here else self._run(name)
            if run._hparams and not (name and run._hparams == summary) or run._would_rewind(metrics, step):
                run = self._new_trial("hparams" if here else name)
                self._runs.update({} if here else {name: run})
            with run._borrowed():
                run.add_summary(summary, 0)
                run._hparams = summary
                for tag, scalar in metrics.items():
                    run.add_summary(scalar, step if step is not None and step > run._tag(tag).step else None)

    def add_graph(self, model: Any, input_to_model: Any = None, verbose: bool = False,
                  use_strict_trace: bool = True) -> None:
        """Log Nodes, a GraphDef (bytes or object), or a torch module with its example input."""
        with _about("graph"):
            if _is_a(model, "torch.nn", "Module"):
                model = _traced_nodes(_trace(model, input_to_model, use_strict_trace))
                if verbose:
                    print(*model, sep="\n")
            self._append(_encode("Event", dict(graph_def=_graph_def(model))), None, None)

    def add_run_metadata(self, run_metadata: Any, tag: str, global_step: _Step = None) -> None:
        """Log time and memory per graph node: a RunMetadata (bytes or object), or dicts keyed like NodeExecStats."""
        with _about_tag(tag):
            tagged = dict(tag=tag, run_metadata=_run_metadata(run_metadata))
            self._append(_encode("Event", dict(tagged_run_metadata=tagged)), global_step, None)

    def add_summary(self, summary: Any, global_step: _Step = None, walltime: _Time = None) -> None:
        """Log a Summary: its bytes, or an object with SerializeToString()."""
        with _about("summary"):
            self._append(_encode("Event", dict(summary=_serialized("Summary", summary))), global_step, walltime)

    def add_event(self, event: Any) -> None:
        """Log an Event: its bytes, or an object with SerializeToString(). Its time defaults to now."""
        with _about("event"):
            data = _serialized("Event", event)
            step, stamp = map(_peek("Event", data).get, ("step", "wall_time"))
            self._append(data, _signed(step or 0), stamp and struct.unpack("<d", stamp)[0])

    def _add(self, tag: str, step: _Step, walltime: _Time, encoder: Any, *data: Any) -> None:
        """Run one of the summary encoders, and append its result unless that is empty."""
        with _about_tag(tag):
            result = encoder(tag, *data)
            summary, note = result if isinstance(result, tuple) else (result, "")
            if summary:
                self._append(_encode("Event", dict(summary=summary)), step, walltime)
        if note or not summary:
            self._warn_once(tag, note)

    def _append(self, event: bytes, step: Any, walltime: Any) -> None:
        """Give an event its step and time, write it, and only then remember its tags."""
        kinds = list(_kinds(event))
        with self._file.lock():
            step = self._step(step, *[self._tag(tag) for tag, _ in kinds])
            self._file.append(_record(_encode("Event", dict(wall_time=_wall_time(walltime), step=step)) + event))
            self._remember(kinds, step)

    def _remember(self, kinds: List[Tuple[str, str]], step: int) -> None:
        for tag, kind in kinds:
            known = self._tag(tag)
            known.step, known.kind = step, known.kind or kind
            if kind not in ("", known.kind):
                self._warn_once(tag, f"it holds {known.kind}, so TensorBoard will drop its {kind}")
            elif tag.partition("/")[0] in _JAVASCRIPT_NAMES:
                self._warn_once(tag, "this name blanks TensorBoard's pages; choose another")

    def _warn_once(self, tag: str, problem: str = "") -> None:
        with self._file.lock():
            known = self._tag(tag)
            first, known.warned = not known.warned, True
        if first:
            _warn(f"tag {tag!r}: {problem or 'the data is empty, so nothing was logged'}")

    def _tag(self, tag: object) -> _Tag:
        """Return a tag's state. Only two generations of tags are kept, which bounds memory.

        Once tags have been forgotten, an unknown tag might be one of them. It then counts on from the highest step
        forgotten, so that its curve is never rewound.
        """
        if tag not in self._tags:
            known = self._older_tags.pop(tag, None) or _Tag(self._forgotten_step)
            if len(self._tags) >= _MAX_TAGS:
                steps = [old.step for old in list(self._older_tags.values())]
                self._forgotten_step, self._older_tags, self._tags = max([self._forgotten_step] + steps), self._tags, {}
            self._tags[tag] = known
        return self._tags[tag]

    def _step(self, step: Any, *tags: _Tag) -> int:
        with _about("step"):
            return _int64(max([tag.step + 1 for tag in tags], default=0) if step is None else step)

    def _run(self, name: str, purge: bool = False) -> "Writer":
        """Return the writer of a sub-run. Only the original writer purges one, and only once."""
        if name not in self._runs:
            if len(self._runs) >= _MAX_TAGS:
                self._runs, self._purge_step = {}, None
            purge_step = self._purge_step if purge and self._creator == _process_id() else None
            self._runs[name] = Writer(self._run_folder(name), purge_step=purge_step,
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

    def _would_rewind(self, tags: Iterable[str], step: _Step) -> bool:
        """Whether another writer's file in this folder holds one of these tags, at `step` or later."""
        unseen = {tag: tag.encode("utf-8") for tag in tags if not self._tag(tag).kind}
        for path in set(_event_files(self.log_dir) if unseen else ()) - {getattr(self._file.current, "path", None)}:
            with open(path, "rb") as file, contextlib.suppress(ValueError):  # damage ends a file
                for event in _skim(file, os.path.getsize(path)):
                    if (any(map(event.__contains__, unseen.values())) and any(tag in unseen for tag, _ in _kinds(event))
                            and (step is None or _signed(_peek("Event", event).get("step", 0)) >= step)):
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


# ==== Weights (https://github.com/huggingface/safetensors#format) ====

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


def _weights_file(path: str, arrays: Mapping[str, Any], prefix: str = "", metadata: Any = None) -> Iterable[_Bytes]:
    """Check every array now, and return the file's chunks, to be made one array at a time."""
    suffix, sources, layouts = _suffix(path, ".safetensors", ".json", ".txt"), {}, {}
    if metadata and suffix != ".safetensors":
        raise ValueError("only .safetensors files hold metadata")
    for name, value in _expect(arrays, Mapping, "a mapping of names to arrays").items():
        if _expect(name, str, "a str for each name").startswith(prefix):
            with _about(f"array {name!r}"):
                array = _array(value)
                if not _DTYPES[array.dtype].safetensors or suffix != ".safetensors":
                    _real(array)
            sources[name] = value if hasattr(value, "shape") else array  # a generator can be read only once
            layouts[name] = _DTYPES[array.dtype], array.shape, len(array._data)
            del array  # it may be a copy, and we hold one at a time
    if suffix == ".safetensors":
        order = sorted(layouts, key=lambda name: -layouts[name][0].size)  # keeps every array aligned
        header = _safetensors_header(layouts, order, metadata)
        return itertools.chain([header], (_array(sources[name])._data for name in order))
    return _json_chunks(sources) if suffix == ".json" else _text_chunks(sources)


def _safetensors_header(layouts: Mapping[str, Any], order: List[str], metadata: Any) -> bytes:
    import json
    header, end = dict.fromkeys(layouts), 0
    if "__metadata__" in header:
        raise ValueError("the name '__metadata__' is reserved")
    for name in order:
        dtype, shape, size = layouts[name]
        header[name], end = dict(dtype=dtype.safetensors, shape=shape, data_offsets=[end, end + size]), end + size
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
        array = _cast(value, "float32")
        entry = dict(shape=array.shape, data=base64.b64encode(array._data).decode("ascii"))
        yield f"{',' if i else ''}\n  {json.dumps(name)}: {json.dumps(entry)}".encode("ascii")
    yield b"\n}\n"


def _text_chunks(sources: Mapping[str, Any]) -> Iterator[bytes]:
    for name, array in zip(sources, map(_array, sources.values())):
        yield (_one_line(name, " %") or b"%") + b"".join(b" %d" % size for size in array.shape) + b"\n"
        yield from _rows_as_text(array, " ")


def save_weights(path: _Path, arrays: Mapping[str, Any], *, prefix: str = "",
                 metadata: Optional[Mapping[str, Any]] = None) -> None:
    """Atomically save the arrays whose names start with `prefix`.

    The suffix picks the format: .safetensors keeps dtypes and `metadata` (as text), .json is deeplearn.js's
    float32, and .txt is an export for programs in other languages.
    """
    path = os.fsdecode(path)
    with _about(path):
        _replace_file(path, _weights_file(path, arrays, prefix, metadata))


def _json_object(data: bytes) -> Any:
    import json
    with _about("cut off, or not a JSON object"):
        return _expect(json.loads(data, object_pairs_hook=_unique), dict, "an object")


def _sizes(entry: Any, key: str) -> List[int]:
    sizes = _expect(entry, dict, "an object").get(key)
    if type(sizes) is not list or len(sizes) > _MAX_DEPTH or not all(type(n) is int and 0 <= n < 2**64 for n in sizes):
        raise ValueError(f"expected a list of sizes for {key}, got {sizes!r:.80}")
    return sizes


def _read_header(file: IO[bytes]) -> Tuple[Dict[str, Any], Dict[str, Any]]:
    """Check a safetensors file; return its metadata, and each array's place, shape and dtype."""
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


def _read_array(file: io.BufferedReader, begin: int, end: int, shape: List[int], dtype: str) -> Array:
    data = bytearray(end - file.seek(begin))
    if file.readinto(data) != len(data):
        raise ValueError("it was cut off while being read")
    return Array(shape, dtype, data)


def _json_array(entry: Any) -> Array:
    import base64
    shape, text = _sizes(entry, "shape"), "".join(_expect(entry.get("data"), str, "base64 text for data").split())
    # tab64, deeplearn.js apps' encoder, turns up to two trailing "A" into "=" even where they are data.
    data = base64.b64decode(text[:-2] + text[-2:].replace("=", "A"), validate=True)
    if not 0 <= len(data) - 4 * _product(shape) < 3:
        raise ValueError(f"shape {shape} does not match its {len(data) // 4} numbers")
    return Array(shape, "float32", bytearray(data[: 4 * _product(shape)]))


def load_weights(path: _Path, names: Optional[Iterable[str]] = None) -> Dict[str, Array]:
    """Load a .safetensors or .json file, or only `names`. A bad file raises ValueError, a missing name KeyError."""
    path, arrays = os.fsdecode(path), {}
    with _about(path, ValueError), open(path, "rb") as file:
        is_json = _suffix(path, ".safetensors", ".json") == ".json"
        index = _json_object(file.read()) if is_json else _read_header(file)[1]
        for name in index if names is None else [names] if isinstance(names, str) else names:
            if name not in index:
                raise KeyError(f"{path}: no array is named {name!r}")
            with _about(f"array {name!r}"):
                arrays[name] = _json_array(index[name]) if is_json else _read_array(file, *index[name])
    return arrays


# ==== Checkpoints ====

Checkpoint = NamedTuple("Checkpoint", [("step", int), ("cost", float), ("weights", Dict[str, Array])])


class Checkpoints:
    """Keeps the weights with the best test cost in `directory`, and a log of all costs.

    `mode` says whether "min" or "max" is best. No save happens in the first `skip` updates, nor in the `skip` updates
    after a save. `keep` bounds the checkpoints kept. Every `snapshot_every` steps the weights are exported as text.
    `info`, a mapping or text, heads costs.txt.
    """

    def __init__(self, directory: _Path, *, skip: int = 0, mode: str = "min", keep: Optional[int] = None,
                 snapshot_every: Optional[int] = None, info: Any = None, writer: Optional[Writer] = None) -> None:
        if mode not in ("min", "max"):
            raise ValueError(f"mode must be 'min' or 'max', got {mode!r}")
        for name, value in ("skip", skip or None), ("keep", keep), ("snapshot_every", snapshot_every):
            if value is not None and not (hasattr(value, "__index__") and value > 0):
                raise ValueError(f"{name} must be a positive integer, got {value!r}")
        lines = [f"{k}: {v}" for k, v in info.items()] if isinstance(info, Mapping) else str(info or "").splitlines()
        self._heading = b"".join(b"# %s\n" % _one_line(line) for line in [*lines, "step train_cost test_cost"])
        self._folder, self._mode, self._sign = os.path.abspath(os.fsdecode(directory)), mode, 1 if mode == "min" else -1
        self._skip = self._to_skip = skip or 0
        self._keep, self._snapshot_every, self._writer = keep, snapshot_every, writer
        os.makedirs(self._folder, exist_ok=True)
        self._best = min([score for score, _ in self._scan()], default=math.inf)

    def update(self, step: int, weights: Mapping[str, Any], train_cost: Any, test_cost: Any = None) -> Optional[str]:
        """Log the costs, and save `weights` if the test cost is the best. Return the checkpoint's path if so."""
        with _about(f"checkpoint at step {step!r}"):
            step, given, files, best = _int64(step), {"cost/train": train_cost, "cost/test": test_cost}, {}, None
            costs = _numbers_by_name({tag: cost for tag, cost in given.items() if cost is not None})
            train, test = [costs.get(tag, math.nan) for tag in given]
            if not self._to_skip and self._sign * test < self._best:
                number = max(self._numbered(), default=0) + 1
                best = os.path.join(self._folder, f"ckpt-{number}.safetensors")
                about = dict(tfevents_lite=1, number=number, step=step, cost=test, mode=self._mode)
                files[best] = _weights_file(best, weights, metadata=about)
            if self._snapshot_every and step % self._snapshot_every == 0:
                path = os.path.join(self._folder, f"network-{step}.txt")
                files[path] = _weights_file(path, weights)
        with open(os.path.join(self._folder, "costs.txt"), "a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            lead = {b"": self._heading, b"\n": b""}.get(file.read(1), b"\n")  # a full disk may have cut a line off
            file.write(lead + f"{step} {train!r} {test!r}\n".encode("ascii"))
        if self._writer:
            for tag, cost in costs.items():
                self._writer.add_scalar(tag, cost, step)
        for path, chunks in files.items():
            _replace_file(path, chunks)
            if path == best:
                self._best = self._sign * test
                self._after_save(step, path)
        self._to_skip = self._skip if best else max(self._to_skip - 1, 0)
        return best

    def restore(self, path: Optional[_Path] = None) -> Optional[Checkpoint]:
        """Load the checkpoint at `path`, or else the best. Return None if the folder has none."""
        for each in [os.fsdecode(path)] if path else [best for _, best in self._scan()[:1]]:
            about = self._describe(each)
            return Checkpoint(about["step"], about["cost"], load_weights(each))
        return None

    def _numbered(self) -> Dict[int, str]:
        matches = [re.fullmatch(r"ckpt-([1-9][0-9]*)\.safetensors", name) for name in os.listdir(self._folder)]
        return {int(match[1]): os.path.join(self._folder, match[0]) for match in matches if match}

    def _describe(self, path: str) -> Dict[str, Any]:
        with _about(path, ValueError), open(path, "rb") as file:
            about = _read_header(file)[0]
            if not {"tfevents_lite", "number", "step", "cost", "mode"} <= set(about):
                raise ValueError("Checkpoints did not write it; use load_weights")
            return dict(about, step=int(about["step"]), cost=float(about["cost"]))

    def _scan(self) -> List[Tuple[float, str]]:
        """Return the score and path of each whole checkpoint that we wrote, best first."""
        saved = []
        for number, path in self._numbered().items():
            try:
                about = self._describe(path)
            except (OSError, ValueError) as error:
                _warn(f"passing over {error}")
                continue
            if about["mode"] != self._mode:
                raise ValueError(f"{path} was saved with mode {about['mode']!r}, not {self._mode!r}")
            if about["number"] == str(number):  # else it is somebody's copy
                saved.append((self._sign * about["cost"], path))
        return sorted(saved)

    def _after_save(self, step: int, path: str) -> None:
        """Announce the checkpoint, then remove old ones and what killed saves have left."""
        if self._writer:
            log = dict(status=_SESSION_CHECKPOINT, checkpoint_path=os.fsencode(path).decode("utf-8", "replace"))
            self._writer.add_event(_encode("Event", dict(step=step, session_log=log)))
        for name in os.listdir(self._folder):
            if re.fullmatch(r"\.(ckpt|network)--?\d+\.\w+\.[0-9a-f]{8}\.tmp", name):
                os.remove(os.path.join(self._folder, name))
        for _, old in self._scan()[self._keep :] if self._keep else ():
            os.remove(old)
