import pytest
from pyspark.sql.avro.functions import to_avro
from test_delta import ALL_TYPES, contents

from harness.streams import Feed


@pytest.mark.parametrize("file_format", ["parquet", "orc", "json"])
def test_each_engine_reads_the_others_files(ours, theirs, tmp_path, file_format):
    for writer, path in ((ours, str(tmp_path / "ours")), (theirs, str(tmp_path / "theirs"))):
        writer.sql(f"SELECT {ALL_TYPES} FROM range(20)").write.save(
            path, file_format, partitionBy="p"
        )
        assert contents(ours.read.load(path, file_format)) == contents(
            theirs.read.load(path, file_format)
        )


def test_spark_reads_only_what_our_sink_has_logged(ours, theirs, tmp_path):
    feed, out = Feed(ours, tmp_path / "in", maxFilesPerTrigger=1), tmp_path / "out put"
    for n in range(230):  # Past the first thinning of the compact files.
        feed.add((f"k {n % 2}", n, n))
    feed.frame.writeStream.trigger(availableNow=True).start(
        str(out), "json", partitionBy="k", checkpointLocation=str(tmp_path / "checkpoint")
    ).awaitTermination()
    (out / "k=k 0" / "stray.json").write_text('{"v": -1}')
    assert theirs.read.json(str(out)).selectExpr(
        "count(*)", "min(v)", "count(DISTINCT k)"
    ).first() == (230, 0, 2)


def test_to_avro_gives_sparks_bytes(ours, theirs):
    query = f"SELECT struct(*) AS v FROM (SELECT {ALL_TYPES} FROM range(9))"
    schema = theirs.sql(query).schema
    rows = theirs.sql(query).collect()
    mine, other = (
        [
            bytes(row[0])
            for row in engine.createDataFrame(rows, schema).select(to_avro("v")).collect()
        ]
        for engine in (ours, theirs)
    )
    assert mine == other
