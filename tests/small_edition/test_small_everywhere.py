"""Alone in a folder, the small edition writes the same on every Python."""

import ast
import shutil
import sys

import pytest
from elsewhere import on_windows, run_script
from interpreters import CPYTHONS
from judges import ROOT, events, pixels

SMALL = ROOT / "small" / "tfevents_lite.py"


def written(interpreter, folder, source=SMALL, script=None):
    """Each run's events, less times and the choices that a zlib may make."""
    folder.mkdir()
    shutil.copy(source, folder)
    everyday = (ROOT / "tests" / "support" / "everyday.py").read_text()
    (folder / "script.py").write_text(script or everyday)
    if interpreter == "windows":
        assert on_windows("script.py", folder) == ""
    else:
        run_script(interpreter, "script.py", folder)

    paths = folder.rglob("*.out.tfevents.*")
    runs = {str(p.parent.relative_to(folder)): events(p.parent) for p in paths}
    for event in sum(runs.values(), []):
        event.ClearField("wall_time")
        for value in event.summary.value:
            if value.HasField("image"):
                decoded = pixels(value.image.encoded_image_string)
                value.image.encoded_image_string = decoded.tobytes()
    return runs


@pytest.mark.parametrize("interpreter", [*CPYTHONS, "pypy3", "pyodide", "windows"])
@pytest.mark.slow
def test_same_content(interpreter, tmp_path):
    expected = written(sys.executable, tmp_path / "here")
    if interpreter == "windows":  # which drops the last dot of a name
        expected["run/%2e%2e"] = expected.pop("run/%2e.")
    assert len(expected) == 5 and len(expected["run"]) == 15
    assert written(interpreter, tmp_path / "there") == expected


NAMES = r"""
from tfevents_lite import Writer
with Writer("run") as writer:
    for name in "nul", "a/CON.txt", "..\\..", "c:\\x", "a.", "a ", "a", "a|b":
        writer.add_hparams({}, {"m": 1}, run_name=name)
"""


@pytest.mark.slow
def test_names_that_windows_reserves_are_escaped_as_by_the_full_edition(tmp_path):
    found = written("windows", tmp_path / "small", script=NAMES)
    expected = written("windows", tmp_path / "full", ROOT / "tfevents_lite.py", NAMES)
    assert len(found) == 8 and all(run.startswith("run/") for run in found)
    assert found == expected


def test_it_imports_only_the_standard_library():
    imported = set()
    for node in ast.walk(ast.parse(SMALL.read_text(encoding="ascii"))):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported.add(node.module)
    assert "struct" in imported and imported <= sys.stdlib_module_names


def test_it_can_be_read_at_one_sitting():
    assert len(SMALL.read_text().splitlines()) <= 600
