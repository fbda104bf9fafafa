"""plot -o, --overlay and --x TAG."""

import csv
import math
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import ImageColor
from shell import HOSTILE, NOTE, run

from tfevents_lite import Writer

SVG = "{http://www.w3.org/2000/svg}"


def export(logs, suffix, *options, notes=0):
    path = logs.with_name(f"{logs.name}.{suffix}")
    _, errors = run("plot", logs, "-o", path, *options, notes=notes)
    return path.read_text("utf-8"), [line[len(NOTE) :] for line in errors]


def points(logs, *options, notes=0):
    text, said = export(logs, "csv", *options, notes=notes)
    head, *rows = csv.reader(text.splitlines())
    assert head == ["line", "tag", "x", "value", "low", "high", "n"]
    return rows, said


def figure(logs, *options, notes=0):
    return ElementTree.fromstring(export(logs, "svg", *options, notes=notes)[0])


def texts(part):
    return ["".join(text.itertext()) for text in part.iter(SVG + "text")]


def of_class(part, name):
    return part.findall(f".//*[@class='{name}']")


@pytest.fixture
def seeds(tmp_path):
    for seed, height in enumerate([1, 2, 6]):
        with Writer(tmp_path / "logs" / f"s{seed}") as writer:
            writer.add_hparams({"rate": 1}, {})
            for step in range(3):
                losses = {"train/loss": height - step, "val/loss": height + step}
                writer.add_metrics(losses, step, walltime=100 + step / 2)
                if seed < 2 and (seed, step) != (1, 1):
                    writer.add_scalar("tokens", step / 4, step)
    return tmp_path / "logs"


def test_the_csv_has_every_point(tmp_path):
    numbers = np.random.default_rng(0).random(5000, "f4")
    numbers[7] = math.nan
    with Writer(tmp_path / "logs" / "=run") as writer:
        writer.add_scalar_series('a,"b"', numbers)
    rows, _ = points(tmp_path / "logs", notes=1)  # of the NaN
    assert rows[1] == ["'=run", 'a,"b"', "1", str(float(numbers[1])), "", "", "1"]
    np.testing.assert_array_equal([float(row[3]) for row in rows], numbers)


def test_the_csv_has_a_groups_line_as_it_is_drawn(seeds):
    options = "--tag val/loss --group rate --spread quartiles --x time".split()
    rows, notes = points(seeds, *options, notes=1)
    assert [row[2:] for row in rows] == [
        ["0", "2.0", "1.5", "4.0", "3"],
        ["0.5", "3.0", "2.5", "5.0", "3"],
        ["1", "4.0", "3.5", "6.0", "3"],
    ]
    assert notes == ["Median [quartiles] of n runs"]


def test_a_group_of_one_takes_each_steps_last_value_as_others_do(tmp_path):
    with Writer(tmp_path / "logs" / "a") as writer:
        for step, loss in (0, 1), (1, 9), (1, 2):
            writer.add_scalar("loss", loss, step)
    rows, _ = points(tmp_path / "logs", "--group-names", "(a)", notes=1)
    assert [row[2:4] for row in rows] == [["0", "1.0"], ["1", "2.0"]]


def test_another_scalar_is_joined_by_step_and_what_it_lacks_is_named(seeds):
    options = "--tag", "val/loss", "--x", "tokens"
    rows, notes = points(seeds, *options, notes=2)
    assert [(row[0], float(row[2]), float(row[3])) for row in rows] == [
        *[("s0", 0, 1), ("s0", 0.25, 2), ("s0", 0.5, 3)],
        *[("s1", 0, 2), ("s1", 0.5, 4)],
    ]
    assert notes == [
        "Left out, as they have no tokens: s2",
        "Points left out, as their step has no tokens: 1 of val/loss in s1",
    ]
    lines, _ = run("plot", seeds, *options, columns=100)
    assert lines[0] == "val/loss by tokens" and lines[-2:] == notes
    assert {"tokens", "0.5"} <= {*texts(figure(seeds, *options, notes=2))}


def test_an_x_that_goes_back_is_said_to(seeds):
    options = "--run s0 --tag val/loss --x train/loss".split()
    rows, notes = points(seeds, *options, notes=1)
    assert [row[2:4] for row in rows] == [["-1", "3.0"], ["0", "2.0"], ["1", "1.0"]]
    assert notes == ["Drawn in the order of train/loss, which goes back: s0"]


