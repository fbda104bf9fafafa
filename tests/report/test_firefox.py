"""The tests of the page hold in Firefox too.

Playwright drives an unpatched Firefox through WebDriver BiDi, but its later releases
send a command that Firefox ESR lacks. So these tests have a release of their own:

    .venv/bin/python -m pip install --target .venv/playwright-firefox playwright==1.60.0

With scripts off, Firefox calls back no timer, animation frame or observer, not even
Playwright's. There any `expect`, and `settle`, wait for ever, whatever their timeout.
Such a page does not change, so its tests use a plain `assert`.
"""

import os
import subprocess
import sys

import pytest
from interpreters import find
from judges import ROOT

PLAYWRIGHT = ROOT / ".venv" / "playwright-firefox"

FILES = [
    *sorted(path.name for path in (ROOT / "tests" / "report").glob("test_page_*.py")),
    *["test_report.py", "test_packing.py", "test_twins.py"],
]
PATIENCE = 1800  # seconds for one file, so that a wait without end is a failure


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_in_firefox(name):
    find("firefox-esr")
    if not PLAYWRIGHT.exists():
        pytest.skip(f"{PLAYWRIGHT.relative_to(ROOT)} is not installed")

    tests = ROOT / "tests" / "report" / name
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
    done = subprocess.run(
        command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=PATIENCE
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "is not installed" not in done.stdout
