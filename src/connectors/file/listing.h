#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "connectors/file/file_scan.h"
#include "connectors/file/sink_log.h"

namespace tailrace {

// The part of a glob before its first pattern, or all of a plain path.
Location FixedPart(const Location& glob);

// Finds the data files under some paths or globs, with the partitions that their folders name.
// Names that start with a dot or an underscore are not data. One thread uses it at a time.
class Listing {
 public:
  // Fails with PATH_NOT_FOUND if a path that is not a glob is missing.
  Listing(const std::vector<std::string>& paths, const Options& options, const Settings& settings);

  // A folder that has been walked.
  struct Folder {
    Location location;
    std::string base;  // The URI that its partitions are named under.
    int depth = 0;
  };

  struct Visitor {
    // Returns false to end the walk.
    std::function<bool(DataFile)> file;
    // The files that it accepts, by their URI, are passed over at next to no cost.
    std::function<bool(const std::string&)> is_known;
    // Called before a folder is read. If `is_data`, any entry that appears in it may be Revisited;
    // otherwise only a whole walk can tell what that means.
    std::function<void(const Folder&, bool is_data)> folder;
  };

  // Visits files in order of their names.
  void ForEach(const Visitor& visitor);
  void Revisit(const Folder& folder, const std::string& name, const Visitor& visitor);
  std::vector<DataFile> All();
  // Whether a file is under one of the paths, up to any pattern in them.
  bool Covers(std::string_view uri) const;
  bool IsRemote() const { return roots_[0]->IsRemote(); }
  // Whether some files came from a file sink's log.
  bool has_log() const { return !logs_.empty(); }

 private:
  struct Walk;
  struct Logged {
    SinkLog log;
    size_t known = 0;  // So many of its first files.
  };

  Options conf_;
  std::vector<Location> roots_;
  std::optional<Location> base_;
  std::string name_filter_;
  bool recursive_;
  int64_t modified_after_;
  int64_t modified_before_;
  std::map<std::string, Logged> logs_;
};

}  // namespace tailrace
