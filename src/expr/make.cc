// Building typed expressions.
#include <algorithm>
#include <atomic>

#include <absl/strings/ascii.h>
#include <arrow/type_traits.h>
#include <fmt/format.h>

#include "expr/expr.h"
#include "expr/function_names.h"
#include "expr/lambdas.h"
#include "expr/shorthands.h"
#include "functions/cast.h"
#include "functions/registry.h"
#include "functions/rows.h"
#include "types/size_limits.h"

namespace tailrace {
namespace {

class CallBinder : public Binder {
 public:
  CallBinder(std::string_view name, std::vector<ExprPtr> args, const Settings& settings)
      : Binder(name, settings), args_(std::move(args)) {}

  int size() const override { return static_cast<int>(args_.size()); }
  const TypePtr& type(int arg) const override { return args_.at(arg)->type; }
  bool nullable(int arg) const override { return args_.at(arg)->nullable; }
  bool IsLiteral(int arg) const override { return args_.at(arg)->kind == Expr::Kind::kLiteral; }
  ArrayPtr Constant(int arg) const override { return ConstantValue(args_.at(arg)); }
  void Cast(int arg, const TypePtr& type) override {
    args_.at(arg) = MakeCast(args_.at(arg), type, settings, mode == ErrorMode::kTry);
  }
  void AddArgument(ArrayPtr constant) override {
    args_.push_back(MakeLiteral(std::move(constant)));
  }
  void Swap(int a, int b) override { std::swap(args_.at(a), args_.at(b)); }

  const std::vector<ExprPtr>& args() const { return args_; }

  ExprPtr Finish(std::string_view function, Kernel kernel) {
    CheckTypeSize(*kernel.type);
    kernel.mode = mode;
    kernel.zone = zone;
    return MakeKernelCall(std::string(function), std::move(args_), std::move(kernel));
  }

