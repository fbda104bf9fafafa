"""`dump`: every event as JSON."""

import argparse
import base64
import json
import math

from viewer.basics.names import _UNTAGGED
from viewer.commands.command import _Command
from viewer.runs.logs import _Logs
from viewer.runs.points import _tagged_values
from viewer.terminal.console import _Console


def _dump(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    for run in logs.runs:
        for file in run.files:
            for event in file.events():
                tags = [value.tag for value in _tagged_values(event, {})]
                if any(map(run.wanted, tags or [_UNTAGGED])):
                    line = json.dumps(_jsonable({"run": run.name, **event}))
                    console.print([line])


def _jsonable(value: object) -> object:
    """Write bytes and non-finite numbers as protobuf's JSON mapping does."""
    if isinstance(value, dict):
        return {name: _jsonable(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_jsonable(item) for item in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode("ascii")
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)  # "NaN", "Infinity" or "-Infinity"
    return value


_DUMP_COMMAND = _Command("dump", _dump, "every event, as one JSON object a line")
