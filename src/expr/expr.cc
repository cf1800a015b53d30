// Inspecting and rewriting expressions. They share parts, so each walk visits a node once.
#include "expr/expr.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <arrow/array/array_base.h>
#include <arrow/compare.h>

#include "base/error.h"
#include "expr/evaluator.h"
#include "expr/same_node.h"
#include "functions/kernel.h"

namespace tailrace {
namespace {

using Replace = std::function<ExprPtr(const ExprPtr&)>;

// Stops at the first node that passes `test`.
bool AnyNode(const Expr& root, const std::function<bool(const Expr&)>& test) {
  absl::flat_hash_set<const Expr*> seen;
  const auto visit = [&](this const auto& self, const Expr& expr) -> bool {
    if (!seen.insert(&expr).second) return false;
    return test(expr) ||
           std::ranges::any_of(expr.args, [&](const ExprPtr& arg) { return self(*arg); });
  };
  return visit(root);
}

bool Varies(const Expr& expr) {
  return expr.kernel && expr.kernel->varies != Kernel::Varies::kNever;
}

// `before` may replace a node whole. `after` sees each other node once its arguments are done.
ExprPtr Transform(const ExprPtr& root, const Replace& before, const Replace& after) {
  absl::flat_hash_map<const Expr*, ExprPtr> done;
  const auto visit = [&](this const auto& self, const ExprPtr& expr) -> ExprPtr {
    if (const auto found = done.find(expr.get()); found != done.end()) return found->second;
    ExprPtr result = before ? before(expr) : nullptr;
    if (!result) {
      Expr copy = *expr;
      for (ExprPtr& arg : copy.args) {
        const bool was_nullable = arg->nullable;
        arg = self(arg);
        copy.nullable |= arg->nullable && !was_nullable;
      }
      result = expr;
      if (copy.args != expr->args) result = std::make_shared<Expr>(std::move(copy));
      if (after) result = after(result);
    }
    return done[expr.get()] = result;
  };
  return visit(root);
}

}  // namespace

bool IsDeterministic(const Expr& expr) { return !AnyNode(expr, Varies); }

bool NeedsOrder(const Expr& expr) {
  return AnyNode(expr, [](const Expr& node) { return node.kernel && node.kernel->in_order; });
}

ArrayPtr ConstantValue(const ExprPtr& expr) {
  if (expr->kind == Expr::Kind::kLiteral) return expr->value;
  if (AnyNode(*expr,
              [](const Expr& node) { return node.kind == Expr::Kind::kColumn || Varies(node); })) {
    return nullptr;
  }
  return Evaluator({expr}, {}).Evaluate({.rows = 1}, {}).columns[0];
}

ExprPtr Fold(const ExprPtr& expr) {
  return Transform(expr, nullptr, [](const ExprPtr& node) {
    if (!node->kernel || Varies(*node) || !std::ranges::all_of(node->args, [](const ExprPtr& arg) {
          return arg->value != nullptr;
        })) {
      return node;
    }
    try {
      return MakeLiteral(ConstantValue(node));
    } catch (const Error&) {
      return node;
    }
  });
}

ExprPtr Rewrite(const ExprPtr& expr, const Replace& replace) {
  return Transform(expr, replace, nullptr);
}

void ForEachColumn(const Expr& expr, const std::function<void(ColumnId)>& visit) {
  AnyNode(expr, [&](const Expr& node) {
    if (node.kind == Expr::Kind::kColumn) visit(node.column);
    return false;
  });
}

bool SameNode(const Expr& a, const Expr& b) {
  if (a.kind != b.kind) return false;
  if (a.kind == Expr::Kind::kColumn) return a.column == b.column;
  if (a.name != b.name || a.args.size() != b.args.size() || !a.type->Equals(*b.type)) return false;
  if (a.type->id() == arrow::Type::DURATION || a.type->id() == arrow::Type::INTERVAL_MONTHS) {
    if (SimpleName(*a.type) != SimpleName(*b.type)) return false;
  }
  if (a.kind == Expr::Kind::kLiteral) {
    return a.value->Equals(*b.value,
                           arrow::EqualOptions().nans_equal(true).signed_zeros_equal(false));
  }
  // Two calls of rand() differ, but copies of one call share its kernel.
  return a.kernel == b.kernel ||
         (a.kernel->varies != Kernel::Varies::kByRow && a.kernel->mode == b.kernel->mode &&
          a.kernel->zone == b.kernel->zone && a.kernel->identity == b.kernel->identity);
}

bool SameExpr(const Expr& a, const Expr& b) {
  absl::flat_hash_set<std::pair<const Expr*, const Expr*>> seen;
  const auto same = [&](this const auto& self, const Expr& x, const Expr& y) -> bool {
    if (&x == &y) return true;
    if (!SameNode(x, y)) return false;
    return x.args.empty() || !seen.emplace(&x, &y).second ||
           std::ranges::equal(x.args, y.args,
                              [&](const ExprPtr& p, const ExprPtr& q) { return self(*p, *q); });
  };
  return same(a, b);
}

std::vector<ExprPtr> Conjuncts(const ExprPtr& condition) {
  std::vector<ExprPtr> parts;
  for (std::vector<ExprPtr> pending = {condition}; !pending.empty();) {
    const ExprPtr next = std::move(pending.back());
    pending.pop_back();
    if (next->kernel && next->kernel->guard == Kernel::Guard::kAnd) {
      pending.insert(pending.end(), next->args.rbegin(), next->args.rend());
    } else {
      parts.push_back(next);
    }
  }
  return parts;
}

}  // namespace tailrace
