"""After add_graph a model is as it was, also if forward raises."""

import collections
import contextlib
import random

import numpy as np
import pytest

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
