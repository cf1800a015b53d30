import logging
import os
import sys
import time

import pytest

from harness.engine import Server
from servers import object_stores
from servers.kafka import Broker

# collect() gives timestamps in the client's zone.
os.environ["TZ"] = "UTC"
time.tzset()
os.environ["PYSPARK_PYTHON"] = sys.executable
logging.disable(logging.CRITICAL)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("broker"), "-XX:TieredStopAtLevel=1") as running:
        yield running


@pytest.fixture(scope="session", params=["minio", "azurite"])
def store(request, tmp_path_factory):
    with getattr(object_stores, request.param)(tmp_path_factory.mktemp("store")) as running:
        yield running


@pytest.fixture
def spark(server):
    session = server.session()
    yield session
    session.stop()
