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


def test_spark_reads_packed_integers_of_every_width(ours, theirs, tmp_path):
    numbers = ours.range(300_000).selectExpr(
        "id",
        "if(id % 7 = 0, NULL, shiftright(xxhash64(id), int(id div 1000 % 64))) AS big",
        "shiftright(hash(id), int(id div 1000 % 32)) AS small",
    )
    rows = numbers.selectExpr(
        "*",
        "smallint(small % 30000) AS tiny",
        "decimal(small) AS whole",
        "array(big, id) AS list",
        "timestamp_micros(big % 100000000000000) AS ts",
        "date_from_unix_date(small % 50000) AS day",
    )
    rows.write.parquet(str(tmp_path / "out"))
    digest = "count(*)", "bit_xor(xxhash64(*))"
    found = theirs.read.parquet(str(tmp_path / "out")).selectExpr(*digest).first()
    assert found == rows.selectExpr(*digest).first()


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
