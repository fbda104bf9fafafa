"""Nothing that the writer accepts stops TensorBoard, or fails one of its routes."""

import contextlib
import math
import os
import tempfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from judges import DATA, events, files, frame, parse
from loader import load, loaded, steps
from messages import messages
from tbserve import serve
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.util.tensor_util import make_ndarray, make_tensor_proto

import tfevents_lite as lite
from proto_wire import read_events

pytestmark = pytest.mark.filterwarnings("ignore:tag ")


def test_a_nan_weight_is_left_out_of_a_pr_curve(tmp_path):
    with lite.Writer(tmp_path) as writer:
        writer.add_pr_curve("p", [0, 1, 1], [0.1, 0.5, 0.9], weights=[math.nan, 1, 1])
    assert np.isfinite(make_ndarray(load(tmp_path, "p")[0].tensor_proto)).all()


def test_the_projector_config_always_parses(tmp_path):
    from google.protobuf import text_format
    from tensorboard.plugins.projector import ProjectorConfig

    with lite.Writer(tmp_path) as writer:
        writer.add_embedding([[1.0, 2.0]], tag="good")
        with contextlib.suppress(ValueError):
            writer.add_embedding([[1.0, 2.0]], tag=os.fsdecode(b"caf\xe9"))
    config = text_format.Merge(
        (tmp_path / "projector_config.pbtxt").read_text(), ProjectorConfig()
    )
    assert config.embeddings[0].tensor_name.startswith("good")


def test_messages_that_stop_the_python_loader_are_refused(tmp_path):
    counts_without_limits = Summary(
        value=[dict(tag="h", histo=dict(min=1, max=3, bucket=[1, 1]))]
    )
    with lite.Writer(tmp_path) as writer:
        with pytest.raises(ValueError):
            writer.add_summary(counts_without_limits)
        with pytest.raises(ValueError):
            # A key padded past five bytes.
            writer.add_event(b"\x90\x80\x80\x80\x80\x00\x01")
        with pytest.raises(ValueError):
            writer.add_event(b"J\x01\xff")  # meta_graph_def is no message


@pytest.mark.parametrize("node", [{"memory": [b"\xff\xff"]}, {5: 1}])
def test_run_metadata_takes_only_what_it_documents(tmp_path, node):
    with lite.Writer(tmp_path) as writer, pytest.raises((TypeError, ValueError)):
        writer.add_run_metadata([{"node_name": "a", **node}], "t")


def test_the_route_serves_curves_made_from_nan(writer, tmp_path, fast):
    writer.add_pr_curve("p", [math.nan, 1], [0.5, 0.5], weights=[1, math.inf])
    writer.add_pr_curve("p", [1, 1], [0.5, 0.5], weights=1e300)
    writer.add_pr_curve_raw("p", *[[math.nan, 1]] * 6)
    with serve(tmp_path, fast) as tb:
        curves = tb.get_json("/data/plugin/pr_curves/pr_curves", run=".", tag="p")["."]
    assert len(curves) == 3 and curves[2]["true_positives"] == [0, 1]


def value_for(plugin, tensor, content=b""):
    metadata = dict(plugin_data=dict(plugin_name=plugin, content=content))
    return Summary(value=[dict(tag="t", tensor=tensor, metadata=metadata)])


@pytest.mark.parametrize(
    "summary, cause",
    [
        (value_for("scalars", make_tensor_proto(1.0), b"\xff"), "varint"),
        (value_for("scalars", make_tensor_proto([1.0, 2.0])), "shape"),
        (value_for("scalars", make_tensor_proto("a")), "dtype"),
        (value_for("scalars", dict(dtype=1)), "do not fill"),
        (value_for("histograms", make_tensor_proto([1.0])), "shape"),
        (value_for("pr_curves", make_tensor_proto([[1.0]])), "shape"),
        (value_for("text", make_tensor_proto(b"\xff")), "utf-8"),
        (value_for("audio", make_tensor_proto(np.zeros((1, 0), "S1"))), "shape"),
        (value_for("hparams", None, b"\x1a\x01"), "cut off"),
    ],
    ids=range(9),
)
def test_what_a_dashboard_cannot_serve_is_refused(writer, tmp_path, summary, cause):
    with pytest.raises(ValueError, match=f"'t'.*{cause}"):
        writer.add_summary(summary)
    assert files(tmp_path) == []


