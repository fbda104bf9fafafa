"""Read TensorBoard event files back: standard library only, Python 3.6 and later.

    python proto_wire.py summary runs

tfevents_lite.py, which must sit beside this file, holds the writer, the CRC and the table of
message fields. Each section here uses only those above it.
"""

import functools
import math
import os
import re
import struct
import sys
import time
import warnings
from typing import (
    IO, TYPE_CHECKING, Any, Callable, Dict, Iterable, Iterator, List, NamedTuple, Optional, Pattern, Sequence, Tuple,
)

if TYPE_CHECKING or not __package__:
    import tfevents_lite as _lite
else:
    from . import tfevents_lite as _lite

__all__ = ["DamagedFile", "Point", "read_events", "read_scalars"]

_Message = Dict[str, Any]
_split, _deeper = _lite._split, _lite._deeper


# ==== Decoder ====

_CONVERTERS: Dict[str, Callable[[Any], Any]] = {
    "int": _lite._signed, "uint": int, "bool": bool, "bytes": bytes, "string": bytes.decode,
    "float": lambda data: struct.unpack("<f", data)[0],
    "double": lambda data: struct.unpack("<d", data)[0],
}


def _decode(message: str, data: bytes, found: _Message, depth: int = 1) -> _Message:
    """Add the fields in `data` to `found`. As in protobuf, a message given twice is merged."""
    for field, raw in _split(message, data):
        name, convert = field.name, _CONVERTERS.get(field.kind)
        if not field.repeated:
            found[name] = convert(raw) if convert else _decode(field.kind, raw, found.get(name, {}), _deeper(depth))
        elif not convert:
            found.setdefault(name, []).append(_decode(field.kind, raw, {}, _deeper(depth)))
        elif field.wire_type == _lite._DELIMITED or isinstance(raw, int):
            found.setdefault(name, []).append(convert(raw))
        else:  # packed; one unpacked float looks the same
            numbers = _lite._unpack_numbers(field, raw)
            varints = field.wire_type == _lite._VARINT
            found.setdefault(name, []).extend(map(convert, numbers) if varints else numbers)
    return found


def _scalar(tensor: _Message) -> Optional[float]:
    """Return the number in a one-element tensor, or None if it holds anything else."""
    dtype = next((name for name, each in _lite._DTYPES.items()
                  if each.tensorflow == tensor.get("dtype") and "complex" not in name), None)
    dims = tensor.get("tensor_shape", {}).get("dim", ())
    if dtype is None or any(dim.get("size") != 1 for dim in dims):
        return None
    data = tensor.get("tensor_content")
    if tensor.get("half_val"):
        data = struct.pack("<H", tensor["half_val"][0] & 0xFFFF)
    if data:
        whole = len(data) == _lite._DTYPES[dtype].size
        return float(_lite.Array((), dtype, data).tolist()) if whole else None
    # Our own double rides beside its float32. With no value at all, a tensor is zero.
    kinds = "double", "float", "int", "int64", "uint32", "uint64", "bool"
    return float(next((tensor[f"{k}_val"][0] for k in kinds if tensor.get(f"{k}_val")), 0))


# ==== Event files and runs ====

_START = re.compile(rb"\x3a[\x80-\xff]{0,4}[\x00-\x7f]\x08\x01")  # session_log, its length, status: START


class DamagedFile(ValueError):
    """A file cannot be read past `offset`, the start of a record."""

    def __init__(self, path: str, offset: int, cause: str) -> None:
        super().__init__(path, offset, cause)
        self.path, self.offset, self.cause = path, offset, cause

    def __str__(self) -> str:
        return f"{self.path}: offset {self.offset}: {self.cause}"


class Point(NamedTuple):
    """One point of a curve."""

    step: int
    value: float
    wall_time: float


@functools.lru_cache(maxsize=1024)
def _record_size(header: bytes) -> Optional[int]:
    """Return the length in a record's header, or None if it fails its checksum."""
    size = int.from_bytes(header[:8], "little")
    return size if header == _lite._record_header(size) else None


def _last_match(file: IO[bytes], pattern: Pattern[bytes]) -> int:
    """Return an offset past the last match of a pattern of up to 16 bytes, or 0 if there is none."""
    for start in reversed(range(0, file.seek(0, os.SEEK_END), 2**16)):
        file.seek(start)
        ends = [match.end() for match in pattern.finditer(file.read(2**16 + 16))]
        if ends:
            return start + ends[-1]
    return 0


