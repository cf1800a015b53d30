"""`make installs`: each way of installing, used with the clone and the build environment hidden."""

import http.server
import json
import os
import shlex
import shutil
import ssl
import subprocess
import sys
import threading

import pytest

from harness.engine import ROOT

HIDDEN = [os.environ["TAILRACE_CACHE"], ROOT, "/usr/share/zoneinfo"]
# Not the build environment's, which is first on the path.
PYTHON = shutil.which("python3", path=os.environ["PATH"].split(":", 1)[1])


class Installed:
    def __init__(self, folder, requirement):
        self.folder = folder
        subprocess.run([PYTHON, "-m", "venv", folder / "venv"], check=True)
        pip = [folder / "venv/bin/pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, requirement], cwd=folder, check=True)
        shutil.copytree(ROOT / "examples", folder / "examples")

    def run(self, script):
        """Runs shell commands in a mount namespace of their own, and returns what they print."""
        hide = [f"mount -t tmpfs none {shlex.quote(str(path))}" for path in HIDDEN]
        result = subprocess.run(
            ["unshare", "--map-root-user", "--mount", "sh", "-ec", "\n".join([*hide, script])],
            cwd=self.folder,
            env={"PATH": f"{self.folder}/venv/bin:/usr/bin:/bin", "HOME": str(self.folder)},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    wheel = max((ROOT / "dist").glob("*.whl"), key=os.path.getmtime)
    requirement = wheel if request.param == "wheel" else f"git+{ROOT.as_uri()}"
    return Installed(tmp_path_factory.mktemp(request.param), requirement)


def test_the_demo_runs(installed):
    """Its commands are the Makefile's own, and its last one prints a table."""
    names = ["ENV=", "TAILRACE=tailrace", "DEMO=demo"]
    command = ["make", "--dry-run", "--no-print-directory", "--old-file=build", "demo", *names]
    script = subprocess.check_output(command, cwd=ROOT, text=True)

    def table(output):
        return [line for line in output.splitlines() if line.startswith("|")]

    expected = subprocess.check_output(["make", "demo"], cwd=ROOT, text=True)
    assert table(installed.run(script)) == table(expected) != []


def test_functions_time_zones_and_orc_need_nothing_else(installed):
    (installed.folder / "job.py").write_text("""
from pyspark.sql import SparkSession, functions as F
spark = SparkSession.builder.getOrCreate()
spark.conf.set("spark.sql.session.timeZone", "Asia/Kolkata")
spark.range(1).select(F.timestamp_seconds("id").alias("ts")).write.orc("times")
shout = F.udf(lambda text: text + "!")
print(spark.read.orc("times").select(shout(F.col("ts").cast("string"))).first()[0])
""")
    assert installed.run("tailrace run job.py --ui-port=0") == "1970-01-01 05:30:00!\n"


class Registry(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        answer = json.dumps({"id": 1, "schema": '"long"'}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)


def test_https_trusts_the_systems_authorities_and_no_others(installed):
    folder = installed.folder
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", *request.split(), *names], cwd=folder, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    with http.server.HTTPServer(("127.0.0.1", 0), Registry) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"https://127.0.0.1:{server.server_port}"
        options = f"map('schemaRegistryAddress', '{address}', 'schemaRegistrySubject', 's')"
        query = f"SELECT from_avro(X'000000000154', NULL, {options}) AS n"
        command = f"tailrace sql -e {shlex.quote(query)}"
        assert "certificate" in installed.run(f"! {command} 2>&1")
        trust = "mount --bind cert.pem /etc/ssl/certs/ca-certificates.crt"
        assert "|42 |" in installed.run(f"{trust}\n{command}")
        server.shutdown()


def test_no_file_names_the_machine_that_built_it(installed):
    [package] = installed.folder.glob("venv/lib/*/site-packages/tailrace")
    files = [path for path in package.rglob("*") if path.is_file()]
    assert len(files) > 100
    assert [path for path in files if sys.prefix.encode() in path.read_bytes()] == []
