#include <filesystem>
#include <map>
#include <mutex>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include "base/error.h"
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

}  // namespace

Location Locate(std::string_view uri, const Options& /*conf*/) {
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
