"""How the benchmark talks to an engine's process, which stays warm between jobs.

Requests come through the pipe PIPE, one JSON object a line, since spark-submit does not pass
standard input on. Each answer is a line that starts with MARK.
"""

import json
import os
import shutil
import traceback
from collections.abc import Callable
from pathlib import Path

PIPE = "requests"
MARK = "RESULT "
Run = Callable[[str, Path, Path, dict[str, str], dict[str, str]], float]


def serve(run: Run, stop_jobs: Callable[[], None]) -> None:
    with open(PIPE) as pipe:
        for request in map(json.loads, pipe):
            out = Path(request["out"])
            stop_jobs()
            shutil.rmtree(out, ignore_errors=True)
            os.sync()  # Or this run's syncs would wait for what the run before left unwritten.
            answer: float | str
            try:
                answer = run(
                    request["job"], Path(request["data"]), out, request["conf"], request["options"]
                )
            except Exception:
                answer = traceback.format_exc()
            print(MARK + json.dumps(answer), flush=True)
    stop_jobs()
