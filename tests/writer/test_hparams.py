"""Which run a config goes to, and what the HParams page then holds."""

import argparse
import dataclasses
import math
import os
from pathlib import Path

import numpy as np
import pytest
from editions import both_editions
from judges import files, points, served, values
from tbserve import serve
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

from tfevents_lite import Writer


def configs(folder):
    found = []
    for value in values(folder):
        if value.tag.startswith("_hparams_"):
            data = HParamsPluginData.FromString(value.metadata.plugin_data.content)
            assert data.WhichOneof("data") == "session_start_info"
            items = data.session_start_info.hparams.items()
            found.append(
                {key: getattr(item, item.WhichOneof("kind")) for key, item in items}
            )
    return found


def test_every_kind_of_value(torch, writer, tmp_path):
    writer.add_hparams(
        {
            "on": True,
            "off": np.False_,
            "zero": 0,
            "name": "",
            "rate": torch.tensor([0.5]),
            7: None,
            "net": {
                "sizes": [np.int8(1), 2],
                "inner": {"p": np.float32(0.25)},
                "empty": {},
            },
            "seed": 2**53 + 1,
            "clip": math.inf,
            "big": 1e300,
        },
        {},
    )
    expected = {
        "on": True,
        "off": False,
        "zero": 0.0,
        "name": "",
        "rate": 0.5,
        "7": "None",
        "net.sizes": "[1, 2]",
        "net.inner.p": 0.25,
        "net.empty": "{}",
        "seed": "9007199254740993",
        "clip": "inf",
        "big": 1e300,
    }
    assert repr(sorted(configs(tmp_path)[0].items())) == repr(sorted(expected.items()))


