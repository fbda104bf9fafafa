"""A live TensorBoard shows each kind of data from the small edition."""

import math
import random

import pytest
from editions import small
from interpreters import find
from judges import pixels, served
from playwright.sync_api import expect, sync_playwright
from tbserve import serve

PICTURE = [[[4 * x, 6 * y, 200] for x in range(60)] for y in range(40)]


def log_a_sweep(folder):
    noise = random.Random(0)
    for rate in 0.25, 0.5:
        with small.Writer(folder / f"rate{rate}") as writer:
            for step in range(20):
                loss = math.exp(-rate * step)
                writer.add_metrics({"loss": loss, "zero": 0}, step)
                writer.add_scalars("error", {"train": loss, "test": loss + 0.1}, step)
                weights = [noise.gauss(step * rate, 1) for _ in range(500)]
                writer.add_histogram("weights", weights, step)
            writer.add_image("sample", PICTURE, dataformats="HWC")
            writer.add_text("about", "A **bold** café")
            config = {"rate": rate, "optimizer": "adam", "warm": rate < 0.5}
            writer.add_hparams(config, {"score": 1 - rate})
    for purge_step, steps, value in (None, range(6), 1), (3, range(3, 5), 2):
        with small.Writer(folder / "resumed", purge_step=purge_step) as writer:
            for step in steps:
                writer.add_scalar("loss", value, step)
                writer.add_scalars("error", {"train": value}, step)


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    log_a_sweep(folder)
    return folder


@pytest.mark.slow
def test_both_loaders_serve_every_kind(logs, fast):
    with serve(logs, fast) as tb:

        def get(route, tag):
            return tb.get_json(f"/data/plugin/{route}", run="rate0.5", tag=tag)

        assert served(tb, "rate0.5", "zero") == [(step, 0) for step in range(20)]
        resumed = [(0, 1), (1, 1), (2, 1), (3, 2), (4, 2)]
        assert served(tb, "resumed", "loss") == resumed
        assert served(tb, "resumed/error_train", "error") == resumed
        _, step, buckets = get("histograms/histograms", "weights")[-1]
        assert (step, sum(count for *_, count in buckets)) == (19, 500)
        (text,) = get("text/text", "about/text_summary")
        assert "A <strong>bold</strong> café" in text["text"]
        (image,) = get("images/images", "sample")
        png = tb.get_bytes(f"/data/plugin/images/individualImage?{image['query']}")
        assert pixels(png).tolist() == PICTURE
        query = {"allowedStatuses": ["STATUS_UNKNOWN"], "sliceSize": 10}
        table = tb.get_json("/data/plugin/hparams/session_groups", query)
    row = table["sessionGroups"][1]
    assert row["hparams"] == {"rate": 0.5, "optimizer": "adam", "warm": False}
    assert {m["name"]["tag"]: m["value"] for m in row["metricValues"]}["score"] == 0.5


@pytest.mark.slow
def test_chromium_draws_the_picture_and_the_table(logs):
    with serve(logs) as tb, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=find("chromium")).new_page()
        page.route(lambda to: not to.startswith(tb.url), lambda route: route.abort())
        page.goto(f"{tb.url}/#images")
        image = page.locator("tf-image-loader img").first
        expect(image).to_have_js_property("naturalWidth", 60, timeout=60_000)
        page.get_by_role("tab", name="hparams").click()
        table = page.locator("tf-hparams-table-view")
        expect(table).to_contain_text("0.75000", timeout=60_000)
        expect(table).to_contain_text("adam")
