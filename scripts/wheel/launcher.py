"""The wheel's `tailrace` command. It turns into the engine that is installed beside it."""

import os
import signal
import sys
from importlib.resources import files
from pathlib import Path


def main() -> None:
    # Jobs and their functions run on the Python that the wheel was installed into.
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    # Small container images have no time zones of their own.
    os.environ.setdefault("TZDIR", str(files("tzdata") / "zoneinfo"))
    # Python ignores this signal, and the engine would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    engine = str(Path(__file__).with_name("bin") / "tailrace")
    os.execv(engine, [engine, *sys.argv[1:]])


if __name__ == "__main__":
    main()
