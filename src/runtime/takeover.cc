#include "runtime/takeover.h"

#include <algorithm>

#include "base/uuid.h"
#include "plan/takeover.h"
#include "runtime/journal_files.h"

namespace tailrace {
namespace {

SparkOffsets OffsetsAt(const SparkCheckpoint& spark, size_t source, size_t scan) {
  SparkOffsets offsets{spark.folder / "sources" / std::to_string(source)};
  if (spark.closed) offsets.closed = spark.closed->offsets[scan];
  if (spark.open && spark.open->offsets[scan] != offsets.closed)
    offsets.open = spark.open->offsets[scan];
  return offsets;
}

// Spark has an offset for each scan, and a folder for each source. Reads that are alike are one
// source here, but in Spark they are one only if they come from the same DataFrame.
SparkOffsets OffsetsOf(const SparkCheckpoint& spark, const std::vector<ScanOperator*>& scans,
                       const std::vector<std::unique_ptr<QueryInput>>& inputs, size_t source) {
  const std::vector<int64_t> folders = NumbersIn(spark.folder / "sources");
  const bool apart = !folders.empty() && folders.back() >= std::ssize(inputs);
  const auto at = [&](const ScanOperator* scan) {
    const size_t position = std::ranges::find(scans, scan) - scans.begin();
    return OffsetsAt(spark, apart ? position : source, position);
  };
  const QueryInput& input = *inputs[source];
  SparkOffsets first = at(input.scans()[0]);
  for (const ScanOperator* scan : std::span(input.scans()).subspan(1)) {
    const SparkOffsets other = at(scan);
    if (other.closed == first.closed && other.open == first.open &&
        !(apart && other.folder->Stat(other.folder.path)))
      continue;
    FailTakeover(
        "The query reads {} twice in the same way, and Spark has tracked each read on its own. To "
        "tell them apart, give one of them an option of your own, such as option(\"copy\", 2).",
        input.Description());
  }
  return first;
}

}  // namespace

void CheckTakeover(const SparkCheckpoint& spark, bool has_state, size_t scans) {
  if (spark.has_state || has_state) {
    FailTakeover(
        "{} is Spark's own checkpoint, and only a query without state can take over from one. Give "
        "the query a new checkpointLocation; `tailrace checkpoint show` prints where Spark was.",
        spark.folder.Name());
  }
  for (const auto& batch : {spark.closed, spark.open}) {
    if (!batch || batch->offsets.size() == scans) continue;
    FailTakeover("Spark's checkpoint {} has offsets for {} sources, and the query has {}.",
                 spark.folder.Name(), batch->offsets.size(), scans);
  }
}

Position PositionAfter(const SparkCheckpoint& spark) {
  Position position{.query_id = spark.query_id,
                    .next_batch = spark.next_batch,
                    .previous_watermark = spark.closed ? spark.closed->watermark : 0,
                    .watermark = spark.watermark,
                    .taken_over_at = spark.next_batch};
  if (spark.open)
    position.open = BatchPlan{spark.open->timestamp, RandomWord(), spark.open->watermark};
  return position;
}

void TakeOverInputs(const SparkCheckpoint& spark, const std::vector<ScanOperator*>& scans,
                    const std::vector<std::unique_ptr<QueryInput>>& inputs, Position& position) {
  for (size_t source = 0; source < inputs.size(); ++source) {
    QueryInput& input = *inputs[source];
    auto* stream = dynamic_cast<StreamAfterSpark*>(&input.stream());
    if (stream == nullptr) {
      FailTakeover(
          "Only Kafka, Event Hubs, file and Delta sources can take over from Spark's own "
          "checkpoint, and the query reads {}. Give it a new checkpointLocation.",
          input.Description());
    }
    StreamPosition taken = stream->TakeOver(OffsetsOf(spark, scans, inputs, source));
    position.offsets[input.id()] = std::move(taken.offset);
    if (taken.open) position.open->ranges[input.id()] = std::move(*taken.open);
  }
}

}  // namespace tailrace
