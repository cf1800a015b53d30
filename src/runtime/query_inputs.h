#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "operators/scan.h"
#include "runtime/checkpoint.h"

namespace tailrace {

// What passes between a query's parts and the thread that runs it.
struct QuerySignals {
  std::function<void()> wake;
  const std::atomic<bool>& stopping;   // No further batch is wanted.
  const std::atomic<bool>& cancelled;  // Nor is the one in flight.
};

// One streaming source of a query, with the scans that read it and the set that it keeps.
class QueryInput : private SeenSet {
 public:
  QueryInput(std::string id, std::vector<ScanOperator*> scans, Checkpoint& checkpoint,
             Resources resources, const QuerySignals& signals, StreamRole role, Share share);

  // Its key in the position's offsets and in a batch's ranges.
  const std::string& id() const { return id_; }
  Stream& stream() { return *stream_; }
  std::string Description() const { return scans_[0]->source()->Description(); }
  const std::vector<ScanOperator*>& scans() const { return scans_; }

  // Puts the source's initial offset into a position that has none for it. False if it has one.
  bool StartIfNew(Position& position);
  // Points the scans at this source's part of a batch.
  void Prepare(const std::optional<std::string>& start, const BatchPlan& batch);
  // Counted once for each scan, as in Spark.
  int64_t rows() const;
  void Commit(Checkpoint& checkpoint, ThreadPool& pool);

 private:
  bool Contains(std::string_view key) override;
  void Add(std::string_view key) override;

  std::string id_;
  std::vector<ScanOperator*> scans_;
  StreamRole role_;
  Share share_;
  KeyedState seen_;
  std::unique_ptr<Stream> stream_;
};

// Sources are known by identity, so their order in the plan may change at a restart.
std::vector<std::unique_ptr<QueryInput>> OpenInputs(const std::vector<ScanOperator*>& scans,
                                                    Checkpoint& checkpoint, Resources resources,
                                                    const QuerySignals& signals, StreamRole role,
                                                    Share share = {});

}  // namespace tailrace
