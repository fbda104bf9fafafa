"""The notes under compare's table."""

import math

from handmade import NAME, records, scalar, write_run
from shell import compare, run


def curve(tag, numbers, first=0):
    return [scalar(step, tag, n) for step, n in enumerate(numbers, first)]


def test_no_run_is_judged_and_one_that_logs_nothing_is_named(tmp_path):
    for name, length in dict(a=100, b=10, c=10, d=1).items():
        write_run(tmp_path / name, *curve("loss", [2**n for n in range(length)]))
    write_run(tmp_path / "e")
    rows, notes = compare(tmp_path)
    assert [row[-2] for row in rows[:4]] == ["99", "9", "9", "0"]
    assert notes == ["No scalars: e"]


def test_only_a_tag_that_ends_nan_is_marked(tmp_path):
    write_run(tmp_path / "dead", *curve("norm", [math.inf, 1, math.nan, math.inf]))
    write_run(tmp_path / "well", *curve("norm", [math.inf, 1, 1, 1]))
    assert compare(tmp_path)[1] == ["Ends NaN or infinite: dead from step 2 in norm"]
    assert run("plot", tmp_path, columns=80)[0][-2:] == [
        "ends NaN or infinite: dead from step 2",
        "4 points not drawn: NaN or infinite",
    ]


def test_a_note_has_a_few_names_and_a_count(tmp_path):
    for number in range(200):
        write_run(tmp_path / f"r{number}")
    note = "No scalars: r0, r1, r2, r3, r4, +195 more"
    assert compare(tmp_path)[1] == [note]
    assert run("compare", tmp_path, "--csv", notes=1)[1][0].endswith(note)


def test_a_resumed_run_that_dies_again_does_not_look_finished(tmp_path):
    for name, first in ("a", 50), ("b", 100):
        events = [
            event for tag in ("loss", "v", "w") for event in curve(tag, [1] * 100)
        ]
        write_run(tmp_path / name, *events)
        later = curve("loss", [1] * 5, first)
        for event in later:
            event.wall_time = 1
        (tmp_path / name / f"{NAME}.2").write_bytes(records(*later))
    rows, notes = compare(tmp_path)
    assert [row[-2] for row in rows] == ["54", "99"]
    assert (
        notes[0] == "Values from an attempt that a resume took back: a (v and 1 more)"
    )


def test_best_says_its_direction_and_which_steps_do_not_fit(tmp_path):
    batches = [scalar(500 * epoch, "by_batch", 1) for epoch in range(3)]
    write_run(tmp_path, *curve("acc", [0.1, 0.3, 0.2]), *batches, scalar(0, "size"))
    assert compare(tmp_path, "--best", "acc")[1] == [
        "Each run is taken at its lowest: acc",
        "Steps seem to count other things than the best's: by_batch",
    ]
    notes = compare(tmp_path, "--best", "acc", "--descending")[1]
    assert notes[0] == "Each run is taken at its highest: acc"


def test_the_weight_that_went_nan_is_named_before_the_gradients(tmp_path):
    tags = "grad_norm/a", "grad_norm/z", "norm/weights", "weight_norm/z"
    write_run(tmp_path, *(scalar(7, tag, math.nan) for tag in tags))
    where = "step 7 in weight_norm/z and 3 more"
    assert compare(tmp_path)[1] == [f"Ends NaN or infinite: . from {where}"]
    assert run("summary", tmp_path, notes=1)[1][0].endswith(where)


def test_area_names_the_runs_that_start_late(tmp_path):
    for name, first in dict(full=0, late=2, later=8).items():
        events = curve("loss", [1] * (10 - first), first)
        write_run(tmp_path / name, *events, scalar(first, "once"))
    assert compare(tmp_path, "--area")[1][1:] == [
        "Means that start later than others: later from 8 in loss, late from 2 in loss"
    ]


def test_a_nan_cell_is_explained_and_so_is_a_nan_end_that_no_cell_shows(tmp_path):
    write_run(tmp_path / "q", scalar(0), scalar(30), scalar(20, value=math.nan))
    write_run(tmp_path / "r", scalar(0), scalar(30, value=math.nan), scalar(20))
    rows, notes = compare(tmp_path, "--last", "1")
    assert [row[1] for row in rows] == ["30", "nan"]
    assert notes[1:] == [
        "Ends NaN or infinite: q from step 20 in a (logged after step 30)",
        "Cells with a NaN or infinity that was not logged last: r (a)",
    ]
