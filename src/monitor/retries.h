#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

namespace tailrace::monitor {

// How a job has fared under its retry policy. Times are in microseconds.
struct Retries {
  struct Failure {
    int64_t time;
    std::string message;
  };

  std::optional<int64_t> most = 0;  // Absent for no limit.
  int64_t made = 0;
  std::deque<Failure> failures;    // The latest few, oldest first.
  std::optional<int64_t> next_at;  // Set between two attempts.
};

}  // namespace tailrace::monitor
