"""The front door: sessions, conf, analysis, results and errors, through the stock client."""

import datetime as dt
import decimal
import subprocess
import threading
import time
import uuid

import grpc
import pandas as pd
import pytest
from pyspark import errors
from pyspark.sql import Observation, Row, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.connect import proto

from harness.engine import TAILRACE, Server


def test_values_of_every_type_come_back_as_they_went(spark):
    schema = (
        "b BOOLEAN, t TINYINT, s SMALLINT, i INT, l LONG, f FLOAT, d DOUBLE, m DECIMAL(20, 3), "
        "text STRING, bytes BINARY, day DATE, ts TIMESTAMP, ntz TIMESTAMP_NTZ, "
        "span INTERVAL DAY TO SECOND, list ARRAY<INT>, map MAP<STRING, ARRAY<DOUBLE>>, "
        "struct STRUCT<a: INT, b: STRUCT<c: STRING>>"
    )
    moment = dt.datetime(1969, 7, 20, 20, 17, 40, 123456)
    row = (
        *(True, -128, 32767, -1, 2**63 - 1, 0.5, -1e300, decimal.Decimal("-12345678901234567.891")),
        *("é\0\1", b"\0\xff", moment.date(), moment, moment, dt.timedelta(days=-1, microseconds=1)),
        *([1, None], {"k": [1.5]}, Row(a=None, b=Row(c=""))),
    )
    rows = [row, (None,) * len(row)]
    frame = spark.createDataFrame(rows, schema)
    assert frame.collect() == rows
    # Sorting sends every value through the encoding that state uses.
    assert frame.orderBy(F.desc("b")).collect() == rows


def test_a_large_local_frame_keeps_its_order(spark):
    table = pd.DataFrame({"n": range(300_000), "text": [f"row {n}" for n in range(300_000)]})
    assert spark.createDataFrame(table).toPandas().equals(table)


def test_an_empty_result_has_its_schema(spark):
    assert spark.range(5).where("id < 0").toArrow().schema.names == ["id"]
    assert spark.createDataFrame([], "a INT").collect() == []


def test_a_limit_stops_reading(spark):
    assert spark.range(10**17).where("id % 7 = 3").limit(2).collect() == [(3,), (10,)]


def test_a_long_chain_of_calls(spark):
    frame = spark.range(1)
    for _ in range(150):
        frame = frame.withColumn("id", F.col("id") + 1)
    assert frame.first().id == 150


def test_sessions_have_their_own_conf_and_views(server, spark):
    other = server.session()
    spark.conf.set("spark.sql.session.timeZone", "Asia/Jakarta")
    spark.conf.set("my.own.key", "mine")
    spark.range(1).createTempView("mine")
    hour = "SELECT hour(timestamp_seconds(0))"
    assert (spark.sql(hour).first()[0], other.sql(hour).first()[0]) == (7, 0)
    assert (spark.conf.get("my.own.key"), other.conf.get("my.own.key", None)) == ("mine", None)
    assert (spark.catalog.tableExists("mine"), other.catalog.tableExists("mine")) == (True, False)
    spark.conf.unset("my.own.key")
    with pytest.raises(errors.PySparkException, match="SQL_CONF_NOT_FOUND"):
        spark.conf.get("my.own.key")


def test_a_view_may_be_replaced_by_a_query_on_itself(spark):
    spark.range(5).createTempView("v")
    spark.table("v").where("id > 2").createOrReplaceTempView("v")
    assert spark.table("v").collect() == [(3,), (4,)]


def test_a_builder_option_that_is_not_implemented_is_not_ignored(server):
    builder = SparkSession.builder.remote(server.remote)
    session = builder.config("spark.sql.legacy.timeParserPolicy", "LEGACY").create()
    with pytest.raises(errors.AnalysisException, match="timeParserPolicy"):
        session.range(1).collect()
    session.stop()


def test_observe_on_a_batch(spark):
    seen = Observation("seen")
    spark.range(10).observe(seen, F.count("*").alias("n"), F.max("id").alias("most")).collect()
    assert seen.get == {"n": 10, "most": 9}


