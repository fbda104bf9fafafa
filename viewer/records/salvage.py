"""Finding the good records that lie behind damage."""

import re
from typing import Iterator, List

from tfevents_lite import _HEADER_SIZE
from viewer.records.files import _BLOCK_SIZE, DamagedFile, _FileReader
from viewer.records.framing import _stated_length
from viewer.records.shapes import _Part, _read_parts

# A length is below 2 GiB, so the upper four of its eight bytes are zeros. Twelve zeros
# are no header, and a crash may leave millions of them.
_POSSIBLE_HEADER = re.compile(rb"(?=(?s:.{4})\0{4})(?!\0{12})")
_SEARCH_SIZE = 2**12
_MAX_REREADS = 8  # of a whole file, in the search for good records


class _Salvage:
    """Reads a file on past its damage, from the next good record."""

    def __init__(self, original: _FileReader) -> None:
        self.damage: List[DamagedFile] = []  # the first of each lost stretch
        self.lost = 0  # bytes
        self.cut_off = 0  # bytes of a last record that is not whole, which is no damage
        self._original = original
        self._read_in_vain = 0  # bytes of records that failed

    def blocks(self) -> Iterator[List[_Part]]:
        """Yield the parts of each block of good records."""
        file = self._original.from_the_start()
        resumed_at = None
        while True:
            while file.has_more():
                yield _read_parts(file)
                if file.block_size < _BLOCK_SIZE:
                    file.block_size *= 2
            if not (file.damage or file.cut_off):
                return

            failed_at = file.damage.offset if file.damage else file.offset
            resume = self._next_header(failed_at, file)
            # Failing right where we resumed only extends the same lost stretch.
            is_new_damage = failed_at != resumed_at
            if file.cut_off and resume == file.size and is_new_damage:
                self.cut_off = resume - failed_at
                return

            self.lost += resume - failed_at
            if is_new_damage:
                torn = DamagedFile(file.path, failed_at, "a record is cut off")
                self.damage.append(file.damage or torn)

            file = self._original.from_the_start()
            file.offset = resumed_at = resume
            file.block_size = _SEARCH_SIZE  # more damage may be near

    def _next_header(self, failed: int, file: _FileReader) -> int:
        """Return the offset of the next good header, or else the file's size.

        The search starts inside the record that failed: if that was torn, whole ones
        lie within its stated length. Only if the same bytes have been read over and
        over, which takes a file full of false headers, does it start after them.
        """
        with open(file.path, "rb") as stream:
            stream.seek(failed)
            length = _stated_length(stream.read(_HEADER_SIZE)) or 0
            start = failed + 1
            if failed + length < file.size:  # it fits, so all of it was checksummed
                self._read_in_vain += length
                if self._read_in_vain > _MAX_REREADS * file.size:
                    start += length

            for at in range(start, file.size, _SEARCH_SIZE):
                stream.seek(at)
                data = stream.read(min(_SEARCH_SIZE + _HEADER_SIZE, file.size - at))
                for match in _POSSIBLE_HEADER.finditer(data):
                    header = data[match.start() : match.start() + _HEADER_SIZE]
                    if _stated_length(header) is not None:
                        return at + match.start()
        return file.size
