"""Fault injection for TensorBoard event-file writers (POSIX; needs tensorboard).

    python tests/support/faults.py {lite|small|torch|tbx} [scenario number or name ...]

`lite` and `small` are the two editions in this checkout. Each scenario runs in its own
process group and temporary folder, and notes in a ledger what must end up on disk.
The parent reads the event files with its own strict reader and compares. Every event's
value is its step.
"""

from __future__ import annotations

import faulthandler
import gc
import importlib
import itertools
import json
import multiprocessing
import os
import random
import re
import resource
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

# name: (module, seconds allowed per scenario, events in a long burst)
WRITERS = {
    "lite": ("tfevents_lite", 15, 10_000),
    "small": ("small.tfevents_lite", 15, 10_000),
    "torch": ("torch.utils.tensorboard", 30, 500),
    "tbx": ("tensorboardX", 30, 500),
}
# Both are set for the child and its workers.
IMPL = os.environ.get("FAULTS_IMPL", "lite")
ROOT = Path(os.environ.get("FAULTS_ROOT", "."))
LOGS = ROOT / "logs"
MODULE, _, BURST = WRITERS[IMPL]
# For flush_secs: a timer that cannot help, and one that gets in the way.
NEVER, OFTEN = (
    3600,
    0.02,
)
FORK = multiprocessing.get_context("fork")

# ---------------------------------------------------------------- child side

Body = Callable[[], None]
SCENARIOS: dict[str, tuple[Body, int, bool]] = {}


def scenario(status: int = 0, torn_ok: bool = False) -> Callable[[Body], Body]:
    """Register a scenario, its exit status, and whether a file may end torn."""

    def register(body: Body) -> Body:
        SCENARIOS[body.__name__] = (body, status, torn_ok)
        return body

    return register


def note(**entry: object) -> None:
    with open(ROOT / "ledger", "a") as ledger:
        ledger.write(json.dumps(entry) + "\n")


def expect(tag: str, count: int | None, optional: Iterable[int] = ()) -> None:
    """Steps 0..count-1 appear once, `optional` ones at most once. None: any prefix."""
    note(tag=tag, count=count, optional=list(optional))


def check(ok: object, problem: str) -> None:
    if not ok:
        note(problem=problem)


def writer(log_dir: object = LOGS, **options: float) -> Any:
    return importlib.import_module(MODULE).SummaryWriter(str(log_dir), **options)


def log(
    w: Any, tag: str, count: int = 100, flush_every: int = 0, close: bool = False
) -> None:
    expect(tag, count)
    for step in range(count):
        w.add_scalar(tag, float(step), step)
        if flush_every and step % flush_every == 0:
            w.flush()
    if close:
        w.close()


def die() -> None:
    os.kill(os.getpid(), signal.SIGKILL)


def run_all(workers: list[Any]) -> None:
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    check(
        not any(getattr(worker, "exitcode", 0) for worker in workers),
        "a worker crashed",
    )


def fork_and_log(w: Any, tag: str) -> int:
    pid = os.fork()
    if pid == 0:
        try:
            log(w, tag, close=True)
        except BaseException as error:
            check(False, f"forked child raised {error!r}")
        finally:
            os._exit(0)
    return pid


def bytes_on_disk(folder: Path = LOGS) -> int:
    return sum(path.stat().st_size for path in folder.glob("*tfevents*"))


def await_next_second() -> None:
    time.sleep(1.01 - time.time() % 1)


def alarm_soon() -> None:
    signal.setitimer(signal.ITIMER_REAL, random.uniform(2e-5, 1e-3))


# Keeps a writer alive, so that garbage collection cannot stand in for exit.
KEPT: list[Any] = []


@scenario()
def exit_without_close() -> None:
    KEPT.append(writer(flush_secs=NEVER))
    log(KEPT[0], "a")


@scenario(status=1)
def uncaught_exception() -> None:
    exit_without_close()
    raise RuntimeError("deliberate")


@scenario(status=-signal.SIGKILL)
def garbage_collected() -> None:
    def usage() -> tuple[int, int]:
        gc.collect()
        return threading.active_count(), len(os.listdir("/dev/fd"))

    log(writer(), "warm-up", close=True)
    before = usage()
    for i in range(300):
        log(writer(LOGS / str(i), flush_secs=NEVER), f"w{i}", 3)
    for _ in range(10):
        time.sleep(0.1)
        threads, fds = (now - then for now, then in zip(usage(), before))
        if max(threads, fds) <= 2:
            break
    check(max(threads, fds) <= 2, f"leaked {threads} threads and {fds} fds")
    die()  # so that exit hooks cannot stand in for garbage collection


