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
PREFIX = Path(os.environ["TAILRACE_CACHE"]) / "spark"
CONF = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.log.level": "ERROR",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.shuffle.partitions": "2",
    # These make Spark's batches on a local disk several times cheaper than its defaults do.
    "spark.sql.streaming.checkpoint.fileChecksum.enabled": "false",
    "spark.sql.streaming.checkpointFileManagerClass": (
        "org.apache.spark.sql.execution.streaming.checkpointing.FileSystemBasedCheckpointFileManager"
    ),
    "spark.ui.enabled": "false",
}


def with_connectors() -> dict[str, str]:
    """The conf that adds Kafka, Avro, Protobuf and Delta Lake."""
    jars = install.jars(
        "org.apache.spark:spark-sql-kafka-0-10_2.13:4.1.1",
        "org.apache.spark:spark-avro_2.13:4.1.1",
        "org.apache.spark:spark-protobuf_2.13:4.1.4",
        "io.delta:delta-spark_4.1_2.13:4.4.0",
        # Spark has these, in other versions.
        leave_out=(
            "com.fasterxml.jackson.core",
            "com.fasterxml.jackson.datatype",
            "org.apache.hadoop",
            "org.apache.logging.log4j",
            "org.apache.parquet",
            "org.roaringbitmap",
            "org.scala-lang",
            "org.slf4j",
        ),
    )
    return {
        "spark.driver.extraClassPath": f"{jars}/*",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        # Its default of 50 tasks for each reading of the log suits a cluster.
        "spark.databricks.delta.snapshotPartitions": "2",
    }


def submit_command(conf: dict[str, str], *arguments: str) -> list[str]:
    """A spark-submit command line, which sets its own environment."""
    setup = HERE.parent / "scripts" / "setup"
    subprocess.run([setup, PREFIX, HERE / "environment.yml", HERE / "requirements.txt"], check=True)
    return [
        "env",
        f"JAVA_HOME={PREFIX / 'lib' / 'jvm'}",
        f"PYSPARK_PYTHON={sys.executable}",
        f"SPARK_HOME={PREFIX / 'lib' / 'python3.12' / 'site-packages' / 'pyspark'}",
        "SPARK_LOCAL_IP=127.0.0.1",
        str(PREFIX / "bin" / "spark-submit"),
        "--master=local[2]",
        "--driver-memory=8g",
        *(f"--conf={key}={value}" for key, value in {**CONF, **conf}.items()),
        *arguments,
    ]


@contextlib.contextmanager
def connect_server(more_conf: dict[str, str] | None = None) -> Iterator[str]:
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
        server = subprocess.Popen(submit_command(conf, main), cwd=folder, stdout=log, stderr=log)
        try:
            await_port(port, server, Path(log.name))
            yield f"sc://127.0.0.1:{port}"
        finally:
            server.terminate()
            server.wait()
