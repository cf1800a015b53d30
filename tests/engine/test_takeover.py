"""Taking over from checkpoints in Spark's format. tests/interop has real Spark write them."""

import json
import random
import subprocess
from datetime import datetime
from urllib.parse import quote

import pyarrow as pa
import pytest
from deltalake import CommitProperties, DeltaTable, Transaction, write_deltalake
from pyspark import errors
from pyspark.sql import functions as F

from harness.engine import TAILRACE
from harness.streams import Feed, delta_rows, to_delta
from harness.topics import numbers, read_topic

QUERY_ID = "c6b22ed3-6031-4e5e-8391-d4a03375cdc3"


def put(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(x if isinstance(x, str) else json.dumps(x) for x in lines))
    path.with_name(f".{path.name}.crc").write_bytes(b"crc\0")


def sparks_checkpoint(folder, batches, unfinished):
    """`batches` has each batch's number, and the offsets at which it ends."""
    put(folder / "checkpoint" / "metadata", {"id": QUERY_ID})
    for batch, offsets in batches.items():
        facts = {"batchWatermarkMs": 0, "batchTimestampMs": 1709287200000 + batch, "conf": {}}
        put(folder / "checkpoint" / "offsets" / str(batch), "v1", facts, *offsets)
        if not (unfinished and batch == max(batches)):
            put(folder / "checkpoint" / "commits" / str(batch), "v1", {"nextBatchWatermarkMs": 0})


def sparks_source_log(folder, entries, source=0):
    lines = []
    for number, files in enumerate(entries):
        own = [
            {"path": f"file://{quote(str(x))}", "timestamp": 1, "batchId": number} for x in files
        ]
        lines += own
        log = folder / "checkpoint" / "sources" / str(source)
        if number % 10 == 9:
            for earlier in log.glob("*"):
                earlier.unlink()
            put(log / f"{number}.compact", "v1", *lines)
        else:
            put(log / str(number), "v1", *own)


def sparks_delta_output(folder, values, batch):
    done = CommitProperties(app_transactions=[Transaction(QUERY_ID, batch)])
    rows = pa.table({"n": pa.array(values, pa.int32())})
    write_deltalake(folder / "out", rows, mode="append", commit_properties=done)


def sparks_file_output(folder, values, batch):
    file = folder / "out" / f"part-{batch}.json"
    put(file, *({"n": n} for n in values))
    entry = {"path": f"file://{file}", "size": file.stat().st_size, "modificationTime": 1}
    log = folder / "out" / "_spark_metadata"
    if batch % 10 == 9:
        lines = [x.read_text()[3:] for x in log.glob("[0-9]*")]
        put(log / f"{batch}.compact", "v1", *lines, entry)
    else:
        put(log / str(batch), "v1", entry)


def numbered_files(spark, folder, count):
    feed = Feed(spark, folder / "in é%", "n INT")
    for n in range(count):
        feed.add(json.dumps({"n": n}))
    return feed, sorted(feed.folder.glob("*.json"))


def finish(frame, folder, sink="delta", **options):
    query = frame.writeStream.trigger(availableNow=True).start(
        str(folder / "out"), sink, checkpointLocation=str(folder / "checkpoint"), **options
    )
    query.awaitTermination()
    assert query.id == QUERY_ID
    return sorted(
        row.n for row in frame.sparkSession.read.load(str(folder / "out"), sink).collect()
    )


