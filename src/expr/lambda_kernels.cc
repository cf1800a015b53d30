#include "expr/lambda_kernels.h"

#include <list>
#include <numeric>

#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <fmt/format.h>

#include "base/error.h"
#include "expr/evaluator.h"
#include "functions/elements.h"

namespace tailrace {
namespace {

using RowList = std::vector<int32_t>;

// A lambda's body, ready to run. The outer columns that it reads become the call's last arguments,
// after its text, which is what tells one lambda from another.
class Closure {
 public:
  Closure(const Lambda& lambda, const std::vector<TypePtr>& types, std::vector<ExprPtr> leading)
      : args_(std::move(leading)), first_captured_(args_.size() + 1) {
    std::vector<ExprPtr> parameters;
    std::vector<ColumnId> layout;
    for (const TypePtr& type : types) {
      parameters.push_back(MakeColumn(layout.emplace_back(NewColumnId()),
                                      fmt::format("#{}", parameters.size()), type, true));
    }
    std::vector<ExprPtr> captured;
    body = Rewrite(lambda.apply(parameters), [&](const ExprPtr& part) -> ExprPtr {
      if (part->kind != Expr::Kind::kColumn) return nullptr;
      if (!std::ranges::contains(layout, part->column)) {
        layout.push_back(part->column);
        captured.push_back(part);
      }
      return MakeColumn(
          part->column,
          fmt::format("#{}", std::ranges::find(layout, part->column) - layout.begin()), part->type,
          part->nullable);
    });
    // Each lambda quotes the text of those inside it, so the text can double at each level.
    const std::string text = ToString(*body);
    if (text.size() > (16 << 20))
      FailAnalysis("EXPRESSION_TOO_LARGE", "A lambda's text is over the limit of 16 MiB.");
    args_.push_back(MakeLiteral(StringConstant(text)));
    args_.append_range(captured);
    evaluator_.emplace(std::vector{Fold(body)}, layout);
  }

  // `rows` says which of the call's rows each row of the parameters belongs to.
  ArrayPtr Run(const Call& call, const RowList& rows, std::vector<ArrayPtr> parameters) const {
    for (const ArrayPtr& outer : call.args.subspan(first_captured_)) {
      parameters.push_back(outer->length() == 1 ? Repeat(outer, std::ssize(rows))
                                                : Take(outer, rows));
    }
    return evaluator_->Evaluate({std::move(parameters), std::ssize(rows)}, call.batch).columns[0];
  }

  ExprPtr AsCall(std::string name, const TypePtr& type,
                 std::function<ArrayPtr(const Call&)> run) const {
    return MakeKernelCall(
        std::move(name), args_,
        {.type = type,
         .run = std::move(run),
         .varies = IsDeterministic(*body) ? Kernel::Varies::kNever : Kernel::Varies::kByRow});
  }

  ExprPtr body;

 private:
  std::vector<ExprPtr> args_;
  size_t first_captured_;
  std::optional<Evaluator> evaluator_;
};

ArrayPtr Column(const Call& call, int arg) {
  return call.args[arg]->length() == call.rows ? call.args[arg] : Repeat(call.args[arg], call.rows);
}

// The call's first argument, with a row for each of its rows.
class Lists {
 public:
  explicit Lists(const Call& call)
      : lists_(std::static_pointer_cast<arrow::ListArray>(Column(call, 0))) {}

  bool null(int32_t row) const { return lists_->IsNull(row); }
  int32_t size(int32_t row) const { return null(row) ? 0 : lists_->value_length(row); }
  int32_t first(int32_t row) const { return lists_->value_offset(row); }
  ArrayPtr Elements(const RowList& positions) const { return Take(lists_->values(), positions); }

  // Lists of the same sizes that hold these values.
  ArrayPtr With(const TypePtr& type, const ArrayPtr& values) const {
    RowList offsets{0};
    std::vector<uint8_t> valid;
    for (int32_t row = 0; row < lists_->length(); ++row) {
      offsets.push_back(offsets.back() + size(row));
      valid.push_back(!null(row));
    }
    return std::make_shared<arrow::ListArray>(type, lists_->length(),
                                              arrow::Buffer::FromVector(std::move(offsets)), values,
                                              PackBits(valid.data(), std::ssize(valid)));
  }

