#pragma once

#include "plan/logical.h"

namespace tailrace::plan {

// Folds constants, pushes filters down, fuses windows into aggregates, and prunes columns, which
// sets each node's `output`. With `keep_rejected_columns`, a node that can reject rows still gets
// all their columns.
Query Optimize(const Query& query, const Settings& settings, bool keep_rejected_columns);

}  // namespace tailrace::plan
