// Deduplication: a record with no value for each key that has been seen.
#include <algorithm>

#include <arrow/array/array_primitive.h>

#include "expr/evaluator.h"
#include "operators/event_time.h"
#include "operators/factories.h"
#include "operators/layout.h"
#include "operators/stateful.h"
#include "operators/visits.h"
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
    Visits visits(batch, dedup_.keys.size(), [&](int worker, Chunk chunk, const Chunk& keys) {
      const ArrayPtr firsts = FindFirsts(visits, worker, keys, TimesOf(chunk));
      chunk = SelectColumns(chunk, passed_);
      if (marks_) chunk.columns.push_back(firsts);
      if (!dedup_.mark) chunk = KeepRows(chunk, TrueRows(*firsts));
      if (chunk.rows > 0) out(worker, std::move(chunk));
    });
    inputs[0]->Run(batch, [&](int worker, Chunk chunk) {
      const std::vector<int64_t> times = dedup_.mark ? std::vector<int64_t>() : TimesOf(chunk);
      if (!times.empty() && std::ranges::min(times) <= watermarks.late) {
        const auto [late, on_time] = SplitAt(times, watermarks.late);
        batch.rejects.ReportRows(RejectReason::kLate, origin_, chunk, late, watermarks.late);
        counters_.dropped += std::ssize(late);
        if (on_time.empty()) return;
        chunk = Take(chunk, on_time);
      }
      visits.Bring(worker, chunk, keys_.Evaluate(chunk, batch.inputs));
    });
    visits.Finish([&](int owner) {
      state_->table(owner).Expire(watermarks.eviction, [&](std::span<Record* const> records) {
        counters_.removed += std::ssize(records);
      });
    });
  }

  std::vector<int64_t> TimesOf(const Chunk& chunk) const {
    return dedup_.time ? EventTimes(chunk.columns[time_]) : std::vector<int64_t>();
  }

  ArrayPtr FindFirsts(Visits& visits, int worker, const Chunk& keys,
                      const std::vector<int64_t>& times) {
    // For f(DISTINCT x) FILTER (...), the rows that the filter leaves out are not looked up.
    const bool filtered = dedup_.mark && dedup_.mark->nullable;
    const std::vector<int32_t> wanted =
        filtered ? TrueRows(*keys.columns.back()) : std::vector<int32_t>();
    const Chunk asked = filtered ? KeepRows(keys, wanted) : keys;
    std::vector<uint8_t> is_first(keys.rows);
    const auto note = [&](int owner, const ByteRows& owned, std::span<const int32_t> rows) {
      StateTable& table = state_->table(owner);
      std::vector<Record*> records;
      std::vector<int32_t> added;
      table.FindOrAdd(owned, records, added);
      counters_.updated += std::ssize(added);
      for (const int32_t i : added) {
        const int32_t row = filtered ? wanted[rows[i]] : rows[i];
        is_first[row] = 1;
        if (dedup_.expiry != Expiry::kNever) table.SetExpiry(records[i], ExpiryOf(times[row]));
      }
      table.Relieve();
    };
    visits.Visit(worker, EncodeRows(asked.columns, asked.rows, true), note);
    return std::make_shared<arrow::BooleanArray>(keys.rows, PackBits(is_first.data(), keys.rows));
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
