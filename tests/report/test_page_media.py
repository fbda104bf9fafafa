"""The report's histograms, PR curves, images, audio, text and profiles."""

import io

import numpy as np
import pytest
from judges import DATA
from pages import (
    card,
    chromium_only,
    hover,
    legend,
    painted,
    place,
    press,
    report,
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
        assert widths(images) == [step] * (2 if step <= 12 else 1)
        page.keyboard.press("ArrowRight")
    press(images, "Go to step 12")
    assert widths(images) == [12, 12]


@slow
@pytest.mark.parametrize("touch", ["click", pytest.param("tap", marks=chromium_only)])
def test_an_image_enlarges(visit, uneven, touch):
    page = visit(uneven, has_touch=True)
    image = card(page, "i").locator("img").first
    width = image.bounding_box()["width"]
    getattr(image, touch)()
    large = page.get_by_role("dialog")
    assert widths(large) == [12, 12]
    assert large.locator("img").first.bounding_box()["width"] > 1.5 * width
    getattr(large.get_by_text("Close"), touch)()
    expect(large).to_have_count(0)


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
