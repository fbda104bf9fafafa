"""read_table, and `scalars --wide`: all points as columns."""

import csv
import io
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from unittest import mock

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import proto_wire
from proto_wire import read_scalars, read_table
from tfevents_lite import Writer

events = st.lists(
    st.tuples(
        st.integers(0, 12),
        st.dictionaries(st.sampled_from("abc"), st.integers(-9, 9), min_size=1),
    ),
    min_size=1,
    max_size=40,
)


def log(folder, logged):
    with Writer(folder) as writer:
        for step, metrics in logged:
            writer.add_metrics(metrics, step)


def test_pandas_takes_the_table_as_it_is(tmp_path):
    for name in "b", "a":
        with Writer(tmp_path / name) as writer:
            for step in 1, 2**62:
                writer.add_metrics({"x": 0.5, "y": -2}, step, walltime=7.25)

    frame = pd.DataFrame(read_table(tmp_path))
    assert list(frame) == ["run", "tag", "step", "wall_time", "value"]
    assert list(map(str, frame.dtypes[2:])) == ["int64", "float64", "float64"]
    assert frame.values.tolist() == [
        [run, tag, step, 7.25, value]
        for run in "ab"
        for tag, value in [("x", 0.5), ("y", -2)]
        for step in (1, 2**62)
    ]


def test_runs_and_tags_are_chosen_and_a_miss_warns(tmp_path):
    for name in "a", "b":
        log(tmp_path / name, [(0, {"x": 1, "y": 2})])
    assert list(read_table(tmp_path, runs="b", tags="y")["value"]) == [2]
    with pytest.warns(UserWarning, match="no tag matches 'z'") as caught:
        table = read_table(tmp_path, tags="z")
    assert caught[0].filename == __file__
    assert pd.DataFrame(table).shape == (0, 5)


@settings(max_examples=40)
@given(events, st.booleans())
def test_the_table_has_the_points_of_read_scalars(logged, rewind):
    with tempfile.TemporaryDirectory() as folder:
        log(folder, logged)
        table = read_table(folder, rewind=rewind)
        curves = read_scalars(folder, rewind=rewind)["."]
    assert list(zip(*table.values())) == [
        (".", tag, point.step, point.wall_time, point.value)
        for tag, points in curves.items()
        for point in points
    ]


@settings(max_examples=40)
@given(st.lists(events, min_size=1, max_size=3), st.integers(1, 5))
def test_wide_rows_have_the_last_value_of_each_step_in_any_window(files, share):
    logged = [each for file in files for each in file]
    last = {(step, tag): n for step, metrics in logged for tag, n in metrics.items()}
    replaced = sum(len(metrics) for _, metrics in logged) - len(last)
    small = dict(_POINTS_AT_ONCE=1, _FEWEST_OF_A_STRETCH=share)
    out, notes = io.StringIO(), io.StringIO()
    with tempfile.TemporaryDirectory() as folder:
        for file in files:
            log(folder, file)
        with mock.patch.multiple(proto_wire, **small):
            with redirect_stdout(out), redirect_stderr(notes):
                assert proto_wire.main(["scalars", "--wide", folder]) == 0

    rows = list(csv.DictReader(io.StringIO(out.getvalue())))
    assert [int(row["step"]) for row in rows] == sorted({step for step, _ in last})
    cells = [(row, tag) for row in rows for tag in "abc" if row.get(tag)]
    assert {(int(row["step"]), tag): float(row[tag]) for row, tag in cells} == last
    assert (f": {replaced} point" in notes.getvalue()) == bool(replaced)
