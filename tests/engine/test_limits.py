"""Each limit of docs/limits.md, on a server that is killed if it takes too much memory or time."""

import gzip
import json
import random
import re
import resource
from pathlib import Path

import pytest
from pyspark.errors import PySparkException

from harness.engine import Server

MEMORY = 4 << 30
# Of processor time, for each test. They take a second or two.
SECONDS = 20
NO_BROKER = {"kafka.bootstrap.servers": "127.0.0.1:1"}


@pytest.fixture(scope="module")
def capped_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("capped"), "--threads=2", "--memory=256m") as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (MEMORY, MEMORY))
        resource.prlimit(server.process.pid, resource.RLIMIT_CORE, (0, 0))
        yield server


@pytest.fixture
def spark(capped_server):
    pid = capped_server.process.pid
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    used = sum(map(int, ticks)) // 100
    resource.prlimit(pid, resource.RLIMIT_CPU, (used + SECONDS, resource.RLIM_INFINITY))
    session = capped_server.session()
    yield session
    assert session.sql("SELECT 1 + 1").first() == (2,)
    session.stop()


def nest(template, times, core):
    before, after = template.split("@")
    return before * times + core + after * times


def listed(template, count):
    return ", ".join(template.format(n, n + 1) for n in range(count))


def select(expression):
    return f"SELECT {expression} FROM range(1)"


def on_text(expression, text):
    """The text is `s`, and is not a constant."""
    return f"SELECT {expression} FROM (SELECT {text} || space(int(id)) AS s FROM range(1))"


def steps(step, count):
    later = listed("t{1} AS (" + step.replace("@", "t{0}") + ")", count)
    return f"WITH t0 AS (SELECT id AS a FROM range(1)), {later} TABLE t{count}"


def run(frame):
    frame.write.format("noop").mode("append").save()


DEEP_JSON = "repeat('[', 300000) || repeat(']', 300000)"
WIDE_JSON = (
    """'{' || array_join(transform(sequence(1, 50000), n -> '"' || n || '":1'), ',') || '}'"""
)
GAVE_UP = "INVALID_PARAMETER_VALUE.PATTERN.*gave up"
TOO_COMPLEX = "FAILED_TO_PARSE_TOO_COMPLEX"
PAST = {
    "text": ("SELECT 1" + " " * (16 << 20), "SQL_TEXT_TOO_LONG"),
    "brackets": (select(nest("(@)", 100_000, "1")), TOO_COMPLEX),
    "negations": (select("NOT " * 100_000 + "true"), TOO_COMPLEX),
    "subqueries": (nest("SELECT (@)", 5000, "SELECT 1"), TOO_COMPLEX),
    "unions": (" UNION ALL ".join(["SELECT 1"] * 5000), TOO_COMPLEX),
    "joins": ("SELECT 1 FROM " + listed("range(1) t{}", 5000), TOO_COMPLEX),
    "plan depth": (steps("SELECT a + 1 AS a FROM @", 2000), "PLAN_TOO_LARGE"),
    "relations": (steps("TABLE @ UNION ALL TABLE @", 40), "PLAN_TOO_LARGE"),
    "window functions": (select(listed("max(id) OVER (ORDER BY id + {})", 20_000)), "3000 steps"),
    "scalar subqueries": (select(listed("(SELECT {})", 20_000)), "3000 steps"),
    "doubled subject": (select(nest("CASE @ WHEN 1 THEN 2 WHEN 2 THEN 3 END", 60, "id")), "250000"),
    "doubled operand": (select(nest("string(@) LIKE ANY ('a', 'b')", 60, "id")), "250000 calls"),
    "alias depth": (select("id a0, " + listed("a{}" + " + 1" * 100 + " a{}", 500)), "2000 levels"),
    "lambdas": (select(nest("aggregate(array(1), 0L, (a, x) -> @)", 60, "id")), "lambda's text"),
    "columns": (select(listed("{}", 20_481)), "TOO_MANY_COLUMNS"),
    "doubled columns": (steps("SELECT *, * FROM @", 40), "TOO_MANY_COLUMNS"),
    "written type": (select(f"CAST(NULL AS {nest('ARRAY<@>', 50_000, 'INT')})"), "200 levels"),
    "computed type": (steps(f"SELECT {nest('array(@)', 100, 'a')} AS a FROM @", 300), "200 levels"),
    "doubled type": (steps("SELECT struct(a, a AS b) AS a FROM @", 60), "TYPE_TOO_LARGE"),
    "grouping sets": (f"{select(1)} GROUP BY CUBE({listed('id + {}', 40)})", "4096 grouping sets"),
    "windows": (select("window(now(), '100001 seconds', '1 second')"), "TOO_MANY_WINDOWS"),
    "recursion": ("WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL TABLE t) TABLE t", "RECURSION_LEVEL"),
    "wide schema": (select(f"from_json('1', {WIDE_JSON})"), "JSON_TOO_COMPLEX"),
    "deep Avro schema": (select(f"from_avro(X'00', {DEEP_JSON})"), "JSON_TOO_COMPLEX"),
    "deep variant": (on_text("parse_json(s)", DEEP_JSON), "MALFORMED_RECORD_IN_PARSING"),
    "long string": (on_text("repeat(s, 1000000000)", "'ab'"), "EXCEED_LIMIT_LENGTH"),
    "captured array": (
        "SELECT transform(a, n -> a) FROM (SELECT sequence(id, 100000) AS a FROM range(1))",
        "EXCEED_LIMIT_LENGTH",
    ),
    "long array": (select("sequence(id, 1000000000)"), "EXCEED_LIMIT_LENGTH"),
    "chunk": (on_text("s, explode(sequence(1, 9000))", "space(1000000)"), "EXCEED_LIMIT_LENGTH"),
    "levenshtein": (on_text("levenshtein(s, s)", "space(1000000)"), "EXCEED_LIMIT_LENGTH"),
    "exponential pattern": (on_text("s RLIKE '^(a+)+$'", "repeat('a', 50) || 'b'"), GAVE_UP),
    "costly at each start": (on_text("s RLIKE '(a|aa){1,19}[cd]'", "repeat('a', 50000)"), GAVE_UP),
    "quadratic pattern": (on_text("s RLIKE '(?=.*[xy])a'", "repeat('a', 1000000)"), GAVE_UP),
    "quadratic count": (on_text("regexp_count(s, 'a*[bc]|a')", "repeat('a', 1000000)"), GAVE_UP),
    "backtracking memory": (on_text("s RLIKE '^(a|b)*$'", "repeat('ab', 20000000)"), GAVE_UP),
}
WITHIN = {
    "chain": (select("id" + " + 1" * 990), 990),
    "unions": (f"SELECT count(*) FROM ({' UNION ALL '.join(['SELECT 1'] * 900)})", 900),
    "list": (select(f"id IN ({listed('{}', 30_000)})"), True),
    "doubled aliases": (select("id + 1 a0, " + listed("a{0} + a{0} a{1}", 60)), 2**60),
    "doubled steps": (steps("SELECT a + a + 1 AS a FROM @ WHERE a >= 0", 60), 2**60 - 1),
    "columns": (select(listed("id + {0} c{0}", 20_480)), 20_479),
    "scalar subqueries": (select(listed("(SELECT {})", 900)), 899),
    "windows": (
        "SELECT count(*) FROM (SELECT window(now(), '100000 seconds', '1 second'))",
        100_000,
    ),
    "nested JSON": (on_text("json_array_length(s)", "repeat('[', 999) || repeat(']', 999)"), 1),
    "deep JSON": (on_text("json_array_length(s)", DEEP_JSON), None),
    "many matches": (on_text("regexp_count(s, 'a')", "repeat('ab', 5000000)"), 5_000_000),
    "long match": (on_text("s RLIKE '^.*?x'", "repeat('ab', 10000000) || 'x'"), True),
    "long group": (on_text("s RLIKE '^(a|b)*$'", "repeat('ab', 300000)"), True),
    "like": (on_text("s LIKE '%a%a%a%a%a%a%b_'", "repeat('a', 1000000) || 'b'"), False),
}


