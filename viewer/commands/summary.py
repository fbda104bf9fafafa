"""`summary`: a row for each tag of each run."""

import argparse
import collections
import math
from typing import Dict, List, Optional, Sequence, Tuple

from viewer.analysis.statistics import _first_not_finite
from viewer.analysis.tag_order import _culprit
from viewer.basics.names import _natural
from viewer.basics.wording import _and_more
from viewer.commands.command import _Command
from viewer.commands.options import _REWIND
from viewer.runs.logs import _Logs
from viewer.terminal.console import _Console
from viewer.terminal.layout import _table
from viewer.terminal.sparklines import _Trend


class _Statistics:
    """A tag's row of the summary, in constant memory."""

    def __init__(self) -> None:
        self._count = 0
        self._min_step = math.inf
        self._max_step = -math.inf
        self._last: Optional[float] = None
        self._low = math.inf
        self._high = -math.inf
        self._trend = _Trend()
        self.first_bad: Optional[int] = None  # the step of a number that is not finite

    def add_steps(self, steps: Sequence[int]) -> None:
        self._count += len(steps)
        self._min_step = min(self._min_step, min(steps))
        self._max_step = max(self._max_step, max(steps))

    def add_points(self, steps: Sequence[int], numbers: Sequence[float]) -> None:
        self.add_steps(steps)
        self._last = numbers[-1]
        bad = _first_not_finite(numbers)
        self._trend.add(numbers, all_finite=bad is None)
        if bad is not None:
            numbers = [number for number in numbers if not math.isnan(number)]
            if self.first_bad is None:
                self.first_bad = steps[bad]

        self._low = min(self._low, min(numbers, default=math.inf))
        self._high = max(self._high, max(numbers, default=-math.inf))

    def cells(self) -> List[str]:
        cells = [str(self._count), f"{self._min_step}..{self._max_step}"]
        if self._last is None:
            return cells + ["", "", "", ""]

        numbers = [self._last, self._low, self._high]
        if self._low > self._high:  # there was nothing but NaN
            numbers = [math.nan] * 3
        cells += [f"{number:.4g}" for number in numbers]
        return cells + [self._trend.sparkline()]


def _summary(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    for run in logs.runs:
        tags: Dict[Tuple[str, str], _Statistics] = collections.defaultdict(_Statistics)
        for batch in run.surviving(args.rewind):
            for series in batch.curves():
                tags[series.tag, "scalars"].add_points(series.steps, series.numbers)
            for entry in batch.entries:
                tags[entry.tag, entry.kind].add_steps([entry.step])

        console.print([f"run {run.name}"])
        keys = sorted(tags, key=lambda key: (_natural(key[0]), key[1]))
        if keys:
            header = "tag kind count steps last min max trend".split()
            rows = [[*key, *tags[key].cells()] for key in keys]
            console.print(_table(header, rows, "<<><>>><"))

        steps = [(tags[key].first_bad, key[0]) for key in keys]
        bad = _culprit([(step, tag) for step, tag in steps if step is not None])
        if bad:
            step, tag, others = bad
            where = f"at step {step} in {_and_more(tag, others)}"
            console.note(f"run {run.name}: first NaN or infinite {where}")


_SUMMARY_COMMAND = _Command(
    "summary",
    _summary,
    "each run's tags: kind, count, steps, last, min, max and trend",
    [_REWIND],
)
