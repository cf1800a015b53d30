// A log checkpoint is the live actions as Parquet rows. They are converted to and from the JSON
// that commits hold, so that one piece of code interprets both.
#pragma once

#include <functional>
#include <string>

#include "delta/snapshot.h"
#include "storage/storage.h"

namespace tailrace::delta {

void ReadCheckpoint(const Location& file, const std::function<void(const std::string&)>& apply);
void WriteCheckpoint(const Location& log_folder, const Snapshot& snapshot);

}  // namespace tailrace::delta