 private:
  std::vector<ExprPtr> args_;
};

ExprPtr CastInMode(ExprPtr value, const TypePtr& type, const Settings& settings, ErrorMode mode) {
  // Arrow's equality does not see an interval's units, and its name does.
  if (value->type == type ||
      (value->type->Equals(*type) && SimpleName(*value->type) == SimpleName(*type))) {
    return value;
  }
  CallBinder binder("cast", {std::move(value)}, settings);
  binder.mode = mode;
  return binder.Finish("cast", BindCast(binder, type));
}

int FindField(const arrow::DataType& parent, const ExprPtr& key, const Settings& settings) {
  const ArrayPtr constant = ConstantValue(key);
  if (!constant || constant->type_id() != arrow::Type::STRING || constant->IsNull(0)) {
    FailAnalysis("INVALID_EXTRACT_FIELD_TYPE",
                 "A field's name should be a non-null string literal, but it is {}.",
                 ToString(*key));
  }
  const std::string_view name = StringAt(*constant, 0);
  int found = -1;
  for (int i = 0; i < parent.num_fields(); ++i) {
    if (!settings.SameName(parent.field(i)->name(), name)) continue;
    if (found >= 0)
      FailAnalysis("AMBIGUOUS_REFERENCE_TO_FIELDS", "Ambiguous reference to the field `{}`.", name);
    found = i;
  }
  if (found >= 0) return found;
  std::string names;
  for (const FieldPtr& field : parent.fields())
    names += fmt::format("{}`{}`", names.empty() ? "" : ", ", field->name());
  FailAnalysis("FIELD_NOT_FOUND", "No such struct field `{}` in {}.", name, names);
}

}  // namespace

ColumnId NewColumnId() {
  static std::atomic<int64_t> last = 0;
  return ColumnId{++last};
}

ExprPtr MakeColumn(ColumnId id, std::string name, TypePtr type, bool nullable) {
  return std::make_shared<Expr>(Expr{.kind = Expr::Kind::kColumn,
                                     .type = std::move(type),
                                     .nullable = nullable,
                                     .column = id,
                                     .name = std::move(name)});
}

ExprPtr MakeLiteral(ArrayPtr value) {
  return std::make_shared<Expr>(Expr{.kind = Expr::Kind::kLiteral,
                                     .type = value->type(),
                                     .nullable = value->IsNull(0),
                                     .value = std::move(value)});
}

ExprPtr MakeKernelCall(std::string name, std::vector<ExprPtr> args, Kernel kernel) {
  return std::make_shared<Expr>(Expr{.kind = Expr::Kind::kCall,
                                     .type = kernel.type,
                                     .nullable = kernel.nullable,
                                     .name = std::move(name),
                                     .args = std::move(args),
                                     .kernel = std::make_shared<Kernel>(std::move(kernel))});
}

ExprPtr MakeCast(ExprPtr value, const TypePtr& type, const Settings& settings, bool is_try) {
  const ErrorMode strict = settings.ansi ? ErrorMode::kAnsi : ErrorMode::kLegacy;
  return CastInMode(std::move(value), type, settings, is_try ? ErrorMode::kTry : strict);
}

ExprPtr MakeStoreCast(ExprPtr value, const arrow::Field& column, const Settings& settings) {
  if (!CanStore(*value->type, *column.type())) {
    FailAnalysis(
        "INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST",
        "Cannot write incompatible data to the table: cannot safely cast `{}` \"{}\" to \"{}\".",
        column.name(), SqlName(*value->type), SqlName(*column.type()));
  }
  return CastInMode(std::move(value), column.type(), settings, ErrorMode::kAnsi);
}

ExprPtr MakeExtract(ExprPtr value, ExprPtr key, const Settings& settings) {
  const TypePtr type = value->type;
  if (!arrow::is_nested(type->id()) || IsVariant(*type)) {
    FailAnalysis("INVALID_EXTRACT_BASE_FIELD_TYPE",
                 "Can't extract a value from \"{}\". Need a complex type [STRUCT, ARRAY, MAP] but "
                 "got \"{}\".",
                 ToString(*value), SqlName(*type));
  }
  const bool in_array = type->id() == arrow::Type::LIST && key->type->id() == arrow::Type::STRING;
  const arrow::DataType& parent = in_array ? *type->field(0)->type() : *type;
  if (parent.id() != arrow::Type::STRUCT) return MakeCall("get_item", {value, key}, settings);
  const ExprPtr position = MakeLiteral(IntConstant(FindField(parent, key, settings)));
  return MakeCall(in_array ? "get_fields" : "get_field", {value, position}, settings);
}

ExprPtr MakeCall(std::string_view name, std::vector<ExprPtr> args, const Settings& settings) {
  if (args.size() == 1 && (name == "-" || name == "+"))
    name = name == "-" ? "negative" : "positive";
  CallBinder binder(name, std::move(args), settings);
  const auto shorthand = std::ranges::find(Shorthands(), name, &Shorthand::name);
  if (shorthand != Shorthands().end()) {
    binder.ExpectArguments(shorthand->least_args, shorthand->most_args);
    if (ExprPtr expanded = shorthand->expand(binder.args(), settings)) return expanded;
  }
  const Function* function = FindFunction(name);
  if (function == nullptr) {
    FailAnalysis("UNRESOLVED_ROUTINE",
                 "Cannot resolve routine `{}`: Tailrace has no function of that name.", name);
  }
  return binder.Finish(function->name(), function->bind(binder));
}

std::vector<std::string_view> ScalarFunctionNames() {
  std::vector<std::string_view> names = RegisteredFunctionNames();
  for (const Shorthand& shorthand : Shorthands()) names.push_back(shorthand.name);
  names.append_range(LambdaFunctionNames());
  std::erase_if(names, [](std::string_view name) {
    return !absl::ascii_isalpha(name[0]) || name.starts_with("get_field") || name == "get_item";
  });
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

}  // namespace tailrace
