// The formats that write one line for each row: CSV, JSON and text.
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <arrow/array/array_nested.h>
#include <arrow/io/compressed.h>
#include <arrow/util/compression.h>
#include <fmt/format.h>

#include "base/clock.h"
#include "base/error.h"
#include "formats/csv_options.h"
#include "formats/file_format.h"
#include "formats/file_writer.h"
#include "formats/json_encoder.h"
#include "types/text.h"

namespace tailrace {
namespace {

// Appends a chunk's lines, each followed by `line_end`.
using AppendLines = std::function<void(const Chunk&, std::string_view line_end, std::string& out)>;

struct LineFormat {
  std::string header;
  AppendLines append;
  std::string line_end;
  arrow::Compression::type compression = arrow::Compression::UNCOMPRESSED;
};

class LineWriter final : public FileWriter {
 public:
  LineWriter(const LineFormat& format, OutputPtr file)
      : format_(format), file_(file), output_(std::move(file)) {
    if (format.compression != arrow::Compression::UNCOMPRESSED) {
      codec_ = Unwrap(arrow::util::Codec::Create(format.compression));
      output_ = Unwrap(arrow::io::CompressedOutputStream::Make(codec_.get(), file_));
    }
    if (!format.header.empty()) Check(output_->Write(format.header + format.line_end));
  }

  void Write(const Chunk& chunk) override {
    std::string text;
    format_.append(chunk, format_.line_end, text);
    Check(output_->Write(text));
  }

  int64_t Close() override {
    Check(output_->Close());
    return Unwrap(file_->Tell());
  }

 private:
  const LineFormat format_;
  std::unique_ptr<arrow::util::Codec> codec_;
  OutputPtr file_;
  OutputPtr output_;
};

FileEncoding LineEncoding(std::string extension, LineFormat format, const Options& options) {
  for (const char* key : {"encoding", "charset"}) {
    if (!absl::EqualsIgnoreCase(options.Get(key, "UTF-8"), "UTF-8")) {
      Refuse("writing an encoding other than UTF-8");
    }
  }
  format.line_end = options.Get("lineSep", "\n");
  const std::string codec =
      absl::AsciiStrToLower(options.Get("compression", options.Get("codec", "none")));
  if (codec == "gzip" || codec == "zstd") {
    format.compression = codec == "gzip" ? arrow::Compression::GZIP : arrow::Compression::ZSTD;
    extension += codec == "gzip" ? ".gz" : ".zst";
  } else if (codec != "none" && codec != "uncompressed") {
    Refuse(fmt::format("the compression '{}' for {} files", codec, extension));
  }
  return {extension, [format](OutputPtr file) {
            return std::make_unique<LineWriter>(format, std::move(file));
          }};
}

class CsvLines {
 public:
  CsvLines(const Options& options, const Settings& settings)
      : options_(options, settings, CsvOptions::Use::kWrite),
        quote_all_(options.GetBool("quoteAll", false)) {
    if (!options_.timestamp_format)
      options_.timestamp_format.emplace("yyyy-MM-dd'T'HH:mm:ss.SSSXXX");
    if (!options_.timestamp_ntz_format) {
      options_.timestamp_ntz_format.emplace("yyyy-MM-dd'T'HH:mm:ss.SSS");
    }
  }

  std::string Header(const Fields& fields) const {
    std::string header;
    for (size_t i = 0; options_.header && i < fields.size(); ++i) {
      if (i > 0) header += options_.separator;
      AppendCell(fields[i]->name(), header);
    }
    return header;
  }

  void operator()(const Chunk& chunk, std::string_view line_end, std::string& out) const {
    std::string text;
    for (int64_t row = 0; row < chunk.rows; ++row) {
      const size_t start = out.size();
      for (size_t i = 0; i < chunk.columns.size(); ++i) {
        if (i > 0) out += options_.separator;
        if (chunk.columns[i]->IsValid(row)) {
          AppendCell(Text(*chunk.columns[i], row, text), out);
        } else {
          out += options_.null_value;
        }
      }
      // Readers skip an empty row, so a row of nulls must not look like one.
      if (options_.quote != '\0' &&
          out.size() - start == (chunk.columns.size() - 1) * options_.separator.size()) {
        out.append(2, options_.quote);
      }
      out += line_end;
    }
  }

 private:
  std::string_view Text(const arrow::Array& array, int64_t row, std::string& text) const {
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
      AppendText(array, row, options_.zone, TextStyle::kCast, text);
    }
    return text;
  }

  void AppendCell(std::string_view cell, std::string& out) const {
    if (options_.trim_leading) cell = absl::StripLeadingAsciiWhitespace(cell);
    if (options_.trim_trailing) cell = absl::StripTrailingAsciiWhitespace(cell);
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

  CsvOptions options_;
  bool quote_all_;
};

}  // namespace

FileEncoding CsvEncoding(const Fields& fields, const Options& options, const Settings& settings) {
  CheckCsvFields(fields);
  const CsvLines lines(options, settings);
  return LineEncoding(".csv", {lines.Header(fields), lines}, options);
}

FileEncoding JsonEncoding(const Fields& fields, const Options& options, const Settings& settings) {
  const auto append = [type = arrow::struct_(fields), encoder = JsonEncoder(options, settings)](
                          const Chunk& chunk, std::string_view line_end, std::string& out) {
    const arrow::StructArray records(type, chunk.rows, chunk.columns);
    for (int64_t row = 0; row < chunk.rows; ++row) {
      encoder.Append(records, row, out);
      out += line_end;
    }
  };
  return LineEncoding(".json", {.append = append}, options);
}

FileEncoding TextEncoding(const Fields& fields, const Options& options, const Settings& settings) {
  TextFormat({}, settings)->CheckFields(fields);
  const auto append = [](const Chunk& chunk, std::string_view line_end, std::string& out) {
    const arrow::Array& lines = *chunk.columns[0];
    for (int64_t row = 0; row < chunk.rows; ++row) {
      if (lines.IsValid(row)) out += StringAt(lines, row);
      out += line_end;
    }
  };
  return LineEncoding(".txt", {.append = append}, options);
}

}  // namespace tailrace
