"""The save rule, restarts, kills, and the example's resume."""

import math
import os
import re
import shutil
import subprocess
import sys
import time
from unittest import mock

import numpy as np
import pytest
from judges import ROOT, events, points, served
from safetensors.numpy import load_file
from tbserve import serve
from tensorboard.compat.proto.event_pb2 import SessionLog

from tfevents_lite import Checkpoints, save_weights


def feed(checkpoints, costs, start=0):
    """Return the steps at which a save happened."""
    steps = enumerate(costs, start)
    return [
        step for step, cost in steps if checkpoints.update(step, {"w": [step]}, 9, cost)
    ]


def kept(folder):
    return sorted(path.name.split(".")[0] for path in folder.glob("ckpt-*"))


@pytest.mark.parametrize(
    "options, costs, saves",
    [
        ({}, [None, math.nan, math.inf, 3, 3, 4, 0, -1], [3, 6, 7]),
        ({"mode": "max"}, [math.nan, -2, -3, 0, 0, 5], [1, 3, 5]),
        ({"skip": 2}, [1, 1, 9, 1, 1, 10, 8, 1, 1, 7], [2, 6, 9]),
    ],
)
def test_the_save_rule(tmp_path, options, costs, saves):
    checkpoints = Checkpoints(tmp_path, **options)
    assert checkpoints.restore() is None
    assert feed(checkpoints, costs) == saves
    best = checkpoints.restore()
    assert (best.step, best.cost) == (saves[-1], costs[saves[-1]])
    assert best.weights["w"].tolist() == [saves[-1]]
    assert load_file(tmp_path / "ckpt-1.safetensors")["w"].tolist() == [saves[0]]
    assert checkpoints.restore(tmp_path / "ckpt-1.safetensors").step == saves[0]


def test_costs_snapshots_and_events(writer, tmp_path):
    folder = tmp_path / "c"
    info = {"sizes": [1, 8], "type": "a\nb"}
    feed(
        Checkpoints(folder, info=info, snapshot_every=2, writer=writer),
        [0.1, None, 0.5],
    )
    assert (folder / "costs.txt").read_text().splitlines() == [
        "# sizes: [1, 8]",
        "# type: a%0ab",
        "# step train_cost test_cost",
        "0 9.0 0.1",
        "1 9.0 nan",
        "2 9.0 0.5",
    ]
    assert {p.name: p.read_text() for p in folder.glob("network-*")} == {
        "network-0.txt": "w 1\n0\n",
        "network-2.txt": "w 1\n2\n",
    }
    assert points(tmp_path, "cost/train") == [(0, 9), (1, 9), (2, 9)]
    assert points(tmp_path, "cost/test") == [(0, np.float32(0.1)), (2, 0.5)]
    path = str(folder / "ckpt-1.safetensors")
    assert [e.session_log for e in events(tmp_path) if e.HasField("session_log")] == [
        SessionLog(status="CHECKPOINT", checkpoint_path=path)
    ]


def test_an_alarm_while_the_costs_are_written_reaches_the_program(tmp_path):
    def open_or_time_out(path, mode="r", real=open, **options):
        if mode == "ab":
            raise TimeoutError("the alarm")
        return real(path, mode, **options)

    checkpoints = Checkpoints(tmp_path)
    checkpoints.update(0, {"w": [0]}, 1)
    with mock.patch("builtins.open", open_or_time_out), pytest.raises(TimeoutError):
        checkpoints.update(1, {"w": [0]}, 1)


def test_best_cost_and_numbering_survive_a_restart(tmp_path):
    feed(Checkpoints(tmp_path, keep=2), range(20, 10, -1))
    with open(tmp_path / "costs.txt", "a") as file:
        file.write("10 9.0 1")  # as a full disk leaves it
    assert feed(Checkpoints(tmp_path, keep=2), [11, 12, 10], 11) == [13]
    assert kept(tmp_path) == ["ckpt-10", "ckpt-11"]
    assert np.loadtxt(tmp_path / "costs.txt")[:, 0].tolist() == list(range(14))
    with pytest.raises(ValueError, match="mode 'min'"):
        Checkpoints(tmp_path, mode="max")


def test_keep_deletes_only_what_checkpoints_wrote(tmp_path):
    feed(Checkpoints(tmp_path), [9, 8])
    shutil.copy(tmp_path / "ckpt-1.safetensors", tmp_path / "ckpt-3.safetensors")
    save_weights(tmp_path / "ckpt-4.safetensors", {"w": [0]})
    (tmp_path / "ckpt-5.safetensors").write_text("notes")
    with pytest.warns(UserWarning, match="passing over .*ckpt-[245]"):
        checkpoints = Checkpoints(tmp_path, keep=1)
        # Replaced behind its back.
        save_weights(tmp_path / "ckpt-2.safetensors", {"w": [0]})
        feed(checkpoints, [7, 6])
    assert kept(tmp_path) == ["ckpt-2", "ckpt-3", "ckpt-4", "ckpt-5", "ckpt-7"]


