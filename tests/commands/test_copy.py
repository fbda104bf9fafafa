"""The copy command."""

import contextlib
import io
import re
import shutil
import struct
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from handmade import NAME, records, scalar, start, write_run
from hypothesis import given, settings
from hypothesis import strategies as st
from judges import DATA, files, frame, masked, parse, pixels, served, values
from shell import run
from tbserve import serve
from tensorboard.compat.proto.event_pb2 import Event

import proto_wire
from tfevents_lite import Writer


def copied(logs, output, *options, status=0):
    """The events in the copy of a run of one file, and what was printed."""
    lines, errors = run("copy", logs, "-o", output, *options, status=status)
    (path,) = files(output)
    return parse(path.read_bytes()), lines + errors


def tags(events):
    return [(e.step, value.tag) for e in events for value in e.summary.value]


def test_with_no_choice_the_copy_is_the_same_bytes(tmp_path):
    run("copy", DATA / "tensorflow", "-o", tmp_path)
    for name in "v1", "v2":
        (source,) = files(DATA / "tensorflow" / name)
        assert (tmp_path / name / source.name).read_bytes() == source.read_bytes()


def test_a_choice_of_tags_splits_events_and_keeps_the_starts(tmp_path):
    def event(step, names):
        values = [dict(tag=name * 100, simple_value=step) for name in names]
        return Event(step=step, wall_time=step + 0.5, summary=dict(value=values))

    version = Event(file_version="brain.Event:2")
    steps = range(-2, 50)
    others = [Event(graph_def=b"x"), Event(meta_graph_def=b"x"), event(60, "b")]
    write_run(
        tmp_path / "in", version, start(0), *(event(s, "abc") for s in steps), *others
    )
    found, _ = copied(tmp_path / "in", tmp_path / "out", "--tag", "[ac]*")
    assert found == [version, start(0), *(event(step, "ac") for step in steps)]


@pytest.mark.parametrize("count, steps", [(0, []), (1, [8]), (3, [0, 4, 8])])
def test_media_keeps_evenly_spaced_steps_and_the_last(tmp_path, count, steps):
    with Writer(tmp_path / "in") as writer:
        for step in [*range(20), 8]:  # as TensorBoard sees it, the run ends at 8
            writer.add_image("image", [[0]], step)
            writer.add_audio("audio", [0.0], step)
        for step in range(5):
            writer.add_text("text", "kept", step)

    found, _ = copied(tmp_path / "in", tmp_path / "out", "--media", count)
    assert sorted(tags(found)) == sorted(
        [(step, tag) for step in steps for tag in ("audio", "image")]
        + [(step, "text/text_summary") for step in range(5)]
    )


def tensor_image(step, png):
    """As TensorFlow 1 writes it: with metadata only at first."""
    tensor = dict(dtype=7, tensor_shape=dict(dim=[dict(size=3)]))
    value = dict(tag="image", tensor=dict(tensor, string_val=[b"1", b"1", png]))
    if step == 0:
        value["metadata"] = dict(plugin_data=dict(plugin_name="images"))
    loss = dict(tag="loss", simple_value=step)
    unwanted = dict(tag="unwanted", simple_value=1)
    return Event(step=step, wall_time=1, summary=dict(value=[loss, value, unwanted]))


def test_tensorboard_loads_the_copy_of_a_damaged_run(tmp_path, fast):
    with Writer(tmp_path / "scratch") as writer:
        writer.add_image("image", np.full((3, 1, 1), 7, "u1"))
    _, event = parse(files(tmp_path / "scratch")[0].read_bytes())
    png = event.summary.value[0].image.encoded_image_string

    events = [tensor_image(step, png) for step in range(100)]
    path = write_run(
        tmp_path / "in" / "a", Event(file_version="brain.Event:2"), *events
    )
    data = bytearray(path.read_bytes())
    data[data.index(records(events[10])) + 30] ^= 1
    path.write_bytes(data)

    options = ["--media", 1, "--tag", "loss", "--tag", "image"]
    run("copy", tmp_path / "in", "-o", tmp_path / "out", *options, status=1)
    assert path.read_bytes() == data
    with serve(tmp_path / "out", fast) as tb:
        assert list(tb.get_json("/data/plugin/scalars/tags")["a"]) == ["loss"]
        assert served(tb, "a", "loss") == [(s, s) for s in range(100) if s != 10]
        (image,) = tb.get_json("/data/plugin/images/images", run="a", tag="image")
        content = tb.get_bytes("/data/plugin/images/individualImage?" + image["query"])
    assert image["step"] == 99 and pixels(content).tolist() == [[[7, 7, 7]]]


