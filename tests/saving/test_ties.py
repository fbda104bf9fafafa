"""Arrays come back tied only if they were."""

import collections
import contextlib
import json
import struct

import numpy as np
import pytest
import safetensors.numpy

import tfevents_lite
from tfevents_lite import Checkpoints, load_state, save_state

Pair = collections.namedtuple("Pair", "left right")


@pytest.fixture
def without_addresses(torch, monkeypatch):
    """As on XLA."""
    monkeypatch.setattr(torch.Tensor, "data_ptr", lambda tensor: 0)


@contextlib.contextmanager
def as_1_2_on_xla():
    """All tensors of one shape and dtype pass for tied."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tfevents_lite._Torch, "identity", lambda _, x: (x.shape, x.dtype))
        yield


def test_tensors_without_an_address_are_tied_only_to_themselves(
    torch, tmp_path, without_addresses
):
    ones = torch.ones(2)
    state = [ones, torch.zeros(2), ones]
    save_state(tmp_path / "s", state)
    for like in None, state:
        found = load_state(tmp_path / "s", like)
        assert [each.tolist() for each in found] == [[1, 1], [0, 0], [1, 1]]
        assert found[0] is found[2]


@pytest.mark.filterwarnings("ignore:Sparse")
def test_false_ties_in_a_file_of_release_1_2_are_undone(torch, tmp_path):
    def tree(start, pair):
        a, b, c, d, e, f = (torch.full([2], float(start + n)) for n in range(6))
        named = collections.OrderedDict(w=torch.nn.Parameter(d))
        named._metadata = {"": b"version"}
        sparse = torch.sparse_coo_tensor([[0, 1]], f, (2,))
        return {"x.0": a, "x": pair(b, c), b"key": named, "\ud800": [e, sparse]}

    with as_1_2_on_xla():
        save_state(tmp_path / "s", tree(0, Pair))
    assert (tmp_path / "s").read_bytes().count(b'\\"x.0\\"') > 6
    expected = tree(0, lambda *pair: pair)
    assert repr(load_state(tmp_path / "s")) == repr(expected)
    assert repr(load_state(tmp_path / "s", tree(9, lambda *p: p))) == repr(expected)


def test_one_false_tie_undoes_those_of_equal_values(torch, tmp_path):
    state = [torch.zeros(2), torch.zeros(2), torch.zeros(3), torch.ones(3)]
    with as_1_2_on_xla():
        save_state(tmp_path / "s", state)
    first, second, *_ = load_state(tmp_path / "s")
    first += 1
    assert second.tolist() == [0, 0]


def test_a_job_resumes_from_a_state_with_false_ties(torch, tmp_path):
    with as_1_2_on_xla():
        Checkpoints(tmp_path).save(3, [torch.ones(2), torch.zeros(2)])
    state = Checkpoints(tmp_path).resume().state
    assert [tensor.tolist() for tensor in state] == [[1, 1], [0, 0]]


def test_ties_hold_in_a_file_whose_header_was_reordered(tmp_path):
    ones, zeros = np.ones(2), np.zeros(2)
    save_state(tmp_path / "s", {"a": ones, "b": zeros, "d": ones, "c": zeros})
    data = (tmp_path / "s").read_bytes()
    (size,) = struct.unpack_from("<Q", data)
    metadata = json.loads(data[8 : 8 + size])["__metadata__"]
    arrays = safetensors.numpy.load(data)
    safetensors.numpy.save_file(arrays, tmp_path / "s", metadata)
    found = load_state(tmp_path / "s")
    assert found["a"] is found["d"] and found["b"] is found["c"]
    assert (found["d"].sum(), found["c"].sum()) == (2, 0)
