#pragma once

#include <atomic>
#include <cstdint>

namespace tailrace {

// The memory that all queries together may hold between chunks. Thread-safe.
class MemoryBudget {
 public:
  explicit MemoryBudget(int64_t limit) : limit_(limit) {}

  // A share of the machine's memory, or of the container's if that is less.
  static int64_t DefaultLimit();

  int64_t limit() const { return limit_; }
  int64_t used() const { return used_; }

 private:
  friend class Reservation;
  const int64_t limit_;
  std::atomic<int64_t> used_ = 0;
};

// One holder's part of the budget, returned on destruction. Not thread-safe.
class Reservation {
 public:
  explicit Reservation(MemoryBudget& budget) : budget_(budget) {}
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation() { budget_.used_ -= bytes_; }

  // Records what the holder has now. Returns false if it should spill or flush: the budget is
  // exceeded, and this holder has enough for that to help.
  bool Resize(int64_t bytes);

  int64_t bytes() const { return bytes_; }

 private:
  MemoryBudget& budget_;
  int64_t bytes_ = 0;
};

}  // namespace tailrace
