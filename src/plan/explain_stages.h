// The text of explain(), under Spark's headings.
#pragma once

#include <string>

#include "plan/logical.h"

namespace tailrace::plan {

// A parsed plan has no text until it is analysed, and each optimised node is one operator. So each
// plan stands under two headings.
inline std::string ExplainStages(const Node& analyzed, const Node& optimized) {
  const std::string before = Explain(analyzed);
  const std::string after = Explain(optimized);
  return "== Parsed Logical Plan ==\n" + before + "\n== Analyzed Logical Plan ==\n" + before +
         "\n== Optimized Logical Plan ==\n" + after + "\n== Physical Plan ==\n" + after;
}

inline std::string ChooseStages(const std::string& stages, bool extended) {
  return extended ? stages : stages.substr(stages.find("\n== Physical Plan ==\n") + 1);
}

}  // namespace tailrace::plan
