"""What compare's table takes from the logs: steps, best values, order and hparams."""

import csv
import json

import pytest
from handmade import config, scalar, write_run
from shell import compare, run

from tfevents_lite import Writer


def curve(tag, steps, numbers=None):
    return [scalar(step, tag, n) for step, n in zip(steps, numbers or steps)]


def csv_rows(*args):
    return list(csv.DictReader(run("compare", *args, "--csv")[0]))


def test_the_last_step_is_that_of_most_tags(tmp_path):
    once = [scalar(0, f"size{n}") for n in range(5)]
    by_step = curve("a", [1, 100]) + curve("b", [1, 100])
    write_run(tmp_path, *by_step, *curve("a/seconds", [3, 6772]), *once)
    assert compare(tmp_path)[0][0][-2] == "100"


def test_a_final_test_stands_beside_the_best_step(tmp_path):
    write_run(tmp_path, *curve("loss", [1, 2], [3, 4]), scalar(9, "test_acc", 0.5))
    (row,) = csv_rows(tmp_path, "--best", "loss")
    assert (row["best step"], row["test_acc"]) == ("1", "0.5")


def test_a_placeholder_is_no_value_at_another_tags_best_step(tmp_path):
    late = curve("late", [0, 5, 6], [-1, 1, 2])
    write_run(tmp_path, config(lr=1), *late, *curve("loss", [1, 2], [3, 4]))
    assert csv_rows(tmp_path, "--best", "loss")[0]["late"] == ""


def test_what_runs_are_judged_by_comes_first_but_not_in_the_csv(tmp_path):
    tags = ["eval/mean_reward", "Accuracy/test", "val_loss", "rollout/ep_rew_mean"]
    tags += ["train/value_loss", "Loss/rate", "access", "eval/seconds", "glossary"]
    write_run(tmp_path, *(scalar(0, tag) for tag in tags))
    assert run("compare", tmp_path)[0][0].split()[1:-3] == tags
    assert [
        line for line in run("plot", tmp_path, columns=80)[0] if line in tags
    ] == tags
    assert list(csv_rows(tmp_path)[0])[1:] == sorted(tags)
    assert "reward" in run("compare", tmp_path, columns=40)[0][1]


@pytest.mark.parametrize(
    "options, expected",
    [
        ("", "7.314 7.314"),
        ("--best loss", "7.3141 7.3144"),
        ("--sort loss", "7.3141 7.3144"),
        ("--best loss --group-names (.)", "7.3141 7.3144"),
    ],
)
def test_ranked_values_get_the_digits_that_tell_them_apart(tmp_path, options, expected):
    for name, loss in ("a", 7.31412), ("b", 7.31437):
        write_run(tmp_path / name, scalar(0, "loss", loss))
    assert [
        row[-3] for row in compare(tmp_path, *options.split())[0]
    ] == expected.split()


def test_a_number_and_its_text_are_two_groups(tmp_path):
    for name, value in zip("abcde", [1, "1", '"1"', "(none)", "auto"]):
        write_run(tmp_path / name, config(size=value), scalar(0))
    write_run(tmp_path / "f", scalar(0))
    groups = {row["group"]: row["n"] for row in csv_rows(tmp_path, "--group", "size")}
    texts = ["1", '"1"', '""1""', '"(none)"', "auto", "(none)"]
    assert groups == {f"size={text}": "1" for text in texts}


def test_without_hparams_the_error_points_to_group_names(tmp_path):
    write_run(tmp_path, scalar(0))
    assert "--group-names" in run("compare", tmp_path, "--group", "lr", status=2)[1][0]


def test_a_run_without_hparams_takes_those_in_its_text_args(tmp_path):
    args = json.dumps(dict(lr=0.5, fp16=True, seed=2**60 + 1, to=["tb"], hub=None))
    texts = dict(a=args, b="[1]", c="no JSON", d="[" * 100_000, own=args)
    for name, text in texts.items():
        with Writer(tmp_path / name) as writer:
            writer.add_text("args", text)
            writer.add_scalar("loss", 1)
            if name == "own":
                writer.add_hparams({"lr": 3}, {})
    rows = csv_rows(tmp_path, "--tag", "loss")
    expected = ["a", "True", "null", "0.5", str(2**60 + 1), '["tb"]', "1"]
    assert list(rows[0].values()) == expected
    assert [row["lr"] for row in rows[1:]] == ["", "", "", "3"]


def test_ordinary_text_of_any_script_is_left_alone(tmp_path):
    name = "\u0645\u06cc\u200c\u0631\u0648\u0645\u3000a\u00a0b"
    write_run(tmp_path / name, scalar(0, name))
    assert csv_rows(tmp_path) == [{"run": name, name: "0"}]
    assert run("scalars", tmp_path)[0][1].startswith(f"{name},{name},")


def test_a_huge_hparam_is_shortened(tmp_path):
    for name in "ab":
        write_run(tmp_path / name, config(words="\u8a9e" * 200_000 + name))
    (_, first, _), (_, second, _) = (
        row[0:1] + row[1].split("..") for row in compare(tmp_path)[0]
    )
    assert first == second and 80_000 < len(first) < 90_000