def batches_of(frame, folder):
    """What foreachBatch is given: each batch's number, with its sorted rows."""
    seen = folder / "seen"

    def note(rows, batch):
        with seen.open("a") as out:
            print(json.dumps([batch, sorted(map(list, rows.collect()))], default=str), file=out)

    writer = frame.writeStream.foreachBatch(note).trigger(availableNow=True)
    writer.start(checkpointLocation=str(folder / "checkpoint")).awaitTermination()
    return dict(map(json.loads, seen.read_text().splitlines()))


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("sink", ["delta", "json"])
@pytest.mark.parametrize("last", [0, 9, 11])
@pytest.mark.parametrize("died", ["before the sink", "after the sink", "after the commit"])
def test_files_are_read_once_wherever_spark_died(spark, tmp_path, sink, last, died):
    feed, files = numbered_files(spark, tmp_path, 14)
    # Spark lists files in its log before it plans their batch.
    sparks_source_log(tmp_path, [[file] for file in files[: last + 2]])
    ends = {batch: [{"logOffset": batch}] for batch in range(last + 1)}
    sparks_checkpoint(tmp_path, ends, unfinished=died != "after the commit")
    for batch in range(last + (died != "before the sink")):
        (sparks_delta_output if sink == "delta" else sparks_file_output)(tmp_path, [batch], batch)
    assert finish(feed.frame, tmp_path, sink, asyncProgressTrackingEnabled=last == 9) == [
        *range(14)
    ]
    feed.add('{"n": 14}')
    assert finish(feed.frame, tmp_path, sink) == [*range(15)]


def test_the_unfinished_batch_keeps_its_number_rows_and_time(spark, tmp_path):
    feed, files = numbered_files(spark, tmp_path, 5)
    sparks_source_log(tmp_path, [files[:1], files[1:2], files[3:4]])
    # The gap is that of async progress tracking.
    sparks_checkpoint(tmp_path, {3: [{"logOffset": 0}], 7: [{"logOffset": 2}]}, unfinished=True)
    batches = batches_of(feed.frame.withColumn("now", F.current_timestamp()), tmp_path)
    then = str(datetime(2024, 3, 1, 10, 0, 0, 7000))
    assert batches.pop(7) == [[1, then], [3, then]]
    assert [n for n, _ in batches.pop(8)] == [2, 4]
    assert not batches


def test_kafka_goes_on_from_sparks_offsets(spark, broker, tmp_path):
    topic = broker.topic(2)
    broker.send(topic, range(10), partition=0)
    broker.send(topic, range(10, 20), partition=1)
    frame = numbers(read_topic(spark.readStream, broker, subscribe=topic))
    # The second partition appeared during the unfinished batch.
    ends = {4: [{topic: {"0": 3}}], 5: [{topic: {"0": 5, "1": 1}}]}
    sparks_checkpoint(tmp_path / "a", ends, unfinished=True)
    assert batches_of(frame, tmp_path / "a") == {
        5: [[3], [4], [10]],
        6: [[n] for n in [*range(5, 10), *range(11, 20)]],
    }

    sparks_checkpoint(tmp_path / "b", ends, unfinished=True)
    sparks_delta_output(tmp_path / "b", [0, 1, 2, 3, 4, 10], 5)
    assert finish(frame, tmp_path / "b") == [*range(20)]

    # Spark had only worked out what "latest" meant.
    sparks_checkpoint(tmp_path / "c", {}, unfinished=False)
    put(tmp_path / "c/checkpoint/sources/0/0", "\0v1", {topic: {"0": 9, "1": 8}})
    assert finish(frame, tmp_path / "c") == [9, 18, 19]

    sparks_checkpoint(tmp_path / "d", {0: [{"another": {"0": 1}}]}, unfinished=False)
    with pytest.raises(errors.PySparkException, match=r'offset \{"another"'):
        finish(frame, tmp_path / "d")


@pytest.fixture
def table(tmp_path):
    """Four commits of three files. Returns its offsets in order, each with the rows up to it."""
    path, ends, count = tmp_path / "table", [], 0
    for version in range(4):
        rows = pa.table({"n": pa.array(range(3 * version, 3 * version + 3), pa.int32())})
        write_deltalake(path, rows.append_column("p", rows["n"]), mode="append", partition_by=["p"])
    log = [
        map(json.loads, x.read_text().splitlines()) for x in sorted(path.glob("_delta_log/*.json"))
    ]
    adds = [[line["add"] for line in commit if "add" in line] for commit in log]
    snapshot = sorted(adds[0] + adds[1], key=lambda add: (add["modificationTime"], add["path"]))
    order = [int(add["partitionValues"]["p"]) for add in snapshot + adds[2] + adds[3]]
    for version, files in ((1, snapshot), (2, adds[2]), (3, adds[3])):
        for index in range(len(files)):
            whole, count = index == len(files) - 1, count + 1
            offset = {
                "sourceVersion": 1,
                "reservoirId": DeltaTable(path).metadata().id,
                "reservoirVersion": version + whole,
                "index": -1 if whole else index,
                "isStartingVersion": version == 1 and not whole,
            }
            ends.append((offset, order[:count]))
    return ends


