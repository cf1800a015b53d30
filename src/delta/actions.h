// The lines of a commit.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "delta/snapshot.h"
#include "formats/file_writer.h"

namespace tailrace::delta {

std::string CommitInfo(std::string_view operation,
                       const std::map<std::string, std::string>& parameters);
std::string Transaction(const std::string& application, int64_t version);
// The protocol and metadata, as far as they must change for the table to have this schema. Fails if
// Delta cannot hold it.
std::vector<std::string> SchemaChange(const Snapshot& table, const Fields& fields,
                                      const std::vector<std::string>& partition_by);
std::string Add(std::string_view relative_path,
                const std::map<std::string, std::optional<std::string>>& partition_values,
                int64_t size, int64_t rows, const std::vector<ColumnBounds>& bounds);
std::string Remove(const std::string& encoded_path);

}  // namespace tailrace::delta
