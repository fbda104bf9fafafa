import subprocess
import sys
from contextlib import nullcontext

import pytest
from hypothesis import HealthCheck, settings
from injection import Injector
from judges import ROOT, numpy_hidden

import tfevents_lite

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the slow tests")
    parser.addoption("--gpu", action="store_true", help="also run tests/gpu, on CUDA")
    parser.addoption(
        "--no-skips", action="store_true", help="fail a test that would be skipped"
    )


def pytest_ignore_collect(collection_path, config):
    return (collection_path.name == "gpu" and not config.getoption("--gpu")) or None


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("it is slow; pass --slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"--no-skips: {report.longrepr[2]}"
    return report


@pytest.fixture
def edition(request):
    """The writer's module: the full edition, unless a test has `both_editions`."""
    return getattr(request, "param", tfevents_lite)


@pytest.fixture
def writer(edition, tmp_path):
    """A writer whose folder is tmp_path."""
    with edition.Writer(tmp_path) as writer:
        yield writer


@pytest.fixture(params=[nullcontext, numpy_hidden], ids=["numpy", "plain"])
def backend(request):
    """A context in which the product does, or does not, find NumPy loaded."""
    return request.param


@pytest.fixture(scope="session")
def torch():
    return pytest.importorskip("torch", reason="torch is not installed")


@pytest.fixture(scope="session")
def jax():
    return pytest.importorskip("jax", reason="jax is not installed")


@pytest.fixture(
    scope="session", params=[True, False], ids=["fast-loader", "python-loader"]
)
def fast(request):
    return request.param


@pytest.fixture(scope="session")
def run_example():
    """Run the example without site-packages, and return what it prints."""

    def run(folder):
        command = [
            sys.executable,
            "-S",
            "-W",
            "error",
            "-m",
            "docs.example",
            str(folder),
        ]
        return subprocess.run(
            command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    return run


@pytest.fixture(scope="session")
def example(tmp_path_factory, run_example):
    """The log folder and the output of one run of the example."""
    folder = tmp_path_factory.mktemp("example")
    return folder, run_example(folder / "lj")


@pytest.fixture
def inject(monkeypatch):
    """Makes things go wrong under the writer."""
    return Injector(monkeypatch)
