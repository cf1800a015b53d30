#pragma once

#include <memory>

#include "base/memory_budget.h"
#include "base/settings.h"
#include "plan/sink.h"
#include "plan/source.h"

namespace tailrace {

SourcePtr OpenDeltaSource(const ReadSpec& spec, const Settings& settings);
std::unique_ptr<Sink> OpenDeltaSink(const WriteSpec& spec, const Settings& settings,
                                    MemoryBudget& budget);

}  // namespace tailrace
