#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "connect/remote_session.h"

namespace tailrace::connect {

// The open sessions, by user and id. A session opens at its first use. Thread-safe.
class Sessions {
 public:
  using Key = std::pair<std::string, std::string>;

  explicit Sessions(Engine& engine) : engine_(engine) {}

  std::shared_ptr<RemoteSession> Open(const Key& key);
  // Null if it is not open.
  std::shared_ptr<RemoteSession> Find(const Key& key);
  // Stops its operations and queries.
  void Close(const Key& key);

 private:
  Engine& engine_;
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<RemoteSession>> sessions_;
};

}  // namespace tailrace::connect
