"""The six core jobs and their variations beside Spark, with DuckDB as the limit."""

import argparse
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb

import inputs
from engines import (
    HEAP,
    ROCKSDB,
    STORES,
    Engine,
    figure,
    memory_mb,
    print_heading,
    print_row,
    require_agreement,
    start_spark,
    start_tailrace,
)

TABLES = {
    "json_ingest": ["json"],
    "tumbling": ["events"],
    "sliding": ["events"],
    "session": ["events"],
    "join": ["views", "clicks"],
    "dedup": ["repeats"],
}
VARIATIONS = {
    "string_keys": ["events"],
    "composite_keys": ["events"],
    "hundred_keys": ["events"],
    "hot_key": ["events"],
    "wide_json": ["wide_json"],
    "nested_json": ["nested_json"],
    "ten_million_keys": ["events"],
}
SMALL_BATCHES = ["small_stateless", "small_stateful", "small_parquet"]
STATELESS = ["json_ingest", "wide_json", "nested_json", "small_stateless", "small_parquet"]
# Each job as one batch query, with no checkpoint and no watermark.
AS_BATCH = {
    "json_ingest": """FROM read_json('{0}/json/*', columns = {{id: 'BIGINT', user: 'BIGINT',
        page: 'TEXT', kind: 'TEXT', ts: 'TIMESTAMP', price: 'DOUBLE'}})""",
    "tumbling": (
        "SELECT epoch_us(ts) // 60000000, user, sum(amount) FROM "
        "read_parquet('{0}/events/*') GROUP BY ALL"
    ),
    "sliding": """SELECT pane - back, page, sum(total), sum(n) FROM (
        SELECT epoch_us(ts) // 10000000 AS pane, page, sum(amount) AS total, count(*) AS n
        FROM read_parquet('{0}/events/*') GROUP BY ALL), range(6) AS steps(back) GROUP BY ALL""",
    "session": """SELECT user, min(ts), max(ts), count(*) FROM (
        SELECT *, count_if(gap > 10000000) OVER (PARTITION BY user ORDER BY ts) AS session FROM (
        SELECT user, ts, epoch_us(ts) - lag(epoch_us(ts)) OVER (PARTITION BY user ORDER BY ts)
          AS gap
        FROM read_parquet('{0}/events/*'))) GROUP BY user, session""",
    "join": """SELECT id, v.user, c.ts, c.amount FROM read_parquet('{0}/views/*') v
        JOIN read_parquet('{0}/clicks/*') c USING (id)
        WHERE epoch_us(c.ts) - epoch_us(v.ts) BETWEEN 0 AND 30000000""",
    "dedup": "SELECT DISTINCT ON (id) * FROM read_parquet('{0}/repeats/*')",
}


