#include "storage/local_storage.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <utility>

#include <arrow/io/file.h>
#include <arrow/result.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/uuid.h"
#include "storage/folder_watcher.h"

namespace tailrace {
namespace {

[[noreturn]] void FailIo(std::string_view action, const std::string& path, int code = errno) {
  Fail(ErrorKind::kExecution, "IO_ERROR", "Cannot {} {}: {}.", action, path,
       std::generic_category().message(code));
}

bool WasMissing() { return errno == ENOENT || errno == ENOTDIR; }

std::string ParentOf(const std::string& path) {
  return path.substr(0, std::max<size_t>(path.rfind('/'), 1));
}

class Descriptor {
 public:
  Descriptor(const std::string& path, int flags)
      : number_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.Release()) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  int Release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

// A failed sync is never tried again: the kernel may have dropped the pages that it reported.
void SyncFile(const Descriptor& file, const std::string& path) {
  if (fdatasync(file.get()) != 0) FailIo("sync", path);
}

void SyncFolder(const std::string& folder) {
  const Descriptor descriptor(folder, O_RDONLY | O_DIRECTORY);
  if (!descriptor || fsync(descriptor.get()) != 0) FailIo("sync the folder", folder);
}

void CreateFolders(const std::string& folder) {
  int result = mkdir(folder.c_str(), 0777);
  if (result != 0 && errno == ENOENT) {
    CreateFolders(ParentOf(folder));
    result = mkdir(folder.c_str(), 0777);
  }
  if (result != 0 && errno != EEXIST) FailIo("create the folder", folder);
  SyncFolder(ParentOf(folder));
}

Descriptor OpenForWriting(const std::string& path, int flags) {
  flags |= O_WRONLY | O_CREAT;
  if (Descriptor file(path, flags); file) return file;
  if (errno != ENOENT) FailIo("create", path);
  CreateFolders(ParentOf(path));
  Descriptor file(path, flags);
  if (!file) FailIo("create", path);
  return file;
}

void WriteAll(const Descriptor& file, std::string_view bytes, const std::string& path) {
  while (!bytes.empty()) {
    const ssize_t written = write(file.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) FailIo("write", path);
    if (written > 0) bytes.remove_prefix(written);
  }
}

// A synced dot-file beside `target`. It is removed unless it was renamed.
class TemporaryFile {
 public:
  TemporaryFile(const std::string& target, std::string_view bytes)
      : path_(ParentOf(target) + "/." + NewUuid() + ".tmp") {
    const Descriptor file = OpenForWriting(path_, O_EXCL);
    try {
      WriteAll(file, bytes, target);
      SyncFile(file, target);
    } catch (const Error&) {
      unlink(path_.c_str());
      throw;
    }
  }
  ~TemporaryFile() { unlink(path_.c_str()); }

  const char* path() const { return path_.c_str(); }

 private:
  const std::string path_;
};

class DurableOutput final : public arrow::io::OutputStream {
 public:
  explicit DurableOutput(const std::string& path)
      : path_(path), file_(OpenForWriting(path, O_EXCL)) {}

  arrow::Status Write(const void* data, int64_t size) override {
    const std::string_view bytes(static_cast<const char*>(data), size);
    position_ += size;
    if (pending_.size() + bytes.size() <= kBufferBytes) {
      pending_.append(bytes);
      return arrow::Status::OK();
    }
    return Guarded([&] {
      WritePending();
      WriteAll(*file_, bytes, path_);
      // The disk works while we compute, which leaves little for Close to wait for.
      if (position_ - written_back_ >= kWriteBackBytes) {
        sync_file_range(file_->get(), written_back_, position_ - written_back_,
                        SYNC_FILE_RANGE_WRITE);
        written_back_ = position_;
      }
    });
  }

  arrow::Status Close() override {
    if (closed()) return status_;
    status_ = Guarded([&] {
      WritePending();
      SyncFile(*file_, path_);
      SyncFolder(ParentOf(path_));
    });
    file_.reset();
    return status_;
  }

  arrow::Result<int64_t> Tell() const override { return position_; }
  bool closed() const override { return !file_; }

 private:
  static constexpr size_t kBufferBytes = 64 << 10;
  static constexpr int64_t kWriteBackBytes = 2 << 20;

  void WritePending() {
    WriteAll(*file_, pending_, path_);
    pending_.clear();
  }

  // Arrow's callers expect a Status. After one failure the file has a hole, so all else fails.
  arrow::Status Guarded(const std::function<void()>& action) {
    if (!status_.ok()) return status_;
    if (closed()) return arrow::Status::IOError("The file is closed: ", path_);
    try {
      action();
    } catch (const Error& error) {
      status_ = arrow::Status::IOError(error.message());
    }
    return status_;
  }

  const std::string path_;
  std::optional<Descriptor> file_;
  std::string pending_;
  int64_t position_ = 0;
  int64_t written_back_ = 0;
  arrow::Status status_;
};

class Local final : public Storage {
 public:
  std::shared_ptr<arrow::io::RandomAccessFile> Open(const std::string& path) override {
    Descriptor file(path, O_RDONLY | O_NONBLOCK);
    if (!file) FailIo("open", path);
    auto result = Unwrap(arrow::io::ReadableFile::Open(file.get()));
    file.Release();
    return result;
  }

