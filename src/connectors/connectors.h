// Finds the connector for a format. Unknown formats, and options that would change results but are
// not implemented, are refused by name before any data moves.
#pragma once

#include <memory>

#include "base/memory_budget.h"
#include "base/settings.h"
#include "plan/sink.h"
#include "plan/source.h"

namespace tailrace {

SourcePtr OpenSource(const ReadSpec& spec, const Settings& settings);

// Returns null if the save mode is kIgnore and the destination exists. The `memory` format is not
// opened here, since it belongs to a session: see MemoryTable.
std::unique_ptr<Sink> OpenSink(const WriteSpec& spec, const Settings& settings,
                               MemoryBudget& budget);

// Makes the destination readable before any row is written to it, as a catalog table must be. Does
// nothing if it exists, unless the spec says to overwrite it.
void CreateEmptyTable(const WriteSpec& spec, const Settings& settings);

// Whether tables can have this format.
bool IsStoredFormat(std::string_view format);

// Returns when no table is being compacted or checkpointed.
void FinishBackgroundWork();

}  // namespace tailrace
