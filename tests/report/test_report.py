"""The report as a whole: its table, finding things, the keyboard, and safety."""

import math
import re

import pytest
from handmade import scalar, start, write_run
from pages import (
    PHONE,
    card,
    chromium_only,
    drag,
    legend,
    log_curve,
    pointed,
    press,
    report,
    rows,
    settle,
    strong_pixels,
    table,
    ticks,
    wait_until,
)
from playwright.sync_api import expect
from shell import HOSTILE, run

from proto_wire import _COLOURS
from tfevents_lite import Writer

slow = pytest.mark.slow
MARKUP = '</script></style><!--"><img src=x onerror="window.broken=1">&amp;{title}'


def heading(page, name):
    return page.locator(".scroll thead").get_by_role("button", name=name)


@slow
def test_hiding_a_run_hides_it_everywhere(visit, small):
    page = visit(small)
    page.get_by_role("checkbox", name="t2").uncheck()
    assert rows(page) == legend(card(page, "train/loss")) == ["t3", "t10"]
    assert pointed(card(page, "train/loss"), 0.5, 0.9)[1] == "t3"
    for tag in "picture", "weights", "recall":
        expect(card(page, tag)).to_contain_text("No run that is shown has this")
    expect(page.locator("img:visible")).to_have_count(0)

    press(page, "all")
    assert rows(page) == ["t2", "t3", "t10"]


@slow
def test_runs_are_filtered_by_name_or_hparam(visit, small):
    page = visit(small)
    for words, names in {
        "T1": "t10",
        "rate=1e-2": "t3",
        "rate > 0.001": "t3 t10",
        "rate!=0.1 -t2": "t3",
        "t2|t3 model=mlp": "t2 t3",
        "nothing": "",
    }.items():
        page.get_by_label("Filter runs").fill(words)
        assert rows(page) == names.split()
        expect(page.locator(".runs label:visible")).to_have_text(names.split())


@slow
def test_sorting_keeps_missing_values_last(visit, small):
    page = visit(small)
    for name, order in [
        ("train/loss", "t10 t3 t2"),
        ("val/top", "t10 t2 t3"),
        ("val/top", "t2 t10 t3"),
        ("rate", "t2 t3 t10"),
        ("rate", "t10 t3 t2"),
        ("run", "t2 t3 t10"),
    ]:
        heading(page, name).click()
        assert rows(page) == order.split()


@slow
def test_the_table_has_best_values_last_steps_and_nans(visit, tmp_path):
    logs = tmp_path / "logs"
    log_curve(logs / "overfit", "val/loss", [5, 1, 2, 4], rate=1, rare=0)
    log_curve(logs / "steady", "val/loss", [5, 4, 3, 2], rate=2)
    log_curve(logs / "broken", "val/loss", [3, math.nan], rate=3)
    page = visit(report(logs))
    headings = ["val/loss", "last step", "rate", "ends NaN", "age", "rare"]
    assert list(table(page)["broken"]) == headings
    assert list(table(page)["broken"].values())[:4] == [
        "NaN",
        "1",
        "3",
        "val/loss from 1",
    ]
    expect(page.locator(".flag")).to_have_text(["NaN"])

    page.get_by_label("Values in the table").select_option("At the lowest")
    best = [(name, x["best step"], x["val/loss"]) for name, x in table(page).items()]
    assert best == [("overfit", "1", "1"), ("steady", "3", "2"), ("broken", "0", "3")]


@slow
def test_a_table_says_when_it_is_wider_than_the_window(visit, small):
    page = visit(small, width=280)
    expect(page.get_by_text("Scroll sideways")).to_be_visible()
    page.set_viewport_size(dict(width=1400, height=900))
    expect(page.get_by_text("Scroll sideways")).to_be_hidden()


@slow
def test_a_table_heading_lets_keys_through(visit, small):
    page = visit(small)
    heading(page, "rate").click()
    page.keyboard.press("Enter")
    assert rows(page) == ["t10", "t3", "t2"]
    page.keyboard.press("Tab")
    expect(heading(page, "val/top")).to_be_focused()
    page.keyboard.press("PageDown")
    wait_until(page, "scrollY > 300")


