// Usage: fuzzer TARGET CORPUS_FOLDER [libFuzzer's flags]. A file in the folder's place is replayed.
#include <filesystem>
#include <fstream>

#include "fuzz/targets.h"

namespace {

const tailrace::fuzz::Target* target = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  char** words = *argv;
  TAILRACE_CHECK(*argc >= 3);
  target = &tailrace::fuzz::Targets().at(words[1]);
  if (const std::filesystem::path corpus = words[2]; std::filesystem::is_directory(corpus)) {
    for (size_t i = 0; i < target->seeds.size(); ++i)
      std::ofstream(corpus / ("seed-" + std::to_string(i))) << target->seeds[i];
  }
  words[1] = words[0];
  ++*argv;
  --*argc;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  tailrace::fuzz::Feed(*target, {data, size});
  return 0;
}
