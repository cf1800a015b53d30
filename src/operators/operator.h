// Operators live as long as their query, and run once for each batch. Each runs its inputs in turn
// and passes chunks up as they come, so rows go from a source to the next exchange on one thread,
// while they are in its cache.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/memory_budget.h"
#include "base/share.h"
#include "base/thread_pool.h"
#include "functions/batch_inputs.h"
#include "operators/rejects.h"
#include "types/chunk.h"

namespace tailrace {

class Peers;

// What all the queries of an engine share.
struct Resources {
  ThreadPool& pool;
  MemoryBudget& budget;

  int workers() const { return pool.size(); }
};

// One row of DataFrame.observe.
struct Observation {
  std::string name;
  Fields fields;
  Chunk row;
};

// One run of a plan: a micro-batch, or the whole of a batch query.
struct Batch {
  // `peers` are the other hosts of a cluster, each of which runs the same plan on its own splits.
  Batch(Resources resources, Rejects& rejects, const std::atomic<bool>& cancelled,
        Peers* peers = nullptr);

  void FailIfCancelled() const;
  // Runs `task` once for each worker.
  void ForEachWorker(const std::function<void(int)>& task) const;

  Resources resources;
  Rejects& rejects;
  const std::atomic<bool>& cancelled;
  Peers* const peers;
  const Share share;
  BatchInputs inputs;
  // The query's watermark. As in Spark, rows are late by the previous batch's and state is evicted
  // by this one's.
  int64_t previous_watermark = 0;
  int64_t watermark = 0;

  // Where in the input each worker is reading, for those who restore the input's order.
  std::vector<int64_t> current_split;
  int64_t splits_begun = 0;
  std::vector<Observation> observations;
  // The rows and groups that exchanges have brought to this host's workers.
  std::atomic<int64_t> exchanged = 0;
};

// Called from several threads, but never with the same worker at once. Chunks are never empty.
using Consumer = std::function<void(int worker, Chunk chunk)>;

class Operator;
using OperatorPtr = std::unique_ptr<Operator>;

class Operator {
 public:
  virtual ~Operator() = default;

  // Returns when all of the batch's output has been consumed. After a failure the operator's state
  // is undefined, and it must not run again.
  virtual void Run(Batch& batch, const Consumer& out) = 0;

  // No later row of this operator's output will be late by this. It trails the query's watermark by
  // as long as the operators below hold rows back. Absent if no watermark applies.
  virtual std::optional<int64_t> OutputWatermark(int64_t query_watermark) const {
    return InputWatermark(query_watermark);
  }
  std::optional<int64_t> InputWatermark(int64_t query_watermark) const;

  std::vector<OperatorPtr> inputs;
};

// Take, at no cost if `rows`, which must be rising, are all of them.
Chunk KeepRows(const Chunk& chunk, std::span<const int32_t> rows);

}  // namespace tailrace
