"""add_parameters, against norms that NumPy takes in float64."""

import dataclasses
import math
import weakref

import numpy as np
import pytest
from interpreters import python
from judges import events, files, served, values
from tbserve import serve

import tfevents_lite


def scalars(folder):
    return {value.tag: value.simple_value for value in events(folder)[0].summary.value}


def norm(*arrays):
    squares = [np.abs(np.asarray(array, "c16")) ** 2 for array in arrays]
    return pytest.approx(math.sqrt(sum(each.sum() for each in squares)), rel=1e-5)


@pytest.fixture
def model(torch):
    """It has a tied weight, a sparse gradient, a frozen bias and buffers."""
    torch.manual_seed(0)
    nn = torch.nn
    model = nn.Sequential(
        nn.Embedding(5, 3, sparse=True),
        nn.Linear(3, 3),
        nn.BatchNorm1d(3, affine=False),
        nn.Linear(3, 3, bias=False),
    )
    model[3].weight = model[1].weight
    model[1].bias.requires_grad_(False)
    model(torch.tensor([1, 1, 4])).exp().sum().backward()
    return model


@pytest.mark.parametrize("on_device", [False, True])
def test_a_module(model, writer, tmp_path, inject, on_device):
    transfers = inject.cpu_as_device(piece=4) if on_device else None
    writer.add_parameters(model, 7)
    table, weight, bias = [each.detach() for each in model.parameters()]
    table_grad, weight_grad = model[0].weight.grad.to_dense(), model[1].weight.grad
    assert [event.step for event in events(tmp_path)] == [7]
    assert scalars(tmp_path) == {
        "weight_norm/0.weight": norm(table),
        "weight_norm/1.weight": norm(weight),
        "weight_norm/1.bias": norm(bias),
        "weight_norm/3.weight": norm(weight),
        "grad_norm/0.weight": norm(table_grad),
        "grad_norm/1.weight": norm(weight_grad),
        "grad_norm/3.weight": norm(weight_grad),
        "norm/weights": norm(table, weight, bias),
        "norm/gradients": norm(table_grad, weight_grad),
    }
    assert not on_device or len(transfers) == 1
    assert model[0].weight.grad._nnz() == 3  # it has not even been coalesced


@pytest.mark.torch_since("2.1")
def test_every_dtype_is_summed_well_in_one_transfer(torch, writer, tmp_path, inject):
    names = "float16 bfloat16 float32 float64 int16 float8_e5m2 complex64".split()
    tree = {name: torch.full([300_000], 256).to(getattr(torch, name)) for name in names}
    tree["long"] = torch.full([5_000_000], 0.1)
    transfers = inject.count_calls(tfevents_lite, "_torch_bytes")
    writer.add_parameters(tree)
    found = scalars(tmp_path)
    for name in names:
        assert found[f"weight_norm/{name}"] == pytest.approx(
            256 * 300_000**0.5, rel=1e-5
        )
    assert found["weight_norm/long"] == pytest.approx(0.1 * 5e6**0.5, rel=1e-4)
    assert len(transfers) == 1


def test_a_state_dict_counts_a_tied_weight_once(model, writer, tmp_path):
    state = model.state_dict()
    writer.add_parameters(state)
    del state["3.weight"]
    assert scalars(tmp_path)["norm/weights"] == norm(*state.values())


@dataclasses.dataclass
class Head:
    w: object
    bias: object = None


def test_any_tree(writer, tmp_path, backend):
    tree = {"blocks": [{"w": [[3, 4]]}, (np.array([1j, 2]), np.zeros(0))], "h": Head(2)}
    with backend():
        if backend.__name__ == "numpy_hidden":
            tree["blocks"][1] = memoryview(np.array([1, 2], "i2")), memoryview(b"")
        writer.add_parameters(tree, gradients={"h": Head(-1.0), "blocks": None})
    assert scalars(tmp_path) == {
        "weight_norm/blocks.0.w": 5,
        "weight_norm/blocks.1.0": norm([1, 2]),
        "weight_norm/blocks.1.1": 0,
        "weight_norm/h.w": 2,
        "grad_norm/h.w": 1,
        "norm/weights": norm([5, 1, 2, 2]),
        "norm/gradients": 1,
    }


def test_a_jax_tree(jax, writer, tmp_path):
    params = [(jax.numpy.full((90, 90), 100, "float16"), jax.numpy.arange(2))]
    tree = {"layers": params, "key": jax.random.key(0), "activation": jax.nn.relu}
    writer.add_parameters(tree, gradients={"layers": [(params[0][0] / 100, None)]})
    assert scalars(tmp_path) == {
        "weight_norm/layers.0.0": 9000,
        "weight_norm/layers.0.1": 1,
        "grad_norm/layers.0.0": 90,
        "norm/weights": 9000,
        "norm/gradients": 90,
    }


