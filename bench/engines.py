"""Engines as processes that answer requests, and the figures of their runs."""

import contextlib
import dataclasses
import json
import os
import re
import signal
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb
from deltalake import DeltaTable

import spark_peer
from requests_pipe import MARK, PIPE

HERE = Path(__file__).resolve().parent
TAILRACE = os.environ.get("TAILRACE_BINARY", str(HERE.parent / "build" / "bin" / "tailrace"))
STATE = "spark.sql.streaming.stateStore."
PROVIDERS = "org.apache.spark.sql.execution.streaming.state."
HEAP = {STATE + "providerClass": PROVIDERS + "HDFSBackedStateStoreProvider"}
ROCKSDB = {
    STATE + "providerClass": PROVIDERS + "RocksDBStateStoreProvider",
    STATE + "rocksdb.changelogCheckpointing.enabled": "true",
    STATE + "rocksdb.trackTotalNumberOfRows": "false",
}
STORES = {"heap": HEAP, "RocksDB": ROCKSDB}


class JobFailed(RuntimeError):
    def cause(self) -> str:
        """The last line that names an error."""
        causes = re.findall(r"(?:Exception|Error): (.+)", str(self))
        return str(causes[-1][:200] if causes else self)


@dataclasses.dataclass
class Runs:
    seconds: list[float]
    cpu_seconds: list[float]
    peak_mb: list[float]


class Engine:
    """A process that stays warm between jobs."""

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
                answer = json.loads(line.removeprefix(MARK))
                if isinstance(answer, str):
                    raise JobFailed(answer)
                return float(answer)
        raise JobFailed(f"{job} failed:\n{self.log.read_text()[-4000:]}")

    def repeat[**P](
        self, times: int, run: Callable[P, float], *args: P.args, **kwargs: P.kwargs
    ) -> Runs:
        runs = Runs([], [], [])
        for _ in range(times):
            Path(f"/proc/{self.pid()}/clear_refs").write_text("5")  # Forgets the peak so far.
            before = self.cpu_seconds()
            runs.seconds.append(run(*args, **kwargs))
            runs.cpu_seconds.append(self.cpu_seconds() - before)
            runs.peak_mb.append(memory_mb(self.pid(), "VmHWM"))
        return runs

    def pid(self) -> int:
        """Of the engine itself, and not of the Python that drives it."""
        pid = self.process.pid
        while "python" in Path(f"/proc/{pid}/comm").read_text():
            pid = int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])
        return pid

    def digest(self) -> tuple[object, ...]:
        folder = self.out / "rows"
        is_delta = (folder / "_delta_log").exists()
        rows = duckdb.read_parquet(
            DeltaTable(folder).file_uris() if is_delta else str(folder / "*.parquet"),
            hive_partitioning=is_delta,
        )
        return digest_of(rows)

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.pid())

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


def digest_of(rows: duckdb.DuckDBPyRelation) -> tuple[object, ...]:
    """The number of rows, and a sum of their hashes."""
    values = [
        f'epoch_us("{name}")' if "TIMESTAMP" in kind else f'"{name}"'
        for name, kind in sorted(zip(rows.columns, map(str, rows.types), strict=True))
    ]
    return rows.aggregate(f"count(*), sum(hash({', '.join(values)}))").fetchall()[0]


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mb(pid: int, field: str) -> float:
    found = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert found
    return int(found[1]) / 1024


def start_tailrace(
    folder: Path,
    *flags: str,
    variables: dict[str, str] | None = None,
    cores: list[int] | None = None,
) -> Engine:
    """It has a thread for each of its cores, unless the flags say otherwise."""
    cores = cores or sorted(os.sched_getaffinity(0))[:2]
    pinned = ["taskset", "-c", ",".join(map(str, cores))]
    options = ["--ui-port=0", "--conf=spark.sql.session.timeZone=UTC", *flags]
    if not any(flag.startswith("--threads") for flag in flags):
        options.append(f"--threads={len(cores)}")
    settings = (f"{name}={value}" for name, value in (variables or {}).items())
    return Engine(
        [*pinned, "env", *settings, TAILRACE, "run", str(HERE / "jobs.py"), *options],
        folder,
    )


def start_spark(folder: Path, conf: dict[str, str] | None = None, newest: bool = True) -> Engine:
    return Engine(
        spark_peer.submit_command(conf or {}, str(HERE / "jobs.py"), newest=newest), folder
    )


def figure(times: list[float], rows: int | None) -> str:
    """The median, with the range of the runs."""
    values = sorted(rows / seconds / 1e6 if rows else seconds * 1000 for seconds in times)
    unit = "M rows/s" if rows else "ms"
    return f"{statistics.median(values):.3g} {unit} ({values[0]:.3g} to {values[-1]:.3g})"


def print_heading(first: str, peer: str) -> None:
    print(
        f"| {first} | Tailrace, M rows/s | {peer}, M rows/s | Ratio | M rows a CPU second | "
        f"Peak MB | {peer}'s state |"
    )
    print("|---" * 7 + "|")


def print_row(name: str, rows: int, mine: Runs, theirs: Runs, store: str) -> float:
    """Returns the ratio of the median speeds."""
    ratio = statistics.median(theirs.seconds) / statistics.median(mine.seconds)
    speeds = (figure(runs.seconds, rows).replace(" M rows/s", "") for runs in (mine, theirs))
    costs = (f"{rows / statistics.median(runs.cpu_seconds) / 1e6:.3g}" for runs in (mine, theirs))
    peaks = (f"{statistics.median(runs.peak_mb):.0f}" for runs in (mine, theirs))
    cells = [name, *speeds, f"{ratio:.1f}x", " : ".join(costs), " : ".join(peaks), store]
    print(f"| {' | '.join(cells)} |", flush=True)
    return ratio


def require_agreement(job: str, ours: Engine, spark: Engine) -> None:
    if ours.digest() != spark.digest():
        sys.exit(f"{job}: the outputs differ: Tailrace {ours.digest()}, Spark {spark.digest()}")
