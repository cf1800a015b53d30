"""One task's side of the conversation with the engine."""

import functools
import json
from collections.abc import Iterator
from pickle import loads
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark.sql.types import StructType
from worker_values import Values

SCHEMAS: dict[str, StructType] = {}


class Aborted(BaseException):
    """The engine wants no more from this task, not even an answer."""


class Input(NamedTuple):
    facts: dict[str, int]
    rows: Any
    groups: Any = None


class Group(NamedTuple):
    key: tuple[Any, ...]
    rows: slice
    state: bytes


def encode(columns: list[Any], names: list[str]) -> Any:
    table, stream = pa.Table.from_arrays(columns, names), pa.BufferOutputStream()
    with pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table)
    return stream.getvalue()


@functools.lru_cache(64)
def load_once(series: int, pickled: bytes) -> Any:
    return loads(pickled)


class Task:
    def __init__(self, channel: Any, setup: dict[str, Any], pickled: bytes) -> None:
        self.channel, self.pickled, self.series = channel, pickled, setup["series"]
        self.parameters: dict[str, str] = setup["parameters"]
        self.input, self.keys, self.output = (
            Values(StructType.fromJson(setup[part]), setup["zone"])
            for part in ("inputs", "keys", "outputs")
        )
        self.aborted = False
        self.frames: list[Any] = []

    def load(self) -> Any:
        loaded = load_once(self.series, self.pickled) if self.series else loads(self.pickled)
        return loaded[0] if isinstance(loaded, tuple) else loaded

    def parse_schema(self, text: str) -> StructType:
        """PySpark has no parser of its own, so the engine is asked."""
        if text not in SCHEMAS:
            self.channel.send(b"P", text.encode())
            SCHEMAS[text] = StructType.fromJson(json.loads(self.channel.receive()[1][0]))
        return SCHEMAS[text]

    def inputs(self) -> Iterator[Input]:
        while not self.aborted:
            self.channel.send(b"M")
            kind, parts = self.channel.receive()
            if kind == b"E":
                return
            self.aborted = kind == b"A"
            if parts:
                tables = (pa.ipc.open_stream(part).read_next_batch() for part in parts[1:])
                yield Input(json.loads(parts[0]), *tables)
        raise Aborted

    def groups(self, given: Input) -> Iterator[Group]:
        start = 0
        for count, state, *key in self.keys.to_rows(given.groups):
            yield Group(tuple(key), slice(start, start + count), bytes(state))
            start += count

    def send(self, kind: bytes, *parts: Any) -> None:
        if not self.aborted:
            self.channel.send(kind, *parts)

    def emit(self, columns: list[Any]) -> None:
        self.send(b"R", encode(columns, [name for name, _ in self.output.fields]))

    def gather(self, frame: Any) -> None:
        """Frames of the same shape are converted together, which for small ones is far faster."""
        if getattr(frame, "ndim", None) != 2:
            self.output.from_frame(frame)
        if len(frame):
            shape = (tuple(frame.columns), tuple(frame.dtypes))
            if self.frames and (shape != self.frames[0][0] or len(frame) > 1000):
                self.flush()
            self.frames.append((shape, frame.copy()))
        if len(self.frames) >= 1000:
            self.flush()

    def flush(self) -> None:
        import pandas

        frames, self.frames = [frame for _, frame in self.frames], []
        if frames:
            self.emit(self.output.from_frame(pandas.concat(frames, ignore_index=True)))

    def save(self, states: list[tuple[bytes, int | None]]) -> None:
        """Each group's state, and the millisecond at which it is next due."""
        limit = 2**62 // 1000
        times = [None if due is None or due > limit else int(due) * 1000 for _, due in states]
        columns = [pa.array([s for s, _ in states], pa.binary()), pa.array(times, pa.int64())]
        self.send(b"T", encode(columns, ["state", "due"]))
