// Values to text.
#include "types/text.h"

#include <charconv>
#include <cmath>
#include <utility>

#include <absl/strings/ascii.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <fmt/format.h>

#include "types/calendar.h"
#include "types/chunk.h"
#include "types/decimal.h"
#include "types/type_names.h"
#include "types/variant.h"

namespace tailrace {
namespace {

template <typename T>
void AppendFloating(T value, std::string& out) {
  if (!std::isfinite(value)) {
    out += std::isnan(value) ? "NaN" : (value < 0 ? "-Infinity" : "Infinity");
    return;
  }
  const bool plain = value == 0 || (std::abs(value) >= T(1e-3) && std::abs(value) < T(1e7));
  char buffer[40];
  const auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
  char* end = std::to_chars(buffer, std::end(buffer), value, format).ptr;
  // Java always prints two digits, and picks the nearest pair: 4.9E-324, not 5.0E-324.
  if (!plain && !std::string_view(buffer, end).contains('.')) {
    end = std::to_chars(buffer, std::end(buffer), value, format, 1).ptr;
  }
  const std::string_view text(buffer, end);
  if (plain) {
    out.append(text).append(text.contains('.') ? "" : ".0");
    return;
  }
  const size_t exponent = text.find('e');
  out.append(text.substr(0, exponent)).append("E");
  AppendInteger(*ParseLong(text.substr(exponent + 1)), out);
}

void AppendFraction(int64_t micros, std::string& out) {
  if (micros == 0) return;
  out += '.';
  AppendInteger(micros, out, 6);
  while (out.back() == '0') out.pop_back();
}

void AppendLocalTimestamp(int64_t local, std::string& out) {
  const int64_t time = FloorModulo(local, kMicrosPerDay);
  AppendDate(FloorDivide(local, kMicrosPerDay), out);
  AppendInteger(time / kMicrosPerHour, out += ' ', 2);
  AppendInteger(time / kMicrosPerMinute % 60, out += ':', 2);
  AppendInteger(time / kMicrosPerSecond % 60, out += ':', 2);
  AppendFraction(time % kMicrosPerSecond, out);
}

void AppendAnsiInterval(int64_t value, const arrow::DataType& type, std::string& out) {
  const auto [first, last] = UnitsOf(type);
  out += value < 0 ? "INTERVAL '-" : "INTERVAL '";
  uint64_t rest = value < 0 ? -static_cast<uint64_t>(value) : value;
  for (int unit = std::to_underlying(first); unit <= std::to_underlying(last); ++unit) {
    if (unit != std::to_underlying(first)) out += " -  ::"[unit];
    const bool padded = unit >= std::to_underlying(IntervalUnit::kHour);
    AppendInteger(static_cast<int64_t>(rest / kIntervalUnitSizes[unit]), out, padded ? 2 : 0);
    rest %= kIntervalUnitSizes[unit];
  }
  if (last == IntervalUnit::kSecond) AppendFraction(static_cast<int64_t>(rest), out);
  out.append("'").append(SqlName(type), std::string_view("INTERVAL").size());
}

void AppendCalendarInterval(arrow::MonthDayNanoIntervalType::MonthDayNanos value,
                            std::string& out) {
  const size_t start = out.size();
  const int64_t micros = value.nanoseconds / 1000;
  const std::pair<int64_t, std::string_view> parts[] = {
      {value.months / 12, "years"},
      {value.months % 12, "months"},
      {value.days, "days"},
      {micros / kMicrosPerHour, "hours"},
      {micros / kMicrosPerMinute % 60, "minutes"}};
  for (const auto& [count, unit] : parts) {
    if (count != 0) out += fmt::format("{} {} ", count, unit);
  }
  const int64_t seconds = std::abs(micros % kMicrosPerMinute);
  if (seconds == 0 && out.size() > start) return out.pop_back();
  AppendInteger(seconds / kMicrosPerSecond, out += micros < 0 ? "-" : "");
  AppendFraction(seconds % kMicrosPerSecond, out);
  out += " seconds";
}

void AppendNested(const arrow::Array& array, int64_t row, absl::TimeZone zone, TextStyle style,
                  std::string& out) {
  out += array.type_id() == arrow::Type::LIST ? '[' : '{';
  if (array.type_id() == arrow::Type::STRUCT) {
    const auto& fields = static_cast<const arrow::StructArray&>(array);
    for (int i = 0; i < fields.num_fields(); ++i) {
      AppendText(*fields.field(i), row, zone, style, out += i > 0 ? ", " : "");
    }
  } else {
    const auto& list = static_cast<const arrow::ListArray&>(array);
    for (int32_t i = list.value_offset(row); i < list.value_offset(row + 1); ++i) {
      if (i > list.value_offset(row)) out += ", ";
      if (array.type_id() == arrow::Type::LIST) {
        AppendText(*list.values(), i, zone, style, out);
      } else {
        const auto& entries = static_cast<const arrow::StructArray&>(*list.values());
        AppendText(*entries.field(0), i, zone, style, out);
        AppendText(*entries.field(1), i, zone, style, out += " -> ");
      }
    }
  }
  out += array.type_id() == arrow::Type::LIST ? ']' : '}';
}

}  // namespace

void AppendDouble(double value, std::string& out) { AppendFloating(value, out); }
void AppendFloat(float value, std::string& out) { AppendFloating(value, out); }

void AppendInteger(int64_t value, std::string& out, int width) {
  if (value < 0) out += '-';
  const fmt::format_int digits(value < 0 ? -static_cast<uint64_t>(value)
                                         : static_cast<uint64_t>(value));
  for (auto size = static_cast<int>(digits.size()); size < width; ++size) out += '0';
  out.append(digits.data(), digits.size());
}

void AppendDate(int64_t days, std::string& out) {
  const CivilDate date = ToCivil(days);
  if (date.year > 9999) out += '+';
  AppendInteger(date.year, out, 4);
  AppendInteger(date.month, out += '-', 2);
  AppendInteger(date.day, out += '-', 2);
}

void AppendText(const arrow::Array& array, int64_t row, absl::TimeZone zone, TextStyle style,
                std::string& out) {
  if (array.IsNull(row)) {
    out += style == TextStyle::kShow ? "NULL" : "null";
    return;
  }
  using enum arrow::Type::type;
  switch (array.type_id()) {
    case BOOL:
      out += static_cast<const arrow::BooleanArray&>(array).Value(row) ? "true" : "false";
      return;
    case FLOAT:
      return AppendFloat(array.data()->GetValues<float>(1)[row], out);
    case DOUBLE:
      return AppendDouble(array.data()->GetValues<double>(1)[row], out);
    case DECIMAL128:
      return AppendDecimal(DecimalAt(array, row), ShapeOf(*array.type()).scale, out);
    case BINARY:
      if (style == TextStyle::kShow) {
        const size_t start = (out += '[').size();
        for (const unsigned char byte : StringAt(array, row)) {
          out += fmt::format("{}{:02X}", out.size() > start ? " " : "", byte);
        }
        out += ']';
        return;
      }
      [[fallthrough]];
    case STRING:
      out += StringAt(array, row);
      return;
    case DATE32:
      return AppendDate(IntegerAt(array, row), out);
    case TIMESTAMP: {
      const int64_t micros = IntegerAt(array, row);
      return AppendLocalTimestamp(IsTimestampLtz(*array.type()) ? ToLocal(micros, zone) : micros,
                                  out);
    }
    case DURATION:
    case INTERVAL_MONTHS:
      return AppendAnsiInterval(IntegerAt(array, row), *array.type(), out);
    case INTERVAL_MONTH_DAY_NANO:
      return AppendCalendarInterval(
          static_cast<const arrow::MonthDayNanoIntervalArray&>(array).Value(row), out);
    case LIST:
    case MAP:
    case STRUCT:
      if (IsVariant(*array.type())) return Variant(array, row).AppendJson(zone, out);
      return AppendNested(array, row, zone, style, out);
    default:
      return AppendInteger(IntegerAt(array, row), out);
  }
}

}  // namespace tailrace
