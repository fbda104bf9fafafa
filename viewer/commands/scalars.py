"""`scalars`: every point as CSV, long or wide."""

import argparse
import operator

from viewer.basics.names import _natural
from viewer.basics.wording import _counted
from viewer.commands.command import _Command, _switch
from viewer.commands.options import _REWIND
from viewer.runs.logs import _Logs
from viewer.runs.wide_rows import _WideRows
from viewer.terminal.console import _Console
from viewer.terminal.csv_text import _csv_cell


def _scalars(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    if args.wide:
        _wide_scalars(logs, args.rewind, console)
        return

    console.print(["run,tag,step,wall_time,value"])
    for run in logs.runs:
        run_cell = _csv_cell(run.name)
        for batch in run.surviving(args.rewind):
            rows = []
            for tag, *columns in batch.series:
                names = f"{run_cell},{_csv_cell(tag)}"
                for offset, step, number, wall_time in zip(*columns):
                    rows.append((offset, f"{names},{step},{wall_time},{number}"))

            rows.sort(key=operator.itemgetter(0))  # an event's values keep their order
            console.print(line for _, line in rows)


def _wide_scalars(logs: _Logs, rewind: bool, console: _Console) -> None:
    """The header needs all tags, so the logs are read twice, a run at a time."""
    found = {
        series.tag
        for run in logs.runs
        for batch in run.from_the_start().surviving(rewind)
        for series in batch.series
    }
    tags = sorted(found, key=_natural)
    header = ["run", "step"]
    for tag in tags:
        name = tag
        while name in ("run", "step") or (name != tag and name in found):
            name += " (scalar)"
        header.append(name)
    console.print([",".join(map(_csv_cell, header))])

    for run in logs.runs:
        rows = _WideRows()
        for batch in run.surviving(rewind):
            for series in batch.curves():
                rows.add(series)

        name = _csv_cell(run.name)
        replaced = rows.points
        for window in rows.windows():
            for step, numbers in window:
                replaced -= len(numbers)
                cells = [str(numbers.get(tag, "")) for tag in tags]
                console.print([",".join([name, str(step), *cells])])
        if replaced:
            points = _counted(replaced, "point")
            console.note(
                f"run {run.name}: {points} gave way to a later one at its step"
            )


_SCALARS_COMMAND = _Command(
    "scalars",
    _scalars,
    "every point, as CSV",
    [
        _REWIND,
        _switch("--wide", "a row for each run and step, a column for each tag"),
    ],
)
