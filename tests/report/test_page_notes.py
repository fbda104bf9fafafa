"""The viewer says all that `compare` says, of the runs that are shown."""

import math

import numpy as np
import pytest
from pages import (
    PHONE,
    card,
    legend,
    log_curve,
    pointed,
    press,
    report,
    rows,
    table,
    tip,
)
from playwright.sync_api import expect

from tfevents_lite import Writer

pytestmark = pytest.mark.slow


@pytest.fixture
def troubled(tmp_path):
    logs = tmp_path / "logs"
    for seed, losses in enumerate([[3, 1], [3, 50], [3, math.nan], []]):
        log_curve(logs / f"s{seed}", "loss", losses, lr=0.1, seed=seed)
    (logs / "latest").symlink_to("s0")
    return report(logs)


def notes(page):
    table(page)
    return page.locator(".table .note:visible").all_text_contents()


def test_each_badge_has_a_note_while_its_run_is_shown(visit, troubled):
    page = visit(troubled)
    expect(page.locator(".flag")).to_have_text(["NaN", "empty"])
    assert notes(page) == [
        "NaN · Ends NaN or infinite: s2 from step 1 in loss",
        "empty · No scalars: s3",
    ]
    page.get_by_role("checkbox", name="s2").uncheck()
    assert len(notes(page)) == 1


def test_a_group_names_what_is_missing_mixed_or_a_link(visit, troubled):
    page = visit(troubled, "group=lr")
    assert table(page)["lr=0.1"]["n"] == "4"
    expect(page.locator(".flag")).to_have_text(["1 NaN", "1 empty"])
    method, _, _, missing, *others = notes(page)
    assert method == "Each run's last value; mean ± standard deviation of n runs"
    assert missing.endswith("s2 (loss)s3 (loss)")
    assert others == [
        "Hparams that vary within groups: seed",
        "Counted once, under another name: latest",
    ]


def test_alternatives_share_their_test(visit, troubled):
    page = visit(troubled)
    for words, names in {"seed=3|1": "s1 s3", "seed!=0|1": "s2 s3"}.items():
        page.get_by_label("Filter runs").fill(words)
        assert rows(page) == names.split()


def test_steps_of_another_unit_are_named_at_a_best_step(visit, tmp_path):
    log_curve(tmp_path / "logs", "loss", [3, 2, 1])
    log_curve(tmp_path / "logs", "by_batch", [3, 2, 1], [0, 500, 1000])
    page = visit(report(tmp_path / "logs", "--best", "loss"))
    assert notes(page) == ["Steps seem to count other things than the best's: by_batch"]


@pytest.mark.filterwarnings("ignore:tag")
def test_histograms_keep_their_width_and_empty_ones_are_counted(visit, tmp_path):
    with Writer(tmp_path / "logs") as writer:
        writer.add_histogram("far", [1e9 + n for n in range(20)], 0)
        writer.add_histogram_raw("far", 0, 0, 0, 0, 0, [0], [0], 1)
    page = visit(report(tmp_path / "logs"))
    ends = "[0, 8].map(at => numbers(logs.histograms[0].curves[0].percentiles[at])[0])"
    assert page.evaluate(ends) == [1e9, 1e9 + 19]
    expect(card(page, "far").locator(".note")).to_have_text(
        ["1 histogram not drawn, with no finite value"]
    )


def test_the_filter_takes_patterns_and_badges_and_says_what_is_wrong(visit, troubled):
    page = visit(troubled)
    for words, names in {
        "seed==1": "s1",
        "l*t": "latest",
        "s? lr<1, seed>0 and seed<3": "s1 s2",
        "NaN": "s2",
        "*t*s*": "latest",
    }.items():
        page.get_by_label("Filter runs").fill(words)
        assert rows(page) == names.split()
    page.get_by_label("Filter runs").fill("rate<1")
    expect(page.get_by_text("No hparam is called rate.")).to_be_visible()


def test_a_pattern_of_many_stars_does_not_freeze_the_page(visit, tmp_path):
    for name in "0" * 200, "0" * 200 + "z":
        log_curve(tmp_path / "logs" / name, "loss", [1])
    page = visit(report(tmp_path / "logs"), "runs=" + "*0" * 30 + "*z")
    assert rows(page) == ["0" * 200 + "z"]


def test_the_last_step_has_a_bar_and_ranked_values_their_digits(visit, tmp_path):
    log_curve(tmp_path / "logs" / "a", "loss", [9, 7.31412], [0, 25])
    log_curve(tmp_path / "logs" / "b", "loss", [9, 7.31437], [0, 100])
    page = visit(report(tmp_path / "logs", "--best", "loss"))
    assert [row["loss"] for row in table(page).values()] == ["7.3141", "7.3144"]
    shares = "bars => bars.map(bar => bar.style.getPropertyValue('--all'))"
    assert page.locator(".reach").evaluate_all(shares) == ["25%", "100%"]


