// Text to numbers and booleans.
#include <algorithm>
#include <charconv>
#include <cmath>

#include <absl/strings/ascii.h>
#include <absl/strings/charconv.h>
#include <absl/strings/match.h>

#include "types/decimal.h"
#include "types/text.h"
#include "types/text_scanner.h"

namespace tailrace {
namespace {

bool IsAnyOf(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return absl::EqualsIgnoreCase(text, word); });
}

template <typename T>
std::optional<T> ParseFloating(std::string_view text) {
  TextScanner scanner(TrimControls(text));
  const bool negative = scanner.Sign();
  text = scanner.rest();
  if (text.empty()) return std::nullopt;
  T value = 0;
  if (absl::ascii_isdigit(text[0]) || text[0] == '.') {
    // Java takes a hexadecimal number only with its exponent.
    if (absl::StartsWithIgnoreCase(text, "0x") && !absl::StrContainsIgnoreCase(text, 'p'))
      return {};
    const auto [end, error] = absl::from_chars(text.begin(), text.end(), value);
    if (error == std::errc::invalid_argument) return std::nullopt;
    if (end != text.end() && !IsAnyOf({end, text.end()}, {"d", "f"})) return std::nullopt;
    if (error == std::errc::result_out_of_range && value > 1) value = INFINITY;
  } else if (IsAnyOf(text, {"inf", "infinity"})) {
    value = INFINITY;
  } else {
    return IsAnyOf(text, {"nan"}) ? std::optional<T>(NAN) : std::nullopt;
  }
  return negative ? -value : value;
}

}  // namespace

std::optional<int64_t> ParseLong(std::string_view text) {
  text = TrimControls(text);
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::optional<double> ParseDouble(std::string_view text) { return ParseFloating<double>(text); }
std::optional<float> ParseFloat(std::string_view text) { return ParseFloating<float>(text); }

std::optional<bool> ParseBool(std::string_view text) {
  text = TrimControls(text);
  if (IsAnyOf(text, {"true", "t", "yes", "y", "1"})) return true;
  if (IsAnyOf(text, {"false", "f", "no", "n", "0"})) return false;
  return std::nullopt;
}

std::optional<Int128> ParseDecimal(std::string_view text, int precision, int scale) {
  TextScanner scanner(TrimControls(text));
  const bool negative = scanner.Sign();
  const std::string_view whole = scanner.Digits();
  const std::string_view fraction = scanner.Accept('.') ? scanner.Digits() : "";
  if (whole.empty() && fraction.empty()) return std::nullopt;
  // How many of the digits lie at or above the last place of the result.
  int64_t kept = std::ssize(whole) + scale;
  if (scanner.Accept('e') || scanner.Accept('E')) {
    const bool down = scanner.Sign();
    int64_t exponent = 0;
    if (!scanner.Number(1, 10, exponent)) return std::nullopt;
    kept += down ? -exponent : exponent;
  }
  if (!scanner.done()) return std::nullopt;

  const auto digit = [&](size_t i) {
    if (i < whole.size()) return whole[i] - '0';
    return i - whole.size() < fraction.size() ? fraction[i - whole.size()] - '0' : 0;
  };
  Int128 value = 0;
  for (int64_t i = 0; i < kept && (value != 0 || i < std::ssize(text)); ++i) {
    if (value >= kPowersOfTen[precision - 1]) return std::nullopt;
    value = (value * 10) + digit(i);
  }
  if (kept >= 0 && digit(kept) >= 5) ++value;
  if (!FitsPrecision(value, precision)) return std::nullopt;
  return negative ? -value : value;
}

}  // namespace tailrace
