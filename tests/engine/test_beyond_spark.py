"""What Tailrace adds to Spark's streaming, and the defects of Spark that it does not copy."""

import json
import random
import time

import pytest
from pyspark import errors
from pyspark.sql import Window
from pyspark.sql import functions as F

from harness.streams import Feed, at, delta_rows, ordered, to_delta, total


def play(query, *steps):
    for feed, *rows in steps:
        feed.add(*rows)
        query.processAllAvailable()


@pytest.fixture
def feed(spark, tmp_path):
    return Feed(spark, tmp_path / "in")


@pytest.fixture
def other(spark, tmp_path):
    return Feed(spark, tmp_path / "other")


def watermarked(feed):
    return feed.frame.withWatermark("ts", "5 seconds")


def counts(frame, *spans):
    return (
        frame.groupBy(F.window("ts", *spans or ["10 seconds"]))
        .count()
        .select("window.start", "count")
    )


@pytest.mark.parametrize("sink", ["delta", "noop"])
def test_rejected_rows_are_counted_and_stored_once(feed, tmp_path, sink):
    def start():
        writer = (
            counts(watermarked(feed))
            .writeStream.format(sink)
            .option("rejectsPath", str(tmp_path / "rejects"))
        )
        return writer.start(str(tmp_path / "out"), checkpointLocation=str(tmp_path / "checkpoint"))

    query = start()
    play(
        query,
        (feed, ("a", 1, 1), ("b", 30, 1)),
        (feed, ("late", 2, 7), ("late", 3, 8), ("timeless", None, 9), '{"k":'),
    )
    metrics = ("numLateRows", "numNullEventTimeRows", "numMalformedRows")
    assert [total(query, metric) for metric in metrics] == [2, 1, 1]
    assert (
        sum(op.numRowsDroppedByWatermark for p in query.recentProgress for op in p.stateOperators)
        == 1
    )
    query.stop()
    start().processAllAvailable()

    rejects = delta_rows(tmp_path / "rejects", "reason", "record", "watermark", "source")
    assert [row[0] for row in rejects] == ["late", "late", "malformed", "null_time"]
    assert json.loads(rejects[0][1]) == {"k": "late", "ts": "2024-03-01T10:00:02.000000Z", "v": 7}
    assert rejects[2][1] == '{"k":'
    assert all(row[2] == at(25) and str(feed.folder) in row[3] for row in rejects)


def test_a_row_is_late_only_if_all_its_sliding_windows_have_closed(feed, tmp_path):
    query = to_delta(counts(watermarked(feed), "10 seconds", "5 seconds"), tmp_path)
    play(query, (feed, ("a", 25, 0)), (feed, ("in an open window", 15, 0), ("in none", 14.999, 0)))
    assert total(query, "numLateRows") == 1


def test_from_json_counts_what_it_cannot_parse(feed, tmp_path):
    query = to_delta(feed.frame.select(F.from_json("k", "n INT").n.alias("n")), tmp_path)
    play(query, (feed, ('{"n": 1}', 0, 0), ("{", 0, 0)))
    assert delta_rows(tmp_path / "out") == [(None,), (1,)]
    assert total(query, "numMalformedRows") == 1


def test_a_row_from_a_broken_clock_does_not_move_the_watermark(feed, tmp_path):
    query = to_delta(watermarked(feed).dropDuplicatesWithinWatermark(["k"]), tmp_path)
    play(query, (feed, ("a", 0, 0), ("broken", 3e9, 0)), (feed, ("b", 1, 0)))
    assert delta_rows(tmp_path / "out", "k") == [("a",), ("b",), ("broken",)]
    assert total(query, "numFutureRows") == 1


@pytest.mark.parametrize(("timeout", "rows"), [("300ms", [(at(0), 1)]), (None, [])])
def test_a_silent_input_holds_the_watermark_until_its_idle_timeout(
    spark, feed, other, tmp_path, timeout, rows
):
    if timeout:
        spark.conf.set("spark.tailrace.watermark.idleTimeout", timeout)
    feed.add(("a", 1, 0), ("a", 60, 0))
    query = to_delta(counts(watermarked(feed).union(watermarked(other))), tmp_path)
    query.processAllAvailable()
    time.sleep(0.5)
    query.processAllAvailable()
    assert delta_rows(tmp_path / "out") == rows


