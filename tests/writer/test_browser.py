"""The example's run as a person sees it: some faults arise only in the page."""

import re

import pytest
from interpreters import find
from judges import events
from playwright.sync_api import expect, sync_playwright
from tbserve import serve
from tensorboard.compat.proto.config_pb2 import RunMetadata

pytestmark = pytest.mark.slow

TOP_OF_THE_SCALE = "rgb(251, 106, 74)"


@pytest.fixture(scope="module")
def browser(example):
    chromium = find("chromium")
    with serve(example[0]) as tb, sync_playwright() as playwright:
        expect.set_options(timeout=60_000)
        yield playwright.chromium.launch(executable_path=chromium), tb.url


@pytest.fixture
def visit(browser):
    page, url = browser[0].new_page(viewport={"width": 1400, "height": 900}), browser[1]
    page.route(lambda address: not address.startswith(url), lambda route: route.abort())
    yield lambda dashboard: page.goto(f"{url}/#{dashboard}") and page
    page.close()


def test_the_picture_of_the_fit_is_drawn(visit):
    image = visit("images").locator("tf-image-loader img")
    expect(image).to_have_js_property("naturalWidth", 240)


def test_the_graph_is_coloured_by_time_and_by_memory(visit, example):
    (data,) = filter(
        None, (e.tagged_run_metadata.run_metadata for e in events(example[0] / "lj"))
    )
    stats = RunMetadata.FromString(data).step_stats.dev_stats[0].node_stats
    assert all(
        node.all_end_rel_micros > 0 and node.memory[0].total_bytes > 0 for node in stats
    )
    page = visit("graphs")

    def box(name):
        return page.locator(
            f'g.node[data-name="{name}"] > g.nodeshape .nodecolortarget'
        ).first

    expect(box("network")).to_be_visible()
    page.locator("tf-graph-controls paper-dropdown-menu").nth(1).click()
    page.locator("paper-item", has_text="forward pass").click()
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
            ["input", "network"],
            key=lambda scope: sum(
                figure(n) for n in stats if n.node_name.startswith(scope)
            ),
        )
        expect(box(heavy)).to_have_css("fill", TOP_OF_THE_SCALE)
        expect(box(light)).not_to_have_css("fill", TOP_OF_THE_SCALE)
