#pragma once

#include <string>

#include "base/options.h"

namespace tailrace {

// What eventhubs.connectionString, plain or encrypted, points at.
struct Hub {
  explicit Hub(const Options& options);

  std::string name;
  Options kafka;  // The options given, with the `kafka.*` ones that reach the hub.
};

}  // namespace tailrace
