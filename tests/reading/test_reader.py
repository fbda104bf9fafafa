"""read_events and read_scalars, against TensorBoard's classes and on damaged files."""

import os
import struct
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pytest
import tensorboardX
from handmade import NAME, TENSOR_IN_AN_EVENT, nested, records, scalar, start
from hypothesis import given, settings
from hypothesis import strategies as st
from judges import DATA, files, frame, masked, parse
from messages import messages
from peer_script import script
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.util.tensor_util import make_tensor_proto

from proto_wire import DamagedFile, read_events, read_scalars
from tfevents_lite import Writer


def read_all(data):
    """The events in a file of these bytes, and the error that followed them."""
    found = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, NAME).write_bytes(data)
        try:
            found.extend(read_events(folder))
        except DamagedFile as error:
            return found, error
    return found, None


def steps(curves):
    return {tag: [point.step for point in curve] for tag, curve in curves.items()}


def assert_decoded_as_tensorboard_does(folder):
    expected = [event for path in files(folder) for event in parse(path.read_bytes())]
    assert (
        len(expected) > 3
        and [Event(**event) for event in read_events(folder)] == expected
    )


def test_files_from_torch_and_from_us(torch, tmp_path):
    from torch.utils.tensorboard import SummaryWriter

    for name, make in ("torch", SummaryWriter), ("lite", Writer):
        writer = make(tmp_path / name, purge_step=0)
        writer.add_graph(torch.nn.Linear(2, 2), torch.ones(2))
        writer.add_hparams({"a": 1}, {})
        writer.add_scalar("exact", 0.1, 0, 5.0, new_style=True, double_precision=True)
        script(torch, writer)
        assert_decoded_as_tensorboard_does(tmp_path / name)
    curves = read_scalars(tmp_path)
    assert curves["torch"] == curves["lite"] and curves["lite"]["exact"] == [
        (0, 0.1, 5.0)
    ]
    assert [point.value for point in curves["lite/pair_x_b/c"]["pair/x"]] == [0, -1, -2]


def test_files_from_tensorboardx(tmp_path):
    with tensorboardX.SummaryWriter(str(tmp_path)) as writer:
        writer.add_scalar("a", 1.5, -3, 9.0, display_name="A")
        writer.add_histogram("h", np.arange(9))
        writer.add_image("i", np.ones((3, 2, 2)))
        writer.add_text("t", "é")
    assert_decoded_as_tensorboard_does(tmp_path)
    assert read_scalars(tmp_path) == {".": {"a": [(-3, 1.5, 9.0)]}}


@pytest.mark.parametrize("run, tags", [("v1", ["legacy", "tensor"]), ("v2", ["loss"])])
def test_files_from_tensorflow(run, tags):
    assert_decoded_as_tensorboard_does(DATA / "tensorflow" / run)
    curves = read_scalars(DATA / "tensorflow")[run]
    assert {tag: [point[:2] for point in curve] for tag, curve in curves.items()} == {
        tag: [(0, 0), (1, 0.25), (2, 0.5)] for tag in tags
    }


@given(messages(Event.DESCRIPTOR))
def test_any_event_decodes_as_tensorboard_encoded_it(fields):
    (found,), error = read_all(records(Event(**fields)))
    assert Event(**found) == Event(**fields) and error is None


def test_unpacked_unknown_and_split_fields():
    unknown = (
        b"\xa0\x06\x01"
        + b"\xa9\x06"
        + bytes(8)
        + b"\xb2\x06\x01x"
        + b"\xbd\x06"
        + bytes(4)
    )
    tensor = (
        b"\x2d"
        + struct.pack("<f", 1.5)
        + b"\x2a\x04"
        + struct.pack("<f", 2)
        + b"\x38\x05\x3a\x01\x06"
    )
    half = nested(tensor + unknown, *TENSOR_IN_AN_EVENT)
    (found,), _ = read_all(frame(half + unknown + half))
    value = {"tensor": {"float_val": [1.5, 2], "int_val": [5, 6]}}
    assert found == {"wall_time": 0, "step": 0, "summary": {"value": [value, value]}}
    assert len(Event.FromString(half + unknown + half).summary.value) == 2


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i4", "i8", "u1"])
def test_tensor_scalars_with_metadata_only_at_first(tmp_path, dtype):
    metadata = dict(plugin_data=dict(plugin_name="scalars"))
    tensor = make_tensor_proto(np.array(3, dtype))
    packed = dict(dtype=tensor.dtype, tensor_content=np.array(4, "<" + dtype).tobytes())
    found = [
        dict(tag="a", tensor=tensor, metadata=metadata),
        dict(tag="a", tensor=packed),
    ]
    first, second = (Event(step=5, summary=dict(value=[value])) for value in found)
    (tmp_path / NAME).write_bytes(records(first))
    (tmp_path / f"{NAME}1").write_bytes(records(second))
    assert [point.value for point in read_scalars(tmp_path)["."]["a"]] == [3, 4]
    (tmp_path / f"{NAME}1").write_bytes(
        records(start(0), second)
    )  # metadata outlives a purge
    assert [point.value for point in read_scalars(tmp_path)["."]["a"]] == [4]


