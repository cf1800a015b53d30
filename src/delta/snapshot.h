#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "delta/commit.h"
#include "delta/definition.h"

namespace tailrace::delta {

// A table at one version.
class Snapshot {
 public:
  // Only checkpoints and VACUUM need the removed files, which can far outnumber the live ones.
  explicit Snapshot(bool keeps_tombstones = false) : keeps_tombstones_(keeps_tombstones) {}

  // Takes the next commit, or all of a checkpoint.
  void Apply(int64_t number, const Commit& commit);

  bool exists() const { return version >= 0; }
  bool keeps_tombstones() const { return keeps_tombstones_; }
  // In the order of the log.
  std::vector<FilePtr> Files() const;
  int64_t file_count() const { return std::ssize(files_); }
  bool IsLive(const File& file) const;

  int64_t version = -1;
  DefinitionPtr definition;
  std::map<std::string, Named> transactions;
  std::map<std::string, Named> domains;
  std::unordered_map<std::string, FilePtr> tombstones;  // By path and deletion vector.

  // The newest versions that changed rows at all, and that did more than append.
  int64_t last_change = -1;
  int64_t last_rewrite = -1;
  int64_t own_millis = 0;  // The newest in-commit timestamp.
  // The checkpoint that it was read from or that is due to cover it, and the actions since.
  int64_t checkpoint_version = 0;
  int64_t checkpoint_actions = 0;
  int64_t later_actions = 0;

 private:
  bool keeps_tombstones_;
  std::unordered_map<std::string, std::pair<int64_t, FilePtr>> files_;  // With their order.
  int64_t files_added_ = 0;
};

}  // namespace tailrace::delta
