"""The tests of the page hold in Firefox too.

Playwright drives an unpatched Firefox through WebDriver BiDi, but its later releases
send a command that Firefox ESR lacks. So these tests have a release of their own:

    .venv/bin/python -m pip install --target .venv/playwright-firefox playwright==1.60.0
"""

import os
import subprocess
import sys

import pytest
from interpreters import find
from judges import ROOT

PLAYWRIGHT = ROOT / ".venv" / "playwright-firefox"


@pytest.mark.slow
@pytest.mark.parametrize("name", "report page_charts page_media packing twins".split())
def test_in_firefox(name):
    find("firefox-esr")
    if not PLAYWRIGHT.exists():
        pytest.skip(f"{PLAYWRIGHT.relative_to(ROOT)} is not installed")

    tests = ROOT / "tests" / "report" / f"test_{name}.py"
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-pno:cacheprovider",
        "--slow",
        tests,
    ]
    env = dict(os.environ, PYTHONPATH=str(PLAYWRIGHT), REPORT_BROWSER="firefox")
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "is not installed" not in done.stdout
