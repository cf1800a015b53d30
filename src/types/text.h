// Values to text and back, by the rules of Spark's casts. Parsers return nullopt for bad text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <absl/time/time.h>
#include <arrow/type_fwd.h>

namespace tailrace {

std::optional<int64_t> ParseLong(std::string_view text);
std::optional<double> ParseDouble(std::string_view text);
std::optional<float> ParseFloat(std::string_view text);
std::optional<bool> ParseBool(std::string_view text);
// The unscaled value, rounded half up; nullopt also if it does not fit.
std::optional<__int128> ParseDecimal(std::string_view text, int precision, int scale);
// Days since the epoch.
std::optional<int32_t> ParseDate(std::string_view text);
// Microseconds since the epoch. `zone` applies if the text names none.
std::optional<int64_t> ParseTimestamp(std::string_view text, absl::TimeZone zone);
// A zone in the text is ignored, or makes it bad text if `allow_zone` is false.
std::optional<int64_t> ParseTimestampNtz(std::string_view text, bool allow_zone = true);

struct CalendarInterval {
  int32_t months = 0;
  int32_t days = 0;
  int64_t micros = 0;
};
// "10 minutes", "interval 1 day -2 hours".
std::optional<CalendarInterval> ParseCalendarInterval(std::string_view text);

// The shortest text that reads back as the same value, spelled as Java does: 0.1, 1.0E7, NaN.
void AppendDouble(double value, std::string& out);
void AppendFloat(float value, std::string& out);
void AppendDate(int64_t days, std::string& out);
// With zeros in front, up to `width` digits.
void AppendInteger(int64_t value, std::string& out, int width = 0);

enum class TextStyle : uint8_t {
  kCast,  // CAST(x AS STRING)
  kShow,  // show(): NULL in capitals, binary as hexadecimal
};
// Appends one value of any type. A null gives "null" or "NULL".
void AppendText(const arrow::Array& array, int64_t row, absl::TimeZone zone, TextStyle style,
                std::string& out);

}  // namespace tailrace
