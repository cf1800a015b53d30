#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "types/decimal.h"

namespace tailrace {

// Without the spaces and control characters at either end, which Spark's casts ignore.
constexpr std::string_view TrimControls(std::string_view text) {
  const auto blank = [](unsigned char c) { return c <= ' ' || c == 0x7f; };
  while (!text.empty() && blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && blank(text.back())) text.remove_suffix(1);
  return text;
}

// Consumes the pieces of a number, a date or an interval from the front of a text.
class TextScanner {
 public:
  explicit TextScanner(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view Take(size_t size) {
    const std::string_view taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <typename Predicate>
  std::string_view TakeWhile(Predicate predicate) {
    size_t size = 0;
    while (size < rest_.size() && predicate(rest_[size])) ++size;
    return Take(size);
  }

  bool Accept(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  // Consumes an optional sign, and returns whether it is a minus.
  bool Sign() { return !Accept('+') && Accept('-'); }

  std::string_view Digits() { return TakeWhile(IsDigit); }

  // Reads up to `most` digits (at most 18), and returns whether there were at least `least`.
  template <typename T>
  bool Number(size_t least, size_t most, T& value) {
    size_t size = 0;
    most = std::min(most, rest_.size());
    T number = 0;
    for (; size < most && IsDigit(rest_[size]); ++size)
      number = (number * 10) + (rest_[size] - '0');
    value = number;
    rest_.remove_prefix(size);
    return size >= least;
  }

  // Reads up to `most` digits after a decimal point, and keeps the first six.
  int64_t FractionMicros(size_t most = SIZE_MAX) {
    const size_t before = rest_.size();
    int64_t value = 0;
    Number(0, std::min<size_t>(most, 6), value);
    size_t digits = before - rest_.size();
    value *= static_cast<int64_t>(kPowersOfTen[6 - digits]);
    TakeWhile([&](char c) { return IsDigit(c) && digits++ < most; });
    return value;
  }

 private:
  static bool IsDigit(char c) { return c >= '0' && c <= '9'; }

  std::string_view rest_;
};

}  // namespace tailrace
