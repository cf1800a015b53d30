import json
import os
import random
import shutil
import struct
import uuid
import zlib
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from pyspark.errors import PySparkException
from pyspark.sql import functions as F

from harness.streams import at, delta_rows, ordered, to_delta

Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


def append(path, *numbers):
    write_deltalake(path, pa.table({"n": list(numbers)}), mode="append")


def commit(path, version, *actions):
    (path / "_delta_log").mkdir(parents=True, exist_ok=True)
    (path / "_delta_log" / f"{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def definition(features, fields, **configuration):
    schema = json.dumps({"type": "struct", "fields": fields})
    return (
        {
            "protocol": {
                "minReaderVersion": 3,
                "minWriterVersion": 7,
                "readerFeatures": features,
                "writerFeatures": features,
            }
        },
        {
            "metaData": {
                "id": "t",
                "format": {"provider": "parquet", "options": {}},
                "schemaString": schema,
                "partitionColumns": [],
                "configuration": configuration,
            }
        },
    )


def field(name, kind, **metadata):
    return {"name": name, "type": kind, "nullable": True, "metadata": metadata}


def added(path, name, table, **more):
    path.mkdir(exist_ok=True)
    pq.write_table(table, path / name, row_group_size=7000)
    return {
        "path": name,
        "size": (path / name).stat().st_size,
        "partitionValues": {},
        "modificationTime": 0,
        "dataChange": True,
        **more,
    }


def z85(data):
    words = struct.unpack(f">{(len(data) + 3) // 4}I", data + bytes(-len(data) % 4))
    return "".join(Z85[word // 85**power % 85] for word in words for power in range(4, -1, -1))


def bitmap(positions):
    """One array container of a portable 64-bit Roaring bitmap, after Delta's magic number."""
    return struct.pack(
        f"<IQIIIHHI{len(positions)}H",
        1681511377,
        1,
        0,
        12346,
        1,
        0,
        len(positions) - 1,
        16,
        *positions,
    )


def test_deletion_vectors_inline_and_in_files(spark, tmp_path):
    gone, name = sorted(random.Random(1).sample(range(60_000), 3000)), uuid.uuid4()
    file = added(tmp_path, "a.parquet", pa.table({"n": pa.array(range(60_000), pa.int32())}))
    inline = {
        "storageType": "i",
        "pathOrInlineDv": z85(bitmap([5])),
        "sizeInBytes": len(bitmap([5])),
        "cardinality": 1,
    }
    commit(
        tmp_path,
        0,
        *definition(["deletionVectors", "typeWidening"], [field("n", "long")]),
        {"add": {**file, "deletionVector": inline}},
    )
    data = bitmap(gone)
    (tmp_path / f"deletion_vector_{name}.bin").write_bytes(
        b"\1" + struct.pack(">I", len(data)) + data + struct.pack(">I", zlib.crc32(data))
    )
    stored = {
        "storageType": "u",
        "pathOrInlineDv": z85(name.bytes),
        "offset": 1,
        "sizeInBytes": len(data),
        "cardinality": len(gone),
    }
    commit(
        tmp_path,
        1,
        {"add": {**file, "deletionVector": stored}},
        {"remove": {**file, "deletionVector": inline}},
    )

    def numbers(**options):
        return sorted(spark.read.load(str(tmp_path), "delta", **options).toArrow()["n"].to_pylist())

    assert numbers(versionAsOf=0) == [n for n in range(60_000) if n != 5]
    assert numbers() == sorted(set(range(60_000)) - set(gone))
    spark.sql(f"DELETE FROM delta.`{tmp_path}` WHERE n % 2 = 0")
    assert numbers() == sorted(set(range(1, 60_000, 2)) - set(gone))
    (tmp_path / f"deletion_vector_{name}.bin").write_bytes(bytes(len(data) + 9))
    with pytest.raises(PySparkException, match="checksum"):
        numbers(versionAsOf=1)


@pytest.mark.parametrize("mode", ["name", "id"])
def test_column_mapping_is_read_and_written(spark, tmp_path, mode):
    def mapped(name, kind, number):
        return field(
            name,
            kind,
            **{
                "delta.columnMapping.id": number,
                "delta.columnMapping.physicalName": f"col-{number}",
            },
        )

    def stored(number, kind):
        return pa.field(
            f"col-{number}" if mode == "name" else f"old-{number}",
            kind,
            metadata={"PARQUET:field_id": str(number)},
        )

    fields = [
        mapped("a b", "long", 1),
        mapped("s", {"type": "struct", "fields": [mapped("x", "string", 3)]}, 2),
    ]
    schema = pa.schema([stored(2, pa.struct([stored(3, pa.string())])), stored(1, pa.int64())])
    file = added(tmp_path, "a.parquet", pa.table([[("one",)], [1]], schema=schema))
    commit(
        tmp_path,
        0,
        *definition(["columnMapping"], fields, **{"delta.columnMapping.mode": mode}),
        {"add": file},
    )
    spark.sql(f"INSERT INTO delta.`{tmp_path}` VALUES (2, struct('two'))")
    frame = spark.read.load(str(tmp_path), "delta")
    assert frame.select("a b", "s.x").collect() == [(1, "one"), (2, "two")]
    assert frame.where("`a b` > 1").count() == 1
    assert pq.read_schema(next(tmp_path.glob("part-*"))).field("col-1").metadata == {
        b"PARQUET:field_id": b"1"
    }


def test_an_unknown_feature_is_refused_by_name(spark, tmp_path):
    commit(tmp_path, 0, *definition(["catalogManaged"], [field("n", "long")]))
    with pytest.raises(PySparkException, match="feature `catalogManaged`"):
        spark.read.load(str(tmp_path), "delta").collect()


def test_statistics_skip_files_and_never_rows(spark, tmp_path):
    chance, rows = random.Random(5), []
    for part in range(12):
        rows.append(
            [
                (
                    chance.choice([None, 10 * part + chance.randrange(15)]),
                    "x" * 31 + chance.choice("abc") * 3,
                    at(part + 0.0005),
                    chance.choice([float("nan"), part * 1.0]),
                )
                for _ in range(4)
            ]
        )
        spark.createDataFrame(rows[-1], "n INT, s STRING, ts TIMESTAMP, d DOUBLE").write.save(
            str(tmp_path), "delta", "append"
        )
    table = spark.read.load(str(tmp_path), "delta")
    plain = spark.createDataFrame([row for part in rows for row in part], table.schema)
    values = {
        "n": ["-1", "37", "50L", "200", "NULL"],
        "s": ["'" + "x" * 31 + "bbb'", "'y'"],
        "ts": ["'2024-03-01 10:00:03.0005'"],
        "d": ["5.0D", "99.0D"],
    }

    def condition():
        column = chance.choice(list(values))
        one, two = chance.choices(values[column], k=2)
        operator = chance.choice(["=", "<", "<=", ">", ">=", "<>"])
        return chance.choice(
            [
                f"{column} {operator} {one}",
                f"{one} {operator} {column}",
                f"{column} IN ({one}, {two})",
                f"{column} IS {chance.choice(['', 'NOT'])} NULL",
            ]
        )

    for _ in range(150):
        where = f"{condition()} {chance.choice(['AND', 'OR', 'AND NOT'])} {condition()}"
        assert table.where(where).count() == plain.where(where).count(), where
    os.remove(
        table.where("ts < '2024-03-01 10:00:01'")
        .select("_metadata.file_path")
        .first()[0]
        .removeprefix("file:")
    )
    assert table.where("ts >= '2024-03-01 10:00:01'").count() == 44
    with pytest.raises(PySparkException, match="FILE_NOT_EXIST"):
        table.collect()


def dated(path):
    for version in range(3):
        append(path, version)
        time = datetime(2024, 3, 1 + version, tzinfo=UTC).timestamp()
        os.utime(path / "_delta_log" / f"{version:020}.json", (time, time))


def test_time_travel(spark, tmp_path):
    dated(tmp_path)
    assert (
        spark.sql(f"SELECT * FROM delta.`{tmp_path}` TIMESTAMP AS OF '2024-03-02 12:00'").count()
        == 2
    )
    for option, cause in [
        ({"timestampAsOf": "2020-01-01"}, "before the first"),
        ({"timestampAsOf": "2025-01-01"}, "after the last"),
        ({"versionAsOf": 9}, "no version 9"),
    ]:
        with pytest.raises(PySparkException, match=cause):
            spark.read.load(str(tmp_path), "delta", **option).collect()


def copy(spark, folder, **options):
    frame = spark.readStream.load(str(folder / "in"), "delta", **options)
    query = to_delta(frame, folder, trigger={"availableNow": True})
    query.awaitTermination()
    return [n for (n,) in delta_rows(folder / "out", "n")], [
        progress.numInputRows for progress in query.recentProgress
    ]


@pytest.mark.parametrize(
    ("options", "first"),
    [
        ({}, [0, 1, 2]),
        ({"startingVersion": 1}, [1, 2]),
        ({"startingVersion": "latest"}, []),
        ({"startingTimestamp": "2024-03-02 12:00"}, [2]),
    ],
)
def test_where_a_stream_starts_and_resumes(spark, tmp_path, options, first):
    dated(tmp_path / "in")
    assert copy(spark, tmp_path, **options)[0] == first
    for n in (3, 4, 5):
        append(tmp_path / "in", n)
    DeltaTable(tmp_path / "in").optimize.compact()
    assert copy(spark, tmp_path, **options, maxFilesPerTrigger=2) == ([*first, 3, 4, 5], [2, 1])


@pytest.mark.parametrize(
    ("change", "cause", "option", "rest"),
    [
        ("DELETE FROM {}", "IGNORE_DELETE", "ignoreDeletes", [9]),
        ("UPDATE {} SET n = 7 WHERE n = 1", "IGNORE_CHANGES", "skipChangeCommits", [9]),
        ("UPDATE {} SET n = 7 WHERE n = 1", "IGNORE_CHANGES", "ignoreChanges", [7, 9]),
    ],
)
def test_changes_fail_a_stream_unless_allowed(spark, tmp_path, change, cause, option, rest):
    append(tmp_path / "in", 1)
    copy(spark, tmp_path)
    append(tmp_path / "in", 2)
    spark.sql(change.format(f"delta.`{tmp_path}/in`"))
    append(tmp_path / "in", 9)
    with pytest.raises(PySparkException, match=cause):
        copy(spark, tmp_path)
    assert delta_rows(tmp_path / "out") == [(1,), (2,)]
    assert copy(spark, tmp_path, **{option: True})[0] == [1, 2, *rest]


def test_a_stream_notices_new_columns_and_another_table(spark, tmp_path):
    append(tmp_path / "in", 1)
    query = to_delta(spark.readStream.load(str(tmp_path / "in"), "delta"), tmp_path)
    spark.sql(f"ALTER TABLE delta.`{tmp_path}/in` ADD COLUMNS (more INT)")
    with pytest.raises(PySparkException, match="DELTA_SCHEMA_CHANGED"):
        query.processAllAvailable()
    shutil.rmtree(tmp_path / "in")
    append(tmp_path / "in", 1)
    with pytest.raises(PySparkException, match="DIFFERENT_DELTA_TABLE"):
        copy(spark, tmp_path)


@pytest.mark.parametrize("in_order", ["", "option", "conf", "no statistics"])
def test_a_table_out_of_time_order_gives_complete_windows(spark, tmp_path, in_order):
    chance, times = random.Random(6), []
    properties = {"delta.dataSkippingNumIndexedCols": "0"} if in_order == "no statistics" else {}
    for _ in range(20):
        start, width = chance.randrange(3000), chance.choice([10, 600])
        own = [start + chance.randrange(width) for _ in range(50)]
        column = pa.array([at(seconds).replace(tzinfo=UTC) for seconds in own] + [None])
        write_deltalake(
            tmp_path / "in", pa.table({"ts": column}), mode="append", configuration=properties
        )
        times += own
    spark.conf.set("spark.databricks.delta.withEventTimeOrder.enabled", in_order == "conf")
    options = {"withEventTimeOrder": True} if in_order in ("option", "no statistics") else {}
    rows = spark.readStream.load(str(tmp_path / "in"), "delta", maxFilesPerTrigger=2, **options)
    counts = (
        rows.withWatermark("ts", "0 seconds")
        .groupBy(F.window("ts", "1 minute"))
        .count()
        .select("window.start", "count")
    )
    progress = []
    for trigger in (
        {"processingTime": "1 hour"},
        {"availableNow": True},
    ):  # A restart after one batch.
        query = to_delta(counts, tmp_path, trigger=trigger)
        while query.isActive and ("availableNow" in trigger or not query.lastProgress):
            query.awaitTermination(0.01)
        query.stop()
        progress += query.recentProgress
    minutes = [seconds // 60 for seconds in times]
    assert delta_rows(tmp_path / "out") == ordered(
        (at(60 * minute), minutes.count(minute)) for minute in set(minutes) - {max(minutes)}
    )
    assert sum(each.numInputRows for each in progress) == 20 * 51 and len(progress) >= 10
    most_state = max(each.stateOperators[0].numRowsTotal for each in progress)
    assert (most_state < len(set(minutes)) / 2) == bool(in_order)
