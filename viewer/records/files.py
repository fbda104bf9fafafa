"""Reading an event file a block at a time, as it grows and up to any damage."""

import math
import os
from typing import Callable, Iterator, List, Optional

from tfevents_lite import _HEADER_SIZE, _MAX_SIZE
from viewer.records.checksums import _first_bad_checksum
from viewer.records.decoder import _decode_event, _Message
from viewer.records.framing import (
    _FRAME_SIZE,
    _frame,
    _in_order,
    _payload,
    _SameSize,
    _stated_length,
)

_BLOCK_SIZE = 2**18

_Progress = Callable[[str, int, int], None]  # takes a path, an offset and the size


class DamagedFile(ValueError):
    """The file at `path` cannot be read from `offset` on, the start of a record."""

    def __init__(self, path: str, offset: int, cause: str) -> None:
        super().__init__(path, offset, cause)
        self.path = path
        self.offset = offset
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path}: offset {self.offset}: {self.cause}"


class _ForeignFile(DamagedFile):
    """Not even the first header is good, so this is likely no event file at all."""

    def __str__(self) -> str:
        return (
            f"{self.path}: this does not begin as an event file does; if it is packed, "
            "or stands in for a file that is stored elsewhere, unpack or fetch it first"
        )


class _BadHeader(ValueError):
    """The length of a record fails its checksum."""


class _FileReader:
    """How far a file has been read, and what stopped the reading.

    Only what was there at the last `measure()` is read, so that a busy writer cannot
    keep a reader from ending. No file is held open between two blocks.
    """

    def __init__(self, path: str, progress: Optional[_Progress] = None) -> None:
        self.path = path
        self.size = 0
        self.offset = 0  # of the next record
        self.block_size = _BLOCK_SIZE
        self.damage: Optional[DamagedFile] = None  # which ends the file for good
        self.cut_off = False  # the next record is not whole, or not yet
        self._inode = 0
        self._opening = b""  # its first bytes, which hold the time of its creation
        self._progress = progress

    def measure(self) -> None:
        """Take notice of what has been appended."""
        try:
            self._inode = os.stat(self.path).st_ino
            with open(self.path, "rb") as file:
                self._opening = file.read(64)
                size = file.seek(0, os.SEEK_END)
        except OSError as error:
            self.fail(self.offset, error)
            return
        if size != self.size:
            self.size = size
            self.cut_off = False

    def from_the_start(self) -> "_FileReader":
        """Return a second reader of the same bytes."""
        other = _FileReader(self.path, self._progress)
        other.size = self.size
        return other

    def was_replaced(self) -> bool:
        """Say whether what has been read is no longer the start of the file."""
        try:
            status = os.stat(self.path)
            with open(self.path, "rb") as file:
                if file.read(len(self._opening)) != self._opening:  # as after `cp`
                    return True
        except OSError:
            return True
        return status.st_size < self.offset or status.st_ino != self._inode

    def fail(self, offset: int, error: Exception) -> None:
        """End the file at `offset`, unless it has ended before that."""
        if self.damage is None or offset < self.damage.offset:
            cause = getattr(error, "strerror", None) or str(error)
            is_foreign = offset == 0 and isinstance(error, _BadHeader)
            kind = _ForeignFile if is_foreign else DamagedFile
            self.damage = kind(self.path, offset, cause)
            self.cut_off = False

    def has_more(self, stop: float = math.inf) -> bool:
        """Say whether a record that starts before `stop` is still to be read."""
        return self.offset < min(stop, self.size) and not (self.damage or self.cut_off)

    def read_unchecked(self, stop: float = math.inf) -> List[_SameSize]:
        """Read a block of records. Only their headers are checked."""
        try:
            groups = _frame(self._read_block(stop), self.offset)
        except (OSError, ValueError) as error:
            self.fail(self.offset, error)
            return []

        self.cut_off = not groups
        self.offset += sum(len(records) * len(records[0]) for _, records in groups)
        if self._progress:
            self._progress(self.path, self.offset, self.size)
        return groups

    def read(self, stop: float = math.inf) -> List[_SameSize]:
        """Read a block of records, up to the first that fails its checksum."""
        groups = self.read_unchecked(stop)
        for group in groups:
            offset = _first_bad_checksum(group)
            if offset is not None:
                self.fail(offset, ValueError("a record fails its checksum"))

        if self.damage:
            groups = [group.before(self.damage.offset) for group in groups]
        return [group for group in groups if group.offsets]

    def events(self) -> Iterator[_Message]:
        """Yield the events that are still to be read, fully decoded."""
        while self.has_more():
            for offset, record in _in_order(self.read()):
                try:
                    event = _decode_event(_payload(record))
                except ValueError as error:
                    self.fail(offset, error)
                    return
                yield event

    def _read_block(self, stop: float) -> bytes:
        """Return bytes that hold at least the next record; none if that is cut off."""
        left = self.size - self.offset
        if left < _HEADER_SIZE:
            return b""

        with open(self.path, "rb") as file:
            file.seek(self.offset)
            length = _stated_length(file.read(_HEADER_SIZE))
            if length is None:
                raise _BadHeader("the length of a record fails its checksum")
            if length > _MAX_SIZE:
                claim = f"a record claims {length} bytes"
                raise ValueError(f"{claim}, in a file of {self.size}")
            if length + _FRAME_SIZE > left:
                return b""

            wanted = int(min(self.block_size, left, stop - self.offset))
            file.seek(self.offset)
            return file.read(max(wanted, length + _FRAME_SIZE))
