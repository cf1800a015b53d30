"""Starting, watching and stopping streaming queries."""

import itertools
import queue
import time
from datetime import datetime

import pytest
from pyspark import errors
from pyspark.sql import functions as F
from pyspark.sql.streaming import StreamingQueryListener

from harness.streams import Feed, at, delta_rows, to_delta


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_progress_status_and_the_manager(spark, tmp_path):
    feed = Feed(spark, tmp_path / "in")
    feed.add(("a", 1, 1), ("a", 2, 2), ("b", 30, 3))
    counts = (
        feed.frame.withWatermark("ts", "5 seconds").groupBy(F.window("ts", "10 seconds")).count()
    )
    query = counts.writeStream.format("memory").queryName("counts").start()
    query.processAllAvailable()

    first, second = query.recentProgress
    assert (first.batchId, first.name, str(first.id), str(first.runId)) == (
        0,
        "counts",
        query.id,
        query.runId,
    )
    assert (first.numInputRows, first.sources[0].numInputRows, first.sink.numOutputRows) == (
        3,
        3,
        0,
    )
    assert first.sources[0].endOffset == '{"logOffset":0}'
    assert first.eventTime["max"] == "2024-03-01T10:00:30.000Z"
    assert (first.stateOperators[0].numRowsTotal, first.stateOperators[0].numRowsUpdated) == (2, 2)
    assert (second.eventTime["watermark"], second.sink.numOutputRows) == (
        "2024-03-01T10:00:25.000Z",
        1,
    )
    assert second.stateOperators[0].numRowsRemoved == 1
    assert query.lastProgress.batchId == 1
    assert query.status["message"] == "Waiting for data to arrive"
    assert [active.id for active in spark.streams.active] == [query.id]
    assert spark.streams.get(query.id).name == "counts"
    assert query.awaitTermination(0.05) is False
    assert spark.streams.awaitAnyTermination(0.05) is False
    with pytest.raises(errors.IllegalArgumentException, match="already active"):
        counts.writeStream.format("memory").queryName("counts").start()

    query.stop()
    assert (query.isActive, query.exception(), spark.streams.active) == (False, None, [])
    assert spark.streams.awaitAnyTermination(5) is True
    spark.streams.resetTerminated()
    assert spark.streams.awaitAnyTermination(0.05) is False
    assert spark.table("counts").select("window.start", "count").collect() == [(at(0), 2)]


def test_a_failed_query_says_why_and_leaves_the_others_running(spark, tmp_path):
    feed = Feed(spark, tmp_path / "in")
    good = to_delta(feed.frame, tmp_path / "good")
    bad = to_delta(feed.frame.selectExpr("CAST(k AS INT) AS n"), tmp_path / "bad")
    feed.add(("twelve", 0, 0))
    for wait in (bad.awaitTermination, spark.streams.awaitAnyTermination):
        with pytest.raises(errors.StreamingQueryException, match="CAST_INVALID_INPUT"):
            wait()
    assert "twelve" in str(bad.exception())
    good.processAllAvailable()
    assert delta_rows(tmp_path / "good" / "out") == [("twelve", at(0), 0)]

    mended = to_delta(feed.frame.selectExpr("try_cast(k AS INT) AS n"), tmp_path / "bad")
    mended.processAllAvailable()
    assert delta_rows(tmp_path / "bad" / "out") == [(None,)]


@pytest.mark.parametrize(("trigger", "sizes"), [("availableNow", [2, 2, 1]), ("once", [5])])
def test_triggers_that_end(spark, tmp_path, trigger, sizes):
    feed = Feed(spark, tmp_path / "in")
    for number in range(5):
        feed.add(("a", number, number))
    rows = spark.readStream.schema("v INT").option("maxFilesPerTrigger", 2).json(str(feed.folder))
    query = rows.writeStream.format("noop").trigger(**{trigger: True}).start()
    query.awaitTermination()
    assert [progress.numInputRows for progress in query.recentProgress] == sizes


