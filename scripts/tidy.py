"""Runs clang-tidy on every file of a build, skipping those that passed before with the same text.

Usage: scripts/env python scripts/tidy.py BUILD_FOLDER
"""

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ["TAILRACE_CACHE"]) / "tidy"
ENVIRONMENT = Path(os.environ["TAILRACE_ENV"])


@functools.cache
def included_by(file: Path) -> list[Path]:
    names = re.findall(r'^#include "(.+)"', file.read_text(encoding="utf-8"), re.MULTILINE)
    paths = (ROOT / folder / name for name in names for folder in ("src", "tests", "tests/unit"))
    return [path for path in paths if path.exists()]


def fingerprint(file: Path) -> str:
    """Covers the file, the project's headers that it reaches, the checks and the libraries."""
    files = [file]
    for reached in files:
        files.extend(header for header in included_by(reached) if header not in files)
    digest = hashlib.sha256()
    for path in (ROOT / ".clang-tidy", ENVIRONMENT / ".installed", *files):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def check(build: str, file: Path) -> bool:
    stamp = PASSED / fingerprint(file)
    if stamp.exists():
        return True
    # Clang reads the sources with the standard library of the compiler that builds them.
    target = "x86_64-conda-linux-gnu"
    flags = [f"--target={target}", f"--gcc-toolchain={ENVIRONMENT}", "-w"]
    flags.append(f"--sysroot={ENVIRONMENT / target / 'sysroot'}")
    flags.append(f"-isystem{ENVIRONMENT / 'include'}")
    command = [
        "clang-tidy",
        "--quiet",
        "--experimental-custom-checks",
        "-p",
        build,
        *(f"--extra-arg={flag}" for flag in flags),
    ]
    result = subprocess.run([*command, file], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main(build: str) -> int:
    PASSED.mkdir(exist_ok=True)
    commands = json.loads((Path(build) / "compile_commands.json").read_text(encoding="utf-8"))
    files = [Path(command["file"]) for command in commands]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(functools.partial(check, build), files))
    print(f"clang-tidy: {results.count(False)} of {len(files)} files have findings")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
