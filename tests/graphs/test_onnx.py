"""add_onnx_graph, on files that the onnx package made."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from graph_judges import last_graph, shapes
from hypothesis import given
from hypothesis import strategies as st
from judges import DATA, files
from onnx import helper, numpy_helper

from tfevents_lite import Writer


def declared(name, shape=None):
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


def model():
    def branch(op):
        node = helper.make_node(op, ["right"], [op])
        return helper.make_graph([node], op, [], [declared(op)])

    nodes = [
        helper.make_node(
            "Gemm", ["x", "fc.weight", ""], ["h:0"], "/fc/Gemm", alpha=0.5
        ),
        helper.make_node("Split", ["h:0"], ["left", "right"], axis=1, num_outputs=2),
        helper.make_node(
            "If", ["flag"], ["z"], then_branch=branch("Relu"), else_branch=branch("Neg")
        ),
        helper.make_node("Add", ["left", "z"], ["sum"], "constructor"),
        helper.make_node("Transpose", ["sum"], ["y"], "constructor", perm=[1, 0]),
    ]
    flag = helper.make_tensor_value_info("flag", onnx.TensorProto.BOOL, [])
    weight = numpy_helper.from_array(np.ones((3, 4), "f4"), "fc.weight")
    inputs = [declared("x", ["batch", 3]), flag]
    graph = helper.make_graph(
        nodes, "net", inputs, [declared("y", [2, None])], [weight]
    )
    return helper.make_model(graph)


def assert_no_input_dangles(graph):
    edges = [edge for node in graph.values() for edge in node.input]
    assert [edge for edge in edges if edge.split(":")[0] not in graph] == []


def test_initializers_further_outputs_and_branches_are_wired(writer, tmp_path):
    onnx.checker.check_model(model())
    onnx.save(model(), tmp_path / "net.onnx")
    writer.add_onnx_graph(tmp_path / "net.onnx")
    graph = last_graph(tmp_path)
    assert_no_input_dangles(graph)
    assert graph["fc/Gemm"].input == ["input/x", "fc.weight"]
    assert graph["fc/Gemm"].attr["alpha"].f == 0.5
    assert shapes(graph["input/x"]) == [[-1, 3]] and shapes(graph["fc.weight"]) == [
        [3, 4]
    ]
    assert graph["If_then_branch/Relu"].input == ["Split:1"]
    assert len(graph["If"].input) == 3 and graph["constructor_"].input == [
        "Split",
        "If",
    ]
    (last,) = graph["output/y"].input
    assert graph[last].attr["perm"].list.i == [1, 0]


@pytest.mark.parametrize("name", ["graph.pb", "tab64_edges.json"])
def test_another_file_is_named(writer, tmp_path, name):
    with pytest.raises(ValueError, match=f"{name} is not an ONNX model"):
        writer.add_onnx_graph(DATA / name)
    assert files(tmp_path) == []


@given(st.integers(0, 500), st.binary(max_size=2), st.integers(0, 2))
def test_a_changed_file_is_refused_or_wired(at, inserted, removed):
    data = model().SerializeToString()
    with tempfile.TemporaryDirectory() as folder, Writer(folder) as writer:
        path = Path(folder, "net.onnx")
        path.write_bytes(data[:at] + inserted + data[at + removed :])
        try:
            writer.add_onnx_graph(path)
        except ValueError:
            assert files(folder) == []
        else:
            assert_no_input_dangles(last_graph(folder))
