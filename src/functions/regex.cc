// LIKE and regular expressions, on PCRE2.
#define PCRE2_CODE_UNIT_WIDTH 8
#include <optional>
#include <utility>

#include <absl/strings/ascii.h>
#include <pcre2.h>

#include "functions/compiled.h"
#include "functions/registry.h"
#include "functions/rows.h"
#include "functions/split.h"
#include "functions/utf8.h"

namespace tailrace {
namespace {

std::string DescribeError(int code) {
  PCRE2_UCHAR message[200];
  pcre2_get_error_message(code, message, sizeof(message));
  return reinterpret_cast<const char*>(message);
}

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// PCRE2's own limit starts afresh at each position in a text, and leaves out the characters that it
// scans. So a match that passes a low limit, and any on a long text, runs on a copy of the pattern
// that reports each step. One thread uses it.
class Effort {
 public:
  static constexpr size_t kLongestUncounted = 64 << 10;

  Effort() {
    constexpr uint32_t kQuickSteps = 10'000;
    for (pcre2_match_context* context : {quick_.get(), counted_.get(), plain_.get()}) {
      pcre2_jit_stack_assign(context, nullptr, stack_.get());
      pcre2_set_heap_limit(context, kMaxMemory >> 10);
    }
    pcre2_set_match_limit(quick_.get(), kQuickSteps);
    pcre2_set_match_limit(counted_.get(), UINT32_MAX);
    pcre2_set_callout(counted_.get(), Step, this);
  }

  // For all the matches in one text.
  void Begin(Text text) {
    constexpr int64_t kSteps = 100'000'000;
    constexpr int64_t kStepsPerByte = 100;
    left_ = (kSteps + kStepsPerByte * std::ssize(text)) * kBytesPerStep;
    position_ = 0;
  }

  pcre2_match_context* quick() const { return quick_.get(); }
  pcre2_match_context* counted() const { return counted_.get(); }
  pcre2_match_context* plain() const { return plain_.get(); }

 private:
  static constexpr size_t kMaxMemory = 256 << 20;
  static constexpr int64_t kBytesPerStep = 16;

  static int Step(pcre2_callout_block* block, void* data) {
    Effort& effort = *static_cast<Effort*>(data);
    const auto position = static_cast<int64_t>(block->current_position);
    effort.left_ -= kBytesPerStep + std::abs(position - std::exchange(effort.position_, position));
    return effort.left_ < 0 ? PCRE2_ERROR_MATCHLIMIT : 0;
  }
  static Owned<pcre2_match_context> NewContext() {
    return {pcre2_match_context_create(nullptr), pcre2_match_context_free};
  }

  Owned<pcre2_jit_stack> stack_{pcre2_jit_stack_create(32 << 10, kMaxMemory, nullptr),
                                pcre2_jit_stack_free};
  Owned<pcre2_match_context> quick_ = NewContext();
  Owned<pcre2_match_context> counted_ = NewContext();
  Owned<pcre2_match_context> plain_ = NewContext();
  int64_t left_ = 0;
  int64_t position_ = 0;
};

// Holds its last match, so one thread uses it.
class Regex {
 public:
  // Java ends lines at more than \n.
  explicit Regex(Text pattern) : pattern_(std::string("(*ANY)").append(pattern)) {
    int error = 0;
    code_ = Compile(0, error);
    if (!code_) {
      constexpr size_t kLongestShown = 200;
      Fail(ErrorKind::kRuntime, "INVALID_PARAMETER_VALUE.PATTERN",
           "The pattern '{}' is invalid: {}.", FirstCharacters(pattern, kLongestShown),
           DescribeError(error));
    }
    match_.reset(pcre2_match_data_create_from_pattern(code_.get(), nullptr));
  }

  bool Find(Text text) {
    text_ = text;
    counts_ = false;
    return FindFrom(0);
  }

  bool FindNext() {
    if (begin() < end()) return FindFrom(end());
    return end() < text_.size() && FindFrom(end() + FirstCharacters(text_.substr(end()), 1).size());
  }

  size_t begin(int group = 0) const { return pcre2_get_ovector_pointer(match_.get())[2 * group]; }
  size_t end(int group = 0) const {
    return pcre2_get_ovector_pointer(match_.get())[(2 * group) + 1];
  }
  int groups() const { return static_cast<int>(pcre2_get_ovector_count(match_.get())) - 1; }

