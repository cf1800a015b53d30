"""The benchmark's PySpark code. The same file runs on Spark and on Tailrace."""

import json
import os
import statistics
import time
import uuid
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from function_jobs import run_family
from requests_pipe import serve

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


def wide_json(spark: SparkSession, data: Path) -> DataFrame:
    schema = ", ".join(f"n{n} LONG, s{n} STRING" for n in range(40))
    return spark.readStream.load(str(data / "wide_json"), "json", schema, maxFilesPerTrigger=2)


def nested_json(spark: SparkSession, data: Path) -> DataFrame:
    place = "STRUCT<city STRING, at STRUCT<lat DOUBLE, lon DOUBLE>>"
    schema = f"id LONG, user STRUCT<id LONG, place {place}>, items ARRAY<STRUCT<sku STRING, n INT>>"
    return spark.readStream.load(str(data / "nested_json"), "json", schema, maxFilesPerTrigger=2)


def tumbling_by(*keys: str) -> Callable[[SparkSession, Path], DataFrame]:
    def job(spark: SparkSession, data: Path) -> DataFrame:
        named = {f"key{n}": F.expr(key) for n, key in enumerate(keys)}
        rows = read(spark, data / "events").withColumns(named)
        totals = rows.groupBy(F.window("ts", "1 minute"), *named).agg(
            F.sum("amount").alias("total")
        )
        return totals.select("window.start", *named, "total")

    return job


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
    **{
        job.__name__: job
        for job in (json_ingest, wide_json, nested_json, sliding, session, join, dedup, large_state)
    },
    "tumbling": tumbling_by("user"),
    "string_keys": tumbling_by("concat('customer-', user, '@mail.example')"),
    "composite_keys": tumbling_by("page", "user % 100", "amount > 500"),
    "hundred_keys": tumbling_by("user % 100"),
    "ten_million_keys": tumbling_by("id"),
    "hot_key": tumbling_by("if(id % 10 = 0, user, 0)"),
}


def wide_rows_by_key(spark: SparkSession, options: dict[str, str]) -> DataFrame:
    ticks = spark.readStream.format("rate-micro-batch").load(rowsPerBatch=options["rows"])
    padding = F.repeat(
        F.lpad((F.col("value") % 100).cast("string"), 100, "x"), int(options["width"]) // 100
    )
    return ticks.select("value", padding).dropDuplicates(["value"])


def nexmark(spark: SparkSession, data: Path, options: dict[str, str]) -> DataFrame:
    topics = json.loads(options["topics"])
    for table, columns in json.loads(options["tables"]).items():
        if topics:
            kafka = {
                "kafka.bootstrap.servers": options["broker"],
                "kafka.max.poll.records": "10000",
            }
            reader = spark.readStream.format("kafka").options(**kafka, startingOffsets="earliest")
            event = F.from_json(F.col("value").cast("string"), columns).alias("event")
            rows = reader.load(subscribe=topics[table]).select(event).select("event.*")
        else:
            rows = spark.readStream.schema(columns).parquet(str(data / table))
        rows.withWatermark("ts", "4 seconds").createOrReplaceTempView(table)
    spark.sql(options["valid_bids"]).createOrReplaceTempView("valid_bids")
    spark.read.parquet(str(data / "side")).createOrReplaceTempView("side")
    return spark.sql(options["query"])


def run_backlog(rows: DataFrame, out: Path, sink: str = "parquet") -> float:
    """Seconds from start() until all the input is durably in the sink."""
    writer = rows.writeStream.format(sink).trigger(availableNow=True)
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
        if "realTime" in options:
            real_time: dict[str, Any] = {"realTime": options["realTime"]}
            writer = writer.outputMode("update").trigger(**real_time)
        writer.start(checkpointLocation=str(out / str(uuid.uuid4())))
    else:
        writer = parse_events(records).writeStream.format("delta").trigger(availableNow=True)
        writer.start(
            str(out / "rows"), checkpointLocation=str(out / "checkpoint")
        ).awaitTermination()
    return time.perf_counter() - began


def run_into_delta(spark: SparkSession, name: str, data: Path, out: Path) -> float:
    reader = spark.readStream.option("maxFilesPerTrigger", 2)
    if name == "partitioned_ingest":
        rows = json_ingest(spark, data).withColumn("shard", F.col("user") % 8)
        writer = rows.writeStream.partitionBy("kind", "shard")
    elif name == "csv_ingest":
        writer = reader.csv(str(data / "csv"), EVENTS, header=True).writeStream
    else:
        table = copy_to_delta(spark, data / "events", out / "source")
        writer = reader.load(table, "delta").where("amount >= 100").writeStream
    writer = writer.format("delta").trigger(availableNow=True)
    began = time.perf_counter()
    writer.start(str(out / "rows"), checkpointLocation=str(out / "checkpoint")).awaitTermination()
    return time.perf_counter() - began


