// Deduplication: a record with no value for each key that has been seen.
#include <algorithm>

#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <arrow/util/bit_util.h>

#include "base/error.h"
#include "expr/evaluator.h"
#include "operators/event_time.h"
#include "operators/exchange.h"
#include "operators/factories.h"
#include "operators/layout.h"
#include "operators/stateful.h"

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

    // What crosses the exchange: the columns that are passed on, then the time.
    plan::Columns sent = node.output;
    marks_ = dedup_.mark && !sent.empty() && sent.back().id == dedup_.mark->id;
    if (marks_) sent.pop_back();
    if (dedup_.time) sent.push_back(*dedup_.time);
    sent_ = PositionsOf(sent, node.inputs[0]->output);
  }

  bool ActsOnWatermark() const override { return !dedup_.mark || dedup_.expiry != Expiry::kNever; }

 private:
  void Process(Batch& batch, Watermarks watermarks, const Consumer& out) override {
    Exchange exchange(batch, [&](int owner, Parcel& parcel) {
      Chunk firsts = Receive(state_->table(owner), parcel);
      if (firsts.rows > 0) out(owner, std::move(firsts));
    });
    inputs[0]->Run(batch, [&](int worker, Chunk chunk) {
      if (dedup_.time && !dedup_.mark) {
        const auto [late, on_time] =
            SplitAt(EventTimes(chunk.columns[sent_.back()]), watermarks.late);
        batch.rejects.ReportRows(RejectReason::kLate, origin_, chunk, late, watermarks.late);
        counters_.dropped += std::ssize(late);
        chunk = KeepRows(chunk, on_time);
      }
      exchange.SendRows(worker, SelectColumns(chunk, sent_),
                        EncodeRows(keys_.Evaluate(chunk, batch.inputs).columns, chunk.rows, true));
    });
    exchange.Finish([&](int owner) {
      state_->table(owner).Expire(watermarks.eviction, [&](std::span<Record* const> records) {
        counters_.removed += std::ssize(records);
      });
    });
  }

  Chunk Receive(StateTable& table, Parcel& parcel) {
    std::vector<Record*> records;
    std::vector<int32_t> added;
    table.FindOrAdd(parcel.keys, records, added);
    counters_.updated += std::ssize(added);
    Chunk& rows = parcel.rows;
    if (dedup_.expiry != Expiry::kNever) {
      const std::vector<int64_t> times = EventTimes(rows.columns.back());
      for (const int32_t row : added) table.SetExpiry(records[row], ExpiryOf(times[row]));
    }
    table.Relieve();
    if (dedup_.time) rows.columns.pop_back();
    if (!dedup_.mark) return KeepRows(rows, added);
    if (marks_) {
      const std::shared_ptr<arrow::Buffer> bits = Unwrap(arrow::AllocateEmptyBitmap(rows.rows));
      for (const int32_t row : added) arrow::bit_util::SetBit(bits->mutable_data(), row);
      rows.columns.push_back(std::make_shared<arrow::BooleanArray>(rows.rows, bits));
    }
    return rows;
  }

  int64_t ExpiryOf(int64_t time) const {
    if (dedup_.expiry == Expiry::kAtTime) return time;
    // As in Spark, a key first seen with a null time is not kept, lest it block its key for ever.
    return AddSpan(time == kNever ? 0 : time, *dedup_.time->delay_micros);
  }

  plan::Deduplicate dedup_;
  Evaluator keys_;
  RowOrigin origin_;
  std::vector<int> sent_;
  bool marks_;
};

}  // namespace

OperatorPtr MakeDeduplicate(const plan::Node& node, OutputMode mode) {
  return std::make_unique<DeduplicateOperator>(node, mode);
}

}  // namespace tailrace
