import collections
import contextlib
import itertools
import json
import os
import resource

import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from harness.engine import Server
from harness.streams import delta_rows, eventually, to_delta


def files_per_partition(path):
    return collections.Counter(os.path.dirname(uri) for uri in DeltaTable(path).file_uris())


@pytest.mark.parametrize(
    ("shape", "options", "files"),
    [
        (lambda rows: rows, {}, 1),
        (lambda rows: rows.repartition(5), {}, 5),
        (lambda rows: rows.repartition(5), {"optimizeWrite": True}, 1),
        (lambda rows: rows.repartition(5, "k").where("id >= 0"), {}, 5),
        (lambda rows: rows.repartition("p"), {"optimizeWrite": False}, 1),
        (lambda rows: rows.repartition(9).coalesce(3), {}, 3),
        (lambda rows: rows.coalesce(1), {"optimizeWrite": False}, 1),
        (lambda rows: rows, {"maxRecordsPerFile": 40_000}, 3),
    ],
)
def test_the_shape_of_the_files(spark, tmp_path, shape, options, files):
    rows = spark.range(300_000).selectExpr("id", "id % 100 AS k", "id % 3 AS p")
    shape(rows).write.save(str(tmp_path), "delta", partitionBy="p", **options)
    assert list(files_per_partition(tmp_path).values()) == [files] * 3
    assert spark.read.load(str(tmp_path), "delta").selectExpr(
        "count(DISTINCT id)", "sum(id % 3 - p)"
    ).first() == (300_000, 0)


def test_compaction_bounds_the_files_and_the_rewriting_and_is_invisible(spark, tmp_path):
    ticks = (
        spark.readStream.format("rate-micro-batch")
        .load(rowsPerBatch=4)
        .selectExpr("value", "value % 2 AS p")
    )
    query = to_delta(ticks, tmp_path, partitionBy="p")
    follower = to_delta(spark.readStream.load(str(tmp_path / "out"), "delta"), tmp_path / "copy")
    eventually(lambda: query.lastProgress and query.lastProgress.batchId >= 500)
    query.stop()
    follower.processAllAvailable()
    eventually(lambda: max(files_per_partition(tmp_path / "out").values()) < 100)
    rows = delta_rows(tmp_path / "out")
    assert [value for value, _ in rows] == list(range(len(rows)))
    assert delta_rows(tmp_path / "copy" / "out") == rows
    actions = [
        json.loads(line)
        for log in (tmp_path / "out" / "_delta_log").glob("0*.json")
        for line in log.read_text().splitlines()
    ]
    rewritten = sum(
        json.loads(action["add"]["stats"])["numRecords"]
        for action in actions
        if not action.get("add", {"dataChange": True})["dataChange"]
    )
    assert 0 < rewritten < 4 * len(rows)


def test_no_reader_is_led_to_skip_a_nan(spark, tmp_path):
    rows = "SELECT * FROM VALUES (1D, 2F), (double('NaN'), NULL), (3D, -4F) AS t(odd, even)"
    spark.sql(rows).write.save(str(tmp_path), "delta")
    [file] = tmp_path.glob("*.parquet")
    assert pq.read_metadata(file).row_group(0).column(0).statistics is None
    commit = json.loads(next(tmp_path.glob("_delta_log/*.json")).read_text().splitlines()[-1])
    stats = json.loads(commit["add"]["stats"])
    assert (stats["minValues"], stats["maxValues"]) == ({"even": -4}, {"even": 2})
    assert stats["nullCount"] == {"odd": 0, "even": 1}


def test_old_log_files_are_cleaned_up_behind_a_checkpoint(spark, tmp_path):
    log, batches = tmp_path / "_delta_log", itertools.count()

    def append(batch):
        spark.range(1).write.save(
            str(tmp_path), "delta", "append", txnAppId="job", txnVersion=batch
        )

    def append_until(version):
        while not (log / f"{version:020}.json").exists():
            append(next(batches))
        eventually((log / f"{version:020}.checkpoint.parquet").exists)

    append_until(10)
    for file in log.iterdir():
        # The clean-up that follows that checkpoint may still be running.
        with contextlib.suppress(FileNotFoundError):
            os.utime(file, (1, 1))
    append_until(20)
    eventually(
        lambda: min(file.name for file in log.iterdir() if file.name[0] == "0").startswith(
            f"{10:020}"
        )
    )
    assert len(delta_rows(tmp_path)) == 21
    append(5)
    assert spark.read.load(str(tmp_path), "delta").count() == 21
    assert len(list(tmp_path.glob("*.parquet"))) == 21


def test_thousands_of_partitions_stay_within_memory_and_open_files(tmp_path):
    with Server(tmp_path, "--memory=32m") as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (200, 200))
        spark = server.session()
        spark.conf.set("spark.databricks.delta.autoCompact.enabled", "false")
        spark.range(1_500_000).selectExpr(
            "id", "repeat('x', 30) AS text", "id % 2000 AS p"
        ).write.save("table", "delta", partitionBy="p")
        assert server.peak_megabytes() < 300
        assert spark.read.load("table", "delta").selectExpr(
            "count(*)", "count(DISTINCT p)", "sum(id % 2000 - p)"
        ).first() == (1_500_000, 2000, 0)
