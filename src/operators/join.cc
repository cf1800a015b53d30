// A symmetric hash join. Between two streams each side probes the other's stored rows and is then
// stored itself. Otherwise only a static side is stored, first, and the other just probes it.
#include <algorithm>
#include <numeric>

#include <arrow/array/array_base.h>
#include <fmt/format.h>

#include "expr/evaluator.h"
#include "operators/event_time.h"
#include "operators/exchange.h"
#include "operators/factories.h"
#include "operators/join_store.h"
#include "operators/layout.h"
#include "operators/stateful.h"
#include "plan/join_shape.h"

namespace tailrace {
namespace {

using plan::JoinType;
using Emit = std::function<void(Chunk)>;

struct Side {
  bool stored = false;
  bool keeps_unmatched = false;
  std::optional<Evaluator> keys;
  std::optional<Evaluator> filter;
  std::optional<int> late_by;  // The event time's position in the input.
  std::optional<int64_t> reach;
  // The input's columns that the result or the residual condition needs.
  plan::Columns columns;
  std::vector<TypePtr> types;
  std::vector<int> positions;
  RowOrigin origin;
};

std::array<std::optional<int64_t>, 2> KeepMicros(const plan::JoinShape& shape) {
  if (shape.time_key) return {0, 0};
  const auto keep = [](const plan::JoinShape::Reach& reach) { return reach.keep_micros; };
  return {shape.reach[0].transform(keep), shape.reach[1].transform(keep)};
}

class JoinOperator : public StatefulOperator {
 public:
  JoinOperator(const plan::Node& node, const plan::JoinShape& shape, const Settings& settings)
      : type_(std::get<plan::Join>(node.operation).type),
        nulls_match_(shape.nulls_match),
        time_key_(shape.time_key),
        keep_(KeepMicros(shape)),
        store_(keep_) {
    const ExprPtr residual = plan::AllOf(shape.residual, settings);
    std::vector<ColumnId> needed = plan::IdsOf(node.output);
    if (residual) ForEachColumn(*residual, [&](ColumnId id) { needed.push_back(id); });
    plan::Columns joined;
    for (int index = 0; index < 2; ++index) {
      Side& side = sides_[index];
      const plan::Columns& input = node.inputs[index]->output;
      side.keys.emplace(shape.keys[index], plan::IdsOf(input));
      if (const ExprPtr filter = plan::AllOf(shape.filters[index], settings)) {
        side.filter.emplace(std::vector{filter}, plan::IdsOf(input));
      }
      if (shape.time[index]) side.late_by = PositionOf(shape.time[index]->id, input);
      if (shape.reach[index]) side.reach = shape.reach[index]->micros;
      std::vector<ExprPtr> stored;
      for (const plan::Column& column : input) {
        if (!std::ranges::contains(needed, column.id)) continue;
        side.columns.push_back(column);
        stored.push_back(column.Ref());
      }
      side.types = plan::TypesOf(side.columns);
      side.positions = PositionsOf(side.columns, input);
      side.origin = OriginOf(node, index);
      joined.append_range(side.columns);
      identity_.values += fmt::format("({}) ", DescribeExprs(stored));
    }
    if (residual) residual_.emplace(std::vector{residual}, plan::IdsOf(joined));
    output_ = PositionsOf(node.output, joined);

    const bool left_streams = node.inputs[0]->streaming;
    const bool right_streams = node.inputs[1]->streaming;
    sides_[0].stored = right_streams;
    sides_[1].stored = left_streams || !right_streams;
    sides_[0].keeps_unmatched =
        type_ == JoinType::kLeft || type_ == JoinType::kFull || type_ == JoinType::kAnti;
    sides_[1].keeps_unmatched = type_ == JoinType::kRight || type_ == JoinType::kFull;

    constexpr std::array kNames = {"inner", "left", "right", "full", "semi", "anti"};
    identity_.name = "symmetricHashJoin";
    identity_.keys = fmt::format("{} join on {}{}", kNames[static_cast<int>(type_)],
                                 DescribeExprs(std::get<plan::Join>(node.operation).conditions),
                                 ActsOnWatermark() ? ", closed by the watermark" : "");
    options_.layout = JoinStore::kLayout;
  }

  int64_t RowsInState() const override { return state_->own_tally(); }
  bool ActsOnWatermark() const override { return keep_[0] || keep_[1]; }

  std::optional<int64_t> OutputWatermark(int64_t query_watermark) const override {
    const int64_t held = std::max<int64_t>({0, keep_[0].value_or(0), keep_[1].value_or(0)});
    return InputWatermark(query_watermark).transform([&](int64_t input) { return input - held; });
  }

 private:
  bool DropsLateRows() const override { return true; }

