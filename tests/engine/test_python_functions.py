"""UDFs, functions of batches and of groups, foreach and foreachBatch."""

import datetime
import decimal
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from pyspark import cloudpickle
from pyspark.errors import PySparkException, PythonException
from pyspark.sql import Row, Window
from pyspark.sql import functions as F

from harness.engine import TAILRACE, Server
from harness.streams import Feed, delta_rows, eventually, ordered, to_delta

cloudpickle.register_pickle_by_value(sys.modules[__name__])

VALUES = {
    "BOOLEAN": True,
    "TINYINT": -3,
    "BIGINT": 2**62 + 1,
    "DOUBLE": 1.5,
    "DECIMAL(10, 2)": decimal.Decimal("1.25"),
    "STRING": "é",
    "BINARY": b"\0",
    "DATE": datetime.date(2024, 2, 29),
    "TIMESTAMP": datetime.datetime(2024, 3, 1, 10, 0, 0, 5),
    "TIMESTAMP_NTZ": datetime.datetime(1969, 1, 1),
    "ARRAY<STRING>": ["a", None],
    "MAP<STRING, DATE>": {"a": datetime.date(2024, 1, 1)},
    "STRUCT<a: STRING, b: ARRAY<STRING>>": Row(a="x", b=["y"]),
}


@pytest.mark.parametrize("kind", ["plain", "batched", "pandas", "arrow"])
def test_every_type_makes_the_round_trip(spark, kind):
    wrap = {
        "plain": F.udf,
        "batched": lambda *args: F.udf(*args, useArrow=True),
        "pandas": F.pandas_udf,
        "arrow": F.arrow_udf,
    }[kind]
    schema = ", ".join(f"c{n} {name}" for n, name in enumerate(VALUES))
    rows = spark.createDataFrame([tuple(VALUES.values())], schema)
    same = [wrap(lambda value: value, name)(f"c{n}") for n, name in enumerate(VALUES)]
    assert rows.select(same).first() == tuple(VALUES.values())
    nulls = spark.createDataFrame([(None,) * len(VALUES)], schema)
    assert nulls.select(same[:-1]).first() == (None,) * (len(VALUES) - 1)


def test_a_plain_result_of_the_wrong_type_is_null(spark):
    results = [F.udf(lambda n: n, name)("id") for name in ("STRING", "DOUBLE", "INT", "DATE")]
    assert spark.range(1).select(results).first() == ("0", None, 0, None)


def test_guards_keywords_and_calls_for_each_row(spark):
    spark.udf.register("Ratio", lambda a, b=1: a / b, "DOUBLE")
    guarded = spark.sql("SELECT if(id = 0, -1, ratio(6, id)) AS r FROM range(3)")
    assert guarded.collect() == [(-1,), (6,), (3,)]
    minus = F.udf(lambda a, b: a - b, "LONG")
    assert spark.range(1).select(minus(b=F.lit(1), a="id")).first() == (-1,)
    assert spark.range(50).select(F.udf(lambda: os.urandom(8).hex())()).distinct().count() == 50


@pytest.mark.parametrize("reads_ahead", [False, True])
def test_a_function_of_an_iterator(spark, reads_ahead):
    @F.pandas_udf("LONG")
    def add(pairs: Iterator[tuple[pd.Series, pd.Series]]) -> Iterator[pd.Series]:
        for a, b in list(pairs) if reads_ahead else pairs:
            yield a + b

    total = spark.range(100_000).select(F.sum(add("id", F.lit(1))))
    assert total.first()[0] == sum(range(1, 100_001))


