"""The file works alone, under any name, on every Python; and the project installs."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from interpreters import CPYTHONS, find, run_bare
from judges import DATA, ROOT, points

import proto_wire
import tfevents_lite

MODULES = ["tfevents_lite.py", "proto_wire.py"]
SCRIPT = r"""
import pickle
from pkg.tb import SummaryWriter
writer = SummaryWriter("run")
writer.add_scalar("\xe9", 1.5)
writer.add_scalars("\xe9", {"\xfc": 2})
pickle.loads(pickle.dumps(writer)).add_scalar("\xe9", 2.5)
"""


@pytest.mark.parametrize("version", CPYTHONS)
def test_renamed_inside_a_package(version, tmp_path):
    (tmp_path / "pkg").mkdir()
    (tmp_path / "pkg" / "__init__.py").touch()
    shutil.copy(ROOT / "tfevents_lite.py", tmp_path / "pkg" / "tb.py")
    run_bare(find(version), "-c", SCRIPT, cwd=tmp_path)
    assert points(tmp_path / "run", "é") == [(0, 1.5), (1, 2.5)]
    assert points(tmp_path / "run" / "é_ü", "é") == [(0, 2)]


@pytest.mark.parametrize("version", CPYTHONS)
@pytest.mark.parametrize("names", [MODULES, ["proto_wire.py"]], ids=["both", "alone"])
def test_the_reader_inside_a_package_and_as_a_script(version, names, tmp_path, example):
    (tmp_path / "pkg").mkdir()
    for name in names:
        shutil.copy(ROOT / name, tmp_path / "pkg")
    for how in ["-m", "pkg.proto_wire"], ["pkg/proto_wire.py"]:
        assert "cost/test" in run_bare(
            find(version), *how, "summary", example[0], cwd=tmp_path
        )


@pytest.mark.parametrize("version", ["3.6", "3.13"])
@pytest.mark.parametrize("writer", [None, "raise ImportError"], ids=["none", "unfit"])
def test_the_reader_makes_a_report_whatever_is_beside_it(version, writer, tmp_path):
    shutil.copy(ROOT / "proto_wire.py", tmp_path)
    if writer:
        (tmp_path / "tfevents_lite.py").write_text(writer)
    command = "proto_wire.py", "report", DATA / "release-1.0" / "run", "-o", "a.html"
    run_bare(find(version), *command, cwd=tmp_path)
    assert "cost/test" in (tmp_path / "a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", MODULES)
def test_only_the_standard_library_is_imported(name):
    is_writer = name == "tfevents_lite.py"
    source = (ROOT / name).read_text(encoding="ascii")
    imported = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported.add("." * node.level + (node.module or ""))
    assert "struct" in imported
    for_install = {"importlib.machinery", "importlib.util"} if is_writer else set()
    packages = {name.split(".")[0] for name in imported - for_install}
    forbidden = {"ctypes", "atexit", "importlib", "pickle"}
    if is_writer:  # only the reader, as a program of its own, may handle a signal
        forbidden.add("signal")
    assert packages <= sys.stdlib_module_names - forbidden
    assert "__import__" not in source


def test_logging_a_scalar_starts_no_thread_and_loads_no_rare_module(tmp_path):
    script = (
        f"import sys, threading, tfevents_lite as t;"
        f"t.Writer({str(tmp_path)!r}).add_scalar('a', 1);"
        "print(threading.active_count(), {'zlib', 'socket'} & set(sys.modules))"
    )
    assert run_bare(sys.executable, "-c", script, cwd=ROOT) == "1 set()\n"


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.slow
def test_installed_outside_the_checkout(source, tmp_path):
    def run(*command, **options):
        return subprocess.run(
            command, check=True, stdout=subprocess.PIPE, text=True, **options
        )

    copy, site = tmp_path / "copy", tmp_path / "site"
    copy.mkdir()
    for name in [*MODULES, "setup.py", "setup.cfg", "README.md"]:
        shutil.copy(ROOT / name, copy)
    shutil.copytree(ROOT / "small", copy / "small")
    pip, offline = [sys.executable, "-m", "pip"], ["--no-index", "--no-build-isolation"]
    if source == "wheel":
        run(*pip, "wheel", *offline, "-w", tmp_path, copy)
        (target,) = tmp_path.glob(
            f"tfevents_lite-{tfevents_lite.__version__}-py3-none-any.whl"
        )
    else:
        git = [find("git"), "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for args in ["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]:
            run(*git, *args, cwd=copy)
        target = f"git+{copy.as_uri()}"
    run(*pip, "install", *offline, "--target", site, target)
    assert [path.relative_to(site) for path in site.rglob("tfevents_lite.py")] == [
        Path("tfevents_lite.py")
    ]
    outside = dict(cwd=tmp_path, env=dict(os.environ, PYTHONPATH=str(site)))
    script = (
        "import tfevents_lite as t; t.Writer('run').add_scalar('a', 2);"
        "t.Writer('run').add_run_metadata([{'node_name': 'n'}], 'c');"
        "t.Writer('run').add_text('b', 'words'); print(t.__file__)"
    )
    assert run(sys.executable, "-S", "-c", script, **outside).stdout.startswith(
        str(site)
    )
    assert points(tmp_path / "run", "a") == [(0, 2)]
    printed = run(site / "bin" / "tfevents-lite", "scalars", "run", **outside).stdout
    assert printed.splitlines()[1].endswith(",2.0")
    for name in proto_wire._COMMANDS:
        output = ["-o", f"my-{name}"] if name in ("report", "extract", "copy") else []
        run(site / "bin" / "tfevents-lite", name, "run", *output, **outside)
    assert points(tmp_path / "my-copy", "a") == [(0, 2)]
    assert "<svg" in (tmp_path / "my-report").read_text(encoding="utf-8")
