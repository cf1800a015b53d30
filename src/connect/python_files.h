#pragma once

#include <filesystem>
#include <mutex>
#include <string>

#include "session/conf.h"

namespace tailrace::connect {

// The modules and archives that a client has sent for its functions to import, in a private folder
// that goes with this. Thread-safe.
class PythonFiles {
 public:
  ~PythonFiles();

  // Also puts the file on the path of the session's workers.
  void Add(const std::string& name, const std::string& bytes, Conf& conf);

 private:
  std::mutex mutex_;
  std::filesystem::path folder_;
};

}  // namespace tailrace::connect
