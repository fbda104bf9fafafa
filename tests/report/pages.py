"""Make a report, and use it as a person does."""

import io
import math
import os
import time

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from shell import run

from tfevents_lite import Writer

IN_FIREFOX = os.environ.get("REPORT_BROWSER") == "firefox"
EXACT = dict(new_style=True, double_precision=True)
PHONE = dict(width=390, has_touch=True)

chromium_only = pytest.mark.skipif(
    IN_FIREFOX, reason="Playwright sends Firefox no touch and no double click"
)


def report(logs, *options, status=0):
    path = logs.with_name(logs.name + ".html")
    run("report", logs, "-o", path, *options, status=status)
    return path


def log_curve(folder, tag, numbers, steps=None, **hparams):
    with Writer(folder) as writer:
        if hparams:
            writer.add_hparams(hparams, {})
        for step, number in zip(steps or range(len(numbers)), numbers):
            writer.add_scalar(tag, number, step)


def settle(page):
    """Wait for the frame in which the page notices what is in sight, and the next."""
    page.evaluate(
        """async () => {
            for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame);
        }"""
    )


def wait_until(page, condition):
    """Playwright's own way evaluates a string, which the page's policy forbids."""
    deadline = time.monotonic() + 10
    while not page.evaluate(condition):
        assert time.monotonic() < deadline, condition
        settle(page)


def card(page, tag):
    """Scroll to a tag's card, which is then drawn."""
    found = page.locator("main").get_by_role("figure", name=tag, exact=True)
    found.evaluate("card => card.scrollIntoView({block: 'center'})")
    settle(page)
    return found


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def table(page):
    """Return the overview's rows in order, by name; each has its cells by heading."""
    page.evaluate("scrollTo(0, 0)")
    settle(page)
    headings = page.locator(".scroll thead button > span").all_text_contents()
    cells = page.locator(".scroll tbody tr").evaluate_all(
        """rows => rows.map(row => [...row.cells].map(
            cell => (cell.querySelector(".run") ?? cell).textContent))"""
    )
    return {name: dict(zip(headings[1:], rest)) for name, *rest in cells}


def rows(page):
    return list(table(page))


def legend(figure):
    return figure.locator(".legend:visible .run > span").all_text_contents()


def ticks(figure, side, chart=0):
    labels = figure.locator(".axes").nth(chart).locator(f".{side} span")
    suffixes = str.maketrans({"k": "e3", "M": "e6", "G": "e9"})
    return [float(text.translate(suffixes)) for text in labels.all_text_contents()]


def place(figure, x, y, chart=0):
    """Turn fractions of a chart's axes into a place in the window."""
    box = figure.locator(".axes").nth(chart).bounding_box()
    return box["x"] + x * box["width"], box["y"] + (1 - y) * box["height"]


def tip(page):
    """Return the tip's heading, and its rows as lists of cells."""
    shown = page.locator(".tip:visible")
    expect(shown).to_have_count(1)
    head, *body = shown.locator("tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    return head[0], body


def hover(figure, x, y, chart=0):
    figure.page.mouse.move(*place(figure, x, y, chart))
    return tip(figure.page)


def pointed(figure, x, y):
    """Point at a chart; return the tip's heading, and the cells of its bold row."""
    heading, _ = hover(figure, x, y)
    return [heading, *figure.locator(".tip .near > *").all_text_contents()]


def drag(figure, start, end):
    mouse = figure.page.mouse
    mouse.move(*place(figure, *start))
    mouse.down()
    mouse.move(*place(figure, *end), steps=3)
    mouse.up()


def swipe(figure, start, end):
    """Move a finger over a chart. The browser decides if that scrolls the page."""
    session = figure.page.context.new_cdp_session(figure.page)
    way = np.linspace(place(figure, *start), place(figure, *end), 8).tolist()
    for kind, (x, y) in zip(["touchStart"] + ["touchMove"] * 7, way):
        touch = dict(type=kind, touchPoints=[dict(x=x, y=y)])
        session.send("Input.dispatchTouchEvent", touch)
    time.sleep(0.2)  # a finger that lifts at speed flings the page on
    session.send("Input.dispatchTouchEvent", dict(type="touchEnd", touchPoints=[]))
    settle(figure.page)


def painted(figure, chart=0):
    """Return a chart's pixels, by row and column, as red, green, blue and opacity."""
    canvas = figure.locator("canvas").nth(chart)
    data = canvas.evaluate(
        """async canvas => {
            const blob = await new Promise(done => canvas.toBlob(done));
            return [...new Uint8Array(await blob.arrayBuffer())];
        }"""
    )
    return np.asarray(Image.open(io.BytesIO(bytes(data))).convert("RGBA")).astype(int)


def strong_pixels(figure, colour, chart=0):
    """Return where a chart has a colour such as "#2f7fe0", and not faded."""
    pixels = painted(figure, chart)
    distance = np.abs(pixels[..., :3] - list(bytes.fromhex(colour[1:]))).max(axis=2)
    return (distance < 12) & (pixels[..., 3] > 120)


def diverging(step):
    return math.exp(step / 10) if step < 140 else math.nan
