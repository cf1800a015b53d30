"""A pipeline in a scratch folder, run as a user runs it."""

import json
import subprocess
import textwrap

from harness.engine import TAILRACE
from harness.streams import delta_rows

QUICK_RETRIES = "--conf=spark.sql.pipelines.execution.watchdog.minRetryTime=10ms"


class Pipeline:
    def __init__(self, folder):
        self.folder, self.files = folder, 0
        self.write("p/spark-pipeline.yaml", "name: p\n")

    def write(self, path, text):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        (file.parent / ".staged").write_text(textwrap.dedent(text).lstrip("\n"))
        (file.parent / ".staged").rename(file)

    def sql(self, text, name="tables"):
        self.write(f"p/{name}.sql", text)

    def python(self, text, name="tables"):
        self.write(f"p/{name}.py", "from pyspark import pipelines as dp\n" + textwrap.dedent(text))

    def add(self, source, *rows):
        self.files += 1
        lines = (json.dumps(row, default=str) + "\n" for row in rows)
        self.write(f"{source}/{self.files:05}.json", "".join(lines))

    def command(self, *flags, job="p"):
        return [TAILRACE, "run", job, "--ui-port=0", "--log-level=error", QUICK_RETRIES, *flags]

    def run(self, *flags, job="p", fails=False):
        """Returns all that it printed."""
        result = subprocess.run(
            self.command(*flags, job=job),
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
        )
        assert (result.returncode != 0) == fails and 0 <= result.returncode < 128, result.stdout
        return result.stdout

    def start(self, *flags):
        self.log = self.folder / "log"
        with self.log.open("w") as log:
            return subprocess.Popen(
                self.command(*flags), cwd=self.folder, stdout=log, stderr=log, process_group=0
            )

    def query(self, text):
        command = [TAILRACE, "sql", "-e", text]
        result = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        lines = [line for line in result.stdout.splitlines() if line.startswith("|")]
        return [tuple(cell.strip() for cell in line.split("|")[1:-1]) for line in lines[1:]]

    def path(self, table):
        return self.folder / "spark-warehouse" / table.lower().replace(".", ".db/")

    def rows(self, table, *columns):
        """None if there is no such table."""
        if not list(self.path(table).glob("_delta_log/*.json")):
            return None
        return delta_rows(self.path(table), *columns)


def stream(folder, schema="id INT", options=""):
    return f"STREAM read_files('{folder}', format => 'json', schema => '{schema}'{options})"


def states(output):
    """Each flow's last state."""
    words = (line.split() for line in output.splitlines())
    return {w[1]: w[2] for w in words if len(w) > 2 and w[0][2:3] == ":" and w[2].isupper()}
