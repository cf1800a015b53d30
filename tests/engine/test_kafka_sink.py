import pytest
from pyspark.errors import PySparkException, StreamingQueryException

from harness.streams import Feed
from harness.topics import read_topic, start_to_topic

EXACTLY_ONCE = {"deliveryGuarantee": "exactly_once"}


def write(frame, broker, **options):
    frame.write.format("kafka").options(
        **{"kafka.bootstrap.servers": broker.plain}, **options
    ).save()


def values(broker, topic):
    return sorted(record.value() for record in broker.records(topic))


def test_every_column_reaches_the_record(spark, broker):
    first, second = broker.topic(3), broker.topic()
    rows = [
        (first, 2, "k", "v", [("h", b"1"), ("h", None)]),
        (second, None, None, None, None),
        (second, 0, "", "", []),
    ]
    schema = (
        "topic STRING, partition INT, key STRING, value STRING, headers ARRAY<STRUCT<key: "
        "STRING, value: BINARY>>"
    )
    write(spark.createDataFrame(rows, schema), broker)
    found = [
        (r.partition(), r.key(), r.value(), r.headers())
        for topic in (first, second)
        for r in broker.records(topic)
    ]
    assert found == [
        (2, b"k", b"v", [("h", b"1"), ("h", None)]),
        (0, None, None, None),
        (0, b"", b"", None),
    ]


def murmur2(data):
    """Kafka's Java client hashes keys with this."""
    factor, mask = 0x5BD1E995, 0xFFFFFFFF
    state, whole = 0x9747B28C ^ len(data), len(data) // 4 * 4
    for at in range(0, whole, 4):
        word = int.from_bytes(data[at : at + 4], "little") * factor & mask
        state = (state * factor ^ (word ^ word >> 24) * factor) & mask
    if whole < len(data):
        state = (state ^ int.from_bytes(data[whole:], "little")) * factor & mask
    state = (state ^ state >> 13) * factor & mask
    return state ^ state >> 15


def test_keys_go_where_java_sends_them(spark, broker):
    topic = broker.topic(7)
    write(
        spark.range(200).selectExpr("repeat(string(id), int(id % 5)) AS key", "'v' AS value"),
        broker,
        topic=topic,
    )
    records = broker.records(topic)
    assert len(records) == 200
    assert all(r.partition() == (murmur2(r.key()) & 0x7FFFFFFF) % 7 for r in records)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        (["1 AS value"], "`value` must be of the type string or binary"),
        (["'v' AS other"], "need a column `value`"),
        (["'v' AS value", "9 AS partition"], "partition 9.*Unknown partition"),
        (["repeat('v', 2000000) AS value"], "2000000 bytes.*max.request.size"),
    ],
)
def test_bad_rows_name_their_cause(spark, broker, columns, cause):
    with pytest.raises(PySparkException, match=cause):
        write(spark.range(1).selectExpr(*columns), broker, topic=broker.topic())


def test_a_sink_with_no_address_uses_the_sources(spark, broker, tmp_path):
    source, sink = broker.topic(), broker.topic()
    writer = read_topic(spark.readStream, broker, subscribe=source).writeStream.format("kafka")
    query = writer.start(
        topic=sink, checkpointLocation=str(tmp_path), asyncProgressTrackingEnabled=True
    )
    broker.send(source, ["a", "b"], key="k")
    query.processAllAvailable()
    assert [(r.key(), r.value()) for r in broker.records(sink)] == [(b"k", b"a"), (b"k", b"b")]


def test_exactly_once_is_never_downgraded(spark, broker, tmp_path):
    topic, feed = broker.topic(), Feed(spark, tmp_path / "in")
    rows = feed.frame.selectExpr("k AS value")
    for key, options in [("a", {}), ("b", EXACTLY_ONCE), ("c", EXACTLY_ONCE)]:
        feed.add((key, 0, 0))
        query = start_to_topic(rows, broker, topic, tmp_path, **options)
        query.processAllAvailable()
        query.stop()
    with pytest.raises(PySparkException, match="DELIVERY_GUARANTEE_DOWNGRADED"):
        start_to_topic(rows, broker, topic, tmp_path)
    assert values(broker, topic) == [b"a", b"b", b"c"]


def test_a_backlog_takes_several_short_transactions(spark, broker, tmp_path):
    topic, count = broker.topic(), 1_000_000
    spark.range(count).selectExpr("string(id)").write.text(str(tmp_path / "in"))
    rows = spark.readStream.text(str(tmp_path / "in"))
    start_to_topic(
        rows, broker, topic, tmp_path, **EXACTLY_ONCE, **{"kafka.transaction.timeout.ms": 1000}
    ).processAllAvailable()
    found = (
        read_topic(spark.read, broker, subscribe=topic)
        .selectExpr("count(*)", "count(DISTINCT value)", "max(offset)")
        .first()
    )
    assert found[:2] == (count, count)
    assert found[2] >= count  # Markers lie between the records.
    assert not list((tmp_path / "checkpoint" / "staged").iterdir())


def test_a_batch_that_could_not_be_sent_is_sent_by_the_next_run(spark, broker, tmp_path):
    topic, feed = broker.topic(max_message_bytes="1000"), Feed(spark, tmp_path / "in")
    rows = feed.frame.selectExpr("concat(k, uuid()) AS value")
    query = start_to_topic(rows, broker, topic, tmp_path, **EXACTLY_ONCE)
    feed.add(("small", 0, 0))
    query.processAllAvailable()
    feed.add(("x" * 5000, 0, 0))
    with pytest.raises(StreamingQueryException, match="too large"):
        query.processAllAvailable()

    # Deleting the topic deletes the marker too, so nothing says whether the batch was sent.
    broker.delete(topic)
    broker.topic(1, topic)
    with pytest.raises(PySparkException, match="KAFKA_MARKER_MISSING"):
        start_to_topic(rows, broker, topic, tmp_path, **EXACTLY_ONCE)
    start_to_topic(
        rows, broker, topic, tmp_path, **EXACTLY_ONCE, missingMarker="resend"
    ).processAllAvailable()
    assert [len(value) for value in values(broker, topic)] == [5036]
