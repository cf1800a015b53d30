#include "functions/cast.h"

#include <algorithm>
#include <cmath>

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/type_traits.h>
#include <fmt/format.h>

#include "functions/rows.h"
#include "types/calendar.h"
#include "types/parse_interval.h"
#include "types/text.h"
#include "types/text_scanner.h"
#include "types/type_names.h"

namespace tailrace {
namespace {

using enum arrow::Type::type;
using arrow::DataType;
using MaybeLong = std::optional<int64_t>;

bool IsAnsiInterval(const DataType& type) {
  return type.id() == DURATION || type.id() == INTERVAL_MONTHS;
}

int64_t LastUnitSize(const DataType& interval) {
  return kIntervalUnitSizes[std::to_underlying(UnitsOf(interval).last)];
}

// The error, or the null, for a value that the target type has no place for.
[[gnu::cold]] std::nullopt_t RejectValue(Row& row) {
  if (row.mode != ErrorMode::kAnsi) return std::nullopt;
  const Value value = row.arg(0);
  std::string text;
  AppendText(*value.array, value.row, row.zone, TextStyle::kCast, text);
  const DataType& from = *value.array->type();
  const DataType& to = *row.out.type();
  const bool is_number =
      ParseDouble(text).transform([](double x) { return std::isfinite(x); }) == true;
  constexpr size_t kLongestShown = 200;
  if (text.size() > kLongestShown) text = text.substr(0, kLongestShown) + "...";
  constexpr Text kAdvice = "Use `try_cast` to tolerate malformed input and return NULL instead.";
  if (to.id() == DECIMAL128 && (from.id() != STRING || is_number)) {
    Fail(ErrorKind::kArithmetic, "NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION",
         "{} cannot be represented as {}. {}", text, SqlName(to), kAdvice);
  }
  if (from.id() != STRING) {
    Fail(ErrorKind::kArithmetic, "CAST_OVERFLOW",
         "The value {} of the type \"{}\" cannot be cast to \"{}\" due to an overflow. {}", text,
         SqlName(from), SqlName(to), kAdvice);
  }
  Fail(IsNumeric(to) ? ErrorKind::kNumberFormat
                     : (to.id() == BOOL ? ErrorKind::kRuntime : ErrorKind::kDateTime),
       "CAST_INVALID_INPUT",
       "The value '{}' of the type \"STRING\" cannot be cast to \"{}\" because it is malformed. "
       "Correct the value as per the syntax, or change its target type. {}",
       text, SqlName(to), kAdvice);
}

// An error even without ANSI.
std::nullopt_t RejectInterval(const Row& row, Text text, IntervalProblem problem) {
  if (row.mode == ErrorMode::kTry) return std::nullopt;
  const DataType& to = *row.out.type();
  if (problem == IntervalProblem::kRange) {
    Fail(ErrorKind::kIllegalArgument, "INVALID_INTERVAL_FORMAT.INTERVAL_PARSING",
         "A field of '{:.200}' is out of range for \"{}\".", text, SqlName(to));
  }
  Fail(ErrorKind::kIllegalArgument,
       to.id() == DURATION ? "INVALID_INTERVAL_FORMAT.UNMATCHED_FORMAT_STRING_WITH_NOTICE"
                           : "INVALID_INTERVAL_FORMAT.UNMATCHED_FORMAT_STRING",
       "'{:.200}' does not have the fields of \"{}\", as in 'y-m' or 'd h:m:s.n'.", text,
       SqlName(to));
}

template <typename T>
std::optional<T> OrReject(Row& row, std::optional<T> value) {
  return value ? value : RejectValue(row);
}

// Without ANSI a number that does not fit keeps its low bits.
MaybeLong Narrow(Row& row, Int128 value, int bits) {
  const auto low = static_cast<int64_t>(value);
  if ((low == value && FitsBits(low, bits)) || row.mode == ErrorMode::kLegacy) return low;
  return RejectValue(row);
}

// Without ANSI a fraction is dropped: '12.9' gives 12.
MaybeLong ParseLongLeniently(Text text) {
  text = TrimControls(text);
  const size_t point = text.find('.');
  if (point == Text::npos) return ParseLong(text);
  if (text.find_first_not_of("0123456789", point + 1) != Text::npos) return std::nullopt;
  const Text whole = text.substr(0, point);
  if (whole.empty() || whole == "-" || whole == "+") return 0;
  return whole == TrimControls(whole) ? ParseLong(whole) : std::nullopt;
}

// Builds the kernel of one cast. One without `run` means that there is no such cast.
class CastPlanner {
 public:
  CastPlanner(Binder& binder, TypePtr from, TypePtr to)
      : binder_(binder), from_(std::move(from)), to_(std::move(to)) {}

