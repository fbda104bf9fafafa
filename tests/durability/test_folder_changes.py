"""The folder changes under the writer: each point is there once, and nothing else."""

import builtins
import errno
import fcntl
import os
import resource
import shutil
import time
import warnings
from pathlib import Path

import pytest
from interpreters import python
from judges import files
from loader import steps

import tfevents_lite as lite


def test_a_deleted_folder_stops_nothing(tmp_path):
    run = tmp_path / "run"
    with lite.Writer(run) as writer:
        checkpoints = lite.Checkpoints(run / "saved", writer=writer)
        checkpoints.update(0, {"w": [1]}, 1, 1)
        shutil.rmtree(run)
        writer.add_hparams({"a": 1}, {"score": 1})
        checkpoints.update(1, {"w": [2]}, 1, 0.5)
    assert checkpoints.restore().step == 1
    assert 1 in steps(run, "cost/test")


def test_a_truncated_file_is_left_for_a_new_one(tmp_path):
    with lite.Writer(tmp_path) as writer:
        writer.add_scalar_series("x", range(5))
        os.truncate(writer.filename, os.path.getsize(writer.filename) - 7)
        writer.flush()
        writer.add_scalar_series("x", range(5))
    assert steps(tmp_path, "x")[-5:] == [5, 6, 7, 8, 9]


def test_a_dropped_writer_creates_nothing(tmp_path):
    for number in range(20):
        writer = lite.Writer(tmp_path / str(number))
        for step in range(5):
            writer.add_scalar("x", 1, step)
        shutil.rmtree(writer.log_dir)
        del writer
    assert os.listdir(tmp_path) == []


def test_closing_a_renamed_run_leaves_no_ghost(tmp_path):
    with lite.Writer(tmp_path / "running") as writer:
        for step in range(5):
            writer.add_scalar("x", 1, step)
        os.rename(tmp_path / "running", tmp_path / "done")
    assert os.listdir(tmp_path) == ["done"]


def test_a_file_replaced_by_its_copy_repeats_no_step(tmp_path):
    with lite.Writer(tmp_path / "run") as writer:
        path = writer.filename
        for step in range(10):
            if step == 5:
                os.rename(shutil.copy2(path, tmp_path / "copy"), path)
            writer.add_scalar("x", 1, step)
    assert steps(tmp_path / "run", "x") == list(range(10))


def test_moved_to_the_trash_and_then_deleted(tmp_path):
    with lite.Writer(tmp_path / "run") as writer:
        writer.add_scalar("before", 1, 0)
        writer.flush()
        os.rename(tmp_path / "run", tmp_path / "trash")
        writer.add_scalar("x", 1, 0)
        time.sleep(0.05)
        shutil.rmtree(tmp_path / "trash")
        writer.flush()
        writer.add_scalar("x", 1, 1)
    assert steps(tmp_path / "run", "x") == [0, 1]


def test_a_record_that_did_not_fit_gives_its_space_back(tmp_path):
    with lite.Writer(tmp_path) as writer:
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, before[1]))
        try:
            with pytest.raises(OSError):
                writer.add_tensor("big", bytes(2**21))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
        writer.add_scalar("x", 1, 0)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 4096


def test_a_killed_save_is_cleared_away_later(tmp_path):
    python(
        "import os, signal, sys, tfevents_lite\n"
        "os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)\n"
        "tfevents_lite.save_weights(sys.argv[1], {'w': bytes(2**20)})",
        tmp_path / "last.safetensors",
    )
    for path in tmp_path.iterdir():
        os.utime(path, (time.time() - 86400,) * 2)
    lite.save_weights(tmp_path / "last.safetensors", {"w": [1]})
    assert os.listdir(tmp_path) == ["last.safetensors"]


def test_the_highest_time_stamp_is_taken(tmp_path):
    (tmp_path / "events.out.tfevents.9999999999.h").touch()
    code = (
        "import sys, tfevents_lite\n"
        "for _ in range(2): tfevents_lite.Writer(sys.argv[1]).open()"
    )
    assert python(code, tmp_path, timeout=5).returncode == 0


def test_new_files_sort_last_even_past_the_highest_stamp(tmp_path):
    (tmp_path / "events.out.tfevents.9999999999.z").touch()
    made = [lite.Writer(tmp_path).filename for _ in range(12)]
    assert made == [str(path) for path in files(tmp_path)[1:]]


def rename_in_place(path):
    os.rename(path, path + ".old")


def replace_the_folder_by_its_copy(path):
    folder = os.path.dirname(path)
    os.rename(folder, folder + "-old")
    shutil.copytree(folder + "-old", folder)


def replace_by_a_stranger(path):
    os.remove(path)
    Path(path).touch()


@pytest.mark.parametrize("notice", ["flush", "open"])
@pytest.mark.parametrize(
    "mishap, first_kept",
    [
        (rename_in_place, 0),
        (replace_the_folder_by_its_copy, 0),
        (replace_by_a_stranger, 3),
        (os.remove, 3),
        (lambda path: os.truncate(path, 0), 3),
        (lambda path: os.truncate(path, os.path.getsize(path) - 5), None),
    ],
)
def test_each_later_point_is_there_once(tmp_path, mishap, first_kept, notice):
    with lite.Writer(tmp_path / "run") as writer:
        for step in range(9):
            if step == 3:
                mishap(writer.filename)
            if step == 6:
                getattr(writer, notice)()
            writer.add_scalar("x", 1, step)
    expected = [0, 1, 3, 4, 5, 6, 7, 8] if first_kept is None else range(first_kept, 9)
    assert steps(tmp_path / "run", "x") == list(expected)


