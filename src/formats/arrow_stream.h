#pragma once

// Rows in Arrow's IPC stream format, as clients, Python workers and spill files hold them.

#include <string>
#include <string_view>
#include <vector>

#include "types/chunk.h"

namespace tailrace {

// Appends the stream's rows, checked and in the engine's types, and returns their fields.
Fields ReadArrowStream(std::string_view bytes, std::vector<Chunk>& chunks);
// A stream of exactly one batch.
std::string WriteArrowStream(const Fields& fields, const Chunk& rows);

}  // namespace tailrace
