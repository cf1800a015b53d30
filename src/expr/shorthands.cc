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

template <const TypePtr& (*kType)(), bool kTry = false>
ExprPtr CastTo(Args a, Conf s) {
  // With a pattern it is no cast.
  return a.size() == 1 ? MakeCast(a[0], kType(), s, kTry) : nullptr;
}

constexpr Shorthand kShorthands[] = {
    {"!=", 2, 2, NotEqual},
    {"<>", 2, 2, NotEqual},
    {"assert_true", 1, 2, AssertTrue},
    {"between", 3, 3, Between},
    {"bigint", 1, 1, CastTo<arrow::int64>},
    {"binary", 1, 1, CastTo<arrow::binary>},
    {"boolean", 1, 1, CastTo<arrow::boolean>},
    {"btrim", 1, 2, [](Args a, Conf s) { return MakeCall("trim", {a.rbegin(), a.rend()}, s); }},
    {"current_timezone", 0, 0, [](Args, Conf s) { return String(s.zone_name); }},
    {"date", 1, 1, CastTo<arrow::date32>},
    {"decimal", 1, 1, [](Args a, Conf s) { return MakeCast(a[0], arrow::decimal128(10, 0), s); }},
    {"double", 1, 1, CastTo<arrow::float64>},
    {"float", 1, 1, CastTo<arrow::float32>},
    {"if", 3, 3, If},
    {"ifnull", 2, 2, Coalesce},
    {"int", 1, 1, CastTo<arrow::int32>},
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
    {"smallint", 1, 1, CastTo<arrow::int16>},
    {"string", 1, 1, CastTo<arrow::utf8>},
    {"timestamp", 1, 1, CastTo<TimestampType>},
    {"tinyint", 1, 1, CastTo<arrow::int8>},
    {"to_date", 1, 2, CastTo<arrow::date32>},
    {"to_timestamp", 1, 2, CastTo<TimestampType>},
    {"to_timestamp_ltz", 1, 2, CastTo<TimestampType>},
    {"to_timestamp_ntz", 1, 2, CastTo<TimestampNtzType>},
    {"try_to_date", 1, 2, CastTo<arrow::date32, true>},
    {"try_to_timestamp", 1, 2, CastTo<TimestampType, true>},
    {"typeof", 1, 1, [](Args a, Conf) { return String(SimpleName(*a[0]->type)); }},
    {"unix_timestamp", 0, 2,
     [](Args a, Conf s) {
       return a.empty() ? MakeCall("unix_seconds", {MakeCall("now", {}, s)}, s) : nullptr;
     }},
    {"window_time", 1, 1, WindowTime},
    {"zeroifnull", 1, 1, [](Args a, Conf s) { return Coalesce({a[0], Int(0)}, s); }},
};

}  // namespace

std::span<const Shorthand> Shorthands() { return kShorthands; }

}  // namespace tailrace
