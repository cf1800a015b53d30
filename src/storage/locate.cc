#include <filesystem>
#include <map>
#include <mutex>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include "base/error.h"
#include "storage/bucket.h"
#include "storage/local_storage.h"
#include "storage/storage.h"

namespace tailrace {
namespace {

std::mutex schemes_mutex;
std::map<std::string, StorageOpener> schemes;

std::string Normalise(const std::filesystem::path& path) {
  std::string text = std::filesystem::absolute(path).lexically_normal();
  if (text.size() > 1 && text.ends_with('/')) text.pop_back();
  return text;
}

StorageOpener OpenerFor(const std::string& scheme) {
  const std::scoped_lock lock(schemes_mutex);
  const auto found = schemes.find(scheme);
  if (found == schemes.end()) Refuse(fmt::format("paths with the scheme `{}:`", scheme));
  return found->second;
}

// Each store is opened once for each set of settings, so that its connections are kept.
std::shared_ptr<Storage> ObjectStore(const std::string& root, bool is_s3, const Options& conf) {
  Options keys;
  for (const auto& [name, value] : conf.entries()) {
    const std::string_view key = absl::StripPrefix(name, "spark.hadoop.");
    if (key.starts_with(is_s3 ? "fs.s3a." : "fs.azure.")) keys.Set(std::string(key), value);
  }
  // Never destroyed, since the SDKs' own globals may be gone by then.
  static auto& stores =
      *new std::map<std::pair<std::string, Options::Map>, std::shared_ptr<Storage>>();
  const std::scoped_lock lock(schemes_mutex);
  std::shared_ptr<Storage>& store = stores[{root, keys.entries()}];
  if (!store)
    store =
        MakeObjectStorage(root, is_s3 ? OpenS3Bucket(root, keys) : OpenAzureContainer(root, keys));
  return store;
}

}  // namespace

std::vector<FileInfo> ListInFull(const Location& folder) {
  if (auto entries = folder->ListInFull(folder.path)) return std::move(*entries);
  std::vector<FileInfo> entries;
  for (const std::string& name : folder->List(folder.path)) {
    if (auto info = folder->Stat((folder / name).path)) entries.push_back(std::move(*info));
  }
  return entries;
}

Location Locate(std::string_view uri, const Options& conf) {
  if (uri.empty() || uri.contains('\0')) {
    Fail(ErrorKind::kIllegalArgument, "INVALID_PATH",
         "A path must not be empty or hold a NUL character.");
  }
  const size_t colon = uri.find_first_of(":/");
  if (colon == std::string_view::npos || uri[colon] != ':') return {LocalStorage(), Normalise(uri)};

  const std::string scheme = absl::AsciiStrToLower(uri.substr(0, colon));
  std::string_view path = uri.substr(colon + 1);
  std::string_view authority;
  if (absl::ConsumePrefix(&path, "//")) {
    authority = path.substr(0, path.find('/'));
    path.remove_prefix(authority.size());
  }
  if (path.empty()) path = "/";
  if (const bool is_s3 = scheme == "s3" || scheme == "s3a";
      is_s3 || scheme == "abfss" || scheme == "abfs") {
    return {ObjectStore(fmt::format("{}://{}", scheme, authority), is_s3, conf), Normalise(path)};
  }
  if (scheme != "file") return {OpenerFor(scheme)(authority), Normalise(path)};
  if (!authority.empty() && authority != "localhost") {
    Refuse("`file:` paths that name a host (a local path starts with file:///)");
  }
  return {LocalStorage(), Normalise(path)};
}

StorageHandle RegisterScheme(const std::string& scheme, StorageOpener open) {
  const std::scoped_lock lock(schemes_mutex);
  schemes[scheme] = std::move(open);
  return {&schemes, [scheme](void*) {
            const std::scoped_lock lock(schemes_mutex);
            schemes.erase(scheme);
          }};
}

}  // namespace tailrace