def test_delta_goes_on_from_any_pair_of_sparks_offsets(spark, tmp_path, table):
    chance = random.Random(1)
    pairs = [
        (None, 2),
        (None, 5),
        (4, 5),
        (5, 11),
        *(sorted(chance.sample(range(12), 2)) for _ in range(6)),
    ]
    for attempt, (closed, unfinished) in enumerate(pairs):
        folder = tmp_path / str(attempt)
        ends = [table[i][0] for i in (closed, unfinished) if i is not None]
        sparks_checkpoint(folder, {batch: [end] for batch, end in enumerate(ends)}, unfinished=True)
        frame = spark.readStream.load(str(tmp_path / "table"), "delta")
        # Each row says which batch read it.
        query = to_delta(frame.select("n", F.year(F.now()).alias("year")), folder)
        query.processAllAvailable()
        query.stop()
        done = [] if closed is None else table[closed][1]
        rows = [(n, year == 2024) for n, year in delta_rows(folder / "out")]
        assert rows == [(n, n in table[unfinished][1]) for n in range(12) if n not in done]


def test_delta_offsets_that_cannot_be_followed_are_refused(spark, tmp_path, table):
    def attempt(change, **options):
        sparks_checkpoint(tmp_path, {0: [{**table[8][0], **change}]}, unfinished=True)
        return finish(spark.readStream.load(str(tmp_path / "table"), "delta", **options), tmp_path)

    for change, options, cause in [
        ({"reservoirId": "x"}, {}, "sources that it had in Spark"),
        ({"sourceVersion": 3, "index": -20}, {}, "schema tracking"),
        ({"eventTimeMillis": 5}, {}, "another feature"),
        ({"reservoirVersion": 9}, {}, "past the end"),
        ({}, {"startingVersion": "latest"}, "Set startingVersion to a number"),
    ]:
        with pytest.raises(errors.PySparkException, match=cause):
            attempt(change, **options)
    assert attempt({}, startingVersion=2) == [*range(6, 12)]


def test_sources_are_matched_by_position(spark, tmp_path):
    (a, a_files), (b, b_files) = (numbered_files(spark, tmp_path / x, 3) for x in "ab")
    sparks_source_log(tmp_path, [a_files[:2]], 0)
    sparks_source_log(tmp_path, [b_files[:1]], 1)
    sparks_checkpoint(tmp_path, {0: [{"logOffset": 0}] * 3}, unfinished=False)
    tens = b.frame.selectExpr("n + 10 AS n")
    with pytest.raises(errors.PySparkException, match="its files would be read again"):
        finish(tens.union(a.frame).union(a.frame), tmp_path)
    assert finish(a.frame.union(a.frame).union(tens), tmp_path) == [2, 2, 11, 12]


def test_reads_that_spark_tracked_apart_must_be_told_apart(spark, tmp_path):
    feed, files = numbered_files(spark, tmp_path, 3)
    sparks_source_log(tmp_path, [files[:2]], 0)
    sparks_source_log(tmp_path, [files[:1]], 1)
    sparks_checkpoint(tmp_path, {0: [{"logOffset": 0}] * 2}, unfinished=False)
    with pytest.raises(errors.PySparkException, match="an option of your own"):
        finish(feed.frame.union(feed.frame), tmp_path)
    second = spark.readStream.schema("n INT").option("copy", 2).json(str(feed.folder))
    assert finish(feed.frame.union(second), tmp_path) == [1, 2, 2]


