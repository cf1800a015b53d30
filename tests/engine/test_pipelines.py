"""What a pipeline's definitions mean, under tailrace run."""

import json
import re
import subprocess

import pytest
from deltalake import DeltaTable

from harness.engine import ROOT, TAILRACE
from harness.pipeline import Pipeline, states, stream
from harness.topics import read_topic


@pytest.fixture
def pipeline(tmp_path):
    return Pipeline(tmp_path)


def test_init_writes_a_pipeline_that_runs(pipeline, tmp_path):
    subprocess.run([TAILRACE, "init", "My shop"], cwd=tmp_path, check=True)
    assert "positive_amount: 1 dropped" in pipeline.run(job="My shop")
    assert pipeline.query("SELECT * FROM my_shop.revenue ORDER BY 1") == [
        ("coffee", "3.20"),
        ("tea", "9.00"),
    ]
    assert states(pipeline.run(job="My shop"))["my_shop.revenue"] == "UNCHANGED"
    again = subprocess.run(
        [TAILRACE, "init", "My shop"], cwd=tmp_path, capture_output=True, text=True
    )
    assert again.returncode != 0 and "is not empty" in again.stderr


def test_columns_partitions_comments_and_properties(pipeline):
    pipeline.add("in", {"id": 1, "site": "a/b"}, {"id": 2})
    pipeline.sql(f"""
        SET factor.note = kept; USE SCHEMA shop;
        CREATE OR REFRESH STREAMING TABLE t (
          id BIGINT NOT NULL COMMENT 'the key', tags MAP<STRING, ARRAY<INT>>, site STRING,
          CONSTRAINT small EXPECT (id < 10)
        ) PARTITIONED BY (SITE) COMMENT 'it; is' TBLPROPERTIES ('quality' = 'bronze')
        AS SELECT site, id FROM {stream("in", "id INT, site STRING")};
        CREATE VIEW outer_view AS SELECT * FROM plain;
        CREATE VIEW plain AS SELECT id FROM t;
        CREATE MATERIALIZED VIEW other.renamed (n) AS SELECT sum(id) * ${{factor}} FROM outer_view
        """)
    pipeline.run("--conf=factor=10")
    assert pipeline.rows("shop.t", "id", "site") == [(1, "a/b"), (2, None)]
    table = DeltaTable(pipeline.path("shop.t"))
    assert (table.metadata().description, table.metadata().partition_columns) == (
        "it; is",
        ["site"],
    )
    assert table.metadata().configuration["quality"] == "bronze"
    key = table.schema().fields[0]
    assert (key.type.type, key.nullable, key.metadata) == ("long", False, {"comment": "the key"})
    assert pipeline.rows("other.renamed", "n") == [(30,)]
    assert pipeline.query("SELECT max(id) FROM shop.outer_view") == [("2",)]


def test_read_files_finds_the_format_and_the_columns(pipeline):
    pipeline.write("in/1.csv", "id,name,zip\n1,ann,01234\n")
    pipeline.sql(
        "CREATE STREAMING TABLE t AS SELECT * FROM STREAM(read_files('in', schemaHints => 'zip "
        "STRING'))"
    )
    pipeline.run()
    pipeline.write("in/more/2.csv", "id,name,zip\n2,bo,00001\n")
    pipeline.run()
    assert pipeline.rows("t") == [(1, "ann", "01234"), (2, "bo", "00001")]
    assert pipeline.query("SELECT sum(id) FROM read_files('in')") == [("3",)]


def test_kafka_in_and_out(pipeline, broker, spark):
    source, sink = broker.topic(), broker.topic()
    writer = spark.range(5).selectExpr("string(id) AS value").write.format("kafka")
    writer.option("kafka.bootstrap.servers", broker.plain).save(topic=source)
    pipeline.sql(f"""CREATE STREAMING TABLE t AS SELECT int(string(value)) AS n FROM STREAM
        read_kafka(bootstrapServers => '{broker.plain}', subscribe => '{source}',
          startingOffsets => 'earliest')""")
    pipeline.python(f"""
        dp.create_sink("out", "kafka",
          {{"kafka.bootstrap.servers": "{broker.plain}", "topic": "{sink}"}})

        @dp.append_flow(target="out")
        def doubled():
            return read_stream("t").selectExpr("string(n * 2) AS value")
        """)
    pipeline.run()
    pipeline.run()
    records = read_topic(spark.read, broker, subscribe=sink).collect()
    assert sorted(int(record.value) for record in records) == [0, 2, 4, 6, 8]


