"""One script through torch's writer and ours gives the same in a live TensorBoard."""

import inspect
import json

import numpy as np
import pytest
import tensorboardX
from judges import ROOT, pixels, values
from peer_script import script
from tbserve import serve

import tfevents_lite

RUNS = "theirs", "ours"


def test_every_signature_starts_with_torchs(torch):
    from torch.utils.tensorboard import SummaryWriter

    names = {name for name in vars(SummaryWriter) if not name.startswith("_")} | {
        "__init__"
    }
    assert {name for name in names if not hasattr(tfevents_lite.Writer, name)} == set()
    for name in names:
        theirs, ours = (
            [
                (p.name, p.kind, p.default)
                for p in inspect.signature(getattr(c, name)).parameters.values()
            ]
            for c in (SummaryWriter, tfevents_lite.SummaryWriter)
        )
        if name == "add_hparams":  # the one argument that is optional only here
            assert ours[2] == (*theirs[2][:2], None)
            ours[2] = theirs[2]
        assert ours[: len(theirs)] == theirs, name
        assert all(
            default is not inspect.Parameter.empty
            for *_, default in ours[len(theirs) :]
        )


def test_tensorboardx_lacks_only_what_the_manual_names():
    lacking = set()
    for name, method in vars(tensorboardX.SummaryWriter).items():
        if name.startswith("_") and name != "__init__":
            continue
        if not hasattr(tfevents_lite.Writer, name):
            lacking.add(name)
            continue
        ours = inspect.signature(getattr(tfevents_lite.Writer, name)).parameters
        theirs = inspect.signature(method).parameters.values()
        keywords = {each.name for each in theirs if each.kind != each.VAR_KEYWORD}
        lacking |= keywords - set(ours)
    assert lacking == set(
        "add_openvino_graph use_metadata comet_config onnx_model_file".split()
    )
    manual = (ROOT / "docs" / "migrating.md").read_text(encoding="utf-8")
    assert [name for name in lacking if f"`{name}`" not in manual] == []


@pytest.fixture(scope="module")
def logs(torch, tmp_path_factory):
    from torch.utils.tensorboard import SummaryWriter

    folder = tmp_path_factory.mktemp("drop-in")
    script(torch, SummaryWriter(folder / "theirs"))
    script(torch, tfevents_lite.SummaryWriter(folder / "ours"))
    with tfevents_lite.Writer(folder / "diverged") as writer:
        writer.add_histogram("huge", [-1e300, 1, 1e300])
    return folder


@pytest.fixture(scope="module")
def tb(logs, fast):
    with serve(logs, fast) as server:
        yield server


@pytest.mark.parametrize(
    "route, sub_run, tag",
    [
        ("scalars/scalars", "", "loss"),
        ("scalars/scalars", "", "new"),
        ("scalars/scalars", "/pair_x_a", "pair/x"),
        ("scalars/scalars", "/pair_x_b/c", "pair/x"),
        ("text/text", "", "words/text_summary"),
        *[
            ("histograms/histograms", "", tag)
            for tag in ("default", "auto", "few", "raw")
        ],
        ("distributions/distributions", "", "default"),
        ("mesh/meshes", "", "mesh"),
    ],
)
def test_same_answers(tb, route, sub_run, tag):
    theirs, ours = (
        tb.get_json(f"/data/plugin/{route}", run=r + sub_run, tag=tag) for r in RUNS
    )
    assert ours and sorted(ours, key=json.dumps) == sorted(theirs, key=json.dumps)


@pytest.mark.parametrize("tag", ["pr", "pr_raw"])
def test_same_pr_curves(tb, tag):
    route = "/data/plugin/pr_curves/pr_curves"
    theirs, ours = (tb.get_json(route, run=run, tag=tag)[run] for run in RUNS)
    assert ours and ours == theirs


def blob(tb, listing, item, run, tag):
    (entry,) = tb.get_json(f"/data/plugin/{listing}/{listing}", run=run, tag=tag)
    return tb.get(f"/data/plugin/{listing}/{item}?{entry['query']}")


@pytest.mark.parametrize("tag", ["float", "double", "alpha", "grid", "figure"])
def test_same_pixels(tb, tag):
    theirs, ours = (blob(tb, "images", "individualImage", run, tag) for run in RUNS)
    assert ours[0] == "image/png"
    np.testing.assert_array_equal(pixels(ours[1], "RGBA"), pixels(theirs[1], "RGBA"))


@pytest.mark.parametrize("tag", ["float32", "float64"])
def test_same_samples(tb, tag):
    theirs, ours = (blob(tb, "audio", "individualAudio", run, tag) for run in RUNS)
    assert len(ours[1]) > 8000 and ours == theirs


def test_same_embedding(tb):
    def get(route):
        return [
            tb.get_bytes(f"/data/plugin/projector/{route}", run=r, name="a/b:00007")
            for r in RUNS
        ]

    for theirs, ours in get("info"), get("tensor"), get("metadata"):
        assert ours and ours == theirs
    np.testing.assert_array_equal(*map(pixels, get("sprite_image")))


def test_meshes_tensors_and_layouts_decode_to_torchs_messages(logs):
    prefixes = "mesh", "tensor", "custom_scalars"
    theirs, ours = (
        [v for v in values(logs / run) if v.tag.startswith(prefixes)] for run in RUNS
    )
    assert len(ours) == 5 and ours == theirs


def test_the_two_chart_forms(torch, writer, tmp_path):
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(tmp_path / "theirs") as theirs:
        for each in theirs, writer:
            each.add_custom_scalars_multilinechart(["a", "b.*"], title="lines")
            each.add_custom_scalars_marginchart(["a", "b", "c"], "category")
    with pytest.raises(ValueError, match="value, lower, upper"):
        writer.add_custom_scalars_marginchart(["a"])
    assert len(values(tmp_path)) == 2 and values(tmp_path) == values(
        tmp_path / "theirs"
    )


def test_huge_values_are_served(tb):
    ((_, _, buckets),) = tb.get_json(
        "/data/plugin/histograms/histograms", run="diverged", tag="huge"
    )
    assert sum(count for *_, count in buckets) == 3
    assert tb.get_json(
        "/data/plugin/distributions/distributions", run="diverged", tag="huge"
    )
