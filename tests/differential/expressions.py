"""Compares generated expressions over edge values on Tailrace and Spark: `make expressions`.

A case is one expression, with ANSI mode on or off, over a table of edge values. Both engines must
give the same type and values, or both an error. Spark's answers are kept in the cache folder.
"""

import argparse
import logging
import os
import random
import re
import shelve
import sys
import tempfile
from pathlib import Path

from pyspark.errors import PySparkException
from pyspark.sql.connect.session import SparkSession

import spark_peer
from harness.engine import Server

# For each type's letter: its name, and its edge values.
TYPES = {
    "I": ("INT", "0|1|-1|2|7|-13|100|2147483647|-2147483648"),
    "N": ("INT", "0|1|2|3|-1|-2|5|11"),
    "L": ("BIGINT", "0|1|-1|255|1234567890123|9223372036854775807|-9223372036854775808"),
    "F": ("DOUBLE", "0|'-0.0'|0.5|-1.5|2.5|1e-7|123456.789|1e20|'NaN'|'Infinity'|'-Infinity'"),
    "M": ("DECIMAL(12,3)", "0|1|-0.005|2.5|-12.345|1234.5|999999999.999"),
    "B": ("BOOLEAN", "true|false"),
    "S": (
        "STRING",
        "''|' '|'a'|'Abc def'|' 12 '|'-7'|'1.50'|'é😀ß'|'a,b,,c'|'true'|'2024-02-29'|'%_'",
    ),
    "X": ("BINARY", "X''|X'00'|X'6162'|X'FF10'|X'C3A9'"),
    "D": ("DATE", "'1970-01-01'|'2024-02-29'|'2023-12-31'|'1969-12-28'|'2021-01-31'|'1600-03-01'"),
    "T": (
        "TIMESTAMP",
        "'1970-01-01'|'2024-03-31 02:30:00'|'2024-10-27 02:30:00.5'|'1969-12-31 23:59:59.999999'|"
        "'2024-02-29 12:00:00'",
    ),
    "A": (
        "ARRAY<INT>",
        "array()|array(1)|array(3, 1, 2)|array(1, NULL, 1)|array(NULL)|array(-5, 0)",
    ),
    "W": ("ARRAY<STRING>", "array()|array('b', 'a')|array('', NULL, 'é')|array('a', 'a')"),
    "P": ("MAP<STRING,INT>", "map()|map('a', 1)|map('b', NULL, '', 2)"),
    "J": (
        "STRING",
        """'{"a":1,"b":"x"}'|'{"a":[1,2.5],"b":null}'|'[1,{"a":2}]'|'{'|'3'|'{"a":{"b":true}}'|''""",
    ),
}
# By the type of the result. A letter in braces stands for an expression of that type.
FORMS = {
    "I": """{I} + {I}; {I} - {I}; {I} * {I}; {I} % {I}; pmod({I}, {I}); abs({I}); -({I}); ~({I});
        {I} & {I}; {I} ^ {I}; shiftleft({I}, {N}); shiftrightunsigned({I}, {N}); int({L}); int({F});
        int({M}); int({S}); try_cast({S} AS INT); int({B}); length({S}); bit_length({S});
        ascii({S}); instr({S}, {S}); locate({S}, {S}, {N}); levenshtein({S}, {S});
        find_in_set({S}, {S}); size({A}); year({D}); dayofweek({D}); weekofyear({D});
        dayofyear({D}); hour({T}); second({T}); datediff({D}, {D}); hash({S}, {I}); hash({F}, {M});
        greatest({I}, {I}); coalesce({I}, {I}); if({B}, {I}, {I}); nullif({I}, {I});
        try_add({I}, {I}); round({I}, -1); array_max({A}); get({A}, {N}); try_element_at({A}, 2);
        {P}[{S}]; aggregate({A}, 0, (s, e) -> s + e); bit_count({L}); regexp_count({S}, '[a-z]');
        regexp_instr({S}, '[0-9]'); json_array_length({J});
        try_variant_get(try_parse_json({J}), '$.a', 'int'); from_csv({S}, 'a INT, b STRING').a;
        {N}""",
    "L": """{L} + {I}; {L} * {L}; {L} div {I}; {L} % {L}; bigint({F}); bigint({T}); bigint({S});
        ceil({F}); floor({F}); xxhash64({S}, {L}); crc32({X}); factorial({N});
        array_position({A}, {I}); unix_micros({T}); unix_timestamp({T});
        timestampdiff(HOUR, {T}, {T}); timestampdiff(MONTH, {T}, {T});
        width_bucket({F}, {F}, {F}, {N}); try_multiply({L}, {L}); shiftright({L}, {N})""",
    "F": """{F} + {F}; {F} * {M}; {F} - {L}; {I} / {I}; {F} / {F}; {F} % {F}; try_divide({I}, {I});
        double({S}); double({M}); double({T}); sqrt({F}); abs({F}); signum({F}); round({F}, 1);
        bround({F}); rint({F}); least({F}, {F}); nanvl({F}, {F}); months_between({D}, {D});
        double(float({F}))""",
    "M": """try_cast({M} * {M} AS DECIMAL(12,3)); try_cast({M} / {M} AS DECIMAL(12,3));
        cast({F} AS DECIMAL(12,3)); cast({S} AS DECIMAL(12,3)); cast({I} AS DECIMAL(12,3));
        {M} + {M}; {M} * {I}; {M} % {M}; -({M}); round({M}, 1); bround({M}, 2); ceil({M});
        floor({M}, 1); try_to_number({S}, 'S99.99')""",
    "B": """{I} = {L}; {F} < {F}; {F} = {F}; {M} >= {F}; {S} < {S}; {S} <=> {S}; {D} < {T};
        {A} < {A}; {B} AND {B}; {B} OR {B}; NOT {B}; {I} IN ({I}, {I}); {I} BETWEEN {I} AND {I};
        isnan({F}); {S} IS NULL; boolean({I}); try_cast({S} AS BOOLEAN); {S} LIKE 'a%';
        {S} ILIKE '_B%'; {S} RLIKE '^\\\\s*\\\\d'; contains({S}, {S}); endswith({S}, {S});
        array_contains({A}, {I}); arrays_overlap({A}, {A}); exists({A}, e -> e > 1);
        forall({A}, e -> e > 0); map_contains_key({P}, {S}); is_valid_utf8(string({X}))""",
    "S": """string({I}); string({F}); string({M}); string({D}); string({T}); string({A});
        string({B}); upper({S}); lower({S}); initcap({S}); trim({S}); btrim({S}, {S}); reverse({S});
        {S} || {S}; concat_ws({S}, {W}, {S}); substr({S}, {N}, {N}); substr({S}, {I});
        left({S}, {N}); right({S}, {N}); lpad({S}, {N}, {S}); rpad({S}, {N}); repeat({S}, {N});
        replace({S}, {S}, {S}); translate({S}, {S}, {S}); overlay({S}, {S}, {N}, {N});
        substring_index({S}, {S}, {N}); split_part({S}, ',', 2); soundex({S}); mask({S});
        elt({N}, {S}, {S}); chr({L}); hex({L}); hex({S}); bin({L}); conv({S}, 16, -10); base64({X});
        md5({X}); sha2({S}, 256); url_encode({S}); try_url_decode({S});
        regexp_replace({S}, '(\\\\w)', '$1$1'); regexp_extract({S}, '(\\\\d+)');
        regexp_substr({S}, '[a-z]+'); format_number({F}, {N}); format_number({M}, {N});
        format_string('%5d|%-8s|%,.2f|%x|%.1e', {I}, {S}, {F}, {L}, {F});
        to_char({M}, '9,999.999S'); to_char({M}, 'S0999.999'); to_char({M}, '$99,999.999PR');
        date_format({T}, 'yyyy-MM-dd HH:mm:ss.SSS E a XXX'); dayname({D});
        array_join({W}, {S}, {S}); to_json(named_struct('a', {A}, 'f', {F}, 't', {T}));
        to_csv(named_struct('s', {S}, 'm', {M})); get_json_object({J}, '$.a');
        to_json(try_parse_json({J})); schema_of_variant(try_parse_json({J}));
        try_variant_get(try_parse_json({J}), '$.a', 'string');
        CASE WHEN {B} THEN {S} WHEN {B} THEN {S} END; make_valid_utf8(string({X})); quote({S})""",
    "X": """binary({S}); {X} || {X}; unhex({S}); try_to_binary({S}, 'base64');
        encode({S}, 'UTF-16'); substr({X}, {N}, {N}); lpad({X}, {N}, {X})""",
    "D": """date_add({D}, {N}); add_months({D}, {N}); last_day({D}); next_day({D}, 'Mon');
        trunc({D}, 'quarter'); trunc({D}, 'week'); date({T}); try_cast({S} AS DATE);
        make_date(2024, {N}, {N}); {D} + INTERVAL 1 MONTH""",
    "T": """timestamp({D}); try_cast({S} AS TIMESTAMP); {T} + INTERVAL 1 DAY;
        {T} - INTERVAL 90 MINUTES; {T} + make_interval(0, {N}, 0, {N}, {N});
        date_trunc('hour', {T}); date_trunc('month', {T}); timestamp_seconds({I});
        from_utc_timestamp({T}, 'Asia/Kolkata'); timestampadd(DAY, {N}, {T})""",
    "A": """array({I}, {I}); sort_array({A}); array_sort({A}); array_distinct({A});
        array_union({A}, {A}); array_except({A}, {A}); array_intersect({A}, {A});
        array_remove({A}, {I}); array_append({A}, {I}); array_compact({A}); concat({A}, {A});
        reverse({A}); slice({A}, 2, 2); sequence({N}, {N}); array_repeat({I}, {N});
        transform({A}, (e, n) -> e + n + {N}); filter({A}, e -> e > {N});
        zip_with({A}, {A}, (e, o) -> coalesce(e, o)); map_values({P});
        from_json({J}, 'ARRAY<INT>')""",
    "W": """split({S}, ','); array({S}, {S}); sort_array({W}, false); map_keys({P});
        cast({A} AS ARRAY<STRING>); regexp_extract_all({S}, '(\\\\w)'); json_object_keys({J});
        transform({W}, e -> e || {S})""",
    "P": """map('k', {I}); map_filter({P}, (k, v) -> v > {N});
        transform_values({P}, (k, v) -> length(k) + v);
        map_zip_with({P}, {P}, (k, v, w) -> coalesce(w, v)); from_json({J}, 'MAP<STRING,INT>')""",
}
ROWS, COLUMNS_PER_TYPE = 24, 3


