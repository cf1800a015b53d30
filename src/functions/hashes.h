#pragma once

#include <cstdint>

#include "functions/rows.h"

namespace tailrace {

// Unlike the published Murmur3, Spark's mixes each trailing byte as a block of its own.
uint64_t Murmur3(Text bytes, uint64_t seed);
// What xxhash64 gives for one value.
uint64_t XxHashOf(Value value);

}  // namespace tailrace
