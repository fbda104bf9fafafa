"""Time the reader and the report beside TensorBoard's loaders; print a Markdown table.

    .venv/bin/python tests/bench/reading.py [--against COMMIT] [word of a row ...]

Rivals are timed in turns, in one run, and each figure is a median.
"""

import contextlib
import functools
import itertools
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import measuring
import numpy as np
import tensorboard_data_server
from measuring import DEFINE_PEAK, ROOT, python, seconds, show, table
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

sys.path.insert(0, str(ROOT))
import proto_wire
import tfevents_lite as lite

TAGS = [f"train/metric_{i}" for i in range(10)]
SCRATCH = tempfile.TemporaryDirectory()
RANDOM = random.Random(0)

NOW = measuring.check_out(Path(SCRATCH.name, "now"))
in_turns = functools.partial(measuring.in_turns, rounds=5)

PEAK = """
import contextlib, os, sys, proto_wire
before = peak_bytes()
with contextlib.redirect_stdout(open(os.devnull, "w")):
    for command in sys.argv[2:]:
        assert proto_wire._main([command, sys.argv[1]]) == 0
print(before, peak_bytes())
"""
READ_SCALARS = """
import sys, time, proto_wire
start = time.perf_counter()
proto_wire.read_scalars(sys.argv[1])
print(time.perf_counter() - start)
"""
READ_TABLE = """
import sys, time, proto_wire
start = time.process_time()
proto_wire.read_table(sys.argv[1])
print(time.process_time() - start)
"""
ALL_POINTS = """
import contextlib, os, sys, time, proto_wire
with contextlib.redirect_stdout(open(os.devnull, "w")):
    if sys.argv[2] == "read_table":
        proto_wire.read_table(sys.argv[1])
    else:
        assert proto_wire.main(["scalars", "--wide", sys.argv[1]]) == 0
print(peak_bytes(), time.process_time())
"""
COMMAND = """
import contextlib, os, sys, time, proto_wire
start = time.perf_counter()
with contextlib.redirect_stdout(open(os.devnull, "w")):
    assert proto_wire.main([*sys.argv[2:], sys.argv[1]]) == 0
print(time.perf_counter() - start)
"""


def command(*args):
    with open(os.devnull, "w") as sink, contextlib.redirect_stdout(sink):
        assert proto_wire.main(list(map(str, args))) == 0


# ==== Logs to read: each function writes `count` events ====


