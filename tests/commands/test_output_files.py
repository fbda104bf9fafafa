"""What -o leaves: a whole file or none."""

import os
import signal
import subprocess

import numpy as np
import pytest
from handmade import scalar, write_run
from shell import COMMAND, contents, run

import proto_wire
from tfevents_lite import Writer


def on_a_small_disk(*args):
    """Run a command that can write no file past 4 kB, and return its one error."""
    limited = ["sh", "-c", 'ulimit -f 8; PYTHONDONTWRITEBYTECODE=1 exec "$@"', "sh"]
    limited += COMMAND
    done = subprocess.run([*limited, *map(str, args)], capture_output=True, text=True)
    (error,) = done.stderr.splitlines()
    assert done.returncode == 2
    return error


@pytest.fixture
def logs(tmp_path):
    """A small run, and after it one that is larger than the small disk."""
    write_run(tmp_path / "logs" / "a", scalar(1, "loss"))
    with Writer(tmp_path / "logs" / "b") as writer:
        writer.add_image("noise", np.random.default_rng(0).random((3, 99, 99)))
    return tmp_path / "logs"


def test_a_failed_copy_leaves_nothing_and_can_be_tried_again(logs, tmp_path):
    out = tmp_path / "out"
    assert str(out / "b" / "events") in on_a_small_disk("copy", logs, "-o", out)
    assert contents(out) == {}
    run("copy", logs, "-o", out)
    assert sorted(contents(out).values()) == sorted(contents(logs).values())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_copy_that_is_told_to_stop_leaves_nothing(
    logs, tmp_path, monkeypatch, number
):
    read_parts = proto_wire._read_parts

    def stopping(file):
        if os.path.dirname(file.path).endswith("b"):
            signal.raise_signal(number)
        return read_parts(file)

    monkeypatch.setattr(proto_wire, "_read_parts", stopping)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert proto_wire.main(["copy", logs, "-o", tmp_path / "out"]) == 128 + number
    finally:
        signal.signal(signal.SIGINT, before)
    assert contents(tmp_path / "out") == {}


@pytest.mark.parametrize("command", ["report", "extract"])
def test_a_failed_write_leaves_the_earlier_file(logs, tmp_path, command):
    out = tmp_path / "out"
    run(command, logs, "-o", out / "result")
    before = contents(out)
    (path,) = before
    assert str(path) in on_a_small_disk(command, logs, "-o", out / "result")
    assert contents(out) == before


def test_a_report_goes_through_a_link_and_keeps_the_mode(logs, tmp_path):
    page = tmp_path / "page"
    page.touch(0o600)
    (tmp_path / "link").symlink_to(page)
    run("report", logs, "-o", tmp_path / "link")
    assert page.read_text()[:9] == "<!DOCTYPE" and page.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["tfevents-lite.html", "my-tfevents.html"])
def test_a_page_whose_name_is_like_a_logs_can_be_written_again(logs, name):
    for _ in range(2):
        run("report", logs, "-o", logs / name)


def test_a_copy_of_a_file_of_any_name_is_found_again(logs, tmp_path):
    source = write_run(tmp_path, scalar(1)).rename(tmp_path / "tfevents_lite.bin")
    run("copy", source, "-o", tmp_path / "out")
    assert list(proto_wire.read_scalars(tmp_path / "out")) == ["."]