class _Reader:
    """Reads on past a bad file, and keeps a list of what was wrong."""

    def __init__(self, progress: Optional[Callable[[str, int, int], None]] = None) -> None:
        self.damage: List[DamagedFile] = []
        self.cut_off: List[DamagedFile] = []
        self._progress = progress

    def runs(self, path: str) -> Dict[str, List[str]]:
        """Return the event files under `path` by run, named as TensorBoard names them."""
        if not os.path.isdir(path):
            os.stat(path)
            return {".": [path]}

        def unreadable(error: OSError) -> None:
            self.damage.append(DamagedFile(error.filename, 0, str(error.strerror)))

        runs, seen = {}, set()
        for folder, children, _ in os.walk(path, onerror=unreadable, followlinks=True):
            seen.add(os.path.realpath(folder))
            children[:] = sorted(name for name in children
                                 if os.path.realpath(os.path.join(folder, name)) not in seen)
            runs[os.path.relpath(folder, path).replace(os.sep, "/")] = _lite._event_files(folder)
        return {run: files for run, files in runs.items() if files}

    def events(self, path: str, only: Optional[Pattern[bytes]] = None) -> Iterator[Tuple[int, _Message]]:
        """Yield a file's events with their offsets; with `only`, just those in which it is found."""
        offset = report_at = 0
        try:
            with open(path, "rb") as file:
                end = file.seek(0, os.SEEK_END)  # what is appended from now on is left for later
                stop = _last_match(file, only) if only else end
                file.seek(0)
                while offset < stop:
                    size = _record_size(file.read(12)) if offset + 12 <= end else 0
                    if size is None:
                        raise ValueError("the length of a record fails its checksum")
                    if size > _lite._MAX_SIZE:
                        raise ValueError(f"a record claims {size} bytes, in a file of {end}")
                    if offset + size + 16 > end:
                        self.cut_off.append(DamagedFile(path, offset, "the last record is cut off"))
                        return
                    data, checksum = file.read(size), file.read(4)
                    if only is None or only.search(data):
                        if _lite.masked_crc32c(data) != int.from_bytes(checksum, "little"):
                            raise ValueError("a record fails its checksum")
                        yield offset, _decode("Event", data, {"wall_time": 0.0, "step": 0})
                    offset += size + 16
                    if offset >= report_at and self._progress:
                        self._progress(path, offset, end)
                        report_at = offset + 2**18
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            self.damage.append(DamagedFile(path, offset, cause))

    def values(self, files: List[str]) -> Iterator[Tuple[_Message, str, str, _Message]]:
        """Yield the event, tag, kind and value of all that no resume has purged from a run."""
        purges = self._purges(files)
        plugins: Dict[str, str] = {}
        for number, path in enumerate(files):
            for offset, event in self.events(path):
                while purges[-1][0] <= (number, offset):
                    purges.pop()
                for tag, kind, value in _values(event, plugins):
                    if event["step"] < purges[-1][1]:
                        yield event, tag, kind, value

    def _purges(self, files: List[str]) -> List[Tuple[Tuple[int, int], float]]:
        """Return each START's place, last first, with the lowest step of it and those after it.

        Finding them beforehand is what lets a summary stream. It is quick, as only records that
        hold the bytes of `status: START` are decoded, and a file is read no further than the last.
        """
        starts = []
        for number, path in enumerate(files):
            for offset, event in _Reader(self._progress).events(path, only=_START):
                if event.get("session_log", {}).get("status") == _lite._SESSION_START:
                    starts.append(((number, offset), event["step"]))
        purges = [((len(files), 0), math.inf)]
        for place, step in reversed(starts):
            purges.append((place, min(step, purges[-1][1])))
        return purges