@pytest.mark.parametrize(
    ("query", "kind", "condition", "words"),
    [
        ("SELECT 1 +\nFROM t", errors.ParseException, "PARSE_SYNTAX_ERROR", "line 2, pos 0"),
        ("SELECT 'open", errors.ParseException, "PARSE_SYNTAX_ERROR", "never closed"),
        (
            "SELECT amuont FROM VALUES (1, 2) t(zone, amount)",
            errors.AnalysisException,
            "UNRESOLVED_COLUMN.WITH_SUGGESTION",
            "[`amount`, `zone`]",
        ),
        ("SELECT * FROM nowhere", errors.AnalysisException, "TABLE_OR_VIEW_NOT_FOUND", "nowhere"),
        ("ANALYZE TABLE t", errors.AnalysisException, "UNSUPPORTED_FEATURE", "ANALYZE"),
        ("SELECT 1 / 0", errors.ArithmeticException, "DIVIDE_BY_ZERO", ""),
        ("SELECT CAST('x' AS INT)", errors.NumberFormatException, "CAST_INVALID_INPUT", "'x'"),
        (
            f"SELECT CAST('{'é' * 50_000}' AS INT)",
            errors.NumberFormatException,
            "CAST_INVALID_INPUT",
            "",
        ),
        ("SELECT " + "(" * 100_000, errors.ParseException, "FAILED_TO_PARSE_TOO_COMPLEX", "1000"),
        ("SELECT 1" + "+1" * 100_000, errors.ParseException, "FAILED_TO_PARSE_TOO_COMPLEX", "1000"),
        (
            "WITH t0 AS (SELECT 1), "
            + ", ".join(f"t{n + 1} AS (TABLE t{n} UNION ALL TABLE t{n})" for n in range(40))
            + " TABLE t40",
            errors.AnalysisException,
            "PLAN_TOO_LARGE",
            "50000",
        ),
        (
            "SELECT window(now(), '1000 days', '1 second')",
            errors.AnalysisException,
            "TOO_MANY_WINDOWS",
            "100000",
        ),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_errors_have_sparks_class_and_name_the_cause(spark, query, kind, condition, words):
    with pytest.raises(kind) as raised:
        spark.sql(query).collect()
    assert raised.value.getCondition() == condition
    assert words in str(raised.value)
    assert spark.sql("SELECT 1").first() == (1,)


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("BEGIN SELECT 1 END", "BEGIN"),
        ("SELECT TIME'10:00:00'", "TIME"),
        ("SELECT 1 AS a |> SELECT a", "pipe operator"),
        ("SELECT TRANSFORM(id) USING 'cat' FROM range(1)", "TRANSFORM"),
    ],
)
def test_valid_sql_that_is_not_supported_is_no_syntax_error(spark, query, name):
    with pytest.raises(errors.PySparkException, match=f"UNSUPPORTED_FEATURE.*{name}"):
        spark.sql(query).collect()


def test_order_by_all(spark):
    rows = spark.sql("SELECT id % 2, id FROM range(4) ORDER BY ALL DESC").collect()
    assert rows == [(1, 3), (1, 1), (0, 2), (0, 0)]


def test_a_syntax_error_shows_no_secret(spark):
    with pytest.raises(errors.ParseException) as raised:
        spark.sql("CREATE TABLE t USING json OPTIONS (password 'hunter2') oops")
    assert "oops" in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_parameters_stay_values(spark):
    text = "'; DROP TABLE t; --"
    assert spark.sql("SELECT :text", {"text": text}).first() == (text,)
    assert spark.sql("SELECT ? + ?", [1, 2]).first() == (3,)


def test_an_interrupt_ends_a_running_query(spark):
    interrupted = []

    def interrupt():
        while not interrupted:
            time.sleep(0.05)
            interrupted.extend(spark.interruptAll())

    thread = threading.Thread(target=interrupt)
    thread.start()
    with pytest.raises(errors.PySparkException, match="OPERATION_CANCELED"):
        spark.range(10**17).agg(F.max("id")).collect()
    thread.join()
    assert len(interrupted) == 1


def test_a_broken_stream_can_be_reattached(server, spark):
    ids = {"session_id": str(uuid.uuid4()), "operation_id": str(uuid.uuid4())}
    request = proto.ExecutePlanRequest(
        **ids, plan=spark.range(2_000_000)._plan.to_proto(spark.client)
    )
    request.request_options.add().reattach_options.reattachable = True
    unlimited = [("grpc.max_receive_message_length", -1)]
    with grpc.insecure_channel(f"127.0.0.1:{server.port}", unlimited) as channel:
        stub = proto.SparkConnectServiceStub(channel)
        stream = stub.ExecutePlan(request)
        before = [next(stream), next(stream)]
        stream.cancel()
        resume = proto.ReattachExecuteRequest(**ids, last_response_id=before[-1].response_id)
        after = list(stub.ReattachExecute(resume))
        assert sum(response.arrow_batch.row_count for response in before + after) == 2_000_000
        assert after[-1].HasField("result_complete")
        stub.ReleaseExecute(proto.ReleaseExecuteRequest(**ids, release_all={}))
        with pytest.raises(grpc.RpcError, match="OPERATION_NOT_FOUND"):
            list(stub.ReattachExecute(resume))


def test_a_token_is_checked(tmp_path):
    with Server(tmp_path, env={"SPARK_CONNECT_AUTHENTICATE_TOKEN": "right"}) as server:
        channel = grpc.insecure_channel(f"127.0.0.1:{server.port}")
        call = proto.SparkConnectServiceStub(channel).AnalyzePlan
        request = proto.AnalyzePlanRequest(session_id="s", spark_version={})
        assert call(request, metadata=[("authorization", "Bearer right")]).spark_version.version
        for metadata in ([], [("authorization", "Bearer wrong")]):
            with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
                call(request, metadata=metadata)


def test_a_port_in_use_is_an_error(server, tmp_path):
    command = [TAILRACE, "serve", "--port", str(server.port)]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=30)
    assert result.returncode == 1
    assert "Is the port in use?" in result.stderr
