"""After add_graph a model is as it was, also if forward raises."""

import collections
import contextlib
import queue
import random
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from graph_judges import ancestors, last_graph
from judges import files, points

import tfevents_lite

torch = pytest.importorskip("torch", reason="torch is not installed")
nn = torch.nn

pytestmark = pytest.mark.filterwarnings("ignore")


class Adapter(nn.Linear):
    """Like a LoRA layer, it merges weights in eval(), and cannot undo that exactly."""

    merged = False

    def train(self, mode=True):
        if self.merged == mode:
            self.weight.data += -1000.1 if mode else 1000.1
            self.merged = not mode
        self.bias.requires_grad_(mode)
        return super().train(mode)


class Restless(nn.Module):
    """It changes all that a module can."""

    def __init__(self, fails):
        super().__init__()
        self.fails = fails
        self.adapter = Adapter(2, 2)
        self.frozen = Adapter(2, 2).eval()
        self.table = nn.Embedding(3, 2, max_norm=0.01)
        self.observer = torch.ao.quantization.PerChannelMinMaxObserver()  # it resizes
        self.norm = nn.BatchNorm1d(2)
        self.register_buffer("expanded", torch.arange(2.0).expand(3, -1))
        self.register_buffer("replaced", torch.zeros(1))
        self.register_buffer("sparse", torch.eye(2).to_sparse())
        self.generator = torch.Generator()
        self.plain = torch.zeros(1)
        self.calls = 0
        self.seen = []
        self.nest = collections.defaultdict(
            collections.deque, state=[(torch.zeros(1),)]
        )
        self.chance = np.random.default_rng(0)

    def forward(self, x):
        x *= 2
        self.calls += 1
        self.seen.append(self.calls)
        self.nest["state"][0][0].add_(self.chance.random())
        self.nest["state"].append(1)
        self.nest["queue"].append(1)
        self.plain += torch.rand(1, generator=self.generator) + torch.rand(1)
        self.replaced = self.replaced + random.random() + np.random.rand()
        self.expanded[0] += 1
        self.register_buffer(f"cache{self.calls}", x.detach().clone())
        self.norm.register_forward_hook(lambda *_: None)
        self.norm.train()
        self.adapter.bias.data = self.adapter.bias.data + 1
        self.adapter.weight.grad.zero_()
        self.adapter.bias.grad = None
        y = self.norm(self.observer(self.frozen(self.adapter(x))))
        y = y + self.table(torch.tensor([0, 1, 2]))
        if self.fails:
            raise KeyError("fails")
        return y


def described(model, x):
    def of(tensor):
        if tensor is None:
            return None
        values = tensor.detach().to_dense().tolist()
        place = None if tensor.is_sparse else tensor.numel() and tensor.data_ptr()
        return id(tensor), place, values, tensor.requires_grad, of(tensor.grad)

    tensors = [*model.parameters(), *model.buffers(), model.plain, x]
    return dict(
        tensors=list(map(of, tensors)),
        names=list(model.state_dict()),
        modules=[
            (
                m.training,
                len(m._forward_hooks),
                len(m._forward_pre_hooks),
                list(vars(m)),
            )
            for m in model.modules()
        ],
        nest=(repr(model.nest), model.chance.bit_generator.state),
        attributes=(model.calls, list(model.seen), model.adapter.merged),
        random=(random.getstate(), np.random.get_state()[2]),
        torch=(torch.get_rng_state().tolist(), model.generator.get_state().tolist()),
        hooks=len(nn.modules.module._global_forward_hooks),
        gradients=torch.is_grad_enabled(),
    )


@pytest.mark.torch_since("2.0")
@pytest.mark.parametrize("fails", [False, True], ids=["runs", "raises"])
@pytest.mark.parametrize(
    "options",
    [{}, dict(kwargs={}), dict(profile=True)],
    ids=["traced", "recorded", "timed"],
)
def test_nothing_has_changed(writer, fails, options):
    model, x = Restless(fails), torch.randn(3, 2)
    model.adapter(x).sum().backward()
    before = described(model, x)
    with pytest.raises(KeyError) if fails else contextlib.nullcontext():
        writer.add_graph(model, x, **options)
    assert described(model, x) == before


@pytest.mark.torch_since("2.0")
def test_between_forward_and_backward_and_in_inference_mode(writer):
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    x = torch.randn(3, 2)
    loss = model(x).square().sum()
    writer.add_graph(model, x, profile=True)
    with torch.inference_mode():
        writer.add_graph(model, x + 1, profile=True)
        writer.add_graph(nn.BatchNorm1d(2), x + 1, profile=True)
    loss.backward()
    assert model[0].weight.grad is not None and not model[1].running_mean.is_inference()


def net(forward, **members):
    model = type("Net", (nn.Module,), dict(forward=forward))()
    for name, member in members.items():
        setattr(model, name, member)
    return model


def frozen(*shape):
    return nn.Parameter(torch.ones(shape), requires_grad=False)


@pytest.mark.torch_since("1.10")
def test_the_next_pass_under_autocast_has_gradients(writer):
    model, x = nn.Linear(4, 4), torch.ones(1, 4)
    with torch.autocast("cpu"):
        writer.add_graph(model, x)
        assert torch.is_autocast_cache_enabled()
        model(x).float().sum().backward()
    assert model.weight.grad.tolist() == [[1] * 4] * 4


@pytest.mark.parametrize("make", [frozen, torch.ones], ids=["parameter", "attribute"])
def test_statistics_that_are_no_buffers(writer, make):
    def forward(self, x):
        return nn.functional.batch_norm(x, self.mean, self.var, training=True)

    model = net(forward, mean=make(2), var=make(2))
    writer.add_graph(model, torch.arange(8.0).view(4, 2))
    assert model.mean.tolist() == model.var.tolist() == [1, 1]


