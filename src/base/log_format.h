#pragma once

#include <cstdint>

namespace tailrace {

// kJson writes each entry on one line, as an object with `time`, `level` and `message`.
enum class LogFormat : uint8_t { kText, kJson };

// Call it before any thread starts.
void SetLogFormat(LogFormat format);

}  // namespace tailrace
