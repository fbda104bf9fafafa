"""What the report keeps of its logs, and what it says of the rest."""

import base64
import json
import math
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pages import EXACT, card, hover, table
from playwright.sync_api import expect
from shell import run

import proto_wire
from tfevents_lite import Writer


def made(logs, *options):
    path = logs.with_name("page.html")
    assert proto_wire.main(["report", logs, "-o", path, *map(str, options)]) == 0
    return path


def data_of(path):
    """Return the page's JSON, with its arrays unpacked."""
    data = json.loads(re.search('json">(.*)</script>', path.read_text("utf-8"))[1])
    data["arrays"] = [
        np.frombuffer(base64.b64decode(text[1:]), "<" + text[0])
        for text in data["arrays"]
    ]
    return data


@given(
    st.lists(st.floats(-1e9, 1e9) | st.sampled_from([math.nan, math.inf]), min_size=1),
    st.integers(1, 20),
    st.integers(-50, 2**62),
    st.randoms(use_true_random=False),
)
def test_buckets_hold_what_pandas_finds_after_any_thinning(
    numbers, times, step, random
):
    numbers *= times
    steps = [step := step + random.choice([1, 1, 2, 30]) for _ in numbers]
    logged = proto_wire._Segment()
    logged.append(proto_wire._Points("a", steps, steps, numbers, numbers))
    kept = proto_wire._PageCurve(0, "a", proto_wire._Curve(logged, 0))
    for limit in 16, 4, 2:
        kept.thin(limit)
        assert kept.size() <= 4 * (limit + 2)

    points = pd.Series(numbers, steps)
    assert (kept.steps[0], kept.steps[-1]) == (steps[0], steps[-1])
    np.testing.assert_array_equal(kept.numbers, points[list(kept.steps)])
    if len(kept.steps) < len(steps):
        finite = points.where(np.isfinite(points))
        buckets = finite.groupby(np.searchsorted(kept.steps, steps))
        expected = buckets.agg(["min", "max", "mean", "count"]).to_numpy().T
        np.testing.assert_allclose(kept._buckets, expected, rtol=1e-12, atol=1e-5)


def test_numbers_are_exact_and_stored_once(tmp_path):
    for name in "ab":
        with Writer(tmp_path / "logs" / name) as writer:
            for step in range(50):
                writer.add_scalar("short", step / 7, step, walltime=step)
                writer.add_scalar("long", step / 7, step, walltime=step, **EXACT)
    data = data_of(made(tmp_path / "logs"))
    sevenths = np.arange(50) / 7
    for scalar, expected in zip(data["scalars"], [sevenths, sevenths.astype("f4")]):
        for curve in scalar["curves"]:
            found = data["arrays"][curve["values"]]
            assert found.dtype == expected.dtype and (found == expected).all()
    assert sum(len(each) == 50 for each in data["arrays"]) == 4  # with steps and times


@pytest.fixture
def thinned(tmp_path, monkeypatch):
    """Three runs of different length that do not fit, and their values."""
    monkeypatch.setattr(proto_wire, "_PAGE_NUMBERS", 8000)
    monkeypatch.setattr(proto_wire, "_PINNED_SCALARS", 1)
    random = np.random.default_rng(0)
    values = {}
    for name, length in ("a", 5000), ("b", 5000), ("c", 4500):
        values[name] = random.uniform(1, 2, (2, length)).astype("f4")
        values[name][0, 1001] = 9
        with Writer(tmp_path / "logs" / name) as writer:
            writer.add_scalar_series("x", values[name][0])
            writer.add_scalar_series("y", values[name][1])
            for step in 10, 2003, 4000:
                writer.add_scalar("val", abs(step - 2003), step)
    return made(tmp_path / "logs"), values


def test_past_its_size_a_page_is_thinned_on_shared_steps(thinned):
    data = data_of(thinned[0])
    assert sum(each.size for each in data["arrays"] if each.dtype == "f4") <= 8000
    rare, x, _ = data["scalars"]
    assert "buckets" not in rare["curves"][0]
    a, b, c = (data["arrays"][curve["steps"]].tolist() for curve in x["curves"])
    assert a == b == [*range(0, 5000, 32), 4999] and c == [*range(0, 4500, 32), 4499]


