"""`status`: whether each run is still alive, and whether it failed."""

import argparse
import re
import shutil
from typing import Dict

from viewer.commands.command import _Command, _Option, _switch
from viewer.runs.logs import _Logs
from viewer.runs.watching import _looks
from viewer.sweeps.health import _Checkup
from viewer.terminal.console import _Console
from viewer.terminal.following import _Screen
from viewer.terminal.status_table import _status_json, _status_lines

_UNIT_SECONDS = dict(s=1, m=60, min=60, h=3600, d=86400)
_DURATION_PART = r"([0-9]+(?:\.[0-9]+)?) ?(s|min|m|h|d) ?"
_PIPE_WIDTH = 160


def _duration(text: str) -> float:
    """Return seconds. A bare number is refused, as Slurm would mean minutes by it."""
    seconds = 0.0
    if re.fullmatch(f"(?:{_DURATION_PART})+", text):
        parts = re.findall(_DURATION_PART, text)
        seconds = sum(float(count) * _UNIT_SECONDS[unit] for count, unit in parts)
    if not seconds:
        raise argparse.ArgumentTypeError(
            f"expected a time above zero, such as 90s, 10m, 1h30m or 2d; got {text!r}"
        )
    return seconds


def _status(logs: _Logs, args: argparse.Namespace, console: _Console) -> bool:
    checkup = _Checkup(logs, args.silent)
    if args.follow:
        follow = _follow_as_json if args.json else _follow_as_table
        follow(logs, checkup, console)  # until Ctrl-C or SIGTERM, which raise
        return False

    checkup.catch_up()
    runs = checkup.runs()
    if args.json:
        console.print(map(_status_json, runs))
    elif runs:
        width = shutil.get_terminal_size((_PIPE_WIDTH, 0)).columns
        console.print(_status_lines(runs, width))
    return any(run.is_in_trouble() for run in runs)


def _follow_as_table(logs: _Logs, checkup: _Checkup, console: _Console) -> None:
    """A screen keeps its ages fresh. A pipe gets a table only when there is news."""
    silent = None
    with _Screen(logs, console) as screen:
        for has_changed in screen.looks():
            if has_changed:
                checkup.catch_up()
            runs = checkup.runs()
            were_silent, silent = silent, [run.is_silent for run in runs]
            if has_changed or silent != were_silent or screen.height is not None:
                lines = _status_lines(runs, screen.width, screen.height) if runs else []
                screen.show(lines, "No runs yet.")


def _follow_as_json(logs: _Logs, checkup: _Checkup, console: _Console) -> None:
    """Print a run again whenever it has logged something, or has fallen silent."""
    for reason in logs.missing_paths():
        console.note(f"{reason}; waiting for it")

    told: Dict[str, object] = {}
    for has_changed in _looks(logs):
        if has_changed:
            checkup.catch_up()
        runs = checkup.runs()
        facts = {run.name: run._replace(values={}) for run in runs}
        news = [run for run in runs if facts[run.name] != told.get(run.name)]
        told = dict(facts)
        console.print(map(_status_json, news))
        console.flush()
        for damage in logs.damage():
            console.note_once(str(damage))


_STATUS_COMMAND = _Command(
    "status",
    _status,
    "whether each run is open, finished, stopped or failed; exit status 3 for trouble",
    [
        _Option(
            "--silent",
            type=_duration,
            metavar="TIME",
            help="an open run is in trouble if it has logged nothing for so long: 10m",
        ),
        _switch("--json", "print one JSON object for each run"),
        _switch("--follow", "go on as the logs grow"),
    ],
)
