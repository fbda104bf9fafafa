"""`copy`: new event files with only what is wanted, and without damage."""

import argparse
import contextlib
import os
from typing import Dict, Iterable, Iterator, List, Optional, Set, Tuple

from tfevents_lite import _STEP_KEY, _TIME_KEY, _delimited, _record
from viewer.analysis.media import _at_even_steps
from viewer.basics.names import _UNTAGGED
from viewer.basics.wording import _counted, _Refusal
from viewer.commands.command import _Command
from viewer.commands.options import _media_limit
from viewer.commands.output import _destination, _write_inside
from viewer.records.files import _FileReader
from viewer.records.framing import _event_fields, _locate, _value_places
from viewer.records.salvage import _Salvage
from viewer.records.shapes import _Part
from viewer.runs.history import _Hiding, _History
from viewer.runs.logs import _Logs, _require_a_tag
from viewer.runs.points import _Plugins, _tagged_values, _Value
from viewer.runs.run import _LoggedRun
from viewer.runs.search import _USUAL_PREFIX, _is_event_name, _lies_in
from viewer.runs.tagging import _Tagger
from viewer.terminal.console import _Console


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