def input_of(job: str, rows: int) -> tuple[Path, int]:
    """With the number of rows that it has."""
    tables = {**TABLES, **VARIATIONS}[job]
    if job == "ten_million_keys":
        return inputs.generate(tables, rows * 5 // 2, files=2), rows * 5 // 2
    rows //= 8 if job == "wide_json" else 2 if job == "nested_json" else 1
    return inputs.generate(tables, rows), rows


def best_store(spark: Engine, job: str, data: Path) -> str:
    """These runs warm the job up too. The first only compiles it."""
    spark.time(job, data, HEAP)
    return (
        "heap"
        if job in STATELESS
        else min(STORES, key=lambda store: spark.time(job, data, STORES[store]))
    )


def race(args: argparse.Namespace, scratch: Path, jobs: list[str]) -> None:
    ours, spark = start_tailrace(scratch / "tailrace"), start_spark(scratch / "spark")
    print_heading("Job", "Spark")
    ratios = []
    for job in jobs:
        data, rows = input_of(job, args.rows)
        best = best_store(spark, job, input_of(job, args.rows // 4)[0])
        theirs = spark.repeat(args.runs, spark.time, job, data, STORES[best])
        with spark.paused():
            ours.time(job, data, {})
            mine = ours.repeat(args.runs, ours.time, job, data, {})
        require_agreement(job, ours, spark)
        ratios.append(print_row(job, rows, mine, theirs, "" if job in STATELESS else best))
    print(f"\nThe geometric mean is {statistics.geometric_mean(ratios):.1f}x\n")
    ours.close()
    spark.close()


def compare(args: argparse.Namespace, scratch: Path) -> None:
    race(args, scratch, args.jobs or list(TABLES))


def variations(args: argparse.Namespace, scratch: Path) -> None:
    race(args, scratch, args.jobs or list(VARIATIONS))


def small_batches(args: argparse.Namespace, scratch: Path) -> None:
    ours, spark = start_tailrace(scratch / "tailrace"), start_spark(scratch / "spark")
    print(
        "| A durable 100-row batch | Tailrace | Spark | Spark's state | Ratio "
        "|\n|---|---|---|---|---|"
    )
    for job in args.jobs or SMALL_BATCHES:
        best = best_store(spark, job, scratch)
        theirs = [spark.time(job, scratch, STORES[best]) for _ in range(args.runs)]
        with spark.paused():
            mine = [ours.time(job, scratch, {}) for _ in range(args.runs)]
        cells = [job, figure(mine, None), figure(theirs, None), "" if job in STATELESS else best]
        print(
            f"| {' | '.join(cells)} | {statistics.median(theirs) / statistics.median(mine):.0f}x |",
            flush=True,
        )
    ours.close()
    spark.close()


def threads(args: argparse.Namespace, scratch: Path) -> None:
    """Two threads on two cores against one on one, and DuckDB on both.

    The most that a second core can give is what two engines gain that share nothing.
    """
    first, second = sorted(os.sched_getaffinity(0))[:2]
    one = start_tailrace(scratch / "one", cores=[first])
    other, two = start_tailrace(scratch / "other", cores=[second]), start_tailrace(scratch / "two")
    print("| Job | One thread | Two | Gain | Two engines gain | DuckDB, as one batch query |")
    print("|---" * 6 + "|")
    duckdb.execute("SET threads = 2; SET preserve_insertion_order = false")

    def as_batch(job: str, data: Path) -> float:
        began = time.perf_counter()
        duckdb.execute(f"COPY ({AS_BATCH[job].format(data)}) TO '{scratch}/batch.parquet'")
        return time.perf_counter() - began

    def side_by_side(job: str, data: Path) -> float:
        with ThreadPoolExecutor() as pool:
            runs = [pool.submit(engine.time, job, data, {}) for engine in (one, other)]
        return max(run.result() for run in runs)

    for job in args.jobs or TABLES:
        data, rows = input_of(job, args.rows)
        rounds = [
            (
                one.time(job, data, {}),
                two.time(job, data, {}),
                side_by_side(job, data),
                as_batch(job, data),
            )
            for _ in range(1 + args.runs)
        ]
        alone, both, apart, batch = map(list, zip(*rounds[1:], strict=True))
        gain, most = (statistics.median(alone) / statistics.median(t) for t in (both, apart))
        cells = [job, figure(alone, rows), figure(both, rows), f"{gain:.2f}x", f"{2 * most:.2f}x"]
        print(
            f"| {' | '.join([*cells, figure(batch, rows)])} |".replace(" M rows/s", ""), flush=True
        )
    for engine in (one, other, two):
        engine.close()


def memory(args: argparse.Namespace, scratch: Path) -> None:
    """Spark has the smallest heap with which it keeps four fifths of the speed that 8 GB gives."""
    print("| Job | Tailrace | Spark | Spark's heap and state | Ratio |\n|---|---|---|---|---|")
    for job in args.jobs or TABLES:
        (data, _), (sample, _) = input_of(job, args.rows), input_of(job, args.rows // 4)
        ours = start_tailrace(scratch / job)
        ours.time(job, data, {})
        mine = memory_mb(ours.pid(), "VmHWM")
        ours.close()
        fastest = None
        for heap in ("8g", "512m", "1g", "2g", "4g", "8g"):
            spark = start_spark(scratch / f"{job}-{heap}-{fastest}", {"spark.driver.memory": heap})
            try:
                store = best_store(spark, job, sample)
                seconds = spark.time(job, data, STORES[store])
                theirs = memory_mb(spark.pid(), "VmHWM")
            except RuntimeError:
                continue
            finally:
                spark.close()
            if fastest and seconds <= fastest * 1.25:
                break
            fastest = fastest or seconds
        print(
            f"| {job} | {mine:.0f} MB | {theirs:.0f} MB | {heap}, {store} | {theirs / mine:.1f}x |",
            flush=True,
        )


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
