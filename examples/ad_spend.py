"""Spend and clicks per campaign and minute, from JSON ad events into a Delta table.

Usage: tailrace run examples/ad_spend.py -- EVENTS_FOLDER CHECKPOINT_FOLDER

This is ordinary PySpark, and runs on Spark with Delta Lake too.
"""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

events_folder, checkpoint_folder = sys.argv[1:]
spark = SparkSession.builder.appName("ad_spend").getOrCreate()

events = (
    spark.readStream.schema("time TIMESTAMP, campaign STRING, kind STRING, cost DECIMAL(8, 4)")
    .option("maxFilesPerTrigger", 1)
    .json(events_folder)
)

spend = (
    events.withWatermark("time", "30 seconds")
    .groupBy(F.window("time", "1 minute"), "campaign")
    .agg(
        F.count("*").alias("events"),
        F.count(F.when(F.col("kind") == "click", 1)).alias("clicks"),
        F.sum("cost").alias("spend"),
    )
    .select(F.col("window.start").alias("minute"), "campaign", "events", "clicks", "spend")
)

query = (
    spend.writeStream.queryName("ad_spend")
    .format("delta")
    .partitionBy("campaign")
    .option("checkpointLocation", checkpoint_folder)
    .trigger(availableNow=True)
    .toTable("ad_spend")
)
query.awaitTermination()
