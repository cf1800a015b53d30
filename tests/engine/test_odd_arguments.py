"""With arguments of any type and number, a function gives a result or an error with a cause."""

import os
import random

from pyspark.errors import PySparkException

from harness.engine import Server

COLUMNS = {
    "i": "int(n)",
    "big": "n * 4611686018427387903",
    "real": "1 / nullif(n, 0) * 1e308",
    "price": "CAST(n / 8 AS DECIMAL(38, 37))",
    "flag": "n > 0",
    "s": "element_at(array('', 'é😀', '%1$s \\\\', '{\"a\":[1]}', '<a>1</a>'), int(n) + 3)",
    "bytes": "unhex(repeat('ff', int(n)))",
    "day": "date_from_unix_date(int(n) * 1000000)",
    "ts": "timestamp_micros(n * 4611686018427387903)",
    "span": "make_dt_interval(int(n))",
    "months": "make_interval(0, int(n))",
    "list": "slice(array(1, NULL, 3), 1, int(abs(n)))",
    "lists": "array(array(string(n)), NULL, array())",
    "pairs": "map(string(nvl(n, 0)), n)",
    "record": "named_struct('a', n, 'b', NULL)",
    "v": "parse_json(string(n))",
}
CONSTANTS = ["NULL", "0", "-1", "2", "0.5", "''", "'a'", "'a INT'", "'$.a'", "array()", "map()"]
LAMBDAS = ["x -> x", "x -> NULL", "(x, y) -> x = y"]


def test_no_call_crashes_the_engine(tmp_path):
    chance = random.Random(int(os.environ.get("SEED", "1")))
    choices = [*COLUMNS, *COLUMNS, *CONSTANTS, *LAMBDAS]
    with Server(tmp_path) as server:
        spark = server.session()
        columns = ", ".join(
            f"IF(n IS NULL, NULL, {sql}) AS {name}" for name, sql in COLUMNS.items()
        )
        table = f"SELECT {columns} FROM VALUES (-2L), (-1), (0), (1), (2), (NULL) AS t(n)"
        spark.sql(table).localCheckpoint().createTempView("t")
        spark.conf.set("spark.sql.ansi.enabled", "false")
        answered, faults = 0, []
        for function in spark.catalog.listFunctions():
            for _ in range(int(os.environ.get("CALLS", "8"))):
                args = chance.choices(choices, k=chance.choice([0, 1, 1, 1, 2, 2, 2, 3, 4]))
                call = f"`{function.name}`({', '.join(args)})"
                try:
                    spark.sql(f"SELECT {call} FROM t").write.format("noop").mode("append").save()
                    answered += 1
                except PySparkException as error:
                    assert server.process.poll() is None, call
                    if error.getCondition() in (None, "INTERNAL_ERROR"):
                        faults.append(f"{call}: {str(error)[:150]}")
    assert not faults, "\n".join(faults)
    assert answered > 300
