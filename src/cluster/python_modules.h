// The modules that users' functions import from beside their job, for hosts that lack its folder.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace tailrace::cluster {

// Contents by relative path. Each path starts with the number of its entry in the import path.
using PythonModules = std::map<std::string, std::string>;

// The archives on an import path, and the modules and packages directly in its folders.
PythonModules PackModules(const std::string& import_path);

// A private temporary folder that holds some modules.
class UnpackedModules {
 public:
  explicit UnpackedModules(const PythonModules& modules);
  UnpackedModules(const UnpackedModules&) = delete;
  ~UnpackedModules();

  // It ends in a colon, unless it is empty.
  const std::string& import_path() const { return import_path_; }

 private:
  std::filesystem::path folder_;
  std::string import_path_;
};

}  // namespace tailrace::cluster
