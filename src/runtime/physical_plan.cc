#include "runtime/physical_plan.h"

#include <algorithm>

#include <absl/strings/match.h>

#include "base/clock.h"
#include "base/overloaded.h"
#include "operators/factories.h"
#include "operators/layout.h"
#include "operators/top_rows.h"
#include "plan/plan_version.h"

namespace tailrace {
namespace {

int64_t MaxFutureSkew(const Options& conf) {
  constexpr std::string_view kKey = "spark.tailrace.watermark.maxFutureSkew";
  if (absl::EqualsIgnoreCase(conf.Get(kKey, ""), "off")) return kNever;
  return conf.GetDuration(kKey).value_or(kMicrosPerDay);
}

bool AggregatesAStream(const plan::Node& node) {
  return node.streaming &&
         (std::holds_alternative<plan::Aggregate>(node.operation) ||
          std::ranges::any_of(node.inputs, [](auto& input) { return AggregatesAStream(*input); }));
}

bool NeedsOrder(plan::Node::Operation operation) {
  bool needs = false;
  plan::ForEachExpr(operation, [&](const ExprPtr& expr) { needs |= tailrace::NeedsOrder(*expr); });
  return needs;
}

plan::Sort SortFor(const plan::Over& over) {
  plan::Sort sort;
  for (const ExprPtr& key : over.partition_by) sort.keys.push_back({key});
  sort.keys.append_range(over.order_by);
  return sort;
}

bool SameKey(const plan::SortKey& a, const plan::SortKey& b) {
  return a.descending == b.descending && a.nulls_first == b.nulls_first &&
         SameExpr(*a.expr, *b.expr);
}

template <typename... Operations>
bool IsOneOf(const plan::Node& node) {
  return (std::holds_alternative<Operations>(node.operation) || ...);
}

}  // namespace

PhysicalPlan::PhysicalPlan(const plan::Query& query, OutputMode mode, const Settings& settings,
                           int workers)
    : mode_(mode),
      settings_(settings),
      workers_(workers),
      root_(Build(*query.root, false)),
      output_(PositionsOf(query.columns, query.root->output)) {}

OperatorPtr PhysicalPlan::Build(const plan::Node& node, bool in_order) {
  // A limit takes the first rows of its input, unless something between reorders them anyway.
  const bool inputs_in_order =
      IsOneOf<plan::Limit>(node) || (!node.streaming && NeedsOrder(node.operation)) ||
      (in_order &&
       !IsOneOf<plan::Aggregate, plan::Sort, plan::Join, plan::Deduplicate, plan::Over>(node));
  const bool may_trim = IsOneOf<plan::Filter>(node) && plan::VersionIn(settings_) >= 2;
  if (const auto most = may_trim ? RowsWantedBy(node) : std::nullopt) {
    const plan::Node& over = *node.inputs[0];
    return Stack(MakeFilter(node),
                 Stack(MakeTopRows(over, *most), Build(*over.inputs[0], false), over), node);
  }
  std::vector<OperatorPtr> inputs;
  for (int i = 0; i < node.inputs.size(); ++i)
    inputs.push_back(BuildInput(node, i, inputs_in_order));
  return Connect(MakeOperator(node, in_order), std::move(inputs), node);
}

OperatorPtr PhysicalPlan::MakeOperator(const plan::Node& node, bool in_order) {
  const OutputMode mode = node.streaming ? mode_ : OutputMode::kComplete;
  return std::visit(Overloaded{
                        [&](const plan::Scan&) -> OperatorPtr {
                          auto scan = std::make_unique<ScanOperator>(node, workers_, in_order);
                          node.streaming ? streams.push_back(scans_[&node] = scan.get())
                                         : tables.push_back(scan.get());
                          return scan;
                        },
                        [&](const plan::Watermark& marked) -> OperatorPtr {
                          NoteEventTime(node, marked.time.id);
                          auto watermark = std::make_unique<WatermarkOperator>(
                              node, MaxFutureSkew(settings_.conf));
                          watermarks.push_back(watermark.get());
                          return watermark;
                        },
                        [&](const plan::Extend&) { return MakeExtend(node); },
                        [&](const plan::Filter&) { return MakeFilter(node); },
                        [&](const plan::TimeWindow&) { return MakeTimeWindow(node); },
                        [&](const plan::Aggregate&) { return MakeAggregate(node, mode); },
                        [&](const plan::Deduplicate&) { return MakeDeduplicate(node, mode); },
                        [&](const plan::Join&) { return MakeJoin(node, settings_); },
                        [&](const plan::Union&) { return MakeUnion(node); },
                        [&](const plan::Sort& sort) {
                          return MakeSort(sort, {}, node.inputs[0]->output, node.output);
                        },
                        [&](const plan::Limit&) { return MakeLimit(node); },
                        [&](const plan::Generate&) { return MakeGenerate(node); },
                        [&](const plan::Over&) { return MakeOver(node); },
                        [&](const plan::Apply&) { return MakeApply(node, settings_); },
                        [&](const plan::Observe&) { return MakeObserve(node); },
                    },
                    node.operation);
}

// Follows a column down through renamings and casts to the scan that reads it.
void PhysicalPlan::NoteEventTime(const plan::Node& node, ColumnId time) {
  if (const auto* extend = std::get_if<plan::Extend>(&node.operation)) {
    for (const auto& [column, expr] : extend->columns) {
      const Expr& inner =
          expr->kind == Expr::Kind::kCall && expr->name == "cast" ? *expr->args[0] : *expr;
      if (column.id == time && inner.kind == Expr::Kind::kColumn) time = inner.column;
    }
  }
  if (const auto scan = scans_.find(&node); scan != scans_.end()) {
    const plan::Columns& fields = std::get<plan::Scan>(node.operation).fields;
    const auto field = std::ranges::find(fields, time, &plan::Column::id);
    if (field != fields.end()) scan->second->event_time = field - fields.begin();
  }
  for (const plan::NodePtr& input : node.inputs) NoteEventTime(*input, time);
}

OperatorPtr PhysicalPlan::BuildInput(const plan::Node& node, int index, bool in_order) {
  const plan::Node& input = *node.inputs[index];
  OperatorPtr op = Build(input, in_order);
  const auto* over = std::get_if<plan::Over>(&node.operation);
  const auto* apply = std::get_if<plan::Apply>(&node.operation);
  if (over == nullptr && (apply == nullptr || !apply->by_group)) return op;
  plan::Sort sort;
  std::vector<ExprPtr> groups;
  if (over != nullptr) {
    if (node.streaming) op = Stack(MakeHold(node, *over->closes_at), std::move(op), node);
    sort = SortFor(*over);
    groups = over->partition_by;
    const auto* below = std::get_if<plan::Over>(&input.operation);
    if (below != nullptr && !node.streaming && below->partition_by.size() <= groups.size() &&
        std::ranges::equal(SortFor(*below).keys, sort.keys, SameKey))
      return op;
  } else {
    for (const plan::Column& key : apply->inputs[index].keys) sort.keys.push_back({key.Ref()});
    groups = plan::ExprsOf(sort.keys);
  }
  return Stack(MakeSort(sort, groups, input.output, input.output), std::move(op), node);
}

OperatorPtr PhysicalPlan::Stack(OperatorPtr op, OperatorPtr input, const plan::Node& node) {
  std::vector<OperatorPtr> inputs;
  inputs.push_back(std::move(input));
  return Connect(std::move(op), std::move(inputs), node);
}

OperatorPtr PhysicalPlan::Connect(OperatorPtr op, std::vector<OperatorPtr> inputs,
                                  const plan::Node& node) {
  op->inputs = std::move(inputs);
  // A join with a static side starts afresh at each batch, as does a limit on a complete result.
  const auto* apply = std::get_if<plan::Apply>(&node.operation);
  const bool lasts = apply != nullptr
                         ? node.streaming && apply->keeps_state
                         : std::ranges::all_of(node.inputs, &plan::Node::streaming) &&
                               !(IsOneOf<plan::Limit>(node) && mode_ == OutputMode::kComplete &&
                                 AggregatesAStream(node));
  if (auto* with_state = dynamic_cast<StatefulOperator*>(op.get()); with_state && lasts) {
    stateful.push_back({with_state, OriginOf(node, 0).source});
  }
  return op;
}

void PhysicalPlan::Run(Batch& batch, const Consumer& out) {
  output_rows_ = 0;
  root_->Run(batch, [&](int worker, const Chunk& chunk) {
    output_rows_ += chunk.rows;
    out(worker, SelectColumns(chunk, output_));
  });
}

std::vector<NumberedChunk> PhysicalPlan::CollectNumbered(Batch& batch) {
  std::vector<std::vector<NumberedChunk>> by_worker(batch.resources.workers());
  Run(batch, [&](int worker, Chunk chunk) {
    by_worker[worker].emplace_back(batch.current_split[worker], std::move(chunk));
  });
  std::vector<NumberedChunk> all;
  for (const auto& numbered : by_worker) all.append_range(numbered);
  return all;
}

std::vector<Chunk> InOrder(std::vector<NumberedChunk> chunks) {
  std::ranges::stable_sort(chunks, {}, &NumberedChunk::first);
  std::vector<Chunk> ordered;
  for (NumberedChunk& numbered : chunks) ordered.push_back(std::move(numbered.second));
  return ordered;
}

std::vector<std::string> PhysicalPlan::WriteTo(Sink& sink, Batch& batch,
                                               const std::function<void()>& computed) {
  std::vector<std::unique_ptr<SinkWriter>> writers(batch.resources.workers());
  const auto write = [&](int worker, const Chunk& chunk) {
    if (!writers[worker])
      writers[worker] = sink.NewWriter(batch.share.index * batch.resources.workers() + worker);
    writers[worker]->Write(chunk);
  };
  if (sink.WantsOneWriter()) {
    for (const Chunk& chunk : Collect(batch)) write(0, chunk);
  } else {
    Run(batch, write);
  }
  computed();
  std::erase(writers, nullptr);
  std::vector<std::string> results(writers.size());
  batch.resources.pool.ParallelFor(static_cast<int>(writers.size()),
                                   [&](int i) { results[i] = writers[i]->Finish(); });
  return results;
}

}  // namespace tailrace
