"""The encoder, the validator and the CRC, against TensorBoard and published vectors."""

import array

import crc32c
import pytest
from editions import both_editions
from google.protobuf.descriptor import FieldDescriptor as F
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st
from judges import DATA, masked
from messages import ROOTS, messages
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary

import tfevents_lite as lite

KINDS = {
    F.TYPE_DOUBLE: "double",
    F.TYPE_FLOAT: "float",
    F.TYPE_BOOL: "bool",
    F.TYPE_STRING: "string",
    F.TYPE_BYTES: "bytes",
    F.TYPE_INT32: "int",
    F.TYPE_INT64: "int",
    F.TYPE_ENUM: "int",
    F.TYPE_UINT32: "uint",
    F.TYPE_UINT64: "uint",
}


@both_editions
@pytest.mark.parametrize(
    "data, expected",
    [
        (bytes(32), 0x8A9136AA),
        (b"\xff" * 32, 0x62A8AB43),
        (bytes(range(32)), 0x46DD794E),
        (bytes(range(31, -1, -1)), 0x113FDB5C),
        (
            bytes.fromhex(
                "01c00000"
                + "00" * 12
                + "14000000 00000400 00000014 00000018"
                + "2800000000000000 02000000 00000000"
            ),
            0xD9963A56,
        ),
    ],
)
def test_crc32c_matches_rfc_3720(edition, data, expected):
    assert edition.crc32c(data) == expected


@both_editions
@given(st.binary(max_size=600))
def test_crc32c_matches_the_crc32c_package(edition, data):
    assert edition.crc32c(data) == crc32c.crc32c(data)
    assert edition.masked_crc32c(data).to_bytes(4, "little") == masked(data)


@both_editions
def test_crc32c_takes_any_buffer_and_no_text(
    edition,
):
    numbers = array.array("i", range(300))
    assert edition.crc32c(numbers) == crc32c.crc32c(numbers.tobytes())
    assert edition.crc32c(memoryview(b"abcdef")[::2]) == crc32c.crc32c(b"ace")
    with pytest.raises(TypeError):
        edition.crc32c("abc")


def test_the_schema_agrees_with_tensorboards_descriptors():
    seen = set()

    def compare(name, descriptor, complete):
        if (name, descriptor.full_name) in seen:
            return
        seen.add((name, descriptor.full_name))
        ours = lite._FIELDS_BY_NAME[name]
        assert not complete or set(ours) == set(descriptor.fields_by_name)
        for field in ours.values():
            theirs = descriptor.fields_by_name[field.name]
            assert (field.number, field.repeated) == (theirs.number, theirs.is_repeated)
            if theirs.message_type:
                compare(field.kind, theirs.message_type, complete)
            else:
                assert field.kind == KINDS[theirs.type]

    for name, root in ROOTS.items():
        compare(name, root.DESCRIPTOR, complete=name == "Event")
    assert {name for name, _ in seen} == set(lite._FIELDS_BY_NAME)


@given(messages(Event.DESCRIPTOR))
def test_tensorboard_decodes_what_we_encode(fields):
    assert Event.FromString(lite._encode("Event", fields)) == Event(**fields)


@given(messages(Event.DESCRIPTOR))
def test_what_tensorboard_encodes_passes_validation(fields):
    data = Event(**fields).SerializeToString()
    assert lite._serialized("Event", data) == data


@settings(max_examples=1500)
@given(st.integers(0, 312), st.binary(max_size=3), st.integers(0, 3))
def test_what_passes_validation_parses_in_tensorboard(at, inserted, removed):
    good = (DATA / "summary.pb").read_bytes()
    data = good[:at] + inserted + good[at + removed :]
    try:
        Summary.FromString(data)
    except DecodeError:
        with pytest.raises(ValueError):
            lite._validate("Summary", data)


def test_deep_messages_are_refused():
    tensor = b""
    for _ in range(40):
        tensor = lite._encode(
            "Tensor", dict(variant_val=[dict(tensors=[lite._Ready(tensor)])])
        )
    with pytest.raises(ValueError, match="deeper than 64"):
        lite._validate("Tensor", tensor)


@given(st.lists(st.sampled_from(b"\x10\x13\x14\x7b\x7c\x01"), max_size=8).map(bytes))
def test_groups_are_skipped_as_protobuf_does(data):
    try:
        expected = Event.FromString(data).step
    except DecodeError:
        with pytest.raises(ValueError):
            lite._Parsed("Event", data)
    else:
        assert lite._Parsed("Event", data).number("step") == expected
