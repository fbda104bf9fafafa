"""A job that is killed and resumed ends bit for bit as one that ran through."""

import importlib.util
import json
import signal
from pathlib import Path

import pytest
from interpreters import python
from judges import ROOT, points, served
from tbserve import serve

from tfevents_lite import Checkpoints

pytestmark = pytest.mark.slow

JOBS = (ROOT / "tests" / "support" / "jobs.py").read_text()


@pytest.mark.parametrize("job, needs", [("torch", "torch"), ("jax", "optax")])
def test_killed_and_resumed(tmp_path, job, needs):
    if not importlib.util.find_spec(needs):
        pytest.skip(f"{needs} is not installed")
    through = python(JOBS, job, tmp_path / "through", timeout=300)
    assert through.returncode == 0, through.stderr
    killed = python(JOBS, job, tmp_path / "killed", 7, timeout=300)
    assert killed.returncode == -signal.SIGKILL
    resumed = python(JOBS, job, tmp_path / "killed", timeout=300)

    assert resumed.stdout.split() == ["5", through.stdout.split()[1]], resumed.stderr
    curve = points(tmp_path / "through", "loss")
    assert points(tmp_path / "killed", "loss") == curve[:7] + curve[5:]


@pytest.fixture(scope="module")
def preempted(torch, tmp_path_factory):
    """The folder of two runs: one that went through, and one killed 30 times."""
    folder = tmp_path_factory.mktemp("preempted")
    script = (ROOT / "tests" / "support" / "preempted.py").read_text()
    for run, kills in ("through", 0), ("killed", 30):
        done = python(script, folder / run, kills, timeout=600)
        assert done.returncode == 0, done.stderr
    *deaths, last = json.loads(done.stdout)
    assert [each["status"] for each in deaths] == [-signal.SIGKILL] * 30
    assert sum(each["in_a_save"] for each in deaths) >= 5
    assert not deaths[1]["has_state"] and last["status"] == 0
    return folder


def test_thirty_kills_change_no_weight_and_no_checkpoint(torch, preempted):
    def outcome(run):
        kept = Checkpoints(preempted / run / "checkpoints").saved()
        final = torch.load(preempted / run / "final.pt")
        return (
            {name: tensor.tolist() for name, tensor in final.items()},
            [(each.step, each.cost, Path(each.path).read_bytes()) for each in kept],
        )

    assert outcome("killed") == outcome("through")
    costs = points(preempted / "through", "cost/test")
    best = sorted(costs, key=lambda point: point[1])[:3]
    assert [each[:2] for each in outcome("killed")[1]] == best


def test_thirty_kills_change_no_curve(preempted, fast):
    with serve(preempted, fast) as tb:
        for tag, count in ("loss", 100), ("cost/train", 50), ("cost/test", 50):
            curve = served(tb, "through", tag)
            assert len(curve) == count and served(tb, "killed", tag) == curve
