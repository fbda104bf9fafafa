"""Event files for the reader's tests, made without our writer."""

from pathlib import Path

from judges import frame
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams import summary_v2

NAME = "events.out.tfevents.1"
TENSOR_IN_AN_EVENT = 5, 1, 8  # the field numbers of summary, value and tensor


def varint(number, size=1):
    """A varint, padded to at least `size` bytes."""
    size = max(size, -(-number.bit_length() // 7))
    groups = [(number >> (7 * index)) & 0x7F for index in range(size)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def nested(data, *numbers):
    """Wrap `data` in length-delimited fields of these numbers, outermost first."""
    for number in reversed(numbers):
        data = varint((number << 3) | 2) + varint(len(data)) + data
    return data


def scalar(step, tag="a", value=None):
    value = dict(tag=tag, simple_value=step if value is None else value)
    return Event(step=step, summary=dict(value=[value]))


def start(step):
    return Event(step=step, session_log=dict(status="START"))


def records(*events):
    return b"".join(frame(event.SerializeToString()) for event in events)


def write_run(folder, *events):
    """Write a run of one file, and return that file's path."""
    path = Path(folder, NAME)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(records(*events))
    return path


def config(**hparams):
    return Event(summary=summary_v2.hparams_pb(hparams))
