"""The report's histograms, PR curves, images, audio, text and profiles."""

import io

import numpy as np
import pytest
from judges import DATA
from pages import (
    PHONE,
    card,
    chromium_only,
    hover,
    legend,
    log_curve,
    painted,
    place,
    press,
    report,
    settle,
    strong_pixels,
    ticks,
    wait_until,
)
from PIL import Image
from playwright.sync_api import expect
from shell import run
from tensorboard.compat.proto.config_pb2 import RunMetadata
from tensorboard.compat.proto.event_pb2 import Event

from proto_wire import _COLOURS
from tfevents_lite import Node, Writer

slow = pytest.mark.slow


def widths(figure):
    wait_until(figure.page, "[...document.images].every(each => each.complete)")
    return figure.locator("img").evaluate_all("all => all.map(x => x.naturalWidth)")


def boxes(figure):
    """Return where the images are, once they have been sized."""
    widths(figure)
    settle(figure.page)
    return [each.bounding_box() for each in figure.locator("img:visible").all()]


def step_of(figure):
    return figure.locator("output").text_content()


def test_media_and_what_only_tensorboard_shows(visit, small):
    page = visit(small)
    picture = card(page, "picture")
    expect(picture).to_contain_text("3 of 10 steps")
    for width in 19, 15, 10:
        assert widths(picture) == [width]
        press(picture, "Step before")
    assert widths(card(page, "clip")) == [7]
    player = card(page, "tone").get_by_label("tone, t2, step 0")
    expect(player).to_have_js_property("duration", 0.5)
    text = card(page, "note/text_summary").locator("pre")
    assert text.text_content() == "\nfirst\n\tsecond"
    assert page.locator(".card li").all_inner_texts() == [
        "Embeddings, in runs: t2",
        "Graphs, in runs: t2",
    ]


@slow
def test_tensorflows_tensors_show(visit, tmp_path):
    run("report", DATA / "tensorflow", "-o", tmp_path / "new" / "page.html")
    page = visit(tmp_path / "new" / "page.html")
    assert all(widths(card(page, "picture"))) and widths(card(page, "picture"))
    expect(card(page, "note").locator(".prose")).to_have_text("héllo")
    assert painted(card(page, "weights")).any()


@slow
def test_one_histogram_tag_has_one_pair_of_axes(visit, tmp_path):
    for name, size, steps in ("narrow", 1, 10), ("wide", 10, 20):
        with Writer(tmp_path / "logs" / name) as writer:
            for step in range(steps + 1):
                values = np.linspace(-size, size, 2001)
                writer.add_histogram("w", values, step, bins=50)
    chart = card(visit(report(tmp_path / "logs")), "w")
    assert legend(chart) == ["narrow", "wide"] and step_of(chart) == "step 10"
    assert (ticks(chart, "y")[0], ticks(chart, "y")[-1]) == (-10, 10)

    _, rows = hover(chart, 0.25, 0.5)
    extremes = {name: (low, high) for name, low, _, high in rows}
    assert extremes == {"narrow": ("-1", "1"), "wide": ("-10", "10")}
    _, rows = hover(chart, 0.5, 0.5, chart=1)
    assert [float(density) for _, density in rows] == pytest.approx([0.5, 0.05], 0.03)


