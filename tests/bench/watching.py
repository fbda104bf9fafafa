"""Time `status` beside `compare`, and following while idle; print a Markdown table.

    .venv/bin/python tests/bench/watching.py [word of a row ...]

Each figure is from one new process. A time is the processor's, not the clock's.
"""

import functools
import os
import random
import sys
import tempfile
from pathlib import Path

import measuring
from measuring import DEFINE_PEAK, ROOT, python, show, table

sys.path.insert(0, str(ROOT))
from tfevents_lite import Writer

RUNS = 200
TAGS = [f"train/metric_{index}" for index in range(50)]
SCRATCH = tempfile.TemporaryDirectory()
NOW = measuring.check_out(Path(SCRATCH.name, "now"))

ONCE = """
import contextlib, os, sys, time, proto_wire
with contextlib.redirect_stdout(open(os.devnull, "w")):
    assert proto_wire.main(sys.argv[1:]) == 0
print(time.process_time(), peak_bytes())
"""

# From the first rest, when all has been read, to the first that begins a minute later.
IDLE = """
import contextlib, os, sys, time, proto_wire
sleep = time.sleep
marks = []
def marking_sleep(seconds):
    marks.append((time.monotonic(), time.process_time()))
    if marks[-1][0] > marks[0][0] + 60:
        raise KeyboardInterrupt
    sleep(seconds)
time.sleep = marking_sleep
with contextlib.redirect_stdout(open(os.devnull, "w")):
    assert proto_wire.main(sys.argv[1:]) == 130
(began, first), (ended, last) = marks[0], marks[-1]
print((last - first) / (ended - began), peak_bytes())
"""


@functools.cache
def sweep(steps):
    """The runs are hard links to one file, which spares the disk and nothing else."""
    folder = Path(SCRATCH.name, str(steps))
    numbers = random.Random(0)
    with Writer(folder / "run0", log_status=True) as writer:
        writer.add_hparams({"rate": 0.1}, {})
        for step in range(steps):
            writer.add_metrics({tag: numbers.random() for tag in TAGS}, step)
    (file,) = (folder / "run0").iterdir()
    for run in range(1, RUNS):
        (folder / f"run{run}").mkdir()
        os.link(file, folder / f"run{run}" / file.name)
    return folder


def once(command, steps, *options):
    return python(DEFINE_PEAK + ONCE, NOW, command, sweep(steps), *options)


def beside_compare():
    (ours, our_peak), (theirs, their_peak) = once("status", 5000), once("compare", 5000)
    return (
        f"{show(ours)} against {show(theirs)}: {ours / theirs:.2f}× the time; "
        f"{our_peak / 1e6:.0f} MB against {their_peak / 1e6:.0f} MB"
    )


def memory():
    return "; ".join(
        f"{steps:,} steps: {once('status', steps, '--run', 'run?')[1] / 1e6:.1f} MB"
        for steps in (5000, 20_000)
    )


def idle(steps, *words):
    share, peak = python(DEFINE_PEAK + IDLE, NOW, *words, sweep(steps), "--follow")
    return f"{share:.1%} of a core; {peak / 1e6:,.0f} MB"


ROWS = {
    "`status` against `compare`": beside_compare,
    "Peak memory of `status` on 10 of the runs": memory,
    "`status --follow` while idle": lambda: idle(5000, "status"),
    "`report --follow` while idle, at 100 steps": lambda: idle(
        100, "report", "-o", NOW / "page.html"
    ),
}


if __name__ == "__main__":
    with SCRATCH:
        words = measuring.arguments(__doc__).words
        print(f"{RUNS} runs × {len(TAGS)} tags × 5,000 steps")
        table(["Measure", "Result"], ROWS, lambda row: [row()], words)
