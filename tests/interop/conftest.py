"""Tailrace beside real Spark with its Kafka, Avro and Delta connectors: `make interop`."""

import os
import time

import pytest
from pyspark.sql import SparkSession

import spark_peer
from harness.engine import Server

os.environ["TZ"] = "UTC"
time.tzset()


def pytest_addoption(parser):
    parser.addoption("--tables", help="a folder of other Delta tables, to be read by both engines")


@pytest.fixture(scope="session")
def ours(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as server:
        yield server.session()


@pytest.fixture(scope="session")
def theirs():
    with spark_peer.connect_server(spark_peer.with_connectors()) as address:
        session = SparkSession.builder.remote(address).create()
        yield session
        session.stop()
