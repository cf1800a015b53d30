"""Real Spark on two cores and on loopback, installed into the cache folder at first use."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from servers import install
from servers.ports import await_port, free_ports

HERE = Path(__file__).resolve().parent
CONF = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "8g",
    "spark.log.level": "ERROR",
    "spark.master": "local[2]",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.shuffle.partitions": "2",
    # These make Spark's batches on a local disk several times cheaper than its defaults do.
    "spark.sql.streaming.checkpoint.fileChecksum.enabled": "false",
    "spark.sql.streaming.checkpointFileManagerClass": (
        "org.apache.spark.sql.execution.streaming.checkpointing.FileSystemBasedCheckpointFileManager"
    ),
    "spark.ui.enabled": "false",
}
# Spark has these, in other versions.
BUNDLED = (
    "com.fasterxml.jackson.core",
    "com.fasterxml.jackson.datatype",
    "org.apache.hadoop",
    "org.apache.logging.log4j",
    "org.apache.parquet",
    "org.roaringbitmap",
    "org.scala-lang",
    "org.slf4j",
)


def with_connectors() -> dict[str, str]:
    """The conf that adds Kafka, Avro, Protobuf and Delta Lake."""
    jars = install.jars(
        "org.apache.spark:spark-sql-kafka-0-10_2.13:4.1.1",
        "org.apache.spark:spark-avro_2.13:4.1.1",
        "org.apache.spark:spark-protobuf_2.13:4.1.4",
        "io.delta:delta-spark_4.1_2.13:4.4.0",
        leave_out=BUNDLED,
    )
    return {
        "spark.driver.extraClassPath": f"{jars}/*",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        # Its default of 50 tasks for each reading of the log suits a cluster.
        "spark.databricks.delta.snapshotPartitions": "2",
    }


def with_kafka() -> dict[str, str]:
    """For the newest Spark."""
    jars = install.jars("org.apache.spark:spark-sql-kafka-0-10_2.13:4.3.0", leave_out=BUNDLED)
    return {"spark.driver.extraClassPath": f"{jars}/*"}


def environment_for(name: str, requirements: str) -> Path:
    """Java and Python, with a peer's package."""
    prefix = Path(os.environ["TAILRACE_CACHE"]) / name
    setup = HERE.parent / "scripts" / "setup"
    subprocess.run([setup, prefix, HERE / "environment.yml", HERE / requirements], check=True)
    return prefix


def program(name: str, newest: bool) -> list[str]:
    """The start of a command line for one of Spark's programs, which sets its own environment.

    Answers are checked against the client's version of Spark, and speed against the newest.
    """
    prefix = (
        environment_for("newest-spark", "requirements-newest-spark.txt")
        if newest
        else environment_for("spark", "requirements.txt")
    )
    return [
        "env",
        "--unset=SPARK_CONNECT_MODE_ENABLED",  # A client in this process sets it.
        f"JAVA_HOME={prefix / 'lib' / 'jvm'}",
        f"PYSPARK_PYTHON={sys.executable}",
        f"SPARK_HOME={prefix / 'lib' / 'python3.12' / 'site-packages' / 'pyspark'}",
        "SPARK_LOCAL_IP=127.0.0.1",
        str(prefix / "bin" / name),
    ]


def submit_command(conf: dict[str, str], *arguments: str, newest: bool = False) -> list[str]:
    flags = (f"--conf={key}={value}" for key, value in {**CONF, **conf}.items())
    return [*program("spark-submit", newest), *flags, *arguments]


@contextlib.contextmanager
def standalone_cluster(folder: Path) -> Iterator[dict[str, str]]:
    """The newest Spark's master, and two workers of one core. Gives the conf that uses them."""
    folder.mkdir()
    (settings := folder / "conf").write_text("spark.master.rest.enabled false\n")
    ports = free_ports(3)
    master = f"spark://127.0.0.1:{ports[0]}"
    worker = ["worker.Worker", "--cores", "1", "--memory", "4g", "--work-dir"]
    daemons = [["master.Master"], *([*worker, str(folder / name), master] for name in "ab")]
    with contextlib.ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        for port, (name, *flags) in zip(ports, daemons, strict=True):
            command = [*program("spark-class", True), f"org.apache.spark.deploy.{name}"]
            command += ["--host", "127.0.0.1", "--port", str(port), "--webui-port", "0"]
            command += ["--properties-file", str(settings), *flags]
            daemon = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            stack.callback(daemon.terminate)
            await_port(port, daemon, folder / "log")
        yield {
            "spark.master": master,
            "spark.driver.memory": "2g",
            "spark.executor.memory": "4g",
        }


@contextlib.contextmanager
def connect_server(more_conf: dict[str, str] | None = None, newest: bool = False) -> Iterator[str]:
    """Runs Spark's own Connect server, and gives its address."""
    [port] = free_ports(1)
    conf = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(port),
        # It serves many tiny queries, for which compiling costs more than it saves.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=1g",
        "spark.sql.codegen.wholeStage": "false",
        **(more_conf or {}),
    }
    main = "--class=org.apache.spark.sql.connect.service.SparkConnectServer"
    with tempfile.TemporaryDirectory() as folder, open(Path(folder) / "log", "w+") as log:
        server = subprocess.Popen(
            submit_command(conf, main, newest=newest), cwd=folder, stdout=log, stderr=log
        )
        try:
            await_port(port, server, Path(log.name))
            yield f"sc://127.0.0.1:{port}"
        finally:
            server.terminate()
            server.wait()
