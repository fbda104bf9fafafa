"""Two ranks under torchrun lose nothing, whether they share a folder or not."""

import os
import subprocess
import sys

from judges import ROOT, files, points, served
from tbserve import serve

SCRIPT = """
import os, torch, torch.distributed as dist
import pytest
from tfevents_lite import Writer

pytestmark = pytest.mark.slow
rank = int(os.environ["RANK"])
dist.init_process_group("gloo", f"file://{os.getcwd()}/group", rank=rank, world_size=2)
shared, own = Writer("logs/shared"), Writer(f"logs/rank{rank}")
for step in range(300):
    total = torch.tensor(float(step))
    dist.all_reduce(total)
    shared.add_scalar(f"rank{rank}/total", total, step)
    own.add_scalar("total", total + rank, step)
dist.destroy_process_group()
"""


def test_two_ranks(torch, tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    # The ranks meet through files: torch's TCP store would listen on every interface.
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += [
        "--rdzv-backend=c10d",
        "--rdzv-conf=store_type=file",
        f"--rdzv-endpoint={tmp_path}/store",
    ]
    command += ["--local-addr=127.0.0.1", "train.py"]
    env = dict(os.environ, PYTHONPATH=str(ROOT), TORCH_DISABLE_SHARE_RDZV_TCP_STORE="1")
    env["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    subprocess.run(command, cwd=tmp_path, env=env, check=True, timeout=300)
    logs = tmp_path / "logs"
    assert len(files(logs / "shared")) == 2
    curves = {
        ("shared", f"rank{r}/total"): [(s, 2 * s) for s in range(300)] for r in (0, 1)
    }
    curves |= {
        (f"rank{r}", "total"): [(s, 2 * s + r) for s in range(300)] for r in (0, 1)
    }
    assert {(run, tag): points(logs / run, tag) for run, tag in curves} == curves
    for fast in True, False:
        with serve(logs, fast) as tb:
            assert {key: served(tb, *key) for key in curves} == curves
