from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, QueryBuilder

ALL_TYPES = """
    id, boolean(id % 2) AS b, tinyint(id) AS t, smallint(id) AS sh, float(id / 4) AS f,
    if(id = 3, double('NaN'), id * 1.5D) AS d, cast(id / 7 AS DECIMAL(9, 3)) AS small,
    cast(id * 1e20 AS DECIMAL(38, 10)) AS big, repeat('é', 31) || id AS s,
    binary(string(id)) AS raw, date_add(DATE'1969-12-25', int(id)) AS day,
    timestamp_micros(1709287200000500 + id * 1000) AS ts,
    if(id % 5 = 0, NULL, array(id, NULL)) AS a, map('k', id) AS m,
    named_struct('x', nullif(id, 2), 'y', 'z') AS r,
    element_at(array('a b', 'a+%21', 'é/=:', NULL, '#?*', '..'), int(id % 6) + 1) AS p"""
FILTERS = [
    "d > 100",
    "s >= repeat('é', 31) || '5'",
    "ts = timestamp_micros(1709287200039500)",
    "small < 0.2",
    "big >= 3.9e21",
    "day < '1970-01-01'",
    "r.x IS NULL",
    "p = 'a+%21'",
    "p IS NULL",
]


def contents(frame):
    return frame.schema.simpleString(), sorted(map(repr, frame.toArrow().to_pylist()))


def assert_alike(ours, theirs, path, *filters):
    for where in ("true", *filters):
        mine, other = (
            contents(engine.read.load(str(path), "delta").where(where)) for engine in (ours, theirs)
        )
        assert mine == other, where


def pytest_generate_tests(metafunc):
    if "table" in metafunc.fixturenames:
        folder = metafunc.config.getoption("tables")
        tables = sorted(log.parent for log in Path(folder).glob("*/_delta_log")) if folder else []
        metafunc.parametrize(
            "table", [None, *tables], ids=lambda table: table.name if table else "ours"
        )


def test_a_table_is_read_alike(ours, theirs, table, tmp_path):
    if not table:
        rows = ours.range(40).selectExpr(
            "id",
            "timestamp_micros(id % 2) AS ts",
            "cast(timestamp_micros(id % 3) AS TIMESTAMP_NTZ) AS ntz",
            "date_add(DATE'2024-01-01', int(id % 2)) AS day",
            "id % 2 * 1.5 AS n",
            "id > 9 AS b",
        )
        rows.write.save(str(tmp_path), "delta", partitionBy=["ts", "ntz", "day", "n", "b"])
    assert_alike(ours, theirs, table or tmp_path)


def test_what_we_write_is_read_alike_after_each_command(ours, theirs, tmp_path):
    table = f"delta.`{tmp_path}`"
    ours.conf.set("spark.databricks.delta.retentionDurationCheck.enabled", "false")
    ours.conf.set("spark.databricks.delta.autoCompact.minNumFiles", "6")
    ours.sql(
        f"CREATE TABLE {table} USING delta PARTITIONED BY (p) AS SELECT {ALL_TYPES} FROM range(6)"
    )
    for start in range(6, 72, 6):
        ours.sql(f"INSERT INTO {table} SELECT {ALL_TYPES} FROM range({start}, {start + 6})")
    for command in [
        f"MERGE INTO {table} t USING (SELECT {ALL_TYPES} FROM range(60, 80)) s ON t.id = s.id "
        "WHEN MATCHED THEN UPDATE SET sh = -1 WHEN NOT MATCHED THEN INSERT *",
        f"OPTIMIZE {table}",
        f"VACUUM {table} RETAIN 0 HOURS",
    ]:
        ours.sql(command)
        assert_alike(ours, theirs, tmp_path, *FILTERS)
        third = QueryBuilder().register("t", DeltaTable(tmp_path))
        for where in (
            "true",
            "small < 0.2",
            "day < '1970-01-01'",
            "p = 'a+%21'",
            "sh = -1",
            "s > 'é'",
        ):
            found = pa.table(
                third.execute(f"SELECT id, s, p, big, raw, a FROM t WHERE {where}").read_all()
            ).to_pylist()
            mine = (
                ours.table(table)
                .where(where)
                .select("id", "s", "p", "big", "raw", "a")
                .toArrow()
                .to_pylist()
            )
            assert sorted(map(repr, found)) == sorted(map(repr, mine))
    assert ours.table(table).count() == 80


@pytest.mark.parametrize(
    "properties",
    [
        "delta.enableDeletionVectors = true, delta.checkpointPolicy = 'v2', "
        "delta.checkpointInterval = 2",
        "delta.columnMapping.mode = 'id', delta.enableInCommitTimestamps = true",
        "delta.enableRowTracking = true, delta.checkpointInterval = 2",
    ],
)
def test_both_engines_take_turns_on_a_table_with_features(ours, theirs, tmp_path, properties):
    table = f"delta.`{tmp_path}`"
    theirs.sql(
        f"CREATE TABLE {table} USING delta PARTITIONED BY (p) TBLPROPERTIES ({properties}) AS "
        f"SELECT {ALL_TYPES} FROM range(30)"
    )
    theirs.sql(f"DELETE FROM {table} WHERE id % 7 = 0")
    for start in (30, 40, 50):
        ours.sql(f"INSERT INTO {table} SELECT {ALL_TYPES} FROM range({start}, {start + 10})")
    theirs.sql(f"UPDATE {table} SET sh = -1 WHERE id % 9 = 0")
    assert_alike(ours, theirs, tmp_path, "id > 45")
    if "RowTracking" in properties:
        assert theirs.table(table).select("_metadata.row_id").distinct().count() == 55
        return
    ours.sql(f"DELETE FROM {table} WHERE id % 11 = 0")
    ours.sql(f"OPTIMIZE {table}")
    assert_alike(ours, theirs, tmp_path, "id > 45")
    assert theirs.table(table).count() == 50
