"""Frameworks that reach past SummaryWriter: for messages, inner writers or a reader."""

import io
import json
import re

import pytest
from environments import SUPPORT, broken_protobuf, extras, run, train
from judges import ROOT, files, parse, pixels, points, served, values
from PIL import Image
from tbserve import serve

pytestmark = pytest.mark.slow

JOBS = "keras", "monai", "skorch", "skrl", "tianshou", "composer"
CURVES = {
    "keras_torch/default/train": "epoch_loss",
    "keras_torch/default/validation": "epoch_loss",
    "monai": "Loss",
    "skorch": "Loss/train_loss",
    "skrl": "Reward / Total",
    "tianshou": "training/reward",
    "composer": "loss/train/total",
}


def train_all(folder, path=(), **variables):
    train(folder, *JOBS[:-1], path=path, **variables)
    # Alone, as other frameworks would try to use its torchvision.
    train(folder, "composer", path=[*path, *extras("composer")], **variables)


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """The folder of all jobs, run with no tensorboard, tensorboardX or protobuf."""
    folder = tmp_path_factory.mktemp("bare")
    train_all(folder)
    train(folder, "keras", KERAS_BACKEND="jax")

    manual = (ROOT / "docs" / "frameworks.md").read_text(encoding="utf-8")
    (recipe,) = re.findall(r"^```python with=flax,clu\n(.*?)^```", manual, re.M | re.S)
    run(folder, "-c", recipe.replace('"runs/flax"', '"logs/flax"'))
    return folder


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """The same, with the real packages and without install()."""
    folder = tmp_path_factory.mktemp("real")
    options = dict(path=extras("peers", "protobuf"), WITHOUT_INSTALL="1")
    train(folder, "keras", "tianshou", **options)
    train(folder, "keras", KERAS_BACKEND="jax", **options)
    return folder


@pytest.fixture(scope="module")
def tb(bare, fast):
    with serve(bare / "logs", fast) as server:
        yield server


@pytest.mark.parametrize(
    "name, tag",
    [*CURVES.items(), ("keras_jax/default/train", "epoch_loss"), ("flax", "loss")],
)
def test_each_curve_is_served(tb, name, tag):
    curve = served(tb, name, tag)
    assert len(curve) == 4 and all(value > 0 for _, value in curve)


def test_skrls_points_are_served_as_given(tb):
    expected = [(0, 0.5), (10, 1.5), (20, 2.5), (30, 3.5)]
    assert served(tb, "skrl", "Reward / Total") == expected


def test_the_rest_of_the_flax_recipe_is_served(tb):
    assert tb.get_json("/data/plugin/histograms/histograms", run="flax", tag="kernel")
    query = {"allowedStatuses": ["STATUS_UNKNOWN"], "sliceSize": 10}
    rows = tb.get_json("/data/plugin/hparams/session_groups", query)["sessionGroups"]
    assert {row["name"]: row["hparams"] for row in rows}["flax"] == {"rate": 0.1}


@pytest.mark.parametrize("backend", ["torch", "jax"])
def test_keras_model_is_served_as_a_graph(tb, backend):
    query = dict(run=f"keras_{backend}/default/train", tag="keras", conceptual="true")
    assert b'"keras_class"' in tb.get_bytes("/data/plugin/graphs/graph", **query)


def comparable(value):
    if value.HasField("image"):  # encoders differ, and the peers store grey as RGB
        return pixels(value.image.encoded_image_string, "RGB").tolist()
    if value.HasField("histo"):
        histo = value.histo
        filled = [pair for pair in zip(histo.bucket_limit, histo.bucket) if pair[1]]
        return histo.min, histo.max, histo.num, filled
    return value


def logged(folder):
    events = [event for path in files(folder) for event in parse(path.read_bytes())]
    return [(v.tag, e.step, comparable(v)) for e in events for v in e.summary.value]


@pytest.mark.parametrize("backend", ["torch", "jax"])
@pytest.mark.parametrize("options", ["default", "more"])
@pytest.mark.parametrize("part", ["train", "validation"])
def test_keras_logs_what_it_does_with_tensorboardx(bare, real, backend, options, part):
    name = f"logs/keras_{backend}/{options}/{part}"
    assert b"tfevents_lite" not in files(real / name)[0].read_bytes()
    assert len(logged(real / name)) >= 8
    assert logged(bare / name) == logged(real / name)


@pytest.mark.parametrize("tag", ["grey_HWD/image", "colour"])
def test_monais_volume_is_served_as_an_animation(tb, tag):
    (entry,) = tb.get_json("/data/plugin/images/images", run="monai", tag=tag)
    data = tb.get_bytes(f"/data/plugin/images/individualImage?{entry['query']}")
    image = Image.open(io.BytesIO(data))
    assert (entry["step"], image.n_frames, image.size) == (3, 5, (7, 6))
    image.seek(4)
    assert image.convert("L").getextrema() == (255, 255)


@pytest.mark.parametrize("job", ["skorch", "composer"])
def test_lists_and_dicts_are_skipped(bare, job):
    tags = " ".join(value.tag for value in values(bare / "logs" / job))
    assert "loss" in tags and "a_list" not in tags and "a_dict" not in tags


def test_composer_uploads_every_point(bare):
    uploads = sorted((bare / "uploads" / "tensorboard_logs" / "composer").iterdir())
    events = [event for path in uploads for event in parse(path.read_bytes())]
    tag = CURVES["composer"]
    steps = [e.step for e in events for v in e.summary.value if v.tag == tag]
    assert steps == [0, 1, 2, 3]


def test_tianshou_restores_what_it_does_with_tensorboard(bare, real):
    ours, theirs = (json.loads((f / "restored.json").read_text()) for f in (bare, real))
    expected = dict(fresh=[0, 0, 0], resumed=[4, 400, 40], rewards=[0.5, 1, 1.5, 2])
    assert ours == theirs == expected


@pytest.mark.parametrize("protobuf", ["present", "broken"])
def test_beside_the_real_packages(tmp_path, protobuf):
    path = extras("peers", "protobuf")
    if protobuf == "broken":
        path = [*extras("peers"), broken_protobuf(tmp_path)]
    train_all(tmp_path, path)

    for name, tag in CURVES.items():
        folder = tmp_path / "logs" / name
        assert len(points(folder, tag)) == 4
        # skrl has no SummaryWriter to replace, so a real EventFileWriter serves it.
        is_ours = name != "skrl" or protobuf == "broken"
        assert (b"tfevents_lite" in files(folder)[0].read_bytes()) == is_ours
    assert json.loads((tmp_path / "restored.json").read_text())["resumed"][0] == 4


@pytest.mark.parametrize(
    "packages, arguments",
    [(["peers"], []), (["peers"], ["install"]), ([], ["install"])],
    ids=["without-install", "present", "absent"],
)
def test_wandbs_hook_hears_of_each_folder(tmp_path, packages, arguments):
    path = extras("wandb", "protobuf", *packages)
    printed = run(tmp_path, SUPPORT / "wandb_hook.py", *arguments, path=path)
    assert json.loads(printed) == ["logs/torch", "logs/torch/pair_a", "logs/x"]
    for name in "torch", "x":
        # With a second file, wandb might move on from the one that is being written.
        (path,) = files(tmp_path / "logs" / name)
        assert (b"tfevents_lite" in path.read_bytes()) == bool(arguments)
        assert points(path.parent, "loss") == [(1, 0.5)]
