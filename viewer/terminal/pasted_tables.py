"""A table as Markdown or LaTeX, to be pasted. Users' text stays text in both."""

import re
from typing import Callable, List, NamedTuple

from viewer.basics.wording import _printable
from viewer.sweeps.table import _named_columns, _SweepTable

# What CommonMark or GitHub gives a meaning within a line: also links that are only
# typed, emoji and mathematics. The spaces at a cell's ends would be dropped.
_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>&|~$@#^]|:(?=\S)|(?<=www)\.", re.IGNORECASE)
_OUTER_SPACE = re.compile(r"^ | $")

# These need no package, and hold in the font encodings OT1 and T1.
_LATEX_SIGNS = {
    **{sign: "\\" + sign for sign in "#$%&_{}"},
    **{sign: "{" + sign + "}" for sign in "[]*"},  # which a row's \\ would take
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\`{}",
    '"': r"\texttt{\char34}",
    "\u00b1": r"$\pm$",
}
_LIGATURE = re.compile(r"([-,'])(?=\1)")
# Past ASCII, pdfTeX is sure to have only Latin-1's letters, less eth and thorn.
_BEYOND_PDFTEX = re.compile(r"[^ -~\xc0-\xcf\xd1-\xdd\xdf-\xef\xf1-\xfd\xff]+")
_NUMBER_OR_WORD = re.compile(r"(-?[0-9]+(?:\.[0-9]+)?)(?:e([-+][0-9]+))?|-?inf|nan")


class _PastedColumn(NamedTuple):
    heading: str
    texts: List[str]
    is_numeric: bool


def _pasted_columns(table: _SweepTable, order: List[int]) -> List[_PastedColumn]:
    """Take the terminal's columns, but for those that are true only for a while."""
    names = {column: name for name, column in _named_columns(table).items()}
    columns = [table.names, *table.differing, *table.asked]
    columns += [*table.scalars_by_importance(), table.last_step]
    return [
        _PastedColumn(
            names[each], [each.texts[row] for row in order], each.is_numeric()
        )
        for each in columns
    ]


def _markdown_text(text: str) -> str:
    escaped = _MARKDOWN_SIGNS.sub(r"\\\g<0>", _printable(text))
    return _OUTER_SPACE.sub("&#32;", escaped)


def _latex_text(text: str) -> str:
    """XeTeX and LuaTeX get any character. pdfTeX gets the code of one that it lacks."""
    escaped = "".join(_LATEX_SIGNS.get(char, char) for char in _printable(text))

    def either(chars: str) -> str:
        codes = "".join(f"(U+{ord(char):04X})" for char in chars)
        return rf"\ifdefined\Umathcode{{}}{chars}\else{{}}{codes}\fi{{}}"

    escaped = _LIGATURE.sub(r"\1{}", escaped)
    return _BEYOND_PDFTEX.sub(lambda match: either(match[0]), escaped)


def _latex_numbers(text: str) -> str:
    """Set a cell of numbers as mathematics, for its minus signs and powers of ten."""

    def number(digits: str, exponent: str, whole: str) -> str:
        if exponent:
            return rf"{digits} \cdot 10^{{{int(exponent)}}}"
        return whole.replace("inf", r"\infty").replace("nan", r"\mathrm{NaN}")

    text = re.sub(r" (?=[\[(])", r"\\ ", text)
    text = _NUMBER_OR_WORD.sub(lambda match: number(match[1], match[2], match[0]), text)
    text = text.replace("\u00b1", r"\pm ").replace("..", r"\ldots ")
    return f"${text}$" if text else ""


def _padded_rows(
    columns: List[_PastedColumn],
    escape: Callable[[str], str],
    numbers: Callable[[str], str],
) -> List[List[str]]:
    """Return the headings and the rows, lined up for whoever edits the source."""
    padded = []
    for heading, texts, is_numeric in columns:
        cells = [escape(heading), *map(numbers if is_numeric else escape, texts)]
        width = max(3, min(max(map(len, cells)), 60))
        pad = str.rjust if is_numeric else str.ljust
        padded.append([pad(cell, width) for cell in cells])
    return list(map(list, zip(*padded)))


def _markdown_table(columns: List[_PastedColumn], caption: str) -> List[str]:
    head, *body = _padded_rows(columns, _markdown_text, str)
    rule = [
        "-" * (len(cell) - 1) + (":" if column.is_numeric else "-")
        for cell, column in zip(head, columns)
    ]
    rows = [f"| {' | '.join(row)} |" for row in [head, rule, *body]]
    return [*rows, "", _markdown_text(caption)]


def _latex_table(columns: List[_PastedColumn], caption: str) -> List[str]:
    rows = _padded_rows(columns, _latex_text, _latex_numbers)
    head, *body = (f"    {' & '.join(row)} \\\\" for row in rows)
    sides = "".join("r" if column.is_numeric else "l" for column in columns)
    rule = r"    \hline"
    return [
        r"\begin{table}",
        r"  \centering",
        rf"  \caption{{{_latex_text(caption)}}}",
        rf"  \begin{{tabular}}{{{sides}}}",
        *[rule, head, rule, *body, rule],
        r"  \end{tabular}",
        r"\end{table}",
    ]