def test_bad_numbers_show_where_they_are_with_one_warning(torch, writer, tmp_path):
    tree = {f"w{i}": torch.tensor([1, math.nan]) for i in range(60)}
    tree.update(fine=torch.ones(1), infinite=torch.tensor([math.inf]))
    with pytest.warns(UserWarning) as caught:
        for step in 41, 42:
            writer.add_parameters(tree, step, histograms=True)
    (message,) = [str(each.message) for each in caught]
    assert message.startswith("tag 'weights/w0': left out 1 of 2 values")
    assert message.endswith("and 58 more (at step 41)")
    found = scalars(tmp_path)
    assert (found["weight_norm/fine"], found["weight_norm/infinite"]) == (1, math.inf)
    assert math.isnan(found["weight_norm/w59"]) and math.isnan(found["norm/weights"])


def test_both_loaders_serve_norms_and_compact_histograms(torch, writer, tmp_path, fast):
    layer = torch.nn.Linear(100, 100)
    layer(torch.randn(100)).sum().backward()
    for _ in range(3):
        writer.add_parameters(layer, histograms=True)
    histograms = [value for value in values(tmp_path) if value.HasField("histo")]
    assert len(histograms) == 12 and max(len(v.histo.bucket) for v in histograms) == 64
    with serve(tmp_path, fast) as tb:
        assert served(tb, ".", "grad_norm/bias") == [(0, 10), (1, 10), (2, 10)]
        route = "/data/plugin/histograms/histograms"
        for tag in "weights/weight", "gradients/weight":
            rows = tb.get_json(route, run=".", tag=tag)
            totals = [
                (step, sum(row[2] for row in buckets)) for _, step, buckets in rows
            ]
            assert totals == [(0, 10_000), (1, 10_000), (2, 10_000)]


def test_a_wrong_call_writes_nothing(torch, writer, tmp_path):
    emptied = torch.nn.Linear(2, 2)
    emptied.weight.data, emptied.weight.ds_numel = torch.empty(0), 4  # as ZeRO-3 does
    for model, options, cause in [
        (torch.ones(2), {}, "expected a mapping"),
        (emptied.parameters(), {}, "expected the module itself"),
        ({"w": "text"}, {}, "weight_norm/w'.*got str"),
        ({"w": 1}, dict(gradients={"v": 1}), "gradient's name: 'v'"),
        (emptied, {}, "weight'.*only a part"),
    ]:
        with pytest.raises((TypeError, ValueError), match=f"parameters: .*{cause}"):
            writer.add_parameters(model, **options)
    with pytest.warns(UserWarning, match="empty"):
        writer.add_parameters(torch.nn.ReLU())
    assert files(tmp_path) == []


def test_one_gradient_for_two_weights_counts_twice(torch, writer, tmp_path):
    weights = {name: torch.ones(4, requires_grad=True) for name in "ab"}
    a, b = torch.autograd.grad((weights["a"] + weights["b"]).sum(), [*weights.values()])
    assert a.data_ptr() == b.data_ptr()
    writer.add_parameters(weights, gradients={"a": a, "b": b})
    assert scalars(tmp_path)["norm/gradients"] == norm(a, b)


def test_a_dict_of_parameters_has_their_gradients(model, writer, tmp_path):
    writer.add_parameters(dict(model.named_parameters()))
    assert scalars(tmp_path)["grad_norm/1.weight"] == norm(model[1].weight.grad)


def codes(torch, dtype):
    return torch.nn.Parameter(torch.full([9], 100, dtype=dtype), requires_grad=False)


def with_quantizers_state(torch):
    """As in bitsandbytes, which may call its codes bfloat16."""
    weight = codes(torch, torch.bfloat16)
    weight.quant_state = object()
    return weight


def wrapper_of_codes(torch):
    """As in torchao."""

    class Wrapper(torch.nn.Parameter):
        def __tensor_flatten__(self):
            return ["codes"], None

    weight = Wrapper(torch.ones(9))
    weight.codes = torch.ones(9, dtype=torch.int32)
    return weight


def broken(torch):
    class Broken(torch.nn.Parameter):
        def detach(self):
            raise NotImplementedError("no such operator")

    return Broken(torch.ones(9))


ODD = {
    "uint8": (lambda torch: codes(torch, torch.uint8), "codes"),
    "int32": (lambda torch: codes(torch, torch.int32), "codes"),
    "state": (with_quantizers_state, "codes"),
    "wrapper": (wrapper_of_codes, "codes"),
    "lazy": (lambda torch: torch.nn.parameter.UninitializedParameter(), "lazy"),
    "broken": (broken, "no such operator"),
}