  Kernel Plan() const {
    if (from_->id() == NA) {
      return {to_, true, [to = to_](const Call&) { return NullArray(to, 1); }};
    }
    if (IsVariant(*from_) || IsVariant(*to_)) return PlanVariantCast(binder_, from_, to_);
    if (IsAnsiInterval(*to_)) return ToInterval();
    if (arrow::is_nested(to_->id())) return ToNested();
    if (from_->Equals(*to_) ||
        (arrow::is_binary_like(from_->id()) && arrow::is_binary_like(to_->id()))) {
      return Harmless({to_, false, [to = to_](const Call& call) {
                         const auto data = call.args[0]->data()->Copy();
                         data->type = to;
                         return arrow::MakeArray(data);
                       }});
    }
    if (to_->id() == STRING) {
      return Total([](Row& row, Value value) -> Text {
        AppendText(*value.array, value.row, row.zone, TextStyle::kCast, row.text);
        return row.text;
      });
    }
    if (from_->id() == STRING) return FromString();
    if (from_->id() == BOOL) return FromBoolean();
    if (IsIntegral(*from_)) return FromInteger();
    if (arrow::is_floating(from_->id())) return FromFloating();
    if (from_->id() == DECIMAL128) return FromDecimal();
    if (from_->id() == DATE32) return FromDate();
    if (from_->id() == TIMESTAMP) return FromTimestamp();
    return IsAnsiInterval(*from_) ? FromInterval() : Kernel();
  }

 private:
  // `nullable` says here only whether the cast itself makes nulls.
  template <typename Body>
  Kernel Total(Body body) const {
    Kernel kernel = Rows(binder_, to_, std::move(body));
    kernel.nullable = false;
    return kernel;
  }
  template <typename Body>
  Kernel Partial(Body body) const {
    return Rows(binder_, to_, std::move(body));
  }
  bool legacy() const { return binder_.mode == ErrorMode::kLegacy; }

  Kernel FromString() const {
    if (IsIntegral(*to_)) {
      return Partial([bits = to_->bit_width()](Row& row, Text text) -> MaybeLong {
        const auto value =
            row.mode == ErrorMode::kLegacy ? ParseLongLeniently(text) : ParseLong(text);
        return value && FitsBits(*value, bits) ? value : RejectValue(row);
      });
    }
    switch (to_->id()) {
      case BOOL:
        return Partial([](Row& row, Text text) { return OrReject(row, ParseBool(text)); });
      case FLOAT:
        return Partial([](Row& row, Text text) { return OrReject(row, ParseFloat(text)); });
      case DOUBLE:
        return Partial([](Row& row, Text text) { return OrReject(row, ParseDouble(text)); });
      case DECIMAL128:
        return Partial([shape = ShapeOf(*to_)](Row& row, Text text) {
          return OrReject(row, ParseDecimal(text, shape.precision, shape.scale));
        });
      case DATE32:
        return Partial([](Row& row, Text text) { return OrReject(row, ParseDate(text)); });
      case TIMESTAMP:
        return Partial([zoned = IsTimestampLtz(*to_)](Row& row, Text text) {
          return OrReject(row, zoned ? ParseTimestamp(text, row.zone) : ParseTimestampNtz(text));
        });
      default:
        // Bad text gives a null in Spark too, even under ANSI rules.
        return Partial([](Row& row, Text text) {
          const auto value = ParseCalendarInterval(text);
          if (!value || !FitsBits(value->micros, 54)) return row.out.AppendNull();
          row.out.Append(arrow::MonthDayNanoIntervalType::MonthDayNanos{value->months, value->days,
                                                                        value->micros * 1000});
        });
    }
  }

