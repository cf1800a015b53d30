"""Runs stateful queries for a long time, and checks that nothing grows and no row goes astray.

A machine's speed drifts, so times are judged against those of a new engine that runs alongside.
"""

import argparse
import contextlib
import operator
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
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
    "Batch time, against a new engine's": (statistics.median, 1.25, 0),
    "CPU time a batch, against a new engine's": (statistics.median, 1.25, 0),
}


def file_sizes(folder: Path) -> list[int]:
    sizes = []
    for parent, _, names in folder.walk():
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                sizes.append((parent / name).stat().st_size)
    return sizes


class Job:
    def __init__(self, page: Page, folder: Path) -> None:
        self.page, self.folder = page, folder
        self.cpu_seconds, self.batches = 0.0, 0

    def measure(self) -> tuple[list[float], list[float]]:
        """Its sizes now, and the times of a batch since the last call."""
        status = self.page.status()
        process, queries = status["process"], status["queries"]
        if errors := [query["lastError"] for query in queries if query["lastError"]]:
            sys.exit(f"A query failed: {errors}")
        ran = sum(query["totals"]["batches"] for query in queries) - self.batches
        if ran == 0:
            return [], []
        files = file_sizes(self.folder / "checkpoints")
        sizes = [
            process["residentBytes"] / 1e6,
            process["openFiles"],
            sum(files) / 1e6,
            len(files),
            sum(query["stateRows"] or 0 for query in queries),
        ]
        times = [
            statistics.mean(query["batchDurationMs"] or 0 for query in queries),
            1000 * (process["cpuSeconds"] - self.cpu_seconds) / ran,
        ]
        self.cpu_seconds, self.batches = process["cpuSeconds"], self.batches + ran
        return sizes, times


@contextlib.contextmanager
def running(args: argparse.Namespace, folder: Path) -> Iterator[Job]:
    folder.mkdir()
    [port] = free_ports(1)
    job = [HERE / "soak_job.py", f"--ui-port={port}", "--log-level=warning", "--", args.rate]
    command = [os.path.abspath(args.binary), "run", *map(str, job)]
    with subprocess.Popen(command, cwd=folder) as engine:
        try:
            await_port(port, engine, Path(os.devnull))
            yield Job(Page(f"http://127.0.0.1:{port}"), folder)
        finally:
            engine.terminate()
    if engine.returncode != 0:
        sys.exit("The engine did not stop cleanly")


def watch(old: Job, new: Job, minutes: float) -> list[Sample]:
    samples: list[Sample] = []
    for _ in range(int(minutes * 60 / SAMPLE_SECONDS)):
        time.sleep(SAMPLE_SECONDS)
        (sizes, times), (_, new_times) = old.measure(), new.measure()
        if times and new_times:
            ratios = map(operator.truediv, times, new_times, strict=True)
            samples.append(dict(zip(MEASURES, [*sizes, *ratios], strict=True)))
    return samples


def is_flat(thirds: list[list[Sample]]) -> bool:
    """The first third is for state, caches and the page's history to fill."""
    print("| | First third | Middle | Last | |\n|---|---|---|---|---|")
    verdicts = []
    for name, (sum_up, factor, amount) in MEASURES.items():
        first, middle, last = (sum_up([sample[name] for sample in third]) for third in thirds)
        verdicts.append(last <= middle * factor + amount)
        verdict = "flat" if verdicts[-1] else "GROWS"
        print(f"| {name} | {first:,.2f} | {middle:,.2f} | {last:,.2f} | {verdict} |")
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
        thirds = []
        with running(args, Path(scratch) / "old") as old:
            for third in range(3):
                with running(args, Path(scratch) / f"new{third}") as new:
                    thirds.append(watch(old, new, args.minutes / 3))
        print(f"{old.batches:,} batches in {args.minutes:g} minutes\n")
        checks = {
            "something grows": is_flat(thirds),
            "the output is wrong": is_exact(old.folder, args.rate),
        }
    sys.exit("; ".join(problem for problem, passed in checks.items() if not passed) or 0)


if __name__ == "__main__":
    main()
