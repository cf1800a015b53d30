#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "base/settings.h"

namespace tailrace {

// One session's conf. Tuning keys and users' own keys are accepted; a Spark key that would change
// results in a way that Tailrace does not implement is refused. Thread-safe.
class Conf {
 public:
  explicit Conf(Options initial);

  // With `defer_errors`, a bad value is stored and fails the next query instead. The client
  // discards errors from a builder's options, and ignoring those could give other results.
  void Set(const std::string& key, const std::string& value, bool defer_errors = false);
  void Unset(const std::string& key);

  // What was set, without defaults.
  Options explicit_values() const;
  std::optional<std::string> Get(const std::string& key) const;
  Settings settings() const;

 private:
  mutable std::mutex mutex_;
  const Options initial_;
  Options values_;
};

}  // namespace tailrace
