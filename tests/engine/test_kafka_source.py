import json
import time
import uuid

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition
from confluent_kafka.admin import NewPartitions
from pyspark.errors import PySparkException, StreamingQueryException

from harness.streams import delta_rows, eventually, to_delta
from harness.topics import numbers, read_topic


def run(frame, folder):
    """Processes what is there, and returns the numbers so far."""
    query = to_delta(numbers(frame), folder, trigger={"availableNow": True})
    query.awaitTermination()
    return [n for (n,) in delta_rows(folder / "out", "n")]


def test_columns_are_sparks(spark, broker):
    topic = broker.topic(2)
    broker.send(
        topic,
        [b"v"],
        key=b"k",
        partition=1,
        timestamp=1709287200123,
        headers=[("a", b"1"), ("a", None)],
    )
    broker.send(topic, [None, b""], partition=0)
    frame = read_topic(spark.read, broker, subscribe=topic, includeHeaders=True)
    assert frame.schema.simpleString() == (
        "struct<key:binary,value:binary,topic:string,partition:int,offset:bigint,timestamp:timestamp,"
        "timestampType:int,headers:array<struct<key:string,value:binary>>>"
    )
    rows = (
        frame.selectExpr(
            "key",
            "value",
            "topic",
            "partition",
            "offset",
            "timestampType",
            "headers",
            "unix_millis(timestamp)",
        )
        .orderBy("partition", "offset")
        .collect()
    )
    assert [tuple(row)[:7] for row in rows] == [
        (None, None, topic, 0, 0, 0, None),
        (None, b"", topic, 0, 1, 0, None),
        (b"k", b"v", topic, 1, 0, 0, [("a", b"1"), ("a", None)]),
    ]
    assert rows[2][7] == 1709287200123


def test_batch_bounds(spark, broker):
    topic = broker.topic(2)
    for n in range(10):
        broker.send(topic, [n], partition=n % 2, timestamp=1709287200000 + n)

    def read(**options):
        options = {
            key: json.dumps({topic: v}) if isinstance(v, dict | list) else v
            for key, v in options.items()
        }
        frame = read_topic(
            spark.read, broker, **({} if "assign" in options else {"subscribe": topic}), **options
        )
        return sorted(row.n for row in numbers(frame).collect())

    assert read(assign=[1]) == [1, 3, 5, 7, 9]
    assert read(startingOffsets={0: 3, 1: -2}, endingOffsets={0: -1, 1: 2}) == [1, 3, 6, 8]
    assert read(startingTimestamp=1709287200004, endingTimestamp=1709287200007) == [4, 5, 6]
    late = {0: 1709287200008, 1: 1809287200000}
    assert read(startingOffsetsByTimestamp=late, startingOffsetsByTimestampStrategy="latest") == [8]
    for options, cause in [
        ({"startingOffsetsByTimestamp": late}, "after the last record"),
        ({"startingOffsets": {0: 1}}, "must list every partition"),
        ({"startingOffsets": "latest"}, "other than latest"),
        ({"startingOffsets": "{"}, "JSON such as"),
        ({"endingOffsets": {0: 99, 1: 1}}, "does not reach offset 99"),
        ({"assign": [7]}, f"partition {topic}-7"),
    ]:
        with pytest.raises(PySparkException, match=cause):
            read(**options)


def test_a_stream_starts_at_the_end_and_resumes_where_it_stopped(spark, broker, tmp_path):
    topic = broker.topic(3)
    broker.send(topic, range(5))
    frame = read_topic(spark.readStream, broker, subscribe=topic)
    assert run(frame, tmp_path) == []
    broker.send(topic, range(5, 9))
    assert run(frame, tmp_path) == [5, 6, 7, 8]


