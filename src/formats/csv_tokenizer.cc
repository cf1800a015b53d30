#include "formats/csv_tokenizer.h"

#include <absl/strings/ascii.h>

#include "types/size_limits.h"

namespace tailrace {
namespace {

bool IsLineEnd(char c) { return c == '\n' || c == '\r'; }

}  // namespace

CsvTokenizer::CsvTokenizer(const CsvOptions& options, std::string separator)
    : options_(options), separator_(std::move(separator)) {
  stops_['\n'] = stops_['\r'] = stops_[static_cast<uint8_t>(separator_[0])] = true;
}

void CsvTokenizer::Reset(std::string_view block, bool is_last) {
  at_ = block.data();
  end_ = at_ + block.size();
  is_last_ = is_last;
}

inline bool CsvTokenizer::IsCellEnd(const char* at) const {
  return stops_[static_cast<uint8_t>(*at)] && (separator_.size() == 1 || IsLineEnd(*at) ||
                                               std::string_view(at, end_).starts_with(separator_));
}

// The block's final line feed ends these loops.
inline const char* CsvTokenizer::SkipPlain(const char* at) const {
  while (!IsCellEnd(at)) ++at;
  return at;
}

const char* CsvTokenizer::SkipSpaces(const char* at) const {
  while ((*at == ' ' || *at == '\t') && !IsCellEnd(at)) ++at;
  return at;
}

bool CsvTokenizer::Next() {
  while (at_ < end_) {
    const char* first = SkipSpaces(at_);
    if (options_.comment != '\0' && *at_ == options_.comment) {
      while (!IsLineEnd(*first)) ++first;
    }
    if (IsLineEnd(*first)) {
      at_ = std::min(first + 1, end_);
      continue;
    }
    const char* stop = ReadRecord(options_.escape);
    if (open_quote_ && options_.multi_line && !is_last_) return false;
    if (open_quote_ || stray_quote_) [[unlikely]] {
      // In "C:\temp\" the backslash is no escape.
      stop = ReadRecord('\0');
      if (open_quote_ || stray_quote_) stop = ReadRecord(options_.escape);
    }
    record_ = {at_, stop};
    at_ = std::min(stop + 1, end_);
    return true;
  }
  return false;
}

const char* CsvTokenizer::ReadRecord(char escape) {
  cells_.clear();
  if (!unescaped_.empty()) unescaped_.clear();
  open_quote_ = stray_quote_ = false;
  for (const char* at = at_;; at += separator_.size()) {
    if (options_.trim_leading) at = SkipSpaces(at);
    if (*at == options_.quote && options_.quote != '\0') {
      at = ReadQuoted(at, escape);
    } else {
      const char* start = at;
      at = SkipPlain(at);
      std::string_view cell(start, at);
      if (options_.trim_trailing) cell = absl::StripTrailingAsciiWhitespace(cell);
      cells_.push_back(cell.empty() ? std::string_view() : cell);
    }
    if (cells_.size() > kMaxColumns) CheckColumnCount(cells_.size(), "A CSV record");
    if (at == end_ || IsLineEnd(*at)) return at;
  }
}

const char* CsvTokenizer::ReadQuoted(const char* at, char escape) {
  const char quote = options_.quote;
  const char* const opening = at++;
  const char* run = at;
  std::string* text = nullptr;
  for (; at < end_ && (options_.multi_line || !IsLineEnd(*at)); ++at) {
    if (*at != quote && (*at != escape || escape == '\0')) continue;
    if (at + 1 < end_ && (at[1] == quote || (at[1] == *at))) {
      if (text == nullptr) text = &unescaped_.emplace_back();
      text->append(run, at);
      run = ++at;
    } else if (*at == quote) {
      break;
    }
  }
  std::string_view cell(run, at);
  if (text != nullptr) cell = text->append(cell);
  if (cell.empty() && options_.empty_value) cell = *options_.empty_value;
  if (at == end_ || *at != quote) {
    open_quote_ = true;
  } else if (at = SkipSpaces(at + 1); !IsCellEnd(at)) {
    // As in Spark, a cell with a stray quote is kept as it was written.
    stray_quote_ = true;
    at = SkipPlain(at);
    cell = {opening, at};
  }
  cells_.push_back(cell);
  return at;
}

}  // namespace tailrace
