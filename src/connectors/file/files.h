// Folders of CSV, JSON, Parquet or text files.
#pragma once

#include <memory>

#include "base/memory_budget.h"
#include "base/settings.h"
#include "plan/sink.h"
#include "plan/source.h"

namespace tailrace {

SourcePtr OpenFileSource(const ReadSpec& spec, const Settings& settings);
std::unique_ptr<Sink> OpenFileSink(const WriteSpec& spec, const Settings& settings,
                                   MemoryBudget& budget);

}  // namespace tailrace
