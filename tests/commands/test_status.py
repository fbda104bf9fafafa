"""`status`: the state of each run, its age and what is wrong with it."""

import json
import math
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
from handmade import NAME, config, records, scalar, start, write_run
from hypothesis import given, settings
from hypothesis import strategies as st
from judges import ROOT
from shell import HOSTILE, run
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams import api_pb2, metadata, plugin_data_pb2

import proto_wire

NOW = time.time()


def at(seconds, event):
    """Date an event, by its distance from now."""
    event.wall_time = NOW + seconds
    return event


def stop(message):
    return Event(session_log=dict(status="STOP", msg=message))


def session_end(status):
    info = dict(status=status, end_time_secs=NOW)
    data = plugin_data_pb2.HParamsPluginData(session_end_info=info)
    value = dict(
        tag=metadata.SESSION_END_INFO_TAG,
        metadata=metadata.create_summary_metadata(data),
    )
    return Event(summary=dict(value=[value]))


def write_files(folder, *files):
    folder.mkdir(exist_ok=True)
    for number, events in enumerate(files):
        (folder / f"{NAME}{number}").write_bytes(records(*events))


def found(*args, status=0):
    return [
        json.loads(line) for line in run("status", *args, "--json", status=status)[0]
    ]


# ==== Real jobs ====

JOB = """
import signal, sys, time
from tfevents_lite import Checkpoints, Writer

signals = []
signal.signal(signal.SIGTERM, lambda number, frame: signals.append(number))
signal.signal(signal.SIGINT, signal.default_int_handler)  # a runner may ignore it

with Writer(sys.argv[1], log_status=True) as writer:
    checkpoints = Checkpoints(sys.argv[1] + "/checkpoints", writer=writer)
    last, _ = checkpoints.resume() or (-1, None)
    for step in range(last + 1, last + 9):
        writer.add_scalar("loss", 1 / (1 + step), step)
        writer.add_scalars("pair", {"a": step}, step)
        if step == last + 5:
            checkpoints.save(step, {"w": 1.0})
    print("trained", flush=True)
    while sys.argv[2] == "wait" and not signals:
        time.sleep(0.01)
    if signals:
        raise SystemExit(143)
    if sys.argv[2] == "raise":
        raise ValueError("no more data\\nat all")
"""


def started(folder, how):
    command = [sys.executable, "-c", JOB, folder, how]
    pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    job = subprocess.Popen(command, cwd=ROOT, **pipes)
    assert job.stdout.readline() == b"trained\n"
    return job


@pytest.mark.parametrize(
    "how, state, message",
    [
        ("finish", "finished", ""),
        ("raise", "failed", "ValueError: no more data"),
        (signal.SIGINT, "stopped", "KeyboardInterrupt"),
        (signal.SIGTERM, "stopped", "SystemExit: 143"),
        (signal.SIGKILL, "open", ""),
    ],
)
def test_a_real_job_and_its_successors(tmp_path, how, state, message):
    def expect(state, message, last_step):
        rows = found(tmp_path, status=3 if state == "failed" else 0)
        facts = [(r["run"], r["state"], r["message"], r["last_step"]) for r in rows]
        assert facts == [(name, state, message, last_step) for name in (".", "pair_a")]

    with started(tmp_path, how if isinstance(how, str) else "wait") as job:
        if not isinstance(how, str):
            job.send_signal(how)
    expect(state, message, 7)

    with started(tmp_path, "wait") as job:
        try:
            expect("open", "", 12)
        finally:
            job.kill()
    with started(tmp_path, "finish"):
        pass
    expect("finished", "", 17)


# ==== The state ====

FAILURE = "failed: E: x"
STATES = {
    "no ending": ("open", [[at(-9, scalar(1))]]),
    "an event after the ending": (
        "open",
        [[at(-9, stop("finished")), at(-20, scalar(1))]],
    ),
    "many events after the ending": (
        "open",
        [[at(-9, stop("finished")), *(at(-20, scalar(n)) for n in range(1, 9))]],
    ),
    "a successor that has only begun its file": (
        "open",
        [[at(-9, stop(FAILURE))], [at(-5, Event(file_version="brain.Event:2"))]],
    ),
    "an evaluator closes while the job trains": (
        "open",
        [
            [at(n - 20, scalar(n)) for n in range(1, 16)],
            [at(-9, scalar(1, "val")), at(-8, stop("finished"))],
        ],
    ),
    "the job then writes a START with an earlier time": (
        "open",
        [[at(-5, scalar(1)), at(-30, start(9))], [at(-8, stop("finished"))]],
    ),
    "the job outlives a failed evaluator": (
        "finished",
        [[at(-5, scalar(1)), at(-4, stop("finished"))], [at(-8, stop(FAILURE))]],
    ),
    "the job outlives a writer without an ending": (
        "finished",
        [[at(-5, scalar(1)), at(-4, stop("finished"))], [at(-8, scalar(1, "val"))]],
    ),
    "an evaluator closes after the job has failed": (
        "failed",
        [[at(-5, stop(FAILURE))], [at(-8, scalar(1)), at(-4, stop("finished"))]],
    ),
    "a time that the caller gave": (
        "finished",
        [[at(10**9, scalar(1)), at(-4, stop("finished"))]],
    ),
    "a time that is no number": (
        "finished",
        [[at(math.nan, scalar(1))], [at(-4, stop("finished"))]],
    ),
    "no times, and the ending first": ("open", [[stop("finished")], [scalar(1)]]),
    "no times, and the ending last": ("finished", [[scalar(1)], [stop("finished")]]),
    "another program's STOP": ("stopped", [[scalar(1), stop(None)]]),
    "a STOP that only sounds like ours": ("stopped", [[stop("failed to see why")]]),
    "a session's failure": ("failed", [[session_end(api_pb2.STATUS_FAILURE)]]),
    "a session's failure, and then a close": (
        "failed",
        [[session_end(api_pb2.STATUS_FAILURE), stop("finished")]],
    ),
    "a session's success": ("open", [[session_end(api_pb2.STATUS_SUCCESS)]]),
    "an empty file": ("open", [[]]),
}


