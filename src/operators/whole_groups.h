#pragma once

#include <functional>
#include <string>
#include <vector>

#include "expr/evaluator.h"
#include "operators/operator.h"
#include "plan/logical.h"
#include "types/row_codec.h"

namespace tailrace {

// Cuts rows that are sorted by their keys into blocks of whole groups. A group is held in memory.
class WholeGroups {
 public:
  struct Block {
    Chunk rows;
    std::vector<int32_t> starts;  // Of each group, and then the block's end.
    ByteRows keys;                // Of each group.
  };

  WholeGroups(const std::vector<ExprPtr>& keys, const plan::Columns& input)
      : keys_(keys, plan::IdsOf(input)), types_(plan::TypesOf(input)) {}

  // `sorted` gives all its rows to one worker. Rows that `keep` returns are the only ones taken.
  void Run(Operator& sorted, Batch& batch, const std::function<void(Block)>& take,
           const std::function<Chunk(Chunk)>& keep = std::identity()) const;

 private:
  Evaluator keys_;
  std::vector<TypePtr> types_;
};

}  // namespace tailrace
