"""The stand-ins for messages, EventFileWriter and EventAccumulator, beside the real."""

import copy
import importlib
import pickle
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from interpreters import CPYTHONS, find, run_bare
from judges import ROOT, points
from tensorboard.backend.event_processing import event_accumulator

import tfevents_lite
from tfevents_lite import Writer

TABLE = tfevents_lite._stand_in_table()
PROTOS = [name for name in TABLE if name.startswith("tensorboard.compat.proto.")]
OURS = SimpleNamespace(**{k: v for name in PROTOS for k, v in TABLE[name].items()})
REAL = SimpleNamespace(
    **{k: getattr(importlib.import_module(n), k) for n in PROTOS for k in TABLE[n]}
)
Accumulator = TABLE[event_accumulator.__name__]["EventAccumulator"]


def assert_built_alike(build):
    expected = build(REAL)
    assert type(expected).FromString(build(OURS).SerializeToString()) == expected


@pytest.mark.parametrize(
    "module", [name for name in TABLE if name.startswith("tensor")]
)
def test_each_name_is_in_the_real_module_and_each_constant_has_its_value(module):
    real = importlib.import_module(module)
    for name, ours in TABLE[module].items():
        if name.isupper() and not name.endswith("GUIDANCE"):
            assert ours == getattr(real, name)
        assert hasattr(real, name)


def by_keywords(pb):
    image = pb.Summary.Image(height=1, width=2, encoded_image_string=b"GIF")
    audio = pb.Summary.Audio(sample_rate=8000, content_type="audio/wav")
    shape = pb.TensorShapeProto(dim=[pb.TensorShapeProto.Dim(size=2)])
    plugin = pb.SummaryMetadata.PluginData(plugin_name="text")
    tensor = pb.TensorProto(dtype="DT_STRING", tensor_shape=shape, string_val=[b"a"])
    metadata = pb.SummaryMetadata(plugin_data=plugin, data_class=pb.DATA_CLASS_TENSOR)
    values = [
        pb.Summary.Value(tag="zero", simple_value=0, image=None),
        pb.Summary.Value(tag="image", image=image),
        pb.Summary.Value(tag="audio", audio=audio),
        pb.Summary.Value(tag="text", tensor=tensor, metadata=metadata),
        {"tag": "dict", "simple_value": np.float32(0.25)},
    ]
    return pb.Event(step=np.int64(-3), summary=pb.Summary(value=values))


def by_assignment(pb):
    event = pb.Event()
    event.summary.value.add(tag="a", simple_value=1.5)
    value = event.summary.value.add()
    value.metadata.plugin_data.content = b"1"
    value.histo.bucket.extend(np.arange(3.0))
    value.histo.bucket_limit.append(1)
    value.histo.num += 2
    event.step += 1
    return event


def only_looked_into(pb):
    event = pb.Event(session_log=pb.SessionLog(status=pb.SessionLog.START))
    assert len(event.summary.value) == 0 and event.log_message.message == ""
    return event


def empty_but_present(pb):
    return pb.Event(summary=pb.Summary())


def reusing_a_value(pb):
    summary, value = pb.Summary(), pb.Summary.Value()
    for number in range(3):
        value.simple_value = number
        summary.value.append(value)
    return summary


def copying(pb):
    source = by_keywords(pb)
    event = pb.Event()
    event.summary.CopyFrom(source.summary)
    source.summary.value[0].tag = "changed"
    return pickle.loads(pickle.dumps(copy.deepcopy(event)))


@pytest.mark.parametrize(
    "build",
    [
        by_keywords,
        by_assignment,
        only_looked_into,
        empty_but_present,
        reusing_a_value,
        copying,
    ],
)
def test_a_message_is_built_as_protobuf_builds_it(build):
    assert_built_alike(build)


@given(
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False),
    st.lists(st.tuples(st.text(), st.floats(width=32, allow_nan=False)), max_size=4),
)
def test_any_event_of_scalars_equals_protobufs(step, wall_time, pairs):
    def build(pb):
        values = [pb.Summary.Value(tag=tag, simple_value=x) for tag, x in pairs]
        event = pb.Event(summary=pb.Summary(value=values), wall_time=wall_time)
        event.step = step
        return event

    assert_built_alike(build)


@pytest.mark.parametrize(
    "build, named",
    [
        (lambda pb: pb.Event(step=1.5), "step"),
        (lambda pb: pb.Event(stop=1), "stop"),
        (lambda pb: pb.Event(summary=pb.Event()), "summary"),
        (lambda pb: pb.Summary.Value(tag=1), "tag"),
        (lambda pb: pb.Summary.Value(simple_value=[1, 2]), "simple_value"),
        (lambda pb: pb.TensorProto(string_val=["text"]), "string_val"),
        (lambda pb: pb.TensorProto(dtype="DT_NONSENSE"), "DT_NONSENSE"),
    ],
)
def test_what_protobuf_refuses_is_refused_by_name(build, named):
    with pytest.raises((TypeError, ValueError)):
        build(REAL)
    with pytest.raises((TypeError, ValueError, AttributeError), match=named):
        build(OURS)


