#include "state/keyed_state.h"

#include <map>
#include <random>

#include <gtest/gtest.h>

#include "support/faulty_storage.h"

namespace tailrace {
namespace {

using Contents = std::map<std::string, std::pair<int64_t, std::string>>;  // Expiry and value.
constexpr ValueLayout kLayout{.fixed_bytes = 8, .blobs = 1};

Blob& ValueOf(Record* record) { return kLayout.blob(record->value(), 0); }

StateTable::Visitor CopyTo(Contents& contents) {
  return [&](std::span<Record* const> records) {
    for (Record* record : records) {
      const std::pair entry(record->expiry, std::string(ValueOf(record).view()));
      EXPECT_TRUE(contents.emplace(record->key(), entry).second) << "visited twice";
    }
  };
}

// Random batches of writes and evictions, with compactions and restarts, beside a std::map.
class KeyedStateModel : public testing::TestWithParam<int> {
 protected:
  int Below(int limit) { return static_cast<int>(random_() % limit); }

  void Restart() {
    workers_ = 1 + Below(4);
    const int64_t cache = std::array<int64_t, 3>{kNever, kNever, 20'000}[Below(3)];
    state_.emplace(StateTableOptions{kLayout, folder_, cache, true}, workers_, budget_);
    state_->Restore(saved_, pool_);
  }

  void Write(Contents& changed) {
    const std::string key = "key" + std::to_string(Below(400));
    StateTable& table = state_->OwnerTable(key);
    ByteRows keys;
    keys.Add(key);
    keys.Add(key);
    std::vector<Record*> records;
    std::vector<int32_t> added;
    table.FindOrAdd(keys, records, added);
    ASSERT_EQ(added.size(), model_.contains(key) ? 0 : 1);
    ASSERT_EQ(records[0], records[1]);

    auto& [expiry, value] = model_.try_emplace(key, kNever, "").first->second;
    const std::string more(Below(20) == 0 ? 3000 : Below(9), static_cast<char>(Below(256)));
    value += more;
    ValueOf(records[0]).Append(more, table.arena());
    table.MarkChanged(records[0]);
    if (Below(2) == 0) {
      expiry = Below(10) == 0 ? kNever : watermark_ + (Below(40) - 5) * 100'000;
      table.SetExpiry(records[0], expiry);
    }
    changed[key] = model_[key];
    if (Below(30) == 0) table.Relieve();
  }

  // Values of odd length get one more life.
  void Evict() {
    watermark_ += Below(8) * 100'000;
    Contents expected;
    for (auto& [key, entry] : model_) {
      if (entry.first > watermark_) continue;
      expected[key] = entry;
      if (entry.second.size() % 2 == 1) entry = {watermark_ + 300'000, entry.second + "!"};
    }
    std::erase_if(model_, [&](const auto& entry) { return entry.second.first <= watermark_; });

    Contents due;
    state_->AdvanceEviction(watermark_);
    for (int worker = 0; worker < workers_; ++worker) {
      StateTable& table = state_->table(worker);
      table.Expire(watermark_, [&](std::span<Record* const> records) {
        CopyTo(due)(records);
        for (Record* record : records) {
          if (ValueOf(record).size() % 2 == 0) continue;
          ValueOf(record).Append("!", table.arena());
          table.SetExpiry(record, watermark_ + 300'000);
        }
      });
    }
    ASSERT_EQ(due, expected);
  }

  void Commit() {
    SavedState changes = state_->Commit(pool_);
    changes.segments.insert_range(changes.segments.begin(), saved_.segments);
    saved_ = changes;
    if (Below(4) == 0) {
      saved_.segments = CompactSegments(folder_, saved_.segments, watermark_, saved_.records);
    }
  }

  Contents Visit(void (StateTable::*visit)(const StateTable::Visitor&)) {
    Contents contents;
    for (int worker = 0; worker < workers_; ++worker)
      (state_->table(worker).*visit)(CopyTo(contents));
    return contents;
  }

  std::mt19937 random_{static_cast<unsigned>(GetParam())};
  Location folder_ = std::make_shared<FaultyStorage>()->At("/state");
  ThreadPool pool_{2};
  MemoryBudget budget_{1 << 30};
  int workers_ = 0;
  std::optional<KeyedState> state_;
  SavedState saved_;
  Contents model_;
  int64_t watermark_ = -1'000'000;
};

TEST_P(KeyedStateModel, HoldsWhatTheModelHolds) {
  Restart();
  for (int batch = 0; batch < 25 && !HasFailure(); ++batch) {
    Contents changed;
    for (int writes = Below(150); writes > 0; --writes) Write(changed);
    ASSERT_EQ(Visit(&StateTable::VisitChanged), changed);
    Evict();
    Commit();
    if (Below(4) == 0) Restart();
    ASSERT_EQ(state_->records(), model_.size());
    if (Below(3) == 0) {
      ASSERT_EQ(Visit(&StateTable::VisitAll), model_);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, KeyedStateModel, testing::Range(0, 12));

TEST(KeyGroups, TheHashIsTheOneThatCheckpointsWereWrittenWith) {
  EXPECT_EQ(HashKey(""), 0x2d06800538d394c2);
  EXPECT_EQ(GroupOf(HashKey("")), 0x2d);
}

TEST(Segments, CompactionRewritesEachEntryFewTimes) {
  const Location folder = std::make_shared<FaultyStorage>()->At("/state");
  std::vector<Segment> segments;
  int64_t rewritten = 0;
  constexpr int kBatches = 512;
  for (int batch = 0; batch < kBatches; ++batch) {
    SegmentWriter writer(folder, false);
    writer.Add(0, {std::to_string(batch), kNever, ""});
    segments.push_back(*writer.Finish());
    segments = CompactSegments(folder, segments, kBeforeAll, batch + 1);
    rewritten += segments.back().entries;
    ASSERT_LE(segments.size(), 20);
  }
  EXPECT_LE(rewritten, kBatches * 9);
}

}  // namespace
}  // namespace tailrace
