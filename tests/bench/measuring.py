"""What the benchmarks share: turns, new processes, earlier commits and tables."""

import argparse
import compileall
import importlib.util
import os
import platform
import statistics
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MODULES = "tfevents_lite.py", "proto_wire.py"

# For the script of a new process. Linux's ru_maxrss would count its parent's memory.
DEFINE_PEAK = """
def peak_bytes():
    with open("/proc/self/status") as status:
        return 1024 * int(status.read().split("VmHWM:")[1].split()[0])
"""


def arguments(description, can_compare=False):
    """Parse the command line, and print what the figures are measured on."""
    parser = argparse.ArgumentParser(description=description)
    if can_compare:
        parser.add_argument("--against", metavar="COMMIT")
    parser.add_argument("words", nargs="*")
    args = parser.parse_args()
    version = platform.python_version()
    print(f"Python {version}, {platform.machine()}, {os.cpu_count()} cores")
    return args


def check_out(folder, commit=None):
    """Put both modules in a new folder, with their bytecode. None is the work tree."""
    folder.mkdir()
    for name in MODULES:
        source = (ROOT / name).read_bytes()
        if commit:
            command = ["git", "show", f"{commit}:{name}"]
            source = subprocess.check_output(command, cwd=ROOT)
        (folder / name).write_bytes(source)
    compileall.compile_dir(folder, quiet=1)
    return folder


def load_writer(folder, commit=None):
    """Import a copy of the writer from a folder of its own."""
    path = check_out(folder, commit) / "tfevents_lite.py"
    spec = importlib.util.spec_from_file_location("tfevents_lite", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def seconds(work, *args):
    start = time.perf_counter()
    work(*args)
    return time.perf_counter() - start


def in_turns(*measures, rounds=7, pick=statistics.median):
    """The median of each measure, or another pick, after one round to warm up."""
    results = [[measure() for measure in measures] for _ in range(rounds + 1)]
    return [pick(column) for column in zip(*results[1:])]


def peak_megabytes(work, *args):
    tracemalloc.start()
    work(*args)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def python(script, folder, *args, bare=True):
    """Run a script in `folder`; if `bare`, with nothing else importable.

    Return the numbers that it prints.
    """
    options = ["-B", "-S"] if bare else ["-B"]
    command = [sys.executable, *options, "-c", script, *map(str, args)]
    output = subprocess.check_output(command, cwd=folder, text=True)
    return [float(word) for word in output.split()]


def show(duration):
    if duration >= 1:
        return f"{duration:.3g} s"
    if duration >= 1e-3:
        return f"{duration * 1e3:.3g} ms"
    return f"{duration * 1e6:.3g} µs"


def table(header, rows, measure, words):
    """Print a Markdown table of the rows whose names hold one of `words`, or of all."""
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for name, row in rows.items():
        if not words or any(word in name for word in words):
            print(f"| {name} | {' | '.join(measure(row))} |", flush=True)
