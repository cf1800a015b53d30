#pragma once

#include <span>
#include <string>
#include <vector>

#include "expr/evaluator.h"
#include "plan/logical.h"

namespace tailrace {

// The aggregate calls of one operator, with their states side by side in one value. Thread-safe.
class AggregateSet {
 public:
  AggregateSet(const std::vector<plan::AggregateCall>& calls, const plan::Columns& input);

  const ValueLayout& layout() const { return layout_; }
  // "sum(v: bigint), count()"
  const std::string& description() const { return description_; }

  // Adds row i of the input to value i.
  void Update(std::span<char* const> values, const Chunk& input, const BatchInputs& batch,
              Arena& arena) const;
  // Adds packed value i to value i.
  void Merge(std::span<char* const> values, std::span<const std::string_view> packed,
             Arena& arena) const;
  // A column for each call.
  std::vector<ArrayPtr> Finish(std::span<char* const> values) const;

  char* NewValue(Arena& arena) const;

 private:
  struct Call {
    AccumulatorPtr accumulator;
    int fixed_offset;
    int blob_index;
    Evaluator args;
    std::optional<Evaluator> filter;
  };

  Cells CellsOf(const Call& call, std::span<char* const> values) const;

  std::vector<Call> calls_;
  ValueLayout layout_;
  std::string description_;
};

}  // namespace tailrace
