"""Starts the engine's hosts as Ray actors, and passes bytes between them and the coordinator.

It runs in a process that worker_boot.py has set up, and ends with the engine. So do the actors.
"""

import asyncio
import contextlib
import functools
import hashlib
import importlib
import json
import logging
import os
import socket
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NoReturn

# Each query keeps one call open while it runs a batch. Threads are made only as they are needed.
MOST_CALLS = 10_000
START = b"0"  # The number of the call that starts it all.
# Python's process cannot have the engine's allocator. These keep its own from returning each
# chunk's memory to the system, only to fault it in again.
MALLOC = [f"mmap_threshold={32 << 20}", f"trim_threshold={256 << 20}", "hugetlb=1"]


class Refusal(Exception):
    """Its arguments are the error's class and its message."""


class Host:
    """The actor. Ray makes it again, empty, when it is lost."""

    def __init__(self, index: int, setup: dict[str, Any]) -> None:
        self.index, self.setup = index, setup
        self.engine: Any = None
        self.calls = ThreadPoolExecutor(MOST_CALLS)

    async def muster(self, peers: list[Any]) -> bytes:
        import ray

        # Delivery is tried until it succeeds. The engine drops what comes twice.
        self.peers = [peer.deliver.options(max_task_retries=-1) for peer in peers]
        if self.engine is None:
            node = ray.get_runtime_context().get_node_id()
            [cores] = [each["Resources"]["CPU"] for each in ray.nodes() if each["NodeID"] == node]
            self.engine = self.load_engine(cores)
        return str(ray.util.get_node_ip_address()).encode()

    def load_engine(self, cores: float) -> Any:
        setup = self.setup
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        # Users' functions should find what they would find without the engine's libraries.
        os.environ["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"].partition(":")[2]
        if os.path.isdir(setup["folder"]):
            os.chdir(setup["folder"])
        sys.path.append(setup["module_folder"])
        if build_of(setup["module_folder"]) != setup["build"]:
            raise ImportError("It has another build than the coordinator has.")
        module = importlib.import_module("tailrace_host")
        sizes = setup["hosts"], setup["threads"], setup["memory"], setup["threads"] / cores
        return module.Host(self.index, *sizes, self.post)

    def post(self, host: int, run: str, message: bytes) -> None:
        def check(delivery: Future[None]) -> None:
            if error := delivery.exception():
                self.engine.abort(run, f"Worker {host} cannot be reached. {cause_of(error)}")

        self.peers[host].remote(run, message).future().add_done_callback(check)

    async def deliver(self, run: str, message: bytes) -> None:
        if self.engine is not None:
            self.engine.deliver(run, message)

    async def answer(self, request: bytes) -> bytes:
        if self.engine is None:
            raise RuntimeError("Ray has restarted it.")
        reply: bytes = await asyncio.wrap_future(self.calls.submit(self.engine.answer, request))
        return reply


def build_of(module_folder: str) -> str:
    """Messages have no versions, so all processes must have the same code."""
    with open(os.path.join(module_folder, "tailrace_host.abi3.so"), "rb") as module:
        return hashlib.file_digest(module, "sha256").hexdigest()


def cause_of(error: BaseException) -> str:
    """Ray's errors hold a traceback, or a page about the actor with the cause at its end."""
    return str(getattr(error, "cause", None) or error).strip().splitlines()[-1]


def connect(address: str, timeout: int) -> Any:
    os.environ.setdefault("RAY_COLOR_PREFIX", "0")  # What workers print goes to the engine's log.
    try:
        import ray
    except ImportError as error:
        advice = f"--ray needs Ray in {sys.executable}: install Tailrace with its `ray` extra."
        raise Refusal("RAY_NOT_INSTALLED", advice) from error
    host, _, port = address.rpartition(":")
    if address != "auto" and not (host and port.isdigit() and "/" not in host):
        raise Refusal("INVALID_RAY_ADDRESS", f"--ray takes HOST:PORT or auto, not {address}.")
    try:
        # Ray itself would go on trying for many minutes.
        if address != "auto":
            socket.create_connection((host.strip("[]"), int(port)), min(timeout, 10)).close()
        ray.init(address, logging_level=logging.ERROR)
    except Exception as error:
        cause = " ".join(str(error).split())
        raise Refusal("RAY_UNAVAILABLE", f"Cannot join Ray at {address}: {cause}") from error
    return ray


