"""The fast path for scalars: many similar events are decoded at once.

Nearly all events of a run differ from many others only in their numbers: the wall
time, the step and the values. Two records have the same shape if they are equal once
those bits are blanked. No choice of the decoder depends on a blanked bit, so what it
finds in one record of a shape, it would find in all: the same tags and metadata, and
numbers in the same places. The shape is therefore decoded once, and the numbers are
read for all records at once. Nothing here knows one writer from another.
"""

import collections
import math
from typing import Dict, Iterable, List, NamedTuple, Optional, Sequence, Tuple

from tfevents_lite import _CRC_SIZE
from viewer.records.decoder import _decode_event, _Message
from viewer.records.files import _BLOCK_SIZE, _FileReader
from viewer.records.framing import (
    _event_fields,
    _in_order,
    _locate,
    _payload,
    _SameSize,
    _value_places,
    _width,
)
from viewer.records.rows import _MORE_FOLLOWS, _TOP_BIT, _Rows, _varies
from viewer.records.tensors import _REAL_DTYPES, _number_field, _only_number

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
