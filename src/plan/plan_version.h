// A query's state has the shape that its plan gave it, so a checkpoint keeps to the planning rules
// that it began with. A rule that changes what is stored belongs to a new version.
#pragma once

#include "base/settings.h"

namespace tailrace::plan {

inline constexpr const char* kVersionKey = "spark.tailrace.plan.version";
// 1 is that of a checkpoint that names none. 2 adds top rows, and finds a window behind its alias.
inline constexpr int kNewestVersion = 2;

inline int64_t VersionIn(const Settings& settings) {
  const int64_t version = settings.conf.GetInt(kVersionKey, 1).value_or(kNewestVersion);
  if (version > kNewestVersion) settings.conf.FailValue(kVersionKey, "one that this release knows");
  return version;
}

}  // namespace tailrace::plan
