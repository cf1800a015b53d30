// ORC files, through Arrow's adapter.
#include <algorithm>

#include <absl/strings/ascii.h>
#include <arrow/adapters/orc/adapter.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/format.h>

#include "base/error.h"
#include "formats/adapt.h"
#include "formats/bad_rows.h"
#include "formats/file_format.h"
#include "formats/file_writer.h"
#include "types/ddl.h"

namespace tailrace {
namespace {

namespace orc = arrow::adapters::orc;

std::unique_ptr<orc::ORCFileReader> OpenOrc(const FileSlice& slice) {
  return Unwrap(
      orc::ORCFileReader::Open(slice.file->Open(slice.file.path), arrow::default_memory_pool()));
}

// Spark writes its timestamps as ORC's with no zone, and those with no zone as numbers, which it
// marks with an attribute.
TypePtr SparkType(const arrow::Field& field) {
  constexpr std::string_view kAttribute = "spark.sql.catalyst.type";
  const TypePtr& type = field.type();
  if (IsIntegral(*type) && field.metadata() && field.metadata()->Contains(kAttribute)) {
    return ParseSchemaOrType(Unwrap(field.metadata()->Get(kAttribute)));
  }
  if (type->id() == arrow::Type::TIMESTAMP) return TimestampType();
  if (type->id() == arrow::Type::LIST) return ArrayType(SparkType(*type->field(0)));
  if (type->id() == arrow::Type::MAP)
    return MapType(SparkType(*type->field(0)->type()->field(0)),
                   SparkType(*type->field(0)->type()->field(1)));
  if (type->id() != arrow::Type::STRUCT) return FromArrowType(type);
  Fields fields;
  for (const FieldPtr& child : type->fields())
    fields.push_back(arrow::field(child->name(), SparkType(*child)));
  return arrow::struct_(fields);
}

void RequireWritable(const arrow::Field& column, const arrow::DataType& type) {
  const arrow::Type::type id = type.id();
  if (id == arrow::Type::NA || id == arrow::Type::DURATION || id == arrow::Type::INTERVAL_MONTHS ||
      id == arrow::Type::INTERVAL_MONTH_DAY_NANO ||
      (id == arrow::Type::TIMESTAMP && !IsTimestampLtz(type))) {
    FailColumnType("ORC", column);
  }
  for (const FieldPtr& child : type.fields()) RequireWritable(column, *child->type());
}

TypePtr WithoutZones(const TypePtr& type) {
  if (type->id() == arrow::Type::TIMESTAMP) return TimestampNtzType();
  Fields fields;
  for (const FieldPtr& child : type->fields())
    fields.push_back(child->WithType(WithoutZones(child->type())));
  return WithChildren(type, fields);
}

class Orc final : public FileFormat {
 public:
  Orc(const Options& options, const Settings& settings)
      : merge_schema_(options.GetBool("mergeSchema",
                                      settings.conf.GetBool("spark.sql.orc.mergeSchema", false))),
        allow_misfit_(options.Has("mode")) {}

  Fields InferSchema(std::span<const FileSlice> files) const override {
    Fields fields;
    for (const FileSlice& file :
         files.first(merge_schema_ ? files.size() : std::min<size_t>(files.size(), 1))) {
      const auto schema = Unwrap(OpenOrc(file)->ReadSchema());
      fields = MergeFields(std::move(fields),
                           SparkType(arrow::Field("", arrow::struct_(schema->fields())))->fields());
    }
    return fields;
  }

  void CheckFields(const Fields&) const override {}
  bool CanSplit(std::string_view) const override { return true; }

