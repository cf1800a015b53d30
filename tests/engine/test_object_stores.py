import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from pyspark.errors import PySparkException

from harness.engine import Server
from harness.streams import ordered


@pytest.fixture
def root(spark, store):
    for key, value in store[1].items():
        spark.conf.set(key, value)
    return f"{store[0]}/{uuid.uuid4()}"


@pytest.mark.parametrize("file_format", ["parquet", "orc", "json", "delta"])
def test_files_are_written_replaced_and_read(spark, root, file_format):
    rows = [(1, "a b"), (2, "é=%+&?#"), (3, None)]
    for mode, expected in [("error", rows), ("append", rows * 2), ("overwrite", rows)]:
        spark.createDataFrame(rows, "n LONG, p STRING").write.save(root, file_format, mode, "p")
        assert ordered(spark.read.load(root, file_format).collect()) == ordered(expected)
    with pytest.raises(PySparkException, match="PATH_NOT_FOUND"):
        spark.read.load(f"{root}/none", file_format).collect()


def test_a_large_file_goes_in_parts_and_is_read_in_ranges(spark, root):
    rows = spark.range(400_000).selectExpr("id", "sha2(string(id), 256) AS text")
    rows.coalesce(1).write.parquet(root, compression="none")
    digest = "count(*)", "sum(crc32(text) + id)"
    assert (
        spark.read.parquet(root).selectExpr(*digest).collect() == rows.selectExpr(*digest).collect()
    )
    assert spark.read.parquet(root).select("_metadata.file_size").first()[0] > 20 << 20


def test_source_checkpoint_and_warehouse_all_live_there(store, tmp_path):
    root = f"{store[0]}/{uuid.uuid4()}"
    flags = [
        f"--warehouse={root}/warehouse",
        *(f"--conf={key}={value}" for key, value in store[1].items()),
    ]
    for run in range(2):
        with Server(tmp_path, *flags) as server:
            spark = server.session()
            spark.range(run + 2).write.json(f"{root}/in", "append")
            rows = (
                spark.readStream.schema("id LONG")
                .option("cleanSource", "archive")
                .option("sourceArchiveDir", f"{root}/done")
                .json(f"{root}/in")
            )
            writer = rows.dropDuplicates().writeStream.format("delta").trigger(availableNow=True)
            writer.toTable("ids", checkpointLocation=f"{root}/checkpoint").awaitTermination()
            assert ordered(spark.table("ids").collect()) == [(n,) for n in range(run + 2)]
            assert spark.read.schema("id LONG").json(f"{root}/in").count() == 0
            assert spark.read.json(f"{root}/done", recursiveFileLookup=True).count() == [2, 5][run]


def test_two_engines_that_commit_at_once_lose_nothing(spark, store, root, tmp_path):
    with Server(tmp_path, *(f"--conf={key}={value}" for key, value in store[1].items())) as other:

        def append(session):
            for _ in range(12):
                session.range(1).write.save(root, "delta", "append")

        list(ThreadPoolExecutor().map(append, [spark, other.session()]))
    assert spark.read.load(root, "delta").count() == 24


def test_a_wrong_key_is_named_and_not_shown(spark, server, store, root):
    wrong = "d3Jvbmcta2V5"
    [key] = [key for key in store[1] if "secret.key" in key or "account.key" in key]
    spark.conf.set(key, wrong)
    with pytest.raises(PySparkException, match=r"lake.*(403|Signature)") as failure:
        spark.range(1).write.parquet(root)
    assert wrong not in str(failure.value) + server.log.read_text() + str(
        spark.sql("SET").collect()
    )


@pytest.mark.parametrize("honours_conditions", [True, False])
def test_puts_that_fail_after_landing_and_stores_that_ignore_conditions(spark, honours_conditions):
    objects = {}
    spark.conf.set("spark.databricks.delta.autoCompact.enabled", "false")

    class Handler(BaseHTTPRequestHandler):
        def answer(self, status, body=b"", token=""):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("x-amz-meta-tailrace-token", token or "")
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        def do_PUT(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if honours_conditions and self.headers["If-None-Match"] and self.path in objects:
                return self.answer(412)
            objects[self.path] = body, self.headers["x-amz-meta-tailrace-token"]
            self.answer(500 if self.path.endswith(".json") else 200)

        def do_GET(self):
            if "list-type" in self.path:
                return self.answer(200, b"<ListBucketResult/>")
            self.answer(200, *objects[self.path]) if self.path in objects else self.answer(
                404, b"<Error><Code>NoSuchKey</Code></Error>"
            )

        do_HEAD = do_GET

        def do_DELETE(self):
            self.answer(204)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock, ThreadPoolExecutor() as threads:
        threads.submit(mock.serve_forever, 0.01)
        options = {
            "fs.s3a.endpoint": f"http://127.0.0.1:{mock.server_port}",
            "fs.s3a.access.key": "a",
            "fs.s3a.secret.key": "b",
        }
        try:
            if honours_conditions:
                spark.range(1).write.save("s3://mock/table", "delta", **options)
                [commit] = [body for path, (body, _) in objects.items() if path.endswith(".json")]
                assert "add" in json.loads(commit.splitlines()[-1])
            else:
                with pytest.raises(PySparkException, match="ignore If-None-Match"):
                    spark.range(1).write.save("s3://mock/table", "delta", **options)
        finally:
            mock.shutdown()
