"""The parts of the benchmark about Delta Lake and files."""

import argparse
import statistics
from pathlib import Path

from deltalake import DeltaTable

import inputs
import spark_peer
from engines import figure, require_agreement, start_spark, start_tailrace

TABLES = {
    "partitioned_ingest": ["json"],
    "delta_to_delta": ["events"],
    "csv_ingest": ["csv"],
    "merge": ["events"],
}


def lakehouse(args: argparse.Namespace, scratch: Path) -> None:
    ours = start_tailrace(scratch / "tailrace")
    spark = start_spark(scratch / "spark", spark_peer.with_connectors(), newest=False)
    print("| Job | Tailrace | Spark | Ratio |\n|---|---|---|---|")
    for job in args.jobs or TABLES:
        data = inputs.generate(TABLES[job], args.rows)
        spark.time(job, inputs.generate(TABLES[job], args.rows // 4), {})
        theirs = [spark.time(job, data, {}) for _ in range(args.runs)]
        with spark.paused():
            mine = [ours.time(job, data, {}) for _ in range(1 + args.runs)][1:]
        require_agreement(job, ours, spark)
        ratio = statistics.median(theirs) / statistics.median(mine)
        cells = [job, figure(mine, args.rows), figure(theirs, args.rows), f"{ratio:.1f}x"]
        print(f"| {' | '.join(cells)} |", flush=True)
    ours.close()
    spark.close()


def ageing(_: argparse.Namespace, scratch: Path) -> None:
    """Tailrace alone: whether a table or a source slows down as it gathers commits or files."""
    ours = start_tailrace(scratch / "tailrace")
    growth = ours.time("many_commits", scratch, {})
    table = DeltaTable(ours.out / "rows")
    most = max(len(table.file_uris([("part", "=", p["part"])])) for p in table.partitions())
    print(f"Commit 10,000 costs {growth:.2f}x commit 100; at most {most} files in a partition")
    kept = (ours.out / "rows").rename(scratch / "table")
    ours.close()
    ours = start_tailrace(scratch / "fresh")
    print(f"A new process opens the table in {ours.time('open_table', kept, {}):.3f} s")
    for seen in (100, 100_000):
        seconds = ours.time("find_new_file", scratch, {}, seen=str(seen))
        print(f"With {seen:,} files seen, a new one is read in {seconds * 1000:.1f} ms", flush=True)
    ours.close()
