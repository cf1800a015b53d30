"""Failures, stops, kills and full refreshes of pipelines."""

import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time

import duckdb
import pytest

from harness.engine import ROOT
from harness.pipeline import Pipeline, states, stream
from harness.streams import at, eventually, ordered

KILLS = int(os.environ.get("KILLS", 12))


@pytest.fixture
def pipeline(tmp_path):
    return Pipeline(tmp_path)


def stop(process):
    process.terminate()
    return process.wait(60)


def test_the_demo_gives_duckdbs_answer(pipeline, tmp_path):
    examples = ROOT / "examples"
    subprocess.run(
        [sys.executable, examples / "make_ad_events.py", tmp_path / "events"], check=True
    )
    pipeline.run(job=examples / "ad_pipeline")
    expected = duckdb.sql(f"""
        WITH events AS (
          SELECT DISTINCT * FROM read_json('{tmp_path}/events/*', columns = {{time: 'TIMESTAMP',
            ad: 'BIGINT', campaign: 'TEXT', kind: 'TEXT', cost: 'DECIMAL(8, 4)'}})
          WHERE campaign IS NOT NULL),
        clicks AS (
          SELECT c.* FROM events s JOIN events c USING (ad)
          WHERE s.kind = 'impression' AND c.kind = 'click'
            AND c.time + INTERVAL 30 SECONDS < (SELECT max(time) FROM events WHERE kind =
              'impression'))
        SELECT date_trunc('minute', time) AS minute, campaign, count(*), sum(cost) FROM clicks
        WHERE minute + INTERVAL 90 SECONDS <= (SELECT max(time) FROM clicks) GROUP BY ALL
        """).fetchall()
    assert len(expected) == 9
    assert pipeline.rows(
        "gold.campaign_minutes", "minute", "campaign", "clicks", "spend"
    ) == ordered(expected)


def test_a_failed_flow_is_retried_and_stops_only_what_reads_it(pipeline):
    text = f"""
        CREATE STREAMING TABLE a AS SELECT {{}} AS id FROM
          {stream("in", options=", maxFilesPerTrigger => 1")};
        CREATE STREAMING TABLE below AS SELECT * FROM STREAM(a);
        CREATE STREAMING TABLE beside AS SELECT * FROM {stream("in")};
        """
    pipeline.sql(text.format("6 div id"))
    for number in (3, 0, 2):
        pipeline.add("in", {"id": number})
    output = pipeline.run(fails=True)
    assert states(output) == {
        "default.a": "FAILED",
        "default.below": "SKIPPED",
        "default.beside": "COMPLETED",
    }
    assert output.count("RETRYING") == 2 and "DIVIDE_BY_ZERO" in output
    assert pipeline.rows("a") == [(2,)]
    pipeline.sql(text.format("6 div nullif(id, 0)"))
    pipeline.run()
    assert pipeline.rows("below") == [(None,), (2,), (3,)]


def test_continuous_mode_follows_its_inputs_and_outlives_failures(pipeline):
    pipeline.add("in", {"id": 1})
    pipeline.write("flaky/1.json", '{"id": 1}')
    pipeline.sql(f"""
        CREATE STREAMING TABLE a AS SELECT * FROM {stream("in")};
        CREATE MATERIALIZED VIEW total AS SELECT sum(id) AS n FROM a;
        CREATE MATERIALIZED VIEW doubled AS SELECT 2 * n AS n FROM total;
        CREATE STREAMING TABLE strict (CONSTRAINT small EXPECT (id < 5) ON VIOLATION FAIL
          UPDATE) AS SELECT * FROM STREAM(a);
        CREATE STREAMING TABLE below AS SELECT * FROM STREAM(strict);
        CREATE STREAMING TABLE flaky AS SELECT * FROM
          {stream("flaky", options=", mode => 'FAILFAST'")};
        """)
    process = pipeline.start("--continuous")
    try:
        eventually(lambda: pipeline.rows("below") == [(1,)] == pipeline.rows("flaky"))
        assert "PIPELINE_ALREADY_RUNNING" in pipeline.run(fails=True)
        pipeline.add("in", {"id": 10})
        eventually(lambda: states(pipeline.log.read_text()).get("default.below") == "SKIPPED")
        pipeline.write("flaky/2.json", '{"id": 2]')
        eventually(lambda: pipeline.log.read_text().count("RETRYING") > 3)
        pipeline.write("flaky/2.json", '{"id": 2}')
        pipeline.add("in", {"id": 100})
        eventually(
            lambda: pipeline.rows("doubled") == [(222,)] and pipeline.rows("flaky") == [(1,), (2,)]
        )
    finally:
        stop(process)
    assert "The flow default.strict has failed" in pipeline.log.read_text()


