"""Tailrace on Ray. Each worker has a node of its own, and all share the two cores."""

import argparse
import functools
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import spark_peer
from core_parts import STATELESS, TABLES, best_store, input_of
from engines import STORES, Engine, cpu_seconds, figure, start_spark, start_tailrace
from servers import ray_cluster

Part = Callable[[argparse.Namespace, Path], None]
SMALL_BATCH_SECONDS = 3  # How long jobs.py lets such a query run.
SHUFFLED_ROWS, SHUFFLED_WIDTHS = 400_000, (100, 2100)


def off_the_network(part: Part) -> Part:
    """On a thread of its own, since later parts may need the network to install their peers."""

    @functools.wraps(part)
    def run(args: argparse.Namespace, scratch: Path) -> None:
        ray_cluster.python()
        spark_peer.program("spark-class", newest=True)
        with ThreadPoolExecutor(1, initializer=ray_cluster.leave_the_network) as thread:
            thread.submit(part, args, scratch).result()

    return run


def start_on(ray: ray_cluster.Cluster, workers: int, folder: Path) -> Engine:
    return start_tailrace(folder, *ray.flags(workers), variables=ray.variables)


@off_the_network
def cluster(args: argparse.Namespace, scratch: Path) -> None:
    """Two one-thread workers, beside one two-thread engine and Spark's standalone cluster."""
    jobs, theirs = args.jobs or list(TABLES), {}
    with spark_peer.standalone_cluster(scratch / "standalone") as conf:
        spark = start_spark(scratch / "spark", conf)
        for job in jobs:
            store = best_store(spark, job, input_of(job, args.rows // 4)[0])
            data, _ = input_of(job, args.rows)
            times = [spark.time(job, data, STORES[store]) for _ in range(args.runs)]
            theirs[job] = times, "" if job in STATELESS else store, spark.digest()
        spark.close()

    print("| Job | Two workers | One engine | Share | Spark | Ratio | Spark's state |")
    print("|---" * 7 + "|")
    with ray_cluster.Cluster(1, 1) as ray:
        spread, alone = start_on(ray, 2, scratch / "spread"), start_tailrace(scratch / "alone")
        for job in jobs:
            (data, rows), (times, store, digest) = input_of(job, args.rows), theirs[job]
            rounds = [
                (spread.time(job, data, {}), alone.time(job, data, {}))
                for _ in range(2 + args.runs)
            ]
            assert spread.digest() == alone.digest() == digest, f"{job}: the outputs differ"
            on_two, on_one = map(list, zip(*rounds[2:], strict=True))
            two, one, peer = map(statistics.median, (on_two, on_one, times))
            cells = [job, figure(on_two, rows), figure(on_one, rows), f"{one / two:.0%}"]
            cells += [figure(times, rows), f"{peer / two:.1f}x", store]
            print(f"| {' | '.join(cells).replace(' M rows/s', '')} |", flush=True)
        spread.close()
        alone.close()


def cpu_of(pids: list[int]) -> float:
    return sum(map(cpu_seconds, pids))


@off_the_network
def cluster_costs(args: argparse.Namespace, scratch: Path) -> None:
    """What a batch costs for each worker, and what a byte costs that crosses between two."""
    print("| Workers | Job | A 100-row batch | Coordinator's CPU | Each node's CPU |")
    print("|---" * 5 + "|")
    with ray_cluster.Cluster() as ray:
        for workers in (1, 2, 4, 8):
            while len(ray.nodes) < workers:
                ray.add_node(1)
            engine = start_on(ray, workers, scratch / str(workers))
            engine.time("small_stateful", scratch, {})
            here = ray_cluster.tree_of(engine.process.pid)
            there = [pid for node in ray.nodes for pid in node.pids()]
            for job in ("small_stateless", "small_stateful"):
                before = cpu_of(here), cpu_of(there)
                times = [engine.time(job, scratch, {}) for _ in range(args.runs)]
                batches = sum(SMALL_BATCH_SECONDS / seconds for seconds in times)
                own = (cpu_of(here) - before[0]) / batches * 1000
                each = (cpu_of(there) - before[1]) / batches / workers * 1000
                cells = f"{figure(times, None)} | {own:.2f} ms | {each:.2f} ms"
                print(f"| {workers} | {job} | {cells} |", flush=True)
            engine.close()

    with ray_cluster.Cluster(1, 1) as ray:
        extra = []
        for engine in start_on(ray, 2, scratch / "spread"), start_tailrace(scratch / "alone"):
            engine.time(
                "shuffle", scratch, {}, rows=str(SHUFFLED_ROWS), width=str(SHUFFLED_WIDTHS[1])
            )
            pids = [engine.pid(), *(pid for node in ray.nodes for pid in node.pids())]
            costs = []
            for width in SHUFFLED_WIDTHS:
                began = cpu_of(pids)
                for _ in range(args.runs):
                    engine.time("shuffle", scratch, {}, rows=str(SHUFFLED_ROWS), width=str(width))
                costs.append((cpu_of(pids) - began) / args.runs)
            extra.append(costs[1] - costs[0])
            engine.close()
    crossed = SHUFFLED_ROWS / 2 * (SHUFFLED_WIDTHS[1] - SHUFFLED_WIDTHS[0])
    print(f"\nA gigabyte between workers costs {(extra[0] - extra[1]) / crossed * 1e9:.1f} CPU s\n")
