#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace tailrace {

// The one pool that all queries compute on. A caller works on its own tasks too, so a small batch
// never waits for a thread to wake and nested calls cannot deadlock. Thread-safe.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int size() const { return static_cast<int>(threads_.size()) + 1; }

  // Runs task(0) to task(count - 1), and returns when all have ended. If one throws, those not yet
  // begun are skipped and the first exception is rethrown.
  void ParallelFor(int count, const std::function<void(int)>& task);

 private:
  struct Job;
  void Serve();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::shared_ptr<Job>> queue_;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace tailrace
