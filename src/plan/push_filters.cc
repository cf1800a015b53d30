#include "plan/push_filters.h"

#include <algorithm>

#include "base/overloaded.h"

namespace tailrace::plan {
namespace {

using Conditions = std::vector<ExprPtr>;
// The condition as it reads in an input, or null if it cannot go there.
using Lowering = std::function<ExprPtr(const ExprPtr& condition, int input)>;

// Stops counting at the limit: shared parts can make the tree exponentially larger than its memory.
bool IsSmall(const Expr& expr, int& budget) {
  return --budget >= 0 &&
         std::ranges::all_of(expr.args, [&](const ExprPtr& arg) { return IsSmall(*arg, budget); });
}

bool HasWatermark(const Node& node) {
  return std::holds_alternative<Watermark>(node.operation) ||
         std::ranges::any_of(node.inputs,
                             [](const NodePtr& input) { return HasWatermark(*input); });
}

// Writes the definitions of computed columns into a condition. That computes them twice, which is
// worth it only if they are mere renamings or if a watermark lies below.
ExprPtr Inline(const ExprPtr& condition, const std::vector<Computed>& columns, bool at_any_cost) {
  bool possible = true;
  const ExprPtr inlined = Rewrite(condition, [&](const ExprPtr& part) -> ExprPtr {
    if (part->kind != Expr::Kind::kColumn) return nullptr;
    const auto found = std::ranges::find_if(
        columns, [&](const Computed& computed) { return computed.column.id == part->column; });
    if (found == columns.end()) return nullptr;
    possible = possible && IsDeterministic(*found->expr) &&
               (at_any_cost || found->expr->kind != Expr::Kind::kCall);
    return found->expr;
  });
  int budget = 1000;
  return possible && IsSmall(*inlined, budget) ? inlined : nullptr;
}

// The condition with one column for another, or null if it reads any other column.
ExprPtr Substitute(const ExprPtr& condition, const Expr& from, const ExprPtr& to) {
  const Column column{from.column};
  if (!ReadsOnly(*condition, {column}) || !IsDeterministic(*condition)) return nullptr;
  return Inline(condition, {{column, to}}, true);
}

// Conditions that a node's rows are known to meet.
Conditions KnownConditions(const Node& node) {
  if (node.inputs.size() != 1 || !PassesColumns(node)) return {};
  Conditions known = KnownConditions(*node.inputs[0]);
  if (const auto* filter = std::get_if<Filter>(&node.operation)) {
    known.append_range(Conjuncts(filter->condition));
  } else if (const auto* extend = std::get_if<Extend>(&node.operation)) {
    const Conditions below = known;
    for (const auto& [column, expr] : extend->columns) {
      for (const ExprPtr& condition : below) {
        constexpr size_t kEnough = 100;
        if (expr->kind != Expr::Kind::kColumn || known.size() > kEnough) break;
        if (ExprPtr renamed = Substitute(condition, *expr, column.Ref())) known.push_back(renamed);
      }
    }
  }
  return known;
}

// The columns, other than times, whose being null makes a comparison null.
void AddNullIntolerant(const ExprPtr& expr, Conditions& columns) {
  constexpr std::array kCalls = {"=", "<", "<=", ">", ">=", "+", "-", "*", "cast"};
  if (expr->kind == Expr::Kind::kColumn && !IsTimestampLtz(*expr->type)) columns.push_back(expr);
  if (expr->kind != Expr::Kind::kCall || !std::ranges::contains(kCalls, expr->name)) return;
  for (const ExprPtr& arg : expr->args) AddNullIntolerant(arg, columns);
}

class Pusher {
 public:
  explicit Pusher(const Settings& settings) : settings_(settings) {}

  NodePtr Push(const NodePtr& node, Conditions conditions) const {
    if (const auto* filter = std::get_if<Filter>(&node->operation)) {
      if (!IsDeterministic(*filter->condition)) {
        return Above(WithInputs(*node, {Push(node->inputs[0], {})}), conditions);
      }
      conditions.insert_range(conditions.begin(), Conjuncts(filter->condition));
      return Push(node->inputs[0], std::move(conditions));
    }
    auto copy = std::make_shared<Node>(*node);
    if (auto* scan = std::get_if<Scan>(&copy->operation)) scan->filters = conditions;
    std::vector<Conditions> below(node->inputs.size());
    if (auto* join = std::get_if<Join>(&copy->operation)) {
      conditions = SplitAtJoin(*node, *join, conditions, below);
    } else if (!conditions.empty() && !below.empty()) {
      const Lowering lower = LoweringFor(*node);
      std::erase_if(conditions, [&](const ExprPtr& condition) {
        if (!lower(condition, 0)) return false;
        for (int i = 0; i < below.size(); ++i) below[i].push_back(lower(condition, i));
        return true;
      });
    }
    for (size_t i = 0; i < below.size(); ++i) copy->inputs[i] = Push(node->inputs[i], below[i]);
    return Above(copy, conditions);
  }

