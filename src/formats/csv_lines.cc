#include "formats/csv_lines.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <arrow/array/array_base.h>

#include "base/clock.h"
#include "types/text.h"

namespace tailrace {

CsvLines::CsvLines(const Options& options, const Settings& settings)
    : options_(options, settings, CsvOptions::Use::kWrite),
      quote_all_(options.GetBool("quoteAll", false)) {
  if (!options_.timestamp_format) options_.timestamp_format.emplace("yyyy-MM-dd'T'HH:mm:ss.SSSXXX");
  if (!options_.timestamp_ntz_format) {
    options_.timestamp_ntz_format.emplace("yyyy-MM-dd'T'HH:mm:ss.SSS");
  }
}

std::string CsvLines::Header(const Fields& fields) const {
  std::string header;
  for (size_t i = 0; options_.header && i < fields.size(); ++i) {
    if (i > 0) header += options_.separator;
    AppendCell(fields[i]->name(), header);
  }
  return header;
}

void CsvLines::AppendRow(std::span<const ArrayPtr> columns, int64_t row, std::string& out) const {
  thread_local std::string text;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (i > 0) out += options_.separator;
    if (columns[i]->IsValid(row)) {
      AppendCell(Text(*columns[i], row, text), out);
    } else {
      out += options_.null_value;
    }
  }
}

void CsvLines::operator()(const Chunk& chunk, std::string_view line_end, std::string& out) const {
  for (int64_t row = 0; row < chunk.rows; ++row) {
    const size_t start = out.size();
    AppendRow(chunk.columns, row, out);
    // Readers skip an empty row, so a row of nulls must not look like one.
    if (options_.quote != '\0' &&
        out.size() - start == (chunk.columns.size() - 1) * options_.separator.size()) {
      out.append(2, options_.quote);
    }
    out += line_end;
  }
}

std::string_view CsvLines::Text(const arrow::Array& array, int64_t row, std::string& text) const {
  if (array.type_id() == arrow::Type::STRING) return StringAt(array, row);
  text.clear();
  const absl::TimeZone utc = absl::UTCTimeZone();
  if (IsTimestampLtz(*array.type())) {
    options_.timestamp_format->Format(IntegerAt(array, row), options_.zone, text);
  } else if (array.type_id() == arrow::Type::TIMESTAMP) {
    options_.timestamp_ntz_format->Format(IntegerAt(array, row), utc, text);
  } else if (array.type_id() == arrow::Type::DATE32 && options_.date_format) {
    options_.date_format->Format(IntegerAt(array, row) * kMicrosPerDay, utc, text);
  } else {
    AppendText(array, row, options_.zone, TextStyle::kShow, text);
  }
  return text;
}

void CsvLines::AppendCell(std::string_view cell, std::string& out) const {
  // As in Spark, control characters count as white space.
  const auto is_space = [](unsigned char c) { return c <= ' '; };
  while (options_.trim_leading && !cell.empty() && is_space(cell.front())) cell.remove_prefix(1);
  while (options_.trim_trailing && !cell.empty() && is_space(cell.back())) cell.remove_suffix(1);
  if (cell.empty() && options_.empty_value) {
    out += *options_.empty_value;
    return;
  }
  const char quote = options_.quote;
  const bool needs_quotes =
      quote_all_ || cell.empty() || cell[0] == options_.comment ||
      cell.contains(options_.separator) ||
      std::ranges::any_of(cell, [&](char c) { return c == quote || c == '\n' || c == '\r'; });
  if (!needs_quotes || quote == '\0') {
    out += cell;
    return;
  }
  const char escape = options_.escape == '\0' ? quote : options_.escape;
  out += quote;
  for (const char c : cell) {
    if (c == quote || c == escape) out += escape;
    out += c;
  }
  out += quote;
}

}  // namespace tailrace
