"""The small edition of a TensorBoard writer: standard library only, Python 3.6.1+.

    with Writer("runs/first") as writer:
        writer.add_scalar("loss", 0.25, global_step=1)

TensorBoard shows each folder that holds event files as a "run". An event file is a row
of records. Each frames one protobuf message, an Event, with little-endian numbers:

    length: u64 | masked CRC of the length: u32 | Event | masked CRC of the Event: u32

An Event's fields are 1 wall_time, 2 step, and one of: 3 file_version, first in a file;
5 summary, a list of Values, each a tag with its data; 7 session_log, for purge_step.

A Writer creates its folder, sub-folders, and files named events.out.tfevents.TIME.HOST.
It lists folders but reads no file, and deletes only an empty file of its own. A call's
records reach the operating system before it returns. It starts no thread or connection.
To upgrade, copy the full edition, one folder up in this file's project, over this file.
"""

import math
import os
import re
import struct
import time
import warnings
from array import array
from bisect import bisect_left, bisect_right
from contextlib import suppress
from functools import wraps
from io import FileIO
from socket import gethostname
from threading import RLock
from typing import Any, Callable, Dict, List, Mapping, Optional, Set, Tuple, TypeVar

__version__ = "1.3.0"
__all__ = ["SummaryWriter", "Writer", "crc32c", "masked_crc32c"]

# ---- Protobuf (https://protobuf.dev/programming-guides/encoding/) ----
# A message is its fields, joined. A field is a key, then its content. The key holds the
# field's number, from TensorBoard's .proto files, and one of these wire types:
_VARINT, _FLOAT64, _DELIMITED, _FLOAT32 = 0, 1, 2, 5
_BYTE = [bytes([number]) for number in range(256)]  # quicker than making each anew


def _varint(number: int) -> bytes:
    """Seven bits to a byte, the lowest first. The eighth says that more will follow."""
    if number < 0x80:
        return _BYTE[number]
    return _BYTE[(number & 0x7F) | 0x80] + _varint(number >> 7)


def _field(number: int, value: "int | float | str | bytes") -> bytes:
    """The type of the value chooses the wire type. An inner message is just bytes."""
    key = number << 3  # a varint, but of one byte for all the numbers in this file
    if isinstance(value, bytes):
        return _BYTE[key | _DELIMITED] + _varint(len(value)) + value
    if isinstance(value, int):
        return _BYTE[key | _VARINT] + _varint(value % 2**64)  # in two's complement
    if isinstance(value, float):
        return struct.pack("<Bd", key | _FLOAT64, value)
    return _field(number, value.encode("utf-8", "backslashreplace"))


# ---- CRC-32C (RFC 3720, appendix B.4), and records ----
_POLYNOMIAL = 0x82F63B78  # Castagnoli's, with its bits reversed; zlib has another
_MASK_DELTA = 0xA282EAD8
_CRC_TABLE = list(range(256))  # becomes each byte's remainder, in a step for each bit
for _ in range(8):
    _CRC_TABLE = [(crc >> 1) ^ (_POLYNOMIAL if crc & 1 else 0) for crc in _CRC_TABLE]


def crc32c(data: bytes) -> int:
    """Return the CRC-32C of a bytes-like object."""
    crc = 0xFFFFFFFF
    for byte in memoryview(data).tobytes():
        crc = _CRC_TABLE[(crc & 0xFF) ^ byte] ^ (crc >> 8)
    return crc ^ 0xFFFFFFFF


def masked_crc32c(data: bytes) -> int:
    """Return the CRC as a record holds it: rotated right by 15 bits, then offset."""
    crc = crc32c(data)
    return (((crc >> 15) | (crc << 17)) + _MASK_DELTA) % 2**32


_SIZE_CRCS = [masked_crc32c(struct.pack("<Q", n)) for n in range(256)]  # to save time


