"""Runs generated streaming queries on real Spark and on Tailrace, and reports any difference.

Spark's answers are kept in the cache folder, by the text of each case.
"""

import argparse
import contextlib
import hashlib
import json
import logging
import os
import sys
import tempfile
from pathlib import Path

import spark_peer
from conformance import streaming
from differential.queries import Generator
from harness.engine import Server

ANSWERS = Path(os.environ["TAILRACE_CACHE"]) / "spark-answers"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--spark-only", action="store_true", help="only gather Spark's answers")
    args = parser.parse_args()
    logging.disable(logging.CRITICAL)
    ANSWERS.mkdir(exist_ok=True)

    failed = 0
    with contextlib.ExitStack() as stack:
        spark = None
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        tailrace = None if args.spark_only else stack.enter_context(Server(folder))
        for seed in range(args.first_seed, args.first_seed + args.cases):
            fields = Generator(seed).case(f"seed_{seed}")
            case = streaming.Case(**fields)
            answer = ANSWERS / hashlib.sha256(json.dumps(fields).encode()).hexdigest()
            if not answer.exists():
                spark = spark or stack.enter_context(spark_peer.connect_server())
                answer.write_text(json.dumps(streaming.execute(case, spark, 300)))
            if tailrace is None:
                continue
            want = json.loads(answer.read_text())
            problems = list(streaming.compare(want, streaming.execute(case, tailrace.remote, 60)))
            if problems or "error" in want["steps"][-1]:
                failed += 1
                print(f"FAIL seed {seed}", json.dumps(fields), *problems, sep="\n    ", flush=True)
    print(f"{args.cases - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