def test_wrong_calls_write_nothing(writer, tmp_path):
    loop = {}
    loop["again"] = [loop]
    for config, metrics, cause in [
        (loop, {}, "deeper than 64"),
        ({"a.b": 1, "a": {"b": 2}}, {}, "'a.b' occurs twice"),
        ({}, {"acc": "high"}, "'acc'.*one number"),
        ([1], {}, "mapping"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            writer.add_hparams(config, metrics, run_name="trial")
    assert os.listdir(tmp_path) == []


@both_editions
@pytest.mark.parametrize("step, lands", [(None, 10), (0, 10), (9, 9), (50, 50)])
def test_metrics_extend_this_writers_curve(writer, tmp_path, step, lands):
    writer.add_scalar("loss", 2, 9)
    writer.add_hparams({"a": 1}, {"loss": 1}, global_step=step)
    assert len(os.listdir(tmp_path)) == 1
    assert points(tmp_path, "loss") == [(9, 2), (lands, 1)]


@pytest.mark.parametrize(
    "tag, step, run",
    [
        ("loss", None, "hparams-2"),
        ("loss", 9, "hparams-2"),
        ("loss", 10, "."),
        ("los", None, "."),
    ],
)
def test_metrics_never_rewind_an_earlier_files_curve(tmp_path, tag, step, run):
    Writer(tmp_path).add_scalar("loss", 2, 9)
    Writer(tmp_path).add_hparams({"a": 1}, {tag: 1}, global_step=step)
    assert configs(tmp_path / run) == [{"a": 1}]
    assert points(tmp_path / run, tag)[-1] == (step or 0, 1)


@both_editions
def test_later_and_named_configs_go_to_sub_runs(writer, tmp_path):
    writer.add_hparams({"a": 0}, {}, run_name=".")
    writer.add_hparams({"a": 1}, {})
    for step in range(2):
        writer.add_hparams({"a": 2}, {"m": step}, run_name="x", global_step=step)
    writer.add_hparams({"a": 3}, {}, run_name="x")
    writer.add_hparams({"a": 4}, {}, run_name="..")
    found = {
        path.name: configs(path)[0]["a"] for path in tmp_path.iterdir() if path.is_dir()
    }
    assert found == {"hparams-2": 1, "x": 2, "x-3": 3, "%2e.": 4}
    assert configs(tmp_path) == [{"a": 0}] and len(files(tmp_path)) == 1
    assert points(tmp_path / "x", "m") == [(0, 0), (1, 1)]


def test_name_is_tensorboardxs_word_for_run_name(writer, tmp_path):
    writer.add_hparams({"a": 3}, {}, name="x")
    assert configs(tmp_path / "x") == [{"a": 3}]


@both_editions
def test_the_page_has_every_column_and_curve_and_no_extra_runs(edition, tmp_path, fast):
    for run, config in ("a", {"lr": 0.5}), ("b", {"lr": 0.25, "bn": False}):
        with edition.Writer(tmp_path / run) as writer:
            for step in range(3):
                writer.add_scalar("loss", 3 - step, step)
            writer.add_hparams(config, {"acc": 0.75, "loss": 0.5})
    query = {"allowedStatuses": ["STATUS_UNKNOWN"], "sliceSize": 10}
    with serve(tmp_path, fast) as tb:
        assert sorted(tb.get_json("/data/runs")) == ["a", "b"]
        assert served(tb, "a", "loss") == [(0, 3), (1, 2), (2, 1), (3, 0.5)]
        columns = tb.get_json("/data/plugin/hparams/experiment", {})["hparamInfos"]
        rows = tb.get_json("/data/plugin/hparams/session_groups", query)[
            "sessionGroups"
        ]
    assert {c["name"]: c["type"] for c in columns} == {
        "lr": "DATA_TYPE_FLOAT64",
        "bn": "DATA_TYPE_BOOL",
    }
    assert [row["hparams"] for row in rows] == [{"lr": 0.5}, {"lr": 0.25, "bn": False}]
    metrics = {
        metric["name"]["tag"]: metric["value"] for metric in rows[1]["metricValues"]
    }
    assert metrics == {"acc": 0.75, "loss": 0.5}


def test_a_namespace_with_a_dataclass_inside_and_no_metrics(writer, tmp_path):
    @dataclasses.dataclass
    class Net:
        sizes: tuple = (1, 2)
        kind: type = int
        inner: object = None

    net = Net(inner={"deep": argparse.Namespace(on=True)})
    writer.add_hparams(argparse.Namespace(rate=0.5, net=net, cls=Net))
    writer.add_hparams(Net(), run_name="alone")
    found = configs(tmp_path)[0]
    assert "Net" in found.pop("cls")
    assert found == {
        "rate": 0.5,
        "net.sizes": "(1, 2)",
        "net.kind": "<class 'int'>",
        "net.inner.deep.on": True,
    }
    assert configs(tmp_path / "alone")[0]["inner"] == "None"


@both_editions
def test_a_run_of_many_files_still_takes_its_first_config(writer, tmp_path):
    for _ in range(70):
        writer.add_scalar("loss", 1)
        writer.close()
    writer.add_hparams({"a": 1}, {"score": 1})
    assert configs(tmp_path) == [{"a": 1}]


def runs_in(folder):
    return sorted(path.name for path in folder.iterdir() if path.is_dir())


@both_editions
def test_another_config_with_a_shared_metric_is_another_trial(edition, tmp_path):
    for rate, step in (1, 12), (2, 30):
        edition.Writer(tmp_path).add_hparams(
            {"rate": rate}, {"acc": rate}, global_step=step
        )
    assert points(tmp_path, "acc") == [(12, 1)]
    assert points(tmp_path / "hparams-2", "acc") == [(30, 2)]
    assert configs(tmp_path / "hparams-2") == [{"rate": 2}]


@both_editions
def test_a_named_run_keeps_a_repeated_step(writer, tmp_path):
    for step in 1, 1, 1, 2:
        writer.add_hparams({"rate": 1}, {"acc": 1}, run_name="x", global_step=step)
    assert [step for step, _ in points(tmp_path / "x", "acc")] == [1, 1, 1, 2]


def test_the_calls_of_a_restarted_job_add_nothing(tmp_path):
    def set_up(config):
        with Writer(tmp_path) as writer:
            writer.add_hparams(config, {"acc": 0.1, "loss": math.nan})
            for number in range(20):
                writer.add_hparams({"part": number}, {"acc": 1})
            for step in 1, 2:
                writer.add_hparams(config, {"acc": 1}, run_name="x", global_step=step)
        return {path: path.read_bytes() for path in tmp_path.rglob("*tfevents*")}

    first = set_up({"a": 1, "b": 2})
    assert len(first) == 22 and set_up({"b": 2, "a": 1}) == first


@pytest.mark.parametrize(
    "metrics, step, runs",
    [({"acc": 2}, None, ["hparams-2"]), ({"acc": 1}, 5, []), ({"new": 1}, None, [])],
)
def test_a_call_with_another_result_is_not_lost(tmp_path, metrics, step, runs):
    Writer(tmp_path).add_hparams({"a": 1}, {"acc": 1})
    Writer(tmp_path).add_hparams({"a": 1}, metrics, global_step=step)
    ((tag, value),) = metrics.items()
    assert runs_in(tmp_path) == runs
    assert points(tmp_path.joinpath(*runs), tag)[-1] == (step or 0, value)


def test_a_call_that_was_purged_is_made_again(tmp_path):
    for _ in range(2):
        Writer(tmp_path, purge_step=0).add_hparams({"a": 1}, {"acc": 1})
    assert runs_in(tmp_path) == [] and points(tmp_path, "acc") == [(0, 1)] * 2


def test_what_is_shown_as_text_is_alike_in_every_process(writer, tmp_path):
    @dataclasses.dataclass
    class Adapter:
        targets: set

    config = {
        "set": {"q", "k", "v", "out"},
        "numbers": [frozenset({10, 2, 0.5}), set(), ({"a": {"y", "x"}},)],
        "adapters": [Adapter({"b", "a"})],
        "object": object(),
        "text": "<at 0x12>",
        "time": np.datetime64(10**18, "ns"),
    }
    writer.add_hparams(config)
    assert configs(tmp_path)[0] == {
        "set": "{'k', 'out', 'q', 'v'}",
        "numbers": "[{0.5, 2, 10}, set(), ({'a': {'x', 'y'}},)]",
        "adapters": "[Adapter(targets={'a', 'b'})]",
        "object": "<object object>",
        "text": "<at 0x12>",
        "time": "2001-09-09T01:46:40.000000000",
    }


def test_any_config_value_is_shown(tmp_path):
    with Writer(tmp_path) as writer:
        writer.add_hparams(
            {"dtype": np.float32, "data": os.fsdecode(b"/data/caf\xe9")}, {}
        )
        written = Path(writer.filename).read_bytes()
    assert b"float32" in written and b"/data/caf" in written


def test_a_tensor_without_values_in_a_config_is_shown_as_text(torch, writer, tmp_path):
    writer.add_hparams({"w": torch.ones(2, device="meta"), "cls": torch.Tensor}, {})
    content = values(tmp_path)[0].metadata.plugin_data.content
    assert b"meta" in content and b"torch.Tensor" in content
