"""Windows CPython, under wine."""

import shutil
import sys

import pytest
from elsewhere import content, on_windows, write_every_kind
from judges import ROOT
from loader import loaded, steps

pytestmark = pytest.mark.slow


def test_what_is_particular_to_windows():
    assert "Ran 11 tests" in on_windows("tests/support/windows_cases.py", ROOT)


def test_every_kind_of_data_is_the_same_and_loads(tmp_path):
    here, there = tmp_path / "here", tmp_path / "there"
    here.mkdir()
    there.mkdir()
    write_every_kind(sys.executable, here)
    for script in here.glob("*.py"):
        shutil.copy(script, there)
    assert on_windows("every_kind.py", there) == ""
    assert content(there) == content(here)

    expected = loaded(here / "run")
    assert len(expected.ActivePlugins()) == 10
    assert loaded(there / "run").Tags() == expected.Tags()
    for tag in expected.Tags()["tensors"]:
        assert steps(there / "run", tag) == [e.step for e in expected.Tensors(tag)]
