#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/error.h"
#include "connect/protocol.h"

namespace tailrace::connect {

using Response = pb::ExecutePlanResponse;

// One ExecutePlan call. It runs on a thread of its own and keeps its responses until the client
// releases them, so that it outlives a broken stream. Thread-safe.
class Operation {
 public:
  // Each response starts as a copy of `header`.
  Operation(Response header, std::vector<std::string> tags, std::function<void(Operation&)> work);
  // Cancels the work and waits for it.
  ~Operation() { Cancel(); }

  const std::vector<std::string>& tags() const { return tags_; }
  const std::atomic<bool>& cancelled() const { return cancelled_; }
  // Returns false if it has already ended.
  bool Cancel();

  void Send(Response response);
  // Waits in short steps, each a call of `wait` with its length, until one returns true. Returns
  // false after `timeout_millis`, and fails if the operation is cancelled.
  bool Await(std::optional<int64_t> timeout_millis,
             const std::function<bool(int64_t micros)>& wait) const;

  struct Next {
    std::shared_ptr<const Response> response;  // Null if there is none yet, or no more.
    bool ended = false;
  };
  // The place after a response, for Read. Fails if the ones after it have been released.
  int64_t PositionAfter(const std::optional<std::string>& response_id) const;
  // Waits a short while for the response at `position`. Throws the work's error after the last.
  Next Read(int64_t position) const;
  void ReleaseThrough(const std::string& response_id);

 private:
  const Response header_;
  const std::vector<std::string> tags_;
  std::atomic<bool> cancelled_ = false;

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  std::deque<std::shared_ptr<const Response>> responses_;
  int64_t released_ = 0;
  bool ended_ = false;
  std::optional<Error> error_;
  std::jthread thread_;
};

}  // namespace tailrace::connect
