"""Read, compare and share TensorBoard runs: standard library only, Python 3.6+.

    python proto_wire.py summary runs

This file works alone. Nothing here opens a socket, starts a thread or a process, or
evaluates what it reads. It writes only where the -o of plot, report, extract or copy
points, each file whole or not at all, and deletes only what a failed copy wrote.
While main() runs, it handles SIGTERM. read_scalars and read_table pause the garbage
collector.
"""

from viewer.cli.main import main
from viewer.cli.notebook import show
from viewer.records.files import DamagedFile
from viewer.runs.reading import (
    Point,
    read_events,
    read_hparams,
    read_scalars,
    read_table,
)

__all__ = [
    "DamagedFile",
    "Point",
    "main",
    "read_events",
    "read_hparams",
    "read_scalars",
    "read_table",
    "show",
]