@slow
@pytest.mark.parametrize("width", [1400, 390])
def test_tab_reaches_every_control_and_the_end(visit, small, width):
    page = visit(small, width=width)
    page.evaluate(
        """() => {
            window.reached = new Set();
            addEventListener("focusin", event => reached.add(event.target));
            document.body.append(Object.assign(document.createElement("a"), {
                href: "#", id: "end", textContent: "end" }));
        }"""
    )
    for _ in range(150):
        page.keyboard.press("Tab")
        settle(page)
        focus = page.evaluate(
            """() => {
                const item = document.activeElement;
                const box = item.getBoundingClientRect();
                return {
                    id: item.id,
                    name: item.ariaLabel ?? (item.labels?.[0] ?? item).textContent,
                    isInSight: box.bottom > 0 && box.top < innerHeight,
                };
            }"""
        )
        assert focus["name"].strip() and focus["isInSight"], focus
        if focus["id"] == "end":
            break
    assert focus["id"] == "end"

    missed = page.evaluate(
        """[...document.querySelectorAll("button,input,select,summary,audio,.axes")]
            .filter(item => item.checkVisibility() && !reached.has(item))
            .map(item => item.outerHTML)"""
    )
    assert missed == [] and page.evaluate("reached.size") > 30


@slow
@chromium_only
def test_controls_suit_a_finger(visit, small):
    page = visit(small, is_mobile=True, **PHONE)
    for tag in "train/loss", "weights", "picture":
        card(page, tag)
    page.get_by_text("Contents and runs").tap()
    page.get_by_text("Group by").tap()
    sizes = page.locator(
        ":is(button:not(.skip), select, summary, label, input:not([type=checkbox]))"
        ":visible"
    ).evaluate_all("all => all.map(x => Math.min(x.offsetWidth, x.offsetHeight))")
    assert len(sizes) > 30 and min(sizes) >= 44

    page.locator(".runs").get_by_text("t3").tap()
    page.get_by_role("button", name="Scalars").tap()
    expect(page.get_by_role("heading", name="Scalars")).to_be_in_viewport()
    assert legend(card(page, "train/loss")) == ["t2", "t10"]


@slow
def test_one_tag_is_found_among_a_thousand(visit, tmp_path):
    tags = [f"{kind}/layer{n}" for kind in ("grad", "weight") for n in range(546)]
    for number in range(9):
        with Writer(tmp_path / "logs" / f"run{number}") as writer:
            for step in range(3):
                values = dict.fromkeys([*tags, "train/loss", "val/loss"], step)
                writer.add_metrics(values, step)
    page = visit(report(tmp_path / "logs"))
    titles = page.locator(".title:visible")
    drawn = page.locator("canvas:not([width='0'])")
    expect(titles).to_have_text(["val/loss", "train/loss"])
    assert "val/loss" in table(page)["run0"]
    expect(page.get_by_text("1,070 more scalars")).to_be_visible()

    press(page.get_by_role("navigation"), "weight/")
    expect(titles).to_have_count(548)
    settle(page)
    assert 3 <= drawn.count() <= 15
    page.locator("summary", has_text="weight/").click()
    expect(titles).to_have_count(2)

    page.get_by_label("Filter tags").press_sequentially("layer345")
    expect(titles).to_have_text(["grad/layer345", "weight/layer345"])
    assert len(legend(card(page, "grad/layer345"))) == 5
    assert "grad/layer345" in table(page)["run0"]
    page.keyboard.type("x")
    expect(page.get_by_text("No tag matches")).to_be_visible()


@slow
def test_the_contents_lead_to_a_section_and_it_stays_there(visit, tmp_path):
    with Writer(tmp_path / "logs") as writer:
        for number in range(12):
            writer.add_image(f"i{number}", [[[0]] * 3], dataformats="HWC")
            writer.add_text(f"t{number}", "word")
    page = visit(report(tmp_path / "logs"))
    page.get_by_role("navigation").get_by_role("button", name="Text").click()
    expect(page.locator(".prose").first).to_be_visible()
    settle(page)
    assert page.get_by_role("heading", name="Text").bounding_box()["y"] < 70
    expect(page.get_by_role("heading", name="Text")).to_be_focused()