@scenario(status=-signal.SIGKILL)
def kill_after_flush() -> None:
    w = writer(flush_secs=NEVER)
    log(w, "a", BURST + 7)
    w.flush()
    die()


@scenario(status=-signal.SIGKILL)
def kill_when_idle() -> None:
    w = writer()
    log(w, "a", 5)
    time.sleep(3)
    die()


@scenario(torn_ok=True)
def kill_when_busy() -> None:
    def forever(tag: str) -> None:
        w = writer(LOGS / tag)
        for step in itertools.count():
            w.add_scalar(tag, float(step), step)

    for tag in "abcde":
        expect(tag, None)
        victim = FORK.Process(target=forever, args=(tag,))
        victim.start()
        while victim.is_alive() and bytes_on_disk(LOGS / tag) < 2000:
            time.sleep(0.002)
        time.sleep(random.uniform(0, 0.05))
        victim.kill()
        victim.join()
        check(victim.exitcode == -signal.SIGKILL, "the logger crashed before the kill")


@scenario()
def eight_threads() -> None:
    sys.setswitchinterval(1e-4)
    w = writer(flush_secs=OFTEN)
    run_all(
        [threading.Thread(target=log, args=(w, f"t{i}", BURST, 199)) for i in range(8)]
    )
    w.close()


@scenario()
def fork_unflushed() -> None:
    w = writer(flush_secs=NEVER)
    log(w, "before")
    pid = fork_and_log(w, "child")
    log(w, "parent", close=True)
    os.waitpid(pid, 0)


@scenario()
def fork_workers() -> None:
    w = writer(flush_secs=NEVER)
    log(w, "before")
    run_all([FORK.Process(target=log, args=(w, f"p{i}")) for i in range(4)])
    log(w, "after", close=True)


@scenario()
def spawn_worker() -> None:
    w = writer(flush_secs=NEVER)
    log(w, "before")
    run_all(
        [multiprocessing.get_context("spawn").Process(target=log, args=(w, "worker"))]
    )
    log(w, "after", close=True)


@scenario()
def same_dir_same_second() -> None:
    def work(tag: str) -> None:
        barrier.wait()
        log(writer(), tag, close=True)

    barrier = FORK.Barrier(8, action=await_next_second)
    run_all([FORK.Process(target=work, args=(f"p{i}",)) for i in range(8)])


@scenario()
def folder_deleted() -> None:
    w = writer()
    w.add_scalar("gone", 0.0, 0)
    expect("gone", 1, optional=[0])
    w.flush()
    time.sleep(0.2)
    shutil.rmtree(LOGS)
    log(w, "after")
    w.flush()
    w.close()


@scenario(torn_ok=True)
def disk_full() -> None:
    steps, refused, errors = itertools.count(), [], []

    def attempt(count: int) -> None:
        for step in itertools.islice(steps, count):
            try:
                w.add_scalar("a", float(step), step)
            except OSError as error:
                refused.append(step)
                errors.append(error)
        time.sleep(0.1)  # let a background thread meet the fault first
        try:
            w.flush()
        except OSError as error:
            errors.append(error)

    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    w = writer(flush_secs=OFTEN)
    attempt(100)
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    # First tear a record. The limit is per file, so then deny new files any room too.
    for limit in (bytes_on_disk() + 1001, 0):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, hard))
        attempt(BURST)
    resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
    check(errors, "no OSError reached the caller")
    attempt(100)  # may still be told of the earlier fault
    errors.clear()
    attempt(100)
    check(not errors, "still raising after space came back")
    expect("a", next(steps), refused)
    w.close()


@scenario()
def keyboard_interrupts() -> None:
    def interrupt(*_: object) -> None:
        nonlocal fired
        fired = True
        raise KeyboardInterrupt

    # Its own frame: inline, 3.13.0 lets the interrupt escape.
    def loop(
        flushing: int,
    ) -> None:
        nonlocal step
        alarm_soon()
        while not fired:
            step += 1
            w.add_scalar("a", float(step), step)
            returned.add(step)
            if flushing and step % 5 == 0:
                w.flush()
        check(False, "a KeyboardInterrupt was swallowed")

    signal.signal(signal.SIGALRM, interrupt)
    w = writer(flush_secs=OFTEN)
    step, returned = -1, set()
    for turn in range(500):
        fired = False
        if turn % 2:
            w.flush()  # a short backlog, so that interrupts reach the write too
        with suppress(KeyboardInterrupt):
            loop(turn % 2)
    expect("a", step + 1, set(range(step + 1)) - returned)
    w.close()


