"""Kills the engine and the broker under load. Set KILLS for a longer run."""

import collections
import contextlib
import os
import random
import threading
import time

import pytest
from pyspark.errors import PySparkException

from harness.engine import Server
from harness.streams import delta_rows, eventually, to_delta
from harness.topics import numbers, read_topic, start_to_topic
from servers.kafka import Broker

KILLS = int(os.environ.get("KILLS", "12"))
ASYNC = {"asyncProgressTrackingEnabled": True, "asyncProgressTrackingCheckpointIntervalMs": 200}
EXACT = {"deliveryGuarantee": "exactly_once"}


@pytest.fixture(scope="module")
def own_broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("broker"), "-XX:TieredStopAtLevel=1") as running:
        yield running


class Load(threading.Thread):
    def __init__(self, broker, topic):
        super().__init__(daemon=True)
        self.producer = broker.producer(enable_idempotence=True, queue_buffering_max_messages=0)
        self.topic, self.sent, self.done = topic, 0, False

    def run(self):
        while not self.done:
            for _ in range(40):
                self.producer.produce(self.topic, str(self.sent), key=str(self.sent % 50))
                self.sent += 1
            time.sleep(0.01)
        self.producer.flush()


def test_nothing_is_lost_and_exact_modes_repeat_nothing(own_broker, tmp_path):
    broker, chance = own_broker, random.Random(4)
    source = broker.topic(3)
    sinks = {mode: broker.topic(2) for mode in ("exact", "default", "async")}

    def start_all(server):
        rows = read_topic(
            server.session().readStream, broker, subscribe=source, startingOffsets="earliest"
        ).select("key", "value")
        sometimes = chance.choice([{}, ASYNC])
        yield to_delta(numbers(rows), tmp_path, **sometimes)
        for mode, options in {
            "exact": {**EXACT, **sometimes},
            "default": {},
            "async": ASYNC,
        }.items():
            yield start_to_topic(rows, broker, sinks[mode], tmp_path / mode, **options)

    load = Load(broker, source)
    load.start()
    for kill in range(KILLS):
        server = Server(tmp_path)
        if kill % 6 == 3:  # The queries must wait this out.
            queries = list(start_all(server))
            time.sleep(chance.uniform(0, 0.5))
            broker.kill()
            broker.start()
            for query in queries:
                before = query.lastProgress.batchId if query.lastProgress else 0
                eventually(
                    lambda q=query, n=before: (
                        not q.isActive or (q.lastProgress and q.lastProgress.batchId > n + 1)
                    )
                )
        killer = threading.Timer(chance.uniform(0.05, 1.5), server.kill)
        killer.start()
        with contextlib.suppress(PySparkException):
            if kill % 6 != 3:
                list(start_all(server))
        killer.join()
        assert " error " not in server.log.read_text()
    load.done = True
    load.join()

    with Server(tmp_path) as server:
        for query in list(start_all(server)):
            query.processAllAvailable()
    expected = list(range(load.sent))
    assert [n for (n,) in delta_rows(tmp_path / "out")] == expected
    for mode in ("default", "async"):
        assert sorted({int(record.value()) for record in broker.records(sinks[mode])}) == expected
    by_key = collections.defaultdict(list)
    for record in broker.records(sinks["exact"]):
        by_key[int(record.key())].append(int(record.value()))
    assert by_key == {key: expected[key::50] for key in range(50)}


def test_a_query_can_be_stopped_during_an_outage(own_broker, tmp_path):
    broker = own_broker
    topic = broker.topic()
    with Server(tmp_path) as server:
        spark = server.session()
        ticks = (
            spark.readStream.format("rate")
            .load(rowsPerSecond=10)
            .selectExpr("string(value) AS value")
        )
        queries = [
            to_delta(numbers(read_topic(spark.readStream, broker, subscribe=topic)), tmp_path),
            start_to_topic(ticks, broker, broker.topic(), tmp_path / "default"),
            start_to_topic(ticks, broker, topic, tmp_path / "exact", **EXACT),
        ]
        broker.kill()
        eventually(lambda: server.log.read_text().count("Waiting for Kafka") >= 3)
        for query in queries:
            query.stop()
            assert query.exception() is None
        broker.start()
        resumed = start_to_topic(ticks, broker, topic, tmp_path / "exact", **EXACT)
        eventually(lambda: resumed.lastProgress)
        resumed.stop()
    values = [int(record.value()) for record in broker.records(topic)]
    assert values and values == list(range(len(values)))
