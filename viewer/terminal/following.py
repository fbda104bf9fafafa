"""Drawing the screen again as the logs grow."""

import shutil
import time
from typing import Iterator, List, Optional

from viewer.basics.wording import _counted
from viewer.runs.logs import _Logs
from viewer.runs.watching import _looks
from viewer.terminal.console import _Console, _takes_control_codes
from viewer.terminal.layout import _shortened

# xterm's control sequences.
_TAKE_SCREEN = "\x1b[?1049h\x1b[?25l"  # the alternate screen, without a cursor
_RETURN_SCREEN = "\x1b[0m\x1b[?25h\x1b[?1049l"
_HOME = "\x1b[H"
_CLEAR_LINE = "\x1b[K"
_CLEAR_BELOW = "\x1b[J"


class _Screen:
    """Where a command that follows the logs shows them, until Ctrl-C or SIGTERM.

    The terminal's modes are never touched. The lines are on its alternate screen,
    so that leaving it brings back what was there. Without one, they are appended.
    """

    def __init__(self, logs: _Logs, console: _Console) -> None:
        self.width = 0
        self.height: Optional[int] = None  # None if the lines are appended
        self._logs = logs
        self._console = console
        self._is_alternate = _takes_control_codes()
        self._changed_at = ""

    def __enter__(self) -> "_Screen":
        if self._is_alternate:
            self._console.write(_TAKE_SCREEN)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._is_alternate:
            self._console.write(_RETURN_SCREEN)
            self._console.flush()

    def looks(self) -> Iterator[bool]:
        """Yield after each look at the logs whether they or the window have changed."""
        size = None
        for has_changed in _looks(self._logs, shutil.get_terminal_size):
            before, size = size, shutil.get_terminal_size()
            self.width = size.columns - 1
            self.height = size.lines - 1 if self._is_alternate else None
            if has_changed:
                self._changed_at = time.strftime("%H:%M:%S")
            yield has_changed or size != before

    def show(self, lines: List[str], if_none: str) -> None:
        logs = self._logs
        footer = f"Ctrl-C ends. Changed at {self._changed_at}."
        if logs.damage():
            footer += f" {_counted(len(logs.damage()), 'damaged file')}."
        footer = _shortened(f"{footer} Following {logs}", self.width)

        if not lines:
            misses = logs.wanted_tag.misses() if logs.runs else []
            reasons = [if_none, *logs.missing_paths(), *misses]
            lines = [_shortened(line, self.width) for line in reasons]

        text = "\n".join([*lines, footer, "", ""])
        if self._is_alternate:
            shown = [*lines[: self.height], footer]
            text = _HOME + (_CLEAR_LINE + "\n").join(shown) + _CLEAR_BELOW
        self._console.clear_progress()
        self._console.write(text)
        self._console.flush()
