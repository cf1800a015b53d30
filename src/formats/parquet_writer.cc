#include <algorithm>
#include <cmath>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/format.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>
#include <parquet/file_writer.h>
#include <parquet/statistics.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "formats/file_format.h"
#include "formats/file_writer.h"
#include "types/compare.h"

namespace tailrace {
namespace {

// Before encoding. A row group stays in memory until it is complete, and only then can the disk
// start on it, so narrow rows end one early.
constexpr int64_t kRowGroupBytes = 32 << 20;
constexpr int64_t kRowGroupRows = 128 << 10;

// What all files with the same columns share.
struct ParquetLayout {
  std::shared_ptr<arrow::Schema> schema;
  std::shared_ptr<parquet::SchemaDescriptor> leaves;
  std::shared_ptr<const arrow::KeyValueMetadata> metadata;
  parquet::Compression::type compression;
  bool packs_integers;
};

// In the order of Parquet's columns. Where a parent is null, or sliced, its leaves hold more.
void CollectLeaves(const ArrayPtr& array, std::vector<ArrayPtr>& leaves) {
  if (!arrow::is_nested(array->type_id())) leaves.push_back(array);
  for (const auto& child : array->data()->child_data)
    CollectLeaves(arrow::MakeArray(child), leaves);
}

// Trying a dictionary on a column of many values more than doubles the time to write it.
bool SuitsDictionary(const arrow::Array& leaf) {
  constexpr int64_t kFewestRows = 256;
  constexpr int64_t kSampleRows = 4096;
  if (leaf.length() < kFewestRows || leaf.type_id() == arrow::Type::NA) return false;
  const int64_t rows = std::min(leaf.length(), kSampleRows);
  absl::flat_hash_set<std::string_view> values(rows);
  for (int64_t row = 0; row < rows; ++row) {
    if (leaf.IsValid(row)) values.insert(ValueBytes(leaf, row));
  }
  // Numbers are cheap to write plainly, so a dictionary must save more for them.
  return values.size() * 8 <= rows * (arrow::is_binary_like(leaf.type_id()) ? 6 : 1);
}

// Parquet's bounds ignore NaN, which Spark orders above every number, so Spark would skip rows by
// them. Floating columns have none in the file, and are measured here for a table's log.
struct RealBounds {
  template <typename Number>
  void Add(const arrow::Array& leaf) {
    const Number* values = leaf.data()->GetValues<Number>(1);
    nulls += leaf.null_count();
    for (int64_t row = 0; row < leaf.length(); ++row) {
      if (nulls > 0 && leaf.IsNull(row)) continue;
      has_nan |= std::isnan(values[row]);
      min = std::min<double>(min, values[row]);
      max = std::max<double>(max, values[row]);
    }
  }

  ArrayPtr Bound(double value, bool is_float) const {
    if (has_nan || min > max) return nullptr;
    return is_float ? Unwrap(arrow::MakeArrayFromScalar(
                          arrow::FloatScalar(static_cast<float>(value)), 1))
                    : DoubleConstant(value);
  }

  double min = INFINITY;
  double max = -INFINITY;
  int64_t nulls = 0;
  bool has_nan = false;
};

bool IsReal(const parquet::ColumnDescriptor& leaf) {
  return leaf.physical_type() == parquet::Type::FLOAT ||
         leaf.physical_type() == parquet::Type::DOUBLE;
}

bool IsInteger(const parquet::ColumnDescriptor& leaf) {
  return leaf.physical_type() == parquet::Type::INT32 ||
         leaf.physical_type() == parquet::Type::INT64;
}

class ParquetWriter final : public FileWriter {
 public:
  ParquetWriter(ParquetLayout layout, OutputPtr file)
      : layout_(std::move(layout)), file_(std::move(file)), reals_(layout_.leaves->num_columns()) {}

