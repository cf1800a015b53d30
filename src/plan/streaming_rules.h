#pragma once

#include "plan/logical.h"
#include "plan/sink.h"

namespace tailrace::plan {

// Refuses, with Spark's error classes, an optimised streaming plan whose results could never be
// final or would need retractions in this output mode.
void CheckStreamingRules(const Node& root, OutputMode mode);

}  // namespace tailrace::plan
