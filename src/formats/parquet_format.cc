#include <algorithm>

#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/format.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "formats/adapt.h"
#include "formats/file_format.h"
#include "formats/file_writer.h"
#include "formats/parquet_column.h"
#include "types/size_limits.h"

namespace tailrace {
namespace {

using parquet::arrow::SchemaField;

std::unique_ptr<parquet::arrow::FileReader> OpenParquet(const FileSlice& slice) {
  parquet::ReaderProperties properties;
  // Without this, a whole column of a row group is read into memory at once.
  properties.enable_buffered_stream();
  properties.set_buffer_size(64 << 10);
  parquet::ArrowReaderProperties arrow_properties(/*use_threads=*/false);
  arrow_properties.set_pre_buffer(false);
  arrow_properties.set_batch_size(kChunkRows);
  arrow_properties.set_arrow_extensions_enabled(false);
  arrow_properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  return Unwrap(parquet::arrow::FileReader::Make(
      arrow::default_memory_pool(),
      parquet::ParquetFileReader::Open(slice.file->Open(slice.file.path), properties),
      arrow_properties));
}

void CollectLeaves(const SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const SchemaField& child : field.children) CollectLeaves(child, leaves);
}

Fields FileFields(const parquet::arrow::FileReader& reader) {
  const auto metadata = reader.parquet_reader()->metadata();
  if (const auto& values = metadata->key_value_metadata();
      values && values->Contains(kSparkSchemaKey)) {
    return TypeFromJson(Json::parse(WithinJsonLimits(Unwrap(values->Get(kSparkSchemaKey)))))
        ->fields();
  }
  Fields fields;
  for (const SchemaField& field : reader.manifest().schema_fields) {
    const bool is_int96 =
        field.is_leaf() &&
        metadata->schema()->Column(field.column_index)->physical_type() == parquet::Type::INT96;
    fields.push_back(arrow::field(field.field->name(),
                                  is_int96 ? TimestampType() : FromArrowType(field.field->type())));
  }
  return fields;
}

// Reads one slice. Its share of the file's bytes stands for the same share of the rows.
class ParquetScan {
 public:
  explicit ParquetScan(const FileRead& read) : read_(read), reader_(OpenParquet(read.slice)) {
    const std::vector<SchemaField>& in_file = reader_->manifest().schema_fields;
    Fields file_fields;
    for (const SchemaField& field : in_file) file_fields.push_back(field.field);
    for (const int column : read.columns) {
      const int found = MatchField(file_fields, *read.fields[column]);
      Column& plan = columns_.emplace_back(found < 0 ? nullptr : &in_file[found]);
      if (found < 0) continue;
      if (plan.source->is_leaf()) {
        plan.direct_type =
            ParquetColumn::DirectType(*reader_->manifest().descr->Column(plan.source->column_index),
                                      plan.source->field->type());
      }
      if (!plan.direct_type) CollectLeaves(*plan.source, other_leaves_);
    }
    file_fields_ = std::move(file_fields);
  }

  const Fields& file_fields() const { return file_fields_; }

  void Run() {
    const auto metadata = reader_->parquet_reader()->metadata();
    int64_t total = 0;
    for (int i = 0; i < metadata->num_row_groups(); ++i) total += metadata->RowGroup(i)->num_rows();
    const auto row_at = [&](int64_t byte) {
      return static_cast<int64_t>(static_cast<__int128>(total) * byte / read_.slice.size);
    };
    int64_t begin = row_at(read_.slice.begin);
    int64_t end = row_at(read_.slice.end);
    for (int group = 0; group < metadata->num_row_groups(); ++group) {
      const int64_t rows = metadata->RowGroup(group)->num_rows();
      if (other_leaves_.empty()) {
        ReadGroup(group, std::max<int64_t>(begin, 0), std::min(end, rows));
      } else if (begin <= rows / 2 && rows / 2 < end) {
        ReadGroup(group, 0, rows);
      }
      begin -= rows;
      end -= rows;
      rows_before_group_ += rows;
    }
  }

