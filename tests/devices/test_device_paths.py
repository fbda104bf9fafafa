"""The paths for an accelerator, forced for tensors on the CPU, equal the host's."""

import math
import sys
import tempfile
import types
import warnings

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from injection import Injector
from judges import values
from safetensors.numpy import load_file

import tfevents_lite
from tfevents_lite import Checkpoints, Writer, load_state, save_state, save_weights

DTYPES = (
    "bool uint8 int8 int16 int32 int64 uint16 uint64 bfloat16 float16 float32 float64 "
    "float8_e5m2"
).split()
DEFAULT_EDGES = [1e-12]
while DEFAULT_EDGES[-1] * 1.1 < 1e20:
    DEFAULT_EDGES.append(DEFAULT_EDGES[-1] * 1.1)


def beside(edge, dtype, side):
    """An edge as this dtype has it, or one of its two neighbours there."""
    return float(np.nextafter(dtype(edge), dtype(edge * side)))


EDGES = st.sampled_from([0.1, 0.5, 1, 3, 2**24 + 1, DEFAULT_EDGES[-1]])
NEAR_EDGES = st.builds(
    beside,
    EDGES | st.sampled_from(DEFAULT_EDGES),
    st.sampled_from([np.float32, np.float64]),
    st.sampled_from([0, 1, 2]),
)
NUMBERS = st.one_of(
    NEAR_EDGES,
    NEAR_EDGES.map(lambda number: -number),
    st.sampled_from([0.0, -0.0, 1e-45, math.nan, math.inf, -math.inf]),
    st.floats(-1e30, 1e30),
)
BINS = st.one_of(
    st.just("tensorflow"),
    st.sampled_from([1, 7, "auto"]),
    st.lists(EDGES | st.sampled_from([-1e300, 1e300]), min_size=2, max_size=5).map(
        sorted
    ),
)
VIEWS = st.sampled_from(
    [
        lambda x: x,
        lambda x: x[::2],
        lambda x: x[: len(x) // 2 * 2].view(2, len(x) // 2).T,
        lambda x: x.expand(2, 3, -1),
        lambda x: x[0] if len(x) else x,
    ]
)


def logged(log):
    """The values that a call writes, and its warnings."""
    with tempfile.TemporaryDirectory() as folder, Writer(folder) as writer:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            log(writer)
        return values(folder), [str(each.message) for each in caught]


def on_host_and_device(log, piece=None):
    """What a call gives in both ways, and its transfers in the second."""
    host = logged(log)
    with pytest.MonkeyPatch.context() as patch:
        transfers = Injector(patch).cpu_as_device(piece)
        if not can_join_dtypes():
            transfers = Injector(patch).count_calls(tfevents_lite, "_fetch")
        return host, logged(log), transfers


def can_join_dtypes():
    """An old torch cannot, so there each fetch is one transfer for each dtype."""
    return not sys.modules["torch"].__version__.startswith(("1.8.", "1.9.", "1.10."))


def without_sums(host, device):
    """Hold the sums, whose last digits differ, to each other. Then take them out."""
    for theirs, ours in zip(host[0], device[0]):
        room = 1e-12 * math.sqrt(theirs.histo.sum_squares) + 1e-150
        assert ours.histo.sum == pytest.approx(theirs.histo.sum, abs=room)
        assert ours.histo.sum_squares == pytest.approx(
            theirs.histo.sum_squares, rel=1e-12
        )
        assert ours.simple_value == pytest.approx(theirs.simple_value, nan_ok=True)
        for value in theirs, ours:
            if value.HasField("histo"):
                value.histo.sum = value.histo.sum_squares = 0
            else:
                value.simple_value = 0


@settings(max_examples=400)
@given(
    st.lists(NUMBERS, max_size=20),
    st.sampled_from(DTYPES) | st.sampled_from(["float32", "float64"]),
    VIEWS,
    BINS,
    st.sampled_from([None, 30]),
)
def test_a_histogram_equals_the_hosts(torch, numbers, dtype, view, bins, most):
    assume(hasattr(torch, dtype))
    tensor = view(torch.tensor(numbers, dtype=torch.float64).to(getattr(torch, dtype)))
    host, device, transfers = on_host_and_device(
        lambda writer: writer.add_histogram("h", tensor, 0, bins, None, most), piece=7
    )
    assert len(transfers) <= (1 if bins == "tensorflow" else 2)
    without_sums(host, device)
    assert device == host


@pytest.mark.parametrize("layers", [1, 20])
def test_a_models_histograms_take_three_transfers(torch, layers):
    torch.manual_seed(0)
    model = torch.nn.Sequential(*[torch.nn.Linear(5, 5) for _ in range(layers)])
    model(torch.randn(5)).sum().backward()
    for name, tensor in dict(
        wide=torch.randn(9).double(),
        narrow=torch.randn(3, 3).bfloat16().T,
        zeros=torch.zeros(4),
        empty=torch.zeros(0, 2),
        diverged=torch.tensor([1, math.nan, -math.inf]),
        lost=torch.tensor([math.nan]),
    ).items():
        setattr(model, name, torch.nn.Parameter(tensor))
    host, device, transfers = on_host_and_device(
        lambda writer: writer.add_parameters(model, histograms=True), piece=7
    )
    without_sums(host, device)
    assert device == host and len(device[0]) == 8 * layers + 12
    assert len(list(filter(None, transfers))) == 3  # the empty tensor has no bytes


def test_zeros_on_the_top_edge_count_where_subnormals_are_zero(torch, writer, inject):
    """As they are on MPS."""
    inject.cpu_as_device()
    assert torch.set_flush_denormal(True)
    try:
        writer.add_histogram("h", torch.tensor([-1.0, 0.0, 0.0]), bins=2)
    finally:
        torch.set_flush_denormal(False)
    assert list(values(writer.log_dir)[0].histo.bucket) == [0, 1, 2]


def test_a_device_that_lacks_an_operator_copies(torch, writer, inject, monkeypatch):
    def missing(*arguments, **options):
        raise NotImplementedError("not currently implemented for the MPS device")

    transfers = inject.cpu_as_device()
    monkeypatch.setattr(torch, "searchsorted", missing)
    writer.add_histogram("h", torch.arange(100.0), bins=[0, 10, 100])
    assert list(values(writer.log_dir)[0].histo.bucket) == [0, 10, 90]
    assert transfers == [400]


@pytest.mark.torch_since("2.1")
def test_only_counts_travel_and_no_piece_is_large(torch, writer, tmp_path, inject):
    from torch.utils._python_dispatch import TorchDispatchMode

    class Sizes(TorchDispatchMode):
        largest = 0

        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            result = op(*args, **(kwargs or {}))
            assert op is not torch.ops.aten._local_scalar_dense.default
            if isinstance(result, torch.Tensor) and not op.is_view:
                self.largest = max(self.largest, result.nbytes)
            return result

    tensor = torch.randn(3, 100_000, requires_grad=True).T
    transfers = inject.cpu_as_device(piece=10_000)
    with Sizes() as sizes:
        writer.add_histogram("h", tensor)
    assert len(transfers) == 1 and transfers[0] < 15_000 and sizes.largest <= 80_000
    counts, _ = np.histogram(tensor.detach(), values(tmp_path)[0].histo.bucket_limit)
    assert counts.tolist() == values(tmp_path)[0].histo.bucket[1:]


@pytest.mark.torch_since("1.12")
def test_a_device_without_float64(torch, writer, tmp_path, inject):
    transfers = inject.cpu_as_device()
    inject.no_float64_on_the_device()
    writer.add_histogram("h", torch.tensor([0.1, 0.3]).repeat(500), bins=[0, 0.1, 1])
    writer.add_histogram(
        "h", torch.tensor([2**24 + 1] * 1000), bins=[0, 2**24 + 1, 1e9]
    )
    assert [list(value.histo.bucket) for value in values(tmp_path)] == [[0, 1000]] * 2
    assert transfers == [48, 8000]  # the counts; and all the integers


@given(st.lists(st.tuples(NUMBERS, st.sampled_from(DTYPES[:-1])), min_size=1))
def test_metrics_of_any_dtypes_are_one_transfer(torch, pairs):
    metrics = {"plain": 0.5}
    for place, (number, dtype) in enumerate(pairs):
        tensor = torch.full((2, 2), number, dtype=torch.float64).to(
            getattr(torch, dtype, torch.int64)  # an old torch has fewer
        )
        tensor.requires_grad_(tensor.is_floating_point())
        metrics[f"m{place}"] = tensor[:1, 1] if place % 2 else tensor[1, 1]
    host, device, transfers = on_host_and_device(lambda w: w.add_metrics(metrics))
    assert str(device) == str(host) and len(transfers) == 1


@pytest.mark.torch_since("1.12")
def test_no_transfer_happens_under_the_lock(torch, writer, tmp_path, inject):
    class Probe:
        def item(self):
            assert not writer._event_log().lock._is_owned()
            return 1.0

    transfers = inject.cpu_as_device()
    numbers = {"a": torch.tensor(2), "b": torch.tensor(0.5), "c": Probe()}
    writer.add_scalars("chart", numbers)
    writer.add_metrics({"blocks": [numbers]})
    for _ in range(3):
        writer.add_scalar("one", Probe())
    assert transfers == [12, 12]
    assert [values(tmp_path / f"chart_{key}")[0].simple_value for key in "ab"] == [
        2,
        0.5,
    ]
    assert [value.tag for value in values(tmp_path)][:2] == ["blocks/0/a", "blocks/0/b"]
    with pytest.raises(TypeError, match=r"'b'.*one number, got Tensor of shape \(2,\)"):
        writer.add_metrics({"a": torch.ones(1), "b": torch.ones(2)})


def test_a_save_moves_each_tensor_once(torch, tmp_path, inject):
    tree = {"a": torch.ones(3), "b": [{"c": torch.ones(5, dtype=torch.int16)}]}
    transfers = inject.cpu_as_device()
    for save in [
        lambda: save_state(tmp_path / "s", tree),
        lambda: save_weights(tmp_path / "w.safetensors", tree),
        lambda: save_weights(tmp_path / "w.json", tree),
        lambda: save_weights(tmp_path / "w.txt", tree),
        lambda: Checkpoints(tmp_path).update(0, tree, 1, 1),
        lambda: Checkpoints(tmp_path).save(0, tree),
    ]:
        transfers.clear()
        save()
        assert sorted(transfers) == [10, 12]


@pytest.fixture
def cupy(monkeypatch):
    """A model of the little that is asked of CuPy, which counts its transfers."""
    module = types.ModuleType("cupy")
    module.transfers = 0

    class Device:
        def __enter__(self):
            pass

        def __exit__(self, *error):
            pass

    class ndarray:
        device = Device()

        def __init__(self, array):
            self._array = np.asarray(array)
            self.shape, self.dtype = self._array.shape, self._array.dtype

        def __array__(self, *args, **options):
            raise TypeError("implicit conversion to a NumPy array is not allowed")

        def get(self):
            module.transfers += 1
            return self._array

        def __getattr__(self, name):
            if name not in ("reshape", "view", "astype", "ravel"):
                raise AttributeError(name)
            return lambda *a, **k: ndarray(getattr(self._array, name)(*a, **k))

    module.ndarray = module.asarray = ndarray
    module.uint8 = np.uint8
    module.cuda = types.SimpleNamespace(Device=lambda: ndarray.device)
    module.concatenate = lambda parts: ndarray(
        np.concatenate([p._array for p in parts])
    )
    module.linalg = types.SimpleNamespace(
        norm=lambda a: ndarray(np.linalg.norm(a._array))
    )
    monkeypatch.setitem(sys.modules, "cupy", module)
    return module


def test_cupys_arrays_come_in_bulk(cupy, writer, tmp_path):
    array = cupy.asarray(np.array([3, 4], "f2"))
    writer.add_histogram("h", array)
    writer.add_metrics({"a": cupy.asarray(7), "b": cupy.asarray(np.float32(0.5))})
    writer.add_parameters({"v": array, "w": array})
    save_state(tmp_path / "s", {"w": array})
    assert cupy.transfers == 4
    histogram, *scalars = values(tmp_path)
    assert histogram.histo.sum == 7
    assert [value.simple_value for value in scalars] == [7, 0.5, 5, 5, 5]
    assert load_file(tmp_path / "s")["w"].dtype == "f2"
    assert load_state(tmp_path / "s", {"w": array})["w"].get().tolist() == [3, 4]


def test_jaxs_arrays_never_become_python_numbers(jax, writer, tmp_path, inject):
    writer.add_metrics({"a": jax.numpy.ones(1), "b": jax.numpy.array(2, "bfloat16")})
    inject.forbid_python_numbers()
    writer.add_histogram("h", jax.numpy.arange(4.0))
    save_state(tmp_path / "s", jax.numpy.arange(4))
    a, b, histogram = values(tmp_path)
    assert (a.simple_value, b.simple_value, histogram.histo.sum) == (1, 2, 6)