def test_the_rate_limit_is_shared_by_backlog(spark, broker, tmp_path):
    topic = broker.topic(3)
    for partition, count in enumerate([90, 29, 1]):
        broker.send(topic, range(count), partition=partition)
    frame = read_topic(
        spark.readStream,
        broker,
        subscribe=topic,
        startingOffsets="earliest",
        maxOffsetsPerTrigger=40,
    )
    query = to_delta(numbers(frame), tmp_path)
    query.processAllAvailable()
    source = query.recentProgress[0].sources[0]
    assert json.loads(source.endOffset) == {topic: {"0": 30, "1": 9, "2": 1}}
    assert json.loads(source.latestOffset) == {topic: {"0": 90, "1": 29, "2": 1}}
    assert source.metrics["maxOffsetsBehindLatest"] == "60"
    assert len(delta_rows(tmp_path / "out")) == 120


def test_a_backlog_is_one_batch_so_that_no_partition_is_late(spark, broker, tmp_path):
    topic = broker.topic(3)
    for partition in range(3):
        broker.send(topic, range(70_000), partition=partition)
    query = to_delta(
        numbers(read_topic(spark.readStream, broker, subscribe=topic, startingOffsets="earliest")),
        tmp_path,
    )
    query.processAllAvailable()
    assert [progress.numInputRows for progress in query.recentProgress] == [210_000]


def test_min_offsets_wait_for_more_or_for_the_delay(spark, broker, tmp_path):
    topic = broker.topic()
    frame = read_topic(
        spark.readStream, broker, subscribe=topic, minOffsetsPerTrigger=5, maxTriggerDelay="3s"
    )
    query = to_delta(numbers(frame), tmp_path)
    for values, total in [(range(5), 5), (range(2), 5), (range(3), 10), (range(1), 10)]:
        broker.send(topic, values)
        query.processAllAvailable()
        assert len(delta_rows(tmp_path / "out")) == total
    eventually(lambda: len(delta_rows(tmp_path / "out")) == 11)


def test_new_partitions_and_topics_are_read_from_their_start(spark, broker, tmp_path):
    prefix = f"p{uuid.uuid4().hex[:6]}"
    first = broker.topic(1, f"{prefix}-1")
    query = to_delta(
        numbers(read_topic(spark.readStream, broker, subscribePattern=f"{prefix}-\\d")), tmp_path
    )
    broker.admin.create_partitions([NewPartitions(first, 2)])[first].result()
    broker.await_partitions(first, 2)
    broker.send(first, [1], partition=1)
    broker.send(broker.topic(1, f"{prefix}-2"), [2])
    broker.send(broker.topic(1, f"{prefix}-2-unmatched"), [3])
    eventually(lambda: len(delta_rows(tmp_path / "out")) == 2)
    query.processAllAvailable()
    assert delta_rows(tmp_path / "out") == [(1,), (2,)]


def test_transactions(spark, broker, tmp_path):
    topic = broker.topic()
    query = to_delta(numbers(read_topic(spark.readStream, broker, subscribe=topic)), tmp_path)
    producer = broker.producer(transactional_id=topic)
    producer.init_transactions()
    for n, commits in enumerate([True, False, True, False, None]):
        producer.begin_transaction()
        producer.produce(topic, str(n))
        producer.flush()
        if commits is not None:
            producer.commit_transaction() if commits else producer.abort_transaction()
        query.processAllAvailable()  # An open transaction does not stall it.
    assert delta_rows(tmp_path / "out") == [(0,), (2,)]
    producer.commit_transaction()
    eventually(lambda: delta_rows(tmp_path / "out") == [(0,), (2,), (4,)])
    everything = read_topic(
        spark.read, broker, subscribe=topic, **{"kafka.isolation.level": "read_uncommitted"}
    )
    assert everything.count() == 5


def test_compacted_holes_are_no_loss(spark, broker, tmp_path):
    topic = broker.topic(cleanup_policy="compact", segment_ms="50", min_cleanable_dirty_ratio="0")
    for start in (0, 100):
        broker.send(topic, range(start, start + 50), key="same")
        time.sleep(0.1)
    broker.send(topic, [999], key="other")
    eventually(lambda: len(broker.records(topic)) == 2)
    frame = read_topic(
        spark.readStream,
        broker,
        subscribe=topic,
        startingOffsets="earliest",
        maxOffsetsPerTrigger=30,
    )
    assert run(frame, tmp_path) == [149, 999]


