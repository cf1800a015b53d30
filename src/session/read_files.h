#pragma once

#include "plan/source.h"

namespace tailrace {

// The reader that a call of read_files stands for. It finds the format and the schema if the call
// gives none.
ReadSpec ResolveReadFiles(ReadSpec call, const Settings& settings);

}  // namespace tailrace
