"""applyInPandasWithState and transformWithState. The engine keeps one blob for each key."""

import decimal
import io
import json
import pickle
from collections.abc import Iterator
from typing import Any, cast

from pyspark.sql.streaming.state import GroupState
from pyspark.sql.streaming.stateful_processor import ExpiredTimerInfo, TimerValues
from pyspark.sql.types import StructType
from worker_task import Input, Task

ROWS, TIMERS, INITIAL_STATE = range(3)
Saved = tuple[bytes, int | None]


class Writer(pickle.Pickler):
    """Writes only plain values and decimals, so that reading a checkpoint runs no code."""

    def reducer_override(self, value: Any) -> Any:
        if value is decimal.Decimal or isinstance(value, decimal.Decimal):
            return NotImplemented
        raise TypeError(f"State cannot hold a {type(value).__name__}. Check the state's schema.")


class Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) != ("decimal", "Decimal"):
            raise pickle.UnpicklingError(f"The checkpoint's state names {module}.{name}.")
        return decimal.Decimal


def pack(state: Any) -> bytes:
    Writer(out := io.BytesIO(), 5).dump(state)
    return out.getvalue()


def unpack(blob: bytes) -> Any:
    return Reader(io.BytesIO(blob)).load()


def plain(value: Any) -> Any:
    """Without numpy's types and Rows."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(plain, value))
    return value


def to_stored(schema: StructType, row: Any) -> Any:
    if len(row) != len(schema):
        raise ValueError(f"A state of {len(row)} values does not fit {schema.simpleString()}.")
    return schema.toInternal(plain(tuple(row)))


def apply_with_state(task: Task) -> None:
    """A blob is the state, or None, and the time of its timeout, or -1."""
    function, schema = task.load(), StructType.fromJson(json.loads(task.parameters["state"]))
    for given in task.inputs():
        facts, frame = given.facts, task.input.to_frame(given.rows.columns)
        states: list[Saved] = []
        for key, rows, blob in task.groups(given):
            stored, old_timeout = unpack(blob) if blob else (None, -1)
            state = GroupState(
                schema.fromInternal(cast(Any, stored)),
                facts["now"],
                facts["watermark"],
                task.parameters["timeouts"],
                facts["phase"] == TIMERS,
                facts["watermark"] >= 0,
                stored is not None,
                False,
                False,
                -1,
                b"",
                schema,
            )
            state._old_timeout_timestamp = old_timeout
            for result in function(key, iter([frame.iloc[rows].reset_index(drop=True)]), state):
                task.gather(result)
            stored = to_stored(schema, state.get) if state.exists else None
            timeout = int(state._timeout_timestamp)
            blob = b"" if stored is None and timeout < 0 else pack((stored, timeout))
            states.append((blob, None if timeout < 0 else timeout + 1))
        task.flush()
        task.save(states)


class Handle:
    """PySpark's StatefulProcessorHandle. A blob is a key's timers and its variables by name.

    A variable is its schema's text and a dict of entries, each a value and when it lapses.
    """

    def __init__(self, time_mode: str, parse: Any) -> None:
        self.time_mode, self.parse = time_mode.lower(), parse
        self.schemas: dict[str, str] = {}
        self.dropped: set[str] = set()
        self.open(b"", 0)

    def open(self, blob: bytes, now: int) -> None:
        self.now = now
        timers, variables = unpack(blob) if blob else ([], {})
        self.timers: set[int] = set(timers)
        self.variables: dict[str, dict[Any, tuple[Any, int | None]]] = {}
        for name, (schema, entries) in variables.items():
            if name in self.dropped:
                continue
            if self.schemas.setdefault(name, schema) != schema:
                raise ValueError(f"The state `{name}` is stored as {schema}, and cannot change.")
            self.variables[name] = {k: e for k, e in entries.items() if not e[1] or e[1] > now}

    def close(self) -> Saved:
        kept = {
            name: (self.schemas[name], found) for name, found in self.variables.items() if found
        }
        lapses = (when for _, found in kept.values() for _, when in found.values() if when)
        due = min((*self.timers, *lapses), default=None)
        return pack((sorted(self.timers), kept)) if kept or self.timers else b"", due

    def declare(self, kind: Any, name: str, ttl: int | None, *schemas: Any) -> Any:
        if ttl and self.time_mode != "processingtime":
            raise ValueError("A time to live needs the time mode ProcessingTime.")
        parsed = [self.parse(schema) if isinstance(schema, str) else schema for schema in schemas]
        self.schemas[name] = " ".join([kind.__name__, *(s.simpleString() for s in parsed)])
        return kind(self, name, ttl, parsed)

    def getValueState(self, stateName: str, schema: Any, ttlDurationMs: int | None = None) -> Any:
        return self.declare(ValueState, stateName, ttlDurationMs, schema)

    def getListState(self, stateName: str, schema: Any, ttlDurationMs: int | None = None) -> Any:
        return self.declare(ListState, stateName, ttlDurationMs, schema)

    def getMapState(
        self, stateName: str, userKeySchema: Any, valueSchema: Any, ttlDurationMs: int | None = None
    ) -> Any:
        return self.declare(MapState, stateName, ttlDurationMs, userKeySchema, valueSchema)

    def deleteIfExists(self, stateName: str) -> None:
        self.dropped.add(stateName)

    def registerTimer(self, expiryTimestampMs: int) -> None:
        if self.time_mode == "none":
            raise ValueError("Timers need the time mode ProcessingTime or EventTime.")
        self.timers.add(int(expiryTimestampMs))

    def deleteTimer(self, expiryTimestampMs: int) -> None:
        self.timers.discard(expiryTimestampMs)

    def listTimers(self) -> Iterator[int]:
        return iter(sorted(self.timers))


class Variable:
    def __init__(self, handle: Handle, name: str, ttl: int | None, schemas: list[Any]) -> None:
        self.handle, self.name, self.ttl, self.schemas = handle, name, ttl, schemas

    @property
    def entries(self) -> dict[Any, tuple[Any, int | None]]:
        return self.handle.variables.setdefault(self.name, {})

    def read(self, key: Any) -> Any:
        return self.schemas[-1].fromInternal(self.entries.get(key, (None, None))[0])

    def write(self, key: Any, value: Any) -> None:
        lapses = self.handle.now + self.ttl if self.ttl else None
        self.entries[key] = to_stored(self.schemas[-1], value), lapses

    def exists(self) -> bool:
        return bool(self.entries)

    def clear(self) -> None:
        self.entries.clear()


class ValueState(Variable):
    def get(self) -> Any:
        return self.read(0)

    def update(self, newValue: Any) -> None:
        self.write(0, newValue)


class ListState(Variable):
    def get(self) -> Iterator[Any]:
        return iter([self.read(key) for key in self.entries])

    def put(self, newState: list[Any]) -> None:
        self.clear()
        self.appendList(newState)

    def appendValue(self, newState: Any) -> None:
        self.write(next(reversed(self.entries), 0) + 1, newState)

    def appendList(self, newState: list[Any]) -> None:
        for value in newState:
            self.appendValue(value)


class MapState(Variable):
    def getValue(self, key: Any) -> Any:
        return self.read(to_stored(self.schemas[0], key))

    def containsKey(self, key: Any) -> bool:
        return to_stored(self.schemas[0], key) in self.entries

    def updateValue(self, key: Any, value: Any) -> None:
        self.write(to_stored(self.schemas[0], key), value)

    def removeKey(self, key: Any) -> None:
        self.entries.pop(to_stored(self.schemas[0], key), None)

    def iterator(self) -> Iterator[Any]:
        return iter([(self.schemas[0].fromInternal(key), self.read(key)) for key in self.entries])

    def keys(self) -> Iterator[Any]:
        return (key for key, _ in self.iterator())

    def values(self) -> Iterator[Any]:
        return (value for _, value in self.iterator())


def transform_with_state(task: Task, in_pandas: bool) -> None:
    processor = task.load().__self__._stateful_processor
    handle = Handle(task.parameters["timeouts"], task.parse_schema)
    processor.init(handle)

    def results(given: Input, key: Any, rows: Any) -> Iterator[Any]:
        facts = given.facts
        times = TimerValues(facts["now"], facts["watermark"])
        if facts["phase"] == ROWS:
            yield from (
                processor.handleInputRows(key, iter([rows] if in_pandas else rows), times) or ()
            )
        elif facts["phase"] == INITIAL_STATE:
            for initial in [rows] if in_pandas else rows:
                processor.handleInitialState(key, initial, times)
        else:
            for timer in handle.listTimers():
                if timer <= facts["due"] and timer in handle.timers:
                    yield from (
                        processor.handleExpiredTimer(key, times, ExpiredTimerInfo(timer)) or ()
                    )
                    handle.deleteTimer(timer)

    for given in task.inputs():
        table = (
            task.input.to_frame(given.rows.columns) if in_pandas else task.input.to_rows(given.rows)
        )
        states, output = [], []
        for key, rows, blob in task.groups(given):
            handle.open(blob, given.facts["now"])
            part = table.iloc[rows].reset_index(drop=True) if in_pandas else table[rows]  # type: ignore[union-attr]
            for result in results(given, key, part):
                if in_pandas:
                    task.gather(result)
                else:
                    output.append(result)
            states.append(handle.close())
        if in_pandas:
            task.flush()
        else:
            task.emit(task.output.from_rows(output))
        task.save(states)
    processor.close()
