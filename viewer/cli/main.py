"""Running a command: its errors, signals and exit status."""

import argparse
import contextlib
import os
import signal
import sys
from typing import Iterator, List, Optional, Sequence, Tuple

from tfevents_lite import _Path
from viewer.basics.wording import _PROGRAM, _printable, _Refusal
from viewer.cli.command_list import _COMMANDS
from viewer.cli.parser import _arguments, _WrongCall
from viewer.cli.statuses import _ALARMED, _DAMAGED, _FAILED, _INTERRUPTED, _TERMINATED
from viewer.records.files import DamagedFile, _ForeignFile, _Progress
from viewer.runs.logs import _Logs, _require_a_tag
from viewer.terminal.console import _Console


def _chosen_logs(args: argparse.Namespace, progress: Optional[_Progress]) -> _Logs:
    """Find the runs of a command line. Only --follow can do without any."""
    follow = getattr(args, "follow", False)
    logs = _Logs(
        *args.paths, runs=args.run, tags=args.tag, progress=progress, follow=follow
    )
    if not (logs.runs or logs.damage() or follow):
        where = " in such a run" if args.run else ""
        raise _Refusal(
            "; ".join([f"{logs}: no event files{where}", *logs.passed_over()])
        )
    return logs


def _execute(
    args: argparse.Namespace, console: _Console
) -> Tuple[int, List[DamagedFile]]:
    """Run a command, and return the exit status and the damage that it met."""
    logs = _chosen_logs(args, console.show_progress if sys.stderr.isatty() else None)
    for note in logs.passed_over():
        console.note(note)

    command = _COMMANDS[args.command]
    try:
        is_alarmed = command.function(logs, args, console)
    except _Refusal as refusal:  # what it lacks may lie behind the damage
        raise _Refusal(*refusal.args, *map(str, logs.damage())) from None
    console.flush()
    if not command.is_a_check:
        _require_a_tag(logs)
        for note in logs.wanted_tag.misses():
            console.note(note)

    damage = logs.damage()
    if is_alarmed:
        return _ALARMED, damage
    return _DAMAGED if damage else 0, damage


class _Termination(BaseException):
    """To SIGTERM what KeyboardInterrupt is to Ctrl-C."""


@contextlib.contextmanager
def _termination_raises() -> Iterator[None]:
    """Let a command tidy up after SIGTERM, unless the program has a use for that."""

    def terminate(*_: object) -> None:
        raise _Termination

    is_ours = False
    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        with contextlib.suppress(ValueError):  # only the main thread may
            signal.signal(signal.SIGTERM, terminate)
            is_ours = True
    try:
        yield
    finally:
        if is_ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def main(argv: Optional[Sequence[_Path]] = None) -> int:
    """Run a command line, such as ["compare", "runs"], and return its exit status.

    By default it is that of the process. The status is 0, or 1 if a file is damaged,
    2 for a wrong call or if there is nothing to read, 3 if `status` finds a run in
    trouble, 130 after Ctrl-C and 143 after SIGTERM. Results go to sys.stdout, and
    notes and errors to sys.stderr.
    """
    if isinstance(argv, str):
        raise TypeError(f"expected a list of arguments, got the string {argv!r}")
    try:
        args = _arguments(
            sys.argv[1:] if argv is None else list(map(os.fsdecode, argv))
        )
    except SystemExit as exit:  # argparse's way to end, after --help or --version
        return int(exit.code or 0)
    except _WrongCall as error:
        print(f"{error.program}: {_printable(str(error))}; see --help", file=sys.stderr)
        return _FAILED

    console = _Console()
    errors = []
    try:
        with _termination_raises():
            status, damage = _execute(args, console)
        if _COMMANDS[args.command].is_a_check:  # it has told all but this advice
            damage = [each for each in damage if isinstance(each, _ForeignFile)]
        errors = [str(each) for each in damage]
    except BrokenPipeError:  # the reader has seen enough
        # Python flushes standard output once more at exit; keep that quiet too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    except _Refusal as refusal:
        status = _FAILED
        errors = list(refusal.args)
    except OSError as error:
        status = _FAILED
        errors = [str(error)]
        if error.filename:
            errors = [f"{error.filename}: {error.strerror}"]
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except _Termination:
        status = _TERMINATED

    console.clear_progress()
    for text in errors:
        print(f"{_PROGRAM}: {_printable(text)}", file=sys.stderr)
    return status


_main = main  # the name that the installed scripts of release 1.1 call
