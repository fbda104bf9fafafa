"""Time Checkpoints.save and resume of a large state, in turns with torch.

    .venv/bin/python tests/bench/saving.py [--against COMMIT] [word of a row ...]

torch's save is followed by fsync, as ours is. All loads come from the page cache.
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


def torch_save():
    with open(SCRATCH / "state.pt", "wb") as file:
        torch.save(STATE, file)
        file.flush()
        os.fsync(file.fileno())


def checkpoints_of(module):
    return module.Checkpoints(Path(module.__file__).with_name("states"))


def beside_torch(theirs, ours):
    works = [theirs, *[partial(ours, checkpoints_of(module)) for module in MODULES]]
    peer, now, *earlier = in_turns(*[partial(seconds, w) for w in works], rounds=5)
    result = f"{show(now)} against torch's {show(peer)}: {now / peer:.2f} times as long"
    return result + "".join(f"; {show(took)} at that commit" for took in earlier)


def save():
    return beside_torch(torch_save, lambda checkpoints: checkpoints.save(0, STATE))


def resume():
    torch_save()
    for module in MODULES:
        checkpoints_of(module).save(0, STATE)
    load = partial(torch.load, SCRATCH / "state.pt")
    return beside_torch(load, lambda checkpoints: checkpoints.resume())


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
    "`resume` of 1 GB": resume,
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
