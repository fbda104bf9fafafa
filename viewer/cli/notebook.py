"""The report in a notebook's cell."""

import argparse
import html
import os
from typing import Any, List

from tfevents_lite import _Path
from viewer.basics.names import _closest
from viewer.basics.wording import _Refusal
from viewer.cli.main import _chosen_logs
from viewer.cli.parser import _arguments, _WrongCall
from viewer.commands.command import _Option
from viewer.commands.report import _PAGE_OPTIONS, _report_page
from viewer.runs.reading import _warn_of

# Without allow-same-origin, the page can reach neither the notebook nor its kernel.
_FRAME = (
    '<iframe title="Report" sandbox="allow-scripts allow-downloads" '
    'style="display: block; width: 100%; height: 720px; border: 0" '
    'srcdoc="{page}"></iframe>'
)
_FILTERS = [_Option("--run", action="append"), _Option("--tag", action="append")]


class _ShownReport:
    """A report that a notebook displays."""

    def __init__(self, path: str, page: str) -> None:
        self._path = path
        self._page = page

    def __repr__(self) -> str:
        return f"<report of {self._path!r}, for a notebook to display>"

    def _repr_html_(self) -> str:
        return _FRAME.format(page=html.escape(self._page))


def _option_words(name: str, value: Any) -> List[str]:
    """Spell a keyword argument as the command line has it."""
    options = {
        option.flags[0][2:].replace("-", "_"): option
        for option in [*_PAGE_OPTIONS, *_FILTERS]
        if option.settings.get("help") != argparse.SUPPRESS
    }
    if name not in options:
        raise TypeError(f"show() has no option {name!r}; {_closest(name, options)}")

    flag = options[name].flags[0]
    settings = options[name].settings
    if value is None:
        return []
    if settings.get("action") in ("store_true", "store_const"):
        return [flag] if value else []

    is_many = isinstance(value, (list, tuple, set))
    items = list(map(str, value)) if is_many else [str(value)]
    if "nargs" in settings:
        return [flag, *items]
    if is_many and settings.get("action") != "append":
        raise TypeError(f"show(): expected one value for {name}, got {value!r}")
    return [f"{flag}={item}" for item in items]


def show(path: _Path, **options: Any) -> _ShownReport:
    """Return the report of the runs under `path`, for a notebook to display.

    The options are those of the `report` command, with _ for -: best="val/loss",
    descending=True, ylim=(0, 1), and a list for one that may be repeated, as run, tag
    and group. The page lies in the cell's output, so no port is opened.

    An unknown option raises TypeError; a wrong value, or nothing to show, ValueError;
    and a missing path OSError. Damage gives a warning.
    """
    path = os.fsdecode(path)
    words = [word for item in options.items() for word in _option_words(*item)]
    try:
        args = _arguments(["report", "--output=unused", *words, "--", path])
        logs = _chosen_logs(args, progress=None)
        page = _report_page(logs, args)
    except (_WrongCall, _Refusal) as error:
        raise ValueError("; ".join(error.args)) from None
    _warn_of(logs, logs.wanted_tag.misses())
    return _ShownReport(path, page)
