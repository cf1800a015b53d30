#pragma once

#include <optional>
#include <string>

#include "delta/commit.h"
#include "storage/storage.h"

namespace tailrace::delta {

// Where a log's path points: it is relative to the table unless it is absolute.
std::string UriOf(const Location& table, const std::string& encoded_path);
// Nullopt if the vector is in the log itself.
std::optional<std::string> UriOf(const Location& table, const DeletionVector& vector);

// The positions of the deleted rows, as a portable 64-bit Roaring bitmap.
std::string LoadDeletionVector(const Location& table, const DeletionVector& vector,
                               const Options& conf);

}  // namespace tailrace::delta
