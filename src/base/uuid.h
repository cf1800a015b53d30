#pragma once

#include <string>
#include <string_view>

namespace tailrace {

// A random (version 4) UUID in its usual spelling.
std::string NewUuid();
// The same spelling of 16 bytes.
std::string UuidText(std::string_view bytes);

}  // namespace tailrace
