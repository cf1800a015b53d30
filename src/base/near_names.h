#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tailrace {

// The few candidates most like `name`, nearest first, joined by commas.
std::string NearNames(std::string_view name, std::vector<std::string> candidates);

}  // namespace tailrace
