"""fastavro is the other implementation."""

import base64
import io
import json
import random
import threading
from datetime import UTC, date, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro
import pytest
from pyspark.errors import PySparkException
from pyspark.sql import functions as F
from pyspark.sql.avro.functions import from_avro, to_avro


def record(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [
            {
                "name": key,
                **(value if "default" in value and isinstance(value, dict) else {"type": value}),
            }
            for key, value in fields.items()
        ],
    }


EVERYTHING = record(
    "a.b.All",
    flag="boolean",
    small="int",
    big="long",
    single="float",
    real="double",
    text=["null", "string"],
    raw="bytes",
    suit={"type": "enum", "name": "Suit", "symbols": ["A", "B"]},
    again="Suit",
    code={"type": "fixed", "name": "Code", "size": 2},
    items={"type": "array", "items": record("Item", n=["long", "null"])},
    tags={"type": "map", "values": "int"},
    day={"type": "int", "logicalType": "date"},
    moment={"type": "long", "logicalType": "timestamp-millis"},
    price={"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 2},
    either=["int", "null", "string"],
)


def encode(schema, value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, fastavro.parse_schema(schema), value)
    return out.getvalue()


def random_value(chance):
    def whole(bits):
        return chance.choice([0, -1, 127, 128, -(2 ** (bits - 1)), chance.getrandbits(bits - 1)])

    return {
        "flag": chance.random() < 0.5,
        "small": whole(32),
        "big": whole(64),
        "single": 0.5,
        "real": chance.random(),
        "text": chance.choice([None, "", "árvíz"]),
        "raw": chance.randbytes(chance.randrange(200)),
        "suit": chance.choice("AB"),
        "again": "B",
        "code": chance.randbytes(2),
        "items": [{"n": chance.choice([None, whole(64)])} for _ in range(chance.randrange(3))],
        "tags": {str(n): n for n in range(chance.randrange(3))},
        "day": date(1969, 12, chance.randint(1, 31)),
        "moment": datetime(1969, 1, 1, 0, 0, 0, 1000, UTC),
        "price": Decimal(whole(80)).scaleb(-2),
        "either": chance.choice([None, 7, "seven"]),
    }


def frame_of(spark, payloads):
    return spark.createDataFrame([(payload,) for payload in payloads], "value BINARY")


def test_values_make_the_round_trip(spark):
    chance, schema = random.Random(1), json.dumps(EVERYTHING)
    values = [random_value(chance) for _ in range(300)]
    decoded = frame_of(spark, [encode(EVERYTHING, value) for value in values]).select(
        from_avro("value", schema).alias("v")
    )
    for row, value in zip(decoded.select("v", to_avro("v", schema)).collect(), values, strict=True):
        either = value["either"]
        choice = either and {
            "member0": 7 if either == 7 else None,
            "member1": None if either == 7 else either,
        }
        assert row.v.asDict(True) == {
            **value,
            "either": choice,
            "moment": value["moment"].replace(tzinfo=None),
        }
        assert fastavro.schemaless_reader(io.BytesIO(row[1]), EVERYTHING) == value


def test_the_derived_schema_is_sparks(spark):
    encoded = (
        spark.sql("SELECT named_struct('a', 1, 'b', nullif('x', 'y'), 'c', array(1.50)) AS s")
        .select(to_avro("s"))
        .first()[0]
    )
    price = {
        "type": "fixed",
        "name": "f",
        "size": 2,
        "logicalType": "decimal",
        "precision": 3,
        "scale": 2,
    }
    assert encoded == encode(
        record("r", a="int", b=["string", "null"], c={"type": "array", "items": price}),
        {"a": 1, "b": "x", "c": [Decimal("1.50")]},
    )


def test_damaged_bytes_give_nulls_or_a_cause(spark):
    chance, schema = random.Random(2), json.dumps(EVERYTHING)
    damaged = []
    for _ in range(3000):
        payload = bytearray(encode(EVERYTHING, random_value(chance)))
        payload[chance.randrange(len(payload))] = chance.randrange(256)
        damaged.append(
            bytes(payload[: chance.choice([len(payload), chance.randrange(len(payload))])])
        )
    rows = frame_of(spark, damaged).select(
        from_avro("value", schema, {"mode": "PERMISSIVE"}).alias("v")
    )
    total, parsed = rows.selectExpr("count(to_json(v))", "count(v.flag)").first()
    assert total == 3000 and 0 < parsed < 1500
    for payload, wanted, cause in [
        (b"\x02", "string", "ends too soon"),
        (b"\0\0\0\0\1\2", "int", "Confluent's framing"),
        (b"\xfe\xff\xff\xff\x7f", {"type": "array", "items": "null"}, "more items"),
        (b"", record("Node", next=["null", "Node"]), "recursive"),
        (b"", {"type": "nothing"}, "not defined"),
    ]:
        with pytest.raises(PySparkException, match=cause):
            frame_of(spark, [payload]).select(from_avro("value", json.dumps(wanted))).collect()


@pytest.fixture
def registry():
    """The three calls of Confluent's API that are used."""
    schemas, subjects = [], {}

    class Handler(BaseHTTPRequestHandler):
        def answer(self, status, body):
            if (
                self.headers["Authorization"]
                != "Basic " + base64.b64encode(b"app:my secret").decode()
            ):
                status, body = 401, {"error_code": 401, "message": "Unauthorized"}
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def do_GET(self):
            parts = self.path.split("/")
            number = int(parts[3]) if parts[1] == "schemas" else subjects.get(parts[2], -1)
            if 0 <= number < len(schemas):
                return self.answer(200, {"id": number, "schema": schemas[number]})
            self.answer(404, {"error_code": 40403})

        def do_POST(self):
            schemas.append(
                json.loads(self.rfile.read(int(self.headers["Content-Length"])))["schema"]
            )
            subjects[self.path.split("/")[2]] = len(schemas) - 1
            self.answer(200, {"id": len(schemas) - 1})

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield {
            "schemaRegistryAddress": f"http://127.0.0.1:{server.server_port}",
            "schemaRegistrySubject": "orders/value",
            "confluent.schema.registry.basic.auth.user.info": "app:my secret",
        }
        server.shutdown()


def test_a_registry_resolves_each_records_own_schema(spark, registry, capsys):
    old = record("Order", id="int", gone={"type": "array", "items": "string"})
    new = record("Order", note={"type": "string", "default": "none"}, id=["null", "long"])
    options = F.create_map(*(F.lit(text) for pair in registry.items() for text in pair))

    def written(value, schema):
        return (
            spark.range(1)
            .select(F.call_function("to_avro", F.expr(value), F.lit(json.dumps(schema)), options))
            .first()[0]
        )

    payloads = [
        written("struct(1 AS id, array('x') AS gone)", old),
        written("struct('new' AS note, 2L AS id)", new),
    ]
    assert payloads[1] == b"\0\0\0\0\1" + encode(new, {"note": "new", "id": 2})
    orders = frame_of(spark, [*payloads, b"\0\0\0\0\7\0"]).select(
        from_avro("value", "", {**registry, "mode": "PERMISSIVE"})
    )
    assert [tuple(row[0]) for row in orders.collect()] == [("none", 1), ("new", 2), (None, None)]
    orders.explain(True)
    assert "my secret" not in capsys.readouterr().out + orders.columns[0]

    framed = frame_of(spark, payloads[1:])
    assert (
        framed.select(from_avro("value", json.dumps(new), {"confluentFraming": "true"}))
        .first()[0]
        .id
        == 2
    )
    refused = {
        **registry,
        "mode": "PERMISSIVE",
        "confluent.schema.registry.basic.auth.user.info": "app:wrong",
    }
    with pytest.raises(PySparkException, match="HTTP 401"):
        framed.select(from_avro("value", json.dumps(new), refused)).collect()
