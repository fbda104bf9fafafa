"""The commands leave no half-written file, and say what they pass over."""

import gzip
import os
import shutil
import signal
import subprocess

import numpy as np
import pytest
from handmade import NAME, scalar, write_run
from judges import files, values
from shell import COMMAND, run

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


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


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


def test_copy_keeps_a_step_whole_and_counts_what_it_drops(writer, tmp_path_factory):
    for step in 0, 0, 1, 2, 2, 2:
        writer.add_image("image", [[0]], step, dataformats="HW")
    out = tmp_path_factory.mktemp("out")
    lines, _ = run("copy", writer.filename, "-o", out, "--media", 2)
    assert len(values(out)) == 5
    assert lines[-1] == "Left out 1 of the images and clips, for --media"


@pytest.mark.parametrize("command", sorted(set(proto_wire._COMMANDS) - {"verify"}))
def test_a_tag_that_matches_nothing_is_an_error(logs, tmp_path, command):
    writes = command in ("report", "extract", "copy")
    output = ["-o", tmp_path / "out" / "result"] if writes else []
    _, (error,) = run(command, logs, "--tag", "los", *output, status=2)
    assert "no tag matches 'los': the closest names are loss" in error
    assert contents(tmp_path / "out") == {}


def test_a_run_that_matches_nothing_is_noted_beside_one_that_does(logs):
    _, (note,) = run("verify", logs, "--run", "a", "--run", "bb", notes=1)
    assert "no run matches 'bb': the closest names are b," in note


@pytest.mark.parametrize("command", ["summary", "verify", "compare"])
def test_what_is_no_event_file_gets_one_piece_of_advice(logs, tmp_path, command):
    (path,) = files(logs / "a")
    archive = shutil.make_archive(str(tmp_path / "all"), "zip", logs)
    pointer = b"version https://git-lfs.github.com/spec/v1\n"
    assert "unpack" in run(command, archive, status=1)[1][0]
    for data in gzip.compress(path.read_bytes()), pointer:
        path.write_bytes(data)
        _, (error,) = run(command, logs, status=1)
        assert f"{path}: this does not begin as an event file does" in error


def test_dead_links_and_pipes_are_mentioned(logs):
    (logs / "old").symlink_to("unmounted")
    os.mkfifo(logs / "a" / f"{NAME}.pipe")
    _, notes = run("verify", logs, notes=2)
    assert "old: the link leads nowhere" in notes[0] and "no regular file" in notes[1]

    (logs / "a" / f"{NAME}.gone").symlink_to("deleted")
    assert (
        "gone: offset 0: the link leads nowhere" in run("verify", logs, status=1)[0][0]
    )


def test_a_folder_that_cannot_be_read_is_an_error(logs, monkeypatch, capsys):
    scandir = os.scandir

    def refusing(path):  # modes mean nothing to root
        if path.endswith("b"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refusing)
        assert proto_wire.main(["summary", logs]) == 1
    assert f"{logs / 'b'}: offset 0: Permission denied" in capsys.readouterr().err


def test_all_commands_put_runs_and_tags_in_one_order(tmp_path):
    names = ["lr0.003", "lr0.02", "lr2", "lr10"]
    for name in names:
        write_run(tmp_path / name, *(scalar(1, f"tag-{tag}") for tag in sorted(names)))

    def order(prefix, *args):
        text = "\n".join(run(*args, tmp_path)[0])
        if not prefix:
            text = text.replace("tag-lr", "")
        return sorted(names, key=lambda name: text.index(prefix + name))

    for command in "summary", "scalars", "dump", "compare", "plot":
        assert order("", command) == names
    for line in "summary", "scalars --wide", "compare", "plot":
        assert order("tag-", *line.split()) == names
