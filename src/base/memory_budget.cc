#include "base/memory_budget.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace tailrace {

int64_t MemoryBudget::DefaultLimit() {
  int64_t available = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE);
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (int64_t limit = 0; std::ifstream(path) >> limit) available = std::min(available, limit);
  }
  // The rest is for chunks in flight, the page cache and the job's own Python process.
  return available * 2 / 5;
}

bool Reservation::Resize(int64_t bytes) {
  const int64_t used = budget_.used_ += bytes - bytes_;
  bytes_ = bytes;
  constexpr int64_t kSmallestUsefulShare = 256;
  return used <= budget_.limit_ || bytes < budget_.limit_ / kSmallestUsefulShare;
}

}  // namespace tailrace
