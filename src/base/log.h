// Logging, without spdlog's headers in every file.
#pragma once

#include <cstdint>

#include <fmt/base.h>

namespace tailrace {

enum class LogLevel : uint8_t { kDebug, kInfo, kWarning, kError };

// Messages go to standard error, from kInfo up unless set otherwise.
void SetLogLevel(LogLevel level);
void LogFormatted(LogLevel level, fmt::string_view format, fmt::format_args arguments);

template <typename... Args>
void Log(LogLevel level, fmt::format_string<Args...> format, Args&&... args) {
  LogFormatted(level, format, fmt::make_format_args(args...));
}

}  // namespace tailrace
