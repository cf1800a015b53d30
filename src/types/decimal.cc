#include "types/decimal.h"

#include <charconv>
#include <cstring>

#include <arrow/array/array_base.h>
#include <fmt/format.h>

#include "base/error.h"
#include "types/text.h"

namespace tailrace {

DecimalShape ShapeOf(const arrow::DataType& type) {
  switch (type.id()) {
    case arrow::Type::INT8:
      return {3, 0};
    case arrow::Type::INT16:
      return {5, 0};
    case arrow::Type::INT32:
      return {10, 0};
    case arrow::Type::INT64:
      return {20, 0};
    default:
      TAILRACE_CHECK(type.id() == arrow::Type::DECIMAL128);
      const auto& decimal = static_cast<const arrow::DecimalType&>(type);
      return {decimal.precision(), decimal.scale()};
  }
}

TypePtr DecimalFor(const arrow::DataType& type) {
  if (type.id() == arrow::Type::FLOAT) return DecimalType({14, 7});
  if (type.id() == arrow::Type::DOUBLE) return DecimalType({30, 15});
  return DecimalType(IsNumeric(type) ? ShapeOf(type) : DecimalShape{kMaxDecimalPrecision, 18});
}

TypePtr DecimalType(DecimalShape shape) {
  if (shape.precision > kMaxDecimalPrecision) {
    Fail(ErrorKind::kArithmetic, "DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION",
         "Decimal precision {} exceeds max precision 38.", shape.precision);
  }
  if (shape.precision < 1 || shape.scale < 0 || shape.scale > shape.precision) {
    FailAnalysis("UNSUPPORTED_DATATYPE", "Unsupported data type \"DECIMAL({},{})\".",
                 shape.precision, shape.scale);
  }
  return arrow::decimal128(shape.precision, shape.scale);
}

Int128 DivideRounded(Int128 value, Int128 divisor, Rounding rounding) {
  const Int128 quotient = value / divisor;
  const Int128 remainder = value - (quotient * divisor);
  if (remainder == 0) return quotient;
  const bool negative = (value < 0) != (divisor < 0);
  const Int128 below = remainder < 0 ? -remainder : remainder;
  const Int128 above = (divisor < 0 ? -divisor : divisor) - below;
  bool away = below >= above;
  if (rounding == Rounding::kHalfEven && below == above) away = (quotient & 1) != 0;
  if (rounding == Rounding::kFloor) away = negative;
  if (rounding == Rounding::kCeiling) away = !negative;
  return away ? quotient + (negative ? -1 : 1) : quotient;
}

std::optional<Int128> Rescale(Int128 value, int scale, DecimalShape shape, Rounding rounding) {
  const int shift = shape.scale - scale;
  if (value == 0) return value;
  if (shift >= 0) {
    if (shift > shape.precision || !FitsPrecision(value, shape.precision - shift)) return {};
    return value * kPowersOfTen[shift];
  }
  // Past 38 places only the sign is left to round.
  value = -shift > kMaxDecimalPrecision ? DivideRounded(value < 0 ? -1 : 1, 10, rounding)
                                        : DivideRounded(value, kPowersOfTen[-shift], rounding);
  return FitsPrecision(value, shape.precision) ? std::optional(value) : std::nullopt;
}

Int128 DecimalAt(const arrow::Array& array, int64_t row) {
  // Arrow aligns buffers from outside to only eight bytes.
  Int128 value = 0;
  const uint8_t* values = array.data()->buffers[1]->data();
  std::memcpy(&value, values + ((array.offset() + row) * sizeof(value)), sizeof(value));
  return value;
}

void AppendDecimal(Int128 value, int scale, std::string& out) {
  if (value < 0) out += '-';
  fmt::format_to(std::back_inserter(out), "{:0{}}", value < 0 ? -value : value, scale + 1);
  if (scale > 0) out.insert(out.size() - scale, 1, '.');
}

double DecimalToDouble(Int128 value, int scale) {
  // Both operands are then exact, so the quotient is correctly rounded.
  if (FitsPrecision(value, 15) && scale >= 0 && scale <= 18) {
    return static_cast<double>(static_cast<int64_t>(value)) /
           static_cast<double>(static_cast<int64_t>(kPowersOfTen[scale]));
  }
  return *ParseDouble(fmt::format("{}e{}", value, -scale));
}

ShortestDecimal ToShortestDecimal(double value) {
  char text[32];
  const char* end = std::to_chars(text, std::end(text), value, std::chars_format::scientific).ptr;
  ShortestDecimal result = {0, -1};
  const char* at = text;
  for (; *at != 'e'; ++at) {
    if (*at < '0') continue;
    result.unscaled = (result.unscaled * 10) + (*at - '0');
    ++result.scale;
  }
  int exponent = 0;
  std::from_chars(at + (at[1] == '+' ? 2 : 1), end, exponent);
  return {value < 0 ? -result.unscaled : result.unscaled, result.scale - exponent};
}

}  // namespace tailrace
