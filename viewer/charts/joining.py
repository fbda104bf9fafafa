"""Curves along another scalar, to which they are joined by step."""

import math
from array import array
from typing import Dict, List

from viewer.analysis.curves import _PlainCurve
from viewer.basics.sequences import _picked
from viewer.basics.wording import _Note
from viewer.runs.run import _LoggedRun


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

        at_step = dict(zip(own.steps, own.numbers))  # which keeps each step's last
        at_step = {step: x for step, x in at_step.items() if math.isfinite(x)}
        if list(at_step.values()) != sorted(at_step.values()):
            self._going_back.append(run.name)

        curves = {}
        for tag, curve in others.items():
            xs = [at_step.get(step, math.nan) for step in curve.steps]
            joined = [at for at, x in enumerate(xs) if not math.isnan(x)]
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