  Text Group(int group) const {
    if (group < 0 || group > groups()) {
      Fail(ErrorKind::kRuntime, "INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX",
           "Expects a group index between 0 and {}, but got {}.", groups(), group);
    }
    return begin(group) == PCRE2_UNSET ? "" : text_.substr(begin(group), end(group) - begin(group));
  }

 private:
  Owned<pcre2_code> Compile(uint32_t options, int& error) const {
    // Java can intersect character classes.
    if (pattern_.contains("&&")) options |= PCRE2_ALT_EXTENDED_CLASS;
    size_t offset = 0;
    Owned<pcre2_code> code(
        pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern_.data()), pattern_.size(),
                      PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | options, &error, &offset, nullptr),
        pcre2_code_free);
    if (code) pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);
    return code;
  }

  bool FindFrom(size_t from) {
    thread_local Effort effort;
    const auto match = [&](const Owned<pcre2_code>& code, pcre2_match_context* context) {
      return pcre2_match(code.get(), reinterpret_cast<PCRE2_SPTR>(text_.data()), text_.size(), from,
                         0, match_.get(), context);
    };
    int result = counts_ || text_.size() > Effort::kLongestUncounted ? PCRE2_ERROR_MATCHLIMIT
                                                                     : match(code_, effort.quick());
    if (result == PCRE2_ERROR_MATCHLIMIT) {
      if (!std::exchange(counts_, true)) effort.Begin(text_);
      if (int error = 0; !counting_) counting_ = Compile(PCRE2_AUTO_CALLOUT, error);
      // A pattern of thousands of items has no room for the reports.
      result = *counting_ ? match(*counting_, effort.counted()) : match(code_, effort.plain());
    }
    if (result < PCRE2_ERROR_NOMATCH) {
      Fail(ErrorKind::kRuntime, "INVALID_PARAMETER_VALUE.PATTERN",
           "A regular expression gave up on a value: {}.", DescribeError(result));
    }
    return result >= 0;
  }

  std::string pattern_;
  Owned<pcre2_code> code_{nullptr, pcre2_code_free};
  std::optional<Owned<pcre2_code>> counting_;
  Owned<pcre2_match_data> match_{nullptr, pcre2_match_data_free};
  bool counts_ = false;
  Text text_;
};

// Made from the escape character followed by the pattern.
template <bool kIgnoreCase>
struct LikePattern : Regex {
  explicit LikePattern(Text key) : Regex(Translate(key[0], key.substr(1))) {}

  static std::string Translate(char escape, Text pattern) {
    // What is between two % takes the first place where it fits, and is never tried further on.
    std::string regex = kIgnoreCase ? "(?si)\\A" : "(?s)\\A";
    std::string piece;
    bool floats = false;
    for (size_t i = 0; i < pattern.size(); ++i) {
      const bool escaped = pattern[i] == escape;
      if (escaped &&
          (++i == pattern.size() || !std::string{'%', '_', escape}.contains(pattern[i]))) {
        FailAnalysis(i == pattern.size() ? "INVALID_FORMAT.ESC_AT_THE_END"
                                         : "INVALID_FORMAT.ESC_IN_THE_MIDDLE",
                     "In the pattern '{}', the escape character must precede %, _ or itself.",
                     pattern);
      }
      if (!escaped && pattern[i] == '%') {
        regex += std::exchange(floats, true) ? "(?>.*?" + piece + ")" : piece;
        piece.clear();
      } else if (!escaped && pattern[i] == '_') {
        piece += '.';
      } else {
        piece.append(absl::ascii_ispunct(pattern[i]) ? "\\" : "").push_back(pattern[i]);
      }
    }
    if (floats && piece.empty()) return regex;
    return regex + (floats ? ".*" : "") + piece + "\\z";
  }
};

template <bool kIgnoreCase>
bool Like(Row& row, Text text, Text pattern, Text escape) {
  if (escape.size() != 1)
    FailAnalysis("INVALID_ESCAPE_CHAR", "The escape must be one ASCII character.");
  return Compiled<LikePattern<kIgnoreCase>>(row.text.assign(escape).append(pattern)).Find(text);
}

bool Matches(Row& /*row*/, Text text, Text pattern) { return Compiled<Regex>(pattern).Find(text); }

Text Extract(Row& /*row*/, Text text, Text pattern, int32_t group) {
  Regex& regex = Compiled<Regex>(pattern);
  return regex.Find(text) ? regex.Group(group) : "";
}

void ExtractAll(Row& row, Text text, Text pattern, int32_t group) {
  Regex& regex = Compiled<Regex>(pattern);
  for (bool found = regex.Find(text); found; found = regex.FindNext())
    row.out.child(0).AppendString(regex.Group(group));
  row.out.EndList();
}

