#include <cstring>
#include <random>

#include <absl/strings/escaping.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fuzz/targets.h"

namespace tailrace::fuzz {
namespace {

// A seed that is refused would keep the fuzzer on the surface.
TEST(Fuzz, SeedsAreAccepted) {
  for (const auto& [name, target] : Targets()) {
    for (const std::string& seed : target.seeds)
      EXPECT_NO_THROW(target.run(seed)) << name << ": " << absl::CEscape(seed);
  }
}

TEST(Fuzz, ADamagedDeletionVectorIsNamed) {
  const Target& target = Targets().at("delta_log");
  std::string log = target.seeds.back();
  // This raises the count of bitmaps, which follows the magic number.
  log[log.find("pathOrInlineDv") + std::strlen(R"(pathOrInlineDv":")") + 5] = '9';
  try {
    target.run(log);
    FAIL();
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), testing::HasSubstr("DELTA_DELETION_VECTOR_DAMAGED"));
  }
}

TEST(Fuzz, MutationsAreAcceptedOrRefusedWithACause) {
  std::mt19937 random(1);
  for (const auto& [name, target] : Targets()) {
    for (const std::string& seed : target.seeds) {
      for (int round = 0; round < 300; ++round) {
        std::string input = seed;
        input.replace(random() % input.size(), random() % 3,
                      round % 2 == 0 ? seed.substr(random() % seed.size(), random() % 8)
                                     : std::string(1, static_cast<char>(random())));
        EXPECT_NO_THROW(Feed(target, input)) << name << ": " << absl::CEscape(input);
      }
    }
  }
}

}  // namespace
}  // namespace tailrace::fuzz