 private:
  std::shared_ptr<arrow::ListArray> lists_;
};

const TypePtr& ElementType(const ExprPtr& array) { return array->type->field(0)->type(); }

}  // namespace

ExprPtr MakeTransform(const ExprPtr& array, const Lambda& lambda) {
  const Closure closure(lambda, {ElementType(array), arrow::int32()}, {array});
  const TypePtr type = ArrayType(closure.body->type, closure.body->nullable);
  return closure.AsCall("transform", type, [=](const Call& call) {
    const Lists lists(call);
    std::vector<Chunk> results;
    RowList rows;
    RowList positions;
    RowList indexes;
    const auto flush = [&] {
      const auto numbers = std::make_shared<arrow::Int32Array>(
          rows.size(), arrow::Buffer::FromVector(std::exchange(indexes, {})));
      results.push_back(
          {{closure.Run(call, rows, {lists.Elements(positions), numbers})}, std::ssize(rows)});
      rows.clear();
      positions.clear();
    };
    for (int32_t row = 0; row < call.rows; ++row) {
      for (int32_t i = 0, size = lists.size(row); i < size; ++i) {
        rows.push_back(row);
        positions.push_back(lists.first(row) + i);
        indexes.push_back(i);
        if (rows.size() == kChunkRows) flush();
      }
    }
    if (!rows.empty()) flush();
    return lists.With(type, Concatenate(results, {&closure.body->type, 1}).columns[0]);
  });
}

// Each step takes the next element of every row that has one.
ExprPtr MakeFold(const ExprPtr& array, const ExprPtr& initial, const Lambda& lambda) {
  const TypePtr type = initial->type;
  const Closure closure(lambda, {type, ElementType(array)}, {array, initial});
  return closure.AsCall("aggregate", type, [=](const Call& call) {
    const Lists lists(call);
    RowList rows(call.rows);
    std::ranges::iota(rows, 0);
    RowList sources(call.rows, -1);
    std::vector<Chunk> finished;
    int32_t finished_rows = 0;
    ArrayPtr values = Column(call, 1);
    for (int32_t step = 0; !rows.empty(); ++step) {
      RowList ending;
      RowList going_on;
      RowList positions;
      for (int32_t i = 0; i < std::ssize(rows); ++i) {
        const int32_t row = rows[i];
        if (step < lists.size(row)) {
          rows[going_on.size()] = row;
          going_on.push_back(i);
          positions.push_back(lists.first(row) + step);
        } else if (!lists.null(row)) {
          ending.push_back(i);
          sources[row] = finished_rows++;
        }
      }
      if (!ending.empty()) finished.push_back({{Take(values, ending)}, std::ssize(ending)});
      rows.resize(going_on.size());
      if (!rows.empty())
        values = closure.Run(call, rows, {Take(values, going_on), lists.Elements(positions)});
    }
    return Take(Concatenate(finished, {&type, 1}).columns[0], sources);
  });
}

ExprPtr MakeSortBy(const ExprPtr& array, const Lambda& lambda) {
  const Closure closure(lambda, {ElementType(array), ElementType(array)}, {array});
  return closure.AsCall("array_sort", array->type, [=, type = array->type](const Call& call) {
    const Lists lists(call);
    RowList sorted;
    for (int32_t row = 0; row < call.rows; ++row) {
      // A list's merge sort is stable, and safe with a comparison that is no order.
      std::list<int32_t> positions(lists.size(row));
      std::ranges::iota(positions, lists.first(row));
      positions.sort([&](int32_t a, int32_t b) {
        const ArrayPtr order = closure.Run(call, {row}, {lists.Elements({a}), lists.Elements({b})});
        if (order->IsNull(0))
          Fail(ErrorKind::kExecution, "COMPARATOR_RETURNS_NULL",
               "The comparison given to `array_sort` gave a null.");
        return IntegerAt(*order, 0) < 0;
      });
      sorted.append_range(positions);
    }
    return lists.With(type, lists.Elements(sorted));
  });
}

}  // namespace tailrace
