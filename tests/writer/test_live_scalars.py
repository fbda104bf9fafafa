"""Curves as a real TensorBoard serves them, under both loaders."""

import math
import re

import pytest
from judges import served
from tbserve import serve

from tfevents_lite import Writer

ODD_TAG = "a b/?&#%+\"'<é😀>\n"


@pytest.fixture(scope="module")
def live(fast, example, tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    (folder / "lj").symlink_to(example[0] / "lj")
    with Writer(folder / "edges") as writer:
        for value in 0.0, math.nan, -math.inf, 0.0:
            writer.add_scalar("zero", value)
        for step in -1, 0, 127, 128, 2**35 - 1, 2**35, 2**62:
            writer.add_scalar(ODD_TAG, 1.0, step)
        writer.add_scalar("double", 0.5, new_style=True, double_precision=True)
        writer.add_scalar(
            "described", 1, display_name="Shown", summary_description="Why"
        )
    for purge_step, steps, value in (None, range(6), 1), (3, range(3, 5), 2):
        with Writer(folder / "resumed", purge_step=purge_step) as writer:
            for step in steps:
                writer.add_scalar("loss", value, step)
                writer.add_scalars("pair", {"a": value}, step)
    with serve(folder, fast) as tb:
        tb.folder = folder
        yield tb


def test_the_examples_values_are_served(live, example):
    printed = re.findall(r"step +(\d+) +train (\S+) +test (\S+)", example[1])
    assert len(printed) >= 3 and "tensorboard --logdir" in example[1]
    train, test = (dict(served(live, "lj", tag)) for tag in ("cost/train", "cost/test"))
    for step, train_cost, test_cost in printed:
        assert train[int(step)] == pytest.approx(float(train_cost), rel=0.01)
        assert test[int(step)] == pytest.approx(float(test_cost), rel=0.01)
    assert min(test.values()) < test[0] / 50  # it really learns


def test_zero_first_and_non_finite_values(live):
    assert served(live, "edges", "zero") == [
        (0, 0),
        (1, "NaN"),
        (2, "-Infinity"),
        (3, 0),
    ]


def test_any_tag_and_step(live):
    steps = [step for step, _ in served(live, "edges", ODD_TAG)]
    assert steps == [-1, 0, 127, 128, 2**35 - 1, 2**35, 2**62]


def test_double_precision_and_descriptions_show(live):
    assert served(live, "edges", "double") == [(0, 0.5)]
    described = live.get_json("/data/plugin/scalars/tags")["edges"]["described"]
    assert described == {"displayName": "Shown", "description": "<p>Why</p>"}


def test_the_first_resume_purges(live):
    expected = [(0, 1), (1, 1), (2, 1), (3, 2), (4, 2)]
    assert (
        served(live, "resumed", "loss")
        == served(live, "resumed/pair_a", "pair")
        == expected
    )


@pytest.mark.slow
def test_points_arrive_while_the_server_runs(live):
    writer = Writer(live.folder / "growing")
    for step in range(3):
        writer.add_scalar("a", step, step)
        live.wait_for_reload()
        assert served(live, "growing", "a") == [(s, s) for s in range(step + 1)]
        if step == 1:
            writer.close()  # the last point goes to a second file
