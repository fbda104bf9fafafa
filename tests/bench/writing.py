"""Time the writer in turns with its peers, or with an earlier commit.

    .venv/bin/python tests/bench/writing.py [--against COMMIT] [word of a row ...]

A time is wall time per call, from making the writer to the end of close().
"""

import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import measuring
import numpy as np
import tensorboardX
import torch
from matplotlib.cbook import get_sample_data
from measuring import DEFINE_PEAK, in_turns, peak_megabytes, seconds, show, table
from PIL import Image
from torch.utils import tensorboard as torch_writer

PEERS = torch_writer, tensorboardX
RANDOM = np.random.default_rng(0)
TAGS = [f"train/metric_{i}" for i in range(10)]
CURVE = RANDOM.random(500_000).tolist()
SMALL, LARGE = (RANDOM.normal(size=size).astype("f4") for size in (1000, 1_000_000))
PHOTO = np.array(Image.open(get_sample_data("grace_hopper.jpg")))[:512]
TEXT = ("The quick brown fox jumps over the lazy dog. " * 23)[:1000]


# ---- Measuring ----


def logged(module, log, count):
    """Return the time and the bytes for each of `count` values."""

    def work(folder):
        writer = module.SummaryWriter(folder)
        log(writer, count)
        writer.close()

    with tempfile.TemporaryDirectory() as folder:
        took = seconds(work, folder)
        size = sum(path.stat().st_size for path in Path(folder).rglob("*tfevents*"))
    return took / count, size / count


def per_call(module, log, count):
    return logged(module, log, count)[0]


def python(script, path):
    """Run a script that logs to a new folder, and can import only from `path`."""
    with tempfile.TemporaryDirectory() as folder:
        return measuring.python(script, path, folder)


# ---- Work that all three writers do ----


