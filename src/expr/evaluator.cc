#include "expr/evaluator.h"

#include <algorithm>
#include <numeric>

#include <absl/container/flat_hash_map.h>
#include <arrow/array/array_primitive.h>

#include "base/error.h"
#include "expr/same_node.h"
#include "functions/kernel.h"
#include "types/text.h"

namespace tailrace {
namespace {

using Guard = Kernel::Guard;
using RowList = std::vector<int32_t>;

// One distinct subexpression.
struct Node {
  ExprPtr expr;
  std::vector<int> args;
  int input_column = -1;
  // So are all its parts, and a guard need not leave any rows out for it.
  bool harmless = true;
};

// The operand that Spark evaluates first, and whose null spares the others; or -1.
int FirstOperand(const Expr& call) {
  constexpr std::string_view kLeftFirst[] = {
      "+", "-", "*", "=", "==", "!=", "<>", "<", "<=", ">", ">=", "in"};
  constexpr std::string_view kRightFirst[] = {"/", "%", "div", "mod", "pmod"};
  if (std::ranges::contains(kRightFirst, call.name)) return 1;
  return std::ranges::contains(kLeftFirst, call.name) ? 0 : -1;
}

class Compiler {
 public:
  Compiler(const std::vector<ColumnId>& layout, std::vector<Node>& nodes) : nodes_(nodes) {
    for (size_t i = 0; i < layout.size(); ++i) columns_.emplace(layout[i], i);
  }

  int Add(const ExprPtr& expr) {
    if (const auto found = added_.find(expr.get()); found != added_.end()) return found->second;
    Node node{.expr = expr, .harmless = !expr->kernel || expr->kernel->harmless};
    for (const ExprPtr& arg : expr->args) {
      node.args.push_back(Add(arg));
      node.harmless &= nodes_[node.args.back()].harmless;
    }
    std::string label = expr->name;
    if (expr->kind == Expr::Kind::kColumn) {
      TAILRACE_CHECK(columns_.contains(expr->column));
      node.input_column = columns_[expr->column];
    } else if (expr->value) {
      AppendText(*expr->value, 0, absl::UTCTimeZone(), TextStyle::kCast, label);
    }
    std::vector<int>& alike = by_shape_[{std::move(label), node.args}];
    for (const int other : alike) {
      if (SameNode(*nodes_[other].expr, *expr)) return added_[expr.get()] = other;
    }
    alike.push_back(static_cast<int>(nodes_.size()));
    nodes_.push_back(std::move(node));
    return added_[expr.get()] = alike.back();
  }

 private:
  std::vector<Node>& nodes_;
  absl::flat_hash_map<ColumnId, int> columns_;
  absl::flat_hash_map<const Expr*, int> added_;
  absl::flat_hash_map<std::pair<std::string, std::vector<int>>, std::vector<int>> by_shape_;
};

// Evaluates nodes for the input's rows, or for those that a guard has selected, and remembers the
// results. A result of one row is a constant.
class Frame {
 public:
  Frame(const std::vector<Node>& nodes, const Chunk& input, const BatchInputs& batch)
      : nodes_(nodes), input_(input), batch_(batch), rows_(input.rows) {}

  ArrayPtr Get(int index) {
    if (ArrayPtr known = Known(index)) return known;
    ArrayPtr result = Compute(nodes_[index]);
    return results_[index] = std::move(result);
  }

 private:
  // Gathers a guard's result from the branches that each gave some of its rows.
  class Merger {
   public:
    Merger(const TypePtr& type, int64_t rows) : type_(type), sources_(rows, -1) {}

    // `values` has a row for each of `rows`, or is a constant.
    void Add(ArrayPtr values, const RowList& rows) {
      const int32_t step = values->length() == 1 ? 0 : 1;
      for (int32_t i = 0; i < std::ssize(rows); ++i) sources_[rows[i]] = size_ + (i * step);
      size_ += static_cast<int32_t>(values->length());
      parts_.push_back({{values}, values->length()});
    }
    ArrayPtr Finish() const { return Take(Concatenate(parts_, {&type_, 1}).columns[0], sources_); }

   private:
    const TypePtr& type_;
    RowList sources_;
    std::vector<Chunk> parts_;
    int32_t size_ = 0;
  };

  Frame(Frame& parent, const RowList& selection)
      : nodes_(parent.nodes_),
        input_(parent.input_),
        batch_(parent.batch_),
        rows_(std::ssize(selection)),
        parent_(&parent),
        selection_(&selection) {}

  // The result if nothing needs computing for it, or null.
  ArrayPtr Known(int index) {
    const Node& node = nodes_[index];
    if (node.expr->value) return node.expr->value;
    if (parent_ == nullptr && node.input_column >= 0) return input_.columns[node.input_column];
    if (const auto found = results_.find(index); found != results_.end()) return found->second;
    ArrayPtr wider = parent_ != nullptr ? parent_->Known(index) : nullptr;
    if (!wider || wider->length() == 1) return wider;
    return results_[index] = Take(wider, *selection_);
  }

  ArrayPtr GetFor(int index, const RowList& rows) {
    return std::ssize(rows) == rows_ ? Get(index) : Frame(*this, rows).Get(index);
  }

  RowList AllRows() const {
    RowList rows(rows_);
    std::ranges::iota(rows, 0);
    return rows;
  }