@pytest.mark.parametrize("name", PAST)
def test_a_query_past_a_limit_is_refused(spark, name):
    sql, cause = PAST[name]
    with pytest.raises(PySparkException, match=cause):
        run(spark.sql(sql))


@pytest.mark.parametrize("name", WITHIN)
def test_a_query_near_a_limit_is_answered(spark, name):
    sql, last_value = WITHIN[name]
    assert spark.sql(sql).toArrow().columns[-1].to_pylist() == [last_value]


def test_a_dataframe_past_the_depth_is_refused(spark):
    spark.range(1).createTempView("v0")
    with pytest.raises(PySparkException, match="PLAN_TOO_LARGE"):
        for view in range(40):
            frame = spark.table(f"v{view}")
            for _ in range(30):
                frame = frame.limit(1)
            frame.createTempView(f"v{view + 1}")
    assert spark.table("v30").collect() == [(0,)]


def test_a_request_past_its_limit_is_refused(spark):
    with pytest.raises(PySparkException, match="RESOURCE_EXHAUSTED"):
        spark.conf.set("large", " " * (129 << 20))


@pytest.mark.parametrize(
    ("kind", "start", "options"),
    [
        ("json", b"", {}),
        ("json", b'{"a": "', {"multiLine": True}),
        ("csv", b'"\n', {"multiLine": True}),
        ("text", b"\n", {"wholetext": True}),
        ("xml", b"<a>", {"rowTag": "a"}),
    ],
)
def test_a_record_of_five_gigabytes_is_refused(spark, tmp_path, kind, start, options):
    (tmp_path / "a.gz").write_bytes(gzip.compress(start) + gzip.compress(b"a" * (1 << 22)) * 1200)
    with pytest.raises(PySparkException, match="RECORD_TOO_LARGE"):
        run(spark.read.load(str(tmp_path), kind, "a STRING", **options))


