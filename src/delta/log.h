#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "delta/snapshot.h"
#include "storage/storage.h"

namespace tailrace::delta {

// The files of a table's _delta_log. It keeps nothing, and is thread-safe.
class Log {
 public:
  explicit Log(const Location& table) : folder_(table / "_delta_log") {}

  const Location& folder() const { return folder_; }
  Location CommitAt(int64_t version) const;
  Commit Parse(int64_t version, std::string_view text) const;
  std::optional<Commit> Read(int64_t version) const;

  // The newest version, or the given one. The table need not exist.
  Snapshot Load(std::optional<int64_t> version = std::nullopt, bool with_tombstones = false) const;

  // The versions whose commits are still there, in order.
  std::vector<int64_t> Versions() const { return List().commits; }
  // When a version was committed; nullopt if its commit is gone.
  std::optional<int64_t> MillisOf(int64_t version) const;
  // How many of `versions` were committed before a time.
  size_t CountBefore(const std::vector<int64_t>& versions, int64_t millis) const;

  // Checkpoints a version, and deletes the files that the table's retention no longer needs.
  void Checkpoint(int64_t version) const;

 private:
  struct Listing {
    std::vector<int64_t> commits;
    std::map<int64_t, std::vector<std::string>> checkpoints;  // The files of one whole set.
    std::multimap<int64_t, std::string> others;               // All but the commits.
  };

  Listing List() const;
  void LoadCheckpoint(int64_t version, std::vector<std::string> names, Snapshot& snapshot) const;
  void AddLines(const Location& file, std::string_view text, Commit& commit) const;

  Location folder_;
};

}  // namespace tailrace::delta
