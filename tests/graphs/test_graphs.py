"""Graphs and run metadata, decoded by TensorBoard's classes."""

import copy
import json
from types import SimpleNamespace

import pytest
from graph_judges import last_graph, last_stats, shapes
from judges import DATA, events, files
from tbserve import serve
from tensorboard.compat.proto.config_pb2 import RunMetadata
from tensorboard.compat.proto.graph_pb2 import GraphDef

from tfevents_lite import Node, node_stats_from_span

GRAPH = (DATA / "graph.pb").read_bytes()
METADATA = (DATA / "run_metadata.pb").read_bytes()
SPANS = json.loads((DATA / "jaeger_trace.json").read_bytes())["data"][0]["spans"]


def test_nodes(writer, tmp_path):
    attrs = {
        "off": False,
        "n": 0,
        "rate": 0.5,
        "name": "é",
        "sizes": (1, 2),
        "other": None,
    }
    writer.add_graph(
        iter(
            [
                Node("x"),
                Node("a/y", "Add", ["x:1", "^x"], [(None, 3), None], "d", attrs),
            ]
        )
    )
    node = last_graph(tmp_path)["a/y"]
    assert (node.op, node.input, node.device) == ("Add", ["x:1", "^x"], "d")
    assert (
        shapes(node) == [[-1, 3], []]
        and node.attr["_output_shapes"].list.shape[1].unknown_rank
    )
    found = {
        key: getattr(node.attr[key], node.attr[key].WhichOneof("value"))
        for key in attrs
    }
    assert found.pop("sizes").i == [1, 2] and node.attr["off"].HasField("b")
    assert found == {
        "off": False,
        "n": 0,
        "rate": 0.5,
        "name": "é".encode(),
        "other": b"None",
    }


def test_serialized_graphs_pass_through_at_rising_steps(writer, tmp_path):
    graph = GraphDef.FromString(GRAPH)
    for model in GRAPH, graph, SimpleNamespace(as_graph_def=lambda: graph):
        writer.add_graph(model)
    assert [(e.step, GraphDef.FromString(e.graph_def)) for e in events(tmp_path)] == [
        (0, graph),
        (1, graph),
        (2, graph),
    ]


