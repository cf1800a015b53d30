"""Installs an environment file with py-rattler, for machines that have no micromamba."""

import asyncio
import sys
from pathlib import Path

import yaml
from rattler import VirtualPackage, install, solve


async def main(prefix: Path, environment: Path) -> None:
    specs = yaml.safe_load(environment.read_text(encoding="utf-8"))["dependencies"]
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), Path(sys.argv[2])))
