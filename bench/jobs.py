"""The benchmark's PySpark code. The same file runs on Spark and on Tailrace.

It reads requests from the pipe PIPE, one JSON object a line, and prints each result after MARK.
spark-submit does not pass standard input on.
"""

import json
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

PIPE = "requests"
MARK = "RESULT "
EVENTS = "id LONG, user LONG, page STRING, ts TIMESTAMP, amount LONG"


def read(spark: SparkSession, folder: Path) -> DataFrame:
    reader = spark.readStream.schema(EVENTS).option("maxFilesPerTrigger", 2)
    return reader.parquet(str(folder)).withWatermark("ts", "10 seconds")


def parse_events(rows: DataFrame) -> DataFrame:
    schema = "id LONG, user LONG, page STRING, kind STRING, ts TIMESTAMP, price DOUBLE"
    return rows.select(F.from_json(F.col("value").cast("string"), schema).alias("event")).select(
        "event.*"
    )


def json_ingest(spark: SparkSession, data: Path) -> DataFrame:
    lines = spark.readStream.option("maxFilesPerTrigger", 2).text(str(data / "json"))
    return parse_events(lines)


def tumbling(spark: SparkSession, data: Path) -> DataFrame:
    groups = read(spark, data / "events").groupBy(F.window("ts", "1 minute"), "user")
    return groups.agg(F.sum("amount").alias("total")).select("window.start", "user", "total")


def sliding(spark: SparkSession, data: Path) -> DataFrame:
    groups = read(spark, data / "events").groupBy(F.window("ts", "1 minute", "10 seconds"), "page")
    totals = groups.agg(F.sum("amount").alias("total"), F.count("*").alias("n"))
    return totals.select("window.start", "page", "total", "n")


def session(spark: SparkSession, data: Path) -> DataFrame:
    groups = read(spark, data / "events").groupBy(F.session_window("ts", "10 seconds"), "user")
    return groups.count().select("session_window.*", "user", "count")


def join(spark: SparkSession, data: Path) -> DataFrame:
    views = read(spark, data / "views").select("id", "user", "ts")
    clicks = read(spark, data / "clicks").selectExpr("id AS click", "ts AS clicked", "amount")
    within = "click = id AND clicked BETWEEN ts AND ts + INTERVAL 30 SECONDS"
    return views.join(clicks, F.expr(within)).select("id", "user", "clicked", "amount")


def dedup(spark: SparkSession, data: Path) -> DataFrame:
    return read(spark, data / "repeats").dropDuplicatesWithinWatermark(["id"])


def large_state(spark: SparkSession, data: Path) -> DataFrame:
    reader = spark.readStream.schema("key STRING").option("maxFilesPerTrigger", 2)
    return reader.parquet(str(data / "keys")).dropDuplicates(["key"])


BACKLOGS: dict[str, Callable[[SparkSession, Path], DataFrame]] = {
    job.__name__: job for job in (json_ingest, tumbling, sliding, session, join, dedup, large_state)
}


def run_backlog(spark: SparkSession, name: str, data: Path, out: Path) -> float:
    """Seconds from start() until all the input is durably in Parquet files."""
    writer = BACKLOGS[name](spark, data).writeStream.format("parquet").trigger(availableNow=True)
    began = time.perf_counter()
    query = writer.start(str(out / "rows"), checkpointLocation=str(out / "checkpoint"))
    query.awaitTermination()
    return time.perf_counter() - began


def run_small_batches(spark: SparkSession, name: str, out: Path) -> float:
    """Seconds from the start of one 100-row batch to the start of the next."""
    rows = spark.readStream.format("rate-micro-batch").option("rowsPerBatch", 100).load()
    if name == "small_stateful":
        counts = rows.groupBy((F.col("value") % 1000).alias("key")).count()
        writer = counts.writeStream.outputMode("update").format("noop")
    elif name == "small_parquet":
        writer = rows.writeStream.format("parquet").option("path", str(out / "rows"))
    else:
        writer = rows.writeStream.format("noop")
    # Spark's tasks can still write to a checkpoint after its query has stopped.
    query = writer.start(checkpointLocation=str(out / str(uuid.uuid4())))

    def position_after(seconds: float) -> tuple[int, float]:
        time.sleep(seconds)
        while not (progress := query.lastProgress):
            query.awaitTermination(1)
        assert progress.numInputRows == 100
        return progress.batchId, datetime.fromisoformat(progress.timestamp).timestamp()

    (first, began), (last, ended) = position_after(1), position_after(2)
    query.stop()
    return (ended - began) / (last - first)


def run_kafka_job(spark: SparkSession, name: str, out: Path, options: dict[str, str]) -> float:
    """`kafka_relay` is left running until the next request."""
    records = spark.readStream.format("kafka").options(**options).load()
    began = time.perf_counter()
    if name == "kafka_relay":
        writer = records.select("key", "value").writeStream.format("kafka").options(**options)
        writer.start(checkpointLocation=str(out / str(uuid.uuid4())))
    else:
        writer = parse_events(records).writeStream.format("delta").trigger(availableNow=True)
        writer.start(
            str(out / "rows"), checkpointLocation=str(out / "checkpoint")
        ).awaitTermination()
    return time.perf_counter() - began


def serve(requests: Iterable[str]) -> None:
    spark = SparkSession.builder.getOrCreate()
    for line in requests:
        request = json.loads(line)
        name, out = request["job"], Path(request["out"])
        for query in spark.streams.active:
            query.stop()
        shutil.rmtree(out, ignore_errors=True)
        os.sync()  # Or this run's syncs would wait for what the run before left unwritten.
        for key, value in request["conf"].items():
            spark.conf.set(key, value)
        if name in BACKLOGS:
            seconds = run_backlog(spark, name, Path(request["data"]), out)
        elif name.startswith("kafka_"):
            seconds = run_kafka_job(spark, name, out, request["options"])
        elif name == "stop":
            seconds = 0
        else:
            seconds = run_small_batches(spark, name, out)
        print(f"{MARK}{seconds}", flush=True)


if __name__ == "__main__":
    with open(PIPE) as pipe:
        serve(pipe)
