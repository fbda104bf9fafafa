"""One column of a sweep's table: its cells, their texts and their order."""

import math
from typing import List, Optional, Sequence, Union

from viewer.analysis.spreads import _SPREADS, _spread, _spread_text
from viewer.basics.names import _natural
from viewer.basics.number_text import _short_number, _telling_digits, _value_text
from viewer.runs.hparams import _HParam

_Cell = Union[_HParam, int, None]  # None if a row has no such value
_NO_VALUE = "(none)"  # in the name of a group


def _cell_texts(cells: Sequence[_Cell], digits: str = "") -> List[str]:
    """Write cells. Text that would pass for another cell, as "1" for 1, is quoted."""
    taken = {_value_text(cell, digits) for cell in cells if not isinstance(cell, str)}
    taken = (taken - {""}) | {_NO_VALUE}
    if not taken.intersection(cell for cell in cells if isinstance(cell, str)):
        return [_value_text(cell, digits) for cell in cells]
    return [
        f'"{cell}"'
        if isinstance(cell, str) and (cell in taken or cell.startswith('"'))
        else _value_text(cell, digits)
        for cell in cells
    ]


def _distinct_texts(cells: Sequence[_Cell]) -> List[str]:
    """Write six digits, or all if those would make different values look alike."""
    short = _cell_texts(cells, ".6g")
    exact = _cell_texts(cells)
    return short if len(set(short)) == len(set(exact)) else exact


class _Column:
    """One thing about all rows. `kind` is "hparam", "scalar" or "run"."""

    def __init__(
        self,
        name: str,
        kind: str,
        cells: Sequence[_Cell],
        texts: Optional[List[str]] = None,
    ) -> None:
        self.name = name
        self.kind = kind
        self.cells = cells
        self.texts = texts or _distinct_texts(cells)
        self.details: List[_Column] = []  # what the texts tell, as columns for a CSV

    def is_numeric(self) -> bool:
        return not any(isinstance(cell, (str, bool)) for cell in self.cells)

    def is_missing(self, row: int) -> bool:
        cell = self.cells[row]
        return cell is None or (isinstance(cell, float) and math.isnan(cell))

    def order(self, descending: bool = False, finite: bool = False) -> List[int]:
        """Return the rows as sorted by this column. What is missing or NaN is last.

        With `finite`, so is what is infinite.
        """
        keys = {}  # (is text, number, natural text), so that numbers come first
        missing = []
        for row, cell in enumerate(self.cells):
            if isinstance(cell, str):
                keys[row] = (True, 0.0, _natural(cell))
            elif cell is None or math.isnan(cell) or (finite and math.isinf(cell)):
                missing.append(row)
            else:
                keys[row] = (False, cell, _natural(""))
        return sorted(keys, key=keys.__getitem__, reverse=descending) + missing


def _digits(cells: Sequence[Optional[float]], is_ranked: bool) -> int:
    return _telling_digits(cell for cell in cells if is_ranked and cell is not None)


def _plain_column(
    name: str, kind: str, cells: Sequence[Optional[float]], is_ranked: bool
) -> _Column:
    digits = _digits(cells, is_ranked)
    texts = [
        _short_number(cell, digits) if isinstance(cell, float) else _value_text(cell)
        for cell in cells
    ]
    return _Column(name, kind, cells, texts)


def _group_column(
    name: str,
    kind: str,
    groups: List[List[Optional[float]]],
    is_ranked: bool,
    spread: str,
) -> _Column:
    """Return each group's centre. If some of its members have no number, it says so."""
    givens = [[float(n) for n in members if n is not None] for members in groups]
    spreads = [_spread(given, spread) for given in givens]
    centres = [each.centre if given else None for each, given in zip(spreads, givens)]
    digits = _digits(centres, is_ranked)
    texts = [
        _spread_text(given, len(members), spread, digits) if given else ""
        for given, members in zip(givens, groups)
    ]

    column = _Column(name, kind, centres, texts)
    for word, field in _SPREADS[spread].details.items():
        cells = [getattr(each, field) if each.finite > 1 else None for each in spreads]
        column.details.append(_Column(f"{name} {word}", kind, cells))
    counts = [each.finite for each in spreads]
    if counts != list(map(len, groups)):
        column.details.append(_Column(f"{name} n", kind, counts))
    return column
