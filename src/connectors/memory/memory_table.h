#pragma once

#include <memory>

#include "plan/sink.h"
#include "plan/source.h"

namespace tailrace {

// The two ends of format("memory"): what the sink has published, the source reads. In complete
// mode each batch replaces the rows.
struct MemoryTable {
  SourcePtr source;
  std::unique_ptr<Sink> sink;
};

MemoryTable MakeMemoryTable(const Fields& fields, OutputMode mode);

}  // namespace tailrace
