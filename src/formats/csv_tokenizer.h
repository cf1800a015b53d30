#pragma once

#include <array>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "formats/csv_options.h"

namespace tailrace {

// Cuts a block from TextInput into records and cells. It skips blank lines and comments, and reads
// both escaped and doubled quotes.
class CsvTokenizer {
 public:
  CsvTokenizer(const CsvOptions& options, std::string separator);

  // `is_last` says that no block follows, so that an open quote will never close.
  void Reset(std::string_view block, bool is_last);
  // Moves to the next record. Returns false if the block has no other whole one.
  bool Next();
  // The bytes of an unfinished record at the block's end.
  size_t left() const { return end_ - at_; }

  // These last until the next call of Next. An empty cell without quotes has null data.
  const std::vector<std::string_view>& cells() const { return cells_; }
  std::string_view record() const { return record_; }
  bool has_open_quote() const { return open_quote_; }

 private:
  // Each returns where it stopped.
  const char* ReadRecord(char escape);
  const char* ReadQuoted(const char* at, char escape);
  const char* SkipPlain(const char* at) const;
  const char* SkipSpaces(const char* at) const;
  bool IsCellEnd(const char* at) const;

  const CsvOptions& options_;
  const std::string separator_;
  std::array<bool, 256> stops_{};
  const char* at_ = nullptr;
  const char* end_ = nullptr;
  bool is_last_ = false;

  std::vector<std::string_view> cells_;
  std::deque<std::string> unescaped_;
  std::string_view record_;
  bool open_quote_ = false;
  bool stray_quote_ = false;
};

}  // namespace tailrace
