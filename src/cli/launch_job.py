"""Runs a PySpark job against the engine that started this process.

The engine embeds this file and runs it as `python -c TEXT ENGINE MAILBOX JOB ARGS...`, with the
engine's address in SPARK_REMOTE. ENGINE is its process id, and MAILBOX its descriptor of the file
that takes the report of a failure.
"""

import atexit
import importlib.util
import json
import os
import runpy
import signal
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
    # At exit, this could wait for ever for a lock that a stopped thread of gRPC holds.
    atexit.register(delattr, RemoteSession, "__del__")


def is_mistake(error: BaseException) -> bool:
    """Whether a wrong program causes this type of error, and not its data or surroundings."""
    mistakes = {
        "AnalysisException",
        "IllegalArgumentException",
        "ImportError",
        "NameError",
        "PySparkAttributeError",
        "PySparkNotImplementedError",
        "PySparkTypeError",
        "UnsupportedOperationException",
    }
    if type(error).__name__ == "NumberFormatException":  # An IllegalArgumentException, from data.
        return False
    # Parsers of data, such as ElementTree, derive their own errors from SyntaxError.
    return type(error) in (SyntaxError, IndentationError, TabError) or any(
        base.__name__ in mistakes for base in type(error).__mro__
    )


def is_usage_error(exit: SystemExit) -> bool:
    raiser = traceback.extract_tb(exit.__traceback__)[-1]
    return bool(exit.code) and os.path.basename(raiser.filename) == "argparse.py"


def describe(error: Exception, job: str) -> str:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename != job:
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()


def main() -> None:
    engine, mailbox, job = sys.argv[1:4]
    sys.argv = sys.argv[3:]
    sys.path[0] = os.path.dirname(os.path.abspath(job))

    def report(name: str, text: str, mistake: bool, details: str) -> None:
        """The engine logs it, and so redacts it: a traceback quotes the job's source."""
        word = {"type": name, "text": text, "is_mistake": mistake, "details": details}
        with open(f"/proc/{engine}/fd/{mailbox}", "w", encoding="utf-8", errors="replace") as file:
            json.dump(word, file, ensure_ascii=False)
        os.kill(int(engine), signal.SIGCHLD)

    try:
        if importlib.util.find_spec("pyspark") is None:
            raise ImportError(
                f"{sys.executable} has no PySpark. Install pyspark-client 4.1 or newer in it."
            )
        redirect_sessions()
        runpy.run_path(job, run_name="__main__")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except SystemExit as exit:
        if is_usage_error(exit):
            report("SystemExit", "wrong arguments", True, "its arguments are wrong")
        raise
    except Exception as error:
        report(type(error).__name__, str(error), is_mistake(error), describe(error, job))
        sys.exit(1)


if __name__ == "__main__":
    main()
