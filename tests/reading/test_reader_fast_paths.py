"""Checksums and scalars by columns give what reading one record at a time gives."""

import contextlib
import io
import tempfile
import tracemalloc
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from handmade import (
    NAME,
    TENSOR_IN_AN_EVENT,
    nested,
    records,
    scalar,
    start,
    varint,
    write_run,
)
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from judges import frame, parse
from tensorboard.compat.proto.event_pb2 import Event

import proto_wire

SCALARS_PLUGIN = nested(b"scalars", 9, 1, 1)
UNKNOWN_FIELD = b"\xa0\x06\x01"

# Ways to write a value, less its tag. Each takes a source of random bytes.
VALUES = [
    lambda noise: b"\x15" + noise(4),
    lambda noise: b"\x15" + noise(4) + UNKNOWN_FIELD + b"\x15" + noise(4),
    lambda noise: nested(b"\x08\x01" + nested(noise(4), 5), 8) + SCALARS_PLUGIN,
    lambda noise: nested(b"\x08\x01" + nested(noise(4), 4), 8) + SCALARS_PLUGIN,
    lambda noise: nested(b"\x08\x01" + nested(noise(4), 4), 8),
    lambda noise: nested(b"\x08\x02" + nested(noise(8), 4), 8),
    lambda noise: nested(b"\x08\x01\x2d" + noise(4) + b"\x31" + noise(8), 8),
    lambda noise: nested(b"\x08\x02", 8) + nested(noise(8), 8, 6) + SCALARS_PLUGIN,
    lambda noise: nested(b"\x08\x01" + nested(b"", 5) + nested(noise(8), 5), 8),
    lambda noise: nested(b"\x08\x03" + nested(noise(4), 4), 8) + SCALARS_PLUGIN,
    lambda noise: nested(b"\x08\x01" + nested(noise(8), 4), 8) + SCALARS_PLUGIN,
    lambda noise: nested(b"\x08\x01", 8) + SCALARS_PLUGIN,
    lambda noise: nested(b"\x08\x01\x2d" + noise(4), 8) + nested(b"other", 9, 1, 1),
    lambda noise: nested(b"\x09" + noise(8), 5),
    lambda noise: b"\x15" + noise(4) + b"\x11" + noise(8),  # a wrong wire type
]

layouts = st.fixed_dictionaries(
    dict(
        values=st.lists(
            st.tuples(st.sampled_from([b"a", b"b", b"cc"]), st.sampled_from(VALUES)),
            min_size=1,
            max_size=3,
        ),
        fields=st.lists(st.sampled_from(["time", "step", "unknown"]), max_size=3),
        summary_at=st.integers(0, 3),
        step_size=st.sampled_from([1, 1, 5, 9, 10]),
        top_step=st.sampled_from([5, 300, 2**63, 2**64]),
    )
)


def event(layout, random):
    values = [nested(tag, 1) + make(random.randbytes) for tag, make in layout["values"]]
    step = varint(random.randrange(layout["top_step"]), layout["step_size"])
    fields = dict(
        time=b"\x09" + random.randbytes(8), step=b"\x10" + step, unknown=UNKNOWN_FIELD
    )
    parts = [fields[name] for name in layout["fields"]]
    summary = b"".join(nested(value, 1) for value in values)
    parts.insert(layout["summary_at"], nested(summary, 5))
    return b"".join(parts)


def changed(data, random):
    at = random.randrange(len(data))
    return data[:at] + bytes([data[at] ^ (1 << random.randrange(8))]) + data[at + 1 :]


@st.composite
def event_files(draw):
    """Many events of a few layouts, some STARTs, and perhaps one wrong bit."""
    chosen = draw(st.lists(layouts, min_size=1, max_size=4))
    random = draw(st.randoms(use_true_random=True))
    in_turns = draw(st.booleans())
    order = (chosen * 150)[:150] if in_turns else random.choices(chosen, k=150)
    events = [event(layout, random) for layout in order]
    for step in draw(st.lists(st.integers(0, 300), max_size=2)):
        events.insert(random.randrange(150), start(step).SerializeToString())

    fault = draw(st.sampled_from(["none", "before the checksum", "after it"]))
    if fault == "before the checksum":
        at = random.randrange(len(events))
        events[at] = changed(events[at], random)
    data = b"".join(map(frame, events))
    return changed(data, random) if fault == "after it" else data