  void Process(Batch& batch, Watermarks watermarks, const Consumer& out) override {
    const auto emit_as = [&](int worker) -> Emit {
      return [&, worker](const Chunk& joined) {
        batch.FailIfCancelled();
        if (joined.rows > 0) out(worker, SelectColumns(joined, output_));
      };
    };
    const int first = sides_[0].stored ? 0 : 1;
    for (const int side : {first, 1 - first}) {
      Exchange exchange(batch, [&](int owner, Parcel& parcel) {
        Receive(batch, side, state_->table(owner), parcel, emit_as(owner));
        state_->table(owner).Relieve();
      });
      inputs[side]->Run(batch, [&](int worker, Chunk chunk) {
        Send(batch, side, watermarks.late, worker, std::move(chunk), exchange);
      });
      exchange.Finish([&](int owner) {
        if (side != first) Evict(state_->table(owner), watermarks.eviction, emit_as(owner));
      });
    }
  }

  // What becomes of a row at its owner.
  enum Fate : int64_t {
    kProbe,
    kWait,  // It has a null key. It can match nothing, but as in Spark it comes out at its expiry.
    kReturn,  // It can match nothing and comes out at once.
  };

  // Sends a side's columns, then each row's time and fate.
  void Send(Batch& batch, int index, int64_t late, int worker, Chunk chunk, Exchange& exchange) {
    const Side& side = sides_[index];
    std::vector<int64_t> times(chunk.rows);
    if (side.late_by) {
      const auto [behind, on_time] = SplitAt(EventTimes(chunk.columns[*side.late_by]), late);
      batch.rejects.ReportRows(RejectReason::kLate, side.origin, chunk, behind, late);
      counters_.dropped += std::ssize(behind);
      if (on_time.empty()) return;
      chunk = KeepRows(chunk, on_time);
      times = EventTimes(chunk.columns[*side.late_by]);
    }
    const Chunk keys = side.keys->Evaluate(chunk, batch.inputs);
    if (time_key_) times = EventTimes(keys.columns[*time_key_]);

    std::vector<int64_t> fates(chunk.rows, side.filter ? kReturn : kProbe);
    if (side.filter) {
      for (const int32_t row : TrueRows(*side.filter->Evaluate(chunk, batch.inputs).columns[0])) {
        fates[row] = kProbe;
      }
    }
    for (size_t i = 0; i < keys.columns.size(); ++i) {
      const arrow::Array& key = *keys.columns[i];
      for (int64_t row = 0; !nulls_match_[i] && key.null_count() > 0 && row < chunk.rows; ++row) {
        if (key.IsNull(row) && fates[row] == kProbe) fates[row] = persistent() ? kWait : kReturn;
      }
    }
    std::vector<int32_t> sent;
    std::vector<int32_t> untimed;
    const bool needs_time = time_key_ ? !nulls_match_[*time_key_] : ActsOnWatermark();
    for (int32_t row = 0; row < chunk.rows; ++row) {
      const bool no_time = needs_time && times[row] == kNever;
      if (no_time) fates[row] = kReturn;
      if (fates[row] == kProbe || side.keeps_unmatched) {
        sent.push_back(row);
      } else if (no_time) {
        untimed.push_back(row);
      }
    }
    batch.rejects.ReportRows(RejectReason::kNullTime, side.origin, chunk, untimed);

    Chunk rows = SelectColumns(chunk, side.positions);
    rows.columns.push_back(TimeColumn(TimestampType(), std::move(times)));
    rows.columns.push_back(TimeColumn(arrow::int64(), std::move(fates)));
    exchange.SendRows(worker, KeepRows(rows, sent),
                      EncodeRows(KeepRows(keys, sent).columns, std::ssize(sent), true));
  }

  void Receive(Batch& batch, int index, StateTable& table, Parcel& parcel, const Emit& emit) {
    const Side& side = sides_[index];
    Chunk& rows = parcel.rows;
    const std::vector<int64_t> fates = EventTimes(rows.columns.back());
    rows.columns.pop_back();
    const std::vector<int64_t> times = EventTimes(rows.columns.back());
    rows.columns.pop_back();

    std::vector<Record*> records;
    std::vector<int32_t> added;
    if (side.stored) {
      table.FindOrAdd(parcel.keys, records, added);
    } else {
      table.Find(parcel.keys, records);
    }
    Prober prober{*this, batch, index, table, rows, emit, std::vector<bool>(rows.rows)};
    const std::optional<int64_t>& other_reach = sides_[1 - index].reach;
    for (int32_t row = 0; row < rows.rows; ++row) {
      if (fates[row] != kProbe || records[row] == nullptr) continue;
      store_.ForEachRow(table, records[row], 1 - index,
                        other_reach ? AddSpan(times[row], -*other_reach) : kBeforeAll,
                        side.reach ? AddSpan(times[row], *side.reach) : kNever,
                        [&](StoredRow& other, Record* holder) { prober.Add(row, other, holder); });
    }
    prober.Flush();

    const bool filters_left = index == 0 && type_ == JoinType::kSemi;
    const ByteRows encoded = side.stored ? EncodeRows(rows.columns, rows.rows, false) : ByteRows();
    std::vector<int32_t> alone;
    int64_t stored = 0;
    for (int32_t row = 0; row < rows.rows; ++row) {
      const bool matched = prober.matched[row];
      if (side.stored && fates[row] != kReturn && !(filters_left && matched)) {
        store_.Add(table, records[row], index, times[row], matched, encoded[row]);
        ++stored;
      } else if (matched ? filters_left : side.keeps_unmatched) {
        alone.push_back(row);
      }
    }
    for (const int32_t row : added) {
      if (persistent() && JoinStore::IsEmpty(records[row]))
        table.SetExpiry(records[row], kBeforeAll);
    }
    counters_.updated += stored;
    state_->tally() += stored;
    if (!alone.empty()) emit(Alone(index, KeepRows(rows, alone)));
  }

