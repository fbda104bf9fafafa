"""A torch job that is killed again and again. It prints how far each attempt got.

    preempted.py FOLDER KILLS

Each attempt is a fork of a process that has only imported torch, which saves seconds.
"""

import itertools
import json
import os
import random
import signal
import sys
from pathlib import Path

import torch
import torch._dynamo  # which an optimizer would import in every attempt
from torch import nn

import tfevents_lite
from tfevents_lite import Checkpoints, Writer

STEPS = 100


def train(folder):
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    model = nn.Sequential(nn.Embedding(9, 8), layer, nn.Linear(8, 9))
    optimizer = torch.optim.AdamW(model.parameters(), 0.05)

    writer = Writer(folder)
    checkpoints = Checkpoints(folder / "checkpoints", best=3, latest=2, writer=writer)
    resumed = checkpoints.resume()
    if resumed:
        model.load_state_dict(resumed.state["model"])
        optimizer.load_state_dict(resumed.state["optimizer"])
        torch.set_rng_state(resumed.state["random"])

    for step in range(resumed.step + 1 if resumed else 0, STEPS):
        tokens = torch.randint(9, (4, 6))
        loss = nn.functional.cross_entropy(model(tokens).mT, tokens.roll(1, 1))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        writer.add_metrics({"loss": loss}, step)
        if step % 2:
            checkpoints.update(step, model.state_dict(), loss, loss)
        if step % 5 == 4:
            parts = dict(model=model.state_dict(), optimizer=optimizer.state_dict())
            checkpoints.save(step, dict(parts, random=torch.get_rng_state()))
    torch.save(model.state_dict(), folder / "final.pt")


def kill_at(moment):
    """kill -9 this process just before the writer's n-th call that touches the disk."""
    calls = itertools.count()
    touching = {"write", "writelines", "flush", "fsync", "replace", "remove", "open"}

    def watch(frame, event, function):
        if event == "c_call" and frame.f_globals is vars(tfevents_lite):
            is_text = isinstance(function.__self__, str)
            if function.__name__ in touching and not is_text and next(calls) == moment:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(watch)


def attempt(folder, moment):
    child = os.fork()
    if not child:
        if moment is not None:
            kill_at(moment)
        train(folder)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return dict(
        status=status,
        has_state=any(folder.glob("checkpoints/state-*")),
        in_a_save=any(folder.glob("checkpoints/.*.tmp")),
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    chance = random.Random(0)
    moments = [chance.randrange(25 if n < 4 else 65) for n in range(int(sys.argv[2]))]
    print(json.dumps([attempt(Path(sys.argv[1]), each) for each in [*moments, None]]))
