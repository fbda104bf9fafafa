"""The notes under compare's table."""

import math

import pytest
from handmade import NAME, records, scalar, write_run
from shell import compare, run


def curve(tag, numbers, first=0):
    return [scalar(step, tag, n) for step, n in enumerate(numbers, first)]


def test_it_shows_when_most_runs_die_or_one_logs_nothing(tmp_path):
    for name, step in dict(a=99, b=9, c=9).items():
        write_run(tmp_path / name, scalar(step))
    write_run(tmp_path / "d")
    assert compare(tmp_path)[1] == [
        "Most runs end by step 9, well short of: a at 99",
        "No scalars: d",
    ]


@pytest.mark.parametrize(
    "tag, numbers, options, is_named",
    [
        ("val/loss", [2.4, 0.47, 17.5], [], True),
        ("wer", [2.4, 0.47, 17.5], ["--best", "wer"], True),
        ("tokens", [2.4, 0.47, 17.5], [], False),
        ("score", [2.4, 0.47, 17.5], ["--best", "score", "--descending"], False),
        ("val/loss", [20, 0.47, 17.5], [], False),
        ("val/loss", [0.2, 0.01, 0.9], [], False),
    ],
)
def test_a_loss_that_explodes_is_named(tmp_path, tag, numbers, options, is_named):
    write_run(tmp_path, *curve(tag, numbers))
    note = f"Ended at over 10 times its lowest: . with 17.5 in {tag}"
    notes = [each for each in compare(tmp_path, *options)[1] if "Ended" in each]
    assert notes == [note] * is_named


def test_a_resumed_run_that_dies_again_does_not_look_finished(tmp_path):
    for name in "abc":
        write_run(tmp_path / name, *curve("loss", [1] * 100), *curve("val", [1] * 100))
    (tmp_path / "a" / f"{NAME}.2").write_bytes(records(*curve("loss", [1] * 5, 50)))
    (tmp_path / "c" / f"{NAME}.2").write_bytes(records(*curve("loss", [1] * 2, 100)))
    rows, notes = compare(tmp_path)
    assert [row[-2] for row in rows] == ["54", "99", "101"]
    assert notes[:2] == [
        "Well short of the median run's last step, 99: a at 54",
        "Values from an attempt that a resume took back: a (val)",
    ]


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
    where = "at step 7 in weight_norm/z and 3 more"
    assert compare(tmp_path)[1] == [f"First NaN or infinite: . {where}"]
    assert run("summary", tmp_path, notes=1)[1][0].endswith(where)
