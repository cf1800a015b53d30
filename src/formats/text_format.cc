#include <arrow/array/builder_binary.h>

#include "base/error.h"
#include "formats/file_format.h"
#include "formats/text_input.h"

namespace tailrace {
namespace {

class Text final : public FileFormat {
 public:
  explicit Text(const Options& options)
      : text_(options, "text files"), whole_(options.GetBool("wholetext", false)) {}

  Fields InferSchema(std::span<const FileSlice>) const override {
    return {arrow::field("value", arrow::utf8())};
  }

  void CheckFields(const Fields& fields) const override {
    if (fields.size() > 1) {
      FailAnalysis("UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
                   "Text data source supports only a single column, and you have {} columns.",
                   fields.size());
    }
    for (const FieldPtr& field : fields) {
      if (field->type()->id() != arrow::Type::STRING) FailColumnType("Text", *field);
    }
  }

  bool CanSplit(std::string_view path) const override { return !whole_ && text_.CanSplit(path); }

  void Read(const FileRead& read) const override {
    // Larger than a block, and still within the CPU's cache.
    constexpr int64_t kChunkBytes = 512 << 10;
    TextInput input(read.slice, text_);
    arrow::StringBuilder lines;
    const auto flush = [&] {
      const int64_t rows = lines.length();
      if (rows == 0) return;
      read.emit({std::vector<ArrayPtr>(read.columns.size(), Unwrap(lines.Finish())), rows});
    };
    if (whole_) {
      Check(lines.Append(input.All()));
      return flush();
    }
    for (std::string_view block; !(block = input.Next()).empty();) {
      ForEachLine(block, [&](std::string_view line) {
        if (lines.value_data_length() + line.size() > lines.value_data_capacity() ||
            lines.length() >= std::min(lines.capacity(), kChunkRows)) [[unlikely]] {
          flush();
          const int64_t left = block.data() + block.size() - line.data();
          const int64_t bytes = input.finished() ? std::min(left, kChunkBytes) : kChunkBytes;
          Check(lines.Reserve(std::min(kChunkRows, bytes)));
          Check(lines.ReserveData(std::max<int64_t>(bytes, line.size())));
        }
        lines.UnsafeAppend(line);
      });
    }
    flush();
  }

 private:
  const TextOptions text_;
  const bool whole_;
};

}  // namespace

FileFormatPtr TextFormat(const Options& options, const Settings&) {
  return std::make_shared<Text>(options);
}

}  // namespace tailrace