def test_functions_of_batches_and_groups(spark):
    rows = spark.range(30_000).selectExpr("id % 700 AS k", "id AS v")
    sums = ordered(rows.groupBy("k").sum("v").collect())

    def totals(frames):
        yield (
            pd.concat([pd.DataFrame({"k": [], "v": []}), *frames]).groupby("k").sum().reset_index()
        )

    @F.pandas_udf("LONG")
    def total(values: pd.Series) -> int:
        return values.sum()

    def table_total(key, table):
        return pa.table({"k": [key[0].as_py()], "v": [sum(table["v"].to_pylist())]})

    schema, groups = "k LONG, v LONG", rows.groupBy("k")
    for frame in [
        rows.mapInPandas(totals, schema).groupBy("k").sum("v"),
        rows.mapInArrow(lambda batches: batches, schema).groupBy("k").sum("v"),
        groups.applyInPandas(lambda key, frame: pd.DataFrame([(*key, frame.v.sum())]), schema),
        groups.applyInArrow(table_total, schema),
        groups.agg(total("v")),
    ]:
        assert ordered(frame.collect()) == sums
    running = spark.range(4).select(total("id").over(Window.orderBy("id")))
    assert running.collect() == [(0,), (1,), (3,), (6,)]
    assert rows.mapInArrow(lambda batches: [next(batches)[:1]], schema).count() in (1, 2, 3, 4)
    sizes = (
        spark.range(2)
        .groupBy("id")
        .cogroup(spark.range(1, 3).groupBy("id"))
        .applyInPandas(
            lambda key, a, b: pd.DataFrame([(*key, len(a), len(b))]), "k LONG, a INT, b INT"
        )
    )
    assert ordered(sizes.collect()) == [(0, 1, 0), (1, 1, 1), (2, 0, 1)]


def test_an_exception_arrives_with_its_traceback(spark):
    def explode(value):
        raise KeyError(f"no {value}")

    with pytest.raises(PythonException, match=r"(?s)in explode.*KeyError: 'no 0'"):
        spark.range(1).select(F.udf(explode)("id")).collect()
    with pytest.raises(PythonException, match="gave 1 values for 3 rows"):
        spark.range(3).select(F.pandas_udf(lambda s: s[:1], "LONG")("id")).collect()


def test_another_python_version_is_named(spark):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "version_info", (3, 2))
        frame = spark.range(1).select(F.udf(str)("id"))
    with pytest.raises(PythonException, match=r"PYTHON_VERSION_MISMATCH.*Python 3\.2"):
        frame.collect()


def test_a_python_that_cannot_run_is_named(tmp_path):
    with Server(tmp_path, env={"PYSPARK_PYTHON": "/no/python"}) as server:
        spark = server.session()
        with pytest.raises(PySparkException, match="Cannot run /no/python"):
            spark.range(1).select(F.udf(str)("id")).collect()


def test_a_python_that_is_too_old_is_named(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 12, 0)")
    with Server(tmp_path, env={"PYTHONPATH": str(tmp_path)}) as server:
        spark = server.session()
        with pytest.raises(PySparkException, match=r"older than Python 3\.14.*PYSPARK_PYTHON"):
            spark.range(1).select(F.udf(str)("id")).collect()


def test_a_worker_that_dies_fails_only_its_query_and_loses_nothing(spark, tmp_path):
    feed, fuse = Feed(spark, tmp_path / "in"), tmp_path / "fuse"

    @F.udf
    def fragile(key):
        if fuse.exists():
            os.kill(os.getpid(), signal.SIGKILL)
        return key.upper()

    other = to_delta(feed.frame.select("k"), tmp_path / "other")
    query = to_delta(feed.frame.select(fragile("k").alias("k")), tmp_path)
    feed.add(("a", 0, 0))
    query.processAllAvailable()
    fuse.touch()
    feed.add(("b", 0, 0))
    with pytest.raises(PySparkException, match="worker ended with the signal 9"):
        query.awaitTermination()
    fuse.unlink()
    to_delta(feed.frame.select(fragile("k").alias("k")), tmp_path).processAllAvailable()
    assert delta_rows(tmp_path / "out") == [("A",), ("B",)]
    assert other.isActive


def test_stop_ends_a_function_that_hangs(spark, tmp_path):
    feed, note = Feed(spark, tmp_path / "in"), tmp_path / "pid"

    def hang(*_):
        note.write_text(str(os.getpid()))
        time.sleep(600)

    feed.add(("a", 0, 0))
    query = feed.frame.writeStream.foreachBatch(hang).start()
    eventually(lambda: note.exists() and note.read_text())
    query.stop()
    assert query.exception() is None and not Path("/proc", note.read_text()).exists()


