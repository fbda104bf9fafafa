"""The report's script works out what the commands do. It is tested as embedded."""

import csv
import io
import json
import math
import re
import time
from array import array
from contextlib import redirect_stderr, redirect_stdout

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pages import EXACT, card, log_curve, report, table

import proto_wire
from tfevents_lite import Writer

pytestmark = pytest.mark.slow

awkward = st.sampled_from([math.nan, math.inf, -math.inf, 0.0, 1.0])
number = st.floats(-1e6, 1e6) | awkward
curves = st.dictionaries(st.integers(-5, 30), number, min_size=1, max_size=12)

# What both must write, in the terminal's spelling. See `plain` for the page's.
NUMBERS = {
    0: "0",
    0.15625: "0.1562",  # exactly halfway
    -0.09375: "-0.09375",
    2.6755: "2.675",  # just below halfway
    0.00009999999: "0.0001",
    1e-5: "1e-05",
    1234.5: "1234",
    9999.6: "10000",
    12344.5: "12344",
    -1234567.8: "-1234568",
    12345678: "1.235e+07",
    math.nan: "nan",
    -math.inf: "-inf",
}
SPREADS = [
    ([1, 3], 2, "2 ±1.4"),
    ([1, math.nan, 3], 4, "2 ±1.4 (2/4)"),
    ([0, 0.125, 0.25], 3, "0.125 ±0.12"),
    ([0, 5000], 2, "2500 ±3536"),
    ([5], 2, "5 (1/2)"),
    ([math.nan], 2, "nan"),
]
TICKS = [  # the kind of axis, its ends, and its labels if there is room for five gaps
    ("linear", 0, 1, "0.0 0.2 0.4 0.6 0.8 1.0"),
    ("linear", -20, 20, "-20 -10 0 10 20"),
    ("linear", 0, 0.004, "0.000 0.001 0.002 0.003 0.004"),
    ("linear", 0, 0.0008, "0 2e-4 4e-4 6e-4 8e-4"),
    ("linear", 0, 2e6, "0 500k 1M 1.5M 2M"),
    ("linear", 10000, 10004, "10000 10001 10002 10003 10004"),
    ("linear", 0, 4e12, "0 1e12 2e12 3e12 4e12"),
    ("log", 1, 20, "1 2 5 10 20"),
    ("log", 1e-6, 0.01, "1e-6 1e-5 1e-4 1e-3 1e-2"),
    ("step", 0, 2, "0 1 2"),
    ("step", 0, 40000, "0 10k 20k 30k 40k"),
    ("time", 0, 200_000, "0s 50s 100s 150s 200s"),
    ("time", 0, 2_400_000, "0min 10min 20min 30min 40min"),
    ("time", 0, 14_400_000, "0h 1h 2h 3h 4h"),
]


def plain(text):
    """Drop what is spelled to suit the medium.

    The page has NaN, commas in large numbers, and a space before a unit. The terminal
    pads exponents, and lines decimals up with zeros.
    """
    text = re.sub(r",| (?=[a-z])", "", text.lower())
    text = re.sub(r"e\+?(-?)0*", r"e\1", text)
    return re.sub(r"\.0+$|(\.\d*[1-9])0+$", r"\1", text)


@pytest.fixture
def call(visit, small):
    """Calls a function of the script. JSON has no NaN, so that is put in as code."""
    page = visit(small)
    return lambda function, *args: page.evaluate(f"({function})(...{json.dumps(args)})")


def close_to(numbers):
    return pytest.approx(list(numbers), rel=1e-9, abs=1e-7, nan_ok=True)


def test_smoothing(call):
    @given(st.lists(number, min_size=1), st.floats(0, 0.999))
    def check(numbers, weight):
        found = call("(...all) => [...smoothed(...all)]", numbers, weight)
        assert found == close_to(proto_wire._smoothed(numbers, weight))

    check()


def test_smoothing_buckets_is_smoothing_their_means_repeated(call):
    found = call("(...all) => [...smoothed(...all)]", [4, 1, 9], 0.9, [1, 3, 2])
    expected = proto_wire._smoothed([4, 1, 1, 1, 9, 9], 0.9)
    assert found == close_to(expected[at] for at in (0, 3, 5))


