#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "operators/operator.h"
#include "plan/logical.h"
#include "state/keyed_state.h"

namespace tailrace {

// What an operator's state means. Stored state is given only to an operator with the same one.
struct StateIdentity {
  std::string name;  // Spark's, as shown in progress.
  std::string keys;
  std::string values;
};

// "k: string, upper(v): string"
std::string DescribeExprs(const std::vector<ExprPtr>& exprs);

// An operator with keyed state. On a stream the state lasts and is checkpointed; in a batch query,
// or on a stream's static side, it lasts for one run.
class StatefulOperator : public Operator {
 public:
  // Of the latest batch.
  struct Counters {
    std::atomic<int64_t> updated = 0;
    std::atomic<int64_t> removed = 0;
    std::atomic<int64_t> dropped = 0;  // Spark's numRowsDroppedByWatermark.
  };

  void Run(Batch& batch, const Consumer& out) final;

  // Makes the state last, with its changes written to `folder` if there is one.
  void Persist(const std::optional<Location>& folder, int64_t cache_bytes, Resources resources,
               Share share);

  const StateIdentity& identity() const { return identity_; }
  KeyedState& state() { return *state_; }
  const Counters& counters() const { return counters_; }
  virtual int64_t RowsInState() const { return state_->records(); }
  // Whether a watermark that has moved is reason enough to run a batch.
  virtual bool ActsOnWatermark() const { return true; }
  // Whether its records expire by the clock, so that a batch can be due without data.
  virtual bool ActsOnClock() const { return false; }

 protected:
  // Both are kBeforeAll if no watermark applies.
  struct Watermarks {
    int64_t late;
    int64_t eviction;
  };

  virtual void Process(Batch& batch, Watermarks watermarks, const Consumer& out) = 0;
  virtual bool DropsLateRows() const { return ActsOnWatermark(); }
  bool persistent() const { return persistent_; }

  // Set by the constructor.
  StateIdentity identity_;
  StateTableOptions options_;

  std::unique_ptr<KeyedState> state_;
  Counters counters_;

 private:
  bool persistent_ = false;
};

}  // namespace tailrace