def copy_in_process(data):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, NAME).write_bytes(data)
        output = io.StringIO()
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
            status = proto_wire._main(
                ["copy", f"{folder}/{NAME}", "-o", f"{folder}/out"]
            )
        return Path(folder, "out", NAME).read_bytes(), status, output.getvalue()


FAULTS = {
    "a flipped bit": lambda record, at: (
        record[:at] + bytes([record[at] ^ 4]) + record[at + 1 :]
    ),
    "a torn write": lambda record, at: record[: min(at + 1, len(record) - 4)],
    "zeros": lambda record, at: bytes(300 * (at + 1)),
    "a lost start": lambda record, at: record[min(at + 1, len(record) - 1) :],
    "a malformed event": lambda record, at: frame(b"\x2a\x7f"),
}


@settings(max_examples=150)
@given(
    st.dictionaries(
        st.integers(0, 198),
        st.tuples(st.sampled_from(list(FAULTS)), st.integers(0, 9999)),
        min_size=1,
    )
)
@pytest.mark.slow
def test_every_record_that_is_still_whole_is_saved(faults):
    pieces = [records(scalar(n + 1, "t" * (1 + n % 7 * 90))) for n in range(200)]
    whole = b"".join(piece for n, piece in enumerate(pieces) if n not in faults)
    for number, (name, at) in faults.items():
        pieces[number] = FAULTS[name](pieces[number], at % len(pieces[number]))

    data = b"".join(pieces)
    saved, status, printed = copy_in_process(data)
    assert (saved, status) == (whole, 1)
    assert f"Lost {len(data) - len(whole):,} byte" in printed


def test_an_unfinished_last_record_is_no_damage():
    saved, status, printed = copy_in_process(records(scalar(1), scalar(2))[:-5])
    assert (saved, status) == (records(scalar(1)), 0)
    assert re.search(r"Left out \d+ bytes of unfinished", printed)


def test_a_file_of_false_headers_is_not_read_over_and_over():
    length = struct.pack("<Q", 500_000)
    data = (length + masked(length)) * 80_000
    read = mock.Mock(wraps=proto_wire._frame)
    with mock.patch.object(proto_wire, "_frame", read):
        saved, status, _ = copy_in_process(data)
    assert (saved, status) == (b"", 1)
    assert sum(len(call.args[0]) for call in read.call_args_list) < 100 * len(data)


def test_nothing_is_overwritten_and_nothing_is_added_to_the_source(tmp_path):
    logs = shutil.copytree(DATA / "tensorflow", tmp_path / "logs")
    (source,) = files(logs / "v2")
    (tmp_path / "out" / "v2").mkdir(parents=True)
    (tmp_path / "out" / "v2" / source.name).write_bytes(b"mine")
    (tmp_path / "link").symlink_to(logs)
    before = sorted(tmp_path.rglob("*"))

    for output, cause in [
        (tmp_path / "out", "this file exists"),
        (logs, "inside its source"),
        (tmp_path / "link" / "small", "inside its source"),
    ]:
        assert cause in run("copy", logs, "-o", output, status=2)[1][0]
    assert sorted(tmp_path.rglob("*")) == before
    assert (tmp_path / "out" / "v2" / source.name).read_bytes() == b"mine"


def test_a_file_of_any_name_becomes_one_that_tensorboard_finds(tmp_path):
    (tmp_path / "backup").write_bytes(records(scalar(1)))
    assert copied(tmp_path / "backup", tmp_path / "out")[0] == [scalar(1)]


def test_copy_keeps_a_step_whole_and_counts_what_it_drops(writer, tmp_path_factory):
    for step in 0, 0, 1, 2, 2, 2:
        writer.add_image("image", [[0]], step, dataformats="HW")
    out = tmp_path_factory.mktemp("out")
    lines, _ = run("copy", writer.filename, "-o", out, "--media", 2)
    assert len(values(out)) == 5
    assert lines[-1] == "Left out 1 of the images and clips, for --media"
