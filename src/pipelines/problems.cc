#include "pipelines/problems.h"

#include <algorithm>

#include <absl/strings/str_join.h>
#include <fmt/format.h>

namespace tailrace::pipelines {

std::string Origin::Text() const { return line > 0 ? fmt::format("{}:{}", file, line) : file; }

void Problems::Add(const Origin& origin, const Error& error) {
  if (lines_.empty()) {
    if (error.kind() == ErrorKind::kParse) kind_ = error.kind();
    condition_ = error.condition();
  }
  const std::string line =
      fmt::format("{}: {}: {}", origin.Text(), error.condition(), error.message());
  if (!full() && !std::ranges::contains(lines_, line)) lines_.push_back(line);
}

void Problems::AddUnresolved(const Origin& origin, const Error& error) {
  Add(origin, error);
  if (lines_.size() == 1) condition_.clear();
}

bool Problems::full() const {
  constexpr size_t kMost = 50;
  return lines_.size() >= kMost;
}

void Problems::ThrowIfAny() const {
  if (lines_.empty()) return;
  Fail(kind_, condition_, "The pipeline has {}{} {}, and no data was moved.\n{}",
       full() ? "at least " : "", lines_.size(), lines_.size() == 1 ? "problem" : "problems",
       absl::StrJoin(lines_, "\n"));
}

}  // namespace tailrace::pipelines
