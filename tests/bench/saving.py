"""Time Checkpoints.save and resume of a large state, in turns with torch.

    .venv/bin/python tests/bench/saving.py [--against COMMIT] [word of a row ...]

torch saves as we do: to a new file, which is synced and then takes the old one's place.
All loads come from the page cache. A time is the shortest of nine, since a virtual
machine can take seconds to hand out a gigabyte of fresh pages.
"""

import os
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import measuring
import torch
from measuring import DEFINE_PEAK, in_turns, seconds, show, table

STATE = {f"layer{number}": torch.rand(2500, 1000) for number in range(100)}  # 1 GB

MEMORY = """
import sys, numpy, torch, tfevents_lite
checkpoints = tfevents_lite.Checkpoints(sys.argv[1])
before = peak_bytes()
checkpoints.resume()
print(peak_bytes() - before)
"""
FIRST_LOAD = """
import sys, time, numpy, torch, tfevents_lite
start = time.perf_counter()
loaded = {}
print(time.perf_counter() - start)
"""


def torch_save():
    with open(SCRATCH / "new.pt", "wb") as file:
        torch.save(STATE, file)
        file.flush()
        os.fsync(file.fileno())
    os.replace(SCRATCH / "new.pt", SCRATCH / "state.pt")


def checkpoints_of(module):
    return module.Checkpoints(Path(module.__file__).with_name("states"))


def beside_torch(theirs, ours):
    """Both return seconds, and `ours` takes a module."""
    measures = [theirs, *[partial(ours, module) for module in MODULES]]
    peer, now, *earlier = in_turns(*measures, rounds=9, pick=min)
    result = f"{show(now)} against torch's {show(peer)}: {now / peer:.2f} times as long"
    return result + "".join(f"; {show(took)} at that commit" for took in earlier)


def save():
    return beside_torch(
        partial(seconds, torch_save),
        lambda module: seconds(checkpoints_of(module).save, 0, STATE),
    )


def save_all():
    torch_save()
    for module in MODULES:
        checkpoints_of(module).save(0, STATE)


def first_load(call, module):
    folder = Path(module.__file__).parent
    return measuring.python(FIRST_LOAD.format(call), folder, bare=False)[0]


def resume():
    save_all()
    return beside_torch(
        partial(first_load, 'torch.load("../state.pt")', MODULES[0]),
        partial(first_load, 'tfevents_lite.Checkpoints("states").resume()'),
    )


def resume_again():
    """The memory of the last round is used again, so little but the copying is left."""
    save_all()
    return beside_torch(
        partial(seconds, torch.load, SCRATCH / "state.pt"),
        lambda module: seconds(checkpoints_of(module).resume),
    )


def check_for_nan():
    module = MODULES[0]
    check = module._holds_nan
    spent = []

    def timed_check(*args):
        spent.append(seconds(check, *args))
        return False

    def added():
        spent.clear()
        with mock.patch.object(module, "_holds_nan", timed_check):
            total = seconds(checkpoints_of(module).save, 0, STATE)
        return sum(spent) / (total - sum(spent))

    return f"it adds {in_turns(added, rounds=5)[0]:.0%} to a save"


def resume_memory():
    folder = Path(checkpoints_of(MODULES[0]).save(0, STATE)).parent
    (peak,) = measuring.python(DEFINE_PEAK + MEMORY, folder.parent, folder, bare=False)
    return f"{peak / 1e9:.2f} times the state"


ROWS = {
    "`save` of 1 GB": save,
    "The check for NaN": check_for_nan,
    "`resume` of 1 GB, in a new process": resume,
    "`resume`, again and again in one process": resume_again,
    "`resume`: peak memory": resume_memory,
}

if __name__ == "__main__":
    args = measuring.arguments(__doc__, can_compare=True)
    with tempfile.TemporaryDirectory() as name:
        SCRATCH = Path(name)
        MODULES = [measuring.load_writer(SCRATCH / "now")]
        if args.against:
            MODULES.append(measuring.load_writer(SCRATCH / "then", args.against))
        table(["Measure", "Result"], ROWS, lambda row: [row()], args.words)
