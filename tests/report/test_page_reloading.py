"""A page that follows a job reloads itself, but keeps the view and out of the way."""

import signal
import subprocess
import time

import pytest
from pages import card, drag, place, press, settle, table, ticks
from playwright.sync_api import expect
from shell import COMMAND

from tfevents_lite import Writer

pytestmark = pytest.mark.slow

TAGS = [f"{fold}/m{number}" for fold in ("a", "b", "c") for number in range(12)]


class Job:
    """A writer, and the command that follows it."""

    def __init__(self, folder):
        self.page = folder / "page.html"
        self.writer = Writer(folder / "logs" / "job", log_status=True)
        self._step = 0
        self._log(TAGS)
        command = [*COMMAND, "report", folder / "logs", "-o", self.page, "--follow"]
        self.follower = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        self.wait_for("1 run")

    def train(self, tags=TAGS):
        self._log(tags)
        self.wait_for(f'"lastStep":"{self._step - 1}"')

    def wait_for(self, text):
        deadline = time.monotonic() + 60
        while not (self.page.exists() and text in self.page.read_text()):
            assert time.monotonic() < deadline, text
            time.sleep(0.1)

    def _log(self, tags):
        for step in range(self._step, self._step + 100):
            self.writer.add_metrics(dict.fromkeys(tags, 1 / (1 + step)), step)
        self._step += 100


@pytest.fixture
def job(tmp_path):
    job = Job(tmp_path)
    with job.follower, job.writer:
        yield job
        job.follower.terminate()


# The page's clock is ours to put forward, so no test depends on the machine's speed.
CLOCK = """{
    let ahead = 0;
    const now = performance.now.bind(performance);
    const began = now();
    performance.now = () => Math.min((now() - began) / 1000, 1) + ahead;
    window.pass = (ms) => (ahead += ms);
    window.isFresh = true;
}"""


@pytest.fixture
def page(job, visit):
    page = visit(job.page)
    page.add_init_script(CLOCK)
    page.reload()
    settle(page)
    return page


def reloads_after(page, seconds):
    """Let so much time pass for the page, and say whether it has reloaded."""
    page.evaluate("ms => { window.isFresh = false; pass(ms); }", 1000 * seconds)
    page.wait_for_timeout(1500)
    return page.evaluate("isFresh")


def reload(page):
    with page.expect_event("load", timeout=60_000):
        page.evaluate("pass(1e6)")
    page.wait_for_timeout(500)
    settle(page)
    page.evaluate("pass(2000)")  # after which it lets go of the place
    settle(page)


def test_new_points_show_and_the_view_is_kept(job, page):
    page.get_by_role("searchbox", name="Filter tags").fill("m1|m2|m3|m4|m5|m6|m7|m8")
    page.locator("summary", has_text="a/").click()
    zoomed = card(page, "c/m2")
    drag(zoomed, (0.2, 0.5), (0.6, 0.5))
    page.mouse.wheel(0, 137)
    page.wait_for_timeout(500)
    before = ticks(zoomed, "x"), zoomed.bounding_box()["y"]
    assert before[0][0] > 0 and page.evaluate("scrollY") > 500

    job.train([*TAGS, *(f"b/m1{letter}" for letter in "abcdefg")])  # which moves b/
    reload(page)
    assert ticks(zoomed, "x") == before[0]
    assert zoomed.bounding_box()["y"] == pytest.approx(before[1], abs=2)
    assert page.get_by_role("searchbox", name="Filter tags").input_value()[:3] == "m1|"
    expect(page.locator("details[open] > summary h3")).to_have_text(["c/", "b/"])
    assert table(page)["job"]["last step"] == "199"


def test_a_table_stays_scrolled_and_a_chart_enlarged(job, page):
    page.locator(".scroll").evaluate("box => box.scrollTo(300, 0)")
    reload(page)
    assert page.locator(".scroll").evaluate("box => box.scrollLeft") == 300

    press(card(page, "b/m3"), "Enlarge")
    page.wait_for_timeout(500)
    job.train()
    reload(page)
    assert max(ticks(page.get_by_role("dialog", name="b/m3"), "x")) > 100


def test_it_waits_for_someone_who_types_and_gives_the_field_back(page):
    field = page.get_by_role("searchbox", name="Filter tags")
    field.click()
    page.keyboard.type("a/1")
    page.keyboard.press("ArrowLeft")
    assert not reloads_after(page, 10)

    reload(page)
    page.keyboard.type("m")
    assert field.input_value() == "a/m1"


def test_it_waits_for_someone_who_drags(page):
    figure = card(page, "a/m1")
    page.mouse.move(*place(figure, 0.2, 0.5))
    page.mouse.down()
    page.mouse.move(*place(figure, 0.6, 0.5))
    assert not reloads_after(page, 1000)
    page.mouse.up()
    page.wait_for_timeout(500)
    reload(page)
    assert ticks(figure, "x")[0] > 0


def test_the_visitor_can_turn_it_off(page):
    page.get_by_label("reloading").uncheck()
    assert not reloads_after(page, 1000)


def test_it_stops_when_the_command_has_ended(job, page):
    job.writer.close()
    job.wait_for('"state":"finished"')
    job.follower.send_signal(signal.SIGTERM)
    job.follower.wait()
    reload(page)
    assert table(page)["job"]["state"] == "finished"
    assert not reloads_after(page, 1000)


def test_a_page_that_waits_for_its_runs_reloads_too(tmp_path, visit):
    logs, path = tmp_path / "logs", tmp_path / "logs.html"
    command = [*COMMAND, "report", logs, "-o", path, "--follow"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as follower:
        try:
            follower.stdout.readline()
            page = visit(path)
            expect(page.get_by_text("does not exist")).to_be_visible()
            with Writer(logs) as writer:
                writer.add_scalar("loss", 1)
            expect(page.get_by_role("figure", name="loss")).to_be_visible(
                timeout=60_000
            )
        finally:
            follower.terminate()