NOTES = {
    "on the module": lambda model: model,
    "on the weight": lambda model: model.weight,
    "in an object on the weight": lambda model: model.weight.note.inner,
    "in an object on the module": lambda model: model.note.inner,
}


@pytest.mark.parametrize("in_place", [False, True], ids=["replaced", "written"])
@pytest.mark.parametrize("note_of", NOTES.values(), ids=NOTES)
def test_a_repacked_weight_and_its_note_stay_together(writer, note_of, in_place):
    def forward(self, x):  # as in bitsandbytes
        if not hasattr(note_of(self), "is_repacked"):
            data = self.weight.data
            self.weight.data = data.mul_(16) if in_place else data * 16
            note_of(self).is_repacked = True
        return x @ self.weight / 16

    model = net(forward, weight=frozen(2, 2))
    for owner in model, model.weight:
        owner.note = SimpleNamespace(inner=SimpleNamespace())
    writer.add_graph(model, torch.ones(2))
    can_be_undone = not (in_place and torch.__version__.startswith("1."))
    assert hasattr(note_of(model), "is_repacked") != can_be_undone
    assert model(torch.ones(2)).tolist() == [2, 2]


def test_a_merged_adapter_among_others_keeps_its_mode_and_weights(writer):
    model = nn.Sequential(Adapter(2, 2), Adapter(2, 2).eval())
    before = [layer.weight.clone() for layer in model]
    writer.add_graph(model, torch.ones(2))
    assert [(x.training, x.merged) for x in model] == [(True, False), (False, True)]
    for layer, weight in zip(model, before):
        assert torch.allclose(layer.weight, weight, atol=1e-3)


def test_what_others_use_too_is_left_as_a_forward_pass_leaves_it(writer):
    def forward(self, x):
        self.trainer.calls += 1
        self.trainer.queue.put(1)
        return x + 1

    trainer = SimpleNamespace(calls=0, queue=queue.Queue())
    writer.add_graph(net(forward, trainer=trainer), torch.ones(1))
    assert trainer.calls == trainer.queue.qsize() > 0


def test_a_model_that_logs_keeps_its_writers_file_and_steps(writer, tmp_path):
    def forward(self, x):
        self.writer.add_scalar("calls", 1)
        return x + 1

    writer.add_graph(net(forward, writer=writer), torch.ones(1))
    writer.add_scalar("calls", 1)
    steps = [step for step, _ in points(tmp_path, "calls")]
    assert steps == list(range(len(steps))) and len(files(tmp_path)) == 1


def test_closures_and_hooks_see_the_model_that_runs(writer, tmp_path):
    features = []
    model = net(lambda self, x: self.run(x) + self.features[-1], fc=nn.Linear(2, 2))
    model.features, model.run = features, lambda x: model.fc(x)
    model.fc.register_forward_hook(lambda _, given, result: features.append(result))
    writer.add_graph(model, torch.ones(2))
    assert "Net/Linear[fc]/weight" in ancestors(last_graph(tmp_path), "output/output.1")
    assert features == []


def test_a_lazy_module_stays_lazy_and_then_draws_the_same_weights(writer):
    weights = []
    for is_logged in False, True:
        torch.manual_seed(0)
        model = nn.Sequential(nn.LazyLinear(3), nn.Linear(3, 1))
        lazy = model[0].weight
        if is_logged:
            writer.add_graph(model, torch.ones(1, 2))
        assert type(model[0]) is nn.LazyLinear and model[0].has_uninitialized_params()
        model(torch.ones(1, 5))
        assert type(model[0]) is nn.Linear and model[0].weight is lazy
        weights.append(lazy.tolist())
    assert weights[0] == weights[1]


@pytest.mark.parametrize(
    "draw",
    [random.random, np.random.rand, lambda: torch.rand((), dtype=torch.double).item()],
    ids=["python", "numpy", "torch"],
)
def test_what_another_thread_draws_does_not_come_twice(writer, draw):
    drawn = []

    def forward(self, x):
        other = threading.Thread(target=lambda: drawn.append(draw()))
        other.start()
        other.join()
        return x + 1

    writer.add_graph(net(forward), torch.ones(1))
    drawn.append(draw())
    assert len(set(drawn)) == len(drawn) > 1


def test_no_weight_is_copied(writer, monkeypatch):
    model = nn.Sequential(nn.LazyLinear(300), nn.Linear(300, 300), nn.BatchNorm1d(300))
    sizes, clone = [], torch.Tensor.clone
    monkeypatch.setattr(
        torch.Tensor,
        "clone",
        lambda x, **how: sizes.append(x.numel()) or clone(x, **how),
    )
    writer.add_graph(model, torch.ones(2, 1))
    assert max(sizes) == 300


def test_the_generator_of_mps_is_asked_for_without_a_device(monkeypatch):
    """Up to torch 2.3, its get_rng_state() takes none."""
    generator = torch.Generator()
    mps = SimpleNamespace(_get_default_mps_generator=lambda: generator)
    monkeypatch.setattr(torch, "mps", mps, raising=False)
    found = tfevents_lite._torch_generators([SimpleNamespace(type="mps", index=0)])
    assert found == [torch.default_generator, generator]


def test_a_models_own_random_is_put_back(writer):
    class Dice(nn.Module):
        def forward(self, x):
            return x * self.seeded.random() * self.stateless.random()

    model = Dice()
    model.seeded, model.stateless = random.Random(0), random.SystemRandom()
    writer.add_graph(model, torch.ones(2))
    assert model.seeded.random() == random.Random(0).random()
