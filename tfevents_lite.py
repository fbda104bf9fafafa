"""A TensorBoard writer in one file: standard library only, Python 3.6 and later.

    with Writer("runs/first") as writer:
        writer.add_scalar("loss", 0.25, global_step=1)

Every call hands its whole record to the operating system before it returns. A wrong call raises
TypeError or ValueError and writes nothing. NumPy, torch, Pillow and matplotlib objects are
accepted, but those libraries are never imported here.

Each section uses only those above it. The optional proto_wire.py reads event files back.
"""

import contextlib
import functools
import io
import math
import os
import re
import struct
import sys
import threading
import time
import warnings
from array import array as _typed_array
from typing import (
    IO, Any, Dict, Hashable, Iterable, Iterator, List, Mapping, Optional, Tuple, Union,
)

__version__ = "1.0.0"
__all__ = [
    "SummaryWriter", "Writer", "crc32c", "masked_crc32c",
]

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
def _about(subject: str) -> Iterator[None]:
    """Put `subject`, a tag or a file, in front of any complaint about input inside the block."""
    try:
        yield
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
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
    if isinstance(value, (bytes, bytearray, memoryview)):
        return value
    return _encode(field.kind, value)


def _encode_numbers(kind: str, numbers: Any) -> _Bytes:
    if isinstance(numbers, (bytes, bytearray, memoryview)):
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


def _serialized(message: str, source: Any) -> bytes:
    """Return the checked bytes of a message that was built elsewhere."""
    if hasattr(source, "SerializeToString"):
        source = source.SerializeToString()
    wanted = f"a serialized {message} or an object with SerializeToString()"
    data = bytes(_expect(source, (bytes, bytearray, memoryview), wanted))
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


def crc32c(data: _Bytes) -> int:
    """Return the CRC-32C (Castagnoli) of a bytes-like object."""
    if not isinstance(data, bytes):
        data = memoryview(data).tobytes()
    return _crc_update(0xFFFFFFFF, data) ^ 0xFFFFFFFF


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


def _number(value: Any) -> float:
    """Return whatever float() takes, or the element of a one-element array, as a float."""
    try:
        return float(value.item() if hasattr(value, "item") else value)
    except OverflowError:  # an int past 1e308
        return math.inf if value > 0 else -math.inf
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(f"expected one number, got {type(value).__name__}") from error


def _numbers_by_name(values: Mapping[Any, Any]) -> Dict[str, float]:
    numbers = {}
    for key, value in _expect(values, Mapping, "a mapping of names to numbers").items():
        with _about(f"key {key!r}"):
            numbers[str(key)] = _number(value)
    return numbers


# ==== Summaries: pure encoders, each returning a serialized Summary ====

_DT_FLOAT, _DT_STRING = 1, 7  # types.proto
_LEGACY_KINDS = dict(simple_value="scalars", histo="histograms", image="images", audio="audio")


def _summary(tag: str, plugin: str = "", content: Optional[bytes] = None, **value: Any) -> bytes:
    """Encode a Summary of one value; `plugin` names the dashboard that a tensor belongs to."""
    if plugin:
        plugin_data = dict(plugin_name=plugin, content=content)
        value["metadata"] = dict(value.get("metadata", {}), plugin_data=plugin_data)
    return _encode("Summary", dict(value=[dict(value, tag=tag)]))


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
        with _about_tag(tag):
            summary = _scalar_summary(tag, _number(scalar_value), new_style, double_precision,
                                      display_name, summary_description)
            self._log(tag, summary, global_step, walltime)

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
        """Return the writer of a sub-run; slashes nest it, but never outside this folder."""
        if name not in self._runs:
            if len(self._runs) >= _MAX_TAGS:  # a forgotten run must not be purged again
                self._runs, self._purge_step = {}, None
            self._runs[name] = Writer(
                os.path.join(self.log_dir, *map(_folder_name, name.split("/"))),
                purge_step=self._purge_step if purge and self._creator == os.getpid() else None,
                filename_suffix=self._file.suffix, filename_prefix=self._file.prefix)
        return self._runs[name]

    @contextlib.contextmanager
    def _borrowed(self) -> Iterator["Writer"]:
        """Use a sub-run without leaving its file open: there may be hundreds."""
        with self._file.lock():
            try:
                yield self
            finally:
                self._file.release()


SummaryWriter = Writer