def as_rows(accumulator):
    assert accumulator.scalars.Keys() == accumulator.Tags()["scalars"]
    return [
        (tag, point.wall_time, point.step, point.value)
        for tag in accumulator.Tags()["scalars"]
        for point in accumulator.Scalars(tag)
    ]


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_accumulator_reads_as_tensorboards_does(tmp_path):
    ours = Accumulator(tmp_path)
    real = event_accumulator.EventAccumulator(str(tmp_path))
    assert as_rows(ours.Reload()) == as_rows(real.Reload()) == []

    for purge_step, steps, rows in (None, [0, 1, 2, 2, 5], 10), (2, [2, 3], 8):
        with Writer(tmp_path, purge_step=purge_step) as writer:
            for step in steps:
                writer.add_scalar("z", step / 3, step)
                writer.add_scalar("a/b", -step, step)
            writer.add_scalars("in_a_sub_run", {"a": 1}, 0)
            writer.add_histogram("no_scalar", [1, 2], 0)
            one_file = writer.filename
        assert as_rows(ours.Reload()) == as_rows(real.Reload())
        assert len(as_rows(ours)) == rows

    real = event_accumulator.EventAccumulator(one_file)
    assert as_rows(Accumulator(one_file).Reload()) == as_rows(real.Reload()) != []


def test_the_accumulator_says_what_it_lacks(tmp_path):
    accumulator = Accumulator(tmp_path).Reload()
    with pytest.raises(KeyError, match="loss"):
        accumulator.scalars.Items("loss")
    with pytest.raises(KeyError, match="stand-in, and has no 'images'"):
        accumulator.Tags()["images"]
    with pytest.raises(AttributeError, match="stand-in, and has no 'Images'"):
        accumulator.Images("a")
    with pytest.raises(ValueError, match=r"stand-in.*purge_orphaned_data"):
        Accumulator(tmp_path, purge_orphaned_data=False)
    with pytest.raises(FileNotFoundError):
        Accumulator(tmp_path / "missing").Reload()


WRITE_AND_READ = """
from pkg import tfevents_lite; tfevents_lite.install()
from tensorboard.backend.event_processing import event_accumulator
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.event_file_writer import EventFileWriter

writer = EventFileWriter("run", max_queue_size=1, filename_suffix=".end")
event = Event(step=3)
event.summary.value.add(tag="loss", simple_value=0.5)
writer.add_event(event)
writer.close()

sizes = {event_accumulator.SCALARS: 0}
accumulator = event_accumulator.EventAccumulator(writer.get_logdir(), sizes)
try:
    print(accumulator.Reload().Scalars(accumulator.Tags()["scalars"][0])[0][1:])
except ImportError as error:
    print(error)
"""


def write_and_read(python, folder, *modules):
    (folder / "pkg").mkdir()
    for name in modules:
        shutil.copy(ROOT / name, folder / "pkg")
    printed = run_bare(python, "-c", WRITE_AND_READ, cwd=folder)
    assert points(folder / "run", "loss") == [(3, 0.5)]
    return printed


@pytest.mark.parametrize("version", [CPYTHONS[0], CPYTHONS[-1], "pypy3"])
def test_writing_and_reading_from_inside_a_package(version, tmp_path):
    modules = "tfevents_lite.py", "proto_wire.py"
    assert write_and_read(find(version), tmp_path, *modules) == "(3, 0.5)\n"


def test_only_reload_needs_the_reader(tmp_path):
    printed = write_and_read(sys.executable, tmp_path, "tfevents_lite.py")
    assert "needs proto_wire.py beside" in printed


@pytest.mark.parametrize("value", [[1, 2], {"a": 1}, None, np.ones(3)], ids=repr)
def test_what_is_no_scalar_can_be_caught_as_with_the_peers(writer, value):
    for _ in range(3):  # a tag that keeps coming takes a faster path
        with pytest.raises(NotImplementedError, match="'loss'") as caught:
            writer.add_scalar("loss", value)
        assert isinstance(caught.value, TypeError)
        writer.add_scalar("loss", 1)


def test_the_file_name_is_where_composer_looks_and_can_be_assigned(writer):
    assert Path(writer.file_writer.event_writer._file_name).samefile(writer.filename)
    writer.event_writer = writer._file_name = "a subclass's own"
    assert writer.event_writer == writer._file_name == "a subclass's own"


def test_a_url_behind_keras_prefix_is_not_taken_for_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="is a URL"):
        Writer("keras-file-utils:gs://bucket/run")
    assert not list(tmp_path.iterdir())
