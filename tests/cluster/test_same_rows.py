"""Each query gives the rows that it gives on one machine, even if it moves there and back."""

import json
import random
import textwrap

import duckdb
import pandas as pd
import pytest
from confluent_kafka.cimpl import NewPartitions
from pyspark.errors import StreamingQueryException
from pyspark.sql import functions as F

from harness.engine import Process, Server
from harness.streams import delta_rows, ordered

SCHEMA = "id LONG, k LONG, s STRING, v LONG, ts TIMESTAMP, nested STRUCT<a: ARRAY<INT>>"
ROWS, FILES, ROUNDS = 3000, 6, 4


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("alone")) as running:
        yield running.session()


def add_round(folder, number, rows=ROWS):
    """Half a minute of events, with repeats, nulls and late rows, in a file for each thread."""
    folder.mkdir(exist_ok=True)
    for file in range(FILES):
        duckdb.execute(f"""
            COPY (SELECT id, nullif(hash(id, 1) % 200, 0)::BIGINT AS k, 's' || id % 7 AS s,
                    nullif(id % 50, 0) AS v, {{a: [id::INT, NULL]}} AS nested,
                    to_timestamp(1709287200 + {number} * 30 + hash(id) % 30
                                 - if(id % 97 = 0, 80, 0)) AS ts
                  FROM (SELECT {number * FILES * rows} + hash(i, {file}) % {FILES * rows} AS n,
                          n::BIGINT AS id FROM range({rows}) AS t(i)))
            TO '{folder}/{number}-{file}.parquet'""")


def events(spark, folder):
    rows = spark.readStream.schema(SCHEMA).parquet(str(folder / "in"))
    return rows.withWatermark("ts", "10 seconds")


def sql(text):
    def query(spark, folder):
        events(spark, folder).createOrReplaceTempView("events")
        spark.read.parquet(str(folder / "in" / "0-*")).createOrReplaceTempView("fixed")
        return spark.sql(text)

    return query


def python_state(spark, folder):
    def total(key, frames, state):
        (before,) = state.getOption or (0,)
        state.update((before + sum(len(frame) for frame in frames),))
        yield pd.DataFrame([(key[0], *state.get)])

    groups = events(spark, folder).where("k < 30").select("k", "ts").groupBy("k")
    return groups.applyInPandasWithState(total, "k LONG, n LONG", "n LONG", "append", "NoTimeout")


def reshaped(spark, folder):
    spark.udf.register("twice", lambda number: 2 * number, "LONG")
    rows = events(spark, folder).na.fill(-1, ["v"]).na.drop(subset=["k"]).replace("s1", "one")
    rows = rows.where("id % 10 = 0").selectExpr("s", "twice(v) AS v", "k")
    return rows.unpivot("s", ["k", "v"], "name", "value").select("value", "s")


RANKED = """
    SELECT id, s, place FROM (
      SELECT id, s, {}() OVER (PARTITION BY window, s ORDER BY id DESC) AS place
      FROM (SELECT window(ts, '20 seconds'), id, s FROM events)) WHERE place <= {}"""
QUERIES = {
    "windows": sql("""
        SELECT window.start, k, sum(v) AS v, count(DISTINCT s) AS n, max(nested).a[0] AS a
        FROM events GROUP BY window(ts, '20 seconds'), k"""),
    "sliding": sql("""
        SELECT window.start, s, count(*) AS n, array_join(sort_array(collect_set(v)), ',') AS v
        FROM events GROUP BY window(ts, '30 seconds', '10 seconds'), s"""),
    "sessions": sql("""
        SELECT session_window.start, id % 5000 AS k, count(*) AS n
        FROM events GROUP BY session_window(ts, '3 seconds'), id % 5000"""),
    "outer join": sql("""
        SELECT a.id, b.v, b.nested.a[0] AS n
        FROM (SELECT * FROM events WHERE id % 2 = 0) a
        FULL JOIN (SELECT * FROM events WHERE id % 3 = 0) b
          ON a.id = b.id AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 5 SECONDS"""),
    "static side": sql("""
        SELECT e.id, f.n, f.place FROM events e LEFT JOIN (
          SELECT *, rank() OVER (PARTITION BY k % 3 ORDER BY n, k) AS place
          FROM (SELECT k, count(*) AS n FROM fixed GROUP BY k ORDER BY k DESC LIMIT 50)) f USING (k)
        WHERE e.v > (SELECT avg(v) FROM fixed) AND s IN (SELECT 's' || id FROM range(3))"""),
    "top rows": sql(RANKED.format("row_number", 3)),
    "ranks": sql(RANKED.format("rank", 200)),
    "deduplicate": lambda spark, folder: (
        events(spark, folder).dropDuplicatesWithinWatermark(["id"]).select("id", "s")
    ),
    "limit": sql("SELECT 1 AS one FROM events LIMIT 40000"),
    "python state": python_state,
    "reshaped": reshaped,
}


