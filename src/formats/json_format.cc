#include <algorithm>

#include <absl/strings/ascii.h>
#include <arrow/array/array_nested.h>
#include <fmt/format.h>

#include "base/error.h"
#include "formats/bad_rows.h"
#include "formats/file_format.h"
#include "formats/json_decoder.h"
#include "formats/json_schema.h"
#include "formats/text_input.h"

namespace tailrace {
namespace {

// The decoder sees UTF-8 records, however the file was cut and encoded.
Options DecoderOptions(Options options) {
  for (const char* key : {"encoding", "charset", "lineSep", "multiLine", "mode"}) {
    options.Erase(key);
  }
  return options;
}

class JsonFiles final : public FileFormat {
 public:
  JsonFiles(const Options& options, const Settings& settings)
      : text_(options, "JSON files"),
        bad_rows_(options, settings),
        multi_line_(options.GetBool("multiLine", false)),
        options_(DecoderOptions(options)),
        settings_(settings) {}

  Fields InferSchema(std::span<const FileSlice> files) const override {
    JsonSchemaInference inference(options_);
    bool any_malformed = false;
    for (const FileSlice& file : files) {
      bool malformed = false;
      bool valid = false;
      ForEachRecord(file, [&](std::string_view record) {
        if (absl::StripAsciiWhitespace(record).empty()) return;
        (inference.Add(record) ? valid : malformed) = true;
      });
      if (malformed && !valid && !bad_rows_.mode) {
        FailAnalysis("UNABLE_TO_INFER_SCHEMA", "The file {} holds no valid JSON object{}.",
                     file.file.path, Hint());
      }
      any_malformed |= malformed;
    }
    Fields fields = inference.fields();
    if (any_malformed && bad_rows_.mode != ParseMode::kDropMalformed &&
        FindField(fields, bad_rows_.corrupt_column) < 0) {
      fields.push_back(arrow::field(bad_rows_.corrupt_column, arrow::utf8()));
      std::ranges::sort(fields, {}, &arrow::Field::name);
    }
    return fields;
  }

  void CheckFields(const Fields& fields) const override {
    bad_rows_.CorruptColumn(fields);
    Decoder(fields);
  }

  bool CanSplit(std::string_view path) const override {
    return !multi_line_ && text_.CanSplit(path);
  }

  void Read(const FileRead& read) const override {
    BadRows bad_rows(bad_rows_, read);
    // Which records are malformed must not depend on which columns the query selects.
    const bool decode_all = bad_rows.handled();
    Fields selected;
    for (const int column : read.columns) selected.push_back(read.fields[column]);
    JsonDecoder decoder = Decoder(decode_all ? read.fields : selected);

    int64_t rows = 0;
    std::vector<bool> has_values(selected.size());
    const auto flush = [&] {
      const ArrayPtr records = decoder.Finish();
      Chunk chunk{.rows = records->length()};
      for (int i = 0; i < selected.size(); ++i) {
        chunk.columns.push_back(StructField(records, decode_all ? read.columns[i] : i));
        if (chunk.columns[i]->null_count() < chunk.rows) has_values[i] = true;
      }
      rows += chunk.rows;
      EmitInPieces(chunk, read.emit);
    };
    constexpr size_t kChunkBytes = 16 << 20;
    size_t bytes = 0;
    ForEachRecord(read.slice, [&](std::string_view record) {
      if (const auto cause = decoder.Append(record, bad_rows.keeps())) {
        bad_rows.Report(record, *cause);
      }
      bytes += record.size();
      if (decoder.rows() < kChunkRows && bytes < kChunkBytes) return;
      bytes = 0;
      flush();
    });
    flush();

    if (bad_rows.handled() || rows == 0 || read.slice.begin > 0) return;
    // One bad record says nothing about its file, even if it is the only one there.
    if (bad_rows.count() > 1 && bad_rows.count() * 2 > rows &&
        (bad_rows.count() >= rows || std::ranges::contains(has_values, false))) {
      FailMisfit(fmt::format("{} of {} records are malformed{}. The first cause: {}",
                             bad_rows.count(), rows, Hint(), bad_rows.first_cause()));
    }
    if (!decoder.matched_any_field()) CheckKeys(read);
  }

 private:
  JsonDecoder Decoder(const Fields& fields) const {
    return {arrow::struct_(fields), JsonDecoder::Rules::kFile, options_, settings_};
  }

  std::string_view Hint() const {
    return multi_line_ ? ""
                       : " (a record that spans lines needs the option `multiLine`, and text that "
                         "is not UTF-8 needs `encoding`)";
  }

  template <typename Visit>
  void ForEachRecord(const FileSlice& slice, Visit visit) const {
    TextInput input(slice, text_);
    if (multi_line_) return visit(input.All());
    for (std::string_view block; !(block = input.Next()).empty();) ForEachLine(block, visit);
  }

  // The selected columns may all be absent from a file that still has others of the schema.
  void CheckKeys(const FileRead& read) const {
    JsonDecoder decoder = Decoder(read.fields);
    std::string example;
    ForEachRecord(read.slice, [&](std::string_view record) {
      if (decoder.matched_any_field()) return;
      decoder.Append(record);
      if (example.empty() && record.contains('"')) example = Excerpt(record);
    });
    if (!decoder.matched_any_field() && !example.empty()) {
      FailMisfit(fmt::format("no key is the name of a column. The first record is {}", example));
    }
  }

  const TextOptions text_;
  const BadRowOptions bad_rows_;
  const bool multi_line_;
  const Options options_;
  const Settings settings_;
};

}  // namespace

FileFormatPtr JsonFormat(const Options& options, const Settings& settings) {
  return std::make_shared<JsonFiles>(options, settings);
}

}  // namespace tailrace
