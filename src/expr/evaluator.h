#pragma once

#include <memory>
#include <vector>

#include "expr/expr.h"
#include "functions/batch_inputs.h"

namespace tailrace {

// Evaluates expressions a chunk at a time. A part that several of them share is computed once. A
// guard (CASE, AND, OR, coalesce) protects the rows that it excludes from errors. Thread-safe.
class Evaluator {
 public:
  // `layout` names the columns of the chunks that will be given.
  Evaluator(const std::vector<ExprPtr>& exprs, const std::vector<ColumnId>& layout);

  // One column for each expression, of exactly its type and with as many rows as the input.
  Chunk Evaluate(const Chunk& input, const BatchInputs& batch) const;

 private:
  struct Program;
  std::shared_ptr<const Program> program_;
};

}  // namespace tailrace