def table_sql():
    chance, columns = random.Random(0), {}
    for letter, (name, edges) in TYPES.items():
        for number in range(COLUMNS_PER_TYPE):
            values = ([*edges.split("|"), "NULL"] * ROWS)[:ROWS]
            chance.shuffle(values)
            columns[f"{letter}_{number}"] = [f"CAST({value} AS {name})" for value in values]
    rows = (f"({', '.join(row)})" for row in zip(*columns.values(), strict=True))
    return f"SELECT * FROM VALUES {', '.join(rows)} AS edges({', '.join(columns)})"


def generate(chance, letter, depth):
    if depth == 0 or letter not in FORMS:
        return f"{letter}_{chance.randrange(COLUMNS_PER_TYPE)}"
    form = " ".join(chance.choice(FORMS[letter].split(";")).split())
    inner = re.sub(r"{(\w)}", lambda m: generate(chance, m[1], chance.randrange(depth)), form)
    return f"({inner})"


def answers(spark, expressions):
    """Each expression's type and values, or its error. One query holds as many as it can."""
    texts = ", ".join(f"typeof({e}), hex(to_json(array({e})))" for e in expressions)
    try:
        columns = list(zip(*spark.sql(f"SELECT {texts} FROM edges").collect(), strict=True))
    except PySparkException as error:
        if len(expressions) > 1:
            half = len(expressions) // 2
            return answers(spark, expressions[:half]) + answers(spark, expressions[half:])
        return [{"error": error.getCondition()}]
    return [
        {"type": kinds[0], "values": [bytes.fromhex(value) for value in values]}
        for kinds, values in zip(columns[::2], columns[1::2], strict=True)
    ]