 private:
  static Lowering LoweringFor(const Node& node) {
    const auto unless_reads = [](Columns columns) -> Lowering {
      return [=](const ExprPtr& c, int) { return ReadsAny(*c, columns) ? nullptr : c; };
    };
    return std::visit(
        Overloaded{
            [&](const Extend& extend) -> Lowering {
              const bool in_order = std::ranges::any_of(
                  extend.columns,
                  [](const Computed& computed) { return NeedsOrder(*computed.expr); });
              return [&, in_order, at_any_cost = HasWatermark(node)](const ExprPtr& c, int) {
                return in_order ? nullptr : Inline(c, extend.columns, at_any_cost);
              };
            },
            [&](const Watermark& watermark) { return unless_reads({watermark.time}); },
            [&](const Aggregate& aggregate) -> Lowering {
              return [&](const ExprPtr& c, int) -> ExprPtr {
                const Columns keys = NewColumns(Extend{aggregate.keys});
                // A session's bounds are not known until its rows have merged.
                Columns sessions = keys;
                std::erase_if(sessions, [](const Column& key) { return !key.is_session; });
                if (!ReadsAny(*c, keys) || !ReadsOnly(*c, keys) || ReadsAny(*c, sessions)) {
                  return nullptr;
                }
                return Inline(c, aggregate.keys, true);
              };
            },
            [&](const Union& united) -> Lowering {
              return [&](const ExprPtr& c, int input) {
                std::vector<Computed> renamed;
                for (const Column& column : united.columns) {
                  Column source = column;
                  source.id = united.sources[input][renamed.size()];
                  renamed.push_back({column, source.Ref()});
                }
                return Inline(c, renamed, true);
              };
            },
            [&]<typename Other>(const Other& other) -> Lowering {
              if constexpr (std::is_same_v<Other, TimeWindow> || std::is_same_v<Other, Generate> ||
                            std::is_same_v<Other, Sort>) {
                return unless_reads(NewColumns(other));
              }
              return [](const ExprPtr&, int) { return nullptr; };
            },
        },
        node.operation);
  }

  // Sends conditions, from above or from the join itself, to the sides. Returns those left above.
  Conditions SplitAtJoin(const Node& node, Join& join, const Conditions& from_above,
                         std::vector<Conditions>& below) const {
    const std::array sides{AvailableColumns(*node.inputs[0]), AvailableColumns(*node.inputs[1])};
    const JoinType type = join.type;
    const bool inner = type == JoinType::kInner || type == JoinType::kSemi;
    // Whether a side's rows come out even if they match nothing.
    const std::array kept{!inner && type != JoinType::kRight,
                          type == JoinType::kRight || type == JoinType::kFull};
    const auto send = [&](const ExprPtr& condition, std::array<bool, 2> allowed) {
      for (int side = 0; side < 2; ++side) {
        if (allowed[side] && IsDeterministic(*condition) && ReadsOnly(*condition, sides[side])) {
          below[side].push_back(condition);
          return true;
        }
      }
      return false;
    };
    std::erase_if(join.conditions, [&](const ExprPtr& c) { return send(c, {!kept[0], !kept[1]}); });
    Conditions above;
    for (const ExprPtr& condition : from_above) {
      if (send(condition, {!kept[1], !kept[0]})) continue;
      (type == JoinType::kInner ? join.conditions : above).push_back(condition);
    }
    if (HasWatermark(node)) {
      for (const ExprPtr& implied : Implied(node, join, below)) send(implied, {!kept[0], !kept[1]});
    }
    return above;
  }

  // What a join's conditions imply for its sides. Spark filters by these too, so the rows that they
  // exclude must not move the watermark.
  Conditions Implied(const Node& node, const Join& join,
                     const std::vector<Conditions>& below) const {
    Conditions known;
    for (int side = 0; side < 2; ++side) {
      known.append_range(KnownConditions(*node.inputs[side]));
      known.append_range(below[side]);
    }
    Conditions implied;
    for (const ExprPtr& condition : join.conditions) {
      Conditions columns;
      AddNullIntolerant(condition, columns);
      for (const ExprPtr& column : columns) {
        if (column->nullable) implied.push_back(MakeCall("isnotnull", {column}, settings_));
      }
      if (condition->name != "=" || condition->args != columns) continue;
      for (const ExprPtr& other : known) {
        for (int from = 0; from < 2; ++from) {
          if (ExprPtr copied = Substitute(other, *columns[from], columns[1 - from])) {
            implied.push_back(std::move(copied));
          }
        }
      }
    }
    return implied;
  }

  NodePtr Above(NodePtr node, const Conditions& conditions) const {
    if (conditions.empty()) return node;
    return MakeNode(Filter{AllOf(conditions, settings_)}, {std::move(node)});
  }

  const Settings& settings_;
};

}  // namespace

NodePtr PushFilters(const NodePtr& root, const Settings& settings) {
  return Pusher(settings).Push(root, {});
}

}  // namespace tailrace::plan