def _values(event: _Message, plugins: Dict[str, str]) -> Iterator[Tuple[str, str, _Message]]:
    """Yield tag, kind and value. `plugins` remembers metadata, which may come only once."""
    if "summary" in event:
        for value in event["summary"].get("value", ()):
            tag = value.get("tag") or value.get("node_name", "")
            if "metadata" in value and tag not in plugins:
                plugins[tag] = value["metadata"].get("plugin_data", {}).get("plugin_name")
            for name, kind in _lite._LEGACY_KINDS.items():
                if name in value:
                    yield tag, kind, value
                    break
            else:
                yield tag, plugins.get(tag) or "tensor", value
    elif "tagged_run_metadata" in event:
        value = event["tagged_run_metadata"]
        yield value.get("tag", ""), "run_metadata", value
    elif "graph_def" in event:
        yield "(graph)", "graph", event


def _number(kind: str, value: _Message) -> Optional[float]:
    if kind != "scalars":
        return None
    return value["simple_value"] if "simple_value" in value else _scalar(value.get("tensor", {}))


def read_events(path: _lite._Path) -> Iterator[Dict[str, Any]]:
    """Yield the events of a file, or of a run's folder, as dicts keyed by proto field name.

    `step` and `wall_time` are always there; other fields only if they were written. A cut-off
    last record is no error. Damage ends its file, and raises DamagedFile after all good events.
    """
    path, reader = os.fsdecode(path), _Reader()
    for file in _lite._event_files(path) if os.path.isdir(path) else reader.runs(path)["."]:
        for _, event in reader.events(file):
            yield event
    if reader.damage:
        raise reader.damage[0]


def read_scalars(path: _lite._Path) -> Dict[str, Dict[str, List[Point]]]:
    """Return the curves under `path` by run and tag, without what a resume has purged.

    A damaged file gives its good points and a warning that names the file and offset.
    """
    reader = _Reader()
    runs: Dict[str, Dict[str, List[Point]]] = {}
    for run, files in reader.runs(os.fsdecode(path)).items():
        for event, tag, kind, value in reader.values(files):
            number = _number(kind, value)
            if number is not None:
                point = Point(event["step"], number, event["wall_time"])
                runs.setdefault(run, {}).setdefault(tag, []).append(point)
    for damage in reader.damage:
        warnings.warn(_printable(str(damage)), stacklevel=2)
    return runs


def _printable(text: str) -> str:
    """Spell out line breaks, escape codes and whatever else a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


# ==== Reports: each yields the lines of one command ====

_Runs = Dict[str, List[str]]
_Filter = Callable[[str], bool]


def _encodable(text: str) -> str:
    encoding = sys.stdout.encoding or "ascii"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _table(header: str, rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    """Yield aligned lines. A column whose name ends in ">" is aligned to the right."""
    names = header.split()
    cells = [[name.rstrip(">") for name in names]]
    cells += [[_encodable(_printable(str(cell))) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 60) for column in zip(*cells)]
    for row in cells:
        yield "  " + "  ".join(cell.rjust(width) if name.endswith(">") else cell.ljust(width)
                               for cell, width, name in zip(row, widths, names)).rstrip()


class _Curve:
    """A tag's statistics, in constant memory."""

    def __init__(self) -> None:
        self.count, self.steps = 0, (math.inf, -math.inf)
        self.last: Optional[float] = None
        self.low, self.high = math.inf, -math.inf
        self._means: List[float] = []  # each of `_width` finite values, but the last of `_filled`
        self._width = self._filled = 1

    def add(self, step: int, number: Optional[float]) -> None:
        self.count += 1
        self.steps = min(self.steps[0], step), max(self.steps[1], step)
        if number is None:
            return
        self.last, self.low, self.high = number, min(self.low, number), max(self.high, number)
        if not math.isfinite(number):
            return
        if self._filled == self._width:
            if len(self._means) == 24:
                self._means = [a / 2 + b / 2 for a, b in zip(self._means[::2], self._means[1::2])]
                self._width *= 2
            self._means.append(0)
            self._filled = 0
        self._filled += 1
        self._means[-1] += number / self._filled - self._means[-1] / self._filled

    def cells(self) -> List[Any]:
        cells = [self.count, "{}..{}".format(*self.steps)]
        if self.last is None:
            return cells + [""] * 4
        extremes = (self.low, self.high) if self.low <= self.high else (math.nan, math.nan)
        blocks = "".join(map(chr, range(0x2581, 0x2589)))
        levels = blocks if _encodable(blocks) == blocks else "_.-:=+*#"
        low, high = min(self._means, default=0) / 2, max(self._means, default=0) / 2
        line = "".join(levels[round((x / 2 - low) / (high - low or 1) * 7)] for x in self._means)
        return cells + [f"{number:.4g}" for number in (self.last, *extremes)] + [line]


