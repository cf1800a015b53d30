"""Nexmark's q0 to q22, in Spark's SQL and in Flink's.

Where the usual form needs retractions or processing time, both get the same form over event-time
windows, which only appends.
"""

STATELESS = ["q0", "q1", "q2", "q10", "q14", "q21", "q22"]


class SparkSql:
    window = "w"
    start = "w.start"
    same_window = "p.w = a.w"

    def tumbling(self, table: str, seconds: int) -> str:
        return f"(SELECT *, window(ts, '{seconds} seconds') AS w FROM {table})"

    def sliding(self, table: str, seconds: int, step: int) -> str:
        return f"(SELECT *, window(ts, '{seconds} seconds', '{step} seconds') AS w FROM {table})"

    def sessions(self, table: str, key: str, seconds: int) -> str:
        # Spark's session takes a row that comes just at its end, as Flink's does.
        return f"""SELECT {key}, count(*) AS bids, session_window.start AS began FROM {table}
            GROUP BY {key}, session_window(ts, '{seconds} seconds')"""

    def part(self, text: str, index: int) -> str:
        return f"get(split({text}, '/'), {index})"


class FlinkSql(SparkSql):
    window = "window_start, window_end"
    start = "window_start"
    same_window = "p.window_start = a.window_start AND p.window_end = a.window_end"

    def tumbling(self, table: str, seconds: int) -> str:
        return f"TUMBLE(TABLE {table}, DESCRIPTOR(ts), INTERVAL '{seconds}' SECOND)"

    def sliding(self, table: str, seconds: int, step: int) -> str:
        spans = f"INTERVAL '{step}' SECOND, INTERVAL '{seconds}' SECOND"
        return f"HOP(TABLE {table}, DESCRIPTOR(ts), {spans})"

    def sessions(self, table: str, key: str, seconds: int) -> str:
        return f"""SELECT {key}, count(*) AS bids, window_start AS began
            FROM SESSION(TABLE {table} PARTITION BY {key}, DESCRIPTOR(ts), INTERVAL
              '{seconds}' SECOND)
            GROUP BY {key}, window_start, window_end"""

    def part(self, text: str, index: int) -> str:
        return f"split_index({text}, '/', {index})"


# A view that q4, q6 and q9 read: the bids that came while their auction was open.
VALID_BIDS = """
    SELECT a.id, a.item, a.seller, a.category, a.ts, b.bidder, b.price FROM auction a JOIN bid b
    ON a.id = b.auction AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '10' SECOND
    AND b.ts <= a.expires"""
BANDS = ["price < 10000", "price >= 10000 AND price < 1000000", "price >= 1000000"]


def in_bands(name: str, count: str) -> str:
    parts = (f"{count} FILTER (WHERE {band}) AS {name}{n}" for n, band in enumerate(BANDS))
    return ", ".join([f"{count} AS {name}", *parts])


