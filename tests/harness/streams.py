"""Feeds JSON files to a streaming query, one batch at a time, and reads what it wrote."""

import json
import time
from datetime import UTC, datetime, timedelta

from deltalake import DeltaTable

START = datetime(2024, 3, 1, 10)


def at(seconds):
    return START + timedelta(seconds=seconds)


class Feed:
    """A folder of (k, ts, v) rows. A time is in seconds after START; a string is a raw line."""

    def __init__(self, spark, folder, schema="k STRING, ts TIMESTAMP, v DOUBLE", **options):
        folder.mkdir(parents=True)
        self.folder, self.files = folder, 0
        if spark:
            self.frame = spark.readStream.schema(schema).options(**options).json(str(folder))

    def add(self, *rows):
        staged = self.folder / ".staged"
        staged.write_text("".join(f"{self.line(row)}\n" for row in rows))
        self.files += 1
        staged.rename(self.folder / f"{self.files:05}.json")

    @staticmethod
    def line(row):
        if isinstance(row, str):
            return row
        k, seconds, v = row
        return json.dumps({"k": k, "ts": None if seconds is None else str(at(seconds)), "v": v})


def to_delta(frame, folder, trigger=None, **options):
    writer = frame.writeStream.format("delta").trigger(**trigger or {"processingTime": "0 seconds"})
    return writer.start(
        str(folder / "out"), checkpointLocation=str(folder / "checkpoint"), **options
    )


def delta_rows(path, *columns):
    """The rows of a Delta table as another reader sees them, sorted, with naive UTC times."""

    def plain(value):
        return value.astimezone(UTC).replace(tzinfo=None) if isinstance(value, datetime) else value

    table = DeltaTable(path).to_pyarrow_table(columns=list(columns) or None, engine="datafusion")
    return ordered(tuple(map(plain, row.values())) for row in table.to_pylist())


def ordered(rows):
    return sorted(map(tuple, rows), key=lambda row: [(value is not None, value) for value in row])


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def total(query, metric):
    return sum(int(progress.sink.metrics[metric]) for progress in query.recentProgress)