  Kernel FromBoolean() const {
    if (IsIntegral(*to_) || (legacy() && IsTimestampLtz(*to_))) {
      return Harmless(Total([](Row&, bool value) -> int64_t { return value; }));
    }
    if (arrow::is_floating(to_->id()))
      return Total([](Row&, bool value) -> double { return value; });
    if (to_->id() != DECIMAL128) return {};
    return Partial([shape = ShapeOf(*to_)](Row& row, bool value) {
      return OrReject(row, Rescale(value, 0, shape));
    });
  }

  Kernel FromInteger() const {
    if (IsIntegral(*to_)) {
      if (legacy() || to_->bit_width() > from_->bit_width()) {
        return Harmless(Total([](Row&, int64_t value) { return value; }));
      }
      return Partial(
          [bits = to_->bit_width()](Row& row, int64_t value) { return Narrow(row, value, bits); });
    }
    if (IsTimestampLtz(*to_)) {
      return Total([](Row&, int64_t seconds) {
        return static_cast<int64_t>(
            std::clamp<Int128>(Int128{seconds} * kMicrosPerSecond, INT64_MIN, INT64_MAX));
      });
    }
    switch (to_->id()) {
      case BOOL:
        return Total([](Row&, int64_t value) { return value != 0; });
      case FLOAT:
        return Total([](Row&, int64_t value) { return static_cast<float>(value); });
      case DOUBLE:
        return Harmless(Total([](Row&, int64_t value) { return static_cast<double>(value); }));
      case DECIMAL128:
        return ScaledToDecimal(0, 1);
      case BINARY:
        if (!legacy()) return {};
        return Total([bits = from_->bit_width()](Row& row, int64_t value) -> Text {
          for (int shift = bits - 8; shift >= 0; shift -= 8)
            row.text += static_cast<char>(value >> shift);
          return row.text;
        });
      default:
        return {};
    }
  }

  // From whole numbers that, divided by `divisor`, have the given scale.
  Kernel ScaledToDecimal(int scale, int64_t divisor) const {
    Kernel kernel = Partial([=, shape = ShapeOf(*to_)](Row& row, int64_t value) {
      return OrReject(row, Rescale(divisor == 1 ? value : value / divisor, scale, shape));
    });
    kernel.nullable =
        !IsIntegral(*from_) || ShapeOf(*to_).whole_digits() < ShapeOf(*from_).precision;
    return kernel;
  }

  Kernel FromFloating() const {
    if (to_->id() == BOOL) return Total([](Row&, double value) { return value != 0; });
    if (arrow::is_floating(to_->id()))
      return Harmless(Total([](Row&, double value) { return value; }));
    if (to_->id() == DECIMAL128) {
      return Partial([shape = ShapeOf(*to_)](Row& row, double value) -> std::optional<Int128> {
        if (!std::isfinite(value)) return std::nullopt;
        const ShortestDecimal digits = ToShortestDecimal(value);
        return OrReject(row, Rescale(digits.unscaled, digits.scale, shape));
      });
    }
    if (!IsIntegral(*to_) && !IsTimestampLtz(*to_)) return {};
    const double factor = IsIntegral(*to_) ? 1 : kMicrosPerSecond;
    return Partial([factor, bits = to_->bit_width()](Row& row, double value) -> MaybeLong {
      const int64_t whole = SaturateToLong(value * factor);
      if (std::abs(value * factor) <= 0x1p63 && FitsBits(whole, bits)) return whole;
      if (row.mode != ErrorMode::kLegacy || (factor != 1 && !std::isfinite(value))) {
        return RejectValue(row);
      }
      return bits == 64 ? whole : std::clamp<int64_t>(whole, INT32_MIN, INT32_MAX);
    });
  }

