"""`plot`: charts in the terminal."""

import argparse
import shutil

from viewer.basics.wording import _Refusal
from viewer.commands.command import _Command, _switch
from viewer.commands.options import _GROUPS, _HIDING, _VIEW
from viewer.runs.logs import _Logs
from viewer.terminal.console import _Console
from viewer.terminal.following import _follow
from viewer.terminal.plotter import _Plotter


def _plot(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    plotter = _Plotter(logs, args)
    if args.follow:
        _follow(logs, plotter, console)
        return

    lines = plotter.lines(shutil.get_terminal_size().columns - 1, None)
    if not lines and not logs.damage():
        where = " under such a tag" if args.tag else ""
        raise _Refusal(
            "; ".join([f"{logs}: no scalars{where}", *logs.wanted_tag.misses()])
        )
    console.write("".join(line + "\n" for line in lines))


_PLOT_COMMAND = _Command(
    "plot",
    _plot,
    "a chart of each scalar, in the terminal",
    [*_GROUPS, *_HIDING, *_VIEW, _switch("--follow", "draw again as the logs grow")],
)
