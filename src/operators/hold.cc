// Keeps rows until their window closes, so that they can be ranked together. Each is a record whose
// key is a unique number followed by the row.
#include "base/bytes.h"
#include "operators/event_time.h"
#include "operators/exchange.h"
#include "operators/factories.h"
#include "operators/layout.h"
#include "operators/on_time.h"
#include "operators/stateful.h"

namespace tailrace {
namespace {

class HoldOperator : public StatefulOperator {
 public:
  HoldOperator(const plan::Node& node, const plan::Column& time)
      : types_(plan::TypesOf(node.inputs[0]->output)),
        time_(PositionOf(time.id, node.inputs[0]->output)),
        origin_(OriginOf(node, 0)) {
    std::vector<ExprPtr> columns;
    for (const plan::Column& column : node.inputs[0]->output) columns.push_back(column.Ref());
    identity_ = {"holdUntilClosed", DescribeExprs({time.Ref()}), DescribeExprs(columns)};
  }

 private:
  void Process(Batch& batch, Watermarks watermarks, const Consumer& out) override {
    Exchange exchange(batch, [&](int owner, const Parcel& parcel) {
      StateTable& table = state_->table(owner);
      std::vector<Record*> records;
      std::vector<int32_t> added;
      table.FindOrAdd(parcel.keys, records, added);
      const std::vector<int64_t> times = EventTimes(parcel.rows.columns[0]);
      for (const int32_t row : added) table.SetExpiry(records[row], times[row]);
      counters_.updated += std::ssize(added);
      table.Relieve();
    });
    inputs[0]->Run(batch, [&](int worker, const Chunk& chunk) {
      const std::vector<int32_t> kept =
          OnTimeRows(batch, origin_, chunk, EventTimes(chunk.columns[time_]), watermarks.late,
                     counters_.dropped);
      const ByteRows rows = EncodeRows(chunk.columns, chunk.rows, false);
      const auto [host, hosts] = batch.share;
      const int64_t first = state_->tally().fetch_add(chunk.rows * hosts) + host;
      ByteRows keys;
      for (const int32_t row : kept) {
        keys.tail().append(BytesOf(first + int64_t{row} * hosts));
        keys.Add(rows[row]);
      }
      exchange.SendRows(worker, KeepRows({{chunk.columns[time_]}, chunk.rows}, kept),
                        std::move(keys));
    });
    exchange.Finish([&](int owner) {
      state_->table(owner).Expire(watermarks.eviction, [&](std::span<Record* const> records) {
        std::vector<const char*> cursors;
        for (Record* record : records) cursors.push_back(record->key().data() + sizeof(int64_t));
        counters_.removed += std::ssize(records);
        out(owner, DecodeRows(types_, cursors));
      });
    });
  }

  std::vector<TypePtr> types_;
  int time_;
  RowOrigin origin_;
};

}  // namespace

OperatorPtr MakeHold(const plan::Node& node, const plan::Column& time) {
  return std::make_unique<HoldOperator>(node, time);
}

}  // namespace tailrace
