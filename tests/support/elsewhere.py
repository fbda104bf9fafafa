"""Run a script on some interpreter, and describe what every_kind.py wrote."""

import io
import os
import shutil
import subprocess
from pathlib import Path, PureWindowsPath

import pytest
from interpreters import find, run_bare
from judges import ROOT, events
from PIL import Image, ImageSequence

SUPPORT = ROOT / "tests" / "support"
HOME = Path(os.environ.get("WINDOWS_PYTHON", Path.home() / ".cache/windows-python"))


def on_windows(script, cwd):
    if not (shutil.which("wine") and (HOME / "prefix").exists()):
        pytest.skip("Windows Python is not installed: tests/support/windows.sh -V")
    command = ["bash", SUPPORT / "windows.sh", "-W", "error", script]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


def write_every_kind(interpreter, folder):
    for name in "tfevents_lite.py", "proto_wire.py", "tests/support/every_kind.py":
        shutil.copy(ROOT / name, folder)
    run_script(interpreter, "every_kind.py", folder)
    return folder


def run_script(interpreter, script, folder):
    if interpreter != "pyodide":
        run_bare(find(interpreter), script, cwd=folder)
        return
    home = ROOT / ".venv" / "node_modules" / "pyodide"
    if not home.exists():
        pytest.skip("Pyodide is not installed: npm install --prefix .venv pyodide")
    command = [find("node"), SUPPORT / "pyodide.cjs", home, script]
    subprocess.run(command, cwd=folder, check=True)


def content(folder):
    """What was written, less times, paths and the choices that a zlib may make."""
    found = []
    for event in events(folder / "run"):
        event.ClearField("wall_time")
        if event.HasField("session_log"):
            path = PureWindowsPath(event.session_log.checkpoint_path)  # either slash
            event.session_log.checkpoint_path = path.name
        for image in (
            value.image for value in event.summary.value if value.HasField("image")
        ):
            frames = ImageSequence.Iterator(
                Image.open(io.BytesIO(image.encoded_image_string))
            )
            image.encoded_image_string = b"".join(frame.tobytes() for frame in frames)
        found.append(event.SerializeToString())
    paths = [
        path for name in ("run", "checkpoints") for path in (folder / name).rglob("*.*")
    ]
    others = {p.name: p.read_bytes() for p in paths if "tfevents" not in p.name}
    return found, others
