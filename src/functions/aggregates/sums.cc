// count, sum and avg.
#include <algorithm>
#include <limits>

#include <arrow/type.h>
#include <arrow/util/decimal.h>

#include "functions/aggregates/families.h"

namespace tailrace::aggregates {
namespace {

struct CountState {
  int64_t count;
  void Merge(const CountState& other) { count += other.count; }
};

class Count : public PlainAccumulator<CountState> {
 public:
  explicit Count(const AggregateSignature& signature)
      : PlainAccumulator(signature.types, arrow::int64()) {
    nullable = false;
  }

  void Update(const Cells& cells, std::span<const ArrayPtr> args, Arena&) const override {
    ForEachValidRow(args, cells.size(), [&](int64_t row) { ++cells.fixed<CountState>(row).count; });
  }
  ArrayPtr Finish(const Cells& cells) const override {
    return FinishAs<int64_t>(cells, [](const CountState& state) { return state.count; });
  }
};

class CountIf : public Count {
 public:
  explicit CountIf(const AggregateSignature& signature) : Count(signature) {
    if (signature.types[0]->id() != arrow::Type::BOOL) FailArgumentType(signature, 0, "a boolean");
  }

  void Update(const Cells& cells, std::span<const ArrayPtr> args, Arena&) const override {
    for (const int32_t row : TrueRows(*args[0])) ++cells.fixed<CountState>(row).count;
  }
};

struct FloatingTotal {
  double sum;
  int64_t count;
  static FloatingTotal Of(double value) { return {value, 1}; }
  void Merge(const FloatingTotal& other) {
    sum += other.sum;
    count += other.count;
  }
};

class FloatingSum : public PlainAccumulator<FloatingTotal> {
 public:
  explicit FloatingSum(bool mean)
      : PlainAccumulator({arrow::float64()}, arrow::float64()), mean_(mean) {}

  void Update(const Cells& cells, std::span<const ArrayPtr> args, Arena&) const override {
    UpdateFrom<double>(cells, args);
  }
  ArrayPtr Finish(const Cells& cells) const override {
    return FinishAs<double>(cells, [&](const FloatingTotal& total) -> std::optional<double> {
      if (total.count == 0) return std::nullopt;
      return mean_ ? total.sum / static_cast<double>(total.count) : total.sum;
    });
  }

 private:
  bool mean_;
};

// 128 bits, so that whether a sum overflows does not depend on the order of its rows.
struct __attribute__((packed, aligned(8))) ExactTotal {
  __int128 sum;
  int64_t count;  // Negative once even 128 bits have overflowed.

  static ExactTotal Of(__int128 value) { return {value, 1}; }
  void Merge(const ExactTotal& other) {
    __int128 result = 0;
    const bool overflow = __builtin_add_overflow(sum, other.sum, &result);
    sum = result;
    count = overflow || (count | other.count) < 0 ? -1 : count + other.count;
  }
};

enum class OnOverflow : uint8_t { kFail, kNull, kWrap };

// Sums and means of whole numbers, decimals and day-time intervals.
class ExactSum : public PlainAccumulator<ExactTotal> {
 public:
  ExactSum(TypePtr argument, TypePtr result, bool mean, OnOverflow on_overflow)
      : PlainAccumulator({std::move(argument)}, std::move(result)),
        mean_(mean),
        on_overflow_(on_overflow) {}

  void Update(const Cells& cells, std::span<const ArrayPtr> args, Arena&) const override {
    if (type->id() == arrow::Type::DECIMAL128) return UpdateFrom<__int128>(cells, args);
    UpdateFrom<int64_t>(cells, args);
  }

  ArrayPtr Finish(const Cells& cells) const override {
    if (type->id() != arrow::Type::DECIMAL128) {
      using Limits = std::numeric_limits<int64_t>;
      return FinishAs<int64_t>(cells, [&](const ExactTotal& total) {
        return Result(total, 0, Limits::min(), Limits::max());
      });
    }
    const auto& result = static_cast<const arrow::Decimal128Type&>(*type);
    const auto& argument = static_cast<const arrow::Decimal128Type&>(*argument_types[0]);
    const __int128 largest = PowerOfTen(result.precision()) - 1;
    return FinishAs<__int128>(cells, [&](const ExactTotal& total) {
      return Result(total, result.scale() - argument.scale(), -largest, largest);
    });
  }

 private:
  static __int128 PowerOfTen(int digits) {
    return std::bit_cast<__int128>(arrow::Decimal128::GetScaleMultiplier(digits));
  }

  std::optional<__int128> Result(const ExactTotal& total, int more_digits, __int128 smallest,
                                 __int128 largest) const {
    if (total.count == 0) return std::nullopt;
    __int128 value = total.sum;
    bool overflow = total.count < 0;
    if (mean_ && !overflow) {
      // The whole part and the remainder are scaled apart, so that neither overflows needlessly.
      const __int128 scale = PowerOfTen(more_digits);
      const __int128 half = total.sum < 0 ? -total.count : total.count;
      const __int128 fraction = (total.sum % total.count * scale * 2 + half) / total.count / 2;
      overflow = __builtin_mul_overflow(total.sum / total.count, scale, &value) ||
                 __builtin_add_overflow(value, fraction, &value);
    }
    if (on_overflow_ == OnOverflow::kWrap || (!overflow && value >= smallest && value <= largest)) {
      return value;
    }
    if (on_overflow_ == OnOverflow::kNull) return std::nullopt;
    Fail(ErrorKind::kArithmetic, "ARITHMETIC_OVERFLOW",
         "The {0} does not fit the type \"{1}\". Use `try_{0}` to get NULL instead.",
         mean_ ? "avg" : "sum", SqlName(*type));
  }

  bool mean_;
  OnOverflow on_overflow_;
};

template <bool kMean, bool kTry>
AccumulatorPtr MakeSum(const AggregateSignature& signature) {
  const TypePtr& type = signature.types[0];
  const bool ansi = signature.settings.ansi;
  const OnOverflow strict = kTry ? OnOverflow::kNull : OnOverflow::kFail;
  if (type->id() == arrow::Type::DURATION) {
    const TypePtr result = kMean ? IntervalType({IntervalUnit::kDay, IntervalUnit::kSecond}) : type;
    return std::make_shared<ExactSum>(type, result, kMean, strict);
  }
  RequireNumber(signature, 0);
  if (type->id() == arrow::Type::DECIMAL128) {
    const auto& decimal = static_cast<const arrow::Decimal128Type&>(*type);
    const TypePtr result = arrow::decimal128(std::min(38, decimal.precision() + (kMean ? 4 : 10)),
                                             std::min(38, decimal.scale() + (kMean ? 4 : 0)));
    return std::make_shared<ExactSum>(type, result, kMean, ansi ? strict : OnOverflow::kNull);
  }
  if (IsIntegral(*type) && !kMean) {
    return std::make_shared<ExactSum>(arrow::int64(), arrow::int64(), false,
                                      ansi || kTry ? strict : OnOverflow::kWrap);
  }
  return std::make_shared<FloatingSum>(kMean);
}

}  // namespace

std::vector<Entry> Sums() {
  return {
      {"avg", 1, 1, MakeSum<true, false>},    {"count", 0, 1000, Make<Count>},
      {"count_if", 1, 1, Make<CountIf>},      {"mean", 1, 1, MakeSum<true, false>},
      {"regr_count", 2, 2, Make<Count>},      {"sum", 1, 1, MakeSum<false, false>},
      {"try_avg", 1, 1, MakeSum<true, true>}, {"try_sum", 1, 1, MakeSum<false, true>},
  };
}

}  // namespace tailrace::aggregates
