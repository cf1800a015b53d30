#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace tailrace {

// Reader, writer and function options. Keys ignore letter case, as in Spark. The typed getters
// fail with the option's name when its value does not parse.
class Options {
 public:
  struct KeyOrder {
    using is_transparent = void;
    bool operator()(std::string_view a, std::string_view b) const;
  };
  using Map = std::map<std::string, std::string, KeyOrder>;

  Options() = default;
  Options(std::initializer_list<Map::value_type> entries) : entries_(entries) {}

  void Set(std::string key, std::string value);
  void Erase(std::string_view key);
  bool Has(std::string_view key) const { return entries_.contains(key); }

  std::optional<std::string> Get(std::string_view key) const;
  std::string Get(std::string_view key, std::string_view fallback) const;
  bool GetBool(std::string_view key, bool fallback) const;
  std::optional<int64_t> GetInt(std::string_view key, int64_t minimum) const;
  // A size such as "512m".
  std::optional<int64_t> GetBytes(std::string_view key) const;
  // Microseconds in a span such as "30s" or "24 hours".
  std::optional<int64_t> GetDuration(std::string_view key) const;

  // Refuses, by name, each of these options that is set.
  void RefuseAny(std::string_view owner, std::initializer_list<std::string_view> keys) const;
  [[noreturn]] void FailValue(std::string_view key, std::string_view expected) const;

  // With the values that may be secrets hidden.
  Options Redacted() const;

  const Map& entries() const { return entries_; }
  bool operator==(const Options&) const = default;

 private:
  Map entries_;
};

// "4g", "512mb", "1024".
std::optional<int64_t> ParseBytes(std::string_view text);
// "30s", "100ms", "24 hours", in microseconds. A bare number counts milliseconds.
std::optional<int64_t> ParseDuration(std::string_view text);

}  // namespace tailrace