def test_empty_rows_never_follow_audio(writer, tmp_path):
    writer.add_audio("t", [0.5])
    with pytest.raises(ValueError, match="'t'"):
        writer.add_tensor("t", np.zeros((2, 0)))
    with pytest.raises(ValueError, match="'t'"):
        writer.add_summary(value_for("other", make_tensor_proto(np.zeros((2, 0)))))
    assert steps(tmp_path, "t") == [0]


def test_a_meta_graph_is_never_left_for_the_loader_to_parse(writer, tmp_path):
    graph = GraphDef.FromString((DATA / "graph.pb").read_bytes())
    bad_saver = b"\x1a\x01\xff"  # in a field that the writer does not know
    data = MetaGraphDef(graph_def=graph).SerializeToString() + bad_saver
    writer.add_event(Event(meta_graph_def=data))
    assert loaded(tmp_path).Graph() == graph
    assert events(tmp_path)[-1].meta_graph_def == data


PLUGINS = "scalars histograms images audio text pr_curves mesh hparams other".split()


@st.composite
def plausible_values(draw):
    """Values that share tags, name real plugins and have small shapes."""
    fields = draw(messages(Summary.Value.DESCRIPTOR, depth=3))
    fields["tag"] = draw(st.sampled_from("ab"))
    if draw(st.booleans()):
        fields["metadata"] = dict(
            plugin_data=dict(plugin_name=draw(st.sampled_from(PLUGINS)))
        )
    if "tensor" in fields and draw(st.booleans()):
        sizes = draw(st.lists(st.sampled_from([-1, 0, 1, 2, 3, 2**62]), max_size=3))
        shape = dict(dim=[dict(size=size) for size in sizes])
        fields["tensor"] = dict(dtype=7, tensor_shape=shape, string_val=[b"x"])
    return fields


META_GRAPH = MetaGraphDef(meta_info_def=dict(tags=["a"]), saver_def=dict(version=1))
EVENTS = st.one_of(
    messages(Event.DESCRIPTOR).map(lambda fields: Event(**fields)),
    st.lists(plausible_values(), max_size=3).map(
        lambda v: Event(summary=dict(value=v))
    ),
    st.just(Event(meta_graph_def=META_GRAPH.SerializeToString())),
)
CHANGES = st.none() | st.tuples(
    st.integers(0, 60), st.binary(max_size=2), st.integers(0, 2)
)


@settings(max_examples=300)
@given(st.lists(st.tuples(EVENTS, CHANGES, st.booleans()), min_size=1, max_size=4))
@pytest.mark.filterwarnings("ignore:overflow encountered")
@pytest.mark.slow
def test_whatever_is_accepted_the_python_loader_reads(calls):
    with tempfile.TemporaryDirectory() as folder, lite.Writer(folder) as writer:
        for event, change, as_summary in calls:
            data = (event.summary if as_summary else event).SerializeToString()
            if change:
                at, inserted, removed = change
                data = data[:at] + inserted + data[at + removed :]
            with contextlib.suppress(ValueError):
                (writer.add_summary if as_summary else writer.add_event)(data)
        writer.add_scalar("the very last", 1, 5)
        assert steps(folder, "the very last") == [5]


def copied(source):
    with tempfile.TemporaryDirectory() as folder, lite.Writer(folder) as writer:
        for event in read_events(source):
            writer.add_event(event)
        return events(folder)


@pytest.mark.parametrize("run", ["release-1.0/run", "tensorflow/v1", "tensorflow/v2"])
def test_events_read_and_written_again_decode_to_the_same(run):
    (path,) = files(DATA / run)
    assert list(map(str, copied(path))) == list(map(str, parse(path.read_bytes())))


@given(messages(Event.DESCRIPTOR))
def test_any_event_as_a_dict_is_logged_as_its_bytes_are(fields):
    def logged(event):
        with tempfile.TemporaryDirectory() as folder, lite.Writer(folder) as writer:
            with contextlib.suppress(ValueError):
                writer.add_event(event)
            return events(folder)

    event = Event(**{**fields, "wall_time": 1.5})
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(frame(event.SerializeToString()))
        (as_dict,) = read_events(file.name)
    assert logged(as_dict) == logged(event)
