"""Two files have no walls, so these tests are. Each is also breached on purpose."""

import ast
import re

import pytest
import walls
from judges import ROOT

WRITER = (ROOT / "tfevents_lite.py").read_text(encoding="ascii")
READER = (ROOT / "proto_wire.py").read_text(encoding="ascii")
both = pytest.mark.parametrize("source", [WRITER, READER], ids=["writer", "reader"])


def in_first_function(source, statement):
    first = re.search(r"^def .*:\n", source, re.M)
    return f"{source[: first.end()]}    {statement}\n{source[first.end() :]}"


@both
def test_each_section_uses_only_those_above_it(source):
    assert walls.uses_from_below(source) == []


@pytest.mark.parametrize(
    "source, name", [(WRITER, "Writer"), (READER, "read_scalars")], ids=["w", "r"]
)
def test_a_use_from_below_is_found(source, name):
    (breach,) = walls.uses_from_below(in_first_function(source, f"lambda: {name}()"))
    assert f"uses {name} of" in breach


@both
def test_the_header_lists_the_sections_in_order(source):
    header = ast.get_docstring(ast.parse(source))
    rows = re.findall(r"^    ([A-Za-z][\w, -]*?)(?:  .*)?$", header, re.M)
    listed = [title for row in rows for title in row.split(", ")]
    titles = [title for _, title in walls.sections(source)]
    assert len(titles) > 15 and listed[listed.index(titles[0]) :] == titles


def test_no_private_name_has_two_meanings():
    assert walls.ambiguous_names(WRITER, READER) == []


@pytest.mark.parametrize("twin", ["class _Run: pass", "_Run = 1", "_Run = _lite._Tag"])
def test_a_second_meaning_is_found(twin):
    assert walls.ambiguous_names(WRITER, f"{READER}\n{twin}") == ["_Run"]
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
