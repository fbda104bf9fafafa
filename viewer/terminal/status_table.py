"""The runs' health in the room of a terminal, and as JSON."""

import collections
import json
from typing import Dict, List, Optional

from viewer.analysis.tag_order import _metrics_first
from viewer.basics.number_text import _age_text, _short_number, _value_text
from viewer.basics.wording import _and_more, _counted, _Note
from viewer.runs.endings import _OPEN, _states_counted
from viewer.sweeps.health import _RunHealth
from viewer.terminal.console import _escaped
from viewer.terminal.layout import (
    _note_lines,
    _shortened,
    _shortened_together,
    _table,
    _text_width,
)

_MOST_METRICS = 4
_MOST_NOTE_LINES = 5


def _status_json(run: _RunHealth) -> str:
    age = run.age()
    return json.dumps(
        dict(
            run=run.name,
            state=run.state.name,
            message=run.state.message,
            last_step=run.last_step,
            age=None if age is None else round(age, 3),
            not_finite=run.not_finite,
        )
    )


def _status_lines(
    runs: List[_RunHealth], width: int, height: Optional[int] = None
) -> List[str]:
    """Return the table and its notes. If `height` is short, the calmest runs go."""
    tags = _metrics_first({tag for run in runs for tag in run.values})
    columns = _status_columns(runs, tags, width)
    header, *rows = zip(*columns)
    heading, *lines = _table(header, rows, "<<" + ">" * len(columns))

    tally = _tally(runs, len(tags) - len(columns[4:]))
    notes = _status_notes(runs, width, is_brief=height is not None)
    if height is not None and len(lines) + len(notes) + 3 > height:
        notes = notes[: height // 3]
        room = max(height - len(notes) - 3, 0)
        if room < len(lines):
            tally = f"No room for {_counted(len(lines) - room, 'row')}. {tally}"
        urgent = sorted(range(len(runs)), key=lambda at: _calmness(runs[at]))
        lines = [lines[at] for at in sorted(urgent[:room])]
    if height is not None:  # where no line may wrap
        return [
            _shortened(line, width) for line in [heading, *lines, "", *notes, tally]
        ]
    return [heading, *lines, "", *notes, tally]


def _calmness(run: _RunHealth) -> int:
    return 0 if run.is_in_trouble() else 1 if run.state.name == _OPEN else 2


def _status_columns(
    runs: List[_RunHealth], tags: List[str], width: int
) -> List[List[str]]:
    """Return the four columns that always show, and the first metrics that fit."""
    columns = [
        ["run", *_shortened_together([run.name for run in runs], width // 2)],
        ["state", *(run.state.name for run in runs)],
        ["last step", *(_value_text(run.last_step) for run in runs)],
        ["age", *(_age_text(run.age()) for run in runs)],
    ]
    for tag in tags[:_MOST_METRICS]:
        cells = [
            _short_number(run.values[tag]) if tag in run.values else "" for run in runs
        ]
        columns.append([_shortened(tag, width // 3), *cells])
        if sum(2 + max(map(_text_width, column)) for column in columns) > width:
            return columns[:-1]
    return columns


def _status_notes(runs: List[_RunHealth], width: int, is_brief: bool) -> List[str]:
    """Say why runs ended, and what is wrong. Runs with one cause share a note."""
    causes: Dict[str, List[str]] = collections.defaultdict(list)
    for run in sorted(runs, key=lambda run: run.state.name != "failed"):
        if run.state.message:
            causes[f"{run.state.name}: {run.state.message}"].append(run.name)

    lines = []
    for cause, names in causes.items():
        who = _and_more(names[0], len(names) - 1) if names[3:] else ", ".join(names)
        lines.append(_escaped(f"{who} {cause}"))

    silent = [f"{run.name} for {_age_text(run.age())}" for run in runs if run.is_silent]
    spoiled = [
        f"{run.name} in {_and_more(run.not_finite[0], len(run.not_finite) - 1)}"
        for run in runs
        if run.not_finite
    ]
    for note in _Note("Silent", silent), _Note("Ends NaN or infinite", spoiled):
        if note.items:
            lines += _note_lines(note, width, 1 if is_brief else _MOST_NOTE_LINES)
    return lines


def _tally(runs: List[_RunHealth], scalars_left_out: int) -> str:
    text = _states_counted(run.state for run in runs) + "."
    if scalars_left_out:
        text += f" Not shown: {_counted(scalars_left_out, 'scalar')}."
    return text
