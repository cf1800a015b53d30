"""tailrace run and tailrace sql, as a user starts them."""

import signal
import subprocess
import sys

import duckdb
import pytest

from harness.engine import ROOT, TAILRACE
from harness.streams import delta_rows

PREAMBLE = """
import sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[4]").appName("job").getOrCreate()
spark.sparkContext.setLogLevel("WARN")
rate = spark.readStream.format("rate-micro-batch").option("rowsPerBatch", 10).load()
"""


def tailrace(folder, *args, **options):
    command = [TAILRACE, *args]
    return subprocess.run(
        command, cwd=folder, capture_output=True, text=True, timeout=120, **options
    )


def job(folder, text):
    (folder / "job.py").write_text(PREAMBLE + text)
    return "job.py"


def test_the_example_gives_duckdbs_answer(tmp_path):
    examples = ROOT / "examples"
    subprocess.run(
        [sys.executable, examples / "make_ad_events.py", tmp_path / "events"], check=True
    )
    result = tailrace(tmp_path, "run", examples / "ad_spend.py", "--", "events", "checkpoint")
    assert result.returncode == 0, result.stderr
    assert "Query ad_spend, batch 4: " in result.stderr
    expected = duckdb.sql(f"""
        SELECT date_trunc('minute', time) AS minute, campaign,
               count(*), count_if(kind = 'click'), sum(cost)
        FROM read_json('{tmp_path}/events/*', columns = {{
            time: 'TIMESTAMP', campaign: 'VARCHAR', kind: 'VARCHAR', cost: 'DECIMAL(8, 4)'}})
        WHERE minute(time) < 4 GROUP BY ALL ORDER BY ALL NULLS FIRST""").fetchall()
    columns = "minute", "campaign", "events", "clicks", "spend"
    assert delta_rows(tmp_path / "spark-warehouse" / "ad_spend", *columns) == expected
    assert "|16      |" in tailrace(tmp_path, "sql", "-e", "SELECT count(*) FROM ad_spend").stdout


def test_a_job_gets_its_arguments_and_needs_no_environment(tmp_path):
    script = job(tmp_path, "print(sys.argv[1:], spark.conf.get('a.b'), spark.range(3).count())")
    result = tailrace(
        tmp_path, "run", script, "--conf", "a.b=c=d", "--", "--threads", "x y", env={}
    )
    assert (result.returncode, result.stdout) == (0, "['--threads', 'x y'] c=d 3\n"), result.stderr


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("sys.exit(7)", 7, ""),
        ("rate.writeStream.format('noop').start(); 1 / 0", 1, "ZeroDivisionError"),
        (
            "rate.selectExpr('1 / (value - 500)').writeStream.format('noop').start()",
            1,
            "DIVIDE_BY_ZERO",
        ),
    ],
)
def test_a_job_that_fails_says_so_in_its_exit_code(tmp_path, text, code, words):
    result = tailrace(tmp_path, "run", job(tmp_path, text))
    assert result.returncode == code
    assert words in result.stderr


def test_the_engine_lives_while_a_query_does_and_stops_cleanly(tmp_path):
    text = "rate.writeStream.format('delta').start('out', checkpointLocation='checkpoint')"
    with subprocess.Popen(
        [TAILRACE, "run", job(tmp_path, text)], cwd=tmp_path, stderr=subprocess.PIPE
    ) as run:
        batches = (line for line in run.stderr if b"rows in" in line)
        for _ in range(12):  # After the first ten batches, one is logged each second.
            next(batches)
        run.send_signal(signal.SIGTERM)
        assert run.wait(60) == 0
    values = delta_rows(tmp_path / "out", "value")
    assert len(values) > 100
    assert values == [(n,) for n in range(len(values))]


def test_sql_reads_statements_from_standard_input(tmp_path):
    script = (
        "CREATE TABLE t (s STRING) USING delta;\nINSERT INTO t\nVALUES ('a;b'); -- it's;\nTABLE t"
    )
    result = tailrace(tmp_path, "sql", input=script)
    assert (result.returncode, result.stdout.split()) == (
        0,
        ["+---+", "|s", "|", "+---+", "|a;b|", "+---+"],
    )


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["sql", "-e", "SELECT 1 +; SELECT 2"], "PARSE_SYNTAX_ERROR"),
        (["sql", "-e", "SELECT 'open"], "never closed"),
        (["sql", "--memory", "lots"], "a size such as 4g"),
        (["sql", "--conf", "spark.sql.session.timeZone=Mars"], "INVALID_TIMEZONE"),
        (["run", "missing.py"], "missing.py"),
    ],
)
def test_bad_input_is_named(tmp_path, args, words):
    result = tailrace(tmp_path, *args, input="")
    assert result.returncode != 0
    assert words in result.stderr