@pytest.mark.parametrize("state, files", STATES.values(), ids=STATES)
def test_the_state(tmp_path, state, files):
    write_files(tmp_path, *files)
    (row,) = found(tmp_path, status=3 if state == "failed" else 0)
    assert row["state"] == state


def test_tags_that_are_not_chosen_still_keep_a_run_open_and_young(tmp_path):
    others = [at(-60, scalar(step, "b", math.nan)) for step in range(1, 9)]
    write_run(tmp_path, at(-9000, scalar(1)), at(-8000, stop("finished")), *others)
    (row,) = found(tmp_path, "--tag", "a", "--silent", "1h")
    assert (row["state"], row["last_step"], row["not_finite"]) == ("open", 1, [])


def test_an_ending_that_is_half_written_is_none_yet(tmp_path):
    path = write_run(tmp_path, scalar(1), stop(FAILURE))
    path.write_bytes(path.read_bytes()[:-3])
    assert found(tmp_path)[0]["state"] == "open"


# ==== What is printed ====


@pytest.fixture
def sweep(tmp_path):
    def job(name, loss, *last):
        points = [at(-7300, scalar(step, "val/loss", loss)) for step in (10, 20)]
        write_run(tmp_path / name, *points, *last)

    job("t1", 0.5, at(-7300, stop("finished")))
    job("t2", 0.25, at(-7300, stop("failed: ValueError: no data")))
    job("t3", math.nan)
    job("t10", 2, at(-7300, stop("failed: ValueError: no data")))
    return tmp_path


def test_the_table(sweep):
    lines, _ = run("status", sweep, "--silent", "1h30m", status=3)
    assert lines == [
        "  run  state     last step  age  val/loss",
        "  t1   finished         20   2h       0.5",
        "  t2   failed           20   2h      0.25",
        "  t3   open             20   2h       nan",
        "  t10  failed           20   2h         2",
        "",
        "t2, t10 failed: ValueError: no data",
        "Silent: t3 for 2h",
        "Ends NaN or infinite: t3 in val/loss",
        "1 open, 1 finished, 2 failed.",
    ]


def test_the_json(sweep):
    rows = found(sweep, "--run", "t[23]", status=3)
    assert all(7300 <= row.pop("age") <= 7301 + time.time() - NOW for row in rows)
    keys = "run", "state", "message", "last_step", "not_finite"
    assert rows == [
        dict(zip(keys, ["t2", "failed", "ValueError: no data", 20, []])),
        dict(zip(keys, ["t3", "open", "", 20, ["val/loss"]])),
    ]


def test_the_first_metrics_are_shown_and_the_rest_counted(tmp_path):
    tags = [f"layer/{number}" for number in range(30)] + ["val/loss"]
    write_run(tmp_path, *(scalar(1, tag) for tag in tags))
    lines, _ = run("status", tmp_path, columns=60)
    assert lines[0].split()[5:] == ["val/loss", "layer/0", "layer/1"]
    assert lines[-1] == "1 open. Not shown: 28 scalars."


@pytest.mark.parametrize("text", HOSTILE)
def test_a_message_stays_text(tmp_path, text):
    write_run(tmp_path, stop(f"failed: E: {text}"))
    assert found(tmp_path, status=3)[0]["message"] == f"E: {text}"
    lines, _ = run("status", tmp_path, status=3, encoding="ascii")
    assert len(lines) == 5 and "".join(lines).isprintable()
    assert lines[3] == ". failed: E: " + ascii(text)[1:-1]


def test_a_long_message_of_another_program_is_cut(tmp_path):
    write_run(tmp_path, stop("x" * 10**6))
    assert found(tmp_path)[0]["message"] == "x" * 500


# ==== Trouble ====


@pytest.mark.parametrize(
    "numbers, bad",
    [([1, math.nan], True), ([1, -math.inf], True), ([math.nan, math.inf, 1], False)],
)
def test_only_a_tag_that_ends_nan_or_infinite_is_trouble(tmp_path, numbers, bad):
    points = [scalar(step, value=number) for step, number in enumerate(numbers)]
    write_run(tmp_path, *points, stop("finished"))
    assert found(tmp_path, status=3 * bad)[0]["not_finite"] == ["a"] * bad


