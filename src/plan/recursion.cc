#include "plan/recursion.h"

#include <arrow/type.h>

#include "base/error.h"
#include "plan/inline_sources.h"
#include "plan/select.h"

namespace tailrace::plan {
namespace {

bool Reads(const Node& node, const SourcePtr& source) {
  const auto* scan = std::get_if<Scan>(&node.operation);
  return (scan != nullptr && scan->source == source) ||
         std::ranges::any_of(node.inputs,
                             [&](const NodePtr& input) { return Reads(*input, source); });
}

}  // namespace

SourcePtr MakeRecursiveSource(const Scope& anchor,
                              const std::function<Scope(const SourcePtr&)>& analyze_step,
                              const Settings& settings) {
  const Fields fields = AsNullable(arrow::struct_(FieldsOf(anchor.Visible())))->fields();
  const auto latest = std::make_shared<std::vector<Chunk>>();
  const SourcePtr working = MakeLazySource("RecursiveStep", fields, [latest] { return *latest; });
  std::array parts{anchor, analyze_step(working)};
  if (!Reads(*parts[1].plan, working)) return nullptr;
  std::vector<Query> queries;
  for (Scope& part : parts) {
    if (part.plan->streaming) Refuse("WITH RECURSIVE over a stream");
    if (part.columns.size() != fields.size())
      FailAnalysis("NUM_COLUMNS_MISMATCH",
                   "The two parts of a recursive query differ in their number of columns.");
    std::vector<Resolved> items;
    for (const FieldPtr& field : fields)
      items.push_back(Unnamed(MakeStoreCast(part.columns[items.size()].Ref(), *field, settings),
                              field->name()));
    Project(part, items);
    queries.push_back({part.plan, part.Visible()});
  }
  const int64_t most_levels =
      settings.conf.GetInt("spark.sql.cteRecursionLevelLimit", 1).value_or(100);
  const int64_t most_rows =
      settings.conf.GetInt("spark.sql.cteRecursionRowLimit", 1).value_or(1'000'000);
  return MakeLazySource(
      "RecursiveQuery", fields, [=, run = anchor.surroundings->environment().run] {
        std::vector<Chunk> all;
        int64_t rows = 0;
        *latest = run(queries[0]);
        for (int64_t level = 1; !latest->empty(); ++level) {
          for (const Chunk& chunk : *latest) rows += all.emplace_back(chunk).rows;
          if (level > most_levels)
            Fail(ErrorKind::kExecution, "RECURSION_LEVEL_LIMIT_EXCEEDED",
                 "The recursion is deeper than spark.sql.cteRecursionLevelLimit = {}.",
                 most_levels);
          if (rows > most_rows)
            Fail(ErrorKind::kExecution, "RECURSION_ROW_LIMIT_EXCEEDED",
                 "The recursion gives more than spark.sql.cteRecursionRowLimit = {} rows.",
                 most_rows);
          *latest = run(queries[1]);
        }
        return all;
      });
}

}  // namespace tailrace::plan
