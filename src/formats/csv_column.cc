#include "formats/csv_column.h"

#include <algorithm>
#include <charconv>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/type.h>

#include "base/clock.h"
#include "base/error.h"
#include "types/text.h"

namespace tailrace {
namespace {

// Also takes "17850.0", as spreadsheets and pandas write whole numbers.
template <typename T>
std::optional<T> ParseWhole(std::string_view text) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  T value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  const std::string_view rest(end, text.end());
  const bool whole =
      rest.empty() || (rest[0] == '.' && rest.find_first_not_of('0', 1) == std::string_view::npos);
  return error == std::errc() && whole ? std::optional(value) : std::nullopt;
}

std::optional<bool> ParseTrueOrFalse(std::string_view text) {
  if (absl::EqualsIgnoreCase(text, "true")) return true;
  return absl::EqualsIgnoreCase(text, "false") ? std::optional(false) : std::nullopt;
}

}  // namespace

CsvColumn::CsvColumn(TypePtr type, const CsvOptions& options)
    : type_(std::move(type)), id_(type_->id()), options_(options) {}

void CsvColumn::Reserve(int64_t rows) {
  Check(valid_.Reserve(rows));
  if (id_ == arrow::Type::STRING) {
    Check(offsets_.Reserve(rows + 1));
    Check(bytes_.Reserve(rows * 8));
    offsets_.UnsafeAppend(0);
  } else if (id_ == arrow::Type::BOOL) {
    Check(flags_.Reserve(rows));
  } else {
    Check(bytes_.Reserve(rows * type_->byte_width()));
  }
}

bool CsvColumn::Append(std::string_view cell) {
  if (id_ == arrow::Type::STRING && cell.data() != nullptr && cell != options_.null_value) {
    AppendString(cell);
    return true;
  }
  if (options_.lenient || !(IsIntegral(*type_) || id_ == arrow::Type::BOOL))
    cell = absl::StripAsciiWhitespace(cell);
  const bool is_null = id_ == arrow::Type::STRING || cell.empty() || cell == options_.null_value;
  if (is_null || (!options_.lenient && IsIntegral(*type_) && cell.contains('.')) ||
      !AppendParsed(cell)) {
    AppendNull();
    return is_null;
  }
  valid_.UnsafeAppend(true);
  has_values_ = true;
  return true;
}

void CsvColumn::AppendString(std::string_view text) {
  Check(bytes_.Append(text.data(), text.size()));
  offsets_.UnsafeAppend(static_cast<int32_t>(bytes_.length()));
  valid_.UnsafeAppend(true);
  has_values_ = true;
}

void CsvColumn::AppendNull() {
  valid_.UnsafeAppend(false);
  if (id_ == arrow::Type::STRING) {
    offsets_.UnsafeAppend(static_cast<int32_t>(bytes_.length()));
  } else if (id_ == arrow::Type::BOOL) {
    flags_.UnsafeAppend(false);
  } else {
    bytes_.UnsafeAppend(type_->byte_width(), 0);
  }
}

template <typename T>
bool CsvColumn::Store(std::optional<T> value) {
  if (value) bytes_.UnsafeAppend(&*value, sizeof(T));
  return value.has_value();
}

bool CsvColumn::AppendParsed(std::string_view text) {
  switch (id_) {
    case arrow::Type::INT8:
      return Store(ParseWhole<int8_t>(text));
    case arrow::Type::INT16:
      return Store(ParseWhole<int16_t>(text));
    case arrow::Type::INT32:
      return Store(ParseWhole<int32_t>(text));
    case arrow::Type::INT64:
      return Store(ParseWhole<int64_t>(text));
    case arrow::Type::FLOAT:
      return Store(ParseFloat(text));
    case arrow::Type::DOUBLE:
      return Store(ParseDouble(text));
    case arrow::Type::DECIMAL128: {
      const auto& decimal = static_cast<const arrow::Decimal128Type&>(*type_);
      return Store(ParseDecimal(text, decimal.precision(), decimal.scale()));
    }
    case arrow::Type::BOOL: {
      const auto value = ParseTrueOrFalse(text);
      if (value) flags_.UnsafeAppend(*value);
      return value.has_value();
    }
    default:
      if (text != last_time_text_) {
        last_time_text_ = text;
        last_time_ = ParseTime(text);
      }
      if (id_ == arrow::Type::TIMESTAMP) return Store(last_time_);
      return last_time_ && Store(std::optional(static_cast<int32_t>(*last_time_)));
  }
}

// Days for a date, else microseconds.
std::optional<int64_t> CsvColumn::ParseTime(std::string_view text) const {
  const bool is_date = id_ == arrow::Type::DATE32;
  const bool has_zone = IsTimestampLtz(*type_);
  const auto& pattern = is_date    ? options_.date_format
                        : has_zone ? options_.timestamp_format
                                   : options_.timestamp_ntz_format;
  if (pattern) {
    const auto micros = pattern->Parse(text, has_zone ? options_.zone : absl::UTCTimeZone());
    return micros && is_date ? FloorDivide(*micros, kMicrosPerDay) : micros;
  }
  // With the year first, the order of the parts is not in doubt.
  std::string dashed;
  if (text.size() >= 8 && (text[4] == '/' || text[4] == '.')) {
    const size_t second = text.substr(0, 8).find(text[4], 5);
    if (second == std::string_view::npos) return std::nullopt;
    dashed = text;
    dashed[4] = dashed[second] = '-';
    text = dashed;
  }
  // A cast would take a spreadsheet's day number, such as 45352, for a year.
  if (text.size() > 4 && !text.contains('-')) return std::nullopt;
  if (is_date) return ParseDate(text);
  return has_zone ? ParseTimestamp(text, options_.zone) : ParseTimestampNtz(text);
}

ArrayPtr CsvColumn::Finish() {
  const int64_t rows = valid_.length();
  const int64_t nulls = valid_.false_count();
  arrow::BufferVector buffers = {Unwrap(valid_.Finish(false))};
  if (id_ == arrow::Type::STRING) buffers.push_back(Unwrap(offsets_.Finish(false)));
  buffers.push_back(Unwrap(id_ == arrow::Type::BOOL ? flags_.Finish(false) : bytes_.Finish(false)));
  return arrow::MakeArray(arrow::ArrayData::Make(type_, rows, std::move(buffers), nulls));
}

bool IsNumberSpelledOtherwise(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  std::string bare(text);
  for (const std::string_view mark :
       {",", "'", " ", "$", "€", "£", "¥", "%", "(", ")", "\u00A0", "\u202F", "\u2019", "\u2212"}) {
    absl::StrReplaceAll({{mark, ""}}, &bare);
  }
  if (bare.ends_with('-')) bare.pop_back();
  if (bare.size() == text.size()) return false;
  std::erase(bare, '.');
  return std::ranges::any_of(bare, absl::ascii_isdigit) && ParseDouble(bare);
}

}  // namespace tailrace
