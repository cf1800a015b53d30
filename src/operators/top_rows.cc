#include "operators/top_rows.h"

#include <algorithm>
#include <cstring>

#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "base/bytes.h"
#include "operators/event_time.h"
#include "operators/layout.h"
#include "operators/on_time.h"
#include "operators/sort_keys.h"
#include "operators/stateful.h"
#include "operators/visits.h"
#include "types/column_builder.h"

namespace tailrace {
namespace {

// A new row moves those after it, so longer lists would cost more than sorting.
constexpr int64_t kMostRows = 100;

// A partition's best rows, in order. It is a record's value.
struct Ranking {
  // Followed by the sort key and the row.
  struct Entry {
    uint32_t key_size;
    uint32_t row_size;
  };

  static Ranking& Of(Record* record) { return *reinterpret_cast<Ranking*>(record->value()); }

  std::string_view KeyAt(size_t at) const {
    return {entries.data() + at + sizeof(Entry),
            LoadUnaligned<Entry>(entries.data() + at).key_size};
  }
  size_t After(size_t at) const {
    const auto entry = LoadUnaligned<Entry>(entries.data() + at);
    return at + sizeof(Entry) + entry.key_size + entry.row_size;
  }
  bool Admits(std::string_view key, int most) const { return count < most || key < KeyAt(last); }

  void Insert(std::string_view key, std::string_view row, int most, Arena& arena) {
    count < most ? void(++count) : entries.Truncate(last);
    const size_t end = entries.size();
    size_t at = 0;
    while (at < end && KeyAt(at) <= key) at = After(at);
    const Entry entry{static_cast<uint32_t>(key.size()), static_cast<uint32_t>(row.size())};
    const size_t size = sizeof(entry) + key.size() + row.size();
    entries.Extend(size, arena);
    char* out = entries.data() + at;
    std::memmove(out + size, out, end - at);
    for (const std::string_view part : {BytesOf(entry), key, row})
      out += part.copy(out, part.size());
    for (last = at; After(last) < entries.size();) last = After(last);
  }

  uint32_t count;
  uint32_t last;  // Where the last entry starts.
  Blob entries;
};

class TopRowsOperator : public StatefulOperator {
 public:
  TopRowsOperator(const plan::Node& node, const plan::Over& over, int most)
      : most_(most),
        partition_(over.partition_by, plan::IdsOf(node.inputs[0]->output)),
        partition_columns_(over.partition_by.size()),
        order_(over.order_by, node.inputs[0]->output),
        time_(PositionOf(over.closes_at->id, node.inputs[0]->output)),
        origin_(OriginOf(node, 0)) {
    plan::Columns kept = node.output;
    std::erase_if(kept,
                  [&](const plan::Column& column) { return column.id == over.call.column.id; });
    kept_ = PositionsOf(kept, node.inputs[0]->output);
    types_ = plan::TypesOf(kept);
    std::vector<ExprPtr> columns;
    for (const plan::Column& column : kept) columns.push_back(column.Ref());
    identity_ = {"topRows", DescribeExprs(over.partition_by),
                 fmt::format("{} of the first {} by", DescribeExprs(columns), most)};
    for (const plan::SortKey& key : over.order_by) {
      identity_.values +=
          fmt::format(" {} {} nulls {}", DescribeExprs({key.expr}), key.descending ? "desc" : "asc",
                      key.nulls_first ? "first" : "last");
    }
    kept.push_back(over.call.column);
    output_ = PositionsOf(node.output, kept);
    options_.layout = {.fixed_bytes = 8, .blobs = 1};
  }

  int64_t RowsInState() const override { return state_->own_tally(); }

 private:
  void Process(Batch& batch, Watermarks watermarks, const Consumer& out) override {
    Visits visits(batch, partition_columns_, [&](int worker, const Chunk& chunk, const Chunk& by) {
      const std::vector<int64_t> times = EventTimes(chunk.columns[time_]);
      const ByteRows orders = order_.Encode(chunk, batch.inputs);
      const Chunk stored = SelectColumns(chunk, kept_);
      visits.Visit(worker, EncodeRows(by.columns, by.rows, true),
                   [&](int owner, const ByteRows& keys, std::span<const int32_t> rows) {
                     Offer(state_->table(owner), keys, rows, times, orders, stored);
                   });
    });
    inputs[0]->Run(batch, [&](int worker, Chunk chunk) {
      chunk = KeepRows(chunk, OnTimeRows(batch, origin_, chunk, EventTimes(chunk.columns[time_]),
                                         watermarks.late, counters_.dropped));
      if (chunk.rows > 0) visits.Bring(worker, chunk, partition_.Evaluate(chunk, batch.inputs));
    });
    visits.Finish([&](int owner) {
      state_->table(owner).Expire(watermarks.eviction, [&](std::span<Record* const> records) {
        Emit(records, [&](Chunk chunk) {
          batch.FailIfCancelled();
          out(owner, std::move(chunk));
        });
      });
    });
  }

