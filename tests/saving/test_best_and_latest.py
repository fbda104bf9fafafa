"""Checkpoints' best, latest, save, resume and saved."""

import errno
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from judges import DATA, ROOT, served
from safetensors.numpy import load_file
from tbserve import serve

from proto_wire import read_scalars
from tfevents_lite import Checkpoints, Node, Writer, load_state, save_state

COSTS = st.lists(st.sampled_from([1, 2, 3, 4, 5, math.nan, None]), max_size=12)


def names(folder, pattern):
    return sorted(path.stem for path in folder.glob(pattern))


def ranking(checkpoints):
    return [(each.step, each.cost) for each in checkpoints.saved()]


@given(COSTS, st.integers(0, 11), st.integers(1, 4), st.sampled_from(["min", "max"]))
def test_best_keeps_the_best_of_all_also_if_steps_come_again(costs, again, best, mode):
    with tempfile.TemporaryDirectory() as folder, mock.patch("os.fsync"):
        for first in 0, again:
            checkpoints = Checkpoints(folder, best=best, mode=mode)
            for step in range(first, len(costs)):
                checkpoints.update(step, {"w": [step]}, 0, costs[step])

        valid = [pair for pair in enumerate(costs) if pair[1] in range(9)]
        valid.sort(key=lambda pair: pair[1], reverse=mode == "max")
        assert ranking(checkpoints) == valid[:best]
        for each in checkpoints.saved():
            assert load_file(each.path)["w"].tolist() == [each.step]


def test_a_step_that_comes_again_keeps_its_better_cost(tmp_path):
    checkpoints = Checkpoints(tmp_path, best=3)
    updates = [(1, 5), (2, 4), (2, 6), (2, 3)]
    saves = [bool(checkpoints.update(step, {}, 0, cost)) for step, cost in updates]
    assert saves == [True, True, False, True]
    assert ranking(checkpoints) == [(2, 3), (1, 5)]


def test_one_too_many_after_a_kill_goes_at_the_next_update(tmp_path):
    for step in range(3):
        Checkpoints(tmp_path).update(step, {}, 0, -step)
    checkpoints = Checkpoints(tmp_path, best=2)
    assert checkpoints.update(2, {}, 0, -2) is None
    assert ranking(checkpoints) == [(2, -2), (1, -1)]


