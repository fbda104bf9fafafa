"""Every Python writes the same content."""

import sys

import pytest
from elsewhere import content, write_every_kind
from interpreters import CPYTHONS
from judges import points


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return content(write_every_kind(sys.executable, tmp_path_factory.mktemp("here")))


@pytest.mark.parametrize("interpreter", [*CPYTHONS, "pypy3", "pyodide"])
@pytest.mark.slow
def test_same_content(interpreter, expected, tmp_path):
    assert (len(expected[0]), len(expected[1])) == (625, 8)
    assert content(write_every_kind(interpreter, tmp_path)) == expected
    assert points(tmp_path / "deleted", "rescued") == [(0, 1)]