@given(
    st.lists(
        st.lists(st.tuples(st.sampled_from(["a", "b", "START"]), st.integers(0, 9)))
    )
)
def test_a_start_purges_what_came_before_it_from_its_step_on(contents):
    expected = []
    with tempfile.TemporaryDirectory() as folder:
        for number, content in enumerate(contents):
            events = [
                start(step) if tag == "START" else scalar(step, tag)
                for tag, step in content
            ]
            Path(folder, f"{NAME}{number:03}").write_bytes(records(*events))
            for tag, step in content:
                survivors = [point for point in expected if point[1] < step]
                expected = survivors if tag == "START" else [*expected, (tag, step)]
        found = steps(read_scalars(folder).get(".", {}))
    assert found == {tag: [s for t, s in expected if t == tag] for tag, _ in expected}


SAMPLE = files(DATA / "tensorflow" / "v2")[0].read_bytes()
WHOLE = parse(SAMPLE)


@settings(max_examples=300)
@given(st.integers(0, len(SAMPLE)))
def test_a_file_cut_at_any_byte_gives_its_whole_records(size):
    found, error = read_all(SAMPLE[:size])
    assert [Event(**event) for event in found] == parse(SAMPLE[:size], torn_ok=True)
    assert error is None


@settings(max_examples=500)
@given(st.integers(0, len(SAMPLE) - 1), st.integers(1, 255))
def test_any_changed_byte_is_reported_after_the_good_records(at, change):
    found, error = read_all(
        SAMPLE[:at] + bytes([SAMPLE[at] ^ change]) + SAMPLE[at + 1 :]
    )
    assert [Event(**event) for event in found] == parse(SAMPLE[:at], torn_ok=True)
    assert parse(SAMPLE[: error.offset]) == WHOLE[: len(found)] and error.path.endswith(
        NAME
    )


@settings(max_examples=500)
@given(
    st.sampled_from(WHOLE),
    st.integers(0, 120),
    st.binary(max_size=3),
    st.integers(0, 3),
)
def test_a_changed_event_with_good_checksums_raises_nothing_foreign(
    event, at, inserted, removed
):
    payload = event.SerializeToString()
    data = frame(payload[:at] + inserted + payload[at + removed :])
    found, error = read_all(data)
    assert len(found) == (error is None)
    with (
        tempfile.NamedTemporaryFile(buffering=0) as file,
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        file.write(data)
        read_scalars(file.name)
    assert len(caught) == (error is not None)


def test_limits():
    length = struct.pack("<Q", 2**60)
    assert "claims" in read_all(length + masked(length) + b"rest")[1].cause
    tensor = b""
    for _ in range(1000):
        tensor = nested(tensor, 15, 3)  # variant_val, tensors
    event = nested(tensor, *TENSOR_IN_AN_EVENT)
    assert "deeper than 64" in read_all(frame(event))[1].cause


def test_damage_hides_neither_later_files_nor_other_runs(tmp_path):
    good = records(scalar(0))
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "loop").symlink_to(tmp_path)
    (tmp_path / NAME).write_bytes(good + bytes(20) + records(scalar(1)))
    for path in tmp_path / f"{NAME}1", tmp_path / "other" / NAME:
        path.write_bytes(records(scalar(2)))
    with pytest.warns(UserWarning, match=f"{NAME}: offset {len(good)}: .*checksum"):
        found = read_scalars(tmp_path)
    assert {run: steps(curves) for run, curves in found.items()} == {
        ".": {"a": [0, 2]},
        "other": {"a": [2]},
    }
    seen = []
    with pytest.raises(DamagedFile):
        seen.extend(event["step"] for event in read_events(tmp_path))
    assert seen == [0, 2]


def test_a_missing_path_is_an_os_error(tmp_path):
    for read in read_events, read_scalars:
        with pytest.raises(FileNotFoundError):
            list(read(os.path.join(tmp_path, "missing")))
