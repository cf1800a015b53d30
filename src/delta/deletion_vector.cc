#include "delta/deletion_vector.h"

#include <bit>

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/result.h>
#include <zlib.h>

#include "base/bytes.h"
#include "base/uuid.h"
#include "formats/path_text.h"

namespace tailrace::delta {
namespace {

constexpr uint32_t kMagic = 1681511377;

[[noreturn]] void FailVector(std::string_view where, std::string_view cause) {
  Fail(ErrorKind::kExecution, "DELTA_DELETION_VECTOR_DAMAGED",
       "Cannot read a deletion vector in {}: {}.", where, cause);
}

std::string DecodeZ85(std::string_view text) {
  constexpr std::string_view kDigits =
      "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
  if (text.size() % 5 != 0 || text.find_first_not_of(kDigits) != std::string_view::npos)
    FailVector("the log", "it is not Z85 text");
  std::string bytes;
  for (; !text.empty(); text.remove_prefix(5)) {
    uint32_t word = 0;
    for (const char digit : text.substr(0, 5)) word = word * 85 + kDigits.find(digit);
    bytes.append(BytesOf(std::byteswap(word)));
  }
  return bytes;
}

// Its size, its bytes and their CRC-32.
std::string ReadFrom(const Location& file, const DeletionVector& vector) {
  const auto stored = Unwrap(file->Open(file.path)->ReadAt(vector.offset, vector.size + 8));
  if (stored->size() != vector.size + 8) FailVector(file.Name(), "it is cut short");
  const std::string_view bytes = std::string_view(*stored).substr(4, vector.size);
  if (crc32_z(0, stored->data() + 4, bytes.size()) !=
      std::byteswap(LoadUnaligned<uint32_t>(bytes.end()))) {
    FailVector(file.Name(), "its checksum does not match");
  }
  return std::string(bytes);
}

}  // namespace

std::string UriOf(const Location& table, const std::string& encoded_path) {
  const std::string path = UriDecode(encoded_path);
  const bool has_scheme = encoded_path.find(":/") < encoded_path.find('=');
  return has_scheme ? path : path.starts_with('/') ? table->Uri(path) : (table / path).Uri();
}

std::optional<std::string> UriOf(const Location& table, const DeletionVector& vector) {
  constexpr size_t kUuidLength = 20;
  const std::string& text = vector.path_or_inline;
  if (vector.storage_type == "i") return std::nullopt;
  if (vector.storage_type == "p") return UriOf(table, text);
  if (vector.storage_type != "u" || text.size() < kUuidLength)
    FailVector(table.Name(), "its place is malformed");
  const std::string prefix = text.substr(0, text.size() - kUuidLength);
  return ((prefix.empty() ? table : table / prefix) /
          ("deletion_vector_" + UuidText(DecodeZ85(text.substr(prefix.size()))) + ".bin"))
      .Uri();
}

std::string LoadDeletionVector(const Location& table, const DeletionVector& vector,
                               const Options& conf) {
  if (vector.size < 4 || vector.size > INT32_MAX || vector.offset < 0)
    FailVector(table.Name(), "its size or offset is out of range");
  const auto uri = UriOf(table, vector);
  const std::string bytes = uri ? ReadFrom(Locate(*uri, conf), vector)
                                : DecodeZ85(vector.path_or_inline).substr(0, vector.size);
  if (!bytes.starts_with(BytesOf(kMagic)))
    FailVector(uri.value_or("the log"), "it is not a portable Roaring bitmap");
  return bytes.substr(sizeof(kMagic));
}

}  // namespace tailrace::delta
