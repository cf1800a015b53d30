// An in-memory store that fails on demand. The same seed gives the same faults.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <set>
#include <string>

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/result.h>

#include "base/error.h"
#include "storage/storage.h"

namespace tailrace {

// Make it with std::make_shared. Folders exist only while they hold a file.
class FaultyStorage final : public Storage, public std::enable_shared_from_this<FaultyStorage> {
 public:
  enum class When : uint8_t { kBeforeEffect, kAfterEffect, kEither };

  explicit FaultyStorage(uint64_t seed = 0) : random_(seed) {}

  // Makes Locate resolve "faulty:/path" to this store, while the handle lives.
  [[nodiscard]] StorageHandle Register() {
    return RegisterScheme("faulty", [self = shared_from_this()](std::string_view) { return self; });
  }
  Location At(std::string path) { return {shared_from_this(), std::move(path)}; }

  // Fails the Nth call from now, counting from 1. Writes to and closes of a stream count too.
  void FailCall(int64_t n, When when = When::kEither) {
    const std::scoped_lock lock(mutex_);
    failing_call_ = calls_ + n;
    fail_after_ = when == When::kEither ? Toss() : when == When::kAfterEffect;
  }
  // Writes that would take the store past this many bytes fail.
  void SetCapacity(int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    capacity_ = bytes;
  }
  // Cancels FailCall and SetCapacity.
  void Heal() {
    const std::scoped_lock lock(mutex_);
    failing_call_ = 0;
    capacity_ = std::numeric_limits<int64_t>::max();
  }

  // A power cut: each file that was not durable vanishes or is cut short, deletions may come
  // undone, open streams die and locks end.
  void Crash() {
    const std::scoped_lock lock(mutex_);
    std::erase_if(files_, [&](const auto& entry) { return !entry.second.durable && Toss(); });
    for (auto& [path, file] : files_) {
      if (!file.durable) file.bytes.resize(random_() % (file.bytes.size() + 1));
      file.durable = true;
    }
    for (const auto& entry : deleted_) {
      if (Toss()) files_.insert(entry);
    }
    deleted_.clear();
    locks_.clear();
    ++boot_;
  }

  // As a store with no locks behaves.
  void ReleaseLocks() {
    const std::scoped_lock lock(mutex_);
    locks_.clear();
  }

  int64_t calls() {
    const std::scoped_lock lock(mutex_);
    return calls_;
  }
  // Every file's path, in order. It is not counted as a call.
  std::vector<std::string> Paths() {
    const std::scoped_lock lock(mutex_);
    std::vector<std::string> paths;
    for (const auto& entry : files_) paths.push_back(entry.first);
    return paths;
  }

  std::shared_ptr<arrow::io::RandomAccessFile> Open(const std::string& path) override {
    auto bytes = ReadIfExists(path);
    if (!bytes) FailIo(path, "no such file");
    return std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(std::move(*bytes)));
  }

  std::optional<std::string> ReadIfExists(const std::string& path) override {
    std::optional<std::string> bytes;
    Call(path, [&] {
      if (files_.contains(path)) bytes = files_[path].bytes;
    });
    return bytes;
  }

  std::optional<FileInfo> Stat(const std::string& path) override {
    std::optional<FileInfo> info;
    const std::string name = path.substr(path.rfind('/') + 1);
    Call(path, [&] {
      if (files_.contains(path)) {
        info = {name, static_cast<int64_t>(files_[path].bytes.size()), files_[path].modified};
      } else if (!Below(path).empty()) {
        info = {.name = name, .is_folder = true};
      }
    });
    return info;
  }

  std::vector<std::string> List(const std::string& folder) override {
    std::set<std::string> names;
    Call(folder, [&] {
      for (const std::string& rest : Below(folder)) names.insert(rest.substr(0, rest.find('/')));
    });
    return {names.rbegin(), names.rend()};  // Callers must not rely on an order.
  }

  std::shared_ptr<arrow::io::OutputStream> Create(const std::string& path) override {
    std::shared_ptr<Output> output;
    Call(path, [&] {
      if (files_.contains(path)) FailIo(path, "the file exists");
      Store(path, "", false);
      output = std::make_shared<Output>(shared_from_this(), path);
    });
    return output;
  }

  bool PutIfAbsent(const std::string& path, std::string_view bytes) override {
    bool absent = false;
    Call(path, [&] {
      absent = !files_.contains(path);
      if (absent) Store(path, bytes, true);
    });
    return absent;
  }

  void Put(const std::string& path, std::string_view bytes) override {
    Call(path, [&] { Store(path, bytes, true); });
  }

