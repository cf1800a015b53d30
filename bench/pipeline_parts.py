"""Declarative pipelines: a backlog beside Spark's, the latency through three layers, and idling."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

from pyspark.pipelines.spark_connect_graph_element_registry import SparkConnectGraphElementRegistry
from pyspark.pipelines.spark_connect_pipeline import create_dataflow_graph, start_run
from pyspark.sql import SparkSession

import inputs
import spark_peer
from engines import STORES, TAILRACE, cpu_seconds, figure

COLUMNS = "id BIGINT, user BIGINT, page STRING, ts TIMESTAMP, amount BIGINT"
LAYERS = """
CREATE STREAMING TABLE bronze_views AS SELECT * FROM STREAM {views};
CREATE STREAMING TABLE bronze_clicks AS SELECT * FROM STREAM {clicks};
CREATE STREAMING TABLE silver AS
SELECT v.page, c.ts, c.amount
FROM STREAM(bronze_views) WATERMARK ts DELAY OF INTERVAL 10 SECONDS v
JOIN (SELECT DISTINCT * FROM STREAM(bronze_clicks) WATERMARK ts DELAY OF INTERVAL 10 SECONDS) c
  ON v.id = c.id AND c.ts BETWEEN v.ts AND v.ts + INTERVAL 30 SECONDS;
