#include "base/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <latch>

namespace tailrace {

struct ThreadPool::Job {
  Job(int count, const std::function<void(int)>& task) : count(count), task(task), ended(count) {}

  void Work() {
    for (int index = next++; index < count; index = next++) {
      try {
        if (!failed) task(index);
      } catch (...) {
        if (!failed.exchange(true)) error = std::current_exception();
      }
      ended.count_down();
    }
  }

  const int count;
  const std::function<void(int)>& task;
  std::latch ended;
  std::atomic<int> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr error;
};

ThreadPool::ThreadPool(int threads) {
  for (int i = 1; i < threads; ++i) threads_.emplace_back([this] { Serve(); });
}

ThreadPool::~ThreadPool() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
}

void ThreadPool::ParallelFor(int count, const std::function<void(int)>& task) {
  const auto job = std::make_shared<Job>(count, task);
  for (int helpers = std::min(count, size()) - 1; helpers > 0; --helpers) {
    {
      const std::scoped_lock lock(mutex_);
      queue_.push_back(job);
    }
    wake_.notify_one();
  }
  job->Work();
  // TSan sees the ordering in try_wait, but not in wait, which is inside libstdc++.
  while (!job->ended.try_wait()) job->ended.wait();
  if (job->error) std::rethrow_exception(job->error);
}

void ThreadPool::Serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
    if (queue_.empty()) return;
    const std::shared_ptr<Job> job = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    job->Work();
    lock.lock();
  }
}

}  // namespace tailrace
