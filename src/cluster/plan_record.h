// A plan holds code, and cannot travel. So hosts get what the user asked for, with every answer
// that the catalog gave about it, and analyse that themselves.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/catalog.h"
#include "runtime/executor.h"

namespace tailrace::cluster {

struct PlanRecord {
  std::string bytes;
  bool calls_python = false;
};

struct RecordedAnalysis {
  plan::Query query;
  // Absent if the query reads rows that only this process has, such as a memory sink's.
  std::optional<PlanRecord> record;
};

RecordedAnalysis AnalyzeAndRecord(const ast::RelationPtr& relation, const plan::Catalog& catalog,
                                  const Settings& settings);

// `run` is as in plan::Environment.
plan::Query AnalyzeRecord(std::string_view bytes, const Settings& settings,
                          const std::function<std::vector<Chunk>(const plan::Query&)>& run);

// Equal for new queries that have the same columns at every step, and the same states.
std::string OutlineOf(const QueryParts& parts);

}  // namespace tailrace::cluster
