"""Registers the Python files of a pipeline with the engine that started this process.

The engine embeds this file and runs it as `python -c TEXT MAILBOX GRAPH_ID ROOT FILES...`, with
the engine's address in SPARK_REMOTE. It adds what Databricks has and PySpark lacks.
"""

import dataclasses
import functools
import importlib.util
import json
import os
import sys
import traceback
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

if importlib.util.find_spec("pyspark") is None:
    sys.exit(f"{sys.executable} has no PySpark. Install pyspark-client 4.1 or newer in it.")

from pyspark import pipelines as dp
from pyspark.pipelines.add_pipeline_analysis_context import add_pipeline_analysis_context
from pyspark.pipelines.block_connect_access import block_spark_connect_execution_and_analysis
from pyspark.pipelines.block_session_mutations import block_session_mutations
from pyspark.pipelines.flow import Flow
from pyspark.pipelines.graph_element_registry import graph_element_registration_context
from pyspark.pipelines.output import Output
from pyspark.pipelines.source_code_location import SourceCodeLocation
from pyspark.pipelines.spark_connect_graph_element_registry import SparkConnectGraphElementRegistry
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.connect.functions import expr
from pyspark.sql.connect.group import GroupedData

KEY = "spark.tailrace.pipelines.expectations"
ACTIONS = {"": "warn", "_or_drop": "drop", "_or_fail": "fail"}
Function = Callable[..., Any]
Rules = list[dict[str, str]]

expectations: dict[Function, Rules] = defaultdict(list)


def rules_of(conditions: dict[str, str], action: str) -> Rules:
    for name, condition in conditions.items():
        if not isinstance(condition, str):
            raise TypeError(f"The condition of the expectation {name!r} must be SQL text.")
    return [{"name": n, "condition": c, "action": action} for n, c in conditions.items()]


def expect_all(action: str, conditions: dict[str, str]) -> Function:
    def attach(query: Function) -> Function:
        expectations[query][:0] = rules_of(conditions, action)
        return query

    return attach


def expect(action: str, name: str, condition: str) -> Function:
    return expect_all(action, {name: condition})


def keeping_query(decorator: Function) -> Function:
    """PySpark's decorators return None, which an expectation above one could not attach to."""

    def decorate(query_function: Function | None = None, **options: Any) -> Function:
        def apply(query: Function) -> Function:
            decorator(**options)(query)
            return query

        return apply(query_function) if query_function else apply

    return decorate


def with_expectations(create: Function) -> Function:
    def create_streaming_table(name: str, **options: Any) -> None:
        rules: Rules = []
        for suffix, action in ACTIONS.items():
            rules += rules_of(options.pop(f"expect_all{suffix}", None) or {}, action)
        properties = options.pop("table_properties", None) or {}
        create(name, table_properties={**properties, KEY: json.dumps(rules)}, **options)

    return create_streaming_table


def extend_pyspark(spark: SparkSession) -> None:
    added: dict[str, Function] = {
        "create_streaming_table": with_expectations(dp.create_streaming_table),
        "read": lambda name: spark.read.table(name),
        "read_stream": lambda name: spark.readStream.table(name),
    }
    for name in ("table", "materialized_view", "temporary_view", "append_flow"):
        added[name] = keeping_query(getattr(dp, name))
    for suffix, action in ACTIONS.items():
        added[f"expect{suffix}"] = functools.partial(expect, action)
        added[f"expect_all{suffix}"] = functools.partial(expect_all, action)
    vars(dp).update(added)
    setattr(GroupedData, "aggExpr", lambda self, *texts: self.agg(*map(expr, texts)))  # noqa: B010


def users_line() -> SourceCodeLocation:
    """PySpark's own idea of the caller is one of the wrappers above."""
    library = str(Path(dp.__file__).parent.parent)
    frames = reversed(traceback.extract_stack())
    frame = next(each for each in frames if not each.filename.startswith((library, "<")))
    return SourceCodeLocation(os.path.relpath(frame.filename), frame.lineno)


class Registry(SparkConnectGraphElementRegistry):
    """Builds each query at once, as PySpark does, but sends it when its decorators have all run."""

    def __init__(self, spark: SparkSession, graph_id: str) -> None:
        super().__init__(spark, graph_id)
        self.built: list[tuple[Flow, DataFrame]] = []

    def register_output(self, output: Output) -> None:
        super().register_output(dataclasses.replace(output, source_code_location=users_line()))

    def register_flow(self, flow: Flow) -> None:
        with block_spark_connect_execution_and_analysis():
            frame = flow.func()
        if not isinstance(frame, DataFrame):
            raise TypeError(f"{flow.name} must return a DataFrame, not {type(frame).__name__}.")
        self.built.append((dataclasses.replace(flow, source_code_location=users_line()), frame))

    def send_flows(self) -> None:
        for flow, frame in self.built:
            conf = {KEY: json.dumps(expectations[flow.func]), **flow.spark_conf}
            query = functools.partial(lambda built: built, frame)
            super().register_flow(dataclasses.replace(flow, func=query, spark_conf=conf))


def load(file: Path, spark: SparkSession) -> dict[str, object] | None:
    """Returns what went wrong. The engine reports it, and so hides any secret that it quotes."""
    names = {"__name__": file.stem, "__file__": str(file), "spark": spark}
    try:
        code = compile(file.read_bytes(), file, "exec", dont_inherit=True)
        exec(code, {**names, "read_stream": vars(dp)["read_stream"]})
    except Exception as error:
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [frame for frame in report.stack if frame.filename != "<string>"]
        lines = [frame.lineno for frame in report.stack if frame.filename == str(file)]
        line = lines[-1] if lines else getattr(error, "lineno", 0)
        return {
            "file": os.path.relpath(file),
            "line": line or 0,
            "text": "".join(report.format()).rstrip(),
        }
    return None


def main(mailbox: str, graph_id: str, root: str, *files: str) -> None:
    sys.path[0] = root
    spark = SparkSession.builder.getOrCreate()
    extend_pyspark(spark)
    registry = Registry(spark, graph_id)
    with (
        graph_element_registration_context(registry),
        add_pipeline_analysis_context(spark, graph_id, None),
        block_session_mutations(),
    ):
        failures = [load(Path(root, file), spark) for file in files]
        registry.send_flows()
    Path(mailbox).write_text(json.dumps([failure for failure in failures if failure]))


if __name__ == "__main__":
    main(*sys.argv[1:])
