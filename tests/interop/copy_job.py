"""Copies numbers from sources to sinks. Both engines run this same file.

Usage: copy_job.py FOLDER BROKER TOPIC STUCK_AT SOURCE-SINK...
The batch that has the number STUCK_AT never ends, and says so with a file.
"""

import sys
import time
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql.functions import udf

folder, broker, topic, stuck_at, *routes = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()


def read(source):
    reader = spark.readStream.option("maxFilesPerTrigger", 2)
    if source == "kafka":
        options = {"kafka.bootstrap.servers": broker, "maxOffsetsPerTrigger": 20}
        records = reader.load(None, "kafka", subscribe=topic, startingOffsets="earliest", **options)
        return records.selectExpr("int(string(value)) AS n")
    if source == "files":
        return reader.schema("n INT, p STRING").json(f"{folder}/in put").select("n")
    if source == "delta":
        return reader.load(f"{folder}/table", "delta")
    files = read("files")
    return (
        files.where("n % 3 = 0")
        .union(read("delta").where("n % 3 = 1"))
        .union(read("kafka").where("n % 6 = 2"))
        .union(files.where("n % 6 = 5"))
    )


def gate(route):
    def through(n):
        if n == int(stuck_at):
            Path(folder, f"{route}.stuck").touch()
            time.sleep(3600)
        return n

    return udf(through, "int")("n").alias("n")


queries = [
    read(route.split("-")[0])
    .select(gate(route))
    .writeStream.trigger(availableNow=True)
    .start(f"{folder}/{route}", route.split("-")[1], checkpointLocation=f"{folder}/{route}.state")
    for route in routes
]
for query in queries:
    query.awaitTermination()
