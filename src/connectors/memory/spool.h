#pragma once

#include <memory>

#include "base/memory_budget.h"
#include "plan/sink.h"
#include "plan/source.h"

namespace tailrace {

// Keeps rows to be read again: in memory within the budget, and past it in a temporary file.
class Spool {
 public:
  Spool(Fields fields, MemoryBudget& budget);

  // Thread-safe.
  void Add(const Chunk& chunk);
  std::unique_ptr<SinkWriter> NewWriter();
  // The rows so far. They last as long as the source does.
  SourcePtr AsSource() const;

 private:
  struct Rows;
  std::shared_ptr<Rows> rows_;
};

}  // namespace tailrace