  // Checks pairs of an arriving row and a stored one against the residual condition, in chunks.
  struct Prober {
    void Add(int32_t row, StoredRow& other, Record* holder) {
      const bool left_only = join.type_ == JoinType::kSemi || join.type_ == JoinType::kAnti;
      if (left_only && (index == 0 ? matched[row] : other.matched)) return;
      if (left_only && index == 0 && !join.residual_) {
        matched[row] = true;
        return;
      }
      arriving.push_back(row);
      stored.emplace_back(&other, holder);
      if (arriving.size() == kChunkRows) Flush();
    }

    void Flush() {
      if (arriving.empty()) return;
      std::vector<const char*> cursors;
      for (const auto& [other, holder] : stored) cursors.push_back(other->columns());
      const Chunk pairs =
          Beside(index, Take(rows, arriving), DecodeRows(join.sides_[1 - index].types, cursors));
      std::vector<int32_t> passed(arriving.size());
      std::ranges::iota(passed, 0);
      if (join.residual_)
        passed = TrueRows(*join.residual_->Evaluate(pairs, batch.inputs).columns[0]);

      // A semi join emits a stored left row once, at its first match.
      const bool emits_stored = join.type_ == JoinType::kSemi && index == 1;
      const bool marks_stored = emits_stored || join.sides_[1 - index].keeps_unmatched;
      std::erase_if(passed, [&](int32_t pair) {
        matched[arriving[pair]] = true;
        const auto& [other, holder] = stored[pair];
        if (!marks_stored || other->matched) return join.type_ >= JoinType::kSemi;
        other->matched = true;
        table.MarkChanged(holder);
        return false;
      });
      emit(KeepRows(pairs, passed));
      arriving.clear();
      stored.clear();
    }

    const JoinOperator& join;
    Batch& batch;
    int index;
    StateTable& table;
    const Chunk& rows;
    const Emit& emit;
    std::vector<bool> matched;
    std::vector<int32_t> arriving;
    std::vector<std::pair<StoredRow*, Record*>> stored;
  };

  void Evict(StateTable& table, int64_t watermark, const Emit& emit) {
    if (!persistent()) {
      if (std::ranges::none_of(sides_,
                               [](auto& side) { return side.stored && side.keeps_unmatched; })) {
        return;
      }
      return table.VisitAll([&](auto records) { EmitUnmatched(records, kNever, emit); });
    }
    table.Expire(watermark, [&](std::span<Record* const> records) {
      EmitUnmatched(records, watermark, emit);
      int64_t evicted = 0;
      for (Record* record : records) evicted += store_.Evict(table, record, watermark);
      counters_.removed += evicted;
      state_->tally() -= evicted;
    });
  }

  void EmitUnmatched(std::span<Record* const> records, int64_t watermark, const Emit& emit) const {
    for (int index = 0; index < 2; ++index) {
      if (!sides_[index].keeps_unmatched) continue;
      std::vector<const char*> cursors;
      const auto flush = [&] {
        emit(Alone(index, DecodeRows(sides_[index].types, cursors)));
        cursors.clear();
      };
      for (Record* record : records) {
        JoinStore::ForEachOwnRow(record, index, [&](const StoredRow& row) {
          if (row.matched || store_.ExpiryOf(index, row.time) > watermark) return;
          cursors.push_back(row.columns());
          if (cursors.size() == kChunkRows) flush();
        });
      }
      flush();
    }
  }

  // One side's rows, with nulls for the other's columns.
  Chunk Alone(int index, Chunk rows) const {
    Chunk nulls;
    for (const TypePtr& type : sides_[1 - index].types) {
      nulls.columns.push_back(NullArray(type, rows.rows));
    }
    return Beside(index, std::move(rows), nulls);
  }

  static Chunk Beside(int index, Chunk rows, const Chunk& other) {
    rows.columns.insert_range(index == 0 ? rows.columns.end() : rows.columns.begin(),
                              other.columns);
    return rows;
  }

  JoinType type_;
  std::vector<bool> nulls_match_;
  std::optional<int> time_key_;
  std::array<std::optional<int64_t>, 2> keep_;
  JoinStore store_;
  std::array<Side, 2> sides_;
  std::optional<Evaluator> residual_;
  std::vector<int> output_;
};

}  // namespace

OperatorPtr MakeJoin(const plan::Node& node, const Settings& settings) {
  return std::make_unique<JoinOperator>(node, plan::ShapeOf(node), settings);
}

}  // namespace tailrace
