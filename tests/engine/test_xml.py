"""XML files, as source and sink."""

import datetime as dt
import xml.etree.ElementTree as ET

import pytest
from pyspark.errors import PySparkException
from pyspark.sql import Row

BOOKS = """<?xml version="1.0"?>
<!-- stock -->
<shop><shelf>
  <book id="1"><title>A &amp; B</title><price unit="EUR">2.5</price><tag>x</tag><tag>y</tag></book>
  <book id="2"><title><![CDATA[<C>]]></title><price>3</price><tag>z</tag>
    <day>2024-02-29</day></book>
</shelf></shop>
"""


def read(spark, folder, text, schema=None, **options):
    (folder / "in.xml").write_text(text)
    return spark.read.xml(str(folder / "in.xml"), schema=schema, **{"rowTag": "book", **options})


def test_a_schema_is_inferred(spark, tmp_path):
    frame = read(spark, tmp_path, BOOKS)
    assert frame.schema.simpleString() == (
        "struct<_id:bigint,day:date,price:struct<_VALUE:double,_unit:string>,"
        "tag:array<string>,title:string>"
    )
    assert frame.collect() == [
        (1, None, Row(2.5, "EUR"), ["x", "y"], "A & B"),
        (2, dt.date(2024, 2, 29), Row(3.0, None), ["z"], "<C>"),
    ]


def test_a_stream_writes_what_it_read(spark, tmp_path):
    (tmp_path / "in").mkdir()
    frame = read(spark, tmp_path / "in", BOOKS)
    stream = spark.readStream.schema(frame.schema).xml(str(tmp_path / "in"), rowTag="book")
    writer = stream.writeStream.format("xml").trigger(availableNow=True)
    writer.start(
        str(tmp_path / "out"), rowTag="b", checkpointLocation=str(tmp_path / "checkpoint")
    ).awaitTermination()
    assert spark.read.xml(str(tmp_path / "out"), rowTag="b").collect() == frame.collect()
    [file] = (tmp_path / "out").glob("*.xml")
    assert [title.text for title in ET.parse(file).iter("title")] == ["A & B", "<C>"]


def test_a_value_of_another_type_is_kept_as_corrupt(spark, tmp_path):
    text = "<r><book><n>x</n><s>a</s></book><book><n>+07</n></book></r>"
    rows = read(spark, tmp_path, text, "n INT, s STRING, _corrupt_record STRING").collect()
    assert rows == [(None, "a", "<book><n>x</n><s>a</s></book>"), (7, None, None)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<r><book><n>1</n></r>", "not XML at byte"),
        ("<r><Book><n>1</n></Book></r>", "no element has the name in the option `rowTag`"),
        (f"<book>{'<a>' * 300}{'</a>' * 300}</book>", "nest more than 200 deep"),
    ],
    ids=["broken", "another tag", "deep"],
)
def test_a_file_that_does_not_fit_is_named(spark, tmp_path, text, cause):
    with pytest.raises(PySparkException, match=cause):
        read(spark, tmp_path, text).collect()


def test_entities_of_the_file_are_not_expanded(spark, tmp_path):
    (tmp_path / "secret").write_text("hidden")
    text = f'<!DOCTYPE r [<!ENTITY e SYSTEM "{tmp_path}/secret">]><r><book><s>&e;</s></book></r>'
    assert read(spark, tmp_path, text).collect() == [("&e;",)]


def test_a_name_cannot_add_markup(spark):
    with pytest.raises(PySparkException, match="cannot be a name in XML"):
        spark.sql("SELECT to_xml(named_struct('a><b', 1))").collect()
