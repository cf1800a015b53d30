"""A seeded generator of streaming queries and out-of-order inputs, with a simple model of each.

A stage is a DataFrame expression and the rule that it follows. Rows are (k, ts, v), with ts in
milliseconds since the epoch, so stages can be chained. The generator avoids the cases in which
Tailrace differs from Spark on purpose.
"""

import datetime as dt
import random
from collections import defaultdict
from dataclasses import dataclass, field
from fractions import Fraction

START = 1_709_287_200_000  # 2024-03-01 10:00:00 UTC
SECOND = 1000
MICROSECOND = Fraction(1, 1000)


def moment(millis):
    return dt.datetime(1970, 1, 1) + dt.timedelta(microseconds=int(millis * 1000))


@dataclass
class Batch:
    rows: dict
    previous: int  # The watermark by which rows are late.
    current: int  # The one by which state is evicted.


class Stage:
    stateful = False
    holds = 0  # How long it can hold a row back.

    def input_watermark(self, watermark):
        return min(
            (child.output_watermark(watermark) for child in self.children), default=watermark
        )

    def output_watermark(self, watermark):
        return self.input_watermark(watermark) - self.holds

    def limits(self, batch):
        return (max(0, self.input_watermark(w)) for w in (batch.previous, batch.current))

    def walk(self):
        yield self
        for child in self.children:
            yield from child.walk()

    def present(self, row):
        return [row[0], None if row[1] is None else str(moment(row[1])), *row[2:]]


@dataclass
class Input(Stage):
    name: str
    delay: int
    filtered: bool
    needs_key: bool = False  # A join above drops null keys, before they can move the watermark.
    watermark: int = 0
    children = ()

    def code(self):
        return self.name + (".where('v % 3 != 0')" if self.filtered else "")

    def run(self, batch):
        rows = [
            (k, ts, v)
            for k, ts, v in batch.rows.get(self.name, [])
            if not (self.filtered and v % 3 == 0) and not (self.needs_key and k is None)
        ]
        times = [ts - self.delay for _, ts, _ in rows if ts is not None]
        self.watermark = max([self.watermark, *times])
        return rows


@dataclass
class Union(Stage):
    children: tuple

    def code(self):
        return f"{self.children[0].code()}.union({self.children[1].code()})"

    def run(self, batch):
        return [row for child in self.children for row in child.run(batch)]


@dataclass
class Dedup(Stage):
    children: tuple
    kind: str
    seen: dict = field(default_factory=dict)
    stateful = True

    def code(self):
        call = {
            "within": "dropDuplicatesWithinWatermark(['k'])",
            "time": "dropDuplicates(['k', 'ts'])",
            "forever": "dropDuplicates(['k', 'v'])",
        }[self.kind]
        return f"{self.children[0].code()}.{call}"

    def run(self, batch):
        late, evict = self.limits(batch)
        out = []
        for k, ts, v in self.children[0].run(batch):
            key = {"within": k, "time": (k, ts), "forever": (k, v)}[self.kind]
            if (ts is not None and ts <= late) or key in self.seen:
                continue
            expiry = {"within": (ts or 0) + self.children[0].delay, "time": ts, "forever": None}
            self.seen[key] = expiry[self.kind]
            out.append((k, ts, v))
        self.seen = {key: t for key, t in self.seen.items() if t is None or t > evict}
        return out


@dataclass
class Window(Stage):
    children: tuple
    size: int
    slide: int
    offset: int
    mode: str
    groups: dict = field(default_factory=dict)

    @property
    def stateful(self):
        return self.mode != "complete"

    def code(self):
        spans = ", ".join(f"'{ms} milliseconds'" for ms in (self.size, self.slide, self.offset))
        return (
            f"{self.children[0].code()}.groupBy('k', F.window('ts', {spans}))"
            ".agg((F.sum('v') * 10 + F.count('*')).alias('v'))"
            ".select('k', F.window_time('window').alias('ts'), 'v')"
        )

    def run(self, batch):
        late, evict = self.limits(batch) if self.stateful else (-1, -1)
        touched = set()
        for k, ts, v in self.children[0].run(batch):
            if ts is None:
                continue
            last = int(ts - (ts - self.offset) % self.slide)
            for start in range(last, last - self.size, -self.slide):
                if start + self.size > max(late, ts):
                    group = (k, start + self.size)
                    self.groups[group] = self.groups.get(group, 0) + v * 10 + 1
                    touched.add(group)
        closed = {group for group in self.groups if group[1] <= evict}
        chosen = {"append": closed, "update": touched, "complete": self.groups}[self.mode]
        out = [(k, end - MICROSECOND, self.groups[k, end]) for k, end in chosen]
        self.groups = {group: v for group, v in self.groups.items() if group not in closed}
        return out


