"""Kills and pauses parts of a cluster while events keep coming."""

import collections
import json
import random
import signal
import threading
import time
from pathlib import Path

import pytest
from pyspark.errors import StreamingQueryException

from harness.engine import Process, Server
from harness.streams import Feed, delta_rows, eventually, ordered, to_delta
from servers.ray_cluster import send, tree_of

JOB = Path(__file__).with_name("ad_job.py")
START = 1709287200


class Load(threading.Thread):
    """Forty views and some clicks at each tick, and what the job should make of them."""

    def __init__(self, broker):
        super().__init__(daemon=True)
        self.topics = broker.topic(4), broker.topic(5)
        self.producer = broker.producer(enable_idempotence=True)
        self.ending = threading.Event()
        self.totals = collections.defaultdict(lambda: [0, 0])
        self.start()

    def emit(self, side, **event):
        self.producer.produce(
            self.topics[side], json.dumps(event), partition=event["id"] % (4 + side)
        )

    def run(self):
        chance, tick = random.Random(10), 0
        while not self.ending.wait(0.03):
            for number in range(tick * 40, tick * 40 + 40):
                at, key, delay = START + tick // 4, chance.randrange(50), chance.randrange(9)
                self.emit(0, id=number, k=key, at=at)
                self.emit(1, id=number, at=at + delay)
                if delay <= 5:
                    total = self.totals[at // 10 * 10, key]
                    total[:] = total[0] + 1, total[1] + number
            self.producer.flush()
            tick += 1

    def finish(self):
        self.ending.set()
        self.join()
        for side in (0, 1):
            self.emit(side, id=side, at=START + 100_000)  # Closes every window.
        self.producer.flush()
        return ordered((*key, *total) for key, total in self.totals.items())


def await_batches(job, workers):
    """Until a run of the query that has not been seen before has done some."""

    def has_run():
        assert job.process.poll() is None, job.log.read_text()[-3000:]
        try:
            queries = job.page.status()["queries"]
        except ConnectionError, AssertionError:  # Between two attempts.
            return False
        for query in queries:
            if query["runId"] not in job.runs and query["totals"]["batches"] >= 5:
                job.runs.add(query["runId"])
                assert len(query["workers"]) == workers
                return True
        time.sleep(0.1)
        return False

    eventually(has_run)


def test_exact_output_through_kills_and_changes_of_size(ray, broker, minio, tmp_path, request):
    root, settings = minio
    conf = [f"--conf={key}={value}" for key, value in settings.items()]
    load, chance = Load(broker), random.Random(1)
    request.addfinalizer(load.ending.set)

    def start(workers):
        flags = ray.flags(workers, chance.randint(1, 2)) if workers else []
        flags += ["--max-retries=unlimited", "--retry-interval=100ms", *conf]
        arguments = "--", broker.plain, *load.topics, root
        job = Process(tmp_path, "run", JOB, *flags, *arguments, env=ray.variables, page=True)
        job.runs = set()
        request.addfinalizer(job.kill)
        await_batches(job, workers)
        return job

    def kill_a_worker(job):
        send([chance.choice(ray.workers())], signal.SIGKILL)

    def kill_a_node(job):
        node = chance.choice([node for node in ray.nodes if node.workers()])
        node.kill()
        ray.add_node(4)

    def kill_the_coordinator(job):
        names = {pid: Path(f"/proc/{pid}/comm").read_text() for pid in tree_of(job.process.pid)[1:]}
        [engine] = [pid for pid, name in names.items() if name == "tailrace\n"]
        send([engine], signal.SIGKILL)

    for workers, faults in [
        (1, [kill_a_worker]),
        (3, [kill_a_worker, kill_a_node, kill_the_coordinator]),
        (2, [kill_the_coordinator, kill_a_worker]),
    ]:
        eventually(lambda: not ray.workers())
        job = start(workers)
        for fault in faults:
            time.sleep(chance.uniform(0, 0.3))
            fault(job)
            await_batches(job, workers)
        assert "WORKER_LOST" in job.log.read_text()
        send(tree_of(job.process.pid), signal.SIGKILL)

    with start(0), Server(tmp_path, *conf) as reader:
        expected, table = load.finish(), reader.session().read.load(f"{root}/out", "delta")
        eventually(lambda: table.count() >= len(expected))
        assert ordered(table.collect()) == expected
    assert len(expected) > 500


def test_a_paused_node_comes_back_and_changes_nothing(ray, tmp_path):
    def start(spark):
        rows = spark.readStream.schema("k STRING").json(str(feed.folder))
        return to_delta(rows.dropDuplicates(), tmp_path)

    def add(first):
        feed.add(*((str(key), 0, 0) for key in range(first, first + 200)))

    feed = Feed(None, tmp_path / "in")
    eventually(lambda: not ray.workers())
    with Server(tmp_path, *ray.flags(2), env=ray.variables) as server:
        spark = server.session()
        query = start(spark)
        add(0)
        query.processAllAvailable()
        node = next(node for node in ray.nodes if node.workers())
        paused = node.pids()
        send(paused, signal.SIGSTOP)
        add(100)
        with pytest.raises(StreamingQueryException, match="WORKER_LOST"):
            query.awaitTermination(120)

        # Ray makes the worker again, elsewhere.
        query = start(spark)
        add(200)
        query.processAllAvailable()
        send(paused, signal.SIGCONT)
        eventually(lambda: not node.workers())
        add(300)
        query.processAllAvailable()
    node.kill()
    ray.add_node(4)
    assert delta_rows(tmp_path / "out") == ordered((str(key),) for key in range(500))


def test_a_paused_worker_finishes_a_batch_that_another_engine_has_run(ray, tmp_path):
    def start(server):
        rows = server.session().readStream.schema("k STRING").json(str(feed.folder))
        return to_delta(rows.dropDuplicates(), tmp_path)

    feed = Feed(None, tmp_path / "in")
    eventually(lambda: not ray.workers())
    with Server(tmp_path, *ray.flags(1), env=ray.variables) as old, Server(tmp_path) as new:
        query = start(old)
        feed.add(("a", 0, 0))
        query.processAllAvailable()
        send(ray.workers(), signal.SIGSTOP)
        feed.add(*((str(key), 0, 0) for key in range(20_000)))
        eventually(lambda: query.status["isTriggerActive"])
        query.stop()

        query = start(new)
        query.processAllAvailable()
        send(ray.workers(), signal.SIGCONT)
        time.sleep(1)
        query.stop()
        feed.add(("a", 0, 0), ("7", 0, 0), ("b", 0, 0))
        start(old).processAllAvailable()
    keys = ["a", "b", *map(str, range(20_000))]
    assert delta_rows(tmp_path / "out") == ordered((key,) for key in keys)
