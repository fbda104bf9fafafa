"""Nothing is lost: the fault scenarios, and closer looks at deletion and full disks."""

import errno
import os
import shutil
import time

import faults
import pytest
from editions import both_editions
from judges import events, files, points

from tfevents_lite import Writer


@pytest.mark.parametrize("name", list(faults.SCENARIOS))
@pytest.mark.slow
def test_scenario_holds(name):
    problems, _ = faults.run("lite", name)
    assert problems == []


# The small edition rescues no deleted file, and is not pickled.
FULL_ONLY = {"folder_deleted", "spawn_worker"}


@pytest.mark.parametrize("name", [n for n in faults.SCENARIOS if n not in FULL_ONLY])
@pytest.mark.slow
def test_scenario_holds_in_the_small_edition(name):
    problems, _ = faults.run("small", name)
    assert problems == []


@pytest.mark.parametrize("notice", ["open", "flush", "close", "log", "hparams"])
def test_what_is_logged_after_a_deletion_moves_to_a_new_file(tmp_path, notice):
    writer = Writer(tmp_path / "run")
    writer.add_scalar("before", 1, 0)
    writer.flush()
    shutil.rmtree(tmp_path / "run")
    writer.add_scalar("after", 2, 0)
    if notice == "hparams":
        writer.add_hparams({}, {})
    elif notice == "log":
        time.sleep(1.05)
        writer.add_scalar("later", 3, 0)
    else:
        getattr(writer, notice)()
    assert points(tmp_path / "run", "after") == [(0, 2)]
    assert points(tmp_path / "run", "before") == []


def test_closing_does_not_bring_back_a_folder_deleted_after_the_last_event(tmp_path):
    writer = Writer(tmp_path / "run")
    writer.add_scalar("a", 1, 0)
    time.sleep(0.05)  # past the file system's clock tick
    shutil.rmtree(tmp_path / "run")
    writer.close()
    assert os.listdir(tmp_path) == []


def test_a_deleted_sub_run_starts_again(writer, tmp_path):
    writer.add_scalars("m", {"a": 1}, 0)
    shutil.rmtree(tmp_path / "m_a")
    writer.add_scalars("m", {"a": 2}, 1)
    assert points(tmp_path / "m_a", "m") == [(1, 2)]


@both_editions
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()])
def test_no_record_follows_a_torn_one(writer, tmp_path, inject, error):
    writer.add_scalar("a", 0, 0)
    inject.fail_next_write(error)
    with pytest.raises(type(error)):
        writer.add_scalar("a", 1, 1)
    writer.add_scalar("a", 2, 2)
    assert len(files(tmp_path)) == 2
    assert points(tmp_path, "a", torn_ok=True) == [(0, 0), (2, 2)]


@both_editions
def test_a_short_write_is_completed(writer, tmp_path, inject):
    writer.add_text("first", "starts the file")
    inject.into_next_write(lambda: None)
    writer.add_scalar("a", 1, 1)
    assert points(tmp_path, "a") == [(1, 1)]


@pytest.mark.parametrize("close", [False, True])
def test_a_handler_that_logs_in_mid_record_loses_neither_event(
    writer, tmp_path, inject, close
):
    def handler():
        writer.add_scalar("handler", 7, 0)
        if close:
            writer.close()

    writer.open()
    inject.into_next_write(handler)
    writer.add_scalar("main", 1, 1)
    assert [e.summary.value[0].tag for e in events(tmp_path, torn_ok=True)] == [
        "handler",
        "main",
    ]


def test_a_handler_that_logs_and_closes_while_a_file_is_made_keeps_the_order(
    writer, tmp_path, inject
):
    def handler():
        writer.add_scalar("a", 0, 0)
        writer.close()

    inject.into_next_write(handler)
    writer.open()
    writer.add_scalar("a", 1, 1)
    assert points(tmp_path, "a") == [(0, 0), (1, 1)]


@both_editions
def test_a_handler_that_logs_while_a_file_is_made_keeps_the_order(
    writer, tmp_path, inject
):
    inject.into_next_write(lambda: writer.add_scalar("handler", 0, 0))
    for step in range(2):
        writer.add_scalar("main", step, step)
    writer.add_scalar("handler", 1, 1)
    assert points(tmp_path, "main") == points(tmp_path, "handler") == [(0, 0), (1, 1)]


def test_a_handler_may_close_during_a_sync(writer, tmp_path, inject):
    synced = []

    def fsync(descriptor):
        writer.close()
        synced.append(os.fstat(descriptor).st_ino)

    writer.add_scalar("a", 0, 0)
    inject.system_call("fsync", fsync)
    writer.flush(sync=True)
    assert synced[0] == files(tmp_path)[0].stat().st_ino


@both_editions
def test_a_full_disk_does_not_collect_empty_files(writer, tmp_path, inject):
    inject.fail_every_write(OSError(errno.ENOSPC, "full"))
    with pytest.raises(OSError, match="full"):
        writer.add_scalar("a", 1)
    assert files(tmp_path) == []


def test_a_handler_may_close_just_before_a_flush(writer, tmp_path, inject):
    def dup(descriptor):
        inject.undo()
        writer.close()
        return os.dup(descriptor)

    writer.add_scalar("a", 0, 0)
    inject.system_call("dup", dup)
    writer.flush()
    assert points(tmp_path, "a") == [(0, 0)]
