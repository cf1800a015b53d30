// Spark's types, each held as exactly one Arrow type:
//
//   void, boolean, tinyint..bigint, float, double    null, bool, int8..int64, float32, float64
//   decimal(p,s)                                     decimal128(p,s)
//   string, binary                                   utf8, binary
//   date                                             date32
//   timestamp, timestamp_ntz                         timestamp[us, "UTC"], timestamp[us]
//   interval day to second, year to month            duration[us], month_interval
//   interval (calendar)                              month_day_nano_interval
//   array, map, struct                               list<element>, map<key, value>, struct
//   variant                                          struct<value, metadata>, marked as Spark does
//
// No other Arrow type (views, large types, dictionaries) flows through the engine.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <arrow/type_fwd.h>

#include "base/json.h"

namespace tailrace {

using TypePtr = std::shared_ptr<arrow::DataType>;
using FieldPtr = std::shared_ptr<arrow::Field>;
using Fields = arrow::FieldVector;

const TypePtr& TimestampType();
const TypePtr& TimestampNtzType();
const TypePtr& VariantType();
TypePtr ArrayType(TypePtr element, bool contains_null = true);
TypePtr MapType(TypePtr key, TypePtr value, bool contains_null = true);

// An interval type that remembers its first and last unit, for its name and its text form.
enum class IntervalUnit : uint8_t { kYear, kMonth, kDay, kHour, kMinute, kSecond };
struct IntervalUnits {
  IntervalUnit first;
  IntervalUnit last;
};
TypePtr IntervalType(IntervalUnits units);
// For a duration or month_interval type.
IntervalUnits UnitsOf(const arrow::DataType& type);

bool IsTimestampLtz(const arrow::DataType& type);
bool IsVariant(const arrow::DataType& type);
// Refuses a type that is or holds a variant. `use` completes "variants in".
void RefuseVariants(const arrow::DataType& type, std::string_view use);
bool IsIntegral(const arrow::DataType& type);
bool IsNumeric(const arrow::DataType& type);

// Equal but for nullability, field metadata and interval units.
bool SameType(const arrow::DataType& a, const arrow::DataType& b);
// The type with everything inside it nullable, as file sources and from_json make their schemas.
TypePtr AsNullable(const TypePtr& type);
// The engine's type for any Arrow type that has one. Others are refused by name.
TypePtr FromArrowType(const TypePtr& type);

// "array<struct<a:int>>"
std::string SimpleName(const arrow::DataType& type);
// "ARRAY<STRUCT<a: INT>>", as in error messages.
std::string SqlName(const arrow::DataType& type);
// What printSchema() prints.
std::string TreeString(const Fields& fields, int max_depth);

// Spark's JSON form of a type. A field's metadata object is kept as JSON text under
// kFieldMetadataKey in the Arrow field's metadata, and only if it is not empty.
inline constexpr std::string_view kFieldMetadataKey = "SPARK::metadata::json";
Json TypeToJson(const arrow::DataType& type);
TypePtr TypeFromJson(const Json& json);

}  // namespace tailrace
