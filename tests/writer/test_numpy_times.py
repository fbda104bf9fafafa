"""NumPy's times turn into integers of their unit, which are no seconds and no steps."""

import numpy as np
import pytest
from judges import files

MOMENT = np.datetime64(1_700_000_000 * 10**9, "ns")


@pytest.mark.parametrize("time", [MOMENT, np.array([MOMENT]), MOMENT - MOMENT])
@pytest.mark.parametrize("argument", ["walltime", "global_step"])
def test_a_time_is_refused_as_a_stamp(writer, tmp_path, time, argument):
    with pytest.raises(TypeError, match="'x'.*64"):
        writer.add_scalar("x", 1, **{argument: time})
    assert not files(tmp_path)


def test_a_moment_is_refused_as_a_value(writer, tmp_path):
    with pytest.raises(TypeError, match="'x'.*datetime64"):
        writer.add_metrics({"x": MOMENT})
    assert not files(tmp_path)