def _record(content: bytes, step: int = 0, walltime: Any = None) -> bytes:
    """Frame an Event (event.proto). `content` is its field 3, 5 or 7, encoded."""
    seconds = time.time() if walltime is None else _number("walltime", walltime)
    if not math.isfinite(seconds):  # TensorBoard would give up on the file
        raise ValueError(f"walltime must be finite, got {seconds}")
    event = _field(1, seconds) + _field(2, step) + content
    size = len(event)
    if size >= 2**31:
        raise ValueError(f"{size} bytes are past protobuf's limit of 2 GiB")
    crc = _SIZE_CRCS[size] if size < 256 else masked_crc32c(struct.pack("<Q", size))
    header = struct.pack("<QI", size, crc)
    return header + event + struct.pack("<I", masked_crc32c(event))


# ---- Input: numbers, lists, and whatever has tolist() or item() ----
_UPGRADE = "the full edition of tfevents_lite.py has more, and can replace this file"


def _plain(value: Any) -> Any:
    """Turn any library's array or scalar into Python's lists and numbers."""
    # torch's DTensor (placements) and DeepSpeed (ds_numel) split tensors among ranks.
    placements = getattr(value, "placements", [])
    is_sharded = not all(placement.is_replicate() for placement in placements)
    is_emptied = hasattr(value, "ds_numel") and value.ds_numel != value.numel()
    if is_sharded or is_emptied:
        raise ValueError("this rank holds a part of the tensor; log its full_tensor()")
    if getattr(getattr(value, "dtype", None), "kind", "") in ("m", "M"):
        raise TypeError(f"a NumPy time would pass for an integer; {_UPGRADE}")
    if hasattr(type(value), "tolist"):
        return (value.to_local() if placements else value).tolist()
    return value.item() if hasattr(type(value), "item") else value


def _array(value: Any) -> Tuple[Tuple[int, ...], List[float]]:
    """Return the shape of an array, and all of its numbers in one list."""
    items = value if type(value) is list else _plain(value)  # a list is plain already
    if isinstance(items, (int, float)):
        return (), [items]
    if not isinstance(items, (list, tuple, range)):
        raise TypeError(f"expected numbers, got {type(value).__name__}")
    if set(map(type, items)) <= {float, int, bool}:  # an innermost row
        return (len(items),), list(items)
    shapes, rows = zip(*[_array(item) for item in items])
    if len(set(shapes)) > 1:
        raise ValueError(f"ragged rows, of shapes {sorted(set(shapes))}")
    return (len(rows), *shapes[0]), [number for row in rows for number in row]


def _float(number: float) -> float:
    try:
        return float(number)
    except OverflowError:  # an integer past 1e308
        return math.inf if number > 0 else -math.inf


def _number(name: str, value: Any) -> float:
    """Return a number, or the only one in an array, as a float."""
    if isinstance(value, (int, float)):
        return _float(value)
    with suppress(TypeError):
        _, numbers = _array(value)
        if len(numbers) == 1:
            return _float(numbers[0])
    raise TypeError(f"{name!r} must be one number, got {type(value).__name__}")


def _step(given: Any) -> int:
    step = given if type(given) is int else _plain(given)
    if not isinstance(step, (int, float)) or not -(2**63) <= step < 2**63:
        raise ValueError(f"a step must be an int64, not NaN or infinity: got {given!r}")
    return int(step)


def _by_name(mapping: Mapping[Any, Any]) -> Dict[str, Any]:
    if not isinstance(mapping, Mapping):
        raise TypeError(f"expected a mapping, got {type(mapping).__name__}")
    named = {str(key): value for key, value in mapping.items()}
    if len(named) < len(mapping):
        raise ValueError(f"a name occurs twice among {list(mapping)}")
    return named


# ---- Values (summary.proto): a pure encoder for each kind of data ----
_PNG_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}  # by number of channels: grey, RGB, RGBA
# The edges of TensorFlow's and torch's buckets: 1e-12 to 1e20 by 10%, and their mirror.
_POSITIVE = [1e-12]
while _POSITIVE[-1] * 1.1 < 1e20:
    _POSITIVE.append(_POSITIVE[-1] * 1.1)
