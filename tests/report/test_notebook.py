"""proto_wire.show: the report in a notebook's cell."""

import html.parser
import re

import pytest
from handmade import config, scalar, write_run
from pages import report
from playwright.sync_api import expect

import proto_wire


@pytest.fixture
def logs(tmp_path):
    for rate in 1, 2:
        points = [scalar(step, f"m{n}") for step in range(9) for n in range(20)]
        write_run(tmp_path / "logs" / f"r{rate}", config(rate=rate), *points)
    return tmp_path / "logs"


def elements(shown):
    found = []
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda name, pairs: found.append((name, dict(pairs)))
    parser.feed(shown._repr_html_())
    return dict(found)


def timeless(page):
    return re.sub(r'as of .* UTC|"age":[\d.]+', "", page)


@pytest.mark.parametrize(
    "options, line",
    [
        ({}, ""),
        (dict(best="m1", descending=True, log=False, x=None), "--best m1 --descending"),
        (dict(tag=["m1", "m2"], run="r1", media=0), "--tag m[12] --run r1 --media 0"),
        (dict(ylim=(-1e-5, 2), smooth=0.5), "--ylim -1e-5 2 --smooth 0.5"),
        (dict(group_names="(r)", rewind=True), "--group-names (r) --rewind"),
    ],
)
def test_the_frame_holds_the_page_of_the_command(logs, options, line):
    frame = elements(proto_wire.show(logs, **options))["iframe"]
    page = report(logs, *line.split()).read_text(encoding="utf-8")
    assert timeless(frame["srcdoc"]) == timeless(page)
    assert "allow-same-origin" not in frame["sandbox"]


@pytest.mark.parametrize(
    "options, error, cause",
    [
        (dict(tags="m1"), TypeError, "no option 'tags'; the closest names are tag,"),
        (dict(follow=True), TypeError, "no option 'follow'"),
        (dict(output="page.html"), TypeError, "no option 'output'"),
        (dict(best=["m1", "m2"]), TypeError, "one value for best"),
        (dict(smooth=1), ValueError, "below 1"),
        (dict(ylim=(2, 1)), ValueError, "LOW must be below HIGH"),
        (dict(best="--none"), ValueError, "cannot find the best of '--none'"),
        (dict(run="none"), ValueError, "no event files"),
    ],
)
def test_a_wrong_call_raises_and_prints_nothing(logs, capsys, options, error, cause):
    with pytest.raises(error, match=cause):
        proto_wire.show(logs, **options)
    assert capsys.readouterr() == ("", "")


def test_a_missing_path_raises_and_damage_warns(logs):
    with pytest.raises(FileNotFoundError):
        proto_wire.show(logs / "none")
    (path,) = (logs / "r1").iterdir()
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    with pytest.warns(UserWarning, match="checksum") as caught:
        proto_wire.show(logs)
    assert caught[0].filename == __file__


def test_a_name_cannot_leave_the_frame(tmp_path):
    write_run(tmp_path, scalar(1, "'\"></iframe><img src=x>&amp;{page}"))
    assert list(elements(proto_wire.show(tmp_path))) == ["iframe"]


def test_two_reports_disturb_neither_each_other_nor_the_notebook(logs, visit):
    cell = proto_wire.show(logs)._repr_html_()
    notebook = logs.with_name("notebook.html")
    head = '<!DOCTYPE html><link rel="icon" href="data:,"><title>Notes</title>'
    notebook.write_text(f"{head}<p>Text</p>{cell}{cell}", encoding="utf-8")
    page = visit(notebook, "cell")
    first, second = (page.frame_locator(f"iframe >> nth={at}") for at in (0, 1))
    facts = "[location.href, history.length, scrollY, document.title]"
    before = page.evaluate(facts)

    first.get_by_role("searchbox", name="Filter tags").fill("m1")
    first.get_by_role("button", name=re.compile("^Scalars")).click()
    page.wait_for_timeout(300)
    assert page.evaluate(facts) == before
    figure = first.get_by_role("figure", name="m1", exact=True)
    figure.get_by_role("button", name="Enlarge").click()
    expect(first.get_by_role("dialog")).to_be_visible()
    page.wait_for_timeout(300)  # for the view to be saved
    first.get_by_role("button", name="Close").click()
    expect(first.get_by_role("dialog")).to_have_count(0)
    page.wait_for_timeout(300)

    expect(first.get_by_role("figure")).to_have_count(11)
    expect(second.get_by_role("figure")).to_have_count(20)
    assert page.evaluate(facts) == before
