"""Kills the engine at seeded moments, under load. Set KILLS for a longer run."""

import contextlib
import os
import random
import threading
import time

import duckdb
import pandas as pd
import pytest
from pyspark.errors import PySparkException
from pyspark.sql import functions as F

from harness.engine import ROCKSDB_FORCED, Server
from harness.streams import delta_rows, ordered

KILLS = int(os.environ.get("KILLS", "20"))
FILES_PER_KILL = 8
ROWS_PER_FILE = 1500


def write_file(folder, number):
    """Ten seconds of events, up to five out of order, of which a tenth come twice."""
    for side, lag in (("views", 0), ("clicks", 2)):
        (folder / side).mkdir(exist_ok=True)
        duckdb.execute(f"""
            COPY (SELECT id, id % 700 AS k, id % 10 AS v,
                         to_timestamp(1709287200 + {number} * 10 + hash(id) % 15 + {lag}) AS ts
                  FROM (SELECT {number * ROWS_PER_FILE} + i % {ROWS_PER_FILE} AS id
                        FROM range({ROWS_PER_FILE * 11 // 10}) AS t(i))
                  WHERE {lag} = 0 OR id % 3 = 0)
            TO '{folder / side / f"{number:06}.parquet"}'""")


def read(spark, folder):
    reader = spark.readStream.schema("id LONG, k LONG, v LONG, ts TIMESTAMP")
    return (
        reader.option("maxFilesPerTrigger", 1)
        .parquet(str(folder))
        .withWatermark("ts", "20 seconds")
    )


def windowed(rows):
    totals = rows.groupBy(F.window("ts", "30 seconds"), "k").agg(
        F.count("*").alias("n"), F.sum("v").alias("v")
    )
    return totals.select(
        F.unix_seconds("window.start").alias("start"), "k", "n", "v", (F.col("k") % 2).alias("p")
    )


def window_query(spark, folder):
    return windowed(read(spark, folder / "views"))


def chain_query(spark, folder):
    views = read(spark, folder / "views").dropDuplicatesWithinWatermark(["id"])
    clicks = (
        read(spark, folder / "clicks")
        .dropDuplicates(["id", "ts"])
        .selectExpr("id AS c", "ts AS ct")
    )
    joined = views.join(clicks, F.expr("id = c AND ct BETWEEN ts AND ts + INTERVAL 5 SECONDS"))
    return windowed(joined.drop("ct"))


def python_query(spark, folder):
    def total(key, frames, state):
        if state.hasTimedOut:
            yield pd.DataFrame([(*key, *state.get, 0)])
            state.remove()
            return
        rows, (n, v) = pd.concat(frames), state.getOption or (0, 0)
        state.update((n + len(rows), v + rows.v.sum()))
        state.setTimeoutTimestamp((key[0] + 30) * 1000)

    rows = read(spark, folder / "views").withColumns(
        {"start": F.expr("unix_seconds(ts) div 30 * 30"), "k": F.col("k") % 20}
    )
    return rows.groupBy("start", "k").applyInPandasWithState(
        total,
        "start LONG, k LONG, n LONG, v LONG, p LONG",
        "n LONG, v LONG",
        "append",
        "EventTimeTimeout",
    )


def kill_after(server, batches, seconds):
    deadline = time.monotonic() + 60
    while server.log.read_text().count("rows in") < batches and time.monotonic() < deadline:
        time.sleep(0.002)
    time.sleep(seconds)
    server.kill()


EXPECTED_INPUT = {
    window_query: "'{0}/views/*.parquet'",
    python_query: "(SELECT * REPLACE (k % 20 AS k) FROM '{0}/views/*.parquet')",
    chain_query: """(SELECT DISTINCT * FROM '{0}/views/*.parquet'
                     WHERE id IN (SELECT id FROM '{0}/clicks/*.parquet'))""",
}


@pytest.mark.parametrize("make_query", EXPECTED_INPUT)
def test_nothing_is_lost_or_repeated(tmp_path, make_query):
    kills = KILLS // 2 if make_query is python_query else KILLS
    expected = kill_and_restart(tmp_path, make_query, tmp_path, [], kills=kills)
    assert delta_rows(tmp_path / "out", "start", "k", "n", "v") == expected


def test_nothing_is_lost_or_repeated_on_an_object_store(tmp_path, store):
    root, settings = store
    kill_and_restart(
        tmp_path,
        window_query,
        f"{root}/kills",
        [f"--conf={key}={value}" for key, value in settings.items()],
    )


def to_table(frame, root):
    return frame.writeStream.format("delta").partitionBy("p").option("path", f"{root}/out")


def by_merge(frame, root):
    """Running totals, each of which replaces the one before."""
    table = f"delta.`{root}/out`"
    frame.sparkSession.sql(
        f"CREATE TABLE IF NOT EXISTS {table} (start LONG, k LONG, n LONG, v LONG, p LONG) "
        "USING delta"
    )

    def merge(batch, _):
        batch.createOrReplaceTempView("totals")
        batch.sparkSession.sql(
            f"MERGE INTO {table} t USING totals s ON t.start = s.start AND t.k = s.k "
            "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
        )

    return frame.writeStream.outputMode("update").foreachBatch(merge)


def test_foreach_batch_with_merge_loses_and_repeats_nothing(tmp_path):
    kill_and_restart(tmp_path, window_query, tmp_path, [], by_merge, KILLS // 2)


def kill_and_restart(tmp_path, make_query, root, conf, write=to_table, kills=KILLS):
    """The output and the checkpoint are under `root`. Returns the rows that the output has."""
    conf = [*conf, "--conf=spark.databricks.delta.autoCompact.minNumFiles=8"]
    chance = random.Random(make_query.__name__)

    def start(server):
        writer = write(make_query(server.session(), tmp_path), root)
        return lambda: writer.start(checkpointLocation=f"{root}/checkpoint")

    files = 0
    for _ in range(kills):
        for _ in range(FILES_PER_KILL):
            write_file(tmp_path, files)
            files += 1
        flags = [f"--threads={chance.randint(1, 4)}", *chance.choice([[], [], ROCKSDB_FORCED])]
        server = Server(tmp_path, *flags, *conf, env={"TMPDIR": str(tmp_path)})
        begin = start(server)
        # After no batch, the moment falls in the start and the recovery.
        moment = (server, chance.randrange(FILES_PER_KILL), chance.uniform(0, 0.03))
        killer = threading.Thread(target=kill_after, args=moment)
        killer.start()
        with contextlib.suppress(PySparkException):
            begin()
        killer.join()
        assert "failed" not in server.log.read_text()
        assert server.log.read_text().count("rows in") >= moment[1]

    write_file(tmp_path, files + 100)  # Closes every window before it.
    with Server(tmp_path, *conf) as server:
        start(server)().processAllAvailable()
        closed = f"start < {1709287200 + (files + 50) * 10}" if write is by_merge else "true"
        found = server.session().read.load(f"{root}/out", "delta").where(closed).drop("p").collect()
    expected = duckdb.sql(f"""
        SELECT epoch(ts)::BIGINT // 30 * 30 AS start, k, count(*), sum(v)::BIGINT
        FROM {EXPECTED_INPUT[make_query].format(tmp_path)}
        WHERE id < {files * ROWS_PER_FILE} GROUP BY ALL""").fetchall()
    assert ordered(found) == ordered(expected)
    return ordered(expected)
