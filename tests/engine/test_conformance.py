"""Spark's recorded answers."""

import os
import textwrap

import pytest

from harness import conformance
from harness.engine import ROCKSDB_FORCED, ROOT, Server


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
        conformance.check("streaming", server, *runner_flags)


def test_sql(server):
    conformance.check("sql", server)


def test_pipelines(server):
    conformance.check("pipelines", server)


def test_the_manual_lists_every_function(spark):
    """Set UPDATE_DOCS to write the list."""
    page = ROOT / "docs" / "compatibility.md"
    head, heading, _ = page.read_text().partition("## Every function\n\n")
    names = ", ".join(f"`{function.name}`" for function in spark.catalog.listFunctions())
    expected = f"{head}{heading}{textwrap.fill(names, 100)}\n"
    if "UPDATE_DOCS" in os.environ:
        page.write_text(expected)
    assert page.read_text() == expected