_EDGES = [-edge for edge in reversed(_POSITIVE)] + [0.0] + _POSITIVE
# TensorBoard's pages keep tags as keys of JavaScript objects, which already have these.
_RESERVED = {"__proto__", "constructor", "hasOwnProperty", "isPrototypeOf", "valueOf"}
_RESERVED |= {"propertyIsEnumerable", "toLocaleString", "toString"}


class _Value:
    """A Value, encoded. `flaws` are warnings. With no `fields`, nothing is written."""

    def __init__(self, tag: str, kind: str, fields: bytes, *flaws: str) -> None:
        if not isinstance(tag, str):
            raise TypeError(f"a tag must be a str, got {type(tag).__name__}")
        self.tag, self.kind, self.flaws = tag, kind, list(flaws)
        if tag.partition("/")[0] in _RESERVED:
            self.flaws.append("this name blanks TensorBoard's pages; choose another")
        message = _field(1, tag.encode("utf-8")) + fields  # Value.tag comes first
        self.summary = _field(1, message) if fields else b""  # a Summary of one Value


def _scalar(tag: str, value: Any) -> _Value:
    (number,) = array("f", [_number(tag, value)])  # past float32, it becomes infinite
    simple_value = struct.pack("<Bf", (2 << 3) | _FLOAT32, number)  # field 2
    return _Value(tag, "scalars", simple_value)


def _text(tag: str, text: str) -> _Value:
    if not isinstance(text, str):
        raise TypeError(f"expected a str, got {type(text).__name__}")
    tensor = _field(1, 7)  # dtype: DT_STRING
    tensor += _field(2, _field(2, _field(1, 1)))  # tensor_shape: [1]
    tensor += _field(8, text)  # string_val
    metadata = _field(9, _field(1, _field(1, "text")))  # plugin_data.plugin_name
    return _Value(tag + "/text_summary", "text", _field(8, tensor) + metadata)


def _histogram(tag: str, data: Any) -> _Value:
    _, numbers = _array(data)
    values = sorted(filter(math.isfinite, map(_float, numbers)))
    flaws = ["NaN and infinity are left out"] if len(values) < len(numbers) else []
    if not values:
        return _Value(tag, "histograms", b"", *(flaws or ["the data is empty"]))

    # A bucket is known by its right edge, its limit. Keep those that the values span,
    # and one before them, whose limit tells TensorBoard where the first begins.
    low, high = values[0], values[-1]
    first = max(bisect_right(_EDGES[:-1], low) - 1, 0)
    limits = _EDGES[first : bisect_right(_EDGES, high) + 1]
    if high > limits[-1]:  # past the last edge
        limits.append(high)
    below = [bisect_left(values, limit) for limit in limits[:-1]] + [len(values)]
    counts = [upper - lower for lower, upper in zip([0] + below, below)]

    histo = _field(1, low) + _field(2, high)  # min, max
    histo += _field(3, float(len(values))) + _field(4, sum(values))  # num, sum
    histo += _field(5, sum(value * value for value in values))  # sum_squares
    histo += _field(6, struct.pack(f"<{len(limits)}d", *limits))  # bucket_limit
    histo += _field(7, struct.pack(f"<{len(counts)}d", *counts))  # bucket
    return _Value(tag, "histograms", _field(5, histo), *flaws)  # Value.histo


