"""applyInPandasWithState and transformWithState."""

import sys

import pandas as pd
import pytest
from pyspark import cloudpickle
from pyspark.errors import PySparkException
from pyspark.sql import Row
from pyspark.sql import functions as F
from pyspark.sql.streaming import StatefulProcessor

from harness.engine import ROCKSDB_FORCED, Server
from harness.streams import Feed, at, delta_rows, eventually, to_delta

cloudpickle.register_pickle_by_value(sys.modules[__name__])


def step(frame, folder, feed, *rows):
    """One batch, in a run of its own, so that all state comes from the checkpoint."""
    feed.add(*rows)
    query = to_delta(frame, folder, {"availableNow": True})
    query.awaitTermination()
    return query.lastProgress


def sessions(key, frames, state):
    if state.hasTimedOut:
        count, last = state.get
        state.remove()
        yield pd.DataFrame({"k": [key[0]], "n": [count], "last": [last]})
        return
    rows = pd.concat(frames)
    state.update(((state.getOption or (0,))[0] + len(rows), rows.ts.max()))
    state.setTimeoutTimestamp(int(rows.ts.max().timestamp() * 1000) + 10_000)


def session_query(feed, state="n LONG, last TIMESTAMP"):
    groups = feed.frame.withWatermark("ts", "0 seconds").groupBy("k")
    output = "k STRING, n LONG, last TIMESTAMP"
    return groups.applyInPandasWithState(sessions, output, state, "append", "EventTimeTimeout")


@pytest.mark.parametrize("flags", [[], ROCKSDB_FORCED])
def test_event_time_timeouts(tmp_path, flags):
    with Server(tmp_path, *flags) as server:
        feed = Feed(server.session(), tmp_path / "in")
        frame = session_query(feed)
        step(frame, tmp_path, feed, ("a", 1, 0), ("a", 2, 0), (None, 3, 0))
        step(frame, tmp_path, feed, ("b", 12, 0))
        assert delta_rows(tmp_path / "out") == []  # A timeout must be before the watermark.
        step(frame, tmp_path, feed, ("b", 20, 0), ("late", 1, 0))
        progress = step(frame, tmp_path, feed, ("a", 40, 0))
        assert delta_rows(tmp_path / "out") == [(None, 1, at(3)), ("a", 2, at(2)), ("b", 2, at(20))]
        assert progress.stateOperators[0].numRowsTotal == 1
        with pytest.raises(PySparkException, match="STATE_STORE"):
            step(session_query(feed, "n STRING"), tmp_path, feed, ("c", 50, 0))


def test_processing_time_timeouts_fire_with_no_data(spark, tmp_path):
    def remind(key, frames, state):
        if state.hasTimedOut:
            yield pd.DataFrame({"k": key})
        else:
            state.setTimeoutDuration(300)

    feed = Feed(spark, tmp_path / "in")
    groups = feed.frame.groupBy("k")
    frame = groups.applyInPandasWithState(
        remind, "k STRING", "n INT", "append", "ProcessingTimeTimeout"
    )
    step(frame, tmp_path, feed, ("a", 0, 0))
    query = to_delta(frame, tmp_path)
    eventually(lambda: delta_rows(tmp_path / "out") == [("a",)])
    feed.add(("b", 0, 0))
    eventually(lambda: delta_rows(tmp_path / "out") == [("a",), ("b",)])
    assert len(query.recentProgress) < 10


class Ledger(StatefulProcessor):
    """Reports all of a key's state ten seconds after its first row."""

    def __init__(self, in_pandas):
        self.in_pandas = in_pandas

    def init(self, handle):
        self.handle = handle
        self.total = handle.getValueState("total", "v DOUBLE")
        self.times = handle.getListState("times", "ts TIMESTAMP")
        self.counts = handle.getMapState("counts", "v DOUBLE", "n INT")

    def handleInitialState(self, key, initialState, timerValues):
        self.total.update((initialState.v.sum() if self.in_pandas else initialState.v,))

    def handleInputRows(self, key, rows, timerValues):
        for row in pd.concat(rows).itertuples() if self.in_pandas else rows:
            if not list(self.handle.listTimers()):
                self.handle.registerTimer(int(row.ts.timestamp() * 1000) + 10_000)
            self.total.update(((self.total.get() or (0,))[0] + row.v,))
            self.times.appendValue((row.ts,))
            self.counts.updateValue((row.v,), ((self.counts.getValue((row.v,)) or (0,))[0] + 1,))
        return iter([])

    def handleExpiredTimer(self, key, timerValues, expiredTimerInfo):
        last, counts = max(self.times.get())[0], sorted(n for (n,) in self.counts.values())
        row = Row(
            k=key[0], total=self.total.get()[0], ts=last + pd.Timedelta(minutes=1), counts=counts
        )
        yield pd.DataFrame([row.asDict()]) if self.in_pandas else row
        for variable in (self.total, self.times, self.counts):
            variable.clear()


@pytest.mark.parametrize("in_pandas", [True, False])
def test_variables_timers_and_initial_state(spark, tmp_path, in_pandas):
    feed = Feed(spark, tmp_path / "in")
    groups = feed.frame.withWatermark("ts", "0 seconds").groupBy("k")
    frame = (groups.transformWithStateInPandas if in_pandas else groups.transformWithState)(
        Ledger(in_pandas),
        "k STRING, total DOUBLE, ts TIMESTAMP, counts ARRAY<INT>",
        "append",
        "EventTime",
        spark.sql("SELECT 'a' AS k, 100D AS v").groupBy("k"),
        "ts",
    )
    minutes = frame.groupBy(F.window("ts", "1 minute")).agg(F.sum("total"), F.max("counts"))
    minutes = minutes.drop("window").toDF("total", "counts")
    step(minutes, tmp_path, feed, ("a", 1, 1), ("a", 2, 5))
    step(minutes, tmp_path, feed, ("a", 3, 1))
    progress = step(minutes, tmp_path, feed, ("b", 11, 7))
    assert sorted(operator.numRowsTotal for operator in progress.stateOperators) == [1, 1]
    step(minutes, tmp_path, feed, ("c", 200, 0))
    assert delta_rows(tmp_path / "out") == [(114, [1, 2])]


def test_state_with_a_time_to_live_goes(spark, tmp_path):
    class Seen(StatefulProcessor):
        def init(self, handle):
            self.seen = handle.getValueState("seen", "n INT", 200)

        def handleInputRows(self, key, rows, timerValues):
            yield Row(known=self.seen.exists())
            self.seen.update((1,))

    feed = Feed(spark, tmp_path / "in")
    frame = feed.frame.groupBy("k").transformWithState(
        Seen(), "known BOOLEAN", "append", "ProcessingTime"
    )
    query = to_delta(frame, tmp_path)
    for _ in range(2):
        feed.add(("a", 0, 0))
        query.processAllAvailable()
        eventually(lambda: query.lastProgress.stateOperators[0].numRowsTotal == 0)
    assert delta_rows(tmp_path / "out") == [(False,), (False,)]
