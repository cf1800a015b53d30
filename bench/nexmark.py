"""Nexmark on Tailrace, Flink and Spark, from files and from Kafka."""

import argparse
import json
import statistics
from pathlib import Path

import duckdb

import engines
import flink_peer
import nexmark_data
import spark_peer
from engines import Engine, JobFailed, Runs, start_spark, start_tailrace
from flink_peer import start_flink, with_options
from nexmark_data import COLUMNS
from nexmark_queries import STATELESS, VALID_BIDS, FlinkSql, SparkSql, queries
from servers.kafka import Broker

Topics = dict[str, str]


class SparkDialect:
    """Sends a query to Tailrace or Spark. With `keep`, its rows are written to Parquet."""

    def __init__(self, engine: Engine, stores: dict[str, dict[str, str]], broker: str = "") -> None:
        self.engine, self.stores, self.broker = engine, stores, broker

    def options(self, query: str, data: Path, topics: Topics, keep: bool) -> dict[str, str]:
        return {
            "query": queries(SparkSql())[query],
            "tables": json.dumps(COLUMNS),
            "valid_bids": VALID_BIDS,
            "broker": self.broker,
            "topics": json.dumps(topics),
            "sink": "parquet" if keep else "noop",
        }

    def time(self, query: str, data: Path, topics: Topics, store: str, keep: bool = False) -> float:
        return self.engine.time(
            "nexmark", data, self.stores[store], **self.options(query, data, topics, keep)
        )


class FlinkDialect(SparkDialect):
    def source(self, table: str, data: Path, topics: Topics) -> str:
        if not topics:
            return flink_peer.parquet(data / table)
        return with_options(
            connector="kafka",
            topic=topics[table],
            properties_bootstrap_servers=self.broker,
            properties_max_poll_records=10_000,
            scan_startup_mode="earliest-offset",
            scan_bounded_mode="latest-offset",
            format="json",
        )

    def options(self, query: str, data: Path, topics: Topics, keep: bool) -> dict[str, str]:
        watermark = "WATERMARK FOR ts AS ts - INTERVAL '4' SECOND"
        setup = [
            f"CREATE TABLE {table} ({columns.replace('TIMESTAMP', 'TIMESTAMP(3)')}, {watermark}) "
            f"WITH ({self.source(table, data, topics)})"
            for table, columns in COLUMNS.items()
        ]
        setup.append(
            f"CREATE TABLE side (code BIGINT, label STRING) WITH "
            f"({flink_peer.parquet(data / 'side')})"
        )
        setup.append(f"CREATE TEMPORARY VIEW valid_bids AS {VALID_BIDS}")
        sink = flink_peer.parquet(self.engine.out / "rows") if keep else "'connector' = 'blackhole'"
        return {"setup": ";".join(setup), "query": queries(FlinkSql())[query], "sink": sink}


def digest(engine: Engine) -> tuple[object, ...]:
    """Without the rows that the closing events make."""
    files = [str(path) for path in (engine.out / "rows").glob("part-*")]
    rows = duckdb.read_parquet(files)
    for name, kind in zip(rows.columns, map(str, rows.types), strict=True):
        if "TIMESTAMP" in kind or kind == "BIGINT":
            rows = rows.filter(f'"{name}" >= 0' if kind == "BIGINT" else f'year("{name}") < 2025')
    return engines.digest_of(rows)


def race(
    args: argparse.Namespace, scratch: Path, names: list[str], broker: str, topics: Topics
) -> None:
    data, sample = nexmark_data.generate(args.rows), nexmark_data.generate(args.rows // 8)
    ours = SparkDialect(start_tailrace(scratch / "tailrace"), {"heap": {}}, broker)
    mine: dict[str, Runs] = {}
    expected = {}
    for query in names:
        ours.time(query, data, topics, "heap", keep=True)
        expected[query] = digest(ours.engine)
        mine[query] = ours.engine.repeat(args.runs, ours.time, query, data, topics, "heap")
    ours.engine.close()

    for name in args.peers:
        if name == "flink":
            peer: SparkDialect = FlinkDialect(
                start_flink(scratch / name), flink_peer.STORES, broker
            )
        else:
            engine = start_spark(scratch / name, spark_peer.with_kafka() if broker else {})
            peer = SparkDialect(engine, engines.STORES, broker)
        engines.print_heading("Query", name.title())
        ratios = []
        for query in names:
            try:
                peer.time(query, data, topics, "heap", keep=True)
            except JobFailed as failure:
                print(f"| {query} | cannot run: {failure.cause()} |", flush=True)
                continue
            if (found := digest(peer.engine)) != expected[query]:
                print(f"| {query} | the outputs differ: {expected[query]}, {found} |", flush=True)
                continue
            best = "heap"
            if query not in STATELESS:
                best = min(peer.stores, key=lambda store: peer.time(query, sample, {}, store))
            theirs = peer.engine.repeat(args.runs, peer.time, query, data, topics, best)
            ratios.append(
                engines.print_row(
                    query, args.rows, mine[query], theirs, "" if query in STATELESS else best
                )
            )
        print(
            f"\nThe geometric mean of {len(ratios)} queries is "
            f"{statistics.geometric_mean(ratios or [1]):.1f}x\n"
        )
        peer.engine.close()


def nexmark(args: argparse.Namespace, scratch: Path) -> None:
    race(args, scratch, args.jobs or list(queries(SparkSql())), "", {})


def as_text(column: str) -> str:
    name, kind = column.split()
    time = f"strftime(make_timestamp(epoch_us({name})), '%Y-%m-%d %H:%M:%S.%g') AS {name}"
    return time if kind == "TIMESTAMP" else name


def nexmark_kafka(args: argparse.Namespace, scratch: Path) -> None:
    """The same events as JSON, with a topic for each table and a partition for each file."""
    data = nexmark_data.generate(args.rows)
    with Broker(scratch) as broker:
        topics = {table: broker.topic(nexmark_data.FILES) for table in COLUMNS}
        producer = broker.producer(queue_buffering_max_messages=0, linger_ms=50)
        for table, topic in topics.items():
            for partition, file in enumerate(sorted((data / table).iterdir())):
                texts = (
                    f"SELECT {', '.join(map(as_text, COLUMNS[table].split(', ')))} FROM '{file}'"
                )
                for (line,) in duckdb.execute(
                    f"SELECT to_json(event) FROM ({texts}) event"
                ).fetchall():
                    producer.produce(topic, line, partition=partition)
                producer.flush()
        race(args, scratch, args.jobs or ["q0", "q5", "q7", "q8"], broker.plain, topics)
