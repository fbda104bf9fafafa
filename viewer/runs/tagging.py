"""Sorting the decoded records of a block into series and entries, by tag."""

import collections
import heapq
import weakref
from typing import List, MutableMapping, Tuple

from viewer.basics.names import _Filter
from viewer.records.decoder import _Message
from viewer.records.framing import _event_place, _SameSize, _value_places
from viewer.records.rows import _FloatReader, _read_varints, _Rows
from viewer.records.shapes import _Part, _Shape, _single_part
from viewer.records.tensors import _only_number
from viewer.runs.cuts import _start
from viewer.runs.points import _Batch, _LoggedEntry, _Plugins, _Points, _tagged_values
from viewer.runs.starts import _is_start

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
