"""Runs the examples in the installed PySpark's docstrings: `make docstrings`.

An example counts if it shows an output, or is about streaming, and passes on real Spark over
Connect. Spark's results are kept in the cache folder. Rows that an example does not sort may come
in any order.
"""

import argparse
import collections
import doctest
import importlib
import json
import logging
import os
import re
import signal
import sys
import tempfile
import time
import warnings
from pathlib import Path

import pyspark
from pyspark.sql.connect.session import SparkSession

import spark_peer
from harness.engine import Server

GROUPS = {
    "functions": ["functions.builtin"],
    "DataFrame": ["dataframe"],
    "Column": ["column"],
    "GroupedData": ["group", "pandas.group_ops"],
    "streaming": ["streaming.query", "streaming.readwriter", "streaming.listener"],
}
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE | doctest.IGNORE_EXCEPTION_DETAIL
REFUSAL = re.compile(r"UNSUPPORTED_FEATURE|UNRESOLVED_ROUTINE")
# No one answer is right here: the text of a plan, which rows share a partition, the order of
# distinct values, whether a query just started has progress, or the last bit of a logarithm.
OPEN = re.compile(
    r"explain|monotonically_increasing_id|approx_count_distinct|sample|randomSplit|agg_distinct"
    r"|lastProgress|\b(cosh|exp|log2)\b"
)


class Runner(doctest.DocTestRunner):
    def __init__(self):
        super().__init__(optionflags=FLAGS)
        self.outcomes = {}

    def note(self, test, example, problem):
        self.outcomes[f"{test.name}:{example.lineno}"] = problem

    def report_success(self, out, test, example, got):
        self.note(test, example, None)

    def report_failure(self, out, test, example, got):
        def rows(text):
            rows = re.split(r"\n|(?=Row\()", text.strip())
            return sorted(re.sub(r"[][ ,]", "", row) for row in rows)

        in_any_order = not re.search(r"sort|orderBy", example.source) and rows(got) == rows(
            example.want
        )
        self.note(
            test, example, None if in_any_order else f"{example.source}{example.want}but got\n{got}"
        )

    def report_unexpected_exception(self, out, test, example, exc_info):
        self.note(
            test, example, f"{example.source}{exc_info[0].__name__}: {str(exc_info[1])[:400]}"
        )


def docstrings(pattern):
    for group, modules in GROUPS.items():
        for name in modules:
            module = importlib.import_module(f"pyspark.sql.{name}")
            for test in doctest.DocTestFinder().find(module):
                if test.examples and re.search(pattern, test.name):
                    yield group, test


def give_up(*_):
    signal.alarm(60)
    raise TimeoutError("no answer in a minute")


def run_all(remote, pattern):
    """Each example's problem, or None."""
    runner = Runner()
    # A session's finaliser shuts a shared thread pool down, and can deadlock on its lock.
    SparkSession.__del__ = lambda _: None
    signal.signal(signal.SIGALRM, give_up)
    for _, test in docstrings(pattern):
        spark = SparkSession.builder.remote(remote).create()
        spark.client.set_retry_policies([])
        SparkSession._default_session = SparkSession._active_session.session = spark
        test.globs["spark"] = spark
        signal.alarm(60)
        runner.run(test, out=lambda _: None)
        signal.alarm(0)
        spark.client.release_session()
    return runner.outcomes


def sparks_outcomes():
    kept = Path(os.environ["TAILRACE_CACHE"]) / f"docstrings-{pyspark.__version__}.json"
    if not kept.exists():
        with spark_peer.connect_server() as remote:
            kept.write_text(json.dumps(run_all(remote, "")))
    return json.loads(kept.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", dest="pattern", default="", help="only the matching docstrings")
    pattern = parser.parse_args().pattern
    os.environ.update(TZ="UTC", SPARK_CONNECT_MODE_ENABLED="1", PYSPARK_PYTHON=sys.executable)
    time.tzset()
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        theirs = sparks_outcomes()
        with Server(Path(folder)) as server:
            ours = run_all(server.remote, pattern)
    counts = collections.defaultdict(collections.Counter)
    for group, test in docstrings(pattern):
        refused = False
        for example in test.examples:
            key = f"{test.name}:{example.lineno}"
            if theirs.get(key, "skipped"):
                continue
            problem = ours[key]
            follows = refused and (not example.want or "NameError" in (problem or ""))
            refused = follows or bool(problem and REFUSAL.search(problem))
            verdict = "pass"
            if problem:
                is_open = OPEN.search(test.name + example.source) and "but got" in problem
                verdict = "refused" if refused else "open" if is_open else "wrong"
                print(f"{verdict} {key}", *([problem] if verdict == "wrong" else []), sep="\n")
            if example.want or group == "streaming":
                counts[group][verdict] += 1
    counts["all"] = sum(counts.values(), collections.Counter())
    print("| Examples of | Pass | Refused | No one answer | Wrong |\n|---|---|---|---|---|")
    for group, n in counts.items():
        share = f"{n['pass']} of {n.total()} ({n['pass'] / n.total():.1%})"
        print(f"| {group} | {share} | {n['refused']} | {n['open']} | {n['wrong']} |")
    return counts["all"]["wrong"] > 0 or counts["all"]["pass"] < 0.9 * counts["all"].total()


if __name__ == "__main__":
    sys.exit(main())
