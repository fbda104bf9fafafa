"""Logging never misreports the training: sharded, compiled or in the wrong range."""

import json
import subprocess
import sys

import pytest
from graph_judges import last_graph
from interpreters import python
from judges import ROOT, events, points, values
from peer_script import script

from tfevents_lite import Checkpoints, Writer


@pytest.mark.slow
def test_one_ranks_part_is_refused_wherever_it_comes_in(torch, tmp_path, monkeypatch):
    monkeypatch.setenv(
        "GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo"
    )
    rank = (ROOT / "tests" / "support" / "sharded_rank.py").read_text()
    with subprocess.Popen(
        [sys.executable, "-c", rank, "1", tmp_path], cwd=ROOT
    ) as other:
        try:
            done = python(rank, 0, tmp_path, timeout=200)
        finally:
            other.kill()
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


@pytest.mark.slow
def test_every_method_writes_the_same_inside_a_compiled_function(torch, tmp_path):
    def everything(writer, checkpoints):
        script(torch, writer)
        for step in range(12):
            x = torch.rand(2, 3) / 2
            writer.add_metrics({"sum": x.sum()}, step)
            writer.add_scalar("max", x.max(), step)
            writer.add_scalar_series("series", x.flatten())
            writer.add_parameters({"x": x}, step, histograms=True)
            checkpoints.update(step, {"x": x}, x.sum(), x.max())
            checkpoints.save(step, x)

    def written(folder, function):
        checkpoints = Checkpoints(folder / "saved", best=2)
        function(Writer(folder), checkpoints)
        found = [(event.step, event.summary) for event in events(folder)]
        return found, {path.name: path.read_bytes() for path in folder.glob("saved/*")}

    eager = written(tmp_path / "eager", everything)
    compiled = written(
        tmp_path / "compiled", torch.compile(everything, backend="eager")
    )
    assert len(eager[0]) > 100 and compiled == eager


def test_mesh_colours_from_0_to_1_draw_a_warning(writer):
    corners = [[0, 0, 0], [1, 1, 1]]
    writer.add_mesh("m", corners, colors=[[0, 0, 0], [0, 0, 0]])
    writer.add_mesh("m", corners, colors=[[0.5, 0, 0], [200, 0, 0]])
    with pytest.warns(UserWarning, match=r"'m': colours are 0..255.*\(at step 2\)"):
        writer.add_mesh("m", corners, colors=[[0.9, 0.2, 0.4], [0.1, 0.8, 1]])


def test_a_warning_names_its_step_and_a_call_gives_one(writer, tmp_path):
    for tag in "abcde":
        writer.add_histogram(tag, [1], 0)
    with pytest.warns(UserWarning) as caught:
        writer.add_metrics(dict.fromkeys("abcde", 1), 3)
        writer.add_histogram("a", [1, float("inf")])
    assert [str(each.message)[-40:] for each in caught] == [
        "drop its scalars; and 2 more (at step 3)",
        " 2 values as NaN or infinite (at step 4)",
    ]
    assert points(tmp_path, "e")[-1] == (3, 1)
