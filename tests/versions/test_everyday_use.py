"""A job's usual calls, on every torch that run.sh installs, and there also on XLA."""

import importlib.util

import numpy as np
import pytest
from graph_judges import ancestors, last_graph
from judges import files, pixels, points, values
from safetensors.numpy import load_file

from tfevents_lite import Checkpoints, load_state, save_state, save_weights

DEVICES = ["cpu"]
if importlib.util.find_spec("torch_xla"):
    # Autograd counts the devices at its first pass, so this one must be there by then.
    importlib.import_module("torch_xla").real_devices()
    DEVICES.append("xla")


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture
def new_model(torch, device):
    """Most of its tensors have the shape of another."""

    def new(seed):
        torch.manual_seed(seed)
        nn = torch.nn
        model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Linear(4, 4))
        model.to(device)(torch.randn(3, 4).to(device)).square().sum().backward()
        return model

    return new


def as_lists(tensors):
    return {name: tensor.cpu().tolist() for name, tensor in tensors.items()}


def test_numbers_histograms_and_images(torch, device, writer, tmp_path):
    x = torch.tensor([[0.0, 0.5, 1.0]], requires_grad=True).to(device)
    writer.add_metrics({"sum": x.sum(), "count": (x > 0).sum()})
    writer.add_histogram("h", x.T.to(torch.bfloat16), bins=2)
    writer.add_image("i", x, dataformats="HW")
    total, count, histogram, image = values(tmp_path)
    assert (total.simple_value, count.simple_value) == (1.5, 2)
    assert list(histogram.histo.bucket) == [0, 1, 2]
    assert pixels(image.image.encoded_image_string).tolist() == [[0, 127, 255]]


def test_norms_and_histograms_of_a_model(new_model, writer, tmp_path):
    model = new_model(0)
    model[1].bias.data += 1  # now it has the norm of that layer's weight, but is not it
    writer.add_parameters(model, histograms=True)
    found = {value.tag: value for value in values(tmp_path)}
    weights = np.concatenate([np.ravel(p.cpu().tolist()) for p in model.parameters()])
    gradient = np.array(model[2].weight.grad.cpu().tolist())
    for tag, array in ("norm/weights", weights), ("grad_norm/2.weight", gradient):
        assert found[tag].simple_value == pytest.approx(np.linalg.norm(array), rel=1e-5)
    assert found["gradients/2.weight"].histo.max == gradient.max()


def test_weights_and_states_come_back(new_model, device, tmp_path):
    saved, fresh = new_model(0).state_dict(), new_model(1).state_dict()
    save_weights(tmp_path / "w.safetensors", saved)
    save_state(tmp_path / "s", saved)
    assert as_lists(saved) == {
        name: array.tolist() for name, array in load_file(tmp_path / "s").items()
    }
    assert as_lists(load_state(tmp_path / "s")) == as_lists(saved)
    for name in "w.safetensors", "s":
        found = load_state(tmp_path / name, like=fresh)
        assert as_lists(found) == as_lists(saved)
        assert {tensor.device.type for tensor in found.values()} == {device}


def test_a_job_resumes(torch, new_model, writer, tmp_path):
    model = new_model(0)
    checkpoints = Checkpoints(tmp_path / "saved", writer=writer)
    checkpoints.update(1, model.state_dict(), 1, 1)
    checkpoints.save(1, {"model": model.state_dict(), "eye": torch.eye(2).to_sparse()})
    state = Checkpoints(tmp_path / "saved").resume().state
    assert as_lists(state["model"]) == as_lists(model.state_dict())
    assert state["eye"].is_coalesced() and state["eye"].to_dense()[1].tolist() == [0, 1]
    best = checkpoints.restore(like=new_model(1).state_dict()).weights
    assert as_lists(best) == as_lists(model.state_dict())


@pytest.mark.filterwarnings("ignore")
def test_a_graph(torch, new_model, device, writer, tmp_path):
    model = new_model(0)
    before = as_lists(model.state_dict())
    writer.add_graph(model, torch.ones(3, 4).to(device))
    found = ancestors(last_graph(tmp_path), "output/output.1")
    assert {"Sequential/Linear[0]/weight", "Sequential/Linear[2]/bias"} < found
    assert as_lists(model.state_dict()) == before and model[1].training


def test_a_graph_with_a_flag(torch, writer, tmp_path):
    class Net(torch.nn.Module):
        def forward(self, x, is_odd):
            return x.sin() if is_odd else x.cos()

    model = Net()
    for is_odd, op in (True, "aten::sin"), (False, "aten::cos"):
        writer.add_graph(model, (torch.ones(1), is_odd))
        ops = [node.op for node in last_graph(tmp_path).values()]
        assert ops == ["Input", op, "Output"] and not model._forward_pre_hooks


def test_what_needs_torch_2_says_so(torch, writer, tmp_path):
    for options in dict(kwargs={}), dict(profile=True):
        if torch.__version__.startswith("1."):
            with pytest.raises(ValueError, match="need torch 2"):
                writer.add_graph(torch.nn.ReLU(), torch.ones(1), **options)
            assert files(tmp_path) == []
        else:
            writer.add_graph(torch.nn.ReLU(), torch.ones(1), **options)
            assert files(tmp_path)


@pytest.mark.slow
@pytest.mark.torch_since("2.0")
def test_logging_inside_compiled_code(torch, writer, tmp_path):
    def step(x):
        y = x * 2
        writer.add_histogram("h", y)
        writer.add_scalar("max", y.max())
        writer.add_metrics({"sum": y.sum()})
        save_state(tmp_path / "s", y)
        return y + 1

    compiled = torch.compile(step, backend="eager")
    for number in 1, 2, 3:
        assert compiled(torch.full([2], float(number))).tolist() == [2 * number + 1] * 2
    assert points(tmp_path, "max") == [(0, 2), (1, 4), (2, 6)]
    assert points(tmp_path, "sum") == [(0, 4), (1, 8), (2, 12)]
    assert [v.histo.sum for v in values(tmp_path) if v.tag == "h"] == [4, 8, 12]
    assert load_state(tmp_path / "s").tolist() == [6, 6]