@pytest.mark.parametrize(
    ("window", "expected"),
    [
        (F.window, [(at(0), 2, 3.0, 4), (at(10), 1, 1.0, 1)]),
        (F.session_window, [(at(1), 2, None, 5)]),
    ],
)
def test_distinct_counts_are_exact_across_a_restart(feed, tmp_path, window, expected):
    distinct_sum = F.sum_distinct("v") if window is F.window else F.lit(None).cast("double")
    groups = watermarked(feed).groupBy("k", window("ts", "10 seconds").alias("w"))
    result = groups.agg(
        F.count_distinct("v").alias("n"), distinct_sum.alias("s"), F.count("*").alias("rows")
    )
    steps = [("a", 1, 1), ("a", 2, 1), ("a", 3, None)], [("a", 4, 2), ("a", 11, 1), ("z", 99, 0)]
    for rows in steps:
        query = to_delta(result.select("w.start", "n", "s", "rows"), tmp_path)
        play(query, (feed, *rows))
        query.stop()
    assert delta_rows(tmp_path / "out") == expected


def test_ranking_the_groups_of_each_closed_window(feed, tmp_path):
    totals = watermarked(feed).groupBy(F.window("ts", "10 seconds"), "k").agg(F.sum("v").alias("v"))
    ranked = totals.withColumn(
        "rank", F.rank().over(Window.partitionBy("window").orderBy(F.desc("v")))
    )
    query = to_delta(ranked.where("rank <= 2").select("window.start", "rank", "k"), tmp_path)
    play(
        query,
        (feed, ("a", 1, 5), ("b", 2, 3), ("c", 3, 1)),
        (feed, ("c", 4, 2), ("d", 5, 1), ("d", 12, 1)),
    )
    assert delta_rows(tmp_path / "out") == []
    play(query, (feed, ("z", 99, 0)))
    assert delta_rows(tmp_path / "out") == [
        (at(0), 1, "a"),
        (at(0), 2, "b"),
        (at(0), 2, "c"),
        (at(10), 1, "d"),
    ]


@pytest.mark.parametrize("first_version", ["1", "2"])
def test_ranking_raw_rows_waits_for_their_window_across_a_restart(
    spark, feed, tmp_path, first_version
):
    watermarked(feed).createTempView("e")
    spark.conf.set("spark.tailrace.plan.version", first_version)
    latest = spark.sql("""
        SELECT k, v FROM (SELECT *, row_number() OVER (PARTITION BY w, k ORDER BY ts DESC) AS n
                          FROM (SELECT *, window(ts, '10 seconds') AS w FROM e))
        WHERE n = 1""")
    for rows in [("a", 1, 1), ("b", 9, 2)], [("a", 8, 3), ("b", 5, 4), ("z", 99, 0)], [("a", 9, 5)]:
        query = to_delta(latest, tmp_path)
        play(query, (feed, *rows))
        query.stop()
        spark.conf.unset("spark.tailrace.plan.version")
        name = "holdUntilClosed" if first_version == "1" else "topRows"
        assert query.lastProgress.stateOperators[0].operatorName == name
    assert delta_rows(tmp_path / "out") == [("a", 3), ("b", 2)]
    with pytest.raises(errors.AnalysisException, match="append output mode"):
        latest.writeStream.format("noop").outputMode("update").start()


