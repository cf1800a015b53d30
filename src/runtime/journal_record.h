#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plan/source.h"
#include "state/keyed_state.h"

namespace tailrace {

// All that a batch's result depends on, apart from state and static tables.
struct BatchPlan {
  int64_t timestamp = 0;
  uint64_t random_seed = 0;
  int64_t watermark = 0;
  std::map<std::string, Range> ranges;  // By source, for those that have something new.
};

// Output that is durable but may not be visible yet.
struct StagedOutput {
  std::string sink;  // Its description.
  std::vector<std::string> results;
};

// How far a query has come.
struct Position {
  std::string query_id;
  std::map<std::string, std::string> conf;  // Settings that a restart cannot change.
  int64_t next_batch = 0;
  int64_t previous_watermark = 0;  // The one that the last closed batch ran with,
  int64_t watermark = 0;           // and the one that it left.
  int64_t held_watermark = 0;      // What it would be, while a source holds it back.
  std::map<std::string, std::optional<std::string>> offsets;
  // The next batch, if its sink may have seen some of it already.
  std::optional<BatchPlan> open;
  // Of the batches closed since the record before: "output" and "rejects".
  std::map<std::string, StagedOutput> staged;
  // The first batch that Spark had not finished, if the checkpoint was once Spark's.
  std::optional<int64_t> taken_over_at;
};

// A state is the base of the newest record, then the changes of each record from `replay_from` on.
struct JournalRecord {
  struct State {
    SavedState base;
    std::vector<Segment> changes;
  };

  int64_t epoch = 0;
  int64_t replay_from = 0;
  Position position;
  std::map<std::string, State> states;

  std::string Encode() const;
  static JournalRecord Decode(std::string_view payload);
};

}  // namespace tailrace
