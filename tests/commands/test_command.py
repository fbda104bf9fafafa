"""tfevents-lite, as a shell user meets it."""

import base64
import csv
import itertools
import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from handmade import scalar, start, write_run
from interpreters import find, run_bare
from judges import DATA, ROOT, files
from shell import COMMAND, HOSTILE, run
from tensorboard.compat.proto.config_pb2 import RunMetadata

import proto_wire
import tfevents_lite


@pytest.fixture
def logs(tmp_path):
    with tfevents_lite.Writer(tmp_path / "a") as writer:
        for step in range(8):
            writer.add_scalar("up", step, step + 10, 2.5)
        writer.add_scalar("lost", math.nan)
        writer.add_image("picture", [[0]])
    with tfevents_lite.Writer(tmp_path / "=\x1b") as writer:
        for tag in HOSTILE:
            writer.add_scalar(tag, -1)
            writer.add_run_metadata([{"node_name": tag}], tag + " stats")
    return tmp_path


@pytest.mark.parametrize(
    "encoding, trend", [("utf-8", "▁▂▃▄▅▆▇█"), ("ascii", "_.-:=+*#")]
)
def test_summary(logs, encoding, trend):
    assert [
        line.split()
        for line in run("summary", logs, "--run", "a", encoding=encoding, notes=1)[0]
    ] == [
        ["run", "a"],
        ["tag", "kind", "count", "steps", "last", "min", "max", "trend"],
        ["lost", "scalars", "1", "0..0", "nan", "nan", "nan"],
        ["picture", "images", "1", "0..0"],
        ["up", "scalars", "8", "10..17", "7", "0", "7", trend],
    ]


def test_a_long_curves_trend_keeps_its_shape(writer, tmp_path):
    for step in range(24 * 64):
        writer.add_scalar("a", step >= 6 * 64)
    assert run("summary", tmp_path)[0][-1].endswith(" " + "▁" * 6 + "█" * 18)


def test_scalars_with_filters(logs):
    lines, (note,) = run("scalars", logs, "--tag", "u?", "--tag", "none", notes=1)
    assert "no tag matches 'none'" in note
    assert lines == ["run,tag,step,wall_time,value"] + [
        f"a,up,{10 + i},2.5,{i}.0" for i in range(8)
    ]


