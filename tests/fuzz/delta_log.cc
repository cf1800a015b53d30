// The first commit of a table that has one real data file. The table is read, and checkpointed.
#include <algorithm>

#include <arrow/type.h>
#include <fmt/format.h>

#include "connectors/connectors.h"
#include "delta/log.h"
#include "formats/file_writer.h"
#include "fuzz/targets.h"
#include "support/faulty_storage.h"
#include "types/column_builder.h"

namespace tailrace::fuzz {
namespace {

std::string DataFile() {
  const auto store = std::make_shared<FaultyStorage>();
  ColumnBuilder numbers(arrow::int64());
  for (int64_t n = 0; n < 5; ++n) numbers.Append(n);
  const auto file =
      ParquetEncoding({arrow::field("n", arrow::int64())}, {}, {}).open(store->Create("/file"));
  file->Write(Chunk{{numbers.Finish()}, 5});
  file->Close();
  return *store->ReadIfExists("/file");
}

bool LeavesTheTable(const delta::FilePtr& file) {
  return file->path.contains(":/") ||
         (file->deletion_vector && file->deletion_vector->storage_type == "p");
}

void Run(std::string_view text) {
  static const std::string kData = DataFile();
  const auto store = std::make_shared<FaultyStorage>();
  const StorageHandle registered = store->Register();
  const delta::Log log(store->At("/t"));
  if (std::ranges::any_of(log.Parse(0, text).adds, LeavesTheTable)) return;
  store->Put("/t/a.parquet", kData);
  store->Put(log.CommitAt(0).path, text);
  RunSealed("SELECT * FROM t WHERE n > 1", OpenSource({"delta", {"faulty:/t"}}, {}));
  log.Checkpoint(0);
  log.Load(0, true);
}

std::string Table(std::string_view protocol, std::string_view settings, std::string_view add) {
  return fmt::format(
      R"({{"protocol":{{{}}}}}
{{"metaData":{{"id":"1","format":{{"provider":"parquet","options":{{}}}},"partitionColumns":["p"],)"
      R"("schemaString":"{{\"type\":\"struct\",\"fields\":[)"
      R"({{\"name\":\"n\",\"type\":\"long\",\"nullable\":true,\"metadata\":)"
      R"({{\"delta.columnMapping.physicalName\":\"n\",\"delta.columnMapping.id\":1}}}},)"
      R"({{\"name\":\"p\",\"type\":\"date\",\"nullable\":true,\"metadata\":)"
      R"({{\"delta.columnMapping.physicalName\":\"p\",\"delta.columnMapping.id\":2}}}}]}}",)"
      R"("configuration":{{{}}}}}}}
{{"add":{{"path":"a.parquet","partitionValues":{{"p":"2024-01-02"}},"size":{},"modificationTime":1,{}}}}}
{{"txn":{{"appId":"q","version":3}}}}
{{"remove":{{"path":"b%20c","deletionTimestamp":9999999999999}}}})",
      protocol, settings, DataFile().size(), add);
}

}  // namespace

Target DeltaLogTarget() {
  return {Run,
          {Table(R"("minReaderVersion":1,"minWriterVersion":2)",
                 R"("delta.logRetentionDuration":"interval 2 days")",
                 R"("stats":"{\"numRecords\":5,\"minValues\":{\"n\":0},\"maxValues\":{\"n\":4},)"
                 R"(\"nullCount\":{\"n\":0}}")"),
           Table(R"("minReaderVersion":3,"minWriterVersion":7,"writerFeatures":[],)"
                 R"("readerFeatures":["deletionVectors","columnMapping"])",
                 R"("delta.columnMapping.mode":"name")",
                 R"("deletionVector":{"storageType":"i","sizeInBytes":34,"cardinality":1,)"
                 R"("pathOrInlineDv":"^Bg9^0rr910000000000iXQKl0rr91000005c8Xg0@@r3"})")}};
}

}  // namespace tailrace::fuzz
