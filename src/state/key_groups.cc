#include "state/key_groups.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tailrace {

uint64_t HashKey(std::string_view key) { return XXH3_64bits(key.data(), key.size()); }

[[gnu::flatten]] std::vector<uint64_t> HashKeys(const ByteRows& keys) {
  std::vector<uint64_t> hashes(keys.size());
  for (int64_t row = 0; row < keys.size(); ++row) hashes[row] = HashKey(keys[row]);
  return hashes;
}

}  // namespace tailrace
