"""The report's script works out what the commands do. It is tested as embedded."""

import csv
import io
import json
import math
from array import array
from contextlib import redirect_stderr, redirect_stdout

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pages import EXACT, table

import proto_wire
from tfevents_lite import Writer

pytestmark = pytest.mark.slow

awkward = st.sampled_from([math.nan, math.inf, -math.inf, 0.0, 1.0])
number = st.floats(-1e6, 1e6) | awkward
curves = st.dictionaries(st.integers(-5, 30), number, min_size=1, max_size=12)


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
            "members => ({ ...meanCurve(members), xs: [...meanCurve(members).xs] })",
            [dict(xs=xs, ys=ys) for xs, ys in members],
        )
        mean = proto_wire._MeanCurve(
            [
                proto_wire._PlainCurve(array("q", xs), array("d", ys))
                for xs, ys in members
            ]
        )
        assert found["xs"] == list(mean.xs) and min(found["counts"]) == mean.fewest
        assert found["means"] == close_to(mean.numbers)
        assert found["stds"] == close_to(map(mean.deviation, range(len(mean.xs))))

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
    @given(st.lists(st.tuples(end, end).map(sorted), min_size=1, max_size=6))
    def check(ranges):
        assert call("bulkRange", ranges) == list(proto_wire._bulk(ranges))

    check()


def test_any_range_gets_true_ticks(call):
    finite = st.floats(allow_nan=False, allow_infinity=False)
    suffixes = str.maketrans({"k": "e3", "M": "e6", "G": "e9"})

    @settings(max_examples=300)
    @given(finite, finite, st.sampled_from(["linear", "log"]))
    def check(a, b, kind):
        if kind == "log":
            a, b = abs(a) or 1, abs(b) or 1
        ticks, ends = call(
            """(kind, range) => {
                const axis = new Axis(kind, range).padded();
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
                    for step in sorted(points):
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
