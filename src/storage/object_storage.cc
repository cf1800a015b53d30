// Storage on an object store, where a folder is only a prefix of its files' keys.
#include <algorithm>
#include <cstring>
#include <list>
#include <mutex>

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/result.h>

#include "base/error.h"
#include "base/uuid.h"
#include "storage/bucket.h"

namespace tailrace {
namespace {

// Arrow's callers expect a Status.
arrow::Status Guarded(const std::function<void()>& action) {
  try {
    action();
    return arrow::Status::OK();
  } catch (const Error& error) {
    return arrow::Status::IOError(error.message());
  }
}

// Readers ask for little at a time, and a request costs as much as a few megabytes do.
class ObjectInput final : public arrow::io::RandomAccessFile {
 public:
  ObjectInput(std::shared_ptr<Bucket> bucket, std::string key, int64_t size)
      : bucket_(std::move(bucket)), key_(std::move(key)), size_(size) {}

  arrow::Result<int64_t> GetSize() override { return size_; }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Seek(int64_t position) override {
    position_ = position;
    return arrow::Status::OK();
  }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

  arrow::Result<int64_t> Read(int64_t count, void* out) override {
    const int64_t begin = position_;
    const int64_t end = std::min(size_, begin + count);
    ARROW_RETURN_NOT_OK(Guarded([&] {
      while (position_ < end) {
        const std::string_view rest =
            std::string_view(Block(position_ / kBlockBytes)).substr(position_ % kBlockBytes);
        position_ += static_cast<int64_t>(
            rest.copy(static_cast<char*>(out) + position_ - begin, end - position_));
        if (position_ % kBlockBytes == 0) blocks_.pop_front();
      }
    }));
    return position_ - begin;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t count) override {
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer,
                          arrow::AllocateBuffer(std::clamp<int64_t>(size_ - position_, 0, count)));
    ARROW_RETURN_NOT_OK(Read(buffer->size(), buffer->mutable_data()));
    return buffer;
  }

 private:
  static constexpr int64_t kBlockBytes = 4 << 20;
  static constexpr size_t kBlocksKept = 32;

  // Moves it to the front.
  const std::string& Block(int64_t number) {
    const auto found = std::ranges::find(blocks_, number, &std::pair<int64_t, std::string>::first);
    if (found != blocks_.end()) {
      blocks_.splice(blocks_.begin(), blocks_, found);
      return found->second;
    }
    const int64_t size = std::min(kBlockBytes, size_ - number * kBlockBytes);
    auto bytes = bucket_->Get(key_, number * kBlockBytes, size);
    if (!bytes || std::ssize(*bytes) != size)
      FailObject("read", "", key_, "it has changed since it was opened");
    if (blocks_.size() == kBlocksKept) blocks_.pop_back();
    return blocks_.emplace_front(number, std::move(*bytes)).second;
  }

  const std::shared_ptr<Bucket> bucket_;
  const std::string key_;
  const int64_t size_;
  int64_t position_ = 0;
  std::list<std::pair<int64_t, std::string>> blocks_;
};

class ObjectOutput final : public arrow::io::OutputStream {
 public:
  ObjectOutput(std::shared_ptr<Bucket> bucket, std::string key)
      : bucket_(std::move(bucket)), key_(std::move(key)) {}

  arrow::Status Write(const void* data, int64_t size) override {
    constexpr size_t kPartBytes = 8 << 20;
    position_ += size;
    pending_.append(static_cast<const char*>(data), size);
    if (pending_.size() < kPartBytes || !status_.ok()) return status_;
    return status_ = Guarded([&] {
             if (!upload_) upload_ = bucket_->BeginUpload(key_);
             upload_->Add(std::exchange(pending_, {}));
           });
  }

  arrow::Status Close() override {
    if (std::exchange(closed_, true) || !status_.ok()) return status_;
    return status_ = Guarded([&] {
             if (!upload_) return void(bucket_->Put(key_, pending_, ""));
             if (!pending_.empty()) upload_->Add(pending_);
             upload_->Complete();
           });
  }

  arrow::Result<int64_t> Tell() const override { return position_; }
  bool closed() const override { return closed_; }

 private:
  const std::shared_ptr<Bucket> bucket_;
  const std::string key_;
  std::unique_ptr<Upload> upload_;
  std::string pending_;
  int64_t position_ = 0;
  bool closed_ = false;
  arrow::Status status_;
};

class ObjectStorage final : public Storage {
 public:
  ObjectStorage(std::string root, std::unique_ptr<Bucket> bucket)
      : root_(std::move(root)), bucket_(std::move(bucket)) {}

  std::shared_ptr<arrow::io::RandomAccessFile> Open(const std::string& path) override {
    const auto object = bucket_->Head(Key(path));
    if (!object) FailObject("open", root_, Key(path), "there is no such file");
    return std::make_shared<ObjectInput>(bucket_, Key(path), object->info.size);
  }