@scenario()
def signal_handler_logs() -> None:
    def handler(*_: object) -> None:
        nonlocal handled, unwritten
        size = bytes_on_disk()
        w.add_scalar("handler", float(handled), handled)
        w.flush()
        # A SIGTERM handler would die here, losing it.
        unwritten += bytes_on_disk() == size
        handled += 1

    signal.signal(signal.SIGALRM, handler)
    w = writer(flush_secs=OFTEN)
    step = handled = unwritten = 0
    for turn in range(300):
        alarm_soon()
        while handled == turn:
            w.add_scalar("main", float(step), step)
            step += 1
            if turn % 2 and step % 5 == 0:
                w.flush()
    check(
        not unwritten, f"flush() in the handler wrote nothing {unwritten} times of 300"
    )
    expect("main", step)
    expect("handler", handled)
    w.close()


@scenario()
def chdir() -> None:
    w = writer(LOGS.name)
    log(w, "before")
    os.mkdir("elsewhere")
    os.chdir("elsewhere")
    log(w, "after", close=True)


@scenario()
def log_after_close() -> None:
    await_next_second()  # file names made from the clock then collide on every run
    w = writer()
    for tag in "abc":
        log(w, tag, close=True)


@scenario()
def bad_values() -> None:
    w = writer(flush_secs=NEVER)
    log(w, "before")
    for value, step in [("abc", 0), (None, 0), (0.0, "abc")]:
        with suppress(Exception):
            w.add_scalar("bad", value, step)
            check(False, f"accepted value {value!r} at step {step!r}")
    # May be refused or kept, but harm nothing.
    for value, step in [
        (1e300, 0),
        (0.0, 2**70),
    ]:
        with suppress(Exception):
            w.add_scalar("unjudged", value, step)
    log(w, "after", close=True)


@scenario()
def fork_while_logging() -> None:
    def background() -> None:
        nonlocal step
        while busy.wait() and not done.is_set():
            step += 1
            w.add_scalar("thread", float(step), step)
            if step % 50 == 0:
                w.flush()

    sys.setswitchinterval(1e-4)
    w, step = writer(flush_secs=OFTEN), -1
    busy, done = threading.Event(), threading.Event()
    thread = threading.Thread(target=background, daemon=True)
    thread.start()
    for i in range(20):
        busy.set()
        time.sleep(random.uniform(0.001, 0.005))
        pid = fork_and_log(w, f"child{i}")
        busy.clear()
        os.waitpid(pid, 0)
    check(thread.is_alive(), "the logging thread crashed")
    done.set()
    busy.set()
    thread.join()
    expect("thread", step + 1)
    w.close()


@scenario()
def array_mutated() -> None:
    import numpy as np

    w = writer(flush_secs=NEVER)
    expect("histogram", 20)
    expect("scalar", 20)
    for step in range(20):
        values, value = np.arange(-500.0, 501.0) + step, np.array(float(step))
        w.add_histogram("histogram", values, step)
        values[:] = -1
        w.add_scalar("scalar", value, step)
        value[...] = -1
    w.close()


@scenario(status=-signal.SIGKILL)
def kill_without_flush() -> None:
    w = writer()
    log(w, "a", BURST + 7)
    die()


# --------------------------------------------------------------- parent side


def crc_entry(crc: int) -> int:
    for _ in range(8):
        crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


CRC_TABLE = [crc_entry(byte) for byte in range(256)]


def masked_crc(data: bytes) -> bytes:
    crc = 0xFFFFFFFF
    for byte in data:
        crc = CRC_TABLE[crc & 0xFF ^ byte] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", (crc >> 15 | crc << 17) + 0xA282EAD8 & 0xFFFFFFFF)


def records(data: bytes) -> Iterator[bytes]:
    """Yield payloads. EOFError for a cut-off last record, ValueError for a bad CRC."""
    at = 0
    while at < len(data):
        start = at + 12
        if start <= len(data) and masked_crc(data[at : at + 8]) != data[at + 8 : start]:
            raise ValueError("corrupt record header")
        end = start + int.from_bytes(data[at : at + 8], "little")
        if end + 4 > len(data):
            raise EOFError
        if masked_crc(data[start:end]) != data[end : end + 4]:
            raise ValueError("corrupt record")
        yield data[start:end]
        at = end + 4


