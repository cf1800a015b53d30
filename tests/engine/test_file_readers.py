"""Files as people save them give the clean file's rows, or an error that names the cause."""

import datetime as dt
import gzip
import json
import os
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark import errors

from harness.streams import delta_rows, ordered, to_delta, total

SCHEMA = "id INT, name STRING, day DATE"
ROWS = [(1, 'a "b", c', dt.date(2024, 3, 1)), (2, "é", dt.date(2024, 3, 15))]
CSV = 'id,name,day\n1,"a ""b"", c",2024-03-01\n2,é,2024-03-15\n'
JSON = "".join(json.dumps({"id": i, "name": name, "day": str(day)}) + "\n" for i, name, day in ROWS)


def read(spark, tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    reader = spark.read.schema(SCHEMA).options(header=True, **options)
    return reader.load(str(tmp_path / name), name.split(".")[1]).collect()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean.csv", CSV),
        ("windows.csv", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("titled.csv", "Sales for March\n\n" + CSV.replace("\n2", "\n\n2")),
        ("semicolons.csv", 'ID;Name;Day\n1;"a ""b"", c";2024-03-01\n2;é;2024-03-15'),
        ("reordered.csv", 'day,id,name\n2024-03-01,1,"a \\"b\\", c"\n2024-03-15,2,é\n'),
        ("packed.csv.gz", gzip.compress(CSV.encode())),
        ("clean.json", JSON),
        ("capitals.json", "\ufeff" + JSON.replace('"id"', '"ID"').replace("\n", "\r\n\r\n")),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_another_spelling_gives_the_same_rows(spark, tmp_path, name, content):
    assert read(spark, tmp_path, name, content) == ROWS


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("dates.csv", "id,name,day\n1,a,01/03/2024\n2,b,15/03/2024\n", "dateFormat"),
        ("latin.csv", CSV.encode("latin-1"), "UTF-8"),
        ("other.json", '{"a": 1}\n{"a": 2}\n', "no key is the name of a column"),
        ("indented.json", json.dumps([{"id": 1}, {"id": 2}], indent=2), "multiLine"),
        ("text.parquet", CSV, "[Pp]arquet"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_file_that_does_not_fit_is_named_with_the_cause(spark, tmp_path, name, content, cause):
    with pytest.raises(errors.PySparkException, match=f"{name}.*{cause}"):
        read(spark, tmp_path, name, content)


@pytest.mark.parametrize(
    ("name", "content"),
    [("one.csv", "id,name,day\n1,a,soon\n"), ("one.json", '{"id":1,"name":"a","day":"soon"}')],
)
def test_parse_modes(spark, tmp_path, name, content):
    assert read(spark, tmp_path, name, content) == [(1, "a", None)]
    assert read(spark, tmp_path, name, content, mode="DROPMALFORMED") == []
    with pytest.raises(errors.PySparkException, match="FAILFAST"):
        read(spark, tmp_path, name, content, mode="FAILFAST")


def test_a_very_long_json_record_is_parsed(spark, tmp_path):
    (row,) = read(spark, tmp_path, "long.json", json.dumps({"id": 1, "name": "x" * 30_000_000}))
    assert (row.id, len(row.name)) == (1, 30_000_000)


@pytest.mark.parametrize("file_format", ["csv", "json", "text", "parquet"])
def test_a_file_that_workers_share_gives_each_row_once(spark, tmp_path, file_format):
    chance = random.Random(file_format)
    texts = [f"{n}-{chance.randbytes(chance.randrange(40)).hex()}" for n in range(100_000)]
    path = tmp_path / "large"
    if file_format == "parquet":
        pq.write_table(pa.table({"value": texts}), path, row_group_size=70_000)
    else:
        lines = [json.dumps({"value": text}) if file_format == "json" else text for text in texts]
        path.write_text("\n".join(lines))
    rows = spark.read.schema("value STRING").load(str(path), file_format).toArrow()
    assert rows["value"].to_pylist() == texts


def test_schemas_and_partitions_are_inferred(spark, tmp_path):
    for year in (2023, 2024):
        (tmp_path / f"year={year}").mkdir()
        (tmp_path / f"year={year}" / "a.csv").write_text(CSV)
        (tmp_path / f"year={year}" / "a.json").write_text(JSON)
    csv = spark.read.csv(str(tmp_path), header=True, inferSchema=True, pathGlobFilter="*.csv")
    assert csv.schema.simpleString() == "struct<id:int,name:string,day:date,year:int>"
    assert csv.where("year = 2024").collect() == [(*row, 2024) for row in ROWS]
    inferred = spark.read.json(str(tmp_path / "year=202{3,5}" / "*.json"))
    assert inferred.schema.simpleString() == "struct<day:string,id:bigint,name:string>"
    assert inferred.count() == 2


def test_a_stream_takes_old_files_and_waits_for_those_being_written(spark, tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    (folder / "new.json").write_text('{"id": 1}\n{"id"\n')
    query = to_delta(spark.readStream.schema("id INT").json(str(folder)), tmp_path)
    query.processAllAvailable()
    (folder / ".old").write_text('{"id": 2}')
    os.utime(folder / ".old", (0, 0))
    (folder / ".old").rename(folder / "old.json")
    with (folder / "slow.json").open("w") as slow:
        print('{"id": 3}', file=slow, flush=True)
        query.processAllAvailable()
        print('{"id": 4}', file=slow)
    query.processAllAvailable()
    assert delta_rows(tmp_path / "out") == [(None,), (1,), (2,), (3,), (4,)]
    assert total(query, "numMalformedRows") == 1


@pytest.mark.parametrize("file_format", ["parquet", "delta"])
def test_a_sinks_log_stays_whole_through_compactions(spark, tmp_path, file_format):
    rows = spark.readStream.format("rate-micro-batch").option("rowsPerBatch", 2).load()
    out = str(tmp_path / "out")
    for batches in (200, 400):
        query = rows.writeStream.start(
            out, file_format, checkpointLocation=str(tmp_path / "checkpoint")
        )
        while not query.lastProgress or query.lastProgress.batchId < batches:
            query.awaitTermination(0.05)
        query.stop()
    expected = [(n,) for n in range(2 * query.lastProgress.batchId + 2)]
    assert ordered(spark.read.load(out, file_format).select("value").collect()) == expected
    if file_format == "delta":
        # Only the newest checkpoint and what follows it are left.
        log = tmp_path / "out" / "_delta_log"
        newest = json.loads((log / "_last_checkpoint").read_text())["version"]
        for version in range(newest):
            (log / f"{version:020}.json").unlink()
        assert delta_rows(out, "value") == expected
