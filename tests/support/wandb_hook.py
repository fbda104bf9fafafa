"""Print the folders that wandb's sync_tensorboard hears of:  wandb_hook.py [install]

Only its hook runs. No run is started, so a recorder takes the run's place.
"""

import json
import os
import sys
from types import SimpleNamespace

import tfevents_lite

os.environ.update(WANDB_ERROR_REPORTING="false", WANDB_MODE="disabled")
if sys.argv[1:] == ["install"]:
    tfevents_lite.install()

import tensorboardX
import torch.utils.tensorboard
import wandb
from wandb.integration import tensorboard as sync

heard = []
wandb.run = SimpleNamespace(
    _tensorboard_callback=lambda folder, **_: heard.append(os.path.relpath(folder))
)

sync.patch(root_logdir="logs")
with torch.utils.tensorboard.SummaryWriter("logs/torch") as writer:
    writer.add_scalar("loss", 0.5, 1)
    for step in range(2):
        writer.add_scalars("pair", {"a": 1}, step)
with tensorboardX.SummaryWriter("logs/x") as writer:
    writer.add_scalar("loss", 0.5, 1)
with tensorboardX.SummaryWriter("logs/nowhere", write_to_disk=False) as writer:
    writer.add_scalar("loss", 0.5, 1)
    if tensorboardX.SummaryWriter is tfevents_lite.Writer:  # the real one would write
        writer.add_scalars("pair", {"a": 1}, 0)

sync.unpatch()
tensorboardX.SummaryWriter("logs/unheard").close()
print(json.dumps(heard))
