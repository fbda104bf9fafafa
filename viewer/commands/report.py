"""`report`: one HTML file."""

import argparse
import math
import os

from tfevents_lite import _replace_file
from viewer.basics.wording import _Refusal
from viewer.commands.command import _Command
from viewer.commands.options import _BEST, _GROUPS, _HIDING, _VIEW, _media_limit
from viewer.commands.output import _destination
from viewer.page.document import _page
from viewer.page.findings import _Findings
from viewer.page.media_budget import _MEDIA_BYTES
from viewer.runs.logs import _Logs
from viewer.terminal.console import _Console


def _report(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    if os.path.exists(args.output):
        paths = [file.path for run in logs.runs for file in run.files]
        is_read = any(os.path.samefile(path, args.output) for path in paths)
        if is_read or "tfevents" in os.path.basename(os.path.realpath(args.output)):
            raise _Refusal(f"{args.output}: this is one of the event files")

    page = _page(_Findings(logs, args.question, args.view, args.media)).encode("utf-8")
    _replace_file(args.output, [page])
    console.print([f"Wrote {args.output} ({math.ceil(len(page) / 1000):,} kB)"])


_REPORT_COMMAND = _Command(
    "report",
    _report,
    "one HTML file to open or send",
    [
        _destination("FILE", "the page to write"),
        *_BEST,
        *_GROUPS,
        *_HIDING,
        *_VIEW,
        _media_limit(
            "steps to show of each image, audio or text tag; "
            f"default all that fit in {_MEDIA_BYTES // 10**6} MB"
        ),
    ],
)
