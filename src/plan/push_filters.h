#pragma once

#include "plan/logical.h"

namespace tailrace::plan {

// Moves each condition as far down as it may go. On a stream this decides results, since rows that
// are filtered out below a watermark do not move it, so the rules are Spark's.
NodePtr PushFilters(const NodePtr& root, const Settings& settings);

}  // namespace tailrace::plan