  Kernel FromDecimal() const {
    const int scale = ShapeOf(*from_).scale;
    if (to_->id() == BOOL) return Total([](Row&, Int128 value) { return value != 0; });
    if (arrow::is_floating(to_->id())) {
      return Total([scale](Row&, Int128 value) { return DecimalToDouble(value, scale); });
    }
    if (to_->id() == DECIMAL128) {
      const DecimalShape shape = ShapeOf(*to_);
      Kernel kernel = Partial(
          [=](Row& row, Int128 value) { return OrReject(row, Rescale(value, scale, shape)); });
      kernel.nullable =
          shape.scale < scale || shape.whole_digits() < ShapeOf(*from_).whole_digits();
      return kernel;
    }
    if (!IsIntegral(*to_) && !IsTimestampLtz(*to_)) return {};
    const int shift = (IsIntegral(*to_) ? 0 : 6) - scale;
    return Partial([shift, bits = to_->bit_width()](Row& row, Int128 value) -> MaybeLong {
      if (shift <= 0) return Narrow(row, value / kPowersOfTen[-shift], bits);
      return FitsPrecision(value, 30) ? Narrow(row, value * kPowersOfTen[shift], bits)
                                      : RejectValue(row);
    });
  }

  Kernel FromDate() const {
    if (legacy() && (IsNumeric(*to_) || to_->id() == BOOL))
      return ConstantKernel(NullArray(to_, 1));
    if (to_->id() != TIMESTAMP) return {};
    Kernel kernel = Partial([zoned = IsTimestampLtz(*to_)](Row& row, int64_t days) -> MaybeLong {
      const auto local = OrReject(row, CombineDayAndTime(days, 0));
      return local && zoned ? FromLocal(*local, row.zone) : local;
    });
    kernel.nullable = binder_.mode != ErrorMode::kAnsi;
    return kernel;
  }

  Kernel FromTimestamp() const {
    const bool zoned = IsTimestampLtz(*from_);
    if (to_->id() == DATE32) {
      return Total([zoned](Row& row, int64_t micros) {
        return FloorDivide(zoned ? ToLocal(micros, row.zone) : micros, kMicrosPerDay);
      });
    }
    if (to_->id() == TIMESTAMP) {
      return Total([zoned](Row& row, int64_t micros) {
        return zoned ? ToLocal(micros, row.zone) : FromLocal(micros, row.zone);
      });
    }
    if (!zoned) return {};
    if (to_->id() == DECIMAL128) return ScaledToDecimal(6, 1);
    if (to_->id() == BOOL && legacy())
      return Total([](Row&, int64_t micros) { return micros != 0; });
    if (arrow::is_floating(to_->id())) {
      return Total([](Row&, int64_t micros) { return static_cast<double>(micros) / 1e6; });
    }
    if (!IsIntegral(*to_)) return {};
    return Partial([bits = to_->bit_width()](Row& row, int64_t micros) -> MaybeLong {
      const int64_t seconds = FloorDivide(micros, kMicrosPerSecond);
      return FitsBits(seconds, bits) ? MaybeLong(seconds) : RejectValue(row);
    });
  }

  Kernel FromInterval() const {
    const int64_t unit = LastUnitSize(*from_);
    if (to_->id() == DECIMAL128) {
      return unit == kMicrosPerSecond ? ScaledToDecimal(6, 1) : ScaledToDecimal(0, unit);
    }
    if (!IsIntegral(*to_)) return {};
    return Partial([unit, bits = to_->bit_width()](Row& row, int64_t value) -> MaybeLong {
      return FitsBits(value / unit, bits) ? MaybeLong(value / unit) : RejectValue(row);
    });
  }

