"""The ways of summing up a run, and the spreads of a group, beside NumPy and SciPy."""

import csv
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from shell import NOTE, compare, run

import proto_wire
from tfevents_lite import Writer

finite = st.floats(-1e6, 1e6)
number = finite | st.sampled_from([math.nan, math.inf, -math.inf, 0.0, 1.0])
curves = st.dictionaries(st.integers(-5, 60), number, min_size=1, max_size=12)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, of NaN


def close_to(numbers):
    return pytest.approx(numbers, rel=1e-9, abs=1e-7, nan_ok=True)


def summed(curve, way, amount=0, run_end=None):
    steps, numbers = zip(*sorted(curve.items()))
    return proto_wire._Summing(way, amount).value(steps, numbers, run_end)


@given(curves, st.integers(1, 15))
def test_last_is_the_mean_of_the_last_points(curve, count):
    _, numbers = zip(*sorted(curve.items()))
    assert summed(curve, "last", count) == close_to(np.mean(numbers[-count:]))


@given(curves)
def test_area_is_the_mean_by_trapezoids(curve):
    steps, numbers = zip(*sorted(curve.items()))
    expected = numbers[0]
    if len(steps) > 1:
        expected = np.trapezoid(numbers, steps) / np.ptp(steps)
    assert summed(curve, "area") == close_to(expected)


@given(curves, st.integers(-8, 70), st.integers(-5, 70))
def test_at_is_the_last_value_up_to_a_step_that_the_run_reached(curve, step, end):
    steps, numbers = map(np.array, zip(*sorted(curve.items())))
    before = numbers[steps <= step]
    if len(before) and max(end, steps.max()) >= step:
        assert summed(curve, "at", step, end) == close_to(before[-1])
    else:
        assert summed(curve, "at", step, end) is None


def judged_spread(numbers, kind):
    mean = np.mean(numbers)
    if kind == "std":
        return mean, mean - np.std(numbers, ddof=1), mean + np.std(numbers, ddof=1)
    if kind == "ci":
        low, high = np.multiply(
            stats.t.interval(0.95, len(numbers) - 1), stats.sem(numbers)
        )
        return mean, mean + low, mean + high
    if kind == "range":
        return mean, np.min(numbers), np.max(numbers)
    return tuple(np.percentile(numbers, [50, 25, 75]))


@pytest.mark.parametrize("kind", ["std", "ci", "range", "quartiles"])
@given(numbers=st.lists(number, max_size=14))
def test_each_spread_is_that_of_the_finite_numbers(kind, numbers):
    kept = list(filter(math.isfinite, numbers))
    expected = (kept[0] if kept else math.nan, math.nan, math.nan)
    if len(kept) > 1:
        expected = judged_spread(kept, kind)
    spread = proto_wire._spread(numbers, kind)
    assert (spread.centre, spread.low, spread.high) == close_to(expected)
    assert spread.finite == len(kept)


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 29, 30, 1001, 5000])
def test_the_interval_reaches_as_far_as_students_t(freedom):
    expected = stats.t.ppf(0.975, freedom)
    assert proto_wire._student_factor(freedom) == pytest.approx(expected, rel=1e-10)


def test_the_largest_floats_do_not_overflow():
    curve = {0: 1.7e308, 1: 1.5e308, 2**62: 1.5e308}
    assert summed(curve, "last", 2) == summed(curve, "area") == close_to(1.5e308)
    assert proto_wire._spread([-1.7e308, 1.7e308], "quartiles").centre == 0


@pytest.fixture
def seeds(tmp_path):
    """Three seeds of one rate, of which one ends early; and one seed of another."""
    curves = {"a0": [9, 4, 2, 0], "a1": [9, 6, 4, 4], "a2": [9, 2], "b0": [5, 5, 5, 1]}
    for name, losses in curves.items():
        with Writer(tmp_path / name) as writer:
            writer.add_hparams({"rate": name[0]}, {})
            for at, loss in enumerate(losses):
                writer.add_scalar("loss", loss, 10 * at)
    return tmp_path


def exported(*args, notes):
    lines, errors = run("compare", *args, "--csv", notes=notes)
    return list(csv.DictReader(lines)), [line[len(NOTE) :] for line in errors]


@pytest.mark.parametrize(
    ("option", "cells", "words", "note"),
    [
        (
            "--last 3",
            [2, 14 / 3, 5.5, 11 / 3],
            "mean of the last 3 points",
            "Means of fewer than 3 points: a2 (loss)",
        ),
        (
            "--at 25",
            [2, 4, math.nan, 5],
            "last value up to step 25",
            "No value at step 25: a2 (loss)",
        ),
        (
            "--area",
            [3.5, 5.5, 5.5, 13 / 3],
            "mean over steps",
            "Means over fewer steps than up to 30: a2 to 10",
        ),
    ],
)
def test_a_table_says_how_it_summed_up_and_who_had_less(
    seeds, option, cells, words, note
):
    rows, notes = exported(seeds, *option.split(), notes=2)
    assert [float(row["loss"] or "nan") for row in rows] == close_to(cells)
    assert notes == [f"Each run's {words}", note]
    assert {*notes} <= {*compare(seeds, *option.split())[1]}


@pytest.mark.parametrize(
    ("option", "expected"), [("--last 2", 6), ("--at 15", 4), ("--area", 4)]
)
def test_points_are_taken_by_step_and_the_last_of_each(tmp_path, option, expected):
    with Writer(tmp_path) as writer:
        for step, loss in (0, 0), (20, 8), (10, 99), (10, 4):
            writer.add_scalar("loss", loss, step)
    (row,), _ = exported(tmp_path, *option.split(), notes=1)
    assert float(row["loss"]) == expected


@pytest.mark.parametrize(
    ("kind", "text"),
    [("ci", "2 ±5"), ("range", "2 [0, 4]"), ("quartiles", "2 [1, 3]")],
)
def test_a_spread_has_its_ends_in_the_csv_and_one_seed_has_none(seeds, kind, text):
    options = seeds, "--group", "rate", "--spread", kind
    (three, one), notes = exported(*options, notes=2)
    cells = [float(three[name]) for name in ("loss", "loss low", "loss high")]
    assert cells == close_to(list(judged_spread([0, 4, 2], kind)))
    assert (one["loss"], one["loss low"], one["loss high"]) == ("1", "", "")
    assert "loss std" not in one
    assert notes[-1] == "One run has no interval: rate=b"
    assert text in run("compare", *options)[0][1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--last 2 --area", "--last and --area are two ways of summing up"),
        ("--best loss --at 0", "--best and --at are two ways of summing up"),
        ("--last 0", "expected a whole number from 1 on"),
        ("--spread ci", "--spread is for groups of runs"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(seeds, options, message):
    _, (error,) = run("compare", seeds, *options.split(), status=2)
    assert message in error


@pytest.mark.parametrize("numbers", [[1.0], [1.0, 2.0]])
def test_an_unknown_spread_is_not_taken_for_another(numbers):
    with pytest.raises(ValueError, match="no spread called 'sem'"):
        proto_wire._spread(numbers, "sem")
