"""One step's images, audio, text or profile as HTML."""

import base64
import collections
from typing import List, Sequence

from viewer.analysis.media import (
    _MEDIA_KINDS,
    _joined_text,
    _media,
    _Medium,
    _text_rows,
)
from viewer.analysis.profiles import _Cost, _cost, _logged_profiles, _Profile
from viewer.basics.wording import _counted
from viewer.page.markdown import _markdown_html
from viewer.page.markup import _html, _html_name, _html_text, _logged_text, _rows_html
from viewer.records.decoder import _Message
from viewer.runs.points import _LoggedEntry
from viewer.runs.run import _LoggedRun

_EXHIBITS = {
    "images": "Images and video",
    "audio": "Audio",
    "text": "Text",
    "profiles": "Time and memory",
}

_MAX_SCOPE_DEPTH = 12
_MOST_SCOPES = 40  # within one scope; the quicker ones are added up in one row


def _prose_html(tensor: _Message) -> str:
    """As in TensorBoard, a tensor of several strings is a table."""
    cells = [list(map(_markdown_html, row)) for row in _text_rows(tensor)]
    if sum(map(len, cells)) == 1:
        return cells[0][0]
    return f"<table>{_rows_html(cells, 'td')}</table>"


def _text_html(entry: _LoggedEntry) -> str:
    """Return a text as Markdown and, where that changes it, also as it was typed."""
    tensor = entry.load().get("tensor", {})
    prose = _prose_html(tensor)
    typed = _html_text(_logged_text(_joined_text(tensor)))
    code = f"<pre><code>{typed}</code></pre>"
    one_line = " ".join(typed.split())
    rendered = f'<div class="prose" dir="auto">{prose}</div>'
    if prose == code or (prose == f"<p>{typed}</p>" and typed == one_line):
        return rendered
    summary = '<summary class="note">As typed</summary>'
    return f'{rendered}<details class="as-typed">{summary}{code}</details>'


def _medium_html(medium: _Medium, description: str) -> str:
    source = f"data:{medium.mime_type};base64,{base64.b64encode(medium.data).decode()}"
    name = _html(description)
    if medium.mime_type.startswith("image/"):
        return f'<img alt="{name}" loading="lazy" src="{source}">'
    if medium.mime_type.startswith("audio/"):
        player = f'aria-label="{name}" controls preload="none"'
        return f'<audio {player} src="{source}"></audio>'
    return f'<p class="note">{_counted(len(medium.data), "byte")}, format unknown</p>'


def _amount(number: int, units: Sequence[str]) -> str:
    """Write a number to three digits. Each unit is a thousand of the one before."""
    power = 0
    while abs(number) >= 999.5 * 1000**power and power < len(units) - 1:
        power += 1
    return f"{number / 1000**power:.3g} {units[power]}"


def _cost_html(cost: _Cost, total: _Cost) -> str:
    """Return a scope's row, with bars for its shares of the total."""
    cells = [f"<span>{_html_name(cost.scope)}</span>"]
    for part, whole, units in [
        (cost.micros, total.micros, ["&micro;s", "ms", "s"]),
        (cost.size, total.size, ["B", "kB", "MB", "GB", "TB"]),
    ]:
        share = part / whole if whole else 0
        cells.append(f'<span style="--share:{share:.0%}">{_amount(part, units)}</span>')
    return f'<span class="scope">{"".join(cells)}</span>'


def _scopes_html(nodes: List[_Message], depth: int, total: _Cost) -> str:
    """Return the scopes at one level of the nodes' names, the slowest first."""
    scopes = collections.defaultdict(list)
    for node in nodes:
        parts = node.get("node_name", "").split("/", _MAX_SCOPE_DEPTH)
        scopes[parts[depth] if depth < len(parts) else "(itself)"].append(node)
    costs = [_cost(scope, members) for scope, members in scopes.items()]
    costs.sort(key=lambda cost: (-cost.micros, -cost.size))

    rows = []
    for cost in costs[:_MOST_SCOPES]:
        members = scopes[cost.scope]
        row = _cost_html(cost, total)
        deepest = max(node.get("node_name", "").count("/") for node in members)
        if depth < min(deepest, _MAX_SCOPE_DEPTH):
            state = " open" if 2 * cost.micros > total.micros else ""
            inner = _scopes_html(members, depth + 1, total)
            row = f"<details{state}><summary>{row}</summary>{inner}</details>"
        rows.append(row)

    rest = costs[_MOST_SCOPES:]
    if rest:
        others = [node for cost in rest for node in scopes[cost.scope]]
        rows.append(_cost_html(_cost(f"({len(rest):,} others)", others), total))
    return "".join(rows)


def _profile_html(profile: _Profile) -> str:
    total = _cost(f"All on {profile.device}", profile.nodes)
    head = "<span></span><span>time</span><span>memory</span>"
    scopes = _scopes_html(profile.nodes, 0, total)
    return (
        f'<div class="profile"><span class="scope note">{head}</span>'
        f"<b>{_cost_html(total, total)}</b>{scopes}</div>"
    )


def _entry_html(run: _LoggedRun, name: str, entry: _LoggedEntry) -> str:
    """Return all that an entry holds. `name` is what the page calls its run."""
    if entry.kind == "text":
        return _text_html(entry)
    if entry.kind not in _MEDIA_KINDS:
        return "".join(map(_profile_html, _logged_profiles(run, entry)))
    description = f"{entry.tag}, {name}, step {entry.step}"
    return "".join(_medium_html(medium, description) for medium in _media(entry))
