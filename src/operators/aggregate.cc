// Aggregation by keys and by tumbling or sliding windows: one record for each group.
#include <algorithm>

#include <arrow/type.h>

#include "base/clock.h"
#include "operators/event_time.h"
#include "operators/factories.h"
#include "operators/grouping.h"

namespace tailrace {
namespace {

class AggregateOperator : public GroupingOperator {
 public:
  AggregateOperator(const plan::Node& node, OutputMode mode)
      : GroupingOperator(node, mode), stored_types_(plan::TypesOf(keys_)) {
    identity_.name = "stateStoreSave";
    options_ = {.layout = aggregates_.layout(), .lists_changes = mode == OutputMode::kUpdate};
    // A window is stored as its start.
    if (window_) stored_types_[0] = keys_[0].type->field(0)->type();
  }

 private:
  void Route(Record* partial, std::vector<Parcel>& parcels) const override {
    const auto send = [&](std::string_view key) {
      ByteRows& values = ParcelFor(key, parcels).values;
      aggregates_.layout().Pack(partial->value(), values.tail());
      values.EndRow();
    };
    if (TakesRows()) return send(partial->key());
    thread_local std::string key;
    const int64_t pane = DecodeLong(partial->key().data());
    for (int64_t start = pane - FloorModulo(pane - window_->offset, window_->slide);
         start + window_->size > pane; start -= window_->slide) {
      key.clear();
      AppendEncodedLong(start, key);
      send(key.append(partial->key().substr(kEncodedLongBytes)));
    }
  }

  bool TakesRows() const override { return !window_ || window_->slide == window_->size; }

  void Receive(Batch& batch, StateTable& table, const Parcel& parcel, Watermarks) override {
    std::vector<Record*> records;
    std::vector<int32_t> added;
    table.FindOrAdd(parcel.keys, records, added);
    for (const int32_t row : expires_ ? added : std::vector<int32_t>()) {
      const int64_t time = EncodedEventTime(*stored_types_[0], parcel.keys[row].data());
      table.SetExpiry(records[row], window_ ? time + window_->size : time);
    }
    for (Record* record : records) table.MarkChanged(record);
    if (parcel.rows.rows > 0)
      return aggregates_.Update(ValuesOf(records), parcel.rows, batch.inputs, table.arena());
    std::vector<std::string_view> packed(records.size());
    for (int64_t row = 0; row < parcel.values.size(); ++row) packed[row] = parcel.values[row];
    aggregates_.Merge(ValuesOf(records), packed, table.arena());
  }

  // A late group is stored like any other, and known by its expiry when it is evicted.
  void Emit(StateTable& table, Watermarks watermarks,
            const std::function<void(Chunk)>& emit) override {
    const auto on_time = [&](std::span<Record* const> records) {
      std::vector<Record*> kept;
      kept.reserve(records.size());
      std::ranges::copy_if(records, std::back_inserter(kept),
                           [&](const Record* record) { return record->expiry > watermarks.late; });
      return kept;
    };
    const auto emit_on_time = [&](std::span<Record* const> records) {
      emit(Rows(on_time(records)));
    };
    int64_t updated = table.changed_count();
    if (mode_ == OutputMode::kComplete) table.VisitAll(emit_on_time);
    if (mode_ == OutputMode::kUpdate) table.VisitChanged(emit_on_time);
    table.Expire(watermarks.eviction, [&](std::span<Record* const> records) {
      const std::vector<Record*> closed = on_time(records);
      const int64_t late = std::ssize(records) - std::ssize(closed);
      updated -= late;
      counters_.dropped += late;
      counters_.removed += std::ssize(closed);
      if (mode_ == OutputMode::kAppend) emit(Rows(closed));
    });
    counters_.updated += updated;
  }

  Chunk Rows(const std::vector<Record*>& records) const {
    std::vector<const char*> cursors(records.size());
    for (size_t i = 0; i < records.size(); ++i) cursors[i] = records[i]->key().data();
    std::vector<ArrayPtr> keys = DecodeRows(stored_types_, cursors).columns;
    if (window_) keys[0] = WindowColumn(keys_[0].type, EventTimes(keys[0]), window_->size);
    return Output(std::move(keys), ValuesOf(records));
  }

  std::vector<TypePtr> stored_types_;
};

}  // namespace

OperatorPtr MakeAggregate(const plan::Node& node, OutputMode mode) {
  for (const plan::Computed& key : std::get<plan::Aggregate>(node.operation).keys) {
    if (key.column.is_session) return MakeSessionAggregate(node, mode);
  }
  return std::make_unique<AggregateOperator>(node, mode);
}

}  // namespace tailrace
