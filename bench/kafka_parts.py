"""The parts of the benchmark that need a broker. It shares the two cores with the engines."""

import argparse
import multiprocessing
import os
import statistics
import subprocess
import time
from itertools import batched
from pathlib import Path

from confluent_kafka import Producer

import inputs
import spark_peer
from engines import HERE, Engine, figure, require_agreement, start_spark, start_tailrace
from flink_peer import start_flink, with_options
from servers.kafka import Broker

RATE = 20_000
TICKS = 500  # A second: the load sends RATE / TICKS rows at each.
STRETCHES, STRETCH_SECONDS = 5, 4
SYNC: dict[str, str] = {}
ASYNC = {"asyncProgressTrackingEnabled": "true"}


def kafka_ingest(args: argparse.Namespace, scratch: Path) -> None:
    """A backlog of JSON records on four partitions, into Delta in four batches."""
    with Broker(scratch) as broker:
        topic, producer = broker.topic(4), broker.producer(queue_buffering_max_messages=0)
        for number, path in enumerate(
            sorted((inputs.generate(["json"], args.rows) / "json").iterdir())
        ):
            for line in path.read_bytes().splitlines():
                producer.produce(topic, line, partition=number % 4)
            producer.flush()
        options = {
            "kafka.bootstrap.servers": broker.plain,
            "subscribe": topic,
            "startingOffsets": "earliest",
            "maxOffsetsPerTrigger": str(args.rows // 4),
            "kafka.max.poll.records": "10000",
        }

        def measure(engine: Engine) -> tuple[list[float], list[float]]:
            walls, cpus = [], []
            for _ in range(1 + args.runs):
                before = engine.cpu_seconds()
                walls.append(engine.time("kafka_ingest", scratch, {}, **options))
                cpus.append(engine.cpu_seconds() - before)
            engine.close()
            return walls[1:], cpus[1:]

        spark = start_spark(scratch / "spark", spark_peer.with_connectors(), newest=False)
        theirs = measure(spark)
        ours = start_tailrace(scratch / "tailrace")
        mine = measure(ours)
    require_agreement("kafka_ingest", ours, spark)
    print("| Kafka JSON to Delta | Tailrace | Spark | Ratio |\n|---|---|---|---|")
    for label, own, other in zip(
        ("By the clock", "By the engine's CPU time"), mine, theirs, strict=True
    ):
        ratio = statistics.median(other) / statistics.median(own)
        print(
            f"| {label} | {figure(own, args.rows)} | {figure(other, args.rows)} | {ratio:.1f}x |",
            flush=True,
        )


def send_load(address: str, topic: str, seconds: int) -> None:
    """Each value is the time at which it was due, so that a late producer hides no delay."""
    producer = Producer(
        {
            "bootstrap.servers": address,
            "linger.ms": 0.2,
            "socket.nagle.disable": True,
            "enable.metrics.push": False,
        }
    )
    producer.list_topics(topic)
    began = time.monotonic()
    for tick in range(seconds * TICKS):
        due = began + tick / TICKS
        time.sleep(max(0, due - time.monotonic()))
        value = f"{due:<100}"
        for _ in range(RATE // TICKS):
            producer.produce(topic, value, partition=tick % 2)
        producer.poll(0)
    producer.flush()


def latencies(broker: Broker, source: str, sink: str, warm_up: int) -> list[list[float]]:
    """Milliseconds from the producer of one topic to the consumer of another, for each stretch."""
    seconds = STRETCHES * STRETCH_SECONDS
    consumer = broker.consumer(sink, fetch_wait_max_ms=100)
    load = multiprocessing.get_context("spawn").Process(
        target=send_load, args=(broker.plain, source, warm_up + seconds)
    )
    load.start()
    delays: list[float] = []
    while len(delays) < (warm_up + seconds) * RATE:
        first = consumer.poll(60)
        assert first, "the relay has stalled"
        records = [first, *consumer.consume(1000, 0)]
        now = time.monotonic()
        delays += [1000 * (now - float(record.value() or "")) for record in records]
    load.join()
    consumer.close()
    stretches = batched(delays[warm_up * RATE :], STRETCH_SECONDS * RATE, strict=False)
    return [sorted(stretch) for stretch in stretches]


def build_bare_relay(folder: Path) -> Path:
    program, prefix = folder / "bare_relay", os.environ["TAILRACE_ENV"]
    library = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lrdkafka"]
    subprocess.run(["g++", "-O2", "-o", program, HERE / "bare_relay.cc", *library], check=True)
    return program


def flink_relay(address: str, source: str, sink: str) -> dict[str, str]:
    common = {"connector": "kafka", "properties_bootstrap_servers": address, "format": "raw"}
    reader = with_options(**common, topic=source, scan_startup_mode="earliest-offset")
    writer = with_options(**common, topic=sink, properties_linger_ms=0)
    return {
        "setup": f"CREATE TABLE records (body BYTES) WITH ({reader})",
        "query": "SELECT * FROM records",
        "sink": f"{writer}, 'sink.delivery-guarantee' = 'at-least-once'",
    }


def kafka_latency(_: argparse.Namespace, scratch: Path) -> None:
    """Kafka to Kafka at 20,000 rows a second, and the CPU that the same query takes when idle."""
    slow = scratch / "slow_writes.so"
    subprocess.run(["g++", "-shared", "-fPIC", "-o", slow, HERE / "slow_writes.cc"], check=True)
    print("| Relay | Median | 99th percentile |\n|---|---|---|")

    def report(label: str, stretches: list[list[float]]) -> None:
        cells = (
            figure([delays[len(delays) * percent // 100] / 1000 for delays in stretches], None)
            for percent in (50, 99)
        )
        print(f"| {label} | {' | '.join(cells)} |", flush=True)

    with Broker(scratch) as broker:

        def relay(label: str, engine: Engine, tracking: dict[str, str], warm_up: int = 2) -> None:
            source, sink = broker.topic(2), broker.topic(2)
            options = {
                "kafka.bootstrap.servers": broker.plain,
                "subscribe": source,
                "startingOffsets": "earliest",
                "topic": sink,
            }
            engine.time("kafka_relay", scratch, {}, **options, **tracking)
            report(label, latencies(broker, source, sink, warm_up))

        direct = broker.topic(2)
        report("None: one pass through the broker", latencies(broker, direct, direct, 30))
        topics = broker.topic(2), broker.topic(2)
        bare = subprocess.Popen([build_bare_relay(scratch), broker.plain, *topics, "2"])
        report("A bare loop on librdkafka", latencies(broker, *topics, 10))
        bare.terminate()
        flink, topics = start_flink(scratch / "flink"), (broker.topic(2), broker.topic(2))
        flink.time(
            "kafka_relay",
            scratch,
            {"table.exec.mini-batch.enabled": "false"},
            **flink_relay(broker.plain, *topics),
        )
        report("Flink", latencies(broker, *topics, 35))
        flink.close()
        spark = start_spark(scratch / "spark", spark_peer.with_kafka())
        relay(
            "Spark, Real-Time Mode",
            spark,
            {"realTime": "5 minutes", "kafka.linger.ms": "0"},
            warm_up=35,
        )
        spark.close()
        ours = start_tailrace(scratch / "tailrace")
        relay("Tailrace, async tracking", ours, ASYNC, warm_up=10)
        relay("Tailrace, exactly once", ours, {"deliveryGuarantee": "exactly_once"}, warm_up=10)
        relay("Tailrace", ours, SYNC)
        before = ours.cpu_seconds()
        time.sleep(10)
        idle = (ours.cpu_seconds() - before) / 10
        ours.close()
        ours = start_tailrace(scratch / "slow", variables={"LD_PRELOAD": str(slow)})
        relay("Tailrace, async tracking, writes 50 ms slower", ours, ASYNC)
        relay("Tailrace, writes 50 ms slower", ours, SYNC)
        ours.close()
    print(f"\nIdle, the query uses {idle:.1%} of a core.")
