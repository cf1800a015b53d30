"""A real Ray cluster on loopback, with a process tree for each node."""

import contextlib
import fcntl
import functools
import json
import os
import secrets
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path
from typing import Self

from servers.install import PIP_CACHE
from servers.ports import free_ports

RAY = "ray==2.61.0"
# `ray start` adds a node only to a cluster that listens on every interface.
NODE = """
import json, signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams
options = json.loads(sys.argv[1])
node = Node(RayParams(**options), head="gcs_address" not in options)
print("The node is up", flush=True)
signal.pause()
"""


@functools.cache
def python() -> Path:
    """This Python's packages, and Ray."""
    folder = PIP_CACHE / RAY.replace("==", "-")
    if not (folder / ".installed").exists():
        venv.create(folder, system_site_packages=True, clear=True, symlinks=True)
        quiet = ["--quiet", "--disable-pip-version-check", "--root-user-action=ignore"]
        subprocess.run([folder / "bin" / "python", "-m", "pip", "install", *quiet, RAY], check=True)
        (folder / ".installed").touch()
    return folder / "bin" / "python"


def leave_the_network() -> None:
    """Gives this thread, and all that it starts, a network with nothing but loopback."""
    try:
        os.unshare(os.CLONE_NEWNET)
    except PermissionError:
        print("No network namespace is allowed, so Ray shares loopback.", file=sys.stderr)
        return
    set_flags, up = 0x8914, 1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))


def tree_of(pid: int) -> list[int]:
    tree = [pid]
    for member in tree:
        with contextlib.suppress(OSError):
            for children in Path(f"/proc/{member}/task").glob("*/children"):
                with contextlib.suppress(OSError):
                    tree += map(int, children.read_text().split())
    return tree


def send(pids: list[int], number: signal.Signals) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


class Node:
    def __init__(self, variables: dict[str, str], log: Path, **options: object) -> None:
        options |= {"node_ip_address": "127.0.0.1", "object_store_memory": 300 << 20}
        options |= {"min_worker_port": 0, "max_worker_port": 0, "dashboard_agent_listen_port": 0}
        with log.open("w") as output:
            self.process = subprocess.Popen(
                ["setpriv", "--pdeathsig=TERM", python(), "-c", NODE, json.dumps(options)],
                env={**os.environ, **variables},
                cwd="/",
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        while "The node is up" not in log.read_text():
            assert self.process.poll() is None, log.read_text()[-4000:]
            time.sleep(0.05)

    def pids(self) -> list[int]:
        return tree_of(self.process.pid) if self.process.poll() is None else []

    def workers(self) -> list[int]:
        """Those of its processes that hold the engine."""
        found = []
        for pid in self.pids():
            with contextlib.suppress(OSError):
                if "tailrace_host" in Path(f"/proc/{pid}/maps").read_text():
                    found.append(pid)
        return found

    def kill(self) -> None:
        send(self.pids(), signal.SIGKILL)
        self.process.wait()


class Cluster:
    """The head has no CPU, so workers run only on the nodes that are added."""

    def __init__(self, *node_cpus: int) -> None:
        # Ray's sockets are in here, and their paths must be short.
        self.folder = Path(tempfile.mkdtemp(prefix="ray", dir="/tmp"))
        # Without this file, Ray asks the clouds' metadata services where it is.
        (self.folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        [port] = free_ports(1)
        self.address = f"127.0.0.1:{port}"
        # For every process that joins.
        self.variables = {
            "HOME": str(self.folder),
            "PYSPARK_PYTHON": str(python()),
            "AWS_EC2_METADATA_DISABLED": "true",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this means loopback.
            "RAY_enable_worker_prestart": "0",
            "RAY_prestart_worker_first_driver": "0",
            "RAY_health_check_period_ms": "1000",
            "RAY_health_check_timeout_ms": "3000",
            "RAY_health_check_failure_threshold": "3",
        }
        self.nodes: list[Node] = []
        own = {"temp_dir": str(self.folder), "include_dashboard": False, "no_monitor": True}
        self.head = self.start_node(num_cpus=0, gcs_server_port=port, **own)
        for cpus in node_cpus:
            self.add_node(cpus)

    def start_node(self, **options: object) -> Node:
        return Node(self.variables, self.folder / f"node-{time.monotonic_ns()}.log", **options)

    def add_node(self, cpus: int) -> None:
        self.nodes.append(self.start_node(num_cpus=cpus, gcs_address=self.address))

    def flags(self, workers: int, threads: int = 1) -> list[str]:
        return [f"--ray={self.address}", f"--workers={workers}", f"--threads={threads}"]

    def workers(self) -> list[int]:
        return [pid for node in self.nodes for pid in node.workers()]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for node in [*self.nodes, self.head]:
            node.kill()
        shutil.rmtree(self.folder, ignore_errors=True)
