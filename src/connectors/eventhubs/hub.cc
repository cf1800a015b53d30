#include "connectors/eventhubs/hub.h"

#include <memory>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <openssl/evp.h>

#include "base/error.h"

namespace tailrace {
namespace {

constexpr const char* kKey = "eventhubs.connectionString";

bool IsPlain(std::string_view text) { return absl::StrContainsIgnoreCase(text, "Endpoint="); }

// The connector's EventHubsUtils.encrypt derives its key from nothing but the connector's version.
std::string Decrypt(std::string_view cipher, const std::string& version) {
  unsigned char key[32];
  const auto* salt = reinterpret_cast<const unsigned char*>(version.data());
  const int length = static_cast<int>(version.size());
  PKCS5_PBKDF2_HMAC(version.data(), length, salt, length, 1000, EVP_sha256(), sizeof(key), key);
  const std::shared_ptr<EVP_CIPHER_CTX> context(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  std::string plain(cipher.size() + EVP_MAX_BLOCK_LENGTH, '\0');
  auto* out = reinterpret_cast<unsigned char*>(plain.data());
  int body = 0;
  int tail = 0;
  const bool ok =
      EVP_DecryptInit_ex(context.get(), EVP_aes_256_ecb(), nullptr, key, nullptr) == 1 &&
      EVP_DecryptUpdate(context.get(), out, &body,
                        reinterpret_cast<const unsigned char*>(cipher.data()),
                        static_cast<int>(cipher.size())) == 1 &&
      EVP_DecryptFinal_ex(context.get(), out + body, &tail) == 1;
  return plain.substr(0, ok ? body + tail : 0);
}

std::string PlainText(const Options& options) {
  std::string text(absl::StripAsciiWhitespace(options.Get(kKey, "")));
  std::string cipher;
  if (IsPlain(text) || !absl::Base64Unescape(text, &cipher)) return text;
  for (int patch = 22; patch >= 15 && !IsPlain(text); --patch)
    text = Decrypt(cipher, fmt::format("2.3.{}", patch));
  return text;
}

}  // namespace

Hub::Hub(const Options& options) {
  if (options.GetBool("eventhubs.useAadAuth", false))
    options.RefuseAny("Event Hubs", {"eventhubs.useAadAuth"});
  const std::string text = PlainText(options);
  Options parts;
  for (const std::string_view part : absl::StrSplit(text, ';', absl::SkipWhitespace())) {
    const std::pair<std::string_view, std::string> pair =
        absl::StrSplit(part, absl::MaxSplits('=', 1));
    parts.Set(std::string(absl::StripAsciiWhitespace(pair.first)), pair.second);
  }
  if (parts.Has("SharedAccessSignature"))
    Refuse("a signed token for Event Hubs, whose Kafka endpoint needs a key");
  for (const char* part : {"Endpoint", "SharedAccessKeyName", "SharedAccessKey", "EntityPath"}) {
    if (parts.Get(part, "").empty())
      options.FailValue(kKey,
                        fmt::format("a connection string, plain or encrypted, with its {}", part));
  }
  name = absl::AsciiStrToLower(*parts.Get("EntityPath"));
  std::string host = *parts.Get("Endpoint");
  if (const size_t scheme = host.find("://"); scheme != std::string::npos)
    host.erase(0, scheme + 3);
  host = host.substr(0, host.find('/'));

  // Azure closes a connection that is idle for four minutes, or that sends a larger request.
  kafka = {{"kafka.bootstrap.servers", host.contains(':') ? host : host + ":9093"},
           {"kafka.security.protocol", "SASL_SSL"},
           {"kafka.sasl.mechanism", "PLAIN"},
           {"kafka.sasl.username", "$ConnectionString"},
           {"kafka.sasl.password", text},
           {"kafka.connections.max.idle.ms", "180000"},
           {"kafka.metadata.max.age.ms", "180000"},
           {"kafka.socket.keepalive.enable", "true"},
           {"kafka.request.timeout.ms", "60000"},
           {"kafka.max.request.size", "1046528"},
           {"kafka.group.id", options.Get("eventhubs.consumerGroup", "")}};
  for (const auto& [key, value] : options.entries()) kafka.Set(key, value);
}

}  // namespace tailrace