  void Write(const Chunk& chunk) override {
    std::vector<ArrayPtr> columns = chunk.columns;
    std::vector<ArrayPtr> leaves;
    for (int i = 0; i < columns.size(); ++i) {
      if (arrow::is_nested(columns[i]->type_id())) {
        columns[i] = Conform(columns[i], layout_.schema->field(i)->type());
      }
      CollectLeaves(columns[i], leaves);
    }
    for (size_t i = 0; i < leaves.size(); ++i) {
      const arrow::Type::type id = leaves[i]->type_id();
      if (id == arrow::Type::DOUBLE) reals_[i].Add<double>(*leaves[i]);
      if (id == arrow::Type::FLOAT) reals_[i].Add<float>(*leaves[i]);
    }
    if (!writer_) Start(leaves);
    if (buffered_bytes_ >= kRowGroupBytes || buffered_rows_ >= kRowGroupRows) Flush();
    Check(writer_->WriteRecordBatch(
        *arrow::RecordBatch::Make(layout_.schema, chunk.rows, std::move(columns))));
    buffered_bytes_ += ChunkBytes(chunk);
    buffered_rows_ += chunk.rows;
  }

  int64_t buffered_bytes() const override { return buffered_bytes_; }

  void Flush() override {
    buffered_rows_ = 0;
    if (std::exchange(buffered_bytes_, 0) > 0) Check(writer_->NewBufferedRowGroup());
  }

  int64_t Close() override {
    if (!writer_) Start({});
    Check(writer_->Close());
    const int64_t size = Unwrap(file_->Tell());
    Check(file_->Close());
    return size;
  }

  std::vector<ColumnBounds> Bounds() const override {
    std::vector<ColumnBounds> all;
    for (int leaf = 0; leaf < layout_.leaves->num_columns(); ++leaf) {
      if (layout_.leaves->Column(leaf)->max_repetition_level() > 0) continue;
      if (auto bounds = LeafBounds(leaf)) all.push_back(std::move(*bounds));
    }
    return all;
  }

 private:
  void Start(const std::vector<ArrayPtr>& sample) {
    parquet::WriterProperties::Builder builder;
    builder.compression(layout_.compression)
        ->disable_dictionary()
        ->disable_write_page_index()
        ->enable_store_decimal_as_integer()
        ->set_size_statistics_level(parquet::SizeStatisticsLevel::None)
        ->max_row_group_length(int64_t{64} << 20)
        ->write_batch_size(kChunkRows);
    for (int leaf = 0; leaf < sample.size(); ++leaf) {
      const parquet::ColumnDescriptor& column = *layout_.leaves->Column(leaf);
      if (SuitsDictionary(*sample[leaf])) {
        builder.enable_dictionary(column.path());
      } else if (layout_.packs_integers && IsInteger(column)) {
        // Snappy takes longer over plain integers than this does, and leaves them twice the size.
        builder.encoding(column.path(), parquet::Encoding::DELTA_BINARY_PACKED);
      }
      if (IsReal(column)) builder.disable_statistics(column.path());
    }
    writer_ = Unwrap(parquet::arrow::FileWriter::Open(*layout_.schema, arrow::default_memory_pool(),
                                                      file_, builder.build()));
    Check(writer_->AddKeyValueMetadata(layout_.metadata));
  }

