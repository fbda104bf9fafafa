"""Which points a resume or a repeated step hides.

A resumed run logs some steps twice, and two rules say which points are left.
Purge: a START event removes some of what the run logged before it; see _Start.
Rewind: a step that repeats or goes back erases that tag's points from there on.

    purge     _LoggedRun.surviving     read_scalars, summary, scalars, memory, extract
    rewind    the same, with `rewind`  the first three of those, if they are asked to
    both      _History                 compare, plot, report, copy --media
"""

import bisect
import collections
import math
from array import array
from typing import Dict, Iterator, List, Set, Tuple

from viewer.basics.sequences import _ascends
from viewer.runs.cuts import _Start
from viewer.runs.points import _Batch, _LoggedEntry, _Points


class _RewoundCurve:
    """All points of a tag that the rewind rule leaves. Their steps ascend."""

    def __init__(self) -> None:
        self.steps = array("q")
        self.numbers = array("d")
        self.wall_times = array("d")
        self.file = 0  # the index of the run's file that logged the last point
        # How many of the points were logged before each START of the run, by its index.
        self.before_start: Dict[int, int] = {}

    def extend(self, series: _Points) -> None:
        """Add points. Each erases those before it that are at its step or later."""
        if not _ascends(series.steps):
            survivors: List[int] = []
            for index, step in enumerate(series.steps):
                while survivors and series.steps[survivors[-1]] >= step:
                    survivors.pop()
                survivors.append(index)
            series = series.at(survivors)

        self.erase_from(series.steps[0])
        self.steps += array("q", series.steps)
        self.numbers += array("d", series.numbers)
        self.wall_times += array("d", series.wall_times)

    def erase_from(self, step: int) -> None:
        kept = bisect.bisect_left(self.steps, step)
        if kept == len(self.steps):
            return
        del self.steps[kept:], self.numbers[kept:], self.wall_times[kept:]
        for number, count in self.before_start.items():
            self.before_start[number] = min(count, kept)

    def cut(self, tag: str, start: _Start, first: int) -> None:
        """Remove what a START hides, from the point with the index `first` on."""
        kept = start.kept(tag, self.steps[first:], self.wall_times[first:])
        if first + len(kept) == len(self.steps):
            return
        for column in self.steps, self.numbers, self.wall_times:
            tail = [column[first + index] for index in kept]
            del column[first:]
            column.extend(tail)  # type: ignore[arg-type]
        for number, count in self.before_start.items():
            if count > first:
                self.before_start[number] = first + bisect.bisect_left(
                    kept, count - first
                )


class _History:
    """What both rules leave of a run, by tag. No curve or list of entries is empty.

    Entries that a file logs in a row at one step are all kept. With `rewind_only`, all
    is as in TensorBoard's default loader: only the last is, and STARTs do nothing.
    """

    def __init__(self, rewind_only: bool = False) -> None:
        self.curves: Dict[str, _RewoundCurve] = collections.defaultdict(_RewoundCurve)
        self.entries: Dict[Tuple[str, str], List[_LoggedEntry]] = {}  # by tag and kind
        self.logged = 0  # points, with those that the rules have removed
        self.dropped: Dict[Tuple[str, str], int] = {}  # how many entries they removed
        self._rewind_only = rewind_only
        self._starts: List[_Start] = []
        self._entry_lives: Dict[Tuple[str, int], int] = {}  # STARTs before, by place
        self._resumes: Dict[int, int] = {}  # by file, the step that it went back to

    def add(self, batch: _Batch, file: int = 0) -> None:
        """Take a batch from the run's file with this index."""
        done = 0
        for start in () if self._rewind_only else batch.starts:
            self._extend(batch.between(done, start.offset), file)
            self._purge(start)
            done = start.offset
        self._extend(batch.between(done, math.inf) if done else batch, file)

    def hidden(self) -> int:
        """Count the points that the rules have removed."""
        return self.logged - sum(len(curve.steps) for curve in self.curves.values())

    def abandoned(self) -> Set[_RewoundCurve]:
        """Return the curves that end in an attempt which a later file took back.

        Without a START, neither rule removes such points until their tag comes again.
        """
        return {
            curve
            for file, step in self._resumes.items()
            for curve in self.curves.values()
            if curve.file < file and curve.steps[-1] >= step
        }

    def _extend(self, batch: _Batch, file: int) -> None:
        for series in batch.curves():
            self.logged += len(series.steps)
            curve = self.curves[series.tag]
            first = series.steps[0]
            if curve.file != file and curve.steps and first < curve.steps[-1]:
                self._resumes[file] = max(first, self._resumes.get(file, first))
            curve.file = file
            curve.extend(series)

        for entry in batch.entries:
            key = (entry.tag, entry.kind)
            entries = self.entries.setdefault(key, [])
            last = (entries[-1].path, entries[-1].step) if entries else None
            if self._rewind_only or last != (entry.path, entry.step):
                self._drop_from(key, entry.step)
            entries.append(entry)
            self._entry_lives[entry.path, entry.offset] = len(self._starts)

    def _drop_from(self, key: Tuple[str, str], step: int) -> None:
        entries = self.entries[key]
        while entries and entries[-1].step >= step:
            entries.pop()
            self.dropped[key] = self.dropped.get(key, 0) + 1

    def _purge(self, start: _Start) -> None:
        # It reaches back to the last START that it does not reach past; -1 for none.
        barrier = len(self._starts) - 1
        while barrier >= 0 and start.reaches_past(self._starts[barrier]):
            barrier -= 1

        for tag, curve in list(self.curves.items()):
            curve.cut(tag, start, curve.before_start.get(barrier, 0))
            curve.before_start[len(self._starts)] = len(curve.steps)
            if not curve.steps:
                del self.curves[tag]
        for key, entries in list(self.entries.items()):
            kept = [
                entry
                for entry in entries
                if self._entry_lives[entry.path, entry.offset] <= barrier
                or entry.survives(start)
            ]
            if len(kept) < len(entries):
                self.dropped[key] = self.dropped.get(key, 0) + len(entries) - len(kept)
            self.entries[key] = kept
            if not kept:
                del self.entries[key]
        self._starts.append(start)

    def batches(self) -> Iterator[_Batch]:
        for tag, curve in self.curves.items():
            order = range(len(curve.steps))
            series = _Points(tag, order, curve.steps, curve.numbers, curve.wall_times)
            yield _Batch([series], [])
        for entries in self.entries.values():
            yield _Batch([], entries)
