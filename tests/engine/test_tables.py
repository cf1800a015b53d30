"""Files, Delta tables and the catalog."""

from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from pyspark import errors

from harness.engine import Server
from harness.streams import Feed, at, delta_rows, ordered, to_delta

ROWS = [("a/b c=%", at(1), 1.5), ('say "é", twice', at(2), None), (None, None, -2.0)]
SCHEMA = "k STRING, ts TIMESTAMP, v DOUBLE"


@pytest.mark.parametrize("partition_by", [[], ["k"]])
@pytest.mark.parametrize("file_format", ["parquet", "json", "csv", "delta"])
def test_what_is_written_is_read_back(spark, tmp_path, file_format, partition_by):
    frame = spark.createDataFrame(ROWS, SCHEMA)
    path = str(tmp_path / "out")

    def write_and_read(mode):
        frame.write.save(path, file_format, mode, partition_by, header=True)
        reader = spark.read if file_format == "delta" else spark.read.schema(SCHEMA)
        return ordered(reader.load(path, file_format, header=True).select("k", "ts", "v").collect())

    assert write_and_read("error") == ordered(ROWS)
    assert write_and_read("append") == ordered(ROWS * 2)
    assert write_and_read("ignore") == ordered(ROWS * 2)
    assert write_and_read("overwrite") == ordered(ROWS)
    with pytest.raises(errors.AnalysisException, match="exists"):
        write_and_read("error")


def test_a_stream_of_csv_files_with_a_restart(spark, tmp_path):
    (tmp_path / "in").mkdir()
    reader = spark.readStream.schema("item STRING, price DECIMAL(5, 2)").option("header", True)
    for number, text in enumerate(
        ['item,price\n"7"" frame, oak",1.5\n', "PRICE,Item\r\n2,mug\r\n"]
    ):
        (tmp_path / "in" / f"{number}.csv").write_text(text)
        query = to_delta(reader.csv(str(tmp_path / "in")), tmp_path)
        query.processAllAvailable()
        query.stop()
    assert delta_rows(tmp_path / "out") == [('7" frame, oak', 1.5), ("mug", 2)]


def test_a_streams_delta_table_has_partitions_and_statistics(spark, tmp_path):
    feed = Feed(spark, tmp_path / "in")
    feed.add(("a", 1, 5), ("a", 2, None), ("a", 3, 7))
    query = to_delta(feed.frame, tmp_path, partitionBy="k")
    query.processAllAvailable()
    table = DeltaTable(tmp_path / "out")
    actions = table.get_add_actions(flatten=True)
    wanted = {"partition.k": "a", "num_records": 3, "min.v": 5, "max.v": 7, "null_count.v": 1}
    assert {name: actions[name].to_pylist()[0] for name in wanted} == wanted
    assert table.transaction_version(query.id) == 0


def test_a_second_query_appends_to_a_file_sinks_folder(spark, tmp_path):
    for name in ("first", "second"):
        feed = Feed(spark, tmp_path / name)
        feed.add((name, 0, 0))
        writer = feed.frame.writeStream.trigger(availableNow=True)
        checkpoint = str(tmp_path / f"{name}-checkpoint")
        writer.start(str(tmp_path / "out"), checkpointLocation=checkpoint).awaitTermination()
    assert ordered(spark.read.parquet(str(tmp_path / "out")).select("k").collect()) == [
        ("first",),
        ("second",),
    ]


def test_the_catalog_outlives_the_engine(tmp_path):
    with Server(tmp_path) as server:
        spark = server.session()
        spark.sql("CREATE SCHEMA silver")
        feed = Feed(spark, tmp_path / "in")
        writer = feed.frame.writeStream.format("delta").partitionBy("k")
        query = writer.toTable("silver.Events", checkpointLocation="checkpoint")
        assert spark.table("silver.events").count() == 0
        feed.add(("a", 1, 2))
        query.processAllAvailable()
        spark.createDataFrame([(1, "x")], "p INT, text STRING").write.partitionBy("p").saveAsTable(
            "plain"
        )
    with Server(tmp_path) as server:
        spark = server.session()
        assert spark.sql("SELECT events.k, v FROM silver.events").collect() == [("a", 2)]
        spark.sql("INSERT INTO plain VALUES ('y', 2)")
        assert ordered(spark.table("plain").collect()) == [("x", 1), ("y", 2)]
        assert [table.name for table in spark.catalog.listTables()] == ["plain"]
        assert [database.name for database in spark.catalog.listDatabases()] == [
            "default",
            "silver",
        ]
        with pytest.raises(errors.AnalysisException, match="SCHEMA_NOT_EMPTY"):
            spark.sql("DROP SCHEMA silver")
        spark.sql("DROP SCHEMA silver CASCADE")
    assert not (tmp_path / "spark-warehouse" / "silver.db" / "events").exists()


def test_dropping_a_table_deletes_only_files_that_the_warehouse_owns(tmp_path):
    with Server(tmp_path) as server:
        spark = server.session()
        spark.range(3).write.format("delta").save("elsewhere")
        spark.sql("CREATE TABLE outside USING delta LOCATION 'elsewhere'")
        assert spark.table("outside").count() == 3
        spark.sql("DROP TABLE outside")
        assert spark.sql("SELECT * FROM delta.`elsewhere`").count() == 3

        spark.range(3).write.save("spark-warehouse/taken")
        with pytest.raises(errors.AnalysisException, match="LOCATION_ALREADY_EXISTS"):
            spark.range(1).write.mode("overwrite").saveAsTable("taken")
        with pytest.raises(errors.AnalysisException, match="INVALID_SCHEMA_OR_RELATION_NAME"):
            spark.range(1).write.saveAsTable("`../escape`")


