"""Runs the benchmark's SQL on Flink, answering requests as jobs.py does."""

from pathlib import Path
from typing import Any

from pyflink.common import Configuration
from pyflink.table import EnvironmentSettings, TableEnvironment

from requests_pipe import serve

CONF = {
    "parallelism.default": "2",
    "pipeline.object-reuse": "true",
    "execution.checkpointing.interval": "10 s",
    "execution.checkpointing.incremental": "true",
    "table.exec.mini-batch.enabled": "true",
    "table.exec.mini-batch.allow-latency": "2 s",
    "table.exec.mini-batch.size": "50000",
    "table.local-time-zone": "UTC",
    "taskmanager.memory.managed.size": "2 gb",
    "taskmanager.memory.network.min": "256 mb",
    "taskmanager.memory.network.max": "256 mb",
    "restart-strategy.type": "none",
    **dict.fromkeys(
        ["jobmanager.bind-host", "rest.bind-address", "taskmanager.bind-host", "taskmanager.host"],
        "127.0.0.1",
    ),
}
running: list[Any] = []


def stop_jobs() -> None:
    while running:
        running.pop().cancel().result()


def run(job: str, data: Path, out: Path, conf: dict[str, str], options: dict[str, str]) -> float:
    """The job's own time, without planning or the start of its cluster."""
    settings = Configuration()
    # Only a sink that commits needs a last checkpoint, which a job can wait a whole interval for.
    settings.set_boolean(
        "execution.checkpointing.checkpoints-after-tasks-finish.enabled",
        "blackhole" not in options["sink"],
    )
    for key, value in {
        **CONF,
        **conf,
        "execution.checkpointing.dir": f"file://{out}/checkpoint",
    }.items():
        settings.set_string(key, value)
    tables = TableEnvironment.create(
        EnvironmentSettings.new_instance().in_streaming_mode().with_configuration(settings).build()
    )
    for statement in options["setup"].split(";"):
        tables.execute_sql(statement)
    rows = tables.sql_query(options["query"])
    schema = rows._j_table.getResolvedSchema()
    columns = (
        f"`{column.getName()}` {column.getDataType().getLogicalType().asSerializableString()}"
        for column in schema.getColumns()
    )
    tables.execute_sql(f"CREATE TABLE sink ({', '.join(columns)}) WITH ({options['sink']})")
    client = rows.execute_insert("sink").get_job_client()
    if job == "kafka_relay":
        running.append(client)
        return 0
    return float(client.get_job_execution_result().result().get_net_runtime()) / 1000


if __name__ == "__main__":
    serve(run, stop_jobs)
