#include "delta/checkpoint_file.h"

#include <numeric>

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

const TypePtr& ActionType() {
  static const TypePtr kType = ParseSchemaOrType(R"(
      txn STRUCT<appId: STRING, version: LONG, lastUpdated: LONG>,
      add STRUCT<path: STRING, partitionValues: MAP<STRING, STRING>, size: LONG,
                 modificationTime: LONG, dataChange: BOOLEAN, stats: STRING, tags: MAP<STRING, STRING>,
                 deletionVector: STRUCT<storageType: STRING, pathOrInlineDv: STRING, offset: INT,
                                        sizeInBytes: INT, cardinality: LONG>>,
      remove STRUCT<path: STRING, deletionTimestamp: LONG, dataChange: BOOLEAN,
                    deletionVector: STRUCT<storageType: STRING, pathOrInlineDv: STRING, offset: INT,
                                           sizeInBytes: INT, cardinality: LONG>>,
      metaData STRUCT<id: STRING, name: STRING, description: STRING,
                      format: STRUCT<provider: STRING, options: MAP<STRING, STRING>>,
                      schemaString: STRING, partitionColumns: ARRAY<STRING>,
                      configuration: MAP<STRING, STRING>, createdTime: LONG>,
      protocol STRUCT<minReaderVersion: INT, minWriterVersion: INT, readerFeatures: ARRAY<STRING>,
                      writerFeatures: ARRAY<STRING>>)");
  return kType;
}

struct NoMalformedRecords : MalformedRecords {
  void Report(std::string_view, std::string_view, std::string_view) override {}
  bool Stores() const override { return false; }
};

}  // namespace

void ReadCheckpoint(const Location& file, const std::function<void(const std::string&)>& apply) {
  const FileSlice whole{file, file->Stat(file.path).value_or(FileInfo()).size};
  std::vector<int> columns(ActionType()->num_fields());
  std::ranges::iota(columns, 0);
  NoMalformedRecords none;
  const JsonEncoder encoder({}, {});
  std::string action;
  ParquetFormat({}, {})->Read(
      {whole, ActionType()->fields(), columns, none, [&](const Chunk& chunk) {
         const arrow::StructArray rows(ActionType(), chunk.rows, chunk.columns);
         for (int64_t row = 0; row < chunk.rows; ++row) {
           action.clear();
           encoder.Append(rows, row, action);
           apply(action);
         }
       }});
}

void WriteCheckpoint(const Location& log_folder, const Snapshot& snapshot) {
  const auto buffer = Unwrap(arrow::io::BufferOutputStream::Create());
  const auto writer = ParquetEncoding(ActionType()->fields(), {}, {}).open(buffer);
  JsonDecoder decoder(ActionType(), JsonDecoder::Rules::kFromJson, {}, {});
  const auto actions = snapshot.LiveActions(SystemClock().Now() / kMicrosPerMilli);
  std::string padded;
  for (const std::string* const& action : actions) {
    padded.assign(*action).append(JsonDecoder::kPadding, ' ');
    if (const auto cause = decoder.Append(std::string_view(padded).substr(0, action->size()))) {
      Fail(ErrorKind::kExecution, "DELTA_LOG_DAMAGED", "An action is malformed: {}.", *cause);
    }
    if (decoder.rows() < kChunkRows && &action != &actions.back()) continue;
    const ArrayPtr rows = decoder.Finish();
    Chunk chunk{.rows = rows->length()};
    for (int i = 0; i < rows->num_fields(); ++i) chunk.columns.push_back(StructField(rows, i));
    writer->Write(chunk);
  }
  writer->Close();
  log_folder->Put((log_folder / fmt::format("{:020}.checkpoint.parquet", snapshot.version)).path,
                  std::string_view(*Unwrap(buffer->Finish())));
  log_folder->Put((log_folder / "_last_checkpoint").path,
                  fmt::format(R"({{"version":{},"size":{}}})", snapshot.version, actions.size()));
}

}  // namespace tailrace::delta