def _image(tag: str, data: Any, axes: str) -> _Value:
    shape, numbers = _array(data)
    if not numbers:
        return _Value(tag, "images", b"", "the data is empty")
    sizes = dict(zip(axes, shape))
    channels = sizes.get("C", 1)
    if len(shape) != len(axes) or channels not in _PNG_COLOUR_TYPES:
        raise ValueError(f"expected {axes} with 1, 3 or 4 channels, got shape {shape}")

    if set(map(type, numbers)) not in ({int}, {int, bool}):  # 0..1 becomes 0..255
        scaled = [number * 255 for number in array("f", map(_float, numbers))]
        numbers = array("f", scaled).tolist()  # rounded in float32, as torch does
    pixels = bytearray(int(min(number, 255)) if number > 0 else 0 for number in numbers)
    if axes == "CHW":  # PNG keeps the channels of a pixel together
        planes, area = bytes(pixels), sizes["H"] * sizes["W"]
        for channel in range(channels):
            pixels[channel::channels] = planes[channel * area : (channel + 1) * area]
    image = _field(1, sizes["H"]) + _field(2, sizes["W"])  # height, width
    image += _field(3, channels)  # colorspace
    image += _field(4, _png(bytes(pixels), sizes["H"], sizes["W"], channels))
    return _Value(tag, "images", _field(4, image))  # Value.image


def _png(pixels: bytes, height: int, width: int, channels: int) -> bytes:
    """See https://www.w3.org/TR/png-3/. Each row begins with its filter: 0, none."""
    import zlib  # only here, as some builds of Python lack it

    size = width * channels
    rows = b"".join(b"\0" + pixels[y * size : (y + 1) * size] for y in range(height))
    header = struct.pack(">IIBBxxx", width, height, 8, _PNG_COLOUR_TYPES[channels])
    png = b"\x89PNG\r\n\x1a\n"
    for name, data in (b"IHDR", header), (b"IDAT", zlib.compress(rows)), (b"IEND", b""):
        checksum = struct.pack(">I", zlib.crc32(name + data))
        png += struct.pack(">I", len(data)) + name + data + checksum
    return png


def _config(hparams: Any) -> _Value:
    """See plugins/hparams/plugin_data.proto. TensorBoard works out the columns."""
    pairs = b""
    for name, given in _by_name(hparams).items():
        items = given if type(given) in (list, tuple) else [given]
        is_builtin = set(map(type, items)) <= {bool, int, float, str, type(None)}
        value = _plain(given)  # None for a masked value, which is refused below
        is_exact = isinstance(value, int) and abs(value) <= 2**53  # as a float64
        if isinstance(value, bool):
            field = _field(4, value)  # bool_value
        elif is_exact or (isinstance(value, float) and math.isfinite(value)):
            field = _field(2, float(value))  # number_value
        elif is_builtin or isinstance(value, (int, float, str, os.PathLike)):
            field = _field(3, str(value))  # string_value; also for NaN and infinity
        else:
            raise TypeError(f"{name!r} cannot be a {type(given).__name__}; {_UPGRADE}")
        pairs += _field(1, _field(1, name) + _field(2, field))  # an entry of a map
    content = _field(3, pairs)  # session_start_info
    plugin_data = _field(1, "hparams") + _field(2, content)  # plugin_name, content
    metadata = _field(9, _field(1, plugin_data))
    return _Value("_hparams_/session_start_info", "hparams", metadata)


# ---- Runs: folders and their event files ----
_LOCKS: Dict[int, RLock] = {}


def _lock() -> RLock:
    """Return this process's lock. A forked child's copy of another may be held."""
    return _LOCKS.setdefault(os.getpid(), RLock())


