"""proto_wire.py is built from viewer/ and from parts of the writer."""

import shutil
import subprocess
import sys

import pytest
from judges import DATA, ROOT


def run(root, *arguments):
    command = [sys.executable, "-S", *arguments]
    return subprocess.run(command, cwd=root, capture_output=True, text=True)


def build(root, *options):
    return run(root, "viewer/build.py", *options)


def append(path, text):
    with open(path, "a", encoding="utf-8") as file:
        file.write(text + "\n")


def add_module(root, name, code):
    (root / "viewer" / name).write_text(f'"""New."""\n{code}\n', encoding="utf-8")


def refusal(root):
    """What a build says that fails, and so leaves the product alone."""
    done = build(root)
    product = (root / "proto_wire.py").read_bytes()
    assert done.returncode == 1 and product == (ROOT / "proto_wire.py").read_bytes()
    (line,) = done.stderr.splitlines()
    return line


@pytest.fixture
def copy(tmp_path):
    for name in "proto_wire.py", "tfevents_lite.py":
        shutil.copy(ROOT / name, tmp_path)
    tools = shutil.ignore_patterns("node_modules", "__pycache__")
    shutil.copytree(ROOT / "viewer", tmp_path / "viewer", ignore=tools)
    return tmp_path


def test_the_built_file_is_fresh():
    done = build(ROOT, "--check")
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_the_sources_run_as_they_are():
    line = "compare", DATA / "release-1.2" / "sweep", "--csv"
    printed = run(ROOT, "-m", "viewer", *line).stdout
    assert "rate0.5" in printed and printed == run(ROOT, "proto_wire.py", *line).stdout


@pytest.mark.parametrize(
    "name, text",
    [
        ("browser/script/report.js", "/* \\1 \\n new */"),
        ("browser/styles/table.css", "/* \\1 \\n new */"),
        ("runs/logs.py", "# new"),
    ],
)
@pytest.mark.slow
def test_a_change_is_stale_until_it_is_built(copy, name, text):
    append(copy / "viewer" / name, text)
    assert "stale" in build(copy, "--check").stderr
    assert build(copy).returncode == build(copy, "--check").returncode == 0
    assert text + "\n" in (copy / "proto_wire.py").read_text()


@pytest.mark.slow
def test_a_shared_name_comes_with_its_comment_and_all_that_it_uses(copy):
    writer = copy / "tfevents_lite.py"
    append(writer, "import cmath\n_unused = 1\n# A reason.\n_two = cmath.sqrt(4).real")
    append(writer, "def _twice(number, _unused=0): return _two * number + _unused")
    add_module(copy, "cli/new.py", "from tfevents_lite import _twice\n_six = _twice(3)")
    assert build(copy).returncode == 0
    writer.unlink()
    assert run(copy, "-c", "import proto_wire as p; print(p._six)").stdout == "6.0\n"
    product = (copy / "proto_wire.py").read_text()
    assert "# A reason.\n_two" in product and "_unused = 1" not in product


@pytest.mark.slow
def test_a_later_change_to_a_shared_table_is_not_passed_over(copy):
    append(copy / "tfevents_lite.py", "_DTYPES.update({})")
    assert "may change a shared name" in refusal(copy)


@pytest.mark.parametrize(
    "code, complaint",
    [
        ("def _mean(): pass", "_mean is defined twice"),
        ("_SCHEMA = 1", "_SCHEMA is defined twice"),
        ("html = 1", "html is defined twice"),
        ("from time import time", "time is defined twice"),
        ("from viewer.cli.main import main", "in no earlier"),
        ("from viewer.runs.new import _a", "a cycle"),
        ("from tfevents_lite import _absent", "does not define _absent"),
        ("from viewer.runs.logs import _Logs as _L", "new.py:2: import at the top"),
        ("import tfevents_lite", "new.py:2: import at the top"),
        ("from .logs import _Logs", "new.py:2: import at the top"),
        ("def _f(): from viewer.runs.logs import _Logs", "new.py:2: import at the top"),
        ("_a = 'é'", "use an escape"),
    ],
)
@pytest.mark.slow
def test_what_one_namespace_cannot_hold_is_refused(copy, code, complaint):
    add_module(copy, "runs/new.py", code)
    assert complaint in refusal(copy)


@pytest.mark.parametrize("text", ['"""', "é", "</SCRIPT>"])
@pytest.mark.slow
def test_what_would_break_the_module_or_the_page_is_refused(copy, text):
    script = copy / "viewer" / "browser" / "script" / "report.js"
    script.write_text(f"\n// {text}\n", encoding="utf-8")
    assert "report.js:2: " in refusal(copy)


@pytest.mark.slow
def test_a_style_sheet_that_nothing_imports_is_refused(copy):
    (copy / "viewer" / "browser" / "styles" / "new.css").touch()
    assert "does not import new.css" in refusal(copy)
