"""Spark's recorded answers. The runners are programs of their own, so that they can also record."""

import re
import subprocess
import sys

import pytest

from harness.engine import ROCKSDB_FORCED, ROOT, Server

CONFORMANCE = ROOT / "tests" / "conformance"


def run(runner, server, *flags):
    command = [sys.executable, CONFORMANCE / f"{runner}.py", "--remote", server.remote, *flags]
    return subprocess.run([*command, CONFORMANCE / runner], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("engine_flags", "runner_flags"),
    [
        pytest.param([], [], id="defaults"),
        pytest.param([], ["--restarts"], id="restart before every step"),
        pytest.param(["--threads=1"], [], id="one thread"),
        pytest.param(["--threads=4"], [], id="four threads"),
        pytest.param(ROCKSDB_FORCED, [], id="RocksDB"),
        pytest.param([*ROCKSDB_FORCED, "--threads=3"], ["--restarts"], id="RocksDB and restarts"),
    ],
)
def test_streaming(tmp_path, engine_flags, runner_flags):
    with Server(tmp_path, *engine_flags) as server:
        result = run("streaming", server, *runner_flags)
    assert result.returncode == 0, re.sub(r"(?m)^ok .*\n", "", result.stdout) + result.stderr


def test_sql_cases_pass_or_are_refused_by_name(server):
    """A case may fail only if it is listed, and only by a refusal, never by a wrong answer."""
    result = run("sql", server)
    failures = dict(re.findall(r"(?m)^FAIL (\S+)\n((?:    .*\n)*)", result.stdout))
    refusal = re.compile(r"\+error: (UNSUPPORTED_FEATURE|UNRESOLVED_ROUTINE)\n")
    assert {name: text for name, text in failures.items() if not refusal.search(text)} == {}
    assert set(failures) == set((CONFORMANCE / "sql_refused.txt").read_text().split())
