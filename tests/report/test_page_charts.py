"""The report's charts of scalars, under the mouse, a finger and the keyboard."""

import itertools
import math

import numpy as np
import pytest
from handmade import scalar, write_run
from pages import (
    EXACT,
    PHONE,
    card,
    chromium_only,
    drag,
    hover,
    legend,
    log_curve,
    painted,
    place,
    pointed,
    press,
    report,
    settle,
    strong_pixels,
    swipe,
    ticks,
    tip,
)
from playwright.sync_api import expect

from proto_wire import _COLOURS
from tfevents_lite import Writer

slow = pytest.mark.slow
DIVERGED = ["r11-s0", "r11-s1", "r12-s0", "r12-s1"]


def untick(page, *names):
    for name in names:
        page.get_by_role("checkbox", name=name, exact=True).uncheck()


def test_hover_gives_the_logged_value(visit, small):
    loss = card(visit(small), "train/loss")
    assert pointed(loss, 0.5, 0.5) == ["step 50", "t3", "2.391"]
    assert pointed(loss, 0.25, 0.1) == ["step 25", "t10", "1.195"]
    expect(loss.locator(".tip")).to_contain_text("Logged as 1.1953125")


@slow
def test_diverged_runs_leave_a_log_chart_and_the_controls_overrule_it(visit, sweep):
    page = visit(sweep)
    loss = card(page, "loss")
    assert ticks(loss, "y") == [0.1, 1, 10, 100, 1000]
    expect(loss).to_contain_text("Log scale, as the lines are far apart")
    expect(loss).to_contain_text("Off the chart: r11-s0 to 1,088,161")

    for control in "Fit all", "Log":
        press(loss, control)
        assert max(ticks(loss, "y")) == 1e6
        expect(loss).not_to_contain_text("Off the chart")
        assert (0 in ticks(loss, "y")) == (control == "Log")
        press(loss, control)

    press(loss, "Fit bulk")
    assert 2 <= max(ticks(loss, "y")) < 3
    expect(loss).to_contain_text("Off the chart: r11-s0")
    expect(loss).not_to_contain_text("Log scale")
    press(loss, "Fit bulk")

    untick(page, *DIVERGED)
    assert 2 <= max(ticks(card(page, "loss"), "y")) < 3
    expect(loss.get_by_text("Fit all")).to_be_hidden()
    drawn = np.flatnonzero(painted(loss)[..., 3].any(axis=1))
    assert np.ptp(drawn) > 0.9 * len(painted(loss))


@slow
def test_lines_of_both_signs_that_are_far_apart_all_fit(visit, tmp_path):
    for name, numbers in dict(a=[0, 10], b=[0, -10], c=[-2000, 4000]).items():
        log_curve(tmp_path / "logs" / name, "gain", numbers)
    gain = card(visit(report(tmp_path / "logs")), "gain")
    assert {-1000, 0, 1000} <= set(ticks(gain, "y"))
    expect(gain.locator(".note")).to_have_text(
        ["Log scale both ways, linear from -1 to 1"]
    )
    assert pointed(gain, 0.99, 0.96) == ["step 1", "c", "4000"]

    linear = card(visit(report(tmp_path / "logs", "--linear")), "gain")
    assert len(set(np.diff(ticks(linear, "y")))) == 1


@slow
def test_a_mean_is_fainter_where_it_lacks_members(visit, tmp_path):
    log_curve(tmp_path / "logs" / "a1", "loss", [1, 1, 1])
    log_curve(tmp_path / "logs" / "a2", "loss", [1, 1])
    loss = card(visit(report(tmp_path / "logs", "--group-names", "(a)")), "loss")
    opacity = painted(loss)[..., 3].sum(axis=0)
    assert 0 < opacity[-40] < 0.8 * opacity[40]


@slow
def test_points_that_came_out_of_order_are_drawn_by_step_or_by_time(visit, tmp_path):
    with Writer(tmp_path / "logs") as writer:
        for minute, (step, loss) in enumerate([(100, 9), (300, 2), (200, 5)]):
            writer.add_scalar("loss", loss, step, walltime=1e9 + 600 * minute)
    page = visit(report(tmp_path / "logs"))
    assert pointed(card(page, "loss"), 0.5, 0.5) == ["step 200", "logs", "5"]
    expect(card(page, "loss").locator(".legend b")).to_have_text("5")
    page.get_by_label("Horizontal axis").select_option("By time")
    assert pointed(card(page, "loss"), 0.5, 0.1) == ["after 10 min", "logs", "2", "300"]


