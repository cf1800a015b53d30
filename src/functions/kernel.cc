#include "functions/kernel.h"

#include <arrow/array/array_base.h>
#include <arrow/type_traits.h>
#include <fmt/format.h>

#include "base/error.h"
#include "types/coercion.h"

namespace tailrace {
namespace {

using enum arrow::Type::type;

bool CastsImplicitly(const arrow::DataType& from, const arrow::DataType& to) {
  const auto is_datetime = [](const auto& t) { return t.id() == DATE32 || t.id() == TIMESTAMP; };
  if (from.id() == NA || SameType(from, to)) return true;
  if (from.id() == LIST && to.id() == LIST) {
    return CastsImplicitly(*from.field(0)->type(), *to.field(0)->type());
  }
  if (arrow::is_nested(from.id()) || arrow::is_nested(to.id())) return false;
  return from.id() == STRING || to.id() == STRING || (IsNumeric(from) && IsNumeric(to)) ||
         (is_datetime(from) && is_datetime(to));
}

}  // namespace

Binder::Binder(std::string_view name, const Settings& settings)
    : name(name),
      settings(settings),
      mode(settings.ansi ? ErrorMode::kAnsi : ErrorMode::kLegacy),
      zone(settings.zone) {}

arrow::Type::type Binder::id(int arg) const { return type(arg)->id(); }

bool Binder::AnyNullable() const {
  for (int arg = 0; arg < size(); ++arg) {
    if (nullable(arg)) return true;
  }
  return false;
}

void Binder::ExpectArguments(int least, int most) const {
  if (size() >= least && size() <= most) return;
  std::string expected = fmt::format("{}{}", most == kMany ? "at least " : "", least);
  if (most != least && most != kMany) expected += fmt::format(" to {}", most);
  FailAnalysis("WRONG_NUM_ARGS.WITHOUT_SUGGESTION",
               "The `{}` requires {} parameters but the actual number is {}.", name, expected,
               size());
}

void Binder::Coerce(int arg, const TypePtr& target) {
  if (!CastsImplicitly(*type(arg), *target)) FailType(arg, SqlName(*target));
  if (!SameType(*type(arg), *target)) Cast(arg, target);
}

void Binder::CoerceToNumber(int arg) {
  if (!IsNumeric(*type(arg))) Coerce(arg, arrow::float64());
}

void Binder::CoerceToAnyTimestamp(int arg) {
  if (id(arg) != TIMESTAMP) Coerce(arg, TimestampType());
  if (!IsTimestampLtz(*type(arg))) zone = absl::UTCTimeZone();
}

TypePtr Binder::Unify(int first, int step) {
  std::vector<int> args;
  for (int arg = first; arg < size(); arg += step) args.push_back(arg);
  return Unify(args);
}

TypePtr Binder::Unify(std::span<const int> args) {
  std::vector<TypePtr> types;
  for (const int arg : args) types.push_back(type(arg));
  TypePtr common = CommonType(types, settings.ansi);
  if (!common) FailTypes("DATA_DIFF_TYPES", "the inputs should all be the same type");
  for (const int arg : args) Cast(arg, common);
  return common;
}

std::string Binder::ConstantString(int arg) {
  Coerce(arg, arrow::utf8());
  const ArrayPtr value = Constant(arg);
  if (!value || value->IsNull(0)) {
    FailTypes("NON_FOLDABLE_INPUT", fmt::format("parameter {} must be a constant string", arg + 1));
  }
  return std::string(StringAt(*value, 0));
}

void Binder::FailType(int arg, std::string_view expected) const {
  FailTypes("UNEXPECTED_INPUT_TYPE",
            fmt::format("parameter {} requires the \"{}\" type", arg + 1, expected));
}

void Binder::FailTypes(std::string_view subclass, std::string_view problem) const {
  std::string types;
  for (int arg = 0; arg < size(); ++arg) {
    types += fmt::format("{}\"{}\"", arg > 0 ? ", " : "", SqlName(*type(arg)));
  }
  FailAnalysis(
      fmt::format("DATATYPE_MISMATCH.{}", subclass),
      "Cannot resolve `{}` due to data type mismatch: {}. The arguments have the types {}.", name,
      problem, types);
}

Bind Try(Bind bind) {
  return [bind = std::move(bind)](Binder& binder) {
    binder.mode = ErrorMode::kTry;
    Kernel kernel = bind(binder);
    kernel.nullable = true;
    return kernel;
  };
}

Kernel ConstantKernel(ArrayPtr value) {
  return Harmless({value->type(), value->IsNull(0), [value](const Call&) { return value; }});
}

Kernel Harmless(Kernel kernel) {
  kernel.harmless = true;
  return kernel;
}

}  // namespace tailrace