  void Read(const FileRead& read) const override {
    const auto reader = OpenOrc(read.slice);
    const Fields in_file = Unwrap(reader->ReadSchema())->fields();
    if (!allow_misfit_) RequireSomeField(read.fields, in_file);
    std::vector<std::string> names;
    for (const int column : read.columns) {
      if (const int found = FindField(in_file, read.fields[column]->name()); found >= 0)
        names.push_back(in_file[found]->name());
    }
    for (int64_t i = 0; i < reader->NumberOfStripes(); ++i) {
      const orc::StripeInformation stripe = reader->GetStripeInformation(i);
      if (stripe.offset < read.slice.begin || stripe.offset >= read.slice.end) continue;
      const auto batch = names.empty() ? nullptr : Unwrap(reader->ReadStripe(i, names));
      Chunk chunk{.rows = stripe.num_rows};
      for (const int column : read.columns) {
        const arrow::Field& field = *read.fields[column];
        const int found = batch ? FindField(batch->schema()->fields(), field.name()) : -1;
        chunk.columns.push_back(
            found < 0 ? NullArray(field.type(), chunk.rows)
                      : AdaptColumn(batch->column(found), field.type(), field.name()));
      }
      EmitInPieces(chunk, read.emit);
    }
  }

 private:
  const bool merge_schema_;
  const bool allow_misfit_;
};

class OrcWriter final : public FileWriter {
 public:
  OrcWriter(std::shared_ptr<arrow::Schema> schema, const orc::WriteOptions& options, OutputPtr file)
      : schema_(std::move(schema)),
        stripe_bytes_(options.stripe_size),
        file_(std::move(file)),
        writer_(Unwrap(orc::ORCFileWriter::Open(file_.get(), options))) {
    Check(writer_->Write(*Unwrap(arrow::Table::MakeEmpty(schema_))));
  }

  void Write(const Chunk& chunk) override {
    std::vector<ArrayPtr> columns;
    for (const FieldPtr& field : schema_->fields())
      columns.push_back(Relabel(chunk.columns[columns.size()], field->type()));
    Check(writer_->Write(*arrow::RecordBatch::Make(schema_, chunk.rows, std::move(columns))));
    written_bytes_ += ChunkBytes(chunk);
  }

  int64_t buffered_bytes() const override { return std::min(written_bytes_, stripe_bytes_); }

  int64_t Close() override {
    Check(writer_->Close());
    const int64_t size = Unwrap(file_->Tell());
    Check(file_->Close());
    return size;
  }

 private:
  const std::shared_ptr<arrow::Schema> schema_;
  const int64_t stripe_bytes_;
  const OutputPtr file_;
  const std::unique_ptr<orc::ORCFileWriter> writer_;
  int64_t written_bytes_ = 0;
};

}  // namespace

FileFormatPtr OrcFormat(const Options& options, const Settings& settings) {
  return std::make_shared<Orc>(options, settings);
}

FileEncoding OrcEncoding(const Fields& fields, const Options& options, const Settings& settings) {
  for (const FieldPtr& field : fields) RequireWritable(*field, *field->type());
  const std::string codec = absl::AsciiStrToLower(
      options.Get("compression", settings.conf.Get("spark.sql.orc.compression.codec", "zstd")));
  const std::map<std::string, arrow::Compression::type> codecs = {
      {"none", arrow::Compression::UNCOMPRESSED},
      {"uncompressed", arrow::Compression::UNCOMPRESSED},
      {"snappy", arrow::Compression::SNAPPY},
      {"zlib", arrow::Compression::GZIP},
      {"lz4", arrow::Compression::LZ4},
      {"zstd", arrow::Compression::ZSTD}};
  if (!codecs.contains(codec)) Refuse(fmt::format("the compression '{}' for ORC files", codec));
  orc::WriteOptions write;
  write.compression = codecs.at(codec);
  write.stripe_size = 16 << 20;
  const auto schema = arrow::schema(WithoutZones(AsNullable(arrow::struct_(fields)))->fields());
  return {
      (write.compression == arrow::Compression::UNCOMPRESSED ? "" : "." + codec) + ".orc",
      [=](OutputPtr file) { return std::make_unique<OrcWriter>(schema, write, std::move(file)); }};
}

}  // namespace tailrace