def scalars(writer, count, convert=float):
    values = list(map(convert, CURVE[:100]))
    for step in range(count // 10):
        value = values[step % 100]
        for tag in TAGS:
            writer.add_scalar(tag, value, step)


def metrics(writer, count):
    for step in range(count // 10):
        writer.add_metrics(dict.fromkeys(TAGS, CURVE[step]), step)


def keys_of_one_chart(writer, count):
    for step in range(count // 5):
        writer.add_scalars("loss", dict.fromkeys("abcde", CURVE[step]), step)


def series(writer, count):
    writer.add_scalar_series("train/loss", CURVE[:count])


def repeat(method, data, **options):
    def log(writer, count):
        for step in range(count):
            getattr(writer, method)("tag", data, step, **options)

    return log


class Race(NamedTuple):
    log: Callable
    count: int
    our_count: int = 0  # where we need more calls for a steady figure
    our_log: Callable | None = None

    def ours(self, module):
        return per_call(module, self.our_log or self.log, self.our_count or self.count)


def lists(method, array, dtype, count, **options):
    """We run without NumPy. The peers take no lists, so they convert them."""
    data = array.tolist()

    def theirs(writer, count):
        for step in range(count):
            getattr(writer, method)("tag", np.array(data, dtype), step, **options)

    def ours(writer, count):
        sys.modules["numpy"] = None
        try:
            repeat(method, data, **options)(writer, count)
        finally:
            sys.modules["numpy"] = np

    return Race(theirs, count, our_log=ours)


RACES = {
    "`add_scalar` of a float, 10 tags a step": Race(scalars, 5000, 100_000),
    "`add_scalar` of a torch scalar": Race(
        partial(scalars, convert=torch.tensor), 5000, 100_000
    ),
    "`add_scalar` of a NumPy scalar": Race(
        partial(scalars, convert=np.float32), 5000, 100_000
    ),
    "`add_metrics`, per value, against `add_scalar`": Race(
        scalars, 5000, 200_000, metrics
    ),
    "`add_scalar_series`, per point, likewise": Race(scalars, 5000, len(CURVE), series),
    "`add_scalars`, per key of 5": Race(keys_of_one_chart, 5000, 20_000),
    "`add_text`, 1 kB": Race(repeat("add_text", TEXT), 2000),
    "`add_histogram`, 1,000 float32": Race(repeat("add_histogram", SMALL), 300),
    "`add_histogram`, 1,000,000 float32": Race(repeat("add_histogram", LARGE), 20),
    "`add_image`, 512×512 RGB photograph": Race(
        repeat("add_image", PHOTO, dataformats="HWC"), 5
    ),
    "`add_histogram`, list of 1,000": lists("add_histogram", SMALL, "f8", 300),
    "`add_histogram`, list of 1,000,000": lists("add_histogram", LARGE, "f8", 1),
    "`add_image`, the photograph as lists": lists(
        "add_image", PHOTO, "u1", 1, dataformats="HWC"
    ),
}


def against_peers(race, lite):
    theirs = [partial(per_call, peer, race.log, race.count) for peer in PEERS]
    times = in_turns(partial(race.ours, lite), *theirs)
    return [*map(show, times), f"{min(times[1:]) / times[0]:.1f}×"]


# ---- Our own figures ----

START = """import sys, {} as module
with module.SummaryWriter(sys.argv[1]) as writer:
    writer.add_scalar("a", 1, 0)"""
GROWTH = """import sys, time, tfevents_lite
start = time.perf_counter()
with tfevents_lite.Writer(sys.argv[1]) as writer:
    for i in range({count}):
        writer.{call}
print((time.perf_counter() - start) / {count})
print(peak_bytes())"""
TEN_TAGS = "add_scalar('0123456789'[i % 10], 0.5, i // 10)"
NEW_TAGS = "add_scalar(str(i), 0.5, i // 10)"
NEW_KEYS = "add_metrics({'a': 0.5, 'b': 0.5, str(i // 2): 0.5}, i)"


def start_with_bytecode(lite):
    return seconds(python, START.format("tfevents_lite"), Path(lite.__file__).parent)


def start_without_bytecode(lite):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(lite.__file__, folder)
        return seconds(python, START.format("tfevents_lite"), folder)


def new_process(lite):
    with tempfile.TemporaryDirectory() as site:  # tensorboardX, where torch is not
        installed = Path(tensorboardX.__file__).parent.parent
        for pattern in "tensorboardX", "numpy*", "google", "packaging", "crc32c":
            for path in installed.glob(pattern):
                Path(site, path.name).symlink_to(path)
        cached, compiled, theirs, bare = in_turns(
            partial(start_with_bytecode, lite),
            partial(start_without_bytecode, lite),
            partial(seconds, python, START.format("tensorboardX"), site),
            partial(seconds, python, "", site),
        )
    return (
        f"{show(cached)} with our bytecode cached, {show(compiled)} without; "
        f"tensorboardX {show(theirs)}: {theirs / cached:.1f}× and "
        f"{theirs / compiled:.1f}×. Python alone takes {show(bare)}."
    )


def size_against_peers(lite, race):
    ours = logged(lite, race.our_log or race.log, race.count)[1]
    theirs = min(logged(peer, race.log, race.count)[1] for peer in PEERS)
    return f"{ours:,.0f} bytes, {ours / theirs:.2f} of the smaller peer's"


def crc_of_a_mebibyte(lite):
    return seconds(lite.crc32c, LARGE.data[: 2**18].tobytes())


def crc(lite):
    table = partial(seconds, lite._crc_update, 0, RANDOM.bytes(2**20))
    fast, slow = in_turns(partial(crc_of_a_mebibyte, lite), table)
    return f"{show(fast)} against {show(slow)} for the table loop: {slow / fast:.0f}×"


def list_against_sorted(lite):
    race = RACES["`add_histogram`, list of 1,000,000"]
    ours, plain = in_turns(
        partial(race.ours, lite), partial(seconds, sorted, LARGE.tolist())
    )
    return f"{ours / plain:.2f} times that of `sorted`"


def histogram_memory(lite):
    data = np.tile(LARGE, 20)
    peaks = [
        peak_megabytes(logged, lite, repeat("add_histogram", each), 1)
        for each in (data, torch.from_numpy(data))
    ]
    return "{:.1f} MB from NumPy, {:.1f} MB from torch".format(*peaks)


def grown(lite, call, count):
    """Time per call and peak memory of a new process."""
    script = DEFINE_PEAK + GROWTH.format(call=call, count=count)
    took, peak = python(script, Path(lite.__file__).parent)
    return took, peak / 1e6


def growth(lite, call, counts):
    cells = []
    for count in counts:
        took, peak = np.median([grown(lite, call, count) for _ in range(3)], axis=0)
        cells.append(f"{count:,} calls: {show(took)}, {peak:.1f} MB")
    return "; ".join(cells)


def saving_memory(lite):
    arrays = {f"w{i}": np.ones((2500, 4000), "f4") for i in range(10)}
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    transposed = {name: array.T for name, array in arrays.items()}
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/w.safetensors"
        peaks = [
            peak_megabytes(lite.save_weights, path, arrays),
            peak_megabytes(lite.save_state, path, [arrays]),
            peak_megabytes(lite.save_state, path, [tensors]),
            peak_megabytes(lite.save_weights, path, transposed),
        ]
    return f"at most {max(peaks[:3]):.2f} MB; {peaks[3]:.0f} MB if each is transposed"


def export_memory(lite):
    with tempfile.TemporaryDirectory() as folder:
        peak = peak_megabytes(lite.save_weights, f"{folder}/w.txt", {"w": LARGE})
    return f"{peak:.1f} MB"


def as_it_fills(step):
    """Time step(folder, number), early and late, with no disk sync to hide growth."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch("os.fsync", lambda _: None),
    ):
        times = [seconds(step, folder, number) for number in range(1000)]
        listing = statistics.median(seconds(os.listdir, folder) for _ in range(20))
    early, late = statistics.median(times[:50]), statistics.median(times[-50:])
    return f"{show(early)}, then {show(late)}; one listing takes {show(listing)}"


def checkpoint_cost(lite):
    made = {}

    def save(folder, number):
        checkpoints = made.get(folder) or lite.Checkpoints(folder, keep=2000)
        made[folder] = checkpoints
        checkpoints.update(number, {"w": [1]}, 1, -number)

    return as_it_fills(save)


def reopening_cost(lite):
    def reopen(folder, number):
        with lite.Writer(folder) as writer:
            writer.add_scalar("loss", 1, number)

    return as_it_fills(reopen)


def sweep_cost(lite):
    def trial(folder, number):
        with lite.Writer(folder) as writer:
            writer.add_scalar("loss", 1, number)
            writer.add_hparams({"n": number}, {"score": 1}, global_step=number)

    return as_it_fills(trial)


FIGURES = {
    "New process: import, one scalar, close": new_process,
    "`add_metrics`, size of a value": partial(
        size_against_peers, race=Race(scalars, 5000, 0, metrics)
    ),
    "The photograph's size": partial(
        size_against_peers, race=RACES["`add_image`, 512×512 RGB photograph"]
    ),
    "`crc32c` of 1 MiB": crc,
    "Histogram of a list of 1,000,000, no NumPy: time": list_against_sorted,
    "Histogram of 20,000,000 float32 (80 MB): extra memory": histogram_memory,
    "Scalars on 10 tags: time, peak memory": partial(
        growth, call=TEN_TAGS, counts=[200_000, 2_000_000]
    ),
    "A new tag on every call": partial(growth, call=NEW_TAGS, counts=[40_000, 200_000]),
    "`add_metrics` with a new key every second call": partial(
        growth, call=NEW_KEYS, counts=[40_000, 200_000]
    ),
    "`save_weights` and `save_state` of 400 MB: extra memory": saving_memory,
    "A row of 4 MB exported as text: extra memory": export_memory,
    "A checkpoint, as the folder fills to 1,000": checkpoint_cost,
    "A new writer with one scalar, likewise": reopening_cost,
    "A new writer with `add_hparams`, likewise": sweep_cost,
}


# ---- Against an earlier commit ----


def saving_time(lite):
    """With the disk left out; saving.py has it in."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch("os.fsync", lambda _: None),
        mock.patch("os.posix_fadvise", lambda *_: None),
    ):
        arrays = {f"w{i}": LARGE for i in range(25)}
        return seconds(lite.save_weights, f"{folder}/w.safetensors", arrays)


TIMES = {
    **{name: race.ours for name, race in RACES.items()},
    "New process, bytecode cached": start_with_bytecode,
    "New process, no bytecode": start_without_bytecode,
    "`crc32c` of 1 MiB": crc_of_a_mebibyte,
    "Scalars on 10 tags, in a new process": lambda lite: grown(lite, TEN_TAGS, 200_000)[
        0
    ],
    "A new tag on every call": lambda lite: grown(lite, NEW_TAGS, 20_000)[0],
    "`save_weights` of 100 MB": saving_time,
}


def against_earlier(measure, lite, earlier):
    now, then = in_turns(partial(measure, lite), partial(measure, earlier), rounds=11)
    return [show(now), show(then), f"{now / then:.2f}"]


def main(scratch):
    args = measuring.arguments(__doc__, can_compare=True)
    if tensorboardX.crc32c.crc32c is tensorboardX.crc32c._crc32c:
        sys.exit(
            "Install the crc32c package: without it tensorboardX is not at its best."
        )

    lite = measuring.load_writer(scratch / "now")
    if args.against:
        earlier = measuring.load_writer(scratch / "then", args.against)
        compare = partial(against_earlier, lite=lite, earlier=earlier)
        table(["Work", "Now", args.against, "Time taken"], TIMES, compare, args.words)
    else:
        header = ["Work", "tfevents_lite", "torch", "tensorboardX", "Ratio"]
        table(header, RACES, partial(against_peers, lite=lite), args.words)
        table(["Measure", "Result"], FIGURES, lambda figure: [figure(lite)], args.words)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
