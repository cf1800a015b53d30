#include "monitor/overview.h"

#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>

namespace tailrace::monitor {

ProcessUsage ProcessUsage::Measure() {
  int64_t mapped_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  std::error_code ignored;
  return {resident_pages * sysconf(_SC_PAGESIZE),
          std::distance(std::filesystem::directory_iterator("/proc/self/fd", ignored), {}),
          static_cast<double>(std::clock()) / CLOCKS_PER_SEC};
}

std::string_view StateOf(const RunSummary& run) {
  switch (run.activity) {
    case Activity::kFinished:
      return "finished";
    case Activity::kStopped:
      return "stopped";
    case Activity::kFailed:
      return "failed";
    default:
      return "running";
  }
}

}  // namespace tailrace::monitor