def test_files_that_have_moved_can_be_known_by_name(spark, tmp_path):
    feed, files = numbered_files(spark, tmp_path, 3)
    sparks_source_log(tmp_path, [[f"/old/{file.name}"] for file in files[:2]])
    sparks_checkpoint(tmp_path, {0: [{"logOffset": 0}], 1: [{"logOffset": 1}]}, unfinished=True)
    frame = spark.readStream.schema("n INT").option("fileNameOnly", True).json(str(feed.folder))
    assert finish(frame, tmp_path) == [1, 2]


@pytest.mark.parametrize(
    ("change", "damage", "cause"),
    [
        (lambda frame: frame.distinct(), {}, "only a query without state"),
        (lambda frame: frame, {"state/0/0/1.delta": "x"}, "only a query without state"),
        (lambda frame: frame.union(frame), {}, "offsets for 1 sources, and the query has 2"),
        (lambda frame: frame, {"offsets/1": "v2\n{}\nname:1"}, "a later format"),
        (lambda frame: frame, {"offsets/1": ""}, "CHECKPOINT_DAMAGED"),
        (lambda frame: frame, {"offsets/1": 'v1\n{}\n{"seqNum":4}'}, "where the query has a file"),
        (lambda frame: frame, {"offsets/1": 'v1\n{}\n{"logOffset":1}'}, "1: this entry is missing"),
        (lambda frame: frame, {"metadata": "{}"}, "the query's id is missing"),
        (
            lambda frame: frame.sparkSession.readStream.format("rate").load(),
            {},
            "Only Kafka, Event Hubs, file and Delta sources",
        ),
    ],
)
def test_a_refusal_leaves_sparks_files_as_they_were(spark, tmp_path, change, damage, cause):
    feed, files = numbered_files(spark, tmp_path, 1)
    sparks_source_log(tmp_path, [files])
    sparks_checkpoint(tmp_path, {0: [{"logOffset": 0}]}, unfinished=False)
    checkpoint = tmp_path / "checkpoint"
    for name, text in damage.items():
        put(checkpoint / name, text)
    before = files_of(checkpoint)
    with pytest.raises(errors.PySparkException, match=cause):
        finish(change(feed.frame), tmp_path)
    after = files_of(checkpoint)
    assert {path: after[path] for path in after if after[path] or path in before} == before


@pytest.mark.parametrize("sink", ["delta", "json"])
def test_an_old_copy_of_sparks_checkpoint_is_refused(spark, tmp_path, sink):
    feed, files = numbered_files(spark, tmp_path, 3)
    sparks_source_log(tmp_path, [files[:1]])
    sparks_checkpoint(tmp_path, {0: [{"logOffset": 0}]}, unfinished=False)
    for batch in range(3):
        (sparks_delta_output if sink == "delta" else sparks_file_output)(tmp_path, [batch], batch)
    with pytest.raises(errors.PySparkException, match="CHECKPOINT_BEHIND_SINK"):
        finish(feed.frame, tmp_path, sink)


def test_spark_is_shut_out_and_a_take_over_can_be_cut_short(spark, tmp_path):
    feed, files = numbered_files(spark, tmp_path, 2)
    sparks_source_log(tmp_path, [files[:1]])
    sparks_checkpoint(tmp_path, {0: [{"logOffset": 0}]}, unfinished=False)
    checkpoint = tmp_path / "checkpoint"

    def show():
        command = [TAILRACE, "checkpoint", "show", checkpoint]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert "Take-over        possible" in show()
    assert 'read to        {"logOffset": 0}' in show()
    feed.frame.writeStream.format("noop").trigger(processingTime="1 hour").start(
        checkpointLocation=str(tmp_path / "other")
    ).stop()
    marker = (tmp_path / "other" / "metadata").read_text()
    (checkpoint / "offsets" / "1").write_text(marker)  # As after a crash before the first record.
    assert finish(feed.frame, tmp_path) == [1]
    assert (checkpoint / "metadata").read_text() == marker

    put(checkpoint / "metadata", {"id": QUERY_ID})  # As after a crash just after it.
    assert finish(feed.frame, tmp_path) == [1]
    assert (checkpoint / "metadata").read_text() == marker
    assert "took over from Spark at batch 1" in show()
