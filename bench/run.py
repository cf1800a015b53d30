"""Times the same PySpark code on Tailrace and on real Spark, and checks that the outputs agree."""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import delta_parts
import inputs
import spark_peer
from engines import (
    HEAP,
    ROCKSDB,
    STORES,
    TAILRACE,
    Engine,
    figure,
    memory_mb,
    require_agreement,
    start_spark,
    start_tailrace,
)
from function_jobs import FAMILIES, PYTHON
from kafka_parts import kafka_ingest, kafka_latency
from pipeline_parts import pipeline_backlog, pipeline_idle, pipeline_latency

TABLES = {
    "json_ingest": ["json"],
    "tumbling": ["events"],
    "sliding": ["events"],
    "session": ["events"],
    "join": ["views", "clicks"],
    "dedup": ["repeats"],
}
SMALL_BATCHES = ["small_stateless", "small_stateful", "small_parquet"]
STATELESS = ["json_ingest", "small_stateless", "small_parquet"]


def compare(args: argparse.Namespace, scratch: Path) -> None:
    ours, spark = start_tailrace(scratch / "tailrace"), start_spark(scratch / "spark")
    print("| Job | Tailrace | Spark | Spark's state | Ratio |\n|---|---|---|---|---|")
    for job in args.jobs or [*TABLES, *SMALL_BATCHES]:
        data = inputs.generate(TABLES.get(job, []), args.rows)
        # Each engine's first runs warm it up.
        stores = ["heap"] if job in STATELESS else list(STORES)
        if job in TABLES:  # Or the store that is tried first would pay for compiling the job.
            spark.time(job, inputs.generate(TABLES[job], args.rows // 4), HEAP)
        best = min(stores, key=lambda store: spark.time(job, data, STORES[store]))
        theirs = [spark.time(job, data, STORES[best]) for _ in range(args.runs)]
        with spark.paused():
            mine = [ours.time(job, data, {}) for _ in range(1 + args.runs)][1:]
        rows = args.rows if job in TABLES else None
        if rows:
            require_agreement(job, ours, spark)
        ratio = statistics.median(theirs) / statistics.median(mine)
        cells = [job, figure(mine, rows), figure(theirs, rows), "" if job in STATELESS else best]
        print(f"| {' | '.join(cells)} | {ratio:.1f}x |", flush=True)
    ours.close()
    spark.close()


def scaling(args: argparse.Namespace, scratch: Path) -> None:
    """Tailrace alone, on the input and on ten times as much, both in four batches."""
    ours = start_tailrace(scratch / "tailrace")
    print("| Job | Seconds | With ten times the rows | Growth |\n|---|---|---|---|")
    for job in args.jobs or TABLES:
        small, large = (
            statistics.median(ours.time(job, data, {}) for _ in range(args.runs))
            for data in (inputs.generate(TABLES[job], rows) for rows in (args.rows, 10 * args.rows))
        )
        print(f"| {job} | {small:.2f} | {large:.2f} | {large / small:.1f}x |", flush=True)
    ours.close()


def large_state(_: argparse.Namespace, scratch: Path) -> None:
    """Deduplicates 22 million rows with 20 million different 40-byte keys."""
    rows = 22_000_000
    data = inputs.generate(["keys"], rows, files=44)
    ours = start_tailrace(scratch / "tailrace", "--memory=256m")
    mine = ours.time("large_state", data, {})
    peak = memory_mb(ours.process.pid, "VmHWM")
    ours.close()
    print(
        f"Tailrace, --memory 256m: {rows / mine / 1e6:.2f} M rows/s, peak {peak:.0f} MB", flush=True
    )
    spark = start_spark(scratch / "spark")
    spark.time("large_state", inputs.generate(["keys"], rows // 20), ROCKSDB)
    theirs = spark.time("large_state", data, ROCKSDB)
    spark.close()
    require_agreement("large_state", ours, spark)
    print(f"Spark on RocksDB: {rows / theirs / 1e6:.2f} M rows/s")
    print(f"{theirs / mine:.1f}x, and both keep the same {ours.digest()[0]} rows")


def functions(args: argparse.Namespace, scratch: Path) -> None:
    """Each family of functions over a million rows, from Parquet into the noop sink."""
    rows, ratios = 1_000_000, {}
    data = inputs.generate(["mixed"], rows)
    jars = {key: value for key, value in spark_peer.with_connectors().items() if "ClassPath" in key}
    ours, spark = start_tailrace(scratch / "tailrace"), start_spark(scratch / "spark", jars)

    def measure(engine: Engine, family: str) -> list[float]:
        times = [engine.time("family", data, {}, family=family) for _ in range(2 + args.runs)]
        engine.time("family", data, {}, family=family, check="")
        return times[2:]

    print("| Family | Tailrace | Spark | Ratio |\n|---|---|---|---|")
    for family in args.jobs or [*FAMILIES, *PYTHON]:
        theirs = measure(spark, family)
        with spark.paused():
            mine = measure(ours, family)
        require_agreement(family, ours, spark)
        ratio = ratios[family] = statistics.median(theirs) / statistics.median(mine)
        print(
            f"| {family} | {figure(mine, rows)} | {figure(theirs, rows)} | {ratio:.1f}x |",
            flush=True,
        )
    if not args.jobs:
        print(
            "\nThe built-in families' median is "
            f"{statistics.median(map(ratios.__getitem__, FAMILIES)):.1f}x"
        )
    ours.close()
    spark.close()


def startup(args: argparse.Namespace, scratch: Path) -> None:
    """From starting the process until it listens, and its memory when idle."""
    times = []
    for _ in range(max(args.runs, 10)):
        began = time.perf_counter()
        with subprocess.Popen(
            [TAILRACE, "serve", "--port=0"], cwd=scratch, stderr=subprocess.PIPE
        ) as server:
            assert server.stderr and b"Serving" in server.stderr.readline()
            times.append(time.perf_counter() - began)
            time.sleep(0.3)
            idle = memory_mb(server.pid, "VmRSS")
            server.terminate()
    print(f"Ready in {figure(times, None)}; {idle:.0f} MB resident when idle\n")


def main() -> None:
    own = (startup, compare, scaling, large_state, functions)
    others = (kafka_ingest, kafka_latency, delta_parts.lakehouse, delta_parts.ageing)
    pipelines = (pipeline_backlog, pipeline_latency, pipeline_idle)
    parts = {part.__name__: part for part in (*own, *others, *pipelines)}
    usual = [part.__name__ for part in (startup, compare, *pipelines)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=usual)
    parser.add_argument(
        "--jobs",
        nargs="+",
        choices=[*TABLES, *SMALL_BATCHES, *delta_parts.TABLES, *FAMILIES, *PYTHON],
    )
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    for part in args.parts:
        with tempfile.TemporaryDirectory(prefix="tailrace-bench-") as scratch:
            parts[part](args, Path(scratch))


if __name__ == "__main__":
    main()
