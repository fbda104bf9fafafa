"""Real frameworks, in an environment without tensorboard, tensorboardX or protobuf."""

import pytest
from environments import PYTHON, broken_protobuf, extras, train
from interpreters import python
from judges import points, served
from tbserve import serve

pytestmark = pytest.mark.slow

CURVES = {
    "transformers": "train/loss",
    "lightning_default": "loss",
    "lightning_graph": "loss",
    "lightning_ddp": "loss",
    "stable_baselines3": "train/value_loss",
    "accelerate": "loss",
    "ignite": "train/loss",
}


@pytest.fixture(scope="module")
def bare():
    extras()
    return PYTHON


@pytest.fixture(scope="module")
def logs(bare, tmp_path_factory):
    folder = tmp_path_factory.mktemp("frameworks")
    train(folder, *[job for job in CURVES if job != "lightning_ddp"])
    train(folder, "lightning_ddp")  # alone, as its second rank runs the script again
    return folder / "logs"


@pytest.fixture(scope="module")
def tb(logs, fast):
    with serve(logs, fast) as server:
        yield server


def run_of(tb, job):
    (run,) = (run for run in tb.get_json("/data/runs") if run.startswith(job))
    return run


@pytest.mark.parametrize("module", ["tensorboard", "tensorboardX", "google.protobuf"])
def test_the_environment_is_bare(bare, module):
    assert "ModuleNotFoundError" in python(f"import {module}", executable=bare).stderr


@pytest.mark.parametrize("job", CURVES)
def test_each_curve_is_served(tb, job):
    curve = served(tb, run_of(tb, job), CURVES[job])
    assert len(curve) == 4 and all(value > 0 for _, value in curve)


def test_each_config_is_a_row_with_its_curve_as_a_metric(tb):
    query = {"allowedStatuses": ["STATUS_UNKNOWN"], "sliceSize": 10}
    rows = tb.get_json("/data/plugin/hparams/session_groups", query)["sessionGroups"]
    by_job = {row["name"].split("/")[0]: row for row in rows}
    assert set(by_job) == set(CURVES) - {"transformers"}  # it logs its config as text
    for job, row in by_job.items():
        assert row["hparams"] == {"rate": 0.125}
        assert CURVES[job] in {each["name"]["tag"] for each in row["metricValues"]}


def test_graph_video_text_and_histograms_are_served(tb):
    graph = tb.get_bytes("/data/plugin/graphs/graph", run=run_of(tb, "lightning_graph"))
    assert b"Model/Linear[layer]" in graph
    for plugin, job, tag in [
        ("images", "stable_baselines3", "video"),
        ("text", "transformers", "args/text_summary"),
        ("histograms", "ignite", "weights/weight"),
    ]:
        assert tb.get_json(
            f"/data/plugin/{plugin}/{plugin}", run=run_of(tb, job), tag=tag
        )


@pytest.mark.parametrize("protobuf", ["present", "broken"])
def test_beside_the_real_packages(bare, tmp_path, protobuf):
    path = extras("peers", "protobuf")
    if protobuf == "broken":
        path = [*extras("peers"), broken_protobuf(tmp_path)]

    jobs = "lightning_default", "stable_baselines3", "accelerate", "ignite"
    train(tmp_path, *jobs, path=path)
    for job in jobs:
        (path,) = (tmp_path / "logs" / job).rglob("*tfevents*")
        assert b"tfevents_lite" in path.read_bytes()
        assert len(points(path.parent, CURVES[job])) == 4


@pytest.mark.parametrize("framework", ["stable_baselines3", "accelerate"])
def test_coming_too_late_warns(bare, framework):
    code = f"import {framework}, tfevents_lite; tfevents_lite.install()"
    done = python(code, executable=bare, timeout=300)
    assert f"install() came after the import of {framework}" in done.stderr
