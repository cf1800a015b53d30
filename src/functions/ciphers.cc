// AES. A result starts with its initialisation vector and, in GCM, ends with its tag.

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include "functions/compiled.h"
#include "functions/registry.h"
#include "functions/rows.h"

namespace tailrace {
namespace {

constexpr int kTagBytes = 16;

const uint8_t* Raw(Text bytes) { return reinterpret_cast<const uint8_t*>(bytes.data()); }

struct Cipher {
  explicit Cipher(Text name)
      : algorithm(EVP_CIPHER_fetch(nullptr, std::string(name).c_str(), nullptr), EVP_CIPHER_free) {
    TAILRACE_CHECK(algorithm && context);
  }

  size_t iv_bytes() const { return EVP_CIPHER_get_iv_length(algorithm.get()); }
  bool has_tag() const { return EVP_CIPHER_get_mode(algorithm.get()) == EVP_CIPH_GCM_MODE; }

  // Appends to `out`. False if the key or the data is wrong.
  bool Run(bool encrypts, Text input, Text key, Text iv, Text aad, std::string& out) const {
    int size = 0;
    int last = 0;
    std::string tag(has_tag() ? kTagBytes : 0, '\0');
    if (EVP_CipherInit_ex2(context.get(), algorithm.get(), Raw(key), Raw(iv), encrypts, nullptr) !=
        1)
      return false;
    if (has_tag() && !encrypts) {
      if (input.size() < kTagBytes) return false;
      tag = input.substr(input.size() - kTagBytes);
      input.remove_suffix(kTagBytes);
      EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_GCM_SET_TAG, kTagBytes, tag.data());
    }
    if (!aad.empty())
      EVP_CipherUpdate(context.get(), nullptr, &size, Raw(aad), static_cast<int>(aad.size()));
    const size_t start = out.size();
    out.resize(start + input.size() + EVP_MAX_BLOCK_LENGTH);
    auto* to = reinterpret_cast<uint8_t*>(out.data() + start);
    if (EVP_CipherUpdate(context.get(), to, &size, Raw(input), static_cast<int>(input.size())) !=
            1 ||
        EVP_CipherFinal_ex(context.get(), to + size, &last) != 1) {
      return false;
    }
    out.resize(start + size + last);
    if (has_tag() && encrypts) {
      EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_GCM_GET_TAG, kTagBytes, tag.data());
      out += tag;
    }
    return true;
  }

  std::unique_ptr<EVP_CIPHER, void (*)(EVP_CIPHER*)> algorithm;
  std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> context{EVP_CIPHER_CTX_new(),
                                                                     EVP_CIPHER_CTX_free};
};

std::nullopt_t RejectUse(const Row& row, Text condition, Text problem) {
  if (row.mode == ErrorMode::kTry) return std::nullopt;
  Fail(ErrorKind::kRuntime, condition, "AES failed: {}.", problem);
}

template <bool kEncrypts>
std::optional<Bytes> Aes(Row& row, Text input, Text key, Text given_mode, Text given_padding,
                         Text iv, Text aad) {
  const std::string mode = absl::AsciiStrToUpper(given_mode);
  const std::string padding = absl::AsciiStrToUpper(given_padding);
  if (key.size() != 16 && key.size() != 24 && key.size() != 32) {
    return RejectUse(row, "INVALID_PARAMETER_VALUE.AES_KEY_LENGTH", "a key has 16, 24 or 32 bytes");
  }
  if ((mode != "GCM" && mode != "CBC" && mode != "ECB") ||
      (padding != "DEFAULT" && padding != (mode == "GCM" ? "NONE" : "PKCS"))) {
    return RejectUse(row, "UNSUPPORTED_FEATURE.AES_MODE",
                     "the modes are GCM with no padding, and CBC and ECB with PKCS");
  }
  const Cipher& cipher = Compiled<Cipher>(fmt::format("AES-{}-{}", key.size() * 8, mode));
  if (!aad.empty() && !cipher.has_tag())
    return RejectUse(row, "UNSUPPORTED_FEATURE.AES_MODE_AAD", "only GCM takes additional data");
  std::string vector(kEncrypts ? iv : input.substr(0, cipher.iv_bytes()));
  if (kEncrypts && iv.empty()) {
    vector.resize(cipher.iv_bytes());
    TAILRACE_CHECK(RAND_bytes(reinterpret_cast<uint8_t*>(vector.data()),
                              static_cast<int>(vector.size())) == 1);
  }
  if (vector.size() != cipher.iv_bytes()) {
    return RejectUse(row, "INVALID_PARAMETER_VALUE.AES_IV_LENGTH",
                     "the initialisation vector has 12 bytes in GCM, 16 in CBC and none in ECB");
  }
  kEncrypts ? void(row.text = vector) : input.remove_prefix(vector.size());
  if (cipher.Run(kEncrypts, input, key, vector, aad, row.text)) return Bytes{row.text};
  return RejectUse(row, "INVALID_PARAMETER_VALUE.AES_CRYPTO_ERROR",
                   "the key is wrong, or the data is damaged");
}

std::optional<Bytes> Encrypt(Row& row, Bytes input, Bytes key, Text mode, Text padding, Bytes iv,
                             Bytes aad) {
  return Aes<true>(row, input, key, mode, padding, iv, aad);
}

std::optional<Bytes> Decrypt(Row& row, Bytes input, Bytes key, Text mode, Text padding, Bytes aad) {
  return Aes<false>(row, input, key, mode, padding, "", aad);
}

Kernel BindEncrypt(Binder& binder) {
  Kernel kernel = Simple<Encrypt>({StringConstant("GCM"), StringConstant("DEFAULT"),
                                   StringConstant(""), StringConstant("")})(binder);
  kernel.varies = Kernel::Varies::kByRow;
  return kernel;
}

Kernel BindDecrypt(Binder& binder) {
  return Simple<Decrypt>({StringConstant("GCM"), StringConstant("DEFAULT"), StringConstant("")})(
      binder);
}

}  // namespace

Functions CipherFunctions() {
  return {
      {"aes_decrypt", BindDecrypt},
      {"aes_encrypt", BindEncrypt},
      {"try_aes_decrypt", Try(BindDecrypt)},
  };
}

}  // namespace tailrace