def test_the_mean_of_a_group(call):
    def compare(members):
        found = call(
            """members => {
                const mean = meanCurve(members, "std");
                return { ...mean, xs: [...mean.xs] };
            }""",
            [dict(xs=xs, ys=ys) for xs, ys in members],
        )
        mean = proto_wire._MeanCurve(
            [
                proto_wire._PlainCurve(array("q", xs), array("d", ys))
                for xs, ys in members
            ]
        )
        assert found["xs"] == list(mean.xs) and found["counts"] == mean.counts()
        gap = call("realGap", found["xs"], found["counts"], len(members))
        expected = proto_wire._real_gap(mean.xs, mean.counts(), len(members))
        assert gap == (expected and expected._asdict())
        assert found["means"] == close_to(mean.numbers)
        spreads = list(map(mean.spread, range(len(mean.xs))))
        assert found["lows"] == close_to(spread.low for spread in spreads)
        assert found["highs"] == close_to(spread.high for spread in spreads)

    @given(st.lists(curves, min_size=2, max_size=4))
    def check(members):
        compare([list(zip(*sorted(member.items()))) for member in members])

    check()
    apart = [list(range(start, 9000, 3)) for start in range(3)]  # so they are sampled
    compare([(xs, [math.sin(x) for x in xs]) for xs in apart])
    compare([([0, 5, 5, 9], [1, 2, 3, 4]), ([0, 7], [1, 1])])  # times may tie


def test_the_fitted_range(call):
    end = st.floats(-3, 3) | st.floats(-1e4, 1e4) | st.just(0.0)

    @settings(max_examples=200)
    @given(st.lists(st.tuples(*[end] * 5).map(sorted), min_size=1, max_size=6))
    def check(rows):
        keys = "bandLow", "low", "first", "high", "bandHigh"
        ours = [dict(zip(keys, row)) for row in rows]
        lines = [proto_wire._Extent(c, b, d, a, e) for a, b, c, d, e in rows]
        scale = proto_wire._chosen_scale(lines)
        assert call("chosenScale", ours) == scale._asdict()
        expected = proto_wire._fitted_range(lines, scale.limit)
        assert call("fittedRange", ours, scale.limit) == list(expected)

    check()


def test_numbers_as_text(call):
    for value, text in NUMBERS.items():
        assert proto_wire._short_number(value) == text
        assert plain(call("numberText", value)) == plain(text)
    for values, members, text in SPREADS:
        assert proto_wire._spread_text(values, members, "std") == text
        assert plain(call("spreadText", values, members)) == plain(text)


def test_any_number_has_the_same_digits(call):
    sixteenths = st.integers(-(10**6), 10**6).map(lambda count: count / 16)

    @settings(max_examples=200)
    @given(sixteenths | st.floats(-1e300, 1e300, allow_subnormal=False).filter(bool))
    def check(value):
        expected = proto_wire._short_number(value)
        assert plain(call("numberText", value)) == plain(expected)

    check()


def test_ticks_and_their_labels(call):
    for kind, low, high, text in TICKS:
        ends = [high] if kind == "time" else [low, high]
        axis = getattr(proto_wire, f"_{kind}_axis")(*ends, 5)
        assert [label for _, label in axis.ticks] == text.split()
        ticks = call("(...all) => new Axis(...all).ticks(5)", kind, [low, high])
        assert [plain(tick["label"]) for tick in ticks] == [*map(plain, text.split())]


def test_any_range_gets_true_ticks(call):
    finite = st.floats(allow_nan=False, allow_infinity=False)
    suffixes = str.maketrans({"k": "e3", "M": "e6", "G": "e9"})

    @settings(max_examples=300)
    @given(finite, finite, st.sampled_from(["linear", "log", "symlog"]))
    def check(a, b, kind):
        if kind == "log":
            a, b = abs(a) or 1, abs(b) or 1
        ticks, ends = call(
            """(kind, range) => {
                const axis = new Axis(kind, range, 0.25).padded();
                const ticks = axis.ticks(6).map(
                    tick => [tick.label, tick.value, axis.fraction(tick.value)]);
                return [ticks, range.map(end => axis.fraction(end))];
            }""",
            kind,
            sorted([a, b]),
        )
        assert 0 <= ends[0] <= ends[1] <= 1 and 2 <= len(ticks) <= 8
        assert len({label for label, _, _ in ticks}) == len(ticks)
        for label, value, fraction in ticks:
            assert float(label.translate(suffixes)) == pytest.approx(value, 1e-13, 0)
            assert -0.001 < fraction < 1.001

    check()