int32_t Count(Row& /*row*/, Text text, Text pattern) {
  Regex& regex = Compiled<Regex>(pattern);
  int32_t count = 0;
  for (bool found = regex.Find(text); found; found = regex.FindNext()) ++count;
  return count;
}

// Spark takes a group's number, and does not use it.
int32_t Position(Row& /*row*/, Text text, Text pattern, int32_t /*group*/) {
  Regex& regex = Compiled<Regex>(pattern);
  if (!regex.Find(text)) return 0;
  return static_cast<int32_t>(1 + CountUtf16Units(text.substr(0, regex.begin())));
}

// Java's syntax: $1 is a group, and a backslash quotes the next character.
void AppendReplacement(const Regex& regex, Text replacement, std::string& out) {
  const auto digit_at = [&](size_t i) {
    return i < replacement.size() && absl::ascii_isdigit(replacement[i]);
  };
  for (size_t i = 0; i < replacement.size(); ++i) {
    if (replacement[i] == '$' && digit_at(i + 1)) {
      int group = replacement[++i] - '0';
      while (digit_at(i + 1) && (group * 10) + (replacement[i + 1] - '0') <= regex.groups())
        group = (group * 10) + (replacement[++i] - '0');
      out += regex.Group(group);
    } else if (replacement[i] == '$' || (replacement[i] == '\\' && ++i == replacement.size())) {
      Fail(ErrorKind::kRuntime, "INVALID_REGEXP_REPLACE",
           "In the replacement '{}', $ needs a group's number and \\ a character.", replacement);
    } else {
      out += replacement[i];
    }
  }
}

Text Replace(Row& row, Text text, Text pattern, Text replacement, int32_t position) {
  if (position < 1) {
    FailAnalysis("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE",
                 "The position of `regexp_replace` must be positive.");
  }
  Regex& regex = Compiled<Regex>(pattern);
  // Spark matches as if the text began at the position.
  row.text = FirstCharacters(text, position - 1);
  text.remove_prefix(row.text.size());
  if (position > 1 && text.empty()) return row.text;
  size_t copied = 0;
  for (bool found = regex.Find(text); found; found = regex.FindNext()) {
    AppendReplacement(regex, replacement, row.text += text.substr(copied, regex.begin() - copied));
    CheckResultSize(row.text.size(), kMaxResultBytes);
    copied = regex.end();
  }
  return row.text += text.substr(copied);
}

void Split(Row& row, Text text, Text pattern, int32_t limit) {
  SplitByPattern(text, pattern, limit, [&](Text piece) { row.out.child(0).AppendString(piece); });
  row.out.EndList();
}

}  // namespace

void SplitByPattern(Text text, Text pattern, int32_t limit, const std::function<void(Text)>& take) {
  size_t start = 0;
  // Most patterns are one plain character, such as a comma.
  if (pattern.size() == 1 && !Text("\\^$.|?*+()[]{}").contains(pattern[0])) {
    for (size_t at = 0; limit != 1 && (at = text.find(pattern[0], start)) != Text::npos;
         start = at + 1) {
      take(text.substr(start, at - start));
      if (limit > 0) --limit;
    }
    return take(text.substr(start));
  }
  Regex& regex = Compiled<Regex>(pattern);
  for (bool found = regex.Find(text); found && limit != 1; found = regex.FindNext()) {
    if (regex.end() == 0 || (pattern.empty() && regex.end() == text.size())) continue;
    take(text.substr(start, regex.begin() - start));
    start = regex.end();
    if (limit > 0) --limit;
  }
  take(text.substr(start));
}

Functions RegexFunctions() {
  return {
      {"ilike", Simple<Like<true>>({StringConstant("\\")})},
      {"like", Simple<Like<false>>({StringConstant("\\")})},
      {"regexp_count", Simple<Count>()},
      {"regexp_extract", Simple<Extract>({IntConstant(1)})},
      {"regexp_extract_all", Simple<ExtractAll>({IntConstant(1)}, ArrayType(arrow::utf8()))},
      {"regexp_instr", Simple<Position>({IntConstant(0)})},
      {"regexp_replace", Simple<Replace>({IntConstant(1)})},
      {"rlike regexp regexp_like", Simple<Matches>()},
      {"split", Simple<Split>({IntConstant(-1)}, ArrayType(arrow::utf8(), false))},
  };
}

}  // namespace tailrace
