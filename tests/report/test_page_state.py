"""The page shows each run's state beside its last step."""

import pytest
from handmade import config, scalar, write_run
from pages import report, table
from playwright.sync_api import expect
from tensorboard.compat.proto.event_pb2 import Event

MESSAGE = "ValueError: <img src=x onerror=alert(1)> &amp; </script>"


@pytest.fixture
def logs(tmp_path):
    endings = dict(a="finished", b=f"failed: {MESSAGE}", c=None, d="finished")
    for name, ending in endings.items():
        stop = Event(session_log=dict(status="STOP", msg=ending))
        events = [config(rate=1 + (name == "d")), scalar(1), scalar(2)]
        write_run(tmp_path / "logs" / name, *events, *[stop] * bool(ending))
    return tmp_path / "logs"


def states(page):
    return {name: row.get("state") for name, row in table(page).items()}


def test_each_row_has_its_state_and_a_failure_its_text(logs, visit):
    page = visit(report(logs))
    assert states(page) == dict(a="finished", b="failed", c="open", d="finished")
    headings = list(table(page)["a"])
    assert headings.index("state") == headings.index("last step") + 1
    expect(page.locator(".table")).to_contain_text(f"b ({MESSAGE})")


def test_a_group_counts_its_members_states(logs, visit):
    assert list(states(visit(report(logs, "--group", "rate"))).values()) == [
        "1 open, 1 finished, 1 failed",
        "finished",
    ]


def test_without_any_ending_there_is_no_such_column(logs, visit):
    assert states(visit(report(logs, "--run", "c"))) == dict(c=None)


def test_the_page_has_it_without_its_script_too(logs, visit):
    page = visit(report(logs), java_script_enabled=False)
    assert page.get_by_role("cell", name="finished").count() == 2
    assert f"b ({MESSAGE})" in page.locator("main").text_content()
