"""Zooming, links, legends, filters and the table's edges, as a visitor meets them."""

import io

import numpy as np
import pytest
from pages import (
    PHONE,
    card,
    chromium_only,
    drag,
    hover,
    legend,
    log_curve,
    pointed,
    press,
    report,
    rows,
    settle,
    table,
    ticks,
    wait_until,
)
from PIL import Image
from playwright.sync_api import expect

from tfevents_lite import Writer

pytestmark = pytest.mark.slow


def ends(figure, side):
    found = ticks(figure, side)
    return found[0], found[-1]


@pytest.fixture(scope="module")
def falling(tmp_path_factory):
    """Thirty tags, so that the last is far down the page."""
    logs = tmp_path_factory.mktemp("report") / "falling"
    for name, height in ("high", 1000), ("low", 100):
        with Writer(logs / name) as writer:
            for number in range(30):
                values = np.linspace(height, 0, 101) + number
                writer.add_scalar_series(f"t{number}", values)
    return report(logs)


def test_a_dragged_box_is_what_the_chart_then_shows(visit, falling):
    chart = card(visit(falling), "t0")
    low, high = ((value / 1000 + 0.04) / 1.08 for value in (190, 410))  # it has margins
    drag(chart, (0.595, high), (0.805, low))
    assert ends(chart, "x") == (60, 80) and ends(chart, "y") == (200, 400)
    expect(chart).to_contain_text("Off the chart: low to 20")


def test_minus_zooms_out_no_further_than_the_data(visit, falling):
    chart = card(visit(falling), "t0")
    drag(chart, (0.7, 0.5), (0.95, 0.5))
    for _ in range(6):
        chart.locator(".axes").press("-")
        assert 0 <= ends(chart, "x")[0] and ends(chart, "x")[1] <= 100
    assert ends(chart, "x") == (0, 100)
    expect(chart.get_by_text("Reset zoom")).to_be_hidden()


def link(page, word):
    wait_until(page, f"location.hash.includes('{word}')")
    return page.evaluate("location.hash.slice(1)")


def test_a_link_opens_on_the_chart_that_was_zoomed(visit, falling):
    page = visit(falling)
    drag(card(page, "t29"), (0.195, 0.5), (0.405, 0.5))
    sent = visit(falling, link(page, "x.step"))
    chart = sent.get_by_role("figure", name="t29")
    expect(chart).to_be_in_viewport(ratio=0.9)
    expect(chart.get_by_text("Reset zoom")).to_be_visible()
    assert ends(chart, "x") == (20, 40)

    table(page)
    page.locator("thead button").first.click()
    assert visit(falling, link(page, "sort")).evaluate("scrollY") == 0


def test_an_enlarged_chart_is_in_the_link_and_back_closes_it(visit, falling):
    page = visit(falling)
    large = page.get_by_role("dialog", name="t29")
    press(card(page, "t29"), "Enlarge")
    drag(large, (0.195, 0.5), (0.405, 0.5))
    sent = visit(falling, link(page, "x.step"))
    assert ends(sent.get_by_role("dialog", name="t29"), "x") == (20, 40)
    press(sent, "Close")
    expect(sent.get_by_role("figure", name="t29")).to_be_in_viewport()

    page.bring_to_front()
    page.evaluate("history.back()")  # which is all that the browser's button does
    expect(large).to_have_count(0)
    expect(page.get_by_role("figure", name="t29")).to_be_in_viewport()
    assert ends(card(page, "t29"), "x") == (20, 40)

    # However it is closed, it leaves no step that Back would have to take.
    entries = page.evaluate("history.length")
    for close in lambda: press(large, "Close"), lambda: page.keyboard.press("Escape"):
        press(card(page, "t29"), "Enlarge")
        link(page, "large")
        close()
        wait_until(page, "!location.hash.includes('large')")
        expect(large).to_have_count(0)
    assert page.evaluate("history.length") == entries


def test_the_axis_fits_the_smooth_line(visit, tmp_path):
    noise = np.random.default_rng(0).normal(size=2000)
    log_curve(tmp_path / "logs", "a", [0] * 20 + noise.tolist())
    page = visit(report(tmp_path / "logs"))
    assert max(ticks(card(page, "a"), "y")) >= 2
    page.get_by_role("slider", name="Smoothing").press("End")
    assert 0 < max(ticks(card(page, "a"), "y")) < 0.3


def test_runs_are_found_by_a_number_in_any_spelling(visit, tmp_path):
    rates = dict(a=2e-5, b=1.2e-5, c=0.001, d=float(np.float32(2e-5)))
    for name, rate in rates.items():
        log_curve(tmp_path / "logs" / name, "loss", [1], lr=rate)
    for name in "lr2e-05", "lr1.2e-5":
        log_curve(tmp_path / "logs" / name, "loss", [1])
    page = visit(report(tmp_path / "logs"))
    for words, names in {
        "2e-5": "a d lr2e-05",
        "0.00002": "a d lr2e-05",
        "lr=2e-5": "a d",
        "1e-3|1.2e-5 -lr1": "b c",
    }.items():
        page.get_by_label("Filter runs").fill(words)
        assert rows(page) == names.split()
    expect(page.get_by_text("a|b for either, -a to leave out")).to_be_visible()


