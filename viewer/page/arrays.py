"""Rows of numbers as the page stores them for its script."""

import base64
import struct
from array import array
from typing import Dict, Sequence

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
