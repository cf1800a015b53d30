#pragma once

#include <string>

#include "monitor/overview.h"

namespace tailrace::monitor {

// In Prometheus's text format, version 0.0.4.
std::string MetricsText(const Overview& overview);

}  // namespace tailrace::monitor
