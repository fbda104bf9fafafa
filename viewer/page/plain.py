"""The sections of the page as they read without a script."""

import collections
import itertools
import operator
import os
import time
from typing import Dict, List, Set

from tfevents_lite import _PROJECTOR_CONFIG
from viewer.basics.names import _natural
from viewer.basics.wording import _counted, _Note
from viewer.charts.chart import _ThinnedChart
from viewer.charts.figure import _Figure, _figure_y
from viewer.charts.inks import _ON_SCREEN
from viewer.page.exhibits import _EXHIBITS, _entry_html
from viewer.page.findings import _Findings
from viewer.page.markup import (
    _card,
    _html,
    _html_name,
    _list_section,
    _notes_html,
    _section,
)
from viewer.page.media_budget import _omitted_steps

_BORDERS = ["solid", "dashed", "dotted"]  # CSS's words for an ink's dashes
_LEGEND_LINES = 8  # more would crowd a chart; the table has them all
_UNFOLDED_HPARAMS = 12

_TENSORBOARD_ONLY = {"custom_scalars": "Custom layouts", "mesh": "Meshes"}


class _PlainPage:
    """Makes what reads without a script. Each method gives one part of it."""

    def __init__(self, findings: _Findings) -> None:
        self._found = findings
        self._table = findings.table

        # Whatever has a colour: the runs, or else the groups first.
        names = [
            *findings.gallery.names,
            *findings.sweep.groups,
            *findings.run_indices,
        ]
        if not findings.sweep.question.is_grouped():
            names = list(findings.run_indices)
        self._pens: Dict[str, int] = {}
        for name in names:
            self._pens.setdefault(name, len(self._pens))

    def sections(self) -> str:
        exhibits = [self._exhibits(kind, title) for kind, title in _EXHIBITS.items()]
        sections = [self._overview(), self._scalars(), *exhibits, self._left_out()]
        damage = self._damage()  # of which the exhibits may have found more
        return "\n".join(filter(None, [damage, self._script_note(), *sections]))

    def subtitle(self) -> str:
        trials = len(self._found.sweep.trials)
        runs = _counted(trials, "run")
        if len(self._found.runs) > trials:
            runs += f" with {_counted(len(self._found.runs) - trials, 'sub-run')}"
        points = _counted(self._found.sweep.points, "point")
        now = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())
        return f"{runs} &middot; {points} &middot; as of {now}"

    def pen_styles(self) -> str:
        """Give each run a colour. When those run out, they come again with dashes."""
        rules = []
        for pen in self._pens.values():
            colour, dashes = _ON_SCREEN.numbered(pen)
            rules.append(f".r{pen}{{--colour:{colour};--border:{_BORDERS[dashes]}}}")
        return "\n".join(rules)

    def _label(self, name: str) -> str:
        """Return a run's name after a stroke of its colour."""
        text = _html_name(self._found.run_title(name))
        return (
            f'<span class="run r{self._pens[name]}"><i></i><span>{text}</span></span>'
        )

    def _script_note(self) -> str:
        tags = [*self._found.histograms, *self._found.tags("pr_curves")]
        more = f", and {_counted(len(tags), 'chart')} of histograms and PR curves"
        text = "With its script, this page has exact curves to zoom and compare"
        return _notes_html([text + (more if tags else "") + "."])

    def _overview(self) -> str:
        table = self._table
        parts = []
        if table.differing or table.scalars:
            parts.append(self._sweep_table())
            parts.append(_notes_html([table.method()] if table.is_summed_up() else []))

        # The viewer's table tells the rest itself, of the runs that are shown.
        lasting = table.notes_on_the_logs()
        parts.append(_notes_html(n for n in table.notes() if n not in lasting))
        dropped = self._found.dropped
        if dropped:
            title = "Resumes and restarts hide entries (see --all-points)"
            lasting.append(_Note(title, dropped))
        beside = _notes_html(lasting)
        if table.shared:
            shared = " ".join(
                f"<li>{_html_name(name)} = <b>{_html(text)}</b></li>"
                for name, text in table.shared.items()
            )
            state = " open" if len(table.shared) <= _UNFOLDED_HPARAMS else ""
            beside += (
                f"<details{state}><summary><h3>{table.shared_title}</h3></summary>"
                f'<ul class="shared">{shared}</ul></details>'
            )
        if beside:
            parts.append(f'<div class="beside-table">{beside}</div>')
        return _section("Overview", "", filter(None, parts))

    def _sweep_table(self) -> str:
        table = self._table
        filled = [
            column
            for column in table.differing
            if 2 * column.cells.count(None) < len(column.cells)
        ]
        sparse = [column for column in table.differing if column not in filled]
        scalars = table.scalars_by_importance()
        scalars.sort(key=lambda column: column.name != table.best)
        others = [column for column in table.progress if column is not table.last_step]
        columns = [*scalars[:1], *table.asked, table.last_step, *filled, *scalars[1:]]
        columns += others + sparse

        question = self._found.sweep.question
        taken = "last" if question.best is None else "at best step"
        if question.summing:
            taken = question.summing.words()
        head = f"<th>{table.names.name}"
        labels = map(self._label, self._found.sweep.groups)
        rows = [f"<tr><th><div>{label}</div>" for label in labels]
        for column in columns:  # the ends of cells and rows go without saying
            style = " class=number" if column.is_numeric() else ""
            kind = {"hparam": "hparam", "scalar": taken}.get(column.kind, "")
            if column.kind == "scalar" and column.name == table.best:
                kind = table.direction
            name = _html_name(column.name)
            head += f"<th{style}><small>{kind}</small><div>{name}</div>"
            for row, text in enumerate(map(_html, column.texts)):
                rows[row] += f"<td{style}>" + (text if style else f"<div>{text}</div>")

        _, order = table.ranking()
        body = "\n".join(rows[row] for row in order)
        return (
            f'<div class="card scroll"><table><thead><tr>{head}</thead>'
            f"<tbody>{body}</tbody></table></div>"
        )

    def _scalars(self) -> str:
        gallery = self._found.gallery
        cards = [_card(chart.title, self._figure(chart)) for chart in gallery.charts()]
        if not cards:
            return ""
        method = gallery.method()
        notes = _notes_html(filter(None, [method, *gallery.notes()]))
        grid = '<div class="grid">' + "\n".join(cards) + "</div>"
        return _section("Scalars", "", [notes, grid])

    def _figure(self, chart: _ThinnedChart) -> str:
        labels = []
        if len(chart.lines) <= _LEGEND_LINES or chart.is_overlay:
            labels = [self._found.run_title(line.name) for line in chart.lines]
        if self._found.sweep.question.is_grouped():
            labels = [line.with_size(name) for line, name in zip(chart.lines, labels)]
        labels = [
            f"{name}  {line.curve.last}" for name, line in zip(labels, chart.lines)
        ]
        figure = _Figure()
        figure.add(chart, chart.inks(_ON_SCREEN, self._pens), labels)
        return figure.svg("", chart.title) + _notes_html(chart.notes(_figure_y(chart)))

    def _exhibits(self, kind: str, title: str) -> str:
        cards = []
        for tag in self._found.tags(kind):
            runs = sorted(self._found.logged[kind, tag])
            shelves = "".join(self._shelf(kind, tag, number) for number in runs)
            cards.append(_card(tag, shelves + self._lacking(runs)))
        return _section(title, f'data-kind="{kind}"', cards)

    def _lacking(self, numbers: List[int]) -> str:
        """Name the trials that none of these runs belongs to."""
        having = {self._found.runs[number].name for number in numbers}
        names = [
            self._found.run_title(trial.name)
            for trial in self._found.sweep.trials
            if not any(run.name in having for run in trial.runs.values())
        ]
        title = f"No data in {_counted(len(names), 'run')}"
        return _notes_html([_Note(title, names)] if names else [])

    def _shelf(self, kind: str, tag: str, number: int) -> str:
        """Show the chosen steps of one run's tag, each with all its entries."""
        run = self._found.runs[number]
        chosen = self._found.chosen[kind, tag][number]
        figures = []
        for step, entries in itertools.groupby(chosen, operator.attrgetter("step")):
            name = self._found.run_title(run.name)
            content = "".join(_entry_html(run, name, entry) for entry in entries)
            figures.append(
                f'<figure><figcaption class="note">step {step:,}</figcaption>'
                f'<div data-step="{step}">{content}</div></figure>'
            )

        omitted = _omitted_steps(chosen, self._found.logged[kind, tag][number])
        heading = f'{self._label(run.name)} <small class="omitted">{omitted}</small>'
        strip = "".join(figures)
        return f'<div data-run="{number}"><p>{heading}</p><div>{strip}</div></div>'

    def _left_out(self) -> str:
        found = self._found
        tags: Dict[str, Set[str]] = collections.defaultdict(set)  # by their heading
        for (kind, tag), by_run in found.logged.items():
            if kind == "graph":  # it has no tag
                runs = (found.run_title(found.runs[run].name) for run in by_run)
                tags["Graphs, in runs"].update(runs)
            elif (kind, tag) not in found.chosen and kind != "hparams":
                tags[_TENSORBOARD_ONLY.get(kind, f"Other data ({kind})")].add(tag)

        for run in found.runs:
            folder = os.path.dirname(run.files[0].path)
            if os.path.exists(os.path.join(folder, _PROJECTOR_CONFIG)):
                tags["Embeddings, in runs"].add(found.run_title(run.name))

        items = []
        for heading in sorted(tags):
            names = sorted(tags[heading], key=_natural)
            if len(names) > 12:
                names[10:] = [f"and {len(names) - 10} more"]
            items.append(f"{heading}: {', '.join(names)}")
        note = "For these, open the logs in TensorBoard."
        return _list_section("Not on this page", 'class="last"', note, items)

    def _damage(self) -> str:
        logs = self._found.logs
        above = os.path.dirname(os.path.abspath(logs.path))
        items = []
        for damage in logs.damage():
            path = os.path.relpath(damage.path, above)
            items.append(str(type(damage)(path, damage.offset, damage.cause)))
        note = "What follows a damaged record is missing; "
        note += "bad hparams or run metadata cost only themselves."
        return _list_section("Damaged files", 'class="first"', note, items)
