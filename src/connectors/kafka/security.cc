#include "connectors/kafka/security.h"

#include <algorithm>
#include <memory>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>

#include "base/error.h"
#include "storage/storage.h"

namespace tailrace::kafka {
namespace {

using Values = std::map<std::string, std::string>;

[[noreturn]] void FailSetting(std::string_view key, std::string_view cause) {
  Fail(ErrorKind::kIllegalArgument, "INVALID_OPTION_VALUE", "Invalid value for `{}`: {}.", key,
       cause);
}

// Words and quoted strings, with `=` as a word of its own, up to the `;`.
std::vector<std::string> JaasWords(std::string_view text) {
  std::vector<std::string> words;
  for (size_t at = 0; at < text.size() && text[at] != ';';) {
    const char first = text[at];
    if (absl::ascii_isspace(first)) {
      ++at;
    } else if (first == '"' || first == '\'') {
      std::string& word = words.emplace_back();
      for (++at; at < text.size() && text[at] != first; ++at) {
        if (text[at] == '\\' && at + 1 < text.size()) ++at;
        word.push_back(text[at]);
      }
      if (at++ == text.size()) FailSetting("kafka.sasl.jaas.config", "a quote is never closed");
    } else {
      const size_t end =
          first == '=' ? at + 1 : std::min(text.size(), text.find_first_of(" \t\r\n=;", at));
      words.emplace_back(text.substr(at, end - at));
      at = end;
    }
  }
  return words;
}

void AddLogin(std::string_view jaas, Values& values) {
  constexpr const char* kKey = "kafka.sasl.jaas.config";
  const std::vector<std::string> words = JaasWords(jaas);
  if (words.size() < 2 || !words[0].ends_with("LoginModule")) {
    FailSetting(kKey, R"(expected <module> required username="..." password="...";)");
  }
  if (!words[0].ends_with(".PlainLoginModule") && !words[0].ends_with(".ScramLoginModule")) {
    Refuse(fmt::format("the Kafka login module {}", words[0]));
  }
  for (size_t i = 2; i + 2 < words.size() && words[i + 1] == "="; i += 3) {
    if (words[i] == "username" || words[i] == "password") values["sasl." + words[i]] = words[i + 2];
  }
  if (!values.contains("sasl.username") || !values.contains("sasl.password")) {
    FailSetting(kKey, "it needs a username and a password");
  }
}

// Java also takes PEM text whose line breaks have become spaces.
std::string WithLineBreaks(std::string_view pem) {
  std::vector<std::string> parts = absl::StrSplit(pem, "-----");
  for (size_t i = 0; i < parts.size(); i += 2) {
    const std::string lines =
        absl::StrJoin(absl::StrSplit(parts[i], absl::ByAsciiWhitespace(), absl::SkipEmpty()), "\n");
    parts[i] = lines.empty() ? "\n" : "\n" + lines + "\n";
  }
  return absl::StrJoin(parts, "-----");
}

// A store's key and certificates as PEM text. As in Java, its content decides its type.
std::string ReadStore(const std::string& prefix, const Options& options, const Options& conf) {
  const std::string key = prefix + ".location";
  const Location file = Locate(*options.Get(key), conf);
  const auto bytes = file->ReadIfExists(file.path);
  if (!bytes) FailSetting(key, fmt::format("{} does not exist", file.Uri()));
  if (bytes->contains("-----BEGIN")) return *bytes;
  if (bytes->starts_with("\xfe\xed\xfe\xed")) {
    Refuse(fmt::format(
        "JKS stores. Convert {} with `keytool -importkeystore -deststoretype PKCS12`", file.path));
  }
  const auto* cursor = reinterpret_cast<const unsigned char*>(bytes->data());
  const std::shared_ptr<PKCS12> store(d2i_PKCS12(nullptr, &cursor, std::ssize(*bytes)),
                                      PKCS12_free);
  if (!store) FailSetting(key, fmt::format("{} is neither PEM nor PKCS#12", file.path));
  EVP_PKEY* private_key = nullptr;
  X509* own = nullptr;
  STACK_OF(X509)* others = nullptr;
  if (PKCS12_parse(store.get(), options.Get(prefix + ".password", "").c_str(), &private_key, &own,
                   &others) != 1) {
    FailSetting(prefix + ".password", fmt::format("it does not open {}", file.path));
  }
  const std::shared_ptr<BIO> text(BIO_new(BIO_s_mem()), BIO_free);
  if (own != nullptr) PEM_write_bio_X509(text.get(), own);
  for (int i = 0; i < sk_X509_num(others); ++i)
    PEM_write_bio_X509(text.get(), sk_X509_value(others, i));
  if (private_key != nullptr) {
    PEM_write_bio_PrivateKey(text.get(), private_key, nullptr, nullptr, 0, nullptr, nullptr);
  }
  EVP_PKEY_free(private_key);
  X509_free(own);
  sk_X509_pop_free(others, X509_free);
  char* data = nullptr;
  const size_t size = BIO_get_mem_data(text.get(), &data);
  return {data, size};
}

}  // namespace

void AddSecurity(const Options& options, const Options& conf, Values& values) {
  if (const auto jaas = options.Get("kafka.sasl.jaas.config")) AddLogin(*jaas, values);
  if (absl::StartsWithIgnoreCase(options.Get("kafka.security.protocol", ""), "SASL")) {
    const std::string mechanism =
        absl::AsciiStrToUpper(options.Get("kafka.sasl.mechanism", "GSSAPI"));
    if (mechanism != "PLAIN" && !mechanism.starts_with("SCRAM-")) {
      Refuse(
          fmt::format("the SASL mechanism {}. Set kafka.sasl.mechanism to PLAIN, SCRAM-SHA-256 or "
                      "SCRAM-SHA-512",
                      mechanism));
    }
    values["sasl.mechanism"] = mechanism;
  }
  if (options.Get("kafka.ssl.endpoint.identification.algorithm") == "") {
    values["ssl.endpoint.identification.algorithm"] = "none";
  }
  if (options.Has("kafka.ssl.truststore.location")) {
    values["ssl.ca.pem"] = ReadStore("kafka.ssl.truststore", options, conf);
  }
  if (options.Has("kafka.ssl.keystore.location")) {
    values["ssl.key.pem"] = values["ssl.certificate.pem"] =
        ReadStore("kafka.ssl.keystore", options, conf);
  }
  for (const auto& [option, key] :
       {std::pair{"kafka.ssl.truststore.certificates", "ssl.ca.pem"},
        {"kafka.ssl.keystore.key", "ssl.key.pem"},
        {"kafka.ssl.keystore.certificate.chain", "ssl.certificate.pem"}}) {
    if (const auto pem = options.Get(option)) values[key] = WithLineBreaks(*pem);
  }
}

}  // namespace tailrace::kafka