@slow
@pytest.mark.parametrize("count", [200, 2000])
def test_a_few_wide_histograms_show_among_many(visit, tmp_path, count):
    wide = [count // 4 + 1, count // 2 + 2, count - 13]
    with Writer(tmp_path / "logs") as writer:
        for step in range(count):
            size = 100 if step in wide else 1
            writer.add_histogram("w", [-size, 0, size], step, bins=4)
    page = visit(report(tmp_path / "logs"))
    chart = card(page, "w")
    assert max(ticks(chart, "y")) == 100 and max(ticks(chart, "x", chart=1)) == 1
    assert ("of 2,000 histograms" in chart.text_content()) == (count == 2000)

    top = strong_pixels(chart, _COLOURS[0])[15]
    assert np.count_nonzero(np.diff(top.astype(int)) == 1) == 3
    for step in wide:
        page.mouse.click(*place(chart, step / (count - 1), 0.96))
        assert step_of(chart) == f"step {step:,}"
        assert max(ticks(chart, "x", chart=1)) == 100


@slow
@pytest.mark.parametrize("options", [[], ["--media", 1]])
def test_every_entry_of_a_step_shows(visit, tmp_path, options):
    with Writer(tmp_path / "logs") as writer:
        for number in range(1, 5):
            writer.add_image("i", np.ones((3, 2, number)), 7)
        for word in "one", "two", "three":
            writer.add_text("t", word, 7)
    page = visit(report(tmp_path / "logs", *options))
    assert widths(card(page, "i")) == [1, 2, 3, 4]
    texts = card(page, "t/text_summary").locator(".prose")
    expect(texts).to_have_text(["one", "two", "three"])


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    """An image is as wide as its step is high."""
    logs = tmp_path_factory.mktemp("report") / "uneven"
    for name, last in ("long", 30), ("short", 12):
        with Writer(logs / name) as writer:
            for step in range(1, last + 1):
                writer.add_image("i", np.zeros((4, 8, step)), step)
            writer.add_audio("tone", np.zeros(80_000), sample_rate=8000)
    return report(logs)


@slow
def test_runs_of_different_length_show_the_same_step_together(visit, uneven):
    page = visit(uneven)
    images = card(page, "i")
    assert widths(images) == [12, 12]
    long, short = (each.bounding_box() for each in images.locator("img").all())
    caption = images.get_by_text("long").bounding_box()
    assert caption["y"] + caption["height"] <= long["y"] == short["y"]

    images.get_by_role("slider").focus()
    page.keyboard.press("Home")
    for step in range(1, 31):
        assert widths(images) == [step, min(step, 12)]
        page.keyboard.press("ArrowRight")
    expect(images.locator(".step")).to_have_text(["step 30", "step 12"])


@slow
def test_runs_that_share_no_step_show_together_each_with_its_own(visit, tmp_path):
    for name, steps in ("a", [100, 200]), ("b", [150, 250]):
        with Writer(tmp_path / "logs" / name) as writer:
            for step in steps:
                writer.add_image("i", np.zeros((3, 200, step)), step)
                writer.add_histogram("h", np.linspace(0, step, 99), step)
                writer.add_pr_curve("p", [0, 1], [0.2, 0.7], step)
    page = visit(report(tmp_path / "logs"))
    images = card(page, "i")
    for steps in [200, 250], [200, 150], [100, 150], [100, 150]:
        assert widths(images) == steps
        expect(images.locator(".step")).to_have_text([f"step {n}" for n in steps])
        press(images, "Step before")
    expect(images.locator(".step.other")).to_have_text("step 150")

    for tag, chart in ("h", 1), ("p", 0):
        expect(card(page, tag)).to_contain_text("At another step: a at 200")
        assert len(hover(card(page, tag), 0.5, 0.5, chart)[1]) == 2


@slow
@pytest.mark.parametrize("touch", ["click", pytest.param("tap", marks=chromium_only)])
def test_an_image_enlarges(visit, uneven, touch):
    page = visit(uneven, has_touch=True)
    image = card(page, "i").locator("img").first
    width = image.bounding_box()["width"]
    getattr(image, touch)()
    large = page.get_by_role("dialog")
    (alone,) = boxes(large)
    assert alone["width"] > 3 * width
    getattr(large.get_by_text("All images"), touch)()
    assert len(boxes(large)) == 2
    getattr(large.get_by_text("Close"), touch)()
    expect(large).to_have_count(0)


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    """Chequered images of awkward sizes."""
    logs = tmp_path_factory.mktemp("report") / "shapes"
    sizes = dict(tiny=(2, 2), tall=(600, 40), wide=(100, 900), medium=(200, 200))
    with Writer(logs) as writer:
        for tag, size in sizes.items():
            writer.add_image(tag, np.indices(size).sum(axis=0) % 2.0, dataformats="HW")
        for _ in range(6):
            writer.add_image("several", np.zeros((3, 28, 28)), 0)
        for step, height in (1, 900), (999, 4), (1_000_000, 50):
            writer.add_image("changing", np.zeros((3, height, 60)), step)
            writer.add_text("story", "line\n\n" * height, step)
    return report(logs)


SCREENS = [
    pytest.param(dict(width=1400), "click", id="desktop"),
    pytest.param(dict(width=390), "click", id="narrow"),
    pytest.param(PHONE, "tap", marks=chromium_only, id="phone"),
]


@slow
@pytest.mark.parametrize("screen, touch", SCREENS)
def test_an_enlarged_image_fills_the_screen_with_sharp_pixels(
    visit, shapes, screen, touch
):
    page = visit(shapes, **screen)
    large = page.get_by_role("dialog")
    for tag, ratio in dict(tiny=1, tall=1 / 15, wide=9, medium=1).items():
        assert boxes(card(page, tag))[0]["height"] < 900
        getattr(card(page, tag).locator("img"), touch)()
        (box,) = boxes(large)
        assert box["width"] / box["height"] == pytest.approx(ratio, 0.02)
        assert box["width"] > 0.95 * screen["width"] or box["height"] > 0.85 * 900
        expect(large.locator("img")).to_be_in_viewport(ratio=0.999)
        if tag != "tall" and box["width"] > 1.5 * widths(large)[0]:
            shot = Image.open(io.BytesIO(page.screenshot(clip=box))).convert("L")
            assert set(np.asarray(shot)[3:-3, 3:-3].flat) == {0, 255}

        getattr(large.locator("img"), touch)()
        assert boxes(large)[0]["width"] >= 1.99 * box["width"]
        getattr(large.get_by_text("Close"), touch)()

    getattr(card(page, "several").get_by_text("Enlarge"), touch)()
    area = sum(box["width"] * box["height"] for box in boxes(large))
    assert area > 0.6 * screen["width"] * 900
    for image in large.locator("img").all():
        expect(image).to_be_in_viewport(ratio=0.999)


@slow
@pytest.mark.parametrize("width", [1400, 390])
@pytest.mark.parametrize("tag", ["changing", "story/text_summary"])
def test_a_dialogs_buttons_stay_under_the_pointer(visit, shapes, tag, width):
    page = visit(shapes, width=width)
    press(card(page, tag), "Enlarge")
    large = page.get_by_role("dialog")
    places = []
    for _ in range(3):
        boxes(large)
        buttons = large.get_by_role("button").all()
        places.append([each.bounding_box() for each in buttons])
        press(large, "Step before")
    assert step_of(large) == "step 1" and places[0] == places[1] == places[2]


@slow
def test_without_scripts_a_phone_has_readable_images(visit, shapes):
    page = visit(shapes, width=390, java_script_enabled=False)
    for tag in "tiny", "medium", "wide", "tall":
        image = page.get_by_alt_text(f"{tag}, shapes")
        assert image.bounding_box()["width"] >= 150
        fit = image.evaluate("image => getComputedStyle(image).objectFit")
        assert fit == "contain"  # so none is distorted
    assert page.get_by_alt_text("tiny").bounding_box()["height"] >= 150


@slow
def test_black_ink_shows_on_a_transparent_image_in_dark_mode(visit, uneven):
    image = card(visit(uneven, color_scheme="dark"), "i").locator("img").first
    pixels = np.asarray(Image.open(io.BytesIO(image.screenshot())).convert("L"))
    assert pixels[3:-3, 3:-3].min() > 150


@slow
def test_one_clip_plays_at_a_time(visit, uneven):
    page = visit(uneven)
    first, second = card(page, "tone").locator("audio").all()
    for playing, other in (first, second), (second, first):
        expect(playing).to_have_js_property("duration", 10)
        playing.press("Space")
        expect(playing).to_have_js_property("paused", False)
        expect(other).to_have_js_property("paused", True)


@slow
def test_a_clip_plays_on_while_another_run_is_hidden(visit, uneven):
    page = visit(uneven)
    clip = card(page, "tone").get_by_label("tone, long")
    expect(clip).to_have_js_property("duration", 10)
    clip.evaluate("clip => { clip.loop = true }")  # however slow the machine is
    clip.press("Space")
    expect(clip).to_have_js_property("paused", False)
    for _ in range(2):
        page.get_by_role("checkbox", name="short").click()
        settle(page)
        assert clip.evaluate("clip => [clip.paused, clip.loop]") == [False, True]


@slow
def test_a_far_outlier_leaves_the_rest_its_shape(visit, tmp_path):
    values = np.random.default_rng(0).normal(size=9999)
    with Writer(tmp_path / "logs") as writer:
        writer.add_histogram("w", [*values, 1e6])
    chart = card(visit(report(tmp_path / "logs")), "w")
    assert 2 <= max(ticks(chart, "x", chart=1)) <= 4
    _, [[_, density]] = hover(chart, 0.5, 0.9, chart=1)
    assert float(density) == pytest.approx(0.39, abs=0.04)
    expect(chart).to_contain_text("not in the shape: 0.01% of logs, to 1,000,000")


@slow
def test_histograms_and_pr_curves_name_their_charts_and_axes(visit, small):
    page = visit(small)
    chart = card(page, "weights")
    titles = ["Median and spread by step", "Shape at step 9"]
    expect(chart.get_by_role("heading")).to_have_text(titles)
    expect(chart.locator(".x-name:visible")).to_have_text(["step", "value"])
    expect(chart.locator(".y-name:visible")).to_have_text(["value", "density"])
    press(chart, "Step before")
    expect(chart.get_by_role("heading").last).to_have_text("Shape at step 8")
    expect(card(page, "recall").locator(".axes p")).to_have_text(
        ["recall", "precision"]
    )


@slow
def test_zeros_and_a_perfect_pr_curve_can_be_seen(visit, tmp_path):
    for name, size in ("narrow", 0.001), ("zeros", 0):
        with Writer(tmp_path / "logs" / name) as writer:
            writer.add_histogram("w", np.linspace(-size, size, 500))
            writer.add_pr_curve("pr", [0, 1], [0.5, 0.5] if size else [0, 1])
    page = visit(report(tmp_path / "logs"))
    chart = card(page, "w")
    assert strong_pixels(chart, _COLOURS[1], chart=1).any(axis=1).mean() > 0.8
    expect(chart).to_contain_text("All values are equal: zeros at 0")
    assert strong_pixels(card(page, "pr"), _COLOURS[1]).any(axis=0).mean() > 0.9


@slow
def test_a_run_that_lacks_a_tag_is_named(visit, tmp_path):
    log_curve(tmp_path / "logs" / "bare", "other", [1])
    with Writer(tmp_path / "logs" / "full") as writer:
        writer.add_histogram("h", [1, 2])
        writer.add_pr_curve("p", [0, 1], [0.2, 0.7])
        writer.add_image("i", np.zeros((3, 2, 2)))
        writer.add_text("t", "word")
    page = visit(report(tmp_path / "logs"))
    expect(card(page, "other")).to_contain_text("No data in 1 run: full")
    for tag in "h", "p", "i", "t/text_summary":
        expect(card(page, tag)).to_contain_text("No data in 1 run: bare")
    page.get_by_role("checkbox", name="bare").uncheck()
    expect(card(page, "i")).not_to_contain_text("No data")

    plain = visit(report(tmp_path / "logs"), java_script_enabled=False)
    assert "in 1 run: bare" in plain.locator("[data-kind=images]").text_content()


@slow
@pytest.mark.parametrize("scripts", [True, False], ids=["viewer", "plain"])
def test_text_can_be_seen_as_it_was_typed(visit, tmp_path, scripts):
    text = "2*3*4 = _x_\n  <b>next</b>\n# line"
    with Writer(tmp_path / "logs") as writer:
        writer.add_text("marks", text)
        writer.add_text("words", "which Markdown leaves alone")
    page = visit(report(tmp_path / "logs"), java_script_enabled=scripts)
    assert page.locator("em:visible").all_text_contents() == ["3", "x"]
    assert page.locator("pre:visible").count() == 0
    box = page.locator(":is(button, summary):visible:text('As typed')").bounding_box()
    page.mouse.click(box["x"] + 20, box["y"] + 10)
    assert page.locator("pre:visible").inner_text() == text
    assert page.locator("em:visible").count() == (0 if scripts else 2)


@slow
@pytest.mark.parametrize("scripts", [True, False], ids=["viewer", "plain"])
def test_each_paragraph_runs_in_its_own_direction(visit, tmp_path, scripts):
    with Writer(tmp_path / "logs") as writer:
        writer.add_text("t", "שלום GPU עולם!\n\nHello مرحبا world!\n\n- مرحبا GPU!")
    page = visit(report(tmp_path / "logs"), java_script_enabled=scripts)
    ends_left_of_its_start = """all => all.map(({firstChild: text}) => {
        const [start, end] = [0, text.length - 1].map(at => {
            const range = new Range();
            range.setStart(text, at);
            range.setEnd(text, at + 1);
            return range.getBoundingClientRect().x;
        });
        return end < start;
    })"""
    found = page.locator(".prose p").evaluate_all(ends_left_of_its_start)
    assert found == [True, False, True]


@slow
def test_a_pr_curve_is_a_chart(visit, tmp_path):
    with Writer(tmp_path / "logs") as writer:
        for step, labels in enumerate([[0, 0, 1, 1], [1, 0, 0, 1]]):
            writer.add_pr_curve("pr", labels, [0.1, 0.3, 0.6, 0.9], step, 5)
    page = visit(report(tmp_path / "logs"))
    chart = card(page, "pr")
    assert hover(chart, 0.5, 0.95)[1] == [["logs", "1", "0.5", "0.75"]]
    assert hover(chart, 0.99, 0.5)[1] == [["logs", "0.5", "1", "0"]]
    assert strong_pixels(chart, _COLOURS[0]).any()

    press(chart, "Step before")
    assert hover(chart, 0.99, 0.97)[1] == [["logs", "1", "1", "0.5"]]
    expect(page.get_by_text("TensorBoard")).to_have_count(0)


@slow
def test_markdown_is_formatted(visit, tmp_path):
    text = "# Run\nOn **v2** <b>data</b> [here](x)\n\n- a\n\n|k|v|\n|-|-|\n|1|2|"
    with Writer(tmp_path / "logs") as writer:
        writer.add_text("notes", text)
    notes = card(visit(report(tmp_path / "logs")), "notes/text_summary")
    expect(notes.get_by_role("heading")).to_have_text("Run")
    expect(notes.locator("strong")).to_have_text("v2")
    expect(notes.get_by_role("listitem")).to_have_text("a")
    expect(notes.get_by_role("cell")).to_have_text(["1", "2"])
    expect(notes).to_contain_text("On v2 <b>data</b> [here](x)")


@slow
def test_time_and_memory_are_added_up_by_module(visit, tmp_path):
    costs = {"Net/fc/add": (500, 10), "Net/fc/mul": (1500, 990), "Net/relu": (3000, 0)}
    nodes = [
        dict(node_name=name, all_end_rel_micros=time, memory=[dict(total_bytes=size)])
        for name, (time, size) in costs.items()
    ]
    stats = dict(dev_stats=[dict(device="/device:CPU:0", node_stats=nodes)])
    data = RunMetadata(step_stats=stats).SerializeToString()
    with Writer(tmp_path / "logs") as writer:
        writer.add_graph([Node("x")])
        writer.add_event(Event(tagged_run_metadata=dict(tag="f", run_metadata=data)))

    profile = card(visit(report(tmp_path / "logs")), "f")
    cells = profile.locator(".scope:not(.note):visible > span")
    shown = "All on /device:CPU:0|5 ms|1 kB|Net|5 ms|1 kB|relu|3 ms|0 B|fc|2 ms|1 kB"
    expect(cells).to_have_text(shown.split("|"))
    profile.get_by_text("fc").click()
    expect(cells).to_have_text(f"{shown}|mul|1.5 ms|990 B|add|500 µs|10 B".split("|"))
