#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "connectors/file/file_scan.h"
#include "connectors/file/sink_log.h"

namespace tailrace {

// Finds the data files under some paths or globs, with the partitions that their folders name.
// Names that start with a dot or an underscore are not data. One thread uses it at a time.
class Listing {
 public:
  // Fails with PATH_NOT_FOUND if a path that is not a glob is missing.
  Listing(const std::vector<std::string>& paths, const Options& options);

  // Visits files in order of their names until `visit` returns false. Those that `is_known`
  // accepts, by their URI, are passed over at next to no cost.
  void ForEach(const std::function<bool(DataFile)>& visit,
               const std::function<bool(const std::string&)>& is_known = nullptr);
  std::vector<DataFile> All();

  // The folders in which new files are most likely to show first.
  std::vector<Location> WatchedFolders() const;

 private:
  struct Walk;

  std::vector<Location> roots_;
  std::optional<Location> base_;
  std::string name_filter_;
  bool recursive_;
  std::map<std::string, SinkLog> logs_;
};

}  // namespace tailrace
