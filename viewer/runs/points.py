"""What a run logs: series of numbers, and entries for all else, each with its tag."""

import bisect
import collections
import contextlib
from typing import List, MutableMapping, NamedTuple, Sequence

from tfevents_lite import _LEGACY_KINDS
from viewer.basics.sequences import _ascends, _picked
from viewer.records.decoder import _decode, _decode_event, _Message
from viewer.records.framing import _width
from viewer.runs.cuts import _Start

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
