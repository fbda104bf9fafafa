"""The viewer says all that `compare` says, of the runs that are shown."""

import math

import pytest
from pages import card, log_curve, report, rows, table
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
    expect(page.locator(".flag")).to_have_text(["blew up", "NaN", "empty"])
    assert notes(page) == [
        "NaN · First NaN or infinite: s2 at step 1 in loss",
        "blew up · Ended at over 10 times its lowest: s1 with 50 in loss",
        "empty · No scalars: s3",
    ]
    page.get_by_role("checkbox", name="s2").uncheck()
    assert len(notes(page)) == 2


def test_a_group_names_what_is_missing_mixed_or_a_link(visit, troubled):
    page = visit(troubled, "group=lr")
    assert table(page)["lr=0.1"]["n"] == "4"
    expect(page.locator(".flag")).to_have_text(["1 NaN", "1 blew up", "1 empty"])
    missing, *others = notes(page)[3:]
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
