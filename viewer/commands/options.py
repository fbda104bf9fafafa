"""The options that several commands take."""

import argparse
import contextlib
import functools
import math
import re
from typing import List, Optional, Pattern

from viewer.analysis.spreads import _SPREADS, _USUAL_SPREAD
from viewer.analysis.summing import _Summing
from viewer.charts.view import _View
from viewer.commands.command import _Option, _switch, _whole_number
from viewer.runs.history import _Hiding
from viewer.sweeps.question import _Question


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
    _Option(
        "--last",
        type=functools.partial(_whole_number, 1),
        metavar="N",
        help="take the mean of each run's last N points",
    ),
    _Option(
        "--at",
        type=int,
        metavar="STEP",
        help="take each run's last value up to this step; none if it ended before",
    ),
    _switch("--area", "take each run's mean over its steps, by trapezoids"),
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
    _Option(
        "--spread",
        choices=list(_SPREADS),
        help="give a group's mean with its standard deviation (the default), its 95%% "
        "confidence interval or its extremes; or its median with the quartiles",
    ),
]
_VIEW = [
    _Option(
        "--smooth",
        short="--s",
        type=_smoothing_weight,
        default=0.0,
        metavar="W",
        help="smooth as TensorBoard's slider does: from 0, the default, to below 1",
    ),
    _Option(
        "--log",
        short="--l",
        action="store_true",
        help="use a logarithmic scale for the values",
    ),
    _switch("--linear", "use a linear scale, even for lines that are far apart"),
    _Option(
        "--x",
        default="step",
        metavar="step|time|TAG",
        help="draw along the steps, the time since each curve's first point, "
        "or another scalar, joined by step",
    ),
    _Option(
        "--overlay",
        action="append",
        default=[],
        metavar="PATTERN",
        help="draw the tags that match in one chart; repeatable",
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
    return _Hiding.PURGE_AND_REWIND if args.rewind else _Hiding.RESTARTS


def _chosen_summing(
    parser: argparse.ArgumentParser, args: argparse.Namespace
) -> Optional[_Summing]:
    if "best" not in args:
        return None
    amounts = dict(best=args.best, last=args.last, at=args.at, area=args.area or None)
    given = [way for way, amount in amounts.items() if amount is not None]
    if len(given) > 1:
        parser.error(
            f"--{given[0]} and --{given[1]} are two ways of summing up; choose one"
        )
    if given in ([], ["best"]):
        return None
    return _Summing("area") if args.area else _Summing(given[0], amounts[given[0]])


def _chosen_question(
    parser: argparse.ArgumentParser, args: argparse.Namespace
) -> _Question:
    x = getattr(args, "x", "step")
    if not x:
        parser.error("--x: expected step, time or a tag, got nothing")
    question = _Question(
        getattr(args, "best", None),
        getattr(args, "descending", False),
        args.group or [],
        args.group_names,
        _chosen_hiding(parser, args),
        _chosen_summing(parser, args),
        args.spread or _USUAL_SPREAD,
        None if x in ("step", "time") else x,
    )
    if args.spread and not question.is_grouped():
        parser.error("--spread is for groups of runs; add --group or --group-names")
    return question


def _combine_options(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    """Check options against each other, and add `question` and `view` to `args`."""
    if "group" in args:
        args.question = _chosen_question(parser, args)
    if "ylim" in args:
        if args.ylim and args.ylim[0] >= args.ylim[1]:
            parser.error("--ylim: LOW must be below HIGH")
        if args.ylim and args.log and args.ylim[0] <= 0:
            parser.error("--ylim: with --log, LOW must be above 0")
        if args.log and args.linear:
            parser.error("--log and --linear exclude each other")
        limits = (args.ylim[0], args.ylim[1]) if args.ylim else None
        args.view = _View(
            args.smooth,
            args.log,
            args.x == "time",
            limits,
            args.linear,
            args.question.spread,
            args.question.x_tag,
            args.overlay,
            args.question.is_grouped(),
        )
