"""The graph and the profile of modules that torch's tracer cannot take."""

import dataclasses
import traceback
import weakref
from types import SimpleNamespace

import pytest
from graph_judges import ancestors, graph_and_stats, last_graph, shapes
from judges import files

from tfevents_lite import Node

torch = pytest.importorskip("torch", reason="torch is not installed")
nn = torch.nn

pytestmark = pytest.mark.torch_since("2.0")


def net(forward, **members):
    model = type("Net", (nn.Module,), dict(forward=forward))()
    for name, member in members.items():
        setattr(model, name, member)
    return model


def ops_behind(graph, name):
    return sorted(graph[each].op for each in ancestors(graph, name))


def test_names_shapes_and_settings(writer, tmp_path):
    def forward(self, x, *, scale):
        return self.heads["a/b:c"](x).T.softmax(dim=0) * scale + self.offset

    model = net(forward, heads=nn.ModuleDict({"a/b:c": nn.Linear(2, 3, bias=False)}))
    model.register_buffer("offset", torch.ones(1))
    writer.add_graph(model, torch.ones(4, 2), kwargs=dict(scale=0.5))
    graph = last_graph(tmp_path)
    linear = "Net/ModuleDict[heads]/Linear[a_b_c]/"
    assert [
        (name, node.op, node.input, shapes(node)) for name, node in graph.items()
    ] == [
        ("input/x", "Input", [], [[4, 2]]),
        ("Net/offset", "Buffer", [], [[1]]),
        (linear + "weight", "Parameter", [], [[3, 2]]),
        (linear + "linear.3", "linear", ["input/x", linear + "weight"], [[4, 3]]),
        ("Net/T.4", "T", [linear + "linear.3"], [[3, 4]]),
        ("Net/softmax.5", "softmax", ["Net/T.4"], [[3, 4]]),
        ("Net/mul.6", "mul", ["Net/softmax.5"], [[3, 4]]),
        ("Net/add.7", "add", ["Net/mul.6", "Net/offset"], [[3, 4]]),
        ("output/output.1", "Output", ["Net/add.7"], [[3, 4]]),
    ]
    assert (
        graph["Net/mul.6"].attr["arg1"].f == 0.5
        and "dim" in graph["Net/softmax.5"].attr
    )


def test_any_nest_of_inputs_and_outputs(writer, tmp_path):
    @dataclasses.dataclass
    class Result:
        scores: object
        names: object
        loss: object = None

    def forward(self, batch):
        return Result([batch.pop("image") + batch["more"].mask], batch["files"])

    more = SimpleNamespace(mask=torch.ones(2))
    more.itself = more
    with open(__file__) as file:
        batch = dict(image=torch.ones(2), files=["a.png"], more=more)
        writer.add_graph(net(lambda self, x, log: x + 1), (torch.ones(1), file))
    writer.add_graph(net(forward), batch)
    found = ancestors(last_graph(tmp_path), "output/scores.0")
    assert {"input/batch.image", "input/batch.more.mask"} < found and "image" in batch


@pytest.mark.parametrize(
    "write",
    [
        lambda out, x: out.__setitem__(0, x),
        lambda out, x: out[0].add_(x),
        lambda out, x: out.data[0].copy_(x),
        lambda out, x: torch.neg(x, out=out[1]),
        lambda out, x: out.index_add_(0, torch.tensor([1]), x[None]),
    ],
    ids=range(5),
)
def test_a_write_in_place_is_an_edge(writer, tmp_path, write):
    def forward(self, x):
        out = torch.zeros(2, 3)
        earlier_view, earlier_copy = out.view(-1), out.clone()
        write(out, x)
        return out, earlier_view.exp(), earlier_copy.exp()

    writer.add_graph(net(forward), kwargs=dict(x=torch.ones(3)))
    graph = last_graph(tmp_path)
    depends = ["input/x" in ancestors(graph, f"output/output.{n}") for n in (1, 2, 3)]
    assert depends == [True, True, False]


def test_verbose_says_why_the_tracer_was_passed_over(writer, tmp_path, capsys):
    writer.add_graph(net(lambda self, x: (x + 1, "text")), torch.ones(1), verbose=True)
    assert "torch.jit.trace raised RuntimeError" in capsys.readouterr().out
    assert ops_behind(last_graph(tmp_path), "output/output.1") == ["Input", "add"]


def test_an_lstm_on_packed_sequences(writer, tmp_path):
    packed = nn.utils.rnn.pack_sequence([torch.ones(3, 2), torch.ones(1, 2)])
    model = nn.LSTM(2, 4, 2)
    writer.add_graph(model, kwargs=dict(input=packed))
    graph = last_graph(tmp_path)
    (cell,) = [node for node in graph.values() if shapes(node) == [[2, 2, 4]]][-1:]
    assert cell.op == "Output" and "input/input.data" in ancestors(graph, cell.name)
    assert ops_behind(graph, cell.name).count("Parameter") == 8


