// Rounding and the functions of real numbers.
#include <cmath>
#include <numbers>

#include <arrow/type_traits.h>

#include "functions/arithmetic.h"
#include "functions/cast.h"
#include "functions/registry.h"

namespace tailrace {
namespace {

Bind Real(double (*function)(double)) {
  return [function](Binder& binder) {
    binder.ExpectArguments(1, 1);
    binder.Coerce(0, arrow::float64());
    return Rows(binder, arrow::float64(), [function](Row&, double x) { return function(x); });
  };
}

// Null at and below `asymptote`.
Bind Logarithm(double (*function)(double), double asymptote = 0) {
  return [=](Binder& binder) {
    binder.ExpectArguments(1, 1);
    binder.Coerce(0, arrow::float64());
    return Rows(binder, arrow::float64(), [=](Row&, double x) {
      return x <= asymptote ? std::nullopt : std::optional(function(x));
    });
  };
}

std::optional<double> LogarithmToBase(Row& /*row*/, double base, double x) {
  return base <= 0 || x <= 0 ? std::nullopt : std::optional(std::log(x) / std::log(base));
}

Kernel Log(Binder& binder) {
  return (binder.size() == 1 ? Logarithm(::log) : Simple<LogarithmToBase>())(binder);
}

// Adding zero takes the sign off a negative zero.
double Atan2(Row& /*row*/, double y, double x) { return std::atan2(y + 0.0, x + 0.0); }
double Hypot(Row& /*row*/, double x, double y) { return std::hypot(x, y); }
// The C library's double version misses exact cubes, such as 27.
double CubeRoot(double x) { return static_cast<double>(cbrtl(x)); }
double Sign(double x) { return x == 0 || std::isnan(x) ? x : std::copysign(1, x); }

Bind Constant(double value) {
  return [value](Binder& binder) {
    binder.ExpectArguments(0, 0);
    return ConstantKernel(DoubleConstant(value));
  };
}

double Power(Row& /*row*/, double base, double exponent) {
  // Java and C differ where the base is 1 or -1.
  return std::abs(base) == 1 && !std::isfinite(exponent) ? NAN : std::pow(base, exponent);
}

std::optional<int64_t> Factorial(Row& /*row*/, int32_t count) {
  if (count < 0 || count > 20) return std::nullopt;
  int64_t product = 1;
  while (count > 1) product *= count--;
  return product;
}

std::optional<int64_t> WidthBucket(Row& /*row*/, double value, double from, double to,
                                   int64_t buckets) {
  if (buckets <= 0 || buckets == INT64_MAX || std::isnan(value) || from == to ||
      !std::isfinite(from) || !std::isfinite(to)) {
    return std::nullopt;
  }
  if (from < to ? value < from : value > from) return 0;
  if (from < to ? value >= to : value <= to) return buckets + 1;
  return SaturateToLong(static_cast<double>(buckets) * (value - from) / (to - from)) + 1;
}

Bind Round(Rounding rounding) {
  return [rounding](Binder& binder) {
    binder.ExpectArguments(1, 2);
    const bool to_whole = rounding >= Rounding::kFloor && binder.size() == 1;
    if (rounding >= Rounding::kFloor && !to_whole) binder.Coerce(0, DecimalFor(*binder.type(0)));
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
      {"acos", Real(::acos)},
      {"acosh", Real(::acosh)},
      {"asin", Real(::asin)},
      {"asinh", Real(::asinh)},
      {"atan", Real(::atan)},
      {"atan2", Simple<Atan2>()},
      {"atanh", Real(::atanh)},
      {"bround", Round(Rounding::kHalfEven)},
      {"cbrt", Real(CubeRoot)},
      {"ceil ceiling", Round(Rounding::kCeiling)},
      {"cos", Real(::cos)},
      {"cosh", Real(::cosh)},
      {"cot", Real([](double x) { return 1 / std::tan(x); })},
      {"csc", Real([](double x) { return 1 / std::sin(x); })},
      {"degrees", Real([](double x) { return x * (180 / std::numbers::pi); })},
      {"e", Constant(std::numbers::e)},
      {"exp", Real(::exp)},
      {"expm1", Real(::expm1)},
      {"factorial", Simple<Factorial>()},
      {"floor", Round(Rounding::kFloor)},
      {"hypot", Simple<Hypot>()},
      {"ln", Logarithm(::log)},
      {"log", Log},
      {"log10", Logarithm(::log10)},
      {"log1p", Logarithm(::log1p, -1)},
      {"log2", Logarithm([](double x) { return std::log(x) / std::numbers::ln2; })},
      {"pi", Constant(std::numbers::pi)},
      {"power pow", Simple<Power>()},
      {"radians", Real([](double x) { return x * (std::numbers::pi / 180); })},
      {"rint", Real(::rint)},
      {"round", Round(Rounding::kHalfUp)},
      {"sec", Real([](double x) { return 1 / std::cos(x); })},
      {"signum sign", Real(Sign)},
      {"sin", Real(::sin)},
      {"sinh", Real(::sinh)},
      {"sqrt", Real(::sqrt)},
      {"tan", Real(::tan)},
      {"tanh", Real(::tanh)},
      {"width_bucket", Simple<WidthBucket>()},
  };
}

}  // namespace tailrace
