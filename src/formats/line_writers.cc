// The formats that write text for each row: CSV, JSON, XML and plain text.
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <arrow/array/array_nested.h>
#include <arrow/io/compressed.h>
#include <arrow/util/compression.h>
#include <fmt/format.h>

#include "base/clock.h"
#include "base/error.h"
#include "formats/csv_lines.h"
#include "formats/file_format.h"
#include "formats/file_writer.h"
#include "formats/json_encoder.h"
#include "formats/xml_records.h"
#include "types/text.h"

namespace tailrace {
namespace {

// Appends a chunk's lines, each followed by `line_end`.
using AppendLines = std::function<void(const Chunk&, std::string_view line_end, std::string& out)>;

struct LineFormat {
  std::string header;
  AppendLines append;
  std::string footer;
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
    if (!format_.footer.empty()) Check(output_->Write(format_.footer + format_.line_end));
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

FileEncoding XmlEncoding(const Fields& fields, const Options& options, const Settings& settings) {
  XmlFormat(options, settings)->CheckFields(fields);
  const auto append = [type = arrow::struct_(fields),
                       encoder = XmlEncoder(XmlOptions(options, settings))](
                          const Chunk& chunk, std::string_view line_end, std::string& out) {
    const arrow::StructArray records(type, chunk.rows, chunk.columns);
    for (int64_t row = 0; row < chunk.rows; ++row) {
      encoder.Append(records, row, 1, out);
      out += line_end;
    }
  };
  const std::string root = options.Get("rootTag", "ROWS");
  CheckXmlName(root);
  const std::string declaration =
      options.Get("declaration", R"(version="1.0" encoding="UTF-8" standalone="yes")");
  const std::string header = declaration.empty() ? "" : fmt::format("<?xml {}?>\n", declaration);
  return LineEncoding(".xml", {fmt::format("{}<{}>", header, root), append, "</" + root + ">"},
                      options);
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