def copy_to_delta(spark: SparkSession, folder: Path, table: Path) -> str:
    """With one data file for each input file."""
    for file in sorted(folder.iterdir()):
        spark.read.parquet(str(file)).coalesce(1).write.save(str(table), "delta", "append")
    os.sync()
    return str(table)


def run_merge(spark: SparkSession, data: Path, out: Path) -> float:
    """Updates one row in twenty, in every file, and inserts as many."""
    table = copy_to_delta(spark, data / "events", out / "rows")
    changes = spark.read.parquet(str(data / "events")).where("id % 10 = 1")
    key = F.expr("IF(id % 20 = 1, id, -id)")
    changes.withColumns({"id": key, "amount": F.lit(-1)}).createOrReplaceTempView("changes")
    began = time.perf_counter()
    spark.sql(
        f"MERGE INTO delta.`{table}` t USING changes c ON t.id = c.id "
        "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
    )
    return time.perf_counter() - began


def many_commits(spark: SparkSession, out: Path) -> float:
    """The median time between the last hundred of 10,000 commits, over that around the 100th."""
    ticks = spark.readStream.format("rate-micro-batch").load(rowsPerBatch=100)
    writer = ticks.withColumn("part", F.col("value") % 4).writeStream.partitionBy("part")
    query = writer.start(str(out / "rows"), "delta", checkpointLocation=str(out / "checkpoint"))
    commits = [out / "rows" / "_delta_log" / f"{version:020}.json" for version in range(10_001)]
    while not commits[-1].exists():
        query.awaitTermination(1)
    query.stop()
    times = [commit.stat().st_mtime for commit in commits]

    def cost_before(last: int) -> float:
        return statistics.median(times[at] - times[at - 10] for at in range(last - 90, last))

    return cost_before(10_000) / cost_before(150)


def open_table(spark: SparkSession, table: Path) -> float:
    spark.range(1).collect()
    began = time.perf_counter()
    assert spark.read.load(str(table), "delta").first()
    return time.perf_counter() - began


def find_new_file(spark: SparkSession, out: Path, seen: int) -> float:
    """The median time from writing a file until a stream has read it."""
    (folder := out / "in").mkdir(parents=True)
    for number in range(seen):
        (folder / str(number)).write_text("old")
    writer = spark.readStream.text(str(folder)).writeStream.format("noop")
    query = writer.start(checkpointLocation=str(out / "checkpoint"))
    query.processAllAvailable()
    os.sync()
    times = []
    for number in range(20):
        began = time.perf_counter()
        (folder / f"new-{number}").write_text("new")
        query.processAllAvailable()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def run_job(
    spark: SparkSession, name: str, data: Path, out: Path, options: dict[str, str]
) -> float:
    match name:
        case "kafka_ingest" | "kafka_relay":
            return run_kafka_job(spark, name, out, options)
        case "partitioned_ingest" | "csv_ingest" | "delta_to_delta":
            return run_into_delta(spark, name, data, out)
        case "family":
            return run_family(spark, options["family"], data, out if "check" in options else None)
        case "nexmark":
            return run_backlog(nexmark(spark, data, options), out, options["sink"])
        case "shuffle":
            return run_backlog(wide_rows_by_key(spark, options), out, "noop")
        case "merge":
            return run_merge(spark, data, out)
        case "many_commits":
            return many_commits(spark, out)
        case "open_table":
            return open_table(spark, data)
        case "find_new_file":
            return find_new_file(spark, out, int(options["seen"]))
    if name in BACKLOGS:
        return run_backlog(BACKLOGS[name](spark, data), out)
    return run_small_batches(spark, name, out)


def main() -> None:
    spark = SparkSession.builder.getOrCreate()

    def run(
        job: str, data: Path, out: Path, conf: dict[str, str], options: dict[str, str]
    ) -> float:
        for key, value in conf.items():
            spark.conf.set(key, value)
        return run_job(spark, job, data, out, options)

    def stop_queries() -> None:
        for query in spark.streams.active:
            query.stop()

    serve(run, stop_queries)


if __name__ == "__main__":
    main()
