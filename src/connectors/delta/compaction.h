// Merging a table's small files.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/memory_budget.h"
#include "base/settings.h"
#include "delta/table.h"

namespace tailrace {

// Files of one partition that are to become one.
using Bin = std::vector<delta::FilePtr>;

// With `least_files`, only partitions with that many small files are merged, and only so that each
// row's file grows at least fourfold: a row is rewritten a few times in all, not at each merge.
// With 0, all small files are merged, and all deletion vectors applied.
std::vector<Bin> PlanCompaction(const std::vector<delta::FilePtr>& files, int64_t target_bytes,
                                int64_t least_files);

int64_t TargetFileBytes(const delta::Definition& table, const Settings& settings);

// Commits no change of data. Returns the files added, or nullopt if another writer has removed one
// of those merged. `for_each` runs tasks, perhaps side by side.
using ForEach = std::function<void(int count, const std::function<void(int)>& task)>;
std::optional<std::vector<delta::FilePtr>> Compact(delta::Table& table,
                                                   const delta::Table::Version& version,
                                                   const std::vector<Bin>& bins,
                                                   const Settings& settings, MemoryBudget& budget,
                                                   const ForEach& for_each,
                                                   const std::atomic<bool>& cancelled);

}  // namespace tailrace
