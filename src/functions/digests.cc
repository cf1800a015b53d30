// Cryptographic hashes, as lower-case hexadecimal.
#include <absl/strings/escaping.h>
#include <openssl/evp.h>

#include "functions/registry.h"
#include "functions/rows.h"

namespace tailrace {
namespace {

template <const EVP_MD* (*kAlgorithm)()>
Text Digest(Row& row, Bytes bytes) {
  // OpenSSL would otherwise look the algorithm up, under a lock, and allocate for every row.
  static const EVP_MD* const kFetched =
      EVP_MD_fetch(nullptr, EVP_MD_get0_name(kAlgorithm()), nullptr);
  thread_local const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> kContext(
      EVP_MD_CTX_new(), EVP_MD_CTX_free);
  unsigned char digest[EVP_MAX_MD_SIZE];
  unsigned size = 0;
  if (EVP_DigestInit_ex2(kContext.get(), kFetched, nullptr) != 1 ||
      EVP_DigestUpdate(kContext.get(), bytes.data(), bytes.size()) != 1 ||
      EVP_DigestFinal_ex(kContext.get(), digest, &size) != 1) {
    Fail(ErrorKind::kExecution, "EXECUTION_FAILED", "OpenSSL cannot compute {}.",
         EVP_MD_get0_name(kAlgorithm()));
  }
  return row.text = absl::BytesToHexString({reinterpret_cast<const char*>(digest), size});
}

std::optional<Text> Sha2(Row& row, Bytes bytes, int32_t bits) {
  if (bits == 224) return Digest<EVP_sha224>(row, bytes);
  if (bits == 256 || bits == 0) return Digest<EVP_sha256>(row, bytes);
  if (bits == 384) return Digest<EVP_sha384>(row, bytes);
  if (bits == 512) return Digest<EVP_sha512>(row, bytes);
  return std::nullopt;
}

}  // namespace

Functions DigestFunctions() {
  return {
      {"md5", Simple<Digest<EVP_md5>>()},
      {"sha1 sha", Simple<Digest<EVP_sha1>>()},
      {"sha2", Simple<Sha2>()},
  };
}

}  // namespace tailrace
