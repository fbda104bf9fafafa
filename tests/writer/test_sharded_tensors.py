"""Tensors that are spread over ranks: a part never passes for the whole."""

import json
import subprocess
import sys

import pytest
from graph_judges import last_graph
from interpreters import python
from judges import ROOT, values


def as_first_of_two_ranks(code, folder, monkeypatch):
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", loopback)
    with subprocess.Popen([sys.executable, "-c", code, "1", folder], cwd=ROOT) as other:
        try:
            return python(code, 0, folder, timeout=200)
        finally:
            other.kill()


SHARDED = """
import os, sys, warnings, torch, torch.distributed as dist, tfevents_lite
from torch.distributed.tensor import DTensor, Replicate, Shard, init_device_mesh
rank, folder = int(sys.argv[1]), sys.argv[2]
dist.init_process_group("gloo", f"file://{folder}/group", rank=rank, world_size=2)
mesh = init_device_mesh("cpu", (2,))
if rank == 0:  # the other rank never takes part, so gathering would hang
    writer = tfevents_lite.Writer(folder)
    part = torch.tensor([1.0, 2.0])
    writer.add_histogram("whole", DTensor.from_local(part, mesh, [Replicate()]))
    sharded = DTensor.from_local(part * 10, mesh, [Shard(0)])
    writer.add_histogram("part", sharded)
    try:
        writer.add_tensor("refused", sharded)
    except ValueError as error:
        print(error)
dist.barrier()
"""


@pytest.mark.slow
def test_sharded_tensors_neither_hang_nor_pass_for_whole(torch, tmp_path, monkeypatch):
    done = as_first_of_two_ranks(SHARDED, tmp_path, monkeypatch)
    assert "'refused'" in done.stdout and "full_tensor()" in done.stdout, done.stderr
    assert "tag 'part': the tensor is sharded" in done.stderr
    assert [(v.tag, v.histo.sum) for v in values(tmp_path)] == [
        ("whole", 3),
        ("part", 30),
    ]


@pytest.mark.slow
def test_one_ranks_part_is_refused_wherever_it_comes_in(torch, tmp_path, monkeypatch):
    rank = (ROOT / "tests" / "support" / "sharded_rank.py").read_text()
    done = as_first_of_two_ranks(rank, tmp_path, monkeypatch)
    assert done.returncode == 0, done.stderr

    outcomes = json.loads(done.stdout)
    assert "spread over ranks" in outcomes.pop("like")
    assert "only a part" in outcomes.pop("older parameters")
    assert "could hang" in outcomes.pop("graph") and "hang" in outcomes.pop(
        "older graph"
    )
    assert [name for name in outcomes if "full_tensor()" not in outcomes[name]] == []
    assert len(outcomes) == 19
    assert [value.simple_value for value in values(tmp_path)] == [5] * 5
    assert "BatchNorm1d/running_mean" in last_graph(tmp_path)


SMALL_EDITION = """
import sys, torch, torch.distributed as dist
from torch.distributed.tensor import DTensor, Replicate, Shard, init_device_mesh
from small.tfevents_lite import Writer
rank, folder = int(sys.argv[1]), sys.argv[2]
dist.init_process_group("gloo", f"file://{folder}/group", rank=rank, world_size=2)
mesh = init_device_mesh("cpu", (2,))
shard = DTensor.from_local(torch.tensor([3.0 + rank]), mesh, [Shard(0)])
term = shard.norm()  # 5 over both ranks
whole = term.redistribute(placements=[Replicate()])
if rank == 0:
    writer = Writer(folder)
    writer.add_scalar("whole", whole)
    for call in [
        lambda: writer.add_scalar("t", term),
        lambda: writer.add_scalar("t", 1, term),
        lambda: writer.add_metrics({"t": term}),
        lambda: writer.add_histogram("t", shard),
        lambda: writer.add_histogram("t", [term]),
        lambda: writer.add_hparams({"t": term}),
    ]:
        try:
            call()
        except ValueError as error:
            print(error)
dist.barrier()
"""


@pytest.mark.slow
def test_the_small_edition_refuses_any_part(torch, tmp_path, monkeypatch):
    done = as_first_of_two_ranks(SMALL_EDITION, tmp_path, monkeypatch)
    assert done.stdout.count("full_tensor()") == 6, done.stderr
    assert [(v.tag, v.simple_value) for v in values(tmp_path)] == [("whole", 5)]
