// JSON for metadata: journal records, logs, progress. Users' data goes through formats/ instead.
// This header only declares the type; include <nlohmann/json.hpp> to use it.
#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

namespace tailrace {

using Json = nlohmann::ordered_json;

// Compact text. Bytes that are not UTF-8 become U+FFFD.
std::string ToText(const Json& json);
// The bytes, with the same replacement.
std::string ValidText(std::string_view bytes);

}  // namespace tailrace
