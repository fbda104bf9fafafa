"""What `plot` says of its lines: how many runs make them, and what they lack."""

import math

import pytest
from handmade import NAME, config, records, scalar, write_run
from shell import NOTE, run


def curve(tag, numbers, first=0):
    return [scalar(step, tag, n) for step, n in enumerate(numbers, first)]


def timed(time, *events):
    for event in events:
        event.wall_time = time
    return events


def exported(logs, suffix, *options, notes):
    """Return the file's text, and the notes."""
    path = logs / f"out.{suffix}"
    _, said = run("plot", logs, "-o", path, *options, notes=notes)
    return path.read_text("utf-8"), [line[len(NOTE) :] for line in said]


def test_a_line_counts_the_runs_that_have_its_tag(tmp_path):
    for name, tag in dict(a1="loss", a2="loss", a3="other").items():
        write_run(tmp_path / name, *curve(tag, [2, 1]))
    options = "--tag", "loss", "--group-names", "(a)"
    svg, notes = exported(tmp_path, "svg", *options, notes=1)
    assert "standard deviation of 2 runs</text>" in svg
    assert notes == ["loss: no data in 1 run: a3"]
    assert "a (n=2)" in "".join(run("plot", tmp_path, *options)[0])


def test_a_csv_has_the_notes_of_the_figure(tmp_path):
    write_run(tmp_path / "a1", *curve("loss", [3, 2, 1]))
    write_run(tmp_path / "a2", *curve("loss", [3, math.nan, math.nan]))
    _, of_figure = exported(tmp_path, "svg", "--group-names", "(a)", notes=3)
    _, of_csv = exported(tmp_path, "csv", "--group-names", "(a)", notes=4)
    assert of_csv[1:] == of_figure


@pytest.mark.parametrize(
    "having, lacking, expected",
    [
        ("a", "b c d e", "no data in 4 runs: b, c, d, +1 more"),
        ("all/a", "all/b", "no data in 1 run: all/b"),
        (". a", "b", "no data in 1 run: b"),
        ("a/val b/val", "a/train b/train", None),
        ("a/val", "a/train b/train b/val", "no data in 2 runs: b/train, b/val"),
        ("x/s0 y/s0 y/s1", "x/s1", "no data in 1 run: x/s1"),
        ("a/loss_val b", "a a/acc_val b/hparams", None),
    ],
)
def test_runs_without_the_tag_are_named_but_not_sub_runs_with_other_tags(
    tmp_path, having, lacking, expected
):
    for tag, names in ("loss", having), ("other", lacking):
        for name in names.split():
            write_run(tmp_path / name, *curve(tag, [2, 1]))
    lines, _ = run("plot", tmp_path, "--tag", "loss", columns=80)
    said = [line for line in lines if "no data" in line]
    assert said == ([expected] if expected else [])


def test_an_overlay_names_a_nan_run_once_with_the_tag(tmp_path):
    events = *curve("a", [1, 1, math.nan]), *curve("b", [1, math.nan, math.nan])
    write_run(tmp_path / "r", *events)
    _, notes = exported(tmp_path, "svg", "--overlay", "*", notes=2)
    assert notes[0] == "*: ends NaN or infinite: r from step 1 in b (and 1 more tag)"


def test_each_attempt_keeps_its_own_x(tmp_path):
    first = *curve("loss", [9, 8]), *curve("x", [10, 20]), scalar(1, "once", 5)
    second = scalar(1, "loss", 7), scalar(1, "x", 30), scalar(1, "later", 6)
    write_run(tmp_path, *timed(100, *first))
    (tmp_path / f"{NAME}.2").write_bytes(records(*timed(200, *second)))
    text, _ = exported(tmp_path, "csv", "--x", "x", "--all-points", notes=0)
    assert sorted(line.split(",")[1:4] for line in text.splitlines()[1:]) == [
        ["later", "30", "6.0"],
        ["loss", "10", "9.0"],
        ["loss", "20", "8.0"],
        ["loss", "30", "7.0"],
        ["once", "20", "5.0"],
    ]


def test_a_refusal_suggests_only_names_that_would_do(tmp_path):
    write_run(tmp_path / "a", config(k=1))
    write_run(tmp_path / "a/train", scalar(1, "loss"), scalar(1, "tokens"))
    options = "--tag", "*loss", "--x", "train/tokens"
    _, [error] = run("plot", tmp_path, *options, status=2)
    assert error.endswith("the closest names are tokens, loss")
    _, [error] = run("compare", tmp_path, "--tag", "loss", "--best", "tokens", status=2)
    assert error.endswith("the closest names are train/tokens, train/loss")
