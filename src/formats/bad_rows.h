// What becomes of CSV and JSON records that do not parse.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "formats/file_format.h"

namespace tailrace {

enum class ParseMode : uint8_t { kPermissive, kDropMalformed, kFailFast };

struct BadRowOptions {
  BadRowOptions(const Options& options, const Settings& settings);
  // The position of the corrupt-record column, or -1. Fails if it is not a string.
  int CorruptColumn(const Fields& fields) const;

  std::optional<ParseMode> mode;
  std::string corrupt_column;
};

// Applies those options to one read.
class BadRows {
 public:
  BadRows(const BadRowOptions& options, const FileRead& read);

  // Whether a malformed record still gives a row.
  bool keeps() const { return keeps_; }
  // Whether the job has said what to do with them. If not, a file that does not fit is an error.
  bool handled() const { return handled_; }
  int64_t count() const { return count_; }
  const std::string& first_cause() const { return first_cause_; }

  // Throws in FAILFAST mode.
  void Report(std::string_view record, std::string_view cause);

 private:
  const FileRead& read_;
  bool fails_;
  bool keeps_;
  bool handled_;
  int64_t count_ = 0;
  std::string first_cause_;
};

[[noreturn]] void FailMisfit(std::string_view cause);

bool IsUtf8(std::string_view text);

// The start of a value from a file, short enough for a message.
std::string Excerpt(std::string_view text);

}  // namespace tailrace
