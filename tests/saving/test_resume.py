"""A job that is killed and resumed ends bit for bit as one that ran through."""

import importlib.util
import signal

import pytest
from interpreters import python
from judges import ROOT, points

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
