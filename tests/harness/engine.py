"""Starts the engine for tests, on loopback."""

import os
import re
import subprocess
import time
from pathlib import Path

from pyspark.sql.connect.client import DefaultChannelBuilder
from pyspark.sql.connect.session import SparkSession

ROOT = Path(__file__).resolve().parents[2]
TAILRACE = Path(os.environ.get("TAILRACE_BINARY", ROOT / "build" / "bin" / "tailrace"))
# With no cache, every record goes to RocksDB after every chunk.
ROCKSDB_FORCED = [
    "--conf=spark.sql.streaming.stateStore.providerClass="
    "com.databricks.sql.streaming.state.RocksDBStateStoreProvider",
    "--conf=spark.tailrace.state.cacheSize=0",
]

# A session's finalizer can deadlock if it runs in the middle of another session's request.
_SESSIONS = []


class Server:
    def __init__(self, folder, *flags, env=None):
        self.log = folder / f"server-{time.monotonic_ns()}.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [TAILRACE, "serve", "--port", "0", *map(str, flags)],
                cwd=folder,
                stdout=log,
                stderr=log,
                env={**os.environ, "TZ": "UTC", "AWS_EC2_METADATA_DISABLED": "true", **(env or {})},
            )
        while not (address := re.search(r"sc://\S+:(\d+)\n", self.log.read_text())):
            assert self.process.poll() is None, self.log.read_text()
            time.sleep(0.005)
        self.port = int(address[1])
        self.remote = f"sc://127.0.0.1:{self.port}"

    def session(self):
        # A shared pool would remember that a killed server once had this port, and fail at once.
        channel = DefaultChannelBuilder(self.remote, [("grpc.use_local_subchannel_pool", 1)])
        spark = SparkSession.builder.channelBuilder(channel).create()
        spark.client.set_retry_policies([])
        _SESSIONS.append(spark)
        # Functions such as udf() ask the active session, which may be that of an ended server.
        SparkSession._default_session = SparkSession._active_session.session = spark
        return spark

    def peak_megabytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.returncode is None:
            self.process.terminate()
            assert self.process.wait(60) == 0, self.log.read_text()[-3000:]
