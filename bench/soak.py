"""Runs stateful queries for a long time, and checks that nothing grows and no row goes astray."""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
from deltalake import DeltaTable

from engines import HERE, TAILRACE
from harness.page import Page
from servers.ports import await_port, free_ports

SAMPLE_SECONDS = 5
Sample = dict[str, float]

# How a third of the run is summed up, and by what factor and amount the last may exceed the middle.
MEASURES: dict[str, tuple[Callable[[list[float]], float], float, float]] = {
    "Resident memory, MB": (statistics.median, 1.05, 2),
    "Open files": (statistics.median, 1, 2),
    "Checkpoint size, MB": (max, 1.15, 0),
    "Checkpoint files": (max, 1.15, 0),
    "Rows in state": (statistics.median, 1.05, 0),
    "Batch time, ms": (statistics.median, 1.25, 0),
    "CPU time a batch, ms": (statistics.median, 1.25, 0),
}


def file_sizes(folder: Path) -> list[int]:
    sizes = []
    for parent, _, names in folder.walk():
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                sizes.append((parent / name).stat().st_size)
    return sizes


def watch(page: Page, folder: Path, minutes: float) -> list[Sample]:
    samples: list[Sample] = []
    cpu, batches = 0.0, 0
    for _ in range(int(minutes * 60 / SAMPLE_SECONDS)):
        time.sleep(SAMPLE_SECONDS)
        status = page.status()
        process, queries = status["process"], status["queries"]
        if errors := [query["lastError"] for query in queries if query["lastError"]]:
            sys.exit(f"A query failed: {errors}")
        ran = sum(query["totals"]["batches"] for query in queries) - batches
        if ran == 0:
            continue
        sizes = file_sizes(folder / "checkpoints")
        figures = [
            process["residentBytes"] / 1e6,
            process["openFiles"],
            sum(sizes) / 1e6,
            len(sizes),
            sum(query["stateRows"] or 0 for query in queries),
            statistics.mean(query["batchDurationMs"] or 0 for query in queries),
            1000 * (process["cpuSeconds"] - cpu) / ran,
        ]
        samples.append(dict(zip(MEASURES, figures, strict=True)))
        cpu, batches = process["cpuSeconds"], batches + ran
    print(f"{batches:,} batches in {minutes:g} minutes\n")
    return samples


def is_flat(samples: list[Sample]) -> bool:
    """The first third is for state, caches and the page's history to fill."""
    size = len(samples) // 3
    thirds = samples[:size], samples[size:-size], samples[-size:]
    print("| | First third | Middle | Last | |\n|---|---|---|---|---|")
    verdicts = []
    for name, (sum_up, factor, amount) in MEASURES.items():
        first, middle, last = (sum_up([sample[name] for sample in third]) for third in thirds)
        verdicts.append(last <= middle * factor + amount)
        verdict = "flat" if verdicts[-1] else "GROWS"
        print(f"| {name} | {first:,.1f} | {middle:,.1f} | {last:,.1f} | {verdict} |")
    return all(verdicts)


def is_exact(folder: Path, rate: int) -> bool:
    """Every ten seconds has its one row for each key, and half of the input is repeats."""
    rows = duckdb.read_parquet(DeltaTable(folder / "windows").file_uris())
    windows = rows.aggregate("start, count(*) - count(DISTINCT key), sum(n)").order("start")
    found = windows.fetchall()
    print(f"\n{len(found):,} windows written")
    return bool(found) and found == [(10 * n, 0, 5 * rate) for n in range(len(found))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=int, default=2000, help="rows a second, from each source")
    parser.add_argument("--binary", default=TAILRACE)
    args = parser.parse_args()
    if args.rate <= 0 or args.rate % 20 or args.minutes < 1:
        parser.error("the rate must be a multiple of 20, and the run at least a minute")

    with tempfile.TemporaryDirectory() as scratch:
        folder, [port] = Path(scratch), free_ports(1)
        job = [HERE / "soak_job.py", f"--ui-port={port}", "--log-level=warning", "--", args.rate]
        command = [os.path.abspath(args.binary), "run", *map(str, job)]
        with subprocess.Popen(command, cwd=folder) as engine:
            try:
                await_port(port, engine, Path(os.devnull))
                samples = watch(Page(f"http://127.0.0.1:{port}"), folder, args.minutes)
            finally:
                engine.terminate()
        checks = {
            "something grows": is_flat(samples),
            "the output is wrong": is_exact(folder, args.rate),
            "the engine did not stop cleanly": engine.returncode == 0,
        }
    sys.exit("; ".join(problem for problem, passed in checks.items() if not passed) or 0)


if __name__ == "__main__":
    main()
