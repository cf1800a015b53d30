// SQL text: through the parser alone, which is quick, and through the whole engine.
#include <algorithm>

#include <absl/strings/match.h>

#include "fuzz/targets.h"
#include "sql/parser.h"
#include "sql/pipeline_parser.h"

namespace tailrace::fuzz {
namespace {

std::vector<std::string> Queries() {
  return {
      "SELECT 1 + 2L * -3.5BD, 'a\\u00e9' || X'ff', 1e3 % 7, ~5 & 3, DATE'2024-02-29' /* c */",
      "SELECT INTERVAL '1 02:03:04.5' DAY TO SECOND * 2, INTERVAL 2 YEARS 1 MONTH, INTERVAL '1 "
      "day'",
      "SELECT CAST('1.5' AS DECIMAL(9, 2)), try_cast(a AS ARRAY<STRUCT<x: INT>>) FROM VALUES "
      "(array(struct('1'))) t(a)",
      "SELECT k, sum(v) FILTER (WHERE v > 1), rank() OVER (ORDER BY k DESC NULLS LAST) FROM VALUES "
      "('a', 1), ('b', NULL) t(k, v) GROUP BY ROLLUP(k) HAVING count(*) > 0 LIMIT 3",
      "WITH c AS (SELECT explode(array(1, 2)) n) SELECT CASE WHEN n IN (SELECT 1) THEN 'x' END "
      "FROM c a LEFT JOIN c b USING (n) UNION ALL SELECT 'y' ORDER BY 1",
      "SELECT transform(array(1, 2), (x, i) -> x + i)[0], map('a', 1)['a'], 'ab' LIKE 'a%' ESCAPE "
      "'!'",
      R"(SELECT from_json('{"a":[1,{"b":null}]}', 'a ARRAY<STRING>').a, get_json_object('[1]', '$[0]'))",
      "SELECT window(TIMESTAMP'2024-03-31 02:30:00', '1 hour', '20 minutes').start",
      "SELECT to_char(-12.5, '99D99MI'), to_number('$1,2', '$9,9'), date_trunc('week', "
      "'2024-01-01')",
  };
}

void Parse(std::string_view text) { sql::ParseStatement(text, {}); }

// It goes on after an error, and must still come to an end.
void ParsePipeline(std::string_view text) {
  sql::PipelineParser parser(text);
  std::optional<Error> first;
  for (bool more = true; more;) {
    try {
      more = parser.Next({}).has_value();
    } catch (const Error& error) {
      if (!first || error.condition() == "INTERNAL_ERROR") first = error;
      parser.line();
    }
  }
  if (first) throw Error(*first);
}

void Execute(std::string_view text) {
  // These may rightly take a gigabyte or run for ever; from_avro may call a schema registry.
  constexpr std::string_view kLeftOut[] = {
      "avro",          "range",         "recursive",   "repeat", "space",
      "pad",           "sequence",      "randstr",     "printf", "identifier",
      "format_string", "format_number", "array_insert"};
  if (std::ranges::none_of(kLeftOut,
                           [&](auto word) { return absl::StrContainsIgnoreCase(text, word); }))
    RunSealed(text, nullptr);
}

}  // namespace

Target QueryTarget() { return {Execute, Queries()}; }

Target PipelineTarget() {
  return {ParsePipeline,
          {"CREATE OR REFRESH STREAMING TABLE s.t (CONSTRAINT c EXPECT (a > 0) ON VIOLATION DROP "
           "ROW) COMMENT 'x' AS SELECT * FROM STREAM read_files('/x', format => 'json');\n"
           "CREATE MATERIALIZED VIEW v PARTITIONED BY (a) TBLPROPERTIES ('k' = 'v') AS TABLE s.t;\n"
           "CREATE FLOW f AS INSERT INTO s.t BY NAME SELECT * FROM STREAM(u);\n"
           "CREATE TEMPORARY VIEW w AS SELECT 1"}};
}

Target SqlTarget() {
  Target target{Parse, Queries()};
  target.seeds.append_range(std::vector<std::string>{
      "CREATE TABLE IF NOT EXISTS d.t (a INT NOT NULL COMMENT 'x', b MAP<STRING, TIMESTAMP_NTZ>) "
      "USING delta PARTITIONED BY (a) TBLPROPERTIES ('k' = 'v') LOCATION '/x'",
      "MERGE INTO t USING s ON t.a = s.a WHEN MATCHED AND s.b THEN UPDATE SET * WHEN NOT MATCHED "
      "THEN INSERT (a) VALUES (1) WHEN NOT MATCHED BY SOURCE THEN DELETE",
      "INSERT OVERWRITE t SELECT * EXCEPT (a) FROM STREAM(s) WATERMARK ts DELAY OF INTERVAL 1 HOUR",
      "SELECT * FROM t VERSION AS OF 3 PIVOT (max(v) FOR k IN ('a' AS x)) LATERAL VIEW inline(a) i",
      "VACUUM delta.`/x` RETAIN 1.5 HOURS DRY RUN", "SET spark.sql.ansi.enabled = false"});
  return target;
}

}  // namespace tailrace::fuzz
