#include "plan/takeover.h"

#include <nlohmann/json.hpp>

#include "types/size_limits.h"

namespace tailrace {

Json ParseSparkOffset(std::string_view text, std::string_view kind, const char* key) {
  Json json = Json::parse(WithinJsonLimits(text), nullptr, false);
  if (!json.is_object() || (key != nullptr && !json.contains(key))) FailForeignOffset(text, kind);
  return json;
}

void FailForeignOffset(std::string_view text, std::string_view kind) {
  constexpr size_t kLongestShown = 300;
  FailTakeover(
      "Spark's checkpoint has the offset {} where the query has {}. To take over, the query needs "
      "the sources that it had in Spark, in the same order.",
      ValidText(text.substr(0, kLongestShown)), kind);
}

}  // namespace tailrace
