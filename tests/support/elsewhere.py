"""Run every_kind.py on some interpreter, and describe what it wrote."""

import io
import shutil
import subprocess
from pathlib import PureWindowsPath

import pytest
from interpreters import find, run_bare
from judges import ROOT, events
from PIL import Image, ImageSequence


def write_every_kind(interpreter, folder):
    for name in "tfevents_lite.py", "proto_wire.py", "tests/support/every_kind.py":
        shutil.copy(ROOT / name, folder)
    if interpreter != "pyodide":
        run_bare(find(interpreter), "every_kind.py", cwd=folder)
        return folder
    home = ROOT / ".venv" / "node_modules" / "pyodide"
    if not home.exists():
        pytest.skip("Pyodide is not installed: npm install --prefix .venv pyodide")
    command = [
        find("node"),
        ROOT / "tests" / "support" / "pyodide.cjs",
        home,
        "every_kind.py",
    ]
    subprocess.run(command, cwd=folder, check=True)
    return folder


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
