import os
from pathlib import Path

from harness import monitoring_tools
from harness.streams import Feed, to_delta


def test_the_page_shows_each_workers_rate_state_and_skew(spark, server, tmp_path):
    feed = Feed(spark, tmp_path / "in")
    feed.add(*((str(key), 0, 0) for key in range(3000)))
    query = to_delta(feed.frame.dropDuplicates(["k"]), tmp_path, queryName="spread")
    query.processAllAvailable()

    workers = server.page.query("spread")["workers"]
    assert [worker["inputRows"] for worker in workers] == [3000, 0, 0]
    assert sum(worker["stateKeys"] for worker in workers) == 3000
    assert all(800 < worker["stateKeys"] == worker["exchangedRows"] for worker in workers)
    assert workers[0]["processRate"] > 0 and 1.8 < workers[0]["skew"] < 2.2
    samples = monitoring_tools.metric_samples(server.page.text("/metrics"))
    skews = [sample.value for sample in samples if sample.name == "tailrace_worker_skew"]
    assert [round(skew, 2) for skew in skews] == [worker["skew"] for worker in workers]

    expect = monitoring_tools.module("playwright.sync_api").expect
    with monitoring_tools.browser() as browser:
        tab = browser.new_page(viewport={"width": 1280, "height": 900})
        tab.goto(f"{server.page.url}/#query={query.id}")
        rows = tab.locator(".workers tbody tr")
        expect(rows).to_have_count(3, timeout=60_000)
        expect(rows.nth(0)).to_contain_text("0 on 127.0.0.1skewed")
        expect(rows.nth(1).locator("td").nth(5)).to_have_text(f"{workers[1]['stateKeys']:,}")
        if folder := os.environ.get("SCREENSHOTS"):
            tab.screenshot(path=Path(folder) / "workers.png", full_page=True)
