#include <algorithm>

#include <absl/strings/ascii.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "base/error.h"
#include "formats/bad_rows.h"
#include "formats/csv_column.h"
#include "formats/csv_layout.h"
#include "formats/csv_tokenizer.h"
#include "formats/csv_type_guess.h"
#include "formats/file_format.h"
#include "formats/text_input.h"

namespace tailrace {
namespace {

constexpr std::string_view kNotUtf8 = "the text is not UTF-8 (set the option `encoding`)";

// Turns the records of one slice into chunks.
class CsvRows {
 public:
  CsvRows(const FileRead& read, const CsvLayout& layout, int corrupt_field,
          const CsvOptions& options, BadRows& bad_rows)
      : read_(read), layout_(layout), options_(options), bad_rows_(bad_rows) {
    // Which records are malformed must not depend on which columns the query selects.
    for (int field = 0; field < read.fields.size(); ++field) {
      if (!bad_rows.handled() && !std::ranges::contains(read.columns, field)) continue;
      const int shift = corrupt_field >= 0 && field > corrupt_field ? 1 : 0;
      if (field == corrupt_field) {
        corrupt_.emplace(field, -1, CsvColumn(arrow::utf8(), options));
      } else {
        columns_.emplace_back(field, layout.cells[field - shift],
                              CsvColumn(read.fields[field]->type(), options));
      }
    }
  }

  void Add(const CsvTokenizer& tokenizer, bool is_utf8) {
    const std::vector<std::string_view>& cells = tokenizer.cells();
    const std::string_view record = tokenizer.record();
    if (options_.header && !bad_rows_.handled() && cells[0].empty() && IsEmptyRow(tokenizer)) {
      return bad_rows_.Report(record, "the row is empty");
    }
    if (rows_ == 0) Reserve();
    std::string cause;
    if (tokenizer.has_open_quote() || !is_utf8 || cells.size() != layout_.width) [[unlikely]] {
      cause = ShapeFault(tokenizer, is_utf8);
    }
    for (Column& column : columns_) {
      if (column.cell < 0 || column.cell >= cells.size() || !is_utf8) {
        column.values.AppendNull();
      } else if (!column.values.Append(cells[column.cell])) [[unlikely]] {
        std::string fault = ValueFault(column, cells[column.cell]);
        if (cause.empty()) cause = std::move(fault);
      }
    }
    if (corrupt_ && cause.empty()) corrupt_->values.AppendNull();
    if (corrupt_ && !cause.empty())
      corrupt_->values.AppendString(is_utf8 ? record : Excerpt(record));
    if (!cause.empty()) bad_rows_.Report(record, cause);
    if (!bad_rows_.keeps() && cause.empty()) kept_.push_back(rows_);
    bytes_ += record.size();
    if (++rows_ == kChunkRows || bytes_ > kChunkBytes) Flush();
  }

  void Finish() {
    Flush();
    if (bad_rows_.handled() || read_.slice.begin > 0 || bad_rows_.count() < 2) return;
    for (const Column& column : columns_) {
      if (column.first_fault.empty() || column.values.has_values()) continue;
      FailMisfit(
          fmt::format("{}, nor is any other value there (see the options `dateFormat`, "
                      "`timestampFormat` and `nullValue`)",
                      column.first_fault));
    }
  }

 private:
  struct Column {
    int field;
    int cell;
    CsvColumn values;
    std::string first_fault;
  };

  static constexpr size_t kChunkBytes = 16 << 20;

  bool IsEmptyRow(const CsvTokenizer& tokenizer) const {
    return std::ranges::all_of(tokenizer.cells(), &std::string_view::empty) &&
           !tokenizer.record().contains(options_.quote);
  }

  void Reserve() {
    for (Column& column : columns_) column.values.Reserve(kChunkRows);
    if (corrupt_) corrupt_->values.Reserve(kChunkRows);
  }

  std::string ShapeFault(const CsvTokenizer& tokenizer, bool is_utf8) const {
    if (!is_utf8 || tokenizer.has_open_quote()) {
      const std::string_view cause =
          is_utf8 ? "a quote is never closed (a cell with line breaks needs the option `multiLine`)"
                  : kNotUtf8;
      if (bad_rows_.handled()) return std::string(cause);
      FailMisfit(fmt::format("{} in the record {}", cause, Excerpt(tokenizer.record())));
    }
    return fmt::format("the record has {} cells instead of {}", tokenizer.cells().size(),
                       layout_.width);
  }

  std::string ValueFault(Column& column, std::string_view cell) const {
    const arrow::Field& field = *read_.fields[column.field];
    std::string fault = fmt::format("'{}' in the column `{}` is not of the type {}", Excerpt(cell),
                                    field.name(), SqlName(*field.type()));
    if (!bad_rows_.handled() && IsNumeric(*field.type()) && IsNumberSpelledOtherwise(cell)) {
      FailMisfit(fault +
                 " (a number has a decimal point and no grouping or symbol; read the column as a "
                 "string and convert it)");
    }
    if (column.first_fault.empty()) column.first_fault = fault;
    return fault;
  }

