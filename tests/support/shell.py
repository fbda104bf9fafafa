"""Run the reader's command line, as a shell user does."""

import atexit
import os
import py_compile
import shutil
import subprocess
import sys
import tempfile

from judges import ROOT


def compiled_reader():
    """Python compiles a script at every start, which is most of a short command."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    target = os.path.join(folder, "proto_wire.pyc")
    return py_compile.compile(ROOT / "proto_wire.py", target, doraise=True)


COMMAND = [sys.executable, "-S", "-W", "error", compiled_reader()]
HOSTILE = ["=1+1", " @x", "-a", "\x1b[2J\x9b\u202e", 'a,"b"\nc', "é"]
NOTE = "tfevents-lite: note: "


def run(*args, status=0, encoding="utf-8", columns=None, notes=0):
    """Return the lines of standard output and of standard error.

    A command that succeeds must have nothing on standard error but so many notes.
    """
    env = dict(os.environ, PYTHONIOENCODING=encoding, COLUMNS=str(columns or ""))
    env["TERM"] = "xterm"
    done = subprocess.run(
        [*COMMAND, *map(str, args)], capture_output=True, encoding=encoding, env=env
    )
    errors = done.stderr.splitlines()
    assert done.returncode == status, done.stderr
    assert status or [line[: len(NOTE)] for line in errors] == [NOTE] * notes, errors
    return done.stdout.splitlines(), errors


def compare(*args):
    """Return the words of each row, and the notes."""
    lines, _ = run("compare", *args)
    end = lines.index("") if "" in lines else len(lines)
    return [line.split() for line in lines[1:end]], list(filter(None, lines[end:]))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
