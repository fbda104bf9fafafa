"""Standard output and error: what they can show, notes, and the line of progress."""

import contextlib
import errno
import os
import sys
import time
from typing import Iterable, Iterator, Set

from viewer.basics.number_text import _PLUS_OR_MINUS
from viewer.basics.wording import _PROGRAM, _printable


class _Console:
    """Standard output; and on standard error, notes and a line of progress."""

    def __init__(self) -> None:
        self.is_terminal = sys.stdout.isatty()
        self._progress_due = time.monotonic() + 1
        self._progress_width = 0
        self._noted: Set[str] = set()

    def print(self, lines: Iterable[str]) -> None:
        """Print lines that may hold any text."""
        self.write("".join([_printable(line) + "\n" for line in lines]))

    def write(self, text: str) -> None:
        """Write text in which users' names have been escaped already."""
        if self.is_terminal:
            self.clear_progress()
        with _einval_as_broken_pipe():
            sys.stdout.write(_encodable(text))

    def flush(self) -> None:
        with _einval_as_broken_pipe():
            sys.stdout.flush()

    def note(self, text: object) -> None:
        """Tell the user something that does not belong in a script's input."""
        self.flush()
        self.clear_progress()
        print(f"{_PROGRAM}: note: {_printable(str(text))}", file=sys.stderr)

    def note_once(self, text: str) -> None:
        """The same, for a command that meets a cause at each look."""
        if text not in self._noted:
            self._noted.add(text)
            self.note(text)

    def show_progress(self, path: str, offset: int, size: int) -> None:
        """Show how far a file has been read, after a second without output."""
        if time.monotonic() > self._progress_due:
            text = f"reading {ascii(path)[1:-1][-60:]} {offset / size:4.0%}"
            text = text.ljust(self._progress_width)
            print("\r" + text, end="", file=sys.stderr, flush=True)
            self._progress_due = time.monotonic() + 0.2
            self._progress_width = len(text)

    def clear_progress(self) -> None:
        if self._progress_width:
            blank = " " * self._progress_width
            print(f"\r{blank}\r", end="", file=sys.stderr, flush=True)
        self._progress_due = time.monotonic() + 1
        self._progress_width = 0


@contextlib.contextmanager
def _einval_as_broken_pipe() -> Iterator[None]:
    """Raise BrokenPipeError on Windows too, which says EINVAL for a closed pipe."""
    try:
        yield
    except OSError as error:
        if error.errno == errno.EINVAL:
            raise BrokenPipeError from error
        raise


def _takes_control_codes() -> bool:
    """Say whether standard output is a terminal that acts on escape sequences."""
    name = os.environ.get("TERM", "")
    known = name not in ("", "dumb") or "WT_SESSION" in os.environ  # Windows Terminal
    return known and sys.stdout.isatty()


def _encodable(text: str) -> str:
    """Spell out the characters that standard output's encoding lacks."""
    encoding = sys.stdout.encoding or "ascii"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _escaped(text: str) -> str:
    """Return text as the terminal will get it."""
    return _encodable(_printable(text))


def _with_plain_sign(text: str) -> str:
    """Write a spread as "+-" for a terminal that lacks the sign."""
    return text if _encodable(text) == text else text.replace(_PLUS_OR_MINUS, "+-")
