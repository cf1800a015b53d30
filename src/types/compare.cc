#include "types/compare.h"

#include <algorithm>
#include <cmath>

#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>

#include "base/error.h"
#include "types/chunk.h"
#include "types/decimal.h"

namespace tailrace {
namespace {

using arrow::Array;

template <typename T>
int Order(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(a) || std::isnan(b)) return Order(std::isnan(a), std::isnan(b));
  }
  return static_cast<int>(a > b) - static_cast<int>(a < b);
}

template <typename T>
int CompareValues(const Array& a, int64_t a_row, const Array& b, int64_t b_row) {
  return Order(a.data()->GetValues<T>(1)[a_row], b.data()->GetValues<T>(1)[b_row]);
}

int CompareBooleans(const Array& a, int64_t a_row, const Array& b, int64_t b_row) {
  return Order(static_cast<const arrow::BooleanArray&>(a).Value(a_row),
               static_cast<const arrow::BooleanArray&>(b).Value(b_row));
}

int CompareDecimals(const Array& a, int64_t a_row, const Array& b, int64_t b_row) {
  return Order(DecimalAt(a, a_row), DecimalAt(b, b_row));
}

int CompareStrings(const Array& a, int64_t a_row, const Array& b, int64_t b_row) {
  return Order(StringAt(a, a_row).compare(StringAt(b, b_row)), 0);
}

int CompareNullable(const Array& a, int64_t a_row, const Array& b, int64_t b_row) {
  if (a.IsNull(a_row) || b.IsNull(b_row)) return Order(a.IsValid(a_row), b.IsValid(b_row));
  return ComparatorFor(*a.type())(a, a_row, b, b_row);
}

int CompareLists(const Array& a, int64_t a_row, const Array& b, int64_t b_row) {
  const auto& left = static_cast<const arrow::ListArray&>(a);
  const auto& right = static_cast<const arrow::ListArray&>(b);
  for (int32_t i = 0; i < std::min(left.value_length(a_row), right.value_length(b_row)); ++i) {
    const int order = CompareNullable(*left.values(), left.value_offset(a_row) + i, *right.values(),
                                      right.value_offset(b_row) + i);
    if (order != 0) return order;
  }
  return Order(left.value_length(a_row), right.value_length(b_row));
}

int CompareStructs(const Array& a, int64_t a_row, const Array& b, int64_t b_row) {
  const auto& left = static_cast<const arrow::StructArray&>(a);
  const auto& right = static_cast<const arrow::StructArray&>(b);
  for (int i = 0; i < left.num_fields(); ++i) {
    const int order = CompareNullable(*left.field(i), a_row, *right.field(i), b_row);
    if (order != 0) return order;
  }
  return 0;
}

}  // namespace

bool IsOrderable(const arrow::DataType& type) {
  return type.id() != arrow::Type::MAP && type.id() != arrow::Type::INTERVAL_MONTH_DAY_NANO &&
         !IsVariant(type) && std::ranges::all_of(type.fields(), [](const FieldPtr& field) {
           return IsOrderable(*field->type());
         });
}

Comparator ComparatorFor(const arrow::DataType& type) {
  using enum arrow::Type::type;
  switch (type.id()) {
    case NA:
      return CompareNullable;
    case BOOL:
      return CompareBooleans;
    case INT8:
      return CompareValues<int8_t>;
    case INT16:
      return CompareValues<int16_t>;
    case INT32:
    case DATE32:
    case INTERVAL_MONTHS:
      return CompareValues<int32_t>;
    case INT64:
    case TIMESTAMP:
    case DURATION:
      return CompareValues<int64_t>;
    case FLOAT:
      return CompareValues<float>;
    case DOUBLE:
      return CompareValues<double>;
    case DECIMAL128:
      return CompareDecimals;
    case STRING:
    case BINARY:
      return CompareStrings;
    case LIST:
      return CompareLists;
    case STRUCT:
      return CompareStructs;
    default:
      FailAnalysis("DATATYPE_MISMATCH.INVALID_ORDERING_TYPE", "The type \"{}\" has no order.",
                   SqlName(type));
  }
}

}  // namespace tailrace
