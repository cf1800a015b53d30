// What a commit or a log checkpoint says.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tailrace::delta {

struct DeletionVector {
  std::string storage_type;
  std::string path_or_inline;
  int64_t offset = 0;
  int64_t size = 0;
  int64_t cardinality = 0;
  bool operator==(const DeletionVector&) const = default;
};

// An add or a remove.
struct File {
  std::string path;  // URI-encoded.
  int64_t size = 0;
  int64_t millis = 0;  // When it was written or removed.
  bool data_change = false;
  std::map<std::string, std::optional<std::string>> partition_values;
  std::optional<DeletionVector> deletion_vector;
  std::string statistics;  // JSON, or empty.
  std::string action;      // As it was, for writing checkpoints.

  std::optional<int64_t> Rows() const;
};
using FilePtr = std::shared_ptr<const File>;

// An action that is kept under a name: an application's version, or a domain's metadata.
struct Named {
  std::string name;
  int64_t version = 0;
  bool removed = false;
  std::string action;
};

struct Commit {
  // Takes one line. Returns false if it is not a valid action.
  bool Add(std::string_view action);

  std::vector<FilePtr> adds;
  std::vector<FilePtr> removes;
  std::vector<Named> transactions;
  std::vector<Named> domains;
  std::vector<std::string> sidecars;
  // Whole actions, or empty.
  std::string protocol;
  std::string metadata;
  std::string info;

  bool is_blind_append = false;
  std::optional<int64_t> own_millis;  // The in-commit timestamp.
};

}  // namespace tailrace::delta
