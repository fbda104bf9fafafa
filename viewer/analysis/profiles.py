"""The time and bytes of graph nodes, added up by scope."""

import collections
from typing import List, NamedTuple, Optional

from viewer.records.decoder import _decode, _Message
from viewer.records.files import DamagedFile
from viewer.runs.points import _LoggedEntry
from viewer.runs.run import _LoggedRun


class _Profile(NamedTuple):
    """The statistics of the nodes that ran on one device."""

    title: str  # says where it was logged
    device: str
    nodes: List[_Message]


class _Cost(NamedTuple):
    """What some nodes took together."""

    scope: str
    nodes: int
    micros: int
    size: int  # the sum of their total_bytes, which TensorBoard shows as memory
    peak: int  # the highest of their peak_bytes. That may be a level, so it is no sum.


def _memory_sum(node: _Message, field: str) -> int:
    return sum(each.get(field, 0) for each in node.get("memory", ()))


def _cost(scope: str, nodes: List[_Message]) -> _Cost:
    return _Cost(
        scope,
        len(nodes),
        sum(node.get("all_end_rel_micros", 0) for node in nodes),
        sum(_memory_sum(node, "total_bytes") for node in nodes),
        max((_memory_sum(node, "peak_bytes") for node in nodes), default=0),
    )


def _costs_by_scope(nodes: List[_Message], depth: Optional[int]) -> List[_Cost]:
    """Add up nodes by the first `depth` parts of their names, in the log's order.

    With a depth, the operations that lie directly in a shallower scope share a row.
    """
    paths = [node.get("node_name", "").split("/") for node in nodes]
    names = ["/".join(path[:depth]) for path in paths]
    if depth:
        layers = {name for name, path in zip(names, paths) if len(path) > depth}
        rows = {
            at: "/".join([*paths[at][:-1], "(own)"])
            for at, name in enumerate(names)
            if name not in layers
        }
        sizes = collections.Counter(rows.values())
        for at, row in rows.items():
            if sizes[row] > 1:  # one alone may as well keep its name
                names[at] = row

    scopes = collections.defaultdict(list)
    for name, node in zip(names, nodes):
        scopes[name].append(node)
    return [_cost(scope, members) for scope, members in scopes.items()]


def _decoded_profiles(
    run: _LoggedRun, path: str, offset: int, title: str, data: bytes
) -> List[_Profile]:
    """Return each device's part of a RunMetadata. A bad one is the run's problem."""
    try:
        stats = _decode("RunMetadata", data, {}).get("step_stats", {})
    except ValueError as error:
        cause = f"{title} is not valid RunMetadata: {error}"
        run.note_problem(DamagedFile(path, offset, cause))
        return []
    return [
        _Profile(title, each.get("device", ""), each.get("node_stats", []))
        for each in stats.get("dev_stats", ())
    ]


def _is_profile(kind: str) -> bool:
    """Say whether entries of a kind hold a RunMetadata, bare or inside a tensor."""
    return "run_metadata" in kind


def _logged_profiles(run: _LoggedRun, entry: _LoggedEntry) -> List[_Profile]:
    """Return the profiles in an entry; none if it is of another kind."""
    if not _is_profile(entry.kind):
        return []
    value = entry.load()
    wrapped = value.get("tensor", {}).get("string_val", [b""])[0]  # by TensorFlow 2
    title = f"run {run.name}, tag {entry.tag}, step {entry.step}"
    data = value.get("run_metadata", wrapped)
    return _decoded_profiles(run, entry.path, entry.offset, title, data)