def command(*args):
    with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()):
        assert proto_wire.main(args) == 0
    return output.getvalue()


def test_the_notes_on_groups(visit, tmp_path):
    logs = tmp_path / "logs"
    log_curve(logs / "a", "loss", [3, 2, 1], lr=1, seed=0)
    log_curve(logs / "b", "loss", [3, 2, math.nan], lr=1, seed=1)
    (logs / "latest").symlink_to("a")
    page = visit(report(logs, "--group", "lr"))
    table(page)
    shown = page.locator(":is(.table, .beside-table) .note:visible").all_text_contents()
    shown = [re.sub(r"^NaN · |, where .* of four", "", note) for note in shown]
    _, *notes = command("compare", logs, "--group", "lr").strip().split("\n\n")
    notes = [note.replace("+-", "±") for note in notes]
    assert len(notes) == 6 and shown == [n for n in notes if not n.startswith("Same")]

    note = "means over fewer runs: lr=1 down to 1 of 2 at step 2"
    assert note in command("plot", logs, "--group", "lr")
    assert note in card(page, "loss").text_content().lower()


def test_the_order_of_tags_and_the_age(visit, tmp_path):
    tags = ["z/loss", *(f"grad/{layer}" for layer in (1, 2, 3, 4, 10))]
    with Writer(tmp_path / "logs") as writer:
        writer.add_metrics(dict.fromkeys(reversed(tags), 1), 0, time.time() - 9360)
    page = visit(report(tmp_path / "logs"))
    (row,) = table(page).values()
    assert [name for name in row if "/" in name] == tags
    assert page.locator(".of-scalars summary h3").all_text_contents() == ["z/", "grad/"]
    assert re.findall(r"\w+/\w+", command("plot", tmp_path / "logs")) == tags
    assert row["age"] == command("compare", tmp_path / "logs").split()[-1] == "2h"


def test_the_table_is_that_of_compare(visit, tmp_path_factory):
    value = st.integers(0, 5).map(float) | awkward
    curve = st.dictionaries(st.integers(0, 8), value, min_size=1, max_size=5)
    trial = st.tuples(
        st.sampled_from([0.1, 2, "x"]),
        st.fixed_dictionaries({"a": curve}, optional={"b": curve, "sub/a": curve}),
    )
    best = st.sampled_from([[], ["--best", "a"], ["--best", "a", "--descending"]])

    @settings(max_examples=30)
    @given(st.lists(trial, min_size=2, max_size=5), best, st.booleans())
    def check(trials, options, is_grouped):
        folder = tmp_path_factory.mktemp("twins")
        logs = folder / "logs"
        for index, (rate, columns) in enumerate(trials):
            with Writer(logs / f"t{index}") as writer:
                writer.add_hparams({"rate": rate}, {})
            for column, points in columns.items():
                *part, tag = column.split("/")
                with Writer(logs.joinpath(f"t{index}", *part)) as writer:
                    for step in points:  # in any order
                        writer.add_scalar(tag, points[step], step, **EXACT)

        options = options + ["--group", "rate"] * is_grouped
        printed = command("compare", logs, "--csv", *options)
        expected = list(csv.DictReader(printed.splitlines()))
        command("report", logs, "-o", folder / "page.html", *options)
        page = visit(folder / "page.html")
        found = table(page)
        page.close()

        names = [row.get("run") or row["group"] for row in expected]
        assert list(found) == names
        for name, row in zip(names, expected):
            for column in {"n", "best step", "a", "b", "sub/a"} & set(row):
                mean, _, rest = found[name].get(column, "").partition(" ±")
                deviation = row.get(f"{column} std", "")
                assert_same(mean.split(" ")[0], row[column], 1e-3)
                assert_same(rest.split(" ")[0], deviation, 0.05)

    check()


def assert_same(shown, exact, tolerance):
    assert bool(shown) == bool(exact)
    if exact:
        assert float(shown) == pytest.approx(float(exact), tolerance, nan_ok=True)
