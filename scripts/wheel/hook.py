"""Has Hatchling build the engine, and put it into the wheel with its libraries."""

import os
import subprocess
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class EngineHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # pip's isolation would hide the build environment's own Python packages from it.
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        subprocess.run(["make", "bundle"], cwd=self.root, env=environment, check=True)
        # The version is that of the C library in the compiler's sysroot.
        build_data.update(tag="py3-none-manylinux_2_34_x86_64", pure_python=False)
        build_data["force_include"]["build/bundle"] = "tailrace"
