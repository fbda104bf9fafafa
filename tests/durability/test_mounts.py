"""A whole job on mounted buckets, on loopback: s3fs over moto, and rclone."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from loader import steps

import tfevents_lite as lite

pytestmark = pytest.mark.slow


def require(program):
    if not (shutil.which(program) and shutil.which("fusermount3")):
        pytest.skip(f"{program} or fuse3 is not installed")
    if not os.access("/dev/fuse", os.W_OK):
        pytest.skip("FUSE is not available")


@contextlib.contextmanager
def running(*command):
    quiet = dict(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    process = subprocess.Popen(command, env={"PATH": os.environ["PATH"]}, **quiet)
    try:
        yield
    finally:
        process.terminate()
        process.wait()


def wait_until(condition):
    for _ in range(150):
        with contextlib.suppress(OSError):
            if condition():
                return
        time.sleep(0.1)
    raise TimeoutError


@contextlib.contextmanager
def mounted(folder, *command):
    folder.mkdir()
    with running(*command):
        try:
            wait_until(folder.is_mount)
            yield folder
        finally:
            subprocess.run(["fusermount3", "-uz", folder], check=False)


@pytest.fixture
def s3fs(tmp_path):
    """A mount that uploads only on close or fsync, and a way to copy its bucket."""
    require("s3fs")
    pytest.importorskip("moto.server", reason="moto[server] is not installed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    url = f"http://127.0.0.1:{port}"
    get = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    password = tmp_path / "password"
    password.write_text("dummy:dummy")
    password.chmod(0o600)
    options = f"passwd_file={password},url={url},use_path_request_style"
    options += ",default_acl=public-read"  # so that download() needs no signature

    def download():
        """What another machine sees, fetched past the mount."""
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        for key in re.findall("<Key>(.*?)</Key>", get(url + "/logs").read().decode()):
            if not key.endswith("/"):
                (folder / key).parent.mkdir(parents=True, exist_ok=True)
                (folder / key).write_bytes(get(f"{url}/logs/{key}").read())
        return folder

    with running(sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port):
        wait_until(lambda: get(urllib.request.Request(url + "/logs", method="PUT")))
        with mounted(
            tmp_path / "mount", "s3fs", "logs", tmp_path / "mount", "-f", "-o", options
        ) as mount:
            yield mount, download


@pytest.fixture
def write_once(tmp_path):
    """A mount that cannot go on in a file once it is closed, and what is behind it."""
    require("rclone")
    behind = tmp_path / "behind"
    behind.mkdir()
    (tmp_path / "config").touch()
    command = (
        "rclone",
        "--config",
        tmp_path / "config",
        "mount",
        behind,
        tmp_path / "mount",
    )
    with mounted(tmp_path / "mount", *command) as mount:
        yield mount, behind


def test_flush_reaches_the_bucket(s3fs):
    mount, download = s3fs
    with lite.Writer(mount / "run") as writer:
        writer.add_scalar("a", 1)
        writer.add_scalars("m", {"k": 1})
        writer.flush()
        bucket = download()
    assert steps(bucket / "run", "a") == steps(bucket / "run" / "m_k", "m") == [0]


def test_a_whole_job_on_a_mount_that_cannot_reopen(write_once):
    mount, behind = write_once
    with lite.Writer(mount / "run") as writer:
        checkpoints = lite.Checkpoints(mount / "saved", writer=writer)
        writer.add_hparams({"rate": 1}, {})
        for step in range(3):
            writer.add_scalar("x", 1, step)
            writer.add_scalars("m", {"k": 1}, step)
            checkpoints.update(step, {"w": [1]}, 1, -step)
            writer.flush(sync=step == 1)
    assert steps(behind / "run", "x") == [0, 1, 2]
    assert steps(behind / "run" / "m_k", "m") == [0, 1, 2]
    assert lite.Checkpoints(behind / "saved").restore().step == 2


def whole_job(folder):
    with lite.Writer(folder / "run", purge_step=0) as writer:
        options = dict(keep=2, snapshot_every=2, writer=writer)
        checkpoints = lite.Checkpoints(folder / "saved", **options)
        writer.add_hparams({"rate": 1}, {})
        for step in range(4):
            writer.add_scalar("x", 1, step)
            writer.add_scalars("m", dict.fromkeys(range(34), 1), step)
            writer.add_image("i", [[0.5]], step)
            writer.add_embedding([[step]], ["a"], global_step=step)
            writer.add_hparams({"rate": 2}, {"score": 1}, run_name="named")
            checkpoints.update(step, {"w": [step]}, 1, -step)
            lite.save_weights(folder / "last.safetensors", {"w": [step]})
            if step % 2:
                writer.flush(sync=step == 1)


def assert_whole(folder):
    run = folder / "run"
    curves = {"x": run, "i": run, "cost/test": run, "score": run / "named"}
    for tag, place in [*curves.items(), ("m", run / "m_0"), ("m", run / "m_33")]:
        assert steps(place, tag) == [0, 1, 2, 3], (tag, place)
    assert (run / "projector_config.pbtxt").read_text().count("tensor_name") == 4
    assert lite.Checkpoints(folder / "saved").restore().step == 3
    assert lite.load_weights(folder / "last.safetensors")["w"].tolist() == [3]
    assert np.loadtxt(folder / "saved" / "costs.txt")[:, 0].tolist() == [0, 1, 2, 3]
    assert len(list(folder.rglob("ckpt-*"))) == 2 and not list(folder.rglob("*.tmp"))


def test_a_whole_job_on_rclone(write_once):
    mount, behind = write_once
    whole_job(mount)
    assert_whole(behind)


def test_a_whole_job_on_s3fs(s3fs):
    mount, download = s3fs
    whole_job(mount)
    assert_whole(download())


def test_logging_on_uploads_every_flush_secs(s3fs):
    mount, download = s3fs
    with lite.Writer(mount / "run", flush_secs=0.5) as writer:
        writer.add_scalars("m", {"k": 1}, 0)
        writer.add_scalar("x", 1, 0)
        time.sleep(0.6)
        writer.add_scalar("x", 1, 1)
        bucket = download()
    assert steps(bucket / "run", "x") == [0, 1]
    assert steps(bucket / "run" / "m_k", "m") == [0]


def resumed_job(mount, download):
    costs = [5, 1, 4, 9, 2, 9, 3, 9]
    for dies_at in 1, 3, 7, 8:
        with lite.Writer(mount / "run") as writer:
            checkpoints = lite.Checkpoints(
                mount / "saved", best=2, latest=2, writer=writer
            )
            writer.add_hparams({"rate": 1})
            resumed = checkpoints.resume()
            for step in range(resumed.step + 1 if resumed else 0, dies_at):
                checkpoints.update(step, {"w": [step]}, 1, costs[step])
                if step % 2:
                    checkpoints.save(step, step)

    bucket = download()
    checkpoints = lite.Checkpoints(bucket / "saved")
    assert [each.step for each in checkpoints.saved()] == [1, 4]
    assert checkpoints.resume() == (7, 7)
    assert len(list((bucket / "saved").glob("state-*"))) == 2
    assert steps(bucket / "run", "cost/test") == list(range(8))


def test_a_resumed_job_on_s3fs(s3fs):
    resumed_job(*s3fs)


def test_a_resumed_job_on_rclone(write_once):
    mount, behind = write_once
    resumed_job(mount, lambda: behind)
