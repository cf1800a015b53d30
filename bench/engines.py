"""Tailrace and Spark, each as a process that runs jobs.py."""

import contextlib
import json
import os
import re
import signal
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import duckdb
from deltalake import DeltaTable

import spark_peer
from jobs import MARK, PIPE

HERE = Path(__file__).resolve().parent
TAILRACE = str(HERE.parent / "build" / "bin" / "tailrace")
STATE = "spark.sql.streaming.stateStore."
PROVIDERS = "org.apache.spark.sql.execution.streaming.state."
HEAP = {STATE + "providerClass": PROVIDERS + "HDFSBackedStateStoreProvider"}
ROCKSDB = {
    STATE + "providerClass": PROVIDERS + "RocksDBStateStoreProvider",
    STATE + "rocksdb.changelogCheckpointing.enabled": "true",
    STATE + "rocksdb.trackTotalNumberOfRows": "false",
}
STORES = {"heap": HEAP, "RocksDB": ROCKSDB}


class Engine:
    """A process that runs jobs.py, and stays warm between jobs."""

    def __init__(self, command: list[str], folder: Path) -> None:
        folder.mkdir()
        self.out, self.log = folder / "out", folder / "log"
        os.mkfifo(folder / PIPE)
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, cwd=folder, text=True, stdout=subprocess.PIPE, stderr=log
            )
        self.requests = (folder / PIPE).open("w")

    def time(self, job: str, data: Path, conf: dict[str, str], **options: str) -> float:
        assert self.process.stdout
        request = {
            "job": job,
            "data": str(data),
            "out": str(self.out),
            "conf": conf,
            "options": options,
        }
        print(json.dumps(request), file=self.requests, flush=True)
        for line in self.process.stdout:
            if line.startswith(MARK):
                return float(line.removeprefix(MARK))
        raise RuntimeError(f"{job} failed:\n{self.log.read_text()[-4000:]}")

    def digest(self) -> tuple[object, ...]:
        """The number of output rows, and a sum of their hashes."""
        folder = self.out / "rows"
        is_delta = (folder / "_delta_log").exists()
        rows = duckdb.read_parquet(
            DeltaTable(folder).file_uris() if is_delta else str(folder / "*.parquet"),
            hive_partitioning=is_delta,
        )
        values = [
            f'epoch_us("{name}")' if "TIMESTAMP" in kind else f'"{name}"'
            for name, kind in sorted(zip(rows.columns, map(str, rows.types), strict=True))
        ]
        return rows.aggregate(f"count(*), sum(hash({', '.join(values)}))").fetchall()[0]

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.process.pid)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """A JVM goes on compiling and collecting after its job, on the same two cores."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def close(self) -> None:
        self.requests.close()
        self.process.communicate()


def family(pid: int) -> list[int]:
    """A process, and all that it has started."""
    children = (path.read_text().split() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return [pid, *(each for group in children for child in group for each in family(int(child)))]


def engine_pid(pid: int) -> int:
    """`tailrace run` keeps its engine in a process below the one that is started."""
    own = Path(f"/proc/{pid}/exe").resolve()
    return [each for each in family(pid) if Path(f"/proc/{each}/exe").resolve() == own][-1]


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{engine_pid(pid)}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mb(pid: int, field: str) -> float:
    found = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{engine_pid(pid)}/status").read_text())
    assert found
    return int(found[1]) / 1024


def start_tailrace(folder: Path, *flags: str, preload: str = "") -> Engine:
    options = ["--threads=2", "--conf=spark.sql.session.timeZone=UTC", *flags]
    return Engine(
        ["env", f"LD_PRELOAD={preload}", TAILRACE, "run", str(HERE / "jobs.py"), *options], folder
    )


def start_spark(folder: Path, conf: dict[str, str] | None = None) -> Engine:
    return Engine(spark_peer.submit_command(conf or {}, str(HERE / "jobs.py")), folder)


def figure(times: list[float], rows: int | None) -> str:
    """The median, with the range of the runs."""
    values = sorted(rows / seconds / 1e6 if rows else seconds * 1000 for seconds in times)
    unit = "M rows/s" if rows else "ms"
    return f"{statistics.median(values):.3g} {unit} ({values[0]:.3g} to {values[-1]:.3g})"


def require_agreement(job: str, ours: Engine, spark: Engine) -> None:
    if ours.digest() != spark.digest():
        sys.exit(f"{job}: the outputs differ: Tailrace {ours.digest()}, Spark {spark.digest()}")
