"""An auction site's people, auctions and bids, in Nexmark's shape and proportions (1:3:46)."""

import os
from pathlib import Path

import duckdb

# Flink takes files in any order, so each of its two readers gets one that spans all the time.
FILES = 2
MICROS_APART = 100
START = 1_709_287_200_000_000
COLUMNS = {
    "person": "id BIGINT, name STRING, email STRING, card STRING, city STRING, state STRING, "
    "ts TIMESTAMP, extra STRING",
    "auction": "id BIGINT, item STRING, description STRING, opening BIGINT, reserve BIGINT, "
    "ts TIMESTAMP, expires TIMESTAMP, seller BIGINT, category BIGINT, extra STRING",
    "bid": "auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, ts TIMESTAMP, "
    "extra STRING",
}


def pick(salt: int, below: object) -> str:
    return f"(hash(i, {salt}) % ({below}))::BIGINT"


def one_of(salt: int, *words: str) -> str:
    return f"{list(words)}[1 + {pick(salt, len(words))}]"


def recent(salt: int, newest: str, hot_share: int, among: int) -> str:
    """One id in each hundred is hot for a while. The others are spread over the latest ones."""
    spread = f"greatest(0, {newest} - {pick(salt + 1, among)})"
    return f"CASE WHEN {pick(salt, 100)} < {hot_share} THEN {newest} // 100 * 100 ELSE {spread} END"


def price(salt: int) -> str:
    return f"(100 * pow(10, {pick(salt, 6_000_000)} / 1e6))::BIGINT"


def padding(salt: int, length: int) -> str:
    digests = (f"md5(hash(i, {salt}, {part})::TEXT)" for part in range(length // 32 + 1))
    return f"left(concat({', '.join(digests)}), {length})"


# Event i is at a whole millisecond, which is Flink's finest time.
TIME = f"{START} + i * {MICROS_APART} // 1000 * 1000"
SITE = f"{pick(30, 10_000)}"
SELECTS = {
    "person": (
        "i % 50 = 0",
        f"""i // 50, {one_of(1, "Ada", "Bo", "Cy", "Di")} || ' ' || {padding(2, 6)},
        {padding(3, 7)} || '@mail.example', {padding(4, 19)},
        {one_of(5, "Bend", "Boise", "Kent", "Reno")},
          {one_of(6, "AZ", "CA", "ID", "OR", "WA", "WY")},
        make_timestamptz({TIME}), {padding(7, 130)}""",
    ),
    "auction": (
        "i % 50 BETWEEN 1 AND 3",
        f"""i // 50 * 3 + i % 50 - 1, {padding(10, 12)}, {padding(11, 60)}, {price(12)},
            {price(13)},
        make_timestamptz({TIME}), make_timestamptz({TIME} + 1000 * {pick(14, 10_000)}),
        {recent(15, "(i // 50)", 75, 1000)}, 10 + {pick(17, 5)}, {padding(18, 380)}""",
    ),
    "bid": (
        "i % 50 > 3",
        f"""{recent(20, "(i // 50 * 3 + 2)", 50, 100)}, {recent(22, "(i // 50)", 75, 1000)},
        {price(24)},
        CASE WHEN {pick(25, 2)} = 0 THEN {one_of(26, "Apple", "Baidu", "Facebook", "Google")}
             ELSE 'channel-' || {SITE} END,
        'https://shop.example/' || left(md5({SITE}::TEXT), 4) || '/d' || {SITE} % 97 || '/e' ||
          {SITE} % 89 || '/item?query=1' || if({SITE} % 10 = 0, '', '&channel_id=' || {SITE}),
        make_timestamptz({TIME}), {padding(27, 60)}""",
    ),
}
# A last row, years later, closes every window. The comparison of outputs leaves out what it makes.
CLOSER = {"BIGINT": "-1", "STRING": "''", "TIMESTAMP": "TIMESTAMPTZ '2026-01-01 00:00:00Z'"}


def generate(events: int) -> Path:
    """Returns the folder that has a folder of Parquet files for each table."""
    data = Path(os.environ["TAILRACE_CACHE"]) / "bench" / f"nexmark-{events}"
    if data.exists():
        return data
    staging = data.with_suffix(".partial")
    for table, (which, values) in SELECTS.items():
        (staging / table).mkdir(parents=True, exist_ok=True)
        names, types = zip(*map(str.split, COLUMNS[table].split(", ")), strict=True)
        for file in range(FILES):
            duckdb.execute(
                f"""COPY (FROM (
                  SELECT {values} FROM range({events}) AS events(i)
                  WHERE {which} AND i // 50 % {FILES} = {file}
                  UNION ALL SELECT {", ".join(CLOSER[kind] for kind in types)}
                ) AS rows({", ".join(names)})) TO '{staging / table / f"{file}.parquet"}'"""
            )
    (staging / "side").mkdir(exist_ok=True)
    side = "SELECT i AS code, 'label-' || i AS label FROM range(10000) AS codes(i)"
    duckdb.execute(f"COPY ({side}) TO '{staging / 'side' / '0.parquet'}'")
    return staging.rename(data)
