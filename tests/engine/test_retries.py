"""tailrace run --max-retries, and how a job is stopped."""

import json
import os
import random
import signal
import time
from pathlib import Path

import pytest

from harness.engine import Process
from harness.streams import Feed, delta_rows, eventually

PREAMBLE = """
import os, pathlib, sys, time
with open("attempts", "a") as file:
    file.write("x")
attempt = os.path.getsize("attempts")
from pyspark.sql import SparkSession, functions as F
spark = SparkSession.builder.getOrCreate()
rate = spark.readStream.format("rate-micro-batch").option("rowsPerBatch", 10).load()
"""
AT_ONCE = "--retry-interval=0"


def start(folder, text, *flags, **options):
    (folder / "job.py").write_text(PREAMBLE + text)
    return Process(folder, "run", "job.py", *flags, **options)


def attempts(folder):
    return (folder / "attempts").stat().st_size


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def is_gone(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except FileNotFoundError, ProcessLookupError:
        return True


def test_each_attempt_draws_its_own_names_and_random_values(tmp_path):
    text = """
writer = rate.selectExpr("uuid() AS id").writeStream.format("delta").trigger(availableNow=True)
query = writer.start("out", checkpointLocation="checkpoint")
query.awaitTermination()
print(query.runId, spark.sql("SELECT uuid()").first()[0], file=open("drawn", "a"), flush=True)
sys.exit(attempt < 4)
"""
    assert start(tmp_path, text, "--max-retries=3", AT_ONCE).process.wait() == 0
    assert len(set((tmp_path / "drawn").read_text().split())) == 8
    assert len(set(delta_rows(tmp_path / "out"))) == 40


def test_a_job_survives_twenty_kills_of_its_engine(tmp_path):
    text = """
rows = rate.selectExpr("value div 2 AS id", "timestamp + INTERVAL 10 SECONDS AS time")
unique = rows.withWatermark("time", "3 seconds").dropDuplicatesWithinWatermark(["id"])
sums = unique.groupBy(F.window("time", "2 seconds")).agg(F.count("*").alias("n"), F.sum("id").alias("ids"))
writer = sums.selectExpr("unix_seconds(window.start) div 2 - 5 AS number", "n", "ids").writeStream
writer.format("delta").start("out", checkpointLocation="checkpoint").awaitTermination()
"""  # noqa: E501
    moments = random.Random(8)
    with start(tmp_path, text, "--max-retries=20", AT_ONCE, page=True) as run:
        for retry in range(21):
            this_attempt = rf"(?s)Retry {retry} of 20.*" if retry else ""
            # Every fourth is killed as it starts, perhaps in the middle of recovery.
            if retry % 4 == 3:
                run.await_log(this_attempt)
                eventually(lambda: children(run.process.pid))
                time.sleep(moments.uniform(0, 1))
            else:
                run.await_log(this_attempt + "rows in")
                time.sleep(moments.uniform(0, 0.1))
            if retry < 20:
                [engine] = children(run.process.pid)
                os.kill(engine, signal.SIGKILL)
        last = int(run.await_log(r"(?s)Retry 20 of 20.*?batch (\d+)")[1])
        assert run.page.status()["retries"]["made"] == 20
    assert run.log.read_text().count("The engine was ended by signal 9") == 20
    rows = delta_rows(tmp_path / "out", "number", "n", "ids")
    assert len(rows) >= max(10, last // 2 - 3)
    assert rows == [(n, 10, sum(range(10 * n, 10 * n + 10))) for n in range(len(rows))]


def test_a_failed_query_goes_on_from_its_checkpoint(tmp_path):
    text = """
def save(rows, batch):
    if batch == 2 * attempt:
        raise ConnectionError("the database is away")
    with open("batches", "a") as file:
        print(batch, file=file)
rate.writeStream.foreachBatch(save).start(checkpointLocation="checkpoint").awaitTermination()
"""
    run = start(tmp_path, text, "--max-retries=1", AT_ONCE)
    assert run.process.wait(120) == 1
    assert (tmp_path / "batches").read_text().split() == ["0", "1", "2", "3"]
    assert "Giving up, as no retry is left" in run.log.read_text()


def test_a_query_that_fails_unnoticed_restarts_the_job(tmp_path):
    text = """
if attempt == 1:
    rate.selectExpr("1 / (value - 50)").writeStream.format("noop").start()
    rate.writeStream.format("noop").trigger(processingTime="1 minute").start().awaitTermination()
"""
    run = start(tmp_path, text, "--max-retries=unlimited", AT_ONCE)
    assert (run.process.wait(120), attempts(tmp_path)) == (0, 2)
    assert run.await_log(r"Retry 1 in 0 s, after: .*DIVIDE_BY_ZERO")


def test_a_failed_script_is_retried_and_keeps_its_exit_code(tmp_path):
    text = "spark.read.load('not-there-yet').count() if attempt == 1 else sys.exit(7)"
    run = start(tmp_path, text, "--max-retries=2", AT_ONCE)
    assert (run.process.wait(120), attempts(tmp_path)) == (7, 3)
    assert run.await_log(r"Retry 1 of 2 .*AnalysisException: \[PATH_NOT_FOUND\]")


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("def broken(:", 1, "SyntaxError"),
        ("import no_such_module", 1, "ModuleNotFoundError"),
        ("spark.sql('SELEC 1')", 1, "PARSE_SYNTAX_ERROR"),
        ("rate.select('valeu').writeStream.format('noop').start()", 1, "UNRESOLVED_COLUMN"),
        ("import argparse; argparse.ArgumentParser().parse_args(['-x'])", 2, "wrong arguments"),
    ],
)
def test_what_no_retry_can_mend_is_not_retried(tmp_path, text, code, words):
    run = start(tmp_path, text, "--max-retries=unlimited", AT_ONCE)
    assert run.process.wait(120) == code
    assert "Retry 1" not in run.log.read_text()
    assert run.await_log(f"no retry can mend this: .*{words}")


