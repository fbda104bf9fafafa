"""The last point of each scalar, in memory that does not grow with the steps."""

import math
from typing import Dict, NamedTuple, Set

from viewer.runs.cuts import _Start
from viewer.runs.points import _Batch
from viewer.runs.run import _LoggedRun


class _LastPoint(NamedTuple):
    step: int
    number: float
    wall_time: float
    is_only: bool  # whether its tag has no other


class _Latest:
    """The last logged point of each of a run's tags, of those that no START hides."""

    def __init__(self, run: _LoggedRun) -> None:
        self.run = run
        self.points: Dict[str, _LastPoint] = {}
        self._hidden: Set[str] = set()  # tags whose point a START has hidden

    def catch_up(self) -> None:
        """Read what is new.

        If a START has hidden a tag's last point and no other has come since, only the
        files know the one before. They are then read again, with the STARTs known.
        """
        for batch in self.run.read():
            done = 0
            for start in batch.starts:
                self._take(batch.between(done, start.offset))
                self._cut(start)
                done = start.offset
            self._take(batch.between(done, math.inf) if done else batch)

        if self._hidden:
            self.points = {}
            self._hidden = set()
            for batch in self.run.from_the_start().surviving(rewind=False):
                self._take(batch)

    def _take(self, batch: _Batch) -> None:
        for series in sorted(batch.series, key=lambda series: series.offsets[-1]):
            tag, _, steps, numbers, wall_times = series
            is_only = len(steps) == 1 and tag not in self.points
            self.points[tag] = _LastPoint(
                steps[-1], numbers[-1], wall_times[-1], is_only
            )
            self._hidden.discard(tag)

    def _cut(self, start: _Start) -> None:
        for tag, point in self.points.items():
            if not start.kept(tag, [point.step], [point.wall_time]):
                self._hidden.add(tag)
