"""Histograms and PR curves: equal to torch's, and safe from a diverged model."""

import math
import tempfile
import warnings
from contextlib import nullcontext

import numpy as np
import pytest
from editions import both_editions
from hypothesis import given
from hypothesis import strategies as st
from interpreters import python
from judges import files, numpy_hidden, values
from loader import load
from tensorboard.util.tensor_util import make_ndarray

from tfevents_lite import Writer


@pytest.fixture(scope="module")
def theirs(torch):
    from torch.utils.tensorboard import SummaryWriter, summary

    with tempfile.TemporaryDirectory() as folder, SummaryWriter(folder) as writer:
        return summary, writer.default_bins


def logged_both_ways(method, *args, **options):
    with tempfile.TemporaryDirectory() as folder, Writer(folder) as writer:
        for context in nullcontext, numpy_hidden:
            with context():
                getattr(writer, method)("t", *args, **options)
        found = values(folder)
    assert len(found) == 2
    return found


@given(
    st.lists(
        st.integers(-(10**6), 10**6).map(lambda n: n / 1000), min_size=1, max_size=60
    ),
    st.sampled_from(["tensorflow", "auto", 1, 7, 30, [-1000, -1, 0, 0.5, 1000]]),
    st.sampled_from([None, 1, 3, 20]),
)
def test_buckets_equal_torchs(theirs, numbers, bins, max_bins):
    summary, default = theirs
    expected = summary.make_histogram(
        np.array(numbers), default if bins == "tensorflow" else bins, max_bins
    )
    for value in logged_both_ways(
        "add_histogram", numbers, bins=bins, max_bins=max_bins
    ):
        for name in "min", "max", "num", "bucket", "bucket_limit":
            assert getattr(value.histo, name) == getattr(expected, name)
        assert value.histo.sum == pytest.approx(expected.sum, abs=1e-9)
        assert value.histo.sum_squares == pytest.approx(expected.sum_squares)


@given(st.lists(st.floats()), st.sampled_from(["tensorflow", "auto", 1, 5, [0, 1]]))
def test_every_finite_value_lands_in_a_bucket(numbers, bins):
    numbers = [*numbers, 0.25]
    finite = [x for x in numbers if math.isfinite(x)]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = logged_both_ways("add_histogram", numbers, bins=bins)
    assert len(caught) == (len(finite) < len(numbers))
    for histogram in (value.histo for value in found):
        assert (histogram.min, histogram.max) == (min(finite), max(finite))
        assert (
            sum(histogram.bucket) == histogram.num == len(finite)
            and min(histogram.bucket) >= 0
        )
        limits = list(histogram.bucket_limit)
        assert limits == sorted(limits) and all(map(math.isfinite, limits))


def test_the_default_edges_are_torchs(theirs):
    for value in logged_both_ways("add_histogram", [-1e30, 1e30]):
        assert value.histo.bucket_limit == [*theirs[1], 1e30]


def test_values_outside_the_edges_get_buckets():
    for value in logged_both_ways("add_histogram", [-5, 0, 1, 2, 9], bins=[0, 1, 2]):
        assert (value.histo.bucket_limit, value.histo.bucket) == (
            [0, 1, 2, 9],
            [1, 1, 2, 1],
        )


def test_numpys_other_estimators_need_numpy(writer, tmp_path):
    writer.add_histogram("h", range(16), bins="sqrt")
    assert values(tmp_path)[0].histo.bucket == [0, 4, 4, 4, 4]
    with numpy_hidden(), pytest.raises(ValueError, match="bins must be"):
        writer.add_histogram("h", range(16), bins="sqrt")


@both_editions
@pytest.mark.parametrize("data", [[], [math.nan] * 3, [math.inf, -math.inf]])
def test_no_finite_value_warns_once_and_writes_nothing(writer, tmp_path, backend, data):
    with pytest.warns(UserWarning, match="'h'") as caught, backend():
        writer.add_histogram("h", data)
        writer.add_histogram("h", data)
    assert len(caught) == 1 and files(tmp_path) == []


@pytest.mark.parametrize(
    "options",
    [
        dict(bins=0),
        dict(bins=2.5),
        dict(bins=10**9),
        dict(bins=[2, 1]),
        dict(bins=[1]),
        dict(bins=[0, math.nan]),
        dict(bins="nonsense"),
        dict(max_bins=0),
    ],
)
def test_bad_bins_are_refused(writer, options):
    with pytest.raises(ValueError, match="'h'.*bins"):
        writer.add_histogram("h", [1, 2], **options)


def test_raw_histograms_need_a_count_per_limit(writer):
    with pytest.raises(ValueError, match="'h'.*count per limit"):
        writer.add_histogram_raw("h", 0, 1, 2, 1, 1, [0, 1], [2])


@given(
    st.lists(
        st.tuples(st.booleans(), st.integers(0, 100), st.integers(0, 4)), min_size=1
    ),
    st.sampled_from([2, 11, 127, 500]),
    st.sampled_from(["f4", "f8"]),
    st.booleans(),
)
def test_pr_curves_equal_torchs(theirs, rows, count, dtype, weighted):
    labels, scores, weights = map(np.array, zip(*rows))
    scores, weights = (scores / 100).astype(dtype), weights if weighted else None
    (expected,) = theirs[0].pr_curve("t", labels, scores, count, weights).value
    found = logged_both_ways(
        "add_pr_curve", labels, scores, num_thresholds=count, weights=weights
    )
    assert found == [expected, expected]


def test_bad_predictions_are_left_out_with_a_warning():
    with pytest.warns(UserWarning, match="left out 3 predictions"):
        found = logged_both_ways(
            "add_pr_curve", [1] * 4, [math.nan, -1, math.inf, 1], 0, 2
        )
    assert [value.tensor.float_val[:2] for value in found] == [[1, 1], [1, 1]]


def test_labels_must_match_predictions(writer):
    with pytest.raises(ValueError, match="'p'.*as many labels"):
        writer.add_pr_curve("p", [1, 0], [0.5])


def test_an_outlier_does_not_make_billions_of_bins(tmp_path):
    done = python(
        "import resource, sys, numpy, tfevents_lite\n"
        "resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))\n"
        "values = numpy.append(numpy.linspace(0, 1e-3, 1000), 1e7)\n"
        "tfevents_lite.Writer(sys.argv[1]).add_histogram('h', values, bins='fd')",
        tmp_path,
    )
    assert done.returncode == 0, done.stderr
    assert make_ndarray(load(tmp_path, "h")[0].tensor_proto)[:, 2].sum() == 1001


@pytest.mark.parametrize("bins", ["fd", "scott", "doane", "stone", "sqrt"])
@pytest.mark.parametrize("data", [[-1e308, 0, 1, 1e308], [1, 1 + 2e-16] * 50])
@pytest.mark.filterwarnings("ignore:The number of bins")
def test_no_estimator_fails_on_extreme_values(writer, tmp_path, bins, data):
    writer.add_histogram("h", data, bins=bins)
    assert sum(values(tmp_path)[0].histo.bucket) == len(data)
