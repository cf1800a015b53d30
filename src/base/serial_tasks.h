#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace tailrace {

// Runs tasks in order. Once one has failed no other runs, and each call throws that failure. One
// thread adds and waits.
class SerialTasks {
 public:
  // Up to `capacity` tasks may be unfinished on a thread of their own. With 0, Add runs its task.
  // `on_end` is called on that thread after each.
  SerialTasks(size_t capacity, std::function<void()> on_end);
  // Drops the tasks that have not begun.
  ~SerialTasks();

  // Blocks while there is no room.
  void Add(std::function<void()> task);
  void Wait();
  int64_t added() const { return added_; }
  int64_t finished();

 private:
  void Serve();
  void WaitUntilAtMost(size_t unfinished);

  const size_t capacity_;
  const std::function<void()> on_end_;
  int64_t added_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> queue_;  // The first is the one that runs.
  std::exception_ptr failure_;
  bool stopping_ = false;
  std::jthread thread_;
};

}  // namespace tailrace
