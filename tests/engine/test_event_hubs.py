"""The broker stands in for Event Hubs: TLS, SASL PLAIN and the user $ConnectionString."""

import hashlib
import json
import struct
import subprocess

import pytest
from pyspark.errors import PySparkException
from pyspark.sql import functions as F

START = json.dumps({"offset": "-1", "seqNo": -1, "enqueuedTime": None, "isInclusive": True})


@pytest.fixture
def hub(broker):
    broker.topic(2, "hub")
    yield {
        "eventhubs.connectionString": broker.connection_string,
        "eventhubs.consumerGroup": "$Default",
        "eventhubs.startingPosition": START,
        "kafka.ssl.truststore.location": str(broker.folder / "certificate.pem"),
    }
    broker.delete("hub")


def read(reader, hub, **options):
    return (
        reader.format("eventhubs")
        .options(**{**hub, **{f"eventhubs.{key}": v for key, v in options.items()}})
        .load()
    )


def encrypt(text, version=b"2.3.18"):
    key = hashlib.pbkdf2_hmac("sha256", version, version, 1000).hex()
    return subprocess.check_output(
        ["openssl", "enc", "-aes-256-ecb", "-K", key, "-a", "-A"], input=text, text=True
    )


def test_events_make_the_round_trip(spark, broker, hub):
    rows = [("one", "1", None, {"a": "T1", "b": None}), ("two", "1", "key", None)]
    frame = spark.createDataFrame(
        rows, "body STRING, partitionId STRING, partitionKey STRING, properties MAP<STRING, STRING>"
    )
    frame.write.format("eventhubs").options(**hub).save()
    events = read(spark.read, hub, connectionString=encrypt(broker.connection_string))
    assert events.schema.simpleString() == (
        "struct<body:binary,partition:string,offset:string,sequenceNumber:bigint,enqueuedTime:timestamp,publisher:string,"
        "partitionKey:string,properties:map<string,string>,systemProperties:map<string,string>>"
    )
    assert [tuple(row) for row in events.drop("enqueuedTime").collect()] == [
        (b"one", "1", None, 0, None, None, {"a": "T1", "b": None}, {}),
        (b"two", "1", None, 1, None, "key", {}, {}),
    ]


def test_amqp_properties_are_decoded(spark, broker, hub):
    headers = {
        "text": b"\xa1\x02hi",
        "small": b"T1",
        "long": b"\x81" + struct.pack(">q", -5),
        "yes": b"A",
        "real": b"\x82" + struct.pack(">d", 1.5),
        "bytes": b"\xa0\x02\x01\xff",
        "content-type": b"a/b",
        "x-opt-publisher": b"\xa1\x01p",
    }
    broker.send("hub", ["e"], headers=headers)
    event = read(spark.read, hub).first()
    assert event.properties == {
        "text": "hi",
        "small": "49",
        "long": "-5",
        "yes": "true",
        "real": "1.5",
        "bytes": "[1,-1]",
    }
    assert (event.publisher, event.systemProperties) == (
        "p",
        {"content-type": "a/b", "x-opt-publisher": "p"},
    )


def test_positions(spark, broker, hub):
    for n in range(6):
        broker.send("hub", [n], partition=n % 2, timestamp=1709287200000 + 1000 * n)

    def bodies(**options):
        return sorted(int(row.body) for row in read(spark.read, hub, **options).collect())

    assert bodies(startingPosition=json.dumps({"offset": None, "seqNo": 2})) == [4, 5]
    assert bodies(
        startingPosition=json.dumps({"seqNo": -1, "enqueuedTime": "2024-03-01T10:00:03.000000Z"})
    ) == [3, 4, 5]
    second = json.dumps({"ehName": "hub", "partitionId": 1})
    assert bodies(startingPositions=json.dumps({second: {"offset": "@latest", "seqNo": -1}})) == [
        0,
        2,
        4,
    ]
    assert bodies(endingPosition=json.dumps({"seqNo": 1})) == [0, 1]
    with pytest.raises(PySparkException, match="position by `offset`"):
        bodies(startingPosition=json.dumps({"offset": "4096", "seqNo": -1}))
    for wrong, cause in [("wrong-key", "Authentication failed"), ("", "with its SharedAccessKey")]:
        with pytest.raises(PySparkException, match=cause) as failure:
            bodies(connectionString=broker.connection_string.replace("aHViIGtleQ==", wrong))
        assert "SharedAccessKeyName=" not in str(failure.value)


@pytest.mark.parametrize(
    ("options", "sizes"), [({}, [2000, 500]), ({"maxEventsPerTrigger": 1500}, [1500, 1000])]
)
def test_a_stream_into_a_table(spark, broker, hub, tmp_path, options, sizes):
    broker.send("hub", [json.dumps({"n": n}) for n in range(2500)], partition=0)
    events = read(spark.readStream, hub, **options).select(
        F.from_json(F.col("body").cast("string"), "n LONG").alias("e")
    )
    table = f"events_{sizes[0]}"
    query = (
        events.select("e.*")
        .writeStream.format("delta")
        .toTable(table, checkpointLocation=str(tmp_path))
    )
    query.processAllAvailable()
    query.stop()
    assert [progress.numInputRows for progress in query.recentProgress] == sizes
    assert spark.table(table).agg(F.sum("n")).first()[0] == sum(range(2500))
