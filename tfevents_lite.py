"""A TensorBoard writer in one file: standard library only, Python 3.6.1 and later.

    with Writer("runs/first") as writer:
        writer.add_scalar("loss", 0.25, global_step=1)

Every call hands its whole record to the operating system before it returns. A wrong
call raises TypeError or ValueError and writes nothing. NaN and infinite data never
raise.

Sections, each of which uses only those above it:

    Errors        what a wrong call says
    Wire          protobuf: a table of TensorBoard's messages, an encoder, a parser
    CRC32C        the checksum of every record
    Records       framing, and three faster ways to frame scalars
    Files         names, syncing and atomic replacement
    Event files   one file; and all the files of one writer, whatever befalls them
    Arrays        the one form that every array takes in this file
    Libraries     all that is known of NumPy, torch, JAX and the others, old and new
    Intake        any array or number comes in, and is converted and counted
    Devices       numbers, histograms and norms of tensors, worked out where they live
    Trees         one walk over mappings, dataclasses and lists
    Media         PNG, boxes with labels, and WAV
    Summaries     an encoder for each dashboard
    Projector     the files of an embedding
    Graphs        graphs, and time and memory for their nodes
    Torch models  the graph and the profile of a module, which is left as it was
    Runs          what a writer remembers of its tags and sub-runs
    Writer        the public methods

If you only log, you may delete all that follows Writer; a line marks the place.

    Weights       save_weights and load_weights
    State         save_state and load_state
    Checkpoints   keeping the best weights and the latest states
    Stand-ins     install(), which makes frameworks log through this file

Most of it only turns numbers into bytes. Here is all that it does to the world. No
function writes, deletes or imports unless it is named in brackets.

    - A Writer creates its log folder, and in it event files and folders for sub-runs
      [Writer.__init__, _SubRuns._numbered_run, _create_event_file, _AppendOnlyFile,
      _EventFile]. It shortens or removes only an event file that it has just failed to
      write. It reads that folder's event files and projector config.
    - A save, and each of the projector's files, goes to a hidden temporary file that is
      then renamed [_replace_file, _replace_by_temporary, _write_synced, _try_to_rename,
      _copy_over, _sync_folder]. Such files of its own naming are removed once a killed
      save has left them for an hour; Checkpoints removes its own at once
      [_remove_leftovers].
    - Checkpoints writes in its folder, and removes only what it wrote there
      [Checkpoints.__init__, _Shelf._remove, _CostLog.append].
    - Logs say where they were made: an event file's name, and that of the default
      folder, holds the host's name, and Checkpoints logs the path of each checkpoint.
      With log_status, they also hold the first line of the exception that ends a job.
    - add_graph runs the model that it is given, and then puts back what its modules,
      tensors and inputs held. Three things stay as after a forward pass: an attribute
      that leads to a lock, a file or over 10,000 objects; what it cannot see, as in
      __slots__, a closure or a NumPy array, or what an extension's kernel writes; and
      everything, if a weight was written where torch cannot watch for that, as before
      torch 2. During the run, all threads draw from fresh seeds. Then the random states
      are put back.
    - add_figure closes its figures.
    - A process's first event registers an os.register_at_fork callback, which forgets
      a cached process id [_cache_process_id].
    - Three modules of the standard library are imported only when they are needed:
      socket on Windows, zlib and urllib.parse [_host_name, _png_chunk, _png_frame,
      _log_folder].
    - Only install() touches the import system [install, _StandInFinder,
      _make_stand_in]. It changes two names in the peers' modules, stands in for parts
      of them and of tensorboard that are absent or broken, and answers for an absent
      tensorboardX in importlib.metadata. Its EventAccumulator imports proto_wire.py to
      read a run [_EventAccumulator.Reload]. If the program has turned on wandb's
      sync_tensorboard, wandb is told each run's folder.

What it never does: open a connection, start a thread or a process, unpickle, call eval
or exec, or set an exit or signal hook. It takes objects from NumPy, torch, JAX, pandas,
Pillow and other libraries, but imports none of them. Importing it changes nothing.

Words used below: TensorBoard reads event files with its "fast loader", in Rust, or its
"Python loader"; both must be satisfied. A "page" is one of its dashboards in a browser.
The "peers" are torch's SummaryWriter and tensorboardX.

The optional proto_wire.py reads event files back.
"""

import binascii
import bisect
import collections
import contextlib
import copy
import errno
import functools
import importlib.machinery
import io
import itertools
import json
import math
import operator
import os
import re
import struct
import sys
import time
import warnings
import weakref
from _thread import RLock, allocate_lock, get_ident  # threading is slow to import
from array import array as _typed_array
from types import ModuleType, SimpleNamespace
from typing import (
    IO,
    Any,
    Callable,
    Deque,
    Dict,
    FrozenSet,
    Iterable,
    Iterator,
    List,
    Mapping,
    NamedTuple,
    Optional,
    Sequence,
    Set,
    Tuple,
    Type,
    TypeVar,
    Union,
    cast,
)

try:
    import fcntl  # only macOS needs it
except ImportError:  # as on Windows
    fcntl = None  # type: ignore[assignment]

__version__ = "1.3.0"
__all__ = [
    "Array",
    "Node",
    "SummaryWriter",
    "Writer",
    "crc32c",
    "masked_crc32c",
    "node_stats_from_span",
]

# Copies of proto_wire.py from version 1.2 take private names from here, and refuse a
# writer of another number. Raise it when one of those names changes.
_INTERFACE = 1

_T = TypeVar("_T")
_Bytes = Union[bytes, bytearray, memoryview]
_Function = TypeVar("_Function", bound=Callable[..., Any])
_Path = Union[str, "os.PathLike[str]"]
_Fields = Mapping[str, object]  # a protobuf message, by field name

# What comes from libraries that are never imported here has no type to check against.
_ArrayLike = Any  # nested lists, a buffer, or an array of NumPy, torch, JAX, pandas...
_NumberLike = Any  # whatever float() takes, or an array of one element
_Serialized = Any  # a protobuf message: its bytes, or an object with SerializeToString
_Foreign = Any  # some other object of such a library

_BUFFERS = (bytes, bytearray, memoryview)
_MAX_SIZE = 2**31 - 1  # bytes in a message, which is protobuf's limit; items in a list
_MAX_DEPTH = 64  # of nested lists, mappings and messages
_MAX_REMEMBERED = 10_000  # tags, sub-runs or files in any one table


# ======================================================================================
# Errors: each names its subject, what was expected and what came
# ======================================================================================
#
# The two context managers are classes. One made from a generator can be left suspended
# by Ctrl-C, and can swallow a later Ctrl-C when it is collected.


class _LibraryError(ValueError, RuntimeError):
    """Another library failed on the input. torch's own errors are RuntimeErrors."""


class _NotOneNumberError(TypeError, NotImplementedError):
    """The peers raise the latter, and frameworks catch it to skip a list or a dict."""


class _ErrorsAbout:
    """Puts a subject, such as a tag or a file, before any complaint about input."""

    def __init__(self, subject: str, wrong_type: Type[Exception] = TypeError) -> None:
        self._subject = subject
        self._wrong_type = wrong_type  # in a file's content, it is a ValueError

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if isinstance(error, _NotOneNumberError) and self._wrong_type is TypeError:
            raise _NotOneNumberError(f"{self._subject}: {error}") from error
        if isinstance(error, TypeError):
            raise self._wrong_type(f"{self._subject}: {error}") from error
        if isinstance(error, _LibraryError):
            raise _LibraryError(f"{self._subject}: {error}") from error
        if isinstance(error, (ValueError, OverflowError, RecursionError)):
            raise ValueError(f"{self._subject}: {error}") from error


class _ErrorsFrom:
    """Turns whatever another library's object raises into a complaint about input."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if isinstance(error, (TypeError, ValueError, MemoryError, Warning)):
            return
        if isinstance(error, Exception):
            cause = f"{_type_name(error)}: {error}"
            raise _LibraryError(f"{_type_name(self._value)} raised {cause}") from error


def _errors_about_tag(tag: str) -> _ErrorsAbout:
    if not isinstance(tag, str):
        raise TypeError(f"a tag must be a str, got {_type_name(tag)} {tag!r:.80}")
    return _ErrorsAbout(f"tag {tag!r}")


def _type_name(value: object) -> str:
    return type(value).__name__


def _wrong_type(value: object, wanted: str) -> TypeError:
    return TypeError(f"expected {wanted}, got {_type_name(value)}")


def _expect(value: object, kind: Any, wanted: str) -> Any:
    """Return `value` if it is an instance of `kind`; `wanted` says so in words."""
    if not isinstance(value, kind):
        raise _wrong_type(value, wanted)
    return value


def _deeper(depth: int) -> int:
    """Return the next level of nesting, unless it is past the limit."""
    if depth >= _MAX_DEPTH:
        raise ValueError(f"nested deeper than {_MAX_DEPTH} levels")
    return depth + 1


def _unique(pairs: Iterable[Tuple[str, _T]]) -> Dict[str, _T]:
    """Like dict(), but a repeated name is an error."""
    found = {}
    for name, value in pairs:
        if name in found:
            raise ValueError(f"the name {name!r} occurs twice")
        found[name] = value
    return found


class _Problem(NamedTuple):
    """Something to warn of, once for each tag and cause."""

    cause: str  # with {} for each detail
    details: Tuple[object, ...] = ()
    tag: Optional[str] = None  # None stands for the first tag of its call


def _listing(items: List[str], most: int = 20) -> str:
    rest = [f"and {len(items) - most} more"] if len(items) > most else []
    return "; ".join(items[:most] + rest)


def _warn(message: str) -> None:
    """Warn, pointing at the first caller outside this file."""
    frame = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals is globals():
        frame = frame.f_back
        level += 1
    warnings.warn(message, stacklevel=level)


# ======================================================================================
# Wire: the protobuf encoding (https://protobuf.dev/programming-guides/encoding/)
# ======================================================================================

# The messages of TensorBoard and ONNX. Each lists its fields as "number name type". A
# star marks a repeated field. Enums and signed integers of any width are "int". Event
# and all that it holds are complete; the others have only the fields used here.
_SCHEMA = """
Event: 1 wall_time double, 2 step int, 3 file_version string, 4 graph_def bytes,
    5 summary Summary, 6 log_message LogMessage, 7 session_log SessionLog,
    8 tagged_run_metadata TaggedRunMetadata, 9 meta_graph_def bytes,
    10 source_metadata SourceMetadata;
LogMessage: 1 level int, 2 message string;
SessionLog: 1 status int, 2 checkpoint_path string, 3 msg string;
TaggedRunMetadata: 1 tag string, 2 run_metadata bytes;
SourceMetadata: 1 writer string;
Summary: 1 value *Value;
Value: 1 tag string, 2 simple_value float, 3 obsolete_old_style_histogram bytes,
    4 image Image, 5 histo Histogram, 6 audio Audio, 7 node_name string,
    8 tensor Tensor, 9 metadata Metadata;
Metadata: 1 plugin_data PluginData, 2 display_name string,
    3 summary_description string, 4 data_class int;
PluginData: 1 plugin_name string, 2 content bytes;
Image: 1 height int, 2 width int, 3 colorspace int, 4 encoded_image_string bytes;
Histogram: 1 min double, 2 max double, 3 num double, 4 sum double,
    5 sum_squares double, 6 bucket_limit *double, 7 bucket *double;
Audio: 1 sample_rate float, 2 num_channels int, 3 length_frames int,
    4 encoded_audio_string bytes, 5 content_type string;
Tensor: 1 dtype int, 2 tensor_shape Shape, 3 version_number int,
    4 tensor_content bytes, 5 float_val *float, 6 double_val *double, 7 int_val *int,
    8 string_val *bytes, 9 scomplex_val *float, 10 int64_val *int, 11 bool_val *bool,
    12 dcomplex_val *double, 13 half_val *int, 14 resource_handle_val *Resource,
    15 variant_val *Variant, 16 uint32_val *uint, 17 uint64_val *uint,
    18 float8_val bytes;
Shape: 2 dim *Dim, 3 unknown_rank bool;
Dim: 1 size int, 2 name string;
Resource: 1 device string, 2 container string, 3 name string, 4 hash_code uint,
    5 maybe_type_name string, 6 dtypes_and_shapes *DtypeAndShape;
DtypeAndShape: 1 dtype int, 2 shape Shape;
Variant: 1 type_name string, 2 metadata bytes, 3 tensors *Tensor;

VersionedPluginData: 1 version int;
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

MetaGraphDef: 2 graph_def GraphDef;
GraphDef: 1 node *NodeDef;
NodeDef: 1 name string, 2 op string, 3 input *string, 4 device string, 5 attr *Attr;
Attr: 1 key string, 2 value AttrValue;
AttrValue: 1 list AttrList, 2 s bytes, 3 i int, 4 f float, 5 b bool;
AttrList: 2 s *bytes, 3 i *int, 4 f *float, 5 b *bool, 7 shape *Shape;
RunMetadata: 1 step_stats StepStats;
StepStats: 1 dev_stats *DeviceStats;
DeviceStats: 1 device string, 2 node_stats *NodeExecStats;
NodeExecStats: 1 node_name string, 2 all_start_micros int, 3 op_start_rel_micros int,
    4 op_end_rel_micros int, 5 all_end_rel_micros int, 6 memory *Memory,
    7 output *Output, 8 timeline_label string, 9 scheduled_micros int,
    10 thread_id uint;
Memory: 1 allocator_name string, 2 total_bytes int, 3 peak_bytes int, 4 live_bytes int,
    5 allocator_bytes_in_use int, 6 allocation_records *AllocationRecord;
AllocationRecord: 1 alloc_micros int, 2 alloc_bytes int;
Output: 1 slot int, 3 tensor_description TensorDescription;
TensorDescription: 1 dtype int, 2 shape Shape, 4 allocation_description Allocation;
Allocation: 1 requested_bytes int, 2 allocated_bytes int, 3 allocator_name string,
    4 allocation_id int, 5 has_single_reference bool, 6 ptr uint;

OnnxModel: 7 graph OnnxGraph;
OnnxGraph: 1 node *OnnxNode, 5 initializer *OnnxTensor, 11 input *OnnxValue,
    12 output *OnnxValue, 13 value_info *OnnxValue, 15 sparse_initializer *OnnxSparse;
OnnxNode: 1 input *string, 2 output *string, 3 name string, 4 op_type string,
    5 attribute *OnnxAttribute;
OnnxAttribute: 1 name string, 2 f float, 3 i int, 4 s bytes, 6 g OnnxGraph,
    7 floats *float, 8 ints *int, 9 strings *bytes;
OnnxTensor: 1 dims *int, 8 name string;
OnnxSparse: 1 values OnnxTensor, 3 dims *int;
OnnxValue: 1 name string, 2 type OnnxType;
OnnxType: 1 tensor_type OnnxTensorType;
OnnxTensorType: 2 shape OnnxShape;
OnnxShape: 1 dim *OnnxDim;
OnnxDim: 1 dim_value int;
"""

# A field is a key, which is the varint of (number << 3) | wire type, and then one of:
_VARINT = 0  # a varint: seven bits to a byte, lowest first; the top bit means "more"
_FIXED64 = 1  # eight bytes
_DELIMITED = 2  # a varint, and that many bytes
_FIXED32 = 5  # four bytes
_START_GROUP = 3  # nothing; the fields up to _END_GROUP are a group, which is obsolete
_END_GROUP = 4

_FIXED_SIZES = {_FIXED64: 8, _FIXED32: 4}
_NUMBER_WIRE_TYPES = {
    "int": _VARINT,
    "uint": _VARINT,
    "bool": _VARINT,
    "double": _FIXED64,
    "float": _FIXED32,
}
_LONGEST_VARINT = 10  # bytes
_LONGEST_PREFIX = 5  # bytes in a key or a length, for the parser that TensorBoard uses


class _Field(NamedTuple):
    number: int
    name: str
    kind: str  # a kind of number, "string", "bytes" or the name of a message
    repeated: bool
    wire_type: int  # of one item
    key: bytes  # as it is written here, where repeated numbers are always packed


class _Ready(NamedTuple):
    """A nested message, or packed numbers, serialized already."""

    data: _Bytes


def _varint(number: int) -> bytes:
    if number <= 0x7F:
        return bytes((number,))
    groups = []
    while number > 0x7F:
        groups.append((number & 0x7F) | 0x80)
        number >>= 7
    groups.append(number)
    return bytes(groups)


def _schema_field(text: str) -> _Field:
    number, name, kind = text.split()
    repeated = kind.startswith("*")
    kind = kind.lstrip("*")
    wire_type = _NUMBER_WIRE_TYPES.get(kind, _DELIMITED)
    written_as = _DELIMITED if repeated else wire_type
    key = _varint((int(number) << 3) | written_as)
    return _Field(int(number), name, kind, repeated, wire_type, key)


def _schema_message(text: str) -> Tuple[str, Dict[str, _Field]]:
    message, listing = text.split(":")
    fields = map(_schema_field, listing.split(","))
    return message.strip(), {field.name: field for field in fields}


_FIELDS_BY_NAME = dict(map(_schema_message, _SCHEMA.split(";")[:-1]))
_FIELDS_BY_NUMBER = {
    message: {field.number: field for field in fields.values()}
    for message, fields in _FIELDS_BY_NAME.items()
}


# ---- Encoding ----


def _encode(message: str, values: _Fields) -> bytes:
    """Serialize a message of the schema.

    None is left out. Zero is written, as a member of a oneof needs.
    """
    if not isinstance(values, (dict, Mapping)):
        raise _wrong_type(values, f"a dict for {message}")
    fields = _FIELDS_BY_NAME[message]
    parts: List[_Bytes] = []
    for name, value in values.items():
        field = fields.get(name)
        if field is None:
            raise ValueError(f"{message} has no field {name!r}")
        if value is None:
            continue

        if field.wire_type != _DELIMITED and not field.repeated:  # one number
            parts += field.key, _encode_number(field.kind, value)
        elif field.wire_type == _DELIMITED and field.repeated:  # a field for each item
            for item in _expect(value, (list, tuple), f"a list for {name}"):
                parts.append(_delimited(message, name, _delimited_content(field, item)))
        else:  # one message or string, or numbers packed as one
            parts.append(_delimited(message, name, _delimited_content(field, value)))
    return b"".join(parts)


def _delimited(message: str, name: str, content: _Bytes) -> bytes:
    """Serialize a message of one field, whose content is serialized already."""
    if len(content) > _MAX_SIZE:
        raise ValueError(f"{len(content)} bytes are past protobuf's limit of 2 GiB")
    return _FIELDS_BY_NAME[message][name].key + _varint(len(content)) + content


def _delimited_content(field: _Field, item: Any) -> _Bytes:
    """Serialize a message, a string, bytes or packed numbers."""
    if isinstance(item, _Ready):
        return item.data
    if field.kind in _FIELDS_BY_NAME:
        return _encode(field.kind, item)
    if field.kind == "string":
        if not isinstance(item, str):
            raise _wrong_type(item, f"a str for {field.name}")
        return item.encode("utf-8")
    if field.kind == "bytes":
        if not isinstance(item, (bytes, bytearray)):
            raise _wrong_type(item, f"bytes for {field.name}")
        return item
    if not isinstance(item, (list, tuple, _typed_array)):
        raise _wrong_type(item, f"a list for {field.name}")
    return _encode_numbers(field.kind, item)


def _encode_number(kind: str, number: _NumberLike) -> bytes:
    if kind == "uint":
        return _varint(_uint64(number))
    if kind in ("int", "bool"):
        return _varint(_int64(number) % 2**64)  # in two's complement
    return _encode_numbers(kind, [number])


def _encode_numbers(kind: str, numbers: Sequence[_NumberLike]) -> bytes:
    if _NUMBER_WIRE_TYPES[kind] == _VARINT:
        return b"".join([_encode_number(kind, number) for number in numbers])

    # A typed array overflows to infinity, where struct alone would raise.
    floats = _typed_array("d" if kind == "double" else "f", numbers)
    if sys.byteorder == "big":
        floats.byteswap()
    return floats.tobytes()


def _int64(value: _NumberLike) -> int:
    number = int(value)
    if not -(2**63) <= number < 2**63:
        raise ValueError(f"{number} does not fit in int64")
    return number


def _uint64(value: _NumberLike) -> int:
    number = int(value)
    if not 0 <= number < 2**64:
        raise ValueError(f"{number} does not fit in uint64")
    return number


def _valid_text(value: object) -> str:
    """Return str(value) with lone surrogates spelled out, as UTF-8 cannot hold them."""
    return str(value).encode("utf-8", "backslashreplace").decode("utf-8")


# ---- Parsing, for messages that were serialized elsewhere ----


def _read_varint(
    data: _Bytes, start: int, longest: int = _LONGEST_VARINT
) -> Tuple[int, int]:
    """Return the number at offset `start`, and the offset after it."""
    number = 0
    for place, byte in enumerate(data[start : start + longest]):
        number |= (byte & 0x7F) << (7 * place)
        if byte < 0x80 and number < 2**64:
            return number, start + place + 1
    raise ValueError("a varint is cut off or too long")


def _signed(varint: int) -> int:
    return varint - 2**64 if varint >= 2**63 else varint


def _split(
    message: str, data: _Bytes, strict: bool = False
) -> Iterator[Tuple[_Field, Any, int, int]]:
    """Yield the known fields of a message.

    Each comes with its varint or its bytes, and with where those start and stop. As in
    protobuf, a field of the wrong wire type counts as unknown. With `strict`, all is
    refused that either of TensorBoard's loaders refuses, and so is that field.
    """
    fields = _FIELDS_BY_NUMBER[message]
    longest_prefix = _LONGEST_PREFIX if strict else _LONGEST_VARINT
    groups: List[int] = []  # the numbers of those that are open
    offset = 0
    end = len(data)
    while offset < end:
        # Most keys and lengths are one byte, and a call would cost more than the rest.
        key = data[offset]
        if key < 0x80:
            offset += 1
        else:
            key, offset = _read_varint(data, offset, longest_prefix)
        number = key >> 3
        wire_type = key & 7

        value: Union[int, _Bytes]
        if wire_type == _VARINT:
            start = offset
            value, offset = _read_varint(data, start)
        else:
            if wire_type in _FIXED_SIZES:
                size = _FIXED_SIZES[wire_type]
            elif wire_type == _START_GROUP and not strict:
                groups.append(number)
                fields = {}  # no message here has a group, so all in one is unknown
                size = 0
            elif wire_type == _END_GROUP and groups and groups.pop() == number:
                fields = {} if groups else _FIELDS_BY_NUMBER[message]
                size = 0
            elif wire_type != _DELIMITED:
                raise ValueError(f"{message} has an invalid field key, {key}")
            elif offset < end and data[offset] < 0x80:
                size = data[offset]
                offset += 1
            else:
                size, offset = _read_varint(data, offset, longest_prefix)
            start = offset
            offset += size
            value = data[start:offset]

        field = fields.get(number)
        if field is None and not 0 < number < 2**29:
            raise ValueError(f"{message} has an invalid field key, {key}")
        if offset > end:
            raise ValueError(f"{message} is cut off inside field {number}")
        if field is None:
            continue
        is_packed = field.repeated and wire_type == _DELIMITED
        if wire_type == field.wire_type or is_packed:
            yield field, value, start, offset
        elif strict:
            raise ValueError(f"{message}.{field.name} has wire type {wire_type}")
    if groups:
        raise ValueError(f"{message} is cut off inside field {groups[0]}")


def _unpack_numbers(field: _Field, data: _Bytes) -> List[Any]:
    """Return the floats, or the unsigned varints, of a packed field."""
    if field.wire_type != _VARINT:
        count, rest = divmod(len(data), _FIXED_SIZES[field.wire_type])
        if rest:
            raise ValueError(f"{field.name} is cut off inside a number")
        code = "d" if field.kind == "double" else "f"
        return list(struct.unpack(f"<{count}{code}", data))

    numbers = []
    offset = 0
    while offset < len(data):
        number, offset = _read_varint(data, offset)
        numbers.append(number)
    return numbers


def _validate(message: str, data: _Bytes, depth: int = 1) -> None:
    """Raise ValueError unless `data` parses: one bad record can stop TensorBoard."""
    for field, value, _, _ in _split(message, data, strict=True):
        if field.kind in _FIELDS_BY_NAME:
            _validate(field.kind, value, _deeper(depth))
        elif field.kind == "string":
            with _ErrorsAbout(f"{message}.{field.name} is not UTF-8"):
                str(value, "utf-8")
        elif field.wire_type != _DELIMITED and not isinstance(value, int):
            _unpack_numbers(field, value)


def _is_serialized(source: object) -> bool:
    return hasattr(source, "SerializeToString") or isinstance(source, _BUFFERS)


def _serialized(message: str, source: _Serialized) -> bytes:
    """Return the validated bytes of a message that was built elsewhere."""
    if hasattr(source, "SerializeToString"):
        with _ErrorsFrom(source):
            source = source.SerializeToString()
    wanted = f"a serialized {message} or an object with SerializeToString()"
    data = bytes(_expect(source, _BUFFERS, wanted))
    _validate(message, memoryview(data))
    return data


class _Parsed:
    """A serialized message, split one level deep. What is absent reads as empty.

    As in protobuf, the last of a single field wins, and the parts of a message merge.
    """

    def __init__(self, message: str, data: _Bytes) -> None:
        self.data = data
        self._fields = _FIELDS_BY_NAME[message]
        self._items: Dict[str, List[Any]] = {}
        for field, item, _, _ in _split(message, memoryview(data)):
            self._items.setdefault(field.name, []).append(item)

    def names(self) -> Set[str]:
        """The fields that are present."""
        return set(self._items)

    def blobs(self, name: str) -> List[_Bytes]:
        return self._items.get(name, [])

    def blob(self, name: str) -> _Bytes:
        blobs = self.blobs(name)
        return blobs[-1] if blobs else b""

    def texts(self, name: str) -> List[str]:
        return [str(blob, "utf-8") for blob in self.blobs(name)]

    def text(self, name: str) -> str:
        return str(self.blob(name), "utf-8")

    def numbers(self, name: str) -> List[Any]:
        field = self._fields[name]
        numbers: List[Any] = []
        for item in self._items.get(name, []):
            numbers += [item] if isinstance(item, int) else _unpack_numbers(field, item)
        return list(map(_signed, numbers)) if field.kind == "int" else numbers

    def number(self, name: str) -> Any:
        numbers = self.numbers(name)
        return numbers[-1] if numbers else 0

    def children(self, name: str) -> List["_Parsed"]:
        return [_Parsed(self._fields[name].kind, blob) for blob in self.blobs(name)]

    def child(self, name: str) -> "_Parsed":
        parts = self.blobs(name)
        data = parts[0] if len(parts) == 1 else b"".join(parts)
        return _Parsed(self._fields[name].kind, data)


# ======================================================================================
# CRC32C (RFC 3720, appendix B.4)
# ======================================================================================
#
# The fast paths here and under Records rest on one fact: the CRC is linear. For data of
# one length, crc(a ^ b ^ c) == crc(a) ^ crc(b) ^ crc(c). So what a byte changes in the
# CRC depends only on its value and on how many bytes follow it.

_CRC_POLYNOMIAL = 0x82F63B78  # Castagnoli's, with its bits reversed
_CRC_MASK_DELTA = 0xA282EAD8  # from TensorFlow's record format
_LOW_32_BITS = 0xFFFFFFFF


def _linear_table(function: Callable[[int], int]) -> List[int]:
    """Tabulate a linear function of a byte, by calling it for the eight single bits."""
    table = [0]
    for bit in range(8):
        of_this_bit = function(1 << bit)
        table += [entry ^ of_this_bit for entry in table]
    return table


def _crc_of_byte(byte: int) -> int:
    state = byte
    for _ in range(8):
        state = (state >> 1) ^ (_CRC_POLYNOMIAL if state & 1 else 0)
    return state


_CRC_TABLE = _linear_table(_crc_of_byte)


def _crc_update(state: int, data: _Bytes) -> int:
    """The definition: a table look-up per byte. Tests hold every faster path to it."""
    table = _CRC_TABLE
    for byte in data:
        state = table[(state & 0xFF) ^ byte] ^ (state >> 8)
    return state


def _crc_of_words(data: bytes) -> int:
    """_crc_update(0, data), four bytes at a time. The length is a multiple of four."""
    first, second, third, fourth = _WORD_TABLES
    state = 0
    for word in struct.unpack(f"<{len(data) // 4}I", data):
        a, b, c, d = (state ^ word).to_bytes(4, "little")
        state = first[a] ^ second[b] ^ third[c] ^ fourth[d]
    return state


# x^1285 + x^40 + x^38 + x^19 + x^8 + 1 is a multiple of the CRC's polynomial, so XORing
# it onto the data leaves the CRC as it is. In other words, a bit may be cleared if it
# is XORed in at each of these distances further on: 1285 less each lower exponent.
_FOLD_DISTANCES = (1245, 1247, 1266, 1277, 1285)
_SHORTEST_TO_FOLD = 256  # bytes; below that, it does not pay


def _crc_fold(state: int, data: bytes) -> int:
    """_crc_update for whole words of four bytes, by operations on one big integer.

    The front of the data is folded onto the rest until little is left for tables.
    The distances also hold when all are doubled, which squares the multiple, so long
    data shrinks by large steps. After Sam Russell's Chorba, arXiv 2412.16398.
    """
    nearest, *further = _FOLD_DISTANCES
    furthest = further[-1]
    bits = int.from_bytes(data, "little") ^ state  # a state acts on the next four bytes
    size = 8 * len(data)

    # At each turn, the first `size` bits of `bits` have the CRC that is wanted.
    while size > furthest + 64:  # below that, tables are quicker
        # The largest power of two that leaves room to fold at least 32 bits.
        scale = 1 << (((size - 32) // furthest).bit_length() - 1)
        # The nearest copy must start past the front's own end, and the furthest must
        # end within the data.
        front_size = min(nearest * scale, size - furthest * scale)
        front_size -= front_size % 32

        front = bits & ((1 << front_size) - 1)
        copies = front
        for distance in further:
            copies ^= front << ((distance - nearest) * scale)
        bits = (bits >> front_size) ^ (copies << (nearest * scale - front_size))
        size -= front_size

    return _crc_of_words(bits.to_bytes(size // 8, "little"))


def crc32c(data: _Bytes) -> int:
    """Return the CRC-32C (Castagnoli) of a bytes-like object."""
    if not isinstance(data, bytes):
        data = memoryview(data).tobytes()
    if len(data) < _SHORTEST_TO_FOLD:
        return _crc_update(_LOW_32_BITS, data) ^ _LOW_32_BITS

    odd_bytes = len(data) % 4  # taken first, so that the rest is whole words
    piece_size = 2**17  # stays in the processor's cache
    state = _crc_update(_LOW_32_BITS, data[:odd_bytes])
    for start in range(odd_bytes, len(data), piece_size):
        state = _crc_fold(state, data[start : start + piece_size])
    return state ^ _LOW_32_BITS


def _change(byte: int, following: int) -> int:
    """What a byte changes in a CRC, against a zero, if so many bytes follow it.

    The tables of every fast path, here and in the reader, are made from this.
    """
    data = bytes([byte]) + bytes(following)
    if len(data) < _SHORTEST_TO_FOLD:
        return _crc_update(0, data)
    padding = bytes(-len(data) % 4)  # zeros in front change nothing
    return _crc_fold(0, padding + data)


_change_tables: Dict[int, List[int]] = {}


def _change_table(following: int) -> List[int]:
    """_change for each value of a byte."""
    table = _change_tables.get(following)
    if table is None:
        table = _linear_table(lambda byte: _change(byte, following))
        if len(_change_tables) >= 512:
            _change_tables.clear()
        _change_tables[following] = table
    return table


def _change_tables_of(size: int, following: int = 0) -> List[List[int]]:
    """The table of each byte of a field, if so many bytes follow the field."""
    return [_change_table(following + later) for later in reversed(range(size))]


_WORD_TABLES = _change_tables_of(4)  # for _crc_of_words, which only long data reaches


def _rotated(crc: int) -> int:
    """Rotate right by 15 bits. This half of the mask is linear too."""
    return ((crc >> 15) | (crc << 17)) & _LOW_32_BITS


def masked_crc32c(data: _Bytes) -> int:
    """Return the CRC-32C as records store it: rotated by 15 bits, plus a constant."""
    return (_rotated(crc32c(data)) + _CRC_MASK_DELTA) & _LOW_32_BITS


# ======================================================================================
# Records
# ======================================================================================
#
# An event file is a row of records. All numbers are little-endian:
#
#     length: u64 | masked CRC of the length: u32 | Event | masked CRC of the Event: u32

_HEADER_SIZE = 12
_CRC_SIZE = 4
_TIME_KEY = _FIELDS_BY_NAME["Event"]["wall_time"].key
_STEP_KEY = _FIELDS_BY_NAME["Event"]["step"].key


def _record_header(size: int) -> bytes:
    length = struct.pack("<Q", size)
    return length + struct.pack("<I", masked_crc32c(length))


def _record(event: bytes) -> bytes:
    if len(event) > _MAX_SIZE:
        raise ValueError(f"{len(event)} bytes are past protobuf's limit of 2 GiB")
    checksum = struct.pack("<I", masked_crc32c(event))
    return b"".join((_record_header(len(event)), event, checksum))


def _stamped_record(event: bytes, step: int, walltime: float) -> bytes:
    """Frame an Event with this step and time, which override any that it has."""
    stamp = _TIME_KEY + struct.pack("<d", walltime) + _STEP_KEY + _varint(step % 2**64)
    return _record(event + stamp)


def _skim(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield a stream's records, unchecked, up to the first that runs past its end."""
    left = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    while left > 0:
        header = stream.read(_HEADER_SIZE)
        rest = int.from_bytes(header[:8], "little") + _CRC_SIZE
        left -= _HEADER_SIZE + rest
        if left >= 0:
            yield header + stream.read(rest)


# ---- One scalar, fast ----
#
# Fields may come in any order, and a varint may be padded. So all plain scalars of a
# tag can share one head, and differ only in a tail of 19 bytes:
#
#     value: f32 | key of wall_time | time: f64 | key of step | step: 5-byte varint
#
# The CRC is then that of the head with an all-zero tail, XOR one table entry for each
# byte of the tail. The tables have the mask's rotation built in.

_TAIL_SIZE = 19
_ZERO_TAIL = bytes(4) + _TIME_KEY + bytes(8) + _STEP_KEY + bytes(5)
_FAST_STEPS = 2**35  # the steps from 0 up to here fit in five bytes


def _tail_table(place: int) -> List[int]:
    following = _TAIL_SIZE - 1 - place
    return _linear_table(lambda byte: _rotated(_change(byte, following)))


_TAIL_TABLES = [_tail_table(place) for place in range(_TAIL_SIZE)]
_V0, _V1, _V2, _V3 = _TAIL_TABLES[0:4]  # the value's bytes
_T0, _T1, _T2, _T3, _T4, _T5, _T6, _T7 = _TAIL_TABLES[5:13]  # the time's
_S0, _S1, _S2, _S3, _S4 = _TAIL_TABLES[14:19]  # the step's


class _Head(NamedTuple):
    """A record up to its tail."""

    data: bytes
    crc: int  # rotated, of the whole Event as it would be with _ZERO_TAIL


def _scalars_event(tags: Iterable[str], values: Iterable[float]) -> bytes:
    """Encode an Event of plain scalars. Its last four bytes are the last value."""
    scalars = [dict(tag=tag, simple_value=value) for tag, value in zip(tags, values)]
    return _encode("Event", dict(summary=dict(value=scalars)))


def _scalar_head(*tags: str) -> _Head:
    """The head for these tags. Of several, all values but the last are zeros in it."""
    start = _scalars_event(tags, [0.0] * len(tags))[:-4]
    header = _record_header(len(start) + _TAIL_SIZE)
    return _Head(header + start, _rotated(crc32c(start + _ZERO_TAIL)))


def _encoded_step(step: int) -> Tuple[int, bytes, int]:
    """Return a step, its five bytes, and what they change in the CRC."""
    if not 0 <= step < _FAST_STEPS:
        raise OverflowError("the step does not fit in five bytes")
    s0 = (step & 0x7F) | 0x80
    s1 = ((step >> 7) & 0x7F) | 0x80
    s2 = ((step >> 14) & 0x7F) | 0x80
    s3 = ((step >> 21) & 0x7F) | 0x80
    s4 = step >> 28
    change = _S0[s0] ^ _S1[s1] ^ _S2[s2] ^ _S3[s3] ^ _S4[s4]
    return step, bytes((s0, s1, s2, s3, s4)), change


_latest_step = _encoded_step(0)  # most steps serve several tags


def _scalar_record(head: _Head, value: float, step: int, walltime: float) -> bytes:
    """Complete a record. OverflowError if the value or the step does not fit a tail."""
    global _latest_step
    latest, varint, crc = _latest_step
    if step != latest:
        latest, varint, crc = _latest_step = _encoded_step(step)

    # No struct.Struct is kept: cloudpickle could not then ship this module by value.
    point = struct.pack("<fcdc", value, _TIME_KEY, walltime, _STEP_KEY)
    # Spelled out: a loop over the tables takes twice as long.
    v0, v1, v2, v3, _, t0, t1, t2, t3, t4, t5, t6, t7, _ = point
    crc ^= head.crc ^ _V0[v0] ^ _V1[v1] ^ _V2[v2] ^ _V3[v3]
    crc ^= _T0[t0] ^ _T1[t1] ^ _T2[t2] ^ _T3[t3] ^ _T4[t4] ^ _T5[t5] ^ _T6[t6] ^ _T7[t7]
    masked = (crc + _CRC_MASK_DELTA) & _LOW_32_BITS
    return b"".join((head.data, point, varint, masked.to_bytes(4, "little")))


# ---- Several scalars in one event, fast ----
#
# For one set of tags, the Event is constant stretches with a value after each, and the
# last value starts a tail as above:
#
#     stretch 0 | value 0 | stretch 1 | value 1 | ... | last stretch | tail
#
# So the head differs from the head with all zeros only in its values, and its CRC only
# by what those change. That change is carried from one value to the next. It acts on a
# CRC as four bytes of data would, so it crosses a stretch in four look-ups.


class _MetricsTemplate:
    """Makes the heads of the records for one sequence of tags."""

    def __init__(self, tags: Sequence[str]) -> None:
        zeros = _scalar_head(*tags)
        self._crc_of_zeros = zeros.crc

        # Cut the head into its stretches. The first also has all that opens the record.
        sizes = [len(_summary_of_zero(tag)) - 4 for tag in tags]
        sizes[0] = len(zeros.data) - sum(4 + size for size in sizes[1:])
        self._format = "<" + "f".join(f"{size}s" for size in sizes)
        self._parts = list(struct.unpack(self._format, zeros.data))
        self._words_format = "<" + "I".join(f"{size}x" for size in sizes)

        # After each value: the bytes up to the next; for the last, up to the end.
        gaps = sizes[1:]
        if gaps:
            gaps[-1] += _TAIL_SIZE
        self._tables = [_change_tables_of(4, following=gap) for gap in gaps]

    def head(self, values: Sequence[float]) -> _Head:
        """Take all values but the last. OverflowError if one is past float32."""
        parts = self._parts.copy()
        parts[1::2] = values
        data = struct.pack(self._format, *parts)

        words = struct.unpack(self._words_format, data)  # the bits of each value
        change = 0
        for word, (first, second, third, fourth) in zip(words, self._tables):
            a, b, c, d = (change ^ word).to_bytes(4, "little")
            change = first[a] ^ second[b] ^ third[c] ^ fourth[d]
        return _Head(data, self._crc_of_zeros ^ _rotated(change))


def _summary_of_zero(tag: str) -> bytes:
    return _encode("Summary", dict(value=[dict(tag=tag, simple_value=0.0)]))


# ---- A series of scalars, by columns ----
#
# Think of a tag's records as the rows of a table of bytes. Only the columns of the tail
# and the CRC vary. Each is filled for all rows at once, so no Python code runs per row.
#
# For arithmetic, the numbers of all rows stand side by side in one big integer, each in
# a "lane" of 64 bits. Rows with 1, 2 and 3 make
#
#     0x0000000000000003_0000000000000002_0000000000000001
#
# One AND, XOR or addition of two such integers does it for every row. Nothing here
# needs over 40 bits, so no carry reaches the next lane. A shift does push bits into a
# neighbour, and a mask then clears them.


def _in_every_lane(number: int, count: int) -> int:
    """Return the big integer that has `number` in each of `count` lanes."""
    return int.from_bytes(struct.pack("<Q", number) * count, "little")


def _series_records(tag: str, values: bytes, steps: bytes, times: bytes) -> bytes:
    """Encode a record for each packed float32 value, int64 step and float64 time."""
    count = len(values) // 4
    step_lanes = int.from_bytes(steps, "little")
    if step_lanes & _in_every_lane(2**64 - _FAST_STEPS, count):  # negative or huge
        return _series_records_one_by_one(tag, values, steps, times)

    varints = _padded_varints(step_lanes, count)
    columns = [values[place::4] for place in range(4)]
    columns += [_TIME_KEY * count] + [times[place::8] for place in range(8)]
    columns += [_STEP_KEY * count] + [varints[place::8] for place in range(5)]

    # Start with copies of the first record, then fill in the columns that vary.
    first = _scalar_head(tag).data + bytes(column[0] for column in columns)
    row_size = len(first) + _CRC_SIZE
    records = bytearray(first + bytes(_CRC_SIZE)) * count
    varying = []
    for place, column in enumerate(columns):
        if column != column[:1] * count:
            records[len(first) - _TAIL_SIZE + place :: row_size] = column
            varying.append((column, _TAIL_TABLES[place]))

    first_crc = _rotated(crc32c(first[_HEADER_SIZE:]))
    crc_lanes = _in_every_lane(first_crc, count) ^ _crc_changes(varying, count)
    crc_lanes += _in_every_lane(_CRC_MASK_DELTA, count)  # a carry stays in its lane
    crcs = crc_lanes.to_bytes(8 * count, "little")
    for place in range(_CRC_SIZE):
        records[len(first) + place :: row_size] = crcs[place::8]
    return bytes(records)


def _padded_varints(step_lanes: int, count: int) -> bytes:
    """Turn the step in each lane into a varint of five bytes, and three zero bytes."""
    seven_bits = _in_every_lane(0x7F, count)
    varints = _in_every_lane(0x80808080, count)  # "more" on all bytes but the last
    for place in range(5):
        varints |= ((step_lanes >> (7 * place)) & seven_bits) << (8 * place)
    return varints.to_bytes(8 * count, "little")


def _crc_changes(columns: Iterable[Tuple[bytes, List[int]]], count: int) -> int:
    """Return in lanes how each row's CRC differs from the first row's.

    Each column comes with its tail table. bytes.translate looks a whole column up, but
    gives only bytes, so each of the CRC's four bytes is worked out on its own.
    """
    crc_columns = [0] * _CRC_SIZE
    for column, table in columns:
        in_first_row = table[column[0]]
        changes = struct.pack("<256I", *[entry ^ in_first_row for entry in table])
        for place in range(_CRC_SIZE):
            looked_up = column.translate(changes[place::_CRC_SIZE])
            crc_columns[place] ^= int.from_bytes(looked_up, "little")

    lanes = bytearray(8 * count)
    for place, crc_column in enumerate(crc_columns):
        lanes[place::8] = crc_column.to_bytes(count, "little")
    return int.from_bytes(lanes, "little")


def _series_records_one_by_one(
    tag: str, values: bytes, steps: bytes, times: bytes
) -> bytes:
    points = zip(
        struct.iter_unpack("<f", values),
        struct.iter_unpack("<q", steps),
        struct.iter_unpack("<d", times),
    )
    return b"".join(
        _stamped_record(_scalars_event([tag], [value]), step, walltime)
        for (value,), (step,), (walltime,) in points
    )


# ======================================================================================
# Files: names, syncing and atomic replacement
# ======================================================================================

_ON_WINDOWS = os.name == "nt"
_LONGEST_NAME = 255  # bytes, on common file systems
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_TEMPORARY_NAME = r"\..*\.[0-9a-f]{8}\.lite\.tmp"
_ABANDONED_AFTER = 3600  # seconds without a write to a temporary file

# Patterns for single characters that a folder's name cannot have.
_UNSAFE_IN_NAMES = [
    r"[\0-\x1f\x7f/]",
    r"^\.(?=\.?$)",  # in "." and ".."
    r"(?<=tf)e(?=vents)",  # TensorBoard's Python loader would take it for a file
]
_UNSAFE_ON_WINDOWS = [
    r'[\\:*?"<>|]',
    r"[. ]$",  # Windows drops these
    r"(?i:^(?=(?:con|conin\$|conout\$|prn|aux|nul|com\w|lpt\w) *(?:\.|$)).)",  # devices
]


def _folder_name(text: str) -> str:
    """Turn any text into one harmless path component, changing little."""
    unsafe = _UNSAFE_IN_NAMES
    if _ON_WINDOWS:
        unsafe = _UNSAFE_IN_NAMES + _UNSAFE_ON_WINDOWS
    name = _valid_text(text)
    name = re.sub("|".join(unsafe), lambda match: f"%{ord(match[0]):02x}", name)

    data = name.encode("utf-8") or b"%"
    if len(data) > _LONGEST_NAME:
        data = _with_checksum(data)
    return os.fsdecode(data)  # the same bytes on disk under any locale


def _with_checksum(name: bytes) -> bytes:
    """Shorten a name in UTF-8 if need be, and set it apart by its checksum."""
    start = name[:240].decode("utf-8", "ignore").encode("utf-8")
    return start + b"%%%08x" % crc32c(name)


def _subfolder(parent: str, text: str) -> str:
    """Return the path of the folder for `text` in `parent`. It is not created.

    Windows and macOS take names that differ in case for the same. There, a name gets a
    checksum if a folder with another spelling of it exists.
    """
    name = _folder_name(text)
    path = os.path.join(parent, name)
    ignores_case = os.path.exists(os.path.join(parent, name.swapcase()))
    if ignores_case and os.path.exists(path) and name not in os.listdir(parent):
        return os.path.join(parent, os.fsdecode(_with_checksum(os.fsencode(name))))
    return path


def _names_in(folder: str) -> List[str]:
    """List a folder, which may have been deleted."""
    try:
        return os.listdir(folder)
    except FileNotFoundError:
        return []


def _sync(descriptor: int) -> None:
    """Make a file's content survive a power cut."""
    # On macOS, fsync stops at the drive's cache. Not all its file systems can do more.
    full_sync = getattr(fcntl, "F_FULLFSYNC", None)
    if full_sync is not None:
        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, full_sync)
            return
    os.fsync(descriptor)


def _sync_folder(folder: str) -> None:
    """Make new names in a folder survive too. Windows and some mounts cannot."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


def _write_synced(file: IO[bytes], chunks: Iterable[_Bytes]) -> None:
    for chunk in chunks:
        size = file.write(chunk)
        del chunk  # or it would be held while the next is made
        if size >= 2**20 and hasattr(os, "posix_fadvise"):
            # On Linux this has the disk start on it, while we work on the next.
            with contextlib.suppress(OSError):
                start = file.tell() - size
                os.posix_fadvise(file.fileno(), start, size, os.POSIX_FADV_DONTNEED)
    file.flush()
    _sync(file.fileno())


def _replace_file(path: str, chunks: Iterable[_Bytes]) -> None:
    """Write a file whole or not at all, through any link, and keep its mode.

    The content goes to a temporary file, which then takes the target's name. What is
    no regular file, such as /dev/stdout, cannot be replaced and is written to.
    """
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as file:
                file.writelines(chunks)
        else:
            _replace_by_temporary(os.path.realpath(path), chunks)
    except OSError as error:
        # A failed write names no file, and the temporary one means nothing to a user.
        if error.errno and str(error.filename or ".lite.tmp").endswith(".lite.tmp"):
            raise OSError(error.errno, error.strerror, path) from error
        raise


def _replace_by_temporary(path: str, chunks: Iterable[_Bytes]) -> None:
    folder, name = os.path.split(path)
    os.makedirs(folder, exist_ok=True)
    hint = name[:40].replace("tfevents", "")  # or TensorBoard would read it
    temporary = os.path.join(folder, f".{hint}.{os.urandom(4).hex()}.lite.tmp")
    try:
        with open(temporary, "xb") as file:
            with contextlib.suppress(OSError):  # a new file, or a mount without modes
                os.chmod(temporary, os.stat(path).st_mode & 0o777)
            _write_synced(file, chunks)
        was_renamed = _try_to_rename(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.remove(temporary)
        raise

    if not was_renamed:
        _copy_over(temporary, path)
    _sync_folder(folder)


def _copy_over(temporary: str, path: str) -> None:
    """Stand in for a rename, on a mounted bucket that has none. This is not atomic.

    Such a mount shows a file only once it is closed, so a kill still leaves the old
    one. But an error in mid-copy may leave a part; the temporary file then stays, as
    the only whole copy.
    """
    try:
        with open(temporary, "rb") as source, open(path, "wb") as target:
            _write_synced(target, iter(lambda: source.read(2**20), b""))
    except OSError as error:
        advice = f"all of it is in {temporary}; move that before you save again"
        raise OSError(error.errno, f"{error.strerror} ({advice})", path) from error
    with contextlib.suppress(OSError):
        os.remove(temporary)


def _try_to_rename(source: str, target: str) -> bool:
    """Return False on a mounted bucket that has no rename."""
    try:
        os.replace(source, target)
    except OSError as error:
        if error.errno in (errno.ENOSYS, errno.EOPNOTSUPP):
            return False
        raise
    return True


def _remove_leftovers(
    folder: str, pattern: str = _TEMPORARY_NAME, age: float = _ABANDONED_AFTER
) -> None:
    """Remove the temporary files of killed saves. Young ones may still be in use."""
    for name in filter(re.compile(pattern).fullmatch, _names_in(folder)):
        path = os.path.join(folder, name)
        with contextlib.suppress(OSError):
            if time.time() - os.path.getmtime(path) >= age:
                os.remove(path)


def _tidy_and_replace(path: str, chunks: Iterable[_Bytes]) -> None:
    _remove_leftovers(os.path.dirname(os.path.realpath(path)))
    _replace_file(path, chunks)


# ======================================================================================
# Event files
# ======================================================================================
#
# TensorBoard reads a folder's event files in order of name, and reads nothing in a file
# past a torn record. So there is one answer to every mishap: abandon that file, and
# start one that sorts later. The records written since the last look at the file are
# kept in memory, and the new file begins with those that the folder no longer holds.
#
# A signal handler may log between any two statements here, and the lock lets it in. It
# abandons a file that it finds BUSY. The call that it interrupted then finds that
# file closed, which is just another mishap.

_CHECK_SECONDS = 1.0  # look at the file this often while logging goes on
_CHECK_BYTES = 2**16  # and after this many bytes, which bounds those kept in memory
_MAX_OPEN_SUB_RUNS = 32

# The states of an _EventFile:
#
#     BUSY -> OPEN            once _EventLog has made it the folder's file
#     OPEN -> BUSY -> OPEN    a write that succeeds; any other leaves it BUSY
#     OPEN <-> PARKED         a sub-run gives way, and is needed again
#     any -> CLOSED           at close(); or when it is found BUSY or changed, and is
#                             abandoned, which also works out what it has lost
_OPEN = "open"  # ready for a write
_BUSY = "busy"  # being started, written or abandoned
_PARKED = "parked"  # a sub-run's, closed to spare a descriptor until it is needed again
_CLOSED = "closed"  # for good


def _host_name() -> str:
    if hasattr(os, "uname"):
        return os.uname().nodename
    import socket  # only on Windows, and only for this

    return socket.gethostname()


def _event_file_names(folder: str) -> List[str]:
    """Return a run's names that TensorBoard reads, in its order, less macOS's "._"."""
    names = [name for name in _names_in(folder) if "tfevents" in name]
    return sorted(name for name in names if not name.startswith("._"))


def _event_files(folder: str) -> List[str]:
    paths = [os.path.join(folder, name) for name in _event_file_names(folder)]
    return [path for path in paths if os.path.isfile(path)]


def _stamp_after(stamp: str) -> str:
    """Return the next string of digits in the order of names."""
    following = str(int(stamp) + 1).zfill(len(stamp))
    if len(following) > len(stamp):  # "1000" would sort before "999"
        return stamp + "00000"  # this sorts later, and leaves room to count on
    return following


def _is_refusal(error: BaseException) -> bool:
    """Whether the file system turned a write down, though it had room.

    Its errors have an errno. An OSError without one, such as the TimeoutError of an
    alarm's handler, is the program's own, and must reach it.
    """
    return isinstance(error, OSError) and error.errno not in (None, *_NO_ROOM)


class _AppendOnlyFile(io.FileIO):
    """An unbuffered file that only appends, and closes silently when it is dropped."""

    # Not a Python function: Ctrl-C inside one would be lost.
    __del__ = io.FileIO.close

    def __init__(self, path: str, mode: str) -> None:
        def opener(path: str, flags: int) -> int:
            return os.open(path, flags | os.O_APPEND, 0o666)

        super().__init__(path, mode, opener=opener)


def _create_event_file(folder: str, prefix: str, suffix: str) -> _AppendOnlyFile:
    """Create a file whose time stamp is the folder's highest."""
    os.makedirs(folder, exist_ok=True)
    # One search of the joined names is several times quicker than one for each.
    taken = re.findall(r"\.tfevents\.([0-9]{10,})", "/".join(_names_in(folder)))
    stamp = max(f"{int(time.time()):010d}", _stamp_after(max(taken, default="0" * 10)))
    while True:
        name = f"{prefix}.out.tfevents.{stamp}.{_host_name()}{suffix}"
        try:
            return _AppendOnlyFile(os.path.join(folder, name), "x")
        except FileExistsError:  # another process was quicker
            stamp = _stamp_after(stamp)


class _EventFile:
    """One event file that this process has created."""

    def __init__(self, folder: str, prefix: str, suffix: str, records: bytes) -> None:
        """Create it, BUSY and with its first records; or raise and leave nothing."""
        version = dict(
            wall_time=time.time(),
            file_version="brain.Event:2",
            source_metadata=dict(writer="tfevents_lite"),
        )
        self._first_record = _record(_encode("Event", version))
        self._size = len(self._first_record) + len(records)
        self.unchecked = bytearray(records)  # written since the last check
        self.lost = b""  # once it is abandoned: what a new file must take over
        self.was_refused = False  # a write, by a file system that had room
        self.state = _BUSY

        self._stream = _create_event_file(folder, prefix, suffix)
        self.path = str(self._stream.name)
        try:
            self._identity = os.fstat(self._stream.fileno())
            self._write_all(self._first_record + records)
        except BaseException:
            with contextlib.suppress(OSError):
                self._stream.close()
            with contextlib.suppress(OSError):
                os.remove(self.path)
            raise

    # ---- Asking, which changes nothing ----

    def _size_at_path(self) -> int:
        """Its size as seen through its name; -1 if that no longer leads here."""
        try:
            status = os.stat(self.path)
        except OSError:
            return -1
        return status.st_size if os.path.samestat(status, self._identity) else -1

    def is_intact(self) -> bool:
        """Whether it is where we left it, and as long."""
        return self._size_at_path() == self._size

    def was_tidied_away(self) -> bool:
        """Whether it was moved, or deleted after its last event: so, on purpose.

        Its name is gone in each case, but the open descriptor still tells them apart:

            moved                   it has a link, under some other name
            written, then deleted   no link; ctime is the later, as a deletion sets that
            deleted, then written   no link; the times are equal, as a write sets both
        """
        if os.path.exists(self.path):
            return False
        try:
            status = os.fstat(self._stream.fileno())
        except (OSError, ValueError):  # stale on NFS, or closed
            return False
        return status.st_nlink > 0 or status.st_ctime_ns > status.st_mtime_ns

    def _lost_records(self) -> bytes:
        """The unchecked records that neither this file nor a copy beside it holds."""
        if not self.unchecked or self._size_at_path() >= self._size:
            return b""

        records = list(_skim(io.BytesIO(self.unchecked)))
        lost = set(records)
        paths = []
        with contextlib.suppress(OSError):
            paths = _event_files(os.path.dirname(self.path))
        for path in paths:
            with contextlib.suppress(OSError), open(path, "rb") as file:
                is_copy = file.read(len(self._first_record)) == self._first_record
                if is_copy or path == self.path:
                    lost.difference_update(_skim(file))
        return b"".join(record for record in records if record in lost)

    # ---- Acting ----

    def append(self, records: bytes, may_reopen: bool) -> bool:
        """Write records. Return False, with none written, if the file cannot go on.

        A full disk is an OSError, since another file would not help. Whatever is raised
        leaves the state BUSY, so that nothing more goes to this file.
        """
        if self.state != _OPEN:
            is_open_again = may_reopen and self._reopen()
            if not is_open_again:
                return False

        self.state = _BUSY
        try:
            written = self._stream.write(records)
            if written < len(records):
                self._write_all(records[written:])
        except BaseException as error:
            self._cut_back()
            if isinstance(error, (OSError, ValueError)) and self._stream.closed:
                return False  # a signal handler has abandoned this file
            if not _is_refusal(error):
                raise
            self.was_refused = True
            return False
        self._size += len(records)
        self.unchecked += records
        # If a handler has closed the file meanwhile, the next write finds that out.
        self.state = _OPEN
        return True

    def publish(self, sync: bool) -> None:
        """Show what was written to other machines; with `sync`, make it durable too.

        Mounted buckets upload a file when it is closed, and closing a duplicate of the
        descriptor counts. No signal handler can close that duplicate under us.
        """
        if self.state == _PARKED and sync:
            # Windows syncs only what is open for writing; some mounts refuse that.
            descriptor = os.open(self.path, os.O_RDWR if _ON_WINDOWS else os.O_RDONLY)
        else:
            try:
                descriptor = os.dup(self._stream.fileno())
            except (OSError, ValueError):
                if self._stream.closed:  # that has published it
                    return
                raise
        try:
            if sync:
                _sync(descriptor)
        finally:
            os.close(descriptor)

    def park(self) -> None:
        if self.state == _OPEN:
            self.state = _PARKED
            self._stream.close()

    def close(self) -> None:
        self.state = _CLOSED
        self._stream.close()

    def abandon(self) -> None:
        """Close after a mishap, and work out what was lost."""
        if self.state == _CLOSED:
            return
        if self.state == _OPEN:
            self.state = _BUSY
        self.lost = self._lost_records()
        with contextlib.suppress(OSError):
            self.publish(sync=True)  # no later flush will reach this file
        with contextlib.suppress(OSError):
            self.close()

    def _reopen(self) -> bool:
        """Open a parked file again. Return whether that was done."""
        if self.state != _PARKED or not self.is_intact():
            return False
        try:
            self._stream = _AppendOnlyFile(self.path, "a")
        except OSError:  # some mounted buckets cannot append
            return False
        self.state = _OPEN
        return True

    def _write_all(self, data: bytes) -> None:
        while data:
            data = data[self._stream.write(data) :]

    def _cut_back(self) -> None:
        """Give back the space that a failed write took."""
        with contextlib.suppress(OSError, ValueError):
            if os.fstat(self._stream.fileno()).st_size > self._size:
                self._stream.truncate(self._size)


class _EventLog:
    """All the event files of one writer in one process: one at a time for each folder.

    Hold `lock` around every method.
    """

    def __init__(
        self, folder: str, prefix: str, suffix: str, flush_secs: float
    ) -> None:
        self.lock = RLock()
        self._main_folder = folder  # any other is a sub-run's
        self._prefix = prefix
        self._suffix = suffix
        self._flush_secs = flush_secs
        self._files: Dict[str, _EventFile] = {}  # by folder
        self._open_sub_runs: List[str] = []
        self._starts = 0  # calls of _start_file, by which one notices another inside it
        self._may_reopen = True  # until a mount refuses to append to a parked file
        self._flushed_at = time.time()
        self._checked_at = self._check_due = self._flushed_at
        self.created: Deque[str] = collections.deque(maxlen=_MAX_REMEMBERED)  # paths

        # These are for the section Runs, and stand here as they are each process's own.
        # A job begins when it first saves a state, or logs at a step above 0.
        self.has_begun = False
        self.when_begun: Optional[Callable[[], None]] = None  # to be called just before
        self.ending = ""  # as it was logged, until another file is started

    def begin(self) -> None:
        """Note that the job has begun, and do what has waited for that."""
        waiting = self.when_begun
        self.when_begun = None
        self.has_begun = True
        try:
            if waiting:
                waiting()
        except OSError:  # a full disk: the next event tries again
            self.when_begun = waiting
            self.has_begun = False
            raise

    def append(self, folder: str, records: bytes, now: float) -> None:
        """Write records to a run's folder. `now` is time.time()."""
        file = self._files.get(folder)
        if file is None or not file.append(records, self._may_reopen):
            file = self._start_file(folder, records)

        if folder != self._main_folder:
            self._keep_open(folder)
            self.check_and_rescue(folder)  # so that its file can be parked at any time
        elif len(file.unchecked) > _CHECK_BYTES:
            self.check_and_rescue(folder)
        if not self._checked_at <= now < self._check_due:  # clocks are also set back
            self._do_what_is_due(now)

    def open(self) -> str:
        """Return the path of the main run's file, which is created if need be."""
        self.check_and_rescue(self._main_folder)
        file = self._files.get(self._main_folder)
        while file is None or file.state != _OPEN:
            file = self._start_file(self._main_folder, b"")
        return file.path

    def own_files(self, folder: str) -> List[str]:
        return [path for path in list(self.created) if os.path.dirname(path) == folder]

    def check_and_rescue(self, folder: str) -> None:
        """Look at a folder's file. If it is not as we left it, rescue what was lost."""
        file = self._files.get(folder)
        if file is None:
            return
        if file.state in (_OPEN, _PARKED) and file.is_intact():
            file.unchecked.clear()
            return
        file.abandon()
        if file.lost:
            self._start_file(folder, b"")

    def flush(self, sync: bool) -> None:
        # Parking has published the other sub-runs, but has not synced them.
        folders = list(self._files) if sync else [self._main_folder]
        self.park_sub_runs()
        for folder in folders:
            self.check_and_rescue(folder)
            file = self._files.get(folder)
            if file:
                file.publish(sync)
                if sync:
                    _sync_folder(folder)
        self._flushed_at = time.time()

    def park_sub_runs(self) -> None:
        while self._open_sub_runs:
            self._park_latest_sub_run()

    def close(self) -> None:
        try:
            file = self._files.get(self._main_folder)
            # A rescue would bring back a folder that was tidied away on purpose.
            if file and not file.was_tidied_away():
                self.check_and_rescue(self._main_folder)
        finally:
            files, self._files = self._files, {}
            self._open_sub_runs.clear()
            for file in files.values():
                file.close()

    def _do_what_is_due(self, now: float) -> None:
        self._checked_at = now
        if abs(now - self._flushed_at) >= self._flush_secs:
            self.flush(sync=False)
        else:
            self.check_and_rescue(self._main_folder)
        self._check_due = min(now + _CHECK_SECONDS, self._flushed_at + self._flush_secs)

    def _start_file(self, folder: str, records: bytes) -> _EventFile:
        """Replace a folder's file with a new one: what the old one lost, then these."""
        old = self._files.get(folder)
        if old:
            if old.was_refused and old.is_intact():
                self._may_reopen = False  # such a mount can take a second to say no
            old.abandon()
            records = old.lost + records
        elif len(self._files) >= _MAX_REMEMBERED:  # forget the parked files
            kept = [self._main_folder, *self._open_sub_runs]
            self._files = {
                key: file for key, file in list(self._files.items()) if key in kept
            }

        self._starts += 1
        own_start = self._starts
        new = self._files[folder] = _EventFile(
            folder, self._prefix, self._suffix, records
        )
        self.created.append(new.path)
        self.ending = ""
        # If a signal handler has begun a file meanwhile, either may sort last. This one
        # then stays BUSY, so that the next event goes to a third.
        if self._starts == own_start:
            new.state = _OPEN
        return new

    def _keep_open(self, folder: str) -> None:
        """Count a sub-run among the open ones, of which there is a bounded number."""
        if folder not in self._open_sub_runs:
            if len(self._open_sub_runs) >= _MAX_OPEN_SUB_RUNS:
                # add_scalars goes through its keys in the same order at every step, so
                # the one just used is the last to be needed again.
                self._park_latest_sub_run()
            self._open_sub_runs.append(folder)

    def _park_latest_sub_run(self) -> None:
        with contextlib.suppress(LookupError):  # a signal handler was quicker
            self._files[self._open_sub_runs.pop()].park()


class _NoLog(_EventLog):
    """The log of a writer with write_to_disk=False."""

    def append(self, folder: str, records: bytes, now: float) -> None:
        pass

    def open(self) -> str:
        return os.devnull


# A forked child must use neither its parent's files nor its lock. Asking the system for
# the process id would take a seventh of a scalar's time, so it is cached where a fork
# can be made to forget it: from Python 3.7 on.
_cached_process_id: Optional[int] = None


def _forget_process_id() -> None:
    global _cached_process_id
    _cached_process_id = None


def _cache_process_id() -> None:
    global _cached_process_id
    if _cached_process_id != os.getpid() and hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_forget_process_id)
        _cached_process_id = os.getpid()


# ======================================================================================
# Arrays: the one form that every array takes in this file
# ======================================================================================


class _Dtype(NamedTuple):
    code: str  # struct's; for each half, if complex
    size: int  # in bytes
    tensorflow: int  # DataType, in types.proto
    safetensors: str  # empty if that format lacks it


_DTYPES = {
    "bool": _Dtype("?", 1, 10, "BOOL"),
    "int8": _Dtype("b", 1, 6, "I8"),
    "int16": _Dtype("h", 2, 5, "I16"),
    "int32": _Dtype("i", 4, 3, "I32"),
    "int64": _Dtype("q", 8, 9, "I64"),
    "uint8": _Dtype("B", 1, 4, "U8"),
    "uint16": _Dtype("H", 2, 17, "U16"),
    "uint32": _Dtype("I", 4, 22, "U32"),
    "uint64": _Dtype("Q", 8, 23, "U64"),
    "bfloat16": _Dtype("H", 2, 14, "BF16"),
    "float16": _Dtype("e", 2, 19, "F16"),
    "float32": _Dtype("f", 4, 1, "F32"),
    "float64": _Dtype("d", 8, 2, "F64"),
    "complex64": _Dtype("f", 8, 8, "C64"),
    "complex128": _Dtype("d", 16, 18, ""),
}
_PYTHON_NUMBERS = {bool, int, float, complex}


def _loaded(module: str) -> _Foreign:
    """Return a module if the program has imported it, and else None."""
    return sys.modules.get(module)


def _product(sizes: Iterable[int]) -> int:
    return functools.reduce(operator.mul, sizes, 1)


class Array:
    """An array as load_weights returns it.

    It has `.shape`, `.dtype` (a name such as "float32") and `.tolist()`, and
    numpy.asarray takes it without a copy; bfloat16 is widened to float32.
    """

    def __init__(self, shape: Iterable[int], dtype: str, data: _Bytes) -> None:
        self.shape = tuple(shape)
        self.dtype = dtype
        self._data = data  # row-major and little-endian; may be the caller's own memory

    def __repr__(self) -> str:
        return f"Array(shape={self.shape}, dtype={self.dtype!r})"

    def __array__(
        self, dtype: _Foreign = None, copy: Optional[bool] = None
    ) -> _Foreign:
        numpy = _loaded("numpy")
        widened = _without_bfloat16(self)
        little_endian = numpy.dtype(widened.dtype).newbyteorder("<")
        array = numpy.frombuffer(widened._data, little_endian).reshape(self.shape)
        return array.astype(dtype or array.dtype, copy=bool(copy))

    def tolist(self) -> Any:
        """Return nested lists of Python numbers, or one number if the shape is ().

        More than 2**31 lists or numbers are a ValueError.
        """
        _check_list_size(self.shape)
        items = _numbers(self)
        for axis in reversed(range(len(self.shape))):
            length = self.shape[axis]
            rows = range(_product(self.shape[:axis]))
            items = [items[row * length : (row + 1) * length] for row in rows]
        return items[0]


def _check_list_size(shape: Sequence[int]) -> None:
    if _product(itertools.takewhile(bool, shape)) > _MAX_SIZE:
        raise ValueError(
            f"a list of shape {tuple(shape)} is past the limit of 2**31 items"
        )


# ---- Between an Array and its bytes or numbers ----


def _size(array: Array) -> int:
    return len(array._data) // _DTYPES[array.dtype].size


def _raw(array: Array) -> _Bytes:
    """The elements, row-major and little-endian, without a copy."""
    return array._data


def _reshaped(array: Array, shape: Iterable[int]) -> Array:
    return Array(shape, array.dtype, array._data)


def _pieces(array: Array, length: int) -> Iterator[Array]:
    """Yield the elements as flat arrays of at most `length`, without a copy."""
    item_size = _DTYPES[array.dtype].size
    view = memoryview(array._data)
    for start in range(0, _size(array), length):
        data = view[start * item_size : (start + length) * item_size]
        yield Array([len(data) // item_size], array.dtype, data)


def _without_bfloat16(array: Array) -> Array:
    """Neither struct nor NumPy knows bfloat16, which is the upper half of a float32."""
    if array.dtype != "bfloat16":
        return array
    halves = bytes(array._data)
    data = bytearray(2 * len(halves))
    data[2::4] = halves[0::2]
    data[3::4] = halves[1::2]
    return Array(array.shape, "float32", data)


def _numbers(array: Array) -> List[Any]:
    """Return the elements as a flat list of Python numbers."""
    array = _without_bfloat16(array)
    code = _DTYPES[array.dtype].code
    if "complex" in array.dtype:
        halves = struct.unpack(f"<{2 * _size(array)}{code}", array._data)
        return list(map(complex, halves[0::2], halves[1::2]))
    return list(struct.unpack(f"<{_size(array)}{code}", array._data))


def _pack(shape: Iterable[int], dtype: str, numbers: Sequence[_NumberLike]) -> Array:
    if dtype == "float32":
        return Array(shape, dtype, _encode_numbers("float", numbers))
    data = struct.pack(f"<{len(numbers)}{_DTYPES[dtype].code}", *numbers)
    return Array(shape, dtype, data)


def _byte_order(letter: str) -> str:
    """Read a byte order as struct and NumPy write it."""
    return {"<": "little", ">": "big", "!": "big"}.get(letter, sys.byteorder)


def _from_bytes(shape: Iterable[int], dtype: str, data: _Bytes, order: str) -> Array:
    if order == "little":
        return Array(shape, dtype, data)

    width = struct.calcsize("<" + _DTYPES[dtype].code)
    swapped = bytearray(len(data))
    for place in range(width):
        swapped[place::width] = data[width - 1 - place :: width]
    return Array(shape, dtype, swapped)


def _in_native_order(array: Array) -> _Bytes:
    """Its bytes as a library needs them. A swap undoes itself."""
    return _from_bytes((), array.dtype, array._data, sys.byteorder)._data


class _Unread(NamedTuple):
    """An array whose bytes are read on demand, so that none has to be held twice."""

    shape: Tuple[int, ...]
    dtype: str
    fill: Callable[[int, memoryview], None]  # a buffer, from this byte of the array on

    def part(self, start: int, shape: Sequence[int]) -> Array:
        """Read so many elements, from the one with this index on."""
        size = _DTYPES[self.dtype].size
        data = bytearray(_product(shape) * size)
        self.fill(start * size, memoryview(data))
        return Array(shape, self.dtype, data)

    def whole(self) -> Array:
        return self.part(0, self.shape)


# ======================================================================================
# Libraries: all that is known of NumPy, torch, JAX and the others, old and new
# ======================================================================================
#
# None is imported: an object of one can only come from a program that has loaded it.
# Where versions differ, the question is what a library can do, never which it is. The
# later sections only do arithmetic with these libraries, and run torch's models.


def _is_a(value: object, module: str, name: str) -> bool:
    """isinstance, for a class of a module that may not be loaded."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _dtype_name(value: _Foreign) -> str:
    """The name of an array's own dtype, or "" if it has none."""
    dtype = getattr(value, "dtype", "")
    return str(getattr(dtype, "name", dtype)).rpartition(".")[2]  # as in torch.int8


_HOLDS_CODES = "it holds integers or a quantizer's codes"


class _Library:
    """What can be asked about a library's arrays, with the usual answers.

    The class itself stands for lists, buffers and the arrays of all other libraries.
    """

    module = ""
    array_type = ""  # its name in that module
    saved_as = "numpy"  # in a state: whose array it comes back as, without `like`

    def owns(self, value: object) -> bool:
        return _is_a(value, self.module, self.array_type)

    def take_in(self, array: _Foreign, missing: float) -> Array:
        """Return its values on the host, with `missing` for those that are masked."""
        raise NotImplementedError

    def dtype_taken_in(self, array: _Foreign) -> str:
        """The dtype that the intake will give it, or "" if only that can tell."""
        dtype = _dtype_name(array)
        return dtype if self is not _NO_LIBRARY and dtype in _DTYPES else ""

    def identity(self, array: _Foreign) -> object:
        """What tied arrays, and only those, have in common."""
        return id(array) if hasattr(array, "shape") else object()  # equal to no other

    def why_no_norm(self, array: _Foreign) -> str:
        """Why it is not to be taken for a model's weights, or "" if it is."""
        return ""

    def norm(self, array: _Foreign) -> _NumberLike:
        """Its L2 norm, still on its device; or None, to have it taken on the host."""
        return None

    def make(self, unread: _Unread, dtype: str, like: _Foreign) -> _Foreign:
        """Make an array where `like` lives. `dtype` is the one that was saved.

        That differs from the file's only for 8-bit floats.
        """
        raise TypeError(f"cannot make a {_type_name(like)}; give None in its place")


# ---- NumPy and pandas ----


class _NumPy(_Library):
    module = "numpy"
    array_type = "ndarray"

    def take_in(self, array: _Foreign, missing: float) -> Array:
        if array.dtype.kind in "SUMm" or array.dtype.names:  # text, times or records
            raise TypeError(f"expected an array of numbers, got one of {array.dtype}")

        widest = "complex128" if array.dtype.kind == "c" else "float64"
        if _is_masked(array) and array.mask.any():
            array = array.astype(widest) if math.isnan(missing) else array
            array = array.filled(missing)
        dtype = array.dtype.name  # NumPy is slow to say
        if dtype not in _DTYPES:
            dtype = widest
            array = array.astype(dtype)

        data = _loaded("numpy").ascontiguousarray(array).reshape(-1).view("uint8").data
        order = _byte_order(array.dtype.byteorder)
        return _from_bytes(array.shape, dtype, data, order)

    def dtype_taken_in(self, array: _Foreign) -> str:
        return "" if _is_masked(array) else super().dtype_taken_in(array)

    def make(self, unread: _Unread, dtype: str, like: _Foreign) -> _Foreign:
        """bfloat16 and 8-bit floats are widened, unless ml_dtypes is loaded."""
        numpy = _loaded("numpy")
        array = unread.whole()
        if not _loaded("ml_dtypes"):
            return numpy.asarray(array)
        values = numpy.frombuffer(_in_native_order(array), array.dtype)
        return values.reshape(array.shape).astype(dtype, copy=False)


class _NumPyScalar(_NumPy):
    array_type = "generic"
    saved_as = "scalar"

    def make(self, unread: _Unread, dtype: str, like: _Foreign) -> _Foreign:
        return super().make(unread, dtype, like)[()]


_NUMPY = _NumPy()


def _from_numpy(array: _Foreign) -> Array:
    return _NUMPY.take_in(array, math.nan)


def _by_way_of_numpy(value: _Foreign) -> _Foreign:
    """Return NumPy's array for another library's, where it gives one."""
    if hasattr(value, "__array__") and _loaded("numpy"):
        try:
            return _loaded("numpy").asanyarray(value)
        except TypeError:  # as arrays on a device refuse
            if not hasattr(value, "tolist"):
                raise
    return value


def _is_masked(value: object) -> bool:
    return _is_a(value, "numpy.ma", "MaskedArray")


def _expect_no_time(value: _T) -> _T:
    """NumPy's times pass for numbers, which count in units such as nanoseconds."""
    dtype = getattr(value, "dtype", None)
    if getattr(dtype, "kind", None) in ("M", "m"):
        raise TypeError(f"expected a number, got {dtype}; convert it to seconds")
    return value


def _missing_types() -> Set[type]:
    """The types of pandas.NA and numpy.ma.masked, where those are loaded."""
    markers = [
        getattr(_loaded("pandas"), "NA", None),
        getattr(_loaded("numpy.ma"), "masked", None),
    ]
    return {type(marker) for marker in markers if marker is not None}


# ---- torch: tensors ----


class _Torch(_Library):
    module = saved_as = "torch"
    array_type = "Tensor"

    def take_in(self, array: _Foreign, missing: float) -> Array:
        torch = _loaded("torch")
        tensor = _local_tensor(array)
        if _is_a(tensor, "torch.masked", "MaskedTensor"):
            values = tensor.get_data()
            values = values.double() if math.isnan(missing) else values
            tensor = values.masked_fill(~tensor.get_mask(), missing)

        tensor = tensor.detach()
        if tensor.layout != torch.strided:
            tensor = tensor.to_dense()
        if tensor.is_quantized:
            tensor = tensor.dequantize()
        dtype = _nearest_dtype(tensor)
        tensor = tensor.to(getattr(torch, dtype))
        return _from_bytes(tensor.shape, dtype, _torch_bytes(tensor), sys.byteorder)

    def dtype_taken_in(self, array: _Foreign) -> str:
        return _nearest_dtype(array) if _is_plain_tensor(array) else ""

    def identity(self, array: _Foreign) -> object:
        """state_dict() makes a new tensor for each name. On XLA none has an address."""
        if not (_is_plain_tensor(array) and array.numel() and array.data_ptr()):
            return id(array)
        place = array.device, array.data_ptr(), array.shape, array.stride()
        signs = (array.is_conj(), array.is_neg()) if hasattr(array, "is_neg") else ()
        return place, array.dtype, signs

    def why_no_norm(self, array: _Foreign) -> str:
        if array.is_meta or _is_lazy(array):
            return "it is lazy or on the meta device, and holds no values"
        return _HOLDS_CODES if _holds_codes(array) else ""

    def make(self, unread: _Unread, dtype: str, like: _Foreign) -> _Foreign:
        return _new_tensor(unread, dtype, _axis_order(like), _device_of(like))


_TORCH = _Torch()


def _is_tensor(value: object) -> bool:
    return _is_a(value, "torch", "Tensor")


def _is_plain_tensor(value: _Foreign) -> bool:
    """Whether it is a torch tensor of no special kind: not sparse or sharded, say."""
    torch = sys.modules.get("torch")
    if not torch or type(value) not in (torch.Tensor, torch.nn.Parameter):
        return False
    is_dense = value.layout is torch.strided and not _is_nested(value)
    if not is_dense or value.is_quantized or value.is_meta:
        return False
    return not (vars(value) and _is_part(value))  # a part has attributes that say so


def _is_nested(tensor: _Foreign) -> bool:
    return getattr(tensor, "is_nested", False)


def _is_lazy(tensor: _Foreign) -> bool:
    return _type_name(tensor) in ("UninitializedParameter", "UninitializedBuffer")


def _holds_codes(tensor: _Foreign, is_wrapped: bool = False) -> bool:
    """Whether its elements stand for other numbers, as a quantizer's do."""
    if getattr(tensor, "quant_state", None) is not None:  # bitsandbytes, in any dtype
        return True
    if hasattr(tensor, "__tensor_flatten__"):  # torchao wraps codes to pass for floats
        wrapped = [getattr(tensor, name) for name in tensor.__tensor_flatten__()[0]]
        return any(_holds_codes(each, True) for each in filter(_is_tensor, wrapped))
    if tensor.is_floating_point() or tensor.is_complex():
        return is_wrapped and tensor.element_size() == 1
    # In a state_dict(), weights are told from counters only by their narrow type.
    is_narrow = _dtype_name(tensor) in ("int8", "uint8")
    return is_wrapped or is_narrow or _is_a(tensor, "torch.nn", "Parameter")


def _nearest_dtype(tensor: _Foreign) -> str:
    """A tensor's own dtype if an Array can have that, and else a wider one."""
    dtype = _dtype_name(tensor)
    if dtype in _DTYPES:
        return dtype
    return "complex64" if tensor.is_complex() else "float32"


def _has_float64(tensor: _Foreign) -> bool:
    return tensor.device.type in ("cpu", "cuda")  # Apple's MPS has none


def _tensor_pieces(tensor: _Foreign, most: int) -> List[_Foreign]:
    """Split a tensor into views of 1 to `most` elements, whatever its strides."""
    count = tensor.numel()
    if count <= most:
        return [tensor] if count else []
    row_size = count // len(tensor)
    if row_size > most:
        return [piece for row in tensor for piece in _tensor_pieces(row, most)]
    return list(tensor.split(most // row_size))


def _view_of(tensor: _Foreign) -> Optional[memoryview]:
    """Return a tensor's own memory, if that is on the host and in row-major order."""
    torch = _loaded("torch")
    dlpack = _loaded("torch.utils.dlpack")
    is_plain = type(tensor) is torch.Tensor and tensor.device.type == "cpu"
    if dlpack and _loaded("numpy") and is_plain and tensor.is_contiguous():
        with contextlib.suppress(RuntimeError, BufferError):  # if lazily negated, say
            as_bytes = tensor.reshape(-1).view(torch.uint8)
            # By way of an alias, as numpy() forbids resizing a tensor ever after.
            return memoryview(dlpack.from_dlpack(dlpack.to_dlpack(as_bytes)).numpy())
    return None


def _torch_bytes(tensor: _Foreign) -> _Bytes:
    """Return a dense tensor's elements. Whatever leaves a device leaves it here."""
    size = tensor.numel() * tensor.element_size()
    if not size:
        return b""
    view = _view_of(tensor)
    if view:
        return view

    data = bytearray(size)  # one copy deals with device and strides
    _tensor_over(data, _dtype_name(tensor)).view(tensor.shape).copy_(tensor)
    return data


def _tensor_over(data: _Bytes, dtype: str) -> _Foreign:
    """Return a flat tensor whose memory is `data`. Before torch 1.10 it takes NumPy."""
    torch = _loaded("torch")
    if hasattr(torch, "frombuffer"):
        return torch.frombuffer(data, dtype=getattr(torch, dtype))
    if dtype == "bfloat16":
        return _tensor_over(data, "int16").view(torch.bfloat16)
    return torch.from_numpy(_loaded("numpy").frombuffer(data, dtype))


def _joined_bytes(groups: List[List[_Foreign]]) -> _Bytes:
    """Transfer groups of one dtype each, of torch or CuPy; as bytes, all at once."""
    is_torch = _is_tensor(groups[0][0])
    library = _loaded("torch" if is_torch else "cupy")
    join = library.cat if is_torch else library.concatenate
    rows = [join([array.reshape(-1) for array in group]) for group in groups]
    if len(rows) > 1:
        with contextlib.suppress(RuntimeError):  # an old torch has no view of bytes
            rows = [join([row.view(library.uint8) for row in rows])]
    return b"".join(_raw(_library_of(row).take_in(row, math.nan)) for row in rows)


def _stored_values(tensor: _Foreign) -> _Foreign:
    """Return a plain tensor with all of this one's values that are not zero."""
    tensor = _local_tensor(tensor).detach()
    if tensor.layout is not _loaded("torch").strided:
        as_coo = tensor if tensor.is_sparse else tensor.to_sparse()
        tensor = as_coo.coalesce().values()
    if _is_plain_tensor(tensor) or not tensor.numel():
        return tensor
    array = _TORCH.take_in(tensor, math.nan)
    return _tensor_over(_in_native_order(array), array.dtype)


def _tensor_norms(tensors: Sequence[_Foreign]) -> _Foreign:
    """Return the norms of tensors of one device and dtype, as one tensor there.

    None may be empty: on CUDA, torch 2.4 and 2.5 then give others a norm of 0.
    """
    torch = _loaded("torch")
    dtype = torch.promote_types(tensors[0].dtype, torch.float32)
    with torch.no_grad():
        try:  # a few kernels for all, as in torch's own clip_grad_norm_
            norms = torch._foreach_norm(tensors, 2, dtype=dtype)
        except (AttributeError, TypeError):  # before torch 2.4
            norms = [tensor.to(dtype).norm(2) for tensor in tensors]
        return torch.stack(norms)


def _axis_order(tensor: _Foreign) -> List[int]:
    """Return a tensor's axes as they lie in memory, the outermost first.

    It has to be kept: a fused optimizer takes that of its moments for the weight's.
    """
    axes = list(range(tensor.dim()))
    if _is_plain_tensor(tensor) and not tensor.is_contiguous():
        axes.sort(key=lambda axis: -tensor.stride(axis))
    return axes


def _new_tensor(
    unread: _Unread, dtype: str, axis_order: List[int], device: _Foreign
) -> _Foreign:
    """Read into a new tensor, with no second copy. It owns its memory, as any does."""
    torch = _loaded("torch")
    axes = range(len(unread.shape))
    if sorted(axis_order) != list(axes):
        raise ValueError(
            f"its outline has the axes {axis_order!r:.80} for {unread.shape}"
        )
    strides = [0] * len(axes)
    stride = 1
    for axis in reversed(axis_order):
        strides[axis] = stride
        stride *= max(unread.shape[axis], 1)
    options = dict(dtype=getattr(torch, dtype), device=device)
    tensor = torch.empty_strided(unread.shape, strides, **options)

    view = _view_of(tensor)
    if view and dtype == unread.dtype and sys.byteorder == "little":
        unread.fill(0, view)
        return tensor

    start = 0
    for piece in _tensor_pieces(tensor, 2**20):
        native = _in_native_order(unread.part(start, piece.shape))
        piece.copy_(_tensor_over(native, unread.dtype).view(piece.shape))
        start += piece.numel()
    return tensor


_SPARSE_PARTS = {  # the methods of torch that give them, by layout
    "sparse_coo": ("_indices", "_values"),
    "sparse_csr": ("crow_indices", "col_indices", "values"),
    "sparse_bsr": ("crow_indices", "col_indices", "values"),
    "sparse_csc": ("ccol_indices", "row_indices", "values"),
    "sparse_bsc": ("ccol_indices", "row_indices", "values"),
}


def _new_sparse_tensor(
    layout: str, shape: List[int], is_coalesced: bool, parts: List[_Foreign]
) -> _Foreign:
    """Have torch check the indices, as wrong ones would crash it later."""
    torch = _loaded("torch")
    if not torch:
        return dict(zip(_SPARSE_PARTS[layout], parts), layout=layout, shape=shape)
    if layout == "sparse_coo" and parts[0].dtype != torch.int64:
        raise ValueError(
            "its outline has a sparse tensor with indices of another dtype"
        )
    options: Dict[str, object] = dict(size=shape, dtype=parts[-1].dtype, device="cpu")
    if hasattr(torch.sparse, "check_sparse_tensor_invariants"):
        options.update(check_invariants=True)  # an older torch always checks
    tensor = getattr(torch, f"{layout}_tensor")(*parts, **options)
    return tensor.coalesce() if is_coalesced else tensor


# ---- torch: sharding ----


def _is_dtensor(value: object) -> bool:
    return hasattr(value, "placements") and _is_tensor(value)


def _is_part(value: _Foreign) -> bool:
    """Whether it is a tensor of which this rank holds only a shard, or a term.

    FSDP and tensor parallelism make DTensors, and a norm or sum of one is still spread
    over the ranks. DeepSpeed's ZeRO-3 leaves a parameter empty between its uses.
    """
    if hasattr(type(value), "placements") and hasattr(value, "device_mesh"):
        is_replicated = all(each.is_replicate() for each in value.placements)
        return not is_replicated and value.device_mesh.size() > 1
    full_size = getattr(value, "ds_numel", None)
    return isinstance(full_size, int) and full_size != value.numel()


def _expect_whole(value: _T) -> _T:
    """Refuse a rank's part of a tensor, which would pass for all of it."""
    if _is_part(value):
        raise ValueError(
            "this rank holds only a part of the tensor, and gathering it here "
            "could hang; call .full_tensor() on every rank and pass the result"
        )
    return value


def _local_tensor(tensor: _Foreign) -> _Foreign:
    """Return a tensor that holds all of this one's values here, or raise."""
    if tensor.is_meta:
        raise ValueError("a tensor on the meta device holds no values")
    _expect_whole(tensor)
    return tensor.to_local() if _is_dtensor(tensor) else tensor


def _own_values(value: _Foreign) -> _ArrayLike:
    """Return what this rank holds of a DTensor, and anything else as it is."""
    if not _is_dtensor(value):
        return value
    if any(placement.is_partial() for placement in value.placements):
        _expect_whole(value)  # these are terms of a sum over the ranks, not values
    return value.to_local()


def _device_of(like: _Foreign) -> _Foreign:
    if _is_dtensor(like) or _is_part(like):
        raise TypeError(
            "cannot make a tensor that is spread over ranks; give None in its place, "
            "and distribute the whole tensor that comes back"
        )
    return "cpu" if like.is_meta else like.device


def _is_sharding_wrapper(module: _Foreign) -> bool:
    """Whether it is the older FSDP, whose shards look like ordinary tensors."""
    if not _is_a(module, "torch.distributed.fsdp", "FullyShardedDataParallel"):
        return False
    return bool(module.sharding_strategy.name != "NO_SHARD")


# ---- torch: modules, their memory, random numbers and the compiler ----


def _is_torch_model(model: object) -> bool:
    return _is_a(model, "torch.nn", "Module") or _is_a(model, "torch", "ScriptFunction")


def _has_recorder() -> bool:
    """Whether torch has what the recorder needs, as it does from version 2 on."""
    return hasattr(_loaded("torch").Tensor, "untyped_storage")


def _unwrapped(module: _Foreign) -> _Foreign:
    """Look through the wrappers of torch.compile, DataParallel and DDP."""
    parallel = _loaded("torch").nn.parallel
    wrappers = parallel.DataParallel, parallel.DistributedDataParallel
    while True:
        if isinstance(module, wrappers):
            module = module.module
        elif _is_a(module, "torch._dynamo.eval_frame", "OptimizedModule"):
            module = module._orig_mod
        else:
            return module


def _module_parameters(module: _Foreign, prefix: str = "") -> Dict[str, _Foreign]:
    """Return a torch module's parameters. A tied one comes under each of its names."""
    if _is_sharding_wrapper(module):
        raise ValueError(
            "FullyShardedDataParallel leaves each rank only a part of the weights; "
            "pass a full state_dict()"
        )
    own = module._parameters.items()
    parameters = {prefix + name: each for name, each in own if each is not None}
    for name, child in module._modules.items():
        if child is not None:
            parameters.update(_module_parameters(child, f"{prefix}{name}."))
    return parameters


def _memory_of(tensor: _Foreign) -> int:
    """A number that a tensor shares with its views, and only with those."""
    try:
        return int(tensor.untyped_storage()._cdata)  # on meta, data_ptr() is always 0
    except (RuntimeError, ValueError, AttributeError):  # sparse or lazy; an old torch
        return id(tensor)


def _version_of(tensor: _Foreign) -> int:
    """torch counts the writes to each tensor's memory."""
    return 0 if _is_lazy(tensor) or tensor.is_inference() else int(tensor._version)


def _bytes_held_by(tensor: _Foreign) -> int:
    if tensor.is_sparse:
        return _bytes_held_by(tensor._indices()) + _bytes_held_by(tensor._values())
    try:
        return int(tensor.untyped_storage().nbytes())
    except RuntimeError:  # it has no memory of its own, as inside torch.vmap
        return 0


def _torch_generators(devices: Iterable[_Foreign]) -> List[_Foreign]:
    """Return the default generators of the CPU and of these devices."""
    torch = _loaded("torch")
    generators = [torch.default_generator]
    for device in devices:
        backend: _Foreign = getattr(torch, device.type, None)
        if hasattr(backend, "default_generators"):
            generators.append(backend.default_generators[device.index])
        elif hasattr(backend, "_get_default_mps_generator"):
            generators.append(backend._get_default_mps_generator())
    return generators


def _run_plainly_until(undo: contextlib.ExitStack) -> None:
    """Compile nothing, and keep autocast's cache from taking casts with no gradient."""
    torch = _loaded("torch")
    if _loaded("torch._dynamo") and hasattr(_loaded("torch.compiler"), "set_stance"):
        undo.enter_context(torch.compiler.set_stance("force_eager"))
    if hasattr(torch, "is_autocast_cache_enabled"):
        was_enabled = torch.is_autocast_cache_enabled()
        undo.callback(torch.set_autocast_cache_enabled, was_enabled)
        torch.set_autocast_cache_enabled(False)


def _is_inside_compiled_code() -> bool:
    """Whether torch.compile is tracing this call, or would trace the calls it makes."""
    torch = sys.modules["torch"]
    if not hasattr(torch._C._dynamo.eval_frame, "get_eval_frame_callback"):
        return True  # a torch that cannot say
    if torch.compiler.is_dynamo_compiling():
        return True
    return torch._C._dynamo.eval_frame.get_eval_frame_callback() is not None


def _uncompiled(function: _Function) -> _Function:
    """Keep torch.compile out of a public function, which then ends the compiled graph.

    It would otherwise trace this file's arithmetic, and fail or change the results.
    """

    @functools.wraps(function)
    def call(*args: object, **options: object) -> object:
        if "torch._dynamo" in sys.modules and _is_inside_compiled_code():
            return _loaded("torch._dynamo").disable(function)(*args, **options)
        return function(*args, **options)

    return cast(_Function, call)


# ---- JAX and flax ----


class _Jax(_Library):
    module = "jax"
    array_type = "Array"

    def take_in(self, array: _Foreign, missing: float) -> Array:
        if _is_jax_key(array):
            array = _loaded("jax").random.key_data(array)
        return _from_numpy(_loaded("numpy").asarray(array))

    def why_no_norm(self, array: _Foreign) -> str:
        """Quantizers pack their codes as unsigned integers, as do older random keys."""
        return _HOLDS_CODES if _dtype_name(array).startswith("uint") else ""

    def norm(self, array: _Foreign) -> _NumberLike:
        if not (array.is_fully_addressable or array.is_fully_replicated):
            raise ValueError(
                "this process holds only a part of the array, and gathering it here "
                "could hang; log norms that all processes have computed"
            )
        array = array if array.is_fully_addressable else array.addressable_data(0)
        # It is not flattened, which JAX refuses if it is sharded along a later axis.
        return _loaded("jax").numpy.linalg.norm(_at_least_32_bits(array))

    def make(self, unread: _Unread, dtype: str, like: _Foreign) -> _Foreign:
        """It gets the kind of key, the weak type and the devices of `like`."""
        jax = _loaded("jax")
        values = self._narrowed(_NUMPY.make(unread, dtype, None))
        is_array = self.owns(like)  # or else only the shape and dtype of one
        if _is_jax_key(like):
            kind = jax.random.key_impl(like) if is_array else None
            values = jax.random.wrap_key_data(values, impl=kind)
        elif like.weak_type and like.dtype == values.dtype:
            # Only Python's numbers make weak arrays; setting the elements keeps it so.
            weak = jax.numpy.full(like.shape, values.dtype.type().item())
            values = weak.at[...].set(values)

        # An array that is put somewhere must stay there, so one that may move is not.
        if like.sharding is None or (is_array and not like.committed):
            values = jax.numpy.asarray(values)
            if like.sharding in (None, values.sharding):
                return values
        return jax.device_put(values, like.sharding)

    def _narrowed(self, values: _Foreign) -> _Foreign:
        """Unless told otherwise, JAX has no 64 bits."""
        numpy = _loaded("numpy")
        dtype = _loaded("jax").dtypes.canonicalize_dtype(values.dtype)
        if dtype == values.dtype:
            return values
        with numpy.errstate(all="ignore"):
            narrowed = values.astype(dtype)
        if not numpy.array_equal(narrowed, values, equal_nan=True):
            raise ValueError(
                f"JAX would change its values from {values.dtype} to {dtype}; "
                "set jax_enable_x64, or give a NumPy array or None in like"
            )
        return narrowed


_JAX = _Jax()


def _at_least_32_bits(array: _Foreign) -> _Foreign:
    return array.astype("float32") if array.dtype.itemsize < 4 else array


def _is_jax_key(value: object) -> bool:
    return _dtype_name(value).startswith("key<")


def _is_float0(value: _Foreign) -> bool:
    """Whether it is what JAX gives as the gradient of integers, which has no values."""
    return getattr(getattr(value, "dtype", None), "names", None) == ("float0",)


def _is_jax_node(value: object) -> bool:
    jax = _loaded("jax")
    return jax is not None and not jax.tree_util.all_leaves([value])


def _split_by_jax(node: Any) -> Tuple[Dict[Any, Any], _Foreign]:
    """Return a node's children, and its structure, which holds its static fields."""
    flatten = _loaded("jax").tree_util.tree_flatten_with_path
    pairs, structure = flatten(node, is_leaf=lambda each: each is not node)
    children = {}
    for place, ((key,), child) in enumerate(pairs):
        children[getattr(key, "name", getattr(key, "key", place))] = child
    return children, structure


def _is_box(value: object) -> bool:
    """Whether it is a Variable, in which flax's NNX keeps an array."""
    return _is_a(value, "flax.nnx", "Variable")


def _unboxed(value: Any) -> Any:
    if _is_box(value):
        (value,) = _split_by_jax(value)[0].values()
    return value


# ---- MLX, CuPy and Pillow ----


class _Mlx(_Library):
    module = "mlx.core"
    array_type = "array"
    saved_as = "mlx"

    def take_in(self, array: _Foreign, missing: float) -> Array:
        as_bytes = array.flatten().view(_loaded("mlx.core").uint8)  # also of bfloat16
        data = bytes(memoryview(as_bytes)) if array.size else b""
        return _from_bytes(array.shape, _dtype_name(array), data, sys.byteorder)

    def why_no_norm(self, array: _Foreign) -> str:
        return _HOLDS_CODES if _dtype_name(array).startswith("uint") else ""

    def make(self, unread: _Unread, dtype: str, like: _Foreign) -> _Foreign:
        mlx = _loaded("mlx.core")
        kind = getattr(mlx, "bool_" if unread.dtype == "bool" else unread.dtype)
        if not _product(unread.shape):
            return mlx.zeros(unread.shape, kind)
        data = _in_native_order(unread.whole())
        return mlx.array(memoryview(data)).view(kind).reshape(unread.shape)


class _CuPy(_Library):
    module = "cupy"
    array_type = "ndarray"

    def take_in(self, array: _Foreign, missing: float) -> Array:
        return _from_numpy(array.get())  # it refuses to leave its device unasked

    def norm(self, array: _Foreign) -> _NumberLike:
        return _loaded("cupy").linalg.norm(_at_least_32_bits(array).ravel())

    def make(self, unread: _Unread, dtype: str, like: _Foreign) -> _Foreign:
        with like.device:
            return _loaded("cupy").asarray(_NUMPY.make(unread, dtype, None))


class _Pillow(_Library):
    module = "PIL.Image"
    array_type = "Image"

    _DEEP_MODES = {  # those with more than 8 bits: dtype and byte order
        "F": ("float32", sys.byteorder),
        "I": ("int32", sys.byteorder),
        "I;16": ("uint16", "little"),
        "I;16L": ("uint16", "little"),
        "I;16B": ("uint16", "big"),
        "I;16N": ("uint16", sys.byteorder),
    }

    def take_in(self, array: _Foreign, missing: float) -> Array:
        """Return the pixels, with the axes height, width and channels."""
        is_known = array.mode in ("L", "RGB", "RGBA", *self._DEEP_MODES)
        image = array if is_known else array.convert("RGBA")
        dtype, order = self._DEEP_MODES.get(image.mode, ("uint8", "little"))
        shape = image.height, image.width, len(image.getbands())
        return _from_bytes(shape, dtype, image.tobytes(), order)


_CUPY = _CuPy()
_PILLOW = _Pillow()
_NO_LIBRARY = _Library()
_LIBRARIES = [_TORCH, _NUMPY, _NumPyScalar(), _JAX, _Mlx(), _CUPY, _PILLOW]


def _library_of(value: object) -> _Library:
    for library in _LIBRARIES:
        if library.owns(value):
            return library
    return _NO_LIBRARY


def _identity(array: _ArrayLike) -> object:
    return _library_of(array).identity(array)


def _holds_nan(array: _ArrayLike, dtype: str, data: _Bytes) -> bool:
    """Whether an array with these bytes has a NaN; False if none can tell quickly."""
    numpy = _loaded("numpy")
    if not data or not dtype.startswith(("float", "bfloat", "complex")):
        return False
    if not numpy:
        return _is_plain_tensor(array) and bool(array.isnan().any())

    infinity = dict(float16=0x7C00, bfloat16=0x7F80).get(dtype)
    if infinity:  # NumPy is slow with these. As integers, NaNs lie past each infinity.
        has_positive = numpy.frombuffer(data, "<i2").max() > infinity
        has_negative = numpy.frombuffer(data, "<u2").max() > (0x8000 | infinity)
        return bool(has_positive or has_negative)
    with numpy.errstate(all="ignore"):
        return math.isnan(numpy.frombuffer(data, "<" + _DTYPES[dtype].code).max())


# ======================================================================================
# Intake: any array or number comes in, and is converted and counted
# ======================================================================================
#
# A missing value is a masked one or pandas.NA. Arithmetic uses NumPy if the program has
# loaded it, and else plain Python, with the same results.


class _Intake:
    """Takes in any kind of array. One that has a buffer never becomes Python numbers.

    Integers become floats beside a float or NaN. Two callers mind, and have an option.
    """

    def __init__(self, missing: float = math.nan, exact_in: str = "") -> None:
        self.missing = missing  # False is a zero that changes no dtype, as pixels need
        self.exact_in = exact_in  # a save refuses integers that this dtype would round

    def array(self, value: _ArrayLike, depth: int = 0) -> Array:
        depth = _deeper(depth)
        if isinstance(value, Array):
            return _expect_filled(value)
        if type(value) in _PYTHON_NUMBERS:
            return self.of_numbers((), [value], {type(value)})
        if isinstance(value, (list, tuple, range)):
            return self.of_sequence(value, depth)
        if isinstance(value, (*_BUFFERS, _typed_array)):
            return _from_buffer(memoryview(value))
        with _ErrorsFrom(value):
            return self.of_object(value, depth)

    def of_object(self, value: _Foreign, depth: int) -> Array:
        if type(value) in _missing_types():
            return self.array(self.missing)
        library = _library_of(value)
        if library is _NO_LIBRARY:
            value = _by_way_of_numpy(value)
            library = _library_of(value)

        if library is _NUMPY and value.dtype.kind == "O":
            filled = value.filled(self.missing) if _is_masked(value) else value
            return self.array(filled.tolist(), depth)
        if library is not _NO_LIBRARY:
            if self.exact_in and _is_masked(value):
                self.check(library.take_in(value, missing=False))
            return library.take_in(value, self.missing)

        if hasattr(value, "tolist"):
            return _in_dtype_of(value, self.array(value.tolist(), depth))
        if isinstance(value, Iterable) and not isinstance(value, (str, Mapping)):
            return self.of_sequence(list(value), depth)
        if not hasattr(value, "__float__") and not isinstance(value, complex):
            raise TypeError(f"expected an array of numbers, got {_type_name(value)}")
        return self.of_numbers((), [value], {type(value)})

    def of_sequence(self, nested: Sequence[Any], depth: int) -> Array:
        shape, items, types = _flattened(nested, depth)
        if types <= _PYTHON_NUMBERS:
            return self.of_numbers(shape, items, types)
        present = types - _missing_types()
        if present <= _PYTHON_NUMBERS:
            filled = [item if type(item) in present else self.missing for item in items]
            return self.of_numbers(shape, filled, present | {type(self.missing)})
        depth += len(shape) - 1
        return self.of_parts(shape, [self.array(item, depth) for item in items])

    def of_parts(self, shape: Sequence[int], parts: Sequence[Array]) -> Array:
        """Make one array of parts that are laid out in `shape`."""
        shapes = {part.shape for part in parts}
        if len(shapes) > 1:
            raise ValueError(f"ragged items, of shapes {sorted(shapes)}")

        dtypes = {part.dtype for part in parts}
        are_integers = all(name == "bool" or "int" in name for name in dtypes)
        if len(dtypes) == 1:
            dtype = parts[0].dtype
        elif are_integers and "uint64" not in dtypes:
            dtype = "int64"
        else:
            dtype = "float64"
            for part in parts:
                self.check(part)
        data = b"".join(_cast(part, dtype)._data for part in parts)
        return Array([*shape, *parts[0].shape], dtype, data)

    def of_numbers(
        self, shape: Iterable[int], numbers: Sequence[_NumberLike], types: Set[type]
    ) -> Array:
        """Pack numbers of these types in the dtype that NumPy would choose."""
        if complex in types:
            halves = [half for each in numbers for half in (each.real, each.imag)]
            return _pack(shape, "complex128", halves)
        if types == {bool}:
            return _pack(shape, "bool", numbers)

        if int in types and types <= {bool, int}:
            for dtype in "int64", "uint64":
                with contextlib.suppress(struct.error):  # one of them does not fit
                    return _pack(shape, dtype, numbers)

        if int in types and self.exact_in:
            _check_integers_fit(numbers, self.exact_in)
        try:
            return _pack(shape, "float64", numbers)
        except (struct.error, OverflowError):
            return _pack(shape, "float64", [_float(number) for number in numbers])

    def check(self, array: Array) -> None:
        """Apply `exact_in` to an array that is about to become one of floats."""
        if self.exact_in and "int" in array.dtype:
            for piece in _pieces(array, 4096):
                _check_integers_fit(_numbers(piece), self.exact_in)


_array = _Intake().array


def _check_integers_fit(numbers: Iterable[_NumberLike], dtype: str) -> None:
    for number in numbers:
        if type(number) is int and abs(number) > 2**24:  # all below fit even float32
            if _numbers(_pack((), dtype, [_float(number)])) != [number]:
                raise ValueError(
                    f"an integer of {number.bit_length()} bits would be rounded to "
                    f"{dtype}; save_state keeps it exactly"
                )


def _expect_filled(array: Array) -> Array:
    """Anyone can make an Array, and one that is short would spoil a whole file."""
    if array.dtype not in _DTYPES:
        raise TypeError(f"expected an Array of numbers, got one of {array.dtype!r}")
    size = _product(array.shape) * _DTYPES[array.dtype].size
    if len(array._data) != size or min(array.shape, default=0) < 0:
        raise ValueError(f"{array} needs {size} bytes, got {len(array._data)}")
    return array


def _in_dtype_of(value: _Foreign, array: Array) -> Array:
    """Go back to the dtype that tolist() has lost, if it is one of NumPy's."""
    dtype: _Foreign = getattr(value, "dtype", None)
    family = dict(i="int", u="uint", f="float").get(getattr(dtype, "kind", ""))
    if family and f"{family}{8 * dtype.itemsize}" in _DTYPES:
        return _cast(array, f"{family}{8 * dtype.itemsize}")
    return array


def _flattened(
    items: Sequence[Any], depth: int
) -> Tuple[List[int], Sequence[Any], Set[type]]:
    """Return the shape of nested lists, their innermost items and the types there."""
    # Measure along the first items before anything is copied.
    likely_shape = [len(items)]
    row = items
    while row and type(row[0]) in (list, tuple):
        row = row[0]
        depth = _deeper(depth)
        likely_shape.append(len(row))
    _check_list_size(likely_shape)

    # Flatten one level at a time, for as long as all items are lists.
    shape = [len(items)]
    types = set(map(type, items))
    while types and types <= {list, tuple}:
        lengths = sorted(set(map(len, items)))
        if len(lengths) > 1:
            raise ValueError(f"ragged rows, of lengths {lengths}")
        shape.append(lengths[0])
        items = list(itertools.chain.from_iterable(items))
        types = set(map(type, items))
    return shape, items, types


def _float(value: _NumberLike) -> float:
    """float(), except that an integer past 1e308 is infinite."""
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def _from_buffer(view: memoryview) -> Array:
    code = view.format.lstrip("@=<>!")
    bits = 8 * view.itemsize
    if code == "?":
        dtype = "bool"
    elif code in "efd":
        dtype = f"float{bits}"
    elif code in "bhilqn":
        dtype = f"int{bits}"
    elif code in "BHILQN":
        dtype = f"uint{bits}"
    else:
        raise TypeError(f"expected a buffer of numbers, got format {view.format!r}")

    data = view.cast("B") if view.c_contiguous and view.nbytes else view.tobytes()
    return _from_bytes(view.shape or (), dtype, data, _byte_order(view.format[0]))


# ---- Single values ----


def _number(value: _NumberLike) -> float:
    """Return whatever float() takes, or the element of an array of one, as a float."""
    kind = type(value)
    if kind is getattr(sys.modules.get("torch"), "Tensor", None):  # the usual case
        try:
            return float(value.item())
        except (TypeError, RuntimeError):
            pass  # what follows says why not

    is_real = kind is int or hasattr(value, "is_integer")  # NumPy's have a slow item()
    if not is_real:
        _expect_whole(_expect_no_time(value))
    try:
        if is_real:
            return _float(value)
        if hasattr(value, "mask"):  # item() would give 0.0 for a masked value
            return _only_element(value)
        try:
            return _float(value.item() if hasattr(value, "item") else value)
        except TypeError:
            return _only_element(value)
    except (TypeError, ValueError, RuntimeError, AttributeError) as error:
        given = _type_name(value)
        if isinstance(getattr(value, "shape", None), tuple):
            given += f" of shape {tuple(value.shape)}"
        if _is_a(value, "jax.core", "Tracer"):
            given += "; return it from the jitted function, and log it outside"
        raise _NotOneNumberError(f"expected one number, got {given}") from error


def _only_element(value: _ArrayLike) -> float:
    array = _array(value)
    if _size(array) != 1:
        raise ValueError(f"it has {_size(array)} elements")
    return float(_numbers(array)[0])


def _as_builtins(value: _Foreign, depth: int = 0) -> Any:
    """Turn the arrays in a config or a label into Python's numbers and lists."""
    if type(value) in _missing_types():
        return math.nan
    if _is_masked(value):
        value = value.astype(object).filled(math.nan)
    if _dtype_name(value).endswith("[ns]"):  # tolist() would make integers of times
        value = value.astype(str)
    if hasattr(value, "tolist"):
        _expect_whole(value)
        # A class has these methods too, and a tensor may be without values.
        with contextlib.suppress(TypeError, ValueError, RuntimeError, AttributeError):
            is_single = hasattr(value, "item") and _product(value.shape) == 1
            value = value.item() if is_single else value.tolist()

    if isinstance(value, Mapping):
        return _unique(
            (_valid_text(key), _as_builtins(item, _deeper(depth)))
            for key, item in value.items()
        )
    if isinstance(value, (list, tuple)):
        items = [_as_builtins(item, _deeper(depth)) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


# ---- Conversions ----


def _expect_real(array: Array) -> Array:
    if "complex" in array.dtype:
        raise TypeError(f"expected real numbers, got {array.dtype}")
    return array


def _cast(value: _ArrayLike, dtype: str) -> Array:
    array = _array(value)
    if array.dtype == dtype:
        return array

    _expect_real(array)
    numpy = _loaded("numpy")
    if not numpy:
        return _pack(array.shape, dtype, _numbers(array))
    with numpy.errstate(all="ignore"):
        return _from_numpy(numpy.asarray(array).astype(dtype))


def _scaled(array: Array, factor: float) -> _Foreign:
    """Return flat products, in a NumPy array or a typed array.

    They are rounded as by torch's writer: to float32, unless the array is float64.
    """
    if array.dtype != "float64":
        array = _cast(array, "float32")

    numpy = _loaded("numpy")
    if not numpy:
        products = [number * factor for number in _numbers(array)]
        return _typed_array(_DTYPES[array.dtype].code, products)
    with numpy.errstate(all="ignore"):
        return numpy.ravel(array) * factor


def _quantize(array: Array, factor: float, dtype: str, low: int, high: int) -> _Bytes:
    """Multiply, clip to low..high, and truncate to an integer dtype. NaN becomes 0."""
    if array.dtype == dtype and factor == 1:
        return array._data

    values = _scaled(array, factor)
    numpy = _loaded("numpy")
    if numpy:
        values[numpy.isnan(values)] = 0
        return _from_numpy(values.clip(low, high).astype(dtype))._data

    clipped = []
    for value in values:
        if low < value < high:  # the usual case comes first: this runs once a pixel
            clipped.append(int(value))
        elif value >= high:
            clipped.append(high)
        elif value <= low:
            clipped.append(low)
        else:  # NaN
            clipped.append(0)
    return _pack(array.shape, dtype, clipped)._data


def _transpose(data: bytes, shape: Sequence[int], order: List[int]) -> bytes:
    """Reorder the axes of an array of bytes, as numpy.transpose does.

    Each line along the longest axis is moved by one strided copy.
    """
    if order == sorted(order):
        return data

    new_shape = [shape[axis] for axis in order]
    axes = []  # the length of each, and its stride before and after
    for new_axis, axis in enumerate(order):
        old_stride = _product(shape[axis + 1 :])
        new_stride = _product(new_shape[new_axis + 1 :])
        axes.append((shape[axis], old_stride, new_stride))
    *shorter_axes, longest_axis = sorted(axes)

    starts = [(0, 0)]  # where each line begins, before and after
    for length, old_stride, new_stride in shorter_axes:
        starts = [
            (old + index * old_stride, new + index * new_stride)
            for old, new in starts
            for index in range(length)
        ]

    result = bytearray(len(data))
    length, old_stride, new_stride = longest_axis
    for old, new in starts:
        line = data[old : old + length * old_stride : old_stride]
        result[new : new + length * new_stride : new_stride] = line
    return bytes(result)


def _rows_as_text(array: Array, separator: str) -> Iterator[bytes]:
    """Yield a line for each row of the last axis. The numbers read back exactly."""
    if array.dtype == "bool":
        array = Array(array.shape, "uint8", array._data)
    row_length = array.shape[-1] if array.shape else 1

    for row in _pieces(array, max(row_length, 1)):
        lead = ""
        for piece in _pieces(row, 4096):  # a long row is never held as text
            yield (lead + separator.join(map(repr, _numbers(piece)))).encode("ascii")
            lead = separator
        yield b"\n"


# ---- Counting ----


class _Tally(NamedTuple):
    """Statistics of the finite values of an array."""

    size: int
    low: float
    high: float
    sum: float
    sum_squares: float
    edges: Sequence[float]
    # For each edge, the values below it and not below the one before; the last edge
    # also takes those equal to it. One more count is of those above all edges.
    counts: Sequence[float]


def _sorted_finite(array: Array) -> _Foreign:
    """Return the finite values in order, as float64: in a NumPy array or a list."""
    numpy = _loaded("numpy")
    if not numpy:
        numbers = _numbers(_cast(array, "float64"))
        if not math.isfinite(sum(numbers)):
            numbers = list(filter(math.isfinite, numbers))
        numbers.sort()
        return numbers

    with numpy.errstate(all="ignore"):  # sorting before widening is twice as fast
        values = numpy.sort(numpy.asarray(_expect_real(array)), axis=None)
        values = values.astype("float64", copy=False)
    start = values.searchsorted(-math.inf, "right")
    return values[start : values.searchsorted(math.inf)]  # NaN sorts last


def _chunks(parts: Iterable[_ArrayLike]) -> Iterator[Array]:
    """Yield pieces that fit the cache, which saves time and memory."""
    for part in parts:
        yield from _pieces(_array(part), 65536 if _loaded("numpy") else 4096)


def _finite_range(chunks: Iterable[Array]) -> List[float]:
    """Return the lowest and highest finite value, or 0 for want of one."""
    numpy = _loaded("numpy")
    ends: List[float] = []
    for chunk in map(_expect_real, chunks):
        if numpy:
            values = numpy.asarray(chunk)
            finite = values[numpy.isfinite(values)]
            ends += [float(finite.min()), float(finite.max())] if len(finite) else []
        else:
            finite = list(filter(math.isfinite, _numbers(chunk)))
            ends += [min(finite), max(finite)] if finite else []
    return [min(ends, default=0), max(ends, default=0)]


def _tally(chunks: Iterable[_Foreign], edges: Sequence[float]) -> _Tally:
    """Count what _sorted_finite has returned, by a binary search for each edge."""
    size = 0
    low = math.inf
    high = -math.inf
    total = squares = 0.0
    counts = _typed_array("d", [0]) * (len(edges) + 1)

    for values in filter(len, chunks):
        size += len(values)
        low = min(low, float(values[0]))
        high = max(high, float(values[-1]))
        chunk_total, chunk_squares = _sums(values)
        total += chunk_total
        squares += chunk_squares

        _add_counts(counts, values, edges)

        if values[-1] >= edges[-1]:  # those on the last edge belong below it
            on_edge = bisect.bisect(values, edges[-1])
            on_edge -= bisect.bisect_left(values, edges[-1])
            counts[-1] -= on_edge
            counts[-2] += on_edge

    return _Tally(size, low, high, total, squares, edges, counts)


def _add_counts(
    counts: "_typed_array[float]", values: _Foreign, edges: Sequence[float]
) -> None:
    """Add to counts[i] the sorted values from edges[i - 1] up to before edges[i]."""
    # Only the edges within the values' range divide them. A count is what lies below
    # its edge, less what lies below the edge before.
    first = bisect.bisect(edges, float(values[0]))
    stop = bisect.bisect(edges, float(values[-1]))
    if isinstance(values, list):
        count_below = functools.partial(bisect.bisect_left, values)
        below = [0, *map(count_below, edges[first:stop]), len(values)]
        between = map(operator.sub, below[1:], below)
        added = list(map(operator.add, counts[first : stop + 1], between))
        counts[first : stop + 1] = _typed_array("d", added)
    else:
        below = values.searchsorted(edges[first:stop])
        in_place = _loaded("numpy").frombuffer(counts)
        in_place[first:stop] += below
        in_place[first + 1 : stop + 1] -= below
        in_place[stop] += len(values)


def _sums(values: _Foreign) -> Tuple[float, float]:
    """Return the sum, and the sum of squares."""
    if isinstance(values, list):
        return sum(values), sum(map(operator.mul, values, values))
    numpy = _loaded("numpy")
    # einsum is quicker than sum(), and unlike dot() has no threads to wait for.
    with numpy.errstate(all="ignore"):
        total = numpy.einsum("i->", values)
        return float(total), float(numpy.einsum("i,i->", values, values))


def _weigh_predictions(
    predictions: Array, labels: Array, weights: Array, thresholds: int
) -> Tuple[List[float], List[float], int]:
    """Sum the weights of the positives, and of the negatives, at each threshold.

    This serves _pr_curve_entry. It also returns how many rows were kept: those with a
    finite label and weight, and a prediction from 0 to under one threshold's width past
    1, as in torch. Labels and weights are float64; one weight may stand for all.
    """
    places = _scaled(predictions, thresholds - 1)
    numpy = _loaded("numpy")
    if numpy:
        with numpy.errstate(all="ignore"):
            as_positive = numpy.ravel(labels) * numpy.ravel(weights)
            as_negative = (1 - numpy.ravel(labels)) * numpy.ravel(weights)
            keep = (places >= 0) & (places < thresholds) & numpy.isfinite(as_positive)
        indices = places[keep].astype("intp")
        positives = numpy.bincount(indices, as_positive[keep], thresholds).tolist()
        negatives = numpy.bincount(indices, as_negative[keep], thresholds).tolist()
        return positives, negatives, len(indices)

    positives = [0.0] * thresholds
    negatives = [0.0] * thresholds
    kept = 0
    rows = zip(places, _numbers(labels), itertools.cycle(_numbers(weights)))
    for place, label, weight in rows:
        if 0 <= place < thresholds and math.isfinite(label * weight):
            positives[int(place)] += label * weight
            negatives[int(place)] += (1 - label) * weight
            kept += 1
    return positives, negatives, kept


# ======================================================================================
# Devices: numbers, histograms and norms of tensors, worked out where they live
# ======================================================================================
#
# To read anything from an accelerator is to wait until it has done all its work. So the
# arithmetic is queued there too, and only its few results travel, all at once.

_DEVICE_PIECE = 2**22  # elements worked on at a time, which bounds extra memory
_HOST_PIECE = 2**18  # in longer pieces, the CPU's float32 sums lose digits


def _is_on_device(tensor: _Foreign) -> bool:
    """Whether a torch tensor takes this section's paths. Tests force it on the CPU."""
    is_elsewhere = not getattr(tensor, "is_cpu", False)  # much quicker to ask
    return is_elsewhere and tensor.device.type in ("cuda", "mps", "xpu")


# ---- Fetching ----


def _fetch(arrays: Sequence[_Foreign]) -> List[List[Any]]:
    """Return the numbers of small arrays of torch or CuPy, by one transfer a device."""
    by_device: Dict[str, Dict[str, List[int]]] = {}  # then by dtype: places in `arrays`
    for place, array in enumerate(arrays):
        by_dtype = by_device.setdefault(str(array.device), {})
        by_dtype.setdefault(_dtype_name(array), []).append(place)

    fetched: List[List[Any]] = [[] for _ in arrays]
    for by_dtype in by_device.values():
        groups = [[arrays[place] for place in places] for places in by_dtype.values()]
        stream = io.BytesIO(_joined_bytes(groups))
        for dtype, places in by_dtype.items():
            for place in places:
                shape = arrays[place].shape
                data = stream.read(_product(shape) * _DTYPES[dtype].size)
                fetched[place] = _numbers(Array(shape, dtype, data))
    return fetched


def _can_be_fetched(value: _Foreign) -> bool:
    """Whether it is one real number on a device, of torch or CuPy."""
    if _is_tensor(value):
        is_there = _is_on_device(value) and _is_plain_tensor(value)
    else:  # CuPy computes on its current device only
        is_there = _CUPY.owns(value) and value.device == _loaded("cupy").cuda.Device()
    if not is_there or _product(value.shape) != 1:
        return False
    return _dtype_name(value) in _DTYPES and "complex" not in _dtype_name(value)


def _bring_to_host(values: Dict[str, _NumberLike]) -> None:
    """Replace, or start to copy, all the single numbers that live on a device."""
    waiting = [name for name, value in values.items() if _can_be_fetched(value)]
    if waiting:
        fetched = _fetch([values[name] for name in waiting])
        values.update(zip(waiting, [number for (number,) in fetched]))

    # JAX has no cheap way to join its arrays, but can copy them side by side.
    for value in values.values() if _loaded("jax") else ():
        if _JAX.owns(value):
            with contextlib.suppress(Exception):  # _number will say what is wrong
                value.copy_to_host_async()


def _floats(values: Dict[str, _NumberLike], noun: str) -> Dict[str, float]:
    """Turn each value into a float, in place. Errors call its name a `noun`."""
    if not set(map(type, values.values())) <= _PYTHON_NUMBERS:
        _bring_to_host(values)
    for name, value in values.items():
        if type(value) is not float:
            try:
                values[name] = _number(value)
            except (TypeError, ValueError):  # only then is the name spelled out
                with _ErrorsAbout(f"{noun} {name!r}"):
                    raise
    return values


def _numbers_by_name(values: Mapping[Any, _NumberLike]) -> Dict[str, float]:
    _expect(values, (dict, Mapping), "a mapping of names to numbers")
    return _floats(_unique(zip(map(str, values), values.values())), "key")


# ---- Counting ----


def _counted_as(tensor: _Foreign) -> _Foreign:
    """Return the narrowest dtype of floats that the host would count the same in."""
    exact = "bool uint8 int8 int16 bfloat16 float16 float32".split()
    torch = _loaded("torch")
    return torch.float32 if _nearest_dtype(tensor) in exact else torch.float64


def _can_be_counted_on_device(value: _ArrayLike) -> bool:
    if not (_is_plain_tensor(value) and _is_on_device(value)) or value.is_complex():
        return False
    is_narrow = _counted_as(value) == _loaded("torch").float32
    return value.numel() > 0 and (is_narrow or _has_float64(value))


def _pieces_to_count(tensor: _Foreign) -> Iterator[_Foreign]:
    for piece in _tensor_pieces(tensor.detach(), _DEVICE_PIECE):
        yield piece.to(_counted_as(tensor)).reshape(-1)


def _if_not_finite(tensor: _Foreign, number: float) -> _Foreign:
    """Return a copy with this number in place of NaN and both infinities."""
    return tensor.nan_to_num(number, number, number)


def _device_ranges(tensors: Sequence[_Foreign]) -> List[List[float]]:
    """Return the lowest and highest finite value of each, or 0 for want of one."""
    queued = []
    for tensor in tensors:
        ends = []
        for piece in _pieces_to_count(tensor):
            ends.append(_if_not_finite(piece, math.inf).min())
            ends.append(_if_not_finite(piece, -math.inf).max())
        queued.append(_loaded("torch").stack(ends))
    finite = [list(filter(math.isfinite, ends)) for ends in _fetch(queued)]
    return [[min(ends, default=0), max(ends, default=0)] for ends in finite]


def _device_tallies(
    tensors: Sequence[_Foreign], edges: Sequence[Sequence[float]]
) -> List[_Tally]:
    """_tally for tensors, with equally many edges for each. The counts are the same."""
    places = [(tensor.device, _counted_as(tensor)) for tensor in tensors]
    sent = {place: _thresholds(edges, *place) for place in set(places)}
    queued = []
    for row, (tensor, place) in enumerate(zip(tensors, places)):
        queued += _queue_tally(tensor, *sent[place][row])

    fetched = _fetch(queued)
    tallies = []
    for own_edges, below, figures in zip(edges, fetched[0::2], fetched[1::2]):
        lows, highs, sums, squares = (figures[column::4] for column in range(4))
        statistics = min(lows), max(highs), sum(sums), sum(squares)
        counts = list(map(operator.sub, below, [0, *below]))
        tallies.append(_Tally(below[-1], *statistics, own_edges, counts))
    return tallies


def _thresholds(
    edges: Sequence[Sequence[float]], device: _Foreign, dtype: _Foreign
) -> _Foreign:
    """Send rows of edges in the values' dtype, each with a row of flags beside it.

    A flag says that a value which equals the rounded edge counts as below the edge. So
    no neighbour of zero is needed, which MPS would take for zero. Infinity ends a row,
    and below it lie all finite values.
    """
    torch = _loaded("torch")
    rows = [[*row, math.inf] for row in edges]
    exact = torch.tensor(rows, dtype=torch.float64, device="cpu")
    rounded = exact.to(dtype).double()
    flags = rounded < exact
    flags[:, -2] |= (rounded == exact)[:, -2] & exact[:, -2].isfinite()  # the last edge
    return torch.stack([rounded, flags.double()], 1).to(dtype).to(device)


def _queue_tally(
    tensor: _Foreign, thresholds: _Foreign, flags: _Foreign
) -> List[_Foreign]:
    """Return the count below each edge; and for each piece, its ends and two sums."""
    torch = _loaded("torch")
    sum_dtype = torch.float64 if _has_float64(tensor) else torch.float32
    below = 0
    figures = []
    for piece in _pieces_to_count(tensor):
        ordered = _if_not_finite(piece, math.inf).sort().values
        up_to = torch.searchsorted(ordered, thresholds, right=True)
        below += up_to.where(flags > 0, torch.searchsorted(ordered, thresholds))
        figures.append(ordered[0].to(sum_dtype, copy=True))  # no view keeps it alive
        figures.append(_if_not_finite(piece, -math.inf).max().to(sum_dtype))
        del ordered
        addends = _if_not_finite(piece, 0).to(sum_dtype)
        figures += addends.sum(), addends.square_().sum()
        del addends
    return [below, torch.stack(figures)]


# ---- Norms ----


def _norms(
    arrays: Mapping[str, _ArrayLike],
) -> Tuple[Dict[str, float], Dict[str, str]]:
    """Return each array's L2 norm, summed in float32 or better; or why it has none."""
    reasons = {}
    pieces: Dict[object, List[Tuple[str, _Foreign]]] = collections.defaultdict(list)
    others = {}  # the norms of what is no torch tensor
    for name, array in arrays.items():
        library = _library_of(array)
        try:
            reason = library.why_no_norm(array)
            if reason:
                reasons[name] = reason
            elif library is _TORCH:
                for piece in _float_pieces(array):
                    pieces[piece.device, piece.dtype].append((name, piece))
            else:
                norm = library.norm(array)
                others[name] = _norm_on_host(array) if norm is None else norm
        except RuntimeError as error:
            reasons[name] = f"its library raised {error!r:.200}"
        except (TypeError, ValueError):  # only then is the name spelled out
            with _ErrorsAbout(f"array {name!r}"):
                raise

    groups = list(pieces.values())
    fetched = _fetch([_tensor_norms([each for _, each in group]) for group in groups])
    squares = {name: 0.0 for name in arrays if name not in reasons}
    for group, norms in zip(groups, fetched):
        for (name, _), norm in zip(group, norms):
            squares[name] += norm * norm
    found = dict(zip(squares, map(math.sqrt, squares.values())))
    return {**found, **_floats(others, "array")}, reasons


def _float_pieces(tensor: _Foreign) -> List[_Foreign]:
    """Return tensors of floats, none a copy, whose squares sum to those of this one."""
    torch = sys.modules["torch"]
    most = _DEVICE_PIECE if _is_on_device(tensor) else _HOST_PIECE
    floats = torch.float32, torch.bfloat16, torch.half, torch.double
    if tensor.dtype in floats and _is_plain_tensor(tensor):
        return _tensor_pieces(tensor, most)
    return [
        (piece.abs() if piece.is_complex() else piece.float()).norm(2)
        for piece in _tensor_pieces(_stored_values(tensor), most)
    ]


def _norm_on_host(value: _ArrayLike) -> float:
    array = _array(value)
    if "complex" in array.dtype:  # as its real and imaginary halves
        half = f"float{4 * _DTYPES[array.dtype].size}"
        array = Array([2 * _size(array)], half, _raw(array))
    as_values = _loaded("numpy").asarray if _loaded("numpy") else _numbers
    pieces = (_cast(piece, "float64") for piece in _pieces(array, 65536))
    return math.sqrt(sum(_sums(as_values(piece))[1] for piece in pieces))


# ======================================================================================
# Trees: one walk over mappings, dataclasses and lists
# ======================================================================================
#
# A tree is made of mappings, lists, tuples and structs. A struct is an object with
# fields: a dataclass, or an instance of a class that is registered with JAX.
#
# A state keeps every such container. Metrics and weights only need names for their
# numbers and arrays, and there a list or tuple may itself be an array: _is_branch says.

_Tree = Any
_Keys = Tuple[object, ...]  # those that lead from a tree's root to one of its parts


def _is_struct(value: object) -> bool:
    kind = type(value)
    if value is None or isinstance(value, (Mapping, list, tuple)):
        return False
    if hasattr(kind, "__float__") or hasattr(kind, "__array__") or _is_box(value):
        return False
    return hasattr(kind, "__dataclass_fields__") or _is_jax_node(value)


def _children(container: _Tree) -> Dict[Any, _Tree]:
    """Return a container's items by key, field name or index."""
    if isinstance(container, (dict, Mapping)):
        return dict(container.items())
    if isinstance(container, (list, tuple)):
        return dict(zip(getattr(container, "_fields", itertools.count()), container))
    if _is_jax_node(container):
        return _split_by_jax(container)[0]
    names = [field.name for field in _loaded("dataclasses").fields(container)]
    return {name: getattr(container, name, None) for name in names}


_ListTest = Callable[[Sequence[Any]], bool]


def _never(items: Sequence[Any]) -> bool:
    return False


def _is_branch(tree: _Tree, also_splits: _ListTest = _never) -> bool:
    """Whether its parts have names of their own. If not, it is a number or an array.

    A list or tuple is a branch if it holds a mapping or a struct, at any depth; or if
    it is or holds one that the caller `also_splits`.
    """
    if type(tree) is dict:  # a quick answer, for most
        return True
    level = [tree]
    depth = 0
    while level:
        lists = {}  # by identity, as one list may stand in very many places
        for item in level:
            if isinstance(item, (list, tuple)):
                lists[id(item)] = item
            elif isinstance(item, Mapping) or _is_struct(item):
                return True
        if any(map(also_splits, lists.values())):
            return True

        depth = _deeper(depth)
        level = []
        for items in lists.values():
            if not set(map(type, items)) <= _PYTHON_NUMBERS:
                level += items
    return False


def _leaves(
    tree: _Tree, separator: str, also_splits: _ListTest = _never
) -> Dict[str, _ArrayLike]:
    """Return the numbers and arrays in a branch, by their joined keys. Skip None."""
    if not _is_branch(tree, also_splits):
        raise _wrong_type(tree, "a mapping, a dataclass or a list of those")
    return _unique(_named_leaves(tree, separator, also_splits, "", 0))


def _named_leaves(
    branch: _Tree, separator: str, also_splits: _ListTest, prefix: str, depth: int
) -> Iterator[Tuple[str, _ArrayLike]]:
    for key, item in _children(branch).items():
        name = prefix + str(key)
        child = item if type(item) in _PYTHON_NUMBERS else _unboxed(item)
        is_leaf = hasattr(type(child), "__float__")  # a quick answer, for most
        if not is_leaf and _is_branch(child, also_splits):
            yield from _named_leaves(
                child, separator, also_splits, name + separator, _deeper(depth)
            )
        elif child is not None:
            yield name, child


# ======================================================================================
# Media: PNG (https://www.w3.org/TR/png-3/), boxes with labels, and WAV
# ======================================================================================

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_IMAGE_SIGNATURES = (_PNG_SIGNATURE, b"\xff\xd8\xff", b"GIF87a", b"GIF89a")
_PNG_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}  # by number of channels: grey, RGB, RGBA
_PNG_FILTER_UP = b"\x02"
_ALL_AXES = "NTHWC"  # number, time, height, width, channels


# The orders of axes that a method recognises: its default, and then the fallbacks that
# are tried where the default cannot be right.
_Layouts = Tuple[str, ...]
_IMAGE_LAYOUTS = "CHW", "HWC", "HW"
_BATCH_LAYOUTS = "NCHW", "NHWC", "NHW"
_VIDEO_LAYOUTS = "NTCHW", "NTHWC", "TCHW", "THWC"


class _Clips(NamedTuple):
    """Pixels of 8 bits, with the axes in the order of these fields."""

    number: int
    frames: int
    height: int
    width: int
    channels: int
    pixels: bytes


def _take_clips(images: _ArrayLike, dataformats: str, layouts: _Layouts) -> _Clips:
    """Take in an image, a batch or a video. Empty data gives a `number` of 0."""
    axes = _expect(dataformats, str, "a str for dataformats").upper()
    from_pillow = _PILLOW.owns(_first_item(images))
    array = _array(_each_as_8_bits(images))
    if not _size(array):
        return _Clips(0, 0, 0, 0, 0, b"")

    rank = len(array.shape)
    if from_pillow:  # always HWC, inside however many lists
        axes = ("NTHWC" if "T" in axes else "NHWC")[-rank:]
    elif layouts == _BATCH_LAYOUTS and isinstance(images, list):
        if rank == 4 and axes in ("CHW", "HWC"):
            axes = "N" + axes  # tensorboardX names the axes of one image in the list
    axes = _fitting_axes(axes, array.shape, layouts)

    order = [axes.index(axis) for axis in _ALL_AXES if axis in axes]
    sizes = dict(zip(axes, array.shape))
    return _Clips(
        number=sizes.get("N", 1),
        frames=sizes.get("T", 1),
        height=sizes["H"],
        width=sizes["W"],
        channels=sizes.get("C", 1),
        pixels=_transpose(bytes(_raw(array)), array.shape, order),
    )


def _first_item(images: _ArrayLike) -> _Foreign:
    """Look inside however many lists an image may be nested in."""
    for _ in _ALL_AXES:
        if isinstance(images, (list, tuple)) and images:
            images = images[0]
    return images


def _each_as_8_bits(images: _ArrayLike) -> _ArrayLike:
    """Convert the images in a list one by one, as their ranges may differ."""
    first = _first_item(images)
    is_image = _PILLOW.owns(first) or getattr(first, "ndim", 0) >= 2
    if is_image and isinstance(images, (list, tuple)):
        return [_each_as_8_bits(image) for image in images]
    return _as_8_bits(images)


def _as_8_bits(image: _ArrayLike) -> Array:
    """Bring pixels to 0..255: from 0..1 for floats, and from 16 bits for Pillow's."""
    array = _Intake(missing=False).array(image)
    mode = image.mode if _PILLOW.owns(image) else ""
    if not _size(array):
        factor = 1.0
    elif "int" not in array.dtype:
        array = _cast(array, "float32")  # as in torch's writer
        factor = 255
    elif mode.startswith("I;16") or (mode == "I" and image.getextrema()[1] > 255):
        factor = 255 / 65535  # mode I holds images of 8 bits as well as of 16
    else:
        factor = 1
    return Array(array.shape, "uint8", _quantize(array, factor, "uint8", 0, 255))


def _fitting_axes(axes: str, shape: Sequence[int], layouts: _Layouts) -> str:
    """Return `axes` if they fit; for the default, else the only fallback that does."""
    named = set(axes)
    if not {"H", "W"} <= named <= set(_ALL_AXES) or len(named) < len(axes):
        raise ValueError(
            f"dataformats needs H, W and any of N, T and C, once each; got {axes!r}"
        )

    def fits(candidate: str) -> bool:
        channels = dict(zip(candidate, shape)).get("C", 1)
        return len(candidate) == len(shape) and channels in _PNG_COLOUR_TYPES

    if fits(axes):
        return axes
    fallbacks = list(filter(fits, layouts[1:]))
    if axes == layouts[0] and len(fallbacks) == 1:
        return fallbacks[0]
    raise ValueError(
        f"expected {axes} with 1, 3 or 4 channels, got shape {shape}; check dataformats"
    )


def _tile(clips: _Clips, columns: int, rows: int) -> _Clips:
    """Lay clips side by side, as one. Cells that are left over are black."""
    if columns == rows == 1:
        return clips

    line_size = clips.width * clips.channels
    frame_size = clips.height * line_size
    clip_size = clips.frames * frame_size
    pixels = clips.pixels.ljust(columns * rows * clip_size, b"\0")

    lines = []
    places = itertools.product(range(clips.frames), range(rows), range(clips.height))
    for frame, row, line in places:
        within_clip = frame * frame_size + line * line_size
        for clip in range(row * columns, (row + 1) * columns):
            start = clip * clip_size + within_clip
            lines.append(pixels[start : start + line_size])

    return clips._replace(
        number=1,
        height=clips.height * rows,
        width=clips.width * columns,
        pixels=b"".join(lines),
    )


# ---- PNG ----


def _png(clip: _Clips, fps: float = 1) -> bytes:
    """Encode one clip; if it has several frames, as an animated PNG that loops."""
    colour_type = _PNG_COLOUR_TYPES[clip.channels]
    header = struct.pack(">IIBBxxx", clip.width, clip.height, 8, colour_type)
    chunks = [_png_chunk(b"IHDR", header)]
    is_animated = clip.frames > 1
    if is_animated:
        chunks.append(_png_chunk(b"acTL", struct.pack(">II", clip.frames, 0)))

    milliseconds = round(min(max(1000 / fps, 1), 0xFFFF))
    control = struct.pack(">II8xHH2x", clip.width, clip.height, milliseconds, 1000)
    sequence_numbers = (struct.pack(">I", number) for number in itertools.count())
    line_size = clip.width * clip.channels
    frame_size = clip.height * line_size
    for start in range(0, len(clip.pixels), frame_size):
        if is_animated:
            chunks.append(_png_chunk(b"fcTL", next(sequence_numbers) + control))
        data = _png_frame(clip.pixels[start : start + frame_size], line_size)
        if start == 0:
            chunks.append(_png_chunk(b"IDAT", data))
        else:
            chunks.append(_png_chunk(b"fdAT", next(sequence_numbers) + data))

    return b"".join([_PNG_SIGNATURE, *chunks, _png_chunk(b"IEND", b"")])


def _png_chunk(name: bytes, data: bytes) -> bytes:
    import zlib  # some builds of Python lack it

    checksum = zlib.crc32(data, zlib.crc32(name))
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", checksum)


def _png_frame(pixels: bytes, line_size: int) -> bytes:
    """Compress a frame with the filter Up: each byte less the one above it."""
    import zlib

    changes = _subtract_bytes(pixels, bytes(line_size) + pixels[:-line_size])
    starts = range(0, len(changes), line_size)
    lines = [_PNG_FILTER_UP + changes[start : start + line_size] for start in starts]
    return zlib.compress(b"".join(lines), 1)


def _subtract_bytes(left: bytes, right: bytes) -> bytes:
    """Subtract byte from byte, modulo 256, all at once in one big integer."""
    top_bits = int.from_bytes(b"\x80" * len(left), "little")
    minuend = int.from_bytes(left, "little")
    subtrahend = int.from_bytes(right, "little")

    # With each top bit set on the left and clear on the right, no byte borrows from its
    # neighbour. The low seven bits come out right. The top bit is 0 if they borrowed.
    difference = (minuend | top_bits) - ((subtrahend | top_bits) ^ top_bits)
    # The true top bit is the XOR of the two top bits and that borrow.
    difference ^= ((minuend ^ subtrahend) & top_bits) ^ top_bits
    return difference.to_bytes(len(left), "little")


# ---- Boxes with labels ----

# Labels are drawn in capitals, and what the font lacks as "?".
_FONT_CHARACTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 .,:-_+=%/()[]<>#'!?"
_FONT_PICTURE = """
.###. ####. .###. ####. ##### ##### .###. #...# .###. ..### #...# #.... #...# #...#
#...# #...# #...# #...# #.... #.... #...# #...# ..#.. ...#. #..#. #.... ##.## ##..#
#...# #...# #.... #...# #.... #.... #.... #...# ..#.. ...#. #.#.. #.... #.#.# #.#.#
##### ####. #.... #...# ####. ####. #.### ##### ..#.. ...#. ##... #.... #.#.# #..##
#...# #...# #.... #...# #.... #.... #...# #...# ..#.. ...#. #.#.. #.... #...# #...#
#...# #...# #...# #...# #.... #.... #...# #...# ..#.. #..#. #..#. #.... #...# #...#
#...# ####. .###. ####. ##### #.... .###. #...# .###. .##.. #...# ##### #...# #...#

.###. ####. .###. ####. .#### ##### #...# #...# #...# #...# #...# ##### .###. ..#..
#...# #...# #...# #...# #.... ..#.. #...# #...# #...# #...# #...# ....# #...# .##..
#...# #...# #...# #...# #.... ..#.. #...# #...# #...# .#.#. .#.#. ...#. #..## ..#..
#...# ####. #...# ####. .###. ..#.. #...# #...# #.#.# ..#.. ..#.. ..#.. #.#.# ..#..
#...# #.... #.#.# #.#.. ....# ..#.. #...# .#.#. #.#.# .#.#. ..#.. .#... ##..# ..#..
#...# #.... #..#. #..#. ....# ..#.. #...# .#.#. ##.## #...# ..#.. #.... #...# ..#..
.###. #.... .##.# #...# ####. ..#.. .###. ..#.. #...# #...# ..#.. ##### .###. .###.

.###. ####. ...#. ##### .###. ##### .###. .###. ..... ..... ..... ..... ..... .....
#...# ....# ..##. #.... #.... ....# #...# #...# ..... ..... ..... ..#.. ..... .....
....# ....# .#.#. ####. #.... ...#. #...# #...# ..... ..... ..... ..#.. ..... .....
..##. .###. #..#. ....# ####. ..#.. .###. .#### ..... ..... ..... ..... .###. .....
.#... ....# ##### ....# #...# ..#.. #...# ....# ..... ..... ..##. ..#.. ..... .....
#.... ....# ...#. ....# #...# ..#.. #...# ....# ..... .##.. ..#.. ..#.. ..... .....
##### ####. ...#. ####. .###. ..#.. .###. .###. ..... .##.. .#... ..... ..... #####

..... ..... ##..# ....# ...#. .#... .###. .###. ...#. .#... .#.#. ..#.. ..#.. .###.
..#.. ..... ##..# ....# ..#.. ..#.. .#... ...#. ..#.. ..#.. .#.#. ..#.. ..#.. #...#
..#.. ##### ...#. ...#. .#... ...#. .#... ...#. .#... ...#. ##### ..... ..#.. ....#
##### ..... ..#.. ..#.. .#... ...#. .#... ...#. #.... ....# .#.#. ..... ..#.. ...#.
..#.. ##### .#... .#... .#... ...#. .#... ...#. .#... ...#. ##### ..... ..#.. ..#..
..#.. ..... #..## #.... ..#.. ..#.. .#... ...#. ..#.. ..#.. .#.#. ..... ..... .....
..... ..... #..## #.... ...#. .#... .###. .###. ...#. .#... .#.#. ..... ..#.. ..#..
"""
_GLYPH_WIDTH = 5
_GLYPH_HEIGHT = 7
_BOX_COLOUR = b"\xd0\x00\x00\xff"  # RGBA
_LABEL_COLOUR = b"\xff\xff\xff\xff"


def _font() -> Dict[str, Sequence[str]]:
    """Return the rows of each character."""
    glyphs: List[Sequence[str]] = []
    for band in _FONT_PICTURE.strip().split("\n\n"):
        glyphs += zip(*[row.split() for row in band.splitlines()])
    return dict(zip(_FONT_CHARACTERS, glyphs))


def _resized_in_colour(image: _Clips, width: int, height: int) -> _Clips:
    """Resize one image to the nearest pixels. Grey becomes RGB."""
    channels = max(image.channels, 3)
    if (width, height, channels) == (image.width, image.height, image.channels):
        return image

    sources = [  # for each byte of a new line, its place in the old one
        (x * image.width // width) * image.channels + channel % image.channels
        for x in range(width)
        for channel in range(channels)
    ]
    line_size = image.width * image.channels
    lines = []
    for y in range(height):
        start = (y * image.height // height) * line_size
        line = image.pixels[start : start + line_size]
        lines.append(bytes([line[source] for source in sources]))
    return _Clips(1, 1, height, width, channels, b"".join(lines))


class _Canvas:
    """One colour image to draw on. Whatever falls outside it is clipped."""

    def __init__(self, image: _Clips) -> None:
        self._image = image
        self._pixels = bytearray(image.pixels)
        self._font = _font()
        # A dashboard shrinks large images, so lines and letters grow with the image.
        self._dot = 1 + max(image.width, image.height) // 400

    def image(self) -> _Clips:
        return self._image._replace(pixels=bytes(self._pixels))

    def draw_box(self, corners: Sequence[float], label: str) -> None:
        """Outline the box (x1, y1, x2, y2), unless it lies wholly outside."""
        x1, x2 = sorted(corners[0::2])
        y1, y2 = sorted(corners[1::2])
        if x2 < 0 or y2 < 0 or x1 >= self._image.width or y1 >= self._image.height:
            return
        left = int(max(x1, 0))
        top = int(max(y1, 0))
        width = int(min(x2, self._image.width - 1)) + 1 - left
        height = int(min(y2, self._image.height - 1)) + 1 - top

        line = min(self._dot, width, height)
        self._fill(left, top, width, line, _BOX_COLOUR)
        self._fill(left, top + height - line, width, line, _BOX_COLOUR)
        self._fill(left, top, line, height, _BOX_COLOUR)
        self._fill(left + width - line, top, line, height, _BOX_COLOUR)
        if label:
            self._draw_label(left, top, label)

    def _draw_label(self, box_left: int, box_top: int, label: str) -> None:
        """Draw text on a plate above a box's corner, moved to stay inside the image."""
        dot = self._dot
        advance = (_GLYPH_WIDTH + 1) * dot
        text = label.upper()[: self._image.width // advance + 1]
        width = len(text) * advance + dot
        height = (_GLYPH_HEIGHT + 2) * dot
        left = max(min(box_left, self._image.width - width), 0)
        top = max(box_top - height, 0)
        self._fill(left, top, width, height, _BOX_COLOUR)

        for index, character in enumerate(text):
            for y, row in enumerate(self._font.get(character, self._font["?"]), 1):
                for x, mark in enumerate(row, 1):
                    if mark == "#":
                        dot_left = left + index * advance + x * dot
                        self._fill(dot_left, top + y * dot, dot, dot, _LABEL_COLOUR)

    def _fill(
        self, left: int, top: int, width: int, height: int, colour: bytes
    ) -> None:
        channels = self._image.channels
        line = colour[:channels] * min(width, self._image.width - left)
        for y in range(top, min(top + height, self._image.height)):
            start = (y * self._image.width + left) * channels
            self._pixels[start : start + len(line)] = line


# ---- WAV ----


def _wav(samples: _Bytes, channels: int, rate: int) -> bytes:
    """Wrap interleaved samples of 16 bits as a WAV file."""

    def chunk(name: bytes, data: _Bytes) -> bytes:
        return name + struct.pack("<I", len(data)) + data

    pcm = 1
    frame_size = 2 * channels
    form = struct.pack(
        "<HHIIHH", pcm, channels, rate, rate * frame_size, frame_size, 16
    )
    return chunk(b"RIFF", b"WAVE" + chunk(b"fmt ", form) + chunk(b"data", samples))


# ======================================================================================
# Summaries: an encoder for each dashboard
# ======================================================================================
#
# An encoder checks its input and returns an _Entry. It writes nothing.

_DT_FLOAT = 1  # DataType, in types.proto
_DT_STRING = 7
_DATA_CLASS_SCALAR = 1  # DataClass, in summary.proto
_GRAPH_TAG = "__run_graph__"  # TensorBoard's own tag for a run's graph

# The kind of data is the name of its plugin. These fields of a Value imply one.
_LEGACY_KINDS = {
    "simple_value": "scalars",
    "histo": "histograms",
    "image": "images",
    "audio": "audio",
}

# TensorBoard's pages keep names as keys of JavaScript objects, which have these.
_JAVASCRIPT_NAMES = {
    "__proto__",
    "constructor",
    "hasOwnProperty",
    "isPrototypeOf",
    "propertyIsEnumerable",
    "toLocaleString",
    "toString",
    "valueOf",
}


class _Entry(NamedTuple):
    """What one call logs."""

    event: Optional[bytes]  # without step and time; None if there is nothing to write
    kinds: Sequence[Tuple[str, str]]  # each tag in it with its kind, or "" if unknown
    problems: Sequence[_Problem] = ()


_EMPTY = _Problem("the data is empty, so nothing was logged")


def _nothing(tag: str, problems: Sequence[_Problem] = ()) -> _Entry:
    return _Entry(None, [(tag, "")], problems or [_EMPTY])


def _entry(
    tag: str, kind: str, value: _Fields, problems: Sequence[_Problem] = ()
) -> _Entry:
    """Encode a Summary of one Value."""
    event = _event_of_value(_encode("Value", dict(tag=tag, **value)))
    return _Entry(event, [(tag, kind)], problems)


def _joined(entries: Sequence[_Entry]) -> _Entry:
    """Make one event of several. Messages that are joined merge."""
    written = [entry for entry in entries if entry.event is not None]
    event = b"".join(entry.event or b"" for entry in written)
    kinds = [kind for entry in written for kind in entry.kinds]
    problems = [
        problem._replace(tag=entry.kinds[0][0])
        for entry in entries
        for problem in entry.problems
    ]
    return _Entry(event if written else None, kinds, problems)


def _event_of_value(value: bytes) -> bytes:
    return _delimited("Event", "summary", _delimited("Summary", "value", value))


def _plugin(name: str, content: Optional[bytes] = None) -> _Fields:
    """The metadata that assigns a tensor to a dashboard."""
    return dict(plugin_data=dict(plugin_name=name, content=content))


def _shape(sizes: Iterable[Optional[int]]) -> _Fields:
    return dict(dim=[dict(size=-1 if size is None else size) for size in sizes])


def _tensor_entry(
    tag: str, array: Array, plugin: str = "tensor", content: Optional[bytes] = None
) -> _Entry:
    field = dict(float32="float_val", float64="double_val").get(array.dtype)
    tensor = {
        "dtype": _DTYPES[array.dtype].tensorflow,
        "tensor_shape": _shape(array.shape),
        field or "tensor_content": _Ready(_raw(array)),
    }
    return _entry(tag, plugin, dict(tensor=tensor, metadata=_plugin(plugin, content)))


# ---- Scalars and text ----


def _scalar_entry(
    tag: str,
    value: _NumberLike,
    as_tensor: bool = False,
    with_double: bool = False,
    display_name: str = "",
    description: str = "",
) -> _Entry:
    number = _number(value)
    fields: _Fields = dict(simple_value=number)
    if as_tensor or with_double:
        # The fast loader serves only float32, so a double rides along beside it.
        doubles = [number] if with_double else None
        tensor = dict(dtype=_DT_FLOAT, float_val=[number], double_val=doubles)
        fields = dict(tensor=tensor, metadata=_plugin("scalars"))
    if display_name or description:
        # Without a plugin and a data class, the fast loader drops the other two.
        metadata = dict(
            _plugin("scalars"),
            data_class=_DATA_CLASS_SCALAR,
            display_name=display_name,
            summary_description=description,
        )
        fields = dict(fields, metadata=metadata)
    return _entry(tag, "scalars", fields)


def _take_metrics(metrics: _Tree) -> Mapping[str, float]:
    """Return the numbers in a tree by tag, without those that are None."""
    if type(metrics) is dict and set(map(type, metrics.values())) == {float}:
        if set(map(type, metrics)) == {str}:  # the usual case needs no walk
            return metrics.copy()
    return _floats(_leaves(metrics, "/", also_splits=_has_several_fields), "tag")


def _has_several_fields(items: Sequence[object]) -> bool:
    """Whether it is a named tuple that could not be taken for one number."""
    return hasattr(items, "_fields") and len(items) > 1


def _metrics_entry(numbers: Mapping[str, float]) -> _Entry:
    event = _scalars_event(numbers.keys(), numbers.values())
    return _Entry(event, [(tag, "scalars") for tag in numbers])


class _Series(NamedTuple):
    """A curve, as flat arrays of one length."""

    values: Array  # float32
    steps: Array  # int64
    times: Array  # float64
    highest_step: int


def _take_series(
    values: _ArrayLike, steps: _ArrayLike, times: _ArrayLike, first_step: int
) -> _Series:
    values = _cast(values, "float32")
    count = _size(values)
    are_counted = steps is None
    steps = _array(range(first_step, first_step + count) if are_counted else steps)
    if "int" not in steps.dtype or steps.dtype == "uint64":  # a cast might wrap around
        steps = _pack(steps.shape, "int64", [_int64(step) for step in _numbers(steps)])
    times = _cast(time.time() if times is None else times, "float64")

    is_flat = count in values.shape  # so are (n, 1) and (1, n)
    has_one_time = not times.shape
    times_match = has_one_time or _size(times) == count
    if not (is_flat and _size(steps) == count and times_match):
        raise ValueError(
            "expected flat values, steps and walltimes of one length, got shapes "
            f"{values.shape}, {steps.shape} and {times.shape}"
        )
    if len(_sorted_finite(times)) < _size(times):
        raise ValueError("walltimes must be finite")

    if has_one_time:
        times = Array([count], "float64", bytes(_raw(times)) * count)
    highest = first_step + count - 1
    if not are_counted:
        highest = max((max(_numbers(each)) for each in _pieces(steps, 8192)), default=0)
    return _Series(values, _cast(steps, "int64"), times, highest)


_ONE_STRING = _encode("Tensor", dict(dtype=_DT_STRING, tensor_shape=_shape([1])))
_TEXT_METADATA = _encode("Value", dict(metadata=_plugin("text")))


def _text_entry(tag: str, text: str, verbatim: bool) -> _Entry:
    data = _expect(text, str, "a str").encode("utf-8", "backslashreplace")
    if verbatim:  # a Markdown fence that is longer than any run of backticks inside
        longest_run = max(map(len, re.findall(b"`+", data)), default=0)
        fence = b"`" * max(longest_run + 1, 3)
        data = b"\n".join((fence, data, fence))

    # Joined from parts, which takes half the time of _encode.
    tag += "/text_summary"
    tensor = _ONE_STRING + _delimited("Tensor", "string_val", data)
    value = _delimited("Value", "tag", tag.encode("utf-8"))
    value += _delimited("Value", "tensor", tensor) + _TEXT_METADATA
    return _Entry(_event_of_value(value), [(tag, "text")])


# ---- Histograms ----

_MAX_BINS = 1_000_000
_Bins = Union[str, int, Sequence[float]]


def _default_edges() -> Sequence[float]:
    """TensorFlow's, as torch has them: 1e-12 to 1e20 by 10%, on both sides of zero."""
    positive = []
    edge = 1e-12
    while edge < 1e20:
        positive.append(edge)
        edge *= 1.1
    negative = [-edge for edge in reversed(positive)]
    return _typed_array("d", negative + [0.0] + positive)  # NumPy reads it in place


_DEFAULT_EDGES = _default_edges()


def _histogram_entries(
    arrays: Mapping[str, _ArrayLike], bins: _Bins, max_bins: Optional[int]
) -> List[_Entry]:
    """Count arrays by tag: those on a device together, and the rest one at a time."""
    if max_bins is not None and operator.index(max_bins) < 1:
        raise ValueError(f"max_bins must be at least 1, got {max_bins}")
    bins = _checked_bins(bins)
    values = {tag: _own_values(array) for tag, array in arrays.items()}
    tallies = _tallies_on_device(values, bins, max_bins)

    entries = []
    for tag, array in arrays.items():
        data = values[tag]
        is_widened = _is_plain_tensor(data) and _dtype_name(data) not in _DTYPES
        if not (tag in tallies or is_widened):
            data = _array(data)
        tally = tallies.get(tag) or _tally_on_host(data, bins, max_bins)

        problems = []
        size = _product(data.shape)
        if tally.size < size:
            cause = "left out {} of {} values as NaN or infinite"
            problems.append(_Problem(cause, (size - tally.size, size)))
        if _is_part(array):
            cause = "the tensor is sharded; only this rank's part is counted"
            problems.append(_Problem(cause))
        if tally.size:
            histogram = dict(histo=_histogram(tally))
            entries.append(_entry(tag, "histograms", histogram, problems))
        else:
            entries.append(_nothing(tag, problems))
    return entries


def _checked_bins(bins: _Bins) -> _Bins:
    """Return the name of an estimator, a count or edges."""
    if isinstance(bins, str):
        is_numpys = bins in ("fd", "doane", "scott", "stone", "rice", "sturges", "sqrt")
        if bins not in ("tensorflow", "auto") and not (is_numpys and _loaded("numpy")):
            raise ValueError(
                "bins must be 'tensorflow', 'auto', a count, edges or, with NumPy "
                f"loaded, one of its estimators; got {bins!r}"
            )
        return _DEFAULT_EDGES if bins == "tensorflow" else bins

    given = _cast(bins, "float64")
    numbers = _numbers(given)
    if not given.shape:
        if numbers[0].is_integer() and 1 <= numbers[0] <= _MAX_BINS:
            return int(numbers[0])
    elif len(given.shape) == 1 and len(numbers) > 1:
        if all(map(operator.le, numbers, numbers[1:])):
            return numbers
    raise ValueError(
        f"bins must be two or more rising edges, or a count up to {_MAX_BINS}; "
        f"got {bins!r:.80}"
    )


def _tallies_on_device(
    arrays: Mapping[str, _ArrayLike], bins: _Bins, max_bins: Optional[int]
) -> Dict[str, _Tally]:
    """Count those that can be counted there. An estimator needs all the values."""
    tags = [tag for tag, each in arrays.items() if _can_be_counted_on_device(each)]
    if not tags or isinstance(bins, str):
        return {}
    tensors = [arrays[tag] for tag in tags]
    try:
        if isinstance(bins, int):
            edges = [_even_edges(ends, bins) for ends in _device_ranges(tensors)]
        else:
            edges = [bins] * len(tensors)
        edges = [_merged_edges(each, max_bins) for each in edges]
        return dict(zip(tags, _device_tallies(tensors, edges)))
    except RuntimeError:  # it is full, or lacks an operator, as MPS does in torch 2.1
        return {}


def _tally_on_host(data: _ArrayLike, bins: _Bins, max_bins: Optional[int]) -> _Tally:
    """`data` is an Array, or a tensor of 8-bit floats, which is widened by pieces."""
    parts = _tensor_pieces(data, _HOST_PIECE) if _is_tensor(data) else [data]
    ordered: Iterable[_Foreign] = map(_sorted_finite, _chunks(parts))
    if isinstance(bins, int):
        bins = _even_edges(_finite_range(_chunks(parts)), bins)
    elif isinstance(bins, str):
        values = _sorted_finite(_array(data))
        ordered = [values]
        bins = _named_edges(values, bins) if len(values) else _DEFAULT_EDGES
    return _tally(ordered, _merged_edges(bins, max_bins))


def _merged_edges(edges: Sequence[float], max_bins: Optional[int]) -> Sequence[float]:
    if max_bins is None or len(edges) - 1 <= max_bins:
        return edges
    return [*edges[: -1 : (len(edges) - 1) // max_bins], edges[-1]]


def _histogram(tally: _Tally) -> _Fields:
    """Keep the buckets that the values span, and one before them, as torch does."""
    edges = tally.edges
    first = bisect.bisect(edges, tally.low) - 1
    first = min(max(first, 0), len(edges) - 2)
    stop = min(bisect.bisect(edges, tally.high) + 1, len(edges))
    limits = edges[first:stop]  # a bucket is stored by its right edge
    counts = tally.counts[first:stop]
    if tally.high > edges[-1]:
        limits = [*limits, tally.high]
        counts = [*counts, tally.counts[-1]]

    return dict(
        min=tally.low + 0.0,  # not -0.0, as in _even_edges
        max=tally.high + 0.0,
        num=tally.size,
        sum=tally.sum,
        sum_squares=tally.sum_squares,
        bucket_limit=limits,
        bucket=counts,
    )


def _named_edges(values: Sequence[float], estimator: str) -> Sequence[float]:
    """Return an estimator's edges. The values are sorted and finite."""
    span = float(values[-1]) - float(values[0])
    width = _freedman_diaconis_width(values)
    # That rule ignores outliers, so a single one can call for billions of bins.
    is_too_fine = estimator == "fd" and span > width * _MAX_BINS > 0
    if estimator != "auto" and not is_too_fine:
        numpy = _loaded("numpy")
        failures = ValueError, OverflowError, IndexError  # on values that are extreme
        with contextlib.suppress(*failures), numpy.errstate(all="ignore"):
            return list(numpy.histogram_bin_edges(values, estimator).tolist())

    # NumPy's "auto" keeps the count between Sturges' and twice the square root.
    width = max(width, span / math.sqrt(len(values)) / 2)
    width = min(width, span / (math.log2(len(values)) + 1))
    count = math.ceil(span / width) if 0 < width < math.inf else 1
    return _even_edges(values, count)


def _freedman_diaconis_width(values: Sequence[float]) -> float:
    def quartile(number: int) -> float:
        place = (len(values) - 1) * number / 4
        below = float(values[math.floor(place)])
        above = float(values[math.ceil(place)])
        return below + (above - below) * (place % 1)

    return 2 * (quartile(3) - quartile(1)) * math.pow(len(values), -1 / 3)


def _even_edges(values: Sequence[float], count: int) -> Sequence[float]:
    low = float(values[0]) + 0.0  # which turns -0.0 into 0.0: sorts differ on those
    high = float(values[-1]) + 0.0
    if low == high:
        low -= 0.5
        high += 0.5

    half_width = (high / 2 - low / 2) / count  # in halves, as high - low may overflow
    inner = [2 * (index * half_width + low / 2) for index in range(1, count)]
    return [low] + [min(max(edge, low), high) for edge in inner] + [high]


def _raw_histogram_entry(
    tag: str,
    statistics: Mapping[str, _NumberLike],
    limits: _ArrayLike,
    counts: _ArrayLike,
) -> _Entry:
    limits = _cast(limits, "float64")
    counts = _cast(counts, "float64")
    if limits.shape != counts.shape:
        raise ValueError(
            f"expected a count per limit, got shapes {counts.shape} and {limits.shape}"
        )

    buckets = dict(bucket_limit=_Ready(_raw(limits)), bucket=_Ready(_raw(counts)))
    histogram = {**_numbers_by_name(statistics), **buckets}
    if not _size(counts):
        return _nothing(tag)
    return _entry(tag, "histograms", dict(histo=histogram))


# ---- A model's weights and gradients ----

_PARAMETER_BINS = 63  # _histogram adds one bucket before them


def _take_parameters(
    model: _Tree, gradients: _Tree
) -> Tuple[Dict[str, _ArrayLike], Dict[str, _ArrayLike]]:
    """Return the weights and the gradients, by dotted name."""
    if _is_a(model, "torch.nn", "Module"):
        weights = _module_parameters(model)
    elif isinstance(model, Iterator):  # as model.parameters() is
        raise _wrong_type(model, "the module itself, or a tree of arrays")
    else:
        weights = _arrays_in(model)

    if gradients is None:
        leaves = [item for item in weights.items() if _is_tensor(item[1])]
        found = {name: each.grad for name, each in leaves if each.is_leaf}
        return weights, {name: each for name, each in found.items() if each is not None}

    found = _arrays_in(gradients)
    strangers = [repr(name) for name in found if name not in weights]
    if strangers:
        raise ValueError(f"no weight has the gradient's name: {_listing(strangers, 3)}")
    return weights, found


def _arrays_in(tree: _Tree) -> Dict[str, _ArrayLike]:
    """Leave out the functions, random keys and void gradients of a JAX model."""

    def holds_arrays(items: Sequence[object]) -> bool:
        return not items or any(_is_tensor(x) or hasattr(x, "shape") for x in items)

    leaves = _leaves(tree, ".", also_splits=holds_arrays)
    return {
        name: leaf
        for name, leaf in leaves.items()
        if not (callable(leaf) or _is_jax_key(leaf) or _is_float0(leaf))
    }


def _watch_parameters(
    model: _Tree, given_gradients: _Tree, with_histograms: bool
) -> Tuple[Dict[str, float], _Entry]:
    """Return the norms by tag; and an entry with the histograms and all problems."""
    weights, gradients = _take_parameters(model, given_gradients)
    if not weights:
        return {}, _nothing("norm/weights")
    # What must be the same for two tags to count once in a total. A gradient is tied
    # only if its weight is: both terms of a sum get one gradient.
    of_weights = {f"weight_norm/{name}": [each] for name, each in weights.items()}
    of_gradients = {
        f"grad_norm/{name}": [each, weights[name]] for name, each in gradients.items()
    }
    arrays = {tag: tied[0] for tag, tied in {**of_weights, **of_gradients}.items()}
    norms, reasons = _norms(arrays)
    cause = "{}, so it has no norm, and counts in no total"
    entries = [_nothing(tag, [_Problem(cause, (reasons[tag],))]) for tag in reasons]

    if with_histograms:
        entries += _parameter_histograms({tag: arrays[tag] for tag in norms})
    for total, terms in ("norm/weights", of_weights), ("norm/gradients", of_gradients):
        if not norms.keys().isdisjoint(terms):
            norms[total] = _total_norm(terms, norms)
    return norms, _joined(entries)


def _total_norm(
    terms: Mapping[str, List[_ArrayLike]], norms: Mapping[str, float]
) -> float:
    """Sum over the tags that have a norm. Those of the same arrays count once."""
    repeats = collections.Counter(norms.values())
    squares: Dict[object, float] = {}
    for tag in filter(norms.__contains__, terms):
        may_be_tied = repeats[norms[tag]] > 1  # a quick answer, for most
        key = tuple(map(_identity, terms[tag])) if may_be_tied else tag
        squares[key] = norms[tag] * norms[tag]
    return math.sqrt(sum(squares.values()))


def _parameter_histograms(arrays: Mapping[str, _ArrayLike]) -> List[_Entry]:
    """The arrays come under the tags of their norms."""
    real = {}
    entries = []
    for norm_tag, array in arrays.items():
        group, _, name = norm_tag.partition("/")
        tag = f"weights/{name}" if group == "weight_norm" else f"gradients/{name}"
        if "complex" in (_dtype_name(array) or _array(array).dtype):
            entries.append(
                _nothing(tag, [_Problem("complex numbers have no histogram")])
            )
        else:
            real[tag] = array
    return _histogram_entries(real, _PARAMETER_BINS, None) + entries


# ---- Images, video and audio ----


def _clip_entry(tag: str, clip: _Clips, fps: float = 1) -> _Entry:
    image = dict(
        height=clip.height,
        width=clip.width,
        colorspace=clip.channels,
        encoded_image_string=_png(clip, fps),
    )
    return _entry(tag, "images", dict(image=image))


def _image_file_entry(tag: str, data: Union[bytes, bytearray]) -> _Entry:
    if not data.startswith(_IMAGE_SIGNATURES):
        raise ValueError(f"expected PNG, JPEG or GIF bytes, got {bytes(data[:8])!r}...")
    return _entry(tag, "images", dict(image=dict(encoded_image_string=data)))


def _images_entry(
    tag: str, images: _ArrayLike, dataformats: str, layouts: _Layouts
) -> _Entry:
    """One image, or torch's grid of them: eight to a row."""
    if isinstance(images, (bytes, bytearray)):
        return _image_file_entry(tag, images)

    clips = _take_clips(images, dataformats, layouts)
    if not clips.number:
        return _nothing(tag)
    columns = min(clips.number, 8)
    return _clip_entry(tag, _tile(clips, columns, math.ceil(clips.number / columns)))


def _video_entry(tag: str, video: _ArrayLike, dataformats: str, fps: float) -> _Entry:
    """Clips in torch's grid, whose sides are both powers of two."""
    if isinstance(video, (bytes, bytearray)):
        return _image_file_entry(tag, video)
    if not _number(fps) > 0:
        raise ValueError(f"fps must be above 0, got {fps}")

    clips = _take_clips(video, dataformats, _VIDEO_LAYOUTS)
    if not clips.number:
        return _nothing(tag)
    cells = 2 ** math.ceil(math.log2(clips.number))
    rows = 2 ** math.floor(math.log2(clips.number) / 2)
    return _clip_entry(tag, _tile(clips, cells // rows, rows), _number(fps))


def _boxes_entry(
    tag: str,
    image: _ArrayLike,
    dataformats: str,
    rescale: float,
    boxes: _ArrayLike,
    labels: Union[str, Iterable[object], None],
) -> _Entry:
    clips = _take_clips(image, dataformats, _IMAGE_LAYOUTS)
    if not clips.number:
        return _nothing(tag)
    if clips.number > 1 or clips.frames > 1:
        raise ValueError(f"expected one image, got {clips.number * clips.frames}")
    scale = _number(rescale)
    if not 0 < scale * scale * len(clips.pixels) <= _MAX_SIZE or scale < 0:
        raise ValueError(f"rescale must be above 0 and give under 2 GiB, got {rescale}")

    boxes = _cast(boxes, "float64")
    if _size(boxes) and (len(boxes.shape) > 2 or boxes.shape[-1:] != (4,)):
        raise ValueError(f"expected boxes of shape [n, 4], got {boxes.shape}")
    rows = [_numbers(row) for row in _pieces(boxes, 4)]

    problems = []
    texts = _box_labels(labels)
    if labels is not None and len(texts) != len(rows):  # torch's writer goes on too
        counts = len(texts), len(rows)
        problems.append(_Problem("left out {} labels, as there are {} boxes", counts))
        texts = []

    width = max(int(clips.width * scale), 1)
    height = max(int(clips.height * scale), 1)
    canvas = _Canvas(_resized_in_colour(clips, width, height))
    for corners, text in zip(rows, texts or itertools.repeat("")):
        if any(map(math.isnan, corners)):
            problems.append(_Problem("left out boxes that have a NaN"))
        else:
            canvas.draw_box([corner * scale for corner in corners], text)
    return _clip_entry(tag, canvas.image())._replace(problems=problems)


def _box_labels(labels: Union[str, Iterable[object], None]) -> List[str]:
    if labels is None:
        return []
    if isinstance(labels, str):
        return [labels]
    with _ErrorsFrom(labels):
        return ["" if each is None else str(_as_builtins(each)) for each in labels]


def _figures_entry(tag: str, figures: Sequence[_Foreign]) -> _Entry:
    images = []
    for figure in figures:
        if not hasattr(figure, "savefig"):
            raise TypeError(f"expected a matplotlib figure, got {_type_name(figure)}")
        with _ErrorsFrom(figure):
            file = io.BytesIO()
            figure.savefig(file, format="png", dpi="figure", transparent=False)
            pillow = _loaded("PIL.Image")  # matplotlib has imported it
            images.append(pillow.open(file).convert("RGB"))
    return _images_entry(tag, images, "NHWC", _BATCH_LAYOUTS)


def _audio_entry(tag: str, sound: _ArrayLike, sample_rate: int) -> _Entry:
    array = _Intake(missing=False).array(sound)
    rate = int(sample_rate)
    shape = [size for size in array.shape if size != 1]
    shape += [1] * (2 - len(shape))
    channels = min(shape)
    if len(shape) > 2 or channels > 2 or not 0 < rate < 2**30:
        raise ValueError(
            "expected mono or stereo at a sample_rate above 0, "
            f"got shape {array.shape} at {rate} Hz"
        )
    if not _size(array):
        return _nothing(tag)

    samples, problems = _samples(array)
    if shape[1] > 2:  # the channels come first; the last axis is a sample's two bytes
        samples = _transpose(bytes(samples), (*shape, 2), [1, 0, 2])
    audio = dict(
        sample_rate=rate,
        num_channels=channels,
        length_frames=max(shape),
        content_type="audio/wav",
        encoded_audio_string=_wav(samples, channels, rate),
    )
    return _entry(tag, "audio", dict(audio=audio), problems)


def _samples(array: Array) -> Tuple[_Bytes, List[_Problem]]:
    """Return samples of 16 bits: integers as they are, and floats from -1..1."""
    if "int" not in array.dtype:
        return _quantize(array, 32767, "int16", -32767, 32767), []

    problems = []
    if array.dtype != "int16":
        ordered = _sorted_finite(array)
        if len(ordered) and (ordered[0] < -32768 or ordered[-1] > 32767):
            advice = "pass int16, or floats in -1..1"
            problems.append(
                _Problem(f"integer samples past 16 bits were clipped; {advice}")
            )
    return _quantize(array, 1, "int16", -32768, 32767), problems


# ---- Hyperparameters ----

_HPARAMS_TAG = "_hparams_/session_start_info"
_Config = Any  # a mapping, an argparse.Namespace or a dataclass, nested at will


def _flatten(
    tree: Mapping[Any, object], prefix: str = "", depth: int = 0
) -> Iterator[Tuple[str, Any]]:
    """Yield the leaves of nested hparams by dotted name. {} is a leaf."""
    for key, value in tree.items():
        name = prefix + str(key)
        if isinstance(value, Mapping) and value:
            yield from _flatten(value, name + ".", _deeper(depth))
        else:
            yield name, value


def _hparam_value(value: object) -> _Fields:
    if isinstance(value, bool):
        return dict(bool_value=value)
    if isinstance(value, int) and abs(value) <= 2**53:
        return dict(number_value=value)
    if isinstance(value, float) and math.isfinite(value):
        return dict(number_value=value)
    # Any other number would be rounded or left out.
    text = value if isinstance(value, str) else _stable_text(value, str)
    return dict(string_value=_valid_text(text))


def _stable_text(value: Any, spell: Callable[[Any], str] = repr, depth: int = 0) -> str:
    """Spell a value alike in every process: with sets in order, and no addresses."""

    def part(item: object) -> str:
        return _stable_text(_as_builtins(item), repr, _deeper(depth))

    if isinstance(value, (set, frozenset)) and value:
        numbers = sorted(item for item in value if type(item) in (int, float))
        others = sorted(map(part, value.difference(numbers)))
        return "{" + ", ".join([*map(part, numbers), *others]) + "}"
    if type(value) is list:
        return "[" + ", ".join(map(part, value)) + "]"
    if type(value) is tuple:
        return "(" + ", ".join(map(part, value)) + (",)" if len(value) == 1 else ")")
    if type(value) is dict:
        return "{" + ", ".join(f"{key!r}: {part(value[key])}" for key in value) + "}"
    if isinstance(value, str):
        return spell(value)

    fields = _as_mappings(value)
    if fields is value:
        return re.sub(r" at 0x[0-9A-Fa-f]+(?=>)", "", spell(value))
    listed = ", ".join(f"{name}={part(field)}" for name, field in fields.items())
    return f"{_type_name(value)}({listed})"


def _as_mappings(config: _Config, depth: int = 0) -> Any:
    """Turn the namespaces and dataclasses in a config into dicts."""
    dataclasses = _loaded("dataclasses")
    if _is_a(config, "argparse", "Namespace") or isinstance(config, SimpleNamespace):
        config = vars(config)
    elif dataclasses and dataclasses.is_dataclass(type(config)):
        names = [field.name for field in dataclasses.fields(config)]
        config = {name: getattr(config, name, None) for name in names}

    if not isinstance(config, Mapping):
        return config
    return {key: _as_mappings(item, _deeper(depth)) for key, item in config.items()}


def _hparams_entry(config: _Config) -> _Entry:
    """Start info only: an Experiment summary would fix the columns for all runs."""
    with _ErrorsFrom(config):
        config = _as_mappings(config)
        _expect(config, Mapping, "a mapping, a Namespace or a dataclass of hparams")
        flat = _unique(_flatten(_as_builtins(config)))
        hparams = [dict(key=key, value=_hparam_value(flat[key])) for key in flat]

    start_info = dict(session_start_info=dict(hparams=hparams))
    metadata = _plugin("hparams", _encode("HParamsPluginData", start_info))
    return _entry(_HPARAMS_TAG, "hparams", dict(metadata=metadata))


# ---- Precision and recall ----

_MAX_THRESHOLDS = 127  # as in torch's writer


def _pr_curve_entry(
    tag: str,
    labels: _ArrayLike,
    predictions: _ArrayLike,
    weights: _ArrayLike,
    thresholds: int,
) -> _Entry:
    predictions = _array(predictions)
    labels = _cast(labels, "float64")
    weights = _cast(1 if weights is None else weights, "float64")
    thresholds = min(operator.index(thresholds), _MAX_THRESHOLDS)
    count = _size(predictions)
    if thresholds < 1 or _size(labels) != count or _size(weights) not in (1, count):
        raise ValueError(
            "expected as many labels and weights as predictions, and some thresholds; "
            f"got shapes {labels.shape}, {weights.shape} and {predictions.shape}, "
            f"and {thresholds} thresholds"
        )

    positives, negatives, kept = _weigh_predictions(
        predictions, labels, weights, thresholds
    )
    true_positives = _sums_from_each_on(positives)
    false_positives = _sums_from_each_on(negatives)
    true_negatives = [false_positives[0] - each for each in false_positives]
    false_negatives = [true_positives[0] - each for each in true_positives]
    precision = list(map(_share, true_positives, false_positives))
    recall = list(map(_share, true_positives, false_negatives))

    counts = [true_positives, false_positives, true_negatives, false_negatives]
    entry = _raw_pr_curve_entry(tag, [*counts, precision, recall])
    if kept < count:
        cause = "left out {} predictions as NaN or outside 0..1"
        left_out = _Problem(cause, (count - kept,))
        return entry._replace(problems=[*entry.problems, left_out])
    return entry


def _sums_from_each_on(numbers: List[float]) -> List[float]:
    return list(itertools.accumulate(reversed(numbers)))[::-1]


def _share(part: float, rest: float) -> float:
    return part / max(part + rest, 1e-7)  # torch's guard against 0 / 0


def _raw_pr_curve_entry(tag: str, rows: List[_ArrayLike]) -> _Entry:
    table = _cast(rows, "float32")
    if len(table.shape) != 2:
        raise ValueError(
            f"expected six flat arrays, got six of shape {table.shape[1:]}"
        )
    if not _size(table):
        return _nothing(tag)

    problems = []
    if len(_sorted_finite(table)) < _size(table):  # the dashboard's route would fail
        problems.append(_Problem("NaN and infinities in the curve were logged as 0"))
        finite = [each if math.isfinite(each) else 0 for each in _numbers(table)]
        table = _pack(table.shape, "float32", finite)

    content = _encode("PrCurvePluginData", dict(num_thresholds=table.shape[1]))
    return _tensor_entry(tag, table, "pr_curves", content)._replace(problems=problems)


# ---- Meshes and custom scalars ----

_MESH_PARTS = {"VERTEX": 1, "FACE": 2, "COLOR": 3}  # MeshPluginData.ContentType


def _mesh_entry(
    tag: str, given: Mapping[str, _ArrayLike], config: Optional[Mapping[str, object]]
) -> _Entry:
    """A Value for each of the parts that is given and not empty."""
    parts = {}
    for name, value in given.items():
        if value is None and name != "VERTEX":
            continue
        part = _cast(value, "float32")
        if not _size(part):
            continue
        if len(part.shape) not in (2, 3) or part.shape[-1] != 3:
            raise ValueError(
                f"expected {name} of shape [batch, n, 3] or [n, 3], got {part.shape}"
            )
        parts[name] = _reshaped(part, (1, *part.shape)[-3:])
    json_config = json.dumps(_as_builtins(config or {}), sort_keys=True)
    if "VERTEX" not in parts:
        return _nothing(tag)

    entries = []
    for name, part in parts.items():
        description = dict(
            name=tag,
            content_type=_MESH_PARTS[name],
            json_config=json_config,
            shape=part.shape,
            components=sum(1 << _MESH_PARTS[each] for each in parts),
        )
        content = _encode("MeshPluginData", description)
        entries.append(_tensor_entry(f"{tag}_{name}", part, "mesh", content))

    problems = []
    colours = _sorted_finite(parts["COLOR"]) if "COLOR" in parts else []
    if len(colours) and 0 < colours[-1] <= 1:
        cause = "colours are 0..255, so these, which are all in 0..1, show as black"
        problems.append(_Problem(cause, tag=tag))
    return _joined(entries)._replace(problems=problems)


_Chart = Sequence[Any]  # ["Multiline" or "Margin", [tag, ...]]


def _chart(title: str, chart: _Chart) -> _Fields:
    is_pair = isinstance(chart, (list, tuple)) and len(chart) == 2
    if is_pair and not isinstance(chart[1], str):
        style, tags = chart
        if style != "Margin":  # torch, too, takes any other word for "Multiline"
            return dict(title=title, multiline=dict(tag=list(tags)))
        if len(tags) == 3:
            series = dict(zip(("value", "lower", "upper"), tags))
            return dict(title=title, margin=dict(series=[series]))
    raise ValueError(
        "expected ['Multiline', [tag, ...]] or ['Margin', [value, lower, upper]], "
        f"got {chart!r}"
    )


def _layout_entry(tag: str, layout: Mapping[str, Mapping[str, _Chart]]) -> _Entry:
    categories = []
    for category, charts in _expect(layout, Mapping, "a mapping of categories").items():
        encoded = [_chart(title, chart) for title, chart in dict(charts).items()]
        categories.append(dict(title=category, chart=encoded))

    data = _encode("Layout", dict(category=categories))
    tensor = dict(dtype=_DT_STRING, tensor_shape={}, string_val=[data])
    fields = dict(tensor=tensor, metadata=_plugin("custom_scalars"))
    return _entry(tag, "custom_scalars", fields)


# ---- Events that were serialized elsewhere ----
#
# A message can parse and still stop TensorBoard's Python loader, for every run, or make
# a dashboard's route fail. The rules here follow its data_compat.py,
# dataclass_compat.py and plugins.

_EVENT_ONEOF = set(_FIELDS_BY_NAME["Event"]) - {"wall_time", "step", "source_metadata"}
_VALUE_ONEOF = set(_FIELDS_BY_NAME["Value"]) - {"tag", "node_name", "metadata"}

_DASHBOARDS = {  # each with the message in its plugin's metadata
    "scalars": "VersionedPluginData",
    "histograms": "VersionedPluginData",
    "images": "VersionedPluginData",
    "audio": "VersionedPluginData",
    "text": "VersionedPluginData",
    "pr_curves": "PrCurvePluginData",
    "mesh": "MeshPluginData",
}


def _suits_dashboard(shape: List[int], kind: str) -> bool:
    if min(shape, default=0) < 0:
        return False
    if kind == "scalars":
        return _product(shape) == 1
    if kind == "histograms":  # a row of left edge, right edge and count for each bucket
        return len(shape) == 2 and shape[1] == 3
    if kind == "pr_curves":  # six rows, with a column for each threshold
        return len(shape) == 2 and shape[0] == 6
    if kind == "images":  # width, height and then the images
        return len(shape) == 1
    if kind == "audio":  # the loader steps through it by the length of a row
        return 0 not in shape[1:]
    return True


def _kinds_in(event: _Parsed) -> List[Tuple[str, str]]:
    """Return each tag in an Event with its kind, or with "" if it does not say."""
    if "graph_def" in event.names():
        return [(_GRAPH_TAG, "graph")]
    if "tagged_run_metadata" in event.names():
        return [(event.child("tagged_run_metadata").text("tag"), "run_metadata")]
    values = event.child("summary").children("value")
    return [(value.text("tag"), _kind_of(value)) for value in values]


def _kind_of(value: _Parsed) -> str:
    legacy_fields = value.names() & _LEGACY_KINDS.keys()
    if legacy_fields:
        return _LEGACY_KINDS[legacy_fields.pop()]
    return value.child("metadata").child("plugin_data").text("plugin_name")


def _foreign_entry(event: _Parsed, kind_so_far: Callable[[str], str]) -> _Entry:
    """Check a validated Event. `kind_so_far` says what a tag has held, or ""."""
    _check_oneof(event, _EVENT_ONEOF)
    if "graph_def" in event.names():
        _validate("GraphDef", event.blob("graph_def"))
    _validate("MetaGraphDef", event.blob("meta_graph_def"))
    _validate("RunMetadata", event.child("tagged_run_metadata").blob("run_metadata"))

    first_kinds: Dict[str, str] = {}  # TensorBoard goes by a tag's first metadata
    for value in event.child("summary").children("value"):
        tag = value.text("tag")
        with _errors_about_tag(tag):
            _check_value(value)
            kind = first_kinds.get(tag) or kind_so_far(tag) or _kind_of(value)
            first_kinds[tag] = kind
            if "tensor" in value.names() and kind in _DASHBOARDS:
                _check_tensor(value.child("tensor"), kind)
    return _Entry(bytes(event.data), _kinds_in(event))


def _check_oneof(message: _Parsed, members: Set[str]) -> None:
    present = message.names() & members
    if len(present) > 1:
        raise ValueError(f"expected only one of {sorted(present)}")


def _check_value(value: _Parsed) -> None:
    _check_oneof(value, _VALUE_ONEOF)

    histogram = value.child("histo")
    counts = len(histogram.numbers("bucket"))
    limits = len(histogram.numbers("bucket_limit"))
    if limits < counts - 1:  # the last limit is never read
        raise ValueError(f"expected a limit for each of {counts} counts, got {limits}")

    plugin = value.child("metadata").child("plugin_data")
    name = plugin.text("plugin_name")
    if name == "hparams":
        _validate("HParamsPluginData", plugin.blob("content"))
    elif name in _DASHBOARDS:
        _validate(_DASHBOARDS[name], plugin.blob("content"))


def _check_tensor(tensor: _Parsed, kind: str) -> None:
    holds_strings = kind in ("images", "audio", "text")
    dtype = tensor.number("dtype")
    shape = [dim.number("size") for dim in tensor.child("tensor_shape").children("dim")]
    if not _suits_dashboard(shape, kind):
        raise ValueError(f"the {kind} dashboard cannot show a tensor of shape {shape}")

    item_sizes = {each.tensorflow: each.size for each in _DTYPES.values()}
    if dtype not in ([_DT_STRING] if holds_strings else item_sizes):
        raise ValueError(f"the {kind} dashboard cannot show a tensor of dtype {dtype}")

    size = _product(shape)
    content = tensor.blob("tensor_content")
    if holds_strings:
        is_full = len(tensor.blobs("string_val")) in (1, size) and not content
    elif content:
        is_full = len(content) == size * item_sizes[dtype]
    else:  # one value stands for all
        kinds = "float", "double", "half", "int", "int64", "bool"
        is_full = max(len(tensor.numbers(f"{each}_val")) for each in kinds) in (1, size)
    if not is_full:
        raise ValueError(f"the tensor's values do not fill its shape, {shape}")
    if kind == "text":
        tensor.texts("string_val")  # raises unless they are UTF-8


# ======================================================================================
# Projector: an embedding is plain files, which a config lists
# ======================================================================================

_PROJECTOR_CONFIG = "projector_config.pbtxt"
_LARGEST_SPRITE = 8192  # pixels a side

# An entry of the config. It nests one level deep, and its strings may hold braces.
_STRING_OR_OTHER = r'(?:"(?:[^"\\]|\\.)*"|[^{}"])'
_INNER_BLOCK = rf"\{{{_STRING_OR_OTHER}*\}}"
_CONFIG_ENTRY = rf"embeddings[\s:]*\{{(?:{_STRING_OR_OTHER}|{_INNER_BLOCK})*\}}\s*"


class _Embedding(NamedTuple):
    points: Array
    labels: Optional[bytes]  # metadata.tsv
    images: Optional[_Clips]


def _take_embedding(
    points: Array,
    labels: _ArrayLike,
    header: Optional[Sequence[str]],
    images: _ArrayLike,
) -> _Embedding:
    if len(_expect_real(points).shape) != 2:
        raise ValueError(
            f"expected a matrix with a row per point, got shape {points.shape}"
        )
    count = points.shape[0]

    if labels is not None:
        with _ErrorsFrom(labels):
            labels = _label_table(labels, header, count)
    if images is not None:
        images = _take_clips(images, "NCHW", _BATCH_LAYOUTS)
        side = _sprite_cells(count) * max(images.height, images.width)
        if images.number != count or side > _LARGEST_SPRITE:
            raise ValueError(
                f"expected {count} label images, got {images.number} of "
                f"{images.width} x {images.height}; they must fit the projector's "
                f"sprite of {_LARGEST_SPRITE} x {_LARGEST_SPRITE}"
            )
    return _Embedding(points, labels, images)


def _sprite_cells(count: int) -> int:
    """How many images stand along each side of the sprite."""
    return math.ceil(math.sqrt(count))


def _label_table(
    labels: _ArrayLike, header: Optional[Sequence[str]], count: int
) -> bytes:
    """Encode metadata.tsv: a row for each of `count` points."""
    if _is_a(labels, "pandas", "DataFrame"):
        header = labels.columns if header is None else header
        labels = list(labels.itertuples(index=False, name=None))
    elif hasattr(labels, "tolist") and not _is_masked(labels):
        labels = _expect_whole(labels).tolist()
    titles = [] if header is None else list(header)

    rows = []
    for label in map(_as_builtins, labels):
        is_row = titles and isinstance(label, (list, tuple))
        rows.append(label if is_row else [label])

    columns = len(titles) or 1
    widths = {len(row) for row in rows}
    if len(rows) != count or widths != {columns}:
        raise ValueError(
            f"expected {count} labels in {columns} column(s), "
            f"got {len(rows)} in {widths}"
        )

    if columns > 1:  # the projector sees a header only if it holds a tab
        rows.insert(0, titles)
    lines = ["\t".join(map(_label_cell, row)) + "\n" for row in rows]
    return "".join(lines).encode("utf-8", "backslashreplace")


def _label_cell(value: object) -> str:
    """Never blank: the projector skips blank lines, which shifts all later labels."""
    text = re.sub(r"[\s\ufeff]", " ", str(value))
    return text if text.strip() else "(empty)"


def _quoted(text: str) -> str:
    """Write a string as protobuf's text format does."""
    data = text.encode("utf-8", "surrogateescape")  # a path, under any locale
    escaped = re.sub(rb'[^ -~]|["\\]', lambda match: b"\\%03o" % ord(match[0]), data)
    return '"' + escaped.decode("ascii") + '"'


def _passes_for_binary(floats: Array) -> bool:
    """TensorBoard takes a file for binary only if it fails to decode it as text.

    With TensorFlow installed, that has to happen in the first line that is not empty.
    """
    first_line = bytes(_raw(floats)[:4096]).lstrip(b"\n").partition(b"\n")[0]
    try:
        first_line.decode("utf-8")
    except UnicodeDecodeError as error:
        return error.end < len(first_line)  # or else it may only have been cut off
    return False


def _write_embedding(
    run: str, tag: str, step: int, embedding: _Embedding, binary: bool
) -> None:
    """Write the data, and only then the config, which must name no missing file."""
    name = _quoted(f"{tag}:{step:05d}")
    step_folder = os.path.join(run, f"{step:05d}")
    folder = _subfolder(step_folder, tag.replace("%", "%25"))
    config_path = os.path.join(run, _PROJECTOR_CONFIG)
    other_entries = _config_without(config_path, name)

    def write(file_name: str, chunks: Iterable[_Bytes]) -> str:
        _tidy_and_replace(os.path.join(folder, file_name), chunks)
        return _quoted(f"{step:05d}/{os.path.basename(folder)}/{file_name}")

    lines = ["embeddings {", f"  tensor_name: {name}"]
    points = embedding.points
    if binary:
        tensor_path = write("tensors.bytes", [_raw(points)])
        lines += [f"  tensor_shape: {size}" for size in points.shape]
    else:
        tensor_path = write("tensors.tsv", _rows_as_text(points, "\t"))
    lines.append(f"  tensor_path: {tensor_path}")
    if embedding.labels is not None:
        lines.append(f"  metadata_path: {write('metadata.tsv', [embedding.labels])}")
    if embedding.images is not None:
        images = embedding.images
        cells = _sprite_cells(images.number)
        image_path = write("sprite.png", [_png(_tile(images, cells, cells))])
        sides = f"single_image_dim: {images.width} single_image_dim: {images.height}"
        lines.append(f"  sprite {{ image_path: {image_path} {sides} }}")

    config = "\n".join([other_entries, *lines, "}\n"]).lstrip()
    _tidy_and_replace(config_path, [config.encode("utf-8")])


def _config_without(path: str, quoted_name: str) -> str:
    """Return the text of a config, if there is one, less the entry of that name."""
    try:
        with open(path, encoding="utf-8") as file:
            config = file.read().lstrip("\ufeff")
    except FileNotFoundError:
        return ""

    has_name = re.compile(r"tensor_name\s*:\s*" + re.escape(quoted_name)).search
    kept = re.sub(_CONFIG_ENTRY, lambda old: "" if has_name(old[0]) else old[0], config)
    return kept.rstrip()


# ======================================================================================
# Graphs: their nodes, and the time and memory of those
# ======================================================================================

_NodeShape = Optional[Sequence[Optional[int]]]  # None is unknown


class Node(NamedTuple):
    """A node for Writer.add_graph.

    Slashes in `name` make scopes. The input "n:1" is output 1 of the node n, and "^n"
    is a control edge. `shapes` has one shape per output, with None for what is unknown.
    """

    name: str
    op: str = ""
    inputs: Sequence[str] = ()
    shapes: Sequence[_NodeShape] = ()
    device: str = ""
    attrs: Optional[Mapping[str, Any]] = None


def _attr_value(value: Any) -> _Fields:
    is_list = isinstance(value, (list, tuple))
    items = list(value) if is_list else [value]
    types = set(map(type, items))
    if types == {bool}:
        field = "b"
    elif types <= {int} and all(-(2**63) <= item < 2**63 for item in items):
        field = "i"
    elif float in types and types <= {int, float}:
        field = "f"
    else:
        field = "s"
        items = [
            item if isinstance(item, bytes) else _valid_text(item).encode("utf-8")
            for item in items
        ]
    return dict(list={field: items}) if is_list else {field: items[0]}


def _node_def(node: Node) -> Tuple[str, _Ready]:
    """Return a node's name and its NodeDef."""
    _expect(node, Node, "a Node")
    _expect(node.name, str, "a str for a name")
    with _ErrorsAbout(f"node {node.name!r}"):
        given = _expect(_as_builtins(node.attrs or {}), dict, "a mapping for attrs")
        attrs = {key: _attr_value(value) for key, value in given.items()}
        shapes = [
            dict(unknown_rank=True) if shape is None else _shape(shape)
            for shape in node.shapes
        ]
        if shapes:
            attrs["_output_shapes"] = dict(list=dict(shape=shapes))

        fields = dict(
            name=node.name,
            op=node.op,
            input=node.inputs,
            device=node.device,
            attr=[dict(key=key, value=value) for key, value in attrs.items()],
        )
        return node.name, _Ready(_encode("NodeDef", fields))


def _graph_entry(graph_def: _Bytes) -> _Entry:
    return _Entry(_delimited("Event", "graph_def", graph_def), [(_GRAPH_TAG, "graph")])


def _node_names(graph_def: _Bytes) -> FrozenSet[str]:
    nodes = _Parsed("GraphDef", graph_def).children("node")
    return frozenset(node.text("name") for node in nodes)


def _graph_def(model: Union[Iterable[Node], _Serialized]) -> bytes:
    if hasattr(model, "as_graph_def"):
        with _ErrorsFrom(model):
            model = model.as_graph_def()

    if _is_serialized(model):
        data = _serialized("GraphDef", model)
    else:
        _expect(model, Iterable, "Nodes, a GraphDef or a torch module")
        nodes = _unique(map(_node_def, model))  # the page merges nodes of one name
        data = _encode("GraphDef", dict(node=list(nodes.values())))
    if "node" not in _Parsed("GraphDef", data).names():
        raise ValueError("expected at least one node")
    return data


def _edge(name: str, output: int) -> str:
    """How a node's output is named among another's inputs."""
    return f"{name}:{output}" if output else name


class _NodeNames:
    """Hands out names that are unique, and that TensorBoard's page can take."""

    def __init__(self) -> None:
        self._taken: Set[str] = set()

    def new(self, wanted: str) -> str:
        path = re.sub(r"[:^]", "_", _valid_text(wanted))  # those two mark edges
        parts = [
            part + "_" if part in _JAVASCRIPT_NAMES else part
            for part in path.split("/")
            if part
        ]
        name = "/".join(parts) or "unnamed"
        while name in self._taken:
            name += f".{len(self._taken)}"
        self._taken.add(name)
        return name


# ---- ONNX (https://onnx.ai/onnx/repo-docs/IR.html) ----


def _onnx_nodes(path: str) -> List[Node]:
    with _ErrorsAbout(f"{path} is not an ONNX model", ValueError):
        if os.path.getsize(path) > _MAX_SIZE:
            raise ValueError("it is past protobuf's limit of 2 GiB")
        with open(path, "rb") as file:
            model = _Parsed("OnnxModel", file.read())
        if "graph" not in model.names():
            raise ValueError("it holds no graph")
        return _OnnxGraph(model.child("graph")).nodes


class _OnnxGraph:
    """Turns an ONNX graph, or a branch inside one, into Nodes.

    ONNX wires its nodes by the names of values, and TensorBoard by those of nodes.
    """

    def __init__(
        self, graph: _Parsed, scope: str = "", outer: Optional["_OnnxGraph"] = None
    ) -> None:
        self._scope = scope
        self._outer = outer
        self._depth: int = _deeper(outer._depth) if outer else 0
        self.nodes: List[Node] = outer.nodes if outer else []  # shared with branches
        self._names: _NodeNames = outer._names if outer else _NodeNames()
        self._edges: Dict[str, str] = {}  # by the name of a value

        inputs = graph.children("input")
        outputs = graph.children("output")
        declared = inputs + outputs + graph.children("value_info")
        self._shapes = {value.text("name"): _onnx_shape(value) for value in declared}

        for value, shape in _onnx_initializers(graph):
            self._edges[value] = self._add(value, "Const", [], shape)
        for value in [each.text("name") for each in inputs]:
            if value not in self._edges:  # older files list the initializers here too
                shape = self._shapes[value]
                self._edges[value] = self._add(f"input/{value}", "Input", [], shape)
        for operation in graph.children("node"):  # the format has them in order of use
            self._add_operation(operation)
        self.results = [
            self._add(f"output/{value}", "Output", [value], self._shapes[value])
            for value in [each.text("name") for each in outputs]
        ]

    def _add(self, wanted: str, op: str, values: List[str], shape: _NodeShape) -> str:
        name = self._names.new(f"{self._scope}/{wanted}")
        self.nodes.append(Node(name, op, list(map(self._edge_of, values)), [shape]))
        return name

    def _add_operation(self, operation: _Parsed) -> None:
        op = operation.text("op_type")
        name = self._names.new(f"{self._scope}/{operation.text('name') or op}")
        # "" is an input that is left out.
        given = filter(None, operation.texts("input"))
        inputs = list(map(self._edge_of, given))

        attrs = {}
        for attribute in operation.children("attribute"):
            key = attribute.text("name")
            if "g" in attribute.names():
                branch = _OnnxGraph(attribute.child("g"), f"{name}_{key}", self)
                inputs += branch.results
            else:
                attrs[key] = _onnx_attribute(attribute)

        outputs = operation.texts("output")
        shapes = [self._shapes.get(value) for value in outputs]
        self.nodes.append(Node(name, op, inputs, shapes, attrs=attrs))
        for index, value in enumerate(outputs):
            self._edges[value] = _edge(name, index)

    def _edge_of(self, value: str) -> str:
        if value in self._edges:
            return self._edges[value]
        if self._outer:
            return self._outer._edge_of(value)
        self._edges[value] = self._add(value, "Undefined", [], None)
        return self._edges[value]


def _onnx_initializers(graph: _Parsed) -> Iterator[Tuple[str, _NodeShape]]:
    for tensor in graph.children("initializer"):
        yield tensor.text("name"), tensor.numbers("dims")
    for sparse in graph.children("sparse_initializer"):
        yield sparse.child("values").text("name"), sparse.numbers("dims")


def _onnx_shape(value: _Parsed) -> _NodeShape:
    tensor = value.child("type").child("tensor_type")
    if "shape" not in tensor.names():
        return None
    dims = tensor.child("shape").children("dim")
    return [dim.number("dim_value") if dim.names() else None for dim in dims]


def _onnx_attribute(attribute: _Parsed) -> object:
    present = attribute.names()
    if present & {"f", "i"}:
        return attribute.number("f" if "f" in present else "i")
    if present & {"floats", "ints"}:
        return attribute.numbers("floats") + attribute.numbers("ints")
    if "s" in present:
        return bytes(attribute.blob("s"))
    if "strings" in present:
        return [bytes(each) for each in attribute.blobs("strings")]
    return "(not shown)"


# ---- Run metadata ----

_NodeStats = Dict[str, Any]  # the fields of a NodeExecStats, and "device"


def _run_metadata_entry(
    tag: str,
    source: Union[Iterable[_NodeStats], _Serialized],
    graph_names: FrozenSet[str],
) -> _Entry:
    if _is_serialized(source):
        data = _serialized("RunMetadata", source)
    else:
        data = _run_metadata(source)
    tagged = dict(tag=tag, run_metadata=data)
    event = _encode("Event", dict(tagged_run_metadata=tagged))

    problems = []
    devices = _Parsed("RunMetadata", data).child("step_stats").children("dev_stats")
    nodes = [node for device in devices for node in device.children("node_stats")]
    names = (node.text("node_name") for node in nodes)
    if nodes and graph_names and graph_names.isdisjoint(names):
        cause = (
            "none of its nodes is in the graph, so TensorBoard will show nothing; "
            "it has {!r}, and the graph has names like {!r}"
        )
        problems.append(_Problem(cause, (nodes[0].text("node_name"), min(graph_names))))
    return _Entry(event, [(tag, "run_metadata")], problems)


def _run_metadata(given: Iterable[_NodeStats]) -> bytes:
    nodes = [
        _expect(_as_builtins(node), dict, "a dict for each node") for node in given
    ]
    for node in nodes:
        _expect(node.get("node_name"), str, "a str for node_name")
    _place_in_time(nodes)

    by_device: Dict[str, List[_Ready]] = {}
    for node in nodes:
        with _ErrorsAbout(f"node {node['node_name']!r}"):
            device = _device_name(str(node.pop("device", None) or ""))
            node["output"] = [
                _with_shape(output) for output in node.get("output") or ()
            ]
            stats = _Ready(_encode("NodeExecStats", node))
            by_device.setdefault(device, []).append(stats)

    devices = [dict(device=name, node_stats=by_device[name]) for name in by_device]
    return _encode("RunMetadata", dict(step_stats=dict(dev_stats=devices)))


def _place_in_time(nodes: List[_NodeStats]) -> None:
    """Give every node a start above 0: the page shows no time for a start of 0."""
    starts = [int(node.get("all_start_micros") or 0) for node in nodes]
    shift = max(1 - min(starts, default=1), 0)

    # A scope's time is the span of its nodes. Those with no start go end to end in
    # order of name, which makes that span their sum.
    clock = max(starts, default=0)
    for node in sorted(nodes, key=operator.itemgetter("node_name")):
        if node.get("all_start_micros") is None:
            node["all_start_micros"] = clock
            clock += int(node.get("all_end_rel_micros", 0))
        node["all_start_micros"] = int(node["all_start_micros"]) + shift


def _with_shape(output: Mapping[str, Any]) -> _Fields:
    """An output without a shape makes the page drop all figures."""
    _expect(output, Mapping, "a dict for each output")
    description = {"shape": {}, **output.get("tensor_description", {})}
    return dict(output, tensor_description=description)


def _device_name(device: str) -> str:
    """The page ignores a device unless its name ends in device:<kind>:<number>."""
    accepted = re.match(r".*device:[^:]+:\d+", device)
    if accepted:
        return accepted[0]

    # As in "cuda:1", "/host:CPU" or "/job:worker/task:1/gpu:0/stream:all".
    for part in device.split("/"):
        if part and not part.startswith(("job:", "replica:", "task:")):
            kind, _, number = re.sub("^(device|host):", "", part).partition(":")
            return f"/device:{kind.upper()}:{int(number or 0)}"
    return "/device:CPU:0"


def node_stats_from_span(span: Mapping[str, Any]) -> Dict[str, Any]:
    """Turn a span of a Jaeger JSON trace into a dict for Writer.add_run_metadata.

    It takes operationName, startTime and duration, and the tags "device", "output" and
    "memory"; the last two hold JSON lists. What is malformed raises ValueError.
    """
    try:
        tags = {tag["key"]: tag.get("value") for tag in span.get("tags") or ()}
        stats = dict(
            node_name=span["operationName"],
            all_start_micros=span["startTime"],
            all_end_rel_micros=span["duration"],
            device=tags.get("device") or "",
        )
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"not a Jaeger span, for {error!r}: {span!r:.200}") from error

    for key in "output", "memory":
        with _ErrorsAbout(f"span {stats['node_name']!r}, tag {key!r}", ValueError):
            text = str(tags.get(key) or "").strip() or "null"
            has_escaped_quotes = text.partition('"')[0].endswith("\\")
            if has_escaped_quotes:
                text = json.loads(f'"{text}"', strict=False)
            items = json.loads(text)
            _encode("NodeExecStats", {key: items})  # only to check them
        stats[key] = items or []
    return stats


# ======================================================================================
# Torch models: the graph and the profile of a module, which is left as it was
# ======================================================================================
#
# There are two ways to a graph. The recorder runs the model and notes each call of a
# torch function, which works for any model that runs. torch's tracer takes fewer
# models, but is preferred where it works, as its graphs are those of torch's writer.


def _torch_graph(
    model: _Foreign,
    example: _Foreign,
    keywords: Optional[Mapping[str, object]],
    strict: bool,
    profile: bool,
    verbose: bool,
) -> Tuple[List[Node], List[_NodeStats]]:
    with _ErrorsAbout("graph"), _ErrorsFrom(model):
        if hasattr(_unwrapped(model), "inlined_graph"):  # traced or scripted already
            if profile:
                raise ValueError("profile needs the module before it is scripted")
            return _TracedGraph(_unwrapped(model)).nodes(), []
        rehearsal = _Rehearsal(model, example, keywords)
        if not _has_recorder():
            if profile or keywords is not None:
                raise ValueError("kwargs and profile need torch 2 or later")
            return _trace(rehearsal, strict), []

    # The recorder goes first, even if its nodes are not used. It raises the model's own
    # errors, finds the weights that a run writes, and is the warm-up for a profile.
    recorder = _first_recording(rehearsal)
    if profile:
        return _profile(rehearsal)

    # The tracer holds every activation, so it is not tried where it is sure to fail.
    others = [each for each in rehearsal.arguments if not _is_traceable(each)]
    hides_tensors = bool(_tensors_in(others))  # it would take those for constants
    is_refused = hides_tensors or (strict and recorder.gave_a_mapping)
    if keywords is None and not is_refused:
        try:
            return _trace(rehearsal, strict), []
        except Exception as error:  # the model has just run, so this is no fault of its
            if verbose:
                print(f"The calls were recorded, as torch.jit.trace raised {error!r}")
    return recorder.nodes, []


def _first_recording(rehearsal: "_Rehearsal") -> "_Recorder":
    """Record without gradients and under watch, unless the model refuses either."""
    while True:
        try:
            return _Recorder(rehearsal, is_timed=False)
        except RuntimeError as error:
            if "require grad" in str(error) and not rehearsal.with_gradients:
                rehearsal.with_gradients = True
            elif "no rule registered" in str(error) and rehearsal.is_watched:
                rehearsal.is_watched = False  # flex_attention and cond, up to torch 2.8
            elif type(error) is RuntimeError:
                # The same message and traceback, but also a ValueError.
                same = _LibraryError(*error.args).with_traceback(error.__traceback__)
                raise same from None
            else:
                raise


def _profile(rehearsal: "_Rehearsal") -> Tuple[List[Node], List[_NodeStats]]:
    """Give each node its shortest time of three passes, as other work only adds."""
    times: Dict[str, List[int]] = collections.defaultdict(list)
    for _ in range(3):
        recorder = _Recorder(rehearsal, is_timed=True)
        stats = recorder.stats()
        for node in stats:
            times[node["node_name"]].append(node["all_end_rel_micros"])

    for node in stats:
        node["all_end_rel_micros"] = min(times[node["node_name"]])
    return recorder.nodes, stats


def _contents(nest: object) -> List[Tuple[_Keys, Any]]:
    """Return all that is in a model's inputs or outputs, with the keys that lead there.

    Unlike a tree, this may be made of any objects, such as a cache, and have cycles.
    """
    found = []
    seen = {}  # by identity. Each is kept, so that no other takes its identity.
    waiting: List[Tuple[_Keys, Any]] = [((), nest)]
    while waiting:
        keys, item = waiting.pop()
        children = _members_of(item) if len(keys) < _MAX_DEPTH else None
        if children is None:
            found.append((keys, item))
        elif id(item) not in seen:
            seen[id(item)] = item
            waiting += [
                ((*keys, key), children[key]) for key in reversed(list(children))
            ]
    return found


def _members_of(item: object) -> Optional[Dict[Any, object]]:
    """Return a container's items or an object's attributes; None if it has neither."""
    if _is_tensor(item) or callable(item) or isinstance(item, ModuleType):
        return None
    if isinstance(item, (Mapping, list, tuple)) or _is_struct(item):
        return _children(item)
    return getattr(item, "__dict__", None) or None


def _tensors_in(nest: object) -> List[_Foreign]:
    return [item for _, item in _contents(nest) if _is_tensor(item)]


# ---- Running a model, and undoing what that did ----


class _Rehearsal:
    """A model and its inputs, which can be run and are then as they were.

    The model itself is run. In a copy, hooks and closures would point to the original.
    """

    def __init__(
        self,
        model: _Foreign,
        example: _Foreign,
        keywords: Optional[Mapping[str, object]],
    ) -> None:
        if example is None and keywords is None:
            raise TypeError("a torch module needs input_to_model or kwargs, an example")
        is_sharded = any(map(_is_sharding_wrapper, model.modules()))
        if is_sharded or any(_is_dtensor(p) or _is_part(p) for p in model.parameters()):
            raise ValueError(
                "running a sharded model on one rank could hang; log its graph before "
                "sharding it, or that of a copy on the meta device"
            )

        self.model = _unwrapped(model)
        self.keywords = dict(_expect(keywords or {}, Mapping, "a mapping for kwargs"))
        if not isinstance(example, (list, tuple)):
            example = [] if example is None else [example]
        self.arguments = tuple(example)
        if self.model is not model and getattr(model, "device_ids", None):
            # DataParallel and DDP would have moved the inputs there.
            moved = model.scatter(self.arguments, self.keywords, model.device_ids[:1])
            (self.arguments,), (self.keywords,) = moved
        self.with_gradients = False
        self.is_watched = _has_recorder()  # for writes to the weights
        self._knows_what_is_written = False
        self._copies: List[Tuple[_Foreign, _Foreign]] = []  # memory, and a copy of it

    @contextlib.contextmanager
    def run(self) -> Iterator[contextlib.ExitStack]:
        """Put the model in eval mode. Afterwards put back all that may have changed.

        The model's own train() comes first, as it may write. The other steps each put
        back one thing, in any order. Those on `undo` may be given up, all together;
        those on `always` never are, and the caller gets that stack to add its own.
        """
        held = _held_by(self.model, [*self.arguments, *self.keywords.values()])
        tensors = [each for each in held if _is_tensor(each) and not _is_lazy(each)]
        with contextlib.ExitStack() as always, contextlib.ExitStack() as undo:
            _run_plainly_until(always)
            _reseed_until(always, {each.device for each in tensors})
            for item in held:
                _restore_later(undo, item)
            undo.callback(self._restore_values)
            if not self._knows_what_is_written:  # later runs write the same tensors
                self._copy_values_before_writes(undo, tensors)
            with _in_eval_mode(self.model):
                yield always
        self._knows_what_is_written = self.is_watched

    def _copy_values_before_writes(
        self, undo: contextlib.ExitStack, tensors: List[_Foreign]
    ) -> None:
        """Copying all weights would double the memory, and few are ever written."""
        # batch_norm writes its statistics unseen, and they need not be buffers.
        vectors = [each for each in tensors if each.dim() == 1 and len(each) <= 2**16]
        buffers = [each for each in self.model.buffers() if not _is_lazy(each)]
        inputs = [] if self.is_watched else _tensors_in([self.arguments, self.keywords])
        at_once = {id(each): each for each in [*vectors, *buffers, *inputs]}
        self._copies = []
        for tensor in at_once.values():
            self._copy_values(tensor)

        weights = [each.data for each in tensors if id(each) not in at_once]
        if self.is_watched:
            undo.enter_context(_before_first_write(weights, self._copy_values))
        else:
            _give_up_if_written(undo, weights)

    def _copy_values(self, tensor: _Foreign) -> None:
        elements = _without_repeats(tensor.data)
        self._copies.append((elements, elements.clone()))

    def _restore_values(self) -> None:
        torch = _loaded("torch")
        with getattr(torch, "inference_mode", torch.no_grad)():  # it may write any
            for elements, values in self._copies:
                elements.copy_(values)


@contextlib.contextmanager
def _in_eval_mode(model: _Foreign) -> Iterator[None]:
    """It goes through eval() and train(), in which a LoRA layer merges its weights."""
    modes = [(module, module.training) for module in model.modules()]
    try:
        with contextlib.suppress(NotImplementedError):  # as from torch.export
            model.eval()
        yield
    finally:
        for module, was_training in modes:
            if module.training != was_training:
                with contextlib.suppress(NotImplementedError):
                    module.train(was_training)


def _before_first_write(
    tensors: List[_Foreign], then: Callable[[_Foreign], None]
) -> Any:
    """Return a context that calls `then` for a tensor just before it is changed."""
    by_memory = collections.defaultdict(list)
    for tensor in tensors:
        by_memory[_memory_of(tensor)].append(tensor)
    mode = _loaded("torch.utils._python_dispatch").TorchDispatchMode

    class Watch(mode):  # type: ignore[misc, valid-type]
        supports_higher_order_operators = True

        def __torch_dispatch__(
            self, operator: _Foreign, types: object, args: Any = (), kwargs: Any = None
        ) -> object:
            for target in _written_by(operator, args, kwargs or {}):
                for tensor in by_memory.pop(_memory_of(target), ()):
                    then(tensor)
            return operator(*args, **(kwargs or {}))

    return Watch()


def _give_up_if_written(undo: contextlib.ExitStack, weights: List[_Foreign]) -> None:
    """Unwatched, a write shows only afterwards. Half an undo is worse than none."""
    by_name = {str(place): each for place, each in enumerate(weights)}
    before = str(_norms(by_name))  # as text, in which NaN equals itself

    def check() -> None:
        if str(_norms(by_name)) != before:
            undo.pop_all()  # drops the steps that were added earlier, and so run later

    undo.callback(check)


def _without_repeats(tensor: _Foreign) -> _Foreign:
    """Undo expand(), as torch refuses to write one element twice."""
    if tensor.layout is not _loaded("torch").strided or _is_nested(tensor):
        return tensor
    strides = tensor.stride()
    sizes = [
        size if stride else min(size, 1) for size, stride in zip(tensor.shape, strides)
    ]
    return tensor.as_strided(sizes, strides)


def _written_by(
    operator: _Foreign, arguments: Sequence[object], keywords: Mapping[str, object]
) -> List[_Foreign]:
    """Return the tensors that an operator's schema says it changes."""
    schema = getattr(operator, "_schema", None)
    if schema is None or not schema.is_mutable:
        return []
    given = dict(zip([each.name for each in schema.arguments], arguments), **keywords)
    written = [
        each
        for each in schema.arguments
        if each.alias_info and each.alias_info.is_write
    ]
    return _tensors_in([given.get(each.name) for each in written])


def _held_by(model: _Foreign, inputs: List[object]) -> List[Any]:
    """Return a model's modules and tensors, and what those and its inputs hold."""
    modules = list(model.modules())
    tensors = [*model.parameters(), *model.buffers(), *_tensors_in(inputs)]
    attributes = [each for module in modules for each in vars(module).values()]
    held = {id(each): each for each in [*modules, *map(vars, modules), *tensors]}
    for root in {id(each): each for each in [*attributes, *tensors, *inputs]}.values():
        held.update(_reached_from(root))
    return list(held.values())


def _reached_from(root: object) -> Dict[int, Any]:
    """Return, by identity, an object and all that it holds, up to the next modules.

    If that is vast or has a lock or a file, as a trainer or a queue does, others use it
    too. Then nothing is returned, as it has to be put back whole or not at all.
    """
    ends = type, ModuleType, _loaded("torch").nn.Module, str, int, float, type(None)
    shared = type(RLock()), type(allocate_lock()), io.IOBase
    reached: Dict[int, Any] = {}
    waiting: List[Any] = [root]
    while waiting:
        item = waiting.pop()
        if isinstance(item, ends) or id(item) in reached:
            continue
        if isinstance(item, shared) or len(reached) > _MAX_REMEMBERED:
            return {}
        reached[id(item)] = item
        waiting.append(getattr(item, "__dict__", None))
        if isinstance(item, dict):
            waiting += item.values()
        elif isinstance(item, (list, tuple, set, collections.deque)):
            waiting += item
        elif _is_tensor(item) and item.is_leaf:
            waiting.append(item.grad)
    return reached


def _restore_later(undo: contextlib.ExitStack, item: Any) -> None:
    """Arrange to put back one thing. An object's attributes are a dict of their own."""
    if isinstance(item, dict):
        undo.callback(_refill, item, dict(item))
    elif isinstance(item, (list, set, collections.deque)):
        undo.callback(_refill, item, list(item))
    elif _is_tensor(item) and item.is_leaf:
        facts = type(item), item.data, item.requires_grad, item.grad
        undo.callback(_restore_tensor, item, *facts)
    elif _is_a(item, "torch.jit", "ScriptModule"):  # it keeps them outside Python
        for name, buffer in item.named_buffers(recurse=False):
            undo.callback(setattr, item, name, buffer)
    elif _is_a(item, "torch.nn", "Module"):  # a lazy one changes its class
        undo.callback(object.__setattr__, item, "__class__", type(item))
    elif _is_a(item, "torch", "Generator"):
        undo.callback(item.set_state, item.get_state())
    elif _is_a(item, "numpy.random", "RandomState"):
        undo.callback(item.set_state, item.get_state())
    elif _is_a(item, "numpy.random", "Generator"):
        undo.callback(setattr, item.bit_generator, "state", item.bit_generator.state)
    elif _is_a(item, "random", "Random") and not _is_a(item, "random", "SystemRandom"):
        undo.callback(item.setstate, item.getstate())


def _refill(container: Any, content: Any) -> None:
    def members(items: Any) -> List[int]:
        values = items.values() if isinstance(items, dict) else ()
        return [*map(id, items), *map(id, values)]

    if members(container) != members(content):
        container.clear()
        is_unordered = isinstance(container, (dict, set))
        (container.update if is_unordered else container.extend)(content)


def _restore_tensor(
    tensor: _Foreign, kind: type, data: _Foreign, requires_grad: bool, grad: _Foreign
) -> None:
    """`data` is its former memory and shape, which resizing it has left alone."""
    if _is_lazy(tensor):
        return
    is_same = type(tensor) is kind and _memory_of(tensor) == _memory_of(data)
    if not (is_same and (tensor.shape, tensor.dtype) == (data.shape, data.dtype)):
        tensor.data = data
    if tensor.requires_grad != requires_grad:
        tensor.requires_grad_(requires_grad)
    if tensor.grad is not grad:
        tensor.grad = grad
    tensor.__class__ = kind  # it may have been lazy


def _reseed_until(undo: contextlib.ExitStack, devices: Iterable[_Foreign]) -> None:
    """Seed the shared generators afresh, and arrange to put back their states.

    Without the new seeds, what another thread draws meanwhile would be drawn again.
    """
    for generator in _torch_generators(devices):
        undo.callback(generator.set_state, generator.get_state())
        generator.seed()
    random = _loaded("random")
    if random:
        undo.callback(random.setstate, random.getstate())
        random.seed()
    numpy_random = _loaded("numpy.random")
    if numpy_random:
        undo.callback(numpy_random.set_state, numpy_random.get_state(legacy=False))
        numpy_random.seed()


# ---- The recorder ----


class _Source(NamedTuple):
    """Where a tensor's values come from."""

    tensor: Callable[[], _Foreign]  # a weak reference, which keeps no activation alive
    edge: str
    order: int  # of its node among all


class _Recorder:
    """Runs a model once, and makes a Node of each call of a torch function."""

    def __init__(self, rehearsal: _Rehearsal, is_timed: bool) -> None:
        self.nodes: List[Node] = []
        self.gave_a_mapping = False
        self._is_timed = is_timed
        self._names = _NodeNames()
        self._scopes: Dict[int, str] = {}  # by the identity of a module
        self._running: List[_Foreign] = []  # modules, the innermost last
        self._sources: Dict[int, _Source] = {}  # by the identity of a tensor
        self._last_writes: Dict[int, _Source] = {}  # in place, by _memory_of
        self._measured: List[Tuple[str, int, _Stopwatch]] = []  # node, bytes and time
        self._thread = get_ident()
        with rehearsal.run():
            self._record(rehearsal)

    def _record(self, rehearsal: _Rehearsal) -> None:
        torch = _loaded("torch")
        model = rehearsal.model
        arguments = rehearsal.arguments
        keywords = rehearsal.keywords
        named = {**dict(zip(_argument_names(model), arguments)), **keywords}
        for keys, item in _contents(named):
            if _is_tensor(item) and not self._source_of(item):
                self._add_node("input/" + _dotted(keys), "Input", [], [item])
        self._add_module(model, _type_name(model))
        self._running.append(model)

        call = self._call
        mode = torch.overrides.TorchFunctionMode

        class Listen(mode):  # type: ignore[misc, valid-type]
            def __torch_function__(
                self,
                function: _Foreign,
                types: object,
                args: Any = (),
                kwargs: Any = None,
            ) -> object:
                return call(function, args, kwargs or {})

        hooks = torch.nn.modules.module  # for all modules, so that none is changed
        with contextlib.ExitStack() as stack:
            stack.enter_context(hooks.register_module_forward_pre_hook(self._enter))
            stack.enter_context(hooks.register_module_forward_hook(self._leave))
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.set_grad_enabled(rehearsal.with_gradients))
            with Listen():
                output = model(*arguments, **keywords)

        self.gave_a_mapping = isinstance(output, Mapping)
        tensors = [(keys, item) for keys, item in _contents(output) if _is_tensor(item)]
        for number, (keys, tensor) in enumerate(tensors, 1):
            is_named = any(isinstance(key, str) for key in keys)
            name = _dotted(keys) if is_named else f"output.{number}"
            self._add_node("output/" + name, "Output", [tensor], [tensor])

    def stats(self) -> List[_NodeStats]:
        return [watch.stats(name, size) for name, size, watch in self._measured]

    # ---- Modules ----

    def _add_module(self, module: _Foreign, scope: str) -> None:
        """Give it and its submodules scopes. What is shared keeps its first place."""
        if id(module) in self._scopes:
            return
        self._scopes[id(module)] = scope
        own = [
            ("Parameter", module.named_parameters(recurse=False)),
            ("Buffer", module.named_buffers(recurse=False)),
        ]
        for op, tensors in own:
            for name, tensor in tensors:
                if not self._source_of(tensor):
                    self._add_node(f"{scope}/{_dotted([name])}", op, [], [tensor])
        for name, wrapped in module.named_children():
            child = _unwrapped(wrapped)
            label = getattr(child, "original_name", _type_name(child))  # if scripted
            self._add_module(child, f"{scope}/{label}[{_dotted([name])}]")

    def _is_ours(self, module: _Foreign) -> bool:
        return id(module) in self._scopes and get_ident() == self._thread

    def _enter(self, module: _Foreign, arguments: object) -> None:
        if self._is_ours(module):
            self._running.append(module)

    def _leave(self, module: _Foreign, arguments: object, output: object) -> None:
        if not self._is_ours(module):
            return
        # What a scripted module or an extension computes is not seen. It gets one node.
        unexplained = [
            each for each in _tensors_in(output) if not self._source_of(each)
        ]
        if unexplained:
            inputs = [*_tensors_in(arguments), *module.parameters(), *module.buffers()]
            self._add_node(self._name_for("forward"), "forward", inputs, unexplained)
        while self._running.pop() is not module:  # one that has raised was never left
            pass

    def _name_for(self, op: str) -> str:
        return f"{self._scopes[id(self._running[-1])]}/{op}.{len(self.nodes)}"

    # ---- Calls ----

    def _call(
        self, function: _Foreign, arguments: Sequence[Any], keywords: Dict[str, Any]
    ) -> object:
        inputs = _tensors_in([arguments, keywords])
        versions = list(map(_version_of, inputs))
        watch = _Stopwatch(inputs if self._is_timed else [])
        result = function(*arguments, **keywords)
        watch.stop()

        # A call that only gives back its input, as dropout does here, gets no node.
        # In torch 2.1, x[i] = y comes as bare operators, whose writes are not counted.
        written = _written_by(function, arguments, keywords) or [
            tensor
            for tensor, version in zip(inputs, versions)
            if _version_of(tensor) != version
        ]
        given = set(map(id, inputs))
        made = [each for each in _tensors_in(result) if id(each) not in given]
        if not (written or made):
            return result

        held = {_memory_of(each): _bytes_held_by(each) for each in made}
        for tensor in inputs:
            held.pop(_memory_of(tensor), None)  # a view holds nothing new
        for memory in held:
            self._last_writes.pop(memory, None)  # it was of a tensor that is gone

        op = _op_name(function)
        attrs = _plain_arguments(arguments, keywords)
        name = self._add_node(self._name_for(op), op, inputs, written + made, attrs)
        for tensor in written:
            self._last_writes[_memory_of(tensor)] = self._sources[id(tensor)]
        self._measured.append((name, sum(held.values()), watch))
        return result

    def _add_node(
        self,
        wanted: str,
        op: str,
        inputs: List[_Foreign],
        outputs: List[_Foreign],
        attrs: Optional[Mapping[str, object]] = None,
    ) -> str:
        """Add a node, and make it the source of its outputs."""
        edges = [edge for tensor in inputs for edge in self._edges_to(tensor)]
        shapes = [
            None if _is_lazy(each) or _is_nested(each) else tuple(each.shape)
            for each in outputs
        ]
        name = self._names.new(wanted)
        self.nodes.append(Node(name, op, edges, shapes, attrs=attrs))
        for index, tensor in enumerate(outputs if op != "Output" else []):
            source = _Source(weakref.ref(tensor), _edge(name, index), len(self.nodes))
            self._sources[id(tensor)] = source
        return name

    def _source_of(self, tensor: _Foreign) -> Optional[_Source]:
        # A dead tensor may have had this identity.
        source = self._sources.get(id(tensor))
        return source if source and source.tensor() is tensor else None

    def _edges_to(self, tensor: _Foreign) -> List[str]:
        """Its source; and any later write to its memory, which came through a view."""
        if not self._source_of(tensor):
            self._add_node(self._name_for("constant"), "Const", [], [tensor])
        source = self._sources[id(tensor)]
        write = self._last_writes.get(_memory_of(tensor))
        if write and write.order > source.order:
            return [source.edge, write.edge]
        return [source.edge]


def _argument_names(model: _Foreign) -> Iterator[str]:
    """Yield a name for each positional argument: forward's own, while those last."""
    inspect = _loaded("inspect")  # torch has imported it
    for each in inspect.signature(model.forward).parameters.values():
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            yield each.name
    yield from (f"input.{number}" for number in itertools.count(1))


def _dotted(keys: Iterable[object]) -> str:
    return ".".join(map(str, keys)).replace("/", "_")  # a slash would make a scope


def _op_name(function: _Foreign) -> str:
    name = str(getattr(function, "__name__", "call"))
    if name in ("__get__", "__set__"):  # a property, such as x.T
        name = getattr(function.__self__, "__name__", "property")
    return name.strip("_") if name.startswith("__") else name


def _plain_arguments(
    arguments: Sequence[object], keywords: Mapping[str, object]
) -> Dict[str, object]:
    """Return the settings of a call, such as an axis, to show beside its node."""

    def is_plain(value: object) -> bool:
        if isinstance(value, (list, tuple)):
            return len(value) <= 8 and all(type(each) in (int, float) for each in value)
        return type(value) in (bool, int, float, str) or _is_a(value, "torch", "dtype")

    named = {f"arg{place}": each for place, each in enumerate(arguments)}
    return {
        name: each for name, each in {**named, **keywords}.items() if is_plain(each)
    }


class _Stopwatch:
    """Times one call, from now, on the device of its inputs.

    A call only queues its work on an accelerator. So on CUDA two events are queued
    around it, and read later. Other accelerators are waited for.
    """

    def __init__(self, inputs: Sequence[_Foreign]) -> None:
        devices = [each.device for each in inputs if _is_on_device(each)]
        self._device = devices[0] if devices else _loaded("torch").device("cpu")
        self._allocator: Dict[str, int] = {}
        self._start = self._end = self._now()

    def stop(self) -> None:
        self._end = self._now()
        if self._device.type == "cuda":
            cuda = _loaded("torch").cuda
            self._allocator = dict(
                allocator_bytes_in_use=cuda.memory_allocated(self._device),
                peak_bytes=cuda.max_memory_allocated(self._device),
            )

    def stats(self, name: str, size: int) -> _NodeStats:
        if self._device.type == "cuda":
            self._end.synchronize()
            micros = 1e3 * self._start.elapsed_time(self._end)
        else:
            micros = 1e6 * (self._end - self._start)
        memory = dict(allocator_name=self._device.type, total_bytes=size)
        return dict(
            node_name=name,
            device=str(self._device),
            all_end_rel_micros=round(micros),
            memory=[dict(memory, **self._allocator)],
        )

    def _now(self) -> _Foreign:
        if self._device.type == "cpu":
            return time.perf_counter()
        backend = getattr(_loaded("torch"), self._device.type)
        if self._device.type != "cuda":
            backend.synchronize()
            return time.perf_counter()
        event = backend.Event(enable_timing=True)
        event.record(backend.current_stream(self._device))
        return event


# ---- The tracer ----


def _is_traceable(value: _Foreign) -> bool:
    """Whether it is a tensor, or a container of nothing but tensors."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, (list, tuple)):
        return bool(value) and all(map(_is_traceable, value))
    return _is_tensor(value)


def _trace(rehearsal: _Rehearsal, strict: bool) -> List[Node]:
    """Trace a model. Its warnings are passed on only if that succeeds.

    The tracer takes only tensors. So it gets dummies for any other arguments, and a
    hook puts the real ones back on their way into the model.
    """
    torch = _loaded("torch")
    model = rehearsal.model
    arguments = list(rehearsal.arguments)
    fixed = {
        place: argument
        for place, argument in enumerate(arguments)
        if not _is_traceable(argument)
    }
    for place in fixed:
        arguments[place] = torch.zeros(())

    def put_back(module: _Foreign, given: Sequence[_Foreign]) -> Tuple[object, ...]:
        return tuple(fixed.get(place, each) for place, each in enumerate(given))

    with rehearsal.run() as undo, warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("ignore", r".*torch\.jit\.trace.*deprecated")
        if not _has_recorder() and any(map(_is_lazy, model.parameters())):
            model(*rehearsal.arguments)  # the tracer takes no lazy module
        if fixed:
            hook = undo.enter_context(model.register_forward_pre_hook(put_back))
            model._forward_pre_hooks.move_to_end(hook.id, last=False)  # it goes first
        traced = torch.jit.trace(
            model, tuple(arguments), strict=strict, check_trace=False
        )
        nodes = _TracedGraph(traced).nodes(skipped_inputs=set(fixed))
    for each in caught:
        warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
    return nodes


class _TracedGraph:
    """Turns a TorchScript module or function into Nodes.

    In TorchScript, operations take and give values. A value here is a module, which
    gives a scope such as Net/Linear[fc]; or a constant, which becomes an attribute of
    its users; or else the output of a Node.
    """

    _ROOT = "__module"  # the tracer's path for the model; then "__module.fc" and so on
    _BLOCK_NAMES = {"prim::If": ["then", "else"], "prim::Loop": ["body"]}

    def __init__(self, script: _Foreign) -> None:
        self._graph = script.inlined_graph
        self._inputs = list(self._graph.inputs())
        self._nodes: Dict[str, Node] = {}  # by name
        self._numbers = itertools.count()  # of the operations, to tell them apart
        self._scopes: Dict[str, str] = {}  # by path
        self._modules: Dict[_Foreign, Tuple[str, _Foreign]] = {}  # with their paths
        self._constants: Dict[_Foreign, object] = {}
        self._edges: Dict[_Foreign, str] = {}  # these last three are keyed by value

        if not hasattr(script, "named_modules"):
            self._scopes[self._ROOT] = script.name
            return
        self._modules[self._inputs.pop(0)] = self._ROOT, script  # the input "self"
        for path, module in script.named_modules(prefix=self._ROOT):
            parent, _, name = path.rpartition(".")
            label = module.original_name
            self._scopes[path] = (
                f"{self._scopes[parent]}/{label}[{name}]" if parent else label
            )

    def nodes(self, skipped_inputs: Iterable[int] = ()) -> List[Node]:
        for place, value in enumerate(self._inputs):
            if place not in skipped_inputs:
                self._add(f"input/{value.debugName()}", "Input", [], [value])
        for operation in self._graph.nodes():
            self._visit(operation, None)
        for number, value in enumerate(self._graph.outputs(), 1):
            name = f"output/output.{number}"
            self._nodes[name] = self._node(name, "Output", [value], [value])
        return list(self._nodes.values())

    def _visit(self, operation: _Foreign, block_scope: Optional[str]) -> None:
        number = next(self._numbers)
        kind = operation.kind()
        inputs = list(operation.inputs())
        outputs = list(operation.outputs())
        takes_only_constants = all(value in self._constants for value in inputs)

        if kind == "prim::GetAttr" and inputs[0] in self._modules:
            self._visit_attribute(inputs[0], operation.s("name"), outputs[0])
        elif kind == "prim::Constant" and outputs[0].isCompleteTensor():
            self._constants[outputs[0]] = str(outputs[0].type())
        elif kind == "prim::Constant":
            self._constants[outputs[0]] = outputs[0].toIValue()
        elif kind == "prim::ListConstruct" and takes_only_constants:
            self._constants[outputs[0]] = [self._constants[value] for value in inputs]
        else:
            scope = block_scope or self._scope_of(operation)
            name = f"{scope}/{kind.partition('::')[2]}.{number}"
            results = self._visit_blocks(operation, name)
            self._add(name, kind, inputs + results, outputs)

    def _visit_blocks(self, operation: _Foreign, name: str) -> List[_Foreign]:
        """Give each branch, or a loop's body, a scope. Return their results."""
        labels = self._BLOCK_NAMES.get(operation.kind(), [])
        results: List[_Foreign] = []
        for label, block in zip(labels, operation.blocks()):
            scope = f"{name}_{label}"
            carried = list(block.inputs())  # a loop's counter and variables
            if carried:
                self._add(
                    f"{scope}/carried", "Input", list(operation.inputs()), carried
                )
            for inner in block.nodes():
                self._visit(inner, scope)
            results += block.outputs()
        return results

    def _scope_of(self, operation: _Foreign) -> str:
        path = operation.scopeName().rpartition("/")[2]
        # Only traces have it. A script has ".fc(Linear)" or the like, after torch 1.8.
        if not path and hasattr(operation, "getModuleHierarchy"):
            names = re.findall(r"([^.()]+)\(", operation.getModuleHierarchy())
            path = ".".join([self._ROOT, *[name for name in names if name != "SELF"]])
        while path and path not in self._scopes:
            path = path.rpartition(".")[0]
        return self._scopes[path or self._ROOT]

    def _visit_attribute(self, owner: _Foreign, name: str, value: _Foreign) -> None:
        path, module = self._modules[owner]
        attribute = getattr(module, name)
        if _is_tensor(attribute):
            node_name = f"{self._scopes.get(path, self._scopes[self._ROOT])}/{name}"
            self._nodes[node_name] = Node(node_name, "Parameter", [], [attribute.shape])
            self._edges[value] = node_name
        elif isinstance(attribute, (bool, int, float, str)):
            self._constants[value] = attribute
        else:
            self._modules[value] = f"{path}.{name}", attribute

    def _add(
        self, name: str, op: str, inputs: List[_Foreign], outputs: List[_Foreign]
    ) -> None:
        self._nodes[name] = self._node(name, op, inputs, outputs)
        for index, value in enumerate(outputs):
            self._edges[value] = _edge(name, index)

    def _node(
        self, name: str, op: str, inputs: List[_Foreign], outputs: List[_Foreign]
    ) -> Node:
        edges = [self._edges[value] for value in inputs if value in self._edges]
        shapes = [
            value.type().sizes() if value.isCompleteTensor() else None
            for value in outputs
        ]
        attrs = {
            f"arg{index}": self._constants[value]
            for index, value in enumerate(inputs)
            if value in self._constants
        }
        return Node(name, op, edges, shapes, attrs=attrs)


# ======================================================================================
# Runs: what a writer remembers of its tags and sub-runs
# ======================================================================================
#
# Methods that take an _EventLog need its lock held.
#
# A job has several lives, each of which resumes from a state. An onlooker, such as an
# evaluator, resumes too, and must hide nothing. So a resume has two halves:
#
#     set_back      at once, in memory: each tag counts on from where it was at the save
#     write_start   once the job begins, by saving or by logging above step 0: a START
#                   event hides what the last life logged after the save
#
# What a life logs before it begins is its "set-up". With no state, the START hides the
# set-up too, which is therefore written again after it.

_SESSION_START = 1  # SessionLog.SessionStatus, in event.proto
_SESSION_STOP = 2
_SESSION_CHECKPOINT = 3

# What describes a job, and is logged again by each of its lives and onlookers.
_SET_UP_KINDS = ("text", "graph", "run_metadata", "custom_scalars")

# Each is called with the folder of a run that a writer begins. install() adds one.
_RUN_WATCHERS: List[Callable[[str], None]] = []


def _announce_run(folder: str) -> None:
    for watcher in _RUN_WATCHERS:
        watcher(folder)


def _wall_time(walltime: Optional[float]) -> float:
    seconds = time.time() if walltime is None else walltime
    if type(seconds) is not float:
        seconds = _number(_expect_no_time(seconds))
    if not math.isfinite(seconds):  # the fast loader would give up on the file
        raise ValueError(f"walltime must be finite, got {seconds}")
    return seconds


def _session_record(status: int, message: Optional[str], step: int, at: float) -> bytes:
    event = _encode("Event", dict(session_log=dict(status=status, msg=message)))
    return _stamped_record(event, step, at)


# ---- Reading back, from event files that may be damaged ----


def _events_in(path: str, words: Sequence[bytes] = (b"",)) -> Iterator[_Parsed]:
    """Yield a file's events up to any damage; to save time, only those with a word."""
    with contextlib.suppress(OSError, ValueError), open(path, "rb") as file:
        for record in _skim(file):
            if any(word in record for word in words):
                yield _Parsed("Event", record[_HEADER_SIZE:-_CRC_SIZE])


def _values_in(path: str, tags: Set[str]) -> Iterator[Tuple[_Parsed, _Parsed]]:
    """Yield a file's summary values that have one of these tags, with their events."""
    with contextlib.suppress(ValueError):
        for event in _events_in(path, [tag.encode("utf-8") for tag in tags]):
            for value in event.child("summary").children("value"):
                if value.text("tag") in tags:
                    yield event, value


def _holds_training(path: str, created_after: float = -math.inf) -> bool:
    """Whether a file, if it is so young, has an event above step 0."""
    events = _events_in(path)
    version = next(events, None)
    is_young = version is not None and version.number("wall_time") > created_after
    return is_young and any(event.number("step") > 0 for event in events)


# ---- Steps ----


class _Tag:
    """What is remembered of one tag."""

    peak = -1  # the highest step that it has fallen back from

    def __init__(self, step: int) -> None:
        self.step = step  # the last one
        self.kind = ""  # the first one
        self.warned_of: FrozenSet[str] = frozenset()
        self.head: Optional[_Head] = None  # once a second plain scalar has come

    def highest(self) -> int:
        return max(self.step, self.peak)


def _checked_step(given: _NumberLike) -> int:
    if type(given) is int and -(2**63) <= given < 2**63:
        return given
    with _ErrorsAbout("step"), _ErrorsFrom(given):
        return _int64(_expect_whole(_expect_no_time(given)))


def _step(given: Optional[int], tags: Iterable[_Tag]) -> int:
    """Return the step that was given, or else one past the last of these tags."""
    if given is None:
        given = max([tag.step + 1 for tag in tags], default=0)
    return _checked_step(given)


class _Cut(NamedTuple):
    """Where a resume cuts a run: as far as it had got when the state was saved.

    Tags count in different units, such as batches and epochs, so each has its step.
    """

    step: int  # the state's own; -1 if there is no state
    highest: Dict[object, int]  # the highest step, by key of _Tags
    unlisted: int = -1  # no other key was past this step
    saved_at: Optional[float] = None  # None: only `step` is known, and cuts every tag

    def for_folder(self, folder: str) -> "_Cut":
        """Return the cut of a run that the state does not list: its files must tell."""
        if self.saved_at is None:
            return self
        events = itertools.chain.from_iterable(map(_events_in, _event_files(folder)))
        earlier = (each for each in events if each.number("wall_time") <= self.saved_at)
        last = max((each.number("step") for each in earlier), default=-1)
        return self._replace(unlisted=last)

    def hides_all(self) -> bool:
        return self.step < 0 and self.saved_at is None

    def keeps(self, tag: str, step: int) -> bool:
        """The state's own step always stays, as a job may evaluate after it saves."""
        return step <= self.highest.get(tag, self.step) or step == self.step

    def start_record(self, now: float) -> bytes:
        """A START event, which has TensorBoard hide every tag from its step on.

        So that lies past them all. proto_wire.py cuts each tag by the message.
        """
        tags = {key: step for key, step in self.highest.items() if isinstance(key, str)}
        message = None
        if self.saved_at is not None:
            message = json.dumps(dict(step=self.step, time=self.saved_at, tags=tags))
        last = max([self.step, self.unlisted, *tags.values()])
        return _session_record(_SESSION_START, message, min(last + 1, 2**63 - 1), now)


class _Tags:
    """A _Tag for each key: a tag, or for a mere count of steps, a method and a tag.

    It keeps only two generations of keys, which bounds memory. An unknown key may thus
    be a forgotten one, or one of an earlier life that its state does not list. It
    counts on from _forgotten_step, which none of those was past, so no curve rewinds.
    """

    def __init__(self) -> None:
        self.recent: Dict[object, _Tag] = {}
        self._older: Dict[object, _Tag] = {}
        self._forgotten_step = -1

    def __getstate__(self) -> Dict[str, object]:
        # Copies, as another thread may add tags while these are pickled.
        return dict(vars(self), recent=self.recent.copy(), _older=self._older.copy())

    def find(self, key: object) -> Optional[_Tag]:
        return self.recent.get(key) or self._older.get(key)

    def find_or_add(self, key: object) -> _Tag:
        known = self.recent.get(key)
        if known is None:
            known = self._older.pop(key, None)
            if known is None:
                known = _Tag(self._forgotten_step)
                if self._older:  # so this very life may have logged it that far
                    known.peak = self._forgotten_step
            if len(self.recent) >= _MAX_REMEMBERED:
                self._start_generation()
            self.recent[key] = known
        return known

    def progress(self) -> Tuple[List[Tuple[object, int]], int]:
        """Return the keys with their highest steps, and the step of all other keys."""
        steps = [(key, known.highest()) for key, known in self._remembered()]
        unlisted = self._forgotten_step
        return [(key, step) for key, step in steps if step != unlisted], unlisted

    def set_back(self, cut: _Cut) -> None:
        """Count on from there, but leave the tags of this life's set-up as they are.

        Those are the tags that have stayed at step 0. Two texts of one tag have two
        steps, so with no state, and no scalar past step 0, all count as set-up.
        """
        tags = [known for _, known in self._remembered()]
        has_trained = any(tag.kind == "scalars" and tag.highest() > 0 for tag in tags)
        all_is_set_up = cut.hides_all() and not has_trained

        self._forgotten_step = cut.unlisted
        for known in tags:
            known.head = None  # the fast path would not notice that the job begins
            if not all_is_set_up and known.highest() != 0:
                known.step = known.peak = cut.unlisted
        for key, step in cut.highest.items():
            known = self.find_or_add(key)
            known.step = known.peak = step

    def _remembered(self) -> List[Tuple[object, _Tag]]:
        return [*self._older.items(), *self.recent.items()]

    def _start_generation(self) -> None:
        steps = [known.highest() for known in list(self._older.values())]
        self._forgotten_step = max([self._forgotten_step] + steps)
        self._older = self.recent
        self.recent = {}


class _Templates:
    """The templates of add_metrics, for a bounded number of tags in all."""

    def __init__(self) -> None:
        # Tags that have come once map to None, and get a template if they come again.
        self._by_tags: Dict[Tuple[str, ...], Optional[_MetricsTemplate]] = {}
        self._tag_count = 0

    def __getstate__(self) -> Dict[str, object]:
        return vars(_Templates())  # a copy makes its own

    def for_repeated(self, tags: Tuple[str, ...]) -> Optional[_MetricsTemplate]:
        """Return the template, made if need be; None if these tags are new."""
        template = self._by_tags.get(tags)
        if template is None and tags in self._by_tags:
            template = self._by_tags[tags] = _MetricsTemplate(tags)
        return template

    def note(self, tags: Tuple[str, ...]) -> None:
        """Remember that these tags have been logged together."""
        if tags not in self._by_tags:
            if self._tag_count >= _MAX_REMEMBERED:
                self._by_tags = {}
                self._tag_count = 0
            self._by_tags[tags] = None
            self._tag_count += len(tags)


# ---- One run ----


class _Run:
    """One folder's tags, and the way of an event to its file."""

    # These stand here, as a writer that an earlier version has pickled lacks them.
    name: Optional[str] = None  # of a sub-run; other names may lead to it too
    node_names: FrozenSet[str] = frozenset()  # of the latest graph that was logged here
    cut: Optional[_Cut] = None  # what a resume or a purge leaves of earlier logs
    spared = b""  # the records of set-up that were not written, as another writer had

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.tags = _Tags()
        self.config: Optional[_Entry] = None  # the hparams that were logged here
        self._templates = _Templates()

    def counter(self, method: str, tag: str) -> _Tag:
        """Return the step count for a method that logs outside this run's own tags."""
        tag.encode("utf-8")  # refuse a lone surrogate before anything is created
        return self.tags.find_or_add((method, tag))

    def kind_of(self, tag: str) -> str:
        known = self.tags.find(tag)
        return known.kind if known else ""

    def append(
        self,
        log: _EventLog,
        entry: _Entry,
        step: Optional[int] = None,
        walltime: Optional[float] = None,
    ) -> None:
        """Give an entry its step and time, write it, and only then remember it."""
        is_counted = step is None
        step = _step(step, [self.tags.find_or_add(tag) for tag, _ in entry.kinds])
        problems = [
            problem._replace(tag=entry.kinds[0][0]) if problem.tag is None else problem
            for problem in entry.problems
        ]
        if entry.event is not None:
            record = _stamped_record(entry.event, step, _wall_time(walltime))
            if step > 0 and not log.has_begun:
                if not (is_counted and self._admit_as_set_up(entry, step)):
                    log.begin()
            log.append(self.folder, record, time.time())
            for tag, kind in entry.kinds:
                problems += self._remember(tag, kind, step)
        if problems:
            self.warn_once(problems, step)

    def append_scalar(
        self,
        log: _EventLog,
        tag: str,
        value: float,
        step: Optional[int],
        walltime: Optional[float],
    ) -> None:
        """append() for a plain scalar, with a fast path for a tag that keeps coming."""
        known = self.tags.recent.get(tag) if type(tag) is str else None
        if known is not None and known.head is not None:
            now = time.time()
            try:
                if step is None:
                    step = known.step + 1
                elif type(step) is not int:
                    step = _checked_step(step)
                when = now if walltime is None else _wall_time(walltime)
                record = _scalar_record(known.head, value, step, when)
            except (TypeError, ValueError, OverflowError):
                pass  # the general path deals with it, or says why not
            else:
                log.append(self.folder, record, now)
                if step < known.step:
                    known.peak = known.highest()
                known.step = step
                return

        with _errors_about_tag(tag):
            self.append(log, _scalar_entry(tag, value), step, walltime)
        # `known` was looked up before the write, so this holds from a tag's second use.
        if log.has_begun and known and known.kind == "scalars" and known.head is None:
            known.head = _scalar_head(tag)

    def append_metrics(
        self,
        log: _EventLog,
        numbers: Mapping[str, float],
        step: Optional[int],
        walltime: Optional[float],
    ) -> None:
        """append() for several scalars, with a fast path for tags that keep coming."""
        tags = tuple(numbers)
        template = self._templates.for_repeated(tags)
        if template and log.has_begun:
            recent = self.tags.recent
            knowns = [recent.get(tag) or self.tags.find_or_add(tag) for tag in tags]
            step = _step(step, knowns)
            *values, last = numbers.values()
            try:
                head = template.head(values)
                record = _scalar_record(head, last, step, _wall_time(walltime))
            except OverflowError:
                pass  # the general path deals with it
            else:
                log.append(self.folder, record, time.time())
                for known in knowns:
                    if step < known.step:
                        known.peak = known.highest()
                    known.step = step
                return

        self.append(log, _metrics_entry(numbers), step, walltime)
        self._templates.note(tags)

    def append_series(self, log: _EventLog, tag: str, series: _Series) -> None:
        if not _size(series.values):
            self.append(log, _nothing(tag))
            return

        if series.highest_step > 0:
            log.begin()
        columns = series.values, series.steps, series.times
        for pieces in zip(*[_pieces(each, 8192) for each in columns]):  # for the cache
            values, steps, times = [bytes(_raw(piece)) for piece in pieces]
            records = _series_records(tag, values, steps, times)
            log.append(self.folder, records, time.time())
            (last_step,) = struct.unpack("<q", steps[-8:])
            known = self.tags.find_or_add(tag)
            known.peak = max(known.peak, series.highest_step)
            self.warn_once(self._remember(tag, "scalars", last_step), last_step)

    def write_start(self, log: _EventLog, at: float) -> None:
        """Hide what lies past the cut. If that is everything, log the set-up again."""
        cut = cast(_Cut, self.cut)
        records = 2 * cut.start_record(at)  # TensorBoard ignores a run's first START
        if cut.hides_all():
            records += self.spared + self._own_set_up(log)
        log.append(self.folder, records, time.time())

    def _own_set_up(self, log: _EventLog) -> bytes:
        """Read back this writer's events, but for those that set_back() has undone."""

        def is_undone(tag: str) -> bool:
            return self.tags.find_or_add(tag).highest() < 0

        paths = log.own_files(self.folder)
        if paths:
            log.flush(sync=False)  # a mounted bucket shows a file only then
        records = []
        for event in itertools.chain.from_iterable(map(_events_in, paths)):
            tags = [tag for tag, _ in _kinds_in(event)]
            if tags:
                is_set_up = event.number("step") >= 0 and not any(map(is_undone, tags))
            else:
                status = event.child("session_log").number("status")
                is_mark = "file_version" in event.names() or status == _SESSION_START
                is_set_up = event.number("step") == 0 and not is_mark
            if is_set_up:
                records.append(_record(bytes(event.data)))
        return b"".join(dict.fromkeys(records))  # an earlier resume has repeated them

    def _admit_as_set_up(self, entry: _Entry, step: int) -> bool:
        """Move the cut past a life's first text or graph of a tag; say if it was one.

        It is above step 0 only by counting on from the last life's. An onlooker logs it
        too, so it must not begin the job, nor be hidden when that does begin.
        """
        if not self.cut or len(entry.kinds) != 1:
            return False
        ((tag, kind),) = entry.kinds
        is_first = tag in self.cut.highest and not self.kind_of(tag)
        if is_first and kind in _SET_UP_KINDS:
            self.cut.highest[tag] = step
            return True
        return False

    def warn_once(self, problems: Iterable[_Problem], step: int) -> None:
        """Give one warning for a call, of what is new for each tag."""
        news = []
        for cause, details, tag in problems:
            known = self.tags.find_or_add(tag)
            if cause not in known.warned_of:
                known.warned_of |= {cause}
                news.append(f"tag {tag!r}: " + cause.format(*details))
        if news:
            _warn(f"{_listing(news, most=3)} (at step {step})")

    def _remember(self, tag: str, kind: str, step: int) -> List[_Problem]:
        """Note what was written under a tag, and return what is wrong with that."""
        known = self.tags.find_or_add(tag)
        if step < known.step and known.kind:  # with no kind, it was never at that step
            known.peak = known.highest()
        known.step = step
        known.kind = known.kind or kind
        problems = []
        if kind and kind != known.kind:
            cause = "it holds {}, so TensorBoard will drop its {}"
            problems.append(_Problem(cause, (known.kind, kind), tag))
        if tag.partition("/")[0] in _JAVASCRIPT_NAMES:
            cause = "this name blanks TensorBoard's pages; choose another"
            problems.append(_Problem(cause, tag=tag))
        return problems


# ---- A call of add_hparams ----
#
# A run shows only its first config, and a step that goes back erases a curve. So a call
# that would spoil what a run shows is another trial, and gets a numbered sub-run.

_FITS = "fits"  # the verdicts on a call, for one run
_CLASHES = "clashes"
_REPEATS = "repeats"  # an earlier writer has made it, as at each restart of a job

# If each writer of a sweep read all earlier files, the sweep would be quadratic.
# So in a run of more event files than this, another config is a clash by itself.
_CROWDED = 64
_RECENT_TRIALS = 16  # so many are searched for a call that is repeated


def _config_in(value: _Parsed) -> Set[bytes]:
    """Return the config in a summary value, in a form that can be compared."""
    content = value.child("metadata").child("plugin_data").blob("content")
    start_info = _Parsed("HParamsPluginData", content).child("session_start_info")
    return set(map(bytes, start_info.blobs("hparams")))


class _Trial(NamedTuple):
    """What add_hparams was given."""

    config: _Entry
    metrics: Dict[str, float]
    step: Optional[int]

    def verdict(self, log: _EventLog, run: _Run) -> str:
        """Judge by the other writers' files. Reading stops at the first proof.

        REPEATS   they hold this config, and straight after it these very metrics
        CLASHES   their first config is another, and the run has one of the metrics;
                  or a metric would go back over a curve that is not this job's
        """
        own = {tag for tag in self.metrics if run.kind_of(tag)}
        if run.config and own == set(self.metrics):
            return _FITS
        event = _Parsed("Event", self.config.event or b"")
        hparams = _config_in(event.child("summary").child("value"))
        names = _event_file_names(run.folder)

        # This job's are the curves that it knows, and all since the state was saved.
        of_this_job = own.union(run.cut.highest if run.cut else ())
        saved_at = run.cut.saved_at if run.cut and run.cut.saved_at else math.inf
        shows_another: Optional[bool] = None  # None until a config is found
        has_metric = bool(own)
        would_rewind = False
        unmatched = None  # after a config like this one: the metrics yet to follow
        for event, value in self._earlier_values(log, run, names):
            tag = value.text("tag")
            if tag == _HPARAMS_TAG:
                is_same = _config_in(value) == hparams
                unmatched = set(self.metrics) if is_same else None
                if shows_another is None:
                    shows_another = not is_same
            else:
                has_metric = True
                is_past = self.step is None or event.number("step") >= self.step
                is_ours = tag in of_this_job or event.number("wall_time") > saved_at
                would_rewind |= is_past and not is_ours
                if unmatched and is_past and self._has(tag, value):
                    unmatched.discard(tag)
                else:
                    unmatched = None

            if unmatched == set():
                return _REPEATS
            if shows_another and not self.metrics:
                return _FITS
            if shows_another and (has_metric or len(names) > _CROWDED):
                return _CLASHES
        return _CLASHES if would_rewind else _FITS

    def log_to(self, log: _EventLog, run: _Run) -> None:
        run.append(log, self.config, 0)
        run.config = self.config
        for tag, number in self.metrics.items():
            # This writer's own curve is extended, never cut back.
            last = run.tags.find_or_add(tag).step
            goes_back = self.step is not None and self.step < last
            step = None if goes_back else self.step
            run.append(log, _scalar_entry(tag, number), step)

    def count_as_logged(self, run: _Run) -> None:
        """Write nothing, but leave the run as if this writer had made the call."""
        run.config = self.config
        step = self.step or 0
        for tag in self.metrics:
            known = run.tags.find_or_add(tag)
            known.step = max(known.step, step)

        now = time.time()
        run.spared += _stamped_record(self.config.event or b"", 0, now)
        if self.metrics:
            event = _scalars_event(self.metrics, self.metrics.values())
            run.spared += _stamped_record(event, step, now)

    def _earlier_values(
        self, log: _EventLog, run: _Run, names: List[str]
    ) -> Iterator[Tuple[_Parsed, _Parsed]]:
        """Yield other writers' configs and these metrics, less what we have cut off."""
        own_files = log.own_files(run.folder)
        for name in names:
            path = os.path.join(run.folder, name)
            if path in own_files:
                continue
            for event, value in _values_in(path, {_HPARAMS_TAG, *self.metrics}):
                step = event.number("step")
                # Set-up stays while the START waits, and is logged again after it.
                is_spared = step == 0 and log.when_begun is not None
                if is_spared or not run.cut or run.cut.keeps(value.text("tag"), step):
                    yield event, value

    def _has(self, tag: str, value: _Parsed) -> bool:
        """Whether a stored value is this metric, as float32."""
        stored = _encode_numbers("float", [value.number("simple_value")])
        return stored == _encode_numbers("float", [self.metrics[tag]])


# ---- Sub-runs, and resuming all runs ----


class _Curve:
    """One key of add_scalars."""

    def __init__(self, run: _Run) -> None:
        self.run = run
        self.unexported = 0  # points since export_scalars_to_json last ran

    def last_points(self, tag: str) -> List[Tuple[float, int, float]]:
        """Read back time, step and value of the points that have not been exported."""
        points: Deque[Any] = collections.deque(maxlen=self.unexported)
        for path in _event_files(self.run.folder):
            for event, value in _values_in(path, {tag}):
                stamp = event.number("wall_time"), event.number("step")
                points.append((*stamp, value.number("simple_value")))
        return list(points)


class _SubRuns:
    """The runs inside a writer's folder, by name. Slashes nest one, but never out."""

    # These stand here, as a writer that an earlier version has pickled lacks them.
    _on_disk = True
    _cut: Optional[_Cut] = None  # of the last resume or purge, for runs not yet met
    _cutter = 0  # the id of the process that set it; a copy must not cut again

    def __init__(self, main: _Run, on_disk: bool) -> None:
        self._main = main
        self._on_disk = on_disk
        self._runs: Dict[str, _Run] = {}
        self.curves: Dict[Tuple[str, str], _Curve] = {}  # by main tag and key
        self.has_forgotten = False
        self._last_trial = 1  # the run without a number counts as the first

    def __getstate__(self) -> Dict[str, object]:
        copies = dict(_runs=self._runs.copy(), curves=self.curves.copy())
        return dict(vars(self), **copies, _cut=None)

    def new_curve(self, log: _EventLog, main_tag: str, key: str) -> _Curve:
        """Start a key of add_scalars. A resume or purge reaches its run only now."""
        run = self._named(f"{main_tag.replace('/', '_')}_{key}")
        may_cut = self._cutter == os.getpid() and not self.has_forgotten
        if self._cut and may_cut and not run.cut:
            run.cut = self._cut.for_folder(run.folder)
            if not log.when_begun:
                run.write_start(log, time.time())
        self.curves[main_tag, key] = _Curve(run)
        return self.curves[main_tag, key]

    def add_trial(self, log: _EventLog, name: str, trial: _Trial) -> _Run:
        """Log it to the run called `name` ("" and "." are the main one), or beside."""
        folder = self._main.folder
        is_main = os.path.normpath(os.path.join(folder, name)) == folder
        run = self._main if is_main else self._named(name)
        log.check_and_rescue(run.folder)

        # Only a run that is named again takes its config again, with new metrics.
        has_room = run.config is None or (name != "" and run.config == trial.config)
        verdict = trial.verdict(log, run) if has_room else _CLASHES
        if verdict == _CLASHES:
            is_crowded = len(_event_file_names(run.folder)) > _CROWDED
            stem = "hparams" if is_main else name
            run, verdict = self._numbered_run(log, stem, trial, is_crowded)
            if not is_main:  # later calls with this name go there too
                self._runs[name] = run

        if verdict == _REPEATS:
            trial.count_as_logged(run)
        else:
            trial.log_to(log, run)
        return run

    def progress(self) -> Dict[str, object]:
        """Return how far each run has got, by its own name. The main run's is ""."""
        runs = {name: run for name, run in self._runs.items() if run.name == name}
        runs[""] = self._main
        return {name: run.tags.progress() for name, run in runs.items()}

    def purge(self, log: _EventLog, step: int) -> None:
        """Hide all from a step on: in the main run now, and in a curve's when used."""
        self._main.cut = self._cut = _Cut(step - 1, {}, unlisted=step - 1)
        self._cutter = os.getpid()
        self._main.write_start(log, time.time())

    def resume(self, log: _EventLog, listed: Mapping[str, _Cut], others: _Cut) -> None:
        """Set each run back: by its name in `listed`, or else as one of the `others`.

        In a job that has begun, this is a rollback, and hides the rest at once. Any
        other caller may be a mere onlooker, so nothing is hidden until it begins.
        """
        self._cut = others
        self._cutter = os.getpid()
        cuts = {
            self._named(name) if name else self._main: cut
            for name, cut in listed.items()
        }
        for run in {self._main, *[curve.run for curve in self.curves.values()]}:
            if run not in cuts:
                cuts[run] = others.for_folder(run.folder)
        for run in list(self._runs.values()):
            run.cut = None
        for run, cut in cuts.items():
            run.cut = cut
            run.tags.set_back(cut)

        if log.has_begun:
            for run in cuts:
                run.write_start(log, time.time())
        elif self._on_disk:
            log.when_begun = functools.partial(self._take_over, log, time.time())

    def _take_over(self, log: _EventLog, resumed_at: float) -> None:
        """Write the STARTs that have waited for the job to begin."""
        has_hidden_a_history = False
        for run in dict.fromkeys([self._main, *self._runs.values()]):
            paths = _event_files(run.folder)
            if not run.cut or not (paths or run is self._main):
                continue
            # A copy of this writer, or another rank, may have been quicker to go on. A
            # START would hide all that it logs, unless ours is read first.
            own = log.own_files(run.folder)
            others = [path for path in paths if path not in own]
            earlier = [path for path in others if not own or path < own[-1]]
            if any(_holds_training(path, resumed_at) for path in earlier):
                continue
            run.write_start(log, resumed_at)
            if run.cut.hides_all():
                has_hidden_a_history |= any(map(_holds_training, earlier))
        if has_hidden_a_history:
            _warn(
                f"resume() found no state, so what {self._main.folder} has logged "
                "before is hidden; if the job should have gone on, check the folder of "
                "its checkpoints, and delete this attempt's event files to see it again"
            )

    def _named(self, name: str) -> _Run:
        if name not in self._runs:
            if len(self._runs) >= _MAX_REMEMBERED:
                self._runs = {}
                self.curves = {}
                self.has_forgotten = True
            run = self._runs[name] = _Run(self._folder(name))
            run.name = name
            if self._on_disk:
                _announce_run(run.folder)
        return self._runs[name]

    def _folder(self, name: str) -> str:
        return functools.reduce(_subfolder, name.split("/"), self._main.folder)

    def _numbered_run(
        self, log: _EventLog, stem: str, trial: _Trial, is_crowded: bool
    ) -> Tuple[_Run, str]:
        """Claim the folder <stem>-<number>, with a number past those that are taken.

        A restarted job may have made this very call: in the next folder, if it repeats
        its calls in order, or in one of the last few. A crowded run is a sweep's.
        """
        while True:
            self._last_trial += 1
            name = f"{stem}-{self._last_trial}"
            try:
                os.makedirs(self._folder(name))
                return self._named(name), _FITS
            except FileExistsError:  # earlier writers may have left thousands
                highest = _highest_trial_beside(self._folder(name))

            taken = range(self._last_trial, highest + 1)
            likeliest = {*taken[:1], *taken[-_RECENT_TRIALS:]}
            for number in [] if is_crowded else sorted(likeliest):
                name = f"{stem}-{number}"
                if trial.verdict(log, _Run(self._folder(name))) == _REPEATS:
                    self._last_trial = number
                    return self._named(name), _REPEATS
            self._last_trial = max(self._last_trial, highest)


def _highest_trial_beside(folder: str) -> int:
    """Return the highest number among the folders that are named like <stem>-7."""
    parent, name = os.path.split(folder)
    stem = name.rpartition("-")[0]
    pattern = re.compile(re.escape(stem) + "-([0-9]{1,9})")
    matches = map(pattern.fullmatch, _names_in(parent))
    return max([int(match[1]) for match in matches if match], default=0)


# ---- How a job ends ----

_LONGEST_ENDING = 500  # characters


def _exception_in_flight() -> Optional[BaseException]:
    """The one being handled; or, for an atexit handler, the one that ended a script."""
    is_interactive = hasattr(sys, "ps1")  # there, a program outlives its exceptions
    uncaught = None if is_interactive else getattr(sys, "last_value", None)
    return sys.exc_info()[1] or uncaught


def _ending(error: Optional[BaseException]) -> str:
    """Return "finished", or "stopped" or "failed" with a colon and the exception."""
    is_exit = isinstance(error, SystemExit)
    status = getattr(error, "code", None) if is_exit else None
    if error is None or (is_exit and status in (None, 0)):
        return "finished"

    is_stop = isinstance(error, KeyboardInterrupt) or status == 128 + 15  # SIGTERM
    words = ["stopped" if is_stop else "failed", _type_name(error)]
    with contextlib.suppress(Exception):  # its __str__ may fail
        words += _valid_text(error).strip().splitlines()[:1]
    return ": ".join(words)[:_LONGEST_ENDING]


def _log_ending(log: _EventLog, folder: str, error: Optional[BaseException]) -> None:
    """Log a STOP to a writer's folder and to each that it has used, if it can."""
    ending = _ending(error)
    if ending == log.ending:
        return
    record = _session_record(_SESSION_STOP, ending, 0, time.time())
    for each in {folder, *map(os.path.dirname, log.created)}:
        if os.path.isdir(each):  # else it was tidied away on purpose
            with contextlib.suppress(OSError):
                log.append(each, record, time.time())
    log.ending = ending  # even if unwritten, or a later close() would log "finished"


# ======================================================================================
# Writer
# ======================================================================================


def _log_folder(given: Optional[_Path], comment: str) -> str:
    """Return the absolute path of a writer's folder."""
    if not given:
        given = f"runs/{time.strftime('%b%d_%H-%M-%S')}_{_host_name()}{comment}"
    folder = os.fsdecode(given)

    # pathlib leaves only one of a URL's two slashes, and on Windows turns it round.
    as_url = folder.replace(os.sep, "/")
    # file:///path, file://localhost/path or file:/path
    local = re.fullmatch(r"file:(?://|//localhost|)(/(?!/).*)", as_url, re.IGNORECASE)
    if local:
        import urllib.parse  # rarely needed, and only to decode %20 and the like

        folder = urllib.parse.unquote(local[1], errors="surrogateescape")
        if _ON_WINDOWS:
            folder = re.sub(r"^/(?=[A-Za-z]:)", "", folder)  # "/C:/runs"
    elif re.match(r"([A-Za-z][A-Za-z0-9+.-]+:)+/", as_url):  # Keras adds a scheme
        raise ValueError(
            f"log_dir {folder!r} is a URL; log to a local folder, "
            "or mount the bucket and log to the mount"
        )
    return os.path.abspath(folder)


class _Computed:
    """An attribute that is computed. Unlike a property, it can also be assigned."""

    def __init__(self, compute: Callable[["Writer"], object]) -> None:
        self._compute = compute

    def __get__(self, owner: Optional["Writer"], kind: object = None) -> Any:
        return self if owner is None else self._compute(owner)


class Writer:
    """Writes a run for TensorBoard, as torch.utils.tensorboard.SummaryWriter does.

    `log_dir` (or `logdir`) is created at once; the default is runs/<date>_<host> plus
    `comment`. `purge_step` hides what earlier files hold from that step on. Nothing is
    queued, so `max_queue` is unused. Every `flush_secs`, an event also calls flush().
    The file is named <filename_prefix>.out.tfevents.<time>.<host><filename_suffix>.
    With `write_to_disk=False`, calls are checked, but no folder or log is created.
    With `log_status=True`, closing logs whether the job finished, was stopped or
    failed, with the first line of the exception in flight.

    In every method:

    - A `global_step` of None means one past the tag's last step, from 0. `walltime` is
      in seconds since 1970, and None means now.
    - An array is nested lists, a buffer, or an array of NumPy, torch, JAX, pandas or
      their like. Masked values and pandas.NA count as NaN.
    - A wrong call raises TypeError or ValueError and writes nothing. Data that has to
      be left out draws one warning for each tag and cause. A full disk is an OSError.

    Threads, forked children, pickled copies and signal handlers may all log.
    """

    _reporter: Optional[int] = None  # the id of the process that logs the status

    def __init__(
        self,
        log_dir: Optional[_Path] = None,
        comment: str = "",
        purge_step: Optional[int] = None,
        max_queue: int = 10,
        flush_secs: Optional[float] = 120,
        filename_suffix: str = "",
        *,
        filename_prefix: str = "events",
        logdir: Optional[_Path] = None,
        write_to_disk: bool = True,
        log_status: bool = False,
    ) -> None:
        if log_dir and logdir:
            raise TypeError(
                f"give log_dir or logdir, not both: got {log_dir!r} and {logdir!r}"
            )
        folder = _log_folder(log_dir or logdir, comment)
        if os.path.dirname(filename_prefix + filename_suffix):
            raise ValueError(
                "the prefix and suffix cannot hold a path: "
                f"got {filename_prefix!r}, {filename_suffix!r}"
            )
        with _ErrorsAbout("purge_step"):
            purge_step = None if purge_step is None else _checked_step(purge_step)
        with _ErrorsAbout("flush_secs"):
            flush_secs = math.inf if flush_secs is None else _number(flush_secs)

        if write_to_disk:
            os.makedirs(folder, exist_ok=True)
            _announce_run(folder)
        if "tfevents" in os.path.basename(folder):
            _warn(
                f"TensorBoard's Python loader skips {folder!r}: "
                "'tfevents' is in its name"
            )

        self.log_dir = self.logdir = folder
        self._run = _Run(folder)
        self._sub_runs = _SubRuns(self._run, write_to_disk)
        self._write_to_disk = write_to_disk
        log_class = _EventLog if write_to_disk else _NoLog
        self._new_event_log = functools.partial(
            log_class, folder, filename_prefix, filename_suffix, flush_secs
        )
        self._event_logs: Dict[int, _EventLog] = {}  # by process id
        if log_status:
            self._reporter = os.getpid()
        if purge_step is not None:
            self._sub_runs.purge(self._event_log(), purge_step)

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, *exception: Any) -> None:
        # close() alone would also blame an exception that is being handled further out.
        if self._reporter == os.getpid():
            log = self._event_log()
            with log.lock:
                _log_ending(log, self._run.folder, exception[1] if exception else None)
        self.close()

    def __getstate__(self) -> Dict[str, object]:
        # A copy starts its own files, and its closing is not the end of the job.
        return dict(vars(self), _event_logs={}, _reporter=None)

    def _event_log(self) -> _EventLog:
        """Return this process's event files. After a fork, let go of the parent's."""
        log = self._event_logs.get(_cached_process_id or os.getpid())
        if log:
            return log

        _cache_process_id()
        process_id = os.getpid()
        if process_id not in self._event_logs:
            for parent_id in set(self._event_logs) - {process_id}:
                self._event_logs.pop(parent_id, None)
            # Of several threads that get here at once, one wins.
            self._event_logs.setdefault(process_id, self._new_event_log())
        return self._event_logs[process_id]

    def _append(
        self,
        entry: _Entry,
        step: Optional[int] = None,
        walltime: Optional[float] = None,
    ) -> None:
        log = self._event_log()
        with log.lock:
            self._run.append(log, entry, step, walltime)

    # ---- The file ----

    # Frameworks reach for torch's inner writers. This one has what they use of both.
    file_writer = _Computed(lambda writer: writer)
    event_writer = _Computed(lambda writer: writer)
    _file_name = _Computed(lambda writer: writer.filename)

    def _get_file_writer(self) -> "Writer":
        """Frameworks call this, to reach add_summary and add_event."""
        return self

    def get_logdir(self) -> str:
        """Return the run's folder, as an absolute path."""
        return self.log_dir

    @property
    def filename(self) -> str:
        """The path of the current event file, which is created if need be."""
        log = self._event_log()
        with log.lock:
            return log.open()

    @_uncompiled
    def open(self) -> None:
        """Create the event file now, not at the first event. Repeatable."""
        log = self._event_log()
        with log.lock:
            log.open()

    @_uncompiled
    def flush(self, sync: bool = False) -> None:
        """Make what was logged visible from other machines, as on a mounted bucket.

        With `sync`, also make it survive a power cut; that reaches no file that close()
        has closed. A kill needs neither.
        """
        log = self._event_log()
        with log.lock:
            log.flush(sync)

    @_uncompiled
    def close(self) -> None:
        """Close the event files. Repeatable; a later event starts a new file."""
        log = self._event_log()
        with log.lock:
            if self._reporter == os.getpid() and not log.ending:
                _log_ending(log, self._run.folder, _exception_in_flight())
            log.close()

    # ---- Numbers and text ----

    # Not @_uncompiled, which would add a tenth to its time. It only calls item().
    def add_scalar(
        self,
        tag: str,
        scalar_value: _NumberLike,
        global_step: Optional[int] = None,
        walltime: Optional[float] = None,
        new_style: bool = False,
        double_precision: bool = False,
        *,
        display_name: str = "",
        summary_description: str = "",
    ) -> None:
        """Log one number: whatever float() takes, or an array of one element.

        It is stored as float32, and what overflows becomes infinite. `new_style` stores
        it as a tensor, and `double_precision` also keeps the float64 beside it.
        """
        if new_style or double_precision or display_name or summary_description:
            options = new_style, double_precision, display_name, summary_description
            with _errors_about_tag(tag):
                entry = _scalar_entry(tag, scalar_value, *options)
                self._append(entry, global_step, walltime)
            return

        if type(scalar_value) is not float:  # before the lock: a device may take long
            try:
                scalar_value = _number(scalar_value)
            except (TypeError, ValueError):  # only then is the tag spelled out
                with _errors_about_tag(tag):
                    raise
        process_id = _cached_process_id or os.getpid()  # spelled out, to save a call
        log = self._event_logs.get(process_id) or self._event_log()
        with log.lock:
            self._run.append_scalar(log, tag, scalar_value, global_step, walltime)

    @_uncompiled
    def add_metrics(
        self,
        metrics: _Tree,
        global_step: Optional[int] = None,
        walltime: Optional[float] = None,
    ) -> None:
        """Log each value of a mapping under its own tag, all in one event.

        It may nest mappings, dataclasses and lists of those, whose keys are joined with
        "/". Values are as for add_scalar, and None is skipped. Those on a device come
        in one transfer. With no step, it is one past the highest last step of the tags.
        """
        log = self._event_log()
        with _ErrorsAbout("metrics"):
            numbers = _take_metrics(metrics)
            if numbers:
                with log.lock:
                    self._run.append_metrics(log, numbers, global_step, walltime)

    @_uncompiled
    def add_parameters(
        self,
        model: _Tree,
        global_step: Optional[int] = None,
        *,
        gradients: _Tree = None,
        histograms: bool = False,
    ) -> None:
        """Log the L2 norm of every weight and gradient, and of all, in one event.

        `model` is a torch module or a tree of arrays. `gradients` is a tree like it,
        and by default the tensors' .grads. The tags are weight_norm/<name>,
        grad_norm/<name>, norm/weights and norm/gradients; with `histograms`, also
        weights/<name> and gradients/<name>, of at most 64 buckets. Quantized and lazy
        weights are left out, with a warning. A sharded tensor is a ValueError.
        """
        log = self._event_log()
        with _ErrorsAbout("parameters"):
            norms, the_rest = _watch_parameters(model, gradients, histograms)
            with log.lock:
                step = _step(global_step, map(self._run.tags.find_or_add, norms))
                if norms:
                    self._run.append_metrics(log, norms, step, None)
                self._run.append(log, the_rest, step)

    @_uncompiled
    def add_scalar_series(
        self,
        tag: str,
        values: _ArrayLike,
        steps: _ArrayLike = None,
        walltimes: _ArrayLike = None,
    ) -> None:
        """Log a whole curve: the events of one add_scalar per value, much sooner.

        The arrays are flat and of one length, but `walltimes` may be one number.
        Without `steps`, they count on from the tag's last.
        """
        log = self._event_log()
        with _errors_about_tag(tag):
            values = _array(values)
            with log.lock:
                first_step = self._run.tags.find_or_add(tag).step + 1
                series = _take_series(values, steps, walltimes, first_step)
                self._run.append_series(log, tag, series)

    @_uncompiled
    def add_scalars(
        self,
        main_tag: str,
        tag_scalar_dict: Mapping[Any, _NumberLike],
        global_step: Optional[int] = None,
        walltime: Optional[float] = None,
    ) -> None:
        """Log several curves to one chart, each in a sub-run named <main_tag>_<key>."""
        log = self._event_log()
        subject = _errors_about_tag(main_tag)
        with subject:
            values = _numbers_by_name(tag_scalar_dict)
        with subject, log.lock:
            chart = self._run.counter("add_scalars", main_tag)
            step = _step(global_step, [chart])
            walltime = _wall_time(walltime)
            for key, value in values.items():
                curve = self._sub_runs.curves.get((main_tag, key))
                curve = curve or self._sub_runs.new_curve(log, main_tag, key)
                curve.run.append_scalar(log, main_tag, value, step, walltime)
                curve.unexported += 1
            chart.step = step

    @_uncompiled
    def export_scalars_to_json(self, path: _Path) -> None:
        """Save what add_scalars has logged since the last export, as tensorboardX does.

        The file holds {"<log_dir>/<main_tag>/<key>": [[time, step, value], ...]}. The
        points are read back from the event files, so their values are float32, and no
        one else may be logging that tag to those sub-runs.
        """
        log = self._event_log()
        with log.lock:
            log.park_sub_runs()
            if self._sub_runs.has_forgotten:
                _warn(f"only the latest of over {_MAX_REMEMBERED} curves are exported")
            curves = self._sub_runs.curves
            exported = {
                os.sep.join([self.log_dir, tag, key]): curve.last_points(tag)
                for (tag, key), curve in curves.items()
                if curve.unexported and self._write_to_disk
            }
            _tidy_and_replace(os.fsdecode(path), [json.dumps(exported).encode("ascii")])
            for curve in curves.values():
                curve.unexported = 0

    @_uncompiled
    def add_text(
        self,
        tag: str,
        text_string: str,
        global_step: Optional[int] = None,
        walltime: Optional[float] = None,
        *,
        verbatim: bool = False,
    ) -> None:
        """Log Markdown under <tag>/text_summary; with `verbatim`, text as it is."""
        with _errors_about_tag(tag):
            self._append(_text_entry(tag, text_string, verbatim), global_step, walltime)

    @_uncompiled
    def add_histogram(
        self,
        tag: str,
        values: _ArrayLike,
        global_step: Optional[int] = None,
        bins: _Bins = "tensorflow",
        walltime: Optional[float] = None,
        max_bins: Optional[int] = None,
    ) -> None:
        """Log the distribution of an array's finite values.

        `bins` may also be "auto", a count, rising edges or, with NumPy loaded, one of
        its estimators. `max_bins` merges neighbours, to under twice that many.
        """
        with _errors_about_tag(tag):
            (entry,) = _histogram_entries({tag: values}, bins, max_bins)
            self._append(entry, global_step, walltime)

    @_uncompiled
    def add_histogram_raw(
        self,
        tag: str,
        min: _NumberLike,
        max: _NumberLike,
        num: _NumberLike,
        sum: _NumberLike,
        sum_squares: _NumberLike,
        bucket_limits: _ArrayLike,
        bucket_counts: _ArrayLike,
        global_step: Optional[int] = None,
        walltime: Optional[float] = None,
    ) -> None:
        """Log a histogram counted elsewhere. Each count has its right edge as limit."""
        statistics = dict(min=min, max=max, num=num, sum=sum, sum_squares=sum_squares)
        with _errors_about_tag(tag):
            entry = _raw_histogram_entry(tag, statistics, bucket_limits, bucket_counts)
            self._append(entry, global_step, walltime)

    @_uncompiled
    def add_tensor(
        self,
        tag: str,
        tensor: _ArrayLike,
        global_step: Optional[int] = None,
        walltime: Optional[float] = None,
    ) -> None:
        """Store an array with its dtype and shape. No dashboard shows it."""
        with _errors_about_tag(tag):
            array = _array(tensor)
            holds_audio = self._run.kind_of(tag) == "audio"
            if holds_audio and not _suits_dashboard(list(array.shape), "audio"):
                raise ValueError("empty rows under a tag of audio stop TensorBoard")
            self._append(_tensor_entry(tag, array), global_step, walltime)

    @_uncompiled
    def add_pr_curve(
        self,
        tag: str,
        labels: _ArrayLike,
        predictions: _ArrayLike,
        global_step: Optional[int] = None,
        num_thresholds: int = 127,
        weights: _ArrayLike = None,
        walltime: Optional[float] = None,
    ) -> None:
        """Log precision against recall, from labels of 0 or 1 and predictions in 0..1.

        `weights` is one number or one per label. There are at most 127 thresholds.
        """
        with _errors_about_tag(tag):
            entry = _pr_curve_entry(tag, labels, predictions, weights, num_thresholds)
            self._append(entry, global_step, walltime)

    @_uncompiled
    def add_pr_curve_raw(
        self,
        tag: str,
        true_positive_counts: _ArrayLike,
        false_positive_counts: _ArrayLike,
        true_negative_counts: _ArrayLike,
        false_negative_counts: _ArrayLike,
        precision: _ArrayLike,
        recall: _ArrayLike,
        global_step: Optional[int] = None,
        num_thresholds: int = 127,
        weights: _ArrayLike = None,
        walltime: Optional[float] = None,
    ) -> None:
        """Log a curve computed elsewhere, as six flat arrays with an item a threshold.

        `num_thresholds` and `weights` are unused.
        """
        rows = [
            true_positive_counts,
            false_positive_counts,
            true_negative_counts,
            false_negative_counts,
            precision,
            recall,
        ]
        with _errors_about_tag(tag):
            self._append(_raw_pr_curve_entry(tag, rows), global_step, walltime)

    # ---- Media ----

    @_uncompiled
    def add_image(
        self,
        tag: str,
        img_tensor: _ArrayLike,
        global_step: Optional[int] = None,
        walltime: Optional[float] = None,
        dataformats: str = "CHW",
    ) -> None:
        """Log an array, a Pillow image, or the bytes of a PNG, JPEG or GIF file.

        `dataformats` names the axes: Channels (1, 3 or 4), Height and Width. HWC and HW
        are recognised where CHW cannot fit. Floats and bools are 0..1 and integers
        0..255; the rest is clipped, and NaN is black.
        """
        with _errors_about_tag(tag):
            entry = _images_entry(tag, img_tensor, dataformats, _IMAGE_LAYOUTS)
            self._append(entry, global_step, walltime)

    @_uncompiled
    def add_images(
        self,
        tag: str,
        img_tensor: _ArrayLike,
        global_step: Optional[int] = None,
        walltime: Optional[float] = None,
        dataformats: str = "NCHW",
    ) -> None:
        """Log N images as a grid, eight to a row. Pixels are as for add_image."""
        with _errors_about_tag(tag):
            entry = _images_entry(tag, img_tensor, dataformats, _BATCH_LAYOUTS)
            self._append(entry, global_step, walltime)

    @_uncompiled
    def add_image_with_boxes(
        self,
        tag: str,
        img_tensor: _ArrayLike,
        box_tensor: _ArrayLike,
        global_step: Optional[int] = None,
        walltime: Optional[float] = None,
        rescale: float = 1,
        dataformats: str = "CHW",
        labels: Union[str, Iterable[object], None] = None,
    ) -> None:
        """Log an image, as for add_image, with a box for each row (x1, y1, x2, y2).

        Boxes are in pixels and are clipped to the image; one with a NaN is left out.
        `labels` has a text for each box. `rescale` resizes the image and its boxes.
        """
        with _errors_about_tag(tag):
            entry = _boxes_entry(
                tag, img_tensor, dataformats, rescale, box_tensor, labels
            )
            self._append(entry, global_step, walltime)

    @_uncompiled
    def add_figure(
        self,
        tag: str,
        figure: _Foreign,
        global_step: Optional[int] = None,
        close: bool = True,
        walltime: Optional[float] = None,
    ) -> None:
        """Log a matplotlib figure, or a list of one size as a grid; then close them."""
        figures = figure if isinstance(figure, (list, tuple)) else [figure]
        with _errors_about_tag(tag):
            self._append(_figures_entry(tag, figures), global_step, walltime)

        pyplot = _loaded("matplotlib.pyplot")
        if close and pyplot:
            for each in figures:
                pyplot.close(each)

    @_uncompiled
    def add_video(
        self,
        tag: str,
        vid_tensor: _ArrayLike,
        global_step: Optional[int] = None,
        fps: float = 4,
        walltime: Optional[float] = None,
        dataformats: str = "NTCHW",
    ) -> None:
        """Log N clips of T frames, side by side, as an animated PNG.

        Pixels are as for add_image.
        """
        with _errors_about_tag(tag):
            entry = _video_entry(tag, vid_tensor, dataformats, fps)
            self._append(entry, global_step, walltime)

    @_uncompiled
    def add_audio(
        self,
        tag: str,
        snd_tensor: _ArrayLike,
        global_step: Optional[int] = None,
        sample_rate: int = 44100,
        walltime: Optional[float] = None,
    ) -> None:
        """Log mono, or stereo on either axis. Floats are -1..1, integers 16 bits."""
        with _errors_about_tag(tag):
            entry = _audio_entry(tag, snd_tensor, sample_rate)
            self._append(entry, global_step, walltime)

    @_uncompiled
    def add_mesh(
        self,
        tag: str,
        vertices: _ArrayLike,
        colors: _ArrayLike = None,
        faces: _ArrayLike = None,
        config_dict: Optional[Mapping[str, object]] = None,
        global_step: Optional[int] = None,
        walltime: Optional[float] = None,
    ) -> None:
        """Log a mesh or a point cloud. Each part is [batch, n, 3] or [n, 3].

        Colours are 0..255. `config_dict` configures the three.js scene.
        """
        parts = dict(VERTEX=vertices, FACE=faces, COLOR=colors)
        with _errors_about_tag(tag):
            self._append(_mesh_entry(tag, parts, config_dict), global_step, walltime)

    @_uncompiled
    def add_embedding(
        self,
        mat: _ArrayLike,
        metadata: _ArrayLike = None,
        label_img: _ArrayLike = None,
        global_step: Optional[int] = None,
        tag: str = "default",
        metadata_header: Optional[Sequence[str]] = None,
        *,
        binary: bool = False,
    ) -> None:
        """Write a matrix of [points, dimensions] for the projector.

        `metadata` has a label for each point; or a row of labels, if it is a pandas
        table or `metadata_header` names the columns. `label_img` is NCHW. `binary`
        stores the matrix as float32, and not as text, which is five times as large.
        """
        log = self._event_log()
        subject = _errors_about_tag(tag)
        with subject:
            points = _cast(mat, "float32") if binary else _array(mat)
        with subject, log.lock:
            known = self._run.counter("add_embedding", tag)
            step = _step(global_step, [known])
            if not _size(points):
                self._run.append(log, _nothing(tag), step)
                return

            embedding = _take_embedding(points, metadata, metadata_header, label_img)
            if binary and not _passes_for_binary(points):
                binary = False
                cause = (
                    "TensorBoard would misread it in binary, so it is stored as text"
                )
                self._run.warn_once([_Problem(cause, tag=tag)], step)
            if self._write_to_disk:
                _write_embedding(self._run.folder, tag, step, embedding, binary)
            log.open()  # TensorBoard looks only in folders that have an event file
            known.step = step

    # ---- The run as a whole ----

    @_uncompiled
    def add_custom_scalars(self, layout: Mapping[str, Mapping[str, _Chart]]) -> None:
        """Lay out charts: {category: {title: ["Multiline" or "Margin", [tag, ...]]}}.

        A line's tag is a regular expression. A margin chart has three tags: value,
        lower bound and upper bound. The latest layout replaces earlier ones.
        """
        tag = "custom_scalars__config__"
        with _errors_about_tag(tag):
            self._append(_layout_entry(tag, layout))

    def add_custom_scalars_multilinechart(
        self, tags: Sequence[str], category: str = "default", title: str = "untitled"
    ) -> None:
        """Lay out one chart with a line for each tag."""
        self.add_custom_scalars({category: {title: ["Multiline", tags]}})

    def add_custom_scalars_marginchart(
        self, tags: Sequence[str], category: str = "default", title: str = "untitled"
    ) -> None:
        """Lay out one chart from three tags: value, lower bound and upper bound."""
        self.add_custom_scalars({category: {title: ["Margin", tags]}})

    @_uncompiled
    def add_hparams(
        self,
        hparam_dict: _Config,
        metric_dict: Optional[Mapping[Any, _NumberLike]] = None,
        hparam_domain_discrete: object = None,
        run_name: Optional[str] = None,
        global_step: Optional[int] = None,
        *,
        name: Optional[str] = None,
    ) -> None:
        """Log a config, and final metrics, to this run or to the sub-run `run_name`.

        The config is a mapping, an argparse.Namespace or a dataclass. Nested keys are
        joined with dots, and what is no number or bool shows as text.

        Every curve of the run becomes a metric. A metric at a step that this writer has
        passed goes one past its last. A numbered sub-run is used instead if this writer
        has given the run a config, if the run shows another config and has one of the
        metrics, or if a metric would erase part of another writer's curve. A call that
        an earlier writer has made, as at each restart of a job, adds nothing.

        `name` is tensorboardX's word for `run_name`. `hparam_domain_discrete` is
        unused, as TensorBoard finds the domains itself.
        """
        log = self._event_log()
        with _ErrorsAbout("hparams"), log.lock:
            config = _hparams_entry(hparam_dict)
            metrics = _numbers_by_name({} if metric_dict is None else metric_dict)
            "".join(metrics).encode("utf-8")  # refuse a lone surrogate before any write
            step = None if global_step is None else _checked_step(global_step)
            if not self._write_to_disk:
                return

            trial = _Trial(config, metrics, step)
            run = self._sub_runs.add_trial(log, str(run_name or name or ""), trial)
            if run is not self._run:
                log.park_sub_runs()  # a sweep may keep hundreds of writers

    @_uncompiled
    def add_graph(
        self,
        model: _Foreign,
        input_to_model: _Foreign = None,
        verbose: bool = False,
        use_strict_trace: bool = True,
        *,
        kwargs: Optional[Mapping[str, object]] = None,
        profile: bool = False,
    ) -> None:
        """Log a graph: an iterable of Node, a GraphDef, or a torch module.

        A module is run in eval mode, on `input_to_model` (one argument, or a list or
        tuple of them) and `kwargs`, and is put back as this file's header says. Its own
        errors come through. `profile` also logs each node's time and memory, under the
        tag "forward"; that and `kwargs` need torch 2. A traced or scripted module needs
        no input. `verbose` prints the nodes. A later graph replaces an earlier one.
        """
        stats: List[_NodeStats] = []
        if _is_torch_model(model):
            self._event_log()  # if the model holds this writer, the lock protects it
            model, stats = _torch_graph(
                model, input_to_model, kwargs, use_strict_trace, profile, verbose
            )
            if verbose:
                print(*model, sep="\n")
        elif profile:
            raise TypeError(
                f"graph: profile needs a torch module, got {_type_name(model)}"
            )

        with _ErrorsAbout("graph"):
            self._append_graph(_graph_def(model))
        if profile:
            self.add_run_metadata(stats, "forward")

    @_uncompiled
    def add_onnx_graph(self, prototxt: _Path) -> None:
        """Log the graph of the .onnx file at this path, without the onnx package."""
        with _ErrorsAbout("graph"):
            _expect(prototxt, (str, os.PathLike), "the path of an .onnx file")
            self._append_graph(_graph_def(_onnx_nodes(os.fsdecode(prototxt))))

    def _append_graph(self, graph_def: bytes) -> None:
        self._append(_graph_entry(graph_def))
        self._run.node_names = _node_names(graph_def)

    @_uncompiled
    def add_run_metadata(
        self,
        run_metadata: Union[Iterable[_NodeStats], _Serialized],
        tag: str,
        global_step: Optional[int] = None,
    ) -> None:
        """Log the time and memory of the graph's nodes.

        Give a RunMetadata, or for each node a dict with the fields of NodeExecStats:
        {"node_name": "a", "all_end_rel_micros": 9, "memory": [{"total_bytes": 64}]}.
        It may also name a "device". If none is in this writer's graph, it warns.
        """
        with _errors_about_tag(tag):
            entry = _run_metadata_entry(tag, run_metadata, self._run.node_names)
            self._append(entry, global_step)

    # ---- Messages that were built elsewhere ----

    @_uncompiled
    def add_summary(
        self,
        summary: _Serialized,
        global_step: Optional[int] = None,
        walltime: Optional[float] = None,
    ) -> None:
        """Log a Summary: its bytes, or an object with SerializeToString().

        An empty one writes nothing. One that would stop TensorBoard is a ValueError.
        """
        with _ErrorsAbout("summary"):
            data = _serialized("Summary", summary)
            if data:
                event = _Parsed("Event", _delimited("Event", "summary", data))
                self._append_foreign(event, global_step, walltime)

    @_uncompiled
    def add_event(
        self,
        event: Union[_Serialized, _Fields],
        step: Optional[int] = None,
        walltime: Optional[float] = None,
    ) -> None:
        """Log an Event: bytes, an object with SerializeToString(), or a dict of fields.

        proto_wire.read_events gives such dicts. `step` and `walltime` override the
        event's own; with no time at all, it is now. An event that would stop
        TensorBoard is a ValueError.
        """
        with _ErrorsAbout("event"):
            if isinstance(event, Mapping):
                event = _encode("Event", _as_builtins(event))
            parsed = _Parsed("Event", _serialized("Event", event))
            if step is None:
                step = parsed.number("step")
            if walltime is None and "wall_time" in parsed.names():
                walltime = parsed.number("wall_time")
            self._append_foreign(parsed, step, walltime)

    def _append_foreign(
        self, event: _Parsed, step: Optional[int], walltime: Optional[float]
    ) -> None:
        log = self._event_log()
        with log.lock:
            entry = _foreign_entry(event, self._run.kind_of)
            meta_graph = event.blob("meta_graph_def")
            if meta_graph and not self._run.kind_of(_GRAPH_TAG):
                # In a run without a graph, TensorBoard parses all of a meta graph, far
                # more than is validated here. So its graph goes first.
                graph = _Parsed("MetaGraphDef", meta_graph).child("graph_def")
                self._run.append(log, _graph_entry(graph.data), step, walltime)
            self._run.append(log, entry, step, walltime)
            if "graph_def" in event.names():
                self._run.node_names = _node_names(event.blob("graph_def"))


SummaryWriter = Writer

# ---- 8< ---- If you only log, you may delete all from this line on. ---- 8< ----

__all__ += [
    "Checkpoint",
    "Checkpoints",
    "install",
    "load_state",
    "load_weights",
    "save_state",
    "save_weights",
]


# ======================================================================================
# Weights (https://github.com/huggingface/safetensors#format)
# ======================================================================================
#
# A safetensors file is:  size of the header: u64 | header: JSON | the arrays' bytes

_MAX_HEADER = 100_000_000  # bytes; the safetensors package has the same limit
_METADATA_KEY = "__metadata__"
_STRINGS_KEY = "tfevents_lite_strings"  # in the metadata: the arrays that are strings
_SAFETENSORS_DTYPES = {
    dtype.safetensors: name for name, dtype in _DTYPES.items() if dtype.safetensors
}


def _suffix(path: str, *known: str) -> str:
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in known:
        raise ValueError(f"expected a name that ends in {' or '.join(known)}")
    return suffix


# ---- Saving ----


class _Weight(NamedTuple):
    """An array that has been checked, and is taken in only when it is written.

    Taking it in may make a copy, from a GPU say, and only one is held at a time.
    """

    source: _ArrayLike
    dtype: str
    shape: Tuple[int, ...]
    string_kind: str = ""  # if it stands for one


def _string_kind(value: object) -> str:
    kinds = [kind for kind in (str, bytes, bytearray) if isinstance(value, kind)]
    return kinds[0].__name__ if kinds else ""


def _holds_strings(items: Sequence[object]) -> bool:
    return any(issubclass(kind, (str, bytes)) for kind in set(map(type, items)))


def _weight(value: _ArrayLike, stored_as: Optional[str] = None) -> _Weight:
    """Check an array. `stored_as` is the dtype that it will get, if not its own."""
    dtype = _library_of(value).dtype_taken_in(value)
    may_be_rounded = stored_as is not None and "int" in dtype
    if dtype and not may_be_rounded:
        return _Weight(value, dtype, tuple(value.shape))

    intake = _Intake(exact_in=stored_as or "float64")
    array = intake.array(value)
    if stored_as:
        intake.check(array)
    return _Weight(array, array.dtype, array.shape)


def _take_weights(
    arrays: _Tree, prefix: str = "", stored_as: Optional[str] = None
) -> Dict[str, _Weight]:
    """Check those arrays of a tree whose dotted names start with `prefix`."""
    for key in arrays if isinstance(arrays, Mapping) else ():
        _expect(key, str, "a str for each name")
    leaves = {}
    for name, leaf in _leaves(arrays, ".").items():
        # What a torch module gives by get_extra_state() may hold text, also in lists.
        if "_extra_state" in name:
            leaves.update(_leaves({name: leaf}, ".", also_splits=_holds_strings))
        else:
            leaves[name] = leaf
    chosen = [name for name in leaves if name.startswith(prefix)]
    if prefix and not chosen:
        names = _listing(list(map(repr, leaves)), most=3)
        raise ValueError(f"no name starts with the prefix {prefix!r}; got {names}")

    weights = {}
    for name in chosen:
        leaf = leaves[name]
        kind = _string_kind(leaf) if "_extra_state" in name else ""
        if kind == "str":
            leaf = leaf.encode("utf-8", "surrogatepass")
        subject = f"array {name!r}"
        if isinstance(leaf, (list, tuple)):
            subject += " (a list is one array here; save_state keeps any tree)"
        with _ErrorsAbout(subject):
            weights[name] = _weight(leaf, stored_as)._replace(string_kind=kind)
    return weights


def _taken_in(name: str, weight: _Weight) -> Array:
    with _ErrorsAbout(f"array {name!r}"):
        array = _array(weight.source)
        if len(_raw(array)) != _product(weight.shape) * _DTYPES[weight.dtype].size:
            raise ValueError("its size changed while it was being saved")
    return array


def _check_dtypes(weights: Mapping[str, _Weight], refused: Sequence[str]) -> None:
    for name, weight in weights.items():
        if weight.dtype in refused:
            raise TypeError(f"array {name!r}: this format cannot hold {weight.dtype}")


def _storage_order(weights: Mapping[str, _Weight]) -> List[str]:
    """The widest items go first, to stay aligned. Equal widths keep their order."""
    return sorted(weights, key=lambda name: -_DTYPES[weights[name].dtype].size)


# Each of the three formats checks what it can at once, and makes its chunks on demand.


def _safetensors_chunks(
    weights: Mapping[str, _Weight], metadata: Optional[Mapping[str, object]]
) -> Iterable[_Bytes]:
    _check_dtypes(weights, ["complex128"])
    if _METADATA_KEY in weights:
        raise ValueError(f"the name {_METADATA_KEY!r} is reserved")

    header: Dict[str, object] = dict.fromkeys(weights)  # in the caller's order
    order = _storage_order(weights)
    start = 0
    for name in order:
        dtype = _DTYPES[weights[name].dtype]
        shape = weights[name].shape
        if len(shape) > _MAX_DEPTH:
            raise ValueError(f"array {name!r} has over {_MAX_DEPTH} axes")
        end = start + _product(shape) * dtype.size
        header[name] = dict(
            dtype=dtype.safetensors, shape=shape, data_offsets=[start, end]
        )
        start = end
    strings = {name: w.string_kind for name, w in weights.items() if w.string_kind}
    if strings:
        metadata = {**(metadata or {}), _STRINGS_KEY: json.dumps(strings)}
    if metadata:
        pairs = dict(metadata).items()
        header[_METADATA_KEY] = {str(key): _valid_text(value) for key, value in pairs}

    text = json.dumps(header, separators=(",", ":"), ensure_ascii=False).encode("utf-8")
    text += b" " * (-len(text) % 8)
    if len(text) > _MAX_HEADER:
        raise ValueError(
            f"a header of {len(text)} bytes is past the limit of {_MAX_HEADER}"
        )
    arrays = (_raw(_taken_in(name, weights[name])) for name in order)
    return itertools.chain([struct.pack("<Q", len(text)) + text], arrays)


def _json_chunks(weights: Mapping[str, _Weight]) -> Iterable[bytes]:
    def chunks() -> Iterator[bytes]:
        yield b"{"
        separator = ""
        for name, weight in weights.items():
            shape = json.dumps(weight.shape)
            opening = (
                f'{separator}\n  {json.dumps(name)}: {{"shape": {shape}, "data": "'
            )
            yield opening.encode("ascii")
            # Whole triples of bytes, so that base64 pads only the last piece.
            for piece in _pieces(_taken_in(name, weight), 3 * 2**14):
                yield binascii.b2a_base64(_raw(_cast(piece, "float32")), newline=False)
            yield b'"}'
            separator = ","
        yield b"\n}\n"

    _check_dtypes(weights, ["complex64", "complex128"])
    return chunks()


def _text_chunks(weights: Mapping[str, _Weight]) -> Iterable[bytes]:
    def chunks() -> Iterator[bytes]:
        for name, weight in weights.items():
            words = [_one_line(name, also=" %") or "%", *map(str, weight.shape)]
            yield (" ".join(words) + "\n").encode("utf-8")
            yield from _rows_as_text(_taken_in(name, weight), " ")

    _check_dtypes(weights, ["complex64", "complex128"])
    return chunks()


def _one_line(text: str, also: str = "") -> str:
    """Percent-encode what could break a line, and the characters in `also`."""
    parts = []
    for character in _valid_text(text):
        if character.isprintable() and character not in also:
            parts.append(character)
        else:
            parts += [f"%{byte:02x}" for byte in character.encode("utf-8")]
    return "".join(parts)


@_uncompiled
def save_weights(
    path: _Path,
    arrays: _Tree,
    *,
    prefix: str = "",
    metadata: Optional[Mapping[str, Any]] = None,
) -> None:
    """Save the arrays whose names start with `prefix`, atomically and synced.

    The suffix picks the format. ".safetensors" keeps dtypes, and `metadata` as text.
    ".json" is deeplearn.js's float32 in base64. ".txt" is an export for programs in
    other languages.

    `arrays` may nest mappings, dataclasses and lists of those, whose keys are joined
    with dots; any other list counts as one array. A wrong call, a prefix that matches
    nothing, or an integer that would be rounded raises TypeError or ValueError and
    writes nothing.
    """
    path = os.fsdecode(path)
    with _ErrorsAbout(path):
        suffix = _suffix(path, ".safetensors", ".json", ".txt")
        if metadata and suffix != ".safetensors":
            raise ValueError("only .safetensors files hold metadata")

        weights = _take_weights(
            arrays, prefix, "float32" if suffix == ".json" else None
        )
        if suffix == ".safetensors":
            _tidy_and_replace(path, _safetensors_chunks(weights, metadata))
        elif suffix == ".json":
            _tidy_and_replace(path, _json_chunks(weights))
        else:
            _tidy_and_replace(path, _text_chunks(weights))


# ---- Loading ----


def _json_object(data: bytes) -> Dict[str, Any]:
    with _ErrorsAbout("cut off, or not a JSON object"):
        parsed = json.loads(data, object_pairs_hook=_unique)
        return dict(_expect(parsed, dict, "an object"))


def _sizes(entry: object, key: str) -> List[int]:
    """Return the list of sizes under a key of a JSON object."""
    sizes = _expect(entry, dict, "an object").get(key)
    if isinstance(sizes, list) and len(sizes) <= _MAX_DEPTH:  # axes are nested lists
        if all(type(size) is int and 0 <= size < 2**64 for size in sizes):
            return sizes
    raise ValueError(f"expected a list of sizes for {key}, got {sizes!r:.80}")


class _Stored(NamedTuple):
    """An array as a safetensors header describes it."""

    start: int  # from the end of the header
    end: int
    shape: List[int]
    dtype: str  # that format's name for it


def _as_unread(array: Array) -> _Unread:
    def fill(start: int, buffer: memoryview) -> None:
        buffer[:] = memoryview(_raw(array)).cast("B")[start : start + len(buffer)]

    return _Unread(array.shape, array.dtype, fill)


class _SafetensorsFile:
    """An open file whose header has been checked against its size."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file
        file_size = os.fstat(file.fileno()).st_size
        header_size = int.from_bytes(file.read(8), "little")
        self._data_start = 8 + header_size
        if self._data_start > file_size or header_size > _MAX_HEADER:
            raise ValueError(
                "cut off, or not safetensors: "
                f"its header claims {self._data_start} bytes of {file_size}"
            )

        header = _json_object(file.read(header_size))
        # Other programs put the metadata first, and the names in an order of their own.
        self.is_ours = list(header)[-1:] == [_METADATA_KEY]
        metadata = header.pop(_METADATA_KEY, None) or {}
        self.metadata: Dict[str, str] = _expect(
            metadata, dict, "an object for metadata"
        )
        self.index = {}
        for name, entry in header.items():
            with _ErrorsAbout(f"array {name!r}"):
                self.index[name] = self._stored(entry)
        self._check_coverage(file_size)

    def find(self, name: str) -> _Unread:
        stored = self.index[name]
        dtype = _SAFETENSORS_DTYPES.get(stored.dtype)
        if dtype is None:
            raise ValueError(f"unsupported dtype {stored.dtype!r:.80}")

        def fill(start: int, buffer: memoryview) -> None:
            self._file.seek(self._data_start + stored.start + start)
            if self._file.readinto(buffer) != len(buffer):
                raise ValueError("it was cut off while being read")

        return _Unread(tuple(stored.shape), dtype, fill)

    @staticmethod
    def _stored(entry: Dict[str, object]) -> _Stored:
        shape = _sizes(entry, "shape")
        start, end = _sizes(entry, "data_offsets")
        stored = _Stored(start, end, shape, str(entry.get("dtype")))

        # An unknown dtype fails only if that array is read.
        dtype = _SAFETENSORS_DTYPES.get(stored.dtype)
        if dtype:
            fits = end - start == _product(shape) * _DTYPES[dtype].size
        else:
            fits = start <= end
        if not fits:
            raise ValueError(
                f"shape {shape} of {dtype} does not match its {end - start} bytes"
            )
        return stored

    def _check_coverage(self, file_size: int) -> None:
        covered = self._data_start
        for stored in sorted(self.index.values()):
            if self._data_start + stored.start != covered:
                raise ValueError(f"its arrays overlap or leave a gap at byte {covered}")
            covered = self._data_start + stored.end
        if covered != file_size:
            raise ValueError(
                f"cut off or added to: its header claims {covered} bytes of {file_size}"
            )


class _JsonFile:
    """Weights as deeplearn.js apps save them."""

    def __init__(self, file: io.BufferedReader) -> None:
        self.index = _json_object(file.read())
        self.metadata: Dict[str, str] = {}
        self.is_ours = False

    def find(self, name: str) -> _Unread:
        entry = self.index[name]
        shape = _sizes(entry, "shape")
        lines = _expect(entry.get("data"), str, "base64 text for data")
        text = "".join(lines.split())

        # Their encoder, tab64, turns up to two last "A" into "=" even if they are data.
        text = text[:-2] + text[-2:].replace("=", "A")
        if not re.fullmatch("[A-Za-z0-9+/]*", text):  # which the decoder would skip
            raise ValueError("its data is not base64")
        data = binascii.a2b_base64(text)
        size = 4 * _product(shape)
        if not size <= len(data) <= size + 2:
            raise ValueError(
                f"shape {shape} does not match its {len(data) // 4} numbers"
            )
        return _as_unread(Array(shape, "float32", memoryview(data)[:size]))


_WeightsFile = Union[_SafetensorsFile, _JsonFile]


def load_weights(
    path: _Path, names: Optional[Iterable[str]] = None
) -> Dict[str, Array]:
    """Load a .safetensors or .json file, or only the arrays in `names`.

    A cut-off or foreign file raises ValueError, and a missing name KeyError.
    """
    path = os.fsdecode(path)
    if isinstance(names, str):
        names = [names]

    arrays = {}
    with _ErrorsAbout(path, ValueError), open(path, "rb") as file:
        is_json = _suffix(path, ".safetensors", ".json") == ".json"
        opened = _JsonFile(file) if is_json else _SafetensorsFile(file)
        for name in opened.index if names is None else names:
            if name not in opened.index:
                raise KeyError(f"{path}: no array is named {name!r}")
            with _ErrorsAbout(f"array {name!r}"):
                arrays[name] = opened.find(name).whole()
    return arrays


# ======================================================================================
# State: a whole tree of containers, arrays and plain values
# ======================================================================================
#
# A state file is a safetensors file. Its metadata holds a version and an outline of the
# tree, in JSON. None, bools, text and ordinary numbers stand in the outline as they
# are. Anything else is a list of a kind and its content:
#
#     ["dict", [[key, value], ...]]    also "OrderedDict", "Counter" and "namedtuple"
#     ["list", [value, ...]]           also "tuple"
#     ["array", name, library, dtype]  the library is a _Library's saved_as
#     ["bytes", name]                  also "bytearray", and "str" for lone surrogates
#     ["int", hex], ["float", "nan"], ["complex", "1j"]
#
# Version 2 adds these, all for torch:
#
#     ["array", name, library, dtype, order of its axes in memory]
#     ["versioned", mapping, metadata]    a state_dict() with its _metadata
#     ["trainable", tensor, is a Parameter, requires_grad]
#     ["sparse", layout, shape, is coalesced, [array, ...]]
#
# _WeightsOutliner makes outlines too, which are never stored. There a dtype is None,
# for the file's own, and ["absent"] stands for what the file lacks, and
# ["as saved", outline] for what takes no template.

_STATE_VERSIONS = ("1", "2")  # the last is written
_STATE_VERSION_KEY = "tfevents_lite_state"
_STATE_OUTLINE_KEY = "outline"
_EXTRAS_KEY = "tfevents_lite_extras"  # in a checkpoint: outlines, by name

_Outline = Any  # JSON, as above

_MAPPING_KINDS: Dict[str, Callable[[Dict[Any, Any]], object]] = {
    "dict": dict,
    "OrderedDict": collections.OrderedDict,
    "Counter": collections.Counter,
}


def _kind_of_container(tree: _Tree) -> Optional[str]:
    if isinstance(tree, Mapping):
        return _type_name(tree) if _type_name(tree) in _MAPPING_KINDS else "dict"
    if isinstance(tree, tuple):
        return "namedtuple" if hasattr(tree, "_fields") else "tuple"
    if isinstance(tree, list):
        return "list"
    is_plain = type(tree) in _PYTHON_NUMBERS or type(tree) is str  # a quick answer
    return "dict" if not is_plain and _is_struct(tree) else None


def _place_in_state(keys: _Keys) -> str:
    return "state" + "".join(f"[{key!r}]" for key in keys)


# ---- Saving ----


def _unused_name(name: str, weights: Mapping[str, _Weight]) -> str:
    while name in weights or name == _METADATA_KEY:
        name += f"~{len(weights)}"
    return name


class _StateWriter:
    """Makes the outline of a tree, and collects its arrays."""

    def __init__(self) -> None:
        self.weights: Dict[str, _Weight] = {}
        self._first_names: Dict[object, str] = {}  # of arrays, by identity

    def outline(self, tree: _Tree, keys: _Keys = ()) -> _Outline:
        tree = _unboxed(tree)
        kind = _kind_of_container(tree)
        if kind is None:
            try:
                return self._outline_leaf(tree, keys)
            except (TypeError, ValueError):  # only then is the place spelled out
                with _ErrorsAbout(_place_in_state(keys)):
                    raise

        _deeper(len(keys))
        children = _children(tree)
        values = [self.outline(children[key], (*keys, key)) for key in children]
        if kind in ("list", "tuple"):
            return [kind, values]
        own_keys = [self._outline_key(key, (*keys, key)) for key in children]
        outline = [kind, list(zip(own_keys, values))]

        if isinstance(tree, dict) and "_metadata" in getattr(tree, "__dict__", ()):
            metadata = self.outline(vars(tree)["_metadata"], (*keys, "_metadata"))
            return ["versioned", outline, metadata]
        return outline

    def _outline_key(self, key: _Tree, keys: _Keys) -> _Outline:
        if _is_branch(key):
            raise TypeError(
                f"{_place_in_state(keys)}: a dataclass or mapping cannot be a key"
            )
        return self.outline(key, keys)

    def _outline_leaf(self, value: _Tree, keys: _Keys) -> _Outline:
        if isinstance(value, str):
            if _valid_text(value) == str(value):
                return value
            return ["str", self._store(value.encode("utf-8", "surrogatepass"), keys)]
        if isinstance(value, (bytes, bytearray)):
            return [_string_kind(value), self._store(value, keys)]
        if _is_tensor(value):
            return self._outline_tensor(value, keys)
        has_shape = isinstance(getattr(value, "shape", None), tuple)
        is_buffer = isinstance(value, (memoryview, _typed_array))
        if is_buffer or (has_shape and _dtype_name(value)):
            return self._outline_array(value, keys)

        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int):  # other readers of JSON would round a large one
            return value if abs(value) <= 2**53 else ["int", hex(value)]
        if isinstance(value, float):
            return value if math.isfinite(value) else ["float", repr(float(value))]
        if isinstance(value, complex):
            return ["complex", repr(complex(value))]
        raise TypeError(
            "expected a mapping, dataclass, list, tuple, array, number, str, bytes or "
            f"None, got {_type_name(value)}"
        )

    def _outline_tensor(self, tensor: _Foreign, keys: _Keys) -> _Outline:
        layout = str(tensor.layout).replace("torch.", "")
        if _is_nested(tensor) or _is_a(tensor, "torch.masked", "MaskedTensor"):
            raise TypeError("a nested or masked tensor would come back as a plain one")
        if layout in _SPARSE_PARTS:
            detached = _local_tensor(tensor).detach()
            parts = [
                self._outline_array(getattr(detached, part)(), (*keys, part))
                for part in _SPARSE_PARTS[layout]
            ]
            is_coalesced = tensor.is_sparse and tensor.is_coalesced()
            outline = ["sparse", layout, list(tensor.shape), is_coalesced, parts]
        else:
            outline = self._outline_array(tensor, keys)

        is_parameter = _is_a(tensor, "torch.nn", "Parameter")
        if is_parameter or (tensor.requires_grad and tensor.is_leaf):
            return ["trainable", outline, is_parameter, tensor.requires_grad]
        return outline

    def _outline_array(self, value: _ArrayLike, keys: _Keys) -> _Outline:
        if _is_masked(value):
            raise TypeError("a masked array would come back without its mask")
        name = self._store(value, keys)
        stored = self.weights[name]
        dtype = "" if _is_jax_key(value) else _dtype_name(value)
        dtype = dtype or stored.dtype
        # 8-bit floats widen exactly, so they can be narrowed again.
        if dtype != stored.dtype and not dtype.startswith("float8"):
            raise TypeError(f"an array of {dtype} would come back as {stored.dtype}")
        if dtype == "complex128":  # which safetensors lacks; it goes as pairs of halves
            self.weights[name] = _Weight(stored.source, "float64", (*stored.shape, 2))

        # Arrays that can be changed in place come back tied if they were. Each is still
        # stored under its own name, for other readers of safetensors.
        library = _library_of(value)
        can_be_tied = library in (_TORCH, _NUMPY)
        if can_be_tied and stored.source is value:  # which keeps its identity alive
            name = self._first_names.setdefault(library.identity(value), name)
        outline = ["array", name, library.saved_as, dtype]
        if library is _TORCH and _axis_order(value) != list(range(value.dim())):
            return [*outline, _axis_order(value)]
        return outline

    def _store(self, value: _ArrayLike, keys: _Keys) -> str:
        """Keep an array under its dotted name, or under a variant if that is taken."""
        name = _unused_name(_valid_text(".".join(map(str, keys))), self.weights)
        self.weights[name] = _weight(value)
        return name


def _take_state(state: _Tree) -> Tuple[Dict[str, _Weight], Dict[str, object]]:
    """Return the arrays and the metadata of a state's file."""
    writer = _StateWriter()
    outline = json.dumps(writer.outline(state), separators=(",", ":"))
    version = _STATE_VERSIONS[-1]
    return writer.weights, {_STATE_VERSION_KEY: version, _STATE_OUTLINE_KEY: outline}


def _plain_extra_states(weights: _Tree) -> Dict[str, object]:
    """Return metadata that keeps what torch modules give by get_extra_state().

    As weights, a list could not change its length, nor None stand for text.
    """
    outlines = {}
    for name in weights if isinstance(weights, Mapping) else ():
        if name.endswith("_extra_state"):
            with contextlib.suppress(TypeError):
                writer = _StateWriter()
                outline = writer.outline(weights[name])
                if not writer.weights:  # arrays follow their template
                    outlines[name] = outline
    return {_EXTRAS_KEY: json.dumps(outlines)} if outlines else {}


@_uncompiled
def save_state(path: _Path, state: _Tree) -> None:
    """Save all that a resume needs, atomically and synced, as a safetensors file.

    `state` is any tree of mappings, dataclasses, lists and tuples, whose leaves are
    arrays, numbers, text, bytes or None. What could not come back is a TypeError that
    names its place. Fields that JAX counts as static are left to load_state's `like`.
    Nothing is pickled.
    """
    path = os.fsdecode(path)
    with _ErrorsAbout(path):
        _tidy_and_replace(path, _safetensors_chunks(*_take_state(state)))


# ---- From a file's arrays to those of a library. `dtype` is as for _Library.make ----


def _as_saved(
    unread: _Unread, saved_as: str, dtype: str, axis_order: Optional[List[int]]
) -> _Foreign:
    """Return an array in the library that it came from, as far as that is loaded."""
    library = next((each for each in _LIBRARIES if each.saved_as == saved_as), None)
    if library is None or (saved_as == "scalar" and unread.shape):
        raise ValueError(f"its outline has an array of the kind {saved_as!r:.80}")
    if not _loaded(library.module):
        return unread.whole().tolist() if saved_as == "scalar" else unread.whole()
    if library is _TORCH:
        row_major = list(range(len(unread.shape)))
        return _new_tensor(unread, dtype, axis_order or row_major, "cpu")
    return library.make(unread, dtype, None)


def _as_counterpart(like: _Foreign, unread: _Unread, dtype: str) -> _Foreign:
    """Return an array as the kind of object that `like` is, and where that lives."""
    if isinstance(like, Array):
        return unread.whole()
    if _is_a(like, "jax", "ShapeDtypeStruct"):
        return _JAX.make(unread, dtype, like)
    if hasattr(like, "dtype"):
        return _library_of(like).make(unread, dtype, like)

    array = unread.whole()
    if not (_size(array) and _holds_arrays(like)):
        return array.tolist()
    rows = _pieces(array, _size(array) // len(like))  # a list was stacked as one array
    items = [
        _as_counterpart(item, _as_unread(_reshaped(row, array.shape[1:])), dtype)
        for item, row in zip(like, rows)
    ]
    return _filled_container("list", dict(enumerate(items)), like)


def _holds_arrays(items: _ArrayLike) -> bool:
    """Whether nested lists end in arrays, going by the first item of each."""
    while isinstance(items, (list, tuple)) and items:
        items = items[0]
    return hasattr(items, "dtype")


# ---- Loading ----


class _StateReader:
    """Builds a tree from its outline, after the template `like` where there is one.

    A template of None has no say. Where it differs, that is noted in `differences`.
    """

    def __init__(self, file: _WeightsFile) -> None:
        self._file = file
        self.differences: List[str] = []
        self.unmatched: Dict[str, List[str]] = {"the file": [], "like": []}  # names
        self._built: Dict[object, _Tree] = {}  # by outline and template

    def build(self, outline: _Outline, like: _Tree, keys: _Keys) -> _Tree:
        if _is_box(like):
            inside = self.build(outline, _unboxed(like), keys)
            return _split_by_jax(like)[1].unflatten([inside])
        if not isinstance(outline, list):
            return self._build_plain(outline, like, keys)

        kind, *content = outline
        if kind in ("list", "tuple"):
            (items,) = content
            return self._build_container(kind, dict(enumerate(items)), like, keys)
        if kind == "namedtuple" or kind in _MAPPING_KINDS:
            (pairs,) = content
            children = {self.build(key, None, keys): child for key, child in pairs}
            return self._build_container(kind, children, like, keys)
        if kind == "versioned":
            mapping, metadata = content
            built = self.build(mapping, like, keys)
            if type(built) is dict:  # which takes no attribute
                built = collections.OrderedDict(built)
            if isinstance(built, dict) and hasattr(built, "__dict__"):
                vars(built)["_metadata"] = self.build(metadata, None, keys)
            return built
        if kind == "as saved":  # from a checkpoint
            return self.build(content[0], None, keys)
        if kind == "absent":  # from a weights file
            self._note_only_in("like", keys)
            return None

        # What the outline names twice is made once. So ties come back, and a small file
        # cannot ask for much memory.
        key = repr(outline), None if like is None else _identity(like)
        if key not in self._built:
            self._built[key] = self._build_leaf(kind, content, like, keys)
        return self._built[key]

    def _build_container(
        self, kind: str, outlines: Dict[Any, _Outline], like: _Tree, keys: _Keys
    ) -> _Tree:
        _deeper(len(keys))
        if like is None:
            templates = dict.fromkeys(outlines)
        elif _can_hold(like, kind):
            templates = _children(like)
            outlines = _keyed_like(like, kind, outlines)
        else:
            return self._differ(keys, f"a {kind}", f"a {_type_name(like)}")

        for key in outlines:
            if key not in templates:
                self._note_only_in("the file", (*keys, key))
        built = {
            key: self.build(outlines.get(key, ["absent"]), template, (*keys, key))
            for key, template in templates.items()
        }
        return None if self.differences else _filled_container(kind, built, like)

    def _build_leaf(
        self, kind: str, content: List[Any], like: _Tree, keys: _Keys
    ) -> _Tree:
        if kind == "array":
            return self._build_array(content, like, keys)
        if kind == "sparse":
            return self._build_sparse(content, like, keys)
        if kind == "trainable":
            inner, is_parameter, requires_grad = content
            tensor = self.build(inner, like, keys)
            if not _is_tensor(tensor):
                return tensor
            with _ErrorsFrom(tensor):
                if is_parameter:
                    return _loaded("torch").nn.Parameter(tensor, requires_grad)
                return tensor.detach().requires_grad_(requires_grad)
        (text,) = content
        return self._build_plain(self._decode_value(kind, text), like, keys)

    def _decode_value(self, kind: str, text: str) -> object:
        if kind == "int":
            return int(text, 16)
        if kind == "float":
            return float(text)
        if kind == "complex":
            return complex(text)
        if kind not in ("bytes", "bytearray", "str"):
            raise ValueError(f"its outline has the unknown kind {kind!r:.80}")

        data = _raw(_cast(self._find(text).whole(), "uint8"))  # JSON holds only floats
        if kind == "str":
            return str(data, "utf-8", "surrogatepass")
        return bytes(data) if kind == "bytes" else data

    def _build_plain(self, value: object, like: _Tree, keys: _Keys) -> _Tree:
        if hasattr(like, "shape") and type(value) in _PYTHON_NUMBERS:
            with _ErrorsAbout(f"{_place_in_state(keys)} in like"):
                array = _Intake(exact_in="float64").array(value)
            return self._build_like(like, _as_unread(array), array.dtype, keys)
        if like is not None and (hasattr(like, "shape") or _kind_of_container(like)):
            return self._differ(keys, f"a {_type_name(value)}", f"a {_type_name(like)}")
        return value

    def _build_array(self, content: List[Any], like: _Tree, keys: _Keys) -> _Tree:
        name, library, dtype = content[:3]
        axis_order = content[3] if len(content) > 3 else None
        unread = self._find(name)
        if dtype is None:  # from a weights file
            dtype = unread.dtype
        elif dtype == "complex128":
            unread = _from_halves(unread)
        elif dtype != unread.dtype and not re.fullmatch("float8_e[0-9a-z]+", dtype):
            raise ValueError(f"its outline takes {name!r:.80} for {dtype!r:.80}")

        if like is not None:
            return self._build_like(like, unread, dtype, keys)
        with _ErrorsFrom(unread):
            return _as_saved(unread, library, dtype, axis_order)

    def _build_like(
        self, like: _Tree, unread: _Unread, dtype: str, keys: _Keys
    ) -> _Tree:
        if isinstance(like, (Mapping, str, bytes)) or _is_struct(like):
            return self._differ(keys, "an array", f"a {_type_name(like)}")

        with _ErrorsAbout(f"{_place_in_state(keys)} in like"), _ErrorsFrom(like):
            shape = tuple(like.shape) if hasattr(like, "shape") else _array(like).shape
            # A random key of JAX is saved with one more axis, for its numbers.
            saved_shape = unread.shape[:-1] if _is_jax_key(like) else unread.shape
            if shape != saved_shape:
                return self._differ(keys, f"of shape {saved_shape}", str(shape))
            return _as_counterpart(like, unread, dtype)

    def _build_sparse(self, content: List[Any], like: _Tree, keys: _Keys) -> _Tree:
        layout, shape, is_coalesced, outlines = content
        if len(outlines) != len(_SPARSE_PARTS.get(layout, ())):
            raise ValueError(f"its outline has the unknown layout {layout!r:.80}")
        if like is not None and not _is_tensor(like):
            return self._differ(keys, "a sparse tensor", f"a {_type_name(like)}")
        if like is not None and list(like.shape) != shape:
            return self._differ(
                keys, f"of shape {tuple(shape)}", str(tuple(like.shape))
            )

        parts = [self.build(outline, None, keys) for outline in outlines]
        with _ErrorsAbout(_place_in_state(keys)), _ErrorsFrom(parts):
            tensor = _new_sparse_tensor(layout, shape, is_coalesced, parts)
            return tensor if like is None else tensor.to(_device_of(like))

    def _find(self, name: str) -> _Unread:
        if name not in self._file.index:
            raise ValueError(f"its outline names {name!r:.80}, which it does not hold")
        with _ErrorsAbout(f"array {name!r}"):
            return self._file.find(name)

    def _note_only_in(self, side: str, keys: _Keys) -> None:
        self.unmatched[side].append(".".join(map(str, keys)))
        self.differences.append(f"{_place_in_state(keys)} is only in {side}")

    def _differ(self, keys: _Keys, in_file: str, in_like: str) -> _Tree:
        """Note a difference, and return None to stand in the tree."""
        self.differences.append(
            f"{_place_in_state(keys)} is {in_file} in the file, but {in_like} in like"
        )
        return None


def _wrapper_difference(in_file: List[str], in_like: List[str]) -> str:
    """Say which prefix alone keeps these names from matching; or return ""."""
    # Those of torch.compile, DataParallel and its like, and activation checkpointing.
    wrappers = re.compile(r"(?<![^.])(?:(?:_orig_mod|module|_\w+_wrapped_module)\.)+")
    bare_in_file = sorted(wrappers.sub("", name) for name in in_file)
    bare_in_like = sorted(wrappers.sub("", name) for name in in_like)
    if not in_file or bare_in_file != bare_in_like:
        return ""

    def prefixes(names: List[str]) -> str:
        found = {prefix for name in names for prefix in wrappers.findall(name)}
        return " and ".join(map(repr, sorted(found))) or "none"

    return (
        f"{len(in_file)} names differ by a wrapper's prefix, of which the file has "
        f"{prefixes(in_file)} and like has {prefixes(in_like)}; take the state_dict() "
        "of a model that is wrapped as the saved one was"
    )


def _stored_parts(outline: _Outline) -> Iterator[_Outline]:
    """Yield the parts of an outline that name an array, in the order of saving."""
    if not isinstance(outline, list) or len(outline) < 2:
        return
    kind, *content = outline
    inner = []
    if kind in ("array", "bytes", "bytearray", "str"):
        yield outline
    elif kind in ("list", "tuple", "sparse"):
        inner = content[-1]
    elif kind in ("versioned", "trainable"):
        inner = content
    elif kind == "namedtuple" or kind in _MAPPING_KINDS:
        inner = [value for _, value in content[0]] + [key for key, _ in content[0]]
    for each in inner:
        yield from _stored_parts(each)


def _undo_false_ties(outline: _Outline, file: _WeightsFile) -> None:
    """Give each array in an outline its own name again, if any two tied ones differ.

    On XLA, release 1.2 took all tensors of one shape for tied. Each is in the file,
    whose header lists them in the outline's order. The outline is changed in place.
    """
    parts = list(_stored_parts(outline))
    pairs = [(part[1], own) for part, own in zip(parts, file.index)]
    firsts = {name for name, own in pairs if name == own}
    if not file.is_ours or firsts != {part[1] for part in parts}:
        return  # another program has rewritten it, so the order says nothing

    def differ(one: _Unread, other: _Unread) -> bool:
        size = _product(one.shape)
        spans = [(start, [min(2**20, size - start)]) for start in range(0, size, 2**20)]
        return any(_raw(one.part(*span)) != _raw(other.part(*span)) for span in spans)

    if any(differ(file.find(one), file.find(own)) for one, own in pairs if one != own):
        for part, own in zip(parts, file.index):
            part[1] = own


def _from_halves(halves: _Unread) -> _Unread:
    """Take pairs of float64 for complex128."""
    if halves.dtype != "float64" or halves.shape[-1:] != (2,):
        raise ValueError("its outline has complex numbers that are no pairs of floats")
    return _Unread(halves.shape[:-1], "complex128", halves.fill)


def _can_hold(like: _Tree, saved_kind: str) -> bool:
    """Any mapping or struct can take a mapping's items, and a sequence a sequence's."""
    if saved_kind in _MAPPING_KINDS:
        return isinstance(like, Mapping) or _is_struct(like)
    return isinstance(like, (list, tuple))


def _keyed_like(like: _Tree, saved_kind: str, items: Dict[Any, _T]) -> Dict[Any, _T]:
    """Match items by position where only one side is a named tuple."""
    like_is_named = _kind_of_container(like) == "namedtuple"
    saved_is_named = saved_kind == "namedtuple"
    if like_is_named == saved_is_named:
        return items
    # Items that are left over get their indices, and are then reported as differences.
    keys = itertools.chain(_children(like), itertools.count(len(like)))
    return dict(zip(keys, items.values()))


def _filled_container(kind: str, items: Dict[Any, _Tree], like: _Tree) -> _Tree:
    """Make a container of the type of `like`, or else of the kind that was saved."""
    if like is None:
        if kind in _MAPPING_KINDS:
            return _MAPPING_KINDS[kind](items)
        return list(items.values()) if kind == "list" else tuple(items.values())

    if isinstance(like, dict):  # a copy keeps a default factory, and torch's _metadata
        filled = copy.copy(like)
        for key, item in items.items():
            filled[key] = item
        return filled
    if isinstance(like, Mapping):
        return type(like)(items)  # type: ignore[call-arg]
    if isinstance(like, (list, tuple)):
        is_named = hasattr(like, "_fields")
        return type(like)(*items.values()) if is_named else type(like)(items.values())

    if _is_jax_node(like):
        return _split_by_jax(like)[1].unflatten(items.values())
    filled = copy.copy(like)
    for name, item in items.items():
        object.__setattr__(filled, name, item)  # also if the dataclass is frozen
    return filled


class _WeightsOutliner:
    """Outlines a weights file, which has only dotted names, after a template."""

    def __init__(self, file: _WeightsFile) -> None:
        self._names = set(file.index)
        self._strings = _json_object(file.metadata.get(_STRINGS_KEY, "{}").encode())
        self._extras = _json_object(file.metadata.get(_EXTRAS_KEY, "{}").encode())
        self._found: Dict[object, _Outline] = {}  # by the identity of their template
        self.unused: Set[str] = set()

    def outline(self, like: _Tree) -> _Outline:
        # safetensors stores tied weights under one of their names, which may be the
        # last. So the second walk gives the others what the first has found.
        for _ in range(2):
            self.unused = set(self._names)
            outline = self._outline(like, "", 0)
        return outline

    def _outline(self, like: _Tree, name: str, depth: int) -> _Outline:
        like = _unboxed(like)
        if name in self._extras:
            self.unused -= {each for each in self.unused if each.startswith(name)}
            return ["as saved", self._extras[name]]
        if depth and name in self.unused:
            self.unused.remove(name)
            string_kind = self._strings.get(name) or _string_kind(like)
            if string_kind:
                return ["as saved", [string_kind, name]]
            found = self._found[_identity(like)] = ["array", name, "numpy", None]
            return found
        if like is None:  # it takes whatever there is, by the rest of each name
            below = sorted(each for each in self.unused if each.startswith(name + "."))
            if not below:
                return None
            like = dict.fromkeys(each[len(name) + 1 :] for each in below)
        kind = _kind_of_container(like)
        if kind is None:
            # Elsewhere than in torch, one array may just be a placeholder for many.
            tied = self._found.get(_identity(like)) if _is_tensor(like) else None
            return tied or ["absent"]

        prefix = name + "." if depth else ""
        children = {
            key: self._outline(child, prefix + str(key), _deeper(depth))
            for key, child in _children(like).items()
        }
        is_sequence = kind in ("list", "tuple")
        return [kind, list(children.values() if is_sequence else children.items())]


@_uncompiled
def load_state(path: _Path, like: _Tree = None) -> _Tree:
    """Load what save_state has saved, as an equal tree.

    An array comes back as a tensor of torch or MLX if it was one, and else as NumPy's,
    where that library is loaded; otherwise as an Array. A named tuple comes back as a
    tuple, and a dataclass as a dict.

    With `like`, containers, array libraries and devices follow that tree, and None in
    it takes whatever was saved. This also loads a weights file or a checkpoint. A
    difference in names or shapes is a ValueError that lists it, as is a template that
    cannot be followed, and a cut-off or foreign file.
    """
    path = os.fsdecode(path)
    with _ErrorsAbout(path, ValueError), open(path, "rb") as file:
        opened = _JsonFile(file) if _is_json(file) else _SafetensorsFile(file)
        reader = _StateReader(opened)
        version = opened.metadata.get(_STATE_VERSION_KEY)
        if version in _STATE_VERSIONS:
            with _ErrorsAbout("its outline is not JSON"):
                outline = json.loads(opened.metadata.get(_STATE_OUTLINE_KEY, ""))
            _undo_false_ties(outline, opened)
        elif version is not None:
            raise ValueError(
                f"it is a state of version {version}, from a later release"
            )
        elif _kind_of_container(like) is None:
            raise ValueError(
                "save_state did not write it; use load_weights, or pass a mapping as "
                "like, such as a model's state_dict()"
            )
        else:
            outliner = _WeightsOutliner(opened)
            outline = outliner.outline(like)
            for name in sorted(outliner.unused):
                reader.unmatched["the file"].append(name)
                reader.differences.append(f"{name!r} is only in the file")

        state = reader.build(outline, like, ())
        if reader.differences:
            by_wrapper = _wrapper_difference(*reader.unmatched.values())
            raise ValueError(by_wrapper or _listing(reader.differences))
        return state


def _is_json(file: io.BufferedReader) -> bool:
    """Whether it holds JSON weights. A state file may have any name."""
    starts_with_header_size = file.peek(8)[4:8] == bytes(4)
    return file.name.lower().endswith(".json") and not starts_with_header_size


# ======================================================================================
# Checkpoints
# ======================================================================================
#
# A folder holds two series of numbered files: ckpt-<n> are weights, ranked by cost, and
# state-<n> are whole states, ranked by order of saving. Each file says in its metadata
# what it is, so there is no index that could disagree with the files.
#
# A state's metadata also says how far each run of the writer had got, under "progress":
#
#     {"time": seconds, "runs": {name: [[[key, highest step], ...], unlisted], ...}}
#
# What is known only once its arrays have been written follows them, as two more arrays:
# a byte that is 1 if they hold NaN, whose name is in the metadata, and a checksum.

_CHECKPOINT_VERSION = 1
_CHECKSUM_NAME = "__crc32__"
_NAN_FLAG_NAME = "__has_nan__"
_LABEL_KEYS = ("number", "step", "cost", "mode")


class Checkpoint(NamedTuple):
    """What Checkpoints.restore returns."""

    step: int
    cost: float
    weights: Dict[str, Array]


class _Resumed(NamedTuple):
    """What Checkpoints.resume returns."""

    step: int
    state: _Tree


class _SavedCheckpoint(NamedTuple):
    """What Checkpoints.saved lists."""

    path: str
    step: int
    cost: float


class _SavedState(NamedTuple):
    """What Checkpoints.states lists."""

    path: str
    step: int


class _FileLabel(NamedTuple):
    """What a file's metadata says of it. A state has a cost of 0, and no mode."""

    number: int
    step: int
    cost: float = 0.0
    mode: str = ""
    has_nan: bool = False  # of a state, as far as it was checked
    progress: str = ""  # of a state, unless it is of version 1.2

    def metadata(self) -> Dict[str, object]:
        fields = {key: getattr(self, key) for key in _LABEL_KEYS}
        return dict(tfevents_lite=_CHECKPOINT_VERSION, **fields)

    def rank(self) -> Tuple[float, int]:
        """The lowest is the best: the last state, or the first of the best costs."""
        if not self.mode:
            return 0, -self.number
        if not math.isfinite(self.cost):  # the run has diverged, in whichever direction
            return math.inf, self.number
        return (-self.cost if self.mode == "max" else self.cost), self.number


def _read_label(path: str) -> _FileLabel:
    with _ErrorsAbout(path, ValueError), open(path, "rb") as file:
        opened = _SafetensorsFile(file)
        metadata = opened.metadata
        if not {"tfevents_lite", *_LABEL_KEYS} <= set(metadata):
            raise ValueError("Checkpoints did not write it; use load_weights")
        if metadata["tfevents_lite"] != str(_CHECKPOINT_VERSION):
            raise ValueError("it is a checkpoint from a later release")
        is_state = _STATE_VERSION_KEY in metadata
        if metadata["mode"] not in ([""] if is_state else ["min", "max"]):
            raise ValueError(f"it is damaged, as its mode is {metadata['mode']!r:.80}")

        flag = metadata.get("nan_flag")
        has_nan = flag in opened.index and any(_raw(opened.find(flag).whole()))
        return _FileLabel(
            number=int(metadata["number"]),
            step=int(metadata["step"]),
            cost=float(metadata["cost"]),
            mode=metadata["mode"],
            has_nan=has_nan,
            progress=metadata.get("progress", ""),
        )


class _StateChunks:
    """A state's file, checked at once and made on demand.

    Its last four bytes are zlib's CRC-32 of all before them. That is computed in C, and
    ours is not.
    """

    def __init__(self, state: _Tree, label: _FileLabel) -> None:
        self.has_nan = False  # known once all chunks have been taken
        weights, outline = _take_state(state)
        self._arrays = [weights[name] for name in _storage_order(weights)]

        # These two are the narrowest and the last, so they are stored last. They only
        # keep their places in the header: __iter__ writes the real bytes.
        flag = _unused_name(_NAN_FLAG_NAME, weights)
        weights[flag] = _weight(bytes(1))
        weights[_unused_name(_CHECKSUM_NAME, weights)] = _weight(bytes(4))
        metadata = {**outline, **label.metadata()}
        metadata.update(progress=label.progress, nan_flag=flag)
        self._chunks = iter(_safetensors_chunks(weights, metadata))

    def __iter__(self) -> Iterator[_Bytes]:
        header = next(self._chunks)
        checksum = binascii.crc32(header)
        yield header
        for weight in self._arrays:
            chunk = next(self._chunks)
            if not self.has_nan:
                self.has_nan = _holds_nan(weight.source, weight.dtype, chunk)
            checksum = binascii.crc32(chunk, checksum)
            yield chunk
            del chunk  # or it would be held while the next is taken in
        flag = bytes([self.has_nan])
        yield flag + struct.pack("<I", binascii.crc32(flag, checksum))


class _Shelf:
    """The files <stem>-<number>.safetensors of a folder, ranked. The best are kept."""

    def __init__(
        self, folder: str, mode: str, most: Optional[int], one_per_step: bool = False
    ) -> None:
        self._folder = folder
        self._mode = mode  # "" for states
        self._stem = "ckpt" if mode else "state"
        self._most = most
        self._one_per_step = one_per_step
        self.labels: List[_FileLabel] = []  # as last seen, best first
        self.next_number = 1
        self._damaged: Set[_FileLabel] = set()  # files that failed their checksum

    def path(self, number: int) -> str:
        return os.path.join(self._folder, f"{self._stem}-{number}.safetensors")

    # ---- Reading, which another process may do while this one saves ----

    def scan(self, must_open_all: bool = False) -> None:
        """Read the labels, and warn of each file that is passed over."""
        numbers = self._numbers()
        labels, errors = self._read_labels(numbers)
        # A file that has gone since the listing has a successor that is not in it. A
        # listing made just as one replaces the other may even miss both.
        while (errors or not numbers) and self._numbers() != numbers:
            numbers = self._numbers()
            labels, errors = self._read_labels(numbers)

        for label in labels:
            if label.mode != self._mode:
                raise ValueError(
                    f"{self.path(label.number)} was saved with mode {label.mode!r}, "
                    f"not {self._mode!r}"
                )
        self.labels = sorted(set(labels) - self._damaged, key=_FileLabel.rank)
        self.next_number = max(numbers, default=0) + 1
        for error in errors:
            if must_open_all and isinstance(error, OSError):
                raise error
            _warn(f"passing over {error}")

    def follow_the_folder(self) -> None:
        """Scan again, unless the best is still there and no one else has saved."""
        has_best = self.labels and os.path.exists(self.path(self.labels[0].number))
        if not has_best or os.path.exists(self.path(self.next_number)):
            self.scan()

    def load_best(
        self, load: Callable[[str], Optional[_T]], step: Optional[int] = None
    ) -> Optional[_T]:
        """Load the best whole file, of any step or of this one.

        `load` returns None for one that is damaged.
        """
        already_retried = None
        while True:
            best = next((one for one in self.labels if step in (None, one.step)), None)
            if best is None:
                return None
            try:
                loaded = load(self.path(best.number))
            except FileNotFoundError:  # a better one has just replaced it
                if best == already_retried:
                    raise
                already_retried = best
                self.scan()
                continue
            if loaded is not None:
                return loaded
            self._damaged.add(best)
            self.labels.remove(best)

    def _numbers(self) -> List[int]:
        pattern = re.compile(self._stem + r"-([1-9][0-9]*)\.safetensors")
        matches = map(pattern.fullmatch, _names_in(self._folder))
        return sorted(int(match[1]) for match in matches if match)

    def _read_labels(
        self, numbers: List[int]
    ) -> Tuple[List[_FileLabel], List[Exception]]:
        labels = []
        errors: List[Exception] = []
        for number in numbers:
            try:
                label = _read_label(self.path(number))
            except (OSError, ValueError) as error:
                errors.append(error)
            else:
                if label.number == number:  # else it is someone's copy
                    labels.append(label)
        return labels, errors

    # ---- Keeping ----

    def is_best(self, label: _FileLabel) -> bool:
        return not self.labels or label.rank() < self.labels[0].rank()

    def would_keep(self, label: _FileLabel) -> bool:
        ranked = sorted([*self.labels, label], key=_FileLabel.rank)
        return label in self._to_keep(ranked)

    def add(self, label: _FileLabel) -> None:
        """Rank a file that is safely written, and remove those that it puts out."""
        self.next_number = max(self.next_number, label.number + 1)
        if self.is_best(label):  # the usual case needs no sort
            self.labels.insert(0, label)
        else:
            self.labels = sorted([*self.labels, label], key=_FileLabel.rank)
        self.prune()

    def prune(self) -> None:
        to_keep = self._to_keep(self.labels)
        if len(to_keep) < len(self.labels):
            for label in set(self.labels) - set(to_keep):
                # Windows refuses while someone has it open. The next call tries again.
                with contextlib.suppress(OSError):
                    self._remove(label)
                    self.labels = [each for each in self.labels if each != label]

    def _remove(self, label: _FileLabel) -> None:
        """Remove a file, unless something else has taken its name meanwhile."""
        path = self.path(label.number)
        try:
            if _read_label(path) == label:
                os.remove(path)
        except FileNotFoundError:
            pass
        except ValueError as error:
            _warn(f"passing over {error}")

    def _to_keep(self, ranked: List[_FileLabel]) -> List[_FileLabel]:
        if self._one_per_step:  # a resumed job repeats steps
            best_by_step: Dict[int, _FileLabel] = {}
            for label in ranked:
                best_by_step.setdefault(label.step, label)
            return list(best_by_step.values())[: self._most]
        kept = ranked[: self._most]
        if all(label.has_nan for label in kept):  # keep a way back
            kept += [label for label in ranked if not label.has_nan][:1]
        return kept


def _checksum_is_right(path: str) -> bool:
    checksum = 0
    buffer = memoryview(bytearray(2**18))  # which stays in the processor's cache
    with open(path, "rb") as file:
        for size in iter(lambda: file.readinto(buffer), 0):
            checksum = binascii.crc32(buffer[:size], checksum)
    return checksum == 0x2144DF1C  # the CRC-32 of any data that ends in its own CRC-32


def _progress_text(writer: Optional[Writer]) -> str:
    runs = {}
    if writer:
        with writer._event_log().lock:
            runs = writer._sub_runs.progress()
    return json.dumps(dict(time=time.time(), runs=runs), separators=(",", ":"))


def _set_back(writer: Writer, step: int, progress_text: str = "") -> None:
    """Resume a writer. With no state, or one of version 1.2, there is no progress."""
    progress = json.loads(progress_text or '{"time": null, "runs": {}}')
    saved_at = progress["time"]
    listed = {}
    for name, (pairs, unlisted) in progress["runs"].items():
        highest: Dict[object, int] = {
            key if isinstance(key, str) else tuple(key): last for key, last in pairs
        }
        listed[name] = _Cut(step, highest, unlisted, saved_at)

    log = writer._event_log()
    with log.lock:
        writer._sub_runs.resume(log, listed, others=_Cut(step, {}, step, saved_at))


class _CostLog:
    """costs.txt: comment lines, and then a line for each update."""

    def __init__(self, folder: str, info: object) -> None:
        self._path = os.path.join(folder, "costs.txt")
        if isinstance(info, Mapping):
            lines = [f"{key}: {value}" for key, value in info.items()]
        else:
            lines = str(info or "").splitlines()
        lines.append("step train_cost test_cost")
        self._heading = "".join(f"# {_one_line(line)}\n" for line in lines)
        self._can_append = True

    def append(self, step: int, train_cost: float, test_cost: float) -> None:
        line = f"{step} {train_cost!r} {test_cost!r}\n"
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        last_byte = self._last_byte()
        if not last_byte:
            line = self._heading + line
        elif last_byte != b"\n":  # a full disk cut the last line off
            line = "\n" + line

        if self._can_append:
            try:
                with open(self._path, "ab") as file:
                    file.write(line.encode("utf-8"))
                return
            except OSError as error:
                if not (_is_refusal(error) and last_byte):
                    raise
                self._can_append = False  # as on some mounted buckets

        earlier = b""
        if last_byte:
            with open(self._path, "rb") as old:
                earlier = old.read()
        _replace_file(self._path, [earlier, line.encode("utf-8")])

    def _last_byte(self) -> bytes:
        try:
            with open(self._path, "rb") as file:
                size = file.seek(0, os.SEEK_END)
                file.seek(max(size - 1, 0))
                return file.read(1)
        except FileNotFoundError:
            return b""


class Checkpoints:
    """Keeps in `directory` the best weights, the latest states, and a log of costs.

        resumed = checkpoints.resume()          # .step and .state, or None
        checkpoints.update(step, weights, train_cost, test_cost)
        checkpoints.save(step, state)           # last in its step

    update() saves weights, but only if it is given a test cost, and restore() loads
    them. save() saves a state, and resume() loads it. What is kept:

        best=3      the weights of the three best updates; `mode` is "min" or "max"
        keep=3      or else those of the last three that broke the record; default all
        latest=2    the last two states; and the last without NaN, if those have some

    No weights are saved in the first `skip` updates, nor in so many after a save.

    At each step that `snapshot_every` divides, the weights are exported as text.
    `info`, a mapping or text, heads costs.txt. A `writer` gets cost/train and
    cost/test, and is set right by resume(). Only one process at a time may update a
    folder, or save states in it; any may read it.
    """

    def __init__(
        self,
        directory: _Path,
        *,
        skip: int = 0,
        mode: str = "min",
        keep: Optional[int] = None,
        snapshot_every: Optional[int] = None,
        info: object = None,
        writer: Optional[Writer] = None,
        best: Optional[int] = None,
        latest: int = 1,
    ) -> None:
        if mode not in ("min", "max"):
            raise ValueError(f"mode must be 'min' or 'max', got {mode!r}")
        counts = dict(
            keep=keep, snapshot_every=snapshot_every, best=best, latest=latest
        )
        if skip:  # it alone may be 0
            counts["skip"] = skip
        for name, count in counts.items():
            if count is not None and not (hasattr(count, "__index__") and count > 0):
                raise ValueError(f"{name} must be a positive integer, got {count!r}")
        if keep and best:
            raise ValueError(
                "give best, for the best of all updates, or keep, for the last that "
                "broke the record; not both"
            )

        self._folder = os.path.abspath(os.fsdecode(directory))
        self._mode = mode
        self._skip = skip or 0
        self._ranks_all_updates = best is not None
        self._snapshot_every = snapshot_every
        self._writer = writer
        self._costs = _CostLog(self._folder, info)
        self._weights = _Shelf(self._folder, mode, best or keep, bool(best))
        self._states = _Shelf(self._folder, "", latest)

        self._left_to_skip = self._skip
        self._has_checked_weights = False
        self._tidied: Set[str] = set()
        os.makedirs(self._folder, exist_ok=True)
        self._weights.scan()

    # ---- The best weights ----

    @_uncompiled
    def update(
        self,
        step: int,
        weights: _Tree,
        train_cost: _NumberLike,
        test_cost: _NumberLike = None,
    ) -> Optional[str]:
        """Log the costs, and save `weights` if the test cost earns them a place.

        Return the checkpoint's path if so. A tie, None, NaN and infinity never win. A
        wrong call raises TypeError or ValueError and writes nothing. `weights` are as
        for save_weights; the first call checks them even if it does not save.
        """
        self._weights.follow_the_folder()
        with _ErrorsAbout(f"checkpoint at step {step!r}"):
            step = _checked_step(step)
            given = {"cost/train": train_cost, "cost/test": test_cost}
            costs = _numbers_by_name(
                {tag: cost for tag, cost in given.items() if cost is not None}
            )
            test = costs.get("cost/test", math.nan)
            label = _FileLabel(self._weights.next_number, step, test, self._mode)
            checkpoint, snapshot = self._files_for(label, weights)

        # The weights come first, so that a failing log never costs a checkpoint.
        path = None
        if checkpoint:
            self._tidy(r"ckpt-\d+\.safetensors|network--?\d+\.txt|costs\.txt")
            path = self._weights.path(label.number)
            _replace_file(path, checkpoint)
            self._weights.add(label)
        elif self._ranks_all_updates:
            self._weights.prune()  # a kill may have come between a save and this
        self._left_to_skip = self._skip if path else max(self._left_to_skip - 1, 0)
        if snapshot:
            _replace_file(os.path.join(self._folder, f"network-{step}.txt"), snapshot)
        self._costs.append(step, costs.get("cost/train", math.nan), test)
        if self._writer:
            _log_update(self._writer, step, costs, path)
        return path

    def restore(
        self, path: Optional[_Path] = None, *, like: _Tree = None
    ) -> Optional[Checkpoint]:
        """Load the checkpoint at `path`, or else the best; None if there is none.

        The weights are as from load_weights; with `like`, as from load_state.
        """

        def load(path: str) -> Checkpoint:
            label = _read_label(path)
            weights = load_weights(path) if like is None else load_state(path, like)
            return Checkpoint(label.step, label.cost, weights)

        if path:
            return load(os.fsdecode(path))
        self._weights.scan()
        return self._weights.load_best(load)

    def saved(self) -> List[_SavedCheckpoint]:
        """Return the .path, .step and .cost of each kept checkpoint, best first."""
        self._weights.scan()
        return [
            _SavedCheckpoint(self._weights.path(label.number), label.step, label.cost)
            for label in self._weights.labels
        ]

    def _earns_a_place(self, label: _FileLabel) -> bool:
        if self._left_to_skip or not math.isfinite(label.cost):
            return False
        if self._ranks_all_updates:
            return self._weights.would_keep(label)
        return self._weights.is_best(label)

    def _files_for(
        self, label: _FileLabel, weights: _Tree
    ) -> Tuple[Optional[Iterable[_Bytes]], Optional[Iterable[_Bytes]]]:
        """Check the weights. Return a checkpoint's and a snapshot's chunks, if due."""
        is_checkpoint = self._earns_a_place(label)
        is_snapshot = self._snapshot_every and label.step % self._snapshot_every == 0
        if self._has_checked_weights and not (is_checkpoint or is_snapshot):
            return None, None

        # Asking for chunks checks the weights at once, but reads no array yet. So each
        # format in use is asked, due or not, and bad weights fail at the first update.
        taken = _take_weights(weights)
        metadata = {**label.metadata(), **_plain_extra_states(weights)}
        checkpoint = _safetensors_chunks(taken, metadata)
        snapshot = _text_chunks(taken) if self._snapshot_every else None
        self._has_checked_weights = True
        return checkpoint if is_checkpoint else None, snapshot if is_snapshot else None

    # ---- The latest states ----

    @_uncompiled
    def save(self, step: int, state: _Tree) -> str:
        """Save the state after `step`, as save_state does, and return the file's path.

        A resume goes on from the next step, so call this when all of `step` is logged.
        """
        self._states.follow_the_folder()
        with _ErrorsAbout(f"state at step {step!r}"):
            label = _FileLabel(self._states.next_number, _checked_step(step))
            label = label._replace(progress=_progress_text(self._writer))
            chunks = _StateChunks(state, label)

        self._tidy(r"state-\d+\.safetensors")
        try:
            if self._writer:
                log = self._writer._event_log()
                with log.lock:
                    log.begin()
                self._writer.flush(sync=True)  # or a power cut could hole the curves
        finally:  # a failing log never costs a state
            path = self._states.path(label.number)
            _replace_file(path, chunks)
            self._states.add(label._replace(has_nan=chunks.has_nan))
        return path

    def states(self) -> List[_SavedState]:
        """Return the .path and .step of each kept state, newest first."""
        self._states.scan()
        return [
            _SavedState(self._states.path(label.number), label.step)
            for label in self._states.labels
        ]

    def resume(
        self, like: _Tree = None, step: Optional[int] = None
    ) -> Optional[_Resumed]:
        """Return the .step and .state of the newest whole state, or None if none is.

        With `step`, it is the newest of that step, or else a ValueError. A damaged one
        is passed over with a warning, and NaN in it draws a warning if an earlier state
        has none. `like` is as for load_state.

        The writer counts on from the save. What was logged after that is hidden, once
        the writer saves or logs above step 0; at once, if it has done so already.
        """
        with _ErrorsAbout("resume"):
            wanted = None if step is None else _checked_step(step)

        def load(path: str) -> Optional[Tuple[_FileLabel, _Tree]]:
            if not _checksum_is_right(path):
                _warn(f"passing over {path}: it is damaged, as it fails its checksum")
                return None
            return _read_label(path), load_state(path, like)

        self._states.scan(must_open_all=True)  # what will not open may yet be whole
        loaded = self._states.load_best(load, wanted)
        if loaded is None:
            self._start_over(wanted)
            return None

        label, state = loaded
        sound = [each.step for each in self._states.labels if not each.has_nan]
        if label.has_nan and sound:
            _warn(
                f"the state of step {label.step} holds NaN; the last without is of "
                f"step {sound[0]}, and resume(step={sound[0]}) goes back to it"
            )
        if self._writer:
            _set_back(self._writer, label.step, label.progress)
        return _Resumed(label.step, state)

    def _start_over(self, wanted: Optional[int]) -> None:
        """Do what resume() does when it finds no state."""
        if wanted is not None:
            steps = [label.step for label in self._states.labels]
            raise ValueError(
                f"no whole state in {self._folder} is of step {wanted}; "
                f"the steps there are {steps}"
            )
        if self._states.next_number > 1:
            _warn(f"no state in {self._folder} is whole, so the job starts over")
        if self._writer:
            _set_back(self._writer, -1)

    def _tidy(self, names: str) -> None:
        """Remove the temporary files of killed saves, before the first save of ours.

        No other process is saving under these names, so their age is no matter.
        Version 1.0 names them without ".lite".
        """
        if names not in self._tidied:
            self._tidied.add(names)
            pattern = rf"\.({names})\.[0-9a-f]{{8}}(\.lite)?\.tmp"
            _remove_leftovers(self._folder, pattern, age=-math.inf)


def _log_update(
    writer: Writer, step: int, costs: Mapping[str, float], path: Optional[str]
) -> None:
    for tag, cost in costs.items():
        writer.add_scalar(tag, cost, step)
    if path:
        text = os.fsencode(path).decode("utf-8", "replace")
        saved = dict(status=_SESSION_CHECKPOINT, checkpoint_path=text)
        writer.add_event(_encode("Event", dict(step=step, session_log=saved)))


# ======================================================================================
# Stand-ins: install() makes the peers' packages give this Writer
# ======================================================================================
#
# _stand_in_table() lists some modules, and our names in each. One rule covers the rest:
#
# - If the real module imports, it is itself. Only its SummaryWriter and hparams change.
# - If it is absent or broken, it is a stand-in, which has the table's names.

_TENSORBOARD_VERSION = "2.22.0"  # the release whose messages are in the schema
_TENSORBOARDX_VERSION = "2.6"  # the release whose methods Writer has
_EVENT_FILE_WRITER = "tensorboard.summary.writer.event_file_writer"


# ---- Messages ----

# The values of enums, which may be given by name, for the fields that take them.
_DATA_TYPES = dict(
    DT_FLOAT=_DT_FLOAT,
    DT_DOUBLE=_DTYPES["float64"].tensorflow,
    DT_INT32=_DTYPES["int32"].tensorflow,
    DT_UINT8=_DTYPES["uint8"].tensorflow,
    DT_STRING=_DT_STRING,
    DT_INT64=_DTYPES["int64"].tensorflow,
    DT_BOOL=_DTYPES["bool"].tensorflow,
)
_SESSION_STATUSES = dict(
    START=_SESSION_START, STOP=_SESSION_STOP, CHECKPOINT=_SESSION_CHECKPOINT
)
_DATA_CLASSES = dict(
    DATA_CLASS_SCALAR=_DATA_CLASS_SCALAR,
    DATA_CLASS_TENSOR=2,
    DATA_CLASS_BLOB_SEQUENCE=3,
)
_ENUMS = dict(dtype=_DATA_TYPES, status=_SESSION_STATUSES, data_class=_DATA_CLASSES)

_INNER_MESSAGES = dict(  # as in Summary.Value
    Summary=["Value", "Image", "Audio"], Metadata=["PluginData"], Shape=["Dim"]
)
_FIELD_DEFAULTS = dict(string="", bytes=b"", bool=False, float=0.0, double=0.0)


def _lacks(owner: str, name: str) -> str:
    return (
        f"{owner} is tfevents_lite's stand-in, and has no {name!r}; "
        "that needs the real package, in working order"
    )


class _StandInMessage:
    """A message of the schema that is built as protobuf's are, but is never parsed."""

    _kind: str  # its name in the schema; each subclass has its own
    _given: Dict[str, Any]  # the fields that were set
    _opened: Dict[str, Any]  # the messages only looked into, which count once filled

    def __init__(self, **fields: object) -> None:
        vars(self).update(_given={}, _opened={})
        for name, value in fields.items():
            if value is not None:
                setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        field = self._field(name)
        if field.repeated:
            items = _Repeated(field)
            items.extend(value)
            self._given[name] = items
        else:
            self._given[name] = _copy_for_field(field, value)
            self._opened.pop(name, None)

    def __getattr__(self, name: str) -> Any:
        field = self._field(name)
        if name in self._given:
            return self._given[name]
        if field.repeated:
            return self._given.setdefault(name, _Repeated(field))
        if field.kind in _FIELDS_BY_NAME:
            return self._opened.setdefault(name, _message_class(field.kind)())
        return _FIELD_DEFAULTS.get(field.kind, 0)

    def __reduce__(self) -> Tuple[object, ...]:
        return _new_message, (self._kind, self._as_dict())

    def CopyFrom(self, other: "_StandInMessage") -> None:
        wanted = f"a message of type {self._kind}"
        fields = _expect(other, _message_class(self._kind), wanted)._as_dict()
        vars(self).update(vars(type(self)(**fields)))

    def SerializeToString(self) -> bytes:
        return _encode(self._kind, self._as_dict())

    def _field(self, name: str) -> _Field:
        if name not in _FIELDS_BY_NAME[self._kind]:
            raise AttributeError(_lacks(self._kind, name))
        return _FIELDS_BY_NAME[self._kind][name]

    def _as_dict(self) -> Dict[str, object]:
        def plain(value: object) -> object:
            if isinstance(value, _Repeated):
                return [plain(item) for item in value]
            return value._as_dict() if isinstance(value, _StandInMessage) else value

        fields = {name: plain(value) for name, value in self._given.items()}
        opened = {name: plain(value) for name, value in self._opened.items()}
        fields.update({name: value for name, value in opened.items() if value})
        return {name: value for name, value in fields.items() if value != []}


class _Repeated(list):  # type: ignore[type-arg]
    """A repeated field of a _StandInMessage."""

    def __init__(self, field: _Field) -> None:
        self._field = field

    def append(self, item: object) -> None:
        super().append(_copy_for_field(self._field, item))

    def extend(self, items: Iterable[object]) -> None:
        super().extend([_copy_for_field(self._field, item) for item in items])

    def add(self, **fields: object) -> Any:
        self.append(fields)
        return self[-1]


@functools.lru_cache(maxsize=None)  # the schema bounds it
def _message_class(kind: str) -> Any:
    names: Dict[str, object] = dict(_kind=kind)
    for inner in _INNER_MESSAGES.get(kind, []):
        names[inner] = _message_class(inner)
    if kind == "SessionLog":
        names.update(_SESSION_STATUSES)
    return type(kind, (_StandInMessage,), names)


def _new_message(kind: str, fields: _Fields) -> Any:
    return _message_class(kind)(**fields)


def _copy_for_field(field: _Field, value: Any) -> object:
    """Check one item and copy it, as the caller may change it later."""
    with _ErrorsAbout(field.name):
        if field.kind in _FIELDS_BY_NAME:
            if isinstance(value, _message_class(field.kind)):
                value = value._as_dict()
            wanted = f"a dict or a stand-in's {field.kind}"
            return _new_message(field.kind, _expect(value, dict, wanted))
        if field.kind in ("float", "double"):
            return _number(value)
        if field.kind == "string":
            return _expect(value, str, "a str")
        if field.kind == "bytes":
            return _expect(value, bytes, "bytes")
        if field.name in _ENUMS and isinstance(value, str):
            if value not in _ENUMS[field.name]:
                raise ValueError(_lacks("the enum", value))
            return _ENUMS[field.name][value]
        return bool(value) if field.kind == "bool" else operator.index(value)


# ---- Writing ----


class _EventFileWriter:
    """TensorBoard's writer of finished events. Nothing is queued."""

    def __init__(
        self,
        logdir: _Path,
        max_queue_size: int = 10,
        flush_secs: float = 120,
        filename_suffix: str = "",
    ) -> None:
        self._writer = Writer(
            logdir, flush_secs=flush_secs, filename_suffix=filename_suffix
        )

    def add_event(self, event: _Serialized) -> None:
        self._writer.add_event(event)

    def get_logdir(self) -> str:
        return self._writer.get_logdir()

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(_lacks("EventFileWriter", name))


def _peer_hparams(
    hparam_dict: _Config,
    metric_dict: object = None,
    hparam_domain_discrete: object = None,
) -> Tuple[bytes, bytes, bytes]:
    """The peers' summary.hparams: an experiment, a start and an end for add_summary.

    Only the start holds anything. TensorBoard finds metrics and domains itself.
    """
    with _ErrorsAbout("hparams"):
        event = _Parsed("Event", _hparams_entry(hparam_dict).event or b"")
    return b"", bytes(event.blob("summary")), b""


def _hparams_in(summary_class: _Foreign) -> Callable[..., object]:
    """Return _peer_hparams with real messages as results, which real writers need."""

    def hparams(*arguments: Any, **options: Any) -> object:
        summaries = _peer_hparams(*arguments, **options)
        return tuple(summary_class.FromString(data) for data in summaries)

    return hparams


def _tell_wandb(folder: str) -> None:
    """Let wandb's sync_tensorboard, if it is on, know of a run's folder.

    Its hook is a subclass that it puts in place of EventFileWriter, and which takes
    note of the folder before it calls its base. The base would start an event file of
    its own, so an idle class is put between the two.
    """
    hook: Any = getattr(_loaded(_EVENT_FILE_WRITER), "EventFileWriter", object)
    if hook.__module__.startswith("wandb."):
        idle = type("Idle", hook.__bases__, dict(__init__=lambda *_, **__: None))
        type("Messenger", (hook, idle), {})(folder)  # making it is the whole effect


# ---- Reading ----


class _ScalarEvent(NamedTuple):
    wall_time: float
    step: int
    value: float


class _Curves(dict):  # type: ignore[type-arg]
    """An accumulator's `scalars`: the reader's points by tag."""

    def Keys(self) -> List[str]:
        return list(self)

    def Items(self, key: str) -> List[_ScalarEvent]:
        return [_ScalarEvent(p.wall_time, p.step, p.value) for p in self[key]]


class _TagsByKind(dict):  # type: ignore[type-arg]
    """It has only scalars: an empty list of images could be a wrong answer."""

    def __missing__(self, kind: str) -> List[str]:
        raise KeyError(_lacks("EventAccumulator", kind))


class _EventAccumulator:
    """TensorBoard's reader of one run or file, for scalars. It keeps every point."""

    def __init__(
        self,
        path: _Path,
        size_guidance: object = None,
        compression_bps: object = None,
        purge_orphaned_data: bool = True,
    ) -> None:
        if not purge_orphaned_data:
            raise ValueError(_lacks("EventAccumulator", "purge_orphaned_data=False"))
        self.path = path
        self.scalars = _Curves()

    def Reload(self) -> "_EventAccumulator":
        beside = f"{__package__}.proto_wire" if __package__ else "proto_wire"
        try:
            reader = importlib.import_module(beside)
        except ImportError as error:
            raise ImportError(
                "EventAccumulator is tfevents_lite's stand-in, and needs proto_wire.py "
                f"beside tfevents_lite.py: {error}"
            ) from error

        path = os.fsdecode(self.path)
        if os.path.isdir(path) and not _event_files(path):
            return self  # a run that has not begun, of which the reader would warn
        self.scalars = _Curves(reader.read_scalars(path, runs=".").get(".", {}))
        return self

    def Tags(self) -> Dict[str, List[str]]:
        return _TagsByKind(scalars=self.scalars.Keys())

    def Scalars(self, tag: str) -> List[_ScalarEvent]:
        return self.scalars.Items(tag)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(_lacks("EventAccumulator", name))


# ---- The table ----


@functools.lru_cache(maxsize=1)
def _stand_in_table() -> Dict[str, Dict[str, object]]:
    """Return what each stand-in holds, by the name of its module."""
    table: Dict[str, Dict[str, object]] = {
        "tensorboard": dict(__version__=_TENSORBOARD_VERSION),
        "tensorboard.backend": {},
        "tensorboard.backend.event_processing": {},
        "tensorboard.backend.event_processing.event_accumulator": dict(
            EventAccumulator=_EventAccumulator,
            ScalarEvent=_ScalarEvent,
            # The rest is what programs put in `size_guidance`, which is unused.
            SCALARS="scalars",
            HISTOGRAMS="histograms",
            COMPRESSED_HISTOGRAMS="distributions",
            IMAGES="images",
            AUDIO="audio",
            TENSORS="tensors",
            DEFAULT_SIZE_GUIDANCE={},
            STORE_EVERYTHING_SIZE_GUIDANCE={},
        ),
        "tensorboard.compat": {},
        "tensorboard.summary": {},
        "tensorboard.summary.writer": {},
        _EVENT_FILE_WRITER: dict(EventFileWriter=_EventFileWriter),
        "tensorboardX": dict(SummaryWriter=Writer, __version__=_TENSORBOARDX_VERSION),
        "torch.utils.tensorboard": dict(SummaryWriter=Writer),
    }
    for peer in "tensorboardX", "torch.utils.tensorboard":
        table[f"{peer}.summary"] = dict(hparams=_peer_hparams)
        table[f"{peer}.writer"] = dict(
            SummaryWriter=Writer,
            EventFileWriter=_EventFileWriter,
            hparams=_peer_hparams,
        )
    for proto in "tensorboard.compat.proto", "tensorboardX.proto":
        table[proto] = {}
        table[f"{proto}.event_pb2"] = dict(
            Event=_message_class("Event"), SessionLog=_message_class("SessionLog")
        )
        table[f"{proto}.summary_pb2"] = dict(
            Summary=_message_class("Summary"),
            SummaryMetadata=_message_class("Metadata"),
            HistogramProto=_message_class("Histogram"),
        )
        table[f"{proto}.tensor_pb2"] = dict(TensorProto=_message_class("Tensor"))
        table[f"{proto}.tensor_shape_pb2"] = dict(
            TensorShapeProto=_message_class("Shape")
        )
        table[f"{proto}.types_pb2"] = dict(_DATA_TYPES)
    table["tensorboard.compat.proto.summary_pb2"].update(_DATA_CLASSES)
    return table


# ---- The rule ----

_ModuleSpec = importlib.machinery.ModuleSpec


def _put_ours_over(name: str, real: ModuleType) -> None:
    """Change the two names of a real module through which frameworks log."""
    ours = _stand_in_table()[name]
    if "SummaryWriter" in ours:
        vars(real).update(SummaryWriter=Writer)
    # Its results must be of the module's own Summary, which a .writer may not have.
    if "hparams" in ours and "Summary" in vars(real):
        vars(real).update(hparams=_hparams_in(real.Summary))


class _StandIn(ModuleType):
    """A module of the table, whose real one is absent or broken."""

    _failure: Optional[Exception] = None  # what the real one raised

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(_lacks(self.__name__, name)) from self._failure


def _submodules_in_table(package: str) -> List[str]:
    return [name for name in _stand_in_table() if name.startswith(f"{package}.")]


def _make_stand_in(module: ModuleType, failure: Optional[Exception]) -> None:
    module.__class__ = _StandIn
    vars(module).update(_stand_in_table()[module.__name__], _failure=failure)
    # MONAI takes a package without a file for missing. Python quotes it when an import
    # from the module fails.
    module.__file__ = "<tfevents_lite's stand-in>"
    for name in _submodules_in_table(module.__name__):
        importlib.import_module(name)  # Keras reaches them as attributes


class _StandInLoader:
    """Runs a real module with its own loader, and applies the rule to the outcome."""

    def __init__(self, real_loader: _Foreign) -> None:
        self._real_loader = real_loader  # None if the module is absent

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real_loader, name)  # such as get_data, for pkgutil

    def create_module(self, spec: _ModuleSpec) -> None:
        return None  # an ordinary module

    def exec_module(self, module: _Foreign) -> None:
        if self._real_loader is None:
            _make_stand_in(module, None)
            return

        module.__loader__ = module.__spec__.loader = self._real_loader
        try:
            self._real_loader.exec_module(module)
        except Exception as failure:  # a protobuf conflict is a TypeError
            _make_stand_in(module, failure)
            return

        if any(type(value) is _StandIn for value in vars(module).values()):
            # As torch.utils.tensorboard does with no tensorboard: it has imported only
            # because a stand-in answered, and would fail when used.
            _make_stand_in(module, None)
        else:
            _put_ours_over(module.__name__, module)


class _StandInFinder:
    """The entry in sys.meta_path, which gives the table's modules that loader."""

    def find_spec(
        self, name: str, path: Optional[Sequence[str]] = None, target: object = None
    ) -> Optional[_ModuleSpec]:
        if name in _stand_in_table():
            is_package = bool(_submodules_in_table(name))
            spec = self._real_spec(name, path) or _ModuleSpec(
                name, None, origin="tfevents_lite", is_package=is_package
            )
            # A mere folder of that name, such as one of logs, has no loader either.
            loader: Any = _StandInLoader(spec.loader)
            spec.loader = loader
            return spec

        parent, _, child = name.rpartition(".")
        if type(_loaded(parent)) is _StandIn and not self._real_spec(name, path):
            raise ModuleNotFoundError(_lacks(parent, child), name=name)
        return None

    def find_distributions(self, context: _Foreign = None) -> Iterator[_Foreign]:
        """Answer importlib.metadata, which accelerate asks for tensorboardX by name."""
        if str(getattr(context, "name", "")).lower() != "tensorboardx":
            return
        real = self._real_spec("tensorboardX", None)
        if real and real.loader:
            return

        metadata = _loaded("importlib.metadata") or _loaded("importlib_metadata")
        text = f"Name: tensorboardX\nVersion: {_TENSORBOARDX_VERSION}\n"

        class Distribution(metadata.Distribution):  # type: ignore[misc, name-defined]
            def read_text(self, filename: str) -> Optional[str]:
                return text if filename == "METADATA" else None

            def locate_file(self, path: str) -> str:
                return path

        yield Distribution()  # Python 3.8 takes no list

    def _real_spec(
        self, name: str, path: Optional[Sequence[str]]
    ) -> Optional[_ModuleSpec]:
        """Ask the finders that Python would have asked next."""
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = hasattr(finder, "find_spec") and finder.find_spec(name, path)
            if spec:
                return spec
        return None


def install() -> None:
    """Make torch.utils.tensorboard and tensorboardX give this file's Writer.

    Call it at the top of a script, before importing a framework: it warns if it comes
    too late, and spawned children run only what an import runs. The real packages stay
    usable. Where they are absent or broken, stand-ins have what frameworks need of them
    and of tensorboard: messages to write, EventFileWriter, and an EventAccumulator for
    scalars, which needs proto_wire.py. It adds one finder to sys.meta_path. Repeatable.
    """
    if any(isinstance(finder, _StandInFinder) for finder in sys.meta_path):
        return
    sys.meta_path.insert(0, _StandInFinder())
    _RUN_WATCHERS.append(_tell_wandb)

    for name in _stand_in_table():  # no finder is asked for a module that is loaded
        if _loaded(name):
            _put_ours_over(name, _loaded(name))

    # The last two decide at their own import whether they have a writer.
    too_early = "torch.utils.tensorboard tensorboardX stable_baselines3 accelerate"
    early = [name for name in too_early.split() if _loaded(name)]
    if early:
        _warn(
            f"install() came after the import of {' and '.join(early)}, so some "
            "logging may not go through tfevents_lite; call it first"
        )
