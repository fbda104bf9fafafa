"""Time the small edition in turns with the full one and with the peers.

    .venv/bin/python tests/bench/small_edition.py [word of a row ...]

The work and the method are those of writing.py, with fewer calls.
"""

import compileall
import importlib
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import measuring
import writing
from measuring import ROOT, in_turns, show, table

RACES = {
    name: race._replace(count=race.count // 5, our_count=race.our_count // 20)
    for name, race in writing.RACES.items()
    if "add_scalar_series" not in name and "list" not in name
}
STARTS = {
    "New process, no bytecode": writing.start_without_bytecode,
    "New process, bytecode cached": writing.start_with_bytecode,
}


def load_small(folder):
    """Import a copy of the small edition, which has its bytecode beside it."""
    shutil.copytree(ROOT / "small", folder)
    compileall.compile_dir(folder, quiet=1)
    sys.path.insert(0, str(folder))
    return importlib.import_module("tfevents_lite")


def against_peers(race, editions):
    ours = [partial(race.ours, edition) for edition in editions]
    theirs = [partial(writing.per_call, p, race.log, race.count) for p in writing.PEERS]
    small, full, *peers = in_turns(*ours, *theirs)
    return [show(small), show(full), show(min(peers)), f"{min(peers) / small:.2f}×"]


def start_up(measure, editions):
    return map(show, in_turns(*[partial(measure, edition) for edition in editions]))


def main(scratch):
    words = measuring.arguments(__doc__).words
    editions = load_small(scratch / "small"), measuring.load_writer(scratch / "full")
    header = ["Work", "Small", "Full", "Faster peer", "Small against the peer"]
    table(header, RACES, partial(against_peers, editions=editions), words)
    table(header[:3], STARTS, partial(start_up, editions=editions), words)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
