#include "delta/checkpoint_file.h"

#include <ranges>

#include <arrow/array/array_nested.h>
#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "base/clock.h"
#include "base/error.h"
#include "formats/file_format.h"
#include "formats/file_writer.h"
#include "formats/json_decoder.h"
#include "formats/json_encoder.h"
#include "types/ddl.h"

namespace tailrace::delta {
namespace {

const Fields& ActionFields() {
  constexpr std::string_view kBoth = R"(
      path: STRING, partitionValues: MAP<STRING, STRING>, size: LONG, dataChange: BOOLEAN,
      deletionVector: STRUCT<storageType: STRING, pathOrInlineDv: STRING, offset: INT,
                             sizeInBytes: INT, cardinality: LONG>,
      baseRowId: LONG, defaultRowCommitVersion: LONG)";
  static const TypePtr kType = ParseSchemaOrType(fmt::format(R"(
      remove STRUCT<{0}, deletionTimestamp: LONG, extendedFileMetadata: BOOLEAN>,
      add STRUCT<{0}, modificationTime: LONG, stats: STRING, tags: MAP<STRING, STRING>,
                 clusteringProvider: STRING>,
      txn STRUCT<appId: STRING, version: LONG, lastUpdated: LONG>,
      metaData STRUCT<id: STRING, name: STRING, description: STRING,
                      format: STRUCT<provider: STRING, options: MAP<STRING, STRING>>,
                      schemaString: STRING, partitionColumns: ARRAY<STRING>,
                      configuration: MAP<STRING, STRING>, createdTime: LONG>,
      protocol STRUCT<minReaderVersion: INT, minWriterVersion: INT, readerFeatures: ARRAY<STRING>,
                      writerFeatures: ARRAY<STRING>>,
      domainMetadata STRUCT<domain: STRING, configuration: STRING, removed: BOOLEAN>,
      sidecar STRUCT<path: STRING>)",
                                                             kBoth));
  return kType->fields();
}

std::vector<const std::string*> LiveActions(const Snapshot& snapshot) {
  const Definition& table = *snapshot.definition;
  std::vector<const std::string*> actions{&table.protocol, &table.metadata};
  for (const auto* named : {&snapshot.transactions, &snapshot.domains}) {
    for (const auto& [name, entry] : *named) actions.push_back(&entry.action);
  }
  for (const FilePtr& file : snapshot.Files()) actions.push_back(&file->action);
  const int64_t oldest = SystemClock().Now() / kMicrosPerMilli -
                         table.RetentionMillis("delta.deletedFileRetentionDuration", 7);
  for (const auto& [key, tombstone] : snapshot.tombstones) {
    if (tombstone->millis > oldest) actions.push_back(&tombstone->action);
  }
  return actions;
}

}  // namespace

int64_t ReadCheckpoint(const Location& file, bool with_removes,
                       const std::function<void(std::string_view)>& visit) {
  const FileSlice whole{file, file->Stat(file.path).value_or(FileInfo()).size};
  const std::vector<int> columns(
      std::from_range,
      std::views::iota(with_removes ? 0 : 1, static_cast<int>(ActionFields().size())));
  IgnoredRecords none;
  const JsonEncoder encoder({}, {});
  std::string action;
  int64_t rows = 0;
  const std::function<void(Chunk)> emit = [&](const Chunk& chunk) {
    rows += chunk.rows;
    for (size_t i = 0; i < columns.size(); ++i) {
      const arrow::Array& column = *chunk.columns[i];
      for (int64_t row = 0; row < chunk.rows && column.null_count() < chunk.rows; ++row) {
        if (column.IsNull(row)) continue;
        action.assign("{\"").append(ActionFields()[columns[i]]->name()).append("\":");
        encoder.Append(column, row, action);
        visit(action.append("}"));
      }
    }
  };
  ParquetFormat({}, {})->Read({whole, ActionFields(), columns, none, emit});
  return rows;
}

void WriteCheckpoint(const Location& log_folder, const Snapshot& snapshot) {
  const Fields fields(ActionFields().begin(), ActionFields().end() - 1);  // It needs no sidecars.
  const auto buffer = Unwrap(arrow::io::BufferOutputStream::Create());
  // Every reader of the table must be able to open this.
  const auto writer = ParquetEncoding(fields, {{"parquet.writer.version", "v1"}}, {}).open(buffer);
  JsonDecoder decoder(arrow::struct_(fields), JsonDecoder::Rules::kFromJson, {}, {});
  const auto actions = LiveActions(snapshot);
  for (const std::string* const& action : actions) {
    if (const auto cause = decoder.AppendCopy(*action)) {
      Fail(ErrorKind::kExecution, "DELTA_LOG_DAMAGED", "An action is malformed: {}.", *cause);
    }
    if (decoder.rows() < kChunkRows && &action != &actions.back()) continue;
    writer->Write(FieldsAsChunk(decoder.Finish()));
  }
  writer->Close();
  log_folder->Put((log_folder / fmt::format("{:020}.checkpoint.parquet", snapshot.version)).path,
                  std::string_view(*Unwrap(buffer->Finish())));
  log_folder->Put((log_folder / "_last_checkpoint").path,
                  fmt::format(R"({{"version":{},"size":{}}})", snapshot.version, actions.size()));
}

}  // namespace tailrace::delta