def test_distinct_counts_with_filters(spark, feed, tmp_path):
    chance = random.Random(3)
    watermarked(feed).createTempView("e")
    counts = spark.sql("""
        SELECT count(DISTINCT k) FILTER (WHERE v > 0) AS above, count(DISTINCT k) AS every,
               count(DISTINCT k) FILTER (WHERE v < 0) AS below, count(DISTINCT v > 0) AS signs,
               count(DISTINCT k) FILTER (WHERE v > 9) AS none
        FROM e GROUP BY window(ts, '1 minute')""")
    rows = [(str(chance.randrange(200)), 1, chance.choice([None, -1, 1])) for _ in range(300)]
    query = to_delta(counts, tmp_path)
    play(query, (feed, *rows[:150]), (feed, *rows[150:]), (feed, ("z", 99, 0)))
    above, every, below = (
        len({k for k, _, v in rows if v in wanted}) for wanted in ([1], [None, -1, 1], [-1])
    )
    assert delta_rows(tmp_path / "out") == [(above, every, below, 2, 0)]


@pytest.mark.parametrize("seed", range(6))
def test_top_rows_equal_the_batch_querys(spark, feed, tmp_path, seed):
    chance = random.Random(seed)
    wanted = ["n <= 3", "n = 2", "4 > n", "n < 40L", "n = 1 AND second(ts) >= 10", "n <= 200"][seed]
    order = ", ".join(
        f"{key} {chance.choice(['ASC', 'DESC'])} NULLS {chance.choice(['FIRST', 'LAST'])}"
        for key in chance.sample(["k", "v"], 2)
    )
    text = f"""
        SELECT w.start, k, v, ts, n FROM (
          SELECT *, row_number() OVER (PARTITION BY w, length(k) > 1 ORDER BY {order}, ts) AS n
          FROM (SELECT *, window(ts, '20 seconds', '10 seconds') AS w FROM e))
        WHERE {wanted} AND w.start < '{at(900)}'"""
    watermarked(feed).createTempView("e")
    keys, values = [None, "", "a", "ab", "a\0", "b" * 50], [None, -1.5, 0, 2, 7]
    for step in (0, 1, 2, 100):
        rows = [
            (chance.choice(keys), 10 * step + chance.uniform(0, 10), chance.choice(values))
            for _ in range(300)
        ]
        query = to_delta(spark.sql(text), tmp_path)
        play(query, (feed, *rows))
        query.stop()
    spark.read.json(str(feed.folder), feed.frame.schema).createOrReplaceTempView("e")
    assert delta_rows(tmp_path / "out") == ordered(spark.sql(text).collect()) != []


@pytest.mark.parametrize(
    ("how", "condition", "left", "right", "expected"),
    [
        pytest.param(
            "full", "", (None, 1, 1), (None, 1, 2), [(None, 2), (1, None)], id="null keys"
        ),
        pytest.param(
            "left", "AND v > 0", ("a", 1, 1), ("b", 1, 2), [(1, None)], id="left filter passed"
        ),
        pytest.param(
            "left", "AND v > 0", ("a", 1, -1), ("a", 1, 2), [(-1, None)], id="left filter failed"
        ),
        pytest.param("left", "", ("a", None, 1), ("a", 1, 2), [(1, None)], id="null event time"),
    ],
)
def test_outer_joins_emit_each_unmatched_row(
    feed, other, tmp_path, how, condition, left, right, expected
):
    on = F.expr(f"k = rk {condition} AND rt BETWEEN ts AND ts + INTERVAL 5 SECONDS")
    joined = watermarked(feed).join(watermarked(other).toDF("rk", "rt", "rv"), on, how)
    query = to_delta(joined.select("v", "rv"), tmp_path)
    play(query, (feed, left), (other, right), (feed, ("y", 99, 99)), (other, ("z", 99, 99)))
    assert delta_rows(tmp_path / "out") == expected


def test_distinct_takes_both_zeros_for_one(feed, tmp_path):
    play(
        to_delta(feed.frame.select("v").distinct(), tmp_path), (feed, ("a", 0, 0.0), ("a", 0, -0.0))
    )
    assert delta_rows(tmp_path / "out") == [(0,)]


def test_deduplication_drops_late_rows_though_the_time_is_not_selected(feed, tmp_path):
    query = to_delta(watermarked(feed).dropDuplicates(["k"]).select("k"), tmp_path)
    play(query, (feed, ("a", 60, 0)), (feed, ("late", 1, 0)))
    assert delta_rows(tmp_path / "out") == [("a",)]
