// Sources whose rows the query itself gives.
#pragma once

#include <cstdint>
#include <vector>

#include "plan/source.h"

namespace tailrace::plan {

SourcePtr MakeLocalSource(Fields fields, std::vector<Chunk> chunks);
// One bigint column, `id`.
SourcePtr MakeRangeSource(int64_t start, int64_t end, int64_t step);

}  // namespace tailrace::plan
