"""The array intake, judged through add_tensor and TensorBoard's own tensor decoder."""

import array
import collections
import decimal
import subprocess
import sys
import tempfile

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from judges import ROOT, files, numpy_hidden, values
from loader import load
from tensorboard.util.tensor_util import make_ndarray

from tfevents_lite import Writer

NUMBERS = hnp.boolean_dtypes() | hnp.integer_dtypes() | hnp.unsigned_integer_dtypes()
NUMBERS |= hnp.floating_dtypes() | hnp.complex_number_dtypes()
SHAPES = hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4)


def stored(value):
    with tempfile.TemporaryDirectory() as folder, Writer(folder) as writer:
        writer.add_tensor("t", value)
        return make_ndarray(values(folder)[0].tensor)


@given(hnp.arrays(NUMBERS, SHAPES), st.booleans())
def test_numpy_of_any_dtype_stride_and_byte_order(given_array, strided):
    if strided and given_array.ndim:
        given_array = given_array.T[::-2]
    # The judge fails on empty uint32.
    assume(given_array.size or given_array.dtype.kind != "u")
    found = stored(given_array)
    assert (found.dtype.name, found.shape) == (
        given_array.dtype.name,
        given_array.shape,
    )
    np.testing.assert_array_equal(found, given_array)


@given(hnp.arrays(st.sampled_from(["?", "i8", "f8", "c16"]), SHAPES))
def test_lists_become_what_numpy_makes_of_them(given_array):
    items = given_array.tolist()
    np.testing.assert_array_equal(stored(items), np.array(items), strict=True)


class HasArray:
    def __array__(self, dtype=None, copy=None):
        return np.array([1, 2], "u2")


class HasList:
    def tolist(self):
        return [1, 2]


@pytest.mark.parametrize(
    "make, expected",
    [
        (lambda: range(1, 3), np.array([1, 2])),
        (lambda: ((x, x / 2) for x in (1, 2)), np.array([[1, 0.5], [2, 1]])),
        (
            lambda: [[1, 2], range(2), np.array([3, 4], "i1")],
            np.array([[1, 2], [0, 1], [3, 4]]),
        ),
        (lambda: [np.ones(2, "f4")] * 2, np.ones((2, 2), "f4")),
        (lambda: collections.deque([0.5, decimal.Decimal(2)]), np.array([0.5, 2])),
        (lambda: array.array("l", [1, -2]), np.array([1, -2], "l")),
        (
            lambda: memoryview(np.array([[1, 2], [3, 4]], ">f4").T),
            np.array([[1, 3], [2, 4]], "f4"),
        ),
        (lambda: np.array([1, 2.5], object), np.array([1, 2.5])),
        (lambda: np.array([1.5], np.longdouble), np.array([1.5])),
        (lambda: np.ma.array([1, 2], mask=[0, 1]), np.array([1, np.nan])),
        (lambda: [2**63], np.array([2**63], "u8")),
        (lambda: [-1, 10**400], np.array([-1, np.inf])),
        (HasArray, np.array([1, 2], "u2")),
        (HasList, np.array([1, 2])),
    ],
)
def test_other_kinds_of_array(make, expected):
    np.testing.assert_array_equal(stored(make()), expected, strict=True)


def test_torch_tensors(torch):
    grid = torch.arange(6.0, requires_grad=True).reshape(2, 3)
    assert stored(grid.T).tolist() == [[0, 3], [1, 4], [2, 5]]
    assert (
        stored(list(grid)).tolist()
        == stored(grid.to_sparse()).tolist()
        == grid.tolist()
    )
    assert stored(torch.tensor([1 + 2j]).conj()).tolist() == [1 - 2j]
    if hasattr(torch, "float8_e5m2"):
        assert stored(torch.tensor([0.5]).to(torch.float8_e5m2)).tolist() == [0.5]
    assert stored(torch.zeros(0, 3)).shape == (0, 3)


@pytest.mark.torch_since("1.10")
def test_bfloat16_keeps_its_range(torch, writer, tmp_path, backend):
    tensor = torch.tensor(
        [2.0**100, 2.0**-100], dtype=torch.bfloat16, requires_grad=True
    )
    with backend():
        writer.add_scalar("s", tensor[:1])
        writer.add_histogram("h", tensor)
    scalar, histogram = values(tmp_path)
    assert scalar.simple_value == histogram.histo.max == 2.0**100
    assert histogram.histo.min == 2.0**-100