def test_no_csv_cell_is_a_formula(logs):
    rows = list(csv.DictReader(run("scalars", logs, "--run", "=*")[0]))
    tags = ["'=1+1", "' @x", "'-a", r"\x1b[2J\x9b\u202e", r'a,"b"\nc', "é"]
    assert [(row["run"], row["tag"], row["value"]) for row in rows] == [
        (r"'=\x1b", tag, "-1.0") for tag in tags
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
@pytest.mark.parametrize("command", ["summary", "scalars", "memory", "dump"])
def test_no_escape_code_reaches_the_terminal(logs, command, encoding):
    lines, _ = run(command, logs, encoding=encoding, notes=command == "summary")
    assert "[2J" in "".join(lines) and all(line.isprintable() for line in lines)


def test_dump_is_strict_json(logs):
    found = [
        json.loads(line, parse_constant=pytest.fail) for line in run("dump", logs)[0]
    ]
    by_tag = {
        v["tag"]: v
        for event in found
        for v in event.get("summary", {}).get("value", ())
    }
    assert len(found) == 24 and set(HOSTILE) < set(by_tag)
    assert by_tag["lost"]["simple_value"] == "NaN"
    assert (
        base64.b64decode(by_tag["picture"]["image"]["encoded_image_string"])[1:4]
        == b"PNG"
    )
    assert len(run("dump", logs, "--tag", "up")[0]) == 8


def test_memory_lists_tensorflows_26_nodes(writer, tmp_path):
    data = (DATA / "run_metadata.pb").read_bytes()
    writer.add_run_metadata(data, "step")
    bare, logged = (
        run("memory", path)[0] for path in (DATA / "run_metadata.pb", tmp_path)
    )
    rows = [line.split() for line in bare[2:]]
    nodes = RunMetadata.FromString(data).step_stats.dev_stats[0].node_stats
    assert len(rows) == 26 and [row[0] for row in rows] == [
        node.node_name for node in nodes
    ]
    assert ["dense1/MatMul", "825", "[512,128]", *["262144"] * 4, "cpu"] in rows
    assert logged[1:] == bare[1:]
    assert (
        "not valid RunMetadata"
        in run("memory", DATA / "tab64_edges.json", status=1)[1][0]
    )


def test_a_cut_off_record_is_mentioned_and_damage_fails(logs):
    (path,) = files(logs / "a")
    data = path.read_bytes()
    assert run("verify", logs)[0] == ["files: 2, damaged: 0, good events: 24"]
    path.write_bytes(data[:-1])
    assert "cut off" in run("verify", logs)[0][0]
    path.write_bytes(data + bytes(16))
    problem = f"{path}: offset {len(data)}: the length of a record fails its checksum"
    assert run("verify", logs, status=1) == (
        [problem, "files: 2, damaged: 1, good events: 24"],
        [],
    )
    lines, errors = run("scalars", logs, status=1)
    assert len(lines) == 16 and errors == [f"tfevents-lite: {problem}"]


@pytest.mark.slow
def test_help_version_and_one_line_errors(tmp_path):
    assert run("--version")[0] == [f"tfevents-lite {tfevents_lite.__version__}"]
    assert all(command in "".join(run("--help")[0]) for command in proto_wire._COMMANDS)
    for args, cause in [
        (["summary", tmp_path / "missing"], "No such file"),
        (["verify", tmp_path], "no event files"),
        (["dump", DATA / "tensorflow", "--run", "v3"], "no event files in such a run"),
        (["draw", tmp_path], "invalid choice"),
    ]:
        lines, (error,) = run(*args, status=2)
        assert lines == [] and cause in error


def test_quiet_on_a_closed_pipe(logs):
    read, write = os.pipe()
    os.close(read)
    done = subprocess.run(
        [*COMMAND, "dump", logs], stdout=write, stderr=subprocess.PIPE
    )
    os.close(write)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_only_on_a_terminal(logs, capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(proto_wire.time, "monotonic", itertools.count(step=5).__next__)
    assert proto_wire.main(["verify", str(logs)]) == 0
    shown = capsys.readouterr().err
    assert ("%" in shown and shown.endswith(" \r")) if terminal else shown == ""


def test_rewind_takes_the_place_of_the_purge_rule(tmp_path):
    events = [*map(scalar, [1, 2, 3]), scalar(5, "b"), start(3), scalar(2, value=7)]
    write_run(tmp_path, *events)

    def rows(*options):
        return [line.split(",")[1:] for line in run("scalars", tmp_path, *options)[0]]

    assert [(tag, step) for tag, step, *_ in rows()[1:]] == [*zip("aaa", "122")]
    assert rows("--rewind")[1:] == [
        ["a", "1", "0.0", "1.0"],
        ["a", "2", "0.0", "7.0"],
        ["b", "5", "0.0", "5.0"],
    ]
    row = run("summary", tmp_path, "--rewind")[0][2].split()
    assert row[:5] == ["a", "scalars", "2", "1..2", "7"]


def test_a_flat_curve_of_doubles_has_a_flat_trend(writer, tmp_path):
    for step in range(1000):
        writer.add_scalar("a", 0.1, step, new_style=True, double_precision=True)
    assert set(run("summary", tmp_path)[0][-1].split()[-1]) == {"▁"}


@pytest.mark.parametrize(
    "line",
    [
        "summary PATH --r a",
        "--r a summary PATH",
        "--run a -- summary PATH",
        "summary --run a -- PATH",
        "summary --run a -- PATH PATH",
    ],
)
def test_other_spellings_of_a_command_line(logs, line):
    args = [logs if word == "PATH" else word for word in line.split()]
    assert run(*args, notes=1) == run("summary", logs, "--run", "a", notes=1)


@pytest.mark.parametrize("command", proto_wire._COMMANDS)
def test_each_command_has_its_own_help(command):
    assert run(command, "--help")[0][0].startswith(f"usage: tfevents-lite {command} ")


@pytest.mark.parametrize(
    "line, cause",
    [
        ("plot --smooth 1", "below 1; got '1'"),
        ("plot --smooth nan", "below 1; got 'nan'"),
        ("plot --tag none", "no scalars under such a tag"),
        ("report", "required: -o"),
        ("report --output=", "expected a path"),
        ("copy --output=unused --media -1", "whole number"),
        ("compare --sort upp", "closest names are up,"),
        ("compare --best upp", "closest names are up,"),
        ("compare --best upp --tag lost", "closest names are up,"),
        ("plot --group seed", "no run has hparams; --group-names groups"),
        ("plot --group-names a", "expected parentheses"),
        ("plot --group-names (a", "unterminated"),
        ("compare --group-names (z)", "matches no run"),
        ("plot --ylim 2 1", "LOW must be below HIGH"),
        ("plot --ylim 0 1 --log", "LOW must be above 0"),
        ("plot --ylim 0 inf", "a finite number"),
        ("memory --depth 0", "from 1 on"),
    ],
)
def test_a_wrong_call_names_its_cause(logs, line, cause):
    lines, (error,) = run(*line.split(), logs, status=2)
    assert lines == [] and cause in error


@pytest.mark.parametrize("python", ["3.6", "3.13", "pypy3"])
def test_every_command_gives_the_same_on_other_pythons(python, tmp_path):
    logs = tmp_path / "logs"
    shutil.copytree(DATA / "release-1.0" / "run", logs / "run")
    shutil.copytree(DATA / "tensorflow" / "v2", logs / "v2")
    script = f"""
import os, sys, time
sys.path.insert(0, {str(ROOT)!r})
import proto_wire
os.environ["TERM"] = "dumb"
time.time = lambda: 2e9
sys.stderr = sys.stdout = open(1, "w", 1, "ascii", closefd=False)  # as in 3.6
for line in sys.argv[1:]:
    assert proto_wire.main(line.split() + [{str(logs)!r}]) == 0
"""
    lines = ["scalars --rewind", "dump", "verify", "memory", "compare --sort loss"]
    lines += ["plot --log --smooth 0.5", "report -o page", "extract -o media"]
    lines += [
        "scalars --wide",
        "memory --depth 1",
        "compare --best loss --group-names (.)",
    ]
    lines += ["plot --x time --group-names (.*) --ylim 0 1"]
    lines += ["copy -o copy --media 1 --tag [cilp]*"]

    def results(executable, folder):
        folder.mkdir()
        found = {"output": run_bare(executable, "-c", script, *lines, cwd=folder)}
        for path in filter(Path.is_file, folder.rglob("*")):
            found[path.relative_to(folder)] = re.sub(
                b"as of .*", b"", path.read_bytes()
            )
        return found

    expected = results(sys.executable, tmp_path / "here")
    assert len(expected) > 8
    assert results(find(python), tmp_path / "there") == expected


@pytest.mark.parametrize("line", ["compare", "plot", "report -o page", "copy -o copy"])
def test_long_reads_show_progress(line, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(proto_wire.time, "monotonic", itertools.count(step=5).__next__)
    assert proto_wire.main([*line.split(), str(DATA / "tensorflow")]) == 0
    shown = capsys.readouterr().err
    assert "100%" in shown and shown.endswith(" \r")


def test_a_report_never_replaces_the_log_of_a_run_that_is_left_out(logs):
    (path,) = files(logs / "a")
    before = path.read_bytes()
    assert (
        "event files" in run("report", logs, "--run", "=*", "-o", path, status=2)[1][0]
    )
    assert path.read_bytes() == before


def test_summary_leaves_a_gap_and_names_the_first_nan(tmp_path):
    numbers = [0, math.nan, math.inf, 7]
    write_run(tmp_path, *(scalar(at, value=n) for at, n in enumerate(numbers)))
    lines, (note,) = run("summary", tmp_path, notes=1)
    assert lines[-1].endswith("  ▁  █")
    assert note.endswith("run .: first NaN or infinite at step 1 in a")


def test_main_returns_the_status_of_any_call(logs, capsys):
    assert proto_wire.main(["verify", logs]) == proto_wire._main(["--version"]) == 0
    assert proto_wire.main(["verify"]) == 2 and "PATH" in capsys.readouterr().err
    with pytest.raises(TypeError, match="a list of arguments"):
        proto_wire.main("verify runs")


def test_main_leaves_sigterm_as_it_was_and_works_in_a_thread(logs):
    before = signal.getsignal(signal.SIGTERM)
    assert proto_wire.main(["verify", logs]) == 0
    assert signal.getsignal(signal.SIGTERM) == before
    with ThreadPoolExecutor() as pool:
        assert pool.submit(proto_wire.main, ["verify", logs]).result() == 0


def test_several_paths_give_distinct_names_and_each_run_once(tmp_path):
    for name in "x/run", "y/run", "y/other":
        write_run(tmp_path / name, scalar(1))
    (tmp_path / "empty").mkdir()
    paths = [tmp_path / name for name in ("y/run", "x", "x/run", "empty")]
    lines, (note,) = run("compare", *paths, "--csv", notes=1)
    assert lines == ["run,a", "x/run,1", "y/run,1"]
    assert note.endswith("empty: no event files")
    assert "missing" in run("summary", paths[0], tmp_path / "missing", status=2)[1][0]


def test_wide_scalars_say_when_a_step_was_logged_twice(tmp_path):
    write_run(tmp_path, scalar(2), scalar(1, "step"), scalar(2, value=5))
    lines, (note,) = run("scalars", tmp_path, "--wide", notes=1)
    assert lines == ["run,step,a,step (scalar)", ".,1,,1.0", ".,2,5.0,"]
    assert "1 point gave way" in note
