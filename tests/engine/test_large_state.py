"""Every operator, with far more state than memory, against DuckDB's batch answer.

Each query is restarted halfway with another budget and thread count, so its state changes tier.
"""

import duckdb
import pytest

from harness.engine import Server

FILES, ROWS = 6, 40_000
STREAM = "STREAM(e) WATERMARK ts DELAY OF INTERVAL 100 SECONDS"
WINDOW = "epoch(ts)::BIGINT // 60 * 60"
CASES = {
    "window": (
        f"""SELECT unix_seconds(window.start), k, count(*), max(text), count(DISTINCT v)
            FROM {STREAM} GROUP BY k, window(ts, '1 minute')""",
        f"SELECT {WINDOW} AS w, k, count(*), max(text), count(DISTINCT v) FROM e GROUP BY k, w",
    ),
    "sliding": (
        f"""SELECT unix_seconds(window.start), k, sum(v) FROM {STREAM}
            GROUP BY k, window(ts, '2 minutes', '1 minute')""",
        f"SELECT {WINDOW} - back AS w, k, sum(v) FROM e, (VALUES (0), (60)) t(back) GROUP BY k, w",
    ),
    "session": (
        f"""SELECT unix_seconds(session_window.start), k, count(*), min(text) FROM {STREAM}
            GROUP BY k, session_window(ts, '20 seconds')""",
        """SELECT epoch(min(ts))::BIGINT, k, count(*), min(text) FROM (
             SELECT *, sum(opens) OVER (PARTITION BY k ORDER BY ts) AS session FROM (
               SELECT *, coalesce(ts > lag(ts) OVER (PARTITION BY k ORDER BY ts)
                                       + INTERVAL 20 SECONDS, true)::INT AS opens FROM e))
           GROUP BY k, session""",
    ),
    # One key has a fiftieth of the rows, so its state is spread over many pages.
    "join": (
        f"""SELECT a.id, b.id FROM {STREAM} a FULL JOIN {STREAM} b ON a.k = b.k AND a.v = b.v + 1
            AND a.id % 7 < b.id % 5 AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 2 SECONDS""",
        """SELECT a.id, b.id FROM e a FULL JOIN e b ON a.k = b.k AND a.v = b.v + 1
           AND a.id % 7 < b.id % 5 AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 2 SECONDS""",
    ),
    "dedup": ("SELECT k, v FROM unique_pairs", "SELECT DISTINCT k, v FROM e"),
    "rank": (
        f"""SELECT id, rank() OVER (PARTITION BY w ORDER BY v DESC, text)
            FROM (SELECT *, window(ts, '1 minute') AS w FROM {STREAM})""",
        f"SELECT id, rank() OVER (PARTITION BY {WINDOW} ORDER BY v DESC, text) FROM e",
    ),
}


def write_file(folder, number, rows=ROWS):
    folder.mkdir(exist_ok=True)
    duckdb.execute(f"""
        COPY (SELECT i AS id, CASE WHEN i % 50 = 0 THEN 0 ELSE hash(i) % 60000 END::BIGINT AS k,
                     (hash(i, 1) % 4)::BIGINT AS v, md5(i::VARCHAR) AS text,
                     to_timestamp(1709287200 + {number} * 40 + hash(i, 2) % 90) AS ts
              FROM range({number * ROWS}, {number * ROWS + rows}) t(i))
        TO '{folder}/{number:04}.parquet'""")


def read(spark, folder):
    reader = spark.readStream.schema("id LONG, k LONG, v LONG, text STRING, ts TIMESTAMP")
    return reader.option("maxFilesPerTrigger", 1).parquet(str(folder))


def assert_same(got, expected):
    assert duckdb.sql(f"SELECT count(*) FROM ({expected})").fetchall()[0][0] > 10_000
    for a, b in ((got, expected), (expected, got)):
        assert duckdb.sql(f"({a}) EXCEPT ALL ({b}) LIMIT 5").fetchall() == []


@pytest.mark.parametrize("name", CASES)
def test_streaming_state_spills(tmp_path, name):
    query, expected = CASES[name]
    stages = [(["--memory=2m", "--threads=3"], 1), (["--threads=1"], 0), (["--memory=2m"], 1)]
    for stage, (flags, spills) in enumerate(stages):
        for number in (2 * stage, 2 * stage + 1):
            write_file(tmp_path / "in", number)
        if stage == 2:
            write_file(tmp_path / "in", 100, rows=1)  # Closes everything before it.
        with Server(tmp_path, *flags) as server:
            spark = server.session()
            events = read(spark, tmp_path / "in")
            events.createTempView("e")
            events.where(f"id < {FILES * ROWS}").dropDuplicates(["k", "v"]).createTempView(
                "unique_pairs"
            )
            result = spark.sql(query)
            writer = result.toDF(*"abcde"[: len(result.columns)]).writeStream.trigger(
                availableNow=True
            )
            running = writer.start(
                str(tmp_path / "out"), checkpointLocation=str(tmp_path / "checkpoint")
            )
            running.awaitTermination()
            assert (
                max(op.customMetrics["usesRocksDB"] for op in running.lastProgress.stateOperators)
                == spills
            )
    events = f"WITH e AS (FROM '{tmp_path}/in/*.parquet' WHERE id < {FILES * ROWS})"
    assert_same(f"FROM '{tmp_path}/out/*.parquet'", f"{events} {expected}")


def test_update_mode_emits_each_changed_group_once(tmp_path):
    for number in range(2):
        write_file(tmp_path / "in", number)
    with Server(tmp_path, "--memory=1m") as server:
        counts = read(server.session(), tmp_path / "in").groupBy("k").count()
        writer = counts.writeStream.outputMode("update").format("memory").queryName("updates")
        writer.trigger(availableNow=True).start().awaitTermination()
        duckdb.register("updates", counts.sparkSession.table("updates").toArrow())
    expected = f"""SELECT k, sum(count(*)) OVER (PARTITION BY k ORDER BY id // {ROWS})
                   FROM '{tmp_path}/in/*.parquet' GROUP BY k, id // {ROWS}"""
    assert_same("FROM updates", expected)


def test_batch_joins_aggregates_and_sorts_spill(tmp_path):
    for number in range(3):
        write_file(tmp_path / "in", number)
    query = """SELECT a.k, count(*) AS n, min(b.text) AS least FROM e a RIGHT JOIN e b ON a.id = b.k
               GROUP BY a.k ORDER BY least DESC"""
    with Server(tmp_path, "--memory=1m") as server:
        spark = server.session()
        spark.read.parquet(str(tmp_path / "in")).createTempView("e")
        rows = spark.sql(query).collect()
    assert rows == duckdb.sql(f"WITH e AS (FROM '{tmp_path}/in/*.parquet') {query}").fetchall()