  void Flush() {
    if (rows_ == 0) return;
    std::vector<ArrayPtr> arrays(read_.fields.size());
    for (Column& column : columns_) arrays[column.field] = column.values.Finish();
    if (corrupt_) arrays[corrupt_->field] = corrupt_->values.Finish();
    Chunk chunk{.rows = rows_};
    for (const int field : read_.columns) chunk.columns.push_back(arrays[field]);
    if (!bad_rows_.keeps() && kept_.size() < rows_) chunk = Take(chunk, kept_);
    kept_.clear();
    rows_ = 0;
    bytes_ = 0;
    EmitInPieces(chunk, read_.emit);
  }

  const FileRead& read_;
  const CsvLayout& layout_;
  const CsvOptions& options_;
  BadRows& bad_rows_;
  std::vector<Column> columns_;
  std::optional<Column> corrupt_;
  std::vector<int32_t> kept_;
  int32_t rows_ = 0;
  size_t bytes_ = 0;
};

class Csv final : public FileFormat {
 public:
  Csv(const Options& options, const Settings& settings)
      : text_(options, "CSV files"),
        bad_rows_(options, settings),
        options_(options, settings, CsvOptions::Use::kRead),
        infer_types_(options.GetBool("inferSchema", false)),
        by_name_(!options.GetBool("enforceSchema", false)) {
    if (!options.GetBool("preferDate", true)) options.RefuseAny("CSV files", {"preferDate"});
  }

  Fields InferSchema(std::span<const FileSlice> files) const override {
    std::vector<std::string> names;
    for (size_t i = 0; i < files.size() && names.empty(); ++i) {
      names = CsvColumnNames(TextInput(files[i], text_).Next(), options_);
      if (std::ranges::all_of(names, IsUtf8)) continue;
      FailAnalysis("UNABLE_TO_INFER_SCHEMA", "In {}, {}.", files[i].file.path, kNotUtf8);
    }
    std::vector<CsvTypeGuess> guesses;
    while (guesses.size() < names.size()) guesses.emplace_back(options_);
    for (const FileSlice& file : infer_types_ ? files : files.first(0)) {
      TextInput input(file, text_);
      const std::string_view head = input.Next();
      const CsvLayout layout = MatchCsvLayout(head, names, by_name_, options_);
      ForEachRecord(input, head, layout, true, [&](const CsvTokenizer& tokenizer, bool) {
        for (size_t i = 0; i < names.size(); ++i) {
          const int cell = layout.cells[i];
          if (cell >= 0 && cell < tokenizer.cells().size()) guesses[i].Add(tokenizer.cells()[cell]);
        }
      });
    }
    Fields fields;
    for (size_t i = 0; i < names.size(); ++i) {
      fields.push_back(arrow::field(names[i], guesses[i].type()));
    }
    return fields;
  }

  void CheckFields(const Fields& fields) const override {
    bad_rows_.CorruptColumn(fields);
    CheckCsvFields(fields);
  }

  bool CanSplit(std::string_view path) const override {
    return !options_.multi_line && text_.CanSplit(path);
  }

  void Read(const FileRead& read) const override {
    const int corrupt_field = bad_rows_.CorruptColumn(read.fields);
    std::vector<std::string> names;
    for (int i = 0; i < read.fields.size(); ++i) {
      if (i != corrupt_field) names.push_back(read.fields[i]->name());
    }
    const bool is_first = read.slice.begin == 0;
    const FileSlice whole{read.slice.file, read.slice.size};
    TextInput input(read.slice, text_);
    const std::string_view block = input.Next();
    const CsvLayout layout =
        is_first ? MatchCsvLayout(block, names, by_name_, options_)
                 : MatchCsvLayout(TextInput(whole, text_).Next(), names, by_name_, options_);

    BadRows bad_rows(bad_rows_, read);
    if (!layout.misfit.empty() && !bad_rows.handled()) {
      FailMisfit(IsUtf8(block) ? layout.misfit : kNotUtf8);
    }
    CsvRows rows(read, layout, corrupt_field, options_, bad_rows);
    ForEachRecord(input, block, layout, is_first, [&](const CsvTokenizer& tokenizer, bool is_utf8) {
      rows.Add(tokenizer, is_utf8);
    });
    rows.Finish();
  }

 private:
  template <typename Visit>
  void ForEachRecord(TextInput& input, std::string_view block, const CsvLayout& layout,
                     bool has_header, Visit visit) const {
    CsvTokenizer tokenizer(options_, layout.separator);
    int skip = has_header ? layout.skipped_records : 0;
    for (; !block.empty(); block = input.Next(tokenizer.left())) {
      const bool is_utf8 = IsUtf8(block);
      tokenizer.Reset(block, input.finished());
      while (skip > 0 && tokenizer.Next()) --skip;
      while (tokenizer.Next()) visit(tokenizer, is_utf8 || IsUtf8(tokenizer.record()));
    }
  }

  const TextOptions text_;
  const BadRowOptions bad_rows_;
  const CsvOptions options_;
  const bool infer_types_;
  const bool by_name_;
};

}  // namespace

FileFormatPtr CsvFormat(const Options& options, const Settings& settings) {
  return std::make_shared<Csv>(options, settings);
}

}  // namespace tailrace
