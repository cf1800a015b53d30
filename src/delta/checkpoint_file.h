// A log checkpoint is the live actions as Parquet rows. They are converted to and from the JSON
// that commits hold, so that one piece of code interprets both.
#pragma once

#include <functional>
#include <string_view>

#include "delta/snapshot.h"
#include "storage/storage.h"

namespace tailrace::delta {

// Returns how many actions the file has, removes included.
int64_t ReadCheckpoint(const Location& file, bool with_removes,
                       const std::function<void(std::string_view)>& visit);
// The snapshot must keep its tombstones.
void WriteCheckpoint(const Location& log_folder, const Snapshot& snapshot);

}  // namespace tailrace::delta