@pytest.fixture(scope="module")
def dozen(tmp_path_factory):
    """The last values are in no order of the names. Run f was best on its way."""
    logs = tmp_path_factory.mktemp("report") / "dozen"
    for name, last in zip("abcdefghijkl", [5, 8, 4, 9, 2, 6, 12, 7, 1, 11, 3, 10]):
        log_curve(logs / name, "loss", [20, 0.5 if name == "f" else 15, last])
    return report(logs)


def test_a_legend_has_both_ends_and_the_best_and_stays_open(visit, dozen):
    page = visit(dozen)
    assert legend(card(page, "loss")) == list("gjlei")
    page.get_by_label("Values in the table").select_option("At the lowest")
    loss = card(page, "loss")
    assert legend(loss) == list("gjfei")

    press(loss, "+7 more")
    press(loss, "Log")
    page.get_by_role("checkbox", name="g", exact=True).uncheck()
    assert legend(card(page, "loss")) == list("jldbhfackei")
    press(loss, "fewer")
    press(loss, "Log")
    assert len(legend(loss)) == 5


def test_a_value_has_one_spelling_in_table_legend_and_tip(visit, tmp_path):
    for name, close in ("a", 0.9123412), ("b", 0.9123488):
        with Writer(tmp_path / "logs" / name) as writer:
            writer.add_metrics({"close": 2, "large": 1, "small": 1}, 0)
            values = {"close": close, "large": 12345.678, "small": 1.234567e-6}
            writer.add_metrics(values, 1)
    page = visit(report(tmp_path / "logs", "--best", "close"))
    for tag, text in dict(close="0.91234", large="12,346", small="1.235e-6").items():
        assert table(page)["a"][tag] == text
        chart = card(page, tag)
        assert chart.locator(".legend b").first.text_content() == text
        assert dict(hover(chart, 0.99, 0.5)[1])["a"] == text
    assert pointed(card(page, "large"), 0.99, 0.9)[2] == "12,346"
    expect(page.locator(".tip:visible")).to_contain_text("Logged as 12,345.678")


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    logs = tmp_path_factory.mktemp("report") / "wide"
    for number in range(20):
        with Writer(logs / f"r{number}") as writer:
            writer.add_metrics({f"t{n}": 1_234_567 for n in range(20)})
    return report(logs)


def darkest(page, box):
    return np.asarray(
        Image.open(io.BytesIO(page.screenshot(clip=box))).convert("L")
    ).min()


def test_a_number_that_scrolling_cuts_cannot_be_misread(visit, wide):
    page = visit(wide, width=700)
    name, cell = (page.locator(f"tbody {part}").first for part in ("th", "td"))
    edge = name.bounding_box()["x"] + name.bounding_box()["width"]

    def rest_of_cell():
        box = cell.bounding_box()
        return dict(box, x=edge + 1, width=box["x"] + box["width"] - edge - 2)

    assert darkest(page, rest_of_cell()) < 90
    cell.hover()
    page.mouse.wheel(cell.bounding_box()["width"] // 2, 0)
    expect(cell).to_have_class("number cut")
    assert darkest(page, rest_of_cell()) > 150
    page.mouse.wheel(-500, 0)
    expect(cell).to_have_class("number")


def test_text_that_scrolling_cuts_is_blurred_if_it_has_digits(visit, tmp_path):
    for run, model in dict(a="resnet152152152", b="transformer-large").items():
        with Writer(tmp_path / "logs" / run) as writer:
            writer.add_hparams({"model": model})
            writer.add_metrics({f"t{n}": 1_234_567 for n in range(20)})
    page = visit(report(tmp_path / "logs"), width=900)
    digits, letters = (page.locator("td", has_text=text) for text in ("net", "former"))
    name, box = page.locator("tbody th").first.bounding_box(), digits.bounding_box()

    digits.hover()
    page.mouse.wheel(round(box["x"] + box["width"] / 2 - name["x"] - name["width"]), 0)
    expect(digits).to_have_class("cut")
    expect(letters).to_have_class("")


def test_without_scripts_the_table_has_all_rows_and_covers_nothing(visit, wide):
    page = visit(wide, width=PHONE["width"], java_script_enabled=False)
    frame = page.locator(".scroll").bounding_box()
    last = page.locator("tbody th").last
    box = last.bounding_box()
    assert box["y"] + box["height"] <= frame["y"] + frame["height"]
    assert last.evaluate("name => getComputedStyle(name).position") == "static"


@pytest.mark.parametrize(
    "screen", [dict(width=390), pytest.param(PHONE, marks=chromium_only)]
)
def test_notes_beside_a_long_name_are_whole(visit, tmp_path, screen):
    log_curve(tmp_path / "logs" / ("a_long_name_" * 15), "loss", [1, 2, np.nan])
    log_curve(tmp_path / "logs" / "short", "loss", [1, 2, 3])
    page = visit(report(tmp_path / "logs"), **screen)
    expect(page.locator(".flag").first).to_be_in_viewport(ratio=0.99)
    hover(card(page, "loss"), 0.5, 0.5)
    settle(page)
    for part in page.locator(".tip td, .legend b, .chart .note").all():
        expect(part).to_be_in_viewport(ratio=0.99)
