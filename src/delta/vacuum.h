#pragma once

#include <optional>
#include <string>
#include <vector>

#include "delta/table.h"

namespace tailrace::delta {

// Goes into the names of a streaming batch's files, so that VACUUM can tell a batch that is still
// to be published, however old, from what a crash has left behind.
std::string BatchTag(const std::string& query_id, int64_t batch_id);

// The URIs of the files that no version of the last `retention_millis` has, and that no reader or
// writer in this process and no unpublished batch needs. Unless `dry_run`, they are deleted.
std::vector<std::string> Vacuum(Table& table, int64_t retention_millis, bool dry_run);

}  // namespace tailrace::delta
