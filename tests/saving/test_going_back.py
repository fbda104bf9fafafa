"""Earlier states, and the way back from NaN."""

import math
import os
import shutil

import numpy as np
import pytest
from judges import DATA, numpy_hidden
from safetensors.numpy import load_file

from tfevents_lite import Checkpoints


def steps(folder):
    return [state.step for state in Checkpoints(folder).states()]


def test_states_are_listed_newest_first_and_can_be_chosen(tmp_path):
    checkpoints = Checkpoints(tmp_path, latest=4)
    paths = [checkpoints.save(step, n) for n, step in enumerate([5, 9, 5, 7])]
    assert checkpoints.states() == list(zip(paths, [5, 9, 5, 7]))[::-1]
    assert checkpoints.resume(step=5) == (5, 2) and checkpoints.resume() == (7, 3)
    with pytest.raises(ValueError, match=r"of step 6.*\[7, 5, 9, 5\]"):
        checkpoints.resume(step=6)


def test_a_chosen_state_that_is_damaged_is_no_reason_to_start_over(tmp_path):
    with open(Checkpoints(tmp_path).save(1, np.ones(9)), "r+b") as file:
        file.seek(-20, os.SEEK_END)
        file.write(b"x")
    with pytest.warns(UserWarning, match="checksum"), pytest.raises(ValueError):
        Checkpoints(tmp_path).resume(step=1)


def test_nan_never_pushes_out_the_last_sound_state(tmp_path):
    for step in range(10):
        weights = np.full(4, math.nan if step >= 6 else step)
        Checkpoints(tmp_path, latest=2).save(step, [weights, np.array([math.inf])])
    checkpoints = Checkpoints(tmp_path, latest=2)
    assert steps(tmp_path) == [9, 8, 5]
    with pytest.warns(UserWarning, match=r"step 9 holds NaN.*resume\(step=5\)"):
        assert checkpoints.resume().step == 9
    assert checkpoints.resume(step=5).state[0].tolist() == [5] * 4
    checkpoints.save(6, None)
    assert steps(tmp_path) == [6, 9]


def test_a_job_that_always_holds_nan_is_not_warned(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    for step in range(3):
        checkpoints.save(step, {"__has_nan__": np.array([math.nan])})
    assert steps(tmp_path) == [2] and checkpoints.resume().step == 2
    assert np.isnan(load_file(checkpoints.states()[0].path)["__has_nan__"])


def is_taken_for_nan(folder, array):
    checkpoints = Checkpoints(folder)
    checkpoints.save(0, None)
    checkpoints.save(1, [np.ones(3, "int8"), array, np.ones(3)])
    return steps(folder) == [1, 0]


ODD_VALUES = [math.nan, -math.nan, math.inf, -math.inf, -1.0]


@pytest.mark.parametrize("value", ODD_VALUES)
@pytest.mark.parametrize("dtype", ["f2", "f4", ">f4", "f8", "c8", "c16"])
def test_nan_is_found_in_each_dtype_of_numpy(tmp_path, dtype, value):
    array = np.array([1, math.inf, value, -math.inf, 0], dtype)
    assert is_taken_for_nan(tmp_path, array) == math.isnan(value)


@pytest.mark.parametrize("value", ODD_VALUES)
def test_nan_is_found_in_torch_with_and_without_numpy(tmp_path, torch, value):
    tensor = torch.tensor([1, value, 0], dtype=torch.bfloat16)
    assert is_taken_for_nan(tmp_path / "with", tensor) == math.isnan(value)
    checkpoints = Checkpoints(tmp_path)
    checkpoints.save(0, None)
    with numpy_hidden():
        checkpoints.save(1, tensor)
    assert steps(tmp_path) == ([1, 0] if math.isnan(value) else [1])


def test_an_unchecked_state_of_1_2_counts_as_sound(tmp_path):
    folder = shutil.copytree(DATA / "release-1.2" / "states", tmp_path / "states")
    Checkpoints(folder).save(8, np.array([math.nan]))
    assert steps(folder) == [8, 7]