def one_at_a_time():
    """No group is ever large enough for a fast path."""
    never = dict(_MIN_SHAPE_ROWS=10**9, _MIN_CHECKSUM_ROWS=10**9)
    return mock.patch.multiple(proto_wire, **never)


def everything_read(folder):
    output = io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
        for line in "scalars", "verify", "scalars --tag b":
            proto_wire._main([*line.split(), folder])
        proto_wire._main(["summary", folder])

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        curves = [
            repr(
                sorted(
                    proto_wire.read_scalars(folder, rewind=rule).get(".", {}).items()
                )
            )
            for rule in (False, True)
        ]
    # A mean that is summed in another order may round to another level of the trend.
    printed = [
        line.rstrip("▁▂▃▄▅▆▇█_.-:=+*# ") for line in output.getvalue().split("\n")
    ]
    return printed, curves, [str(warning.message) for warning in caught]


@settings(max_examples=80, phases=[Phase.generate])  # shrinking would take minutes
@given(event_files(), st.sampled_from([1500, 2**18]))
@pytest.mark.slow
def test_blocks_and_shapes_change_no_point_and_no_message(data, block_size):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, NAME).write_bytes(data)
        with one_at_a_time():
            expected = everything_read(folder)
        with mock.patch.object(proto_wire, "_BLOCK_SIZE", block_size):
            assert everything_read(folder) == expected


@given(st.integers(0, 1100), st.integers(1, 40), st.randoms(use_true_random=True))
def test_checksums_by_columns_agree_with_the_crc32c_package(size, count, random):
    shared = random.randbytes(size)
    payloads = [changed(shared, random) if size else b"" for _ in range(count)]
    good = list(map(frame, payloads))
    assert proto_wire._all_checksums_hold(good)

    at = random.randrange(count)
    good[at] = good[at][:12] + changed(good[at][12:], random)
    assert not proto_wire._all_checksums_hold(good)


@pytest.mark.parametrize("options", [{}, dict(new_style=True, double_precision=True)])
@pytest.mark.parametrize("source", ["lite", "torch"])
def test_real_writers_take_the_fast_path(request, tmp_path, source, options):
    from tfevents_lite import Writer

    make = Writer
    if source == "torch":
        request.getfixturevalue("torch")
        from torch.utils.tensorboard import SummaryWriter as make
    with make(tmp_path) as writer:
        for step in range(1000):
            for tag in "a", "b", "longer":
                writer.add_scalar(tag, step / 4, step, **options)

    with mock.patch.object(proto_wire, "_split", wraps=proto_wire._split) as split:
        curves = proto_wire.read_scalars(tmp_path)["."]
    assert 0 < split.call_count < 1000

    (path,) = tmp_path.iterdir()
    times = [event.wall_time for event in parse(path.read_bytes())[3::3]]
    assert curves["longer"] == [(s, s / 4, times[s]) for s in range(1000)]


@given(
    st.sampled_from([5, 6, 7, 10]), st.lists(st.sampled_from(b"\0\1\2\x80\xff\xff\xff"))
)
def test_skimming_refuses_the_same_packed_numbers(number, content):
    data = nested(bytes(content), *TENSOR_IN_AN_EVENT, number)

    def first_number(skim):
        try:
            (value,) = proto_wire._decode_event(data, skim)["summary"]["value"]
        except ValueError as error:
            return str(error)
        (numbers,) = value["tensor"].values()
        return repr(numbers[:1])

    assert first_number(skim=True) == first_number(skim=False)


