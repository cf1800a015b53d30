#include "base/error.h"

#include <new>

#include <fmt/format.h>

#include "base/secrets.h"

namespace tailrace {

Error::Error(ErrorKind kind, std::string condition, std::string_view message)
    : kind_(kind),
      condition_(std::move(condition)),
      text_(condition_.empty() ? Redact(message)
                               : fmt::format("[{}] {}", condition_, Redact(message))) {}

std::string_view Error::message() const {
  return std::string_view(text_).substr(condition_.empty() ? 0 : condition_.size() + 3);
}

Error CurrentError() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorKind::kExecution, "UNABLE_TO_ACQUIRE_MEMORY", "The engine ran out of memory."};
  } catch (const std::exception& error) {
    return {ErrorKind::kExecution, "INTERNAL_ERROR", error.what()};
  }
}

void FailFormatted(ErrorKind kind, std::string_view condition, fmt::string_view format,
                   fmt::format_args arguments) {
  throw Error(kind, std::string(condition), fmt::vformat(format, arguments));
}

void Refuse(std::string_view feature) {
  FailAnalysis("UNSUPPORTED_FEATURE", "Tailrace does not support {}.", feature);
}

void FailCancelled() {
  Fail(ErrorKind::kExecution, "OPERATION_CANCELED", "The query was cancelled.");
}

void FailCheck(const char* expression, const char* file, int line) {
  Fail(ErrorKind::kExecution, "INTERNAL_ERROR", "Check failed: {} ({}:{})", expression, file, line);
}

}  // namespace tailrace
