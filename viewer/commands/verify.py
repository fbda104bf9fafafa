"""`verify`: which files are damaged, and where."""

import argparse

from viewer.commands.command import _Command
from viewer.records.files import DamagedFile
from viewer.records.shapes import _read_parts
from viewer.runs.logs import _Logs
from viewer.terminal.console import _Console


def _verify(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    files = [file for run in logs.runs for file in run.files]
    events = 0
    for file in files:
        while file.has_more():
            events += sum(len(part.group.offsets) for part in _read_parts(file))

    damage = logs.damage()
    lines = [DamagedFile.__str__(each) for each in damage]  # all with offset and cause
    for file in files:
        if file.cut_off:
            note = DamagedFile(file.path, file.offset, "the last record is cut off")
            lines.append(f"{note}; the run is in progress or was stopped")
    lines.append(f"files: {len(files)}, damaged: {len(damage)}, good events: {events}")
    console.print(lines)


_VERIFY_COMMAND = _Command(
    "verify", _verify, "each damaged file, with offset and cause", is_a_check=True
)
