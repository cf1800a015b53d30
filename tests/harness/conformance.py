"""The conformance runners are programs of their own, so that they can also record."""

import re
import subprocess
import sys

from harness.engine import ROOT

CONFORMANCE = ROOT / "tests" / "conformance"


def check(runner, server, *flags):
    command = [sys.executable, CONFORMANCE / f"{runner}.py", "--remote", server.remote, *flags]
    result = subprocess.run([*command, CONFORMANCE / runner], capture_output=True, text=True)
    assert result.returncode == 0, re.sub(r"(?m)^ok .*\n", "", result.stdout) + result.stderr
    return result.stdout