  std::optional<ColumnBounds> LeafBounds(int leaf) const {
    const auto metadata = writer_->metadata();
    const parquet::ColumnDescriptor& column = *layout_.leaves->Column(leaf);
    ColumnBounds bounds{column.path()->ToDotVector()};
    if (IsReal(column)) {
      if (bounds.path.size() > 1) return std::nullopt;
      const RealBounds& real = reals_[leaf];
      const bool is_float = column.physical_type() == parquet::Type::FLOAT;
      return ColumnBounds{bounds.path, real.nulls, real.Bound(real.min, is_float),
                          real.Bound(real.max, is_float)};
    }
    bool bounded = true;
    for (int i = 0; i < metadata->num_row_groups(); ++i) {
      const auto group = metadata->RowGroup(i);
      if (group->num_rows() == 0) continue;
      const auto statistics = group->ColumnChunk(leaf)->statistics();
      if (!statistics || !statistics->HasNullCount()) return std::nullopt;
      bounds.nulls += statistics->null_count();
      if (statistics->null_count() == group->num_rows()) continue;
      std::shared_ptr<arrow::Scalar> min;
      std::shared_ptr<arrow::Scalar> max;
      bounded = bounded && statistics->HasMinMax() &&
                parquet::arrow::StatisticsAsScalars(*statistics, &min, &max).ok();
      if (!bounded) continue;
      Extend(bounds.min, *min, -1);
      Extend(bounds.max, *max, 1);
    }
    if (!bounded) bounds.min = bounds.max = nullptr;
    return bounds;
  }

  static void Extend(ArrayPtr& bound, const arrow::Scalar& scalar, int direction) {
    ArrayPtr value = Unwrap(arrow::MakeArrayFromScalar(scalar, 1));
    if (!bound || ComparatorFor(*value->type())(*value, 0, *bound, 0) * direction > 0) {
      bound = std::move(value);
    }
  }

  const ParquetLayout layout_;
  OutputPtr file_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
  std::vector<RealBounds> reals_;
  int64_t buffered_bytes_ = 0;
  int64_t buffered_rows_ = 0;
};

std::pair<parquet::Compression::type, std::string> CodecAndExtension(const std::string& name) {
  if (name == "snappy") return {parquet::Compression::SNAPPY, ".snappy"};
  if (name == "zstd") return {parquet::Compression::ZSTD, ".zstd"};
  if (name == "gzip") return {parquet::Compression::GZIP, ".gz"};
  if (name == "lz4_raw") return {parquet::Compression::LZ4, ".lz4raw"};
  if (name == "lz4") return {parquet::Compression::LZ4_HADOOP, ".lz4hadoop"};
  if (name == "none" || name == "uncompressed") return {parquet::Compression::UNCOMPRESSED, ""};
  Refuse(fmt::format("the compression '{}' for Parquet files", name));
}

bool MayUseVersion2(const Options& options, const Settings& settings) {
  const std::string version = absl::AsciiStrToLower(options.Get(
      "parquet.writer.version", settings.conf.Get("spark.hadoop.parquet.writer.version", "v2")));
  if (version == "v2" || version == "parquet_2_0") return true;
  if (version == "v1" || version == "parquet_1_0") return false;
  Refuse(fmt::format("the parquet.writer.version '{}', which is neither v1 nor v2", version));
}

}  // namespace

FileEncoding ParquetEncoding(const Fields& fields, const Options& options,
                             const Settings& settings) {
  const auto [compression, extension] = CodecAndExtension(absl::AsciiStrToLower(options.Get(
      "compression", settings.conf.Get("spark.sql.parquet.compression.codec", "snappy"))));
  const TypePtr type = AsNullable(arrow::struct_(fields));
  ParquetLayout layout{.schema = arrow::schema(type->fields()),
                       .compression = compression,
                       .packs_integers = MayUseVersion2(options, settings)};
  layout.metadata =
      arrow::key_value_metadata({std::string(kSparkSchemaKey)}, {ToText(TypeToJson(*type))});
  const parquet::WriterProperties& defaults = *parquet::default_writer_properties();
  for (const FieldPtr& field : type->fields()) {
    const arrow::Schema alone({field});
    if (!parquet::arrow::ToParquetSchema(&alone, defaults, &layout.leaves).ok()) {
      FailColumnType("Parquet", *field);
    }
  }
  Check(parquet::arrow::ToParquetSchema(layout.schema.get(), defaults, &layout.leaves));
  return {extension + ".parquet", [layout](OutputPtr file) {
            return std::make_unique<ParquetWriter>(layout, std::move(file));
          }};
}

}  // namespace tailrace