class _Run:
    """One folder, and what a writer has logged to it."""

    def __init__(self, folder: str, suffix: str, stays_open: bool) -> None:
        self.folder, self.suffix, self.stays_open = folder, suffix, stays_open
        self.config = b""  # the hparams that were logged here, encoded
        self.steps: Dict[str, int] = {}  # each tag's last step
        self.kinds: Dict[str, str] = {}  # each tag's first kind, the only one shown
        self.warned: Set[Tuple[str, str]] = set()  # each a tag and a flaw
        self.files: Dict[int, FileIO] = {}  # by process id: a child has its own
        self.files_made = 0  # if the folder holds more, another writer has been here

    def log(self, values: List[_Value], step: Any, walltime: Any) -> None:
        """Write values as one Event. Only then remember them, and warn of flaws."""
        summary = b"".join([value.summary for value in values])  # joined, they merge
        with _lock():
            if step is None:  # one past the last of these tags; 0 for new ones
                step = 1 + max([self.steps.get(v.tag, -1) for v in values], default=0)
            step = _step(step)
            if summary:
                self.append(_record(_field(5, summary), step, walltime))
            for value in values:
                if value.summary:
                    self.steps[value.tag] = step
                    kind = self.kinds.setdefault(value.tag, value.kind)
                    if kind != value.kind:
                        cause = f"it holds {kind}, so TensorBoard will drop its"
                        value.flaws.append(f"{cause} {value.kind}")
                for flaw in value.flaws:
                    if (value.tag, flaw) not in self.warned:
                        self.warned.add((value.tag, flaw))
                        warnings.warn(f"tag {value.tag!r}: {flaw}", stacklevel=4)

    def purge(self, step: int) -> None:
        """Hide all from this step on. Twice: TensorBoard skips a run's first START."""
        self.append(2 * _record(_field(7, _field(1, 1)), step))  # session_log: START

    def append(self, records: bytes) -> None:
        """Write to this process's file. If that fails, the next call starts another."""
        process = os.getpid()
        file = self.files.get(process)
        if file is None:
            file = self.new_file()
            self.files_made += 1
            records = _record(_field(3, "brain.Event:2")) + records  # file_version
        elif file.closed:  # by the last line of this method
            file = self.files[process] = FileIO(file.name, "a")
        try:
            while records:  # a write may take only a part
                records = records[file.write(records) :]
        except BaseException:  # TensorBoard reads nothing past a torn record
            self.files.pop(process, file).close()
            if not os.path.getsize(file.name):  # else a full disk piles up empty files
                os.remove(file.name)
            raise
        if self.files.setdefault(process, file) is not file:  # made by a signal handler
            del self.files[process]  # either may sort last, so go on in a new file
        if not self.stays_open:
            file.close()

    def new_file(self) -> FileIO:
        """TensorBoard reads files in the order of their names: this one sorts last."""
        os.makedirs(self.folder, exist_ok=True)
        stamp = max(int(time.time()), max(self.stamps(), default=0) + 1)
        name = f"events.out.tfevents.{stamp:010d}.{gethostname()}{self.suffix}"
        with suppress(FileExistsError):
            return FileIO(os.path.join(self.folder, name), "x")  # never over another
        return self.new_file()  # another process was quicker

    def stamps(self) -> List[int]:
        """Return the time in the name of each event file here, whoever wrote it."""
        names = os.listdir(self.folder) if os.path.exists(self.folder) else []
        matches = [re.search(r"\.tfevents\.([0-9]{10})", name) for name in names]
        return [int(match[1]) for match in matches if match]


# ---- Writer ----
_Method = TypeVar("_Method", bound=Callable[..., None])
# Escaped in a folder's name: control characters, "." and "..", and "tfevents", which
# TensorBoard would take for an event file. Each match is one character.
_UNSAFE = r"[\0-\x1f\x7f]|^\.(?=\.?$)|(?<=tf)e(?=vents)"
if os.name == "nt":  # also reserved characters, a last dot or space, and devices
    _UNSAFE += r'|[\\:*?"<>|]|[. ]$'
    _UNSAFE += r"|(?i:^(?=(con|conin\$|conout\$|prn|aux|nul|com\w|lpt\w) *(\.|$)).)"


def _with_clear_errors(method: _Method) -> _Method:
    """Refuse the options that a method lacks, and name its tag in its errors."""
    names = method.__code__.co_varnames[: method.__code__.co_argcount]  # self, tag...

    @wraps(method)
    def call(*args: Any, **options: Any) -> None:
        if len(args) > len(names) or (options and options.keys() - names):
            raise TypeError(f"{method.__name__} takes only {names[1:]}; {_UPGRADE}")
        try:
            method(*args, **options)
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            tag = args[1] if len(args) > 1 else options.get(names[1])
            subject = f"tag {tag!r}" if names[1].endswith("tag") else method.__name__
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"{subject}: {error}") from error

    return call  # type: ignore[return-value]


