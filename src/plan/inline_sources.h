// Sources whose rows the query itself gives.
#pragma once

#include <cstdint>
#include <vector>

#include "plan/source.h"

namespace tailrace::plan {

// Numbered chunks, any of which `make` gives on demand, on any thread.
SourcePtr MakeChunkSource(std::string description, Fields fields, int64_t chunks,
                          std::function<Chunk(int64_t)> make);
// Its rows are asked for at each read.
SourcePtr MakeLazySource(std::string description, Fields fields,
                         std::function<std::vector<Chunk>()> rows);
SourcePtr MakeLocalSource(Fields fields, std::vector<Chunk> chunks);
// One bigint column, `id`.
SourcePtr MakeRangeSource(int64_t start, int64_t end, int64_t step);

}  // namespace tailrace::plan
