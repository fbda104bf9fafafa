"""proto_wire.py holds a copy of web/, and web/embed.py keeps it fresh."""

import shutil
import subprocess
import sys

import pytest
from judges import ROOT


def embed(root, *options):
    command = [sys.executable, root / "web" / "embed.py", *options]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def copy(tmp_path):
    shutil.copy(ROOT / "proto_wire.py", tmp_path)
    tools = shutil.ignore_patterns("node_modules")
    shutil.copytree(ROOT / "web", tmp_path / "web", ignore=tools)
    return tmp_path


def test_the_embedded_copy_is_fresh():
    done = embed(ROOT, "--check")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", ["report.js", "report.css"])
def test_a_change_is_stale_until_it_is_embedded(copy, name):
    with open(copy / "web" / name, "a") as file:
        file.write("/* \\1 \\n new */\n")
    assert "stale" in embed(copy, "--check").stderr
    assert embed(copy).returncode == embed(copy, "--check").returncode == 0
    assert "/* \\1 \\n new */\n" in (copy / "proto_wire.py").read_text()


@pytest.mark.parametrize("text", ['"""', "é", "</SCRIPT>"])
def test_what_would_break_the_module_or_the_page_is_refused(copy, text):
    (copy / "web" / "report.js").write_text(f"\n// {text}\n", encoding="utf-8")
    assert "report.js:2: " in embed(copy).stderr
    assert (copy / "proto_wire.py").read_bytes() == (
        ROOT / "proto_wire.py"
    ).read_bytes()
