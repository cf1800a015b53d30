#pragma once

#include <vector>

#include "operators/operator.h"

namespace tailrace {

// The rows that can wait for their time: those that have one, and are not late. It reports the
// others, and adds the late ones to `dropped`.
std::vector<int32_t> OnTimeRows(Batch& batch, const RowOrigin& origin, const Chunk& chunk,
                                const std::vector<int64_t>& times, int64_t late,
                                std::atomic<int64_t>& dropped);

}  // namespace tailrace