@pytest.mark.parametrize(
    "options", [dict(best=0), dict(latest=0), dict(best=1, keep=1)]
)
def test_bad_options_are_named(tmp_path, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Checkpoints(tmp_path, **options)


def test_latest_goes_by_order_of_saving_and_not_by_step(tmp_path):
    assert Checkpoints(tmp_path).resume() is None
    for step in 10, 30, 20:
        path = Checkpoints(tmp_path, latest=2).save(
            step, {"__crc32__": np.array([step])}
        )
    assert names(tmp_path, "*") == ["state-2", "state-3"]
    resumed = Checkpoints(tmp_path).resume(like={"__crc32__": [0]})
    assert (resumed.step, resumed.state) == (20, {"__crc32__": [20]})
    assert load_state(path)["__crc32__"] == load_file(path)["__crc32__"] == 20
    Checkpoints(tmp_path).save(21, None)
    assert names(tmp_path, "*") == ["state-4"]


@pytest.mark.parametrize(
    "damage, cause",
    [
        (lambda data: data[:-9], "cut off"),
        (lambda data: b"", "cut off"),
        (lambda data: data[:-99] + bytes(50) + data[-49:], "fails its checksum"),
        (lambda data: data.replace(b"0.25", b"0.75"), "fails its checksum"),
    ],
    ids=["cut", "empty", "zeros", "outline"],
)
def test_a_damaged_newest_state_gives_way_to_a_whole_one(tmp_path, damage, cause):
    for step in 1, 2:
        Checkpoints(tmp_path, latest=2).save(step, [np.full(99, step), 0.25])
    newest = tmp_path / "state-2.safetensors"
    newest.write_bytes(damage(newest.read_bytes()))

    checkpoints = Checkpoints(tmp_path, latest=2)
    with pytest.warns(UserWarning, match=f"passing over .*state-2.*{cause}"):
        assert checkpoints.resume().step == 1
    checkpoints.save(2, 0)
    assert names(tmp_path, "*") == ["state-1", "state-2", "state-3"]


def test_a_wrong_like_or_an_unreadable_state_is_no_reason_to_start_over(tmp_path):
    Checkpoints(tmp_path).save(1, {"a": 1})
    with pytest.raises(ValueError, match="only in like"):
        Checkpoints(tmp_path).resume(like={"b": 1})
    checkpoints = Checkpoints(tmp_path)
    with mock.patch("builtins.open", side_effect=OSError(errno.EIO, "no answer")):
        with pytest.raises(OSError, match="no answer"):
            checkpoints.resume()


def test_a_full_disk_or_a_wrong_state_leaves_the_last(tmp_path, inject):
    checkpoints = Checkpoints(tmp_path)
    checkpoints.save(1, "whole")
    with inject.full_disk(), pytest.raises(OSError, match="state-2.safetensors"):
        checkpoints.save(2, np.ones(100_000))
    with pytest.raises(TypeError, match=r"step 3: state\[0\].*got set"):
        checkpoints.save(3, [set()])
    assert os.listdir(tmp_path) == ["state-1.safetensors"]
    assert checkpoints.resume() == (1, "whole")


def test_a_failing_log_costs_no_state(writer, tmp_path):
    writer.flush = mock.Mock(side_effect=OSError("log"))
    with pytest.raises(OSError, match="log"):
        Checkpoints(tmp_path, writer=writer).save(1, "safe")
    assert Checkpoints(tmp_path).resume().state == "safe"


@pytest.mark.filterwarnings("ignore:passing over")
def test_files_that_it_did_not_write_are_never_removed(tmp_path):
    first = Checkpoints(tmp_path).save(0, 0)
    shutil.copy(first, tmp_path / "state-2.safetensors")
    save_state(tmp_path / "state-3.safetensors", "mine")
    (tmp_path / "state-4.safetensors").write_text("notes")
    (tmp_path / ".state-mine.0123abcd.lite.tmp").touch()
    (tmp_path / ".state-9.safetensors.0123abcd.lite.tmp").touch()
    before = set(os.listdir(tmp_path))
    checkpoints = Checkpoints(tmp_path, best=1)
    for step in 1, 2:
        checkpoints.update(step, {}, 0, -step)
        checkpoints.save(step, step)
    assert before - set(os.listdir(tmp_path)) == {
        "state-1.safetensors",
        ".state-9.safetensors.0123abcd.lite.tmp",
    }


def test_a_released_folder_goes_on_under_best(tmp_path):
    folder = shutil.copytree(DATA / "release-1.0" / "checkpoints", tmp_path / "c")
    checkpoints = Checkpoints(folder, best=2)
    assert checkpoints.resume() is None and checkpoints.update(3, {}, 1, 0.3)
    assert ranking(checkpoints) == [(1, 0.25), (3, 0.3)]


TRAINER = """
import sys, tfevents_lite
checkpoints = tfevents_lite.Checkpoints(sys.argv[1], best=1)
for step in range(1, 400):
    checkpoints.update(step, {"w": [step]}, 0, -step)
    checkpoints.save(step, step)
"""


def test_another_process_always_finds_a_whole_checkpoint_and_state(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    checkpoints.update(0, {"w": [0]}, 0, 0)
    checkpoints.save(0, 0)
    steps = set()
    with subprocess.Popen(
        [sys.executable, "-c", TRAINER, tmp_path], cwd=ROOT
    ) as trainer:
        while trainer.poll() is None:
            best, resumed = checkpoints.restore(), checkpoints.resume()
            assert best.weights["w"].tolist() == [best.step] and checkpoints.saved()
            assert resumed.state == resumed.step
            steps.add(best.step)
    assert trainer.returncode == 0 and len(steps) > 5


def attempt(folder, dies_at, log_first):
    """A job of 20 steps that saves every fifth, and stops short before `dies_at`."""
    with Writer(folder) as writer:
        checkpoints = Checkpoints(folder / "checkpoints", writer=writer)
        resumed = None if log_first else checkpoints.resume()
        writer.add_hparams({"rate": 1})
        writer.add_graph([Node("x")])
        resumed = resumed or checkpoints.resume()
        for step in range(resumed.step + 1 if resumed else 0, dies_at):
            writer.add_scalar("loss", step, step)
            writer.add_scalars("pair", {"a": step}, step)
            checkpoints.update(step, {}, step, step if step % 3 == 0 else None)
            if step % 5 == 4:
                checkpoints.save(step, None)


@pytest.mark.filterwarnings("ignore:resume.. found no state")
def test_each_step_shows_once_however_the_job_dies(tmp_path, fast):
    runs = {"early": [3, 0, 0, 2], "late": [8, 5, 5, 13], "never": []}
    for run, deaths in runs.items():
        for dies_at in [*deaths, 20]:
            attempt(tmp_path / run, dies_at, log_first=run != "late")

    whole = [(step, step) for step in range(20)]
    curves = {"loss": whole, "cost/train": whole, "cost/test": whole[::3]}
    with serve(tmp_path, fast) as tb:
        for run in runs:
            assert {tag: served(tb, run, tag) for tag in curves} == curves
            assert served(tb, f"{run}/pair_a", "pair") == whole
            assert b'"x"' in tb.get_bytes("/data/plugin/graphs/graph", run=run)
            for rewind in False, True:
                ours = read_scalars(tmp_path, rewind=rewind)[run]
                assert {tag: [p[:2] for p in ours[tag]] for tag in ours} == curves


def test_a_roll_back_within_one_process(writer, tmp_path):
    checkpoints = Checkpoints(tmp_path / "c", writer=writer)
    for has_state in False, True:
        if has_state:
            checkpoints.save(1, None)
        for step in range(4):
            writer.add_scalars("pair", {"a": step}, step)
            writer.add_scalar("loss", step, step)
        checkpoints.resume()
        curves = [c for run in read_scalars(tmp_path).values() for c in run.values()]
        steps = [[point.step for point in curve] for curve in curves]
        assert steps == ([[0, 1]] * 2 if has_state else [])


@pytest.mark.filterwarnings("ignore:resume.. found no state")
def test_set_up_stays_and_steps_that_are_not_given_count_on(tmp_path, fast):
    for last_step in 1, 4, 5:
        with Writer(tmp_path) as writer:
            checkpoints = Checkpoints(tmp_path / "c", writer=writer)
            if last_step < 5:
                writer.add_text("about", "first")
                writer.add_text("about", "second")
            resumed = checkpoints.resume()
            for step in range(resumed.step + 1 if resumed else 0, last_step + 1):
                writer.add_scalar("loss", step)
                if step == 2:
                    checkpoints.save(step, None)

    with serve(tmp_path, fast) as tb:
        assert served(tb, ".", "loss") == [(step, step) for step in range(6)]
        texts = tb.get_json("/data/plugin/text/text", run=".", tag="about/text_summary")
        assert re.findall(r"<p>(\w+)", str(texts)) == ["first", "second"]


def test_starting_over_for_want_of_a_whole_state_is_said(tmp_path):
    os.truncate(Checkpoints(tmp_path).save(1, 1), 9)
    with pytest.warns(UserWarning) as caught:
        assert Checkpoints(tmp_path).resume() is None
    assert "cut off" in str(caught[0].message) and "starts over" in str(
        caught[1].message
    )


@pytest.mark.parametrize("mode", ["min", "max"])
@pytest.mark.parametrize("cost", [math.inf, -math.inf])
def test_an_infinite_cost_never_wins(tmp_path, mode, cost):
    checkpoints = Checkpoints(tmp_path, mode=mode, best=3)
    checkpoints.update(0, {}, 0, 0.5)
    assert checkpoints.update(1, {}, 0, cost) is None
    assert ranking(checkpoints) == [(0, 0.5)]


def test_a_damaged_label_costs_only_its_file(tmp_path):
    checkpoints = Checkpoints(tmp_path, best=2)
    first = tmp_path / checkpoints.update(1, {}, 1, 0.1)
    checkpoints.update(2, {}, 1, 0.2)
    first.write_bytes(first.read_bytes().replace(b'"min"', b'"lin"'))
    with pytest.warns(UserWarning, match="passing over.*'lin'"):
        assert Checkpoints(tmp_path, best=2).restore().step == 2
