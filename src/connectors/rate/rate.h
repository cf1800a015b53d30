#pragma once

#include "plan/source.h"

namespace tailrace {

// The formats `rate` and `rate-micro-batch`: rows of (timestamp, value), with values counting from
// 0.
SourcePtr OpenRateSource(const ReadSpec& spec);

}  // namespace tailrace
