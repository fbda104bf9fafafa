"""Searching a file's bytes for a pattern, to learn how far it must be decoded."""

import contextlib
from typing import Pattern

from viewer.records.files import _BLOCK_SIZE, _FileReader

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
