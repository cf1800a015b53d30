#include "base/json.h"

#include <nlohmann/json.hpp>

namespace tailrace {

std::string ToText(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tailrace
