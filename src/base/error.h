// The one exception type. It ends a query or a request, and carries Spark's error class so that
// clients raise what they would raise against Spark. Per-row outcomes (try_cast, a malformed JSON
// line) are return values instead: throwing is too slow for them.
#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/base.h>

namespace tailrace {

// Picks the Java exception class, and so the Python one.
enum class ErrorKind : uint8_t {
  kAnalysis,
  kParse,
  kIllegalArgument,
  kUnsupported,
  kArithmetic,
  kNumberFormat,
  kDateTime,
  kArrayIndex,
  kRuntime,    // SparkRuntimeException
  kExecution,  // SparkException: I/O, damaged files, engine bugs
  kStreamingQuery,
  kPython,  // An exception in a user's function.
};

class Error : public std::exception {
 public:
  Error(ErrorKind kind, std::string condition, std::string_view message);

  ErrorKind kind() const { return kind_; }
  // Spark's error class, such as CAST_INVALID_INPUT.
  const std::string& condition() const { return condition_; }
  // "[CONDITION] message"
  const char* what() const noexcept override { return text_.c_str(); }
  std::string_view message() const;

 private:
  ErrorKind kind_;
  std::string condition_;
  std::string text_;
};

// The exception being handled, as an Error. Call it inside a catch block.
Error CurrentError();

[[noreturn]] void FailFormatted(ErrorKind kind, std::string_view condition, fmt::string_view format,
                                fmt::format_args arguments);

template <typename... Args>
[[noreturn]] void Fail(ErrorKind kind, std::string_view condition,
                       fmt::format_string<Args...> format, Args&&... args) {
  FailFormatted(kind, condition, format, fmt::make_format_args(args...));
}

template <typename... Args>
[[noreturn]] void FailAnalysis(std::string_view condition, fmt::format_string<Args...> format,
                               Args&&... args) {
  FailFormatted(ErrorKind::kAnalysis, condition, format, fmt::make_format_args(args...));
}

// Refuses a Spark feature by name: "Tailrace does not support <feature>."
[[noreturn]] void Refuse(std::string_view feature);

[[noreturn]] void FailCancelled();
[[noreturn]] void FailCheck(const char* expression, const char* file, int line);

// For engine bugs only: no input may be able to trip it.
#define TAILRACE_CHECK(condition) \
  ((condition) ? static_cast<void>(0) : ::tailrace::FailCheck(#condition, __FILE_NAME__, __LINE__))

// Turn Arrow's Status and Result into exceptions.
template <typename Status>
void Check(const Status& status) {
  if (!status.ok()) [[unlikely]] {
    Fail(ErrorKind::kExecution, "EXECUTION_FAILED", "{}", status.ToString());
  }
}

template <typename Result>
auto Unwrap(Result result) {
  Check(result.status());
  return std::move(result).MoveValueUnsafe();
}

}  // namespace tailrace
