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

std::string Refusal(const std::string& target, std::string_view input) try {
  Targets().at(target).run(input);
  return "";
} catch (const Error& error) {
  return error.what();
}

TEST(Fuzz, AnAvroDefaultThatIsNoByteIsNamed) {
  EXPECT_THAT(Refusal("avro", R"({"type":"record","name":"r","fields":[]}
{"type":"record","name":"r","fields":[{"name":"a","type":"bytes","default":"\u15ff"}]})"),
              testing::HasSubstr("above U+00FF"));
}

TEST(Fuzz, ADamagedDeletionVectorIsNamed) {
  std::string log = Targets().at("delta_log").seeds.back();
  // This raises the count of bitmaps, which follows the magic number.
  log[log.find("pathOrInlineDv") + std::strlen(R"(pathOrInlineDv":")") + 5] = '9';
  EXPECT_THAT(Refusal("delta_log", log), testing::HasSubstr("DELTA_DELETION_VECTOR_DAMAGED"));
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
