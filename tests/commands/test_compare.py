"""The compare command."""

import csv
import math
import time
import unicodedata

import pytest
from handmade import config, scalar, write_run
from shell import HOSTILE, compare, run

from tfevents_lite import Writer

HOURS_AGO = time.time() - 3 * 3600


def log_run(folder, hparams, **last_values):
    with Writer(folder) as writer:
        if hparams:
            writer.add_hparams(hparams, {})
        for tag, value in last_values.items():
            writer.add_scalar(tag, 99, 0, HOURS_AGO)
            writer.add_scalar(tag, value, 1, HOURS_AGO)


@pytest.fixture
def sweep(tmp_path):
    shared = {"model": "mlp", "bias": True}
    log_run(tmp_path / "t10", {**shared, "rate": 0.1, "size": 32}, loss=0.5, top=1)
    log_run(tmp_path / "t2", {**shared, "rate": 0.01, "size": 32}, loss=-0.25)
    log_run(tmp_path / "t3", {**shared, "rate": 1e-5}, loss=math.nan, top=2)
    return tmp_path


def first_column(lines):
    return [line.split()[0] for line in lines[1:4]]


def test_differing_hparams_then_last_values_and_the_rest_once(sweep):
    assert run("compare", sweep)[0] == [
        "  run   rate  size   loss  top  last step  age",
        "  t2    0.01    32  -0.25               1   3h",
        "  t3   1e-05          nan    2          1   3h",
        "  t10    0.1    32    0.5    1          1   3h",
        "",
        "Same in all runs: bias=True, model=mlp",
        "",
        "Ends NaN or infinite: t3 from step 1 in loss",
    ]


@pytest.mark.parametrize(
    "options, order",
    [
        ("--sort loss", "t2 t10 t3"),
        ("--sort loss --descending", "t10 t2 t3"),
        ("--sort top --descending", "t3 t10 t2"),
        ("--sort rate", "t3 t2 t10"),
        ("--descending", "t10 t3 t2"),
    ],
)
def test_sorting_puts_missing_values_last(sweep, options, order):
    assert first_column(run("compare", sweep, *options.split())[0]) == order.split()


def test_the_csv_has_everything(sweep):
    assert run("compare", sweep, "--csv", "--sort", "loss", columns=20, notes=1)[0] == [
        "run,bias,model,rate,size,loss,top",
        "t2,True,mlp,0.01,32,-0.25,",
        "t10,True,mlp,0.1,32,0.5,1",
        "t3,True,mlp,1e-05,,nan,2",
    ]


def test_tags_choose_scalars_but_not_hparams(sweep):
    lines, _ = run("compare", sweep, "--tag", "top", "--run", "t?")
    assert lines[0].split() == ["run", "rate", "size", "top", "last", "step", "age"]


def test_the_last_value_is_that_logged_last(tmp_path):
    write_run(tmp_path, scalar(1), scalar(9), scalar(2))
    assert run("compare", tmp_path, "--csv")[0] == ["run,a", ".,2"]


def test_names_that_are_taken_stay_apart(tmp_path):
    log_run(tmp_path, {"lr": 1, "run": "x"}, lr=2, run=3)
    (row,) = csv.DictReader(run("compare", tmp_path, "--csv")[0])
    assert row == {
        "run": ".",
        "lr (hparam)": "1",
        "run (hparam)": "x",
        "lr": "2",
        "run (scalar)": "3",
    }


def test_a_column_of_mixed_types_sorts(tmp_path):
    for name, value in zip("abc", ["auto", 10, 9]):
        log_run(tmp_path / name, {"size": value})
    assert first_column(run("compare", tmp_path, "--sort", "size")[0]) == [*"cba"]


@pytest.mark.parametrize("columns", [30, 80, 200])
def test_the_table_fits_and_names_what_it_left_out(tmp_path, columns):
    for seed in 1, 2:
        config = {f"h{i}": "値" * 40 + str(seed) for i in range(5)}
        values = {f"m{i}": i for i in range(40)}
        log_run(tmp_path / ("long_name_" * 9 + f"s{seed}"), config, **values)

    lines, _ = run("compare", tmp_path, "--sort", "m39", columns=columns)
    for line in lines:
        wide = sum(unicodedata.east_asian_width(char) == "W" for char in line)
        assert len(line) + wide <= columns

    *headers, first, second = lines[: lines.index("")]
    note = lines[lines.index("") + 1 :]
    header = " ".join(headers)
    assert first.split()[0].endswith("s1") and second.split()[0].endswith("s2")
    assert "m39" in header.split() and note[0].startswith("Left out")
    *named, rest, _ = " ".join(note).split(":")[1].replace(",", "").split()
    expected = ["run", *config, *values, "last", "step", "age"]
    assert len(named) == 5 and set(header.split() + named) <= set(expected)
    assert len(set(header.split() + named)) + int(rest) == len(expected)


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_hostile_names_and_values_stay_text(tmp_path, encoding):
    for index, text in enumerate(HOSTILE):
        config = {text: text, "same" + HOSTILE[3]: HOSTILE[3]}
        log_run(tmp_path / f"={index}\x1b", config, **{text + "t": -1})

    lines, _ = run("compare", tmp_path, encoding=encoding)
    assert "[2J" in lines[0] and all(line.isprintable() for line in lines)

    rows = list(csv.reader(run("compare", tmp_path, "--csv", encoding=encoding)[0]))
    assert {len(row) for row in rows} == {14} and len(rows) == 7
    for cell in sum(rows, []):
        assert cell.isprintable()
        assert cell == "-1" or not cell.lstrip().startswith(("=", "+", "-", "@"))


def test_hparams_that_differ_look_different(tmp_path):
    write_run(tmp_path / "a", config(lr=0.10000001), scalar(0, value=9999.6))
    write_run(tmp_path / "b", config(lr=0.10000002), scalar(0, value=1))
    rows, _ = compare(tmp_path)
    assert [row[1:3] for row in rows] == [["0.10000001", "10000"], ["0.10000002", "1"]]


def test_layers_leave_room_for_the_metrics_and_names_keep_their_numbers(tmp_path):
    tags = [*(f"grad_norm/layer{n}" for n in range(12)), "train/loss", "val/loss"]
    for name in "lr0.1-seed0", "lr0.01-seed0", "lr0.001-seed0 (a second, longer try)":
        write_run(tmp_path / name, *(scalar(0, tag) for tag in tags))
    lines, _ = run("compare", tmp_path, columns=80)
    assert {"train/", "val/"} <= set(lines[0].split())
    assert [line.split()[0] for line in lines[3:5]] == ["lr0.01-seed0", "lr0.1-seed0"]
    assert run("plot", tmp_path, columns=80)[0][0] == "val/loss"
