"""Results to publish: summing up, spreads, overlays, another x, and saving."""

import csv
import itertools
import json
import math
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pages import (
    card,
    chromium_only,
    hover,
    legend,
    press,
    report,
    settle,
    table,
    ticks,
)
from PIL import Image
from shell import run

import proto_wire
from tfevents_lite import Writer

pytestmark = pytest.mark.slow

number = st.floats(-1e6, 1e6) | st.sampled_from([math.nan, math.inf, -math.inf, 1.0])
BLUE = (0x2F, 0x7F, 0xE0)


def close_to(numbers):
    return pytest.approx(numbers, rel=1e-9, abs=1e-7, nan_ok=True)


def call(page, function, *args):
    return page.evaluate(f"({function})(...{json.dumps(args)})")


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    """Two rates by three seeds, and one more run. One ends early, and has no tokens."""
    logs = tmp_path_factory.mktemp("results") / "seeds"
    random = np.random.default_rng(0)
    for rate, seed in [*itertools.product([-1, 2], range(3)), (3, 0)]:
        is_short = (rate, seed) == (2, 1)
        with Writer(logs / f"={rate},{seed}") as writer:
            writer.add_hparams({"rate": rate, "seed": seed}, {})
            for step in [5, 20, 10, 10, *range(30, 50 if is_short else 100, 10)]:
                losses = dict(zip(["train/loss", "val/loss"], 1 + random.random(2)))
                writer.add_metrics(losses, step)
                writer.add_metrics({f"norm/{i}": i + 1 for i in range(12)}, step)
                if not is_short:
                    writer.add_scalar("tokens", step * 1.5, step)
    return logs


@pytest.fixture(scope="module")
def page_of(seeds):
    return report(seeds)


def saved(place, kind):
    if not place.get_by_role("button", name=kind).is_visible():
        press(place, "Save")
    with place.page.expect_download() as download:
        press(place, kind)
    return download.value


def rows_of(lines):
    """Rows by their headings, with numbers as such."""

    def parsed(cell):
        try:
            return float(cell)
        except ValueError:
            return cell

    return [{k: parsed(v) for k, v in row.items()} for row in csv.DictReader(lines)]


def assert_same(row, expected):
    for name, cell in expected.items():
        assert row[name] == (cell if isinstance(cell, str) else close_to(cell)), name


def saved_rows(place):
    return rows_of(saved(place, "as CSV").path().read_text("utf-8").splitlines())


def overview(page):
    return page.get_by_role("region", name="Overview")


def enlarged(page, tag):
    press(card(page, tag), "Enlarge")
    settle(page)
    return page.get_by_role("dialog")


def test_the_scripts_sums_spreads_and_colours_are_pythons(visit, page_of):
    page = visit(page_of)
    curves = st.dictionaries(st.integers(-5, 60), number, min_size=1, max_size=12)

    @settings(max_examples=40, deadline=None)
    @given(curves, st.integers(1, 15))
    def check(curve, count):
        steps, values = zip(*sorted(curve.items()))
        last = proto_wire._Summing("last", count).value(steps, values, None)
        area = proto_wire._Summing("area").value(steps, values, None)
        assert call(page, "meanOfLast", values, count, None) == close_to(last)
        assert call(page, "meanOverSteps", steps, values, False) == close_to(area)
        for kind in proto_wire._SPREAD_WORDS:
            found = call(page, "spread", values, kind)
            fields = [found[name] for name in "centre low high reach count".split()]
            assert fields == close_to(list(proto_wire._spread(values, kind)))
        place = len(curve) % count
        colour = proto_wire._ON_SCREEN.ordered(place, count)
        assert call(page, "rampColour", place, count) == colour

    check()


