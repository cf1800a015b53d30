#pragma once

#include <vector>

#include "expr/evaluator.h"
#include "plan/logical.h"
#include "types/row_codec.h"

namespace tailrace {

// Makes byte strings that compare as their rows should sort. None is a prefix of another.
class SortKeys {
 public:
  SortKeys(std::vector<plan::SortKey> keys, const plan::Columns& input)
      : keys_(std::move(keys)), values_(plan::ExprsOf(keys_), plan::IdsOf(input)) {}

  ByteRows Encode(const Chunk& chunk, const BatchInputs& batch) const;

 private:
  std::vector<plan::SortKey> keys_;
  Evaluator values_;
};

}  // namespace tailrace
