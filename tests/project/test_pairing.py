"""The reader works with any writer of its interface number, and refuses others."""

import hashlib
import inspect
import re
import shutil
import subprocess
import sys

import pytest
from judges import DATA, ROOT

import proto_wire
import tfevents_lite

# A digest of what the reader takes from the writer. Never change a released one.
INTERFACES = {1: "7468075c6cc4"}


def shared_names():
    """Each name that the reader takes; a function or a record with its parameters."""
    source = (ROOT / "proto_wire.py").read_text(encoding="ascii")
    described = []
    for name in sorted(set(re.findall(r"\b_lite\.(?!__)(\w+)", source))):
        item = getattr(tfevents_lite, name)
        has_parameters = inspect.isfunction(item) or hasattr(item, "_fields")
        parameters = list(inspect.signature(item).parameters) if has_parameters else ""
        described.append(f"{name}{parameters}")
    return described


def beside_a_writer(folder, old, new, *arguments):
    shutil.copy(ROOT / "proto_wire.py", folder)
    source = (ROOT / "tfevents_lite.py").read_text(encoding="ascii")
    changed, count = re.subn(old, new, source, flags=re.M)
    assert count == 1
    (folder / "tfevents_lite.py").write_text(changed, encoding="ascii")
    command = [sys.executable, "-S", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_number_changes_when_the_shared_names_do():
    digest = hashlib.sha256(" ".join(shared_names()).encode()).hexdigest()[:12]
    assert INTERFACES[tfevents_lite._INTERFACE] == digest
    assert proto_wire._INTERFACE_NEEDED == tfevents_lite._INTERFACE


def test_a_writer_of_another_version_and_the_same_number_serves(tmp_path):
    relabel = r"^__version__ = .*", '__version__ = "9.9.9"'
    run = DATA / "release-1.0" / "run"
    done = beside_a_writer(tmp_path, *relabel, "proto_wire.py", "scalars", run)
    assert (done.returncode, done.stderr) == (0, "") and "cost/test" in done.stdout


@pytest.mark.parametrize("number", ["_INTERFACE = 0", ""], ids=["other", "none"])
def test_a_mismatch_is_one_line_and_status_2(tmp_path, number):
    change = r"^_INTERFACE = .*", number
    done = beside_a_writer(tmp_path, *change, "proto_wire.py", "summary", ".")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2 and str(tmp_path / "tfevents_lite.py") in line


def test_files_of_different_versions_give_one_clear_error(tmp_path):
    whole = r"(?s)\A.*", '__version__ = "0.9"'
    done = beside_a_writer(tmp_path, *whole, "-c", "import proto_wire")
    assert "ImportError" in done.stderr
    assert "is version 0.9; copy both files from one release" in done.stderr
