// Compaction, log checkpoints and log clean-up, on one background thread for all tables. A failure
// there is logged, and changes no row.
#pragma once

#include "base/settings.h"
#include "delta/table.h"

namespace tailrace {

// To be called after each commit.
void MaintainSoon(const delta::TablePtr& table, const Settings& settings);
// Returns when nothing is left to do for the table, or with null, for any.
void AwaitMaintenance(const delta::Table* table);

}  // namespace tailrace
