import pytest
from deltalake import DeltaTable
from pyspark.sql import functions as F

from harness.streams import Feed, at, delta_rows, eventually, to_delta


def tracking(interval):
    return {
        "asyncProgressTrackingEnabled": True,
        "asyncProgressTrackingCheckpointIntervalMs": interval,
    }


def one_file_a_batch(spark, folder, count):
    feed = Feed(spark, folder / "in", maxFilesPerTrigger=1)
    for n in range(count):
        feed.add((f"k{n}", 10 * n, 1))
    return feed


@pytest.mark.parametrize(("interval", "commits"), [(0, 20), (3_600_000, 2)])
def test_one_record_and_commit_cover_an_interval(spark, tmp_path, interval, commits):
    feed = one_file_a_batch(spark, tmp_path, 20)
    query = to_delta(feed.frame, tmp_path, trigger={"availableNow": True}, **tracking(interval))
    query.awaitTermination()
    assert [progress.batchId for progress in query.recentProgress] == list(range(20))
    assert query.lastProgress.sink.metrics["asyncProgressTracking"] == "on"
    assert len(delta_rows(tmp_path / "out")) == 20
    history = DeltaTable(tmp_path / "out").history()
    assert sum(commit["operation"] == "STREAMING UPDATE" for commit in history) == commits


@pytest.mark.parametrize("trigger", [{"processingTime": "0 seconds"}, {"processingTime": "1 hour"}])
def test_output_shows_when_the_interval_ends_with_no_further_batch(spark, tmp_path, trigger):
    feed = one_file_a_batch(spark, tmp_path, 3)
    to_delta(feed.frame, tmp_path, trigger=trigger, **tracking(300))
    expected = 3 if trigger["processingTime"] == "0 seconds" else 1
    eventually(lambda: len(delta_rows(tmp_path / "out")) == expected)


def test_it_can_be_switched_at_any_restart_with_state(spark, tmp_path):
    feed = Feed(spark, tmp_path / "in", maxFilesPerTrigger=1)
    counts = (
        feed.frame.withWatermark("ts", "0 seconds")
        .groupBy(F.window("ts", "1 minute"))
        .count()
        .select("window.start", "count")
    )
    for run, (options, trigger) in enumerate(
        [
            (tracking(60_000), "availableNow"),
            ({}, "availableNow"),
            (tracking(60_000), "once"),
            (tracking(0), "availableNow"),
        ]
    ):
        for n in range(5):
            feed.add(("k", 10 * (5 * run + n), 1))
        to_delta(counts, tmp_path, trigger={trigger: True}, **options).awaitTermination()
    assert delta_rows(tmp_path / "out") == [(at(0), 6), (at(60), 6), (at(120), 6)]


def test_complete_mode_keeps_only_the_last_result(spark, tmp_path):
    totals = one_file_a_batch(spark, tmp_path, 5).frame.groupBy().count()
    to_delta(totals, tmp_path, outputMode="complete", **tracking(60_000)).processAllAvailable()
    assert delta_rows(tmp_path / "out") == [(5,)]


@pytest.mark.parametrize(("stateful", "says"), [(False, "on"), (True, "off: the query has state")])
def test_progress_says_when_it_would_be_unsafe(spark, tmp_path, stateful, says):
    rows = one_file_a_batch(spark, tmp_path, 2).frame
    writer = (rows.dropDuplicates(["k"]) if stateful else rows).writeStream.format("noop")
    query = writer.start(checkpointLocation=str(tmp_path / "checkpoint"), **tracking(1000))
    query.processAllAvailable()
    assert query.lastProgress.sink.metrics["asyncProgressTracking"].startswith(says)
