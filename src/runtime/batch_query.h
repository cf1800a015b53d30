// Queries that run once.
#pragma once

#include <atomic>
#include <vector>

#include "operators/operator.h"
#include "plan/logical.h"
#include "plan/sink.h"

namespace tailrace {

struct BatchResult {
  Fields fields;
  std::vector<Chunk> chunks;
  std::vector<Observation> observations;

  Chunk Whole() const;
};

// Runs an analysed query. With a sink, the rows are published there instead of being returned.
BatchResult RunBatchQuery(const plan::Query& query, const Settings& settings, Resources resources,
                          const std::atomic<bool>& cancelled, Sink* sink = nullptr);

// Fails, as Spark does, if the query is a stream.
void RequireBatch(const plan::Query& query);

}  // namespace tailrace
