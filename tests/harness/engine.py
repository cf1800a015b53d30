"""Starts the engine for tests, on loopback."""

import atexit
import functools
import os
import re
import subprocess
import time
from pathlib import Path

from pyspark.sql.connect.client import DefaultChannelBuilder
from pyspark.sql.connect.session import SparkSession

from harness.page import Page
from servers.ports import free_ports

ROOT = Path(__file__).resolve().parents[2]
TAILRACE = Path(os.environ.get("TAILRACE_BINARY", ROOT / "build" / "bin" / "tailrace"))
# With no cache, every record goes to RocksDB after every chunk.
ROCKSDB_FORCED = [
    "--conf=spark.sql.streaming.stateStore.providerClass="
    "com.databricks.sql.streaming.state.RocksDBStateStoreProvider",
    "--conf=spark.tailrace.state.cacheSize=0",
]

# A session's finalizer can deadlock if it runs in the middle of another session's request, or at
# exit, when a thread that holds its channel's lock has been stopped.
del SparkSession.__del__


class Process:
    """The command, in the background. It serves its page only if `page` is a port, or True."""

    def __init__(self, folder, *args, env=None, page=False, **options):
        self.log = folder / f"{args[0]}-{time.monotonic_ns()}.log"
        ui_port = free_ports(1)[0] if page is True else int(page)
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [TAILRACE, args[0], f"--ui-port={ui_port}", *map(str, args[1:])],
                cwd=folder,
                stdout=log,
                stderr=log,
                env={**os.environ, "TZ": "UTC", "AWS_EC2_METADATA_DISABLED": "true", **(env or {})},
                **options,
            )
        atexit.register(self.kill)  # For a test that fails half-way.

    @functools.cached_property
    def page(self):
        return Page(self.await_log(r"Monitoring page at (\S+:\d+)\D")[1])

    def await_log(self, pattern):
        deadline = time.monotonic() + 120
        while True:
            running = self.process.poll() is None
            if found := re.search(pattern, self.log.read_text()):
                return found
            assert running and time.monotonic() < deadline, self.log.read_text()[-3000:]
            time.sleep(0.005)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.returncode is None:
            self.process.terminate()
            assert self.process.wait(60) == 0, self.log.read_text()[-3000:]


class Server(Process):
    def __init__(self, folder, *flags, **options):
        super().__init__(folder, "serve", "--port=0", *flags, **options)
        self.port = int(self.await_log(r"sc://\S+:(\d+)\D")[1])
        self.remote = f"sc://127.0.0.1:{self.port}"

    def session(self, token=None):
        # With a token, PySpark insists on TLS unless the host is spelled "localhost".
        remote = f"sc://localhost:{self.port}/;token={token}" if token else self.remote
        # A shared pool would remember that a killed server once had this port, and fail at once.
        channel = DefaultChannelBuilder(remote, [("grpc.use_local_subchannel_pool", 1)])
        spark = SparkSession.builder.channelBuilder(channel).create()
        spark.client.set_retry_policies([])
        # Functions such as udf() ask the active session, which may be that of an ended server.
        SparkSession._default_session = SparkSession._active_session.session = spark
        return spark

    def peak_megabytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024