@dataclass
class Session(Stage):
    children: tuple
    gap: int
    mode: str
    sessions: dict = field(default_factory=lambda: defaultdict(list))

    @property
    def stateful(self):
        return self.mode != "complete"

    def code(self):
        return (
            f"{self.children[0].code()}"
            f".groupBy('k', F.session_window('ts', '{self.gap} milliseconds'))"
            ".agg(F.sum('v').alias('v'))"
            ".select('k', 'session_window.start', 'v', F.unix_millis('session_window.end'))"
        )

    def run(self, batch):
        late, evict = self.limits(batch)
        evict = evict if self.stateful else -1
        for k, ts, v in self.children[0].run(batch):
            if ts is None or ts + self.gap <= late:
                continue
            start, end, apart = ts, ts + self.gap, []
            for other in self.sessions[k]:
                if other[0] <= ts + self.gap and ts <= other[2]:
                    start, v, end = min(start, other[0]), v + other[1], max(end, other[2])
                else:
                    apart.append(other)
            self.sessions[k] = [*apart, (start, v, end)]
        out = [(k, *s) for k, sessions in self.sessions.items() for s in sessions]
        for k, sessions in self.sessions.items():
            self.sessions[k] = [s for s in sessions if s[2] > evict]
        return [row for row in out if self.mode == "complete" or row[3] <= evict]


