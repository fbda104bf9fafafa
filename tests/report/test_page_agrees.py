"""The page says what the commands do, with its script and without, and says it once."""

import math

import pytest
from pages import card, log_curve, report, rows
from shell import compare, run

pytestmark = pytest.mark.slow


def test_a_run_may_be_called_as_a_missing_hparam_is(tmp_path, visit):
    for name in "(none)", "b":
        log_curve(tmp_path / "logs" / name, "loss", [2, 1])
    assert rows(visit(report(tmp_path / "logs"))) == ["(none)", "b"]


@pytest.mark.parametrize("fragment, count", [("", 1), ("group=", 0)])
def test_notes_on_groups_follow_the_grouping(tmp_path, visit, fragment, count):
    logs = tmp_path / "logs"
    for name, rate in ("a", 1), ("b", 1), ("c", 2):
        log_curve(logs / name, "loss", [2, 1], rate=rate)
    (logs / "latest").symlink_to("a")
    path = report(logs, "--group", "rate", "--spread", "ci")
    page = visit(path, fragment)
    assert len(rows(page)) == (2 if count else 3)
    scripted = page.inner_text("body")
    plain = visit(path, java_script_enabled=False).inner_text("body")
    lone, link = "One run has no interval", "Counted once, under another name"
    assert (scripted.count(lone), plain.count(lone)) == (count, 1)
    assert (scripted.count(link), plain.count(link)) == (1, 1)


@pytest.mark.parametrize(
    "values, limits, end",
    [([1, 5, -90, 1], (0, 2), "-90"), ([9, 3, 5], (10, 20), "3")],
    ids=["both ways", "below"],
)
def test_a_line_that_leaves_is_named_with_the_same_value(
    tmp_path, visit, values, limits, end
):
    logs = tmp_path / "logs"
    log_curve(logs / "a", "loss", values)
    assert run("plot", logs, "--ylim", *limits)[0][-1] == f"off the chart: a to {end}"
    page = visit(report(logs, "--ylim", *limits))
    assert f"Off the chart: a to {end}" in card(page, "loss").text_content()


@pytest.mark.parametrize(
    "options, fragment, order",
    [
        ("--sort loss", "sort=metric:loss", "cbad"),
        ("--sort loss --descending", "sort=metric:loss&order=down", "abcd"),
        ("--best loss", "values=lowest", "bacd"),
    ],
)
def test_infinite_values_are_sorted_alike(tmp_path, visit, options, fragment, order):
    logs = tmp_path / "logs"
    for name, loss in zip("abcd", [math.inf, 1, -math.inf, math.nan]):
        log_curve(logs / name, "loss", [loss])
    assert [row[0] for row in compare(logs, *options.split())[0]] == list(order)
    assert rows(visit(report(logs), fragment)) == list(order)


def test_groups_are_in_the_same_order(tmp_path, visit):
    logs = tmp_path / "logs"
    for at, rate in enumerate([10, -1, 1e-5, -2, 2, "auto"]):
        log_curve(logs / f"r{at}", "loss", [1], rate=rate)
    log_curve(logs / "other", "loss", [1], seed=0)
    names = [row[0] for row in compare(logs, "--group", "rate")[0]]
    assert len(names) == 7 and rows(visit(report(logs), "group=rate")) == names
