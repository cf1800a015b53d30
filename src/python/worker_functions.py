"""Calls each kind of function as Spark does."""

import inspect
import json
import sys
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.taskcontext import TaskContext
from worker_state import apply_with_state, transform_with_state
from worker_task import Aborted, Task
from worker_values import Values

Reader = Callable[[Values, Any], Any]


def load_with_keywords(task: Task) -> Any:
    function, names = task.load(), json.loads(task.parameters["keywords"])
    if not names:
        return function
    split = -len(names)
    return lambda *args: function(*args[:split], **dict(zip(names, args[split:], strict=True)))


def arguments(fields: Values, columns: Any, read: Reader) -> list[Any]:
    return [read(values, c) for (_, values), c in zip(fields.fields, columns, strict=True)]


def as_arrow(_: Values, column: Any) -> Any:
    return column


def from_arrow(values: Values, column: Any) -> Any:
    return column.cast(values.arrow_type)


def by_row(task: Task, strict: bool) -> None:
    function, [(_, result)] = load_with_keywords(task), task.output.fields
    for _, rows, _ in task.inputs():
        columns = arguments(task.input, rows.columns, Values.to_python)
        values = (
            list(map(function, *columns, strict=True))
            if columns
            else [function() for _ in range(len(rows))]
        )
        task.emit([result.from_python(values, strict)])


def by_column(task: Task, read: Reader, write: Reader, iterates: bool = False) -> None:
    function, [(_, result)] = load_with_keywords(task), task.output.fields
    calls = (arguments(task.input, given.rows.columns, read) for given in task.inputs())
    if iterates:
        results = function(args[0] if len(args) == 1 else tuple(args) for args in calls)
    else:
        results = (function(*args) for args in calls)
    for values in results:
        task.emit([write(result, values)])


def aggregate(task: Task, read: Reader) -> None:
    """Each row of the input is a list of a group's rows."""
    function, [(_, result)], [(_, lists)] = (
        load_with_keywords(task),
        task.output.fields,
        task.input.fields,
    )
    fields = Values(lists.kind.elementType, lists.zone)  # type: ignore[attr-defined]
    for given in task.inputs():
        values = [
            function(*arguments(fields, group.values.flatten(), read)) for group in given.rows[0]
        ]
        if read is as_arrow:
            task.emit(
                [result.from_python([v.as_py() if isinstance(v, pa.Scalar) else v for v in values])]
            )
        else:
            task.emit([result.from_pandas(values)])


def map_frames(task: Task) -> None:
    for frame in task.load()(task.input.to_frame(given.rows.columns) for given in task.inputs()):
        task.emit(task.output.from_frame(frame))


def map_batches(task: Task) -> None:
    for batch in task.load()(given.rows for given in task.inputs()):
        task.emit(task.output.from_arrow(batch))


def by_group(task: Task, in_pandas: bool, sides: int = 1, iterates: bool = False) -> None:
    """With two sides, the first two columns are structs, of which each row has one."""
    function = task.load()
    takes_key = len(inspect.getfullargspec(function).args) > sides

    def side(rows: Any, index: int) -> Any:
        structs = rows[index].drop_null()
        if in_pandas:
            return task.input.fields[index][1].to_pandas(structs)
        return pa.Table.from_struct_array(structs)

    for given in task.inputs():
        frame: Any = task.input.to_frame(given.rows.columns) if in_pandas and sides == 1 else None
        for key, rows, _ in task.groups(given):
            if sides == 2:
                args = [side(given.rows[rows], index) for index in range(2)]
            elif in_pandas:
                args = [frame.iloc[rows].reset_index(drop=True)]
            else:
                args = [given.rows[rows] if iterates else pa.Table.from_batches([given.rows[rows]])]
            keys = key if in_pandas else tuple(map(pa.scalar, key))
            result = function(*[keys] * takes_key, *([iter(args)] if iterates else args))
            for part in result if iterates else [result]:
                task.gather(part) if in_pandas else task.emit(task.output.from_arrow(part))
        if in_pandas:
            task.flush()


