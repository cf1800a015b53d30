"""Generated queries against their models. `make differential` runs the same ones against Spark."""

from datetime import datetime

import pytest

from conformance import streaming
from differential.queries import Generator
from harness.engine import ROCKSDB_FORCED, Server

SEEDS_EACH = 40


@pytest.mark.parametrize(
    ("first_seed", "flags"),
    [(200, ["--threads=1"]), (2000, ["--threads=5"]), (3000, ROCKSDB_FORCED)],
)
def test_the_engine_follows_the_model(tmp_path, first_seed, flags):
    with Server(tmp_path, *flags) as server:
        for seed in range(first_seed, first_seed + SEEDS_EACH):
            generator = Generator(seed)
            case = streaming.Case(**generator.case(f"seed_{seed}"))
            got = streaming.execute(case, server.remote, 60)["steps"]
            for step, (rows, watermark) in zip(got, generator.model(), strict=True):
                if case.sink_kind() == "observe":  # Its rows come as JSON, in milliseconds.
                    rows = [[k, ts.replace(" ", "T")[:-3] + "Z", v] for k, ts, v in rows]
                assert step.get("rows") == sorted(rows, key=repr), (case, step)
                seen = datetime.fromisoformat(step["watermark"]).replace(tzinfo=None)
                assert seen == watermark, case
