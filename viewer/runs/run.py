"""One run: its files, read in order into points, a history or hparams."""

import math
from typing import Dict, Iterator, List, Optional, Pattern, Sequence

from tfevents_lite import _HPARAMS_TAG
from viewer.basics.names import _Filter
from viewer.records.files import DamagedFile, _FileReader
from viewer.records.shapes import _read_parts
from viewer.runs.cuts import _Start, _still_in_force
from viewer.runs.endings import _FileEnd
from viewer.runs.history import _Hiding, _History
from viewer.runs.hparams import (
    _ARGS_TAG,
    _ARGS_TAGS,
    _CONFIG_TAG,
    _config,
    _config_in_text,
    _HParams,
)
from viewer.runs.points import _Batch, _LoggedEntry
from viewer.runs.starts import _end_of_last, _starts
from viewer.runs.tagging import _Tagger


class _LoggedRun:
    """The event files of one folder. Every read goes on where the last one ended."""

    def __init__(self, name: str, wanted: _Filter) -> None:
        self.name = name
        self.wanted = wanted  # the test for tags
        self.files: List[_FileReader] = []
        self.history = _History()  # filled by catch_up()
        self.problems: List[DamagedFile] = []  # with what good records hold
        self._tagger = _Tagger(wanted)
        self._ends: Dict[str, _FileEnd] = {}

    def from_the_start(self) -> "_LoggedRun":
        """Return a second reader of the same bytes."""
        other = _LoggedRun(self.name, self.wanted)
        other.files = [file.from_the_start() for file in self.files]
        return other

    def read(self) -> Iterator[_Batch]:
        """Yield all that is new, under neither rule."""
        for file in self.files:
            while file.has_more():
                yield self._next_batch(file)

    def catch_up(self, wanted: _Filter, hiding: _Hiding = _Hiding.RESTARTS) -> None:
        """Take all that is new into the history, with this test for its tags."""
        self.history.hiding = hiding
        # A placeholder is known by the config beside it.
        self._tagger.wanted = lambda tag: wanted(tag) or tag == _HPARAMS_TAG
        for index, file in enumerate(self.files):
            while file.has_more():
                self.history.add(self._next_batch(file), index)

    def ends(self) -> List[_FileEnd]:
        """Return what each file ends with, as far as read() or catch_up() has come."""
        return [self._ends.get(file.path) or _FileEnd(file.path) for file in self.files]

    def release(self) -> None:
        """Free the memory of a run that will not be read any further."""
        self.history = _History()
        self._tagger = _Tagger(self.wanted)

    def surviving(self, rewind: bool) -> Iterator[_Batch]:
        """Yield what the rewind rule leaves of the run, or else the purge rule."""
        if not rewind:
            return self._purged()
        history = _History(_Hiding.REWIND)
        for batch in self.read():
            history.add(batch)
        return history.batches()

    def configs(self) -> List[_HParams]:
        """Return the run's first config and its last, without moving its readers.

        A run without any has those in the JSON of its text `args`.
        """
        entries = self._first_and_last("hparams", [_HPARAMS_TAG], _CONFIG_TAG)
        if entries:
            return [self.config_in(entry) or {} for entry in entries]
        texts = self._first_and_last("text", _ARGS_TAGS, _ARGS_TAG)
        return [_config_in_text(entry.load()) for entry in texts]

    def _first_and_last(
        self, kind: str, tags: Sequence[str], pattern: Pattern[bytes]
    ) -> List[_LoggedEntry]:
        """Find entries. A file is decoded only as far as the pattern appears in it."""
        tagger = _Tagger(tags.__contains__)
        entries: List[_LoggedEntry] = []
        for original in self.files:
            file = original.from_the_start()
            stop = _end_of_last(pattern, file)
            while file.has_more(stop):
                found = tagger.batch(file.path, _read_parts(file, stop)).entries
                entries += [entry for entry in found if entry.kind == kind]
                del entries[1:-1]
        return entries

    def config_in(self, entry: _LoggedEntry) -> Optional[_HParams]:
        try:
            return _config(entry.load())
        except ValueError as error:
            cause = f"the hparams are malformed: {error}"
            problem = DamagedFile(entry.path, entry.offset, cause)
            if problem.args not in [known.args for known in self.problems]:
                self.problems.append(problem)
            return None

    def _next_batch(self, file: _FileReader) -> _Batch:
        parts = _read_parts(file)
        self._ends.setdefault(file.path, _FileEnd(file.path)).take(parts)
        return self._tagger.batch(file.path, parts)

    def _purged(self) -> Iterator[_Batch]:
        """Yield what no later START purges.

        The STARTs are found beforehand, so that no point has to be held back. They cut
        the files into stretches, each of which answers to some of the later STARTs.
        """
        # Each is (file, offset where it ends, those STARTs), the last stretch first.
        stretches = []
        in_force: List[_Start] = []
        for file in reversed(self.files):
            stretches.append((file, math.inf, in_force))
            for start in reversed(_starts(file)):
                in_force = _still_in_force(in_force, start)
                stretches.append((file, start.offset, in_force))

        for file, stop, in_force in reversed(stretches):
            while file.has_more(stop):
                batch = self._tagger.batch(file.path, _read_parts(file, stop))
                for start in in_force:
                    batch = batch.cut_by(start)
                yield batch
