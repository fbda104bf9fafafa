"""Runs as a person sees them in TensorBoard: some faults arise only in the page."""

import contextlib
import re

import numpy as np
import pytest
from interpreters import find
from judges import events
from playwright.sync_api import expect, sync_playwright
from tbserve import serve
from tensorboard.compat.proto.config_pb2 import RunMetadata

pytestmark = pytest.mark.slow

TOP_OF_THE_SCALE = "rgb(251, 106, 74)"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        expect.set_options(timeout=60_000)
        yield playwright.chromium.launch(executable_path=find("chromium"))


@pytest.fixture
def visit(browser):
    """Serve a folder, and return the page of one of its dashboards."""
    with contextlib.ExitStack() as stack:

        def visit(folder, dashboard):
            url = stack.enter_context(serve(folder)).url
            page = browser.new_page(viewport={"width": 1400, "height": 900})
            stack.callback(page.close)
            page.route(lambda to: not to.startswith(url), lambda route: route.abort())
            page.goto(f"{url}/#{dashboard}")
            return page

        yield visit


def test_the_picture_of_the_fit_is_drawn(visit, example):
    image = visit(example[0], "images").locator("tf-image-loader img")
    expect(image).to_have_js_property("naturalWidth", 240)


def check_colours(page, folder, tag, scopes):
    """Of these scopes, the one with the most time, or memory, tops the scale."""
    logged = {event.tagged_run_metadata.run_metadata for event in events(folder)}
    (data,) = logged - {b""}  # a job that starts over logs its set-up twice
    stats = RunMetadata.FromString(data).step_stats.dev_stats[0].node_stats

    def box(name):
        return page.locator(
            f'g.node[data-name="{name}"] > g.nodeshape .nodecolortarget'
        ).first

    expect(box(scopes[1])).to_be_visible()
    page.locator("tf-graph-controls paper-dropdown-menu").nth(1).click()
    page.locator("paper-item", has_text=tag).click()
    for colouring, unit, figure in [
        ("compute-time", "[µm]s", lambda node: node.all_end_rel_micros),
        ("memory", "B", lambda node: node.memory[0].total_bytes),
    ]:
        button = page.locator(f"#{colouring}-radio-button")
        expect(button).to_have_attribute("aria-disabled", "false")
        button.click()
        expect(page.locator("tf-graph-controls .domainEnd")).to_contain_text(
            re.compile(unit)
        )
        light, heavy = sorted(
            scopes,
            key=lambda scope: sum(
                figure(n) for n in stats if n.node_name.startswith(scope)
            ),
        )
        expect(box(heavy)).to_have_css("fill", TOP_OF_THE_SCALE)
        expect(box(light)).not_to_have_css("fill", TOP_OF_THE_SCALE)
    return stats


def test_the_graph_is_coloured_by_time_and_by_memory(visit, example):
    page = visit(example[0], "graphs")
    stats = check_colours(page, example[0] / "lj", "forward pass", ["input", "network"])
    assert all(
        node.all_end_rel_micros > 0 and node.memory[0].total_bytes > 0 for node in stats
    )


def test_a_profiled_llama_is_drawn_and_coloured(visit, writer, tmp_path):
    pytest.importorskip("transformers", reason="transformers is not installed")
    from models import transformer

    model, inputs = transformer("LlamaForCausalLM")
    writer.add_graph(model, kwargs=inputs, profile=True)
    page = visit(tmp_path, "graphs")
    check_colours(page, tmp_path, "forward", ["input", "LlamaForCausalLM"])


def test_the_projector_shows_a_binary_embedding(visit, writer, tmp_path):
    points = np.random.default_rng(0).normal(size=(321, 17))
    writer.add_embedding(points, range(321), binary=True)
    assert list(tmp_path.rglob("tensors.bytes"))
    page = visit(tmp_path, "projector")
    projector = page.frame_locator("iframe").frame_locator("iframe")
    expect(projector.locator(".numDataPoints")).to_have_text("321")
    expect(projector.locator(".dim")).to_have_text("17")
