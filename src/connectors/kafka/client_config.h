#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/options.h"

namespace tailrace::kafka {

// How to reach a cluster. It can hold secrets.
struct ClientConfig {
  // Translates the `kafka.*` options, which have the Java client's names. Only known keys reach
  // librdkafka, since some of its own run commands or load code. `conf` locates the key stores.
  ClientConfig(const Options& options, const Options& conf);

  const std::string& address() const { return values.at("bootstrap.servers"); }

  std::map<std::string, std::string> values;  // By librdkafka's names.
  std::string group;                          // To commit offsets to; may be empty.
  std::string transactional_id;               // May be empty.
  int64_t contact_micros;                     // How long the first contact may take.
};

}  // namespace tailrace::kafka
