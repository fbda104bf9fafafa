"""Interrupts, forks, exits and copies that are shipped elsewhere."""

import random
import signal
import threading

import pytest
from editions import both_editions
from interpreters import find, python
from judges import files, points
from loader import steps

import tfevents_lite as lite


@both_editions
@pytest.mark.slow
def test_ctrl_c_always_arrives_and_leaves_no_lock(edition, tmp_path):
    fired = []

    def interrupt(*_):
        fired.append(True)
        raise KeyboardInterrupt

    writer = edition.Writer(tmp_path)
    delays = random.Random(0)
    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        for _ in range(1500):
            fired.clear()
            # As a notebook keeps the traceback.
            with pytest.raises(KeyboardInterrupt) as kept:
                signal.setitimer(signal.ITIMER_REAL, delays.uniform(2e-5, 5e-4))
                while not fired:
                    writer.add_scalars("m", {"a": 1, "b": 2})
            other = threading.Thread(
                target=writer.add_scalars, args=("m", {"a": 1, "b": 2}), daemon=True
            )
            other.start()
            other.join(2)
            assert not other.is_alive(), kept
    finally:
        signal.signal(signal.SIGALRM, previous)


def test_a_fork_during_a_threads_first_save(tmp_path):
    done = python(
        "import os, signal, sys, threading, tfevents_lite\n"
        "save = lambda: tfevents_lite.save_weights(sys.argv[1], {'a': [1]})\n"
        "threading.Thread(target=save).start()\n"
        "if not os.fork(): signal.alarm(2); save(); os._exit(0)\n"
        "sys.exit(os.wait()[1] != 0)",
        tmp_path / "w.safetensors",
    )
    assert done.returncode == 0


def test_exit_is_silent_after_dill(tmp_path):
    code = (
        "import dill, sys, tfevents_lite as L\n"
        "with L.Writer(sys.argv[1]) as w: w.add_scalar('a', 1)"
    )
    assert python(code, tmp_path).stderr == ""


def test_cloudpickle_ships_the_vendored_module_by_value(tmp_path):
    done = python(
        "import cloudpickle, subprocess, sys, tfevents_lite\n"
        "cloudpickle.register_pickle_by_value(tfevents_lite)\n"
        "job = 'import pickle, sys; w = pickle.load(sys.stdin.buffer);'\n"
        "job += '[w.add_scalar(\"a\", 1) for _ in range(3)]'\n"
        "data = cloudpickle.dumps(tfevents_lite.Writer(sys.argv[1]))\n"
        "subprocess.run([sys.executable, '-I', '-c', job], input=data, check=True)",
        tmp_path,
    )
    assert done.returncode == 0, done.stderr
    assert steps(tmp_path, "a") == [0, 1, 2]


@pytest.mark.parametrize("then", ["flush", "close"])
def test_a_handler_that_logs_at_any_moment_loses_and_repeats_nothing(tmp_path, then):
    writer = lite.Writer(tmp_path)
    handled = []

    def handler(*_):
        writer.add_scalars("handler", {"k": 1}, len(handled))
        getattr(writer, then)()
        handled.append(True)

    delays = random.Random(0)
    step = 0
    previous = signal.signal(signal.SIGALRM, handler)
    try:
        for turn in range(100):
            signal.setitimer(signal.ITIMER_REAL, delays.uniform(1e-5, 1e-3))
            while len(handled) == turn:
                writer.add_scalars("m", dict.fromkeys(range(34), 1), step)
                writer.flush()
                step += 1
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert steps(tmp_path / "handler_k", "handler") == list(range(100))
    for key in range(34):
        assert [s for s, _ in points(tmp_path / f"m_{key}", "m")] == list(range(step))


FORKS = """
import importlib, os, signal, sys, threading
sys.setswitchinterval(1e-5)
writer = importlib.import_module(sys.argv[2]).Writer(sys.argv[1])
def log():
    for step in range(10**9):
        writer.add_scalar("thread", 1, step)
        writer.add_text("text", "x" * (step % 2000))
threading.Thread(target=log, daemon=True).start()
for child in range(40):
    if not os.fork():
        signal.alarm(20)
        for step in range(3):
            writer.add_scalar("child %d" % child, 1, step)
        os._exit(0)
    if os.wait()[1]:
        os._exit(1)
os._exit(0)
"""


@both_editions
@pytest.mark.parametrize("interpreter", ["3.6", "pypy3"])
def test_no_fork_inherits_a_held_lock(edition, tmp_path, interpreter):
    done = python(FORKS, tmp_path, edition.__name__, executable=find(interpreter))
    assert done.returncode == 0
    assert len(files(tmp_path)) == 41


@both_editions
def test_a_signal_handlers_own_exception_passes_unchanged(writer, inject):
    class Preempted(Exception):
        pass

    writer.add_text("t", "starts the file")
    inject.fail_next_write(Preempted())
    with pytest.raises(Preempted):
        writer.add_text("t", "words")