@chromium_only
@pytest.mark.parametrize(
    "options",
    [
        "--last 7",
        "--at 55",
        "--area --group rate --spread ci",
        "--at 55 --group rate --spread quartiles",
        "--best val/loss --group rate",
    ],
)
def test_the_saved_table_is_that_of_compare(visit, seeds, tmp_path, options):
    options = ["--tag", "*loss", *options.split()]
    run("report", seeds, "-o", tmp_path / "page.html", *options)
    page = visit(tmp_path / "page.html")
    lines, _ = run("compare", seeds, *options)
    notes = len([line for line in lines[lines.index("") :] if line[:1].isupper()])
    notes -= "--best" in options  # whose CSV is as released, without a word of method
    expected = rows_of(run("compare", seeds, *options, "--csv", notes=notes)[0])

    found = saved_rows(overview(page))
    assert len(found) == len(expected)
    by_name = operator.itemgetter("group" if "--group" in options else "run")
    for ours, theirs in zip(sorted(found, key=by_name), sorted(expected, key=by_name)):
        if "group" in theirs:
            del theirs["rate"]  # which the group's name has
        assert_same(ours, theirs)


def test_the_way_of_summing_up_and_the_spread_are_chosen_on_the_page(visit, page_of):
    page = visit(page_of, "tags=tokens|val")
    count = page.get_by_label("Number of last points")
    assert not count.is_visible()
    page.get_by_label("Values in the table").select_option("last")
    count.fill("6")
    assert table(page)["=3,0"]["tokens"] == "97.5"
    assert "mean of the last 6 points" in page.locator("thead").text_content()
    assert "fewer than 6 points: =2,1 (val/loss)" in overview(page).text_content()

    page.get_by_text("Group by").click()
    assert not page.get_by_label("Spread of a group").is_visible()
    page.get_by_label("rate", exact=True).check()
    page.get_by_label("Spread of a group").select_option("range")
    assert table(page)["rate=2"]["tokens"] == "97.5 [97.5, 97.5] (2/3)"
    assert "One run has no interval: =3,0" in overview(page).text_content()
    assert (
        "Mean [lowest, highest] of 1 to 3 runs" in card(page, "val/loss").inner_text()
    )


def test_a_thinned_page_marks_its_sums(visit, tmp_path, monkeypatch):
    with Writer(tmp_path / "logs") as writer:
        writer.add_scalar_series("loss", np.arange(10_000))
    monkeypatch.setattr(proto_wire, "_PAGE_NUMBERS", 1000)
    path = tmp_path / "page.html"
    assert proto_wire.main(["report", str(tmp_path / "logs"), "-o", str(path)]) == 0
    for view, expected in [
        ("values=area", 4999.5),
        ("values=last&points=1000", 9499.5),
        ("values=at&step=5001", 5001),
    ]:
        text = table(visit(path, view))["logs"]["loss"]
        assert text[0] == "≈"
        assert float(text[1:].replace(",", "")) == pytest.approx(expected, rel=0.01)


def test_another_scalar_serves_as_x(visit, page_of):
    page = visit(page_of)
    page.get_by_label("Horizontal axis").select_option(label="By tokens")
    figure = card(page, "val/loss")
    assert 100 <= ticks(figure, "x")[-1] <= 135
    assert hover(figure, 0.99, 0.5)[0] == "tokens 135"
    assert "Left out, as they have no tokens: =2,1" in figure.text_content()


def test_a_fold_and_a_filter_can_be_overlaid(visit, page_of):
    page = visit(page_of, "runs=rate%3D3")
    card(page, "norm/0").hover()
    press(page, "Overlay norm/*")
    assert not page.get_by_role("figure", name="norm/0").is_visible()
    assert legend(enlarged(page, "norm/*")) == list(map(str, range(12)))
    press(page, "Close")

    page.get_by_label("Filter tags").fill("loss")
    press(page, "Overlay the filtered tags")
    assert legend(card(page, "Filtered tags")) == ["train/loss", "val/loss"]
    assert page.locator("figure.card:visible").count() == 1


