"""A serialized message as a dict.

This is the definition of what an event holds. The fast path is tested against it.
"""

import re
import struct
from typing import Any, Callable, Dict, Union

from tfevents_lite import (
    _DELIMITED,
    _FIXED_SIZES,
    _VARINT,
    _deeper,
    _read_varint,
    _signed,
    _split,
    _unpack_numbers,
)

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
