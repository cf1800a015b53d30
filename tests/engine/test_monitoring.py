"""The monitoring page's API and metrics."""

import json
import socket

import pytest
from pyspark.errors import StreamingQueryException
from pyspark.sql import functions as F

from harness.engine import Server
from harness.monitoring_tools import metric_samples
from harness.streams import Feed, eventually, to_delta
from harness.topics import read_topic

ODD_NAME = 'a "b"\\c/\n<é>'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), page=True) as running:
        yield running


def metrics_of(page, name):
    """By the metric's name without its prefix, and the values of its further labels."""
    found = {}
    for sample in metric_samples(page.text("/metrics")):
        labels = dict(sample.labels)
        if labels.pop("query", None) == name and labels.pop("id"):
            key = " ".join([sample.name.removeprefix("tailrace_"), *labels.values()])
            assert key not in found
            found[key] = sample.value
    return found


def test_the_api_the_metrics_and_sparks_progress_agree(spark, server, tmp_path):
    feed = Feed(spark, tmp_path / "in")
    counts = feed.frame.withWatermark("ts", "10 seconds").groupBy(F.window("ts", "10 seconds"))
    query = to_delta(counts.count(), tmp_path, queryName=ODD_NAME)
    for rows in (
        [("a", 1, 1), ("a", 2, 1)],
        [("a", 100, 1)],
        [("a", 3, 1), "{broken", ("a", 101, 1)],
    ):
        feed.add(*rows)
        query.processAllAvailable()
    shown, metrics = server.page.query(ODD_NAME), metrics_of(server.page, ODD_NAME)
    history = server.page.history(query.id)
    batches = [each for each in query.recentProgress if "addBatch" in each.durationMs]

    for api, metric, count in [
        ("batches", "batches_total", len(batches)),
        ("inputRows", "input_rows_total", 6),
        ("outputRows", "output_rows_total", 1),
        ("lateRows", "late_rows_total", 1),
        ("malformedRows", "malformed_rows_total", 1),
    ]:
        assert shown["totals"][api] == metrics[metric] == sum(history[api]) == count, api
    assert shown["stateRows"] == metrics["state_rows"] == batches[-1].stateOperators[0].numRowsTotal
    assert shown["watermark"] == batches[-1].eventTime["watermark"] == "2024-03-01T10:01:31.000Z"
    assert metrics["watermark_timestamp_seconds"] == 1709287291
    assert shown["watermarkLagMs"] == pytest.approx(1000 * metrics["watermark_lag_seconds"])
    assert metrics["batch_duration_seconds_bucket +Inf"] == len(batches)
    parts = sum(v for key, v in metrics.items() if key.startswith("operation_duration"))
    assert metrics["batch_duration_seconds_sum"] == pytest.approx(parts)
    assert (shown["state"], metrics["query_state running"]) == ("running", 1)
    assert "Aggregate" in shown["plan"]
    assert shown["lastProgress"]["runId"] == query.runId


def test_a_restart_continues_the_history_and_keeps_the_last_error(spark, server, tmp_path):
    feed = Feed(spark, tmp_path / "in")
    query = to_delta(feed.frame.selectExpr("1 / v AS r"), tmp_path, queryName="ratios")
    feed.add(("a", 1, 1))
    query.processAllAvailable()
    feed.add(("a", 1, 0))
    with pytest.raises(StreamingQueryException):
        query.awaitTermination()
    assert server.page.query("ratios")["state"] == "failed"
    assert metrics_of(server.page, "ratios")["query_state failed"] == 1

    mended = feed.frame.selectExpr("try_divide(1, v) AS r")
    to_delta(mended, tmp_path, {"availableNow": True}, queryName="ratios").awaitTermination()
    [shown] = [each for each in server.page.status()["queries"] if each["id"] == query.id]
    assert (shown["state"], shown["restarts"], shown["failures"]) == ("finished", 1, 1)
    assert shown["totals"]["inputRows"] == 2
    assert "DIVIDE_BY_ZERO" in shown["lastError"]["message"]


def test_the_backlog_of_a_topic_counts_all_partitions(spark, server, broker, tmp_path):
    topic = broker.topic(3)
    for partition, count in enumerate([50, 31, 20]):
        broker.send(topic, [b"x"] * count, partition=partition)
    options = {"subscribe": topic, "startingOffsets": "earliest", "maxOffsetsPerTrigger": 10}
    rows = read_topic(spark.readStream, broker, **options)
    to_delta(rows.select("value"), tmp_path, {"processingTime": "1 day"}, queryName="behind")
    eventually(lambda: server.page.query("behind")["totals"]["batches"] == 1)
    shown = server.page.query("behind")
    assert shown["backlog"]["records"] == 101 - shown["totals"]["inputRows"] > 0
    assert (
        metrics_of(server.page, "behind")["source_backlog records"] == shown["backlog"]["records"]
    )


def test_the_backlog_of_folders_and_tables(spark, server, tmp_path):
    feed, table = Feed(spark, tmp_path / "in", maxFilesPerTrigger=1), str(tmp_path / "table")
    for number in range(4):
        feed.add(("a", number, 1))
        spark.range(1).write.format("delta").mode("append").save(table)

    def read(**options):
        return spark.readStream.load(table, "delta", maxFilesPerTrigger=1, **options)

    for name, rows, backlog in [
        ("folder", feed.frame, {"files": 3, "commits": None}),
        ("snapshot", read(), {"files": 3, "commits": 0}),
        ("commits", read(startingVersion=1), {"files": 0, "commits": 2}),
    ]:
        query = to_delta(rows, tmp_path / name, {"processingTime": "1 day"})
        eventually(lambda: query.lastProgress)  # noqa: B023
        assert server.page.query(query.id)["backlog"] == {"records": None, **backlog}, name


def test_bad_requests_are_named(spark, server):
    query = spark.readStream.format("rate").load().writeStream.format("noop").start()
    history = f"/api/queries/{query.id}/history"
    for path, status, words in [
        ("/healthz", 200, "ok"),
        ("/../etc/passwd", 404, "Not found"),
        ("/api/queries/nobody", 404, "No query"),
        (f"{history}?seconds=0", 400, "`seconds`"),
        (f"{history}?seconds=1e99", 400, "`seconds`"),
    ]:
        answer = server.page.request(path)
        assert (answer[0], words in answer[2]) == (status, True), path
    assert json.loads(server.page.text(f"{history}?seconds=2147483647"))["stepSeconds"] == 120


def test_a_port_in_use_moves_the_page_and_zero_turns_it_off(tmp_path):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as other:
        port = other.getsockname()[1]
        with Server(tmp_path, page=port) as moved:
            assert moved.page.answers()
            assert f"Port {port} is in use" in moved.log.read_text()
    with Server(tmp_path) as off:
        pass
    assert "onitoring page" not in off.log.read_text()
