"""compare --markdown and --latex."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from shell import run

import proto_wire
from tfevents_lite import Writer

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
SIGNS = [*"\\|`*_[]()<>&~$@#^:!-\"'{}% a1é", "&amp;", "www.", "<b>", "http://"]
names = st.lists(st.sampled_from(SIGNS), max_size=8).map("".join)


def parsed(lines):
    """Return the rows of a table, and what follows. Any markup in them fails."""
    rows = []
    for token in PARSER.parse("\n".join(lines)):
        if token.type in ("tr_open", "paragraph_open"):
            rows.append([])
        elif token.type == "inline":
            assert {child.type for child in token.children} <= {"text"}
            rows[-1].append("".join(child.content for child in token.children))
    return rows


@pytest.fixture
def sweep(tmp_path):
    for rate, losses in (0.1, [1, 3]), (1e-5, [-4, -2]):
        for seed, loss in enumerate(losses):
            with Writer(tmp_path / f"r{rate}_s{seed}") as writer:
                writer.add_hparams({"rate": rate, "seed": seed}, {})
                writer.add_scalar_series("val_loss", [9, loss, loss])
    return tmp_path


@given(names, names, names)
def test_any_text_stays_text_in_markdown(heading, first, second):
    column = proto_wire._PastedColumn(heading, [first, second], False)
    lines = proto_wire._markdown_table([column, column], f"Of {first}.")
    expected = [[heading] * 2, [first] * 2, [second] * 2, [f"Of {first}."]]
    assert parsed(lines) == expected


def test_markdown_says_how_it_summed_up_and_over_how_many(sweep):
    options = "--group", "rate", "--last", 2, "--spread", "range", "--markdown"
    lines, _ = run("compare", sweep, *options, notes=1)
    *rows, (caption,) = parsed(lines)
    assert rows == [
        ["group", "n", "val_loss", "last step"],
        ["rate=1e-05", "2", "-3 [-4, -2]", "2"],
        ["rate=0.1", "2", "2 [1, 3]", "2"],
    ]
    assert "mean of the last 2 points" in caption
    assert "mean [lowest, highest]" in caption


def test_latex_has_numbers_as_mathematics(sweep):
    lines, _ = run("compare", sweep, "--latex")
    assert r"  \begin{tabular}{lrrrr}" in lines
    assert [cell.strip() for cell in lines[7].split("&")] == [
        r"r1e-05\_s0",
        r"$1 \cdot 10^{-5}$",
        "$0$",
        "$-4$",
        r"$2$ \\",
    ]
    lines, _ = run("compare", sweep, "--latex", "--group", "rate", notes=1)
    assert r"$-3 \pm 1.4$" in lines[7] and r"mean $\pm$ standard" in lines[2]


@given(names)
def test_no_sign_of_a_name_is_left_for_latex_to_act_on(name):
    ours = r"\\[#$%&_{}]|\\(text[a-z]+|`)\{\}|\\texttt\{\\char34\}|\{[\[\]*]?\}"
    rest = re.sub(ours, " ", proto_wire._latex_text(name))
    assert not re.search(r"[\\#$%&_{}^~<>|`\"\[\]*]|--|''", rest)


def test_pdftex_gets_the_code_of_a_character_that_it_lacks():
    expected = r"é\ifdefined\Umathcode{}中\else{}(U+4E2D)\fi{}"
    assert proto_wire._latex_text("é中") == expected


def test_only_one_format_can_be_chosen(sweep):
    _, (error,) = run("compare", sweep, "--latex", "--csv", status=2)
    assert "--csv" in error and "--latex" in error