EXPECTATIONS = {
    "sql": f"""
        CREATE STREAMING TABLE t (
          CONSTRAINT even EXPECT (id % 2 = 0),
          CONSTRAINT positive EXPECT (id > 0) ON VIOLATION DROP ROW,
          CONSTRAINT sane EXPECT (id IS NULL OR id > -100) ON VIOLATION FAIL UPDATE
        ) AS SELECT * FROM {stream("in")};
        CREATE TEMPORARY VIEW v (CONSTRAINT small EXPECT (id < 3) ON VIOLATION DROP ROW) AS
          SELECT * FROM t;
        CREATE MATERIALIZED VIEW m AS SELECT * FROM v WHERE id > 1;
        """,
    "python": """
        @dp.expect("even", "id % 2 = 0")
        @dp.table
        @dp.expect_or_drop("positive", "id > 0")
        @dp.expect_all_or_fail({"sane": "id IS NULL OR id > -100"})
        def t():
            return spark.readStream.schema("id INT").json("in")

        @dp.temporary_view()
        @dp.expect_all_or_drop({"small": "id < 3"})
        def v():
            return spark.read.table("t")

        @dp.materialized_view
        def m():
            return dp.read("v").where("id > 1")
        """,
}


@pytest.mark.parametrize("language", EXPECTATIONS)
def test_expectations(pipeline, language):
    getattr(pipeline, language)(EXPECTATIONS[language])
    pipeline.add("in", *({"id": n} for n in (1, 2, 3, 4, -2, None)))
    pipeline.run()
    assert (pipeline.rows("t"), pipeline.rows("m")) == ([(1,), (2,), (3,), (4,)], [(2,)])
    pipeline.add("in", {"id": 6}, {"id": -500})
    output = pipeline.run(fails=True)
    assert '`sane` of default.t: {"id":-500}' in output and "RETRYING" not in output
    assert states(output) == {"default.t": "FAILED", "default.m": "SKIPPED"}
    assert len(pipeline.rows("t")) == 4
    assert pipeline.query(
        "SELECT flow, expectation, action, sum(passed), sum(failed) FROM event_log.p "
        "WHERE event_type = 'expectation' GROUP BY ALL ORDER BY 2"
    ) == [
        ("default.t", "even", "warn", "3", "3"),
        ("default.t", "positive", "drop", "4", "2"),
        ("default.t", "sane", "fail", "6", "1"),
        ("default.m", "small", "drop", "2", "2"),
    ]
    assert pipeline.query("SELECT sum(num_rows) FROM event_log.p WHERE flow = 'default.t'") == [
        ("4",)
    ]


def test_python_flows_with_helpers_and_a_watermark_on_an_own_table(pipeline):
    pipeline.write(
        "p/spark-pipeline.yaml",
        "name: p\nlibraries: [{glob: {include: tables.py}}]\nconfiguration: {tag: x}",
    )
    pipeline.write("p/helper.py", "def twice(n):\n    return 2 * n\n")
    pipeline.python("""
        from pyspark.sql import functions as F
        import helper

        twice = F.udf(helper.twice, "int")
        tag = spark.conf.get("tag")
        dp.create_streaming_table("merged", expect_all_or_drop={"known": "id IS NOT NULL"})
        for side in ("north", "south"):
            @dp.append_flow(target="merged", name=side)
            def flow():
                rows = spark.readStream.schema("id INT, ts TIMESTAMP").json(side)
                return rows.withColumn(side, F.lit(tag))

        @dp.table
        def unique():
            rows = spark.readStream.table("merged").withWatermark("ts", "1 hour")
            return rows.dropDuplicatesWithinWatermark(["id"]).select(twice("id").alias("n"))
        """)
    pipeline.add("north", {"id": 1, "ts": "2025-01-01"}, {"ts": "2025-01-01"})
    pipeline.add("south", {"id": 1, "ts": "2025-01-01"}, {"id": 2, "ts": "2025-01-01"})
    pipeline.run()
    assert pipeline.rows("merged", "id", "north", "south") == [
        (1, None, "x"),
        (1, "x", None),
        (2, None, "x"),
    ]
    assert pipeline.rows("unique") == [(2,), (4,)]


