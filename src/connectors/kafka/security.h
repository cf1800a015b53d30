#pragma once

#include <map>
#include <string>

#include "base/options.h"

namespace tailrace::kafka {

// Turns Java's login module and key stores into librdkafka's settings. No error quotes a value.
void AddSecurity(const Options& options, const Options& conf,
                 std::map<std::string, std::string>& values);

}  // namespace tailrace::kafka
