"""Real Spark starts a job and is killed, and Tailrace finishes it from Spark's checkpoint."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import write_deltalake

import spark_peer
from harness.engine import TAILRACE
from harness.streams import delta_rows, eventually
from servers.kafka import Broker

JOB = str(Path(__file__).with_name("copy_job.py"))
CONF = {"spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1"}


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("broker"), "-XX:TieredStopAtLevel=1") as running:
        yield running


def processes_in_session(leader):
    """The leader first. Spark's Python workers are in a process group of their own."""
    found = []
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(ProcessLookupError):
            found += [int(path.name)] * (os.getsid(int(path.name)) == leader)
    return sorted(found, key=lambda pid: pid != leader)


class Job:
    """Each source has the same numbers, ten to a file."""

    def __init__(self, folder, broker, *routes):
        self.folder, self.broker, self.routes = folder, broker, routes
        self.topic, self.count = broker.topic(2), 0

    def add(self, files):
        for first in range(self.count, self.count + 10 * files, 10):
            numbers = range(first, first + 10)
            self.broker.send(self.topic, numbers, partition=first // 10 % 2)
            file = self.folder / "in put" / f"p=é {first % 20}" / f"{first}%+.json"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("".join(f'{{"n": {n}}}\n' for n in numbers))
            rows = pa.table({"n": pa.array(numbers, pa.int32())})
            write_deltalake(self.folder / "table", rows, mode="append")
        self.count += 10 * files

    def arguments(self, stuck_at):
        return [str(self.folder), self.broker.plain, self.topic, str(stuck_at), *self.routes]

    @contextlib.contextmanager
    def on_spark(self, stuck_at=-1):
        """Ends with a SIGKILL of the JVM and its Python processes."""
        conf = {**spark_peer.with_connectors(), **CONF}
        # A stuck batch keeps its tasks, so there are more of those than cores.
        command = spark_peer.submit_command(conf, "--master=local[8]", JOB)
        with (self.folder / "spark.log").open("w") as log:
            spark = subprocess.Popen(
                [*command, *self.arguments(stuck_at)],
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            yield spark
        finally:
            for pid in processes_in_session(spark.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            spark.wait()

    def finish_on_tailrace(self, reader):
        command = [TAILRACE, "run", "--ui-port=0", JOB, "--", *self.arguments(-1)]
        result = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        for route in self.routes:
            path = self.folder / route
            rows = delta_rows(path) if "-delta" in route else reader.read.json(str(path)).collect()
            assert sorted(n for (n,) in rows) == list(range(self.count)), route
        return result.stderr

    def newest(self, route, log):
        names = (self.folder / f"{route}.state" / log).glob("[0-9]*")
        return max((int(path.name) for path in names), default=-1)


@pytest.mark.parametrize(
    ("routes", "stuck_at"),
    [
        (["kafka-delta"], 105),
        (["files-json", "delta-delta", "all-delta"], 225),
        (["kafka-json", "files-delta", "delta-json"], 3),
    ],
)
def test_spark_is_killed_in_the_middle_of_a_batch(ours, broker, tmp_path, routes, stuck_at):
    job = Job(tmp_path, broker, *routes)
    job.add(26)
    with job.on_spark(stuck_at) as spark:
        marks = [tmp_path / f"{route}.stuck" for route in routes]
        eventually(lambda: spark.poll() is not None or all(map(Path.exists, marks)), 600)
        assert spark.poll() is None, (tmp_path / "spark.log").read_text()[-3000:]
    assert all(job.newest(route, "offsets") == job.newest(route, "commits") + 1 for route in routes)
    job.add(3)
    assert job.finish_on_tailrace(ours).count("Taking over") == len(routes)
    job.add(1)
    assert "Taking over" not in job.finish_on_tailrace(ours)


def test_spark_dies_between_its_sink_and_its_commit(ours, broker, tmp_path):
    job = Job(tmp_path, broker, "kafka-delta", "files-json", "delta-json")
    job.add(3)
    with job.on_spark() as spark:
        assert spark.wait() == 0, (tmp_path / "spark.log").read_text()[-3000:]
    for route in job.routes:
        (tmp_path / f"{route}.state" / "commits" / str(job.newest(route, "commits"))).unlink()
    job.add(3)
    job.finish_on_tailrace(ours)

    with job.on_spark() as spark:
        assert spark.wait() != 0, "Spark must not resume from a checkpoint that was taken over"
    job.finish_on_tailrace(ours)
