"""Flink in one JVM and on loopback, installed into the cache folder at first use."""

from pathlib import Path

import spark_peer
from engines import HERE, Engine
from servers import install

STORES = {"heap": {"state.backend.type": "hashmap"}, "RocksDB": {"state.backend.type": "rocksdb"}}


def start_flink(folder: Path) -> Engine:
    prefix = spark_peer.environment_for("flink", "requirements-flink.txt")
    jars = install.jars(
        "org.apache.flink:flink-sql-parquet:2.3.0",
        "org.apache.flink:flink-sql-connector-kafka:5.0.0-2.2",
        "org.apache.hadoop:hadoop-client-runtime:3.4.1",
        "org.apache.hadoop:hadoop-client-api:3.4.1",
        leave_out=("org.slf4j",),
    )
    environment = [
        f"JAVA_HOME={prefix / 'lib' / 'jvm'}",
        f"HADOOP_CLASSPATH={jars}/*",
        f"FLINK_LOG_DIR={folder}",
        # On two cores, the parallel collector leaves more time for the job than the default does.
        "JAVA_TOOL_OPTIONS=-Xmx8g -XX:+UseParallelGC",
    ]
    return Engine(
        ["env", *environment, str(prefix / "bin" / "python"), str(HERE / "flink_jobs.py")], folder
    )


def with_options(**options: object) -> str:
    """Underscores in a key stand for dots."""
    return ", ".join(f"'{key.replace('_', '.')}' = '{value}'" for key, value in options.items())


def parquet(path: Path) -> str:
    times = "'parquet.utc-timezone' = 'true', 'parquet.write.int64.timestamp' = 'true'"
    return f"{with_options(connector='filesystem', format='parquet', path=path)}, {times}"
