#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "operators/aggregate_set.h"
#include "operators/exchange.h"
#include "operators/stateful.h"
#include "plan/sink.h"

namespace tailrace {

// What aggregating by keys or windows shares with aggregating by sessions. Each worker first
// aggregates its own rows; the partial groups then cross the exchange, where subclasses merge them.
//
// A partial group's key starts with its time, if it has one: the watermarked key, the session, or
// the start of a pane, which is a stretch of time that no window's edge cuts.
class GroupingOperator : public StatefulOperator {
 public:
  GroupingOperator(const plan::Node& node, OutputMode mode);

  bool ActsOnWatermark() const override { return mode_ != OutputMode::kComplete; }

 protected:
  // Puts a partial group into its owners' parcels.
  virtual void Route(Record* partial, std::vector<Parcel>& parcels) const = 0;
  // Whether a row's key is its group's, so that rows can go to Receive without being aggregated.
  virtual bool TakesRows() const { return false; }
  virtual void Receive(Batch& batch, StateTable& table, const Parcel& parcel,
                       Watermarks watermarks) = 0;
  virtual void Emit(StateTable& table, Watermarks watermarks,
                    const std::function<void(Chunk)>& emit) = 0;

  static Parcel& ParcelFor(std::string_view key, std::vector<Parcel>& parcels);
  // `keys` are in the order of keys_.
  Chunk Output(std::vector<ArrayPtr> keys, std::span<char* const> values) const;

  const OutputMode mode_;
  const AggregateSet aggregates_;
  plan::Columns keys_;
  std::optional<plan::WindowSpec>
      window_;            // Set if the first key is a window still to be assigned.
  bool expires_ = false;  // Whether the watermark applies to the first key.

 private:
  struct Partials {
    explicit Partials(ValueLayout layout) : table(layout) {}

    RecordTable table;
    std::vector<Record*> groups;  // In the order in which they lie in memory.
    int64_t rows = 0;
    bool steps_aside = false;  // For the rest of the batch.
  };

  bool DropsLateRows() const override;
  void Process(Batch& batch, Watermarks watermarks, const Consumer& out) final;
  // Also drops from the chunk the rows that are in no group.
  ByteRows KeysOf(Batch& batch, int64_t late, Chunk& chunk) const;
  void Accumulate(Batch& batch, const Chunk& chunk, const ByteRows& keys, Partials& partials) const;
  void Flush(int worker, Partials& partials, Exchange& exchange) const;

  std::deque<Partials> partials_;  // One for each worker.
  std::optional<Evaluator> key_values_;
  std::vector<int> output_;
  RowOrigin origin_;
};

std::vector<char*> ValuesOf(std::span<Record* const> records);

OperatorPtr MakeSessionAggregate(const plan::Node& node, OutputMode mode);

}  // namespace tailrace
