#include "base/json.h"

#include <nlohmann/json.hpp>

namespace tailrace {

std::string ToText(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string ValidText(std::string_view bytes) { return Json::parse(ToText(bytes)); }

}  // namespace tailrace
