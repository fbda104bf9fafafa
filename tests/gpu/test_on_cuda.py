"""Everything gives the same from a GPU as from the host. Run with --gpu.

With DEVICE=cpu the tests themselves can be tried where there is none.
"""

import math
import os
import warnings

import numpy as np
import pytest
import torch
from graph_judges import ancestors, graph_and_stats, last_graph
from judges import values

from tfevents_lite import Checkpoints, Writer, load_state, save_state

DEVICE = os.environ.get("DEVICE", "cuda")
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=5000).astype("f4")
IMAGE = RANDOM.random((3, 32, 32)).astype("f4")
CALLS = {
    "scalar": lambda w, to: w.add_scalar("a", to(X)[0]),
    "metrics": lambda w, to: w.add_metrics({"a": to(X)[0], "b": to(X > 0)[1:2]}),
    "series": lambda w, to: w.add_scalar_series("a", to(X[:50])),
    "histogram": lambda w, to: w.add_histogram("a", to(X)),
    "even bins": lambda w, to: w.add_histogram("a", to(X.astype("f2")), bins=9),
    "image": lambda w, to: w.add_image("a", to(IMAGE)),
    "video": lambda w, to: w.add_video("a", to(IMAGE[None, None])),
    "audio": lambda w, to: w.add_audio("a", to(X / 9)),
    "pr curve": lambda w, to: w.add_pr_curve("a", to(X > 0), to(np.abs(X) / 9)),
    "mesh": lambda w, to: w.add_mesh("a", to(X[:30].reshape(10, 3))),
    "tensor": lambda w, to: w.add_tensor("a", to(IMAGE)),
    "parameters": lambda w, to: w.add_parameters({"w": to(X)}, histograms=True),
}
only_on_cuda = pytest.mark.skipif(DEVICE != "cuda", reason="it needs CUDA")


@pytest.fixture(params=["torch", "cupy", "jax"])
def to_device(request):
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    library = pytest.importorskip(request.param)
    if library is torch:
        return lambda array: torch.tensor(array, device=DEVICE)
    return library.numpy.asarray if request.param == "jax" else library.asarray


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_every_method(tmp_path, to_device, call):
    for name, to in ("host", np.asarray), ("device", to_device):
        with Writer(tmp_path / name) as writer:
            call(writer, to)
    pairs = zip(values(tmp_path / "host"), values(tmp_path / "device"), strict=True)
    for host, device in pairs:
        if host.HasField("histo"):
            for name in "sum", "sum_squares":
                assert getattr(device.histo, name) == pytest.approx(
                    getattr(host.histo, name)
                )
                setattr(device.histo, name, getattr(host.histo, name))
        elif "norm" in host.tag:
            assert device.simple_value == pytest.approx(host.simple_value, rel=1e-5)
            device.simple_value = host.simple_value
        assert device == host


def test_a_state_comes_back_to_its_device(tmp_path, to_device):
    state = {"w": to_device(IMAGE)}
    save_state(tmp_path / "s", state)
    found = load_state(tmp_path / "s", like=state)["w"]
    assert found.device == state["w"].device and found.tolist() == IMAGE.tolist()


@only_on_cuda
def test_a_histogram_needs_bounded_memory(writer, tmp_path):
    tensor = torch.randn(2 * 10**8, device="cuda")
    torch.cuda.reset_peak_memory_stats()
    writer.add_histogram("h", tensor)
    assert torch.cuda.max_memory_allocated() - tensor.nbytes < 300e6
    assert values(tmp_path)[0].histo.num == len(tensor)


@only_on_cuda
def test_a_profile_has_the_devices_time_and_keeps_its_random_state(writer, tmp_path):
    class Net(torch.nn.Linear):
        def forward(self, x):
            return super().forward(x + torch.rand_like(x))

    model, x = Net(8192, 8192).cuda(), torch.ones(8192, 8192, device="cuda")
    before = torch.cuda.get_rng_state()
    writer.add_graph(model, x, profile=True)
    assert torch.equal(torch.cuda.get_rng_state(), before)

    stats = graph_and_stats(tmp_path)[1].values()
    slowest = max(stats, key=lambda node: node.all_end_rel_micros)
    (memory,) = slowest.memory
    assert "linear" in slowest.node_name and memory.total_bytes == x.nbytes
    assert memory.peak_bytes >= memory.allocator_bytes_in_use >= 3 * x.nbytes


def tied_model(layers=2):
    """Its head is its table. It has gradients, and one parameter is empty."""
    torch.manual_seed(0)
    nn = torch.nn
    blocks = [nn.Linear(64, 64) for _ in range(layers)]
    model = nn.Sequential(
        nn.Embedding(99, 64), *blocks, nn.Dropout(), nn.Linear(64, 99)
    )
    model[-1].weight = model[0].weight
    model[1].empty = nn.Parameter(torch.zeros(0))
    model.to(DEVICE)(torch.arange(9, device=DEVICE)).square().sum().backward()
    return model


