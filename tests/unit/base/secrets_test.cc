#include "base/secrets.h"

#include <random>

#include <gtest/gtest.h>

#include "base/error.h"
#include "base/options.h"

namespace tailrace {
namespace {

// X stands for the mask.
std::string Masked(std::string text) { return text.replace(text.find('X'), 1, kRedacted); }

TEST(Secrets, AreKnownByTheirForm) {
  EXPECT_EQ(Redact(R"(required username="app" password="a \" b";)"),
            Masked(R"(required username="app" password="X";)"));
  EXPECT_EQ(Redact(R"(option("jaas", "password=\"a b\";"))"),
            Masked(R"(option("jaas", "password=\"X\";"))"));
  EXPECT_EQ(Redact("SharedAccessKeyName=root;SharedAccessKey=a+b=;EntityPath=hub"),
            Masked("SharedAccessKeyName=root;SharedAccessKey=X;EntityPath=hub"));
  EXPECT_EQ(Redact("GET /blob?sv=1&sig=a%2F&sp=r failed"),
            Masked("GET /blob?sv=1&sig=X&sp=r failed"));
  EXPECT_EQ(Redact("at https://app:p@ss@registry:8081/a@b"),
            Masked("at https://app:X@registry:8081/a@b"));
}

TEST(Secrets, OrdinaryTextStays) {
  for (const char* text : {"", "abfss://data@account.dfs/a:b", "sc://localhost:15002/a@b",
                           "(password = name)", "password=", "password=\"", "://"})
    EXPECT_EQ(Redact(text), text);
}

TEST(Secrets, ASettingsValueIsHiddenInEveryError) {
  Options options;
  options.Set("kafka.sasl.jaas.config", R"(Plain required password="correct horse";)");
  options.Set("aws.credentials.provider", "ProfileCredentialsProvider");
  options.Set("use.token", "true");
  const Error error(ErrorKind::kPython, "E", "true: correct horse, ProfileCredentialsProvider");
  EXPECT_EQ(error.message(), Masked("true: X, ProfileCredentialsProvider"));
}

TEST(Secrets, NoNotedValueSurvivesAnySurroundings) {
  std::mt19937 random(1);
  for (int round = 0; round < 1500; ++round) {
    std::string secret;
    while (secret.size() < 12) secret += "xy\"=@"[random() % 5];
    NoteSetting("my.secret", secret);
    const std::string pieces[] = {
        secret, secret.substr(6), "password=", "://", ":", "@", "\"", "\\", " ", "\n", ";"};
    std::string text;
    while (random() % 12 != 0) text += pieces[random() % std::size(pieces)];
    ASSERT_FALSE(Redact(text).contains(secret)) << text;
  }
}

}  // namespace
}  // namespace tailrace
