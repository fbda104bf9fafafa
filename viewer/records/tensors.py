"""The numbers in a decoded tensor, or in a summary's value."""

import re
import struct
from typing import List, Optional

from tfevents_lite import _DTYPES, Array
from viewer.records.decoder import _Message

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
