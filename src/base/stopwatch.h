#pragma once

#include <chrono>
#include <cstdint>
#include <utility>

namespace tailrace {

class Stopwatch {
 public:
  // Microseconds since the last call.
  int64_t Lap() {
    const auto now = std::chrono::steady_clock::now();
    return std::chrono::round<std::chrono::microseconds>(now - std::exchange(last_, now)).count();
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

}  // namespace tailrace