def run_once(rows, folder, **options):
    writer = rows.writeStream.format("delta").trigger(availableNow=True).options(**options)
    query = writer.start(str(folder / "out"), checkpointLocation=str(folder / "checkpoint"))
    query.awaitTermination()
    return query.recentProgress


def counts(reports):
    return [
        (
            (each.numInputRows, each.sink.numOutputRows, each.eventTime.get("watermark")),
            [state.numRowsTotal for state in each.stateOperators],
        )
        for each in reports
    ]


@pytest.mark.parametrize("name", QUERIES)
def test_a_query_that_moves_between_a_cluster_and_one_machine(spark, alone, tmp_path, name):
    away = random.Random(name).choice([1, 2])
    for number in range(ROUNDS):
        add_round(tmp_path / "in", number)
        reports = []
        for session, place in ((alone, "alone"), (alone if number == away else spark, "spread")):
            rows, folder = QUERIES[name](session, tmp_path), tmp_path / place
            reports.append(counts(run_once(rows, folder, rejectsPath=str(folder / "rejects"))))
        assert reports[0] == reports[1]
    expected = delta_rows(tmp_path / "alone" / "out")
    assert delta_rows(tmp_path / "spread" / "out") == expected != []
    rejects = [
        delta_rows(tmp_path / place / "rejects", "reason", "record")
        for place in ("alone", "spread")
    ]
    assert rejects[0] == rejects[1]


def test_far_more_rows_than_may_be_in_flight(spark, server, tmp_path):
    add_round(tmp_path / "in", 0, rows=60_000)
    padded = events(spark, tmp_path).selectExpr("id", "ts", "repeat(s, 200) AS padding")
    twice = padded.dropDuplicates(["id", "ts"]).dropDuplicates(["id"])
    rows = twice.select("id", F.length("padding").alias("n"))
    query_id = run_once(rows, tmp_path)[0].id
    expected = duckdb.sql(f"SELECT DISTINCT id, 400 FROM '{tmp_path}/in/*.parquet'").fetchall()
    assert delta_rows(tmp_path / "out") == sorted(expected)
    workers = server.page.query(str(query_id))["workers"]
    assert all(worker["bytesSent"] > 30 << 20 for worker in workers)


def test_sorted_results_and_observations_come_back_whole(spark, tmp_path):
    add_round(tmp_path / "in", 0)
    rows = events(spark, tmp_path).observe("seen", F.count("*").alias("n"), F.max("id").alias("id"))
    totals = rows.groupBy("k").count().orderBy(F.desc("count"), "k")
    writer = totals.writeStream.format("memory").queryName("totals").outputMode("complete")
    query = writer.trigger(availableNow=True).start()
    query.awaitTermination()
    source = f"FROM '{tmp_path}/in/*.parquet'"
    expected = duckdb.sql(f"SELECT k, count(*) {source} GROUP BY k ORDER BY 2 DESC, k NULLS FIRST")
    assert list(map(tuple, spark.table("totals").collect())) == expected.fetchall()
    seen = query.recentProgress[0].observedMetrics["seen"]
    assert [tuple(seen["values"])] == duckdb.sql(f"SELECT count(*), max(id) {source}").fetchall()


def test_workers_draw_different_random_numbers(spark, tmp_path):
    add_round(tmp_path / "in", 0)
    run_once(events(spark, tmp_path).select(F.rand().alias("r")), tmp_path)
    assert len(set(delta_rows(tmp_path / "out"))) == ROWS * FILES


