"""The memory command: totals by scope."""

import pandas as pd
import pytest
from handmade import scalar, write_run
from judges import DATA
from shell import run
from tensorboard.compat.proto.config_pb2 import RunMetadata


def node(name, micros, size, peak=0):
    memory = [dict(total_bytes=size, peak_bytes=peak)]
    return dict(node_name=name, all_end_rel_micros=micros, memory=memory)


def test_layers_add_up_and_the_allocators_peak_does_not(writer, tmp_path):
    nodes = [
        node("Net/Linear[a]/linear.1", 100, 3000, peak=5000),
        node("Net/Block[b]/Linear[c]/linear.2", 250, 1000, peak=6000),
        node("Net/Block[b]/view.3", 50, 0, peak=6000),
    ]
    writer.add_run_metadata(nodes, "forward")
    assert run("memory", tmp_path, "--depth", 2, "--sort", "time")[0][1:] == [
        "  micros        bytes         peak  nodes  scope in Net/",
        "     300   75%  1,000   25%  6,000      2  Block[b]",
        "     100   25%  3,000   75%  5,000      1  Linear[a]",
        "     400  100%  4,000  100%  6,000      3  total",
    ]
    lines, _ = run("memory", tmp_path, "--sort", "bytes")
    assert lines[2].endswith("Linear[a]/linear.1") and len(lines) == 6


def test_a_scopes_own_operations_share_a_row(writer, tmp_path):
    names = "Net/add.1", "Net/Linear[a]/linear.2", "Net/view.3", "input"
    writer.add_run_metadata([node(name, 1, 0) for name in names], "forward")
    lines, _ = run("memory", tmp_path, "--depth", 2)
    rows = [line.split()[-2:] for line in lines[2:-1]]
    assert rows == [["2", "Net/(own)"], ["1", "Net/Linear[a]"], ["1", "input"]]


@pytest.mark.parametrize("depth", [1, 2, 9])
def test_tensorflows_nodes_add_up_as_in_pandas(depth):
    path = DATA / "run_metadata.pb"
    nodes = RunMetadata.FromString(path.read_bytes()).step_stats.dev_stats[0].node_stats
    table = pd.DataFrame(
        dict(
            scope="/".join(each.node_name.split("/")[:depth]),
            is_deeper=each.node_name.count("/") >= depth,
            micros=each.all_end_rel_micros,
            size=sum(memory.total_bytes for memory in each.memory),
        )
        for each in nodes
    )
    own = table.scope[~table.groupby("scope").is_deeper.transform("any")]
    own = own.str.replace(r"[^/]+$", "(own)", regex=True)
    table.update(own[own.duplicated(keep=False)])
    expected = table.groupby("scope", sort=False)[["micros", "size"]].sum()
    expected.loc["total"] = expected.sum()

    lines, _ = run("memory", path, "--depth", depth)
    rows = [line.replace(",", "").split() for line in lines[2:]]
    assert [(r[-1], int(r[0]), int(r[2])) for r in rows] == list(expected.itertuples())


def test_total_bytes_have_a_column_when_they_are_not_the_peaks(writer, tmp_path):
    writer.add_run_metadata([node("a", 1, 640)], "forward")
    _, header, row = run("memory", tmp_path)[0]
    assert header.index("total") + len("total") == row.index("640") + len("640")


def test_the_profiles_of_a_restarted_job_have_different_headings(writer, tmp_path):
    for micros in 1, 2:
        writer.add_run_metadata([node("a", micros, 0)], "forward", 0)
    first, second = [line for line in run("memory", tmp_path)[0] if "forward" in line]
    assert second == first + " (repeat 1)"


def test_logs_without_run_metadata_are_an_error(tmp_path):
    write_run(tmp_path, scalar(1))
    assert "no run metadata" in run("memory", tmp_path, status=2)[1][0]