@pytest.mark.parametrize("field", [4, 5, 7], ids=["content", "floats", "integers"])
def test_a_tensor_that_is_not_shown_is_not_expanded(tmp_path, field):
    content = (np.arange(4_000_000, dtype="u1") % 128).tobytes()
    tensor = b"\x08\x01" + nested(content, field)
    value = nested(tensor, 8) + nested(b"t", 1)
    (tmp_path / NAME).write_bytes(3 * frame(nested(value, 5, 1)) + records(start(1)))

    tracemalloc.start()
    for command in "summary", "verify", "scalars", "compare":
        assert proto_wire._main([command, str(tmp_path)]) == 0
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3 * len(content)


@pytest.mark.parametrize("keys, steps", [(40, 300), (400, 200), (3000, 40)])
def test_wide_events_take_the_fast_path_and_a_wrong_bit_ends_them(
    tmp_path, keys, steps
):
    numbers = np.random.default_rng(0).random((steps, keys), "f4").tolist()
    pieces = []
    for step, row in enumerate(numbers):
        values = [dict(tag=f"layer/{at}", simple_value=n) for at, n in enumerate(row)]
        pieces.append(
            records(Event(step=step, wall_time=step, summary=dict(value=values)))
        )
    pieces[-2] = pieces[-2][:40] + bytes([pieces[-2][40] ^ 1]) + pieces[-2][41:]
    (tmp_path / NAME).write_bytes(b"".join(pieces))

    with mock.patch.object(proto_wire, "_split", wraps=proto_wire._split) as split:
        with pytest.warns(UserWarning, match="fails its checksum"):
            curves = proto_wire.read_scalars(tmp_path)["."]
    assert split.call_count < 12 * keys
    assert curves == {
        f"layer/{at}": [(s, numbers[s][at], s) for s in range(steps - 2)]
        for at in range(keys)
    }


# Known fields with a wire type that is not theirs: in the event, summary and value.
WRONG_TYPES = [
    (b"\x08\x07", b"", b""),
    (b"\x11" + bytes(range(8)), b"", b""),
    (b"\x28\x07", b"\x0d1234", b""),
    (b"", b"", b"\x10\x07"),
    (b"", b"", b"\x11" + bytes(range(8))),
    (b"", b"", nested(b"1234", 2)),
    (b"", b"", b"\x0d1234"),
]


@pytest.mark.parametrize("count", [1, 50], ids=["decoder", "shapes"])
@pytest.mark.parametrize("in_event, in_summary, in_value", WRONG_TYPES)
def test_a_field_of_the_wrong_wire_type_is_skipped_as_protobuf_does(
    tmp_path, in_event, in_summary, in_value, count
):
    payloads = []
    for step in range(1, count + 1):
        value = nested(b"a", 1) + b"\x15" + np.float32(step / 4).tobytes() + in_value
        head = Event(step=step, wall_time=step + 0.5).SerializeToString()
        payloads.append(head + nested(nested(value, 1) + in_summary, 5) + in_event)
    (tmp_path / NAME).write_bytes(b"".join(map(frame, payloads)))

    expected = [
        (event.step, event.summary.value[0].simple_value, event.wall_time)
        for event in map(Event.FromString, payloads)
    ]
    with mock.patch.object(proto_wire, "_split", wraps=proto_wire._split) as split:
        assert proto_wire.read_scalars(tmp_path) == {".": {"a": expected}}
    assert expected[-1] == (count, count / 4, count + 0.5) and split.call_count < 50


@pytest.mark.parametrize(
    "order", ["abc" * 40, "abc" * 40 + "b", "abac" * 30, "abcb" * 30]
)
def test_tags_that_take_turns_or_nearly_do_keep_their_points(tmp_path, order):
    logged = list(enumerate(order, 1))
    write_run(tmp_path, *(scalar(step, tag) for step, tag in logged))
    curves = proto_wire.read_scalars(tmp_path)["."]
    assert sorted((p.step, tag) for tag in curves for p in curves[tag]) == logged
