"""Writer(log_status=True) logs how its job ended."""

import contextlib
import errno
import os
import pickle

import pytest
from interpreters import python
from judges import events, files, served
from tbserve import serve
from tensorboard.compat.proto.event_pb2 import SessionLog

from tfevents_lite import Writer


def endings(folder):
    logs = [event.session_log for event in events(folder)]
    return [log.msg for log in logs if log.status == SessionLog.STOP]


class Unspeakable(Exception):
    def __str__(self):
        raise RuntimeError


def by_with(writer, error):
    with writer:
        if error:
            raise error


def by_finally(writer, error):
    try:
        if error:
            raise error
    finally:
        writer.close()


@pytest.fixture(params=[by_with, by_finally])
def end(request):
    """Ends a writer's job with an exception or None, which must come through."""

    def end(writer, error):
        came = None
        try:
            request.param(writer, error)
        except BaseException as caught:
            came = caught
        assert came is error and (not error or error.__context__ is None)

    return end


@pytest.mark.parametrize(
    "make_error, expected",
    [
        (lambda: None, "finished"),
        (SystemExit, "finished"),
        (lambda: SystemExit(0), "finished"),
        (KeyboardInterrupt, "stopped: KeyboardInterrupt"),
        (lambda: SystemExit(143), "stopped: SystemExit: 143"),
        (lambda: SystemExit(1), "failed: SystemExit: 1"),
        (lambda: SystemExit("no data"), "failed: SystemExit: no data"),
        (lambda: ValueError("\n first\nsecond"), "failed: ValueError: first"),
        (lambda: ValueError("x" * 10**6), "failed: ValueError: ".ljust(500, "x")),
        (MemoryError, "failed: MemoryError"),
        (Unspeakable, "failed: Unspeakable"),
    ],
)
def test_the_ending_comes_from_the_exception(tmp_path, end, make_error, expected):
    writer = Writer(tmp_path, log_status=True)
    writer.add_scalar("loss", 1, 5)
    end(writer, make_error())
    assert endings(tmp_path) == [expected]
    assert (events(tmp_path)[-1].step, len(files(tmp_path))) == (0, 1)


def test_a_file_name_that_is_not_utf_8_may_be_in_the_exception(tmp_path, end):
    end(Writer(tmp_path, log_status=True), ValueError(os.fsdecode(b"no \xff.csv")))
    (ending,) = endings(tmp_path)
    assert ending.startswith("failed: ValueError: no ") and ending.endswith(".csv")


def test_without_the_option_no_event_is_added(tmp_path, end):
    writer = Writer(tmp_path)
    writer.add_scalar("loss", 1, 5)
    end(writer, ValueError())
    assert len(events(tmp_path)) == 1


def test_a_writer_that_writes_nothing_logs_no_ending(tmp_path, end):
    end(Writer(tmp_path / "run", write_to_disk=False, log_status=True), ValueError())
    assert list(tmp_path.iterdir()) == []


def test_each_sub_run_that_was_logged_to_gets_the_ending(tmp_path, end):
    with Writer(tmp_path / "earlier") as other:
        other.add_scalar("loss", 1)
    writer = Writer(tmp_path, log_status=True)
    writer.add_scalars("loss", {"train": 1, "val": 2}, 1)
    writer.add_hparams({"rate": 1}, {"score": 1}, run_name="trial")
    end(writer, KeyError("x"))
    for name in ".", "loss_train", "loss_val", "trial":
        assert endings(tmp_path / name) == ["failed: KeyError: 'x'"]
    assert endings(tmp_path / "earlier") == []


def test_closing_again_does_not_change_the_ending(tmp_path, end):
    writer = Writer(tmp_path, log_status=True)
    end(writer, ValueError())
    writer.close()
    writer.close()
    assert endings(tmp_path) == ["failed: ValueError"]


def test_a_failure_after_an_early_close_is_logged_too(tmp_path):
    with pytest.raises(ValueError), Writer(tmp_path, log_status=True) as writer:
        writer.close()  # as a framework does when its training ends
        raise ValueError
    assert endings(tmp_path) == ["finished", "failed: ValueError"]


def test_a_writer_that_goes_on_after_closing_ends_again(tmp_path):
    writer = Writer(tmp_path, log_status=True)
    writer.close()
    writer.add_scalar("loss", 1)
    writer.close()
    assert endings(tmp_path) == ["finished", "finished"]
    assert events(tmp_path)[-1].session_log.msg == "finished"