def read(root: Path, torn_ok: bool, problems: list[str]) -> dict[str, list[int]]:
    """Return each tag's steps, taking the files in name order as TensorBoard does."""
    from google.protobuf.message import DecodeError
    from tensorboard.compat.proto.event_pb2 import Event

    seen = defaultdict(list)
    for path in sorted(root.rglob("*tfevents*")):
        if root / "logs" not in path.parents:
            problems.append("event file outside the log folder")
        try:
            for index, event in enumerate(
                map(Event.FromString, records(path.read_bytes()))
            ):
                if index == 0 and event.file_version != "brain.Event:2":
                    problems.append("file lacks its version record")
                for item in event.summary.value:
                    seen[item.tag].append(step := event.step)
                    if item.HasField("histo"):
                        h = item.histo
                        stats = (h.min, h.max, h.num, h.sum)
                        right = stats == (step - 500, step + 500, 1001, 1001 * step)
                    else:
                        right = item.simple_value == step or item.tag == "unjudged"
                    if not right:
                        problems.append(f"wrong value under {item.tag!r}")
        except EOFError:
            if not torn_ok:
                problems.append("file ends in mid-record")
        except (ValueError, DecodeError) as error:
            problems.append(str(error))
    seen.pop("unjudged", None)
    return seen


def judge(root: Path, torn_ok: bool) -> list[str]:
    ledger = root / "ledger"
    entries = (
        [json.loads(x) for x in ledger.read_text().splitlines()]
        if ledger.exists()
        else []
    )
    problems = [entry["problem"] for entry in entries if "problem" in entry]
    seen = read(root, torn_ok, problems)
    total = lost = repeated = extra = 0
    for entry in (entry for entry in entries if "tag" in entry):
        steps = seen.pop(entry["tag"], [])
        found = set(steps)
        allowed = set(range(entry["count"] or max(found, default=0) + 1))
        needed = allowed - set(entry["optional"])
        total += len(needed)
        lost += len(needed - found)
        extra += len(found - allowed)
        repeated += len(steps) - len(found)
        if len(steps) == len(found) and steps != sorted(steps):
            # TensorBoard discards points when they are.
            problems.append("steps out of order")
    extra += sum(map(len, seen.values()))
    findings = {
        f"lost {lost} of {total}": lost,
        f"{repeated} duplicated": repeated,
        f"{extra} unexpected": extra,
        "nothing was logged": not total,
    }
    return problems + [text for text, found_any in findings.items() if found_any]


def run(impl: str, name: str) -> tuple[list[str], float]:
    """Run one scenario and return what went wrong, and how long it took."""
    _, status, torn_ok = SCENARIOS[name]
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="faults-") as folder:
        root = Path(folder).resolve()
        env = dict(
            os.environ,
            FAULTS_IMPL=impl,
            FAULTS_ROOT=str(root),
            PYTHONDONTWRITEBYTECODE="1",
        )
        if impl in ("lite", "small"):
            env["PYTHONPATH"] = str(Path(__file__).resolve().parents[2])
        command = [sys.executable, os.path.abspath(__file__), "--child", name]
        with open(root / "output", "wb") as out:
            child = subprocess.Popen(
                command,
                cwd=root,
                env=env,
                stdout=out,
                stderr=out,
                start_new_session=True,
            )
        try:
            ended = child.wait(WRITERS[impl][1])
        except subprocess.TimeoutExpired:
            ended = None
            os.killpg(child.pid, signal.SIGUSR1)  # every process prints its stacks
            time.sleep(0.3)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        output = (root / "output").read_text(errors="replace")
        problems = ["hang"] if ended is None else judge(root, torn_ok)
    if ended not in (status, None):
        problems.insert(0, f"exit status {ended}")
    if problems and status != 1:
        problems += [
            line[:90] for line in re.findall(r"^[\w.]+Error\b.*", output, re.M)[-1:]
        ]
    if problems and os.environ.get("FAULTS_VERBOSE"):
        print(f"--- {name}\n{output}", file=sys.stderr)
    return list(dict.fromkeys(problems)), time.monotonic() - began


def main(args: list[str]) -> int:
    if args[:1] == ["--child"]:
        faulthandler.register(signal.SIGUSR1)
        importlib.import_module(MODULE)
        SCENARIOS[args[1]][0]()
        return 0
    by_number = {str(number): name for number, name in enumerate(SCENARIOS, 1)}
    names = [by_number.get(arg, arg) for arg in args[1:]] or list(SCENARIOS)
    if not args or args[0] not in WRITERS or not set(names) <= set(SCENARIOS):
        print(__doc__, *(f"{n:>2} {name}" for n, name in by_number.items()), sep="\n")
        return 2
    held = 0
    with ThreadPoolExecutor(2) as pool:
        for name, (problems, took) in zip(
            names, pool.map(lambda n: run(args[0], n), names)
        ):
            held += not problems
            number = list(SCENARIOS).index(name) + 1
            verdict = "FAILED: " + "; ".join(problems) if problems else "held"
            print(f"{number:>2} {name:<21} {took:4.1f}s {verdict}", flush=True)
    print(f"{held} of {len(names)} scenarios held")
    return int(held < len(names))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
