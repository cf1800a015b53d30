#include "delta/skipping.h"

#include <arrow/array/array_base.h>
#include <arrow/type_traits.h>

#include "base/clock.h"
#include "expr/evaluator.h"
#include "formats/json_decoder.h"
#include "types/column_builder.h"
#include "types/decimal.h"

namespace tailrace::delta {
namespace {

// Some writers pass a decimal's bounds through a double.
bool HasSoundBounds(const arrow::DataType& type) {
  if (type.id() == arrow::Type::DECIMAL128) return ShapeOf(type).precision <= 15;
  return IsIntegral(type) || type.id() == arrow::Type::DOUBLE || type.id() == arrow::Type::STRING ||
         type.id() == arrow::Type::DATE32 || type.id() == arrow::Type::TIMESTAMP;
}

// Timestamps are cut to milliseconds.
ArrayPtr RoundedUp(const ArrayPtr& times) {
  ColumnBuilder raised(times->type());
  for (int64_t row = 0; row < times->length(); ++row) {
    times->IsNull(row)
        ? raised.AppendNull()
        : raised.Append(std::min(IntegerAt(*times, row), INT64_MAX - kMicrosPerMilli) +
                        kMicrosPerMilli);
  }
  return raised.Finish();
}

// Turns a filter on rows into one on files, which is false only if no row can pass.
class Skipper {
 public:
  Skipper(const std::vector<FilePtr>& files, const std::map<ColumnId, FieldPtr>& columns)
      : files_(files), columns_(columns) {}

  // Null if the statistics cannot tell.
  ExprPtr MayHold(const Expr& filter) {
    if (filter.kind != Expr::Kind::kCall) return nullptr;
    const std::vector<ExprPtr>& args = filter.args;
    if (filter.name == "and" || filter.name == "or") {
      const ExprPtr left = MayHold(*args[0]);
      const ExprPtr right = MayHold(*args[1]);
      return left && right         ? Call(filter.name, {left, right})
             : filter.name == "or" ? nullptr
             : left                ? left
                                   : right;
    }
    if (filter.name == "isnull" || filter.name == "isnotnull") {
      if (args[0]->kind != Expr::Kind::kColumn || !columns_.contains(args[0]->column))
        return nullptr;
      const Known& known = Lookup(args[0]->column);
      return filter.name == "isnull"
                 ? Call(">", {known.nulls, MakeLiteral(IntegerConstant(0, arrow::int64()))})
                 : Call("<", {known.nulls, known.rows});
    }
    if (filter.name == "in" && args.size() < 200) {
      ExprPtr any;
      for (const ExprPtr& value : std::span(args).subspan(1)) {
        const ExprPtr one = Compare(args[0], "=", value);
        if (!one) return nullptr;
        any = any ? Call("or", {any, one}) : one;
      }
      return any;
    }
    const std::map<std::string, std::string> flipped = {
        {"=", "="}, {"<", ">"}, {"<=", ">="}, {">", "<"}, {">=", "<="}};
    if (!flipped.contains(filter.name)) return nullptr;
    return args[0]->kind == Expr::Kind::kLiteral
               ? Compare(args[1], flipped.at(filter.name), args[0])
               : Compare(args[0], filter.name, args[1]);
  }

  std::vector<int32_t> Excluded(const ExprPtr& may_hold) {
    statistics_.rows = std::ssize(files_);
    return TrueRows(
        *Evaluator({Call("not", {may_hold})}, layout_).Evaluate(statistics_, {}).columns[0]);
  }

 private:
  struct Known {
    ExprPtr min, max, nulls, rows;
  };

  static ExprPtr Call(std::string_view name, std::vector<ExprPtr> args) {
    return MakeCall(name, std::move(args), {});
  }

  const Known& Lookup(ColumnId column) {
    if (known_.contains(column)) return known_[column];
    const auto add = [&](const ArrayPtr& values) {
      statistics_.columns.push_back(values);
      return MakeColumn(layout_.emplace_back(NewColumnId()), "bound", values->type(), true);
    };
    const Bounds bounds = BoundsOf(files_, columns_.at(column));
    return known_[column] = {add(bounds.min), add(bounds.max), add(bounds.nulls), add(bounds.rows)};
  }

  ExprPtr Compare(const ExprPtr& value, const std::string& comparison, const ExprPtr& constant) {
    // A cast of a whole number to a wider one keeps the order.
    const bool widens = value->kind == Expr::Kind::kCall && value->name == "cast" &&
                        IsIntegral(*value->args[0]->type) &&
                        value->type->id() == arrow::Type::INT64;
    const Expr& column = widens ? *value->args[0] : *value;
    if (column.kind != Expr::Kind::kColumn || constant->kind != Expr::Kind::kLiteral ||
        !columns_.contains(column.column) || !HasSoundBounds(*column.type))
      return nullptr;
    const Known& known = Lookup(column.column);
    const ExprPtr from_below = Call(comparison == "<" ? "<" : "<=", {known.min, constant});
    const ExprPtr from_above = Call(comparison == ">" ? ">" : ">=", {known.max, constant});
    return comparison[0] == '<'   ? from_below
           : comparison[0] == '>' ? from_above
                                  : Call("and", {from_below, from_above});
  }

  const std::vector<FilePtr>& files_;
  const std::map<ColumnId, FieldPtr>& columns_;
  std::map<ColumnId, Known> known_;
  Chunk statistics_;
  std::vector<ColumnId> layout_;
};

}  // namespace

Bounds BoundsOf(const std::vector<FilePtr>& files, const FieldPtr& stored) {
  const auto holding = [&](const char* name, const TypePtr& type) {
    return arrow::field(name, arrow::struct_({arrow::field(stored->name(), type)}));
  };
  const TypePtr type = HasSoundBounds(*stored->type()) ? stored->type() : arrow::utf8();
  JsonDecoder decoder(arrow::struct_({holding("minValues", type), holding("maxValues", type),
                                      holding("nullCount", arrow::int64()),
                                      arrow::field("numRecords", arrow::int64())}),
                      JsonDecoder::Rules::kFromJson, {}, {});
  for (const FilePtr& file : files) decoder.AppendCopy(file->statistics);
  const ArrayPtr all = decoder.Finish();
  const auto part = [&](int index) { return StructField(StructField(all, index), 0); };
  Bounds bounds{part(0), part(1), part(2), StructField(all, 3)};
  if (type->id() == arrow::Type::TIMESTAMP) bounds.max = RoundedUp(bounds.max);
  // NaN is above every number, and some writers leave it out of the bounds.
  if (type->id() == arrow::Type::DOUBLE) bounds.max = NullArray(type, all->length());
  return bounds;
}

std::vector<bool> SkipByStatistics(const std::vector<FilePtr>& files,
                                   const std::vector<ExprPtr>& filters,
                                   const std::map<ColumnId, FieldPtr>& columns) {
  std::vector<bool> skipped(files.size());
  Skipper skipper(files, columns);
  for (const ExprPtr& filter : filters) {
    const ExprPtr may_hold = files.empty() ? nullptr : skipper.MayHold(*filter);
    for (const int32_t index : may_hold ? skipper.Excluded(may_hold) : std::vector<int32_t>())
      skipped[index] = true;
  }
  return skipped;
}

}  // namespace tailrace::delta
