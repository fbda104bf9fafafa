"""Cells, a sweep's table and its lines, as CSV that a spreadsheet takes for text."""

import collections
import math
from typing import Iterator, List

from viewer.basics.number_text import _value_text
from viewer.basics.wording import _printable
from viewer.charts.gallery import _Gallery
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


def _lines_csv(gallery: _Gallery) -> Iterator[str]:
    """Yield each point of each line. Times are in seconds."""
    yield "line,tag,x,value,low,high,n"
    tags = (tag for tags in gallery.contents().values() for tag in tags)
    for tag in collections.OrderedDict.fromkeys(tags):  # two overlays may share one
        for owner, curve in gallery.curves[tag].items():
            names = f"{_csv_cell(owner)},{_csv_cell(tag)}"
            for at, (x, number) in enumerate(zip(curve.xs, curve.drawn)):
                place = _value_text(x / 1000 if gallery.view.by_time else x, digits="")
                band = ","
                if curve.lows and not math.isnan(curve.lows[at]):
                    band = f"{curve.lows[at]},{curve.highs[at]}"
                yield f"{names},{place},{number},{band},{curve.counts[at]}"
