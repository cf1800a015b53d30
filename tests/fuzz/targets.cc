#include "fuzz/targets.h"

#include <algorithm>

#include <arrow/array/array_base.h>

#include "base/log.h"
#include "plan/analyzer.h"
#include "sql/parser.h"

namespace tailrace::fuzz {
namespace {

BatchResult Run(const plan::Query& query, const Settings& settings) {
  static ThreadPool pool(1);
  static MemoryBudget budget(int64_t{1} << 30);
  return RunBatchQuery(query, settings, {pool, budget}, false);
}

class SealedCatalog : public plan::Catalog {
 public:
  SealedCatalog(SourcePtr source, const Settings& settings) : source_(std::move(source)) {
    environment_.run = [&](const plan::Query& query) { return Run(query, settings).chunks; };
  }

  plan::Definition Find(const ast::Table&) const override {
    return {ast::MakeRelation(ast::Read{})};
  }
  SourcePtr Open(const ReadSpec&) const override {
    if (!source_) Refuse("tables");
    return source_;
  }
  const plan::Environment& environment() const override { return environment_; }

 private:
  SourcePtr source_;
  plan::Environment environment_;
};

}  // namespace

const std::map<std::string, Target>& Targets() {
  static const std::map<std::string, Target> kTargets{
      {"avro", AvroTarget()},       {"delta_log", DeltaLogTarget()}, {"journal", JournalTarget()},
      {"pattern", PatternTarget()}, {"pipeline", PipelineTarget()},  {"query", QueryTarget()},
      {"sql", SqlTarget()}};
  return kTargets;
}

void Feed(const Target& target, std::string_view input) try {
  SetLogLevel(LogLevel::kError);
  target.run(input);
} catch (const Error& error) {
  if (error.condition() == "INTERNAL_ERROR") throw;
}

std::string_view TakeLine(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(text.size(), line.size() + 1));
  return line;
}

void RunSealed(std::string_view sql, const SourcePtr& source) {
  static const Settings kSettings(Options{{"spark.sql.session.timeZone", "Europe/Berlin"}});
  const sql::Statement statement = sql::ParseStatement(sql, kSettings);
  const auto* query = std::get_if<sql::Query>(&statement);
  if (query == nullptr) return;
  const plan::Query analyzed =
      plan::Analyze(*query->relation, SealedCatalog(source, kSettings), kSettings);
  for (const Chunk& chunk : Run(analyzed, kSettings).chunks) {
    for (const ArrayPtr& column : chunk.columns) TAILRACE_CHECK(column->Validate().ok());
  }
}

}  // namespace tailrace::fuzz
