"""The public functions that read logs into a program."""

import collections
import contextlib
import gc
import itertools
import os
import struct
import warnings
from array import array
from typing import Any, Dict, Iterator, List, NamedTuple, Sequence, Union

from tfevents_lite import _HPARAMS_TAG, _Path
from viewer.basics.names import _Patterns
from viewer.basics.wording import _printable
from viewer.records.files import _FileReader
from viewer.runs.logs import _Logs
from viewer.runs.points import _Batch
from viewer.runs.search import _Search


class Point(NamedTuple):
    """One point of a curve."""

    step: int
    value: float
    wall_time: float


def read_events(path: _Path) -> Iterator[Dict[str, Any]]:
    """Yield the events of a file, or of a run's folder, as dicts by proto field name.

    `step` and `wall_time` are always there; other fields only if they were written.
    A last record that is cut off is no error. Damage ends its file, and raises
    DamagedFile after all good events. A missing path raises OSError. Like all else
    here, that happens only once the events are asked for. A folder that holds runs,
    but is none itself, gives no events and a warning.
    """
    path = os.fsdecode(path)
    os.stat(path)  # raises if it is missing
    search = _Search()
    paths = search.files_in(path) if os.path.isdir(path) else [path]
    runs = [] if paths else list(_Search().runs_under(path))
    if runs:
        search.notes.append(f"{path}: no event files; name a run in it, as {runs[0]}")
    for note in search.notes:
        warnings.warn(_printable(note), stacklevel=2)

    files = [_FileReader(each) for each in paths]
    for file in files:
        file.measure()
        yield from file.events()
    for damage in search.unreadable + [file.damage for file in files if file.damage]:
        raise damage


def read_scalars(
    path: _Path, *, runs: _Patterns = None, tags: _Patterns = None, rewind: bool = False
) -> Dict[str, Dict[str, List[Point]]]:
    """Return the curves under `path`, by run and by tag.

    `runs` and `tags` are each a name or a shell pattern, or several of them.

    A START event, which a writer's `purge_step` leaves, removes what its run logged
    before at that step or later. With `rewind`, the rule of TensorBoard's default
    loader holds in place of that one: a step that repeats or goes back erases that
    tag's points from there on.

    A damaged file gives its good points, and a warning that names the file and the
    offset. A pattern that matches nothing and a link that leads nowhere give warnings
    too. A missing path raises OSError.
    """
    logs = _Logs(path, runs=runs, tags=tags)
    found: Dict[str, Dict[str, List[Point]]] = {}
    with _collector_paused():
        for run in logs.runs:
            curves: Dict[str, List[Point]] = collections.defaultdict(list)
            for batch in run.surviving(rewind):
                for tag, _, steps, numbers, wall_times in batch.curves():
                    rows = zip(steps, numbers, wall_times)
                    # This is Point(*row), without a call of Python code for each point.
                    curves[tag] += map(tuple.__new__, itertools.repeat(Point), rows)
            if curves:
                found[run.name] = dict(curves)
    _warn_of(logs, logs.wanted_tag.misses() if logs.runs else [])
    return found


def read_table(
    path: _Path, *, runs: _Patterns = None, tags: _Patterns = None, rewind: bool = False
) -> Dict[str, Sequence[Any]]:
    """Return the points of read_scalars as columns, for `pandas.DataFrame(...)`.

    `run` and `tag` are lists of names. `step`, `wall_time` and `value` are each an
    `array.array`, of 64 bits an item. The rows go run by run and tag by tag, and a
    tag's are in the order of their logging.
    """
    logs = _Logs(path, runs=runs, tags=tags)
    run_names: List[str] = []
    tag_names: List[str] = []
    table = _NumberColumns()
    with _collector_paused():
        for run in logs.runs:
            for tag, own in _columns_by_tag(run.surviving(rewind)).items():
                run_names += [run.name] * len(own.steps)
                tag_names += [tag] * len(own.steps)
                own.move_to(table)
    _warn_of(logs, logs.wanted_tag.misses() if logs.runs else [])
    return dict(
        run=run_names,
        tag=tag_names,
        step=table.steps,
        wall_time=table.wall_times,
        value=table.numbers,
    )


class _NumberColumns:
    def __init__(self) -> None:
        self.steps = array("q")
        self.wall_times = array("d")
        self.numbers = array("d")

    def move_to(self, other: "_NumberColumns") -> None:
        other.steps += self.steps
        other.wall_times += self.wall_times
        other.numbers += self.numbers
        del self.steps[:], self.wall_times[:], self.numbers[:]


def _array_bytes(code: str, numbers: Sequence[float]) -> bytes:
    """Pack numbers as an array holds them. That is quicker than the array's own way."""
    return struct.pack(f"={len(numbers)}{code}", *numbers)


def _columns_by_tag(batches: Iterator[_Batch]) -> Dict[str, _NumberColumns]:
    found: Dict[str, _NumberColumns] = collections.defaultdict(_NumberColumns)
    for batch in batches:
        last_steps = last_times = None
        for tag, _, steps, numbers, wall_times in batch.curves():
            own = found[tag]
            if isinstance(numbers, array):  # a whole curve, which is copied as it is
                own.steps.extend(steps)
                own.wall_times.extend(wall_times)
                own.numbers.extend(numbers)
                continue

            # The tags of one event share these two, which are then packed once.
            if steps is not last_steps or wall_times is not last_times:
                last_steps, last_times = steps, wall_times
                packed_steps = _array_bytes("q", steps)
                packed_times = _array_bytes("d", wall_times)
            own.steps.frombytes(packed_steps)
            own.wall_times.frombytes(packed_times)
            own.numbers.frombytes(_array_bytes("d", numbers))
    return found


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Keep the garbage collector from going through all points again and again.

    That would double the time of a long read, and find nothing: they hold only numbers.
    """
    was_enabled = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_enabled:
            gc.enable()


def read_hparams(
    path: _Path, *, runs: _Patterns = None
) -> Dict[str, Dict[str, Union[bool, float, str]]]:
    """Return the hparams under `path`, by run and by name. `runs` is as above.

    A run that logged none is left out. As in TensorBoard, only a run's first set
    counts, and the file keeps every number as a float. A run is read up to the block
    with that set; damage so far gives a warning. A missing path raises OSError.

    Unlike `compare`, this does not fall back on the text `args` that transformers logs.
    """
    logs = _Logs(path, runs=runs, tags=_HPARAMS_TAG)
    found = {}
    for run in logs.runs:
        entries = (entry for batch in run.read() for entry in batch.entries)
        first = next((entry for entry in entries if entry.kind == "hparams"), None)
        config = run.config_in(first) if first else None
        if config is not None:
            found[run.name] = config
    _warn_of(logs, [])
    return found


def _warn_of(logs: _Logs, notes: List[str]) -> None:
    """Warn the caller's caller of all that was damaged or passed over."""
    for text in [*map(str, logs.damage()), *logs.passed_over(), *notes]:
        warnings.warn(_printable(text), stacklevel=3)
