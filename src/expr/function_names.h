#pragma once

#include <string_view>
#include <vector>

namespace tailrace {

// The sorted names and aliases of the scalar functions that MakeCall knows, without operators.
std::vector<std::string_view> ScalarFunctionNames();

}  // namespace tailrace
