"""Parsing a command line, with the arguments that every command takes."""

import argparse
import re
from typing import Any, List, Sequence

from tfevents_lite import __version__
from viewer.basics.wording import _PROGRAM
from viewer.cli.command_list import _COMMANDS
from viewer.commands.options import _combine_options, _negative_limits_spaced


class _WrongCall(ValueError):
    """A command line cannot be parsed. `program` names the command too, if known."""

    def __init__(self, program: str, message: str) -> None:
        super().__init__(message)
        self.program = program


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> Any:
        raise _WrongCall(self.prog, message)


def _add_filters(parser: argparse.ArgumentParser, prefix: str) -> None:
    """Add --run and --tag. They may stand before the command, after it, or both."""
    for name in "run", "tag":
        parser.add_argument(
            f"--{name}",
            action="append",
            default=[],
            dest=prefix + name,
            metavar="PATTERN",
            help=f"only {name}s of this name; * and ? are wildcards; repeatable",
        )
    # Scripts may shorten --run to --r, which --rewind would make ambiguous.
    parser.add_argument(
        "--r", action="append", dest=prefix + "run", help=argparse.SUPPRESS
    )
    parser.add_argument(
        "--version", action="version", version=f"{_PROGRAM} {__version__}"
    )


def _command_before_dashes(argv: Sequence[str]) -> List[str]:
    """Turn "-- summary PATH" into "summary -- PATH", the order that subparsers need."""
    words = list(argv)
    if "--" in words:
        at = words.index("--")
        after = words[at + 1 :]
        pairs = zip(["", *words], words[:at])
        # A word after an option is its value, even if it is a command's name.
        has_command = any(
            word in _COMMANDS and not re.fullmatch("--[a-z]+", before)
            for before, word in pairs
        )
        if len(after) >= 2 and not has_command:
            words[at:] = [after[0], "--", *after[1:]]
    return words


def _arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog=_PROGRAM,
        description="Read, compare and share TensorBoard runs.",
        epilog="Each command has a --help of its own. The exit status is 1 if a file "
        "is damaged, and 2 for a wrong call or if there is nothing to read.",
    )
    _add_filters(parser, "early_")

    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND")
    subparsers.required = True  # Python 3.6 has no such argument
    for name, command in _COMMANDS.items():
        subparser = subparsers.add_parser(
            name, help=command.help, description=f"{name}: {command.help}"
        )
        subparser.add_argument(
            "paths",
            nargs="+" if command.takes_several_paths else 1,
            metavar="PATH",
            help="an event file, a run, or a folder of runs",
        )
        for option in command.options:
            option.add_to(subparser)
        _add_filters(subparser, "")

    args = parser.parse_args(_negative_limits_spaced(_command_before_dashes(argv)))
    args.run = (args.early_run + args.run) or None
    args.tag = (args.early_tag + args.tag) or None
    _combine_options(parser, args)
    return args
