#include "runtime/checkpoint.h"

#include <algorithm>
#include <chrono>
#include <ranges>
#include <set>

#include "base/uuid.h"

namespace tailrace {
namespace {

constexpr int64_t kRecordsBetweenCompactions = 100;
constexpr size_t kSegmentsBetweenCompactions = 256;

}  // namespace

Checkpoint::Checkpoint(const std::optional<Location>& location) {
  position.query_id = NewUuid();
  if (!location) return;
  journal_.emplace(*location);
  state_folder_ = *location / "state";

  // A record of the new epoch takes the number that an earlier writer would use next. That writer
  // can get there first only once, since it confirms its epoch after each record.
  std::vector<int64_t> numbers;
  for (int attempt = 0; !(numbers = journal_->Numbers()).empty(); ++attempt) {
    Load(numbers.back());
    if (TryAppend(next_record_++, Encode())) break;
    if (attempt > 0) journal_->FailConcurrentWriter();
  }

  // A crash leaves files that no record names, and records that were about to be deleted.
  std::set<std::string> unused(std::from_range, (*location)->List(state_folder_->path));
  for (const auto& [id, state] : states_) {
    for (const Segment& segment : state.saved.segments) unused.erase(segment.file);
  }
  std::erase_if(numbers, [&](int64_t number) { return number >= replay_from_; });
  StartSweep(std::move(numbers), {unused.begin(), unused.end()});
}

void Checkpoint::Load(int64_t newest) {
  JournalRecord last = journal_->Replay(newest);
  position = std::move(last.position);
  replay_from_ = last.replay_from;
  next_record_ = newest + 1;
  states_.clear();
  for (const auto& [id, stored] : last.states) {
    State& state = states_[id] = {.saved = stored.base, .base = stored.base.segments.size()};
    state.saved.segments.append_range(stored.changes);
    state.written = state.saved.segments.size();
  }
}

std::vector<std::string> Checkpoint::StateIds() const {
  return {std::from_range, std::views::keys(states_)};
}

const SavedState* Checkpoint::FindState(const std::string& id) const {
  const auto found = states_.find(id);
  return found == states_.end() ? nullptr : &found->second.saved;
}

void Checkpoint::AddChanges(const std::string& id, SavedState changes) {
  SavedState& saved = states_[id].saved;
  saved.segments.append_range(changes.segments);
  changes.segments = std::move(saved.segments);
  saved = std::move(changes);
}

std::string Checkpoint::Encode() {
  JournalRecord record{journal_->epoch(), replay_from_, position};
  for (const auto& [id, state] : states_) {
    const SavedState& saved = state.saved;
    const auto at = [&](size_t i) { return saved.segments.begin() + static_cast<ptrdiff_t>(i); };
    record.states[id] = {
        SavedState{{at(0), at(state.base)}, saved.evicted_through, saved.records, saved.tally},
        {at(state.written), saved.segments.end()}};
  }
  for (auto& [id, state] : states_) state.written = state.saved.segments.size();
  return record.Encode();
}

bool Checkpoint::TryAppend(int64_t number, std::string_view payload) {
  if (!journal_->TryAppend(number, payload)) return false;
  journal_->Confirm();
  return true;
}

void Checkpoint::Confirm() const {
  if (journal_) journal_->Confirm();
}

std::function<void()> Checkpoint::NextRecord() {
  if (!journal_) return [] {};
  const int64_t oldest = replay_from_;
  std::vector<std::string> needless;
  if (compaction_.valid() &&
      compaction_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    needless = Adopt(compaction_.get());
  }
  std::string payload = Encode();
  const int64_t number = next_record_++;
  if (replay_from_ == oldest) StartCompactionIfDue();
  return [this, number, payload = std::move(payload), needless = std::move(needless),
          dead = std::views::iota(oldest, replay_from_)] {
    if (!TryAppend(number, payload)) journal_->FailConcurrentWriter();
    if (!dead.empty()) StartSweep({std::from_range, dead}, needless);
  };
}

void Checkpoint::Close() {
  if (compaction_.valid()) {
    compaction_.wait();
    Write();
  }
  if (sweep_.valid()) sweep_.get();
}

void Checkpoint::StartCompactionIfDue() {
  const auto is_due = [](const State& state) {
    return state.written - state.base >= kSegmentsBetweenCompactions ||
           IsMostlyDead(state.saved.segments, state.saved.records);
  };
  if (compaction_.valid() || (next_record_ - replay_from_ < kRecordsBetweenCompactions &&
                              std::ranges::none_of(std::views::values(states_), is_due))) {
    return;
  }
  compaction_ = std::async(
      std::launch::async, [folder = *state_folder_, states = states_, through = next_record_ - 1] {
        Compacted compacted{through};
        for (const auto& [id, state] : states) {
          const SavedState& saved = state.saved;
          compacted.states[id] = {
              saved.segments.size(),
              CompactSegments(folder, saved.segments, saved.evicted_through, saved.records)};
        }
        return compacted;
      });
}

std::vector<std::string> Checkpoint::Adopt(const Compacted& compacted) {
  std::vector<std::string> needless;
  for (const auto& [id, replacement] : compacted.states) {
    const auto& [count, base] = replacement;
    State& state = states_.at(id);
    std::vector<Segment>& segments = state.saved.segments;
    for (const Segment& old : std::span(segments).first(count)) {
      if (!old.bytes && !std::ranges::contains(base, old.file, &Segment::file)) {
        needless.push_back(old.file);
      }
    }
    segments.erase(segments.begin(), segments.begin() + static_cast<ptrdiff_t>(count));
    segments.insert_range(segments.begin(), base);
    state.base = base.size();
    state.written = state.written - count + base.size();
  }
  replay_from_ = compacted.through + 1;
  return needless;
}

void Checkpoint::StartSweep(std::vector<int64_t> records, std::vector<std::string> files) {
  if (sweep_.valid()) sweep_.get();
  if (records.empty() && files.empty()) return;
  sweep_ = std::async(std::launch::async,
                      [this, records = std::move(records), files = std::move(files)] {
                        journal_->Confirm();
                        for (const int64_t number : records) journal_->Delete(number);
                        for (const std::string& file : files) {
                          (*state_folder_)->Delete((*state_folder_ / file).path);
                        }
                      });
}

}  // namespace tailrace
