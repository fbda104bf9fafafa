"""`report`: one HTML file."""

import argparse
from typing import Optional

from tfevents_lite import _replace_file
from viewer.basics.wording import _Refusal
from viewer.commands.command import _Command, _switch
from viewer.commands.options import _BEST, _GROUPS, _HIDING, _VIEW, _media_limit
from viewer.commands.output import _destination, _spare_the_logs, _suffix, _wrote
from viewer.page.document import _page
from viewer.page.findings import _Findings
from viewer.page.media_budget import _MEDIA_BYTES
from viewer.page.reloading import _reloading, _waiting_page
from viewer.runs.logs import _Logs
from viewer.runs.watching import _looks
from viewer.terminal.console import _Console

_PICTURE_SUFFIXES = ".svg .png .jpg .jpeg .gif .webp .pdf .eps".split()


def _report(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    _spare_the_logs(logs, args.output)
    if _suffix(args.output) in _PICTURE_SUFFIXES:
        console.note(
            f"{args.output} is an HTML page; for a figure, use plot -o FILE.svg"
        )
    if args.follow:
        _follow_with_page(logs, args, console)
    else:
        _write_page(args.output, _report_page(logs, args))
        console.print([_wrote(args.output)])


def _report_page(logs: _Logs, args: argparse.Namespace) -> str:
    return _page(_Findings(logs, args.question, args.view, args.media))


def _write_page(path: str, page: str) -> None:
    _replace_file(path, [page.encode("utf-8")])


def _follow_with_page(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    """Write the page whenever the logs change. The last one no longer reloads."""
    page = None
    try:
        for has_changed in _looks(logs):
            newer = _page_so_far(logs, args, console) if has_changed else None
            if newer:
                is_first = page is None
                page = newer  # before the write, or Ctrl-C could bring back the older
                _write_page(args.output, _reloading(page))
                if is_first:
                    console.print([f"{_wrote(args.output)}; following until Ctrl-C"])
                    console.flush()
    finally:
        if page:
            _write_page(args.output, page)


def _page_so_far(
    logs: _Logs, args: argparse.Namespace, console: _Console
) -> Optional[str]:
    """Return None if a file has gone while it was read; the next look notices that."""
    try:
        if logs.runs:
            return _report_page(logs, args)
        reasons = logs.missing_paths() or [f"{logs}: no event files"]
        reasons += logs.passed_over()
    except _Refusal as refusal:  # the runs that an option needs may be yet to come
        reasons = list(refusal.args)
    except OSError as error:
        console.note_once(str(error))
        return None
    finally:
        console.clear_progress()

    console.note_once(f"nothing to show yet: {'; '.join(reasons)}")
    return _waiting_page(reasons)


# What the page shows; show() takes these too.
_PAGE_OPTIONS = [
    *_BEST,
    *_GROUPS,
    *_HIDING,
    *_VIEW,
    _media_limit(
        "steps to show of each image, audio or text tag; "
        f"default all that fit in {_MEDIA_BYTES // 10**6} MB"
    ),
]

_REPORT_COMMAND = _Command(
    "report",
    _report,
    "one HTML file to open or send",
    [
        _destination("FILE", "the page to write"),
        *_PAGE_OPTIONS,
        _switch("--follow", "write it again as the logs grow; the page reloads itself"),
    ],
)
