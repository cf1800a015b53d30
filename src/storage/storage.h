// Files behind one interface, so that stores can differ and tests can inject faults.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/io/type_fwd.h>

#include "base/options.h"

namespace tailrace {

struct FileInfo {
  std::string name;  // Without its folder.
  int64_t size = 0;
  int64_t modified_micros = 0;
  bool is_folder = false;
};

// Keeps a lock or a watch alive until it is destroyed.
using StorageHandle = std::shared_ptr<void>;

// Thread-safe. Failures throw an Error that names the path and the cause. Writes create missing
// folders. "Durable" covers the file's bytes, its name and the folders created for it.
class Storage {
 public:
  virtual ~Storage() = default;

  virtual std::shared_ptr<arrow::io::RandomAccessFile> Open(const std::string& path) = 0;
  virtual std::optional<std::string> ReadIfExists(const std::string& path) = 0;
  virtual std::optional<FileInfo> Stat(const std::string& path) = 0;
  // The names directly in a folder, in no order; none if the folder is missing.
  virtual std::vector<std::string> List(const std::string& folder) = 0;
  // The same with sizes and times, if the store gives those at no extra cost.
  virtual std::optional<std::vector<FileInfo>> ListInFull(const std::string& /*folder*/) {
    return std::nullopt;
  }

  // For a file with a unique name. It is durable once Close() succeeds, and may be seen in part
  // before that.
  virtual std::shared_ptr<arrow::io::OutputStream> Create(const std::string& path) = 0;
  // Atomic and durable. Returns false, and changes nothing, if the file exists.
  virtual bool PutIfAbsent(const std::string& path, std::string_view bytes) = 0;
  // Atomic and durable. Replaces the file if it exists.
  virtual void Put(const std::string& path, std::string_view bytes) = 0;
  // Durable. Gives a file a new, unique name.
  virtual void Rename(const std::string& from, const std::string& to) = 0;
  // A missing file or folder is no error.
  virtual void Delete(const std::string& path) = 0;
  virtual void DeleteFolder(const std::string& folder) = 0;

  // An exclusive lock that ends with the process, or null if someone else holds it.
  virtual StorageHandle TryLock(const std::string& path) = 0;
  // Calls `changed`, on another thread, soon after a file appears directly in the folder. It is a
  // hint that may never come, so callers also poll. The name is empty if some were missed.
  virtual StorageHandle Watch(const std::string& folder,
                              std::function<void(std::string_view name)> changed) = 0;

  // True if some process is known to have the file open for writing.
  virtual bool IsBeingWritten(const std::string& /*path*/) { return false; }
  // True if each call crosses a network and may be charged for.
  virtual bool IsRemote() const { return false; }
  // The path as Spark prints it, which Locate accepts: "file:/data/in".
  virtual std::string Uri(const std::string& path) const = 0;
};

// A path on a store.
struct Location {
  std::shared_ptr<Storage> storage;
  std::string path;  // Absolute and normalised, with no scheme and no final slash.

  Location operator/(std::string_view name) const {
    return {storage, std::string(path).append(path.ends_with('/') ? "" : "/").append(name)};
  }
  std::string Uri() const { return storage->Uri(path); }
  // For messages and the catalog: the URI, but only the path of a local file.
  std::string Name() const { return Uri().starts_with("file:") ? path : Uri(); }
  Storage* operator->() const { return storage.get(); }
};

// A folder's entries, however many requests that takes.
std::vector<FileInfo> ListInFull(const Location& folder);

// Resolves a user's path or URI. A relative path starts at the engine's working folder. Unknown
// schemes are refused by name. `conf` holds the `fs.*` keys for object stores.
Location Locate(std::string_view uri, const Options& conf);

// Makes Locate resolve "scheme://authority/path" through `open`, while the handle lives.
using StorageOpener = std::function<std::shared_ptr<Storage>(std::string_view authority)>;
[[nodiscard]] StorageHandle RegisterScheme(const std::string& scheme, StorageOpener open);

}  // namespace tailrace
