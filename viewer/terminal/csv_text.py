"""Cells, and a sweep's table, as CSV that a spreadsheet takes for text."""

from typing import Iterator, List

from viewer.basics.number_text import _value_text
from viewer.basics.wording import _printable
from viewer.sweeps.table import _named_columns, _SweepTable


def _csv_cell(text: str) -> str:
    text = _printable(text)
    if text.lstrip().startswith(("=", "+", "-", "@")):  # a spreadsheet would run it
        text = "'" + text
    if any(char in text for char in ',;"'):
        text = '"' + text.replace('"', '""') + '"'
    return text


def _sweep_csv(table: _SweepTable, order: List[int]) -> Iterator[str]:
    named = _named_columns(table).items()
    columns = {name: column for name, column in named if column not in table.progress}
    yield ",".join(map(_csv_cell, columns))
    for row in order:
        cells = [column.cells[row] for column in columns.values()]
        yield ",".join(
            _csv_cell(cell) if isinstance(cell, str) else _value_text(cell, digits="")
            for cell in cells
        )
