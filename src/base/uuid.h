#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tailrace {

// From the system each time. A generator's state would be copied into every attempt that the
// supervisor forks, and they would all draw the same file names and seeds.
uint64_t RandomWord();
// A random (version 4) UUID in its usual spelling.
std::string NewUuid();
// The same spelling of 16 bytes.
std::string UuidText(std::string_view bytes);

}  // namespace tailrace
