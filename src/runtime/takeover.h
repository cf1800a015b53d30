// Carries a stateless query on from Spark's own checkpoint. See docs/migration.md.
#pragma once

#include <memory>
#include <vector>

#include "runtime/query_inputs.h"
#include "runtime/spark_checkpoint.h"

namespace tailrace {

// The checks that need no source, so that a refusal leaves the folder as it was.
void CheckTakeover(const SparkCheckpoint& spark, bool has_state, size_t scans);

// Where Spark was, but for the sources.
Position PositionAfter(const SparkCheckpoint& spark);

// Puts the sources' offsets, and their parts of the unfinished batch, into that position.
void TakeOverInputs(const SparkCheckpoint& spark, const std::vector<ScanOperator*>& scans,
                    const std::vector<std::unique_ptr<QueryInput>>& inputs, Position& position);

}  // namespace tailrace