def _summary(reader: _Reader, runs: _Runs, wanted: _Filter) -> Iterator[str]:
    for run, files in runs.items():
        curves: Dict[Tuple[str, str], _Curve] = {}
        for event, tag, kind, value in reader.values(files):
            if wanted(tag):
                curve = curves.get((tag, kind)) or curves.setdefault((tag, kind), _Curve())
                curve.add(event["step"], _number(kind, value))
        yield f"run {run}"
        rows = [[*key, *curves[key].cells()] for key in sorted(curves)]
        yield from _table("tag kind count> steps last> min> max> trend", rows) if rows else ()


def _csv_cell(text: str) -> str:
    text = _printable(text)
    if text.lstrip().startswith(("=", "+", "-", "@")):  # a spreadsheet would run it
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if set(text) & set(',;"') else text


def _scalars(reader: _Reader, runs: _Runs, wanted: _Filter) -> Iterator[str]:
    yield "run,tag,step,wall_time,value"
    for run, files in runs.items():
        for event, tag, kind, value in reader.values(files):
            number = _number(kind, value)
            if number is not None and wanted(tag):
                numbers = f"{event['step']},{event['wall_time']},{number}"
                yield f"{_csv_cell(run)},{_csv_cell(tag)},{numbers}"


def _node_row(node: _Message) -> List[Any]:
    tensors = [output.get("tensor_description", {}) for output in node.get("output", ())]
    shapes = [[dim.get("size", 0) for dim in t.get("shape", {}).get("dim", ())] for t in tensors]
    outputs = [tensor.get("allocation_description", {}) for tensor in tensors]
    memory = node.get("memory", [])
    totals = [sum(part.get(f"{name}_bytes", 0) for part in parts) for parts, name in (
        (outputs, "requested"), (outputs, "allocated"), (memory, "peak"), (memory, "live"))]
    allocators = sorted({part.get("allocator_name", "") for part in outputs + memory} - {""})
    return [node.get("node_name", ""), node.get("all_end_rel_micros", 0),
            "".join(map(str, shapes)).replace(" ", ""), *totals, ",".join(allocators)]


def _node_tables(reader: _Reader, path: str, title: str, data: bytes) -> Iterator[str]:
    try:
        devices = _decode("RunMetadata", data, {}).get("step_stats", {}).get("dev_stats", ())
    except ValueError as error:
        reader.damage.append(DamagedFile(path, 0, f"{title} is not valid RunMetadata: {error}"))
        return
    for device in devices:
        yield f"{title}, on {device.get('device', '')}"
        yield from _table("node micros> outputs requested> allocated> peak> live> allocator",
                          map(_node_row, device.get("node_stats", ())))


def _memory(reader: _Reader, runs: _Runs, wanted: _Filter) -> Iterator[str]:
    for run, files in runs.items():
        if "tfevents" not in os.path.basename(files[0]):  # it may be a bare RunMetadata
            with open(files[0], "rb") as file:
                if _record_size(file.read(12)) is None:
                    if file.seek(0, os.SEEK_END) > _lite._MAX_SIZE:
                        raise OSError(f"{files[0]}: too large to be a RunMetadata")
                    file.seek(0)
                    yield from _node_tables(reader, files[0], "the file", file.read())
                    continue
        for event, tag, kind, value in reader.values(files):
            if "run_metadata" in kind and wanted(tag):  # TensorFlow 2 wraps it in a tensor
                wrapped = value.get("tensor", {}).get("string_val", [b""])[0]
                data = value.get("run_metadata", wrapped)
                title = f"run {run}, tag {tag}, step {event['step']}"
                yield from _node_tables(reader, os.path.dirname(files[0]), title, data)


