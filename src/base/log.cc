#include "base/log.h"

#include <absl/strings/ascii.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/log_format.h"
#include "base/secrets.h"

namespace tailrace {
namespace {

constexpr const char* kTextPattern = "%Y-%m-%d %H:%M:%S.%e %^%-7l%$ %v";
constexpr const char* kJsonPattern =
    R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})";

LogFormat log_format = LogFormat::kText;

spdlog::logger& Logger() {
  static const auto kLogger = [] {
    auto logger = spdlog::stderr_color_mt("tailrace");
    logger->set_pattern(kTextPattern);
    return logger;
  }();
  return *kLogger;
}

spdlog::level::level_enum ToSpdlog(LogLevel level) {
  return static_cast<spdlog::level::level_enum>(spdlog::level::debug + static_cast<int>(level));
}

// Messages quote users' data, which must not pass for an entry of its own or steer a terminal.
std::string Tamed(std::string_view message) {
  std::string text;
  for (const char byte : message) {
    if (byte == '\n') {
      text += "\n  ";
    } else if (absl::ascii_iscntrl(byte) && byte != '\t') {
      text += fmt::format("\\x{:02x}", byte);
    } else {
      text += byte;
    }
  }
  return text;
}

}  // namespace

void SetLogLevel(LogLevel level) { Logger().set_level(ToSpdlog(level)); }

void SetLogFormat(LogFormat format) {
  log_format = format;
  if (format == LogFormat::kJson) {
    Logger().set_pattern(kJsonPattern, spdlog::pattern_time_type::utc);
  } else {
    Logger().set_pattern(kTextPattern);
  }
}

void LogFormatted(LogLevel level, fmt::string_view format, fmt::format_args arguments) {
  if (!Logger().should_log(ToSpdlog(level))) return;
  const std::string message = Redact(fmt::vformat(format, arguments));
  Logger().log(ToSpdlog(level), log_format == LogFormat::kJson ? ToText(message) : Tamed(message));
}

}  // namespace tailrace
