"""The report, as Chromium shows it."""

import itertools
import math
import re

import numpy as np
import pytest
from handmade import scalar, start, write_run
from interpreters import find
from judges import DATA
from playwright.sync_api import expect, sync_playwright
from shell import HOSTILE, run

from tfevents_lite import Node, Writer

MARKUP = '</script></style>"><img src=x onerror="window.broken=1">&amp;{title}'
EXACT = dict(new_style=True, double_precision=True)


def report(logs, *options, status=0):
    path = logs.with_name(logs.name + ".html")
    run("report", logs, "-o", path, *options, status=status)
    return path


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    logs = tmp_path_factory.mktemp("report") / "sweep"
    for name, rate, height in ("t10", 0.1, 1), ("t2", 0.001, 3), ("t3", 0.01, 2):
        with Writer(logs / name) as writer:
            writer.add_hparams({"rate": rate, "model": "mlp"}, {})
            writer.add_scalar_series("train/loss", height + np.arange(101) / 128)
            if name != "t3":
                writer.add_scalar("val/top", height, 0)

    with Writer(logs / "t2") as writer:
        for step in range(10):
            writer.add_histogram("weights", np.linspace(-step, step, 1001), step)
            writer.add_image("picture", np.ones((3, 5, 10 + step)), step)
        writer.add_video("clip", np.ones((1, 2, 3, 4, 7)))
        writer.add_audio("tone", np.zeros(4000), sample_rate=8000)
        writer.add_text("note", "\nfirst\n\tsecond")
        writer.add_graph([Node("x")])
        writer.add_pr_curve("recall", [1], [0.5])
        writer.add_embedding([[1, 2]])
    return report(logs, "--media", 3)


@pytest.fixture(scope="module")
def chromium():
    executable = find("chromium")
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=executable, args=flags)


