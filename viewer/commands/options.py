"""The options that several commands take."""

import argparse
import contextlib
import functools
import math
import re
from typing import List, Pattern

from viewer.charts.view import _View
from viewer.commands.command import _Option, _switch, _whole_number
from viewer.runs.history import _Hiding
from viewer.sweeps.trials import _Question


def _smoothing_weight(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected 0 or more, but below 1; got {text!r}")


def _limit(text: str) -> float:
    with contextlib.suppress(ValueError):
        if math.isfinite(float(text)):
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a finite number, got {text!r}")


def _name_pattern(text: str) -> Pattern[str]:
    try:
        pattern = re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{error}, in {text!r}") from None
    if not pattern.groups:
        raise argparse.ArgumentTypeError(
            f"expected parentheses around what the runs of a group share, got {text!r}"
        )
    return pattern


def _media_limit(help: str) -> _Option:
    count = functools.partial(_whole_number, 0)
    return _Option("--media", type=count, metavar="N", help=help)


_REWIND = _switch(
    "--rewind",
    "let a step that repeats or goes back erase its tag's points from there on, "
    "as TensorBoard does by default",
)
_HIDING = [
    _switch("--all-points", "hide no point, whatever a resume or a restart took back"),
    _switch(
        "--rewind",
        "let every step that repeats or goes back hide its tag's points from there on",
    ),
]
_BEST = [
    _Option(
        "--best",
        metavar="TAG",
        help="take each run at the step where this scalar was lowest, and rank by it",
    ),
    _switch("--descending", "put the highest first, and let --best mean highest"),
]
_GROUPS = [
    _Option(
        "--group",
        action="append",
        metavar="NAME",
        help="take the mean of runs with equal values of this hparam; repeatable",
    ),
    _Option(
        "--group-names",
        type=_name_pattern,
        metavar="REGEX",
        help="the same for runs whose names are equal in the pattern's first group",
    ),
]
_VIEW = [
    _Option(
        "--smooth",
        type=_smoothing_weight,
        default=0.0,
        metavar="W",
        help="smooth as TensorBoard's slider does: from 0, the default, to below 1",
    ),
    _switch("--log", "use a logarithmic scale for the values"),
    _switch("--linear", "use a linear scale, even for lines that are far apart"),
    # Scripts may shorten --log to --l, which --linear would make ambiguous.
    _Option("--l", action="store_true", dest="log", help=argparse.SUPPRESS),
    _Option(
        "--x",
        choices=["step", "time"],
        default="step",
        help="draw along the steps, or along the time since each curve's first point",
    ),
    _Option(
        "--ylim",
        nargs=2,
        type=_limit,
        metavar=("LOW", "HIGH"),
        help="the ends of the y axis; by default it fits every line",
    ),
]


def _negative_limits_spaced(words: List[str]) -> List[str]:
    """Put a space before each limit, or argparse would take -1e-3 for an option."""
    spaced = list(words)
    for at, word in enumerate(words):
        if "--ylim" in words[max(at - 2, 0) : at] and re.match(r"-[0-9.]", word):
            spaced[at] = " " + word
    return spaced


def _chosen_hiding(
    parser: argparse.ArgumentParser, args: argparse.Namespace
) -> _Hiding:
    if args.all_points and args.rewind:
        parser.error("--all-points and --rewind exclude each other")
    if args.all_points:
        return _Hiding.NOTHING
    return _Hiding.BOTH if args.rewind else _Hiding.RESTARTS


def _combine_options(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    """Check options against each other, and add `question` and `view` to `args`."""
    if "group" in args:
        best = getattr(args, "best", None)
        descending = getattr(args, "descending", False)
        hiding = _chosen_hiding(parser, args)
        args.question = _Question(
            best, descending, args.group or [], args.group_names, hiding
        )
    if "ylim" in args:
        if args.ylim and args.ylim[0] >= args.ylim[1]:
            parser.error("--ylim: LOW must be below HIGH")
        if args.ylim and args.log and args.ylim[0] <= 0:
            parser.error("--ylim: with --log, LOW must be above 0")
        if args.log and args.linear:
            parser.error("--log and --linear exclude each other")
        limits = (args.ylim[0], args.ylim[1]) if args.ylim else None
        args.view = _View(args.smooth, args.log, args.x == "time", limits, args.linear)
