"""The option -o, and writing only where it points."""

import argparse
from typing import Iterable

from tfevents_lite import _replace_file
from viewer.basics.wording import _Refusal
from viewer.commands.command import _Option
from viewer.runs.search import _lies_in


def _output(text: str) -> str:
    if not text:  # a shell variable that was not set
        raise argparse.ArgumentTypeError("expected a path, got nothing")
    return text


def _destination(metavar: str, help: str) -> _Option:
    return _Option(
        "-o", "--output", required=True, type=_output, metavar=metavar, help=help
    )


def _write_inside(folder: str, path: str, chunks: Iterable[bytes]) -> None:
    """Write a file whole or not at all, unless a link leads out of `folder`."""
    if not _lies_in(path, folder):
        raise _Refusal(f"{path}: a link leads out of {folder}")
    _replace_file(path, chunks)