def waits_in(call):
    """How often it waits for the device, by torch's own count."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            call()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    return sum("called a synchronizing" in str(each.message) for each in caught)


@only_on_cuda
@pytest.mark.parametrize("layers", [2, 100])
def test_the_waits_do_not_grow_with_the_model(writer, layers):
    model = tied_model(layers)
    metrics = {name: weight.sum() for name, weight in model.named_parameters()}
    assert waits_in(lambda: writer.add_metrics(metrics)) == 1
    assert waits_in(lambda: writer.add_parameters(model)) == 1
    # Three fetches, and the sending of the edges.
    assert waits_in(lambda: writer.add_parameters(model, histograms=True)) == 4


@pytest.mark.filterwarnings("ignore:tag ")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_a_model_with_tied_weights_equals_the_hosts(tmp_path, dtype):
    model = tied_model(150).to(dtype)
    for device in DEVICE, "cpu":
        with Writer(tmp_path / str(len(os.listdir(tmp_path)))) as writer:
            writer.add_parameters(model.to(device), histograms=True)
    found = values(tmp_path / "0")
    for device, host in zip(found, values(tmp_path / "1"), strict=True):
        assert device.simple_value == pytest.approx(host.simple_value, 1e-4, 1e-15)
        assert device.histo.bucket == host.histo.bucket and device.tag == host.tag
    (total,) = (each.simple_value for each in found if each.tag == "norm/weights")
    squares = sum(weight.double().square().sum() for weight in model.parameters())
    assert total == pytest.approx(squares.sqrt().item(), 1e-4)


@pytest.mark.parametrize("options", [{}, dict(profile=True)], ids=["traced", "timed"])
def test_a_graph_under_autocast_changes_no_gradient(writer, options):
    gradients = []
    for is_logged in False, True:
        model, tokens = tied_model(), torch.arange(9, device=DEVICE)
        with torch.autocast(DEVICE, torch.bfloat16):
            if is_logged:
                writer.add_graph(model, tokens, **options)
            loss = model(tokens).float().square().sum()
        loss.backward()
        gradients.append(model[1].weight.grad)
    assert torch.equal(*gradients)


@only_on_cuda
def test_a_wrapped_model_takes_inputs_from_the_host(writer, tmp_path):
    model = torch.nn.DataParallel(torch.nn.LSTM(2, 2).cuda())
    writer.add_graph(model, kwargs=dict(input=torch.ones(3, 2)))
    assert "input/input" in ancestors(last_graph(tmp_path), "output/output.1")


@only_on_cuda
def test_a_graph_needs_no_more_memory_than_a_pass(writer):
    model = torch.nn.Sequential(*[torch.nn.Linear(4096, 4096) for _ in range(8)]).cuda()
    x = torch.ones(2048, 4096, device="cuda")

    def peak_of(call):
        torch.cuda.reset_peak_memory_stats()
        with torch.no_grad():
            call()
        return torch.cuda.max_memory_allocated()

    model(x)  # which sets up cuBLAS
    plain = peak_of(lambda: model(x))
    assert peak_of(lambda: writer.add_graph(model, x, profile=True)) < plain + 1e6


def test_a_job_resumes_exactly(writer, tmp_path):
    def job(stop):
        model = tied_model()
        optimizer = torch.optim.AdamW(model.parameters(), 0.01, fused=True)
        checkpoints = Checkpoints(tmp_path / "saved", writer=writer)
        start, resumed = 0, checkpoints.resume()
        if resumed:
            start = resumed.step + 1
            model.load_state_dict(resumed.state["model"])
            optimizer.load_state_dict(resumed.state["optimizer"])
        for step in range(start, stop):
            optimizer.zero_grad()
            model.eval()(torch.arange(9, device=DEVICE)).square().sum().backward()
            optimizer.step()
            if step == 2:
                state = dict(model=model.state_dict(), optimizer=optimizer.state_dict())
                checkpoints.save(step, state)
        return start, model.state_dict()

    (_, through), (start, resumed) = job(6), job(6)
    assert start == 3 and all(map(torch.equal, through.values(), resumed.values()))
    found = Checkpoints(tmp_path / "saved").resume(dict(model=through, optimizer=None))
    table, head = (found.state["model"][name] for name in ("0.weight", "4.weight"))
    assert table is head and table.device.type == DEVICE


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_a_state_with_nan_keeps_the_last_without(tmp_path, to_device, dtype):
    checkpoints = Checkpoints(tmp_path, latest=1)
    for step, number in enumerate([1, math.inf, math.nan, math.nan]):
        checkpoints.save(step, {"w": to_device(np.array([0, number], dtype))})
    with pytest.warns(UserWarning, match="step 3 holds NaN.* 1"):
        checkpoints.resume()
    assert [each.step for each in checkpoints.states()] == [3, 1]
