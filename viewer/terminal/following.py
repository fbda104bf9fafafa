"""Drawing the screen again as the logs grow."""

import os
import shutil
import time

from viewer.basics.wording import _counted
from viewer.runs.logs import _Logs
from viewer.terminal.console import _Console, _takes_control_codes
from viewer.terminal.layout import _shortened
from viewer.terminal.plotter import _Plotter

_POLL_SECONDS = 1.0

# xterm's control sequences.
_TAKE_SCREEN = "\x1b[?1049h\x1b[?25l"  # the alternate screen, without a cursor
_RETURN_SCREEN = "\x1b[0m\x1b[?25h\x1b[?1049l"
_HOME = "\x1b[H"
_CLEAR_LINE = "\x1b[K"
_CLEAR_BELOW = "\x1b[J"


def _follow(logs: _Logs, plotter: _Plotter, console: _Console) -> None:
    """Draw again whenever the logs or the window change, until Ctrl-C or SIGTERM.

    The terminal's modes are never touched. The charts are on its alternate screen,
    so that leaving it brings back what was there. Without one, they are appended.
    """
    on_screen = _takes_control_codes()
    drawn = None
    try:
        if on_screen:
            console.write(_TAKE_SCREEN)
        while True:
            size = shutil.get_terminal_size()
            files = [(file, file.size) for run in logs.runs for file in run.files]
            if (size, files, len(logs.damage())) != drawn:
                screen = _follow_screen(logs, plotter, size, on_screen)  # which reads
                console.clear_progress()
                console.write(screen)
                console.flush()
                drawn = (size, files, len(logs.damage()))

            time.sleep(_POLL_SECONDS)
            logs.refresh()
    finally:
        if on_screen:
            console.write(_RETURN_SCREEN)
            console.flush()


def _follow_screen(
    logs: _Logs, plotter: _Plotter, size: os.terminal_size, on_screen: bool
) -> str:
    width = size.columns - 1
    height = size.lines - 1 if on_screen else None
    lines = plotter.lines(width, height)

    status = f"Ctrl-C ends. Changed at {time.strftime('%H:%M:%S')}."
    if logs.damage():
        status += f" {_counted(len(logs.damage()), 'damaged file')}."
    status = _shortened(f"{status} Following {logs}", width)

    if not lines:
        missing = [path for path in logs.paths if not os.path.exists(path)]
        reasons = [f"{path} does not exist" for path in missing]
        if logs.runs:
            reasons += logs.wanted_tag.misses()
        lines = [_shortened(line, width) for line in ["No scalars yet.", *reasons]]
    if not on_screen:
        return "\n".join([*lines, status, "", ""])
    shown = [*lines[:height], status]
    return _HOME + (_CLEAR_LINE + "\n").join(shown) + _CLEAR_BELOW
