"""These tests have a process of their own, since it leaves the machine's network."""

import logging
import os
import time

import pytest

from harness import monitoring_tools
from harness.engine import Server
from servers import install, kafka, object_stores, ray_cluster

os.environ["TZ"] = "UTC"
time.tzset()
logging.disable(logging.CRITICAL)


def pytest_configure():
    ray_cluster.python()
    install.programs()
    install.jars(*kafka.JARS)
    monitoring_tools.chromium()
    monitoring_tools.module("playwright")
    ray_cluster.leave_the_network()


@pytest.fixture(scope="session")
def ray():
    with ray_cluster.Cluster(4, 4, 4) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def server(ray, tmp_path_factory):
    """Three workers of two threads."""
    folder = tmp_path_factory.mktemp("server")
    with Server(folder, *ray.flags(3, 2), env=ray.variables, page=True) as running:
        yield running


@pytest.fixture
def spark(server):
    session = server.session()
    yield session
    session.stop()


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with kafka.Broker(tmp_path_factory.mktemp("broker"), "-XX:TieredStopAtLevel=1") as running:
        yield running


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with object_stores.minio(tmp_path_factory.mktemp("store")) as running:
        yield running
