#include "formats/bad_rows.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <arrow/type.h>
#include <arrow/util/utf8.h>

#include "base/error.h"

namespace tailrace {

BadRowOptions::BadRowOptions(const Options& options, const Settings& settings)
    : corrupt_column(options.Get(
          "columnNameOfCorruptRecord",
          settings.conf.Get("spark.sql.columnNameOfCorruptRecord", "_corrupt_record"))) {
  options.RefuseAny("file sources", {"badRecordsPath", "rescuedDataColumn", "singleVariantColumn"});
  if (!options.Has("mode")) return;
  const std::string name = absl::AsciiStrToUpper(options.Get("mode", ""));
  if (name == "PERMISSIVE") mode = ParseMode::kPermissive;
  if (name == "DROPMALFORMED") mode = ParseMode::kDropMalformed;
  if (name == "FAILFAST") mode = ParseMode::kFailFast;
  if (!mode) options.FailValue("mode", "PERMISSIVE, DROPMALFORMED or FAILFAST");
}

int BadRowOptions::CorruptColumn(const Fields& fields) const {
  const int column = FindField(fields, corrupt_column);
  if (column >= 0 && fields[column]->type()->id() != arrow::Type::STRING) {
    FailAnalysis("INVALID_CORRUPT_RECORD_TYPE",
                 "The column `{}` for corrupt records must have the nullable STRING type.",
                 corrupt_column);
  }
  return column;
}

BadRows::BadRows(const BadRowOptions& options, const FileRead& read)
    : read_(read), fails_(options.mode == ParseMode::kFailFast) {
  const bool chosen = options.mode || options.CorruptColumn(read.fields) >= 0;
  handled_ = chosen || read.malformed.Stores();
  keeps_ = chosen ? options.mode != ParseMode::kDropMalformed : !handled_;
}

void BadRows::Report(std::string_view record, std::string_view cause) {
  if (fails_) {
    Fail(ErrorKind::kExecution, "MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION",
         "Malformed record in FAILFAST mode: {}. The record is: {}", cause, Excerpt(record));
  }
  if (count_++ == 0) first_cause_ = cause;
  read_.malformed.Report(read_.slice.file.path, record, cause);
}

void FailMisfit(std::string_view cause) {
  Fail(ErrorKind::kExecution, "FILE_DOES_NOT_FIT_SCHEMA",
       "The file does not fit the schema: {}. To read it anyway, set the option `mode`, add a "
       "corrupt-record column or set `rejectsPath`.",
       cause);
}

bool IsUtf8(std::string_view text) {
  arrow::util::InitializeUTF8();
  return arrow::util::ValidateUTF8(text);
}

std::string Excerpt(std::string_view text) {
  constexpr size_t kLongest = 120;
  size_t size = std::min(text.size(), kLongest);
  while (size > 0 && size < text.size() && (text[size] & 0xC0) == 0x80) --size;
  const std::string_view start = text.substr(0, size);
  const bool printable = IsUtf8(start) && !start.contains('\0');
  return (printable ? absl::StrReplaceAll(start, {{"\n", "\\n"}, {"\r", "\\r"}})
                    : absl::CHexEscape(start)) +
         (size < text.size() ? "..." : "");
}

}  // namespace tailrace
