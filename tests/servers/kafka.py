"""A real Apache Kafka broker on loopback, with a listener for each kind of security."""

import subprocess
import time
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from confluent_kafka import Consumer, KafkaError, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from servers import install
from servers.ports import await_port, free_ports

# The logger is of the version of SLF4J that Kafka uses.
JARS = ("org.apache.kafka:kafka_2.13:4.4.0", "org.slf4j:slf4j-simple:1.7.36")
PASSWORD = "pass word;1"
HUB_KEY = "SharedAccessKeyName=listen;SharedAccessKey=aHViIGtleQ=="
SECURITY = "org.apache.kafka.common.security"


class Broker:
    def __init__(self, folder: Path, *java_flags: str) -> None:
        self.folder, self.log = folder, folder / "broker.log"
        self.plain, self.sasl, self.mutual, self.hub, controller = (
            f"127.0.0.1:{port}" for port in free_ports(5)
        )
        self.connection_string = f"Endpoint=sb://{self.hub}/;{HUB_KEY};EntityPath=hub"
        self.make_certificates()
        plain_login = f"{SECURITY}.plain.PlainLoginModule required"
        listeners = (
            f"PLAINTEXT://{self.plain},SASL://{self.sasl},MUTUAL://{self.mutual},HUB://{self.hub}"
        )
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": (
                "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL:SASL_SSL,MUTUAL:SSL,HUB:SASL_SSL"
            ),
            "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            "listener.name.sasl.plain.sasl.jaas.config": f'{plain_login} user_app="{PASSWORD}";',
            "listener.name.sasl.scram-sha-512.sasl.jaas.config": (
                f"{SECURITY}.scram.ScramLoginModule required;"
            ),
            "listener.name.hub.sasl.enabled.mechanisms": "PLAIN",
            "listener.name.hub.plain.sasl.jaas.config": (
                f'{plain_login} user_$ConnectionString="{self.connection_string}";'
            ),
            "listener.name.mutual.ssl.client.auth": "required",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "store.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": folder / "certificate.pem",
            "log.dirs": folder / "data",
            "auto.create.topics.enable": "false",
            "num.network.threads": 1,
            "num.io.threads": 2,
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
            "log.cleaner.backoff.ms": 200,
            "log.cleaner.dedupe.buffer.size": 4 << 20,
            # A broker that was killed may register again at once.
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 500,
        }
        self.settings = folder / "server.properties"
        self.settings.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        self.java = [
            str(install.programs() / "java"),
            "-Xmx1g",
            *java_flags,
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-cp",
            f"{install.jars(*JARS)}/*",
        ]
        user = f'SCRAM-SHA-512=[name=app,password="{PASSWORD}"]'
        self.run(
            *self.java,
            "kafka.tools.StorageTool",
            "format",
            "-t",
            "dGFpbHJhY2UtdGVzdHMtMQ",
            "-c",
            self.settings,
            "--add-scram",
            user,
        )
        self.client: dict[str, Any] = {
            "bootstrap.servers": self.plain,
            "log_level": 0,
            "reconnect.backoff.max.ms": 500,
            "enable.metrics.push": False,
        }
        self.start()

    def run(self, *command: str | Path) -> None:
        with self.log.open("a") as log:
            subprocess.run(command, cwd=self.folder, stdout=log, stderr=log, check=True)

    def make_certificates(self) -> None:
        """One self-signed certificate serves as authority, server and client."""
        secret = f"pass:{PASSWORD}"
        self.run(
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-subj",
            "/CN=localhost",
            "-addext",
            "subjectAltName=IP:127.0.0.1",
            "-keyout",
            "key.pem",
            "-out",
            "certificate.pem",
        )
        parts = [(self.folder / name).read_text() for name in ("key.pem", "certificate.pem")]
        (self.folder / "store.pem").write_text("".join(parts))
        self.run(
            "openssl",
            "pkcs12",
            "-export",
            "-in",
            "store.pem",
            "-out",
            "store.p12",
            "-passout",
            secret,
        )
        self.run(
            install.programs() / "keytool",
            "-importcert",
            "-noprompt",
            "-file",
            "certificate.pem",
            "-keystore",
            "trust.p12",
            "-storepass",
            PASSWORD,
        )

    def start(self) -> None:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*self.java, "kafka.Kafka", self.settings], stdout=log, stderr=log
            )
        await_port(int(self.plain.split(":")[1]), self.process, self.log)
        self.admin = AdminClient(self.client)
        self.admin.list_topics(timeout=120)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def topic(self, partitions: int = 1, name: str = "", **config: str) -> str:
        name = name or f"t{uuid.uuid4().hex[:8]}"
        wanted = NewTopic(
            name, partitions, config={key.replace("_", "."): value for key, value in config.items()}
        )
        self.admin.create_topics([wanted])[name].result()
        self.await_partitions(name, partitions)
        return name

    def await_partitions(self, topic: str, count: int) -> None:
        while len(self.admin.list_topics(topic, timeout=60).topics[topic].partitions) != count:
            time.sleep(0.02)

    def delete(self, topic: str) -> None:
        self.admin.delete_topics([topic])[topic].result()
        self.await_partitions(topic, 0)

    def configured(self, **settings: Any) -> dict[str, Any]:
        return {**self.client, **{key.replace("_", "."): value for key, value in settings.items()}}

    def producer(self, **settings: Any) -> Producer:
        return Producer(self.configured(retry_backoff_ms=10, max_in_flight=1, **settings))

    def send(self, topic: str, values: Iterable[object], **fields: Any) -> None:
        producer = self.producer()
        for value in values:
            producer.produce(
                topic, value if isinstance(value, bytes | None) else str(value), **fields
            )
        assert producer.flush(60) == 0

    def consumer(self, topic: str, **settings: Any) -> Consumer:
        consumer = Consumer(
            self.configured(
                group_id="reader",
                enable_auto_commit=False,
                fetch_queue_backoff_ms=10,
                socket_nagle_disable=True,
                **settings,
            )
        )
        count = len(self.admin.list_topics(topic, timeout=60).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, number, -2) for number in range(count)])
        return consumer

    def records(self, topic: str) -> list[Message]:
        """All the committed records."""
        consumer, found = self.consumer(topic, enable_partition_eof=True, fetch_wait_max_ms=10), []
        unfinished = {partition.partition for partition in consumer.assignment()}
        while unfinished:
            for record in consumer.consume(10_000, 0.02):
                if (error := record.error()) is None:
                    found.append(record)
                elif error.code() == KafkaError._PARTITION_EOF:
                    unfinished.discard(record.partition() or 0)
        consumer.close()
        return found