  void Rename(const std::string& from, const std::string& to) override {
    Call(from, [&] {
      auto node = files_.extract(from);
      if (!node) FailIo(from, "no such file");
      files_[to] = std::move(node.mapped());
    });
  }

  void Delete(const std::string& path) override {
    Call(path, [&] { Remove(path); });
  }

  void DeleteFolder(const std::string& folder) override {
    Call(folder, [&] {
      for (const std::string& rest : Below(folder)) Remove(folder + "/" + rest);
    });
  }

  StorageHandle TryLock(const std::string& path) override {
    StorageHandle handle;
    Call(path, [&] {
      if (locks_[path].expired()) locks_[path] = handle = std::make_shared<int>();
    });
    return handle;
  }

  StorageHandle Watch(const std::string&, std::function<void(std::string_view)>) override {
    return nullptr;
  }
  std::string Uri(const std::string& path) const override { return "faulty:" + path; }

 private:
  struct File {
    std::string bytes;
    int64_t modified = 0;
    bool durable = false;
  };

  class Output final : public arrow::io::OutputStream {
   public:
    Output(std::shared_ptr<FaultyStorage> store, std::string path)
        : store_(std::move(store)), path_(std::move(path)), boot_(store_->boot_) {}

    arrow::Status Write(const void* data, int64_t size) override {
      position_ += size;
      return Change([&](File& file) {
        store_->Allocate(path_, size);
        file.bytes.append(static_cast<const char*>(data), size);
      });
    }
    arrow::Status Close() override {
      if (std::exchange(closed_, true)) return status_;
      return Change([&](File& file) { file.durable = true; });
    }
    arrow::Result<int64_t> Tell() const override { return position_; }
    bool closed() const override { return closed_; }

   private:
    arrow::Status Change(const std::function<void(File&)>& change) {
      if (!status_.ok()) return status_;
      try {
        store_->Call(path_, [&] {
          if (boot_ != store_->boot_ || !store_->files_.contains(path_)) FailIo(path_, "file lost");
          change(store_->files_[path_]);
        });
      } catch (const Error& error) {
        status_ = arrow::Status::IOError(error.message());
      }
      return status_;
    }

    std::shared_ptr<FaultyStorage> store_;
    std::string path_;
    int64_t boot_;
    int64_t position_ = 0;
    bool closed_ = false;
    arrow::Status status_;
  };

  [[noreturn]] static void FailIo(const std::string& path, std::string_view cause) {
    Fail(ErrorKind::kExecution, "IO_ERROR", "Cannot use {}: {}.", path, cause);
  }

  void Call(const std::string& path, const std::function<void()>& effect) {
    const std::scoped_lock lock(mutex_);
    const bool fails = ++calls_ == failing_call_;
    if (!fails || fail_after_) effect();
    if (fails) FailIo(path, "injected fault");
  }

  bool Toss() { return random_() % 2 == 0; }

  void Allocate(const std::string& path, int64_t bytes) const {
    if (capacity_ == std::numeric_limits<int64_t>::max()) return;
    for (const auto& entry : files_) bytes += entry.second.bytes.size();
    if (bytes > capacity_) FailIo(path, "No space left on device");
  }

  void Store(const std::string& path, std::string_view bytes, bool durable) {
    Allocate(path, bytes.size());
    files_[path] = {std::string(bytes), calls_ * 1000, durable};
    // Syncing a folder makes the deletions in it durable too.
    if (!durable) return;
    const std::string folder = path.substr(0, path.rfind('/') + 1);
    std::erase_if(deleted_, [&](const auto& entry) {
      return entry.first.substr(0, entry.first.rfind('/') + 1) == folder;
    });
  }

  void Remove(const std::string& path) {
    auto node = files_.extract(path);
    if (node && node.mapped().durable) deleted_[path] = std::move(node.mapped());
  }

  // The paths under a folder, relative to it.
  std::vector<std::string> Below(const std::string& folder) const {
    const std::string prefix = folder.ends_with('/') ? folder : folder + "/";
    std::vector<std::string> paths;
    for (auto at = files_.lower_bound(prefix); at != files_.end() && at->first.starts_with(prefix);
         ++at) {
      paths.push_back(at->first.substr(prefix.size()));
    }
    return paths;
  }

  std::mutex mutex_;
  std::mt19937_64 random_;
  std::map<std::string, File> files_;
  std::map<std::string, File> deleted_;
  std::map<std::string, std::weak_ptr<void>> locks_;
  int64_t calls_ = 0;
  int64_t failing_call_ = 0;
  bool fail_after_ = false;
  int64_t capacity_ = std::numeric_limits<int64_t>::max();
  int64_t boot_ = 0;
};

}  // namespace tailrace
