"""Views and clicks from Kafka, joined and counted by window, into Delta."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

broker, views, clicks, root = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()


def read(topic):
    options = {"kafka.bootstrap.servers": broker, "startingOffsets": "earliest"}
    records = spark.readStream.format("kafka").load(subscribe=topic, **options)
    event = F.from_json(F.col("value").cast("string"), "id LONG, k LONG, at LONG")
    rows = records.select(event.alias("e")).select("e.*", F.timestamp_seconds("e.at").alias("ts"))
    return rows.withWatermark("ts", "1 minute")


joined = read(views).join(
    read(clicks).selectExpr("id AS click", "ts AS clicked"),
    F.expr("id = click AND clicked BETWEEN ts AND ts + INTERVAL 5 SECONDS"),
)
windows = joined.drop("clicked").groupBy(F.window("ts", "10 seconds"), "k")
totals = windows.agg(F.count("*").alias("n"), F.sum("id").alias("ids"))
rows = totals.select(F.unix_seconds("window.start").alias("start"), "k", "n", "ids")
writer = rows.writeStream.format("delta").queryName("ads")
writer.start(f"{root}/out", checkpointLocation=f"{root}/checkpoint").awaitTermination()
