#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "connectors/file/listing.h"

namespace tailrace {

// Finds the files that a listing has and a stream has not seen. Where the store says which names
// have appeared, it looks at those alone, so the cost does not grow with the files seen.
class NewFiles {
 public:
  NewFiles(Listing listing, std::function<bool(const std::string&)> is_known,
           std::function<void()> wake);

  std::vector<DataFile> Find();
  // Makes the next Find look everywhere.
  void Refresh() { next_walk_ = 0; }
  int64_t PollMicros() const;
  const Listing& listing() const { return listing_; }

 private:
  void Watch(const Listing::Folder& folder, bool is_data);

  Listing listing_;
  const std::function<bool(const std::string&)> is_known_;
  const std::function<void()> wake_;
  int64_t next_walk_ = 0;
  int64_t least_pause_ = 0;

  std::mutex mutex_;
  std::set<std::pair<std::string, std::string>> appeared_;  // Folders' paths and names in them.
  bool lost_track_ = false;
  std::map<std::string, std::pair<Listing::Folder, StorageHandle>> watched_;
};

}  // namespace tailrace
