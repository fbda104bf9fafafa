"""Logged text as HTML.

This is the part of Markdown that TensorBoard renders, but raw HTML and links stay
text. It takes one pass over the text for each level of nesting.
"""

import bisect
import collections
import re
from typing import Callable, Iterator, List, Pattern, Tuple

from viewer.page.markup import _html_text, _logged_text, _rows_html

_MAX_NESTING = 10  # of lists and quotations; what lies deeper is shown as it is

_INLINE_MARK = re.compile(r"(\\[\\`*_{}\[\]()>#+.!|-]|`+|\*+|_+)")
_EMPHASES = {"*": "em", "_": "em", "**": "strong", "__": "strong"}

_FENCE = re.compile(r" {0,3}(`{3,}|~{3,}) *(?:[\w+#.-]+ *)?$")  # and a language
_HEADING = re.compile(r"#{1,6}(?![0-9])")  # "#1" is a rank
_UNDERLINE = re.compile(r"(=+|-+) *$")
_RULE = re.compile(r" {0,3}([-*_])(?: *\1){2,} *$")
_QUOTE = re.compile(r" {0,3}> ?")
_BULLET = re.compile(r"( {0,3})([-*+]|[0-9]{1,9}\.)[ \t]+")
_INDENT = re.compile(r" {4}|\t")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[ |:-]+$")


def _inline_pieces(text: str) -> Iterator[Tuple[str, str]]:
    """Yield each piece's source and its HTML. A code span is one piece."""
    tokens = list(filter(None, _INLINE_MARK.split(text)))
    places = collections.defaultdict(list)  # of each run of backticks
    for at, token in enumerate(tokens):
        if "`" in token:
            places[token.lstrip("\\")].append(at)  # in code, a backslash is no escape

    at = 0
    while at < len(tokens):
        token = tokens[at]
        ends = places.get(token, [])
        closing = bisect.bisect_right(ends, at)
        if closing < len(ends):
            code = "".join(tokens[at + 1 : ends[closing] + 1])[: -len(token)]
            yield "`", f"<code>{_html_text(code.strip())}</code>"
            at = ends[closing]
        elif token[0] == "\\" and _INLINE_MARK.fullmatch(token):
            yield token, _html_text(token[1])
        else:
            yield token, _html_text(token).replace("  \n", "<br>\n")
        at += 1


def _inline_html(text: str) -> str:
    """Render code spans and emphasis. A mark without a partner stays as it is."""
    pieces = [(" ", ""), *_inline_pieces(text), (" ", "")]
    parts: List[str] = []
    opened: List[Tuple[str, int]] = []  # marks, each with its place in `parts`
    for (before, _), (token, part), (after, _) in zip(pieces, pieces[1:], pieces[2:]):
        if token[0] not in "*_" or len(token) > 3:
            parts.append(part)
            continue

        # An underscore within a word is a letter.
        sticks = str.isalnum if token[0] == "_" else lambda char: False
        may_open = not after[0].isspace() and not sticks(before[-1])
        may_close = not before[-1].isspace() and not sticks(after[0])
        marks = [token] if len(token) < 3 else [token[:2], token[2]]
        if opened and opened[-1][0] == marks[-1]:
            marks.reverse()
        for mark in marks:
            pending = [each for each, _ in opened]
            if mark in pending and may_close:
                depth = pending.index(mark)
                parts[opened[depth][1]] = f"<{_EMPHASES[mark]}>"
                parts.append(f"</{_EMPHASES[mark]}>")
                del opened[depth:]
                continue
            if mark not in pending and may_open:
                opened.append((mark, len(parts)))
            parts.append(mark)
    return "".join(parts)


def _code_html(lines: List[str]) -> str:
    code = _html_text("\n".join(lines))
    return f"<pre><code>{code}</code></pre>"


def _table_cells(line: str) -> List[str]:
    """Split a row at each bar that is neither escaped nor within code."""
    cells: List[List[str]] = [[]]
    for token in re.findall(r"\\.|`[^`]*`|\||[^\\`|]+|.", line.strip()):
        if token == "|":
            cells.append([])
        else:
            cells[-1].append(token)
    first = 0 if cells[0] else 1  # the outer bars may be left out
    stop = len(cells) if cells[-1] else -1
    return [_inline_html("".join(cell).strip()) for cell in cells[first:stop]]