def _jsonable(value: Any) -> Any:
    """Write bytes and non-finite numbers as protobuf's JSON mapping does."""
    if isinstance(value, dict):
        return {name: _jsonable(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_jsonable(item) for item in value]
    if isinstance(value, bytes):
        import base64

        return base64.b64encode(value).decode("ascii")
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value


def _dump(reader: _Reader, runs: _Runs, wanted: _Filter) -> Iterator[str]:
    import json

    for run, files in runs.items():
        for _, event in (item for path in files for item in reader.events(path)):
            if any(map(wanted, [tag for tag, _, _ in _values(event, {})] or [""])):
                yield json.dumps({"run": run, **_jsonable(event)}, allow_nan=False)


def _verify(reader: _Reader, runs: _Runs, wanted: _Filter) -> Iterator[str]:
    paths = [path for files in runs.values() for path in files]
    count = sum(1 for path in paths for _ in reader.events(path))
    yield from map(str, reader.damage)
    yield from (f"{note}; the run is in progress or was stopped" for note in reader.cut_off)
    yield f"files: {len(paths)}, damaged: {len(reader.damage)}, good events: {count}"


# ==== Command line ====

_COMMANDS = dict(summary=_summary, scalars=_scalars, memory=_memory, dump=_dump, verify=_verify)
_HELP = """commands:
  summary  each run's tags: kind, count, steps, last, min, max and trend
  scalars  every point, as CSV
  memory   time and bytes per graph node; PATH may also be a bare RunMetadata
  dump     every event, as one JSON object a line
  verify   each damaged file, with offset and cause

The exit status is 1 if a file is damaged, and 2 if nothing could be read."""


def _arguments(argv: Optional[Sequence[str]]) -> Any:
    import argparse

    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> Any:
            self.exit(2, f"{self.prog}: {_printable(message)}; see --help\n")

    parser = Parser(prog="tfevents-lite", description="Read TensorBoard event files.", epilog=_HELP,
                    formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=list(_COMMANDS), metavar="COMMAND", help="see below")
    parser.add_argument("path", metavar="PATH", help="an event file, a run, or a folder of runs")
    for name in "run", "tag":
        parser.add_argument(f"--{name}", action="append", metavar="PATTERN",
                            help=f"only {name}s of this name; * and ? are wildcards; repeatable")
    parser.add_argument("--version", action="version", version=f"%(prog)s {_lite.__version__}")
    return parser.parse_args(argv)


def _matcher(patterns: Optional[List[str]]) -> _Filter:
    from fnmatch import fnmatchcase

    return lambda name: not patterns or any(p == name or fnmatchcase(name, p) for p in patterns)


class _Progress:
    """A line on the terminal, shown once there has been no output for a second."""

    def __init__(self) -> None:
        self._due, self._shown = time.monotonic() + 1, 0

    def show(self, path: str, done: int, size: int) -> None:
        if time.monotonic() > self._due:
            text = f"reading {ascii(path)[1:-1][-60:]} {done / size:4.0%}"
            print(f"\r{text:{self._shown}}", end="", file=sys.stderr, flush=True)
            self._due, self._shown = time.monotonic() + 0.2, max(len(text), self._shown)

    def clear(self) -> None:
        if self._shown:
            print(f"\r{'':{self._shown}}\r", end="", file=sys.stderr, flush=True)
        self._due, self._shown = time.monotonic() + 1, 0


def _main(argv: Optional[Sequence[str]] = None) -> int:
    args, progress, on_terminal = _arguments(argv), _Progress(), sys.stdout.isatty()
    reader = _Reader(progress.show if sys.stderr.isatty() else None)
    try:
        wanted = _matcher(args.run)
        runs = {run: files for run, files in reader.runs(args.path).items() if wanted(run)}
        if not runs and not reader.damage:
            raise OSError(f"{args.path}: no event files" + (" in such a run" if args.run else ""))
        for line in _COMMANDS[args.command](reader, runs, _matcher(args.tag)):
            if on_terminal:
                progress.clear()
            print(_encodable(_printable(line)))
        sys.stdout.flush()
        status, errors = int(bool(reader.damage)), list(map(str, reader.damage))
    except BrokenPipeError:  # the reader has seen enough; keep the flush at exit quiet too
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status, errors = 0, []
    except OSError as error:
        status = 2
        errors = [f"{error.filename}: {error.strerror}" if error.filename else str(error)]
    except KeyboardInterrupt:
        status, errors = 130, []
    progress.clear()
    for text in [] if (args.command, status) == ("verify", 1) else errors:
        print(f"tfevents-lite: {_printable(text)}", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(_main())
