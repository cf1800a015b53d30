#pragma once

#include <map>
#include <string>
#include <string_view>

namespace tailrace {

// The `T` made from a pattern, kept by each thread so that rows do not compile it again. Valid
// until the thread's next call.
template <typename T>
T& Compiled(std::string_view pattern) {
  constexpr size_t kMaxKept = 128;
  thread_local std::map<std::string, T, std::less<>> kept;
  if (const auto found = kept.find(pattern); found != kept.end()) return found->second;
  if (kept.size() >= kMaxKept) kept.clear();
  return kept.try_emplace(std::string(pattern), pattern).first->second;
}

}  // namespace tailrace
