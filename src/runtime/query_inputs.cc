#include "runtime/query_inputs.h"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "base/log.h"

namespace tailrace {

QueryInput::QueryInput(std::string id, std::vector<ScanOperator*> scans, Checkpoint& checkpoint,
                       Resources resources, const QuerySignals& signals, StreamRole role,
                       Share share)
    : id_(std::move(id)),
      scans_(std::move(scans)),
      role_(role),
      share_(share),
      seen_({.folder = checkpoint.state_folder()}, 1, resources.budget) {
  if (const SavedState* saved = checkpoint.FindState(id_)) seen_.Restore(*saved, resources.pool);
  // The scans have the same splits, so if one host must read them all for one, it does for all.
  for (const ScanOperator* scan : scans_) share_ = scan->ShareOf(share_);
  stream_ = scans_[0]->source()->OpenStream(
      {*this, signals.wake, signals.stopping, scans_[0]->event_time, role, share_});
}

bool QueryInput::StartIfNew(Position& position) {
  if (position.offsets.contains(id_)) return false;
  position.offsets[id_] = stream_->InitialOffset();
  if (position.next_batch > 0) {
    Log(LogLevel::kWarning, "{} is new to this checkpoint, so it starts from its beginning",
        Description());
  }
  return true;
}

void QueryInput::Prepare(const std::optional<std::string>& start, const BatchPlan& batch) {
  std::vector<Split> splits;
  if (const auto range = batch.ranges.find(id_); range != batch.ranges.end()) {
    splits = stream_->Take(start, range->second, scans_[0]->request());
  }
  const Share share = stream_->TakesOwnShare() ? Share() : share_;
  for (ScanOperator* scan : scans_) scan->SetSplits(splits, share, stream_->reader());
}

int64_t QueryInput::rows() const {
  int64_t rows = 0;
  for (const ScanOperator* scan : scans_) rows += scan->rows();
  return rows;
}

void QueryInput::Commit(Checkpoint& checkpoint, ThreadPool& pool) {
  if (seen_.records() > 0) checkpoint.AddChanges(id_, seen_.Commit(pool));
}

bool QueryInput::Contains(std::string_view key) {
  seen_.table(0).Relieve();
  return seen_.table(0).Find(key) != nullptr;
}

void QueryInput::Add(std::string_view key) {
  if (role_ != StreamRole::kHost && !Contains(key)) seen_.table(0).Add(key, GroupOf(HashKey(key)));
}

std::vector<std::unique_ptr<QueryInput>> OpenInputs(const std::vector<ScanOperator*>& scans,
                                                    Checkpoint& checkpoint, Resources resources,
                                                    const QuerySignals& signals, StreamRole role,
                                                    Share share) {
  std::vector<SourcePtr> sources;
  for (const ScanOperator* scan : scans) {
    if (!std::ranges::contains(sources, scan->source())) sources.push_back(scan->source());
  }
  std::vector<std::unique_ptr<QueryInput>> inputs;
  std::map<std::string, int> uses;
  for (const SourcePtr& source : sources) {
    std::vector<ScanOperator*> readers = scans;
    std::erase_if(readers, [&](const ScanOperator* scan) { return scan->source() != source; });
    const std::string identity = source->Identity();
    inputs.push_back(
        std::make_unique<QueryInput>(fmt::format("source {} {}", uses[identity]++, identity),
                                     readers, checkpoint, resources, signals, role, share));
  }
  return inputs;
}

}  // namespace tailrace
