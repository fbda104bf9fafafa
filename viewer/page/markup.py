"""Users' text as HTML, and the frames that the page's parts share.

All text from the logs goes through _html, _html_name or _html_text.
"""

import html
import re
from typing import Iterable, List

from viewer.basics.wording import _printable

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _html(name: str) -> str:
    return html.escape(_printable(name))


def _html_name(name: str) -> str:
    """Escape a name, and let a line break after each separator between its words."""
    words = re.split(r"([/_.](?=[^\d/_.]))", name)  # words and separators by turns
    return "".join(
        _html(word) + ("<wbr>" if at % 2 else "") for at, word in enumerate(words)
    )


def _html_text(text: str) -> str:
    """Escape prose. Line breaks and tabs stay; other controls are spelled out."""
    return html.escape(_CONTROLS.sub(lambda match: _printable(match[0]), text))


def _logged_text(data: bytes) -> str:
    return data.decode("utf-8", "backslashreplace").replace("\r\n", "\n")


def _rows_html(rows: Iterable[Iterable[str]], cell: str) -> str:
    """Return a table's rows, of cells that are HTML already."""
    return "".join(
        "<tr>" + "".join(f"<{cell}>{each}</{cell}>" for each in row) + "</tr>"
        for row in rows
    )


def _section(title: str, attributes: str, parts: Iterable[str]) -> str:
    """Return a section of the page; nothing if it has no parts."""
    content = "\n".join(parts)
    if not content:
        return ""
    return f'<section {attributes}><h2 tabindex="-1">{title}</h2>\n{content}</section>'


def _list_section(title: str, attributes: str, note: str, items: List[str]) -> str:
    rows = "".join(f"<li>{_html(item)}</li>" for item in items)
    content = f'<p class="note">{note}</p><div class="card"><ul>{rows}</ul></div>'
    return _section(title, attributes, [content] if items else [])


def _card(title: str, content: str) -> str:
    caption = f"<figcaption>{_html_name(title)}</figcaption>"
    return f'<figure class="card">{caption}{content}</figure>'


def _notes_html(notes: Iterable[object]) -> str:
    return "".join(f'<p class="note">{_html(str(note))}</p>' for note in notes)
