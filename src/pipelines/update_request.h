#pragma once

#include <string>
#include <vector>

namespace tailrace::pipelines {

// What an update is asked to do. With no table named, it refreshes them all.
struct UpdateRequest {
  bool continuous = false;
  bool dry = false;
  bool full_refresh_all = false;
  std::vector<std::string> refresh;
  std::vector<std::string> full_refresh;
  // Updates that share a nonempty id are attempts at one, and refresh a table in full only once.
  std::string attempts_id;
  bool operator==(const UpdateRequest&) const = default;
};

}  // namespace tailrace::pipelines
