// A journal record's payload, under a header whose checksum fits, as a restart and `tailrace
// checkpoint verify` read it. After a `v`, it is an entry of Spark's offsets log instead.
#include "fuzz/targets.h"
#include "runtime/checkpoint.h"
#include "runtime/checkpoint_damage.h"
#include "runtime/journal_files.h"
#include "runtime/spark_checkpoint.h"
#include "support/faulty_storage.h"

namespace tailrace::fuzz {
namespace {

void Run(std::string_view payload) {
  const auto store = std::make_shared<FaultyStorage>();
  const Location folder = store->At("/checkpoint");
  if (payload.starts_with('v')) {
    store->Put("/checkpoint/metadata", R"({"id":"7f3c"})");
    for (const char* name : {"offsets/0", "offsets/1", "commits/1"})
      store->Put((folder / name).path, payload);
    SparkCheckpoint::Read(folder);
    return;
  }
  for (const int64_t number : {0, 1})
    store->Put(RecordAt(folder, number).path, FrameRecord(number, payload));
  FindDamage(folder, 1);
  const std::string encoded = ReadRecord(folder, 1).Encode();
  TAILRACE_CHECK(JournalRecord::Decode(encoded).Encode() == encoded);
  Checkpoint checkpoint(folder);
  checkpoint.Write();
  checkpoint.Close();
}

std::string Record() {
  SegmentWriter writer(std::make_shared<FaultyStorage>()->At("/state"), false);
  writer.Add(3, {"key", 7, "value"});
  writer.Add(200, {"gone", -1, ""});
  JournalRecord record;
  record.position = {.query_id = "7f3c", .conf = {{"zone", "UTC"}}, .taken_over_at = 1};
  record.position.offsets = {{"source 0 kafka", "\x01"}, {"source 0 rate", std::nullopt}};
  record.position.open = BatchPlan{1, 2, 3, {{"source 0 kafka", Range{"end", "detail"}}}};
  record.position.staged["output"] = {"sink", {"result"}};
  record.states["operator dedupe"] = {SavedState{{Segment{"file", nullptr, 1, 5}}, 0, 2},
                                      {*writer.Finish()}};
  return record.Encode();
}

}  // namespace

Target JournalTarget() {
  return {Run,
          {Record(), "v1\n{\"batchWatermarkMs\":5,\"batchTimestampMs\":7}\n{\"logOffset\":0}\n-"}};
}

}  // namespace tailrace::fuzz