def connect(remote):
    spark = SparkSession.builder.remote(remote).create()
    spark.client.set_retry_policies([])
    SparkSession._active_session.session = spark  # A checkpointed frame joins the active session.
    spark.conf.set("spark.sql.session.timeZone", "Europe/Budapest")
    spark.sql(table_sql()).localCheckpoint().createOrReplaceTempView("edges")
    return spark


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    logging.disable(logging.CRITICAL)
    chance = random.Random(args.seed)
    letters = [letter for letter, forms in FORMS.items() for _ in forms.split(";")]
    different = errors = 0
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder)) as server,
        spark_peer.connect_server({"spark.sql.codegen.factoryMode": "NO_CODEGEN"}) as remote,
        shelve.open(Path(os.environ["TAILRACE_CACHE"]) / "expressions") as kept,
    ):
        engines = connect(server.remote), connect(remote)
        for ansi in ("true", "false"):
            for spark in engines:
                spark.conf.set("spark.sql.ansi.enabled", ansi)
            cases = {}
            while len(cases) < args.cases // 2:
                case = generate(chance, chance.choice(letters), chance.randint(1, 3))
                cases[case] = cases.get(case) or answers(engines[0], [case])[0]
            # Those that fail here will likely fail there, and would spoil their query.
            new = [case for case in cases if ansi + case not in kept]
            sound = [case for case in new if "error" not in cases[case]]
            groups = [[case] for case in new if "error" in cases[case]]
            for group in groups + [sound[at : at + 25] for at in range(0, len(sound), 25)]:
                kept.update(
                    zip((ansi + case for case in group), answers(engines[1], group), strict=True)
                )
            for case, ours in cases.items():
                theirs = kept[ansi + case]
                if "error" in ours and "error" in theirs:
                    errors += 1
                elif ours != theirs:
                    different += 1
                    pairs = zip(ours.get("values", []), theirs.get("values", []), strict=False)
                    shown = [(row, *pair) for row, pair in enumerate(pairs) if pair[0] != pair[1]]
                    print(
                        f"ansi={ansi} {case}",
                        shown[:2] or [a.get("error", a.get("type")) for a in (ours, theirs)],
                    )
    print(f"{different} of {args.cases} cases differ; {errors} are errors on both engines")
    return different > 0


if __name__ == "__main__":
    sys.exit(main())