KILOBYTES = "SELECT repeat(string(id % 10), 3000) AS s FROM range(400000)"
GROWN_PAST = {
    "one key": (f"SELECT size(collect_list(s)) FROM ({KILOBYTES})", "STATE_VALUE_TOO_LARGE"),
    "replace": (on_text("replace(s, ' ', s)", "space(100000)"), "EXCEED_LIMIT_LENGTH"),
    "array_join": (on_text("array_join(split(s, ''), s)", "space(100000)"), "EXCEED_LIMIT_LENGTH"),
    "concat_ws": (on_text("concat_ws(s, split(s, ''))", "space(100000)"), "EXCEED_LIMIT_LENGTH"),
    "listagg": ("SELECT listagg('a', space(100000)) FROM range(100000)", "EXCEED_LIMIT_LENGTH"),
    "array_repeat": (select("array_repeat(sequence(id, 100000), 100000)"), "EXCEED_LIMIT_LENGTH"),
}


@pytest.mark.parametrize("name", GROWN_PAST)
def test_a_value_that_grows_past_a_limit_is_refused(tmp_path, name):
    """The value is copied as it grows, so this server has twice the memory."""
    sql, cause = GROWN_PAST[name]
    with Server(tmp_path, "--threads=2", "--memory=256m") as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (2 * MEMORY, 2 * MEMORY))
        resource.prlimit(server.process.pid, resource.RLIMIT_CPU, (SECONDS, SECONDS))
        spark = server.session()
        with pytest.raises(PySparkException, match=cause):
            run(spark.sql(sql))
        assert spark.sql("SELECT 1 + 1").first() == (2,)


def test_running_out_of_memory_fails_only_the_query(tmp_path):
    with Server(tmp_path, "--threads=2") as server:
        spark = server.session()
        # The allocator has taken a gigabyte by now, and gets no more.
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (MEMORY * 3 // 8, MEMORY))
        with pytest.raises(PySparkException, match="UNABLE_TO_ACQUIRE_MEMORY"):
            run(spark.sql(on_text("replace(s, ' ', s)", "space(32000)")))
        assert spark.sql("SELECT 1 + 1").first() == (2,)


def test_files_with_too_many_columns_are_refused(spark, tmp_path):
    (tmp_path / "a.csv").write_text("," * 50_000_000)
    (tmp_path / "a.json").write_text("".join(f'{{"k{n}": 1}}\n' for n in range(100_000)))
    for kind, schema in (("csv", None), ("csv", "a INT"), ("json", None)):
        with pytest.raises(PySparkException, match="TOO_MANY_COLUMNS"):
            run(spark.read.load(str(tmp_path / f"a.{kind}"), kind, schema))


def test_deep_json_in_a_file_or_an_option_is_refused(spark, tmp_path):
    deep = nest("[@]", 300_000, "1")
    (tmp_path / "a.json").write_text(f'{{"a": {deep}}}\n{{"a": [1]}}\n')
    rows = spark.read.schema("a STRING").json(str(tmp_path / "a.json"), mode="PERMISSIVE")
    assert rows.collect() == [(None,), ("[1]",)]

    log = tmp_path / "_spark_metadata"
    log.mkdir()
    (log / "0").write_text(f'v1\n{{"a": {deep}, "b": 1}}')
    with pytest.raises(PySparkException, match="JSON_TOO_COMPLEX"):
        run(spark.read.schema("a STRING").json(str(tmp_path)))
    with pytest.raises(PySparkException, match="JSON_TOO_COMPLEX"):
        run(spark.read.load(format="kafka", assign=f'{{"a": {deep}, "b": 1}}', **NO_BROKER))


def test_like_agrees_with_a_plain_translation(spark):
    chance = random.Random(1)

    def text(letters):
        return "".join(chance.choices(letters, k=chance.randrange(7)))

    pairs = [(text("abé\n"), text("abé%%_")) for _ in range(3000)]
    rows = spark.createDataFrame(pairs, "s STRING, p STRING").selectExpr("s LIKE p").collect()
    assert [matches for (matches,) in rows] == [
        bool(re.fullmatch(p.replace("%", ".*").replace("_", "."), s, re.DOTALL)) for s, p in pairs
    ]


def test_a_long_text_gives_the_matches_of_a_short_one(spark):
    pattern = r"(?<![a-z])(\w+)@(\w+)|é"
    for count in (10, 20_000):
        text = json.dumps(["ab@c", "é"] * count, ensure_ascii=False)
        found = spark.sql("SELECT regexp_extract_all(?, ?, 0)", [text, pattern]).first()[0]
        assert found == ["ab@c", "é"] * count


def test_the_offset_of_the_earliest_time_can_be_formatted(spark):
    spark.conf.set("spark.sql.session.timeZone", "-03:30")
    earliest = "timestamp_micros(-9223372036854775807L - 1)"
    assert spark.sql(f"SELECT date_format({earliest}, 'XXX')").first() == ("-03:30",)
