"""The y axis has every line on it, and a chart counts what it does not draw."""

import math
import re
import tempfile
from pathlib import Path

import pytest
from handmade import scalar, write_run
from hypothesis import given, settings
from hypothesis import strategies as st
from shell import run

import proto_wire
from tfevents_lite import Writer


def plotted(folder, lines, *options):
    """Return the labels of the y axis from the top, and the lines of the output."""
    for name, numbers in lines.items():
        write_run(folder / name, *(scalar(at, value=n) for at, n in enumerate(numbers)))
    output, _ = run("plot", folder, *options, columns=80, encoding="ascii")
    return re.findall(r"^ *(\S+) \+", "\n".join(output), re.MULTILINE), output


def test_the_winner_stays_on_a_linear_chart(tmp_path):
    labels, output = plotted(tmp_path, dict(a=[0, 9], b=[0, 12], winner=[0, 93]))
    assert labels == "100 80 60 40 20 0".split() and "winner" in output[-1]


@pytest.mark.parametrize(
    "top, options, expected, note",
    [
        (20, [], "20 15 10 5 0", None),
        (21, [], "50 20 10 5 2 1", "log scale, as the lines are far apart"),
        (21, ["--linear"], "25 20 15 10 5 0", None),
        (21, ["--l"], "50 20 10 5 2 1", None),
        (21, ["--ylim", "0", "4"], "4 3 2 1 0", "off the chart: c to 21"),
        (1e6, [], "1000 100 10 1", "off the chart: c to 1000000"),
        (1e6, ["--linear"], "1M 800k 600k 400k 200k 0", None),
    ],
)
def test_lines_far_apart_get_a_log_scale(tmp_path, top, options, expected, note):
    labels, output = plotted(tmp_path, dict(a=[1, 1], b=[1, 1], c=[1, top]), *options)
    assert labels == expected.split()
    assert output[-1] == note if note else output[-1].split()[0] == "*"


def test_a_line_that_starts_far_off_is_on_the_chart(tmp_path):
    labels, output = plotted(tmp_path, dict(a=[1, 1], b=[1, 1], c=[1e6, 1e5]))
    assert labels[0] == "1M" and output[-1].startswith("log scale")


def test_with_values_of_zero_or_less_the_scale_is_symmetric(tmp_path):
    labels, output = plotted(tmp_path, dict(a=[0, 10], b=[0, -10], c=[-900, 4000]))
    assert labels == "5000 100 10 1 0 -1 -10 -100 -1000".split()
    assert output[-1] == "log scale both ways, linear from -1 to 1"


def test_log_and_linear_exclude_each_other(tmp_path):
    assert "exclude" in run("plot", tmp_path, "--log", "--linear", status=2)[1][0]


def chart_of(folder, options):
    args = proto_wire._arguments(["plot", folder, *options])
    gallery = proto_wire._Gallery(args.view, [3])  # so few columns that it thins
    proto_wire._Sweep(proto_wire._Logs(folder), args.question).read(gallery)
    return gallery.chart("a", ["a"])


numbers = st.floats() | st.floats(-3, 3) | st.floats(0.1, 1e5)


@settings(max_examples=200)
@given(
    st.lists(st.lists(numbers, min_size=1, max_size=12), min_size=1, max_size=5),
    st.sampled_from([[], [], ["--log"], ["--linear"]]),
)
def test_each_line_is_on_its_chart_or_named_and_the_rest_is_counted(lines, options):
    with tempfile.TemporaryDirectory() as folder:
        for index, line in enumerate(lines):
            with Writer(Path(folder, f"r{index}")) as writer:
                for step, n in enumerate(line):
                    writer.add_scalar(
                        "a", n, step, new_style=True, double_precision=True
                    )
        chart = chart_of(folder, options)
    y = chart.y_axis(6)
    notes = {note.title: note.items for note in chart.notes(y)}
    off = [item.split()[0] for item in notes.get("off the chart", [])]

    left_out = 0
    for index, line in enumerate(lines):
        drawn = [n for n in line if math.isfinite(n) and (n > 0 or not y.log)]
        left_out += len(line) - len(drawn)
        is_on = [0 <= y.reach(number) <= 1 for number in drawn]
        assert (f"r{index}" in notes.get("nothing to draw", [])) == (not drawn)
        assert (f"r{index}" in off) == (not all(is_on))
        assert all(is_on[:1]) and (all(is_on) or not options)
    counts = [int(title.split()[0]) for title in notes if title.endswith("not drawn")]
    assert sum(counts) == left_out


def test_a_band_fits_where_it_is_drawn(tmp_path):
    plotted(tmp_path, dict(a1=[0, 0], a2=[10, 10]))
    chart = chart_of(str(tmp_path), ["--group-names", "(a)"])
    y = chart.y_axis(6, with_bands=True)
    assert 0 < y.reach(5 - 7.07) < y.reach(5 + 7.07) < 1
