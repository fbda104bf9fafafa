"""One run: its files, read in order into points, a history or hparams."""

import math
from typing import Dict, Iterator, List, Optional, Set, Tuple

from tfevents_lite import _HPARAMS_TAG
from viewer.basics.names import _Filter
from viewer.records.files import DamagedFile, _FileReader
from viewer.records.shapes import _read_parts
from viewer.runs.cuts import _Start, _still_in_force
from viewer.runs.endings import _FileEnd
from viewer.runs.history import _Hiding, _History
from viewer.runs.hparams import (
    _ARGS_PATTERN,
    _ARGS_TAGS,
    _CONFIG_PATTERN,
    _config,
    _config_in_text,
    _HParams,
)
from viewer.runs.lookup import _Lookup
from viewer.runs.points import _Batch, _LoggedEntry
from viewer.runs.starts import _starts
from viewer.runs.tagging import _Tagger

_BATCHES_HELD = 8  # by catch_up_on_ends(), before it forgets their middle


class _LoggedRun:
    """The event files of one folder. Every read goes on where the last one ended."""

    def __init__(self, name: str, wanted: _Filter) -> None:
        self.name = name
        self.wanted = wanted  # the test for tags
        self.files: List[_FileReader] = []
        self.history = _History()  # filled by catch_up()
        # With what good records hold; by path, offset and cause.
        self.problems: Dict[Tuple[object, ...], DamagedFile] = {}
        self._tagger = _Tagger(wanted)
        self._ends: Dict[str, _FileEnd] = {}
        self._hparams = _Lookup("hparams", [_HPARAMS_TAG], _CONFIG_PATTERN)
        self._args = _Lookup("text", _ARGS_TAGS, _ARGS_PATTERN)

    def from_the_start(self) -> "_LoggedRun":
        """Return a second reader of the same bytes."""
        other = _LoggedRun(self.name, self.wanted)
        other.files = [file.from_the_start() for file in self.files]
        return other

    def read(self) -> Iterator[_Batch]:
        """Yield all that is new, under neither rule."""
        return (batch for batch, _ in self._new_batches())

    def catch_up(self, wanted: _Filter, hiding: _Hiding = _Hiding.RESTARTS) -> None:
        """Take all that is new into the history, with this test for its tags."""
        self.history.hiding = hiding
        self._want(wanted)
        for batch, index in self._new_batches():
            self.history.add(batch, index)

    def catch_up_on_ends(self) -> None:
        """The same, but the history keeps only how each curve begins and ends.

        Where a START has cut a curve, its new end is among what was forgotten. Unless
        the curve has gone on, the run is then read again, with its STARTs known.
        """
        self._want(self.wanted)
        self._keep_ends(self._new_batches())
        if self.history.ends_at_a_cut():
            again = self.from_the_start()
            again._want(self.wanted)
            self.history = _History()
            self._keep_ends(again._purged())

    def scalar_tags(self) -> Set[str]:
        """Read the run once more, for the tags of all its scalars, wanted or not."""
        again = self.from_the_start()
        again._want(lambda tag: True)
        return {series.tag for batch in again.read() for series in batch.curves()}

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
            return (batch for batch, _ in self._purged())
        history = _History(_Hiding.REWIND)
        for batch in self.read():
            history.add(batch)
        return history.batches()

    def configs(self) -> List[_HParams]:
        """Return the run's first config and its last, without moving its readers.

        A run without any has those in the JSON of its text `args`.
        """
        entries = self._hparams.first_and_last(self.files)
        if entries:
            return [self.config_in(entry) or {} for entry in entries]
        texts = self._args.first_and_last(self.files)
        return [_config_in_text(entry.load()) for entry in texts]

    def config_in(self, entry: _LoggedEntry) -> Optional[_HParams]:
        try:
            return _config(entry.load())
        except ValueError as error:
            cause = f"the hparams are malformed: {error}"
            self.note_problem(DamagedFile(entry.path, entry.offset, cause))
            return None

    def note_problem(self, problem: DamagedFile) -> None:
        """Keep it once, however often the same record is read."""
        self.problems.setdefault(problem.args, problem)

    def _want(self, wanted: _Filter) -> None:
        # A placeholder is known by the config beside it.
        self._tagger.wanted = lambda tag: wanted(tag) or tag == _HPARAMS_TAG

    def _keep_ends(self, batches: Iterator[Tuple[_Batch, int]]) -> None:
        count = 0
        for count, (batch, index) in enumerate(batches, 1):
            self.history.add(batch, index)
            if count % _BATCHES_HELD == 0:
                self.history.forget_middle()
        if count % _BATCHES_HELD:
            self.history.forget_middle()

    def _new_batches(self) -> Iterator[Tuple[_Batch, int]]:
        """Yield each with the index of its file."""
        for index, file in enumerate(self.files):
            end = self._ends.setdefault(file.path, _FileEnd(file.path))
            while file.has_more():
                parts = _read_parts(file)
                end.take(parts)
                batch = self._tagger.batch(file.path, parts)
                del parts  # or this block would be held while the next is read
                yield batch, index

    def _purged(self) -> Iterator[Tuple[_Batch, int]]:
        """Yield what no later START purges, with the index of its file.

        The STARTs are found beforehand, so that no point has to be held back. They cut
        the files into stretches, each of which answers to some of the later STARTs.
        """
        # Each is (file's index, offset where it ends, those STARTs), the last first.
        stretches = []
        in_force: List[_Start] = []
        for index, file in reversed(list(enumerate(self.files))):
            stretches.append((index, math.inf, in_force))
            for start in reversed(_starts(file)):
                in_force = _still_in_force(in_force, start)
                stretches.append((index, start.offset, in_force))

        for index, stop, in_force in reversed(stretches):
            file = self.files[index]
            while file.has_more(stop):
                batch = self._tagger.batch(file.path, _read_parts(file, stop))
                for start in in_force:
                    batch = batch.cut_by(start)
                yield batch._replace(starts=()), index