@pytest.mark.slow
def test_a_thinned_page_says_so_and_keeps_extremes_and_best_values(visit, thinned):
    path, values = thinned
    page = visit(path, "values=lowest&best=val")
    assert float(table(page)["b"]["y"]) == pytest.approx(values["b"][1, 2003], 1e-3)
    page.get_by_label("Scalar to rank by").select_option("x")
    row = table(page)["b"]
    assert row["best step"] == f"{values['b'][0].argmin():,}"
    assert float(row["x"]) == pytest.approx(values["b"][0].min(), 1e-3)
    assert row["y"].startswith("≈")

    chart = card(page, "x")
    expect(chart).to_contain_text("Thinned up to 32 to 1")
    heading, rows = hover(chart, 1020 / 5000, 0.96)
    assert heading == "step 1,024" and len(rows) == 3
    for name, value, extremes in rows:
        assert float(value) == float(f"{values[name][0, 1024]:.5g}")  # it ranks
        assert extremes.endswith(" to 9")


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=60), st.floats(1e-9, 1e300))
def test_a_shape_keeps_each_bins_share_of_the_counts(counts, scale):
    edges = np.arange(len(counts) + 1.0) ** 2 - 20
    buckets = list(zip((edges * scale).tolist(), (edges[1:] * scale).tolist(), counts))
    bins = np.array(proto_wire._equal_bins(buckets))
    places = np.linspace(edges[0], edges[-1], len(bins) + 1)
    expected = np.diff(np.interp(places, edges, np.cumsum([0, *counts])))
    assert bins == pytest.approx(expected / expected.max() * 0xFFFF, abs=1.01)


@given(st.integers(0, 99), st.floats(1e3, 1e15), st.sampled_from([0, 10**6]))
def test_a_shape_leaves_out_far_values_only_and_counts_them(seed, far, zeros):
    counts, edges = np.histogram(np.random.default_rng(seed).normal(size=999), 40)
    near = [each for each in zip(edges, edges[1:], counts) if each[2]]
    if zeros:
        near = sorted([*near, (0.0, 1e-12, zeros)])
    assert proto_wire._without_far_out(near) == near

    buckets = [(-1.1 * far, -far, 1), *near, (far, 1.1 * far, 2)]
    assert proto_wire._without_far_out(buckets) == near
    assert proto_wire._share_outside(buckets, near) == pytest.approx(3 / (1002 + zeros))


def steps_by_run(path, kind):
    section = path.read_text("utf-8").split(f'<section data-kind="{kind}"')[1]
    shelves = section.split("</section>")[0].split("<div data-run=")[1:]
    return [list(map(int, re.findall(r'data-step="(\d+)"', x))) for x in shelves]


def test_media_have_all_steps_that_fit_and_runs_keep_the_same(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    for name, length in ("a", 41), ("b", 26):
        with Writer(tmp_path / "logs" / name) as writer:
            for step in range(length):
                writer.add_image("i", random.random((3, 32, 32)), step)
                writer.add_text("t", "word", step)
    everything = [list(range(41)), list(range(26))]
    assert steps_by_run(made(tmp_path / "logs"), "images") == everything

    monkeypatch.setattr(proto_wire, "_MEDIA_BYTES", 36_000)  # for nine images and text
    page = made(tmp_path / "logs")
    assert steps_by_run(page, "images") == [[0, 10, 20, 30, 40], [0, 10, 20, 25]]
    assert steps_by_run(page, "text") == everything
    assert "5 of 41 steps on this page" in page.read_text("utf-8")

    for count, steps in (41, everything), (2, [[0, 40], [0, 25]]), (0, [[], []]):
        page = made(tmp_path / "logs", "--media", count)
        assert steps_by_run(page, "images") == steps_by_run(page, "text") == steps


def test_a_report_counts_the_entries_that_a_step_back_hid(writer, tmp_path):
    for step in 0, 1, 2, 3, 0:
        writer.add_text("t", "words", step)
    run("report", tmp_path, "-o", tmp_path / "page")
    page = (tmp_path / "page").read_text("utf-8")
    assert "hide entries (see --all-points): 4 of t/text_summary" in page
