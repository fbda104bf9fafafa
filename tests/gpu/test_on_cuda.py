"""Everything gives the same from a GPU as from the host. Run with --gpu.

With DEVICE=cpu the tests themselves can be tried where there is none.
"""

import os

import numpy as np
import pytest
import torch
from graph_judges import graph_and_stats
from judges import values

from tfevents_lite import Writer, load_state, save_state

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
