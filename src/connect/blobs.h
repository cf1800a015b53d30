#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace tailrace::connect {

// The data that a client uploads for a large createDataFrame, by name. Thread-safe.
class Blobs {
 public:
  void Put(const std::string& name, std::string bytes) {
    const std::scoped_lock lock(mutex_);
    blobs_[name] = std::make_shared<const std::string>(std::move(bytes));
  }

  // Null if there is none.
  std::shared_ptr<const std::string> Find(const std::string& name) const {
    const std::scoped_lock lock(mutex_);
    const auto found = blobs_.find(name);
    return found == blobs_.end() ? nullptr : found->second;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const std::string>> blobs_;
};

}  // namespace tailrace::connect
