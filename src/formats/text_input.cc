#include "formats/text_input.h"

#include <iconv.h>

#include <algorithm>
#include <limits>

#include <absl/strings/match.h>
#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/io/memory.h>
#include <arrow/util/compression.h>
#include <fmt/format.h>

#include "base/error.h"

namespace tailrace {
namespace {

constexpr int64_t kBlockBytes = 256 << 10;
constexpr int64_t kPadding = 64;
constexpr int64_t kUnknown = std::numeric_limits<int64_t>::max();

arrow::Compression::type CompressionOf(std::string_view path) {
  if (path.ends_with(".gz")) return arrow::Compression::GZIP;
  if (path.ends_with(".zst") || path.ends_with(".zstd")) return arrow::Compression::ZSTD;
  if (path.ends_with(".bz2")) return arrow::Compression::BZ2;
  for (const char* extension : {".snappy", ".lz4", ".deflate", ".zip"}) {
    if (path.ends_with(extension)) Refuse(fmt::format("text files compressed as {}", extension));
  }
  return arrow::Compression::UNCOMPRESSED;
}

// Owns the codec that Arrow's stream borrows.
std::shared_ptr<arrow::io::InputStream> Decompress(std::shared_ptr<arrow::io::InputStream> raw,
                                                   arrow::Compression::type compression) {
  const std::shared_ptr<arrow::util::Codec> codec = Unwrap(arrow::util::Codec::Create(compression));
  const std::shared_ptr<arrow::io::InputStream> stream =
      Unwrap(arrow::io::CompressedInputStream::Make(codec.get(), raw));
  return {stream.get(), [codec, stream](void*) {}};
}

std::shared_ptr<void> OpenConverter(const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    Refuse(fmt::format("the encoding '{}'", encoding));
  }
  return {converter, iconv_close};
}

std::string ToUtf8(std::string_view bytes, const std::string& encoding) {
  std::string text(bytes.size() * 3, '\0');
  char* in = const_cast<char*>(bytes.data());
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv(OpenConverter(encoding).get(), &in, &in_left, &out, &out_left);
  if (in_left > 0) {
    Fail(ErrorKind::kExecution, "MALFORMED_CHARACTER_CODING", "Byte {} is not valid {}.",
         bytes.size() - in_left, encoding);
  }
  text.resize(text.size() - out_left);
  return text;
}

}  // namespace

TextOptions::TextOptions(const Options& options, std::string_view owner)
    : encoding(options.Get("encoding", options.Get("charset", ""))) {
  if (absl::EqualsIgnoreCase(encoding, "UTF-8") || absl::EqualsIgnoreCase(encoding, "UTF8")) {
    encoding.clear();
  }
  if (!encoding.empty()) OpenConverter(encoding);
  const std::string separator = options.Get("lineSep", "\n");
  if (separator != "\n" && separator != "\r\n" && separator != "\r") {
    Refuse(fmt::format("a `lineSep` other than a line break for {}", owner));
  }
}

bool TextOptions::CanSplit(std::string_view path) const {
  return encoding.empty() && CompressionOf(path) == arrow::Compression::UNCOMPRESSED;
}

TextInput::TextInput(const FileSlice& slice, const TextOptions& options)
    : slice_(slice),
      buffer_(Unwrap(arrow::AllocateResizableBuffer(0))),
      position_(std::max<int64_t>(slice.begin - 1, 0)),
      limit_(slice.size),
      end_(slice.end) {
  stream_ = Unwrap(arrow::io::RandomAccessFile::GetStream(slice.file->Open(slice.file.path),
                                                          position_, slice.size - position_));
  if (const auto compression = CompressionOf(slice.file.path);
      compression != arrow::Compression::UNCOMPRESSED) {
    stream_ = Decompress(stream_, compression);
    limit_ = end_ = kUnknown;
  }
  if (!options.encoding.empty()) {
    while (!drained_) Fill();
    stream_ = std::make_shared<arrow::io::BufferReader>(
        arrow::Buffer::FromString(ToUtf8(std::string_view(data(), filled_), options.encoding)));
    limit_ = end_ = kUnknown;
    filled_ = 0;
    drained_ = false;
  }
}

char* TextInput::data() const { return buffer_->mutable_data_as<char>(); }

void TextInput::Fill() {
  if (filled_ > kMaxRecordBytes) {
    Fail(ErrorKind::kExecution, "RECORD_TOO_LARGE",
         "A line, or a file that must be read in one piece, is over the limit of {} MiB.",
         kMaxRecordBytes >> 20);
  }
  // Doubling keeps the cost of a long record linear.
  const int64_t wanted = std::min({std::max(kBlockBytes, filled_), limit_ - position_ - filled_,
                                   kMaxRecordBytes + 1 - filled_});
  Check(buffer_->Resize(filled_ + wanted + kPadding, /*shrink_to_fit=*/false));
  const int64_t count = Unwrap(stream_->Read(wanted, data() + filled_));
  filled_ += count;
  drained_ = count == 0 || position_ + filled_ == limit_;
  if (count == 0 && limit_ != kUnknown && position_ + filled_ < limit_) {
    Fail(ErrorKind::kExecution, "IO_ERROR", "The file has shrunk since it was listed.");
  }
  std::memset(data() + filled_, '\n', kPadding);
}

std::string_view TextInput::Next(size_t keep) {
  if (finished_) return {};
  if (const int64_t used = given_ - static_cast<int64_t>(keep); used > 0) {
    std::memmove(data(), data() + used, filled_ - used);
    filled_ -= used;
    position_ += used;
  }
  std::string_view text;
  size_t cut = std::string_view::npos;
  while (cut == std::string_view::npos && !finished_) {
    if (!drained_) Fill();
    text = std::string_view(data(), filled_);
    const size_t last = text.find('\n', std::max<int64_t>(end_ - 1 - position_, keep));
    finished_ = last != std::string_view::npos || drained_;
    cut = finished_ ? last : text.rfind('\n');
    if (cut < keep) cut = std::string_view::npos;
  }
  if (cut != std::string_view::npos) text = text.substr(0, cut + 1);
  given_ = static_cast<int64_t>(text.size());
  if (std::exchange(started_, true)) return text;

  if (slice_.begin > 0) {
    text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
  } else if (text.starts_with("\xEF\xBB\xBF")) {
    text.remove_prefix(3);
  }
  return text.empty() ? Next() : text;
}

std::string_view TextInput::All() {
  std::string_view text = Next();
  while (!finished_) text = Next(text.size());
  return text;
}

}  // namespace tailrace
