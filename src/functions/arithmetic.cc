// Arithmetic operators: coercion for all types, and the bodies for integers and floating point.
#include "functions/arithmetic.h"

#include <algorithm>
#include <cmath>

#include <arrow/type_traits.h>

#include "functions/cast.h"
#include "functions/registry.h"
#include "types/coercion.h"

namespace tailrace {
namespace {

using enum Operator;
using enum arrow::Type::type;
using MaybeLong = std::optional<int64_t>;

// Without ANSI, integers wrap around.
MaybeLong Checked(const Row& row, bool overflowed, int64_t value, int bits) {
  if ((overflowed || !FitsBits(value, bits)) && row.mode != ErrorMode::kLegacy) [[unlikely]] {
    return RejectOverflow(row);
  }
  return value;
}

template <Operator kOp>
Kernel IntegerKernel(const Binder& binder, const TypePtr& type) {
  return Rows(binder, type,
              [bits = type->bit_width()](Row& row, int64_t a, int64_t b) -> MaybeLong {
                int64_t result = 0;
                bool overflowed = false;
                if (kOp == kAdd) overflowed = __builtin_add_overflow(a, b, &result);
                if (kOp == kSubtract) overflowed = __builtin_sub_overflow(a, b, &result);
                if (kOp == kMultiply) overflowed = __builtin_mul_overflow(a, b, &result);
                if (kOp >= kDiv && b == 0) return RejectZeroDivisor(row, kOp);
                if (kOp == kDiv && b == -1) overflowed = __builtin_sub_overflow(0, a, &result);
                if (kOp >= kDiv && b != -1) result = kOp == kDiv ? a / b : a % b;
                if (kOp == kPmod && result < 0 && b > 0) result += b;
                return Checked(row, overflowed, result, bits);
              });
}

template <Operator kOp>
Kernel FloatingKernel(const Binder& binder, const TypePtr& type) {
  Kernel kernel = Rows(binder, type, [](Row& row, double a, double b) -> std::optional<double> {
    if (kOp == kAdd) return a + b;
    if (kOp == kSubtract) return a - b;
    if (kOp == kMultiply) return a * b;
    if (b == 0) return RejectZeroDivisor(row, kOp);
    if (kOp == kDivide) return a / b;
    const double remainder = std::fmod(a, b);
    return kOp == kPmod && remainder < 0 ? std::fmod(remainder + b, b) : remainder;
  });
  kernel.harmless = kOp <= kMultiply;
  return kernel;
}

// An integer beside a decimal becomes one: a literal of just its own digits.
void CastToDecimal(Binder& binder, int arg) {
  DecimalShape shape = ShapeOf(*binder.type(arg));
  if (IsIntegral(*binder.type(arg)) && binder.id(arg) != INT8 && binder.IsLiteral(arg)) {
    const int64_t value = IntegerAt(*binder.Constant(arg), 0);
    shape.precision = 1;
    while (!FitsPrecision(value, shape.precision)) ++shape.precision;
  }
  binder.Cast(arg, DecimalType(shape));
}

[[noreturn]] void FailOperands(const Binder& binder) {
  if (SameType(*binder.type(0), *binder.type(1))) {
    binder.FailTypes("BINARY_OP_WRONG_TYPE", "the operator does not take this type");
  }
  binder.FailTypes("BINARY_OP_DIFF_TYPES", "the left and right operands have incompatible types");
}

template <Operator kOp>
Kernel Arithmetic(Binder& binder) {
  binder.ExpectArguments(2, 2);
  const auto is_plain = [&](int arg) {
    return IsNumeric(*binder.type(arg)) || binder.id(arg) == STRING || binder.id(arg) == NA;
  };
  if (!is_plain(0) || !is_plain(1)) {
    Kernel kernel = BindTemporalArithmetic(binder, kOp);
    if (!kernel.run) FailOperands(binder);
    return kernel;
  }
  for (const int arg : {0, 1}) {
    const TypePtr other = binder.type(1 - arg);
    if (binder.id(arg) == NA && IsNumeric(*other)) binder.Cast(arg, other);
    if (binder.id(arg) == STRING && binder.settings.ansi && IsIntegral(*other)) {
      binder.Cast(arg, arrow::int64());
    }
    binder.CoerceToNumber(arg);
  }
  TypePtr type = CommonType(std::array{binder.type(0), binder.type(1)}, binder.settings.ansi);
  if (type->id() == DECIMAL128) {
    for (const int arg : {0, 1}) CastToDecimal(binder, arg);
    return BindDecimalArithmetic(binder, kOp);
  }
  if (kOp == kDiv && !IsIntegral(*type)) FailOperands(binder);
  if (kOp == kDiv) type = arrow::int64();
  if (kOp == kDivide) type = arrow::float64();
  for (const int arg : {0, 1}) binder.Cast(arg, type);
  Kernel kernel;
  if constexpr (kOp != kDivide) {
    if (IsIntegral(*type)) kernel = IntegerKernel<kOp>(binder, type);
  }
  if constexpr (kOp != kDiv) {
    if (!IsIntegral(*type)) kernel = FloatingKernel<kOp>(binder, type);
  }
  if (kOp <= kMultiply) kernel.nullable = binder.AnyNullable();
  return kernel;
}

// Multiplies negative values by `below` and the others by `above`, each 1 or -1.
Bind ChangeSign(int below, int above) {
  return [=](Binder& binder) {
    binder.ExpectArguments(1, 1);
    if (binder.id(0) != DURATION && binder.id(0) != INTERVAL_MONTHS) binder.CoerceToNumber(0);
    const TypePtr& type = binder.type(0);
    if (type->id() == DECIMAL128) {
      return Rows(binder, type,
                  [=](Row&, Int128 value) { return value * (value < 0 ? below : above); });
    }
    if (arrow::is_floating(type->id())) {
      return Rows(binder, type, [=](Row&, double value) {
        return value * (std::signbit(value) ? below : above);
      });
    }
    Kernel kernel = Rows(binder, type, [=, bits = type->bit_width()](Row& row, int64_t value) {
      const bool overflowed = __builtin_mul_overflow(value, value < 0 ? below : above, &value);
      return Checked(row, overflowed, value, bits);
    });
    kernel.nullable = binder.nullable(0);
    return kernel;
  };
}

}  // namespace

std::nullopt_t RejectZeroDivisor(const Row& row, Operator op) {
  const bool divides = op <= kDiv;
  return row.Reject(ErrorKind::kArithmetic, divides ? "DIVIDE_BY_ZERO" : "REMAINDER_BY_ZERO",
                    "{} by zero. Use `{}` to tolerate a divisor of 0 and return NULL instead.",
                    divides ? "Division" : "Remainder", divides ? "try_divide" : "try_mod");
}

std::nullopt_t RejectOverflow(const Row& row) {
  if (row.mode == ErrorMode::kTry) return std::nullopt;
  Fail(ErrorKind::kArithmetic, "ARITHMETIC_OVERFLOW",
       "The result overflows the type \"{}\". A function such as `try_add` or `try_multiply` "
       "returns NULL instead.",
       SqlName(*row.out.type()));
}

Functions ArithmeticFunctions() {
  return {
      {"+", Arithmetic<kAdd>},
      {"-", Arithmetic<kSubtract>},
      {"*", Arithmetic<kMultiply>},
      {"/", Arithmetic<kDivide>},
      {"% mod", Arithmetic<kRemainder>},
      {"abs", ChangeSign(-1, 1)},
      {"div", Arithmetic<kDiv>},
      {"negative negate", ChangeSign(-1, -1)},
      {"pmod", Arithmetic<kPmod>},
      {"positive", ChangeSign(1, 1)},
      {"try_add", Try(Arithmetic<kAdd>)},
      {"try_divide", Try(Arithmetic<kDivide>)},
      {"try_mod", Try(Arithmetic<kRemainder>)},
      {"try_multiply", Try(Arithmetic<kMultiply>)},
      {"try_subtract", Try(Arithmetic<kSubtract>)},
  };
}

}  // namespace tailrace