def test_a_dropped_writer_rescues_nothing_and_closes_silently(tmp_path):
    before = len(os.listdir("/dev/fd"))
    writer = lite.Writer(tmp_path / "run")
    writer.add_scalars("m", {"a": 1})
    writer.open()
    shutil.rmtree(tmp_path / "run")
    writer.add_scalar("after", 1)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        del writer
    assert (os.listdir(tmp_path), caught) == ([], [])
    assert len(os.listdir("/dev/fd")) <= before


@pytest.mark.parametrize("code", [errno.ESTALE, errno.EBADF, errno.EPERM])
def test_a_file_that_cannot_go_on_is_followed_by_another(
    writer, tmp_path, inject, code
):
    writer.add_scalar("x", 1, 0)
    inject.fail_next_write(OSError(code, "no more"), after_bytes=0)
    writer.add_scalar("x", 1, 1)
    assert len(files(tmp_path)) == 2 and steps(tmp_path, "x") == [0, 1]


def test_what_went_to_a_stale_handle_is_rescued_from_memory(writer, tmp_path, inject):
    writer.add_scalar("earlier", 1)
    path = writer.filename
    writer.add_scalar("x", 1, 0)
    os.remove(path)  # as another host does on NFS
    inject.fail_next_write(OSError(errno.ESTALE, "stale"), after_bytes=0)
    writer.add_scalar("x", 1, 1)
    assert steps(tmp_path, "x") == [0, 1]


def test_a_rescue_that_fails_is_tried_again(writer, tmp_path, inject):
    writer.add_scalar("earlier", 1)
    os.remove(writer.filename)
    writer.add_scalar("x", 1, 0)
    with inject.full_disk(0), pytest.raises(OSError):
        writer.flush()
    writer.add_scalar("x", 1, 1)
    assert steps(tmp_path, "x") == [0, 1]


def test_a_torn_record_is_cut_off_and_collects_no_files(writer, tmp_path, inject):
    writer.add_scalar("x", 1, 0)
    size = os.path.getsize(writer.filename)
    for _ in range(3):
        with inject.full_disk(), pytest.raises(OSError):
            writer.add_tensor("big", bytes(200_000))
    assert [path.stat().st_size for path in files(tmp_path)] == [size]


def test_a_young_or_foreign_temporary_file_is_left_alone(tmp_path):
    young, foreign = tmp_path / ".a.0123abcd.lite.tmp", tmp_path / ".a.0123abcd.tmp"
    young.touch()
    foreign.touch()
    os.utime(foreign, (0, 0))
    lite.save_weights(tmp_path / "w.json", {})
    assert young.exists() and foreign.exists()


def test_a_file_system_without_rename(tmp_path, inject):
    def replace(*paths):
        raise OSError(errno.ENOSYS, "not implemented")

    inject.system_call("replace", replace)
    lite.save_weights(tmp_path / "w.safetensors", {"w": [1]})
    assert lite.load_weights(tmp_path / "w.safetensors")["w"].tolist() == [1]
    assert os.listdir(tmp_path) == ["w.safetensors"]


def test_macos_gets_its_full_sync(writer, tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(
        fcntl, "fcntl", lambda fd, call: synced.append((os.fstat(fd).st_ino, call))
    )
    writer.add_scalar("x", 1)
    writer.flush(sync=True)
    lite.save_weights(tmp_path / "w.json", {})
    assert {(path.stat().st_ino, 51) for path in tmp_path.iterdir()} <= set(synced)


def test_after_a_deletion_a_worse_cost_is_the_best_saved(tmp_path):
    checkpoints = lite.Checkpoints(tmp_path / "saved")
    checkpoints.update(0, {"w": [0]}, 1, 0.1)
    shutil.rmtree(tmp_path / "saved")
    assert checkpoints.restore() is None
    assert checkpoints.update(1, {"w": [1]}, 1, 0.9)


def test_a_failing_log_costs_no_checkpoint(writer, tmp_path, inject):
    checkpoints = lite.Checkpoints(tmp_path / "saved", writer=writer)
    inject.fail_every_write(OSError(errno.ENOSPC, "full"))
    with pytest.raises(OSError):
        checkpoints.update(0, {"w": [1]}, 1, 1)
    assert checkpoints.restore().step == 0


def test_a_save_reads_no_more_as_the_folder_fills(tmp_path, inject):
    checkpoints = lite.Checkpoints(tmp_path, keep=30)
    for step in range(40):
        checkpoints.update(step, {"w": [1]}, 1, -step)
    listed = inject.count_calls(os, "listdir")
    opened = inject.count_calls(builtins, "open")
    checkpoints.update(40, {"w": [1]}, 1, -40)
    assert listed == [] and len(opened) <= 4


def test_a_sweep_in_one_folder_reads_no_more_as_it_fills(tmp_path, inject):
    def trial(number):
        with lite.Writer(tmp_path) as writer:
            writer.add_scalar("loss", 1)
            writer.add_hparams({"n": number}, {f"score {number}": 1})

    for number in range(100):
        trial(number)
    opened = inject.count_calls(builtins, "open")
    made = inject.count_calls(os, "mkdir")
    trial(100)
    assert len(opened) == 1 and len(made) <= 5
    assert len(list(tmp_path.glob("hparams-*"))) == 37
