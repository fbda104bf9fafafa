"""Graphs and profiles of the models that people train."""

import pytest
from graph_judges import ancestors, graph_and_stats, last_graph, shapes

pytest.importorskip("transformers", reason="transformers is not installed")
pytestmark = pytest.mark.slow

ARCHITECTURES = (
    "BertForMaskedLM GPT2LMHeadModel LlamaForCausalLM MixtralForCausalLM "
    "MambaForCausalLM T5ForConditionalGeneration BartForConditionalGeneration "
    "ViTForImageClassification SwinModel"
).split()


@pytest.fixture(scope="module")
def transformer():
    from models import transformer

    return transformer


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_result_depends_on_every_input_and_weight(
    transformer, writer, tmp_path, name
):
    model, inputs = transformer(name)
    writer.add_graph(model, kwargs=inputs, profile=True)
    graph, stats = graph_and_stats(tmp_path)
    for node in graph:
        ancestors(graph, node)

    result = "output/last_hidden_state" if name == "SwinModel" else "output/logits"
    assert shapes(graph[result]) == [list(model(**inputs)[0].shape)]
    weights = {node.name for node in graph.values() if node.op == "Parameter"}
    assert len(weights) == len(list(model.parameters()))  # a tied one is one node
    assert weights | {f"input/{key}" for key in inputs} <= ancestors(graph, result)
    assert len(stats) > 20 and set(stats) <= set(graph)
    assert all(node.startswith((f"{name}/", "input/", "output/")) for node in graph)


@pytest.mark.parametrize("name", ARCHITECTURES[:3] + ["ViTForImageClassification"])
def test_default_arguments_are_enough(torch, transformer, writer, tmp_path, name):
    model, inputs = transformer(name)
    ((key, tensor),) = inputs.items()
    graphs = []
    for each in model, torch.compile(model), torch.nn.DataParallel(model):
        writer.add_graph(each, tensor)
        graphs.append(last_graph(tmp_path))
    assert f"input/{key}" in ancestors(graphs[0], "output/logits")
    assert graphs[0] == graphs[1] == graphs[2]


def test_a_cache_is_an_input_and_is_not_filled(transformer, writer, tmp_path):
    model, inputs = transformer("LlamaForCausalLM")
    cache = model(**inputs).past_key_values
    writer.add_graph(model, kwargs=dict(inputs, past_key_values=cache), profile=True)
    graph, _ = graph_and_stats(tmp_path)
    assert "input/past_key_values.layers.1.keys" in ancestors(graph, "output/logits")
    assert [shapes(graph[n]) for n in graph if n.startswith("output/")][1] == [
        [1, 2, 6, 8]
    ]
    assert cache.get_seq_length() == 3


def test_a_model_on_the_meta_device(torch, transformer, writer, tmp_path):
    with torch.device("meta"):
        model, inputs = transformer("LlamaForCausalLM", hidden_size=2**16)
    writer.add_graph(model, inputs["input_ids"])
    graph = last_graph(tmp_path)
    head = "LlamaForCausalLM/Linear[lm_head]/weight"
    assert shapes(graph[head]) == [[20, 2**16]]
    assert {head, "input/input_ids"} <= ancestors(graph, "output/logits")
