#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/journal_record.h"
#include "storage/storage.h"

namespace tailrace {

// A query's numbered, checksummed records, and the right to add to them. Each is a file that is
// put only if absent. The format is in docs/checkpoint-format.md. Thread-safe.
class Journal {
 public:
  // Takes the checkpoint's lock and claims a new epoch, which fences off every earlier writer.
  explicit Journal(Location checkpoint);

  int64_t epoch() const { return epoch_; }
  // In rising order. Fails if the journal had records once and has none now.
  std::vector<int64_t> Numbers() const;
  // The newest record, but with the changes of all the records that it needs.
  JournalRecord Replay(int64_t newest) const;

  // Returns false if another writer has taken that number.
  bool TryAppend(int64_t number, std::string_view payload);
  // Fails if a later epoch has been claimed. Old records get deleted, so a paused writer can find a
  // number free: call this before anything is published or deleted.
  void Confirm() const;
  void Delete(int64_t number) const;

  [[noreturn]] void FailConcurrentWriter() const;

 private:
  Location checkpoint_;
  bool marked_;
  StorageHandle lock_;
  int64_t epoch_ = 0;
};

}  // namespace tailrace
