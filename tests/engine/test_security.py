"""Tokens, TLS, the Host check, and secrets."""

import base64
import json
import os
import ssl
import subprocess
import sys

import grpc
import pytest
from pyspark.errors import StreamingQueryException
from pyspark.sql import functions as F
from pyspark.sql.connect import proto

from harness.engine import Process, Server

TOKEN = "a-token-for-tests"
WITH_TOKEN = {"SPARK_CONNECT_AUTHENTICATE_TOKEN": TOKEN}
NOT_LOOPBACK = "192.0.2.1"  # Reserved for documentation, so nothing could listen there.
CALLS_BACK = """
rows = spark.readStream.format("rate-micro-batch").option("rowsPerBatch", 3).load()
writer = rows.writeStream.foreachBatch(lambda batch, _: batch.write.saveAsTable("saved"))
writer.trigger(once=True).start().awaitTermination()
print("saved", spark.table("saved").count())
"""


def make_certificate(folder, name):
    files = folder / f"{name}.pem", folder / f"{name}.key"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", files[0], "-keyout", files[1]]
    subprocess.run(["openssl", *request.split(), *names], check=True, capture_output=True)
    return files


@pytest.mark.parametrize(
    "args", [["serve", "--host"], ["serve", "--ui-host"], ["run", os.devnull, "--ui-host"]]
)
def test_another_address_needs_a_token(tmp_path, args):
    process = Process(tmp_path, *args, NOT_LOOPBACK, "--port=0", page=4040)
    assert process.process.wait(60) == 1
    assert process.await_log(f"TOKEN_REQUIRED.*{NOT_LOOPBACK} needs a token")


def test_the_page_checks_token_host_and_method(tmp_path):
    with Server(tmp_path, "--ui-allow-host=jobs.example", env=WITH_TOKEN, page=True) as server:
        page = server.page
        for path in ("/", "/app.js", "/api/status", "/api/queries/x", "/metrics"):
            status, headers, _ = page.request(path, Authorization="Bearer wrong")
            assert (status, headers["WWW-Authenticate"][:5]) == (401, "Basic")
        assert page.text("/healthz") == "ok\n"
        basic = base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
        assert page.request("/", Authorization=f"Basic {basic}")[0] == 200
        page.headers["Authorization"] = f"Bearer {TOKEN}"
        assert "default-src 'self'" in page.request("/")[1]["Content-Security-Policy"]
        assert page.request("/metrics", Host="jobs.example")[0] == 200
        assert page.request("/metrics", Host="other.example")[0] == 403
        for method in ("POST", "PUT", "DELETE"):
            assert page.request("/api/status", method)[0] == 405


def test_tls_serves_the_stock_client_and_the_page(tmp_path):
    certificate, key = make_certificate(tmp_path, "server")
    flags = f"--tls-cert={certificate}", f"--tls-key={key}", "--log-format=json"
    with Server(tmp_path, *flags, env=WITH_TOKEN, page=True) as server:
        remote = f"{server.remote}/;use_ssl=true;token={TOKEN}"
        connect = (
            f"import pyspark.sql as s; spark = s.SparkSession.builder.remote({remote!r}).create()"
        )
        trust = {**os.environ, "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": str(certificate)}
        client = [sys.executable, "-c", connect + CALLS_BACK]
        assert subprocess.check_output(client, env=trust, text=True, timeout=120) == "saved 3\n"

        plain = proto.SparkConnectServiceStub(grpc.insecure_channel(f"127.0.0.1:{server.port}"))
        with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
            plain.AnalyzePlan(proto.AnalyzePlanRequest(session_id="s", spark_version={}))

        assert server.page.url.startswith("https://")
        server.page.trust = ssl.create_default_context(cafile=certificate)
        server.page.headers["Authorization"] = f"Bearer {TOKEN}"
        assert server.page.status()["queries"][0]["totals"]["inputRows"] == 3
    assert all(json.loads(line)["message"] for line in server.log.read_text().splitlines())


def test_a_job_runs_under_tls(tmp_path):
    certificate, key = make_certificate(tmp_path, "server")
    connect = "import pyspark.sql as s; spark = s.SparkSession.builder.getOrCreate()"
    (tmp_path / "job.py").write_text(connect + CALLS_BACK)
    run = Process(tmp_path, "run", "job.py", f"--tls-cert={certificate}", f"--tls-key={key}")
    assert (run.process.wait(120), "saved 3" in run.log.read_text()) == (0, True)


def test_bad_tls_files_are_named(tmp_path):
    certificate, key = make_certificate(tmp_path, "server")
    _, other_key = make_certificate(tmp_path, "other")
    for flags, words in [
        ([f"--tls-cert={certificate}"], "requires --tls-key"),
        ([f"--tls-cert={key}", f"--tls-key={key}"], "no PEM certificate"),
        ([f"--tls-cert={certificate}", f"--tls-key={certificate}"], "no unencrypted PEM private"),
        ([f"--tls-cert={certificate}", f"--tls-key={other_key}"], "not the key of"),
    ]:
        server = Process(tmp_path, "serve", "--port=0", *flags)
        assert server.process.wait(60) != 0
        assert words in server.log.read_text()


def test_a_secret_that_reaches_an_error_is_shown_nowhere(tmp_path):
    secrets = "from-the-conf", "from-an-option", "from-the-environment", "from-a-url"
    with Server(
        tmp_path, "--log-level=debug", env={"DB_PASSWORD": secrets[2]}, page=True
    ) as server:
        spark = server.session()
        spark.conf.set("my.api.token", secrets[0])
        rows = spark.readStream.format("rate-micro-batch").option("rowsPerBatch", 1).load()
        leak = f"{secrets[:3]} db://me:{secrets[3]}@host\n2024-01-01 00:00:00.000 info \x1b[2J"
        writer = rows.select(F.raise_error(F.lit(leak))).writeStream.format("noop")
        query = writer.start(password=secrets[1], checkpointLocation=str(tmp_path / "checkpoint"))
        with pytest.raises(StreamingQueryException) as failure:
            query.awaitTermination()
        places = [
            str(failure.value),
            str(query.status),
            server.log.read_text(),
            server.page.text("/api/status"),
            server.page.text(f"/api/queries/{query.id}"),
        ]
    assert all("db://me:*********(redacted)@host" in text for text in places)
    places += [
        path.read_text("latin-1") for path in (tmp_path / "checkpoint").rglob("*") if path.is_file()
    ]
    assert not [secret for secret in secrets for text in places if secret in text]
    assert "\n  2024-01-01 00:00:00.000 info \\x1b[2J" in server.log.read_text()


def test_a_jobs_traceback_shows_no_secret_of_its_source(tmp_path):
    (tmp_path / "job.py").write_text("""print('Plain required password="hunter2";', 1 / 0)""")
    run = Process(tmp_path, "run", "job.py")
    assert run.process.wait(60) == 1
    assert run.await_log(
        r'(?s)File "job.py", line 1.*password="\*+\(redacted\)".*ZeroDivisionError'
    )
    assert "hunter2" not in run.log.read_text()