def test_a_stream_sees_changes_to_a_static_table(spark, tmp_path):
    prices = str(tmp_path / "prices")
    feed = Feed(spark, tmp_path / "in")
    query = None
    for price in (1, 2):
        spark.createDataFrame([("a", price)], "k STRING, price INT").write.save(
            prices, "delta", "overwrite"
        )
        query = query or to_delta(feed.frame.join(spark.read.load(prices, "delta"), "k"), tmp_path)
        feed.add(("a", price, 0))
        query.processAllAvailable()
    assert delta_rows(tmp_path / "out", "ts", "price") == [(at(1), 1), (at(2), 2)]


def test_a_delta_tables_schema_is_enforced(spark, tmp_path):
    spark.sql(
        f"CREATE TABLE strict (id LONG NOT NULL, s STRUCT<a: INT, b: INT>) "
        f"USING delta LOCATION '{tmp_path}'"
    )

    def append(query, **options):
        spark.sql(query).write.save(str(tmp_path), "delta", "append", **options)

    append("SELECT named_struct('b', 2, 'a', 1) AS s, 7 AS ID")
    with pytest.raises(errors.PySparkException, match="DELTA_NOT_NULL_CONSTRAINT_VIOLATED"):
        append("SELECT CAST(NULL AS INT) AS id")
    with pytest.raises(errors.AnalysisException, match="mergeSchema"):
        append("SELECT 8 AS id, 'x' AS more")
    append("SELECT 8 AS id, 'x' AS more", mergeSchema=True)
    assert spark.table("strict").collect() == [(7, (1, 2), None), (8, None, "x")]
    assert spark.sql("SELECT * FROM strict VERSION AS OF 1").collect() == [(7, (1, 2))]
    assert delta_rows(tmp_path, "id", "more") == [(7, None), (8, "x")]


def test_delta_statistics_never_hide_a_row_from_another_reader(spark, tmp_path):
    long_text, moment = "é" * 40, at(0.000123)
    row = (long_text, moment, float("nan"), Decimal("12345678901234567890.12"), at(5))
    schema = "text STRING, ts TIMESTAMP, x DOUBLE, m DECIMAL(30, 2), p TIMESTAMP"
    spark.createDataFrame([row], schema).write.save(str(tmp_path), "delta", "append", "p")
    reader = QueryBuilder().register("t", DeltaTable(tmp_path))
    for condition in (
        f"text = '{long_text}'",
        f"ts = '{moment}'",
        "isnan(x)",
        "m > 12345678901234567890",
        f"p = '{at(5)}'",
    ):
        assert reader.execute(f"SELECT ts FROM t WHERE {condition}").read_all().num_rows == 1


def test_a_stream_appends_beside_another_writer(spark, tmp_path):
    feed = Feed(spark, tmp_path / "in")
    query = to_delta(feed.frame.select("k"), tmp_path)
    for number in range(12):
        feed.add((f"ours {number}", 0, 0))
        write_deltalake(tmp_path / "out", pa.table({"k": [f"theirs {number}"]}), mode="append")
        query.processAllAvailable()
    assert len(set(delta_rows(tmp_path / "out"))) == 24
    assert spark.read.load(str(tmp_path / "out"), "delta").count() == 24


def test_stored_views_outlast_their_session_and_follow_their_tables(server, spark):
    spark.sql("CREATE SCHEMA viewed")
    spark.sql("USE viewed")
    spark.range(2).write.saveAsTable("base")
    spark.sql("CREATE VIEW doubled (twice) AS SELECT id * 2 FROM base")
    spark.range(5, 6).write.insertInto("base")
    other = server.session()
    other.range(9).createOrReplaceTempView("base")
    assert sorted(other.table("viewed.doubled").collect()) == [(0,), (2,), (10,)]
    assert [(t.name, t.tableType) for t in spark.catalog.listTables(pattern="d*")] == [
        ("doubled", "VIEW")
    ]
    assert [column.name for column in spark.catalog.listColumns("doubled")] == ["twice"]
    for statement, cause in [
        ("CREATE VIEW v AS SELECT * FROM base", "TABLE_OR_VIEW_NOT_FOUND"),
        ("CREATE OR REPLACE VIEW viewed.base AS SELECT 1", "ALREADY_EXISTS"),
        ("DROP VIEW viewed.base", "WRONG_COMMAND"),
        ("INSERT INTO viewed.doubled VALUES (1)", "view"),
    ]:
        with pytest.raises(Exception, match=cause):
            other.sql(statement)
    spark.sql("DROP SCHEMA viewed CASCADE")


@pytest.mark.parametrize(("columns", "expected"), [("", "1"), ("(n INT)", 1)])
def test_a_temporary_view_reads_a_source(spark, tmp_path, columns, expected):
    (tmp_path / "in.csv").write_text("n\n1\n")
    options = f"path '{tmp_path}/in.csv', header 'true'"
    spark.sql(f"CREATE TEMPORARY VIEW v {columns} USING csv OPTIONS ({options})")
    assert spark.table("v").collect() == [(expected,)]