  ArrayPtr Compute(const Node& node) {
    const Kernel& kernel = *node.expr->kernel;
    if (kernel.guard == Guard::kWhen) return When(node);
    if (kernel.guard == Guard::kCoalesce) return Coalesce(node);
    std::vector<ArrayPtr> args;
    bool constant = kernel.varies != Kernel::Varies::kByRow;
    for (const int arg : node.args) {
      const bool guarded = kernel.guard != Guard::kNone && !args.empty() && !nodes_[arg].harmless;
      args.push_back(guarded ? WhereUndecided(*args[0], kernel.guard == Guard::kOr, arg)
                             : Operand(node, arg));
      constant &= args.back()->length() == 1;
    }
    return kernel.run({args, constant ? 1 : rows_, batch_});
  }

  // Leaving rows out costs time, so it is done only once some row has failed.
  ArrayPtr Operand(const Node& call, int arg) try { return Get(arg); } catch (const Error&) {
    const int first = FirstOperand(*call.expr);
    if (first < 0 || call.args[first] == arg) throw;
    const ArrayPtr deciding = Get(call.args[first]);
    if (deciding->null_count() == 0) throw;
    RowList rows = AllRows();
    std::erase_if(rows, [&](int row) { return deciding->length() == 1 || deciding->IsNull(row); });
    Merger merger(nodes_[arg].expr->type, rows_);
    if (!rows.empty()) merger.Add(GetFor(arg, rows), rows);
    return merger.Finish();
  }

  // Removes from `rows`, and returns, those where a condition has the value `wanted`.
  static RowList Extract(RowList& rows, const arrow::Array& condition, bool wanted) {
    const auto& flags = static_cast<const arrow::BooleanArray&>(condition);
    const int64_t mask = condition.length() == 1 ? 0 : -1;
    const bool has_nulls = condition.null_count() > 0;
    RowList extracted(rows.size());
    size_t taken = 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      // Without a branch, as conditions are seldom predictable.
      extracted[taken] = rows[i - taken] = rows[i];
      taken += (flags.Value(i & mask) == wanted) & (!has_nulls || flags.IsValid(i & mask));
    }
    extracted.resize(taken);
    rows.resize(rows.size() - taken);
    return extracted;
  }

  // The right side of AND or OR, null where the left side has the value that decides.
  ArrayPtr WhereUndecided(const arrow::Array& left, bool deciding, int right) {
    RowList rows = AllRows();
    if (Extract(rows, left, deciding).empty()) return Get(right);
    Merger merger(arrow::boolean(), rows_);
    if (!rows.empty()) merger.Add(GetFor(right, rows), rows);
    return merger.Finish();
  }

  ArrayPtr When(const Node& node) {
    Merger merger(node.expr->type, rows_);
    RowList rest = AllRows();
    for (size_t i = 0; i < node.args.size() && !rest.empty(); i += 2) {
      const bool is_else = i + 1 == node.args.size();
      const RowList rows =
          is_else ? std::exchange(rest, {}) : Extract(rest, *GetFor(node.args[i], rest), true);
      const int value = node.args[is_else ? i : i + 1];
      if (std::ssize(rows) == rows_) return Get(value);
      if (!rows.empty()) merger.Add(GetFor(value, rows), rows);
    }
    return merger.Finish();
  }

  ArrayPtr Coalesce(const Node& node) {
    Merger merger(node.expr->type, rows_);
    RowList rest = AllRows();
    for (size_t i = 0; i < node.args.size() && !rest.empty(); ++i) {
      const ArrayPtr values = GetFor(node.args[i], rest);
      if (values->null_count() == values->length()) continue;
      if (values->null_count() == 0 && std::ssize(rest) == rows_) return values;
      merger.Add(values, rest);
      RowList missing;
      for (size_t row = 0; values->null_count() > 0 && row < rest.size(); ++row) {
        if (values->IsNull(static_cast<int64_t>(row))) missing.push_back(rest[row]);
      }
      rest = std::move(missing);
    }
    return merger.Finish();
  }

  const std::vector<Node>& nodes_;
  const Chunk& input_;
  const BatchInputs& batch_;
  int64_t rows_;
  Frame* parent_ = nullptr;
  const RowList* selection_ = nullptr;
  absl::flat_hash_map<int, ArrayPtr> results_;
};

}  // namespace

struct Evaluator::Program {
  std::vector<Node> nodes;
  std::vector<std::pair<int, TypePtr>> outputs;
};

Evaluator::Evaluator(const std::vector<ExprPtr>& exprs, const std::vector<ColumnId>& layout) {
  auto program = std::make_shared<Program>();
  Compiler compiler(layout, program->nodes);
  for (const ExprPtr& expr : exprs) program->outputs.emplace_back(compiler.Add(expr), expr->type);
  program_ = std::move(program);
}

Chunk Evaluator::Evaluate(const Chunk& input, const BatchInputs& batch) const {
  Frame frame(program_->nodes, input, batch);
  Chunk output{.rows = input.rows};
  for (const auto& [node, type] : program_->outputs) {
    const ArrayPtr values = input.rows == 0 ? NullArray(type, 0) : Conform(frame.Get(node), type);
    output.columns.push_back(values->length() == input.rows ? values : Repeat(values, input.rows));
  }
  return output;
}

}  // namespace tailrace