CREATE STREAMING TABLE gold AS
SELECT window.start AS minute, page, count(*) AS clicks, sum(amount) AS amount
FROM STREAM(silver) WATERMARK ts DELAY OF INTERVAL 10 SECONDS
GROUP BY window(ts, '1 minute'), page;
"""


def over_folders(views: Path, clicks: Path) -> str:
    call = "read_files('{}', format => 'json', schema => '" + COLUMNS + "')"
    return LAYERS.format(views=call.format(views), clicks=call.format(clicks))


def update(spark: SparkSession, data: Path, folder: Path, conf: dict[str, str]) -> float:
    """Times a first update through the stock client, in a new database."""
    database = folder.name
    spark.sql(f"CREATE DATABASE {database}")
    for name in ("views", "clicks"):
        source = f"({COLUMNS}) USING json LOCATION '{data}/{name}_json'"
        spark.sql(f"CREATE TABLE {database}.{name} {source}")
    began = time.perf_counter()
    graph = create_dataflow_graph(spark, None, database, conf)
    text = LAYERS.format(views="views", clicks="clicks")
    SparkConnectGraphElementRegistry(spark, graph).register_sql(text, Path("layers.sql"))
    list(start_run(spark, graph, [], False, [], False, folder.as_uri()))
    return time.perf_counter() - began


def digest(spark: SparkSession, database: str) -> list[object]:
    query = "SELECT count(*), sum(hash(*)) FROM {}.{}"
    return [spark.sql(query.format(database, name)).first() for name in ("silver", "gold")]


def pipeline_backlog(args: argparse.Namespace, scratch: Path) -> None:
    data = inputs.generate(["views_json", "clicks_json"], args.rows)
    full_speed = {"spark.driver.extraJavaOptions": "", "spark.sql.codegen.wholeStage": "true"}
    with spark_peer.connect_server(full_speed) as remote:
        spark = SparkSession.builder.remote(remote).create()
        update(
            spark,
            inputs.generate(["views_json", "clicks_json"], args.rows // 4),
            scratch / "warm",
            {},
        )
        best = min(STORES, key=lambda store: update(spark, data, scratch / store, STORES[store]))
        theirs = [
            update(spark, data, scratch / f"spark{n}", STORES[best]) for n in range(args.runs)
        ]
        expected = digest(spark, "spark0")
        spark.stop()

    flags = ["--threads=2", "--ui-port=0", "--conf=spark.sql.session.timeZone=UTC"]
    command = [TAILRACE, "serve", "--port=0", *flags]
    with (
        open(scratch / "log", "w+") as log,
        subprocess.Popen(command, cwd=scratch, stderr=log) as server,
    ):
        while not (address := re.search(r"sc://\S+\n", Path(log.name).read_text())):
            time.sleep(0.01)
        spark = SparkSession.builder.remote(address[0].strip()).create()
        served = [update(spark, data, scratch / f"ours{n}", {}) for n in range(1 + args.runs)][1:]
        found = digest(spark, "ours1")
        spark.stop()
        server.terminate()
    if found != expected:
        sys.exit(f"The outputs differ: Tailrace {found}, Spark {expected}")

    (scratch / "layers.sql").write_text(over_folders(data / "views_json", data / "clicks_json"))
    alone = []
    for run in range(args.runs):
        began = time.perf_counter()
        command = [TAILRACE, "run", "layers.sql", f"--warehouse=alone{run}", *flags]
        subprocess.run(command, cwd=scratch, check=True, capture_output=True)
        alone.append(time.perf_counter() - began)
    print(f"| Interface | Tailrace | Spark, {best} state | Ratio |\n|---|---|---|---|")
    for name, mine in (("The stock client", served), ("`tailrace run`, with its start", alone)):
        ratio = statistics.median(theirs) / statistics.median(mine)
        print(
            f"| {name} | {figure(mine, args.rows)} | {figure(theirs, args.rows)} | {ratio:.1f}x |"
        )


def start_continuous(text: str, scratch: Path) -> subprocess.Popen[bytes]:
    (scratch / "layers.sql").write_text(text)
    command = [TAILRACE, "run", "layers.sql", "--continuous", "--threads=2", "--log-level=warning"]
    process = subprocess.Popen(command, cwd=scratch, stdout=subprocess.DEVNULL)
    time.sleep(3)
    return process


def pipeline_latency(_: argparse.Namespace, scratch: Path) -> None:
    """Each pair of files is two minutes ahead of the last, and so lets out a row in every layer."""
    ticks, rows, interval, start = 600, 500, 0.1, 1_709_287_200
    folders = [scratch / "views", scratch / "clicks"]
    for folder in folders:
        folder.mkdir()
        for tick in range(ticks):
            at = datetime.fromtimestamp(start + 120 * tick, UTC).isoformat()
            events = (
                {"id": tick * rows + n, "page": f"page-{n % 50}", "ts": at, "amount": n}
                for n in range(rows)
            )
            (folder / f".{tick}").write_text("\n".join(map(json.dumps, events)))
    os.sync()
    engine = start_continuous(over_folders(*folders), scratch)
    sent, began = [], time.time()
    for tick in range(ticks):
        time.sleep(max(0, began + tick * interval - time.time()))
        sent.append(time.time())
        for folder in folders:
            (folder / f".{tick}").rename(folder / f"{tick}.json")
    time.sleep(1)
    engine.terminate()
    engine.wait()

    # A commit's ctime is when it was linked into the log, which is when readers can see it.
    delays: list[float] = []
    for commit in sorted((scratch / "spark-warehouse/gold/_delta_log").glob("[0-9]*.json")):
        for action in map(json.loads, commit.read_text().splitlines()):
            if not action.get("add", {}).get("dataChange"):
                continue
            minute = datetime.fromisoformat(
                json.loads(action["add"]["stats"])["maxValues"]["minute"]
            )
            closer = round(minute.timestamp() - start) // 120 + 2
            delays += [commit.stat().st_ctime - sent[n] for n in range(len(delays) + 2, closer + 1)]
    if len(delays) != ticks - 2:
        sys.exit(f"Only {len(delays)} of {ticks - 2} windows reached gold")
    cuts = statistics.quantiles(delays, n=100)
    print(
        f"From a file to gold at {2 * rows / interval:,.0f} rows/s: median "
        f"{cuts[49] * 1e3:.0f} ms, p99 {cuts[98] * 1e3:.0f} ms"
    )


def pipeline_idle(_: argparse.Namespace, scratch: Path) -> None:
    """Ten chains of five flows, each from a folder."""
    statements = []
    for chain in range(10):
        (scratch / f"in{chain}").mkdir()
        (scratch / f"in{chain}" / "0.json").write_text('{"id": 1}\n')
        source = f"read_files('in{chain}', schema => 'id BIGINT')"
        for layer in range(5):
            statements.append(
                f"CREATE STREAMING TABLE t{chain}_{layer} AS SELECT * FROM STREAM {source};"
            )
            source = f"t{chain}_{layer}"
    engine = start_continuous("\n".join(statements), scratch)
    time.sleep(10)
    seconds, before = 30, cpu_seconds(engine.pid)
    time.sleep(seconds)
    print(f"50 idle flows use {(cpu_seconds(engine.pid) - before) / seconds:.1%} of a core")
    engine.terminate()
    engine.wait()
