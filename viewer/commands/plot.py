"""`plot`: charts in the terminal, as a figure, or as their numbers."""

import argparse
import shutil
import sys

from tfevents_lite import _replace_file
from viewer.basics.wording import _Refusal
from viewer.charts.figure import _FIGURE_COLUMNS, _paper_figure
from viewer.charts.gallery import _Gallery
from viewer.commands.command import _Command, _switch
from viewer.commands.options import _GROUPS, _HIDING, _VIEW
from viewer.commands.output import _destination, _spare_the_logs, _suffix, _wrote
from viewer.runs.logs import _Logs
from viewer.sweeps.sweep import _Sweep
from viewer.terminal.console import _Console
from viewer.terminal.csv_text import _lines_csv
from viewer.terminal.following import _Screen
from viewer.terminal.plotter import _Plotter

_DOTS_IN_A_CELL = 2  # side by side, in a Braille character


def _plot(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    if args.output:
        _export(logs, args, console)
    elif args.follow:
        _follow_with_charts(logs, args, console)
    else:
        _draw_once(logs, args, console)


def _follow_with_charts(
    logs: _Logs, args: argparse.Namespace, console: _Console
) -> None:
    """Draw the charts again whenever the logs or the window change."""
    plotter = _Plotter(args.view)
    with _Screen(logs, console) as screen:
        for has_changed in screen.looks():
            if not has_changed:
                continue
            sweep = _Sweep(logs, args.question, tabulate=False)
            gallery = _Gallery(args.view, [_DOTS_IN_A_CELL * screen.width])
            # Unchecked, as the runs that a group needs may be yet to come.
            sweep.read(gallery, finish=lambda trial: None)
            lines = plotter.lines(gallery, sweep.notes(), screen.width, screen.height)
            screen.show(lines, "No scalars yet.")


def _draw_once(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    width = shutil.get_terminal_size().columns - 1
    sweep = _Sweep(logs, args.question, tabulate=False)
    gallery = _Gallery(args.view, [_DOTS_IN_A_CELL * width])
    sweep.read_and_check(gallery)

    plotter = _Plotter(args.view)
    lines = plotter.lines(gallery, sweep.notes(), width, None)
    if not lines and not logs.damage():
        raise _no_scalars(logs)
    console.write("".join(line + "\n" for line in lines))


def _no_scalars(logs: _Logs) -> _Refusal:
    where = "" if logs.wanted_tag.takes_all else " under such a tag"
    return _Refusal(
        "; ".join([f"{logs}: no scalars{where}", *logs.wanted_tag.misses()])
    )


def _export(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    suffix = _suffix(args.output)
    if suffix not in (".svg", ".csv"):
        raise _Refusal(f"{args.output}: expected a name that ends in .svg or .csv")
    if args.follow:
        raise _Refusal("--follow draws in the terminal, and cannot go with -o")
    _spare_the_logs(logs, args.output)

    gallery = _Gallery(
        args.view, [_FIGURE_COLUMNS if suffix == ".svg" else sys.maxsize]
    )
    sweep = _Sweep(logs, args.question, tabulate=False)
    sweep.read_and_check(gallery)
    notes = [str(note) for note in gallery.notes() + sweep.notes()]
    if not gallery.curves:
        raise _Refusal(*_no_scalars(logs).args, *notes)

    if suffix == ".svg":
        svg, notes = _paper_figure(gallery, notes)
        _replace_file(args.output, [svg.encode("utf-8"), b"\n"])
    else:
        rows = _lines_csv(gallery)
        _replace_file(args.output, (f"{row}\n".encode("utf-8") for row in rows))
        notes = [gallery.method(), *notes]
        for chart in gallery.charts():
            notes += [f"{chart.title}: {note}" for note in chart.notes_on_lines()]
    console.print([_wrote(args.output)])
    for note in filter(None, notes):
        console.note(note)


_PLOT_COMMAND = _Command(
    "plot",
    _plot,
    "a chart of each scalar, in the terminal or as a figure",
    [
        *_GROUPS,
        *_HIDING,
        *_VIEW,
        _switch("--follow", "draw again as the logs grow"),
        _destination(
            "FILE", "write a figure as .svg, or its lines as .csv", required=False
        ),
    ],
)
