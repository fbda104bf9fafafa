"""One file has no walls, so these tests are. Each is also breached on purpose."""

import ast
import re

import pytest
import walls
from judges import ROOT

WRITER = (ROOT / "tfevents_lite.py").read_text(encoding="ascii")


def in_first_function(source, statement):
    first = re.search(r"^def .*:\n", source, re.M)
    return f"{source[: first.end()]}    {statement}\n{source[first.end() :]}"


def test_each_section_uses_only_those_above_it():
    assert walls.uses_from_below(WRITER) == []


def test_a_use_from_below_is_found():
    (breach,) = walls.uses_from_below(in_first_function(WRITER, "lambda: Writer()"))
    assert "uses Writer of" in breach


def test_the_header_lists_the_sections_in_order():
    header = ast.get_docstring(ast.parse(WRITER))
    rows = re.findall(r"^    ([A-Za-z][\w, -]*?)(?:  .*)?$", header, re.M)
    listed = [title for row in rows for title in row.split(", ")]
    titles = [title for _, title in walls.sections(WRITER)]
    assert len(titles) > 15 and listed[listed.index(titles[0]) :] == titles


def test_no_private_name_has_two_meanings():
    assert walls.ambiguous_names(WRITER) == []


@pytest.mark.parametrize("twin", ["class _Run: pass", "_Run = 1"])
def test_a_second_meaning_is_found(twin):
    assert walls.ambiguous_names(f"{WRITER}\n{twin}") == ["_Run"]


def test_only_what_the_writers_header_names_writes_deletes_or_imports():
    assert walls.effects_beside_the_header(WRITER) == []


@pytest.mark.parametrize(
    "statement",
    [
        "os.unlink(tag)",
        "os.system(tag)",
        "open(tag, 'a')",
        "open(tag, mode=tag)",
        "io.open(tag, 'w')",
        "tag.write(b'')",
        "import shutil",
        "importlib.import_module(tag)",
        "sys.meta_path.clear()",
        "eval(tag)",
    ],
)
@pytest.mark.slow
def test_an_effect_that_the_header_omits_is_found(statement):
    breached = in_first_function(WRITER, statement)
    assert walls.effects_beside_the_header(breached) == ["_errors_about_tag"]


def test_a_name_that_the_header_has_in_vain_is_found():
    breached = WRITER.replace("[_remove_leftovers]", "[_remove_leftovers, crc32c]")
    assert walls.effects_beside_the_header(breached) == ["crc32c"]