@chromium_only
def test_a_saved_chart_has_the_lines_of_plot(visit, seeds, tmp_path):
    options = "--tag *loss --overlay *loss --x tokens --group rate --smooth 0.5".split()
    options += ["--spread", "ci"]
    run("report", seeds, "-o", tmp_path / "page.html", *options)
    run("plot", seeds, "-o", tmp_path / "lines.csv", *options, notes=3)
    expected = rows_of((tmp_path / "lines.csv").read_text().splitlines())
    found = saved_rows(enlarged(visit(tmp_path / "page.html"), "*loss"))
    assert len(found) == len(expected) > 50
    key = operator.itemgetter("line", "tag")
    for ours, theirs in zip(sorted(found, key=key), sorted(expected, key=key)):
        assert_same(ours, theirs)


def written_on_canvases(page):
    """From now on, collect what is written on any canvas."""
    page.evaluate(
        """() => {
            const { prototype } = CanvasRenderingContext2D, { fillText } = prototype;
            window.written = [];
            prototype.fillText = function (...args) {
                written.push(args[0]);
                fillText.apply(this, args);
            };
        }"""
    )
    return lambda: set(page.evaluate("written"))


@chromium_only
def test_a_picture_has_axes_and_a_legend_on_white(visit, page_of):
    page = visit(page_of, color_scheme="dark")
    written = written_on_canvases(page)
    download = saved(enlarged(page, "val/loss"), "as a picture")
    assert download.suggested_filename == "val_loss.png"
    assert {"val/loss", "step", "80", "=-1,0", "=3,0"} <= written()

    pixels = np.asarray(Image.open(download.path()).convert("RGB")).astype(int)
    assert pixels.shape[1] == 1520 and pixels[0, 0].tolist() == [255] * 3
    rows, columns = np.nonzero(np.abs(pixels - BLUE).max(axis=2) < 12)
    in_the_axes = rows < 900
    assert np.ptp(columns[in_the_axes]) > 1200  # the line
    assert 30 < np.ptp(columns[~in_the_axes]) < 60  # its stroke in the legend


@chromium_only
def test_the_table_is_saved_as_a_picture(visit, page_of):
    page = visit(page_of, "tags=tokens")
    written = written_on_canvases(page)
    picture = Image.open(saved(overview(page), "as a picture").path()).convert("L")
    assert {"run", "=3,0", "tokens", "135", "Each run's last value"} <= written()
    assert picture.getextrema() == (0, 255)


@chromium_only
@pytest.mark.parametrize("font", ["", "DejaVu Sans"])
def test_no_text_of_a_figure_is_clipped_or_overlaps(visit, tmp_path, font):
    wide = ["W" * 150, "m@%" * 40, "学习率" * 30, "a/b_" * 50]
    for at, name in enumerate([*wide, *(f"{wide[0][:70]}{i}{'W' * 70}" for i in "12")]):
        with Writer(tmp_path / "logs" / name[:80].replace("/", "_")) as writer:
            for step in 2**62, 2**62 + 10**12:
                metrics = dict.fromkeys([*wide, "W" * 20], -123456.7 - at / 100)
                writer.add_metrics({**metrics, "tiny": 10.0 ** -(3 * at + 5)}, step)
    path = tmp_path / "figure.svg"
    run("plot", tmp_path / "logs", "-o", path, "--overlay", "[Wm]*")

    page = visit(path)
    whole, *boxes = page.evaluate(
        """font => {
            const svg = document.documentElement;
            if (font) svg.setAttribute("font-family", font);
            return [svg, ...svg.querySelectorAll("text")].map(part => {
                const { left, top, right, bottom } = part.getBoundingClientRect();
                return [left, top, right, bottom];
            });
        }""",
        font,
    )
    boxes = np.array(boxes) + [0.75, 0.75, -0.75, -0.75]  # boxes are rounded to pixels
    assert len(boxes) > 60
    assert (boxes[:, :2] >= whole[:2]).all() and (boxes[:, 2:] <= whole[2:]).all()
    for a, b in itertools.combinations(boxes, 2):
        assert (a[:2] >= b[2:]).any() or (b[:2] >= a[2:]).any(), (a, b)