@slow
def test_notes_and_legend_are_about_the_runs_that_are_shown(visit, sweep):
    page = visit(sweep)
    loss = card(page, "loss")
    expect(loss).to_contain_text("240 points not drawn, NaN or infinite")
    untick(page, *DIVERGED[:3])
    expect(loss).to_contain_text("60 points not drawn, NaN or infinite")
    expect(loss).to_contain_text("Ends NaN or infinite: r12-s1 from step 140")
    untick(page, DIVERGED[3])
    expect(loss).not_to_contain_text("NaN")

    press(loss, "+15 more")
    assert legend(loss) == [f"r{r}-s{s}" for r in range(10, 0, -1) for s in (1, 0)]


@slow
def test_the_tip_compares_runs_at_one_step(visit, tmp_path):
    """The nearest points of these two are at other steps, and in the other order."""
    log_curve(tmp_path / "logs" / "a", "loss", [100, 60, 20], [0, 40, 80])
    log_curve(tmp_path / "logs" / "b", "loss", [105, 55, 5], [0, 50, 100])
    log_curve(tmp_path / "logs" / "c", "loss", [7, 7], [0, 10])
    loss = card(visit(report(tmp_path / "logs")), "loss")
    assert hover(loss, 0.4, 0.55) == ("step 40", [["b", "≈65"], ["a", "60"]])
    expect(loss.locator(".tip")).to_contain_text("1 more line with no value here")


@slow
def test_the_tip_orders_runs_by_value_and_tells_of_the_rest(visit, sweep):
    page = visit(sweep)
    loss = card(page, "loss")
    _, rows = hover(loss, 0.3, 0.01)
    assert rows[8] == ["8 more in between"] and rows[-1][0] == "r1-s0"

    untick(page, *DIVERGED)
    _, rows = hover(card(page, "loss"), 0.3, 0.5)
    names = [f"r{rate}-s{seed}" for rate in range(1, 11) for seed in (0, 1)]
    assert [name for name, _ in rows] == names[::-1]


@slow
def test_no_curve_stays_faded_after_unticking_a_run(visit, small):
    page = visit(small)
    loss = card(page, "train/loss")
    name = page.locator(".runs").get_by_text("t2")
    name.hover()
    assert strong_pixels(loss, _COLOURS[0]).any()
    assert not strong_pixels(loss, _COLOURS[1]).any()

    for shown in [False, True, True], [True, True, True]:
        name.click()
        assert [strong_pixels(loss, each).any() for each in _COLOURS[:3]] == shown


@slow
@chromium_only
def test_a_swipe_scrolls_or_zooms_and_leaves_the_curves_clear(visit, small):
    page = visit(small, **PHONE)
    loss = card(page, "train/loss")
    swipe(loss, (0.2, 0.5), (0.6, 0.55))
    assert ticks(loss, "x")[0] == 20 and ticks(loss, "x")[-1] == 60
    loss.get_by_text("Reset zoom").tap()

    before = page.evaluate("scrollY")
    swipe(loss, (0.5, 0.3), (0.52, 0.7))
    assert page.evaluate("scrollY") > before and ticks(loss, "x")[-1] == 100
    assert all(strong_pixels(card(page, "train/loss"), c).any() for c in _COLOURS[:3])
    expect(page.locator(".tip:visible, .selection:visible")).to_have_count(0)


@slow
@chromium_only
def test_a_tap_reads_values_until_something_else_is_tapped(visit, small):
    page = visit(small, **PHONE)
    loss = card(page, "train/loss")
    page.touchscreen.tap(*map(round, place(loss, 0.5, 0.5)))
    heading, rows = tip(page)
    assert heading == "step 50" and [row[0] for row in rows] == ["t2", "t3", "t10"]
    box = page.locator(".tip:visible").bounding_box()
    assert box["x"] >= 0 and box["x"] + box["width"] <= PHONE["width"]

    loss.locator(".title").tap()
    expect(page.locator(".tip:visible")).to_have_count(0)
    assert all(strong_pixels(loss, colour).any() for colour in _COLOURS[:3])


@slow
def test_dragging_zooms_down_to_the_logged_points_and_back(visit, tmp_path):
    with Writer(tmp_path / "logs") as writer:
        writer.add_scalar_series("a", np.arange(100_001) % 1000)
    chart = card(visit(report(tmp_path / "logs")), "a")
    for _ in range(4):
        drag(chart, (0.5, 0.5), (0.6, 0.5))
    first, last = ticks(chart, "x")[0], ticks(chart, "x")[-1]
    assert 55_000 < first < last <= first + 11 and np.ptp(ticks(chart, "y")) < 12

    found = {tuple(pointed(chart, x, 0.5)) for x in np.linspace(0.02, 0.98, 25)}
    assert len(found) >= 9
    assert all(step[-3:] == value for step, _, value in found)

    press(chart, "Reset zoom")
    assert ticks(chart, "x")[-1] == 100_000
    drag(chart, (0.1, 0.1), (0.9, 0.4))  # a box
    assert max(ticks(chart, "y")) < 420