@pytest.mark.torch_since("1.10")
def test_torch_with_numpy_absent(torch, tmp_path):
    script = f"""
import sys; sys.modules["numpy"] = None
import torch, tfevents_lite
writer = tfevents_lite.Writer({str(tmp_path)!r})
writer.add_tensor("t", torch.arange(4.0, requires_grad=True).reshape(2, 2).T)
writer.add_histogram("h", torch.arange(4))
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], cwd=ROOT, check=True)
    tensor, histogram = values(tmp_path)
    assert make_ndarray(tensor.tensor).tolist() == [[0, 2], [1, 3]]
    assert histogram.histo.sum == 6


def test_arrays_never_become_python_numbers(torch, writer, inject):
    inject.forbid_python_numbers()
    for data in (
        np.random.default_rng(0).random((3, 2, 3)),
        torch.rand(3, 2, 3).bfloat16(),
    ):
        writer.add_histogram("h", data)
        writer.add_image("i", data)
        writer.add_audio("a", data[0])
        writer.add_mesh("m", data)
        writer.add_tensor("t", data)
        writer.add_pr_curve("p", data > 0.5, data, weights=data)
    assert len(values(writer.log_dir)) == 12


def nested(levels, width=1):
    items = 0
    for _ in range(levels):
        items = [items] * width
    return items


def containing_itself():
    items = [[1, 2]]
    items.append(items)
    return items


@pytest.mark.parametrize(
    "make, error, cause",
    [
        (lambda: [[1, 2], [3]], ValueError, "ragged"),
        (lambda: [[1, 2], 3], ValueError, "ragged"),
        (lambda: [1, [2]], ValueError, "ragged"),
        (lambda: [np.ones(2), np.ones(3)], ValueError, "ragged"),
        (lambda: nested(65), ValueError, "deeper than 64"),
        (containing_itself, ValueError, "deeper than 64"),
        (lambda: nested(50, 2), ValueError, "past the limit"),
        (lambda: range(10**12), ValueError, "past the limit"),
        (lambda: np.zeros(2**31, "u1"), ValueError, "2 GiB"),
        (lambda: [1, None], TypeError, "got NoneType"),
        (lambda: ["1"], TypeError, "got str"),
        (lambda: {"a": 1}, TypeError, "got dict"),
        (lambda: np.array(["1"]), TypeError, "got one of <U1"),
        (object, TypeError, "got object"),
    ],
)
def test_bad_arrays_are_refused(writer, tmp_path, make, error, cause):
    with pytest.raises(error, match=f"'t'.*{cause}"):
        writer.add_tensor("t", make())
    assert files(tmp_path) == []


def test_64_levels_are_allowed_and_one_element_is_a_scalar(writer, tmp_path):
    with numpy_hidden():
        writer.add_tensor("t", nested(64))
        writer.add_scalar("s", [[2.5]])
    deep, scalar = values(tmp_path)
    assert len(deep.tensor.tensor_shape.dim) == 64 and scalar.simple_value == 2.5


def test_a_logged_tensor_can_still_be_resized(torch, writer):
    tensor = torch.ones(2)
    writer.add_histogram("h", tensor)
    assert tensor.resize_(1000).shape == (1000,)
    assert stored(torch.tensor([1 + 2j]).conj().imag).tolist() == [-2]


def test_an_array_that_refuses_numpy_as_cupys_does(tmp_path):
    class OnDevice:
        def __array__(self, *args, **options):
            raise TypeError("no implicit copy to the host")

        def tolist(self):
            return [1.0, 2.0]

    with Writer(tmp_path) as writer:
        writer.add_histogram("h", OnDevice())
    assert make_ndarray(load(tmp_path, "h")[0].tensor_proto)[:, 2].sum() == 2


def test_an_array_that_goes_by_tolist_keeps_its_dtype(writer, tmp_path):
    class OnDevice:
        dtype = np.dtype("f2")

        def tolist(self):
            return [0.5]

    writer.add_tensor("t", OnDevice())
    assert make_ndarray(values(tmp_path)[0].tensor).dtype == "f2"
