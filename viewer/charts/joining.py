"""Curves along another scalar, to which they are joined by step."""

import bisect
import itertools
import math
from array import array
from typing import Dict, List

from viewer.analysis.curves import _PlainCurve
from viewer.basics.sequences import _picked
from viewer.basics.wording import _Note
from viewer.runs.run import _LoggedRun
from viewer.runs.tracks import _Curve


def _indices_by_step(curve: _Curve) -> Dict[int, range]:
    found = {}
    start = 0
    for step, same in itertools.groupby(curve.steps):
        found[step] = range(start, start + len(list(same)))
        start = found[step].stop
    return found


def _nearest_in_time(x: _Curve, among: range, times: List[float]) -> List[int]:
    """Choose one of some points for each time; of several at one time, the last."""
    at_time = {x.wall_times[at]: at for at in among}
    known = sorted(at_time)
    chosen = []
    for moment in times:
        after = bisect.bisect_left(known, moment)
        around = known[max(after - 1, 0) : after + 1]
        chosen.append(at_time[min(around, key=lambda each: abs(each - moment))])
    return chosen


def _places_along(x: _Curve, at_step: Dict[int, range], curve: _Curve) -> List[float]:
    """Return each point's x, or NaN. `at_step` has the indices of x's points.

    Where both have a step equally often, as after a resume, they pair up in the order
    of their logging. Otherwise a point takes the x that was logged nearest in time.
    """
    places: List[float] = []
    for step, own in _indices_by_step(curve).items():
        theirs = at_step.get(step)
        if theirs is None:
            places += [math.nan] * len(own)
        elif len(theirs) == len(own):
            places += x.numbers[theirs.start : theirs.stop]
        else:
            times = [curve.wall_times[at] for at in own]
            places += [x.numbers[at] for at in _nearest_in_time(x, theirs, times)]
    return places


class _Joiner:
    """Puts runs along one tag, and remembers what that left out."""

    def __init__(self, x_tag: str) -> None:
        self._x_tag = x_tag
        self._lacking: List[str] = []
        self._going_back: List[str] = []
        self._unjoined: Dict[str, int] = {}  # points, by tag and run

    def curves(self, run: _LoggedRun) -> Dict[str, _PlainCurve]:
        """Return a run's other tags, each with the points whose step has a finite x."""
        others = dict(run.history.curves)
        own = others.pop(self._x_tag, None)
        if own is None:
            self._lacking += [run.name] if others else []
            return {}

        at_step = _indices_by_step(own)
        finite = list(filter(math.isfinite, own.numbers))
        if finite != sorted(finite):
            self._going_back.append(run.name)

        curves = {}
        for tag, curve in others.items():
            xs = _places_along(own, at_step, curve)
            joined = [at for at, x in enumerate(xs) if math.isfinite(x)]
            joined.sort(key=xs.__getitem__)
            if joined:
                numbers = array("d", _picked(curve.numbers, joined))
                curves[tag] = _PlainCurve(array("d", _picked(xs, joined)), numbers)
            if len(joined) < len(xs):
                self._unjoined[f"{tag} in {run.name}"] = len(xs) - len(joined)
        return curves

    def notes(self) -> List[_Note]:
        by_count = sorted(self._unjoined.items(), key=lambda item: -item[1])
        unjoined = [f"{count:,} of {name}" for name, count in by_count]
        tag = self._x_tag
        notes = [
            _Note(f"Left out, as they have no {tag}", self._lacking),
            _Note(f"Points left out, as their step has no {tag}", unjoined, most=3),
            _Note(f"Drawn in the order of {tag}, which goes back", self._going_back),
        ]
        return [note for note in notes if note.items]