def test_foreach_opens_processes_and_closes(spark, tmp_path):
    class Writer:
        def open(self, partition, batch):
            self.file = (tmp_path / f"rows-{batch}").open("a")
            return batch != 1

        def process(self, row):
            self.file.write(row.k)

        def close(self, error):
            self.file.write(f" {error}")
            self.file.close()

    feed = Feed(spark, tmp_path / "in")
    query = feed.frame.writeStream.foreach(Writer()).start()
    for key in "abc":
        feed.add((key, 0, 0), (key, 0, 0))
        query.processAllAvailable()
    assert [(tmp_path / f"rows-{n}").read_text() for n in range(3)] == [
        "aa None",
        " None",
        "cc None",
    ]


def test_foreach_batch_has_views_of_its_own_and_replays_a_failed_batch(spark, tmp_path):
    spark.range(7, 8).createOrReplaceTempView("lookup")
    feed, fuse = Feed(spark, tmp_path / "in"), tmp_path / "fuse"

    def start(name):
        def write(batch, number):
            if name == "x" and fuse.exists():
                raise OSError("the database is away")
            batch.withColumn("name", F.lit(name)).createOrReplaceTempView("updates")
            rows = spark.sql(f"SELECT name, k, id, {number} AS batch FROM updates, lookup")
            rows.write.save(str(tmp_path / name), "delta", "append")

        writer = feed.frame.writeStream.foreachBatch(write)
        return writer.start(checkpointLocation=str(tmp_path / f"checkpoint-{name}"))

    first, second = start("x"), start("y")
    feed.add(("a", 0, 0))
    for query in (first, second):
        query.processAllAvailable()
    fuse.touch()
    feed.add(("b", 0, 0))
    with pytest.raises(PySparkException, match=r"(?s)in write.*the database is away"):
        first.awaitTermination()
    fuse.unlink()
    for name, query in [("y", second), ("x", start("x"))]:
        query.processAllAvailable()
        assert delta_rows(tmp_path / name) == [(name, "a", 7, 0), (name, "b", 7, 1)]
    assert not spark.catalog.tableExists("updates")


def test_a_batch_larger_than_the_budget_can_be_read_twice(tmp_path):
    def check(batch, _):
        totals = [batch.selectExpr("sum(value)", "sum(length(text))").first() for _ in range(2)]
        (tmp_path / "totals").write_text(repr([tuple(row) for row in totals]))

    with Server(tmp_path, "--memory=16m") as server:
        rows = server.session().readStream.format("rate-micro-batch").load(rowsPerBatch=2_000_000)
        wide = rows.selectExpr("value", "repeat('x', 200) AS text")
        wide.writeStream.foreachBatch(check).trigger(once=True).start().awaitTermination()
        assert server.peak_megabytes() < 250
    assert (tmp_path / "totals").read_text() == repr([(sum(range(2_000_000)), 400_000_000)] * 2)


def test_modules_beside_the_job_and_sent_by_the_client_can_be_imported(spark, tmp_path):
    (tmp_path / "rules.py").write_text("def shout(n):\n    return f'{n}!'\n")
    (tmp_path / "job.py").write_text(
        "from pyspark.sql import SparkSession, functions as F\n"
        "import rules\n"
        "spark = SparkSession.builder.getOrCreate()\n"
        "rows = spark.readStream.format('rate-micro-batch').load(rowsPerBatch=1)\n"
        "def show(batch, n):\n"
        "    print(batch.select(F.udf(rules.shout)('value')).first()[0])\n"
        "rows.writeStream.foreachBatch(show).trigger(once=True).start().awaitTermination()\n"
    )
    assert subprocess.check_output([TAILRACE, "run", tmp_path / "job.py"], text=True) == "0!\n"
    spark.addArtifacts(str(tmp_path / "rules.py"), pyfile=True)
    assert spark.range(1).select(F.udf(lambda n: __import__("rules").shout(n))("id")).first() == (
        "0!",
    )


def test_the_functions_of_a_query_share_workers(tmp_path):
    with Server(tmp_path, "--threads=1") as server:
        spark = server.session()
        calls = [F.udf(lambda _, n=n: [n, os.getpid()], "ARRAY<INT>")("id") for n in range(9)]
        numbers, processes = zip(*spark.range(1).select(calls).first(), strict=True)
    assert numbers == tuple(range(9))
    assert len(set(processes)) == 1
