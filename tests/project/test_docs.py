"""The examples in the README and the docs run as written."""

import importlib.util
import inspect
import os
import re
import shutil
import subprocess
import sys

import pytest
from interpreters import python
from judges import ROOT, events

from tfevents_lite import Writer

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(
        r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S
    )


@pytest.mark.parametrize(
    "page", list(filter(examples, PAGES)), ids=lambda page: page.name
)
def test_examples_run_with_nothing_installed(page, tmp_path):
    for module in ROOT.glob("*_*.py"):
        shutil.copy(module, tmp_path)
    command = [sys.executable, "-S", "-W", "error", "-c", "\n".join(examples(page))]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert any(events(path.parent) for path in tmp_path.rglob("*.out.tfevents.*"))


def test_the_readmes_first_example_runs_with_the_small_edition_alone(tmp_path):
    shutil.copy(ROOT / "small" / "tfevents_lite.py", tmp_path)
    command = [sys.executable, "-S", "-W", "error", "-c", examples(PAGES[0])[0]]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert len(events(tmp_path / "runs" / "first")) == 100


def test_the_readme_gives_the_length_of_each_file_within_a_tenth():
    readme = PAGES[0].read_text(encoding="utf-8")
    rows = re.findall(r"^\| \[`(\S+\.py)`\].* \| ([\d,]+) \|$", readme, re.M)
    assert len(rows) == 3
    for name, shown in rows:
        lines = len((ROOT / name).read_bytes().splitlines())
        assert int(shown.replace(",", "")) == pytest.approx(lines, rel=0.1), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [
                re.sub(r"[`,]", "", h).lower().replace(" ", "-") for h in headings
            ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_table_cell_has_over_200_characters(page):
    rows = re.findall(r"^\|.*", page.read_text(encoding="utf-8"), re.M)
    cells = [cell.strip() for row in rows for cell in re.split(r"(?<!\\)\|", row)]
    assert [cell for cell in cells if len(cell) > 200] == []


def test_the_readmes_table_has_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    listed = re.findall(r"^\| \[[^]]+\]\(docs/(\S+)\) \|", readme, re.M)
    assert sorted(listed) == [page.name for page in PAGES[1:]]


def test_the_readme_shows_its_sweeps_real_table(tmp_path):
    readme = PAGES[0].read_text(encoding="utf-8")
    options, shown = re.search(r"(compare sweep .*?)\n(.*?)```", readme, re.S).groups()
    (sweep,) = [code for code in examples(PAGES[0]) if "sweep/" in code]
    shutil.copy(ROOT / "tfevents_lite.py", tmp_path)
    subprocess.run([sys.executable, "-c", sweep], cwd=tmp_path, check=True)
    command = [sys.executable, "-X", "utf8", ROOT / "proto_wire.py", *options.split()]
    env = dict(os.environ, COLUMNS="80")
    printed = subprocess.check_output(command, cwd=tmp_path, encoding="utf-8", env=env)
    ageless = re.sub(r" \d+(s|min)$", " now", printed, flags=re.M)
    assert ageless.split() == shown.split()


def test_the_readme_shows_the_examples_real_summary(example):
    shown = re.search(
        r"summary runs\n(.*?)```", PAGES[0].read_text(encoding="utf-8"), re.S
    )[1]
    command = [
        sys.executable,
        "-X",
        "utf8",
        ROOT / "proto_wire.py",
        "summary",
        example[0],
    ]
    assert (
        subprocess.check_output(command, encoding="utf-8").replace(
            "run lj", "run lennard-jones"
        )
        == shown
    )


def test_the_readme_shows_the_examples_real_chart(example):
    readme = PAGES[0].read_text(encoding="utf-8")
    options, shown = re.search(r"plot runs (--.*?)\n(.*?)\n\$ ", readme, re.S).groups()
    command = [sys.executable, "-X", "utf8", ROOT / "proto_wire.py", "plot", example[0]]
    env = dict(os.environ, COLUMNS="80", LINES="22")
    printed = subprocess.check_output(
        command + options.split(), encoding="utf-8", env=env
    )
    assert printed.replace(" lj ", " lennard-jones ") == shown


def recipes():
    """The examples that need a library, which their fence names."""
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        for needs, code in re.findall(
            r"^```python needs=(\w+)\n(.*?)^```", text, re.M | re.S
        ):
            yield pytest.param(needs, code, id=f"{page.name}-{needs}")


@pytest.mark.parametrize("needs, code", list(recipes()))
@pytest.mark.slow
def test_recipes_run_and_run_again(needs, code, tmp_path):
    if not importlib.util.find_spec(needs):
        pytest.skip(f"{needs} is not installed")
    twice = f"import os; os.chdir({str(tmp_path)!r})\n{code}\n{code}"
    done = python(twice, timeout=300)
    assert done.returncode == 0, done.stderr
    assert any(events(path.parent) for path in tmp_path.rglob("*.out.tfevents.*"))


def test_the_reference_has_every_method_with_its_signature():
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    shown = dict(
        re.findall(r"^### `(\w+)`\n\n```text\n(.*?)\n```", reference, re.M | re.S)
    )
    public = {name: item for name, item in vars(Writer).items() if name[0] != "_"}
    assert len(public) > 25 and set(public) <= set(shown)
    for name, method in public.items():
        if callable(method):
            _, *parameters = inspect.signature(method).parameters.values()
            bare = inspect.Signature(
                [p.replace(annotation=p.empty) for p in parameters]
            )
            assert " ".join(shown[name].split()) == name + str(bare).replace("'", '"')


def test_the_map_of_the_viewer_names_every_module_and_no_other():
    text = (ROOT / "docs" / "contributing.md").read_text(encoding="utf-8")
    tree = re.search(r"^viewer/\n(.*?)^  build.py", text, re.M | re.S)[1]
    _, *parts = re.split(r"^ {2,4}(\w+)/", tree, flags=re.M)
    listed = {
        (folder, name)
        for folder, lines in zip(parts[::2], parts[1::2])
        for name in re.sub(".*:", "", lines).split()
    }
    viewer = ROOT / "viewer"
    modules = [*viewer.glob("*/[a-z]*.py"), *viewer.glob("browser/script/*.js")]
    assert listed == {(path.parent.name, path.stem) for path in modules}
