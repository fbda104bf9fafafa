"""Which points compare, plot and report hide, and how they count them."""

import csv
import io
import math
import re
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest
from handmade import NAME, config, records, scalar, start
from hypothesis import given, settings
from hypothesis import strategies as st
from shell import compare, run

import proto_wire
from tfevents_lite import Writer


def at(time, event):
    event.wall_time = time
    return event


def write_files(folder, *files):
    """Each file is a list of events, or of (time, step, value) for the tag "a"."""
    folder.mkdir(exist_ok=True)
    for number, items in enumerate(files):
        events = [
            at(item[0], scalar(item[1], value=item[2])) if type(item) is tuple else item
            for item in items
        ]
        (folder / f"{NAME}.{number}").write_bytes(records(*events))


def printed(*args):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        assert proto_wire.main(args) == 0, err.getvalue()
    return out.getvalue(), err.getvalue()


def outcome(folder, *options):
    """Return the last value, the lowest, and how many points are said to be hidden."""
    last, notes = printed("compare", folder, "--csv", *options)
    lowest, _ = printed("compare", folder, "--csv", "--best", "a", *options)
    hidden = re.search(r"hide (\d+) of .*--all-points", notes)
    rows = [next(csv.DictReader(text.splitlines())) for text in (last, lowest)]
    return float(rows[0]["a"]), float(rows[1]["a"]), int(hidden[1]) if hidden else 0


CASES = {  # the files; and the outcome by default, with --rewind and with --all-points
    "evaluations out of order": (
        [[(1, 100, 9), (2, 300, 2), (3, 200, 5)]],
        [(5, 2, 0), (5, 5, 1), (5, 2, 0)],
    ),
    "many points at a step": (
        [[(1, 1, 1), (2, 1, 7), (3, 2, 3), (4, 2, 4)]],
        [(4, 1, 0), (4, 4, 2), (4, 1, 0)],
    ),
    "a second training in one file": (
        [[(1, 0, 9), (2, 1, 1), (3, 2, 2), (4, 0, 9), (5, 1, 8)]],
        [(8, 8, 3), (8, 8, 3), (8, 1, 0)],
    ),
    "a resume": (
        [[(1, 0, 9), (2, 1, 1), (3, 2, 2)], [(4, 1, 5)]],
        [(5, 5, 2), (5, 5, 2), (5, 1, 0)],
    ),
    "two workers": (
        [[(1, 0, 9), (3, 2, 1), (5, 4, 6)], [(2, 1, 5), (4, 3, 7)]],
        [(6, 1, 0), (7, 5, 2), (6, 1, 0)],
    ),
    "a later file that is no newer": (
        [[(1, 0, 9), (2, 1, 1)], [(2, 1, 5)]],
        [(5, 1, 0), (5, 5, 1), (5, 1, 0)],
    ),
    "a START": (
        [[(1, 0, 9), (2, 1, 1), start(1)]],
        [(9, 9, 1), (9, 9, 1), (1, 1, 0)],
    ),
    "a resume that repeats what it hides": (
        [[(1, 0, 9), (2, 1, math.nan), (3, 2, 4)], [(4, 1, math.nan), (5, 2, 4)]],
        [(4, 4, 0), (4, 4, 0), (4, 4, 0)],
    ),
    "a placeholder after the config": (
        [[at(1, config(lr=1)), (1, 0, 0), (9, 49, 3), (10, 99, 4)]],
        [(4, 3, 0), (4, 3, 0), (4, 3, 0)],
    ),
    "a placeholder before the config, and again at a resume": (
        [
            [(1, 0, -1), at(1, config(lr=1)), (9, 49, 3)],
            [(20, 0, -1), at(20, config(lr=1)), (29, 99, 4)],
        ],
        [(4, 3, 0), (4, 4, 2), (4, 3, 0)],
    ),
    "a placeholder alone": (
        [[at(1, config(lr=1)), (1, 0, -1)]],
        [(-1, -1, 0), (-1, -1, 0), (-1, -1, 0)],
    ),
    "a real zero, long after the config": (
        [[at(1, config(lr=1)), (60, 0, 0), (120, 1, 3)]],
        [(3, 0, 0), (3, 0, 0), (3, 0, 0)],
    ),
}


@pytest.mark.parametrize("files, expected", CASES.values(), ids=CASES)
def test_what_each_option_hides(tmp_path, files, expected):
    write_files(tmp_path, *files)
    options = [], ["--rewind"], ["--all-points"], ["--tag", "a"]
    assert [outcome(tmp_path, *each) for each in options] == [*expected, expected[0]]


def by_the_rules(files):
    """Apply the three rules point by point. Each is (file, time, step, value)."""
    shown = []
    for number, items in enumerate(files):
        for time, step, value in items:
            own = [point for point in shown if point[0] == number]
            if value is None:
                shown = [point for point in shown if point[2] < step]
                continue
            if not own or (own[-1][2] > step <= own[0][2]):
                shown = [point for point in shown if point[0] != number]
                if all(point[1] < time for point in shown if point[2] >= step):
                    shown = [point for point in shown if point[2] < step]
            shown.append((number, time, step, value))
    return shown


items = st.tuples(
    st.integers(0, 5), st.integers(0, 6), st.sampled_from([1, 2, 3, 4, 5, None])
)


@settings(max_examples=150)
@given(st.lists(st.lists(items, max_size=8), min_size=1, max_size=3))
def test_any_log_hides_what_the_rules_say_and_counts_it(files):
    shown = by_the_rules(files)
    logged = [item[1:] for each in files for item in each if item[2] is not None]
    loses = set(logged) != {point[2:] for point in shown}
    events = [[i if i[2] else start(i[1]) for i in each] for each in files]
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder), *events)
        if shown:
            ends = {point[0]: point for point in shown}.values()
            last = max(ends, key=lambda point: (point[1], point[0]))[3]
            lowest = min(point[3] for point in shown)
            assert outcome(folder) == (last, lowest, (len(logged) - len(shown)) * loses)
        else:
            assert (f"hide {len(logged)} of" in printed("compare", folder)[0]) == loses


def test_all_points_says_where_attempts_overlap(tmp_path):
    write_files(tmp_path, *CASES["a resume"][0])
    notes = compare(tmp_path, "--all-points")[1]
    assert notes == ["Steps go back, so attempts may be mixed: ."]
    error = run("compare", tmp_path, "--all-points", "--rewind", status=2)[1][0]
    assert "exclude each other" in error


@pytest.mark.parametrize(
    "option, count", [("--rewind", 2), ("--all-points", 3), ("", 3)]
)
def test_texts_that_come_out_of_order_are_on_the_page(tmp_path, option, count):
    with Writer(tmp_path / "logs") as writer:
        for step in 1, 3, 2:
            writer.add_text("note", f"word{step}", step)
    printed("report", tmp_path / "logs", "-o", tmp_path / "page", *option.split())
    found = re.findall(r"word(\d)", (tmp_path / "page").read_text("utf-8"))
    assert found == list("123")[:count]