  std::optional<std::string> ReadIfExists(const std::string& path) override {
    return bucket_->Get(Key(path), 0, 0);
  }

  std::optional<FileInfo> Stat(const std::string& path) override {
    const auto object = path == "/" ? std::nullopt : bucket_->Head(Key(path));
    if (!object && bucket_->List(Prefix(path), true).empty() && path != "/") return std::nullopt;
    FileInfo info = object ? object->info : FileInfo{.is_folder = true};
    info.name = path.substr(path.rfind('/') + 1);
    return info;
  }

  std::vector<std::string> List(const std::string& folder) override {
    std::vector<std::string> names;
    for (FileInfo& entry : Entries(folder)) names.push_back(std::move(entry.name));
    return names;
  }
  std::optional<std::vector<FileInfo>> ListInFull(const std::string& folder) override {
    return Entries(folder);
  }

  std::shared_ptr<arrow::io::OutputStream> Create(const std::string& path) override {
    return std::make_shared<ObjectOutput>(bucket_, Key(path));
  }

  bool PutIfAbsent(const std::string& path, std::string_view bytes) override {
    RequireConditionalPuts(path.substr(0, path.rfind('/')));
    const std::string token = NewUuid();
    // A try that timed out may have landed, and then the retry has lost to it.
    return bucket_->Put(Key(path), bytes, token) ||
           bucket_->Head(Key(path)).value_or(Bucket::Object()).token == token;
  }

  void Put(const std::string& path, std::string_view bytes) override {
    bucket_->Put(Key(path), bytes, "");
  }

  void Rename(const std::string& from, const std::string& to) override {
    if (const auto object = bucket_->Head(Key(from)); object && !object->info.is_folder) {
      bucket_->Copy(Key(from), Key(to));
    } else {
      for (const std::string& name : List(from)) Rename(from + "/" + name, to + "/" + name);
    }
    Delete(from);
  }

  void Delete(const std::string& path) override { bucket_->Delete(Key(path)); }

  void DeleteFolder(const std::string& folder) override {
    for (const FileInfo& entry : Entries(folder)) {
      const std::string path = "/" + Prefix(folder) + entry.name;
      entry.is_folder ? DeleteFolder(path) : Delete(path);
    }
    if (folder != "/") Delete(folder);
  }

  // There are no locks here. A checkpoint's epochs keep a second writer out.
  StorageHandle TryLock(const std::string&) override { return bucket_; }
  StorageHandle Watch(const std::string&, std::function<void(std::string_view)>) override {
    return nullptr;
  }
  bool IsRemote() const override { return true; }
  std::string Uri(const std::string& path) const override { return root_ + path; }

 private:
  static std::string Key(const std::string& path) { return path.substr(1); }
  static std::string Prefix(const std::string& folder) {
    return folder == "/" ? "" : Key(folder) + "/";
  }

  std::vector<FileInfo> Entries(const std::string& folder) {
    const std::string prefix = Prefix(folder);
    std::vector<FileInfo> entries = bucket_->List(prefix, false);
    for (FileInfo& entry : entries) {
      entry.name.erase(0, prefix.size());
      if (entry.name.ends_with('/')) entry.name.pop_back();
    }
    std::erase_if(entries, [](const FileInfo& entry) { return entry.name.empty(); });
    // Some tools mark a folder with an empty object of its name.
    std::ranges::sort(entries, {}, [](const FileInfo& entry) {
      return std::pair<std::string_view, bool>(entry.name, !entry.is_folder);
    });
    entries.erase(std::ranges::unique(entries, {}, &FileInfo::name).begin(), entries.end());
    return entries;
  }

  // Some stores that copy S3 ignore the condition, and commits there would overwrite each other.
  void RequireConditionalPuts(const std::string& folder) {
    const std::scoped_lock lock(mutex_);
    if (checked_) return;
    const std::string key = Key(folder + "/." + NewUuid() + ".tmp");
    bucket_->Put(key, "", "");
    const bool overwrote = bucket_->Put(key, "", "probe");
    bucket_->Delete(key);
    if (overwrote) Refuse("stores that ignore If-None-Match, as " + root_ + " does");
    checked_ = true;
  }

  const std::string root_;
  const std::shared_ptr<Bucket> bucket_;
  std::mutex mutex_;
  bool checked_ = false;
};

}  // namespace

std::shared_ptr<Storage> MakeObjectStorage(std::string root, std::unique_ptr<Bucket> bucket) {
  return std::make_shared<ObjectStorage>(std::move(root), std::move(bucket));
}

void FailObject(std::string_view action, std::string_view root, std::string_view key,
                std::string_view cause) {
  Fail(ErrorKind::kExecution, "IO_ERROR", "Cannot {} {}/{}: {}", action, root, key, cause);
}

}  // namespace tailrace