def test_a_failed_full_refresh_leaves_the_old_table_and_its_checkpoint(pipeline):
    text = f"""
        CREATE STREAMING TABLE a AS SELECT {{}} FROM
          {stream("in", options=", maxFilesPerTrigger => 1")};
        CREATE STREAMING TABLE b AS SELECT * FROM STREAM(a);
        """
    pipeline.sql(text.format("id"))
    pipeline.add("in", {"id": 1})
    pipeline.add("in", {"id": 0})
    pipeline.run()
    files = set(pipeline.path("a").glob("*.parquet"))
    pipeline.sql(text.format("1 / id AS inverse"))
    assert "DIVIDE_BY_ZERO" in pipeline.run("--full-refresh-all", fails=True)
    assert pipeline.rows("a", "id") == pipeline.rows("b", "id") == [(0,), (1,)]
    assert set(pipeline.path("a").glob("*.parquet")) == files
    pipeline.sql(text.format("id"))
    pipeline.add("in", {"id": 2})
    pipeline.run()
    assert pipeline.rows("b") == [(0,), (1,), (2,)]

    assert "will fail until it is refreshed in full too" in pipeline.run("--full-refresh=a")
    assert "refresh this one in full too" in pipeline.run(fails=True)
    pipeline.run("--full-refresh=b")
    assert pipeline.rows("b") == [(0,), (1,), (2,)]


def test_tables_and_checkpoints_never_drift_apart(pipeline, tmp_path):
    pipeline.add("in", {"id": 1})
    pipeline.sql(f"CREATE STREAMING TABLE t AS SELECT * FROM {stream('in')}")
    pipeline.run()
    pipeline.query("DROP TABLE t")
    pipeline.run()
    assert pipeline.rows("t") == [(1,)]
    shutil.rmtree(tmp_path / "spark-warehouse" / "_pipelines.storage")
    assert "PIPELINE_TABLE_NOT_OWNED" in pipeline.run(fails=True)
    pipeline.run("--full-refresh=t")
    assert pipeline.rows("t") == [(1,)]

    pipeline.query("CREATE TABLE mine USING delta AS SELECT 7 AS n")
    pipeline.sql("CREATE MATERIALIZED VIEW mine AS SELECT 8 AS n", "more")
    assert "PIPELINE_TABLE_NOT_OWNED" in pipeline.run(fails=True)
    assert pipeline.rows("mine") == [(7,)]


def test_a_table_can_forbid_its_full_refresh(pipeline, tmp_path):
    pipeline.add("in", {"id": 1})
    pipeline.sql(
        f"CREATE STREAMING TABLE t TBLPROPERTIES (pipelines.reset.allowed = false) AS SELECT * "
        f"FROM {stream('in')}"
    )
    pipeline.run()
    (tmp_path / "in" / "00001.json").unlink()
    assert "TABLE_NOT_RESETTABLE" in pipeline.run("--full-refresh=t", fails=True)
    pipeline.run("--full-refresh-all")
    assert pipeline.rows("t") == [(1,)]