@pytest.mark.parametrize(
    "model, cause",
    [
        ([], "at least one node"),
        (b"", "at least one node"),
        (GRAPH[:99], "cut off"),
        ([Node("a"), Node("a")], "'a' occurs twice"),
        (["a"], "expected a Node"),
        ([Node("a", inputs="xy")], "node 'a'.*list"),
        (3, "Nodes, a GraphDef or a torch module"),
    ],
    ids=range(7),
)
def test_bad_graphs_are_refused(writer, tmp_path, model, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        writer.add_graph(model)
    assert files(tmp_path) == []


@pytest.fixture
def residual(torch):
    class Block(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = (
                torch.nn.Conv2d(4, 4, 3, padding=1),
                torch.nn.BatchNorm2d(4),
            )
            self.register_buffer("calls", torch.zeros(()))

        def forward(self, x):
            self.calls += torch.rand(())
            return x + self.norm(self.conv(x))

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.stem, self.blocks = (
                torch.nn.Conv2d(3, 4, 1),
                torch.nn.ModuleList([Block()]),
            )
            self.head = torch.nn.Linear(2, 5)

        def forward(self, image):
            left, right = self.blocks[0](self.stem(image)).mean((2, 3)).chunk(2, 1)
            return self.head(left) * self.head(right)

    return Net()


@pytest.mark.torch_since("1.10")
def test_a_torch_module_with_a_residual_connection(torch, residual, writer, tmp_path):
    writer.add_graph(residual, torch.zeros(7, 3, 8, 8))
    graph = last_graph(tmp_path)

    def only(prefix):
        (name,) = (name for name in graph if name.startswith(prefix))
        return graph[name]

    block = "Net/ModuleList[blocks]/Block[0]/"
    stem, add = only("Net/Conv2d[stem]/_conv"), only(block + "add.")
    conv, norm = (
        only(block + "Conv2d[conv]/_conv"),
        only(block + "BatchNorm2d[norm]/batch_norm"),
    )
    assert stem.input == [
        "input/image",
        "Net/Conv2d[stem]/weight",
        "Net/Conv2d[stem]/bias",
    ]
    assert (conv.input[0], norm.input[0], add.input) == (
        stem.name,
        conv.name,
        [stem.name, norm.name],
    )
    assert shapes(graph["input/image"]) == [[7, 3, 8, 8]] and shapes(add) == [
        [7, 4, 8, 8]
    ]
    assert shapes(graph["Net/Linear[head]/weight"]) == [[5, 2]]
    assert shapes(graph["output/output.1"]) == [[7, 5]]
    halves = only("Net/ListUnpack")
    heads = [graph[name].input[0] for name in only("Net/mul").input]
    assert heads == [halves.name, halves.name + ":1"] and shapes(halves) == [
        [7, 2],
        [7, 2],
    ]
    assert all(
        edge.split(":")[0] in graph for node in graph.values() for edge in node.input
    )


def test_tracing_leaves_the_module_as_it_came(torch, residual, writer):
    residual.stem.eval()
    image = torch.ones(2, 3, 8, 8)
    loss = residual(image).sum()
    state, random = copy.deepcopy(residual.state_dict()), torch.get_rng_state()
    modes = [module.training for module in residual.modules()]
    writer.add_graph(residual, image)
    with pytest.raises(RuntimeError):
        writer.add_graph(residual, torch.ones(2))
    with pytest.raises(TypeError, match="input_to_model"):
        writer.add_graph(residual)
    assert [module.training for module in residual.modules()] == modes
    assert all(
        torch.equal(state[key], value) for key, value in residual.state_dict().items()
    )
    assert torch.equal(random, torch.get_rng_state())
    loss.backward()


@pytest.mark.filterwarnings("ignore:Converting a tensor to a Python boolean")
def test_stock_torch_modules(torch, writer, tmp_path):
    nn, x = torch.nn, torch.zeros(3, 2, 4)
    shared = nn.Linear(4, 4)
    for model in [
        nn.LSTM(4, 4),
        nn.TransformerEncoderLayer(4, 2, 8),
        nn.Identity(),
        nn.Sequential(shared, nn.ReLU(), shared),
    ]:
        writer.add_graph(model, x)
        graph = last_graph(tmp_path)
        assert len(graph["output/output.1"].input) == 1
        assert sum(node.op == "Parameter" for node in graph.values()) >= len(
            [*model.parameters()]
        )


@pytest.mark.parametrize("escaped", [False, True])
def test_jaeger_spans_give_tensorflows_own_figures(writer, tmp_path, escaped):
    spans = copy.deepcopy(SPANS)
    for tag in (tag for span in spans for tag in span["tags"] if escaped):
        tag["value"] = tag["value"].replace('"', '\\"')
    writer.add_graph(GRAPH)
    writer.add_run_metadata(map(node_stats_from_span, spans), "step")
    (ours,), (theirs,) = (
        last_stats(tmp_path).dev_stats,
        RunMetadata.FromString(METADATA).step_stats.dev_stats,
    )
    assert ours.device == theirs.device and len(ours.node_stats) == 26
    for name in (
        "node_name",
        "all_start_micros",
        "all_end_rel_micros",
        "output",
        "memory",
    ):
        assert [getattr(n, name) for n in ours.node_stats] == [
            getattr(n, name) for n in theirs.node_stats
        ]


def span(**tags):
    tags = [{"key": key, "value": value} for key, value in tags.items()]
    return {"operationName": "op", "startTime": 5, "duration": 2, "tags": tags}


@pytest.mark.parametrize(
    "tags", [{}, {"output": "", "memory": "null"}, {"output": " [] "}]
)
def test_missing_and_empty_tags_are_empty_lists(tags):
    stats = node_stats_from_span(span(**tags))
    assert (stats["output"], stats["memory"]) == ([], [])


@pytest.mark.parametrize(
    "text",
    [
        "[{",
        "{}",
        "0",
        "[1]",
        "[null]",
        '[{"total_bytes": "x"}]',
        '[{"total_bytes": 1e999}]',
        '[{"tipo": 1}]',
        "[" * 100_000,
    ],
    ids=lambda text: text[:20],
)
def test_a_malformed_tag_names_span_and_tag(text):
    with pytest.raises(ValueError, match="span 'op', tag 'memory'"):
        node_stats_from_span(span(memory=text))


def test_what_is_not_a_span_is_refused():
    with pytest.raises(ValueError, match="not a Jaeger span.*operationName"):
        node_stats_from_span({"spans": []})


@pytest.mark.parametrize(
    "device, expected",
    [
        ("", "/device:CPU:0"),
        (None, "/device:CPU:0"),
        ("cpu", "/device:CPU:0"),
        ("cuda:1", "/device:CUDA:1"),
        ("/job:a/gpu:2", "/device:GPU:2"),
        ("/device:GPU:0/stream:all", "/device:GPU:0"),
        ("/gpu:1/stream:all", "/device:GPU:1"),
        ("/job:worker/replica:0/task:1/gpu:0/memcpy", "/device:GPU:0"),
        ("/host:CPU", "/device:CPU:0"),
    ],
)
def test_devices_get_the_form_that_the_page_needs(writer, tmp_path, device, expected):
    writer.add_run_metadata([{"node_name": "a", "device": device}], "t")
    assert last_stats(tmp_path).dev_stats[0].device == expected


def test_starts_are_never_zero_and_scopes_add_up(writer, tmp_path):
    def starts(nodes):
        before = copy.deepcopy(nodes)
        writer.add_run_metadata(nodes, "t")
        assert nodes == before
        return [
            node.all_start_micros
            for node in last_stats(tmp_path).dev_stats[0].node_stats
        ]

    assert starts([{"node_name": "n", "all_start_micros": t} for t in (0, 40)]) == [
        1,
        41,
    ]
    nodes = [
        {"node_name": n, "all_end_rel_micros": 10, "output": [{}]}
        for n in ("a/x", "b", "a/y")
    ]
    assert starts(nodes) == [1, 21, 11]
    assert (
        last_stats(tmp_path)
        .dev_stats[0]
        .node_stats[0]
        .output[0]
        .tensor_description.HasField("shape")
    )


def test_both_loaders_serve_graph_and_metadata(writer, tmp_path, fast):
    writer.add_graph([Node("replaced")])
    writer.add_graph(GRAPH)
    writer.add_run_metadata(METADATA, "step", 3)
    with serve(tmp_path, fast) as tb:
        graph = tb.get_bytes("/data/plugin/graphs/graph", run=".")
        metadata = tb.get_bytes("/data/plugin/graphs/run_metadata", run=".", tag="step")
    assert b"dense1/MatMul" in graph and b"replaced" not in graph
    assert metadata.decode() == str(RunMetadata.FromString(METADATA))


@pytest.fixture
def branching(torch):
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = torch.nn.Linear(2, 2), torch.nn.Linear(2, 2)

        def forward(self, mode: str, x, times: int):
            x = self.first(x)
            x = self.second(x) if mode == "deep" else x.tanh()
            for _ in range(times):
                x = x.relu()
            return x

    return Net()


def ops(graph):
    return sorted(node.op[6:] for node in graph.values() if node.op.startswith("aten"))


@pytest.mark.torch_since("1.10")
def test_arguments_that_are_not_tensors_are_held_fixed(
    torch, branching, writer, tmp_path
):
    writer.add_graph(branching, ("flat", torch.ones(2), 2))
    graph = last_graph(tmp_path)
    assert ops(graph) == ["linear", "relu", "relu", "tanh"]
    assert [name for name in graph if name.startswith("input/")] == ["input/x.1"]
    assert branching("deep", torch.ones(2), 0).shape == (2,)
    assert not branching._forward_pre_hooks


@pytest.mark.torch_since("1.10")
@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_scripted_module_shows_both_branches(torch, branching, writer, tmp_path):
    writer.add_graph(torch.jit.script(branching))
    graph = last_graph(tmp_path)
    (choice,) = (node for node in graph.values() if node.op == "prim::If")
    assert [graph[name].op for name in choice.input[1:]] == [
        "aten::linear",
        "aten::tanh",
    ]
    assert any(name.startswith("Net/Linear[first]/linear") for name in graph)
    assert "relu" in ops(graph)
    assert all(e.split(":")[0] in graph for node in graph.values() for e in node.input)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_traced_modules_and_functions_need_no_input(torch, writer, tmp_path):
    model = torch.nn.Sequential(torch.nn.BatchNorm1d(2), torch.nn.Tanh()).eval()
    torch.jit.trace(model, torch.ones(3, 2)).save(str(tmp_path / "model.pt"))
    writer.add_graph(torch.jit.load(tmp_path / "model.pt"))
    assert ops(last_graph(tmp_path)) == ["batch_norm", "tanh"]
    writer.add_graph(torch.jit.trace(lambda x: x.exp(), torch.ones(2)))
    assert ops(last_graph(tmp_path)) == ["exp"]


def test_statistics_for_no_node_of_the_graph_warn_once(writer):
    writer.add_run_metadata([{"node_name": "fc"}], "before any graph")
    writer.add_graph([Node("Net/fc")])
    writer.add_run_metadata([{"node_name": "fc"}, {"node_name": "Net/fc"}], "some")
    with pytest.warns(UserWarning, match="'none': .*'fc'.* like 'Net/fc'") as caught:
        for _ in range(2):
            writer.add_run_metadata([{"node_name": "fc"}], "none")
    assert len(caught) == 1
    writer.add_event({"graph_def": GRAPH})
    writer.add_run_metadata(METADATA, "of a later graph")
