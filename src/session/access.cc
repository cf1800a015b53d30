#include "session/access.h"

#include <arpa/inet.h>

#include <cstring>
#include <fstream>
#include <memory>
#include <sstream>

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/pem.h>

#include "base/error.h"

namespace tailrace {
namespace {

[[noreturn]] void FailTls(const std::string& file, std::string_view problem) {
  Fail(ErrorKind::kIllegalArgument, "INVALID_TLS_FILE", "Cannot use {} for TLS: {}.", file,
       problem);
}

std::string ReadFile(const std::string& path) {
  const std::ifstream file(path);
  if (!file) FailTls(path, std::strerror(errno));
  std::ostringstream text;
  text << file.rdbuf();
  return std::move(text).str();
}

template <auto kRead, auto kFree>
auto ParsePem(const std::string& text) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(
      BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
  char no_password[] = "";  // Without one, OpenSSL would ask for it on the terminal.
  auto* parsed = kRead(input.get(), nullptr, nullptr, no_password);
  return std::unique_ptr<std::remove_pointer_t<decltype(parsed)>, decltype(kFree)>(parsed, kFree);
}

}  // namespace

TlsIdentity TlsIdentity::Load(const std::string& certificate_file, const std::string& key_file) {
  TlsIdentity identity{ReadFile(certificate_file), ReadFile(key_file)};
  const auto certificate = ParsePem<PEM_read_bio_X509, X509_free>(identity.certificates);
  if (!certificate) FailTls(certificate_file, "it holds no PEM certificate");
  const auto key = ParsePem<PEM_read_bio_PrivateKey, EVP_PKEY_free>(identity.key);
  if (!key) FailTls(key_file, "it holds no unencrypted PEM private key");
  if (X509_check_private_key(certificate.get(), key.get()) != 1)
    FailTls(key_file, "it is not the key of the first certificate in " + certificate_file);
  return identity;
}

void Access::RequireSafe(std::string_view risk) const {
  if (IsLoopback(host) || !token.empty()) return;
  Fail(ErrorKind::kIllegalArgument, "TOKEN_REQUIRED",
       "{}, so listening on {} needs a token. Set SPARK_CONNECT_AUTHENTICATE_TOKEN.", risk, host);
}

bool Access::Admits(std::string_view given_token) const {
  return token.empty() || (given_token.size() == token.size() &&
                           CRYPTO_memcmp(given_token.data(), token.data(), token.size()) == 0);
}

std::string Access::Address(int port) const {
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

bool IsLoopback(const std::string& host) {
  in_addr v4{};
  in6_addr v6{};
  return host == "localhost" ||
         (inet_pton(AF_INET, host.c_str(), &v4) == 1 && ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET) ||
         (inet_pton(AF_INET6, host.c_str(), &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6));
}

}  // namespace tailrace
