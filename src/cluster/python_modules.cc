#include "cluster/python_modules.h"

#include <fstream>

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "base/error.h"
#include "base/uuid.h"
#include "storage/storage.h"

namespace tailrace::cluster {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t kMostBytes = 256 << 20;

struct Packer {
  void AddFile(const fs::path& file, const fs::path& name) {
    if ((bytes += fs::file_size(file)) > kMostBytes) {
      Fail(ErrorKind::kIllegalArgument, "PYTHON_MODULES_TOO_LARGE",
           "The Python modules to send to the workers are over the limit of {} MiB, with {}. "
           "Install them on the cluster's nodes instead.",
           kMostBytes >> 20, file.string());
    }
    const Location where = Locate(file.string(), {});
    modules[name] = where->ReadIfExists(where.path).value_or("");
  }

  void AddFolder(const fs::path& folder, const fs::path& name) {
    std::error_code unreadable;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
      const fs::path& path = entry.path();
      if (path.extension() == ".py" && entry.is_regular_file(unreadable)) {
        AddFile(path, name / path.filename());
      } else if (fs::exists(path / "__init__.py", unreadable)) {
        AddFolder(path, name / path.filename());
      }
    }
  }

  PythonModules modules;
  uintmax_t bytes = 0;
};

}  // namespace

PythonModules PackModules(const std::string& import_path) {
  Packer packer;
  for (int number = 0; const auto entry : absl::StrSplit(import_path, ':', absl::SkipEmpty())) {
    const std::string name = fmt::format("{:04}", number++);
    fs::is_regular_file(entry) ? packer.AddFile(entry, name) : packer.AddFolder(entry, name);
  }
  return std::move(packer.modules);
}

UnpackedModules::UnpackedModules(const PythonModules& modules)
    : folder_(fs::temp_directory_path() / ("tailrace-python-" + NewUuid())) {
  if (modules.empty()) return;
  fs::create_directory(folder_);
  fs::permissions(folder_, fs::perms::owner_all);
  for (const auto& [name, bytes] : modules) {
    const std::string entry = (folder_ / name.substr(0, name.find('/'))).string() + ":";
    if (!import_path_.ends_with(entry)) import_path_ += entry;
    fs::create_directories((folder_ / name).parent_path());
    std::ofstream file(folder_ / name, std::ios::binary);
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file << bytes << std::flush;
  }
}

UnpackedModules::~UnpackedModules() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

}  // namespace tailrace::cluster
