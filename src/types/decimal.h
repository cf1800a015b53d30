// Decimals as unscaled 128-bit integers.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "types/types.h"

namespace tailrace {

using Int128 = __int128;

inline constexpr int kMaxDecimalPrecision = 38;

struct DecimalShape {
  int precision;
  int scale;
  int whole_digits() const { return precision - scale; }
};
// For a decimal type, or the smallest decimal that holds an integral type.
DecimalShape ShapeOf(const arrow::DataType& type);
// The decimal type that Spark casts any other to when a function needs one.
TypePtr DecimalFor(const arrow::DataType& type);
// Fails if Spark has no such type.
TypePtr DecimalType(DecimalShape shape);

inline constexpr auto kPowersOfTen = [] {
  std::array<Int128, kMaxDecimalPrecision + 1> powers = {1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

constexpr bool FitsPrecision(Int128 value, int precision) {
  return value < kPowersOfTen[precision] && value > -kPowersOfTen[precision];
}

enum class Rounding : uint8_t { kHalfUp, kHalfEven, kFloor, kCeiling };
// `divisor` is not zero.
Int128 DivideRounded(Int128 value, Int128 divisor, Rounding rounding = Rounding::kHalfUp);
// Moves a value from `scale` to the scale of `shape`. Nullopt if it does not fit.
std::optional<Int128> Rescale(Int128 value, int scale, DecimalShape shape,
                              Rounding rounding = Rounding::kHalfUp);

Int128 DecimalAt(const arrow::Array& array, int64_t row);
// Never with an exponent.
void AppendDecimal(Int128 value, int scale, std::string& out);
// The nearest double.
double DecimalToDouble(Int128 value, int scale);

// The digits of the shortest text of a finite double, which is what Spark converts and rounds.
struct ShortestDecimal {
  int64_t unscaled;
  int scale;
};
ShortestDecimal ToShortestDecimal(double value);

}  // namespace tailrace