def test_a_with_block_inside_an_exception_handler_can_finish(tmp_path):
    try:
        raise MemoryError
    except MemoryError:
        with Writer(tmp_path, log_status=True):
            pass
    assert endings(tmp_path) == ["finished"]


@pytest.mark.parametrize("make_error", [lambda: None, ValueError])
def test_a_full_disk_leaves_the_jobs_own_outcome(tmp_path, inject, end, make_error):
    writer = Writer(tmp_path, log_status=True)
    writer.add_scalar("loss", 1, 5)
    with inject.full_disk(room=20):
        end(writer, make_error())
    assert [event.step for event in events(tmp_path)] == [5]


def test_a_failure_that_found_no_room_never_turns_into_a_finish(tmp_path, inject, end):
    writer = Writer(tmp_path, log_status=True)
    writer.add_scalar("loss", 1, 5)
    inject.fail_every_write(OSError(errno.ENOSPC, "No space left on device"))
    end(writer, ValueError())
    inject.undo()
    writer.close()
    assert "finished" not in endings(tmp_path)


def test_a_run_that_takes_no_ending_does_not_cost_the_others(tmp_path, inject):
    writer = Writer(tmp_path, log_status=True)
    writer.add_scalars("loss", dict.fromkeys("abcdefgh", 1), 1)
    writer.close()  # so each needs a new file
    writer.add_scalar("loss", 1)
    real = os.open

    def refusing(path, *args, **options):
        if os.path.basename(os.path.dirname(path)) != "loss_h":
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path, *args, **options)

    inject.system_call("open", refusing)
    with contextlib.suppress(ValueError), writer:
        raise ValueError
    inject.undo()
    for name in ".", "loss_h":
        assert endings(tmp_path / name)[-1] == "failed: ValueError"


def test_a_folder_that_was_tidied_away_is_not_made_again(tmp_path):
    with Writer(tmp_path / "run", log_status=True):
        os.rmdir(tmp_path / "run")
    assert list(tmp_path.iterdir()) == []


FORK = """
import os, sys
from tfevents_lite import Writer
with Writer(sys.argv[1], log_status=True) as writer:
    writer.add_scalar("parent", 1)
    if os.fork() == 0:
        writer.add_scalar("child", 1)
        sys.exit(1)
    os.wait()
"""


def test_a_forked_child_logs_no_ending(tmp_path):
    assert python(FORK, tmp_path).returncode == 0
    assert len(files(tmp_path)) == 2
    assert endings(tmp_path) == ["finished"]


def test_a_copy_in_another_process_logs_no_ending(tmp_path):
    writer = Writer(tmp_path / "run", log_status=True)
    (tmp_path / "writer").write_bytes(pickle.dumps(writer))
    code = """if True:
        import pickle, sys
        with pickle.load(open(sys.argv[1], "rb")) as copy:
            copy.add_scalar("copy", 1)
    """
    assert python(code, tmp_path / "writer").returncode == 0
    assert len(events(tmp_path / "run")) == 1


def test_an_atexit_handler_sees_the_exception_that_ended_the_script(tmp_path):
    code = """if True:
        import atexit, sys, tfevents_lite
        atexit.register(tfevents_lite.Writer(sys.argv[1], log_status=True).close)
        raise ValueError
    """
    assert python(code, tmp_path).returncode == 1
    assert endings(tmp_path) == ["failed: ValueError"]


@pytest.mark.slow
def test_tensorboard_shows_the_same_curves_with_endings(tmp_path, fast):
    for name, log_status in ("with", True), ("without", False):
        lives = [(None, 0, ValueError()), (3, 3, KeyboardInterrupt()), (None, 8, None)]
        for purge_step, first, error in lives:
            writer = Writer(tmp_path / name, "", purge_step, log_status=log_status)
            for step in range(first, first + 5):
                writer.add_scalar("loss", 100 * first + step, step)
                writer.add_scalars("pair", {"a": first}, step)
            with contextlib.suppress(ValueError, KeyboardInterrupt):
                by_with(writer, error)

    assert len(endings(tmp_path / "with" / "pair_a")) == 3
    with serve(tmp_path, fast=fast) as tb:
        assert len(tb.get_json("/data/runs")) == 4
        for part, tag in ("", "loss"), ("/pair_a", "pair"):
            curve = served(tb, "with" + part, tag)
            assert curve == served(tb, "without" + part, tag)
            assert [step for step, _ in curve] == list(range(13))