@slow
def test_the_view_survives_a_reload_and_can_be_reset(visit, small):
    page = visit(small)
    page.get_by_role("checkbox", name="t3").uncheck()
    heading(page, "train/loss").click()
    press(card(page, "picture"), "Step before")
    drag(card(page, "train/loss"), (0.195, 0.5), (0.405, 0.5))
    press(card(page, "train/loss"), "Log")
    wait_until(page, "location.hash.includes('log')")

    page.reload()
    assert rows(page) == ["t10", "t2"]
    assert ticks(card(page, "train/loss"), "x")[-1] == 40
    expect(page.locator("[aria-pressed=true]")).to_have_text("Log")
    expect(card(page, "picture").locator("output")).to_have_text("step 5")

    press(page, "Reset the view")
    assert rows(page) == ["t2", "t3", "t10"]
    assert ticks(card(page, "train/loss"), "x")[-1] == 100


@slow
def test_a_fragment_that_does_not_fit_is_passed_over(visit, small):
    names = "smooth x group values best sort hide ylim"
    names += " x.step:train/loss y.linear:train/loss step:images:clip"
    for value in "%", "-1~-1", "1e999", "__proto__":
        page = visit(small, "&".join(f"{name}={value}" for name in names.split()))
        assert rows(page) == ["t2", "t3", "t10"]
        assert pointed(card(page, "train/loss"), 0.5, 0.5)[:2] == ["step 50", "t3"]
        expect(card(page, "clip").locator("img")).to_have_count(1)


def test_readable_with_scripts_off(visit, small):
    page = visit(small, java_script_enabled=False)
    loss = page.locator("figure.card", has_text="train/loss")
    assert page.locator("tbody th").all_inner_texts() == ["t2", "t3", "t10"]
    assert page.locator(".shared").inner_text() == "model = mlp"
    assert loss.locator(".line:visible").count() == 3
    assert "t2  3.781" in loss.locator(".key").text_content()
    assert page.locator("img:visible").count() == 4
    assert page.locator("pre:visible").text_content() == "\nfirst\n\tsecond"
    assert page.locator("audio").count() == 1
    assert page.locator("input, button").count() == 0


@slow
def test_a_run_has_one_colour_throughout(visit, small):
    page = visit(small)
    for tag in "train/loss", "weights", "recall":
        assert strong_pixels(card(page, tag), _COLOURS[0]).any()
    card(page, "picture")

    colours = """strokes => strokes.map(
        i => [i.nextSibling.textContent, getComputedStyle(i).borderTopColor])"""
    plain = visit(small, java_script_enabled=False)
    found = [each.locator(".run i").evaluate_all(colours) for each in (page, plain)]
    found[1] += plain.locator(".key text").evaluate_all(
        """names => names.map(name => [
            name.textContent.split(" ")[0],
            getComputedStyle(name.previousSibling).stroke,
        ])"""
    )
    assert min(map(len, found)) > 10
    assert {tuple(pair) for pairs in found for pair in pairs} == {
        (name, "rgb({}, {}, {})".format(*bytes.fromhex(colour[1:])))
        for name, colour in zip(["t2", "t3", "t10"], _COLOURS)
    }


@slow
@pytest.mark.filterwarnings("ignore:.*blanks TensorBoard")
def test_hostile_text_stays_text(visit, tmp_path):
    logs = tmp_path / "<b>&logs"
    for number in 1, 2:
        with Writer(logs / f'<img src=x>"\x1b{number}') as writer:
            hparams = {MARKUP: MARKUP + str(number), "<i>": MARKUP, "__proto__": number}
            writer.add_hparams(hparams, {})
            for tag in MARKUP, "__proto__", "constructor/x", *HOSTILE:
                writer.add_scalar(tag, number)
            writer.add_text(MARKUP, MARKUP + "\x1b")
            writer.add_image(MARKUP + "i", [[0]])
            writer.add_histogram(MARKUP + "h", [0])
            writer.add_pr_curve(MARKUP + "p", [1], [0.5])

    name = r'<img src=x>"\x1b1'
    plain = visit(report(logs), java_script_enabled=False)
    page = visit(report(logs))
    for tag in MARKUP, MARKUP + "h", MARKUP + "p", "__proto__", r"\x1b[2J\x9b\u202e":
        assert legend(card(page, tag))[0] == name
    assert pointed(card(page, MARKUP), 0.5, 0.04)[1] == name
    assert table(page)[name][MARKUP] in (MARKUP + "1", "1")
    card(page, MARKUP + "/text_summary")
    card(page, MARKUP + "i")
    assert page.evaluate("window.broken") is None
    for each in page, plain:
        assert each.title() == "<b>&logs" and each.locator("img").count() == 2
        assert each.locator("script:not([type])").count() == 1
        assert each.locator(".prose").first.text_content() == MARKUP + r"\x1b"
        assert MARKUP + "1" in each.locator(".scroll td").all_text_contents()
        assert each.locator(".shared").text_content() == f"<i> = {MARKUP}"
        description = each.locator("img").first.get_attribute("alt")
        assert description == f"{MARKUP}i, {name}, step 0"


