"""MERGE, UPDATE, DELETE, OPTIMIZE, VACUUM and their like. deltalake is the second reader."""

import contextlib
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import CommitFailedError
from pyspark.errors import PySparkException
from pyspark.sql import functions as F

from harness.streams import Feed, delta_rows, ordered, to_delta


@pytest.fixture
def table(spark, tmp_path):
    name = f"delta.`{tmp_path}/table`"
    spark.sql(
        f"CREATE TABLE {name} (k INT NOT NULL, v STRING, p INT) USING delta PARTITIONED BY (p)"
    )
    spark.sql(f"INSERT INTO {name} VALUES (1, 'a', 0), (2, 'b', 0), (3, 'c', 1), (4, NULL, NULL)")
    return name


def rows_of(spark, table):
    rows = ordered(spark.table(table).collect())
    assert rows == delta_rows(table.split("`")[1], *spark.table(table).columns)
    return rows


def test_merge_with_every_kind_of_clause(spark, table):
    counts = spark.sql(f"""
        MERGE INTO {table} t
        USING (VALUES (1, 'x'), (2, NULL), (5, 'e'), (6, 'skip')) AS s(k, v)
        ON t.k = s.k
        WHEN MATCHED AND s.v IS NULL THEN DELETE
        WHEN MATCHED THEN UPDATE SET t.v = t.v || s.v, p = 9
        WHEN NOT MATCHED AND v <> 'skip' THEN INSERT (k, v) VALUES (k, v)
        WHEN NOT MATCHED BY SOURCE AND k = 4 THEN UPDATE SET v = 'old'""")
    assert counts.collect() == [(4, 2, 1, 1)]
    assert rows_of(spark, table) == [(1, "ax", 9), (3, "c", 1), (4, "old", None), (5, "e", None)]
    metrics = spark.sql(f"DESCRIBE HISTORY {table} LIMIT 1").first().operationMetrics
    assert metrics["numTargetFilesRemoved"] == "2"


def test_merge_into_with_schema_evolution(spark, table):
    source = spark.createDataFrame([(1, True), (7, False)], "k INT, flag BOOLEAN").alias("s")
    name = table.split("`")[1]
    merge = (
        source.mergeInto(table, F.col("s.k") == F.col(f"`{name}`.k"))
        .whenMatched()
        .updateAll()
        .whenNotMatched()
        .insertAll()
    )
    with pytest.raises(PySparkException, match="UNRESOLVED_COLUMN"):
        merge.merge()
    merge.withSchemaEvolution().merge()
    assert rows_of(spark, table)[::4] == [(1, "a", 0, True), (7, None, None, False)]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        (
            "MERGE INTO {} t USING VALUES (1), (1) AS s(k) ON t.k = s.k WHEN MATCHED THEN "
            "UPDATE SET v = ''",
            "MULTIPLE_SOURCE_ROW",
        ),
        (
            "MERGE INTO {} USING range(1) ON true WHEN MATCHED THEN DELETE WHEN MATCHED THEN "
            "DELETE",
            "NON_LAST_MATCHED",
        ),
        ("UPDATE {} SET k = NULL", "NOT_NULL"),
        ("UPDATE {} SET v = 'a', v = 'b'", "given a value twice"),
        ("UPDATE {} SET k = 1 / (k - 3)", "DIVIDE_BY_ZERO"),
        ("VACUUM {} RETAIN 1 HOURS", "RETENTION_PERIOD_TOO_SHORT"),
        ("OPTIMIZE {} WHERE k = 1", "UNRESOLVED_COLUMN"),
        (
            "ALTER TABLE {} SET TBLPROPERTIES (delta.enableChangeDataFeed = true)",
            "enableChangeDataFeed",
        ),
    ],
)
def test_a_command_that_fails_changes_nothing(spark, table, statement, cause):
    before = rows_of(spark, table)
    with pytest.raises(PySparkException, match=cause):
        spark.sql(statement.format(table))
    assert rows_of(spark, table) == before


def test_random_commands_agree_with_a_model(spark, table):
    chance, model = random.Random(3), {row[0]: row[1:] for row in rows_of(spark, table)}
    for step in range(60):
        limit, kind = (
            chance.randrange(40),
            chance.choice(["merge", "merge", "update", "delete", "optimize"]),
        )
        if kind == "merge":
            source = {
                chance.randrange(40): (f"m{step}", chance.choice([0, 1, None])) for _ in range(8)
            }
            spark.createDataFrame(
                [(k, *rest) for k, rest in source.items()], "k INT, v STRING, p INT"
            ).createOrReplaceTempView("s")
            spark.sql(
                f"MERGE INTO {table} t USING s ON t.k = s.k WHEN MATCHED THEN UPDATE SET * "
                "WHEN NOT MATCHED THEN INSERT *"
            )
            model |= source
        elif kind == "update":
            spark.sql(f"UPDATE {table} SET v = 'u{step}' WHERE k > {limit} AND p = 1")
            model |= {k: (f"u{step}", 1) for k, (_, p) in model.items() if k > limit and p == 1}
        elif kind == "delete":
            spark.sql(f"DELETE FROM {table} WHERE k BETWEEN {limit} AND {limit + 5} AND p <> 0")
            model = {k: row for k, row in model.items() if not (limit <= k <= limit + 5 and row[1])}
        else:
            spark.sql(f"OPTIMIZE {table}")
        assert ordered(spark.table(table).collect()) == ordered(
            (k, *row) for k, row in model.items()
        )
    assert len(rows_of(spark, table)) == len(model)


