"""Ticks, smoothing, thinning and percentiles: what plot and report share."""

import math
import re
import statistics
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tensorboard.plugins.distribution.compressor import compress_histogram

import proto_wire

finite = st.floats(allow_nan=False, allow_infinity=False)
positive = st.floats(min_value=0, exclude_min=True, allow_infinity=False)
steps = st.integers(-(2**63), 2**63 - 1)
gaps = st.integers(1, 18)


def labels(axis):
    return [label for _, label in axis.ticks]


def value_of(label):
    for suffix, exponent in ("k", "e3"), ("M", "e6"), ("G", "e9"):
        label = label.replace(suffix, exponent)
    return float(Decimal(label))


def assert_ticks_tell_the_truth(axis):
    assert labels(axis) and len(set(labels(axis))) == len(labels(axis))
    for fraction, label in axis.ticks:
        assert 0 <= fraction <= 1 and len(label) <= 22
        if 1e-300 < abs(value_of(label)) < math.inf:  # a float can hold it
            assert axis.fraction(value_of(label)) == pytest.approx(fraction, abs=0.01)


@pytest.mark.parametrize(
    "low, high, expected",
    [
        (0.03, 0.97, "0.0 0.2 0.4 0.6 0.8 1.0"),
        (0, float(np.float32(0.1)), "0.00 0.02 0.04 0.06 0.08 0.10"),
        (-3, 120_000, "-50k 0 50k 100k 150k"),
        (1e-9, 2.4e-8, "0 5e-9 1e-8 1.5e-8 2e-8 2.5e-8"),
        (0, 0, "-1.0 -0.5 0.0 0.5 1.0"),
        (1e300, 1e300, "9e299 9.5e299 1e300 1.05e300 1.1e300"),
    ],
)
def test_ticks_are_round(low, high, expected):
    assert labels(proto_wire._linear_axis(low, high, 5)) == expected.split()


@pytest.mark.parametrize(
    "low, high, expected",
    [
        (0.002, 1, "0.001 0.01 0.1 1"),
        (0.3, 4, "0.2 0.5 1 2 5"),
        (1.1, 1.9, "1.0 1.2 1.4 1.6 1.8 2.0"),
        (1e-30, 1e20, "1e-30 1e-20 1e-10 1e0 1e10 1e20"),
    ],
)
def test_log_ticks_are_round(low, high, expected):
    assert labels(proto_wire._log_axis(low, high, 5)) == expected.split()


@settings(max_examples=400)
@given(finite, finite, gaps)
def test_any_range_gets_a_true_linear_axis(a, b, count):
    axis = proto_wire._linear_axis(min(a, b), max(a, b), count)
    assert_ticks_tell_the_truth(axis)
    assert 2 <= len(axis.ticks) <= max(count, 2) + 1
    assert 0 <= axis.fraction(min(a, b)) <= axis.fraction(max(a, b)) <= 1


@settings(max_examples=400)
@given(positive, positive, gaps)
@example(1e300, 1.00000000002e300, 6)
def test_any_positive_range_gets_a_true_log_axis(a, b, count):
    axis = proto_wire._log_axis(min(a, b), max(a, b), count)
    assert_ticks_tell_the_truth(axis)
    assert 0 <= axis.fraction(min(a, b)) <= axis.fraction(max(a, b)) <= 1


@settings(max_examples=400)
@given(steps, steps, gaps)
def test_any_steps_get_a_true_axis_of_whole_numbers(a, b, count):
    axis = proto_wire._step_axis(min(a, b), max(a, b), count)
    assert_ticks_tell_the_truth(axis)
    assert all(value_of(label).is_integer() for label in labels(axis))


@given(
    st.lists(st.floats(-1e6, 1e6) | st.sampled_from([math.nan, math.inf]), min_size=1),
    st.floats(0.01, 0.999),
)
def test_smoothing_is_a_debiased_average_that_passes_over_nan(numbers, weight):
    series = pd.Series(numbers)
    usable = np.isfinite(series)
    expected = series.where(usable).ewm(alpha=1 - weight, ignore_na=True).mean()
    expected = expected.where(usable, series)
    found = list(proto_wire._smoothed(numbers, weight))
    assert found == pytest.approx(list(expected), abs=1e-5, nan_ok=True)


