"""add_parameters, against norms that NumPy takes in float64."""

import dataclasses
import math

import numpy as np
import pytest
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
        ({"w": [1j]}, dict(histograms=True), "weights/w'.*real numbers"),
        (torch.nn.Linear(1, 1, device="meta"), {}, "weight'.*holds no values"),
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