  // Most rows lose to what is there already, and are never encoded.
  void Offer(StateTable& table, const ByteRows& keys, std::span<const int32_t> rows,
             const std::vector<int64_t>& times, const ByteRows& orders, const Chunk& stored) {
    std::vector<Record*> records;
    std::vector<int32_t> added;
    table.FindOrAdd(keys, records, added);
    for (const int32_t i : added) table.SetExpiry(records[i], times[rows[i]]);
    std::vector<int32_t> hopefuls;
    for (size_t i = 0; i < rows.size(); ++i) {
      if (!Ranking::Of(records[i]).Admits(orders[rows[i]], most_)) continue;
      records[hopefuls.size()] = records[i];
      hopefuls.push_back(rows[i]);
    }
    const ByteRows encoded =
        EncodeRows(KeepRows(stored, hopefuls).columns, std::ssize(hopefuls), false);
    int64_t gained = 0;
    int64_t inserted = 0;
    for (int64_t i = 0; i < std::ssize(hopefuls); ++i) {
      Ranking& ranking = Ranking::Of(records[i]);
      if (!ranking.Admits(orders[hopefuls[i]], most_)) continue;
      gained += ranking.count < most_ ? 1 : 0;
      ++inserted;
      ranking.Insert(orders[hopefuls[i]], encoded[i], most_, table.arena());
      table.MarkChanged(records[i]);
    }
    state_->tally() += gained;
    counters_.updated += inserted;
    table.Relieve();
  }

  void Emit(std::span<Record* const> records, const std::function<void(Chunk)>& emit) {
    std::vector<const char*> cursors;
    ColumnBuilder numbers(arrow::int32());
    for (Record* const& record : records) {
      const Ranking& ranking = Ranking::Of(record);
      int32_t number = 0;
      for (size_t at = 0; at < ranking.entries.size(); at = ranking.After(at)) {
        cursors.push_back(ranking.KeyAt(at).end());
        numbers.Append(++number);
      }
      if (cursors.size() + most_ <= kChunkRows && &record != &records.back()) continue;
      Chunk chunk = DecodeRows(types_, cursors);
      chunk.columns.push_back(numbers.Finish());
      state_->tally() -= chunk.rows;
      counters_.removed += chunk.rows;
      emit(SelectColumns(chunk, output_));
      cursors.clear();
    }
  }

  const int most_;
  const Evaluator partition_;
  const size_t partition_columns_;
  const SortKeys order_;
  const int time_;
  const RowOrigin origin_;
  std::vector<int> kept_;
  std::vector<TypePtr> types_;
  std::vector<int> output_;
};

// For `number <= 3`, `4 > number`, `number = 1` and the like.
std::optional<int64_t> UpperBound(const Expr& condition, ColumnId number) {
  if (condition.kind != Expr::Kind::kCall || condition.args.size() != 2) return std::nullopt;
  const bool reversed = condition.args[0]->kind == Expr::Kind::kLiteral;
  const Expr& bound = *condition.args[reversed ? 0 : 1];
  const Expr* value = condition.args[reversed ? 1 : 0].get();
  if (value->kind == Expr::Kind::kCall && value->name == "cast" &&
      value->type->id() == arrow::Type::INT64)
    value = value->args[0].get();
  if (value->kind != Expr::Kind::kColumn || value->column != number ||
      bound.kind != Expr::Kind::kLiteral || !IsIntegral(*bound.type) || bound.value->IsNull(0))
    return std::nullopt;
  const int64_t limit = std::max<int64_t>(IntegerAt(*bound.value, 0), 0);
  if (condition.name == "=" || condition.name == (reversed ? ">=" : "<=")) return limit;
  return condition.name == (reversed ? ">" : "<") ? std::optional(limit - 1) : std::nullopt;
}

}  // namespace

std::optional<int> RowsWantedBy(const plan::Node& filter) {
  const auto* over = std::get_if<plan::Over>(&filter.inputs[0]->operation);
  if (over == nullptr || !filter.streaming || over->call.name != "row_number") return std::nullopt;
  for (const ExprPtr& condition : Conjuncts(std::get<plan::Filter>(filter.operation).condition)) {
    const auto most = UpperBound(*condition, over->call.column.id);
    if (most && *most >= 1 && *most <= kMostRows) return static_cast<int>(*most);
  }
  return std::nullopt;
}

OperatorPtr MakeTopRows(const plan::Node& node, int most) {
  return std::make_unique<TopRowsOperator>(node, std::get<plan::Over>(node.operation), most);
}

}  // namespace tailrace
