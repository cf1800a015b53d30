"""MinIO and Azurite on loopback. Each gives a root URI and the settings that reach it."""

import base64
import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

from azure.storage.blob import BlobServiceClient

from servers import install
from servers.ports import await_port, free_ports

SECRET = "store-secret-key"
Store = tuple[str, dict[str, str]]


@contextlib.contextmanager
def running(
    command: list[str | Path], folder: Path, port: int, variables: dict[str, str]
) -> Iterator[None]:
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(
            command, cwd=folder, stdout=log, stderr=log, env={**install.environment(), **variables}
        )
    try:
        await_port(port, server, folder / "log")
        yield
    finally:
        server.kill()
        server.wait()


@contextlib.contextmanager
def minio(folder: Path) -> Iterator[Store]:
    [port] = free_ports(1)
    (folder / "data" / "lake").mkdir(parents=True)  # A folder there is a bucket.
    variables = {
        "MINIO_ROOT_USER": "tailrace",
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_CI_CD": "on",
        "HOME": str(folder),
    }
    with running(
        [install.programs() / "minio", "server", f"--address=127.0.0.1:{port}", "data"],
        folder,
        port,
        variables,
    ):
        yield (
            "s3a://lake",
            {
                "spark.hadoop.fs.s3a.endpoint": f"http://127.0.0.1:{port}",
                "spark.hadoop.fs.s3a.access.key": "tailrace",
                "spark.hadoop.fs.s3a.secret.key": SECRET,
            },
        )


@contextlib.contextmanager
def azurite(folder: Path) -> Iterator[Store]:
    [port] = free_ports(1)
    key, endpoint = base64.b64encode(SECRET.encode()).decode(), f"http://127.0.0.1:{port}/account"
    flags = [
        "--blobHost",
        "127.0.0.1",
        "--blobPort",
        str(port),
        "--inMemoryPersistence",
        "--disableTelemetry",
        "--skipApiVersionCheck",
        "--silent",
    ]
    with running(
        [install.npm_package("azurite", "3.38.0") / "azurite-blob", *flags],
        folder,
        port,
        {"AZURITE_ACCOUNTS": f"account:{key}"},
    ):
        BlobServiceClient(
            endpoint, {"account_name": "account", "account_key": key}
        ).create_container("lake")
        host = "account.dfs.core.windows.net"
        yield (
            f"abfss://lake@{host}",
            {f"fs.azure.account.key.{host}": key, f"fs.azure.blob.endpoint.{host}": endpoint},
        )
