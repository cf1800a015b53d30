#include "state/keyed_state.h"

#include <algorithm>

namespace tailrace {

void SavedState::Add(const SavedState& other) {
  segments.append_range(other.segments);
  evicted_through = std::max(evicted_through, other.evicted_through);
  records += other.records;
  tally += other.tally;
}

void SavedState::RequireRecords(int64_t found, const Location& folder) const {
  if (found != records)
    FailDamagedCheckpoint(folder.path, "it does not hold as many keys as the journal says");
}

KeyedState::KeyedState(const StateTableOptions& options, int workers, MemoryBudget& budget,
                       Share share)
    : share_(share), folder_(options.folder) {
  for (int i = 0; i < workers; ++i)
    tables_.push_back(std::make_unique<StateTable>(options, budget));
}

std::optional<int> KeyedState::TableOf(int group) const {
  const int workers = static_cast<int>(tables_.size());
  const int owner = OwnerOf(group, workers * share_.count);
  return owner / workers == share_.index ? std::optional(owner % workers) : std::nullopt;
}

StateTable& KeyedState::OwnerTable(std::string_view key) {
  return table(TableOf(GroupOf(HashKey(key))).value());
}

int64_t KeyedState::AdvanceEviction(int64_t watermark) {
  return evicted_through_ = std::max(evicted_through_, watermark);
}

void KeyedState::Restore(const SavedState& saved, ThreadPool& pool) {
  evicted_through_ = saved.evicted_through;
  tally_ = saved.tally;
  others_tally_ = IsKeeper() ? 0 : saved.tally;
  const SegmentsReader reader(*folder_, saved.segments);
  const int workers = static_cast<int>(tables_.size());
  pool.ParallelFor(workers, [&](int worker) {
    for (int group = 0; group < kKeyGroups; ++group) {
      if (TableOf(group) != worker) continue;
      reader.Read(group, [&](const StateEntry& entry) {
        if (entry.expiry > evicted_through_) table(worker).Restore(group, entry);
      });
    }
    table(worker).Relieve();
  });
  if (share_.count == 1) saved.RequireRecords(records(), *folder_);
}

SavedState KeyedState::Commit(ThreadPool& pool) {
  std::vector<std::vector<Segment>> written(tables_.size());
  pool.ParallelFor(static_cast<int>(tables_.size()),
                   [&](int worker) { written[worker] = table(worker).Commit(); });
  SavedState saved{.evicted_through = evicted_through_, .records = records(), .tally = own_tally()};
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