def test_foreach_runs_on_the_workers_and_foreach_batch_gets_every_row(spark, tmp_path):
    add_round(tmp_path / "in", 0)
    rows = events(spark, tmp_path).where("id % 100 = 0").select("id")
    expected = ordered(
        duckdb.sql(f"SELECT id FROM '{tmp_path}/in/*.parquet' WHERE id % 100 = 0").fetchall()
    )
    (folder := tmp_path / "rows").mkdir()

    class Writer:
        def open(self, partition, batch):
            self.file = open(folder / str(partition), "x")  # noqa: SIM115
            return True

        def process(self, row):
            print(row.id, file=self.file, flush=True)

    rows.writeStream.foreach(Writer()).trigger(availableNow=True).start().awaitTermination()
    lines = [line for file in folder.iterdir() for line in file.read_text().split()]
    assert ordered((int(line),) for line in lines) == expected
    assert len({int(file.name) // 2 for file in folder.iterdir()}) > 1

    table = str(tmp_path / "table")
    writer = rows.writeStream.foreachBatch(lambda batch, _: batch.write.save(table, "delta"))
    writer.trigger(availableNow=True).start().awaitTermination()
    assert delta_rows(table) == expected


def test_delta_into_a_table_of_files(spark, tmp_path):
    add_round(tmp_path / "in", 0)
    spark.read.parquet(str(tmp_path / "in")).write.save(str(tmp_path / "table"), "delta")
    spark.sql("CREATE TABLE copied (s STRING, id DOUBLE) USING parquet PARTITIONED BY (s)")
    rows = spark.readStream.load(str(tmp_path / "table"), "delta").select("id", "s")
    writer = rows.writeStream.trigger(availableNow=True)
    writer.toTable("copied", checkpointLocation=str(tmp_path / "checkpoint")).awaitTermination()
    expected = duckdb.sql(f"SELECT id::DOUBLE, s FROM '{tmp_path}/in/*.parquet'").fetchall()
    assert ordered(spark.table("copied").collect()) == ordered(expected)


@pytest.mark.parametrize("guarantee", ["at_least_once", "exactly_once"])
def test_kafka_to_kafka_with_a_partition_that_is_added(spark, broker, tmp_path, guarantee):
    source, sink = broker.topic(4), broker.topic(2)
    address = {"kafka.bootstrap.servers": broker.plain}
    rows = spark.readStream.format("kafka").load(
        subscribe=source, startingOffsets="earliest", **address
    )
    writer = rows.select("value").writeStream.format("kafka").options(**address, topic=sink)
    query = writer.start(checkpointLocation=str(tmp_path), deliveryGuarantee=guarantee)
    for partition in range(5):
        if partition == 4:
            broker.admin.create_partitions([NewPartitions(source, 5)])[source].result()
            broker.await_partitions(source, 5)
        broker.send(source, range(partition * 100, partition * 100 + 100), partition=partition)
        query.processAllAvailable()
    query.stop()
    assert sorted(int(record.value()) for record in broker.records(sink)) == list(range(500))


def test_updates_reach_kafka_through_the_coordinator(spark, broker, tmp_path):
    add_round(tmp_path / "in", 0)
    topic = broker.topic()
    rows = events(spark, tmp_path).groupBy("s").count().selectExpr("s || ':' || count AS value")
    writer = rows.writeStream.format("kafka").outputMode("update").trigger(availableNow=True)
    options = {"kafka.bootstrap.servers": broker.plain, "topic": topic}
    writer.start(checkpointLocation=str(tmp_path / "checkpoint"), **options).awaitTermination()
    expected = duckdb.sql(f"SELECT s || ':' || count(*) FROM '{tmp_path}/in/*.parquet' GROUP BY s")
    found = [(record.value().decode(),) for record in broker.records(topic)]
    assert sorted(found) == sorted(expected.fetchall())


def test_a_workers_error_ends_the_query_and_no_other(spark, tmp_path):
    add_round(tmp_path / "in", 0)
    groups = events(spark, tmp_path).dropDuplicates(["k"])
    with pytest.raises(StreamingQueryException, match="DIVIDE_BY_ZERO"):
        run_once(groups.selectExpr("1 / (k - 7) AS n").dropDuplicates(), tmp_path / "bad")
    run_once(groups.select("k"), tmp_path)
    assert len(delta_rows(tmp_path / "out")) == 200


def test_rows_that_only_the_coordinator_has_keep_a_query_there(spark, server, tmp_path):
    add_round(tmp_path / "in", 0)
    kept = spark.range(5, 6).toDF("k").localCheckpoint()
    run_once(events(spark, tmp_path).join(kept, "k").select("k").distinct(), tmp_path)
    assert delta_rows(tmp_path / "out") == [(5,)]
    assert "It runs there, and not on the workers" in server.log.read_text()


def test_a_job_takes_its_modules_to_the_workers(ray, tmp_path):
    (tmp_path / "job" / "rules").mkdir(parents=True)
    (tmp_path / "job" / "rules" / "__init__.py").write_text("def origin(_): return __file__")
    (tmp_path / "job" / "main.py").write_text(
        textwrap.dedent("""
        import rules
        from pyspark.sql import SparkSession, functions as F
        rows = SparkSession.builder.getOrCreate().readStream.text("in")
        writer = rows.select(F.udf(rules.origin)("value").alias("file")).writeStream.format("json")
        writer.trigger(availableNow=True).start("out", checkpointLocation="c").awaitTermination()
        """)
    )
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "1").write_text("one")
    job = Process(tmp_path, "run", "job/main.py", *ray.flags(2), env=ray.variables)
    assert job.process.wait() == 0, job.log.read_text()
    [file] = (tmp_path / "out").glob("*.json")
    origin = json.loads(file.read_text())["file"]
    assert origin.endswith("rules/__init__.py") and not origin.startswith(str(tmp_path))
