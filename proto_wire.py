# Built by viewer/build.py of tfevents_lite. Edit viewer/, not this file.
"""Read, compare and share TensorBoard runs: standard library only, Python 3.6+.

    python proto_wire.py summary runs

This file works alone. Nothing here opens a socket, starts a thread or a process, or
evaluates what it reads. It writes only where the -o of plot, report, extract or copy
points, each file whole or not at all, and deletes only what a failed copy wrote.
While main() runs, it handles SIGTERM. read_scalars and read_table pause the garbage
collector.

Its parts, in order:

    tfevents_lite.py
        Copied from the writer: the schema, the CRC, framing and replacing a file.
    viewer/basics/
        What every later folder speaks in: names, numbers as text, and notes.
    viewer/records/
        From the bytes of one file to checked and decoded events.
    viewer/runs/
        From events to the points of each run and tag.
    viewer/analysis/
        What is worked out from logged values: means, percentiles, costs and media.
    viewer/charts/
        From curves to the lines and axes that any renderer draws.
    viewer/sweeps/
        Runs compared: trials, groups, their table and its notes.
    viewer/terminal/
        Tables and charts as lines of text.
    viewer/page/
        The report: its HTML, and the data for its script.
    viewer/commands/
        One module for each command, and the options that several share.
    viewer/cli/
        From a command line to a command, and to an exit status.
    viewer/browser/
        The report's styles and script.
"""

import argparse
import base64
import bisect
import collections
import contextlib
import difflib
import enum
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
import posixpath
import re
import shutil
import signal
import struct
import sys
import textwrap
import time
import unicodedata
import warnings
import weakref
from array import array
from decimal import Decimal
from typing import (
    Any,
    Callable,
    Dict,
    IO,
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

__all__ = [
    "DamagedFile",
    "Point",
    "main",
    "read_events",
    "read_hparams",
    "read_scalars",
    "read_table",
    "show",
]


# ==== tfevents_lite.py ================================================================
# Copied from the writer: the schema, the CRC, framing and replacing a file.


try:
    import fcntl  # only macOS needs it
except ImportError:  # as on Windows
    fcntl = None  # type: ignore[assignment]


__version__ = "1.3.0"

_Bytes = Union[bytes, bytearray, memoryview]

_Path = Union[str, "os.PathLike[str]"]

_Foreign = Any  # some other object of such a library

_MAX_SIZE = 2**31 - 1  # bytes in a message, which is protobuf's limit; items in a list
_MAX_DEPTH = 64  # of nested lists, mappings and messages


def _deeper(depth: int) -> int:
    """Return the next level of nesting, unless it is past the limit."""
    if depth >= _MAX_DEPTH:
        raise ValueError(f"nested deeper than {_MAX_DEPTH} levels")
    return depth + 1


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


def _delimited(message: str, name: str, content: _Bytes) -> bytes:
    """Serialize a message of one field, whose content is serialized already."""
    if len(content) > _MAX_SIZE:
        raise ValueError(f"{len(content)} bytes are past protobuf's limit of 2 GiB")
    return _FIELDS_BY_NAME[message][name].key + _varint(len(content)) + content


def _valid_text(value: object) -> str:
    """Return str(value) with lone surrogates spelled out, as UTF-8 cannot hold them."""
    return str(value).encode("utf-8", "backslashreplace").decode("utf-8")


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


_ON_WINDOWS = os.name == "nt"
_LONGEST_NAME = 255  # bytes, on common file systems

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


def _event_file_names(folder: str) -> List[str]:
    """Return a run's names that TensorBoard reads, in its order, less macOS's "._"."""
    names = [name for name in _names_in(folder) if "tfevents" in name]
    return sorted(name for name in names if not name.startswith("._"))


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


def _size(array: Array) -> int:
    return len(array._data) // _DTYPES[array.dtype].size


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


_GRAPH_TAG = "__run_graph__"  # TensorBoard's own tag for a run's graph

# The kind of data is the name of its plugin. These fields of a Value imply one.
_LEGACY_KINDS = {
    "simple_value": "scalars",
    "histo": "histograms",
    "image": "images",
    "audio": "audio",
}

_HPARAMS_TAG = "_hparams_/session_start_info"

_PROJECTOR_CONFIG = "projector_config.pbtxt"

_SESSION_START = 1  # SessionLog.SessionStatus, in event.proto
_SESSION_STOP = 2

_LONGEST_ENDING = 500  # characters


# ==== viewer/basics/ ==================================================================
# What every later folder speaks in: names, numbers as text, and notes.


# ---- viewer/basics/names.py ----------------------------------------------------------
# Names of runs and tags: their natural order, and choosing among them by pattern.


_Filter = Callable[[str], bool]
_Patterns = Union[str, Iterable[str], None]

_UNTAGGED = ""  # what a test for tags is asked about an event that has none

# A number in a name. Among other dots, as in layer3.10.conv, a dot is no decimal point
# unless the number starts with "0.".
_NUMBER_IN_A_NAME = re.compile(
    r"((?:(?<![.0-9])(?:0\.[0-9]+|[0-9]+\.[0-9]+(?![.0-9]))|[0-9]+)"
    r"(?:e[-+][0-9]{1,3}(?![0-9]))?)"
)
_BETWEEN_WORDS = re.compile(r"([/_ ]+|(?<![0-9])[.-]|[.](?![0-9]))")  # not in numbers


def _natural(name: str) -> Tuple[List[Union[str, Decimal]], str]:
    """A key to sort by, which puts t2 before t10, and lr1e-05 before lr0.02."""
    if name == ".":  # the folder itself comes before all that is in it
        return [], name
    parts = _NUMBER_IN_A_NAME.split(name)  # text and numbers by turns
    return [Decimal(part) if at % 2 else part for at, part in enumerate(parts)], name


def _above(name: str) -> Iterator[str]:
    """Yield the names of the folders that hold a run, the nearest first."""
    while name != ".":
        name = name.rpartition("/")[0] or "."
        yield name


def _distinct_parts(names: List[str], mark: str = "") -> List[str]:
    """Put a mark in place of the words that all names start with, and end with."""
    words = list(map(_BETWEEN_WORDS.split, names))  # words and separators by turns
    spare = min(map(len, words)) - 1  # each name keeps a word
    start = min(len(os.path.commonprefix(words)), spare) // 2 * 2
    backwards = [each[::-1] for each in words]
    end = min(len(os.path.commonprefix(backwards)), spare - start) // 2 * 2
    parts = ["".join(each[start : len(each) - end]) for each in words]
    if len(set(names)) < 2 or not all(parts):
        return names
    return [(mark if start else "") + part + (mark if end else "") for part in parts]


def _closest(name: str, names: Iterable[str]) -> str:
    """Return the end of a message about an unknown name."""
    similar = difflib.get_close_matches(
        name, sorted(set(names) - {_UNTAGGED}), 5, cutoff=0
    )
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
        self.takes_all = patterns is None
        self._patterns = (
            [patterns] if isinstance(patterns, str) else list(patterns or ())
        )
        for pattern in self._patterns:
            if not isinstance(pattern, str):
                raise TypeError(f"expected a name or a shell pattern, got {pattern!r}")
        self._matched: Set[str] = set()

    def __call__(self, name: str) -> bool:
        if self.takes_all:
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


# ---- viewer/basics/number_text.py ----------------------------------------------------
# Values, hparams and ages as text.


_PLUS_OR_MINUS = "\u00b1"

# In milliseconds.
_TIME_UNITS = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "min"), (1000, "s")]


def _short_number(number: float, digits: int = 4) -> str:
    if 10**digits - 0.5 <= abs(number) < 1e7:  # shorter than with an exponent
        return f"{number:.0f}"
    return f"{number:.{digits}g}"


def _telling_digits(numbers: Iterable[float]) -> int:
    """Return how many digits it takes to write different numbers differently."""
    distinct = set(filter(math.isfinite, numbers))
    for digits in range(4, 17):
        if len({_short_number(each, digits) for each in distinct}) == len(distinct):
            return digits
    return 17  # which tell any doubles apart


def _value_text(value: Union[bool, float, str, None], digits: str = ".6g") -> str:
    if value is None:
        return ""
    if not isinstance(value, float):
        return str(value)
    if value.is_integer() and abs(value) < 2**53:  # the file has only floats
        return str(int(value))
    return format(value, digits)


def _duration_text(milliseconds: int) -> str:
    units = (each for each in _TIME_UNITS if milliseconds >= 2 * each[0])
    unit, suffix = next(units, (1, "ms"))
    return _short_number(milliseconds / unit) + suffix


def _age_text(seconds: Optional[float]) -> str:
    if seconds is None:
        return ""
    for unit, suffix in _TIME_UNITS:
        if seconds * 1000 >= 2 * unit:
            return f"{seconds * 1000 // unit:.6g}{suffix}"
    return "now"


# ---- viewer/basics/sequences.py ------------------------------------------------------
# Picking items from sequences.


_Element = TypeVar("_Element")
_Number = TypeVar("_Number", int, float)


def _picked(items: Sequence[_Element], indices: Sequence[int]) -> Sequence[_Element]:
    if isinstance(indices, range):
        return items[indices.start : indices.stop : indices.step]
    if len(indices) < 2:  # itemgetter is quicker, but only then gives a tuple
        return [items[index] for index in indices]
    picked: Sequence[_Element] = operator.itemgetter(*indices)(items)
    return picked


def _evenly(items: List[_Element], count: int) -> List[_Element]:
    """Choose at most `count` evenly spaced items, the last among them."""
    if len(items) <= count:
        return items
    last = len(items) - 1
    gaps = max(count - 1, 1)
    return [items[last - (back * last) // gaps] for back in reversed(range(count))]


def _ascends(numbers: Sequence[int]) -> bool:
    return all(map(operator.lt, numbers, numbers[1:]))


def _never_descends(numbers: Sequence[int]) -> bool:
    listed = list(numbers)
    return listed == sorted(listed)  # quicker than comparing each pair


def _low_median(numbers: Iterable[_Number]) -> _Number:
    in_order = sorted(numbers)
    return in_order[(len(in_order) - 1) // 2]


# ---- viewer/basics/wording.py --------------------------------------------------------
# What is said to the user beside the results: notes, refusals and their parts.


_PROGRAM = "tfevents-lite"

# Controls, line and paragraph separators, what reverses the text around it, and what
# is no character. Joiners, wide spaces and the like are ordinary text in some scripts.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u206f\ud800-\udfff"
    r"\ufeff\ufff9-\ufffb\ufffe\uffff]"
)


class _Refusal(Exception):
    """A command cannot do what it was asked. Its arguments are lines that say why."""


class _Note(NamedTuple):
    """Something that a table or a chart does not show, and whom it concerns."""

    title: str
    items: List[str]
    most: int = 5  # of the items are spelled out

    def first(self, count: int) -> List[str]:
        """Return so many items, and a count of the rest."""
        rest = len(self.items) - count
        return self.items[:count] + ([f"+{rest:,} more"] if rest > 0 else [])

    def __str__(self) -> str:
        items = ", ".join(self.first(self.most))
        return f"{self.title}: {items}" if self.items else self.title


def _printable(text: str) -> str:
    """Spell out line breaks, escape codes and whatever else a terminal would act on."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def _and_more(name: str, others: int) -> str:
    return f"{name} and {others:,} more" if others else name


# ==== viewer/records/ =================================================================
# From the bytes of one file to checked and decoded events.


# ---- viewer/records/framing.py -------------------------------------------------------
# Where the records are in a block of a file, and where the fields are in a record.
#
# A record, all little-endian:
#
#     length: u64 | masked CRC of the length: u32 | Event | masked CRC of the Event: u32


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


# ---- viewer/records/rows.py ----------------------------------------------------------
# Many records of one size as a table of bytes, and the numbers in its columns.
#
# Python is slow for each statement, and quick for each byte. So a file is read in
# blocks, and a block's records of equal size are laid out as the rows of a table. One
# statement then handles a column: the same byte of every record.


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


# ---- viewer/records/checksums.py -----------------------------------------------------
# Checking the CRCs of records: one by one, or many at once.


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


# ---- viewer/records/decoder.py -------------------------------------------------------
# A serialized message as a dict.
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


# ---- viewer/records/files.py ---------------------------------------------------------
# Reading an event file a block at a time, as it grows and up to any damage.


_BLOCK_SIZE = 2**18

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

    def read_unchecked(self, stop: float = math.inf) -> List[_SameSize]:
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

    def read(self, stop: float = math.inf) -> List[_SameSize]:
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


# ---- viewer/records/patterns.py ------------------------------------------------------
# Searching a file's bytes for a pattern, to learn how far it must be decoded.


_LONGEST_MATCH = 64  # of any pattern that _end_of_last is given


def _end_of_last(pattern: Pattern[bytes], file: _FileReader, searched: int = 0) -> int:
    """Return the offset after the last match in a file; 0 if none can be read.

    A match that ends within the first `searched` bytes may be passed over.
    """
    first = max(searched - _LONGEST_MATCH, 0)
    with contextlib.suppress(OSError), open(file.path, "rb") as stream:
        for start in reversed(range(first, file.size, _BLOCK_SIZE)):
            stream.seek(start)
            block = stream.read(_BLOCK_SIZE + _LONGEST_MATCH)
            end = max((match.end() for match in pattern.finditer(block)), default=0)
            if end:
                return start + end
    return 0


# ---- viewer/records/tensors.py -------------------------------------------------------
# The numbers in a decoded tensor, or in a summary's value.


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
    return [float(number) for number in Array([count], dtype, bytes(data)).tolist()]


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


def _without_fences(text: bytes) -> bytes:
    """Undo add_text's `verbatim`, which puts a line of backticks above and below."""
    fence, _, rest = text.partition(b"\n")
    inner, _, closing = rest.rpartition(b"\n")
    is_fenced = re.fullmatch(b"`{3,}", fence) and closing == fence
    return inner if is_fenced and fence not in inner else text


# ---- viewer/records/shapes.py --------------------------------------------------------
# The fast path for scalars: many similar events are decoded at once.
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

    group: _SameSize
    event: _Message  # skimmed; with a shape, its numbers mean nothing
    shape: Optional[_Shape]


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


def _sort_by_shape(group: _SameSize) -> Tuple[List[_Part], _SameSize]:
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
    return _Part(_SameSize([offset], [record]), event, None)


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


# ---- viewer/records/salvage.py -------------------------------------------------------
# Finding the good records that lie behind damage.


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


# ==== viewer/runs/ ====================================================================
# From events to the points of each run and tag.


# ---- viewer/runs/cuts.py -------------------------------------------------------------
# What one START event hides of the points before it.
#
# A plain START at step s hides all from s on. One from Checkpoints.resume has a message
# that says how far the job had got when its state was saved:
#
#     {"step": the state's, "time": of the save, "tags": {tag: its highest step, ...}}
#
# It hides only what was logged after that save. Each tag is cut past its own step, but
# for a point at the state's step, as a job may evaluate just after it saves. A tag that
# is not listed is cut past the state's step, and keeps all from before the save.


class _Start(NamedTuple):
    offset: int  # of its record
    wall_time: float
    last_step: int  # the state's; or the last one that a plain START leaves
    saved_at: Optional[float]  # None for a plain START
    highest: Dict[str, int]

    def repeats(self, other: "_Start") -> bool:
        """Say whether they differ only in their place, as each is written twice."""
        return self._replace(offset=other.offset) == other

    def reaches_past(self, earlier: "_Start") -> bool:
        """Say whether it can hide what precedes an earlier START.

        It cannot if that one was written before the save, for then so was all that.
        """
        return self.saved_at is None or self.saved_at < earlier.wall_time

    def kept(
        self, tag: str, steps: Sequence[int], wall_times: Sequence[float]
    ) -> List[int]:
        """Return the indices of those points of a tag that it leaves."""
        last = self.last_step
        if self.saved_at is None:
            return [i for i, step in enumerate(steps) if step <= last]

        highest = self.highest.get(_GRAPH_TAG if tag == "(graph)" else tag)
        if highest is not None:
            return [
                i for i, step in enumerate(steps) if step <= highest or step == last
            ]

        last = max(last, 0)  # set-up stays
        points = enumerate(zip(steps, wall_times))
        return [i for i, (step, at) in points if step <= last or at <= self.saved_at]


def _start(offset: int, event: _Message) -> _Start:
    """Read a START event. Another program's may have any message."""
    wall_time = event["wall_time"]
    try:
        saved = json.loads(event["session_log"].get("msg", ""))
        highest = {tag: int(step) for tag, step in saved["tags"].items()}
        step = int(saved["step"])
        return _Start(offset, wall_time, step, float(saved["time"]), highest)
    except Exception:  # it is no JSON, or has another form
        return _Start(offset, wall_time, event["step"] - 1, None, {})


def _still_in_force(later: List[_Start], start: _Start) -> List[_Start]:
    """Go back past a START. Return it, and those later ones that still matter."""
    reaching = [each for each in later if each.reaches_past(start)]
    if any(each.repeats(start) for each in reaching):
        return reaching
    reaching.append(start)
    plain = [each for each in reaching if each.saved_at is None]
    lowest = sorted(plain, key=lambda each: each.last_step)[:1]
    return lowest + [each for each in reaching if each.saved_at is not None]


# ---- viewer/runs/endings.py ----------------------------------------------------------
# How a run ended, if its logs say so, and when it last logged anything.
#
# A run may have several writers at once, such as a job and its evaluator. So within a
# file the order of the events counts, and between files their wall times do.


_OPEN = "open"
_ENDED = ("finished", "stopped", "failed")  # from the best to the worst

_SESSION_END_TAG = "_hparams_/session_end_info"
# HParamsPluginData: perhaps its version, then session_end_info with STATUS_FAILURE.
_SESSION_FAILURE = re.compile(rb"(?:\x08.)?\x22.\x08\x02", re.DOTALL)


class _RunState(NamedTuple):
    name: str  # _OPEN, or one of _ENDED
    message: str = ""  # users' text


def _ending_in(event: _Message) -> Optional[_RunState]:
    """Return the ending that an event logs, if it is one."""
    session = event.get("session_log", {})
    if session.get("status") == _SESSION_STOP:
        text = session.get("msg", "")[:_LONGEST_ENDING]
        name, _, message = text.partition(": ")
        if name in _ENDED:
            return _RunState(name, message)
        return _RunState("stopped", text)  # another program's, which gives no outcome

    # A success there does not count, as torch writes one before it trains.
    for value in event.get("summary", {}).get("value", ()):
        if value.get("tag") == _SESSION_END_TAG:
            plugin = value.get("metadata", {}).get("plugin_data", {})
            if _SESSION_FAILURE.match(plugin.get("content", b"")):
                return _RunState("failed")
    return None


def _badness(state: _RunState) -> Tuple[int, bool]:
    return _ENDED.index(state.name), bool(state.message)


def _last_wall_time(part: _Part) -> float:
    if not part.shape:
        return float(part.event["wall_time"])
    raw = part.group.records[-1][part.shape.wall_time]
    return float(struct.unpack("<d", raw)[0]) if raw else 0.0


class _FileEnd:
    """What one file ends with. A time is 0 until an event gives one."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.active_at = 0.0  # the latest time of an event that is no ending
        self.ending: Optional[_RunState] = None  # if no such event has followed it
        self.ended_at = 0.0

    def take(self, parts: List[_Part]) -> None:
        """Take the file's next block."""
        for part in sorted(parts, key=lambda part: part.group.offsets[-1]):
            ending = None if part.shape else _ending_in(part.event)
            at = _last_wall_time(part)
            if not math.isfinite(at):
                at = self.active_at

            if ending:
                self.ending = max(ending, self.ending or ending, key=_badness)
                self.ended_at = at
                self.active_at = min(self.active_at, at)  # a caller may give any time
            else:
                self.ending = None
                # Not simply the last: a START has the time of its resume() call.
                self.active_at = max(self.active_at, at)

    def last_active(self) -> float:
        """A time yet to come would keep a dead job young, so the file's own is used."""
        if not self.ending and self.active_at > time.time():
            return self._modified_at()
        return self.active_at

    def last_time(self) -> float:
        at = self.ended_at if self.ending else self.last_active()
        return at or self._modified_at()

    def _modified_at(self) -> float:
        with contextlib.suppress(OSError):
            return os.path.getmtime(self.path)
        return 0.0


def _state_of(ends: Sequence[_FileEnd]) -> _RunState:
    """Return the worst of the endings that no event came after, in any of the files."""
    moments = [(end.last_active(), index) for index, end in enumerate(ends)]
    last_event = max(moments, default=(0.0, 0))
    standing = [
        end.ending
        for index, end in enumerate(ends)
        if end.ending and (end.ended_at, index) >= last_event
    ]
    return max(standing, key=_badness, default=_RunState(_OPEN))


def _states_counted(states: Iterable[_RunState]) -> str:
    """Write "2 open, 1 failed"."""
    counts = collections.Counter(state.name for state in states)
    names = filter(counts.__contains__, [_OPEN, *_ENDED])
    return ", ".join(f"{counts[name]:,} {name}" for name in names)


# ---- viewer/runs/points.py -----------------------------------------------------------
# What a run logs: series of numbers, and entries for all else, each with its tag.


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


class _LoggedEntry(NamedTuple):
    """Anything that is not a number. Only its place is kept, as it may be large."""

    tag: str
    kind: str
    step: int
    wall_time: float
    path: str
    offset: int  # of its record
    slot: int  # its index among the values of its event
    alone: bool  # whether it is the only one
    place: slice  # in the record: of the whole event if it is alone, else of the value

    def survives(self, start: _Start) -> bool:
        return bool(start.kept(self.tag, [self.step], [self.wall_time]))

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
    entries: List[_LoggedEntry]
    starts: Sequence[_Start] = ()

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

    def cut_by(self, start: _Start) -> "_Batch":
        """Return what a later START leaves."""
        kept = []
        for series in self.series:
            indices = start.kept(series.tag, series.steps, series.wall_times)
            if indices:
                kept.append(series.at(indices))
        return _Batch(kept, [entry for entry in self.entries if entry.survives(start)])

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


# ---- viewer/runs/tracks.py -----------------------------------------------------------
# The points of one tag of one run: those that are shown, and those that are hidden.


class _Origin(NamedTuple):
    """What some points of a tag have in common."""

    file: int  # its index among the run's
    starts: int  # how many STARTs the run had logged before
    is_placeholder: bool


class _Segment:
    """Points in the order in which they were logged."""

    def __init__(self) -> None:
        self.steps = array("q")
        self.numbers = array("d")
        self.wall_times = array("d")
        self.highest = -math.inf  # of the steps
        self.goes_back = False

    def append(self, points: _Points) -> None:
        steps = points.steps
        if steps[0] < self.highest or not _never_descends(steps):
            self.goes_back = True
        self.highest = max(self.highest, max(steps) if self.goes_back else steps[-1])
        self.steps += array("q", steps)
        self.numbers += array("d", points.numbers)
        self.wall_times += array("d", points.wall_times)

    def points(self) -> _Points:
        order = range(len(self.steps))
        return _Points("", order, self.steps, self.numbers, self.wall_times)

    def keep(self, kept: Sequence[int], hidden: "_Segment") -> None:
        """Move all points to `hidden` but those with these indices."""
        if len(kept) == len(self.steps):
            return
        points = self.points()
        hidden.append(points.at(sorted(set(points.offsets).difference(kept))))
        left = points.at(kept)
        self._truncate(0)
        if kept:
            self.append(left)

    def keep_below(self, step: int, hidden: "_Segment") -> None:
        if self.highest < step:
            return
        if self.goes_back:
            self.keep([i for i, own in enumerate(self.steps) if own < step], hidden)
            return
        count = bisect.bisect_left(self.steps, step)
        hidden.append(self.points().at(range(count, len(self.steps))))
        self._truncate(count)

    def forget_middle(self) -> None:
        """Keep the first point and the last, and those with the extreme steps."""
        kept = {0, len(self.steps) - 1}
        if self.goes_back:
            kept.update(self.steps.index(pick(self.steps)) for pick in (min, max))
        if len(kept) < len(self.steps):
            left = self.points().at(sorted(kept))
            self._truncate(0)
            self.append(left)

    def is_older(self, step: int, wall_time: float) -> bool:
        """Say whether all points from a step on were logged before a time."""
        newest_first = zip(reversed(self.steps), reversed(self.wall_times))
        return self.highest < step or all(
            time < wall_time for own, time in newest_first if own >= step
        )

    def pairs(self) -> Iterator[Tuple[int, int]]:
        """Yield each step with the bits of its number, by which NaN equals NaN."""
        return zip(self.steps, array("q", self.numbers.tobytes()))

    def _truncate(self, count: int) -> None:
        """Keep the first points, among which no step may go back."""
        del self.steps[count:], self.numbers[count:], self.wall_times[count:]
        self.highest = self.steps[-1] if count else -math.inf
        self.goes_back = False


def _joined(segments: List[_Segment]) -> _Segment:
    if len(segments) == 1:
        return segments[0]
    whole = _Segment()
    for segment in segments:
        whole.append(segment.points())
    return whole


class _Curve:
    """A tag's points by step; those of one step are in the order of their logging."""

    def __init__(
        self, logged: _Segment, file: int, results: Optional["_Curve"] = None
    ) -> None:
        self.steps = logged.steps
        self.numbers = logged.numbers
        self.wall_times = logged.wall_times
        self.goes_back = logged.goes_back  # whether they were logged in another order
        if self.goes_back:
            order = sorted(range(len(self.steps)), key=self.steps.__getitem__)
            self.steps = array("q", _picked(self.steps, order))
            self.numbers = array("d", _picked(self.numbers, order))
            self.wall_times = array("d", _picked(self.wall_times, order))

        # Of the point that was logged last.
        self.file = file
        self.last = logged.numbers[-1]
        self.last_time = logged.wall_times[-1]

        self.bad_since: Optional[int] = None  # the step from which nothing is finite
        for step, number in zip(reversed(logged.steps), reversed(logged.numbers)):
            if math.isfinite(number):
                break
            self.bad_since = step
        self._results = results

    def results(self) -> "_Curve":
        """Return it without its placeholders, unless it has nothing else."""
        return self._results or self

    def has_one_step(self) -> bool:
        return self.steps[0] == self.steps[-1]


class _Track:
    """All that a run has logged under one tag. No segment that is shown is empty."""

    def __init__(self) -> None:
        self.shown: Dict[_Origin, _Segment] = {}
        self.hidden = _Segment()
        self.ends_at_a_cut = False  # a START has hidden points, and none came since

    def append(self, points: _Points, origin: _Origin) -> None:
        self.ends_at_a_cut = False
        if origin not in self.shown:
            self.shown[origin] = _Segment()
        self.shown[origin].append(points)

    def results_of(self, file: int) -> List[_Segment]:
        return [each for origin, each in self._results().items() if origin.file == file]

    def highest(self) -> float:
        """Return the highest step of any result."""
        return max(
            (each.highest for each in self._results().values()), default=-math.inf
        )

    def rewind(self, points: _Points, origin: _Origin) -> None:
        """Add points. Each hides those before it that are at its step or later."""
        series = _Segment()
        series.append(points)
        if not _ascends(points.steps):
            survivors: List[int] = []
            for index, step in enumerate(points.steps):
                while survivors and points.steps[survivors[-1]] >= step:
                    survivors.pop()
                survivors.append(index)
            series.keep(survivors, self.hidden)
        self._hide_from(series.steps[0], list(self.shown.values()))
        self.append(series.points(), origin)

    def restart(self, step: int, wall_time: float, file: int) -> bool:
        """Hide a file's results; and the others' from a step on, if all are older.

        Return whether they are.
        """
        for segment in self.results_of(file):
            segment.keep([], self.hidden)
        self._drop_empty()
        others = list(self._results().values())
        are_older = all(each.is_older(step, wall_time) for each in others)
        if are_older:
            self._hide_from(step, others)
        return are_older

    def cut(self, tag: str, start: _Start, barrier: int) -> None:
        """Hide what a START does, of what came after so many earlier STARTs."""
        for origin, segment in self.shown.items():
            if origin.starts >= barrier:
                kept = start.kept(tag, segment.steps, segment.wall_times)
                self.ends_at_a_cut |= len(kept) < len(segment.steps)
                segment.keep(kept, self.hidden)
        self._drop_empty()

    def forget_middle(self) -> None:
        self.hidden = _Segment()
        for segment in self.shown.values():
            segment.forget_middle()

    def loses_nothing(self) -> bool:
        """Say whether each hidden point has the step and number of one shown."""
        lost = set(self.hidden.pairs())
        for segment in self.shown.values() if lost else ():
            lost.difference_update(segment.pairs())
        return not lost

    def curve(self, by_clock: bool) -> _Curve:
        """Join what is shown. With `by_clock`, the file that wrote last comes last."""
        results = self._results()
        origins = list(results or self.shown)
        if by_clock:
            ends = {each.file: self.shown[each].wall_times[-1] for each in origins}
            origins.sort(key=lambda origin: ends[origin.file])
        segments = [self.shown[origin] for origin in origins]
        curve = _Curve(_joined(segments), origins[-1].file)

        placeholders = [each for at, each in self.shown.items() if at.is_placeholder]
        if not (results and placeholders):
            return curve
        return _Curve(_joined(placeholders + segments), curve.file, curve)

    def _results(self) -> Dict[_Origin, _Segment]:
        return {at: each for at, each in self.shown.items() if not at.is_placeholder}

    def _hide_from(self, step: int, segments: List[_Segment]) -> None:
        for segment in segments:
            segment.keep_below(step, self.hidden)
        self._drop_empty()

    def _drop_empty(self) -> None:
        self.shown = {at: each for at, each in self.shown.items() if each.steps}


# ---- viewer/runs/history.py ----------------------------------------------------------
# Which points a resume or a repeated step hides.
#
# A resumed run logs some steps twice, and three rules say which points are left.
# Purge: a START event removes some of what the run logged before it; see _Start.
# Rewind: a step that repeats or goes back erases that tag's points from there on.
# Restart: a later file that first logs a tag at some step hides that tag's points from
# there on, if all of those are older. And within a file, a tag that falls back from a
# higher step to its first one, or below, starts anew.
#
# Which of them hold depends on the command, and so does the meaning of --rewind:
#
#     Command                             Usually            With --rewind
#     compare, plot, report               purge and restart  purge and rewind
#     status                              purge and restart
#     summary, scalars                    purge              rewind alone
#     read_scalars, read_table            purge              rewind alone
#     memory, extract                     purge
#     copy, to choose steps for --media   purge and rewind
#
# The functions take rewind=True.
#
# Purging alone needs no history, and is done in _LoggedRun.surviving. All else is done
# here, as a _Hiding says.
#
# A placeholder is the 0 or -1 that a script logs with its hparams, at step 0, so that
# TensorBoard lists the tag as a metric. It is shown, but it restarts nothing.


_PLACEHOLDERS = (0, -1)
_WITH_THE_CONFIG = 1.0  # in seconds; some writers log placeholders just before it

_EntryKey = Tuple[str, str]  # a tag and a kind


class _Hiding(enum.Enum):
    RESTARTS = "purge and restart"
    PURGE_AND_REWIND = "purge and rewind"
    REWIND = "rewind alone, as in TensorBoard's default loader"
    NOTHING = "--all-points"


class _History:
    """What the rules leave of a run, by tag.

    Entries that a file logs in a row at one step are all kept, except by REWIND.
    """

    def __init__(self, hiding: _Hiding = _Hiding.RESTARTS) -> None:
        self.hiding = hiding
        self.logged = 0  # points, with those that are hidden
        self._tracks: Dict[str, _Track] = collections.defaultdict(_Track)
        self._curves: Optional[Dict[str, _Curve]] = None  # until more is added

        # In the track of an entry's tag, its number is its index in the list.
        self._entries: Dict[_EntryKey, List[_LoggedEntry]] = {}
        self._entry_tracks: Dict[_EntryKey, _Track] = collections.defaultdict(_Track)

        self._starts: List[_Start] = []
        self._config_times: List[float] = []  # sorted
        self._resumes: Dict[int, int] = {}  # by file, the step that it went back to

    def add(self, batch: _Batch, file: int = 0) -> None:
        """Take a batch from the run's file with this index."""
        self._curves = None
        for entry in batch.entries:
            if entry.tag == _HPARAMS_TAG:
                bisect.insort(self._config_times, entry.wall_time)

        done = 0
        purges = self.hiding in (_Hiding.RESTARTS, _Hiding.PURGE_AND_REWIND)
        for start in batch.starts if purges else ():
            self._extend(batch.between(done, start.offset), file)
            self._purge(start)
            done = start.offset
        self._extend(batch.between(done, math.inf) if done else batch, file)

    @property
    def curves(self) -> Dict[str, _Curve]:
        """The scalars of which any point is shown."""
        if self._curves is None:
            self._curves = {
                tag: track.curve(by_clock=not self._rewinds())
                for tag, track in self._tracks.items()
                if track.shown
            }
        return self._curves

    @property
    def entries(self) -> Dict[_EntryKey, List[_LoggedEntry]]:
        """All else that is shown, by step. No list is empty."""
        return {
            key: [self._entries[key][int(at)] for at in track.curve(False).numbers]
            for key, track in self._entry_tracks.items()
            if track.shown
        }

    def hidden(self) -> int:
        """Count the points that are hidden."""
        return sum(len(track.hidden.steps) for track in self._tracks.values())

    def hidden_entries(self) -> Dict[_EntryKey, int]:
        tracks = self._entry_tracks.items()
        return {
            key: len(each.hidden.steps) for key, each in tracks if each.hidden.steps
        }

    def loses_nothing(self) -> bool:
        """Say whether each hidden point has the step and value of one that is shown."""
        return all(track.loses_nothing() for track in self._tracks.values())

    def abandoned(self) -> Set[_Curve]:
        """Return the curves that end in an attempt which a later file took back.

        Without a START, no rule hides such points until their tag comes again.
        """
        return {
            curve
            for file, step in self._resumes.items()
            for curve in self.curves.values()
            if curve.file < file and curve.steps[-1] >= step
        }

    def forget_middle(self) -> None:
        """Keep only how each curve begins and ends, in memory that does not grow."""
        self._curves = None
        self._entries.clear()
        self._entry_tracks.clear()
        for track in self._tracks.values():
            track.forget_middle()

    def ends_at_a_cut(self) -> bool:
        """Say whether a START has cut a curve that has had no point since."""
        return any(track.ends_at_a_cut for track in self._tracks.values())

    def batches(self) -> Iterator[_Batch]:
        for tag, curve in self.curves.items():
            order = range(len(curve.steps))
            series = _Points(tag, order, curve.steps, curve.numbers, curve.wall_times)
            yield _Batch([series], [])
        for entries in self.entries.values():
            yield _Batch([], entries)

    def _rewinds(self) -> bool:
        return self.hiding in (_Hiding.PURGE_AND_REWIND, _Hiding.REWIND)

    def _extend(self, batch: _Batch, file: int) -> None:
        origin = _Origin(file, len(self._starts), False)
        for series in batch.curves():
            self.logged += len(series.steps)
            track = self._tracks[series.tag]
            if self.hiding is _Hiding.REWIND:
                track.rewind(series, origin)
                continue
            for points in _where_steps_fall(series):
                self._add_points(track, points, origin)

        for entry in batch.entries:
            self._add_entry(entry, origin)

    def _add_points(self, track: _Track, points: _Points, origin: _Origin) -> None:
        """Take points whose steps do not go back."""
        in_file = track.results_of(origin.file)
        may_begin_anew = not in_file or points.steps[0] < in_file[-1].steps[-1]
        count = self._count_placeholders(points) if may_begin_anew else 0
        if count:
            placeholder = origin._replace(is_placeholder=True)
            self._put(track, points.at(range(count)), placeholder)
            points = points.at(range(count, len(points.steps)))
        if points.steps:
            self._add_results(track, points, origin)

    def _add_results(self, track: _Track, points: _Points, origin: _Origin) -> None:
        """Take points that are no placeholders, and note a resume for `abandoned`.

        A file resumes the run if it first logs a tag below that tag's highest step, and
        a rule then hides what the earlier files have from there on.
        """
        file = origin.file
        step = points.steps[0]
        begins_lower = not track.results_of(file) and step < track.highest()
        replaces_the_rest = self._put(track, points, origin)
        if begins_lower and replaces_the_rest:
            self._resumes[file] = max(step, self._resumes.get(file, step))

    def _count_placeholders(self, points: _Points) -> int:
        """Count those with which the points begin."""
        times = self._config_times
        for index, step in enumerate(points.steps):
            time = points.wall_times[index]
            nearest = bisect.bisect_left(times, time - _WITH_THE_CONFIG)
            is_near = nearest < len(times) and times[nearest] <= time + _WITH_THE_CONFIG
            if not (step == 0 and is_near and points.numbers[index] in _PLACEHOLDERS):
                return index
        return len(points.steps)

    def _add_entry(self, entry: _LoggedEntry, origin: _Origin) -> None:
        key = (entry.tag, entry.kind)
        entries = self._entries.setdefault(key, [])
        last = (entries[-1].path, entries[-1].step) if entries else None
        point = _Points(entry.tag, [0], [entry.step], [len(entries)], [entry.wall_time])
        entries.append(entry)
        if self.hiding is _Hiding.PURGE_AND_REWIND and last == (entry.path, entry.step):
            self._entry_tracks[key].append(point, origin)
        else:
            self._put(self._entry_tracks[key], point, origin)

    def _put(self, track: _Track, points: _Points, origin: _Origin) -> bool:
        """Add points. Return whether they replace all from their first step on."""
        if self._rewinds():
            track.rewind(points, origin)
            return True

        step = points.steps[0]
        replaces = False
        may_restart = self.hiding is _Hiding.RESTARTS and not origin.is_placeholder
        if may_restart and _begins_an_attempt(track, step, origin.file):
            replaces = track.restart(step, points.wall_times[0], origin.file)
        track.append(points, origin)
        return replaces

    def _purge(self, start: _Start) -> None:
        # It reaches back to the last START that it does not reach past.
        barrier = len(self._starts)
        while barrier and start.reaches_past(self._starts[barrier - 1]):
            barrier -= 1

        for tag, track in self._tracks.items():
            track.cut(tag, start, barrier)
        for (tag, _), track in self._entry_tracks.items():
            track.cut(tag, start, barrier)
        self._starts.append(start)


def _begins_an_attempt(track: _Track, step: int, file: int) -> bool:
    """Say whether a step is a tag's first in a file, or falls back as far as that."""
    in_file = track.results_of(file)
    if not in_file:
        return True
    return step < in_file[-1].steps[-1] and step <= in_file[0].steps[0]


def _where_steps_fall(series: _Points) -> List[_Points]:
    """Cut a series before each step that is below the one before it."""
    if _never_descends(series.steps):
        return [series]
    falls = map(operator.gt, series.steps, series.steps[1:])
    edges = [0, *itertools.compress(itertools.count(1), falls), len(series.steps)]
    return [series.at(range(start, stop)) for start, stop in zip(edges, edges[1:])]


# ---- viewer/runs/hparams.py ----------------------------------------------------------
# The hparams that a run has logged.


_HParam = Union[bool, float, str]
_HParams = Dict[str, _HParam]

_CONFIG_PATTERN = re.compile(re.escape(_HPARAMS_TAG.encode("ascii")))

# The text in which transformers logs its settings, as JSON.
_ARGS_TAGS = ("args", "args/text_summary")
_ARGS_PATTERN = re.compile(b"args")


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


def _config_in_text(value: _Message) -> _HParams:
    """Return the items of a JSON object; none if the text is anything else."""
    try:
        (text,) = value.get("tensor", {}).get("string_val", [])
        found = json.loads(_without_fences(text))
        if not isinstance(found, dict):
            return {}
        return {name: _json_hparam(found[name]) for name in sorted(found)}
    except (ValueError, RecursionError):
        return {}


def _json_hparam(item: object) -> _HParam:
    if isinstance(item, (bool, float, str)):
        return item
    if isinstance(item, int) and abs(item) < 2**53:  # which a float holds exactly
        return float(item)
    return json.dumps(item, ensure_ascii=False, sort_keys=True)


# ---- viewer/runs/starts.py -----------------------------------------------------------
# Finding the START events of a file without decoding the rest of it.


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


# ---- viewer/runs/tagging.py ----------------------------------------------------------
# Sorting the decoded records of a block into series and entries, by tag.


# A shape's wanted tags, and a reader of its wall time and their numbers.
_Plan = Tuple[List[str], _FloatReader]


class _Tagger:
    """Sorts what one run's blocks hold by tag. It must be given them in order."""

    def __init__(self, wanted: _Filter) -> None:
        self.wanted = wanted
        self._plugins: _Plugins = {}
        self._plans: MutableMapping[_Shape, _Plan] = weakref.WeakKeyDictionary()

    def batch(self, path: str, parts: List[_Part]) -> _Batch:
        """Find the tags in a block. The order matters: metadata holds from then on."""
        starts = [
            _start(part.group.offsets[0], part.event)
            for part in parts
            if _is_start(part.event)
        ]
        batch = _Batch([], [], sorted(starts, key=lambda start: start.offset))
        queue = [(part.group.offsets[0], part) for part in parts]
        heapq.heapify(queue)
        while queue:
            _, part = heapq.heappop(queue)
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
        wall_time = part.event["wall_time"]
        others = []
        for slot, (tag, kind, message) in enumerate(values):
            number = _only_number(message) if kind == "scalars" else None
            if number is None:
                others.append((slot, tag, kind))
            elif self.wanted(tag):
                batch.series.append(
                    _Points(tag, [offset], [step], [number], [wall_time])
                )
        if not others:
            return

        # An event may hold hundreds of histograms, and each is loaded by itself.
        alone = len(values) == 1
        places = [_event_place(record)] if alone else _value_places(record)
        for slot, tag, kind in others:
            entry = _LoggedEntry(
                tag, kind, step, wall_time, path, offset, slot, alone, places[slot]
            )
            if self.wanted(tag):
                batch.entries.append(entry)

    def _add_shape(self, batch: _Batch, group: _SameSize, shape: _Shape) -> None:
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
            if self.wanted(value.tag):
                tags.append(value.tag)
                places.append(place)
        plan = self._plans[shape] = tags, _FloatReader(places, len(shape.mask))
        return plan


# ---- viewer/runs/lookup.py -----------------------------------------------------------
# Finding a few entries, such as hparams, without decoding the rest of a run.


class _FileLookup:
    """How far one file has been searched, and its first and last entry so far."""

    def __init__(self, path: str) -> None:
        self.reader = _FileReader(path)
        self.stop = 0  # no record from here on holds the pattern
        self.found: List[_LoggedEntry] = []


class _Lookup:
    """A run's entries of one kind under some tags, whose bytes match `pattern`.

    A file is decoded only as far as the pattern appears in it, and searched only once.
    """

    def __init__(self, kind: str, tags: Sequence[str], pattern: Pattern[bytes]) -> None:
        self._kind = kind
        self._pattern = pattern
        self._tagger = _Tagger(tags.__contains__)
        self._files: Dict[str, _FileLookup] = {}

    def first_and_last(self, files: List[_FileReader]) -> List[_LoggedEntry]:
        """Return none, one or two. The given readers do not move."""
        entries = [entry for file in files for entry in self._found_in(file)]
        del entries[1:-1]
        return entries

    def _found_in(self, file: _FileReader) -> List[_LoggedEntry]:
        known = self._files.setdefault(file.path, _FileLookup(file.path))
        reader = known.reader
        if reader.size != file.size:
            last = _end_of_last(self._pattern, file, searched=reader.size)
            known.stop = max(known.stop, last)
            reader.size = file.size
            reader.cut_off = False

        while reader.has_more(known.stop):
            batch = self._tagger.batch(file.path, _read_parts(reader, known.stop))
            known.found += [each for each in batch.entries if each.kind == self._kind]
            del known.found[1:-1]
        return known.found


# ---- viewer/runs/run.py --------------------------------------------------------------
# One run: its files, read in order into points, a history or hparams.


_BATCHES_HELD = 8  # by catch_up_on_ends(), before it forgets their middle


class _LoggedRun:
    """The event files of one folder. Every read goes on where the last one ended."""

    def __init__(self, name: str, wanted: _Filter) -> None:
        self.name = name
        self.wanted = wanted  # the test for tags
        self.files: List[_FileReader] = []
        self.history = _History()  # filled by catch_up()
        # With what good records hold; by path, offset and cause.
        self.problems: Dict[Tuple[object, ...], DamagedFile] = {}
        self._tagger = _Tagger(wanted)
        self._ends: Dict[str, _FileEnd] = {}
        self._hparams = _Lookup("hparams", [_HPARAMS_TAG], _CONFIG_PATTERN)
        self._args = _Lookup("text", _ARGS_TAGS, _ARGS_PATTERN)

    def from_the_start(self) -> "_LoggedRun":
        """Return a second reader of the same bytes."""
        other = _LoggedRun(self.name, self.wanted)
        other.files = [file.from_the_start() for file in self.files]
        return other

    def read(self) -> Iterator[_Batch]:
        """Yield all that is new, under neither rule."""
        return (batch for batch, _ in self._new_batches())

    def catch_up(self, wanted: _Filter, hiding: _Hiding = _Hiding.RESTARTS) -> None:
        """Take all that is new into the history, with this test for its tags."""
        self.history.hiding = hiding
        self._want(wanted)
        for batch, index in self._new_batches():
            self.history.add(batch, index)

    def catch_up_on_ends(self) -> None:
        """The same, but the history keeps only how each curve begins and ends.

        Where a START has cut a curve, its new end is among what was forgotten. Unless
        the curve has gone on, the run is then read again, with its STARTs known.
        """
        self._want(self.wanted)
        self._keep_ends(self._new_batches())
        if self.history.ends_at_a_cut():
            again = self.from_the_start()
            again._want(self.wanted)
            self.history = _History()
            self._keep_ends(again._purged())

    def scalar_tags(self) -> Set[str]:
        """Read the run once more, for the tags of all its scalars, wanted or not."""
        again = self.from_the_start()
        again._want(lambda tag: True)
        return {series.tag for batch in again.read() for series in batch.curves()}

    def ends(self) -> List[_FileEnd]:
        """Return what each file ends with, as far as read() or catch_up() has come."""
        return [self._ends.get(file.path) or _FileEnd(file.path) for file in self.files]

    def release(self) -> None:
        """Free the memory of a run that will not be read any further."""
        self.history = _History()
        self._tagger = _Tagger(self.wanted)

    def surviving(self, rewind: bool) -> Iterator[_Batch]:
        """Yield what the rewind rule leaves of the run, or else the purge rule."""
        if not rewind:
            return (batch for batch, _ in self._purged())
        history = _History(_Hiding.REWIND)
        for batch in self.read():
            history.add(batch)
        return history.batches()

    def configs(self) -> List[_HParams]:
        """Return the run's first config and its last, without moving its readers.

        A run without any has those in the JSON of its text `args`.
        """
        entries = self._hparams.first_and_last(self.files)
        if entries:
            return [self.config_in(entry) or {} for entry in entries]
        texts = self._args.first_and_last(self.files)
        return [_config_in_text(entry.load()) for entry in texts]

    def config_in(self, entry: _LoggedEntry) -> Optional[_HParams]:
        try:
            return _config(entry.load())
        except ValueError as error:
            cause = f"the hparams are malformed: {error}"
            self.note_problem(DamagedFile(entry.path, entry.offset, cause))
            return None

    def note_problem(self, problem: DamagedFile) -> None:
        """Keep it once, however often the same record is read."""
        self.problems.setdefault(problem.args, problem)

    def _want(self, wanted: _Filter) -> None:
        # A placeholder is known by the config beside it.
        self._tagger.wanted = lambda tag: wanted(tag) or tag == _HPARAMS_TAG

    def _keep_ends(self, batches: Iterator[Tuple[_Batch, int]]) -> None:
        count = 0
        for count, (batch, index) in enumerate(batches, 1):
            self.history.add(batch, index)
            if count % _BATCHES_HELD == 0:
                self.history.forget_middle()
        if count % _BATCHES_HELD:
            self.history.forget_middle()

    def _new_batches(self) -> Iterator[Tuple[_Batch, int]]:
        """Yield each with the index of its file."""
        for index, file in enumerate(self.files):
            end = self._ends.setdefault(file.path, _FileEnd(file.path))
            while file.has_more():
                parts = _read_parts(file)
                end.take(parts)
                batch = self._tagger.batch(file.path, parts)
                del parts  # or this block would be held while the next is read
                yield batch, index

    def _purged(self) -> Iterator[Tuple[_Batch, int]]:
        """Yield what no later START purges, with the index of its file.

        The STARTs are found beforehand, so that no point has to be held back. They cut
        the files into stretches, each of which answers to some of the later STARTs.
        """
        # Each is (file's index, offset where it ends, those STARTs), the last first.
        stretches = []
        in_force: List[_Start] = []
        for index, file in reversed(list(enumerate(self.files))):
            stretches.append((index, math.inf, in_force))
            for start in reversed(_starts(file)):
                in_force = _still_in_force(in_force, start)
                stretches.append((index, start.offset, in_force))

        for index, stop, in_force in reversed(stretches):
            file = self.files[index]
            while file.has_more(stop):
                batch = self._tagger.batch(file.path, _read_parts(file, stop))
                for start in in_force:
                    batch = batch.cut_by(start)
                yield batch._replace(starts=()), index


# ---- viewer/runs/search.py -----------------------------------------------------------
# Which files under a path are event files, and what is passed over.


# While rsync receives NAME, it writes .NAME.XXXXXX, or into one of these folders.
_HALF_COPY = re.compile(r"\.(.+)\.[A-Za-z0-9]{6}")
_HALF_COPY_FOLDERS = (".rsync-partial", ".~tmp~")

_USUAL_PREFIX = "events.out.tfevents."
_STAMPED = re.compile(r"tfevents\.[0-9]")  # as every writer names its files
_OTHER_FILE = re.compile(r"tfevents[-_]lite|\.(py[cio]?|ipynb|sh|html|svg|csv)$")


def _is_event_name(name: str) -> bool:
    """Say whether a file counts as an event file, by its name.

    As for TensorBoard, that has "tfevents" in it. But so may the name of a program,
    such as the writer, and that of a page or figure which a command wrote.
    """
    if name.startswith(_USUAL_PREFIX) or _STAMPED.search(name):
        return True
    return "tfevents" in name and not _OTHER_FILE.search(name)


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
                if child not in _HALF_COPY_FOLDERS
                and not self._leads_back(os.path.join(folder, child), path, seen)
            ]
            self._note_dead_links(folder, names)
            files = self.files_in(folder)
            if files:
                found[folder] = files
        return found

    def files_in(self, folder: str) -> List[str]:
        files = []
        names = list(filter(_is_event_name, _event_file_names(folder)))
        for name in names:
            path = os.path.join(folder, name)
            half_copy = _HALF_COPY.fullmatch(name)
            if half_copy:
                if half_copy[1] not in names:
                    self.notes.append(f"{path}: passed over, as an unfinished copy")
                continue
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

    def _leads_back(self, child: str, top: str, seen: Set[str]) -> bool:
        """Say whether this is a link to a folder seen, or to one above the search."""
        if not os.path.islink(child):
            return False
        if _lies_in(os.path.dirname(child), child) or _lies_in(top, child):
            return True
        is_seen = os.path.realpath(child) in seen
        if is_seen and _Search().files_in(child):
            self.notes.append(f"{child}: passed over, as its run has a name already")
        return is_seen

    def _note_dead_links(self, folder: str, names: List[str]) -> None:
        """Any of them may have led to a run."""
        for name in sorted(names):
            path = os.path.join(folder, name)
            if not _is_event_name(name) and os.path.islink(path):
                if not os.path.exists(path):
                    self.notes.append(f"{path}: the link leads nowhere")

    def _note_unreadable(self, error: OSError) -> None:
        cause = str(error.strerror)
        if isinstance(error, FileNotFoundError) and os.path.islink(error.filename):
            cause = "the link leads nowhere"
        self.unreadable.append(DamagedFile(error.filename, 0, cause))


# ---- viewer/runs/logs.py -------------------------------------------------------------
# All runs under some paths, by name, kept up to date as files come and grow.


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
    With `follow`, they will be read again, and a missing path counts as empty.
    """

    def __init__(
        self,
        *paths: _Path,
        runs: _Patterns = None,
        tags: _Patterns = None,
        progress: Optional[_Progress] = None,
        follow: bool = False,
    ) -> None:
        self.paths = [os.fsdecode(path) for path in paths]
        self.path = _common_folder(self.paths)
        self.runs: List[_LoggedRun] = []
        self.wanted_run = _Choice("run", runs)
        self.wanted_tag = _Choice("tag", tags)
        self._progress = progress
        self.is_followed = follow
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
            found += run.problems.values()
            found += [file.damage for file in run.files if file.damage]
        return found

    def passed_over(self) -> List[str]:
        """Say what was not read, or not found, without being damaged."""
        return self._search.notes + self.wanted_run.misses()

    def missing_paths(self) -> List[str]:
        """Say which paths are not there, as only followed ones can be."""
        missing = (path for path in self.paths if not os.path.exists(path))
        return [f"{path} does not exist" for path in missing]

    def _find(self) -> Dict[str, List[str]]:
        """Return each run's files, by its name."""
        self._search = _Search()
        found = {}
        for path in self.paths:
            try:
                runs = self._search.runs_under(path)
            except FileNotFoundError:
                if not self.is_followed:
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


def _require_a_tag(logs: _Logs) -> None:
    """Refuse if --tag has matched nothing, unless damage may be the reason."""
    if logs.wanted_tag.found_nothing() and not logs.damage():
        raise _Refusal("; ".join(logs.wanted_tag.misses()))


# ---- viewer/runs/reading.py ----------------------------------------------------------
# The public functions that read logs into a program.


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


def read_table(
    path: _Path, *, runs: _Patterns = None, tags: _Patterns = None, rewind: bool = False
) -> Dict[str, Sequence[Any]]:
    """Return the points of read_scalars as columns, for `pandas.DataFrame(...)`.

    `run` and `tag` are lists of names. `step`, `wall_time` and `value` are each an
    `array.array`, of 64 bits an item. The rows go run by run and tag by tag, and a
    tag's are in the order of their logging.
    """
    logs = _Logs(path, runs=runs, tags=tags)
    run_names: List[str] = []
    tag_names: List[str] = []
    table = _NumberColumns()
    with _collector_paused():
        for run in logs.runs:
            for tag, own in _columns_by_tag(run.surviving(rewind)).items():
                run_names += [run.name] * len(own.steps)
                tag_names += [tag] * len(own.steps)
                own.move_to(table)
    _warn_of(logs, logs.wanted_tag.misses() if logs.runs else [])
    return dict(
        run=run_names,
        tag=tag_names,
        step=table.steps,
        wall_time=table.wall_times,
        value=table.numbers,
    )


class _NumberColumns:
    def __init__(self) -> None:
        self.steps = array("q")
        self.wall_times = array("d")
        self.numbers = array("d")

    def move_to(self, other: "_NumberColumns") -> None:
        other.steps += self.steps
        other.wall_times += self.wall_times
        other.numbers += self.numbers
        del self.steps[:], self.wall_times[:], self.numbers[:]


def _array_bytes(code: str, numbers: Sequence[float]) -> bytes:
    """Pack numbers as an array holds them. That is quicker than the array's own way."""
    return struct.pack(f"={len(numbers)}{code}", *numbers)


def _columns_by_tag(batches: Iterator[_Batch]) -> Dict[str, _NumberColumns]:
    found: Dict[str, _NumberColumns] = collections.defaultdict(_NumberColumns)
    for batch in batches:
        last_steps = last_times = None
        for tag, _, steps, numbers, wall_times in batch.curves():
            own = found[tag]
            if isinstance(numbers, array):  # a whole curve, which is copied as it is
                own.steps.extend(steps)
                own.wall_times.extend(wall_times)
                own.numbers.extend(numbers)
                continue

            # The tags of one event share these two, which are then packed once.
            if steps is not last_steps or wall_times is not last_times:
                last_steps, last_times = steps, wall_times
                packed_steps = _array_bytes("q", steps)
                packed_times = _array_bytes("d", wall_times)
            own.steps.frombytes(packed_steps)
            own.wall_times.frombytes(packed_times)
            own.numbers.frombytes(_array_bytes("d", numbers))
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

    Unlike `compare`, this does not fall back on the text `args` that transformers logs.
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


# ---- viewer/runs/watching.py ---------------------------------------------------------
# Looking at the logs again and again, at little cost to a shared machine.


_POLL_SECONDS = 1.0

# Seconds of rest for each second of the processor's time.
_REST_AFTER_LOOKING = 100
_REST_AFTER_A_CHANGE = 3


def _looks(logs: _Logs, window: Callable[[], object] = lambda: None) -> Iterator[bool]:
    """Yield without end whether the logs have changed; at first, that they have.

    The caller reads what is new. A rest ends early if `window` gives something new.
    """
    seen = _extent(logs)
    shape = window()
    yield True
    rest = 0.0
    while True:
        for _ in range(max(math.ceil(rest / _POLL_SECONDS), 1)):
            time.sleep(_POLL_SECONDS)
            if window() != shape:
                break

        began = time.process_time()
        seen = seen[0], len(logs.damage())  # with what the caller's reading has found
        logs.refresh()
        before, seen = seen, _extent(logs)
        shape = window()
        looked = time.process_time()
        yield seen != before

        factor = _REST_AFTER_LOOKING if seen == before else _REST_AFTER_A_CHANGE
        rest = _REST_AFTER_LOOKING * (looked - began)
        rest += factor * (time.process_time() - looked)


def _extent(logs: _Logs) -> Tuple[List[Tuple[_FileReader, int]], int]:
    files = [(file, file.size) for run in logs.runs for file in run.files]
    return files, len(logs.damage())


# ---- viewer/runs/wide_rows.py --------------------------------------------------------
# A run's points as rows, one for each step, in little more memory than its numbers.


_POINTS_AT_ONCE = 2**16  # about so many are made into rows together
_FEWEST_OF_A_STRETCH = 64


class _Stretch:
    """Points of one tag whose steps ascend."""

    def __init__(self, tag: str) -> None:
        self.tag = tag
        self.steps = array("q")
        self.numbers = array("d")
        self.taken = 0

    def step_after(self, count: int) -> int:
        """Return the step that lies so many points ahead, or else the last."""
        return self.steps[min(self.taken + count, len(self.steps) - 1)]

    def take_up_to(self, step: int) -> Iterator[Tuple[int, float]]:
        start = self.taken
        self.taken = bisect.bisect_right(self.steps, step, start)
        return zip(self.steps[start : self.taken], self.numbers[start : self.taken])


class _WideRows:
    """Collects series in the order of their logging. A step keeps its last number."""

    def __init__(self) -> None:
        self.points = 0  # with those that give way to a later one
        self._stretches: List[_Stretch] = []
        self._latest: Dict[str, _Stretch] = {}  # by tag

    def add(self, series: _Points) -> None:
        self.points += len(series.steps)
        steps: Sequence[int] = series.steps
        numbers: Sequence[float] = series.numbers
        if not _ascends(steps):
            by_step = dict(zip(steps, numbers))
            steps = sorted(by_step)
            numbers = [by_step[step] for step in steps]

        stretch = self._latest.get(series.tag)
        if stretch is None or steps[0] <= stretch.steps[-1]:
            stretch = self._latest[series.tag] = _Stretch(series.tag)
            self._stretches.append(stretch)
        stretch.steps += array("q", steps)
        stretch.numbers += array("d", numbers)

    def windows(self) -> Iterator[List[Tuple[int, Dict[str, float]]]]:
        """Yield all rows in order, some at a time: each a step, and numbers by tag."""
        left = self._stretches
        while left:
            share = max(_POINTS_AT_ONCE // len(left), _FEWEST_OF_A_STRETCH)
            end = min(stretch.step_after(share) for stretch in left)
            rows: Dict[int, Dict[str, float]] = collections.defaultdict(dict)
            for stretch in left:
                for step, number in stretch.take_up_to(end):
                    rows[step][stretch.tag] = number
            yield sorted(rows.items())
            left = [each for each in left if each.taken < len(each.steps)]


# ==== viewer/analysis/ ================================================================
# What is worked out from logged values: means, percentiles, costs and media.


# ---- viewer/analysis/statistics.py ---------------------------------------------------
# The mean and the spread of some numbers, of which any may be NaN or infinite.


def _all_finite(numbers: Sequence[float]) -> bool:
    # A sum is quick, and not finite if a term is not. But it may also overflow.
    return math.isfinite(sum(numbers)) or all(map(math.isfinite, numbers))


def _first_not_finite(numbers: Sequence[float]) -> Optional[int]:
    if _all_finite(numbers):
        return None
    return list(map(math.isfinite, numbers)).index(False)


def _count_not_finite(numbers: Sequence[float]) -> int:
    if _all_finite(numbers):
        return 0
    return len(numbers) - sum(map(math.isfinite, numbers))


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


# ---- viewer/analysis/spreads.py ------------------------------------------------------
# The centre and the spread of a group's numbers, in each of the ways of --spread.


_CONFIDENCE = 0.95


class _Spread(NamedTuple):
    """Of the finite among some numbers. With fewer than two, the ends are NaN."""

    centre: float
    low: float
    high: float
    reach: float  # from the centre to either end; NaN unless those are equally far
    finite: int


class _SpreadKind(NamedTuple):
    words: str
    of: Callable[[List[float]], _Spread]  # two or more finite numbers
    details: Dict[str, str]  # from the last word of a CSV's column to its field


def _around_the_mean(finite: List[float], reach: float) -> _Spread:
    mean = _mean(finite)
    return _Spread(mean, mean - reach, mean + reach, reach, len(finite))


def _with_deviation(finite: List[float]) -> _Spread:
    return _around_the_mean(finite, _deviation(finite))


def _with_interval(finite: List[float]) -> _Spread:
    factor = _student_factor(len(finite) - 1) / math.sqrt(len(finite))
    return _around_the_mean(finite, _deviation(finite) * factor)


def _with_extremes(finite: List[float]) -> _Spread:
    return _Spread(_mean(finite), min(finite), max(finite), math.nan, len(finite))


def _with_quartiles(finite: List[float]) -> _Spread:
    ordered = sorted(finite)
    low, median, high = (_quantile(ordered, share) for share in (0.25, 0.5, 0.75))
    return _Spread(median, low, high, math.nan, len(finite))


_BOTH_ENDS = {"low": "low", "high": "high"}
_SPREADS = {
    "std": _SpreadKind(
        f"mean {_PLUS_OR_MINUS} standard deviation", _with_deviation, {"std": "reach"}
    ),
    "ci": _SpreadKind(
        f"mean {_PLUS_OR_MINUS} 95% confidence interval (Student's t)",
        _with_interval,
        _BOTH_ENDS,
    ),
    "range": _SpreadKind("mean [lowest, highest]", _with_extremes, _BOTH_ENDS),
    "quartiles": _SpreadKind("median [quartiles]", _with_quartiles, _BOTH_ENDS),
}
_SPREAD_WORDS = {name: kind.words for name, kind in _SPREADS.items()}
_USUAL_SPREAD = "std"


def _spread(numbers: Sequence[float], kind: str) -> _Spread:
    if kind not in _SPREADS:
        raise ValueError(f"there is no spread called {kind!r}")
    finite = list(filter(math.isfinite, numbers))
    if len(finite) < 2:
        only = finite[0] if finite else math.nan
        return _Spread(only, math.nan, math.nan, math.nan, len(finite))
    return _SPREADS[kind].of(finite)


def _spread_text(
    numbers: Sequence[float], members: int, kind: str, digits: int = 4
) -> str:
    """Write the centre and spread of the finite, and their count if not all are."""
    centre, low, high, reach, count = _spread(numbers, kind)
    text = _short_number(centre, digits)
    if not math.isnan(reach):
        amount = f"{reach:.0f}" if 10 <= reach < 1e7 else f"{reach:.2g}"
        text += f" {_PLUS_OR_MINUS}{amount}"
    elif count > 1:
        text += f" [{_short_number(low)}, {_short_number(high)}]"
    if 0 < count < members:
        text += f" ({count}/{members})"
    return text


def _quantile(ordered: Sequence[float], share: float) -> float:
    """Interpolate between two neighbours, as NumPy does by default."""
    place = share * (len(ordered) - 1)
    below = ordered[math.floor(place)]
    above = ordered[math.ceil(place)]
    return below if below == above else below * (1 - place % 1) + above * (place % 1)


def _student_within(angle: float, freedom: int) -> float:
    """Return the chance that Student's |t| is below sqrt(freedom) * tan(angle).

    These are the finite series of Abramowitz and Stegun, 26.7.3 and 26.7.4.
    """
    is_odd = freedom % 2
    cosine = math.cos(angle)
    term = cosine if is_odd else 1.0
    series = 0.0
    for power in range(is_odd, freedom - 1, 2):
        series += term
        term *= cosine**2 * (power + 1) / (power + 2)
    series *= math.sin(angle)
    return (angle + series) / (math.pi / 2) if is_odd else series


@functools.lru_cache(maxsize=1024)
def _student_factor(freedom: int) -> float:
    """Return how many standard errors the interval reaches, by bisection."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):  # more than a float has bits
        middle = (low + high) / 2
        if _student_within(middle, freedom) < _CONFIDENCE:
            low = middle
        else:
            high = middle
    return math.sqrt(freedom) * math.tan(high)


# ---- viewer/analysis/curves.py -------------------------------------------------------
# Curves along time, smoothed, and as the mean of a group.


_MAX_TIME = 2**53  # in milliseconds; a wall time can be any double
_MIN_MEAN_POINTS = 4096  # a mean's points are never thinned to fewer
_REAL_GAP = 0.05  # of a line's length; members seldom start and end at the same x


class _PlainCurve(NamedTuple):
    """Numbers along steps, milliseconds or another scalar. Those never go back."""

    xs: Sequence[float]
    numbers: Sequence[float]


def _packed_places(xs: Sequence[float]) -> Sequence[float]:
    """Steps stay whole numbers, as a float cannot hold every one."""
    return array("d" if isinstance(xs[0], float) else "q", xs)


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


def _elapsed_in_any_order(wall_times: Sequence[float]) -> Sequence[int]:
    """Return milliseconds since the earliest time."""
    first = min(filter(math.isfinite, wall_times), default=0.0)
    times = ((wall_time - first) * 1000 for wall_time in wall_times)
    return array("q", [round(time) if 0 < time < _MAX_TIME else 0 for time in times])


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


def _interpolated(curve: _PlainCurve, xs: Sequence[float]) -> Sequence[float]:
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


def _shared_places(curves: Sequence[_PlainCurve]) -> Sequence[float]:
    """Return every x of any curve; or a sample, if they have few in common.

    Without that limit, the time for a mean would grow as the square of its members.
    """
    xs = sorted(set().union(*(curve.xs for curve in curves)))
    limit = max(_MIN_MEAN_POINTS, *(len(curve.xs) for curve in curves))
    if len(xs) > limit:
        ends = [curve.xs[at] for curve in curves for at in (0, -1)]
        xs = sorted({*xs[:: math.ceil(len(xs) / limit)], *ends})
    return _packed_places(xs)


class _MeanCurve:
    """At each place, the mean of those curves that reach it and are finite there.

    If the kind of spread has the median for its centre, so has this curve. A lone curve
    stays as it is, unless it is a group, which has one number at each place.
    """

    def __init__(
        self,
        curves: Sequence[_PlainCurve],
        kind: str = _USUAL_SPREAD,
        is_group: bool = False,
    ) -> None:
        self._kind = kind
        self.xs = curves[0].xs
        self.numbers = curves[0].numbers
        self._members = [self.numbers]
        if len(curves) == 1 and not is_group:
            return

        self.xs = _shared_places(curves)
        self._members = [_interpolated(curve, self.xs) for curve in curves]
        self.numbers = array("d", [sum(row) / len(row) for row in zip(*self._members)])
        for index, mean in enumerate(self.numbers):
            if kind == "quartiles" or not math.isfinite(mean):
                self.numbers[index] = self.spread(index).centre

    def counts(self) -> List[int]:
        """Say at each place over how many curves the mean is taken."""
        return [sum(map(math.isfinite, row)) for row in zip(*self._members)]

    def spread(self, index: int) -> _Spread:
        return _spread([member[index] for member in self._members], self._kind)


class _Gap(NamedTuple):
    """Places in a row at which a group's mean lacks members."""

    first: float
    last: float
    fewest: int


def _real_gap(xs: Sequence[float], counts: Sequence[int], size: int) -> Optional[_Gap]:
    """Return the longest gap, unless it is a small part of the line."""
    found = None
    longest = _REAL_GAP * (xs[-1] - xs[0])
    for lacks, run in itertools.groupby(range(len(xs)), lambda at: counts[at] < size):
        indices = list(run)
        first, last = indices[0], indices[-1]
        # It reaches from the last place with all members to the next one.
        length = xs[min(last + 1, len(xs) - 1)] - xs[max(first - 1, 0)]
        if lacks and length >= longest:
            found = _Gap(xs[first], xs[last], min(counts[first : last + 1]))
            longest = length
    return found


# ---- viewer/analysis/histograms.py ---------------------------------------------------
# The percentiles and the shape of a logged histogram.


_Bar = Tuple[float, float, float]  # a bucket: left edge, right edge, count

_SHAPE_BINS = 32
_FAR_OUT = 4  # widths of the middle 68%; for a normal distribution, past 9 sigma
_WORTH_CUTTING = 3  # the bins must become so many times finer

# TensorBoard's percentiles: the extremes, the median and steps of half a sigma.
_PERCENTILES = (0, 0.0668, 0.1587, 0.3085, 0.5, 0.6915, 0.8413, 0.9332, 1)


def _buckets(value: _Message) -> List[_Bar]:
    """Return the buckets that are not empty."""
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


def _percentiles(buckets: List[_Bar]) -> List[float]:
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


def _without_far_out(buckets: List[_Bar]) -> List[_Bar]:
    """Leave out the buckets that lie so far out that the others would show no shape.

    The fullest stays, and does not count: a heap of zeros would make all else far out.
    """
    fullest = max(buckets, key=lambda bucket: bucket[2])
    others = [bucket for bucket in buckets if bucket is not fullest]
    if not others:
        return buckets
    _, _, low, _, _, _, high, _, _ = _percentiles(others)
    low, high = min(low, fullest[0]), max(high, fullest[1])
    reach = _FAR_OUT * (high - low)
    near = [b for b in buckets if b[1] >= low - reach and b[0] <= high + reach]
    if not near:  # as the edges of a foreign histogram may be out of order
        return buckets
    whole = buckets[-1][1] - buckets[0][0]
    return near if _WORTH_CUTTING * (near[-1][1] - near[0][0]) < whole else buckets


def _share_outside(buckets: List[_Bar], near: List[_Bar]) -> float:
    if len(near) == len(buckets):
        return 0.0
    largest = max(count for _, _, count in buckets)
    inside, total = (sum(b[2] / largest for b in each) for each in (near, buckets))
    return 1 - inside / total


def _equal_bins(buckets: List[_Bar]) -> List[int]:
    """Spread the counts over equal bins between the extremes. The fullest has 65535."""
    low = buckets[0][0] / 2  # of halves, no difference overflows
    span = (buckets[-1][1] / 2 - low) or 1.0
    largest = max(count for _, _, count in buckets)

    def place(edge: float) -> float:
        return min(max((edge / 2 - low) / span, 0.0), 1.0) * _SHAPE_BINS

    bins = [0.0] * _SHAPE_BINS
    for left, right, count in buckets:
        start, stop = place(left), place(right)
        first = min(int(start), _SHAPE_BINS - 1)
        if stop <= first + 1:
            bins[first] += count / largest
            continue
        for at in range(first, math.ceil(stop)):
            share = (min(stop, at + 1) - max(start, at)) / (stop - start)
            bins[at] += share * (count / largest)
    fullest = max(bins)
    return [math.ceil(each / fullest * 0xFFFF) for each in bins]


def _histogram_ends(entry: _LoggedEntry) -> Tuple[float, float]:
    value = entry.load()
    if "histo" in value:  # which is quicker than to go through its buckets
        return value["histo"].get("min", 0.0), value["histo"].get("max", 0.0)
    buckets = _buckets(value)
    return (buckets[0][0], buckets[-1][1]) if buckets else (math.inf, -math.inf)


def _telling_histograms(entries: List[_LoggedEntry], limit: int) -> List[_LoggedEntry]:
    """Choose about `limit`: of each stretch the last, the lowest and the highest."""
    if len(entries) <= limit:
        return entries
    length = math.ceil(3 * len(entries) / limit)
    chosen = entries[:1]
    for start in range(1, len(entries), length):
        stretch = entries[start : start + length]
        lows, highs = zip(*map(_histogram_ends, stretch))
        kept = {lows.index(min(lows)), highs.index(max(highs)), len(stretch) - 1}
        chosen += _picked(stretch, sorted(kept))
    return chosen


# ---- viewer/analysis/media.py --------------------------------------------------------
# The images, clips and text inside an event, as files.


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


def _at_even_steps(entries: List[_LoggedEntry], count: int) -> List[_LoggedEntry]:
    """Choose at most `count` steps, each with all its entries."""
    steps = set(_evenly(sorted({entry.step for entry in entries}), count))
    return [entry for entry in entries if entry.step in steps]


def _media(entry: _LoggedEntry) -> List[_Medium]:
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


def _text_rows(tensor: _Message) -> List[List[bytes]]:
    """Return a table's strings by row; of a list, each is a row."""
    strings = tensor.get("string_val", [])
    sizes = _dim_sizes(tensor.get("tensor_shape", {}))
    width = max(sizes[-1], 1) if len(sizes) > 1 else 1
    return [strings[at : at + width] for at in range(0, len(strings), width)]


def _joined_text(tensor: _Message) -> bytes:
    """Put each row on a line, with tabs between its strings."""
    rows = _text_rows(tensor)
    return b"\n".join(b"\t".join(map(_without_fences, row)) for row in rows)


# ---- viewer/analysis/profiles.py -----------------------------------------------------
# The time and bytes of graph nodes, added up by scope.


class _Profile(NamedTuple):
    """The statistics of the nodes that ran on one device."""

    title: str  # says where it was logged
    device: str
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
    """Add up nodes by the first `depth` parts of their names, in the log's order.

    With a depth, the operations that lie directly in a shallower scope share a row.
    """
    paths = [node.get("node_name", "").split("/") for node in nodes]
    names = ["/".join(path[:depth]) for path in paths]
    if depth:
        layers = {name for name, path in zip(names, paths) if len(path) > depth}
        rows = {
            at: "/".join([*paths[at][:-1], "(own)"])
            for at, name in enumerate(names)
            if name not in layers
        }
        sizes = collections.Counter(rows.values())
        for at, row in rows.items():
            if sizes[row] > 1:  # one alone may as well keep its name
                names[at] = row

    scopes = collections.defaultdict(list)
    for name, node in zip(names, nodes):
        scopes[name].append(node)
    return [_cost(scope, members) for scope, members in scopes.items()]


def _decoded_profiles(
    run: _LoggedRun, path: str, offset: int, title: str, data: bytes
) -> List[_Profile]:
    """Return each device's part of a RunMetadata. A bad one is the run's problem."""
    try:
        stats = _decode("RunMetadata", data, {}).get("step_stats", {})
    except ValueError as error:
        cause = f"{title} is not valid RunMetadata: {error}"
        run.note_problem(DamagedFile(path, offset, cause))
        return []
    return [
        _Profile(title, each.get("device", ""), each.get("node_stats", []))
        for each in stats.get("dev_stats", ())
    ]


def _is_profile(kind: str) -> bool:
    """Say whether entries of a kind hold a RunMetadata, bare or inside a tensor."""
    return "run_metadata" in kind


def _logged_profiles(run: _LoggedRun, entry: _LoggedEntry) -> List[_Profile]:
    """Return the profiles in an entry; none if it is of another kind."""
    if not _is_profile(entry.kind):
        return []
    value = entry.load()
    wrapped = value.get("tensor", {}).get("string_val", [b""])[0]  # by TensorFlow 2
    title = f"run {run.name}, tag {entry.tag}, step {entry.step}"
    data = value.get("run_metadata", wrapped)
    return _decoded_profiles(run, entry.path, entry.offset, title, data)


# ---- viewer/analysis/summing.py ------------------------------------------------------
# Summing up a curve as one number, in place of its last or best value.


class _Summing(NamedTuple):
    """One of the ways, by the name of its option: "last", "at" or "area"."""

    way: str
    amount: int = 0  # the count of points, or the step

    def words(self) -> str:
        if self.way == "last":
            return f"mean of the last {_counted(self.amount, 'point')}"
        if self.way == "at":
            return f"last value up to step {self.amount}"
        return "mean over steps"

    def value(
        self, steps: Sequence[int], numbers: Sequence[float], run_end: Optional[int]
    ) -> Optional[float]:
        """Sum up a curve whose steps ascend. `run_end` is its run's last step."""
        if self.way == "last":
            return _mean_of_all(numbers[-self.amount :])
        if self.way == "area":
            return _mean_over_steps(steps, numbers)

        reached = steps[-1] if run_end is None else max(steps[-1], run_end)
        count = bisect.bisect_right(steps, self.amount)
        return numbers[count - 1] if count and reached >= self.amount else None


def _each_step_once(
    steps: Sequence[int], numbers: Sequence[float]
) -> Tuple[Sequence[int], Sequence[float]]:
    """Of points in the order of their steps, keep the last of each step."""
    if _ascends(steps):
        return steps, numbers
    kept = [at for at in range(len(steps) - 1) if steps[at] != steps[at + 1]]
    kept.append(len(steps) - 1)
    return _picked(steps, kept), _picked(numbers, kept)


def _mean_of_all(numbers: Sequence[float]) -> float:
    """What is not finite counts too, or a run that diverged would look sound."""
    if _all_finite(numbers):
        return _mean(numbers)
    return sum(number for number in numbers if not math.isfinite(number))


def _mean_over_steps(steps: Sequence[int], numbers: Sequence[float]) -> float:
    """Return the area under a curve, by trapezoids, over the span of its steps."""
    if not _all_finite(numbers) or min(numbers) == max(numbers):
        return _mean_of_all(numbers)
    span = steps[-1] - steps[0]
    sides = zip(steps, steps[1:], numbers, numbers[1:])
    return sum((a / 2 + b / 2) * ((end - start) / span) for start, end, a, b in sides)


# ---- viewer/analysis/tag_order.py ----------------------------------------------------
# Which tags matter most: the order of columns and charts, and which one to name.


_FEW_TAGS = 4  # a prefix with no more keeps its place among the others

# The words for what runs are judged by, in the order of showing.
_GOALS = [
    {"reward", "rewards", "rew", "return", "returns"},
    {"accuracy", "accuracies", "acc", "auc", "iou", "map"},
    {"loss", "losses", "cost", "error", "err"},
]
_HELD_OUT = {"val", "valid", "validation", "eval", "test"}


def _words(text: str) -> Set[str]:
    return set(re.findall(r"[^\W\d_]+", text.lower()))


def _importance(tag: str) -> Tuple[int, int, bool]:
    """A key to sort by. Loss/learning_rate, a goal by its prefix alone, comes late."""
    words = _words(tag)
    for rank, goal in enumerate(_GOALS):
        if words & goal:
            is_by_prefix = not goal & _words(tag.rpartition("/")[2])
            return (0 if words & _HELD_OUT else 1), rank, is_by_prefix
    return 2, 0, False


def _metrics_first(tags: Iterable[str]) -> List[str]:
    """Sort tags: rewards, accuracies and losses first, and the held-out ones of those.

    Among equals, a prefix with many tags, as for each layer, comes after the others.
    """
    in_order = sorted(tags, key=_natural)
    prefixes = {tag: tag[: tag.find("/") + 1] for tag in in_order}
    sizes = collections.Counter(prefixes.values())
    in_order.sort(key=lambda tag: max(sizes[prefixes[tag]], _FEW_TAGS))
    return sorted(in_order, key=_importance)


def _culprit(bad: Sequence[Tuple[int, str]]) -> Optional[Tuple[int, str, int]]:
    """Of steps with tags, return the first step, a tag there, and the others' count.

    One bad weight spoils every gradient, so the norm of a weight is named before all.
    """
    if not bad:
        return None
    first = min(step for step, _ in bad)
    tags = [tag for step, tag in bad if step == first]
    tag = min(tags, key=lambda tag: ("weight_norm/" not in tag, _natural(tag)))
    return first, tag, len(tags) - 1


# ==== viewer/charts/ ==================================================================
# From curves to the lines and axes that any renderer draws.


# ---- viewer/charts/absences.py -------------------------------------------------------
# Which runs a chart lacks, less the sub-runs that are there for other tags.


class _Absences:
    """Remembers which trials have each tag, in any of their runs."""

    def __init__(self) -> None:
        self._having: Dict[str, Set[str]] = collections.defaultdict(set)
        self._trials: Set[str] = set()
        self._families: Dict[str, str] = {}

    def add(self, trial: str, tags: Iterable[str]) -> None:
        self._trials.add(trial)
        self._families = {}
        for tag in tags:
            self._having[tag].add(trial)

    def of(self, tags: Iterable[str]) -> List[str]:
        """Name the trials that have none of these tags, though one would expect it."""
        self._families = self._families or _families(self._trials)
        having = {trial for tag in tags for trial in self._having[tag]}
        families = {self._families[trial] for trial in having}
        roles = set(map(posixpath.basename, having))
        lacking = [
            trial
            for trial in self._trials - having
            if self._families[trial] not in families
            or posixpath.basename(trial) in roles
        ]
        return sorted(lacking, key=_natural)


def _families(names: Set[str]) -> Dict[str, str]:
    """Give each run the folder of the job that it seems to be a part of.

    That is the outermost run that holds it, short of the whole sweep's folder. Or it is
    the folder above, if its own name comes again elsewhere, as `validation` does.
    """
    roles = collections.Counter(map(posixpath.basename, names))
    families = {}
    for name in names:
        holders = [each for each in _above(name) if each in names and each != "."]
        folder, role = posixpath.split(name)
        if holders:
            families[name] = holders[-1]
        else:
            families[name] = folder if folder and roles[role] > 1 else name
    return families


# ---- viewer/charts/axes.py -----------------------------------------------------------
# Scales, with their ticks and labels.


_LARGEST = sys.float_info.max
_SUFFIXES = [(9, "G"), (6, "M"), (3, "k")]  # by power of ten


class _Axis(NamedTuple):
    """A scale from `low` to `high`. Both count in units, so that neither overflows."""

    low: float
    high: float
    unit: float
    log: bool
    ticks: List[Tuple[float, str]]  # each with its fraction of the way, and a label
    linear: float = 0.0  # if set, it is linear so far from zero, and then logarithmic

    def fraction(self, number: float) -> float:
        """Say how far along the axis a number lies, from 0 to 1."""
        return min(max(self._position(number), 0.0), 1.0)

    def reach(self, number: float) -> float:
        """The same, but what lies off the axis is below 0 or above 1, up to a limit."""
        position = self._position(number)
        if 0 <= position <= 1:  # as nearly every point is, so it is spared the rest
            return position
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
        if self.linear:
            return _symmetric_log(number, self.linear)
        return (math.log10(number) if self.log else number) / self.unit

    def _position(self, number: float) -> float:
        return (self._units(number) - self.low) / (self.high - self.low)

    def longest_label(self) -> int:
        return max((len(label) for _, label in self.ticks), default=0)


def _symmetric_log(number: float, linear: float) -> float:
    if abs(number) <= linear:
        return number / linear
    return math.copysign(1 + math.log10(abs(number)) - math.log10(linear), number)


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


def _rounded_outwards(number: float) -> Decimal:
    """Return the next 1, 2 or 5 times a power of ten, going away from zero."""
    exact = Decimal(repr(number))
    sizes = [Decimal(digit).scaleb(exact.adjusted()) for digit in (1, 2, 5, 10)]
    size = next(size for size in sizes if size >= abs(exact))
    return size.copy_sign(exact) if number and size < _LARGEST else exact


def _symmetric_axis(low: float, high: float, linear: float, gaps: int) -> _Axis:
    """Return an axis that holds zero, and is logarithmic both ways past `linear`."""
    ends = [_rounded_outwards(min(low, 0.0)), _rounded_outwards(max(high, 0.0))]
    start, stop = (_symmetric_log(float(end), linear) for end in ends)
    axis = _Axis(start, stop, 1.0, False, [], linear)

    ends.sort(key=abs, reverse=True)
    exponents = range(ends[0].adjusted(), math.ceil(math.log10(linear)) - 1, -1)
    powers = [Decimal(sign).scaleb(power) for power in exponents for sign in (1, -1)]
    ticks: Dict[float, Decimal] = {}  # the first to come take the room
    for tick in [ends[0], Decimal(0), ends[1], *powers]:
        at = axis.fraction(float(tick))
        has_room = all(abs(at - other) >= 0.6 / gaps for other in ticks)
        if has_room and min(ends) <= tick <= max(ends):
            ticks[at] = tick.normalize()
    fractions = sorted(ticks)
    labels = _labels([ticks[at] for at in fractions])
    return axis._replace(ticks=list(zip(fractions, labels)))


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


# ---- viewer/charts/fitting.py --------------------------------------------------------
# The scale and the range of a y axis that has every line on it.
#
# A line's peak is its greatest distance from zero. browser/script/fitting.js is a twin.


# In typical peaks.
_LOG_PAST = 20
_LEAVES_PAST = 1000
_LINEAR_PART = 0.1

_LEAST_LINEAR = 1e-290  # below it, floats are too coarse to divide by


class _Extent(NamedTuple):
    """Where a line starts, and how far it reaches, alone and with its band."""

    first: float
    low: float
    high: float
    band_low: float
    band_high: float


class _Scale(NamedTuple):
    kind: str  # "linear", "log" or "symlog"
    linear: float = 0.0  # so far from zero, a symlog scale is linear
    limit: float = math.inf  # so far from zero, a line may leave the chart


def _chosen_scale(lines: Sequence[_Extent]) -> _Scale:
    """Go logarithmic if one line would press the others flat."""
    peaks = [max(-line.low, line.high) for line in lines if line.low or line.high]
    typical = _low_median(peaks or [0.0])
    if max(peaks, default=0) <= _LOG_PAST * typical:
        return _Scale("linear")
    if all(line.band_low > 0 for line in lines):
        return _Scale("log", 0.0, _LEAVES_PAST * typical)
    linear = max(_LINEAR_PART * typical, _LEAST_LINEAR)
    return _Scale("symlog", linear, _LEAVES_PAST * typical)


def _fitted_range(lines: Sequence[_Extent], limit: float) -> Tuple[float, float]:
    """Hold all lines. Only one that starts within the limit is cut off there."""
    ends = []
    for line in lines:
        leaves = abs(line.first) <= limit < max(-line.low, line.high)
        for end in line.band_low, line.band_high:
            ends.append(min(max(end, -limit), limit) if leaves else end)
    return min(ends), max(ends)


# ---- viewer/charts/inks.py -----------------------------------------------------------
# The colours and dashes that tell a chart's lines apart.


# Each is legible on white and on black, and early ones are furthest apart.
_COLOURS = """
    #2f7fe0 #f0771a #22a14b #e0343f #9a5fe0 #14b0c0 #e255b5 #b5a300 #a0643a #7d8794
    #5a55e0 #7fc12b #c02a72 #0b8a7c #f2b01e #74b6f5 #ff8f85 #c9a0f0 #5fd3a5 #6f8020
""".split()

_INK_DASHES = [(), (4.0, 2.0), (1.0, 1.6)]  # in points
_MOST_UNORDERED_TAGS = 3  # more in one chart are taken to have an order, as layers do


class _Ink(NamedTuple):
    colour: str
    dashes: int  # which of _INK_DASHES


class _Palette(NamedTuple):
    """browser/script/inks.js has a twin."""

    colours: List[str]
    ramp: List[str]  # stops, for things that have an order

    def numbered(self, number: int) -> _Ink:
        """When the colours run out, they come again with dashes."""
        turn, at = divmod(number, len(self.colours))
        return _Ink(self.colours[at], turn % len(_INK_DASHES))

    def ordered(self, place: int, count: int) -> str:
        along = (len(self.ramp) - 1) * place / max(count - 1, 1)
        at = min(int(along), len(self.ramp) - 2)
        ends = zip(*(bytes.fromhex(stop[1:]) for stop in self.ramp[at : at + 2]))
        return "#" + bytes(int(a + (b - a) * (along - at)) for a, b in ends).hex()


# For readers of any colour vision: Okabe and Ito's colours, less the yellow that a thin
# line on white loses; and viridis, short of its pale end.
_ON_PAPER = _Palette(
    "#0072b2 #d55e00 #009e73 #cc79a7 #e69f00 #56b4e9 #000000".split(),
    "#440154 #46327e #365c8d #277f8e #1fa187 #4ac16d #a0da39".split(),
)
# These must be legible on black too.
_ON_SCREEN = _Palette(
    _COLOURS, "#7a4fe0 #2f7fe0 #14b0c0 #22a14b #b5a300 #f0771a #e0343f".split()
)


# ---- viewer/charts/view.py -----------------------------------------------------------
# The choices that all charts share.


class _View(NamedTuple):
    """How the user wants curves drawn."""

    smooth: float
    log: bool
    by_time: bool
    limits: Optional[Tuple[float, float]]  # of the y axis
    linear: bool = False  # without this, `log` or `limits`, the lines choose the scale
    spread: str = _USUAL_SPREAD  # of groups; one of _SPREADS
    x_tag: Optional[str] = None  # the scalar that takes the place of the steps
    overlays: Sequence[str] = ()  # patterns; the tags that match one share a chart
    is_grouped: bool = False  # whether lines are of groups, even those of one run

    def x_name(self) -> str:
        return self.x_tag or ("time" if self.by_time else "step")


# ---- viewer/charts/thinning.py -------------------------------------------------------
# The points of a curve that are worth drawing.


class _Trace:
    """The points of a curve that are worth drawing in so many columns.

    Each column keeps its lowest and its highest point, so that a spike always shows.
    Numbers that are not finite, or not above `floor`, leave a gap.
    """

    def __init__(
        self, xs: Sequence[float], numbers: Sequence[float], floor: float, columns: int
    ) -> None:
        self.xs = xs
        self.numbers = numbers
        self._floor = floor

        self.kept = {0, len(xs) - 1}  # indices, with those that mark a gap
        if len(xs) <= 2 * columns:
            self.kept.update(range(len(xs)))
        else:
            for start, stop in self._columns(columns):
                own = self._indices_to_keep(list(numbers[start:stop]))
                self.kept.update(start + at for at in own)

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
        xs = self.xs
        span = xs[-1] - xs[0]
        divide = operator.truediv if isinstance(span, float) else operator.floordiv
        starts = [xs[0] + divide(span * column, count) for column in range(count)]
        edges = sorted({0, len(xs), *(bisect.bisect_left(xs, at) for at in starts)})
        return zip(edges, edges[1:])

    def _indices_to_keep(self, numbers: List[float]) -> List[int]:
        """Return where a column's extremes and its first and last gap are."""
        low = min(numbers)
        if _all_finite(numbers) and low > self._floor:
            return [numbers.index(low), numbers.index(max(numbers))]

        drawn = [number for number in numbers if self._floor < number < math.inf]
        gaps = [at for at, n in enumerate(numbers) if not self._floor < n < math.inf]

        last = len(numbers) - 1
        indices = [0, max(gaps[0] - 1, 0), gaps[0], gaps[-1], min(gaps[-1] + 1, last)]
        if drawn:
            indices += [numbers.index(min(drawn)), numbers.index(max(drawn))]
        return indices


class _Member(NamedTuple):
    """One run's part in a line."""

    run: str
    curve: _PlainCurve
    last: float  # the number that was logged last
    bad_since: Optional[int]  # the step from which it is NaN or infinite


class _ThinnedCurve:
    """What is kept for drawing of one run's curve, or of the mean of a group's.

    `size` counts those of the group's runs that have points for it.
    """

    def __init__(self, members: Sequence[_Member], view: _View, columns: int) -> None:
        size = len(members)
        curves = [member.curve for member in members]
        logged = drawn = _MeanCurve(curves, view.spread, view.is_grouped)
        if view.smooth:
            smooth = [_PlainCurve(xs, _smoothed(ys, view.smooth)) for xs, ys in curves]
            drawn = _MeanCurve(smooth, view.spread, view.is_grouped)

        # As in the table. The mean curve may end with one member alone.
        lasts = [member.last for member in members]
        self.last = _short_number(lasts[0])
        if size > 1:
            self.last = _spread_text(lasts, size, view.spread)

        self.size = size
        self.bad_ends = {
            each.run: each.bad_since for each in members if each.bad_since is not None
        }
        counts = logged.counts() if size > 1 else []
        self.gap = _real_gap(logged.xs, counts, size) if counts else None
        self.is_positive = view.log and any(0 < n < math.inf for n in drawn.numbers)
        floor = 0 if self.is_positive else -math.inf
        trace = _Trace(logged.xs, logged.numbers, floor, columns)

        # The points that no scale can take, and those that a log scale cannot.
        self.not_finite = sum(_count_not_finite(curve.numbers) for curve in curves)
        self.not_positive = 0
        if view.log:
            self.not_positive = sum(-math.inf < n <= 0 for n in drawn.numbers)

        kept = trace.kept
        if view.smooth:
            kept |= _Trace(drawn.xs, drawn.numbers, floor, columns).kept
        indices = sorted(kept)
        self.xs = _packed_places(_picked(logged.xs, indices))
        self.logged = array("d", _picked(logged.numbers, indices))
        self.drawn = self.logged
        if view.smooth:
            self.drawn = array("d", _picked(drawn.numbers, indices))
        spreads = list(map(drawn.spread, indices)) if size > 1 else []
        self.lows = array("d", [spread.low for spread in spreads])
        self.highs = array("d", [spread.high for spread in spreads])
        self.counts = _picked(counts, indices) if counts else [1] * len(indices)


# ---- viewer/charts/chart.py ----------------------------------------------------------
# One chart: its lines, the range that fits them, and the notes under it.


class _Line(NamedTuple):
    """One run's or group's part in a chart."""

    name: str  # in the legend
    owner: str  # the run or group
    tag: str
    curve: _ThinnedCurve
    logged: _Trace
    drawn: _Trace  # the same, unless it is smoothed

    def with_size(self, label: str) -> str:
        """Add to a label how many runs make the line."""
        return f"{label} (n={self.curve.size})"

    def pieces(self) -> Iterator[Tuple[bool, List[int]]]:
        """Yield the indices of each unbroken piece, and whether it lacks members."""

        def is_faint(pair: Tuple[int, int]) -> bool:
            return min(self.curve.counts[index] for index in pair) < self.curve.size

        for stretch in self.drawn.stretches:
            pairs = zip(stretch, stretch[1:] or stretch)
            for faint, run in itertools.groupby(pairs, is_faint):
                yield faint, sorted({index for pair in run for index in pair})

    def extent(self, with_band: bool, floor: float) -> Optional[_Extent]:
        """Return None if nothing is drawn. A band counts where it is above `floor`."""
        numbers = self.drawn.drawn_numbers()
        if not numbers:
            return None
        edges = list(numbers)
        if with_band:
            ends = itertools.chain(self.curve.lows, self.curve.highs)
            edges += [end for end in ends if floor < end < math.inf]
        return _Extent(numbers[0], min(numbers), max(numbers), min(edges), max(edges))


class _ThinnedChart:
    """A tag, or several overlaid, ready to be drawn in so many columns.

    `curves` are by tag, and then by run or group. They are traced again, as a gallery's
    budget may have lowered the columns. `lacking` are the runs without these tags.
    """

    def __init__(
        self,
        title: str,
        curves: Dict[str, Dict[str, _ThinnedCurve]],
        view: _View,
        columns: int,
        lacking: List[str],
    ) -> None:
        self.title = title
        self.tags = list(curves)
        self.is_overlay = self.tags != [title]
        self._view = view
        self._lacking = lacking
        self.log = any(c.is_positive for each in curves.values() for c in each.values())
        floor = 0 if self.log else -math.inf

        owners = {owner for by_owner in curves.values() for owner in by_owner}
        self._owners = sorted(owners, key=_natural)
        self.lines = []
        for tag, part in zip(self.tags, _distinct_parts(self.tags)):
            for owner, curve in curves[tag].items():
                name = owner
                if self.is_overlay:
                    name = f"{owner}: {part}" if len(owners) > 1 else part
                logged = drawn = _Trace(curve.xs, curve.logged, floor, columns)
                if view.smooth:
                    drawn = _Trace(curve.xs, curve.drawn, floor, columns)
                self.lines.append(_Line(name, owner, tag, curve, logged, drawn))

    def x_name(self) -> str:
        return self._view.x_name()

    def y_name(self) -> str:
        """An overlay is called by its pattern, less the wildcards at the ends."""
        return (
            (self.title.strip("*?/_. ") or "value") if self.is_overlay else self.title
        )

    def inks(self, palette: _Palette, numbers: Dict[str, int]) -> List[_Ink]:
        """Give each line an ink. Where its run has the colour, that goes by number."""
        if not self.is_overlay:
            return [palette.numbered(numbers[line.owner]) for line in self.lines]

        places = {tag: at for at, tag in enumerate(self.tags)}
        turns = {name: at % len(_INK_DASHES) for at, name in enumerate(self._owners)}

        def ink(line: _Line) -> _Ink:
            place = places[line.tag]
            if len(places) > _MOST_UNORDERED_TAGS:
                return _Ink(palette.ordered(place, len(places)), turns[line.owner])
            if len(turns) > 1:
                return _Ink(palette.numbered(numbers[line.owner]).colour, place)
            return palette.numbered(place)

        return list(map(ink, self.lines))

    def x_axis(self, gaps: int) -> _Axis:
        first = min(line.curve.xs[0] for line in self.lines)
        last = max(line.curve.xs[-1] for line in self.lines)
        if self._view.by_time:
            return _time_axis(int(last), gaps)
        # Another scalar is treated as steps are if it could be a count, as of tokens.
        is_count = not (first % 1 or last % 1) and -(2**63) < first < last - 3 < 2**63
        if self._view.x_tag and not is_count:
            return _linear_axis(first, last, gaps)
        return _step_axis(int(first), int(last), gaps)

    def y_axis(self, gaps: int, with_bands: bool = False) -> _Axis:
        """Return the axis that was asked for, or one that has every line on it."""
        if self._view.limits:
            make = _log_axis if self.log else _linear_axis
            return make(*self._view.limits, gaps).narrowed(*self._view.limits)

        floor = 0 if self.log else -math.inf
        found = (line.extent(with_bands, floor) for line in self.lines)
        extents = [extent for extent in found if extent]
        if not extents:
            return _Axis(0.0, 1.0, 1.0, False, [])

        scale = _Scale("log" if self.log else "linear")
        if not (self._view.log or self._view.linear):
            scale = _chosen_scale(extents)
        low, high = _fitted_range(extents, scale.limit)
        if scale.kind == "symlog":
            return _symmetric_axis(low, high, scale.linear, gaps)
        return (_log_axis if scale.kind == "log" else _linear_axis)(low, high, gaps)

    def notes(self, y: _Axis) -> List[_Note]:
        """Say what the chart does not show. Some notes are a title alone."""
        off = []
        for line in self.lines:
            ends = _ends_off_axis(line.drawn.drawn_numbers(), y)
            if ends:
                off.append(f"{line.name} to {_short_number(max(ends, key=abs))}")
        notes = [_Note("off the chart", off)] if off else []
        return self._scale_notes(y) + notes + self.notes_on_lines()

    def notes_on_lines(self) -> List[_Note]:
        """Return those notes that hold whatever the axes."""
        unseen = []
        gaps = []
        left_out = 0
        for name, _, _, curve, _, drawn in self.lines:
            if not drawn.stretches:
                unseen.append(name)
            if curve.gap:
                where = self._span_text(curve.gap.first, curve.gap.last)
                gaps.append(
                    f"{name} down to {curve.gap.fewest} of {curve.size} {where}"
                )
            left_out += curve.not_finite + (curve.not_positive if self.log else 0)

        why = "NaN, infinite or not positive" if self.log else "NaN or infinite"
        notes = [
            _Note("nothing to draw", unseen),
            _Note("means over fewer runs", gaps),
            _Note("ends NaN or infinite", self._bad_ends()),
            _Note(
                f"{_counted(left_out, 'point')} not drawn", [why] if left_out else []
            ),
            _Note(
                f"no data in {_counted(len(self._lacking), 'run')}",
                self._lacking,
                most=3,
            ),
        ]
        return [note for note in notes if note.items]

    def _bad_ends(self) -> List[str]:
        """Name each run once; in an overlay, with the tag that went bad first."""
        by_run: Dict[str, List[Tuple[int, str]]] = {}
        for line in self.lines:
            for run, step in line.curve.bad_ends.items():
                by_run.setdefault(run, []).append((step, line.tag))

        items = []
        for run, ends in by_run.items():
            step, tag = min(ends, key=lambda end: end[0])
            where = f" in {tag}" if len(self.tags) > 1 else ""
            others = f" (and {_counted(len(ends) - 1, 'more tag')})" if ends[1:] else ""
            items.append(f"{run} from step {step}{where}{others}")
        return items

    def _scale_notes(self, y: _Axis) -> List[_Note]:
        """Tell of a scale that is not the one asked for."""
        if y.linear:
            within = _short_number(float(f"{y.linear:.2g}"))
            return [
                _Note(f"log scale both ways, linear from -{within} to {within}", [])
            ]
        if y.log and not self._view.log:
            return [_Note("log scale, as the lines are far apart", [])]
        if self._view.log and not self.log:
            return [_Note("linear scale, as no value is positive", [])]
        return []

    def _span_text(self, first: float, last: float) -> str:
        ends = sorted({first, last})
        if self._view.by_time:
            return "after " + " to ".join(_duration_text(int(end)) for end in ends)
        if self._view.x_tag:
            return f"at {self._view.x_tag} " + " to ".join(map(_short_number, ends))
        return f"at step {first}" if first == last else f"at steps {first} to {last}"


def _ends_off_axis(numbers: List[float], axis: _Axis) -> List[float]:
    """Return the highest number if it is above the axis, and the lowest if below."""
    if not numbers:
        return []
    high = max(numbers)
    low = min(numbers)
    above = [high] if axis.reach(high) > 1 else []
    below = [low] if axis.reach(low) < 0 else []
    return above + below


# ---- viewer/charts/joining.py --------------------------------------------------------
# Curves along another scalar, to which they are joined by step.


def _indices_by_step(curve: _Curve) -> Dict[int, range]:
    found = {}
    start = 0
    for step, same in itertools.groupby(curve.steps):
        found[step] = range(start, start + len(list(same)))
        start = found[step].stop
    return found


def _nearest_in_time(x: _Curve, among: range, times: List[float]) -> List[int]:
    """Choose one of some points for each time; of several at one time, the last."""
    at_time = {x.wall_times[at]: at for at in among}
    known = sorted(at_time)
    chosen = []
    for moment in times:
        after = bisect.bisect_left(known, moment)
        around = known[max(after - 1, 0) : after + 1]
        chosen.append(at_time[min(around, key=lambda each: abs(each - moment))])
    return chosen


def _places_along(x: _Curve, at_step: Dict[int, range], curve: _Curve) -> List[float]:
    """Return each point's x, or NaN. `at_step` has the indices of x's points.

    Where both have a step equally often, as after a resume, they pair up in the order
    of their logging. Otherwise a point takes the x that was logged nearest in time.
    """
    places: List[float] = []
    for step, own in _indices_by_step(curve).items():
        theirs = at_step.get(step)
        if theirs is None:
            places += [math.nan] * len(own)
        elif len(theirs) == len(own):
            places += x.numbers[theirs.start : theirs.stop]
        else:
            times = [curve.wall_times[at] for at in own]
            places += [x.numbers[at] for at in _nearest_in_time(x, theirs, times)]
    return places


class _Joiner:
    """Puts runs along one tag, and remembers what that left out."""

    def __init__(self, x_tag: str) -> None:
        self._x_tag = x_tag
        self._lacking: List[str] = []
        self._going_back: List[str] = []
        self._unjoined: Dict[str, int] = {}  # points, by tag and run

    def curves(self, run: _LoggedRun) -> Dict[str, _PlainCurve]:
        """Return a run's other tags, each with the points whose step has a finite x."""
        others = dict(run.history.curves)
        own = others.pop(self._x_tag, None)
        if own is None:
            self._lacking += [run.name] if others else []
            return {}

        at_step = _indices_by_step(own)
        finite = list(filter(math.isfinite, own.numbers))
        if finite != sorted(finite):
            self._going_back.append(run.name)

        curves = {}
        for tag, curve in others.items():
            xs = _places_along(own, at_step, curve)
            joined = [at for at, x in enumerate(xs) if math.isfinite(x)]
            joined.sort(key=xs.__getitem__)
            if joined:
                numbers = array("d", _picked(curve.numbers, joined))
                curves[tag] = _PlainCurve(array("d", _picked(xs, joined)), numbers)
            if len(joined) < len(xs):
                self._unjoined[f"{tag} in {run.name}"] = len(xs) - len(joined)
        return curves

    def notes(self) -> List[_Note]:
        by_count = sorted(self._unjoined.items(), key=lambda item: -item[1])
        unjoined = [f"{count:,} of {name}" for name, count in by_count]
        tag = self._x_tag
        notes = [
            _Note(f"Left out, as they have no {tag}", self._lacking),
            _Note(f"Points left out, as their step has no {tag}", unjoined, most=3),
            _Note(f"Drawn in the order of {tag}, which goes back", self._going_back),
        ]
        return [note for note in notes if note.items]


# ---- viewer/charts/gallery.py --------------------------------------------------------
# Which charts a sweep has, and which runs make each of their lines.


def _along_steps(curve: _Curve) -> _PlainCurve:
    return _PlainCurve(curve.steps, curve.numbers)


def _along_time(curve: _Curve) -> _PlainCurve:
    if not curve.goes_back:
        return _PlainCurve(_elapsed(curve.wall_times), curve.numbers)
    times = _elapsed_in_any_order(curve.wall_times)
    order = sorted(range(len(times)), key=times.__getitem__)
    return _PlainCurve(_picked(times, order), _picked(curve.numbers, order))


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
        self.curves: Dict[str, Dict[str, _ThinnedCurve]] = {}  # by tag and name
        self._members: Dict[Tuple[str, str], List[_Member]] = {}  # the same
        self._points = dict.fromkeys(columns, 0)  # that each choice would take
        self._budget = budget
        self._joiner = _Joiner(view.x_tag) if view.x_tag else None
        self._tags: Set[str] = set()  # that were read, drawn or not
        self._absences = _Absences()

    def add_member(self, name: str, run: _LoggedRun, trial: str) -> None:
        """Take one run's curves for the line of this name."""
        self._tags.update(run.history.curves)
        self._absences.add(trial, run.history.curves)
        last_xs: Sequence[float] = ()
        for tag, (xs, numbers) in self._along_x(run).items():
            curve = run.history.curves[tag]
            if xs != last_xs:  # most tags have the same steps, which are held once
                last_xs = xs
            members = self._members.setdefault((tag, name), [])
            plain = _PlainCurve(last_xs, numbers)
            members.append(_Member(run.name, plain, curve.last, curve.bad_since))

    def close_group(self) -> None:
        """Make lines of the members that were added."""
        for members in self._members.values():
            length = max(len(member.curve.xs) for member in members)
            for columns in self._points:
                self._points[columns] += min(length, 2 * columns)

        for (tag, name), members in self._members.items():
            self.names.setdefault(name, len(self.names))
            curve = _ThinnedCurve(members, self.view, self._columns())
            self.curves.setdefault(tag, {})[name] = curve
        self._members = {}

    def check(self, scalars: Iterable[str]) -> None:
        """Refuse, after the reading, if the view asks for tags that are not there.

        `scalars` are the tags of all, chosen or not. Only a refusal goes through them.
        """
        x_tag = self.view.x_tag
        if x_tag and x_tag not in self._tags:
            raise _Refusal(
                f"cannot draw along {x_tag!r}: it is not step or time, and no run has "
                f"such a scalar; {_closest(x_tag, scalars)}"
            )
        for pattern in self.view.overlays:
            if not self._matching(pattern):
                raise _Refusal(
                    f"cannot overlay {pattern!r}: it matches no scalar among those "
                    f"chosen; {_closest(pattern, self.curves)}"
                )

    def notes(self) -> List[_Note]:
        return self._joiner.notes() if self._joiner else []

    def method(self, size: Optional[int] = None) -> str:
        """Say how the lines are made of what was logged; nothing if they are that.

        `size` is that of all groups, if the legend does not give each its own.
        """
        words = []
        if self.view.smooth:
            words.append(f"each run smoothed by {self.view.smooth:g}")
        if self.view.is_grouped:
            runs = "n runs" if size is None else _counted(size, "run")
            words.append(f"{_SPREAD_WORDS[self.view.spread]} of {runs}")
        text = "; ".join(words)
        return text[:1].upper() + text[1:]

    def contents(self) -> Dict[str, List[str]]:
        """Return each chart's tags by its title: overlays, and then all other tags."""
        overlays = {pattern: self._matching(pattern) for pattern in self.view.overlays}
        charts = {pattern: tags for pattern, tags in overlays.items() if tags}
        alone = set(self.curves).difference(*charts.values())
        charts.update((tag, [tag]) for tag in _metrics_first(alone))
        return charts

    def chart(self, title: str, tags: List[str]) -> _ThinnedChart:
        curves = {tag: self.curves[tag] for tag in tags}
        lacking = self._absences.of(tags)
        return _ThinnedChart(title, curves, self.view, self._columns(), lacking)

    def charts(self) -> Iterator[_ThinnedChart]:
        return (self.chart(title, tags) for title, tags in self.contents().items())

    def _matching(self, pattern: str) -> List[str]:
        return sorted(filter(_Choice("tag", pattern), self.curves), key=_natural)

    def _along_x(self, run: _LoggedRun) -> Dict[str, _PlainCurve]:
        if self._joiner:
            return self._joiner.curves(run)
        along = _along_time if self.view.by_time else _along_steps
        return {tag: along(curve) for tag, curve in run.history.curves.items()}

    def _columns(self) -> int:
        affordable = [n for n, points in self._points.items() if points <= self._budget]
        return max(affordable, default=min(self._points))


# ---- viewer/charts/lettering.py ------------------------------------------------------
# Text in a figure: how wide it may be, breaking it into lines, and its SVG.
#
# Whoever opens a figure chooses the font. So widths are upper bounds, for Helvetica and
# Arial and for the wider DejaVu Sans that stands in where those are missing.


_FONTS = "Helvetica, Arial, 'Liberation Sans', 'DejaVu Sans', sans-serif"
_LINE_HEIGHT = 1.25  # in ems, as are the widths
_LETTER_WIDTHS = {
    **dict.fromkeys(map(chr, range(32, 127)), 0.64),
    **dict.fromkeys("ABCDEFGHKNOPQRSTUVXYZ&", 0.79),
    **dict.fromkeys("w#+<=>^~", 0.84),
    **dict.fromkeys("mMW%@", 1.02),
    **dict.fromkeys("ijlI.,:;'|/\\ ", 0.34),
    **dict.fromkeys("frt!()[]-", 0.42),
}
_OTHER_WIDTH = 1.1
_EMOJI_WIDTH = 1.3

_ELLIPSIS = "\u2026"
_WORDS = re.compile(r"[^ /_,-]*[ /_,-]?")  # each with the separator that ends it


def _letter_width(char: str) -> float:
    if unicodedata.combining(char):
        return 0.0
    other = _EMOJI_WIDTH if unicodedata.category(char) == "So" else _OTHER_WIDTH
    return _LETTER_WIDTHS.get(char, other)


def _set_width(text: str, size: float) -> float:
    """Return the most room that printable text takes, in the unit of its size."""
    return size * sum(map(_letter_width, text))


def _wrapped(text: str, size: float, room: float) -> List[str]:
    """Escape text, and break it after separators; a word that is too long, anywhere."""
    lines = [""]
    used = 0.0
    for word in _WORDS.findall(_printable(text)):
        for piece in [word] if _set_width(word, size) <= room else word:
            width = _set_width(piece, size)
            if used + width > room and lines[-1]:
                lines.append("")
                used = 0.0
            lines[-1] += piece
            used += width
    return lines


def _fitted_names(names: List[str], size: float, room: float) -> List[str]:
    """Cut printable names to one line each, but only so that they still differ.

    The words that all share go first. Then each keeps its start, its end, or both.
    """
    if all(_set_width(name, size) <= room for name in names):
        return names
    names = _distinct_parts(names, _ELLIPSIS)

    def within(text: str, width: float) -> str:
        ends = itertools.accumulate(size * _letter_width(char) for char in text)
        return text[: sum(end <= width for end in ends)]

    def cut(name: str, share: float) -> str:
        if _set_width(name, size) <= room:
            return name
        left = room - _set_width(_ELLIPSIS, size)
        end = within(name[::-1], left * (1 - share))[::-1]
        return within(name, left * share) + _ELLIPSIS + end

    for share in 1, 0, 0.5:
        short = [cut(name, share) for name in names]
        if len(set(short)) == len(set(names)):
            return short
    return names


def _svg_text(lines: List[str], x: float, top: float, size: float, more: str) -> str:
    """Set printable lines one below the other. `more` are attributes."""
    return "".join(
        f'<text x="{x:.1f}" y="{top + size * (_LINE_HEIGHT * row + 0.95):.1f}" '
        f'font-size="{size}"{more}>{html.escape(line)}</text>'
        for row, line in enumerate(lines)
    )


def _block_height(lines: List[str], size: float) -> float:
    return len(lines) * size * _LINE_HEIGHT


# ---- viewer/charts/strokes.py --------------------------------------------------------
# A chart's lines and bands as SVG paths.


_UNITS_A_POINT = 5  # places are whole numbers of these, which are short to write
_LINE_WIDTH = 1.1  # in points
_THIN_WIDTH = 0.7
_DOT_WIDTH = 3.0
_CROWD = 8  # a chart with more lines, or with more points in one, has thin lines
_DENSE = 250

_Place = Tuple[int, int]


class _Plot(NamedTuple):
    """Two axes, and the room between them in points."""

    x: _Axis
    y: _Axis
    width: float
    height: float

    def place(self, x: float, rise: float) -> _Place:
        """Turn an x and a fraction of the y axis into units."""
        across = self.x.fraction(x) * self.width
        down = (1 - rise) * self.height
        return round(across * _UNITS_A_POINT), round(down * _UNITS_A_POINT)


def _svg_path(attributes: str, stretches: Iterable[List[_Place]]) -> str:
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
    return f'<path {attributes} d="{moves.replace(" -", "-")}"/>' if moves else ""


def _ink_attributes(ink: _Ink, scale: float) -> str:
    dashes = " ".join(f"{length * scale:g}" for length in _INK_DASHES[ink.dashes])
    return f'stroke="{ink.colour}"' + (
        f' stroke-dasharray="{dashes}"' if dashes else ""
    )


def _svg_band(line: _Line, ink: _Ink, plot: _Plot) -> str:
    curve = line.curve

    def has_band(index: int) -> bool:
        is_drawn = curve.drawn[index] > 0 or not plot.y.log
        return is_drawn and not math.isnan(curve.lows[index])

    def edge(index: int, number: float) -> _Place:
        rise = plot.y.fraction(number) if number > 0 or not plot.y.log else 0
        return plot.place(curve.xs[index], rise)

    outlines: List[List[_Place]] = []
    bars: List[List[_Place]] = []  # where a band would have no width
    for is_band, stretch in itertools.groupby(range(len(curve.lows)), has_band):
        indices = list(stretch) if is_band else []
        upper = [edge(index, curve.highs[index]) for index in indices]
        lower = [edge(index, curve.lows[index]) for index in reversed(indices)]
        if indices:
            (bars if len(indices) == 1 else outlines).append(upper + lower)
    fill = f'class="band" fill="{ink.colour}" fill-opacity=".2"'
    return _svg_path(fill, outlines) + _svg_path(f'stroke="{ink.colour}"', bars)


def _svg_line(line: _Line, ink: _Ink, plot: _Plot) -> str:
    def place(index: int) -> _Place:
        return plot.place(line.drawn.xs[index], plot.y.reach(line.drawn.numbers[index]))

    pieces = [(faint, list(map(place, indices))) for faint, indices in line.pieces()]
    stroke = 'class="line" ' + _ink_attributes(ink, _UNITS_A_POINT)
    dot = (
        f'class="dot" stroke="{ink.colour}" stroke-linecap="round" '
        f'stroke-width="{_DOT_WIDTH * _UNITS_A_POINT:g}"'
    )

    paths = ""
    for is_faint, opacity in (True, ' stroke-opacity=".45"'), (False, ""):
        stretches = [places for faint, places in pieces if faint == is_faint]
        # A point alone would vanish, and so would a line within one place.
        dots = [stretch[:1] for stretch in stretches if len(set(stretch)) == 1]
        paths += _svg_path(stroke + opacity, stretches) + _svg_path(dot + opacity, dots)
    return paths


def _svg_curves(
    lines: Sequence[_Line], inks: Sequence[_Ink], plot: _Plot, left: float, top: float
) -> str:
    """Draw all bands, and then all lines, in a frame of their own."""
    bands = [_svg_band(line, ink, plot) for line, ink in zip(lines, inks)]
    paths = [_svg_line(line, ink, plot) for line, ink in zip(lines, inks)]
    is_dense = any(len(line.drawn.kept) > _DENSE for line in lines)
    width = _THIN_WIDTH if is_dense or len(lines) > _CROWD else _LINE_WIDTH

    # To clip would halve a line along an edge, so it is done only where it must be.
    numbers = (number for line in lines for number in line.drawn.drawn_numbers())
    leaves = any(not 0 <= plot.y.reach(number) <= 1 for number in numbers)
    box = f"0 0 {plot.width * _UNITS_A_POINT:.0f} {plot.height * _UNITS_A_POINT:.0f}"
    return (
        f'<svg x="{left:.1f}" y="{top:.1f}" width="{plot.width:.1f}" '
        f'height="{plot.height:.1f}" viewBox="{box}" fill="none" '
        f'overflow="{"hidden" if leaves else "visible"}" stroke-linejoin="round" '
        f'stroke-width="{width * _UNITS_A_POINT:g}">{"".join(bands + paths)}</svg>'
    )


# ---- viewer/charts/figure.py ---------------------------------------------------------
# Charts as an SVG figure: axes with their names, a legend, and how it was summed up.
#
# All lengths are in points. A chart is as wide as one column of a paper.


_COLUMN_WIDTH = 234  # 3.25 inches
_GUTTER = 18  # between two charts, which then fill a page's 6.75 inches
_FIGURE_COLUMNS = 400  # that a line is thinned to; each is half a point wide
_CURVES_HEIGHT = 124
_NAME_SIZE = 8
_SMALL_SIZE = 7
_MARGIN = 2
_TICK = 2.5
_INSET = 3  # between the curves and the two axes' rules
_KEY = 14  # the length of a stroke in the legend

_CENTRED = ' text-anchor="middle"'
_POWER_OF_TEN = re.compile(r"(-?)1e(-?[0-9]+)")

_Entries = List[Tuple[str, _Ink]]  # of a legend


class _Block(NamedTuple):
    svg: str
    height: float


def _stacked(blocks: Sequence[_Block]) -> _Block:
    parts = []
    top = 0.0
    for svg, height in blocks:
        parts.append(f'<g transform="translate(0 {top:.1f})">{svg}</g>' if svg else "")
        top += height
    return _Block("".join(parts), top)


def _beside(blocks: Sequence[_Block]) -> _Block:
    parts = [
        f'<g transform="translate({at * (_COLUMN_WIDTH + _GUTTER)})">{block.svg}</g>'
        for at, block in enumerate(blocks)
    ]
    return _Block("".join(parts), max(block.height for block in blocks))


def _paragraph(text: str, size: float, width: float) -> _Block:
    lines = _wrapped(text, size, width - 2 * _MARGIN) if text else []
    svg = _svg_text(lines, width / 2, 0, size, _CENTRED)
    return _Block(svg, _block_height(lines, size))


def _tick_texts(axis: _Axis) -> List[str]:
    """Return the labels as SVG, with true minus signs, and powers of ten as such."""
    labels = [label for _, label in axis.ticks]
    if all(label == "0" or _POWER_OF_TEN.fullmatch(label) for label in labels):
        power = r'\g<1>10<tspan dy="-2.8" font-size="5.5">\2</tspan>'
        labels = [_POWER_OF_TEN.sub(power, label) for label in labels]
    return [re.sub(r'-(?=[0-9])(?<!"-)', "\u2212", label) for label in labels]


def _label_width(label: str) -> float:
    return _set_width(label.replace("-", "+"), _SMALL_SIZE)  # as wide as a minus


def _figure_y(chart: _ThinnedChart) -> _Axis:
    return chart.y_axis(6, with_bands=True)


def _fitted_x(chart: _ThinnedChart, left: float) -> Tuple[_Axis, float]:
    """Return an x axis whose labels have room, and its length."""
    for gaps in 6, 5, 4, 3, 2:
        axis = chart.x_axis(gaps)
        widest = max((_label_width(label) for _, label in axis.ticks), default=0)
        length = _COLUMN_WIDTH - _MARGIN - left - max(widest / 2, _INSET)
        ticks: List[Tuple[float, str]] = []
        free = float(_MARGIN)  # from where on there is room
        for at, label in axis.ticks:
            if left + at * length - widest / 2 >= free:
                ticks.append((at, label))
                free = left + at * length + widest / 2 + _SMALL_SIZE / 2
        if ticks == axis.ticks:
            break
    return axis._replace(ticks=ticks), length


def _svg_axes(plot: _Plot, left: float, top: float) -> str:
    """Draw the grid, the two rules with their ticks, and the labels."""
    right = left + plot.width
    rule_x = left - _INSET
    rule_y = top + plot.height + _INSET
    grid = ""
    rules = f"M{rule_x:.1f} {top:.1f}V{rule_y:.1f}H{right:.1f}"
    y_labels = x_labels = ""
    for (at, _), text in zip(plot.y.ticks, _tick_texts(plot.y)):
        y = top + (1 - at) * plot.height
        grid += f"M{rule_x:.1f} {y:.1f}H{right:.1f}"
        rules += f"M{rule_x:.1f} {y:.1f}h-{_TICK}"
        y_labels += (
            f'<text x="{rule_x - _TICK - 2:.1f}" y="{y + 2.5:.1f}">{text}</text>'
        )
    for (at, _), text in zip(plot.x.ticks, _tick_texts(plot.x)):
        x = left + at * plot.width
        rules += f"M{x:.1f} {rule_y:.1f}v{_TICK}"
        x_labels += f'<text x="{x:.1f}" y="{rule_y + _TICK + 8:.1f}">{text}</text>'
    return (
        '<g fill="none" stroke="currentColor" stroke-width=".5">'
        f'<path d="{grid}" stroke-opacity=".13"/><path d="{rules}"/></g>'
        f'<g class="y" font-size="{_SMALL_SIZE}" text-anchor="end">{y_labels}</g>'
        f'<g class="x" font-size="{_SMALL_SIZE}"{_CENTRED}>{x_labels}</g>'
    )


def _chart_block(chart: _ThinnedChart, inks: Sequence[_Ink]) -> _Block:
    """Draw a chart without its legend. A long name goes above it, not beside."""
    y = _figure_y(chart)
    scale = " (log scale)" if y.log else " (symmetric log)" if y.linear else ""
    y_name = _wrapped(chart.y_name() + scale, _NAME_SIZE, _CURVES_HEIGHT)
    title = ""
    if len(y_name) > 2:
        title = chart.y_name()
        y_name = ["value" + scale]

    labels = max((_label_width(label) for _, label in y.ticks), default=0)
    left = _MARGIN + _block_height(y_name, _NAME_SIZE) + labels + _TICK + _INSET + 4
    top = _SMALL_SIZE
    x, length = _fitted_x(chart, left)
    plot = _Plot(x, y, length, _CURVES_HEIGHT)

    upright = (
        f'<g transform="translate({_MARGIN} {top + plot.height / 2}) rotate(-90)">'
    )
    below = top + plot.height + _INSET + _TICK + 11
    x_name = _wrapped(chart.x_name(), _NAME_SIZE, length)
    parts = [
        _svg_axes(plot, left, top),
        _svg_curves(chart.lines, inks, plot, left, top),
        upright + _svg_text(y_name, 0, 0, _NAME_SIZE, _CENTRED) + "</g>",
        _svg_text(x_name, left + length / 2, below, _NAME_SIZE, _CENTRED),
    ]
    body = _Block("".join(parts), below + _block_height(x_name, _NAME_SIZE) + 3)
    return _stacked([_paragraph(title, _NAME_SIZE, _COLUMN_WIDTH), body])


def _legend_block(entries: _Entries, width: float) -> _Block:
    """Set names in as many columns as fit."""
    if not entries:
        return _Block("", 0)
    room = width - 2 * _MARGIN
    beside = _KEY + 3  # from the start of a stroke to its name
    names = [_printable(name) for name, _ in entries]
    names = _fitted_names(names, _SMALL_SIZE, room - beside)
    widest = max(_set_width(name, _SMALL_SIZE) for name in names)

    gap = 5
    each = min(widest + beside, room) + gap
    down = math.ceil(len(names) / max((room + gap) // each, 1))
    across = math.ceil(len(names) / down)
    start = (width - across * each + gap) / 2
    parts = []
    top = bottom = 0.0
    for at, (name, (_, ink)) in enumerate(zip(names, entries)):
        top = bottom if at % across == 0 else top
        left = start + at % across * each
        lines = _wrapped(name, _SMALL_SIZE, room - beside)
        stroke = f"M{left:.1f} {top + 4.3:.1f}h{_KEY}"
        parts.append(f'<path d="{stroke}" {_ink_attributes(ink, 1)}/>')
        parts.append(_svg_text(lines, left + beside, top, _SMALL_SIZE, ""))
        bottom = max(bottom, top + _block_height(lines, _SMALL_SIZE) + 0.5)
    return _Block(f'<g class="key" stroke-width="1.4">{"".join(parts)}</g>', bottom + 2)


class _Figure:
    """Charts in up to two columns. Those of single tags share a legend at the foot."""

    def __init__(self) -> None:
        self._blocks: List[_Block] = []
        self._shared: Dict[str, _Ink] = {}

    def add(
        self, chart: _ThinnedChart, inks: Sequence[_Ink], labels: List[str]
    ) -> None:
        """Take a chart. Without labels, its lines are in no legend."""
        entries = list(zip(labels, inks))
        blocks = [_chart_block(chart, inks)]
        if chart.is_overlay:
            blocks.append(_legend_block(entries, _COLUMN_WIDTH))
        else:
            self._shared.update(entries)
        self._blocks.append(_stacked(blocks))

    def svg(self, caption: str, description: str) -> str:
        """Return the element. Its text and rules have the colour of what holds it."""
        across = min(len(self._blocks), 2)
        width = across * (_COLUMN_WIDTH + _GUTTER) - _GUTTER
        starts = range(0, len(self._blocks), across)
        whole = _stacked(
            [
                *(_beside(self._blocks[at : at + across]) for at in starts),
                _legend_block(list(self._shared.items()), width),
                _paragraph(caption, _SMALL_SIZE, width),
            ]
        )
        height = math.ceil(whole.height + _MARGIN)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" class="figure" width="{width}pt" '
            f'height="{height}pt" viewBox="0 0 {width} {height}" role="img" '
            f'font-family="{_FONTS}" fill="currentColor" xml:space="preserve">'
            f"<desc>{html.escape(_printable(description))}</desc>{whole.svg}</svg>"
        )


def _paper_figure(gallery: _Gallery, notes: List[str]) -> Tuple[str, List[str]]:
    """Return all charts as one figure, and the notes with each chart's added."""
    curves = [curve for own in gallery.curves.values() for curve in own.values()]
    sizes = {curve.size for curve in curves}
    caption = gallery.method(min(sizes) if len(sizes) == 1 else None)
    if any(min(curve.counts) < curve.size for curve in curves):
        caption += "; faint where fewer"

    is_one_unnamed_run = list(gallery.names) == ["."]
    figure = _Figure()
    notes = list(notes)
    for chart in gallery.charts():
        inks = chart.inks(_ON_PAPER, gallery.names)
        labels = [line.name for line in chart.lines]
        if len(sizes) > 1:
            labels = [line.with_size(line.name) for line in chart.lines]
        needs_no_legend = is_one_unnamed_run and not chart.is_overlay
        figure.add(chart, inks, [] if needs_no_legend else labels)

        own = [note for note in chart.notes(_figure_y(chart)) if note.items]
        notes += [f"{chart.title}: {note}" for note in own]
        if len(set(inks)) < len(inks):
            notes.append(f"{chart.title}: some lines look alike; choose with --run")
    return figure.svg(caption, " ".join(f"{note}." for note in notes)), notes


# ==== viewer/sweeps/ ==================================================================
# Runs compared: trials, groups, their table and its notes.


# ---- viewer/sweeps/columns.py --------------------------------------------------------
# One column of a sweep's table: its cells, their texts and their order.


_Cell = Union[_HParam, int, None]  # None if a row has no such value
_NO_VALUE = "(none)"  # in the name of a group


def _cell_texts(cells: Sequence[_Cell], digits: str = "") -> List[str]:
    """Write cells. Text that would pass for another cell, as "1" for 1, is quoted."""
    taken = {_value_text(cell, digits) for cell in cells if not isinstance(cell, str)}
    taken = (taken - {""}) | {_NO_VALUE}
    if not taken.intersection(cell for cell in cells if isinstance(cell, str)):
        return [_value_text(cell, digits) for cell in cells]
    return [
        f'"{cell}"'
        if isinstance(cell, str) and (cell in taken or cell.startswith('"'))
        else _value_text(cell, digits)
        for cell in cells
    ]


def _distinct_texts(cells: Sequence[_Cell]) -> List[str]:
    """Write six digits, or all if those would make different values look alike."""
    short = _cell_texts(cells, ".6g")
    exact = _cell_texts(cells)
    return short if len(set(short)) == len(set(exact)) else exact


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
        self.texts = texts or _distinct_texts(cells)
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


def _digits(cells: Sequence[Optional[float]], is_ranked: bool) -> int:
    return _telling_digits(cell for cell in cells if is_ranked and cell is not None)


def _plain_column(
    name: str, kind: str, cells: Sequence[Optional[float]], is_ranked: bool
) -> _Column:
    digits = _digits(cells, is_ranked)
    texts = [
        _short_number(cell, digits) if isinstance(cell, float) else _value_text(cell)
        for cell in cells
    ]
    return _Column(name, kind, cells, texts)


def _group_column(
    name: str,
    kind: str,
    groups: List[List[Optional[float]]],
    is_ranked: bool,
    spread: str,
) -> _Column:
    """Return each group's centre. If some of its members have no number, it says so."""
    givens = [[float(n) for n in members if n is not None] for members in groups]
    spreads = [_spread(given, spread) for given in givens]
    centres = [each.centre if given else None for each, given in zip(spreads, givens)]
    digits = _digits(centres, is_ranked)
    texts = [
        _spread_text(given, len(members), spread, digits) if given else ""
        for given, members in zip(givens, groups)
    ]

    column = _Column(name, kind, centres, texts)
    for word, field in _SPREADS[spread].details.items():
        cells = [getattr(each, field) if each.finite > 1 else None for each in spreads]
        column.details.append(_Column(f"{name} {word}", kind, cells))
    counts = [each.finite for each in spreads]
    if counts != list(map(len, groups)):
        column.details.append(_Column(f"{name} n", kind, counts))
    return column


# ---- viewer/sweeps/question.py -------------------------------------------------------
# What a command line asks of a sweep: how to rank, group and sum up its runs.


class _Question(NamedTuple):
    """What the user asks of a sweep."""

    best: Optional[str]  # the scalar at whose best step each trial is taken
    descending: bool
    group: Sequence[str]  # hparams
    group_names: Optional[Pattern[str]]
    hiding: _Hiding = _Hiding.RESTARTS
    summing: Optional[_Summing] = None  # in place of last or best values
    spread: str = _USUAL_SPREAD  # of groups; one of _SPREADS
    x_tag: Optional[str] = None  # of charts, which is read whatever --tag says

    def taken(self) -> str:
        """Say what stands for a run's curve."""
        if self.summing:
            return self.summing.words()
        if self.best is None:
            return "last value"
        return f"value at its {'highest' if self.descending else 'lowest'} {self.best}"

    def is_grouped(self) -> bool:
        return bool(self.group or self.group_names)


# ---- viewer/sweeps/trials.py ---------------------------------------------------------
# What each trial reached: its last or best values, and its last step.
#
# A trial is a run with the sub-runs that belong to it.


def _best_point(curve: _Curve, descending: bool) -> Optional[Tuple[int, float]]:
    """Return the lowest finite result or the highest, and its first step."""
    results = curve.results()
    numbers = results.numbers.tolist()
    finite = numbers if _all_finite(numbers) else list(filter(math.isfinite, numbers))
    if not finite:
        return None
    best = max(finite) if descending else min(finite)
    return results.steps[numbers.index(best)], best


def _value_at(curve: _Curve, step: Optional[int]) -> Optional[float]:
    """Return the last result up to a step. One such as a final test holds at any."""
    results = curve.results()
    if results.has_one_step():
        return results.last
    count = 0 if step is None else bisect.bisect_right(results.steps, step)
    return results.numbers[count - 1] if count else None


def _last_step(curves: List[_Curve], stale: Set[_Curve]) -> Optional[int]:
    """Take the middle of the tags' last steps, as some count seconds or batches."""
    repeated = [curve for curve in curves if not curve.results().has_one_step()]
    counting = [curve for curve in repeated if curve not in stale]
    ends = [curve.steps[-1] for curve in counting or repeated or curves]
    return _low_median(ends) if ends else None


def _column_name(part: str, tag: str) -> str:
    return f"{part}/{tag}" if part else tag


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
        self.short: List[str] = []  # scalars that had too little to sum up
        self.last_step: Optional[int] = None
        self.last_time: Optional[float] = None  # of any of the scalars
        self.state = _RunState(_OPEN)
        self.ends: Dict[str, int] = {}  # the last step of each scalar that has several
        self.abandoned: List[str] = []  # see _History.abandoned
        self.bad_end: Optional[Tuple[int, str, int]] = None  # see _culprit
        self.bad_after: Optional[int] = None  # a higher step, logged before that end
        self.bad_cells: List[str] = []  # not finite, though their scalars end finite
        self.spans: Dict[str, Tuple[int, int]] = {}  # of the steps that were summed up

    def conclude(self, question: _Question) -> None:
        """Take from the runs' histories all that the table needs."""
        self.state = _state_of(
            [end for run in self.runs.values() for end in run.ends()]
        )
        curves = self.curves()
        stale = set().union(*(run.history.abandoned() for run in self.runs.values()))
        self.abandoned = [name for name, curve in curves.items() if curve in stale]
        self.ends = {
            name: curve.steps[-1]
            for name, curve in curves.items()
            if not curve.results().has_one_step()
        }
        self.last_step = _last_step(list(curves.values()), stale)
        times = [curve.last_time for curve in curves.values()]
        self.last_time = max(filter(math.isfinite, times), default=None)
        bad = [(curve.bad_since, name) for name, curve in curves.items()]
        self.bad_end = _culprit(
            [(step, name) for step, name in bad if step is not None]
        )
        if self.bad_end:
            culprit = curves[self.bad_end[1]]
            if math.isfinite(culprit.numbers[-1]):
                self.bad_after = culprit.steps[-1]

        self.values = {name: curve.last for name, curve in curves.items()}
        if question.best is not None:
            self._go_to_best(curves, question.best, question.descending)
        elif question.summing:
            self._sum_up(curves, question.summing)
        self.bad_cells = [
            name
            for name, value in self.values.items()
            if value is not None and not math.isfinite(value)
            if curves[name].bad_since is None
        ]

    def value(self, name: str) -> Optional[float]:
        return self.values.get(name)

    def finite_scalars(self) -> Set[str]:
        values = self.values.items()
        return {name for name, n in values if n is not None and math.isfinite(n)}

    def _go_to_best(
        self, curves: Dict[str, _Curve], best: str, descending: bool
    ) -> None:
        point = _best_point(curves[best], descending) if best in curves else None
        self.best_step = point[0] if point else None
        for name, curve in curves.items():
            if name != best:
                self.values[name] = _value_at(curve, self.best_step)
            elif point:  # or it keeps its NaN, to show why it has no best step
                self.values[name] = point[1]

    def _sum_up(self, curves: Dict[str, _Curve], summing: _Summing) -> None:
        for name, curve in curves.items():
            results = curve.results()
            steps, numbers = _each_step_once(results.steps, results.numbers)
            self.values[name] = summing.value(steps, numbers, self.last_step)
            self.spans[name] = steps[0], steps[-1]
            is_few = summing.way == "last" and len(steps) < summing.amount
            if is_few or self.values[name] is None:
                self.short.append(name)

    def release(self) -> None:
        for run in self.runs.values():
            run.release()

    def curves(self) -> Dict[str, _Curve]:
        """Return the curves in the runs' histories, by the names of their columns."""
        curves = {}
        for part, run in self.runs.items():
            for tag, curve in run.history.curves.items():
                name = _column_name(part, tag)
                while name in curves:
                    name += " (sub-run)"
                curves[name] = curve
        return curves


def _trials(alone: List[_SweepTrial]) -> List[_SweepTrial]:
    """As in TensorBoard, a run without hparams joins the nearest above with some."""
    parents = {trial.name: trial for trial in alone if trial.hparams}
    trials = []
    for trial in alone:
        above = next(filter(parents.__contains__, _above(trial.name)), None)
        if trial.hparams or above is None:
            trials.append(trial)
        else:
            part = trial.name if above == "." else trial.name[len(above) + 1 :]
            parents[above].runs[part] = trial.runs[""]
    return trials


def _links_in(path: str) -> int:
    """Count the links on the way to a file."""
    parts = os.path.abspath(path).split(os.sep)
    ways = [os.sep.join(parts[: at + 1]) for at in range(len(parts))]
    return sum(map(os.path.islink, ways))


def _aliases(trials: List[_SweepTrial]) -> Set[_SweepTrial]:
    """Return those that have only another's files, as a link such as `latest` does."""
    paths = {
        trial: [file.path for run in trial.runs.values() for file in run.files]
        for trial in trials
    }
    first: Dict[Tuple[str, ...], _SweepTrial] = {}
    for trial in sorted(trials, key=lambda trial: _links_in(paths[trial][-1])):
        first.setdefault(tuple(map(os.path.realpath, paths[trial])), trial)
    return set(trials) - set(first.values())


# ---- viewer/sweeps/health.py ---------------------------------------------------------
# How each run is doing now: its state, its last values and what is wrong with it.


class _RunHealth(NamedTuple):
    name: str
    state: _RunState
    last_step: Optional[int]
    last_time: Optional[float]  # of any event
    values: Dict[str, float]  # the last of each scalar
    not_finite: List[str]
    is_silent: bool = False  # it is open, and has logged nothing for too long

    def age(self) -> Optional[float]:
        return None if self.last_time is None else max(time.time() - self.last_time, 0)

    def is_in_trouble(self) -> bool:
        return self.state.name == "failed" or self.is_silent or bool(self.not_finite)


def _health_of(run: _LoggedRun) -> _RunHealth:
    """Read what is new, and conclude as `compare` would for this run alone."""
    run.catch_up_on_ends()
    trial = _SweepTrial(run, [])
    trial.conclude(_Question(best=None, descending=False, group=[], group_names=None))
    curves = run.history.curves
    return _RunHealth(
        run.name,
        trial.state,
        trial.last_step,
        max(end.last_time() for end in run.ends()) or None,
        {tag: curve.last for tag, curve in curves.items()},
        _metrics_first(tag for tag in curves if curves[tag].bad_since is not None),
    )


class _Checkup:
    """The health of all runs. `silence` is the seconds that an open one may rest."""

    def __init__(self, logs: _Logs, silence: Optional[float]) -> None:
        self._logs = logs
        self._silence = silence
        self._found: List[_RunHealth] = []

    def catch_up(self) -> None:
        self._found = list(map(_health_of, self._logs.runs))

    def runs(self) -> List[_RunHealth]:
        """Return their health at this moment."""
        return [run._replace(is_silent=self._is_silent(run)) for run in self._found]

    def _is_silent(self, run: _RunHealth) -> bool:
        if self._silence is None or run.state.name != _OPEN:
            return False
        age = run.age()
        return age is not None and age >= self._silence


# ---- viewer/sweeps/sweep.py ----------------------------------------------------------
# A sweep: its trials put into groups, and read one at a time.
#
# A group is the trials that make one row of the table and one line of a chart. Without
# --group, each is a group of its own.


def _below(name: str, part: str) -> str:
    """Join the parts of a name. An empty one, and the folder ".", add nothing."""
    return "/".join(each for each in (name, part) if each not in ("", ".")) or name


def _group_word(pattern: Pattern[str], name: str) -> Optional[str]:
    match = pattern.search(name)
    return match[1] if match else None


class _Sweep:
    """The answer to a question: trials by group. It must be read once.

    Without `tabulate`, hparams are looked for only where the groups need them, or
    --tag may name a sub-run's column.
    """

    def __init__(self, logs: _Logs, question: _Question, tabulate: bool = True) -> None:
        self.question = question
        self.points = 0  # that the rules for resumed runs leave
        self.has_all_tags = logs.wanted_tag.takes_all
        self._logs = logs
        self._tabulate = tabulate
        self._hidden: Dict[str, int] = {}  # the points that they do not, by run
        self._loses_nothing = True  # if each of those is the same as one that is left
        self._overlapping: List[str] = []  # runs whose attempts are all shown
        self._ungrouped: List[str] = []
        self._aliases: List[str] = []

        needs_all = tabulate or question.is_grouped()
        holders = {name for run in logs.runs for name in _above(run.name)}
        alone = []
        for run in logs.runs:
            names_columns = run.name in holders and not logs.wanted_tag.takes_all
            configs = run.configs() if needs_all or names_columns else []
            alone.append(_SweepTrial(run, configs))
        self.trials = _trials(alone)

        if question.is_grouped():  # in which a link must not count as one more seed
            aliases = _aliases(self.trials)
            self._aliases = [trial.name for trial in self.trials if trial in aliases]
            self.trials = [trial for trial in self.trials if trial not in aliases]

        groups = collections.defaultdict(list)
        settings = [self._settings(name) for name in question.group]
        for trial, *words in zip(self.trials, *settings):
            groups[self._group_name(trial, words)].append(trial)
        self.groups = {name: groups[name] for name in sorted(groups, key=_natural)}

    def read(
        self,
        gallery: Optional[_Gallery] = None,
        finish: Callable[[_SweepTrial], None] = _SweepTrial.release,
    ) -> None:
        """Read trial by trial. `finish` gets each while it has its history."""
        for name, trials in self.groups.items():
            for trial in trials:
                for part, run in trial.runs.items():
                    self._catch_up(run, part)
                trial.conclude(self.question)

                if gallery:
                    for part, run in trial.runs.items():
                        gallery.add_member(_below(name, part), run, trial.name)
                finish(trial)
            if gallery:
                gallery.close_group()

    def read_and_check(
        self,
        gallery: Optional[_Gallery] = None,
        finish: Callable[[_SweepTrial], None] = _SweepTrial.release,
    ) -> None:
        """The same, but refuse if the logs lack what the question or the view names."""
        self._check_groups()
        self.read(gallery, finish)
        if self._tabulate:
            self._check_tags()
        if gallery:
            gallery.check(tag for _, tag in self._all_scalars())

    def _check_groups(self) -> None:
        """Refuse to group by what no run has."""
        known = {name for trial in self.trials for name in trial.hparams}
        for name in self.question.group:
            if not known:
                raise _Refusal(
                    f"cannot group by {name!r}: no run has hparams; "
                    "--group-names groups runs by a part of their names"
                )
            if name not in known:
                raise _Refusal(
                    f"cannot group by {name!r}: no run has such an hparam; "
                    + _closest(name, known)
                )
        if self._ungrouped and len(self._ungrouped) == len(self.trials):
            example = self._ungrouped[0]
            raise _Refusal(f"--group-names matches no run; one is called {example!r}")

    def _check_tags(self) -> None:
        """Refuse, after the reading, if a tag that was asked for is not there."""
        _require_a_tag(self._logs)
        best = self.question.best
        known = {name for trial in self.trials for name in trial.values}
        if best is not None and best not in known:
            columns = (_column_name(part, tag) for part, tag in self._all_scalars())
            raise _Refusal(
                f"cannot find the best of {best!r}: there is no such scalar; "
                + _closest(best, known.union(columns))
            )

    def _all_scalars(self) -> Iterator[Tuple[str, str]]:
        """Yield the part and the tag of each, for a refusal. It reads all again."""
        for trial in self.trials:
            for part, run in trial.runs.items():
                yield from ((part, tag) for tag in run.scalar_tags())

    def notes(self) -> List[_Note]:
        """Say what was left out of the rows and the curves."""
        return self.notes_on_the_logs() + self.notes_on_groups()

    def notes_on_groups(self) -> List[_Note]:
        """Return those notes that another grouping would change."""
        lone = self._lone_runs()
        return [_Note("One run has no interval", lone)] if lone else []

    def notes_on_the_logs(self) -> List[_Note]:
        """Return the others. An alias that was left out is so under any grouping."""
        hidden = sum(self._hidden.values())
        total = _counted(hidden + self.points, "point")
        by_run = sorted(self._hidden.items(), key=lambda item: -item[1])
        counts = [f"{count:,} in {name}" for name, count in by_run]
        notes = [
            _Note(
                f"Resumes and restarts hide {hidden:,} of {total} (see --all-points)",
                [] if self._loses_nothing else counts,
                most=3,
            ),
            _Note("Steps go back, so attempts may be mixed", self._overlapping),
            _Note("Not matched by --group-names", self._ungrouped),
            _Note("Counted once, under another name", self._aliases),
            _Note("Sub-runs that --run leaves out", self._unchosen_sub_runs()),
        ]
        return [note for note in notes if note.items]

    def _catch_up(self, run: _LoggedRun, part: str) -> None:
        def wanted(tag: str) -> bool:
            """A sub-run's tag may also be asked for by the name of its column."""
            column = _column_name(part, tag)
            answers = [self._logs.wanted_tag(name) for name in (tag, column)]
            return (
                any(answers)
                or column == self.question.best
                or tag == self.question.x_tag
            )

        run.catch_up(wanted, self.question.hiding)
        hidden = run.history.hidden()
        self.points += run.history.logged - hidden
        if hidden:
            self._hidden[run.name] = hidden
            self._loses_nothing = self._loses_nothing and run.history.loses_nothing()
        if self.question.hiding is _Hiding.NOTHING:
            if any(curve.results().goes_back for curve in run.history.curves.values()):
                self._overlapping.append(run.name)

    def _lone_runs(self) -> List[str]:
        """Name the groups of one run, if a kind of spread was asked for."""
        if self.question.spread == _USUAL_SPREAD or not self.question.is_grouped():
            return []
        return [name for name, trials in self.groups.items() if len(trials) == 1]

    def _unchosen_sub_runs(self) -> List[str]:
        parents = {trial.name for trial in self.trials if trial.hparams}
        seen = self._logs.wanted_run.seen
        names = [name for name in seen if not seen[name] and parents & {*_above(name)}]
        return sorted(names, key=_natural)

    def _settings(self, name: str) -> List[str]:
        """Write each trial's value of an hparam."""
        cells = [trial.hparams.get(name) for trial in self.trials]
        return [
            f"{name}={_NO_VALUE if cell is None else text}"
            for cell, text in zip(cells, _cell_texts(cells))
        ]

    def _group_name(self, trial: _SweepTrial, settings: List[str]) -> str:
        words = []
        pattern = self.question.group_names
        if pattern:
            word = _group_word(pattern, trial.name)
            if not word:
                self._ungrouped.append(trial.name)
            words.append(word or trial.name)
        return ", ".join(words + settings) or trial.name


# ---- viewer/sweeps/remarks.py --------------------------------------------------------
# What the notes under a sweep's table say of its trials.


_OTHER_UNIT = 10  # scalars whose last steps are so many times apart count other things


class _Alarm(NamedTuple):
    """A fact about some trials that their rows do not show, and its details."""

    badge: str  # marks their rows in the report, unless it is empty
    title: str
    details: Dict[_SweepTrial, str]  # each follows the trial's name

    def note(self) -> _Note:
        items = [f"{each.name} {text}".rstrip() for each, text in self.details.items()]
        return _Note(self.title, items)


def _some_scalars(names: List[str]) -> str:
    return _and_more(_metrics_first(names)[0], len(names) - 1)


def _alarms(sweep: _Sweep) -> List[_Alarm]:
    chosen = "" if sweep.has_all_tags else " among those chosen"
    failed = _Alarm("", "Failed", {})
    bad = _Alarm("NaN", "Ends NaN or infinite", {})
    empty = _Alarm("empty", f"No scalars{chosen}", {})
    stale = _Alarm("", "Values from an attempt that a resume took back", {})
    for trial in sweep.trials:
        if trial.state.name == "failed":
            message = trial.state.message
            failed.details[trial] = f"({message})" if message else ""
        if trial.bad_end:
            step, name, others = trial.bad_end
            bad.details[trial] = f"from step {step} in {_and_more(name, others)}"
            if trial.bad_after is not None:
                bad.details[trial] += f" (logged after step {trial.bad_after})"
        if trial.last_step is None:
            empty.details[trial] = ""
        if trial.abandoned:
            stale.details[trial] = f"({_some_scalars(trial.abandoned)})"
    return [alarm for alarm in (failed, bad, empty, stale) if alarm.details]


def _misfits(sweep: _Sweep) -> List[str]:
    """Name the scalars that a best step may not fit, as epochs and batches."""
    ends: Dict[str, int] = {}
    for trial in sweep.trials:
        for name, step in trial.ends.items():
            ends[name] = max(step, ends.get(name, step))

    def is_apart(name: str, best: str) -> bool:
        low, high = sorted([ends[name], ends[best]])
        return low > 0 and high > _OTHER_UNIT * low

    best = sweep.question.best
    if best is None or best not in ends:
        return []
    return sorted((name for name in ends if is_apart(name, best)), key=_natural)


def _bad_cells(sweep: _Sweep) -> _Note:
    """Explain the cells that are not finite, where no scalar's end does."""
    trials = [trial for trial in sweep.trials if trial.bad_cells]
    items = [f"{each.name} ({_some_scalars(each.bad_cells)})" for each in trials]
    return _Note("Cells with a NaN or infinity that was not logged last", items)


def _late_starts(sweep: _Sweep) -> _Note:
    """Name the trials in which a scalar starts later than in others, latest first."""
    earliest: Dict[str, int] = {}
    for trial in sweep.trials:
        for name, (first, last) in trial.spans.items():
            if first < last:
                earliest[name] = min(first, earliest.get(name, first))

    found = []
    for trial in sweep.trials:
        starts = {name: trial.spans[name][0] for name in _metrics_first(trial.spans)}
        late = [
            name for name, step in starts.items() if step > earliest.get(name, step)
        ]
        if late:
            name = max(late, key=starts.__getitem__)
            step = starts[name]
            found.append((step, f"{trial.name} from {step} in {name}"))
    found.sort(key=lambda item: -item[0])
    return _Note("Means that start later than others", [text for _, text in found])


def _unevenly_summed(sweep: _Sweep) -> List[_Note]:
    """Name the trials that have less to sum up than was asked, or than others have."""
    summing = sweep.question.summing
    if summing is None:
        return []
    if summing.way == "area":
        ends = {t.name: t.last_step for t in sweep.trials if t.last_step is not None}
        longest = max(ends.values(), default=0)
        names = sorted((n for n in ends if ends[n] < longest), key=ends.__getitem__)
        items = [f"{name} to {ends[name]}" for name in names]
        return [
            _Note(f"Means over fewer steps than up to {longest}", items),
            _late_starts(sweep),
        ]

    items = [
        f"{each.name} ({_some_scalars(each.short)})"
        for each in sweep.trials
        if each.short
    ]
    if summing.way == "last":
        return [_Note(f"Means of fewer than {summing.amount:,} points", items)]
    return [_Note(f"No value at step {summing.amount}", items)]


def _changed_hparams(sweep: _Sweep) -> Iterator[str]:
    for trial in sweep.trials:
        for name in sorted(trial.hparams.keys() & trial.last_hparams, key=_natural):
            old, new = _cell_texts([trial.hparams[name], trial.last_hparams[name]])
            if old != new:
                yield f"{name} of {trial.name} from {old} to {new}"


def _missing_members(sweep: _Sweep) -> Iterator[str]:
    """Name each trial that has no number where others of its group have one."""
    for group in sweep.groups.values():
        finite = [trial.finite_scalars() for trial in group]
        of_any = set().union(*finite)
        for trial, own in zip(group, finite):
            names = sorted(of_any - own, key=_natural)
            if names:
                yield f"{trial.name} ({_and_more(names[0], len(names) - 1)})"


# ---- viewer/sweeps/table.py ----------------------------------------------------------
# A sweep as a table: which columns it has, and how its rows are ranked.


class _SweepTable:
    """The columns of a sweep that has been read. It has a row for each group."""

    def __init__(self, sweep: _Sweep, sorted_by: Optional[str] = None) -> None:
        self._sweep = sweep
        self._ranked = {sweep.question.best, sorted_by}
        self._question = sweep.question
        self._groups = list(sweep.groups.values())
        self._is_grouped = sweep.question.is_grouped()

        title = "group" if self._is_grouped else "run"
        self.names = _Column(title, "run", list(sweep.groups))
        self.scalars = self._scalar_columns()
        self.asked = self._asked_columns()  # "n" and "best step"
        self.last_step = self._last_steps()
        self.progress = [self.last_step, *self._states(), self._ages()]

        self.hparams: List[_Column] = []  # those with one value in each group
        self.differing: List[_Column] = []  # those of them that tell the rows apart
        self.shared: Dict[str, str] = {}
        self._mixed: List[str] = []
        self._sort_hparams()

        self.best = sweep.question.best
        self.direction = "highest" if sweep.question.descending else "lowest"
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

    def scalars_by_importance(self) -> List[_Column]:
        by_name = {column.name: column for column in self.scalars}
        return [by_name[name] for name in _metrics_first(by_name)]

    def is_summed_up(self) -> bool:
        """Say whether a cell is more than one run's last or best value."""
        return self._is_grouped or self._question.summing is not None

    def method(self) -> str:
        """Say how the numbers were summed up."""
        taken = self._question.taken()
        if not self._is_grouped:
            return f"Each run's {taken}"
        return f"Each run's {taken}; {_SPREAD_WORDS[self._question.spread]} of n runs"

    def notes(self) -> List[_Note]:
        """Say all that a reader of the numbers should know."""
        misfits = _misfits(self._sweep)
        notes = [
            *(alarm.note() for alarm in _alarms(self._sweep)),
            _bad_cells(self._sweep),
            _Note("Steps seem to count other things than the best's", misfits),
            *_unevenly_summed(self._sweep),
            _Note("Missing from means", list(_missing_members(self._sweep))),
            _Note("Hparams that vary within groups", self._mixed),
        ]
        notes = [note for note in notes if note.items]
        return notes + self.notes_on_the_logs() + self._sweep.notes_on_groups()

    def notes_on_the_logs(self) -> List[_Note]:
        """Return those notes that hold however the runs are ranked and grouped."""
        changes = _Note("A resume changed hparams", list(_changed_hparams(self._sweep)))
        return ([changes] if changes.items else []) + self._sweep.notes_on_the_logs()

    def _column(
        self, name: str, kind: str, number: Callable[[_SweepTrial], Optional[float]]
    ) -> _Column:
        numbers = [[number(trial) for trial in group] for group in self._groups]
        if self._is_grouped:
            spread = self._question.spread
            return _group_column(name, kind, numbers, name in self._ranked, spread)
        cells = [only for (only,) in numbers]
        return _plain_column(name, kind, cells, name in self._ranked)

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

    def _states(self) -> List[_Column]:
        """Return that column, unless no run has logged an ending."""
        if all(trial.state.name == _OPEN for trial in self._sweep.trials):
            return []
        cells = []
        for group in self._groups:
            states = [trial.state for trial in group]
            is_mixed = any(state.name != states[0].name for state in states)
            cells.append(_states_counted(states) if is_mixed else states[0].name)
        return [_Column("state", "run", cells)]

    def _ages(self) -> _Column:
        """Since the last of the chosen scalars; `status` counts from any event."""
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


# ==== viewer/terminal/ ================================================================
# Tables and charts as lines of text.


# ---- viewer/terminal/console.py ------------------------------------------------------
# Standard output and error: what they can show, notes, and the line of progress.


class _Console:
    """Standard output; and on standard error, notes and a line of progress."""

    def __init__(self) -> None:
        self.is_terminal = sys.stdout.isatty()
        self._progress_due = time.monotonic() + 1
        self._progress_width = 0
        self._noted: Set[str] = set()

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

    def note_once(self, text: str) -> None:
        """The same, for a command that meets a cause at each look."""
        if text not in self._noted:
            self._noted.add(text)
            self.note(text)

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


def _takes_control_codes() -> bool:
    """Say whether standard output is a terminal that acts on escape sequences."""
    name = os.environ.get("TERM", "")
    known = name not in ("", "dumb") or "WT_SESSION" in os.environ  # Windows Terminal
    return known and sys.stdout.isatty()


def _encodable(text: str) -> str:
    """Spell out the characters that standard output's encoding lacks."""
    encoding = sys.stdout.encoding or "ascii"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _escaped(text: str) -> str:
    """Return text as the terminal will get it."""
    return _encodable(_printable(text))


def _with_plain_sign(text: str) -> str:
    """Write a spread as "+-" for a terminal that lacks the sign."""
    return text if _encodable(text) == text else text.replace(_PLUS_OR_MINUS, "+-")


# ---- viewer/terminal/canvas.py -------------------------------------------------------
# Drawing lines with characters: braille dots or marks, and their colours.


# A braille character is this one, plus a bit for each of its 4 by 2 dots.
_BRAILLE = 0x2800
_BRAILLE_BITS = [(0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80)]
_MARKS = "*ox+#@%=abcdefghijkmnpqrstuvwyzABCDEFGHJKLMNPQRSTUVWYZ"  # a run's, in ASCII

# ECMA-48 and xterm's control sequences.
_BOLD = "\x1b[1m"
_FAINT = "\x1b[2m"
_PLAIN = "\x1b[0m"

_CUBE_LEVELS = [0, 95, 135, 175, 215, 255]  # of red, green and blue, in colours 16..231


class _AxisGlyphs(NamedTuple):
    """The characters of the axes."""

    left: str
    left_tick: str
    corner: str
    bottom: str
    bottom_tick: str


_BOX_GLYPHS = _AxisGlyphs(*"\u2502\u2524\u2514\u2500\u252c")
_ASCII_GLYPHS = _AxisGlyphs(*"|++-+")


class _Pens:
    """How the terminal can draw, and tell runs apart."""

    def __init__(self, run_count: int, colours: List[str] = _COLOURS) -> None:
        self._colours = colours
        self._colour = _takes_control_codes() and not os.environ.get("NO_COLOR")

        sample = chr(_BRAILLE) + "".join(_BOX_GLYPHS)
        has_glyphs = os.environ.get("TERM") not in ("dumb", "linux")
        # Dots all look alike, so without colour several runs need a mark each.
        distinct = self._colour or run_count == 1
        self.braille = _encodable(sample) == sample and has_glyphs and distinct
        self.glyphs = _BOX_GLYPHS if self.braille else _ASCII_GLYPHS

    def styled(self, style: str, text: str) -> str:
        return style + text + _PLAIN if self._colour else text

    def coloured(self, run: int, text: str, is_faint: bool = False) -> str:
        colour = _xterm_colour(self._colours[run % len(self._colours)])
        return self.styled(_FAINT + colour if is_faint else colour, text)

    def mark(self, run: int) -> str:
        """Return what stands for a run in the legend, and in an ASCII chart."""
        if self.braille:
            middle_four_dots = 0x36
            return chr(_BRAILLE + middle_four_dots) * 2
        return _MARKS[run % len(_MARKS)]


@functools.lru_cache(maxsize=256)
def _xterm_colour(colour: str) -> str:
    """Return the sequence for the closest of xterm's cube of 6 by 6 by 6 colours."""
    number = 0
    for part in bytes.fromhex(colour[1:]):
        distances = [abs(level - part) for level in _CUBE_LEVELS]
        number = 6 * number + distances.index(min(distances))
    return f"\x1b[38;5;{16 + number}m"


class _DotCanvas:
    """Character cells of 2 by 4 dots each. An axis ends inside a cell, at its tick."""

    def __init__(self, width: int, height: int) -> None:
        self._width = width
        self._height = height
        self._bits = [[0] * width for _ in range(height)]
        # The last run to draw in each cell, and whether it did so faintly.
        self._inks = [[(0, False)] * width for _ in range(height)]

    def draw(self, run: int, points: List[Tuple[float, float]], is_faint: bool) -> None:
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

        crossed = {dots[0]}  # a noisy line crosses most of them many times
        for (x0, y0), (x1, y1) in zip(dots, dots[1:]):
            count = max(abs(x1 - x0), abs(y1 - y0))
            for index in range(1, count + 1):
                x = x0 + round((x1 - x0) * index / count)
                y = y0 + round((y1 - y0) * index / count)
                crossed.add((x, y))
        for x, y in crossed:
            self._set((run, is_faint), x, y)

    def line(self, row: int, pens: _Pens) -> str:
        text = ""
        for bits, (run, is_faint) in zip(self._bits[row], self._inks[row]):
            if not bits:
                text += " "
            elif pens.braille:
                text += pens.coloured(run, chr(_BRAILLE + bits), is_faint)
            else:
                text += pens.coloured(run, pens.mark(run), is_faint)
        return text

    def _set(self, ink: Tuple[int, bool], x: int, y: int) -> None:
        column, dot_x = divmod(x, 2)
        row, dot_y = divmod(y, 4)
        self._bits[row][column] |= _BRAILLE_BITS[dot_y][dot_x]
        self._inks[row][column] = ink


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


# ---- viewer/terminal/csv_text.py -----------------------------------------------------
# Cells, a sweep's table and its lines, as CSV that a spreadsheet takes for text.


def _csv_cell(text: str) -> str:
    text = _printable(text)
    if text.lstrip().startswith(("=", "+", "-", "@")):  # a spreadsheet would run it
        text = "'" + text
    if any(char in text for char in ',;"'):
        text = '"' + text.replace('"', '""') + '"'
    return text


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


def _lines_csv(gallery: _Gallery) -> Iterator[str]:
    """Yield each point of each line. Times are in seconds."""
    yield "line,tag,x,value,low,high,n"
    tags = (tag for tags in gallery.contents().values() for tag in tags)
    for tag in collections.OrderedDict.fromkeys(tags):  # two overlays may share one
        for owner, curve in gallery.curves[tag].items():
            names = f"{_csv_cell(owner)},{_csv_cell(tag)}"
            for at, (x, number) in enumerate(zip(curve.xs, curve.drawn)):
                place = _value_text(x / 1000 if gallery.view.by_time else x, digits="")
                band = ","
                if curve.lows and not math.isnan(curve.lows[at]):
                    band = f"{curve.lows[at]},{curve.highs[at]}"
                yield f"{names},{place},{number},{band},{curve.counts[at]}"


# ---- viewer/terminal/layout.py -------------------------------------------------------
# Fitting text into columns: widths, shortened names, tables and lists.


_MAX_PADDING = 60  # one long name does not push a whole column to the right

_ANY_STYLE = re.compile(r"\x1b\[[0-9;]*m")


def _text_width(text: str) -> int:
    """Count the columns that printable text takes in a terminal."""
    width = 0
    for char in text:
        if char <= "~":
            width += 1
        elif unicodedata.category(char) not in ("Mn", "Me", "Cf"):  # they take none
            width += 2 if unicodedata.east_asian_width(char) in "WF" else 1
    return width


def _shortened(text: str, width: int) -> str:
    """Escape text, and cut out its middle if it is wider than `width`."""
    text = _escaped(text)
    if _text_width(text) <= width:
        return text

    count = 0  # of the characters to keep, from the start and the end by turns
    room = width - 2
    while count < width - 2:
        room -= _text_width(text[-(count + 1) // 2 if count % 2 else count // 2])
        if room < 0:
            break
        count += 1
    tail = count // 2
    return text[: count - tail] + ".." + text[len(text) - tail :]


def _shortened_together(names: List[str], width: int) -> List[str]:
    """Shorten names for one list. The words that all start with are the first to go."""
    excess = max((_text_width(_escaped(name)) for name in names), default=0) - width
    start = os.path.commonprefix(names)
    shared = max(map(start.rfind, "/_- ")) + 1  # of lr0.1 and lr0.01, all must stay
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


def _listed(title: str, items: List[str], width: int) -> List[str]:
    """Return a title and a list, broken into lines only between its items."""
    lines = [_shortened(title + ":", width)]
    for index, item in enumerate(items):
        text = _shortened(item, width - 3) + ("," if index < len(items) - 1 else "")
        if _text_width(f"{lines[-1]} {text}") > min(width, 160):
            lines.append(" ")
        lines[-1] += " " + text
    return lines


def _note_lines(note: _Note, width: int, most_lines: int) -> List[str]:
    """Return a note with as many of its items as fit, and a count of the rest."""
    if not note.items:
        return [_shortened(note.title, width)]
    for count in range(min(len(note.items), note.most), -1, -1):
        lines = _listed(note.title, note.first(count), width)
        if len(lines) <= most_lines:
            break
    return lines


def _padded(text: str, width: int) -> str:
    return text + " " * (width - _text_width(_ANY_STYLE.sub("", text)))


def _side_by_side(blocks: List[List[str]], width: int) -> List[str]:
    return [
        "".join(_padded(text, width) for text in row).rstrip()
        for row in itertools.zip_longest(*blocks, fillvalue="")
    ]


# ---- viewer/terminal/following.py ----------------------------------------------------
# Drawing the screen again as the logs grow.


# xterm's control sequences.
_TAKE_SCREEN = "\x1b[?1049h\x1b[?25l"  # the alternate screen, without a cursor
_RETURN_SCREEN = "\x1b[0m\x1b[?25h\x1b[?1049l"
_HOME = "\x1b[H"
_CLEAR_LINE = "\x1b[K"
_CLEAR_BELOW = "\x1b[J"


class _Screen:
    """Where a command that follows the logs shows them, until Ctrl-C or SIGTERM.

    The terminal's modes are never touched. The lines are on its alternate screen,
    so that leaving it brings back what was there. Without one, they are appended.
    """

    def __init__(self, logs: _Logs, console: _Console) -> None:
        self.width = 0
        self.height: Optional[int] = None  # None if the lines are appended
        self._logs = logs
        self._console = console
        self._is_alternate = _takes_control_codes()
        self._changed_at = ""

    def __enter__(self) -> "_Screen":
        if self._is_alternate:
            self._console.write(_TAKE_SCREEN)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._is_alternate:
            self._console.write(_RETURN_SCREEN)
            self._console.flush()

    def looks(self) -> Iterator[bool]:
        """Yield after each look at the logs whether they or the window have changed."""
        size = None
        for has_changed in _looks(self._logs, shutil.get_terminal_size):
            before, size = size, shutil.get_terminal_size()
            self.width = size.columns - 1
            self.height = size.lines - 1 if self._is_alternate else None
            if has_changed:
                self._changed_at = time.strftime("%H:%M:%S")
            yield has_changed or size != before

    def show(self, lines: List[str], if_none: str) -> None:
        logs = self._logs
        footer = f"Ctrl-C ends. Changed at {self._changed_at}."
        if logs.damage():
            footer += f" {_counted(len(logs.damage()), 'damaged file')}."
        footer = _shortened(f"{footer} Following {logs}", self.width)

        if not lines:
            misses = logs.wanted_tag.misses() if logs.runs else []
            reasons = [if_none, *logs.missing_paths(), *misses]
            lines = [_shortened(line, self.width) for line in reasons]

        text = "\n".join([*lines, footer, "", ""])
        if self._is_alternate:
            shown = [*lines[: self.height], footer]
            text = _HOME + (_CLEAR_LINE + "\n").join(shown) + _CLEAR_BELOW
        self._console.clear_progress()
        self._console.write(text)
        self._console.flush()


# ---- viewer/terminal/pasted_tables.py ------------------------------------------------
# A table as Markdown or LaTeX, to be pasted. Users' text stays text in both.


# What CommonMark or GitHub gives a meaning within a line: also links that are only
# typed, emoji and mathematics. The spaces at a cell's ends would be dropped.
_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>&|~$@#^]|:(?=\S)|(?<=www)\.", re.IGNORECASE)
_OUTER_SPACE = re.compile(r"^ | $")

# These need no package, and hold in the font encodings OT1 and T1.
_LATEX_SIGNS = {
    **{sign: "\\" + sign for sign in "#$%&_{}"},
    **{sign: "{" + sign + "}" for sign in "[]*"},  # which a row's \\ would take
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\`{}",
    '"': r"\texttt{\char34}",
    "\u00b1": r"$\pm$",
}
_LIGATURE = re.compile(r"([-,'])(?=\1)")
# Past ASCII, pdfTeX is sure to have only Latin-1's letters, less eth and thorn.
_BEYOND_PDFTEX = re.compile(r"[^ -~\xc0-\xcf\xd1-\xdd\xdf-\xef\xf1-\xfd\xff]+")
_NUMBER_OR_WORD = re.compile(r"(-?[0-9]+(?:\.[0-9]+)?)(?:e([-+][0-9]+))?|-?inf|nan")


class _PastedColumn(NamedTuple):
    heading: str
    texts: List[str]
    is_numeric: bool


def _pasted_columns(table: _SweepTable, order: List[int]) -> List[_PastedColumn]:
    """Take the terminal's columns, but for those that are true only for a while."""
    names = {column: name for name, column in _named_columns(table).items()}
    columns = [table.names, *table.differing, *table.asked]
    columns += [*table.scalars_by_importance(), table.last_step]
    return [
        _PastedColumn(
            names[each], [each.texts[row] for row in order], each.is_numeric()
        )
        for each in columns
    ]


def _markdown_text(text: str) -> str:
    escaped = _MARKDOWN_SIGNS.sub(r"\\\g<0>", _printable(text))
    return _OUTER_SPACE.sub("&#32;", escaped)


def _latex_text(text: str) -> str:
    """XeTeX and LuaTeX get any character. pdfTeX gets the code of one that it lacks."""
    escaped = "".join(_LATEX_SIGNS.get(char, char) for char in _printable(text))

    def either(chars: str) -> str:
        codes = "".join(f"(U+{ord(char):04X})" for char in chars)
        return rf"\ifdefined\Umathcode{{}}{chars}\else{{}}{codes}\fi{{}}"

    escaped = _LIGATURE.sub(r"\1{}", escaped)
    return _BEYOND_PDFTEX.sub(lambda match: either(match[0]), escaped)


def _latex_numbers(text: str) -> str:
    """Set a cell of numbers as mathematics, for its minus signs and powers of ten."""

    def number(digits: str, exponent: str, whole: str) -> str:
        if exponent:
            return rf"{digits} \cdot 10^{{{int(exponent)}}}"
        return whole.replace("inf", r"\infty").replace("nan", r"\mathrm{NaN}")

    text = re.sub(r" (?=[\[(])", r"\\ ", text)
    text = _NUMBER_OR_WORD.sub(lambda match: number(match[1], match[2], match[0]), text)
    text = text.replace("\u00b1", r"\pm ").replace("..", r"\ldots ")
    return f"${text}$" if text else ""


def _padded_rows(
    columns: List[_PastedColumn],
    escape: Callable[[str], str],
    numbers: Callable[[str], str],
) -> List[List[str]]:
    """Return the headings and the rows, lined up for whoever edits the source."""
    padded = []
    for heading, texts, is_numeric in columns:
        cells = [escape(heading), *map(numbers if is_numeric else escape, texts)]
        width = max(3, min(max(map(len, cells)), 60))
        pad = str.rjust if is_numeric else str.ljust
        padded.append([pad(cell, width) for cell in cells])
    return list(map(list, zip(*padded)))


def _markdown_table(columns: List[_PastedColumn], caption: str) -> List[str]:
    head, *body = _padded_rows(columns, _markdown_text, str)
    rule = [
        "-" * (len(cell) - 1) + (":" if column.is_numeric else "-")
        for cell, column in zip(head, columns)
    ]
    rows = [f"| {' | '.join(row)} |" for row in [head, rule, *body]]
    return [*rows, "", _markdown_text(caption)]


def _latex_table(columns: List[_PastedColumn], caption: str) -> List[str]:
    rows = _padded_rows(columns, _latex_text, _latex_numbers)
    head, *body = (f"    {' & '.join(row)} \\\\" for row in rows)
    sides = "".join("r" if column.is_numeric else "l" for column in columns)
    rule = r"    \hline"
    return [
        r"\begin{table}",
        r"  \centering",
        rf"  \caption{{{_latex_text(caption)}}}",
        rf"  \begin{{tabular}}{{{sides}}}",
        *[rule, head, rule, *body, rule],
        r"  \end{tabular}",
        r"\end{table}",
    ]


# ---- viewer/terminal/plotter.py ------------------------------------------------------
# Charts laid out on a screen, each with its title, axes, legend and notes.


_PLOT_HEIGHT = 19  # lines of a chart, without its legend
_MIN_PLOT_HEIGHT = 12  # when the screen is all the room there is
_MIN_PLOT_WIDTH = 78  # of each of two charts side by side


class _Plotter:
    """Turns galleries into lines of text, one after another as the logs grow."""

    def __init__(self, view: _View) -> None:
        self._view = view
        self._pen_of: Dict[str, int] = {}  # a line keeps its own when others appear
        self._pens = _Pens(0)

    def lines(
        self,
        gallery: _Gallery,
        sweep_notes: List[_Note],
        width: int,
        height: Optional[int],
    ) -> List[str]:
        """Return all charts; or, given a height, as many as fit into it."""
        for name in gallery.names:
            self._pen_of.setdefault(name, len(self._pen_of))
        self._pens = _Pens(len(gallery.names))

        method = _with_plain_sign(gallery.method())
        methods = [_Note(method, [])] if method and gallery.curves else []
        notes = [
            self._pens.styled(_FAINT, line)
            for note in [*methods, *gallery.notes(), *sweep_notes]
            for line in _note_lines(note, width, 3 if height is None else 1)
        ]
        if not gallery.curves:
            return notes
        if height is not None:
            return self._charts(gallery, width, height - len(notes)) + notes
        return self._charts(gallery, width, None) + (["", *notes] if notes else [])

    def _charts(
        self, gallery: _Gallery, width: int, height: Optional[int]
    ) -> List[str]:
        tags = list(gallery.contents().items())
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
                self._panel(gallery.chart(*each), each_width, each_height)
                for each in band
            ]
            lines += [*_side_by_side(panels, each_width + 3), ""]

        unseen = len(tags) - sum(map(len, bands))
        if unseen:
            note = f"No room for {_counted(unseen, 'more tag')}; choose with --tag"
            return lines + [_shortened(note, width)]
        return lines[:-1]

    def _panel(
        self, chart: _ThinnedChart, width: int, height: Optional[int]
    ) -> List[str]:
        along = f" by {self._view.x_tag}" if self._view.x_tag else ""
        title = self._pens.styled(_BOLD, _shortened(chart.title + along, width))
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

    def _pens_for(self, chart: _ThinnedChart) -> Tuple[_Pens, List[int]]:
        """Return a pen for each line. There are no dashes, so each has a colour."""
        if not chart.is_overlay:
            return self._pens, [self._pen_of[line.owner] for line in chart.lines]
        count = len(chart.lines)
        colours = _ON_SCREEN.colours
        if len(chart.tags) > _MOST_UNORDERED_TAGS:
            colours = [_ON_SCREEN.ordered(at, count) for at in range(count)]
        return _Pens(count, colours), list(range(count))

    def _axes(self, chart: _ThinnedChart, y: _Axis, width: int, rows: int) -> List[str]:
        """Draw a chart's lines, with an axis to their left and one below."""
        pens, numbers = self._pens_for(chart)
        glyphs = pens.glyphs
        gaps = max(len(y.ticks) - 1, 1)
        if gaps < rows and not y.linear:
            rows -= (rows - 1) % gaps  # so that each tick falls on a line
        labels = {round((1 - at) * (rows - 1)): label for at, label in y.ticks}
        margin = max(y.longest_label(), 5)

        columns = max(width - margin - 2, 2)
        x = chart.x_axis(max(columns // 10, 2))
        canvas = _DotCanvas(columns, rows)
        for line, number in zip(chart.lines, numbers):
            for is_faint, indices in line.pieces():
                xs = [x.fraction(line.drawn.xs[index]) for index in indices]
                ys = [y.reach(line.drawn.numbers[index]) for index in indices]
                for piece in _clipped(list(zip(xs, ys))):
                    canvas.draw(number, piece, is_faint)

        lines = []
        for row in range(rows):
            edge = glyphs.left_tick if row in labels else glyphs.left
            label = labels.get(row, "").rjust(margin)
            lines.append(f"{label} {edge}{canvas.line(row, pens)}")
        return lines + _step_ruler(x, glyphs, margin + 2, columns)

    def _legend(self, chart: _ThinnedChart, width: int, most_lines: int) -> List[str]:
        """Name each line with its last value as logged, in as many columns as fit."""
        values = [_with_plain_sign(line.curve.last) for line in chart.lines]
        value_width = max(map(len, values))
        names = [line.name for line in chart.lines]
        if self._view.is_grouped:
            names = [line.with_size(line.name) for line in chart.lines]
        beside_name = value_width + 7  # with the indent, the mark and the spaces
        names = _shortened_together(names, width - beside_name)
        name_width = max(map(_text_width, names))

        entries = []
        pens, numbers = self._pens_for(chart)
        for number, name, value in zip(numbers, names, values):
            mark = pens.coloured(number, pens.mark(number))
            entries.append(f"  {mark} {_padded(name, name_width)}  {value}")

        entry_width = name_width + beside_name + 1  # and a gutter
        across = max(width // entry_width, 1)
        if len(entries) > across * most_lines:
            count = across * most_lines - 1
            entries[count:] = [f"  +{len(entries) - count} more"]

        down = math.ceil(len(entries) / across)
        columns = [entries[at : at + down] for at in range(0, len(entries), down)]
        return _side_by_side(columns, entry_width)


def _step_ruler(
    axis: _Axis, glyphs: _AxisGlyphs, indent: int, columns: int
) -> List[str]:
    """Return the axis of steps and its labels. One that would touch is left out."""
    ruler = [glyphs.bottom] * columns
    labels = ""
    for fraction, label in axis.ticks:
        column = int(fraction * (columns - 1) + 0.5)  # halves go up, as on the canvas
        ruler[column] = glyphs.bottom_tick
        start = indent + min(column - len(label) // 2, columns - len(label))
        if start > len(labels):
            labels = labels.ljust(start) + label
    return [glyphs.corner.rjust(indent) + "".join(ruler), labels]


# ---- viewer/terminal/sparklines.py ---------------------------------------------------
# A curve as one short row of bars.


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
        # No difference of halves overflows.
        halves = [mean / 2 for mean, count in self._means if count]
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


# ---- viewer/terminal/status_table.py -------------------------------------------------
# The runs' health in the room of a terminal, and as JSON.


_MOST_METRICS = 4
_MOST_NOTE_LINES = 5


def _status_json(run: _RunHealth) -> str:
    age = run.age()
    return json.dumps(
        dict(
            run=run.name,
            state=run.state.name,
            message=run.state.message,
            last_step=run.last_step,
            age=None if age is None else round(age, 3),
            not_finite=run.not_finite,
        )
    )


def _status_lines(
    runs: List[_RunHealth], width: int, height: Optional[int] = None
) -> List[str]:
    """Return the table and its notes. If `height` is short, the calmest runs go."""
    tags = _metrics_first({tag for run in runs for tag in run.values})
    columns = _status_columns(runs, tags, width)
    header, *rows = zip(*columns)
    heading, *lines = _table(header, rows, "<<" + ">" * len(columns))

    tally = _tally(runs, len(tags) - len(columns[4:]))
    notes = _status_notes(runs, width, is_brief=height is not None)
    if height is not None and len(lines) + len(notes) + 3 > height:
        notes = notes[: height // 3]
        room = max(height - len(notes) - 3, 0)
        if room < len(lines):
            tally = f"No room for {_counted(len(lines) - room, 'row')}. {tally}"
        urgent = sorted(range(len(runs)), key=lambda at: _calmness(runs[at]))
        lines = [lines[at] for at in sorted(urgent[:room])]
    if height is not None:  # where no line may wrap
        return [
            _shortened(line, width) for line in [heading, *lines, "", *notes, tally]
        ]
    return [heading, *lines, "", *notes, tally]


def _calmness(run: _RunHealth) -> int:
    return 0 if run.is_in_trouble() else 1 if run.state.name == _OPEN else 2


def _status_columns(
    runs: List[_RunHealth], tags: List[str], width: int
) -> List[List[str]]:
    """Return the four columns that always show, and the first metrics that fit."""
    columns = [
        ["run", *_shortened_together([run.name for run in runs], width // 2)],
        ["state", *(run.state.name for run in runs)],
        ["last step", *(_value_text(run.last_step) for run in runs)],
        ["age", *(_age_text(run.age()) for run in runs)],
    ]
    for tag in tags[:_MOST_METRICS]:
        cells = [
            _short_number(run.values[tag]) if tag in run.values else "" for run in runs
        ]
        columns.append([_shortened(tag, width // 3), *cells])
        if sum(2 + max(map(_text_width, column)) for column in columns) > width:
            return columns[:-1]
    return columns


def _status_notes(runs: List[_RunHealth], width: int, is_brief: bool) -> List[str]:
    """Say why runs ended, and what is wrong. Runs with one cause share a note."""
    causes: Dict[str, List[str]] = collections.defaultdict(list)
    for run in sorted(runs, key=lambda run: run.state.name != "failed"):
        if run.state.message:
            causes[f"{run.state.name}: {run.state.message}"].append(run.name)

    lines = []
    for cause, names in causes.items():
        who = _and_more(names[0], len(names) - 1) if names[3:] else ", ".join(names)
        lines.append(_escaped(f"{who} {cause}"))

    silent = [f"{run.name} for {_age_text(run.age())}" for run in runs if run.is_silent]
    spoiled = [
        f"{run.name} in {_and_more(run.not_finite[0], len(run.not_finite) - 1)}"
        for run in runs
        if run.not_finite
    ]
    for note in _Note("Silent", silent), _Note("Ends NaN or infinite", spoiled):
        if note.items:
            lines += _note_lines(note, width, 1 if is_brief else _MOST_NOTE_LINES)
    return lines


def _tally(runs: List[_RunHealth], scalars_left_out: int) -> str:
    text = _states_counted(run.state for run in runs) + "."
    if scalars_left_out:
        text += f" Not shown: {_counted(scalars_left_out, 'scalar')}."
    return text


# ---- viewer/terminal/sweep_table.py --------------------------------------------------
# A sweep's table in the width of a terminal: which columns get room, and how.


_NOTE_LINES = 4
_SHARED_HPARAMS = 30  # the CSV has them all


def _sweep_lines(
    table: _SweepTable, key: _Column, order: List[int], width: int
) -> List[str]:
    """Return the table, its notes, and what there was no room for."""
    relevant = {table.names, key, *table.differing, *table.asked}
    relevant.update(table.scalars, table.progress)
    named = {column: name for name, column in _named_columns(table).items()}
    in_order = [
        table.names,
        *table.hparams,
        *table.asked,
        *table.scalars_by_importance(),
    ]
    in_order += [key] if key not in in_order + table.progress else []
    columns = {
        named[each]: each for each in in_order + table.progress if each in relevant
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
    notes = [_Note(table.shared_title, shared, _SHARED_HPARAMS), *table.notes()]
    if table.best is not None and not table.is_summed_up():
        notes.insert(
            0, _Note(f"Each run is taken at its {table.direction}", [table.best])
        )
    if table.is_summed_up():
        lines += ["", *textwrap.wrap(_with_plain_sign(table.method()), max(width, 20))]
    for note in [*notes, _Note("Left out for room (a pipe gets all)", left_out)]:
        if note.items:
            lines += ["", *_note_lines(note, width, _NOTE_LINES)]
    return lines


def _column_texts(
    columns: Dict[str, _Column], order: List[int], width: int
) -> Dict[str, List[str]]:
    """Return each column's heading and cells. If room is short, a heading wraps."""
    longest = width // 3
    texts = {}
    for name, column in columns.items():
        cells = [column.texts[row] for row in order]
        if column.details:
            cells = list(map(_with_plain_sign, cells))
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
    turns = itertools.zip_longest(scalars, hparams)
    others = [name for turn in turns for name in turn if name is not None]
    return first + about_runs + others


# ==== viewer/page/ ====================================================================
# The report: its HTML, and the data for its script.


# ---- viewer/page/arrays.py -----------------------------------------------------------
# Rows of numbers as the page stores them for its script.


_Json = Dict[str, object]


class _Arrays:
    """Rows of numbers as text, each stored once. A method returns its row's index."""

    def __init__(self) -> None:
        self.indices: Dict[str, int] = {}

    def packed(self, code: str, numbers: Sequence[float]) -> int:
        data = struct.pack(f"<{len(numbers)}{code}", *numbers)
        text = code + base64.b64encode(data).decode("ascii")
        return self.indices.setdefault(text, len(self.indices))

    def whole(self, numbers: Sequence[int]) -> int:
        is_short = max(map(abs, numbers), default=0) < 2**31
        return self.packed("i" if is_short else "q", numbers)

    def rounded(self, numbers: Sequence[float]) -> int:
        """Store float32, unless a number is too large for it."""
        try:
            return self.packed("f", numbers)
        except OverflowError:
            return self.packed("d", numbers)


def _float_code(numbers: "array[float]") -> str:
    """Return struct's code for the shortest float that holds all of these exactly."""
    rounded = array("d", array("f", numbers))
    return "f" if rounded.tobytes() == numbers.tobytes() else "d"


# ---- viewer/page/distributions.py ----------------------------------------------------
# The script's histograms and PR curves.


# Each run gets its share of these, within limits for each of its tags.
_PAGE_HISTOGRAMS = 30_000
_MOST_HISTOGRAMS = 300
_FEWEST_HISTOGRAMS = 30


def _survives_float32(percentiles: List[float]) -> bool:
    """Say whether rounding moves none by more than a thousandth of their range."""
    room = ((percentiles[-1] - percentiles[0]) or abs(percentiles[0])) / 1000
    pairs = zip(array("f", percentiles), percentiles)
    return max(abs(rounded - exact) for rounded, exact in pairs) <= min(room, _LARGEST)


def _packed_histograms(
    run: int, entries: List[_LoggedEntry], limit: int, arrays: _Arrays
) -> List[_Json]:
    """Return one run's histograms of a tag as one item; none if all are empty."""
    steps = []
    percentiles = []
    spans = []
    shapes = []
    chosen = _telling_histograms(entries, limit)
    for entry in chosen:
        buckets = _buckets(entry.load())
        if buckets:
            steps.append(entry.step)
            percentiles.append(_percentiles(buckets))
            near = _without_far_out(buckets)
            spans.append([near[0][0], near[-1][1], _share_outside(buckets, near)])
            shapes += _equal_bins(near)
    if not steps:
        return []
    ranges = percentiles + [span[:2] for span in spans]
    code = "f" if all(map(_survives_float32, ranges)) else "d"
    packed: _Json = dict(
        run=run,
        logged=len(entries),
        empty=len(chosen) - len(steps),
        steps=arrays.whole(steps),
        percentiles=[arrays.packed(code, row) for row in zip(*percentiles)],
        spans=[arrays.packed(code, row) for row in zip(*spans)],
        shapes=arrays.packed("H", shapes),
    )
    return [packed]


def _packed_pr_curve(run: int, entry: _LoggedEntry, arrays: _Arrays) -> List[_Json]:
    """Return a PR curve as one item; none if it has no point.

    Its tensor has six rows, with a column for each threshold from 0 to 1.
    """
    numbers = _tensor_numbers(entry.load().get("tensor", {}))
    count = len(numbers) // 6
    true, false, _, _, precisions, recalls = (
        numbers[row * count : (row + 1) * count] for row in range(6)
    )
    points = [
        (recalls[at], precisions[at], at / max(count - 1, 1))
        for at in reversed(range(count))
        # Where nothing passes the threshold, the precision means nothing.
        if true[at] + false[at] > 0 and _all_finite([recalls[at], precisions[at]])
    ]
    if not points:
        return []
    points.sort(key=operator.itemgetter(0))
    rows = map(arrays.rounded, zip(*points))
    packed: _Json = dict(zip(["recalls", "precisions", "thresholds"], rows))
    return [dict(packed, run=run, step=str(entry.step))]


# ---- viewer/page/markup.py -----------------------------------------------------------
# Users' text as HTML, and the frames that the page's parts share.
#
# All text from the logs goes through _html, _html_name or _html_text.


_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _html(name: str) -> str:
    return html.escape(_printable(name))


def _html_name(name: str) -> str:
    """Escape a name, and let a line break after each separator between its words."""
    words = re.split(r"([/_.](?=[^\d/_.]))", name)  # words and separators by turns
    return "".join(
        _html(word) + ("<wbr>" if at % 2 else "") for at, word in enumerate(words)
    )


def _html_text(text: str) -> str:
    """Escape prose. Line breaks and tabs stay; other controls are spelled out."""
    return html.escape(_CONTROLS.sub(lambda match: _printable(match[0]), text))


def _logged_text(data: bytes) -> str:
    return data.decode("utf-8", "backslashreplace").replace("\r\n", "\n")


def _rows_html(rows: Iterable[Iterable[str]], cell: str) -> str:
    """Return a table's rows, of cells that are HTML already."""
    return "".join(
        "<tr>" + "".join(f"<{cell}>{each}</{cell}>" for each in row) + "</tr>"
        for row in rows
    )


def _section(title: str, attributes: str, parts: Iterable[str]) -> str:
    """Return a section of the page; nothing if it has no parts."""
    content = "\n".join(parts)
    if not content:
        return ""
    return f'<section {attributes}><h2 tabindex="-1">{title}</h2>\n{content}</section>'


def _list_section(title: str, attributes: str, note: str, items: List[str]) -> str:
    rows = "".join(f"<li>{_html(item)}</li>" for item in items)
    content = f'<p class="note">{note}</p><div class="card"><ul>{rows}</ul></div>'
    return _section(title, attributes, [content] if items else [])


def _card(title: str, content: str) -> str:
    caption = f"<figcaption>{_html_name(title)}</figcaption>"
    return f'<figure class="card">{caption}{content}</figure>'


def _notes_html(notes: Iterable[object]) -> str:
    return "".join(f'<p class="note">{_html(str(note))}</p>' for note in notes)


# ---- viewer/page/markdown.py ---------------------------------------------------------
# Logged text as HTML.
#
# This is the part of Markdown that TensorBoard renders, but raw HTML and links stay
# text. It takes one pass over the text for each level of nesting.


_MAX_NESTING = 10  # of lists and quotations; what lies deeper is shown as it is

_INLINE_MARK = re.compile(r"(\\[\\`*_{}\[\]()>#+.!|-]|`+|\*+|_+)")
_EMPHASES = {"*": "em", "_": "em", "**": "strong", "__": "strong"}

_FENCE = re.compile(r" {0,3}(`{3,}|~{3,}) *(?:[\w+#.-]+ *)?$")  # and a language
_HEADING = re.compile(r"#{1,6}(?![0-9])")  # "#1" is a rank
_UNDERLINE = re.compile(r"(=+|-+) *$")
_RULE = re.compile(r" {0,3}([-*_])(?: *\1){2,} *$")
_QUOTE = re.compile(r" {0,3}> ?")
_BULLET = re.compile(r"( {0,3})([-*+]|[0-9]{1,9}\.)[ \t]+")
_INDENT = re.compile(r" {4}|\t")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[ |:-]+$")


def _inline_pieces(text: str) -> Iterator[Tuple[str, str]]:
    """Yield each piece's source and its HTML. A code span is one piece."""
    tokens = list(filter(None, _INLINE_MARK.split(text)))
    places = collections.defaultdict(list)  # of each run of backticks
    for at, token in enumerate(tokens):
        if "`" in token:
            places[token.lstrip("\\")].append(at)  # in code, a backslash is no escape

    at = 0
    while at < len(tokens):
        token = tokens[at]
        ends = places.get(token, [])
        closing = bisect.bisect_right(ends, at)
        if closing < len(ends):
            code = "".join(tokens[at + 1 : ends[closing] + 1])[: -len(token)]
            yield "`", f"<code>{_html_text(code.strip())}</code>"
            at = ends[closing]
        elif token[0] == "\\" and _INLINE_MARK.fullmatch(token):
            yield token, _html_text(token[1])
        else:
            yield token, _html_text(token).replace("  \n", "<br>\n")
        at += 1


def _inline_html(text: str) -> str:
    """Render code spans and emphasis. A mark without a partner stays as it is."""
    pieces = [(" ", ""), *_inline_pieces(text), (" ", "")]
    parts: List[str] = []
    opened: List[Tuple[str, int]] = []  # marks, each with its place in `parts`
    for (before, _), (token, part), (after, _) in zip(pieces, pieces[1:], pieces[2:]):
        if token[0] not in "*_" or len(token) > 3:
            parts.append(part)
            continue

        # An underscore within a word is a letter.
        sticks = str.isalnum if token[0] == "_" else lambda char: False
        may_open = not after[0].isspace() and not sticks(before[-1])
        may_close = not before[-1].isspace() and not sticks(after[0])
        marks = [token] if len(token) < 3 else [token[:2], token[2]]
        if opened and opened[-1][0] == marks[-1]:
            marks.reverse()
        for mark in marks:
            pending = [each for each, _ in opened]
            if mark in pending and may_close:
                depth = pending.index(mark)
                parts[opened[depth][1]] = f"<{_EMPHASES[mark]}>"
                parts.append(f"</{_EMPHASES[mark]}>")
                del opened[depth:]
                continue
            if mark not in pending and may_open:
                opened.append((mark, len(parts)))
            parts.append(mark)
    return "".join(parts)


def _code_html(lines: List[str]) -> str:
    code = _html_text("\n".join(lines))
    return f"<pre><code>{code}</code></pre>"


def _table_cells(line: str) -> List[str]:
    """Split a row at each bar that is neither escaped nor within code."""
    cells: List[List[str]] = [[]]
    for token in re.findall(r"\\.|`[^`]*`|\||[^\\`|]+|.", line.strip()):
        if token == "|":
            cells.append([])
        else:
            cells[-1].append(token)
    first = 0 if cells[0] else 1  # the outer bars may be left out
    stop = len(cells) if cells[-1] else -1
    return [_inline_html("".join(cell).strip()) for cell in cells[first:stop]]


class _Markdown:
    """Renders lines. A method for a kind of block takes the lines of one."""

    def __init__(self, lines: List[str], depth: int = 0) -> None:
        self._lines = lines
        self._depth = depth
        self._at = 0

    def blocks(self) -> List[str]:
        if self._depth > _MAX_NESTING:
            return [_code_html(self._lines)]
        blocks = []
        while self._at < len(self._lines):
            if self._line().strip():
                blocks.append(self._block())
            else:
                self._at += 1
        return blocks

    def _line(self, ahead: int = 0) -> str:
        at = self._at + ahead
        return self._lines[at] if at < len(self._lines) else ""

    def _take(self, belongs: Callable[[str], object]) -> List[str]:
        """Take the next line, and those after it as long as they belong."""
        start = self._at
        self._at += 1
        while self._at < len(self._lines) and belongs(self._lines[self._at]):
            self._at += 1
        return self._lines[start : self._at]

    def _block(self) -> str:
        line = self._line()
        fence = _FENCE.match(line)
        if fence:
            return self._fenced_code(fence[1])
        if _INDENT.match(line):
            return self._indented_code()
        if "|" in line and _TABLE_RULE.match(self._line(1)):
            return self._table()
        if _HEADING.match(line) or _UNDERLINE.match(self._line(1)):
            return self._heading()
        if _RULE.match(line):
            self._at += 1
            return "<hr>"
        if _QUOTE.match(line):
            return self._quotation()
        if _BULLET.match(line):
            return self._list()
        return (
            "<p>" + _inline_html("\n".join(self._take(self._goes_on)).strip()) + "</p>"
        )

    @staticmethod
    def _goes_on(line: str) -> bool:
        """Say whether a line continues the text above it."""
        starts = _FENCE, _HEADING, _RULE, _QUOTE, _BULLET
        return bool(line.strip()) and not any(start.match(line) for start in starts)

    def _fenced_code(self, fence: str) -> str:
        """A fence that nothing closes is kept, as it may be the user's ornament."""
        closing = re.compile(rf"\s*{fence}+\s*$")
        lines = self._take(lambda line: not closing.match(line))
        is_closed = self._at < len(self._lines)
        self._at += 1
        return _code_html(lines[1:] if is_closed else lines)

    def _indented_code(self) -> str:
        lines = self._take(lambda line: _INDENT.match(line) or not line.strip())
        while not lines[-1].strip():
            lines.pop()
        return _code_html([_INDENT.sub("", line, count=1) for line in lines])

    def _table(self) -> str:
        head, _, *body = map(_table_cells, self._take(str.strip))
        return (
            f"<table><thead>{_rows_html([head], 'th')}</thead>"
            f"<tbody>{_rows_html(body, 'td')}</tbody></table>"
        )

    def _heading(self) -> str:
        text = self._line()
        hashes = _HEADING.match(text)
        if hashes:
            level = hashes.end()
            text = text[level:].rstrip()
            if text.rstrip("#").endswith(" "):  # closing marks, and not those of C#
                text = text.rstrip("#")
        else:
            self._at += 1
            level = 1 if self._line().startswith("=") else 2
        self._at += 1
        return f"<h{level}>{_inline_html(text.strip())}</h{level}>"

    def _quotation(self) -> str:
        lines = self._take(lambda line: _QUOTE.match(line) or self._goes_on(line))
        inner = [self._after(_QUOTE, line) for line in lines]
        blocks = _Markdown(inner, self._depth + 1).blocks()
        return f"<blockquote>{''.join(blocks)}</blockquote>"

    @staticmethod
    def _after(prefix: Pattern[str], line: str) -> str:
        match = prefix.match(line)
        return line[match.end() :] if match else line

    def _list(self) -> str:
        is_numbered = self._line().lstrip()[0].isdigit()
        start = self._line().partition(".")[0].strip()  # digits, if it is numbered
        items: List[str] = []
        while _BULLET.match(self._line()) and not _RULE.match(self._line()):
            if self._line().lstrip()[0].isdigit() != is_numbered:
                break
            if is_numbered:  # a list counts on, or repeats its start; else one begins
                number = int(self._line().partition(".")[0])
                if number - int(start) not in (0, len(items)):
                    break
            items.append(self._list_item())
        if is_numbered:
            return f'<ol start="{start}">{"".join(items)}</ol>'
        return f"<ul>{''.join(items)}</ul>"

    def _list_item(self) -> str:
        """An item holds what is indented below it, and text that simply goes on."""
        margin = len(self._line()) - len(self._line().lstrip())
        indent = re.compile(rf" {{{margin + 2},{margin + 4}}}|\t")

        def belongs(line: str) -> bool:
            follows_text = bool(self._line(-1).strip()) and self._goes_on(line)
            return not line.strip() or bool(indent.match(line)) or follows_text

        first, *rest = self._take(belongs)
        inner = [self._after(_BULLET, first), *(self._after(indent, x) for x in rest)]
        return f"<li>{''.join(_Markdown(inner, self._depth + 1).blocks())}</li>"


def _markdown_html(data: bytes) -> str:
    return "".join(_Markdown(_logged_text(data).split("\n")).blocks())


# ---- viewer/page/exhibits.py ---------------------------------------------------------
# One step's images, audio, text or profile as HTML.


_EXHIBITS = {
    "images": "Images and video",
    "audio": "Audio",
    "text": "Text",
    "profiles": "Time and memory",
}

_MAX_SCOPE_DEPTH = 12
_MOST_SCOPES = 40  # within one scope; the quicker ones are added up in one row


def _prose_html(tensor: _Message) -> str:
    """As in TensorBoard, a tensor of several strings is a table."""
    cells = [list(map(_markdown_html, row)) for row in _text_rows(tensor)]
    if sum(map(len, cells)) == 1:
        return cells[0][0]
    return f"<table>{_rows_html(cells, 'td')}</table>"


def _text_html(entry: _LoggedEntry) -> str:
    """Return a text as Markdown and, where that changes it, also as it was typed."""
    tensor = entry.load().get("tensor", {})
    prose = _prose_html(tensor)
    typed = _html_text(_logged_text(_joined_text(tensor)))
    code = f"<pre><code>{typed}</code></pre>"
    one_line = " ".join(typed.split())
    rendered = f'<div class="prose" dir="auto">{prose}</div>'
    if prose == code or (prose == f"<p>{typed}</p>" and typed == one_line):
        return rendered
    summary = '<summary class="note">As typed</summary>'
    return f'{rendered}<details class="as-typed">{summary}{code}</details>'


def _medium_html(medium: _Medium, description: str) -> str:
    source = f"data:{medium.mime_type};base64,{base64.b64encode(medium.data).decode()}"
    name = _html(description)
    if medium.mime_type.startswith("image/"):
        return f'<img alt="{name}" loading="lazy" src="{source}">'
    if medium.mime_type.startswith("audio/"):
        player = f'aria-label="{name}" controls preload="none"'
        return f'<audio {player} src="{source}"></audio>'
    return f'<p class="note">{_counted(len(medium.data), "byte")}, format unknown</p>'


def _amount(number: int, units: Sequence[str]) -> str:
    """Write a number to three digits. Each unit is a thousand of the one before."""
    power = 0
    while abs(number) >= 999.5 * 1000**power and power < len(units) - 1:
        power += 1
    return f"{number / 1000**power:.3g} {units[power]}"


def _cost_html(cost: _Cost, total: _Cost) -> str:
    """Return a scope's row, with bars for its shares of the total."""
    cells = [f"<span>{_html_name(cost.scope)}</span>"]
    for part, whole, units in [
        (cost.micros, total.micros, ["&micro;s", "ms", "s"]),
        (cost.size, total.size, ["B", "kB", "MB", "GB", "TB"]),
    ]:
        share = part / whole if whole else 0
        cells.append(f'<span style="--share:{share:.0%}">{_amount(part, units)}</span>')
    return f'<span class="scope">{"".join(cells)}</span>'


def _scopes_html(nodes: List[_Message], depth: int, total: _Cost) -> str:
    """Return the scopes at one level of the nodes' names, the slowest first."""
    scopes = collections.defaultdict(list)
    for node in nodes:
        parts = node.get("node_name", "").split("/", _MAX_SCOPE_DEPTH)
        scopes[parts[depth] if depth < len(parts) else "(itself)"].append(node)
    costs = [_cost(scope, members) for scope, members in scopes.items()]
    costs.sort(key=lambda cost: (-cost.micros, -cost.size))

    rows = []
    for cost in costs[:_MOST_SCOPES]:
        members = scopes[cost.scope]
        row = _cost_html(cost, total)
        deepest = max(node.get("node_name", "").count("/") for node in members)
        if depth < min(deepest, _MAX_SCOPE_DEPTH):
            state = " open" if 2 * cost.micros > total.micros else ""
            inner = _scopes_html(members, depth + 1, total)
            row = f"<details{state}><summary>{row}</summary>{inner}</details>"
        rows.append(row)

    rest = costs[_MOST_SCOPES:]
    if rest:
        others = [node for cost in rest for node in scopes[cost.scope]]
        rows.append(_cost_html(_cost(f"({len(rest):,} others)", others), total))
    return "".join(rows)


def _profile_html(profile: _Profile) -> str:
    total = _cost(f"All on {profile.device}", profile.nodes)
    head = "<span></span><span>time</span><span>memory</span>"
    scopes = _scopes_html(profile.nodes, 0, total)
    return (
        f'<div class="profile"><span class="scope note">{head}</span>'
        f"<b>{_cost_html(total, total)}</b>{scopes}</div>"
    )


def _entry_html(run: _LoggedRun, name: str, entry: _LoggedEntry) -> str:
    """Return all that an entry holds. `name` is what the page calls its run."""
    if entry.kind == "text":
        return _text_html(entry)
    if entry.kind not in _MEDIA_KINDS:
        return "".join(map(_profile_html, _logged_profiles(run, entry)))
    description = f"{entry.tag}, {name}, step {entry.step}"
    return "".join(_medium_html(medium, description) for medium in _media(entry))


# ---- viewer/page/media_budget.py -----------------------------------------------------
# Which steps of images, audio, text and profiles get room on the page.


_MEDIA_BYTES = 15_000_000  # as logged; on the page, a third more

_ByRun = Dict[int, List[_LoggedEntry]]  # one tag's entries, by the number of their run


def _at_shared_steps(by_run: _ByRun, count: int) -> _ByRun:
    """Choose at most `count` steps of each run, its last among them.

    They are evenly spaced over the steps of all runs, so runs that log at the same
    steps keep the same. Any other gives its last step before each of those.
    """
    shared = sorted({entry.step for entries in by_run.values() for entry in entries})
    targets = _evenly(shared, count)
    chosen = {}
    for run, entries in by_run.items():
        steps = sorted({entry.step for entry in entries})
        reached = {bisect.bisect_right(steps, target) for target in targets}
        kept = {steps[at - 1] for at in reached if at}
        chosen[run] = [entry for entry in entries if entry.step in kept]
    return chosen


def _logged_size(by_run: _ByRun) -> int:
    return sum(_width(entry.place) for entries in by_run.values() for entry in entries)


def _fitting(by_run: _ByRun, room: float) -> _ByRun:
    """Choose as many steps as fit into so many bytes, and at least one."""
    if _logged_size(by_run) <= room:
        return by_run
    fits = 1
    too_many = sum(map(len, by_run.values()))
    while too_many - fits > 1:
        count = (fits + too_many) // 2
        if _logged_size(_at_shared_steps(by_run, count)) <= room:
            fits = count
        else:
            too_many = count
    return _at_shared_steps(by_run, fits)


def _sharing_the_room(
    topics: Dict[Tuple[str, str], _ByRun],
) -> Dict[Tuple[str, str], _ByRun]:
    """Give each tag an equal share of _MEDIA_BYTES, and what smaller ones leave."""
    room = _MEDIA_BYTES
    chosen = {}
    for done, key in enumerate(sorted(topics, key=lambda k: _logged_size(topics[k]))):
        chosen[key] = _fitting(topics[key], room / (len(topics) - done))
        room -= _logged_size(chosen[key])
    return chosen


def _omitted_steps(kept: Iterable[_LoggedEntry], logged: Iterable[_LoggedEntry]) -> str:
    shown, steps = (len({entry.step for entry in each}) for each in (kept, logged))
    return (
        f"{shown:,} of {_counted(steps, 'step')} on this page" if shown < steps else ""
    )


# ---- viewer/page/scalars.py ----------------------------------------------------------
# The script's scalar curves, thinned as far as the page's size demands.


# Past so many numbers, about 8 MB of the page, long curves are thinned. The limit
# on their buckets starts at the most, and is halved until they fit or it is the fewest.
_PAGE_NUMBERS = 1_500_000
_MOST_BUCKETS = 2**19
_FEWEST_BUCKETS = 2**7
_NUMBERS_IN_A_BUCKET = 4  # the last value, the extremes and the mean

# The table shows all columns at one column's best step, which thinning may take from
# the others. So their values are pinned at the best steps of so many scalars.
_PINNED_SCALARS = 32

_Bucket = Tuple[float, float, float, float]  # low, high, mean and count of the finite
_EMPTY_BUCKET = (math.nan, math.nan, math.nan, 0)


def _buckets_of_points(numbers: List[float], stretches: List[slice]) -> List[_Bucket]:
    parts = [numbers[each] for each in stretches]
    if not _all_finite(numbers):
        parts = [list(filter(math.isfinite, part)) for part in parts]
    return [
        (min(part), max(part), _mean(part), len(part)) if part else _EMPTY_BUCKET
        for part in parts
    ]


def _bucket_of_buckets(buckets: List[_Bucket]) -> _Bucket:
    filled = [bucket for bucket in buckets if bucket[3]]
    if not filled:
        return _EMPTY_BUCKET
    lows, highs, means, counts = zip(*filled)
    count = sum(counts)
    mean = sum([each * (share / count) for each, share in zip(means, counts)])
    low = min(lows)
    high = max(highs)
    return low, high, min(max(mean, low), high), count  # rounding may have left them


def _bucket_edges(steps: Sequence[int], limit: int) -> List[int]:
    """Cut steps into about `limit` stretches or fewer; the first step stands alone.

    They end at the multiples of a power of two. So runs keep the same steps without
    knowing of each other, and a wider stretch is made of whole narrower ones.
    """
    width = 1 << ((steps[-1] - steps[0]) // limit).bit_length()
    ends = [steps[0], *range(steps[0] - steps[0] % width, steps[-1] + width, width)]
    return sorted({0, 1, *(bisect.bisect_right(steps, end) for end in ends)})


def _facts(curve: _Curve) -> _Json:
    """Return what the script cannot tell from thinned points, if it is unusual."""
    results = curve.results()
    facts: _Json = {}
    if curve.goes_back:
        facts["lastLogged"] = json.dumps(curve.last)  # which spells NaN as it does
    if results is not curve:
        facts["resultsFrom"] = str(results.steps[0])
    if curve.bad_since is not None:
        facts["badSince"] = str(curve.bad_since)

    not_finite = _count_not_finite(curve.numbers)
    if not_finite:
        facts["notFinite"] = not_finite
    if not_finite or min(curve.numbers) <= 0:
        facts["notPositive"] = sum(-math.inf < n <= 0 for n in curve.numbers)
    return facts


class _PageCurve:
    """One scalar of one run: all of its points, or the last of each bucket."""

    def __init__(self, run: int, column: str, curve: _Curve) -> None:
        self.run = run
        self.column = column
        self.steps = curve.steps
        self.numbers = curve.numbers
        self.wall_times = curve.wall_times
        self._buckets: List["array[float]"] = []  # a row for each field of _Bucket
        self._pinned: Sequence[float] = ()

        # All that must be known of every point is taken before any thinning.
        self.goes_back = curve.goes_back
        points = (_best_point(curve, descending) for descending in (False, True))
        best = [point for point in points if point]
        self.best_steps = [step for step, _ in best]
        self._facts = _facts(curve)
        if best:
            self._facts["best"] = [(str(step), number) for step, number in best]

    def _up_to(self, step: int) -> float:
        count = bisect.bisect_right(self.steps, step)
        return self.numbers[count - 1] if count else math.nan

    def pin(self, steps: List[int]) -> None:
        """Keep the last value up to each of these steps, whatever thinning takes."""
        if self.size() > _NUMBERS_IN_A_BUCKET * _FEWEST_BUCKETS:
            self._pinned = array("d", map(self._up_to, steps))

    def size(self) -> int:
        """Count the numbers that it needs for itself."""
        return len(self.steps) * (_NUMBERS_IN_A_BUCKET if self._buckets else 1)

    def thin(self, limit: int) -> None:
        if self.size() <= _NUMBERS_IN_A_BUCKET * limit:
            return

        edges = _bucket_edges(self.steps, limit)
        stretches = list(map(slice, edges, edges[1:]))
        if self._buckets:
            narrow = list(zip(*self._buckets))
            buckets = [_bucket_of_buckets(narrow[each]) for each in stretches]
        else:
            buckets = _buckets_of_points(self.numbers.tolist(), stretches)
        self._buckets = [array("d", row) for row in zip(*buckets)]

        lasts = [edge - 1 for edge in edges[1:]]
        self.steps = array("q", _picked(self.steps, lasts))
        self.numbers = array("d", _picked(self.numbers, lasts))
        self.wall_times = array("d", _picked(self.wall_times, lasts))

    def packed(self, arrays: _Arrays) -> _Json:
        code = _float_code(self.numbers)
        packed = dict(self._facts, run=self.run)
        packed["values"] = arrays.packed(code, self.numbers)
        if self._buckets:
            lows, highs, means, counts = self._buckets
            code = _float_code(self.numbers + lows + highs + array("d", self._pinned))
            packed["buckets"] = dict(
                lows=arrays.packed(code, lows),
                highs=arrays.packed(code, highs),
                means=arrays.packed(code, means),
                counts=arrays.whole(list(map(int, counts))),
                pinned=arrays.packed(code, self._pinned),
            )
        return packed


class _PageScalars:
    """The curves of all trials so far, thinned as far as the page's size demands."""

    def __init__(self, best: Optional[str]) -> None:
        self._best = best
        self._curves: Dict[str, List[_PageCurve]] = collections.defaultdict(list)
        self._by_run: List[List[_PageCurve]] = []
        self._size = 0
        self._limit = _MOST_BUCKETS
        self.pins: Dict[_SweepTrial, List[int]] = {}

    def add(self, trial: _SweepTrial, run_indices: Dict[str, int]) -> None:
        """Take a trial that has its history."""
        columns = {curve: name for name, curve in trial.curves().items()}
        by_run = []
        for run in trial.runs.values():
            own = []
            for tag, curve in run.history.curves.items():
                own.append(_PageCurve(run_indices[run.name], columns[curve], curve))
                self._curves[tag].append(own[-1])
            by_run.append(own)

        self.pins[trial] = self._pin([curve for own in by_run for curve in own])
        self._by_run += by_run
        self._size += self._thinned(by_run, self._limit)
        while self._size > _PAGE_NUMBERS and self._limit > _FEWEST_BUCKETS:
            self._limit //= 2
            self._size = self._thinned(self._by_run, self._limit)

    def _pin(self, curves: List[_PageCurve]) -> List[int]:
        """Short curves come first, as runs are ranked on what is rarely evaluated."""
        ranked = sorted(curves, key=lambda c: (c.column != self._best, len(c.steps)))
        steps = {
            step for curve in ranked[:_PINNED_SCALARS] for step in curve.best_steps
        }
        pins = sorted(steps)
        for curve in curves:
            curve.pin(pins)
        return pins

    @staticmethod
    def _thinned(by_run: List[List[_PageCurve]], limit: int) -> int:
        """Thin curves, and count their numbers, with one row of times for each run."""
        size = 0
        for curves in by_run:
            for curve in curves:
                curve.thin(limit)
                size += curve.size()
            size += max((len(curve.steps) for curve in curves), default=0)
        return size

    def packed(self, arrays: _Arrays, columns: List[str]) -> List[_Json]:
        places = {name: at for at, name in enumerate(columns)}
        ranks = {tag: at for at, tag in enumerate(sorted(self._curves, key=_natural))}
        clocks: Dict[Tuple[int, int], Sequence[int]] = {}  # by run and row of steps

        def packed(curve: _PageCurve) -> _Json:
            steps = arrays.whole(curve.steps)
            elapsed = _elapsed_in_any_order if curve.goes_back else _elapsed
            times = elapsed(curve.wall_times)
            known = times
            if not curve.goes_back:
                known = clocks.setdefault((curve.run, steps), times)
            if max(map(abs, map(operator.sub, times, known))) <= times[-1] / 1000:
                times = known  # no chart is wide enough to show the difference
            return dict(
                curve.packed(arrays),
                column=places[curve.column],
                steps=steps,
                times=arrays.whole(times),
            )

        return [
            dict(
                tag=_printable(tag),
                rank=ranks[tag],
                curves=[
                    packed(c) for c in sorted(self._curves[tag], key=lambda c: c.run)
                ],
            )
            for tag in _metrics_first(self._curves)
        ]


# ---- viewer/page/findings.py ---------------------------------------------------------
# Reading a sweep once, for all that its page shows.


# A point of the charts that need no script takes about 5 bytes. They are thinned until
# the page has at most this many, but never to fewer columns than the last of these.
_PLAIN_POINTS = 60_000
_PLAIN_COLUMNS = (200, 100, 50, 25, 12)


class _Findings:
    """What the page shows of a sweep. Making one reads the logs, trial by trial."""

    def __init__(
        self, logs: _Logs, question: _Question, view: _View, media: Optional[int]
    ) -> None:
        self.logs = logs
        # A path may be private; its last part says enough.
        self.title = os.path.basename(os.path.abspath(logs.path)) or logs.path
        self.sweep = _Sweep(logs, question)

        runs = [run for trial in self.sweep.trials for run in trial.runs.values()]
        self.runs = sorted(runs, key=lambda run: _natural(run.name))
        self.run_indices = {run.name: at for at, run in enumerate(self.runs)}

        self.arrays = _Arrays()
        self.gallery = _Gallery(view, _PLAIN_COLUMNS, _PLAIN_POINTS)
        self.scalars = _PageScalars(question.best)
        self.histograms: Dict[str, List[_Json]] = {}
        self.logged: Dict[Tuple[str, str], _ByRun] = {}  # all else, by kind and tag
        self.dropped: List[str] = []  # entries that the rules for resumes removed
        self.sweep.read_and_check(self.gallery, self._take)
        self.table = _SweepTable(self.sweep)
        self.chosen = self._choose(media)  # the part of `logged` that is embedded

    def run_title(self, name: str) -> str:
        """Return what the page calls a run."""
        return self.title if name == "." else name

    def tags(self, kind: str) -> List[str]:
        return _metrics_first(tag for of, tag in self.logged if of == kind)

    def _take(self, trial: _SweepTrial) -> None:
        self.scalars.add(trial, self.run_indices)
        for run in trial.runs.values():
            self._take_entries(self.run_indices[run.name], run.history.entries)
            for (tag, kind), count in run.history.hidden_entries().items():
                if kind not in ("hparams", "graph"):
                    self.dropped.append(
                        f"{count:,} of {tag} in {self.run_title(run.name)}"
                    )
        if not self.logs.is_followed:
            trial.release()

    def _take_entries(
        self, run: int, logged: Dict[Tuple[str, str], List[_LoggedEntry]]
    ) -> None:
        tags = sum(kind == "histograms" for _, kind in logged)
        share = _PAGE_HISTOGRAMS // max(len(self.runs) * tags, 1)
        limit = min(max(share, _FEWEST_HISTOGRAMS), _MOST_HISTOGRAMS)
        for (tag, kind), entries in logged.items():
            if kind == "histograms":
                packed = _packed_histograms(run, entries, limit, self.arrays)
                self.histograms.setdefault(tag, []).extend(packed)
            else:
                key = ("profiles" if _is_profile(kind) else kind, tag)
                self.logged.setdefault(key, {})[run] = entries

    def _choose(self, media: Optional[int]) -> Dict[Tuple[str, str], _ByRun]:
        """Choose the entries to embed: `media` steps if it is given, else what fits."""
        counted = {}
        sized = {}
        for (kind, tag), by_run in self.logged.items():
            if kind in _MEDIA_KINDS and media is not None:
                counted[kind, tag] = _at_shared_steps(by_run, media)
            elif kind in _EXHIBITS or kind == "pr_curves":
                sized[kind, tag] = by_run
        return {**counted, **_sharing_the_room(sized)}


# ---- viewer/page/plain.py ------------------------------------------------------------
# The sections of the page as they read without a script.


_BORDERS = ["solid", "dashed", "dotted"]  # CSS's words for an ink's dashes
_LEGEND_LINES = 8  # more would crowd a chart; the table has them all
_UNFOLDED_HPARAMS = 12

_TENSORBOARD_ONLY = {"custom_scalars": "Custom layouts", "mesh": "Meshes"}


class _PlainPage:
    """Makes what reads without a script. Each method gives one part of it."""

    def __init__(self, findings: _Findings) -> None:
        self._found = findings
        self._table = findings.table

        # Whatever has a colour: the runs, or else the groups first.
        names = [
            *findings.gallery.names,
            *findings.sweep.groups,
            *findings.run_indices,
        ]
        if not findings.sweep.question.is_grouped():
            names = list(findings.run_indices)
        self._pens: Dict[str, int] = {}
        for name in names:
            self._pens.setdefault(name, len(self._pens))

    def sections(self) -> str:
        exhibits = [self._exhibits(kind, title) for kind, title in _EXHIBITS.items()]
        sections = [self._overview(), self._scalars(), *exhibits, self._left_out()]
        damage = self._damage()  # of which the exhibits may have found more
        return "\n".join(filter(None, [damage, self._script_note(), *sections]))

    def subtitle(self) -> str:
        trials = len(self._found.sweep.trials)
        runs = _counted(trials, "run")
        if len(self._found.runs) > trials:
            runs += f" with {_counted(len(self._found.runs) - trials, 'sub-run')}"
        points = _counted(self._found.sweep.points, "point")
        now = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())
        return f"{runs} &middot; {points} &middot; as of {now}"

    def pen_styles(self) -> str:
        """Give each run a colour. When those run out, they come again with dashes."""
        rules = []
        for pen in self._pens.values():
            colour, dashes = _ON_SCREEN.numbered(pen)
            rules.append(f".r{pen}{{--colour:{colour};--border:{_BORDERS[dashes]}}}")
        return "\n".join(rules)

    def _label(self, name: str) -> str:
        """Return a run's name after a stroke of its colour."""
        text = _html_name(self._found.run_title(name))
        return (
            f'<span class="run r{self._pens[name]}"><i></i><span>{text}</span></span>'
        )

    def _script_note(self) -> str:
        tags = [*self._found.histograms, *self._found.tags("pr_curves")]
        more = f", and {_counted(len(tags), 'chart')} of histograms and PR curves"
        text = "With its script, this page has exact curves to zoom and compare"
        return _notes_html([text + (more if tags else "") + "."])

    def _overview(self) -> str:
        table = self._table
        parts = []
        if table.differing or table.scalars:
            parts.append(self._sweep_table())
            parts.append(_notes_html([table.method()] if table.is_summed_up() else []))

        # The viewer's table tells the rest itself, of the runs that are shown.
        lasting = table.notes_on_the_logs()
        parts.append(_notes_html(n for n in table.notes() if n not in lasting))
        dropped = self._found.dropped
        if dropped:
            title = "Resumes and restarts hide entries (see --all-points)"
            lasting.append(_Note(title, dropped))
        beside = _notes_html(lasting)
        if table.shared:
            shared = " ".join(
                f"<li>{_html_name(name)} = <b>{_html(text)}</b></li>"
                for name, text in table.shared.items()
            )
            state = " open" if len(table.shared) <= _UNFOLDED_HPARAMS else ""
            beside += (
                f"<details{state}><summary><h3>{table.shared_title}</h3></summary>"
                f'<ul class="shared">{shared}</ul></details>'
            )
        if beside:
            parts.append(f'<div class="beside-table">{beside}</div>')
        return _section("Overview", "", filter(None, parts))

    def _sweep_table(self) -> str:
        table = self._table
        filled = [
            column
            for column in table.differing
            if 2 * column.cells.count(None) < len(column.cells)
        ]
        sparse = [column for column in table.differing if column not in filled]
        scalars = table.scalars_by_importance()
        scalars.sort(key=lambda column: column.name != table.best)
        others = [column for column in table.progress if column is not table.last_step]
        columns = [*scalars[:1], *table.asked, table.last_step, *filled, *scalars[1:]]
        columns += others + sparse

        question = self._found.sweep.question
        taken = "last" if question.best is None else "at best step"
        if question.summing:
            taken = question.summing.words()
        head = f"<th>{table.names.name}"
        labels = map(self._label, self._found.sweep.groups)
        rows = [f"<tr><th><div>{label}</div>" for label in labels]
        for column in columns:  # the ends of cells and rows go without saying
            style = " class=number" if column.is_numeric() else ""
            kind = {"hparam": "hparam", "scalar": taken}.get(column.kind, "")
            if column.kind == "scalar" and column.name == table.best:
                kind = table.direction
            name = _html_name(column.name)
            head += f"<th{style}><small>{kind}</small><div>{name}</div>"
            for row, text in enumerate(map(_html, column.texts)):
                rows[row] += f"<td{style}>" + (text if style else f"<div>{text}</div>")

        _, order = table.ranking()
        body = "\n".join(rows[row] for row in order)
        return (
            f'<div class="card scroll"><table><thead><tr>{head}</thead>'
            f"<tbody>{body}</tbody></table></div>"
        )

    def _scalars(self) -> str:
        gallery = self._found.gallery
        cards = [_card(chart.title, self._figure(chart)) for chart in gallery.charts()]
        if not cards:
            return ""
        method = gallery.method()
        notes = _notes_html(filter(None, [method, *gallery.notes()]))
        grid = '<div class="grid">' + "\n".join(cards) + "</div>"
        return _section("Scalars", "", [notes, grid])

    def _figure(self, chart: _ThinnedChart) -> str:
        labels = []
        if len(chart.lines) <= _LEGEND_LINES or chart.is_overlay:
            labels = [self._found.run_title(line.name) for line in chart.lines]
        if self._found.sweep.question.is_grouped():
            labels = [line.with_size(name) for line, name in zip(chart.lines, labels)]
        labels = [
            f"{name}  {line.curve.last}" for name, line in zip(labels, chart.lines)
        ]
        figure = _Figure()
        figure.add(chart, chart.inks(_ON_SCREEN, self._pens), labels)
        return figure.svg("", chart.title) + _notes_html(chart.notes(_figure_y(chart)))

    def _exhibits(self, kind: str, title: str) -> str:
        cards = []
        for tag in self._found.tags(kind):
            runs = sorted(self._found.logged[kind, tag])
            shelves = "".join(self._shelf(kind, tag, number) for number in runs)
            cards.append(_card(tag, shelves + self._lacking(runs)))
        return _section(title, f'data-kind="{kind}"', cards)

    def _lacking(self, numbers: List[int]) -> str:
        """Name the trials that none of these runs belongs to."""
        having = {self._found.runs[number].name for number in numbers}
        names = [
            self._found.run_title(trial.name)
            for trial in self._found.sweep.trials
            if not any(run.name in having for run in trial.runs.values())
        ]
        title = f"No data in {_counted(len(names), 'run')}"
        return _notes_html([_Note(title, names)] if names else [])

    def _shelf(self, kind: str, tag: str, number: int) -> str:
        """Show the chosen steps of one run's tag, each with all its entries."""
        run = self._found.runs[number]
        chosen = self._found.chosen[kind, tag][number]
        figures = []
        for step, entries in itertools.groupby(chosen, operator.attrgetter("step")):
            name = self._found.run_title(run.name)
            content = "".join(_entry_html(run, name, entry) for entry in entries)
            figures.append(
                f'<figure><figcaption class="note">step {step:,}</figcaption>'
                f'<div data-step="{step}">{content}</div></figure>'
            )

        omitted = _omitted_steps(chosen, self._found.logged[kind, tag][number])
        heading = f'{self._label(run.name)} <small class="omitted">{omitted}</small>'
        strip = "".join(figures)
        return f'<div data-run="{number}"><p>{heading}</p><div>{strip}</div></div>'

    def _left_out(self) -> str:
        found = self._found
        tags: Dict[str, Set[str]] = collections.defaultdict(set)  # by their heading
        for (kind, tag), by_run in found.logged.items():
            if kind == "graph":  # it has no tag
                runs = (found.run_title(found.runs[run].name) for run in by_run)
                tags["Graphs, in runs"].update(runs)
            elif (kind, tag) not in found.chosen and kind != "hparams":
                tags[_TENSORBOARD_ONLY.get(kind, f"Other data ({kind})")].add(tag)

        for run in found.runs:
            folder = os.path.dirname(run.files[0].path)
            if os.path.exists(os.path.join(folder, _PROJECTOR_CONFIG)):
                tags["Embeddings, in runs"].add(found.run_title(run.name))

        items = []
        for heading in sorted(tags):
            names = sorted(tags[heading], key=_natural)
            if len(names) > 12:
                names[10:] = [f"and {len(names) - 10} more"]
            items.append(f"{heading}: {', '.join(names)}")
        note = "For these, open the logs in TensorBoard."
        return _list_section("Not on this page", 'class="last"', note, items)

    def _damage(self) -> str:
        logs = self._found.logs
        above = os.path.dirname(os.path.abspath(logs.path))
        items = []
        for damage in logs.damage():
            path = os.path.relpath(damage.path, above)
            items.append(str(type(damage)(path, damage.offset, damage.cause)))
        note = "What follows a damaged record is missing; "
        note += "bad hparams or run metadata cost only themselves."
        return _list_section("Damaged files", 'class="first"', note, items)


# ---- viewer/page/script_data.py ------------------------------------------------------
# The JSON that the page hands to its script. browser/script/logs.js describes it.


_USUAL_LAST_POINTS = 10  # in the field for them, until another count is typed


def _packed_hparam(
    name: str, cells: Sequence[Optional[_HParam]], differs: bool
) -> _Json:
    """Return an hparam of all trials. Equal values have one rank."""
    column = _Column(name, "hparam", cells)
    exact = [
        None if cell is None else _printable(text)
        for cell, text in zip(cells, _cell_texts(cells))
    ]
    ranks: Dict[Optional[str], int] = {}
    for row in column.order():
        if not column.is_missing(row):
            ranks.setdefault(exact[row], len(ranks))
    words = [_NO_VALUE if text is None else text for text in exact]
    group_ranks = {word: at for at, word in enumerate(sorted(set(words), key=_natural))}
    return dict(
        name=_printable(name),
        differs=differs,
        isNumeric=column.is_numeric(),
        texts=list(map(_printable, column.texts)),
        exact=exact,
        ranks=[ranks.get(text) for text in exact],
        groupRanks=[group_ranks[word] for word in words],
    )


class _ScriptData:
    """Makes the page's JSON. Each method gives one of its items."""

    def __init__(self, findings: _Findings) -> None:
        self._found = findings
        self._trials = findings.sweep.trials
        self._aliases = _aliases(self._trials)
        self._question = findings.sweep.question
        self._columns = [column.name for column in findings.table.scalars]

        # The names that --group-names gives are treated as one more hparam.
        self._names = {name for trial in self._trials for name in trial.hparams}
        self._pattern_name = "name"
        while self._pattern_name in self._names:
            self._pattern_name += " (pattern)"

    def text(self) -> str:
        found = self._found
        histograms = [
            dict(tag=_printable(tag), curves=found.histograms[tag])
            for tag in _metrics_first(found.histograms)
        ]
        data = dict(
            defaults=self._defaults(),
            colours=_ON_SCREEN.colours,
            ramp=_ON_SCREEN.ramp,
            spreads=_SPREAD_WORDS,
            overlays=self._overlays(),
            runs=self._runs(),
            trials=list(map(self._trial, self._trials)),
            alarms=list(map(self._alarm, _alarms(found.sweep))),
            hparams=self._hparams(),
            namePattern=self._pattern_name,
            columns=list(map(_printable, self._columns)),
            columnOrder=self._column_order(),
            otherUnit=_OTHER_UNIT,
            scalars=found.scalars.packed(found.arrays, self._columns),
            histograms=histograms,
            prCurves=list(map(self._pr_curves, found.tags("pr_curves"))),
            arrays=list(found.arrays.indices),  # last, as the others add to it
        )
        text = json.dumps(data, separators=(",", ":"), allow_nan=False)
        return text.replace("<", "\\u003c")  # so that no name can end the element

    def _defaults(self) -> Dict[str, str]:
        question = self._question
        view = self._found.gallery.view
        group = [self._pattern_name] if question.group_names else []
        first = next(iter(_metrics_first(self._columns)), "")
        ends = [t.last_step for t in self._trials if t.last_step is not None]
        defaults = dict(
            smooth=f"{view.smooth:.15g}",
            log="on" if view.log else "off" if view.linear else "",
            x=f"tag:{_printable(view.x_tag)}" if view.x_tag else view.x_name(),
            spread=question.spread,
            points=str(_USUAL_LAST_POINTS),
            step=str(_low_median(ends or [0])),
            ylim="~".join(map(repr, view.limits or ())),
            group="\n".join(map(_printable, [*group, *question.group])),
            best=_printable(question.best or first),
        )
        if question.best is not None:
            defaults["values"] = "highest" if question.descending else "lowest"
        elif question.descending:
            defaults.update(sort="run", order="down")
        if question.summing:
            way, amount = question.summing
            defaults["values"] = way
            if way != "area":
                defaults["step" if way == "at" else "points"] = str(amount)
        return defaults

    def _overlays(self) -> List[_Json]:
        return [
            dict(pattern=_printable(title), tags=list(map(_printable, tags)))
            for title, tags in self._found.gallery.contents().items()
            if tags != [title]
        ]

    def _column_order(self) -> List[int]:
        places = {name: at for at, name in enumerate(self._columns)}
        return [places[name] for name in _metrics_first(places)]

    def _runs(self) -> List[_Json]:
        runs: Dict[str, _Json] = {}
        for number, trial in enumerate(self._trials):
            for part, run in trial.runs.items():
                name = _printable(self._found.run_title(run.name))
                runs[run.name] = dict(name=name, trial=number, part=_printable(part))
        return [runs[run.name] for run in self._found.runs]

    def _trial(self, trial: _SweepTrial) -> _Json:
        age = None if trial.last_time is None else time.time() - trial.last_time
        bad = trial.bad_end
        return dict(
            name=_printable(self._found.run_title(trial.name)),
            isAlias=trial in self._aliases,
            lastStep="" if trial.last_step is None else str(trial.last_step),
            badEnd=dict(step=str(bad[0]), column=_printable(bad[1])) if bad else None,
            state=trial.state.name,
            age=age,
            ageText=_age_text(age),
            pins=self._found.arrays.whole(self._found.scalars.pins[trial]),
        )

    def _alarm(self, alarm: _Alarm) -> _Json:
        texts = map(alarm.details.get, self._trials)
        details = [None if text is None else _printable(text) for text in texts]
        return dict(badge=alarm.badge, title=alarm.title, details=details)

    def _hparams(self) -> List[_Json]:
        hparams = []
        pattern = self._question.group_names
        if pattern:
            words = [_group_word(pattern, t.name) or t.name for t in self._trials]
            hparams.append(_packed_hparam(self._pattern_name, words, True))
        for name in sorted(self._names, key=_natural):
            cells = [trial.hparams.get(name) for trial in self._trials]
            differs = name not in self._found.table.shared
            hparams.append(_packed_hparam(name, cells, differs))
        return hparams

    def _pr_curves(self, tag: str) -> _Json:
        chosen = self._found.chosen["pr_curves", tag]
        logged = self._found.logged["pr_curves", tag]
        curves = [
            curve
            for run in sorted(chosen)
            for entry in chosen[run]
            for curve in _packed_pr_curve(run, entry, self._found.arrays)
        ]
        flat = itertools.chain.from_iterable
        note = _omitted_steps(flat(chosen.values()), flat(logged.values()))
        return dict(tag=_printable(tag), note=note, curves=curves)


# ---- viewer/page/document.py ---------------------------------------------------------
# The whole page.
#
# The page reads as it is: a table, figures of the curves, media and text. Its script
# puts a viewer in the place of that, which draws from the JSON and takes over the
# media. The page's policy lets it fetch nothing, and run no script but its own.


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
<script>{script}</script>
<header><h1>{title}</h1><p class="note">{subtitle}</p></header>
<main id="plain">
{sections}
</main>
<script id="logs" type="application/json">{logs}</script>
</html>
"""


def _page(findings: _Findings) -> str:
    plain = _PlainPage(findings)
    digest = hashlib.sha256(_SCRIPT.encode("ascii")).digest()
    return _PAGE.format(
        title=_html(findings.title),
        subtitle=plain.subtitle(),
        style=_STYLE + plain.pen_styles(),
        script=_SCRIPT,
        digest=base64.b64encode(digest).decode("ascii"),
        sections=plain.sections(),
        logs=_ScriptData(findings).text(),
    )


# ---- viewer/page/reloading.py --------------------------------------------------------
# Pages that reload themselves, for `report --follow`.


# The page's script looks for this element, and does the same more gently.
_RELOADS = '<noscript id="reloads"><meta http-equiv="refresh" content="10"></noscript>'

_WAITING_PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>Nothing to show yet</title>
<script>
if (document.getElementById("reloads")) setTimeout(() => location.reload(), 2000);
</script>
<body style="font-family: system-ui, sans-serif; margin: 2em">
<h1>Nothing to show yet</h1>
{reasons}
</html>
"""


def _reloading(page: str) -> str:
    return page.replace("<title>", _RELOADS + "\n<title>", 1)


def _waiting_page(reasons: List[str]) -> str:
    paragraphs = [f"<p>{_html(reason)}</p>" for reason in reasons]
    return _WAITING_PAGE.format(reasons="\n".join(paragraphs))


# ==== viewer/commands/ ================================================================
# One module for each command, and the options that several share.


# ---- viewer/commands/command.py ------------------------------------------------------
# What a command consists of, and the means to declare its options.


class _Option:
    """The arguments of one call of add_argument.

    `short` is a released abbreviation that a later option would make ambiguous.
    """

    def __init__(self, *flags: str, short: str = "", **settings: Any) -> None:
        self.flags = flags
        self.short = short
        self.settings = settings

    def add_to(self, parser: argparse.ArgumentParser) -> None:
        flags = [*self.flags, self.short] if self.short else self.flags
        action = parser.add_argument(*flags, **self.settings)
        action.option_strings = self.flags  # which --help and errors show


class _Command(NamedTuple):
    name: str
    # It returns True if a run is in trouble, which the exit status then says.
    function: Callable[[_Logs, argparse.Namespace, _Console], Optional[bool]]
    help: str
    options: Sequence[_Option] = ()
    takes_several_paths: bool = True
    # It checks every record, whatever --tag says, and the damage is its output.
    is_a_check: bool = False


def _switch(flag: str, help: str) -> _Option:
    return _Option(flag, action="store_true", help=help)


def _whole_number(least: int, text: str) -> int:
    with contextlib.suppress(ValueError):
        if int(text) >= least:
            return int(text)
    expected = f"a whole number from {least} on"
    raise argparse.ArgumentTypeError(f"expected {expected}, got {text!r}")


# ---- viewer/commands/options.py ------------------------------------------------------
# The options that several commands take.


def _smoothing_weight(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected 0 or more, but below 1; got {text!r}")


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


def _media_limit(help: str) -> _Option:
    count = functools.partial(_whole_number, 0)
    return _Option("--media", type=count, metavar="N", help=help)


_REWIND = _switch(
    "--rewind",
    "let a step that repeats or goes back erase its tag's points from there on, "
    "as TensorBoard does by default",
)
_HIDING = [
    _switch("--all-points", "hide no point, whatever a resume or a restart took back"),
    _switch(
        "--rewind",
        "let every step that repeats or goes back hide its tag's points from there on",
    ),
]
_BEST = [
    _Option(
        "--best",
        metavar="TAG",
        help="take each run at the step where this scalar was lowest, and rank by it",
    ),
    _switch("--descending", "put the highest first, and let --best mean highest"),
    _Option(
        "--last",
        type=functools.partial(_whole_number, 1),
        metavar="N",
        help="take the mean of each run's last N points",
    ),
    _Option(
        "--at",
        type=int,
        metavar="STEP",
        help="take each run's last value up to this step; none if it ended before",
    ),
    _switch("--area", "take each run's mean over its steps, by trapezoids"),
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
    _Option(
        "--spread",
        choices=list(_SPREADS),
        help="give a group's mean with its standard deviation (the default), its 95%% "
        "confidence interval or its extremes; or its median with the quartiles",
    ),
]
_VIEW = [
    _Option(
        "--smooth",
        short="--s",
        type=_smoothing_weight,
        default=0.0,
        metavar="W",
        help="smooth as TensorBoard's slider does: from 0, the default, to below 1",
    ),
    _Option(
        "--log",
        short="--l",
        action="store_true",
        help="use a logarithmic scale for the values",
    ),
    _switch("--linear", "use a linear scale, even for lines that are far apart"),
    _Option(
        "--x",
        default="step",
        metavar="step|time|TAG",
        help="draw along the steps, the time since each curve's first point, "
        "or another scalar, joined by step",
    ),
    _Option(
        "--overlay",
        action="append",
        default=[],
        metavar="PATTERN",
        help="draw the tags that match in one chart; repeatable",
    ),
    _Option(
        "--ylim",
        nargs=2,
        type=_limit,
        metavar=("LOW", "HIGH"),
        help="the ends of the y axis; by default it fits every line",
    ),
]


def _negative_limits_spaced(words: List[str]) -> List[str]:
    """Put a space before each limit, or argparse would take -1e-3 for an option."""
    spaced = list(words)
    for at, word in enumerate(words):
        if "--ylim" in words[max(at - 2, 0) : at] and re.match(r"-[0-9.]", word):
            spaced[at] = " " + word
    return spaced


def _chosen_hiding(
    parser: argparse.ArgumentParser, args: argparse.Namespace
) -> _Hiding:
    if args.all_points and args.rewind:
        parser.error("--all-points and --rewind exclude each other")
    if args.all_points:
        return _Hiding.NOTHING
    return _Hiding.PURGE_AND_REWIND if args.rewind else _Hiding.RESTARTS


def _chosen_summing(
    parser: argparse.ArgumentParser, args: argparse.Namespace
) -> Optional[_Summing]:
    if "best" not in args:
        return None
    amounts = dict(best=args.best, last=args.last, at=args.at, area=args.area or None)
    given = [way for way, amount in amounts.items() if amount is not None]
    if len(given) > 1:
        parser.error(
            f"--{given[0]} and --{given[1]} are two ways of summing up; choose one"
        )
    if given in ([], ["best"]):
        return None
    return _Summing("area") if args.area else _Summing(given[0], amounts[given[0]])


def _chosen_question(
    parser: argparse.ArgumentParser, args: argparse.Namespace
) -> _Question:
    x = getattr(args, "x", "step")
    if not x:
        parser.error("--x: expected step, time or a tag, got nothing")
    question = _Question(
        getattr(args, "best", None),
        getattr(args, "descending", False),
        args.group or [],
        args.group_names,
        _chosen_hiding(parser, args),
        _chosen_summing(parser, args),
        args.spread or _USUAL_SPREAD,
        None if x in ("step", "time") else x,
    )
    if args.spread and not question.is_grouped():
        parser.error("--spread is for groups of runs; add --group or --group-names")
    return question


def _combine_options(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    """Check options against each other, and add `question` and `view` to `args`."""
    if "group" in args:
        args.question = _chosen_question(parser, args)
    if "ylim" in args:
        if args.ylim and args.ylim[0] >= args.ylim[1]:
            parser.error("--ylim: LOW must be below HIGH")
        if args.ylim and args.log and args.ylim[0] <= 0:
            parser.error("--ylim: with --log, LOW must be above 0")
        if args.log and args.linear:
            parser.error("--log and --linear exclude each other")
        limits = (args.ylim[0], args.ylim[1]) if args.ylim else None
        args.view = _View(
            args.smooth,
            args.log,
            args.x == "time",
            limits,
            args.linear,
            args.question.spread,
            args.question.x_tag,
            args.overlay,
            args.question.is_grouped(),
        )


# ---- viewer/commands/compare.py ------------------------------------------------------
# `compare`: a row for each run or group of a sweep.


_NO_LIMIT = 10**6  # the width of what is not a terminal


def _compare(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    formats = [f"--{name}" for name in ("csv", "markdown", "latex") if vars(args)[name]]
    if len(formats) > 1:
        raise _Refusal(f"{formats[0]} and {formats[1]} exclude each other")

    sweep = _Sweep(logs, args.question)
    sweep.read_and_check()

    table = _SweepTable(sweep, args.sort)
    key, order = table.ranking()
    if args.sort is not None:
        key = _sort_column(table, args.sort)
        order = key.order(args.descending)

    if not formats:
        width = shutil.get_terminal_size((_NO_LIMIT, 0)).columns
        console.print(_sweep_lines(table, key, order, width))
        return

    if args.csv:
        console.print(_sweep_csv(table, order))
        if args.question.summing or args.spread:  # a CSV has no place to say it
            console.note(table.method())
    else:
        write = _latex_table if args.latex else _markdown_table
        console.print(write(_pasted_columns(table, order), table.method() + "."))
    for note in table.notes():
        console.note(note)


def _sort_column(table: _SweepTable, name: str) -> _Column:
    columns = _named_columns(table)
    if name not in columns:
        raise _Refusal(
            f"cannot sort by {name!r}: there is no such hparam or scalar among those "
            f"chosen; {_closest(name, columns)}"
        )
    return columns[name]


_COMPARE_COMMAND = _Command(
    "compare",
    _compare,
    "a row for each run: the hparams that differ, and the last or best values",
    [
        *_BEST,
        *_GROUPS,
        *_HIDING,
        _Option(
            "--sort",
            short="--s",
            metavar="NAME",
            help="an hparam, a tag or another column",
        ),
        _switch("--csv", "print all hparams and scalars in full, as CSV"),
        _switch("--markdown", "print the table as Markdown"),
        _switch("--latex", "print the table as LaTeX, which needs no package"),
    ],
)


# ---- viewer/commands/output.py -------------------------------------------------------
# The option -o, and writing only where it points.


def _output(text: str) -> str:
    if not text:  # a shell variable that was not set
        raise argparse.ArgumentTypeError("expected a path, got nothing")
    return text


def _destination(metavar: str, help: str, required: bool = True) -> _Option:
    settings = dict(required=required, type=_output, metavar=metavar, help=help)
    return _Option("-o", "--output", short="--o", **settings)


def _spare_the_logs(logs: _Logs, output: str) -> None:
    """Refuse to write over an event file."""
    if os.path.exists(output):
        paths = [file.path for run in logs.runs for file in run.files]
        is_read = any(os.path.samefile(path, output) for path in paths)
        if is_read or _is_event_name(os.path.basename(os.path.realpath(output))):
            raise _Refusal(f"{output}: this is one of the event files")


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def _wrote(path: str) -> str:
    return f"Wrote {path} ({math.ceil(os.path.getsize(path) / 1000):,} kB)"


def _write_inside(folder: str, path: str, chunks: Iterable[bytes]) -> None:
    """Write a file whole or not at all, unless a link leads out of `folder`."""
    if not _lies_in(path, folder):
        raise _Refusal(f"{path}: a link leads out of {folder}")
    _replace_file(path, chunks)


# ---- viewer/commands/copy.py ---------------------------------------------------------
# `copy`: new event files with only what is wanted, and without damage.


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
            return whole if needed or self._wanted(_UNTAGGED) else []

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
    history = _History(_Hiding.PURGE_AND_REWIND)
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
    if not _is_event_name(name):  # or a search would pass it over
        name = _USUAL_PREFIX + name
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
            for damage in salvage.damage:
                run.note_problem(damage)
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


_COPY_COMMAND = _Command(
    "copy",
    _copy,
    "new event files with only what is wanted, and without damage",
    [
        _destination("FOLDER", "where to put the new runs"),
        _media_limit("steps to keep of each image or audio tag; default all"),
    ],
    takes_several_paths=False,
)


# ---- viewer/commands/dump.py ---------------------------------------------------------
# `dump`: every event as JSON.


def _dump(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    for run in logs.runs:
        for file in run.files:
            for event in file.events():
                tags = [value.tag for value in _tagged_values(event, {})]
                if any(map(run.wanted, tags or [_UNTAGGED])):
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


_DUMP_COMMAND = _Command("dump", _dump, "every event, as one JSON object a line")


# ---- viewer/commands/extract.py ------------------------------------------------------
# `extract`: images, audio and text as files.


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


def _extract_entry(entry: _LoggedEntry, folder: str, names: _Names, output: str) -> int:
    """Write one step of a tag, and return the number of its files."""
    media = _media(entry)
    for index, medium in enumerate(media):
        stem = f"{entry.step:06}"
        if len(media) > 1:
            stem += f"-{index}"
        _write_inside(output, names.new(folder, stem, medium.suffix), [medium.data])
    return len(media)


_EXTRACT_COMMAND = _Command(
    "extract",
    _extract,
    "images, audio and text as files, by run, tag and step",
    [_destination("FOLDER", "where to put the files")],
    takes_several_paths=False,
)


# ---- viewer/commands/memory.py -------------------------------------------------------
# `memory`: the time and bytes of graph nodes.


_COST_ORDERS = {"time": "micros", "bytes": "size"}  # from --sort to a field of _Cost


def _memory(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    found: Dict[str, int] = {}  # how often, by heading; a restarted job repeats one
    for run in logs.runs:
        for title, device, nodes in _profiles(run):
            heading = f"{title}, on {device}"
            repeats = found.get(heading, 0)
            found[heading] = repeats + 1
            console.print([f"{heading} (repeat {repeats})" if repeats else heading])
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
    if not _is_event_name(os.path.basename(first.path)):
        with open(first.path, "rb") as file:
            if _stated_length(file.read(_HEADER_SIZE)) is None:  # so it is a bare one
                if first.size > _MAX_SIZE:
                    raise _Refusal(f"{first.path}: too large to be a RunMetadata")
                file.seek(0)
                title = "the file" if run.name == "." else f"the file {run.name}"
                yield from _decoded_profiles(run, first.path, 0, title, file.read())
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


_MEMORY_COMMAND = _Command(
    "memory",
    _memory,
    "time and bytes per graph node; PATH may be a bare RunMetadata",
    [
        _Option(
            "--depth",
            type=functools.partial(_whole_number, 1),
            metavar="N",
            help="add up the nodes by scope, N levels deep, with a total",
        ),
        _Option(
            "--sort",
            choices=list(_COST_ORDERS),
            help="put the slowest or the biggest first, with a total",
        ),
    ],
)


# ---- viewer/commands/plot.py ---------------------------------------------------------
# `plot`: charts in the terminal, as a figure, or as their numbers.


_DOTS_IN_A_CELL = 2  # side by side, in a Braille character


def _plot(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    if args.output:
        _export(logs, args, console)
    elif args.follow:
        _follow_with_charts(logs, args, console)
    else:
        _draw_once(logs, args, console)


def _follow_with_charts(
    logs: _Logs, args: argparse.Namespace, console: _Console
) -> None:
    """Draw the charts again whenever the logs or the window change."""
    plotter = _Plotter(args.view)
    with _Screen(logs, console) as screen:
        for has_changed in screen.looks():
            if not has_changed:
                continue
            sweep = _Sweep(logs, args.question, tabulate=False)
            gallery = _Gallery(args.view, [_DOTS_IN_A_CELL * screen.width])
            # Unchecked, as the runs that a group needs may be yet to come.
            sweep.read(gallery, finish=lambda trial: None)
            lines = plotter.lines(gallery, sweep.notes(), screen.width, screen.height)
            screen.show(lines, "No scalars yet.")


def _draw_once(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    width = shutil.get_terminal_size().columns - 1
    sweep = _Sweep(logs, args.question, tabulate=False)
    gallery = _Gallery(args.view, [_DOTS_IN_A_CELL * width])
    sweep.read_and_check(gallery)

    plotter = _Plotter(args.view)
    lines = plotter.lines(gallery, sweep.notes(), width, None)
    if not lines and not logs.damage():
        raise _no_scalars(logs)
    console.write("".join(line + "\n" for line in lines))


def _no_scalars(logs: _Logs) -> _Refusal:
    where = "" if logs.wanted_tag.takes_all else " under such a tag"
    return _Refusal(
        "; ".join([f"{logs}: no scalars{where}", *logs.wanted_tag.misses()])
    )


def _export(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    suffix = _suffix(args.output)
    if suffix not in (".svg", ".csv"):
        raise _Refusal(f"{args.output}: expected a name that ends in .svg or .csv")
    if args.follow:
        raise _Refusal("--follow draws in the terminal, and cannot go with -o")
    _spare_the_logs(logs, args.output)

    gallery = _Gallery(
        args.view, [_FIGURE_COLUMNS if suffix == ".svg" else sys.maxsize]
    )
    sweep = _Sweep(logs, args.question, tabulate=False)
    sweep.read_and_check(gallery)
    notes = [str(note) for note in gallery.notes() + sweep.notes()]
    if not gallery.curves:
        raise _Refusal(*_no_scalars(logs).args, *notes)

    if suffix == ".svg":
        svg, notes = _paper_figure(gallery, notes)
        _replace_file(args.output, [svg.encode("utf-8"), b"\n"])
    else:
        rows = _lines_csv(gallery)
        _replace_file(args.output, (f"{row}\n".encode("utf-8") for row in rows))
        notes = [gallery.method(), *notes]
        for chart in gallery.charts():
            notes += [f"{chart.title}: {note}" for note in chart.notes_on_lines()]
    console.print([_wrote(args.output)])
    for note in filter(None, notes):
        console.note(note)


_PLOT_COMMAND = _Command(
    "plot",
    _plot,
    "a chart of each scalar, in the terminal or as a figure",
    [
        *_GROUPS,
        *_HIDING,
        *_VIEW,
        _switch("--follow", "draw again as the logs grow"),
        _destination(
            "FILE", "write a figure as .svg, or its lines as .csv", required=False
        ),
    ],
)


# ---- viewer/commands/report.py -------------------------------------------------------
# `report`: one HTML file.


_PICTURE_SUFFIXES = ".svg .png .jpg .jpeg .gif .webp .pdf .eps".split()


def _report(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    _spare_the_logs(logs, args.output)
    if _suffix(args.output) in _PICTURE_SUFFIXES:
        console.note(
            f"{args.output} is an HTML page; for a figure, use plot -o FILE.svg"
        )
    if args.follow:
        _follow_with_page(logs, args, console)
    else:
        _write_page(args.output, _report_page(logs, args))
        console.print([_wrote(args.output)])


def _report_page(logs: _Logs, args: argparse.Namespace) -> str:
    return _page(_Findings(logs, args.question, args.view, args.media))


def _write_page(path: str, page: str) -> None:
    _replace_file(path, [page.encode("utf-8")])


def _follow_with_page(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    """Write the page whenever the logs change. The last one no longer reloads."""
    page = None
    try:
        for has_changed in _looks(logs):
            newer = _page_so_far(logs, args, console) if has_changed else None
            if newer:
                is_first = page is None
                page = newer  # before the write, or Ctrl-C could bring back the older
                _write_page(args.output, _reloading(page))
                if is_first:
                    console.print([f"{_wrote(args.output)}; following until Ctrl-C"])
                    console.flush()
    finally:
        if page:
            _write_page(args.output, page)


def _page_so_far(
    logs: _Logs, args: argparse.Namespace, console: _Console
) -> Optional[str]:
    """Return None if a file has gone while it was read; the next look notices that."""
    try:
        if logs.runs:
            return _report_page(logs, args)
        reasons = logs.missing_paths() or [f"{logs}: no event files"]
        reasons += logs.passed_over()
    except _Refusal as refusal:  # the runs that an option needs may be yet to come
        reasons = list(refusal.args)
    except OSError as error:
        console.note_once(str(error))
        return None
    finally:
        console.clear_progress()

    console.note_once(f"nothing to show yet: {'; '.join(reasons)}")
    return _waiting_page(reasons)


# What the page shows; show() takes these too.
_PAGE_OPTIONS = [
    *_BEST,
    *_GROUPS,
    *_HIDING,
    *_VIEW,
    _media_limit(
        "steps to show of each image, audio or text tag; "
        f"default all that fit in {_MEDIA_BYTES // 10**6} MB"
    ),
]

_REPORT_COMMAND = _Command(
    "report",
    _report,
    "one HTML file to open or send",
    [
        _destination("FILE", "the page to write"),
        *_PAGE_OPTIONS,
        _switch("--follow", "write it again as the logs grow; the page reloads itself"),
    ],
)


# ---- viewer/commands/scalars.py ------------------------------------------------------
# `scalars`: every point as CSV, long or wide.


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
        rows = _WideRows()
        for batch in run.surviving(rewind):
            for series in batch.curves():
                rows.add(series)

        name = _csv_cell(run.name)
        replaced = rows.points
        for window in rows.windows():
            for step, numbers in window:
                replaced -= len(numbers)
                cells = [str(numbers.get(tag, "")) for tag in tags]
                console.print([",".join([name, str(step), *cells])])
        if replaced:
            points = _counted(replaced, "point")
            console.note(
                f"run {run.name}: {points} gave way to a later one at its step"
            )


_SCALARS_COMMAND = _Command(
    "scalars",
    _scalars,
    "every point, as CSV",
    [
        _REWIND,
        _switch("--wide", "a row for each run and step, a column for each tag"),
    ],
)


# ---- viewer/commands/status.py -------------------------------------------------------
# `status`: whether each run is still alive, and whether it failed.


_UNIT_SECONDS = dict(s=1, m=60, min=60, h=3600, d=86400)
_DURATION_PART = r"([0-9]+(?:\.[0-9]+)?) ?(s|min|m|h|d) ?"
_PIPE_WIDTH = 160


def _duration(text: str) -> float:
    """Return seconds. A bare number is refused, as Slurm would mean minutes by it."""
    seconds = 0.0
    if re.fullmatch(f"(?:{_DURATION_PART})+", text):
        parts = re.findall(_DURATION_PART, text)
        seconds = sum(float(count) * _UNIT_SECONDS[unit] for count, unit in parts)
    if not seconds:
        raise argparse.ArgumentTypeError(
            f"expected a time above zero, such as 90s, 10m, 1h30m or 2d; got {text!r}"
        )
    return seconds


def _status(logs: _Logs, args: argparse.Namespace, console: _Console) -> bool:
    checkup = _Checkup(logs, args.silent)
    if args.follow:
        follow = _follow_as_json if args.json else _follow_as_table
        follow(logs, checkup, console)  # until Ctrl-C or SIGTERM, which raise
        return False

    checkup.catch_up()
    runs = checkup.runs()
    if args.json:
        console.print(map(_status_json, runs))
    elif runs:
        width = shutil.get_terminal_size((_PIPE_WIDTH, 0)).columns
        console.print(_status_lines(runs, width))
    return any(run.is_in_trouble() for run in runs)


def _follow_as_table(logs: _Logs, checkup: _Checkup, console: _Console) -> None:
    """A screen keeps its ages fresh. A pipe gets a table only when there is news."""
    silent = None
    with _Screen(logs, console) as screen:
        for has_changed in screen.looks():
            if has_changed:
                checkup.catch_up()
            runs = checkup.runs()
            were_silent, silent = silent, [run.is_silent for run in runs]
            if has_changed or silent != were_silent or screen.height is not None:
                lines = _status_lines(runs, screen.width, screen.height) if runs else []
                screen.show(lines, "No runs yet.")


def _follow_as_json(logs: _Logs, checkup: _Checkup, console: _Console) -> None:
    """Print a run again whenever it has logged something, or has fallen silent."""
    for reason in logs.missing_paths():
        console.note(f"{reason}; waiting for it")

    told: Dict[str, object] = {}
    for has_changed in _looks(logs):
        if has_changed:
            checkup.catch_up()
        runs = checkup.runs()
        facts = {run.name: run._replace(values={}) for run in runs}
        news = [run for run in runs if facts[run.name] != told.get(run.name)]
        told = dict(facts)
        console.print(map(_status_json, news))
        console.flush()
        for damage in logs.damage():
            console.note_once(str(damage))


_STATUS_COMMAND = _Command(
    "status",
    _status,
    "whether each run is open, finished, stopped or failed; exit status 3 for trouble",
    [
        _Option(
            "--silent",
            type=_duration,
            metavar="TIME",
            help="an open run is in trouble if it has logged nothing for so long: 10m",
        ),
        _switch("--json", "print one JSON object for each run"),
        _switch("--follow", "go on as the logs grow"),
    ],
)


# ---- viewer/commands/summary.py ------------------------------------------------------
# `summary`: a row for each tag of each run.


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
        bad = _culprit([(step, tag) for step, tag in steps if step is not None])
        if bad:
            step, tag, others = bad
            where = f"at step {step} in {_and_more(tag, others)}"
            console.note(f"run {run.name}: first NaN or infinite {where}")


_SUMMARY_COMMAND = _Command(
    "summary",
    _summary,
    "each run's tags: kind, count, steps, last, min, max and trend",
    [_REWIND],
)


# ---- viewer/commands/verify.py -------------------------------------------------------
# `verify`: which files are damaged, and where.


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


_VERIFY_COMMAND = _Command(
    "verify", _verify, "each damaged file, with offset and cause", is_a_check=True
)


# ==== viewer/cli/ =====================================================================
# From a command line to a command, and to an exit status.


# ---- viewer/cli/command_list.py ------------------------------------------------------
# All commands. A new one is added here.


# In the order of --help.
_COMMANDS = {
    command.name: command
    for command in [
        _SUMMARY_COMMAND,
        _SCALARS_COMMAND,
        _MEMORY_COMMAND,
        _DUMP_COMMAND,
        _VERIFY_COMMAND,
        _STATUS_COMMAND,
        _COMPARE_COMMAND,
        _PLOT_COMMAND,
        _REPORT_COMMAND,
        _EXTRACT_COMMAND,
        _COPY_COMMAND,
    ]
}


# ---- viewer/cli/parser.py ------------------------------------------------------------
# Parsing a command line, with the arguments that every command takes.


class _WrongCall(ValueError):
    """A command line cannot be parsed. `program` names the command too, if known."""

    def __init__(self, program: str, message: str) -> None:
        super().__init__(message)
        self.program = program


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> Any:
        raise _WrongCall(self.prog, message)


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
        # A word after an option is its value, even if it is a command's name.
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
            option.add_to(subparser)
        _add_filters(subparser, "")

    args = parser.parse_args(_negative_limits_spaced(_command_before_dashes(argv)))
    args.run = (args.early_run + args.run) or None
    args.tag = (args.early_tag + args.tag) or None
    _combine_options(parser, args)
    return args


# ---- viewer/cli/statuses.py ----------------------------------------------------------
# The exit statuses, other than 0.


_DAMAGED = 1
_FAILED = 2
_ALARMED = 3
_INTERRUPTED = 130
_TERMINATED = 143


# ---- viewer/cli/main.py --------------------------------------------------------------
# Running a command: its errors, signals and exit status.


def _chosen_logs(args: argparse.Namespace, progress: Optional[_Progress]) -> _Logs:
    """Find the runs of a command line. Only --follow can do without any."""
    follow = getattr(args, "follow", False)
    logs = _Logs(
        *args.paths, runs=args.run, tags=args.tag, progress=progress, follow=follow
    )
    if not (logs.runs or logs.damage() or follow):
        where = " in such a run" if args.run else ""
        raise _Refusal(
            "; ".join([f"{logs}: no event files{where}", *logs.passed_over()])
        )
    return logs


def _execute(
    args: argparse.Namespace, console: _Console
) -> Tuple[int, List[DamagedFile]]:
    """Run a command, and return the exit status and the damage that it met."""
    logs = _chosen_logs(args, console.show_progress if sys.stderr.isatty() else None)
    for note in logs.passed_over():
        console.note(note)

    command = _COMMANDS[args.command]
    try:
        is_alarmed = command.function(logs, args, console)
    except _Refusal as refusal:  # what it lacks may lie behind the damage
        raise _Refusal(*refusal.args, *map(str, logs.damage())) from None
    console.flush()
    if not command.is_a_check:
        _require_a_tag(logs)
        for note in logs.wanted_tag.misses():
            console.note(note)

    damage = logs.damage()
    if is_alarmed:
        return _ALARMED, damage
    return _DAMAGED if damage else 0, damage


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
    2 for a wrong call or if there is nothing to read, 3 if `status` finds a run in
    trouble, 130 after Ctrl-C and 143 after SIGTERM. Results go to sys.stdout, and
    notes and errors to sys.stderr.
    """
    if isinstance(argv, str):
        raise TypeError(f"expected a list of arguments, got the string {argv!r}")
    try:
        args = _arguments(
            sys.argv[1:] if argv is None else list(map(os.fsdecode, argv))
        )
    except SystemExit as exit:  # argparse's way to end, after --help or --version
        return int(exit.code or 0)
    except _WrongCall as error:
        print(f"{error.program}: {_printable(str(error))}; see --help", file=sys.stderr)
        return _FAILED

    console = _Console()
    errors = []
    try:
        with _termination_raises():
            status, damage = _execute(args, console)
        if _COMMANDS[args.command].is_a_check:  # it has told all but this advice
            damage = [each for each in damage if isinstance(each, _ForeignFile)]
        errors = [str(each) for each in damage]
    except BrokenPipeError:  # the reader has seen enough
        # Python flushes standard output once more at exit; keep that quiet too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    except _Refusal as refusal:
        status = _FAILED
        errors = list(refusal.args)
    except OSError as error:
        status = _FAILED
        errors = [str(error)]
        if error.filename:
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


# ---- viewer/cli/notebook.py ----------------------------------------------------------
# The report in a notebook's cell.


# Without allow-same-origin, the page can reach neither the notebook nor its kernel.
_FRAME = (
    '<iframe title="Report" sandbox="allow-scripts allow-downloads" '
    'style="display: block; width: 100%; height: 720px; border: 0" '
    'srcdoc="{page}"></iframe>'
)
_FILTERS = [_Option("--run", action="append"), _Option("--tag", action="append")]


class _ShownReport:
    """A report that a notebook displays."""

    def __init__(self, path: str, page: str) -> None:
        self._path = path
        self._page = page

    def __repr__(self) -> str:
        return f"<report of {self._path!r}, for a notebook to display>"

    def _repr_html_(self) -> str:
        return _FRAME.format(page=html.escape(self._page))


def _option_words(name: str, value: Any) -> List[str]:
    """Spell a keyword argument as the command line has it."""
    options = {
        option.flags[0][2:].replace("-", "_"): option
        for option in [*_PAGE_OPTIONS, *_FILTERS]
        if option.settings.get("help") != argparse.SUPPRESS
    }
    if name not in options:
        raise TypeError(f"show() has no option {name!r}; {_closest(name, options)}")

    flag = options[name].flags[0]
    settings = options[name].settings
    if value is None:
        return []
    if settings.get("action") in ("store_true", "store_const"):
        return [flag] if value else []

    is_many = isinstance(value, (list, tuple, set))
    items = list(map(str, value)) if is_many else [str(value)]
    if "nargs" in settings:
        return [flag, *items]
    if is_many and settings.get("action") != "append":
        raise TypeError(f"show(): expected one value for {name}, got {value!r}")
    return [f"{flag}={item}" for item in items]


def show(path: _Path, **options: Any) -> _ShownReport:
    """Return the report of the runs under `path`, for a notebook to display.

    The options are those of the `report` command, with _ for -: best="val/loss",
    descending=True, ylim=(0, 1), and a list for one that may be repeated, as run, tag
    and group. The page lies in the cell's output, so no port is opened.

    An unknown option raises TypeError; a wrong value, or nothing to show, ValueError;
    and a missing path OSError. Damage gives a warning.
    """
    path = os.fsdecode(path)
    words = [word for item in options.items() for word in _option_words(*item)]
    try:
        args = _arguments(["report", "--output=unused", *words, "--", path])
        logs = _chosen_logs(args, progress=None)
        page = _report_page(logs, args)
    except (_WrongCall, _Refusal) as error:
        raise ValueError("; ".join(error.args)) from None
    _warn_of(logs, logs.wanted_tag.misses())
    return _ShownReport(path, page)


# ==== viewer/browser/ =================================================================
# The report's styles and script.


_STYLE = r"""
/* ==== Base: colours, type and notes ==== */

:root {
  color-scheme: light dark;
  --page: #f6f7f9;
  --card: #fff;
  --ink: #1c2128;
  --faint: #5f6975;
  --rule: #e1e4e9;
  --grid: #eceef1;
  --accent: #1f66c4;
  --alarm: #b3261e;
  --target: 26px; /* the least height of a control */
  scroll-padding-top: 52px;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #111418;
    --card: #1a1e24;
    --ink: #e4e8ed;
    --faint: #98a2ae;
    --rule: #2f353e;
    --grid: #272c34;
    --accent: #7db4f5;
    --alarm: #ff9d94;
  }
}
@media (pointer: coarse) {
  :root {
    --target: 44px;
  }
}
* {
  box-sizing: border-box;
}
[hidden],
.loading #plain {
  display: none !important;
}
body {
  margin: 0 auto;
  padding: 18px 16px 48px;
  max-width: 1840px;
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
  font-size: 22px;
}
h2 {
  margin: 0;
  font-size: 17px;
}
h3 {
  margin: 0;
  font-size: 13px;
  color: var(--faint);
}
small,
.note {
  color: var(--faint);
  font-size: 12px;
  font-weight: 400;
}
.note {
  margin: 4px 0 0;
}
.name + .name::before {
  content: "; ";
}
/* Users' words keep their own direction, and leave that of their neighbours alone. */
.name {
  unicode-bidi: isolate;
}
.run > span,
.title > span,
.shared b,
.scroll td div {
  unicode-bidi: plaintext;
}
.name + .link {
  margin-left: 6px;
}
.alarm {
  color: var(--alarm);
}
figure {
  margin: 0;
  min-width: 0;
}
.run {
  display: inline-flex;
  align-items: baseline;
}
.run i {
  flex: none;
  width: 14px;
  margin-right: 6px;
  translate: 0 -0.25em;
}

/* ==== Controls: buttons, fields and focus ==== */

button,
input,
select {
  color: inherit;
  font: inherit;
  accent-color: var(--accent);
}
button {
  min-height: var(--target);
  padding: 0;
  border: 0;
  background: none;
  text-align: inherit;
}
button,
summary,
label {
  cursor: pointer;
}
select,
[type="number"],
[type="search"] {
  height: max(var(--target), 30px);
  max-width: 100%;
  padding: 0 8px;
  border: 1px solid var(--rule);
  border-radius: 6px;
  background: var(--card);
}
[type="range"] {
  height: var(--target);
  min-width: 0;
  margin: 0;
}
@media (pointer: coarse) {
  select,
  [type="number"],
  [type="search"] {
    font-size: 16px; /* or a phone zooms in on it */
  }
  button {
    min-width: var(--target);
  }
}
summary {
  padding-block: calc((var(--target) - 20px) / 2);
  line-height: 20px;
}
:focus-visible {
  outline: 2px solid var(--accent);
  outline-offset: 1px;
}
[tabindex="-1"]:focus-visible {
  outline: none;
}
.link {
  color: var(--accent);
  font-size: 12px;
}
.link:hover {
  text-decoration: underline;
}
.skip {
  position: absolute;
  z-index: 5;
  padding: 4px 10px;
  background: var(--card);
}
.skip:not(:focus) {
  clip-path: inset(50%);
}

/* ==== Layout: sections, and the panel beside them ==== */

section {
  margin-top: 26px;
}
.heading {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 4px 12px;
  padding-block: 6px;
}
.heading h2 {
  margin-right: auto;
}
.heading + .note,
h2 + .note {
  margin: -2px 0 4px;
}
.smoothing {
  display: flex;
  align-items: center;
  gap: 8px;
  font-size: 13px;
}
@media (max-width: 600px) {
  .smoothing {
    order: 1;
    width: 100%;
  }
  .smoothing input {
    flex: 1;
  }
}
.smoothing output {
  min-width: 4ch;
  color: var(--faint);
}
.viewer main > section:first-child {
  margin-top: 10px;
}

.panel nav ul {
  margin: 6px 0 10px;
  padding: 0;
  list-style: none;
}
.panel nav li > button {
  width: 100%;
}
.panel nav li > button:hover {
  color: var(--accent);
}
.panel nav li div {
  display: flex;
  flex-wrap: wrap;
  gap: 0 10px;
  padding-left: 12px;
}
.panel h2 {
  font-size: 14px;
}
.panel [type="search"] {
  width: 100%;
}
.panel label {
  display: flex;
  align-items: center;
  min-height: var(--target);
  font-size: 13px;
}
.panel [type="checkbox"] {
  flex: none;
  margin: 0 8px 0 3px;
  accent-color: var(--faint);
}
.grouping {
  margin-top: 4px;
  font-size: 13px;
}
.grouping[open] {
  padding-bottom: 6px;
  border-bottom: 1px solid var(--rule);
}
.runs {
  margin-block: 4px;
}
.panel {
  position: sticky;
  top: 0;
  z-index: 3;
}

@media (max-width: 999px) {
  .panel {
    margin: 10px -16px 0;
    padding: 0 16px;
    background: var(--card);
    border-block: 1px solid var(--rule);
  }
  .panel > summary {
    padding-block: 12px;
    font-weight: 600;
  }
  .panel > div {
    max-height: 60vh;
    margin-inline: -4px;
    padding: 4px 4px 8px;
    overflow-y: auto;
  }
}
@media (min-width: 1000px) {
  .viewer {
    display: grid;
    grid-template-columns: 230px minmax(0, 1fr);
    gap: 22px;
  }
  .panel {
    align-self: start;
  }
  .panel > summary {
    display: none;
  }
  .panel > div {
    max-height: 100vh;
    margin-inline: -4px;
    padding: 16px 4px;
    overflow-y: auto;
  }
  .viewer main .heading {
    position: sticky;
    top: 0;
    z-index: 2;
    background: var(--page);
  }
}

/* ==== Cards: folds, their grids, and the enlarged card ==== */

/* Small folds share a row. A fold has --cards cards, each at least --wide. */
.folds {
  display: flex;
  flex-wrap: wrap;
  gap: 4px 12px;
  --wide: 330px;
}
.folds > details {
  flex: 1 1 100%;
  min-width: 0;
}
.folds > [open] {
  flex: var(--cards) 1 calc(var(--cards) * (var(--wide) + 12px) - 12px);
}
.folds > [open]:only-child > summary {
  display: none;
}
.folds > details > summary,
.beside-table summary {
  color: var(--faint);
}
summary h3 {
  display: inline;
  margin-right: 8px;
}
.grid {
  display: grid;
  grid-template-columns: repeat(auto-fit, minmax(min(var(--wide, 330px), 100%), 1fr));
  gap: 12px;
  margin-block: 4px 8px;
}
.of-histograms {
  --wide: 520px;
}
.of-images,
.of-audio,
.of-text,
.of-profiles {
  --wide: 660px;
}
.of-pr .grid {
  grid-template-columns: repeat(auto-fill, minmax(min(420px, 100%), 1fr));
}

.card {
  padding: 8px 12px 10px;
  background: var(--card);
  border: 1px solid var(--rule);
  border-radius: 8px;
}
.folds .card {
  min-height: 140px;
}
.card > figcaption {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 0 8px;
  font-weight: 600;
}
.card > ul {
  margin: 0;
  padding-left: 20px;
}
.title {
  flex: 1 1 8em;
}
.tools {
  display: flex;
  gap: 2px;
  margin: 0 -6px 0 auto;
}
.tools button {
  padding: 0 6px;
  border-radius: 5px;
  color: var(--faint);
  font-size: 12px;
  font-weight: 400;
  text-align: center;
}
.tools [aria-pressed="true"] {
  background: var(--grid);
  color: var(--accent);
  font-weight: 600;
}
@media (hover: hover) {
  .tools button:hover {
    background: var(--grid);
  }
}

/* It hangs from the top, so its buttons stay where they are as its content changes. */
dialog {
  width: calc(100% - 2 * var(--gap)); /* 100vw would reach under a scrollbar */
  max-width: 1700px;
  max-height: calc(100dvh - 2 * var(--gap));
  margin-top: var(--gap);
  padding: 0;
  border: 0;
  border-radius: 8px;
  color: inherit;
  background: var(--card);
  overscroll-behavior: contain;
  scrollbar-gutter: stable;
  --gap: 12px;
}
dialog .card {
  border: 0;
}
@media (max-width: 600px), (max-height: 600px) {
  dialog {
    border-radius: 0;
    --gap: 0px;
  }
  :root:has(dialog) {
    overflow: hidden; /* the page is covered, so its scrollbar would only take room */
  }
}
dialog::backdrop {
  background: #0009;
}
dialog .card > figcaption {
  position: sticky;
  top: 0;
  z-index: 1;
  background: var(--card);
}
dialog .axes {
  height: max(62vh, 200px);
}

/* ==== Table: the overview, and what stands beside it ==== */

.scroll {
  padding: 0;
  overflow: auto;
  isolation: isolate;
  scroll-padding-left: 40%;
}
/* Without the script, nothing would say that there are more rows. */
.viewer .scroll {
  max-height: max(46vh, 300px);
}
table {
  border-spacing: 0;
}
.scroll table {
  min-width: 100%;
  font-size: 13px;
}
.scroll th,
.scroll td {
  padding: 3px 10px;
  text-align: left;
  overflow-wrap: normal;
  background: var(--card);
  border-bottom: 1px solid var(--grid);
}
.scroll td div,
.scroll th div {
  width: max-content;
  max-width: min(24em, 38vw);
  overflow-wrap: anywhere;
}
.viewer .scroll td div {
  max-height: 6em;
  overflow: auto;
}
.scroll tbody tr:last-child > * {
  border-bottom: 0;
}
.scroll tbody tr:hover > * {
  background: var(--page);
}
.scroll tbody th {
  font-weight: 400;
}
.scroll thead th {
  position: sticky;
  top: 0;
  padding-block: 5px;
  vertical-align: bottom;
  border-color: var(--rule);
}
.scroll thead button {
  width: max-content;
  max-width: 14em;
  outline-offset: 2px;
  overflow-wrap: anywhere;
}
.reach {
  display: block;
  min-width: 5em;
  background: linear-gradient(
      to right,
      var(--accent) var(--all),
      color-mix(in srgb, var(--accent) 40%, var(--grid)) 0 var(--any),
      var(--grid) 0
    )
    bottom / 100% 3px no-repeat;
}
.flag {
  display: inline-block;
  margin-left: 6px;
  font-size: 11px;
}
.scroll thead small:empty::before {
  content: "\a0";
}
.scroll thead small {
  display: block;
  font-size: 11px;
}
.viewer .scroll tr > :first-child {
  position: sticky;
  left: 0;
}
.scroll thead th:first-child {
  z-index: 1;
}
.scroll .number {
  text-align: right;
}
.scroll td.number {
  white-space: nowrap;
}
.scroll .cut {
  color: transparent;
  text-shadow: 0 0 9px var(--faint);
}
.scroll .number div {
  margin-left: auto;
}
[aria-sort] {
  color: var(--accent);
}
[aria-sort="ascending"] span::after {
  content: "\a0\2191";
}
[aria-sort="descending"] span::after {
  content: "\a0\2193";
}
.beside-table {
  margin-top: 8px;
  font-size: 13px;
}
.beside-table .note + :not(.note) {
  margin-top: 8px;
}
.shared {
  margin: 2px 0 0;
  padding: 0;
  columns: 20em;
  list-style: none;
}
.shared li {
  break-inside: avoid;
}

/* ==== Charts: axes, legends and the tip ==== */

.axes {
  position: relative;
  height: clamp(200px, var(--width, 0px) * 0.3, 320px);
  margin-block: 10px 24px;
  font-size: 11px;
  color: var(--faint);
}
.chart .axes {
  touch-action: pan-y pinch-zoom;
  user-select: none;
  -webkit-user-select: none;
  cursor: crosshair;
  outline-offset: 3px;
}
.axes * {
  pointer-events: none;
}
.axes canvas {
  position: absolute;
  left: -4px;
  width: calc(100% + 8px);
  height: 100%;
}
.axes div.x,
.marker,
.spot {
  position: absolute;
  height: 100%;
}
.axes div.x {
  border-left: 1px solid var(--grid);
}
.axes div.y {
  position: absolute;
  width: 100%;
  border-top: 1px solid var(--grid);
}
.axes span {
  position: absolute;
  white-space: nowrap;
}
.axes .x span {
  top: 100%;
  translate: -50% 4px;
}
.axes .y span {
  right: 100%;
  translate: -7px -50%;
}
.chart h3 {
  margin-top: 6px;
  font-size: 12px;
}
.axes:has(.x-name) {
  margin-bottom: 38px;
}
.x-name,
.y-name {
  position: absolute;
  margin: 0;
  text-align: center;
}
.x-name {
  inset: calc(100% + 19px) 0 auto;
}
.y-name {
  inset: 0 auto 0 calc(-1 * var(--margin));
  writing-mode: vertical-rl;
  rotate: 180deg;
}
.empty {
  position: absolute;
  inset: 40% 0 auto;
  text-align: center;
}
.marker {
  border-left: 1px dashed var(--faint);
}
.spot {
  border-left: 1px solid #8888;
}
.spot b {
  position: absolute;
  top: var(--top);
  width: 11px;
  height: 11px;
  translate: -6px -50%;
  border: 2px solid var(--card);
  border-radius: 50%;
  background: var(--colour);
}
.spot.outside b {
  display: none;
}
.selection {
  position: absolute;
  border: 1px solid var(--accent);
  background: #8882;
}
.legend {
  display: flex;
  flex-wrap: wrap;
  align-items: baseline;
  gap: 0 12px;
  min-height: 18px;
  font-size: 12px;
}
.legend b {
  margin-left: 5px;
  color: var(--faint);
  font-weight: 400;
  white-space: nowrap;
}
/* These keep the size of a control, but not its room. */
.legend .link,
.note .link {
  margin-block: calc((17px - var(--target)) / 2);
}
.pair {
  display: grid;
  grid-template-columns: repeat(auto-fit, minmax(min(230px, 100%), 1fr));
  gap: 0 18px;
}

.tip {
  position: fixed;
  z-index: 4;
  width: max-content;
  max-width: calc(100vw - 14px);
  padding: 6px 10px;
  overflow: hidden;
  pointer-events: none;
  font-size: 12px;
  line-height: 16px;
  background: var(--card);
  border: 1px solid var(--rule);
  border-radius: 8px;
  box-shadow: 0 3px 14px #0003;
}
.tip th {
  max-width: 22em;
  padding: 0;
  font-weight: inherit;
  text-align: left;
}
.tip td,
.tip th + th {
  padding: 0 0 0 12px;
  text-align: right;
}
.tip td {
  white-space: nowrap;
}
.tip td.note {
  padding-left: 20px;
  text-align: left;
}
.tip thead th {
  padding-bottom: 3px;
  color: var(--faint);
  overflow-wrap: normal;
}
.tip thead th:first-child {
  color: inherit;
  font-weight: 600;
}
.tip .near {
  background: var(--grid);
  font-weight: 600;
}

/* ==== Overlays, and the buttons that save ==== */

.overlay:not([hidden]) + :is(.grid, .folds) {
  display: none;
}
.folds > details {
  position: relative;
}
details > .overlaying {
  position: absolute;
  top: 0;
  right: 0;
  padding-inline: 6px;
}
/* A fold that is alone has no heading of its own. */
details:only-child > .overlaying {
  position: static;
}
.overlaying[aria-pressed="true"] {
  font-weight: 600;
}
/* With a mouse, a fold offers it only while it is pointed at. */
@media (hover: hover) {
  details:not(:hover, :focus-within) > .overlaying[aria-pressed="false"] {
    opacity: 0;
  }
}
@media print {
  .overlaying,
  .saving {
    display: none;
  }
}

.saving {
  display: inline-flex;
  gap: 2px 10px;
}
.heading select {
  max-width: min(100%, 16em);
}
.heading [type="number"] {
  width: 7em;
}

/* ==== Plain: the page without its script ==== */

.figure {
  display: block;
  width: 100%;
  max-width: 480px;
  height: auto;
  text-rendering: geometricPrecision; /* else Firefox rounds its lines up, to overlap */
}
#plain i {
  border-top: 3px var(--border) var(--colour);
}
#plain h2 {
  margin-bottom: 6px;
}

/* ==== Media: the stepper, images and audio ==== */

.stepper {
  display: flex;
  align-items: center;
  gap: 10px;
  font-size: 13px;
}
.stepper output {
  flex: none;
  color: var(--faint);
}
.slider {
  display: flex;
  flex: 0 1 420px;
  align-items: center;
  min-width: 0;
}
.slider input {
  flex: 1;
  width: 0;
}
.slider button {
  flex: none;
  width: var(--target);
  font-size: 20px;
  line-height: 1;
  text-align: center;
}
.panels {
  display: grid;
  grid-template-columns: repeat(auto-fit, minmax(min(var(--panel), 100%), 1fr));
  gap: 10px 14px;
  margin-top: 6px;
  --panel: 300px;
}
.panels.images {
  grid-template-columns: repeat(auto-fill, minmax(min(var(--panel), 100%), 1fr));
  --panel: clamp(min(210px, 46%), var(--natural, 0px) / 2, 520px);
}
.panels.audio {
  --panel: 230px;
}
.panels figcaption {
  margin-bottom: 3px;
  font-size: 12px;
}
.step {
  white-space: nowrap;
}
.step.other {
  color: var(--ink);
  font-weight: 600;
}
[data-step] {
  display: grid;
  gap: 6px;
  grid-template-columns: minmax(0, 1fr);
}
.images [data-step] {
  grid-template-columns: repeat(auto-fit, minmax(min(72px, 100%), 1fr));
  gap: 4px;
}
img {
  display: block;
  max-width: 100%;
  /* Black ink and white ink both show on it. */
  background: repeating-conic-gradient(#c9cdd3 0 25%, #aeb3bb 0 50%) 0 0 / 12px 12px;
}
img.sharp,
#plain img {
  image-rendering: pixelated;
}
.panels img {
  width: min(100%, 70vh * var(--ratio, 1));
  cursor: zoom-in;
}

/* Enlarged images share the whole screen. The script finds --side. */
dialog:has(.images) {
  max-width: none;
  scrollbar-gutter: auto;
}
dialog .card:has(.images) {
  display: flex;
  flex-direction: column;
  height: calc(100dvh - 2 * var(--gap));
}
dialog .panels.images,
dialog .images [data-step] {
  display: flex;
  flex-wrap: wrap;
  justify-content: safe center;
}
dialog .panels.images {
  flex: 1;
  align-content: safe center;
  min-height: 0;
  margin-inline: -12px;
  overflow: auto;
}
dialog .images figure {
  min-width: 120px;
}
dialog .images figcaption {
  contain: inline-size;
  padding-inline: 4px;
  text-align: center;
}
dialog .panels img {
  flex: none;
  align-self: start;
  width: calc(var(--side) * min(var(--ratio, 1), 1));
  max-width: none;
}
dialog .closer img {
  cursor: zoom-out;
}

audio {
  width: 100%;
  max-width: 420px;
}
#plain .card + .card {
  margin-top: 12px;
}
#plain .grid .card {
  margin: 0;
}
#plain [data-run] > div {
  display: flex;
  flex-wrap: wrap;
  gap: 8px 12px;
}
#plain [data-run] > p {
  margin: 8px 0 2px;
}
#plain [data-kind="text"] [data-run] figure,
#plain [data-kind="profiles"] [data-run] figure {
  flex: 1 1 100%;
}
#plain img {
  min-width: 150px;
  max-height: 80vh;
  object-fit: contain;
}
#plain audio {
  width: 260px;
}

/* ==== Prose: logged text ==== */

.prose,
.as-typed pre {
  max-height: 26em;
  margin: 0;
  padding: 8px 10px;
  overflow: auto;
  background: var(--page);
  border-radius: 6px;
}
:is(dialog, #plain) :is(.prose, .as-typed pre) {
  max-height: none;
}
/* The viewer shows one of the two. */
.panels .as-typed summary,
.panels:not(.typed) .as-typed,
.panels.typed .prose:has(+ .as-typed) {
  display: none;
}
/* Each paragraph, and each line of code, runs in the direction of its first letter. */
.prose :is(p, h1, h2, h3, h4, h5, h6, th, td, pre),
.as-typed pre {
  unicode-bidi: plaintext;
}
.prose * {
  margin-block: 0;
}
.prose > * + *,
.prose blockquote > * + *,
.prose li > p + * {
  margin-top: 8px;
}
.prose :is(h1, h2, h3, h4, h5, h6) {
  color: inherit;
  font-size: 14px;
}
.prose h1 {
  font-size: 18px;
}
.prose h2 {
  font-size: 16px;
}
.prose :is(ul, ol) {
  padding-inline-start: 22px;
}
:is(.prose, .as-typed) :is(pre, code) {
  font:
    12.5px/1.45 ui-monospace,
    monospace;
}
:is(.prose, .as-typed) pre {
  white-space: pre-wrap;
}
.prose :not(pre) > code {
  padding: 0 3px;
  unicode-bidi: plaintext;
  background: var(--grid);
  border-radius: 3px;
}
.prose blockquote {
  margin-inline: 0;
  padding-inline-start: 10px;
  border-inline-start: 3px solid var(--rule);
}
.prose hr {
  border: 0;
  border-top: 1px solid var(--rule);
}
.prose table {
  border-collapse: collapse;
  overflow-wrap: normal;
}
.prose :is(th, td) {
  padding: 2px 10px;
  border: 1px solid var(--rule);
  text-align: start;
}

/* ==== Profiles: time and memory by scope ==== */

/* Each bar of a scope is --share of the whole. */
.panels.profiles {
  column-gap: 32px;
}
.profile {
  font-size: 13px;
}
.profile details > :not(summary) {
  margin-left: 14px;
}
.profile summary {
  display: block;
  padding: 0;
}
.scope {
  display: grid;
  grid-template-columns: minmax(0, 1fr) 6.5em 6.5em;
  align-items: center;
  gap: 8px;
  min-height: var(--target);
}
.scope > :first-child {
  padding-left: 14px;
  text-indent: -14px;
}
.scope > :first-child::before {
  content: "";
  display: inline-block;
  width: 14px;
  text-indent: 0;
  color: var(--faint);
}
summary > .scope > :first-child::before {
  content: "\25b8";
}
[open] > summary > .scope > :first-child::before {
  content: "\25be";
}
.scope > :not(:first-child) {
  padding: 0 4px;
  text-align: right;
  white-space: nowrap;
  background: linear-gradient(to left, #2f7fe040 var(--share, 0%), transparent 0);
}

/* ==== Print ==== */

@media print {
  .viewer {
    display: block;
  }
  .panel,
  .tools,
  .slider {
    display: none;
  }
  .card {
    break-inside: avoid;
  }
  .scroll .cut {
    color: inherit;
    text-shadow: none;
  }
  .viewer .scroll {
    max-height: none;
  }
}
"""

_SCRIPT = r"""
"use strict";

// ==== Elements: how the script makes its part of the page ====
//
// A string becomes a text node or an attribute's value. Nothing is parsed as HTML.

const NAMES_IN_A_NOTE = 2;

function element(name, attributes = {}, children = []) {
  const made = document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  fill(made, children);
  return made;
}

function fill(parent, children) {
  const lists = () => (parent.firstChild ? within(parent, "[data-list]") : []);
  const opened = lists()
    .filter((more) => more.ariaExpanded === "true")
    .map((more) => more.dataset.list);
  parent.replaceChildren();
  for (const child of children) parent.append(child);

  for (const more of opened.length ? lists() : []) {
    if (opened.includes(more.dataset.list)) more.click();
  }
}

function required(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

function within(parent, selector) {
  return /** @type {HTMLElement[]} */ ([...parent.querySelectorAll(selector)]);
}

function button(text, action, attributes = {}) {
  const made = element("button", { type: "button", ...attributes }, [text]);
  made.addEventListener("click", action);
  return made;
}

function note(children) {
  return element("p", { class: "note" }, children);
}

function breakable(name) {
  const words = name.split(/(?<=[/_.])(?=[^\d/_.])/);
  const children = words.flatMap((word) => [element("wbr"), word]);
  return element("span", {}, children.slice(1));
}

function someOf(name, items, few, show) {
  if (items.length <= few.length + 1) return items.map(show);

  const closed = `+${items.length - few.length} more`;
  const attributes = { class: "link", "aria-expanded": "false", "data-list": name };
  const more = button(closed, toggle, attributes);
  let shown = few.map(show);
  function toggle() {
    const opens = shown.length === few.length;
    for (const item of shown) item.remove();
    shown = (opens ? items : few).map(show);
    more.before(...shown);
    more.textContent = opens ? "fewer" : closed;
    more.ariaExpanded = String(opens);
  }
  return [...shown, more];
}

function noteOfNames(text, names) {
  const show = (/** @type {string} */ name) =>
    element("span", { class: "name" }, [name]);
  const kind = text.replace(/[\d,]/g, ""); // a count may change with the view
  return note([
    text,
    " ",
    ...someOf(kind, names, names.slice(0, NAMES_IN_A_NOTE), show),
  ]);
}

// ==== View: what the visitor has chosen, and who depends on it ====
//
// All choices are named strings, kept in the URL's fragment. A watcher is a function
// that draws something. It runs again when a setting that it read has changed, but only
// while it is awake. So nothing has to know what else its change affects.

const SAVE_DELAY = 150; // in ms; browsers limit how often a page may set its URL

let settings = new URLSearchParams();
let saveTimer = 0;

let defaults = new Map();

const watchers = new Set();

let reading = null;

class Watcher {
  constructor(draw) {
    this.draw = draw;
    this.read = null;
  }

  wake() {
    watchers.add(this);
    this.update();
  }

  sleep() {
    watchers.delete(this);
  }

  forget() {
    this.read = null;
    if (watchers.has(this)) this.update();
  }

  update() {
    const read = this.read;
    if (read && [...read].every(([name, value]) => current(name) === value)) return;

    const outer = reading;
    reading = this.read = new Map();
    try {
      this.draw();
    } finally {
      reading = outer;
    }
  }
}

function watch(draw) {
  new Watcher(draw).wake();
}

function current(name) {
  return settings.get(name) ?? defaults.get(name) ?? "";
}

function setting(name) {
  reading?.set(name, current(name));
  return current(name);
}

function settingList(name) {
  return setting(name).split("\n").filter(Boolean);
}

function isOn(name, usual = false) {
  return setting(name) ? setting(name) === "on" : usual;
}

function change(name, value) {
  if (value === (defaults.get(name) ?? "")) settings.delete(name);
  else settings.set(name, value);
  afterChange();
}

function turn(name, on, usual = false) {
  const word = on ? "on" : "off";
  change(name, on === usual ? "" : word);
}

function changeList(name, items, included) {
  const others = settingList(name).filter((item) => !items.includes(item));
  change(name, [...others, ...(included ? items : [])].join("\n"));
}

function changeUntilBack(name, value) {
  // A frame shares its history with the notebook around it.
  if (window === top) {
    history.replaceState({ without: name }, "");
    history.pushState({ with: name }, "");
  }
  change(name, value);
}

function takeBack(name) {
  if (history.state?.with !== name) return change(name, "");
  history.replaceState(null, ""); // or a double click would go back twice
  history.back();
}

function resetView() {
  settings = new URLSearchParams();
  afterChange();
}

function afterChange() {
  for (const watcher of watchers) watcher.update();
  if (location.protocol === "about:") return; // in a notebook's frame, which has no URL
  clearTimeout(saveTimer);
  saveTimer = setTimeout(saveView, SAVE_DELAY);
}

function saveView() {
  history.replaceState(history.state, "", `#${settings}`);
}

function followFragment(usual) {
  defaults = new Map(Object.entries(usual));
  settings = new URLSearchParams(location.hash.slice(1));
  addEventListener("popstate", ({ state }) => {
    if (!state?.without || !settings.has(state.without)) return;
    change(state.without, "");
    saveView(); // before "hashchange" would bring back the older view
  });
  addEventListener("hashchange", () => {
    settings = new URLSearchParams(location.hash.slice(1));
    afterChange();
  });
}

// ==== Fields: menus and text fields, each tied to a setting ====

function bound(field, name) {
  field.addEventListener("input", () => change(name, field.value));
  watch(() => {
    if (field.value !== setting(name)) field.value = setting(name);
  });
  return field;
}

function menu(name, label, options) {
  const children = options.map(([value, text]) => element("option", { value }, [text]));
  return bound(element("select", { "aria-label": label }, children), name);
}

function searchField(name, label, placeholder) {
  const attributes = { type: "search", "aria-label": label, placeholder };
  const plain = { autocapitalize: "off", autocomplete: "off", spellcheck: "false" };
  return bound(element("input", { ...attributes, ...plain }), name);
}

// ==== Logs: the data that page/script_data.py has put into the page ====
//
// It is JSON. A long row of numbers is stored once, in `arrays`, and named by its index
// there. A single step is a string, as it may be too large for a float. Tags come in
// the order in which they are shown.

const ARRAY_TYPES = {
  H: Uint16Array,
  i: Int32Array,
  q: BigInt64Array,
  f: Float32Array,
  d: Float64Array,
};

const logs = /** @type {Logs} */ ({});

const unpacked = new Map();

const columnsByTag = new Map();

const byTime = new Map();

function loadLogs() {
  const source = required("#logs");
  Object.assign(logs, JSON.parse(source.textContent));
  source.remove();
  for (const { tag, curves } of logs.scalars) {
    columnsByTag.set(tag, [
      ...new Set(curves.map(({ column }) => logs.columns[column])),
    ]);
  }
}

function columnsOf(tag) {
  return columnsByTag.get(tag) ?? [];
}

function unpack(text) {
  const letters = atob(text.slice(1));
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < letters.length; at++) bytes[at] = letters.charCodeAt(at);
  const code = /** @type {keyof typeof ARRAY_TYPES} */ (text[0]);
  return new ARRAY_TYPES[code](bytes.buffer);
}

function exactArray(index) {
  const found = unpacked.get(index) ?? unpack(logs.arrays[index]);
  unpacked.set(index, found);
  return found;
}

function numbers(index) {
  const found = exactArray(index);
  return found instanceof BigInt64Array ? Float64Array.from(found, Number) : found;
}

function stepAt(index, at) {
  return String(exactArray(index)[at]);
}

function lastValue({ lastLogged, values }) {
  const all = numbers(values);
  return Number(lastLogged ?? all[all.length - 1]);
}

function scalarsOf(tags) {
  const wanted = new Set(tags);
  return logs.scalars
    .filter(({ tag }) => wanted.has(tag))
    .sort((a, b) => a.rank - b.rank);
}

function added(array) {
  const index = logs.arrays.push("") - 1;
  unpacked.set(index, array);
  return index;
}

function pointsAt(curve, order) {
  function picked(index) {
    const all = exactArray(index);
    return added(
      all instanceof BigInt64Array
        ? BigInt64Array.from(order, (at) => all[at])
        : Float64Array.from(order, (at) => all[at]),
    );
  }

  const made = { ...curve, buckets: curve.buckets && { ...curve.buckets } };
  made.lastLogged = String(lastValue(curve));
  for (const row of /** @type {const} */ (["steps", "times", "values"]))
    made[row] = picked(made[row]);
  for (const row of /** @type {const} */ (["lows", "highs", "means", "counts"]))
    if (made.buckets) made.buckets[row] = picked(made.buckets[row]);
  return made;
}

function inOrderOfTime(curve) {
  if (curve.lastLogged === undefined) return curve;
  const known = byTime.get(curve);
  if (known) return known;

  const times = numbers(curve.times);
  const order = Array.from(times, (_, at) => at).sort((a, b) => times[a] - times[b]);
  const made = pointsAt(curve, order);
  byTime.set(curve, made);
  return made;
}

// ==== Number text: values, counts and durations as the page writes them ====
//
// The twin of basics/number_text.py. test_twins.py has the cases for both.

const ABOUT = "\u2248";

const TIME_UNITS = [
  [86400e3, "d"],
  [3600e3, "h"],
  [60e3, "min"],
  [1e3, "s"],
  [1, "ms"],
];

function roundedTo(value, digits) {
  const [mantissa, exponent] = value.toExponential(99).split("e");
  const kept = mantissa.slice(0, mantissa.indexOf(".") + digits);
  const isHalfway = /^50*$/.test(mantissa.slice(kept.length));
  const isEven = /[02468]\.?$/.test(kept);
  return Number(
    isHalfway && isEven ? `${kept}e${exponent}` : value.toPrecision(digits),
  );
}

function numberText(value, digits = 4) {
  if (Number.isNaN(value)) return "NaN";
  if (!Number.isFinite(value)) return value > 0 ? "inf" : "-inf";

  const size = Math.abs(value);
  if (size >= 10 ** digits && size < 1e7) {
    const whole = roundedTo(value, String(Math.trunc(size)).length);
    return size < 1e4 ? String(whole) : wholeText(whole);
  }
  const rounded = roundedTo(value, digits);
  if (size === 0 || (Math.abs(rounded) >= 1e-4 && size < 1e7)) return String(rounded);
  return rounded.toExponential().replace("+", "");
}

function tellingDigits(values) {
  const distinct = [...new Set(values.filter((value) => Number.isFinite(value)))];
  for (let digits = 4; digits < 17; digits++) {
    const texts = new Set(distinct.map((value) => numberText(value, digits)));
    if (texts.size === distinct.length) return digits;
  }
  return 17; // which tell any doubles apart
}

function fullText(value) {
  const stored = Math.fround(value) === value ? Math.fround : Number;
  let digits = 4;
  while (digits < 17 && stored(roundedTo(value, digits)) !== value) digits++;
  return numberText(value, digits).replace(/^-?\d{5,}/, (whole) => wholeText(whole));
}

function wholeText(value) {
  return String(value).replace(/\B(?=(\d{3})+$)/g, ",");
}

function counted(count, noun) {
  return `${wholeText(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function timeUnit(ms, count) {
  const unit = TIME_UNITS.find(([size]) => Math.abs(ms) >= count * size);
  return unit ?? TIME_UNITS[TIME_UNITS.length - 1];
}

function durationText(ms) {
  const [size, name] = timeUnit(ms, 2);
  return `${numberText(ms / size)} ${name}`;
}

// ==== Spreads: the centre and the spread of a group's numbers ====
//
// The twin of analysis/spreads.py. A test holds the two together.

const CONFIDENCE = 0.95;

const studentFactors = new Map();

function studentWithin(angle, freedom) {
  const odd = freedom % 2;
  const cosine = Math.cos(angle);
  let term = odd ? cosine : 1;
  let series = 0;
  for (let power = odd; power < freedom - 1; power += 2) {
    series += term;
    term *= (cosine ** 2 * (power + 1)) / (power + 2);
  }
  series *= Math.sin(angle);
  return odd ? (angle + series) / (Math.PI / 2) : series;
}

function studentFactor(freedom) {
  const known = studentFactors.get(freedom);
  if (known) return known;

  let [low, high] = [0, Math.PI / 2];
  for (let round = 0; round < 60; round++) {
    const middle = (low + high) / 2;
    if (studentWithin(middle, freedom) < CONFIDENCE) low = middle;
    else high = middle;
  }
  const factor = Math.sqrt(freedom) * Math.tan(high);
  studentFactors.set(freedom, factor);
  return factor;
}

function quantile(ordered, share) {
  const place = share * (ordered.length - 1);
  const [below, above] = [ordered[Math.floor(place)], ordered[Math.ceil(place)]];
  return below === above ? below : below * (1 - (place % 1)) + above * (place % 1);
}

function withExtremes(finite) {
  const count = finite.length;
  let [centre, low, high] = [0, Infinity, -Infinity];
  for (const value of finite) {
    centre += value / count;
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  if (low === high) centre = low; // rounding would give a flat curve a trend
  return { centre, low, high, reach: NaN, count };
}

function withDeviation(finite, factor = 1) {
  const { centre, low, high, count } = withExtremes(finite);
  const unit = Math.max(-low, high) || 1; // to divide by, so that no square overflows
  let squares = 0;
  for (const value of finite) squares += (value / unit - centre / unit) ** 2;
  const reach = Math.sqrt(squares / (count - 1)) * unit * factor;
  return { centre, low: centre - reach, high: centre + reach, reach, count };
}

function withInterval(finite) {
  const count = finite.length;
  return withDeviation(finite, studentFactor(count - 1) / Math.sqrt(count));
}

function withQuartiles(finite) {
  finite.sort((a, b) => a - b);
  const [low, centre, high] = [0.25, 0.5, 0.75].map((at) => quantile(finite, at));
  return { centre, low, high, reach: NaN, count: finite.length };
}

const SPREAD_KINDS = new Map([
  ["std", withDeviation],
  ["ci", withInterval],
  ["range", withExtremes],
  ["quartiles", withQuartiles],
]);

function spread(values, kind) {
  const spreadOf = SPREAD_KINDS.get(kind);
  if (!spreadOf) throw new RangeError(`There is no spread called ${kind}.`);
  const finite = values.filter((value) => Number.isFinite(value));
  const count = finite.length;
  if (count > 1) return spreadOf(finite);
  return { centre: finite[0] ?? NaN, low: NaN, high: NaN, reach: NaN, count };
}

function chosenSpread() {
  return SPREAD_KINDS.has(setting("spread")) ? setting("spread") : logs.defaults.spread;
}

function spreadMenu() {
  return menu("spread", "Spread of a group", Object.entries(logs.spreads));
}

function spreadText(values, members, digits = 4) {
  const { centre, low, high, reach, count } = spread(values, chosenSpread());
  let text = numberText(centre, digits);
  if (!Number.isNaN(reach)) text += ` \u00b1${numberText(reach, 2)}`;
  else if (count > 1) text += ` [${numberText(low)}, ${numberText(high)}]`;
  return count > 0 && count < members ? `${text} (${count}/${members})` : text;
}

// ==== Numbers: smoothing, and means over runs ====
//
// smoothed, meanCurve and realGap have twins in analysis/curves.py, and a test holds
// each pair together.

const GROUP_POSITIONS = 4096;
const REAL_GAP = 0.05; // of a line's length; members seldom start and end at the same x

function firstAtOrAfter(xs, x) {
  let [low, high] = [0, xs.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (xs[middle] < x) low = middle + 1;
    else high = middle;
  }
  return low;
}

function lastAtOrBefore(xs, x) {
  let at = firstAtOrAfter(xs, x);
  while (xs[at] === x) at++;
  return at - 1;
}

function smoothed(values, weight, counts = null) {
  if (!weight) return values;
  const result = new Float64Array(values);
  if (result.every((value) => value === values[0])) return values;

  let average = 0;
  let bias = 1; // how much of the average is still that first zero
  for (let at = 0; at < values.length; at++) {
    if (!Number.isFinite(values[at])) continue;
    const kept = counts ? weight ** counts[at] : weight;
    average = average * kept + values[at] * (1 - kept);
    bias *= kept;
    result[at] = average / (1 - bias);
  }
  return result;
}

function interpolated({ xs, ys }, x) {
  const at = lastAtOrBefore(xs, x);
  if (xs[at] === x) return ys[at];
  if (at < 0 || at === xs.length - 1) return NaN;
  const share = (x - xs[at]) / (xs[at + 1] - xs[at]);
  return ys[at] * (1 - share) + ys[at + 1] * share;
}

function groupPositions(members) {
  const distinct = [...new Set(members.map((member) => member.xs))];
  const all = Float64Array.from(new Set(distinct.flatMap((xs) => [...xs]))).sort();
  const limit = Math.max(GROUP_POSITIONS, ...distinct.map((xs) => xs.length));
  const stride = Math.ceil(all.length / limit);
  const ends = new Set(distinct.flatMap((xs) => [xs[0], xs[xs.length - 1]]));
  return all.filter((x, at) => at % stride === 0 || ends.has(x));
}

function meanCurve(members, kind) {
  const xs = groupPositions(members);
  const spreads = Array.from(xs, (x, at) => {
    // Most members have their points at the same places, which saves the search.
    const values = members.map((m) =>
      m.xs[at] === x && m.xs[at + 1] !== x ? m.ys[at] : interpolated(m, x),
    );
    return spread(values, kind);
  });
  return {
    xs,
    means: spreads.map((each) => each.centre),
    lows: spreads.map((each) => each.low),
    highs: spreads.map((each) => each.high),
    counts: spreads.map((each) => each.count),
  };
}

function realGap(xs, counts, size) {
  const end = xs.length - 1;
  let found = null;
  let longest = REAL_GAP * (xs[end] - xs[0]);
  for (let first = 0; first <= end; first++) {
    if (counts[first] >= size) continue;
    let last = first;
    while (counts[last + 1] < size) last++;
    // It reaches from the last place with all members to the next one.
    const length = xs[Math.min(last + 1, end)] - xs[Math.max(first - 1, 0)];
    if (length >= longest) {
      const [fewest] = rangeOf(counts.slice(first, last + 1));
      found = { first: xs[first], last: xs[last], fewest };
      longest = length;
    }
    first = last;
  }
  return found;
}

function rangeOf(values) {
  let [low, high] = [Infinity, -Infinity];
  for (let at = 0; at < values.length; at++) {
    if (values[at] < low) low = values[at];
    if (values[at] > high) high = values[at];
  }
  return [low, high];
}

function compareKeys(a, b, sign = 1) {
  if (Number.isNaN(a) || Number.isNaN(b)) return +Number.isNaN(a) - +Number.isNaN(b);
  return a === b ? 0 : sign * (a - b);
}

function isWithin(xs, x) {
  return x >= xs[0] && x <= xs[xs.length - 1];
}

// ==== Along: scalars by step, by time, or by another scalar ====

const SCALAR = "tag:"; // in the setting, before a tag
const X_DIGITS = 7;

const joinedCurves = new Map();

const unpairedCurves = new Set();

function axisMenu() {
  return menu("x", "Horizontal axis", [
    ["step", "By step"],
    ["time", "By time"],
    ...logs.scalars.map(({ tag }) => [SCALAR + tag, `By ${tag}`]),
  ]);
}

function chosenX() {
  const chosen = setting("x");
  const scalar =
    chosen.startsWith(SCALAR) &&
    logs.scalars.find(({ tag }) => SCALAR + tag === chosen);
  if (scalar) return { kind: "linear", name: scalar.tag, curves: scalar.curves };
  const kind = chosen === "time" ? "time" : "step";
  return { kind, name: kind };
}

function placesOf(curve) {
  return numbers(curve.places ?? (setting("x") === "time" ? curve.times : curve.steps));
}

function placeText(x, step) {
  const { kind, name } = chosenX();
  if (kind === "time") return `after ${durationText(x)}`;
  if (kind === "step") return `step ${wholeText(step ?? BigInt(x))}`;
  return `${name} ${numberText(x, X_DIGITS)}`;
}

function spanText({ first, last }) {
  const { kind, name } = chosenX();
  const ends = [...new Set([first, last])];
  if (kind === "time") return `after ${ends.map(durationText).join(" to ")}`;
  if (kind !== "step")
    return `at ${name} ${ends.map((x) => numberText(x)).join(" to ")}`;
  const steps = ends.map((end) => wholeText(BigInt(end))).join(" to ");
  return `at ${ends.length > 1 ? "steps" : "step"} ${steps}`;
}

function indicesByStep({ steps }) {
  const found = new Map();
  Array.from(numbers(steps)).forEach((step, at) => {
    if (!found.has(step)) found.set(step, []);
    found.get(step)?.push(at);
  });
  return found;
}

function joined(curve, x) {
  const byCurve = joinedCurves.get(x) ?? new Map();
  joinedCurves.set(x, byCurve);
  if (byCurve.has(curve)) return byCurve.get(curve);

  const own = { xs: numbers(x.steps), ys: numbers(x.values) };
  const atStep = indicesByStep(x);
  let isUnpaired = false;
  const places = [...indicesByStep(curve)].flatMap(([step, points]) => {
    if (x.buckets) return points.map(() => interpolated(own, step));
    const values = (atStep.get(step) ?? []).map((at) => own.ys[at]);
    if (values.length === points.length) return values;
    isUnpaired ||= new Set(values).size > 1;
    return points.map(() => values.at(-1) ?? NaN);
  });
  const order = [...places.keys()]
    .filter((at) => Number.isFinite(places[at]))
    .sort((a, b) => places[a] - places[b]);
  const made = pointsAt(curve, order);
  made.places = added(Float64Array.from(order, (at) => places[at]));
  byCurve.set(curve, made);
  if (isUnpaired) unpairedCurves.add(made);
  return made;
}

function goesBack({ values }) {
  return Array.from(numbers(values))
    .filter((value) => Number.isFinite(value))
    .some((value, at, all) => value < all[at - 1]);
}

function alongX(all) {
  const { kind, name, curves: xs } = chosenX();
  if (!xs) return { curves: kind === "time" ? all.map(inOrderOfTime) : all, notes: [] };

  const xByRun = new Map(xs.map((x) => [x.run, x]));
  const curves = [];
  const [lacking, unjoined, back, thinned] = [0, 1, 2, 3].map(() => new Set());
  const unpaired = new Set();
  for (const curve of all) {
    const run = logs.runs[curve.run].name;
    const x = xByRun.get(curve.run);
    if (!x) {
      lacking.add(run);
      continue;
    }
    const made = joined(curve, x);
    const kept = placesOf(made).length;
    const lost = numbers(curve.steps).length - kept;
    if (kept) curves.push(made);
    if (lost) unjoined.add(`${curve.buckets ? "some" : wholeText(lost)} in ${run}`);
    if (goesBack(x)) back.add(run);
    if (unpairedCurves.has(made)) unpaired.add(run);
    if (x.buckets) thinned.add(run);
  }

  const notes = Object.entries({
    [`Left out, as they have no ${name}:`]: lacking,
    [`Points left out, as their step has no ${name}:`]: unjoined,
    [`Drawn in the order of ${name}, which goes back:`]: back,
    [`A step has several values of ${name}, and the last is taken:`]: unpaired,
    [`${ABOUT} ${name} is thinned, and interpolated:`]: thinned,
  }).flatMap(([text, names]) => (names.size ? [noteOfNames(text, [...names])] : []));
  return { curves, notes };
}

// ==== Filters: the words by which runs and tags are found ====

const COMPARISONS = {
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
  "=": isSameNumber,
};

const NUMBER = /\d*\.?\d+(e[-+]?\d+)?/g;
const FLOAT32_ERROR = 1e-7;

function filterWords(name) {
  const tight = setting(name)
    .replace(/\s+/g, " ")
    .replace(/ ?(!=|[<>=]=?|\|) ?/g, "$1");
  const words = tight
    .replaceAll("==", "=")
    .toLowerCase()
    .split(/,?\s+(?:and\s+)?/);
  return words.filter(Boolean);
}

function choicesOf(word) {
  let test = "";
  return word
    .replace(/^-/, "")
    .split("|")
    .filter(Boolean)
    .map((choice) => {
      const own = choice.match(/^.+?(!=|[<>]=?|=)/)?.[0];
      test = own ?? test;
      return own ? choice : test + choice;
    });
}

function passes(words, holds) {
  return words.every((word) => {
    // "seed!=1|2" is "-seed=1|2"
    const opposite = word.replace(/^([^|]+)!=([^=<>]+)$/, "$1=$2");
    const isNegated = word.startsWith("-") !== (opposite !== word);
    const choices = choicesOf(opposite);
    return !choices.length || choices.some(holds) !== isNegated;
  });
}

function hasWord(text, word) {
  const lower = text.toLowerCase();
  if (!/[*?]/.test(word)) return lower.includes(word);
  return matchesWhole([...lower], [...word]);
}

function matchesWhole(text, pattern) {
  let [at, next] = [0, 0]; // in the text, and in the pattern
  let retry = null;
  while (at < text.length) {
    if (pattern[next] === "*") {
      retry = { at, next: ++next };
    } else if (pattern[next] === "?" || pattern[next] === text[at]) {
      at++;
      next++;
    } else if (retry) {
      at = ++retry.at;
      next = retry.next;
    } else {
      return false;
    }
  }
  return pattern.slice(next).every((letter) => letter === "*");
}

function tagFilter() {
  const words = filterWords("tags");
  const isFound = (/** @type {string} */ name) =>
    passes(words, (word) => hasWord(name, word));
  return (tag) => isFound(tag) || columnsOf(tag).some(isFound);
}

function isSameNumber(a, b) {
  if (Number.isInteger(a)) return a === b;
  return a === b || Math.abs(a - b) < FLOAT32_ERROR * Math.abs(a);
}

function hasNumber(text, wanted) {
  const found = text.toLowerCase().match(NUMBER) ?? [];
  return found.some((each) => isSameNumber(Number(each), wanted));
}

function parsedTest(word) {
  const [, key, sign, wanted] = word.match(/^(.+?)(!=|[<>]=?|=)(.*)$/) ?? [];
  const hparam = logs.hparams.find((each) => each.name.toLowerCase() === key);
  return { key, sign, wanted, hparam };
}

function filterAdvice() {
  const tests = filterWords("runs").flatMap(choicesOf).map(parsedTest);
  const unknown = tests.find(({ key, hparam }) => key && !hparam);
  if (unknown) return `No hparam is called ${unknown.key}.`;
  return "Try part of a name, a*b, a badge such as NaN, or a test such as seed=0.";
}

function matchesAny(texts, word) {
  const isNumber = word.match(NUMBER)?.[0] === word;
  if (isNumber && texts.some((text) => hasNumber(text, Number(word)))) return true;
  if (isNumber && word.includes("e-")) return false; // 2e-5 is no part of 1.2e-5
  return texts.some((text) => hasWord(text, word));
}

function runMatches(run, word) {
  const { name, trial } = logs.runs[run];
  const { key, sign, wanted, hparam } = parsedTest(word);
  if (!hparam) {
    const alarms = logs.alarms.filter(
      ({ badge, details }) => badge && details[trial] !== null,
    );
    if (alarms.some(({ badge }) => badge.toLowerCase().split(" ").includes(word)))
      return true;
    const values = logs.hparams
      .filter((h) => h.differs)
      .map((h) => h.exact[trial] ?? "");
    return matchesAny([name, logs.trials[trial].name, ...values], word);
  }

  if (!wanted) return true; // it is still being typed
  if (sign === "!=") return !runMatches(run, `${key}=${wanted}`);
  const value = hparam.exact[trial]?.toLowerCase() ?? "";
  if (sign === "=" && value === wanted) return true;
  return value !== "" && COMPARISONS[sign](Number(value), Number(wanted));
}

// ==== Painting: lines and shades on a canvas ====

const COLUMN_WIDTH = 2; // in pixels, where points crowd
const FAR = 1e6; // in pixels; a canvas drops a line that goes much further
const RIM = 4; // as in charts.css; with it, a dot at the first or last step is whole
const CROWD = 8; // more lines than these are drawn thinner, in coarser shades
const FADED = 0.12;
const FEWER = 0.4; // the strength of a mean that lacks members
const SPIKE = 3; // a spike juts out by so many times the usual height of its shade

function xPixel(frame, value) {
  return frame.x.fraction(value) * frame.width;
}

function yPixel(frame, value) {
  const pixel = (1 - frame.y.fraction(value)) * frame.height;
  return pixel < FAR ? Math.max(pixel, -FAR) : FAR;
}

function indicesWithin(xs, x) {
  let stop = firstAtOrAfter(xs, x.range[1]);
  while (xs[stop] === x.range[1]) stop++;
  return [firstAtOrAfter(xs, x.range[0]), stop];
}

function column(frame, xs, { lows, highs, isExtreme }, start, stop) {
  let [count, meanLow, meanHigh] = [0, 0, 0];
  let [low, high] = [Infinity, -Infinity];
  for (let at = start; at < stop; at++) {
    if (!frame.y.takes(highs[at])) continue;
    count++;
    meanLow += lows[at] / count - meanLow / count;
    meanHigh += highs[at] / count - meanHigh / count;
    low = Math.min(low, lows[at]);
    high = Math.max(high, highs[at]);
  }
  if (!count) return null;
  return {
    x: xPixel(frame, xs[start] / 2 + xs[stop - 1] / 2),
    low: yPixel(frame, isExtreme ? low : meanLow),
    high: yPixel(frame, isExtreme ? high : meanHigh),
  };
}

function stretches(frame, xs, ys, width = COLUMN_WIDTH) {
  const [first, last] = indicesWithin(xs, frame.x);
  const isCrowded = last - first > frame.width / COLUMN_WIDTH;
  const reach = isCrowded ? frame.x.value(width / frame.width) - frame.x.value(0) : 0;

  const found = [[]];
  const end = Math.min(last + 1, xs.length); // a line goes on to the next point outside
  for (let start = Math.max(first - 1, 0), stop; start < end; start = stop) {
    stop = start + 1;
    while (stop < end && xs[stop] - xs[start] < reach) stop++;
    if (xs[end - 1] - xs[start] < 1.5 * reach) stop = end; // no column of a few
    const next = column(frame, xs, ys, start, stop);
    if (next) found[found.length - 1].push(next);
    else found.push([]);
  }
  return found.filter((stretch) => stretch.length);
}

function traceOutline(pad, stretch) {
  const room = stretch.length === 1 ? 3 : 0; // a lone column gets some width
  pad.moveTo(stretch[0].x - room, stretch[0].high);
  for (const { x, high } of stretch) pad.lineTo(x + room, high);
  for (const { x, low } of [...stretch].reverse()) pad.lineTo(x + room, low);
  pad.lineTo(stretch[0].x - room, stretch[0].low);
}

function traceSpikes(pad, stretch) {
  const heights = new Float64Array(stretch.map(({ low, high }) => low - high)).sort();
  const far = SPIKE * Math.max(heights[heights.length >> 1], 4);
  for (let at = 1; at < stretch.length - 1; at++) {
    const before = stretch[at - 1];
    const { x, low, high } = stretch[at];
    const after = stretch[at + 1];
    const above = Math.min(before.high, after.high) - high;
    const below = low - Math.max(before.low, after.low);
    if (Math.max(above, below) < far) continue;
    pad.moveTo(x, high);
    pad.lineTo(x, low);
  }
}

function paintShades(pad, frame, line, strength, crowd) {
  pad.fillStyle = pad.strokeStyle = line.pen.colour;
  pad.lineWidth = 1 / devicePixelRatio; // a hairline is several times quicker to draw
  pad.setLineDash([]);
  const share = Math.min(1, 3 / crowd);
  const width = crowd > CROWD ? 2 * COLUMN_WIDTH : COLUMN_WIDTH;
  for (const shade of line.shades) {
    const all = stretches(frame, line.xs, shade, width);
    pad.beginPath();
    for (const stretch of all) traceOutline(pad, stretch);
    pad.globalAlpha =
      shade.opacity * strength * (shade.isExtreme ? share : Math.sqrt(share));
    pad.fill();
    if (!shade.isExtreme) continue;

    pad.globalAlpha =
      Math.min(0.35 * devicePixelRatio, 0.6) * strength * Math.sqrt(share);
    pad.stroke();
    pad.beginPath();
    for (const stretch of all) traceSpikes(pad, stretch);
    pad.globalAlpha = strength;
    pad.stroke();
  }
}

function paintLine(pad, frame, line, strength, crowd) {
  const all = stretches(frame, line.xs, {
    lows: line.ys,
    highs: line.ys,
    isExtreme: false,
  });
  pad.fillStyle = pad.strokeStyle = line.pen.colour;
  pad.globalAlpha = strength;
  pad.lineWidth = crowd > CROWD ? 1 : 1.5;
  pad.lineJoin = "bevel";
  pad.setLineDash(line.pen.dashes);
  pad.beginPath();
  for (const stretch of all) {
    pad.moveTo(stretch[0].x, stretch[0].high);
    for (const { x, high } of stretch) pad.lineTo(x, high);
  }
  pad.stroke();
  if (crowd > CROWD) pad.stroke(); // which is still far quicker than one wider stroke

  // A point alone would vanish, and so would a line within one pixel.
  pad.beginPath();
  for (const stretch of all) {
    const { x, high } = stretch[0];
    if (stretch[stretch.length - 1].x - x >= 1) continue;
    pad.moveTo(x, high);
    pad.arc(x, high, 3, 0, 2 * Math.PI);
  }
  pad.fill();
}

function paintByMembers(pad, frame, line, strength, crowd) {
  if (line.whole) paintLine(pad, frame, line, strength * FEWER, crowd);
  paintLine(pad, frame, { ...line, ys: line.whole ?? line.ys }, strength, crowd);
}

function paint(canvas, frame, lines, stressed, density = devicePixelRatio) {
  canvas.width = Math.round((frame.width + 2 * RIM) * density);
  canvas.height = Math.round(frame.height * density);
  const pad = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pad.scale(density, density);
  pad.translate(RIM, 0);

  const others = lines.filter((line) => !stressed.includes(line));
  const strength = stressed.length ? FADED : 1;
  for (const line of others) paintShades(pad, frame, line, strength, others.length);
  for (const line of others) paintByMembers(pad, frame, line, strength, others.length);
  for (const line of stressed) paintShades(pad, frame, line, 1, 1);
  for (const line of stressed) paintByMembers(pad, frame, line, 1, 1);
}

// ==== Snapshots: a chart or the table as a picture, black on white ====

const SHEET = { width: 760, plot: 400, margin: 16, row: 18, key: 30 }; // in CSS pixels
const SHEET_FONT = "13px Helvetica, Arial, sans-serif";
const SHEET_SCALE = 2;
const LONGEST_SIDE = 16000; // of a canvas, in pixels; some browsers allow no more
const WIDEST_CELL = 320;

class Sheet {
  constructor() {
    this.canvas = document.createElement("canvas");
    this.pad = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.pad.font = SHEET_FONT;
    this.marks = [];
  }

  widthOf(text) {
    return this.pad.measureText(text).width;
  }

  wrapped(text, room) {
    const lines = [""];
    for (const word of text.split(/(?<=[ /_])/)) {
      for (const piece of this.widthOf(word) <= room ? [word] : word) {
        if (this.widthOf(lines[lines.length - 1] + piece) > room) lines.push("");
        lines[lines.length - 1] += piece;
      }
    }
    return lines;
  }

  write(lines, x, top, align = "left", colour = "#000") {
    this.marks.push(() => {
      Object.assign(this.pad, { textAlign: align, fillStyle: colour });
      lines.forEach((line, at) =>
        this.pad.fillText(line, x, top + (at + 0.5) * SHEET.row),
      );
    });
    return top + lines.length * SHEET.row;
  }

  rule([x0, y0, x1, y1], { colour, dashes }, lineWidth = 1) {
    this.marks.push(() => {
      Object.assign(this.pad, { strokeStyle: colour, lineWidth });
      this.pad.setLineDash(dashes);
      this.pad.stroke(new Path2D(`M${x0} ${y0}L${x1} ${y1}`));
    });
  }

  finished(width, top, notes) {
    const lines = notes.flatMap((text) => this.wrapped(text, width - 2 * SHEET.margin));
    const height =
      this.write(lines, SHEET.margin, top + 6, "left", "#555") + SHEET.margin;
    const scale = Math.min(SHEET_SCALE, LONGEST_SIDE / Math.max(width, height));
    Object.assign(this.canvas, { width: width * scale, height: height * scale });
    this.pad.scale(scale, scale);
    Object.assign(this.pad, {
      font: SHEET_FONT,
      textBaseline: "middle",
      fillStyle: "#fff",
    });
    this.pad.fillRect(0, 0, width, height);
    for (const mark of this.marks) mark();
    return this.canvas;
  }
}

const BLACK_RULE = { colour: "#000", dashes: [] };
const PALE_RULE = { colour: "#e4e4e4", dashes: [] };

function writeLegend(sheet, lines, start) {
  const room = SHEET.width - 2 * SHEET.margin;
  const widest = Math.max(0, ...lines.map(({ name }) => sheet.widthOf(name)));
  const across = Math.max(Math.floor(room / (widest + SHEET.key + SHEET.margin)), 1);
  let [top, bottom] = [start, start];
  for (const [at, { name, pen }] of lines.entries()) {
    if (at % across === 0) top = bottom;
    const left = SHEET.margin + ((at % across) * room) / across;
    const middle = top + SHEET.row / 2;
    sheet.rule([left, middle, left + SHEET.key - 6, middle], pen, 2);
    const text = sheet.wrapped(name, room / across - SHEET.key);
    bottom = Math.max(bottom, sheet.write(text, left + SHEET.key, top));
  }
  return bottom;
}

function chartPicture({ title, xName, frame: { x, y }, lines, notes }) {
  const sheet = new Sheet();
  const { margin, row, plot: height } = SHEET;
  const room = SHEET.width - 2 * margin;
  const top = sheet.write(sheet.wrapped(title, room), margin, margin) + row;
  const bottom = top + height;

  const [xTicks, yTicks] = [x.ticks(6), y.ticks(8)];
  const labels = [...xTicks, ...yTicks].map(({ label }) => sheet.widthOf(label));
  const left = margin + Math.ceil(Math.max(0, ...labels)) + 8;
  const right = SHEET.width - left / 2 - margin;
  const width = right - left;
  for (const { value, label } of yTicks) {
    const level = bottom - y.fraction(value) * height;
    sheet.rule([left, level, right, level], PALE_RULE);
    sheet.write([label], left - 8, level - row / 2, "right");
  }
  for (const { value, label } of xTicks) {
    const place = left + x.fraction(value) * width;
    sheet.rule([place, top, place, bottom], PALE_RULE);
    sheet.write([label], place, bottom + 4, "center");
  }
  sheet.rule([left, top, left, bottom], BLACK_RULE);
  sheet.rule([left, bottom, right, bottom], BLACK_RULE);

  const curves = document.createElement("canvas");
  paint(curves, { x, y, width, height }, lines, [], SHEET_SCALE);
  const wide = curves.width / SHEET_SCALE; // with a rim on both sides
  sheet.marks.push(() =>
    sheet.pad.drawImage(curves, left - (wide - width) / 2, top, wide, height),
  );

  const name = sheet.wrapped(xName, width);
  const below = sheet.write(name, left + width / 2, bottom + row + 6, "center");
  return sheet.finished(SHEET.width, writeLegend(sheet, lines, below + 6), notes);
}

function tablePicture(columns, notes) {
  const sheet = new Sheet();
  const { margin } = SHEET;
  const edges = [margin];
  for (const { texts } of columns) {
    const widest = Math.max(...texts.map((text) => sheet.widthOf(text)));
    edges.push(edges[edges.length - 1] + Math.min(widest + 1, WIDEST_CELL) + margin);
  }
  const width = Math.max(edges[edges.length - 1], SHEET.width / 2);

  let top = margin;
  for (const row of columns[0].texts.keys()) {
    const bottoms = columns.map(({ texts, isNumeric }, at) => {
      const lines = sheet.wrapped(texts[row], WIDEST_CELL);
      if (isNumeric) return sheet.write(lines, edges[at + 1] - margin, top, "right");
      return sheet.write(lines, edges[at], top);
    });
    top = Math.max(...bottoms) + 6;
    sheet.rule(
      [margin, top - 3, width - margin, top - 3],
      row ? PALE_RULE : BLACK_RULE,
    );
  }
  return sheet.finished(width, top, notes);
}

// ==== Saving: a chart or the table as a file, a picture or CSV ====

const URL_LIFE = 60e3; // in ms; the browser reads a file after the click has ended
const LONGEST_STEM = 70; // characters, of up to three bytes in a file's name

function offerFile(name, suffix, blob) {
  const words = name.match(/[\p{L}\p{N}=-]+/gu) ?? ["chart"];
  const download = `${words.join("_").slice(0, LONGEST_STEM)}.${suffix}`;
  const link = element("a", { download, href: URL.createObjectURL(blob) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), URL_LIFE);
}

function csvCell(cell) {
  if (typeof cell !== "string")
    return String(cell ?? "")
      .replace("Infinity", "inf")
      .replace("NaN", "nan");
  const text = /^\s*[=+\-@]/.test(cell) ? `'${cell}` : cell;
  return /[,;"]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function saveButtons(text, { name, picture, rows }) {
  function savePicture() {
    picture().toBlob((blob) => blob && offerFile(name(), "png", blob));
  }
  function saveCsv() {
    const lines = rows().map((row) => `${row.map(csvCell).join(",")}\n`);
    offerFile(name(), "csv", new Blob(lines, { type: "text/csv" }));
  }
  const kinds = [
    button("as a picture", savePicture, { class: "link", hidden: "" }),
    button("as CSV", saveCsv, { class: "link", hidden: "" }),
  ];
  function unfold() {
    opener.ariaExpanded = String(kinds[0].hidden);
    for (const kind of kinds) kind.hidden = !kind.hidden;
  }
  const opener = button(text, unfold, { class: "link", "aria-expanded": "false" });
  return element("span", { class: "saving" }, [opener, ...kinds]);
}

function noteTexts(parent) {
  return within(parent, ".note").map((each) =>
    [...each.childNodes]
      .map((part) => {
        const isListed =
          part.previousSibling instanceof Element && part instanceof Element;
        return (isListed ? ", " : "") + part.textContent;
      })
      .join(""),
  );
}

function chartRows({ series, title, frame }) {
  const unit = frame.x.kind === "time" ? 1000 : 1;
  const rows = series.flatMap(({ name, origin, xs, ys, band, extent, counts }) => {
    const [lows, highs] = band ?? extent.slice(1);
    return Array.from(xs, (x, at) => [
      origin?.owner ?? name,
      origin?.tag ?? title,
      x / unit,
      ys[at],
      ...(highs && !Number.isNaN(highs[at]) ? [lows[at], highs[at]] : [null, null]),
      counts?.[at] ?? 1,
    ]);
  });
  return [["line", "tag", "x", "value", "low", "high", "n"], ...rows];
}

function chartSaving(charts) {
  return charts.map((chart, at) =>
    saveButtons(charts.length > 1 ? `Save chart ${at + 1}` : "Save", {
      name: () => {
        const isThinned = chart.series.some(({ origin }) => origin?.isThinned);
        return (isThinned ? "thinned " : "") + chart.title;
      },
      picture: () =>
        chartPicture({
          title: chart.title,
          xName: chart.xName,
          frame: chart.frame,
          lines: chart.series,
          notes: noteTexts(chart.notes),
        }),
      rows: () => chartRows(chart),
    }),
  );
}

// ==== Cards: a frame for each tag, drawn only while it is in sight ====

const OPEN_CARDS = 60; // so many of a section are unfolded at first

const drawers = new WeakMap();

const topicsByPlace = new Map();

const sight = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries)
      setInSight(target, isIntersecting);
  },
  // A bar covers the top. A card under it stays undrawn, or it would push the next on.
  { rootMargin: "-44px 0px 100px" },
);

const sizes = new ResizeObserver((entries) => {
  // Drawing changes a card's height, which it may not do within this call.
  requestAnimationFrame(() => entries.forEach(({ target }) => redrawIfResized(target)));
});

function setInSight(root, isInSight) {
  const drawer = drawers.get(root);
  if (!drawer) return;
  if (isInSight) {
    drawer.width ||= root.clientWidth;
    drawer.watcher.wake();
    return;
  }
  drawer.watcher.sleep();
  for (const chart of drawer.charts) chart.rest();
  if (drawer.charts.length) drawer.watcher.forget();
}

function redrawIfResized(root) {
  const drawer = drawers.get(root);
  if (!drawer?.charts.length || !root.clientWidth || root.clientWidth === drawer.width)
    return;
  drawer.width = root.clientWidth;
  for (const chart of drawer.charts) chart.rest();
  drawer.watcher.forget();
}

function drawWhileInSight(root, draw, charts = []) {
  drawers.set(root, { watcher: new Watcher(draw), charts, width: 0 });
  sight.observe(root);
  sizes.observe(root);
  // The focus arrives before the card has scrolled into sight.
  root.addEventListener("focusin", () => setInSight(root, true));
}

function cardFrame(topic, isLarge, lastTool) {
  const { tools, body, charts, draw } = topic.content(isLarge);
  const saving = isLarge ? chartSaving(charts) : [];
  const toolbar = element("span", { class: "tools" }, [...tools, ...saving, lastTool]);
  const title = element("span", { class: "title" }, [breakable(topic.tag)]);
  const caption = element("figcaption", {}, [title, toolbar]);
  const root = element("figure", { class: "card", "aria-label": topic.tag }, [
    caption,
    ...body,
  ]);
  drawWhileInSight(root, draw, charts);
  return root;
}

function enlarge(place, image = "") {
  change("image", image);
  changeUntilBack("large", place);
}

function smallCard(section, topic) {
  const place = `${section}:${topic.tag}`;
  const root = cardFrame(
    topic,
    false,
    button("Enlarge", () => enlarge(place)),
  );
  root.dataset.place = place;
  return root;
}

function prefixOf(tag) {
  const own = tag.replace(/\/text_summary$/, ""); // which add_text appends
  return own.slice(0, own.indexOf("/") + 1);
}

function byPrefix(topics) {
  const tags = topics.map((topic) => topic.tag);
  const { values, best } = logs.defaults;
  const ranked = tags.filter((tag) => values && columnsOf(tag).includes(best));
  const prefixes = [...ranked.map(prefixOf), ...tags.map(prefixOf)];
  const found = new Map(prefixes.map((prefix) => [prefix, []]));
  for (const topic of topics) found.get(prefixOf(topic.tag))?.push(topic);
  return [...found].map(([prefix, members]) => ({
    prefix,
    topics: members,
    root: element("details"),
  }));
}

function runFold(section, { prefix, topics, root }, startsOpen) {
  const count = element("small");
  const summary = element("summary", {}, [
    element("h3", {}, [prefix || "no prefix"]),
    count,
  ]);
  const grid = element("div", { class: "grid" });
  fill(root, [summary, grid]);

  // A filter unfolds what it finds, and keeps its own note of what is folded again.
  const isFiltered = () => setting("tags") !== "";
  const name = () => `${isFiltered() ? "found" : "open"}:${section}:${prefix}`;
  const usual = () => startsOpen || isFiltered();
  summary.addEventListener("click", (event) => {
    event.preventDefault();
    turn(name(), !root.open, usual());
  });

  let cards = [];
  watch(() => {
    const wanted = tagFilter();
    const found = topics.filter((topic) => wanted(topic.tag)).length;
    root.hidden = !found;
    root.open = found > 0 && isOn(name(), usual());
    root.style.setProperty("--cards", String(found));
    count.textContent = wholeText(found);
    if (root.open && !cards.length) {
      cards = topics.map((topic) => smallCard(section, topic));
      fill(grid, cards);
    }
    cards.forEach((card, at) => (card.hidden = !wanted(topics[at].tag)));
  });
}

function foldsOf(section, topics) {
  for (const topic of topics) topicsByPlace.set(`${section}:${topic.tag}`, topic);
  const folds = byPrefix(topics);
  let room = OPEN_CARDS;
  for (const fold of [...folds].sort((a, b) => a.topics.length - b.topics.length)) {
    const size = fold.topics.length;
    // Folds of one size, as for each layer, start open all together or not at all.
    const equals = folds.filter((other) => other.topics.length === size).length;
    const startsOpen =
      folds.length === 1 || (size <= room && size * equals <= OPEN_CARDS);
    if (startsOpen) room -= size;
    runFold(section, fold, startsOpen);
  }
  return folds;
}

// ==== Axes: scales and their ticks ====
//
// These have twins in charts/axes.py, as a page that zooms and regroups cannot be
// handed their results. test_twins.py has the cases for both.

const TINY = 1e-290; // below it, floats are too coarse for ticks
const DECADES = 700; // more than floats span

const SUFFIXES = [
  [1e9, "G"],
  [1e6, "M"],
  [1e3, "k"],
];

function isDivisible([low, high]) {
  return high - low > Math.max(Math.abs(low), Math.abs(high), TINY) * 1e-11;
}

function parsedRange(text, kind) {
  const [low, high] = text.split("~").map(Number);
  const isValid = Number.isFinite(low) && Number.isFinite(high) && low < high;
  return isValid && (kind !== "log" || low > 0) ? [low, high] : undefined;
}

function widened(range) {
  if (isDivisible(range)) return range;
  const room = Math.abs(range[0]) > TINY ? Math.abs(range[0]) / 10 : 1;
  return [
    Math.max(range[0] - room, -Number.MAX_VALUE),
    Math.min(range[1] + room, Number.MAX_VALUE),
  ];
}

function roundValues([low, high], most, least = 0) {
  const wanted = Math.max(high / most - low / most, least);
  const power = 10 ** Math.floor(Math.log10(wanted));
  const gap = power * ([1, 2, 5].find((digit) => digit * power >= wanted) ?? 10);

  const first = Math.ceil(low / gap - 1e-9);
  const length = Math.floor(high / gap + 1e-9) - first + 1;
  return Array.from({ length }, (_, at) =>
    Number(((first + at) * gap).toPrecision(14)),
  );
}

function logValues([low, high], most) {
  if (high < 5 * low) return roundValues([low, high], most);

  const [first, last] = [Math.log10(low), Math.log10(high)];
  const decades = roundValues([Math.floor(first), last], DECADES, 1);
  const finer = decades
    .flatMap((power) => [1, 2, 5].map((digit) => Number(`${digit}e${power}`)))
    .filter((value) => value >= low && value <= high);
  if (finer.length <= most + 1) return finer;
  return roundValues([first, last], most, 1).map((power) => Number(`1e${power}`));
}

function symlogValues(axis, most) {
  const [low, high] = axis.range;
  const powers = [0];
  const top = Math.floor(Math.log10(Math.max(-low, high)));
  for (let power = top; power >= Math.log10(axis.linear); power--)
    powers.push(Number(`1e${power}`), Number(`-1e${power}`));
  const within = powers.filter((value) => value >= low && value <= high);
  const finer = within.length < 3 ? roundValues(axis.range, most) : [];

  const values = [];
  for (const value of [...within, ...finer]) {
    const at = axis.fraction(value);
    if (values.every((other) => Math.abs(at - axis.fraction(other)) >= 0.8 / most))
      values.push(value);
  }
  return values.sort((a, b) => a - b);
}

function tickLabels(values) {
  const sizes = values.filter(Boolean).map(Math.abs);
  const largest = Math.max(...sizes);
  if (largest < 1e-3 || largest >= 1e12 || Math.min(...sizes) < 1e-4) {
    return values.map((value) =>
      value ? value.toExponential().replace("+", "") : "0",
    );
  }

  const isShort = sizes.every((size) => Number(size.toPrecision(4)) === size);
  if (largest < 1e4 || !isShort) return values.map(String);
  return values.map((value) => {
    const [size, suffix] = SUFFIXES.find(([at]) => Math.abs(value) >= at) ?? [1, ""];
    return numberText(value / size) + suffix;
  });
}

class Axis {
  constructor(kind, range, linear = 0) {
    this.kind = kind;
    this.linear = linear;
    const isOneStep = kind === "step" && range[0] === range[1];
    this.range = widened(isOneStep ? [range[0] - 1, range[1] + 1] : range);
    // A range below TINY is widened past zero, where a log scale has no place.
    if (kind === "log" && this.range[0] <= 0) this.range = [range[0], 100 * TINY];
    this.start = this.halfPlace(this.range[0]);
    this.length = this.halfPlace(this.range[1]) - this.start;
  }

  halfPlace(value) {
    if (this.kind === "log") return Math.log10(value) / 2;
    if (this.kind !== "symlog") return value / 2;
    if (Math.abs(value) <= this.linear) return value / this.linear / 2;
    const decades = Math.log10(Math.abs(value)) - Math.log10(this.linear);
    return (Math.sign(value) * (1 + decades)) / 2;
  }

  valueAt(place) {
    if (this.kind === "log") return 10 ** place;
    if (this.kind !== "symlog") return place;
    if (Math.abs(place) <= 1) return place * this.linear;
    return Math.sign(place) * 10 ** (Math.abs(place) - 1 + Math.log10(this.linear));
  }

  takes(value) {
    return Number.isFinite(value) && (this.kind !== "log" || value > 0);
  }

  fraction(value) {
    return (this.halfPlace(value) - this.start) / this.length;
  }

  value(fraction) {
    const place = 2 * (this.start + fraction * this.length);
    const least = this.kind === "log" ? Number.MIN_VALUE : -Number.MAX_VALUE;
    return Math.min(Math.max(this.valueAt(place), least), Number.MAX_VALUE);
  }

  padded() {
    return new Axis(this.kind, [this.value(-0.04), this.value(1.04)], this.linear);
  }

  ticks(most) {
    if (this.kind === "time") {
      const [size, name] = timeUnit(this.range[1], 4);
      const counts = roundValues([this.range[0] / size, this.range[1] / size], most);
      return counts.map((count) => ({
        value: count * size,
        label: `${count} ${name}`,
      }));
    }

    let values;
    if (this.kind === "log") values = logValues(this.range, most);
    else if (this.kind === "symlog") values = symlogValues(this, most);
    else values = roundValues(this.range, most, this.kind === "step" ? 1 : 0);
    return tickLabels(values).map((label, at) => ({ value: values[at], label }));
  }
}

// ==== Fitting: the scale and the range of a y axis that has every line on it ====
//
// A line's peak is its greatest distance from zero. chosenScale and fittedRange have
// twins in charts/fitting.py, and a test holds each pair together.

// In typical peaks.
const LOG_PAST = 20;
const LEAVES_PAST = 1000;
const LINEAR_PART = 0.1;
const BULK = 6;

const LEAST_LINEAR = 1e-290; // below it, floats are too coarse to divide by

function peakOf({ low, high }) {
  return Math.max(-low, high);
}

function typicalPeak(lines) {
  const peaks = Float64Array.from(lines, peakOf).filter((peak) => peak > 0);
  return peaks.sort()[(peaks.length - 1) >> 1] ?? 0;
}

function plainScale(kind) {
  return { kind, linear: 0, limit: Infinity };
}

function chosenScale(lines) {
  const typical = typicalPeak(lines);
  if (lines.every((line) => peakOf(line) <= LOG_PAST * typical))
    return plainScale("linear");

  const limit = LEAVES_PAST * typical;
  if (lines.every((line) => line.bandLow > 0)) return { kind: "log", linear: 0, limit };
  const linear = Math.max(LINEAR_PART * typical, LEAST_LINEAR);
  return { kind: "symlog", linear, limit };
}

function fittedRange(lines, limit) {
  const ends = lines.flatMap((line) => {
    const leaves = Math.abs(line.first) <= limit && limit < peakOf(line);
    return [line.bandLow, line.bandHigh].map((end) =>
      leaves ? Math.min(Math.max(end, -limit), limit) : end,
    );
  });
  return rangeOf(ends);
}

function bulkRange(lines) {
  const far = BULK * typicalPeak(lines);
  const near = lines.flatMap((line) =>
    peakOf(line) <= far
      ? [line.bandLow, line.bandHigh]
      : [line.low, line.high].filter((end) => Math.abs(end) <= far),
  );
  return rangeOf(near);
}

// ==== Input: a chart under the mouse, a finger and the keyboard ====

const DRAG = 10; // in pixels; a shorter way is a click
const TALL_DRAG = 24; // a drag this tall zooms the values too
const KEY_STRIDE = 1 / 20; // of the axis, for an arrow with Shift

function placeOf(chart, event) {
  const box = chart.axes.getBoundingClientRect();
  const inside = (/** @type {number} */ at) => Math.min(Math.max(at, 0), 1);
  return {
    x: inside((event.clientX - box.left) / box.width),
    y: inside((box.bottom - event.clientY) / box.height),
  };
}

function draggedSides({ frame }, from, to) {
  const sides = [];
  if (Math.abs(to.x - from.x) * frame.width >= DRAG) sides.push("x");
  if (Math.abs(to.y - from.y) * frame.height >= TALL_DRAG) sides.push("y");
  return sides;
}

function showSelection(chart, from, to) {
  const sides = draggedSides(chart, from, to);
  const insets = (/** @type {"x" | "y"} */ side) => {
    const ends = sides.includes(side) ? [from[side], to[side]] : [0, 1];
    return [`${100 * Math.min(...ends)}%`, `${100 - 100 * Math.max(...ends)}%`];
  };
  const [[left, right], [bottom, top]] = [insets("x"), insets("y")];
  Object.assign(chart.selection.style, { left, right, bottom, top });
  chart.selection.hidden = !sides.length;
  if (sides.length) chart.hideTip();
}

function followPointer(chart) {
  const { axes } = chart;
  let start = null;

  const pointAt = (/** @type {Place} */ { x, y }) =>
    chart.nearest(x * chart.frame.width, (1 - y) * chart.frame.height);

  function dragEnd(event, from) {
    const place = placeOf(chart, event);
    return event.pointerType === "touch" ? { x: place.x, y: from.y } : place;
  }

  function endDrag() {
    start = null;
    chart.selection.hidden = true;
  }

  axes.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    start = placeOf(chart, event);
    axes.setPointerCapture(event.pointerId);
  });
  axes.addEventListener("pointermove", (event) => {
    if (start) showSelection(chart, start, dragEnd(event, start));
    else chart.showTip(pointAt(placeOf(chart, event)));
  });
  axes.addEventListener("pointerup", (event) => {
    if (!start) return;
    const [from, to] = [start, dragEnd(event, start)];
    endDrag();
    const sides = draggedSides(chart, from, to);
    chart.zoomIn(sides, from, to);

    const point = sides.length ? null : pointAt(to);
    if (point) chart.onPick(point.series.xs[point.at]);
    if (point) chart.showTip(pointAt(to));
  });
  axes.addEventListener("pointercancel", endDrag); // the finger scrolls the page
  axes.addEventListener("pointerleave", (event) => {
    if (event.pointerType !== "touch") chart.hideTip();
  });
  axes.addEventListener("dblclick", () => chart.resetZoom());
}

function nextX(chart, x, sign) {
  let found = sign * Infinity;
  for (const { xs } of chart.series) {
    const [start, stop] = indicesWithin(xs, chart.frame.x);
    let at = firstAtOrAfter(xs, x);
    if (sign < 0) at = Math.min(at, stop) - 1;
    else while (at < start || xs[at] === x) at++;
    if (at >= start && at < stop && sign * xs[at] < sign * found) found = xs[at];
  }
  return Number.isFinite(found) ? found : x;
}

function followKeys(chart) {
  let cursor = NaN; // the x that the tip is at

  function moveTo(x) {
    const point = chart.nearest(xPixel(chart.frame, x), null);
    if (point) cursor = point.series.xs[point.at];
    chart.showTip(point);
  }

  function walk(sign, isStride) {
    const { x } = chart.frame;
    if (chart.tip.hidden || Number.isNaN(cursor))
      return moveTo(x.range[sign > 0 ? 0 : 1]);
    const stride = isStride ? x.value(KEY_STRIDE) - x.value(0) : 0;
    const target = Math.min(Math.max(cursor + sign * stride, x.range[0]), x.range[1]);
    const next = nextX(chart, cursor, sign);
    return moveTo(sign * target > sign * next ? target : next);
  }

  function zoomBy(factor) {
    const hasCursor = !chart.tip.hidden && !Number.isNaN(cursor);
    const centre = hasCursor ? chart.frame.x.fraction(cursor) : 0.5;
    chart.zoomBy(factor, centre);
    if (hasCursor) moveTo(cursor);
  }

  const actions = {
    ArrowLeft: (event) => walk(-1, event.shiftKey),
    ArrowRight: (event) => walk(1, event.shiftKey),
    Home: () => moveTo(chart.frame.x.range[0]),
    End: () => moveTo(chart.frame.x.range[1]),
    "+": () => zoomBy(0.5),
    "=": () => zoomBy(0.5),
    "-": () => zoomBy(2),
    0: () => chart.resetZoom(),
  };
  chart.axes.addEventListener("keydown", (event) => {
    if (event.key === "Escape") chart.hideTip();
    const isTheBrowsers = event.ctrlKey || event.metaKey || event.altKey;
    if (isTheBrowsers || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key](event);
  });
  chart.axes.addEventListener("blur", () => chart.hideTip());
}

function followInput(chart) {
  followPointer(chart);
  followKeys(chart);
}

// ==== Inks: the colours and dashes that tell lines apart ====
//
// The twin of charts/inks.py and of the inks of charts/chart.py.

const STROKES = [
  { dashes: [], border: "solid" },
  { dashes: [7, 4], border: "dashed" },
  { dashes: [2, 3], border: "dotted" },
];

const MOST_UNORDERED_TAGS = 3; // more are taken to have an order, as layers do

function penNumber(id) {
  const turn = Math.floor(id / logs.colours.length) % STROKES.length;
  return { id, colour: logs.colours[id % logs.colours.length], ...STROKES[turn] };
}

function penLabel(name, pen) {
  const stroke = element("i");
  stroke.style.borderTop = `3px ${pen.border} ${pen.colour}`;
  return element("span", { class: "run", "data-pen": String(pen.id) }, [
    stroke,
    breakable(name),
  ]);
}

function rampColour(place, count) {
  const along = ((logs.ramp.length - 1) * place) / Math.max(count - 1, 1);
  const at = Math.min(Math.floor(along), logs.ramp.length - 2);
  const parts = [1, 3, 5].map((start) => {
    const [a, b] = [at, at + 1].map((stop) =>
      parseInt(logs.ramp[stop].slice(start, start + 2), 16),
    );
    return Math.floor(a + (b - a) * (along - at));
  });
  return `#${parts.map((part) => part.toString(16).padStart(2, "0")).join("")}`;
}

function overlayPen(own, owners, place, tags) {
  const id = -1 - place;
  if (tags > MOST_UNORDERED_TAGS) {
    const stroke = STROKES[owners.indexOf(own.id) % STROKES.length];
    return { id, colour: rampColour(place, tags), ...stroke };
  }
  return owners.length > 1
    ? { ...own, ...STROKES[place] }
    : { ...penNumber(place), id };
}

// ==== Legend: which lines a chart names while it has no room for all ====

function legendItem({ name, pen, last }) {
  const item = penLabel(name, pen);
  item.append(element("b", {}, [last]));
  return item;
}

function legendItems(series, room) {
  if (series.length <= room + 1) return series.map(legendItem);

  const ranked = [...series].sort((a, b) =>
    compareKeys(a.final ?? NaN, b.final ?? NaN, -1),
  );
  const finite = ranked.filter(({ final }) => Number.isFinite(final));
  const fromBothEnds = finite.flatMap((each, at) => [each, finite.at(-1 - at)]);
  const wanted = new Set([
    ...ranked.filter((s) => s.leads),
    ...fromBothEnds,
    ...ranked,
  ]);
  const chosen = [...wanted].slice(0, room);
  const few = ranked.filter((each) => chosen.includes(each));
  return someOf("legend", ranked, few, legendItem);
}

// ==== Tip: the values of all lines at one place ====

const MOST_ROWS = 20;
const ROWS_AT_EACH_END = 8; // of a longer list; the best is at one end or the other
const NARROW_CHART = 600; // in pixels; a tall tip would hide much of it
const GAP = 14; // in pixels, from the pointer and from the window's edge

function wideRow(text, columns) {
  const cell = element("td", { class: "note", colspan: String(columns) }, [text]);
  return element("tr", {}, [cell]);
}

function tipRows(readings, near) {
  const headings = [...new Set(readings.flatMap((each) => Object.keys(each.cells)))];
  const rows = [];
  let skipped = 0;
  for (const [at, { series, cells }] of readings.entries()) {
    const isAtAnEnd = Math.min(at, readings.length - 1 - at) < ROWS_AT_EACH_END;
    if (readings.length > MOST_ROWS && !isAtAnEnd && series !== near) {
      skipped++;
      continue;
    }
    if (skipped) rows.push(wideRow(`${skipped} more in between`, headings.length + 1));
    skipped = 0;

    const name = element("th", {}, [penLabel(series.name, series.pen)]);
    const values = headings.map((heading) => element("td", {}, [cells[heading] ?? ""]));
    rows.push(
      element("tr", series === near ? { class: "near" } : {}, [name, ...values]),
    );
  }
  return { headings, rows };
}

function tipContent(all, near, at) {
  const readings = all.flatMap((series) => {
    const found = series.read(near.xs[at], series === near ? at : null);
    return found ? [{ ...found, series }] : [];
  });
  readings.sort((a, b) => compareKeys(a.value, b.value, -1));

  const { headings, rows } = tipRows(readings, near);
  const head = [near.place(at), ...headings].map((text) => element("th", {}, [text]));
  const table = element("table", {}, [
    element("thead", {}, [element("tr", {}, head)]),
    element("tbody", {}, rows),
  ]);

  const notes = [];
  const inFull = readings.find(({ series }) => series === near)?.inFull;
  if (inFull) notes.push(`Logged as ${inFull}`);
  if (table.textContent.includes(ABOUT))
    notes.push(`${ABOUT} between two of its points`);
  const absent = all.length - readings.length;
  if (absent) notes.push(`${counted(absent, "more line")} with no value here`);
  return [table, ...notes.map((text) => note([text]))];
}

function placeTip(tip, chart, x) {
  const { offsetWidth: width, offsetHeight: height } = tip;
  const lastLeft = document.documentElement.clientWidth - width - GAP / 2;
  const lastTop = innerHeight - height - GAP / 2;

  const sides = [x + GAP, x - GAP - width];
  if (chart.width < NARROW_CHART && height > chart.height)
    sides.unshift(chart.right + GAP, chart.left - 3 * GAP - width);
  let left = sides.find((side) => side >= 0 && side <= lastLeft);
  let top = chart.top;
  if (left === undefined || lastLeft < width) {
    left = Math.min(Math.max(x - width / 2, GAP / 2), lastLeft);
    const below = chart.bottom + 2 * GAP;
    const isRoomier = innerHeight - chart.bottom > chart.top;
    top = below <= lastTop || isRoomier ? below : chart.top - height - GAP / 2;
  }
  tip.style.left = `${left}px`;
  tip.style.top = `${Math.max(Math.min(top, lastTop), 0)}px`;
}

// ==== Chart: axes that fit, a legend, and the tip ====

const DIGIT_WIDTH = 6.6; // in pixels, at the size of the axes' labels
const TICK_HEIGHT = 24; // the least room for a label of the y axis
const NAME_WIDTH = 16; // for the name of the y axis
const LEGEND_ITEMS = 5;
const REACH = 4; // in pixels; so far to the side the tip looks for a spike

const paintedCharts = new Set();

function drawableValues(rows, [start, stop], floor) {
  let [first, low, high] = [NaN, Infinity, -Infinity];
  for (const values of rows) {
    for (let at = start; at < stop; at++) {
      if (!(values[at] > floor && values[at] < Infinity)) continue;
      if (Number.isNaN(first)) first = values[at];
      if (values[at] < low) low = values[at];
      if (values[at] > high) high = values[at];
    }
  }
  return { first, low, high };
}

function extentOf({ name, xs, extent, band = [] }, kind, x) {
  let [start, stop] = x ? indicesWithin(xs, x) : [0, xs.length];
  if (start === stop && start > 0 && stop < xs.length)
    [start, stop] = [start - 1, stop + 1];

  const floor = kind === "log" ? 0 : -Infinity;
  const line = drawableValues(extent, [start, stop], floor);
  if (Number.isNaN(line.first)) return [];
  const around = drawableValues(band, [start, stop], floor);
  const bandLow = Math.min(line.low, around.low);
  return [{ name, ...line, bandLow, bandHigh: Math.max(line.high, around.high) }];
}

function leaving(lines, { range }) {
  return lines.flatMap(({ name, low, high }) => {
    const outside = [];
    if (high > range[1]) outside.push(high);
    if (low < range[0]) outside.push(low);
    outside.sort((a, b) => Math.abs(b) - Math.abs(a));
    return outside.length ? [`${name} to ${numberText(outside[0])}`] : [];
  });
}

function labelWidth(ticks) {
  return Math.max(0, ...ticks.map((tick) => tick.label.length)) * DIGIT_WIDTH;
}

function roomyTicks(x, width) {
  for (let most = Math.min(Math.max(Math.floor(width / 50), 2), 10); ; most--) {
    const ticks = x.ticks(most);
    if (ticks.length < 2) return ticks;
    const gap = (x.fraction(ticks[1].value) - x.fraction(ticks[0].value)) * width;
    if (gap >= labelWidth(ticks) + 12) return ticks;
    if (most === 2) return ticks.slice(0, 1);
  }
}

function tickElement(side, axis, tick) {
  const made = element("div", { class: side }, [element("span", {}, [tick.label])]);
  made.style[side === "x" ? "left" : "bottom"] = `${100 * axis.fraction(tick.value)}%`;
  return made;
}

class Chart {
  constructor(key, title, isLarge) {
    this.key = key;
    this.title = title;
    this.xName = "";
    this.legendRoom = isLarge ? 60 : LEGEND_ITEMS;
    this.series = [];
    this.frame = {
      x: new Axis("step", [0, 1]),
      y: new Axis("linear", [0, 1]),
      width: 0,
      height: 0,
    };
    this.wholeX = this.frame.x;
    this.size = null;
    this.onPick = () => {};

    this.canvas = element("canvas", { width: "0", height: "0" });
    this.grid = element("div", { "aria-hidden": "true" });
    this.spot = element("div", { class: "spot", hidden: "" }, [element("b")]);
    this.selection = element("div", { class: "selection", hidden: "" });
    this.tip = element("div", { class: "tip", role: "status", hidden: "" });
    const label = `${title}. Arrows read values, plus and minus zoom.`;
    const attributes = {
      class: "axes",
      tabindex: "0",
      role: "application",
      "aria-label": label,
    };
    this.axes = element("div", attributes, [
      this.grid,
      this.canvas,
      this.spot,
      this.selection,
    ]);
    this.heading = element("h3", { hidden: "" });
    this.legend = element("div", { class: "legend" });
    this.notes = element("div");
    this.root = element("div", { class: "chart" }, [
      this.heading,
      this.axes,
      this.tip,
      this.legend,
      this.notes,
    ]);

    this.resetButton = button("Reset zoom", () => this.resetZoom(), { hidden: "" });
    this.fitButton = this.fitSwitch("Fit all", "all", "bulk");
    this.bulkButton = this.fitSwitch("Fit bulk", "bulk", "all");
    this.tools = [this.resetButton, this.fitButton, this.bulkButton];
    followInput(this);
  }

  fitSwitch(text, way, other) {
    const toggle = () => {
      turn(`${other}:${this.key}`, false);
      turn(`${way}:${this.key}`, !isOn(`${way}:${this.key}`));
    };
    return button(text, toggle, { hidden: "" });
  }

  zoomName(side, kind = this.frame[side].kind) {
    const along = side === "x" && kind === "linear" ? this.xName : kind;
    return `${side}.${along}:${this.key}`;
  }

  zoomIn(sides, from, to) {
    const { frame } = this;
    for (const side of sides) {
      const ends = [from[side], to[side]].map((end) => frame[side].value(end));
      this.zoomTo(side, rangeOf(ends));
    }
  }

  zoomBy(factor, centre) {
    const { x } = this.frame;
    const [first, last] = this.wholeX.range;
    const low = Math.max(x.value(centre - centre * factor), first);
    const high = Math.min(x.value(centre + (1 - centre) * factor), last);
    if (low === first && high === last) this.resetZoom();
    else this.zoomTo("x", [low, high]);
  }

  zoomTo(side, range) {
    const axis = this.frame[side];
    const isWideEnough = axis.kind !== "step" || range[1] - range[0] >= 1;
    if (!isDivisible(range) || !isWideEnough) return;

    const spare = Math.log10(Math.max(...range.map(Math.abs)) / (range[1] - range[0]));
    const digits = 4 + Math.max(Math.ceil(spare), 0);
    change(
      this.zoomName(side),
      range.map((end) => Number(end.toPrecision(digits))).join("~"),
    );
  }

  resetZoom() {
    if (document.activeElement === this.resetButton)
      this.axes.focus({ preventScroll: true });
    change(this.zoomName("x"), "");
    change(this.zoomName("y"), "");
  }

  show(drawing) {
    const { series, xKind, yKind } = drawing;
    this.xName = drawing.xName ?? drawing.names?.x ?? xKind;
    const xZoom = parsedRange(setting(this.zoomName("x", xKind)), xKind);
    const yZoom = parsedRange(setting(this.zoomName("y", yKind)), yKind);
    const ends = series.flatMap(({ xs }) => [xs[0], xs[xs.length - 1]]);
    const whole = drawing.xRange ?? rangeOf(ends.length ? ends : [0]);
    this.wholeX = new Axis(xKind, whole);
    const x = xZoom ? new Axis(xKind, xZoom) : this.wholeX;
    const { y, leavers, isEmpty } = this.fitY(drawing, x, yZoom);

    this.series = series;
    this.resetButton.hidden = !xZoom && !yZoom;
    this.hideTip();
    fill(this.legend, legendItems(series, this.legendRoom));
    const notes = [...drawing.notes];
    if (leavers.length) notes.unshift(noteOfNames("Off the chart:", leavers));
    fill(this.notes, notes);

    this.layOut(x, y, isEmpty, drawing.names ? NAME_WIDTH : 0);
    if (drawing.names) this.showNames(drawing.names);
    if (drawing.marker !== undefined) this.mark(drawing.marker);
    this.repaint();
  }

  fitY({ series, yKind, yRange, scale = plainScale(yKind), offersBulk }, x, zoom) {
    const lines = series.flatMap((each) => extentOf(each, yKind, x));
    const isEmpty = !lines.length;
    const exactly = (/** @type {Range} */ range) =>
      new Axis(yKind, range, scale.linear);
    const around = (/** @type {Range} */ range) =>
      exactly(isEmpty ? [1, 10] : range).padded();

    const usual = yRange ? exactly(yRange) : around(fittedRange(lines, scale.limit));
    const bulk = around(bulkRange(lines));
    const fitsAll = isOn(`all:${this.key}`);
    const fitsBulk = Boolean(offersBulk) && isOn(`bulk:${this.key}`);
    const hasOutliers = Boolean(offersBulk) && leaving(lines, bulk).length > 0;
    this.fitButton.hidden = Boolean(zoom) || !leaving(lines, usual).length;
    this.fitButton.ariaPressed = String(fitsAll);
    this.bulkButton.hidden = Boolean(zoom) || !(fitsBulk || hasOutliers);
    this.bulkButton.ariaPressed = String(fitsBulk);

    let y = usual;
    if (zoom) y = exactly(zoom);
    else if (fitsBulk) y = bulk;
    else if (fitsAll) y = around(fittedRange(lines, Infinity));
    return { y, leavers: leaving(lines, y), isEmpty };
  }

  layOut(x, y, isEmpty, margin) {
    const { room, height } = (this.size ??= this.measure());
    const yTicks = isEmpty
      ? []
      : y.ticks(Math.min(Math.floor(height / TICK_HEIGHT), 10));
    const overhang = labelWidth(x.ticks(4)) / 2;
    const left = margin + Math.max(labelWidth(yTicks) + 8, overhang, 28);
    const right = Math.max(overhang - 6, 8);
    const width = room - left - right;
    const xTicks = this.series.length ? roomyTicks(x, width) : [];

    this.frame = { x, y, width, height };
    this.axes.style.marginInline = `${left}px ${right}px`;
    this.axes.style.setProperty("--margin", `${left}px`);
    fill(this.grid, [
      ...yTicks.map((tick) => tickElement("y", y, tick)),
      ...xTicks.map((tick) => tickElement("x", x, tick)),
    ]);
    const why = this.series.length
      ? "Nothing to draw"
      : "No run that is shown has this";
    if (isEmpty) this.grid.append(element("p", { class: "note empty" }, [why]));
  }

  measure() {
    const room = this.root.clientWidth;
    this.axes.style.setProperty("--width", `${room}px`);
    return { room, height: this.axes.clientHeight };
  }

  mark(x) {
    const fraction = this.frame.x.fraction(x);
    const marker = element("div", { class: "marker" });
    marker.style.left = `${100 * fraction}%`;
    if (fraction >= 0 && fraction <= 1) this.grid.append(marker);
  }

  showNames({ title, x, y }) {
    this.heading.textContent = title;
    this.heading.hidden = !title;
    this.grid.append(
      element("p", { class: "x-name" }, [x]),
      element("p", { class: "y-name" }, [y]),
    );
  }

  repaint(pen = null) {
    paint(
      this.canvas,
      this.frame,
      this.series,
      this.series.filter((s) => s.pen.id === pen),
    );
    paintedCharts.add(this);
  }

  rest() {
    this.canvas.width = this.canvas.height = 0;
    this.series = [];
    this.size = null;
    paintedCharts.delete(this);
  }

  nearest(left, top) {
    const { frame } = this;
    const around = [left - REACH, left + REACH].map((at) =>
      frame.x.value(at / frame.width),
    );
    let found = null;
    let least = Infinity;
    for (const series of this.series) {
      const [first, last] = indicesWithin(series.xs, frame.x);
      const stop = Math.min(firstAtOrAfter(series.xs, around[1]) + 1, last);
      // Several points may share the x before the place.
      const before = series.xs[Math.max(firstAtOrAfter(series.xs, around[0]) - 1, 0)];
      for (
        let at = Math.max(firstAtOrAfter(series.xs, before), first);
        at < stop;
        at++
      ) {
        const rises = series.extent.map((ys) =>
          Math.abs(yPixel(frame, ys[at]) - (top ?? 0)),
        );
        const rise = top === null ? 0 : Math.min(...rises, frame.height);
        const distance = Math.hypot(4 * (xPixel(frame, series.xs[at]) - left), rise);
        if (distance < least) [found, least] = [{ series, at }, distance];
      }
    }
    return found;
  }

  showTip(point) {
    if (!point) return;
    const { series, at } = point;
    const left = xPixel(this.frame, series.xs[at]);
    const top = yPixel(this.frame, series.extent[0][at]);
    const isInside = top >= 0 && top <= this.frame.height;
    this.spot.style.left = `${left}px`;
    this.spot.style.setProperty("--top", `${top}px`);
    this.spot.style.setProperty("--colour", series.pen.colour);
    this.spot.classList.toggle("outside", !isInside);

    fill(this.tip, tipContent(this.series, series, at));
    this.tip.hidden = this.spot.hidden = false;
    const box = this.axes.getBoundingClientRect();
    placeTip(this.tip, box, box.left + left);
  }

  hideTip() {
    this.tip.hidden = this.spot.hidden = true;
  }
}

// ==== Enlarged: a second, larger card over the page ====

function shrink() {
  takeBack("large");
}

function openDialog(topic) {
  const close = button("Close", shrink);
  const root = cardFrame(topic, true, close);
  const dialog = element("dialog", { "aria-label": topic.tag }, [root]);
  dialog.addEventListener("click", (event) => {
    if (event.target === dialog) shrink(); // on the backdrop
  });
  dialog.addEventListener("close", shrink); // by Escape
  document.body.append(dialog);
  dialog.showModal();
  close.focus({ preventScroll: true }); // a notebook's frame may not use autofocus
  setInSight(root, true);

  return () => {
    setInSight(root, false);
    dialog.removeEventListener("close", shrink);
    dialog.close(); // which gives the focus back
    dialog.remove();
  };
}

function followEnlarged() {
  let takeAway;
  watch(() => {
    const topic = topicsByPlace.get(setting("large"));
    takeAway?.();
    takeAway = topic && openDialog(topic);
  });
}

// ==== Runs: which are shown, how they are grouped, and their colours ====

function listedRuns() {
  const words = filterWords("runs");
  const isGrouped = groupingHparams().length > 0;
  return logs.runs.map(({ trial }, run) => {
    if (isGrouped && logs.trials[trial].isAlias) return false;
    return passes(words, (word) => runMatches(run, word));
  });
}

function shownRuns() {
  const hidden = new Set(settingList("hide"));
  return listedRuns().map(
    (isListed, run) => isListed && !hidden.has(logs.runs[run].name),
  );
}

function ofShownRuns(items) {
  const shown = shownRuns();
  return items.filter((item) => shown[item.run]);
}

function shownTrials() {
  const shown = shownRuns();
  return new Set(logs.runs.filter((_, run) => shown[run]).map((run) => run.trial));
}

function trialsWithHparams(trials) {
  const logged = logs.hparams.filter(({ name }) => name !== logs.namePattern);
  return trials
    .map(({ index }) => index)
    .filter((index) => logged.some(({ exact }) => exact[index] !== null));
}

function groupingHparams() {
  return settingList("group").flatMap((name) =>
    logs.hparams.filter((h) => h.name === name),
  );
}

function groupWord(hparam, trial) {
  const value = hparam.exact[trial] ?? "(none)";
  return hparam.name === logs.namePattern ? value : `${hparam.name}=${value}`;
}

function allGroups() {
  const hparams = groupingHparams();
  if (!hparams.length)
    return logs.trials.map(({ name }, trial) => ({ name, trials: [trial] }));

  const byNames = (a, b) =>
    hparams.map((h) => h.groupRanks[a] - h.groupRanks[b]).find(Boolean) ?? 0;

  const members = new Map();
  for (const trial of [...logs.trials.keys()].sort(byNames)) {
    const name = hparams.map((hparam) => groupWord(hparam, trial)).join(", ");
    members.set(name, [...(members.get(name) ?? []), trial]);
  }
  return [...members].map(([name, trials]) => ({ name, trials }));
}

function linesOfRuns() {
  const lines = logs.runs.map(({ name, trial }, run) => ({
    name,
    pen: penNumber(run),
    trials: [trial],
  }));
  if (!groupingHparams().length) return lines;

  const pens = new Map();
  for (const group of allGroups()) {
    for (const [run, { trial, part }] of logs.runs.entries()) {
      if (!group.trials.includes(trial)) continue;
      const name = part ? `${group.name}/${part}` : group.name;
      const pen = pens.get(name) ?? penNumber(pens.size);
      pens.set(name, pen);
      lines[run] = { name, pen, trials: group.trials };
    }
  }
  return lines;
}

// ==== Absences: the runs that a card lacks, or shows at another step ====

let families;

function roleOf(name) {
  return name.slice(name.lastIndexOf("/") + 1);
}

function familiesOfTrials() {
  const names = logs.trials.map(({ name }) => name);
  const known = new Set(names);
  const roles = new Map();
  for (const role of names.map(roleOf)) roles.set(role, (roles.get(role) ?? 0) + 1);

  return names.map((name) => {
    const parts = name.split("/").slice(0, -1);
    const folders = parts.map((_, at) => parts.slice(0, at + 1).join("/"));
    const holder = folders.find((folder) => known.has(folder));
    const recurs = roles.get(roleOf(name)) > 1;
    return holder ?? ((recurs && folders.at(-1)) || name);
  });
}

function lackingNotes(items) {
  if (!ofShownRuns(items).length) return []; // which the card says itself
  const having = new Set(items.map(({ run }) => logs.runs[run].trial));
  const family = (families ??= familiesOfTrials());
  const role = (/** @type {number} */ trial) => roleOf(logs.trials[trial].name);
  const jobs = new Set([...having].map((trial) => family[trial]));
  const roles = new Set([...having].map(role));
  const names = [...shownTrials()]
    .filter((trial) => !having.has(trial))
    .filter((trial) => !jobs.has(family[trial]) || roles.has(role(trial)))
    .map((trial) => logs.trials[trial].name);
  const text = `No data in ${counted(names.length, "run")}:`;
  return names.length ? [noteOfNames(text, names)] : [];
}

function otherStepNotes(shown, chosen) {
  const names = shown
    .filter(({ step }) => step !== chosen)
    .map(({ run, step }) => `${logs.runs[run].name} at ${wholeText(step)}`);
  return names.length ? [noteOfNames("At another step:", [...new Set(names)])] : [];
}

// ==== Stepper: one control for the step of all runs of a tag ====

function compareSteps(a, b) {
  return Number(BigInt(a) - BigInt(b));
}

function mostShared(steps, ofRuns) {
  const counts = new Map(steps.map((step) => [step, 0]));
  for (const step of ofRuns.flat()) counts.set(step, (counts.get(step) ?? 0) + 1);
  return steps.reduce((a, b) => ((counts.get(b) ?? 0) >= (counts.get(a) ?? 0) ? b : a));
}

function closestStep(steps, wanted) {
  const distance = (/** @type {string} */ step) => Math.abs(Number(step) - wanted);
  return steps.reduce((a, b) => (distance(b) < distance(a) ? b : a));
}

function stepShown(steps, chosen) {
  const sorted = [...steps].sort(compareSteps);
  return sorted.findLast((step) => compareSteps(step, chosen) <= 0) ?? sorted[0];
}

function stepText(step) {
  return `step ${wholeText(step)}`;
}

class Stepper {
  constructor(key, tag) {
    this.name = `step:${key}`;
    this.steps = [];
    this.slider = element("input", { type: "range", "aria-label": `Step of ${tag}` });
    this.slider.addEventListener("input", () => this.move(0));
    this.label = element("output");
    this.controls = element("span", { class: "slider" }, [
      button("\u2039", () => this.move(-1), { "aria-label": "Step before" }),
      this.slider,
      button("\u203a", () => this.move(1), { "aria-label": "Step after" }),
    ]);
    this.root = element("div", { class: "stepper" }, [this.controls, this.label]);
  }

  move(offset) {
    const step = this.steps[this.slider.valueAsNumber + offset];
    if (step !== undefined) this.choose(step);
  }

  choose(step) {
    change(this.name, step);
  }

  show(ofRuns) {
    this.steps = [...new Set(ofRuns.flat())].sort(compareSteps);
    this.root.hidden = !this.steps.length;
    let step = setting(this.name);
    if (!this.steps.length) return "";
    if (!step) step = mostShared(this.steps, ofRuns);
    if (!this.steps.includes(step)) step = closestStep(this.steps, Number(step));

    this.controls.hidden = this.steps.length === 1;
    this.slider.max = String(this.steps.length - 1);
    this.slider.value = String(this.steps.indexOf(step));
    this.label.textContent = this.slider.ariaValueText = stepText(step);
    // With room for the longest, the buttons stay under the pointer.
    const ends = [this.steps[0], this.steps[this.steps.length - 1]].map(stepText);
    this.label.style.minWidth = `${Math.max(ends[0].length, ends[1].length)}ch`;
    return step;
  }
}

// ==== Histograms: all runs on one pair of axes, and their shapes at one step ====

const MEDIAN = 4; // among the nine percentiles
const RUNS_WITH_ALL_BANDS = 3; // more would be mud, and get only their extremes

function stepsOf(curve) {
  return Array.from(numbers(curve.steps), (_, at) => stepAt(curve.steps, at));
}

function bandSeries(curve, pen, bands) {
  const xs = numbers(curve.steps);
  const rows = curve.percentiles.map(numbers);
  const [min, median, max] = [rows[0], rows[MEDIAN], rows[2 * MEDIAN]];
  const shades = rows.slice(0, bands).map((lows, at) => {
    return { lows, highs: rows[2 * MEDIAN - at], opacity: 0.13, isExtreme: at === 0 };
  });

  function read(x) {
    if (!isWithin(xs, x)) return null;
    const mark = xs[lastAtOrBefore(xs, x)] === x ? "" : ABOUT;
    const values = [min, median, max].map((ys) => interpolated({ xs, ys }, x));
    const texts = values.map((value) => mark + numberText(value));
    return {
      value: values[1],
      cells: { min: texts[0], median: texts[1], max: texts[2] },
    };
  }

  const name = logs.runs[curve.run].name;
  const place = (/** @type {number} */ at) => stepText(stepAt(curve.steps, at));
  return {
    name,
    pen,
    xs,
    ys: median,
    shades,
    extent: [median, min, max],
    last: "",
    place,
    read,
  };
}

function shapeAt(curve, at) {
  const shapes = numbers(curve.shapes);
  const bins = shapes.length / numbers(curve.steps).length;
  const counts = Array.from({ length: bins }, (_, bin) => shapes[at * bins + bin]);
  const total = counts.reduce((a, b) => a + b);
  const [min, max] = [0, 2 * MEDIAN].map((row) => numbers(curve.percentiles[row])[at]);
  const [low, high, outside] = curve.spans.map((row) => numbers(row)[at]);
  const width = high / bins - low / bins;
  const densities = width
    ? counts.map((count) => ((count / total) * (1 - outside)) / width)
    : [];
  const step = stepAt(curve.steps, at);
  return { run: curve.run, step, min, max, low, high, outside, densities };
}

function shapeSeries({ run, low, high, densities }, pen, peak) {
  const bins = densities.length;
  const width = high / bins - low / bins;
  const middles = densities.map((_, bin) => low + (bin + 0.5) * width);
  const xs = bins ? [low, ...middles, high] : [low, low];
  const ys = bins ? [0, ...densities, 0] : [peak, 0];

  function read(x, own) {
    if (!bins && x === low) return { value: peak, cells: { density: "all values" } };
    const between = isWithin(xs, x) ? interpolated({ xs, ys }, x) : 0;
    const value = own === null ? between : ys[own];
    return { value, cells: { density: numberText(value, 3) } };
  }

  return {
    name: logs.runs[run].name,
    pen,
    xs,
    ys,
    shades: [{ lows: ys.map(() => 0), highs: ys, opacity: 0.15, isExtreme: false }],
    extent: [ys],
    last: "",
    place: (bin) => `around ${numberText(xs[bin], 3)}`,
    read,
  };
}

function thinningNotes(curves) {
  const logged = curves.reduce((sum, curve) => sum + curve.logged, 0);
  const drawn = curves.reduce((sum, curve) => sum + numbers(curve.steps).length, 0);
  const empty = curves.reduce((sum, curve) => sum + curve.empty, 0);
  const texts = [];
  if (drawn + empty < logged) {
    const share = `${wholeText(drawn + empty)} of ${counted(logged, "histogram")}`;
    texts.push(`Thinned to ${share}, with the widest among them`);
  }
  if (empty)
    texts.push(`${counted(empty, "histogram")} not drawn, with no finite value`);
  return texts.map((text) => note([text]));
}

function shapeNotes(shapes) {
  const equal = [];
  const cut = [];
  for (const { run, min, max, low, high, outside, densities } of shapes) {
    const { name } = logs.runs[run];
    if (!densities.length) equal.push(`${name} at ${numberText(low)}`);
    const ends = [...(min < low ? [min] : []), ...(max > high ? [max] : [])];
    const reach = ends.map((end) => numberText(end)).join(" and ");
    if (outside) cut.push(`${numberText(100 * outside, 2)}% of ${name}, to ${reach}`);
  }
  return [
    ...(equal.length ? [noteOfNames("All values are equal:", equal)] : []),
    ...(cut.length ? [noteOfNames("Far out, and not in the shape:", cut)] : []),
  ];
}

function histogramContent(tag, all, isLarge) {
  const bands = new Chart(`histogram:${tag}`, `${tag} by step`, isLarge);
  const shapes = new Chart(`shape:${tag}`, `${tag} at one step`, isLarge);
  const stepper = new Stepper(`histogram:${tag}`, tag);
  bands.onPick = (x) => stepper.choose(closestStep(stepper.steps, x));
  shapes.legend.hidden = true; // the other chart's serves

  function draw() {
    const lines = linesOfRuns();
    const curves = ofShownRuns(all);
    const steps = curves.map(stepsOf);
    const step = stepper.show(steps);
    const bandCount = curves.length > RUNS_WITH_ALL_BANDS ? 1 : MEDIAN;
    bands.show({
      series: curves.map((curve) => bandSeries(curve, lines[curve.run].pen, bandCount)),
      xKind: "step",
      yKind: "linear",
      names: { title: "Median and spread by step", x: "step", y: "value" },
      marker: step ? Number(step) : NaN,
      notes: [...thinningNotes(curves), ...lackingNotes(all)],
    });

    const chosen = curves.flatMap((curve, index) => {
      const shown = stepShown(steps[index], step);
      return steps[index].flatMap((own, at) =>
        own === shown ? shapeAt(curve, at) : [],
      );
    });
    const peak = Math.max(rangeOf(chosen.flatMap((each) => each.densities))[1], 0) || 1;
    shapes.show({
      series: chosen.map((shape) => shapeSeries(shape, lines[shape.run].pen, peak)),
      xKind: "linear",
      yKind: "linear",
      names: { title: `Shape at ${stepText(step)}`, x: "value", y: "density" },
      notes: [...otherStepNotes(chosen, step), ...shapeNotes(chosen)],
    });
  }

  const body = [
    stepper.root,
    element("div", { class: "pair" }, [bands.root, shapes.root]),
  ];
  return {
    tools: [...bands.tools, ...shapes.tools],
    body,
    charts: [bands, shapes],
    draw,
  };
}

// ==== Pictures: how large images are in a card, and in the enlarged one ====
//
// The styles size an image by --ratio, its width over its height.

const SHARP_FROM = 1.5; // so many of the screen's pixels to one of an image's
const SMALLEST_SIDE = 96; // in pixels; rather than go below it, the dialog scrolls

const sharpness = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    const { naturalWidth } = /** @type {HTMLImageElement} */ (target);
    const scale = (contentRect.width * devicePixelRatio) / naturalWidth;
    target.classList.toggle("sharp", scale >= SHARP_FROM);
  }
});

function measureImage(panels, image) {
  const { naturalWidth: width, naturalHeight: height } = image;
  image.style.setProperty("--ratio", String(width / height));
  const before = parseInt(panels.style.getPropertyValue("--natural")) || 0;
  panels.style.setProperty("--natural", `${Math.max(before, width)}px`);
  sharpness.observe(image);
}

function setSide(panels, side) {
  panels.style.setProperty("--side", `${side}px`);
}

function fillScreen(panels) {
  panels.classList.remove("closer");
  panels.style.overflow = "hidden"; // or a scroll bar would take room from the trials
  let [fits, tooLarge] = [SMALLEST_SIDE, Math.max(innerWidth, innerHeight) + 1];
  while (tooLarge - fits > 1) {
    const side = (fits + tooLarge) >> 1;
    setSide(panels, side);
    const isTooWide = panels.scrollWidth > panels.clientWidth;
    if (isTooWide || panels.scrollHeight > panels.clientHeight) tooLarge = side;
    else fits = side;
  }
  setSide(panels, fits);
  panels.style.overflow = "";
}

function lookCloser(panels, image, { clientX, clientY }) {
  if (!panels.classList.toggle("closer")) return fillScreen(panels);
  const before = image.getBoundingClientRect();
  const side = Math.max(before.width, before.height);
  const factor = Math.max(2, image.naturalWidth / before.width);
  setSide(panels, side * factor);

  const after = image.getBoundingClientRect();
  panels.scrollBy(
    after.left + (clientX - before.left) * factor - clientX,
    after.top + (clientY - before.top) * factor - clientY,
  );
}

function sizeImages(panels, isLarge) {
  let frame = 0;
  function fillSoon() {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => fillScreen(panels));
  }

  function loaded({ target }) {
    if (target instanceof HTMLImageElement) measureImage(panels, target);
    if (isLarge) fillSoon();
  }
  panels.addEventListener("load", loaded, { capture: true });
  if (isLarge) new ResizeObserver(fillSoon).observe(panels, { box: "border-box" });
}

// ==== Media: images, audio, text and profiles, with the runs side by side ====
//
// Their markup is in the part of the page that reads without a script. A card shows
// copies of the entries of one step.

function shelvesIn(source) {
  return within(source, "[data-run]").map((shelf) => ({
    run: Number(shelf.dataset.run),
    omitted: shelf.querySelector(".omitted")?.textContent ?? "",
    entries: new Map(
      within(shelf, "[data-step]").map((e) => [e.dataset.step ?? "", e]),
    ),
  }));
}

function liveCopy(entry) {
  const copy = /** @type {HTMLElement} */ (entry.cloneNode(true));
  for (const player of copy.querySelectorAll("audio")) player.preload = "metadata";
  for (const image of copy.querySelectorAll("img")) image.loading = "eager";
  for (const fold of within(copy, ".as-typed")) fold.setAttribute("open", "");
  return copy;
}

class RunPanel {
  constructor(shelf) {
    this.shelf = shelf;
    this.run = shelf.run;
    this.steps = [...shelf.entries.keys()];
    this.step = "";
    this.caption = element("figcaption");
    this.holder = element("div");
    this.root = element("figure", { hidden: "" }, [this.caption, this.holder]);
  }

  show(chosen, pen) {
    const step = stepShown(this.steps, chosen);
    const style = step === chosen ? "step" : "step other";
    fill(this.caption, [
      penLabel(logs.runs[this.run].name, pen),
      " ",
      element("small", { class: style }, [stepText(step)]),
      " ",
      element("small", {}, [this.shelf.omitted]),
    ]);
    const entry = this.shelf.entries.get(step);
    if (entry && step !== this.step) fill(this.holder, [liveCopy(entry)]);
    this.step = step;
    this.root.hidden = false;
  }

  hide() {
    fill(this.caption, []);
    fill(this.holder, []);
    this.step = "";
    this.root.hidden = true;
  }

  images() {
    return within(this.holder, "img").map((image, at) => ({
      image,
      name: `${this.run}.${at}`,
    }));
  }
}

function imageTools(place, root, panels, isLarge) {
  const images = () => panels.flatMap((panel) => panel.images());
  sizeImages(root, isLarge);
  root.addEventListener("click", (event) => {
    const { target } = event;
    const clicked = images().find(({ image }) => image === target);
    if (!clicked || !(target instanceof HTMLImageElement)) return;
    const isAlone = images().every(({ image }) => image.hidden || image === target);
    if (!isLarge) enlarge(place, clicked.name);
    else if (isAlone) lookCloser(root, target, event);
    else change("image", clicked.name);
  });
  if (!isLarge) return { tools: [], draw() {} };

  const showAll = button("All images", () => change("image", ""));
  function draw() {
    const all = images();
    const alone = all.find(({ name }) => name === setting("image"))?.image;
    for (const { image } of all) image.hidden = Boolean(alone) && image !== alone;
    if (alone) {
      for (const panel of panels) panel.root.hidden = !panel.root.contains(alone);
    }
    showAll.hidden = !alone || all.length === 1;
    fillScreen(root);
  }
  return { tools: [showAll], draw };
}

function textTools(place, root) {
  const name = `typed:${place}`;
  const toggle = button("As typed", () => turn(name, !isOn(name)));
  function draw() {
    toggle.ariaPressed = String(isOn(name));
    root.classList.toggle("typed", isOn(name));
  }
  return { tools: [toggle], draw };
}

function mediaContent(kind, tag, source, isLarge) {
  const place = `${kind}:${tag}`;
  const shelves = shelvesIn(source).filter((shelf) => shelf.entries.size);
  const panels = shelves.map((shelf) => new RunPanel(shelf));
  const stepper = new Stepper(place, tag);
  const root = element(
    "div",
    { class: `panels ${kind}` },
    panels.map((panel) => panel.root),
  );
  const notes = element("div");

  let extra = null;
  if (kind === "images") extra = imageTools(place, root, panels, isLarge);
  if (source.querySelector(".as-typed")) extra = textTools(place, root);
  const drawExtra = extra?.draw;

  function draw() {
    const lines = linesOfRuns();
    const shown = ofShownRuns(panels);
    const step = stepper.show(shown.map((panel) => panel.steps));
    for (const panel of panels) {
      if (shown.includes(panel)) panel.show(step, lines[panel.run].pen);
      else panel.hide();
    }
    const nothing = [note(["No run that is shown has this"])];
    fill(notes, shown.length ? lackingNotes(panels) : nothing);
    drawExtra?.();
  }
  const body = [stepper.root, root, notes];
  return { tools: extra?.tools ?? [], body, charts: [], draw };
}

function playOneAtATime() {
  function pauseOthers(event) {
    for (const player of document.querySelectorAll("audio")) {
      if (player !== event.target) player.pause();
    }
  }
  document.addEventListener("play", pauseOthers, { capture: true });
}

// ==== Summing: a curve as one number, in place of its last or best value ====
//
// The twin of analysis/summing.py. A test holds the two together.

const latestMeans = new Map();

function meanOfLast(values, wanted, counts) {
  let [mean, taken, unfit] = [0, 0, 0];
  for (let at = values.length - 1; at >= 0 && taken < wanted; at--) {
    const count = Math.min(counts?.[at] || 1, wanted - taken);
    taken += count;
    const share = count / taken;
    if (Number.isFinite(values[at])) mean += values[at] * share - mean * share;
    else unfit += values[at];
  }
  return Number.isFinite(unfit) ? mean : unfit;
}

function meanOverSteps(steps, values, areMeans) {
  const span = steps[steps.length - 1] - steps[0];
  if (!span) return values[0];

  let mean = 0;
  for (let at = 1; at < steps.length; at++) {
    const height = areMeans ? values[at] : values[at - 1] / 2 + values[at] / 2;
    mean += height * ((steps[at] - steps[at - 1]) / span);
  }
  return mean;
}

function chosenSumming() {
  const way = setting("values");
  if (way === "area") return { way, amount: 0, words: "mean over steps" };
  if (way !== "last" && way !== "at") return null;

  // A field may be empty while it is being typed in; the words say what holds.
  const typed = Math.floor(Number(setting(way === "at" ? "step" : "points")));
  const amount = Number.isFinite(typed) ? typed : 0;
  if (way === "at")
    return { way, amount, words: `last value up to step ${wholeText(amount)}` };
  const points = Math.max(amount, 1);
  return { way, amount: points, words: `mean of the last ${counted(points, "point")}` };
}

function summedPoints({ steps, values, buckets, resultsFrom }) {
  const all = numbers(steps);
  const first = Number(resultsFrom ?? -Infinity);
  const kept = Array.from(all, (_, at) => at).filter(
    (at) => all[at] >= first && all[at] !== all[at + 1],
  );
  function picked(row) {
    const whole = numbers(row);
    return kept.map((at) => whole[at]);
  }
  return {
    steps: picked(steps),
    values: picked(buckets ? buckets.means : values),
    counts: buckets ? picked(buckets.counts) : null,
  };
}

function summedMean(curve, { way, amount }) {
  const key = `${way} ${amount}`;
  const known = latestMeans.get(curve);
  if (known?.key === key) return known.found;

  const { steps, values, counts } = summedPoints(curve);
  let value =
    way === "last"
      ? meanOfLast(values, amount, counts)
      : meanOverSteps(steps, values, Boolean(counts));
  // The means of a thinned curve are those of its finite points.
  if (counts && (way === "last" ? curve.badSince : curve.notFinite)) value = NaN;
  const points = counts ? counts.reduce((a, b) => a + (b || 1), 0) : steps.length;
  const found = { value, isExact: !counts, isShort: way === "last" && points < amount };
  latestMeans.set(curve, { key, found });
  return found;
}

function summingFields() {
  return [
    { way: "last", name: "points", label: "Number of last points", min: "1" },
    { way: "at", name: "step", label: "Step", min: "" },
  ].map(({ way, name, label, min }) => {
    const field = element("input", { type: "number", "aria-label": label, min });
    watch(() => (field.hidden = setting("values") !== way));
    return bound(field, name);
  });
}

// ==== Rows: each trial's last, best or summed-up values, as `compare` has them ====

function allTrials() {
  const shown = shownRuns();
  const inView = shownTrials();
  const curves = logs.trials.map(() => new Map());
  for (const curve of logs.scalars.flatMap((scalar) => scalar.curves)) {
    const { trial } = logs.runs[curve.run];
    const isHiddenSubRun = !shown[curve.run] && inView.has(trial);
    if (!isHiddenSubRun) curves[trial].set(logs.columns[curve.column], curve);
  }

  return curves.map((own, index) => ({
    index,
    curves: own,
    isShown: inView.has(index),
  }));
}

function resultSteps(curve) {
  const steps = numbers(curve.steps);
  return [Number(curve.resultsFrom ?? steps[0]), steps[steps.length - 1]];
}

function chosenGoal() {
  const isBest = ["lowest", "highest"].includes(setting("values"));
  if (!isBest || !logs.columns.includes(setting("best"))) return null;
  return { column: setting("best"), isHighest: setting("values") === "highest" };
}

function shownRows() {
  const trials = allTrials();
  return allGroups()
    .map(({ name, trials: indices }, order) => {
      const members = indices.map((at) => trials[at]).filter((trial) => trial.isShown);
      return { name, order, members };
    })
    .filter((row) => row.members.length);
}

function misfits(trials, columns, goal) {
  function end(column) {
    const curves = trials.flatMap((trial) => trial.curves.get(column) ?? []);
    const spans = curves.map(resultSteps).filter(([first, last]) => first < last);
    return rangeOf(spans.map(([, last]) => last))[1];
  }
  return columns.filter((column) => {
    const [low, high] = rangeOf([end(column), end(goal.column)]);
    return low > 0 && high > logs.otherUnit * low;
  });
}

function bestStep(trial, goal) {
  return trial.curves.get(goal.column)?.best?.[goal.isHighest ? 1 : 0][0] ?? "";
}

function valueUpTo(curve, step) {
  const steps = numbers(curve.steps);
  const at = lastAtOrBefore(steps, step);
  const kept = numbers(curve.values)[at];
  const isKept = steps[at] === step || at === steps.length - 1;
  if (isKept || !curve.buckets) return { value: kept, isExact: true };

  const { pins } = logs.trials[logs.runs[curve.run].trial];
  const pin = [...numbers(pins)].indexOf(step);
  if (pin < 0) return { value: kept, isExact: false };
  return { value: numbers(curve.buckets.pinned)[pin], isExact: true };
}

function valueAt(trial, curve, step) {
  const [start, end] = resultSteps(curve);
  const reached = Math.max(end, Number(logs.trials[trial.index].lastStep));
  return start <= step && step <= reached ? valueUpTo(curve, step) : null;
}

function trialValue(trial, column, goal) {
  const curve = trial.curves.get(column);
  if (!curve) return null;
  const summing = chosenSumming();
  if (summing?.way === "at") return valueAt(trial, curve, summing.amount);
  if (summing) return summedMean(curve, summing);

  const last = { value: lastValue(curve), isExact: true };
  if (!goal) return last;
  if (column === goal.column)
    return { ...last, value: curve.best?.[goal.isHighest ? 1 : 0][1] ?? last.value };

  const [start, end] = resultSteps(curve);
  if (start === end) return last; // such as a final test, which holds at any step
  const step = bestStep(trial, goal);
  return step && Number(step) >= start ? valueUpTo(curve, Number(step)) : null;
}

function rowValue({ members }, column) {
  const goal = chosenGoal();
  const found = members.flatMap((trial) => trialValue(trial, column, goal) ?? []);
  return spread(
    found.map((each) => each.value),
    chosenSpread(),
  ).centre;
}

function columnDigits(columns) {
  const ranking = columns.filter(
    (name) => name === chosenGoal()?.column || setting("sort") === `metric:${name}`,
  );
  const digits = ranking.map((name) =>
    tellingDigits(shownRows().map((row) => rowValue(row, name))),
  );
  return Math.max(tellingDigits([]), ...digits);
}

function leadingTrials() {
  const goal = chosenGoal();
  if (!goal) return [];
  const rows = shownRows().map((row) => ({ row, key: rowValue(row, goal.column) }));
  rows.sort((a, b) => compareKeys(a.key, b.key, goal.isHighest ? -1 : 1));
  return rows[0]?.row.members.map((trial) => trial.index) ?? [];
}

// ==== Scalars: a chart with a line for each tag and each run or group ====

function smoothing() {
  const weight = Number(setting("smooth"));
  return weight > 0 && weight < 1 ? weight : 0;
}

function curvePoints(curve) {
  const { buckets } = curve;
  const xs = placesOf(curve);
  const values = numbers(curve.values);
  const ys = buckets
    ? smoothed(numbers(buckets.means), smoothing(), numbers(buckets.counts))
    : smoothed(values, smoothing());
  return { logged: { xs, ys: values }, drawn: { xs, ys } };
}

function readCurve(curve, x, own, { logged, drawn }, digits) {
  if (!isWithin(logged.xs, x)) return null;
  const at = own ?? lastAtOrBefore(logged.xs, x);
  const isExact = logged.xs[at] === x;
  const value = isExact ? logged.ys[at] : interpolated(logged, x);
  const smooth = isExact ? drawn.ys[at] : interpolated(drawn, x);

  const cells = {};
  if (smoothing()) cells.smoothed = numberText(smooth, digits);
  cells.value = (isExact ? "" : ABOUT) + numberText(value, digits);
  if (chosenX().kind !== "step")
    cells.step = (isExact ? "" : ABOUT) + wholeText(stepAt(curve.steps, at));
  if (curve.buckets && isExact) {
    const ends = [curve.buckets.lows, curve.buckets.highs].map((id) => numbers(id)[at]);
    cells["thinned points"] = ends.map((end) => numberText(end, digits)).join(" to ");
  }
  const full = isExact && Number.isFinite(value) ? fullText(value) : cells.value;
  const inFull = full === cells.value ? undefined : full;
  return { value: smoothing() ? smooth : value, cells, inFull };
}

function runSeries(curve, line, digits) {
  const points = curvePoints(curve);
  const { xs, ys: values } = points.logged;
  const lows = curve.buckets ? numbers(curve.buckets.lows) : values;
  const highs = curve.buckets ? numbers(curve.buckets.highs) : values;
  const logged = curve.buckets ? [values, lows, highs] : [values];
  return {
    ...line,
    ...points.drawn,
    shades: [{ lows, highs, opacity: 0.2, isExtreme: true }],
    extent: smoothing() ? [points.drawn.ys] : logged,
    last: numberText(lastValue(curve), digits),
    final: lastValue(curve),
    place: (at) => placeText(xs[at], stepAt(curve.steps, at)),
    read: (x, own) => readCurve(curve, x, own, points, digits),
  };
}

function groupSeries(curves, line, digits) {
  const size = curves.length;
  const members = curves.map(curvePoints);
  const kind = chosenSpread();
  const drawn = members.map((member) => member.drawn);
  const { xs, means, lows, highs, counts } = meanCurve(drawn, kind);

  function read(x) {
    if (!isWithin(xs, x)) return null;
    const values = members.map((m) =>
      interpolated(smoothing() ? m.drawn : m.logged, x),
    );
    const centre = kind === "quartiles" ? "median" : "mean";
    const heading = smoothing() ? `smoothed ${centre}` : centre;
    return {
      value: spread(values, kind).centre,
      cells: { [heading]: spreadText(values, size, digits) },
    };
  }

  const series = {
    ...line,
    xs,
    ys: means,
    shades: [
      { lows, highs, opacity: 0.25, isExtreme: false },
      // Only its outline shows: the mean's extremes, where points crowd.
      { lows: means, highs: means, opacity: 0, isExtreme: true },
    ],
    whole: counts.some((count) => count < size)
      ? means.map((mean, at) => (counts[at] < size ? NaN : mean))
      : undefined,
    extent: [means],
    band: [lows, highs],
    counts,
    last: spreadText(curves.map(lastValue), size, digits),
    final: spread(curves.map(lastValue), kind).centre,
    place: (at) => placeText(xs[at]),
    read,
  };
  return { series, size, gap: size > 1 ? realGap(xs, counts, size) : null };
}

function linesOfTag(curves, lines, digits) {
  if (!groupingHparams().length) {
    const all = curves.map((curve) => runSeries(curve, lines[curve.run], digits));
    return all.map((series) => ({ series, size: 1, gap: null }));
  }

  const ids = [...new Set(curves.map((curve) => lines[curve.run].pen.id))];
  return ids
    .sort((a, b) => a - b)
    .map((id) => {
      const members = curves.filter((curve) => lines[curve.run].pen.id === id);
      const line = lines[members[0].run];
      return groupSeries(members, line, digits);
    });
}

function groupLineNotes(lines) {
  if (!groupingHparams().length || !lines.length) return [];
  const sizes = rangeOf(lines.map(({ size }) => size));
  const runs =
    (sizes[0] < sizes[1] ? `${sizes[0]} to ` : "") + counted(sizes[1], "run");
  const words = logs.spreads[chosenSpread()];
  const short = lines.flatMap(({ series, size, gap }) =>
    gap ? [`${series.name} down to ${gap.fewest} of ${size} ${spanText(gap)}`] : [],
  );
  return [
    note([`${words[0].toUpperCase()}${words.slice(1)} of ${runs}`]),
    ...(short.length ? [noteOfNames("Means over fewer runs:", short)] : []),
  ];
}

function linesOfTags(scalars, curves, prefix) {
  const leaders = scalars.length === 1 ? leadingTrials() : [];
  const ofRuns = linesOfRuns().map((line) => ({
    ...line,
    leads: line.trials.some((trial) => leaders.includes(trial)),
  }));
  const owners = [...new Set(curves.map(({ run }) => ofRuns[run].pen.id))];
  owners.sort((a, b) => a - b);

  return scalars.flatMap(({ tag, curves: all }, place) => {
    const keys = new Set(all.map(({ run, column }) => `${run} ${column}`));
    const own = curves.filter(({ run, column }) => keys.has(`${run} ${column}`));
    const isThinned = own.some(({ buckets }) => buckets);
    const lines = linesOfTag(own, ofRuns, columnDigits(columnsOf(tag)));
    for (const { series } of lines) {
      series.origin = { owner: series.name, tag, isThinned };
      if (scalars.length === 1) continue;
      const part = tag.slice(prefix.length);
      series.name = owners.length > 1 ? `${series.name}: ${part}` : part;
      series.pen = overlayPen(series.pen, owners, place, scalars.length);
    }
    return lines;
  });
}

function totalOf(curves, count) {
  return curves.reduce((sum, curve) => sum + (count(curve) ?? 0), 0);
}

function fullestBucket(curves) {
  const rows = new Set(curves.flatMap(({ buckets }) => buckets?.counts ?? []));
  return rangeOf([...rows].map((row) => rangeOf(numbers(row))[1]))[1];
}

function hasDrawable(values, floor) {
  return Array.prototype.some.call(values, (each) => each > floor && each < Infinity);
}

function badEnds(scalars, curves) {
  const drawn = new Set(curves.map(({ run, column }) => `${run} ${column}`));
  const byRun = new Map();
  for (const { tag, curves: all } of scalars) {
    for (const { run, column, badSince } of all) {
      if (badSince && drawn.has(`${run} ${column}`))
        byRun.set(run, [...(byRun.get(run) ?? []), { step: badSince, tag }]);
    }
  }

  return [...byRun].map(([run, ends]) => {
    const [{ step, tag }, ...rest] = ends.sort(
      (a, b) => Number(a.step) - Number(b.step),
    );
    const where = scalars.length > 1 ? ` in ${tag}` : "";
    const others = rest.length ? ` (and ${counted(rest.length, "more tag")})` : "";
    return `${logs.runs[run].name} from step ${wholeText(step)}${where}${others}`;
  });
}

function omissionNotes(scalars, curves, series, isLog) {
  const notes = [];
  const unseen = series.filter(
    ({ extent }) => !extent.some((row) => hasDrawable(row, isLog ? 0 : -Infinity)),
  );
  if (unseen.length)
    notes.push(
      noteOfNames(
        "Nothing to draw:",
        unseen.map(({ name }) => name),
      ),
    );

  const bad = badEnds(scalars, curves);
  if (bad.length) notes.push(noteOfNames("Ends NaN or infinite:", bad));

  const notFinite = totalOf(curves, (curve) => curve.notFinite);
  if (notFinite)
    notes.push(note([`${counted(notFinite, "point")} not drawn, NaN or infinite`]));

  const notPositive = groupingHparams().length
    ? series.flatMap(({ ys }) => [...ys].filter((mean) => mean <= 0)).length
    : totalOf(curves, (curve) => curve.notPositive);
  if (isLog && notPositive) {
    notes.push(note([`${counted(notPositive, "point")} not drawn, zero or negative`]));
  }

  const most = fullestBucket(curves);
  if (most > 0) {
    notes.push(note([`Thinned up to ${wholeText(most)} to 1, keeping the extremes`]));
  }
  return notes;
}

function hasPositive(curve) {
  const highs = numbers(curve.buckets ? curve.buckets.highs : curve.values);
  return hasDrawable(highs, 0);
}

function scaleOf(tag, curves, series) {
  const isFree = !setting("log") && !setting("ylim") && !isOn(`bulk:${tag}`);
  const suited = chosenScale(
    isFree ? series.flatMap((each) => extentOf(each, "linear")) : [],
  );
  const isUsuallyLog = isOn("log") || suited.kind !== "linear";
  const isLog = isOn(`log:${tag}`, isUsuallyLog);

  let scale = plainScale("linear");
  let remark = "";
  if (isLog && suited.kind !== "linear") {
    scale = suited;
    const within = numberText(Number(suited.linear.toPrecision(2)));
    remark = suited.linear
      ? `Log scale both ways, linear from -${within} to ${within}`
      : "Log scale, as the lines are far apart";
  } else if (isLog && curves.some(hasPositive)) {
    scale = plainScale("log");
  } else if (isLog && curves.length) {
    remark = "Linear scale, as no value is positive";
  }
  return { scale, remark, isLog, isUsuallyLog };
}

function scalarContent(tag, chosen, isLarge, prefix = "") {
  const chart = new Chart(tag, tag, isLarge);
  const logButton = element("button", { type: "button" }, ["Log"]);

  function draw() {
    const scalars = chosen();
    const all = scalars.flatMap((each) => each.curves);
    const { curves, notes } = alongX(ofShownRuns(all));
    const lines = linesOfTags(scalars, curves, prefix);
    const series = lines.map((line) => line.series);
    const { scale, remark, isLog, isUsuallyLog } = scaleOf(tag, curves, series);

    logButton.ariaPressed = String(isLog);
    logButton.onclick = () => turn(`log:${tag}`, !isLog, isUsuallyLog);
    chart.show({
      series,
      xKind: chosenX().kind,
      xName: chosenX().name,
      yKind: scale.kind,
      yRange: parsedRange(setting("ylim"), scale.kind),
      scale,
      offersBulk: true,
      notes: [
        ...(remark ? [note([remark])] : []),
        ...groupLineNotes(lines),
        ...notes,
        ...omissionNotes(scalars, curves, series, scale.kind === "log"),
        ...lackingNotes(all),
      ],
    });
  }
  return {
    tools: [...chart.tools, logButton],
    body: [chart.root],
    charts: [chart],
    draw,
  };
}

// ==== Overlays: the scalars of a fold, a filter or --overlay in one chart ====

function overlayGrid(title, tags, isShown, prefix = "") {
  const scalars = () => scalarsOf(tags().filter(tagFilter()));
  const topic = {
    tag: title,
    content: (/** @type {boolean} */ isLarge) =>
      scalarContent(title, scalars, isLarge, prefix),
  };
  topicsByPlace.set(`overlay:${title}`, topic);

  const grid = element("div", { class: "grid overlay" });
  watch(() => {
    grid.hidden = !isShown() || !tags().some(tagFilter());
    if (!grid.hidden && !grid.firstChild) fill(grid, [smallCard("overlay", topic)]);
  });
  return grid;
}

function overlaySwitch(name, label, isOffered) {
  const made = button("Overlay", () => turn(name, !isOn(name)), {
    class: "link overlaying",
    "aria-label": label,
  });
  watch(() => {
    made.hidden = !isOffered();
    made.ariaPressed = String(isOn(name));
  });
  return made;
}

function offerOnFold({ prefix, topics, root }) {
  if (topics.length < 2) return;
  const title = prefix ? `${prefix}*` : "Tags without a prefix";
  const name = `overlay:${title}`;
  const tags = () => topics.map(({ tag }) => tag);
  // While there is a filter, that has the switch.
  const isOffered = () => !setting("tags");
  root.firstElementChild?.after(
    overlaySwitch(name, `Overlay ${title}`, isOffered),
    overlayGrid(title, tags, () => isOffered() && isOn(name), prefix),
  );
}

function offerOverlays({ root, folds }) {
  folds.forEach(offerOnFold);

  const tags = () => logs.scalars.map(({ tag }) => tag);
  const isOffered = () =>
    setting("tags") !== "" && tags().filter(tagFilter()).length > 1;
  const isChosen = () => isOffered() && isOn("overlay");
  const given = logs.overlays.map(({ pattern, tags }) =>
    overlayGrid(
      pattern,
      () => tags,
      () => !isChosen(),
    ),
  );
  root
    .querySelector(".heading")
    ?.append(overlaySwitch("overlay", "Overlay the filtered tags", isOffered));
  root
    .querySelector(".folds")
    ?.before(element("div", {}, given), overlayGrid("Filtered tags", tags, isChosen));
}

// ==== Places: going to a part of the page, and the card that a link opens on ====

const SETTLING = 1000; // in ms; so long after a jump, cards may still be growing

function scrollAndStay(part) {
  // Not by scrollIntoView, which would also scroll a notebook around the page.
  const padding = getComputedStyle(document.documentElement).scrollPaddingTop;
  const room = parseFloat(padding) || 0;
  const scroll = () => scrollBy(0, part.getBoundingClientRect().top - room);
  scroll();
  const growth = new ResizeObserver(scroll);
  growth.observe(document.body);

  const signal = AbortSignal.timeout(SETTLING);
  const letGo = () => growth.disconnect();
  signal.addEventListener("abort", letGo);
  for (const kind of ["wheel", "pointerdown", "keydown"]) {
    addEventListener(kind, letGo, { signal, passive: true });
  }
}

function notePlace({ target }) {
  if (!(target instanceof Element)) return;
  const card = target.closest("[data-place]");
  // What lies between the cards, as the slider for smoothing, may serve the same one.
  const isOverview = target.closest("main > section:not(:has(.folds))");
  if (card || isOverview) change("at", card?.getAttribute("data-place") ?? "");
}

function goToPlace() {
  const cards = within(document, "[data-place]");
  const card = cards.find((each) => each.dataset.place === setting("at"));
  if (!card) return;
  const { top, bottom } = card.getBoundingClientRect();
  if (top < 0 || bottom > innerHeight) scrollAndStay(card);
}

function followPlace() {
  for (const kind of ["pointerup", "keydown"]) {
    document.addEventListener(kind, notePlace, { capture: true });
  }
  addEventListener("hashchange", goToPlace);

  // After a reload or Back, the browser knows better where the visitor was.
  const [arrival] = performance.getEntriesByType("navigation");
  const isReturn =
    arrival instanceof PerformanceNavigationTiming && arrival.type !== "navigate";
  if (!isReturn) goToPlace();
}

// ==== Panel: the contents, and the list of runs ====

const FOLDS_IN_CONTENTS = 6;
const narrow = matchMedia("(max-width: 999px)"); // as in layout.css

function jumpTo(part, panel) {
  if (narrow.matches) panel.open = false;
  const heading = /** @type {HTMLElement} */ (part.querySelector("h2, summary"));
  if (part instanceof HTMLDetailsElement && !part.open) heading.click();
  scrollAndStay(part);
  heading.focus({ preventScroll: true });
}

function contentsItem({ title, root, folds }, panel) {
  const wanted = tagFilter();
  const countIn = (/** @type {Fold} */ fold) =>
    fold.topics.filter(({ tag }) => wanted(tag)).length;
  const count = folds.reduce((sum, fold) => sum + countIn(fold), 0);
  if (folds.length && !count) return [];

  const link = button(title, () => jumpTo(root, panel));
  if (count) link.append(" ", element("small", {}, [wholeText(count)]));
  const found =
    folds.length > 1 ? folds.filter((fold) => fold.prefix && countIn(fold)) : [];
  const links = someOf(title, found, found.slice(0, FOLDS_IN_CONTENTS), (fold) =>
    button(fold.prefix, () => jumpTo(fold.root, panel), { class: "link" }),
  );
  return [element("li", {}, [link, element("div", {}, links)])];
}

function contents(sections, panel) {
  const list = element("ul");
  watch(() =>
    fill(
      list,
      sections.flatMap((section) => contentsItem(section, panel)),
    ),
  );
  const filter = searchField("tags", "Filter tags", "Filter tags: a|b -c");
  return element("nav", { "aria-label": "Contents" }, [filter, list]);
}

function listBox(list, names, ticksListed) {
  const box = element("input", { type: "checkbox" });
  box.addEventListener("change", () =>
    changeList(list, names, box.checked === ticksListed),
  );
  return box;
}

function groupChoice() {
  const names = logs.hparams
    .filter((hparam) => hparam.differs || settingList("group").includes(hparam.name))
    .map((hparam) => hparam.name);
  const boxes = names.map((name) => listBox("group", [name], true));
  const summary = element("summary");
  const spreads = spreadMenu();
  watch(() => {
    const chosen = settingList("group").filter((name) => names.includes(name));
    boxes.forEach((box, at) => (box.checked = chosen.includes(names[at])));
    spreads.hidden = !chosen.length;
    summary.textContent = chosen.length
      ? `Grouped by ${chosen.join(", ")}`
      : "Group by";
  });
  const labels = boxes.map((box, at) => element("label", {}, [box, names[at]]));
  return names.length
    ? [element("details", { class: "grouping" }, [summary, ...labels, spreads])]
    : [];
}

function runList() {
  const boxes = logs.runs.map(({ name, trial, part }) => {
    const withSubRuns = logs.runs
      .filter((run) => run.trial === trial)
      .map((run) => run.name);
    return listBox("hide", part ? [name] : withSubRuns, false);
  });
  const labels = boxes.map((box) => element("label", {}, [box, element("span")]));
  const nothing = note([]);
  watch(() => {
    for (const [run, { pen }] of linesOfRuns().entries()) {
      labels[run].lastChild?.replaceWith(penLabel(logs.runs[run].name, pen));
    }
  });
  watch(() => {
    const listed = listedRuns();
    shownRuns().forEach((isShown, run) => (boxes[run].checked = isShown));
    listed.forEach((isListed, run) => (labels[run].hidden = !isListed));
    nothing.textContent = `No run matches. ${filterAdvice()}`;
    nothing.hidden = listed.includes(true);
  });
  return element("div", { class: "runs" }, [...labels, nothing]);
}

function tickAll(text, hides) {
  function tick() {
    const listed = listedRuns();
    const names = logs.runs.filter((_, run) => listed[run]).map((run) => run.name);
    changeList("hide", names, hides);
  }
  return button(text, tick, { class: "link" });
}

function shownCount() {
  const count = element("small");
  watch(() => {
    const shown = shownRuns().filter(Boolean).length;
    const all = wholeText(logs.runs.length);
    count.textContent =
      shown < logs.runs.length ? `${wholeText(shown)} of ${all}` : all;
  });
  return count;
}

function runControls() {
  if (logs.runs.length < 2) return [];
  const title = element("h2", {}, ["Runs ", shownCount()]);
  const example = logs.hparams.find(
    (h) => h.differs && h.isNumeric && h.name.length < 10,
  );
  const hint = example ? `: ${example.name}<${example.texts.findLast(Boolean)}` : "";
  return [
    element("div", { class: "heading" }, [
      title,
      tickAll("all", false),
      tickAll("none", true),
    ]),
    searchField("runs", "Filter runs", `Filter runs${hint}`),
    note(["a|b for either, -a to leave out"]),
    ...groupChoice(),
    runList(),
  ];
}

function sidePanel(sections) {
  const panel = element("details", { class: "panel" });
  const reset = button("Reset the view", resetView, { class: "link" });
  const body = element("div", {}, [contents(sections, panel), ...runControls(), reset]);
  fill(panel, [element("summary", {}, ["Contents and runs ", shownCount()]), body]);

  const fit = () => (panel.open = !narrow.matches);
  narrow.addEventListener("change", fit);
  fit();
  return panel;
}

// ==== PR curves: precision over recall, at one step ====

const SHARES = [-0.02, 1.02];

function prSeries(curve, pen) {
  const recalls = numbers(curve.recalls);
  const precisions = numbers(curve.precisions);
  // The highest threshold serves any lower recall too, so the line starts at 0.
  const xs = [0, ...recalls];
  const ys = [precisions[0], ...precisions];

  function read(x, own) {
    const at = own ? own - 1 : firstAtOrAfter(recalls, x);
    if (at === recalls.length) return null;
    const cells = {
      precision: numberText(precisions[at]),
      recall: numberText(recalls[at]),
      threshold: numberText(numbers(curve.thresholds)[at], 3),
    };
    return { value: precisions[at], cells };
  }

  const name = logs.runs[curve.run].name;
  const place = (/** @type {number} */ at) => `recall from ${numberText(xs[at])}`;
  return { name, pen, xs, ys, shades: [], extent: [ys], last: "", place, read };
}

function prContent({ tag, note: omitted, curves: all }, isLarge) {
  const chart = new Chart(`pr:${tag}`, tag, isLarge);
  const stepper = new Stepper(`pr:${tag}`, tag);

  function draw() {
    const lines = linesOfRuns();
    const curves = ofShownRuns(all);
    const runs = [...new Set(curves.map((curve) => curve.run))];
    const ofRuns = runs.map((run) => curves.filter((curve) => curve.run === run));
    const steps = ofRuns.map((own) => own.map((curve) => curve.step));
    const step = stepper.show(steps);
    const chosen = ofRuns.flatMap((own, at) => {
      const shown = stepShown(steps[at], step);
      return own.filter((curve) => curve.step === shown);
    });
    chart.show({
      series: chosen.map((curve) => prSeries(curve, lines[curve.run].pen)),
      xKind: "linear",
      yKind: "linear",
      names: { title: "", x: "recall", y: "precision" },
      xRange: SHARES,
      yRange: SHARES,
      notes: [...otherStepNotes(chosen, step), ...lackingNotes(all)],
    });
  }

  const body = [stepper.root, chart.root, ...(omitted ? [note([omitted])] : [])];
  return { tools: chart.tools, body, charts: [chart], draw };
}

// ==== Reloading: a page that follows a job, and where its visitor was ====
//
// A page that is opened from a file cannot ask whether the file has changed, so it
// reloads by the clock. The view is in the URL, which stays. All else that the visitor
// has done to the page waits in the history's entry.

// All in ms.
const SHORTEST_STAY = 5000;
const CALM = 3000; // after the last touch of the mouse or a key
const CALM_IN_A_FIELD = 15000; // someone who types also stops to think
const RESETTLING = 1500; // so long after a reload, cards may still be growing

const STAY_FOR_LOADING = 20; // a large page stays this many times as long as it loads
const ACTIVITY = [
  "pointermove",
  "pointerdown",
  "pointerup",
  "keydown",
  "input",
  "wheel",
];

const lastWhereabouts = history.state?.whereabouts;

function landmarkName(part) {
  const heading = part.matches("details") && part.querySelector(":scope > summary h3");
  return heading ? heading.textContent : part.getAttribute("aria-label");
}

function addressOf(part) {
  const parent = part.parentElement;
  if (!parent || part === document.body) return [];
  const siblings = [...parent.children];
  const name = landmarkName(part);
  const isNamed = name && siblings.find((each) => landmarkName(each) === name) === part;
  return [...addressOf(parent), isNamed ? name : siblings.indexOf(part)];
}

function partAt(address) {
  let part = document.body;
  for (const key of address) {
    const children = [...(part?.children ?? [])];
    part = children.find((child, at) => key === at || key === landmarkName(child));
  }
  return part instanceof HTMLElement ? part : undefined;
}

function anchorPart() {
  function distance(/** @type {Element} */ part) {
    const { top, bottom } = part.getBoundingClientRect();
    return Math.max(top - innerHeight / 2, innerHeight / 2 - bottom, 0);
  }
  const parts = within(document, "main :is(.card, h2)");
  const shown = parts.filter((part) => part.checkVisibility());
  return shown.sort((a, b) => distance(a) - distance(b)).at(0);
}

function whereabouts() {
  const anchor = scrollY > 0 && anchorPart();
  const focused = document.activeElement;
  const caret = focused instanceof HTMLInputElement ? focused.selectionStart : null;
  const folds = [...document.querySelectorAll("details")];
  return {
    folds: folds.map((fold) => [addressOf(fold), fold.open]),
    boxes: within(document.body, "*")
      .filter((box) => box.scrollLeft || box.scrollTop)
      .map((box) => [addressOf(box), box.scrollLeft, box.scrollTop]),
    anchor: anchor ? [addressOf(anchor), anchor.getBoundingClientRect().top] : null,
    focus: focused ? [addressOf(focused), caret] : null,
  };
}

function scrollBack({ anchor, boxes }) {
  for (const [address, left, top] of boxes) partAt(address)?.scrollTo(left, top);
  const part = anchor && partAt(anchor[0]);
  if (part) scrollBy(0, part.getBoundingClientRect().top - anchor[1]);
}

function returnTo(saved) {
  for (const [address, isOpen] of saved.folds) {
    const fold = partAt(address);
    if (fold instanceof HTMLDetailsElement && fold.open !== isOpen) {
      fold.querySelector("summary")?.click();
    }
  }
  if (saved.focus) {
    const [address, caret] = saved.focus;
    const part = partAt(address);
    part?.focus({ preventScroll: true });
    if (part instanceof HTMLInputElement && caret !== null) {
      part.setSelectionRange(caret, caret);
    }
  }

  // Cards are drawn as they come into sight, which moves all below them.
  let until = performance.now() + RESETTLING;
  for (const kind of ["wheel", "pointerdown", "keydown"]) {
    addEventListener(kind, () => (until = 0), { once: true, passive: true });
  }
  (function stay() {
    if (performance.now() > until) {
      history.scrollRestoration = "auto";
      return;
    }
    scrollBack(saved);
    requestAnimationFrame(stay);
  })();
}

function watchVisitor() {
  let activeAt = -Infinity;
  let isPressed = false;
  for (const kind of [...ACTIVITY, "pointercancel"]) {
    const notice = (/** @type {Event} */ event) => {
      activeAt = performance.now();
      if (event instanceof PointerEvent) isPressed = event.buttons > 0;
    };
    addEventListener(kind, notice, { capture: true, passive: true });
  }

  return () => {
    const isInField = document.activeElement?.matches("input[type=search], select");
    const isPlaying = [...document.querySelectorAll("audio")].some((a) => !a.paused);
    const hasSelected = getSelection()?.type === "Range" && !isInField;
    const calm = isInField ? CALM_IN_A_FIELD : CALM;
    return isPressed || isPlaying || hasSelected || performance.now() < activeAt + calm;
  };
}

function keepReloading() {
  if (lastWhereabouts) {
    history.replaceState({ ...history.state, whereabouts: undefined }, "");
    returnTo(lastWhereabouts);
  }
  if (!document.getElementById("reloads")) return;

  const box = element("input", { type: "checkbox", checked: "" });
  required("header .note").append(
    " \u00b7 ",
    element("label", {}, [box, " reloading"]),
  );

  const isBusy = watchVisitor();
  const due = Math.max(SHORTEST_STAY, STAY_FOR_LOADING * performance.now());
  const timer = setInterval(() => {
    if (!box.checked || document.hidden || performance.now() < due || isBusy()) return;
    clearInterval(timer);
    history.scrollRestoration = "manual";
    history.replaceState({ ...history.state, whereabouts: whereabouts() }, "");
    location.reload();
  }, 500);
}

// ==== Clipping: a number that the table's scrolling cuts must not read as another ====

function blurCutNumbers(scroller) {
  const [names, ...headings] = within(scroller, "thead th");
  if (!names) return;
  const left = names.getBoundingClientRect().right;
  const frame = scroller.getBoundingClientRect();
  const right = frame.left + scroller.clientLeft + scroller.clientWidth;
  const isCut = (/** @type {DOMRect} */ box) =>
    [left, right].some((edge) => box.left < edge - 1 && edge + 1 < box.right);

  const cells = headings.flatMap((heading, at) =>
    isCut(heading.getBoundingClientRect())
      ? within(scroller, `td:nth-child(${at + 2})`)
      : [],
  );
  const text = new Range();
  const cut = cells.filter((cell) => {
    if (!/\d/.test(cell.textContent)) return false;
    text.selectNodeContents(cell.firstElementChild ?? cell);
    const box = text.getBoundingClientRect();
    // One that is wider than the room can only ever be read in parts.
    return isCut(box) && box.width < right - left;
  });
  for (const cell of within(scroller, ".cut")) cell.classList.remove("cut");
  for (const cell of cut) cell.classList.add("cut");
}

// ==== Remarks: the badges in the table, and the notes under it ====

function badges(members) {
  return logs.alarms.flatMap(({ badge, title, details }) => {
    const count = members.filter(({ index }) => details[index] !== null).length;
    if (!badge || !count) return [];
    const text = members.length > 1 ? `${count} ${badge}` : badge;
    return [element("small", { class: "flag alarm", title }, [text])];
  });
}

function noteIfAny(title, names) {
  return names.length ? [noteOfNames(`${title}:`, names)] : [];
}

function alarmNotes(trials) {
  return logs.alarms.flatMap(({ badge, title, details }) => {
    const names = trials
      .filter(({ index }) => details[index] !== null)
      .map(({ index }) => `${logs.trials[index].name} ${details[index]}`.trimEnd());
    const notes = noteIfAny(title, names);
    if (badge)
      notes[0]?.prepend(element("span", { class: "alarm" }, [badge]), " \u00b7 ");
    return notes;
  });
}

function namedWith(trial, columns) {
  const more = columns.length > 1 ? ` and ${wholeText(columns.length - 1)} more` : "";
  return columns.length ? [`${logs.trials[trial].name} (${columns[0]}${more})`] : [];
}

function missingMembers(members, columns, goal) {
  const finite = members.map((trial) =>
    columns.filter((name) => Number.isFinite(trialValue(trial, name, goal)?.value)),
  );
  const ofAny = new Set(finite.flat());
  return members.flatMap(({ index }, at) => {
    const lacking = columns.filter((c) => ofAny.has(c) && !finite[at].includes(c));
    return namedWith(index, lacking);
  });
}

function groupNotes(groups, columns, goal) {
  const missing = groups.flatMap((members) => missingMembers(members, columns, goal));
  const configured = groups.map(trialsWithHparams);
  const mixed = logs.hparams
    .filter(({ exact }) =>
      configured.some((all) => all.some((at) => exact[at] !== exact[all[0]])),
    )
    .map(({ name }) => name);
  const lone = groups
    .filter((members) => members.length === 1 && chosenSpread() !== "std")
    .map(([{ index }]) => logs.trials[index].name);
  const aliases = logs.trials.filter((trial) => trial.isAlias).map(({ name }) => name);
  return [
    ...noteIfAny("Missing from means, where (3/4) is three runs of four", missing),
    ...noteIfAny("One run has no interval", lone),
    ...noteIfAny("Hparams that vary within groups", mixed),
    ...noteIfAny("Counted once, under another name", aliases),
  ];
}

function badCellNotes(trials, columns, goal) {
  const names = trials.flatMap((trial) => {
    const bad = columns.filter((name) => {
      const curve = trial.curves.get(name);
      if (!curve?.notFinite || curve.badSince) return false;
      return !Number.isFinite(trialValue(trial, name, goal)?.value ?? 0);
    });
    return namedWith(trial.index, bad);
  });
  return noteIfAny("Cells with a NaN or infinity that was not logged last", names);
}

function lateStartNotes(trials, columns) {
  const latest = new Map();
  for (const column of columns) {
    const spans = trials.flatMap(({ index, curves }) => {
      const curve = curves.get(column);
      return curve ? [{ index, steps: resultSteps(curve) }] : [];
    });
    const [earliest] = rangeOf(
      spans.flatMap(({ steps: [first, last] }) => (first < last ? [first] : [])),
    );
    for (const { index, steps } of spans) {
      const [step] = steps;
      if (step > earliest && step > (latest.get(index)?.step ?? -Infinity))
        latest.set(index, { step, column });
    }
  }
  const names = [...latest]
    .sort(([, a], [, b]) => b.step - a.step)
    .map(
      ([index, { step, column }]) =>
        `${logs.trials[index].name} from ${wholeText(step)} in ${column}`,
    );
  return noteIfAny("Means that start later than others", names);
}

function summingNotes(trials, columns) {
  const summing = chosenSumming();
  if (!summing) return [];
  if (summing.way === "area") {
    const ends = trials
      .map(({ index }) => logs.trials[index])
      .filter((t) => t.lastStep);
    ends.sort((a, b) => Number(a.lastStep) - Number(b.lastStep));
    const [, longest] = rangeOf(ends.map(({ lastStep }) => Number(lastStep)));
    const names = ends
      .filter(({ lastStep }) => Number(lastStep) < longest)
      .map(({ name, lastStep }) => `${name} to ${wholeText(lastStep)}`);
    return [
      ...noteIfAny(`Means over fewer steps than up to ${wholeText(longest)}`, names),
      ...lateStartNotes(trials, columns),
    ];
  }

  const names = trials.flatMap((trial) => {
    const short = columns.filter((name) => {
      const found = trialValue(trial, name, null);
      return trial.curves.has(name) && (!found || found.isShort);
    });
    return namedWith(trial.index, short);
  });
  const amount = wholeText(summing.amount);
  const title =
    summing.way === "at"
      ? `No value at step ${amount}`
      : `Means of fewer than ${amount} points`;
  return noteIfAny(title, names);
}

function tableNotes(groups, columns, goal) {
  const trials = groups.flat();
  const unfit = goal ? misfits(trials, columns, goal) : [];
  return [
    ...alarmNotes(trials),
    ...badCellNotes(trials, columns, goal),
    ...summingNotes(trials, columns),
    ...noteIfAny("Steps seem to count other things than the best's", unfit),
    ...(groupingHparams().length ? groupNotes(groups, columns, goal) : []),
  ];
}

// ==== Columns: which the table has, and what is in their cells ====

const STATES = ["open", "finished", "stopped", "failed"];
const PHONE_WIDTH = 600;
const MOST_METRICS = 24; // the tag filter finds the others

const BLANK = { content: "", key: NaN };

function nameColumn() {
  const lines = linesOfRuns();
  const cell = ({ name, order, members }) => {
    // Keras's trials have no curves of their own, so a row has its first line's pen.
    const drawn = members
      .flatMap(({ curves }) => [...curves.values()])
      .map(({ run }) => run);
    const own = logs.runs.findIndex(({ trial }) => trial === members[0].index);
    const { pen } = lines[drawn.length ? rangeOf(drawn)[0] : own];
    const content = element("span", {}, [penLabel(name, pen), ...badges(members)]);
    return { content, key: order, exact: name };
  };
  const name = groupingHparams().length ? "group" : "run";
  return { id: "run", kind: "", name, isNumeric: false, cell };
}

function hparamColumn({ name, isNumeric, texts, exact, ranks }) {
  function cell({ members }) {
    const [first, ...others] = trialsWithHparams(members);
    if (first === undefined || others.some((at) => exact[at] !== exact[first]))
      return BLANK;
    const whole = exact[first] ?? "";
    const saved =
      isNumeric && Number.isFinite(parseFloat(whole)) ? Number(whole) : whole;
    return { content: texts[first], key: ranks[first] ?? NaN, exact: saved };
  }
  return { id: `hparam:${name}`, kind: "hparam", name, isNumeric, cell };
}

function numberCell(content, values) {
  const kind = chosenSpread();
  const { centre, low, high, reach, count } = spread(values, kind);
  if (!groupingHparams().length) return { content, key: values[0], exact: values[0] };

  let details = {};
  if (count > 1) details = kind === "std" ? { std: reach } : { low, high };
  return { content, key: centre, exact: centre, details: { ...details, n: count } };
}

function metricColumn(name, goal) {
  const isGrouped = groupingHparams().length > 0;
  const digits = columnDigits([name]);

  function cell(row) {
    const found = row.members.flatMap((trial) => trialValue(trial, name, goal) ?? []);
    if (!found.length) return BLANK;
    const values = found.map((each) => each.value);
    const mark = found.every((each) => each.isExact) ? "" : ABOUT;
    const text = isGrouped
      ? spreadText(values, row.members.length, digits)
      : numberText(values[0], digits);
    const made = numberCell(mark + text, values);
    return mark ? { ...made, details: { ...made.details, approximate: "yes" } } : made;
  }

  let kind = goal ? "at best step" : (chosenSumming()?.words ?? "last");
  if (goal?.column === name) kind = setting("values");
  return { id: `metric:${name}`, kind, name, isNumeric: true, cell };
}

function bestStepColumn(goal) {
  return plainColumn("best step", ({ members }) => {
    const steps = members.map((trial) => bestStep(trial, goal)).filter(Boolean);
    if (!steps.length) return BLANK;
    const values = steps.map(Number);
    const content =
      members.length > 1 ? spreadText(values, members.length) : wholeText(steps[0]);
    return numberCell(content, values);
  });
}

function lastSteps({ members }) {
  const steps = members.map(({ index }) => logs.trials[index].lastStep).filter(Boolean);
  steps.sort((a, b) => Number(a) - Number(b));
  return [...new Set([...steps.slice(0, 1), ...steps.slice(-1)])];
}

function stateCell({ members }) {
  if (logs.trials.every(({ state }) => state === "open")) return BLANK;
  const own = members.map(({ index }) => logs.trials[index].state);
  const names = STATES.filter((name) => own.includes(name));
  const counted = names.map(
    (name) => `${wholeText(own.filter((each) => each === name).length)} ${name}`,
  );
  const text = (names.length > 1 ? counted : names).join(", ");
  const key = STATES.findLastIndex((name) => own.includes(name));
  return { content: text, key, isAlarm: own.includes("failed") };
}

function lastStepColumn(rows) {
  const furthest = Math.max(rangeOf(rows.flatMap(lastSteps).map(Number))[1], 1);
  return plainColumn("last step", (row) => {
    const steps = lastSteps(row);
    if (!steps.length) return BLANK;
    const content = element("span", { class: "reach" }, [
      steps.map(wholeText).join(" to "),
    ]);
    const share = (/** @type {string} */ step) => `${(100 * Number(step)) / furthest}%`;
    content.style.setProperty("--all", share(steps[0]));
    content.style.setProperty("--any", share(steps[steps.length - 1]));
    return {
      content,
      key: Number(steps[0]),
      exact: steps.length > 1 ? steps.join("..") : Number(steps[0]),
    };
  });
}

function ageCell({ members }) {
  const trials = members.map(({ index }) => logs.trials[index]);
  const age = Math.min(...trials.map((trial) => trial.age ?? Infinity));
  const latest = trials.find((trial) => trial.age === age);
  return latest ? { content: latest.ageText, key: age } : BLANK;
}

function badEndCell({ members }) {
  const bad = members.flatMap(({ index }) => logs.trials[index].badEnd ?? []);
  if (!bad.length) return BLANK;
  const { step, column } = bad.reduce((a, b) =>
    Number(b.step) < Number(a.step) ? b : a,
  );
  return {
    content: `${column} from ${wholeText(step)}`,
    key: Number(step),
    isAlarm: true,
  };
}

function plainColumn(name, cell, isNumeric = true) {
  return { id: name, kind: "", name, isNumeric, cell };
}

function chosenMetrics(goal) {
  const found = logs.columnOrder.map((at) => logs.columns[at]).filter(tagFilter());
  const kept = found.slice(0, MOST_METRICS);

  const isKey = (/** @type {string} */ name) => setting("sort") === `metric:${name}`;
  const others = [...kept, ...logs.columns.filter(isKey)];
  const names = [...new Set([...(goal ? [goal.column] : []), ...others])];
  return { names, omitted: found.filter((name) => !names.includes(name)).length };
}

function tableColumns(rows, metrics, goal) {
  const filled = (/** @type {TableColumn} */ column) =>
    rows.filter((row) => column.cell(row).content !== "").length;
  const grouping = groupingHparams();
  const hparams = logs.hparams
    .filter((h) => h.differs && h.name !== logs.namePattern && !grouping.includes(h))
    .map(hparamColumn);
  const leading = hparams.filter(
    (c) => innerWidth > PHONE_WIDTH && 2 * filled(c) > rows.length,
  );
  const size = (/** @type {Row} */ { members }) => ({
    content: String(members.length),
    key: members.length,
  });

  return [
    nameColumn(),
    // The first metric is in sight on a phone.
    ...metrics.slice(0, 1).map((name) => metricColumn(name, goal)),
    ...(grouping.length ? [plainColumn("n", size)] : []),
    ...(goal ? [bestStepColumn(goal)] : []),
    lastStepColumn(rows),
    plainColumn("state", stateCell, false),
    ...leading,
    ...metrics.slice(1).map((name) => metricColumn(name, goal)),
    plainColumn("ends NaN", badEndCell, false),
    { ...plainColumn("age", ageCell), kind: "when made" },
    ...hparams.filter((column) => !leading.includes(column)),
  ].filter((column) => rows.some((row) => column.cell(row).content !== ""));
}

// ==== Tabulated: the table as it is shown, for a picture or for CSV ====

function cellText({ content }) {
  if (typeof content === "string") return content;
  const name = content instanceof Element ? content.querySelector(".run") : null;
  return (name ?? content).textContent ?? "";
}

function tableRows({ columns, rows }) {
  const names = columns.map(({ name }) => name);
  const downwards = columns.flatMap(({ name, kind, cell }) => {
    const isTaken = kind === "hparam" && names.indexOf(name) < names.lastIndexOf(name);
    const cells = rows.map(cell);
    const details = new Set(cells.flatMap(({ details }) => Object.keys(details ?? {})));
    return [
      [
        isTaken ? `${name} (hparam)` : name,
        ...cells.map((c) => c.exact ?? cellText(c)),
      ],
      ...[...details].map((detail) => [
        `${name} ${detail}`,
        ...cells.map((each) => each.details?.[detail] ?? null),
      ]),
    ];
  });
  return [null, ...rows].map((_, at) => downwards.map((column) => column[at]));
}

function saveableTable(shown, notes) {
  function picture() {
    const { columns, rows, method } = shown();
    const texts = columns.map(({ name, isNumeric, cell }) => ({
      isNumeric,
      texts: [name, ...rows.map(cell).map(cellText)],
    }));
    return tablePicture(texts, [...new Set([method, ...notes()])]);
  }
  return { name: () => shown().method, picture, rows: () => tableRows(shown()) };
}

// ==== Table: a row for each trial or group ====

function chosenOrder(goal) {
  if (setting("sort"))
    return { id: setting("sort"), sign: setting("order") === "down" ? -1 : 1 };
  if (goal) return { id: `metric:${goal.column}`, sign: goal.isHighest ? -1 : 1 };
  return { id: "", sign: 1 };
}

function tableHeading({ id, kind, name, isNumeric }, order) {
  const isKey = id === order.id;
  function sortRows() {
    change("order", isKey && order.sign > 0 ? "down" : "");
    change("sort", id);
  }
  const sorter = button("", sortRows, { "data-column": id });
  fill(sorter, [element("small", {}, [kind]), breakable(name)]);
  const heading = element("th", { scope: "col", class: isNumeric ? "number" : "" }, [
    sorter,
  ]);
  if (isKey) heading.ariaSort = order.sign > 0 ? "ascending" : "descending";
  return heading;
}

function tableRow(row, columns) {
  const cells = columns.map(({ cell, isNumeric }, at) => {
    const { content, isAlarm } = cell(row);
    const made = at ? element("td") : element("th", { scope: "row" });
    fill(made, [isNumeric ? content : element("div", {}, [content])]);
    made.classList.toggle("number", isNumeric);
    made.classList.toggle("alarm", Boolean(isAlarm));
    return made;
  });
  return element("tr", {}, cells);
}

function tableMethod(goal) {
  let taken = chosenSumming()?.words ?? "last value";
  if (goal) taken = `value at its ${setting("values")} ${goal.column}`;
  const over = groupingHparams().length
    ? `; ${logs.spreads[chosenSpread()]} of n runs`
    : "";
  return `Each run's ${taken}${over}`;
}

function shownTable() {
  const goal = chosenGoal();
  const rows = shownRows();
  const metrics = chosenMetrics(goal);
  const columns = tableColumns(rows, metrics.names, goal);
  const order = chosenOrder(goal);
  const key = columns.find((column) => column.id === order.id);
  function keyOf(/** @type {Row} */ row) {
    const number = key ? key.cell(row).key : 0;
    return setting("sort") || Number.isFinite(number) ? number : NaN;
  }
  const keys = new Map(rows.map((row) => [row, keyOf(row)]));
  rows.sort((a, b) => compareKeys(keys.get(a) ?? 0, keys.get(b) ?? 0, order.sign));
  return { goal, rows, metrics, columns, order, method: tableMethod(goal) };
}

function drawTable(scroller, notes) {
  const { goal, rows, metrics, columns, order, method } = shownTable();
  const focused = scroller.querySelector("button:focus")?.getAttribute("data-column");
  const head = element(
    "tr",
    {},
    columns.map((column) => tableHeading(column, order)),
  );
  const body = element(
    "tbody",
    {},
    rows.map((row) => tableRow(row, columns)),
  );
  fill(scroller, [element("table", {}, [element("thead", {}, [head]), body])]);
  within(head, "button")
    .find((each) => each.dataset.column === focused)
    ?.focus();

  const texts = rows.length ? [] : ["No run is shown."];
  if (metrics.omitted)
    texts.push(`${counted(metrics.omitted, "more scalar")}: find them by tag.`);
  if (body.textContent.includes(ABOUT)) {
    const isMean = ["last", "area"].includes(setting("values"));
    const what = isMean
      ? "Of the means that thinning kept"
      : "The last value that thinning kept before that step";
    texts.push(`${ABOUT} ${what}.`);
  }
  const groups = rows.map((row) => row.members);
  fill(notes, [
    ...(groupingHparams().length ? [note([method])] : []),
    ...tableNotes(groups, metrics.names, goal),
    ...texts.map((text) => note([text])),
  ]);
}

function tableControls() {
  const mode = menu("values", "Values in the table", [
    ["", "Last values"],
    ["lowest", "At the lowest"],
    ["highest", "At the highest"],
    ["last", "Mean of the last"],
    ["at", "At step"],
    ["area", "Mean over steps"],
  ]);
  const column = menu(
    "best",
    "Scalar to rank by",
    logs.columns.map((name) => [name, name]),
  );
  for (const field of [mode, column])
    field.addEventListener("input", () => change("sort", ""));
  watch(() => (column.hidden = !["lowest", "highest"].includes(setting("values"))));
  return logs.columns.length ? [mode, column, ...summingFields()] : [];
}

function tableCard() {
  const scroller = element("div", { class: "card scroll" });
  const notes = element("div");
  // Phones hide scroll bars, so nothing else would show that the table goes on.
  const hint = note([]);
  function showEdges() {
    const ways = [];
    if (scroller.scrollHeight > scroller.clientHeight) ways.push("down");
    if (scroller.scrollWidth > scroller.clientWidth) ways.push("sideways");
    hint.textContent = ways.length ? `Scroll ${ways.join(" and ")} for more.` : "";
    blurCutNumbers(scroller);
  }
  addEventListener("resize", showEdges);
  scroller.addEventListener("scroll", () => blurCutNumbers(scroller));

  const root = element("div", { class: "table" }, [scroller, hint, notes]);
  drawWhileInSight(root, () => {
    drawTable(scroller, notes);
    showEdges();
  });
  const saving = saveButtons(
    "Save",
    saveableTable(shownTable, () => noteTexts(notes)),
  );
  return { root, controls: [...tableControls(), saving] };
}

// ==== Report: the viewer takes the place of the plain page ====

const SCALAR_HINT =
  "Drag to zoom; enlarge to save. " +
  "Where points crowd, the line is their mean, shaded to the extremes.";
const HISTOGRAM_HINT =
  "The median and the extremes; for up to three runs also the middle 38%, 68% and 87%.";

function sectionRoot(title, controls, body) {
  const heading = element("h2", { tabindex: "-1" }, [title]);
  const bar = element("div", { class: "heading" }, [heading, ...controls]);
  return element("section", { "aria-label": title }, [bar, ...body]);
}

function cardSection(
  title,
  kind,
  topics,
  hint = "",
  controls = /** @type {Child[]} */ ([]),
) {
  if (!topics.length) return [];
  const folds = foldsOf(kind, topics);
  const body = element(
    "div",
    { class: `folds of-${kind}` },
    folds.map((fold) => fold.root),
  );
  const root = sectionRoot(title, controls, [...(hint ? [note([hint])] : []), body]);
  watch(() => (root.hidden = !topics.map((topic) => topic.tag).some(tagFilter())));
  return [{ title, root, folds }];
}

function scalarControls() {
  const range = { type: "range", min: "0", max: "0.99", step: "0.01" };
  const slider = bound(
    element("input", { ...range, "aria-label": "Smoothing" }),
    "smooth",
  );
  const weight = element("output");
  watch(() => (weight.textContent = smoothing() ? String(smoothing()) : "off"));
  return [
    element("label", { class: "smoothing" }, ["Smoothing", slider, weight]),
    axisMenu(),
  ];
}

function overviewSection(plain) {
  const hasTable =
    logs.columns.length > 0 || logs.hparams.some((hparam) => hparam.differs);
  const table = hasTable ? tableCard() : null;
  const body = [...(table ? [table.root] : []), ...within(plain, ".beside-table")];
  if (!body.length) return [];
  return [
    {
      title: "Overview",
      root: sectionRoot("Overview", table?.controls ?? [], body),
      folds: [],
    },
  ];
}

function chartSections() {
  const [scalars, histograms, prCurves] = [
    logs.scalars.map((each) => ({
      tag: each.tag,
      content: (isLarge) => scalarContent(each.tag, () => [each], isLarge),
    })),
    logs.histograms.map(({ tag, curves }) => ({
      tag,
      content: (isLarge) => histogramContent(tag, curves, isLarge),
    })),
    logs.prCurves.map((each) => ({
      tag: each.tag,
      content: (isLarge) => prContent(each, isLarge),
    })),
  ];
  const ofScalars = cardSection(
    "Scalars",
    "scalars",
    scalars,
    SCALAR_HINT,
    scalarControls(),
  );
  ofScalars.forEach(offerOverlays);
  return [
    ...ofScalars,
    ...cardSection("Histograms", "histograms", histograms, HISTOGRAM_HINT),
    ...cardSection("PR curves", "pr", prCurves, "Precision over recall."),
  ];
}

function titleOf(section) {
  return section.querySelector("h2")?.textContent ?? "";
}

function mediaSections(plain) {
  return within(plain, "section[data-kind]").flatMap((section) => {
    const kind = section.dataset.kind ?? "";
    const topics = within(section, ".card").map((source) => {
      const tag = source.querySelector("figcaption")?.textContent ?? "";
      return { tag, content: (isLarge) => mediaContent(kind, tag, source, isLarge) };
    });
    return cardSection(titleOf(section), kind, topics);
  });
}

function keptSections(plain, selector) {
  return within(plain, selector).map((root) => ({
    title: titleOf(root),
    root,
    folds: [],
  }));
}

function noMatchNote(sections) {
  const tags = sections.flatMap(({ folds }) =>
    folds.flatMap((f) => f.topics.map((t) => t.tag)),
  );
  const made = note(["No tag matches the filter."]);
  watch(() => (made.hidden = !tags.length || tags.some(tagFilter())));
  return made;
}

function stressNamedRuns() {
  let stressed = null;
  function stress(pen) {
    if (pen === stressed) return;
    stressed = pen;
    for (const chart of paintedCharts) chart.repaint(pen);
  }

  document.addEventListener("pointerover", ({ target, pointerType }) => {
    const isMouse = pointerType === "mouse" && target instanceof Element;
    const pen = isMouse ? target.closest("[data-pen]")?.getAttribute("data-pen") : null;
    stress(pen ? Number(pen) : null);
  });
  document.documentElement.addEventListener("pointerleave", () => stress(null));
  document.addEventListener("change", () => stress(null));
}

function dismissTips() {
  const hideAll = () => paintedCharts.forEach((chart) => chart.hideTip());
  document.addEventListener("scroll", hideAll, { capture: true, passive: true });
  document.addEventListener("pointerdown", (event) => {
    if (event.pointerType === "touch") hideAll();
  });
}

function drawAllForPrinting() {
  for (const root of within(
    document,
    ".table, details[open] > .grid > .card:not([hidden])",
  )) {
    setInSight(root, true);
  }
}

function startViewer() {
  loadLogs();
  followFragment(logs.defaults);
  const plain = required("#plain");
  const sections = [
    ...keptSections(plain, "section.first"),
    ...overviewSection(plain),
    ...chartSections(),
    ...mediaSections(plain),
    ...keptSections(plain, "section.last"),
  ];

  const main = element("main", { tabindex: "-1" });
  fill(main, [...sections.map((section) => section.root), noMatchNote(sections)]);
  const skip = button("Skip the list of runs", () => main.focus(), { class: "skip" });
  plain.replaceWith(
    element("div", { class: "viewer" }, [skip, sidePanel(sections), main]),
  );
  // Its height decides which charts are in sight.
  for (const table of within(main, ".table")) setInSight(table, true);

  followPlace();
  followEnlarged();
  keepReloading();
  stressNamedRuns();
  dismissTips();
  playOneAtATime();
  addEventListener("beforeprint", drawAllForPrinting);
}

// The plain page is hidden while the rest loads. It comes back if the viewer fails.
document.documentElement.classList.add("loading");
document.addEventListener("DOMContentLoaded", () => {
  document.documentElement.classList.remove("loading");
  startViewer();
});
"""


if __name__ == "__main__":
    sys.exit(main())
