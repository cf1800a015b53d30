// Keys hash into a fixed number of groups, and each worker owns a range of them. Checkpoints are
// indexed by group, so the number of workers can change at a restart. The hash is part of the
// checkpoint format.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "types/row_codec.h"

namespace tailrace {

inline constexpr int kKeyGroups = 256;

// XXH3, 64 bits, seed 0.
uint64_t HashKey(std::string_view key);
std::vector<uint64_t> HashKeys(const ByteRows& keys);

constexpr uint8_t GroupOf(uint64_t hash) { return static_cast<uint8_t>(hash >> 56); }
constexpr int OwnerOf(int group, int workers) { return group * workers / kKeyGroups; }

}  // namespace tailrace