def foreach(task: Task) -> None:
    def rows() -> Iterator[Any]:
        for given in task.inputs():
            yield from task.input.to_rows(given.rows)

    task.load()(int(task.parameters.get("partition", 0)), rows())


def foreach_batch(task: Task) -> None:
    """Each input's facts are a batch's id. Its rows wait in the session that the engine names."""
    import grpc
    from pyspark.sql.connect.client import DefaultChannelBuilder
    from pyspark.sql.connect.session import SparkSession

    address, token = task.parameters["address"], task.parameters["token"]

    class Builder(DefaultChannelBuilder):
        def toChannel(self) -> Any:
            return grpc.insecure_channel(
                address, [*self._channel_options, ("grpc.enable_http_proxy", 0)]
            )

        def metadata(self) -> list[tuple[str, str]]:
            return [("authorization", f"Bearer {token}")]

    channel = Builder(f"sc://localhost/;session_id={task.parameters['session']}")
    spark = SparkSession.builder.channelBuilder(channel).create()
    spark.client._user_id = ""
    # The function's own copy of `spark` asks for the session that it was pickled in.
    setattr(SparkSession, "_getActiveSessionIfMatches", staticmethod(lambda _: spark))  # noqa: B010
    SparkSession._default_session = SparkSession._active_session.session = spark
    function = task.load()
    for given in task.inputs():
        batch = given.facts["batch"]
        function(spark._create_remote_dataframe(f"batch-{batch}"), batch)


# By PySpark's PythonEvalType. The first two are the engine's.
RUNNERS: dict[int, Callable[[Task], None]] = {
    1: foreach,
    2: foreach_batch,
    100: partial(by_row, strict=False),
    101: partial(by_row, strict=True),
    200: partial(by_column, read=Values.to_pandas, write=Values.from_pandas),
    201: partial(by_group, in_pandas=True),
    202: partial(aggregate, read=Values.to_pandas),
    204: partial(by_column, read=Values.to_pandas, write=Values.from_pandas, iterates=True),
    205: map_frames,
    206: partial(by_group, in_pandas=True, sides=2),
    207: map_batches,
    208: apply_with_state,
    209: partial(by_group, in_pandas=False),
    210: partial(by_group, in_pandas=False, sides=2),
    211: partial(transform_with_state, in_pandas=True),
    212: partial(transform_with_state, in_pandas=True),
    213: partial(transform_with_state, in_pandas=False),
    214: partial(transform_with_state, in_pandas=False),
    215: partial(by_group, in_pandas=False, iterates=True),
    216: partial(by_group, in_pandas=True, iterates=True),
    250: partial(by_column, read=as_arrow, write=from_arrow),
    251: partial(by_column, read=as_arrow, write=from_arrow, iterates=True),
    252: partial(aggregate, read=as_arrow),
}


def users_traceback(error: BaseException) -> bytes:
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith("<worker")]
    return f"A Python function failed.\n{''.join(report.format())}".encode(errors="replace")


def run_task(channel: Any) -> None:
    text, pickled = channel.receive()[1]
    setup, version = json.loads(text), "{}.{}".format(*sys.version_info)
    if setup["version"] != version:
        advice = (
            f"The function was sent from Python {setup['version']}, but the engine's workers run "
            f"{version} ({sys.executable}). Start the engine with PYSPARK_PYTHON set to match."
        )
        channel.send(b"X", b"PYTHON_VERSION_MISMATCH", advice.encode())
        return
    context = TaskContext._getOrCreate()
    context._partitionId = int(setup["parameters"].get("partition", 0))
    context._stageId = context._attemptNumber = context._taskAttemptId = 0
    context._localProperties = {"streaming.sql.batchId": setup["parameters"].get("batch", "")}
    # Sessions cannot be made inside a task, and foreachBatch is none.
    TaskContext._setTaskContext(None if setup["kind"] == 2 else context)  # type: ignore[arg-type]
    task = Task(channel, setup, pickled)
    try:
        RUNNERS[setup["kind"]](task)
        task.send(b"D")
    except Aborted:
        return
    except BaseException as error:
        task.send(b"X", b"PYTHON_EXCEPTION", users_traceback(error))
