"""One of two ranks:  sharded_rank.py RANK FOLDER

Rank 0 hands parts of tensors to the writer, and prints what came of each call. Rank 1
takes no part in that, so gathering would hang.
"""

import json
import sys

import torch
import torch.distributed as dist
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.distributed.tensor import DTensor, Replicate, Shard, init_device_mesh

import tfevents_lite as lite

rank, folder = int(sys.argv[1]), sys.argv[2]
dist.init_process_group("gloo", f"file://{folder}/group", rank=rank, world_size=2)
mesh = init_device_mesh("cpu", (2,))
shard = DTensor.from_local(torch.tensor([3.0 + rank]), mesh, [Shard(0)])
term = shard.norm()  # 5 over both ranks
whole = term.redistribute(placements=[Replicate()])
fsdp = fully_shard(torch.nn.Linear(2, 2), mesh=mesh)
older_fsdp = FullyShardedDataParallel(
    torch.nn.Linear(2, 2), use_orig_params=True, device_id=torch.device("cpu")
)
ddp = torch.nn.parallel.DistributedDataParallel(torch.nn.BatchNorm1d(2))

w = lite.Writer(folder, write_to_disk=rank == 0)
checkpoints = lite.Checkpoints(f"{folder}/{rank}")
saved = checkpoints.save(0, torch.ones(2))
scalar = {"value": [{"tag": "n", "simple_value": term}]}
CALLS = {
    "scalar": lambda: w.add_scalar("n", term),
    "known scalar": lambda: w.add_scalar("whole", term),
    "tensor scalar": lambda: w.add_scalar("n", term, new_style=True),
    "step": lambda: w.add_scalar("whole", 1, term),
    "walltime": lambda: w.add_scalar("whole", 1, 9, term),
    "metrics": lambda: w.add_metrics({"a": {"n": term}}),
    "scalars": lambda: w.add_scalars("c", {"n": term}),
    "series": lambda: w.add_scalar_series("n", [term]),
    "histogram": lambda: w.add_histogram("n", term),
    "raw histogram": lambda: w.add_histogram_raw("n", 0, 1, 1, term, 1, [1], [1]),
    "config": lambda: w.add_hparams({"n": term}),
    "final metric": lambda: w.add_hparams({}, {"n": term}),
    "label": lambda: w.add_embedding([[1], [2]], shard),
    "attribute": lambda: w.add_graph([lite.Node("a", attrs={"n": term})]),
    "event": lambda: w.add_event({"summary": scalar}),
    "cost": lambda: checkpoints.update(0, {}, 1, term),
    "weights": lambda: checkpoints.update(0, fsdp.state_dict(), 1, 1),
    "state": lambda: checkpoints.save(1, [term]),
    "parameters": lambda: w.add_parameters(fsdp),
    "older parameters": lambda: w.add_parameters(older_fsdp),
    "graph": lambda: w.add_graph(fsdp, torch.ones(2)),
    "older graph": lambda: w.add_graph(older_fsdp, torch.ones(2)),
    "like": lambda: lite.load_state(saved, like=shard),
}

if rank == 0:
    for _ in range(3):
        w.add_scalar("whole", whole)
    w.add_parameters({"w": whole})
    w.add_graph(ddp, torch.ones(3, 2))
    outcomes = dict.fromkeys(CALLS, "it was accepted")
    for name, call in CALLS.items():
        try:
            call()
        except ValueError as error:
            outcomes[name] = str(error)
    print(json.dumps(outcomes))
dist.barrier()
