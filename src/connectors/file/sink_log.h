#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "plan/sink.h"
#include "storage/storage.h"

namespace tailrace {

// A file sink's _spark_metadata, in Spark's format. Readers of the folder see only the files that
// it lists. Beyond Spark's fields, each entry names its query and batch, so that the log's own
// numbers need not be batch ids and several queries can share it. One thread uses it at a time.
class SinkLog {
 public:
  struct File {
    std::string uri;
    int64_t size;
    int64_t modified_millis;
  };

  explicit SinkLog(const Location& output) : folder_(output / "_spark_metadata") {}

  const Location& folder() const { return folder_; }
  bool Exists() const { return folder_->Stat(folder_.path).has_value(); }
  // Reads the entries that are new.
  void Update();
  const std::vector<File>& files() const { return files_; }
  // For each query that has written here, its newest batch.
  const std::map<std::string, int64_t>& batches() const { return batches_; }

  // While no entry names a query, the newest entry's number is the batch that Spark wrote last.
  std::optional<int64_t> LastSparkBatch() const;

  // Returns false if another writer has added an entry since the last Update.
  bool TryAppend(const std::vector<File>& files, const std::optional<BatchKey>& batch);

 private:
  Location EntryAt(int64_t number, bool compact) const;
  bool ReadNext(bool compact);
  void Apply(std::string_view text);
  int64_t CompactInterval() const;
  void ThinCompacts();

  Location folder_;
  int64_t next_ = 0;
  std::vector<int64_t> compacts_;
  std::string lines_;  // Of all entries, each after a line break.
  std::vector<File> files_;
  std::map<std::string, int64_t> batches_;
};

}  // namespace tailrace
