"""Which points a resume or a repeated step hides.

A resumed run logs some steps twice, and three rules say which points are left.
Purge: a START event removes some of what the run logged before it; see _Start.
Rewind: a step that repeats or goes back erases that tag's points from there on.
Restart: a later file that first logs a tag at some step hides that tag's points from
there on, if all of those are older. And within a file, a tag that falls back from a
higher step to its first one, or below, starts anew.

Which of them hold depends on the command, and so does the meaning of --rewind:

    Command                             Usually            With --rewind
    compare, plot, report               purge and restart  purge and rewind
    status                              purge and restart
    summary, scalars                    purge              rewind alone
    read_scalars, read_table            purge              rewind alone
    memory, extract                     purge
    copy, to choose steps for --media   purge and rewind

The functions take rewind=True.

Purging alone needs no history, and is done in _LoggedRun.surviving. All else is done
here, as a _Hiding says.

A placeholder is the 0 or -1 that a script logs with its hparams, at step 0, so that
TensorBoard lists the tag as a metric. It is shown, but it restarts nothing.
"""

import bisect
import collections
import enum
import itertools
import math
import operator
from typing import Dict, Iterator, List, Optional, Set, Tuple

from tfevents_lite import _HPARAMS_TAG
from viewer.basics.sequences import _never_descends
from viewer.runs.cuts import _Start
from viewer.runs.points import _Batch, _LoggedEntry, _Points
from viewer.runs.tracks import _Curve, _Origin, _Track

_PLACEHOLDERS = (0, -1)
_WITH_THE_CONFIG = 1.0  # in seconds; some writers log placeholders just before it

_EntryKey = Tuple[str, str]  # a tag and a kind


class _Hiding(enum.Enum):
    RESTARTS = "purge and restart"
    PURGE_AND_REWIND = "purge and rewind"
    REWIND = "rewind alone, as in TensorBoard's default loader"
    NOTHING = "--all-points"


