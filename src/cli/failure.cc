#include "cli/failure.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <span>
#include <system_error>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace tailrace::cli {
namespace {

// Beginnings of error classes. These look like mistakes, but what is missing may yet appear.
constexpr std::string_view kPassing[] = {
    "DELTA_CONCURRENT", "DELTA_MISSING_DELTA_TABLE", "DELTA_SCHEMA_CHANGE",   "PATH_NOT_FOUND",
    "SCHEMA_NOT_FOUND", "TABLE_OR_VIEW_NOT_FOUND",   "UNABLE_TO_INFER_SCHEMA"};

// Each of these needs a person to decide something.
constexpr std::string_view kLasting[] = {"CHECKPOINT_",
                                         "DELTA_SOURCE_IGNORE_DELETE",
                                         "DELTA_SOURCE_TABLE_IGNORE_CHANGES",
                                         "DIFFERENT_DELTA_TABLE",
                                         "KAFKA_DATA_LOSS",
                                         "PYTHON_VERSION_MISMATCH",
                                         "STATE_STORE_KEY_SCHEMA",
                                         "STATE_STORE_VALUE_SCHEMA",
                                         "STREAMING_STATEFUL_OPERATOR_NOT_MATCH",
                                         "UNSUPPORTED_FEATURE"};

bool HasClass(std::string_view text, std::span<const std::string_view> beginnings) {
  return text.starts_with('[') && std::ranges::any_of(beginnings, [&](std::string_view beginning) {
           return text.substr(1).starts_with(beginning);
         });
}

std::string PathOf(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

}  // namespace

bool IsLasting(bool is_mistake, std::string_view text) {
  constexpr std::string_view kBeforeCause = "terminated with exception: ";
  if (const size_t at = text.find(kBeforeCause);
      text.starts_with("[STREAM_FAILED]") && at != std::string_view::npos) {
    text.remove_prefix(at + kBeforeCause.size());
    // Another run has taken the checkpoint over. A retry would take it back, and so on for ever.
    if (text.starts_with("[CONCURRENT_STREAM_LOG_UPDATE]")) return true;
  }
  return HasClass(text, kLasting) || (is_mistake && !HasClass(text, kPassing));
}

Failure FailureOf(const Error& error) {
  constexpr ErrorKind kMistakes[] = {ErrorKind::kAnalysis, ErrorKind::kParse,
                                     ErrorKind::kIllegalArgument, ErrorKind::kUnsupported};
  return {.message = error.what(),
          .lasting = IsLasting(std::ranges::contains(kMistakes, error.kind()), error.what())};
}

Failure FailureOfChild(std::string_view child, int status) {
  if (WIFEXITED(status))
    return {WEXITSTATUS(status), fmt::format("{} exited with code {}", child, WEXITSTATUS(status))};
  return {128 + WTERMSIG(status), fmt::format("{} was ended by signal {} ({})", child,
                                              WTERMSIG(status), strsignal(WTERMSIG(status)))};
}

Mailbox::Mailbox() : descriptor_(memfd_create("mailbox", MFD_CLOEXEC)) {
  if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "memfd_create");
}

Mailbox::~Mailbox() { close(descriptor_); }

void Mailbox::Put(const Json& message) const {
  std::ofstream(PathOf(descriptor_)) << ToText(message);
}

std::optional<Json> Mailbox::Read() const {
  Json message = Json::parse(std::ifstream(PathOf(descriptor_)), nullptr, false);
  if (message.is_discarded()) return std::nullopt;
  return std::optional<Json>(std::in_place, std::move(message));
}

}  // namespace tailrace::cli