def test_the_policy_allows_one_script_and_no_fetching(small):
    policy = re.search('Security-Policy" content="(.*?)"', small.read_text("utf-8"))[1]
    assert re.sub("sha256-[^']+", "hash", policy).split("; ") == [
        "default-src 'none'",
        "img-src data:",
        "media-src data:",
        "style-src 'unsafe-inline'",
        "script-src 'hash'",
    ]


@slow
def test_dark_mode(visit, small):
    def brightness(page, name):
        colour = page.evaluate(f"getComputedStyle(document.body).{name}")
        return sum(map(int, re.findall(r"\d+", colour))) / 3

    dark = visit(small, color_scheme="dark")
    assert brightness(dark, "backgroundColor") < 40 < 200 < brightness(dark, "color")
    assert brightness(visit(small, color_scheme="light"), "backgroundColor") > 200


@slow
def test_a_run_without_data_and_damage_show_in_the_viewer(visit, tmp_path):
    path = write_run(tmp_path / "logs", scalar(1))
    path.write_bytes(path.read_bytes() + bytes(20))
    page = visit(report(tmp_path / "logs", status=1))
    expect(page.locator(".viewer main section").first).to_contain_text("Damaged files")
    write_run(tmp_path / "empty")
    expect(visit(report(tmp_path / "empty")).locator(".viewer")).to_have_count(1)


def test_damage_is_named_on_the_page_without_the_path_above(tmp_path):
    path = write_run(tmp_path / "logs", scalar(1))
    path.write_bytes(path.read_bytes() + bytes(20))
    page = report(tmp_path / "logs", status=1).read_text()
    assert f"logs/{path.name}: offset" in page and str(tmp_path) not in page


@slow
def test_groups_have_a_mean_and_a_band_and_are_ranked_by_their_best(visit, tmp_path):
    for name, height in ("a1", 1), ("a2", 3), ("b1", 4), ("b2", 4):
        events = [scalar(step, value=height - (step == 1)) for step in range(3)]
        write_run(tmp_path / "logs" / name, *events)
    options = "--group-names ^(.) --best a --descending".split()
    path = report(tmp_path / "logs", *options)
    page, plain = visit(path), visit(path, java_script_enabled=False)
    assert rows(page) == plain.locator("tbody th").all_inner_texts() == ["b", "a"]
    for each in page, plain:
        cells = each.locator("tbody tr").last.locator("td").all_inner_texts()
        assert cells[:3] == ["2 ±1.4", "2", "0 ±0"]
    assert plain.locator(".band").count() == 2
    assert pointed(card(page, "a"), 0.5, 0.01) == ["step 1", "a", "1 ±1.4"]


@slow
def test_the_page_says_what_diverged_and_what_a_resume_hid(visit, tmp_path):
    logs = tmp_path / "logs"
    write_run(logs / "<i>", scalar(0), scalar(1, value=1e6))
    write_run(logs / "b", scalar(0), scalar(1), scalar(9), start(2))
    page, plain = visit(report(logs)), visit(report(logs), java_script_enabled=False)
    assert ticks(card(page, "a"), "y")[-1] == 1000
    expect(card(page, "a")).to_contain_text("Off the chart: <i> to 1,000,000")
    assert plain.locator(".y text").all_text_contents()[-1] == "1000"
    assert "off the chart: <i> to 1000000" in plain.locator("figure").text_content()
    for each in page, plain:
        note = "hide 1 of 5 points (see --all-points): 1 in b"
        assert note in each.locator("main").text_content()


def test_an_event_file_is_never_overwritten(tmp_path):
    path = write_run(tmp_path, scalar(1))
    before = path.read_bytes()
    assert "event files" in run("report", tmp_path, "-o", path, status=2)[1][0]
    assert path.read_bytes() == before
