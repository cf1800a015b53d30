"""from_protobuf and to_protobuf, beside the protobuf library's own encoding."""

import datetime

import pytest
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    text_format,
    timestamp_pb2,
)
from pyspark.errors import PySparkException
from pyspark.sql.protobuf.functions import from_protobuf, to_protobuf

FILE = """
name: "order.proto" package: "shop" syntax: "proto3" dependency: "google/protobuf/timestamp.proto"
enum_type { name: "State" value { name: "NEW" number: 0 } value { name: "PAID" number: 1 } }
message_type {
  name: "Order"
  field { name: "id" number: 1 type: TYPE_SINT64 }
  field { name: "note" number: 2 type: TYPE_STRING }
  field { name: "state" number: 3 type: TYPE_ENUM type_name: "State" }
  field { name: "prices" number: 4 type: TYPE_DOUBLE label: LABEL_REPEATED }
  field { name: "at" number: 5 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
  field { name: "tags" number: 6 type: TYPE_MESSAGE type_name: "TagsEntry" label: LABEL_REPEATED }
  nested_type {
    name: "TagsEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING }
    field { name: "value" number: 2 type: TYPE_INT32 }
  }
}
message_type { name: "Tree" field { name: "left" number: 1 type: TYPE_MESSAGE type_name: "Tree" } }
"""


@pytest.fixture(scope="module")
def schema():
    files, pool = descriptor_pb2.FileDescriptorSet(), descriptor_pool.DescriptorPool()
    timestamp_pb2.DESCRIPTOR.CopyToProto(files.file.add())
    text_format.Parse(FILE, files.file.add())
    for file in files.file:
        pool.Add(file)
    order = message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Order"))
    return {"binaryDescriptorSet": files.SerializeToString()}, order


def test_messages_make_the_round_trip(spark, schema):
    given, order = schema
    at = {"seconds": -1, "nanos": 5000}
    full = order(id=-5, note="é", state="PAID", prices=[1.5, 0], at=at, tags={"a": 1})
    rows = spark.createDataFrame([(full.SerializeToString(),), (b"",), (None,)], "value BINARY")
    read = rows.select(from_protobuf("value", "Order", **given).alias("o"))
    assert [row.o for row in read.collect()] == [
        (-5, "é", "PAID", [1.5, 0], datetime.datetime(1969, 12, 31, 23, 59, 59, 5), {"a": 1}),
        (None, None, None, [], None, {}),
        None,
    ]
    assert read.select(to_protobuf("o", "shop.Order", **given)).collect() == rows.collect()
    options = {"emit.default.values": "true", "enums.as.ints": "true"}
    defaults = rows.select(from_protobuf("value", "Order", options=options, **given))
    assert defaults.collect()[1][0] == (0, "", 0, [], None, {})


def test_bad_messages_and_schemas(spark, schema):
    rows = spark.sql("SELECT X'FF' AS value")
    lenient = from_protobuf("value", "Order", options={"mode": "PERMISSIVE"}, **schema[0])
    assert rows.select(lenient).first() == (None,)
    for name, cause in [
        ("Order", "MALFORMED_PROTOBUF"),
        ("Tree", "RECURSIVE"),
        ("No", "NOT_FOUND"),
    ]:
        with pytest.raises(PySparkException, match=cause):
            rows.select(from_protobuf("value", name, **schema[0])).collect()
