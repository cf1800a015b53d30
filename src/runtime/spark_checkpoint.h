#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "storage/storage.h"

namespace tailrace {

// Where a query stands by Spark's own checkpoint.
struct SparkCheckpoint {
  // One entry of the offsets log.
  struct Batch {
    int64_t timestamp = 0;
    int64_t watermark = 0;
    // Where it ends: one for each scan of a stream, absent while that has read nothing.
    std::vector<std::optional<std::string>> offsets;
  };

  // Changes nothing. Nullopt if the folder is empty, or has been taken over.
  static std::optional<SparkCheckpoint> Read(const Location& folder);

  // Takes the name of Spark's next entry, so that Spark can neither go on nor start again here.
  // Fails if Spark has gone on since Read.
  void ShutOutSpark() const;

  Location folder;
  std::string query_id;
  bool has_state = false;
  int64_t next_batch = 0;
  int64_t watermark = 0;
  std::optional<Batch> closed;  // The last that is finished.
  std::optional<Batch> open;    // Begun, and perhaps in the sink already.
};

}  // namespace tailrace
