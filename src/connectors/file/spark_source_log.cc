#include "connectors/file/spark_source_log.h"

#include <algorithm>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <nlohmann/json.hpp>

#include "base/json.h"
#include "formats/path_text.h"
#include "state/segment.h"
#include "types/size_limits.h"

namespace tailrace {

void ReadSparkSourceLog(const Location& folder, int64_t last,
                        const std::function<void(int64_t, const std::string&)>& visit) {
  const auto read = [&](const Location& file) {
    const auto text = file->ReadIfExists(file.path);
    if (!text) FailDamagedCheckpoint(file.path, "this entry is missing");
    std::string_view lines = *text;
    if (!absl::ConsumePrefix(&lines, "v1")) FailDamagedCheckpoint(file.path, "it is not version 1");
    for (const std::string_view line : absl::StrSplit(lines, '\n', absl::SkipWhitespace())) {
      try {
        const Json json = Json::parse(WithinJsonLimits(line));
        if (const int64_t entry = json.at("batchId"); entry <= last)
          visit(entry, UriDecode(json.at("path").get<std::string>()));
      } catch (const Json::exception& error) {
        FailDamagedCheckpoint(file.path, ValidText(error.what()));
      }
    }
  };
  // A compact entry holds all those before it.
  int64_t compact = -1;
  for (const std::string& name : folder->List(folder.path)) {
    std::string_view digits = name;
    if (int64_t number = 0;
        absl::ConsumeSuffix(&digits, ".compact") && absl::SimpleAtoi(digits, &number))
      compact = std::max(compact, number);
  }
  if (compact >= 0) read(folder / (std::to_string(compact) + ".compact"));
  for (int64_t entry = compact; entry < last;) read(folder / std::to_string(++entry));
}

}  // namespace tailrace
