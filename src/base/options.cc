#include "base/options.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "base/error.h"
#include "base/secrets.h"

namespace tailrace {
namespace {

using Units = std::initializer_list<std::pair<std::string_view, int64_t>>;

// A whole number, then a unit from the table. Each unit may be followed by `suffix`.
std::optional<int64_t> ParseWithUnit(std::string_view text, Units units, std::string_view suffix) {
  text = absl::StripAsciiWhitespace(text);
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || number < 0) return std::nullopt;
  const std::string unit = absl::AsciiStrToLower(absl::StripAsciiWhitespace({end, text.end()}));
  for (const auto& [name, factor] : units) {
    if (unit != name && unit != std::string(name).append(suffix)) continue;
    if (__builtin_mul_overflow(number, factor, &number)) return std::nullopt;
    return number;
  }
  return std::nullopt;
}

}  // namespace

std::optional<int64_t> ParseBytes(std::string_view text) {
  return ParseWithUnit(
      text, {{"", 1}, {"k", 1LL << 10}, {"m", 1LL << 20}, {"g", 1LL << 30}, {"t", 1LL << 40}}, "b");
}

std::optional<int64_t> ParseDuration(std::string_view text) {
  constexpr int64_t kSecond = 1'000'000;
  return ParseWithUnit(text,
                       {{"us", 1},
                        {"ms", 1000},
                        {"millisecond", 1000},
                        {"s", kSecond},
                        {"second", kSecond},
                        {"m", 60 * kSecond},
                        {"min", 60 * kSecond},
                        {"minute", 60 * kSecond},
                        {"h", 3600 * kSecond},
                        {"hour", 3600 * kSecond},
                        {"d", 86400 * kSecond},
                        {"day", 86400 * kSecond},
                        {"", 1000}},
                       "s");
}

bool Options::KeyOrder::operator()(std::string_view a, std::string_view b) const {
  return std::ranges::lexicographical_compare(a, b, {}, absl::ascii_tolower, absl::ascii_tolower);
}

void Options::Set(std::string key, std::string value) {
  NoteSetting(key, value);
  entries_.insert_or_assign(std::move(key), std::move(value));
}

void Options::Erase(std::string_view key) {
  if (const auto found = entries_.find(key); found != entries_.end()) entries_.erase(found);
}

std::optional<std::string> Options::Get(std::string_view key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() ? std::nullopt : std::optional(found->second);
}

std::string Options::Get(std::string_view key, std::string_view fallback) const {
  return Get(key).value_or(std::string(fallback));
}

bool Options::GetBool(std::string_view key, bool fallback) const {
  const auto text = Get(key);
  if (!text) return fallback;
  if (absl::EqualsIgnoreCase(*text, "true")) return true;
  if (!absl::EqualsIgnoreCase(*text, "false")) FailValue(key, "true or false");
  return false;
}

std::optional<int64_t> Options::GetInt(std::string_view key, int64_t minimum) const {
  const auto text = Get(key);
  if (!text) return std::nullopt;
  int64_t value = 0;
  if (!absl::SimpleAtoi(*text, &value) || value < minimum) {
    FailValue(key, fmt::format("a whole number, at least {}", minimum));
  }
  return value;
}

std::optional<int64_t> Options::GetBytes(std::string_view key) const {
  const auto value = Get(key).and_then(ParseBytes);
  if (!value && Has(key)) FailValue(key, "a size such as 512m");
  return value;
}

std::optional<int64_t> Options::GetDuration(std::string_view key) const {
  const auto value = Get(key).and_then(ParseDuration);
  if (!value && Has(key)) FailValue(key, "a span of time such as 30s or 24 hours");
  return value;
}

Options Options::Redacted() const {
  Options shown = *this;
  for (auto& [key, value] : shown.entries_) {
    value = MentionsSecret(key) ? std::string(kRedacted) : Redact(value);
  }
  return shown;
}

void Options::RefuseAny(std::string_view owner,
                        std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) {
    if (Has(key)) Refuse(fmt::format("the option `{}` of {}", key, owner));
  }
}

void Options::FailValue(std::string_view key, std::string_view expected) const {
  Fail(ErrorKind::kIllegalArgument, "INVALID_OPTION_VALUE",
       "Invalid value for `{}`: expected {}, got '{}'.", key, expected, Redacted().Get(key, ""));
}

}  // namespace tailrace
