"""A few typical calls of each family of functions, for jobs.py."""

import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, text_format
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

PAIR = "named_struct('id', id, 'page', page)"
AVRO = (
    """'{"type": "record", "name": "r", "fields": [{"name": "id", "type": ["long", "null"]}, """
    """{"name": "page", "type": ["string", "null"]}]}'"""
)
FILES = text_format.Parse(
    """file { name: "r" message_type { name: "R" field { name: "id" number: 1 type: TYPE_INT64 }
    field { name: "page" number: 2 type: TYPE_STRING } } }""",
    descriptor_pb2.FileDescriptorSet(),
)
PROTOBUF = f"'R', X'{FILES.SerializeToString().hex()}', map()"
FAMILIES = {
    "arithmetic": "id * 3 + amount - user % 7; price * amount / 100; id / (amount + 1)",
    "math": "sqrt(id); ln(amount + 1); round(real, 2); pow(real, 2)",
    "bits": "id & user; shiftleft(id, 3) ^ amount; bit_count(id)",
    "conditions": "CASE WHEN amount < 100 THEN 'low' WHEN amount < 900 THEN page END; "
    "user IN (1, 5, 9) OR greatest(id, user) < 9",
    "casts": "string(id); double(digits); string(ts); string(real)",
    "strings": "upper(text); substr(text, 3, 9); concat_ws('-', page, text); lpad(page, 12, '.')",
    "characters": "translate(text, 'abc', 'xy'); mask(text); levenshtein(page, 'page-500')",
    "regular expressions": "regexp_extract(text, '([0-9]+)'); text RLIKE 'e-9+ '; split(text, ' ')",
    "number text": (
        "format_number(real, 2); format_string('%05d %s', id, page); conv(digits, 10, 16)"
    ),
    "number patterns": "to_char(price, '9,999.99'); to_number(digits, '9999999')",
    "random": "rand() < 1; length(uuid())",
    "sequences": "sequence(id, id + 4)",
    "URLs": "parse_url(url, 'HOST'); parse_url(url, 'QUERY', 'q'); url_encode(text)",
    "encodings": "base64(text); hex(text); encode(text, 'UTF-8')",
    "hashes": "xxhash64(id, text); md5(text); sha2(text, 256)",
    "ciphers": "aes_encrypt(text, '0123456789abcdef', 'ECB')",
    "dates": (
        "year(ts); date_trunc('hour', ts); add_months(ts, 2); date_format(ts, 'yyyy-MM-dd HH')"
    ),
    "JSON": "from_json(json, 'id LONG, page STRING'); get_json_object(json, '$.page'); "
    "to_json(struct(id, page))",
    "CSV": "from_csv(csv, 'id LONG, page STRING'); to_csv(struct(id, page))",
    "XML": f"from_xml(to_xml({PAIR}), 'id LONG, page STRING')",
    "Avro": f"from_avro(to_avro({PAIR}, {AVRO}), {AVRO}, map())",
    "Protobuf": f"from_protobuf(to_protobuf({PAIR}, {PROTOBUF}), {PROTOBUF})",
    "variants": "variant_get(parse_json(json), '$.id', 'long')",
    "arrays": "sort_array(numbers); array_contains(numbers, 5); array_distinct(numbers)",
    "maps and structs": "map('a', id, 'b', user)['b']; named_struct('p', page, 'n', id)",
    "lambdas": "transform(numbers, n -> n + amount); filter(numbers, n -> n > 500); "
    "aggregate(numbers, 0L, (sum, n) -> sum + n)",
    "generators": "explode(numbers)",
    "OVER": "sum(amount) OVER (PARTITION BY user ORDER BY id); "
    "lag(id) OVER (PARTITION BY user ORDER BY id)",
    "aggregates": "sum(amount); max(text); median(amount); count(DISTINCT user)",
}


def in_python(rows: DataFrame, name: str) -> DataFrame:
    if name == "mapInPandas":

        def keep_even(frames: Iterable[Any]) -> Iterator[Any]:
            return (frame[frame.id % 2 == 0] for frame in frames)

        return rows.select("id", "text").mapInPandas(keep_even, "id LONG, text STRING")
    if name == "applyInPandas":
        groups: Any = rows.select("page", "amount").groupBy("page")
        totals: DataFrame = groups.applyInPandas(
            lambda f: f.nlargest(3, "amount"), "page STRING, amount LONG"
        )
        return totals
    untyped: Any = F
    makers: dict[str, Callable[[], Any]] = {
        "plain UDF": lambda: F.udf(lambda text, n: text[:5] + str(n)),
        "Arrow-batched UDF": lambda: F.udf(lambda text, n: text[:5] + str(n), useArrow=True),
        "pandas UDF": lambda: untyped.pandas_udf(lambda text, n: text.str.len() + n, "LONG"),
    }
    return rows.select(makers[name]()("text", "amount"))


PYTHON = ["plain UDF", "Arrow-batched UDF", "pandas UDF", "mapInPandas", "applyInPandas"]


def run_family(spark: SparkSession, name: str, data: Path, out: Path | None) -> float:
    """Seconds to compute every result. With `out`, their hashes are written there instead."""
    rows = spark.read.parquet(str(data / "mixed"))
    if name in PYTHON:
        results = in_python(rows, name)
    else:
        calls = [F.expr(call) for call in FAMILIES[name].split(";")]
        results = rows.groupBy("page").agg(*calls) if name == "aggregates" else rows.select(*calls)
    began = time.perf_counter()
    if out:
        results = results.toDF(*(f"c{n}" for n in range(len(results.columns))))
        # The engines' libraries may differ in a double's last digit.
        columns = [
            F.col(c).cast("float" if kind == "double" else kind) for c, kind in results.dtypes
        ]
        results.select(F.xxhash64(*columns).alias("hash")).write.parquet(str(out / "rows"))
    else:
        results.write.format("noop").mode("append").save()
    return time.perf_counter() - began
