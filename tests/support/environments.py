"""Run programs in the environment that tests/frameworks/install.sh makes."""

import os
import subprocess
import sys

import pytest
from judges import ROOT

HOME = ROOT / ".venv" / "frameworks"
PYTHON = HOME / "bin" / "python"
SUPPORT = ROOT / "tests" / "support"


def extras(*names):
    """The folders of these sets of packages. Without the environment, skip the test."""
    folders = [HOME / "extras" / name for name in names]
    if not all(path.exists() for path in [PYTHON, *folders]):
        pytest.skip("the frameworks are not installed in .venv/frameworks")
    return folders


def broken_protobuf(folder):
    """A folder for the path, with a protobuf that fails as it does in a conflict."""
    (folder / "site" / "google").mkdir(parents=True)
    (folder / "site" / "google" / "protobuf.py").write_text(
        "raise TypeError('a clash')"
    )
    return folder / "site"


def run(folder, *arguments, path=(), **variables):
    """Run its Python in `folder`, and return what it prints."""
    extras()
    env = dict(os.environ, PYTHONPATH=os.pathsep.join(map(str, [ROOT, *path])))
    env["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    env["HF_HUB_OFFLINE"] = "1"
    env["KERAS_HOME"] = str(folder)
    env.update({"KERAS_BACKEND": "torch", **variables})
    options = dict(cwd=folder, env=env, text=True, timeout=600)
    return subprocess.check_output([PYTHON, *arguments], **options)


def train(folder, *jobs, **options):
    run(folder, SUPPORT / "frameworks.py", *jobs, **options)
