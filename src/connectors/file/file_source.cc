#include <algorithm>

#include <absl/strings/str_join.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "connectors/file/file_stream.h"
#include "connectors/file/files.h"
#include "connectors/file/listing.h"
#include "types/size_limits.h"
#include "types/text.h"

namespace tailrace {
namespace {

FileFormatPtr FormatOf(const ReadSpec& spec, const Settings& settings) {
  if (spec.format == "csv") return CsvFormat(spec.options, settings);
  if (spec.format == "json") return JsonFormat(spec.options, settings);
  if (spec.format == "xml") return XmlFormat(spec.options, settings);
  if (spec.format == "orc") return OrcFormat(spec.options, settings);
  return spec.format == "text" ? TextFormat(spec.options, settings)
                               : ParquetFormat(spec.options, settings);
}

// The narrowest type that all of a partition column's values have.
TypePtr PartitionType(const std::vector<DataFile>& files, const std::string& column,
                      const Settings& settings) {
  std::vector<std::string_view> texts;
  for (const DataFile& file : files) {
    for (const auto& [name, value] : file.partition) {
      if (name == column && value) texts.emplace_back(*value);
    }
  }
  const auto all = [&](auto test) { return std::ranges::all_of(texts, test); };
  if (texts.empty() ||
      !settings.conf.GetBool("spark.sql.sources.partitionColumnTypeInference.enabled", true)) {
    return arrow::utf8();
  }
  if (all([](auto text) { return std::in_range<int32_t>(ParseLong(text).value_or(INT64_MAX)); }))
    return arrow::int32();
  if (all([](auto text) { return ParseLong(text).has_value(); })) return arrow::int64();
  // Longer runs of digits are identifiers, which a double would round.
  if (all([](auto text) { return ParseDouble(text) && (text.contains('.') || text.size() < 16); }))
    return arrow::float64();
  if (all([](auto text) { return text.size() == 10 && ParseDate(text); })) return arrow::date32();
  if (all([&](auto text) { return text.size() >= 19 && ParseTimestamp(text, settings.zone); }))
    return TimestampType();
  return arrow::utf8();
}

// The files' own columns, then the partition columns.
Fields FieldsOf(const ReadSpec& spec, const FileFormat& format, const Settings& settings) {
  const bool infers = !spec.schema && spec.format != "text";
  if (infers && spec.streaming &&
      !settings.conf.GetBool("spark.sql.streaming.schemaInference", false)) {
    Fail(ErrorKind::kIllegalArgument, "STREAMING_SCHEMA_NOT_SPECIFIED",
         "Schema must be specified when creating a streaming source DataFrame, or "
         "spark.sql.streaming.schemaInference must be true.");
  }
  std::vector<DataFile> files;
  Listing listing(spec.paths, spec.options, settings);
  listing.ForEach({[&](DataFile file) {
    if (file.size > 0) files.push_back(std::move(file));
    return infers || files.empty() || !files[0].partition.empty();
  }});
  std::vector<FileSlice> slices;
  for (const DataFile& file : files) slices.push_back({Locate(file.uri, settings.conf), file.size});
  Fields fields = spec.schema ? *spec.schema : format.InferSchema(slices);
  CheckColumnCount(fields.size(), spec.paths[0]);
  if (fields.empty()) {
    FailAnalysis("UNABLE_TO_INFER_SCHEMA",
                 "Unable to infer a schema from the {} files in {}. Specify one.", spec.format,
                 spec.paths[0]);
  }
  Fields partition_fields;
  for (const auto& [column, value] : files.empty() ? PartitionValues() : files[0].partition) {
    const int declared = FindField(fields, column);
    partition_fields.push_back(declared >= 0 && spec.schema
                                   ? fields[declared]
                                   : arrow::field(column, PartitionType(files, column, settings)));
    if (declared >= 0) fields.erase(fields.begin() + declared);
  }
  format.CheckFields(fields);
  fields.append_range(partition_fields);
  // Spark keeps a declared order when it reads a file sink's log.
  if (spec.schema && listing.has_log() && !spec.streaming && fields.size() == spec.schema->size())
    fields = *spec.schema;
  return AsNullable(arrow::struct_(fields))->fields();
}

class FileSource : public Source {
 public:
  FileSource(const ReadSpec& spec, const FileFormatPtr& format, const Settings& settings)
      : spec_(spec),
        settings_(settings),
        fields_(FieldsOf(spec, *format, settings)),
        scan_(format, fields_, spec.options, settings) {
    for (std::string& path : spec_.paths) path = Locate(path, settings.conf).Uri();
  }

  const Fields& fields() const override { return fields_; }
  Fields hidden_fields() const override { return {FileMetadataField()}; }
  std::string Description() const override {
    return fmt::format("{}[{}]", spec_.streaming ? "FileStreamSource" : "FileScan",
                       absl::StrJoin(spec_.paths, ", "));
  }
  std::string Identity() const override {
    return fmt::format("files {}", absl::StrJoin(spec_.paths, " "));
  }

  std::vector<Split> Splits(const ScanRequest& request) const override {
    return scan_.Splits(Listing(spec_.paths, spec_.options, settings_).All(), request);
  }
  std::unique_ptr<Stream> OpenStream(StreamContext context) const override {
    return OpenFileStream(spec_, scan_, settings_, context);
  }
  void Read(const Split& split, const ScanRequest& request, MalformedRecords& malformed,
            const std::function<void(Chunk)>& emit) const override {
    scan_.Read(split, request, malformed, [&](const DataFile&) {
      return [&](Chunk chunk, int64_t) { emit(std::move(chunk)); };
    });
  }

 private:
  ReadSpec spec_;
  Settings settings_;
  Fields fields_;
  FileScan scan_;
};

}  // namespace

SourcePtr OpenFileSource(const ReadSpec& spec, const Settings& settings) {
  if (spec.streaming) spec.options.RefuseAny("file streams", {"modifiedBefore", "modifiedAfter"});
  return std::make_shared<FileSource>(spec, FormatOf(spec, settings), settings);
}

}  // namespace tailrace