  Kernel ToInterval() const {
    const int64_t unit = LastUnitSize(*to_);
    if (from_->id() == to_->id()) {
      return Total([step = unit == kMicrosPerSecond ? 1 : unit](Row&, int64_t value) {
        return value - (value % step);
      });
    }
    if (from_->id() == STRING) {
      return Partial([units = UnitsOf(*to_)](Row& row, Text text) -> MaybeLong {
        const auto value = ParseAnsiInterval(text, units);
        return value ? MaybeLong(*value) : RejectInterval(row, text, value.error());
      });
    }
    if (from_->id() == DECIMAL128) {
      Refuse(fmt::format("casts from {} to {}", SqlName(*from_), SqlName(*to_)));
    }
    if (!IsIntegral(*from_)) return {};
    return Partial([unit, bits = to_->bit_width()](Row& row, int64_t value) -> MaybeLong {
      const bool fits = !__builtin_mul_overflow(value, unit, &value) && FitsBits(value, bits);
      return fits ? MaybeLong(value) : RejectValue(row);
    });
  }

  Kernel ToNested() const {
    if (from_->id() != to_->id() || from_->num_fields() != to_->num_fields()) return {};
    std::vector<Kernel> children;
    for (int i = 0; i < to_->num_fields(); ++i) {
      const Kernel& child = children.emplace_back(
          CastPlanner(binder_, from_->field(i)->type(), to_->field(i)->type()).Plan());
      if (!child.run) return {};
    }
    return {to_, false,
            [children, to = to_](const Call& call) { return CastChildren(call, children, to); }};
  }

  static ArrayPtr CastChildren(const Call& call, const std::vector<Kernel>& children,
                               const TypePtr& to) {
    // Taking the rows drops the values that are hidden, by a slice or under a null, and so must not
    // cause errors.
    std::vector<int32_t> rows(call.args[0]->length());
    for (int32_t i = 0; i < std::ssize(rows); ++i) rows[i] = call.args[0]->IsNull(i) ? -1 : i;
    const auto data = Take(call.args[0], rows)->data();
    data->type = to;
    for (size_t i = 0; i < children.size(); ++i) {
      const ArrayPtr child = arrow::MakeArray(data->child_data[i]);
      const int64_t size = child->length();
      ArrayPtr cast = size == 0 ? NullArray(children[i].type, 0)
                                : children[i].run({{&child, 1}, size, call.batch});
      if (cast->length() != size) cast = Repeat(cast, size);
      if (to->id() == MAP && size > 0 && StructField(cast, 0)->null_count() > 0) {
        Fail(ErrorKind::kRuntime, "NULL_MAP_KEY", "A cast made a map's key null.");
      }
      data->child_data[i] = cast->data();
    }
    return arrow::MakeArray(data);
  }

  Binder& binder_;
  TypePtr from_;
  TypePtr to_;
};

}  // namespace

Kernel PlanCast(Binder& binder, const TypePtr& from, const TypePtr& to, ErrorMode mode) {
  std::swap(binder.mode, mode);
  Kernel kernel = CastPlanner(binder, from, to).Plan();
  binder.mode = mode;
  return kernel;
}

Kernel BindCast(Binder& binder, const TypePtr& type) {
  Kernel kernel = PlanCast(binder, binder.type(0), type, binder.mode);
  if (!kernel.run) {
    FailAnalysis("DATATYPE_MISMATCH.CAST_WITHOUT_SUGGESTION", "Cannot cast \"{}\" to \"{}\".",
                 SqlName(*binder.type(0)), SqlName(*type));
  }
  kernel.nullable |= binder.nullable(0);
  return kernel;
}

bool CanStore(const DataType& from, const DataType& to) {
  const auto is_datetime = [](const auto& t) { return t.id() == DATE32 || t.id() == TIMESTAMP; };
  if (from.id() == NA || (IsNumeric(from) && IsNumeric(to))) return true;
  if (is_datetime(from) && is_datetime(to)) return true;
  if (to.id() == STRING) return !arrow::is_nested(from.id());
  return from.id() == to.id() &&
         std::ranges::equal(from.fields(), to.fields(), [](const auto& a, const auto& b) {
           return CanStore(*a->type(), *b->type());
         });
}

int64_t SaturateToLong(double value) {
  if (std::abs(value) < 0x1p63) return static_cast<int64_t>(value);
  if (std::isnan(value)) return 0;
  return value < 0 ? INT64_MIN : INT64_MAX;
}

}  // namespace tailrace
