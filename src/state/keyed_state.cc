#include "state/keyed_state.h"

#include <algorithm>

namespace tailrace {

KeyedState::KeyedState(const StateTableOptions& options, int workers, MemoryBudget& budget)
    : folder_(options.folder) {
  for (int i = 0; i < workers; ++i)
    tables_.push_back(std::make_unique<StateTable>(options, budget));
}

StateTable& KeyedState::OwnerTable(std::string_view key) {
  return table(OwnerOf(GroupOf(HashKey(key)), static_cast<int>(tables_.size())));
}

int64_t KeyedState::AdvanceEviction(int64_t watermark) {
  return evicted_through_ = std::max(evicted_through_, watermark);
}

void KeyedState::Restore(const SavedState& saved, ThreadPool& pool) {
  evicted_through_ = saved.evicted_through;
  tally_ = saved.tally;
  const SegmentsReader reader(*folder_, saved.segments);
  const int workers = static_cast<int>(tables_.size());
  pool.ParallelFor(workers, [&](int worker) {
    for (int group = 0; group < kKeyGroups; ++group) {
      if (OwnerOf(group, workers) != worker) continue;
      reader.Read(group, [&](const StateEntry& entry) {
        if (entry.expiry > evicted_through_) table(worker).Restore(group, entry);
      });
    }
    table(worker).Relieve();
  });
  if (records() != saved.records) {
    FailDamagedCheckpoint(folder_->path, "it does not hold as many keys as the journal says");
  }
}

SavedState KeyedState::Commit(ThreadPool& pool) {
  std::vector<std::vector<Segment>> written(tables_.size());
  pool.ParallelFor(static_cast<int>(tables_.size()),
                   [&](int worker) { written[worker] = table(worker).Commit(); });
  SavedState saved{.evicted_through = evicted_through_, .records = records(), .tally = tally_};
  for (const auto& segments : written) saved.segments.append_range(segments);
  return saved;
}

int64_t KeyedState::EarliestExpiry() const {
  int64_t earliest = kNever;
  for (const auto& table : tables_) earliest = std::min(earliest, table->earliest_expiry());
  return earliest;
}

int64_t KeyedState::records() const {
  int64_t total = 0;
  for (const auto& table : tables_) total += table->size();
  return total;
}

int64_t KeyedState::memory_bytes() const {
  int64_t total = 0;
  for (const auto& table : tables_) total += table->memory_bytes();
  return total;
}

bool KeyedState::spilled() const {
  return std::ranges::any_of(tables_, [](const auto& table) { return table->spilled(); });
}

}  // namespace tailrace
