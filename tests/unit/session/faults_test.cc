// A dedup, join and window chain into Delta and into files, on a store that fails. Whatever
// happens, the query gives the exact answer or a clear error.
#include <random>

#include <arrow/type.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/log.h"
#include "formats/table_text.h"
#include "session/writes.h"
#include "sql/parser.h"
#include "support/faulty_storage.h"
#include "types/ddl.h"

namespace tailrace {
namespace {

constexpr int kFiles = 6;
constexpr int kRowsPerFile = 60;

ast::RelationPtr Parse(const std::string& text) {
  return std::get<sql::Query>(sql::ParseStatement(text, {})).relation;
}

class Faults : public testing::TestWithParam<int> {
 protected:
  Faults() { SetLogLevel(LogLevel::kError); }

  // Every id comes twice, in neighbouring files. The padding makes some state changes too large for
  // the journal's record.
  void AddInput(int files) {
    for (; files > 0; --files, ++files_added_) {
      std::string lines;
      for (int i = -kRowsPerFile; i < kRowsPerFile; ++i) {
        const int id = files_added_ * kRowsPerFile + i;
        lines +=
            fmt::format(R"({{"id": {}, "ts": {}, "pad": "{}"}})"
                        "\n",
                        id, 1000 + id, std::string(id / kRowsPerFile % 2 == 0 ? 3000 : 1, 'x'));
      }
      if (files_added_ == kFiles - 1) lines += R"({"id": 99999, "ts": 99999})";
      store_->Put(fmt::format("/in/{}.json", files_added_), lines);
    }
  }

  QueryPtr Start(Session& session, Trigger::Kind trigger = Trigger::Kind::kAvailableNow) {
    const ReadSpec input{"json",
                         {"faulty:/in"},
                         ParseSchemaOrType("id INT, ts TIMESTAMP, pad STRING")->fields(),
                         {{"maxFilesPerTrigger", "1"}},
                         true};
    session.CreateView("input", ast::MakeRelation(ast::Read{input}), true);
    session.CreateView("e",
                       ast::MakeRelation(ast::Deduplicate{
                           Parse("SELECT * FROM input WATERMARK ts DELAY OF INTERVAL 3 MINUTES"),
                           ast::Name{"id"}, true}),
                       true);
    const WriteSpec output{
        .format = format_,
        .path = "faulty:/out",
        .options = {{"checkpointLocation", "faulty:/checkpoint"},
                    {"asyncProgressTrackingEnabled", Below(2) == 0 ? "true" : "false"},
                    {"asyncProgressTrackingCheckpointIntervalMs", std::to_string(Below(3) * 5)}},
        .output_mode = OutputMode::kAppend};
    return StartStream(session,
                       {Parse(R"(
        SELECT unix_seconds(window.start) AS start, count(*) AS n, sum(a.id) AS total, max(length(b.pad)) AS pad
        FROM e a JOIN e b ON a.id + 1 = b.id AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 5 SECONDS
        GROUP BY window(a.ts, '20 seconds'))"),
                        output},
                       {trigger}, std::nullopt);
  }

  // One engine's life. Returns the error that ended it, if any.
  std::optional<Error> Run() {
    Engine engine({.warehouse = "faulty:/warehouse", .threads = 1 + Below(3)});
    Session session(engine);
    try {
      Start(session)->AwaitTermination(kMicrosPerDay);
      return std::nullopt;
    } catch (const Error& error) {
      EXPECT_NE(error.condition(), "INTERNAL_ERROR");
      EXPECT_THAT(error.what(), testing::Not(testing::HasSubstr("INTERNAL_ERROR")));
      return error;
    }
  }

  void ExpectExactAnswer() {
    Engine engine({.warehouse = "faulty:/warehouse"});
    Session session(engine);
    const auto text = [&](const std::string& query) {
      const BatchResult result = session.Run(*Parse(query), false);
      return TableText(result.fields, result.Whole(), {1000}, {});
    };
    EXPECT_EQ(
        text(fmt::format("SELECT start, n, total FROM {}.`faulty:/out` ORDER BY 1", format_)),
        text(fmt::format("SELECT (1000 + id) DIV 20 * 20 AS start, count(*) AS n, sum(id) AS total "
                         "FROM range({}, {}) GROUP BY 1 ORDER BY 1",
                         -kRowsPerFile, kFiles * kRowsPerFile - 1)));
  }

