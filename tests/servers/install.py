"""Installs other people's servers into the cache folder, at first use."""

import functools
import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ["TAILRACE_CACHE"])
# Packages that pip installs serve one version of Python.
PIP_CACHE = CACHE / f"pip-{sys.implementation.cache_tag}"


@functools.cache
def programs() -> Path:
    """The folder that has java, mvn, minio, node and npm."""
    setup = HERE.parent.parent / "scripts" / "setup"
    subprocess.run([setup, CACHE / "servers", HERE / "environment.yml"], check=True)
    return CACHE / "servers" / "bin"


def environment() -> dict[str, str]:
    return {**os.environ, "PATH": f"{os.environ['PATH']}:{programs()}"}


def jars(*coordinates: str, leave_out: tuple[str, ...] = ()) -> Path:
    """A folder with these "group:artifact:version" and what they need, bar some groups."""
    folder = CACHE / "jars" / hashlib.sha256(repr((coordinates, leave_out)).encode()).hexdigest()
    if folder.exists():
        return folder
    excluded = "".join(
        f"<exclusion><groupId>{group}</groupId><artifactId>*</artifactId></exclusion>"
        for group in leave_out
    )
    dependencies = "".join(
        "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>"
        "<exclusions>{}</exclusions></dependency>".format(*name.split(":"), excluded)
        for name in coordinates
    )
    folder.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as work:
        (Path(work) / "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>tailrace</groupId>"
            "<artifactId>jars</artifactId><version>1</version>"
            f"<dependencies>{dependencies}</dependencies></project>"
        )
        options = ["-DincludeScope=runtime", f"-Dmaven.repo.local={CACHE / 'maven'}"]
        command = [str(programs() / "mvn"), "-q", "-B", "dependency:copy-dependencies", *options]
        subprocess.run(command, cwd=work, env=environment(), check=True)
        (Path(work) / "target" / "dependency").rename(folder)
    return folder


def npm_package(name: str, version: str) -> Path:
    """The folder of the package's programs."""
    folder = CACHE / "npm" / f"{name}-{version}"
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        work = tempfile.mkdtemp(dir=folder.parent)
        quiet = ["--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"]
        command = [str(programs() / "npm"), "install", "--ignore-scripts", *quiet]
        subprocess.run([*command, f"--prefix={work}", f"{name}@{version}"], check=True)
        Path(work).rename(folder)
    return folder / "node_modules" / ".bin"
