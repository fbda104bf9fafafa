"""A sweep's table in the width of a terminal: which columns get room, and how."""

import itertools
import re
import textwrap
from typing import Dict, List, Tuple

from viewer.basics.wording import _Note
from viewer.sweeps.columns import _Column
from viewer.sweeps.table import _named_columns, _SweepTable
from viewer.terminal.console import _with_plain_sign
from viewer.terminal.layout import (
    _note_lines,
    _shortened,
    _shortened_together,
    _table,
    _text_width,
)

_NOTE_LINES = 4
_SHARED_HPARAMS = 30  # the CSV has them all


def _sweep_lines(
    table: _SweepTable, key: _Column, order: List[int], width: int
) -> List[str]:
    """Return the table, its notes, and what there was no room for."""
    relevant = {table.names, key, *table.differing, *table.asked}
    relevant.update(table.scalars, table.progress)
    named = {column: name for name, column in _named_columns(table).items()}
    in_order = [
        table.names,
        *table.hparams,
        *table.asked,
        *table.scalars_by_importance(),
    ]
    in_order += [key] if key not in in_order + table.progress else []
    columns = {
        named[each]: each for each in in_order + table.progress if each in relevant
    }

    texts = _column_texts(columns, order, width)
    shown = {table.names.name}
    room = width - _column_width(texts[table.names.name])
    for name in _by_importance(columns, key):
        if name not in shown and _column_width(texts[name]) <= room:
            shown.add(name)
            room -= _column_width(texts[name])

    names = [name for name in columns if name in shown]
    header, *rows = zip(*(texts[name] for name in names))
    align = "".join(">" if columns[name].is_numeric() else "<" for name in names)
    lines = list(filter(None, _table(header, rows, align)))

    shared = [f"{name}={text}" for name, text in table.shared.items()]
    left_out = [name for name in columns if name not in shown]
    notes = [_Note(table.shared_title, shared, _SHARED_HPARAMS), *table.notes()]
    if table.best is not None and not table.is_summed_up():
        notes.insert(
            0, _Note(f"Each run is taken at its {table.direction}", [table.best])
        )
    if table.is_summed_up():
        lines += ["", *textwrap.wrap(_with_plain_sign(table.method()), max(width, 20))]
    for note in [*notes, _Note("Left out for room (a pipe gets all)", left_out)]:
        if note.items:
            lines += ["", *_note_lines(note, width, _NOTE_LINES)]
    return lines


def _column_texts(
    columns: Dict[str, _Column], order: List[int], width: int
) -> Dict[str, List[str]]:
    """Return each column's heading and cells. If room is short, a heading wraps."""
    longest = width // 3
    texts = {}
    for name, column in columns.items():
        cells = [column.texts[row] for row in order]
        if column.details:
            cells = list(map(_with_plain_sign, cells))
        if column.is_numeric():  # a number is shown whole or not at all
            cells = _lined_up(cells)
        else:
            cells = _shortened_together(cells, longest)
        texts[name] = [_shortened(name, longest), *cells]

    if sum(map(_column_width, texts.values())) > width:
        for name, cells in texts.items():
            cells[:1] = [_shortened(half, longest) for half in _in_two_lines(name)]
    return texts


def _lined_up(cells: List[str]) -> List[str]:
    """Pad what follows each mean, so that the means end in one column."""
    rests = [len(cell) - len(cell.partition(" ")[0]) for cell in cells]
    longest = max(rests, default=0)
    return [cell + " " * (longest - rest) for cell, rest in zip(cells, rests)]


def _column_width(cells: List[str]) -> int:
    return 2 + max(map(_text_width, cells))


def _in_two_lines(name: str) -> Tuple[str, str]:
    """Break a heading after the separator that is closest to its middle."""
    breaks = [match.end() for match in re.finditer(r"[/._ ](?=.)", name)]
    at = min(breaks, key=lambda at: abs(2 * at - len(name)), default=0)
    return name[:at].rstrip(), name[at:]


def _by_importance(columns: Dict[str, _Column], key: _Column) -> List[str]:
    """Name the sort key, what tells of the runs, and scalars and hparams by turns."""
    first = [name for name, column in columns.items() if column is key]
    about_runs, scalars, hparams = (
        [name for name in columns if columns[name].kind == kind and name not in first]
        for kind in ("run", "scalar", "hparam")
    )
    turns = itertools.zip_longest(scalars, hparams)
    others = [name for turn in turns for name in turn if name is not None]
    return first + about_runs + others
