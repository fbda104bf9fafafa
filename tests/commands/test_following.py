"""`status --follow` and `report --follow`, as runs appear, grow and vanish."""

import builtins
import io
import itertools
import json
import re
import shutil
import signal
import subprocess
import time

import pytest
from handmade import config, records, scalar, start, write_run
from shell import COMMAND, run
from tensorboard.compat.proto.event_pb2 import Event

import proto_wire

FAILURE = Event(session_log=dict(status="STOP", msg="failed: E: x"))


@pytest.fixture
def follow(monkeypatch):
    """Run a command that follows. `script` goes on whenever that has had a look."""
    monkeypatch.setattr(proto_wire, "_REST_AFTER_LOOKING", 0)
    monkeypatch.setattr(proto_wire, "_REST_AFTER_A_CHANGE", 0)

    def follow(script, *words):
        def rest(seconds):
            if next(script, "over") == "over":
                raise KeyboardInterrupt

        monkeypatch.setattr(time, "sleep", rest)
        assert proto_wire.main([*words, "--follow"]) == 130

    return follow


def append(path, data):
    with open(path, "ab") as file:
        file.write(data)


def test_status_prints_only_news(tmp_path, follow, capsys):
    logs = tmp_path / "logs"

    def news():
        rows = map(json.loads, capsys.readouterr().out.splitlines())
        return [(row["run"], row["state"], row["last_step"]) for row in rows]

    def script():
        assert "logs does not exist" in capsys.readouterr().err
        first = write_run(logs / "a", Event(wall_time=1e9), scalar(1), scalar(2))
        yield
        assert news() == [("a", "open", 2)]
        yield
        assert news() == []

        write_run(logs / "b", scalar(7))
        append(first, records(FAILURE)[:20])
        yield
        assert news() == [("b", "open", 7)]
        append(first, records(FAILURE)[20:])
        yield
        assert news() == [("a", "failed", 2)]
        append(first, records(start(2)))
        yield
        assert news() == [("a", "open", 1)]

        shutil.rmtree(logs)
        yield
        write_run(logs / "a", scalar(9))
        yield
        assert news() == [("a", "open", 9)]

    follow(script(), "status", logs, "--json")


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_status_tells_once_that_a_run_has_fallen_silent(
    tmp_path, follow, capsys, monkeypatch, options
):
    write_run(tmp_path, scalar(1))
    later = time.time() + 7300

    def script():
        assert "open" in capsys.readouterr().out
        yield
        assert capsys.readouterr().out == ""
        monkeypatch.setattr(time, "time", lambda: later)
        yield
        assert re.search(r'Silent: \. for 2h|"age": 7[23]', capsys.readouterr().out)
        yield
        assert capsys.readouterr().out == ""

    follow(script(), "status", tmp_path, "--silent", "1h", *options)


def test_a_screen_that_is_short_keeps_the_runs_in_trouble(
    tmp_path, follow, capsys, monkeypatch
):
    for number in range(30):
        write_run(tmp_path / f"t{number}", scalar(1), *[FAILURE] * (number == 25))
    monkeypatch.setattr(proto_wire, "_takes_control_codes", lambda: True)
    monkeypatch.setenv("LINES", "10")
    monkeypatch.setenv("COLUMNS", "80")
    follow(iter([]), "status", tmp_path)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 10
    assert [line.split()[0] for line in lines[1:6]] == ["t0", "t1", "t2", "t3", "t25"]
    assert "No room for 25 rows. 29 open, 1 failed." in lines[-2]


def test_the_page_follows_runs_that_come_and_go(tmp_path, follow):
    logs, page = tmp_path / "logs", tmp_path / "page.html"

    def script():
        assert "logs does not exist" in page.read_text()
        write_run(logs / "a", config(rate=1), scalar(1))
        yield
        assert "cannot find the best of &#x27;val&#x27;" in page.read_text()
        path = write_run(logs / "b", scalar(1, "val"))
        yield
        assert "2 runs &middot; 2 points" in page.read_text()

        written = page.stat()
        yield
        assert page.stat().st_ino == written.st_ino
        with open(page, "rb") as reader:
            append(path, records(scalar(2, "val"), scalar(3, "val"))[:-5])
            yield
            assert len(reader.read()) == written.st_size  # the old one is left whole
        assert "2 runs &middot; 3 points" in page.read_text()

        shutil.rmtree(logs / "a")
        yield
        assert "1 run &middot; 2 points" in page.read_text()
        assert '<noscript id="reloads">' in page.read_text()

    follow(script(), "report", logs, "-o", page, "--best", "val")
    assert "1 run &middot; 2 points" in page.read_text()
    assert '<noscript id="reloads">' not in page.read_text()
    assert sorted(tmp_path.iterdir()) == [logs, page]


