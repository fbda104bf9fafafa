"""`memory`: the time and bytes of graph nodes."""

import argparse
import functools
import operator
import os
from typing import Dict, Iterator, List, Optional

from tfevents_lite import _HEADER_SIZE, _MAX_SIZE
from viewer.analysis.profiles import (
    _cost,
    _costs_by_scope,
    _decoded_profiles,
    _logged_profiles,
    _memory_sum,
    _Profile,
)
from viewer.basics.wording import _Refusal
from viewer.commands.command import _Command, _Option, _whole_number
from viewer.records.decoder import _Message
from viewer.records.framing import _stated_length
from viewer.records.tensors import _dim_sizes
from viewer.runs.logs import _Logs, _require_a_tag
from viewer.runs.run import _LoggedRun
from viewer.runs.search import _is_event_name
from viewer.terminal.console import _Console
from viewer.terminal.layout import _table

_COST_ORDERS = {"time": "micros", "bytes": "size"}  # from --sort to a field of _Cost


def _memory(logs: _Logs, args: argparse.Namespace, console: _Console) -> None:
    found: Dict[str, int] = {}  # how often, by heading; a restarted job repeats one
    for run in logs.runs:
        for title, device, nodes in _profiles(run):
            heading = f"{title}, on {device}"
            repeats = found.get(heading, 0)
            found[heading] = repeats + 1
            console.print([f"{heading} (repeat {repeats})" if repeats else heading])
            if args.depth or args.sort:
                console.print(_cost_table(nodes, args.depth, args.sort))
            else:
                console.print(_node_table(nodes))

    if not found and not logs.damage():
        _require_a_tag(logs)
        raise _Refusal(
            f"{logs}: no run metadata; add_graph(..., profile=True) logs some"
        )


def _profiles(run: _LoggedRun) -> Iterator[_Profile]:
    """Yield all profiles of a run, which may also be a file of one bare RunMetadata."""
    first = run.files[0]
    if not _is_event_name(os.path.basename(first.path)):
        with open(first.path, "rb") as file:
            if _stated_length(file.read(_HEADER_SIZE)) is None:  # so it is a bare one
                if first.size > _MAX_SIZE:
                    raise _Refusal(f"{first.path}: too large to be a RunMetadata")
                file.seek(0)
                title = "the file" if run.name == "." else f"the file {run.name}"
                yield from _decoded_profiles(run, first.path, 0, title, file.read())
                return

    for batch in run.surviving(rewind=False):
        for entry in batch.entries:
            yield from _logged_profiles(run, entry)


def _cost_table(
    nodes: List[_Message], depth: Optional[int], order: Optional[str]
) -> List[str]:
    """Return a row for each scope, and a total. Names are long, so they come last."""
    costs = _costs_by_scope(nodes, depth)
    if order:
        costs.sort(key=operator.attrgetter(_COST_ORDERS[order]), reverse=True)

    shared = os.path.commonprefix([cost.scope for cost in costs])
    shared = shared[: shared.rfind("/") + 1]
    costs = [cost._replace(scope=cost.scope[len(shared) :]) for cost in costs]
    total = _cost("total", nodes)

    def share(part: int, whole: int) -> str:
        return f"{part / whole:.0%}" if whole else ""

    header = ["micros", "", "bytes", "", "peak", "nodes", "scope"]
    if shared:
        header[-1] += f" in {shared}"
    rows = [header]
    for scope, count, micros, size, peak in [*costs, total]:
        row = [f"{micros:,}", share(micros, total.micros)]
        row += [f"{size:,}", share(size, total.size), f"{peak:,}"]
        rows.append([*row, str(count), scope])
    if not total.peak:
        rows = [row[:4] + row[5:] for row in rows]
    return _table(rows[0], rows[1:], ">" * (len(rows[0]) - 1) + "<")


def _node_table(nodes: List[_Message]) -> List[str]:
    """Return a row for each node. Total bytes are shown unless they equal the peaks."""
    header = "node micros outputs requested allocated peak live allocator".split()
    rows = [_node_row(node) for node in nodes]
    totals = [_memory_sum(node, "total_bytes") for node in nodes]
    if any(totals) and totals != [_memory_sum(node, "peak_bytes") for node in nodes]:
        at = header.index("peak")
        header.insert(at, "total")
        for row, total in zip(rows, totals):
            row.insert(at, total)
    return _table(header, rows, "<><".ljust(len(header) - 1, ">") + "<")


def _node_row(node: _Message) -> List[object]:
    tensors = [each.get("tensor_description", {}) for each in node.get("output", ())]
    shapes = [str(_dim_sizes(tensor.get("shape", {}))) for tensor in tensors]
    outputs = [tensor.get("allocation_description", {}) for tensor in tensors]
    memory = node.get("memory", [])
    allocators = {each.get("allocator_name", "") for each in outputs + memory}
    return [
        node.get("node_name", ""),
        node.get("all_end_rel_micros", 0),
        "".join(shapes).replace(" ", ""),
        sum(each.get("requested_bytes", 0) for each in outputs),
        sum(each.get("allocated_bytes", 0) for each in outputs),
        _memory_sum(node, "peak_bytes"),
        _memory_sum(node, "live_bytes"),
        ",".join(sorted(allocators - {""})),
    ]


_MEMORY_COMMAND = _Command(
    "memory",
    _memory,
    "time and bytes per graph node; PATH may be a bare RunMetadata",
    [
        _Option(
            "--depth",
            type=functools.partial(_whole_number, 1),
            metavar="N",
            help="add up the nodes by scope, N levels deep, with a total",
        ),
        _Option(
            "--sort",
            choices=list(_COST_ORDERS),
            help="put the slowest or the biggest first, with a total",
        ),
    ],
)
