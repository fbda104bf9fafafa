"""Time the report's page in Chromium, beside TensorBoard's or an earlier commit's.

    .venv/bin/python tests/bench/report.py [--against COMMIT] [word of a row ...]

Both show the same logs in a window of 1440 by 1000, and each time is a median. A time
ends at the frame after the one that paints the change.
"""

import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import measuring
import numpy as np
from measuring import DEFINE_PEAK, ROOT, python, show, table
from playwright.sync_api import TimeoutError as TooSlow
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(ROOT))
sys.path.insert(0, str(ROOT / "tests" / "support"))
from tbserve import serve

from tfevents_lite import Writer

TAGS = [f"train/metric_{index}" for index in range(50)]
STEPS = 5000
PATIENCE = 60  # seconds

MAKE = """
import contextlib, os, sys, time, proto_wire
start = time.perf_counter()
with contextlib.redirect_stdout(open(os.devnull, "w")):
    assert proto_wire.main(["report", sys.argv[1], "-o", sys.argv[2]]) == 0
print(time.perf_counter() - start, peak_bytes())
"""

# What is drawn, as text that changes with it; empty until there is a chart.
OUR_CURVES = """[...document.querySelectorAll(".chart")]
    .filter(chart => chart.querySelector("canvas").width)
    .map(chart => chart.querySelector(".legend").textContent).join()"""
THEIR_CURVES = """[...document.querySelectorAll("line-chart svg > path")]
    .map(path => path.style.display || "drawn").join()"""

# Notes the time of each change of the curves, from the last click or else the start.
WATCH = """
let [before, since] = ["", 0];
window.times = [];
addEventListener("click", event => (since = event.timeStamp), {capture: true});
(function look() {
    const now = %s;
    const note = () => times.push(performance.now() - since);
    if (now !== before) requestAnimationFrame(note);
    before = now;
    requestAnimationFrame(look);
})();
"""


def write_sweep(folder, runs):
    """Noisy curves that fall. No two are alike, as the page would store those once."""
    random = np.random.default_rng(0)
    for run in range(runs):
        rates = random.uniform(1, 5, len(TAGS)) / STEPS
        trends = 0.1 + np.exp(-np.outer(np.arange(STEPS), rates))
        rows = trends * random.lognormal(0, 0.1, trends.shape)
        with Writer(folder / f"run{run}") as writer:
            writer.add_hparams({"rate": run // 4, "seed": run % 4}, {})
            for step, row in enumerate(rows.tolist()):
                writer.add_metrics(dict(zip(TAGS, row)), step)


def settled(page):
    """Wait until the curves have changed and come to rest; return those times."""
    deadline = time.monotonic() + PATIENCE
    before = count = 0
    while not count or count != before:
        if time.monotonic() > deadline:
            raise TooSlow("the curves do not come to rest")
        time.sleep(0.7)
        before, count = count, page.evaluate("times.length")
    return [each / 1000 for each in page.evaluate("times.splice(0)")]


def visit(browser, url, curves, boxes, first_chart, rounds):
    """Return the seconds to the first chart, and to redraw after hiding a run."""
    firsts = []
    for round in range(rounds):
        page = browser.new_page(viewport=dict(width=1440, height=1000))
        page.set_default_timeout(1000 * PATIENCE)
        page.add_init_script(WATCH % curves)
        page.goto(url)
        firsts.append(settled(page)[0])
        if round < rounds - 1:
            page.close()

    page.locator(first_chart).first.evaluate("chart => chart.scrollIntoView()")
    time.sleep(1)
    redraws = []
    for run in range(rounds):
        page.evaluate("times.length = 0")
        page.locator(boxes).nth(run).click()
        redraws.append(settled(page)[-1])
    page.close()
    return statistics.median(firsts), statistics.median(redraws)


def tensorboard(browser, logs, rounds):
    start = time.perf_counter()
    with serve(logs, reload_interval=0, timeout=10 * PATIENCE) as server:
        loading = time.perf_counter() - start
        # Its curves are then elements that can be watched, and need no GPU.
        url = f"{server.url}/?forceSVG=true#timeseries"
        boxes = "runs-data-table tb-data-table-content-row input[type=checkbox]"
        try:
            times = visit(browser, url, THEIR_CURVES, boxes, "scalar-card", rounds)
        except TooSlow:
            return show(loading), *[f"over {PATIENCE} s"] * 2
    return show(loading), *map(show, times)


def our_page(browser, logs, modules):
    """Return its bytes, the time and memory to make it, and the times of a visit."""
    page = modules / "report.html"
    making, peak = python(DEFINE_PEAK + MAKE, modules, logs, page)
    first, redraw = visit(
        browser, page.as_uri(), OUR_CURVES, ".runs input", ".folds", 5
    )
    return page.stat().st_size, making, peak, first, redraw


def beside_tensorboard(browser, scratch, rounds):
    modules = measuring.check_out(scratch / "now")
    size, making, peak, *ours = our_page(browser, scratch / "logs", modules)
    loading, *theirs = tensorboard(browser, scratch / "logs", rounds)
    return [
        f"{size / 1e6:.1f} MB",
        f"{show(making)} and {peak / 1e6:.0f} MB ({loading})",
        *(f"{show(our)} ({their})" for our, their in zip(ours, theirs)),
    ]


def beside_commit(browser, scratch, rounds, commit):
    now = measuring.check_out(scratch / "now")
    then = measuring.check_out(scratch / "then", commit)
    turns = [
        [our_page(browser, scratch / "logs", modules) for modules in (now, then)]
        for _ in range(rounds)
    ]
    size, making, _, first, redraw = np.median(turns, axis=0).T
    return [
        "{:,.0f} kB ({:,.0f} kB)".format(*size / 1000),
        *(f"{show(ours)} ({show(theirs)})" for ours, theirs in (making, first, redraw)),
    ]


def measure(browser, commit, runs, rounds):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        write_sweep(scratch / "logs", runs)
        if commit:
            return beside_commit(browser, scratch, rounds, commit)
        return beside_tensorboard(browser, scratch, rounds)


def main():
    args = measuring.arguments(__doc__, can_compare=True)
    shape = f"{len(TAGS)} tags × {STEPS:,} steps"
    rows = {f"20 runs × {shape}": (20, 3), f"200 runs × {shape}": (200, 1)}
    header = ["Logs", "Page", "Making it", "First chart", "Hiding a run"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--disable-background-networking", "--disable-component-update"],
        )
        print(f"Chromium {browser.version}, headless and without a GPU")
        print(f"In brackets: {args.against or 'TensorBoard, which loads the logs'}")
        table(
            header, rows, lambda row: measure(browser, args.against, *row), args.words
        )


if __name__ == "__main__":
    main()