def queries(sql: SparkSql) -> dict[str, str]:
    w, start = sql.window, f"{sql.start} AS began"
    bids = sql.tumbling("bid", 10)

    def best(columns: str, rows: str, keys: str, order: str, most: int) -> str:
        return f"""SELECT {start}, {columns} FROM (
            SELECT *, row_number() OVER (PARTITION BY {w}{keys} ORDER BY {order}) AS place
              FROM {rows}
            ) WHERE place <= {most}"""

    def mean_winning_price(key: str) -> str:
        return f"""SELECT {start}, {key}, sum(won) AS total, count(*) AS auctions FROM (
            SELECT {w}, {key}, max(price) AS won FROM {sql.tumbling("valid_bids", 10)}
            GROUP BY {w}, {key}, id) GROUP BY {w}, {key}"""

    counts = f"""(SELECT {w}, auction, count(*) AS bids FROM {sql.sliding("bid", 10, 2)}
        GROUP BY {w}, auction)"""
    statistics = f"""{in_bands("bids", "count(*)")},
        {in_bands("bidders", "count(DISTINCT bidder)")},
        {in_bands("auctions", "count(DISTINCT auction)")}"""
    known = "'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'"
    return {
        "q0": "SELECT auction, bidder, price, ts, extra FROM bid",
        "q1": (
            "SELECT auction, bidder, CAST(0.908 * price AS DECIMAL(23, 3)) AS euros, ts, "
            "extra FROM bid"
        ),
        "q2": "SELECT auction, price FROM bid WHERE mod(auction, 123) = 0",
        "q3": """SELECT p.name, p.city, p.state, a.id FROM auction a JOIN person p ON a.seller
            = p.id
            WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')""",
        "q4": mean_winning_price("category"),
        "q5": best("auction, bids", counts, "", "bids DESC, auction", 1),
        "q6": mean_winning_price("seller"),
        "q7": best("auction, price, bidder, extra", bids, "", "price DESC, extra", 1),
        "q8": f"""SELECT p.id, p.name, p.{start} FROM
            (SELECT {w}, id, name FROM {sql.tumbling("person", 10)} GROUP BY {w}, id, name) p JOIN
            (SELECT {w}, seller FROM {sql.tumbling("auction", 10)} GROUP BY {w}, seller) a
            ON p.id = a.seller AND {sql.same_window}""",
        "q9": best(
            "id, item, bidder, price",
            sql.tumbling("valid_bids", 10),
            ", id",
            "price DESC, bidder",
            1,
        ),
        "q10": """SELECT auction, bidder, price, ts, extra, date_format(ts, 'yyyy-MM-dd') AS dt,
            date_format(ts, 'HH:mm') AS hm FROM bid""",
        "q11": sql.sessions("bid", "bidder", 10),
        "q12": f"SELECT {start}, bidder, count(*) AS bids FROM {bids} GROUP BY {w}, bidder",
        "q13": """SELECT b.auction, b.bidder, b.price, s.label FROM bid b JOIN side s
            ON mod(b.auction, 10000) = s.code""",
        "q14": """SELECT auction, bidder, CAST(0.908 * price AS DECIMAL(23, 3)) AS euros,
            CASE WHEN hour(ts) BETWEEN 8 AND 18 THEN 'day' WHEN hour(ts) NOT BETWEEN 7 AND 19
            THEN 'night' ELSE 'other' END AS daytime, ts, extra,
            CAST(char_length(extra) - char_length(replace(extra, 'c', '')) AS BIGINT) AS letters
            FROM bid WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000""",
        "q15": f"SELECT {start}, {statistics} FROM {bids} GROUP BY {w}",
        "q16": f"""SELECT {start}, channel, max(date_format(ts, 'HH:mm')) AS latest, {statistics}
            FROM {bids} GROUP BY {w}, channel""",
        "q17": f"""SELECT {start}, auction, {in_bands("bids", "count(*)")}, min(price) AS lowest,
            max(price) AS highest, sum(price) AS total FROM {bids} GROUP BY {w}, auction""",
        "q18": best(
            "auction, bidder, price, channel, url, extra",
            bids,
            ", bidder, auction",
            "ts DESC, extra",
            1,
        ),
        "q19": best(
            "auction, bidder, price, url, extra", bids, ", auction", "price DESC, extra", 10
        ),
        "q20": """SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.extra, a.item,
            a.description,
            a.reserve, a.seller, a.extra AS more FROM bid b JOIN auction a ON b.auction = a.id
            WHERE a.category = 10""",
        "q21": f"""SELECT auction, bidder, price, channel, CASE lower(channel) WHEN {known}
            ELSE regexp_extract(url, '(&|^)channel_id=([^&]*)', 2) END AS channel_id FROM bid
            WHERE regexp_extract(url, '(&|^)channel_id=([^&]*)', 2) <> ''
            OR lower(channel) IN ('apple', 'google', 'facebook', 'baidu')""",
        "q22": f"""SELECT auction, bidder, price, channel, {sql.part("url", 3)} AS dir1,
            {sql.part("url", 4)} AS dir2, {sql.part("url", 5)} AS dir3 FROM bid""",
    }
