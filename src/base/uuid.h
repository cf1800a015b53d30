#pragma once

#include <string>

namespace tailrace {

// A random (version 4) UUID in its usual spelling.
std::string NewUuid();

}  // namespace tailrace
