"""Finding a few entries, such as hparams, without decoding the rest of a run."""

from typing import Dict, List, Pattern, Sequence

from viewer.records.files import _FileReader
from viewer.records.patterns import _end_of_last
from viewer.records.shapes import _read_parts
from viewer.runs.points import _LoggedEntry
from viewer.runs.tagging import _Tagger


class _FileLookup:
    """How far one file has been searched, and its first and last entry so far."""

    def __init__(self, path: str) -> None:
        self.reader = _FileReader(path)
        self.stop = 0  # no record from here on holds the pattern
        self.found: List[_LoggedEntry] = []


class _Lookup:
    """A run's entries of one kind under some tags, whose bytes match `pattern`.

    A file is decoded only as far as the pattern appears in it, and searched only once.
    """

    def __init__(self, kind: str, tags: Sequence[str], pattern: Pattern[bytes]) -> None:
        self._kind = kind
        self._pattern = pattern
        self._tagger = _Tagger(tags.__contains__)
        self._files: Dict[str, _FileLookup] = {}

    def first_and_last(self, files: List[_FileReader]) -> List[_LoggedEntry]:
        """Return none, one or two. The given readers do not move."""
        entries = [entry for file in files for entry in self._found_in(file)]
        del entries[1:-1]
        return entries

    def _found_in(self, file: _FileReader) -> List[_LoggedEntry]:
        known = self._files.setdefault(file.path, _FileLookup(file.path))
        reader = known.reader
        if reader.size != file.size:
            last = _end_of_last(self._pattern, file, searched=reader.size)
            known.stop = max(known.stop, last)
            reader.size = file.size
            reader.cut_off = False

        while reader.has_more(known.stop):
            batch = self._tagger.batch(file.path, _read_parts(reader, known.stop))
            known.found += [each for each in batch.entries if each.kind == self._kind]
            del known.found[1:-1]
        return known.found
