// The lines of a commit.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "delta/snapshot.h"
#include "formats/file_writer.h"

namespace tailrace::delta {

// For the table's history.
struct Operation {
  std::string name;
  std::map<std::string, std::string> parameters;
  std::map<std::string, int64_t> metrics;
};

std::string CommitInfo(const Operation& operation, bool is_blind_append, int64_t read_version,
                       std::optional<int64_t> own_millis);
std::string ApplicationVersion(const std::string& application, int64_t version);
std::string Add(std::string_view relative_path,
                const std::map<std::string, std::optional<std::string>>& partition_values,
                int64_t size, int64_t rows, const std::vector<ColumnBounds>& bounds,
                bool data_change);
std::string Remove(const File& file, bool data_change);
// For the commit after `table`. Returns the action that records the highest id.
std::string AssignRowIds(const Snapshot& table, std::span<std::string> adds);

}  // namespace tailrace::delta
