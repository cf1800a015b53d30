#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/options.h"
#include "types/types.h"

namespace tailrace::delta {

struct AddedFile {
  int64_t size = 0;
  std::map<std::string, std::optional<std::string>> partition_values;
  bool has_deletion_vector = false;
  int64_t sequence = 0;  // Rises in the order of the log.
  std::string action;
};

// A table at one version. It keeps each live action's JSON as it was, for writing checkpoints.
struct Snapshot {
  // Applies one line of a commit.
  void Apply(const std::string& action);
  // Every action that a checkpoint must hold.
  std::vector<const std::string*> LiveActions(int64_t now_millis) const;

  // Both refuse, by name, a feature that the table uses and Tailrace lacks.
  void RequireReadable() const;
  void RequireWritable(bool removes_files) const;

  bool exists() const { return version >= 0; }

  int64_t version = -1;
  Fields fields;
  std::vector<std::string> partition_by;
  Options properties;
  std::map<std::string, AddedFile> files;  // By their URI-encoded paths.
  std::map<std::string, std::pair<int64_t, std::string>> transactions;  // Version and action.
  std::map<std::string, std::pair<int64_t, std::string>> tombstones;    // Time and action.
  std::string protocol;
  std::string metadata;

 private:
  int64_t files_added_ = 0;
};

}  // namespace tailrace::delta
