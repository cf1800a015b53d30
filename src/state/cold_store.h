#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "types/row_codec.h"

namespace tailrace {

// A sorted map of byte strings in RocksDB, in a temporary folder that goes with it. It is a cache:
// nothing in it is synced, and the checkpoint is the truth. One thread uses it at a time.
class ColdStore {
 public:
  using Put = std::function<void(std::string_view key, std::string_view value)>;

  ColdStore();
  ~ColdStore();

  // Writes one table file and links it in, with no memtable. `produce` puts keys in rising order.
  void PutSorted(const std::function<void(const Put&)>& produce);
  void Delete(const ByteRows& keys);
  void DeleteRange(std::string_view begin, std::string_view end);

  // Calls `found` for each of the keys that has a value.
  void Get(const ByteRows& keys, const std::function<void(int64_t, std::string_view)>& found);
  // Visits the keys in [begin, end) a chunk at a time, as they were when the call began.
  void ScanKeys(std::string_view begin, std::string_view end,
                const std::function<void(const ByteRows&)>& visit);

  // Memory that cannot be given back: the table files' indexes and filters.
  int64_t resident_bytes() const;

  // Of the values that its user has put.
  int64_t largest_value = 0;

 private:
  struct Database;
  std::unique_ptr<Database> database_;
};

}  // namespace tailrace