@dataclass
class Join(Stage):
    """Rows match if the right's time is within bounds of the left's, or in the same window."""

    children: tuple
    how: str
    before: int
    after: int
    inclusive: bool
    window: int = 0
    stored: tuple = field(default_factory=lambda: ([], []))
    stateful = True

    @property
    def keep(self):
        return [bound + self.inclusive for bound in (self.after, self.before)]

    @property
    def holds(self):
        return 0 if self.window else max(0, *self.keep)

    def code(self):
        left, right = (child.code() for child in self.children)
        if self.window:
            window = f"F.window('ts', '{self.window} milliseconds')"
            left += f".select('k', {window}.alias('w'), 'v')"
            right += (
                f".select(F.col('k').alias('rk'), {window}.alias('rw'), F.col('v').alias('rv'))"
            )
            condition, time = "w = rw", "w.end AS ts"
        else:
            right += ".toDF('rk', 'rt', 'rv')"
            equal = "=" * self.inclusive
            condition = (
                f"rt >{equal} ts - INTERVAL {self.before} MILLISECONDS"
                f" AND rt <{equal} ts + INTERVAL {self.after} MILLISECONDS"
            )
            time = "ts"
        value = "v" if self.how == "leftsemi" else "coalesce(v, 0) * 100 + coalesce(rv, 0) AS v"
        return (
            f"{left}.join({right}, F.expr('k = rk AND {condition}'), '{self.how}')"
            f".selectExpr('k', '{time}', '{value}')"
        )

    def matches(self, left, right):
        gap, slack = right[1] - left[1], self.inclusive
        near = gap == 0 if self.window else -self.before - slack < gap < self.after + slack
        return left[0] is not None and left[0] == right[0] and near

    def run(self, batch):
        late, evict = self.limits(batch)
        out = []
        for side, child in enumerate(self.children):
            for k, ts, v in child.run(batch):
                row = [k, ts - ts % self.window + self.window if self.window else ts, v, False]
                if row[1] <= late:
                    continue
                for other in self.stored[1 - side]:
                    left, right = (other, row) if side else (row, other)
                    if not self.matches(left, right):
                        continue
                    if self.how != "leftsemi":
                        out.append((k, left[1], left[2] * 100 + right[2]))
                    elif not left[3]:
                        out.append(tuple(left[:3]))
                    left[3] = right[3] = True
                self.stored[side].append(row)
        for side, rows in enumerate(self.stored):
            limit = evict - (0 if self.window else self.keep[side])
            for k, ts, v, matched in rows:
                if ts <= limit and not matched and self.how in ("full", ("left", "right")[side]):
                    out.append((None, None, v) if side else (k, ts, v * 100))
            rows[:] = [row for row in rows if row[1] > limit]
        return out


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.null_keys = self.null_times = True
        self.mode = "append"
        self.root = self.query()
        self.inputs = [stage for stage in self.root.walk() if isinstance(stage, Input)]
        self.policy = self.random.choice(["min", "min", "max"])
        self.no_data_batches = self.random.random() < 0.85
        self.steps = self.make_steps()

    def seconds(self, *choices):
        return self.random.choice(choices) * SECOND

    def source(self, name, dedup_chance=0.3):
        stage = Input(name, self.seconds(0, 2, 5, 10), self.random.random() < 0.25)
        if self.random.random() < dedup_chance:
            return Dedup((stage,), self.random.choice(["within", "time", "forever"]))
        return stage

    def window(self, child, mode="append"):
        size = self.seconds(4, 5, 10, 20)
        slide = self.random.choice([size, size, size // 2, 3 * SECOND])
        return Window((child,), size, slide, self.seconds(0, 0, 1, -1), mode)

    def join(self, hows, window=0):
        how = self.random.choice(hows)
        sides = (self.source("a", 0.15), self.source("b", 0.15))
        self.null_times, self.null_keys = False, how != "full"
        for side, preserved in zip(sides, ("left", "right"), strict=True):
            if isinstance(side, Input):
                side.needs_key = how not in (preserved, "full")
        bounds = self.seconds(0, 0, 3, 6), self.seconds(2, 5, 12)
        return Join(sides, how, *bounds, self.random.random() < 0.6, window)

    def query(self):
        any_join = ["inner", "left", "right", "full", "leftsemi"]
        kind = self.random.choice(
            ["window"] * 3 + ["join"] * 3 + ["session"] * 2
            + ["dedup", "union", "window join", "join, window", "window, window"]
        )  # fmt: skip
        if kind in ("window", "union"):
            self.mode = self.random.choice(["append", "append", "update", "complete"])
            united = kind == "union"
            child = (
                Union((self.source("a", 0), self.source("b", 0))) if united else self.source("a")
            )
            return self.window(child, self.mode)
        if kind == "session":
            self.mode = self.random.choice(["append", "append", "append", "complete"])
            return Session((self.source("a"),), self.seconds(2, 5, 8), self.mode)
        if kind == "dedup":
            return self.source("a", 1)
        if kind == "join":
            return self.join(any_join)
        if kind == "window join":
            return self.join(any_join, self.seconds(5, 10))
        if kind == "join, window":
            return self.window(self.join(["inner", "left", "leftsemi"]))
        return self.window(self.window(self.source("a")))

    def make_rows(self, now):
        rows = []
        for _ in range(self.random.randint(1, 7)):
            k = self.random.choice(["x", "x", "y", "y", "z", None if self.null_keys else "z"])
            ts = now + self.random.randint(-14, 6) * SECOND + self.random.choice([0, 0, 0, 1, -1])
            lost = self.null_times and self.random.random() < 0.05
            rows.append((k, None if lost else ts, self.random.randint(1, 9)))
        return rows

    def make_steps(self):
        names = [stage.name for stage in self.inputs]
        steps, now = [], START
        for index in range(self.random.randint(3, 5)):
            if index > 0 and self.random.random() < 0.15:
                steps.append("restart")
            fed = names if index == 0 or self.random.random() < 0.2 else [self.random.choice(names)]
            steps.append({name: self.make_rows(now) for name in fed})
            now += self.random.randint(0, 14) * SECOND
        return [*steps, {name: [("end", now + 300 * SECOND, 1)] for name in names}]

    def case(self, name):
        """The fields of a case for the streaming conformance runner."""

        def text(row):
            return [row[0], None if row[1] is None else moment(row[1]).isoformat(), row[2]]

        return {
            "name": name,
            "shows": self.root.code(),
            "python": self.root.code(),
            "mode": self.mode,
            "conf": {
                "spark.sql.streaming.multipleWatermarkPolicy": self.policy,
                "spark.sql.streaming.noDataMicroBatches.enabled": self.no_data_batches,
            },
            "inputs": {
                stage.name: {
                    "schema": "k STRING, ts TIMESTAMP, v LONG",
                    "watermark": ["ts", f"{stage.delay} milliseconds"],
                }
                for stage in self.inputs
            },
            "steps": [
                step if step == "restart" else {n: list(map(text, r)) for n, r in step.items()}
                for step in self.steps
            ],
        }

    def model(self):
        """The rows that each step emits, and the watermark of its last batch."""
        previous = current = 0
        acts = any(stage.stateful for stage in self.root.walk())
        for step in self.steps:
            if step == "restart" or len(step) > 1:
                for stage in self.inputs:
                    stage.watermark = 0
            rows, fed = [], None if step == "restart" else step
            while fed is not None:
                emitted = self.root.run(Batch(fed, previous, current))
                rows = emitted if self.mode == "complete" else rows + emitted
                combine = {"min": min, "max": max}[self.policy]
                previous, current = current, max(current, combine(s.watermark for s in self.inputs))
                fed = {} if acts and self.no_data_batches and current > previous else None
            yield [self.root.present(row) for row in rows], moment(previous)