@pytest.mark.parametrize("xs", [[-1.7e308, 1.7e308], [5e-324, 1e-300], [3, 3]])
def test_any_finite_x_has_an_axis(tmp_path, xs):
    with Writer(tmp_path / "logs") as writer:
        for step, x in enumerate(xs):
            writer.add_scalar("x", x, step, new_style=True, double_precision=True)
            writer.add_scalar("y", step, step)
    drawn = figure(tmp_path / "logs", "--x", "x")
    assert len(of_class(drawn, "line")) == 1 and len(of_class(drawn, "x")[0]) > 1


def test_a_figure_names_its_axes_its_lines_and_its_method(seeds):
    drawn = figure(seeds, "--tag", "val/loss", "--group", "rate", "--spread", "range")
    assert drawn.get("width") == "234pt"
    words = {"val/loss", "step", "rate=1", "Mean [lowest, highest] of 3 runs"}
    assert words <= {*texts(drawn)}
    assert len(of_class(drawn, "band")) == 1


def test_a_line_lies_where_the_ticks_say(seeds):
    drawn = figure(seeds, "--tag", "val/loss", "--run", "s1")
    (line,) = of_class(drawn, "line")
    frame = drawn.find(f".//{SVG}svg")
    moves = line.get("d")[1:].replace("-", " -").split()
    places = np.cumsum(np.array(moves, float).reshape(-1, 2), axis=0)
    places *= float(frame.get("width")) / float(frame.get("viewBox").split()[2])
    places += [float(frame.get("x")), float(frame.get("y"))]
    for at, (side, values) in enumerate([("x", [0, 1, 2]), ("y", [2, 3, 4])]):
        ticks = {float(t.text): float(t.get(side)) for t in of_class(drawn, side)[0]}
        expected = [ticks[value] for value in values]
        assert places[:, at] == pytest.approx(expected, abs=3 if side == "y" else 0.3)


def test_overlaid_tags_differ_in_dashes_and_runs_in_colour(seeds):
    drawn = figure(seeds, "--tag", "*loss", "--overlay", "*/loss")
    (key,) = of_class(drawn, "key")
    assert texts(key) == [
        f"s{i}: {part}" for part in ("train", "val") for i in range(3)
    ]
    inks = [
        (p.get("stroke"), p.get("stroke-dasharray")) for p in of_class(drawn, "line")
    ]
    assert len(set(inks)) == 6
    assert [colour for colour, _ in inks[:3]] == [colour for colour, _ in inks[3:]]
    assert "loss" in texts(drawn)

    lines, _ = run("plot", seeds, "--overlay", "*/loss", "--overlay", "t*", columns=80)
    titles = [line for line in lines if line and not line.startswith(" ")]
    assert titles == ["*/loss", "t*"]
    assert "s2: val" in "".join(lines)


def test_layers_grow_lighter_in_their_order(tmp_path):
    with Writer(tmp_path / "logs") as writer:
        for step in range(2):
            writer.add_metrics({f"norm/block.{i}.w": i + 1 for i in range(24)}, step)
    drawn = figure(tmp_path / "logs", "--overlay", "norm/*")
    assert texts(of_class(drawn, "key")[0]) == list(map(str, range(24)))
    greys = [ImageColor.getcolor(p.get("stroke"), "L") for p in of_class(drawn, "line")]
    assert greys == sorted(set(greys)) and len(greys) == 24


def test_names_stay_text(tmp_path):
    names = [*HOSTILE, "<script>&amp;]]>", "\uffff"]
    with Writer(tmp_path / "logs") as writer:
        writer.add_metrics(dict.fromkeys(names, 1), 0)
    drawn = figure(tmp_path / "logs")
    assert {"<script>&amp;]]>", " @x", "é", r'a,"b"\nc', r"\uffff"} <= {*texts(drawn)}
    kinds = {part.tag[len(SVG) :] for part in drawn.iter()}
    assert kinds == {"svg", "desc", "g", "path", "text"}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("f.png", "", "expected a name that ends in .svg or .csv"),
        ("f.svg", "--follow", "cannot go with -o"),
        ("f.svg", "--x token", "the closest names are tokens"),
        ("f.svg", "--x token --tag val/loss", "the closest names are tokens"),
        ("f.csv", "--overlay los", "cannot overlay 'los'"),
        ("f.csv", "--tag nothing", "no scalars under such a tag"),
    ],
)
def test_a_wrong_call_writes_nothing(seeds, tmp_path, name, options, message):
    _, errors = run("plot", seeds, "-o", tmp_path / name, *options.split(), status=2)
    assert message in errors[0]
    assert not (tmp_path / name).exists()


def test_a_report_under_a_pictures_name_points_to_plot(seeds, tmp_path):
    _, (note,) = run("report", seeds, "-o", tmp_path / "loss.PNG", notes=1)
    assert "plot -o FILE.svg" in note
