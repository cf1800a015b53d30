#include "connect/python_files.h"

#include <fstream>

#include "base/error.h"
#include "base/uuid.h"
#include "python/interpreter.h"

namespace tailrace::connect {

PythonFiles::~PythonFiles() {
  std::error_code ignored;
  if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
}

void PythonFiles::Add(const std::string& name, const std::string& bytes, Conf& conf) {
  if (name.empty() || name.starts_with('.') ||
      name.find_first_of(std::string_view("/:\0", 3)) != std::string::npos) {
    FailAnalysis("INVALID_ARTIFACT_PATH", "'{}' cannot be the name of a Python file.", name);
  }
  const std::scoped_lock lock(mutex_);
  if (folder_.empty()) {
    folder_ = std::filesystem::temp_directory_path() / ("tailrace-python-" + NewUuid());
    std::filesystem::create_directory(folder_);
    std::filesystem::permissions(folder_, std::filesystem::perms::owner_all);
  }
  std::ofstream file(folder_ / name, std::ios::binary);
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file << bytes << std::flush;
  // Each file changes the path, so no worker that started without it is used.
  conf.Set(python::kPathKey, (name.ends_with(".py") ? folder_ : folder_ / name).string() + ":" +
                                 conf.Get(python::kPathKey).value_or(""));
}

}  // namespace tailrace::connect
