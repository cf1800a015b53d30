"""Restarts: what a checkpoint keeps, and what it refuses."""

import shutil

import pytest
from pyspark import errors
from pyspark.sql import functions as F

from harness.engine import Server
from harness.streams import Feed, at, delta_rows, to_delta


def run(frame, folder):
    query = to_delta(frame, folder)
    query.processAllAvailable()
    query.stop()


def totals(feed, size="10 seconds", key="k", function=F.sum):
    groups = feed.frame.withWatermark("ts", "0 seconds").groupBy(F.window("ts", size), key)
    return groups.agg(function("v").alias("v")).select("window.start", F.col("v").cast("double"))


@pytest.mark.parametrize(
    ("change", "condition"),
    [
        (lambda feed: totals(feed, size="20 seconds"), "STATE_STORE_KEY_SCHEMA_NOT_COMPATIBLE"),
        (lambda feed: totals(feed, key=F.upper("k")), "STATE_STORE_KEY_SCHEMA_NOT_COMPATIBLE"),
        (lambda feed: totals(feed, function=F.avg), "STATE_STORE_VALUE_SCHEMA_NOT_COMPATIBLE"),
        (lambda feed: feed.frame.selectExpr("ts AS start", "v"), "OPERATOR_NOT_MATCH"),
    ],
)
def test_a_change_that_gives_state_another_meaning_is_refused(spark, tmp_path, change, condition):
    feed = Feed(spark, tmp_path / "in")
    feed.add(("a", 1, 1), ("a", 2, 2))
    run(totals(feed), tmp_path)
    feed.add(("a", 3, 4), ("z", 99, 0))
    with pytest.raises(errors.StreamingQueryException, match=condition):
        run(change(feed), tmp_path)
    run(totals(feed), tmp_path)
    assert delta_rows(tmp_path / "out") == [(at(0), 7)]


def test_a_filter_may_change_and_sources_may_swap_places(spark, tmp_path):
    a, b = Feed(spark, tmp_path / "a"), Feed(spark, tmp_path / "b")
    a.add(("a1", 0, 0))
    a.add(("a2", 0, 0))
    b.add(("b1", 0, 0))
    run(a.frame.union(b.frame).dropDuplicates(["k"]), tmp_path)
    b.add(("b2", 0, 0), ("a1", 0, 0), ("skipped", 0, 1))
    run(b.frame.union(a.frame).where("v = 0").dropDuplicates(["k"]), tmp_path)
    assert delta_rows(tmp_path / "out", "k") == [("a1",), ("a2",), ("b1",), ("b2",)]


def test_the_time_zone_stays_what_the_state_was_built_with(spark, tmp_path):
    feed = Feed(spark, tmp_path / "in")
    for zone in ("UTC", "Asia/Jakarta"):
        spark.conf.set("spark.sql.session.timeZone", zone)
        feed.add('{"ts": "2024-03-01T10:00:00Z"}')
        hours = feed.frame.groupBy(F.hour("ts").alias("hour")).count()
        query = to_delta(hours, tmp_path, outputMode="complete")
        query.processAllAvailable()
        query.stop()
    assert delta_rows(tmp_path / "out") == [(10, 2)]


def test_an_old_copy_of_a_checkpoint_is_refused(spark, tmp_path):
    feed = Feed(spark, tmp_path / "in")
    feed.add(("a", 0, 0))
    run(feed.frame, tmp_path)
    shutil.copytree(tmp_path / "checkpoint", tmp_path / "copy")
    feed.add(("b", 0, 0))
    run(feed.frame, tmp_path)
    shutil.rmtree(tmp_path / "checkpoint")
    (tmp_path / "copy").rename(tmp_path / "checkpoint")
    with pytest.raises(errors.PySparkException, match="CHECKPOINT_BEHIND_SINK"):
        run(feed.frame, tmp_path)


def test_a_second_engine_cannot_use_a_checkpoint_in_use(spark, tmp_path):
    feed = Feed(spark, tmp_path / "in")
    query = to_delta(feed.frame, tmp_path)
    with Server(tmp_path) as second, pytest.raises(errors.PySparkException, match="Another query"):
        to_delta(Feed(second.session(), tmp_path / "other").frame, tmp_path)
    feed.add(("a", 0, 0))
    query.processAllAvailable()
    assert delta_rows(tmp_path / "out", "k") == [("a",)]


def test_the_checkpoint_stays_small_over_many_batches(spark, tmp_path):
    rows = spark.readStream.format("rate-micro-batch").option("rowsPerBatch", 100).load()
    counts = rows.groupBy((F.col("value") % 1000).alias("key")).count()
    writer = counts.writeStream.outputMode("complete").format("memory").queryName("counts")
    for batches in (700, 1400):
        query = writer.start(checkpointLocation=str(tmp_path))
        while not query.lastProgress or query.lastProgress.batchId < batches:
            query.awaitTermination(0.1)
        query.stop()
        files = [path for path in tmp_path.rglob("*") if path.is_file()]
        assert len(files) < 300
        assert sum(path.stat().st_size for path in files) < 2_000_000
    assert spark.table("counts").agg(F.sum("count")).first()[0] == 100 * (
        query.lastProgress.batchId + 1
    )


def test_the_sink_may_change_after_a_stop_in_the_middle_of_a_batch(spark, tmp_path):
    rows = spark.readStream.format("rate-micro-batch").option("rowsPerBatch", 300_000).load()
    for sink in ("first", "second"):
        writer = rows.where("value % 100000 = 0").writeStream.format("delta")
        query = writer.start(str(tmp_path / sink), checkpointLocation=str(tmp_path / "checkpoint"))
        while not query.lastProgress:
            query.awaitTermination(0.02)
        query.stop()
    values = delta_rows(tmp_path / "first", "value") + delta_rows(tmp_path / "second", "value")
    assert values == [(100_000 * n,) for n in range(len(values))]