def test_a_view_is_recomputed_only_when_it_could_differ(pipeline):
    def recomputed(*flags):
        return {
            name[8:] for name, state in states(pipeline.run(*flags)).items() if state == "COMPLETED"
        }

    text = """
        CREATE MATERIALIZED VIEW files AS SELECT * FROM read_files('in');
        CREATE TEMPORARY VIEW scaled AS SELECT id * {} AS id FROM files;
        CREATE MATERIALIZED VIEW total AS SELECT sum(id) AS n FROM scaled;
        CREATE MATERIALIZED VIEW fixed AS SELECT 1 AS n;
        CREATE MATERIALIZED VIEW today AS SELECT current_date() AS day;
        """
    pipeline.add("in", {"id": 1})
    pipeline.sql(text.format(1))
    assert recomputed() == {"files", "total", "fixed", "today"}
    assert recomputed() == {"today"}
    pipeline.add("in", {"id": 2})
    assert recomputed() == {"files", "total", "today"}
    pipeline.sql(text.format(10))
    assert recomputed() == {"total", "today"}
    assert pipeline.rows("total") == [(30,)]
    pipeline.query("DELETE FROM fixed")
    assert recomputed() == {"fixed", "today"}
    assert recomputed("--full-refresh=fixed") == {"fixed"}
    assert recomputed("--refresh=fixed,total") == set()


def test_new_columns_are_added_and_changed_ones_need_a_full_refresh(pipeline):
    def define(columns):
        pipeline.sql(f"CREATE STREAMING TABLE t AS SELECT {columns} FROM {stream('in')}")
        pipeline.add("in", {"id": pipeline.files + 1})

    define("id")
    pipeline.run()
    define("'new' AS note, id")
    pipeline.run()
    assert pipeline.rows("t") == [(1, None), (2, "new")]
    define("id / 2 AS id")
    assert "stored as INT, and is now DOUBLE" in pipeline.run(fails=True)
    pipeline.run("--full-refresh=t")
    assert pipeline.rows("t") == [(0.5,), (1.0,), (1.5,)]


def test_every_syntax_error_is_reported_with_its_line(pipeline):
    pipeline.sql("""
        CREATE MATERIALIZED VIEW fine AS SELECT 1 AS n;
        CREATE MATERIALIZED VIEW a AS
          SELECT 1 +
          FROM WHERE (;
        DROP TABLE fine;
        CREATE STREAMING TABLE c CLUSTER BY (id);
        CREATE STREAMING TABLE d (CONSTRAINT x EXPECT (true) ON VIOLATION SHOUT);
        """)
    pipeline.python("\n@dp.table\ndef broken():\n    return undefined(password='hunter2hunter2')\n")
    output = pipeline.run(fails=True)
    assert re.findall(r"tables\.sql:(\d+): (\w+)", output) == [
        ("4", "PARSE_SYNTAX_ERROR"),
        ("5", "PARSE_SYNTAX_ERROR"),
        ("6", "UNSUPPORTED_FEATURE"),
        ("7", "PARSE_SYNTAX_ERROR"),
    ]
    assert "tables.py:5: PYTHON_ERROR" in output and "NameError" in output
    assert "hunter2" not in output
    assert pipeline.rows("fine") is None


def test_every_problem_of_the_graph_is_reported_before_data_moves(pipeline):
    pipeline.add("in", {"id": 1})
    pipeline.sql(f"""
        CREATE STREAMING TABLE fine AS SELECT * FROM {stream("in")};
        CREATE MATERIALIZED VIEW a AS SELECT * FROM b;
        CREATE MATERIALIZED VIEW b AS SELECT * FROM a;
        CREATE MATERIALIZED VIEW c AS SELECT * FROM nowhere;
        CREATE MATERIALIZED VIEW below_c AS SELECT * FROM c;
        CREATE STREAMING TABLE d AS SELECT id, count(*) AS n FROM STREAM(fine) GROUP BY id;
        CREATE MATERIALIZED VIEW e AS SELECT * FROM STREAM(fine);
        CREATE MATERIALIZED VIEW f PARTITIONED BY (nothing) AS SELECT 1 AS n;
        CREATE MATERIALIZED VIEW g AS SELECT 1 AS n;
        CREATE STREAMING TABLE h AS SELECT * FROM STREAM(g);
        CREATE TEMPORARY VIEW i AS SELECT * FROM i;
        CREATE STREAMING TABLE j (n INT) AS SELECT * FROM STREAM(fine);
        CREATE MATERIALIZED VIEW k (CONSTRAINT x EXPECT (nothing > 0)) AS SELECT 1 AS n;
        """)
    pipeline.python("""
        @dp.table
        def m():
            return read_stream("fine").select("nothing")
        dp.create_sink("n", "carrier pigeon")
        dp.append_flow(target="n", name="o")(lambda: read_stream("fine"))
        """)
    for flags in (["--dry-run"], []):
        found = re.findall(r"tables\.(\w+:\d+): (\w+)", pipeline.run(*flags, fails=True))
        assert dict(found) == {
            "sql:3": "PIPELINE_CYCLE",
            "sql:4": "TABLE_OR_VIEW_NOT_FOUND",
            "sql:6": "STREAMING_OUTPUT_MODE",
            "sql:7": "INVALID_FLOW_QUERY_TYPE",
            "sql:8": "PARTITION_COLUMN_NOT_FOUND_IN_SCHEMA",
            "sql:10": "STREAM_FROM_MATERIALIZED_VIEW",
            "sql:11": "PIPELINE_CYCLE",
            "sql:12": "USER_SPECIFIED_AND_INFERRED_SCHEMA_NOT_COMPATIBLE",
            "sql:13": "UNRESOLVED_COLUMN",
            "py:3": "UNRESOLVED_COLUMN",
            "py:6": "UNSUPPORTED_FEATURE",
        }
    assert pipeline.query("SHOW TABLES") == []