@pytest.mark.parametrize("make, cause", ODD.values(), ids=ODD)
def test_an_odd_parameter_costs_no_others(torch, writer, tmp_path, make, cause):
    model = torch.nn.Module()
    model.odd, model.w = make(torch), torch.nn.Parameter(torch.tensor([3.0, 4.0]))
    with pytest.warns(UserWarning, match=f"'weight_norm/odd'.*{cause}") as caught:
        writer.add_parameters(model, histograms=True)
        writer.add_parameters(dict(model.named_parameters()))
    assert scalars(tmp_path) == {"weight_norm/w": 5, "norm/weights": 5}
    assert [v.tag for v in values(tmp_path) if v.HasField("histo")] == ["weights/w"]
    assert len(caught) == 1


@pytest.mark.torch_since("1.10")
def test_an_offloaded_layer_costs_no_others(torch, writer, tmp_path):
    tree = {"there": torch.empty(1, device="meta"), "here": torch.ones(1)}
    with pytest.warns(UserWarning, match="'weight_norm/there'.*holds no values"):
        writer.add_parameters(tree)
    assert scalars(tmp_path) == {"weight_norm/here": 1, "norm/weights": 1}


def test_codes_alone_give_no_total(torch, writer, tmp_path):
    with pytest.warns(UserWarning, match="codes"):
        writer.add_parameters({"w": torch.ones(2, dtype=torch.int8)}, histograms=True)
    assert files(tmp_path) == []


def test_complex_numbers_have_a_norm_and_no_histogram(torch, writer, tmp_path):
    tree = {"a": torch.tensor([3 + 4j]), "b": [5j], "c": [0.0]}
    with pytest.warns(UserWarning, match="'weights/a': complex.*'weights/b': complex"):
        writer.add_parameters(tree, histograms=True)
    assert scalars(tmp_path)["norm/weights"] == norm([5, 5])
    assert [v.tag for v in values(tmp_path) if v.HasField("histo")] == ["weights/c"]


def test_no_wider_copy_outlives_its_turn(torch, writer, monkeypatch):
    copies, widen = [], torch.Tensor.float

    def watched(tensor):
        assert all(copy() is None for copy in copies)
        wider = widen(tensor)
        copies.append(weakref.ref(wider))
        return wider

    monkeypatch.setattr(torch.Tensor, "float", watched)
    writer.add_parameters([torch.ones(9, dtype=torch.int16) for _ in range(3)])
    assert len(copies) == 3


def test_no_empty_tensor_reaches_foreach_norm(torch, writer, tmp_path, monkeypatch):
    """On CUDA, torch 2.4 and 2.5 would then give wrong norms for those after it."""

    def foreach_norm(tensors, order, dtype):
        assert all(tensor.numel() for tensor in tensors)
        return [tensor.norm() for tensor in tensors]

    monkeypatch.setattr(torch, "_foreach_norm", foreach_norm, raising=False)
    writer.add_parameters({"empty": torch.ones(0), "w": torch.ones(4)})
    assert list(scalars(tmp_path).values()) == [0, 2, 2]


def test_jaxs_older_keys_and_void_gradients(jax, writer, tmp_path):
    jnp = jax.numpy
    tree = {"w": jnp.array([3.0, 4.0]), "n": jnp.array(0), "key": jax.random.PRNGKey(7)}
    gradients = jax.grad(lambda tree: tree["w"][0], allow_int=True)(tree)
    with pytest.warns(UserWarning, match="'weight_norm/key'.*integers"):
        writer.add_parameters(tree, gradients=gradients, histograms=True)
    assert scalars(tmp_path) == {
        "weight_norm/w": 5,
        "weight_norm/n": 0,
        "grad_norm/w": 1,
        "norm/weights": 5,
        "norm/gradients": 1,
    }


SHARDED = """
import os, sys
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
os.environ["JAX_PLATFORMS"] = "cpu"
import jax, tfevents_lite as lite
from jax.sharding import AxisType, NamedSharding, PartitionSpec as P
tree = {}
for kind in AxisType.Auto, AxisType.Explicit:
    split = NamedSharding(jax.make_mesh([2], ["y"], (kind,)), P(None, "y"))
    tree[kind.name] = jax.device_put(jax.numpy.ones((4, 4), "bfloat16"), split)
lite.Writer(sys.argv[1]).add_parameters(tree, histograms=True)
"""


@pytest.mark.slow
def test_jaxs_arrays_sharded_along_a_later_axis(jax, tmp_path):
    done = python(SHARDED, tmp_path, timeout=200)
    assert done.returncode == 0, done.stderr
    assert list(scalars(tmp_path).values()) == [4, 4, norm([4, 4])]


def test_mlxs_packed_weights(writer, tmp_path):
    mlx = pytest.importorskip("mlx.core", reason="MLX is not installed")
    packed, *_ = mlx.quantize(mlx.arange(64.0).reshape(1, 64))
    with pytest.warns(UserWarning, match="'weight_norm/packed'.*codes"):
        writer.add_parameters({"packed": packed, "w": mlx.ones(4)})
    assert scalars(tmp_path) == {"weight_norm/w": 2, "norm/weights": 2}
