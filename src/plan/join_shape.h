#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "plan/logical.h"

namespace tailrace::plan {

// What a join's conditions say about how to run it. Arrays are indexed by side, left first.
struct JoinShape {
  // Equalities between the sides.
  std::array<std::vector<ExprPtr>, 2> keys;
  std::vector<bool> nulls_match;  // For each key: whether it was compared with <=>.
  // Conditions on one side alone, which an outer join could not push down.
  std::array<std::vector<ExprPtr>, 2> filters;
  std::vector<ExprPtr> residual;

  // The rest is for two streams. A side's rows are late by its `time`.
  std::array<std::optional<Column>, 2> time;
  // A key that is an event time. Rows of both sides go when the watermark reaches it.
  std::optional<int> time_key;
  // Otherwise: how much later than a side's row the other side's rows can be, and still match. The
  // row goes when the watermark reaches its time plus `keep_micros`.
  struct Reach {
    int64_t micros;
    int64_t keep_micros;
  };
  std::array<std::optional<Reach>, 2> reach;
};

// For a Join node of an optimised plan.
JoinShape ShapeOf(const Node& node);

}  // namespace tailrace::plan