def test_a_dry_run_changes_nothing(pipeline, tmp_path):
    pipeline.add("in", {"id": 1})
    pipeline.sql(
        f"CREATE STREAMING TABLE a.t AS SELECT * FROM {stream('in')}; CREATE MATERIALIZED VIEW "
        f"m AS TABLE a.t"
    )
    before = set(tmp_path.rglob("*"))
    assert "materialized view default.m, from a.t" in pipeline.run("--dry-run")
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("name: p\nlibrarys: []", "yaml:2: PIPELINE_SPEC_UNEXPECTED_FIELD"),
        ("name: [p", "PIPELINE_SPEC_INVALID"),
        ("- name", "Expected fields such as"),
        ("libraries:\n- glob: {include: gone/**}", "yaml:2: PIPELINE_LIBRARY_NOT_FOUND"),
        ("libraries:\n- glob: {include: '*.sql'}", "PIPELINE_SPEC_INVALID_GLOB_PATTERN"),
        ("libraries:\n- tables.sql", "Expected `- glob"),
        ("catalog: hive", "any catalog but"),
        (json.dumps({"spark_conf": {"spark.sql.session.timeZone": "Mars"}}), "INVALID_TIMEZONE"),
        ("name: p", "RUN_EMPTY_PIPELINE"),
    ],
)
def test_a_bad_spec_is_named(pipeline, spec, message):
    pipeline.write("p/spark-pipeline.yaml", spec)
    assert message in pipeline.run(fails=True)


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_file_saved_elsewhere(pipeline, tmp_path, ending):
    lines = ["\ufeff-- A comment", "CREATE MATERIALIZED VIEW m AS SELECT 'é' AS letter"]
    (tmp_path / "TABLES.SQL").write_bytes(ending.join(lines).encode())
    pipeline.run(job="TABLES.SQL")
    assert pipeline.rows("m") == [("é",)]


def test_a_plain_job_takes_no_pipeline_flags(pipeline):
    pipeline.write("job.py", "open('ran', 'w')")
    assert "NOT_A_PIPELINE" in pipeline.run("--dry-run", job="job.py", fails=True)
    assert not (pipeline.folder / "ran").exists()


def test_the_manuals_examples_run(pipeline):
    blocks = re.findall(
        r"```(sql|python)\n(.*?)```", (ROOT / "docs" / "pipelines.md").read_text(), re.DOTALL
    )
    pipeline.write("p/spark-pipeline.yaml", "name: ads")
    pipeline.sql(blocks[0][1])
    pipeline.write("p/more.py", blocks[1][1])
    rows = [
        ("a", "10:00", 5),
        ("a", "10:30", 200),
        ("a", "10:30", 200),
        ("b", "10:40", 0),
        ("b", "12:00", 1),
    ]
    pipeline.add(
        "orders", *({"shop": s, "at": f"2025-01-01 {t}:00", "amount": n} for s, t, n in rows)
    )
    pipeline.run()
    assert pipeline.rows("gold.shops") == [("a", 405)]
    assert pipeline.rows("silver.large_orders", "amount") == [(200,)]
    assert ("bronze.from_files", "paid", "4", "1") in pipeline.query(blocks[2][1])
