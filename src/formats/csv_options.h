#pragma once

#include <optional>
#include <string>

#include "base/settings.h"
#include "types/datetime_pattern.h"
#include "types/types.h"

namespace tailrace {

// Spark's CSV options, for reading and writing. A character of '\0' is switched off.
struct CsvOptions {
  enum class Use : uint8_t { kRead, kWrite };
  CsvOptions(const Options& options, const Settings& settings, Use use);

  std::string separator;
  char quote;
  char escape;
  char comment;
  bool header;
  bool multi_line;
  bool trim_leading;
  bool trim_trailing;
  // Takes " 6 " and "6.0" for an integer, as people save them in files.
  bool lenient = true;
  std::string null_value;
  std::optional<std::string> empty_value;
  absl::TimeZone zone;
  std::optional<DatetimePattern> date_format;
  std::optional<DatetimePattern> timestamp_format;
  std::optional<DatetimePattern> timestamp_ntz_format;
};

// Fails if a column has a type that a CSV cell cannot hold.
void CheckCsvFields(const Fields& fields);

}  // namespace tailrace
