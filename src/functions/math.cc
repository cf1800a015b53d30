// Rounding and the functions of real numbers.
#include <cmath>

#include <arrow/type_traits.h>

#include "functions/arithmetic.h"
#include "functions/cast.h"
#include "functions/registry.h"

namespace tailrace {
namespace {

template <double (*kFunction)(double)>
double Real(Row& /*row*/, double value) {
  return kFunction(value);
}

template <double (*kFunction)(double)>
std::optional<double> Logarithm(Row& /*row*/, double value) {
  return value <= 0 ? std::nullopt : std::optional(kFunction(value));
}

double Power(Row& /*row*/, double base, double exponent) {
  // Java and C differ where the base is 1 or -1.
  return std::abs(base) == 1 && !std::isfinite(exponent) ? NAN : std::pow(base, exponent);
}

Bind Round(Rounding rounding) {
  return [rounding](Binder& binder) {
    const bool to_whole = rounding >= Rounding::kFloor;
    binder.ExpectArguments(1, to_whole ? 1 : 2);
    binder.CoerceToNumber(0);
    if (binder.size() == 1) binder.AddArgument(IntConstant(0));
    binder.Coerce(1, arrow::int32());
    const ArrayPtr constant = binder.Constant(1);
    if (!constant) binder.FailTypes("NON_FOLDABLE_INPUT", "the scale must be constant");
    const auto places = static_cast<int>(std::clamp<int64_t>(IntegerAt(*constant, 0), -400, 400));
    const TypePtr type = binder.type(0);
    const auto round = [=](Int128 value, int scale) {
      return *Rescale(value, scale, {kMaxDecimalPrecision, std::min(places, scale)}, rounding);
    };
    if (arrow::is_floating(type->id()) && to_whole) {
      return Rows(binder, arrow::int64(), [=](Row&, double value) {
        return SaturateToLong(rounding == Rounding::kFloor ? std::floor(value) : std::ceil(value));
      });
    }
    if (arrow::is_floating(type->id())) {
      return Rows(binder, type, [=](Row&, double value) {
        if (!std::isfinite(value)) return value;
        const auto [digits, scale] = ToShortestDecimal(value);
        return DecimalToDouble(round(digits, scale), std::min(places, scale));
      });
    }
    if (IsIntegral(*type)) {
      return Rows(binder, to_whole ? arrow::int64() : type,
                  [=](Row& row, int64_t value) -> std::optional<int64_t> {
                    const Int128 exact =
                        *Rescale(round(value, 0), std::min(places, 0), {kMaxDecimalPrecision, 0});
                    const auto low = static_cast<int64_t>(exact);
                    const bool fits = low == exact && FitsBits(low, row.out.type()->bit_width());
                    return fits || row.mode == ErrorMode::kLegacy ? std::optional(low)
                                                                  : RejectOverflow(row);
                  });
    }
    const DecimalShape from = ShapeOf(*type);
    const int scale = std::clamp(places, 0, from.scale);
    const int whole =
        std::max(from.whole_digits() + (to_whole && from.scale == 0 ? 0 : 1), 1 - places);
    const DecimalShape to = {std::min(whole + scale, kMaxDecimalPrecision), scale};
    return Rows(binder, DecimalType(to), [=](Row& row, Int128 value) {
      const auto result = Rescale(round(value, from.scale), std::min(places, from.scale), to);
      return result ? result : RejectOverflow(row);
    });
  };
}

}  // namespace

Functions MathFunctions() {
  return {
      {"bround", Round(Rounding::kHalfEven)}, {"ceil ceiling", Round(Rounding::kCeiling)},
      {"exp", Simple<Real<::exp>>()},         {"floor", Round(Rounding::kFloor)},
      {"ln", Simple<Logarithm<::log>>()},     {"log10", Simple<Logarithm<::log10>>()},
      {"log2", Simple<Logarithm<::log2>>()},  {"power pow", Simple<Power>()},
      {"round", Round(Rounding::kHalfUp)},    {"sqrt", Simple<Real<::sqrt>>()},
  };
}

}  // namespace tailrace
