// Arithmetic on decimals, with Spark's rules for the result's precision and scale.
#include <algorithm>

#include <arrow/util/basic_decimal.h>

#include "functions/arithmetic.h"

namespace tailrace {
namespace {

using enum Operator;
using Int256 = arrow::BasicDecimal256;

DecimalShape ExactShape(Operator op, DecimalShape a, DecimalShape b) {
  const int scale = std::max(a.scale, b.scale);
  switch (op) {
    case kAdd:
    case kSubtract:
      return {std::max(a.whole_digits(), b.whole_digits()) + scale + 1, scale};
    case kMultiply:
      return {a.precision + b.precision + 1, a.scale + b.scale};
    case kDivide: {
      const int digits = std::max(6, a.scale + b.precision + 1);
      return {a.whole_digits() + b.scale + digits, digits};
    }
    case kDiv:
      return {kMaxDecimalPrecision, 0};
    default:
      return {std::min(a.whole_digits(), b.whole_digits()) + scale, scale};
  }
}

// Past 38 digits, Spark gives up fraction digits down to six.
DecimalShape Bounded(DecimalShape shape) {
  if (shape.precision <= kMaxDecimalPrecision) return shape;
  return {kMaxDecimalPrecision,
          std::max(kMaxDecimalPrecision - shape.whole_digits(), std::min(shape.scale, 6))};
}

Int256 Widen(Int128 value) {
  return Int256(
      arrow::BasicDecimal128(static_cast<int64_t>(value >> 64), static_cast<uint64_t>(value)));
}

Int128 DivideHalfUp(Int128 a, Int128 b) { return DivideRounded(a, b); }

Int256 DivideHalfUp(const Int256& a, const Int256& b) {
  Int256 quotient;
  Int256 remainder;
  a.Divide(b, &quotient, &remainder);
  if (Int256::Abs(remainder) * 2 >= Int256::Abs(b)) quotient += a.Sign() * b.Sign();
  return quotient;
}

// For operands that have been brought to the scales that the operator needs.
template <typename T>
T Apply(Operator op, T a, T b) {
  if (op == kAdd) return a + b;
  if (op == kSubtract) return a + -b;
  if (op == kMultiply) return a * b;
  if (op == kDivide) return DivideHalfUp(a, b);
  if (op == kDiv) return a / b;
  const T remainder = a + -((a / b) * b);
  return op == kPmod && remainder < 0 && b > 0 ? remainder + b : remainder;
}

class DecimalOperation {
 public:
  DecimalOperation(Operator op, DecimalShape a, DecimalShape b)
      : op_(op), result_(Bounded(ExactShape(op, a, b))) {
    if (op == kDivide) {
      const int shift = result_.scale + b.scale - a.scale;
      a_shift_ = std::max(shift, 0);
      b_shift_ = std::max(-shift, 0);
    } else if (op != kMultiply) {
      a_shift_ = std::max(b.scale - a.scale, 0);
      b_shift_ = std::max(a.scale - b.scale, 0);
    }
    if (op != kDivide) dropped_digits_ = ExactShape(op, a, b).scale - result_.scale;
  }

  DecimalShape result() const { return result_; }

  std::optional<Int128> operator()(Row& row, Int128 a, Int128 b) const {
    if (op_ >= kDivide && b == 0) return RejectZeroDivisor(row, op_);
    const int room = op_ == kMultiply ? 19 : 37;
    std::optional<Int128> result;
    if (std::max({a_shift_, b_shift_, dropped_digits_}) <= room &&
        FitsPrecision(a, room - a_shift_) && FitsPrecision(b, room - b_shift_)) {
      result = Apply(op_, a * kPowersOfTen[a_shift_], b * kPowersOfTen[b_shift_]);
      if (dropped_digits_ > 0) result = DivideRounded(*result, kPowersOfTen[dropped_digits_]);
    } else {
      result = ApplyWide(Widen(a), Widen(b));
    }
    if (result && FitsPrecision(*result, result_.precision)) return result;
    return row.Reject(ErrorKind::kArithmetic, "NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION",
                      "The result cannot be represented as Decimal({}, {}). A function such as "
                      "`try_add` or `try_multiply` returns NULL instead.",
                      result_.precision, result_.scale);
  }

 private:
  std::optional<Int128> ApplyWide(const Int256& a, const Int256& b) const {
    // A dividend of over 76 digits gives a quotient of over 38.
    if (Int256::Abs(a) >= Int256::GetScaleMultiplier(76 - a_shift_)) return std::nullopt;
    Int256 result = Apply(op_, a.IncreaseScaleBy(a_shift_), b.IncreaseScaleBy(b_shift_));
    result = DivideHalfUp(result, Int256::GetScaleMultiplier(dropped_digits_));
    if (!result.FitsInPrecision(kMaxDecimalPrecision)) return std::nullopt;
    const auto words = result.little_endian_array();
    return (static_cast<Int128>(words[1]) << 64) | words[0];
  }

  Operator op_;
  DecimalShape result_;
  int a_shift_ = 0;
  int b_shift_ = 0;
  int dropped_digits_ = 0;
};

}  // namespace

Kernel BindDecimalArithmetic(Binder& binder, Operator op) {
  if (!binder.settings.conf.GetBool("spark.sql.decimalOperations.allowPrecisionLoss", true)) {
    Refuse("spark.sql.decimalOperations.allowPrecisionLoss=false");
  }
  const DecimalOperation operation(op, ShapeOf(*binder.type(0)), ShapeOf(*binder.type(1)));
  if (op != kDiv) return Rows(binder, DecimalType(operation.result()), operation);
  return Rows(binder, arrow::int64(), [operation](Row& row, Int128 a, Int128 b) {
    return operation(row, a, b).transform([](Int128 value) { return static_cast<int64_t>(value); });
  });
}

}  // namespace tailrace
