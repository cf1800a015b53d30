"""The soak's queries: every kind of built-in state, over keys that never come back."""

import sys

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

BATCHES_A_SECOND = 10


def events(spark: SparkSession, rate: int) -> DataFrame:
    """Each id comes twice, and a key lasts for a few seconds."""
    options = {
        "rowsPerBatch": str(rate // BATCHES_A_SECOND),
        "advanceMillisPerBatch": str(1000 // BATCHES_A_SECOND),
    }
    rows = spark.readStream.format("rate-micro-batch").options(**options).load()
    key = f"value div {rate * 3} * 100 + value div 2 % 100 AS key"
    # Moved on, since a row at the epoch would already be late.
    return rows.selectExpr("timestamp + INTERVAL 10 SECONDS AS time", "value div 2 AS id", key)


def main(rate: int) -> None:
    spark = SparkSession.builder.getOrCreate()
    unique = (
        events(spark, rate)
        .withWatermark("time", "30 seconds")
        .dropDuplicatesWithinWatermark(["id"])
    )
    windows = unique.groupBy(F.window("time", "10 seconds"), "key").agg(F.count("*").alias("n"))

    views = events(spark, rate).withWatermark("time", "10 seconds")
    clicks = events(spark, rate).where("id % 5 = 0").selectExpr("id AS view", "time AS clicked")
    joined = views.join(
        clicks.withWatermark("clicked", "10 seconds"),
        F.expr("id = view AND clicked BETWEEN time AND time + INTERVAL 5 SECONDS"),
    )
    sessions = joined.drop("clicked").groupBy(F.session_window("time", "2 seconds"), "key").count()

    outputs = {
        "windows": windows.selectExpr("unix_seconds(window.start) - 10 AS start", "key", "n"),
        "sessions": sessions,
    }
    for name, rows in outputs.items():
        writer = rows.writeStream.format("delta").queryName(name)
        writer = writer.trigger(processingTime=f"{1000 // BATCHES_A_SECOND} milliseconds")
        writer.start(name, checkpointLocation=f"checkpoints/{name}")


if __name__ == "__main__":
    main(int(sys.argv[1]))