@slow
@chromium_only
def test_a_double_click_resets_the_zoom(visit, small):
    loss = card(visit(small, "x.step:train/loss=20~40"), "train/loss")
    assert ticks(loss, "x")[-1] == 40
    loss.locator(".axes").dblclick()
    assert ticks(loss, "x")[-1] == 100


@slow
def test_keys_read_values_and_zoom(visit, small):
    page = visit(small)
    loss = card(page, "train/loss")
    loss.get_by_text("Enlarge").focus()
    for key in "Tab", "ArrowRight", "ArrowRight", "Shift+ArrowRight", "ArrowLeft":
        page.keyboard.press(key)
    assert tip(page)[0] == "step 5"

    page.keyboard.press("+")
    assert ticks(loss, "x")[-1] == 50 and tip(page)[0] == "step 5"
    page.keyboard.press("0")
    assert ticks(loss, "x")[-1] == 100


@slow
def test_a_chart_is_enlarged_and_keeps_what_is_done_there(visit, small):
    page = visit(small)
    loss = card(page, "train/loss")
    height = loss.locator(".axes").bounding_box()["height"]
    press(loss, "Enlarge")
    large = page.get_by_role("dialog")
    assert large.locator(".axes").bounding_box()["height"] > 2 * height
    assert pointed(large, 0.5, 0.5) == ["step 50", "t3", "2.391"]

    drag(large, (0.195, 0.5), (0.405, 0.5))
    page.keyboard.press("Escape")
    expect(large).to_have_count(0)
    assert (ticks(loss, "x")[0], ticks(loss, "x")[-1]) == (20, 40)
    expect(loss.get_by_text("Enlarge")).to_be_focused()


