#pragma once

#include <string>
#include <vector>

#include "storage/storage.h"

namespace tailrace {

// Reads every record and segment that a restart from the record `newest` needs, and returns a
// sentence for each that is not whole. It changes nothing.
std::vector<std::string> FindDamage(const Location& checkpoint, int64_t newest);

}  // namespace tailrace