def test_nested_fields_inserts_and_definitions(spark, tmp_path):
    name = f"delta.`{tmp_path}`"
    spark.sql(
        f"CREATE TABLE {name} (id INT, s STRUCT<a: INT, b: STRING>) USING delta COMMENT 'c' "
        "TBLPROPERTIES ('owner' = 'me')"
    )
    spark.sql(f"INSERT INTO {name} (s, id) VALUES (struct(1, 'x'), 1)")
    spark.sql(f"ALTER TABLE {name} ADD COLUMNS (more DATE)")
    spark.sql("SELECT 2 AS id").writeTo(name).append()
    spark.sql(f"UPDATE {name} SET s.b = 'y' WHERE id = 1")
    spark.sql(f"UPDATE {name} SET s = named_struct('b', 'z', 'a', 5) WHERE s IS NULL")
    assert ordered(spark.table(name).collect()) == [(1, (1, "y"), None), (2, (5, "z"), None)]
    detail = spark.sql(f"DESCRIBE DETAIL {name}").first()
    assert (detail.description, detail.numFiles, detail.properties["owner"]) == ("c", 2, "me")
    operations = [row.operation for row in spark.sql(f"DESCRIBE HISTORY '{tmp_path}'").collect()]
    assert operations == ["UPDATE", "UPDATE", "WRITE", "ADD COLUMNS", "WRITE", "CREATE TABLE"]
    spark.sql(f"CREATE OR REPLACE TABLE {name} USING delta AS SELECT 'new' AS text")
    assert spark.table(name).collect() == [("new",)]
    spark.sql(f"TRUNCATE TABLE {name}")
    assert spark.table(name).count() == 0


def test_another_writer_beside_a_stream_and_merges_loses_nothing(spark, tmp_path):
    path, sent = tmp_path / "out", 40
    feed = Feed(spark, tmp_path / "in", "k STRING, v DOUBLE")
    spark.conf.set("spark.databricks.delta.autoCompact.minNumFiles", "8")
    query = to_delta(feed.frame, tmp_path)

    def append():
        n = 0
        while n < sent:
            # deltalake gives up on an append when any file has been removed meanwhile.
            with contextlib.suppress(CommitFailedError):
                write_deltalake(path, pa.table({"k": ["other"], "v": [float(n)]}), mode="append")
                n += 1

    other = ThreadPoolExecutor().submit(append)
    for n in range(sent):
        feed.add(("stream", 0, n))
        spark.sql(f"""MERGE INTO delta.`{path}` t USING (SELECT 'count' AS k, 1D AS v) s
                      ON t.k = s.k
                      WHEN MATCHED THEN UPDATE SET v = t.v + 1 WHEN NOT MATCHED THEN INSERT *""")
    other.result()
    query.processAllAvailable()
    assert delta_rows(path) == [
        ("count", sent),
        *((k, n) for k in ("other", "stream") for n in range(sent)),
    ]


def vacuum(spark, path, how=""):
    spark.conf.set("spark.databricks.delta.retentionDurationCheck.enabled", "false")
    for file in path.rglob("*.parquet"):
        os.utime(file, (1, 1))
    time.sleep(0.01)
    return spark.sql(f"VACUUM delta.`{path}` RETAIN 0 HOURS {how}").collect()


def test_vacuum_takes_only_what_nobody_needs(spark, tmp_path):
    path, feed = tmp_path / "out", Feed(spark, tmp_path / "in")
    query = to_delta(feed.frame, tmp_path)
    for n in range(3):
        feed.add(("k", n, n))
        query.processAllAvailable()
    query.stop()
    originals = set(path.glob("*.parquet"))
    spark.sql(f"OPTIMIZE delta.`{path}`")
    unpublished, abandoned = (
        path / f"part-0.q{query.id}.b{batch}.snappy.parquet" for batch in (3, 2)
    )
    for file in (unpublished, abandoned, path / "notes.txt"):
        file.touch()
    assert spark.sql(f"VACUUM delta.`{path}` DRY RUN").collect() == []

    # This stream has taken the first commit, and will want the others in an hour.
    behind = spark.readStream.format("delta").load(
        str(path), startingVersion=1, maxFilesPerTrigger=1
    )
    reader = behind.writeStream.format("noop").trigger(processingTime="1 hour").start()
    assert [row.path for row in vacuum(spark, path, "DRY RUN")] == [f"file:{abandoned}"]
    reader.stop()
    vacuum(spark, path)
    assert not any(file.exists() for file in (*originals, abandoned))
    assert unpublished.exists() and (path / "notes.txt").exists()
    assert len(delta_rows(path)) == 3
    assert next(iter(DeltaTable(path).history()))["operation"] == "OPTIMIZE"


@pytest.mark.parametrize("command", ["DELETE FROM", "OPTIMIZE", "DESCRIBE HISTORY"])
def test_a_table_command_on_a_stored_view_is_an_error(spark, command):
    spark.sql("CREATE OR REPLACE VIEW not_a_table AS SELECT 1 AS n")
    with pytest.raises(PySparkException, match="DELTA_ONLY_OPERATION"):
        spark.sql(f"{command} not_a_table")
    spark.sql("DROP VIEW not_a_table")
