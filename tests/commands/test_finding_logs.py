"""Which runs and tags the commands find, and what they say of the rest."""

import gzip
import os
import shutil

import numpy as np
import pytest
from handmade import NAME, records, scalar, write_run
from judges import files
from shell import contents, run

import proto_wire
from tfevents_lite import Writer


@pytest.fixture
def logs(tmp_path):
    """A run with a scalar, and one with an image."""
    write_run(tmp_path / "logs" / "a", scalar(1, "loss"))
    with Writer(tmp_path / "logs" / "b") as writer:
        writer.add_image("noise", np.random.default_rng(0).random((3, 99, 99)))
    return tmp_path / "logs"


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


def test_a_link_that_is_passed_over_is_named(tmp_path):
    write_run(tmp_path / "m/x", scalar(0))
    (tmp_path / "z").mkdir()
    (tmp_path / "z/best").symlink_to("../m/x")
    assert "best: passed over" in run("summary", tmp_path, notes=1)[1][0]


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


def test_a_refusal_names_the_damage_that_may_be_its_cause(tmp_path):
    path = write_run(tmp_path, scalar(0))
    path.write_bytes(path.read_bytes() + bytes(20) + records(scalar(1, "val")))
    refusal, damage = run("compare", tmp_path, "--best", "val", status=2)[1]
    assert "no such scalar" in refusal and "fails its checksum" in damage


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


def test_source_files_and_half_made_copies_are_no_logs(tmp_path):
    log = write_run(tmp_path / "run", scalar(1, "loss"))
    shutil.copy(log, log.with_name(f".{NAME}.Qx7Lp2"))
    write_run(tmp_path / "run" / ".rsync-partial", scalar(1, "loss"))
    for name in "tfevents_lite.py", "tfevents_lite.cpython-36.pyc", "read_tfevents.py":
        (tmp_path / name).write_text("# code\n" * 9)
    assert len(run("scalars", tmp_path)[0]) == 2

    log.rename(log.with_name("events.out.tfevents.2.host.py"))  # in Paraguay
    lines, (note,) = run("scalars", tmp_path, notes=1)
    assert len(lines) == 2 and note.endswith("passed over, as an unfinished copy")
