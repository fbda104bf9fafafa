import re

import numpy as np
import pytest
from interpreters import find
from pages import IN_FIREFOX, diverging, log_curve, report, settle
from playwright.sync_api import sync_playwright

from tfevents_lite import Node, Writer

QUIET_FIREFOX = {
    "app.update.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "toolkit.telemetry.enabled": False,
}
# Firefox takes these as preferences at its start, and not for each page.
FIREFOX_OPTIONS = {
    ("color_scheme", "dark"): ("layout.css.prefers-color-scheme.content-override", 0),
    ("java_script_enabled", False): ("javascript.enabled", False),
}


@pytest.fixture(scope="module")
def browser_for():
    """Gives a browser in which a page can have the given options."""
    executable = find("firefox-esr" if IN_FIREFOX else "chromium")
    browsers = {}

    def launch(preferences):
        if IN_FIREFOX:
            return playwright.firefox.launch(
                channel="moz-firefox",
                executable_path=executable,
                firefox_user_prefs={**QUIET_FIREFOX, **dict(preferences)},
            )
        flags = ["--disable-background-networking", "--disable-component-update"]
        return playwright.chromium.launch(executable_path=executable, args=flags)

    def browser_for(options):
        wanted = [FIREFOX_OPTIONS.get(each) for each in options.items() if IN_FIREFOX]
        preferences = tuple(filter(None, wanted))
        if preferences not in browsers:
            browsers[preferences] = launch(preferences)
        return browsers[preferences]

    with sync_playwright() as playwright:
        yield browser_for
        for browser in browsers.values():
            browser.close()


@pytest.fixture
def visit(browser_for):
    """Open a page. Afterwards, none may have fetched anything or had a complaint."""
    pages = []
    trouble = []

    def visit(path, fragment="", width=1400, **options):
        viewport = dict(width=width, height=900)
        page = browser_for(options).new_page(viewport=viewport, **options)
        page.set_default_timeout(10_000)
        if not IN_FIREFOX:  # which cannot look up any name
            page.route(re.compile("^(?!file:|data:)"), lambda route: route.abort())
        own = (path.as_uri(), "data:")
        page.on("request", lambda r: r.url.startswith(own) or trouble.append(r.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.goto(path.as_uri() + (fragment and f"#{fragment}"))
        pages.append(page)
        if options.get("java_script_enabled", True):
            settle(page)
        return page

    yield visit
    for page in pages:
        page.close()
    assert trouble == []


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """Three runs, of which one has every kind of data."""
    logs = tmp_path_factory.mktemp("report") / "small"
    for name, rate, height in ("t10", 0.1, 1), ("t2", 0.001, 3), ("t3", 0.01, 2):
        with Writer(logs / name) as writer:
            writer.add_hparams({"rate": rate, "model": "mlp"}, {})
            writer.add_scalar_series("train/loss", height + np.arange(101) / 128)
            if name != "t3":
                writer.add_scalar("val/top", height, 0)

    with Writer(logs / "t2") as writer:
        for step in range(10):
            writer.add_histogram("weights", np.linspace(-step, step, 1001), step)
            writer.add_image("picture", np.ones((3, 5, 10 + step)), step)
        writer.add_video("clip", np.ones((1, 2, 3, 4, 7)))
        writer.add_audio("tone", np.zeros(4000), sample_rate=8000)
        writer.add_text("note", "\nfirst\n\tsecond", verbatim=True)
        writer.add_graph([Node("x")])
        writer.add_pr_curve("recall", [1], [0.5])
        writer.add_embedding([[1, 2]])
    return report(logs, "--media", 3)


@pytest.fixture(scope="session")
def sweep(tmp_path_factory):
    """Twelve rates by two seeds. The two highest rates diverge, and end in NaN."""
    logs = tmp_path_factory.mktemp("report") / "sweep"
    for rate in range(1, 13):
        for seed in 0, 1:
            losses = [rate / 8 + seed / 32 + 1 / (1 + step) for step in range(200)]
            if rate > 10:
                losses = list(map(diverging, range(200)))
            log_curve(logs / f"r{rate}-s{seed}", "loss", losses, rate=rate, seed=seed)
    return report(logs)
