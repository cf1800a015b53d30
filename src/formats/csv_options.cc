#include "formats/csv_options.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "base/error.h"
#include "formats/file_format.h"

namespace tailrace {
namespace {

char GetCharacter(const Options& options, std::string_view key, std::string_view fallback) {
  const std::string text = options.Get(key, fallback);
  if (text.size() > 1 || text == "\n") options.FailValue(key, "one ASCII character");
  return text.empty() ? '\0' : text[0];
}

std::string GetSeparator(const Options& options) {
  const char* key = options.Has("sep") ? "sep" : "delimiter";
  std::string separator;
  if (!absl::CUnescape(options.Get(key, ","), &separator) || separator.empty() ||
      separator.find_first_of("\r\n") != std::string::npos) {
    options.FailValue(key, "a separator such as ; or \\t");
  }
  return separator;
}

std::optional<DatetimePattern> GetPattern(const Options& options, std::string_view key) {
  return options.Get(key).transform([](const std::string& text) { return DatetimePattern(text); });
}

}  // namespace

CsvOptions::CsvOptions(const Options& options, const Settings& settings, Use use)
    : separator(GetSeparator(options)),
      quote(GetCharacter(options, "quote", "\"")),
      escape(GetCharacter(options, "escape", "\\")),
      comment(GetCharacter(options, "comment", "")),
      header(options.GetBool("header", false)),
      multi_line(options.GetBool("multiLine", false)),
      trim_leading(options.GetBool("ignoreLeadingWhiteSpace", use == Use::kWrite)),
      trim_trailing(options.GetBool("ignoreTrailingWhiteSpace", use == Use::kWrite)),
      null_value(options.Get("nullValue", "")),
      empty_value(options.Get("emptyValue")),
      zone(options.Has("timeZone") ? LoadTimeZone(options.Get("timeZone", "")) : settings.zone),
      date_format(GetPattern(options, "dateFormat")),
      timestamp_format(GetPattern(options, "timestampFormat")),
      timestamp_ntz_format(GetPattern(options, "timestampNTZFormat")) {
  options.RefuseAny("CSV files", {"charToEscapeQuoteEscaping", "skipRows"});
  for (const auto& [key, standard] : {std::pair{"nanValue", "NaN"},
                                      {"positiveInf", "Inf"},
                                      {"negativeInf", "-Inf"},
                                      {"locale", "en-US"},
                                      {"escapeQuotes", "true"},
                                      {"unescapedQuoteHandling", "STOP_AT_DELIMITER"}}) {
    if (!absl::EqualsIgnoreCase(options.Get(key, standard), standard)) {
      Refuse(fmt::format("the CSV option `{}` with a value other than {}", key, standard));
    }
  }
}

void CheckCsvFields(const Fields& fields) {
  for (const FieldPtr& field : fields) {
    const arrow::Type::type id = field->type()->id();
    if (!IsNumeric(*field->type()) && id != arrow::Type::STRING && id != arrow::Type::BOOL &&
        id != arrow::Type::DATE32 && id != arrow::Type::TIMESTAMP) {
      FailColumnType("CSV", *field);
    }
  }
}

}  // namespace tailrace
