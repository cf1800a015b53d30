#include "expr/shorthands.h"

#include <arrow/type.h>

#include "functions/rows.h"

namespace tailrace {
namespace {

using Args = const std::vector<ExprPtr>&;
using Conf = const Settings&;

ExprPtr Null() { return MakeLiteral(NullArray(arrow::null(), 1)); }
ExprPtr Int(int32_t value) { return MakeLiteral(IntConstant(value)); }
ExprPtr String(std::string_view value) { return MakeLiteral(StringConstant(value)); }

ExprPtr NotEqual(Args a, Conf s) { return MakeCall("not", {MakeCall("=", a, s)}, s); }
ExprPtr Coalesce(Args a, Conf s) { return MakeCall("coalesce", a, s); }
ExprPtr If(Args a, Conf s) { return MakeCall("when", a, s); }
ExprPtr NullIf(Args a, Conf s) { return If({MakeCall("=", a, s), Null(), a[0]}, s); }

ExprPtr Between(Args a, Conf s) {
  return MakeCall("and", {MakeCall(">=", {a[0], a[1]}, s), MakeCall("<=", {a[0], a[2]}, s)}, s);
}

ExprPtr AssertTrue(Args a, Conf s) {
  const ExprPtr message = a.size() > 1 ? a[1] : String("'" + ToString(*a[0]) + "' is not true!");
  return If({a[0], Null(), MakeCall("raise_error", {message}, s)}, s);
}

ExprPtr WindowTime(Args a, Conf s) {
  const TypePtr interval = IntervalType({IntervalUnit::kDay, IntervalUnit::kSecond});
  return MakeCall(
      "-", {MakeExtract(a[0], String("end"), s), MakeLiteral(IntegerConstant(1, interval))}, s);
}

ExprPtr Overlay(Args a, Conf s) {
  const ExprPtr given = a.size() > 3 ? MakeCast(a[3], arrow::int32(), s) : Int(-1);
  const ExprPtr position = MakeCast(a[2], arrow::int32(), s);
  const ExprPtr length =
      If({MakeCall("<", {given, Int(0)}, s), MakeCall("length", {a[1]}, s), given}, s);
  return MakeCall("concat",
                  {MakeCall("substring", {a[0], Int(1), MakeCall("-", {position, Int(1)}, s)}, s),
                   a[1], MakeCall("substring", {a[0], MakeCall("+", {position, length}, s)}, s)},
                  s);
}

// With more than two arguments it is Oracle's: a value, then pairs to search, then a default.
ExprPtr Decode(Args a, Conf s) {
  if (a.size() == 2) return nullptr;
  std::vector<ExprPtr> branches(a.begin() + 1, a.end());
  for (size_t i = 0; i + 1 < branches.size(); i += 2)
    branches[i] = MakeCall("<=>", {a[0], branches[i]}, s);
  return If(branches, s);
}

// Of a number it is the registry's.
ExprPtr ToChar(Args a, Conf s) {
  const arrow::Type::type id = a[0]->type->id();
  if (id == arrow::Type::DATE32 || id == arrow::Type::TIMESTAMP)
    return MakeCall("date_format", a, s);
  if (id != arrow::Type::BINARY) return nullptr;
  const ArrayPtr constant = ConstantValue(MakeCall("lower", {a[1]}, s));
  const Text format = constant ? StringAt(*constant, 0) : "";
  if (format == "utf-8") return MakeCall("decode", a, s);
  if (format == "hex" || format == "base64") return MakeCall(format, {a[0]}, s);
  FailAnalysis("INVALID_PARAMETER_VALUE.BINARY_FORMAT", "The format must be hex, base64 or utf-8.");
}

ExprPtr Uniform(Args a, Conf s) {
  const TypePtr type = Coalesce({a[0], a[1]}, s)->type;
  const ExprPtr least = MakeCast(a[0], arrow::float64(), s);
  const ExprPtr span = MakeCall("-", {MakeCast(a[1], arrow::float64(), s), least}, s);
  return MakeCast(
      MakeCall("+",
               {least, MakeCall("*", {span, MakeCall("rand", {a.begin() + 2, a.end()}, s)}, s)}, s),
      type, s);
}

// Takes a struct, a field's name and, unless the field is to go, its new value.
ExprPtr UpdateField(Args a, Conf s) {
  const arrow::DataType& type = *a[0]->type;
  if (type.id() != arrow::Type::STRUCT || IsVariant(type)) {
    FailAnalysis("DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", "Only a struct has fields, not \"{}\".",
                 SqlName(type));
  }
  std::vector<ExprPtr> pairs;
  bool found = false;
  for (int i = 0; i < type.num_fields(); ++i) {
    const bool matches = s.SameName(type.field(i)->name(), StringAt(*a[1]->value, 0));
    found |= matches;
    if (!matches)
      pairs.insert(pairs.end(),
                   {String(type.field(i)->name()), MakeCall("get_field", {a[0], Int(i)}, s)});
    if (matches && a.size() == 3) pairs.insert(pairs.end(), {a[1], a[2]});
  }
  if (!found && a.size() == 3) pairs.insert(pairs.end(), {a[1], a[2]});
  if (pairs.empty())
    FailAnalysis("DATATYPE_MISMATCH.CANNOT_DROP_ALL_FIELDS", "A struct needs at least one field.");
  const ExprPtr updated = MakeCall("named_struct", pairs, s);
  return a[0]->nullable ? If({MakeCall("isnotnull", {a[0]}, s), updated}, s) : updated;
}

// The rows that stack generates: a count, and then their values in turn.
ExprPtr Stack(Args a, Conf s) {
  constexpr int64_t kMostRows = 100'000;
  const ArrayPtr count = a[0]->type->id() == arrow::Type::INT32 ? ConstantValue(a[0]) : nullptr;
  const int64_t rows = count && count->IsValid(0) ? IntegerAt(*count, 0) : 0;
  if (rows < 1 || rows > kMostRows)
    FailAnalysis("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE",
                 "`stack` needs a constant number of rows, from 1 to {}.", kMostRows);
  const int64_t width = (std::ssize(a) - 2 + rows) / rows;
  std::vector<ExprPtr> structs;
  for (int64_t row = 0; row < rows; ++row) {
    std::vector<ExprPtr> pairs;
    for (int64_t i = 0, at = 1 + (row * width); i < width; ++i, ++at) {
      pairs.insert(pairs.end(),
                   {String("col" + std::to_string(i)), at < std::ssize(a) ? a[at] : Null()});
    }
    structs.push_back(MakeCall("named_struct", pairs, s));
  }
  return MakeCall("array", structs, s);
}

// The rows that variant_explode generates.
ExprPtr VariantEntries(Args a, Conf s) {
  const auto read = [&](Text type) {
    return MakeCall("try_variant_get", {a[0], String("$"), String(type)}, s);
  };
  const ExprPtr object = read("map<string, variant>");
  const ExprPtr values = Coalesce({read("array<variant>"), MakeCall("map_values", {object}, s)}, s);
  const ExprPtr keys = Coalesce({MakeCall("map_keys", {object}, s), MakeCall("array", {}, s)}, s);
  return MakeCast(MakeCall("arrays_zip", {keys, values}, s),
                  ArrayType(arrow::struct_(
                      {arrow::field("key", arrow::utf8()), arrow::field("value", VariantType())})),
                  s);
}

template <const TypePtr& (*kType)(), bool kTry = false>
ExprPtr CastTo(Args a, Conf s) {
  // With a pattern it is no cast.
  return a.size() == 1 ? MakeCast(a[0], kType(), s, kTry) : nullptr;
}

constexpr Shorthand kShorthands[] = {
    {"!=", 2, 2, NotEqual},
    {"#stack", 2, Binder::kMany, Stack},
    {"#update_field", 2, 3, UpdateField},
    {"#variant_explode", 1, 1, VariantEntries},
    {"<>", 2, 2, NotEqual},
    {"assert_true", 1, 2, AssertTrue},
    {"between", 3, 3, Between},
    {"bigint", 1, 1, CastTo<arrow::int64>},
    {"binary", 1, 1, CastTo<arrow::binary>},
    {"bit_length", 1, 1,
     [](Args a, Conf s) { return MakeCall("*", {MakeCall("octet_length", a, s), Int(8)}, s); }},
    {"boolean", 1, 1, CastTo<arrow::boolean>},
    {"btrim", 1, 2, [](Args a, Conf s) { return MakeCall("trim", {a.rbegin(), a.rend()}, s); }},
    {"collation", 1, 1, [](Args, Conf) { return String("SYSTEM.BUILTIN.UTF8_BINARY"); }},
    {"current_catalog", 0, 0, [](Args, Conf) { return String("spark_catalog"); }},
    {"current_timezone", 0, 0, [](Args, Conf s) { return String(s.zone_name); }},
    {"date", 1, 1, CastTo<arrow::date32>},
    {"decimal", 1, 1, [](Args a, Conf s) { return MakeCast(a[0], arrow::decimal128(10, 0), s); }},
    {"decode", 2, Binder::kMany, Decode},
    {"double", 1, 1, CastTo<arrow::float64>},
    {"float", 1, 1, CastTo<arrow::float32>},
    {"if", 3, 3, If},
    {"ifnull", 2, 2, Coalesce},
    {"int", 1, 1, CastTo<arrow::int32>},
    {"localtimestamp", 0, 0,
     [](Args, Conf s) { return MakeCast(MakeCall("now", {}, s), TimestampNtzType(), s); }},
    {"nanvl", 2, 2,
     [](Args a, Conf s) {
       const bool floats =
           a[0]->type->id() == arrow::Type::FLOAT && a[1]->type->id() == arrow::Type::FLOAT;
       const ExprPtr value = floats ? a[0] : MakeCast(a[0], arrow::float64(), s);
       return If({MakeCall("isnan", {value}, s), MakeCast(a[1], value->type, s), value}, s);
     }},
    {"nullif", 2, 2, NullIf},
    {"nullifzero", 1, 1, [](Args a, Conf s) { return NullIf({a[0], Int(0)}, s); }},
    {"nvl", 2, 2, Coalesce},
    {"nvl2", 3, 3,
     [](Args a, Conf s) { return If({MakeCall("isnotnull", {a[0]}, s), a[1], a[2]}, s); }},
    {"overlay", 3, 4, Overlay},
    {"quote", 1, 1,
     [](Args a, Conf s) {
       return MakeCall(
           "concat",
           {String("'"), MakeCall("replace", {a[0], String("'"), String("\\'")}, s), String("'")},
           s);
     }},
    {"regexp_substr", 2, 2,
     [](Args a, Conf s) {
       return NullIf({MakeCall("regexp_extract", {a[0], a[1], Int(0)}, s), String("")}, s);
     }},
    {"smallint", 1, 1, CastTo<arrow::int16>},
    {"space", 1, 1, [](Args a, Conf s) { return MakeCall("repeat", {String(" "), a[0]}, s); }},
    {"string", 1, 1, CastTo<arrow::utf8>},
    {"timestamp", 1, 1, CastTo<TimestampType>},
    {"tinyint", 1, 1, CastTo<arrow::int8>},
    {"to_char", 2, 2, ToChar},
    {"to_date", 1, 2, CastTo<arrow::date32>},
    {"to_timestamp", 1, 2, CastTo<TimestampType>},
    {"to_timestamp_ltz", 1, 2, CastTo<TimestampType>},
    {"to_timestamp_ntz", 1, 2, CastTo<TimestampNtzType>},
    {"to_varchar", 2, 2, ToChar},
    {"try_to_date", 1, 2, CastTo<arrow::date32, true>},
    {"try_to_timestamp", 1, 2, CastTo<TimestampType, true>},
    {"typeof", 1, 1, [](Args a, Conf) { return String(SimpleName(*a[0]->type)); }},
    {"uniform", 2, 3, Uniform},
    {"unix_timestamp", 0, 2,
     [](Args a, Conf s) {
       return a.empty() ? MakeCall("unix_seconds", {MakeCall("now", {}, s)}, s) : nullptr;
     }},
    {"version", 0, 0, [](Args, Conf) { return String("4.1.2 tailrace"); }},
    {"window_time", 1, 1, WindowTime},
    {"zeroifnull", 1, 1, [](Args a, Conf s) { return Coalesce({a[0], Int(0)}, s); }},
};

}  // namespace

std::span<const Shorthand> Shorthands() { return kShorthands; }

}  // namespace tailrace
