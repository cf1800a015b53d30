// Deduplication: a record with no value for each key that has been seen.
#include <algorithm>

#include <arrow/array/array_primitive.h>

#include "expr/evaluator.h"
#include "operators/event_time.h"
#include "operators/exchange.h"
#include "operators/factories.h"
#include "operators/layout.h"
#include "operators/stateful.h"
#include "types/column_builder.h"

namespace tailrace {
namespace {

using Expiry = plan::Deduplicate::Expiry;

class DeduplicateOperator : public StatefulOperator {
 public:
  DeduplicateOperator(const plan::Node& node, OutputMode mode)
      : dedup_(std::get<plan::Deduplicate>(node.operation)),
        keys_(dedup_.keys, plan::IdsOf(node.inputs[0]->output)),
        origin_(OriginOf(node, 0)) {
    // The marks serve an aggregate, which in complete mode forgets nothing.
    if (dedup_.mark && mode == OutputMode::kComplete) dedup_.expiry = Expiry::kNever;
    identity_ = {dedup_.expiry == Expiry::kAfterDelay ? "dedupeWithinWatermark" : "dedupe",
                 DescribeExprs(dedup_.keys),
                 dedup_.expiry == Expiry::kNever ? "kept for ever" : "kept until the watermark"};

    plan::Columns passed = node.output;
    marks_ = dedup_.mark && !passed.empty() && passed.back().id == dedup_.mark->id;
    if (marks_) passed.pop_back();
    passed_ = PositionsOf(passed, node.inputs[0]->output);
    if (dedup_.time) time_ = PositionOf(dedup_.time->id, node.inputs[0]->output);
  }

  bool ActsOnWatermark() const override { return !dedup_.mark || dedup_.expiry != Expiry::kNever; }

 private:
  void Process(Batch& batch, Watermarks watermarks, const Consumer& out) override {
    // Only the keys go to their owners. The rows stay together, however many of these are stacked.
    Exchange exchange(batch, nullptr);
    inputs[0]->Run(batch, [&](int worker, Chunk chunk) {
      std::vector<int64_t> times =
          dedup_.time ? EventTimes(chunk.columns[time_]) : std::vector<int64_t>();
      if (dedup_.time && !dedup_.mark && std::ranges::min(times) <= watermarks.late) {
        const auto [late, on_time] = SplitAt(times, watermarks.late);
        batch.rejects.ReportRows(RejectReason::kLate, origin_, chunk, late, watermarks.late);
        counters_.dropped += std::ssize(late);
        if (on_time.empty()) return;
        chunk = Take(chunk, on_time);
        times = EventTimes(chunk.columns[time_]);
      }
      std::vector<uint8_t> is_first(chunk.rows);
      exchange.Visit(worker,
                     EncodeRows(keys_.Evaluate(chunk, batch.inputs).columns, chunk.rows, true),
                     [&](int owner, const ByteRows& keys, std::span<const int32_t> rows) {
                       Note(state_->table(owner), keys, rows, times, is_first);
                     });
      chunk = SelectColumns(chunk, passed_);
      const ArrayPtr firsts =
          std::make_shared<arrow::BooleanArray>(chunk.rows, PackBits(is_first.data(), chunk.rows));
      if (marks_) chunk.columns.push_back(firsts);
      if (!dedup_.mark) chunk = KeepRows(chunk, TrueRows(*firsts));
      if (chunk.rows > 0) out(worker, std::move(chunk));
    });
    exchange.Finish([&](int owner) {
      state_->table(owner).Expire(watermarks.eviction, [&](std::span<Record* const> records) {
        counters_.removed += std::ssize(records);
      });
    });
  }

  void Note(StateTable& table, const ByteRows& keys, std::span<const int32_t> rows,
            const std::vector<int64_t>& times, std::vector<uint8_t>& is_first) {
    std::vector<Record*> records;
    std::vector<int32_t> added;
    table.FindOrAdd(keys, records, added);
    counters_.updated += std::ssize(added);
    for (const int32_t i : added) {
      is_first[rows[i]] = 1;
      if (dedup_.expiry != Expiry::kNever) table.SetExpiry(records[i], ExpiryOf(times[rows[i]]));
    }
    table.Relieve();
  }

  int64_t ExpiryOf(int64_t time) const {
    if (dedup_.expiry == Expiry::kAtTime) return time;
    // As in Spark, a key first seen with a null time is not kept, lest it block its key for ever.
    return AddSpan(time == kNever ? 0 : time, *dedup_.time->delay_micros);
  }

  plan::Deduplicate dedup_;
  Evaluator keys_;
  RowOrigin origin_;
  std::vector<int> passed_;
  int time_ = 0;
  bool marks_;
};

}  // namespace

OperatorPtr MakeDeduplicate(const plan::Node& node, OutputMode mode) {
  return std::make_unique<DeduplicateOperator>(node, mode);
}

}  // namespace tailrace
