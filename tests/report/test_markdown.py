"""The report's Markdown is TensorBoard's, and users' text stays text."""

import html.parser
import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shell import run
from tensorboard.plugin_util import markdown_to_safe_html

import proto_wire
from proto_wire import _markdown_html
from tfevents_lite import Writer

TAGS = "blockquote br code em h1 h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th"
TAGS += " thead tr ul"
PIECES = [*"*_`#>|-=\\ \n\t<&\"'[]()a1.", "\n\n", "    ", "```", "- ", "1. ", "|-|\n"]
markdownish = st.lists(st.sampled_from([*PIECES, "<img src=x>", "\x00"])).map("".join)


class Outline(html.parser.HTMLParser):
    """The tags and words of some HTML. Tags must nest, and all be harmless."""

    def __init__(self, text):
        super().__init__()
        self.parts = []
        self.open = []
        self.feed(text)
        self.close()
        assert self.open == []

    def handle_starttag(self, tag, attributes):
        assert tag in TAGS.split()
        assert all(name == "start" and value.isdigit() for name, value in attributes)
        if (tag, self.open[-1:]) != ("p", ["li"]):  # which changes only the spacing
            self.parts.append(f"<{tag}>")
        if tag not in ("br", "hr"):
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag
        if (tag, self.open[-1:]) != ("p", ["li"]):
            self.parts.append(f"</{tag}>")

    def handle_data(self, data):
        self.parts += [data.strip("\n")] if "pre" in self.open else data.split()


def outline(text):
    return Outline(_markdown_html(text.encode())).parts


@pytest.mark.parametrize(
    "text",
    [
        "one\ntwo\n\nthree  \nfour",
        "# One\n## Two ##\n###Three\ntext\n###### Six",
        "One\n===\n\nTwo\n---\n\ntext",
        "*a* _b_ **c** __d__ ***e*** **f *g* h** *i **j** k*",
        "snake_case_name and 2 * 3 * 4, a lone * and a_ _",
        r"\*not\* \_so\_ \# \q \\",
        "`a*b*` ``c`d`` `<e>` `f\\` and ` alone",
        "- a\n- b\n    - c\n    - d\n- e\n\ntext",
        "1. a\n2. b\n\n    more\n\n3. *c*",
        "* a\nlazy\n+ b",
        "> a\n> b\n>\n> > c\n\nd",
        "a\n\n---\n\n* * *\n\nb",
        "a\n\n    code *x*\n\n      more\n\nb",
        "\t{\n\t  1: 2\n\t}",
        "```\n# a\n\n  *b* <c>\n```\nd",
        "~~~\na\n~~~\n\n````\n```\n````",
        "| a | b |\n|:--|--:|\n| *1* | `x|y` |\n| 3 \\| 4 | |\n\ntext",
        "a | b\n--- | ---\n1 | 2",
        "1 < 2 & 3 > 2\r\n\r\nand é",
    ],
)
def test_it_renders_as_tensorboard_does(text):
    assert outline(text) == Outline(markdown_to_safe_html(text)).parts


@pytest.mark.parametrize(
    "text",
    ["<b>a</b><br>", "[a](http://b/c_d_e)", "![a](b)", "<http://a>", "&amp; &#60;"],
)
def test_html_and_links_stay_text(text):
    assert outline(text) == ["<p>", *text.split(), "</p>"]


def test_lists_need_no_blank_line_and_nest_by_two_spaces():
    expected = "<p> a: </p> <ul> <li> b <ul> <li> c </li> </ul> </li> </ul>"
    assert outline("a:\n- b\n  - c") == expected.split()


@pytest.mark.parametrize(
    "text, expected",
    [
        ("~~~ Epoch 3: acc 0.91 ~~~", "<p>~~~ Epoch 3: acc 0.91 ~~~</p>"),
        ("~~~ done", "<pre><code>~~~ done</code></pre>"),
        ("````\na\n`````\nb", "<pre><code>a</code></pre><p>b</p>"),
        ("# Model in C#", "<h1>Model in C#</h1>"),
        ("#1 is best", "<p>#1 is best</p>"),
        (
            "3. a\n7. b",
            '<ol start="3"><li><p>a</p></li></ol><ol start="7"><li><p>b</p></li></ol>',
        ),
    ],
)
def test_what_only_looks_like_markup_loses_nothing(text, expected):
    assert _markdown_html(text.encode()) == expected


@settings(max_examples=1000)
@given(markdownish)
def test_any_text_gives_harmless_html_that_has_all_its_words(text):
    shown = "".join(
        part for part in outline(text) if not re.fullmatch(r"</?\w+>", part)
    )
    lines = [
        line for line in text.split("\n") if "```" not in line
    ]  # it may be a fence
    assert "".join(lines).count("a") <= shown.count("a") <= text.count("a")


@given(st.text(st.sampled_from([*"`*#<|-a \n\t"])))
def test_verbatim_text_shows_and_is_extracted_as_it_was(tmp_path_factory, text):
    folder = tmp_path_factory.mktemp("verbatim")
    with Writer(folder / "logs") as writer:
        writer.add_text("t", text, verbatim=True)
    assert proto_wire.main(["extract", folder / "logs", "-o", folder / "out"]) == 0
    assert next(folder.rglob("*.txt")).read_bytes() == text.encode()

    assert proto_wire.main(["report", folder / "logs", "-o", folder / "page"]) == 0
    block = f'"prose" dir="auto"><pre><code>{html.escape(text)}</code></pre></div>'
    assert block in (folder / "page").read_text("utf-8")


def test_extract_keeps_the_fences_within_markdown(writer, tmp_path):
    text = "```\na\n```\nb\n```\nc\n```"
    writer.add_text("t", text)
    run("extract", tmp_path, "-o", tmp_path / "out")
    assert next(tmp_path.rglob("*.txt")).read_text() == text


@pytest.mark.parametrize(
    "piece", ["> ", "- ", "*a ", "`", "`` ` ", "_", "|", "\n- a", "\n", "|-\n", "\\"]
)
def test_the_work_grows_no_faster_than_the_text(piece):
    def calls(count):
        events = []
        sys.setprofile(lambda *_: events.append(None))
        try:
            _markdown_html(piece.encode() * count + b"a")
        finally:
            sys.setprofile(None)
        return len(events)

    assert calls(4000) < 4.5 * calls(1000)
