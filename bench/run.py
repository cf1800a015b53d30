"""Times the same jobs on Tailrace and on its peers, and checks that the outputs agree."""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import core_parts as core
import delta_parts
import inputs
import spark_peer
from cluster_parts import cluster, cluster_costs
from engines import (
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
from nexmark import nexmark, nexmark_kafka
from pipeline_parts import pipeline_backlog, pipeline_idle, pipeline_latency


def functions(args: argparse.Namespace, scratch: Path) -> None:
    """Each family of functions over a million rows, from Parquet into the noop sink."""
    rows, ratios = 1_000_000, {}
    data = inputs.generate(["mixed"], rows)
    jars = {key: value for key, value in spark_peer.with_connectors().items() if "ClassPath" in key}
    ours, spark = (
        start_tailrace(scratch / "tailrace"),
        start_spark(scratch / "spark", jars, newest=False),
    )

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
            [TAILRACE, "serve", "--port=0", "--ui-port=0"], cwd=scratch, stderr=subprocess.PIPE
        ) as server:
            assert server.stderr and b"Serving" in server.stderr.readline()
            times.append(time.perf_counter() - began)
            time.sleep(0.3)
            idle = memory_mb(server.pid, "VmRSS")
            server.terminate()
    print(f"Ready in {figure(times, None)}; {idle:.0f} MB resident when idle\n")


def main() -> None:
    pipelines = (pipeline_backlog, pipeline_latency, pipeline_idle)
    usual = [part.__name__ for part in (startup, core.compare, core.small_batches, *pipelines)]
    every = (
        *(startup, core.compare, core.small_batches, core.variations, core.threads, core.memory),
        *(core.scaling, core.large_state, nexmark, nexmark_kafka, functions, *pipelines),
        *(kafka_ingest, kafka_latency, delta_parts.lakehouse, delta_parts.ageing),
        *(cluster, cluster_costs),
    )
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=usual)
    parser.add_argument(
        "--jobs", nargs="+", help="some of a part's jobs, by their names in its table"
    )
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=["flink", "spark"],
        default=["flink", "spark"],
        help="for Nexmark",
    )
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    for part in args.parts:
        with tempfile.TemporaryDirectory(prefix="tailrace-bench-") as scratch:
            parts[part](args, Path(scratch))


if __name__ == "__main__":
    main()