class Writer:
    """Writes a run for TensorBoard, as torch's SummaryWriter does.

    The default `log_dir` is runs/DATE_HOST plus `comment`. `purge_step` hides what
    earlier files hold from that step on. `max_queue` and `flush_secs` are unused.

    A `global_step` of None is one past the tag's last, and a `walltime` of None is now.
    A wrong call raises TypeError or ValueError and writes nothing. After an OSError, as
    from a full disk, logging can go on. Threads and forked children may log.
    """

    @_with_clear_errors
    def __init__(
        self,
        log_dir: Any = None,
        comment: str = "",
        purge_step: Optional[int] = None,
        max_queue: int = 10,
        flush_secs: Optional[float] = 120,
        filename_suffix: str = "",
    ) -> None:
        default = f"runs/{time.strftime('%b%d_%H-%M-%S')}_{gethostname()}{comment}"
        folder = os.fsdecode(log_dir or default)
        if re.match(r"([\w+.-]{2,}:)+[/\\]", folder):  # s3://, but not C:/
            raise ValueError(f"log_dir {folder!r} is a URL; log to a local folder")
        if os.path.dirname(filename_suffix):
            raise ValueError(f"filename_suffix {filename_suffix!r} cannot hold a path")
        self.log_dir = os.path.abspath(folder)
        self._run = _Run(self.log_dir, filename_suffix, stays_open=True)
        self._sub_runs: Dict[str, _Run] = {}  # by name
        self._charts: Dict[str, int] = {}  # the last step of each tag of add_scalars
        self._last_trial = 1  # the run without a number counts as the first
        self._purge_steps = {}  # by process, as a forked child must not purge again
        if purge_step is not None:
            self._purge_steps[os.getpid()] = _step(purge_step)
            self._run.purge(_step(purge_step))
        os.makedirs(self.log_dir, exist_ok=True)

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getattr__(self, name: str) -> object:
        raise AttributeError(f"this Writer has no {name!r}; {_UPGRADE}")

    def get_logdir(self) -> str:
        return self.log_dir

    @_with_clear_errors
    def flush(self) -> None:
        """Do nothing, as nothing is ever held back."""

    def close(self) -> None:
        """Close the files. Repeatable; a later event starts a new one."""
        with _lock():
            for run in [self._run, *self._sub_runs.values()]:
                while run.files:
                    run.files.popitem()[1].close()

    @_with_clear_errors
    def add_scalar(
        self, tag: str, scalar_value: Any, global_step: Any = None, walltime: Any = None
    ) -> None:
        """Log a number, or an array of one, as float32. What overflows is infinite."""
        self._run.log([_scalar(tag, scalar_value)], global_step, walltime)

    @_with_clear_errors
    def add_metrics(
        self, metrics: Mapping[Any, Any], global_step: Any = None, walltime: Any = None
    ) -> None:
        """Log each number of a flat mapping under its own tag. None is skipped."""
        named = _by_name(metrics)
        values = [_scalar(tag, named[tag]) for tag in named if named[tag] is not None]
        self._run.log(values, global_step, walltime)

    @_with_clear_errors
    def add_scalars(
        self,
        main_tag: str,
        tag_scalar_dict: Mapping[Any, Any],
        global_step: Any = None,
        walltime: Any = None,
    ) -> None:
        """Log several curves to one chart, each in a sub-run named MAIN_TAG_KEY."""
        numbers = _by_name(tag_scalar_dict).items()
        values = {key: _scalar(main_tag, _number(key, each)) for key, each in numbers}
        with _lock():
            following = self._charts.get(main_tag, -1) + 1
            step = _step(following if global_step is None else global_step)
            runs = [self._sub_run(f"{main_tag.replace('/', '_')}_{k}") for k in values]
            for run, value in zip(runs, values.values()):
                if os.getpid() in self._purge_steps and not run.steps:  # its first use
                    _record(b"", step, walltime)  # just to refuse a bad walltime first
                    run.purge(self._purge_steps[os.getpid()])
                run.log([value], step, walltime)
            self._charts[main_tag] = step

    @_with_clear_errors
    def add_text(
        self, tag: str, text_string: str, global_step: Any = None, walltime: Any = None
    ) -> None:
        """Log Markdown, under TAG/text_summary."""
        self._run.log([_text(tag, text_string)], global_step, walltime)

    @_with_clear_errors
    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: Any = None,
        bins: str = "tensorflow",
        walltime: Any = None,
    ) -> None:
        """Log the distribution of an array's finite values, in the default bins."""
        if not isinstance(bins, str) or bins != "tensorflow":
            raise TypeError(f"only the default bins are here; {_UPGRADE}")
        self._run.log([_histogram(tag, values)], global_step, walltime)

    @_with_clear_errors
    def add_image(
        self,
        tag: str,
        img_tensor: Any,
        global_step: Any = None,
        walltime: Any = None,
        dataformats: str = "CHW",
    ) -> None:
        """Log an array. Floats and bools are clipped to 0..1, integers to 0..255."""
        if dataformats not in ("CHW", "HWC", "HW"):
            raise TypeError(f"dataformats must be CHW, HWC or HW; {_UPGRADE}")
        self._run.log([_image(tag, img_tensor, dataformats)], global_step, walltime)

    @_with_clear_errors
    def add_hparams(
        self,
        hparam_dict: Mapping[Any, Any],
        metric_dict: Optional[Mapping[Any, Any]] = None,
        hparam_domain_discrete: object = None,  # unused: TensorBoard infers it
        run_name: Optional[str] = None,
        global_step: Any = None,
    ) -> None:
        """Log a config, and final metrics, to this run or to the sub-run `run_name`."""
        config = _config(hparam_dict)
        metrics = _by_name({} if metric_dict is None else metric_dict)
        values = [_scalar(tag, value) for tag, value in metrics.items()]
        step = None if global_step is None else _step(global_step)
        with _lock():
            run = self._run_for(config, str(run_name or ""), bool(values))
            run.log([config], 0, None)
            run.config = config.summary
            for value in values:  # a step that goes back would erase the curve
                goes_back = step is not None and step < run.steps.get(value.tag, -1)
                run.log([value], None if goes_back else step, None)

    def _run_for(self, config: _Value, name: str, has_metrics: bool) -> _Run:
        """Return the run called `name`, or a numbered trial if data would be hidden."""
        is_main = os.path.normpath(os.path.join(self.log_dir, name)) == self.log_dir
        run = self._run if is_main else self._sub_run(name)
        # A run shows only its first config, and metrics could erase another writer's.
        has_room = not run.config or (name and run.config == config.summary)
        if has_room and not (has_metrics and len(run.stamps()) > run.files_made):
            return run
        stem = "hparams" if is_main else name
        while True:
            self._last_trial += 1
            trial = self._sub_run(f"{stem}-{self._last_trial}")
            with suppress(FileExistsError):  # that number is taken
                os.makedirs(trial.folder)
                self._sub_runs[name] = trial  # from now on, the name means the trial
                return trial

    def _sub_run(self, name: str) -> _Run:
        """Slashes in the name nest its folder, but nothing leads out of log_dir."""
        if name not in self._sub_runs:
            if name.lower() in map(str.lower, self._sub_runs):
                raise ValueError(f"{name!r} differs from another run only in case")
            folder = self.log_dir
            for part in name.split("/"):
                safe = re.sub(_UNSAFE, lambda bad: f"%{ord(bad[0]):02x}", part) or "%"
                if len(safe.encode("utf-8")) > 255:
                    raise ValueError(f"{part!r} is past a folder name's 255 bytes")
                folder = os.path.join(folder, os.fsdecode(safe.encode("utf-8")))
            stays_open = len(self._sub_runs) < 32  # descriptors are scarce
            self._sub_runs[name] = _Run(folder, self._run.suffix, stays_open)
        return self._sub_runs[name]


SummaryWriter = Writer