@given(
    st.lists(st.floats() | st.floats(-1, 9), min_size=1, max_size=200),
    st.sampled_from([0, -math.inf]),
    st.integers(1, 30),
)
def test_thinning_keeps_the_extremes_and_bridges_no_gap(numbers, floor, columns):
    trace = proto_wire._Trace(range(len(numbers)), numbers, floor, columns)
    drawable = [number for number in numbers if floor < number < math.inf]
    kept = [numbers[index] for index in trace.indices()]

    assert len(kept) <= 5 * columns + 2
    assert min(kept, default=None) == min(drawable, default=None)
    assert max(kept, default=None) == max(drawable, default=None)
    if len(numbers) <= 2 * columns:
        assert kept == drawable
    for stretch in trace.stretches:  # a gap within one column is too narrow to see
        for left, right in zip(stretch, stretch[1:]):
            if right - left > len(numbers) / columns + 1:
                assert all(floor < n < math.inf for n in numbers[left:right])


@given(st.lists(st.integers(1, 50), min_size=1, max_size=20))
def test_percentiles_are_tensorboards(counts):
    buckets = [(at**2, (at + 1) ** 2, count) for at, count in enumerate(counts)]
    expected = [value for _, value in compress_histogram(buckets)]
    assert proto_wire._percentiles(buckets) == pytest.approx(expected)


@given(st.integers(0, 50), st.integers(0, 60))
def test_even_choices_include_the_last(size, count):
    chosen = proto_wire._evenly(list(range(size)), count)
    assert len(chosen) == min(size, count) and chosen == sorted(set(chosen))
    assert not chosen or chosen[-1] == size - 1
    distances = np.diff(chosen)
    assert len(chosen) < 2 or distances.max() - distances.min() <= 1


def test_twenty_runs_have_twenty_colours_in_a_terminal_too():
    codes = set(map(proto_wire._xterm_colour, proto_wire._COLOURS))
    assert len(codes) == 20
    assert all(re.fullmatch(r"\x1b\[38;5;\d+m", code) for code in codes)


points = st.dictionaries(
    st.integers(0, 30), st.floats(-9, 9) | st.just(math.nan), min_size=1, max_size=8
)


@given(st.lists(points, min_size=2, max_size=4))
def test_a_mean_interpolates_as_pandas_does_and_never_past_an_end(members):
    members = [pd.Series(each).sort_index() for each in members]
    table = pd.concat(members, axis=1).sort_index()
    for at, member in enumerate(members):
        # pandas bridges a NaN, and we do not: it is interpolated as a mark of its own.
        filled, spoiled = (
            each.reindex(table.index).interpolate("index", limit_area="inside")
            for each in (member.fillna(0), member.isna().astype(float))
        )
        table[at] = filled.where(spoiled == 0)

    curves = [proto_wire._PlainCurve(list(m.index), list(m)) for m in members]
    mean = proto_wire._MeanCurve(curves)
    deviations = [mean.spread(index).reach for index in range(len(mean.xs))]
    assert list(mean.xs) == list(table.index)
    assert mean.counts() == list(table.count(axis=1))
    for ours, theirs in (
        (mean.numbers, table.mean(axis=1)),
        (deviations, table.std(axis=1)),
    ):
        assert list(ours) == pytest.approx(list(theirs), abs=1e-9, nan_ok=True)


def test_members_without_common_steps_do_not_multiply_the_points():
    curves = [
        proto_wire._PlainCurve(range(at, 50_000, 10), [at] * 5000) for at in range(10)
    ]
    mean = proto_wire._MeanCurve(curves)
    assert 5000 <= len(mean.xs) <= 5020 and (mean.xs[0], mean.xs[-1]) == (0, 49_999)
    assert mean.numbers[2500] == 4.5


@given(st.lists(finite, min_size=2, max_size=5))
def test_a_deviation_of_any_size_is_right(numbers):
    try:
        expected = statistics.stdev(numbers)
    except OverflowError:
        expected = math.inf
    slack = max(map(abs, numbers)) * 1e-15 + 1e-320
    assert proto_wire._deviation(numbers) == pytest.approx(
        expected, abs=slack, rel=1e-9
    )
