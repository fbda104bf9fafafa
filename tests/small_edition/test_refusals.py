"""What the small edition goes without, it refuses: nothing is logged differently."""

import argparse
import os
import types

import numpy as np
import pytest
from editions import full, small
from judges import events, points, values
from PIL import Image


@pytest.fixture
def edition():
    return small


def test_every_absent_method_names_the_full_edition(writer):
    absent = {name for name in vars(full.Writer) if not hasattr(small.Writer, name)}
    assert "add_graph" in absent
    for name in absent:
        with pytest.raises(AttributeError, match=f"'{name}'.*full edition"):
            getattr(writer, name)


@pytest.mark.parametrize(
    "method, args, options",
    [
        ("add_scalar", ("t", 1), {"new_style": True}),
        ("add_scalar", ("t", 1, 0, None, True), {}),
        ("add_text", ("t", "words"), {"verbatim": True}),
        ("add_histogram", ("t", [1]), {"bins": "auto"}),
        ("add_histogram", ("t", [1]), {"bins": np.arange(3)}),
        ("add_histogram", ("t", [1]), {"max_bins": 9}),
        ("add_image", ("t", [[[[1]]]]), {"dataformats": "NCHW"}),
        ("add_hparams", ({},), {"name": "x"}),
        ("add_hparams", ({"net": {"depth": 2}},), {}),
        ("add_hparams", ({"net": argparse.Namespace(depth=2)},), {}),
        ("add_hparams", ({"sizes": [np.int8(1)]},), {}),
        ("add_hparams", ({"rate": np.ones(1)},), {}),
        ("add_hparams", ({"parts": {"q", "k"}},), {}),
        ("add_hparams", ({"rate": np.ma.masked},), {}),
        ("add_hparams", ({"rate": np.ma.array(1.0, mask=True)},), {}),
        ("add_hparams", ({"time": np.datetime64(10**18, "ns")},), {}),
        ("flush", (), {"sync": True}),
    ],
)
def test_an_absent_option_names_the_full_edition(
    writer, tmp_path, method, args, options
):
    with pytest.raises(TypeError, match="full edition"):
        getattr(writer, method)(*args, **options)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    "option", ["logdir", "filename_prefix", "write_to_disk", "log_status"]
)
def test_so_does_an_absent_option_of_the_constructor(tmp_path, option):
    with pytest.raises(TypeError, match="full edition"):
        small.Writer(tmp_path / "run", **{option: True})
    assert os.listdir(tmp_path) == []


def containing_itself():
    items = []
    items += [items, items]
    return items


@pytest.mark.parametrize(
    "method, data, cause",
    [
        ("add_scalar", np.ma.masked, "one number, got MaskedConstant"),
        ("add_scalar", np.timedelta64(5, "ns"), "one number, got timedelta64"),
        ("add_histogram", np.ma.masked_equal([1, 2], 1), "expected numbers"),
        ("add_histogram", ["1.5"], "expected numbers, got str"),
        ("add_histogram", np.ones(2, complex), "expected numbers, got complex"),
        ("add_histogram", [[1, 2], [3]], "ragged"),
        ("add_histogram", containing_itself(), "recursion"),
        ("add_image", np.zeros((5, 5, 3)), r"expected CHW.*\(5, 5, 3\)"),
        ("add_image", np.zeros((5, 5)), r"expected CHW.*\(5, 5\)"),
        ("add_image", Image.new("L", (2, 2)), "expected numbers, got Image"),
        ("add_image", b"\x89PNG", "expected numbers, got bytes"),
        ("add_text", 3, "expected a str, got int"),
        ("add_scalars", [1], "expected a mapping, got list"),
        ("add_scalars", {1: 1, "1": 2}, "occurs twice"),
        ("add_scalars", {"k": 1, "K": 2}, "'t_K' differs.*only in case"),
        ("add_scalars", {"k": 1, "\ud800": 2}, "surrogate"),
        ("add_scalars", {"k": 1, "é" * 127: 2}, "255 bytes"),
        ("add_scalars", {"k": 1, "\n" * 85: 2}, "255 bytes"),  # once escaped
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_wrong_data_names_tag_and_cause(writer, tmp_path, method, data, cause):
    with pytest.raises((TypeError, ValueError), match=f"tag 't': .*{cause}"):
        getattr(writer, method)("t", data)
    assert os.listdir(tmp_path) == []


def test_a_tag_given_by_keyword_is_named_too(writer):
    with pytest.raises(TypeError, match="tag 't'"):
        writer.add_histogram(values=None, tag="t")


@pytest.mark.parametrize("bad", [{"bad": "high"}, {"bad": {"b": 1}}, {"bad\ud800": 1}])
def test_one_bad_metric_stops_the_whole_call(writer, tmp_path, bad):
    metrics = {"good": 1, **bad}
    with pytest.raises((TypeError, ValueError), match="'bad' must be one|surrogate"):
        writer.add_metrics(metrics)
    with pytest.raises((TypeError, ValueError), match="'bad' must be one|surrogate"):
        writer.add_hparams({}, metrics, run_name="trial")
    assert os.listdir(tmp_path) == []


def test_the_longest_name_that_a_folder_can_have_is_accepted(writer, tmp_path):
    writer.add_scalars("t", {"k" * 253: 1})
    assert points(tmp_path / ("t_" + "k" * 253), "t") == [(0, 1)]


@pytest.mark.parametrize("walltime", [float("nan"), "noon"])
def test_a_bad_walltime_purges_no_chart(tmp_path, walltime):
    with small.Writer(tmp_path, purge_step=3) as writer:
        with pytest.raises((TypeError, ValueError), match="tag 't': .*walltime"):
            writer.add_scalars("t", {"k": 1}, walltime=walltime)
    assert not (tmp_path / "t_k").exists()


@pytest.mark.parametrize("suffix", ["/../x", "a/b", "/"])
def test_a_suffix_cannot_hold_a_path(tmp_path, suffix):
    with pytest.raises(ValueError, match="filename_suffix"):
        small.Writer(tmp_path / "run", purge_step=0, filename_suffix=suffix)
    assert os.listdir(tmp_path) == []


def test_an_object_that_has_only_item(writer, tmp_path):
    class Loss:
        def item(self):
            return 2

    writer.add_scalar("a", Loss(), Loss())
    assert points(tmp_path, "a") == [(2, 2)]


def test_a_parameter_that_zero_has_emptied_is_refused(writer):
    parameter = types.SimpleNamespace(ds_numel=6, numel=lambda: 0)
    with pytest.raises(ValueError, match="tag 'w'.*a part of the tensor"):
        writer.add_histogram("w", parameter)


def test_metrics_never_go_to_a_run_that_holds_another_writers_file(writer, tmp_path):
    with small.Writer(tmp_path) as other:
        other.add_scalar("loss", 2, 9)
    writer.add_hparams({"a": 1}, {"loss": 1})
    assert len(events(tmp_path)) == 1
    assert points(tmp_path / "hparams-2", "loss") == [(0, 1)]
    writer.add_hparams({"a": 1})  # a config alone erases nothing
    assert values(tmp_path)[-1].tag == "_hparams_/session_start_info"