def add_scalar(folder, count, make=lite.Writer, tags=TAGS, **options):
    with make(folder) as writer:
        for step in range(count // len(tags)):
            for tag in tags:
                writer.add_scalar(tag, RANDOM.random(), step, **options)


def many_tags(folder, count):
    add_scalar(folder, count, tags=[f"gradient/layer_{i}" for i in range(500)])


def new_style(folder, count):
    add_scalar(folder, count, new_style=True)


def add_metrics(folder, count, tags=TAGS):
    with lite.Writer(folder) as writer:
        for step in range(count):
            writer.add_metrics({tag: RANDOM.random() for tag in tags}, step)


def from_torch(folder, count, **options):
    from torch.utils.tensorboard import SummaryWriter

    add_scalar(folder, count, SummaryWriter, **options)


def torch_new_style(folder, count):
    from_torch(folder, count, new_style=True)


def like_tensorflow_2(folder, count):
    """A scalar event that TensorFlow 2 wrote, again and again with new numbers."""
    (sample,) = (ROOT / "tests/data/tensorflow/v2").iterdir()
    event = Event(**list(proto_wire.read_events(sample))[1])
    with open(Path(folder, "events.out.tfevents.1"), "wb") as file:
        for index in range(count):
            event.step, event.wall_time = index // len(TAGS), time.time()
            (value,) = event.summary.value
            value.tag = TAGS[index % len(TAGS)]
            value.tensor.tensor_content = np.float32(RANDOM.random()).tobytes()
            RecordWriter(file).write(event.SerializeToString())


def three_tensors(folder, count):
    """Three float32 tensors of `count` elements, as a list of numbers and as bytes."""
    numbers = np.random.default_rng(0).random(count, "f4")
    with lite.Writer(folder) as writer:
        for field, content in [
            ("float_val", numbers),
            ("tensor_content", numbers.tobytes()),
            ("float_val", numbers),
        ]:
            shape = dict(dim=[dict(size=count)])
            tensor = {"dtype": 1, "tensor_shape": shape, field: content}
            writer.add_event(Event(summary=dict(value=[dict(tag="t", tensor=tensor)])))


def sweep_of_one_tag(folder, count):
    for run in range(20):
        add_scalar(f"{folder}/run{run}", count // 20, tags=TAGS[:1])


def sweep_of_ten_tags(folder, count):
    for run in range(20):
        add_scalar(f"{folder}/run{run}", count // 20)


@functools.cache
def logs(write, count):
    folder = tempfile.mkdtemp(dir=SCRATCH.name)
    write(folder, count)
    return folder


# ==== Rows ====


def load(path, count):
    """Have TensorBoard's Python loader read the version, and so many events."""
    return list(itertools.islice(LegacyEventFileLoader(path).Load(), count + 1))


def beside_the_python_loader(write, count=30_000):
    """The loader's time for each event is taken from the first 30,000."""
    folder = logs(write, count)
    (path,) = map(str, Path(folder).iterdir())
    ours, theirs = in_turns(
        lambda: seconds(proto_wire.read_scalars, folder) / count * 1e6,
        lambda: seconds(load, path, 30_000) / 30_000 * 1e6,
    )
    return f"{ours:.2f} µs against {theirs:.1f} µs: {theirs / ours:.1f}×"


def wide_events(keys, steps):
    """Each of our reads is the first of its process. The loader reads only a part."""
    tags = [f"grad_norm/blocks.{i}.weight" for i in range(keys)]
    with tempfile.TemporaryDirectory() as folder:
        add_metrics(folder, steps, tags)
        (path,) = map(str, Path(folder).iterdir())
        part = 30_000 // keys
        compare = COMMAND, NOW, folder, "compare", "--csv"
        compared, ours, theirs = in_turns(
            lambda: python(*compare)[0] / (keys * steps) * 1e6,
            lambda: python(READ_SCALARS, NOW, folder)[0] / (keys * steps) * 1e6,
            lambda: seconds(load, path, part) / (keys * part) * 1e6,
            rounds=3,
        )
    ratio = f"{ours:.2f} µs against {theirs:.1f} µs: {theirs / ours:.1f}×"
    return f"{ratio}; `compare` {compared:.2f} µs"


def table_speed(keys):
    """As wide_events, but in processor time."""
    tags = [f"grad_norm/blocks.{i}.weight" for i in range(keys)]
    part = 30_000 // keys

    def loader():
        start = time.process_time()
        load(path, part)
        return (time.process_time() - start) / (keys * part) * 1e6

    with tempfile.TemporaryDirectory() as folder:
        add_metrics(folder, 1_000_000 // keys, tags)
        (path,) = map(str, Path(folder).iterdir())
        ours, theirs = in_turns(
            lambda: python(READ_TABLE, NOW, folder)[0], loader, rounds=3
        )
    return f"{ours:.2f} µs against {theirs:.1f} µs: {theirs / ours:.1f}×"


def ten_series(folder, count):
    with lite.Writer(folder) as writer:
        for tag in TAGS:
            writer.add_scalar_series(tag, np.random.default_rng(0).random(count // 10))


def all_points(reader, count=10_000_000):
    peak, took = python(DEFINE_PEAK + ALL_POINTS, NOW, logs(ten_series, count), reader)
    return f"{peak / count:.0f} bytes a point, {took:.0f} s of processor time"


def rust_load_time(folder, *flags):
    """The time that TensorBoard's data server itself reports for one pass."""
    binary = tensorboard_data_server.server_binary()
    options = ["--host=127.0.0.1", "--port=0", "--reload=once", "--verbose", *flags]
    with subprocess.Popen(
        [binary, f"--logdir={folder}", "--die-after-stdin", *options],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as server:
        line = next(line for line in server.stderr if "Finished load cycle" in line)
        server.terminate()
    number, unit = re.search(r"\(([\d.]+)(m?s)\)", line).groups()
    return float(number) / (1000 if unit == "ms" else 1)


def beside_the_rust_loader():
    folder = logs(add_scalar, 1_000_000)
    times = in_turns(
        lambda: seconds(command, "summary", folder),
        lambda: seconds(command, "verify", folder),
        lambda: rust_load_time(folder),
        lambda: rust_load_time(folder, "--checksum"),
    )
    text = (
        "`summary` {:.2f} s, `verify` {:.2f} s; Rust {:.2f} s, {:.2f} s with checksums"
    )
    return text.format(*times)


def peak_memory(commands, counts, modules=NOW):
    figures = []
    for count in counts:
        _, peak = python(
            DEFINE_PEAK + PEAK, modules, logs(add_scalar, count), *commands
        )
        figures.append(f"{count:,} events: {peak / 1e6:.1f} MB")
    return "; ".join(figures)


def streaming(modules=NOW):
    return peak_memory(["dump", "verify", "summary"], [20_000, 200_000], modules)


def large_tensors(modules=NOW, count=10_000_000):
    folder = logs(three_tensors, count)
    before, after = python(
        DEFINE_PEAK + PEAK, modules, folder, "summary", "verify", "scalars"
    )
    return f"{(after - before) / (4 * count):.1f}× the size of one"


def report(write):
    folder = logs(write, 2_000_000)
    page = Path(SCRATCH.name, "report.html")
    ours, reading = in_turns(
        lambda: seconds(command, "report", folder, "-o", page),
        lambda: seconds(proto_wire.read_scalars, folder),
    )
    return (
        f"{ours:.1f} s against {reading:.1f} s for `read_scalars`: "
        f"{ours / reading:.2f}× the time; {page.stat().st_size // 1000} kB"
    )


SOURCES = {
    "our `add_scalar`": add_scalar,
    "our `add_scalar`, 500 tags": many_tags,
    "our `add_metrics`, 10 values an event": add_metrics,
    "our `new_style=True`": new_style,
    "torch": from_torch,
    "torch's `new_style=True`": torch_new_style,
    "TensorFlow 2's layout": like_tensorflow_2,
}
ROWS = {
    **{
        f"`read_scalars` per event, against `LegacyEventFileLoader`: {name}": (
            functools.partial(beside_the_python_loader, write)
        )
        for name, write in SOURCES.items()
    },
    "The same, for 200,000 events on 500 tags": lambda: beside_the_python_loader(
        many_tags, 200_000
    ),
    **{
        f"`read_scalars` per value, wide events: {keys:,} keys, {steps:,} steps": (
            functools.partial(wide_events, keys, steps)
        )
        for keys, steps in [(50, 20_000), (500, 2000), (3000, 333), (10_000, 100)]
    },
    **{
        f"`read_table` per value, a million values, {keys:,} in an event": (
            functools.partial(table_speed, keys)
        )
        for keys in (1, 10, 50, 500, 10_000)
    },
    "`read_table`, ten million points: peak memory": lambda: all_points("read_table"),
    "`scalars --wide`, ten million points: peak memory": lambda: all_points("wide"),
    "A million events, against the Rust loader": beside_the_rust_loader,
    "`summary`, `verify` and `scalars`: peak memory": lambda: peak_memory(
        ["summary", "verify", "scalars"], [100_000, 1_000_000]
    ),
    "`dump`, `verify` and `summary`: peak memory": streaming,
    "`summary`, `verify` and `scalars` on tensors of 40 MB: memory": large_tensors,
    "`report`, 20 runs of 100,000 points on 1 tag": lambda: report(sweep_of_one_tag),
    "`report`, 20 runs of 100,000 points on 10 tags": lambda: report(sweep_of_ten_tags),
}


def time_of(script, write, count, *words):
    """Return a measure of the modules in some folder, in a new process."""
    return lambda modules: python(script, modules, logs(write, count), *words)[0]


def wide(folder, count):
    add_metrics(folder, count, [f"grad_norm/blocks.{i}.weight" for i in range(500)])


COMPARED_TIMES = {
    "`read_scalars`, 10 tags": time_of(READ_SCALARS, add_scalar, 500_000),
    "`read_scalars`, 500 tags": time_of(READ_SCALARS, many_tags, 200_000),
    "`read_scalars`, 10 values an event": time_of(READ_SCALARS, add_metrics, 50_000),
    "`read_scalars`, 500 values an event": time_of(READ_SCALARS, wide, 1000),
    "`compare`, 500 values an event": time_of(COMMAND, wide, 1000, "compare", "--csv"),
    "`summary`": time_of(COMMAND, add_scalar, 500_000, "summary"),
    "`verify`": time_of(COMMAND, add_scalar, 500_000, "verify"),
    "`scalars`": time_of(COMMAND, add_scalar, 500_000, "scalars"),
    "`plot`, 20 runs": time_of(COMMAND, sweep_of_ten_tags, 500_000, "plot"),
    "`report`, 20 runs": time_of(
        COMMAND, sweep_of_ten_tags, 500_000, "report", "-o", "report.html"
    ),
}
COMPARED_MEMORY = {
    "`dump`, `verify` and `summary`: peak memory": streaming,
    "Tensors of 40 MB: memory": large_tensors,
}


def against_earlier(measure, earlier):
    now, then = in_turns(lambda: measure(NOW), lambda: measure(earlier), rounds=9)
    return [show(now), show(then), f"{now / then:.2f}"]


def main():
    args = measuring.arguments(__doc__, can_compare=True)
    if args.against:
        then = measuring.check_out(Path(SCRATCH.name, "then"), args.against)
        header = ["Measure", "Now", args.against]
        compare = functools.partial(against_earlier, earlier=then)
        table([*header, "Time taken"], COMPARED_TIMES, compare, args.words)
        table(header, COMPARED_MEMORY, lambda row: [row(NOW), row(then)], args.words)
    else:
        table(["Measure", "Result"], ROWS, lambda row: [row()], args.words)


if __name__ == "__main__":
    with SCRATCH:
        main()
