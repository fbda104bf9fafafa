"""The option -o, and writing only where it points."""

import argparse
import math
import os
from typing import Iterable

from tfevents_lite import _replace_file
from viewer.basics.wording import _Refusal
from viewer.commands.command import _Option
from viewer.runs.logs import _Logs
from viewer.runs.search import _is_event_name, _lies_in


def _output(text: str) -> str:
    if not text:  # a shell variable that was not set
        raise argparse.ArgumentTypeError("expected a path, got nothing")
    return text


def _destination(metavar: str, help: str, required: bool = True) -> _Option:
    settings = dict(required=required, type=_output, metavar=metavar, help=help)
    return _Option("-o", "--output", short="--o", **settings)


def _spare_the_logs(logs: _Logs, output: str) -> None:
    """Refuse to write over an event file."""
    if os.path.exists(output):
        paths = [file.path for run in logs.runs for file in run.files]
        is_read = any(os.path.samefile(path, output) for path in paths)
        if is_read or _is_event_name(os.path.basename(os.path.realpath(output))):
            raise _Refusal(f"{output}: this is one of the event files")


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def _wrote(path: str) -> str:
    return f"Wrote {path} ({math.ceil(os.path.getsize(path) / 1000):,} kB)"


def _write_inside(folder: str, path: str, chunks: Iterable[bytes]) -> None:
    """Write a file whole or not at all, unless a link leads out of `folder`."""
    if not _lies_in(path, folder):
        raise _Refusal(f"{path}: a link leads out of {folder}")
    _replace_file(path, chunks)
