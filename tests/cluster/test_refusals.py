import os
import re
import sys

import pytest
from pyspark.errors import PySparkException

from harness.engine import Process, Server
from harness.streams import Feed, eventually
from servers.ports import free_ports
from servers.ray_cluster import tree_of


def refusal(folder, variables, *flags):
    engine = Process(folder, "serve", "--port=0", *flags, env=variables)
    assert engine.process.wait(60) != 0
    assert "Serving" not in engine.log.read_text()
    return engine.log.read_text()


def test_a_cluster_that_cannot_be_used(ray, tmp_path):
    nowhere = f"127.0.0.1:{free_ports(1)[0]}"
    for flags, variables, reason in [
        ([f"--ray={nowhere}", "--workers=2"], {}, f"Cannot join Ray at {nowhere}.*refused"),
        (["--ray=local", "--workers=2"], {}, "--ray takes HOST:PORT or auto"),
        ([f"--ray={ray.address}"], {}, "--ray requires --workers"),
        (ray.flags(200, 2), {}, "256 threads between them"),
        (ray.flags(1), {"PYSPARK_PYTHON": sys.executable}, "its `ray` extra"),
        ([*ray.flags(1, 5), "--conf=spark.tailrace.ray.startTimeout=6s"], {}, "After 6 seconds"),
    ]:
        assert re.search(reason, refusal(tmp_path, {**ray.variables, **variables}, *flags))


def test_a_signal_ends_the_wait_for_room(ray, tmp_path):
    engine = Process(tmp_path, "serve", "--port=0", *ray.flags(1, 5), env=ray.variables)
    eventually(lambda: len(tree_of(engine.process.pid)) > 1)
    engine.process.terminate()
    engine.process.wait(30)
    assert "OPERATION_CANCELED" in engine.log.read_text()


def test_a_folder_that_the_workers_do_not_share(ray, tmp_path):
    (tmp_path / "private").mkdir()
    Feed(None, tmp_path / "private" / "in").add(("a", 0, 0))
    Feed(None, tmp_path / "in").add(("a", 0, 0))
    # Only the process that has this descriptor finds the folder by this path.
    folder = os.open(tmp_path / "private", os.O_RDONLY)
    with Server(tmp_path, *ray.flags(2), env=ray.variables, pass_fds=[folder]) as server:
        spark = server.session()
        for hidden in ("in", "out", "checkpoint"):
            paths = {name: f"{tmp_path}/{name}" for name in ("in", "out", "checkpoint")}
            paths[hidden] = f"/proc/self/fd/{folder}/{hidden}"
            writer = spark.readStream.text(paths["in"]).writeStream.format("delta")
            with pytest.raises(PySparkException, match=f"PATH_NOT_SHARED.*{paths[hidden]}"):
                writer.start(paths["out"], checkpointLocation=paths["checkpoint"])
    os.close(folder)
    assert not [*tmp_path.rglob("*.parquet"), *tmp_path.rglob("*probe*")]