class _History:
    """What the rules leave of a run, by tag.

    Entries that a file logs in a row at one step are all kept, except by REWIND.
    """

    def __init__(self, hiding: _Hiding = _Hiding.RESTARTS) -> None:
        self.hiding = hiding
        self.logged = 0  # points, with those that are hidden
        self._tracks: Dict[str, _Track] = collections.defaultdict(_Track)
        self._curves: Optional[Dict[str, _Curve]] = None  # until more is added

        # In the track of an entry's tag, its number is its index in the list.
        self._entries: Dict[_EntryKey, List[_LoggedEntry]] = {}
        self._entry_tracks: Dict[_EntryKey, _Track] = collections.defaultdict(_Track)

        self._starts: List[_Start] = []
        self._config_times: List[float] = []  # sorted
        self._resumes: Dict[int, int] = {}  # by file, the step that it went back to

    def add(self, batch: _Batch, file: int = 0) -> None:
        """Take a batch from the run's file with this index."""
        self._curves = None
        for entry in batch.entries:
            if entry.tag == _HPARAMS_TAG:
                bisect.insort(self._config_times, entry.wall_time)

        done = 0
        purges = self.hiding in (_Hiding.RESTARTS, _Hiding.PURGE_AND_REWIND)
        for start in batch.starts if purges else ():
            self._extend(batch.between(done, start.offset), file)
            self._purge(start)
            done = start.offset
        self._extend(batch.between(done, math.inf) if done else batch, file)

    @property
    def curves(self) -> Dict[str, _Curve]:
        """The scalars of which any point is shown."""
        if self._curves is None:
            self._curves = {
                tag: track.curve(by_clock=not self._rewinds())
                for tag, track in self._tracks.items()
                if track.shown
            }
        return self._curves

    @property
    def entries(self) -> Dict[_EntryKey, List[_LoggedEntry]]:
        """All else that is shown, by step. No list is empty."""
        return {
            key: [self._entries[key][int(at)] for at in track.curve(False).numbers]
            for key, track in self._entry_tracks.items()
            if track.shown
        }

    def hidden(self) -> int:
        """Count the points that are hidden."""
        return sum(len(track.hidden.steps) for track in self._tracks.values())

    def hidden_entries(self) -> Dict[_EntryKey, int]:
        tracks = self._entry_tracks.items()
        return {
            key: len(each.hidden.steps) for key, each in tracks if each.hidden.steps
        }

    def loses_nothing(self) -> bool:
        """Say whether each hidden point has the step and value of one that is shown."""
        return all(track.loses_nothing() for track in self._tracks.values())

    def abandoned(self) -> Set[_Curve]:
        """Return the curves that end in an attempt which a later file took back.

        Without a START, no rule hides such points until their tag comes again.
        """
        return {
            curve
            for file, step in self._resumes.items()
            for curve in self.curves.values()
            if curve.file < file and curve.steps[-1] >= step
        }

    def forget_middle(self) -> None:
        """Keep only how each curve begins and ends, in memory that does not grow."""
        self._curves = None
        self._entries.clear()
        self._entry_tracks.clear()
        for track in self._tracks.values():
            track.forget_middle()

    def ends_at_a_cut(self) -> bool:
        """Say whether a START has cut a curve that has had no point since."""
        return any(track.ends_at_a_cut for track in self._tracks.values())

    def batches(self) -> Iterator[_Batch]:
        for tag, curve in self.curves.items():
            order = range(len(curve.steps))
            series = _Points(tag, order, curve.steps, curve.numbers, curve.wall_times)
            yield _Batch([series], [])
        for entries in self.entries.values():
            yield _Batch([], entries)

    def _rewinds(self) -> bool:
        return self.hiding in (_Hiding.PURGE_AND_REWIND, _Hiding.REWIND)

    def _extend(self, batch: _Batch, file: int) -> None:
        origin = _Origin(file, len(self._starts), False)
        for series in batch.curves():
            self.logged += len(series.steps)
            track = self._tracks[series.tag]
            if self.hiding is _Hiding.REWIND:
                track.rewind(series, origin)
                continue
            for points in _where_steps_fall(series):
                self._add_points(track, points, origin)

        for entry in batch.entries:
            self._add_entry(entry, origin)

    def _add_points(self, track: _Track, points: _Points, origin: _Origin) -> None:
        """Take points whose steps do not go back."""
        in_file = track.results_of(origin.file)
        may_begin_anew = not in_file or points.steps[0] < in_file[-1].steps[-1]
        count = self._count_placeholders(points) if may_begin_anew else 0
        if count:
            placeholder = origin._replace(is_placeholder=True)
            self._put(track, points.at(range(count)), placeholder)
            points = points.at(range(count, len(points.steps)))
        if points.steps:
            self._add_results(track, points, origin)

    def _add_results(self, track: _Track, points: _Points, origin: _Origin) -> None:
        """Take points that are no placeholders, and note a resume for `abandoned`.

        A file resumes the run if it first logs a tag below that tag's highest step, and
        a rule then hides what the earlier files have from there on.
        """
        file = origin.file
        step = points.steps[0]
        begins_lower = not track.results_of(file) and step < track.highest()
        replaces_the_rest = self._put(track, points, origin)
        if begins_lower and replaces_the_rest:
            self._resumes[file] = max(step, self._resumes.get(file, step))

    def _count_placeholders(self, points: _Points) -> int:
        """Count those with which the points begin."""
        times = self._config_times
        for index, step in enumerate(points.steps):
            time = points.wall_times[index]
            nearest = bisect.bisect_left(times, time - _WITH_THE_CONFIG)
            is_near = nearest < len(times) and times[nearest] <= time + _WITH_THE_CONFIG
            if not (step == 0 and is_near and points.numbers[index] in _PLACEHOLDERS):
                return index
        return len(points.steps)

    def _add_entry(self, entry: _LoggedEntry, origin: _Origin) -> None:
        key = (entry.tag, entry.kind)
        entries = self._entries.setdefault(key, [])
        last = (entries[-1].path, entries[-1].step) if entries else None
        point = _Points(entry.tag, [0], [entry.step], [len(entries)], [entry.wall_time])
        entries.append(entry)
        if self.hiding is _Hiding.PURGE_AND_REWIND and last == (entry.path, entry.step):
            self._entry_tracks[key].append(point, origin)
        else:
            self._put(self._entry_tracks[key], point, origin)

    def _put(self, track: _Track, points: _Points, origin: _Origin) -> bool:
        """Add points. Return whether they replace all from their first step on."""
        if self._rewinds():
            track.rewind(points, origin)
            return True

        step = points.steps[0]
        replaces = False
        may_restart = self.hiding is _Hiding.RESTARTS and not origin.is_placeholder
        if may_restart and _begins_an_attempt(track, step, origin.file):
            replaces = track.restart(step, points.wall_times[0], origin.file)
        track.append(points, origin)
        return replaces

    def _purge(self, start: _Start) -> None:
        # It reaches back to the last START that it does not reach past.
        barrier = len(self._starts)
        while barrier and start.reaches_past(self._starts[barrier - 1]):
            barrier -= 1

        for tag, track in self._tracks.items():
            track.cut(tag, start, barrier)
        for (tag, _), track in self._entry_tracks.items():
            track.cut(tag, start, barrier)
        self._starts.append(start)


def _begins_an_attempt(track: _Track, step: int, file: int) -> bool:
    """Say whether a step is a tag's first in a file, or falls back as far as that."""
    in_file = track.results_of(file)
    if not in_file:
        return True
    return step < in_file[-1].steps[-1] and step <= in_file[0].steps[0]


def _where_steps_fall(series: _Points) -> List[_Points]:
    """Cut a series before each step that is below the one before it."""
    if _never_descends(series.steps):
        return [series]
    falls = map(operator.gt, series.steps, series.steps[1:])
    edges = [0, *itertools.compress(itertools.count(1), falls), len(series.steps)]
    return [series.at(range(start, stop)) for start, stop in zip(edges, edges[1:])]
