"""A signal handler's points keep their order, wherever two signals land."""

import itertools
import sys

import pytest
from judges import points

import tfevents_lite
from tfevents_lite import Writer

FILE_CODE = {
    function.__code__
    for kind in (tfevents_lite._EventFile, tfevents_lite._EventLog)
    for function in vars(kind).values()
    if hasattr(function, "__code__")
} | {tfevents_lite._create_event_file.__code__}


def interrupted(folder, places):
    """Log to a new file, with a handler before these lines. Return how often it ran."""
    writer = Writer(folder)
    lines, steps = itertools.count(), itertools.count()

    def trace(frame, event, argument):
        if event == "line" and next(lines) in places:
            writer.add_scalar("handler", 1, next(steps))
        return trace if frame.f_code in FILE_CODE else None

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        writer.add_scalar("main", 1, 0)
        writer.add_scalar("main", 1, 1)
    finally:
        sys.settrace(before)
    count = next(steps)
    writer.add_scalar("handler", 1, count)
    writer.add_scalar("main", 1, 2)
    writer.close()
    return count


@pytest.mark.parametrize("gap", [1, 2, 3, 5, 8, 13, 21, 34])
def test_two_signals_anywhere_in_the_start_of_a_file(tmp_path, inject, gap):
    inject.system_call("fsync", lambda descriptor: None)
    for first in itertools.count():
        folder = tmp_path / str(first)
        count = interrupted(folder, {first, first + gap})
        assert [step for step, _ in points(folder, "main")] == [0, 1, 2]
        assert [step for step, _ in points(folder, "handler")] == [*range(count + 1)]
        if not count:
            break
    assert first > 40
