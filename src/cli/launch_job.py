"""Runs a PySpark job against the engine that started this process.

The engine embeds this file and runs it as `python -c TEXT JOB ARGS...`, with the
engine's address in SPARK_REMOTE.
"""

import importlib.util
import os
import runpy
import sys
import traceback
from typing import Any, NoReturn


class DriverContext:
    """Stands in for SparkContext, which Spark Connect lacks, as far as most jobs use it."""

    def setLogLevel(self, level: str) -> None:
        """The engine's log has a level of its own."""

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"Tailrace does not support sparkContext.{name}: it has no JVM.")


def redirect_sessions() -> None:
    """Makes a job's own choice of master give way to the engine."""
    from pyspark.sql import SparkSession
    from pyspark.sql.connect.session import SparkSession as RemoteSession

    def get_or_create(builder: Any) -> Any:
        options = {k: v for k, v in builder._options.items() if k != "spark.master"}
        return RemoteSession.builder.config(map=options).remote(remote).getOrCreate()

    remote = os.environ["SPARK_REMOTE"]
    os.environ["SPARK_CONNECT_MODE_ENABLED"] = "1"
    setattr(SparkSession.Builder, "getOrCreate", get_or_create)  # noqa: B010
    setattr(SparkSession.Builder, "_validate_startup_urls", lambda _: None)  # noqa: B010
    setattr(RemoteSession, "sparkContext", DriverContext())  # noqa: B010


def main() -> None:
    if importlib.util.find_spec("pyspark") is None:
        sys.exit(f"{sys.executable} has no PySpark. Install pyspark-client 4.1 or newer in it.")
    sys.argv = sys.argv[1:]
    job = sys.argv[0]
    sys.path[0] = os.path.dirname(os.path.abspath(job))
    redirect_sessions()
    try:
        runpy.run_path(job, run_name="__main__")
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != job:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        sys.exit(1)


if __name__ == "__main__":
    main()
