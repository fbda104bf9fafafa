"""`compare`: a row for each run or group of a sweep."""

import argparse
import shutil

from viewer.basics.names import _closest
from viewer.basics.wording import _Refusal
from viewer.commands.command import _Command, _Option, _switch
from viewer.commands.options import _BEST, _GROUPS, _HIDING
from viewer.runs.logs import _Logs
from viewer.sweeps.columns import _Column
from viewer.sweeps.sweep import _Sweep
from viewer.sweeps.table import _named_columns, _SweepTable
from viewer.terminal.console import _Console
from viewer.terminal.csv_text import _sweep_csv
from viewer.terminal.pasted_tables import _latex_table, _markdown_table, _pasted_columns
from viewer.terminal.sweep_table import _sweep_lines

_NO_LIMIT = 10**6  # the width of what is not a terminal


def _compare(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    formats = [f"--{name}" for name in ("csv", "markdown", "latex") if vars(args)[name]]
    if len(formats) > 1:
        raise _Refusal(f"{formats[0]} and {formats[1]} exclude each other")

    sweep = _Sweep(logs, args.question)
    sweep.read_and_check()

    table = _SweepTable(sweep, args.sort)
    key, order = table.ranking()
    if args.sort is not None:
        key = _sort_column(table, args.sort)
        order = key.order(args.descending)

    if not formats:
        width = shutil.get_terminal_size((_NO_LIMIT, 0)).columns
        console.print(_sweep_lines(table, key, order, width))
        return

    if args.csv:
        console.print(_sweep_csv(table, order))
        if args.question.summing or args.spread:  # a CSV has no place to say it
            console.note(table.method())
    else:
        write = _latex_table if args.latex else _markdown_table
        console.print(write(_pasted_columns(table, order), table.method() + "."))
    for note in table.notes():
        console.note(note)


def _sort_column(table: _SweepTable, name: str) -> _Column:
    columns = _named_columns(table)
    if name not in columns:
        raise _Refusal(
            f"cannot sort by {name!r}: there is no such hparam or scalar among those "
            f"chosen; {_closest(name, columns)}"
        )
    return columns[name]


_COMPARE_COMMAND = _Command(
    "compare",
    _compare,
    "a row for each run: the hparams that differ, and the last or best values",
    [
        *_BEST,
        *_GROUPS,
        *_HIDING,
        _Option(
            "--sort",
            short="--s",
            metavar="NAME",
            help="an hparam, a tag or another column",
        ),
        _switch("--csv", "print all hparams and scalars in full, as CSV"),
        _switch("--markdown", "print the table as Markdown"),
        _switch("--latex", "print the table as LaTeX, which needs no package"),
    ],
)
