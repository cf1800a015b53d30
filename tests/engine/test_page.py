"""The monitoring page in a real browser. Set SCREENSHOTS to a folder to keep pictures of it."""

import contextlib
import os
import re
from pathlib import Path

import pytest
from pyspark.sql import functions as F

from harness import monitoring_tools
from harness.engine import Process, Server
from harness.streams import Feed, eventually, to_delta

WIDE, NARROW = {"width": 1280, "height": 900}, {"width": 390, "height": 800}
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    with monitoring_tools.browser() as running:
        yield running


@pytest.fixture(scope="module")
def expect():
    assertions = monitoring_tools.module("playwright.sync_api").expect
    assertions.set_options(timeout=60_000)
    return assertions


@contextlib.contextmanager
def visit(browser, url, **options):
    """The page must raise no error, break no rule of its own policy and ask no other host."""
    problems = []
    with browser.new_context(viewport=WIDE, timezone_id="UTC", **options) as context:
        tab = context.new_page()
        tab.on("pageerror", lambda error: problems.append(error))
        tab.on("dialog", lambda dialog: problems.append(dialog))
        tab.on("console", lambda said: "net::ERR_" in said.text or problems.append(said.text))
        tab.on("request", lambda asked: asked.url.startswith(url) or problems.append(asked.url))
        tab.goto(url)
        yield tab
    assert not problems


def check_layouts(tab, name):
    for size, viewport in {"narrow": NARROW, "wide": WIDE}.items():
        tab.set_viewport_size(viewport)
        tab.locator("html").evaluate("() => new Promise(requestAnimationFrame)")
        tab.locator("html").evaluate("() => new Promise(requestAnimationFrame)")
        assert tab.evaluate("document.documentElement.scrollWidth") <= viewport["width"], size
        if folder := os.environ.get("SCREENSHOTS"):
            tab.screenshot(path=Path(folder) / f"{name}-{size}.png", full_page=True)


def test_it_says_which_input_holds_the_watermark_and_shows_text_as_text(browser, expect, tmp_path):
    token = {"SPARK_CONNECT_AUTHENTICATE_TOKEN": "a-token-for-tests"}
    with Server(tmp_path, env=token, page=True) as server:
        spark = server.session(*token.values())
        busy, silent = Feed(spark, tmp_path / "busy"), Feed(spark, tmp_path / "silent")
        both = busy.frame.withWatermark("ts", "1 second").union(
            silent.frame.withWatermark("ts", "1 second")
        )
        silent.add(("a", 5, 1))
        busy.add(("a", 500, 1))
        to_delta(both.groupBy(F.window("ts", "1 minute")).count(), tmp_path, queryName="counts")
        failing = busy.frame.select(F.raise_error(F.lit(MARKUP))).writeStream
        failing.format("noop").queryName(MARKUP).start()

        login = {"username": "anyone", "password": "a-token-for-tests"}
        with visit(browser, server.page.url, http_credentials=login) as tab:
            held = r"held back at 2024-03-01T10:00:04.* by `ts` of \S+/silent\], which has had no"
            expect(tab.locator("#stall")).to_have_text(re.compile(held))
            expect(tab.locator("tr", has_text="holds it back")).to_contain_text("/silent]")
            check_layouts(tab, "stalled")
            silent.add(("a", 500, 1))
            expect(tab.locator("#stall")).to_have_count(0)

            tab.get_by_role("link", name=MARKUP).click()
            expect(tab.locator("#query-name")).to_have_text(MARKUP + "failed")
            expect(tab.locator("#query-notices pre")).to_contain_text(MARKUP)
            expect(tab.locator("#plan")).to_contain_text(MARKUP)
            expect(tab.locator("main img")).to_have_count(0)
            check_layouts(tab, "failed")


def test_it_follows_a_job_through_its_retries(browser, expect, tmp_path):
    (tmp_path / "job.py").write_text(f"raise OSError({MARKUP!r})")
    run = Process(tmp_path, "run", "job.py", "--max-retries=5", "--retry-interval=1h", page=True)
    with run:
        run.await_log("Retry 1 of 5")
        eventually(run.page.answers)
        with visit(browser, run.page.url, color_scheme="dark") as tab:
            expect(tab.locator("#retries")).to_contain_text("Retry 1 of 5 starts in")
            expect(tab.locator("#retries pre")).to_have_text(f"OSError: {MARKUP}")
            check_layouts(tab, "retrying")
            run.process.terminate()
            expect(tab.get_by_role("alert")).to_contain_text("does not answer")