def test_a_model_that_branches_on_its_data(writer, tmp_path):
    model = net(lambda self, x: {"y": x.sin() if x.sum() > 0 else x.cos()})
    for sign, op in (1, "sin"), (-1, "cos"):
        writer.add_graph(model, sign * torch.ones(2))
        assert ops_behind(last_graph(tmp_path), "output/y") == ["Input", op]


@pytest.mark.filterwarnings("ignore")
def test_models_with_scripted_lazy_custom_and_differentiating_parts(writer, tmp_path):
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x * 2

    def slope(self, x):
        x = x.requires_grad_()
        return torch.autograd.grad(self.inner(x).sum(), x)

    def through(self, x):
        return self.inner(x)

    lazy, x = nn.LazyLinear(2), torch.ones(1, 2)
    for model in [
        net(
            through,
            inner=torch.jit.script(nn.Sequential(nn.Linear(2, 2), nn.Dropout())),
        ),
        net(through, inner=lazy),
        net(lambda self, x: Double.apply(self.inner(x)), inner=nn.Linear(2, 2)),
        net(slope, inner=nn.Linear(2, 2)),
    ]:
        writer.add_graph(model, x, profile=True)
        graph, _ = graph_and_stats(tmp_path)
        ops = ops_behind(graph, "output/output.1")
        assert "Input" in ops and ops.count("Parameter") == 2
        assert all(module.training for module in model.modules())
    assert lazy.has_uninitialized_params() and not x.requires_grad


@pytest.mark.torch_since("2.5")
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_compiled_parts_and_higher_order_operators(writer, tmp_path):
    from torch.nn.attention.flex_attention import flex_attention

    def forward(self, x):
        return flex_attention(self.inner(x), x, x)

    model = net(forward, inner=torch.compile(nn.Linear(16, 16), backend="eager"))
    writer.add_graph(model, kwargs=dict(x=torch.ones(1, 1, 4, 16)))
    found = ancestors(last_graph(tmp_path), "output/output.1")
    assert {"input/x", "Net/Linear[inner]/weight"} < found


@pytest.mark.torch_since("2.5")
@pytest.mark.slow
def test_an_exported_module_which_refuses_eval(writer, tmp_path):
    model = torch.export.export(nn.Linear(2, 2), (torch.ones(2),)).module()
    writer.add_graph(model, torch.ones(2), profile=True)
    ops = ops_behind(graph_and_stats(tmp_path)[0], "output/output.1")
    assert ops[:3] == ["Input", "Parameter", "Parameter"] and len(ops) == 4


@pytest.mark.torch_since("2.2")
def test_no_activation_is_kept_alive(writer):
    def forward(self, x):
        hidden = x + 1
        reference = weakref.ref(hidden.untyped_storage())
        hidden = hidden.view(-1) + 1
        assert reference() is None
        return hidden

    writer.add_graph(net(forward), torch.ones(2, 2), profile=True)


@pytest.mark.parametrize(
    "model, kind", [(nn.Linear(3, 1), RuntimeError), (nn.Flatten(5), IndexError)]
)
def test_a_wrong_input_gives_the_models_own_error_once(writer, tmp_path, model, kind):
    with pytest.raises(kind) as own:
        model(torch.ones(1, 2))
    with pytest.raises(kind) as ours:
        writer.add_graph(model, torch.ones(1, 2))
    printed = "".join(traceback.format_exception(ours.type, ours.value, ours.tb))
    assert str(ours.value) == str(own.value) and printed.count(str(own.value)) == 1
    assert "in forward" in printed and "jit" not in printed and files(tmp_path) == []


def test_time_is_taken_after_a_warm_up_and_bytes_are_the_new_ones(
    writer, tmp_path, monkeypatch
):
    clock, seconds = SimpleNamespace(now=0), iter([0.001, 0.003, 0.002, 0.004])

    def slow(x):
        if torch.overrides.has_torch_function_unary(x):
            return torch.overrides.handle_torch_function(slow, [x], x)
        clock.now += next(seconds)
        return x.double()

    monkeypatch.setattr("time.perf_counter", lambda: clock.now)
    model = net(lambda self, x: slow(x).view(-1).relu_().chunk(2)[0].sort())
    writer.add_graph(model, torch.ones(5, 2), profile=True)
    _, stats = graph_and_stats(tmp_path)
    assert {
        n: (s.all_end_rel_micros, s.memory[0].total_bytes) for n, s in stats.items()
    } == {
        "Net/slow.1": (2000, 80),
        "Net/view.2": (0, 0),
        "Net/relu_.3": (0, 0),
        "Net/chunk.4": (0, 0),
        "Net/sort.5": (0, 80),
    }


@pytest.mark.filterwarnings("ignore:`torch.jit")
def test_profile_needs_a_module_that_can_be_run(writer, tmp_path):
    with pytest.raises(TypeError, match="profile needs a torch module"):
        writer.add_graph([Node("a")], profile=True)
    with pytest.raises(ValueError, match="before it is scripted"):
        writer.add_graph(torch.jit.script(nn.ReLU()), torch.ones(1), profile=True)
    assert files(tmp_path) == []
