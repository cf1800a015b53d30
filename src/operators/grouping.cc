#include "operators/grouping.h"

#include <algorithm>
#include <numeric>

#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "operators/event_time.h"
#include "operators/layout.h"

namespace tailrace {
namespace {

// Each worker sends its partial groups on when they take this much, or its share of the budget.
constexpr int64_t kPartialBytes = 32 << 20;
// With this many partial groups, and under two rows in each, aggregating twice costs more than it
// saves. Between hosts, and before RocksDB, every row that it saves still counts.
constexpr int64_t kGroupsToJudgeBy = 16 << 10;

}  // namespace

std::vector<char*> ValuesOf(std::span<Record* const> records) {
  std::vector<char*> values(records.size());
  std::ranges::transform(records, values.begin(), &Record::value);
  return values;
}

GroupingOperator::GroupingOperator(const plan::Node& node, OutputMode mode)
    : mode_(mode),
      aggregates_(std::get<plan::Aggregate>(node.operation).calls, node.inputs[0]->output),
      origin_(OriginOf(node, 0)) {
  const auto& aggregate = std::get<plan::Aggregate>(node.operation);
  std::vector<plan::Computed> keys = aggregate.keys;
  std::ranges::stable_sort(keys, std::greater(), [](const plan::Computed& key) {
    return std::pair(key.column.is_session, key.column.delay_micros.has_value());
  });
  if (aggregate.window) {
    window_ = aggregate.window->spec;
    keys.insert(keys.begin(), {aggregate.window->window, aggregate.window->time});
    identity_.keys = fmt::format("window of {} us every {} us from {} us over ", window_->size,
                                 window_->slide, window_->offset);
  }
  std::vector<ExprPtr> exprs;
  for (const plan::Computed& key : keys) {
    keys_.push_back(key.column);
    exprs.push_back(key.expr);
  }
  key_values_.emplace(exprs, plan::IdsOf(node.inputs[0]->output));
  expires_ = mode != OutputMode::kComplete && !keys.empty() && keys_[0].delay_micros;
  identity_.keys += DescribeExprs(exprs) + (expires_ ? ", closed by the watermark" : "");
  identity_.values = aggregates_.description();

  plan::Columns produced = keys_;
  for (const plan::AggregateCall& call : aggregate.calls) produced.push_back(call.column);
  output_ = PositionsOf(node.output, produced);
}

// As in Spark, sessions drop late rows even in complete mode, where they never close.
bool GroupingOperator::DropsLateRows() const {
  return expires_ || (!keys_.empty() && keys_[0].is_session && keys_[0].delay_micros);
}

void GroupingOperator::Process(Batch& batch, Watermarks watermarks, const Consumer& out) {
  if (!expires_) watermarks.eviction = kBeforeAll;
  if (!DropsLateRows()) watermarks.late = kBeforeAll;
  const int workers = batch.resources.workers();
  Exchange exchange(batch, [&](int owner, const Parcel& parcel) {
    Receive(batch, state_->table(owner), parcel, watermarks);
    state_->table(owner).Relieve();
  });
  while (std::ssize(partials_) < workers) partials_.emplace_back(aggregates_.layout());
  // With no keys there is one group, even if no row comes.
  if (keys_.empty()) partials_[0].groups.push_back(partials_[0].table.Add("", HashKey("")));

  const int64_t partial_bytes =
      std::min(kPartialBytes, batch.resources.budget.limit() / 8 / workers);
  const bool may_step_aside = TakesRows() && batch.share.count == 1 && !state_->spilled();
  inputs[0]->Run(batch, [&](int worker, Chunk chunk) {
    Partials& partials = partials_[worker];
    ByteRows keys = KeysOf(batch, watermarks.late, chunk);
    if (chunk.rows == 0) return;
    if (partials.steps_aside) return exchange.SendRows(worker, chunk, std::move(keys));
    Accumulate(batch, chunk, keys, partials);
    const int64_t groups = partials.table.size();
    partials.steps_aside =
        may_step_aside && groups >= kGroupsToJudgeBy && partials.rows < 2 * groups;
    if (partials.steps_aside || partials.table.bytes() > partial_bytes)
      Flush(worker, partials, exchange);
  });
  batch.ForEachWorker([&](int worker) {
    Flush(worker, partials_[worker], exchange);
    partials_[worker].steps_aside = false;
  });
  exchange.Finish([&](int owner) {
    Emit(state_->table(owner), watermarks, [&](Chunk chunk) {
      batch.FailIfCancelled();
      if (chunk.rows > 0) out(owner, std::move(chunk));
    });
  });
}

ByteRows GroupingOperator::KeysOf(Batch& batch, int64_t late, Chunk& chunk) const {
  Chunk keys = key_values_->Evaluate(chunk, batch.inputs);
  if (window_ && keys.columns[0]->null_count() > 0) {
    const auto [timed, untimed] = SplitAt(EventTimes(keys.columns[0]), kNever - 1);
    batch.rejects.ReportRows(RejectReason::kNullTime, origin_, chunk, untimed);
    chunk = Take(chunk, timed);
    keys = Take(keys, timed);
    if (timed.empty()) return {};
  }
  const bool drops_late = late != kBeforeAll;
  if (window_ || drops_late) {
    // Late rows are only reported here. Their groups are dropped later, as Spark counts groups.
    std::vector<int64_t> times = EventTimes(keys.columns[0]);
    int64_t latest_late = late;
    if (window_ && drops_late) {
      latest_late =
          Floor(window_->slide, window_->offset)(late - window_->size) + window_->slide - 1;
    }
    if (drops_late && std::ranges::min(times) <= latest_late) {
      batch.rejects.ReportRows(RejectReason::kLate, origin_, chunk,
                               SplitAt(times, latest_late).before, late);
    }
    if (window_) {
      std::ranges::transform(times, times.begin(),
                             Floor(std::gcd(window_->size, window_->slide), window_->offset));
      keys.columns[0] = TimeColumn(keys.columns[0]->type(), std::move(times));
    }
  }
  return EncodeRows(keys.columns, keys.rows, true);
}

void GroupingOperator::Accumulate(Batch& batch, const Chunk& chunk, const ByteRows& keys,
                                  Partials& partials) const {
  std::vector<Record*> records;
  std::vector<int32_t> added;
  partials.rows += chunk.rows;
  partials.table.FindOrAdd(keys, records, added);
  for (const int32_t row : added) partials.groups.push_back(records[row]);
  aggregates_.Update(ValuesOf(records), chunk, batch.inputs, partials.table.arena());
}

void GroupingOperator::Flush(int worker, Partials& partials, Exchange& exchange) const {
  std::vector<Parcel> parcels(exchange.owners());
  for (size_t i = 0; i < partials.groups.size(); ++i) {
    Route(partials.groups[i], parcels);
    if (parcels[i % parcels.size()].keys.size() >= kChunkRows / 2) exchange.Send(worker, parcels);
  }
  exchange.Send(worker, parcels);
  // The index keeps its size for the next batch, unless it has become much too large.
  partials.table.Clear(partials.table.bytes() < 1024 * partials.table.size());
  partials.groups.clear();
  partials.rows = 0;
}

Parcel& GroupingOperator::ParcelFor(std::string_view key, std::vector<Parcel>& parcels) {
  Parcel& parcel = parcels[OwnerOf(GroupOf(HashKey(key)), static_cast<int>(parcels.size()))];
  parcel.AddKey(key);
  return parcel;
}

Chunk GroupingOperator::Output(std::vector<ArrayPtr> keys, std::span<char* const> values) const {
  keys.append_range(aggregates_.Finish(values));
  return SelectColumns({std::move(keys), std::ssize(values)}, output_);
}

}  // namespace tailrace
