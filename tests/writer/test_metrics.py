"""add_metrics: one event for a dict of values."""

import collections
import dataclasses
import math
import pickle
import tempfile

import numpy as np
import pytest
from editions import both_editions
from hypothesis import given
from hypothesis import strategies as st
from judges import events, files, points, served
from tbserve import serve
from tensorboard.compat.proto.event_pb2 import Event

from proto_wire import read_scalars

TAGS = st.lists(st.text(max_size=150).map("t".__add__), min_size=1, unique=True)
STEPS = st.integers(0, 2**35) | st.integers(-(2**63), 2**63 - 1)


@both_editions
@given(st.lists(TAGS, min_size=1, max_size=3), st.data())
def test_each_call_is_one_event_with_good_checksums(edition, tag_sets, data):
    expected = []
    with tempfile.TemporaryDirectory() as folder, edition.Writer(folder) as writer:
        for tags in tag_sets * 3:  # the later rounds take the fast path
            metrics = {tag: data.draw(st.floats(allow_nan=False)) for tag in tags}
            step = data.draw(STEPS)
            writer.add_metrics(metrics, step, 2.5)
            values = [dict(tag=tag, simple_value=x) for tag, x in metrics.items()]
            expected.append(Event(step=step, wall_time=2.5, summary=dict(value=values)))
        assert events(folder) == expected


def test_both_loaders_and_our_reader_show_each_tag(writer, tmp_path, fast):
    for step in range(4):
        nested = {"loss": step / 2, "top": {5: np.float32(step)}, "skipped": None}
        writer.add_metrics({"train": nested, "lr": 0, "empty": {}})
    expected = {
        "train/loss": [(step, step / 2) for step in range(4)],
        "train/top/5": [(step, step) for step in range(4)],
        "lr": [(step, 0) for step in range(4)],
    }
    with serve(tmp_path, fast) as tb:
        tags = tb.get_json("/data/plugin/scalars/tags")["."]
        assert {tag: served(tb, ".", tag) for tag in tags} == expected
    curves = read_scalars(tmp_path)["."]
    assert {tag: [point[:2] for point in curves[tag]] for tag in curves} == expected


def test_no_step_is_one_past_the_highest_of_these_tags(writer, tmp_path):
    for last in 4, 20, 30:
        writer.add_scalar("a", 0, last)
        writer.add_metrics({"b": 1, "a": 1})
    writer.add_scalar("b", 0)
    writer.add_metrics({"c": math.nan, "a": None})
    writer.add_metrics({})
    pickle.loads(pickle.dumps(writer)).add_metrics({"b": 1, "a": 1})
    assert [event.step for event in events(tmp_path)] == [
        4,
        5,
        20,
        21,
        30,
        31,
        32,
        0,
        33,
    ]


def test_changing_keys_stay_correct_in_bounded_tables(writer, tmp_path, inject):
    inject.small_tables(20)
    for step in range(300):
        writer.add_metrics({"steady": step, f"passing {step // 3}": -step}, step)
    assert points(tmp_path, "steady") == [(step, step) for step in range(300)]
    assert points(tmp_path, "passing 50") == [(150, -150), (151, -151), (152, -152)]
    assert len(writer._run._templates._by_tags) <= 10


def containing_itself():
    metrics = {}
    metrics["again"] = metrics
    return metrics


@pytest.mark.parametrize(
    "metrics, cause",
    [
        ({"good": 1, "a": {"b": "high"}}, "'a/b'.*one number"),
        ({"a/b": 1.0, "a": {"b": 2.0}}, "'a/b' occurs twice"),
        ({"a": {"b": 2.0}, "a/b": 1.0}, "'a/b' occurs twice"),
        (containing_itself(), "deeper than 64"),
        ([1], "a mapping"),
        ({"\ud800": 1}, "surrogate"),
    ],
    ids=range(6),
)
def test_a_wrong_call_writes_nothing(writer, tmp_path, metrics, cause):
    for _ in range(3):
        with pytest.raises((TypeError, ValueError), match=cause):
            writer.add_metrics(metrics)
    assert files(tmp_path) == []


def test_dataclasses_named_tuples_and_lists_of_them(writer, tmp_path):
    pair = collections.namedtuple("Pair", "loss score")
    epoch = dataclasses.make_dataclass("Epoch", ["blocks", "one"])
    writer.add_metrics(epoch([{"w": 1}, pair(2, 3)], [4]))
    (event,) = events(tmp_path)
    assert {value.tag: value.simple_value for value in event.summary.value} == {
        "blocks/0/w": 1,
        "blocks/1/loss": 2,
        "blocks/1/score": 3,
        "one": 4,
    }


def test_inside_jax_jit_the_error_says_what_to_do(jax, writer):
    with pytest.raises(TypeError, match="'a'.*log it outside"):
        jax.jit(lambda x: writer.add_metrics({"a": x}))(1.0)
