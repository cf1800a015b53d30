"""Runs libFuzzer on each target in turn. What it learns stays in the build folder for next time.

Usage: make fuzz ARGS="[--seconds N] [TARGET...]"
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build" / "asan"
TARGETS = ["avro", "delta_log", "journal", "pattern", "pipeline", "query", "sql"]


def add_conformance_queries(corpus):
    """Each comes with the tables that it names, as a WITH clause."""
    for path in (ROOT / "tests" / "conformance" / "sql").glob("*.yaml"):
        document = yaml.safe_load(path.read_text())
        for case in document["cases"]:
            if "sql" not in case:
                continue
            tables = [
                f"{name} AS ({query})"
                for name, query in document.get("tables", {}).items()
                if re.search(rf"\b{name}\b", case["sql"])
            ]
            text = f"WITH {', '.join(tables)} ({case['sql']})" if tables else case["sql"]
            (corpus / f"{path.stem}-{case['name']}").write_text(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("targets", nargs="*", choices=TARGETS)
    arguments = parser.parse_args()
    failed = []
    for target in arguments.targets or TARGETS:
        corpus = BUILD / "corpus" / target
        corpus.mkdir(parents=True, exist_ok=True)
        if target in ("query", "sql"):
            add_conformance_queries(corpus)
        flags = [f"-max_total_time={arguments.seconds}", "-max_len=4096", "-timeout=25"]
        flags += [
            "-verbosity=0",
            "-print_funcs=0",
            "-print_final_stats=1",
            f"-artifact_prefix={corpus}-",
        ]
        print(f"Fuzzing {target}", flush=True)
        if subprocess.run([BUILD / "bin" / "fuzzer", target, corpus, *flags]).returncode != 0:
            failed.append(target)
    return f"Findings in: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