def expire(broker, topic):
    broker.send(topic, range(10, 20))
    [deleted] = broker.admin.delete_records([TopicPartition(topic, 0, 10)]).values()
    deleted.result()
    return "offsets 3 to 9 .* were deleted", list(range(17, 20))


def recreate_and_refill(broker, topic):
    broker.delete(topic)
    broker.send(broker.topic(1, topic), range(10, 20))
    return "deleted and created again", list(range(10, 20))


def delete(broker, topic):
    broker.delete(topic)
    return "is gone", []


@pytest.mark.parametrize("lose", [expire, recreate_and_refill, delete])
def test_data_loss_fails_unless_allowed(spark, broker, tmp_path, lose):
    topic = broker.topic()
    broker.send(topic, range(3))
    options = {"subscribe": topic, "startingOffsets": "earliest"}
    assert run(read_topic(spark.readStream, broker, **options), tmp_path) == [0, 1, 2]
    cause, rest = lose(broker, topic)
    with pytest.raises(StreamingQueryException, match=f"KAFKA_DATA_LOSS.*{cause}"):
        run(read_topic(spark.readStream, broker, **options), tmp_path)
    assert run(read_topic(spark.readStream, broker, **options, failOnDataLoss=False), tmp_path) == [
        0,
        1,
        2,
        *rest,
    ]


def test_a_topic_recreated_under_a_running_query_is_noticed(spark, broker, tmp_path):
    topic = broker.topic()
    query = to_delta(numbers(read_topic(spark.readStream, broker, subscribe=topic)), tmp_path)
    broker.send(topic, range(3))
    query.processAllAvailable()
    recreate_and_refill(broker, topic)
    with pytest.raises(StreamingQueryException, match="KAFKA_DATA_LOSS"):
        query.awaitTermination(60)
    assert delta_rows(tmp_path / "out") == [(0,), (1,), (2,)]


def test_a_damaged_record_fails_the_query_and_says_where(spark, broker, tmp_path):
    topic = broker.topic()
    for value in ("111111", "222222", "333333"):
        broker.send(topic, [value])
    with next((broker.folder / "data" / f"{topic}-0").glob("*.log")).open("r+b") as segment:
        segment.seek(segment.read().index(b"222222"))
        segment.write(b"9")
    with pytest.raises(StreamingQueryException, match=f"{topic}-0 at offset .*CRC"):
        run(
            read_topic(spark.readStream, broker, subscribe=topic, startingOffsets="earliest"),
            tmp_path,
        )


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_and_large_records(spark, broker, codec):
    topic = broker.topic(max_message_bytes="9000000")
    producer = broker.producer(compression_type=codec, message_max_bytes=9_000_000)
    producer.produce(topic, b"x" * 8_000_000)
    producer.flush()
    assert (
        read_topic(spark.read, broker, subscribe=topic).selectExpr("length(value)").first()[0]
        == 8_000_000
    )


def test_a_source_that_is_read_twice(spark, broker, tmp_path):
    topic = broker.topic(2)
    broker.send(topic, range(3))
    frame = read_topic(spark.readStream, broker, subscribe=topic, startingOffsets="earliest")
    assert run(frame.union(frame), tmp_path) == [0, 0, 1, 1, 2, 2]


def test_offsets_are_committed_to_the_group(spark, broker, tmp_path):
    topic = broker.topic()
    to_delta(
        numbers(read_topic(spark.readStream, broker, subscribe=topic, **{"kafka.group.id": topic})),
        tmp_path,
    )
    broker.send(topic, range(7))

    def committed():
        answer = broker.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(topic)])
        return [partition.offset for partition in answer[topic].result().topic_partitions]

    eventually(lambda: committed() == [7])
