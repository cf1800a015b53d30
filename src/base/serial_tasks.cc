#include "base/serial_tasks.h"

namespace tailrace {

SerialTasks::SerialTasks(size_t capacity, std::function<void()> on_end)
    : capacity_(capacity), on_end_(std::move(on_end)) {
  if (capacity > 0) thread_ = std::jthread([this] { Serve(); });
}

SerialTasks::~SerialTasks() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

void SerialTasks::Add(std::function<void()> task) {
  WaitUntilAtMost(capacity_ == 0 ? 0 : capacity_ - 1);
  ++added_;
  if (capacity_ > 0) {
    const std::scoped_lock lock(mutex_);
    queue_.push_back(std::move(task));
    return changed_.notify_all();
  }
  try {
    task();
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
}

void SerialTasks::Wait() { WaitUntilAtMost(0); }

void SerialTasks::WaitUntilAtMost(size_t unfinished) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return failure_ || queue_.size() <= unfinished; });
  if (failure_) std::rethrow_exception(failure_);
}

int64_t SerialTasks::finished() {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  return added_ - std::ssize(queue_);
}

void SerialTasks::Serve() {
  std::unique_lock lock(mutex_);
  while (!failure_) {
    changed_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
    if (stopping_) return;
    const std::function<void()> task = std::move(queue_.front());
    lock.unlock();
    std::exception_ptr failure;
    try {
      task();
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    failure_ = failure;
    queue_.pop_front();
    changed_.notify_all();
    lock.unlock();
    on_end_();
    lock.lock();
  }
}

}  // namespace tailrace
