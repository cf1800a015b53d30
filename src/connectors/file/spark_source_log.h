#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "storage/storage.h"

namespace tailrace {

// Visits the files in the entries up to `last` of the log that Spark's file source keeps, each
// with its entry's number. Later entries list files that Spark had found, but never read.
void ReadSparkSourceLog(const Location& folder, int64_t last,
                        const std::function<void(int64_t entry, const std::string& uri)>& visit);

}  // namespace tailrace