def test_what_ranks_the_runs_comes_first(visit, tmp_path):
    for seed in 0, 1:
        with Writer(tmp_path / "logs" / f"a_long_name_with_seed_{seed}") as writer:
            writer.add_hparams({"optimizer": "adamw_with_warm_up", "seed": seed}, {})
            tags = [*(f"grad/{n}" for n in range(5)), "lr", "train/loss", "val/loss"]
            writer.add_metrics(dict.fromkeys(tags, seed + 0.125), 1000)
    path = report(tmp_path / "logs", "--best", "val/loss", "--group", "optimizer")
    for scripts in False, True:
        page = visit(path, width=PHONE["width"], java_script_enabled=scripts)
        cell = page.locator("tbody td").first
        assert cell.text_content() == "0.625 ±0.71"  # no expect: see test_firefox.py
        box = cell.bounding_box()
        assert box["x"] + box["width"] <= PHONE["width"] and box["y"] < 900
    titles = page.locator(".title").all_text_contents()
    assert titles[:4] == ["val/loss", "train/loss", "lr", "grad/0"]


def test_a_keras_trial_is_one_thing(visit, tmp_path):
    for name in "ab":
        log_curve(tmp_path / "logs" / name, "loss", [], units=name)
        for part in "train", "validation":
            log_curve(tmp_path / "logs" / name / part, "loss", [2, 1])
    page = visit(report(tmp_path / "logs"))
    expect(page.locator("header")).to_contain_text("2 runs with 4 sub-runs")
    page.get_by_role("checkbox", name="a", exact=True).uncheck()
    page.get_by_label("Filter tags").fill("validation/loss")
    assert rows(page) == ["b"]
    assert legend(card(page, "loss")) == ["b/train", "b/validation"]
    row, line = (page.locator(f"{part} .run").first for part in ("tbody", ".legend"))
    assert row.get_attribute("data-pen") == line.get_attribute("data-pen")

    for key, step in ("End", 1), ("Home", 0):
        card(page, "loss").locator(".axes").press(key)
        assert tip(page)[0] == f"step {step}"


def test_the_contents_reach_the_last_section_below_growing_images(visit, tmp_path):
    for number in range(12):
        with Writer(tmp_path / "logs" / str(number)) as writer:
            writer.add_image("picture", np.zeros((3, 28, 28)))
            writer.add_metrics({f"s{n}": 1 for n in range(12)})
            writer.add_text("note", "word")
    page = visit(report(tmp_path / "logs"))
    press(page.get_by_role("navigation"), "Text 1")
    page.wait_for_timeout(1200)
    expect(page.get_by_role("heading", name="Text")).to_be_in_viewport()


def test_a_mean_over_steps_names_late_starts_and_nan_cells(visit, tmp_path):
    log_curve(tmp_path / "logs/full", "loss", [3, math.nan, 1, 1])
    log_curve(tmp_path / "logs/late", "loss", [1, 1], [2, 3])
    assert notes(visit(report(tmp_path / "logs", "--area"))) == [
        "Cells with a NaN or infinity that was not logged last: full (loss)",
        "Means that start later than others: late from 2 in loss",
    ]


def test_a_line_counts_the_runs_that_have_its_tag(visit, tmp_path):
    for name, tag in dict(a="loss", b="loss", c="other").items():
        log_curve(tmp_path / "logs" / name, tag, [2, 1], lr=1)
    loss = card(visit(report(tmp_path / "logs"), "group=lr"), "loss")
    expect(loss.locator(".note")).to_have_text(
        ["Mean ± standard deviation of 2 runs", "No data in 1 run: c"]
    )


def test_sub_runs_with_other_tags_are_not_missed(visit, tmp_path):
    for name in "a/train", "b/train", "b/val":
        log_curve(tmp_path / "logs" / name, "other", [2, 1])
    log_curve(tmp_path / "logs/a/val", "loss", [2, 1])
    loss = card(visit(report(tmp_path / "logs")), "loss")
    expect(loss.locator(".note .name")).to_have_text(["b/train", "b/val"])


def test_an_overlay_names_a_nan_run_once_with_the_tag(visit, tmp_path):
    log_curve(tmp_path / "logs/r", "a", [1, 1, math.nan])
    log_curve(tmp_path / "logs/r", "b", [1, math.nan, math.nan])
    overlay = card(visit(report(tmp_path / "logs", "--overlay", "*")), "*")
    expect(overlay.locator(".note .name")).to_have_text(
        ["r from step 1 in b (and 1 more tag)"]
    )


def test_repeated_steps_pair_up_with_their_own_x_or_say_so(visit, tmp_path):
    with Writer(tmp_path / "logs/r") as writer:
        for x, loss in (10, 9), (20, 8):
            writer.add_metrics({"x": x, "loss": loss}, 1)
        writer.add_scalar("once", 5, 1)
    page = visit(report(tmp_path / "logs", "--x", "x"))
    assert pointed(card(page, "loss"), 0.01, 0.5)[:3] == ["x 10", "r", "9"]
    expect(card(page, "once").locator(".note")).to_have_text(
        ["A step has several values of x, and the last is taken: r"]
    )