  std::optional<std::string> ReadIfExists(const std::string& path) override {
    const Descriptor file(path, O_RDONLY | O_NONBLOCK);
    if (!file && WasMissing()) return std::nullopt;
    struct stat status{};
    if (!file || fstat(file.get(), &status) != 0) FailIo("open", path);
    std::string bytes(status.st_size, '\0');
    size_t size = 0;
    while (size < bytes.size()) {
      const ssize_t count = read(file.get(), &bytes[size], bytes.size() - size);
      if (count == 0) break;
      if (count < 0 && errno != EINTR) FailIo("read", path);
      if (count > 0) size += count;
    }
    bytes.resize(size);
    return bytes;
  }

  std::optional<FileInfo> Stat(const std::string& path) override {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) {
      if (WasMissing()) return std::nullopt;
      FailIo("look up", path);
    }
    return FileInfo{.name = path.substr(path.rfind('/') + 1),
                    .size = status.st_size,
                    .modified_micros = (status.st_mtim.tv_sec * kMicrosPerSecond) +
                                       (status.st_mtim.tv_nsec / 1000),
                    .is_folder = S_ISDIR(status.st_mode)};
  }

  std::vector<std::string> List(const std::string& folder) override {
    const std::unique_ptr<DIR, decltype([](DIR* open) { closedir(open); })> listing(
        opendir(folder.c_str()));
    if (!listing && WasMissing()) return {};
    if (!listing) FailIo("list", folder);
    std::vector<std::string> names;
    while (true) {
      errno = 0;
      const dirent* entry = readdir(listing.get());
      if (entry == nullptr && errno != 0) FailIo("list", folder);
      if (entry == nullptr) return names;
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
    }
  }

  std::shared_ptr<arrow::io::OutputStream> Create(const std::string& path) override {
    return std::make_shared<DurableOutput>(path);
  }

  bool PutIfAbsent(const std::string& path, std::string_view bytes) override {
    const TemporaryFile temporary(path, bytes);
    int result = renameat2(AT_FDCWD, temporary.path(), AT_FDCWD, path.c_str(), RENAME_NOREPLACE);
    // NFS, for one, has links but not that flag.
    if (result != 0 && (errno == EINVAL || errno == ENOSYS)) {
      result = link(temporary.path(), path.c_str());
    }
    if (result != 0 && errno == EEXIST) return false;
    if (result != 0) FailIo("create", path);
    SyncFolder(ParentOf(path));
    return true;
  }

  void Put(const std::string& path, std::string_view bytes) override {
    const TemporaryFile temporary(path, bytes);
    if (rename(temporary.path(), path.c_str()) != 0) FailIo("replace", path);
    SyncFolder(ParentOf(path));
  }

  void Rename(const std::string& from, const std::string& to) override {
    if (!Stat(ParentOf(to))) CreateFolders(ParentOf(to));
    if (rename(from.c_str(), to.c_str()) != 0) FailIo("move", from);
    SyncFolder(ParentOf(to));
  }

  void Delete(const std::string& path) override {
    if (unlink(path.c_str()) != 0 && !WasMissing()) FailIo("delete", path);
  }

  void DeleteFolder(const std::string& folder) override {
    std::error_code error;
    std::filesystem::remove_all(folder, error);
    if (error) FailIo("delete the folder", folder, error.value());
  }

  StorageHandle TryLock(const std::string& path) override {
    auto file = std::make_shared<Descriptor>(OpenForWriting(path, 0));
    if (flock(file->get(), LOCK_EX | LOCK_NB) == 0) return file;
    if (errno != EWOULDBLOCK) FailIo("lock", path);
    return nullptr;
  }

  StorageHandle Watch(const std::string& folder,
                      std::function<void(std::string_view)> changed) override {
    return WatchLocalFolder(folder, std::move(changed));
  }

  // The kernel refuses a read lease on a file that is open for writing. It answers only the file's
  // owner. The lease ends with the descriptor; were it broken first, SIGURG harms no one.
  bool IsBeingWritten(const std::string& path) override {
    const Descriptor file(path, O_RDONLY | O_NONBLOCK);
    return file && !IsOnNetwork(file) && fcntl(file.get(), F_SETSIG, SIGURG) == 0 &&
           fcntl(file.get(), F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
  }

  std::string Uri(const std::string& path) const override { return "file:" + path; }

 private:
  // Network file systems refuse leases for reasons of their own.
  static bool IsOnNetwork(const Descriptor& file) {
    struct statfs system{};
    return fstatfs(file.get(), &system) == 0 &&
           (system.f_type == NFS_SUPER_MAGIC || system.f_type == 0xFF534D42 /* CIFS */ ||
            system.f_type == 0xFE534D42 /* SMB2 */);
  }
};

}  // namespace

const std::shared_ptr<Storage>& LocalStorage() {
  static const std::shared_ptr<Storage> storage = std::make_shared<Local>();
  return storage;
}

}  // namespace tailrace
