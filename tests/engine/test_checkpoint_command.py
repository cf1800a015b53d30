"""tailrace checkpoint show and verify."""

import random
import subprocess

import pytest

from harness.engine import TAILRACE
from harness.streams import Feed, to_delta
from harness.topics import numbers, read_topic
from servers.kafka import PASSWORD, SECURITY


def checkpoint(command, folder):
    arguments = [TAILRACE, "checkpoint", command, folder / "checkpoint"]
    return subprocess.run(arguments, capture_output=True, text=True, timeout=60)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def stopped(spark, tmp_path):
    """A query with state both in its journal and in a file."""
    feed = Feed(spark, tmp_path / "in", maxFilesPerTrigger=1)
    feed.add(*((f"{n:0100}", 1, 0) for n in range(5000)))
    feed.add(("a", 70, 0))
    distinct = feed.frame.withWatermark("ts", "1 hour").dropDuplicates(["k"])
    query = to_delta(distinct, tmp_path, {"availableNow": True})
    query.awaitTermination()
    return query


def test_show_explains_where_a_query_stands(stopped, tmp_path):
    before = contents(tmp_path / "checkpoint")
    lines = [" ".join(line.split()) for line in checkpoint("show", tmp_path).stdout.splitlines()]
    assert {
        f"Query id {stopped.id}",
        f"Batches finished {stopped.lastProgress.batchId + 1}",
        "Watermark 2024-03-01T09:01:10.000Z",
        f"Source files file:{tmp_path}/in",
        'read to {"logOffset":1}',
        "seen 2 files",
        "State dedupe",
        "keys 5001",
    } <= set(lines)
    assert checkpoint("verify", tmp_path).stdout == "The checkpoint is whole.\n"
    assert contents(tmp_path / "checkpoint") == before


def test_verify_names_each_damaged_file(stopped, tmp_path):
    chance = random.Random(1)
    records = sorted((tmp_path / "checkpoint" / "journal").iterdir())
    segments = sorted((tmp_path / "checkpoint" / "state").iterdir())
    assert segments
    for path in records + segments:
        whole = path.read_bytes()
        at = chance.randrange(len(whole))
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            result = checkpoint("verify", tmp_path)
            assert (result.returncode, path.name in result.stderr) == (1, True)
        path.write_bytes(whole)
    records[0].unlink()
    segments[0].unlink()
    problems = checkpoint("verify", tmp_path).stderr
    assert "this record is missing" in problems
    assert "this state file is missing" in problems


@pytest.mark.parametrize("command", ["show", "verify"])
def test_a_folder_that_is_no_checkpoint_is_named(tmp_path, command):
    result = checkpoint(command, tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert f"There is no checkpoint at {tmp_path}/checkpoint" in result.stderr
    assert not (tmp_path / "checkpoint").exists()


def test_a_running_query_can_be_looked_at(spark, tmp_path):
    rows = spark.readStream.format("rate-micro-batch").option("rowsPerBatch", 100).load()
    writer = rows.selectExpr("value % 1000").distinct().writeStream.format("noop")
    query = writer.start(checkpointLocation=str(tmp_path / "checkpoint"))
    while not query.lastProgress or query.lastProgress.batchId < 500:
        for command in ("show", "verify"):
            assert checkpoint(command, tmp_path).stderr == ""
    query.stop()


def test_kafka_offsets_are_readable_and_no_secret_is_shown(spark, broker, tmp_path):
    topic = broker.topic(2)
    broker.send(topic, range(3), partition=1)
    login = f'{SECURITY}.plain.PlainLoginModule required username="app" password="{PASSWORD}";'
    options = {"kafka.sasl.jaas.config": login, "startingOffsets": "earliest"}
    records = read_topic(spark.readStream, broker, subscribe=topic, **options)
    to_delta(numbers(records), tmp_path, {"availableNow": True}).awaitTermination()
    shown = checkpoint("show", tmp_path).stdout
    assert f'{{"{topic}":{{"0":0,"1":3}}}}' in shown
    assert PASSWORD not in shown