 private:
  struct Column {
    const SchemaField* source;  // Null if the file lacks the column.
    TypePtr direct_type;
    std::optional<ParquetColumn> direct;
  };

  void ReadGroup(int group, int64_t begin, int64_t end) {
    if (begin >= end) return;
    const auto group_reader = reader_->parquet_reader()->RowGroup(group);
    for (Column& column : columns_) {
      if (!column.direct_type) continue;
      column.direct.emplace(*group_reader, column.source->column_index, column.direct_type, begin);
    }
    const auto others = other_leaves_.empty()
                            ? nullptr
                            : Unwrap(reader_->GetRecordBatchReader({group}, other_leaves_));
    while (begin < end) {
      const auto batch = others ? Unwrap(others->Next()) : nullptr;
      if (others && !batch) Fail(ErrorKind::kExecution, "IO_ERROR", "A row group is cut short.");
      Chunk chunk{.rows = batch ? batch->num_rows() : std::min(kChunkRows, end - begin)};
      for (size_t i = 0; i < columns_.size(); ++i) {
        Column& column = columns_[i];
        const arrow::Field& field = *read_.fields[read_.columns[i]];
        const ArrayPtr array = column.direct ? column.direct->Read(chunk.rows)
                               : column.source
                                   ? batch->GetColumnByName(column.source->field->name())
                                   : NullArray(field.type(), chunk.rows);
        if (!array) FailAnalysis("COLUMN_ALREADY_EXISTS", "`{}` occurs twice.", field.name());
        chunk.columns.push_back(AdaptColumn(array, field.type(), field.name()));
      }
      if (read_.first_row != nullptr) *read_.first_row = rows_before_group_ + begin;
      begin += chunk.rows;
      read_.emit(std::move(chunk));
    }
  }

  const FileRead& read_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  Fields file_fields_;
  int64_t rows_before_group_ = 0;
  std::vector<Column> columns_;
  std::vector<int> other_leaves_;  // Those that Arrow's reader decodes.
};

class Parquet final : public FileFormat {
 public:
  Parquet(const Options& options, const Settings& settings)
      : merge_schema_(options.GetBool(
            "mergeSchema", settings.conf.GetBool("spark.sql.parquet.mergeSchema", false))),
        allow_misfit_(options.Has("mode")) {
    for (const char* key : {"datetimeRebaseMode", "int96RebaseMode"}) {
      if (options.Get(key) == "LEGACY") options.RefuseAny("Parquet files", {key});
    }
  }

  Fields InferSchema(std::span<const FileSlice> files) const override {
    Fields fields;
    for (const FileSlice& file : files) {
      try {
        const Fields found = FileFields(*OpenParquet(file));
        if (!merge_schema_) return found;
        fields = MergeFields(std::move(fields), found);
      } catch (const parquet::ParquetException& error) {
        Fail(ErrorKind::kExecution, "FAILED_READ_FILE.CANNOT_READ_FILE_FOOTER",
             "Cannot read {} as Parquet: {}", file.file.path, error.what());
      }
    }
    return fields;
  }

  void CheckFields(const Fields&) const override {}
  bool CanSplit(std::string_view) const override { return true; }
  // Few, as each slice decodes its row group's dictionaries again.
  int SlicesPerWorker() const override { return 4; }

  void Read(const FileRead& read) const override {
    ParquetScan scan(read);
    if (!allow_misfit_) RequireSomeField(read.fields, scan.file_fields());
    scan.Run();
  }

 private:
  const bool merge_schema_;
  const bool allow_misfit_;
};

}  // namespace

FileFormatPtr ParquetFormat(const Options& options, const Settings& settings) {
  return std::make_shared<Parquet>(options, settings);
}

}  // namespace tailrace
