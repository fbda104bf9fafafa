"""What a command consists of, and the means to declare its options."""

import argparse
import contextlib
from typing import Any, Callable, NamedTuple, Optional, Sequence

from viewer.runs.logs import _Logs
from viewer.terminal.console import _Console


class _Option:
    """The arguments of one call of add_argument.

    `short` is a released abbreviation that a later option would make ambiguous.
    """

    def __init__(self, *flags: str, short: str = "", **settings: Any) -> None:
        self.flags = flags
        self.short = short
        self.settings = settings

    def add_to(self, parser: argparse.ArgumentParser) -> None:
        flags = [*self.flags, self.short] if self.short else self.flags
        action = parser.add_argument(*flags, **self.settings)
        action.option_strings = self.flags  # which --help and errors show


class _Command(NamedTuple):
    name: str
    # It returns True if a run is in trouble, which the exit status then says.
    function: Callable[[_Logs, argparse.Namespace, _Console], Optional[bool]]
    help: str
    options: Sequence[_Option] = ()
    takes_several_paths: bool = True
    # It checks every record, whatever --tag says, and the damage is its output.
    is_a_check: bool = False


def _switch(flag: str, help: str) -> _Option:
    return _Option(flag, action="store_true", help=help)


def _whole_number(least: int, text: str) -> int:
    with contextlib.suppress(ValueError):
        if int(text) >= least:
            return int(text)
    expected = f"a whole number from {least} on"
    raise argparse.ArgumentTypeError(f"expected {expected}, got {text!r}")