@pytest.fixture
def visit(chromium):
    """Open a page. Afterwards, none may have fetched anything or had a complaint."""
    pages = []
    trouble = []

    def visit(path, width=1400, **options):
        page = chromium.new_page(viewport=dict(width=width, height=900), **options)
        page.route(re.compile("^(?!file:|data:)"), lambda route: route.abort())
        own = (path.as_uri(), "data:")
        page.on("request", lambda r: r.url.startswith(own) or trouble.append(r.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.goto(path.as_uri())
        pages.append(page)
        return page

    yield visit
    for page in pages:
        page.close()
    assert trouble == []


def card(page, tag):
    caption = page.locator("figcaption").get_by_text(tag, exact=True)
    return page.locator("figure.card", has=caption)


def rows(page):
    return [name.strip() for name in page.locator("tbody th:visible").all_inner_texts()]


def hover(page, tag, x, y):
    """Point at fractions of a chart's axes; return the bold line of the tip."""
    axes = card(page, tag).locator(".axes")
    axes.evaluate("axes => axes.scrollIntoView({block: 'center'})")
    page.evaluate("new Promise(done => requestAnimationFrame(done))")
    box = axes.bounding_box()
    page.mouse.move(box["x"] + x * box["width"], box["y"] + (1 - y) * box["height"])
    expect(page.locator("#tip")).to_be_visible()
    return page.locator("#tip .near").all_text_contents()


def test_hover_gives_the_logged_value(visit, sweep):
    page = visit(sweep)  # its axis runs from 1 to 4
    assert hover(page, "train/loss", 0.5, 0.46) == ["t3", "step 50", "2.390625"]
    assert hover(page, "train/loss", 0.25, 0.06) == ["t10", "step 25", "1.195312"]


def test_hover_gives_the_logged_value_under_smoothing_and_past_gaps(visit, tmp_path):
    numbers = [1, math.nan, 9, math.nan, 2, 7, 3]
    events = [scalar(2**60 + 10**12 * i, value=n) for i, n in enumerate(numbers)]
    write_run(tmp_path / "logs", *events)
    page = visit(report(tmp_path / "logs", "--smooth", 0.9))
    assert hover(page, "a", 5 / 6, 0.5) == ["logs", f"step {events[5].step}", "7"]


def test_hiding_a_run_hides_it_everywhere(visit, sweep):
    page = visit(sweep)
    page.get_by_label("t2").uncheck()
    assert rows(page) == ["t3", "t10"]
    expect(card(page, "train/loss").locator(".drawn:visible")).to_have_count(2)
    expect(page.locator("img:visible")).to_have_count(0)
    assert hover(page, "train/loss", 0.5, 0.9)[0] == "t3"

    page.get_by_role("button", name="all").click()
    assert rows(page) == ["t2", "t3", "t10"]


def test_sorting_keeps_missing_values_last(visit, sweep):
    page = visit(sweep)
    for heading, order in [
        ("train/loss", "t10 t3 t2"),
        ("val/top", "t10 t2 t3"),
        ("val/top", "t2 t10 t3"),
        ("rate", "t2 t3 t10"),
        ("rate", "t10 t3 t2"),
        ("run", "t2 t3 t10"),
    ]:
        page.locator("thead th", has_text=heading).click()
        assert rows(page) == order.split()


def test_a_table_says_when_it_is_wider_than_the_window(visit, sweep):
    page = visit(sweep, width=280)
    expect(page.get_by_text("Scroll sideways")).to_be_visible()
    page.set_viewport_size(dict(width=1400, height=900))
    expect(page.get_by_text("Scroll sideways")).to_be_hidden()


def test_readable_with_scripts_off(visit, sweep):
    page = visit(sweep, java_script_enabled=False)
    assert rows(page) == ["t2", "t3", "t10"]
    expect(page.locator(".shared")).to_have_text("model = mlp")
    expect(card(page, "train/loss").locator(".drawn:visible")).to_have_count(3)
    expect(card(page, "train/loss").locator(".legend")).to_contain_text("t2 3.781")
    expect(page.locator("img:visible")).to_have_count(4)
    expect(page.locator("input:visible, button:visible")).to_have_count(0)


def test_a_run_has_one_colour_throughout(visit, sweep):
    page = visit(sweep)
    colours = [
        page.evaluate(
            """run => [...new Set([
                ...[...document.querySelectorAll(`${run} path:not(.band)`)]
                    .map(path => getComputedStyle(path).stroke),
                ...[...document.querySelectorAll(`${run} i`)]
                    .map(stroke => getComputedStyle(stroke).borderTopColor)])]""",
            f'[data-run="{number}"]',
        )
        for number in range(3)
    ]
    assert [len(each) for each in colours] == [1, 1, 1]
    assert len({each[0] for each in colours}) == 3


def test_media_and_what_only_tensorboard_shows(visit, sweep):
    page = visit(sweep)
    widths = "images => images.map(image => image.naturalWidth)"
    assert card(page, "picture").locator("img").evaluate_all(widths) == [10, 15, 19]
    assert card(page, "clip").locator("img").evaluate_all(widths) == [7]
    expect(page.locator("audio")).to_have_js_property("duration", 0.5)
    assert page.locator("pre").text_content() == "\nfirst\n\tsecond"
    expect(card(page, "weights").locator(".band")).to_have_count(4)
    assert page.locator("h3").all_inner_texts()[1:] == ["train/", "val/"]
    assert page.locator(".card li").all_inner_texts() == [
        "Embeddings, in runs: t2",
        "Graphs, in runs: t2",
        "PR curves: recall",
    ]


def test_tensorflows_tensors_show(visit, tmp_path):
    run("report", DATA / "tensorflow", "-o", tmp_path / "new" / "page.html")
    page = visit(tmp_path / "new" / "page.html")
    assert card(page, "picture").locator("img").evaluate("image => image.naturalWidth")
    expect(card(page, "note").locator("pre")).to_have_text("héllo")
    expect(card(page, "weights").locator(".band")).to_have_count(4)


def test_hostile_text_stays_text(visit, tmp_path):
    logs = tmp_path / "<b>&logs"
    for number in 1, 2:
        with Writer(logs / f'<img src=x>"\x1b{number}') as writer:
            writer.add_hparams({MARKUP: MARKUP + str(number), "<i>": MARKUP}, {})
            for tag in MARKUP, *HOSTILE:
                writer.add_scalar(tag, number)
            writer.add_text(MARKUP, MARKUP + "\x1b")
            writer.add_image(MARKUP + "i", [[0]])
            writer.add_histogram(MARKUP + "h", [0])
            writer.add_pr_curve(MARKUP + "p", [1], [0.5])

    page = visit(report(logs))
    assert hover(page, MARKUP, 0.5, 0.01)[0] == r'<img src=x>"\x1b1'
    assert page.title() == "<b>&logs" and page.evaluate("window.broken") is None
    assert page.locator("script").count() == 1 and page.locator("img").count() == 2
    assert page.locator("pre").first.text_content() == MARKUP + r"\x1b"
    assert page.locator("tbody td").first.text_content() == MARKUP + "1"
    assert page.locator(".shared").text_content() == f"<i> = {MARKUP}"
    assert page.locator("img").first.get_attribute("alt") == f"{MARKUP}i, step 0"
    expect(card(page, r"\x1b[2J\x9b\u202e")).to_be_visible()


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    logs = tmp_path_factory.mktemp("report") / "awkward"
    with Writer(logs / ("a_long_name" * 15)) as writer:
        writer.add_hparams({"x" * 200: "y" * 200}, {})
        spike = np.zeros(200_000)
        spike[150_001] = 50
        writer.add_scalar_series("spike", spike)
        writer.add_scalar("one point", 3)
        for step in range(20):
            writer.add_scalar("constant", 3, step)
            writer.add_scalar("nan", math.nan, step)
            writer.add_scalar("huge", 1e300 * step, step, **EXACT)
            writer.add_scalar("signs", step - 10, step)
            writer.add_scalar("t" * 300, 1 + step * 1e-9, 10**9 + step, **EXACT)
    write_run(logs / "empty")
    return logs


def test_awkward_curves_draw_sensibly(visit, awkward):
    page = visit(report(awkward))
    assert hover(page, "spike", 0.75, 0.99)[1:] == ["step 150001", "50"]
    assert hover(page, "one point", 0.5, 0.5)[1:] == ["step 0", "3"]
    assert hover(page, "constant", 0.5, 0.5)[1:] == ["step 10", "3"]
    assert hover(page, "huge", 0.5, 0.5)[1:] == ["step 10", "1e+301"]
    expect(card(page, "one point").locator(".dots")).to_have_count(1)
    expect(card(page, "nan").locator("path")).to_have_count(0)
    expect(card(page, "nan")).to_contain_text("20 points not drawn")


def test_log_leaves_out_zero_and_negative_values(visit, awkward):
    page = visit(report(awkward, "--log"))
    signs = card(page, "signs")
    assert signs.locator("text.y").all_text_contents() == ["1", "2", "5", "10"]
    expect(signs).to_contain_text("11 points not drawn")
    assert hover(page, "signs", 0.01, 0.01)[1:] == ["step 11", "1"]


@pytest.mark.parametrize("width", [360, 720, 1400])
def test_no_label_overlaps_or_is_cut_off(visit, awkward, width):
    page = visit(report(awkward), width)
    assert page.evaluate("document.documentElement.scrollWidth") == width

    cards = page.locator("figure.card").evaluate_all(
        """cards => cards.map(card => [card, ...card.querySelectorAll("text")]
            .map(item => item.getBoundingClientRect())
            .map(box => [box.left, box.top, box.right, box.bottom]))"""
    )
    assert len(cards) == 7
    for frame, *labels in cards:
        assert all(frame[0] <= box[0] and box[2] <= frame[2] for box in labels)
        for a, b in itertools.combinations(labels, 2):
            assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]


def test_dark_mode(visit, sweep):
    def brightness(scheme, name):
        page = visit(sweep, color_scheme=scheme)
        colour = page.evaluate(f"getComputedStyle(document.body).{name}")
        return sum(map(int, re.findall(r"\d+", colour))) / 3

    assert (
        brightness("dark", "backgroundColor") < 40 < 200 < brightness("dark", "color")
    )
    assert brightness("light", "backgroundColor") > 200


def test_damage_is_named_on_the_page_without_the_path_above(tmp_path):
    path = write_run(tmp_path / "logs", scalar(1))
    path.write_bytes(path.read_bytes() + bytes(20))
    page = report(tmp_path / "logs", status=1).read_text()
    assert f"logs/{path.name}: offset" in page and str(tmp_path) not in page


def test_an_event_file_is_never_overwritten(tmp_path):
    path = write_run(tmp_path, scalar(1))
    before = path.read_bytes()
    assert "event files" in run("report", tmp_path, "-o", path, status=2)[1][0]
    assert path.read_bytes() == before


def test_groups_have_a_mean_and_a_band_and_are_ranked_by_their_best(visit, tmp_path):
    for name, height in ("a1", 1), ("a2", 3), ("b1", 4), ("b2", 4):
        events = [scalar(step, value=height - (step == 1)) for step in range(3)]
        write_run(tmp_path / "logs" / name, *events)
    options = "--group-names ^(.) --best a --descending".split()
    page = visit(report(tmp_path / "logs", *options))
    assert rows(page) == ["b", "a"]
    cells = page.locator("tbody tr").last.locator("td").all_inner_texts()
    assert cells[:3] == ["2", "0 ±0", "2 ±1.4"]
    expect(card(page, "a").locator(".band")).to_have_count(2)
    assert hover(page, "a", 0.5, 0.01) == ["a", "step 1", "1"]


def test_the_page_says_what_diverged_and_what_a_resume_hid(visit, tmp_path):
    logs = tmp_path / "logs"
    write_run(logs / "<i>", scalar(0), scalar(1, value=1e6))
    write_run(logs / "b", scalar(0), scalar(1), scalar(9), start(2))
    page = visit(report(logs))
    assert card(page, "a").locator("text.y").all_text_contents()[-1] == "1.0"
    expect(card(page, "a")).to_contain_text("off the chart: <i> to 1000000")
    expect(page.locator(".sweep")).to_contain_text("hide 1 of 5 points: 1 in b")


def test_every_image_of_a_step_is_shown(writer, visit, tmp_path):
    for number in range(6):
        writer.add_image("image", [[0]], number // 3, dataformats="HW")
    expect(visit(report(tmp_path, "--media", 1)).locator("img")).to_have_count(3)
