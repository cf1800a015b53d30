"""A Tailrace worker. The engine sends it the rest of its code, and then tasks: see worker.h."""

import os
import select
import signal
import struct
import sys
import threading
import types
from typing import NoReturn


class Channel:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self.reader = os.fdopen(descriptor, "rb")
        self.writer = os.fdopen(descriptor, "wb", closefd=False)

    def read(self, size: int) -> bytes:
        data = self.reader.read(size)
        if len(data) < size:
            os._exit(0)
        return data

    def receive(self) -> tuple[bytes, list[bytes]]:
        kind, count = struct.unpack("<cB", self.read(2))
        return kind, [self.read(*struct.unpack("<Q", self.read(8))) for _ in range(count)]

    def send(self, kind: bytes, *parts: bytes) -> None:
        self.writer.write(struct.pack("<cB", kind, len(parts)))
        for part in parts:
            self.writer.write(struct.pack("<Q", len(part)))
            self.writer.write(part)
        self.writer.flush()


def end_with_engine() -> None:
    """Or a batch's function could go on writing beside its own replay."""
    watcher = select.poll()
    watcher.register(3, select.POLLRDHUP)
    watcher.poll()
    os.killpg(0, signal.SIGKILL)


def refuse_tasks(channel: Channel, advice: str) -> NoReturn:
    while True:
        channel.receive()
        channel.send(b"X", b"PYTHON_WORKER_FAILED", f"{sys.executable} {advice}".encode())


def main() -> None:
    channel = Channel(3)
    threading.Thread(target=end_with_engine, daemon=True).start()
    path, *modules = (part.decode() for part in channel.receive()[1])
    sys.path[:1] = filter(None, path.split(":"))
    os.environ["SPARK_CONNECT_MODE_ENABLED"] = "1"
    os.environ.pop("SPARK_REMOTE", None)
    if sys.version_info < (3, 14):
        refuse_tasks(channel, "is older than Python 3.14. Name a newer one in PYSPARK_PYTHON.")
    try:
        for name, source in zip(modules[::2], modules[1::2], strict=True):
            module = sys.modules[name] = types.ModuleType(name)
            exec(compile(source, f"<{name}>", "exec"), vars(module))
    except ImportError as error:
        refuse_tasks(channel, f"needs pyspark-client 4.1 or newer: {error}.")
    while True:
        module.run_task(channel)


if __name__ == "__main__":
    main()