class _Markdown:
    """Renders lines. A method for a kind of block takes the lines of one."""

    def __init__(self, lines: List[str], depth: int = 0) -> None:
        self._lines = lines
        self._depth = depth
        self._at = 0

    def blocks(self) -> List[str]:
        if self._depth > _MAX_NESTING:
            return [_code_html(self._lines)]
        blocks = []
        while self._at < len(self._lines):
            if self._line().strip():
                blocks.append(self._block())
            else:
                self._at += 1
        return blocks

    def _line(self, ahead: int = 0) -> str:
        at = self._at + ahead
        return self._lines[at] if at < len(self._lines) else ""

    def _take(self, belongs: Callable[[str], object]) -> List[str]:
        """Take the next line, and those after it as long as they belong."""
        start = self._at
        self._at += 1
        while self._at < len(self._lines) and belongs(self._lines[self._at]):
            self._at += 1
        return self._lines[start : self._at]

    def _block(self) -> str:
        line = self._line()
        fence = _FENCE.match(line)
        if fence:
            return self._fenced_code(fence[1])
        if _INDENT.match(line):
            return self._indented_code()
        if "|" in line and _TABLE_RULE.match(self._line(1)):
            return self._table()
        if _HEADING.match(line) or _UNDERLINE.match(self._line(1)):
            return self._heading()
        if _RULE.match(line):
            self._at += 1
            return "<hr>"
        if _QUOTE.match(line):
            return self._quotation()
        if _BULLET.match(line):
            return self._list()
        return (
            "<p>" + _inline_html("\n".join(self._take(self._goes_on)).strip()) + "</p>"
        )

    @staticmethod
    def _goes_on(line: str) -> bool:
        """Say whether a line continues the text above it."""
        starts = _FENCE, _HEADING, _RULE, _QUOTE, _BULLET
        return bool(line.strip()) and not any(start.match(line) for start in starts)

    def _fenced_code(self, fence: str) -> str:
        """A fence that nothing closes is kept, as it may be the user's ornament."""
        closing = re.compile(rf"\s*{fence}+\s*$")
        lines = self._take(lambda line: not closing.match(line))
        is_closed = self._at < len(self._lines)
        self._at += 1
        return _code_html(lines[1:] if is_closed else lines)

    def _indented_code(self) -> str:
        lines = self._take(lambda line: _INDENT.match(line) or not line.strip())
        while not lines[-1].strip():
            lines.pop()
        return _code_html([_INDENT.sub("", line, count=1) for line in lines])

    def _table(self) -> str:
        head, _, *body = map(_table_cells, self._take(str.strip))
        return (
            f"<table><thead>{_rows_html([head], 'th')}</thead>"
            f"<tbody>{_rows_html(body, 'td')}</tbody></table>"
        )

    def _heading(self) -> str:
        text = self._line()
        hashes = _HEADING.match(text)
        if hashes:
            level = hashes.end()
            text = text[level:].rstrip()
            if text.rstrip("#").endswith(" "):  # closing marks, and not those of C#
                text = text.rstrip("#")
        else:
            self._at += 1
            level = 1 if self._line().startswith("=") else 2
        self._at += 1
        return f"<h{level}>{_inline_html(text.strip())}</h{level}>"

    def _quotation(self) -> str:
        lines = self._take(lambda line: _QUOTE.match(line) or self._goes_on(line))
        inner = [self._after(_QUOTE, line) for line in lines]
        blocks = _Markdown(inner, self._depth + 1).blocks()
        return f"<blockquote>{''.join(blocks)}</blockquote>"

    @staticmethod
    def _after(prefix: Pattern[str], line: str) -> str:
        match = prefix.match(line)
        return line[match.end() :] if match else line

    def _list(self) -> str:
        is_numbered = self._line().lstrip()[0].isdigit()
        start = self._line().partition(".")[0].strip()  # digits, if it is numbered
        items: List[str] = []
        while _BULLET.match(self._line()) and not _RULE.match(self._line()):
            if self._line().lstrip()[0].isdigit() != is_numbered:
                break
            if is_numbered:  # a list counts on, or repeats its start; else one begins
                number = int(self._line().partition(".")[0])
                if number - int(start) not in (0, len(items)):
                    break
            items.append(self._list_item())
        if is_numbered:
            return f'<ol start="{start}">{"".join(items)}</ol>'
        return f"<ul>{''.join(items)}</ul>"

    def _list_item(self) -> str:
        """An item holds what is indented below it, and text that simply goes on."""
        margin = len(self._line()) - len(self._line().lstrip())
        indent = re.compile(rf" {{{margin + 2},{margin + 4}}}|\t")

        def belongs(line: str) -> bool:
            follows_text = bool(self._line(-1).strip()) and self._goes_on(line)
            return not line.strip() or bool(indent.match(line)) or follows_text

        first, *rest = self._take(belongs)
        inner = [self._after(_BULLET, first), *(self._after(indent, x) for x in rest)]
        return f"<li>{''.join(_Markdown(inner, self._depth + 1).blocks())}</li>"


def _markdown_html(data: bytes) -> str:
    return "".join(_Markdown(_logged_text(data).split("\n")).blocks())
