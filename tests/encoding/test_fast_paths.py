"""Every fast path equals the plain one, and TensorBoard's classes agree."""

import math
import random
import tempfile

import crc32c
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from judges import events, files, points, served
from tbserve import serve

import tfevents_lite as lite

STEPS = st.integers(0, 2**35 - 1)
TIMES = st.floats(allow_nan=False, allow_infinity=False)


@given(st.integers(0, 3000) | st.integers(0, 300_000), st.integers())
@example(255, 0)
@example(256, 0)
@example(2**17, 0)
@example(2**17 + 1, 0)
@example(2**17 + 4, 0)
def test_the_folded_crc_equals_the_table(size, seed):
    for data in random.Random(seed).randbytes(size), bytes(size):
        assert (
            lite.crc32c(data)
            == lite._crc_update(0xFFFFFFFF, data) ^ 0xFFFFFFFF
            == crc32c.crc32c(data)
        )


@given(st.text(max_size=150), st.floats(width=32), STEPS, TIMES)
def test_a_fast_scalars_checksums_equal_the_table(tag, value, step, walltime):
    record = lite._scalar_record(lite._scalar_head(tag), value, step, walltime)
    assert record == lite._record(record[12:-4])


def logged(log):
    with tempfile.TemporaryDirectory() as folder, lite.Writer(folder) as writer:
        log(writer)
        writer.add_scalar("t", 0, None, 1.0)
        return [str(event) for event in events(folder)]


@given(
    st.sampled_from([STEPS, st.integers(0, 300), st.integers(-(2**62), 2**62)]).flatmap(
        lambda steps: st.lists(st.tuples(st.floats(), steps, TIMES), min_size=1)
    )
)
def test_a_series_gives_the_events_of_add_scalar(rows):
    expected = logged(lambda writer: [writer.add_scalar("t", *row) for row in rows])
    assert logged(lambda writer: writer.add_scalar_series("t", *zip(*rows))) == expected


def test_a_long_series_counts_on_from_the_last_step(writer, tmp_path, backend):
    # NaNs too.
    curve = np.random.default_rng(0).integers(0, 2**32, 20_000, "u4").view("f4")
    writer.add_scalar("t", 0, 99, 7.0)
    with backend():
        writer.add_scalar_series("t", memoryview(curve), walltimes=7.0)
    steps, found = zip(*points(tmp_path, "t")[1:])
    assert steps == tuple(range(100, 20_100)) and {
        e.wall_time for e in events(tmp_path)
    } == {7}
    np.testing.assert_array_equal(np.array(found, "f4"), curve)


@pytest.mark.parametrize(
    "args, cause",
    [
        (([1, 2], [1]), "one length"),
        (([[1, 2], [3, 4]],), "flat"),
        (([1, 2], None, [1]), "one length"),
        (([1, 2], [1, math.nan]), "NaN"),
        (([1, 2], [1, 2**63]), "int64"),
        (([1, 2], None, [1, math.inf]), "finite"),
        (([1, None],), "NoneType"),
    ],
)
def test_a_wrong_series_writes_nothing(writer, tmp_path, args, cause):
    with pytest.raises((TypeError, ValueError), match=f"'t'.*{cause}"):
        writer.add_scalar_series("t", *args)
    assert files(tmp_path) == []


def test_an_empty_series_warns(writer):
    with pytest.warns(UserWarning, match="'t'.*empty"):
        writer.add_scalar_series("t", [])


def test_both_loaders_serve_a_series(writer, tmp_path, fast):
    writer.add_scalar_series("t", range(900), np.arange(900, dtype="i4") * 1000)
    with serve(tmp_path, fast) as tb:
        assert served(tb, ".", "t") == [(1000 * i, i) for i in range(900)]
