#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/options.h"

namespace tailrace::pipelines {

// What spark-pipeline.yaml says.
struct Spec {
  std::filesystem::path root;  // Absolute. The folder that `files` are in.
  std::string name;
  std::string storage;  // Empty if it gives none.
  std::string catalog;
  std::string database;
  bool continuous = false;
  Options conf;
  std::vector<std::filesystem::path> files;  // SQL and Python, relative to the root.
};

// From a folder that has a spec, a spec's file, or one SQL or Python file that needs none.
Spec LoadSpec(const std::filesystem::path& path);

// ".sql", in lower case.
std::string ExtensionOf(const std::filesystem::path& file);

}  // namespace tailrace::pipelines
