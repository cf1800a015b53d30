import pytest
from pyspark.errors import PySparkException

from servers.kafka import PASSWORD, SECURITY
from servers.ports import free_ports


def login(broker, mechanism, module, password=PASSWORD):
    return {
        "bootstrap.servers": broker.sasl,
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": mechanism,
        "sasl.jaas.config": f"{module} required\n username = 'app' password=\"{password}\";",
        "ssl.truststore.location": broker.folder / "trust.p12",
        "ssl.truststore.password": PASSWORD,
    }


def plain(broker, password=PASSWORD):
    return login(broker, "PLAIN", f"kafkashaded.{SECURITY}.plain.PlainLoginModule", password)


def scram(broker):
    return login(broker, "SCRAM-SHA-512", f"{SECURITY}.scram.ScramLoginModule")


def pem_files(broker):
    return {
        "bootstrap.servers": broker.mutual,
        "security.protocol": "SSL",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": broker.folder / "certificate.pem",
        "ssl.keystore.location": broker.folder / "store.pem",
    }


def pkcs12_key(broker):
    return {
        **pem_files(broker),
        "ssl.keystore.location": broker.folder / "store.p12",
        "ssl.keystore.password": PASSWORD,
    }


def pem_on_one_line(broker):
    certificate, key = (
        (broker.folder / name).read_text().replace("\n", " ")
        for name in ("certificate.pem", "key.pem")
    )
    return {
        "bootstrap.servers": broker.mutual,
        "security.protocol": "SSL",
        "ssl.truststore.certificates": certificate,
        "ssl.keystore.certificate.chain": certificate,
        "ssl.keystore.key": key,
    }


def options(settings):
    return {f"kafka.{key}": str(value) for key, value in settings.items() if value is not None}


def copy(spark, source, sink, folder, topics):
    rows = (
        spark.readStream.format("kafka")
        .options(**options(source))
        .load(subscribe=topics[0], startingOffsets="earliest")
    )
    writer = rows.select("value").writeStream.format("kafka").options(**options(sink))
    query = writer.start(topic=topics[1], checkpointLocation=str(folder))
    query.processAllAvailable()
    return query


@pytest.mark.parametrize("make", [plain, scram, pem_files, pkcs12_key, pem_on_one_line])
def test_java_settings_work_and_no_secret_is_kept(spark, server, broker, tmp_path, make, capsys):
    topics = broker.topic(), broker.topic()
    broker.send(topics[0], ["v"])
    query = copy(spark, make(broker), make(broker), tmp_path, topics)
    assert [record.value() for record in broker.records(topics[1])] == [b"v"]
    query.explain(True)
    query.stop()
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    seen = (
        query.lastProgress.json
        + capsys.readouterr().out
        + server.log.read_text()
        + stored.decode("latin-1")
    )
    assert PASSWORD not in seen and "PRIVATE KEY" not in seen


@pytest.mark.parametrize("side", ["source", "sink"])
def test_wrong_settings_fail_soon_with_the_cause(spark, server, broker, tmp_path, side):
    good, topic = plain(broker), broker.topic()
    for changes, cause in [
        (plain(broker, "not my secret"), "Authentication failed"),
        (
            {"bootstrap.servers": f"127.0.0.1:{free_ports(1)[0]}", "default.api.timeout.ms": 500},
            "Connection refused",
        ),
        ({"ssl.truststore.location": None}, "certificate verify failed"),
        ({"ssl.truststore.password": "not my secret"}, "does not open"),
        (
            {"sasl.jaas.config": 'x.PlainLoginModule required password="not my secret'},
            "never closed",
        ),
        ({"sasl.jaas.config": "x.Krb5LoginModule required;"}, "does not support.*Krb5LoginModule"),
        ({"plugin.library.paths": "x.so"}, "does not support.*plugin.library.paths"),
        ({"auto.offset.reset": "latest"}, "does not support.*auto.offset.reset"),
    ]:
        settings = {"source": good, "sink": good, side: {**good, **changes}}
        with pytest.raises(PySparkException, match=cause) as failure:
            copy(spark, settings["source"], settings["sink"], tmp_path, (topic, topic))
        assert "my secret" not in str(failure.value) + server.log.read_text()
    topics = ("no-such", topic) if side == "source" else (topic, "no-such")
    with pytest.raises(PySparkException, match=r"topic no-such.*does not exist"):
        copy(spark, good, good, tmp_path / "fresh", topics)