def test_a_damaged_best_is_named_and_the_next_best_restored(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    feed(checkpoints, [2, 1])
    os.truncate(tmp_path / "ckpt-2.safetensors", 50)
    with pytest.warns(UserWarning, match="ckpt-2.*cut off"):
        assert checkpoints.restore().cost == 2
    with pytest.raises(ValueError, match="ckpt-2.*cut off"):
        checkpoints.restore(tmp_path / "ckpt-2.safetensors")


@pytest.mark.parametrize(
    "options", [{"mode": "best"}, {"keep": 0}, {"skip": -1}, {"snapshot_every": 0.5}]
)
def test_bad_options_are_named(tmp_path, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Checkpoints(tmp_path, **options)


def test_a_wrong_update_writes_nothing(tmp_path):
    for args in ({"w": "text"}, 1, 1), ({}, 1, "low"):
        with pytest.raises(TypeError, match="step 3"):
            Checkpoints(tmp_path).update(3, *args)
    assert os.listdir(tmp_path) == []


def test_a_full_disk_leaves_the_best_checkpoint(tmp_path, inject):
    checkpoints = Checkpoints(tmp_path, keep=1)
    feed(checkpoints, [5])
    with inject.full_disk(), pytest.raises(OSError):
        checkpoints.update(1, {"w": np.ones(100_000)}, 1, 1)
    assert checkpoints.restore().cost == 5
    assert feed(checkpoints, [2], 2) == [2]


SAVER = """
import array, itertools, sys, tfevents_lite
checkpoints = tfevents_lite.Checkpoints(sys.argv[1], keep=1)
best = checkpoints.restore()
for step in itertools.count(best.step + 1 if best else 0):
    checkpoints.update(step, {"w": array.array("d", [step]) * 1_000_000}, 0, -step)
    print(step, flush=True)
"""


def test_killed_during_saves(tmp_path):
    caught_in_mid_save = 0
    for turn in range(40):
        command = [sys.executable, "-c", SAVER, tmp_path]
        with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as saver:
            reported = int(saver.stdout.readline())
            time.sleep(0.003 * turn)
            saver.kill()
        caught_in_mid_save += any(tmp_path.glob(".*.tmp"))
        best = Checkpoints(tmp_path).restore()
        assert best.step >= reported and set(best.weights["w"].tolist()) == {best.step}
        if caught_in_mid_save == 4:
            break
    assert caught_in_mid_save
    Checkpoints(tmp_path, keep=1).update(0, {}, 0, -1e9)
    assert len(os.listdir(tmp_path)) == 2  # costs.txt and the checkpoint


@pytest.mark.slow
def test_the_example_resumes_into_one_clean_curve(run_example, tmp_path, fast):
    run_example(tmp_path)
    data = tmp_path / "checkpoints" / "data.safetensors"
    first, stored = dict(points(tmp_path, "cost/test")), data.stat()
    assert max(first) == 199  # so there is a tail to purge
    assert re.search(r"Resuming at step 180\b", run_example(tmp_path))
    assert data.stat().st_mtime_ns == stored.st_mtime_ns
    with serve(tmp_path, fast) as tb:
        curve = served(tb, ".", "cost/test")
    assert [step for step, _ in curve] == list(range(380))
    assert dict(curve[:200]) == first  # the same weights and the same random draws


def test_bad_weights_are_refused_at_the_first_call_not_the_first_save(tmp_path):
    with pytest.raises(TypeError, match="'net.w'"):
        Checkpoints(tmp_path, skip=100).update(0, {"net": {"w": "text"}}, 1)
    assert os.listdir(tmp_path) == []


def test_only_its_own_temporary_files_are_removed(tmp_path):
    names = [".ckpt-1.safetensors.0123abcd.tmp", ".network-mine.0123abcd.tmp"]
    for name in names:
        (tmp_path / name).touch()
    feed(Checkpoints(tmp_path), [1])
    assert [(tmp_path / name).exists() for name in names] == [False, True]


def test_weights_that_a_snapshot_would_refuse_are_refused_at_once(tmp_path):
    with pytest.raises(TypeError, match="complex64"):
        Checkpoints(tmp_path, snapshot_every=1000).update(1, {"w": np.ones(1, "c8")}, 1)


def test_what_another_object_has_saved_meanwhile_counts(tmp_path):
    idle = Checkpoints(tmp_path)
    feed(Checkpoints(tmp_path, keep=1), [2, 1])
    assert feed(idle, [9, 0]) == [1] and kept(tmp_path) == ["ckpt-2", "ckpt-3"]
