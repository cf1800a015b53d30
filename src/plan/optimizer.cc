#include "plan/optimizer.h"

#include <algorithm>
#include <set>

#include "base/overloaded.h"
#include "plan/plan_version.h"
#include "plan/push_filters.h"

namespace tailrace::plan {
namespace {

using Needed = std::set<ColumnId>;

// Lets an aggregate read a window itself, where a select has only given that a name.
void SkipWindowAlias(Node& node) {
  const NodePtr below = node.inputs[0];
  const auto* extend = std::get_if<Extend>(&below->operation);
  if (extend == nullptr || extend->columns.size() != 1 || below->inputs.empty()) return;
  const auto* window = std::get_if<TimeWindow>(&below->inputs[0]->operation);
  const Computed& alias = extend->columns[0];
  if (window == nullptr || alias.expr->kind != Expr::Kind::kColumn ||
      alias.expr->column != window->window.id)
    return;
  ForEachExpr(node.operation, [&](ExprPtr& expr) {
    expr = Rewrite(expr, [&](const ExprPtr& part) {
      return part->kind == Expr::Kind::kColumn && part->column == alias.column.id ? alias.expr
                                                                                  : nullptr;
    });
  });
  for (Columns& columns : node.rejected_columns)
    std::erase_if(columns, [&](const Column& column) { return column.id == alias.column.id; });
  node.inputs = below->inputs;
}

// Lets an aggregate assign windows itself, if the window is just one of its keys.
void FuseWindow(Node& node, Aggregate& aggregate) {
  const NodePtr below = node.inputs[0];
  const auto* window = std::get_if<TimeWindow>(&below->operation);
  if (window == nullptr || window->session_end) return;
  int uses = 0;
  ForEachExpr(node.operation, [&](ExprPtr& expr) {
    ForEachColumn(*expr, [&](ColumnId id) { uses += id == window->window.id ? 1 : 0; });
  });
  const auto key = std::ranges::find_if(aggregate.keys, [&](const Computed& candidate) {
    return candidate.expr->kind == Expr::Kind::kColumn &&
           candidate.expr->column == window->window.id;
  });
  const auto timed = [](const Computed& other) { return other.column.delay_micros.has_value(); };
  if (uses != 1 || key == aggregate.keys.end() ||
      std::ranges::count_if(aggregate.keys, timed) > (timed(*key) ? 1 : 0)) {
    return;
  }
  aggregate.window = *window;
  aggregate.window->window = key->column;
  aggregate.keys.erase(key);
  node.inputs = below->inputs;
}

NodePtr Simplify(const Node& original, int64_t version) {
  auto node = std::make_shared<Node>(original);
  for (NodePtr& input : node->inputs) input = Simplify(*input, version);
  ForEachExpr(node->operation, [](ExprPtr& expr) { expr = Fold(expr); });
  if (auto* scan = std::get_if<Scan>(&node->operation)) {
    for (ExprPtr& filter : scan->filters) filter = Fold(filter);
  } else if (auto* aggregate = std::get_if<Aggregate>(&node->operation)) {
    if (version >= 2) SkipWindowAlias(*node);
    FuseWindow(*node, *aggregate);
  } else if (const auto* limit = std::get_if<Limit>(&node->operation); limit && limit->count) {
    if (const auto* sort = std::get_if<Sort>(&node->inputs[0]->operation)) {
      int64_t rows = 0;
      if (!__builtin_add_overflow(*limit->count, limit->offset, &rows)) {
        node->inputs[0] = MakeNode(Sort{sort->keys, rows}, node->inputs[0]->inputs);
      }
    }
  }
  return node;
}

class Pruner {
 public:
  explicit Pruner(bool keep_rejected_columns) : keep_rejected_columns_(keep_rejected_columns) {}

  NodePtr Prune(const Node& original, const Needed& needed) const {
    auto node = std::make_shared<Node>(original);
    if (!keep_rejected_columns_ || !node->streaming) node->rejected_columns.clear();
    std::vector<Needed> reads = Narrow(*node, needed);
    Columns available;
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      ForEachExpr(node->operation, [&](ExprPtr& expr) {
        ForEachColumn(*expr, [&](ColumnId id) { reads[i].insert(id); });
      });
      if (!node->rejected_columns.empty()) reads[i].insert_range(IdsOf(node->rejected_columns[i]));
      node->inputs[i] = Prune(*node->inputs[i], reads[i]);
      if (PassesColumns(*node)) available.append_range(node->inputs[i]->output);
    }
    available.append_range(NewColumns(node->operation));
    std::ranges::copy_if(available, std::back_inserter(node->output),
                         [&](const Column& column) { return needed.contains(column.id); });
    return node;
  }

 private:
  // Drops what the node would compute in vain. Returns what it needs of each input, apart from what
  // its expressions read. An id that an input lacks does no harm there.
  static std::vector<Needed> Narrow(Node& node, const Needed& needed) {
    std::vector<Needed> reads(node.inputs.size(), PassesColumns(node) ? needed : Needed());
    const auto unused = [&](const auto& item) { return !needed.contains(item.column.id); };
    std::visit(Overloaded{
                   [&](Extend& extend) { std::erase_if(extend.columns, unused); },
                   [&](Watermark& watermark) { reads[0].insert(watermark.time.id); },
                   [&](Aggregate& aggregate) { std::erase_if(aggregate.calls, unused); },
                   [&](Deduplicate& dedup) {
                     if (dedup.time) reads[0].insert(dedup.time->id);
                   },
                   [&](Join& join) {
                     for (int side = 0; side < 2; ++side) {
                       if (node.inputs[1 - side]->streaming) {
                         reads[side].insert_range(IdsOf(join.times[side]));
                       }
                     }
                   },
                   [&](Apply& apply) {
                     for (size_t i = 0; i < reads.size(); ++i) {
                       reads[i].insert_range(IdsOf(apply.inputs[i].columns));
                       reads[i].insert_range(IdsOf(apply.inputs[i].keys));
                     }
                   },
                   [&](Union& united) {
                     for (auto i = std::ssize(united.columns); i-- > 0;) {
                       if (needed.contains(united.columns[i].id)) continue;
                       united.columns.erase(united.columns.begin() + i);
                       for (auto& sources : united.sources) sources.erase(sources.begin() + i);
                     }
                     for (size_t i = 0; i < reads.size(); ++i)
                       reads[i].insert_range(united.sources[i]);
                   },
                   [](auto&) {},
               },
               node.operation);
    return reads;
  }

  bool keep_rejected_columns_;
};

}  // namespace

Query Optimize(const Query& query, const Settings& settings, bool keep_rejected_columns) {
  const NodePtr simplified = Simplify(*PushFilters(query.root, settings), VersionIn(settings));
  const Needed needed(std::from_range, IdsOf(query.columns));
  return {Pruner(keep_rejected_columns).Prune(*simplified, needed), query.columns};
}

}  // namespace tailrace::plan
