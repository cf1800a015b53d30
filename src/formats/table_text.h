#pragma once

#include <cstdint>
#include <string>

#include "base/settings.h"
#include "types/chunk.h"

namespace tailrace {

struct TableTextOptions {
  int64_t max_rows = 20;
  int64_t truncate = 20;  // Characters in a cell; 0 for no limit.
  bool vertical = false;
};

// What DataFrame.show() prints. Give it more than `max_rows` rows to get the closing line that says
// so.
std::string TableText(const Fields& fields, const Chunk& rows, const TableTextOptions& options,
                      const Settings& settings);

}  // namespace tailrace