def test_a_page_that_has_followed_is_the_report(tmp_path, follow, example, monkeypatch):
    (source,) = (example[0] / "lj").glob("*tfevents*")
    data = source.read_bytes()
    path = write_run(tmp_path / "logs")
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)

    def script():
        size = len(data) // 7
        for at in [*range(0, 200, 25), *range(200, len(data), size)]:
            append(path, data[at : at + (25 if at < 200 else size)])
            yield

    follow(script(), "report", tmp_path / "logs", "-o", tmp_path / "followed")
    assert proto_wire.main(["report", tmp_path / "logs", "-o", tmp_path / "made"]) == 0
    followed, made = (
        re.sub("as of .* UTC", "", (tmp_path / name).read_text())
        for name in ("followed", "made")
    )
    assert followed == made


def test_a_run_that_vanishes_while_it_is_read_does_not_end_the_page(
    tmp_path, follow, monkeypatch
):
    logs, page = tmp_path / "logs", tmp_path / "page.html"
    write_run(logs / "a", scalar(1))
    load = proto_wire._LoggedEntry.load

    def vanishing(entry):
        shutil.rmtree(logs / "b")
        return load(entry)

    def script():
        write_run(logs / "b", config(rate=1))
        write_run(logs / "c", scalar(1))
        monkeypatch.setattr(proto_wire._LoggedEntry, "load", vanishing)
        yield
        assert "1 run &middot; 1 point" in page.read_text()
        yield
        assert "2 runs &middot; 2 points" in page.read_text()

    follow(script(), "report", logs, "-o", page)


@pytest.mark.parametrize("first", [[config(rate=1)], []], ids=["hparams", "none"])
@pytest.mark.parametrize("command", ["status", "report"])
def test_only_new_bytes_are_read(tmp_path, follow, monkeypatch, command, first):
    path = write_run(tmp_path / "logs", *first, *map(scalar, range(20_000)))
    sizes = []

    class Counting(io.FileIO):
        def read(self, size):
            data = super().read(size)
            sizes.append(len(data))
            return data

    def counting_open(name, *args, **options):
        is_log = name == str(path) and args == ("rb",)
        return Counting(name) if is_log else builtins.open(name, *args, **options)

    def script():
        assert sum(sizes) > path.stat().st_size > 500_000
        sizes.clear()
        append(path, records(scalar(20_000)))
        yield
        assert 0 < sum(sizes) < 2000

    monkeypatch.setattr(proto_wire, "open", counting_open, raising=False)
    output = ["-o", tmp_path / "page.html"] if command == "report" else []
    follow(script(), command, tmp_path / "logs", *output)


def test_a_page_that_cannot_be_written_is_one_line(tmp_path):
    path = write_run(tmp_path / "logs", scalar(1))
    for output in tmp_path, path:
        _, errors = run("report", path, "-o", output, "--follow", status=2)
        assert len(errors) == 1


@pytest.mark.parametrize("sent, status", [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_ends_it_cleanly(tmp_path, sent, status):
    write_run(tmp_path / "logs", scalar(1))
    page = tmp_path / "page.html"
    with subprocess.Popen(
        [*COMMAND, "report", tmp_path / "logs", "-o", page, "--follow"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as follower:
        line = follower.stdout.readline()
        follower.send_signal(sent)
        assert follower.communicate() == (b"", b"")
    assert (line[:5], follower.returncode) == (b"Wrote", status)
    assert page.read_text().endswith("</html>\n")


@pytest.mark.parametrize("writes", [1, 2])
def test_ctrl_c_right_after_a_write_keeps_that_page(
    tmp_path, follow, monkeypatch, writes
):
    path = write_run(tmp_path / "logs", scalar(1))
    page = tmp_path / "page.html"
    write_page = proto_wire._write_page
    done = itertools.count(1)

    def write_and_interrupt(*args):
        write_page(*args)
        if next(done) == writes:
            raise KeyboardInterrupt

    def script():
        append(path, records(scalar(2)))
        yield

    monkeypatch.setattr(proto_wire, "_write_page", write_and_interrupt)
    follow(script(), "report", str(path.parent), "-o", str(page))
    text = page.read_text(encoding="utf-8")
    assert re.search(r'"lastStep":"(\d+)"', text)[1] == str(writes)
    assert '<noscript id="reloads">' not in text


def test_a_followed_page_tells_of_a_bad_profile_once(tmp_path, follow, capsys):
    bad = Event(tagged_run_metadata=dict(tag="profile", run_metadata=b"\xff"))
    path = write_run(tmp_path / "logs", bad, scalar(1))
    page = tmp_path / "page.html"

    def script():
        for step in 2, 3:
            append(path, records(scalar(step)))
            yield

    follow(script(), "report", str(path.parent), "-o", str(page))
    text = page.read_text(encoding="utf-8")
    assert "3 points" in text and text.count("is not valid RunMetadata") == 1
