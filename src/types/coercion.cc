#include "types/coercion.h"

#include <algorithm>

#include <absl/strings/match.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "types/decimal.h"

namespace tailrace {
namespace {

using enum arrow::Type::type;

TypePtr Wider(const TypePtr& a, const TypePtr& b, bool ansi);

TypePtr WiderNumber(const TypePtr& a, const TypePtr& b, bool ansi) {
  if (arrow::is_floating(a->id()) || arrow::is_floating(b->id())) {
    const TypePtr& other = a->id() == FLOAT ? b : a;
    return !ansi && IsIntegral(*other) && (a->id() == FLOAT || b->id() == FLOAT) ? arrow::float32()
                                                                                 : arrow::float64();
  }
  if (IsIntegral(*a) && IsIntegral(*b)) return a->byte_width() > b->byte_width() ? a : b;
  const DecimalShape left = ShapeOf(*a);
  const DecimalShape right = ShapeOf(*b);
  const int whole = std::max(left.whole_digits(), right.whole_digits());
  const int scale = std::min(std::max(left.scale, right.scale), kMaxDecimalPrecision - whole);
  return DecimalType({whole + scale, scale});
}

TypePtr WiderThanString(const TypePtr& other, bool ansi) {
  if (arrow::is_nested(other->id()) || other->id() == INTERVAL_MONTH_DAY_NANO) return nullptr;
  if (!ansi) return other->id() == BOOL || other->id() == BINARY ? nullptr : arrow::utf8();
  if (other->id() == DURATION || other->id() == INTERVAL_MONTHS) return nullptr;
  if (IsNumeric(*other)) return IsIntegral(*other) ? arrow::int64() : arrow::float64();
  return other;
}

TypePtr WiderNested(const TypePtr& a, const TypePtr& b, bool ansi) {
  if (a->num_fields() != b->num_fields() || IsVariant(*a) != IsVariant(*b)) return nullptr;
  if (IsVariant(*a)) return a;
  Fields fields;
  for (int i = 0; i < a->num_fields(); ++i) {
    const arrow::Field& left = *a->field(i);
    const arrow::Field& right = *b->field(i);
    const TypePtr type = Wider(left.type(), right.type(), ansi);
    if (!type || (a->id() == STRUCT && !absl::EqualsIgnoreCase(left.name(), right.name()))) {
      return nullptr;
    }
    fields.push_back(arrow::field(left.name(), type, left.nullable() || right.nullable()));
  }
  if (a->id() == STRUCT) return arrow::struct_(fields);
  if (a->id() == LIST) return ArrayType(fields[0]->type(), fields[0]->nullable());
  const Fields& entry = fields[0]->type()->fields();
  return MapType(entry[0]->type(), entry[1]->type(), entry[1]->nullable());
}

TypePtr Wider(const TypePtr& a, const TypePtr& b, bool ansi) {
  if (a->id() == b->id() && (a->id() == DURATION || a->id() == INTERVAL_MONTHS)) {
    return IntervalType({std::min(UnitsOf(*a).first, UnitsOf(*b).first),
                         std::max(UnitsOf(*a).last, UnitsOf(*b).last)});
  }
  if (b->id() == NA || a->Equals(*b)) return a;
  if (a->id() == NA) return b;
  if (IsNumeric(*a) && IsNumeric(*b)) return WiderNumber(a, b, ansi);
  if (a->id() == STRING) return WiderThanString(b, ansi);
  if (b->id() == STRING) return WiderThanString(a, ansi);
  const auto is_datetime = [](const TypePtr& t) {
    return t->id() == DATE32 || t->id() == TIMESTAMP;
  };
  if (is_datetime(a) && is_datetime(b)) {
    return IsTimestampLtz(*a) || IsTimestampLtz(*b) ? TimestampType() : TimestampNtzType();
  }
  return a->id() == b->id() && arrow::is_nested(a->id()) ? WiderNested(a, b, ansi) : nullptr;
}

}  // namespace

TypePtr CommonType(std::span<const TypePtr> types, bool ansi) {
  // Without ANSI a string joins types that have nothing else in common, so it goes first.
  const bool has_string = std::ranges::contains(types, STRING, &arrow::DataType::id);
  TypePtr common = !ansi && has_string ? arrow::utf8() : arrow::null();
  for (const TypePtr& type : types) {
    common = Wider(common, type, ansi);
    if (!common) break;
  }
  return common;
}

}  // namespace tailrace