@slow
def test_the_slider_smooths_the_line_and_the_tip_has_both_values(visit, tmp_path):
    log_curve(tmp_path / "logs", "a", [0, 3, 0])
    page = visit(report(tmp_path / "logs"))
    page.get_by_role("slider", name="Smoothing").focus()
    for _ in range(50):
        page.keyboard.press("ArrowRight")
    assert pointed(card(page, "a"), 0.5, 0.9) == ["step 1", "logs", "2", "3"]
    line = strong_pixels(card(page, "a"), _COLOURS[0])
    depth = np.flatnonzero(line[:, line.shape[1] // 4]).max() / len(line)
    assert depth == pytest.approx(0.5, abs=0.02)  # halfway to 2, where the axis ends


@slow
def test_hover_gives_the_logged_value_under_smoothing_and_past_gaps(visit, tmp_path):
    numbers = [1, math.nan, 9, math.nan, 2, 7, 3]
    events = [scalar(2**60 + 10**12 * i + 1, value=n) for i, n in enumerate(numbers)]
    write_run(tmp_path / "logs", *events)
    page = visit(report(tmp_path / "logs", "--smooth", 0.9))
    heading, *_, value = pointed(card(page, "a"), 5 / 6, 0.5)
    assert (heading, value) == (f"step {events[5].step:,}", "7")


@slow
def test_time_runs_from_each_curves_first_point(visit, tmp_path):
    for name, start, pace in ("quick", 1000, 60), ("slow", 9000, 120):
        with Writer(tmp_path / "logs" / name) as writer:
            for step in range(11):
                writer.add_scalar("a", step, step, walltime=start + pace * step)
                writer.add_scalar("b", step, step, walltime=start + 2 * pace * step)
    page = visit(report(tmp_path / "logs"))
    page.get_by_label("Horizontal axis").select_option("By time")
    rows = [["quick", "10", "10"], ["slow", "5", "5"]]
    assert hover(card(page, "a"), 0.5, 0.5) == ("after 10 min", rows)
    assert hover(card(page, "b"), 0.5, 0.5) == ("after 20 min", rows)


@slow
def test_groups_have_a_mean_and_a_band(visit, sweep):
    page = visit(sweep)
    page.get_by_label("Filter runs").fill("rate<=2")
    page.get_by_text("Group by").click()
    page.get_by_role("checkbox", name="seed").check()
    loss = card(page, "loss")
    assert legend(loss) == ["seed=0", "seed=1"]
    rows = [["seed=1", "1.219 ±0.088"], ["seed=0", "1.188 ±0.088"]]
    assert hover(loss, 0.001, 0.9) == ("step 0", rows)
    shaded = painted(loss)[:, -20, 3] > 0
    assert shaded.mean() == pytest.approx((2 * 0.088 + 1 / 32) / 1.3, abs=0.04)


@slow
def test_the_options_are_where_the_page_starts(visit, sweep, tmp_path):
    logs = sweep.with_suffix("")
    (tmp_path / "logs").symlink_to(logs)
    options = "--group-names", r"(r\d+)", "--ylim", 0.5, 1, "--smooth", 0.5, "--log"
    page = visit(report(tmp_path / "logs", *options))
    loss = card(page, "loss")
    assert legend(loss) == ["r10", "r9", "r8", "r2", "r1"]  # the highest and lowest
    assert (ticks(loss, "y")[0], ticks(loss, "y")[-1]) == (0.5, 1)
    expect(page.get_by_role("slider", name="Smoothing")).to_have_value("0.5")
    expect(loss.get_by_text("Log")).to_have_attribute("aria-pressed", "true")


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    logs = tmp_path_factory.mktemp("report") / "awkward"
    with Writer(logs / ("a_long_name" * 15)) as writer:
        writer.add_hparams({"x" * 200: "y" * 200}, {})
        spike = np.zeros(200_000)
        spike[150_001] = 50
        writer.add_scalar_series("spike", spike)
        writer.add_scalar("one point", 3)
        for step in range(21):
            writer.add_scalar("constant", 3, step)
            writer.add_scalar("nan", math.nan, step)
            writer.add_scalar("huge", 1.7e307 * (step - 10), step, **EXACT)
            writer.add_scalar("signs", step - 10, step)
            writer.add_scalar("t" * 300, 1 + step * 1e-9, 10**9 + step, **EXACT)
    write_run(logs / "empty")
    return logs


@slow
def test_awkward_curves_draw_sensibly(visit, awkward):
    page = visit(report(awkward))
    assert pointed(card(page, "spike"), 0.75, 0.95)[::2] == ["step 150,001", "50"]
    assert strong_pixels(card(page, "spike"), _COLOURS[0])[10:30].any()
    assert pointed(card(page, "one point"), 0.5, 0.5)[::2] == ["step 0", "3"]
    assert strong_pixels(card(page, "one point"), _COLOURS[0]).sum() > 15
    assert pointed(card(page, "constant"), 0.5, 0.5)[::2] == ["step 10", "3"]
    assert pointed(card(page, "huge"), 0.75, 0.75)[::2] == ["step 15", "8.5e307"]
    assert not painted(card(page, "nan")).any()
    expect(card(page, "nan")).to_contain_text("21 points not drawn")


@slow
def test_log_leaves_out_zero_and_negative_values(visit, awkward):
    page = visit(report(awkward))
    signs = card(page, "signs")
    press(signs, "Log")
    assert ticks(signs, "y") == [1, 2, 5, 10]
    expect(signs).to_contain_text("11 points not drawn")
    assert pointed(signs, 0.55, 0.03)[::2] == ["step 11", "1"]
    assert min(ticks(card(page, "huge"), "y")) < 0  # each chart has its own scale


# SVG text is asked for its own box, as Firefox pads its client rectangle by a pixel.
LABEL_BOXES = """card => [card, ...card.querySelectorAll(".axes span, .figure text")]
    .map(item => {
        const box = item.getBBox?.() ?? item.getBoundingClientRect();
        const toScreen = item.getScreenCTM?.();
        const corners = [[box.x, box.y], [box.x + box.width, box.y + box.height]]
            .map(([x, y]) => new DOMPoint(x, y).matrixTransform(toScreen));
        const bounds = new DOMQuad(...corners, ...corners).getBounds();
        return [bounds.left, bounds.top, bounds.right, bounds.bottom];
    })"""


@slow
@pytest.mark.parametrize("scripts", [True, False], ids=["viewer", "plain"])
@pytest.mark.parametrize("width", [360, 720, 1400])
def test_no_label_overlaps_or_is_cut_off(visit, awkward, width, scripts):
    page = visit(report(awkward), width=width, java_script_enabled=scripts)
    cards = page.locator("figure.card").all()
    assert len(cards) == 7
    for each in cards:
        each.evaluate("card => card.scrollIntoView()")
        if scripts:
            settle(page)
        frame, *labels = each.evaluate(LABEL_BOXES)
        assert labels and all(frame[0] <= x[0] and x[2] <= frame[2] for x in labels)
        for a, b in itertools.combinations(labels, 2):
            assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
