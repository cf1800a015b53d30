"""Copies the engine and its libraries into a folder that needs no build environment.

Usage: scripts/env python scripts/wheel/bundle.py ENGINE FOLDER
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ENVIRONMENT = Path(os.environ["TAILRACE_ENV"])
# For Ray's workers. It needs no library that the engine does not.
HOST_MODULE = "lib/tailrace_host.abi3.so"
SYSTEM_AUTHORITIES = b"/etc/ssl/certs/ca-certificates.crt"


def libraries_of(engine: Path) -> list[Path]:
    """Those from the environment. The others are parts of the C library."""
    listed = subprocess.run(["ldd", engine], capture_output=True, text=True, check=True).stdout
    paths = (Path(os.path.normpath(path)) for path in re.findall(r"=> (/.*) \(0x", listed))
    return [path for path in paths if path.is_relative_to(ENVIRONMENT)]


def relocate(binary: bytes, stand_in: bytes) -> bytes:
    """Rewrites the environment's path in C strings, as conda does when it installs a package."""
    prefix = bytes(ENVIRONMENT)

    def rewrite(found: re.Match[bytes]) -> bytes:
        text = found[0].rstrip(b"\0")
        is_authorities = re.fullmatch(rb"/ssl/(ca)?cert\.pem", text.removeprefix(prefix))
        text = SYSTEM_AUTHORITIES if is_authorities else text.replace(prefix, stand_in)
        if len(text) >= len(found[0]):
            sys.exit(f"There is no room for {text!r} in place of {found[0]!r}")
        return text.ljust(len(found[0]), b"\0")

    return re.sub(re.escape(prefix) + rb"[^\0]*\0+", rewrite, binary)


def install(source: Path, target: Path, stand_in: bytes) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(relocate(source.read_bytes(), stand_in))
    target.chmod(0o755)
    subprocess.run(["x86_64-conda-linux-gnu-strip", "--strip-debug", target], check=True)


def copy_licences(libraries: list[Path], folder: Path) -> None:
    names = {str(library.relative_to(ENVIRONMENT)) for library in libraries}
    # These are compiled into the engine.
    names |= {"include/CLI/CLI.hpp", "include/nlohmann/json.hpp", "include/xxhash.h"}
    lines = []
    for record in sorted((ENVIRONMENT / "conda-meta").glob("*.json")):
        package = json.loads(record.read_text(encoding="utf-8"))
        if names.isdisjoint(package["files"]):
            continue
        lines.append(f"{package['name']} {package['version']}: {package['license']}\n")
        # Not every package has its licence's text, and the installer's cache can be emptied.
        texts = Path(package["extracted_package_dir"]) / "info" / "licenses"
        if texts.is_dir():
            shutil.copytree(texts, folder / package["name"])
    for record in Path(os.environ["TAILRACE_CACHE"]).glob("nanobind-*/nanobind-*.dist-info"):
        lines.append(f"{record.stem.replace('-', ' ')}: BSD-3-Clause\n")
        shutil.copytree(record / "licenses", folder / "nanobind", dirs_exist_ok=True)
    folder.mkdir(exist_ok=True)
    (folder / "packages.txt").write_text("".join(lines), encoding="utf-8")


def main(engine: Path, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    libraries = libraries_of(engine)
    # This makes its library path relative. Those of conda-forge's libraries are so already.
    install(engine, folder / "bin" / "tailrace", b"$ORIGIN/..")
    install(engine.parent.parent / HOST_MODULE, folder / HOST_MODULE, b"$ORIGIN/..")
    for library in libraries:
        # They would look for settings and plug-ins under the builder's home folder.
        install(library, folder / "lib" / library.name, b"/nonexistent")
    copy_licences(libraries, folder / "licenses")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
