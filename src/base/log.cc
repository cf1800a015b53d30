#include "base/log.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

namespace tailrace {
namespace {

spdlog::logger& Logger() {
  static const auto kLogger = [] {
    auto logger = spdlog::stderr_color_mt("tailrace");
    logger->set_pattern("%H:%M:%S.%e %^%-7l%$ %v");
    return logger;
  }();
  return *kLogger;
}

spdlog::level::level_enum ToSpdlog(LogLevel level) {
  return static_cast<spdlog::level::level_enum>(spdlog::level::debug + static_cast<int>(level));
}

}  // namespace

void SetLogLevel(LogLevel level) { Logger().set_level(ToSpdlog(level)); }

void LogFormatted(LogLevel level, fmt::string_view format, fmt::format_args arguments) {
  if (!Logger().should_log(ToSpdlog(level))) return;
  Logger().log(ToSpdlog(level), fmt::vformat(format, arguments));
}

}  // namespace tailrace
