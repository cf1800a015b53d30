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
PIPELINE = """
CREATE STREAMING TABLE bronze.orders (
  CONSTRAINT paid EXPECT (v > 0) ON VIOLATION DROP ROW,
  CONSTRAINT small EXPECT (v < 100)
) AS SELECT * FROM STREAM read_files('in', format => 'json', schema => 'k STRING, ts TIMESTAMP, v INT');

CREATE STREAMING TABLE silver.minutes AS
SELECT window.start AS minute, k, sum(v) AS amount
FROM STREAM(bronze.orders) WATERMARK ts DELAY OF INTERVAL 10 SECONDS
GROUP BY window(ts, '1 minute'), k;

CREATE MATERIALIZED VIEW gold.shares AS
SELECT k, sum(amount) / (SELECT sum(v) FROM bronze.orders) AS share FROM silver.minutes GROUP BY k;
"""  # noqa: E501
CHARTS = [
    "Input rate",
    "Process rate",
    "Input rows",
    "Batch duration",
    "Operation duration",
    "Watermark lag",
    "Source backlog",
    "State size",
    "Late and malformed rows",
]
# Whether a canvas has a coloured pixel. Its axes and grid are grey.
HAS_A_LINE = """canvas => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return data.some((red, at) => at % 4 == 0 && Math.abs(red - data[at + 2]) > 50 && data[at + 3] > 200);
}"""  # noqa: E501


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


def test_it_follows_a_live_pipeline(browser, expect, tmp_path):
    (tmp_path / "shop.sql").write_text(PIPELINE)
    feed = Feed(None, tmp_path / "in")
    feed.add(("a", 1, 5), ("a", 2, -1), ("b", 3, 500))
    run = Process(tmp_path, "run", "shop.sql", "--continuous", page=True)
    with run, visit(browser, run.page.url) as tab:
        tables = tab.locator(".graph .node")
        expect(tables.locator(".title")).to_have_text(
            ["bronze.orders", "silver.minutes", "gold.shares"]
        )
        expect(tab.locator(".graph .edge")).to_have_count(3)
        paid = tab.locator(".expectations tr", has_text="paid").locator("td")
        expect(paid).to_have_text(["paid", "bronze.orders", "drop", "2", "1", "33.3%"])

        feed.add(("a", 200, 7))
        expect(paid).to_have_text(["paid", "bronze.orders", "drop", "3", "1", "25%"])
        expect(tables.nth(0)).to_contain_text("3 rows written · 2 unmet")
        expect(tables.nth(1)).to_contain_text("2 rows")
        feed.add(("b", 4, 1), ("b", 201, 1))
        tables.nth(1).click()
        expect(tab.locator("#query-name")).to_contain_text("silver.minutes")
        expect(tab.locator("#queries [aria-current] td").nth(-2)).to_have_text("1")  # Late.
        expect(tab.locator("#plan")).to_contain_text("Aggregate")

        charts = tab.locator("#charts figure")
        expect(charts.locator("h3")).to_have_text(CHARTS)
        expect(charts.nth(-1)).to_contain_text(re.compile(r"late\s*1"))
        canvases = charts.locator("canvas")
        expect(canvases).to_have_count(len(CHARTS))
        eventually(lambda: all(canvas.evaluate(HAS_A_LINE) for canvas in canvases.all()))
        check_layouts(tab, "pipeline")
        tab.get_by_role("link", name="3 h").click()
        expect(charts.nth(2)).to_contain_text("per 10 s")
        counts = 'flow="bronze.orders",expectation="small",result="failed"} 1\n'
        assert counts in run.page.text("/metrics")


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
