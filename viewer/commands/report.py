"""`report`: one HTML file."""

import argparse

from tfevents_lite import _replace_file
from viewer.commands.command import _Command
from viewer.commands.options import _BEST, _GROUPS, _HIDING, _VIEW, _media_limit
from viewer.commands.output import _destination, _spare_the_logs, _suffix, _wrote
from viewer.page.document import _page
from viewer.page.findings import _Findings
from viewer.page.media_budget import _MEDIA_BYTES
from viewer.runs.logs import _Logs
from viewer.terminal.console import _Console

_PICTURE_SUFFIXES = ".svg .png .jpg .jpeg .gif .webp .pdf .eps".split()


def _report(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    _spare_the_logs(logs, args.output)
    page = _page(_Findings(logs, args.question, args.view, args.media)).encode("utf-8")
    _replace_file(args.output, [page])
    console.print([_wrote(args.output)])
    if _suffix(args.output) in _PICTURE_SUFFIXES:
        console.note(
            f"{args.output} is an HTML page; for a figure, use plot -o FILE.svg"
        )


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