SIDES = ["north", "south", "west"]
SCHEMA = "id INT, ts TIMESTAMP"
# The second moves silver's watermark past the first, which then moves gold's.
CLOSERS = [{"id": 0, "ts": at(200_000)}, {"id": 0, "ts": at(400_000)}]


def layers(version):
    flows = (
        f"CREATE FLOW {side} AS INSERT INTO bronze BY NAME SELECT *, {version} AS version "
        f"FROM {stream(side, SCHEMA, ', maxFilesPerTrigger => 1')};"
        for side in SIDES
    )
    return f"""
        CREATE STREAMING TABLE bronze; {" ".join(flows)}
        CREATE STREAMING TABLE silver AS SELECT DISTINCT * FROM STREAM(bronze) WATERMARK ts
          DELAY OF INTERVAL 1 DAY;
        CREATE STREAMING TABLE gold AS SELECT window.start, version, count(*) AS n, sum(id) AS total
        FROM STREAM(silver) WATERMARK ts DELAY OF INTERVAL 1 DAY GROUP BY window(ts,
          '1 minute'), version;
        CREATE MATERIALIZED VIEW total AS SELECT sum(n) AS n FROM gold;
        """


def feed(chance, *pipelines):
    for side in SIDES:
        rows = [{"id": chance.randrange(50), "ts": at(chance.randrange(300))} for _ in range(40)]
        for each in pipelines:
            each.add(side, *rows)


def tables(pipeline):
    return [pipeline.rows(name) for name in ("bronze", "silver", "gold", "total")]


def kill_after(process, seconds):
    time.sleep(seconds)
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def has_begun(pipeline, process):
    eventually(lambda: "has begun" in pipeline.log.read_text() or process.poll() is not None)


@pytest.mark.parametrize("flags", [[], ["--continuous"]], ids=["triggered", "continuous"])
def test_sigkill_ends_in_the_tables_of_an_undisturbed_run(tmp_path, flags):
    chance = random.Random(7)
    killed, calm = Pipeline(tmp_path / "killed"), Pipeline(tmp_path / "calm")
    for each in (killed, calm):
        each.sql(layers(1))
    for _ in range(KILLS):
        for _ in range(6):
            feed(chance, killed, calm)
        process = killed.start(*flags)
        has_begun(killed, process)
        for _ in range(chance.randrange(8) if flags else 0):
            feed(chance, killed, calm)
            time.sleep(0.02)
        kill_after(process, chance.uniform(0, 0.15))
        assert "FAILED" not in killed.log.read_text()
    for each in (killed, calm):
        each.add("north", *CLOSERS)
        each.run()
    assert len(calm.rows("bronze")) == (calm.files - 1) * 40 + 2 and len(calm.rows("gold")) == 5
    assert tables(killed) == tables(calm)


def test_sigkill_during_a_full_refresh(tmp_path):
    chance = random.Random(8)
    killed, calm = Pipeline(tmp_path / "killed"), Pipeline(tmp_path / "calm")
    for _ in range(10):
        feed(chance, killed, calm)
    for each in (killed, calm):
        each.add("north", *CLOSERS)
        each.sql(layers(0))
        each.run()
    rows = len(calm.rows("bronze"))
    assert len(calm.rows("gold")) == 5
    for version in range(1, KILLS + 1):
        for each in (killed, calm):
            each.sql(layers(version))
        seconds = float(re.search(r"completed in (\S+) s", calm.run("--full-refresh-all"))[1])
        process = killed.start("--full-refresh-all", *["--continuous"] * (version % 2))
        has_begun(killed, process)
        kill_after(process, chance.uniform(0, seconds))
        assert killed.rows("bronze", "version") in ([(version - 1,)] * rows, [(version,)] * rows)
        # The next update finishes the refresh, whether it is asked to or not.
        killed.run(*["--full-refresh-all"] * (version % 3 == 0))
        assert tables(killed) == tables(calm)
