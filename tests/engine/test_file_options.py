import os
import random
from datetime import date
from decimal import Decimal

import duckdb
import pyarrow.orc
import pytest
from pyspark.errors import PySparkException
from pyspark.sql import functions as F

from harness.streams import Feed, at, delta_rows, eventually, ordered, to_delta


@pytest.mark.parametrize("compression", ["zstd", "snappy", "zlib", "none"])
def test_orc_holds_every_type(spark, tmp_path, compression):
    schema = (
        "b BOOLEAN, t BYTE, d DECIMAL(20, 2), s STRING, raw BINARY, day DATE, ts TIMESTAMP, a "
        "ARRAY<TIMESTAMP>, m MAP<STRING, DOUBLE>, r STRUCT<x: INT>"
    )
    rows = [
        (
            True,
            1,
            Decimal("1.50"),
            "é",
            b"\0",
            date(1999, 1, 2),
            at(1.5),
            [at(2), None],
            {"k": 1.0},
            (7,),
        ),
        (None,) * 10,
    ]
    frame = spark.createDataFrame(rows, schema)
    frame.write.orc(str(tmp_path / "out"), compression=compression)
    back = spark.read.orc(str(tmp_path / "out"))
    assert back.schema == frame.schema and back.collect() == rows
    assert back.select("r.x", "s").collect() == [(7, "é"), (None, None)] and back.count() == 2
    assert pyarrow.orc.read_table(next((tmp_path / "out").glob("*.orc")))["s"].to_pylist() == [
        "é",
        None,
    ]


def encodings(folder):
    columns = duckdb.sql(f"FROM parquet_metadata('{folder}/*.parquet')")
    return {name for (names,) in columns["encodings"].fetchall() for name in names.split(", ")}


def test_packed_integers_keep_every_value(spark, tmp_path):
    draw = random.Random(9)

    def number(bits):
        edge, width = 2 ** (bits - 1), 2 ** draw.randrange(bits)
        return draw.choice([None, -edge, edge - 1, *[draw.randrange(-width, width)] * 5])

    rows = [(n, number(64), number(32), [number(64), number(64)]) for n in range(3000)]
    frame = spark.createDataFrame(rows, "id LONG, big LONG, small INT, list ARRAY<LONG>")
    frame.write.parquet(str(tmp_path / "out"))
    assert "DELTA_BINARY_PACKED" in encodings(tmp_path / "out")
    assert spark.read.parquet(str(tmp_path / "out")).orderBy("id").collect() == rows
    assert duckdb.sql(f"FROM '{tmp_path}/out/*.parquet' ORDER BY id").fetchall() == rows


@pytest.mark.parametrize("file_format", ["parquet", "delta"])
def test_version_1_of_parquet_serves_old_readers(spark, tmp_path, file_format):
    def write(name, **options):
        spark.range(1000).write.save(str(tmp_path / name), file_format, **options)
        return encodings(tmp_path / name)

    assert write("option", **{"parquet.writer.version": "v1"}) == {"PLAIN", "RLE"}
    spark.conf.set("spark.hadoop.parquet.writer.version", "PARQUET_1_0")
    assert write("setting") == {"PLAIN", "RLE"}
    with pytest.raises(PySparkException, match="neither v1 nor v2"):
        write("wrong", **{"parquet.writer.version": "3"})


@pytest.mark.parametrize("file_format", ["orc", "parquet", "json", "csv"])
def test_a_sinks_folder_is_a_source(spark, tmp_path, file_format):
    feed, middle = Feed(spark, tmp_path / "in"), str(tmp_path / "middle")
    first = feed.frame.writeStream.start(
        middle, file_format, partitionBy="k", checkpointLocation=str(tmp_path / "first")
    )
    to_delta(spark.readStream.schema(feed.frame.schema).load(middle, file_format), tmp_path)
    for n in range(3):
        feed.add((f"k{n}", n, n))
        first.processAllAvailable()
    eventually(
        lambda: delta_rows(tmp_path / "out", "k", "ts") == [(f"k{n}", at(n)) for n in range(3)]
    )


def test_metadata_is_there_only_when_named(spark, tmp_path):
    (tmp_path / "a b.json").write_text('{"n": 1}\n')
    os.utime(tmp_path / "a b.json", (0, 1709287200))
    rows = spark.read.json(str(tmp_path)).withColumn("m", F.col("n") + 1)
    assert rows.columns == ["n", "m"]
    uri = f"file:{tmp_path}/a%20b.json"
    assert rows.select("_metadata", F.input_file_name()).first() == (
        (uri, "a%20b.json", 9, 0, 9, at(0)),
        uri.replace("file:", "file://"),
    )
    assert (
        spark.read.schema("n INT").json(str(tmp_path), modifiedAfter="2024-03-02T00:00:00").count()
        == 0
    )


@pytest.mark.parametrize("mode", ["delete", "archive"])
def test_clean_source(spark, tmp_path, mode):
    feed = Feed(spark, tmp_path / "in", cleanSource=mode, sourceArchiveDir=str(tmp_path / "done"))
    feed.add(("a", 1, 1))
    to_delta(feed.frame, tmp_path).processAllAvailable()
    assert len(delta_rows(tmp_path / "out")) == 1 and not list(feed.folder.iterdir())
    assert (tmp_path / "done" / str(feed.folder)[1:] / "00001.json").exists() == (mode == "archive")
    with pytest.raises(PySparkException, match="outside the source"):
        inside = spark.readStream.options(
            cleanSource="archive", sourceArchiveDir=str(feed.folder / "done")
        ).text(str(feed.folder))
        inside.writeStream.format("noop").start()


def test_corrupt_files_fail_unless_ignored(spark, tmp_path):
    spark.range(3).write.parquet(str(tmp_path / "in"))
    (tmp_path / "in" / "broken.parquet").write_text("not Parquet")
    reader = spark.read.schema("id LONG")
    with pytest.raises(PySparkException, match=r"broken\.parquet"):
        reader.parquet(str(tmp_path / "in")).collect()
    assert reader.option("ignoreCorruptFiles", True).parquet(str(tmp_path / "in")).count() == 3


def test_files_in_new_and_old_folders_are_each_read_once(spark, tmp_path):
    (tmp_path / "in" / "p=0").mkdir(parents=True)
    for n in range(3000):  # Enough that whole listings are rare.
        (tmp_path / "in" / "p=0" / f"old-{n}").touch()
    (tmp_path / "in" / "p=0" / "first").write_text("0")
    query = to_delta(spark.readStream.text(str(tmp_path / "in")), tmp_path)
    for n in range(1, 40):
        (tmp_path / "in" / f"p={n // 4}").mkdir(exist_ok=True)
        (tmp_path / "in" / f"p={n // 4}" / f"file-{n}").write_text(str(n))
    expected = ordered((str(n), n // 4) for n in range(40))
    eventually(lambda: delta_rows(tmp_path / "out", "value", "p") == expected)
    query.processAllAvailable()
    assert delta_rows(tmp_path / "out", "value", "p") == expected