def test_a_nan_that_a_resume_took_back_is_no_trouble(tmp_path):
    first = [scalar(1), scalar(2), scalar(3, value=math.nan)]
    write_files(tmp_path, first, [start(3)])
    (row,) = found(tmp_path)
    assert (row["last_step"], row["not_finite"]) == (2, [])


@pytest.mark.parametrize(
    "limit, status",
    [("90s", 3), ("119m", 3), ("1.5 h", 3), ("1h 59min", 3), ("4h", 0), ("1d", 0)],
)
def test_an_open_run_may_be_silent_only_so_long(tmp_path, limit, status):
    write_run(tmp_path / "open", at(-7200, scalar(1)))
    write_run(tmp_path / "old", at(-(10**6), stop("stopped: KeyboardInterrupt")))
    run("status", tmp_path, "--silent", limit, status=status)


@pytest.mark.parametrize("events", [[at(10**9, scalar(1))], []], ids=["future", "none"])
def test_a_run_without_a_usable_time_still_falls_silent(tmp_path, events):
    os.utime(write_run(tmp_path, *events), (NOW - 7200, NOW - 7200))
    run("status", tmp_path, "--silent", "1h", status=3)


def test_trouble_outranks_damage_and_both_are_told(tmp_path):
    path = write_run(tmp_path / "a", scalar(1), scalar(2))
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    assert "checksum" in run("status", tmp_path, status=1)[1][0]
    write_run(tmp_path / "b", stop(FAILURE))
    assert "checksum" in run("status", tmp_path, status=3)[1][0]


@pytest.mark.parametrize("text", ["10", "0s", "-1m", "m", "1w", "1:30", "nanm", ""])
def test_a_wrong_duration_gets_one_line(sweep, text):
    lines, (error,) = run("status", sweep, f"--silent={text}", status=2)
    assert not lines and f"such as 90s, 10m, 1h30m or 2d; got {text!r}" in error


def test_a_wrong_path_gets_one_line(tmp_path):
    assert "No such file" in run("status", tmp_path / "none", status=2)[1][0]
    lines, (error,) = run("status", tmp_path, status=2)
    assert not lines and "no event files" in error


# ==== Beside compare ====


def test_compare_has_the_state_beside_the_last_step(sweep):
    lines, _ = run("compare", sweep)
    assert lines[0].split()[-4:] == ["last", "step", "state", "age"]
    states = [line.split()[-2] for line in lines[1:5]]
    assert states == ["finished", "failed", "open", "failed"]
    assert "Failed: t2 (ValueError: no data), t10 (ValueError: no data)" in lines
    assert "state" not in run("compare", sweep, "--run", "t3")[0][0]
    assert run("compare", sweep, "--csv", notes=2)[0][0] == "run,val/loss"


def test_a_group_counts_its_members_states(sweep):
    lines, _ = run("compare", sweep, "--group-names", "(t)")
    assert "  1 open, 1 finished, 2 failed  " in lines[1]


def test_a_trial_is_open_while_a_sub_run_goes_on(tmp_path):
    write_run(tmp_path / "a", config(rate=1), at(-9, stop("finished")))
    write_run(tmp_path / "a" / "val", at(-5, scalar(1)))
    write_run(tmp_path / "b", config(rate=2), scalar(1), at(-9, stop("finished")))
    lines, _ = run("compare", tmp_path)
    assert "  open  " in lines[1] and "  finished  " in lines[2]


@st.composite
def lives(draw):
    """A file of a job that goes on from some step, with or without a START."""
    first = draw(st.integers(0, 20))
    nan_from = draw(st.integers(0, 60))
    events = [start(first)] * draw(st.booleans())
    if draw(st.booleans()):
        events += [config(rate=1), scalar(0, "c", 0)]
    for step in range(first, first + draw(st.integers(0, 20))):
        value = step + first / 100 if step < nan_from else math.nan
        tags = [tag for tag, every in zip("abc", (1, 3, 11)) if step % every == 0]
        events += [scalar(step, tag, value) for tag in tags]
    return events


@settings(max_examples=60)
@given(st.lists(lives(), min_size=1, max_size=4))
def test_the_last_step_and_values_are_those_of_compare(
    tmp_path, capsys, monkeypatch, files
):
    monkeypatch.setattr(proto_wire, "_BLOCK_SIZE", 100)
    monkeypatch.setattr(proto_wire, "_BATCHES_HELD", 2)
    shutil.rmtree(tmp_path)
    files = [[scalar(-1, "set-up")], *files]
    for number, event in enumerate(event for each in files for event in each):
        at(10 * number - 9999, event)
    write_files(tmp_path, *files)

    def row(command):
        proto_wire.main([command, tmp_path])
        lines = capsys.readouterr().out.replace("last ", "").splitlines()
        cells = dict(zip(lines[0].split(), lines[1].split()))
        return {name: cells[name] for name in cells.keys() - {"age", "state"}}

    assert row("status") == row("compare")