  void Finish() {
    store_->Heal();
    AddInput(kFiles - files_added_);
    const auto error = Run();
    ASSERT_FALSE(error) << error->what();
    ExpectExactAnswer();
  }

  int Below(int64_t limit) { return static_cast<int>(random_() % limit); }

  std::mt19937 random_{static_cast<unsigned>(GetParam())};
  std::shared_ptr<FaultyStorage> store_ = std::make_shared<FaultyStorage>(GetParam());
  StorageHandle scheme_ = store_->Register();
  std::string format_ = GetParam() % 2 == 0 ? "delta" : "parquet";
  int files_added_ = 0;
};

TEST_P(Faults, AnyCallFailsAndUnsyncedWritesAreLost) {
  AddInput(kFiles);
  int failures = 0;
  for (int run = 0; run < 12; ++run) {
    store_->FailCall(1 + Below(30 + 10 * run));
    failures += Run() ? 1 : 0;
    store_->Heal();
    if (Below(2) == 0) store_->Crash();
  }
  EXPECT_GT(failures, 0);
  Finish();
}

TEST_P(Faults, TheDiskFillsUp) {
  AddInput(kFiles);
  int64_t used = 0;
  for (const std::string& path : store_->Paths()) used += store_->Stat(path)->size;
  store_->SetCapacity(used + Below(300'000));
  const auto error = Run();
  ASSERT_TRUE(error);
  EXPECT_THAT(error->what(), testing::ContainsRegex("space|full"));
  Finish();
}

TEST_P(Faults, ACheckpointFileIsDamagedOrMissing) {
  AddInput(1 + Below(kFiles - 1));
  ASSERT_FALSE(Run());
  std::vector<std::string> paths = store_->Paths();
  std::erase_if(paths, [](const std::string& path) { return !path.starts_with("/checkpoint/"); });
  const std::string path = paths[Below(std::ssize(paths))];
  const std::string original = *store_->ReadIfExists(path);
  std::string bytes = original;
  if (bytes.empty() || Below(3) == 0) {
    store_->Delete(path);
  } else {
    Below(2) == 0 ? bytes.resize(Below(std::ssize(bytes)))
                  : void(bytes[Below(std::ssize(bytes))] ^= 1 << Below(8));
    store_->Put(path, bytes);
  }

  AddInput(kFiles - files_added_);
  if (const auto error = Run()) {
    EXPECT_THAT(error->what(),
                testing::ContainsRegex("CHECKPOINT_(DAMAGED|BEHIND_SINK|VERSION_UNKNOWN)"));
    // The refusal has done no harm: with the file back, the query goes on.
    store_->Put(path, original);
  }
  Finish();
}

// As on a store with no locks, where the first writer cannot be told that it has been replaced.
TEST_P(Faults, TwoWritersOverlap) {
  Engine engine({.warehouse = "faulty:/warehouse", .threads = 2});
  Session session(engine);
  AddInput(1 + Below(3));
  const QueryPtr first = Start(session, Trigger::Kind::kInterval);
  if (Below(2) == 0) first->AwaitProcessed(first->TakeTicket(), kMicrosPerDay);
  store_->ReleaseLocks();
  AddInput(1);
  if (const auto error = Run()) {
    EXPECT_THAT(error->what(), testing::HasSubstr("CONCURRENT"));
  }
  AddInput(1);
  EXPECT_THAT([&] { first->AwaitProcessed(first->TakeTicket(), kMicrosPerDay); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("CONCURRENT")));
  Finish();
}

INSTANTIATE_TEST_SUITE_P(Seeds, Faults, testing::Range(0, 40));

}  // namespace
}  // namespace tailrace
