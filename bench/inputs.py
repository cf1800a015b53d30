"""The benchmark's input files, generated once into the cache folder."""

import os
from pathlib import Path

import duckdb

FILES = 8  # Two for each of four batches, so that Spark can use both cores.
ROWS_PER_SECOND = 10_000
PARQUET = "FORMAT parquet"
JSON = "FORMAT json, TIMESTAMPFORMAT '%Y-%m-%dT%H:%M:%S.%gZ'"


def event(number: str, seconds: str) -> str:
    """Columns for an event that is up to five seconds out of order."""
    return f"""
        {number} AS id,
        (hash({number}, 1) % 100000)::BIGINT AS user,
        'page-' || hash({number}, 2) % 1000 AS page,
        to_timestamp(1709287200 + {seconds} + hash({number}, 3) % 5000 / 1000) AS ts,
        (hash({number}, 4) % 1000)::BIGINT AS amount"""


# Each is a select list over the row number i, how much of the total it holds, and its format.
EVENT = event("i", f"i // {ROWS_PER_SECOND}")
VIEW = event("i", f"2 * i // {ROWS_PER_SECOND}")
CLICK = event("i", f"2 * i // {ROWS_PER_SECOND} + 3")
REPEATED = (
    "(CASE WHEN i % 10 = 9 THEN i - 1 - 10 * least(i // 10, hash(i) % 1000) ELSE i END)::BIGINT"
)
TABLES = {
    "events": (EVENT, 1.0, PARQUET),
    "csv": (EVENT, 1.0, "FORMAT csv, TIMESTAMPFORMAT '%Y-%m-%dT%H:%M:%S.%gZ'"),
    "views": (VIEW, 0.5, PARQUET),
    "clicks": (CLICK, 0.5, PARQUET),
    "views_json": (VIEW, 0.5, JSON),
    "clicks_json": (CLICK, 0.5, JSON),
    "repeats": (event(REPEATED, f"{REPEATED} // {ROWS_PER_SECOND}"), 1.0, PARQUET),
    "keys": (
        "sha1((i - (i % 11 = 10)::BIGINT * (i // 22 * 11 + 1))::VARCHAR) AS key",
        1.0,
        PARQUET,
    ),
    "mixed": (
        f"""{EVENT}, amount / 7 AS real, (amount / 4)::DECIMAL(9, 2) AS price,
        id::VARCHAR AS digits,
        'Visit to ' || page || ' by ' || user AS text, [amount, user, id % 9, amount] AS numbers,
        'https://shop.example/' || page || '?q=' || user AS url, id || ',' || page AS csv,
        json_object('id', id, 'page', page, 'amount', amount)::VARCHAR AS json""",
        1.0,
        PARQUET,
    ),
    "wide_json": (
        ", ".join(
            f"hash(i, {n}) % 10000 AS n{n}, 'v' || hash(i, -{n}) % 500 AS s{n}" for n in range(40)
        ),
        1.0,
        JSON,
    ),
    "nested_json": (
        """i AS id, {id: hash(i, 1) % 100000, place: {city: 'city-' || hash(i, 2) % 300,
          "at": {lat: hash(i, 3) % 9000 / 100, lon: hash(i, 4) % 18000 / 100}}} AS user,
        [{sku: 'sku-' || hash(i, n) % 5000, n: n} FOR n IN range(1 + i % 4)] AS items""",
        1.0,
        JSON,
    ),
    "json": (
        """i AS id, hash(i, 1) % 100000 AS user, '/products/item-' || hash(i, 2) % 1000 AS page,
        ['view', 'click', 'purchase'][(1 + hash(i, 3) % 3)::INT] AS kind,
        strftime(make_timestamp(1709287200000000 + i * 100), '%Y-%m-%dT%H:%M:%S.%gZ') AS ts,
        hash(i, 4) % 100000 / 100 AS price""",
        1.0,
        "FORMAT json",
    ),
}


def generate(tables: list[str], rows: int, files: int = FILES) -> Path:
    """Returns the folder that has a folder for each table."""
    data = Path(os.environ["TAILRACE_CACHE"]) / "bench" / f"{rows}-rows-{files}-files"
    for table in tables:
        if (data / table).exists():
            continue
        columns, share, options = TABLES[table]
        staging = data / f"{table}.partial"
        staging.mkdir(parents=True, exist_ok=True)
        step = int(rows * share) // files
        for index in range(files):
            path = staging / f"{index:03}"
            source = f"range({index * step}, {(index + 1) * step}) AS numbers(i)"
            duckdb.execute(f"COPY (SELECT {columns} FROM {source}) TO '{path}' ({options})")
        staging.rename(data / table)
    return data