def start_hosts(ray: Any, setup: dict[str, Any]) -> list[Any]:
    count = setup["hosts"]
    nodes = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    # By default, the most threads with which all the workers fit.
    setup["threads"] = setup["threads"] or max(
        threads
        for threads in range(1, setup["most_threads"] + 1)
        if threads == 1 or sum(cores // threads for cores in nodes) >= count
    )
    setup["folder"] = os.getcwd()
    setup["build"] = build_of(setup["module_folder"])
    variables = {
        # Without the slash, an empty path would mean the working folder.
        "LD_LIBRARY_PATH": setup["library_folder"] + ":${LD_LIBRARY_PATH}/",
        # Messages then go straight to their actor, and not through two nodes' object stores.
        "RAY_max_direct_call_object_size": str(4 << 20),
        "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{each}" for each in MALLOC),
        **{name: os.environ[name] for name in ["TZDIR"] if name in os.environ},
    }
    ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])
    actor = ray.remote(Host).options(
        num_cpus=setup["threads"],
        max_restarts=-1,
        max_concurrency=MOST_CALLS,
        scheduling_strategy="SPREAD",
        enable_task_events=False,
        runtime_env={"env_vars": variables},
    )
    hosts = [actor.remote(index, setup) for index in range(count)]
    try:
        ray.get([host.muster.remote(hosts) for host in hosts])
    except ray.exceptions.RayError as error:
        raise Refusal(
            "WORKER_CANNOT_START",
            f"Every node needs this Tailrace at the same path. A worker says: {cause_of(error)}",
        ) from error
    return hosts


def relay(channel: Any, hosts: list[Any]) -> NoReturn:
    sending = threading.Lock()

    def pass_on(call: bytes, host: int, must_answer: bool, reply: Future[bytes]) -> None:
        error = reply.exception()
        body = cause_of(error).encode() if error else reply.result()
        with sending, contextlib.suppress(BrokenPipeError):  # The engine may have gone.
            channel.send(b"X" if error and must_answer else b"R", call, b"%d" % host, body)

    while True:
        call, method, request = channel.receive()[1]
        for index, host in enumerate(hosts):
            if method == b"muster":
                reply = host.muster.options(max_task_retries=-1).remote(hosts)
            else:
                reply = host.answer.remote(request)
            on_reply = functools.partial(pass_on, call, index, method != b"tell")
            reply.future().add_done_callback(on_reply)


def run_task(channel: Any) -> None:
    setup = json.loads(channel.receive()[1][0])

    def refuse(condition: str, message: str) -> NoReturn:
        channel.send(b"X", START, condition.encode(), message.encode())
        os._exit(1)

    def give_up() -> None:
        refuse("RAY_UNAVAILABLE", f"After {setup['timeout']} seconds, {waits_for}.")

    waits_for = f"Ray at {setup['address']} has not answered"
    timer = threading.Timer(setup["timeout"], give_up)
    timer.start()
    try:
        ray = connect(setup["address"], setup["timeout"])
        waits_for = (
            f"Ray has found no room for {setup['hosts']} workers, which need a CPU for each "
            f"thread. It had {ray.available_resources().get('CPU', 0):g} CPUs free"
        )
        hosts = start_hosts(ray, setup)
    except Refusal as refusal:
        refuse(*refusal.args)
    timer.cancel()
    channel.send(b"D", START, b"%d" % setup["threads"])
    relay(channel, hosts)