def test_the_page_shows_the_retries_and_a_stop_ends_the_wait(tmp_path):
    text = "raise OSError('disk <b>full</b>')"
    with start(tmp_path, text, "--max-retries=3", "--retry-interval=1h", page=True) as run:
        run.await_log("Retry 1 of 3 in 3600 s")
        eventually(run.page.answers)
        retries = run.page.status()["retries"]
        assert (retries["made"], retries["limit"], bool(retries["nextAt"])) == (0, 3, True)
        assert [each["message"] for each in retries["failures"]] == ["OSError: disk <b>full</b>"]
        assert "tailrace_job_awaiting_retry 1\n" in run.page.text("/metrics")
    assert attempts(tmp_path) == 1


@pytest.mark.parametrize(("send", "stop"), [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)])
def test_a_stop_finishes_the_batch_in_flight(tmp_path, send, stop):
    text = """
def save(rows, batch):
    pathlib.Path("begun").touch()
    while not os.path.exists("go"):
        time.sleep(0.01)
    pathlib.Path(f"batch-{batch}").write_text(str(rows.count()))
query = rate.writeStream.foreachBatch(save).start()
try:
    query.awaitTermination()
finally:
    query.stop()
"""
    with start(tmp_path, text, "--log-format=json", "--max-retries=1", process_group=0) as run:
        eventually((tmp_path / "begun").exists)
        send(run.process.pid, stop)
        run.await_log("Stopping query")
        time.sleep(0.5)  # For the job to call stop(), if the signal has reached it.
        (tmp_path / "go").touch()
        assert run.process.wait(60) == 0
    assert [path.read_text() for path in tmp_path.glob("batch-*")] == ["10"]
    entries = [json.loads(line) for line in run.log.read_text().splitlines()]
    assert {(*entry, entry["level"]) for entry in entries} == {("time", "level", "message", "info")}


def test_charts_outlive_an_engine_and_no_engine_outlives_the_command(tmp_path):
    text = """
rate.writeStream.format("noop").queryName("q").trigger(processingTime="100 milliseconds").start()
"""
    run = start(tmp_path, text, "--max-retries=1", AT_ONCE, page=True)
    run.await_log("rows in")
    eventually(lambda: len(run.page.history("q")["time"]) >= 3)
    before = run.page.history("q")["inputRows"][:-1]
    os.kill(*children(run.process.pid), signal.SIGKILL)
    run.await_log("(?s)Retry 1.*rows in")
    assert run.page.history("q")["inputRows"][: len(before)] == before

    [engine] = children(run.process.pid)
    [script] = children(engine)
    run.kill()
    eventually(lambda: is_gone(engine) and is_gone(script))


def test_a_pipeline_is_restarted_too_unless_it_is_invalid(tmp_path):
    source = "STREAM read_files('in', format => 'json', schema => 'k STRING, v INT')"
    (tmp_path / "copy.sql").write_text(f"CREATE STREAMING TABLE t AS SELECT v FROM {source}")
    feed, table = Feed(None, tmp_path / "in"), tmp_path / "spark-warehouse" / "t"
    flags = "--continuous", "--max-retries=unlimited", AT_ONCE
    with Process(tmp_path, "run", "copy.sql", *flags) as run:
        for retry in range(4):
            if retry:
                os.kill(*children(run.process.pid), signal.SIGKILL)
            feed.add(("a", 0, retry))
            run.await_log(f"(?s)Retry {retry} .*rows in" if retry else "rows in")
        eventually(lambda: len(delta_rows(table)) >= 4)
    assert delta_rows(table) == [(0,), (1,), (2,), (3,)]

    (tmp_path / "copy.sql").write_text(f"CREATE STREAMING TABLE t AS SELECT w FROM {source}")
    run = Process(tmp_path, "run", "copy.sql", *flags)
    assert run.process.wait(60) == 1
    assert run.await_log("(?s)no retry can mend this: .*UNRESOLVED_COLUMN")


@pytest.mark.parametrize("flag", ["--max-retries=-1", "--max-retries=x", "--retry-interval=soon"])
def test_a_bad_policy_is_refused(tmp_path, flag):
    run = start(tmp_path, "", flag)
    assert run.process.wait(60) == 105
    assert f"{flag.partition('=')[0]}: expected" in run.log.read_text()