def test_a_timed_trigger_fires_once_in_each_interval(spark):
    rows = spark.readStream.format("rate-micro-batch").option("rowsPerBatch", 3).load()
    writer = rows.writeStream.format("memory").queryName("ticks")
    query = writer.trigger(processingTime="200 milliseconds").start()
    wait_for(lambda: len(query.recentProgress) >= 4)
    query.stop()
    starts = [
        datetime.fromisoformat(progress.timestamp).timestamp() for progress in query.recentProgress
    ]
    assert all(
        round(a * 1000) // 200 < round(b * 1000) // 200 for a, b in itertools.pairwise(starts)
    )
    values = [row.value for row in spark.table("ticks").collect()]
    assert values == list(range(3 * len(starts)))


def test_the_rate_source_resumes_with_no_gap(spark, tmp_path):
    rows = spark.readStream.format("rate").option("rowsPerSecond", 50).load()
    for _ in range(2):
        query = to_delta(rows, tmp_path)
        wait_for(lambda query=query: any(p.numInputRows for p in query.recentProgress))
        query.stop()
    values = delta_rows(tmp_path / "out", "value")
    assert len(values) >= 100
    assert values == [(n,) for n in range(len(values))]


def test_the_console_sink_prints_each_batch(server, spark, tmp_path):
    feed = Feed(spark, tmp_path / "in")
    feed.add(("printed", 0, 1.5))
    feed.frame.writeStream.format("console").start().processAllAvailable()
    assert "|printed|2024-03-01 10:00:00|1.5|" in server.log.read_text()


def test_starting_again_stops_the_earlier_run(spark, tmp_path):
    feed = Feed(spark, tmp_path / "in")
    first, second = (to_delta(feed.frame, tmp_path) for _ in range(2))
    assert (first.isActive, second.isActive, first.id) == (False, True, second.id)


def test_closing_a_session_stops_its_queries(server, spark, tmp_path):
    other = server.session()
    to_delta(Feed(other, tmp_path / "in").frame, tmp_path)
    other.stop()
    spark.conf.set("spark.sql.streaming.stopActiveRunOnRestart", "false")
    assert to_delta(Feed(spark, tmp_path / "more").frame, tmp_path).isActive


def test_a_listener_hears_each_event(spark, tmp_path):
    events = queue.Queue()

    class Listener(StreamingQueryListener):
        def onQueryStarted(self, event):
            events.put(event.name)

        def onQueryProgress(self, event):
            events.put(event.progress.numInputRows)

        def onQueryTerminated(self, event):
            events.put(event.exception)

    listener = Listener()
    spark.streams.addListener(listener)
    feed = Feed(spark, tmp_path / "in")
    feed.add(("a", 0, 0), ("b", 0, 0))
    feed.frame.writeStream.format("noop").queryName("heard").trigger(availableNow=True).start()
    assert {events.get(timeout=30) for _ in range(3)} == {"heard", 2, None}
    spark.streams.removeListener(listener)


@pytest.mark.parametrize(
    ("start", "words"),
    [
        (lambda writer, path: writer.format("delta").start(path), "checkpointLocation"),
        (lambda writer, _: writer.format("memory").start(), "queryName"),
        (
            lambda writer, path: writer.format("hudi").start(path, checkpointLocation=path + "c"),
            "hudi",
        ),
        (
            lambda writer, _: writer.format("noop").trigger(continuous="1 second").start(),
            "continuous",
        ),
    ],
)
def test_what_cannot_run_is_refused_before_data_moves(spark, tmp_path, start, words):
    feed = Feed(spark, tmp_path / "in")
    feed.add(("a", 0, 0))
    with pytest.raises(errors.PySparkException, match=words):
        start(feed.frame.writeStream, str(tmp_path / "out"))
    assert not (tmp_path / "out").exists()


def test_the_worked_example_in_the_watermark_docs(spark, tmp_path):
    feed = Feed(spark, tmp_path / "in")
    sums = (
        feed.frame.withWatermark("ts", "5 minutes").groupBy(F.window("ts", "10 minutes")).sum("v")
    )
    query = to_delta(sums.select("window.start", F.col("sum(v)").alias("total")), tmp_path)
    for rows in [(2, 1), (13, 2)], [(4, 4), (16, 8)], [(9, 16), (12, 32)], [(25, 0)]:
        feed.add(*(("a", 60 * minute, amount) for minute, amount in rows))
        query.processAllAvailable()
    emitted = [p.batchId for p in query.recentProgress if p.sink.numOutputRows > 0]
    assert emitted == [3, 6]
    assert delta_rows(tmp_path / "out") == [(at(0), 5), (at(600), 42)]
