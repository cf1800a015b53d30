// A text file as blocks of whole lines.
#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

#include <arrow/type_fwd.h>

#include "formats/file_format.h"

namespace tailrace {

// The options that all text formats share.
struct TextOptions {
  TextOptions(const Options& options, std::string_view owner);
  bool CanSplit(std::string_view path) const;

  std::string encoding;  // Empty for UTF-8.
};

// Gives the lines that start within a slice: decompressed, as UTF-8, and without a byte-order mark.
class TextInput {
 public:
  static constexpr int64_t kMaxRecordBytes = int64_t{256} << 20;

  TextInput(const FileSlice& slice, const TextOptions& options);

  // The next lines, or nothing at the end. They start with the last `keep` bytes of the previous
  // block. The block ends with '\n' or is followed by one, and 64 bytes past it can be read.
  std::string_view Next(size_t keep = 0);
  // All that is left, as one block.
  std::string_view All();
  // True if no lines follow the last block.
  bool finished() const { return finished_; }

 private:
  void Fill();
  char* data() const;

  const FileSlice& slice_;
  std::shared_ptr<arrow::io::InputStream> stream_;
  std::shared_ptr<arrow::ResizableBuffer> buffer_;
  int64_t position_ = 0;  // Of the buffer's first byte, in the text.
  int64_t limit_;         // The text's length, if known.
  int64_t end_;           // Lines that start here or later belong to another slice.
  int64_t filled_ = 0;
  int64_t given_ = 0;
  bool started_ = false;
  bool drained_ = false;
  bool finished_ = false;
};

// Lines end with LF, CRLF or CR, which `visit` does not see.
template <typename Visit>
void ForEachLine(std::string_view block, Visit visit) {
  size_t feed = block.find('\n');
  size_t carriage = block.find('\r');
  for (size_t at = 0; at < block.size();) {
    if (feed < at) feed = block.find('\n', at);
    if (carriage < at) carriage = block.find('\r', at);
    const size_t end = std::min({feed, carriage, block.size()});
    visit(std::string_view(block.data() + at, end - at));
    at = end + (end == carriage && feed == end + 1 ? 2 : 1);
  }
}

}  // namespace tailrace
