// What libFuzzer feeds, and `make test` too, with a few mutations of each seed.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "runtime/batch_query.h"

namespace tailrace::fuzz {

struct Target {
  // Refusing the input with an Error is fine.
  void (*run)(std::string_view input);
  std::vector<std::string> seeds;
};

Target AvroTarget();
Target DeltaLogTarget();
Target JournalTarget();
Target PatternTarget();
Target PipelineTarget();
Target QueryTarget();
Target SqlTarget();

const std::map<std::string, Target>& Targets();
// Throws if the input gets an internal error, or any exception that does not say what is wrong.
void Feed(const Target& target, std::string_view input);

// Removes the first line from `text`, and returns it.
std::string_view TakeLine(std::string_view& text);
// Runs a query that can read no table but `source`, as `t`, and checks the arrays of its result.
void RunSealed(std::string_view sql, const SourcePtr& source);

}  // namespace tailrace::fuzz
